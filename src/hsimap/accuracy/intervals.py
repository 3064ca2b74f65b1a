"""95% confidence intervals for accuracies and areas that are estimated from a stratified random sample.

The usual interval, the estimate ± 1.96 standard errors, is far too narrow where errors are rare: a stratum whose 30
points all happen to be right has a standard error of zero. So the intervals here are built in steps:

1. `proportion` gives the proportion in each stratum an interval of its own. It is Wilson's score interval, which has
   a width even if no point, or every point, is a hit.
2. `weighted_sum` combines the strata into an estimate for the whole map, by the method of variance estimates recovery
   (MOVER; Zou and Donner 2008). The area of a class is such a sum, and so is the `overall_accuracy`.
3. `share_of_sum` turns two such sums into a ratio. User's and producer's accuracy are both right / (right + wrong).

A *hit* is a sample point that has the property being counted, such as "is mapped correctly" or "is truly water". Any
other point is a *miss*. Strata run along the first axis of every array, and further axes, such as classes, broadcast.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import scipy

from hsimap.core.arrays import Array

#: The probability in each tail of a two-sided 95% interval, and the normal distribution's quantile there.
_TAIL = 0.025
_Z = 1.96
#: The tail probability of a one-sided 95% limit.
_ONE_SIDED_TAIL = 0.05
#: Wilson's lower limit is too high for up to this many hits.
_FEW_HITS = 2
#: With no hit, Wilson's upper limit exceeds this exactly if the stratum has at most 8 points.
_SMALL_SAMPLE_MARGIN = 0.3
#: A point that trained the map and was held out counts as 1 / this many independent ones. Chosen by simulation.
VARIANCE_INFLATION = 1.35
#: Keeps a denominator from being zero.
_TINY = 1e-300


@dataclass(frozen=True)
class IntervalEstimate:
    """Estimates with the lower and upper limits of their 95% intervals, as arrays of one shape. NaN means undefined."""

    value: Array
    low: Array
    high: Array

    @classmethod
    def without_limits(cls, value: Array) -> IntervalEstimate:
        return cls(value, low=np.full(value.shape, np.nan), high=np.full(value.shape, np.nan))

    def at(self, index: int = 0, scale: float = 1) -> tuple[float | None, tuple[float, float] | None]:
        """Return one estimate and its interval as plain numbers, multiplied by ``scale``. What is undefined is None."""

        def plain_number(values: Array) -> float:
            return round(float(values[index]), 14) * scale  # rounding makes 0.9999999999999999 a clean 1

        value = plain_number(self.value)
        low = plain_number(self.low)
        high = plain_number(self.high)
        if np.isnan(value):
            return None, None
        if np.isnan(low + high):
            return value, None
        return value, (min(low, value), max(high, value))


def proportion(hits: Array, counts: Array, sizes: Array) -> IntervalEstimate:
    """Estimate the proportion of hits in each stratum, with its interval.

    Each stratum has ``sizes`` pixels. Of those, ``counts`` were sampled and labelled, and ``hits`` of them are hits.
    A stratum that was labelled in full is known exactly. Any other needs at least two points to get an interval.

    >>> all_right = proportion(hits=np.array([30]), counts=np.array([30]), sizes=np.array([10_000]))
    >>> all_right.value, all_right.low.round(3), all_right.high
    (array([1.]), array([0.886]), array([1.]))
    """
    misses = counts - hits
    with np.errstate(divide="ignore", invalid="ignore"):
        value = hits / counts
        low = _wilson_lower_limit(hits, counts)
        high = 1 - _wilson_lower_limit(misses, counts)
    has_interval = counts > 1
    low = np.where(has_interval, low, np.nan)
    high = np.where(has_interval, high, np.nan)
    is_census = counts >= sizes
    return IntervalEstimate(value, np.where(is_census, value, low), np.where(is_census, value, high))


def _wilson_lower_limit(hits: Array, counts: Array) -> Array:
    """Return Wilson's lower limit for x hits among n points: (x + z²/2 − z·√(x(n − x)/n + z²/4)) / (n + z²).

    That limit is too high for one or two hits (Brown, Cai and DasGupta 2001). There the one-sided exact limit of
    Clopper and Pearson, which is a quantile of the beta distribution, replaces it if it is lower.
    """
    misses = counts - hits
    wilson = (hits + _Z**2 / 2 - _Z * np.sqrt(hits * misses / counts + _Z**2 / 4)) / (counts + _Z**2)
    has_few_hits = (hits > 0) & (hits <= _FEW_HITS)
    exact = np.ones_like(wilson)  # where it stays 1, Wilson's limit is the lower one
    scipy.special.betaincinv(hits, misses + 1, _ONE_SIDED_TAIL, out=exact, where=has_few_hits)
    return np.where(hits == 0, 0, np.minimum(wilson, exact))


def weighted_sum(parts: IntervalEstimate, weights: Array) -> IntervalEstimate:
    """Combine the strata's proportions p_h into the proportion of the whole map, p = Σ W_h·p_h, with its interval.

    ``parts`` holds the p_h with their limits, and ``weights`` the strata's shares W_h of the map. A *margin* is the
    distance from an estimate to one of its limits. Under MOVER the strata's margins m_h add up as standard errors do,
    so the margin of p is √Σ (W_h·m_h)². The lower and the upper margin are found separately.
    """
    value = _weighted(parts.value, weights).sum(axis=0)
    lower_margin = _combined_margin(np.abs(parts.low - parts.value), weights, is_unanimous=parts.value == 1)
    upper_margin = _combined_margin(np.abs(parts.high - parts.value), weights, is_unanimous=parts.value == 0)
    return IntervalEstimate(value, (value - lower_margin).clip(0, 1), (value + upper_margin).clip(0, 1))


def _combined_margin(margins: Array, weights: Array, is_unanimous: Array) -> Array:
    """Add up the strata's margins on one side of the estimate.

    A stratum is *unanimous* if its sample has no hit (for the upper margin) or no miss (for the lower one). Its margin
    only says how much the sample could have overlooked. Most classes are absent from most strata, so adding all those
    margins would give needlessly wide intervals. The unanimous strata therefore share a single term. It is the largest
    of their margins, or the pooled margin of those with a small sample if that is larger.
    """
    weighted_margins = _weighted(margins, weights)
    mixed_sum_of_squares = (weighted_margins**2 * ~is_unanimous).sum(axis=0)
    largest_unanimous_margin = (weighted_margins * is_unanimous).max(axis=0)
    # A unanimous stratum's margin tells its number of points. `estimate_in_zone` gives the margin 1 to a stratum that
    # has too few points for an interval, and such a one is not pooled.
    has_small_sample = (margins > _SMALL_SAMPLE_MARGIN) & (margins < 1)
    pooled_margin = _pooled_margin(margins, weights, is_pooled=is_unanimous & has_small_sample)
    unanimous_margin = np.maximum(largest_unanimous_margin, pooled_margin)
    return np.sqrt(mixed_sum_of_squares + unanimous_margin**2)


def _pooled_margin(margins: Array, weights: Array, is_pooled: Array) -> Array:
    """Return the weighted margin that some unanimous strata would have if they were one stratum.

    Nothing was found in any of them, so they are best seen as one larger sample in which nothing was found.

    1. Wilson's margin for n unanimous points is m = z² / (n + z²). So the odds m / (1 − m) are z² / n.
    2. Stratum h has n_h / W_h points for each unit of weight. To be safe, the whole pool, of weight W = Σ W_h, is taken
       to have the lowest of those densities. That gives it n = W·z² / r points, where r is the largest W_h·z² / n_h.
    3. Its margin z² / (n + z²) is then r / (W + r), and its weighted margin is W times that.
    """
    pooled_margins = np.where(is_pooled, margins, 0)
    odds = pooled_margins / (1 - pooled_margins)
    largest_odds = _weighted(odds, weights).max(axis=0)
    pool_weight = _weighted(is_pooled, weights).sum(axis=0)
    return pool_weight * largest_odds / (pool_weight + largest_odds).clip(_TINY)


def _weighted(values: Array, weights: Array) -> Array:
    """Multiply by the weights. A stratum of weight 0 gives 0, even if it has no points and its value is NaN."""
    return np.where(weights > 0, weights * values, 0)


def overall_accuracy(
    right: IntervalEstimate, weights: Array, points: Array, is_later_map: Array | bool
) -> IntervalEstimate:
    """Estimate a map's overall accuracy, which is the `weighted_sum` of the proportions that are ``right``.

    ``points`` is the number n_h of labelled points in each stratum.

    ``is_later_map`` says that the sample was stratified by an earlier map, and not by the one that is assessed. It is
    an array if the other arguments hold several samples, as in a simulation. The errors of a later map may be scattered
    thinly over all strata, so that many are unanimous and `weighted_sum` gives too narrow an interval. It is then
    widened to include Wilson's interval for a simple random sample of the same effective size.
    """
    stratified = weighted_sum(right, weights)
    # A stratum that was labelled in full adds no variance, so it drops out of Kish's sum. The other weights stay.
    is_uncertain = right.high > right.low
    size = _effective_size(weights * is_uncertain, points)
    with np.errstate(invalid="ignore"):
        simple_random = proportion(stratified.value * size, size, sizes=np.array(np.inf))
    is_widened = is_later_map & np.isfinite(simple_random.low + simple_random.high)
    low = np.where(is_widened, np.minimum(stratified.low, simple_random.low), stratified.low)
    high = np.where(is_widened, np.maximum(stratified.high, simple_random.high), stratified.high)
    return IntervalEstimate(stratified.value, low, high)


def _effective_size(weights: Array, points: Array) -> Array:
    """The size of a simple random sample that is as precise as a stratified one: 1 / Σ (W_h² / n_h) (Kish 1965)."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return 1 / np.where(weights > 0, weights**2 / points, 0).sum(axis=0)


def cross_validated_accuracy(value: Array, weights: Array, points: Array) -> IntervalEstimate:
    """Give the overall accuracy its interval, where the sample also trained the map and its points were held out.

    It is the exact binomial interval of Clopper and Pearson, for the sample's effective size (Korn and Graubard 1998).
    That size is first divided by `VARIANCE_INFLATION`, since held-out points that lie together tend to err together.
    """
    size = _effective_size(weights, points) / VARIANCE_INFLATION
    hits = value.clip(0, 1) * size
    misses = size - hits
    low = np.where(hits > 0, scipy.special.betaincinv(hits, misses + 1, _TAIL), 0)
    high = np.where(misses > 0, scipy.special.betaincinv(hits + 1, misses, 1 - _TAIL), 1)
    return IntervalEstimate(value, low, high)


def share_of_sum(part: IntervalEstimate, rest: IntervalEstimate, correlation: Array | float = 0) -> IntervalEstimate:
    """Estimate part / (part + rest), with its interval. Neither is negative, and their errors may be correlated."""
    with np.errstate(divide="ignore", invalid="ignore"):
        value = part.value / (part.value + rest.value)
        low = _share_lower_limit(part, rest, correlation)
        high = 1 - _share_lower_limit(rest, part, correlation)
    return IntervalEstimate(value, low, high)


def _share_lower_limit(part: IntervalEstimate, rest: IntervalEstimate, correlation: Array | float) -> Array:
    """Return the lower limit of part / (part + rest), by Fieller's method with MOVER's margins.

    The lower limit of the ratio t = part / rest is the t at which the lower limit of part − t·rest is zero. With d for
    the lower margin of the part, u for the upper margin of the rest and ρ for their correlation, that is where

        (part − t·rest)² = d² − 2ρ·t·d·u + t²·u².

    This is the quadratic equation a·t² − 2b·t + c = 0, whose lower root is t = c / (b + √(b² − ac)). The share that
    belongs to it is t / (1 + t).
    """
    part_margin = part.value - part.low
    rest_margin = rest.high - rest.value
    a = rest.value**2 - rest_margin**2
    b = part.value * rest.value - correlation * part_margin * rest_margin
    c = part.low * (part.value + part_margin)  # part² − d²
    # This is b² − ac, rearranged so that no two nearly equal terms are subtracted.
    discriminant = (part.value * rest_margin - correlation * rest.value * part_margin) ** 2
    discriminant += (1 - correlation**2) * part_margin**2 * a
    return np.where(c == 0, 0, c / (c + b + np.sqrt(np.maximum(discriminant, 0))))
