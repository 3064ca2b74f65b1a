"""Finding where the spectra of two dates differ, without labels.

This is iteratively reweighted multivariate alteration detection (IR-MAD; Nielsen 2007). Canonical correlation analysis
pairs combinations of the earlier bands with the combinations of the later bands that are most like them. The
differences within those pairs are the MAD variates, which no gain or offset affects. The analysis is repeated with
less weight on the pixels that seem to have changed, so that it comes to describe the unchanged ground.

It is fitted on a sample of *neighbourhoods*, each a pixel followed by the eight around it, as (n, 9, values).
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, DerivedCube, has_data
from hsimap.core.grid import TILE, Window
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample

#: A date with more bands than this is reduced to as many principal components.
COMPONENTS = 10
#: The spectra of a pixel have changed if its magnitude is over this many times the usual one.
THRESHOLD_FACTOR = 2
_ROUNDS = 5
#: The least variance of a MAD variate, where each date has a variance of 1. Below it lie only rounding errors.
_LEAST_VARIANCE = 1e-4
_RIDGE = 1e-9  # keeps a covariance matrix invertible

#: Ground is featureless if its texture is under this share of the scene's 90th percentile, on both dates.
_FEATURELESS_TEXTURE = 0.25
#: The sample keeps at most this many featureless neighbourhoods for each other one.
_FEATURELESS_SHARE = 0.1

#: The trimmed fit rests on this share of the sample. It is used if more than this share has changed.
_TRIMMED_SHARE = 0.3
_TRIMMED_ROUNDS = 10
#: The dates of some ground are unrelated if their magnitude is at least this share of that of random pairs.
_UNRELATED = 0.85


@dataclass(frozen=True)
class Components:
    """Turns the bands of both dates into each date's leading principal components, each with a variance of 1.

    ``matrix`` is (bands, components). The first ``earlier_count`` components are those of the earlier date.
    """

    mean: Array
    matrix: Array
    earlier_count: int

    @classmethod
    def learn(cls, spectra: Array, earlier_bands: int) -> Components:
        earlier, later = (_principal_axes(date) for date in np.hsplit(spectra, [earlier_bands]))
        matrix = scipy.linalg.block_diag(earlier, later).astype(np.float32)
        return cls(spectra.mean(axis=0), matrix, earlier.shape[1])

    def __call__(self, spectra: Array) -> Array:
        return np.asarray((spectra - self.mean) @ self.matrix)


def _principal_axes(spectra: Array) -> Array:
    """Return (bands, components) that whiten (n, bands) spectra. The bands are standardised first."""
    deviations = _deviations(spectra)
    standardised = (spectra - spectra.mean(axis=0, dtype=np.float64)) / deviations
    variances, axes = np.linalg.eigh(standardised.T @ standardised / len(spectra))
    leading = np.argsort(-variances)[:COMPONENTS]
    return np.asarray(axes[:, leading] / np.sqrt(variances[leading].clip(0) + _RIDGE) / deviations[:, None])


def _deviations(spectra: Array) -> Array:
    """The standard deviation of each band, or 1 for a constant band."""
    deviations = spectra.std(axis=0, dtype=np.float64)
    return np.where(deviations > 0, deviations, 1)


@dataclass(frozen=True)
class Alteration:
    """A fitted IR-MAD.

    Attributes
    ----------
    mean, matrix
        They turn the ``components`` into MAD variates, each with a variance of 1 on unchanged ground.
    usual_magnitude
        The median magnitude of the scene, or of its unchanged ground if the fit ``is_trimmed``.
    is_trimmed
        Whether so much has changed that the fit rests only on the ground that is most alike on both dates.
    """

    components: Components
    mean: Array
    matrix: Array
    usual_magnitude: float = 1
    is_trimmed: bool = False

    @property
    def threshold(self) -> float:
        """Noise alone has a magnitude of about 1. Less means that the dates are copies, not that they are sharper."""
        return THRESHOLD_FACTOR * max(self.usual_magnitude, 1)

    def mean_square(self, components: Array) -> Array:
        """The χ² of (…, components) values, divided by its degrees of freedom."""
        return np.asarray(np.square((components - self.mean) @ self.matrix).mean(axis=-1))

    def magnitudes(self, neighbourhoods: Array) -> Array:
        return np.asarray(np.sqrt(self.mean_square(neighbourhoods).mean(axis=1)))


def fit_alteration(sample: SceneSample, earlier: Bands, later: Bands, seed: int) -> Alteration:
    """Fit IR-MAD on a sample of a cube that has the ``earlier`` bands and then the ``later`` ones."""
    centres = sample.spectra[:, None]
    adjacent = np.where(has_data(sample.adjacent)[..., None], sample.adjacent, centres)
    spectra = np.concatenate([centres, adjacent], axis=1)
    components = Components.learn(sample.spectra, len(earlier))
    neighbourhoods = components(spectra).astype(np.float64)

    spectra -= components.mean
    spectra /= _deviations(sample.spectra).astype(np.float32)
    standardised_dates = np.split(spectra, [len(earlier)], axis=2)
    is_kept = _without_most_featureless(standardised_dates)
    neighbourhoods = neighbourhoods[is_kept]

    differences = _plain_differences(standardised_dates, earlier, later)[is_kept]
    trimmed = _trimmed_fit(components, neighbourhoods, differences)
    if _has_much_changed(trimmed, neighbourhoods, seed):
        return trimmed
    return _reweighted_fit(components, neighbourhoods)


def _without_most_featureless(standardised_dates: list[Array]) -> Array:
    """Say which neighbourhoods to keep, so that featureless ground such as the sea is only a small part of them.

    It differs between the dates far less than any land does. If it set the standard, all land would count as changed.
    """
    is_featureless = np.ones(len(standardised_dates[0]), bool)
    for date in standardised_dates:
        texture = np.median(np.linalg.norm(date[:, 1:] - date[:, :1], axis=2), axis=1)
        is_featureless &= texture < _FEATURELESS_TEXTURE * np.quantile(texture, 0.9)
    allowed = _FEATURELESS_SHARE * np.count_nonzero(~is_featureless)
    return np.asarray(~is_featureless | (is_featureless.cumsum() <= allowed))


def _canonical_fit(components: Components, pixels: Array, weights: Array) -> Alteration:
    """One weighted canonical correlation analysis of (n, components) pixels."""
    covariance = np.cov(pixels.T, aweights=weights, ddof=0) + _RIDGE * np.eye(pixels.shape[1])
    split = components.earlier_count
    whiten_earlier = np.linalg.inv(np.linalg.cholesky(covariance[:split, :split]))
    whiten_later = np.linalg.inv(np.linalg.cholesky(covariance[split:, split:]))
    cross_covariance = whiten_earlier @ covariance[:split, split:] @ whiten_later.T
    earlier_axes, correlations, later_axes = np.linalg.svd(cross_covariance, full_matrices=False)
    differences = np.vstack([whiten_earlier.T @ earlier_axes, -whiten_later.T @ later_axes.T])
    variances = np.maximum(2 * (1 - correlations), _LEAST_VARIANCE)
    return Alteration(components, np.average(pixels, axis=0, weights=weights), differences / np.sqrt(variances))


def _reweighted_fit(components: Components, neighbourhoods: Array) -> Alteration:
    """Nielsen's fit, in which a pixel's weight is the chance that unchanged ground would have a larger χ²."""
    pixels = np.concatenate(neighbourhoods)
    weights = np.ones(len(pixels))
    for _ in range(_ROUNDS):
        fit = _canonical_fit(components, pixels, weights)
        degrees = fit.matrix.shape[1]
        weights = scipy.special.chdtrc(degrees, degrees * fit.mean_square(pixels))
    return replace(fit, usual_magnitude=float(np.median(fit.magnitudes(neighbourhoods))))


def _trimmed_fit(components: Components, neighbourhoods: Array, differences: Array) -> Alteration:
    """A fit on only the neighbourhoods that differ least, which holds even if most of the scene has changed.

    The first round goes by the given ``differences``, and each further one by the magnitudes of the round before.
    """
    for _ in range(_TRIMMED_ROUNDS):
        pixels = np.concatenate(neighbourhoods[differences <= np.quantile(differences, _TRIMMED_SHARE)])
        fit = _canonical_fit(components, pixels, np.ones(len(pixels)))
        differences = fit.magnitudes(neighbourhoods)
    # The usual magnitude is the median of those that lie below its own threshold. It is approached from below.
    usual = np.quantile(differences, _TRIMMED_SHARE / 2)
    for _ in range(_TRIMMED_ROUNDS):
        usual = np.median(differences[differences <= THRESHOLD_FACTOR * usual])
    return replace(fit, usual_magnitude=float(usual), is_trimmed=True)


def _plain_differences(standardised_dates: list[Array], earlier: Bands, later: Bands) -> Array:
    """How far each neighbourhood differs, band by band. It is 0 for all if the bands cannot be paired."""
    earlier_values, later_values = standardised_dates
    distances_nm = np.abs(np.subtract.outer(earlier.centres, later.centres))
    if not np.isnan(distances_nm).any():
        # Each band of the date with fewer is paired with the nearest of the other's.
        if len(earlier) <= len(later):
            later_values = later_values[..., distances_nm.argmin(axis=1)]
        else:
            earlier_values = earlier_values[..., distances_nm.argmin(axis=0)]
    if earlier_values.shape != later_values.shape:
        return np.zeros(len(earlier_values))
    return np.asarray(np.square(earlier_values - later_values).mean(axis=(1, 2)))


def _has_much_changed(fit: Alteration, neighbourhoods: Array, seed: int) -> bool:
    """Whether a fit finds change on much of the ground, and the two dates of that ground are indeed unrelated.

    On ground that is merely noisier than the rest, a pixel is still more like its own later date than like another's.
    """
    changed = neighbourhoods[fit.magnitudes(neighbourhoods) > fit.threshold, 0]
    if len(changed) <= _TRIMMED_SHARE * len(neighbourhoods):
        return False
    earlier, later = np.hsplit(changed, [fit.components.earlier_count])
    random_pairs = np.hstack([earlier, np.random.default_rng(seed).permutation(later)])
    return bool(np.median(fit.mean_square(changed)) >= _UNRELATED**2 * np.median(fit.mean_square(random_pairs)))


def map_magnitude(alteration: Alteration, both_dates: Cube, tile: int | None) -> Array:
    """Return the magnitude of change, (rows, columns) as float32. It is NaN where either date has no data.

    It is the root of the mean square of the MAD variates over 3 × 3 pixels. That would spread a strong change onto the
    pixels beside it, so a pixel whose own value is under half of that keeps its own.
    """
    grid = both_dates.grid
    mean_squares = DerivedCube(
        both_dates, lambda spectra: alteration.mean_square(alteration.components(spectra))[:, None], 1
    )
    magnitude = np.empty(grid.shape, np.float32)

    def fill(window: Window) -> None:
        with_halo = window.grown(1, grid.window)
        own = mean_squares.read(with_halo)[..., 0]
        is_valid = ~np.isnan(own)
        box = np.ones((3, 3))
        total = scipy.ndimage.correlate(np.nan_to_num(own), box, mode="constant")
        count = scipy.ndimage.correlate(is_valid.astype(np.float32), box, mode="constant")
        around = np.sqrt(total / count.clip(1))
        own = np.sqrt(own)
        magnitude[window.slices] = np.where(own >= around / 2, around, own)[window.within(with_halo).slices]

    each(fill, grid.window.tiles(tile or TILE, tile or TILE), "Comparing the dates")
    return magnitude
