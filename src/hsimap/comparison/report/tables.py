"""The tables of a comparison, and the notes that go with them.

Every cell is text already, so the terminal, the page, Markdown and LaTeX all show the same figures. Accuracies and
kappa are shown times 100. A ``value`` is one of the sweep's values, and is empty if there is no sweep.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import PurePath
from statistics import median
from typing import TYPE_CHECKING

from hsimap.comparison.runs import CONTROL, FIGURES, Estimate, RunResult, estimate, paired_difference
from hsimap.core.messages import File, Message, joined, listing, words_for
from hsimap.core.notes import Note
from hsimap.report.table import Table, as_text

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

FIGURE_TITLES = {"overall": "Overall accuracy", "average": "Average accuracy", "kappa": "Kappa"}
#: What a cell shows in place of a figure that is unknown.
NO_FIGURE = "–"
_FIGURE_HEADERS = [figure.capitalize() for figure in FIGURES]
_SPREAD_NOTE = "Mean, and with several runs ± standard deviation, times 100."


def printed_text(compared: Comparison) -> Message:
    """Return what a comparison prints as: its main table, and then its failures."""
    return joined([as_text(main_table(compared)), *failures(compared)], "\n\n")


def main_table(compared: Comparison) -> Table:
    table = over_sweep(compared, "overall") if compared.sweep else summary(compared)
    return _with_label(table, compared)


def all_tables(compared: Comparison) -> list[Table]:
    if compared.sweep:
        tables = [over_sweep(compared, figure) for figure in FIGURES]
        tables += [highest(compared), differences(compared), summary(compared)]
    else:
        tables = [summary(compared), differences(compared), by_class(compared)]
    return [_with_label(table, compared) for table in tables]


def _with_label(table: Table, compared: Comparison) -> Table:
    """Add the comparison's caution, if it has one, to a table's note."""
    return replace(table, note=f"{table.note} {compared.label}") if compared.label else table


def summary(compared: Comparison) -> Table:
    """Tabulate each method's accuracy, times, number of parameters and halo."""
    time_headers = {"fit_seconds": "Fit, s", "reduce_seconds": "Reducer, s", "predict_seconds": "Map, s"}
    if all(run.reduce_seconds is None for run in compared.runs):
        del time_headers["reduce_seconds"]

    def cells(method: str, value: str) -> list[str]:
        runs = compared.of(method, value)
        halos = {run.reach for run in runs}
        sees_whole_scene = halos == {max(compared.shape)}
        within_halo = estimate(run.within_reach for run in runs)
        return [
            _runs_cell(compared, method, value),
            *(_mean_cell(compared, method, figure, value) for figure in FIGURES),
            *(_seconds_cell(getattr(run, name) for run in runs) for name in time_headers),
            _range_text(run.parameters for run in runs),
            "scene" if sees_whole_scene else _range_text(halos),
            f"{100 * within_halo.mean:.1f}%" if within_halo else NO_FIGURE,
        ]

    header = ["Runs", *_FIGURE_HEADERS, *time_headers.values(), "Parameters", "Halo", "Within halo"]
    note = (
        f"{_SPREAD_NOTE} Times are medians. The halo is how many pixels away a method looks; within halo is the share "
        "of test pixels that lie so near a training pixel."
    )
    return _table_by_method(compared, _scene_and_splits(compared), header, cells, note)


def differences(compared: Comparison) -> Table:
    """Tabulate each method's paired difference from the first method that has runs, and from the control."""
    methods_with_runs = {run.method for run in compared.runs}
    first = next((method for method in compared.methods if method in methods_with_runs), CONTROL)

    def cells(method: str, value: str) -> list[str]:
        from_first = [_difference_cell(compared, method, first, figure, value) for figure in FIGURES]
        return [*from_first, _difference_cell(compared, method, CONTROL, "overall", value)]

    same_pixels = all(len({split.digest for split in by_run}) == 1 for by_run in compared.splits.values())
    luck = "the luck of seeds alone, since all runs have one split" if same_pixels else "the luck of splits and seeds"
    note = (
        "In points, paired run by run over the runs that both have. In brackets is Student's 95% interval, which "
        f"covers {luck}. It holds for this scene only, and is not corrected for the number of pairs."
    )
    header = [*_FIGURE_HEADERS, f"Overall, minus {CONTROL}"]
    return _table_by_method(compared, f"Each method minus {first}", header, cells, note)


def by_class(compared: Comparison) -> Table:
    """Tabulate the producer's accuracy of each class, with a column for each method. There must be no sweep."""
    runs_by_method = [compared.of(method) for method in compared.methods]
    rows = []
    for index, land_class in enumerate(compared.legend):
        recalls = [estimate(run.recalls[index] for run in runs) for runs in runs_by_method]
        rows.append([land_class.name, *map(_with_spread, recalls)])
    for figure, title in FIGURE_TITLES.items():
        rows.append([title, *(_mean_cell(compared, method, figure, "") for method in compared.methods)])
    note = f"The share of each class's test pixels that are right, over the runs that tested it. {_SPREAD_NOTE}"
    if any(NO_FIGURE in row for row in rows):
        note += " A dash marks a class that no run tested. A split by blocks or fields can leave a small class out."
    return Table("Producer's accuracy by class", ["Class", *compared.methods], rows, note)


def over_sweep(compared: Comparison, figure: str) -> Table:
    """Tabulate one accuracy figure, with a row for each method and a column for each value of the sweep."""
    rows = []
    for method in compared.methods:
        run_counts = [len(compared.of(method, value)) for value in compared.values]
        means = [_mean_cell(compared, method, figure, value) for value in compared.values]
        rows.append([method, _range_text(run_counts), *means])
    title = f"{FIGURE_TITLES[figure]} against {compared.sweep}"
    return Table(title, ["Method", "Runs", *compared.values], rows, f"{_scene_and_splits(compared)}. {_SPREAD_NOTE}")


def highest(compared: Comparison) -> Table:
    """Tabulate each method's accuracy at the value of the sweep that suits it best."""
    rows = []
    for method in compared.methods:
        value = best_value(compared, method) or ""
        # A method that lacks the swept setting has the same runs, and so the same keys, at every value.
        keys = {run.key for run in compared.runs if run.method == method}
        depends_on_sweep = len(keys) > len(compared.of(method, value))
        means = [_mean_cell(compared, method, figure, value) for figure in FIGURES]
        rows.append([method, value if depends_on_sweep else NO_FIGURE, *means])
    header = ["Method", str(compared.sweep), *_FIGURE_HEADERS]
    note = "The value is picked on the test pixels, so these figures are a little too high."
    return Table(f"Each method at its best {compared.sweep}", header, rows, note)


def best_value(compared: Comparison, method: str) -> str | None:
    """Return the sweep's value at which a method's mean overall accuracy is highest, or None if it has no runs."""
    means = {}
    for value in compared.values:
        overall = estimate(compared.figures(method, "overall", value).values())
        if overall:
            means[value] = overall.mean
    return max(means, key=lambda value: means[value], default=None)


def _table_by_method(
    compared: Comparison, title: str, header: list[str], cells: Callable[[str, str], list[str]], note: str
) -> Table:
    """Make a table with a row for each method and each value of any sweep. ``cells(method, value)`` fills a row."""
    if not compared.sweep:
        rows = [[method, *cells(method, "")] for method in compared.methods]
        return Table(title, ["Method", *header], rows, note)
    rows = [[method, value, *cells(method, value)] for method in compared.methods for value in compared.values]
    return Table(title, ["Method", compared.sweep, *header], rows, note)


def _scene_and_splits(compared: Comparison) -> str:
    splits = [split for by_run in compared.splits.values() for split in by_run]
    train = _range_text(len(split.train) for split in splits)
    test = _range_text(len(split.test) for split in splits)
    rules = listing(dict.fromkeys(split.rule for split in splits), 6)
    return f"{PurePath(compared.scene).name}, {rules}, with {train} training and {test} test pixels"


# The cells


def _runs_cell(compared: Comparison, method: str, value: str) -> str:
    done = len(compared.of(method, value))
    failed = sum(failure.method == method and failure.value == value for failure in compared.failures)
    return f"{done} ({failed} failed)" if failed else str(done)


def _mean_cell(compared: Comparison, method: str, figure: str, value: str) -> str:
    return _with_spread(estimate(compared.figures(method, figure, value).values()))


def _with_spread(accuracy: Estimate | None) -> str:
    """Write a mean with its standard deviation, as in ``91.2 ± 0.4``."""
    if accuracy is None:
        return NO_FIGURE
    mean = f"{100 * accuracy.mean:.1f}"
    return mean if accuracy.spread is None else f"{mean} ± {100 * accuracy.spread:.1f}"


def _difference_cell(compared: Comparison, method: str, other: str, figure: str, value: str) -> str:
    """Write one method's figure minus another's with its 95% interval, as in ``+1.2 (−0.3 to +2.7)``."""
    difference = paired_difference(compared.figures(method, figure, value), compared.figures(other, figure, value))
    if difference is None or method == other:
        return NO_FIGURE
    mean = _signed_points(difference.mean)
    if difference.interval is None or difference.spread == 0:
        return mean
    low, high = difference.interval
    return f"{mean} ({_signed_points(low)} to {_signed_points(high)})"


def _signed_points(difference: float) -> str:
    return f"{100 * difference:+z.1f}".replace("-", "−")


def _seconds_cell(times: Iterable[float | None]) -> str:
    """Write the median of the known times, with fewer decimals for a longer one."""
    known = [time for time in times if time is not None]
    if not known:
        return NO_FIGURE
    seconds = median(known)
    if seconds >= 100:
        return f"{seconds:,.0f}"
    return f"{seconds:.1f}" if seconds >= 10 else f"{seconds:.2f}"


def _range_text(numbers: Iterable[int | None]) -> str:
    """Write the range of the known numbers.

    >>> _range_text([1200, None, 40]), _range_text([3, 3])
    ('40 to 1,200', '3')
    """
    known = [number for number in numbers if number is not None]
    if not known:
        return NO_FIGURE
    low, high = min(known), max(known)
    return f"{low:,}" if low == high else f"{low:,} to {high:,}"


# The notes


def failures(compared: Comparison) -> list[Message]:
    """Return a sentence for each error that a method raised, which lists the runs that it cost."""
    runs_by_error: dict[tuple[str, str], list[str]] = {}
    for failure in compared.failures:
        run = f"{failure.run} at {failure.value}" if compared.sweep else str(failure.run)
        runs_by_error.setdefault((failure.method, failure.message), []).append(run)
    return [
        Message("{method} failed in run {runs}: {error}", method=method, runs=listing(runs, 10), error=error)
        for (method, error), runs in runs_by_error.items()
    ]


def remarks(compared: Comparison) -> list[str]:
    """Return the notes on how the runs were made, then those on the scene, and then those of single runs."""
    notes_of_runs = dict.fromkeys(note for run in compared.runs for note in run.notes)
    return [
        *_notes_on_run_counts(compared),
        *_notes_on_borrowed_runs(compared),
        *_notes_on_machines(compared),
        *compared.notes,
        *notes_of_runs,
    ]


def page_failures(compared: Comparison) -> list[str]:
    """Word the failures for the saved pages. Their reader needs the remedy, so they are as the terminal shows them."""
    return [words_for(failure, "terminal") for failure in failures(compared)]


def page_remarks(compared: Comparison) -> list[str]:
    """Word the remarks for the saved pages, which may be published: without advice, options or folders."""
    texts = [words_for(note, "client") for note in remarks(compared)]
    return [text for text in texts if text]


def _notes_on_run_counts(compared: Comparison) -> list[Note]:
    run_counts = {len(compared.of(method, value)) for method in compared.methods for value in compared.values}
    if len(run_counts - {0}) <= 1:
        return []
    return [Note("Some methods have fewer runs, so their means are over fewer splits. The differences are paired.")]


def _notes_on_borrowed_runs(compared: Comparison) -> list[Note]:
    borrowed = [run for run in compared.runs if run.source]
    notes = []
    for source, methods in _methods_by(borrowed, lambda run: str(run.source)).items():
        # A relative path may be the name of a shipped comparison, which means nothing without its folders.
        name = File(source) if PurePath(source).is_absolute() else source
        notes.append(Note("Taken from {source}, and not run again: {methods}.", source=name, methods=listing(methods)))
    return notes


def _notes_on_machines(compared: Comparison) -> list[Note]:
    """Say what the runs were timed on. With several machines, also say which methods ran on each."""
    timed = [run for run in compared.runs if run.fit_seconds is not None]
    methods_by_machine = _methods_by(timed, machine)
    if len(methods_by_machine) == 1:
        return [Note(f"Timed on {machine(timed[0])}.")]
    return [Note(f"Timed on {name}: {listing(methods)}.") for name, methods in methods_by_machine.items()]


def machine(run: RunResult) -> str:
    """Describe what a run ran on, as in ``cuda and AMD EPYC, 8 threads``."""
    cores = f"{run.processor}, {run.threads} {'threads' if run.threads > 1 else 'thread'}"
    return cores if run.device == "cpu" else f"{run.device} and {cores}"


def _methods_by(runs: Iterable[RunResult], group_of: Callable[[RunResult], str]) -> dict[str, list[str]]:
    """Sort runs into groups, and return the names of the methods in each."""
    groups: dict[str, list[str]] = {}
    for run in runs:
        methods = groups.setdefault(group_of(run), [])
        if run.method not in methods:
            methods.append(run.method)
    return groups
