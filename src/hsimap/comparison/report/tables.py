"""What the tables of a comparison say. Accuracies and kappa are shown times 100."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PurePath
from statistics import median
from typing import TYPE_CHECKING

from hsimap.comparison.runs import CONTROL, FIGURES, Estimate, RunResult, estimate, paired_difference
from hsimap.core.messages import listing
from hsimap.report.table import Table

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

TITLES = {"overall": "Overall accuracy", "average": "Average accuracy", "kappa": "Kappa"}
NONE = "–"
_SPREAD = "Mean, and with several runs ± standard deviation, times 100."
_SHORT = [figure.capitalize() for figure in FIGURES]


def main_tables(compared: Comparison) -> list[Table]:
    return _labelled(compared, [over_sweep(compared, "overall") if compared.sweep else summary(compared)])


def all_tables(compared: Comparison) -> list[Table]:
    if not compared.sweep:
        return _labelled(compared, [summary(compared), differences(compared), by_class(compared)])
    curves = [over_sweep(compared, name) for name in FIGURES]
    return _labelled(compared, [*curves, highest(compared), differences(compared), summary(compared)])


def _labelled(compared: Comparison, tables: list[Table]) -> list[Table]:
    return [replace(table, note=f"{table.note} {compared.label}") if compared.label else table for table in tables]


def setup(compared: Comparison) -> str:
    """The scene and the splits, in a few words."""
    splits = [split for by_run in compared.splits.values() for split in by_run]
    train, test = (_span(len(getattr(split, part)) for split in splits) for part in ("train", "test"))
    rules = listing(dict.fromkeys(split.rule for split in splits), 6)
    return f"{PurePath(compared.scene).name}, {rules}, with {train} training and {test} test pixels"


def summary(compared: Comparison) -> Table:
    times = {"fit_seconds": "Fit, s", "reduce_seconds": "Reducer, s", "predict_seconds": "Map, s"}
    if all(run.reduce_seconds is None for run in compared.runs):
        del times["reduce_seconds"]

    def cells(method: str, value: str) -> list[str]:
        runs = compared.of(method, value)
        near = estimate(run.within_reach for run in runs)
        return [
            _runs(compared, method, value),
            *(spread(estimate(getattr(run, figure) for run in runs)) for figure in FIGURES),
            *(seconds(getattr(run, name) for run in runs) for name in times),
            _span(run.parameters for run in runs),
            "scene" if {run.reach for run in runs} == {max(compared.shape)} else _span(run.reach for run in runs),
            f"{100 * near.mean:.1f}%" if near else NONE,
        ]

    header = ["Runs", *_SHORT, *times.values(), "Parameters", "Halo", "Within halo"]
    note = (
        f"{_SPREAD} Times are medians. The halo is how many pixels away a method looks; within halo is the share "
        "of test pixels that lie so near a training pixel."
    )
    return _by_method(compared, setup(compared), header, cells, note)


def differences(compared: Comparison) -> Table:
    first = next((name for name in compared.methods if any(run.method == name for run in compared.runs)), CONTROL)

    def cells(method: str, value: str) -> list[str]:
        def minus(other: str, figure: str) -> str:
            pair = (compared.figures(name, figure, value) for name in (method, other))
            return NONE if other == method else with_interval(paired_difference(*pair))

        return [*(minus(first, figure) for figure in FIGURES), minus(CONTROL, "overall")]

    same_pixels = all(len({split.digest for split in by_run}) == 1 for by_run in compared.splits.values())
    luck = "the luck of seeds alone, since all runs have one split" if same_pixels else "the luck of splits and seeds"
    note = (
        "In points, paired run by run over the runs that both have. In brackets is Student's 95% interval, which "
        f"covers {luck}. It holds for this scene only, and is not corrected for the number of pairs."
    )
    return _by_method(compared, f"Each method minus {first}", [*_SHORT, f"Overall, minus {CONTROL}"], cells, note)


def by_class(compared: Comparison) -> Table:
    by_method = [compared.of(method) for method in compared.methods]
    rows = [
        [entry.name, *(spread(estimate(run.recalls[index] for run in runs)) for runs in by_method)]
        for index, entry in enumerate(compared.legend)
    ]
    for name in FIGURES:
        rows.append([TITLES[name], *(spread(estimate(getattr(run, name) for run in runs)) for runs in by_method)])
    note = f"The share of each class's test pixels that are right, over the runs that tested it. {_SPREAD}"
    if any(NONE in row for row in rows):
        note += " A dash marks a class that no run tested. A split by blocks or fields can leave a small class out."
    return Table("Producer's accuracy by class", ["Class", *compared.methods], rows, note)


def over_sweep(compared: Comparison, figure: str) -> Table:
    rows = [
        [
            method,
            _span(len(compared.of(method, value)) for value in compared.values),
            *(spread(estimate(compared.figures(method, figure, value).values())) for value in compared.values),
        ]
        for method in compared.methods
    ]
    title = f"{TITLES[figure]} against {compared.sweep}"
    return Table(title, ["Method", "Runs", *compared.values], rows, f"{setup(compared)}. {_SPREAD}")


def best_value(compared: Comparison, method: str, figure: str = "overall") -> str | None:
    """The sweep's value with the highest mean."""
    means = {value: estimate(compared.figures(method, figure, value).values()) for value in compared.values}
    known = {value: found.mean for value, found in means.items() if found}
    return max(known, key=lambda value: known[value], default=None)


def highest(compared: Comparison) -> Table:
    rows = []
    for method in compared.methods:
        value = best_value(compared, method) or ""
        varies = len({run.key for run in compared.runs if run.method == method}) > len(compared.of(method, value))
        figures = (spread(estimate(compared.figures(method, name, value).values())) for name in FIGURES)
        rows.append([method, value if varies else NONE, *figures])
    note = "The value is picked on the test pixels, so these figures are a little too high."
    return Table(f"Each method at its best {compared.sweep}", ["Method", str(compared.sweep), *_SHORT], rows, note)


def failures(compared: Comparison) -> list[str]:
    failed: dict[tuple[str, str], list[str]] = {}
    for failure in compared.failures:
        where = f"{failure.run} at {failure.value}" if compared.sweep else str(failure.run)
        failed.setdefault((failure.method, failure.message), []).append(where)
    return [f"{method} failed in run {listing(runs, 10)}: {message}" for (method, message), runs in failed.items()]


def remarks(compared: Comparison) -> list[str]:
    """What else a reader must know."""
    notes = []
    if len({len(compared.of(method, value)) for method in compared.methods for value in compared.values} - {0}) > 1:
        notes.append("Some methods have fewer runs, so their means are over fewer splits. The differences are paired.")
    notes += _by_kind(compared.runs, lambda run: run.source and f"Taken from {run.source}, and not run again")
    timed = [run for run in compared.runs if run.fit_seconds is not None]
    machines = _by_kind(timed, lambda run: f"Timed on {machine(run)}")
    notes += machines if len(machines) > 1 else [f"Timed on {machine(run)}." for run in timed[:1]]
    return [*notes, *compared.notes, *dict.fromkeys(note for run in compared.runs for note in run.notes)]


def machine(run: RunResult) -> str:
    cores = f"{run.processor}, {run.threads} {'threads' if run.threads > 1 else 'thread'}"
    return cores if run.device == "cpu" else f"{run.device} and {cores}"


def _by_kind(runs: Iterable[RunResult], kind: Callable[[RunResult], str | None]) -> list[str]:
    methods: dict[str | None, dict[str, None]] = {}
    for run in runs:
        methods.setdefault(kind(run), {})[run.method] = None
    return [f"{text}: {listing(names)}." for text, names in methods.items() if text]


def _by_method(
    compared: Comparison, title: str, header: list[str], cells: Callable[[str, str], list[str]], note: str
) -> Table:
    """A row for each method, and for each value of a sweep."""
    if not compared.sweep:
        return Table(title, ["Method", *header], [[name, *cells(name, "")] for name in compared.methods], note)
    rows = [[name, value, *cells(name, value)] for name in compared.methods for value in compared.values]
    return Table(title, ["Method", compared.sweep, *header], rows, note)


def _runs(compared: Comparison, method: str, value: str) -> str:
    done = len(compared.of(method, value))
    failed = sum((failure.method, failure.value) == (method, value) for failure in compared.failures)
    return f"{done} ({failed} failed)" if failed else str(done)


def _span(numbers: Iterable[int | None]) -> str:
    known = sorted({number for number in numbers if number is not None})
    return " to ".join(f"{number:,}" for number in dict.fromkeys(known[:1] + known[-1:])) or NONE


def spread(found: Estimate | None) -> str:
    if found is None:
        return NONE
    return f"{100 * found.mean:.1f}" + ("" if found.spread is None else f" ± {100 * found.spread:.1f}")


def with_interval(found: Estimate | None) -> str:
    if found is None:
        return NONE
    mean, *ends = (f"{100 * value:+z.1f}".replace("-", "−") for value in (found.mean, *(found.interval or ())))
    return f"{mean} ({' to '.join(ends)})" if ends and found.spread else mean


def seconds(times: Iterable[float | None]) -> str:
    known = [time for time in times if time is not None]
    if not known:
        return NONE
    middle = median(known)
    return f"{middle:,.{0 if middle >= 100 else 1 if middle >= 10 else 2}f}"
