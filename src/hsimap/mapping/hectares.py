"""The ground area of pixels, of mapped classes and of polygons, in any coordinate system.

A pixel's true area is measured in Earth-centred coordinates, on a lattice of pixels across the image. If the projection
keeps areas nearly true, every pixel gets its nominal area. Otherwise the areas are interpolated from the lattice.
"""

from collections.abc import Callable

import numpy as np
import scipy
import shapely
from rasterio.crs import CRS
from rasterio.warp import transform

from hsimap.core.arrays import Array, chunks
from hsimap.core.grid import Grid, Window, transformed
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import reprojected

_EARTH_CENTRED = "EPSG:4978"
#: Lambert's cylindrical equal-area projection of WGS 84, with the length of its equator and the y of its north pole.
_EQUAL_AREA = "+proj=cea +datum=WGS84"
_EQUATOR = 2 * np.pi * 6_378_137
_POLE = 6_363_885.332
#: A polygon's edges are cut into pieces of about so many metres or degrees, so that they bend when it is reprojected.
_PIECE_METRES = 1000
_PIECE_DEGREES = 0.01
_MOST_PIECES = 10_000
_LATTICE_SIDE = 33  # pixels measured in each direction
_ROWS_AT_ONCE = 256
#: Up to this relative error, which covers UTM's, pixels get their nominal area, so that totals agree with a GIS.
_TOLERATED_DISTORTION = 0.003

#: Gives the square metres of a window's pixels: one number if all are alike, or else an array of the window's shape.
PixelAreas = Callable[[Window], float | Array]


def pixels_by_id(ids: Array, size: int) -> Array:
    """Count the pixels of each of a map's values, which are all below ``size``."""
    counts = np.zeros(size, np.int64)
    for rows in chunks(len(ids), _ROWS_AT_ONCE):
        counts += np.bincount(ids[rows].ravel(), minlength=size)
    return counts


def hectares_by_id(ids: Array, grid: Grid, size: int) -> Array | None:
    """Sum the area of each of a map's values, which are all below ``size``. None if the map is not on the Earth."""
    areas_of = pixel_areas(grid)
    if areas_of is None:
        return None
    square_metres = np.zeros(size)
    for window in grid.window.tiles(_ROWS_AT_ONCE, grid.columns):
        values = ids[window.slices].ravel()
        areas = areas_of(window)
        if isinstance(areas, float):
            square_metres += np.bincount(values, minlength=size) * areas
        else:
            square_metres += np.bincount(values, weights=areas.ravel(), minlength=size)
    return as_hectares(square_metres)


def as_hectares(square_metres: Array) -> Array:
    return (square_metres / 10_000).round(8)


def pixel_areas(grid: Grid) -> PixelAreas | None:
    """Return a function that gives the areas of the grid's pixels, or None if the grid is not on the Earth."""
    ground = grid.ground
    if ground.transform is None or grid.crs is None or not (grid.crs.is_projected or grid.crs.is_geographic):
        return None
    rows = np.linspace(0, max(ground.rows - 1, 1), _LATTICE_SIDE)
    columns = np.linspace(0, max(ground.columns - 1, 1), _LATTICE_SIDE)
    true_areas = _true_areas(ground, *np.meshgrid(rows, columns, indexing="ij"))
    if true_areas is None:
        return None
    if grid.crs.is_projected:
        _, metres_per_unit = grid.crs.linear_units_factor
        nominal_area = abs(ground.transform.determinant) * metres_per_unit**2
        if np.allclose(true_areas, nominal_area, rtol=_TOLERATED_DISTORTION, atol=0):
            return lambda _: float(nominal_area)
    spline = scipy.interpolate.RectBivariateSpline(rows, columns, true_areas)
    if isinstance(grid, PlotGrid):
        return lambda window: spline.ev(*np.moveaxis(grid.to_ground(window.positions()), -1, 0))
    return lambda window: spline(np.arange(window.top, window.bottom), np.arange(window.left, window.right))


def hectares_of_pixel_shapes(shapes: Array, grid: Grid) -> Array | None:
    """Measure polygons in the pixel coordinates of a grid's ground as its pixels are. None if not on the Earth."""
    ground = grid.ground
    areas_of = pixel_areas(ground)
    if areas_of is None:
        return None
    nominal_area = areas_of(Window(0, 0, 1, 1))
    if isinstance(nominal_area, float):
        return as_hectares(shapely.area(shapes) * nominal_area)
    to_map = ground.transform
    assert to_map is not None
    on_map = shapely.transform(shapes, lambda points: np.transpose(transformed(to_map, *points.T)))
    return hectares_of_shapes(on_map, ground.crs)


def hectares_of_shapes(shapes: Array, crs: CRS) -> Array:
    """Measure polygons on the WGS 84 ellipsoid. One that has no place on it gets NaN.

    A ring's area is the sum of the trapezoids between its edges and the nearer pole, in an equal-area projection. So a
    ring may cross the antimeridian, or run around that pole.
    """
    piece = _PIECE_DEGREES if crs.is_geographic else _PIECE_METRES / crs.linear_units_factor[1]
    shapes = shapely.segmentize(shapes, np.maximum(piece, shapely.length(shapes) / _MOST_PIECES))
    polygons, shape_of_polygon = shapely.get_parts(shapes, return_index=True)
    rings, polygon_of_ring = shapely.get_rings(polygons, return_index=True)
    points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
    x, y = reprojected(points, crs, CRS.from_string(_EQUAL_AREA)).T

    widths = np.diff(x)
    widths -= _EQUATOR * np.round(widths / _EQUATOR)
    poles = np.copysign(_POLE, np.bincount(ring_of_point, y, len(rings)))
    heights = (y[1:] + y[:-1]) / 2 - poles[ring_of_point[1:]]
    is_edge = np.diff(ring_of_point) == 0
    ring_areas = np.abs(np.bincount(ring_of_point[1:][is_edge], (widths * heights)[is_edge], len(rings)))
    is_hole = np.diff(polygon_of_ring, prepend=-1) == 0
    signed_areas = np.where(is_hole, -ring_areas, ring_areas)
    return as_hectares(np.bincount(shape_of_polygon[polygon_of_ring], signed_areas, len(shapes)))


def _true_areas(grid: Grid, rows: Array, columns: Array) -> Array | None:
    """The square metres of some pixels: half the length of the cross product of each one's diagonals in space."""
    assert grid.transform is not None
    corners = []
    for down, across in (0, 0), (1, 1), (0, 1), (1, 0):
        x, y = transformed(grid.transform, columns.ravel() + across, rows.ravel() + down)
        try:
            corners.append(np.transpose(transform(grid.crs, _EARTH_CENTRED, x, y, np.zeros(len(x)))))
        except Exception:  # GDAL's errors have no public base class. Another planet's CRS ends here.
            return None
    if not np.isfinite(corners).all():
        return None
    top_left, bottom_right, top_right, bottom_left = corners
    cross_products = np.cross(bottom_right - top_left, bottom_left - top_right)
    return np.linalg.norm(cross_products, axis=1).reshape(rows.shape) / 2
