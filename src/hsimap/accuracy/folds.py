"""Cross-validation: fit a model on each fold's training pixels, and predict the fold's test pixels with it.

`make_folds` makes the plain folds of whole groups (polygons, patches or plots). `CrossValidation` runs those, or any
other folds. A model's settings are tuned inside each fold, so no test pixel has a say in them. A model with a closed
form instead keeps its few settings, and has the fold's pixels taken out of it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.groups import group_folds
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge
from hsimap.core.model import Features, join_features
from hsimap.core.parallel import each
from hsimap.core.scores import decide

#: The indices of the labelled pixels to train on, and of those to test.
Fold = tuple[Array, Array]

_MAX_FOLDS = 10
#: Each fold copies its features. The folds that run at once should together hold no more pixels than this.
_MAX_PIXELS_IN_MEMORY = 200_000


def testable_pixels(labels: Labels) -> Array:
    """Say which pixels may be tested. Those from `suggest` were chosen for being hard, so their groups may not."""
    return ~np.isin(labels.groups, labels.groups[labels.is_suggested])


def make_folds(labels: Labels, seed: int) -> list[Fold]:
    """Divide the labels into up to ten folds of whole groups. Each fold trains on all that it does not test."""
    is_testable = testable_pixels(labels)
    all_pixels = np.arange(len(labels))
    folds = []
    for pixels in group_folds(labels.classes, labels.groups, _MAX_FOLDS, np.random.default_rng(seed)):
        test = pixels[is_testable[pixels]]
        if len(test):
            folds.append((np.delete(all_pixels, test), test))
    return folds


@dataclass(frozen=True)
class HeldOut:
    """The predictions for labelled pixels that were held out. Each array has an entry for each such pixel.

    Attributes
    ----------
    pixels
        Their indices in the labels.
    predicted, margins
        The class with the highest score, and its lead over the runner-up.
    labelled_margins
        The lead of the pixel's labelled class. It is negative if another class won, and 0 if its class did not train.
    folds
        The fitted models that made the predictions. There are none if a closed form made them.
    """

    pixels: Array
    predicted: Array
    margins: Array
    labelled_margins: Array
    folds: tuple[FittedFold, ...] = ()

    @classmethod
    def of(cls, pixels: Array, scores: Array, classes: Array) -> HeldOut:
        """Decide among (n, classes) scores for pixels labelled as ``classes``. A class that did not train scores −∞."""
        predicted, margins = decide(scores)
        margins = np.where(np.isfinite(margins), margins, 0)
        labelled_scores = scores[np.arange(len(classes)), classes]
        behind_winner = np.where(np.isfinite(labelled_scores), labelled_scores - scores.max(axis=1), 0)
        labelled_margins = np.where(predicted == classes, margins, behind_winner)
        return cls(pixels, predicted, margins, labelled_margins)


@dataclass(frozen=True)
class FittedFold:
    """The model of one fold, and the indices of the pixels to ``test`` it on.

    The model knows only the classes that were ``present`` among the training pixels, and is None if that is just one.
    """

    model: Any
    present: Array
    test: Array

    def scores(self, features: Features, merge: Merge) -> Array:
        """Score pixels for every class of the map, which may merge trained classes. An absent class scores −∞."""
        scores = np.full((len(features), len(merge.trained)), -np.inf, np.float32)
        scores[:, self.present] = 0 if self.model is None else self.model.score(features)
        return merge.scores(scores)


@dataclass(frozen=True)
class CrossValidation:
    """A learner, with the features, classes and groups of the labelled pixels. It predicts the merged classes."""

    learner: Any
    features: Features
    classes: Array
    groups: Array
    merge: Merge
    #: How many of the last rows are a library's spectra, which train in every fold.
    library_size: int = 0

    def with_library(self, features: Features, classes: Array) -> CrossValidation:
        """Append the spectra of a spectral library, each as a group of its own."""
        library_groups = self.groups.max(initial=-1) + 1 + np.arange(len(classes))
        return replace(
            self,
            features=join_features([self.features, features]) if len(self.classes) else features,
            classes=np.append(self.classes, classes),
            groups=np.append(self.groups, library_groups),
            library_size=len(classes),
        )

    def hold_out(self, folds: Sequence[Fold], step: str | None = None) -> HeldOut:
        """Predict each fold's test pixels with a model of its training pixels. ``step`` names the progress bar."""
        if not folds:
            return HeldOut(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))
        folds_at_once = max(2, _MAX_PIXELS_IN_MEMORY // len(self.classes))
        outcomes = each(self._fit_and_score, folds, step, at_most=folds_at_once if folds_at_once < len(folds) else None)
        return self._joined(outcomes)

    def take_out(self, model: Any, folds: Sequence[Fold]) -> HeldOut:
        """Do what `hold_out` does for `make_folds`, by taking each fold out of a model that has a closed form."""
        if not folds:
            return self.hold_out(folds)
        tests = [test for _, test in folds]
        models = self.learner.fit_without(model, self.features, self.classes, self.groups, tests)
        all_classes = np.arange(self.classes.max() + 1)
        fitted = [FittedFold(fold_model, all_classes, test) for fold_model, test in zip(models, tests, strict=True)]
        return self._joined(each(lambda fold: (fold, fold.scores(self.features[fold.test], self.merge)), fitted))

    def _joined(self, outcomes: Sequence[tuple[FittedFold, Array]]) -> HeldOut:
        fitted_folds = tuple(fitted for fitted, _ in outcomes)
        scores = np.vstack([fold_scores for _, fold_scores in outcomes])
        pixels = np.concatenate([fitted.test for fitted in fitted_folds])
        held = HeldOut.of(pixels, scores, self.merge.indices[self.classes[pixels]])
        return replace(held, folds=fitted_folds)

    def _fit_and_score(self, fold: Fold) -> tuple[FittedFold, Array]:
        training_pixels, test = fold
        library_rows = np.arange(len(self.classes) - self.library_size, len(self.classes))
        train = np.concatenate([training_pixels, library_rows])
        # Plots that span several classes can take a whole class out of a fold's training.
        present, renumbered = np.unique(self.classes[train], return_inverse=True)
        model = self.learner.fit(self.features[train], renumbered, self.groups[train]) if len(present) > 1 else None
        fitted = FittedFold(model, present, test)
        return fitted, fitted.scores(self.features[test], self.merge)
