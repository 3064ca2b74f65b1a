"""GeoTIFF, and whatever else GDAL opens."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, MaskFlags

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.io.raster import MARKED_BAD, Raster, check_size
from hsimap.io.styles import gdal_styles
from hsimap.io.unpacking import Unpacked, worth_unpacking
from hsimap.io.wavelengths import band_list, described_centres, in_nanometres

#: Names the reducer in the files that `hsimap reduce` writes.
REDUCER_TAG = "HSIMAP_REDUCER"
_FORMATS = {"GTiff": "GeoTIFF", "LAN": "ERDAS", "HFA": "ERDAS Imagine", "EHdr": "ESRI raw"}
_MAX_BLOCK_BYTES = 2 * 10**9
_opening = threading.Lock()  # the filters of warnings are shared by all threads


@contextmanager
def quiet_gdal() -> Iterator[None]:
    """An image without a place on the map is ordinary here, so rasterio need not warn of it."""
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        yield


def open_gdal(path: Path, centres: Array | None = None, foreign: str = "") -> Raster:
    """``centres`` come from a header beside the file. ``foreign`` says why it must not be read as raw ENVI."""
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
        dtype = np.dtype(dataset.dtypes[0])
        if np.prod(dataset.block_shapes[0], dtype=float) * dtype.itemsize > _MAX_BLOCK_BYTES:
            raise InputError(f"{path} claims blocks of over 2 GB each. If that is true, save it as a tiled GeoTIFF.")
        masked = MaskFlags.per_dataset in dataset.mask_flag_enums[0]
        lock = threading.Lock()

        def read(window: Window) -> Array:
            with lock, reading(path, "an image"):
                return _read(dataset, window, masked).transpose(1, 2, 0)

        def fetch(window: Window) -> Array:
            """From a dataset of its own, which needs no lock and frees GDAL's cache of its blocks when closed."""
            with reading(path, "an image"), _opening, quiet_gdal():
                own = rasterio.open(whole_path)
            with reading(path, "an image"), own:
                return _read(own, window, masked)

        kept, whole_path = np.result_type(dtype, np.float32) if masked else dtype, path.absolute()
        large = worth_unpacking(grid.rows * grid.columns * dataset.count * kept.itemsize)
        unused = {"transparency": np.array([use == ColorInterp.alpha for use in dataset.colorinterp])}
        if (good := _per_band(dataset, "bbl")) is not None:
            unused[MARKED_BAD] = good == 0
        unplaced = grid.transform is None and (dataset.gcps[0] or dataset.rpcs)
        return Raster(
            str(path),
            _FORMATS.get(dataset.driver, dataset.driver),
            grid,
            dataset.count,
            dtype,
            Unpacked(fetch, (*grid.shape, dataset.count), kept, dataset.block_shapes[0]) if large else read,
            dataset.nodata,
            unused,
            _wavelengths(dataset, centres),
            np.array(dataset.scales),
            np.array(dataset.offsets),
            styles=gdal_styles(dataset) if dataset.count == 1 else {},
            notes=(f"{path} is placed only by control points, which the map will not carry.",) if unplaced else (),
            reducer=dataset.tags().get(REDUCER_TAG),
        )


def _read(dataset: rasterio.DatasetReader, window: Window, masked: bool) -> Array:
    area = rasterio.windows.Window.from_slices(*window.slices)
    values = dataset.read(window=area)
    return np.where(dataset.read_masks(1, window=area), values, np.float32("nan")) if masked else values


def grid_of(dataset: rasterio.DatasetReader) -> Grid:
    transform = dataset.transform
    if transform.is_identity or transform.is_degenerate or not np.isfinite(tuple(transform)).all():
        return Grid(dataset.height, dataset.width)
    arbitrary = not dataset.crs or dataset.crs.wkt.startswith('LOCAL_CS["Arbitrary"')
    return Grid(dataset.height, dataset.width, transform, None if arbitrary else dataset.crs)


def _tag(dataset: rasterio.DatasetReader, band: int, domain: str, *keys: str) -> str:
    tags = {name.lower(): value for name, value in dataset.tags(band, domain or None).items()}
    return next((tags[key] for key in keys if key in tags), "")


def _per_band(dataset: rasterio.DatasetReader, *keys: str, domains: tuple[str, ...] = ("", "ENVI")) -> Array | None:
    """A tag on every band, or one list on the whole dataset."""
    for domain in domains:
        for bands in dataset.indexes, [0]:
            values = band_list(" ".join(_tag(dataset, band, domain, *keys) for band in bands), dataset.count)
            if values is not None:
                return values
    return None


def _wavelengths(dataset: rasterio.DatasetReader, beside: Array | None) -> Array | None:
    unit = _tag(dataset, 1, "", "wavelength_units") or _tag(dataset, 0, "", "wavelength_units")
    places = (
        in_nanometres(_per_band(dataset, "wavelength", "wavelengths"), unit),
        beside if beside is not None and len(beside) == dataset.count else None,
        described_centres(dataset.descriptions),
        in_nanometres(_per_band(dataset, "central_wavelength_um", domains=("IMAGERY",))),  # last: rounded to whole nm
    )
    return next((centres for centres in places if centres is not None), None)
