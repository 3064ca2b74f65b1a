"""Which labelled pixels may train, and which may test."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from hsimap.core.account import UNDER_ANOTHER_CLASS
from hsimap.core.arrays import Array, members
from hsimap.core.cube import Cube, has_data, pick_bands, read_pixels
from hsimap.core.errors import InputError, listing
from hsimap.core.labels import MAX_CLASSES, MAX_ID, Labels
from hsimap.core.mosaic import lines_of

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
        raise InputError(f"{labels.name} together pass the limit of {MAX_CLASSES} classes with ids up to {MAX_ID}.")
    return labels


def testing_labels(test: Labels, training: Labels, cube: Cube, area: Array | None) -> Labels:
    """Leave out test pixels that the map cannot fairly be judged on, and match their classes by name."""
    test = usable_labels(test.without(test.hard, "suggested, and so chosen for being hard"), cube)
    if area is not None:
        test = test.without(~area[tuple(test.positions.T)], "outside the area")
    test = test.without(np.isin(cube.origins(test.positions), cube.origins(training.positions)), "training pixels too")
    if not len(test):
        raise InputError(f"{test.name} leaves nothing to test on. " + " ".join([*test.notes, "Use other labels."]))
    names = [entry.name for entry in test.legend]
    notes = test.notes
    test = test.without_empty_classes().matched_to(training.legend)
    if test.classes.min() >= len(training.legend):
        raise InputError(
            f"{test.name} has the classes {listing(names)}, and none is among those trained: "
            f"{listing(entry.name for entry in training.legend)}. Use the same class names in both."
        )
    return replace(test, notes=notes)


def at_most(labels: Labels, seed: int) -> tuple[Array, list[str]]:
    """Choose the pixels to work with: all, or a random share that leaves small classes whole."""
    if len(labels) <= MAX_PIXELS:
        return np.arange(len(labels)), []
    rng, share = np.random.default_rng(seed), MAX_PIXELS / len(labels)
    kept = [rng.permutation(each)[: max(int(share * len(each)), _KEPT_PER_CLASS)] for each in members(labels.classes)]
    chosen = np.sort(np.concatenate(kept))
    return chosen, [f"A random {len(chosen):,} of the {len(labels):,} labelled pixels were used."]


def usable_labels(labels: Labels, cube: Cube) -> Labels:
    """Leave out the pixels on clouds and nodata, and count each of the sensor's pixels once."""
    empty = ~has_data(read_pixels(pick_bands(cube, [0]), labels.positions))
    gaps = labels.positions[empty]
    for reason, which in [*_reasons(cube, gaps), ("on nodata", np.ones(len(gaps), bool))]:
        labels = labels.without(np.isin(cube.grid.flatten(labels.positions), cube.grid.flatten(gaps[which])), reason)
    first, disputed = labels.first_of_each(cube.origins(labels.positions))
    if len(first) == len(labels):
        return labels
    # As plots, the groups stay whole where a repeated pixel leaves a gap.
    labels = replace(labels, plots=labels.groups.astype(str))
    repeated = ~np.isin(np.arange(len(labels)), first) & ~disputed
    if repeated.any():
        labels = labels.select(~repeated).noting(
            f"{labels.name}: {repeated.sum():,} labelled pixels repeat the sensor pixel of another, and count once."
        )
    return labels.without(disputed[~repeated], UNDER_ANOTHER_CLASS)


def _reasons(cube: Cube, gaps: Array) -> list[tuple[str, Array]]:
    """Why a cube has no data at some positions: each reason that is known, and where it holds."""
    found, covered = defaultdict[str, Array](lambda: np.zeros(len(gaps), bool)), np.zeros(len(gaps), bool)
    for line in lines_of(cube):
        inside, own = line.holds(gaps)
        covered[inside] = True
        for mask in line.cube.masks:
            reason = mask.reason if mask.reason == "masked" or " in " in mask.reason else f"on {mask.reason}"
            found[reason][inside] |= mask.at(own)
    return [*found.items(), ("outside every line", ~covered)]
