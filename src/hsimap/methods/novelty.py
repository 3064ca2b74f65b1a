"""Which pixels are unlike anything labelled. It sees single spectra, whichever method makes the map."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numba import njit

from hsimap.core.arrays import Array, squared_distances
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.groups import thin
from hsimap.core.labels import Labels
from hsimap.core.model import State
from hsimap.core.sample import SceneSample
from hsimap.reducers.projection import Projection, Scaling, principal_axes

_COMPONENTS = 12
_MOST_POINTS = 600
_QUANTILE, _MARGIN = 0.9, 1.1


@dataclass(frozen=True)
class Novelty:
    """A spectrum is unlike the labels if, on the scene's principal components, no ``point`` lies within ``reach``."""

    projection: Projection
    points: Array
    reach: float
    size = 1

    @classmethod
    def learn(cls, cube: Cube, sample: SceneSample, labels: Labels, groups: Array, seed: int) -> Novelty | None:
        """The reach is a little more than nine in ten labelled pixels need to find one of another group."""
        scaling = Scaling.learn(sample.spectra, together=cube.reduced)
        projection = scaling.then(principal_axes(scaling(sample.spectra))[:, :_COMPONENTS])
        chosen = thin(labels.classes, groups, _MOST_POINTS, np.random.default_rng(seed))
        points = projection(read_pixels(cube, labels.positions[chosen]))
        distances = squared_distances(points.astype(np.float64), points.astype(np.float64))
        distances[groups[chosen, None] == groups[chosen]] = np.inf
        # Suggested pixels are odd on purpose. They add points, and must not stretch the reach.
        plain = np.flatnonzero(~labels.hard[chosen]) if not labels.hard[chosen].all() else np.arange(len(chosen))
        nearest = np.sqrt(distances[np.ix_(plain, plain)].min(axis=1))
        if not np.isfinite(nearest).all():
            return None
        # Above float32's rounding, for scenes in which a class has one single spectrum.
        reach = max(_MARGIN * np.quantile(nearest, _QUANTILE), 0.003 * np.linalg.norm(points, axis=1).max())
        return cls(projection, points, float(reach))

    def __call__(self, spectra: Array) -> Array:
        """1 where unlike and 0 elsewhere, as (n, 1)."""
        return _beyond(self.projection(spectra), np.ascontiguousarray(self.points.T), np.float32(self.reach**2))[
            :, None
        ]

    def state(self) -> dict[str, Array]:
        return self.projection.state() | {"points": self.points, "reach": np.array([self.reach])}

    @classmethod
    def from_state(cls, state: State) -> Novelty:
        projection, points = Projection.from_state(state), state.take("points", np.float32, "points", "features")
        return cls(projection, points, float(state.take("reach", np.float64, 1)[0]))


@njit(cache=True, nogil=True)
def _beyond(pixels: Array, points: Array, limit: np.float32) -> Array:
    """Which pixels have no column of ``points`` within a squared distance. The last one's nearest is tried first."""
    beyond, distances, last = np.zeros(len(pixels), np.uint8), np.empty(points.shape[1], np.float32), 0
    for pixel in range(len(pixels)):
        distance = np.float32(0)
        for axis in range(len(points)):
            distance += (pixels[pixel, axis] - points[axis, last]) ** 2
        if distance > limit:  # and so not NaN
            for point in range(len(distances)):
                distances[point] = 0
            for axis in range(len(points)):
                value = pixels[pixel, axis]
                for point in range(len(distances)):
                    distances[point] += (value - points[axis, point]) ** 2
            for point in range(len(distances)):
                if distances[point] < distance:
                    last, distance = point, distances[point]
            beyond[pixel] = distance > limit
    return beyond
