"""The headline accuracy of a run, its position-only control, and what a reader must know about both."""

from dataclasses import replace

import numpy as np

from hsimap.accuracy.folds import HeldOut, hold_out
from hsimap.accuracy.metrics import measure
from hsimap.core.arrays import Array
from hsimap.core.errors import listing
from hsimap.core.groups import can_hold_out, find_groups
from hsimap.core.labels import MAX_ID, Labels
from hsimap.core.model import Features, Model
from hsimap.core.results import Accuracy
from hsimap.methods.position import PositionLearner

_CONTROL = PositionLearner(scene=np.empty(0))
_CLOSE = 0.05
_POOR_KAPPA = 0.2
_POOR_FIT = 0.5
_CHECKED_PIXELS = 2000


def lone_class_notes(labels: Labels, groups: Array) -> list[str]:
    if not len(lone := np.setdiff1d(labels.classes, labels.classes[can_hold_out(labels.classes, groups)])):
        return []
    return [
        f"Not assessable, for lack of a second group of labels: {listing(labels.legend[c].name for c in lone)}. "
        "For each, draw another polygon or point that does not touch the first."
    ]


def by_held_out_groups(
    labels: Labels, groups: Array, folds: list[Array], held: HeldOut, seed: int
) -> tuple[Accuracy, list[str]]:
    """Assess by cross-validation."""
    notes = lone_class_notes(labels, groups)
    if not folds:
        return Accuracy(), notes
    if 2 * (find_groups(labels.positions, np.zeros(len(labels))).max() + 1) < len(np.unique(groups)):
        notes.append(
            "Most groups touch those of other classes, as when a whole map serves as labels. Holding out whole "
            "patches is then a harsh test, so accuracy and confidence tend to come out far too low. "
            "Keep a part of the area out of the labels, and assess on it with --test."
        )
    reference, tested_groups = labels.classes[held.pixels], groups[held.pixels]
    accuracy = measure(reference, held.predicted, tested_groups, [entry.name for entry in labels.legend], seed)
    control = hold_out(_CONTROL, labels.positions, labels.classes, groups, folds).predicted
    accuracy = replace(accuracy, basis="held-out groups", position_only=float(np.mean(control == reference)))
    return accuracy, notes + _cautions(accuracy, tested_groups)


def by_test_labels(ids: Array, labels: Labels, test: Labels, seed: int) -> tuple[Accuracy, list[str]]:
    """Assess the finished map on test labels whose legend extends that of the training labels."""
    known = len(labels.legend)
    place_of = np.zeros(MAX_ID + 1, np.int64)
    place_of[[entry.id for entry in labels.legend]] = np.arange(known)
    predicted = place_of[ids[tuple(test.positions.T)]]
    accuracy = measure(test.classes, predicted, test.groups, [entry.name for entry in test.legend], seed)
    nearest = _CONTROL.fit(labels.positions, labels.classes, labels.groups).nearest(test.positions)[1]
    accuracy = replace(accuracy, basis="test labels", position_only=float(np.mean(nearest == test.classes)))
    notes = []
    if untrained := [entry.name for entry in test.legend[known:]]:
        notes.append(f"{test.name} has classes that were not trained, and count as errors: {listing(untrained)}.")
    if untested := [entry.name for entry, count in zip(test.legend, test.counts, strict=True) if not count]:
        notes.append(f"Not assessed, since {test.name} has no pixel of them: {listing(untested)}.")
    return accuracy, notes + _cautions(accuracy, test.groups)


def check_fit(model: Model, features: Features, classes: Array, held_out_right: Array) -> tuple[float, list[str]]:
    """Catch a final training that failed where the assessed ones did not, or that was too short.

    Returns the most that the confidence may claim, and a note if that is not 1.
    """
    some = np.arange(0, len(classes), -(-len(classes) // _CHECKED_PIXELS))
    own = float(np.mean(model.score(features[some]).argmax(axis=1) == classes[some]))
    if own > max(_POOR_FIT, held_out_right.mean() - 0.1 if len(held_out_right) else 0):
        return 1, []
    return own, [
        f"Do not rely on this map: it gets only {own:.0%} of its own training pixels right. "
        "If the method is a network, train it longer or at a lower rate. Otherwise check the labels."
    ]


def _cautions(accuracy: Accuracy, groups: Array) -> list[str]:
    assert accuracy.overall is not None and accuracy.position_only is not None
    notes = []
    if accuracy.kappa is not None and accuracy.kappa < _POOR_KAPPA:
        notes.append(
            "On this test the map is little better than guessing. Check in the report that the image looks right, "
            "and that the labels lie where they should."
        )
    elif accuracy.position_only >= accuracy.overall - _CLOSE:
        notes.append(
            f"Copying the class of the nearest training pixel, without any spectrum, scores "
            f"{accuracy.position_only:.1%} on the same test. So these labels cannot show that the spectra matter, "
            "nor how good the map is far from them. Labels that lie farther apart would show both."
        )
    if (share := np.bincount(groups).max() / len(groups)) > 0.5:
        notes.append(f"One group holds {share:.0%} of the tested pixels, so the overall accuracy mostly describes it.")
    return notes
