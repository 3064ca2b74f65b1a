"""Fitting and scoring one model on a mosaic, whose parts are flight lines that may overlap.

A pixel in an overlap is observed once by each line. As a label, it trains once for each observation. When it is
scored, the observation with the widest margin between the best two classes decides, as it does in the map.
Any other cube is a mosaic of one part.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, CubeView
from hsimap.core.model import ClosedFormLearner, Features, Learner, Method, Model, join_features
from hsimap.core.scores import more_confident


def parts_seen_by(method: Method, cube: Cube) -> Cube:
    """Join a mosaic's parts into one image for a method that fits the whole scene at once. Others get the parts."""
    return CubeView(cube) if method.whole_scene else cube


@dataclass(frozen=True)
class Observations:
    """The features of some pixels, with one row for each part that has data at a pixel.

    Attributes
    ----------
    size
        The number of pixels. Where parts overlap there are more rows than that.
    features
        What the method gathered for each row.
    pixels, parts
        For each row, the number of its pixel, from 0 to ``size`` − 1, and the number of its part in the mosaic.
    """

    size: int
    features: Features
    pixels: Array
    parts: Array

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, pixels: Array) -> Observations:
        """Select some pixels, and number them from 0 as given. The rows are sorted by part, and then by that number."""
        new_numbers = np.full(self.size, -1)
        new_numbers[pixels] = np.arange(len(pixels))
        new_pixels = new_numbers[self.pixels]
        rows = np.flatnonzero(new_pixels >= 0)
        rows = rows[np.lexsort((new_pixels[rows], self.parts[rows]))]
        keeps_all_in_order = np.array_equal(rows, np.arange(len(self.pixels)))  # then the features need no copy
        features = self.features if keeps_all_in_order else self.features[rows]
        return Observations(len(pixels), features, new_pixels[rows], self.parts[rows])

    def __add__(self, more: Observations) -> Observations:
        """Append the observations of further pixels, whose numbers follow on from these."""
        return Observations(
            self.size + more.size,
            join_features([self.features, more.features]),
            np.append(self.pixels, more.pixels + self.size),
            np.append(self.parts, more.parts),
        )

    def once_each(self) -> Features:
        """Return one row of features for each pixel, from the first part that has data there."""
        _, first_rows = np.unique(self.pixels, return_index=True)
        keeps_all_in_order = np.array_equal(first_rows, np.arange(len(self.pixels)))  # then they need no copy
        return self.features if keeps_all_in_order else self.features[first_rows]

    def most_confident(self, scores: Array) -> tuple[Array, Array]:
        """From the (rows, classes) scores, choose for each pixel the row with the widest margin.

        Returns the (pixels, classes) scores, and the chosen rows. A pixel whose rows are all NaN gets NaN scores.
        """
        best_scores = np.full((self.size, scores.shape[1]), np.nan, scores.dtype)
        best_rows = np.zeros(self.size, np.int64)
        for rows in indices_by_key(self.parts):
            better_rows = rows[more_confident(scores[rows], best_scores[self.pixels[rows]])]
            best_scores[self.pixels[better_rows]] = scores[better_rows]
            best_rows[self.pixels[better_rows]] = better_rows
        return best_scores, best_rows


@dataclass(frozen=True)
class LearnerOverParts:
    """Wraps a method's learner, which knows nothing of mosaics, so that its features are `Observations`."""

    learner: Learner

    def gather(self, cube: Cube, positions: Array) -> Observations:
        """Gather the features at (n, 2) positions of valid pixels, from every part that has data there."""
        features = []
        pixels = []
        parts = []
        for number, part in enumerate(cube.parts):
            # A cube's only part has data at every valid pixel, so it need not be read to find out.
            found, positions_in_part = part.with_data_at(positions) if len(cube.parts) > 1 else part.holds(positions)
            if len(found):
                features.append(self.learner.gather(cube.placed(part), positions_in_part))
                pixels.append(found)
                parts.append(np.full(len(found), number))
        return Observations(len(positions), join_features(features), np.concatenate(pixels), np.concatenate(parts))

    def fit(self, features: Observations, classes: Array, groups: Array) -> ModelOverParts:
        """Fit on every observation. ``classes`` and ``groups`` have one entry for each pixel."""
        return ModelOverParts(self.learner.fit(features.features, classes[features.pixels], groups[features.pixels]))

    def fit_without(
        self, model: Model, features: Observations, classes: Array, groups: Array, folds: Sequence[Array]
    ) -> list[ModelOverParts]:
        """Take each fold of pixels, with all their observations, out of a model that has a closed form."""
        assert isinstance(self.learner, ClosedFormLearner)
        pixels = features.pixels
        rows = [np.flatnonzero(np.isin(pixels, fold)) for fold in folds]
        models = self.learner.fit_without(model, features.features, classes[pixels], groups[pixels], rows)
        return [ModelOverParts(fold_model) for fold_model in models]


@dataclass(frozen=True)
class ModelOverParts:
    """Wraps a method's model, so that it scores `Observations`."""

    model: Model

    def score(self, features: Observations) -> Array:
        """Return the (pixels, classes) scores of each pixel's most confident observation."""
        scores, _ = features.most_confident(self.model.score(features.features))
        return scores
