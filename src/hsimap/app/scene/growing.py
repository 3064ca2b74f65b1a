"""From one click to the field around it."""

import numpy as np
from scipy import ndimage

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Projection
from hsimap.model.novelty import principal_components

_MOST_OF_SPREAD = 0.7  # in an image without noise, every step is an edge
_FIRST_REACH, REACH = 25, 100  # in pixels
_PASSES = 3  # each compares with the median of the last one's field
_SPECK = 4  # the largest hole that is filled, in pixels


class FieldGrower:
    """Spectra are compared on the scene's principal components.

    Their unit is the usual step from one pixel to the next, so that one tolerance suits smooth scenes and noisy ones.
    """

    def __init__(self, cube: Cube, sample: SceneSample) -> None:
        components = principal_components(sample, cube.reduced)
        steps = np.linalg.norm((sample.adjacent[:, :2] - sample.spectra[:, None]) @ components.axes, axis=2)
        spread = np.linalg.norm((sample.spectra @ components.axes).std(axis=0))
        steps = steps[steps > 0]  # neither nodata nor the repeated pixels of a resampled cube
        unit = min(np.median(steps) if steps.size else spread, _MOST_OF_SPREAD * spread)
        self._features = Projection(components.mean, components.axes / np.float32(unit)).of(cube)

    def field(self, row: int, column: int, tolerance: float) -> Array:
        """The (n, 2) pixels that are like the clicked one and joined to it, up to `REACH` away."""
        clicked, scene = Window(row, column, row + 1, column + 1), self._features.grid.window
        if not clicked.overlap(scene):
            raise InputError("That lies outside the image.")
        for reach in _FIRST_REACH, REACH:
            window = clicked.grown(reach, scene)
            corner = np.array([window.top, window.left])
            positions = np.argwhere(
                _joined(self._features.read(window), row - window.top, column - window.left, tolerance)
            )
            if np.abs(positions + corner - (row, column)).max() < reach:
                break
        return positions + corner


def _joined(features: Array, row: int, column: int, tolerance: float) -> Array:
    valid = has_data(features)
    if not valid[row, column]:
        raise InputError("The image has no data there.")
    around = features[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].reshape(-1, features.shape[2])
    nearest = np.argsort(np.linalg.norm(around - features[row, column], axis=1))[: (has_data(around).sum() + 1) // 2]
    typical = around[nearest].mean(axis=0)
    for _ in range(_PASSES):
        alike = np.linalg.norm(features - typical, axis=2) <= tolerance
        alike |= valid & (ndimage.uniform_filter(alike.astype(np.float32), 3) > 0.5)
        # A bridge of single pixels is a leak into the next field, unless the click is on so thin a thing.
        wide = ndimage.binary_opening(alike, np.ones((2, 2)))
        region = wide if wide[row, column] else alike
        region[row, column] = True
        patches = ndimage.label(region)[0]
        region = patches == patches[row, column]
        typical = np.median(features[region], axis=0)
    holes = ndimage.label(ndimage.binary_fill_holes(region) & ~region)[0]
    return region | ((holes > 0) & (np.bincount(holes.ravel()) <= _SPECK)[holes] & valid)
