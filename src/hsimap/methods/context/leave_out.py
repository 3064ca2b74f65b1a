"""Hold-outs of the method ``context`` in closed form.

Kernel ridge regression is linear in its targets. So one matrix inverse tells what it would predict for a label if any
set of labels had been left out of training, without fitting again. The accuracy estimate asks for many such sets.
Plain cross-validation needs a whole model without each of a few folds, which the same inverse gives.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np
from scipy.linalg.lapack import dposv

from hsimap.core.arrays import Array
from hsimap.core.groups import NEAR_SPACINGS
from hsimap.core.parallel import each
from hsimap.methods.context.far import local_covariance, near_share
from hsimap.methods.context.kernel import Kernel
from hsimap.methods.context.model import ContextModel, apply_gains
from hsimap.methods.context.ridge import NormalEquations, inverse_of, one_hot
from hsimap.methods.context.small_features import SPECTRAL_RIDGE, keep_small_features


@dataclass(frozen=True)
class ClosedForm:
    """Kernel regression of the targets Y, with the Gram matrix K and the noise covariance N. For a ridge λ, N is λI.

    Leaving out the set of labels S changes the coefficients α by −H[:, S]·(H_SS)⁻¹·α_S.

    Attributes
    ----------
    kernel, gram
        The kernel with the n labels as its centres, and K.
    inverse
        H = (K + N)⁻¹, which is (n, n).
    alpha
        α = HY, which is (n, classes).
    """

    kernel: Kernel
    gram: Array
    inverse: Array
    alpha: Array

    @classmethod
    def of(cls, kernel: Kernel, views: Array, covariance: Array, targets: Array) -> ClosedForm:
        """Solve the regression on (n, all views, features) labels, which replace the centres of the kernel."""
        kernel = replace(kernel, centres=views[:, kernel.views])
        gram = kernel.gram()
        inverse = inverse_of(gram + covariance)
        return cls(kernel, gram, inverse, inverse @ targets)

    def coefficients_without(self, left_out: Array) -> Array:
        """The coefficients of a fit without the labels of these indices. Those labels' own become 0."""
        if not len(left_out):
            return self.alpha
        rows = self.inverse[left_out]
        return self.alpha - rows.T @ self._residuals(rows, left_out)

    def scores_without(self, left_out: Array, tested: Array) -> Array:
        """The scores of the ``tested`` labels from a fit without those ``left_out``. Both are arrays of indices."""
        rows = self.inverse[left_out]
        kernel_rows = self.gram[tested]
        return kernel_rows @ self.alpha - (kernel_rows @ rows.T) @ self._residuals(rows, left_out)

    def _residuals(self, rows: Array, left_out: Array) -> Array:
        """(H_SS)⁻¹·α_S, given the rows H[S]. It comes from LAPACK's solver for positive definite matrices."""
        # The transpose of this symmetric matrix is the same one in Fortran's order, which saves LAPACK a copy.
        _, residuals, _ = dposv(rows.take(left_out, axis=1).T, self.alpha[left_out], overwrite_a=True)
        return residuals


@dataclass(frozen=True)
class ContextLeaveOut:
    """The three parts of a ``model`` on n labels, in closed form. It follows the protocol `LeaveOut`.

    The views' weights, the ridge and the decisive leads stay those that were found with all the labels.
    """

    model: ContextModel
    near: ClosedForm
    far: ClosedForm
    spectral: ClosedForm | None

    @classmethod
    def of(cls, model: ContextModel, features: Array, targets: Array, groups: Array) -> ContextLeaveOut:
        """Prepare it for the features that a learner gathered of some labels, and their one-hot targets."""
        assert model.far is not None
        assert model.ridge is not None
        views = apply_gains(features["views"], model.gains)
        identity = np.eye(len(views))
        spacing = model.far.near_range / NEAR_SPACINGS
        kernels_and_noise = [
            (model.kernel, model.ridge * identity),
            (model.far.kernel, local_covariance(features["position"], groups, spacing)),
        ]
        if model.spectral:
            kernels_and_noise.append((model.spectral.kernel, SPECTRAL_RIDGE * identity))
        forms = each(lambda part: ClosedForm.of(part[0], views, part[1], targets), kernels_and_noise)
        return cls(model, near=forms[0], far=forms[1], spectral=forms[2] if model.spectral else None)

    @property
    def label_distances(self) -> Array:
        """The (n, n) distances between the labels in the kernel's feature space."""
        return _feature_space_distances(self.near.gram)

    def distances_to_labels(self, features: Array) -> Array:
        """The distance in the kernel's feature space from each of some gathered pixels to its nearest label."""
        kernel_values = self.near.kernel(apply_gains(features["views"], self.model.gains).swapaxes(0, 1))
        return _feature_space_distances(kernel_values.max(axis=1).astype(np.float64))

    def scores(self, tested: Array, left_out: Array, ground_distances: Array) -> Array:
        """Score m labels, each as if some labels had not trained: (m, classes).

        Parameters
        ----------
        tested
            The indices of the m labels.
        left_out
            An (m, n) mask of the labels that are left out for each.
        ground_distances
            For each, the distance in pixels to the nearest label that is left in. It sets the near model's weight.
        """
        assert self.model.far is not None
        rows_by_mask: dict[bytes, list[int]] = {}
        for row, mask in enumerate(left_out):
            rows_by_mask.setdefault(mask.tobytes(), []).append(row)
        near_shares = near_share(ground_distances, self.model.far.near_range)[:, None]
        scores = np.empty((len(tested), self.near.alpha.shape[1]))
        for rows in rows_by_mask.values():
            omitted = np.flatnonzero(left_out[rows[0]])
            scores[rows] = (1 - near_shares[rows]) * self.far.scores_without(omitted, tested[rows])
            if near_shares[rows].any():
                scores[rows] += near_shares[rows] * self.near.scores_without(omitted, tested[rows])
            if self.spectral and self.model.spectral:
                spectral_scores = self.spectral.scores_without(omitted, tested[rows])
                scores[rows] = keep_small_features(scores[rows], spectral_scores, self.model.spectral.decisive_leads)
        return scores

    def model_without(self, left_out: Array, label_positions: Array) -> ContextModel:
        """The model that lacks the labels of these indices. ``label_positions`` are those of all that still train."""
        model = self.model
        assert model.far is not None

        def coefficients(form: ClosedForm) -> Array:
            return form.coefficients_without(left_out).astype(np.float32)

        far = replace(
            model.far, kernel=self.far.kernel, coefficients=coefficients(self.far), label_positions=label_positions
        )
        spectral = None
        if self.spectral and model.spectral:
            spectral = replace(model.spectral, kernel=self.spectral.kernel, coefficients=coefficients(self.spectral))
        return replace(model, kernel=self.near.kernel, coefficients=coefficients(self.near), far=far, spectral=spectral)


def models_without(
    model: ContextModel, features: Array, classes: Array, groups: Array, centres: Array, folds: Sequence[Array]
) -> list[ContextModel]:
    """For each fold of rows, make the model that lacks it. ``centres`` are the rows that are the model's centres."""
    assert model.ridge is not None
    ridge = model.ridge
    targets = one_hot(classes)
    leave_out = ContextLeaveOut.of(model, features[centres], targets[centres], groups[centres])
    models = []
    for fold in folds:
        positions = np.delete(features["position"], fold, axis=0).astype(np.int32)
        models.append(leave_out.model_without(np.flatnonzero(np.isin(centres, fold)), positions[positions[:, 0] >= 0]))
    if len(centres) == len(classes):
        return models

    # The near model also learns from the pixels that are no centres. Each pixel's part in that is computed only once.
    views = apply_gains(features["views"], model.gains)
    in_no_fold = np.delete(np.arange(len(classes)), np.concatenate(folds))
    parts = each(
        lambda rows: NormalEquations.of(model.kernel, views, targets, rows), [*folds, in_no_fold], "Cross-validating"
    )
    of_all_pixels = reduce(add, parts)

    def with_all_pixels(number: int) -> ContextModel:
        remaining_centres = np.flatnonzero(~np.isin(centres, folds[number]))
        coefficients = (of_all_pixels - parts[number]).solve(leave_out.near.gram, ridge, remaining_centres)
        return replace(models[number], coefficients=coefficients)

    return each(with_all_pixels, range(len(folds)))


def _feature_space_distances(kernel_values: Array) -> Array:
    """The kernel of a pixel with itself is 1, so the distance between two is in proportion to √(1 − kernel)."""
    return np.sqrt((1 - kernel_values).clip(0))
