"""Groups: patches of labelled pixels that are never divided between training and test.

The pixels of one patch are so alike that testing one on a model trained on another would flatter the model. So this
module finds the patches, and deals or samples labels with regard to them. Classes, groups and positions are arrays with
one entry for each labelled pixel.
"""

from collections.abc import Iterable

import numpy as np
import scipy

from hsimap.core.arrays import Array, indices_by_key, squared_distances

#: A pixel is near the labels if it lies within this many times their `group_spacing` of one.
NEAR_SPACINGS = 3
#: `group_spacing` measures from at most this many labelled pixels, to at most eight times as many.
_SPACING_PIXELS = 600


def find_groups(positions: Array, classes: Array, ties: Iterable[Array] = ()) -> Array:
    """Number the 8-connected patches of one class from 0, in the order of their first pixels. A pixel may recur.

    Each of ``ties`` holds a number for each pixel, or −1. Pixels with the same number are joined too.

    >>> positions, classes = np.array([[0, 0], [1, 1], [1, 2], [5, 5]]), np.array([0, 0, 1, 0])
    >>> find_groups(positions, classes).tolist(), find_groups(positions, classes, [np.array([7, -1, -1, 7])]).tolist()
    ([0, 0, 1, 2], [0, 0, 1, 0])
    """
    size = len(classes)
    if not size:
        return np.empty(0, np.int64)
    links = _touching_pairs(positions, classes)
    for numbers in ties:
        tied = np.flatnonzero(numbers >= 0)
        tied = tied[np.argsort(numbers[tied], kind="stable")]
        links.append(_equal_pairs(tied, numbers[tied]))
    starts = np.concatenate([first for first, _ in links])
    ends = np.concatenate([second for _, second in links])
    graph = scipy.sparse.coo_array((np.ones(len(starts), bool), (starts, ends)), shape=(size, size))
    _, groups = scipy.sparse.csgraph.connected_components(graph, directed=False)
    return groups.astype(np.int64)


def _touching_pairs(positions: Array, classes: Array) -> list[tuple[Array, Array]]:
    """Pair the indices of the pixels of one class that coincide or touch, without making an image of them."""
    # A key is a flat index into one image for each class. A spare row and column keep the edges from touching.
    height, width = positions.max(axis=0) + 2
    keys = (classes.astype(np.int64) * height + positions[:, 0]) * width + positions[:, 1]
    order = np.argsort(keys, kind="stable")
    sorted_keys = keys[order]
    pairs = [_equal_pairs(order, sorted_keys)]
    for offset in (1, width - 1, width, width + 1):  # to the right, and the three below
        found = np.searchsorted(sorted_keys, sorted_keys + offset).clip(max=len(keys) - 1)
        touching = sorted_keys[found] == sorted_keys + offset
        pairs.append((order[touching], order[found[touching]]))
    return pairs


def _equal_pairs(pixels: Array, sorted_keys: Array) -> tuple[Array, Array]:
    """Return each pixel that has the same key as the next, and that next one."""
    equal = sorted_keys[:-1] == sorted_keys[1:]
    return pixels[:-1][equal], pixels[1:][equal]


def split_by_class(classes: Array, groups: Array) -> list[Array]:
    """Return the indices of each group's pixels. Each class in a plot of several counts as a group of its own."""
    return indices_by_key(groups * (classes.max(initial=0) + 1) + classes)


def can_hold_out(classes: Array, groups: Array) -> Array:
    """Say which pixels may be held out. A group may not if it is the only one of some class, which could not train."""
    class_count = classes.max(initial=0) + 1
    pair_groups, pair_classes = np.divmod(np.unique(groups.astype(np.int64) * class_count + classes), class_count)
    groups_per_class = np.bincount(pair_classes)
    only_groups = pair_groups[groups_per_class[pair_classes] == 1]
    return ~np.isin(groups, only_groups)


def group_folds(classes: Array, groups: Array, most: int, rng: np.random.Generator) -> list[Array]:
    """Make up to ``most`` stratified folds of whole groups, and return the indices of each fold's pixels.

    The groups are shuffled, sorted by class, and dealt like cards. Those that cannot be held out are in no fold.
    """
    pixels = np.flatnonzero(can_hold_out(classes, groups))
    _, first_pixels, group_of_pixel = np.unique(groups[pixels], return_index=True, return_inverse=True)
    class_of_group = classes[pixels][first_pixels]
    shuffled = rng.permutation(len(first_pixels))
    dealing_order = shuffled[np.argsort(class_of_group[shuffled], kind="stable")]
    fold_of_group = np.argsort(dealing_order) % most
    return [pixels[fold] for fold in indices_by_key(fold_of_group[group_of_pixel])]


def thin(classes: Array, groups: Array, limit: int, rng: np.random.Generator) -> Array:
    """Return the sorted indices of at most ``limit`` pixels, spread over the classes and the groups within each.

    A class's share goes with the square root of its size, so rare classes keep most of their pixels. So does a group's.
    """
    if len(classes) <= limit:
        return np.arange(len(classes))
    # Pixels are taken by rising rank. The i-th of a set of n has the rank i / √n, which gives the set a share of √n.
    ranks = np.empty(len(classes))
    for pixels in indices_by_key(classes):
        shuffled = rng.permutation(pixels)
        ranks_in_class = np.empty(len(pixels))
        for group in indices_by_key(groups[shuffled]):
            ranks_in_class[group] = _square_root_ranks(len(group))
        ranks[shuffled[np.argsort(ranks_in_class, kind="stable")]] = _square_root_ranks(len(pixels))
    return np.sort(np.argsort(ranks, kind="stable")[:limit])


def _square_root_ranks(size: int) -> Array:
    return np.arange(size) / np.sqrt(size)


def group_spacing(positions: Array, groups: Array) -> float:
    """How far apart the groups lie: the upper quartile of the distances, in pixels, from a label to another group."""
    order = np.random.default_rng(0).permutation(len(groups))
    origins = order[:_SPACING_PIXELS]
    targets = order[: 8 * _SPACING_PIXELS]
    squared = squared_distances(positions[origins].astype(np.float64), positions[targets].astype(np.float64))
    squared[np.equal.outer(groups[origins], groups[targets])] = squared.max()
    to_nearest_group = np.sqrt(squared.min(axis=1))
    return max(1.0, float(np.quantile(to_nearest_group, 0.75)))
