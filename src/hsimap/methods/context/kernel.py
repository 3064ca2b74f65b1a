"""How alike two pixels are: a weighted sum, over the views, of 1 / (1 + d²/width).

This Cauchy kernel classifies as well as a Gaussian one, and costs a division in place of an exponential.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

from hsimap.core.arrays import Array, squared_distances
from hsimap.core.model import State


def view_gram(points: Array, width: float | None = None) -> tuple[Array, float]:
    """One view's kernel between all points, in float64, and its width: the median d² unless given."""
    points = points.astype(np.float64)
    distances = squared_distances(points, points)
    if width is None:
        apart = distances[distances > 1e-9 * np.square(points).sum(axis=1).mean()]
        width = float(np.median(apart)) if apart.size else 1.0
    return 1 / (1 + distances / width), width


@dataclass(frozen=True)
class Kernel:
    """The likeness of pixels to ``centres``, (centres, views, features), in the ``views`` that have weight."""

    views: Array
    weights: Array
    widths: Array
    centres: Array

    def gram(self) -> Array:
        """The kernel between the centres themselves, in float64."""
        grams = [view_gram(self.centres[:, view], width)[0] for view, width in enumerate(self.widths)]
        return np.tensordot(self.weights, grams, 1)

    @cached_property
    def _factors(self) -> Array:
        """Per view, the matrix that takes (x, |x|², 1) to 1 + d²/width for every centre."""
        centres = self.centres.transpose(1, 2, 0).astype(np.float64)
        lengths, widths = np.square(centres).sum(axis=1, keepdims=True), self.widths[:, None, None]
        factors = np.concatenate([-2 * centres, np.ones_like(lengths), lengths + widths], axis=1) / widths
        return np.ascontiguousarray(factors, np.float32)

    def __call__(self, views: Sequence[Array]) -> Array:
        """Take a block of pixels, as (n, features) for each view, to (n, centres) in float32."""
        total = np.zeros((len(views[0]), len(self.centres)), np.float32)
        for features, factors, weight in zip(views, self._factors, self.weights, strict=True):
            part = _extended(np.ascontiguousarray(features)) @ factors
            _add_reciprocal(total.ravel(), np.float32(weight), part.ravel())
        return total

    def state(self) -> dict[str, Array]:
        return {"views": self.views, "weights": self.weights, "widths": self.widths, "centres": self.centres}

    @classmethod
    def from_state(cls, state: State) -> Kernel:
        views, widths = state.take("views", np.int64, "views"), state.take("widths", np.float64, "views")
        if views.min() < 0 or views.max() >= state.sizes["possible views"] or widths.min() <= 0:
            raise ValueError("its views are out of range")
        centres = state.take("centres", np.float32, "centres", "views", "features")
        return cls(views, state.take("weights", np.float64, "views"), widths, centres)


@njit(cache=True, nogil=True, error_model="numpy")
def _add_reciprocal(total: Array, weight: np.float32, values: Array) -> None:
    for index in range(len(total)):
        total[index] += weight / max(values[index], np.float32(1))


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _extended(features: Array) -> Array:
    """Each row x as (x, |x|², 1)."""
    size = features.shape[1]
    extended = np.empty((len(features), size + 2), np.float32)
    for pixel in range(len(features)):
        length = np.float32(0)
        for place in range(size):
            extended[pixel, place] = features[pixel, place]
            length += features[pixel, place] * features[pixel, place]
        extended[pixel, size], extended[pixel, size + 1] = length, 1
    return extended
