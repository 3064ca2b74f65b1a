"""The built-in classifiers, and the table that finds one by its name.

A *method* is a frozen dataclass whose fields are its settings. Every one follows the protocol in `hsimap.core.model`.
"""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.core.model import Method, StorableMethod
from hsimap.core.settings import parse_setting
from hsimap.methods.context import Context
from hsimap.methods.forest import Forest
from hsimap.methods.networks.mdgcn import Mdgcn
from hsimap.methods.networks.presets import Dbda, Presnet, Sdln, SdlnLite, Ssrn
from hsimap.methods.position import Position
from hsimap.methods.svm import Svm

METHODS: dict[str, Any] = {
    method.name: method for method in (Context, Sdln, SdlnLite, Ssrn, Dbda, Presnet, Mdgcn, Svm, Forest, Position)
}


def is_built_in(method: Method) -> bool:
    """Whether a method is one of ours. Only their models can be stored, since a model file holds no code."""
    return type(method) in METHODS.values()


def make_method(name: str, settings: Mapping[str, object] | None = None) -> StorableMethod:
    """Look up a method and apply settings, which may be text as typed on a command line."""
    if name not in METHODS:
        raise InputError(
            f"There is no method '{name}'. Choose from: {listing(METHODS)}; or name yours as package.module:factory."
        )
    settings = settings or {}
    known = {field.name: field for field in fields(METHODS[name])}
    unknown = settings.keys() - known.keys()
    if unknown:
        raise InputError(f"The method {name} has no setting '{min(unknown)}'. It has: {listing(known) or 'none'}.")
    parsed = {key: parse_setting(known[key], value) for key, value in settings.items()}
    return METHODS[name](**parsed)
