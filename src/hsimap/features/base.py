"""The base class of the reducers, which are scikit-learn transformers from spectra to a few features.

`Reducer` does what they all need: it checks the parameters, drops duplicate spectra, draws a sample, and rotates that
onto its principal axes. A subclass then learns its mapping from those `RotatedSpectra`, in ``_learn``.
"""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.random import RandomState
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, ReducerWarning
from hsimap.core.notes import Note
from hsimap.core.outliers import OutlierClip
from hsimap.features.embedding import Embedding
from hsimap.features.graph import NEIGHBOURS, Graph
from hsimap.features.parameters import check_parameters, choose_dims
from hsimap.features.projection import Projection, principal_axes

Seed = int | RandomState | None


@dataclass(frozen=True)
class RotatedSpectra:
    """Spectra, (n, bands), as centred ``points``, (n, rank), on their principal axes: spectrum = mean + span · point.

    Axes without variance are left out. That sheds constant bands, and whatever else would make XᵀX singular.
    """

    spectra: Array
    mean: Array
    span: Array
    points: Array

    @classmethod
    def of(cls, spectra: Array) -> RotatedSpectra:
        mean = spectra.mean(axis=0)
        centred = spectra - mean
        span = principal_axes(centred)
        return cls(spectra, mean, span, centred @ span)

    @property
    def rank(self) -> int:
        return self.span.shape[1]

    def keeping(self, share: float, at_least: int) -> RotatedSpectra:
        """Keep only the leading axes that hold this share of the variance, but no fewer than ``at_least``."""
        cumulative_variance = np.cumsum(np.einsum("ij,ij->j", self.points, self.points))
        needed = int(np.searchsorted(cumulative_variance, share * cumulative_variance[-1])) + 1
        count = max(at_least, needed)
        return replace(self, span=self.span[:, :count], points=np.ascontiguousarray(self.points[:, :count]))


class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A transformer from (pixels, bands) to (pixels, features). It does not standardise the bands.

    Each subclass describes its parameters and attributes. Of equal spectra only the first is fitted, except in `PCA`.
    """

    n_components: int | None
    max_samples: int | None
    random_state: Seed
    #: Whether to fit only distinct spectra. Copies would be each other's only neighbours, at no distance.
    _drops_duplicates: ClassVar[bool] = True

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Learn the features, and issue each of ``notes_`` as a `ReducerWarning`.

        Parameters
        ----------
        X
            Spectra, (pixels, bands), with no NaN. The bands are taken as they are, and not standardised.
        y
            Ignored: no reducer uses labels.

        Returns
        -------
        The reducer itself.
        """
        for note in self.learn(X).notes_:
            warnings.warn(ReducerWarning(note), stacklevel=2)
        return self

    def learn(self, X: ArrayLike) -> Self:
        """Do what `fit` does, without issuing ``notes_`` as warnings."""
        check_parameters(self.get_params())
        spectra = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        if not np.ptp(spectra, axis=0).any():
            raise InputError(f"All {len(spectra):,} spectra are the same, so there is nothing to reduce.")
        rng = np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))
        rows = self._rows_to_fit(spectra, rng)
        rotated = RotatedSpectra.of(spectra[rows])
        self.notes_: list[Note] = []
        self._check_for_outliers(rotated, rows)
        dims = choose_dims(self.n_components, rotated.rank, rotated.spectra)
        self.mapping_ = self._learn(rotated, dims, rng)
        self._order_in_x = np.argsort(rows)
        self.fitted_rows_ = rows[self._order_in_x]
        self.n_components_ = self._n_features_out = self.mapping_.size
        return self

    def _rows_to_fit(self, spectra: Array, rng: np.random.Generator) -> Array:
        """Choose rows of X. Distinct spectra come sorted by their values, so that the order of X changes nothing."""
        if self._drops_duplicates:
            _, rows = np.unique(spectra, axis=0, return_index=True)
        else:
            rows = np.arange(len(spectra))
        if self.max_samples is not None and len(rows) > self.max_samples:
            rows = rows[np.sort(rng.permutation(len(rows))[: self.max_samples])]
        return rows

    def _check_for_outliers(self, rotated: RotatedSpectra, rows: Array) -> None:
        """Note an extreme spectrum. Refuse it if it dwarfs the others so much that too few axes are left."""
        clip = OutlierClip.learn(rotated.spectra)
        outliers = rows[~clip.within_limits(rotated.spectra)]
        if not len(outliers):
            return
        finding = f"Row {outliers[0]} lies so far from the other spectra that it decides the features."
        if rotated.rank < (self.n_components or 2):
            raise InputError(f"{finding} Leave it out.")
        self.notes_.append(Note(finding))

    def _learn(self, rotated: RotatedSpectra, dims: int, rng: np.random.Generator) -> Projection | Embedding:
        """Learn the mapping from spectra to ``dims`` features."""
        raise NotImplementedError

    def transform(self, X: ArrayLike) -> Array:
        """Compute the features of any spectra, fitted or new.

        Parameters
        ----------
        X
            Spectra, (pixels, bands), with the bands that were fitted.

        Returns
        -------
        The features, (pixels, ``n_components_``).
        """
        check_is_fitted(self, "mapping_")
        return self.mapping_(validate_data(self, X, dtype=np.float64, reset=False))

    def _graph(
        self,
        rotated: RotatedSpectra,
        neighbours: int | None,
        if_disconnected: str = "The features may not tell the parts apart.",
    ) -> Graph:
        """Build the graph of nearest spectra. If it is disconnected, a note says so and adds ``if_disconnected``."""
        graph = Graph.of(rotated.points, neighbours or NEIGHBOURS)
        if graph.parts > 1:
            note = Note(
                f"The graph of nearest spectra is disconnected: it falls into {graph.parts:,} parts. {if_disconnected}",
                "A higher n_neighbors avoids this.",
            )
            self.notes_.append(note)
        return graph

    def _geodesic_graph(self, rotated: RotatedSpectra, neighbours: int) -> Graph:
        """Build the graph for a method that goes on to use `Graph.joined`."""
        return self._graph(rotated, neighbours, "They were joined by the shortest edges between them.")


def count_positive(eigenvalues: Array, asked: int | None) -> int:
    """Count a geodesic method's positive eigenvalues, which alone give features. Refuse if more were ``asked`` for."""
    count = int(np.sum(eigenvalues > 1e-10 * eigenvalues.max()))
    if asked is not None and count < asked:
        raise InputError(
            f"{asked} features were asked for, but the geodesic distances give only {count}: the other "
            f"eigenvalues are not positive. Ask for at most {count}, or use more neighbours."
        )
    return count
