"""Fitting the method ``context`` to a random sample and some labels, and leaving out each of the sample's points.

The model is a Gaussian process on one-hot classes, whose mean is a kernel ridge regression.

*The kernel* is a weighted sum of one kernel for each view of a pixel, and of one for its place on the ground.

*The noise* of a sample point is the ridge λ. A labelled polygon is purer than the ground at large, and its pixels are
near copies of each other. So they get further noise, partly shared within the polygon, and cannot outweigh the sample.

*The weights and λ* maximise the marginal likelihood of the sample's answers, given the labels. That is a smooth
criterion with few parameters, so it flatters the held-out points far less than a search for the best accuracy would.

*The coefficients* c solve (RᵀN⁻¹R + K)c = RᵀN⁻¹Y. Here K is the kernel between the centres, R that between all the
training pixels and the centres, N the noise and Y the targets. If every pixel is a centre this is exact, and otherwise
it is the Nyström approximation. Either way it is linear in the pixels, so a point can be left out in closed form.

*The spectral model,* which keeps small features, is solved in the same way, so that a point is left out of it too.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.groups import NEAR_SPACINGS, group_spacing, thin
from hsimap.core.parallel import each
from hsimap.methods.context.far import FarModel, local_covariance
from hsimap.methods.context.kernel import Kernel, view_gram
from hsimap.methods.context.layer_gains import layer_gains
from hsimap.methods.context.model import ContextModel, apply_gains
from hsimap.methods.context.place import PlaceKernel
from hsimap.methods.context.ridge import inverse_of, one_hot
from hsimap.methods.context.small_features import (
    SPECTRAL_RIDGE,
    HeldOutLeads,
    SpectralModel,
    keep_small_features,
    spectral_regression,
)
from hsimap.methods.context.views import Views

#: A view's width is the median squared distance for a sample of up to so many points.
_FEW_POINTS = 100
#: More points can afford a narrower kernel. It shrinks with their spacing, down to this share.
_NARROWEST_WIDTH = 0.5
#: The variance of the noise that the pixels of one polygon share, and of that which each has besides λ.
_POLYGON_NOISE = 0.7
_LABEL_NOISE = 0.7

# The search starts from these, beside views whose weights add up to 1, and is pulled back toward them.
_FIRST_PLACE_WEIGHT = 0.1
_FIRST_RIDGE = 0.1
_PRIOR_STRENGTH = 1.0  # in effective parameters
_SEARCH_STEPS = 5
_LARGEST_STEP = 5  # no weight changes by a larger factor at once
_MIN_RIDGE = 0.003
#: A view with less weight changes next to nothing, and would still have to be computed for every pixel.
_MIN_VIEW_WEIGHT = 0.03
#: At most so many points of the sample, and so many labelled pixels, choose the weights.
_TUNING_POINTS = 350
_TUNING_LABELS = 120

#: Added to the diagonal of K, which centres that are all but equal would make singular.
_JITTER = 1e-4
#: The near model's weight at a training pixel, before it is cut to 1. So it is 1 wherever the sample has points.
_PEAK_NEAR_SHARE = 1.6


@dataclass(frozen=True)
class _Regression:
    """A solved kernel regression, and what is needed to leave rows of the sample out of it.

    Attributes
    ----------
    ridge
        λ, the noise of a row of the sample.
    kernel_rows, centre_of_row
        R, the kernel between each training row and the centres; and the centre that each row is, or −1.
    inverse, influence
        The inverse of the normal matrix, A⁻¹ = (RᵀN⁻¹R + K)⁻¹; and RA⁻¹.
    coefficients, residuals
        c in float64, and Y − Rc.
    """

    ridge: float
    kernel_rows: Array
    centre_of_row: Array
    inverse: Array
    influence: Array
    coefficients: Array
    residuals: Array

    @classmethod
    def solve(
        cls, kernel_rows: Array, weighted_rows: Array, gram: Array, targets: Array, ridge: float, centre_rows: Array
    ) -> _Regression:
        """Solve for c, given R, N⁻¹R, K and Y. ``centre_rows`` are the rows that are centres, in the order of those."""
        normal_matrix = weighted_rows.T @ kernel_rows + gram + _JITTER * np.eye(len(gram))
        inverse = inverse_of(normal_matrix)
        coefficients = inverse @ (weighted_rows.T @ targets)
        residuals = targets - kernel_rows @ coefficients
        centre_of_row = np.full(len(kernel_rows), -1)
        centre_of_row[centre_rows] = np.arange(len(centre_rows))
        return cls(ridge, kernel_rows, centre_of_row, inverse, kernel_rows @ inverse, coefficients, residuals)

    def coefficients_without(self, rows: Array) -> Array:
        directions, amounts = self._change_without(rows)
        return (self.coefficients - directions.T @ amounts).astype(np.float32)

    def held_out_scores(self, rows: Array, points: Array) -> Array:
        scores = self.kernel_rows[rows] @ self.coefficients
        for of_point in indices_by_key(points):
            directions, amounts = self._change_without(rows[of_point])
            scores[of_point] -= self.kernel_rows[rows[of_point]] @ directions.T @ amounts
        return scores

    def _change_without(self, rows: Array) -> tuple[Array, Array]:
        """Find what to take off the coefficients to leave some rows out: (k, centres) directions, and their amounts.

        A row that is left out no longer counts in the fit. If it is a centre, it also stops being one, since the map's
        pixels are none either. So its coefficient becomes 0. Woodbury's identity gives both changes in one small solve.
        """
        centres = self.centre_of_row[rows]
        centres = centres[centres >= 0]
        directions = np.vstack([self.influence[rows], self.inverse[centres]])
        # What each direction does to the scores of the rows, and to the coefficients of the centres.
        effects = np.hstack([directions @ self.kernel_rows[rows].T, directions[:, centres]])
        effects[np.arange(len(rows)), np.arange(len(rows))] -= self.ridge
        return directions, np.linalg.solve(effects, np.vstack([-self.residuals[rows], self.coefficients[centres]]))


@dataclass(frozen=True)
class _SpectralFit:
    """The spectral model's regression on all the rows, their one-hot targets, and their scores when each is left out.

    Every row has the same noise here. The kernel's few centres count as settings, and stay when their row is left out.
    """

    kernel: Kernel
    regression: _Regression
    targets: Array
    held_out_scores: Array
    leads: HeldOutLeads

    @classmethod
    def solve(cls, kernel: Kernel, views: Array, targets: Array) -> _SpectralFit:
        kernel_rows = kernel.between(views[:, kernel.views])
        weighted_rows = kernel_rows / SPECTRAL_RIDGE
        no_rows = np.empty(0, np.int64)
        regression = _Regression.solve(kernel_rows, weighted_rows, kernel.gram(), targets, SPECTRAL_RIDGE, no_rows)
        leverages = (regression.influence * weighted_rows).sum(axis=1, keepdims=True)
        held_out_scores = targets - regression.residuals / (1 - leverages)
        return cls(kernel, regression, targets, held_out_scores, HeldOutLeads.of(held_out_scores, targets))

    @property
    def model(self) -> SpectralModel:
        return SpectralModel(self.kernel, self.regression.coefficients.astype(np.float32), self.leads.decisive_leads)

    def without(self, rows: Array) -> SpectralModel:
        leads = self.leads - HeldOutLeads.of(self.held_out_scores[rows], self.targets[rows])
        return SpectralModel(self.kernel, self.regression.coefficients_without(rows), leads.decisive_leads)


@dataclass(frozen=True)
class ContextSampleFit:
    """A model that was fitted with a sample, and the fits of its near and its spectral part. It follows `SampleFit`."""

    model: ContextModel
    near: _Regression
    spectral: _SpectralFit

    def without(self, rows: Array) -> ContextModel:
        """The model that would have been fitted without some rows of the sample, with the same kernels and λ."""
        return replace(
            self.model, coefficients=self.near.coefficients_without(rows), spectral=self.spectral.without(rows)
        )

    def held_out_scores(self, rows: Array, points: Array) -> Array:
        """Score each of some rows of the sample by the model `without` all the rows that have its point's number."""
        scores = self.near.held_out_scores(rows, points)
        for of_point in indices_by_key(points):
            spectral = self.spectral.without(rows[of_point])
            spectral_scores = self.spectral.regression.kernel_rows[rows[of_point]] @ spectral.coefficients
            scores[of_point] = keep_small_features(scores[of_point], spectral_scores, spectral.decisive_leads)
        return scores


@dataclass(frozen=True)
class SampleRows:
    """The training pixels: each one's views, position, class and group, and whether it is a point of the sample."""

    views: Array
    positions: Array
    classes: Array
    groups: Array
    in_sample: Array

    def __getitem__(self, rows: Array) -> SampleRows:
        return SampleRows(**{name: values[rows] for name, values in vars(self).items()})

    def choose(self, most_points: int, most_labels: int, seed: int) -> Array:
        """The indices of some of the sample's rows, followed by those of some of the others."""
        rng = np.random.default_rng(seed)
        points = rng.permutation(np.flatnonzero(self.in_sample))[:most_points]
        labels = np.flatnonzero(~self.in_sample)
        labels = labels[thin(self.classes[labels], self.groups[labels], most_labels, rng)]
        return np.concatenate([points, labels])


@dataclass(frozen=True)
class SampleSettings:
    """All that is chosen before the coefficients are solved for. A point that is left out does not change these."""

    gains: Array
    kernel: Kernel
    place: PlaceKernel
    ridge: float
    spectral_kernel: Kernel


def fit_with_sample(
    rows: SampleRows, views: Views, view_numbers: list[int], feature_layers: Array, max_centres: int, seed: int
) -> ContextSampleFit:
    """Tune and fit the near model, which maps all the sampled ground, and the far model, which maps other scenes.

    ``view_numbers`` are the views that the rows have, and that the kernel may use.
    """
    tuning = rows[rows.choose(_TUNING_POINTS, _TUNING_LABELS, seed)]
    gains = layer_gains(tuning.views, feature_layers, tuning.classes, tuning.groups, seed)
    rows = replace(rows, views=apply_gains(rows.views, gains))
    tuning = replace(tuning, views=apply_gains(tuning.views, gains))

    # The sample's points come first as centres, but a quarter of the places is kept for the labels.
    room_for_labels = max(max_centres // 4, max_centres - int(rows.in_sample.sum()))
    label_count = min(int(np.sum(~rows.in_sample)), room_for_labels)
    centre_rows = rows.choose(max_centres - label_count, label_count, seed)
    centres = rows[centre_rows]
    sample_positions = rows.positions[rows.in_sample]
    spacing = group_spacing(sample_positions, rows.groups[rows.in_sample])
    origin = np.median(sample_positions, axis=0).astype(np.int64)
    view_weights, widths, place_weight, ridge = _tune(
        replace(tuning, views=tuning.views[:, view_numbers]), PlaceKernel.of(tuning.positions, origin, spacing)
    )
    is_used = view_weights > 0
    used_views = np.array(view_numbers, np.int64)[is_used]
    kernel = Kernel(used_views, view_weights[is_used], widths[is_used], centres.views[:, used_views])
    place = PlaceKernel.of(centres.positions, origin, spacing, place_weight)
    centre_targets = np.eye(rows.classes.max() + 1)[centres.classes]
    spectral_kernel, _, _ = spectral_regression(centres.views, centre_targets)
    settings = SampleSettings(gains, kernel, place, ridge, spectral_kernel)

    far = FarModel.fit(
        near_kernel=kernel,
        centres=centres.views,
        targets=centre_targets,
        covariance=local_covariance(centres.positions, centres.groups, spacing),
        label_positions=rows.positions[rows.positions[:, 0] >= 0],
        near_range=max(NEAR_SPACINGS * spacing, _widest_gap(sample_positions)),
    )
    return solve(rows, centre_rows, settings, views.with_gains(gains), replace(far, peak_share=_PEAK_NEAR_SHARE))


def solve(
    rows: SampleRows, centre_rows: Array, settings: SampleSettings, views: Views, far: FarModel
) -> ContextSampleFit:
    """Find the coefficients. ``centre_rows`` are the rows that are the kernels' centres. All must have the gains."""
    kernel = settings.kernel
    place = settings.place
    pixels = rows.views[:, kernel.views]
    kernel_rows = kernel.between(pixels) + place.kernel.between(place.cells_of(rows.positions)[:, None])
    gram = kernel.gram() + place.kernel.gram()
    targets = np.eye(far.coefficients.shape[1])[rows.classes]

    weighted_rows = _divided_by_noise(kernel_rows, rows, settings.ridge)
    near = _Regression.solve(kernel_rows, weighted_rows, gram, targets, settings.ridge, centre_rows)
    spectral = _SpectralFit.solve(settings.spectral_kernel, rows.views, targets)
    coefficients = near.coefficients.astype(np.float32)
    model = ContextModel(views, kernel, coefficients, far, gains=settings.gains, place=place, spectral=spectral.model)
    return ContextSampleFit(model, near, spectral)


def _divided_by_noise(values: Array, rows: SampleRows, ridge: float) -> Array:
    """N⁻¹ times a matrix that has a row for each training pixel.

    For a polygon of m pixels N is a·I + b·11ᵀ, whose inverse is (I − b/(a + m·b)·11ᵀ) / a.
    """
    divided = values / ridge
    labels = np.flatnonzero(~rows.in_sample)
    own_noise = ridge + _LABEL_NOISE
    for members in indices_by_key(rows.groups[labels]):
        polygon = labels[members]
        shared = _POLYGON_NOISE / (own_noise + len(polygon) * _POLYGON_NOISE) * values[polygon].sum(axis=0)
        divided[polygon] = (values[polygon] - shared) / own_noise
    return divided


def _tune(rows: SampleRows, place: PlaceKernel) -> tuple[Array, Array, float, float]:
    """Choose the weight and the width of each view, the weight of the place, and λ. The sample's rows come first.

    The covariance is a weighted sum of fixed terms. The likelihood's derivative by a term's weight is the difference
    of two positive numbers: how much of the answers that term explains, and how much it would by chance. Each step
    multiplies the weight by their ratio (MacKay's fixed-point rule).
    """
    point_count = int(rows.in_sample.sum())
    relative_width = float(np.clip(np.sqrt(_FEW_POINTS / point_count), _NARROWEST_WIDTH, 1))

    def narrowed_gram(points: Array) -> tuple[Array, float]:
        return view_gram(points, relative_width=relative_width)

    grams, widths = zip(*each(narrowed_gram, list(rows.views.swapaxes(0, 1))), strict=True)
    size = len(rows.classes)
    terms = np.array([*grams, place.kernel.gram(), np.eye(size)]).reshape(-1, size * size)
    is_label = ~rows.in_sample
    same_polygon = np.equal.outer(rows.groups, rows.groups) & is_label
    label_noise = _POLYGON_NOISE * same_polygon + np.diag(_LABEL_NOISE * is_label)
    targets = one_hot(np.unique(rows.classes, return_inverse=True)[1])

    view_count = len(grams)
    first_weights = np.append(np.full(view_count, 1 / view_count), [_FIRST_PLACE_WEIGHT, _FIRST_RIDGE])
    weights = first_weights
    for _ in range(_SEARCH_STEPS):
        covariance = (weights @ terms).reshape(size, size) + label_noise
        explained, by_chance = _evidence(covariance, targets, point_count)
        gained = weights * (terms @ explained.ravel()) + _PRIOR_STRENGTH
        expected = weights * (terms @ by_chance.ravel()) + _PRIOR_STRENGTH * weights / first_weights
        weights = weights * np.clip(gained / expected, 1 / _LARGEST_STEP, _LARGEST_STEP)
        weights = weights / weights[:view_count].sum()
        weights[-1] = max(weights[-1], _MIN_RIDGE)

    view_weights = np.where(weights[:view_count] < _MIN_VIEW_WEIGHT, 0, weights[:view_count])
    return view_weights / view_weights.sum(), np.array(widths), float(weights[-2]), float(weights[-1])


def _evidence(covariance: Array, targets: Array, point_count: int) -> tuple[Array, Array]:
    """The two matrices whose difference is the gradient, by the covariance, of the log likelihood of the sample.

    That is the likelihood of all the rows less that of the labels alone, which follow the first ``point_count`` rows.
    With the inverse covariance H and α = HY, the matrices are ααᵀ and H. The first is divided by the variance of the
    signal, so that the scale of the covariance does not matter.
    """
    labels = np.s_[point_count:, point_count:]
    inverse = inverse_of(covariance)
    alpha = inverse @ targets
    explained = alpha @ alpha.T
    squared_length = np.sum(alpha * targets)
    if point_count < len(targets):
        inverse_of_labels = inverse_of(covariance[labels])
        alpha_of_labels = inverse_of_labels @ targets[point_count:]
        inverse[labels] -= inverse_of_labels
        explained[labels] -= alpha_of_labels @ alpha_of_labels.T
        squared_length -= np.sum(alpha_of_labels * targets[point_count:])
    return explained * point_count / squared_length, inverse


def _widest_gap(positions: Array) -> float:
    """The largest distance from a point to the nearest other one, with a margin. The near model reaches that far."""
    distinct = np.unique(positions, axis=0)
    if len(distinct) < 2:
        return 1.0
    distances, _ = scipy.spatial.KDTree(distinct).query(distinct, k=2)
    return 1.25 * float(distances[:, 1].max())
