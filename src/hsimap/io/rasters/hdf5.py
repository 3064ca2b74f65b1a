"""What the readers of HDF5 and netCDF-4 files share: reading an array by window, its attributes, and its band lists.

The functions for attributes also serve xarray, whose attributes come in the same forms.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import File
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.axes import BANDS, BANDS_LAST, COLUMNS, ROWS, Order, order_for, read_window
from hsimap.io.rasters.band_facts import (
    GOOD_BAND_KEYS,
    NODATA_KEYS,
    QUANTITY_KEYS,
    WAVELENGTH_KEYS,
    WIDTH_KEYS,
    plain_key,
    read_facts,
    with_facts,
)
from hsimap.io.rasters.raster import MAX_BANDS, Raster
from hsimap.io.rasters.unpacking import MAX_BYTES_UNPACKING, Unpacked, worth_unpacking

# HDF5's chunk cache. Chunks often span hundreds of rows, and would be unpacked again for every strip without it.
# It stays empty for an image that is read through `Unpacked`.
_CACHE = {"rdcc_nbytes": 400 * 2**20, "rdcc_nslots": 100_003}
_MAX_METADATA_BYTES = 10**7
# ENVI's key for each attribute of netCDF's CF conventions.
_CF_KEYS = {"scale_factor": "data gain values", "add_offset": "data offset values"}
_BAND_LIST_KEYS = (*WAVELENGTH_KEYS, *WIDTH_KEYS, *GOOD_BAND_KEYS, "wavelength units")


def open_file(path: Path) -> h5py.File:
    # HDF5 lets a process open a file twice only with the same locking, so h5py's default is tried first.
    try:
        return h5py.File(path, "r", **_CACHE)
    except OSError:  # the file system has no locks, or the file is already open without one
        return h5py.File(path, "r", locking=False, **_CACHE)


def find_array(group: h5py.Group, *names: str, axes: int = 3) -> Any:
    """Return the first of the named items that is an array with so many axes, or None."""
    for name in names:
        item = group.get(name)
        if isinstance(item, h5py.Dataset) and item.ndim == axes:
            return item
    return None


def short_name(item: h5py.Dataset) -> str:
    """Return an array's name without the groups that lead to it."""
    return item.name.rpartition("/")[2]


def flat_values(item: Any) -> Array:
    """Read an attribute or a small dataset whole, as a flat array."""
    if isinstance(item, h5py.Dataset):
        if item.nbytes > _MAX_METADATA_BYTES:
            raise ValueError(f"{item.name} is far too large")
        item = item[()]
    return np.ravel(item)


def as_texts(item: Any) -> list[str]:
    """Return each value of an attribute or a small dataset as text, whether it is bytes, text or a number."""
    return [part.decode(errors="replace") if isinstance(part, bytes) else str(part) for part in flat_values(item)]


def number_of(attributes: Any, name: str) -> float:
    return float(flat_values(attributes[name])[0])


def text_of(attributes: Any, name: str) -> str:
    """Return an attribute as text, with commas between its values. The text is empty if there is no such attribute."""
    return _comma_separated(attributes[name]) if name in attributes else ""


def _comma_separated(item: Any) -> str:
    if isinstance(item, h5py.Empty):
        return ""
    values = flat_values(item)[: MAX_BANDS + 1]
    if values.dtype == bool:
        values = values.astype(np.uint8)
    return ", ".join(as_texts(values))


def band_lists(data: h5py.Dataset, *further_groups: str) -> list[dict[str, str]]:
    """Return the lists of wavelengths and of good bands for an array, as entries from each place that may have them.

    The places are its attributes; the variables in ``further_groups``, in its own group and in the usual ones;
    and the file's attributes.
    """
    group_names = dict.fromkeys([*further_groups, data.parent.name, "sensor_band_parameters", "/"])
    groups = [data.file.get(name) for name in group_names]
    in_variables = [_lists_in_variables(group) for group in groups if isinstance(group, h5py.Group)]
    return [_lists_in_attributes(data.attrs), *in_variables, _lists_in_attributes(data.file.attrs)]


def _lists_in_attributes(attributes: Any) -> dict[str, str]:
    return {plain_key(name): text_of(attributes, name) for name in attributes if plain_key(name) in _BAND_LIST_KEYS}


def _lists_in_variables(group: h5py.Group) -> dict[str, str]:
    entries = {}
    for name in group:
        key = plain_key(name)
        variable = find_array(group, name, axes=1) if key in _BAND_LIST_KEYS else None
        if variable is None:
            continue
        entries[key] = _comma_separated(variable)
        if key in WAVELENGTH_KEYS:
            entries["wavelength units"] = text_of(variable.attrs, "units")
    return entries


def with_band_lists(raster: Raster, data: h5py.Dataset, *further_groups: str, strict: bool = False) -> Raster:
    """Add the wavelengths and the bad bands that `band_lists` finds. ``strict`` is as for `read_facts`."""
    facts = [read_facts(raster.name, entries, raster.bands, strict) for entries in band_lists(data, *further_groups)]
    return with_facts(raster, *facts)


def with_attributes(raster: Raster, data: h5py.Dataset, envi_keys: Mapping[str, str]) -> Raster:
    """Add the facts in some attributes of an array. ``envi_keys`` maps each attribute's name to ENVI's key."""
    entries = {key: text_of(data.attrs, name) for name, key in envi_keys.items()}
    return with_facts(raster, read_facts(raster.name, entries, raster.bands, strict=True))


def dataset_raster(path: Path, format: str, data: h5py.Dataset, order: Order = BANDS_LAST) -> Raster:
    """Wrap an array of two or three axes, with the nodata values, scale and units that its CF attributes state."""
    order = order_for(order, data.ndim)
    sizes = dict(zip(order, data.shape, strict=True))
    grid = Grid(sizes[ROWS], sizes[COLUMNS])
    is_unsigned = data.dtype.kind == "i" and text_of(data.attrs, "_Unsigned").lower() == "true"
    dtype = np.dtype(data.dtype.str.replace("i", "u")) if is_unsigned else data.dtype
    bands = sizes.get(BANDS, 1)

    @reading(path, f"an image ({format})")
    def read(window: Window) -> Array:
        return read_window(data, order, window).view(dtype)

    def fetch(window: Window) -> Array:
        values = read(window).transpose(2, 0, 1)
        data.refresh()  # which empties the cache
        return values

    block_sizes = dict(zip(order, data.chunks or data.shape, strict=False))
    block_shape = block_sizes[ROWS], block_sizes[COLUMNS]
    block_bytes = math.prod(block_shape) * bands * data.dtype.itemsize
    unpacks_once = data.chunks and block_bytes <= MAX_BYTES_UNPACKING and worth_unpacking(data.nbytes)
    raster = Raster(
        File(path),
        format,
        grid,
        bands=bands,
        dtype=dtype,
        read=Unpacked(fetch, (*grid.shape, bands), dtype, block_shape) if unpacks_once else read,
    )
    raster = with_attributes(raster, data, _CF_KEYS)
    for fill in _fills_of(data):
        raster = with_facts(raster, read_facts(path, {"data ignore value": fill}, bands))
    quantity_entries = {name: text_of(data.attrs, name) for name in data.attrs if plain_key(name) in QUANTITY_KEYS}
    quantity_entries["variable name"] = short_name(data)
    return with_facts(raster, read_facts(path, quantity_entries, bands))


def _fills_of(data: h5py.Dataset) -> list[str]:
    """Return the nodata values in an array's attributes, or else in its file's, or else HDF5's own fill value."""
    for attributes in data.attrs, data.file.attrs:
        names = [name for key in NODATA_KEYS for name in attributes if plain_key(name) == key]
        if names:
            return [fill for name in names for fill in as_texts(attributes[name])]  # CF allows several
    # HDF5's is 0 unless the writer set it. By netCDF's conventions, that of bytes does not count.
    return [str(data.fillvalue)] if data.fillvalue and data.dtype.itemsize > 1 else []


def within_valid_range(raster: Raster, attributes: Any) -> Raster:
    """Read as NaN the stored integers outside CF's valid range, where products keep their codes for failed pixels.

    By CF the limits have the stored type. Fractions are limits of the scaled values, and are not applied.
    """
    limits = flat_values(attributes.get("valid_range", ()))
    lowest = limits[:1] if len(limits) == 2 else flat_values(attributes.get("valid_min", ()))
    highest = limits[1:] if len(limits) == 2 else flat_values(attributes.get("valid_max", ()))
    low = lowest[0] if lowest.size and lowest.dtype.kind in "iu" else -np.inf
    high = highest[0] if highest.size and highest.dtype.kind in "iu" else np.inf
    if low >= high or (np.isinf(low) and np.isinf(high)):
        return raster

    def read(window: Window) -> Array:
        values = raster.read(window)
        return np.where((values >= low) & (values <= high), values, np.float32("nan"))

    return replace(raster, read=read)


def stated_sensor(file: h5py.File) -> str:
    """Return what a file's attributes call its sensor, in upper case. The text is empty if they do not name it."""
    names = [name for name in file.attrs if plain_key(name) in ("sensor", "instrument")]
    return " ".join(text_of(file.attrs, name) for name in names).upper()


def georeferenced(raster: Raster, transform: Affine, crs: CRS | None) -> Raster:
    if transform.is_degenerate or not np.isfinite(tuple(transform)).all():
        raise InputError("{file} has a map grid whose pixels have no size. Download it again.", file=raster.name)
    return replace(raster, grid=replace(raster.grid, transform=transform, crs=crs))
