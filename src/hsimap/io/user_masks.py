"""The mask or the area that a user gives: polygons, or a raster that is not 0 inside.

The ground at whose boundary a map stops.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, Mask
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import TILE, Grid, Window
from hsimap.core.messages import File
from hsimap.io.colour_masks import from_colours
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.outputs.replacing import files_among
from hsimap.io.rasters.alignment import raster_mask
from hsimap.io.rasters.formats import existing, open_raster, raster_in_memory
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.rasters.xarrays import Xarray
from hsimap.io.vectors.feature_table import FeatureTable, SeveralLayersError
from hsimap.io.vectors.geodata import GeoData, is_geodata, read_geodata
from hsimap.io.vectors.placing import in_pixels

MaskSource: TypeAlias = Array | Xarray | GeoData | shapely.Geometry | str | Path
_REASON = "masked"


def open_mask(source: MaskSource, image: str, grid: Grid) -> Mask:
    return _open(source, image, grid, "mask")[0]


def read_area(source: MaskSource, image: str, grid: Grid) -> tuple[Array, list[str]]:
    """Which pixels have their centres inside an area, and a note if its polygons reach beyond the image."""
    (mask, shapes), inside = _open(source, image, grid, "area"), np.zeros(grid.shape, bool)
    for window in grid.window.tiles(4 * TILE, 4 * TILE):
        inside[window.slices] = mask.read(window)
    if not inside.any():
        raise InputError(f"The area {mask.source} misses {image}. Check that both belong together, and their CRS.")
    whole = shapely.union_all(shapely.make_valid(shapes))
    beyond = 1 - shapely.clip_by_rect(whole, 0, 0, grid.columns, grid.rows).area / whole.area if whole.area else 0
    note = f"{beyond:.1%} of the area {mask.source} lies off the image, and is in none of the figures."
    return inside, [note] if beyond >= 0.0005 else []


def _open(source: MaskSource, image: str, grid: Grid, kind: str) -> tuple[Mask, Array]:
    """The mask, and its polygons in pixels if it has any."""
    found = (
        _read_file(existing(source), image, grid, kind) if isinstance(source, str | Path) else in_memory(source, kind)
    )
    if isinstance(found, FeatureTable):
        with reading(found.name, "polygons"):
            shapes, _ = in_pixels(found, image, grid)
        if not len(shapes := shapes[(shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)]):
            raise InputError(f"The {kind} {found.name} has no polygon. Draw it with polygons.")
        return _polygon_mask(found.name, shapes), shapes
    if (found := from_colours(found, as_mask=True)).bands != 1:
        raise InputError(f"The {kind} {found.name} has {found.bands} bands. Give one, with 0 outside the {kind}.")
    return raster_mask(_REASON, found.name, found, grid), np.empty(0, object)


def in_memory(source: MaskSource, kind: str) -> FeatureTable | Raster:
    """``kind`` is ``mask`` or ``area``."""
    return read_geodata(kind, source) if is_geodata(source) else raster_in_memory(kind, source, Request(axes=2))


def _read_file(path: Path, image: str, grid: Grid, kind: str) -> FeatureTable | Raster:
    from hsimap.io.feature_files import read_feature_file  # pyogrio loads pandas and Arrow, wherever they are installed

    try:
        with reading(path, "polygons"):
            return read_feature_file(path, image, grid) or open_raster(path, Request(axes=2))
    except SeveralLayersError as error:
        raise InputError(f"Save the {kind} as a file of its own: {error.finding}.") from None


def _polygon_mask(name: str, shapes: Array) -> Mask:
    left, top, right, bottom = shapely.bounds(shapes).T

    def read(window: Window) -> Array:
        near = (left < window.right) & (right > window.left) & (top < window.bottom) & (bottom > window.top)
        if not near.any():
            return np.zeros(window.shape, bool)
        with quiet_gdal():
            corner = Affine.translation(window.left, window.top)
            return rasterize(list(shapes[near]), window.shape, transform=corner, dtype="uint8") > 0

    return Mask(_REASON, name, read)


@dataclass(frozen=True)
class Area:
    """``inside`` says which pixels to map. It is None for the whole image."""

    inside: Array | None = None
    name: str = ""
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()


def open_area(source: MaskSource | None, cube: Cube) -> Area:
    if source is None:
        return Area()
    (inside, notes), files = read_area(source, cube.name, cube.grid), files_among(source)
    name = File(source) if isinstance(source, str | Path) else "<area>"
    return Area(inside, name, tuple(notes), files)
