"""A basemap: a sharper image of the user's own, such as an aerial photograph, to label from.

Each tile that the page asks for is warped from that image onto the cube's grid, or onto a finer division of it.
At zoom *level* n, one pixel of a tile is 2ⁿ of the cube's pixels wide. So level 0 is the cube's own grid, and the
negative levels, which only a basemap has, divide it: −1 into halves, −2 into quarters, and so on.
"""

import math
import threading
from dataclasses import astuple
from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.enums import ColorInterp, Resampling
from rasterio.warp import reproject

from hsimap.app.scene.imagery import TILE_SIDE, Picture
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import File
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.rasters.formats import existing
from hsimap.io.rasters.gdal import grid_of
from hsimap.io.stacks.resampling import footprint, pixel_ratio
from hsimap.report.pictures import stretch_limits, stretched

_FINEST_LEVEL = -10  # 1,024 of a tile's pixels across one of the cube's
_ASPECT_TOLERANCE = 0.02  # by which the aspect ratios of two images without a georeference may differ
_STAND_IN_CRS = "EPSG:3857"  # GDAL needs a CRS to warp. If either image has none, both are taken to share this one.
_RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)


def open_basemap(source: str | Path, cube: Cube) -> Picture:
    """Open any image that GDAL reads. Unless it and the cube are georeferenced, it is taken to cover just the cube."""
    path = existing(source)
    with reading(path, "a basemap"), quiet_gdal():
        basemap = _Basemap(path, cube)
    pixels_per_cube_pixel = pixel_ratio(target=basemap.cube_grid, source=basemap.grid)  # by area
    # Each halving of a pixel's side makes four pixels of one. A rounding error must not add a halving.
    halvings = math.ceil(math.log2(pixels_per_cube_pixel) / 2 - 0.01)
    finest_level = int(np.clip(-halvings, _FINEST_LEVEL, 0))
    return Picture(path.name, "Your own image. The map never learns from it.", basemap.draw, finest=finest_level)


class _Basemap:
    """An open image. Its ``grid`` and the ``cube_grid`` both have a transform, which is made up if need be."""

    def __init__(self, path: Path, cube: Cube) -> None:
        self._path = path
        self._dataset = rasterio.open(path)
        self._lock = threading.Lock()  # a GDAL dataset serves one thread at a time
        self.grid = grid_of(self._dataset)
        self._plots = cube.grid.plots if isinstance(cube.grid, PlotGrid) else ()
        self.cube_grid = cube.grid.ground
        if self.grid.transform is None or self.cube_grid.transform is None:
            self._stretch_over(cube)
        covered = footprint(self.cube_grid, self.grid)
        if covered is None:
            raise InputError(
                "The basemap {file} misses {cube}. Check that both show the same ground.",
                file=File(path.name),
                cube=cube.name,
            )
        self._bands = _rgb_bands(self._dataset)
        self._palette = None
        if self._dataset.colorinterp[0] == ColorInterp.palette:
            self._palette = np.array([colour[:3] for colour in self._dataset.colormap(1).values()])
        self._has_display_colours = self._dataset.dtypes[0] == "uint8" or self._palette is not None
        self._limits = None if self._has_display_colours else self._stretch_limits(covered)

    def _stretch_over(self, cube: Cube) -> None:
        """Give both grids transforms by which the image covers exactly the cube."""
        pixel_height, pixel_width = np.divide(cube.grid.shape, self.grid.shape)
        if abs(pixel_height / pixel_width - 1) > _ASPECT_TOLERANCE:
            raise InputError(
                "The basemap {file} is {size}, and {cube} is {cube_size}, so they cannot cover the same ground. "
                "Cut it to the cube, or georeference both.",
                file=File(self._path.name),
                size=self.grid,
                cube=cube.name,
                cube_size=cube.grid,
            )
        self.grid = Grid(*self.grid.shape, Affine.scale(pixel_width, -pixel_height))
        self.cube_grid = Grid(*cube.grid.shape, Affine.scale(1, -1))

    def _stretch_limits(self, window: Window) -> Array | None:
        """Find the values to show as black and as white, which all tiles share.

        A large window is read coarsely, which may miss a small patch of data. If none is found the result is None, and
        each tile is then stretched between limits of its own.
        """
        values, _ = self._read(window)
        image = np.moveaxis(values, 0, -1)
        is_valid = has_data(image)
        return stretch_limits(image[is_valid]) if is_valid.any() else None

    def draw(self, level: int, row: int, column: int) -> Array:
        """Return one tile as rows × columns × RGBA, transparent where the basemap has no data."""
        scale = 2.0**level
        top = row * TILE_SIDE
        left = column * TILE_SIDE
        tile = Window(top, left, top + TILE_SIDE, left + TILE_SIDE)
        values = self._plots_in(tile, scale) if self._plots else self._warped_onto(self._scaled_grid(tile, scale))
        image = np.moveaxis(values, 0, -1)
        if self._has_display_colours:
            return np.dstack([np.nan_to_num(image).round(), 255 * has_data(image)]).astype(np.uint8)
        return stretched(image, self._limits)

    def _scaled_grid(self, window: Window, scale: float, shift: tuple[int, int] = (0, 0)) -> Grid:
        """The grid of a window whose pixels each span ``scale`` of the cube's, moved by some of the cube's pixels."""
        assert self.cube_grid.transform is not None
        top, left = np.add((window.top, window.left), np.divide(shift, scale))
        transform = _scaled_transform(self.cube_grid.transform, scale, scale, left, top)
        return Grid(*window.shape, transform, self.cube_grid.crs)

    def _plots_in(self, tile: Window, scale: float) -> Array:
        """Return the basemap under each plot in a tile, as 3 × rows × columns with NaN between them."""
        values = np.full((3, *tile.shape), np.nan, np.float32)
        for plot in self._plots:
            shown = tile.overlap(Window(*(round(edge / scale) for edge in astuple(plot.window))))
            if shown:
                values[:, *shown.within(tile).slices] = self._warped_onto(self._scaled_grid(shown, scale, plot.shift))
        return values

    def _warped_onto(self, tile: Grid) -> Array:
        """Return the basemap on a tile's grid, as 3 × rows × columns with NaN for nodata."""
        values = np.full((3, *tile.shape), np.nan, np.float32)
        window = footprint(tile, self.grid)
        if window is None:
            return values
        with self._lock, reading(self._path, "a basemap"):
            source, source_transform = self._read(window)
        both_have_crs = self.grid.crs and tile.crs
        reproject(
            source,
            values,
            src_transform=source_transform,
            dst_transform=tile.transform,
            src_crs=self.grid.crs if both_have_crs else _STAND_IN_CRS,
            dst_crs=tile.crs if both_have_crs else _STAND_IN_CRS,
            src_nodata=np.nan,
            dst_nodata=np.nan,
            resampling=Resampling.bilinear,
        )
        return values

    def _read(self, window: Window) -> tuple[Array, Affine]:
        """Read a window no finer than a tile needs. Returns 3 × rows × columns, NaN at nodata, and their transform."""
        assert self.grid.transform is not None
        area = rasterio.windows.Window.from_slices(*window.slices)
        shape = [min(length, 2 * TILE_SIDE) for length in window.shape]
        stored = self._dataset.read(self._bands, window=area, out_shape=(3, *shape), masked=True)
        values = stored.data
        if self._palette is not None:
            values = np.moveaxis(self._palette[values[0]], -1, 0)
        is_nodata = np.ma.getmaskarray(stored).all(axis=0)
        values = np.where(is_nodata, np.nan, values).astype(np.float32)
        down, across = np.divide(window.shape, shape)
        return values, _scaled_transform(self.grid.transform, across, down, window.left / across, window.top / down)


def _rgb_bands(dataset: rasterio.DatasetReader) -> list[int]:
    """Return the bands to show, counted from 1: those marked red, green and blue, the first three, or one as grey."""
    kinds = dataset.colorinterp
    if all(kind in kinds for kind in _RGB):
        return [kinds.index(kind) + 1 for kind in _RGB]
    return [1, 2, 3] if dataset.count >= 3 else [1, 1, 1]


def _scaled_transform(transform: Affine, across: float, down: float, left: float, top: float) -> Affine:
    """Return the transform of a grid whose pixels are ``across`` times as wide and ``down`` times as high.

    Its origin lies ``left`` columns and ``top`` rows from the old one, counted in the new pixels.
    """
    new_to_old = np.array([[across, 0, across * left], [0, down, down * top], [0, 0, 1]])
    matrix = np.reshape(tuple(transform), (3, 3)) @ new_to_old
    return Affine(*matrix[:2].ravel())
