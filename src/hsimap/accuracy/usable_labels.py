"""Reduce labels to the pixels that can train or test a model on a given cube, with a note for whatever is left out.

A label is of no use where the cube has no data. Resampling can copy one measurement, a *sensor pixel*, into several
pixels of the grid. Such copies must count once, and must never be divided between training and test.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, Mask
from hsimap.core.errors import InputError
from hsimap.core.groups import find_groups
from hsimap.core.label_features import UNDER_ANOTHER_CLASS
from hsimap.core.labels import MAX_CLASSES, MAX_ID, Labels
from hsimap.core.messages import Message, Option, counted, sentences
from hsimap.core.mosaic import sensor_pixels
from hsimap.core.notes import Note

#: More labelled pixels than this are subsampled.
MAX_PIXELS = 200_000
#: Subsampling leaves a class at least this many of its pixels.
_KEPT_PER_CLASS = 500


def training_labels(labels: Labels, cube: Cube) -> Labels:
    """Return the `usable_labels` without the classes that have none left. Refuse labels that cannot make a map."""
    labels = usable_labels(labels, cube).without_empty_classes()
    if len(labels.legend) < 2:
        found = f"only one class, '{labels.legend[0].name}'," if labels.legend else "no usable pixel"
        problem = Message(
            "{labels} has {found} on {cube}, and a map needs at least two classes.",
            labels=labels.name,
            found=found,
            cube=cube.name,
        )
        remedy = Message("Add labels, or check that {field} names the class column.", field=Option("field"))
        raise InputError(sentences(problem, *labels.notes, remedy))
    if len(labels.legend) > MAX_CLASSES or max(entry.id for entry in labels.legend) > MAX_ID:
        raise InputError(
            "{labels} together pass the limit of {max_classes} classes with ids up to {max_id}. Use fewer classes, or "
            "smaller ids.",
            labels=labels.name,
            max_classes=MAX_CLASSES,
            max_id=MAX_ID,
        )
    return labels


def subsample_labels(labels: Labels, seed: int) -> Labels:
    """Subsample more than `MAX_PIXELS` labelled pixels at random, to about that many. Small classes stay whole."""
    if len(labels) <= MAX_PIXELS:
        return labels
    rng = np.random.default_rng(seed)
    share = MAX_PIXELS / len(labels)
    kept = []
    for pixels in indices_by_key(labels.classes):
        count = max(int(share * len(pixels)), _KEPT_PER_CLASS)
        kept.append(rng.permutation(pixels)[:count])
    subsample = labels.select(np.sort(np.concatenate(kept)))
    return subsample.noting(
        Note(f"A random {len(subsample):,} of the {len(labels):,} labelled pixels were used, to save time and memory.")
    )


def usable_labels(labels: Labels, cube: Cube) -> Labels:
    """Leave out the labelled pixels on clouds and nodata, and keep only one for each sensor pixel."""
    pixels, measurements = sensor_pixels(cube, labels.positions)
    labels = tied_by_sensor(labels, pixels, measurements)
    # Where flight lines overlap, a pixel has a measurement in each. The first one identifies it.
    pixels_with_data, first_measurement = np.unique(pixels, return_index=True)
    gaps = np.delete(labels.positions, pixels_with_data, axis=0)
    labels = _without_gaps(labels, cube, gaps)
    if labels.is_sample:  # a sample describes the map, whose pixels all count
        return labels
    return _without_repeats(labels, measurements[first_measurement])


def tied_by_sensor(labels: Labels, pixels: Array, measurements: Array) -> Labels:
    """Join any groups of one class that share a sensor pixel in any flight line.

    The arrays come from `sensor_pixels`. For each measurement under a label, they hold the index of the labelled pixel
    and a number that identifies the measurement.
    """
    class_and_measurement = measurements * len(labels.legend) + labels.classes[pixels]
    if len(np.unique(class_and_measurement)) == len(class_and_measurement):
        return labels
    # `find_groups` gets every labelled pixel, and then each once more for each of its measurements.
    entries = np.concatenate([np.arange(len(labels)), pixels])
    ties_by_group = labels.groups[entries]
    ties_by_measurement = np.concatenate([np.full(len(labels), -1), class_and_measurement])
    groups = find_groups(labels.positions[entries], labels.classes[entries], (ties_by_group, ties_by_measurement))
    return replace(labels, ties=groups[: len(labels)])


def _without_gaps(labels: Labels, cube: Cube, gaps: Array) -> Labels:
    """Leave out the labels at the (n, 2) positions ``gaps``, where the cube has no data, with a note for each cause."""
    if not len(gaps):
        return labels
    for reason, applies in _reasons_for_gaps(cube, gaps):
        is_lost = np.isin(cube.grid.flatten(labels.positions), cube.grid.flatten(gaps[applies]))
        labels = labels.without(is_lost, reason)
    return labels


def _reasons_for_gaps(cube: Cube, gaps: Array) -> list[tuple[str, Array]]:
    """Return each reason for missing data, with a mask of the gaps that it applies to. The last applies to them all."""
    masked: dict[str, Array] = defaultdict(lambda: np.zeros(len(gaps), bool))
    is_in_a_line = np.zeros(len(gaps), bool)
    for part in cube.parts:
        inside, positions_in_part = part.holds(gaps)
        is_in_a_line[inside] = True
        for mask in part.cube.masks:
            masked[_reason_of(mask)][inside] |= mask.at(positions_in_part)
    return [*masked.items(), ("outside every line", ~is_in_a_line), ("on nodata", np.ones(len(gaps), bool))]


def _reason_of(mask: Mask) -> str:
    """Word a mask's reason so that it can follow "pixels which are", as in "on cloud" or "masked"."""
    needs_no_preposition = mask.reason == "masked" or " in " in mask.reason
    return mask.reason if needs_no_preposition else f"on {mask.reason}"


def _without_repeats(labels: Labels, measurements: Array) -> Labels:
    """Keep the first label on each sensor pixel, or none if its labels disagree. Each label has one measurement."""
    first, is_disputed = labels.first_of_each(measurements)
    if len(first) == len(labels):
        return labels
    is_repeat = ~np.isin(np.arange(len(labels)), first) & ~is_disputed
    if is_repeat.any():
        note = Note(
            "{labels}: {pixels_repeat} the sensor pixel of another label. Each sensor pixel counts once.",
            labels=labels.name,
            pixels_repeat=counted(is_repeat.sum(), "labelled pixel repeats", "labelled pixels repeat"),
        )
        labels = labels.select(~is_repeat).noting(note)
    return labels.without(is_disputed[~is_repeat], UNDER_ANOTHER_CLASS)
