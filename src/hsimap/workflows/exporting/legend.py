"""The printed map's legend: each class with its area as mapped and, if a sample measured the map, as corrected.

A column of areas always describes one piece of ground, and ends in that ground's total. So if the sample covers only a
part of the map, there is a column for the whole map, and the others are for that part.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from hsimap.core.area_units import SHARES, AreaUnit
from hsimap.report.class_rows import ClassRow, class_rows, unit_of
from hsimap.report.client_text import client_overall, is_checked_in_part
from hsimap.report.table import one_line
from hsimap.results.measured_areas import MeasuredAreas
from hsimap.results.result import Result
from hsimap.workflows.exporting.blocks import Header, Row

#: What the sheet calls the ground that a sample speaks for, if that is not the whole map.
CHECKED_PART = "Checked part"


@dataclass(frozen=True)
class PrintedLegend:
    """A table of the classes, and a note that says what its figures are."""

    header: Header
    rows: list[Row]
    note: str

    @classmethod
    def of(cls, result: Result, line_keys: Sequence[Row] = ()) -> PrintedLegend:
        """``line_keys`` explain the lines that are drawn over the map."""
        legend = _measured_legend(result, result.areas) if result.areas else _mapped_legend(result)
        has_nodata = np.count_nonzero(result.map) < result.grid.pixels
        keys = [Row("Not mapped", symbol="#ffffff")] if has_nodata else []
        return replace(legend, rows=[*legend.rows, *keys, *line_keys])

    def without_figures(self, note: str) -> PrintedLegend:
        """Only what is needed to read the map: its colours and lines, with their names."""
        rows = []
        for row, following in zip(self.rows, [*self.rows[1:], Row("")], strict=True):
            if row.symbol or (row.kind == "heading" and following.symbol):
                rows.append(replace(row, figures=()))
        return PrintedLegend(Header(), rows, note)


def _mapped_legend(result: Result) -> PrintedLegend:
    unit = unit_of(result)
    classes = class_rows(result)
    total = sum(entry.mapped for entry in classes)

    def figures_of(size: float) -> tuple[str, ...]:
        share = SHARES.figure(size / total)
        return (share,) if unit == SHARES else (unit.figure(size), share)

    rows = _class_rows(result, classes, lambda entry: figures_of(entry.mapped))
    rows.append(Row("Total", figures_of(total), kind="total"))
    headings = ("Share of the map",) if unit == SHARES else (_heading("On the map", unit), "Share")
    note = "These figures count each colour as it is drawn. They are not corrected for the map's errors."
    return PrintedLegend(Header("", headings), rows, note + _on_rounding(rows, len(headings)))


def _measured_legend(result: Result, areas: MeasuredAreas) -> PrintedLegend:
    """Without hectares, the areas are shares: of the whole map in its column, and else of the assessed ground."""
    unit = unit_of(result)
    classes = class_rows(result)
    is_part = is_checked_in_part(result)

    def mapped_figures(on_whole_map: float, where_checked: float) -> list[str]:
        return [unit.figure(area) for area in ([on_whole_map, where_checked] if is_part else [on_whole_map])]

    def figures_of(entry: ClassRow) -> tuple[str, ...]:
        return (
            *mapped_figures(entry.mapped, entry.mapped_where_checked),
            *unit.estimate(entry.area, entry.area_interval),
            *entry.users.figures,
        )

    checked_total = sum(entry.mapped_where_checked for entry in classes)
    totals = [*mapped_figures(sum(entry.mapped for entry in classes), checked_total), unit.figure(checked_total)]
    overall = client_overall(result.accuracy)
    rows = [*_class_rows(result, classes, figures_of), Row("Total", (*totals, "", *overall), kind="total")]

    area_headings = [_heading(words, unit) for words in ("On the map", "Corrected", "95% range")]
    header = Header("", (*area_headings, "Right where mapped", "95% range"))
    note = (
        "“On the map” counts each colour as it is drawn, errors included. “Corrected” is the best figure for how much "
        "there really is. “Right where mapped” is how much of a colour really is that class. The true figure lies in "
        "its 95% range 19 times in 20."
    )
    if is_part:
        groups = ("Whole map", 1), (f"{CHECKED_PART} only", len(header.figures))
        header = Header("", (area_headings[0], *header.figures), groups)
        note += " The map does not show where the checked part lies." if areas.assessed_pixels is None else ""
    return PrintedLegend(header, rows, note + _on_rounding(rows, len(totals)))


def _heading(words: str, unit: AreaUnit) -> str:
    return words if unit == SHARES else f"{words}, {unit.symbol}"


def _class_rows(
    result: Result, classes: Sequence[ClassRow], figures_of: Callable[[ClassRow], tuple[str, ...]]
) -> list[Row]:
    """List the map's classes, with any changes first, and then the classes that only the sample found."""

    def heading_of(entry: ClassRow) -> str:
        if entry.colour is None:
            return "Missed by the map"
        if result.change is None:
            return ""
        return "Changed" if entry.is_change else "Unchanged"

    rows = []
    for heading, entries in groupby(sorted(classes, key=lambda entry: entry.colour is None), heading_of):
        rows += [Row(heading, kind="heading")] if heading else []
        rows += [Row(one_line(entry.name), figures_of(entry), entry.colour) for entry in entries]
    return rows


def _on_rounding(rows: Sequence[Row], column_count: int) -> str:
    """A sentence to add, with a space before it, if one of the first columns misses its total as it is printed."""

    def number(figure: str) -> float:
        return float(figure.strip("<%").replace(",", "") or 0)

    *entries, totals = [list(map(number, row.figures[:column_count])) for row in rows if row.figures]
    if np.allclose(np.sum(entries, axis=0), totals, rtol=1e-9):
        return ""
    return " Figures are rounded, so a column may miss its total a little."
