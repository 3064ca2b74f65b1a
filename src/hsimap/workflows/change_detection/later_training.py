"""The labels that train the map of the later date.

They are the earlier labels that lie on unchanged ground, and any that the user gave for the later date. A class that
loses most of its labels in that way gets *stand-ins*: unchanged pixels that the earlier map is sure of.
"""

import math
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels, LibrarySpectra
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note, caution
from hsimap.core.spelling import slips_for
from hsimap.mapping.mapped_window import MappedWindow

_SPECTRA_PER_CLASS = 200
_STAND_INS = 30  # for each class
#: If less of a class than this is unchanged, that rest is more likely an error of the earlier map than the class.
_LEAST_UNCHANGED_SHARE = 0.1
_MOST_CANDIDATES = 1_000_000  # a larger map is thinned to about as many pixels


def later_training(
    earlier: Labels, given: Labels | None, earlier_map: MappedWindow, is_unchanged: Array, seed: int
) -> Labels:
    """Return the labels for the later date, with notes. Their legend has only the classes that have any.

    ``given`` are the user's labels for that date, in a legend that extends the earlier one. They overrule the others.
    """
    is_kept = is_unchanged[tuple(earlier.positions.T)]
    kept = Labels(earlier.name, earlier.grid, earlier.legend, earlier.positions, earlier.classes, ties=earlier.groups)
    kept = kept.select(is_kept)
    notes = []
    if not is_kept.all():
        finding = (
            "{lost:,} of the {total:,} labelled pixels lie where the spectra changed, or where the later date has no "
            "data. They trained only the earlier map."
        )
        notes.append(Note(finding, lost=np.count_nonzero(~is_kept), total=len(earlier)))

    given_counts = (given.counts + given.spectrum_counts)[: len(earlier.legend)] if given is not None else 0
    is_depleted = (kept.counts <= earlier.counts // 2) & (given_counts < _STAND_INS)
    stand_ins = _stand_ins(kept, np.flatnonzero(is_depleted), earlier_map, is_unchanged, seed)
    if len(stand_ins):
        finding = (
            "These classes have few labels on unchanged ground, so the later map also learned them from unchanged "
            "pixels of the earlier map: {classes}."
        )
        notes.append(Note(finding, classes=listing(_names(stand_ins, stand_ins.counts > 0))))
        kept = kept.followed_by(stand_ins).settled()

    if given is not None:
        is_overruled = np.isin(kept.grid.flatten(kept.positions), kept.grid.flatten(given.positions))
        kept = kept.select(~is_overruled).followed_by(given).settled()
        new_names = [entry.name for entry in given.legend[len(earlier.legend) :]]
        notes += [*given.notes, *slips_for(given.name, new_names, (entry.name for entry in earlier.legend))]
    notes += _missing_class_notes(kept)
    return replace(kept.without_empty_classes(), notes=tuple(notes))


def as_spectra(labels: Labels, cube: Cube, seed: int) -> Labels:
    """Turn labels into a library of their spectra, so that a model learns nothing from the surroundings of a pixel.

    A changed pixel often lies among its former class, so its surroundings mislead. And what is common in the labels
    need not be what ground changes into, so no class gives more than 200 spectra.
    """
    rng = np.random.default_rng(seed)
    by_class = [rng.permutation(pixels)[:_SPECTRA_PER_CLASS] for pixels in indices_by_key(labels.classes)]
    chosen = np.concatenate(by_class)
    library = LibrarySpectra(
        name=labels.name,
        spectra=read_pixels(cube, labels.positions[chosen]),
        classes=labels.classes[chosen],
        names=chosen.astype(str),
    )
    without_pixels = labels.select(np.zeros(len(labels), bool))
    return replace(without_pixels, library=library.followed_by(labels.library) if labels.library else library)


def _stand_ins(kept: Labels, classes: Array, earlier_map: MappedWindow, is_unchanged: Array, seed: int) -> Labels:
    """Draw pixels for some classes from the unchanged ground, among the half with the larger margins."""
    assert earlier_map.margins is not None
    rng = np.random.default_rng(seed)
    step = math.ceil(math.sqrt(is_unchanged.size / _MOST_CANDIDATES))
    lattice = np.s_[::step, ::step]
    positions = [np.empty((0, 2), np.int64)]
    drawn_classes: list[int] = []
    for index in classes.tolist():
        is_of_class = earlier_map.ids[lattice] == kept.legend[index].id
        candidates = np.argwhere(is_of_class & is_unchanged[lattice]) * step
        if len(candidates) <= _LEAST_UNCHANGED_SHARE * np.count_nonzero(is_of_class):
            continue
        margins = earlier_map.margins[tuple(candidates.T)]
        drawn = rng.permutation(candidates[margins >= np.median(margins)])[:_STAND_INS]
        positions.append(drawn)
        drawn_classes += [index] * len(drawn)
    return Labels(kept.name, kept.grid, kept.legend, np.vstack(positions), np.array(drawn_classes, np.int64))


def _missing_class_notes(labels: Labels) -> list[Note]:
    """Caution about the classes that cannot be learned on the later date. Refuse if that leaves fewer than two."""
    is_missing = labels.counts + labels.spectrum_counts == 0
    classes = listing(_names(labels, is_missing))
    if np.count_nonzero(~is_missing) < 2:
        raise InputError(
            "The later date cannot be mapped, since all the labels of these classes, and nearly all their ground, "
            "have changed or have no data then: {classes}. Label the later date, and give that as {later_labels}.",
            classes=classes,
            later_labels=Option("later_labels"),
        )
    if not is_missing.any():
        return []
    note = caution(
        "No unchanged ground shows what these classes look like on the later date, so nothing changes into them: "
        "{classes}.",
        "If they still occur, label them in {later_labels}.",
        classes=classes,
        later_labels=Option("later_labels"),
    )
    return [note]


def _names(labels: Labels, is_wanted: Array) -> list[str]:
    return [labels.legend[index].name for index in np.flatnonzero(is_wanted)]
