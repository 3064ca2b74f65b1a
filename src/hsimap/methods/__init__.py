"""Classifiers behind one protocol, and the table of their names."""

from collections.abc import Mapping
from dataclasses import fields

from hsimap.core.errors import InputError, listing
from hsimap.core.model import Method
from hsimap.core.settings import parse_setting
from hsimap.methods.context import Context
from hsimap.methods.forest import Forest
from hsimap.methods.networks.mdgcn import Mdgcn
from hsimap.methods.networks.presets import Dbda, Presnet, Sdln, SdlnLite, Ssrn
from hsimap.methods.position import Position
from hsimap.methods.svm import Svm

_ALL: tuple[type[Method], ...] = (Context, Sdln, SdlnLite, Ssrn, Dbda, Presnet, Mdgcn, Svm, Forest, Position)
METHODS = {method.name: method for method in _ALL}


def make_method(name: str, settings: Mapping[str, object] | None = None) -> Method:
    """Look up a method and apply settings, which may be text as typed on a command line."""
    if name not in METHODS:
        raise InputError(f"There is no method '{name}'. Choose from: {listing(METHODS)}.")
    known = {field.name: field for field in fields(METHODS[name])}
    values = {}
    for key, value in (settings or {}).items():
        if key not in known:
            raise InputError(f"The method {name} has no setting '{key}'. It has: {listing(known) or 'none'}.")
        values[key] = parse_setting(known[key], value)
    return METHODS[name](**values)
