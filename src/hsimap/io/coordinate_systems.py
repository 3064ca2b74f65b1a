"""Coordinates from one system to another, and the size of a pixel on the ground."""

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
_EARTH_CENTRED = "EPSG:4978"
_MOST_HALVINGS = 12


@contextmanager
def quiet_gdal() -> Iterator[None]:
    """An image without a place on the map is ordinary here, so rasterio need not warn of it."""
    with ignoring_warnings(rasterio.errors.NotGeoreferencedWarning):
        yield


def parse_transform(given: Affine | Sequence[float]) -> Affine:
    """Six bare numbers could be in rasterio's order or in GDAL's. Only for an unrotated grid do their zeros tell.

    >>> parse_transform((400, 30, 0, 500, 0, -30)) == parse_transform((30, 0, 400, 0, -30, 500))
    True
    """
    terms: list[float] = []
    with suppress(TypeError, ValueError):
        terms = np.array(tuple(given), np.float64).ravel().tolist()
    if terms[6:] == [0, 0, 1] or (len(terms) == 6 and terms[1] == terms[3] == 0):
        matrix = Affine(*terms[:6])
    elif len(terms) == 6 and terms[2] == terms[4] == 0:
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
    try:
        with rasterio.Env():  # keeps GDAL from printing the error too
            return CRS.from_user_input(int(text) if str(text).strip().isdigit() else text)
    except (TypeError, ValueError):
        raise InputError(f"'{text}' is no CRS. Give one such as {examples}.") from None


def map_grid(shape: tuple[int, int], transform: Affine, crs: CRS | None) -> Grid:
    """GDAL gives an image that is not on the map the identity as its transform, and sometimes an arbitrary CRS."""
    if transform.is_identity or transform.is_degenerate or not np.isfinite(tuple(transform)).all():
        return Grid(*shape)
    arbitrary = not crs or crs.wkt.startswith('LOCAL_CS["Arbitrary"')
    return Grid(*shape, transform, None if arbitrary else crs)


def reprojected(points: Array, source: CRS, target: CRS, halvings: int = _MOST_HALVINGS) -> Array:
    """Points as (n, 2) of x and y. Those that have no place in the target become NaN."""
    if source == target or not len(points):
        return points
    try:
        return np.nan_to_num(
            np.transpose(transform(source, target, *points.T)), nan=np.nan, posinf=np.nan, neginf=np.nan
        )
    except Exception:  # GDAL's errors have no public base class, and one stray point fails them all
        if len(points) == 1 or not halvings:
            return np.full(points.shape, np.nan)
        return np.concatenate([reprojected(half, source, target, halvings - 1) for half in np.array_split(points, 2)])


def ground_steps(grid: Grid) -> Array:
    """The metres covered by a step of one column and of one row, as two vectors, at the image's middle.

    Without a CRS on the Earth, the map's unit is taken to be the metre.
    """
    assert grid.transform is not None
    x, y = transformed(grid.transform, grid.columns / 2 + np.array([0, 1, 0]), grid.rows / 2 + np.array([0, 0, 1]))
    on_earth = grid.crs and (grid.crs.is_projected or grid.crs.is_geographic)
    points = np.transpose(transform(grid.crs, _EARTH_CENTRED, x, y, np.zeros(3)) if on_earth else (x, y))
    return points[1:] - points[0]


def pixel_metres(grid: Grid) -> float | None:
    """The side of a square as large as a pixel on the ground. None if the image is not on the Earth."""
    if grid.transform is None or not grid.crs or not (grid.crs.is_projected or grid.crs.is_geographic):
        return None
    try:
        area = np.linalg.norm(np.cross(*ground_steps(grid)))
    except Exception:  # GDAL's errors have no public base class. Another planet's CRS ends here.
        return None
    return float(f"{np.sqrt(area):.3g}") if np.isfinite(area) else None
