"""The map of a tile or of a whole scene while it is being made, and a compact form of its class scores.

Cleaning and probabilities need every class's score at every pixel, which as floats would be too large to keep. So each
score is kept as its gap: how far it lies below the pixel's winning score. A gap is coded in one byte, on a logarithmic
scale with eight steps to each doubling. The code 0 marks the winner.
"""

from dataclasses import dataclass
from tempfile import TemporaryFile

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.grid import Window

# A float32's bits, shifted right by this many, are its exponent and the first three bits of its mantissa. That number
# rises by eight with each doubling, and is the float's step on the logarithmic scale.
_DROPPED_BITS = 20
# The step of 2⁻²⁰, from which the codes count. A float32 stores its exponent plus 127.
_FIRST_STEP = (127 - 20) * 8


@dataclass(frozen=True)
class MappedWindow:
    """The rasters of a map within a ``window`` of the scene.

    Attributes
    ----------
    ids
        Each pixel's class id, with 0 for nodata.
    confidence
        In percent, or 255 where there is none.
    novel
        1 where the spectrum is unlike all those that trained the model, 0 where it is not, and 255 where not known.
    colours
        The three bands that pictures show, at only those pixels that pictures show.
    margins
        The winning score less the runner-up's, as float16. They are kept until a calibration makes confidence of them.
    gap_codes
        The coded score gaps, (rows, columns, classes). They are kept only if cleaning or probabilities are to follow.
    changed
        The flat indices of the pixels that cleaning gave another class. None if the map was not cleaned.
    probabilities
        (rows, columns, classes), in percent, if they were asked for.
    """

    window: Window
    ids: Array
    confidence: Array
    novel: Array
    colours: Array
    margins: Array | None = None
    gap_codes: Array | None = None
    changed: Array | None = None
    probabilities: Array | None = None


def _gap_of_each_code() -> Array:
    steps = np.arange(1, 256, dtype=np.uint32) + _FIRST_STEP
    half_a_step = 1 << (_DROPPED_BITS - 1)
    middles = ((steps << _DROPPED_BITS) + half_a_step).view(np.float32)
    return np.append(0, middles)


#: The score gap that each of the 256 codes stands for.
GAP_BY_CODE = _gap_of_each_code()


def encode_gaps(scores: Array, winners: Array) -> Array:
    """Code the gaps of (rows, columns, classes) scores, given the index of each pixel's winning class.

    >>> GAP_BY_CODE[encode_gaps(np.array([[[0.1, 0.9, 0.88]]]), np.array([[1]]))].round(2).tolist()
    [[[0.78, 0.0, 0.02]]]
    """
    by_pixel = np.ascontiguousarray(scores, np.float32).reshape(winners.size, -1)
    return _encode(by_pixel, winners.ravel()).reshape(scores.shape)


def gap_code_store(shape: tuple[int, int], classes: int) -> Array:
    """Return an array of zeros for a whole scene's codes, (rows, columns, classes), mapped to a temporary file."""
    rows, columns = shape
    with TemporaryFile() as file:
        for _ in range(rows):  # every byte is written now, so that a full disk is an error here and no crash later
            file.write(bytes(columns * classes))
        file.flush()
        return np.asarray(np.memmap(file, np.uint8, "r+", shape=(rows, columns, classes)))


@compiled()
def _encode(scores: Array, winners: Array) -> Array:
    codes = np.empty(scores.shape, np.uint8)
    for pixel in range(len(scores)):
        best = scores[pixel, winners[pixel]]
        for index in range(scores.shape[1]):
            gap_bits = int(np.float32(best - scores[pixel, index]).view(np.int32))
            code = (gap_bits >> _DROPPED_BITS) - _FIRST_STEP
            codes[pixel, index] = min(max(code, 1), 255)
        codes[pixel, winners[pixel]] = 0
    return codes
