"""Scoring many pixels in small blocks on all cores, which the methods ``svm`` and ``forest`` share."""

from collections.abc import Callable

import numpy as np

from hsimap.core.arrays import Array, chunks
from hsimap.core.parallel import each

_PIXELS_PER_BLOCK = 256  # few enough for their intermediate values to stay in the processor's cache
_BLOCKS_PER_TASK = 16


def score_in_blocks(score: Callable[[Array], Array], features: Array, class_count: int) -> Array:
    """Apply ``score`` to one block of pixels at a time, and return all their scores as (n, classes) float32."""
    scores = np.empty((len(features), class_count), np.float32)
    blocks = chunks(len(features), _PIXELS_PER_BLOCK)

    def score_blocks(task: slice) -> None:
        for block in blocks[task]:
            scores[block] = score(features[block])

    each(score_blocks, chunks(len(blocks), _BLOCKS_PER_TASK))
    return scores
