"""Exact nearest neighbours among spectra, without an n×n matrix.

Candidates are ranked by ‖q‖² − 2·p·q, which takes one matrix product. That is the squared distance from a point p to a
candidate q, less ‖p‖², which is the same for all of p's candidates.
"""

import numpy as np

from hsimap.core.arrays import Array, chunks
from hsimap.core.parallel import each

#: The most points in a leaf of the k-d tree.
_LEAF_SIZE = 400
#: The tree is built on this many leading coordinates.
_TREE_AXES = 8
_VALUES_AT_ONCE = 1_000_000


def blocks(rows: int, width: int) -> list[slice]:
    """Cut ``rows`` rows of ``width`` values each into slices that take a few megabytes."""
    return chunks(rows, max(1, _VALUES_AT_ONCE // width))


def nearest(points: Array, among: Array, count: int) -> tuple[Array, Array]:
    """Find the ``count`` rows of ``among`` nearest each point. Return their indices and distances, in no order."""
    squared_norms = np.einsum("ij,ij->i", among, among)
    found = []
    for rows in blocks(len(points), len(among)):
        order = np.argpartition(squared_norms - 2 * points[rows] @ among.T, count - 1)
        found.append(order[:, :count].copy())  # a view would keep the whole block in memory
    indices = np.concatenate(found)
    return indices, _distances(points, among, indices)


def nearest_others(points: Array, count: int, parts: Array | None = None) -> tuple[Array, Array]:
    """Find each point's ``count`` nearest among the others. Return their indices and distances, both (n, count).

    If ``parts`` gives each point a number, its neighbours are sought only among the points with another number.

    The points are sorted into the leaves of a k-d tree by their leading coordinates, and a leaf is skipped if its
    bounding box lies beyond the neighbours found so far. The result is always exact. It comes soonest on principal
    axes, where those coordinates hold most of each distance.
    """
    leaves = _kd_leaves(points[:, :_TREE_AXES], np.arange(len(points)))
    leaf_points = [points[leaf] for leaf in leaves]
    squared_norms = [np.einsum("ij,ij->i", block, block) for block in leaf_points]
    box_lows = np.array([block[:, :_TREE_AXES].min(axis=0) for block in leaf_points])
    box_highs = np.array([block[:, :_TREE_AXES].max(axis=0) for block in leaf_points])

    def search(leaf: int) -> Array:
        """Find the neighbours of all the points in one leaf, visiting the nearest leaves first."""
        leading = leaf_points[leaf][:, None, :_TREE_AXES]
        squared_to_boxes = np.square(leading - leading.clip(box_lows, box_highs)).sum(axis=2)  # (points, leaves)
        minus_twice = -2 * leaf_points[leaf]
        found = np.zeros((len(minus_twice), count), np.int64)
        found_scores = np.full(found.shape, np.inf)  # a score is ‖q‖² − 2·p·q
        worst_scores = np.full(len(found), np.inf)
        for other in np.argsort(squared_to_boxes.mean(axis=0)):
            rows = np.flatnonzero(squared_to_boxes[:, other] - squared_norms[leaf] <= worst_scores)
            if not len(rows):
                continue
            scores = minus_twice[rows] @ leaf_points[other].T
            scores += squared_norms[other]
            if parts is not None:
                scores[parts[leaves[leaf][rows], None] == parts[leaves[other]]] = np.inf
            elif other == leaf:
                scores[np.arange(len(rows)), rows] = np.inf
            improves = scores.min(axis=1) < worst_scores[rows]
            rows = rows[improves]
            found[rows], found_scores[rows] = _keep_best(
                found[rows], found_scores[rows], leaves[other], scores[improves]
            )
            worst_scores[rows] = found_scores[rows].max(axis=1)
        return np.sort(found, axis=1)

    indices = np.empty((len(points), count), np.int64)
    indices[np.concatenate(leaves)] = np.concatenate(each(search, range(len(leaves))))
    return indices, _distances(points, points, indices)


def _keep_best(found: Array, found_scores: Array, candidates: Array, candidate_scores: Array) -> tuple[Array, Array]:
    """Merge (n, k) neighbours with m further candidates, scored (n, m). Return the k lowest, and their scores."""
    count = found.shape[1]
    scores = np.hstack([found_scores, candidate_scores])
    kept = np.argpartition(scores, count - 1)[:, :count]
    if_found = np.take_along_axis(found, kept.clip(max=count - 1), axis=1)
    if_candidate = candidates[(kept - count).clip(min=0)]
    return np.where(kept < count, if_found, if_candidate), np.take_along_axis(scores, kept, axis=1)


def _kd_leaves(coordinates: Array, indices: Array) -> list[Array]:
    """Halve some points across their widest spread, again and again. Return the indices in each small piece."""
    if len(indices) <= _LEAF_SIZE:
        return [indices]
    values = coordinates[indices]
    widest_axis = values.var(axis=0).argmax()
    lower, upper = np.array_split(indices[np.argsort(values[:, widest_axis], kind="stable")], 2)
    return _kd_leaves(coordinates, lower) + _kd_leaves(coordinates, upper)


def _distances(points: Array, among: Array, indices: Array) -> Array:
    """Measure the distances to the chosen rows by subtraction, since a matrix product loses short ones to rounding."""
    squared = np.empty(indices.shape)
    for rows in chunks(len(points), 64):
        offsets = among[indices[rows]]
        offsets -= points[rows, None]
        squared[rows] = np.einsum("nkb,nkb->nk", offsets, offsets)
    return np.sqrt(squared)
