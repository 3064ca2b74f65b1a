"""Where the labels lie, for the report's map viewer: their outlines as SVG, and a box round each suspect polygon."""

from collections.abc import Sequence

import numpy as np

from hsimap.accuracy.label_check import SuspectGroup
from hsimap.core.arrays import Array
from hsimap.core.labels import Labels

_MOST_LINES = 120_000  # more would make the page large and slow
# An outline is three strokes on top of each other, so that it shows on any image. Widths are in screen pixels.
_BLACK_WIDTH = 5
_WHITE_WIDTH = 3.6
_COLOUR_WIDTH = 1.8


def outlines_svg(labels: Labels) -> str | None:
    """Draw the outline of each class's labelled pixels as SVG, or return None if that takes too many lines.

    A unit of the SVG is a pixel of the image. The lines keep their width on the screen at any zoom.
    """
    rows, columns = labels.positions.T
    horizontal = _boundary_lines(labels.classes, rows, columns)
    vertical = _boundary_lines(labels.classes, columns, rows)
    if len(horizontal) + len(vertical) > _MOST_LINES:
        return None
    indices = range(len(labels.legend))
    paths = [f'<path id="c{index}" d="{_path_data(horizontal, vertical, index)}"/>' for index in indices]
    strokes = [_stroke(index, "#000", _BLACK_WIDTH) for index in indices]
    strokes += [_stroke(index, "#fff", _WHITE_WIDTH) for index in indices]
    strokes += [_stroke(index, entry.colour, _COLOUR_WIDTH) for index, entry in enumerate(labels.legend)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {labels.grid.columns} {labels.grid.rows}" '
        'preserveAspectRatio="none" fill="none" stroke-linecap="square">'
        "<style>path { vector-effect: non-scaling-stroke }</style>"
        f"<defs>{''.join(paths)}</defs>{''.join(strokes)}</svg>"
    )


def _boundary_lines(classes: Array, rows: Array, columns: Array) -> Array:
    """Find the horizontal lines that bound each class's pixels. Swap ``rows`` and ``columns`` for the vertical ones.

    Returns (lines, 4): the class's index, the y, the first x and the length of each line.
    """
    # Each pixel's top edge gets a number, as an index into an array of this shape. The spare row holds the last row's
    # bottom edges, and the spare column keeps a line from running on into the next row.
    shape = (classes.max(initial=0) + 1, rows.max(initial=0) + 2, columns.max(initial=0) + 2)
    top_edges = np.ravel_multi_index((classes, rows, columns), shape)
    bottom_edges = top_edges + shape[2]
    # An edge that is both a top and a bottom lies between two pixels of the class, and so is no boundary.
    edges = np.setxor1d(top_edges, bottom_edges, assume_unique=True)
    # Edges with consecutive numbers make one line.
    line_starts = np.flatnonzero(np.diff(edges, prepend=-2) != 1)
    lengths = np.diff(line_starts, append=len(edges))
    line_classes, y, first_x = np.unravel_index(edges[line_starts], shape)
    return np.column_stack([line_classes, y, first_x, lengths])


def _path_data(horizontal: Array, vertical: Array, class_index: int) -> str:
    """Return the SVG path commands that draw one class's lines."""
    horizontal = horizontal[horizontal[:, 0] == class_index]
    vertical = vertical[vertical[:, 0] == class_index]
    commands = [f"M{x} {y}h{length}" for _, y, x, length in horizontal.tolist()]
    commands += [f"M{x} {y}v{length}" for _, x, y, length in vertical.tolist()]
    return "".join(commands)


def _stroke(class_index: int, colour: str, width: float) -> str:
    return f'<use href="#c{class_index}" stroke="{colour}" stroke-width="{width}"/>'


def suspect_bounds(labels: Labels, suspects: Sequence[SuspectGroup]) -> dict[tuple[int, int], str]:
    """Return the bounding box of each suspect group's pixels as "top left bottom right", by its row and column."""
    flat_positions = labels.grid.flatten(labels.positions)
    bounds = {}
    for suspect in suspects:
        pixel = np.argmax(flat_positions == suspect.row * labels.grid.columns + suspect.column)
        in_group = (labels.groups == labels.groups[pixel]) & (labels.classes == labels.classes[pixel])
        positions = labels.positions[in_group]
        top, left = positions.min(axis=0)
        bottom, right = positions.max(axis=0) + 1
        bounds[suspect.row, suspect.column] = f"{top} {left} {bottom} {right}"
    return bounds
