"""For models that are valid on their own scene only."""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.errors import InputError


def scene_mark(cube: Cube) -> Array:
    """Tell one scene from another by its size and the brightness of a few pixels spread over it."""
    spread = np.outer(np.arange(16), (0.0641, 0.382)) % 1
    brightness = np.abs(read_pixels(cube, (spread * cube.grid.shape).astype(np.int64))).mean(axis=1)
    return np.append(cube.grid.shape, np.nan_to_num(brightness))


def require_scene(cube: Cube, mark: Array, method: str) -> None:
    found = scene_mark(cube)
    if found.shape != mark.shape or not np.allclose(found, mark, rtol=1e-5, atol=0):
        raise InputError(
            f"{cube.name} is not the scene that this {method} model was fitted on, and it can map no other. "
            "Fit a model with another method, such as context."
        )
