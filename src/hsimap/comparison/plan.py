"""Which runs a comparison needs: one for each method, each split and each value of a sweep.

Every run has a key, which is a digest of all that can change its figures: hsimap's source code, the libraries'
versions, the method's settings, the data, the split and the seed. So equal work is done only once, and a stored run
is never taken for one that could differ.
"""

from __future__ import annotations

import hashlib
import platform
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distributions
from itertools import chain, islice
from numbers import Integral
from pathlib import Path

import numpy as np

from hsimap.accuracy.splits import RULES
from hsimap.comparison.entries import MAX_RUNS, Entry, split_at_commas, with_setting
from hsimap.comparison.result import Comparison
from hsimap.comparison.runs import RunResult, Split, Splits
from hsimap.comparison.scene import LabelledScene
from hsimap.core.errors import InputError
from hsimap.core.messages import Option, listing
from hsimap.core.model import Run
from hsimap.methods import is_built_in

#: ``KEY=A,B,C``, or a mapping of one key to its values.
Sweep = str | Mapping[str, Sequence[object]]

DEFAULT_SPLIT = "blocks:20"
_MAX_SWEEP_VALUES = 200
#: The libraries whose versions can change a run's figures.
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "numba", "torch", "scikit-image")


@dataclass(frozen=True)
class Job:
    """One run of one method.

    ``run`` numbers its split from 0, and ``value`` is the sweep's value, which is empty without a sweep. Equal work has
    an equal ``key``, whatever the method's row is called, and whichever sweep or comparison it is part of.
    """

    entry: Entry
    run: int
    value: str
    split: Split
    key: str


@dataclass(frozen=True)
class Plan:
    """The jobs of a comparison, and how their results are to be laid out.

    Attributes
    ----------
    methods, titles
        The names of the rows, and what tables call each.
    sweep
        The name of what is varied, if anything is.
    beside, borrowed
        Another comparison on the same splits, and those of its runs that are shown here without being run again.
    label, scale
        As in a `Comparison`.
    """

    scene: LabelledScene
    methods: tuple[str, ...]
    sweep: str | None
    splits: Splits
    jobs: tuple[Job, ...]
    titles: Mapping[str, str]
    beside: Comparison | None = None
    borrowed: tuple[RunResult, ...] = ()
    notes: tuple[str, ...] = ()
    label: str | None = None
    scale: str | None = None


def make_plan(
    scene: LabelledScene,
    entries: Sequence[Entry],
    split: str | Path | None,
    runs: int | None,
    seed: int | None,
    sweep: Sweep | None,
) -> Plan:
    """Plan a comparison from the arguments of `compare`."""
    swept, values = parse_sweep(sweep)
    _check_split_applies(scene, split, swept)
    source = None if scene.given else (split or DEFAULT_SPLIT)
    if varies_split(swept):
        rule = _rule_name(source) if swept == "split" else swept
        splits = {value: scene.splits(_swept_split(rule, value), runs, seed) for value in values}
    else:
        splits = dict.fromkeys(values, scene.splits(source, runs, seed))
    return plan_on(scene, entries, swept, splits, values)


def _check_split_applies(scene: LabelledScene, split: str | Path | None, swept: str | None) -> None:
    if scene.given and (split is not None or varies_split(swept)):
        raise InputError(
            "{test} already says which pixels to test on, so a split does not apply. Leave one out.",
            test=Option("test"),
        )
    if swept in RULES and split is not None and _rule_name(split) != swept:
        raise InputError(
            "The sweep of {swept} makes its own splits, so {split} does not apply. Leave it out.",
            swept=swept,
            split=Option("split", str(split)),
        )


def plan_on(
    scene: LabelledScene, entries: Sequence[Entry], sweep: str | None, splits: Splits, values: Mapping[str, object]
) -> Plan:
    """Plan every entry on splits that are at hand. ``splits`` and ``values`` are keyed by the sweep's values as text.

    An entry that lacks the swept setting gets the same keys at every value, and so is run only once.
    """
    class_ids = [land_class.id for land_class in scene.truth.legend]
    data_digest = _digest(scene.full_digest, scene.cube.bands, scene.truth.plots, class_ids)
    sweeps_a_setting = sweep is not None and not varies_split(sweep)
    jobs = []
    for value, splits_at_value in splits.items():
        entries_at_value = with_setting(entries, str(sweep), values[value]) if sweeps_a_setting else entries
        for entry in entries_at_value:
            for run, split in enumerate(splits_at_value[: entry.runs]):
                key = _digest(data_digest, _entry_digest(entry), split.digest, split.seed)
                jobs.append(Job(entry, run, value, split, key))
    titles = {entry.name: entry.title(sweep) for entry in entries}
    return Plan(scene, tuple(titles), sweep, splits, tuple(jobs), titles)


def varies_split(key: str | None) -> bool:
    """Whether a sweep of this key varies the split, as ``split`` and a rule's name do, and not a method's setting."""
    return key == "split" or key in RULES


def parse_sweep(sweep: Sweep | None) -> tuple[str | None, dict[str, object]]:
    """Return the key that a sweep varies, and its values by the text that shows them in the tables.

    Without a sweep there is no key, and one value whose text is empty.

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
    key, given = next(iter(sweep.items()))
    if isinstance(given, str):
        given = [text.strip() for text in split_at_commas(given) if text.strip()]
    listed = list(islice(given, _MAX_SWEEP_VALUES + 1)) if isinstance(given, Iterable) else []
    values = {_value_text(value): value for value in listed}
    has_repeats = len(values) < len(listed)
    if has_repeats or not 0 < len(listed) <= _MAX_SWEEP_VALUES:
        raise InputError(
            "A sweep takes a key and up to {most} different values, as in {example}.",
            most=_MAX_SWEEP_VALUES,
            example=Option("sweep", "patch=5,9,13"),
        )
    return key.strip(), values


def _value_text(value: object) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def _rule_name(split: str | Path | None) -> str:
    """Return the part of a rule such as ``count:10`` that comes before the colon."""
    return str(split).partition(":")[0]


def _swept_split(rule: str | None, value: str) -> str:
    """Return the split that a sweep's value stands for. A number is a size for the rule, and all else stays as it is.

    >>> _swept_split("count", "5"), _swept_split("count", "blocks:20")
    ('count:5', 'blocks:20')
    """
    try:
        float(value)
    except ValueError:
        return value
    if rule not in RULES:
        raise InputError(
            "A saved split has no size to vary. Sweep a rule, as in {example}.", example=Option("sweep", "count=5,10")
        )
    return f"{rule}:{value}"


def check_numbers(runs: int | None, seed: int | None, device: str) -> None:
    if runs is not None and not (isinstance(runs, Integral) and 1 <= runs <= MAX_RUNS):
        raise InputError(f"The number of runs must be a whole number from 1 to {MAX_RUNS:,}, not {runs}.")
    Run(seed or 0, device)  # refuses a seed that is out of range, and an unknown device


def _digest(*values: object) -> str:
    """Return a digest of the values' text, which is the same in every process."""
    text = repr([value.tolist() if isinstance(value, np.ndarray) else value for value in values])
    without_addresses = re.sub(r" at 0x\w+", "", text)  # the repr of a function holds its address in memory
    return hashlib.sha256(without_addresses.encode(errors="replace")).hexdigest()[:32]


def _entry_digest(entry: Entry) -> str:
    """Return a digest of an entry's code and settings. A user's own code is known only by its row's name and key."""
    method = entry.method.name if is_built_in(entry.method) else (entry.name, entry.key)
    reducer = entry.reducer.name if entry.reducer else None
    return _digest(_code_digest(), method, reducer, *chain.from_iterable(entry.settings.items()))


@cache
def _code_digest() -> str:
    """Return a digest of all of hsimap's source code, and of the versions of Python and the libraries."""
    versions = [found.version for name in _LIBRARIES for found in distributions(name=name)]
    sources = [path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py"))]
    return _digest(platform.python_version(), versions, hashlib.sha256(b"".join(sources)).hexdigest())
