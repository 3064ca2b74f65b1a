"""Giving every patch below the minimum mapping unit to the neighbouring class that its scores favour.

A patch is pixels of one class that share sides, as in an exported polygon. The smallest patches go first.
"""

import math

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.minimum_area import MinimumArea
from hsimap.mapping.hectares import pixel_areas
from hsimap.mapping.mapped_window import SHORTFALLS

_OPEN, _VISITED, _SETTLED = 0, 1, 2


def least_pixels(minimum: MinimumArea | None, grid: Grid) -> int:
    """How many pixels a patch needs. Where their area varies, the smallest decides."""
    if minimum is None:
        return 1
    pixels = minimum.size
    if minimum.square_metres is not None:
        if (areas := pixel_areas(grid)) is None:
            raise InputError(
                f"The cube has no CRS, so {minimum} means nothing on it. Give --min-area in pixels, as 9px."
            )
        edges = Window(0, 0, 1, grid.columns), Window(grid.rows - 1, 0, grid.rows, grid.columns)
        pixels = minimum.square_metres / min(np.min(areas(edge)) for edge in edges)
    if pixels > grid.rows * grid.columns / 2:
        raise InputError(
            f"A minimum area of {minimum} is over half of the scene, which would get a single class. Lower --min-area."
        )
    return math.ceil(pixels - 1e-9)


def clean(ids: Array, shortfalls: Array, index_of: Array, least: int) -> None:
    """Change a map in place. ``index_of`` gives each id's index in the last axis of the ``shortfalls``."""
    by_pixel, state = shortfalls.reshape(ids.size, -1), np.empty(ids.size, np.uint8)
    for doubling in range(1, (least - 1).bit_length() + 1):
        state[:] = _OPEN
        _grow(ids.reshape(-1), ids.shape[1], by_pixel, SHORTFALLS, index_of, min(2**doubling, least), state)


@compiled()
def _grow(ids: Array, columns: int, codes: Array, costs: Array, index_of: Array, least: int, state: Array) -> None:
    """Bring every patch to ``least`` pixels. A pixel is settled once its patch is known to have that many."""
    patch, neighbours = np.empty(least + 4, np.int64), np.zeros(codes.shape[1], np.int64)
    for seed in range(len(ids)):
        while ids[seed] and state[seed] == _OPEN:
            patch[0], state[seed], neighbours[:] = seed, _VISITED, 0
            size, done, large = 1, 0, False
            while done < size and not large:
                pixel, column = patch[done], patch[done] % columns
                for other, inside in (
                    (pixel - 1, column > 0),
                    (pixel - columns, pixel >= columns),
                    (pixel + 1, column + 1 < columns),
                    (pixel + columns, pixel + columns < len(ids)),
                ):
                    if not inside or not ids[other]:
                        continue
                    if ids[other] != ids[seed]:
                        neighbours[index_of[ids[other]]] = ids[other]
                    elif state[other] == _SETTLED:
                        large = True
                    elif state[other] == _OPEN:
                        patch[size], state[other], size = other, _VISITED, size + 1
                done, large = done + 1, large or size >= least
            favoured = 0 if large else _favoured(patch[:size], neighbours, codes, costs)
            for pixel in patch[:size]:
                ids[pixel], state[pixel] = (favoured, _OPEN) if favoured else (ids[pixel], _SETTLED)


@compiled()
def _favoured(patch: Array, neighbours: Array, codes: Array, costs: Array) -> int:
    """The id, among the ``neighbours``, of the class that falls least short in a patch; 0 if it has no neighbour."""
    favoured, least = 0, np.inf
    for index, class_id in enumerate(neighbours):
        if class_id:
            cost = 0.0
            for pixel in patch:
                cost += costs[codes[pixel, index]]
            if cost < least:
                favoured, least = class_id, cost
    return favoured
