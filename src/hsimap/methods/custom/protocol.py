"""A method of the user's that has ``prepare``, ``gather``, ``fit`` and ``score_window``."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Window, windows_around
from hsimap.core.model import Run
from hsimap.core.process_state import seeded_generators
from hsimap.core.scene_sample import SceneSample


@dataclass(frozen=True)
class CustomMethod:
    """Every fit starts from a fresh copy, so that nothing that one fold learns can reach the next."""

    given: Any
    #: Its ``prepare`` may have read the scene, and its features may be of any kind.
    whole_scene = True

    @property
    def name(self) -> str:
        return str(getattr(self.given, "name", type(self.given).__name__))

    @property
    def about(self) -> str:
        return str(getattr(self.given, "about", f"the method {self.name}"))

    @property
    def single_fold(self) -> bool:
        return getattr(self.given, "single_fold", False)

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> CustomLearner:
        return CustomLearner(self.given, cube, sample, run)


@dataclass(frozen=True)
class CustomLearner:
    """The pixels' positions stand in for their features, which need not be divisible into folds."""

    given: Any
    cube: Cube
    sample: SceneSample
    run: Run

    def gather(self, cube: Cube, positions: Array) -> Array:
        return positions

    def fit(self, features: Array, classes: Array, groups: Array) -> CustomModel:
        with seeded_generators(self.run.seed):
            learner = deepcopy(self.given).prepare(self.cube, deepcopy(self.sample), self.run)
            model = learner.fit(learner.gather(self.cube, features.copy()), classes.copy(), groups.copy())
        return CustomModel(model, self.cube, int(classes.max()) + 1, self.run.seed)


@dataclass(frozen=True)
class CustomModel:
    given: Any
    cube: Cube
    classes: int
    seed: int

    @property
    def reach(self) -> float:
        return getattr(self.given, "reach", np.nan)

    def score(self, features: Array) -> Array:
        scores = np.empty((len(features), self.classes), np.float32)
        for window, indices in windows_around(features, TILE // 4):
            scores[indices] = self.score_window(self.cube, window)[
                tuple((features[indices] - (window.top, window.left)).T)
            ]
        return scores

    def score_window(self, cube: Cube, window: Window) -> Array:
        with seeded_generators(self.seed):  # also one thread at a time, since it need not be thread-safe
            scores = np.asarray(self.given.score_window(cube, window), np.float32)
        if scores.shape != (wanted := (*window.shape, self.classes)):
            raise InputError(f"Its score_window must give the shape {wanted}, and gives {scores.shape}.")
        return scores
