"""The features of ``context``: GLMS features and principal components, of each layer of a stack by itself."""

from dataclasses import dataclass, replace

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Bands
from hsimap.core.layers import dates_of
from hsimap.core.scene_sample import SceneSample
from hsimap.features.image import glms_spatial_axes
from hsimap.features.projection import principal_axes


@dataclass(frozen=True)
class FeatureAxes:
    """``glms`` and ``pca`` are (bands, features). Each feature has a layer, and a weight in finding edges.

    That is 0 for a measurement such as a height, whose noise or slope would drown the edges of the image.
    """

    glms: Array
    pca: Array
    layers: Array
    edge_weights: Array


def feature_axes(standardised: SceneSample, bands: Bands, features: int, seed: int) -> FeatureAxes:
    """Several layers have equal variance, and up to twice the ``features`` together. The best for edges come first."""
    layers = [(some, light) for some, light in _layers(bands) if standardised.spectra[:, some].any()]
    if len(layers) == 1:
        return _of_one_layer(standardised, features, seed)
    sizes = np.array([len(some) for some, _ in layers])
    most = next(size for size in range(features, 0, -1) if size == 1 or sizes.clip(max=size).sum() <= 2 * features)
    parts, identity, any_light = [], np.eye(len(bands)), any(light for _, light in layers)
    for number, (some, light) in enumerate(layers):
        spectra, adjacent = standardised.spectra[:, some], standardised.adjacent[..., some]
        part = _of_one_layer(replace(standardised, spectra=spectra, adjacent=adjacent), most, seed)
        glms, pca = (axes / np.sqrt((spectra @ axes).var(axis=0).sum()) for axes in (part.glms, part.pca))
        edge_weights = part.edge_weights / np.linalg.norm(part.edge_weights) * (light or not any_light)
        parts.append((glms.T @ identity[some], pca.T @ identity[some], part.layers + number, edge_weights))
    glms, pca, numbers, edge_weights = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(-edge_weights, kind="stable")
    return FeatureAxes(glms[order].T, pca[order].T, numbers[order], edge_weights[order])


def _layers(bands: Bands) -> list[tuple[Array, bool]]:
    """The bands of each, and whether it is a spectrum. Parts of one spectrum are one layer, also from several files."""
    known = np.flatnonzero(~np.isnan(bands.centres))
    if len(bands.layers) == 1:
        return [(np.arange(len(bands)), True)]
    dates = [(known[date], True) for date in indices_by_key(dates_of(bands.centres[known]))] if len(known) else []
    others = [(np.setdiff1d(layer.bands, known), layer.is_spectrum) for layer in bands.layers]
    return [(some, light) for some, light in dates + others if len(some)]


def _of_one_layer(standardised: SceneSample, features: int, seed: int) -> FeatureAxes:
    spectra = standardised.spectra
    glms, pca = glms_spatial_axes(standardised, features, seed, variance=0), principal_axes(spectra, features)
    features = min(glms.shape[1], pca.shape[1])
    glms, pca = glms[:, :features], pca[:, :features]
    # Partial whitening: strong features count for more than weak ones, but do not drown them.
    spread = (spectra @ glms).std(axis=0)
    return FeatureAxes(
        glms / spread**0.6, pca / (spectra @ pca).std(axis=0) ** 0.3, np.zeros(features, np.int64), spread
    )
