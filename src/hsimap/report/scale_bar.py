"""Choosing round lengths for a scale bar, and their labels."""

import math
from dataclasses import dataclass

import numpy as np

from hsimap.core.grid import Grid
from hsimap.io.coordinate_systems import ground_steps, pixel_metres


def round_below(value: float) -> float:
    """Round a positive value down to 1, 2 or 5 times a power of ten.

    >>> round_below(4800), round_below(0.1)
    (2000.0, 0.1)
    """
    power = 10.0 ** math.floor(math.log10(value))
    return max((factor * power for factor in (1, 2, 5) if factor * power <= value), default=power)


def in_unit(length: float, unit: str) -> tuple[float, str]:
    """Return a length and its unit for display: 1,000 m or more become kilometres, and all else stays.

    >>> in_unit(2000, "m"), in_unit(2000, "pixels")
    ((2.0, 'km'), (2000, 'pixels'))
    """
    if unit == "m" and length >= 1000:
        return length / 1000, "km"
    return length, unit


@dataclass(frozen=True)
class ScaleBar:
    """A horizontal bar of a round length, with its label and the number of the image's columns that it spans."""

    text: str
    columns: float


def scale_bars(grid: Grid) -> list[ScaleBar]:
    """List bars for a viewer to choose from as it zooms, from up to a quarter of the image's width down to a pixel."""
    if pixel_metres(grid) is None:
        unit = "pixels"
        pixel_width = 1.0
    else:
        unit = "m"
        column_step, _ = ground_steps(grid)
        pixel_width = float(np.linalg.norm(column_step))
    longest_in_columns = max(grid.columns / 4, 1)
    lengths = [round_below(longest_in_columns * pixel_width)]
    while lengths[-1] > pixel_width:
        lengths.append(round_below(0.9 * lengths[-1]))  # the next smaller round length
    return [ScaleBar(_label(length, unit), length / pixel_width) for length in lengths]


def _label(length: float, unit: str) -> str:
    number, shown_unit = in_unit(length, unit)
    if number == 1 and shown_unit == "pixels":
        return "1 pixel"
    return f"{number:g} {shown_unit}"
