"""Linear maps of spectra: the `Scaling` that standardises bands, a `Projection` on axes, and the principal axes.

A projection is what every linear reducer learns. Both maps give their arrays as a ``state``, to be stored in a model.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.model import State
from hsimap.core.scene_sample import SceneSample

#: More than AVIRIS, NEON, EMIT, EnMAP or PRISMA have.
MANY_BANDS = 512
#: How many more axes than it needs the randomised search follows, so that those it needs are accurate.
_OVERSAMPLING = 20
_POWER_ITERATIONS = 3


@dataclass(frozen=True)
class Scaling:
    """Standardises bands: (x − mean) · gain. A constant band has gain 0."""

    mean: Array
    gain: Array

    @classmethod
    def learn(cls, spectra: Array, together: bool = False) -> Scaling:
        """Learn to give each band of (n, bands) spectra mean 0 and variance 1.

        ``together`` gives all bands one gain instead. That suits a reducer's features, whose sizes carry meaning.
        """
        spread = spectra.std(axis=0, dtype=np.float64)
        varies = np.ptp(spectra, axis=0) > 0
        if not varies.any():
            raise InputError("Every pixel of the cube has the same spectrum, so there is nothing to learn from.")
        if together:
            spread[:] = np.sqrt(np.mean(spread[varies] ** 2))
        gain = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
        return cls(spectra.mean(axis=0, dtype=np.float64).astype(np.float32), gain.astype(np.float32))

    def __call__(self, spectra: Array) -> Array:
        standardised = spectra - self.mean
        standardised *= self.gain
        return standardised

    def undo(self, standardised: Array) -> Array:
        """Turn standardised values back into a spectrum. A constant band gets its mean."""
        offset = np.divide(standardised, self.gain, out=np.zeros_like(standardised), where=self.gain > 0)
        return (self.mean + offset).astype(np.float32)

    def of_sample(self, sample: SceneSample) -> SceneSample:
        """The sample with its pixels and their adjacent ones standardised."""
        return replace(sample, spectra=self(sample.spectra), adjacent=self(sample.adjacent))

    def state(self) -> dict[str, Array]:
        return {"mean": self.mean, "gain": self.gain}

    @classmethod
    def from_state(cls, state: State) -> Scaling:
        return cls(state.take("mean", np.float32, "bands"), state.take("gain", np.float32, "bands"))

    def then(self, axes: Array) -> Projection:
        """Return the projection that standardises and then projects on the columns of ``axes``, in one product."""
        return Projection(self.mean, np.ascontiguousarray(self.gain[:, None] * axes, np.float32))


@dataclass(frozen=True)
class Projection:
    """Features (x − mean) · axes, with one column of ``axes`` per feature."""

    mean: Array
    axes: Array

    @property
    def size(self) -> int:
        """The number of features."""
        return self.axes.shape[1]

    def __call__(self, spectra: Array) -> Array:
        if np.result_type(spectra, self.mean, self.axes) != np.float32:
            return (spectra - self.mean) @ self.axes
        features = self.padded_features(spectra.reshape(-1, spectra.shape[-1]))
        return np.ascontiguousarray(features[:, : self.size]).reshape(*spectra.shape[:-1], self.size)

    def padded_features(self, spectra: Array) -> Array:
        """Return the float32 features of (n, bands) spectra, followed by zeros up to a whole SIMD vector."""
        panel_count, _, lanes = self._panels.shape
        features = np.empty((len(spectra), panel_count * lanes), np.float32)
        self.project_into(features[None], spectra.astype(np.float32, copy=False)[None])
        return features

    def project_into(self, features: Array, image: Array, first_column: int = 0) -> None:
        """Fill an image with `padded_features`: those of another image's spectra, from its ``first_column`` on."""
        # This loads Numba, which the float64 transformers do without.
        from hsimap._simd.matrix_products import centred_product

        centred_product(image, self.mean, self._panels, features, first_column)

    @cached_property
    def _panels(self) -> Array:
        """The axes, laid out for `centred_product`."""
        from hsimap._simd.matrix_products import panels

        return panels(self.axes)

    def of(self, cube: Cube) -> Cube:
        """Return a view of a cube that projects its spectra as they are read."""
        return DerivedCube(cube, self, self.size)

    def after(self, first: Scaling) -> Projection:
        """Return the projection for raw spectra, if this one was fitted on spectra that ``first`` had standardised."""
        return Projection(first.undo(self.mean), first.then(self.axes).axes)

    def state(self) -> dict[str, Array]:
        return {"mean": self.mean, "axes": self.axes}

    @classmethod
    def from_state(cls, state: State) -> Projection:
        return cls(state.take("mean", np.float32, "bands"), state.take("axes", np.float32, "bands", "features"))


def fix_signs(axes: Array) -> Array:
    """Make the largest entry of each column positive: an eigenvector's sign is arbitrary."""
    return axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])])


def principal_axes(centred: Array, count: int | None = None) -> Array:
    """Return the principal axes of centred (n, bands) spectra as unit columns, by falling variance.

    These are the first ``count``, or all. Those with next to no variance are left out. The exact axes take time in
    proportion to the cube of the number of bands. So if few are wanted of very many, a randomised search finds them.
    """
    centred = centred.astype(np.float64, copy=False)
    if count and centred.shape[1] > max(MANY_BANDS, 6 * count):
        span = _leading_span(centred, count + _OVERSAMPLING)
        return fix_signs(span @ _exact_axes(centred @ span)[:, :count])
    return fix_signs(_exact_axes(centred)[:, :count])


def _exact_axes(centred: Array) -> Array:
    variances, axes = np.linalg.eigh(centred.T @ centred)
    return axes[:, variances > 1e-12 * variances[-1]][:, ::-1]


def _leading_span(centred: Array, size: int) -> Array:
    """Return ``size`` orthonormal columns that very nearly span the leading principal axes.

    This is randomised subspace iteration (Halko, Martinsson and Tropp 2011).
    """
    span = np.random.default_rng(0).standard_normal((centred.shape[1], size))
    for _ in range(_POWER_ITERATIONS):
        span, _ = np.linalg.qr(centred.T @ (centred @ span))
    return span
