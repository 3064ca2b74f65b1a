"""The structure among spectra that each manifold method tries to keep.

It is expressed as weights between neighbours, or as a bands × bands scatter matrix XᵀAX. X holds the centred spectra
as rows, and the n×n matrix A is never formed.

=========================  ============================================  ===============================
Function                   What it measures                              Used by
=========================  ============================================  ===============================
`geodesic_scatter`         Distances along the graph of nearest spectra  GLMS, isometric projection
`reconstruction_scatter`   How well neighbours rebuild each spectrum     GLMS, NPE
`heat_weights`             How near neighbours are                       LPP, Laplacian eigenmaps
`alignment_scatter`        How flat each neighbourhood is                LLTSA
=========================  ============================================  ===============================
"""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from hsimap.core.arrays import Array, chunks
from hsimap.core.parallel import each
from hsimap.features.graph import Graph
from hsimap.features.neighbours import blocks

#: From how many spectra geodesics are measured by default.
LANDMARKS = 512
#: The ridge of `reconstruction_weights`, relative to the trace. It is scikit-learn's default for LLE.
REGULARISER = 1e-3
_PATHS_AT_ONCE = 300_000


def geodesic_scatter(centred: Array, edges: csr_array, landmarks: Array) -> Array:
    """Estimate XᵀTX from the shortest paths that start at some points, whose indices are ``landmarks``.

    T = −½·J(G ⊙ G)J is the matrix of classical scaling: G holds the geodesic distances along ``edges``, ⊙ squares
    each, and J centres the rows and columns. Only the landmarks' rows of TX are computed. The others are predicted
    from X by a linear regression, TX ≈ XB, so that XᵀTX ≈ XᵀX·B. That is exact when every point is a landmark, or
    when geodesics are straight lines.
    """
    from hsimap._simd.lanes import whole_lanes  # loads Numba, which most transformers do without
    from hsimap.features.geodesics import geodesics

    # Number the points by their distance from one of them, since `geodesics` is quickest if neighbours are alike.
    order = np.argsort(dijkstra(edges, indices=0), kind="stable")
    edges = edges[order][:, order]
    centred = centred[order]
    landmarks = np.sort(np.argsort(order)[landmarks])

    batches = chunks(len(landmarks), whole_lanes(max(1, _PATHS_AT_ONCE // len(centred))))
    products = each(lambda batch: geodesics(edges, landmarks[batch]) ** 2 @ centred, batches)
    responses = -0.5 * np.concatenate(products)  # the landmarks' rows of TX, but for a constant
    predictors = centred[landmarks]
    slopes = np.linalg.lstsq(predictors - predictors.mean(axis=0), responses - responses.mean(axis=0))[0]
    scatter = centred.T @ centred @ slopes
    return (scatter + scatter.T) / 2


def reconstruction_weights(offsets: Array, present: Array | None = None, regulariser: float = REGULARISER) -> Array:
    """Return the weights, (n, k) and summing to 1, that best rebuild each point from its neighbours.

    ``offsets`` is neighbour minus point, (n, k, bands), and zero where ``present``, (n, k), is false.
    Solves (C + regulariser·tr(C)·I)w = 1 for the Gram matrix C; scaling by the trace makes the
    weights independent of the data's unit.
    """
    gram = (offsets @ offsets.transpose(0, 2, 1)).astype(np.float64)
    trace = np.einsum("nkk->n", gram)
    gram += regulariser * np.where(trace > 0, trace, 1)[:, None, None] * np.eye(gram.shape[1])
    ones = np.ones(gram.shape[:2]) if present is None else present.astype(np.float64)
    weights = np.linalg.solve(gram, ones[..., None])[..., 0]
    return weights / weights.sum(axis=1, keepdims=True)


def reconstruction_scatter(graph: Graph) -> Array:
    """Return XᵀMX, where M = (I − R)ᵀ(I − R) and row i of R rebuilds point i from its neighbours."""
    points = graph.points
    count = graph.neighbours.shape[1]
    residuals = np.empty_like(points)
    for rows in blocks(len(points), 4 * count * max(count, points.shape[1])):
        offsets = points[graph.neighbours[rows]]
        offsets -= points[rows, None]
        residuals[rows] = (reconstruction_weights(offsets)[:, None] @ offsets)[:, 0]
    return residuals.T @ residuals


def heat(lengths: Array, width: float) -> Array:
    """The heat kernel exp(−length² / width). It never reaches 0, so that a far point keeps its edges."""
    return np.maximum(np.exp(-(lengths**2) / width), 1e-12)


def heat_weights(graph: Graph) -> tuple[csr_array, float]:
    """Return the n×n heat weights of the graph's edges, and the kernel's width: the mean squared length of an edge."""
    weights = graph.edges.copy()
    width = float(np.mean(weights.data**2))
    weights.data = heat(weights.data, width)
    return weights, width


def alignment_scatter(graph: Graph, dims: int) -> Array:
    """Return XᵀΦX, the scatter of each neighbourhood about its best-fitting plane of ``dims`` dimensions, summed."""
    points = graph.points
    neighbourhoods = np.c_[np.arange(len(points)), graph.neighbours]
    scatter = np.zeros((points.shape[1],) * 2)
    size = neighbourhoods.shape[1]
    for rows in blocks(len(points), size * max(size, points.shape[1])):
        centred = points[neighbourhoods[rows]]
        centred -= centred.mean(axis=1, keepdims=True)
        _, eigenvectors = np.linalg.eigh(centred @ centred.transpose(0, 2, 1))  # in rising order
        off_plane = eigenvectors[..., :-dims]
        residuals = (off_plane.transpose(0, 2, 1) @ centred).reshape(-1, points.shape[1])
        scatter += residuals.T @ residuals
    return scatter
