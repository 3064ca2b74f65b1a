"""Three ways to read only a little of a large cube, so that the app answers at once.

`read_lattice` reads every n-th pixel, `quick_sample` samples a few strips of rows, and `RememberingCube` reads each
labelled pixel only once.
"""

import threading
from contextlib import suppress

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubeView
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample, sample_scene

_MOST_CACHED_VALUES = 25_000_000  # 100 MB
_STRIPS = 24
_ROWS_PER_STRIP = 8


def read_lattice(cube: Cube, window: Window, step: int) -> Array:
    """Read those pixels of a window whose row and column in the scene are multiples of ``step``.

    Returns rows × columns × bands. The rows in between are not read.
    """
    if step == 1:
        return cube.read(window)
    rows_to_skip = -window.top % step
    columns_to_skip = -window.left % step

    def read_row(row: int) -> Array:
        return cube.read(Window(row, window.left, row + 1, window.right))[0, columns_to_skip::step].copy()

    return np.stack(each(read_row, range(window.top + rows_to_skip, window.bottom, step)))


def quick_sample(cube: Cube, seed: int) -> SceneSample:
    """Sample a tall cube in a few strips only, which is good enough to stretch pictures and to grow fields.

    A sample of the whole scene would touch most rows, for which the system reads most of the file.
    """
    if cube.grid.rows > 2 * _STRIPS * _ROWS_PER_STRIP:
        with suppress(InputError):  # the strips are all nodata
            return sample_scene(_Strips(cube), seed)
    return sample_scene(cube, seed)


class _Strips(CubeView):
    """Evenly spaced strips of a cube's rows, stacked into a shorter cube."""

    def __init__(self, source: Cube) -> None:
        super().__init__(source)
        tops = (2 * np.arange(_STRIPS) + 1) * source.grid.rows // (2 * _STRIPS)  # the middles of equal parts
        self._source_rows = np.add.outer(tops, np.arange(_ROWS_PER_STRIP)).ravel()
        self.grid = Grid(len(self._source_rows), source.grid.columns)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        rows = self._source_rows[window.top : window.bottom]
        strips = np.split(rows, np.flatnonzero(np.diff(rows) > 1) + 1)
        windows = [Window(int(strip[0]), window.left, int(strip[-1]) + 1, window.right) for strip in strips]
        return np.vstack([self.source.read(part) for part in windows])


class RememberingCube(CubeView):
    """A cube that caches the spectra of single pixels. The cache is emptied when it has grown too large.

    Each fit reads the spectra of all labels. If those are spread over a large scene, that takes longer than the fit.
    """

    def __init__(self, source: Cube) -> None:
        super().__init__(source)
        self._lock = threading.Lock()
        self._empty_cache()

    def _empty_cache(self) -> None:
        self._pixels = np.empty(0, np.int64)  # flat indices, sorted
        self._spectra = np.empty((0, len(self.source.bands)), np.float32)  # in the same order

    def spectra_at(self, positions: Array) -> Array:
        pixels = self.grid.flatten(positions)
        with self._lock:
            if self._spectra.size > _MOST_CACHED_VALUES:
                self._empty_cache()
            new_pixels = np.setdiff1d(pixels, self._pixels)
            if len(new_pixels):
                self._cache(new_pixels)
            return self._spectra[np.searchsorted(self._pixels, pixels)]

    def _cache(self, new_pixels: Array) -> None:
        positions = np.transpose(np.divmod(new_pixels, self.grid.columns))
        spectra = self.source.spectra_at(positions)
        indices = np.searchsorted(self._pixels, new_pixels)
        self._pixels = np.insert(self._pixels, indices, new_pixels)
        self._spectra = np.insert(self._spectra, indices, spectra, axis=0)
