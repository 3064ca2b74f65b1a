"""Which runs a comparison needs, each with the key under which it is stored.

The key under which a run is stored: equal for equal work, so that a stored run is never taken for another's.
"""

from __future__ import annotations

import hashlib
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from itertools import islice
from numbers import Integral
from pathlib import Path

import numpy as np

from hsimap.accuracy.splits import RULES
from hsimap.comparison.entries import MAX_RUNS, Entry, at_commas, with_setting
from hsimap.comparison.result import Comparison
from hsimap.comparison.runs import RunResult, Split, Splits
from hsimap.comparison.scene import LabelledScene
from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.core.model import Run
from hsimap.methods import is_built_in

#: ``KEY=A,B,C``, or a mapping of one key to its values.
Sweep = str | Mapping[str, Sequence[object]]

DEFAULT_SPLIT = "blocks:20"
_MAX_VALUES = 200


@dataclass(frozen=True)
class Job:
    """One run. Equal work has an equal ``key``, whatever its row, its place in a sweep or its comparison."""

    entry: Entry
    run: int
    value: str
    split: Split
    key: str


@dataclass(frozen=True)
class Plan:
    """``borrowed`` are the runs taken from ``beside``, another comparison on the same splits."""

    scene: LabelledScene
    methods: tuple[str, ...]
    sweep: str | None
    splits: Splits
    jobs: tuple[Job, ...]
    beside: Comparison | None = None
    borrowed: tuple[RunResult, ...] = ()
    notes: tuple[str, ...] = ()
    label: str | None = None


def make_plan(
    scene: LabelledScene,
    entries: Sequence[Entry],
    split: str | Path | None,
    runs: int | None,
    seed: int | None,
    sweep: Sweep | None,
) -> Plan:
    key, values = parse_sweep(sweep)
    if scene.given and (split is not None or varies_split(key)):
        raise InputError("--test already says which pixels to test on, so a split does not apply. Leave one out.")
    if key in RULES and split is not None and str(split).partition(":")[0] != key:
        raise InputError(f"The sweep of {key} makes its own splits, so --split {split} does not apply. Leave it out.")
    source = None if scene.given else split or DEFAULT_SPLIT
    if varies_split(key):
        rule = str(source).partition(":")[0] if key == "split" else key
        splits = {value: scene.splits(_sized(rule, value), runs, seed) for value in values}
    else:
        splits = dict.fromkeys(values, scene.splits(source, runs, seed))
    return plan_on(scene, entries, key, splits, values)


def plan_on(
    scene: LabelledScene, entries: Sequence[Entry], sweep: str | None, splits: Splits, values: Mapping[str, object]
) -> Plan:
    """A sweep that does not touch an entry gives it the same keys at every value, and so runs it once."""
    classes = scene.truth.plots, [entry.id for entry in scene.truth.legend]
    data, jobs = digest(scene.digest, scene.cube.bands, *classes), []
    for value, of_value in splits.items():
        for entry in entries if sweep is None or varies_split(sweep) else with_setting(entries, sweep, values[value]):
            for run, split in enumerate(of_value[: entry.runs]):
                jobs.append(Job(entry, run, value, split, digest(data, entry_digest(entry), split.digest, split.seed)))
    return Plan(scene, tuple(entry.name for entry in entries), sweep, splits, tuple(jobs))


def varies_split(key: str | None) -> bool:
    return key == "split" or key in RULES


def parse_sweep(sweep: Sweep | None) -> tuple[str | None, dict[str, object]]:
    """The key, and the values by their names in the tables.

    >>> parse_sweep("patch = 5, 9"), parse_sweep({"rate": [1 / 3]})
    (('patch', {'5': '5', '9': '9'}), ('rate', {'0.333333': 0.3333333333333333}))
    """
    if sweep is None:
        return None, {"": None}
    if isinstance(sweep, str):
        key, _, text = sweep.partition("=")
        sweep = {key: text}
    if len(sweep) != 1:
        raise InputError(f"A sweep varies one key, not {listing(sweep) or 'none'}.")
    ((key, given),) = sweep.items()
    if isinstance(given, str):
        given = [text.strip() for text in at_commas(given) if text.strip()]
    listed = list(islice(given, _MAX_VALUES + 1)) if isinstance(given, Iterable) else []
    values = {f"{value:g}" if isinstance(value, float) else str(value): value for value in listed}
    if not 0 < len(values) == len(listed) <= _MAX_VALUES:
        raise InputError(f"A sweep takes a key and up to {_MAX_VALUES} different values, as in --sweep patch=5,9,13.")
    return key.strip(), values


def _sized(rule: str | None, value: str) -> str:
    """A value that is a number is the size for the rule. Any other is a whole rule, or a path."""
    try:
        float(value)
    except ValueError:
        return value
    if rule not in RULES:
        raise InputError("A saved split has no size to vary. Sweep a rule, as in --sweep count=5,10.")
    return f"{rule}:{value}"


def check_numbers(runs: int | None, seed: int | None, device: str) -> None:
    if runs is not None and not (isinstance(runs, Integral) and 1 <= runs <= MAX_RUNS):
        raise InputError(f"The number of runs must be a whole number from 1 to {MAX_RUNS:,}, not {runs}.")
    Run(seed or 0, device)


_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "torch", "scikit-image")


def digest(*values: object) -> str:
    texts = (value.tolist() if isinstance(value, np.ndarray) else value for value in values)
    # The address of a function differs in every process.
    return hashlib.sha256(re.sub(r" at 0x\w+", "", repr(list(texts))).encode(errors="replace")).hexdigest()[:32]


def entry_digest(entry: Entry) -> str:
    """Of our code and its libraries, and the entry's settings. Only its name and key tell a user's code apart."""
    method = entry.method.name if is_built_in(entry.method) else (entry.name, entry.key)
    settings = (part for setting in entry.settings.items() for part in setting)
    return digest(_installation(), method, entry.reducer and entry.reducer.name, *settings)


@cache
def _installation() -> str:
    versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return digest(platform.python_version(), versions, hashlib.sha256(b"".join(sources)).hexdigest())
