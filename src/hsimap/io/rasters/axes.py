"""Which axis of an array is the rows, the columns and the bands, from the names that a file or a user gives them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.messages import Option

ROWS = 0
COLUMNS = 1
BANDS = 2
#: For each axis as stored, whether it is the `ROWS`, the `COLUMNS` or the `BANDS`.
Order = tuple[int, ...]
BANDS_LAST: Order = (ROWS, COLUMNS, BANDS)
INTERLEAVES: dict[str, Order] = {"bsq": (BANDS, ROWS, COLUMNS), "bil": (ROWS, BANDS, COLUMNS), "bip": BANDS_LAST}

# The names of the rows, of the columns and of the bands.
_NAME_PATTERNS = (
    r"rows?|r|y|lines?|height|h|lat|latitude|northing|downtrack|along_?track|projection_y_coordinate",
    r"col(umn)?s?|c|x|samples?|width|w|lon|long|longitude|easting|crosstrack|across_?track|projection_x_coordinate",
    r"bands?|b|wavelengths?|wl|wvl|channels?|spectral|spectrum|features?|variable",
)


def axis_named(name: object) -> int | None:
    """Return the axis that a dimension's name stands for, or None if the name is unknown."""
    for axis, pattern in enumerate(_NAME_PATTERNS):
        if re.fullmatch(pattern, str(name).lower()):
            return axis
    return None


def order_of(dimensions: Iterable[object]) -> Order | None:
    """Return the order of two or three dimensions, if the names of all, or of all but one, are known.

    >>> order_of(["band", "y", "x"]), order_of(["time", "lon", "lat"]), order_of(["c", "y", "x"]), order_of("ijk")
    ((2, 0, 1), (2, 1, 0), (2, 0, 1), None)
    """
    names = [str(name).lower() for name in dimensions]
    axes = [axis_named(name) for name in names]
    if axes.count(COLUMNS) > 1 and "c" in names:  # beside another name for the columns, "c" stands for channels
        axes[names.index("c")] = BANDS
    unnamed = [axis for axis in range(len(axes)) if axis not in axes]
    if len(unnamed) > 1:
        return None
    order = tuple(unnamed[0] if axis is None else axis for axis in axes)
    has_each_axis_once = sorted(order) == list(range(len(order)))
    return order if has_each_axis_once else None


def order_of_dimensions(dimensions: Sequence[object]) -> Order | None:
    """Like `order_of`, for an array in memory. If only its bands are named, its rows come before its columns."""
    axes = [axis_named(name) for name in dimensions]
    if axes.count(None) == 2 and BANDS in axes:
        spatial_axes = iter((ROWS, COLUMNS))
        return tuple(next(spatial_axes) if axis is None else axis for axis in axes)
    return order_of(dimensions) or None


def order_for(order: Order, axis_count: int) -> Order:
    """Leave the bands out of an order, if the array has only two axes."""
    return tuple(axis for axis in order if axis < axis_count)


def parse_axes(text: str) -> Order:
    """Parse the order that a user gives, as three names or as an interleave.

    >>> parse_axes("bands, rows, columns"), parse_axes("BIL")
    ((2, 0, 1), (0, 2, 1))
    """
    words = re.findall("[a-z]+", text.lower())
    if len(words) == 1 and words[0] in INTERLEAVES:
        return INTERLEAVES[words[0]]
    order = tuple(axis for axis in map(axis_named, words) if axis is not None)
    if sorted(order) != [ROWS, COLUMNS, BANDS] or len(words) != 3:
        raise InputError(
            "'{text}' is no order of axes. Name all three, as in {example}.",
            text=text,
            example=Option("axes", "bands,rows,columns"),
        )
    return order


def read_window(data: Any, order: Order, window: Window) -> Array:
    """Read a window as rows × columns × bands from anything that slices as an array does.

    ``order`` has one entry for each of the two or three axes of ``data``.
    """
    wanted = (*window.slices, slice(None))
    values = np.asarray(data[tuple(wanted[axis] for axis in order)]).transpose(np.argsort(order))
    return np.atleast_3d(values)
