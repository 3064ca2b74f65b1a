"""The mask that a user gives: polygons, or a raster that is not 0 where pixels are to be left out."""

from pathlib import Path

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.io.formats import VECTOR_ENDINGS, existing, open_raster
from hsimap.io.gdal import quiet_gdal
from hsimap.io.masks import raster_mask
from hsimap.io.raster import Request, array_raster
from hsimap.io.vectors.ogr import read_ogr
from hsimap.io.vectors.placing import in_pixels

MaskSource = Array | str | Path
_REASON = "masked"


def open_mask(source: MaskSource, image: str, grid: Grid) -> Mask:
    if not isinstance(source, str | Path):
        raster = array_raster("<mask array>", np.asanyarray(source))
    elif (path := existing(source)).suffix.lower() in VECTOR_ENDINGS:
        return _polygon_mask(path, image, grid)
    else:
        raster = open_raster(path, Request(axes=2))
    if raster.bands != 1:
        raise InputError(f"The mask {raster.name} has {raster.bands} bands. Give one, with 0 where the image is good.")
    return raster_mask(_REASON, raster.name, raster, grid)


def _polygon_mask(path: Path, image: str, grid: Grid) -> Mask:
    with reading(path, "a mask"):
        shapes, _ = in_pixels(read_ogr(path), image, grid)
    shapes = shapes[shapely.get_dimensions(shapes) == 2]
    if not len(shapes):
        raise InputError(f"The mask {path} has no polygon. Draw polygons around what is to be left out.")
    left, top, right, bottom = shapely.bounds(shapes).T

    def read(window: Window) -> Array:
        near = (left < window.right) & (right > window.left) & (top < window.bottom) & (bottom > window.top)
        if not near.any():
            return np.zeros(window.shape, bool)
        with quiet_gdal():
            corner = Affine.translation(window.left, window.top)
            return rasterize(list(shapes[near]), window.shape, transform=corner, dtype="uint8") > 0

    return Mask(_REASON, str(path), read)
