"""The masks and areas that a user gives, placed on the pixels of an image.

A *mask* marks the pixels to leave out, and an *area* the only pixels to map. Both are read in the same way: from
polygons, which hold the pixels whose centres lie in them, or from a raster of one band that is not 0 inside.

Throughout, ``image`` is the image's name, for the messages, and ``grid`` is its grid.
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
from hsimap.core.notes import Note, limit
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

_MASK_REASON = "masked"  # as against the provider's reasons, such as "cloud"
_LEAST_NOTED_SHARE = 0.0005  # of an area that lies off the image: less would be shown as 0.0%


@dataclass(frozen=True)
class Area:
    """The part of an image to map. ``inside`` is a boolean array of rows × columns, or None for the whole image."""

    inside: Array | None = None
    name: str = ""
    notes: tuple[Note, ...] = ()
    files: tuple[Path, ...] = ()


def open_mask(source: MaskSource, image: str, grid: Grid) -> Mask:
    mask, _ = _place_on_grid(source, image, grid, "mask")
    return mask


def open_area(source: MaskSource | None, cube: Cube) -> Area:
    """Open the area to map in a cube. Without a source, it is the whole cube."""
    if source is None:
        return Area()
    inside, notes = read_area(source, cube.name, cube.grid)
    name = File(source) if isinstance(source, str | Path) else "<area>"
    return Area(inside, name, tuple(notes), files_among(source))


def read_area(source: MaskSource, image: str, grid: Grid) -> tuple[Array, list[Note]]:
    """Return which pixels lie in an area, as rows × columns, and a note if its polygons reach beyond the image."""
    mask, polygons = _place_on_grid(source, image, grid, "area")
    inside = np.zeros(grid.shape, bool)
    for window in grid.window.tiles(4 * TILE, 4 * TILE):
        inside[window.slices] = mask.read(window)
    if not inside.any():
        raise InputError(
            "The area {area} misses {image}. Check that both belong together, and their CRS.",
            area=mask.source,
            image=image,
        )
    share = _share_off_the_image(polygons, grid)
    if share < _LEAST_NOTED_SHARE:
        return inside, []
    note = limit(
        "{share:.1%} of the area {area} lies off the image, and is in none of the figures.",
        share=share,
        area=mask.source,
    )
    return inside, [note]


def in_memory(source: MaskSource, kind: str) -> FeatureTable | Raster:
    """Read a source that is no file, such as a GeoDataFrame or an array. ``kind`` is ``mask`` or ``area``."""
    return read_geodata(kind, source) if is_geodata(source) else raster_in_memory(kind, source, Request(axes=2))


def _share_off_the_image(polygons: Array, grid: Grid) -> float:
    union = shapely.union_all(shapely.make_valid(polygons))
    if not union.area:
        return 0
    on_image = shapely.clip_by_rect(union, 0, 0, grid.columns, grid.rows)
    return float(1 - on_image.area / union.area)


def _place_on_grid(source: MaskSource, image: str, grid: Grid, kind: str) -> tuple[Mask, Array]:
    """Return the source as a mask on the grid, and its polygons in pixel coordinates. A raster has no polygons."""
    if isinstance(source, str | Path):
        content = _read_file(existing(source), image, grid, kind)
    else:
        content = in_memory(source, kind)
    if isinstance(content, FeatureTable):
        polygons = _polygons_in_pixels(content, image, grid, kind)
        return _polygon_mask(content.name, polygons), polygons
    raster = from_colours(content, as_mask=True)
    if raster.bands != 1:
        raise InputError(
            "The {kind} {file} has {bands} bands. Give one, with 0 outside the {kind}.",
            kind=kind,
            file=raster.name,
            bands=raster.bands,
        )
    return raster_mask(_MASK_REASON, raster.name, raster, grid), np.empty(0, object)


def _read_file(path: Path, image: str, grid: Grid, kind: str) -> FeatureTable | Raster:
    from hsimap.io.feature_files import read_feature_file  # pyogrio loads pandas and Arrow, wherever they are installed

    try:
        with reading(path, "polygons"):
            return read_feature_file(path, image, grid) or open_raster(path, Request(axes=2))
    except SeveralLayersError as error:
        raise InputError("Save the {kind} as a file of its own: {layers}.", kind=kind, layers=error.finding) from None


def _polygons_in_pixels(table: FeatureTable, image: str, grid: Grid, kind: str) -> Array:
    with reading(table.name, "polygons"):
        shapes, _ = in_pixels(table, image, grid)
    is_polygon = (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
    if not is_polygon.any():
        raise InputError("The {kind} {file} has no polygon. Draw it with polygons.", kind=kind, file=table.name)
    return shapes[is_polygon]


def _polygon_mask(name: str, polygons: Array) -> Mask:
    """Make a mask that rasterizes, for each window, those polygons whose bounding boxes reach into it."""
    left, top, right, bottom = shapely.bounds(polygons).T

    def read(window: Window) -> Array:
        is_near = (left < window.right) & (right > window.left) & (top < window.bottom) & (bottom > window.top)
        if not is_near.any():
            return np.zeros(window.shape, bool)
        with quiet_gdal():
            corner = Affine.translation(window.left, window.top)
            return rasterize(list(polygons[is_near]), window.shape, transform=corner, dtype="uint8") > 0

    return Mask(_MASK_REASON, name, read)
