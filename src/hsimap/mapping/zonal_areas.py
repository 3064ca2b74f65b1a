"""Zonal statistics: how many pixels and hectares of each class a map shows in each of the user's zones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from hsimap.core.area_units import SHARES, area_text
from hsimap.core.arrays import Array
from hsimap.core.grid import Window
from hsimap.core.labels import Legend
from hsimap.core.messages import listing
from hsimap.core.notes import Note, limit
from hsimap.io.zone_files import Zoning
from hsimap.mapping.hectares import (
    PixelAreas,
    as_hectares,
    hectares_by_id,
    hectares_of_pixel_shapes,
    hectares_of_shapes,
    pixel_areas,
)

#: A zone is said to be only partly mapped if more than this share of it is nodata or off the image.
_NEGLIGIBLE_SHARE = 0.01


@dataclass(frozen=True, kw_only=True)
class Zone:
    """One zone of `Result.zones` or `Assessment.zones`. Its figures are dictionaries by the name of a class.

    Attributes
    ----------
    name
        Its value in the zone field.
    size_ha, size_pixels
        The size of its whole polygon, also off the image. It is in pixels only if the map has no CRS.
    mapped_share
        The share of that which has a class on the map, from 0 to 1. A result from hsimap 0.2 has no sizes or shares.
    mapped_pixels, mapped_ha
        A plain count of the map, which is not corrected for its errors. There are no hectares without a CRS, nor for a
        zone in which no pixel was counted.
    assessed_share
        From `assess`: the share of the zone that was counted and corrected. It is below ``mapped_share`` if the zone
        reaches beyond the area that was assessed.
    whole_map_pixels, whole_map_ha
        From `assess`, only for such a zone: the plain count of all its mapped ground, also beyond that area.
    answers
        From `assess`: how many reference labels lie in the zone.
    area_ha, area_share, area_ha_interval, area_share_interval
        From `assess`: how much of the assessed part each class covers on the ground, with (low, high) at 95%. None
        where the zone holds too little of the sample.
    outline
        Its polygons in pixel coordinates, with x as the column and y as the row. None if it lies off the image.
    """

    name: str
    size_ha: float | None = None
    size_pixels: float | None = None
    mapped_share: float | None = None
    mapped_pixels: dict[str, int]
    mapped_ha: dict[str, float] | None
    assessed_share: float | None = None
    whole_map_pixels: dict[str, int] | None = None
    whole_map_ha: dict[str, float] | None = None
    answers: int | None = None
    area_ha: dict[str, float] | None = None
    area_ha_interval: dict[str, tuple[float, float]] | None = None
    area_share: dict[str, float] | None = None
    area_share_interval: dict[str, tuple[float, float]] | None = None
    outline: shapely.Geometry | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class ZonePixels:
    """The pixels of one zone: some windows of the map, each with a mask that is packed to one bit for each pixel.

    ``size`` is that of its whole polygon: in hectares, or in pixels if there are no ``areas``. It is None if it cannot
    be measured. ``is_cut`` says that some of the polygon lies off the image.
    """

    packed_masks: Sequence[tuple[Window, Array]]
    areas: PixelAreas | None
    size: float | None
    is_cut: bool
    outline: shapely.Geometry | None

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

    def share(self, pixels: Array, hectares: Array | None) -> float | None:
        """Return the share of the whole zone in which an image is not 0, given that image's `count`.

        A zone on the image is measured by its pixels, so that one without nodata has a share of exactly 1.
        """
        amounts = pixels if hectares is None else hectares
        counted_part = float(amounts[1:].sum())
        on_image = counted_part + float(amounts[0])
        if not counted_part:
            return 0.0
        if not self.is_cut:
            return counted_part / on_image
        return None if self.size is None else counted_part / max(self.size, on_image)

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
        sizes = _whole_sizes(self._zoning)
        is_mapped = (self._ids > 0).view(np.uint8)
        in_any_zone = np.zeros(self._ids.shape, np.uint8)
        pixels_in_zones = 0
        hectares_in_zones = 0.0
        partly_mapped = []
        unmapped = []
        for index, (name, polygons) in enumerate(self._zoning.polygons.items()):
            packed_masks = []
            for window, inside in self._zoning.pixels(name):
                in_any_zone[window.slices] |= inside & is_mapped[window.slices]
                packed_masks.append((window, np.packbits(inside, axis=1)))
            outline = shapely.multipolygons(polygons) if polygons else None
            zone = ZonePixels(packed_masks, areas, sizes[index], bool(self._zoning.whole.is_cut[index]), outline)
            pixels, hectares = zone.count(is_mapped, 2)
            pixels_in_zones += int(pixels[1])
            hectares_in_zones += 0 if hectares is None else float(hectares[1])
            if not pixels[1]:
                unmapped.append(name)
            elif (zone.share(pixels, hectares) or 0) < 1 - _NEGLIGIBLE_SHARE:
                partly_mapped.append(name)
            yield name, zone
        self._note_overlaps(in_any_zone, pixels_in_zones, hectares_in_zones)
        self._note_gaps(is_mapped - in_any_zone)
        self._note_zones_off_the_map(partly_mapped, unmapped)

    def _note_overlaps(self, in_any_zone: Array, pixels_in_zones: int, hectares_in_zones: float) -> None:
        """The image is 1 on the mapped ground of the zones. The sums count that once for each zone that it lies in."""
        excess_pixels = pixels_in_zones - int(np.count_nonzero(in_any_zone))
        if not excess_pixels:
            return
        covered = self._hectares(in_any_zone)
        overlap = limit(
            "Zones of {file} overlap, and each counts in full. So their sum is {excess} more than the ground that they "
            "cover.",
            file=self._zoning.name,
            excess=area_text(None if covered is None else hectares_in_zones - covered, excess_pixels),
        )
        self.notes.append(overlap)

    def _note_gaps(self, in_no_zone: Array) -> None:
        pixels = int(np.count_nonzero(in_no_zone))
        if not pixels:
            return
        gaps = limit(
            "{area} ({share} of the map) lie in no zone.",
            area=area_text(self._hectares(in_no_zone), pixels),
            share=SHARES.figure(pixels / np.count_nonzero(self._ids)),
        )
        self.notes.append(gaps)

    def _hectares(self, ones: Array) -> float | None:
        hectares = hectares_by_id(ones, self._zoning.grid, 2)
        return None if hectares is None else float(hectares[1])

    def _note_zones_off_the_map(self, partly_mapped: list[str], unmapped: list[str]) -> None:
        if partly_mapped:
            finding = "These zones are only partly mapped, and only that part counts: {zones}."
            self.notes.append(Note(finding, zones=listing(partly_mapped, 10)))
        if unmapped:
            finding = "These zones hold no pixel of the map: {zones}."
            self.notes.append(Note(finding, zones=listing(unmapped, 10)))


def _whole_sizes(zoning: Zoning) -> list[float | None]:
    """Measure each zone's whole polygon: in hectares, or in pixels if the map is not on the Earth."""
    whole = zoning.whole
    hectares = hectares_of_pixel_shapes(whole.in_pixels, zoning.grid)
    sizes = shapely.area(whole.in_pixels) if hectares is None else hectares
    if whole.other_crs and whole.is_cut.any():  # far from the image, its CRS may distort a zone or have no place for it
        cut_zones = whole.as_read[whole.is_cut]
        sizes[whole.is_cut] = np.nan if hectares is None else hectares_of_shapes(cut_zones, whole.other_crs)
    return [size if size > 0 else None for size in sizes.tolist()]


def mapped_zone(name: str, pixels: ZonePixels, ids: Array, classes: dict[str, int]) -> Zone:
    """Count each class in one zone. ``classes`` gives the value in the map ``ids`` of each class, by its name."""
    counts, hectares = pixels.count(ids, max(classes.values()) + 1)
    mapped_ha = None
    if hectares is not None and counts[1:].any():
        mapped_ha = {class_name: float(hectares[value]) for class_name, value in classes.items()}
    return Zone(
        name=name,
        size_ha=None if hectares is None else pixels.size,
        size_pixels=pixels.size if hectares is None else None,
        mapped_share=pixels.share(counts, hectares),
        mapped_pixels={class_name: int(counts[value]) for class_name, value in classes.items()},
        mapped_ha=mapped_ha,
        outline=pixels.outline,
    )


def count_zones(zoning: Zoning, ids: Array, legend: Legend) -> tuple[tuple[Zone, ...], list[Note]]:
    """Count each class in every zone of a map of class ids. Return the zones, and notes on how they lie on the map."""
    classes = {entry.name: entry.id for entry in legend}
    walk = ZoneWalk(zoning, ids)
    zones = tuple(mapped_zone(name, pixels, ids, classes) for name, pixels in walk)
    return zones, walk.notes
