"""Turn a model's scores into the probability that the mapped class is right, which is the map's confidence.

A pixel's *margin* is the score of its winning class minus that of the runner-up. As in Platt scaling, a logistic curve
from the margin to the probability of being right is fitted to labels that were held out. There are often few of those,
so the fit has a Gaussian prior.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array

# The prior of the two coefficients: the logit at the mean margin, and its rise over one standard deviation of the
# margins. The prior of the rise is strong, since a few labels say little about it.
_PRIOR_MEAN = np.array([0, 1.1])
_PRIOR_PRECISION = np.array([0.15, 5.0])
#: The margins' standard deviation counts as at least this share of their mean. Otherwise margins that happen to be all
#: alike would give a very steep curve.
_MIN_RELATIVE_SPREAD = 0.5
_NEWTON_STEPS = 20


def expit(logits: Array) -> Array:
    """The logistic function. Importing SciPy's would add a tenth of a second to the start of `predict`."""
    return (1 + np.tanh(logits / 2)) / 2


@dataclass(frozen=True)
class Curve:
    """The probability of being right as a function of the margin: min(expit(intercept + slope·margin), ceiling).

    ``weight`` is the curve's weight among those of a `Calibration`.
    """

    intercept: float
    slope: float
    ceiling: float
    weight: float = 1.0

    def __call__(self, margins: Array) -> Array:
        return np.minimum(expit(self.intercept + self.slope * margins.astype(np.float64)), self.ceiling)

    @classmethod
    def fit(cls, margins: Array, is_right: Array, weights: Array, logit_penalties: Array, ceiling: float) -> Curve:
        """Fit a curve to held-out pixels by weighted logistic regression. The curve never falls.

        A held-out pixel was predicted with fewer labels than the map was. ``logit_penalties`` says by how much that is
        assumed to have lowered each one's logit, and the curve is raised to make up for it.

        The curve levels off at ``ceiling``, or at the largest of these margins if that comes first. The final model's
        margins may be on another scale, so it is not extrapolated.
        """
        mean_margin = float(margins.mean(dtype=np.float64))
        spread = max(float(margins.std(dtype=np.float64)), _MIN_RELATIVE_SPREAD * mean_margin)
        standardised_margins = (margins - mean_margin) / (spread or 1)
        design_matrix = np.c_[np.ones(len(margins)), standardised_margins]
        logit_at_mean, rise = _logistic_regression(design_matrix, is_right, weights, logit_penalties)
        slope = rise / spread if spread else 0.0
        intercept = logit_at_mean - slope * mean_margin
        at_largest_margin = float(expit(logit_at_mean + rise * design_matrix[:, 1].max()))
        return cls(float(intercept), float(slope), min(at_largest_margin, ceiling))


def _logistic_regression(design_matrix: Array, is_right: Array, weights: Array, logit_penalties: Array) -> Array:
    """Find the two most probable coefficients under the prior, by Newton's method. The second is kept from below 0."""
    coefficients = _PRIOR_MEAN.copy()
    for _ in range(_NEWTON_STEPS):
        probabilities = expit(design_matrix @ coefficients - logit_penalties)
        gradient = design_matrix.T @ (weights * (probabilities - is_right))
        gradient += _PRIOR_PRECISION * (coefficients - _PRIOR_MEAN)
        hessian = (design_matrix.T * weights * probabilities * (1 - probabilities)) @ design_matrix
        hessian += np.diag(_PRIOR_PRECISION)
        coefficients -= np.linalg.solve(hessian, gradient).clip(-1, 1)  # a full step can overshoot
        coefficients[1] = max(coefficients[1], 0)
    return coefficients


@dataclass(frozen=True)
class Calibration:
    """The probability that a mapped class is right: the weighted mean of one curve from each hold-out.

    It is at least ``floor``, the probability of a right guess, since the mapped class is the likeliest one.
    """

    curves: tuple[Curve, ...]
    floor: float

    def __call__(self, margins: Array) -> Array:
        probabilities = [curve(margins) for curve in self.curves]
        return np.average(probabilities, axis=0, weights=self._weights).clip(self.floor)

    def percent(self, margins: Array) -> Array:
        return np.rint(100 * self(margins)).astype(np.uint8)

    @property
    def slope(self) -> float:
        """The weighted mean of the curves' slopes, in logits per unit of margin."""
        return float(np.average([curve.slope for curve in self.curves], weights=self._weights))

    @property
    def _weights(self) -> list[float]:
        return [curve.weight for curve in self.curves]
