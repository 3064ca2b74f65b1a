"""The search for the gain and the offset that make a cube's spectra most like those of a known scene.

A scene's mean brightness cannot reveal the gain: a lake is dark, and so is a forest under a low sun. So each spectrum
is compared with its nearest neighbour among the known ones, at a range of gains. Other ground always fits a little
better at some gain, so only a fit that `GainFit.is_clear` shows that the light differs. The limits were chosen on
tiles of real scenes, and ``benchmarks/other_scales.py`` checks them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hsimap.core.arrays import Array
from hsimap.features.neighbours import nearest_others

# The grid search, in logarithms of the gain, or in multiples of the known scene's level for an offset.
_SEARCH_MARGIN = 1.4
_SEARCH_STEPS = (0.05, 0.006, 0.001)

# Limits on `GainFit.improvement`. Of 1,900 untouched parts of real scenes, hardly any reached the first.
_CLEAR_IMPROVEMENT = 0.4
_OFFSET_IMPROVEMENT = 0.2  # what an offset must add, since two free numbers fit any ground better than one does
# Limits on `GainFit.excess`.
_GOOD_MATCH_EXCESS = 0.1
_NO_MATCH_EXCESS = 1.0


class GainFit(NamedTuple):
    """How well spectra match gain × known spectra + offset.

    Attributes
    ----------
    improvement
        The mean logarithm of how many times nearer each spectrum is to a known one than without the gain and offset.
    excess
        The mean logarithm of that distance over the spacing of the known spectra. It is about 0 for the same ground.
    """

    gain: float
    offset: float
    improvement: float
    excess: float

    @property
    def matches(self) -> bool:
        """Whether the spectra, with this gain and offset, occur in the known scene at all."""
        return self.excess <= _NO_MATCH_EXCESS

    @property
    def is_clear(self) -> bool:
        """Whether the fit is better than a mere difference in the ground explains."""
        needed = _CLEAR_IMPROVEMENT + (_OFFSET_IMPROVEMENT if self.offset else 0)
        return self.matches and self.improvement > needed


class GainSearch:
    """Compares one layer's (n, bands) ``spectra`` with the ``known`` points that ``axes`` made of another scene's.

    ``level`` and ``known_level`` are the typical sizes of their values. The search works with the logarithm of the
    gain, and with the offset in multiples of the known level.
    """

    def __init__(self, spectra: Array, level: float, axes: Array, known: Array, known_level: float) -> None:
        self._points = spectra.astype(np.float64) @ axes
        self._level_ratio = level / known_level if level and known_level else 1.0
        self._known_level = known_level
        self._known = np.unique(known, axis=0).astype(np.float64)
        self._extended_known = np.vstack([self._known.T, np.square(self._known).sum(axis=1)])
        self._known_spacings = _nearest_neighbour_distances(self._known)
        self._unit_offset = axes.sum(axis=0)  # how a point moves when 1 is added to every band
        self._distances_as_stored, _ = self._distances(1, 0)

    def best_fit(self, with_offset: bool) -> GainFit:
        """Return the best gain. It has an offset only if that is allowed, and the two together are clearly right."""
        log_gain = _grid_search(self._fit, expected=np.log(self._level_ratio))
        gain_alone = self._fit(log_gain)
        needs_nothing = not gain_alone.is_clear and self._fit(0).excess <= _GOOD_MATCH_EXCESS
        if needs_nothing or not with_offset:
            return gain_alone
        offset = _grid_search(lambda offset: self._fit(0, offset), expected=self._level_ratio - 1)
        joint = max(self._refined(log_gain, 0), self._refined(0, offset), key=lambda fit: fit.improvement)
        is_better = joint.improvement > gain_alone.improvement + _OFFSET_IMPROVEMENT
        return joint if is_better and joint.is_clear else gain_alone

    def _refined(self, log_gain: float, offset: float) -> GainFit:
        """Find the best fit near this one, by Nelder and Mead's simplex method."""
        from scipy.optimize import minimize  # it is slow to import, and seldom needed

        # A higher gain trades against a lower offset, so one edge of the simplex points that way.
        simplex = np.add((log_gain, offset), _SEARCH_STEPS[0] * np.array([(0, 0), (1, -1), (0, 1)]))
        options = {"initial_simplex": simplex, "xatol": _SEARCH_STEPS[-1], "fatol": 0.01}
        best = minimize(lambda pair: -self._fit(*pair).improvement, simplex[0], method="Nelder-Mead", options=options)
        return self._fit(*best.x)

    def _fit(self, log_gain: float, offset_in_levels: float = 0) -> GainFit:
        gain = float(np.exp(log_gain))
        offset = float(offset_in_levels * self._known_level)
        distances, spacings = self._distances(gain, offset)
        improvement = float(np.log(self._distances_as_stored / distances).mean())
        return GainFit(gain, offset, improvement, excess=float(np.log(distances / spacings).mean()))

    def _distances(self, gain: float, offset: float) -> tuple[Array, Array]:
        """Return each point's distance to the nearest of gain × known + offset, and the spacing of those there."""
        points = self._points - offset * self._unit_offset
        # For a point x, the known point k that minimises |x − gain·k|² also minimises gain·|k|² − 2x·k.
        # A last coordinate of gain in x, and of |k|² in k, makes that one matrix product.
        extended_points = np.column_stack([-2 * points, np.full(len(points), gain)])
        nearest = (extended_points @ self._extended_known).argmin(axis=1)
        spacings = gain * self._known_spacings[nearest]
        distances = np.linalg.norm(points - gain * self._known[nearest], axis=1)
        return np.maximum(distances, spacings / 2), spacings  # a few exact copies must not decide


def _nearest_neighbour_distances(points: Array) -> Array:
    """Return each point's distance to the nearest other one, but no less than the rounding error of float32."""
    distances = nearest_others(points, 1)[1][:, 0] if len(points) > 1 else np.zeros(1)
    return np.maximum(distances, 1e-5 * np.abs(points).max())


def _grid_search(fit_at: Callable[[float], GainFit], expected: float) -> float:
    """Find the value with the best fit, on ever finer grids. The first grid extends beyond both 0 and expected."""
    low, high = np.sort([0, expected]) + np.array([-_SEARCH_MARGIN, _SEARCH_MARGIN])
    for step in _SEARCH_STEPS:
        best = max(np.arange(low, high, step), key=lambda value: fit_at(value).improvement)
        low, high = best - step, best + step
    return float(best)
