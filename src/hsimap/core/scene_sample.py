"""A seeded sample of a scene's pixels, from which its statistics are learned without reading all of it.

It is a cluster sample: the scene is divided into small square cells, and a few pixels are drawn from each of some
random cells. Every pixel comes with the eight around it, which show the scene's noise and texture.
"""

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, ceil_divide, chunks
from hsimap.core.cube import ArrayCube, Cube, has_data
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.messages import Option
from hsimap.core.outliers import OutlierClip
from hsimap.core.parallel import each

SAMPLE_SIZE = 5000  # pixels
_CELL_SIDE = 8  # pixels
_CELLS_AT_ONCE = 400
#: Steps in rows and columns to a pixel itself, to those on its right and below it, and to the other six around it.
_NEIGHBOURHOOD = np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])


@dataclass(frozen=True)
class SceneSample:
    """Some valid pixels of a scene, with the pixels around each.

    Attributes
    ----------
    spectra
        The sampled pixels, (n, bands).
    adjacent
        The pixels around each, (n, 8, bands), NaN where there is none. The first two lie to the right and below.
    positions
        The row and column of each sampled pixel, (n, 2).
    clip
        The limits beyond which a value is an outlier. The sample holds no pixel with such a value.
    """

    spectra: Array
    adjacent: Array
    positions: Array
    clip: OutlierClip

    @property
    def level(self) -> float:
        """The `typical_magnitude` of the sample's values."""
        return typical_magnitude(self.spectra)


def typical_magnitude(spectra: Array) -> float:
    """The median, over (n, bands) spectra, of their mean absolute value. It tells reflectance from scaled integers."""
    return float(np.median(np.abs(spectra).mean(axis=1)))


def sample_scene(cube: Cube, seed: int, size: int = SAMPLE_SIZE) -> SceneSample:
    """Draw up to ``size`` valid pixels from small cells spread over the scene at random."""
    rng = np.random.default_rng(seed)
    drawn = _draw_from_random_cells(cube, size, seed, rng)
    kept = rng.permutation(len(drawn.positions))[:size]

    spectra = drawn.spectra
    centre_rows = drawn.neighbourhoods[:, 0]
    adjacent_rows = drawn.neighbourhoods[:, 1:]
    clip = OutlierClip.learn(spectra[centre_rows[kept]], cube.bands.layers)
    is_within_limits = clip.within_limits(spectra)
    spectra[~is_within_limits] = np.nan
    kept = kept[is_within_limits[centre_rows[kept]]]
    return SceneSample(spectra[centre_rows[kept]], spectra[adjacent_rows[kept]], drawn.positions[kept], clip)


@dataclass(frozen=True)
class _DrawnPixels:
    """Pixels at (n, 2) ``positions``, with their neighbours. A spectrum that several of them share is held once.

    ``neighbourhoods``, (n, 9), gives the rows of ``spectra`` for each pixel, in the order of `_NEIGHBOURHOOD`.
    """

    positions: Array
    neighbourhoods: Array
    spectra: Array


def _draw_from_random_cells(cube: Cube, size: int, seed: int, rng: np.random.Generator) -> _DrawnPixels:
    """Read batches of random cells until they have given at least ``size`` pixels, or no cell is left."""
    cells_down = ceil_divide(cube.grid.rows, _CELL_SIDE)
    cells_across = ceil_divide(cube.grid.columns, _CELL_SIDE)
    cells = rng.permutation(cells_down * cells_across)
    # Twice a cell's share, so that nodata elsewhere does not leave the sample short.
    per_cell = 2 * ceil_divide(size, min(len(cells), _CELLS_AT_ONCE))
    is_small = len(cells) <= min(size, _CELLS_AT_ONCE)
    source = ArrayCube(cube.read(), cube.bands) if is_small else cube  # every cell is wanted, and one read is quicker

    def draw(cell: int) -> _DrawnPixels:
        row, column = divmod(cell, cells_across)
        return _draw_from_cell(
            source, row * _CELL_SIDE, column * _CELL_SIDE, per_cell, np.random.default_rng([seed, cell])
        )

    draws: list[_DrawnPixels] = []
    for batch in chunks(len(cells), min(size, _CELLS_AT_ONCE)):
        in_file_order = np.sort(cells[batch]).tolist()  # so that a compressed block is unpacked once
        # Threads only help while they wait for a file.
        draws += [drawn for drawn in each(draw, in_file_order, at_most=1 if is_small else None) if len(drawn.positions)]
        if sum(len(drawn.positions) for drawn in draws) >= size:
            break
    if not draws:
        raise InputError(
            "{file} has no valid pixel: all are nodata or masked. Check its nodata value, {mask} and {clouds}.",
            file=cube.name,
            mask=Option("mask"),
            clouds=Option("clouds"),
        )
    return _concatenated(draws)


def _draw_from_cell(cube: Cube, top: int, left: int, count: int, rng: np.random.Generator) -> _DrawnPixels:
    """Draw up to ``count`` valid pixels from the cell whose first pixel is at ``top`` and ``left``."""
    frame = Window(top - 1, left - 1, top + _CELL_SIDE + 1, left + _CELL_SIDE + 1)  # the cell, and a pixel all round
    in_scene = frame.grown(0, cube.grid.window)
    values = np.full((*frame.shape, len(cube.bands)), np.nan, np.float32)
    values[in_scene.within(frame).slices] = cube.read(in_scene)

    valid = np.argwhere(has_data(values[1:-1, 1:-1])) + 1
    chosen = rng.permutation(valid)[:count]
    flat_indices = (chosen[:, None] + _NEIGHBOURHOOD) @ (frame.shape[1], 1)
    needed = np.flatnonzero(np.bincount(flat_indices.ravel()))  # each index once, in order
    return _DrawnPixels(
        positions=chosen + np.array([frame.top, frame.left]),
        neighbourhoods=needed.searchsorted(flat_indices),
        spectra=values.reshape(-1, len(cube.bands))[needed],
    )


def _concatenated(draws: list[_DrawnPixels]) -> _DrawnPixels:
    neighbourhoods = []
    first_row = 0
    for drawn in draws:
        neighbourhoods.append(drawn.neighbourhoods + first_row)
        first_row += len(drawn.spectra)
    return _DrawnPixels(
        positions=np.concatenate([drawn.positions for drawn in draws]),
        neighbourhoods=np.concatenate(neighbourhoods),
        spectra=np.concatenate([drawn.spectra for drawn in draws]),
    )
