"""Limits on a scene's values, which keep hot pixels and damaged values from setting the scale of every band."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubeView
from hsimap.core.grid import Window
from hsimap.core.layers import Layer

#: How far the limits lie beyond the usual values, as a multiple of their spread. It is so large that no real ground is
#: clipped: not a metal roof in a forest, nor an island in a dark lake.
_SPREADS_ALLOWED = 50


@dataclass(frozen=True)
class OutlierClip:
    """The lowest and highest plausible value in a scene. A cube of several layers has a pair for each band.

    A spectrum with a value beyond the limits is left out of the scene's statistics. A method or a reducer that reads
    it gets its values cut off at the limits.
    """

    low: float | tuple[float, ...]
    high: float | tuple[float, ...]

    @classmethod
    def learn(cls, spectra: Array, layers: Sequence[Layer] = ()) -> OutlierClip:
        """Find the limits from (n, bands) spectra. Each layer gets its own, since their units may differ."""
        if len(layers) < 2:
            return cls(*_limits(spectra))
        low = np.empty(spectra.shape[1])
        high = np.empty(spectra.shape[1])
        for layer in layers:
            low[layer.bands], high[layer.bands] = _limits(spectra[:, layer.bands])
        return cls(tuple(low.tolist()), tuple(high.tolist()))

    def within_limits(self, spectra: Array) -> Array:
        """Tell which spectra lie within the limits in every band. The bands run along the last axis."""
        low = np.array(self.low, spectra.dtype)
        high = np.array(self.high, spectra.dtype)
        return np.asarray(((spectra >= low) & (spectra <= high)).all(axis=-1))

    def of(self, cube: Cube) -> Cube:
        """Return a view of a cube in which the values are cut off at the limits."""
        return _ClippedCube(cube, self)


def _limits(spectra: Array) -> tuple[float, float]:
    """Return one low and one high limit for all the bands of (n, bands) spectra.

    The usual values are those from each band's 1st to its 99th percentile. Their spread is the widest such range, or
    the mean size of the bands' medians if that is more.
    """
    ranks = np.percentile(np.arange(len(spectra)), [1, 50, 99], method="nearest").astype(int)
    low, median, high = np.sort(spectra, axis=0)[ranks].astype(np.float64)  # quicker than NumPy's percentile
    spread = max((high - low).max(), np.abs(median).mean())
    # If nearly all values are 0 there is no scale to judge by, so in effect nothing is clipped.
    allowance = _SPREADS_ALLOWED * spread if spread else np.finfo(np.float32).max / 2
    return float(low.min() - allowance), float(high.max() + allowance)


class _ClippedCube(CubeView):
    def __init__(self, source: Cube, limits: OutlierClip) -> None:
        super().__init__(source)
        self._low = np.array(limits.low, np.float32)
        self._high = np.array(limits.high, np.float32)

    def read(self, window: Window | None = None) -> Array:
        values = self.source.read(window)
        return values.clip(self._low, self._high, out=values)
