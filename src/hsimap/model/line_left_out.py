"""The accuracy of a mosaic's model on a flight line that it has not seen."""

from dataclasses import replace

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.folds import CrossValidation, testable_pixels
from hsimap.accuracy.metrics import measure
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge
from hsimap.core.messages import listing
from hsimap.core.notes import Note
from hsimap.model.prepared_scene import PreparedScene

_MOST_LEFT_OUT = 10


def with_line_left_out(
    accuracy: Accuracy, scene: PreparedScene, labels: Labels, merge: Merge
) -> tuple[Accuracy, list[str]]:
    """Add the accuracy on each line of a model that saw neither that line nor any group that reaches into it."""
    if len(names := [part.cube.name for part in scene.seen.parts]) == 1 or not len(labels):
        return accuracy, []
    seen, folds = scene.features_of(labels), []
    testable, classes, groups = (
        values[seen.pixels] for values in (testable_pixels(labels), labels.classes, labels.groups)
    )
    for line in np.random.default_rng(scene.seed).permutation(np.unique(seen.parts)):
        train = np.flatnonzero(~np.isin(groups, groups[seen.parts == line]))
        test = np.flatnonzero((seen.parts == line) & testable & np.isin(classes, classes[train]))
        if len(test) and len(np.unique(classes[train])) > 1:
            folds.append((train, test))
    if not (folds := folds[: 1 if scene.pipeline.method.single_fold else _MOST_LEFT_OUT]):
        return accuracy, [
            Note(
                "The accuracy on a flight line left out of the training is not known: no line has a class that is "
                "also labelled outside it.",
                "Label each class in at least two lines, away from their overlap.",
            )
        ]
    validation = CrossValidation(scene.learner.learner, seen.features, classes, groups, merge)
    if labels.library:
        validation = validation.with_library(scene.library_features(labels.library), labels.library.classes)
    held = validation.hold_out(folds, "Leaving out a line")
    reference, lines = merge.indices[classes[held.pixels]], seen.parts[held.pixels]
    found = measure(reference, held.predicted, groups[held.pixels], [entry.name for entry in merge.legend], scene.seed)
    notes = []
    if (share := 1 - len(held.pixels) / np.sum(np.isin(seen.parts, lines) & testable)) > 0:
        notes.append(
            f"The accuracy on a flight line left out omits {share:.0%} of the labelled pixels, since their class has "
            "no label outside their line."
        )
    by_line = sorted((np.mean((held.predicted == reference)[lines == line]), names[line]) for line in np.unique(lines))
    hint = "If one is far below the others and lit differently, try --set brightness=normalise."
    scores = listing(f"{name} {share:.0%}" for share, name in by_line)
    notes.append(
        Note(
            f"When left out of the training, the flight lines score: {scores}.",
            hint if scene.pipeline.brightness == "keep" else "",
        )
    )
    return replace(
        accuracy, line_left_out=found.overall, line_left_out_interval=found.overall_interval, lines_left_out=len(folds)
    ), notes
