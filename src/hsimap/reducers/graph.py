"""The two structures that GLMS keeps: geodesic distances, and reconstruction from neighbours."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from hsimap.core.arrays import Array, chunks
from hsimap.core.parallel import each


def nearest(points: Array, among: Array, count: int) -> tuple[Array, Array]:
    """Indices of, and distances to, the ``count`` rows of ``among`` nearest each point, in no order."""
    lengths = np.einsum("ij,ij->i", among, among)

    def search(rows: slice) -> tuple[Array, Array]:
        indices = np.argpartition(lengths - 2 * points[rows] @ among.T, count - 1)[:, :count]
        return indices, np.linalg.norm(points[rows, None] - among[indices], axis=2)

    indices, distances = zip(*each(search, chunks(len(points), 256)), strict=True)
    return np.concatenate(indices), np.concatenate(distances)


def neighbour_graph(points: Array, neighbours: int) -> csr_array:
    """Join each of some distinct points to its nearest, and then any separate parts by their shortest edges."""
    size = len(points)
    ends, lengths = nearest(points, points, min(neighbours + 1, size))  # one of them is the point itself
    starts = np.repeat(np.arange(size), ends.shape[1])
    graph = csr_array((lengths.ravel(), (starts, ends.ravel())), shape=(size, size))
    graph.eliminate_zeros()
    while True:
        count, parts = connected_components(graph, directed=False)
        if count == 1:
            return graph.maximum(graph.T)
        bridges = []
        for part in range(count):
            inside, outside = np.flatnonzero(parts == part), np.flatnonzero(parts != part)
            ends, lengths = nearest(points[inside], points[outside], 1)
            best = lengths.argmin()
            bridges.append((max(lengths[best, 0], 1e-12), inside[best], outside[ends[best, 0]]))
        length, start, end = zip(*bridges, strict=True)
        graph = graph + csr_array((length, (start, end)), shape=graph.shape)


def geodesic_scatter(centred: Array, graph: csr_array, landmarks: Array) -> Array:
    """XᵀTX, where T = −½·J(G ⊙ G)J holds the graph's geodesics, from shortest paths at landmarks only.

    With Q = −½·(G_L ⊙ G_L)X, and Q and X_L centred, XᵀTX ≈ XᵀX·(X_LᵀX_L)⁻¹X_LᵀQ. That is exact when
    every point is a landmark, or when geodesics are straight lines.
    """
    pull = np.concatenate(
        [-0.5 * dijkstra(graph, indices=landmarks[part]) ** 2 @ centred for part in chunks(len(landmarks), 128)]
    )
    anchors = centred[landmarks]
    slope = np.linalg.lstsq(anchors - anchors.mean(axis=0), pull - pull.mean(axis=0))[0]
    scatter = centred.T @ centred @ slope
    return (scatter + scatter.T) / 2


def reconstruction_weights(offsets: Array, present: Array, regulariser: float) -> Array:
    """Weights, summing to 1, that best rebuild each point from its neighbours.

    ``offsets`` is neighbour minus point, (n, k, bands), and zero where ``present``, (n, k), is false.
    Solves (C + regulariser·tr(C)·I)w = 1 for the Gram matrix C; scaling by the trace makes the
    weights independent of the data's unit.
    """
    gram = (offsets @ offsets.transpose(0, 2, 1)).astype(np.float64)
    trace = np.einsum("nkk->n", gram)
    gram += regulariser * np.where(trace > 0, trace, 1)[:, None, None] * np.eye(gram.shape[1])
    weights = np.linalg.solve(gram, present[..., None].astype(np.float64))[..., 0]
    return weights / weights.sum(axis=1, keepdims=True)
