"""Accuracy figures from reference classes and the classes that were predicted for them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.core.arrays import Array
from hsimap.core.labels import MAX_ID, Legend

_BOOTSTRAP_DRAWS = 2000


def legend_indices(ids: Array, legend: Legend) -> Array:
    """Turn the class ids of a map into their indices in a legend."""
    index_of_id = np.zeros(MAX_ID + 1, np.int64)
    index_of_id[[entry.id for entry in legend]] = np.arange(len(legend))
    return index_of_id[ids]


def measure(reference: Array, predicted: Array, groups: Array, names: Sequence[str], seed: int) -> Accuracy:
    """Compare each pixel's reference class with its predicted one. Both are indices into ``names``.

    ``groups`` numbers the polygon of each pixel. The pixels of one polygon tend to be right or wrong together, so the
    interval of the overall accuracy depends on the number of polygons.
    """
    if not len(reference):
        return Accuracy()
    class_count = len(names)
    cells = np.bincount(reference * class_count + predicted, minlength=class_count**2)
    confusion = cells.reshape(class_count, class_count)
    accuracy = figures_of(confusion, confusion, names, tested=confusion.sum(axis=1) > 0)
    assert accuracy.overall is not None
    low, high = _bootstrap_interval(reference == predicted, groups, np.random.default_rng(seed))
    return replace(
        accuracy,
        overall_interval=(min(low, accuracy.overall), max(high, accuracy.overall)),
        tested_pixels=len(reference),
        tested_groups=len(np.unique(groups)),
        confusion_shares=None,  # the pixels are no random sample, so they do not stand for shares of the map
    )


def figures_of(confusion: Array, counts: Array, names: Sequence[str], tested: Array) -> Accuracy:
    """The overall accuracy, the average accuracy and kappa of a confusion matrix, whose cells may be weighted.

    ``counts`` is the matrix to show. Only the ``tested`` classes count in the average, and get figures of their own.
    """
    shares = confusion / confusion.sum()
    overall = float(confusion.trace() / confusion.sum())
    agreement_by_chance = float(shares.sum(axis=1) @ shares.sum(axis=0))
    producers_accuracies = confusion.diagonal()[tested] / confusion.sum(axis=1)[tested].clip(1e-300)
    return Accuracy(
        overall=overall,
        average=float(np.mean(producers_accuracies)),
        kappa=(overall - agreement_by_chance) / (1 - agreement_by_chance) if agreement_by_chance < 1 else None,
        confusion_classes=tuple(names),
        confusion=tuple(map(tuple, counts.tolist())),
        confusion_shares=tuple(map(tuple, shares.tolist())),
        untested_classes=tuple(name for name, is_tested in zip(names, tested, strict=True) if not is_tested),
    )


def _bootstrap_interval(is_right: Array, groups: Array, rng: np.random.Generator) -> tuple[float, float]:
    """A 95% interval of the share of pixels that are right, by a Bayesian bootstrap over their groups (Rubin 1981).

    Half a group that is all right and half a group that is all wrong are added, as in Jeffreys' interval. Otherwise a
    few groups that happen to be right would give an interval of no width.
    """
    group_of_pixel = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(group_of_pixel)
    right_pixels = np.bincount(group_of_pixel, is_right)
    # Groups with the same size and the same number right share one draw, which keeps 100,000 points quick.
    outcomes, group_counts = np.unique(np.c_[sizes, right_pixels], axis=0, return_counts=True)
    outcomes = np.vstack([outcomes, [sizes.mean(), sizes.mean()], [sizes.mean(), 0]])
    group_counts = np.append(group_counts, [0.5, 0.5])
    random_weights = rng.gamma(group_counts, size=(_BOOTSTRAP_DRAWS, len(outcomes)))
    all_pixels, all_right = (random_weights @ outcomes).T
    low, high = np.quantile(all_right / all_pixels, [0.025, 0.975])
    return float(low), float(high)
