"""The k-nearest-neighbour graph of spectra, which all the manifold methods share.

The graph may fall into several connected components, which are called its parts. Geodesics need a path between every
two points, so `Graph.joined` adds bridges between the parts.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from hsimap.core.arrays import Array, indices_by_key
from hsimap.features.neighbours import nearest, nearest_others

NEIGHBOURS = 12
#: Up to this many parts, every pair of them gets a bridge.
_MAX_PARTS_TO_PAIR = 100
_SHORTEST_EDGE = 1e-150  # a sparse matrix would lose an edge of length 0


@dataclass(frozen=True)
class Graph:
    """Distinct points, (n, bands), with the indices of their k nearest and the distances to those, (n, k)."""

    points: Array
    neighbours: Array
    lengths: Array

    @classmethod
    def of(cls, points: Array, neighbours: int) -> Graph:
        """Find each point's nearest. With too few points for that many neighbours, the graph is complete."""
        return cls(points, *nearest_others(points, min(neighbours, len(points) - 1)))

    @cached_property
    def edges(self) -> csr_array:
        """The symmetric n×n matrix of edge lengths. Two points are joined if either is among the other's nearest."""
        size, count = self.neighbours.shape
        starts = np.arange(size).repeat(count)
        lengths = np.maximum(self.lengths, _SHORTEST_EDGE)
        edges = csr_array((lengths.ravel(), (starts, self.neighbours.ravel())), shape=(size, size))
        return edges.maximum(edges.T)

    @cached_property
    def parts(self) -> int:
        """The number of connected components."""
        return int(connected_components(self.edges, directed=False)[0])

    def joined(self) -> csr_array:
        """Return `edges` with the shortest edge between each pair of parts, so that every geodesic exists.

        Very many parts would have more pairs than the graph has edges. So they are first joined only to their nearest.
        """
        edges = self.edges
        while True:
            count, parts = connected_components(edges, directed=False)
            if count == 1:
                return edges
            find_bridges = _bridges_to_nearest_part if count > _MAX_PARTS_TO_PAIR else _bridges_between_all_parts
            starts, ends, lengths = find_bridges(self.points, parts)
            bridges = csr_array((np.maximum(lengths, _SHORTEST_EDGE), (starts, ends)), shape=edges.shape)
            edges = edges + bridges.maximum(bridges.T)


def _bridges_to_nearest_part(points: Array, parts: Array) -> tuple[Array, Array, Array]:
    """Return the starts, ends and lengths of the shortest edge out of each part. ``parts`` gives each point's part."""
    ends, lengths = nearest_others(points, 1, parts)
    starts = _shortest_per_part(parts, lengths[:, 0])
    return starts, ends[starts, 0], lengths[starts, 0]


def _bridges_between_all_parts(points: Array, parts: Array) -> tuple[Array, Array, Array]:
    """Return the starts, ends and lengths of the shortest edge between each pair of parts."""
    starts = []
    ends = []
    lengths = []
    is_waiting = np.ones(len(points), bool)
    largest_first = sorted(indices_by_key(parts), key=len, reverse=True)
    for inside in largest_first[:-1]:  # each part is bridged to all those that come after it
        is_waiting[inside] = False
        outside = np.flatnonzero(is_waiting)
        nearest_inside, distances = nearest(points[outside], points[inside], 1)
        best = _shortest_per_part(parts[outside], distances[:, 0])
        starts.append(outside[best])
        ends.append(inside[nearest_inside[best, 0]])
        lengths.append(distances[best, 0])
    return np.concatenate(starts), np.concatenate(ends), np.concatenate(lengths)


def _shortest_per_part(parts: Array, lengths: Array) -> Array:
    """Return the index of the point with the least length in each part."""
    return np.array([indices[lengths[indices].argmin()] for indices in indices_by_key(parts)])
