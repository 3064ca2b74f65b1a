"""Tracing the outlines of a map's patches, as polygons that follow the pixels' edges.

GDAL's tracer holds every polygon in memory at once, and a noisy map has millions. So this one walks round each ring
twice. The first pass keeps only where each ring starts and how many vertices it has. The second pass collects the
vertices, for one batch of polygons at a time.
"""

from collections.abc import Iterator

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.grid import Grid
from hsimap.io.coordinate_systems import layer_coordinates

_BATCH_VERTICES = 400_000
#: A straight side gets a vertex every so many pixels, so that it can bend when it is reprojected.
_LONGEST_SIDE = 32


def outlines(patches: Array, grid: Grid) -> Iterator[Array]:
    """Yield the polygons of patches 1, 2, ... in batches, in the coordinates of the map.

    ``patches`` holds each pixel's patch number, or 0 for none. The pixels of a patch must join at their sides. Each
    polygon is valid, and neighbours share all the vertices of their common border, so that no reprojection opens a gap
    between them.

    >>> from affine import Affine
    >>> next(outlines(np.array([[1, 0], [0, 2]], np.int32), Grid(2, 2, Affine.identity()))).tolist()
    [<POLYGON ((1 0, 1 1, 0 1, 0 0, 1 0))>, <POLYGON ((2 1, 2 2, 1 2, 1 1, 2 1))>]
    """
    padded = np.pad(patches, 1)  # so that every pixel of a patch has all eight neighbours
    top_is_walked = np.zeros(padded.shape, np.bool_)
    ring_starts, ring_patches, ring_sizes = _find_rings(padded, top_is_walked)
    for rings in _batches(ring_patches, ring_sizes):
        # Shapely takes all vertices in one array, with the first vertex of each ring and the first ring of each patch.
        ring_offsets = np.append(0, ring_sizes[rings].cumsum())
        patch_numbers = ring_patches[rings]
        polygon_offsets = np.searchsorted(patch_numbers, np.arange(patch_numbers[0], patch_numbers[-1] + 2))
        vertices = _vertices(padded, top_is_walked, ring_starts[rings].astype(np.int64), ring_offsets)
        vertices = layer_coordinates(vertices, grid)
        yield shapely.from_ragged_array(shapely.GeometryType.POLYGON, vertices, (ring_offsets, polygon_offsets))


def _find_rings(padded: Array, top_is_walked: Array) -> tuple[Array, Array, Array]:
    """Return each ring's first pixel as a flat index, its patch and its number of vertices, sorted by patch."""
    patch_at = padded.ravel()
    ring_size_at = _ring_sizes(padded, top_is_walked).ravel()
    starts = np.flatnonzero(ring_size_at).astype(np.min_scalar_type(padded.size))
    # In reading order a patch's outer ring comes before its holes, and a stable sort keeps it there.
    starts = starts[np.argsort(patch_at[starts], kind="stable")]
    return starts, patch_at[starts], ring_size_at[starts]


def _batches(ring_patches: Array, ring_sizes: Array) -> Iterator[slice]:
    """Cut the rings into batches of about `_BATCH_VERTICES` vertices, and never between two rings of one patch."""
    ring_count = len(ring_patches)
    first = 0
    while first < ring_count:
        running_total = ring_sizes[first : first + _BATCH_VERTICES].cumsum()
        rings_that_fit = int(np.searchsorted(running_total, _BATCH_VERTICES))
        last_patch = ring_patches[min(first + rings_that_fit, ring_count - 1)]
        stop = int(np.searchsorted(ring_patches, last_patch, "right"))
        yield slice(first, stop)
        first = stop


@compiled()
def _ring_sizes(patches: Array, top_is_walked: Array) -> Array:
    """Return an image that holds each ring's number of vertices at the pixel where the ring starts, and 0 elsewhere.

    Every ring runs along the top of some pixels of its patch, and starts at the first of those in reading order.
    """
    sizes = np.zeros(patches.shape, np.int32)
    no_vertices = np.empty((0, 2))
    for row in range(1, patches.shape[0]):
        for column in range(patches.shape[1]):
            patch = patches[row, column]
            if patch and patch != patches[row - 1, column] and not top_is_walked[row, column]:
                # One more vertex closes the ring.
                sizes[row, column] = _walk(patches, top_is_walked, row, column, no_vertices) + 1
    return sizes


@compiled()
def _vertices(patches: Array, top_is_walked: Array, starts: Array, offsets: Array) -> Array:
    """Return the column and row of the rings' vertices, (n, 2). Ring i fills ``offsets[i]:offsets[i + 1]``."""
    vertices = np.empty((offsets[-1], 2))
    for ring in range(len(starts)):
        row, column = divmod(starts[ring], patches.shape[1])
        first = offsets[ring]
        last = offsets[ring + 1] - 1
        _walk(patches, top_is_walked, row, column, vertices[first:last])
        vertices[last, 0] = vertices[first, 0]
        vertices[last, 1] = vertices[first, 1]
    return vertices


@compiled()
def _walk(patches: Array, top_is_walked: Array, first_row: int, first_column: int, vertices: Array) -> int:
    """Walk once round the ring that runs along the top of a pixel, and return its number of vertices.

    The vertices are stored in ``vertices``, unless that is empty. The walk goes one pixel's edge at a time, with the
    patch on its right. ``row`` and ``column`` are the pixel on the right, and ``down`` and ``across`` are the heading.
    """
    patch = patches[first_row, first_column]
    row, column = first_row, first_column
    down, across = 0, 1
    count = 0
    while True:
        if across == 1:
            top_is_walked[row, column] = True
        # The corner at which this edge ends, in the image without its padding.
        x = column + (across + down - 1) // 2
        y = row + (down - across - 1) // 2
        left = patches[row - across, column + down]
        ahead_left = patches[row + down - across, column + across + down]
        is_vertex = True
        if ahead_left == patch:
            # Turn left, even where the patch only touches itself at this corner. To turn right there would make a ring
            # that touches itself, which is invalid.
            row, column = row + down - across, column + across + down
            down, across = -across, down
        elif patches[row + down, column + across] == patch:
            # Go straight on. A vertex is needed where the neighbour changes, and now and then on a long side.
            row, column = row + down, column + across
            along_side = x if across else y
            is_vertex = ahead_left != left or along_side % _LONGEST_SIDE == 0
        else:
            # Turn right, round the same pixel.
            down, across = across, -down
        if is_vertex:
            if len(vertices):
                vertices[count, 0] = x
                vertices[count, 1] = y
            count += 1
        if row == first_row and column == first_column and across == 1:
            return count
