"""The reader of GeoTIFF, and of any other format that GDAL opens and for which we have no reader of our own."""

import math
import threading
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import MaskFlags

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import File
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import map_grid, quiet_gdal
from hsimap.io.plot_files import read_plots, with_listed_plots
from hsimap.io.rasters.band_facts import BandFacts, with_agreeing_facts
from hsimap.io.rasters.gdal_tags import dataset_facts
from hsimap.io.rasters.raster import Raster, check_size, control_points_note
from hsimap.io.rasters.unpacking import Blocks, Unpacked, worth_unpacking
from hsimap.io.styles import gdal_styles

#: The tag that names the reducer, in a file of features that we wrote.
REDUCER_TAG = "HSIMAP_REDUCER"
# The usual names of the formats, by GDAL's driver.
_FORMATS = {"GTiff": "GeoTIFF", "LAN": "ERDAS", "HFA": "ERDAS Imagine", "EHdr": "ESRI raw"}
#: A file with so few bytes of values, such as a field plot, is read only once. Each call of GDAL costs more than that.
_SMALL_FILE_BYTES = 2 * 10**6
_MAX_BLOCK_BYTES = 2 * 10**9


def open_gdal(path: Path | str, header_facts: Sequence[BandFacts] = (), driver: str | None = None) -> Raster:
    """Open an image with GDAL. A file in an archive is given as text, in GDAL's notation.

    ``header_facts`` are what a header beside the image says of its bands. ``driver`` names the format, if it is known.
    """
    name = File(path)
    with reading(name, "an image"), quiet_gdal():
        dataset = rasterio.open(path, driver=driver)
        grid = with_listed_plots(dataset, grid_of(dataset))
        _check_layout(name, dataset, grid)
        dtype = np.result_type(*set(dataset.dtypes))
        block_shape = dataset.block_shapes[0]
        if np.prod(block_shape, dtype=float) * dtype.itemsize > _MAX_BLOCK_BYTES:
            raise InputError(
                "{file} claims blocks of over 2 GB each. If that is true, save it as a tiled GeoTIFF.", file=name
            )
        # GDAL's own use of alpha bands is unreliable: it masks by one only among two or four bands, and takes any
        # fourth band of bytes for one. So those are left to `StoredCube`.
        mask_flags = dataset.mask_flag_enums[0]
        has_mask = MaskFlags.per_dataset in mask_flags and MaskFlags.alpha not in mask_flags
        dtype_as_read = np.result_type(dtype, np.float32) if has_mask else dtype
        absolute_path = path.absolute() if isinstance(path, Path) else path
        lock = threading.Lock()

        def read_from(file: rasterio.DatasetReader, window: Window) -> Array:
            if isinstance(grid, PlotGrid):
                return read_plots(lambda on_ground: _read(file, on_ground, has_mask), grid, window, file.nodata)
            return _read(file, window, has_mask)

        shape = (*grid.shape, dataset.count)
        size_bytes = math.prod(shape) * dtype_as_read.itemsize
        read_whole = cache(lambda: read_from(dataset, grid.window).transpose(1, 2, 0))

        def read(window: Window) -> Array:
            with lock, reading(name, "an image"):
                if size_bytes <= _SMALL_FILE_BYTES:
                    return read_whole()[window.slices].copy()
                return read_from(dataset, window).transpose(1, 2, 0)

        def fetch(window: Window) -> Array:
            """Read from a dataset of its own, which needs no lock, and frees its blocks in GDAL's cache when closed."""
            with reading(name, "an image"), quiet_gdal():
                reopened = rasterio.open(absolute_path, driver=driver)
            with reading(name, "an image"), reopened:
                return read_from(reopened, window)

        is_large = worth_unpacking(size_bytes)
        has_only_control_points = grid.ground.transform is None and (dataset.gcps[0] or dataset.rpcs)
        raster = Raster(
            name,
            _FORMATS.get(dataset.driver, dataset.driver),
            grid,
            bands=dataset.count,
            dtype=dtype,
            read=Unpacked(fetch, shape, dtype_as_read, block_shape) if is_large else read,
            styles=gdal_styles(dataset) if dataset.count == 1 else {},
            notes=(control_points_note(name),) if has_only_control_points else (),
            reducer=dataset.tags().get(REDUCER_TAG),
            blocks=Blocks(fetch, dtype_as_read, block_shape),
        )
        return with_agreeing_facts(raster, *dataset_facts(name, dataset, header_facts))


def _check_layout(name: File, dataset: rasterio.DatasetReader, grid: Grid) -> None:
    """Refuse a file that GDAL opens, but might not show as the image that it is."""
    if dataset.driver == "ENVI":  # which our own reader has turned down
        raise InputError(
            "{file} may not be laid out as its header says: that does not begin with 'ENVI', or gives another file "
            "type. Export it as GeoTIFF or ENVI.",
            file=name,
        )
    is_container = dataset.driver.startswith(("netCDF", "HDF"))
    if not dataset.count or (is_container and grid.transform is None):
        raise InputError(
            "{file} is a container ({driver}) whose layout does not say which array is the image "
            "or which axis the bands. Export the cube as GeoTIFF or ENVI.",
            file=name,
            driver=dataset.driver,
        )
    if dataset.count == 1 and dataset.driver == "GTiff" and dataset.subdatasets:
        raise InputError("{file} has several pages of one band. Save them as the bands of one image.", file=name)
    check_size(name, *grid.shape, dataset.count)


def _read(dataset: rasterio.DatasetReader, window: Window, has_mask: bool) -> Array:
    """Read a window as bands × rows × columns, with NaN wherever the dataset's mask hides a pixel."""
    area = rasterio.windows.Window.from_slices(*window.slices)
    if len(set(dataset.dtypes)) == 1:
        values = dataset.read(window=area)
    else:  # as in a VRT of separate files
        values = np.stack([dataset.read(band, window=area) for band in dataset.indexes])
    return np.where(dataset.read_masks(1, window=area), values, np.float32("nan")) if has_mask else values


def grid_of(dataset: rasterio.DatasetReader) -> Grid:
    return map_grid(dataset.shape, dataset.transform, dataset.crs)
