"""The rows of a comparison: a pipeline under a name."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hsimap.comparison.runs import CONTROL
from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.methods import METHODS, is_built_in
from hsimap.model.pipeline import Pipeline, make_pipeline, split_settings

#: Text with commas, a list, or a mapping from the names of the rows. See `compare`.
Methods = str | Sequence[Any] | Mapping[str, Any]

MAX_RUNS = 1000


@dataclass(frozen=True, kw_only=True)
class Entry(Pipeline):
    """``runs`` limits it to the first splits. ``pinned`` are the settings that were given to this entry alone.

    ``key`` is the user's word for the state of their own code, without which its runs are never reused.
    """

    name: str
    runs: int = MAX_RUNS
    pinned: frozenset[str] = frozenset()
    key: str | None = None

    @property
    def resumes(self) -> bool:
        return is_built_in(self.method) or self.key is not None

    def takes(self, key: str) -> bool:
        return self.setting_named(key) not in (None, *self.pinned)


def at_commas(text: str) -> list[str]:
    """
    >>> at_commas("a,b@sizes=(4,4),c")
    ['a', 'b@sizes=(4,4)', 'c']
    """
    return re.split(r",(?![^(\[]*[)\]])", text)


def make_entries(methods: Methods, keys: Mapping[str, object] | None = None) -> list[Entry]:
    """In the order given, and then the control, unless it is among them."""
    if isinstance(methods, str):
        methods = [text for text in at_commas(methods) if text.strip()]
    if isinstance(methods, Mapping):
        named = [(str(name), given) for name, given in methods.items()]
    else:
        named = [(_name(given), given) for given in (methods if isinstance(methods, Sequence) else [methods])]
    if not named:
        raise InputError("No method is named. Give some, as in --methods context,svm.")
    names, keys = [name for name, _ in named], keys or {}
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"Two methods are both named {listing(twice)}. Give each once, or under its own name.")
    if strays := [name for name in keys if name not in names]:
        raise InputError(f"There is a key for {listing(strays)}, but the methods are named {listing(names)}.")
    entries = [_entry(name, given) for name, given in [*named, *([] if CONTROL in names else [(CONTROL, CONTROL)])]]
    if any(entry.name == CONTROL and not isinstance(entry.method, METHODS[CONTROL]) for entry in entries):
        raise InputError(
            f"The name {CONTROL} is kept for the control, the nearest-label baseline. Give your method another name."
        )
    return [
        replace(entry, key=str(keys[entry.name])) if keys.get(entry.name) is not None else entry for entry in entries
    ]


def with_setting(entries: Sequence[Entry], key: str, value: object) -> list[Entry]:
    """Give a setting to every entry that has it, and that was not given its own value."""
    if not any(entry.takes(key) for entry in entries):
        known = sorted({name for entry in entries for name in entry.settings if entry.takes(name)})
        raise InputError(
            f"No method here takes the setting '{key}'. They take: {listing(known, 40) or 'none'}. "
            "A setting for one method follows its name, as in forest@trees=50."
        )
    return [entry.changed(key, value) if entry.takes(key) else entry for entry in entries]


def _name(given: Any) -> str:
    if isinstance(given, str):
        return re.sub(r"@key=[^@]*", "", "".join(given.split()))
    if isinstance(given, tuple):
        return "+".join(map(_name, given))
    return getattr(getattr(given, "build", given), "__name__", type(given).__name__)


def _entry(name: str, given: Any) -> Entry:
    reducer, method = given if isinstance(given, tuple) and len(given) == 2 else (None, given)
    method, settings = split_settings(method) if isinstance(method, str) else (method, {})
    runs, key = settings.pop("runs", str(MAX_RUNS)), settings.pop("key", None)
    if not (runs.isascii() and runs.isdigit() and int(runs)):
        raise InputError(f"{name}: runs takes a whole number of at least 1, not '{runs}'.")
    pipeline = make_pipeline(method, reducer, settings)
    pinned = frozenset(pipeline.setting_named(setting) or setting for setting in settings)
    return Entry(**vars(pipeline), name=name, runs=int(runs), pinned=pinned, key=key)
