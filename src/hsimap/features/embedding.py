"""What the non-linear reducers learn, and how each places a new spectrum: its out-of-sample extension.

Such a reducer gives coordinates only to the spectra that it was fitted on. Any other gets its coordinates from its
nearest among those. An embedding holds only arrays, so it can be stored, and used without scikit-learn.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from hsimap.core.arrays import Array
from hsimap.core.model import State
from hsimap.features.neighbours import blocks, nearest
from hsimap.features.parameters import MAX_POINTS
from hsimap.features.projection import Scaling
from hsimap.features.structures import heat, reconstruction_weights


@dataclass(frozen=True)
class Embedding(ABC):
    """A function from (pixels, bands) spectra to (pixels, features).

    Attributes
    ----------
    scaling
        It is applied to a spectrum before that is compared with ``points``.
    points, coordinates
        The fitted spectra after that scaling, (n, bands), and their features, (n, features).
    neighbours
        How many of the nearest points place a new spectrum.
    """

    scaling: Scaling
    points: Array
    coordinates: Array
    neighbours: int

    @property
    def size(self) -> int:
        """The number of features."""
        return self.coordinates.shape[1]

    def __call__(self, spectra: Array) -> Array:
        features = np.empty((len(spectra), self.size))
        values_per_spectrum = max(len(self.points), self.neighbours * max(self.neighbours, spectra.shape[1]))
        for rows in blocks(len(spectra), values_per_spectrum):
            scaled = self.scaling(spectra[rows].astype(np.float64))
            near, distances = nearest(scaled, self.points, self.neighbours)
            features[rows] = self._place(scaled, near, distances)
        return features

    @abstractmethod
    def _place(self, spectra: Array, near: Array, distances: Array) -> Array:
        """Return the features of scaled spectra, from the indices of, and the distances to, their nearest points."""

    def after(self, first: Scaling) -> Self:
        """Return the embedding for raw spectra, if this one was fitted on spectra that ``first`` had standardised."""
        return replace(self, scaling=Scaling(first.undo(self.scaling.mean), first.gain))

    def state(self) -> dict[str, Array]:
        arrays = {
            "points": self.points,
            "coordinates": self.coordinates,
            "neighbours": np.array([self.neighbours], np.int64),
        }
        return self.scaling.state() | arrays | self._further_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        points = state.take("points", np.float64, "points", "bands")
        neighbours = int(state.take("neighbours", np.int64, 1)[0])
        if not 1 <= neighbours <= len(points) <= MAX_POINTS:
            raise ValueError("its reducer's neighbours are out of range")
        coordinates = state.take("coordinates", np.float64, "points", "features")
        return cls(Scaling.from_state(state), points, coordinates, neighbours, *cls._further_fields(state))

    def _further_state(self) -> dict[str, Array]:
        """The arrays that store the fields which a subclass adds."""
        return {}

    @classmethod
    def _further_fields(cls, state: State) -> tuple[object, ...]:
        """Read those fields again, in their order."""
        return ()


@dataclass(frozen=True)
class GeodesicEmbedding(Embedding):
    """Isomap's embedding. A spectrum is placed by its geodesic distances to every fitted point, as in landmark MDS.

    Its paths enter the graph, whose lengths are in ``edges``, at its nearest points.
    """

    edges: csr_array

    @cached_property
    def _geodesics(self) -> Array:
        return dijkstra(self.edges, directed=False)

    @cached_property
    def _mean_squared_geodesics(self) -> Array:
        return np.einsum("ij,ij->i", self._geodesics, self._geodesics) / len(self.points)

    def _place(self, spectra: Array, near: Array, distances: Array) -> Array:
        paths = np.full((len(spectra), len(self.points)), np.inf)
        for entry, distance in zip(near.T, distances.T, strict=True):
            through_entry = self._geodesics[entry]
            through_entry += distance[:, None]
            np.minimum(paths, through_entry, out=paths)
        # A column of coordinates is √λ·v, for an eigenvector v. So this is v / 2√λ.
        weights = self.coordinates / (2 * np.sum(self.coordinates**2, axis=0))
        return (self._mean_squared_geodesics - paths**2) @ weights

    def _further_state(self) -> dict[str, Array]:
        edges = self.edges.tocoo()
        upper = edges.row < edges.col  # each edge once
        return {"ends": np.array(edges.coords, np.int64)[:, upper], "lengths": edges.data[upper]}

    @classmethod
    def _further_fields(cls, state: State) -> tuple[object, ...]:
        lengths = state.take("lengths", np.float64, "edges")
        ends = state.take("ends", np.int64, 2, "edges")
        edges = csr_array((lengths, tuple(ends)), shape=(state.sizes["points"],) * 2)
        if lengths.min() <= 0 or connected_components(edges, directed=False)[0] > 1:
            raise ValueError("its reducer's graph is malformed")
        return (edges,)


@dataclass(frozen=True)
class RebuiltEmbedding(Embedding):
    """LLE's embedding. A spectrum gets its neighbours' coordinates, mixed by the weights that rebuild it."""

    def _place(self, spectra: Array, near: Array, distances: Array) -> Array:
        weights = reconstruction_weights(self.points[near] - spectra[:, None])
        return np.einsum("nk,nkd->nd", weights, self.coordinates[near])


@dataclass(frozen=True)
class HeatEmbedding(Embedding):
    """The embedding of Laplacian eigenmaps, which places a spectrum by Nyström's formula.

    That is the mean of its neighbours' coordinates, weighted by a heat kernel of this ``width``. Each feature is then
    divided by 1 − λ, where λ is its eigenvalue.
    """

    width: float
    eigenvalues: Array

    def _place(self, spectra: Array, near: Array, distances: Array) -> Array:
        return self.mix(near, heat(distances, self.width))

    def mix(self, near: Array, weights: Array) -> Array:
        """Apply Nyström's formula to the points ``near``, (n, k), with these weights, (n, k)."""
        means = np.einsum("nk,nkd->nd", weights / weights.sum(axis=1, keepdims=True), self.coordinates[near])
        shrinkage = 1 - self.eigenvalues
        return means / np.where(np.abs(shrinkage) < 1e-3, 1, shrinkage)  # never by next to nothing

    def _further_state(self) -> dict[str, Array]:
        return {"width": np.array([self.width]), "eigenvalues": self.eigenvalues}

    @classmethod
    def _further_fields(cls, state: State) -> tuple[object, ...]:
        width = float(state.take("width", np.float64, 1)[0])
        if width <= 0:
            raise ValueError("its reducer's heat kernel is malformed")
        return width, state.take("eigenvalues", np.float64, "features")
