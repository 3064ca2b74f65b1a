"""Turning class scores into a decision: each pixel's winning class, and its margin over the runner-up.

The margin is the measure of how sure a model is. The confidence raster is calibrated from it.
"""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.cube import has_data

#: The nodata value of the 8-bit rasters that go with a map: its confidence, novel pixels and label priority.
NO_CONFIDENCE = 255


def decide(scores: Array) -> tuple[Array, Array]:
    """Return the winning class of each pixel, and its margin over the runner-up. The classes run along the last axis.

    >>> decide(np.array([[0.25, 1.0, 0.5]]))
    (array([1]), array([0.5], dtype=float32))
    """
    flat = np.ascontiguousarray(scores, np.float32).reshape(-1, scores.shape[-1])
    winners = np.empty(len(flat), np.int64)
    margins = np.empty(len(flat), np.float32)
    _decide(flat, winners, margins)
    return winners.reshape(scores.shape[:-1]), margins.reshape(scores.shape[:-1])


@compiled()
def _decide(scores: Array, winners: Array, margins: Array) -> None:
    for pixel in range(len(scores)):
        winner = 0
        best = scores[pixel, 0]
        second = np.float32(-np.inf)
        for index in range(1, scores.shape[1]):
            # Conditional expressions compile without branches, which the processor would often mispredict.
            score = scores[pixel, index]
            wins = score > best
            loser = best if wins else score
            winner = index if wins else winner
            best = score if wins else best
            second = loser if loser > second else second
        winners[pixel] = winner
        margins[pixel] = best - second


def more_confident(scores: Array, than: Array) -> Array:
    """Say at which pixels ``scores`` have a wider margin than other scores. Any score beats nodata, which is NaN.

    That decides between flight lines where they overlap.
    """
    _, margins = decide(scores)
    _, other_margins = decide(than)
    return has_data(scores) & ~(margins <= other_margins)  # unlike >, this is true where the other margin is NaN
