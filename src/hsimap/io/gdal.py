"""GeoTIFF, and whatever else GDAL opens."""

import re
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
from hsimap.io.raster import Raster, band_list, in_nanometres

#: Names the reducer in the files that `hsimap reduce` writes.
REDUCER_TAG = "HSIMAP_REDUCER"
_DESCRIBED_CENTRE = re.compile(r"(\d+\.?\d*)\s*(?:nanomet|micromet|nm\b|[uµμ]m\b)", re.IGNORECASE)


@contextmanager
def quiet_gdal() -> Iterator[None]:
    """An image without a place on the map is ordinary here, so rasterio need not warn of it."""
    with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
        yield


def open_gdal(path: Path) -> Raster:
    with reading(path, "an image"), quiet_gdal():
        dataset = rasterio.open(path)
        grid = _grid(dataset)
        if not dataset.count or (dataset.driver.startswith(("netCDF", "HDF")) and grid.transform is None):
            raise InputError(
                f"{path} is a container ({dataset.driver}) whose layout does not say which array is the image "
                "or which axis the bands. Export the cube as GeoTIFF or ENVI."
            )
        masked = MaskFlags.per_dataset in dataset.mask_flag_enums[0]
        lock = threading.Lock()

        def read(window: Window) -> Array:
            area = rasterio.windows.Window.from_slices(*window.slices)
            with lock, reading(path, "an image"):
                values = dataset.read(window=area)
                if masked:
                    values = np.where(dataset.read_masks(1, window=area), values, np.float32("nan"))
            return values.transpose(1, 2, 0)

        good = _per_band(dataset, "bbl")
        unplaced = grid.transform is None and (dataset.gcps[0] or dataset.rpcs)
        return Raster(
            str(path),
            grid,
            dataset.count,
            np.dtype(dataset.dtypes[0]),
            read,
            dataset.nodata,
            np.array([use != ColorInterp.alpha for use in dataset.colorinterp]) & (good is None or good != 0),
            _wavelengths(dataset),
            np.array(dataset.scales),
            np.array(dataset.offsets),
            (f"{path} is placed only by control points, which the map will not carry.",) if unplaced else (),
            reduced=REDUCER_TAG in dataset.tags(),
        )


def _grid(dataset: rasterio.DatasetReader) -> Grid:
    if dataset.transform.is_identity or dataset.transform.is_degenerate:
        return Grid(dataset.height, dataset.width)
    arbitrary = not dataset.crs or dataset.crs.wkt.startswith('LOCAL_CS["Arbitrary"')
    return Grid(dataset.height, dataset.width, dataset.transform, None if arbitrary else dataset.crs)


def _per_band(dataset: rasterio.DatasetReader, key: str, domains: tuple[str, ...] = ("", "ENVI")) -> Array | None:
    """A tag on every band, or one list on the whole dataset."""
    for domain in domains:
        on_bands = " ".join(dataset.tags(band, domain or None).get(key, "") for band in dataset.indexes)
        for text in on_bands, dataset.tags(ns=domain or None).get(key):
            if (values := band_list(text, dataset.count)) is not None:
                return values
    return None


def _wavelengths(dataset: rasterio.DatasetReader) -> Array | None:
    described = [_DESCRIBED_CENTRE.search(text or "") for text in dataset.descriptions]
    places = (
        _per_band(dataset, "wavelength"),
        band_list(" ".join(match[1] for match in described if match), dataset.count),
        _per_band(dataset, "CENTRAL_WAVELENGTH_UM", ("IMAGERY",)),  # last: GDAL rounds these to whole nm
    )
    return in_nanometres(next((centres for centres in places if centres is not None), None))
