"""From geometries on the map to the pixels that they cover."""

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.warp import transform

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window, transformed
from hsimap.io.gdal import quiet_gdal

# Labels of one scene span less than this in degrees, and more than this in pixels.
_DEGREES_OR_PIXELS = 3


def to_pixel_coordinates(name: str, shapes: Array, crs: CRS | None, cube: Cube) -> tuple[Array, list[str]]:
    """Return the shapes with x as column and y as row, and notes on what was assumed."""
    grid, notes = cube.grid, []
    points = shapely.get_coordinates(shapes)
    x, y = points.T
    if grid.transform is None:
        # GeoJSON claims degrees whatever its numbers mean, so a CRS alone does not rule out pixels.
        if crs and (np.ptp(points, axis=0).max() < _DEGREES_OR_PIXELS or np.abs(y).min() > grid.rows):
            raise InputError(
                f"{name} is in map coordinates, but {cube.name} has no georeference, so the labels cannot be "
                "placed on it. Georeference the image, or draw the labels on the image as it is."
            )
        # QGIS hangs such an image below the x axis.
        flipped = np.median(y) < 0
        to_pixels = Affine.scale(1, -1 if flipped else 1)
        notes.append(
            f"{cube.name} has no georeference: in {name}, x is the column and {'−y' if flipped else 'y'} the row."
        )
    else:
        to_pixels = ~grid.transform
        if not (crs and grid.crs):
            notes.append(f"{cube.name if crs else name} has no CRS, so image and labels are taken to share one.")
        elif crs != grid.crs:
            if crs.is_geographic and np.abs(points).max() > 360:
                raise InputError(
                    f"{name} claims to be in degrees, but has coordinates such as {np.abs(points).max():,.0f}. "
                    "Assign it its true CRS in a GIS, and save it as a GeoPackage."
                )
            try:
                x, y = np.array(transform(crs, grid.crs, x, y))
            except Exception as error:  # GDAL's errors have no public base class
                raise InputError(
                    f"The labels miss the image: {name} cannot be brought into the CRS of {cube.name} ({error}). "
                    "Check that the labels belong to this scene and that their CRS is set correctly."
                ) from error
    with np.errstate(invalid="ignore"):
        placed = np.nan_to_num(np.transpose(transformed(to_pixels, x, y)), nan=-1e9).clip(-1e9, 1e9)
    return shapely.set_coordinates(shapes.copy(), placed), notes


def pixels_under(shapes: Array, grid: Grid) -> tuple[Array, Array]:
    """Return the (row, column) of each covered pixel, and the index of the shape that covers it.

    A polygon covers the pixels whose centres it holds. One too small for that covers the pixel
    that it lies in, unless another shape has a proper claim to that pixel.
    """
    owners = np.arange(len(shapes))
    while (shapely.get_type_id(shapes) >= shapely.GeometryType.MULTIPOINT).any():
        shapes, parents = shapely.get_parts(shapes, return_index=True)
        owners = owners[parents]
    near = shapely.intersects(shapely.envelope(shapes), shapely.box(0, 0, grid.columns, grid.rows))
    shapes, owners = shapes[near], owners[near]
    is_point = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
    with quiet_gdal():
        burnt = [_burn(shape, grid) for shape in shapes[~is_point]]
    sizes = np.array([len(pixels) for pixels in burnt], np.int64)

    points, point_owners = _cells(shapes[is_point], owners[is_point], grid)
    covered = np.concatenate([points, *burnt])
    small = np.flatnonzero(~is_point)[sizes == 0]
    spots, spot_owners = _cells(shapely.point_on_surface(shapes[small]), owners[small], grid)
    free = ~np.isin(grid.flatten(spots), grid.flatten(covered))
    return (
        np.concatenate([covered, spots[free]]),
        np.concatenate([point_owners, owners[~is_point].repeat(sizes), spot_owners[free]]),
    )


def _cells(points: Array, owners: Array, grid: Grid) -> tuple[Array, Array]:
    """The pixels of those points that lie on the image, and their owners."""
    coordinates, index = shapely.get_coordinates(points, return_index=True)
    cells = np.floor(coordinates[:, ::-1]).astype(np.int64)
    inside = ((cells >= 0) & (cells < grid.shape)).all(axis=1)
    return cells[inside], owners[index[inside]]


def _burn(shape: shapely.Geometry, grid: Grid) -> Array:
    left, top, right, bottom = np.floor(shape.bounds).astype(np.int64).tolist()
    window = Window(top, left, bottom + 1, right + 1).grown(0, grid.window)
    if min(window.shape) < 1:
        return np.empty((0, 2), np.int64)
    burnt = rasterize([shape], window.shape, transform=Affine.translation(window.left, window.top), dtype="uint8")
    return np.argwhere(burnt) + np.array([window.top, window.left])
