"""What several methods share."""

from collections.abc import Callable

import numpy as np

from hsimap.core.arrays import Array, chunks
from hsimap.core.parallel import each

#: Pixels scored at once, so that their kernel values stay in the processor's cache.
BLOCK = 256


def in_blocks(score: Callable[[Array], Array], features: Array, classes: int) -> Array:
    """Apply ``score`` to a block of pixels at a time: (n, classes)."""
    scores, blocks = np.empty((len(features), classes), np.float32), chunks(len(features), BLOCK)

    def run(some: slice) -> None:
        for block in blocks[some]:
            scores[block] = score(features[block])

    each(run, chunks(len(blocks), 16))
    return scores
