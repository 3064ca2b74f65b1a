"""What the rasters that go with a map have in common.

From class scores to a decision.
"""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.cube import has_data

#: The value of the confidence raster, and of the mark of novel pixels, where there is none.
NO_CONFIDENCE = 255


def decide(scores: Array) -> tuple[Array, Array]:
    """The winning class of each pixel, and its margin over the runner-up. The classes run along the last axis.

    >>> decide(np.array([[0.25, 1.0, 0.5]]))
    (array([1]), array([0.5], dtype=float32))
    """
    flat = np.ascontiguousarray(scores, np.float32).reshape(-1, scores.shape[-1])
    winners, margins = np.empty(len(flat), np.int64), np.empty(len(flat), np.float32)
    _decide(flat, winners, margins)
    return winners.reshape(scores.shape[:-1]), margins.reshape(scores.shape[:-1])


@compiled()
def _decide(scores: Array, winners: Array, margins: Array) -> None:
    for pixel in range(len(scores)):
        winner, best, second = 0, scores[pixel, 0], np.float32(-np.inf)
        for index in range(1, scores.shape[1]):
            score = scores[pixel, index]
            wins = score > best
            loser = best if wins else score
            winner, best, second = (
                index if wins else winner,
                score if wins else best,
                loser if loser > second else second,
            )
        winners[pixel], margins[pixel] = winner, best - second


def more_confident(scores: Array, than: Array) -> Array:
    """Where parts of a cube overlap, a pixel takes the scores with the widest margin. NaN is no score."""
    return has_data(scores) & ~(decide(scores)[1] <= decide(than)[1])
