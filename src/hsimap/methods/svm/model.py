"""A fitted model of the method ``svm``, which scores pixels from stored support vectors.

There is one two-class machine for each pair of classes, and the class that wins most pairs is mapped, as in LIBSVM. A
class's score is its worst *margin*: the least of its decision values against the other classes.

Pixels are scored in float32 first. Those whose winner could be an effect of rounding are scored again in float64.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np

from hsimap.core.arrays import Array, squared_distances
from hsimap.core.compiling import compiled
from hsimap.core.cube import Cube, DerivedCube
from hsimap.core.grid import Window
from hsimap.features.projection import Scaling
from hsimap.methods.blocks import score_in_blocks

# A bound on the relative error of a float32 kernel value, for each unit of the terms in its exponent.
_ROUNDING = 32 * float(np.finfo(np.float32).eps)
_MAX_SCORE = 10
_WINNER_LEAD = 1e-4  # is added to the winner's score, so that clipping leaves no tie


@dataclass(frozen=True)
class SvmModel:
    """The machines of all pairs of classes, in LIBSVM's layout.

    Attributes
    ----------
    scaling, gamma
        The standardisation of the bands, and the kernel's γ as an array of one value.
    vectors, counts
        The standardised support vectors, (vectors, bands), sorted by class, and how many each class has.
    dual
        (classes − 1, vectors): a vector's coefficient in the machine against each of the other classes, in their order.
    intercepts
        One for each pair of classes, in the order (0, 1), (0, 2), …, (1, 2), ….
    """

    scaling: Scaling
    gamma: Array
    vectors: Array
    counts: Array
    dual: Array
    intercepts: Array
    reach: ClassVar[float] = 0

    @cached_property
    def _intercept_matrix(self) -> Array:
        """The intercept of each class against each other, (classes, classes)."""
        upper = np.zeros((len(self.counts), len(self.counts)))
        upper[np.triu_indices(len(upper), 1)] = self.intercepts
        return upper - upper.T

    @cached_property
    def _float32_terms(self) -> tuple[Array, ...]:
        """2γv and γ|v|² of each support vector v, the dual coefficients and the intercept matrix, all in float32."""
        vectors = self.vectors.astype(np.float64)
        gamma = self.gamma[0]
        terms = (2 * gamma * vectors, gamma * np.square(vectors).sum(axis=1), self.dual, self._intercept_matrix)
        return tuple(np.ascontiguousarray(term, np.float32) for term in terms)

    @cached_property
    def _error_gains(self) -> Array:
        """For each class, how much its margins magnify rounding: the largest norm of a machine's coefficients."""
        class_numbers = np.arange(len(self.counts))
        squared_norms = np.zeros((len(class_numbers), len(class_numbers)))  # of the row's vectors against the column
        squares_by_class = np.split(self.dual**2, np.cumsum(self.counts)[:-1], axis=1)
        for number, squares in enumerate(squares_by_class):
            squared_norms[number, class_numbers != number] = squares.sum(axis=1)
        return np.sqrt((squared_norms + squared_norms.T).max(axis=1))

    def score(self, features: Array) -> Array:
        scores = score_in_blocks(self._score_in_float32, features, len(self.counts))
        doubtful = np.isnan(scores[:, 0])
        scores[doubtful] = score_in_blocks(self._score_in_float64, features[doubtful], len(self.counts))
        return scores

    def _score_in_float32(self, spectra: Array) -> Array:
        """Score quickly. A pixel gets NaN unless one class wins all its pairs by more than the rounding error."""
        with np.errstate(over="ignore", invalid="ignore"):
            scaled_vectors, vector_terms, dual, intercepts = self._float32_terms
            standardised = self.scaling(spectra).astype(np.float32, copy=False)
            pixel_terms = np.float32(self.gamma[0]) * np.einsum("ij,ij->i", standardised, standardised)
            # −γ|v − x|² = 2γv·x − γ|v|² − γ|x|²
            exponents = scaled_vectors @ standardised.T
            exponents -= vector_terms[:, None]
            exponents -= pixel_terms
            kernel = np.exp(exponents, out=exponents)
            scores = _worst_margins(kernel, dual, self.counts, intercepts, None).T
            pixels = np.arange(len(scores))
            winners = scores.argmax(axis=1)
            error_bounds = _ROUNDING * (1 + 2 * pixel_terms) * self._error_gains[winners]
            is_sure = scores[pixels, winners] > error_bounds
        scores = scores.clip(-_MAX_SCORE, _MAX_SCORE)
        scores[pixels, winners] += _WINNER_LEAD
        scores[~is_sure] = np.nan
        return scores

    def _score_in_float64(self, spectra: Array) -> Array:
        """Score exactly. The class that wins most pairs gets the top score, whatever its worst margin is."""
        # With a large C, the terms of a decision value cancel to a millionth of their size.
        kernel = squared_distances(self.vectors.astype(np.float64), self.scaling(spectra).astype(np.float64))
        kernel *= -self.gamma[0]
        np.exp(kernel, out=kernel)
        wins = np.zeros((len(self.counts), len(spectra)))
        scores = _worst_margins(kernel, self.dual, self.counts, self._intercept_matrix, wins).T
        scores = scores.clip(-_MAX_SCORE, _MAX_SCORE)
        scores[np.arange(len(scores)), wins.argmax(axis=0)] = scores.max(axis=1) + _WINNER_LEAD
        return scores

    def score_window(self, cube: Cube, window: Window) -> Array:
        return DerivedCube(cube, self.score, len(self.counts)).read(window)

    def state(self) -> dict[str, Array]:
        names = ("gamma", "vectors", "counts", "dual", "intercepts")
        return self.scaling.state() | {name: getattr(self, name) for name in names}


@compiled(fastmath={"contract"})
def _worst_margins(kernel: Array, dual: Array, counts: Array, intercepts: Array, wins: Array | None) -> Array:
    """Take kernel values, (vectors, pixels), to each class's least margin against any other, (classes, pixels).

    If ``wins`` is given, which has that shape too, each class's number of margins above 0 is added to it.
    """
    class_count = len(counts)
    pixel_count = kernel.shape[1]
    worst = np.empty((class_count, pixel_count), kernel.dtype)
    margin = np.empty(pixel_count, kernel.dtype)  # of the first class of a pair against the second
    for number in range(class_count):
        for pixel in range(pixel_count):
            worst[number, pixel] = np.inf
    first_start = 0  # where the first class's support vectors begin
    for first in range(class_count):
        second_start = first_start + counts[first]
        for second in range(first + 1, class_count):
            for pixel in range(pixel_count):
                margin[pixel] = intercepts[first, second]
            for index in range(counts[first] + counts[second]):
                if index < counts[first]:
                    vector = first_start + index
                    coefficient = dual[second - 1, vector]
                else:
                    vector = second_start + index - counts[first]
                    coefficient = dual[first, vector]
                if coefficient != 0:  # most vectors support only a few of their class's machines
                    for pixel in range(pixel_count):
                        margin[pixel] += coefficient * kernel[vector, pixel]
            for pixel in range(pixel_count):
                worst[first, pixel] = min(worst[first, pixel], margin[pixel])
                worst[second, pixel] = min(worst[second, pixel], -margin[pixel])
            if wins is not None:
                for pixel in range(pixel_count):
                    wins[first, pixel] += margin[pixel] > 0
                    wins[second, pixel] += margin[pixel] < 0
            second_start += counts[second]
        first_start += counts[first]
    return worst
