"""Labels that the other labels contradict, and classes that cannot be told apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.folds import HeldOut
from hsimap.core.arrays import indices_by_key
from hsimap.core.labels import Labels
from hsimap.core.messages import listing
from hsimap.core.notes import caution

_SHARE_OF_MARGIN = 0.4
_LEAST_TRUST = 0.5
_CONFUSED = 1 / 3
_LEAST_GROUPS = 3


@dataclass(frozen=True)
class SuspectGroup:
    """A group labelled ``name`` that looks like ``predicted``, a pixel of it, and its features' ids by file."""

    name: str
    predicted: str
    pixels: int
    row: int
    column: int
    features: dict[str, list[str]]


@dataclass(frozen=True)
class ConfusedPair:
    """``confusion`` is how often one is taken for the other, of the choices between these two. A coin gives 0.5."""

    first: str
    second: str
    confusion: float


@dataclass(frozen=True)
class LabelCheck:
    """The labels that the others contradict, and the pairs of classes that can hardly be told apart."""

    suspects: tuple[SuspectGroup, ...] = ()
    confused_pairs: tuple[ConfusedPair, ...] = ()


def check_labels(
    labels: Labels, held: HeldOut, trials: Sequence[HeldOut], calibration: Calibration | None
) -> LabelCheck:
    """Judge by the cross-validation, and by the trials and the confidence of the estimate."""
    if calibration is None:
        return LabelCheck()
    return LabelCheck(_suspects(labels, held, calibration), _pairs(labels, [held, *trials]))


def check_notes(check: LabelCheck) -> list[str]:
    notes: list[str] = []
    if check.suspects:
        named = (
            f"{_where(group)} (labelled {group.name}, but looks like {group.predicted})" for group in check.suspects
        )
        notes.append(
            caution(
                f"Some labels may be wrong, since the others contradict them: {listing(named, 5)}.",
                "Look at them again.",
            )
        )
    if check.confused_pairs:
        pairs = listing((f"{pair.first} / {pair.second}" for pair in check.confused_pairs), 5)
        notes.append(
            caution(
                f"The model can hardly tell these pairs of classes apart: {pairs}.",
                "Merge such classes with --merge, or give them more labels.",
            )
        )
    return notes


def _where(group: SuspectGroup) -> str:
    named = [f"feature {listing(ids, 3)} of {PurePath(file).name}" for file, ids in group.features.items()]
    return " and ".join(named) or f"row {group.row}, column {group.column}"


def _suspects(labels: Labels, held: HeldOut, calibration: Calibration) -> tuple[SuspectGroup, ...]:
    """A group is suspect if it clearly loses to another class, and the model's word is worth enough to say so.

    Its class must have two other groups, of which one is taken rightly. Of only two, either could be the odd one.
    """
    # A plot may hold several classes.
    parts = indices_by_key(labels.groups[held.pixels] * len(labels.legend) + labels.classes[held.pixels])
    margins = np.array([np.median(held.labelled_margins[part]) for part in parts])
    if not (right := margins > 0).any():
        return ()
    classes = labels.classes[held.pixels[[part[0] for part in parts]]]
    all_tested = len(held.pixels) == len(labels)
    vouched = (labels.group_counts[classes] >= _LEAST_GROUPS) & (np.isin(classes, classes[right]) | (not all_tested))
    trust = right.mean() * calibration(-margins)
    doubtful = vouched & (-margins > _SHARE_OF_MARGIN * np.median(margins[right])) & (trust >= _LEAST_TRUST)
    suspects = []
    for index in sorted(np.flatnonzero(doubtful), key=lambda index: margins[index]):
        pixels = held.pixels[parts[index]]
        positions = labels.positions[pixels]
        row, column = positions[np.square(positions - positions.mean(axis=0)).sum(axis=1).argmin()].tolist()
        suspects.append(
            SuspectGroup(
                labels.legend[labels.classes[pixels[0]]].name,
                labels.legend[np.bincount(held.predicted[parts[index]]).argmax()].name,
                len(pixels),
                row,
                column,
                {
                    coverage.file: ids.tolist()
                    for coverage in labels.coverage
                    if len(ids := coverage.at(labels.grid.flatten(positions)))
                },
            )
        )
    return tuple(suspects)


def _pairs(labels: Labels, hold_outs: Sequence[HeldOut]) -> tuple[ConfusedPair, ...]:
    """Between two classes, a coin would confuse half of each. One mislabelled group must not make a pair.

    They must be confused in every way of holding out, the hopeful one too: a fold may lack much of a class.
    """
    size, confusions = len(labels.legend), []
    for held in hold_outs:
        counts = np.bincount(labels.classes[held.pixels] * size + held.predicted, minlength=size**2).reshape(size, size)
        mistaken = counts / np.maximum(counts + counts.diagonal()[:, None], 1)
        confusions.append((mistaken + mistaken.T) / 2 * (np.minimum(counts, counts.T) > 0))
    first = hold_outs[0]
    cells = np.unique([labels.classes[first.pixels] * size + first.predicted, labels.groups[first.pixels]], axis=1)[0]
    groups = np.bincount(cells, minlength=size**2).reshape(size, size)
    least, enough = np.min(confusions, axis=0), labels.group_counts >= _LEAST_GROUPS
    confused = (least >= _CONFUSED) & (groups + groups.T >= _LEAST_GROUPS) & np.outer(enough, enough)
    pairs = [
        ConfusedPair(labels.legend[one].name, labels.legend[other].name, float(least[one, other]))
        for one, other in np.argwhere(np.triu(confused, 1))
    ]
    return tuple(sorted(pairs, key=lambda pair: -pair.confusion))
