"""The array type of the package, and the few array operations that many of its modules share."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def indices_by_key(keys: Array) -> list[Array]:
    """Return the indices at which each distinct key occurs, in the order of the keys.

    >>> indices_by_key(np.array([7, 3, 7]))
    [array([1]), array([0, 2])]
    """
    if not len(keys):
        return []
    order = np.argsort(keys, kind="stable")
    changes = np.flatnonzero(np.diff(keys[order])) + 1
    bounds = [0, *changes.tolist(), len(keys)]
    return [order[start:stop] for start, stop in pairwise(bounds)]  # several times as quick as numpy.split


def ceil_divide(dividend: int, divisor: int) -> int:
    """Divide whole numbers, and round up."""
    return -(-dividend // divisor)


def chunks(length: int, size: int) -> list[slice]:
    """Cut ``range(length)`` into slices of at most ``size``."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


def squared_distances(points: Array, others: Array) -> Array:
    """The squared Euclidean distances, (n, m), between the rows of (n, d) ``points`` and of (m, d) ``others``."""
    distances = points @ (-2 * others.T)
    distances += np.einsum("ij,ij->i", points, points)[:, None]
    distances += np.einsum("ij,ij->i", others, others)
    return np.maximum(distances, 0, out=distances)
