"""Whether the points of a random sample trained the map that they are to measure.

Some points lie on training pixels by chance, as some of the map does, and those count like any other. But if more do
than chance explains, the sample was used as training labels, and would make the map look better than it is.
"""

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.notes import Note

#: This is so strict because the test is made once for each stratum's weight.
_SIGNIFICANCE = 1e-4
_ROW_STEP = 1 << 32  # a pixel's number is its row times this, plus its column
_NEIGHBOUR_STEPS = [down * _ROW_STEP + across for down in (-1, 0, 1) for across in (-1, 0, 1) if down or across]


def check_untrained(name: str, points: Array, weights: Array, training: Array, ground_pixels: int) -> list[Note]:
    """Refuse a sample that has more points on training pixels than chance explains, and note any that it has.

    ``points`` and ``training`` are (n, 2) positions on the sampled ground, which has ``ground_pixels`` in all.
    ``weights`` gives the share of that ground that each point stands for.
    """
    sampled = _pixel_numbers(points)
    trained = _pixel_numbers(training)
    is_hit = np.isin(sampled, trained)
    # Single training pixels are also tested by themselves, since large polygons would explain any number of hits.
    has_neighbour = np.any([np.isin(trained + step, trained) for step in _NEIGHBOUR_STEPS], axis=0)
    for pixels in trained, trained[~has_neighbour]:
        hit_weights = weights[np.isin(sampled, pixels)]
        if _chance_of_hits(hit_weights, np.unique(weights), len(pixels) / ground_pixels) < _SIGNIFICANCE:
            raise trained_error(name, is_hit)
    if not is_hit.any():
        return []
    return [
        Note(
            "{file}: {hits:,} of its random points lie on training pixels. A few do by chance, so they count like any "
            "other.",
            file=name,
            hits=is_hit.sum(),
        )
    ]


def trained_error(name: str, is_hit: Array) -> InputError:
    return InputError(
        "{file} leaves nothing to test on: {hits:,} of its {points:,} points are training labels too{rest}. Train "
        "without it, or draw a new sample.",
        file=name,
        rest="" if is_hit.all() else ", and the rest are no random sample",
        hits=is_hit.sum(),
        points=len(is_hit),
    )


def _pixel_numbers(positions: Array) -> Array:
    return positions[:, 0].astype(np.int64) * _ROW_STEP + positions[:, 1]


def _chance_of_hits(hit_weights: Array, all_weights: Array, trained_share: float) -> float:
    """The probability that chance puts so much of a sample's weight on the training pixels.

    A *hit* is a point on a training pixel. If each point had the weight w, the number of hits would be about a Poisson
    count with the mean ``trained_share`` / w. For example, 200 points on ground of which 1% trained give 2 hits.

    But a point of a rare class has a small weight, so one w cannot serve. With the largest, a leak among the rare
    classes would go unnoticed. With the smallest, one chance hit in a common class would count as many. So each of
    ``all_weights`` serves as w in turn. Heavier hits are then left out, and lighter ones count as a fraction of a hit,
    both of which err towards chance. The smallest of these probabilities is returned.
    """
    totals = np.array([hit_weights[hit_weights <= weight].sum() for weight in all_weights])
    # This is the upper tail of Poisson's distribution.
    chances = scipy.special.gammainc(totals / all_weights, trained_share / all_weights)
    return float(chances[totals > 0].min(initial=1))
