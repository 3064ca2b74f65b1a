"""``glms-spatial``: GLMS (Zhao and Cui 2015) with its local structure taken from the image."""

import numpy as np
from scipy.linalg import eigh

from hsimap.core.arrays import Array
from hsimap.core.cube import has_data
from hsimap.core.sample import SceneSample
from hsimap.reducers.graph import geodesic_scatter, neighbour_graph, reconstruction_weights
from hsimap.reducers.projection import fix_signs, principal_axes

_NEIGHBOURS = 12
_LANDMARKS = 512


def glms_spatial_axes(sample: SceneSample, dims: int, seed: int) -> Array:
    """Find the directions in which the scene varies most, against how adjacent pixels disagree.

    These are the top eigenvectors of XᵀTX·a = λ(S + εI)a, scaled so that aᵀ(S + εI)a = 1. T holds the
    geodesic distances between spectra. S sums the outer products of what is left when a pixel is
    rebuilt from its 8 adjacent ones. Both matrices are divided by their traces.

    Parameters
    ----------
    sample
        Pixels with standardised bands.
    dims
        How many axes to keep, if the spectra span that many.

    Returns
    -------
    The axes as columns, (bands, dims).
    """
    distinct = np.unique(sample.spectra, axis=0).astype(np.float64)
    distinct -= distinct.mean(axis=0)
    span = principal_axes(distinct)
    points = distinct @ span
    bands = span.shape[1]

    landmarks = np.random.default_rng(seed).permutation(len(points))[: max(_LANDMARKS, 2 * bands)]
    spread = geodesic_scatter(points, neighbour_graph(points, _NEIGHBOURS), landmarks)
    residuals = _residuals(sample) @ span
    noise = residuals.T @ residuals if residuals.any() else np.eye(bands)

    _, axes = eigh(spread / np.trace(spread), noise / np.trace(noise) + 1e-5 / bands * np.eye(bands))
    return fix_signs(span @ axes[:, ::-1][:, :dims])


def _residuals(sample: SceneSample) -> Array:
    offsets = sample.adjacent - sample.spectra[:, None]
    # A resampled cube repeats pixels, and a copy would rebuild its original without any residual.
    present = has_data(offsets) & offsets.any(axis=2)
    offsets[~present] = 0
    usable = present.any(axis=1)
    weights = reconstruction_weights(offsets[usable], present[usable], regulariser=0.1)
    return np.einsum("nk,nkb->nb", weights, offsets[usable])
