"""xarray's arrays and datasets, such as rioxarray opens. They are read by window, and xarray is never imported.

The axes come from the names of the dimensions, and the grid from the coordinates, as pixel centres. So a sliced or
flipped array lies on its own ground, and uneven coordinates place nothing. The CRS is the grid mapping, or else a
``crs`` attribute. The image in a Dataset is its one variable of three dimensions; if it has none, each variable is a
band. Nodata and scale apply once, whether or not xarray has applied them.
"""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import rasterio

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.core.labels import ClassStyle, Styles
from hsimap.core.messages import File, Message, listing
from hsimap.io.class_values import as_text, value_key
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.rasters.axes import axis_named, order_of_dimensions, read_window
from hsimap.io.rasters.band_facts import (
    GOOD_BAND_KEYS,
    QUANTITY_KEYS,
    REFLECTANCE_SCALE_KEYS,
    SCALE_KEYS,
    WAVELENGTH_KEYS,
    BandFacts,
    described,
    plain_key,
    read_facts,
)
from hsimap.io.rasters.bare_arrays import choose_variable, noting_assumed_axes
from hsimap.io.rasters.cf_grid import Coordinate, dimension_name, is_grid_mapping, placed_by_cf, wavelengths_in
from hsimap.io.rasters.envi_header import Header
from hsimap.io.rasters.gdal import REDUCER_TAG
from hsimap.io.rasters.gdal_tags import describes_floats
from hsimap.io.rasters.hdf5 import text_of, texts
from hsimap.io.rasters.raster import Raster, Request, control_points_note, joined, stored_value
from hsimap.io.rasters.unpacking import BYTES_IN_WORK, Unpacked, worth_unpacking

Attributes = Mapping[Any, Any]

_GAIN, _OFFSET = SCALE_KEYS
# CF's names, and rioxarray's for bands that differ.
_SCALE_NAMES = {"scale_factor": _GAIN, "scales": _GAIN, "add_offset": _OFFSET, "offsets": _OFFSET}
_NODATA_KEYS = ("fillvalue", "missing value", "nodata", "data ignore value")
_LIST_KEYS = (*WAVELENGTH_KEYS, *GOOD_BAND_KEYS, *SCALE_KEYS, *REFLECTANCE_SCALE_KEYS, "band names")
_TEXT_KEYS = (*QUANTITY_KEYS, "wavelength units", "reflectance scale factor", "description", "data type")
_POSITION_NAMES = ("lat", "latitude", "lon", "longitude")
_NEARLY_WHOLE = 0.05  # more than float32 loses in scaling 16 bits there and back
_SAMPLED_ROWS = 32


@runtime_checkable
class Xarray(Protocol):
    """An `xarray.DataArray` or `xarray.Dataset`."""

    def assign_coords(self, *arguments: Any, **options: Any) -> Any: ...

    @property
    def encoding(self) -> Any: ...


def xarray_raster(kind: str, source: Any, request: Request) -> Raster:
    """``kind`` says what it is for, such as ``cube``."""
    file = source.encoding.get("source")
    name = Message("<xarray of {file}>", file=File(Path(file).name)) if isinstance(file, str) else f"<{kind} xarray>"
    with reading(name, "an image", "Check its dimensions, coordinates and attributes."):
        if hasattr(source, "data_vars"):
            arrays = _chosen_variables(name, source, request)
        elif request.variable and request.variable != source.name:
            raise InputError(f"{name} is a single array, so the variable '{request.variable}' does not apply to it.")
        else:
            arrays = [source]
        array = _squeezed(arrays[0]) if arrays[0].ndim > 3 else arrays[0]
        attributes = {**source.attrs, **array.attrs}
        if len(arrays) > 1:
            raster, dimensions = _stacked(name, arrays, source.attrs)
        else:
            raster, dimensions = _array_raster(name, array, attributes, request)
        raster = _placed(raster, array, attributes, *dimensions)
        return replace(raster, read=_unpacking_once(raster, array, dimensions))


def _squeezed(array: Any) -> Any:
    """Without such dimensions as a single date."""
    return array.squeeze([name for name, size in array.sizes.items() if size == 1 and axis_named(name) not in (0, 1)])


def _chosen_variables(name: str, dataset: Any, request: Request) -> list[Any]:
    """The variable that is the image, or those that are its bands."""
    # Wavelengths and a grid mapping are often variables, and then stay with the image only as coordinates.
    dataset = dataset.set_coords(
        [key for key, array in dataset.data_vars.items() if array.ndim < 2 or str(key).lower() in _POSITION_NAMES]
    )
    arrays = {str(key): _squeezed(array) for key, array in dataset.data_vars.items()}
    layers = [array for array in arrays.values() if array.ndim == 2 and not re.search("_bo?u?nds$", str(array.name))]
    one_size = len({frozenset(layer.dims) for layer in layers}) == 1
    if request.axes == 3 and not request.variable and one_size and all(array.ndim < 3 for array in arrays.values()):
        return layers
    shapes = {key: array.shape for key, array in arrays.items()}
    return [arrays[choose_variable(name, shapes, request, "variable=" if request.axes == 3 else "dataset[name]")]]


def _array_raster(name: str, array: Any, attributes: Attributes, request: Request) -> tuple[Raster, list[Any]]:
    """Also returns the dimensions of the rows and the columns."""
    if array.ndim not in (2, 3):
        raise InputError(
            f"{name} has the dimensions ({listing(array.dims)}), and an image has rows, columns and bands. "
            "Select one date with .isel, or join dates and bands with .stack."
        )
    listings = {dimension: _coordinate_listings(array, dimension) for dimension in array.dims}
    names = [
        dimension_name(str(dimension), array[dimension].attrs)
        or ("band" if any(entries.keys() & WAVELENGTH_KEYS for entries in listings[dimension]) else "")
        for dimension in array.dims
    ]
    stated = request.order or order_of_dimensions(names)
    order = tuple(axis for axis in stated or range(3) if axis < array.ndim)
    rows, columns, *bands = (array.dims[index] for index in np.argsort(order))
    count = array.sizes[bands[0]] if bands else 1
    raster = Raster(
        name,
        "xarray",
        Grid(array.sizes[rows], array.sizes[columns]),
        bands=count,
        dtype=array.dtype,
        read=reading(name, "an image")(lambda window: read_window(array.variable, order, window)),
    )
    if bands:
        raster = described(raster, *(read_facts(name, entries, count) for entries in listings[bands[0]]))
        raster = raster if stated else noting_assumed_axes(raster, request)
    numbers = array.coords["band"].values.ravel() if "band" in array.coords else None
    return _with_attributes(raster, {"variable name": array.name, **attributes}, array.encoding, numbers), [
        rows,
        columns,
    ]


def _coordinate_listings(array: Any, dimension: Any) -> list[dict[str, str]]:
    """What the coordinates along a dimension say of it, if it is the bands."""
    listings: list[dict[str, str]] = []
    for name, coordinate in array.coords.variables.items():
        if coordinate.dims != (dimension,):
            continue
        if (key := plain_key(str(name))) in (*WAVELENGTH_KEYS, *GOOD_BAND_KEYS):
            listings.insert(
                0, {key: text_of({key: coordinate}, key), "wavelength units": text_of(coordinate.attrs, "units")}
            )
        elif name == dimension:
            names = {} if coordinate.dtype.kind in "iu" else {"band names": ",".join(_items(coordinate))}
            listings.append(wavelengths_in(coordinate) or names)
    return listings


def _stacked(name: str, arrays: Sequence[Any], attributes: Attributes) -> tuple[Raster, list[Any]]:
    """A variable for each band. Also returns the dimensions of the rows and the columns."""
    first, dimensions = _array_raster(name, arrays[0], arrays[0].attrs, Request(2))
    layers = [first]
    for array in arrays[1:]:
        order = tuple(dimensions.index(dimension) for dimension in array.dims)
        layers.append(_array_raster(name, array, array.attrs, Request(2, order=order))[0])
    keys = [str(array.name) for array in arrays]
    raster = joined(name, layers, keys, first.grid, lambda window: np.dstack([layer.read(window) for layer in layers]))
    numbered = [re.fullmatch(r"(?:band_)?(\d{1,5})", key) for key in keys]
    numbers = np.array([int(match[1]) for match in numbered if match]) if all(numbered) else None
    of_the_file = {key: value for key, value in arrays[0].encoding.items() if key in ("source", "rasterio_dtype")}
    raster = _with_attributes(raster, attributes, of_the_file, numbers)
    titles = [text_of(array.attrs, "long_name") for array in arrays]
    facts = (read_facts(name, {"band names": ",".join(_items(names))}, len(keys)) for names in (titles, keys))
    return described(raster, *facts).noting(f"{name}: its bands are the variables {listing(keys)}."), dimensions


def _with_attributes(raster: Raster, attributes: Attributes, encoding: Attributes, numbers: Array | None) -> Raster:
    """Add what the attributes say. What xarray has scaled and masked is put back as the file stores it.

    So the rules for nodata see the same values, however the file was opened.
    """

    def facts_in(source: Attributes, key_of: Callable[[str], str | None]) -> BandFacts:
        return read_facts(raster.name, _listing(source, key_of, numbers, stored_bands), raster.bands)

    stored_bands = None if numbers is None or raster.bands == 1 else _bands_in_file(encoding)
    is_float = raster.dtype.kind == "f"
    stored_as_float = np.dtype(encoding.get("rasterio_dtype", encoding.get("dtype", int))).kind == "f"
    applied = facts_in(encoding, _SCALE_NAMES.get).scale if is_float else None
    by_cf = BandFacts(raster.bands, scale=applied) if applied else facts_in(attributes, _SCALE_NAMES.get)
    by_tags = facts_in(attributes, plain_key)
    if stored_as_float and not describes_floats(attributes):
        by_tags = replace(by_tags, scale=None)
    if is_float:
        zero_was_masked = 0 in _nodata_values(encoding, raster.dtype)
        raster = replace(raster, read=_as_stored(raster.read, applied, not stored_as_float, zero_was_masked))
    fills = dict.fromkeys(value for source in (attributes, encoding) for value in _nodata_values(source, raster.dtype))

    # Of an ENVI header GDAL takes the gains, and misses the reflectance scale factor.
    sources = [by_tags, by_cf] if "interleave" in attributes else [by_cf, by_tags]
    scale_in_doubt = is_float and not (applied or stored_as_float) and (by_cf.scale or by_tags.scale)
    if scale_in_doubt and _has_fractions(raster):  # xarray keeps the attributes through arithmetic
        sources = [replace(facts, scale=None) for facts in sources]
        raster = raster.noting(f"{raster.name} holds fractions, so the scale in its attributes is not applied again.")
    titles = attributes.get("long_name", "")
    names = facts_in({"band names": titles}, plain_key)
    nodata = (BandFacts(raster.bands, nodata=np.full(raster.bands, value)) for value in sorted(fills, key=math.isnan))
    return replace(
        described(raster, *sources, names, *nodata),
        reducer=text_of(attributes, REDUCER_TAG) or None,
        styles=_styles(raster.name, attributes) if raster.bands == 1 else {},
    )


def _items(value: Any) -> list[str]:
    """The parts of a list, or of the text of one."""
    parts = texts(np.array(value, np.uint8) if np.asarray(value).dtype == bool else value)
    return parts[0].strip("{}[] ").split(",") if len(parts) == 1 else [part.replace(",", " ") for part in parts]


def _listing(
    attributes: Attributes, key_of: Callable[[str], str | None], numbers: Array | None, stored_bands: int | None
) -> dict[str, str]:
    """The attributes under ENVI's keys. Selecting bands leaves their lists as they were, so those are cut here.

    ``numbers`` say which bands of the file are left, from 1. A list may also be a relic from another file,
    unless it has as many items as this one has bands, or is one of the tuples that rioxarray makes.
    """
    entries = {}
    for name, value in attributes.items():
        if (key := key_of(str(name))) in _TEXT_KEYS:
            entries[key] = texts(value)[0] if np.size(value) else ""
        elif key in _LIST_KEYS:
            items = _items(value)
            if numbers is not None and numbers.dtype.kind in "iu" and 1 <= numbers.min() <= numbers.max() <= len(items):
                lists_all_bands = isinstance(value, tuple) or len(items) in (stored_bands, len(numbers))
                items = [items[number - 1] for number in numbers] if lists_all_bands else items
            entries[key] = ",".join(items)
    return entries


def _bands_in_file(encoding: Attributes) -> int | None:
    """Of the file that rioxarray opened, if it is on this machine."""
    if "rasterio_dtype" in encoding and Path(path := str(encoding.get("source"))).is_file():
        with suppress(rasterio.errors.RasterioError), quiet_gdal(), rasterio.open(path) as dataset:
            return int(dataset.count)
    return None


def _nodata_values(attributes: Attributes, dtype: np.dtype[np.generic]) -> list[float]:
    """Those that the type can hold: a mask or labels made from a cube inherit its attributes."""
    stated = [value for name, value in attributes.items() if plain_key(str(name)) in _NODATA_KEYS and value is not None]
    values = [float(item) for value in stated for item in _items(value)]
    if dtype.kind == "f":
        return values
    return [] if dtype.kind == "b" else [value for value in values if stored_value(value, dtype) == value]


def _as_stored(
    read: Callable[[Window], Array], scale: tuple[Array, Array] | None, whole: bool, zero_was_masked: bool
) -> Callable[[Window], Array]:
    """Undo a scale, and the masking of zeros, which are often data. Any other nodata value may stay NaN."""

    def read_stored(window: Window) -> Array:
        values = read(window)
        if scale:
            gain, offset = (term.astype(values.dtype) for term in scale)
            values = (values - offset) / np.where(gain == 0, 1, gain)
            if whole:
                rounded = np.rint(values)
                with np.errstate(invalid="ignore"):  # infinities
                    np.copyto(values, rounded, where=np.abs(values - rounded) < _NEARLY_WHOLE)
        return np.where(np.isnan(values), 0, values) if zero_was_masked else values

    return read_stored


def _has_fractions(raster: Raster) -> bool:
    rows = np.unique(np.linspace(0, raster.grid.rows - 1, _SAMPLED_ROWS).astype(int)).tolist()
    samples = (raster.read(Window(row, 0, row + 1, raster.grid.columns)) for row in rows)
    return any((values[np.isfinite(values)] % 1).any() for values in samples)


def _styles(name: str, attributes: Attributes) -> Styles:
    """Class names from an ENVI classification's header, or from CF's flags."""
    entries = {plain_key(str(key)): text_of(attributes, key) for key in attributes if str(key).startswith("class")}
    values, names = (text_of(attributes, key).replace(",", " ").split() for key in ("flag_values", "flag_meanings"))
    if isinstance(attributes.get("flag_names"), list):  # with their spaces, as `Result.to_xarray` gives them
        names = attributes["flag_names"]
    flags = zip(values, names, strict=True) if len(values) == len(names) else ()
    return Header(Path(name), entries).styles() or {
        value_key(value): ClassStyle(as_text(title), None) for value, title in flags
    }


def _placed(raster: Raster, array: Any, attributes: Attributes, rows: Any, columns: Any) -> Raster:
    """Slicing cuts the coordinates, and leaves the GeoTransform as it was."""
    variables = array.coords.variables
    attributes = {key: value.to_wkt() if hasattr(value, "to_wkt") else value for key, value in attributes.items()}
    named = (array.encoding.get("grid_mapping") or text_of(attributes, "grid_mapping")).partition(":")[0].strip()
    holders = (
        variable.attrs for variable in variables.values() if not variable.ndim and is_grid_mapping(variable.attrs)
    )
    mapping = variables[named].attrs if named in variables else next(holders, attributes)

    def coordinate(key: Any) -> Coordinate | None:
        if key not in variables or not set() < set(variables[key].dims) <= {rows, columns}:
            return None
        return Coordinate(str(key), variables[key].attrs, variables[key].set_dims([rows, columns]).values)

    x_name, y_name = (rows, columns) if axis_named(rows) == 1 and axis_named(columns) == 0 else (columns, rows)
    x, y = coordinate(x_name) or coordinate("x"), coordinate(y_name) or coordinate("y")
    if x is None or "GeoTransform" in mapping:  # rioxarray gives a rotated image these
        x, y = coordinate("xc") or x, coordinate("yc") or y
    is_swath = any(str(key).lower() in _POSITION_NAMES and variables[key].ndim == 2 for key in variables)
    raster = placed_by_cf(raster, x, y, mapping, [attributes], mapping_name=named, is_swath=is_swath)
    if raster.grid.transform is None:
        return raster.noting(control_points_note(raster.name)) if "gcps" in mapping else raster
    if x is None or y is None:
        note = f"{raster.name} has no coordinates, so it lies where its transform says. That is wrong if it was sliced."
        return raster.noting(note)
    return raster


def _unpacking_once(raster: Raster, array: Any, dimensions: Sequence[Any]) -> Callable[[Window], Array]:
    """Dask computes a whole chunk for each window that touches it, and a file unpacks a whole block."""
    if array.chunks:
        block = {name: max(sizes) for name, sizes in zip(array.dims, array.chunks, strict=True)}
    else:
        block = {} if getattr(array.variable, "_in_memory", True) else array.encoding.get("preferred_chunks", {})
    pixel_bytes = raster.bands * raster.dtype.itemsize
    if not (block.keys() >= set(dimensions) and worth_unpacking(raster.grid.rows * raster.grid.columns * pixel_bytes)):
        return raster.read
    height, width = (block[name] for name in dimensions)
    height = max(1, min(height, BYTES_IN_WORK // (width * pixel_bytes)))
    shape = *raster.grid.shape, raster.bands
    return Unpacked(lambda window: raster.read(window).transpose(2, 0, 1), shape, raster.dtype, (height, width))
