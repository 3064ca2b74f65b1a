"""Fitting the method ``context``: reading the views of the labelled pixels, and making a model from them.

The package's docstring lists the steps. `ContextLearner.of` learns the features from the scene without any labels,
`gather` computes the views of the labelled pixels, and `fit` makes the near, the far and the spectral model.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.grid import Window, windows_around
from hsimap.core.groups import NEAR_SPACINGS, group_spacing, thin
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Scaling
from hsimap.methods.context.axes import feature_axes
from hsimap.methods.context.far import FarModel, local_covariance
from hsimap.methods.context.kernel import Kernel
from hsimap.methods.context.layer_gains import layer_gains
from hsimap.methods.context.leave_out import ContextLeaveOut, models_without
from hsimap.methods.context.model import ContextModel, apply_gains
from hsimap.methods.context.ridge import fit_coefficients, one_hot, tune
from hsimap.methods.context.small_features import SpectralModel
from hsimap.methods.context.views import NARROW_VIEWS, PRIOR_WEIGHTS, Views, any_smoothed
from hsimap.methods.context.with_sample import ContextSampleFit, SampleRows, fit_with_sample

_OFF_IMAGE = -(10**6)  # the row and column of a spectrum that has no place in the scene, such as a library's
_LARGE_TILE = 400  # pixels on a side
_GLIMPSE_TILE = 64
_GLIMPSE_HALO = 40  # pixels, where the widest view needs 105
_SPARSE_SPACING = 40  # pixels: the scale of the widest smoothing


@dataclass(frozen=True)
class ContextLearner:
    """The method ``context`` once it has learned a scene's features.

    What it gathers is a structured array with one record for each pixel. The field ``views`` is (views, features), and
    the field ``position`` is the pixel's row and column in the scene.

    Attributes
    ----------
    views
        Computes the views of any pixel.
    feature_layers
        For each feature of a view, the number of the stack's layer that it comes from.
    max_centres
        The most training pixels that may serve as the kernel's centres.
    gathered_views
        The numbers of the views that `gather` computes, if not all. The others are left as zeros.
    """

    views: Views
    feature_layers: Array
    max_centres: int
    seed: int
    gathered_views: tuple[int, ...] | None = None

    @classmethod
    def of(cls, sample: SceneSample, bands: Bands, feature_count: int, max_centres: int, seed: int) -> ContextLearner:
        """Learn the band scaling, the features and the size of an edge from a sample of the scene."""
        scaling = Scaling.learn(sample.spectra, together=bands.reducer is not None)
        axes = feature_axes(scaling.of_sample(sample), bands, feature_count, seed)
        projection = scaling.then(np.hstack([axes.glms, axes.pca]))
        return cls(Views.of(projection, axes.edge_weights, sample), axes.layers, max_centres, seed)

    @property
    def _view_numbers(self) -> list[int]:
        return list(self.gathered_views or range(self.views.shape[0]))

    def _empty_records(self, cube: Cube, positions: Array) -> Array:
        """Make records that have their positions, and zeros for their views."""
        features = np.zeros(len(positions), [("views", np.float32, self.views.shape), ("position", np.int64, 2)])
        features["position"] = positions + cube.corner if cube.corner else _OFF_IMAGE
        return features

    def gather(self, cube: Cube, positions: Array) -> Array:
        halo = self.views.halo(self._view_numbers)

        def work_for(tiles: Sequence[tuple[Window, Array]]) -> int:
            """A pixel in a window takes about three times as long as one in its halo."""
            return sum(
                math.prod(window.grown(halo, cube.grid.window).shape) + 2 * math.prod(window.shape)
                for window, _ in tiles
            )

        # Small tiles save the ground between pixels that lie far apart, and large ones share their halo.
        tiles = min(windows_around(positions, _LARGE_TILE), windows_around(positions, _GLIMPSE_TILE), key=work_for)
        return self._gather(cube, positions, tiles, progress_title="Reading around the labels")

    def gather_roughly(self, cube: Cube, positions: Array) -> Array:
        """Approximate `gather` with small tiles and a short halo, which is quick for a few places in a large scene."""
        return self._gather(cube, positions, windows_around(positions, _GLIMPSE_TILE), halo=_GLIMPSE_HALO)

    def _gather(
        self,
        cube: Cube,
        positions: Array,
        tiles: Sequence[tuple[Window, Array]],
        halo: int | None = None,
        progress_title: str | None = None,
    ) -> Array:
        """Make the pixels' records. Each tile is a window and the indices of the positions that lie in it."""
        features = self._empty_records(cube, positions)
        view_numbers = self._view_numbers

        def gather_tile(tile: tuple[Window, Array]) -> None:
            window, indices = tile
            for view, values in self.views.read_pixels(cube, window, positions[indices], view_numbers, halo):
                features["views"][indices, view] = values

        each(gather_tile, tiles, progress_title, at_most=2)
        return features

    def fit(self, features: Array, classes: Array, groups: Array) -> ContextModel:
        """Tune on the pixels that become the kernel's centres, and then fit the near model to all the pixels."""
        positions = features["position"]
        on_image = positions[:, 0] >= 0
        centres = self._centres(classes, groups)
        centre_classes = classes[centres]
        centre_groups = groups[centres]

        gains = layer_gains(features["views"][centres], self.feature_layers, centre_classes, centre_groups, self.seed)
        views = apply_gains(features["views"], gains)
        kernel, ridge = tune(views[centres], centre_classes, centre_groups, on_image[centres])

        far = None
        if on_image.any():
            spacing = group_spacing(positions[on_image], groups[on_image])
            far = FarModel.fit(
                near_kernel=kernel,
                centres=views[centres],
                targets=one_hot(classes)[centres],
                covariance=local_covariance(positions[centres], centre_groups, spacing),
                label_positions=positions[on_image],
                near_range=NEAR_SPACINGS * spacing,
            )
        coefficients = fit_coefficients(kernel, ridge, views, classes)
        spectral = None
        if far and any_smoothed(kernel.views):
            spectral = SpectralModel.fit(views[centres], one_hot(classes)[centres], centre_groups)
        return ContextModel(self.views.with_gains(gains), kernel, coefficients, far, ridge, gains, spectral=spectral)

    def _centres(self, classes: Array, groups: Array) -> Array:
        return thin(classes, groups, self.max_centres, np.random.default_rng(self.seed))

    def for_sample(self, positions: Array) -> ContextLearner:
        """Use only the narrow views, and fewer centres, if a sample's points lie too far apart for the wide views.

        The wide views help by telling which labelled field a pixel is in. Where most fields hold no point they add
        little, and on a scene so large they would take most of the time.
        """
        if group_spacing(positions, np.arange(len(positions))) <= _SPARSE_SPACING:
            return self
        centres = max(self.max_centres // 3, min(self.max_centres, len(positions) // 4))
        return replace(self, gathered_views=NARROW_VIEWS, max_centres=centres)

    def fit_with_sample(self, features: Array, classes: Array, groups: Array, in_sample: Array) -> ContextSampleFit:
        rows = SampleRows(features["views"], features["position"], classes, groups, in_sample)
        return fit_with_sample(rows, self.views, self._view_numbers, self.feature_layers, self.max_centres, self.seed)

    def shifted(self, features: Array, change: Array) -> Array:
        """The records that pixels would have if (n, side, side, bands) were added to the patches around them."""
        shifted = features.copy()
        shifted["views"] += self.views.change_in_views(change)
        return shifted

    def leave_out(self, model: ContextModel, features: Array, classes: Array, groups: Array) -> ContextLeaveOut:
        """Prepare hold-outs in closed form among some labelled pixels, with the settings that a model was tuned to."""
        return ContextLeaveOut.of(model, features, one_hot(classes), groups)

    def fit_without(
        self, model: ContextModel, features: Array, classes: Array, groups: Array, folds: Sequence[Array]
    ) -> list[ContextModel]:
        return models_without(model, features, classes, groups, self._centres(classes, groups), folds)

    def group_similarities(self, model: ContextModel, features: Array, groups: Sequence[Array]) -> Array:
        """The kernel between the mean views of some groups. No view is weighted by the labels, which are in doubt."""
        means = np.stack([features["views"][members].mean(axis=0) for members in groups])
        all_views = np.arange(len(PRIOR_WEIGHTS))
        _, gram = Kernel.with_gram(apply_gains(means, model.gains), all_views, PRIOR_WEIGHTS)
        return gram
