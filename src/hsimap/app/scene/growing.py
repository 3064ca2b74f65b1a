"""From one click to the field around it, by region growing.

The field is the connected region whose spectra lie within a tolerance of its median spectrum. Distances are Euclidean,
on the scene's principal components. Their unit is the median distance between neighbouring pixels, so that one
tolerance suits both smooth scenes and noisy ones.
"""

import numpy as np
from scipy import ndimage

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Projection
from hsimap.model.novelty import principal_components

# The unit is at most this share of the scene's spread. Without noise, neighbours differ only across edges.
_LARGEST_UNIT = 0.7
_SEARCH_RADII = (25, 100)  # in pixels. The wider one is read only if the field reaches the edge of the narrower.
_PASSES = 3  # each compares the pixels with the median of the region that the last one found
_LARGEST_FILLED_HOLE = 4  # in pixels


class FieldGrower:
    """Finds the field around any pixel of one cube."""

    def __init__(self, cube: Cube, sample: SceneSample) -> None:
        components = principal_components(sample, cube.reduced)
        unit = _distance_unit(sample, components.axes)
        self._features = Projection(components.mean, components.axes / np.float32(unit)).of(cube)

    def field(self, row: int, column: int, tolerance: float) -> Array:
        """Return the (n, 2) pixels that are like the clicked one and joined to it, up to 100 rows or columns away.

        The clicked pixel comes first.
        """
        clicked = Window(row, column, row + 1, column + 1)
        scene = self._features.grid.window
        if not clicked.overlap(scene):
            raise InputError("That lies outside the image.")
        for radius in _SEARCH_RADII:
            window = clicked.grown(radius, scene)
            region = _grow_region(self._features.read(window), row - window.top, column - window.left, tolerance)
            positions = np.argwhere(region) + np.array([window.top, window.left])
            if np.abs(positions - (row, column)).max() < radius:
                break
        is_other = (positions != (row, column)).any(axis=1)
        return np.vstack([(row, column), positions[is_other]])


def _distance_unit(sample: SceneSample, axes: Array) -> float:
    """Return the median distance between neighbouring pixels, along the principal axes.

    It is above 0, since `principal_components` has already refused a scene whose spectra are all the same.
    """
    # Of a pixel's eight neighbours, these two measure both directions. Left and above would only repeat that, and the
    # diagonal ones lie farther away.
    right_and_below = sample.adjacent[:, :2]  # (n, 2, bands)
    differences = right_and_below - sample.spectra[:, None]
    distances = np.linalg.norm(differences @ axes, axis=2)
    distances = distances[distances > 0]  # neither nodata nor the repeated pixels of a resampled cube
    spread = np.linalg.norm((sample.spectra @ axes).std(axis=0))
    usual_distance = np.median(distances) if distances.size else spread
    return float(min(usual_distance, _LARGEST_UNIT * spread))


def _grow_region(features: Array, row: int, column: int, tolerance: float) -> Array:
    """Return the mask of the field around a seed pixel, in an image of rows × columns × features."""
    is_valid = has_data(features)
    if not is_valid[row, column]:
        raise InputError("The image has no data there.")
    typical = _seed_features(features, row, column)
    for _ in range(_PASSES):
        is_alike = np.linalg.norm(features - typical, axis=2) <= tolerance
        has_alike_majority = ndimage.uniform_filter(is_alike.astype(np.float32), 3) > 0.5
        is_alike |= is_valid & has_alike_majority
        region = _connected_part(is_alike, row, column)
        typical = np.median(features[region], axis=0)
    return region | (_small_holes(region) & is_valid)


def _seed_features(features: Array, row: int, column: int) -> Array:
    """Average the half of a pixel's 3 × 3 neighbourhood that is most like it. That damps noise and crosses no edge."""
    neighbours = features[max(row - 1, 0) : row + 2, max(column - 1, 0) : column + 2].reshape(-1, features.shape[2])
    distances = np.linalg.norm(neighbours - features[row, column], axis=1)  # NaN at nodata, which sorts last
    half = (has_data(neighbours).sum() + 1) // 2
    return neighbours[np.argsort(distances)[:half]].mean(axis=0)


def _connected_part(mask: Array, row: int, column: int) -> Array:
    """Return the part of a mask that is connected to the seed pixel.

    A bridge one pixel wide would leak into the next field, so it is cut, unless the seed itself lies on so thin a line.
    """
    without_bridges = ndimage.binary_opening(mask, np.ones((2, 2)))
    candidates = without_bridges if without_bridges[row, column] else mask.copy()
    candidates[row, column] = True
    patches, _ = ndimage.label(candidates)
    return patches == patches[row, column]


def _small_holes(region: Array) -> Array:
    holes, _ = ndimage.label(ndimage.binary_fill_holes(region) & ~region)
    is_small = np.bincount(holes.ravel()) <= _LARGEST_FILLED_HOLE
    return (holes > 0) & is_small[holes]
