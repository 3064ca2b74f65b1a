"""One model over the parts of a cube. A label where flight lines overlap trains once for each, and is tested once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, CubeView
from hsimap.core.model import Features, Learner, Method, Model, join_features
from hsimap.core.scores import more_confident


def parts_seen_by(method: Method, cube: Cube) -> Cube:
    """A method whose model belongs to one scene sees the parts as one image."""
    return CubeView(cube) if method.whole_scene else cube


@dataclass(frozen=True)
class Observations:
    """The features of ``size`` pixels, with a row for each part that has data there: whose, and from which part."""

    size: int
    features: Features
    pixels: Array
    parts: Array

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, pixels: Array) -> Observations:
        """Those of some pixels, part by part and then in the order asked for."""
        number = np.full(self.size, -1)
        number[pixels] = np.arange(len(pixels))
        rows = np.flatnonzero(number[self.pixels] >= 0)
        rows = rows[np.lexsort((number[self.pixels[rows]], self.parts[rows]))]
        features = self.features if np.array_equal(rows, np.arange(len(self.pixels))) else self.features[rows]
        return Observations(len(pixels), features, number[self.pixels[rows]], self.parts[rows])

    def once_each(self) -> Features:
        """Each pixel's features from the first part that sees it."""
        return self.features[np.unique(self.pixels, return_index=True)[1]]

    def __add__(self, more: Observations) -> Observations:
        return Observations(
            self.size + more.size,
            join_features([self.features, more.features]),
            np.append(self.pixels, more.pixels + self.size),
            np.append(self.parts, more.parts),
        )


@dataclass(frozen=True)
class LearnerOverParts:
    learner: Learner

    def gather(self, cube: Cube, positions: Array) -> Observations:
        features, pixels, parts = [], [], []
        for number, part in enumerate(cube.parts):
            seen, in_part = part.sees(positions) if len(cube.parts) > 1 else part.holds(positions)
            if len(seen):
                features.append(self.learner.gather(cube.placed(part), in_part))
                pixels.append(seen)
                parts.append(np.full(len(seen), number))
        return Observations(len(positions), join_features(features), np.concatenate(pixels), np.concatenate(parts))

    def fit(self, features: Observations, classes: Array, groups: Array) -> ModelOverParts:
        return ModelOverParts(self.learner.fit(features.features, classes[features.pixels], groups[features.pixels]))


@dataclass(frozen=True)
class ModelOverParts:
    """Scores a labelled pixel by its most confident part, as the map does."""

    model: Model

    def score(self, features: Observations) -> Array:
        scores = self.model.score(features.features)
        best = np.full((features.size, scores.shape[1]), np.nan, scores.dtype)
        for rows in indices_by_key(features.parts):
            rows = rows[more_confident(scores[rows], best[features.pixels[rows]])]
            best[features.pixels[rows]] = scores[rows]
        return best
