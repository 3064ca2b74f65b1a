"""A map's accuracy on test labels, and the cautions that a reader needs with any accuracy figure."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from hsimap.accuracy.figures import POOR_KAPPA, Accuracy
from hsimap.accuracy.metrics import legend_indices, measure
from hsimap.core.arrays import Array
from hsimap.core.groups import can_hold_out
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge
from hsimap.core.messages import counted, listing
from hsimap.core.model import Features
from hsimap.core.notes import Note, caution
from hsimap.methods.position import PositionLearner

_NEAREST_LABEL = PositionLearner(scene=np.empty(0))
#: A method must beat the nearest-label baseline by this much to show that the spectra matter.
_LEAST_LEAD = 0.05
#: A model has failed if its accuracy on its own training pixels is below this, or well below that on held-out ones.
_LEAST_TRAINING_ACCURACY = 0.5
_MOST_BELOW_HELD_OUT = 0.1
_MOST_CHECKED_PIXELS = 2000
#: This holds only for an estimate, since a random sample does measure what the map gained.
SUGGESTED_ARE_UNTESTED = (
    "Those are never tested, since they were chosen for being hard to classify. So the map may have gained more from "
    "them than these figures show."
)
#: The attributes of `Accuracy` that describe the training labels, and so stay when test labels replace the estimate.
_ABOUT_TRAINING_LABELS = (
    "cross_validated",
    "away",
    "away_interval",
    "away_distance",
    "map_distance",
    "far_share",
    "far_distance",
)


def lone_class_notes(labels: Labels, groups: Array, merge: Merge | None = None) -> list[Note]:
    """Caution about the map's classes that have a single group of labels, which cannot be held out."""
    merge = merge or Merge.of(labels.legend, None)
    mapped_classes = merge.indices[labels.classes]
    lone_classes = np.setdiff1d(mapped_classes, mapped_classes[can_hold_out(labels.classes, groups)])
    if not len(lone_classes):
        return []
    names = listing(merge.legend[index].name for index in lone_classes)
    return [
        caution(
            f"The labels cannot test these classes, since each has only one polygon, point or patch: {names}.",
            "For each, draw another polygon or point that does not touch the first.",
            audience="analyst",
        )
    ]


def estimate_notes(accuracy: Accuracy, labels: Labels, merge: Merge) -> list[Note]:
    """What a reader must know about an accuracy that was estimated from the training labels."""
    notes = lone_class_notes(labels, labels.groups, merge)
    if labels.is_suggested.any():
        pixels = counted(labels.is_suggested.sum(), "suggested pixel")
        notes.append(Note(f"The map was trained on {pixels}. {SUGGESTED_ARE_UNTESTED}"))
    return notes + weak_map_cautions(accuracy)


def by_test_labels(
    ids: Array, labels: Labels, test: Labels, estimate: Accuracy, seed: int
) -> tuple[Accuracy, list[Note]]:
    """Assess a finished map on test labels that are no random sample.

    The test labels' legend must begin with that of the training ``labels``.
    """
    predicted = legend_indices(ids[tuple(test.positions.T)], labels.legend)
    accuracy = replace(
        measure(test.classes, predicted, test.groups, [entry.name for entry in test.legend], seed),
        basis="test labels",
        position_only=nearest_label_accuracy(labels, test),
        **{name: getattr(estimate, name) for name in _ABOUT_TRAINING_LABELS},
    )

    notes = list(test.notes)
    untrained = [entry.name for entry in test.legend[len(labels.legend) :]]
    if untrained:
        notes.append(
            caution(
                "{file} has classes that were not trained, and count as errors: {classes}.",
                "Add training labels for them, or correct their names.",
                file=test.name,
                classes=listing(untrained),
            )
        )
    untested = [entry.name for entry, count in zip(test.legend, test.counts, strict=True) if not count]
    if untested:
        notes.append(
            Note(
                "Not assessed, since {file} has no pixel of them: {classes}.", file=test.name, classes=listing(untested)
            )
        )
    largest_share = np.bincount(test.groups).max() / len(test)
    if largest_share > 0.5:
        finding = f"One polygon holds {largest_share:.0%} of the tested pixels"
        notes.append(caution(f"{finding}, so the overall accuracy mostly describes it."))
    return accuracy, notes + weak_map_cautions(accuracy)


def nearest_label_accuracy(labels: Labels, test: Labels) -> float | None:
    """The share of the test labels that have the class of the nearest training label. None if those have no place."""
    if not len(labels):
        return None
    _, nearest_classes = _NEAREST_LABEL.fit(labels.positions, labels.classes, labels.groups).nearest(test.positions)
    return float(np.average(nearest_classes == test.classes, weights=test.weights))


def check_fit(
    model: Any, features: Features, classes: Array, merge: Merge, held_out_right: Array
) -> tuple[float, list[Note]]:
    """Catch a final training that failed where those of the hold-outs did not, or that was too short.

    Returns the highest confidence that the map may claim, and a caution if that is below 1.
    """
    checked = np.arange(0, len(classes), math.ceil(len(classes) / _MOST_CHECKED_PIXELS))
    predicted = model.score(features[checked]).argmax(axis=1)
    training_accuracy = float(np.mean(merge.indices[predicted] == merge.indices[classes[checked]]))
    held_out_accuracy = held_out_right.mean() if len(held_out_right) else 0
    if training_accuracy > max(_LEAST_TRAINING_ACCURACY, held_out_accuracy - _MOST_BELOW_HELD_OUT):
        return 1, []
    return training_accuracy, [
        caution(
            f"Do not rely on this map: it gets only {training_accuracy:.0%} of its own training pixels right.",
            "If the method is a network, train it longer or at a lower rate. Otherwise check the labels.",
        )
    ]


def weak_map_cautions(accuracy: Accuracy) -> list[Note]:
    """Caution if a map is little better than guessing, or than copying the class of the nearest label."""
    if accuracy.overall is None:
        return []
    if accuracy.kappa is not None and accuracy.kappa < POOR_KAPPA:
        return [
            caution(
                "On this test the map is little better than guessing.",
                "Check in review.html that the image looks right, and that the labels lie where they should.",
            )
        ]
    if accuracy.position_only is not None and accuracy.position_only >= accuracy.overall - _LEAST_LEAD:
        form = accuracy.percent_format
        finding = (
            "The nearest-label baseline, which copies the class of the nearest label and ignores the spectrum, scores "
            f"{accuracy.position_only:{form}} on the labels that give the method {accuracy.overall:{form}}. So these "
            "labels cannot show that the spectra matter, nor how good the map is far from them."
        )
        return [caution(finding, "Add labels that lie farther apart.", audience="analyst")]
    return []
