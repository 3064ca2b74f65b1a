"""A seeded sample of a scene, from which its statistics are learned without reading all of it."""

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, chunks
from hsimap.core.cube import Cube, has_data
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.outliers import OutlierClip
from hsimap.core.parallel import each

SAMPLE_SIZE = 5000
_CELL = 8
_CELLS_AT_ONCE = 400
_PIXEL_AND_AROUND = np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])


@dataclass(frozen=True)
class SceneSample:
    """Valid pixels, (n, bands), and their adjacent pixels, (n, 8, bands), NaN where there is none.

    The first two of the adjacent pixels are those to the right and below. ``positions`` is (n, 2).
    It holds no pixel beyond the limits of ``clip``.
    """

    spectra: Array
    adjacent: Array
    positions: Array
    clip: OutlierClip

    @property
    def level(self) -> float:
        return typical_size(self.spectra)


def typical_size(spectra: Array) -> float:
    """Of the values in (n, bands) spectra. It tells reflectance from scaled integers."""
    return float(np.median(np.abs(spectra).mean(axis=1)))


def sample_scene(cube: Cube, seed: int, size: int = SAMPLE_SIZE) -> SceneSample:
    """Draw up to ``size`` valid pixels from small windows spread over the scene at random."""
    rng = np.random.default_rng(seed)
    scene = cube.grid.window
    across = -(-cube.grid.columns // _CELL)
    cells = rng.permutation(-(-cube.grid.rows // _CELL) * across)
    per_cell = -(-size // min(len(cells), _CELLS_AT_ONCE))

    def read_cell(cell: int) -> tuple[Array, Array, Array]:
        """The chosen positions; for each, the rows of its pixel and of the adjacent ones in the spectra; and those."""
        top, left = (_CELL * index for index in divmod(cell, across))
        frame = Window(top - 1, left - 1, top + _CELL + 1, left + _CELL + 1)
        seen = frame.grown(0, scene)
        block = np.full((*frame.shape, len(cube.bands)), np.nan, np.float32)
        block[seen.within(frame).slices] = cube.read(seen)
        valid = np.argwhere(has_data(block[1:-1, 1:-1])) + 1
        # Twice the cell's share, so that nodata elsewhere does not leave the sample short.
        chosen = np.random.default_rng([seed, cell]).permutation(valid)[: 2 * per_cell]
        pixels = (chosen[:, None] + _PIXEL_AND_AROUND) @ (frame.shape[1], 1)
        needed = np.flatnonzero(np.bincount(pixels.ravel()))
        positions = chosen + np.array([frame.top, frame.left])
        return positions, needed.searchsorted(pixels), block.reshape(-1, block.shape[2])[needed]

    found: list[tuple[Array, Array, Array]] = []
    for batch in chunks(len(cells), min(size, _CELLS_AT_ONCE)):
        # In file order, so that a compressed block is unpacked once.
        found += [cell for cell in each(read_cell, np.sort(cells[batch]).tolist()) if len(cell[0])]
        if sum(len(cell[0]) for cell in found) >= size:
            break
    if not found:
        raise InputError(
            f"{cube.name} has no valid pixel: all are nodata or masked. Check its nodata value, --mask and --clouds."
        )
    positions, rows, spectra = (np.concatenate(part) for part in zip(*found, strict=True))
    counts = np.array([(len(cell[0]), len(cell[2])) for cell in found])
    rows += np.repeat(counts[:, 1].cumsum() - counts[:, 1], counts[:, 0])[:, None]
    keep = rng.permutation(len(positions))[:size]
    clip = OutlierClip.learn(spectra[rows[keep, 0]], cube.bands.layers)
    spared = clip.spares(spectra)
    spectra[~spared] = np.nan
    keep = keep[spared[rows[keep, 0]]]
    return SceneSample(spectra[rows[keep, 0]], spectra[rows[keep, 1:]], positions[keep], clip)
