"""An assessment as text, HTML, JSON and CSV.

``zones.csv``: a row for each zone and class.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict, fields, replace
from typing import TYPE_CHECKING, Any

from hsimap.core.notes import level_of
from hsimap.io.outputs.digests import digest_of, with_digests
from hsimap.mapping.zonal_areas import Zone
from hsimap.report.table import Table, as_html, as_text, csv_bytes
from hsimap.report.text import measured_part
from hsimap.results.measured_areas import Interval
from hsimap.results.result import AREAS_FILE, ASSESSMENT_FILE

if TYPE_CHECKING:
    from hsimap.areas.assess import Assessment

FORMAT_VERSION = 2
_FIGURES = ("area_ha", "area_share", "users_accuracy", "producers_accuracy")
_SHORT_NAME = 5
_SHOWN_ZONES = 20


def assessment_record(assessment: Assessment) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        **{entry.name: getattr(assessment, entry.name) for entry in fields(assessment) if entry.compare},
        "classes": [asdict(entry) for entry in assessment.classes],
        "zones": [vars(zone) for zone in assessment.zones],
        "cautions": [note for note in assessment.notes if level_of(note) == "caution"],
    }


def record_text(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=2, allow_nan=False)


def assessment_json(assessment: Assessment) -> str:
    text = record_text(assessment_record(assessment))
    return with_digests(text, ASSESSMENT_FILE, {AREAS_FILE: digest_of(areas_csv(assessment))})


def areas_csv(assessment: Assessment) -> bytes:
    ends, rows = [f"{figure}{end}" for figure in _FIGURES for end in ("", "_low", "_high")], []
    for entry in assessment.classes:
        figures = (
            value
            for key in _FIGURES
            for value in (getattr(entry, key), *(getattr(entry, f"{key}_interval") or (None, None)))
        )
        mapped = entry.mapped_pixels, entry.mapped_ha, entry.answers
        rows.append([entry.id, entry.name, *mapped, *figures, entry.area_ha_standard_error])
    return csv_bytes(["id", "name", "mapped_pixels", "mapped_ha", "answers", *ends, "area_ha_standard_error"], rows)


def _with_interval(value: float | None, interval: Interval, form: str) -> str:
    if value is None:
        return "–"
    return f"{value:{form}}" + (f" ({interval[0]:{form}} to {interval[1]:{form}})" if interval else "")


def assessment_text(assessment: Assessment) -> str:
    tables = _class_table(assessment), *_zone_tables(assessment), _confusion_table(assessment)
    return "\n\n".join([_headline(assessment), *map(as_text, tables)])


def assessment_html(assessment: Assessment) -> str:
    return as_html(
        [
            replace(_class_table(assessment), title=_headline(assessment)),
            *_zone_tables(assessment),
            _confusion_table(assessment),
        ],
        assessment.notes,
    )


def _headline(assessment: Assessment) -> str:
    overall = (
        "not known"
        if assessment.overall is None
        else _with_interval(assessment.overall, assessment.overall_interval, ".1%")
    )
    basis = "points of a stratified sample. Intervals are 95%" if assessment.is_sample else "reference pixels"
    part = measured_part(assessment.measured_share) if assessment.is_sample else ""
    return f"Overall accuracy {overall}, from {assessment.answered:,} {basis}.{part}"


def _hectare_form(assessment: Assessment) -> str:
    return f",.{1 if (assessment.total_ha or 0) >= 100 else 4}f"


def _zone_tables(assessment: Assessment) -> list[Table]:
    """One table, if any zone has estimates."""
    zones, in_hectares, rows = (
        [zone for zone in assessment.zones if zone.area_share],
        assessment.total_ha is not None,
        [],
    )
    form = _hectare_form(assessment) if in_hectares else ".1%"
    for zone in zones[:_SHOWN_ZONES]:
        intervals = zone.area_ha_interval or zone.area_share_interval or {}
        areas = zone.area_ha or zone.area_share or {}
        rows += [(zone.name, name, _with_interval(area, intervals[name], form)) for name, area in areas.items()]
    note = f"These are the first {_SHOWN_ZONES} zones. zones.csv has all." if zones[_SHOWN_ZONES:] else ""
    return [Table("", ("Zone", "Class", "Area, ha" if in_hectares else "Area"), rows, note, words=2)] if rows else []


def _class_table(assessment: Assessment) -> Table:
    hectares, in_hectares = _hectare_form(assessment), assessment.total_ha is not None
    sizes = ("Mapped ha", "Area, ha") if in_hectares else ("Mapped pixels", "Area")
    checked = "Points" if assessment.is_sample else "Reference pixels"
    header = ("Class", *sizes, "User's accuracy", "Producer's accuracy", checked)
    rows = [
        (
            entry.name,
            f"{entry.mapped_ha:{hectares}}" if in_hectares else f"{entry.mapped_pixels:,}",
            _with_interval(entry.area_ha, entry.area_ha_interval, hectares)
            if in_hectares
            else _with_interval(entry.area_share, entry.area_share_interval, ".1%"),
            _with_interval(entry.users_accuracy, entry.users_accuracy_interval, ".0%"),
            _with_interval(entry.producers_accuracy, entry.producers_accuracy_interval, ".0%"),
            f"{entry.answers:,}",
        )
        for entry in assessment.classes
    ]
    note = ""
    if assessment.not_seen_pixels:
        unseen = f"{assessment.not_seen_ha:{hectares}} ha" if in_hectares else f"{assessment.not_seen_pixels:,} pixels"
        unsampled = "" if assessment.measured_share == 1 else ", or not sampled"
        note = f"Not seen (nodata on the map{unsampled}), and in no figure above: {unseen}"
    return Table("", header, rows, note)


def _confusion_table(assessment: Assessment) -> Table:
    title = "Confusion matrix: rows are the reference, and columns the map"
    names = [entry.name for entry in assessment.classes]
    rows = [
        [name, *(f"{count:,}" if count else "·" for count in counts)]
        for name, counts in zip(names, assessment.confusion, strict=True)
    ]
    if max(map(len, names)) <= _SHORT_NAME:
        return Table(title, ["", *names], rows)
    numbers = [f"({index + 1})" for index in range(len(names))]  # a bare one would be taken for a class of that name
    numbered = [[number, *row] for number, row in zip(numbers, rows, strict=True)]
    return Table(title, ["", "", *numbers], numbered, words=2)


ZONES_FILE = "zones.csv"


def zones_csv(zones: Sequence[Zone]) -> bytes:
    """A map without a CRS has no hectares, so it also gets pixels and shares."""
    figures = ["mapped_ha", "area_ha"] + (["mapped_pixels", "area_share"] if zones[0].mapped_ha is None else [])
    if zones[0].answers is None:
        figures = figures[::2]
    estimated = [figure for figure in figures if figure.startswith("area")]

    def cells(zone: Zone, name: str) -> Iterator[object]:
        yield from (zone.name, name)
        for figure in figures:
            yield (getattr(zone, figure) or {}).get(name)
            if figure in estimated:
                yield from (getattr(zone, f"{figure}_interval") or {}).get(name, (None, None))

    columns = [figure + end for figure in figures for end in (("", "_low", "_high") if figure in estimated else ("",))]
    return csv_bytes(["zone", "class", *columns], (cells(zone, name) for zone in zones for name in zone.mapped_pixels))
