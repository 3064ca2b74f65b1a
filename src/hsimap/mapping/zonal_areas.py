"""Zonal statistics: how many pixels and hectares of each class a map shows in each of the user's zones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.grid import Window
from hsimap.core.labels import Legend
from hsimap.core.messages import counted, listing
from hsimap.core.notes import Note
from hsimap.io.zone_files import Zoning
from hsimap.mapping.hectares import PixelAreas, as_hectares, pixel_areas

#: A zone is said to be only partly mapped if more than this share of it is nodata.
_NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class Zone:
    """One zone of `Result.zones` or `Assessment.zones`. Its figures are dictionaries by the name of a class.

    Attributes
    ----------
    name
        Its value in the zone field.
    mapped_pixels, mapped_ha
        A plain count of the map, which is not corrected for its errors. There are no hectares without a CRS.
    answers
        From `assess`: how many reference labels lie in the zone.
    area_ha, area_share, area_ha_interval, area_share_interval
        From `assess`: how much of the zone each class covers on the ground, with (low, high) at 95%. None where the
        zone holds too little of the sample.
    """

    name: str
    mapped_pixels: dict[str, int]
    mapped_ha: dict[str, float] | None
    answers: int | None = None
    area_ha: dict[str, float] | None = None
    area_ha_interval: dict[str, tuple[float, float]] | None = None
    area_share: dict[str, float] | None = None
    area_share_interval: dict[str, tuple[float, float]] | None = None


@dataclass(frozen=True)
class ZonePixels:
    """The pixels of one zone: some windows of the map, each with a mask that is packed to one bit for each pixel."""

    packed_masks: Sequence[tuple[Window, Array]]
    areas: PixelAreas | None

    def count(self, image: Array, size: int) -> tuple[Array, Array | None]:
        """Return the pixels and the hectares in the zone of each of an image's values, which are all below ``size``.

        The hectares are None if the map is not on the Earth.
        """
        pixels = np.zeros(size, np.int64)
        square_metres = np.zeros(size)
        for window, inside in self._masks():
            values = image[window.slices][inside]
            pixels += np.bincount(values, minlength=size)
            if self.areas:
                areas = np.broadcast_to(self.areas(window), window.shape)[inside]
                square_metres += np.bincount(values, weights=areas, minlength=size)
        hectares = as_hectares(square_metres) if self.areas else None
        return pixels, hectares

    def holds(self, positions: Array) -> Array:
        """Say which of (n, 2) rows and columns lie in the zone, as booleans."""
        in_zone = np.zeros(len(positions), bool)
        for window, inside in self._masks():
            local = positions - (window.top, window.left)
            in_window = ((local >= 0) & (local < window.shape)).all(axis=1)
            in_zone[in_window] = inside[tuple(local[in_window].T)]
        return in_zone

    def _masks(self) -> Iterator[tuple[Window, Array]]:
        for window, packed in self.packed_masks:
            yield window, np.unpackbits(packed, axis=1, count=window.shape[1]).view(bool)


class ZoneWalk:
    """Yields the name and the pixels of each zone in turn, so that only one zone's masks are in memory.

    ``ids`` is the map, with 0 for nodata. Once every zone has been yielded, ``notes`` also says where the zones
    overlap each other, leave gaps, or lie off the map.
    """

    def __init__(self, zoning: Zoning, ids: Array) -> None:
        self._zoning = zoning
        self._ids = ids
        self.notes: list[Note] = list(zoning.notes)

    def __iter__(self) -> Iterator[tuple[str, ZonePixels]]:
        areas = pixel_areas(self._zoning.grid)
        in_any_zone = np.zeros(self._ids.shape, bool)
        sum_of_zones = 0
        partly_mapped = []
        unmapped = []
        for name, polygons in self._zoning.polygons.items():
            packed_masks = []
            zone_pixels = 0
            mapped_pixels = 0
            for window, inside in self._zoning.pixels(name):
                on_map = inside & (self._ids[window.slices] > 0)
                in_any_zone[window.slices] |= on_map
                zone_pixels += int(inside.sum())
                mapped_pixels += int(on_map.sum())
                packed_masks.append((window, np.packbits(inside, axis=1)))
            sum_of_zones += mapped_pixels
            if not mapped_pixels:
                unmapped.append(name)
            elif mapped_pixels < (1 - _NEGLIGIBLE_SHARE) * zone_pixels or self._crosses_edge(polygons):
                partly_mapped.append(name)
            yield name, ZonePixels(packed_masks, areas)
        self._note_overlaps_and_gaps(int(in_any_zone.sum()), sum_of_zones)
        self._note_zones_off_the_map(partly_mapped, unmapped)

    def _crosses_edge(self, polygons: list[shapely.Polygon]) -> bool:
        """Whether polygons, whose coordinates are columns and rows, reach more than a pixel beyond the image."""
        left, top, right, bottom = shapely.total_bounds(polygons)
        rows, columns = self._zoning.grid.shape
        return bool(max(-left, -top, right - columns, bottom - rows) > 1)

    def _note_overlaps_and_gaps(self, in_any_zone: int, sum_of_zones: int) -> None:
        """Both are counts of mapped pixels. The sum counts a pixel once for each zone that it lies in."""
        if sum_of_zones > in_any_zone:
            overlap = Note(
                "Zones of {file} overlap, and each counts in full. So their sum is {excess} more than the ground that "
                "they cover.",
                file=self._zoning.name,
                excess=counted(sum_of_zones - in_any_zone, "pixel"),
            )
            self.notes.append(overlap)
        mapped = np.count_nonzero(self._ids)
        if mapped > in_any_zone:
            gaps = Note(
                "{pixels:,} pixels ({share:.1%} of the map) lie in no zone of {file}.",
                pixels=mapped - in_any_zone,
                share=1 - in_any_zone / mapped,
                file=self._zoning.name,
            )
            self.notes.append(gaps)

    def _note_zones_off_the_map(self, partly_mapped: list[str], unmapped: list[str]) -> None:
        if partly_mapped:
            names = listing(partly_mapped, 10)
            self.notes.append(
                Note("These zones are only partly mapped, and only that part counts: {zones}.", zones=names)
            )
        if unmapped:
            self.notes.append(Note("These zones hold no pixel of the map: {zones}.", zones=listing(unmapped, 10)))


def mapped_zone(name: str, pixels: ZonePixels, ids: Array, classes: dict[str, int]) -> Zone:
    """Count each class in one zone. ``classes`` gives the value in the map ``ids`` of each class, by its name."""
    counts, hectares = pixels.count(ids, max(classes.values()) + 1)
    mapped_pixels = {class_name: int(counts[value]) for class_name, value in classes.items()}
    mapped_ha = None
    if hectares is not None:
        mapped_ha = {class_name: float(hectares[value]) for class_name, value in classes.items()}
    return Zone(name=name, mapped_pixels=mapped_pixels, mapped_ha=mapped_ha)


def count_zones(zoning: Zoning, ids: Array, legend: Legend) -> tuple[tuple[Zone, ...], list[Note]]:
    """Count each class in every zone of a map of class ids. Return the zones, and notes on how they lie on the map."""
    classes = {entry.name: entry.id for entry in legend}
    walk = ZoneWalk(zoning, ids)
    zones = tuple(mapped_zone(name, pixels, ids, classes) for name, pixels in walk)
    return zones, walk.notes
