"""Which labelled pixels a cube lets us use."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.groups import find_groups
from hsimap.core.label_features import UNDER_ANOTHER_CLASS
from hsimap.core.labels import MAX_CLASSES, MAX_ID, Labels
from hsimap.core.messages import counted
from hsimap.core.mosaic import sensor_pixels

MAX_PIXELS = 200_000
_KEPT_PER_CLASS = 500


def training_labels(labels: Labels, cube: Cube) -> Labels:
    """Leave out pixels on nodata and classes without pixels, and refuse what cannot make a map."""
    labels = usable_labels(labels, cube).without_empty_classes()
    if len(labels.legend) < 2:
        found = f"only one class, '{labels.legend[0].name}'," if labels.legend else "no usable pixel"
        raise InputError(
            f"{labels.name} has {found} on {cube.name}, and a map needs at least two classes. "
            + " ".join([*labels.notes, "Add labels, or check that --field names the class column."])
        )
    if len(labels.legend) > MAX_CLASSES or max(entry.id for entry in labels.legend) > MAX_ID:
        raise InputError(
            f"{labels.name} together pass the limit of {MAX_CLASSES} classes with ids up to {MAX_ID}. Use fewer "
            "classes, or smaller ids."
        )
    return labels


def at_most(labels: Labels, seed: int) -> Labels:
    """The pixels to work with: all, or a random share that leaves small classes whole."""
    if len(labels) <= MAX_PIXELS:
        return labels
    rng, share = np.random.default_rng(seed), MAX_PIXELS / len(labels)
    by_class = indices_by_key(labels.classes)
    kept = [rng.permutation(pixels)[: max(int(share * len(pixels)), _KEPT_PER_CLASS)] for pixels in by_class]
    chosen = labels.select(np.sort(np.concatenate(kept)))
    return chosen.noting(
        f"A random {len(chosen):,} of the {len(labels):,} labelled pixels were used, to save time and memory."
    )


def usable_labels(labels: Labels, cube: Cube) -> Labels:
    """Leave out the pixels on clouds and nodata, and count each of the sensor's pixels once."""
    pixels, measurements = sensor_pixels(cube, labels.positions)
    labels = tied_by_sensor(labels, pixels, measurements)
    seen, in_first_line = np.unique(pixels, return_index=True)
    gaps = np.delete(labels.positions, seen, axis=0)
    for reason, which in [*_reasons(cube, gaps), ("on nodata", np.ones(len(gaps), bool))] if len(gaps) else []:
        labels = labels.without(np.isin(cube.grid.flatten(labels.positions), cube.grid.flatten(gaps[which])), reason)
    first, disputed = labels.first_of_each(measurements[in_first_line])
    if len(first) == len(labels) or labels.is_sample:  # a sample describes the map, whose cells all count
        return labels
    repeated = ~np.isin(np.arange(len(labels)), first) & ~disputed
    if repeated.any():
        labels = labels.select(~repeated).noting(
            f"{labels.name}: {counted(repeated.sum(), 'labelled pixel repeats', 'labelled pixels repeat')} the sensor "
            "pixel of another label. Each sensor pixel counts once."
        )
    return labels.without(disputed[~repeated], UNDER_ANOTHER_CLASS)


def tied_by_sensor(labels: Labels, pixels: Array, measurements: Array) -> Labels:
    """Join the groups of a class that share a sensor pixel in any line. The arrays are those of `sensor_pixels`."""
    keys = measurements * len(labels.legend) + labels.classes[pixels]
    if len(np.unique(keys)) == len(keys):
        return labels
    entries = np.r_[np.arange(len(labels)), pixels]  # every pixel, and then once more for each of its measurements
    ties = labels.groups[entries], np.r_[np.full(len(labels), -1), keys]
    return replace(labels, ties=find_groups(labels.positions[entries], labels.classes[entries], ties)[: len(labels)])


def _reasons(cube: Cube, gaps: Array) -> list[tuple[str, Array]]:
    """Why a cube has no data at some positions: each reason that is known, and where it holds."""
    found, covered = defaultdict[str, Array](lambda: np.zeros(len(gaps), bool)), np.zeros(len(gaps), bool)
    for part in cube.parts:
        inside, in_part = part.holds(gaps)
        covered[inside] = True
        for mask in part.cube.masks:
            reason = mask.reason if mask.reason == "masked" or " in " in mask.reason else f"on {mask.reason}"
            found[reason][inside] |= mask.at(in_part)
    return [*found.items(), ("outside every line", ~covered)]
