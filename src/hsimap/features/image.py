"""The two reducers that need an image: both weigh a scene's spread against how adjacent pixels disagree."""

import numpy as np
from scipy.linalg import eigh

from hsimap.core.arrays import Array
from hsimap.core.cube import has_data
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample
from hsimap.features.graph import NEIGHBOURS, Graph
from hsimap.features.neighbours import blocks
from hsimap.features.projection import MANY_BANDS, fix_signs, principal_axes
from hsimap.features.structures import LANDMARKS, geodesic_scatter, reconstruction_weights

_SEARCHED_AXES = 200


def glms_spatial_axes(sample: SceneSample, dims: int, seed: int, variance: float = 1) -> Array:
    """GLMS (Zhao and Cui 2015) with its local structure taken from the image.

    These are the top eigenvectors of (XᵀTX + XᵀX)·a = λ(S + εI)a, scaled so that aᵀ(S + εI)a = 1. T holds
    the geodesic distances between spectra. S sums the outer products of what is left when a pixel is
    rebuilt from its 8 adjacent ones. The three matrices are divided by their traces.

    Of over 512 bands, the axes are sought among the first 200 principal components.

    Parameters
    ----------
    sample
        Pixels with standardised bands.
    dims
        How many axes to keep, if the spectra span that many.
    variance
        The weight of XᵀX. XᵀTX goes with its square, and so misses faint directions, which a classifier of
        single pixels needs. One that sees a pixel's surroundings does as well without them.

    Returns
    -------
    The axes as columns, (bands, dims).
    """
    distinct = np.unique(sample.spectra, axis=0).astype(np.float64)
    distinct -= distinct.mean(axis=0)
    span = principal_axes(distinct, max(_SEARCHED_AXES, dims) if distinct.shape[1] > MANY_BANDS else None)
    points = distinct @ span

    landmarks = np.random.default_rng(seed).permutation(len(points))[: max(LANDMARKS, 2 * span.shape[1])]
    spread = geodesic_scatter(points, Graph.of(points, NEIGHBOURS).joined(), landmarks)
    spread = spread / np.trace(spread) + variance * points.T @ points / np.sum(points**2)
    parts = blocks(len(sample.spectra), 4 * sample.adjacent[0].size)
    residuals = np.concatenate(each(lambda rows: _residuals(*sample_offsets(sample, rows)), parts))
    return _against_noise(spread, residuals @ span, span, dims)


def _residuals(offsets: Array, present: Array) -> Array:
    present = present | ~present.any(axis=1, keepdims=True)  # a lone pixel has offsets of zero, and so no residual
    return np.einsum("nk,nkb->nb", reconstruction_weights(offsets, present, regulariser=0.1), offsets)


def mnf_axes(sample: SceneSample, dims: int, seed: int) -> Array:
    """Minimum noise fraction (Green et al. 1988), scaled so that each feature's noise has variance 1.

    The noise is half the covariance of the differences between a pixel and those to its right and below.
    """
    centred = sample.spectra - sample.spectra.mean(axis=0, dtype=np.float64)
    span = principal_axes(centred)
    points = centred @ span
    offsets, present = sample_offsets(sample)
    differences = offsets[:, :2][present[:, :2]] @ span
    axes = _against_noise(points.T @ points, differences, span, dims)
    return axes / np.sqrt(np.sum(differences**2) / (2 * len(differences)))


def sample_offsets(sample: SceneSample, rows: slice = slice(None)) -> tuple[Array, Array]:
    """Adjacent minus sampled pixel, (n, 8, bands), and which of those count. The others are zero."""
    offsets = sample.adjacent[rows] - sample.spectra[rows, None]
    # A resampled cube repeats pixels, and a copy says nothing of the noise.
    present = has_data(offsets) & offsets.any(axis=2)
    offsets[~present] = 0
    return offsets, present


def _against_noise(spread: Array, residuals: Array, span: Array, dims: int) -> Array:
    """``spread`` and ``residuals`` are in the coordinates of ``span``; the axes are in bands."""
    identity = np.eye(len(spread))
    noise = residuals.T @ residuals if residuals.any() else identity
    _, axes = eigh(spread / np.trace(spread), noise / np.trace(noise) + 1e-5 / len(identity) * identity)
    return fix_signs(span @ axes[:, ::-1][:, :dims])
