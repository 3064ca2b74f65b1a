"""Recognising a scene, for the methods ``position`` and ``mdgcn``, whose models can map only their training scene."""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.errors import InputError

_PROBED_PIXELS = 16
# From one probed pixel to the next, as shares of the height and the width. Wrapping round spreads them over the scene.
_PROBE_STEP = (0.0641, 0.382)


def scene_fingerprint(cube: Cube) -> Array:
    """The numbers of a cube's rows and columns, followed by the brightness of a few pixels that are spread over it."""
    relative_positions = np.outer(np.arange(_PROBED_PIXELS), _PROBE_STEP) % 1
    positions = (relative_positions * cube.grid.shape).astype(np.int64)
    brightness = np.abs(read_pixels(cube, positions)).mean(axis=1)
    return np.append(cube.grid.shape, np.nan_to_num(brightness))


def require_scene(cube: Cube, fingerprint: Array, method_name: str) -> None:
    """Raise an error unless the cube has that fingerprint."""
    found = scene_fingerprint(cube)
    if found.shape != fingerprint.shape or not np.allclose(found, fingerprint, rtol=1e-5, atol=0):
        raise InputError(
            "{cube} is not the scene that this {method} model was fitted on, and it can map no other. "
            "Fit a model with another method, such as context.",
            cube=cube.name,
            method=method_name,
        )
