"""Which test labels can judge a map fairly, given the labels that trained it."""

from dataclasses import replace

import numpy as np

from hsimap.accuracy.trained_points import check_untrained, on_training_notes, trained_error
from hsimap.accuracy.usable_labels import tied_by_sensor, usable_labels
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels, Legend
from hsimap.core.messages import listing
from hsimap.core.mosaic import sensor_pixels
from hsimap.core.notes import caution
from hsimap.core.spelling import slips_for
from hsimap.io.labels.sample_layer import read_sampled_ground, refuse_lost_classes

_AROUND = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
_MOST_CLUSTERED = 0.12  # of the neighbours, beyond chance
_SMALL_PART = 0.1
_LEAST_ANSWERED = 0.98  # of a sample's weight
_MOST_BY_CHANCE = 0.1  # of a sample's weight, on training pixels


def testing_labels(test: Labels, training: Labels, legend: Legend, cube: Cube, area: Array | None) -> Labels:
    """Leave out the test pixels that the map cannot fairly be judged on, and express the rest in the map's ``legend``.

    Both labels are as they were opened, so that a cloud between two polygons does not hide that they touch.
    """
    test.refuse_library("test a map")
    if test.weights is not None:
        _check_sample(test.name, test.weights)
    test = test.without(test.is_suggested, "suggested points, chosen for being hard to classify")
    test = usable_labels(_apart_from(training, test, cube, area), cube)
    if area is not None:
        test = test.without(~area[tuple(test.positions.T)], "outside the area")
    if not len(test):
        way_out = (
            "Give test labels that lie apart from the training labels, or leave out --test to estimate the accuracy "
            "from the training labels."
        )
        raise InputError(" ".join([f"{test.name} leaves nothing to test on.", *test.notes, way_out]))
    names = [entry.name for entry in test.legend]
    notes = test.notes
    test = test.without_empty_classes().matched_to(legend)
    if test.classes.min() >= len(legend):
        raise InputError(
            f"{test.name} has the classes {listing(names)}, and none is among those trained: "
            f"{listing(entry.name for entry in legend)}. Use the same class names in both."
        )
    new, known = ([entry.name for entry in part] for part in (test.legend[len(legend) :], legend))
    return replace(test, notes=(*notes, *slips_for(test.name, new, known)))


def weighted_for_map(test: Labels, ids: Array, training: Labels) -> tuple[Labels, float | None]:
    """A sample with its weights on the ground that a finished map shares with it, and the share of the map that is.

    Other labels stay as they are, and so does a sample that does not hold the map of its strata.
    """
    ground = read_sampled_ground(test.files[0]) if test.is_sample and len(test.files) == 1 else None
    if not ground or ground.image.shape != ids.shape or (ground.ids_at(test.positions) != test.strata).any():
        return test, None
    refuse_lost_classes(test.name, [entry.name for entry in test.legend[len(training.legend) :]], ground.names)
    shared = np.where(ids > 0, ground.image, 0)
    kept, drawn = (
        np.histogram(image, len(ground.ids), (0.5, len(ground.ids) + 0.5))[0] for image in (shared, ground.image)
    )
    strata = shared[tuple(test.positions.T)].astype(np.int64) - 1
    weights = (ground.weights * kept / drawn.clip(1))[strata] / np.bincount(strata)[strata]
    weights /= weights.sum()
    trained = training.positions[shared[tuple(training.positions.T)] > 0]
    check_untrained(test.name, test.positions, weights, trained, int(kept.sum()))
    return replace(test, weights=weights), int(kept.sum()) / int(np.count_nonzero(ids))


def _check_sample(name: str, weights: Array) -> None:
    if not weights.all():
        raise InputError(f"{name} is a random sample, but has points that were not drawn with it. Delete those.")
    if weights.sum() < _LEAST_ANSWERED:
        raise InputError(
            f"{name} is a stratified sample, and the strata that make up {1 - weights.sum():.0%} of its map have no "
            "reference label on this image. Fill in more of its rows."
        )


def _apart_from(training: Labels, test: Labels, cube: Cube, area: Array | None) -> Labels:
    both, size = training.followed_by(test.matched_to(training.legend)), len(training)
    pixels, measurements = sensor_pixels(cube, both.positions)
    shared = pixels[np.isin(measurements, measurements[pixels < size])]
    trained = np.isin(np.arange(size, len(both)), shared)
    if test.is_sample:
        _check_untrained(test, training, trained, area)
        return test.noting(*on_training_notes(test.name, trained))
    apart = test.without(trained, "training pixels too")
    if test.split_rule:
        return apart
    groups = tied_by_sensor(both, pixels, measurements).groups
    touching = np.isin(groups[size:], groups[:size])[~trained]
    if touching.any() and _divide_a_ground_truth(training, apart):
        return apart.noting(
            caution(
                f"{test.name} and the training labels are parts of one ground truth: {touching.mean():.0%} of the test "
                "pixels share a patch with training pixels. The figures hold for those patches, not for the rest of "
                "the map."
            )
        )
    return apart.without(touching, "not independent of training pixels, since they touch them or share their plot")


def _check_untrained(sample: Labels, training: Labels, trained: Array, area: Array | None) -> None:
    """Some points lie on training pixels by chance, as some of the map does. Any more were trained on."""
    assert sample.weights is not None
    covered = len(training) / (np.prod(training.grid.shape) if area is None else np.count_nonzero(area))
    if np.average(trained, weights=sample.weights) > 2 * covered + _MOST_BY_CHANCE or (
        training.weights is not None
        and np.isin(_drawn_pixels(sample), _drawn_pixels(training)).mean() > _MOST_BY_CHANCE
    ):
        raise trained_error(sample.name, trained)


def _drawn_pixels(labels: Labels) -> Array:
    return labels.grid.flatten(labels.positions[np.asarray(labels.weights) > 0])


def _divide_a_ground_truth(training: Labels, test: Labels) -> bool:
    """Whether one side was drawn from among the pixels of the other, as in papers.

    Then the other side surrounds it. And it is either a small part of the whole, or as scattered as a random draw.
    """
    if any(np.bincount(coverage.owners).max(initial=0) > 1 for coverage in test.coverage):  # polygons
        return False
    drawn, rest = sorted((training, test.matched_to(training.legend)), key=len)
    image = np.zeros(np.add(drawn.grid.shape, 2), np.uint8)
    image[1:-1, 1:-1] = 1
    image[tuple(rest.positions.T + 1)] = 2
    image[tuple(drawn.positions.T + 1)] = 3
    around = [np.bincount(image[tuple((drawn.positions + 1 + step).T)], minlength=4) for step in _AROUND]
    _, unlabelled, of_rest, of_drawn = np.sum(around, axis=0)
    left_over = np.bincount(rest.classes, minlength=len(drawn.legend))[drawn.classes]
    chance = np.mean(drawn.counts[drawn.classes] / (drawn.counts[drawn.classes] + left_over))
    scattered = of_drawn < (chance + _MOST_CLUSTERED) * (of_drawn + of_rest)
    return bool(of_rest > unlabelled and (scattered or len(training) < _SMALL_PART * len(test)))
