"""A fitted model of the method ``context``: how it scores pixels, and how it is stored.

The *near* kernel model may use widely smoothed views, and counts only near the labels. The *far* model uses only narrow
views, and counts everywhere. A pixel's scores are a weighted mean of those two models' scores. The *spectral* model
then overrules them where the pixel's own spectrum clearly says otherwise.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Window
from hsimap.core.model import State
from hsimap.methods.context.far import FarModel
from hsimap.methods.context.kernel import Kernel
from hsimap.methods.context.place import PlaceKernel
from hsimap.methods.context.small_features import SpectralModel, keep_small_features
from hsimap.methods.context.views import Views

_FAR_PREFIX = "far."  # of the names of the far model's arrays in a model file
_PLACE_PREFIX = "place."
_SPECTRAL_PREFIX = "spectral."


def apply_gains(views: Array, gains: Array | None) -> Array:
    """Multiply each feature by its layer's gain. The views are not copied if nothing would change."""
    return views if gains is None or (gains == 1).all() else views * gains


@dataclass(frozen=True)
class _WindowViews:
    """Some views of a window's pixels, (views, pixels, features), and the numbers of those views."""

    window: Window
    pixels: Array
    numbers: list[int]

    def scores(self, kernel: Kernel, coefficients: Array) -> Array:
        """Score the window with a kernel model: (rows, columns, classes)."""
        return kernel(self.pixels, coefficients, self.numbers).reshape(*self.window.shape, -1)


@dataclass(frozen=True)
class ContextModel:
    """The near and the far model, with the means to compute their inputs from a cube.

    Attributes
    ----------
    views
        Computes the views of a window. The layers' gains are already part of it.
    kernel, coefficients
        The near model. The coefficients are (centres, classes).
    far
        The far model. It is None if only a spectral library was trained on, and in model files of format 1.
    ridge
        The near model's ridge, which hold-outs need. It is not stored.
    gains
        A factor for each feature, which the views that the learner gathered still lack. It is not stored.
    place
        If a random sample trained it: a further term of the near model's kernel, on the pixels' positions.
    spectral
        The model that keeps small features. It is None if the others ignore the surroundings anyway, and in model
        files of formats 1 and 2.
    """

    views: Views
    kernel: Kernel
    coefficients: Array
    far: FarModel | None
    ridge: float | None = None
    gains: Array | None = None
    place: PlaceKernel | None = None
    spectral: SpectralModel | None = None

    @property
    def remark(self) -> str:
        if self.spectral is None:
            return ""
        return (
            "Where a pixel's own spectrum clearly indicated another class than its surroundings did, the spectrum "
            "decided."
        )

    @property
    def reach(self) -> float:
        """The halo, in pixels, of the widest view that either model uses."""
        far_views = self.far.kernel.views if self.far else ()
        return self.views.halo([*self.kernel.views, *far_views])

    def usual_reach(self, cube: Cube) -> float:
        """The halo in most of a cube. It is only the far model's if the near model counts in under half of the cube."""
        if self.far is None:
            return self.reach
        box_around_labels = np.ptp(self.far.label_positions, axis=0) + 4 * self.far.near_range
        is_other_scene = cube.corner is None
        if is_other_scene or 2 * np.prod(box_around_labels) < np.prod(cube.grid.shape):
            return self.views.halo(self.far.kernel.views.tolist())
        return self.reach

    def score(self, features: Array) -> Array:
        views = np.ascontiguousarray(apply_gains(features["views"], self.gains).swapaxes(0, 1))
        scores = self.kernel(views, self.coefficients)
        if self.far is None:
            return scores
        if self.place:
            scores += self.place.scores_at(features["position"], self.coefficients)
        near_shares = self.far.near_shares(features["position"])
        if not (near_shares == 1).all():
            scores = _blend_into(self.far.kernel(views, self.far.coefficients), scores, near_shares)
        if self.spectral is None:
            return scores
        spectral_scores = self.spectral.kernel(views, self.spectral.coefficients)
        return keep_small_features(scores, spectral_scores, self.spectral.decisive_leads)

    def score_window(self, cube: Cube, window: Window) -> Array:
        scores, views = self._blended_scores(cube, window)
        if self.spectral is None:
            return scores
        spectral_scores = views.scores(self.spectral.kernel, self.spectral.coefficients)
        return keep_small_features(scores, spectral_scores, self.spectral.decisive_leads)

    def _blended_scores(self, cube: Cube, window: Window) -> tuple[Array, _WindowViews]:
        """Score a window by the near and the far model. The views that were read of it are returned too.

        The near model's wide views are slow, so they are computed only where that model counts.
        """
        far = self.far
        if far is None:
            views = self._read(cube, window, self.kernel)
            return views.scores(self.kernel, self.coefficients), views
        corner = cube.corner
        near_shares = None if corner is None else far.near_shares_in(window, corner)
        if corner is None or near_shares is None:
            views = self._read(cube, window, far.kernel)
            return views.scores(far.kernel, far.coefficients), views
        if (near_shares == 1).all():
            views = self._read(cube, window, self.kernel)
            return self._near_scores(views, corner), views

        near_window = _bounds_of_nonzero(near_shares, window)
        if 3 * np.prod(near_window.shape) > np.prod(window.shape):  # over a third: one reading for both is quicker
            views = self._read(cube, window, far.kernel, self.kernel)
            near_views = views
        else:
            views = self._read(cube, window, far.kernel)
            near_views = self._read(cube, near_window, self.kernel)
        scores = views.scores(far.kernel, far.coefficients)
        near_part = near_views.window.within(window).slices
        _blend_into(scores[near_part], self._near_scores(near_views, corner), near_shares[near_part])
        return scores, views

    def _near_scores(self, views: _WindowViews, corner: tuple[int, int]) -> Array:
        scores = views.scores(self.kernel, self.coefficients)
        if self.place:
            scores += self.place.scores_in(views.window, corner, self.coefficients)
        return scores

    def _read(self, cube: Cube, window: Window, *kernels: Kernel) -> _WindowViews:
        """Compute the views of a window that these kernels need, and that of any spectral model."""
        if self.spectral:
            kernels = (*kernels, self.spectral.kernel)
        numbers = sorted({view for kernel in kernels for view in kernel.views.tolist()})
        images = self.views.read(cube, window, numbers)
        return _WindowViews(window, images.reshape(len(images), -1, images.shape[3]), numbers)

    def state(self) -> dict[str, Array]:
        arrays = {**self.views.state(), **self.kernel.state(), "coefficients": self.coefficients}
        if self.far:
            arrays |= {_FAR_PREFIX + name: array for name, array in self.far.state().items()}
        if self.place:
            arrays |= {_PLACE_PREFIX + name: array for name, array in self.place.state().items()}
        if self.spectral:
            arrays |= {_SPECTRAL_PREFIX + name: array for name, array in self.spectral.state().items()}
        return arrays

    @classmethod
    def from_state(cls, state: State) -> ContextModel:
        views = Views.from_state(state)
        kernel = Kernel.from_state(state)
        coefficients = state.take("coefficients", np.float32, "centres", "classes")
        far_state = state.part(_FAR_PREFIX, "classes", "features", "possible views")
        far = FarModel.from_state(far_state) if "range" in far_state else None
        place_state = state.part(_PLACE_PREFIX, "centres")
        place = PlaceKernel.from_state(place_state) if "origin" in place_state else None
        spectral_state = state.part(_SPECTRAL_PREFIX, "features", "possible views")
        spectral = SpectralModel.from_state(spectral_state) if "views" in spectral_state else None
        return cls(views, kernel, coefficients, far, place=place, spectral=spectral)


def _bounds_of_nonzero(image: Array, window: Window) -> Window:
    """The smallest part of a window that holds all the pixels at which an image of that window is not 0."""
    rows = (window.top + np.flatnonzero(image.any(axis=1))).tolist()
    columns = (window.left + np.flatnonzero(image.any(axis=0))).tolist()
    return Window(rows[0], columns[0], rows[-1] + 1, columns[-1] + 1)


def _blend_into(far_scores: Array, near_scores: Array, near_shares: Array) -> Array:
    """Overwrite the far scores with far + share · (near − far), and return them. The near scores are spoilt."""
    near_scores -= far_scores
    near_scores *= near_shares[..., None]
    far_scores += near_scores
    return far_scores
