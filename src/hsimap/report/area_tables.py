"""An assessment's tables as text, HTML and CSV."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from hsimap.core.area_units import PIXELS, SHARES, AreaUnit, area_text, area_unit
from hsimap.report.table import Table, as_html, as_text, csv_bytes
from hsimap.report.text import cross_validation_statement, measured_part, polygon_statement
from hsimap.report.zone_tables import zone_summary

if TYPE_CHECKING:
    from hsimap.results.measured_areas import AssessedClass, Interval, MeasuredAreas

#: The attributes of an `AssessedClass` that have an interval.
_ESTIMATES = ("area_ha", "area_share", "users_accuracy", "producers_accuracy")
_LONGEST_COLUMN_NAME = 5  # with longer class names, the columns of the confusion matrix are numbered


def areas_csv(areas: MeasuredAreas) -> bytes:
    """``areas.csv``: a row for each class."""
    header = ["id", "name", "mapped_pixels", "mapped_ha", "answers"]
    header += [column for estimate in _ESTIMATES for column in (estimate, f"{estimate}_low", f"{estimate}_high")]
    rows = []
    for entry in areas.classes:
        row = [entry.id, entry.name, entry.mapped_pixels, entry.mapped_ha, entry.answers]
        for estimate in _ESTIMATES:
            low, high = getattr(entry, f"{estimate}_interval") or (None, None)
            row += [getattr(entry, estimate), low, high]
        rows.append([*row, entry.area_ha_standard_error])
    return csv_bytes([*header, "area_ha_standard_error"], rows)


def area_table(areas: MeasuredAreas) -> Table:
    """Each class's corrected area and its interval, and nothing else."""
    unit = _unit_of(areas)
    rows = [(entry.name, *_corrected_area(entry, unit)) for entry in areas.classes]
    return Table("", ("Class", _area_heading(unit), "95% interval"), rows)


def assessment_text(areas: MeasuredAreas) -> str:
    tables = [_class_table(areas), *zone_summary(areas.zones), _confusion_table(areas)]
    return "\n\n".join([_headline(areas), *map(as_text, tables)])


def assessment_html(areas: MeasuredAreas) -> str:
    class_table = replace(_class_table(areas), title=_headline(areas))
    return as_html([class_table, *zone_summary(areas.zones), _confusion_table(areas)], areas.notes)


def _headline(areas: MeasuredAreas) -> str:
    overall = "not known" if areas.overall is None else _with_interval(areas.overall, areas.overall_interval, ".1%")
    if not areas.is_sample:
        return f"Overall accuracy {overall}, from {areas.answered:,} reference pixels.{polygon_statement(areas)}"
    return (
        f"Overall accuracy {overall}, from {areas.answered:,} points of a stratified sample. Intervals are 95%."
        + measured_part(areas.measured_share)
        + cross_validation_statement(areas)
    )


def _with_interval(value: float | None, interval: Interval, number_format: str) -> str:
    if value is None:
        return "–"
    if interval is None:
        return format(value, number_format)
    low, high = interval
    return f"{value:{number_format}} ({low:{number_format}} to {high:{number_format}})"


def _unit_of(areas: MeasuredAreas) -> AreaUnit:
    return area_unit([areas.total_ha])


def _area_heading(unit: AreaUnit) -> str:
    return "Area" if unit == PIXELS else f"Area, {unit.symbol}"


def _corrected_area(entry: AssessedClass, unit: AreaUnit) -> tuple[str, str]:
    """A class's area and its interval. Without a CRS they are shares."""
    if unit == PIXELS:
        return SHARES.estimate(entry.area_share, entry.area_share_interval)
    return unit.estimate(entry.area_ha, entry.area_ha_interval)


def _class_table(areas: MeasuredAreas) -> Table:
    unit = _unit_of(areas)
    rows = []
    for entry in areas.classes:
        mapped = unit.figure(entry.mapped_pixels if unit == PIXELS else entry.mapped_ha)
        figure, ends = _corrected_area(entry, unit)
        area = f"{figure} ({ends})" if ends else figure or "–"
        users = _with_interval(entry.users_accuracy, entry.users_accuracy_interval, ".0%")
        producers = _with_interval(entry.producers_accuracy, entry.producers_accuracy_interval, ".0%")
        rows.append((entry.name, mapped, area, users, producers, f"{entry.answers:,}"))

    sizes = f"Mapped {unit.symbol}", _area_heading(unit)
    reference = "Points" if areas.is_sample else "Reference pixels"
    header = ("Class", *sizes, "User's accuracy", "Producer's accuracy", reference)
    if not areas.tested_polygons:
        return Table("", header, rows, _not_seen(areas))
    right = [f"{counts[index]:,} of {sum(counts):,}" for index, counts in enumerate(areas.polygon_confusion)]
    longer_rows = [(*row, cell) for row, cell in zip(rows, right, strict=True)]
    return Table("", (*header, "Polygons right"), longer_rows, _not_seen(areas))


def _not_seen(areas: MeasuredAreas) -> str:
    if not areas.not_seen_pixels:
        return ""
    amount = area_text(areas.not_seen_ha, areas.not_seen_pixels)
    unsampled = "" if areas.measured_share == 1 else ", or not sampled"
    return f"Not seen (nodata on the map{unsampled}), and in no figure above: {amount}"


def _confusion_table(areas: MeasuredAreas) -> Table:
    title = "Confusion matrix: rows are the reference, and columns the map"
    names = [entry.name for entry in areas.classes]
    rows = [
        [name, *(f"{count:,}" if count else "·" for count in counts)]
        for name, counts in zip(names, areas.confusion, strict=True)
    ]
    if max(map(len, names)) <= _LONGEST_COLUMN_NAME:
        return Table(title, ["", *names], rows)
    numbers = [f"({index + 1})" for index in range(len(names))]  # a bare one would be taken for a class of that name
    numbered = [[number, *row] for number, row in zip(numbers, rows, strict=True)]
    return Table(title, ["", "", *numbers], numbered, words=2)
