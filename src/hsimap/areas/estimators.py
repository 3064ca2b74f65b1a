"""The statistics of a stratified random sample: how to allocate and draw its points, and what to estimate from them.

The strata are the map's classes (Olofsson et al. 2014), or those of an earlier map of the same ground (Stehman 2014).
Throughout, ``sizes`` are the strata's numbers of pixels, and ``weights`` their shares W_h of the area. If p_h is the
proportion of the points in stratum h that have some property, then Σ W_h·p_h estimates the share of the area that has
it. The share of a class and the overall accuracy are such sums. User's and producer's accuracy are ratios of them.
`accuracy.intervals` gives each its 95% interval.
"""

from bisect import bisect_left
from dataclasses import dataclass

import numpy as np

from hsimap.accuracy.intervals import (
    IntervalEstimate,
    cross_validated_accuracy,
    overall_accuracy,
    proportion,
    share_of_sum,
    weighted_sum,
)
from hsimap.core.arrays import Array, chunks, indices_by_key

#: Each stratum gets at least this many points, if the sample is large enough.
MIN_POINTS_PER_STRATUM = 30
#: A zone gets estimates only if it holds at least this many points...
MIN_POINTS_IN_ZONE = 20
#: ...and if the strata that have no point in it make up at most this share of it.
MAX_UNSAMPLED_SHARE = 0.1

_BISECTION_STEPS = 100
#: The image of the strata is searched in pieces of about this many pixels, to save memory.
_PIXELS_AT_ONCE = 2_000_000


def allocate(sizes: Array, weights: Array, count: int) -> Array:
    """Divide ``count`` points among the strata in proportion to their area, but with a minimum for each.

    The minimum is 30, or as many as the count allows. No stratum gets more points than it has pixels.

    >>> allocate(np.array([9000, 990, 10]), np.array([0.9, 0.099, 0.001]), 200).tolist()
    [160, 30, 10]
    """
    count = min(count, int(sizes.sum()))
    minimum = MIN_POINTS_PER_STRATUM
    while np.minimum(sizes, minimum).sum() > count:
        minimum -= 1

    def quotas_at(density: float) -> Array:
        return np.clip(density * weights, minimum, None).clip(max=sizes)

    # Bisection finds the density, in points per whole map, at which the quotas add up to the count.
    low = 0.0
    high = float((sizes / weights).max())
    for _ in range(_BISECTION_STEPS):
        middle = (low + high) / 2
        if quotas_at(middle).sum() < count:
            low = middle
        else:
            high = middle
    quotas = quotas_at(high)

    points = np.floor(quotas + 1e-9).astype(np.int64)
    largest_remainder_first = np.argsort(points - quotas, kind="stable")
    points[largest_remainder_first[: count - points.sum()]] += 1
    return points


def sample_size_for_margin(
    margin: float, accuracy: float, sizes: Array, weights: Array, most: int, is_cross_validated: bool = False
) -> int:
    """Return the smallest sample size, up to ``most``, that gives the overall accuracy to within ± ``margin``.

    Every stratum is assumed to have the given ``accuracy``. A sample that also trains the map needs more points.

    >>> sample_size_for_margin(0.05, 0.5, np.array([10**6]), np.array([1.0]), 10**6)
    381
    """

    def suffices(count: int) -> bool:
        points = allocate(sizes, weights, count)
        overall = weighted_sum(proportion(accuracy * points, points, sizes), weights)
        if is_cross_validated:
            overall = cross_validated_accuracy(overall.value, weights, points)
        return bool(overall.high - overall.low <= 2 * margin)

    fewest = 2 * len(sizes)  # an interval needs two points in each stratum
    return bisect_left(range(most), True, lo=fewest, key=suffices)


def draw(strata: Array, sizes: Array, points: Array, rng: np.random.Generator) -> Array:
    """Draw ``points[h]`` pixels at random from each stratum h. Return their (n, 2) rows and columns in random order.

    ``strata`` is an image with h + 1 in stratum h, and 0 outside all strata. A pixel's *rank* is its number among the
    pixels of its stratum, in reading order. The ranks are drawn first, and then looked up in the image piece by piece.
    """
    ranks = [np.sort(rng.choice(size, count, replace=False)) for size, count in zip(sizes, points, strict=True)]
    height, width = strata.shape
    pixels_passed = np.zeros(len(sizes), np.int64)
    flat_indices = []
    for rows in chunks(height, max(1, _PIXELS_AT_ONCE // width)):
        piece = strata[rows].ravel()
        for pixels in indices_by_key(piece):
            stratum = int(piece[pixels[0]]) - 1
            if stratum < 0:
                continue
            ranks_in_piece = ranks[stratum] - pixels_passed[stratum]
            is_in_piece = (ranks_in_piece >= 0) & (ranks_in_piece < len(pixels))
            flat_indices.append(rows.start * width + pixels[ranks_in_piece[is_in_piece]])
            pixels_passed[stratum] += len(pixels)
    shuffled = rng.permutation(np.sort(np.concatenate(flat_indices)))
    return np.transpose(np.divmod(shuffled, width))


@dataclass(frozen=True)
class Estimates:
    """The overall accuracy, and for each class its share of the area and its user's and producer's accuracy.

    ``share_error`` is the standard error of the share, by Olofsson's equation 10.
    """

    overall: IntervalEstimate
    share: IntervalEstimate
    users: IntervalEstimate
    producers: IntervalEstimate
    share_error: Array


@dataclass(frozen=True)
class Tally:
    """Counts of sample points, by stratum along the first axis and by class along the last.

    ``mapped`` counts the points that the map gives a class, ``reference`` those that truly belong to it, and ``right``
    those for which both hold. Any axes in between hold separate samples, as in a simulation.
    """

    mapped: Array
    reference: Array
    right: Array


def cross_tabulate(first: Array, second: Array, shape: tuple[int, int], weights: Array | None = None) -> Array:
    """Cross-tabulate two arrays of indices. Entry (i, j) counts, or adds the weights, where first is i and second j."""
    rows, columns = shape
    cells = first.astype(np.int64) * columns + second
    return np.bincount(cells, weights, rows * columns).reshape(shape)


def tally(strata: Array, mapped: Array, reference: Array, shape: tuple[int, int]) -> Tally:
    """Count points from the indices of their stratum, mapped class and reference class, in (strata, classes) tables."""
    is_right = mapped == reference
    return Tally(
        mapped=cross_tabulate(strata, mapped, shape),
        reference=cross_tabulate(strata, reference, shape),
        right=cross_tabulate(strata[is_right], mapped[is_right], shape),
    )


@dataclass(frozen=True)
class _SampledStrata:
    """Each stratum's labelled points, share of the area and pixels, shaped to broadcast against a `Tally`."""

    points: Array
    weights: Array
    sizes: Array

    @classmethod
    def of(cls, reference_counts: Array, weights: Array, sizes: Array) -> "_SampledStrata":
        points = reference_counts.sum(axis=-1, keepdims=True)
        along_first_axis = (-1,) + (1,) * (points.ndim - 1)
        return cls(points, weights.reshape(along_first_axis), sizes.reshape(along_first_axis))

    def proportions(self, hits: Array) -> IntervalEstimate:
        return proportion(hits, self.points, self.sizes)

    def area_share(self, hits: Array, max_share: Array) -> IntervalEstimate:
        """Estimate the share of the area that has some property, from the points that have it.

        The map shows that at most ``max_share`` of each stratum can have the property. That caps the upper limit of a
        stratum without hits, and a stratum in which the property is impossible adds no uncertainty at all.
        """
        parts = self.proportions(hits)
        high = np.where(hits == 0, np.minimum(parts.high, max_share), parts.high)
        return weighted_sum(IntervalEstimate(parts.value, parts.low, high), self.weights * (max_share > 0))

    def class_accuracy(
        self, right: Array, wrong: Array, *, max_right: Array, max_wrong: Array, max_neither: Array
    ) -> IntervalEstimate:
        """Estimate right area / (right area + wrong area) for each class, from the counts of such points.

        The other arguments are the largest shares of each stratum that can be right, wrong, or neither.
        """
        # A point that is right cannot also be wrong, so the two areas have the negative covariance of multinomial
        # counts. Up to half a point is added to each outcome that is possible, so that none has a variance of zero.
        padded_right = right + max_right / 2
        padded_wrong = wrong + max_wrong / 2
        padded_points = self.points + (max_right + max_wrong + max_neither) / 2
        scale = self.weights**2 / padded_points**3
        right_variance = (scale * padded_right * (padded_points - padded_right)).sum(axis=0)
        wrong_variance = (scale * padded_wrong * (padded_points - padded_wrong)).sum(axis=0)
        covariance = -(scale * padded_right * padded_wrong).sum(axis=0)
        correlation = covariance / np.sqrt(right_variance * wrong_variance).clip(1e-300)
        return share_of_sum(self.area_share(right, max_right), self.area_share(wrong, max_wrong), correlation)

    def standard_error(self, proportions: Array) -> Array:
        """Return the textbook standard error of Σ W_h·p_h, which is √Σ W_h²·p_h(1 − p_h) / (n_h − 1)."""
        with np.errstate(divide="ignore", invalid="ignore"):
            variances = self.weights**2 * proportions * (1 - proportions) / (self.points - 1)
        is_certain = (self.weights == 0) | ((self.sizes == 1) & (self.points == 1))
        return np.sqrt(np.where(is_certain, 0, variances).sum(axis=0))


def estimate(found: Tally, weights: Array, sizes: Array, least_mapped: Array, most_mapped: Array) -> Estimates:
    """Estimate the accuracies and the classes' shares of the area. A stratum that is absent has the weight 0.

    ``least_mapped`` and ``most_mapped`` are (strata, classes). They bound the share of each stratum that the map gives
    each class. If the strata are the map's own classes, both are the identity matrix.
    """
    strata = _SampledStrata.of(found.reference, weights, sizes)
    class_proportions = strata.proportions(found.reference)
    right_proportions = strata.proportions(found.right.sum(axis=-1, keepdims=True))
    # A stratum can hold several mapped classes only if it comes from an earlier map.
    is_later_map = np.count_nonzero(found.mapped, axis=-1, keepdims=True).max(axis=0) > 1

    commission_errors = found.mapped - found.right
    omission_errors = found.reference - found.right
    most_mapped_otherwise = 1 - least_mapped
    users = strata.class_accuracy(
        found.right, commission_errors, max_right=most_mapped, max_wrong=most_mapped, max_neither=most_mapped_otherwise
    )
    producers = strata.class_accuracy(
        found.right, omission_errors, max_right=most_mapped, max_wrong=most_mapped_otherwise, max_neither=np.ones(1)
    )
    return Estimates(
        overall=overall_accuracy(right_proportions, strata.weights, strata.points, is_later_map),
        share=weighted_sum(class_proportions, strata.weights),
        users=users,
        producers=producers,
        share_error=strata.standard_error(class_proportions.value),
    )


def estimate_in_zone(inside: Array, everywhere: Array, weights: Array, sizes: Array) -> IntervalEstimate:
    """Estimate each class's share of one zone. The result is NaN if the zone holds too little of the sample.

    ``inside`` and ``everywhere`` count the reference classes by stratum, in the zone and in the whole sample.
    ``weights`` and ``sizes`` describe the strata within the zone.

    A stratum with no point in the zone borrows its proportions from the whole sample. If it has no point there either,
    it borrows them from the rest of the zone. With fewer than two points in the zone, its limits are 0 and 1.
    """
    strata = _SampledStrata.of(inside, weights, sizes)
    observed = strata.proportions(inside)
    is_sampled = strata.points > 0
    sampled_weights = strata.weights * is_sampled
    sampled_share = sampled_weights.sum(axis=0)
    with np.errstate(divide="ignore", invalid="ignore"):
        in_whole_sample = everywhere / everywhere.sum(axis=-1, keepdims=True)
        in_rest_of_zone = np.nansum(strata.weights * observed.value, axis=0) / sampled_share
    borrowed = np.where(np.isnan(in_whole_sample), in_rest_of_zone, in_whole_sample)
    proportions = IntervalEstimate(
        np.where(is_sampled, observed.value, borrowed),
        low=np.nan_to_num(observed.low, nan=0),
        high=np.nan_to_num(observed.high, nan=1),
    )
    shares = weighted_sum(proportions, strata.weights)
    # The borrowed proportions may all be too high at once, so they add nothing to the lower limit.
    low = weighted_sum(proportions, sampled_weights).low

    has_enough = (strata.points.sum(axis=0) >= MIN_POINTS_IN_ZONE) & (sampled_share >= 1 - MAX_UNSAMPLED_SHARE)
    return IntervalEstimate(
        np.where(has_enough, shares.value, np.nan),
        low=np.where(has_enough, low, np.nan),
        high=np.where(has_enough, shares.high, np.nan),
    )


def unweighted_estimates(counts: Array) -> Estimates:
    """Return the plain accuracies of a confusion matrix, whose rows are the mapped classes.

    This is for reference data that are no probability sample, and so give no areas and no intervals.
    """
    unknown = np.full(len(counts), np.nan)
    with np.errstate(invalid="ignore"):
        return Estimates(
            overall=IntervalEstimate.without_limits(np.array([counts.trace() / counts.sum()])),
            share=IntervalEstimate.without_limits(unknown),
            users=IntervalEstimate.without_limits(counts.diagonal() / counts.sum(axis=1)),
            producers=IntervalEstimate.without_limits(counts.diagonal() / counts.sum(axis=0)),
            share_error=unknown,
        )
