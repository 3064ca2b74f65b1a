"""From a model's scores to the chance that it is right."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from hsimap.core.arrays import Array
from hsimap.core.results import Calibration


def calibrate(leads: Array, right: Array, groups: Array, ceiling: float = 1) -> Calibration | None:
    """Fit a rising logistic curve to held-out pixels; None if there are none.

    A group counts as the square root of its size, since its pixels are near copies. A weak prior
    keeps the curve away from certainty when a few pixels are all right. It rises no higher than
    ``ceiling``, nor beyond the largest lead seen: the final model's leads may be on another scale.
    """
    if not len(leads):
        return None
    weights = np.bincount(groups)[groups] ** -0.5
    centre, spread = float(leads.mean(dtype=np.float64)), float(leads.std(dtype=np.float64)) or 1.0
    design = np.c_[np.ones(len(leads)), (leads - centre) / spread]

    def loss(terms: Array) -> tuple[float, Array]:
        logits = design @ terms
        value = weights @ (np.logaddexp(0, logits) - right * logits) + terms @ terms / 8
        return value, (weights * (expit(logits) - right)) @ design + terms / 4

    intercept, slope = minimize(loss, np.zeros(2), jac=True, bounds=[(None, None), (0, None)]).x
    highest = min(float(expit(intercept + slope * design[:, 1].max())), ceiling)
    return Calibration(float(intercept - slope * centre / spread), float(slope / spread), highest)
