"""The map of a tile, or of a whole scene, while it is being made.

A scene's class scores in a byte each: how far each class falls short of the winner.
"""

from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.grid import Window


@dataclass(frozen=True)
class MappedWindow:
    """Class ids with 0 for nodata, confidence in percent, novel pixels, and three bands on the pictures' lattice.

    Attributes
    ----------
    margins
        As float16, for as long as the classifier is yet to be calibrated.
    shortfalls
        (rows, columns, classes), where cleaning or probabilities are to follow.
    changed
        The flat indices of the pixels that cleaning gave another class.
    probabilities
        (rows, columns, classes), in percent.
    """

    window: Window
    ids: Array
    confidence: Array
    novel: Array
    colours: Array
    margins: Array | None = None
    shortfalls: Array | None = None
    changed: Array | None = None
    probabilities: Array | None = None


# The bytes count steps of a float32's bits, eight to each doubling, from 2⁻²⁰. 0 marks the winner.
_STEP_BITS, _FIRST_STEP = 20, (127 - 20) * 8
#: The shortfall that each byte stands for.
SHORTFALLS = np.append(
    0, ((2 * (np.arange(1, 256, dtype=np.uint32) + _FIRST_STEP) + 1) << _STEP_BITS - 1).view(np.float32)
)


def shortfalls_of(scores: Array, winners: Array) -> Array:
    """From (rows, columns, classes) scores.

    >>> SHORTFALLS[shortfalls_of(np.array([[[0.1, 0.9, 0.88]]]), np.array([[1]]))].round(2).tolist()
    [[[0.78, 0.0, 0.02]]]
    """
    flat = np.ascontiguousarray(scores, np.float32).reshape(winners.size, -1)
    return _encode(flat, winners.ravel()).reshape(scores.shape)


def shortfall_store(shape: tuple[int, int], classes: int) -> Array:
    """Room for a whole scene's, in a temporary file."""
    with TemporaryFile() as file:
        for _ in range(shape[0]):  # so that a full disk is an error here, and no crash later
            file.write(bytes(shape[1] * classes))
        file.flush()
        return np.asarray(np.memmap(file, np.uint8, "r+", shape=(*shape, classes)))


@compiled()
def _encode(scores: Array, winners: Array) -> Array:
    codes = np.empty(scores.shape, np.uint8)
    for pixel in range(len(scores)):
        best = scores[pixel, winners[pixel]]
        for index in range(scores.shape[1]):
            step = (int(np.float32(best - scores[pixel, index]).view(np.int32)) >> _STEP_BITS) - _FIRST_STEP
            codes[pixel, index] = min(max(step, 1), 255)
        codes[pixel, winners[pixel]] = 0
    return codes
