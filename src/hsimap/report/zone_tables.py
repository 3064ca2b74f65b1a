"""The areas by zone as tables: for the page, the printed map, the terminal and the app, and as CSV.

A zone has up to three extents: its whole polygon, the part of that which is mapped, and the part of that which a sample
has checked. Every figure says which of them it is for. A figure that is not known is an empty cell.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hsimap.core.area_units import PIXELS, SHARES, AreaUnit, area_unit
from hsimap.mapping.zonal_areas import Zone
from hsimap.report.table import Table, csv_bytes

if TYPE_CHECKING:
    from hsimap.results.result import Result

_MOST_ZONES_IN_TERMINAL = 20
_MOST_ZONES_ON_PAGE = 100
_MOST_CLASSES_ACROSS = 6

_AS_MAPPED = "The areas on the map are a plain count, which includes the map's errors."
_AS_CORRECTED = (
    "The corrected areas allow for the map's errors, as the checked points in each zone show them. The true area lies "
    "in its 95% range 19 times in 20. Each zone is corrected by itself and the figures are rounded, so they need not "
    "add up exactly."
)


def zones_of(result: Result) -> tuple[Zone, ...]:
    """The zones that a sample has corrected if there are any, and otherwise the plain count."""
    return (result.areas.zones if result.areas else ()) or result.zones


def zones_to_show(zones: Sequence[Zone], most: int) -> tuple[Sequence[Zone], str]:
    """Choose at most so many zones: first those with corrected areas, and then those on the map.

    Also returns a sentence that says so, which is empty if all are shown.
    """
    if len(zones) <= most:
        return zones, ""
    ranked = sorted(zones, key=lambda zone: (not zone.area_share, not _on_map(zone)))
    return ranked[:most], f"These are {most} of the {len(zones):,} zones. zones.csv has all."


def zones_csv(zones: Sequence[Zone]) -> bytes:
    """``zones.csv``: a row for each zone and class. A map without a CRS also gets pixels and shares."""
    has_pixels = _unit_of(zones) == PIXELS
    class_names = _class_names(zones)

    def row_of(zone: Zone, class_name: str) -> dict[str, object]:
        def estimate(attribute: str) -> dict[str, object]:
            if zone.answers is None:
                return {}
            low, high = (getattr(zone, f"{attribute}_interval") or {}).get(class_name, (None, None))
            value = _of_class(getattr(zone, attribute), class_name)
            return {attribute: value, f"{attribute}_low": low, f"{attribute}_high": high}

        mapped_pixels = zone.mapped_pixels if _is_counted(zone) else None
        row: dict[str, object] = {"zone": zone.name, "class": class_name}
        row["mapped_ha"] = _of_class(zone.mapped_ha if mapped_pixels else None, class_name)
        row |= estimate("area_ha")
        if has_pixels:
            row["mapped_pixels"] = _of_class(mapped_pixels, class_name)
            row |= estimate("area_share")
        row["size_ha"] = zone.size_ha
        if has_pixels:
            row["size_pixels"] = zone.size_pixels
        row["mapped_share"] = zone.mapped_share
        if zone.answers is not None:
            row["assessed_share"] = zone.assessed_share
            row["whole_map_pixels" if has_pixels else "whole_map_ha"] = _of_class(_on_map(zone), class_name)
        return row

    header = list(row_of(zones[0], class_names[0]))
    return csv_bytes(header, (row_of(zone, name).values() for zone in zones for name in class_names))


def size_table(zones: Sequence[Zone]) -> Table:
    """A row for each zone: how large it is, how much of it is mapped, and how much of it a sample has checked."""
    unit = _unit_of(zones)
    columns = {"Zone": [zone.name for zone in zones]}
    notes = []
    has_sizes = zones[0].mapped_share is not None or any(map(_size, zones))  # a result from hsimap 0.2 has none
    if has_sizes:
        columns[f"Whole zone, {unit.symbol}"] = [unit.figure(_size(zone)) for zone in zones]
    columns[f"Mapped part, {unit.symbol}"] = [unit.figure(_total(_on_map(zone))) for zone in zones]
    if has_sizes:
        columns["Share mapped"] = [_percent(zone.mapped_share) for zone in zones]
        notes.append("The mapped part is counted in whole pixels, so it can be a little over or under the true size.")
    if any(zone.whole_map_pixels for zone in zones):
        columns[f"Checked part, {unit.symbol}"] = [unit.figure(_total(_assessed(zone))) for zone in zones]
        notes.append("The checked part is the mapped ground that lies in the area where the map was checked.")
    if zones[0].answers is not None:
        columns["Checked points"] = [f"{zone.answers:,}" for zone in zones]
    return Table("", list(columns), list(zip(*columns.values(), strict=True)), " ".join(notes))


def class_tables(zones: Sequence[Zone]) -> list[Table]:
    """A table for each zone that has mapped ground, with a row for each class and for their total."""
    unit = _unit_of(zones)
    class_names = _class_names(zones)
    has_corrections = any(zone.area_share for zone in zones)
    in_unit = f", {unit.symbol}"
    # A corrected area always stands beside the count of the same ground, so that the two can be compared.
    counts_by_heading = {"On the map": _on_map}
    corrected = "Corrected"
    if has_corrections and any(zone.whole_map_pixels for zone in zones):
        counts_by_heading = {"Whole zone on the map": _on_map, "Checked part on the map": _assessed}
        corrected = "Checked part corrected"
    header = ["Class", *(heading + in_unit for heading in counts_by_heading)]
    if has_corrections:
        header += [corrected if unit == PIXELS else corrected + in_unit, "95% range"]

    tables = []
    for zone in filter(_on_map, zones):
        counts = [count(zone) for count in counts_by_heading.values()]
        rows = [
            (name, *(unit.figure(_of_class(areas, name)) for areas in counts), *_corrected(zone, name, unit))
            for name in class_names
        ]
        totals = [unit.figure(_total(areas) or None) for areas in counts]
        rows.append(("All classes", *totals, _corrected_total(zone, unit), ""))
        note = _why_uncorrected(zone) if zone.answers is not None and not zone.area_share else ""
        tables.append(Table(_title(zone, unit), header, [row[: len(header)] for row in rows], note))
    return tables


def explanation(zones: Sequence[Zone]) -> str:
    """What a reader must know about the `class_tables`."""
    return f"{_AS_MAPPED} {_AS_CORRECTED}" if any(zone.area_share for zone in zones) else _AS_MAPPED


def zone_summary(zones: Sequence[Zone]) -> list[Table]:
    """The tables for a terminal or a notebook: the first zones' sizes, and any corrected areas of their classes."""
    if not zones:
        return []
    shown, left_out = zones_to_show(zones, _MOST_ZONES_IN_TERMINAL)
    sizes = replace(size_table(shown), note=left_out)
    unit = _unit_of(shown)
    rows = []
    for zone in shown:
        for name in zone.area_share or ():
            rows.append((zone.name, name, "{} ({})".format(*_corrected(zone, name, unit))))
    heading = "Area in the checked part" if any(zone.whole_map_pixels for zone in shown) else "Area"
    header = "Zone", "Class", heading if unit == PIXELS else f"{heading}, {unit.symbol}"
    return [sizes, Table("", header, rows, words=2)] if rows else [sizes]


@dataclass(frozen=True)
class ZoneSection:
    """The zones on a page: their sizes, and then tables with a row for each zone and a column for each class.

    Many classes are spread over several tables. A line break in a cell sets an estimate off from its range.
    """

    sizes: Table
    corrected: list[Table]
    mapped: list[Table]
    left_out: str


def zone_section(result: Result) -> ZoneSection | None:
    """Lay a result's zones out for its page. None if it has none."""
    all_zones = zones_of(result)
    if not all_zones:
        return None
    zones, left_out = zones_to_show(all_zones, _MOST_ZONES_ON_PAGE)
    unit = _unit_of(zones)
    names = _class_names(zones)
    mapped_rows = []
    corrected_rows = []
    for zone in zones:
        counts = [_of_class(_on_map(zone), name) for name in names]
        total = _total(_on_map(zone)) or None
        mapped_rows.append([zone.name, *map(unit.figure, [*counts, total])])
        estimates = ["\n".join(_corrected(zone, name, unit)).strip() for name in names]
        corrected_rows.append([zone.name, *estimates, _corrected_total(zone, unit)])

    title = f"What the map shows in each zone, in {unit.symbol}"
    note = f"{_AS_MAPPED} Empty cells are those of a zone that is not on the map."
    mapped = Table(title, ["Zone", *names, "Total of the mapped part"], mapped_rows, note)
    if all(map(_on_map, zones)):
        mapped = replace(mapped, note=_AS_MAPPED)
    corrected = _corrected_table(zones, corrected_rows) if any(zone.area_share for zone in zones) else None
    return ZoneSection(
        sizes=size_table(zones),
        corrected=_split(corrected) if corrected else [],
        mapped=_split(mapped),
        left_out=left_out,
    )


def _corrected_table(zones: Sequence[Zone], rows: list[list[str]]) -> Table:
    unit = _unit_of(zones)
    part = "checked part" if any(zone.whole_map_pixels for zone in zones) else "mapped part"
    title = f"Corrected areas in each zone's {part}, " + ("as shares" if unit == PIXELS else f"in {unit.symbol}")
    note = f"Below each figure is its 95% range. {_AS_CORRECTED}"
    if not all(zone.area_share for zone in zones):
        note += " Empty cells are not known: that zone has too few checked points, or none."
    return Table(title, ["Zone", *_class_names(zones), f"Total of the {part}"], rows, note)


def _split(table: Table) -> list[Table]:
    """Spread a table's classes evenly over tables that fit a page. Its last column is the total, which stays last."""
    class_count = len(table.header) - 2
    table_count = -(-class_count // _MOST_CLASSES_ACROSS)
    starts = [1 + class_count * index // table_count for index in range(table_count)]
    tables = []
    for start, stop in zip(starts, [*starts[1:], None], strict=True):
        header, *rows = [[row[0], *row[start:stop]] for row in (table.header, *table.rows)]
        tables.append(replace(table, header=header, rows=rows))
    return tables


def _title(zone: Zone, unit: AreaUnit) -> str:
    size = _size(zone)
    facts = [f"{unit.text(size)} in all", f"{_percent(zone.mapped_share)} of it mapped"] if size else []
    if zone.whole_map_pixels and _is_counted(zone):
        facts.append(f"{unit.text(_total(_assessed(zone)))} in the checked part")
    return f"{zone.name}: {', '.join(facts)}" if facts else zone.name


def _why_uncorrected(zone: Zone) -> str:
    if not _is_counted(zone):
        return "Not corrected: this zone lies outside the area where the map was checked."
    return (
        f"Not corrected: this zone has too few checked points ({zone.answers:,}), in all or in one of its main classes."
    )


def _unit_of(zones: Sequence[Zone]) -> AreaUnit:
    """The unit fits the mapped parts, since a zone may be a whole country of which the map shows one farm."""
    mapped = [sum(hectares.values()) for zone in zones for hectares in (zone.mapped_ha, zone.whole_map_ha) if hectares]
    return area_unit(mapped or [zone.size_ha for zone in zones])


def _class_names(zones: Sequence[Zone]) -> list[str]:
    """The assessed classes, followed by any that the map shows only beyond the assessed ground."""
    beyond = (name for zone in zones for name, pixels in (zone.whole_map_pixels or {}).items() if pixels)
    return list(dict.fromkeys([*zones[0].mapped_pixels, *beyond]))


def _size(zone: Zone) -> float | None:
    return zone.size_ha or zone.size_pixels


def _is_counted(zone: Zone) -> bool:
    return any(zone.mapped_pixels.values())


def _assessed(zone: Zone) -> Mapping[str, float] | None:
    """The map's count of each class on the zone's assessed ground, in hectares or else pixels. None if it has none."""
    return (zone.mapped_ha or zone.mapped_pixels) if _is_counted(zone) else None


def _on_map(zone: Zone) -> Mapping[str, float] | None:
    """The same on all of the zone's mapped ground."""
    return zone.whole_map_ha or zone.whole_map_pixels or _assessed(zone)


def _of_class(areas: Mapping[str, float] | None, class_name: str) -> float | None:
    return None if areas is None else areas.get(class_name, 0)


def _total(areas: Mapping[str, float] | None) -> float:
    return sum(areas.values()) if areas else 0


def _corrected(zone: Zone, class_name: str, unit: AreaUnit) -> tuple[str, str]:
    """A class's corrected area in a zone, and its range. Without a CRS they are shares."""
    values = zone.area_ha or zone.area_share or {}
    intervals = zone.area_ha_interval or zone.area_share_interval or {}
    return (unit if zone.area_ha else SHARES).estimate(values.get(class_name), intervals.get(class_name))


def _corrected_total(zone: Zone, unit: AreaUnit) -> str:
    if zone.area_ha:
        return unit.figure(_total(zone.area_ha))
    return "100%" if zone.area_share else ""


def _percent(share: float | None) -> str:
    """Write a share in whole percent, but never as 0% if there is some."""
    if share is None:
        return ""
    return "< 1%" if 0 < share < 0.01 else f"{share:.0%}"
