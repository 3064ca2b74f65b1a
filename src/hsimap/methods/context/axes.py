"""The two linear projections with which the method ``context`` reduces a spectrum: GLMS and principal components.

Both are learned from a sample of the scene, without labels. In a stack, such as two dates and a height model, each
layer is reduced by itself, so that a layer with many bands cannot drown one with few.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Bands
from hsimap.core.layers import dates_of
from hsimap.core.scene_sample import SceneSample
from hsimap.features.image import glms_spatial_axes
from hsimap.features.projection import principal_axes

# A feature is divided by its standard deviation to this power. So strong features count for more than weak ones, but do
# not drown them. A power of 1 would whiten them fully.
_GLMS_WHITENING = 0.6
_PCA_WHITENING = 0.3


@dataclass(frozen=True)
class FeatureAxes:
    """The axes that standardised spectra are projected on.

    Attributes
    ----------
    glms, pca
        The axes of the GLMS features and of the principal components. Both are (bands, features).
    layers
        For each feature, the number of the layer that it comes from.
    edge_weights
        How much each GLMS feature counts in finding edges. It is 0 for a layer that is no spectrum, such as a height,
        whose noise or slope would drown the edges of the image.
    """

    glms: Array
    pca: Array
    layers: Array
    edge_weights: Array


class _Layer(NamedTuple):
    bands: Array
    is_spectrum: bool


def feature_axes(standardised: SceneSample, bands: Bands, feature_count: int, seed: int) -> FeatureAxes:
    """Learn the axes from a standardised sample of the scene.

    A stack gets up to twice ``feature_count`` features in all, and each of its layers the same total variance. Its
    features are sorted by falling edge weight.
    """
    layers = [layer for layer in _layers_of(bands) if standardised.spectra[:, layer.bands].any()]  # none is constant
    if len(layers) == 1:
        return _learn_axes(standardised, feature_count, seed)

    count_per_layer = _features_per_layer(layers, feature_count)
    has_spectra = any(layer.is_spectrum for layer in layers)
    parts = []
    for number, layer in enumerate(layers):
        part = _axes_of_layer(standardised, layer.bands, count_per_layer, seed)
        guides_edges = layer.is_spectrum or not has_spectra
        parts.append(replace(part, layers=part.layers + number, edge_weights=part.edge_weights * guides_edges))

    edge_weights = np.concatenate([part.edge_weights for part in parts])
    order = np.argsort(-edge_weights, kind="stable")
    return FeatureAxes(
        glms=np.concatenate([part.glms.T for part in parts])[order].T,
        pca=np.concatenate([part.pca.T for part in parts])[order].T,
        layers=np.concatenate([part.layers for part in parts])[order],
        edge_weights=edge_weights[order],
    )


def _layers_of(bands: Bands) -> list[_Layer]:
    """Divide a cube's bands into layers.

    Bands with wavelengths make one layer for each date, even if a date's spectrum comes from several files. The other
    bands stay in the layers that they were stacked as.
    """
    if len(bands.layers) == 1:
        return [_Layer(np.arange(len(bands)), is_spectrum=True)]
    with_wavelength = np.flatnonzero(~np.isnan(bands.centres))
    layers = []
    if len(with_wavelength):
        dates = dates_of(bands.centres[with_wavelength])
        layers += [_Layer(with_wavelength[of_date], is_spectrum=True) for of_date in indices_by_key(dates)]
    layers += [_Layer(np.setdiff1d(stacked.bands, with_wavelength), stacked.is_spectrum) for stacked in bands.layers]
    return [layer for layer in layers if len(layer.bands)]


def _features_per_layer(layers: list[_Layer], feature_count: int) -> int:
    """The highest limit on a layer's features that keeps the total within twice ``feature_count``. It is at least 1."""
    band_counts = np.array([len(layer.bands) for layer in layers])
    limit = feature_count
    while limit > 1 and band_counts.clip(max=limit).sum() > 2 * feature_count:
        limit -= 1
    return limit


def _axes_of_layer(standardised: SceneSample, layer_bands: Array, feature_count: int, seed: int) -> FeatureAxes:
    """Learn axes that are 0 outside one layer's bands. The features' variances sum to 1, as do the squared weights."""
    spectra = standardised.spectra[:, layer_bands]
    layer_sample = replace(standardised, spectra=spectra, adjacent=standardised.adjacent[..., layer_bands])
    learned = _learn_axes(layer_sample, feature_count, seed)
    to_all_bands = np.eye(standardised.spectra.shape[1])[layer_bands]

    def normalised(axes: Array) -> Array:
        total_variance = (spectra @ axes).var(axis=0).sum()
        return ((axes / np.sqrt(total_variance)).T @ to_all_bands).T

    edge_weights = learned.edge_weights / np.linalg.norm(learned.edge_weights)
    return FeatureAxes(normalised(learned.glms), normalised(learned.pca), learned.layers, edge_weights)


def _learn_axes(standardised: SceneSample, feature_count: int, seed: int) -> FeatureAxes:
    """Learn the axes of all the sample's bands as one layer. A feature's edge weight is its standard deviation."""
    spectra = standardised.spectra
    glms = glms_spatial_axes(standardised, feature_count, seed, variance=0)
    pca = principal_axes(spectra, feature_count)
    count = min(glms.shape[1], pca.shape[1])
    glms = glms[:, :count]
    pca = pca[:, :count]
    glms_deviations = (spectra @ glms).std(axis=0)
    pca_deviations = (spectra @ pca).std(axis=0)
    return FeatureAxes(
        glms=glms / glms_deviations**_GLMS_WHITENING,
        pca=pca / pca_deviations**_PCA_WHITENING,
        layers=np.zeros(count, np.int64),
        edge_weights=glms_deviations,
    )
