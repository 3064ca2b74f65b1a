"""How much of each class a map shows in each zone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.grid import Window
from hsimap.core.labels import Legend
from hsimap.core.messages import counted, listing
from hsimap.io.zone_files import Zoning
from hsimap.mapping.hectares import PixelAreas, pixel_areas

_WORTH_NAMING = 0.01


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
    """The pixels of one zone, as masks of windows with a bit for each pixel."""

    windows: Sequence[tuple[Window, Array]]
    areas: PixelAreas | None

    def count(self, image: Array, size: int) -> tuple[Array, Array | None]:
        """The pixels and the hectares that each of an image's values, from 0 to ``size``, has in the zone."""
        pixels, metres = np.zeros(size, np.int64), np.zeros(size)
        for window, inside in self._masks():
            values = image[window.slices][inside]
            pixels += np.bincount(values, minlength=size)
            if self.areas:
                metres += np.bincount(values, np.broadcast_to(self.areas(window), window.shape)[inside], size)
        return pixels, (metres / 10_000).round(8) if self.areas else None

    def holds(self, positions: Array) -> Array:
        """Which of these (row, column) pairs lie in the zone."""
        held = np.zeros(len(positions), bool)
        for window, inside in self._masks():
            local = positions - (window.top, window.left)
            near = ((local >= 0) & (local < window.shape)).all(axis=1)
            held[near] = inside[tuple(local[near].T)]
        return held

    def _masks(self) -> Iterator[tuple[Window, Array]]:
        for window, packed in self.windows:
            yield window, np.unpackbits(packed, axis=1, count=window.shape[1]).view(bool)


class ZoneWalk:
    """Goes through the zones of a map whose 0 is nodata, and then has `notes` on how they lie on it."""

    def __init__(self, zoning: Zoning, ids: Array) -> None:
        self._zoning, self._ids = zoning, ids
        self.notes = list(zoning.notes)

    def __iter__(self) -> Iterator[tuple[str, ZonePixels]]:
        zoning, areas = self._zoning, pixel_areas(self._zoning.grid)
        covered, in_zones, empty, partly = np.zeros(self._ids.shape, bool), 0, [], []
        for name, polygons in zoning.polygons.items():
            windows, pixels, mapped = [], 0, 0
            for window, inside in zoning.pixels(name):
                on_map = inside & (self._ids[window.slices] > 0)
                covered[window.slices] |= on_map
                pixels, mapped = pixels + int(inside.sum()), mapped + int(on_map.sum())
                windows.append((window, np.packbits(inside, axis=1)))
            in_zones += mapped
            if not mapped:
                empty.append(name)
            elif mapped < (1 - _WORTH_NAMING) * pixels or self._overhangs(polygons):
                partly.append(name)
            yield name, ZonePixels(windows, areas)
        self._note(int(covered.sum()), in_zones, empty, partly)

    def _overhangs(self, polygons: list[shapely.Polygon]) -> bool:
        left, top, right, bottom = shapely.total_bounds(polygons)
        return bool(max(-left, -top, right - self._zoning.grid.columns, bottom - self._zoning.grid.rows) > 1)

    def _note(self, covered: int, in_zones: int, empty: list[str], partly: list[str]) -> None:
        name, mapped = self._zoning.name, np.count_nonzero(self._ids)
        if in_zones > covered:
            self.notes.append(
                f"Zones of {name} overlap, and each counts in full. So their sum is "
                f"{counted(in_zones - covered, 'pixel')} more than the ground that they cover."
            )
        if mapped > covered:
            self.notes.append(
                f"{mapped - covered:,} pixels ({1 - covered / mapped:.1%} of the map) lie in no zone of {name}."
            )
        if partly:
            self.notes.append(f"These zones are only partly mapped, and only that part counts: {listing(partly, 10)}.")
        if empty:
            self.notes.append(f"These zones hold no pixel of the map: {listing(empty, 10)}.")


def mapped_zone(name: str, pixels: ZonePixels, ids: Array, classes: dict[str, int]) -> Zone:
    """``classes`` gives the value in ``ids`` of each class, by its name."""
    counts, hectares = pixels.count(ids, max(classes.values()) + 1)
    return Zone(
        name=name,
        mapped_pixels={key: int(counts[value]) for key, value in classes.items()},
        mapped_ha=None if hectares is None else {key: float(hectares[value]) for key, value in classes.items()},
    )


def count_zones(zoning: Zoning, ids: Array, legend: Legend) -> tuple[tuple[Zone, ...], list[str]]:
    """The zones of a map of class ids, and notes."""
    walk, classes = ZoneWalk(zoning, ids), {entry.name: entry.id for entry in legend}
    return tuple(mapped_zone(name, pixels, ids, classes) for name, pixels in walk), walk.notes
