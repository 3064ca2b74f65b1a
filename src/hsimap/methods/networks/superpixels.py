"""The input of the method ``mdgcn``: a scene's superpixels as the nodes of three graphs. No labels are used.

SLIC cuts the scene into superpixels by its first three principal components. A node's features are its superpixel's
mean spectrum. The graphs join nodes that are at most 1, 2 and 4 hops apart, where a hop goes to a touching superpixel.
An edge is the stronger, the more alike the two nodes' spectra are.
"""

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
from hsimap.methods.networks import MAX_DEVIATIONS

_MAX_HOPS = (1, 2, 4)  # of each graph
_COMPACTNESS = 0.3  # how much SLIC prefers square superpixels to ones that follow edges
_GAMMA = 0.2  # two spectra at the distance d have the similarity exp(−γd²)
_SELF_LOOP_WEIGHT = 15


@dataclass(frozen=True)
class Superpixels:
    """A scene as graphs.

    Attributes
    ----------
    nodes
        The number of each pixel's superpixel, (rows, columns), and −1 at nodata.
    features
        Each node's spectrum, (nodes, bands), with every band scaled to the range from 0 to 1.
    graphs
        The normalised adjacency matrices, (3, nodes, nodes).
    """

    nodes: Array
    features: Array
    graphs: Array

    @classmethod
    def of(cls, cube: Cube, sample: SceneSample, count: int) -> Superpixels:
        """Cut a cube into about ``count`` superpixels. The whole cube is read into memory."""
        scaling = Scaling.learn(sample.spectra)
        limit = np.full(len(cube.bands), MAX_DEVIATIONS, np.float32)
        low, high = scaling.undo(-limit), scaling.undo(limit)
        clipped = DerivedCube(cube, lambda spectra: spectra.clip(low, high), len(cube.bands))
        to_components = scaling.then(principal_axes(scaling(sample.spectra), 3))
        nodes = _segment(to_components.of(clipped).read(), count)

        spectra = _to_unit_range(clipped.read()).reshape(nodes.size, -1)
        valid_pixels = np.flatnonzero(nodes >= 0)
        pixels_by_node = [valid_pixels[indices] for indices in indices_by_key(nodes.ravel()[valid_pixels])]
        features = np.stack([_robust_mean(spectra[pixels]) for pixels in pixels_by_node])
        return cls(nodes, features, _adjacency_matrices(nodes, features))


def _segment(image: Array, count: int) -> Array:
    """Number an image's SLIC superpixels from 0, without gaps. Nodata gets −1."""
    valid = has_data(image)
    mask = None if valid.all() else valid
    segments = slic(np.nan_to_num(_to_unit_range(image)), count, _COMPACTNESS, convert2lab=False, mask=mask)
    nodes = np.full(valid.shape, -1, np.int32)
    nodes[valid] = np.unique(segments[valid], return_inverse=True)[1]
    return nodes


def _to_unit_range(image: Array) -> Array:
    """Scale each band to [0, 1], in place. Standardised bands would lie so far apart that the edges' weights vanish."""
    image -= np.nanmin(image, axis=(0, 1))
    high = np.nanmax(image, axis=(0, 1))
    image /= np.where(high > 0, high, 1)
    return image


def _robust_mean(spectra: Array) -> Array:
    """A mean of (n, bands) spectra, in which each counts by its similarity to their plain mean."""
    squared_distances = np.square(spectra - spectra.mean(axis=0)).sum(axis=1)
    weights = np.exp(-_GAMMA * (squared_distances - squared_distances.min()))  # the largest is 1, so not all underflow
    return np.average(spectra, axis=0, weights=weights)


def _adjacency_matrices(nodes: Array, features: Array) -> Array:
    """Each graph's matrix A with self-loops, normalised as D^−½ A D^−½, where D holds the sums of its rows."""
    hops = _hops_between(nodes, len(features))
    similarity = np.exp(-_GAMMA * cdist(features, features, "sqeuclidean"))
    self_loops = _SELF_LOOP_WEIGHT * np.eye(len(features))
    graphs = np.stack([similarity * ((hops > 0) & (hops <= max_hops)) + self_loops for max_hops in _MAX_HOPS])
    inverse_roots = graphs.sum(axis=2, keepdims=True) ** -0.5
    return (inverse_roots * graphs * inverse_roots.transpose(0, 2, 1)).astype(np.float32)


def _hops_between(nodes: Array, node_count: int) -> Array:
    """The least number of hops from each superpixel to each other, (nodes, nodes)."""
    vertical_pairs = [nodes[:-1].ravel(), nodes[1:].ravel()]
    horizontal_pairs = [nodes[:, :-1].ravel(), nodes[:, 1:].ravel()]
    pairs = np.hstack([vertical_pairs, horizontal_pairs])  # the nodes of all adjacent pixels, (2, pairs)
    pairs = pairs[:, pairs.min(axis=0) >= 0]
    touching = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(node_count, node_count)).tocsr()
    return shortest_path(touching, directed=False, unweighted=True)
