"""Leave-one-line-out cross-validation, which tests a mosaic's model on a flight line that it has not seen.

Flight lines differ in light and viewing angle. Each line in turn is predicted by a model that was trained neither on
that line, nor on any group of labels that extends into it. Where lines overlap, a labelled pixel is observed once in
each, and the folds here index those observations.
"""

from dataclasses import replace

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.folds import CrossValidation, Fold, testable_pixels
from hsimap.accuracy.metrics import measure
from hsimap.core.arrays import Array
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge
from hsimap.core.messages import Message, listing, setting
from hsimap.core.notes import Note
from hsimap.core.plots import PlotGrid
from hsimap.model.prepared_scene import PreparedScene

#: Each line that is left out costs one fit, so a larger mosaic is judged by a random choice of its lines.
_MAX_LINES_LEFT_OUT = 10


def with_line_left_out(
    accuracy: Accuracy, scene: PreparedScene, labels: Labels, merge: Merge
) -> tuple[Accuracy, list[Note]]:
    """Return the accuracy with its ``line_left_out`` figures filled in, and notes. A single cube gets neither."""
    # Plots are too small to be judged one by one.
    if len(scene.preprocessed.parts) == 1 or isinstance(scene.cube.grid, PlotGrid) or not len(labels):
        return accuracy, []
    observations = scene.features_of(labels)
    lines = observations.parts
    classes = labels.classes[observations.pixels]
    groups = labels.groups[observations.pixels]
    is_testable = testable_pixels(labels)[observations.pixels]

    max_folds = 1 if scene.pipeline.method.single_fold else _MAX_LINES_LEFT_OUT
    folds = _line_folds(lines, classes, groups, is_testable, scene.seed)[:max_folds]
    if not folds:
        note = Note(
            "The accuracy on a flight line left out of the training is not known: no line has a class that is also "
            "labelled outside it.",
            "Label each class in at least two lines, away from their overlap.",
        )
        return accuracy, [note]

    validation = CrossValidation(scene.learner.learner, observations.features, classes, groups, merge)
    if labels.library:
        validation = validation.with_library(scene.library_features(labels.library), labels.library.classes)
    held = validation.hold_out(folds, "Leaving out a line")
    reference = merge.indices[classes[held.pixels]]
    class_names = [entry.name for entry in merge.legend]
    measured = measure(reference, held.predicted, groups[held.pixels], class_names, scene.seed)

    notes = []
    tested_lines = lines[held.pixels]
    omitted_share = 1 - len(held.pixels) / np.sum(np.isin(lines, tested_lines) & is_testable)
    if omitted_share > 0:
        notes.append(
            Note(
                f"The accuracy on a flight line left out omits {omitted_share:.0%} of the labelled pixels, since their "
                "class has no label outside their line."
            )
        )
    notes.append(_note_on_each_line(scene, tested_lines, is_right=held.predicted == reference))
    accuracy = replace(
        accuracy,
        line_left_out=measured.overall,
        line_left_out_interval=measured.overall_interval,
        lines_left_out=len(folds),
    )
    return accuracy, notes


def _line_folds(lines: Array, classes: Array, groups: Array, is_testable: Array, seed: int) -> list[Fold]:
    """Return a fold for each line that can be tested, in random order. It tests only the classes that it trains on."""
    folds = []
    for line in np.random.default_rng(seed).permutation(np.unique(lines)):
        is_in_line = lines == line
        train = np.flatnonzero(~np.isin(groups, groups[is_in_line]))
        trained_classes = np.unique(classes[train])
        test = np.flatnonzero(is_in_line & is_testable & np.isin(classes, trained_classes))
        if len(test) and len(trained_classes) > 1:
            folds.append((train, test))
    return folds


def _note_on_each_line(scene: PreparedScene, lines: Array, is_right: Array) -> Note:
    """List the accuracy of each line, the worst first. The arrays have an entry for each tested observation."""
    names = [part.cube.name for part in scene.preprocessed.parts]
    worst_first = sorted((np.mean(is_right[lines == line]), names[line]) for line in np.unique(lines))
    scores = [Message("{line} {accuracy:.0%}", line=name, accuracy=accuracy) for accuracy, name in worst_first]
    remedy = ""
    if scene.pipeline.brightness == "keep":
        remedy = Message(
            "If one is far below the others and lit differently, try {normalise}.",
            normalise=setting("brightness", "normalise"),
        )
    return Note("When left out of the training, the flight lines score: {scores}.", remedy, scores=listing(scores))
