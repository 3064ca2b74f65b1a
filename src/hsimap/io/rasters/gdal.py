"""GeoTIFF, and whatever else GDAL opens."""

import threading
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import MaskFlags

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import File
from hsimap.io.coordinate_systems import map_grid, quiet_gdal
from hsimap.io.rasters.band_facts import BandFacts, described
from hsimap.io.rasters.gdal_tags import dataset_facts
from hsimap.io.rasters.raster import Raster, check_size, control_points_note
from hsimap.io.rasters.unpacking import Blocks, Unpacked, worth_unpacking
from hsimap.io.styles import gdal_styles

#: Names the reducer in the files that `hsimap reduce` writes.
REDUCER_TAG = "HSIMAP_REDUCER"
_FORMATS = {"GTiff": "GeoTIFF", "LAN": "ERDAS", "HFA": "ERDAS Imagine", "EHdr": "ESRI raw"}
_MAX_BLOCK_BYTES = 2 * 10**9


def open_gdal(path: Path | str, beside: Sequence[BandFacts] = (), foreign: str = "") -> Raster:
    """``path`` is text for a file in an archive, as GDAL names that.

    ``beside`` is what a header says of the bands. ``foreign`` says why it must not be read as raw ENVI.
    """
    with reading(path, "an image"), quiet_gdal():
        dataset = rasterio.open(path)
        grid = grid_of(dataset)
        if dataset.driver == "ENVI":
            cause = foreign or "its header does not begin with 'ENVI'"
            raise InputError(f"{path} may not be laid out as its header says: {cause}. Export it as GeoTIFF or ENVI.")
        if not dataset.count or (dataset.driver.startswith(("netCDF", "HDF")) and grid.transform is None):
            raise InputError(
                f"{path} is a container ({dataset.driver}) whose layout does not say which array is the image "
                "or which axis the bands. Export the cube as GeoTIFF or ENVI."
            )
        if dataset.count == 1 and dataset.driver == "GTiff" and dataset.subdatasets:
            raise InputError(f"{path} has several pages of one band. Save them as the bands of one image.")
        check_size(path, *grid.shape, dataset.count)
        dtype = np.result_type(*set(dataset.dtypes))
        if np.prod(dataset.block_shapes[0], dtype=float) * dtype.itemsize > _MAX_BLOCK_BYTES:
            raise InputError(f"{path} claims blocks of over 2 GB each. If that is true, save it as a tiled GeoTIFF.")
        # GDAL masks by an alpha band only among two or four, and takes any fourth band of bytes for one.
        flags = dataset.mask_flag_enums[0]
        masked = MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags
        lock = threading.Lock()

        def read(window: Window) -> Array:
            with lock, reading(path, "an image"):
                return _read(dataset, window, masked).transpose(1, 2, 0)

        def fetch(window: Window) -> Array:
            """From a dataset of its own, which needs no lock and frees GDAL's cache of its blocks when closed."""
            with reading(path, "an image"), quiet_gdal():
                reopened = rasterio.open(whole_path)
            with reading(path, "an image"), reopened:
                return _read(reopened, window, masked)

        kept = np.result_type(dtype, np.float32) if masked else dtype
        whole_path = path.absolute() if isinstance(path, Path) else path
        large = worth_unpacking(grid.rows * grid.columns * dataset.count * kept.itemsize)
        unplaced = grid.transform is None and (dataset.gcps[0] or dataset.rpcs)
        raster = Raster(
            File(path),
            _FORMATS.get(dataset.driver, dataset.driver),
            grid,
            bands=dataset.count,
            dtype=dtype,
            read=Unpacked(fetch, (*grid.shape, dataset.count), kept, dataset.block_shapes[0]) if large else read,
            styles=gdal_styles(dataset) if dataset.count == 1 else {},
            notes=(control_points_note(path),) if unplaced else (),
            reducer=dataset.tags().get(REDUCER_TAG),
            blocks=Blocks(fetch, kept, dataset.block_shapes[0]),
        )
        return described(raster, *dataset_facts(path, dataset, beside))


def _read(dataset: rasterio.DatasetReader, window: Window, masked: bool) -> Array:
    area = rasterio.windows.Window.from_slices(*window.slices)
    if len(set(dataset.dtypes)) == 1:
        values = dataset.read(window=area)
    else:  # as in a VRT of separate files
        values = np.stack([dataset.read(band, window=area) for band in dataset.indexes])
    return np.where(dataset.read_masks(1, window=area), values, np.float32("nan")) if masked else values


def grid_of(dataset: rasterio.DatasetReader) -> Grid:
    return map_grid(dataset.shape, dataset.transform, dataset.crs)
