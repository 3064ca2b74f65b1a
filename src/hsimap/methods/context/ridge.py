"""Kernel ridge regression on one-hot classes, which is the near model of the method ``context``.

`tune` chooses the weights of the views in the kernel, and the ridge λ, by leave-one-group-out cross-validation. A group
is a connected patch of labels, such as a polygon. `fit_coefficients` then solves the regression.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import scipy

from hsimap.core.arrays import Array, chunks
from hsimap.core.groups import can_hold_out
from hsimap.core.parallel import each
from hsimap.methods.context.kernel import Kernel, view_gram
from hsimap.methods.context.views import PRIOR_WEIGHTS, UNSMOOTHED_WEIGHTS

_RIDGES = (0.001, 0.01, 0.1, 1.0, 3.0)
_UNTUNED_RIDGE = 0.3
# A view with less weight changes next to nothing, and would still have to be computed for every pixel.
_MIN_VIEW_WEIGHT = 0.03
_PIXELS_AT_ONCE = 1024
#: Times the number of centres, this is added to the diagonal of K. Centres that are all but equal make K singular.
_JITTER = 1e-8


def one_hot(classes: Array) -> Array:
    return np.eye(classes.max() + 1)[classes]


def class_balanced_weights(classes: Array, is_tested: Array) -> Array:
    """Each pixel's weight in the held-out error: 1 / √(its class's size), or 0 if it is not tested."""
    return is_tested / np.sqrt(np.bincount(classes))[classes]


def group_batches(groups: Array) -> list[Array]:
    """Batch the groups of equal size, so that they are solved together. A batch is (groups, size) pixel indices."""
    sizes = np.bincount(groups)[groups]
    order = np.lexsort((groups, sizes))
    return [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]


def inverse_root(positive_definite: Array) -> Array:
    """Return the triangular matrix R for which R · Rᵀ is the inverse of a matrix."""
    return scipy.linalg.lapack.dtrtri(np.linalg.cholesky(positive_definite).T, overwrite_c=True)[0]


def inverse_of(positive_definite: Array) -> Array:
    root = inverse_root(positive_definite)
    return root @ root.T


def held_out_predictions(gram: Array, ridge: float, targets: Array, batches: list[Array]) -> Array:
    """Predict each group of the `group_batches` from all the other groups, without refitting: (n, classes).

    With the Gram matrix K, the targets Y, H = (K + λI)⁻¹ and α = HY, the prediction for group g is Y_g − (H_gg)⁻¹α_g.
    """
    regularised = gram.copy()
    regularised.flat[:: len(gram) + 1] += ridge  # on the diagonal
    root = inverse_root(regularised)
    alpha = root @ (root.T @ targets)
    predictions = targets.copy()
    for batch in batches:
        if batch.shape[1] == 1:  # for a group of one pixel, H_gg is a number on the diagonal of H
            predictions[batch] -= alpha[batch] / np.einsum("ij,ij->i", root, root)[batch, None]
        else:
            rows = root[batch]
            predictions[batch] -= np.linalg.solve(rows @ rows.transpose(0, 2, 1), alpha[batch])
    return predictions


class _Trial(NamedTuple):
    ridge: float
    error: float
    predictions: Array


@dataclass(frozen=True)
class _CrossValidation:
    """The one-hot targets of some pixels, their `group_batches`, and each pixel's weight in the squared error."""

    targets: Array
    batches: list[Array]
    pixel_weights: Array

    def trial(self, gram: Array, ridge: float) -> _Trial:
        predictions = held_out_predictions(gram, ridge, self.targets, self.batches)
        error = float(self.pixel_weights @ np.square(predictions - self.targets).sum(axis=1))
        return _Trial(ridge, error, predictions)

    def best_trial(self, gram: Array) -> _Trial:
        """From the middle ridge, try smaller ones while the error falls. If it never falls, try larger ones."""
        middle = len(_RIDGES) // 2
        best = self.trial(gram, _RIDGES[middle])
        for ridges in reversed(_RIDGES[:middle]), _RIDGES[middle + 1 :]:
            for ridge in ridges:
                trial = self.trial(gram, ridge)
                if not trial.error < best.error:
                    break
                best = trial
            if best.ridge != _RIDGES[middle]:
                break
        return best


def tune(pixels: Array, classes: Array, groups: Array, on_image: Array) -> tuple[Kernel, float]:
    """Choose the views' weights and the ridge λ. Returns a kernel with the pixels as its centres, and λ.

    ``pixels`` is (n, views, features). Each view first predicts the held-out groups by itself. The weights that blend
    those predictions best become the weights of the kernel. Fixed values are used if too little can be held out.

    ``on_image`` is False for a library's spectra. They have no surroundings, so cannot show what smoothing is worth.
    """
    grams, widths = zip(*each(view_gram, list(pixels.swapaxes(0, 1))), strict=True)
    is_tested = can_hold_out(classes, groups)
    can_weigh_views = _has_two_classes(classes[is_tested & on_image])
    if can_weigh_views:
        is_tested = is_tested & on_image
    targets = one_hot(classes)
    pixel_weights = class_balanced_weights(classes, is_tested)
    validation = _CrossValidation(targets, group_batches(groups), pixel_weights)

    if can_weigh_views:
        # Scaling the rows by the roots of the weights makes weighted least squares of ordinary ones.
        row_scale = np.sqrt(pixel_weights / pixel_weights.sum())[:, None]
        trials = each(validation.best_trial, grams)
        predictions = np.stack([row_scale * trial.predictions for trial in trials], axis=-1)
        weights = _view_weights(predictions[is_tested], (row_scale * targets)[is_tested], groups[is_tested])
    else:
        weights = PRIOR_WEIGHTS if on_image.all() else UNSMOOTHED_WEIGHTS
    used_views = np.flatnonzero(weights).astype(np.int64)
    kernel = Kernel(used_views, weights[used_views], np.array(widths)[used_views], pixels[:, used_views])

    if not _has_two_classes(classes[is_tested]):
        return kernel, _UNTUNED_RIDGE
    return kernel, validation.best_trial(np.tensordot(weights, grams, 1)).ridge


def _has_two_classes(classes: Array) -> bool:
    return len(np.unique(classes)) >= 2


def _view_weights(predictions: Array, targets: Array, groups: Array) -> Array:
    """The weights, which sum to 1, with which the views' held-out predictions, (n, classes, views), are best blended.

    Non-negative least squares finds them, pulled toward the prior by one group's worth of labels. With few groups it
    also finds gains that are luck, and smoothing by mistake ruins a town's map. So the weights are shrunk toward the
    unsmoothed views by 1/t², where t is the gain over those views in standard errors across the groups (the James–Stein
    rule).
    """
    group_numbers = np.unique(groups, return_inverse=True)[1]
    design = predictions.reshape(targets.size, -1)
    prior_strength = (group_numbers.max() + 1) ** -0.5
    design_with_prior = np.vstack([design, prior_strength * np.eye(design.shape[1])])
    targets_with_prior = np.append(targets, prior_strength * PRIOR_WEIGHTS)
    fitted = non_negative_least_squares(design_with_prior, targets_with_prior)
    unsmoothed_scale = non_negative_least_squares(design @ UNSMOOTHED_WEIGHTS[:, None], targets.ravel())

    def pixel_errors(weights: Array) -> Array:
        return np.square(predictions @ weights - targets).sum(axis=1)

    group_gains = np.bincount(group_numbers, pixel_errors(UNSMOOTHED_WEIGHTS * unsmoothed_scale) - pixel_errors(fitted))
    squared_gain = max(group_gains.mean(), 0) ** 2
    squared_standard_error = group_gains.var() / len(group_gains)
    if squared_gain <= squared_standard_error or not fitted.any():
        return UNSMOOTHED_WEIGHTS
    shrinkage = squared_standard_error / squared_gain
    weights = (1 - shrinkage) * fitted / fitted.sum() + shrinkage * UNSMOOTHED_WEIGHTS
    weights[weights < _MIN_VIEW_WEIGHT] = 0
    return weights / weights.sum()


def non_negative_least_squares(design: Array, targets: Array) -> Array:
    """The weights, none of them negative, with which a few columns best add up to the targets.

    They are those of ordinary least squares on some subset of the columns, so every subset is tried. For six columns
    that takes a hundredth of the time that `scipy.optimize` takes to load.
    """
    normal_matrix = design.T @ design
    right_side = design.T @ targets
    subsets = np.array(list(product((0, 1), repeat=len(right_side))))
    inverses = np.linalg.pinv(normal_matrix * subsets[:, None] * subsets[:, :, None], hermitian=True)
    candidates = inverses @ right_side * subsets
    candidates = candidates[(candidates >= 0).all(axis=1)]
    explained = candidates @ right_side  # the sum of squares that each takes off the targets'
    return candidates[explained.argmax()]


def fit_coefficients(kernel: Kernel, ridge: float, pixels: Array, classes: Array) -> Array:
    """Solve for the (centres, classes) coefficients α on all the training pixels, (n, views, features).

    If the pixels are the centres, (K + λI)α = Y. If there are more pixels, `NormalEquations` approximate that.
    """
    targets = one_hot(classes)
    gram = kernel.gram()
    if len(pixels) == len(gram):
        return np.linalg.solve(gram + ridge * np.eye(len(gram)), targets).astype(np.float32)
    halves = np.array_split(np.arange(len(pixels)), 2)
    first, second = each(lambda rows: NormalEquations.of(kernel, pixels, targets, rows), halves)
    return (first + second).solve(gram, ridge, centres=np.arange(len(gram)))


@dataclass(frozen=True)
class NormalEquations:
    """The Nyström approximation (RᵀR + λK)α = RᵀY, where R is the kernel between some pixels and the centres.

    ``matrix`` is RᵀR and ``right_side`` is RᵀY. Both are sums over the pixels, so the cost grows linearly with their
    number, and the equations of two sets of pixels can be added or subtracted.
    """

    matrix: Array
    right_side: Array

    @classmethod
    def of(cls, kernel: Kernel, pixels: Array, targets: Array, rows: Array) -> NormalEquations:
        """The equations of some ``rows`` of the (n, views, features) pixels and of their one-hot targets."""
        centre_count = len(kernel.centres)
        matrix = np.zeros((centre_count, centre_count))
        right_side = np.zeros((centre_count, targets.shape[1]))
        for block in chunks(len(rows), _PIXELS_AT_ONCE):
            kernel_rows = kernel(pixels[rows[block]].swapaxes(0, 1)).astype(np.float64)
            matrix += kernel_rows.T @ kernel_rows
            right_side += kernel_rows.T @ targets[rows[block]]
        return cls(matrix, right_side)

    def __add__(self, more: NormalEquations) -> NormalEquations:
        return NormalEquations(self.matrix + more.matrix, self.right_side + more.right_side)

    def __sub__(self, some: NormalEquations) -> NormalEquations:
        return NormalEquations(self.matrix - some.matrix, self.right_side - some.right_side)

    def solve(self, gram: Array, ridge: float, centres: Array) -> Array:
        """Solve for the coefficients of some ``centres``, given the Gram matrix K of all. The others' are 0."""
        matrix = (self.matrix + ridge * gram)[centres][:, centres]
        matrix.flat[:: len(matrix) + 1] += ridge * _JITTER * len(gram)  # on the diagonal
        coefficients = np.zeros(self.right_side.shape, np.float32)
        coefficients[centres] = np.linalg.solve(matrix, self.right_side[centres])
        return coefficients
