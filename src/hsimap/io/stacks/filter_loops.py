"""The compiled loops that apply a box filter to (bands, rows, columns) of float32.

``pixels`` and ``weights`` are (n, taps): the rows or columns under each of n boxes, and their shares of the box.
"""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled


@compiled()
def filter_rows(values: Array, pixels: Array, weights: Array) -> Array:
    """Return (bands, n, columns), in which each row is a weighted sum of some rows of the values."""
    bands, _, columns = values.shape
    filtered = np.empty((bands, len(pixels), columns), np.float32)
    for band in range(bands):
        for box in range(len(pixels)):
            total = filtered[band, box]
            for tap in range(pixels.shape[1]):
                row = values[band, pixels[box, tap]]
                weight = weights[box, tap]
                for column in range(columns):
                    term = row[column] * weight
                    total[column] = total[column] + term if tap else term
    return filtered


@compiled()
def filter_columns(values: Array, pixels: Array, weights: Array) -> Array:
    """Return (bands, rows, n), in which each column is a weighted sum of some columns of the values."""
    bands, rows, _ = values.shape
    filtered = np.empty((bands, rows, len(pixels)), np.float32)
    # With the taps first and unsigned indices, the compiler can use vector instructions.
    pixels_by_tap = pixels.T.copy().astype(np.uint32)
    weights_by_tap = weights.T.copy()
    for band in range(bands):
        for row in range(rows):
            line = values[band, row]
            total = filtered[band, row]
            for tap in range(len(pixels_by_tap)):
                columns = pixels_by_tap[tap]
                shares = weights_by_tap[tap]
                for box in range(len(total)):
                    term = line[columns[box]] * shares[box]
                    total[box] = total[box] + term if tap else term
    return filtered
