"""What the readers of HDF5 and netCDF-4 files share."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.io.raster import MAX_BANDS, Order, Raster
from hsimap.io.unpacking import BYTES_IN_WORK, Unpacked, worth_unpacking

# Chunks often span hundreds of rows, and are unpacked whole for every strip unless they stay in the cache.
# It fills only for an image that is not `Unpacked`.
_CACHE = {"rdcc_nbytes": 400 * 2**20, "rdcc_nslots": 100_003}
_MAX_SMALL_BYTES = 10**7


def open_file(path: Path) -> h5py.File:
    return h5py.File(path, "r", locking=False, **_CACHE)


def find(group: h5py.Group, *names: str, axes: int = 3) -> Any:
    """The first of these that is an array with so many axes, or None."""
    found = (group.get(name) for name in names)
    return next((item for item in found if isinstance(item, h5py.Dataset) and item.ndim == axes), None)


def small(item: Any) -> Array:
    """An attribute or a small dataset, as a flat array."""
    if isinstance(item, h5py.Dataset):
        if item.nbytes > _MAX_SMALL_BYTES:
            raise ValueError(f"{item.name} is far too large")
        item = item[()]
    return np.ravel(item)


def texts(item: Any) -> list[str]:
    """Text arrives as bytes or as text, alone or in an array."""
    return [part.decode(errors="replace") if isinstance(part, bytes) else str(part) for part in small(item)]


def number(attributes: Any, name: str, default: float | None = None) -> Any:
    return float(small(attributes[name])[0]) if name in attributes else default


def band_values(item: Any) -> Array | None:
    return None if item is None else small(item)[: MAX_BANDS + 1]


def dataset_raster(path: Path, format: str, data: h5py.Dataset, order: Order = (0, 1, 2)) -> Raster:
    """An array of two or three axes, read by window, with the fill and scale of netCDF's conventions."""
    order = order if data.ndim == 3 else (*(axis for axis in order if axis != 2), 2)
    shape = dict(zip(order, (*data.shape, 1), strict=False))

    @reading(path, f"an image ({format})")
    def read(window: Window) -> Array:
        wanted = (*window.slices, slice(None))
        values = data[tuple(wanted[axis] for axis in order[: data.ndim])]
        return np.atleast_3d(values).transpose(np.argsort(order))

    def fetch(window: Window) -> Array:
        values = read(window).transpose(2, 0, 1)
        data.refresh()  # which empties the cache
        return values

    block = dict(zip(order, data.chunks or data.shape, strict=False))
    block_bytes = block[0] * block[1] * shape[2] * data.dtype.itemsize
    large = data.chunks and block_bytes <= BYTES_IN_WORK and worth_unpacking(data.nbytes)
    return Raster(
        str(path),
        format,
        Grid(shape[0], shape[1]),
        shape[2],
        data.dtype,
        Unpacked(fetch, (shape[0], shape[1], shape[2]), data.dtype, (block[0], block[1])) if large else read,
        nodata=number(data.attrs, "_FillValue", number(data.attrs, "missing_value")),
        gain=number(data.attrs, "scale_factor", 1),
        offset=number(data.attrs, "add_offset", 0),
    )


def placed(raster: Raster, transform: Affine, crs: CRS | None) -> Raster:
    if transform.is_degenerate or not np.isfinite(tuple(transform)).all():
        raise InputError(f"{raster.name} has a map grid whose pixels have no size. Download it again.")
    return replace(raster, grid=replace(raster.grid, transform=transform, crs=crs))
