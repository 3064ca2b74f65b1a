"""A map's accuracy on test labels, and what a reader must know about any figure."""

from dataclasses import replace
from typing import Any

import numpy as np

from hsimap.accuracy.figures import POOR_KAPPA, Accuracy
from hsimap.accuracy.independent_labels import weighted_for_map
from hsimap.accuracy.metrics import legend_indices, measure, measure_sample
from hsimap.core.arrays import Array
from hsimap.core.groups import can_hold_out
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge
from hsimap.core.messages import counted, listing
from hsimap.core.model import Features
from hsimap.core.notes import caution
from hsimap.methods.position import PositionLearner

_CONTROL = PositionLearner(scene=np.empty(0))
_CLOSE = 0.05
_POOR_FIT = 0.5
_CHECKED_PIXELS = 2000
_FROM_TRAINING_LABELS = (
    "cross_validated",
    "away",
    "away_interval",
    "away_distance",
    "map_distance",
    "far_share",
    "far_distance",
)


def lone_class_notes(labels: Labels, groups: Array, merge: Merge | None = None) -> list[str]:
    merge = merge or Merge.of(labels.legend, None)
    mapped = merge.indices[labels.classes]
    if not len(lone := np.setdiff1d(mapped, mapped[can_hold_out(labels.classes, groups)])):
        return []
    return [
        caution(
            "The labels cannot test these classes, since each has only one polygon, point or patch: "
            f"{listing(merge.legend[c].name for c in lone)}.",
            "For each, draw another polygon or point that does not touch the first.",
        )
    ]


def estimate_notes(accuracy: Accuracy, labels: Labels, merge: Merge) -> list[str]:
    notes = lone_class_notes(labels, labels.groups, merge)
    if labels.is_suggested.any():
        notes.append(
            f"The map was trained on {counted(labels.is_suggested.sum(), 'suggested pixel')}. Those are never tested, "
            "since they were chosen for being hard to classify. So the map may have gained more from them than these "
            "figures show."
        )
    return notes if accuracy.overall is None else notes + _cautions(accuracy)


def by_test_labels(
    ids: Array, labels: Labels, test: Labels, estimate: Accuracy, seed: int
) -> tuple[Accuracy, list[str]]:
    """Assess the finished map on test labels whose legend extends that of the training labels."""
    known, (test, measured_share) = len(labels.legend), weighted_for_map(test, ids, labels)
    predicted = legend_indices(ids[tuple(test.positions.T)], labels.legend)
    names = [entry.name for entry in test.legend]
    if test.strata is not None and test.weights is not None:
        accuracy = measure_sample(test.classes, predicted, test.strata, test.weights, names)
    else:
        accuracy = measure(test.classes, predicted, test.groups, names, seed)
    baseline = None
    if len(labels):
        nearest = _CONTROL.fit(labels.positions, labels.classes, labels.groups).nearest(test.positions)[1]
        baseline = float(np.average(nearest == test.classes, weights=test.weights))
    from_labels = {name: getattr(estimate, name) for name in _FROM_TRAINING_LABELS}
    accuracy = replace(
        accuracy, basis="test labels", measured_share=measured_share, position_only=baseline, **from_labels
    )
    notes = list(test.notes)
    if untrained := [entry.name for entry in test.legend[known:]]:
        notes.append(
            caution(
                f"{test.name} has classes that were not trained, and count as errors: {listing(untrained)}. Add "
                "training labels for them, or correct their names."
            )
        )
    if untested := [
        entry.name for entry, count in zip(test.legend, test.counts, strict=True) if not (count or test.is_sample)
    ]:
        notes.append(f"Not assessed, since {test.name} has no pixel of them: {listing(untested)}.")
    if not test.is_sample and (share := np.bincount(test.groups).max() / len(test)) > 0.5:
        notes.append(
            caution(f"One polygon holds {share:.0%} of the tested pixels, so the overall accuracy mostly describes it.")
        )
    return accuracy, notes + _cautions(accuracy)


def check_fit(
    model: Any, features: Features, classes: Array, merge: Merge, held_out_right: Array
) -> tuple[float, list[str]]:
    """Catch a final training that failed where the assessed ones did not, or that was too short.

    Returns the most that the confidence may claim, and a note if that is not 1.
    """
    some = np.arange(0, len(classes), -(-len(classes) // _CHECKED_PIXELS))
    training_accuracy = float(
        np.mean(merge.indices[model.score(features[some]).argmax(axis=1)] == merge.indices[classes[some]])
    )
    if training_accuracy > max(_POOR_FIT, held_out_right.mean() - 0.1 if len(held_out_right) else 0):
        return 1, []
    return training_accuracy, [
        caution(
            f"Do not rely on this map: it gets only {training_accuracy:.0%} of its own training pixels right.",
            "If the method is a network, train it longer or at a lower rate. Otherwise check the labels.",
        )
    ]


def _cautions(accuracy: Accuracy) -> list[str]:
    assert accuracy.overall is not None
    notes: list[str] = []
    if accuracy.kappa is not None and accuracy.kappa < POOR_KAPPA:
        notes.append(
            caution(
                "On this test the map is little better than guessing.",
                "Check in the report that the image looks right, and that the labels lie where they should.",
            )
        )
    elif accuracy.position_only is not None and accuracy.position_only >= accuracy.overall - _CLOSE:
        finding = (
            "The nearest-label baseline, which copies the class of the nearest label and ignores the spectrum, scores "
            f"{accuracy.position_only:.1%} on the labels that give the method {accuracy.overall:.1%}. So these labels "
            "cannot show that the spectra matter, nor how good the map is far from them."
        )
        notes.append(caution(finding, "Add labels that lie farther apart."))
    return notes
