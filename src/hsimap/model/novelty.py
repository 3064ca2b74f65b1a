"""Which pixels are novel: outside the area of applicability. It sees single spectra, whatever the method."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsimap._simd.lanes import all_above, load, zeros
from hsimap._simd.matrix_products import panels
from hsimap.core.arrays import Array, squared_distances
from hsimap.core.compiling import compiled
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.groups import thin
from hsimap.core.labels import Labels
from hsimap.core.model import State
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Projection, Scaling, principal_axes

_COMPONENTS = 12
_MOST_POINTS = 600
_QUANTILE, _MARGIN = 0.9, 1.1


def principal_components(sample: SceneSample, reduced: bool) -> Projection:
    scaling = Scaling.learn(sample.spectra, together=reduced)
    return scaling.then(principal_axes(scaling(sample.spectra), _COMPONENTS))


@dataclass(frozen=True)
class Novelty:
    """A spectrum is novel if, on the scene's principal components, no ``point`` lies within ``radius``."""

    projection: Projection
    points: Array
    radius: float

    @classmethod
    def learn(cls, cube: Cube, sample: SceneSample, labels: Labels, library: Array, seed: int) -> Novelty | None:
        """The radius is a little more than nine in ten labelled pixels need to find one of another group.

        Each spectrum of the ``library`` is a group of its own.
        """
        projection, rng = principal_components(sample, cube.reduced), np.random.default_rng(seed)
        chosen, library = (
            thin(labels.classes, labels.groups, _MOST_POINTS, rng),
            rng.permutation(library)[:_MOST_POINTS],
        )
        spectra = np.vstack([read_pixels(cube, labels.positions[chosen]), library])
        groups = np.append(labels.groups[chosen], -1 - np.arange(len(library)))
        points, spared = projection(spectra), sample.clip.spares(spectra)
        # Suggested pixels are odd on purpose, and hot ones by accident. Neither may stretch the radius.
        plain = spared & ~np.pad(labels.is_suggested[chosen], (0, len(library)))
        if not plain.any():
            plain = spared if spared.any() else np.ones_like(spared)
        kept, kept_groups = points[plain].astype(np.float64), groups[plain]
        distances = squared_distances(kept, kept)
        distances[kept_groups[:, None] == kept_groups] = np.inf
        nearest = np.sqrt(distances.min(axis=1))
        if not np.isfinite(nearest).all():
            return None
        # Above float32's rounding, for scenes in which a class has one single spectrum.
        radius = max(_MARGIN * np.quantile(nearest, _QUANTILE), 0.003 * np.linalg.norm(kept, axis=1).max())
        return cls(projection, points, float(radius))

    def __call__(self, spectra: Array) -> Array:
        """1 where a spectrum is novel, and 0 elsewhere."""
        return self.of_components(self.projection(spectra))

    def of_components(self, components: Array) -> Array:
        """The same from the scene's `principal_components`, which no label changes."""
        return _beyond(components, self._panels, self.radius**2)

    @cached_property
    def _panels(self) -> Array:
        return panels(self.points.T, fill=np.inf)

    def state(self) -> dict[str, Array]:
        return self.projection.state() | {"points": self.points, "reach": np.array([self.radius])}

    @classmethod
    def from_state(cls, state: State) -> Novelty:
        projection, points = Projection.from_state(state), state.take("points", np.float32, "points", "features")
        return cls(projection, points, float(state.take("reach", np.float64, 1)[0]))


@compiled()
def _beyond(pixels: Array, points: Array, limit: float) -> Array:
    """Which pixels have no point within a squared distance. The panel that held the last one's is tried first."""
    beyond, panel = np.zeros(len(pixels), np.uint8), 0
    for pixel in range(len(pixels)):
        for _ in range(len(points)):
            distances = zeros()
            for axis in range(points.shape[1]):
                difference = load(points, (panel, axis, 0)) - pixels[pixel, axis]
                distances = distances + difference * difference
            if not all_above(distances, limit):
                break
            panel = panel + 1 if panel + 1 < len(points) else 0
        else:
            beyond[pixel] = 1
    return beyond
