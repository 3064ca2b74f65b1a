"""Rough views for the method ``context``, from which a large scene can be sketched without reading most of it.

The true views of a pixel need up to 105 rows above it and below. The rough ones need only its own row. The two
unsmoothed views are exact. Each smoothed view is a mean over a short run of the row, in which a pixel counts less the
more it differs from the middle one.
"""

from __future__ import annotations

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Window
from hsimap.core.parallel import each
from hsimap.methods.context.learner import ContextLearner

_RUN_RADIUS = 4  # pixels to each side
_CONTRAST = 3  # the σ of the weights, in median steps between adjacent pixels
_WIDEST_GAP = 256  # pixels: to read across a wider gap takes longer than to read twice


class SketchLearner(ContextLearner):
    """A `ContextLearner` that gathers rough views. It fits and scores in the very same way."""

    def gather(self, cube: Cube, positions: Array) -> Array:
        features = self._empty_records(cube, positions)

        def gather_stretch(indices: Array) -> None:
            row = int(positions[indices[0], 0])
            features["views"][indices] = self._rough_views(cube, row, positions[indices, 1])

        each(gather_stretch, _stretches_of_rows(positions))
        return features

    def _rough_views(self, cube: Cube, row: int, columns: Array) -> Array:
        """Return the (n, views, features) views of the pixels in some columns of one row."""
        view_count, feature_count = self.views.shape
        runs = np.add.outer(columns, np.arange(-_RUN_RADIUS, _RUN_RADIUS + 1)).clip(0, cube.grid.columns - 1)
        window = Window(row, int(runs.min()), row + 1, int(runs.max()) + 1)
        spectra = cube.read(window)[0, runs.ravel() - window.left]
        unsmoothed = self.views.projection(spectra).reshape(*runs.shape, 2, feature_count)
        own_views = unsmoothed[:, _RUN_RADIUS]

        guide_gain = self.views.guide_gain
        differences = unsmoothed[:, :, 0] - own_views[:, :1]  # in the GLMS features, and NaN at nodata
        squared_steps = np.mean(np.square(differences[..., : len(guide_gain)] * guide_gain), axis=2, keepdims=True)
        weights = np.exp(-squared_steps / (2 * _CONTRAST**2))
        smoothed = own_views[:, 0] + np.nansum(weights * differences, axis=1) / np.nansum(weights, axis=1)
        return np.hstack([own_views, np.repeat(smoothed[:, None], view_count - 2, axis=1)])


def _stretches_of_rows(positions: Array) -> list[Array]:
    """Divide the indices of (n, 2) positions into sets that lie in one row, with no wide gap between them.

    >>> _stretches_of_rows(np.array([(0, 900), (0, 5), (1, 5), (0, 20)]))
    [array([1, 3]), array([0]), array([2])]
    """
    order = np.lexsort((positions[:, 1], positions[:, 0]))
    row_steps, column_steps = np.diff(positions[order], axis=0).T
    return np.split(order, 1 + np.flatnonzero((row_steps > 0) | (column_steps > _WIDEST_GAP)))
