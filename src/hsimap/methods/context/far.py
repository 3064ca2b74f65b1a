"""The far model of the method ``context``, and the weight of the near model beside it.

Held-out labels reward wide smoothing wherever labels cluster, since a widely smoothed view all but says which field a
pixel is in. The *near* model, which is tuned on them, is therefore right beside the labels but makes blobs elsewhere.

The *far* model is a kernel regression that sees only narrow views. As in kriging with correlated errors, it treats what
neighbouring labels have in common as a quirk of their place, and not as a trait of their class. The map is a weighted
mean of both models' scores, in which the near model's share falls to 0 with the distance from the nearest label.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy

from hsimap._simd.lanes import item
from hsimap.core.arrays import Array, squared_distances
from hsimap.core.compiling import compiled
from hsimap.core.grid import Window
from hsimap.core.model import State
from hsimap.methods.context.kernel import Kernel, with_fewer_centres
from hsimap.methods.context.views import NARROW_VIEWS, narrow_weights

# The variances of three kinds of error in the labels' scores. That of the signal, the kernel's diagonal, is 1.
_PLACE_VARIANCE = 1.0
_GROUP_VARIANCE = 0.5
_PIXEL_VARIANCE = 0.1

_MAX_NEAR_SHARE = 0.65  # the near model's weight at a label
_FADE_CUTOFF = 0.03  # the near model no longer counts where its weight would be below this part of the maximum
_CELLS_PER_RANGE = 12  # its weight changes slowly, so it is computed on a lattice with so many cells to `near_range`

# The far model is so smooth that a few centres give nearly the same map as all the labels, in a fraction of the time.
_CENTRES = 96
_CENTRES_PER_CLASS = 4  # if that makes more


def local_covariance(positions: Array, groups: Array, spacing: float) -> Array:
    """The (n, n) covariance of the errors of labels at (n, 2) positions, which the far model uses in place of a ridge.

    It has a part that decays over ``spacing`` pixels, a part that the pixels of one group share, and white noise.
    """
    distances = np.sqrt(squared_distances(positions.astype(np.float64), positions.astype(np.float64)))
    same_group = np.equal.outer(groups, groups)
    same_pixel = np.eye(len(groups))
    return _PLACE_VARIANCE * np.exp(-distances / spacing) + _GROUP_VARIANCE * same_group + _PIXEL_VARIANCE * same_pixel


def near_share(distances: Array, near_range: float, peak: float = _MAX_NEAR_SHARE) -> Array:
    """The near model's weight, from 0 to the ``peak`` or 1, at some distances in pixels from the nearest label."""
    fading = 1 / (1 + (distances / near_range) ** 4)
    return (peak * (fading - _FADE_CUTOFF).clip(0) / (1 - _FADE_CUTOFF)).clip(max=1).astype(np.float32)


@dataclass(frozen=True)
class FarModel:
    """The far model, which also knows where the labels lie, and so how much the near model counts at any pixel.

    Attributes
    ----------
    kernel, coefficients
        The kernel regression. The coefficients are (centres, classes).
    label_positions
        The row and column in the scene of every training pixel, (n, 2).
    near_range
        The distance from a label, in pixels, at which the near model's weight has fallen to about half.
    peak_share
        The near model's weight at a label. If it is above 1, the near model alone maps the ground around the labels.
    """

    kernel: Kernel
    coefficients: Array
    label_positions: Array
    near_range: float
    peak_share: float = _MAX_NEAR_SHARE

    @classmethod
    def fit(
        cls,
        near_kernel: Kernel,
        centres: Array,
        targets: Array,
        covariance: Array,
        label_positions: Array,
        near_range: float,
    ) -> FarModel:
        """Fit to the near model's centres, (n, views, features), given their one-hot targets and `local_covariance`."""
        weights = narrow_weights(near_kernel.views, near_kernel.weights)
        is_used = weights > 0
        kernel, gram = Kernel.with_gram(centres, np.array(NARROW_VIEWS)[is_used], weights[is_used])
        coefficients = np.linalg.solve(gram + covariance, targets)
        max_centres = max(_CENTRES, _CENTRES_PER_CLASS * targets.shape[1])
        kernel, coefficients = with_fewer_centres(kernel, gram, coefficients, max_centres)
        return cls(kernel, coefficients, label_positions.astype(np.int32), near_range)

    def near_shares(self, positions: Array) -> Array:
        """The near model's weight at (n, 2) positions in the training scene. It is constant within a lattice cell."""
        cell_centres = self._centres_of_cells(positions // self._cell_size)
        distances, _ = self._label_tree.query(cell_centres, distance_upper_bound=self._cutoff_distance)
        return near_share(distances, self.near_range, self.peak_share)

    def near_shares_in(self, window: Window, corner: tuple[int, int]) -> Array | None:
        """The near model's weight in a window, (rows, columns), or None if it is 0 throughout.

        The window is one of a cube whose first pixel lies at the row and column ``corner`` of the training scene.
        """
        scene_rows = corner[0] + np.arange(window.top, window.bottom)
        scene_columns = corner[1] + np.arange(window.left, window.right)
        cell_rows, cell_of_row = np.unique(scene_rows // self._cell_size, return_inverse=True)
        cell_columns, cell_of_column = np.unique(scene_columns // self._cell_size, return_inverse=True)

        origin = self._centres_of_cells(np.array([cell_rows[0], cell_columns[0]]))
        squared = np.full((len(cell_rows), len(cell_columns)), np.inf, np.float32)
        _squared_distances_to_nearest(
            squared, self.label_positions - origin, self._cell_size, int(self._cutoff_distance)
        )
        is_near = np.isfinite(squared)
        if not is_near.any():
            return None
        shares = np.zeros_like(squared)
        shares[is_near] = near_share(np.sqrt(squared[is_near]), self.near_range, self.peak_share)
        if not shares.any():
            return None
        return shares if self._cell_size == 1 else shares[cell_of_row][:, cell_of_column]

    @property
    def _cutoff_distance(self) -> float:
        """Beyond so many pixels from a label, `near_share` is 0."""
        return float(self.near_range * _FADE_CUTOFF**-0.25)

    @property
    def _cell_size(self) -> int:
        return max(1, int(self.near_range / _CELLS_PER_RANGE))

    def _centres_of_cells(self, cells: Array) -> Array:
        return cells * self._cell_size + self._cell_size // 2

    @cached_property
    def _label_tree(self) -> scipy.spatial.KDTree:
        return scipy.spatial.KDTree(self.label_positions)

    def state(self) -> dict[str, Array]:
        return self.kernel.state() | {
            "coefficients": self.coefficients,
            "labelled": self.label_positions,
            "range": np.array([self.near_range]),
            "peak_share": np.array([self.peak_share]),
        }

    @classmethod
    def from_state(cls, state: State) -> FarModel:
        kernel = Kernel.from_state(state)
        near_range = float(state.take("range", np.float64, 1)[0])
        if not 1 <= near_range < 2**31:
            raise ValueError("its range is out of bounds")
        coefficients = state.take("coefficients", np.float32, "centres", "classes")
        peak_share = float(state.take("peak_share", np.float64, 1)[0]) if "peak_share" in state else _MAX_NEAR_SHARE
        return cls(kernel, coefficients, state.take("labelled", np.int32, "labels", 2), near_range, peak_share)


@compiled(fastmath={"nnan", "nsz"})
def _squared_distances_to_nearest(lattice: Array, points: Array, cell_size: int, radius: int) -> None:
    """Lower each value of a lattice to its squared distance from the nearest of (n, 2) points.

    The value at (row, column) lies at (row, column) × ``cell_size``. A point changes only the values in the square of
    ``radius`` pixels around it.
    """
    for index in range(len(points)):
        y, x = points[index, 0], points[index, 1]
        left = (x - radius) // cell_size if x > radius else 0
        right = (x + radius) // cell_size + 1
        right = right if right < lattice.shape[1] else lattice.shape[1]
        if left >= right:
            continue
        for row in range((y - radius) // cell_size, (y + radius) // cell_size + 1):
            if not 0 <= row < lattice.shape[0]:
                continue
            dy = np.float32(row * cell_size - y)
            for column in range(left, right):
                dx = np.float32(np.int32(column * cell_size - x))
                squared = dy * dy + dx * dx
                so_far = item(lattice, (row, column))
                lattice[row, np.uint64(column)] = squared if squared < so_far else so_far
