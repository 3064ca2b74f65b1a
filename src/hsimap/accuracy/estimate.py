"""Estimate the accuracy of a whole map from its training labels, which are no random sample of it.

1. `model.hold_outs` predicts each label without its neighbours, from as far away as the map's pixels lie from the
   labels. It does so twice: the *cautious* hold-out measures distance on the ground, and the *optimistic* one in
   feature space.
2. Each hold-out gives a logistic curve from the winning class's margin to the probability of being right.
3. A pixel's confidence is a weighted mean of both curves, and the estimated accuracy p is the map's mean confidence.
4. The likely range is p ± 2·√(q(1 − q)/(n + 2)) with q = (np + 2)/(n + 4), widened by a quarter of the gap between the
   two hold-outs' estimates. n is the effective sample size, which counts independent places rather than pixels. The
   range is no 95% interval, since labels are no random sample.
5. The held-out pixels' confusion matrix is adjusted to agree with p and with the mapped area of each class. The figures
   for each class come from that matrix.

``benchmarks/suite.py`` compares the estimate with the truth, on the scenes on which the constants were chosen.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from hsimap.accuracy.calibration import Calibration, Curve, expit
from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.folds import HeldOut
from hsimap.accuracy.metrics import figures_of
from hsimap.core.arrays import Array
from hsimap.core.groups import can_hold_out
from hsimap.core.labels import Labels

#: Added to each class's share of the map, so that a rare class still shapes the curve.
_EXTRA_CLASS_SHARE = 0.02
#: By how much a tested pixel's logit is assumed to fall as the left-out share of its class goes from 0 to 1.
_LOGIT_PENALTY = 0.2
#: The half-width of the likely range, in standard errors.
_STANDARD_ERRORS = 2

_USUAL_OPTIMISTIC_WEIGHT = 0.5
_MIN_OPTIMISTIC_WEIGHT = 0.15
#: From this skill on, a model is clearly better than guessing. Guessing has the skill 0, and a perfect model 1.
_CLEAR_SKILL = 0.2
# A hold-out is a fair test of skill if it leaves out at most the first of these shares of a tested pixel's class, and
# says nothing about skill from the second on.
_FAIR_LEFT_OUT_SHARE = 0.25
_UNFAIR_LEFT_OUT_SHARE = 0.35

#: Confusions that were never observed get this many pseudo-counts, divided among the classes by their mapped area.
_UNSEEN_ERROR_COUNT = 0.1
_MAX_LOGIT_SHIFT = 40.0
_BISECTION_STEPS = 50


@dataclass(frozen=True)
class MapSummary:
    """What the estimate needs to know of a map.

    Attributes
    ----------
    positions
        The rows and columns of a random sample of its pixels, (n, 2).
    class_pixels
        The number of pixels that were mapped as each class.
    margins, margin_pixels
        A histogram of the pixels' margins: the margin of each bin, and the number of pixels in it.
    cleaning
        If the map has a minimum mapping unit, the function that says how much that adds to the mean confidence.
    """

    positions: Array
    class_pixels: Array
    margins: Array
    margin_pixels: Array
    cleaning: Callable[[Calibration], float] | None = None

    def mean(self, curve: Curve | Calibration) -> float:
        """Return the mean confidence that a curve gives the map's pixels."""
        return float(np.average(curve(self.margins), weights=self.margin_pixels))


@dataclass(frozen=True)
class HoldOutResult:
    """The outcome of the cautious or the optimistic hold-out. Each array has an entry for each tested pixel.

    Attributes
    ----------
    held
        The tested pixels, and what was predicted for them.
    left_out_of_class, trained_of_class
        How many labels of the pixel's class were left out when it was predicted, and how many trained.
    nearest_distances, nearest_classes
        The distance on the ground to the nearest training pixel, and that pixel's class.
    effective_size
        How many independent observations the tested pixels amount to.
    """

    held: HeldOut
    left_out_of_class: Array
    trained_of_class: Array
    nearest_distances: Array
    nearest_classes: Array
    effective_size: float

    @property
    def left_out_share(self) -> Array:
        """The share of each tested pixel's class that was left out."""
        return self.left_out_of_class / (self.left_out_of_class + self.trained_of_class)

    def pixel_weights(self, labels: Labels, summary: MapSummary) -> Array:
        """Weight the tested pixels so that they stand for the map.

        A group's pixels are near copies, so together they count as the square root of the group's size. The pixels
        that were predicted as one class together count as that class's share of the map. The weights add up to no
        more than the number of tested pixels.
        """
        groups = labels.groups[self.held.pixels]
        group_sizes = np.bincount(labels.groups)[groups]
        tested_in_group = np.bincount(groups)[groups]
        by_group = np.sqrt(group_sizes) / tested_in_group

        predicted = self.held.predicted
        map_shares = summary.class_pixels / summary.class_pixels.sum() + _EXTRA_CLASS_SHARE
        by_class = by_group * map_shares[predicted] / np.bincount(predicted, by_group)[predicted]
        total_weight = min(by_group.sum(), len(by_group))
        return by_class * total_weight / by_class.sum()

    def fit_curve(self, labels: Labels, summary: MapSummary, ceiling: float) -> Curve:
        is_right = self.held.predicted == labels.classes[self.held.pixels]
        weights = self.pixel_weights(labels, summary)
        return Curve.fit(self.held.margins, is_right, weights, _LOGIT_PENALTY * self.left_out_share, ceiling)


def estimate_accuracy(
    hold_outs: Sequence[HoldOutResult], labels: Labels, summary: MapSummary, ceiling: float
) -> tuple[Accuracy, Calibration]:
    """Return the map's estimated accuracy, and the calibration that gives each of its pixels a confidence.

    ``hold_outs`` holds the cautious hold-out, and then any optimistic one. No confidence exceeds ``ceiling``.
    """
    cautious = hold_outs[0]
    curves = [hold_out.fit_curve(labels, summary, ceiling) for hold_out in hold_outs]
    estimates = np.array([summary.mean(curve) for curve in curves])
    chance_level = 1 / len(labels.legend)
    if len(hold_outs) > 1:
        skill = (estimates[0] - chance_level) / (1 - chance_level)
        optimistic_weight = _optimistic_weight(skill, float(cautious.left_out_share.mean()))
        curves = [replace(curves[0], weight=1 - optimistic_weight), replace(curves[1], weight=optimistic_weight)]
    calibration = Calibration(tuple(curves), floor=min(chance_level, ceiling))

    cleaning_gain = summary.cleaning(calibration) if summary.cleaning else 0
    overall = summary.mean(calibration) + cleaning_gain
    cautious_overall = max(float(estimates[0]) + cleaning_gain, 0)

    # Pool the tested pixels of both hold-outs, in the same proportion as their curves.
    reference = np.concatenate([labels.classes[hold_out.held.pixels] for hold_out in hold_outs])
    predicted = np.concatenate([hold_out.held.predicted for hold_out in hold_outs])
    nearest_classes = np.concatenate([hold_out.nearest_classes for hold_out in hold_outs])
    pairs = zip(curves, hold_outs, strict=True)
    weights = np.concatenate([curve.weight * hold_out.pixel_weights(labels, summary) for curve, hold_out in pairs])

    shares = _confusion_shares(reference, predicted, weights, summary.class_pixels, overall)
    pixel_counts = np.rint(shares * summary.class_pixels.sum()).astype(np.int64)
    class_names = [entry.name for entry in labels.legend]
    accuracy = replace(
        figures_of(shares, pixel_counts, class_names, _tested_classes(labels, reference, len(shares))),
        basis="held-out groups",
        overall_interval=_likely_range(overall, cautious.effective_size, disagreement=float(np.ptp(estimates))),
        position_only=float(np.average(nearest_classes == reference, weights=weights)),
        away=cautious_overall,
        away_interval=_likely_range(cautious_overall, cautious.effective_size, disagreement=0),
        away_distance=float(np.median(cautious.nearest_distances)),
        independent_places=round(cautious.effective_size, 1),
    )
    return accuracy, calibration


def _optimistic_weight(skill: float, left_out_share: float) -> float:
    """Return the weight of the optimistic curve: a half, or less if a fair cautious test did no better than guessing.

    In that case nothing shows that the classes follow the image, so a pixel that looks like a label need not share its
    class. Both arguments describe the cautious hold-out.
    """
    lack_of_skill = np.interp(skill, [0, _CLEAR_SKILL], [1, 0])
    fairness = np.interp(left_out_share, [_FAIR_LEFT_OUT_SHARE, _UNFAIR_LEFT_OUT_SHARE], [1, 0])
    doubt = lack_of_skill * fairness
    return float(_USUAL_OPTIMISTIC_WEIGHT - (_USUAL_OPTIMISTIC_WEIGHT - _MIN_OPTIMISTIC_WEIGHT) * doubt)


def _tested_classes(labels: Labels, reference: Array, class_count: int) -> Array:
    """Say for each class whether it has a group that can be held out whole, and occurs in the tested ``reference``."""
    classes = np.arange(class_count)
    has_group_to_hold_out = np.isin(classes, labels.classes[can_hold_out(labels.classes, labels.groups)])
    return has_group_to_hold_out & np.isin(classes, reference)


def _likely_range(estimate: float, sample_size: float, disagreement: float) -> tuple[float, float]:
    """Return a range that allows for sampling error, and for the ``disagreement`` between the two hold-outs.

    As in Agresti and Coull's interval, two right and two wrong observations are added, so that a few that are all right
    still leave doubt. A quarter of the disagreement is half of the way from the estimate to either hold-out's own.
    """
    adjusted_share = (estimate * sample_size + 2) / (sample_size + 4)
    standard_error = (adjusted_share * (1 - adjusted_share) / (sample_size + 2)) ** 0.5
    half_width = _STANDARD_ERRORS * standard_error + disagreement / 4
    return max(estimate - half_width, 0), min(estimate + half_width, 1)


def _confusion_shares(reference: Array, predicted: Array, weights: Array, class_pixels: Array, overall: float) -> Array:
    """Return the map's confusion matrix as shares of its area, with true classes in rows and mapped ones in columns.

    Each column adds up to that class's share of the map, and the diagonal to ``overall``. The held-out pixels only
    decide which mapped classes are more accurate than others, and which classes each is confused with.
    """
    class_count = len(class_pixels)
    mapped_shares = class_pixels / class_pixels.sum()
    cells = reference * class_count + predicted
    observed = np.bincount(cells, weights, class_count * class_count).reshape(class_count, class_count)

    # One pseudo-observation at the overall accuracy steadies the classes that were seldom predicted.
    observed_users_accuracy = (observed.diagonal() + overall) / (observed.sum(axis=0) + 1)
    users_accuracy = _shifted_to_mean(observed_users_accuracy, mapped_shares, overall)

    is_error = ~np.eye(class_count, dtype=bool)
    errors = (observed + _UNSEEN_ERROR_COUNT * (mapped_shares[:, None] + 1e-9)) * is_error
    shares_of_each_column = np.diag(users_accuracy) + (1 - users_accuracy) * errors / errors.sum(axis=0)
    return shares_of_each_column * mapped_shares


def _shifted_to_mean(probabilities: Array, weights: Array, target: float) -> Array:
    """Add one amount to the logits of all probabilities, found by bisection, so that their weighted mean is target."""
    logits = scipy.special.logit(probabilities.clip(1e-6, 1 - 1e-6))
    low = -_MAX_LOGIT_SHIFT
    high = _MAX_LOGIT_SHIFT
    for _ in range(_BISECTION_STEPS):
        shift = (low + high) / 2
        if weights @ expit(logits + shift) < target:
            low = shift
        else:
            high = shift
    return expit(logits + shift)
