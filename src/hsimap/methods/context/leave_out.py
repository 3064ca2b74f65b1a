"""Hold-outs of the method ``context`` in closed form.

Kernel ridge regression is linear in its targets. So one matrix inverse tells what it would predict for a label if any
set of labels had been left out of training, without fitting again. The accuracy estimate asks for many such sets.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from hsimap.core.arrays import Array
from hsimap.core.parallel import each
from hsimap.methods.context.far import near_share
from hsimap.methods.context.kernel import Kernel
from hsimap.methods.context.small_features import keep_small_features


@dataclass(frozen=True)
class ClosedForm:
    """Kernel regression of the targets Y, with the Gram matrix K and the noise covariance N. For a ridge λ, N is λI.

    Leaving out the set of labels S changes the coefficients α by −H[:, S]·(H_SS)⁻¹·α_S.

    Attributes
    ----------
    inverse
        H = (K + N)⁻¹, which is (n, n).
    alpha
        α = HY, which is (n, classes).
    fitted
        Kα: the scores of the labels when all of them train.
    influence
        KH, the hat matrix.
    """

    inverse: Array
    alpha: Array
    fitted: Array
    influence: Array

    @classmethod
    def of(cls, gram: Array, covariance: Array, targets: Array) -> ClosedForm:
        inverse = np.linalg.inv(gram + covariance)
        alpha = inverse @ targets
        return cls(inverse, alpha, fitted=gram @ alpha, influence=gram @ inverse)

    def without(self, left_out: Array, tested: Array) -> Array:
        """The scores of the ``tested`` labels from a fit without those ``left_out``. Both are arrays of indices."""
        # LAPACK's solver for positive definite matrices gives (H_SS)⁻¹·α_S.
        _, residuals, _ = dposv(self.inverse[np.ix_(left_out, left_out)], self.alpha[left_out])
        return self.fitted[tested] - self.influence[np.ix_(tested, left_out)] @ residuals


@dataclass(frozen=True)
class ContextLeaveOut:
    """The three models of ``context`` on n labels, in closed form. It follows the protocol `LeaveOut`.

    The views' weights, the ridge and the decisive leads stay those that were found with all the labels.

    Attributes
    ----------
    kernel, gram
        The near model's kernel with the n labels as its centres, and its Gram matrix.
    gains
        A factor for each feature, which the views that the learner gathered still lack.
    near_range
        The distance from a label, in pixels, at which the near model's weight has fallen to about half.
    spectral, decisive_leads
        Those of the spectral model, if there is one.
    """

    kernel: Kernel
    gains: Array
    gram: Array
    near: ClosedForm
    far: ClosedForm
    near_range: float
    spectral: ClosedForm | None = None
    decisive_leads: Array | None = None

    @property
    def label_distances(self) -> Array:
        """The (n, n) distances between the labels in the kernel's feature space."""
        return _feature_space_distances(self.gram)

    def distances_to_labels(self, features: Array) -> Array:
        """The distance in the kernel's feature space from each of some gathered pixels to its nearest label."""
        kernel_values = self.kernel((features["views"] * self.gains).swapaxes(0, 1))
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
        masks, mask_numbers = np.unique(left_out, axis=0, return_inverse=True)
        near_shares = near_share(ground_distances, self.near_range)[:, None]
        scores = np.empty((len(tested), self.near.alpha.shape[1]))

        def score_rows_with_mask(number: int) -> None:
            rows = np.flatnonzero(mask_numbers.ravel() == number)
            omitted = np.flatnonzero(masks[number])
            scores[rows] = (1 - near_shares[rows]) * self.far.without(omitted, tested[rows])
            if near_shares[rows].any():
                scores[rows] += near_shares[rows] * self.near.without(omitted, tested[rows])
            if self.spectral and self.decisive_leads is not None:
                spectral_scores = self.spectral.without(omitted, tested[rows])
                scores[rows] = keep_small_features(scores[rows], spectral_scores, self.decisive_leads)

        each(score_rows_with_mask, range(len(masks)))
        return scores


def _feature_space_distances(kernel_values: Array) -> Array:
    """The kernel of a pixel with itself is 1, so the distance between two is in proportion to √(1 − kernel)."""
    return np.sqrt((1 - kernel_values).clip(0))
