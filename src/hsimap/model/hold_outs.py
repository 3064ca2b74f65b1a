"""Holding out a scene's labels at the distances of its map: cautiously, and hopefully.

The cautious trial measures distance on the ground, and never divides a group. The hopeful one measures how alike two
pixels look to the model, and starts from the single pixel: a part of the map lies in the labelled fields, and looks
just like them.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hsimap.accuracy.distance_matching import matched_sets, packed_folds
from hsimap.accuracy.estimate import MapSummary, Trial
from hsimap.accuracy.folds import HeldOut, testable_pixels
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import read_pixels
from hsimap.core.grid import Window
from hsimap.core.groups import thin
from hsimap.core.labels import Labels
from hsimap.core.model import ClosedFormLearner, LeaveOut
from hsimap.model.classifier import Classifier
from hsimap.model.novelty import principal_components

if TYPE_CHECKING:
    from hsimap.model.prepared_scene import PreparedScene

_MOST_LABELS = 800
_LEAST_TESTED, _MOST_WORK = 100, 4e9  # the work is the sum of the cubes of the sizes of the sets
_SMALL_SCENE, _CELLS, _CELL = 400_000, 40, 6
# The least share of the labels that a tested pixel's own set keeps, and that a fold of several sets keeps.
_KEPT_IN_CLOSED_FORM, _KEPT_IN_FOLDS, _KEPT_IN_ONE_FOLD = 0.5, 0.7, 0.85
_FOLD_KEEPS, _ONLY_FOLD_KEEPS = 0.5, 0.7
_GROUND_POWER = 0.25  # without a kernel, two pixels look alike if their spectra do, and somewhat more if they lie near
_CAUTIOUS_FOLDS, _HOPEFUL_FOLDS = 4, 2


class Trials:
    """Of more than 800 labelled pixels, so many stand for the others, which are left out with the nearest of those."""

    def __init__(self, scene: PreparedScene, classifier: Classifier, labels: Labels, summary: MapSummary) -> None:
        self._scene, self._labels, self._summary, self._rng = scene, labels, summary, np.random.default_rng(scene.seed)
        self._chosen = chosen = thin(labels.classes, labels.groups, _MOST_LABELS, np.random.default_rng(scene.seed))
        self._classes, self._groups, self._positions = (
            labels.classes[chosen],
            labels.groups[chosen],
            labels.positions[chosen],
        )
        self._testable, self._ground = testable_pixels(labels)[chosen], cdist(self._positions, self._positions)
        self._merge = classifier.merge
        self._closed_form: LeaveOut | None = None
        if isinstance(learner := scene.learner.learner, ClosedFormLearner) and not labels.library:
            features = scene.features_of(labels)[chosen].once_each()
            self._closed_form = learner.leave_out(classifier.model, features, self._classes, self._groups)

    def run(self) -> list[Trial]:
        """The cautious trial first. A method with a single fold has no other. Without a second group there is none."""
        cautious = self._trial(
            self._ground, KDTree(self._positions).query(self._summary.positions)[0], self._groups, _CAUTIOUS_FOLDS
        )
        if cautious is None or self._scene.pipeline.method.single_fold:
            return [cautious] if cautious else []
        hopeful = self._trial(*self._likeness(), np.arange(len(self._chosen)), _HOPEFUL_FOLDS)
        return [cautious, hopeful] if hopeful else [cautious]

    def _likeness(self) -> tuple[Array, Array]:
        """Distances as the model sees them: among the labels, and from pixels of the map to the nearest of those."""
        scene, positions, learner = self._scene, self._summary.positions, self._scene.learner.learner
        large = np.prod(scene.cube.grid.shape) > _SMALL_SCENE
        if large:  # reading around scattered pixels would cost more than the map did
            cell = Window(0, 0, _CELL, _CELL).positions().reshape(-1, 2) - _CELL // 2
            positions = np.unique(
                (positions[:_CELLS, None] + cell).reshape(-1, 2).clip(0, np.subtract(scene.cube.grid.shape, 1)), axis=0
            )
        if self._closed_form and isinstance(learner, ClosedFormLearner):
            features = (learner.glimpse if large else learner.gather)(scene.seen, positions)
            return self._closed_form.label_distances, self._closed_form.distances_to_labels(features)
        project = principal_components(scene.sample, scene.cube.reduced)
        labelled, mapped = (project(read_pixels(scene.spectra, some)) for some in (self._positions, positions))
        to_labels = cdist(mapped, labelled) * cdist(positions, self._positions) ** _GROUND_POWER
        return cdist(labelled, labelled) * self._ground**_GROUND_POWER, to_labels.min(axis=1)

    def _trial(self, distances: Array, map_distances: Array, groups: Array, folds: int) -> Trial | None:
        classes, single = self._classes, self._scene.pipeline.method.single_fold
        map_distances = map_distances[np.isfinite(map_distances)]
        if (unlabelled := map_distances > 1e-3 * map_distances.max()).any():
            map_distances = map_distances[unlabelled]
        same_class = np.equal.outer(classes, classes)
        testable = self._testable & (same_class & np.not_equal.outer(groups, groups)).any(axis=1)
        if not testable.any():
            return None
        least_kept = _KEPT_IN_CLOSED_FORM if self._closed_form else _KEPT_IN_ONE_FOLD if single else _KEPT_IN_FOLDS
        left_out = matched_sets(distances, map_distances, classes, groups, testable, least_kept)
        effective_size = np.sum(1 / (left_out & same_class).sum(axis=1)[testable])
        order = self._in_turn(np.flatnonzero(testable))
        if self._closed_form:
            work = np.cumsum(left_out[order].sum(axis=1).astype(np.float64) ** 3)
            tested = order[: max(_LEAST_TESTED, np.searchsorted(work, _MOST_WORK))]
            left_out = left_out[tested]
            scores = self._closed_form.scores(
                tested, left_out, np.where(left_out, np.inf, self._ground[tested]).min(axis=1)
            )
            held = HeldOut.of(self._chosen[tested], self._merge.scores(scores), self._merge.indices[classes[tested]])
        else:
            fold_of, unions = packed_folds(
                left_out, order, classes, *((1, _ONLY_FOLD_KEEPS) if single else (folds, _FOLD_KEEPS))
            )
            fold_pixels = [fold for fold in indices_by_key(fold_of) if fold_of[fold[0]] >= 0]
            tested, stand_ins = np.concatenate(fold_pixels), self._stand_ins()
            left_out, effective_size = unions[fold_of[tested]], effective_size * len(tested) / len(order)
            pairs = [(np.flatnonzero(~unions[fold_of[fold[0]]][stand_ins]), self._chosen[fold]) for fold in fold_pixels]
            held = self._scene.cross_validation(self._labels).hold_out(
                pairs, None if single else "Estimating the accuracy"
            )
        ground = np.where(left_out, np.inf, self._ground[tested])
        return Trial(
            held,
            left_out=(left_out & same_class[tested]).sum(axis=1),
            kept=(~left_out & same_class[tested]).sum(axis=1),
            distances=ground.min(axis=1),
            nearest=self._merge.indices[classes[ground.argmin(axis=1)]],
            effective_size=float(effective_size),
        )

    def _in_turn(self, pixels: Array) -> Array:
        """In a random order whose every beginning is spread over the classes and the groups."""
        pixels, turn = self._rng.permutation(pixels), np.zeros(len(pixels))
        for keys in self._groups, self._classes:
            for same in indices_by_key(keys[pixels]):
                turn[same] = np.arange(len(same)) / np.sqrt(len(same))
            pixels = pixels[np.argsort(turn, kind="stable")]
        return pixels

    def _stand_ins(self) -> Array:
        """For every labelled pixel the nearest chosen one: of its own group, if that has any."""
        labels = self._labels
        stand_ins = KDTree(self._positions).query(labels.positions)[1]
        strays = np.flatnonzero((self._groups[stand_ins] != labels.groups) & np.isin(labels.groups, self._groups))
        for pixels in indices_by_key(labels.groups[strays]):
            candidates = np.flatnonzero(self._groups == labels.groups[strays[pixels[0]]])
            stand_ins[strays[pixels]] = candidates[
                cdist(labels.positions[strays[pixels]], self._positions[candidates]).argmin(axis=1)
            ]
        return stand_ins
