"""The tables of a comparison, each with a caption and a note that describe that table alone.

Every cell is text already, so the terminal, the page, Markdown and LaTeX all show the same figures. Accuracies and
kappa are shown times 100. A ``value`` is one of the sweep's values, and is empty if there is no sweep. It may be a
path, of which tables show only the file's name.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from statistics import median
from typing import TYPE_CHECKING

from hsimap.comparison.names import rule_in_words, scene_title, sweep_title
from hsimap.comparison.report.formats import PaperTable
from hsimap.comparison.report.remarks import failures, without_paths
from hsimap.comparison.runs import CONTROL, FIGURES, Estimate, estimate
from hsimap.comparison.significance import Lead, holm, lead
from hsimap.core.messages import Message, counted, joined, sentences
from hsimap.report.table import as_text

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

FIGURE_TITLES = {"overall": "Overall accuracy", "average": "Average accuracy", "kappa": "Kappa"}
#: What a cell shows in place of a figure that is unknown.
NO_FIGURE = "–"
#: The header of each column that a table of methods can have.
COLUMNS = {
    "runs": "Runs",
    "overall": "OA",
    "average": "AA",
    "kappa": "Kappa",
    "fit": "Fit (s)",
    "reducer": "Reducer (s)",
    "map": "Map (s)",
    "parameters": "Parameters",
    "halo": "Halo",
    "within-halo": "Within halo",
    "difference": "Δ OA (95% CI)",
    "p": "p",
}
ACCURACY_COLUMNS = ("runs", *FIGURES)
TEST_COLUMNS = ("difference", "p")
_COST_COLUMNS = ("fit", "reducer", "map", "parameters", "halo", "within-halo")
#: The field of a `RunResult` that each column of times shows.
_TIMES = {"fit": "fit_seconds", "reducer": "reduce_seconds", "map": "predict_seconds"}
_EXPLANATIONS = {
    "overall": "OA: overall accuracy (%).",
    "average": "AA: average accuracy (%).",
    "kappa": "Kappa is times 100.",
    **dict.fromkeys(_TIMES, "Times are medians."),
    "halo": "Halo: how many pixels away a method looks.",
    "within-halo": "Within halo: the share of test pixels that a method sees from a training pixel.",
}

#: A method and a value of the sweep.
_Row = tuple[str, str]


def printed_text(compared: Comparison) -> Message:
    """Return what a comparison prints as: its main table, and then its failures."""
    return joined([as_text(main_table(compared)), *failures(compared)], "\n\n")


def main_table(compared: Comparison) -> PaperTable:
    """Tabulate a comparison for its maker, who needs the rows' names in place of their titles."""
    compared = replace(compared, titles={})
    return over_sweep(compared, "overall") if compared.sweep else summary(compared)


def all_tables(compared: Comparison) -> list[PaperTable]:
    """Return the tables that a saved comparison has. The methods are tested against the first that has runs."""
    methods_with_runs = {run.method for run in compared.runs}
    first = next((method for method in compared.methods if method in methods_with_runs), CONTROL)
    accuracy = by_method(compared, [*ACCURACY_COLUMNS, *TEST_COLUMNS], against=first)
    cost = by_method(compared, _known(compared, _COST_COLUMNS))
    if compared.sweep:
        return [*(over_sweep(compared, figure) for figure in FIGURES), highest(compared), accuracy, cost]
    return [accuracy, by_class(compared), cost]


def summary(compared: Comparison) -> PaperTable:
    """Tabulate each method's accuracy, times, number of parameters and halo."""
    return by_method(compared, [*ACCURACY_COLUMNS, *_known(compared, _COST_COLUMNS)])


def _known(compared: Comparison, columns: Sequence[str]) -> list[str]:
    """Leave out the columns that would be empty."""
    rows = _rows(compared)
    return [column for column in columns if any(_cell(compared, row, column) != NO_FIGURE for row in rows)]


def _rows(compared: Comparison) -> list[_Row]:
    return [(method, value) for method in compared.methods for value in compared.values]


def leads_over(compared: Comparison, against: str) -> dict[_Row, Lead]:
    """Test every other method against one, at each value of any sweep, and correct for the number of those tests."""
    others = [(method, value) for method, value in _rows(compared) if method != against]
    leads = {(method, value): lead(compared.of(method, value), compared.of(against, value)) for method, value in others}
    return holm({row: found for row, found in leads.items() if found})


def by_method(compared: Comparison, columns: Sequence[str], against: str | None = None) -> PaperTable:
    """Tabulate some of the `COLUMNS`, with a row for each method and each value of any sweep."""
    rows = _rows(compared)
    leads = leads_over(compared, against) if against else {}
    has_several_values = len(compared.values) > 1
    header = ["Method", *([_sweep_header(compared)] if has_several_values else [])]
    cells = []
    for row in rows:
        method, value = row
        words = [compared.title_of(method), without_paths(value)][: len(header)]
        cells.append([*words, *(_cell(compared, row, column, leads.get(row)) for column in columns)])
    bold: set[tuple[int, int]] = set()
    for number, column in enumerate(columns, start=len(header)):
        for value in compared.values if column in FIGURES else ():
            bold |= _best(cells, [(index, number) for index, row in enumerate(rows) if row[1] == value])
    notes = list(dict.fromkeys(_EXPLANATIONS[column] for column in columns if column in _EXPLANATIONS))
    shows_accuracy = any(column in (*FIGURES, *TEST_COLUMNS) for column in columns)
    if any(column in FIGURES for column in columns):
        notes.insert(0, _runs_note(compared, shows_runs="runs" in columns))
    if against:
        notes.append(_test_note(compared, against, leads, columns))
    subject = "Accuracy" if shows_accuracy else "Cost"
    table = _table(compared, subject, [*header, *(COLUMNS[column] for column in columns)], cells, notes, bold)
    return replace(table, words=len(header))


def by_class(compared: Comparison) -> PaperTable:
    """Tabulate the producer's accuracy of each class, with a column for each method, at one value of any sweep."""
    (value,) = compared.values
    runs_by_method = [compared.of(method, value) for method in compared.methods]
    rows = []
    for index, land_class in enumerate(compared.legend):
        recalls = [estimate(run.recalls[index] for run in runs) for runs in runs_by_method]
        rows.append([land_class.name, *map(_with_spread, recalls)])
    for figure, title in FIGURE_TITLES.items():
        rows.append([title, *(_cell(compared, (method, value), figure) for method in compared.methods)])
    header = ["Class", *map(compared.title_of, compared.methods)]
    bold: set[tuple[int, int]] = set()
    for index in range(len(rows)):
        bold |= _best(rows, [(index, column) for column in range(1, len(header))])
    notes = [_runs_note(compared), "A class has its producer's accuracy (%).", _EXPLANATIONS["kappa"]]
    if any(NO_FIGURE in row for row in rows):
        notes.append("A dash marks a class that was not tested.")
    table = _table(compared, "Accuracy by class", header, rows, notes, bold)
    return replace(table, totals=len(FIGURES))


def over_sweep(compared: Comparison, figure: str = "overall") -> PaperTable:
    """Tabulate one accuracy figure, with a row for each method and a column for each value of the sweep."""
    rows = []
    for method in compared.methods:
        run_counts = [len(compared.of(method, value)) for value in compared.values]
        means = [_cell(compared, (method, value), figure) for value in compared.values]
        rows.append([compared.title_of(method), _range_text(run_counts), *means])
    header = ["Method", "Runs", *map(without_paths, compared.values)]
    notes = [_runs_note(compared, shows_runs=True), "All figures are times 100."]
    subject = f"{FIGURE_TITLES[figure]} against {sweep_title(str(compared.sweep))}"
    return _table(compared, subject, header, rows, notes, _best_of_columns(rows, range(2, len(header))))


def highest(compared: Comparison) -> PaperTable:
    """Tabulate each method's accuracy at the value of the sweep that suits it best."""
    rows = []
    for method in compared.methods:
        value = best_value(compared, method) or ""
        # A method that lacks the swept setting has the same runs, and so the same keys, at every value.
        keys = {run.key for run in compared.runs if run.method == method}
        depends_on_sweep = len(keys) > len(compared.of(method, value))
        means = [_cell(compared, (method, value), figure) for figure in FIGURES]
        rows.append([compared.title_of(method), without_paths(value) if depends_on_sweep else NO_FIGURE, *means])
    header = ["Method", _sweep_header(compared), *(COLUMNS[figure] for figure in FIGURES)]
    swept = sweep_title(str(compared.sweep))
    notes = [_runs_note(compared), *(_EXPLANATIONS[figure] for figure in FIGURES)]
    notes.append(f"The {swept} is picked on the test pixels, so these figures are a little too high.")
    bold = _best_of_columns(rows, range(2, len(header)))
    return _table(compared, f"Accuracy at the best {swept}", header, rows, notes, bold)


def best_value(compared: Comparison, method: str) -> str | None:
    """Return the sweep's value at which a method's mean overall accuracy is highest, or None if it has no runs."""
    means = {}
    for value in compared.values:
        overall = estimate(compared.figures(method, "overall", value).values())
        if overall:
            means[value] = overall.mean
    return max(means, key=lambda value: means[value], default=None)


# The captions and notes


def _table(
    compared: Comparison,
    subject: str,
    header: list[str],
    rows: list[list[str]],
    notes: list[str],
    bold: set[tuple[int, int]],
) -> PaperTable:
    """Make a table whose caption and label say what it shows of which scene and split."""
    splits = [split for by_run in compared.splits.values() for split in by_run]
    rules = list(dict.fromkeys(split.rule for split in splits))
    scene = scene_title(compared.scene)
    caption = f"{subject} on {scene}"
    named_in_label = [subject, scene]
    if len(rules) == 1:
        caption += f", with {rule_in_words(rules[0])}"
        named_in_label += rules
    if compared.sweep and len(compared.values) == 1:
        caption += f" ({sweep_title(compared.sweep)}: {without_paths(compared.values[0])})"
    train = _range_text(len(split.train) for split in splits)
    test = _range_text(len(split.test) for split in splits)
    note = sentences(*notes, f"A run has {train} training and {test} test pixels.", compared.label or "")
    label = "tab:" + "-".join(re.findall("[a-z0-9]+", " ".join(named_in_label).lower()))
    return PaperTable(caption, header, rows, note, label=label, bold=frozenset(bold))


def _sweep_header(compared: Comparison) -> str:
    title = sweep_title(str(compared.sweep))
    return title if title == compared.sweep else title.capitalize()


def _runs_note(compared: Comparison, shows_runs: bool = False) -> str:
    """Say how many runs the figures stand for. If that differs and no column ``shows_runs``, name the methods."""
    counts = {row: len(compared.of(*row)) for row in _rows(compared) if compared.of(*row)}
    most = max(counts.values(), default=1)
    if most == 1:
        return "One run."
    fewer = [f"{compared.title_of(method)}: {count}" for (method, _), count in counts.items() if count < most]
    if not fewer:
        return f"Mean ± standard deviation over {most} runs."
    which = "" if shows_runs else f" ({'; '.join(dict.fromkeys(fewer))})"
    return f"Mean ± standard deviation over up to {most} runs{which}."


def _test_note(compared: Comparison, against: str, leads: Mapping[_Row, Lead], columns: Sequence[str]) -> str:
    title = compared.title_of(against)
    if not leads:
        return f"No method could be tested against {title}, which takes shared runs that test on several fields."
    units = " or ".join(sorted({found.unit for found in leads.values()}, reverse=True))
    run_counts = {found.runs for found in leads.values()}
    notes = []
    if "difference" in columns:
        notes.append(f"Δ OA: overall accuracy minus that of {title}, in points, on the splits that both have.")
    tests = counted(len(leads), "test")
    over = f"over the scene's {units}" if run_counts == {1} else f"over the runs and the scene's {units}"
    if "p" in columns:
        notes.append(f"p: paired t-test against {title} {over}, Holm-corrected for {tests}.")
    if "difference" in columns:
        notes.append("The intervals are not corrected." if "p" in columns else f"Each interval is {over}.")
    if 1 in run_counts:
        notes.append("A single run is tested as it was trained; another seed may do better or worse.")
    return " ".join(notes)


# The cells


def _cell(compared: Comparison, row: _Row, column: str, tested: Lead | None = None) -> str:
    runs = compared.of(*row)
    if column == "runs":
        failed = sum((failure.method, failure.value) == row for failure in compared.failures)
        return f"{len(runs)} ({failed} failed)" if failed else str(len(runs))
    if column in FIGURES:
        return _with_spread(estimate(getattr(run, column) for run in runs))
    if column in _TIMES:
        return _seconds_cell(getattr(run, _TIMES[column]) for run in runs)
    if column == "parameters":
        return _range_text(run.parameters for run in runs)
    if column == "halo":
        halos = {run.reach for run in runs}
        return "scene" if halos == {max(compared.shape)} else _range_text(halos)
    if column == "within-halo":
        within_halo = estimate(run.within_reach for run in runs)
        return f"{100 * within_halo.mean:.1f}%" if within_halo else NO_FIGURE
    if tested is None:
        return NO_FIGURE
    if column == "difference":
        return lead_text(tested)
    return "< 0.001" if tested.adjusted_p < 0.001 else f"{tested.adjusted_p:.3f}"


def _best(rows: Sequence[Sequence[str]], rivals: Sequence[tuple[int, int]]) -> set[tuple[int, int]]:
    """Return the row and column of those ``rivals`` that show the highest mean. One figure alone is not the best."""
    shown = {(row, column): rows[row][column] for row, column in rivals}
    means = {place: _mean_in(cell) for place, cell in shown.items() if cell != NO_FIGURE}
    return {place for place, mean in means.items() if len(means) > 1 and mean == max(means.values())}


def _mean_in(cell: str) -> float:
    return float(cell.split()[0].replace("−", "-"))


def _best_of_columns(rows: Sequence[Sequence[str]], columns: Iterable[int]) -> set[tuple[int, int]]:
    return {place for column in columns for place in _best(rows, [(row, column) for row in range(len(rows))])}


def _with_spread(accuracy: Estimate | None) -> str:
    """Write a mean with its standard deviation, as in ``91.2 ± 0.4``."""
    if accuracy is None:
        return NO_FIGURE
    mean = f"{100 * accuracy.mean:z.1f}".replace("-", "−")  # kappa may be negative
    return mean if accuracy.spread is None else f"{mean} ± {100 * accuracy.spread:.1f}"


def lead_text(tested: Lead) -> str:
    """Write a lead in points with its 95% interval, as in ``+1.2 (−0.3 to +2.7)``."""
    low, high = tested.interval
    return f"{signed_points(tested.mean)} ({signed_points(low)} to {signed_points(high)})"


def signed_points(difference: float) -> str:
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
