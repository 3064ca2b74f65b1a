"""A fitted model of the method ``context``: how it scores pixels, and how it is stored.

It holds two kernel models. The *near* model may use widely smoothed views, and counts only near the labels. The *far*
model uses only narrow views, and counts everywhere. A pixel's scores are a weighted mean of the two models' scores.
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
from hsimap.methods.context.views import Views

_FAR_PREFIX = "far."  # of the names of the far model's arrays in a model file
_PLACE_PREFIX = "place."


def apply_gains(views: Array, gains: Array | None) -> Array:
    """Multiply each feature by its layer's gain. The views are not copied if nothing would change."""
    return views if gains is None or (gains == 1).all() else views * gains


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
    """

    views: Views
    kernel: Kernel
    coefficients: Array
    far: FarModel | None
    ridge: float | None = None
    gains: Array | None = None
    place: PlaceKernel | None = None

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
        near_scores = self.kernel(views, self.coefficients)
        if self.far is None:
            return near_scores
        if self.place:
            near_scores += self.place.scores_at(features["position"], self.coefficients)
        near_shares = self.far.near_shares(features["position"])
        if (near_shares == 1).all():
            return near_scores
        return _blend_into(self.far.kernel(views, self.far.coefficients), near_scores, near_shares)

    def score_window(self, cube: Cube, window: Window) -> Array:
        """Score a window. The near model's wide views are slow, so they are computed only where that model counts."""
        near = (self.kernel, self.coefficients)
        if self.far is None:
            return self._scores(cube, window, near)[0]
        far = (self.far.kernel, self.far.coefficients)
        corner = cube.corner
        near_shares = None if corner is None else self.far.near_shares_in(window, corner)
        if corner is None or near_shares is None:
            return self._scores(cube, window, far)[0]

        def with_place(near_scores: Array, where: Window) -> Array:
            if self.place:
                near_scores += self.place.scores_in(where, corner, self.coefficients)
            return near_scores

        if (near_shares == 1).all():
            return with_place(self._scores(cube, window, near)[0], window)
        near_window = _bounds_of_nonzero(near_shares, window)
        if 3 * np.prod(near_window.shape) > np.prod(window.shape):  # over a third: one reading for both is quicker
            far_scores, near_scores = self._scores(cube, window, far, near)
            return _blend_into(far_scores, with_place(near_scores, window), near_shares)
        scores = self._scores(cube, window, far)[0]
        near_scores = with_place(self._scores(cube, near_window, near)[0], near_window)
        near_part = near_window.within(window).slices
        _blend_into(scores[near_part], near_scores, near_shares[near_part])
        return scores

    def _scores(self, cube: Cube, window: Window, *models: tuple[Kernel, Array]) -> list[Array]:
        """Read a window once, and score it with each pair of a kernel and its coefficients."""
        needed_views = sorted({view for kernel, _ in models for view in kernel.views.tolist()})
        images = self.views.read(cube, window, needed_views)
        pixels = np.ascontiguousarray(images.reshape(len(images), -1, images.shape[3]))
        return [
            kernel(pixels, coefficients, needed_views).reshape(*window.shape, -1) for kernel, coefficients in models
        ]

    def state(self) -> dict[str, Array]:
        arrays = {**self.views.state(), **self.kernel.state(), "coefficients": self.coefficients}
        if self.far:
            arrays |= {_FAR_PREFIX + name: array for name, array in self.far.state().items()}
        if self.place:
            arrays |= {_PLACE_PREFIX + name: array for name, array in self.place.state().items()}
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
        return cls(views, kernel, coefficients, far, place=place)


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
