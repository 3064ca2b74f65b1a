"""Spectra without their brightness, which changes with the sun, the slope and the angle of view."""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, DerivedCube

#: The values of the setting ``brightness``.
BRIGHTNESS = ("keep", "normalise")


def normalised(spectra: Array) -> Array:
    """Divide each of (n, bands) spectra by its mean absolute value.

    >>> normalised(np.array([[1.0, 3.0], [10.0, 30.0], [0.0, 0.0]])).tolist()
    [[0.5, 1.5], [0.5, 1.5], [0.0, 0.0]]
    """
    level = np.abs(spectra).mean(axis=1, keepdims=True)
    return spectra / np.where(level > 0, level, 1)


def with_brightness(cube: Cube, brightness: str) -> Cube:
    if brightness == "keep":
        return cube
    seen = DerivedCube(cube, normalised, len(cube.bands))
    seen.bands = cube.bands
    return seen
