"""Test a model on its own labels, under conditions as hard as those that it meets on the map.

Neighbouring pixels are near copies. A label that is tested beside its training neighbours is therefore easy to get
right, whereas most pixels of the map lie far from any label. So each label is predicted by a model that lacks both
that label and enough of its neighbours for the tested labels to lie as far from the training labels as the map's pixels
do. This is nearest-neighbour distance matching (Milà et al. 2022), and `accuracy.distance_matching` chooses which
neighbours to leave out. It is done twice, with two measures of distance:

- The *cautious* hold-out matches distances on the ground. It leaves out whole groups (polygons, patches or plots).
- The *optimistic* hold-out matches distances in feature space, and leaves out single pixels. It credits the map for
  pixels that lie in the same fields as the labels, and so look just like them.

Every tested label has its own set of labels to leave out. A method such as kernel ridge regression has a closed form
for what it would predict without any set. Any other method must be refitted, so the sets are packed into a few folds.

`accuracy.estimate` turns the results of both hold-outs into the map's estimated accuracy and its confidence.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from hsimap.accuracy.distance_matching import NO_FOLD, matched_sets, packed_folds
from hsimap.accuracy.estimate import HoldOutResult, MapSummary
from hsimap.accuracy.folds import Fold, HeldOut, testable_pixels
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

#: Distance matching compares all pairs of labels, so it works on a subset of at most this many labelled pixels.
_MAX_SUBSET_SIZE = 800

_CAUTIOUS_FOLDS = 4
_OPTIMISTIC_FOLDS = 2

#: The closed form costs about k³ operations for a set of k labels. Testing stops at this total...
_CLOSED_FORM_BUDGET = 4e9
#: ...but not before this many labels were tested.
_MIN_TESTED_LABELS = 100

#: In a scene of more pixels than this, features are read in a few square patches rather than at scattered pixels.
_LARGE_SCENE_PIXELS = 400_000
_PATCH_COUNT = 40
_PATCH_SIDE = 6

#: For a method without a closed form, the distance in feature space is that between two pixels' spectra, multiplied
#: by their distance on the ground to this weak power.
_GROUND_DISTANCE_POWER = 0.25
#: A pixel of the map is itself a label if its distance to one is below this multiple of the largest such distance.
#: The test is relative, since a distance in feature space has no unit, and rounding leaves it a little above zero.
_ZERO_DISTANCE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class _MinTraining:
    """The shares of the labels that must be left to train on, however many distance matching would leave out.

    ``per_label`` must be left by the set of one tested label, and ``per_fold`` by all the sets of a fold together.
    """

    per_label: float
    per_fold: float


# The fewer folds there are, the more sets must fit into each, so the less one set may take.
_IN_CLOSED_FORM = _MinTraining(per_label=0.5, per_fold=0.5)  # each label is a fold of its own
_IN_SEVERAL_FOLDS = _MinTraining(per_label=0.7, per_fold=0.5)
_IN_SINGLE_FOLD = _MinTraining(per_label=0.85, per_fold=0.7)


@dataclass(frozen=True)
class _Predictions:
    """What was predicted for the labels that were tested.

    ``tested`` holds their t indices in the subset of n labels, in the order of ``held``. ``left_out`` is (t, n), and
    says for each which labels did not train the model that predicted it.
    """

    held: HeldOut
    tested: Array
    left_out: Array


class MatchedHoldOuts:
    """The cautious and the optimistic hold-out for one classifier, which was fitted on ``labels``.

    Both work on a subset of n labelled pixels, which is all of them unless there are more than 800. Only those are
    tested. When a model is refitted the others train too, and each is left out whenever the nearest of the subset is.
    ``summary`` provides a sample of the map's pixels, whose distances to the labels are to be matched.
    """

    def __init__(self, scene: PreparedScene, classifier: Classifier, labels: Labels, summary: MapSummary) -> None:
        self._scene = scene
        self._labels = labels
        self._merge = classifier.merge
        self._map_positions = summary.positions
        self._is_single_fold = scene.pipeline.method.single_fold  # true of networks, which are too slow to fit often
        self._rng = np.random.default_rng(scene.seed)

        # The subset's indices in ``labels``. Every array below has one entry for each label of the subset.
        self._subset = thin(labels.classes, labels.groups, _MAX_SUBSET_SIZE, np.random.default_rng(scene.seed))
        self._classes = labels.classes[self._subset]
        self._groups = labels.groups[self._subset]
        self._positions = labels.positions[self._subset]
        self._may_be_tested = testable_pixels(labels)[self._subset]
        self._ground_distances = cdist(self._positions, self._positions)

        # The scene wraps the method's learner, to cope with mosaics. Only the method's own may have a closed form.
        mosaic_wrapper = scene.learner
        self._learner = mosaic_wrapper.learner
        self._closed_form: LeaveOut | None = None
        # The closed form covers labelled pixels only, so a model that a spectral library trained too is refitted.
        if isinstance(self._learner, ClosedFormLearner) and not labels.library:
            # Where the images of a mosaic overlap, a pixel is observed in each. The closed form needs one row a label.
            observations = scene.features_of(labels)[self._subset]
            features = observations.once_each()
            self._closed_form = self._learner.leave_out(classifier.model, features, self._classes, self._groups)

        if self._closed_form is not None:
            self._min_training = _IN_CLOSED_FORM
        elif self._is_single_fold:
            self._min_training = _IN_SINGLE_FOLD
        else:
            self._min_training = _IN_SEVERAL_FOLDS

    def run(self) -> list[HoldOutResult]:
        """Return the result of the cautious hold-out, and then that of the optimistic one.

        A method with a single fold gets only the cautious one. The list is empty if no label can be tested.
        """
        cautious = self._cautious_hold_out()
        if cautious is None:
            return []
        optimistic = None if self._is_single_fold else self._optimistic_hold_out()
        return [cautious] if optimistic is None else [cautious, optimistic]

    def _cautious_hold_out(self) -> HoldOutResult | None:
        map_distances, _ = KDTree(self._positions).query(self._map_positions)
        return self._hold_out(self._ground_distances, map_distances, self._groups, _CAUTIOUS_FOLDS)

    def _optimistic_hold_out(self) -> HoldOutResult | None:
        label_distances, map_distances = self._feature_space_distances()
        one_group_per_pixel = np.arange(len(self._subset))
        return self._hold_out(label_distances, map_distances, one_group_per_pixel, _OPTIMISTIC_FOLDS)

    def _feature_space_distances(self) -> tuple[Array, Array]:
        """Return the (n, n) distances between the labels, and those from pixels of the map to their nearest label.

        A model with a closed form measures them with its own kernel. For any other they are the distances between
        spectra on the scene's principal components, scaled so that pixels which lie close together count as more alike.
        """
        scene = self._scene
        map_positions = self._map_positions
        is_large_scene = np.prod(scene.cube.grid.shape) > _LARGE_SCENE_PIXELS
        if is_large_scene:  # reading the surroundings of scattered pixels would cost more than making the map did
            map_positions = _patches_around(map_positions[:_PATCH_COUNT], scene.cube.grid.shape)

        if self._closed_form is not None:
            assert isinstance(self._learner, ClosedFormLearner)
            gather = self._learner.gather_roughly if is_large_scene else self._learner.gather
            map_features = gather(scene.preprocessed, map_positions)
            return self._closed_form.label_distances, self._closed_form.distances_to_labels(map_features)

        project = principal_components(scene.sample, scene.cube.reduced)
        label_components = project(read_pixels(scene.spectra, self._positions))
        map_components = project(read_pixels(scene.spectra, map_positions))
        between_labels = cdist(label_components, label_components) * self._ground_distances**_GROUND_DISTANCE_POWER
        map_to_labels = cdist(map_components, label_components)
        map_to_labels *= cdist(map_positions, self._positions) ** _GROUND_DISTANCE_POWER
        return between_labels, map_to_labels.min(axis=1)

    def _hold_out(
        self, label_distances: Array, map_distances: Array, groups: Array, fold_count: int
    ) -> HoldOutResult | None:
        """Choose what to leave out with each label, and predict it without that. Return None if none can be tested.

        ``label_distances`` are the (n, n) distances between the labels, and ``map_distances`` those from pixels of the
        map to their nearest label, in the same measure. Labels of one of the ``groups`` are left out together.
        """
        same_class = np.equal.outer(self._classes, self._classes)
        class_has_another_group = (same_class & np.not_equal.outer(groups, groups)).any(axis=1)
        is_testable = self._may_be_tested & class_has_another_group
        if not is_testable.any():
            return None

        # Row i says which labels are left out when label i is tested.
        target_distances = _of_unlabelled_pixels(map_distances)
        left_out = matched_sets(
            label_distances, target_distances, self._classes, groups, is_testable, self._min_training.per_label
        )
        # The effective size is the number of independent tests. Labels of one class that are left out together make
        # nearly the same test, so each of k counts as 1 / k. This sum assumes that all testable labels get tested.
        left_out_of_class = (left_out & same_class).sum(axis=1)
        effective_size_of_all = np.sum(1 / left_out_of_class[is_testable])

        candidates = self._in_balanced_order(np.flatnonzero(is_testable))
        if self._closed_form is not None:
            predictions = self._predict_in_closed_form(self._closed_form, candidates, left_out)
            # Labels go untested here only if the sets are large, and then each nearly repeats a test that was made.
            effective_size = effective_size_of_all
        else:
            predictions = self._predict_by_refitting(candidates, left_out, fold_count)
            # Labels go untested here if their sets are unlike those of every fold, so independent tests are lost.
            effective_size = effective_size_of_all * len(predictions.tested) / len(candidates)

        same_class_as_tested = same_class[predictions.tested]
        to_training_labels = self._distances_to_training_labels(predictions.tested, predictions.left_out)
        return HoldOutResult(
            predictions.held,
            left_out_of_class=(predictions.left_out & same_class_as_tested).sum(axis=1),
            trained_of_class=(~predictions.left_out & same_class_as_tested).sum(axis=1),
            nearest_distances=to_training_labels.min(axis=1),
            nearest_classes=self._merge.indices[self._classes[to_training_labels.argmin(axis=1)]],
            effective_size=float(effective_size),
        )

    def _in_balanced_order(self, candidates: Array) -> Array:
        """Shuffle labels so that the first few, however many get tested, are spread over all groups and classes.

        The groups take turns, and then so do the classes. The second step keeps the order within each class, so that
        the groups of a class still take turns.
        """
        candidates = self._rng.permutation(candidates)
        candidates = candidates[_interleaving_order(self._groups[candidates])]
        return candidates[_interleaving_order(self._classes[candidates])]

    def _predict_in_closed_form(self, closed_form: LeaveOut, candidates: Array, left_out: Array) -> _Predictions:
        """Predict as many of the candidates as the budget allows, each without exactly its own row of ``left_out``."""
        set_sizes = left_out[candidates].sum(axis=1).astype(np.float64)
        affordable = np.searchsorted(np.cumsum(set_sizes**3), _CLOSED_FORM_BUDGET)
        tested = candidates[: max(_MIN_TESTED_LABELS, affordable)]
        nearest_distances = self._distances_to_training_labels(tested, left_out[tested]).min(axis=1)
        scores = closed_form.scores(tested, left_out[tested], nearest_distances)
        # The map may merge some of the trained classes, and it is the map that is judged.
        held = HeldOut.of(self._subset[tested], self._merge.scores(scores), self._merge.indices[self._classes[tested]])
        return _Predictions(held, tested, left_out[tested])

    def _predict_by_refitting(self, candidates: Array, left_out: Array, fold_count: int) -> _Predictions:
        """Pack the candidates into folds, and fit a model for each fold. A candidate that fits no fold is not tested.

        A fold leaves out everything that ``left_out`` demands for any of the labels that it tests. The first candidate
        always fits, since the folds are still empty, so at least one label is tested.
        """
        progress_step: str | None = "Estimating the accuracy"
        if self._is_single_fold:
            fold_count = 1
            progress_step = None  # a network reports the progress of its own training
        fold_of, left_out_of_fold = packed_folds(
            left_out, candidates, self._classes, fold_count, self._min_training.per_fold
        )

        representatives = self._representatives()
        folds: list[Fold] = []
        tested_by_fold = []
        for fold in np.unique(fold_of[fold_of != NO_FOLD]):
            tested_here = np.flatnonzero(fold_of == fold)
            training_pixels = np.flatnonzero(~left_out_of_fold[fold][representatives])
            folds.append((training_pixels, self._subset[tested_here]))
            tested_by_fold.append(tested_here)
        tested = np.concatenate(tested_by_fold)
        held = self._scene.cross_validation(self._labels).hold_out(folds, progress_step)
        return _Predictions(held, tested, left_out_of_fold[fold_of[tested]])

    def _representatives(self) -> Array:
        """For every labelled pixel, return the index of the label in the subset with which it is left out.

        That is the nearest one of its own group, or the nearest of all if its group has none in the subset.
        """
        labels = self._labels
        _, representatives = KDTree(self._positions).query(labels.positions)
        is_of_another_group = self._groups[representatives] != labels.groups
        misassigned = np.flatnonzero(is_of_another_group & np.isin(labels.groups, self._groups))
        for members in indices_by_key(labels.groups[misassigned]):
            pixels = misassigned[members]
            group_in_subset = np.flatnonzero(self._groups == labels.groups[pixels[0]])
            distances = cdist(labels.positions[pixels], self._positions[group_in_subset])
            representatives[pixels] = group_in_subset[distances.argmin(axis=1)]
        return representatives

    def _distances_to_training_labels(self, tested: Array, left_out: Array) -> Array:
        """Return the (t, n) ground distances from the tested labels to all, with infinity for those left out."""
        return np.where(left_out, np.inf, self._ground_distances[tested])


def _interleaving_order(keys: Array) -> Array:
    """Return the order in which items take turns by key, each key as often as the square root of its size.

    That lies between equal turns, which would over-represent small sets, and turns by size, which would neglect them.
    The i-th of a key's m items has its turn at time i / √m. So every key has a turn at time 0, and about t · √m turns
    by time t. Here a key with four times the items comes up twice as often, until the other runs out:

    >>> keys = np.repeat([0, 1], [16, 4])
    >>> keys[_interleaving_order(keys)]
    array([0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0])
    """
    turn_times = np.zeros(len(keys))
    for members in indices_by_key(keys):
        turn_times[members] = np.arange(len(members)) / np.sqrt(len(members))
    return np.argsort(turn_times, kind="stable")


def _of_unlabelled_pixels(map_distances: Array) -> Array:
    """Keep the distances of those pixels of the map that are not labels themselves, unless all of them are."""
    map_distances = map_distances[np.isfinite(map_distances)]
    is_unlabelled = map_distances > _ZERO_DISTANCE_TOLERANCE * map_distances.max()
    return map_distances[is_unlabelled] if is_unlabelled.any() else map_distances


def _patches_around(centres: Array, scene_shape: tuple[int, int]) -> Array:
    """Return the rows and columns of all the scene's pixels in a small square around any of the (m, 2) centres."""
    offsets = Window(0, 0, _PATCH_SIDE, _PATCH_SIDE).positions().reshape(-1, 2) - _PATCH_SIDE // 2
    positions = (centres[:, None] + offsets).reshape(-1, 2)
    return np.unique(positions.clip(0, np.subtract(scene_shape, 1)), axis=0)
