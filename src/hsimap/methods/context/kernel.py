"""The kernel of the method ``context``, which says how alike two pixels are.

A pixel has several *views*, each a vector of features. In one view the kernel is 1 / (1 + d²/width), where d is the
distance between the two vectors. The whole kernel is a weighted sum of that over the views. This Cauchy kernel
classifies as well as a Gaussian one, and costs a division in place of an exponential.

Fitting uses plain NumPy in float64. Mapping evaluates the kernel for every pixel of a scene, so it uses compiled loops
in float32.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np

from hsimap._simd.lanes import LANES, aligned_empty, at_least, item, load, padded, store, total, whole_lanes, zeros
from hsimap._simd.matrix_products import ROWS, panels, times_panel
from hsimap.core.arrays import Array, chunks, squared_distances
from hsimap.core.compiling import compiled
from hsimap.core.model import State
from hsimap.core.parallel import each

_PIXELS_PER_TASK = 24_000
_ROUNDING = 1e-9  # a squared distance below this share of the points' squared length is only a rounding error
_MIN_PIVOT = 1e-6  # a centre with less variance left is a copy of those already chosen
_REFIT_RIDGE = 0.01


def view_gram(points: Array, width: float | None = None, relative_width: float = 1) -> tuple[Array, float]:
    """The Gram matrix of (n, features) points in one view, in float64, and the width that `cauchy_kernel` used."""
    points = points.astype(np.float64)
    tolerance = _ROUNDING * np.median(np.square(points).sum(axis=1))
    return cauchy_kernel(squared_distances(points, points), width, tolerance, relative_width)


def cauchy_kernel(
    squared: Array, width: float | None = None, tolerance: float = _ROUNDING, relative_width: float = 1
) -> tuple[Array, float]:
    """The kernel's values at some squared distances, and its width.

    Unless it is given, the width is ``relative_width`` times the median squared distance between distinct points,
    which are those above ``tolerance``.
    """
    if width is None:
        of_distinct_points = squared[squared > tolerance]
        width = relative_width * _median_in_place(of_distinct_points) if of_distinct_points.size else 1.0
    return 1 / (1 + squared / width), width


def _median_in_place(values: Array) -> float:
    """Faster than NumPy's median, which partitions at two places at once and does not vectorise that."""
    middle = len(values) // 2
    values.partition(middle)
    if len(values) % 2:
        return float(values[middle])
    return float((values[middle] + values[:middle].max()) / 2)


@dataclass(frozen=True)
class Kernel:
    """The kernel between any pixel and some fixed training pixels, its centres.

    Attributes
    ----------
    views
        The numbers of the views that it uses, in rising order.
    weights, widths
        The weight and the width of each of those.
    centres
        The centres in those views: (centres, views, features).
    """

    views: Array
    weights: Array
    widths: Array
    centres: Array

    @classmethod
    def with_gram(cls, pixels: Array, views: Array, weights: Array, relative_width: float = 1) -> tuple[Kernel, Array]:
        """Make a kernel whose centres are (n, all views, features) pixels. Its Gram matrix is returned with it."""
        grams, widths = zip(*(view_gram(pixels[:, view], relative_width=relative_width) for view in views), strict=True)
        kernel = cls(views.astype(np.int64), weights, np.array(widths), pixels[:, views])
        return kernel, np.tensordot(weights, grams, 1)

    def gram(self) -> Array:
        """The kernel between the centres themselves, in float64."""
        grams = [view_gram(self.centres[:, view], width)[0] for view, width in enumerate(self.widths)]
        return np.tensordot(self.weights, grams, 1)

    def between(self, pixels: Array) -> Array:
        """The kernel between (n, its views, features) pixels and the centres, in float64."""

        def in_view(view: int) -> Array:
            squared = squared_distances(pixels[:, view].astype(np.float64), self.centres[:, view].astype(np.float64))
            return self.weights[view] * cauchy_kernel(squared, self.widths[view])[0]

        return reduce(np.add, each(in_view, range(len(self.views))))

    @cached_property
    def _centre_panels(self) -> Array:
        """For each view, the matrix that takes a pixel's (x, |x|², 1) to the denominator 1 + d²/width of every centre.

        For a centre c that denominator is (−2c·x + |x|² + |c|² + width) / width. The matrices are cut into panels, each
        as wide as a SIMD vector.
        """
        centres = self.centres.transpose(1, 2, 0).astype(np.float64)
        squared_lengths = np.square(centres).sum(axis=1, keepdims=True)
        widths = self.widths[:, None, None]
        numerators = np.concatenate([-2 * centres, np.ones_like(squared_lengths), squared_lengths + widths], axis=1)
        return panels(numerators / widths)

    def __call__(
        self, pixels: Array, coefficients: Array | None = None, view_numbers: Sequence[int] | None = None
    ) -> Array:
        """Evaluate the kernel between some pixels and the centres: (n, centres), in float32.

        Parameters
        ----------
        pixels
            (views, n, features), which may be `padded` already. A pixel that is NaN gives NaN.
        coefficients
            (centres, classes). If given, the kernel's values are multiplied by them, which gives (n, classes) scores.
        view_numbers
            The numbers of the views in ``pixels``, in rising order, if it does not hold all the views.
        """
        slots = self.views if view_numbers is None else np.searchsorted(view_numbers, self.views)
        pixel_count = pixels.shape[1]
        pixels = np.require(padded(pixels), requirements="W")
        assert pixels.shape[2] == whole_lanes(self.centres.shape[2])
        if pixel_count < ROWS:
            pixels = np.pad(pixels, [(0, 0), (0, ROWS - pixel_count), (0, 0)])
        weights = self.weights.astype(np.float32)
        centre_panels = self._centre_panels
        if coefficients is None:
            coefficient_panels = np.empty((0, 0, LANES), np.float32)
            column_count = len(self.centres)
        else:
            assert len(coefficients) == len(self.centres)
            coefficient_panels = panels(coefficients)
            column_count = coefficients.shape[1]
        results = np.empty((pixels.shape[1], whole_lanes(column_count)), np.float32)

        def evaluate(part: slice) -> None:
            squared_lengths = np.empty(ROWS, np.float32)
            values = aligned_empty((ROWS, len(centre_panels) * LANES))
            bounds = (part.start, part.stop)
            _evaluate(
                pixels, slots, bounds, centre_panels, weights, coefficient_panels, squared_lengths, values, results
            )

        each(evaluate, chunks(len(results), _PIXELS_PER_TASK))
        return np.ascontiguousarray(results[:pixel_count, :column_count])

    def state(self) -> dict[str, Array]:
        return {"views": self.views, "weights": self.weights, "widths": self.widths, "centres": self.centres}

    @classmethod
    def from_state(cls, state: State) -> Kernel:
        views = state.take("views", np.int64, "views")
        widths = state.take("widths", np.float64, "views")
        views_rise = np.diff(views, prepend=-1).min() > 0
        if not views_rise or views.max() >= state.sizes["possible views"] or widths.min() <= 0:
            raise ValueError("its views are out of range")
        centres = state.take("centres", np.float32, "centres", "views", "features")
        return cls(views, state.take("weights", np.float64, "views"), widths, centres)


def fewer_centres(gram: Array, coefficients: Array, limit: int) -> tuple[Array, Array]:
    """Approximate a kernel model with at most ``limit`` of its centres. Returns their indices and new coefficients.

    This is orthogonal matching pursuit, by way of a pivoted Cholesky factorisation of the Gram matrix. Each step takes
    the centre that explains most of what is still unexplained in the model's scores.
    """
    scores = gram @ coefficients
    residuals = scores.copy()
    pivots = gram.diagonal().copy()  # each centre's variance that the chosen ones do not explain
    cholesky = np.zeros((limit, len(gram)))
    chosen: list[int] = []
    for step in range(limit):
        is_candidate = pivots > _MIN_PIVOT
        if not is_candidate.any():
            break
        explained = np.square(residuals).sum(axis=1) / pivots.clip(_MIN_PIVOT)
        best = int(np.where(is_candidate, explained, -1).argmax())
        deviation = np.sqrt(pivots[best])
        cholesky[step] = (gram[best] - cholesky[:step, best] @ cholesky[:step]) / deviation
        residuals -= np.outer(cholesky[step], residuals[best] / deviation)
        pivots -= cholesky[step] ** 2
        chosen.append(best)

    # Kernel ridge regression of the full model's scores on the chosen centres.
    design = gram[chosen]
    normal_matrix = design @ design.T + _REFIT_RIDGE * design[:, chosen]
    right_side = design @ scores + _REFIT_RIDGE * scores[chosen]
    return np.array(chosen), np.linalg.solve(normal_matrix, right_side)


def with_fewer_centres(kernel: Kernel, gram: Array, coefficients: Array, limit: int) -> tuple[Kernel, Array]:
    """Return the kernel and the float32 coefficients of a model that is cut down to at most ``limit`` centres."""
    if len(gram) > limit:
        kept, coefficients = fewer_centres(gram, coefficients, limit)
        kernel = replace(kernel, centres=kernel.centres[kept])
    return kernel, coefficients.astype(np.float32)


@compiled()
def _evaluate(
    pixels: Array,
    slots: Array,
    bounds: tuple[int, int],
    centre_panels: Array,
    weights: Array,
    coefficient_panels: Array,
    squared_lengths: Array,
    values: Array,
    results: Array,
) -> None:
    """Fill the rows of ``results`` within the ``bounds``. ``slots`` index the kernel's views in ``pixels``.

    It takes `ROWS` pixels at a time, whose sums stay in the processor's registers. ``squared_lengths`` and ``values``
    have room for theirs. Without any coefficients, the results are the kernel's values themselves.
    """
    features = centre_panels.shape[2] - 2
    for batch_start in range(bounds[0], bounds[1], ROWS):
        # The last batch overlaps the one before, so that it is whole.
        start = batch_start if batch_start + ROWS <= len(results) else len(results) - ROWS
        has_data = False
        for row in range(ROWS):
            has_data |= not math.isnan(item(pixels, (0, start + row, 0)))
            for column in range(0, values.shape[1], LANES):
                store(values, (row, column), 0)
        if not has_data:
            for row in range(ROWS):
                for column in range(0, results.shape[1], LANES):
                    store(results, (start + row, column), math.nan)
            continue

        # Sum weight / (1 + d²/width) over the views.
        for view in range(len(slots)):
            slot = slots[view]
            weight = weights[view]
            for row in range(ROWS):
                squares = zeros()
                for feature in range(0, features, LANES):
                    part = load(pixels, (slot, start + row, feature))
                    squares = squares + part * part
                squared_lengths[row] = total(squares)
            for panel in range(len(centre_panels)):
                products = times_panel(pixels, (slot, start, 0), centre_panels, (panel, view, 0, 0), features)
                length_factor = load(centre_panels, (panel, view, features, 0))
                constant = load(centre_panels, (panel, view, features + 1, 0))
                for row in range(ROWS):
                    denominators = products[row] + item(squared_lengths, (row,)) * length_factor + constant
                    place = (row, panel * LANES)
                    store(values, place, load(values, place) + weight / at_least(denominators, 1))

        for panel in range(results.shape[1] // LANES):
            if len(coefficient_panels):
                scores = times_panel(values, (0, 0), coefficient_panels, (panel, 0, 0), coefficient_panels.shape[1])
                for row in range(ROWS):
                    store(results, (start + row, panel * LANES), scores[row])
            else:
                for row in range(ROWS):
                    store(results, (start + row, panel * LANES), load(values, (row, panel * LANES)))
