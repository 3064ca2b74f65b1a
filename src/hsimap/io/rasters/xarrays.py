"""xarray's arrays and datasets, such as rioxarray opens. They are read by window, and xarray is never imported.

The axes come from the names of the dimensions, and the grid from the coordinates. So a sliced or flipped array lies on
its own ground, and uneven coordinates place nothing. The CRS is the grid mapping, or else a ``crs`` attribute. The
image in a Dataset is its one variable of three dimensions; if it has none, each variable is a band. Several dates of
such an image follow one another as bands. Nodata and scale apply once, whether or not xarray has applied them.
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
from hsimap.core.notes import Note
from hsimap.io.class_values import as_text, value_key
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.rasters.axes import (
    BANDS,
    BANDS_LAST,
    COLUMNS,
    ROWS,
    axis_named,
    order_for,
    order_of_dimensions,
    read_window,
)
from hsimap.io.rasters.band_facts import (
    GOOD_BAND_KEYS,
    NODATA_KEYS,
    QUANTITY_KEYS,
    REFLECTANCE_SCALE_KEYS,
    SCALE_KEYS,
    WAVELENGTH_KEYS,
    WIDTH_KEYS,
    BandFacts,
    are_reflectance,
    plain_key,
    read_facts,
    with_facts,
)
from hsimap.io.rasters.bare_arrays import choose_variable, noting_assumed_axes
from hsimap.io.rasters.cf_grid import Coordinate, dimension_name, is_grid_mapping, placed_by_cf, wavelengths_in
from hsimap.io.rasters.envi_header import Header
from hsimap.io.rasters.gdal import REDUCER_TAG
from hsimap.io.rasters.gdal_tags import describes_floats
from hsimap.io.rasters.hdf5 import as_texts, text_of, within_valid_range
from hsimap.io.rasters.raster import Raster, Request, control_points_note, joined, sampled_values, stored_value
from hsimap.io.rasters.sensors.quality_bands import is_quality_name, without_quality_bands
from hsimap.io.rasters.unpacking import MAX_BYTES_UNPACKING, Unpacked, worth_unpacking
from hsimap.io.rasters.xarray_dates import joined_dates, split_by_date, squeezed

Attributes = Mapping[Any, Any]

_GAIN_KEY, _OFFSET_KEY = SCALE_KEYS
# ENVI's key for the attributes in which CF states a scale, and for those that rioxarray uses if the bands differ.
_CF_SCALE_KEYS = {"scale_factor": _GAIN_KEY, "scales": _GAIN_KEY, "add_offset": _OFFSET_KEY, "offsets": _OFFSET_KEY}
# The attributes that have a value for each band, and those that have one text for all.
_LIST_KEYS = (*WAVELENGTH_KEYS, *WIDTH_KEYS, *GOOD_BAND_KEYS, *SCALE_KEYS, *REFLECTANCE_SCALE_KEYS, "band names")
_TEXT_KEYS = (*QUANTITY_KEYS, "wavelength units", "reflectance scale factor", "description", "data type")
_POSITION_NAMES = ("lat", "latitude", "lon", "longitude")
_ROUNDING_ERROR = 0.05  # more than float32 loses in scaling 16 bits there and back
_LARGEST_GAIN_OF_COUNTS = 0.01  # with a gain this small, the counts run into the hundreds


@runtime_checkable
class Xarray(Protocol):
    """An `xarray.DataArray` or `xarray.Dataset`."""

    def assign_coords(self, *arguments: Any, **options: Any) -> Any: ...

    @property
    def encoding(self) -> Any: ...


def xarray_raster(kind: str, source: Any, request: Request) -> Raster:
    """Wrap a DataArray or a Dataset. ``kind`` says what it is for, such as ``cube``, and names one that has no file."""
    file = source.encoding.get("source")
    name = Message("<xarray of {file}>", file=File(Path(file).name)) if isinstance(file, str) else f"<{kind} xarray>"
    with reading(name, "an image", "Check its dimensions, coordinates and attributes."):
        dates = split_by_date(source, request)
        rasters = [_raster_of_one_date(name, date, request) for date in dates]
        if request.decodes_quality:
            rasters = [without_quality_bands(raster) for raster in rasters]
        return rasters[0] if len(rasters) == 1 else joined_dates(rasters, source)


def _raster_of_one_date(name: str, source: Any, request: Request) -> Raster:
    if hasattr(source, "data_vars"):
        arrays = _chosen_variables(name, source, request)
    elif request.variable and request.variable != source.name:
        raise InputError(
            "{file} is a single array, so the variable '{variable}' does not apply to it.",
            file=name,
            variable=request.variable,
        )
    else:
        arrays = [source]
    array = squeezed(arrays[0]) if arrays[0].ndim > 3 else arrays[0]
    attributes = {**source.attrs, **array.attrs}
    if len(arrays) > 1:
        raster, spatial_dimensions = _raster_of_variables(name, arrays, source.attrs)
    else:
        raster, spatial_dimensions = _raster_of_array(name, array, attributes, request)
    raster = _georeferenced(raster, array, attributes, *spatial_dimensions)
    return replace(raster, read=_cached_reader(raster, array, spatial_dimensions))


def _chosen_variables(name: str, dataset: Any, request: Request) -> list[Any]:
    """Return the one variable of a Dataset that is the image, or all those that are its bands."""
    # Wavelengths and a grid mapping are often variables, and then stay with the image only as coordinates.
    dataset = dataset.set_coords(
        [key for key, array in dataset.data_vars.items() if array.ndim < 2 or str(key).lower() in _POSITION_NAMES]
    )
    arrays = {str(key): squeezed(array) for key, array in dataset.data_vars.items()}
    if request.axes == 3 and not request.variable:
        arrays = _bands_beside_quality_layer(arrays) or arrays
    has_cube = any(array.ndim > 2 for array in arrays.values())
    if request.axes == 3 and not request.variable and not has_cube:
        # The bounds of a coordinate's cells have two dimensions too.
        layers = [array for key, array in arrays.items() if array.ndim == 2 and not re.search("_bo?u?nds$", key)]
        have_same_dimensions = len({frozenset(layer.dims) for layer in layers}) == 1
        if have_same_dimensions:
            return layers
    shapes = {key: array.shape for key, array in arrays.items()}
    return [arrays[choose_variable(name, shapes, request, layer_option="dataset[name]")]]


def _bands_beside_quality_layer(arrays: Mapping[str, Any]) -> dict[str, Any]:
    """If the variables are one cube of named bands and its quality layer, return each band and that layer."""
    cubes = [array for array in arrays.values() if array.ndim > 2]
    layers = {key: array for key, array in arrays.items() if is_quality_name(key) and array.ndim == 2}
    if len(cubes) != 1 or not layers or "band" not in cubes[0].dims or cubes[0]["band"].dtype.kind not in "OU":
        return {}
    return {**{name: cubes[0].sel(band=name).rename(name) for name in cubes[0]["band"].values.tolist()}, **layers}


def _raster_of_array(name: str, array: Any, attributes: Attributes, request: Request) -> tuple[Raster, list[Any]]:
    """Wrap a DataArray, still without its place on the map. Also return its dimensions for the rows and the columns."""
    if array.ndim not in (2, 3):
        raise InputError(
            "{file} has the dimensions ({dimensions}), and an image has rows, columns, bands and perhaps a time. "
            "Select along the others with .isel, or join them to the bands with .stack.",
            file=name,
            dimensions=listing(array.dims),
        )
    band_entries = {dimension: _entries_in_coordinates(array, dimension) for dimension in array.dims}

    def axis_name(dimension: Any) -> str:
        has_wavelengths = any(entries.keys() & WAVELENGTH_KEYS for entries in band_entries[dimension])
        return dimension_name(str(dimension), array[dimension].attrs) or ("band" if has_wavelengths else "")

    stated_order = request.order or order_of_dimensions([axis_name(dimension) for dimension in array.dims])
    order = order_for(stated_order or BANDS_LAST, array.ndim)
    dimensions = [array.dims[index] for index in np.argsort(order)]  # the rows, the columns, and any bands
    grid = Grid(array.sizes[dimensions[ROWS]], array.sizes[dimensions[COLUMNS]])
    band_count = array.sizes[dimensions[BANDS]] if array.ndim == 3 else 1

    @reading(name, "an image")
    def read(window: Window) -> Array:
        return read_window(array.variable, order, window)

    raster = Raster(name, "xarray", grid, bands=band_count, dtype=array.dtype, read=read)
    if array.ndim == 3:
        facts = [read_facts(name, entries, band_count) for entries in band_entries[dimensions[BANDS]]]
        raster = with_facts(raster, *facts)
        if not stated_order:
            raster = noting_assumed_axes(raster, request)
    band_numbers = array.coords["band"].values.ravel() if "band" in array.coords else None
    raster = _with_attributes(raster, {"variable name": array.name, **attributes}, array.encoding, band_numbers)
    return raster, dimensions[:2]


def _entries_in_coordinates(array: Any, dimension: Any) -> list[dict[str, str]]:
    """Return what each coordinate along a dimension says of the bands, should that dimension be the bands.

    The coordinates that are named as wavelengths or as good bands come first.
    """
    coordinates = {
        str(name): coordinate for name, coordinate in array.coords.variables.items() if coordinate.dims == (dimension,)
    }
    # stackstac has None for a band that lacks an entry.
    texts = {plain_key(name): text_of(coordinates, name).replace("None", "nan") for name in coordinates}
    widths = {key: texts[key] for key in WIDTH_KEYS if key in texts}
    found: list[dict[str, str]] = []
    for name, coordinate in coordinates.items():
        key = plain_key(name)
        if key in (*WAVELENGTH_KEYS, *GOOD_BAND_KEYS):
            found.insert(0, {key: texts[key], "wavelength units": text_of(coordinate.attrs, "units"), **widths})
        elif name == dimension or key in ("band name", "band names"):
            names = {} if coordinate.dtype.kind in "iu" else {"band names": ",".join(_items(coordinate))}
            found.append({**(wavelengths_in(coordinate) or names), **widths})
    return found


def _raster_of_variables(name: str, arrays: Sequence[Any], attributes: Attributes) -> tuple[Raster, list[Any]]:
    """Like `_raster_of_array`, for a Dataset with a variable for each band and these ``attributes``."""
    first, spatial_dimensions = _raster_of_array(name, arrays[0], arrays[0].attrs, Request(axes=2))
    layers = [first]
    for array in arrays[1:]:
        order = tuple(spatial_dimensions.index(dimension) for dimension in array.dims)
        layer, _ = _raster_of_array(name, array, array.attrs, Request(axes=2, order=order))
        layers.append(layer)

    def read(window: Window) -> Array:
        return np.dstack([layer.read(window) for layer in layers])

    variable_names = [str(array.name) for array in arrays]
    raster = joined(name, layers, variable_names, first.grid, read)
    # rioxarray names such variables band_1, band_2 and so on.
    matches = [re.fullmatch(r"(?:band_)?(\d{1,5})", variable) for variable in variable_names]
    band_numbers = np.array([int(match[1]) for match in matches if match]) if all(matches) else None
    file_encoding = {key: value for key, value in arrays[0].encoding.items() if key in ("source", "rasterio_dtype")}
    raster = _with_attributes(raster, attributes, file_encoding, band_numbers)
    long_names = [text_of(array.attrs, "long_name") for array in arrays]
    for names in long_names, variable_names:  # either may hold the wavelengths
        raster = with_facts(raster, read_facts(name, {"band names": ",".join(_items(names))}, raster.bands))
    if band_numbers is not None and all(long_names):  # then those are the names in the file
        raster = replace(raster, names=tuple(long_names))
    note = Note("{file}: its bands are the variables {variables}.", file=name, variables=listing(variable_names))
    return raster.noting(note), spatial_dimensions


def _with_attributes(
    raster: Raster, attributes: Attributes, encoding: Attributes, band_numbers: Array | None
) -> Raster:
    """Add the scale, the nodata values and the other facts that an array's attributes state.

    When xarray applies a scale or a nodata value, it moves that from the attributes to the ``encoding``. Those steps
    are undone here, so that `StoredCube` sees the same values however the file was opened.
    ``band_numbers`` say which bands of the file the array has, counted from 1.
    """
    bands_in_file = None if band_numbers is None or raster.bands == 1 else _bands_in_file(encoding)

    def facts_in(source: Attributes, envi_key_of: Callable[[str], str | None]) -> BandFacts:
        return read_facts(raster.name, _as_entries(source, envi_key_of, band_numbers, bands_in_file), raster.bands)

    is_float = raster.dtype.kind == "f"
    stored_dtype = encoding.get("rasterio_dtype", encoding.get("dtype", int))
    is_stored_as_float = np.dtype(stored_dtype).kind == "f"
    applied_scale = facts_in(encoding, _CF_SCALE_KEYS.get).scale if is_float else None
    if is_float:
        zero_was_masked = 0 in _nodata_values(encoding, raster.dtype)
        read = _reader_as_stored(raster.read, applied_scale, not is_stored_as_float, zero_was_masked)
        raster = replace(raster, read=read)
    is_read_as_counts = not is_float or (applied_scale is not None and not is_stored_as_float)
    if is_read_as_counts:
        raster = within_valid_range(raster, attributes)

    cf_facts = (
        BandFacts(raster.bands, raster.name, scale=applied_scale)
        if applied_scale
        else facts_in(attributes, _CF_SCALE_KEYS.get)
    )
    tag_facts = facts_in(attributes, plain_key)
    if is_stored_as_float and not describes_floats(attributes):
        tag_facts = replace(tag_facts, scale=None)
    sources = [cf_facts, tag_facts]

    # Attributes outlast arithmetic. So if stored integers have become fractions, the user may have scaled them.
    stated_scale = tag_facts.scale or cf_facts.scale
    was_converted_by_user = is_float and not is_stored_as_float and not applied_scale
    values = sampled_values(raster) if was_converted_by_user and stated_scale else np.empty(0)
    if stated_scale and (values % 1).any():
        sources = [replace(facts, scale=None) for facts in sources]
        raster = _with_scale_in_doubt(raster, values, gain=stated_scale[0])

    sources.append(facts_in({"band names": attributes.get("long_name", "")}, plain_key))
    fills = dict.fromkeys([*_nodata_values(attributes, raster.dtype), *_nodata_values(encoding, raster.dtype)])
    for fill in sorted(fills, key=math.isnan):  # a number comes first, to become the raster's `nodata`
        sources.append(BandFacts(raster.bands, nodata=np.full(raster.bands, fill)))
    return replace(
        with_facts(raster, *sources),
        reducer=text_of(attributes, REDUCER_TAG) or None,
        styles=_styles(raster.name, attributes) if raster.bands == 1 else {},
    )


def _with_scale_in_doubt(raster: Raster, values: Array, gain: Array) -> Raster:
    """Say whether an array's scale was applied, given some of its values, which were integers and have fractions."""
    if gain.max() <= _LARGEST_GAIN_OF_COUNTS and are_reflectance(values):
        note = Note("{file} holds reflectance, so the scale in its attributes is not applied again.", file=raster.name)
        return raster.noting(note)
    cause = Message(
        "The attributes of {file} give a gain of {gain:g} for integers, but it holds fractions, which may have been "
        "scaled or only averaged.",
        file=raster.name,
        gain=gain[0],
    )
    return replace(raster, unknown_scale=cause)


def _items(value: Any) -> list[str]:
    """Return the items of a list as texts without commas. The list may itself be one text, such as ``{1, 2, 3}``."""
    if np.asarray(value).dtype == bool:
        value = np.array(value, np.uint8)
    parts = as_texts(value)
    if len(parts) == 1:
        return parts[0].strip("{}[] ").split(",")
    return [part.replace(",", " ") for part in parts]


def _as_entries(
    attributes: Attributes,
    envi_key_of: Callable[[str], str | None],
    band_numbers: Array | None,
    bands_in_file: int | None,
) -> dict[str, str]:
    """Turn attributes into the entries of an ENVI header, for the bands that the array has."""
    entries = {}
    for name, value in attributes.items():
        key = envi_key_of(str(name))
        if key in _TEXT_KEYS:
            entries[key] = as_texts(value)[0] if np.size(value) else ""
        elif key in _LIST_KEYS:
            entries[key] = ",".join(_items_for_bands(value, band_numbers, bands_in_file))
    return entries


def _items_for_bands(value: Any, band_numbers: Array | None, bands_in_file: int | None) -> list[str]:
    """Cut a list down to the bands that were selected, since xarray leaves it as it was.

    A list may instead be inherited from another file. So it is cut only if its length is that of the file or of the
    array, or if it is one of the tuples that rioxarray makes.
    """
    items = _items(value)
    if band_numbers is None or band_numbers.dtype.kind not in "iu":
        return items
    has_every_band = band_numbers.min() >= 1 and band_numbers.max() <= len(items)
    is_of_this_file = isinstance(value, tuple) or len(items) in (bands_in_file, len(band_numbers))
    return [items[number - 1] for number in band_numbers] if has_every_band and is_of_this_file else items


def _bands_in_file(encoding: Attributes) -> int | None:
    """Count the bands of the file that rioxarray opened, if that is on this machine."""
    path = str(encoding.get("source"))
    if "rasterio_dtype" in encoding and Path(path).is_file():
        with suppress(rasterio.errors.RasterioError), quiet_gdal(), rasterio.open(path) as dataset:
            return int(dataset.count)
    return None


def _nodata_values(attributes: Attributes, dtype: np.dtype[np.generic]) -> list[float]:
    """Return the stated nodata values that the data type can hold. A mask or labels inherit those of their cube."""
    values: list[float] = []
    for name, stated in attributes.items():
        if plain_key(str(name)) in NODATA_KEYS and stated is not None:
            values += map(float, _items(stated))
    if dtype.kind == "f":
        return values
    if dtype.kind == "b":
        return []
    return [value for value in values if stored_value(value, dtype) == value]


def _reader_as_stored(
    read: Callable[[Window], Array], scale: tuple[Array, Array] | None, stored_integers: bool, zero_was_masked: bool
) -> Callable[[Window], Array]:
    """Wrap ``read`` to undo a scale, and the masking of zeros, which are often data. Other nodata may stay NaN."""

    def read_stored(window: Window) -> Array:
        values = read(window)
        if scale:
            gain = scale[0].astype(values.dtype)
            offset = scale[1].astype(values.dtype)
            values = (values - offset) / np.where(gain == 0, 1, gain)
            if stored_integers:
                rounded = np.rint(values)
                with np.errstate(invalid="ignore"):  # infinities
                    np.copyto(values, rounded, where=np.abs(values - rounded) < _ROUNDING_ERROR)
        return np.where(np.isnan(values), 0, values) if zero_was_masked else values

    return read_stored


def _styles(name: str, attributes: Attributes) -> Styles:
    """Return the classes' names, from the header of an ENVI classification, or else from CF's flags."""
    envi_entries = {plain_key(str(key)): text_of(attributes, key) for key in attributes if str(key).startswith("class")}
    styles = Header(Path(name), envi_entries).styles()
    if styles:
        return styles
    values = text_of(attributes, "flag_values").replace(",", " ").split()
    names = text_of(attributes, "flag_meanings").replace(",", " ").split()
    if isinstance(attributes.get("flag_names"), list):  # with their spaces, as `Result.to_xarray` gives them
        names = attributes["flag_names"]
    if len(values) != len(names):
        return {}
    return {value_key(value): ClassStyle(as_text(title), None) for value, title in zip(values, names, strict=True)}


def _georeferenced(raster: Raster, array: Any, attributes: Attributes, rows: Any, columns: Any) -> Raster:
    """Give a raster the array's place on the map. ``rows`` and ``columns`` are the array's spatial dimensions."""
    variables = array.coords.variables
    # A CRS may be an object of rasterio's or pyproj's.
    attributes = {key: value.to_wkt() if hasattr(value, "to_wkt") else value for key, value in attributes.items()}
    attributes = {**_stackstac_grid(variables, attributes), **attributes}
    mapping_name = array.encoding.get("grid_mapping") or text_of(attributes, "grid_mapping")
    mapping_name = mapping_name.partition(":")[0].strip()
    mapping = _grid_mapping(variables, mapping_name, attributes)

    def coordinate(key: Any) -> Coordinate | None:
        variable = variables.get(key)
        if variable is None or not variable.dims or not set(variable.dims) <= {rows, columns}:
            return None
        return Coordinate(str(key), variable.attrs, variable.set_dims([rows, columns]).values)

    # The user may have said that the dimension named x is the rows.
    is_transposed = axis_named(rows) == COLUMNS and axis_named(columns) == ROWS
    x = coordinate(rows if is_transposed else columns) or coordinate("x")
    y = coordinate(columns if is_transposed else rows) or coordinate("y")
    if x is None or "GeoTransform" in mapping:  # rioxarray gives a rotated image these coordinates
        x = coordinate("xc") or x
        y = coordinate("yc") or y
    is_swath = any(str(key).lower() in _POSITION_NAMES and variables[key].ndim == 2 for key in variables)
    raster = placed_by_cf(raster, x, y, mapping, [attributes], mapping_name=mapping_name, is_swath=is_swath)
    if raster.grid.transform is None:
        return raster.noting(control_points_note(raster.name)) if "gcps" in mapping else raster
    if x is None or y is None:
        note = Note(
            "{file} has no coordinates, so it lies where its transform says. That is wrong if it was sliced.",
            file=raster.name,
        )
        return raster.noting(note)
    return raster


def _stackstac_grid(coordinates: Mapping[Any, Any], attributes: Attributes) -> Attributes:
    """Return the CRS and the transform of an array from stackstac, for when it has lost those attributes.

    rioxarray removes the transform, but leaves the attribute ``spec``. Arithmetic may remove all of them, but leaves
    the coordinate ``epsg``. Then it helps that stackstac puts the pixels' corners at multiples of their size.
    """
    if "epsg" not in coordinates or coordinates["epsg"].ndim:
        return {}
    grid: dict[str, Any] = {"crs": text_of(coordinates, "epsg")}
    if hasattr(attributes.get("spec"), "transform"):
        grid["transform"] = attributes["spec"].transform
    elif "spatial_ref" not in coordinates and all(np.size(coordinates.get(axis, 0)) > 1 for axis in "xy"):
        width, height = (abs(float(coordinates[axis].values[1] - coordinates[axis].values[0])) for axis in "xy")
        grid["transform"] = (width, 0, 0, 0, -height, 0)
    return grid


def _grid_mapping(coordinates: Mapping[Any, Any], name: str, array_attributes: Attributes) -> Attributes:
    """Return the attributes that describe the CRS: of the named coordinate, of any that does, or else of the array."""
    if name in coordinates:
        return dict(coordinates[name].attrs)
    for coordinate in coordinates.values():
        if coordinate.ndim == 0 and is_grid_mapping(coordinate.attrs):
            return dict(coordinate.attrs)
    return array_attributes


def _cached_reader(raster: Raster, array: Any, spatial_dimensions: Sequence[Any]) -> Callable[[Window], Array]:
    """Return the raster's reader, behind a cache on disk if the array is large and lazy.

    Otherwise Dask would compute a whole chunk for each window that touches it, and a file would unpack a whole block.
    """
    if array.chunks:
        block_sizes = {name: max(sizes) for name, sizes in zip(array.dims, array.chunks, strict=True)}
    elif getattr(array.variable, "_in_memory", True):
        return raster.read
    else:
        block_sizes = array.encoding.get("preferred_chunks", {})
    pixel_bytes = raster.bands * raster.dtype.itemsize
    has_blocks = all(name in block_sizes for name in spatial_dimensions)
    if not has_blocks or not worth_unpacking(math.prod(raster.grid.shape) * pixel_bytes):
        return raster.read
    height, width = [block_sizes[name] for name in spatial_dimensions]
    height = max(1, min(height, MAX_BYTES_UNPACKING // (width * pixel_bytes)))

    def fetch(window: Window) -> Array:
        return raster.read(window).transpose(2, 0, 1)

    return Unpacked(fetch, (*raster.grid.shape, raster.bands), raster.dtype, (height, width))
