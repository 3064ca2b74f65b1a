"""An HDF5 or netCDF-4 file of no known sensor: one array, with what its dimensions say about it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.bare_arrays import choose_variable
from hsimap.io.hdf5 import dataset_raster, find, placed, small, texts
from hsimap.io.raster import Order, Raster, Request
from hsimap.io.wavelengths import in_nanometres

_AXES = (
    ("y", "lat", "latitude", "northing", "downtrack", "row", "rows", "line", "lines"),
    ("x", "lon", "longitude", "easting", "crosstrack", "column", "columns", "col", "sample", "samples"),
)
_CENTRES = ("wavelength", "wavelengths", "Wavelength", "Wavelengths", "wl", "wvl")


def open_netcdf(path: Path, file: h5py.File, request: Request) -> Raster:
    shapes: dict[str, tuple[int, ...]] = {}
    file.visititems(
        lambda name, item: shapes.update({name: item.shape or ()} if isinstance(item, h5py.Dataset) else {})
    )
    return described_array(path, file[choose_variable(path, shapes, request)], request.order)


def described_array(path: Path, data: h5py.Dataset, order: Order | None) -> Raster:
    scales = [next(iter(dimension.values()), None) for dimension in data.dims]
    names = ["" if scale is None else scale.name.rpartition("/")[2].lower() for scale in scales]
    listed = find(data.parent, *_CENTRES, axes=1) or next(
        (data.attrs[key] for key in _CENTRES if key in data.attrs), None
    )
    centres = None if listed is None else small(listed)
    notes = []
    if order is None and sorted(named := tuple(map(_axis_of, names))) == list(range(data.ndim)):
        order = named
    elif order is None and data.ndim == 3:
        if centres is None or data.shape.count(len(centres)) != 1:
            raise InputError(
                f"{path} does not say which axis of {data.name} ({'×'.join(map(str, data.shape))}) is the bands. "
                "Say so, as in --axes rows,columns,bands or --axes bands,rows,columns."
            )
        order = tuple(np.insert([0, 1], data.shape.index(len(centres)), 2).tolist())
        notes.append(f"{path}: the bands are the axis that fits the wavelengths, and rows come before columns.")
    order = order or (0, 1)
    raster = dataset_raster(path, "HDF5", data, order).noting(*notes)
    if centres is not None and len(centres) == raster.bands:
        raster = replace(raster, wavelengths_nm=in_nanometres(centres))
    y, x = (_evenly_spaced(scales[order.index(axis)]) for axis in (0, 1))
    crs = _crs(data, names[order.index(0)])
    if x is None or y is None or crs is None:
        return raster
    return placed(raster, Affine(x[1], 0, x[0] - x[1] / 2, 0, y[1], y[0] - y[1] / 2), crs)


def _axis_of(name: str) -> int:
    return next((axis for axis, names in enumerate(_AXES) if name in names), 2)


def _evenly_spaced(scale: Any) -> tuple[float, float] | None:
    """The first pixel's centre and the step, if a dimension has such coordinates."""
    values: Array = np.empty(0) if scale is None else small(scale).astype(np.float64)
    if len(values) < 2 or not (step := (values[-1] - values[0]) / (len(values) - 1)):
        return None
    even = np.abs(values - values[0] - step * np.arange(len(values))).max() < 0.25 * abs(step)
    return (float(values[0]), float(step)) if even else None


def _crs(data: h5py.Dataset, row_name: str) -> CRS | None:
    mapping = texts(data.attrs.get("grid_mapping", "spatial_ref"))[0]
    for holder in data.parent.get(mapping), data.file.get(mapping):
        for key in "crs_wkt", "spatial_ref":
            if holder is not None and key in holder.attrs:
                return CRS.from_wkt(texts(holder.attrs[key])[0])
    return CRS.from_epsg(4326) if row_name.startswith("lat") else None
