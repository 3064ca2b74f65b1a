"""``position``, the control: a pixel takes the class of the nearest training pixel, whatever its spectrum.

It shows how much accuracy comes only from test pixels lying close to training pixels. A real method should beat it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data, pick_bands
from hsimap.core.grid import Window
from hsimap.core.model import Run, State
from hsimap.core.scene_sample import SceneSample
from hsimap.methods.fingerprint import require_scene, scene_fingerprint


@dataclass(frozen=True)
class Position:
    name: ClassVar[str] = "position"
    about: ClassVar[str] = "the class of the nearest training pixel, without any spectrum"
    single_fold: ClassVar[bool] = False
    whole_scene: ClassVar[bool] = True

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> "PositionLearner":
        return PositionLearner(scene_fingerprint(cube))

    def from_state(self, state: State, device: str) -> "PositionModel":
        classes = state.take("classes", np.int64, "pixels")
        if not np.array_equal(np.unique(classes), np.arange(state.sizes["classes"])):
            raise ValueError("its classes do not match its legend")
        positions = state.take("positions", np.int64, "pixels", 2)
        return PositionModel(state.take("scene", np.float64, "marks"), positions, classes)


@dataclass(frozen=True)
class PositionLearner:
    """Its only features are a pixel's row and column. ``scene`` is the `scene_fingerprint` of the cube."""

    scene: Array

    def gather(self, cube: Cube, positions: Array) -> Array:
        return positions

    def fit(self, features: Array, classes: Array, groups: Array) -> "PositionModel":
        return PositionModel(self.scene, features.astype(np.int64), classes.astype(np.int64))


@dataclass(frozen=True)
class PositionModel:
    """The (n, 2) positions and the classes of the training pixels, and the fingerprint of their ``scene``."""

    scene: Array
    positions: Array
    classes: Array
    reach: ClassVar[float] = np.inf

    @cached_property
    def _tree(self) -> "scipy.spatial.KDTree":
        return scipy.spatial.KDTree(self.positions)

    def nearest(self, positions: Array) -> tuple[Array, Array]:
        """For each of (n, 2) positions, find the distance to the nearest training pixel, and that pixel's class."""
        distances, indices = self._tree.query(positions)
        return distances, self.classes[indices]

    def score(self, features: Array) -> Array:
        """The nearest training pixel's class scores 1 / (1 + distance), and every other class scores 0."""
        distances, classes = self.nearest(features)
        scores = np.zeros((len(features), self.classes.max() + 1), np.float32)
        scores[np.arange(len(features)), classes] = 1 / (1 + distances)
        return scores

    def score_window(self, cube: Cube, window: Window) -> Array:
        require_scene(cube, self.scene, Position.name)
        scores = self.score(window.positions().reshape(-1, 2)).reshape(*window.shape, -1)
        first_band = pick_bands(cube, [0]).read(window)  # a nodata pixel is NaN in every band, so one is enough
        scores[~has_data(first_band)] = np.nan
        return scores

    def state(self) -> dict[str, Array]:
        return {"scene": self.scene, "positions": self.positions, "classes": self.classes}
