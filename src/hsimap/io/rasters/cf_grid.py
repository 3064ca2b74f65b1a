"""An array's place on the map by the CF conventions, in a netCDF-4 file or in xarray.

The x and y coordinates give the pixels' centres, and an affine transform is fitted to them. A *grid mapping* is a
variable whose attributes describe the CRS. It may state a transform too. But slicing an array cuts its coordinates and
leaves that transform as it was, so the coordinates come first.

Some programs, such as stackstac, give the pixels' corners as coordinates. That shows where they lie on the corners of
the stated grid.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rasterio
import scipy
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.notes import Note, caution
from hsimap.io.coordinate_systems import map_grid, quiet_gdal
from hsimap.io.rasters.axes import axis_named
from hsimap.io.rasters.hdf5 import as_texts, flat_values, text_of
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.wavelengths import band_list

_CRS_KEYS = ("crs_wkt", "spatial_ref", "esri_pe_string", "epsg_code", "proj4", "proj4text", "proj4string", "crs")
_TRANSFORM_KEYS = ("GeoTransform", "transform")
_KILOMETRES = ("km", "kilometer", "kilometers", "kilometre", "kilometres")
_METRES = ("m", "meter", "meters", "metre", "metres")
_WAVELENGTH_UNITS = ("nm", "um", "µm", "μm", "nanomet", "micromet", "micron")
_LARGEST_PIXEL_INDEX = 100_000  # larger coordinates are on a map, and do not just count pixels
_LARGEST_DEVIATION = 0.25  # of a coordinate from an even grid, in pixels
_CORNER_TOLERANCE = 0.01  # pixels


@dataclass(frozen=True)
class Coordinate:
    """The x or the y of the pixels. ``values`` are rows × columns, with one row or column if all are alike."""

    name: str
    attrs: Mapping[str, Any]
    values: Array

    @property
    def unit(self) -> str:
        return text_of(self.attrs, "units").lower()

    @property
    def counts_from_zero(self) -> bool:
        """Whether the values are 0, 1, 2 and so on, or 0.5, 1.5, 2.5."""
        starts_at_zero = self.values.flat[0] in (0, 0.5)
        return starts_at_zero and bool((np.diff(self.values.ravel()) == 1).all())

    @property
    def steps_by_one(self) -> bool:
        steps = np.diff(self.values.ravel().astype(np.float64))
        return bool((np.abs(steps) == 1).all())


def dimension_name(name: str, attributes: Mapping[str, Any]) -> str:
    """Return the dimension's own name or one in its attributes, whichever `axis_named` knows, or else empty text."""
    for candidate in name, text_of(attributes, "axis"), text_of(attributes, "standard_name"):
        if axis_named(candidate) is not None:
            return candidate
    return ""


def wavelengths_in(coordinate: Any) -> dict[str, str]:
    """Return the bands' coordinate as ENVI's entries for wavelengths, if its unit or a name says that it is."""
    unit = text_of(coordinate.attrs, "units")
    names = [text_of(coordinate.attrs, key).lower() for key in ("standard_name", "long_name")]
    if unit.lower().startswith(_WAVELENGTH_UNITS) or any("wavelength" in name for name in names):
        return {"wavelength": ", ".join(as_texts(coordinate)), "wavelength units": unit}
    return {}


def is_grid_mapping(attributes: Mapping[str, Any]) -> bool:
    return any(key in attributes for key in (*_CRS_KEYS, "grid_mapping_name", "GeoTransform"))


def placed_by_cf(
    raster: Raster,
    x: Coordinate | None,
    y: Coordinate | None,
    mapping: Mapping[str, Any],
    further_attributes: Sequence[Mapping[str, Any]],
    *,
    mapping_name: str,
    is_swath: bool,
) -> Raster:
    """Place a raster by its coordinates or, if it has none, by the transform that it states.

    ``mapping`` holds the attributes of the grid mapping, and ``mapping_name`` is what the array calls that.
    ``further_attributes`` may state a CRS or a transform too. A swath has a latitude and longitude for each pixel.
    """
    mapping_crs = _stated_crs(mapping) or _crs_from_parameters(mapping)
    has_latitudes = y is not None and (y.name.lower().startswith("lat") or y.unit == "degrees_north")
    if mapping_crs is None and has_latitudes:
        mapping_crs = CRS.from_epsg(4326)
    crs = mapping_crs or _stated_crs(*further_attributes)
    stated = _stated_transform(mapping, *further_attributes)

    if x is None or y is None or not _are_on_a_map(x, y, mapping_crs, stated):
        if stated is not None:
            return replace(raster, grid=map_grid(raster.grid.shape, stated, crs))
        claims_a_place = mapping_name or is_swath
        return raster.noting(_uneven_grid_note(raster.name)) if claims_a_place else raster

    transform = _transform_through(x, y, raster.grid.shape, crs, stated)
    if transform is None:
        return raster.noting(_uneven_grid_note(raster.name))
    transform, corner_notes = _allowing_for_corners(raster.name, transform, [mapping, *further_attributes])
    raster = raster.noting(*corner_notes)
    if crs is None:
        # rioxarray writes a grid mapping of this name even for an image that has only a transform.
        holds_only_a_transform = stated and mapping_name == "spatial_ref"
        cause = "it names none"
        if mapping_name and not holds_only_a_transform:
            cause = f"its grid mapping '{mapping_name}' is missing, or cannot be interpreted"
        raster = raster.noting(Note("{file} has coordinates but no CRS: {cause}.", file=raster.name, cause=cause))
    return replace(raster, grid=map_grid(raster.grid.shape, transform, crs))


def _uneven_grid_note(name: str) -> Note:
    return Note("{file} has no georeference, since its coordinates are not those of an even grid.", file=name)


def _stated_transform(*attribute_sets: Mapping[str, Any]) -> Affine | None:
    """Return the first transform that is stated, as GDAL's ``GeoTransform`` or as rasterio's ``transform``."""
    stated = (_transform_in(attributes, key) for attributes in attribute_sets for key in _TRANSFORM_KEYS)
    return next((transform for transform in stated if transform is not None), None)


def _transform_in(attributes: Mapping[str, Any], key: str) -> Affine | None:
    for count in 6, 9:  # without or with the matrix's last row
        terms = band_list(text_of(attributes, key), count)
        if terms is not None:
            return (Affine.from_gdal if key == "GeoTransform" else Affine)(*terms[:6].tolist())
    return None


def _allowing_for_corners(
    name: str, fitted: Affine, attribute_sets: Sequence[Mapping[str, Any]]
) -> tuple[Affine, list[Note]]:
    """Move a transform by half a stated pixel, if the coordinates that it took for centres are that grid's corners.

    The mean of two centres lies on a corner too. So where the pixels are coarser than the stated ones, corners are
    looked for only if there is no ``GeoTransform``, which rioxarray and odc-geo write, and they always give centres.
    """
    has_geotransform = any("GeoTransform" in attributes for attributes in attribute_sets)
    for attributes, key in product(attribute_sets, _TRANSFORM_KEYS):
        stated = _transform_in(attributes, key)
        if stated is None or stated.is_degenerate:
            continue
        # In stated pixels: the step per column and per row, and the coordinates of the first pixel.
        relative = np.linalg.solve(np.reshape(tuple(stated), (3, 3)), np.reshape(tuple(fitted), (3, 3)))
        steps = relative[:2, :2]
        first = (relative @ (0.5, 0.5, 1))[:2]
        if not _are_whole(steps) or (has_geotransform and np.abs(steps).max() > 1.5):
            continue
        are_corners = _are_whole(first)
        notes = []
        if (steps.diagonal().round() % 2 == 0).any():
            note = caution(
                "{file} is coarser than its transform says. Its coordinates are taken as {kind} of that transform's "
                "pixels, and it may lie half of such a pixel off.",
                "Give `open_cube(transform=)`, or load it at the size that you want.",
                file=name,
                kind="corners" if are_corners else "centres",
            )
            notes.append(note)
        elif are_corners:
            notes.append(Note("{file}: by its transform, its coordinates are the pixels' corners.", file=name))
        if are_corners:
            left = fitted.c + (stated.a + stated.b) / 2
            top = fitted.f + (stated.d + stated.e) / 2
            return Affine(fitted.a, fitted.b, left, fitted.d, fitted.e, top), notes
        if notes:
            return fitted, notes
    return fitted, []


def _are_whole(pixels: Array) -> bool:
    return bool(np.abs(pixels - np.rint(pixels)).max() < _CORNER_TOLERANCE)


def _are_on_a_map(x: Coordinate, y: Coordinate, crs: CRS | None, stated: Affine | None) -> bool:
    """Whether coordinates are positions on the ground, and do not just count the pixels."""
    # netCDF stores a dimension that has no coordinates as zeros.
    if not all(axis.values.dtype.kind in "iuf" and axis.values.any() for axis in (x, y)):
        return False
    if stated is not None and x.counts_from_zero and y.counts_from_zero:
        return False
    if crs or x.unit in _METRES or max(np.abs(x.values).max(), np.abs(y.values).max()) > _LARGEST_PIXEL_INDEX:
        return True
    if stated is not None and not stated.is_identity:
        return True
    return not x.steps_by_one and not y.steps_by_one


def _transform_through(
    x: Coordinate, y: Coordinate, shape: tuple[int, int], crs: CRS | None, stated: Affine | None
) -> Affine | None:
    """Return the transform that puts the pixels' centres at these coordinates, or None if they are unevenly spaced.

    ``stated`` may be the transform of the image before it was sliced.
    """
    if stated is not None and stated.is_degenerate:
        stated = None
    # A transform's 3 × 3 matrix has a row for x and one for y: the step per column, the step per row, and the origin.
    stated_matrix = np.zeros((3, 3)) if stated is None else np.reshape(tuple(stated), (3, 3))
    matrix = np.eye(3)
    tolerance = 0.0  # how far the rounding of the coordinates may have moved a pixel, in map units
    for row, coordinate in enumerate((x, y)):
        terms = _fitted_terms(_in_map_units(coordinate, crs), shape, stated_matrix[row])
        if terms is None:
            return None
        matrix[row] = terms
        precision = float(np.spacing(np.abs(coordinate.values).max()))
        tolerance = max(tolerance, 2 * precision, 1e-6 * np.hypot(terms[0], terms[1]))

    if stated is not None:
        # This takes the array's pixels to those of the stated grid. For a slice of that grid it holds only halves and
        # whole numbers, and then the stated numbers are more exact than the fitted ones.
        relative = np.linalg.solve(stated_matrix, matrix)
        sliced_matrix = stated_matrix @ (np.rint(2 * relative) / 2)
        is_rotated = stated.b or stated.d
        if _largest_difference(sliced_matrix, matrix, shape) <= tolerance:
            matrix = sliced_matrix
        elif is_rotated and 1 in x.values.shape:
            # One row of x cannot show a rotation. So the stated transform holds, unless the array was sliced.
            return stated if _is_unsliced(relative) else None
    transform = Affine(*matrix[:2].ravel().tolist())
    return None if transform.is_degenerate else transform


def _in_map_units(coordinate: Coordinate, crs: CRS | None) -> Array:
    values = coordinate.values.astype(np.float64)
    if crs and crs.is_projected and coordinate.unit in _KILOMETRES:
        metres_per_unit = crs.linear_units_factor[1]
        values *= 1000 / metres_per_unit
    return values


def _fitted_terms(values: Array, shape: tuple[int, int], stated_terms: Array) -> tuple[float, float, float] | None:
    """Return one coordinate's step per column, step per row, and value at the outer corner, or None if it is uneven.

    An image of a single column or row shows no step that way, so the stated one is used.
    """
    rows, columns = shape
    first = values[0, 0]
    per_column = (values[0, -1] - first) / (columns - 1) if columns > 1 else stated_terms[0]
    per_row = (values[-1, 0] - first) / (rows - 1) if rows > 1 else stated_terms[1]
    deviations = values - (first + per_column * np.arange(values.shape[1]))
    deviations -= per_row * np.arange(len(values))[:, None]
    is_even = np.abs(deviations).max() < _LARGEST_DEVIATION * np.hypot(per_column, per_row)
    return (per_column, per_row, first - (per_column + per_row) / 2) if is_even else None


def _largest_difference(matrix: Array, other: Array, shape: tuple[int, int]) -> float:
    """Return how far apart two transforms put the corner pixels of an image, in x or in y."""
    corners = np.array([(column, row, 1) for row in (0.5, shape[0] - 0.5) for column in (0.5, shape[1] - 0.5)])
    return float(np.abs(corners @ (matrix - other).T).max())


def _is_unsliced(relative: Array) -> bool:
    """Whether the matrix from an array's pixels to those of a stated grid neither shifts, flips nor thins them."""
    first_centre = (0.5, 0.5, 1)
    starts_alike = np.abs(relative @ first_centre - first_centre).max() < 0.5
    runs_alike = relative.diagonal().min() > 0
    return bool(starts_alike and runs_alike and np.linalg.det(relative) < 1.5)


def _stated_crs(*attribute_sets: Mapping[str, Any]) -> CRS | None:
    """Return the first CRS that is stated in a valid form: as an EPSG code, a PROJ string or WKT."""
    for attributes in attribute_sets:
        for key in _CRS_KEYS:
            text = text_of(attributes, key)
            if text:
                with suppress(ValueError), rasterio.Env():
                    if text.isdigit() or text.upper().startswith("EPSG:"):
                        return CRS.from_epsg(int(text.rpartition(":")[2]))
                    return CRS.from_proj4(text) if text.startswith("+") else CRS.from_wkt(text)
    return None


def _crs_from_parameters(mapping: Mapping[str, Any]) -> CRS | None:
    """Return the CRS that a grid mapping describes by the name and the parameters of a projection.

    GDAL knows CF's projections. It is shown the parameters in a tiny file, since it cannot open every HDF5 file.
    """
    if "grid_mapping_name" not in mapping:
        return None
    is_geographic = text_of(mapping, "grid_mapping_name") == "latitude_longitude"
    with TemporaryDirectory() as folder:
        path = Path(folder, "grid.nc")
        _write_tiny_netcdf(path, mapping, is_geographic)
        with suppress(rasterio.errors.RasterioError), quiet_gdal(), rasterio.open(path) as dataset:
            crs: CRS | None = dataset.crs
            if crs and crs.is_geographic == is_geographic:
                return crs
    return None


def _write_tiny_netcdf(path: Path, mapping: Mapping[str, Any], is_geographic: bool) -> None:
    """Write an image of 2 × 2 pixels whose grid mapping has these parameters."""
    units = {"lat": "degrees_north", "lon": "degrees_east"} if is_geographic else {"y": "m", "x": "m"}
    with scipy.io.netcdf_file(path, "w") as file:
        for axis, unit in units.items():
            file.createDimension(axis, 2)
            coordinate = file.createVariable(axis, "d", (axis,))
            coordinate[:] = (0, 1)
            coordinate.units = unit
            if not is_geographic:
                coordinate.standard_name = f"projection_{axis}_coordinate"
        image = file.createVariable("image", "b", tuple(units))
        image.grid_mapping = "crs"
        parameters = file.createVariable("crs", "i", ())
        for key, value in mapping.items():
            is_parameter = key.islower() and not key.startswith("_") and key not in _CRS_KEYS
            if not is_parameter or hasattr(parameters, key):  # SciPy's own attributes must stay
                continue
            values = flat_values(value)
            if values.dtype.kind in "iuf":
                # Through text, so that a float32 0.9996 does not become 0.99959999.
                setattr(parameters, key, values.astype(str).astype(np.float64))
            else:
                setattr(parameters, key, as_texts(value)[0].encode())
