"""Writing a reducer's features as a GeoTIFF, tile by tile, and recognising such a file later."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Window
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.rasters.gdal import REDUCER_TAG

_CHECKSUM_TAG = "HSIMAP_CHECKSUM"
_MAX_BLOCK_SIDE = 256
_BLOCK_SIDE_MULTIPLE = 16  # as the TIFF format requires
_GDAL_CACHE_BYTES = 128 * 2**20  # by default GDAL would take a twentieth of the machine's memory


def write_features(path: Path, features: Cube, tiles: Iterable[tuple[Window, Array]]) -> None:
    """Write the ``tiles`` of a cube of features as float32, with NaN for nodata.

    The file is not compressed, since that takes long and saves little on such values. Its tags name the reducer's fit,
    and hold a checksum of the values.
    """
    grid = features.grid
    band_count = len(features.bands)
    block_rows = _block_side(grid.rows)
    block_columns = _block_side(grid.columns)
    profile = {
        "height": grid.rows,
        "width": grid.columns,
        "count": band_count,
        "dtype": "float32",
        "nodata": np.nan,
        "crs": grid.crs,
        "transform": grid.transform,
        "tiled": True,
        "blockysize": block_rows,
        "blockxsize": block_columns,
        "interleave": "band",
        "bigtiff": "if_safer",
    }
    assert features.bands.reducer is not None
    with (
        quiet_gdal(),
        rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES),
        rasterio.open(path, "w", "GTiff", **profile) as file,
    ):
        file.descriptions = _band_names(features.bands.reducer, band_count)
        checksum = 0
        for window, values in tiles:
            file.write(values.transpose(2, 0, 1), window=rasterio.windows.Window.from_slices(*window.slices))
            checksum += _checksum(values)
        file.update_tags(**{REDUCER_TAG: features.bands.reducer, _CHECKSUM_TAG: checksum})
    # GDAL writes the last blocks on closing, and only logs it if that fails.
    block_bytes = block_rows * block_columns * band_count * np.dtype(np.float32).itemsize
    block_count = len(grid.window.tiles(block_rows, block_columns))
    if path.stat().st_size < block_count * block_bytes:
        raise OSError("the file was cut short")


def is_feature_file(path: Path) -> bool:
    """Whether `write_features` wrote a file, and its band names and values are still as they were."""
    with quiet_gdal(), rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES), rasterio.open(path) as file:
        reducer_tag = file.tags().get(REDUCER_TAG)
        if not reducer_tag or list(file.descriptions) != _band_names(reducer_tag, file.count):
            return False
        stored_checksum = file.tags().get(_CHECKSUM_TAG)
        if stored_checksum is None:  # an earlier release wrote it
            return True
        return int(stored_checksum) == sum(_checksum(file.read(window=window)) for _, window in file.block_windows())


def _block_side(image_side: int) -> int:
    """Return the side of the file's blocks. A small image gets one block that just covers it."""
    rounded_up = -(-image_side // _BLOCK_SIDE_MULTIPLE) * _BLOCK_SIDE_MULTIPLE
    return min(_MAX_BLOCK_SIDE, rounded_up)


def _checksum(values: Array) -> int:
    """Sum the bit patterns of float32 values. The total for a file is the same however it is cut into tiles."""
    return int(np.nan_to_num(values).view(np.uint32).sum(dtype=np.uint64))


def _band_names(reducer_tag: str, count: int) -> list[str]:
    """Name the bands after the reducer. Its tag is its name followed by a digest of its fit.

    >>> _band_names("pca 3fa92c01d7be", 2)
    ['pca 1', 'pca 2']
    """
    reducer, _, _ = reducer_tag.partition(" ")
    return [f"{reducer} {band + 1}" for band in range(count)]
