"""Where to put the first labels of a scene, before there is any map."""

from dataclasses import dataclass

import numpy as np
from sklearn.cluster import KMeans

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.scene_sample import sample_scene
from hsimap.features.projection import Scaling, principal_axes

# One sample looks into a few hundred small windows, which on a large scene would miss a rare cover.
_SAMPLES, _SAMPLE_SIZE = 3, 3000
_AXES, _WHITENING = 10, 0.3
_MOST_CLUSTERS = 60
_PURITY = 3


@dataclass(frozen=True)
class _Candidates:
    """Pixels and their spectra on a few axes.

    ``unevenness`` is the mean squared distance to the spectra of the adjacent pixels. ``mixing`` is on the same scale,
    and high where a spectrum lies between two of those. It tells an edge from a small or rough cover, such as a roof.
    """

    positions: Array
    features: Array
    unevenness: Array
    mixing: Array


def first_points(cube: Cube, count: int, seed: int) -> tuple[Array, Array]:
    """Choose up to ``count`` pixels, (n, 2), and give the cluster of each, from 1 for the largest.

    A sample of the scene is clustered by k-means, in which mixed pixels count for little. Each cluster gives a pixel
    that is typical of it, lies in even ground, and is far from the others and from the image's edge.
    """
    candidates = _candidates(cube, seed)
    positions, features, unevenness = candidates.positions, candidates.features, candidates.unevenness
    usual = _typical(unevenness)
    weights = 1 / (1 + unevenness / usual) / (1 + candidates.mixing / usual) ** _PURITY
    cluster_count = min(count, _MOST_CLUSTERS, len(np.unique(features, axis=0)))
    means = KMeans(cluster_count, n_init=3, random_state=seed).fit(features, sample_weight=weights)
    sizes = np.bincount(means.labels_, minlength=cluster_count)
    off_centre = np.square(features - means.cluster_centers_[means.labels_]).sum(axis=1)
    by_size = np.argsort(-sizes, kind="stable")
    clusters, sizes = np.argsort(by_size)[means.labels_], sizes[by_size]

    room = len(np.unique(positions * 32 // cube.grid.shape, axis=0)) / 32**2 * np.prod(cube.grid.shape) / count
    gaps = (2.0 * np.minimum(positions + 1, cube.grid.shape - positions).min(axis=1)) ** 2
    chosen: list[int] = []
    taken, free = np.zeros(cluster_count), np.ones(len(positions), bool)
    while len(chosen) < count and free.any():
        # Each cluster once, and then by the square root of its size.
        turn = np.where(np.bincount(clusters[free], minlength=cluster_count), taken / np.sqrt(sizes.clip(1)), np.inf)
        in_cluster = np.flatnonzero(free & (clusters == turn.argmin()))
        fault = unevenness[in_cluster] + off_centre[in_cluster]
        spread = gaps[in_cluster] / (gaps[in_cluster] + room)
        chosen.append(best := in_cluster[(spread / (1 + fault / _typical(fault)) ** _PURITY).argmax()])
        taken[clusters[best]] += 1
        distances = np.square(positions - positions[best]).sum(axis=1)
        gaps, free = np.minimum(gaps, distances), free & (distances > 2)  # points that touch cannot test each other
    return positions[chosen], clusters[chosen] + 1


def _typical(values: Array) -> float:
    """Never 0, even in an image without noise."""
    return float(max(np.median(values), 1e-3 * values.mean(), 1e-12))


def _candidates(cube: Cube, seed: int) -> _Candidates:
    found = []
    for number in range(_SAMPLES):
        sample = sample_scene(cube, _SAMPLES * seed + number, _SAMPLE_SIZE)
        if not number:
            scaling = Scaling.learn(sample.spectra, together=cube.reduced)
            axes = principal_axes(standardised := scaling(sample.spectra), _AXES)
            axes = axes / (standardised @ axes).std(axis=0) ** _WHITENING
        features = scaling(sample.spectra) @ axes
        steps = scaling(sample.adjacent) @ axes.astype(np.float32) - features[:, None]
        lengths, known_steps = np.square(steps).sum(axis=2), np.nan_to_num(steps)
        mixing = (-known_steps @ known_steps.mT).max(axis=(1, 2)).clip(min=0)
        # Beside nodata lie the fringes of clouds, so a missing neighbour counts as an edge.
        edge = np.percentile(lengths[np.isfinite(lengths)], 95) if np.isfinite(lengths).any() else 1
        found.append((sample.positions, features, np.nan_to_num(lengths, nan=edge).mean(axis=1), mixing))
    columns = [np.concatenate(parts) for parts in zip(*found, strict=True)]
    once = np.unique(cube.origins(columns[0]), return_index=True)[1]
    return _Candidates(*(column[once] for column in columns))
