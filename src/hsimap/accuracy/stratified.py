"""A sample stratified by mapped class, and what it says of areas and accuracies (Olofsson et al. 2014)."""

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, chunks, members

PER_STRATUM = 30
Z = 1.96


def allocate(sizes: Array, weights: Array, count: int) -> Array:
    """Share out points in proportion to area, but with 30 for each stratum where there are enough.

    >>> allocate(np.array([9000, 990, 10]), np.array([0.9, 0.099, 0.001]), 200).tolist()
    [160, 30, 10]
    """
    count = min(count, int(sizes.sum()))
    least = next(level for level in range(PER_STRATUM, -1, -1) if np.minimum(sizes, level).sum() <= count)
    low, high = 0.0, float((sizes / weights).max())
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (
            (middle, high) if np.clip(middle * weights, least, None).clip(max=sizes).sum() < count else (low, middle)
        )
    exact = np.clip(high * weights, least, None).clip(max=sizes)
    points = np.floor(exact + 1e-9).astype(np.int64)
    points[np.argsort(points - exact, kind="stable")[: count - points.sum()]] += 1
    return points


def draw(strata: Array, sizes: Array, points: Array, rng: np.random.Generator) -> Array:
    """The positions of a simple random sample in each stratum, in random order.

    ``strata`` is an image with 0 outside them, and stratum h + 1 has ``sizes[h]`` pixels.
    """
    ranks = [np.sort(rng.choice(size, count, replace=False)) for size, count in zip(sizes, points, strict=True)]
    passed, found = np.zeros(len(sizes), np.int64), []
    for rows in chunks(len(strata), max(1, 2_000_000 // strata.shape[1])):
        values = strata[rows].ravel()
        for pixels in members(values):
            if (stratum := int(values[pixels[0]]) - 1) >= 0:
                own = ranks[stratum] - passed[stratum]
                found.append(rows.start * strata.shape[1] + pixels[own[(own >= 0) & (own < len(pixels))]])
                passed[stratum] += len(pixels)
    return np.transpose(np.divmod(rng.permutation(np.sort(np.concatenate(found))), strata.shape[1]))


@dataclass(frozen=True)
class Estimate:
    """Values with their standard errors. NaN is undefined."""

    value: Array
    error: Array

    def at(self, index: int = 0, scale: float = 1) -> tuple[float | None, tuple[float, float] | None]:
        """One value and its 95% interval, cut to the range 0 to 1, times ``scale``."""
        value, half = round(float(self.value[index]), 14), Z * float(self.error[index])
        if np.isnan(value * scale):
            return None, None
        return value * scale, None if np.isnan(half) else (max(value - half, 0) * scale, min(value + half, 1) * scale)


@dataclass(frozen=True)
class Estimates:
    """The overall accuracy; and for each class its share of the area, user's and producer's accuracy."""

    overall: Estimate
    share: Estimate
    users: Estimate
    producers: Estimate


def estimate(counts: Array, weights: Array, sizes: Array) -> Estimates:
    """``counts`` is square, with a row for each mapped class and a column for each reference class.

    ``weights`` and ``sizes`` are the mapped classes' shares of the area and their pixels: 0 if not on the map.
    """
    answers, mapped = counts.sum(axis=1, keepdims=True), weights > 0
    with np.errstate(divide="ignore", invalid="ignore"):
        q = counts / answers
        spread = q * (1 - q) / (answers - 1)
        spread[(sizes == 1) & (answers[:, 0] == 1)] = 0  # a stratum of one pixel is known, not sampled
        p = np.where(mapped[:, None], weights[:, None] * q, 0)
        variance = np.where(mapped[:, None], weights[:, None] ** 2 * spread, 0)
        share, own = p.sum(axis=0), variance.diagonal()
        producers = p.diagonal() / share
        others = (variance * (1 - np.eye(len(counts)))).sum(axis=0)
        return Estimates(
            Estimate(np.array([p.trace()]), np.sqrt([own.sum()])),
            Estimate(share, np.sqrt(variance.sum(axis=0))),
            Estimate(q.diagonal(), np.sqrt(spread.diagonal())),
            Estimate(producers, np.sqrt((1 - producers) ** 2 * own + producers**2 * others) / share),
        )


def cautious_shares(counts: Array, weights: Array, sizes: Array) -> Array:
    """95% limits of each class's share, (classes, 2), that also hold where errors are too rare to show in the sample.

    Each stratum's part gets Wilson's limits, and their distances from the estimate add in quadrature. Of the strata
    in which a class was never found, only the one that could hide most of it counts.
    """
    counts, weights, sizes = counts[weights > 0], weights[weights > 0, None], sizes[weights > 0, None]
    answers = counts.sum(axis=1, keepdims=True)
    q, centre = counts / answers, (counts + Z**2 / 2) / (answers + Z**2)
    half = Z * np.sqrt(answers * q * (1 - q) + Z**2 / 4) / (answers + Z**2)
    sampled = weights * (answers < sizes)  # a stratum that was answered in full hides nothing
    down, up = (sampled * (q - centre + half)) ** 2, (sampled * (centre + half - q)) ** 2
    above = (up * (counts > 0)).sum(axis=0) + (up * (counts == 0)).max(axis=0)
    share = (weights * q).sum(axis=0)
    return np.c_[share - np.sqrt(down.sum(axis=0)), share + np.sqrt(above)].clip(0, 1)


def count_plainly(counts: Array) -> Estimates:
    """For reference data that are no probability sample: plain ratios, with no areas and no intervals."""
    unknown = np.full(len(counts), np.nan)
    with np.errstate(invalid="ignore"):
        return Estimates(
            Estimate(np.array([counts.trace() / counts.sum()]), unknown),
            Estimate(unknown, unknown),
            Estimate(counts.diagonal() / counts.sum(axis=1), unknown),
            Estimate(counts.diagonal() / counts.sum(axis=0), unknown),
        )
