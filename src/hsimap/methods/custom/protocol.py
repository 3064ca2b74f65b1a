"""Wrappers around a user's own method, which has ``prepare``, ``gather``, ``fit`` and ``score_window``.

They supply the rest of the protocol in `hsimap.core.model`, and keep the accuracy estimate honest whatever the user's
code does: every fit starts from a fresh copy, so nothing that one fold learns can reach the next.
"""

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
    """A user's method, with defaults for the attributes that it lacks."""

    wrapped: Any
    #: The user's ``prepare`` may read the whole scene, so the model is taken to belong to that scene.
    whole_scene = True

    @property
    def name(self) -> str:
        return str(getattr(self.wrapped, "name", type(self.wrapped).__name__))

    @property
    def about(self) -> str:
        return str(getattr(self.wrapped, "about", f"the method {self.name}"))

    @property
    def single_fold(self) -> bool:
        return getattr(self.wrapped, "single_fold", False)

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> CustomLearner:
        return CustomLearner(self.wrapped, cube, sample, run)


@dataclass(frozen=True)
class CustomLearner:
    """Puts off the user's ``prepare`` and ``gather`` until `fit`, and runs them afresh for each fit.

    The user's features may be of any kind, and need not be divisible into folds. So the features that this learner
    hands out are only the pixels' positions.
    """

    method: Any
    cube: Cube
    sample: SceneSample
    run: Run

    def gather(self, cube: Cube, positions: Array) -> Array:
        return positions

    def fit(self, features: Array, classes: Array, groups: Array) -> CustomModel:
        with seeded_generators(self.run.seed):
            learner = deepcopy(self.method).prepare(self.cube, deepcopy(self.sample), self.run)
            gathered = learner.gather(self.cube, features.copy())
            model = learner.fit(gathered, classes.copy(), groups.copy())
        return CustomModel(model, self.cube, int(classes.max()) + 1, self.run.seed)


@dataclass(frozen=True)
class CustomModel:
    """A user's fitted model, and the cube that it was fitted on."""

    wrapped: Any
    cube: Cube
    class_count: int
    seed: int

    @property
    def reach(self) -> float:
        """The model's halo in pixels, or NaN if it states none."""
        return getattr(self.wrapped, "reach", np.nan)

    def score(self, features: Array) -> Array:
        """Score the pixels at (n, 2) positions, by scoring small windows around them."""
        scores = np.empty((len(features), self.class_count), np.float32)
        for window, indices in windows_around(features, TILE // 4):
            rows, columns = (features[indices] - (window.top, window.left)).T
            scores[indices] = self.score_window(self.cube, window)[rows, columns]
        return scores

    def score_window(self, cube: Cube, window: Window) -> Array:
        with seeded_generators(self.seed):  # also lets in one thread at a time, so the model need not be thread-safe
            scores = np.asarray(self.wrapped.score_window(cube, window), np.float32)
        wanted = (*window.shape, self.class_count)
        if scores.shape != wanted:
            raise InputError(f"Its score_window must give the shape {wanted}, and gives {scores.shape}.")
        return scores
