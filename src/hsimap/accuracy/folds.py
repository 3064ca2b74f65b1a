"""Cross-validation over any kind of folds. Whole groups are held out, and all tuning happens inside a fold."""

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

#: The pixels to train on, and those to test.
Fold = tuple[Array, Array]

_PIXELS_IN_WORK = 200_000  # each fold copies its features


def testable_pixels(labels: Labels) -> Array:
    """Which pixels may be tested: those of groups that hold no suggested one."""
    return ~np.isin(labels.groups, labels.groups[labels.is_suggested])


def make_folds(labels: Labels, seed: int) -> list[Fold]:
    """Up to ten folds of whole groups."""
    classes, testable = labels.classes, testable_pixels(labels)
    dealt = group_folds(classes, labels.groups, 10, np.random.default_rng(seed))
    tests = [test[testable[test]] for test in dealt]
    return [(np.delete(np.arange(len(classes)), test), test) for test in tests if len(test)]


@dataclass(frozen=True)
class HeldOut:
    """The pixels that were held out, the class predicted for each, and its margin over the runner-up.

    ``labelled_margins`` are those of the labelled class: negative if another won, and 0 if it was not trained.
    """

    pixels: Array
    predicted: Array
    margins: Array
    labelled_margins: Array
    folds: tuple["FittedFold", ...] = ()

    @classmethod
    def of(cls, pixels: Array, scores: Array, classes: Array) -> "HeldOut":
        """From the scores of some pixels of these ``classes``. A class that was not trained scores −∞."""
        (winners, margins), labelled = decide(scores), scores[np.arange(len(classes)), classes]
        margins = np.where(np.isfinite(margins), margins, 0)
        behind = np.where(np.isfinite(labelled), labelled - scores.max(axis=1), 0)
        return cls(pixels, winners, margins, np.where(winners == classes, margins, behind))


@dataclass(frozen=True)
class FittedFold:
    """A model of the classes ``present`` in a fold's training, unless that is only one; and the pixels to ``test``."""

    model: Any
    present: Array
    test: Array

    def scores(self, features: Features, merge: Merge) -> Array:
        """For all the mapped classes."""
        scores = np.full((len(features), len(merge.trained)), -np.inf, np.float32)
        scores[:, self.present] = 0 if self.model is None else self.model.score(features)
        return merge.scores(scores)


@dataclass(frozen=True)
class CrossValidation:
    """A learner, and what it has gathered of some labelled pixels. Its predictions are in the merged legend."""

    learner: Any
    features: Features
    classes: Array
    groups: Array
    merge: Merge
    #: How many of the last rows are a library's spectra, which train in every fold.
    library_size: int = 0

    def with_library(self, features: Features, classes: Array) -> "CrossValidation":
        groups = np.append(self.groups, self.groups.max(initial=-1) + 1 + np.arange(len(classes)))
        joined = join_features([self.features, features]) if len(self.classes) else features
        return CrossValidation(self.learner, joined, np.append(self.classes, classes), groups, self.merge, len(classes))

    def hold_out(self, folds: Sequence[Fold], step: str | None = None) -> HeldOut:
        """Predict the test pixels of each fold with a model fitted on its training pixels."""
        if not folds:
            return HeldOut(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))
        room = max(2, _PIXELS_IN_WORK // len(self.classes))
        done = each(self._run, folds, step, at_most=room if room < len(folds) else None)
        pixels, scores = np.concatenate([fold.test for fold, _ in done]), np.vstack([scores for _, scores in done])
        held = HeldOut.of(pixels, scores, self.merge.indices[self.classes[pixels]])
        return replace(held, folds=tuple(fold for fold, _ in done))

    def _run(self, fold: Fold) -> tuple[FittedFold, Array]:
        train, test = np.r_[fold[0], len(self.classes) - self.library_size : len(self.classes)], fold[1]
        # Plots that span several classes can take a whole class out of a fold's training.
        present, renumbered = np.unique(self.classes[train], return_inverse=True)
        model = self.learner.fit(self.features[train], renumbered, self.groups[train]) if len(present) > 1 else None
        fitted = FittedFold(model, present, test)
        return fitted, fitted.scores(self.features[test], self.merge)
