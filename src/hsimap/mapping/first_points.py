"""Where to put the first labels of a scene, before there is any map.

A sample of the scene's spectra is clustered by k-means, in which mixed pixels count for little. The clusters then take
turns to give a point. Each gives a pixel that is typical of it, lies in homogeneous ground, and is far from the points
chosen so far and from the image's edge.
"""

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Grid
from hsimap.core.process_state import single_threaded_blas
from hsimap.core.scene_sample import SceneSample, sample_scene
from hsimap.features.projection import Scaling, principal_axes

#: One sample looks into a few hundred small windows, which on a large scene would miss a rare cover. So we join some.
_SAMPLES = 3
_SAMPLE_SIZE = 3000  # pixels
_PRINCIPAL_COMPONENTS = 10
#: Each component is divided by this power of its standard deviation. 1 would whiten them fully.
_WHITENING_POWER = 0.3
_MAX_CLUSTERS = 60
#: The higher this is, the more a pure pixel is preferred to a mixed or untypical one.
_PURITY_POWER = 3
#: The area with data is estimated on a coarse grid with this many cells each way.
_COARSE_CELLS = 32


@dataclass(frozen=True)
class _Candidates:
    """The pixels from which the points are chosen.

    Attributes
    ----------
    positions
        Rows and columns, (n, 2).
    features
        Their leading principal components, (n, components).
    heterogeneity
        The mean squared distance from a pixel's features to those of the eight around it.
    mixing
        On the same scale, and high where a pixel's features lie between those of two neighbours. It tells an edge
        from a cover that is small or rough, such as a roof.
    """

    positions: Array
    features: Array
    heterogeneity: Array
    mixing: Array


def first_points(cube: Cube, count: int, seed: int) -> tuple[Array, Array]:
    """Choose up to ``count`` pixels. Return their rows and columns, (n, 2), and their clusters, 1 being the largest."""
    candidates = _sample_candidates(cube, seed)
    cluster_count = min(count, _MAX_CLUSTERS, len(np.unique(candidates.features, axis=0)))
    clusters, squared_to_centre = _cluster(candidates, cluster_count, seed)
    impurity = candidates.heterogeneity + squared_to_centre
    chosen = _choose(candidates.positions, clusters, impurity, cube.grid, count)
    return candidates.positions[chosen], clusters[chosen] + 1


def _sample_candidates(cube: Cube, seed: int) -> _Candidates:
    measured = []
    for number in range(_SAMPLES):
        sample = sample_scene(cube, _SAMPLES * seed + number, _SAMPLE_SIZE)
        if number == 0:  # all the samples are projected as the first is
            scaling = Scaling.learn(sample.spectra, together=cube.reduced)
            axes = _partly_whitened_axes(scaling(sample.spectra))
        measured.append(_measure(sample, scaling, axes))
    positions = np.concatenate([part.positions for part in measured])
    _, distinct = np.unique(cube.origins(positions), return_index=True)
    return _Candidates(
        positions[distinct],
        np.concatenate([part.features for part in measured])[distinct],
        np.concatenate([part.heterogeneity for part in measured])[distinct],
        np.concatenate([part.mixing for part in measured])[distinct],
    )


def _partly_whitened_axes(standardised: Array) -> Array:
    axes = principal_axes(standardised, _PRINCIPAL_COMPONENTS)
    return axes / (standardised @ axes).std(axis=0) ** _WHITENING_POWER


def _measure(sample: SceneSample, scaling: Scaling, axes: Array) -> _Candidates:
    features = scaling(sample.spectra) @ axes
    offsets = scaling(sample.adjacent) @ axes.astype(np.float32) - features[:, None]  # (n, 8, components)

    # Beside nodata lie the fringes of clouds, so a missing neighbour counts as a sharp edge.
    squared_distances = np.square(offsets).sum(axis=2)
    known = squared_distances[np.isfinite(squared_distances)]
    sharp_edge = np.percentile(known, 95) if len(known) else 1
    heterogeneity = np.nan_to_num(squared_distances, nan=sharp_edge).mean(axis=1)

    # If a pixel lies between two neighbours, the offsets to them are opposed, and their dot product is negative.
    offsets = np.nan_to_num(offsets)
    mixing = (-offsets @ offsets.mT).max(axis=(1, 2)).clip(min=0)
    return _Candidates(sample.positions, features, heterogeneity, mixing)


def _cluster(candidates: _Candidates, count: int, seed: int) -> tuple[Array, Array]:
    """Return each candidate's cluster, from 0 for the largest, and its squared distance to that cluster's centre."""
    from sklearn.cluster import KMeans  # only here, since it is slow to load and the app's start must not wait for it

    usual = _positive_median(candidates.heterogeneity)
    weights = 1 / (1 + candidates.heterogeneity / usual) / (1 + candidates.mixing / usual) ** _PURITY_POWER
    with single_threaded_blas():  # which now finds the libraries that came with it
        k_means = KMeans(count, n_init=3, random_state=seed).fit(candidates.features, sample_weight=weights)
    squared_to_centre = np.square(candidates.features - k_means.cluster_centers_[k_means.labels_]).sum(axis=1)
    largest_first = np.argsort(-np.bincount(k_means.labels_, minlength=count), kind="stable")
    rank_by_size = np.argsort(largest_first)
    return rank_by_size[k_means.labels_], squared_to_centre


def _choose(positions: Array, clusters: Array, impurity: Array, grid: Grid, count: int) -> list[int]:
    """Return the indices of up to ``count`` candidates, chosen one at a time."""
    occupied_cells = len(np.unique(positions * _COARSE_CELLS // grid.shape, axis=0))
    area_per_point = occupied_cells / _COARSE_CELLS**2 * np.prod(grid.shape) / count
    # A gap is the distance to the nearest chosen point. At first it is that to the pixel's mirror image in the edge.
    to_edge = np.minimum(positions + 1, grid.shape - positions).min(axis=1)
    squared_gaps = (2.0 * to_edge) ** 2

    cluster_sizes = np.bincount(clusters)
    points_given = np.zeros(len(cluster_sizes))
    is_free = np.ones(len(positions), bool)
    chosen: list[int] = []
    while len(chosen) < count and is_free.any():
        # Each cluster gives one point, and then more in proportion to the square root of its size.
        has_free_pixels = np.bincount(clusters[is_free], minlength=len(cluster_sizes)) > 0
        cluster = np.where(has_free_pixels, points_given / np.sqrt(cluster_sizes.clip(1)), np.inf).argmin()
        members = np.flatnonzero(is_free & (clusters == cluster))

        isolation = squared_gaps[members] / (squared_gaps[members] + area_per_point)  # from 0 to 1
        relative_impurity = impurity[members] / _positive_median(impurity[members])
        best = members[(isolation / (1 + relative_impurity) ** _PURITY_POWER).argmax()]
        chosen.append(best)
        points_given[cluster] += 1

        squared_to_best = np.square(positions - positions[best]).sum(axis=1)
        squared_gaps = np.minimum(squared_gaps, squared_to_best)
        is_free &= squared_to_best > 2  # points that touch cannot test each other
    return chosen


def _positive_median(values: Array) -> float:
    """The median, kept above 0 even in an image without noise, so that we can divide by it."""
    return float(max(np.median(values), 1e-3 * values.mean(), 1e-12))
