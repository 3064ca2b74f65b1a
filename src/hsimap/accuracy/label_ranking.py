"""Rank the labelled groups (polygons, patches or points) by how doubtful their classes are.

No threshold tells a wrong label from an unusual one, but a wrong one usually ranks high. Each group counts as one
observation. Kernel ridge regression predicts its class from all the other groups, and its *doubt* is how far the other
classes then lead its own. ``benchmarks/suite.py`` measures how often a wrong polygon is among the first three.
"""

from dataclasses import dataclass

import numpy as np

from hsimap.accuracy.folds import testable_pixels
from hsimap.core.arrays import Array
from hsimap.core.groups import split_by_class, thin
from hsimap.core.labels import Labels
from hsimap.methods.context.ridge import group_batches, held_out_predictions

#: All pairs of groups are compared, so of more groups than this only so many are ranked.
_MAX_GROUPS = 1000
_RIDGE = 0.5
#: The other classes' scores are joined by a soft maximum of this sharpness, so that several near rivals add up.
_SHARPNESS = 5


@dataclass(frozen=True)
class RankedGroup:
    """The indices of a group's pixels in the labels, and the index of the other class that it resembles most."""

    pixels: Array
    resembles: int


def groups_to_rank(labels: Labels, seed: int) -> list[Array]:
    """Return the indices of each group's pixels. Each class in a plot of several is a group of its own."""
    groups = split_by_class(labels.classes, labels.groups)
    classes = labels.classes[[members[0] for members in groups]]
    kept = thin(classes, np.zeros_like(classes), _MAX_GROUPS, np.random.default_rng(seed))
    return [groups[index] for index in kept]


def most_doubtful_first(labels: Labels, groups: list[Array], gram: Array) -> list[RankedGroup]:
    """Rank the ``groups``, given the kernel between them.

    Two kinds teach but are not ranked: the only group of a class, which has nothing to be compared with, and a pixel
    from `suggest`, which was chosen for being doubtful.
    """
    first_pixels = np.array([members[0] for members in groups])
    present, classes = np.unique(labels.classes[first_pixels], return_inverse=True)
    can_be_ranked = (np.bincount(classes)[classes] > 1) & testable_pixels(labels)[first_pixels]
    if len(present) < 2 or not can_be_ranked.any():
        return []

    is_own_class = np.eye(len(present), dtype=bool)[classes]
    scores = _held_out_scores(gram, is_own_class.astype(np.float64))
    other_scores = np.where(is_own_class, -np.inf, scores)
    soft_maximum = np.logaddexp.reduce(_SHARPNESS * other_scores, axis=1) / _SHARPNESS
    doubts = soft_maximum - scores[is_own_class]
    resembled = present[other_scores.argmax(axis=1)]
    order = np.argsort(-doubts, kind="stable")
    return [RankedGroup(groups[index], int(resembled[index])) for index in order if can_be_ranked[index]]


def _held_out_scores(gram: Array, targets: Array) -> Array:
    """Predict each row of the one-hot targets from all the others, in closed form.

    Each class's share of those others is taken off its score. How many polygons someone drew of a class says nothing
    about any one of them, and a class with many would otherwise vouch for a wrong one.
    """
    predictions = held_out_predictions(gram, _RIDGE, targets, group_batches(np.arange(len(gram))))
    class_shares = (targets.sum(axis=0) - targets) / (len(targets) - 1)
    return predictions - class_shares
