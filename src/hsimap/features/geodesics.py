"""Shortest paths from many sources in a graph, by the Bellman–Ford algorithm.

Each node holds its distances from sixteen sources as one vector of `lanes`, so one pass over the graph serves them all.
That is quicker than Dijkstra's algorithm for each source in turn, and gives the same lengths.
"""

import numpy as np
from scipy.sparse import csr_array

from hsimap._simd.lanes import LANES, all_above, at_most, item, load, store
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled

_UNREACHED = 1e300  # finite, so that two such distances have a difference
_NO_CHANGE = -1e-300  # a change that is above this is 0, since distances only fall


def geodesics(edges: csr_array, sources: Array) -> Array:
    """Return the lengths of the shortest paths, (sources, nodes), in a connected graph with symmetric ``edges``.

    It is quickest if neighbouring nodes have similar numbers, and if sources that follow each other lie close together.
    """
    edge_starts = edges.indptr.astype(np.int64)
    edge_ends = edges.indices.astype(np.int64)
    node_count = edges.shape[0]
    path_lengths = np.empty((len(sources), node_count))
    distances = np.empty((node_count, LANES))
    for first in range(0, len(sources), LANES):
        batch = sources[first : first + LANES]
        distances.fill(_UNREACHED)
        distances[batch, np.arange(len(batch))] = 0
        _relax(distances, edge_starts, edge_ends, edges.data, np.ones(node_count, bool))
        path_lengths[first : first + LANES] = distances.T[: len(batch)]
    return path_lengths


@compiled()
def _relax(distances: Array, starts: Array, ends: Array, lengths: Array, stale: Array) -> None:
    """Shorten ``distances``, (nodes, lanes), in place, sweeping up and down the nodes in turn until none changes.

    ``starts``, ``ends`` and ``lengths`` are the graph in CSR form. A sweep visits only the ``stale`` nodes, which have
    a neighbour whose distances fell since their last visit.
    """
    upwards = True
    changed = True
    while changed:
        changed = False
        for step in range(len(stale)):
            node = step if upwards else len(stale) - 1 - step
            if not stale[node]:
                continue
            stale[node] = False
            before = load(distances, (node, 0))
            shortest = before
            for edge in range(starts[node], starts[node + 1]):
                neighbour = item(ends, (edge,))
                shortest = at_most(shortest, load(distances, (neighbour, 0)) + item(lengths, (edge,)))
            if not all_above(shortest - before, _NO_CHANGE):
                store(distances, (node, 0), shortest)
                changed = True
                for edge in range(starts[node], starts[node + 1]):
                    stale[np.uint64(item(ends, (edge,)))] = True  # unsigned, to skip the check for a negative index
        upwards = not upwards
