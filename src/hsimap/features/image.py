"""The two reducers that need an image, and not just its spectra: spatial GLMS, and the minimum noise fraction.

Both seek the axes with the highest ratio of signal to noise. The signal is how the scene's spectra spread, and the
noise is how a pixel differs from the adjacent ones.
"""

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

#: Of very many bands, the axes are sought among this many principal components.
_SEARCHED_AXES = 200


def glms_spatial_axes(sample: SceneSample, dims: int, seed: int, variance: float = 1) -> Array:
    """GLMS with its local structure taken from the image. `hsimap.GLMS` cites the paper.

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
    seed
        It seeds the choice of the spectra from which geodesics are measured.
    variance
        The weight of XᵀX. XᵀTX goes with its square, and so misses faint directions, which a classifier of
        single pixels needs. One that sees a pixel's surroundings does as well without them.

    Returns
    -------
    The axes as columns, (bands, dims).
    """
    distinct = np.unique(sample.spectra, axis=0).astype(np.float64)
    distinct -= distinct.mean(axis=0)
    searched_axes = max(_SEARCHED_AXES, dims) if distinct.shape[1] > MANY_BANDS else None
    span = principal_axes(distinct, searched_axes)
    points = distinct @ span

    landmark_count = max(LANDMARKS, 2 * span.shape[1])
    landmarks = np.random.default_rng(seed).permutation(len(points))[:landmark_count]
    global_scatter = geodesic_scatter(points, Graph.of(points, NEIGHBOURS).joined(), landmarks)
    signal = global_scatter / np.trace(global_scatter) + variance * points.T @ points / np.sum(points**2)

    row_blocks = blocks(len(sample.spectra), 4 * sample.adjacent[0].size)
    residuals = np.concatenate(each(lambda rows: _reconstruction_residuals(sample, rows), row_blocks))
    return _highest_signal_to_noise(signal, residuals @ span, span, dims)


def _reconstruction_residuals(sample: SceneSample, rows: slice) -> Array:
    """What is left of some sampled pixels, (n, bands), when each is rebuilt from its adjacent ones."""
    offsets, present = sample_offsets(sample, rows)
    present |= ~present.any(axis=1, keepdims=True)  # a lone pixel has offsets of zero, and so no residual
    weights = reconstruction_weights(offsets, present, regulariser=0.1)
    return np.einsum("nk,nkb->nb", weights, offsets)


def mnf_axes(sample: SceneSample, dims: int, seed: int) -> Array:
    """Return the axes, (bands, dims), of the minimum noise fraction (Green et al. 1988).

    The noise is half the covariance of the differences between a pixel and those to its right and below. The axes are
    scaled so that each feature's noise has variance 1. Nothing is random, so ``seed`` is not used.
    """
    centred = sample.spectra - sample.spectra.mean(axis=0, dtype=np.float64)
    span = principal_axes(centred)
    points = centred @ span
    offsets, present = sample_offsets(sample)
    differences = offsets[:, :2][present[:, :2]] @ span
    axes = _highest_signal_to_noise(points.T @ points, differences, span, dims)
    return axes / np.sqrt(np.sum(differences**2) / (2 * len(differences)))


def sample_offsets(sample: SceneSample, rows: slice = slice(None)) -> tuple[Array, Array]:
    """Return each adjacent pixel minus its sampled one, (n, 8, bands), and which of those are present, (n, 8).

    An offset is absent, and zero, where the adjacent pixel is nodata or an exact copy.
    """
    offsets = sample.adjacent[rows] - sample.spectra[rows, None]
    # A resampled cube repeats pixels, and a copy says nothing of the noise.
    present = has_data(offsets) & offsets.any(axis=2)
    offsets[~present] = 0
    return offsets, present


def _highest_signal_to_noise(signal: Array, residuals: Array, span: Array, dims: int) -> Array:
    """Return the top eigenvectors, (bands, dims), of signal·a = λ·noise·a, where noise is the residuals' scatter.

    The square matrix ``signal`` and the rows of ``residuals`` are in the coordinates of the principal axes ``span``.
    """
    identity = np.eye(len(signal))
    noise = residuals.T @ residuals if residuals.any() else identity
    ridge = 1e-5 / len(identity) * identity
    _, eigenvectors = eigh(signal / np.trace(signal), noise / np.trace(noise) + ridge)  # in rising order
    return fix_signs(span @ eigenvectors[:, ::-1][:, :dims])
