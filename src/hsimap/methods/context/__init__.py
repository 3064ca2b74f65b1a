"""``context``, the default method: a kernel model on each pixel and on its surroundings at four scales."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data
from hsimap.core.grid import TILE, Window, windows_around
from hsimap.core.groups import thin
from hsimap.core.model import Run, State
from hsimap.core.parallel import each
from hsimap.core.sample import SceneSample
from hsimap.core.settings import number
from hsimap.methods.common import by_blocks
from hsimap.methods.context.kernel import Kernel
from hsimap.methods.context.ridge import fit_coefficients, tune
from hsimap.methods.context.views import Views


@dataclass(frozen=True)
class Context:
    """``features`` per view, and the most training pixels that serve as kernel ``centres``."""

    name: ClassVar[str] = "context"
    about: ClassVar[str] = (
        "kernel ridge regression on each spectrum and on its surroundings, smoothed up to edges at four scales"
    )
    single_fold: ClassVar[bool] = False
    whole_scene: ClassVar[bool] = False

    features: int = number(32, 1, 256)
    centres: int = number(800, 300, 5000)

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> "ContextLearner":
        return ContextLearner(Views.learn(sample, self.features, run.seed, cube.reduced), self.centres, run.seed)

    def from_state(self, state: State, device: str) -> "ContextModel":
        views, kernel = Views.from_state(state), Kernel.from_state(state)
        return ContextModel(views, kernel, state.take("coefficients", np.float32, "centres", "classes"))


@dataclass(frozen=True)
class ContextLearner:
    views: Views
    centres: int
    seed: int

    def gather(self, cube: Cube, positions: Array) -> Array:
        features = np.empty((len(positions), *self.views.shape), np.float32)
        every_view = range(self.views.shape[0])

        def gather_tile(tile: tuple[Window, Array]) -> None:
            window, indices = tile
            places = tuple((positions[indices] - (window.top, window.left)).T)
            for view, image in enumerate(self.views.read(cube, window, every_view)):
                features[indices, view] = image[places]

        each(gather_tile, windows_around(positions, TILE), "Reading around the labels", at_most=2)
        return features

    def fit(self, features: Array, classes: Array, groups: Array) -> "ContextModel":
        chosen = thin(classes, groups, self.centres, np.random.default_rng(self.seed))
        kernel, ridge = tune(features[chosen], classes[chosen], groups[chosen])
        return ContextModel(self.views, kernel, fit_coefficients(kernel, ridge, features, classes))


@dataclass(frozen=True)
class ContextModel:
    views: Views
    kernel: Kernel
    coefficients: Array

    @property
    def reach(self) -> float:
        return self.views.reach(self.kernel.views.tolist())

    def score(self, features: Array) -> Array:
        return self._score([features[:, view] for view in self.kernel.views])

    def _score(self, views: list[Array]) -> Array:
        def score_block(pixels: slice) -> Array:
            return self.kernel([view[pixels] for view in views]) @ self.coefficients

        return by_blocks(score_block, len(views[0]), self.coefficients.shape[1])

    def score_window(self, cube: Cube, window: Window) -> Array:
        views = list(self.views.read(cube, window, self.kernel.views.tolist()))
        if (valid := has_data(views[0])).all():
            return self._score([view.reshape(valid.size, -1) for view in views]).reshape(*window.shape, -1)
        scores = np.full((*window.shape, self.coefficients.shape[1]), np.nan, np.float32)
        scores[valid] = self._score([views.pop(0)[valid] for _ in self.kernel.views])
        return scores

    def state(self) -> dict[str, Array]:
        return {**self.views.state(), **self.kernel.state(), "coefficients": self.coefficients}
