"""The linear reducers, each of which learns a projection of the centred spectra X.

All but `PCA` solve a generalised eigenproblem A·a = λ·B·a for their components a, where B is usually XᵀX. They differ
in the bands × bands matrix A, which says what structure of the spectra to keep. `structures` computes most of those.
"""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array, vstack
from sklearn import decomposition
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoLars

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.notes import Note
from hsimap.core.parallel import each
from hsimap.core.process_state import ignoring_warnings
from hsimap.features.base import Reducer, RotatedSpectra, Seed, count_positive
from hsimap.features.graph import NEIGHBOURS
from hsimap.features.parameters import few_spectra_finding
from hsimap.features.projection import Projection, fix_signs
from hsimap.features.structures import (
    LANDMARKS,
    alignment_scatter,
    geodesic_scatter,
    heat_weights,
    reconstruction_scatter,
)

#: The weight of the lasso's L1 penalty.
_SPP_PENALTY = 0.01
#: The value of an extra, constant band. It adds 50(1 − Σs)² to the loss, so that the weights nearly sum to 1.
_SPP_SUM_BAND = 10.0
#: A lasso fit that fails is repeated with noise of this standard deviation added to the spectra.
_SPP_NOISE = 1e-4
_SPP_ATTEMPTS = 5


class LinearReducer(Reducer):
    """Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and its largest entry is positive.

    ``pca_variance``, such as 0.99, first keeps only the principal components with that share of the variance,
    and at least ``n_components``. Use it with few spectra, which a linear method would otherwise overfit.
    """

    pca_variance: float | None

    @property
    def mean_(self) -> Array:
        assert isinstance(self.mapping_, Projection)
        return self.mapping_.mean

    @property
    def components_(self) -> Array:
        assert isinstance(self.mapping_, Projection)
        return self.mapping_.axes.T

    def _learn(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        if self.pca_variance is not None:
            rotated = rotated.keeping(self.pca_variance, dims)
        elif finding := few_spectra_finding(*rotated.spectra.shape):
            self.notes_.append(Note(finding, "Use more pixels, or set pca_variance=0.99."))
        return self._project(rotated, dims, rng)

    def _project(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        """Build the method's matrix, and pass it to `_solve` or `_solve_smallest`."""
        raise NotImplementedError

    def _solve(self, rotated: RotatedSpectra, matrix: Array, dims: int, metric: Array | None = None) -> Projection:
        """Keep the eigenvectors of matrix·a = λ·metric·a with the largest λ. The metric is XᵀX by default."""
        if metric is None:
            metric = rotated.points.T @ rotated.points
        eigenvalues, eigenvectors = eigh(matrix, metric)  # in rising order
        self.eigenvalues_ = eigenvalues[::-1][:dims]
        axes = rotated.span @ eigenvectors[:, ::-1][:, :dims]
        return Projection(rotated.mean, fix_signs(axes / np.linalg.norm(axes, axis=0)))

    def _solve_smallest(
        self, rotated: RotatedSpectra, matrix: Array, dims: int, metric: Array | None = None
    ) -> Projection:
        """Do what `_solve` does, but keep the eigenvectors with the smallest λ."""
        projection = self._solve(rotated, -matrix, dims, metric)
        self.eigenvalues_ = -self.eigenvalues_
        return projection


def _landmarks(rotated: RotatedSpectra, count: int | None, rng: np.random.Generator) -> Array:
    """Choose the spectra from which geodesics are measured: all if ``count`` is None, else at least twice the rank."""
    size = len(rotated.points)
    return np.arange(size) if count is None else rng.permutation(size)[: max(count, 2 * rotated.rank)]


class GLMS(LinearReducer):
    """A linear projection that keeps both the global and the local manifold structure of spectra.

    The components are the eigenvectors with the largest eigenvalues of

        (λ₁·XᵀTX / tr(XᵀTX) − λ₂·XᵀMX / tr(XᵀMX))·a = λ·XᵀX·a

    where X holds the centred spectra, T the geodesic distances between them, and M their reconstruction from their
    neighbours. No n×n matrix is ever held. The bands are not standardised.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        How many of its nearest spectra each is joined to, and rebuilt from.
    global_weight, local_weight
        λ₁ and λ₂. With λ₁ = 0 this is `NPE`, and with λ₂ = 0 `IsometricProjection`.
    n_landmarks
        Estimate XᵀTX from the shortest paths at this many random spectra, or at twice the number of bands if that is
        more. None is exact, and takes time in proportion to n².
    pca_variance
        Such as 0.99: first keep the principal components with that share of the variance. Use it with few spectra.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    mean_, components_, eigenvalues_
        Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and λ is its eigenvalue.
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Zhao and Cui (2015). Hyperspectral image feature extraction algorithm based on global and local manifold structure.
    ISSN 2095-5456, 2015(4), 283–288. In Chinese.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = GLMS(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    0.97
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = NEIGHBOURS,
        global_weight: float = 1.0,
        local_weight: float = 1.0,
        n_landmarks: int | None = LANDMARKS,
        pca_variance: float | None = None,
        max_samples: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.n_landmarks = n_landmarks
        self.global_weight = global_weight
        self.local_weight = local_weight
        self.pca_variance = pca_variance
        self.max_samples = max_samples
        self.random_state = random_state

    def _project(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        if not self.global_weight and not self.local_weight:
            raise InputError("global_weight and local_weight are both 0, which leaves GLMS nothing to keep.")
        build_graph = self._geodesic_graph if self.global_weight else self._graph
        graph = build_graph(rotated, self.n_neighbors)
        matrix = np.zeros((rotated.rank, rotated.rank))
        if self.global_weight:
            landmarks = _landmarks(rotated, self.n_landmarks, rng)
            global_scatter = geodesic_scatter(rotated.points, graph.joined(), landmarks)
            matrix += self.global_weight / np.trace(global_scatter) * global_scatter
        if self.local_weight:
            local_scatter = reconstruction_scatter(graph)
            matrix -= self.local_weight / np.trace(local_scatter) * local_scatter
        return self._solve(rotated, matrix, dims)


class _OnGraph(LinearReducer):
    """The parameters of the linear reducers that need only a graph of nearest spectra."""

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int = NEIGHBOURS,
        pca_variance: float | None = None,
        max_samples: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.pca_variance = pca_variance
        self.max_samples = max_samples
        self.random_state = random_state


class IsometricProjection(_OnGraph):
    """The linear `Isomap`: a projection that keeps the distances along the graph of nearest spectra.

    The components have the largest λ of XᵀTX·a = λ·XᵀX·a, where X holds the centred spectra and T their geodesic
    distances, squared and centred. The geodesics are exact, so the time grows with the square of the spectra.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        How many of its nearest spectra each is joined to.
    pca_variance
        Such as 0.99: first keep the principal components with that share of the variance. Use it with few spectra.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    mean_, components_, eigenvalues_
        Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and λ is its eigenvalue.
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Cai, He and Han (2007). Isometric projection. AAAI Conference on Artificial Intelligence.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = IsometricProjection(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    1.00
    """

    def _project(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        edges = self._geodesic_graph(rotated, self.n_neighbors).joined()
        matrix = geodesic_scatter(rotated.points, edges, _landmarks(rotated, None, rng))
        self._solve(rotated, matrix, dims)  # only to see the eigenvalues
        usable_dims = count_positive(self.eigenvalues_, self.n_components)
        return self._solve(rotated, matrix, usable_dims)


class NPE(_OnGraph):
    """Neighbourhood preserving embedding, the linear `LLE`: each spectrum stays the same mixture of its neighbours.

    The components have the smallest λ of XᵀMX·a = λ·XᵀX·a. X holds the centred spectra, M = (I − R)ᵀ(I − R), and row i
    of R holds the weights that best rebuild spectrum i from its neighbours.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        How many of its nearest spectra each is rebuilt from.
    pca_variance
        Such as 0.99: first keep the principal components with that share of the variance. Use it with few spectra.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    mean_, components_, eigenvalues_
        Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and λ is its eigenvalue.
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    He, Cai, Yan and Zhang (2005). Neighborhood preserving embedding. International Conference on Computer Vision.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = NPE(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    0.96
    """

    def _project(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        graph = self._graph(rotated, self.n_neighbors)
        return self._solve_smallest(rotated, reconstruction_scatter(graph), dims)


class LPP(_OnGraph):
    """Locality preserving projections, the linear `LaplacianEigenmaps`: spectra that are near each other stay so.

    The components have the smallest λ of XᵀLX·a = λ·XᵀΔX·a. The graph's edges have the heat weights W, whose row sums
    are the degrees Δ, and L = Δ − W. X holds the spectra, centred on their mean as weighted by the degrees.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        How many of its nearest spectra each is joined to.
    pca_variance
        Such as 0.99: first keep the principal components with that share of the variance. Use it with few spectra.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    mean_, components_, eigenvalues_
        Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and λ is its eigenvalue.
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    He and Niyogi (2003). Locality preserving projections. Advances in Neural Information Processing Systems 16.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = LPP(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    0.99
    """

    def _project(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        weights, _ = heat_weights(self._graph(rotated, self.n_neighbors))
        degrees = weights.sum(axis=1)
        centre = np.average(rotated.points, axis=0, weights=degrees)
        points = rotated.points - centre
        metric = points.T @ (degrees[:, None] * points)
        # An outlier has next to no weight, so a direction that only it takes would leave the metric singular.
        metric += 1e-14 * np.diag(np.diag(metric))
        laplacian_scatter = metric - points.T @ (weights @ points)
        recentred = replace(rotated, mean=rotated.mean + rotated.span @ centre)
        return self._solve_smallest(recentred, laplacian_scatter, dims, metric)


class LLTSA(LinearReducer):
    """Linear local tangent space alignment: a projection that agrees with the best plane through each neighbourhood.

    The components have the smallest λ of XᵀΦX·a = λ·XᵀX·a, where X holds the centred spectra and Φ sums what those
    planes leave unexplained. Φ depends on ``n_components``, so fewer features are not the first of more.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    n_neighbors
        The size of a neighbourhood, with the spectrum itself. It must exceed ``n_components`` + 1, and is by default
        twice ``n_components`` or 12, whichever is more.
    pca_variance
        Such as 0.99: first keep the principal components with that share of the variance. Use it with few spectra.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    mean_, components_, eigenvalues_
        Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and λ is its eigenvalue.
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Zhang, Yang, Zhao and Ge (2007). Linear local tangent space alignment and application to face recognition.
    Neurocomputing 70(7–9), 1547–1553.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = LLTSA(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    0.98
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        n_neighbors: int | None = None,
        pca_variance: float | None = None,
        max_samples: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.n_neighbors = n_neighbors
        self.pca_variance = pca_variance
        self.max_samples = max_samples
        self.random_state = random_state

    def _project(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        wanted_size = self.n_neighbors or max(NEIGHBOURS, 2 * dims)
        size = min(wanted_size, len(rotated.points))
        dims = self.n_components or max(1, min(dims, size - 2))
        if size <= dims + 1:
            cause = f"n_neighbors is {size}" if size == wanted_size else f"there are only {size} distinct spectra"
            raise InputError(
                f"LLTSA needs more than {dims + 1} neighbours for {dims} features, and {cause}. "
                "Ask for fewer features, or give it more."
            )
        graph = self._graph(rotated, size - 1)  # the size includes the spectrum itself
        return self._solve_smallest(rotated, alignment_scatter(graph, dims), dims)


class SPP(LinearReducer):
    """Sparsity preserving projections: each spectrum stays the same mixture of a few others, near or far.

    The components have the largest λ of Xᵀ(S + Sᵀ − SᵀS)X·a = λ·XᵀX·a, where X holds the centred spectra and S the
    sparse weights. S takes one lasso fit for each spectrum, so only 1,000 are fitted by default.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    pca_variance
        Such as 0.99: first keep the principal components with that share of the variance. Use it with few spectra.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    mean_, components_, eigenvalues_
        Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and λ is its eigenvalue.
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Qiao, Chen and Tan (2010). Sparsity preserving projections with applications to face recognition. Pattern
    Recognition 43(1), 331–341.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = SPP(n_components=1, max_samples=40).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    0.96
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        pca_variance: float | None = None,
        max_samples: int | None = 1000,
        random_state: Seed = 0,
    ) -> None:
        self.n_components = n_components
        self.pca_variance = pca_variance
        self.max_samples = max_samples
        self.random_state = random_state

    def _project(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        points = rotated.points
        weights = sparse_weights(points, seed=int(rng.integers(2**32)))
        residuals = points - weights @ points
        return self._solve(rotated, points.T @ points - residuals.T @ residuals, dims)


def sparse_weights(centred: Array, seed: int) -> csr_array:
    """Return SPP's matrix S, (n, n), whose row i minimises ½‖xᵢ − Σⱼ sⱼxⱼ‖² + 50(1 − Σsⱼ)² + 0.01‖s‖₁ with sᵢ = 0.

    The spectra are first scaled to a mean squared length of 1.
    """
    scaled = centred / np.sqrt(np.sum(centred**2) / len(centred))
    augmented = np.c_[scaled, np.full(len(scaled), _SPP_SUM_BAND)]

    def weights_of(row: int) -> csr_array:
        points = augmented
        for attempt in range(_SPP_ATTEMPTS):
            target = points[row]
            others = np.delete(points, row, axis=0)
            lasso = LassoLars(alpha=_SPP_PENALTY / len(target), fit_intercept=False, precompute=False, fit_path=False)
            weights = lasso.fit(others.T, target).coef_.ravel()
            # LARS can fail on data of exactly low rank. At the optimum, no weight's gradient exceeds the penalty.
            gradients = others @ (target - weights @ others)
            if np.abs(gradients).max() <= 1.01 * _SPP_PENALTY:
                return csr_array(np.insert(weights, row, 0)[None])
            points = augmented.copy()
            points[:, :-1] += np.random.default_rng([seed, row, attempt]).normal(0, _SPP_NOISE, scaled.shape)
        raise InputError("SPP finds no sparse weights for these spectra, which are too regular. Use another reducer.")

    with ignoring_warnings(ConvergenceWarning):
        return vstack(each(weights_of, range(len(augmented)), "Finding sparse weights"), format="csr")


class PCA(LinearReducer):
    """Principal components: the directions in which spectra vary most, and the baseline for every other reducer.

    The components have the largest λ of XᵀX·a = λ·a, where X holds the centred spectra. They are scikit-learn's, by
    full SVD and unwhitened, with the checks and signs of our other reducers. Equal spectra all count.

    Parameters
    ----------
    n_components
        How many features. By default 20, or as many as the spectra span if that is fewer.
    max_samples, random_state
        Fit on at most this many spectra (None means all), and seed every random choice.

    Attributes
    ----------
    mean_, components_, eigenvalues_
        Features are (x − ``mean_``) · ``components_.T``. Each component has length 1, and λ is its eigenvalue.
    n_components_, fitted_rows_, notes_
        The number of features, the rows of X that were fitted, and what the fit repaired or doubts.

    References
    ----------
    Pearson (1901). On lines and planes of closest fit to systems of points in space. Philosophical Magazine 2, 559–572.

    Examples
    --------
    Spectra whose peak moves across the bands lie along a curve, and one feature finds the way along it.

    >>> peaks = np.linspace(0, 1, 100)
    >>> noise = np.random.default_rng(0).normal(0, 0.01, (100, 10))
    >>> spectra = np.exp(-8 * (np.linspace(0, 1, 10) - peaks[:, None]) ** 2) + noise
    >>> feature = PCA(n_components=1).fit_transform(spectra)[:, 0]
    >>> print(f"{abs(np.corrcoef(feature, peaks)[0, 1]):.2f}")
    0.97
    """

    _drops_duplicates: ClassVar[bool] = False

    def __init__(
        self, n_components: int | None = None, *, max_samples: int | None = None, random_state: Seed = 0
    ) -> None:
        self.n_components = n_components
        self.max_samples = max_samples
        self.random_state = random_state

    def _learn(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection:
        pca = decomposition.PCA(dims, svd_solver="full").fit(rotated.spectra)
        self.eigenvalues_ = pca.singular_values_**2
        return Projection(pca.mean_, fix_signs(pca.components_.T))
