"""Cross-validation in which whole groups are held out, and all tuning happens inside a fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.groups import group_folds, one_fold
from hsimap.core.model import Features, Learner, Method
from hsimap.core.parallel import each
from hsimap.core.results import decide

#: The pixels to train on, and those to test.
Fold = tuple[Array, Array]

_PIXELS_IN_WORK = 200_000  # each fold copies its features


def make_folds(method: Method, classes: Array, groups: Array, free: Array, seed: int) -> list[Fold]:
    """Up to ten folds, or one with 30% of the groups. Only ``free`` pixels are ever tested."""
    rng = np.random.default_rng(seed)
    dealt = one_fold(classes, groups, 0.3, rng) if method.single_fold else group_folds(classes, groups, 10, rng)
    tests = [test[free[test]] for test in dealt]
    return [(np.delete(np.arange(len(classes)), test), test) for test in tests if len(test)]


@dataclass(frozen=True)
class HeldOut:
    """The pixels that were held out, the class predicted for each, and its lead over the runner-up.

    ``margins`` is the lead of the labelled class over the best other: negative if that won, 0 if it was not trained.
    """

    pixels: Array
    predicted: Array
    leads: Array
    margins: Array


def hold_out(
    learner: Learner, features: Features, classes: Array, groups: Array, folds: Sequence[Fold], step: str | None = None
) -> HeldOut:
    """Predict the test pixels of each fold with a model fitted on its training pixels."""

    def run(fold: Fold) -> tuple[Array, ...]:
        train, test = fold
        # Plots that span several classes can take a whole class out of a fold's training.
        present, renumbered = np.unique(classes[train], return_inverse=True)
        if len(present) < 2:
            return test, np.full(len(test), present[0]), np.zeros(len(test)), np.zeros(len(test))
        scores = learner.fit(features[train], renumbered, groups[train]).score(features[test])
        (winners, leads), own = decide(scores), present == classes[test, None]
        behind = (own * (scores - scores.max(axis=1, keepdims=True))).sum(axis=1)
        return test, present[winners], leads, np.where(present[winners] == classes[test], leads, behind)

    if not folds:
        return HeldOut(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty(0))
    room = max(2, _PIXELS_IN_WORK // len(classes))
    done = each(run, folds, step, at_most=room if room < len(folds) else None)
    return HeldOut(*(np.concatenate(part) for part in zip(*done, strict=True)))
