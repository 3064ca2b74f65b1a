"""``zones.csv``: a row for each zone and class."""

from collections.abc import Iterator, Sequence

from hsimap.mapping.zonal_areas import Zone
from hsimap.report.table import csv_bytes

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
