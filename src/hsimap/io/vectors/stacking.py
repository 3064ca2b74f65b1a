"""Labels that lie on top of each other, as in the app. Where they overlap, the one that was marked last has its class.

The rule is applied to whole pixels, so it leaves no slivers. Shapes have x as the column and y as the row.
"""

import numpy as np
import rasterio.features
import shapely
from affine import Affine

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.grid import Grid
from hsimap.io.vectors.covering import pixels_under


def flatten_stack(shapes: Array, classes: Array, grid: Grid) -> tuple[Array, dict[int, shapely.Geometry]]:
    """Find what is left of some labels, which are given from the first marked to the last.

    Returns a mask of those that later labels hide on every pixel. It also returns, by index, the outline of the
    remaining pixels of each other label that loses some to another class.
    """
    overlapping = _may_share_pixels(shapes)
    firm, weak = pixels_under(shapes[overlapping], grid)
    # A sliver that holds no pixel's centre ranks below all that do, as in any file of labels.
    is_firm = np.repeat([True, False], [len(firm.owners), len(weak.owners)])
    positions = np.concatenate([firm.positions, weak.positions])
    owners = overlapping[np.append(firm.owners, weak.owners)]
    from_the_top = np.lexsort([owners, is_firm])[::-1]
    positions = positions[from_the_top]
    owners = owners[from_the_top]

    _, first, pixel_index = np.unique(grid.flatten(positions), return_index=True, return_inverse=True)
    top_owners = owners[first][pixel_index]
    keeps_its_class = classes[owners] == classes[top_owners]
    is_hidden = np.zeros(len(shapes), bool)
    is_hidden[owners] = True
    is_hidden[owners[first]] = False

    remainders = {}
    for entries in indices_by_key(owners):
        label = int(owners[entries[0]])
        kept = entries[keeps_its_class[entries]]
        if len(kept) < len(entries) and not is_hidden[label]:
            remainders[label] = _polygon_of(positions[kept])
    return is_hidden, remainders


def _may_share_pixels(shapes: Array) -> Array:
    """Return the indices of the shapes that may have a pixel in common with another. Only those need rasterising."""
    # A point or a line labels the whole of each pixel that it touches.
    left, top, right, bottom = np.floor(shapely.bounds(shapes)).T
    pixel_boxes = shapely.box(left, top, right + 1, bottom + 1)
    is_valid_polygon = (shapely.get_dimensions(shapes) == 2) & shapely.is_valid(shapes)
    is_plain_polygon = is_valid_polygon & (shapely.get_type_id(shapes) != shapely.GeometryType.GEOMETRYCOLLECTION)
    ground = np.where(is_plain_polygon, shapes, pixel_boxes)
    pairs = shapely.STRtree(ground).query(ground, "intersects")
    pairs = pairs[:, pairs[0] < pairs[1]]

    # The patches of a raster touch each other everywhere, but only along the pixels' edges.
    corners, shape_of_corner = shapely.get_coordinates(ground, return_index=True)
    has_free_corner = np.isin(np.arange(len(ground)), shape_of_corner[(corners % 1).any(axis=1)])
    only_touch = ~has_free_corner[pairs].any(axis=0) & shapely.touches(*ground[pairs])
    return np.unique(pairs[:, ~only_touch])


def outline_of(positions: Array) -> shapely.Geometry:
    """Return a shape that labels just these (n, 2) pixels. For a single pixel it is a point."""
    if len(positions) > 1:
        return _polygon_of(positions)
    row, column = positions[0]
    return shapely.Point(column + 0.5, row + 0.5)


def _polygon_of(positions: Array) -> shapely.Geometry:
    top, left = positions.min(axis=0)
    rows, columns = (positions - (top, left)).T
    mask = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    mask[rows, columns] = 1
    pieces = rasterio.features.shapes(mask, mask > 0, transform=Affine.translation(left, top))
    return shapely.union_all([shapely.geometry.shape(piece) for piece, _ in pieces])
