"""Permutation importance: which wavelengths and layers a map depends on.

The cube's bands are divided into ranges. For each range in turn, some held-out pixels get that range's values from
other held-out pixels, and the models of the cross-validation predict them again. The accuracy that is lost is the
range's importance. A model may look at a pixel's surroundings, so whole patches around the pixels are exchanged.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hsimap.accuracy.folds import FittedFold
from hsimap.core.arrays import Array
from hsimap.core.cube import ArrayCube, Bands, Cube, has_data, read_pixels
from hsimap.core.grid import Window
from hsimap.core.groups import thin
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge
from hsimap.core.model import Features, LinearLearner
from hsimap.core.parallel import each

if TYPE_CHECKING:
    from hsimap.model.prepared_scene import PreparedScene

# How many predictions are made for each range of bands.
_SAMPLE_SIZE = 300
_NETWORK_SAMPLE_SIZE = 120
#: About this many ranges of wavelengths are shared among the layers that are spectra.
_RANGE_COUNT = 12
_MAX_LAYERS = 24
#: A gap between band centres ends a range if it is wider than a range, and than this many usual steps.
_MIN_GAP_STEPS = 4
# The radius of a patch in pixels. A `LinearLearner` extends a small patch's change to its wide surroundings.
_LINEAR_LEARNER_RADIUS = 1
_MAX_RADIUS = 7


@dataclass(frozen=True, kw_only=True)
class BandImportance:
    """One entry of `Result.importance`: neighbouring bands, or a whole layer, that were shuffled together.

    Attributes
    ----------
    layer, is_whole_layer
        The name of the layer that they belong to, and whether they are all of it.
    bands, wavelengths_nm
        The first and the last of them, by number from 1, and by wavelength if they have any.
    accuracy_lost, standard_error
        How much the accuracy on held-out labels fell, from 0 to 1. Its standard error takes each polygon or point
        as one observation.
    """

    layer: str
    is_whole_layer: bool
    bands: tuple[int, int]
    wavelengths_nm: tuple[float, float] | None
    accuracy_lost: float
    standard_error: float


@dataclass(frozen=True)
class _BandRange:
    """Bands that are shuffled together, as indices into the cube's bands, in the order of their wavelengths."""

    layer: str
    is_whole_layer: bool
    indices: Array


def band_importance(
    scene: PreparedScene, labels: Labels, folds: Sequence[FittedFold], merge: Merge
) -> tuple[BandImportance, ...]:
    """Measure the importance of each range of bands, with the fitted folds of a cross-validation.

    The result is empty if no fold has a model, if the model can score only its own scene, or if there is one range.
    """
    folds = [fold for fold in folds if fold.model]
    if scene.pipeline.method.whole_scene or not folds:
        return ()
    ranges = _band_ranges(scene.cube.bands)
    if len(ranges) < 2:
        return ()
    test = _PermutationTest(scene, labels, folds, merge)
    no_bands = np.empty(0, np.int64)
    band_sets = [no_bands, *(band_range.indices for band_range in ranges)]
    right_when_intact, *right_when_shuffled = each(test.right_after_shuffling, band_sets, "Finding the important bands")
    groups = labels.groups[test.pixels]
    return tuple(
        _importance(band_range, scene.cube.bands, right_when_intact - right, groups)
        for band_range, right in zip(ranges, right_when_shuffled, strict=True)
    )


class _PermutationTest:
    """A sample of held-out pixels. Each is paired with a random *donor* among them, whose bands it can be given.

    ``pixels`` holds their indices in the labels. If there are too few to fill the sample, they recur with other donors.
    """

    def __init__(self, scene: PreparedScene, labels: Labels, folds: Sequence[FittedFold], merge: Merge) -> None:
        self._scene = scene
        self._folds = folds
        self._merge = merge
        self._learner = scene.learner.learner

        rng = np.random.default_rng(scene.seed)
        sample_size = _NETWORK_SAMPLE_SIZE if scene.pipeline.method.single_fold else _SAMPLE_SIZE
        held_out = np.concatenate([fold.test for fold in folds])
        distinct_pixels = held_out[thin(labels.classes[held_out], labels.groups[held_out], sample_size, rng)]
        repeated = np.arange(sample_size) % len(distinct_pixels)
        self.pixels = distinct_pixels[repeated]
        self._true_classes = merge.indices[labels.classes[self.pixels]]
        self._rows_by_fold = [np.flatnonzero(np.isin(self.pixels, fold.test)) for fold in folds]

        if isinstance(self._learner, LinearLearner):
            self._radius = _LINEAR_LEARNER_RADIUS
        else:
            self._radius = int(min(folds[0].model.model.reach, _MAX_RADIUS))
        self._distinct_patches = _read_patches(scene.cube, labels.positions[distinct_pixels], self._radius)
        self._donors = rng.permutation(repeated)  # indices into the distinct patches
        self._patches = self._distinct_patches[repeated]
        self._intact_features = scene.features_of(labels)[distinct_pixels].once_each()[repeated]
        self._intact_values = self._preprocessed(self._patches).read()

    def right_after_shuffling(self, bands: Array) -> Array:
        """Give each pixel these bands of its donor. Return 1 where its fold's model is then right, and 0 elsewhere."""
        features = self._shuffled_features(bands)
        is_right = np.zeros(len(self.pixels))
        for fold, rows in zip(self._folds, self._rows_by_fold, strict=True):
            if len(rows):
                scores = fold.model.model.score(features[rows])
                predicted = self._merge.indices[fold.present[scores.argmax(axis=1)]]
                is_right[rows] = predicted == self._true_classes[rows]
        return is_right

    def _shuffled_features(self, bands: Array) -> Features:
        patches = self._patches.copy()
        patches[..., bands] = self._distinct_patches[..., bands][self._donors]
        cube = self._preprocessed(patches)
        count, side = patches.shape[:2]
        if isinstance(self._learner, LinearLearner):
            change = (cube.read() - self._intact_values).reshape(count, side, side, -1)
            return self._learner.shifted(self._intact_features, change)
        patch_corners = np.c_[np.arange(count) * side, np.zeros(count, np.int64)]
        return self._learner.gather(cube, patch_corners + self._radius)

    def _preprocessed(self, patches: Array) -> Cube:
        """Stack the patches one below the other as a narrow cube, and preprocess that as the scene was."""
        stacked = patches.reshape(-1, *patches.shape[2:])
        return self._scene.preprocessing(ArrayCube(stacked, self._scene.cube.bands))


def _read_patches(cube: Cube, positions: Array, radius: int) -> Array:
    """Read a square around each position, as (n, side, side, bands). Nodata is filled with the centre's spectrum."""
    side = 2 * radius + 1
    offsets = Window(0, 0, side, side).positions() - radius
    patch_positions = (positions[:, None, None] + offsets).clip(0, np.subtract(cube.grid.shape, 1))
    patches = read_pixels(cube, patch_positions.reshape(-1, 2)).reshape(len(positions), side, side, -1)
    centres = patches[:, radius, None, radius, None]
    return np.where(has_data(patches)[..., None], patches, centres)


def _band_ranges(bands: Bands) -> list[_BandRange]:
    """Return each whole layer if there are several, and ranges of wavelengths within each layer that is a spectrum."""
    layers = bands.layers[:_MAX_LAYERS]
    spectral_layer_count = sum(layer.is_spectrum for layer in layers)
    ranges = []
    for layer in layers:
        by_wavelength = np.array(layer.bands)[np.argsort(bands.centres[layer.bands], kind="stable")]
        if len(layers) > 1:
            ranges.append(_BandRange(layer.name, True, by_wavelength))
        if layer.is_spectrum:
            range_count = min(_RANGE_COUNT // spectral_layer_count, len(by_wavelength))
            if range_count > 1:
                pieces = _split_spectrum(by_wavelength, bands.centres, range_count)
                ranges += [_BandRange(layer.name, False, piece) for piece in pieces]
    return ranges


def _split_spectrum(by_wavelength: Array, centres: Array, range_count: int) -> list[Array]:
    """Split bands into about so many ranges of equal size. None spans a wide gap, such as one for water vapour."""
    bands_per_range = math.ceil(len(by_wavelength) / range_count)
    steps = np.diff(centres[by_wavelength])
    is_gap = steps > max(bands_per_range, _MIN_GAP_STEPS) * np.median(steps)
    ranges = []
    for run in np.split(by_wavelength, np.flatnonzero(is_gap) + 1):
        ranges += np.array_split(run, max(1, round(len(run) / bands_per_range)))
    return ranges


def _importance(band_range: _BandRange, bands: Bands, losses: Array, groups: Array) -> BandImportance:
    """Sum up one range. A loss is 1 for a pixel that shuffling made wrong, −1 for one that it made right, or else 0."""
    first, last = band_range.indices[[0, -1]]
    wavelengths = bands.centres[first].item(), bands.centres[last].item()
    return BandImportance(
        layer=band_range.layer,
        is_whole_layer=band_range.is_whole_layer,
        bands=(bands.used[first] + 1, bands.used[last] + 1),
        wavelengths_nm=None if np.isnan(wavelengths).any() else wavelengths,
        accuracy_lost=round(float(np.mean(losses)), 4),
        standard_error=round(_clustered_standard_error(losses, groups), 4),
    )


def _clustered_standard_error(values: Array, groups: Array) -> float:
    """Return the standard error of the mean of values, of which those in one group are not independent."""
    residual_of_group = np.bincount(groups, values - values.mean())
    return float(np.linalg.norm(residual_of_group) / len(values))
