"""Fitting ``context`` to the features of some labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.grid import TILE, Window, windows_around
from hsimap.core.groups import NEAR_SPACINGS, group_spacing, thin
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Scaling
from hsimap.methods.context.axes import feature_axes
from hsimap.methods.context.far import FarModel, local_covariance
from hsimap.methods.context.layer_gains import layer_gains
from hsimap.methods.context.leave_out import ClosedForm, ContextLeaveOut
from hsimap.methods.context.model import ContextModel, times
from hsimap.methods.context.ridge import fit_coefficients, one_hot, tune
from hsimap.methods.context.views import Views

_NOWHERE = -(10**6)  # the position of a library's spectra
_GLIMPSE_SIDE, _GLIMPSE_HALO = 64, 40


@dataclass(frozen=True)
class ContextLearner:
    """A pixel's features are a record of its ``views`` and of its ``position`` in the scene.

    ``layers`` says which layer of the cube each of a view's features comes from.
    """

    views: Views
    layers: Array
    centres: int
    seed: int

    @classmethod
    def of(cls, sample: SceneSample, bands: Bands, features: int, centres: int, seed: int) -> ContextLearner:
        scaling = Scaling.learn(sample.spectra, together=bands.reducer is not None)
        axes = feature_axes(scaling.of_sample(sample), bands, features, seed)
        views = Views.of(scaling.then(np.hstack([axes.glms, axes.pca])), axes.edge_weights, sample)
        return cls(views, axes.layers, centres, seed)

    def gather(self, cube: Cube, positions: Array) -> Array:
        return self._gather(cube, positions, windows_around(positions, TILE), None, "Reading around the labels")

    def glimpse(self, cube: Cube, positions: Array) -> Array:
        """Roughly the same, and quickly for a few places in a large scene: the widest view is cut short."""
        return self._gather(cube, positions, windows_around(positions, _GLIMPSE_SIDE), _GLIMPSE_HALO, None)

    def _gather(
        self, cube: Cube, positions: Array, tiles: Sequence[tuple[Window, Array]], halo: int | None, step: str | None
    ) -> Array:
        features = np.empty(len(positions), [("views", np.float32, self.views.shape), ("position", np.int64, 2)])
        features["position"] = positions + cube.corner if cube.corner else _NOWHERE

        def gather_tile(tile: tuple[Window, Array]) -> None:
            window, indices = tile
            rows, columns = (positions[indices] - (window.top, window.left)).T
            views = self.views.read(cube, window, range(self.views.shape[0]), halo)
            features["views"][indices] = views[:, rows, columns].swapaxes(0, 1)

        each(gather_tile, tiles, step, at_most=2)
        return features

    def fit(self, features: Array, classes: Array, groups: Array) -> ContextModel:
        chosen = thin(classes, groups, self.centres, np.random.default_rng(self.seed))
        positions, on_image = features["position"], features["position"][:, 0] >= 0
        gains = layer_gains(features["views"][chosen], self.layers, classes[chosen], groups[chosen], self.seed)
        views = times(features["views"], gains)
        kernel, ridge = tune(views[chosen], classes[chosen], groups[chosen], on_image[chosen])
        far = None
        if on_image.any():
            spacing = group_spacing(positions[on_image], groups[on_image])
            covariance, targets = local_covariance(positions[chosen], groups[chosen], spacing), one_hot(classes)[chosen]
            far = FarModel.fit(kernel, views[chosen], targets, covariance, positions[on_image], NEAR_SPACINGS * spacing)
        coefficients = fit_coefficients(kernel, ridge, views, classes)
        return ContextModel(self.views.times(gains), kernel, coefficients, far, ridge, gains)

    def shifted(self, features: Array, change: Array) -> Array:
        shifted = features.copy()
        shifted["views"] += self.views.of_change(change)
        return shifted

    def leave_out(self, model: ContextModel, features: Array, classes: Array, groups: Array) -> ContextLeaveOut:
        assert model.far is not None
        assert model.ridge is not None
        assert model.gains is not None
        views = times(features["views"], model.gains)
        near, far = (replace(kernel, centres=views[:, kernel.views]) for kernel in (model.kernel, model.far.kernel))
        covariance = local_covariance(features["position"], groups, model.far.near_range / NEAR_SPACINGS)
        gram, targets = near.gram(), one_hot(classes)
        return ContextLeaveOut(
            near,
            model.gains,
            gram,
            ClosedForm.of(gram, model.ridge * np.eye(len(gram)), targets),
            ClosedForm.of(far.gram(), covariance, targets),
            model.far.near_range,
        )
