"""Reading little of a large cube: every so many pixels, a sample of a few rows, and labelled pixels only once."""

import threading
from contextlib import suppress

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubeView
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.scene_sample import SceneSample, sample_scene

_REMEMBERED_VALUES = 25_000_000  # 100 MB
_STRIPS, _STRIP_ROWS = 24, 8


def read_lattice(cube: Cube, window: Window, step: int) -> Array:
    """The pixels of a window whose row and column are multiples of ``step``. The rows between are not read."""
    if step == 1:
        return cube.read(window)
    rows, first = range(window.top + -window.top % step, window.bottom, step), -window.left % step
    return np.stack([cube.read(Window(row, window.left, row + 1, window.right))[0, first::step] for row in rows])


def quick_sample(cube: Cube, seed: int) -> SceneSample:
    """For the pictures. A scene's own sample touches most rows, for which the system reads most of the file."""
    if cube.grid.rows > 2 * _STRIPS * _STRIP_ROWS:
        with suppress(InputError):  # those rows are all nodata
            return sample_scene(_SomeRows(cube), seed)
    return sample_scene(cube, seed)


class _SomeRows(CubeView):
    """Strips from all over a cube, one below the other."""

    def __init__(self, source: Cube) -> None:
        super().__init__(source)
        tops = (2 * np.arange(_STRIPS) + 1) * source.grid.rows // (2 * _STRIPS)
        self._rows = np.add.outer(tops, np.arange(_STRIP_ROWS)).ravel()
        self.grid = Grid(len(self._rows), source.grid.columns)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        rows = self._rows[window.slices[0]]
        runs = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        return np.vstack(
            [self.source.read(Window(int(run[0]), window.left, int(run[-1]) + 1, window.right)) for run in runs]
        )


class RememberingCube(CubeView):
    """Each fit reads the labels' spectra. Spread over a large scene, that takes longer than the fit."""

    def __init__(self, source: Cube) -> None:
        super().__init__(source)
        self._lock, self._pixels = threading.Lock(), np.empty(0, np.int64)
        self._spectra = np.empty((0, len(source.bands)), np.float32)

    def spectra_at(self, positions: Array) -> Array:
        pixels = self.grid.flatten(positions)
        with self._lock:
            if self._spectra.size > _REMEMBERED_VALUES:
                self._pixels, self._spectra = self._pixels[:0], self._spectra[:0]
            if len(new := np.setdiff1d(pixels, self._pixels)):
                spectra = self.source.spectra_at(np.transpose(np.divmod(new, self.grid.columns)))
                places = np.searchsorted(self._pixels, new)
                self._pixels = np.insert(self._pixels, places, new)
                self._spectra = np.insert(self._spectra, places, spectra, axis=0)
            return self._spectra[np.searchsorted(self._pixels, pixels)]
