"""Training on the answers of a random sample, so that they can still measure the map.

For a probability sample, the class that a model gives a point that it has not seen is right or wrong just as often as
the finished map is. So each point gets a *held-out class*, from a model that trained on everything else. The point's
neighbours stay in, since the map's pixels have sample points for neighbours too. A method with a closed form leaves
out one point at a time. Any other is fitted again on folds of the sample. The labels always train.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hsimap.accuracy.calibration import Calibration, Curve
from hsimap.accuracy.folds import CrossValidation, FittedFold, HeldOut
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.groups import split_by_class
from hsimap.core.labels import Labels
from hsimap.core.messages import Command, Option, listing
from hsimap.core.model import SampleLearner
from hsimap.core.notes import Note
from hsimap.core.spelling import slips_for
from hsimap.model.classifier import Classifier
from hsimap.model.over_parts import ModelOverParts
from hsimap.model.prepared_scene import PreparedScene

#: So many pixels of each polygon train. More would let a few large polygons outweigh the sample.
PIXELS_PER_POLYGON = 8
#: The folds of a method without a closed form, and of a network. Fewer folds make the measured accuracy a little low.
FOLDS = 10
NETWORK_FOLDS = 5
FEWEST_ANSWERS = 4


def join_sample(labels: Labels, sample: Labels) -> Labels:
    """Add a sample's answered points to the labels. In the result, only those points have a weight.

    A label under a point is dropped, since the point could not be held out if its pixel trained all the same.
    """
    if not sample.is_sample:
        raise InputError(
            "{file} is no random sample with its strata and weights, or it has points that were not drawn with it. "
            "Draw one with {sample}. Other points can train as {labels}.",
            file=sample.name,
            sample=Command("sample"),
            labels=Option("labels"),
        )
    is_under_a_point = np.isin(labels.grid.flatten(labels.positions), labels.grid.flatten(sample.positions))
    if labels.weights is not None:  # the labels include this very sample, perhaps with a radius around each point
        is_under_a_point |= (labels.weights > 0) & np.isin(labels.groups, labels.groups[is_under_a_point])
    labels = replace(labels.select(~is_under_a_point), strata=None, weights=None)

    points = sample.without_empty_classes().matched_to(labels.legend)
    known_names = [entry.name for entry in labels.legend]
    new_names = [entry.name for entry in points.legend[len(labels.legend) :]]
    _refuse_ids_among_names(sample, new_names, known_names)
    # What there is to say of the sample's file and its empty rows, `assess` says.
    points = replace(points, notes=tuple(slips_for(sample.name, new_names, known_names)), coverage=(), losses=())
    return labels.followed_by(points).settled()


def _refuse_ids_among_names(sample: Labels, new_names: list[str], known_names: list[str]) -> None:
    """Refuse an answer that is a class id of the sampled map, if the sample no longer has that map's names."""
    stratum_ids = set(map(str, np.unique(np.asarray(sample.strata)).tolist()))
    ids = [name for name in new_names if name in stratum_ids]
    if ids and not any(name.isdigit() for name in known_names):
        raise InputError(
            "{file} has answers that are numbers ({numbers}), and the labels have names. Type the names, or give the "
            "GeoPackage that {sample} wrote, which knows what its numbers mean.",
            file=sample.name,
            numbers=listing(ids),
            sample=Command("sample"),
        )


def is_sample_point(labels: Labels) -> Array:
    """Which pixels of the labels that `join_sample` made are the sample's points."""
    return np.asarray(labels.weights) > 0


def with_few_pixels_per_polygon(labels: Labels, seed: int) -> Labels:
    """Keep all the sample's points, and a few random pixels of each polygon or patch of the other labels."""
    rng = np.random.default_rng(seed)
    is_kept = is_sample_point(labels)
    if is_kept.sum() < FEWEST_ANSWERS:
        raise InputError(
            "Only {count} of the sample's points are answered and lie on the image. Fill in more, or leave out "
            "{sample}.",
            count=is_kept.sum(),
            sample=Option("sample"),
        )
    others = np.flatnonzero(~is_kept)
    # A plot may hold several classes, each of which must stay.
    for members in split_by_class(labels.classes[others], labels.groups[others]):
        is_kept[rng.permutation(others[members])[:PIXELS_PER_POLYGON]] = True
    if is_kept.all():
        return labels
    finding = f"At most {PIXELS_PER_POLYGON} pixels of each polygon trained, so that they do not outweigh the sample."
    return labels.select(is_kept).noting(Note(finding))


@dataclass(frozen=True)
class SampleTraining:
    """A classifier that trained on a sample, and what the models that lacked each point made of it.

    Attributes
    ----------
    scene
        The scene whose learner gathers the features that these models take.
    classifier
        Its confidence is calibrated on the held-out points, with their weights.
    positions, held_out_classes
        The rows and columns of the sample's points, and each one's held-out class as an index in the map's legend.
    model_without
        Gives the model that never saw a point, by the point's index in ``positions``.
    folds
        Models that each lack a part of the sample, which show what the map depends on.
    """

    scene: PreparedScene
    classifier: Classifier
    positions: Array
    held_out_classes: Array
    model_without: Callable[[int], FittedFold]
    folds: tuple[FittedFold, ...]


def train_on_sample(scene: PreparedScene, labels: Labels) -> SampleTraining:
    """Fit a classifier on the labels that `join_sample` made, and hold out each of the sample's points."""
    if scene.pipeline.method.whole_scene:
        labels.refuse_library(f"train {scene.pipeline.method.name}")
    points = np.flatnonzero(is_sample_point(labels))
    scene = scene.for_sample(labels.positions[points])
    training = scene.cross_validation(labels)
    groups = training.groups.copy()
    groups[points] = groups.max() + 1 + np.arange(len(points))  # each point is a group of its own
    training = replace(training, groups=groups)

    is_slow_to_train = scene.pipeline.method.single_fold
    fold_count = NETWORK_FOLDS if is_slow_to_train else FOLDS
    shuffled = np.random.default_rng(scene.seed).permutation(points)
    folds = [np.sort(fold) for fold in np.array_split(shuffled, min(fold_count, len(points)))]
    if isinstance(scene.learner.learner, SampleLearner):
        outcome = _in_closed_form(scene.learner.learner, training, points, folds)
    else:
        if is_slow_to_train:
            logging.getLogger("hsimap").warning(
                f"{scene.pipeline.method.name} is trained {len(folds) + 1} times: once for the map, and once without "
                f"each of {len(folds)} parts of the sample."
            )
        outcome = _by_refitting(training, len(labels), points, folds)

    held_out = outcome.held_out
    is_right = held_out.predicted == training.merge.indices[labels.classes[points]]
    calibration = _calibration(
        held_out.margins, is_right, np.asarray(labels.weights)[points], len(training.merge.legend)
    )
    return SampleTraining(
        scene=scene,
        classifier=scene.classifier_with(outcome.model.model, labels, training.merge).calibrated(calibration),
        positions=labels.positions[points],
        held_out_classes=held_out.predicted,
        model_without=outcome.model_without,
        folds=held_out.folds,
    )


@dataclass(frozen=True)
class _Outcome:
    """The model of all the training pixels, the held-out predictions in the order of the points, and their models."""

    model: ModelOverParts
    held_out: HeldOut
    model_without: Callable[[int], FittedFold]


def _in_closed_form(learner: SampleLearner, training: CrossValidation, points: Array, folds: list[Array]) -> _Outcome:
    # Where flight lines overlap, a pixel has a row of features from each. They are left out together.
    observations = training.features
    pixel_of_row = observations.pixels
    in_sample = np.isin(pixel_of_row, points)
    classes = training.classes
    fit = learner.fit_with_sample(
        observations.features, classes[pixel_of_row], training.groups[pixel_of_row], in_sample
    )

    class_counts = np.bincount(classes)
    all_classes = np.arange(len(class_counts))

    def fold_without(pixels: Array) -> FittedFold:
        model = fit.without(np.flatnonzero(np.isin(pixel_of_row, pixels)))
        return FittedFold(ModelOverParts(model), all_classes, pixels)

    row_scores = np.full((len(pixel_of_row), len(all_classes)), np.nan, np.float32)
    row_scores[in_sample] = fit.held_out_scores(np.flatnonzero(in_sample), pixel_of_row[in_sample])
    scores = observations.most_confident(row_scores)[0][points]
    # Without its only point, a class is unknown to the model.
    is_only_point = class_counts[classes[points]] == 1
    scores[is_only_point, classes[points][is_only_point]] = -np.inf

    held_out = HeldOut.of(points, training.merge.scores(scores), training.merge.indices[classes[points]])
    held_out = replace(held_out, folds=tuple(map(fold_without, folds)))
    return _Outcome(ModelOverParts(fit.model), held_out, lambda index: fold_without(points[[index]]))


def _by_refitting(training: CrossValidation, label_count: int, points: Array, folds: list[Array]) -> _Outcome:
    model = training.learner.fit(training.features, training.classes, training.groups)
    splits = [(np.delete(np.arange(label_count), fold), fold) for fold in folds]
    held_out = training.hold_out(splits, "Holding out the sample")
    order = np.argsort(held_out.pixels)
    fold_of_point = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])[order]
    in_order = HeldOut(
        points, held_out.predicted[order], held_out.margins[order], held_out.labelled_margins[order], held_out.folds
    )
    return _Outcome(model, in_order, lambda index: held_out.folds[fold_of_point[index]])


def _calibration(margins: Array, is_right: Array, weights: Array, class_count: int) -> Calibration:
    """Fit the curve from margin to confidence. The weights are scaled to add up to the sample's effective size."""
    weights = weights * weights.sum() / np.square(weights).sum()
    curve = Curve.fit(margins, is_right, weights, logit_penalties=np.zeros(len(margins)), ceiling=1)
    return Calibration((curve,), floor=1 / class_count)
