"""Georeferencing: parsing a transform or a CRS, reprojecting points, and the size of a pixel on the ground."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import numpy as np
import rasterio
from affine import Affine
from rasterio.crs import CRS
from rasterio.warp import transform

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, transformed
from hsimap.core.process_state import ignoring_warnings

DEGREES = CRS.from_epsg(4326)
_EARTH_CENTRED = "EPSG:4978"  # x, y and z in metres, in which distances are free of any projection's distortion
_MOST_HALVINGS = 12  # of a list of points, in search of those that cannot be reprojected


@contextmanager
def quiet_gdal() -> Iterator[None]:
    """Silence rasterio's warning about an image without a georeference, since such images are ordinary here."""
    with ignoring_warnings(rasterio.errors.NotGeoreferencedWarning):
        yield


def parse_transform(given: Affine | Sequence[float]) -> Affine:
    """Turn the transform that a user gives into an `Affine`.

    Six bare numbers could be in rasterio's order or in GDAL's. They are accepted only for an unrotated grid, where the
    places of the two zeros show the order.

    >>> parse_transform((400, 30, 0, 500, 0, -30)) == parse_transform((30, 0, 400, 0, -30, 500))
    True
    """
    terms: list[float] = []
    with suppress(TypeError, ValueError):
        terms = np.array(tuple(given), np.float64).ravel().tolist()
    is_whole_matrix = terms[6:] == [0, 0, 1]  # as an Affine gives it
    in_rasterio_order = len(terms) == 6 and terms[1] == terms[3] == 0
    in_gdal_order = len(terms) == 6 and terms[2] == terms[4] == 0
    if is_whole_matrix or in_rasterio_order:
        matrix = Affine(*terms[:6])
    elif in_gdal_order:
        matrix = Affine.from_gdal(*terms)
    else:
        raise InputError(
            f"{str(given)[:100]} is no transform, or its order is in doubt. Give Affine(width, 0, left, 0, -height, "
            "top), or for a geotransform of GDAL's, Affine.from_gdal(*numbers)."
        )
    if matrix.is_degenerate or not np.isfinite(terms).all():
        raise InputError(
            f"The transform {tuple(terms[:6])} gives the pixels no size or no position. Check its numbers."
        )
    return matrix


def parse_crs(text: str | int | CRS, examples: str = "EPSG:32633, or the word pixels") -> CRS:
    """Read a CRS in any form that rasterio knows, or as a bare EPSG code. ``examples`` go into the error."""
    try:
        with rasterio.Env():  # keeps GDAL from printing the error too
            return CRS.from_user_input(int(text) if str(text).strip().isdigit() else text)
    except (TypeError, ValueError):
        raise InputError(f"'{text}' is no CRS. Give one such as {examples}.") from None


def map_grid(shape: tuple[int, int], transform: Affine, crs: CRS | None) -> Grid:
    """Make a grid from what GDAL reports, without the placeholders that it gives an image that has no georeference.

    Those are the identity as the transform, and sometimes a CRS called "Arbitrary".
    """
    if transform.is_identity or transform.is_degenerate or not np.isfinite(tuple(transform)).all():
        return Grid(*shape)
    arbitrary = not crs or crs.wkt.startswith('LOCAL_CS["Arbitrary"')
    return Grid(*shape, transform, None if arbitrary else crs)


def reprojected(points: Array, source: CRS, target: CRS, halvings: int = _MOST_HALVINGS) -> Array:
    """Reproject (n, 2) points, given as x and y. Those that have no place in the target CRS become NaN.

    One such point can make GDAL fail for them all. Each half is then tried on its own, at most ``halvings`` deep.
    """
    if source == target or not len(points):
        return points
    try:
        moved = np.transpose(transform(source, target, *points.T))
        return np.where(np.isfinite(moved), moved, np.nan)
    except Exception:  # GDAL's errors have no public base class
        if len(points) == 1 or not halvings:
            return np.full(points.shape, np.nan)
        return np.concatenate([reprojected(half, source, target, halvings - 1) for half in np.array_split(points, 2)])


def ground_steps(grid: Grid) -> Array:
    """Return two vectors in metres: a step of one column and a step of one row, at the middle of the image.

    They are Earth-centred, with shape (2, 3). Without a CRS on the Earth, they are (2, 2) in the map's own unit, which
    is taken to be the metre.
    """
    grid = grid.ground
    assert grid.transform is not None
    # The middle, the point one column on, and the point one row down.
    columns = grid.columns / 2 + np.array([0, 1, 0])
    rows = grid.rows / 2 + np.array([0, 0, 1])
    x, y = transformed(grid.transform, columns, rows)
    if _is_on_earth(grid.crs):
        points = np.transpose(transform(grid.crs, _EARTH_CENTRED, x, y, np.zeros(3)))
    else:
        points = np.transpose((x, y))
    return points[1:] - points[0]


def pixel_metres(grid: Grid) -> float | None:
    """Return the side of a square as large as a pixel on the ground, to three digits, or None if that is unknown."""
    if grid.ground.transform is None or not _is_on_earth(grid.crs):
        return None
    try:
        area = np.linalg.norm(np.cross(*ground_steps(grid)))
    except Exception:  # GDAL's errors have no public base class. Another planet's CRS ends here.
        return None
    return float(f"{np.sqrt(area):.3g}") if np.isfinite(area) else None


def _is_on_earth(crs: CRS | None) -> bool:
    return bool(crs and (crs.is_projected or crs.is_geographic))


def layer_coordinates(points: Array, grid: Grid) -> Array:
    """The coordinates of (n, 2) columns and rows. Without a georeference y is minus the row, as QGIS shows images."""
    on_map = grid.ground.transform
    if on_map is None:
        return points * (1, -1)
    rows, columns = grid.to_ground(points[:, ::-1]).T
    return np.column_stack(transformed(on_map, columns, rows))
