"""Moving shapes between the ground and the sheet on which distant plots lie side by side: see `hsimap.core.plots`.

All shapes are in pixel coordinates, with x as the column and y as the row. On any other grid they stay as they are.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.grid import Grid, Window
from hsimap.core.plots import PlotGrid

_MULTIPLE_OF_DIMENSION = (shapely.multipoints, shapely.multilinestrings, shapely.multipolygons)


def shapes_on_sheet(shapes: Array, grid: Grid) -> Array:
    """Cut shapes on the ground along the plots' edges, and move each piece with its plot.

    What lies in no plot is moved to the left of the sheet. It then counts as off the image, and keeps its area.
    """
    if not isinstance(grid, PlotGrid):
        return shapes
    boxes = _boxes([plot.ground_window for plot in grid.plots])
    shifts = -np.array([plot.shift[::-1] for plot in grid.plots])
    off_the_sheet = np.array([-np.ceil(shapely.total_bounds(shapes)[2]) - 1, 0])
    moved = _translated(shapes, np.broadcast_to(off_the_sheet, (len(shapes), 2)))

    met_shapes, met_plots = shapely.STRtree(boxes).query(shapes)
    left, top, right, bottom = shapely.bounds(shapes[met_shapes]).T
    plot_left, plot_top, plot_right, plot_bottom = shapely.bounds(boxes[met_plots]).T
    is_within = (left >= plot_left) & (top >= plot_top) & (right <= plot_right) & (bottom <= plot_bottom)
    moved[met_shapes[is_within]] = _translated(shapes[met_shapes[is_within]], shifts[met_plots[is_within]])

    crossing_shapes = met_shapes[~is_within]
    for pairs in indices_by_key(crossing_shapes):
        index = crossing_shapes[pairs[0]]
        plots = met_plots[~is_within][pairs]
        shape = shapely.make_valid(shapes[index], method="structure")
        inside = _translated(shapely.intersection(shape, boxes[plots]), shifts[plots])
        outside = _translated(shapely.difference([shape], shapely.multipolygons(boxes[plots])), off_the_sheet[None])
        moved[index] = _joined(np.append(inside, outside), like=shape)
    return moved


def shape_on_ground(shape: shapely.Geometry, grid: Grid) -> shapely.Geometry:
    """Move a shape that was drawn on the sheet to the ground. What lies between the plots is dropped."""
    if not isinstance(grid, PlotGrid):
        return shape
    boxes = _boxes([plot.window for plot in grid.plots])
    pieces = shapely.intersection(shapely.make_valid(shape, method="structure"), boxes)
    return _joined(_translated(pieces, np.array([plot.shift[::-1] for plot in grid.plots])), like=shape)


def _boxes(windows: Sequence[Window]) -> Array:
    return np.array([shapely.box(window.left, window.top, window.right, window.bottom) for window in windows])


def _translated(shapes: Array, shifts: Array) -> Array:
    """Move each shape by its own x and y."""
    points, owners = shapely.get_coordinates(shapes, return_index=True)
    return np.asarray(shapely.set_coordinates(shapes.copy(), points + shifts[owners]))


def _joined(pieces: Array, like: shapely.Geometry) -> shapely.Geometry:
    """Make one shape of the pieces of another, without the lines and points at which a polygon only touched a plot."""
    parts = shapely.get_parts(shapely.get_parts(pieces))  # a collection may hold shapes that have several parts
    parts = parts[~shapely.is_empty(parts)]
    if shapely.get_type_id(like) == shapely.GeometryType.GEOMETRYCOLLECTION or not len(parts):
        return shapely.GeometryCollection(list(parts))
    dimension = shapely.get_dimensions(like)
    parts = parts[shapely.get_dimensions(parts) == dimension]
    return parts[0] if len(parts) == 1 else _MULTIPLE_OF_DIMENSION[dimension](parts)
