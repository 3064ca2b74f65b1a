"""What the readers of HDF5 and netCDF-4 files share."""

from collections.abc import Mapping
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
from hsimap.core.messages import File
from hsimap.io.rasters.axes import Order, read_window
from hsimap.io.rasters.band_facts import (
    GOOD_BAND_KEYS,
    QUANTITY_KEYS,
    WAVELENGTH_KEYS,
    described,
    plain_key,
    read_facts,
)
from hsimap.io.rasters.raster import MAX_BANDS, Raster
from hsimap.io.rasters.unpacking import BYTES_IN_WORK, Unpacked, worth_unpacking

# Chunks often span hundreds of rows, and are unpacked whole for every strip unless they stay in the cache.
# It fills only for an image that is not `Unpacked`.
_CACHE = {"rdcc_nbytes": 400 * 2**20, "rdcc_nslots": 100_003}
_MAX_SMALL_BYTES = 10**7
_CF_KEYS = {"scale_factor": "data gain values", "add_offset": "data offset values", "_FillValue": "data ignore value"}


def open_file(path: Path) -> h5py.File:
    """HDF5 lets a process open a file twice only with the same locking, so h5py's default comes first."""
    try:
        return h5py.File(path, "r", **_CACHE)
    except OSError:  # the file system has no locks, or the file is already open without one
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


def text_of(attributes: Any, name: str) -> str:
    """An attribute as text, with commas between its parts. Empty if there is none."""
    return _as_list(attributes[name]) if name in attributes else ""


def _as_list(item: Any) -> str:
    values = np.empty(0) if isinstance(item, h5py.Empty) else small(item)[: MAX_BANDS + 1]
    return ", ".join(texts(values.astype(np.uint8) if values.dtype == bool else values))


def band_lists(data: h5py.Dataset, *groups: str) -> list[dict[str, str]]:
    """The wavelengths and good bands in an array's attributes, in variables near it, and in the file's attributes.

    ``groups`` are further places for such variables.
    """
    keys, file = (*WAVELENGTH_KEYS, *GOOD_BAND_KEYS, "wavelength units"), data.file

    def in_attributes(item: h5py.HLObject) -> dict[str, str]:
        return {plain_key(name): text_of(item.attrs, name) for name in item.attrs if plain_key(name) in keys}

    def in_variables(group: h5py.Group) -> dict[str, str]:
        entries = {}
        for name in group:
            if plain_key(name) in keys and (variable := find(group, name, axes=1)) is not None:
                entries[plain_key(name)] = _as_list(variable)
                if plain_key(name) in WAVELENGTH_KEYS:
                    entries["wavelength units"] = text_of(variable.attrs, "units")
        return entries

    group_names = dict.fromkeys([*groups, data.parent.name, "sensor_band_parameters", "/"])
    variables = (in_variables(group) for name in group_names if isinstance(group := file.get(name), h5py.Group))
    return [in_attributes(data), *variables, in_attributes(file)]


def with_band_lists(raster: Raster, data: h5py.Dataset, *groups: str, strict: bool = False) -> Raster:
    facts = (read_facts(raster.name, entries, raster.bands, strict) for entries in band_lists(data, *groups))
    return described(raster, *facts)


def with_attributes(raster: Raster, data: h5py.Dataset, keys: Mapping[str, str]) -> Raster:
    """``keys`` gives ENVI's key for each attribute that is to be used."""
    entries = {key: text_of(data.attrs, name) for name, key in keys.items()}
    return described(raster, read_facts(raster.name, entries, raster.bands, strict=True))


def dataset_raster(path: Path, format: str, data: h5py.Dataset, order: Order = (0, 1, 2)) -> Raster:
    """An array of two or three axes, read by window, with the fill, scale and units of netCDF's conventions."""
    order = tuple(axis for axis in order if axis < data.ndim)
    shape = {2: 1} | dict(zip(order, data.shape, strict=True))

    @reading(path, f"an image ({format})")
    def read(window: Window) -> Array:
        return read_window(data, order, window)

    def fetch(window: Window) -> Array:
        values = read(window).transpose(2, 0, 1)
        data.refresh()  # which empties the cache
        return values

    block = dict(zip(order, data.chunks or data.shape, strict=False))
    block_bytes = block[0] * block[1] * shape[2] * data.dtype.itemsize
    large = data.chunks and block_bytes <= BYTES_IN_WORK and worth_unpacking(data.nbytes)
    raster = Raster(
        File(path),
        format,
        Grid(shape[0], shape[1]),
        bands=shape[2],
        dtype=data.dtype,
        read=Unpacked(fetch, (shape[0], shape[1], shape[2]), data.dtype, (block[0], block[1])) if large else read,
    )
    raster = with_attributes(raster, data, _CF_KEYS)
    for value in small(data.attrs.get("missing_value", ())):  # CF allows several
        raster = described(raster, read_facts(path, {"data ignore value": str(value)}, raster.bands))
    names = {name: text_of(data.attrs, name) for name in data.attrs if plain_key(name) in QUANTITY_KEYS}
    return described(raster, read_facts(path, {**names, "variable name": data.name.rpartition("/")[2]}, raster.bands))


def placed(raster: Raster, transform: Affine, crs: CRS | None) -> Raster:
    if transform.is_degenerate or not np.isfinite(tuple(transform)).all():
        raise InputError(f"{raster.name} has a map grid whose pixels have no size. Download it again.")
    return replace(raster, grid=replace(raster.grid, transform=transform, crs=crs))
