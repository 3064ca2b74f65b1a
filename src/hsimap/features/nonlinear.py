"""The non-linear reducers: Isomap, locally linear embedding and Laplacian eigenmaps.

scikit-learn computes the coordinates of the fitted spectra, on our graph of nearest spectra. Each reducer returns them
as an `Embedding`, which also places the spectra that were not fitted.
"""

import numpy as np
from scipy.sparse import csr_array, csr_matrix
from sklearn import manifold
from sklearn.exceptions import EfficiencyWarning

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.process_state import ignoring_warnings
from hsimap.features.base import Reducer, RotatedSpectra, Seed, count_positive
from hsimap.features.embedding import Embedding, GeodesicEmbedding, HeatEmbedding, RebuiltEmbedding
from hsimap.features.graph import NEIGHBOURS, Graph
from hsimap.features.projection import Scaling, fix_signs
from hsimap.features.structures import REGULARISER, heat_weights

#: Up to this many spectra, LLE uses the dense eigensolver, which is the more reliable.
_MAX_DENSE_POINTS = 3000


class NonlinearReducer(Reducer):
    """Embeds at most ``max_samples`` spectra, and places every other by its ``n_neighbors`` nearest among those.

    ``embedding_`` holds the coordinates of the rows ``fitted_rows_``. `transform` and `fit_transform` treat
    fitted and new spectra alike, so for `LLE` and `LaplacianEigenmaps` they only come close to it.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = NEIGHBOURS,
        max_samples: int | None = 2000,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.max_samples = max_samples
        self.random_state = random_state

    @property
    def embedding_(self) -> Array:
        assert isinstance(self.mapping_, Embedding)
        return self.mapping_.coordinates[self._order_in_x]

    def _connected_graph(self, rotated: RotatedSpectra) -> Graph:
        """Double the neighbours until the graph is connected. Otherwise each further part would use up a feature."""
        graph = self._graph(rotated, self.n_neighbors, "The neighbours were doubled until it was whole.")
        while graph.parts > 1:
            graph = Graph.of(rotated.points, 2 * graph.neighbours.shape[1])
        return graph


def _shared_fields(rotated: RotatedSpectra, coordinates: Array, graph: Graph) -> tuple[Scaling, Array, Array, int]:
    """The fields that every `Embedding` begins with: its scaling, points, coordinates and number of neighbours."""
    centring = Scaling(rotated.mean, np.ones(len(rotated.mean)))
    return centring, centring(rotated.spectra), fix_signs(coordinates), graph.neighbours.shape[1]


def _for_sklearn(matrix: csr_array) -> csr_matrix:
    """Convert a sparse array to a sparse matrix with 32-bit indices, the only kind that scikit-learn takes."""
    return csr_matrix((matrix.data, matrix.indices, matrix.indptr), shape=matrix.shape, copy=True)


class Isomap(NonlinearReducer):
    """A non-linear embedding that keeps the distances along the graph of nearest spectra.

    The features are √λ·v for the largest λ of T·v = λ·v, where T holds those geodesic distances, squared and centred. T
    is a dense n×n matrix, so only 2,000 spectra are fitted by default. Any other is placed by its geodesics to those.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        How many of its nearest spectra each is joined to.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    embedding_
        The coordinates of the fitted rows, (rows, features).
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Tenenbaum, de Silva and Langford (2000). A global geometric framework for nonlinear dimensionality reduction.
    Science 290(5500), 2319–2323.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = Isomap(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    1.00
    """

    def _learn(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Embedding:
        graph = self._geodesic_graph(rotated, self.n_neighbors)
        edges = graph.joined()
        isomap = manifold.Isomap(
            n_neighbors=None, radius=np.inf, n_components=dims, metric="precomputed", eigen_solver="dense"
        )
        with ignoring_warnings(EfficiencyWarning):
            try:
                coordinates = isomap.fit_transform(_for_sklearn(edges))
            except ValueError as error:
                raise InputError(
                    f"The geodesic distances give fewer than {dims} features: some of the "
                    "eigenvalues are negative. Ask for fewer, or use more neighbours."
                ) from error
        dims = count_positive(isomap.kernel_pca_.eigenvalues_, self.n_components)
        return GeodesicEmbedding(*_shared_fields(rotated, coordinates[:, :dims], graph), edges)


class LLE(NonlinearReducer):
    """Locally linear embedding: non-linear features in which each spectrum stays the same mixture of its neighbours.

    They have the smallest λ of M·v = λ·v after the constant vector, with M as in `NPE`. 2,000 spectra are fitted by
    default. `transform` places any spectrum by the weights that rebuild it from those, so it only comes close to
    ``embedding_``.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        How many of its nearest spectra each is rebuilt from.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    embedding_
        The coordinates of the fitted rows, (rows, features).
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Roweis and Saul (2000). Nonlinear dimensionality reduction by locally linear embedding. Science 290, 2323–2326.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = LLE(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    1.00
    """

    def _learn(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Embedding:
        graph = self._connected_graph(rotated)
        coordinates, _ = manifold.locally_linear_embedding(
            rotated.points,
            n_neighbors=graph.neighbours.shape[1],
            n_components=dims,
            reg=REGULARISER,
            eigen_solver="dense" if len(rotated.points) <= _MAX_DENSE_POINTS else "arpack",
            random_state=int(rng.integers(2**31)),
        )
        return RebuiltEmbedding(*_shared_fields(rotated, coordinates, graph))


class LaplacianEigenmaps(NonlinearReducer):
    """Non-linear features in which spectra that are near each other stay so.

    They have the smallest λ of L·v = λ·Δ·v after the constant vector, with L and Δ as in `LPP`. 2,000 spectra are
    fitted by default. `transform` places any spectrum by Nyström's formula, so it only comes close to ``embedding_``.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        How many of its nearest spectra each is joined to.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    embedding_
        The coordinates of the fitted rows, (rows, features).
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Belkin and Niyogi (2003). Laplacian eigenmaps for dimensionality reduction and data representation. Neural
    Computation 15(6), 1373–1396.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = LaplacianEigenmaps(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    0.99
    """

    def _learn(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Embedding:
        graph = self._connected_graph(rotated)
        weights, width = heat_weights(graph)
        # ARPACK finds fewer eigenvectors than there are points, and SciPy steps in only for a dense matrix.
        needs_dense = len(rotated.points) <= dims + 1
        with ignoring_warnings(RuntimeWarning):
            coordinates = manifold.spectral_embedding(
                weights.toarray() if needs_dense else _for_sklearn(weights),
                n_components=dims,
                random_state=int(rng.integers(2**31)),
            )
        eigenvalues = 1 - np.sum(coordinates * (weights @ coordinates), axis=0)  # since vᵀΔv = 1
        return HeatEmbedding(*_shared_fields(rotated, coordinates, graph), width, eigenvalues)
