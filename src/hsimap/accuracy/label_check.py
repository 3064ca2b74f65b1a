"""Use the held-out predictions to find labels that are probably wrong, and classes that cannot be told apart.

A group (a polygon, patch or plot) is *suspect* if it is confidently predicted as another class when it is held out. Two
classes are a *confused pair* if each is often predicted as the other. Both are reported, and neither changes the map.

Few wrong labels are contradicted so clearly. So the check also lists the most *doubtful* groups, from `label_ranking`,
and counts how many of each class's groups were *recognised*.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.folds import HeldOut
from hsimap.accuracy.label_ranking import RankedGroup
from hsimap.core.arrays import Array
from hsimap.core.groups import split_by_class
from hsimap.core.labels import Labels
from hsimap.core.messages import File, Message, Option, joined, listing
from hsimap.core.notes import Note, caution

#: A suspect must lose by more than this share of the margin by which a correctly predicted group typically wins.
_MIN_RELATIVE_MARGIN = 0.4
#: The prediction that contradicts a label must have at least this probability of being right.
_MIN_RELIABILITY = 0.5
#: Two classes are a confused pair from this rate of confusion on. Guessing between them gives a half.
_MIN_CONFUSION = 1 / 3
#: If a class has only two groups and they disagree, either could be the wrong one.
_MIN_GROUPS = 3
#: So many of the most doubtful groups are kept, and so many of those are offered for review.
_MOST_DOUBTFUL = 10
OFFERED_FOR_REVIEW = 3


@dataclass(frozen=True)
class SuspectGroup:
    """A polygon, point or patch of labels that deserves a second look.

    Attributes
    ----------
    name, predicted
        The class that it is labelled as, and the other class that it resembles most.
    pixels
        How many of its pixels were tested.
    row, column
        The one of those pixels that is nearest to their centre.
    features
        The ids of its features, by the label file that holds them.
    """

    name: str
    predicted: str
    pixels: int
    row: int
    column: int
    features: dict[str, list[str]]


@dataclass(frozen=True)
class ConfusedPair:
    """Two classes that the model can hardly tell apart.

    ``confusion`` is how often one is taken for the other, among their pixels that were predicted as either of the two.
    Guessing gives 0.5.
    """

    first: str
    second: str
    confusion: float


@dataclass(frozen=True)
class Recognition:
    """What became of one class's polygons or points when each was held out.

    Attributes
    ----------
    name
        The class.
    tested, recognised
        How many were held out, and how many of those were mostly predicted as this class.
    taken_for
        How many of the others were predicted as each other class, with the commonest first.
    """

    name: str
    tested: int
    recognised: int
    taken_for: dict[str, int]


@dataclass(frozen=True)
class LabelCheck:
    """What the labels say of each other. An empty list of ``suspects`` does not mean that all labels are right.

    Attributes
    ----------
    suspects
        A `SuspectGroup` for each label that the others clearly contradict.
    confused_pairs
        A `ConfusedPair` for each two classes that can hardly be told apart.
    doubtful
        A `SuspectGroup` for each of the ten most doubtful labels, with the most doubtful first. They may all be right.
        It is empty if nothing can be judged, which needs two separate polygons or points of one class.
    recognition
        A `Recognition` for each class, if any label could be held out.
    """

    suspects: tuple[SuspectGroup, ...] = ()
    confused_pairs: tuple[ConfusedPair, ...] = ()
    doubtful: tuple[SuspectGroup, ...] = ()
    recognition: tuple[Recognition, ...] = ()

    @property
    def to_review(self) -> tuple[SuspectGroup, ...]:
        """The three most doubtful labels, followed by any further suspects."""
        offered = self.doubtful[:OFFERED_FOR_REVIEW]
        return (*offered, *(suspect for suspect in self.suspects if suspect not in offered))


def check_labels(
    labels: Labels, held: HeldOut, hold_outs: Sequence[HeldOut], calibration: Calibration, ranked: Sequence[RankedGroup]
) -> LabelCheck:
    """Put together all that the hold-outs and the ranking say of the labels.

    ``held`` has the predictions of the plain cross-validation, and ``hold_outs`` those behind the accuracy estimate.
    """
    suspects = _find_suspects(labels, held, calibration)
    # A suspect that ranks high too is described as it was found, so that it is one entry in `LabelCheck.to_review`.
    doubtful = [
        suspects.get(_group_key(labels, group.pixels[0])) or _describe_group(labels, group.pixels, group.resembles)
        for group in ranked[:_MOST_DOUBTFUL]
    ]
    return LabelCheck(
        suspects=tuple(suspects.values()),
        confused_pairs=_find_confused_pairs(labels, [held, *hold_outs]),
        doubtful=tuple(doubtful),
        recognition=_recognition(labels, held),
    )


def check_notes(check: LabelCheck) -> list[Note]:
    """Return a caution about any suspect groups, and one about any confused pairs."""
    notes = []
    if check.suspects:
        notes.append(
            caution(
                "Some labels may be wrong, since the others contradict them: {suspects}.",
                "Look at them again.",
                audience="analyst",
                suspects=listing(map(_describe, check.suspects), 5),
            )
        )
    if check.confused_pairs:
        pairs = [f"{pair.first} / {pair.second}" for pair in check.confused_pairs]
        notes.append(
            caution(
                "The model can hardly tell these pairs of classes apart: {pairs}.",
                "Merge such classes with {merge}, or give them more labels.",
                pairs=listing(pairs, 5),
                merge=Option("merge"),
            )
        )
    return notes


def place_of(group: SuspectGroup) -> Message | str:
    """Say where a group is: by its features if a vector file holds it, and otherwise by its row and column."""
    features = [
        Message("feature {ids} of {file}", ids=listing(ids, 3), file=File(PurePath(file).name))
        for file, ids in group.features.items()
    ]
    return joined(features, " and ") if features else f"row {group.row}, column {group.column}"


def _describe(suspect: SuspectGroup) -> Message:
    return Message(
        "{place} (labelled {name}, but looks like {predicted})",
        place=place_of(suspect),
        name=suspect.name,
        predicted=suspect.predicted,
    )


def _group_key(labels: Labels, pixel: int) -> tuple[int, int]:
    return int(labels.groups[pixel]), int(labels.classes[pixel])


def _tested_groups(labels: Labels, held: HeldOut) -> list[Array]:
    """Return the indices in ``held`` of each group. Each class in a plot of several is a group of its own."""
    return split_by_class(labels.classes[held.pixels], labels.groups[held.pixels])


def _commonest(classes: Array) -> int:
    return int(np.bincount(classes).argmax())


def _recognition(labels: Labels, held: HeldOut) -> tuple[Recognition, ...]:
    names = [entry.name for entry in labels.legend]
    predictions: list[Counter[str]] = [Counter() for _ in names]
    for members in _tested_groups(labels, held):
        labelled_class = labels.classes[held.pixels[members[0]]]
        predictions[labelled_class][names[_commonest(held.predicted[members])]] += 1
    return tuple(
        Recognition(
            name,
            tested=predicted.total(),
            recognised=predicted[name],
            taken_for={other: count for other, count in predicted.most_common() if other != name},
        )
        for name, predicted in zip(names, predictions, strict=True)
    )


def _find_suspects(labels: Labels, held: HeldOut, calibration: Calibration) -> dict[tuple[int, int], SuspectGroup]:
    """Return the groups that clearly lose to another class, by their `_group_key`, with the clearest case first."""
    groups = _tested_groups(labels, held)
    classes = labels.classes[held.pixels[[members[0] for members in groups]]]
    margins = np.array([np.median(held.labelled_margins[members]) for members in groups])
    is_recognised = margins > 0
    if not is_recognised.any():
        return {}

    can_be_judged = labels.group_counts[classes] >= _MIN_GROUPS
    if len(held.pixels) == len(labels):
        # If every group of a class was tested and none was recognised, the class is at fault rather than one label.
        can_be_judged &= np.isin(classes, classes[is_recognised])
    losing_margins = -margins
    loses_clearly = losing_margins > _MIN_RELATIVE_MARGIN * np.median(margins[is_recognised])
    # The confidence in the winning class, discounted by how often the model is wrong about whole groups.
    reliability = is_recognised.mean() * calibration(losing_margins)
    is_suspect = can_be_judged & loses_clearly & (reliability >= _MIN_RELIABILITY)

    suspects = {}
    for index in sorted(np.flatnonzero(is_suspect), key=lambda index: margins[index]):
        pixels = held.pixels[groups[index]]
        predicted = held.predicted[groups[index]]
        resembles = _commonest(predicted[predicted != classes[index]])
        suspects[_group_key(labels, pixels[0])] = _describe_group(labels, pixels, resembles)
    return suspects


def _describe_group(labels: Labels, pixels: Array, resembles: int) -> SuspectGroup:
    """Describe the group that has these pixels of the labels, and that resembles the class with that index."""
    positions = labels.positions[pixels]
    most_central = np.square(positions - positions.mean(axis=0)).sum(axis=1).argmin()
    row, column = positions[most_central].tolist()
    features = {}
    for coverage in labels.coverage:
        ids = coverage.at(labels.grid.flatten(positions))
        if len(ids):
            features[coverage.file] = ids.tolist()
    labelled_class = labels.legend[labels.classes[pixels[0]]]
    return SuspectGroup(labelled_class.name, labels.legend[resembles].name, len(pixels), row, column, features)


def _find_confused_pairs(labels: Labels, hold_outs: Sequence[HeldOut]) -> tuple[ConfusedPair, ...]:
    """Return the pairs of classes that are confused in every one of the hold-outs, with the worst pair first.

    One hold-out is not enough, since its folds may lack much of a class. Several groups must be confused too, so that
    one mislabelled group does not make a pair.
    """
    confusion = np.min([_pairwise_confusion(labels, held) for held in hold_outs], axis=0)
    mistaken_groups = _groups_by_cell(labels, hold_outs[0])
    involves_enough_groups = mistaken_groups + mistaken_groups.T >= _MIN_GROUPS
    has_enough_groups = labels.group_counts >= _MIN_GROUPS
    both_have_enough_groups = np.outer(has_enough_groups, has_enough_groups)
    is_confused = (confusion >= _MIN_CONFUSION) & involves_enough_groups & both_have_enough_groups
    pairs = [
        ConfusedPair(labels.legend[first].name, labels.legend[second].name, float(confusion[first, second]))
        for first, second in np.argwhere(np.triu(is_confused, 1))
    ]
    return tuple(sorted(pairs, key=lambda pair: -pair.confusion))


def _pairwise_confusion(labels: Labels, held: HeldOut) -> Array:
    """Return the symmetric matrix of `ConfusedPair.confusion`. It is 0 for a pair whose errors all go one way."""
    counts = _count_cells(_confusion_cells(labels, held), len(labels.legend))
    # Of the pixels of class i that were predicted as i or as j, the share that was predicted as j.
    error_rates = counts / np.maximum(counts + counts.diagonal()[:, None], 1)
    goes_both_ways = np.minimum(counts, counts.T) > 0
    return (error_rates + error_rates.T) / 2 * goes_both_ways


def _groups_by_cell(labels: Labels, held: HeldOut) -> Array:
    """Return a confusion matrix that counts groups. A group counts once in each cell where it has a pixel."""
    cells, _ = np.unique([_confusion_cells(labels, held), labels.groups[held.pixels]], axis=1)
    return _count_cells(cells, len(labels.legend))


def _confusion_cells(labels: Labels, held: HeldOut) -> Array:
    """Return each tested pixel's flat index in the confusion matrix, whose rows are the labelled classes."""
    return labels.classes[held.pixels] * len(labels.legend) + held.predicted


def _count_cells(cells: Array, class_count: int) -> Array:
    return np.bincount(cells, minlength=class_count**2).reshape(class_count, class_count)
