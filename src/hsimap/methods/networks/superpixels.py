"""MDGCN's view of a scene: superpixels as the nodes of three graphs. No label shapes it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist
from skimage.segmentation import slic

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, DerivedCube, has_data
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Scaling, principal_axes
from hsimap.methods.networks import MOST_DEVIATIONS

_HOPS = (1, 2, 4)


@dataclass(frozen=True)
class Superpixels:
    """Each pixel's node (−1 at nodata); the nodes' features; the normalised graphs, (3, nodes, nodes)."""

    nodes: Array
    features: Array
    graphs: Array

    @classmethod
    def of(cls, cube: Cube, sample: SceneSample, count: int) -> Superpixels:
        scaling = Scaling.learn(sample.spectra)
        low, high = (scaling.undo(np.full(len(cube.bands), sign * MOST_DEVIATIONS, np.float32)) for sign in (-1, 1))
        cube = DerivedCube(cube, lambda spectra: spectra.clip(low, high), len(cube.bands))
        components = scaling.then(principal_axes(scaling(sample.spectra), 3)).of(cube).read()
        valid = has_data(components)
        segments = slic(
            np.nan_to_num(_unit_range(components)), count, 0.3, convert2lab=False, mask=None if valid.all() else valid
        )
        nodes = np.full(valid.shape, -1, np.int32)
        nodes[valid] = np.unique(segments[valid], return_inverse=True)[1]

        spectra = _unit_range(cube.read()).reshape(valid.size, -1)
        inside = np.flatnonzero(valid)
        features = np.stack([_weighted_mean(spectra[inside[pixels]]) for pixels in indices_by_key(nodes[valid])])
        return cls(nodes, features, _graphs(nodes, features))


def _unit_range(image: Array) -> Array:
    """Scale each band to [0, 1], in place. Standardising would drive the edge weights to zero."""
    image -= np.nanmin(image, axis=(0, 1))
    high = np.nanmax(image, axis=(0, 1))
    image /= np.where(high > 0, high, 1)
    return image


def _weighted_mean(spectra: Array) -> Array:
    distances = np.square(spectra - spectra.mean(axis=0)).sum(axis=1)
    return np.average(spectra, axis=0, weights=np.exp(-0.2 * (distances - distances.min())))


def _graphs(nodes: Array, features: Array) -> Array:
    size = len(features)
    sides = np.hstack([[nodes[:-1].ravel(), nodes[1:].ravel()], [nodes[:, :-1].ravel(), nodes[:, 1:].ravel()]])
    sides = sides[:, sides.min(axis=0) >= 0]
    touching = coo_array((np.ones(sides.shape[1]), tuple(sides)), shape=(size, size)).tocsr()
    hops = shortest_path(touching, directed=False, unweighted=True)
    likeness = np.exp(-0.2 * cdist(features, features, "sqeuclidean"))
    graphs = np.stack([likeness * ((hops > 0) & (hops <= reach)) + 15 * np.eye(size) for reach in _HOPS])
    root = graphs.sum(axis=2, keepdims=True) ** -0.5
    return (root * graphs * root.transpose(0, 2, 1)).astype(np.float32)
