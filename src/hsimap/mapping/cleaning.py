"""Removing the patches of a map that are smaller than the minimum mapping unit.

A patch is a set of pixels of one class that are joined by their sides, as in an exported polygon. A small one is given
to a class that borders it. Of those classes it takes the one whose scores, summed over the patch, lie least below the
winning scores. The size limit starts at 2 pixels and doubles with each pass, so the smallest patches go first.
"""

import math

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import Option
from hsimap.core.minimum_area import MinimumArea
from hsimap.mapping.hectares import pixel_areas
from hsimap.mapping.mapped_window import GAP_BY_CODE

# The states of a pixel during a pass.
_UNCHECKED = 0
_IN_PATCH = 1  # it belongs to the patch that is being filled
_SETTLED = 2  # its patch is large enough, or has no neighbour to join


def min_patch_pixels(minimum: MinimumArea | None, grid: Grid) -> int:
    """Return how many pixels a patch needs. Where the pixels' area varies with latitude, the smallest decides."""
    if minimum is None:
        return 1
    pixels = minimum.size
    if minimum.square_metres is not None:
        areas = pixel_areas(grid)
        if areas is None:
            raise InputError(
                "The cube has no CRS, so {minimum} means nothing on it. Give {min_area} in pixels, as 9px.",
                minimum=minimum,
                min_area=Option("min_area"),
            )
        first_row = Window(0, 0, 1, grid.columns)
        last_row = Window(grid.rows - 1, 0, grid.rows, grid.columns)
        pixels = minimum.square_metres / min(np.min(areas(first_row)), np.min(areas(last_row)))
    if pixels > grid.pixels / 2:
        raise InputError(
            "A minimum area of {minimum} is over half of the scene, which would get a single class. Lower {min_area}.",
            minimum=minimum,
            min_area=Option("min_area"),
        )
    return math.ceil(pixels - 1e-9)  # a rounding error must not add a pixel


def clean(ids: Array, gap_codes: Array, index_by_id: Array, patch_pixels: int) -> None:
    """Change a map of class ids in place, so that every patch that has a neighbour has at least ``patch_pixels``.

    ``gap_codes`` are the coded score gaps, (rows, columns, classes). ``index_by_id`` gives each id's class index.
    """
    codes_by_pixel = gap_codes.reshape(ids.size, -1)
    state = np.empty(ids.size, np.uint8)
    size_limit = 1
    while size_limit < patch_pixels:
        size_limit = min(2 * size_limit, patch_pixels)
        state[:] = _UNCHECKED
        _remove_small_patches(
            ids.reshape(-1), ids.shape[1], codes_by_pixel, GAP_BY_CODE, index_by_id, size_limit, state
        )


@compiled()
def _remove_small_patches(
    ids: Array, columns: int, codes: Array, gap_by_code: Array, index_by_id: Array, size_limit: int, state: Array
) -> None:
    """Make one pass over a flattened map, and give each patch of fewer than ``size_limit`` pixels to a neighbour.

    A patch is flood-filled from its first pixel, but only until it is known to be large enough. One that has changed
    its class is filled again, since together with its neighbour it may still be too small.
    """
    patch = np.empty(size_limit + 4, np.int64)  # the last step of a fill can add four pixels
    bordering_ids = np.zeros(codes.shape[1], np.int64)  # by class: its id if it borders the patch, and otherwise 0
    for start in range(len(ids)):
        while ids[start] and state[start] == _UNCHECKED:
            patch[0] = start
            state[start] = _IN_PATCH
            bordering_ids[:] = 0
            size = 1
            explored = 0
            is_large = False
            while explored < size and not is_large:
                pixel = patch[explored]
                column = pixel % columns
                for neighbour, is_on_map in (
                    (pixel - 1, column > 0),
                    (pixel - columns, pixel >= columns),
                    (pixel + 1, column + 1 < columns),
                    (pixel + columns, pixel + columns < len(ids)),
                ):
                    if not is_on_map or not ids[neighbour]:
                        continue
                    if ids[neighbour] != ids[start]:
                        bordering_ids[index_by_id[ids[neighbour]]] = ids[neighbour]
                    elif state[neighbour] == _SETTLED:
                        is_large = True
                    elif state[neighbour] == _UNCHECKED:
                        patch[size] = neighbour
                        state[neighbour] = _IN_PATCH
                        size += 1
                explored += 1
                is_large = is_large or size >= size_limit
            new_id = 0 if is_large else _best_bordering_id(patch[:size], bordering_ids, codes, gap_by_code)
            for pixel in patch[:size]:
                if new_id:
                    ids[pixel] = new_id
                    state[pixel] = _UNCHECKED
                else:
                    state[pixel] = _SETTLED


@compiled()
def _best_bordering_id(patch: Array, bordering_ids: Array, codes: Array, gap_by_code: Array) -> int:
    """Return the id of the bordering class with the least total score gap over a patch, or 0 if no class borders it."""
    best_id = 0
    least_gap = np.inf
    for index, class_id in enumerate(bordering_ids):
        if class_id:
            total_gap = 0.0
            for pixel in patch:
                total_gap += gap_by_code[codes[pixel, index]]
            if total_gap < least_gap:
                best_id = class_id
                least_gap = total_gap
    return best_id
