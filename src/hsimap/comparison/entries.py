"""The entries of a comparison. Each is a row of its tables: a method, with any reducer and settings, under a name.

In text an entry is written ``REDUCER+METHOD@SETTING=VALUE``, as in ``pca:10+forest@trees=50``. Two of the settings
belong to the comparison and not to the method: ``@runs=3`` and ``@key=v2``, which `Entry` explains.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hsimap.comparison.names import method_title
from hsimap.comparison.runs import CONTROL
from hsimap.core.errors import InputError
from hsimap.core.messages import Option, listing
from hsimap.methods import METHODS, is_built_in
from hsimap.model.pipeline import Pipeline, make_pipeline, split_settings

#: Text with commas, a list, or a mapping from the names of the rows. See `compare`.
Methods = str | Sequence[Any] | Mapping[str, Any]

MAX_RUNS = 1000


@dataclass(frozen=True, kw_only=True)
class Entry(Pipeline):
    """A pipeline as a row of a comparison.

    Attributes
    ----------
    runs
        It runs only on this many of the first splits.
    pinned
        The names of the settings that were given to this entry alone. Shared settings and sweeps leave them be.
    key
        The user's word for the version of their own method's code, such as ``v2``.
    has_own_name
        Whether the user chose its name, which its tables then show as it is.
    """

    name: str
    runs: int = MAX_RUNS
    pinned: frozenset[str] = frozenset()
    key: str | None = None
    has_own_name: bool = False

    def title(self, sweep: str | None) -> str:
        """Return what tables call it. The number of features is left out if the ``sweep`` varies that."""
        if self.has_own_name:
            return self.name
        steps, at, settings = self.name.partition("@")
        method = steps.rpartition("+")[2]
        if self.reducer:
            is_swept = sweep is not None and self.takes(sweep) and self.setting_named(sweep) == "dims"
            dims = None if is_swept else self.reducer.dims
            method = f"{self.reducer.name}:{dims or ''}+{method}"
        return method_title(method + at + settings, is_ours=is_built_in(self.method))

    @property
    def is_reusable(self) -> bool:
        """Whether stored runs may be reused. We cannot tell if a user's code has changed, so that needs a key."""
        return is_built_in(self.method) or self.key is not None

    def takes(self, key: str) -> bool:
        """Whether it has this setting, and was not given a value of its own for it."""
        setting = self.setting_named(key)
        return setting is not None and setting not in self.pinned


def split_at_commas(text: str) -> list[str]:
    """Split text at the commas that are outside brackets.

    >>> split_at_commas("a,b@sizes=(4,4),c")
    ['a', 'b@sizes=(4,4)', 'c']
    """
    return re.split(r",(?![^(\[]*[)\]])", text)


def make_entries(methods: Methods, keys: Mapping[str, object] | None = None) -> list[Entry]:
    """Make an entry for each method in the order given, and then one for the control, unless it is among them.

    ``methods`` and ``keys`` are as for `compare`.
    """
    keys = keys or {}
    named_methods = _with_names(methods)
    names = [name for name, _ in named_methods]
    _check_names(names, keys)
    if CONTROL not in names:
        named_methods.append((CONTROL, CONTROL))
    entries = [_make_entry(name, given, keys.get(name)) for name, given in named_methods]
    if any(entry.name == CONTROL and not isinstance(entry.method, METHODS[CONTROL]) for entry in entries):
        raise InputError(
            f"The name {CONTROL} is kept for the control, the nearest-label baseline. Give your method another name."
        )
    return entries


def with_setting(entries: Sequence[Entry], key: str, value: object) -> list[Entry]:
    """Give a setting to every entry that has it, and that was not given its own value."""
    if not any(entry.takes(key) for entry in entries):
        known = sorted({name for entry in entries for name in entry.settings if entry.takes(name)})
        raise InputError(
            f"No method here takes the setting '{key}'. They take: {listing(known, 40) or 'none'}. "
            "A setting for one method follows its name, as in forest@trees=50."
        )
    return [entry.changed(key, value) if entry.takes(key) else entry for entry in entries]


def _with_names(methods: Methods) -> list[tuple[str, Any]]:
    """Return the name of each row with its method, however the methods were given."""
    if isinstance(methods, Mapping):
        return [(str(name), given) for name, given in methods.items()]
    if isinstance(methods, str):
        methods = [text for text in split_at_commas(methods) if text.strip()]
    several = methods if isinstance(methods, Sequence) else [methods]
    return [(_default_name(given), given) for given in several]


def _default_name(given: Any) -> str:
    """Name a method that came without a name: by its text without spaces and key, or else by its class or function."""
    if isinstance(given, str):
        without_spaces = "".join(given.split())
        return re.sub(r"@key=[^@]*", "", without_spaces)
    if isinstance(given, tuple):
        return "+".join(map(_default_name, given))
    factory = getattr(given, "build", given)  # a PatchNet is named after what builds its network
    return getattr(factory, "__name__", type(given).__name__)


def _check_names(names: list[str], keys: Mapping[str, object]) -> None:
    if not names:
        raise InputError("No method is named. Give some, as in {example}.", example=Option("methods", "context,svm"))
    repeated = sorted({name for name in names if names.count(name) > 1})
    if repeated:
        raise InputError(f"Two methods are both named {listing(repeated)}. Give each once, or under its own name.")
    unknown = [name for name in keys if name not in names]
    if unknown:
        raise InputError(f"There is a key for {listing(unknown)}, but the methods are named {listing(names)}.")


def _make_entry(name: str, given: Any, given_key: object) -> Entry:
    """Make an entry from a method, or from a pair of a reducer and a method. ``given_key`` overrides ``@key=``."""
    is_pair = isinstance(given, tuple) and len(given) == 2
    reducer, method = given if is_pair else (None, given)
    method, settings = split_settings(method) if isinstance(method, str) else (method, {})
    runs = settings.pop("runs", str(MAX_RUNS))
    if not (runs.isascii() and runs.isdigit() and int(runs) >= 1):
        raise InputError(f"{name}: runs takes a whole number of at least 1, not '{runs}'.")
    key_in_text = settings.pop("key", None)
    key = key_in_text if given_key is None else str(given_key)
    pipeline = make_pipeline(method, reducer, settings)
    pinned = frozenset(pipeline.setting_named(setting) or setting for setting in settings)
    has_own_name = name != _default_name(given)
    return Entry(**vars(pipeline), name=name, runs=int(runs), pinned=pinned, key=key, has_own_name=has_own_name)
