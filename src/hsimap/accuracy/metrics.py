"""Figures from reference classes and the classes that were predicted for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.results import Accuracy

_DRAWS = 2000


def measure(reference: Array, predicted: Array, groups: Array, names: Sequence[str], seed: int) -> Accuracy:
    """Compare two arrays of places in ``names``. ``groups`` says which pixels stand or fall together."""
    size, total = len(names), len(reference)
    if not total:
        return Accuracy()
    confusion = np.bincount(reference * size + predicted, minlength=size * size).reshape(size, size)
    tested = confusion.sum(axis=1)
    overall = float(confusion.trace() / total)
    chance = float((tested / total) @ (confusion.sum(axis=0) / total))
    accuracy = Accuracy(
        overall=overall,
        average=float(np.mean(confusion.diagonal()[tested > 0] / tested[tested > 0])),
        kappa=(overall - chance) / (1 - chance) if chance < 1 else None,
        tested_pixels=total,
        tested_groups=len(np.unique(groups)),
        confusion_classes=tuple(names),
        confusion=tuple(map(tuple, confusion.tolist())),
    )
    low, high = _interval(reference == predicted, groups, np.random.default_rng(seed))
    return replace(accuracy, overall_interval=(min(low, overall), max(high, overall)))


def _interval(right: Array, groups: Array, rng: np.random.Generator) -> tuple[float, float]:
    """A 95% Bayesian bootstrap over groups.

    Half a group that is all right and half a group that is all wrong are added, as in Jeffreys'
    interval, so that a few groups that happen to be right do not give a width of zero.
    """
    index = np.unique(groups, return_inverse=True)[1]
    sizes, hits = np.bincount(index), np.bincount(index, right)
    # Groups with the same outcome share one draw, which keeps 100,000 points quick.
    outcomes, copies = np.unique(np.c_[sizes, hits], axis=0, return_counts=True)
    outcomes = np.vstack([outcomes, [sizes.mean(), sizes.mean()], [sizes.mean(), 0]])
    totals = rng.gamma(np.append(copies, [0.5, 0.5]), size=(_DRAWS, len(outcomes))) @ outcomes
    low, high = np.quantile(totals[:, 1] / totals[:, 0], [0.025, 0.975])
    return float(low), float(high)
