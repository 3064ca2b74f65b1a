"""``context``, the default method: a kernel model on each pixel and on its surroundings at four scales."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import TILE, Window, windows_around
from hsimap.core.groups import thin
from hsimap.core.model import Run, State
from hsimap.core.parallel import each
from hsimap.core.sample import SceneSample
from hsimap.core.settings import number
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
            rows, columns = (positions[indices] - (window.top, window.left)).T
            features[indices] = self.views.read(cube, window, every_view)[:, rows, columns].swapaxes(0, 1)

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
        return self.kernel(features.swapaxes(0, 1)[self.kernel.views], self.coefficients)

    def score_window(self, cube: Cube, window: Window) -> Array:
        views = self.views.read(cube, window, self.kernel.views.tolist())
        return self.kernel(views.reshape(len(views), -1, views.shape[3]), self.coefficients).reshape(*window.shape, -1)

    def state(self) -> dict[str, Array]:
        return {**self.views.state(), **self.kernel.state(), "coefficients": self.coefficients}
