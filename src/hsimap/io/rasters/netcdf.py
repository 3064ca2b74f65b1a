"""The reader of HDF5 and netCDF-4 files of no known sensor.

One array is the image. Its dimension scales, which netCDF calls coordinate variables, say which axis is which, and
give the wavelengths and the place on the map.
"""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hsimap.core.errors import InputError
from hsimap.core.messages import Option
from hsimap.core.notes import Note
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.axes import BANDS, COLUMNS, ROWS, Order, order_of
from hsimap.io.rasters.band_facts import WAVELENGTH_KEYS, read_facts, with_facts
from hsimap.io.rasters.bare_arrays import choose_variable, shape_text
from hsimap.io.rasters.cf_grid import Coordinate, dimension_name, is_grid_mapping, placed_by_cf, wavelengths_in
from hsimap.io.rasters.hdf5 import (
    band_lists,
    dataset_raster,
    find_array,
    flat_values,
    short_name,
    text_of,
    with_band_lists,
    within_valid_range,
)
from hsimap.io.rasters.raster import Raster, Request


def open_netcdf(path: Path, file: h5py.File, request: Request) -> Raster:
    """Open the array that the request names, or else the only one that fits it."""
    shapes: dict[str, tuple[int, ...]] = {}

    def collect_shape(name: str, item: h5py.HLObject) -> None:
        if isinstance(item, h5py.Dataset):
            shapes[name] = item.shape or ()

    file.visititems(collect_shape)
    return variable_raster(path, file[choose_variable(path, shapes, request)], request.order)


def variable_raster(path: Path, data: h5py.Dataset, order: Order | None, strict: bool = False) -> Raster:
    """Wrap an array with its wavelengths and its place on the map.

    Unless ``order`` is given, it is found from the file. If ``strict``, a list of good bands must fit the array.
    """
    scales = [next(iter(dimension.values()), None) for dimension in data.dims]
    order = order or order_of(_axis_name(scale) for scale in scales)
    notes = []
    if order is None and data.ndim == 3:
        order = _order_by_wavelengths(path, data)
        notes.append(
            Note("{file}: the bands are the axis that fits the wavelengths, and rows come before columns.", file=path)
        )
    order = order or (ROWS, COLUMNS)
    raster = dataset_raster(path, "HDF5", data, order).noting(*notes)
    if data.dtype.kind != "f":
        raster = within_valid_range(raster, data.attrs)
    if data.ndim == 3:
        raster = with_band_lists(raster, data, strict=strict)
        band_scale = scales[order.index(BANDS)]
        if band_scale is not None:
            raster = with_facts(raster, read_facts(path, wavelengths_in(band_scale), raster.bands))

    x = _coordinate(scales[order.index(COLUMNS)], shape=(1, -1))
    y = _coordinate(scales[order.index(ROWS)], shape=(-1, 1))
    mapping_name = text_of(data.attrs, "grid_mapping").partition(":")[0].strip()
    mapping = _grid_mapping(data, mapping_name)
    is_swath = find_array(data.parent, "lat", "latitude", "Latitude", axes=2) is not None
    further_attributes = [data.attrs, data.file.attrs]
    return placed_by_cf(raster, x, y, mapping, further_attributes, mapping_name=mapping_name, is_swath=is_swath)


def _axis_name(scale: h5py.Dataset | None) -> str:
    return "" if scale is None else dimension_name(short_name(scale), scale.attrs)


def _order_by_wavelengths(path: Path, data: h5py.Dataset) -> Order:
    """Take the one axis that is as long as the file's list of wavelengths for the bands."""
    lists = [entries[key] for entries in band_lists(data) for key in WAVELENGTH_KEYS if key in entries]
    band_count = len(lists[0].split(",")) if lists else 0
    if data.shape.count(band_count) != 1:
        raise InputError(
            "{file} does not say which axis of {array} ({shape}) is the bands. Say so, as in {last} or {first}.",
            file=path,
            array=data.name,
            shape=shape_text(data.shape),
            last=Option("axes", "rows,columns,bands"),
            first=Option("axes", "bands,rows,columns"),
        )
    order = [ROWS, COLUMNS]
    order.insert(data.shape.index(band_count), BANDS)
    return tuple(order)


def _coordinate(scale: h5py.Dataset | None, shape: tuple[int, int]) -> Coordinate | None:
    return None if scale is None else Coordinate(short_name(scale), scale.attrs, flat_values(scale).reshape(shape))


def _grid_mapping(data: h5py.Dataset, name: str) -> Mapping[str, Any]:
    """Return the attributes of the variable that describes the CRS: the named one, or else the only one that does."""
    for group in data.parent, data.file:
        if name and name in group:
            return group[name].attrs
    for group in data.parent, data.file:
        variables = [item for item in group.values() if isinstance(item, h5py.Dataset) and item.ndim < 2]
        mappings = [item.attrs for item in variables if not item.is_scale and is_grid_mapping(item.attrs)]
        if len(mappings) == 1:
            return mappings[0]
    return {}
