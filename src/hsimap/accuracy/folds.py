"""Cross-validation in which whole groups are held out, and all tuning happens inside a fold."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.groups import group_folds, one_fold
from hsimap.core.model import Features, Learner, Method
from hsimap.core.parallel import each
from hsimap.core.results import decide


def make_folds(method: Method, classes: Array, groups: Array, seed: int) -> list[Array]:
    """The pixels of up to ten folds, or of one with 30% of the groups."""
    rng = np.random.default_rng(seed)
    return one_fold(classes, groups, 0.3, rng) if method.single_fold else group_folds(classes, groups, 10, rng)


@dataclass(frozen=True)
class HeldOut:
    """The pixels that were held out, the class predicted for each, and its lead over the runner-up."""

    pixels: Array
    predicted: Array
    leads: Array


def hold_out(
    learner: Learner, features: Features, classes: Array, groups: Array, folds: Sequence[Array], step: str | None = None
) -> HeldOut:
    """Predict the pixels of each fold with a model fitted on all the other pixels."""

    def run(test: Array) -> tuple[Array, Array]:
        train = np.delete(np.arange(len(classes)), test)
        # Plots that span several classes can take a whole class out of a fold's training.
        present, renumbered = np.unique(classes[train], return_inverse=True)
        if len(present) < 2:
            return np.full(len(test), present[0]), np.zeros(len(test))
        winners, leads = decide(learner.fit(features[train], renumbered, groups[train]).score(features[test]))
        return present[winners], leads

    if not folds:
        return HeldOut(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0))
    predicted, leads = zip(*each(run, folds, step), strict=True)
    return HeldOut(np.concatenate(folds), np.concatenate(predicted), np.concatenate(leads))
