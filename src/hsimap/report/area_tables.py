"""An assessment's tables as text, HTML and CSV, and the areas by zone as CSV."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hsimap.mapping.zonal_areas import Zone
from hsimap.report.table import Table, as_html, as_text, csv_bytes
from hsimap.report.text import cross_validation_statement, measured_part, polygon_statement

if TYPE_CHECKING:
    from hsimap.results.measured_areas import Interval, MeasuredAreas

#: The attributes of an `AssessedClass` that have an interval.
_ESTIMATES = ("area_ha", "area_share", "users_accuracy", "producers_accuracy")
_LONGEST_COLUMN_NAME = 5  # with longer class names, the columns of the confusion matrix are numbered
_MOST_ZONES_SHOWN = 20


def areas_csv(areas: MeasuredAreas) -> bytes:
    """``areas.csv``: a row for each class."""
    header = ["id", "name", "mapped_pixels", "mapped_ha", "answers"]
    header += [column for estimate in _ESTIMATES for column in _columns_of(estimate)]
    rows = []
    for entry in areas.classes:
        row = [entry.id, entry.name, entry.mapped_pixels, entry.mapped_ha, entry.answers]
        for estimate in _ESTIMATES:
            low, high = getattr(entry, f"{estimate}_interval") or (None, None)
            row += [getattr(entry, estimate), low, high]
        rows.append([*row, entry.area_ha_standard_error])
    return csv_bytes([*header, "area_ha_standard_error"], rows)


def zones_csv(zones: Sequence[Zone]) -> bytes:
    """``zones.csv``: a row for each zone and class. A map without a CRS also gets pixels and shares."""
    counts_and_estimates = [("mapped_ha", "area_ha")]
    if zones[0].mapped_ha is None:
        counts_and_estimates.append(("mapped_pixels", "area_share"))
    were_assessed = zones[0].answers is not None

    def row_of(zone: Zone, class_name: str) -> list[object]:
        def value(attribute: str, unknown: object = None) -> object:
            return (getattr(zone, attribute) or {}).get(class_name, unknown)

        row: list[object] = [zone.name, class_name]
        for count, estimate in counts_and_estimates:
            row.append(value(count))
            if were_assessed:
                intervals = getattr(zone, f"{estimate}_interval") or {}
                row += [value(estimate), *intervals.get(class_name, (None, None))]
        return row

    header = ["zone", "class"]
    for count, estimate in counts_and_estimates:
        header += [count, *_columns_of(estimate)] if were_assessed else [count]
    return csv_bytes(header, (row_of(zone, class_name) for zone in zones for class_name in zone.mapped_pixels))


def _columns_of(estimate: str) -> list[str]:
    return [estimate, f"{estimate}_low", f"{estimate}_high"]


def assessment_text(areas: MeasuredAreas) -> str:
    tables = [_class_table(areas), *_zone_tables(areas), _confusion_table(areas)]
    return "\n\n".join([_headline(areas), *map(as_text, tables)])


def assessment_html(areas: MeasuredAreas) -> str:
    class_table = replace(_class_table(areas), title=_headline(areas))
    return as_html([class_table, *_zone_tables(areas), _confusion_table(areas)], areas.notes)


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


def _area_format(areas: MeasuredAreas) -> str:
    """Areas are hectares, with more decimals on a small map. Without a CRS they are shares."""
    if areas.total_ha is None:
        return ".1%"
    return ",.1f" if areas.total_ha >= 100 else ",.4f"


def _class_table(areas: MeasuredAreas) -> Table:
    in_hectares = areas.total_ha is not None
    area_format = _area_format(areas)
    rows = []
    for entry in areas.classes:
        if in_hectares:
            mapped = format(entry.mapped_ha, area_format)
            area = _with_interval(entry.area_ha, entry.area_ha_interval, area_format)
        else:
            mapped = f"{entry.mapped_pixels:,}"
            area = _with_interval(entry.area_share, entry.area_share_interval, area_format)
        users = _with_interval(entry.users_accuracy, entry.users_accuracy_interval, ".0%")
        producers = _with_interval(entry.producers_accuracy, entry.producers_accuracy_interval, ".0%")
        rows.append((entry.name, mapped, area, users, producers, f"{entry.answers:,}"))

    sizes = ("Mapped ha", "Area, ha") if in_hectares else ("Mapped pixels", "Area")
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
    amount = f"{areas.not_seen_pixels:,} pixels"
    if areas.not_seen_ha is not None:
        amount = f"{areas.not_seen_ha:{_area_format(areas)}} ha"
    unsampled = "" if areas.measured_share == 1 else ", or not sampled"
    return f"Not seen (nodata on the map{unsampled}), and in no figure above: {amount}"


def _zone_tables(areas: MeasuredAreas) -> list[Table]:
    """One table of the zones that have estimates, or none."""
    zones = [zone for zone in areas.zones if zone.area_share]
    if not zones:
        return []
    rows = []
    for zone in zones[:_MOST_ZONES_SHOWN]:
        estimates = zone.area_ha or zone.area_share or {}
        intervals = zone.area_ha_interval or zone.area_share_interval or {}
        for name, estimate in estimates.items():
            rows.append((zone.name, name, _with_interval(estimate, intervals[name], _area_format(areas))))
    header = ("Zone", "Class", "Area" if areas.total_ha is None else "Area, ha")
    note = (
        f"These are the first {_MOST_ZONES_SHOWN} zones. zones.csv has all." if len(zones) > _MOST_ZONES_SHOWN else ""
    )
    return [Table("", header, rows, note, words=2)]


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
