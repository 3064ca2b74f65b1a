"""Which test labels can judge a map fairly, given the labels that trained it.

A test pixel is left out if it trained too, or if it touches a training label of its class or shares its plot. There are
two exceptions. The points of a random sample all count, unless the sample itself trained. And papers draw their
training pixels from among those of one ground truth, so the rest of a ground truth is accepted, with a caution.
"""

from dataclasses import replace

import numpy as np

from hsimap.accuracy.trained_points import trained_error
from hsimap.accuracy.usable_labels import tied_by_sensor, usable_labels
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels, Legend
from hsimap.core.messages import Option, listing, sentences
from hsimap.core.mosaic import sensor_pixels
from hsimap.core.notes import caution
from hsimap.core.spelling import slips_for

_NEIGHBOUR_STEPS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)])
#: Pixels count as scattered if the share of their neighbours that were drawn too is at most this much above chance.
_MOST_CLUSTERING = 0.12
#: Training pixels count as a small part of a ground truth if they are fewer than this share of the test pixels.
_SMALL_PART = 0.1
#: The strata that have answers must make up this share of a sample's map.
_LEAST_ANSWERED = 0.98
#: At most this share of a sample may lie on training pixels, beyond what their area explains.
_MOST_BY_CHANCE = 0.1


def testing_labels(test: Labels, training: Labels, legend: Legend, cube: Cube, area: Array | None) -> Labels:
    """Leave out the test pixels that the map cannot fairly be judged on, and express the rest in the map's ``legend``.

    Both sets of labels must be as they were opened, so that a cloud between two polygons does not hide that they touch.
    """
    test.refuse_library("test a map")
    if test.weights is not None:
        _check_sample_is_whole(test.name, test.weights)
    test = test.without(test.is_suggested, "suggested points, chosen for being hard to classify")
    test = usable_labels(_apart_from(training, test, cube, area), cube)
    if area is not None:
        test = test.without(~area[tuple(test.positions.T)], "outside the area")
    if not len(test):
        raise InputError(
            "{file} leaves nothing to test on. {reasons} Give test labels that lie apart from the training labels, or "
            "leave out {test} to estimate the accuracy from the training labels.",
            file=test.name,
            reasons=sentences(*test.notes),
            test=Option("test"),
        )

    matched = test.without_empty_classes().matched_to(legend)
    trained_names = [entry.name for entry in legend]
    if matched.classes.min() >= len(legend):
        raise InputError(
            "{file} has the classes {tested}, and none is among those trained: {trained}. Use the same class names in "
            "both.",
            file=test.name,
            tested=listing(entry.name for entry in test.legend),
            trained=listing(trained_names),
        )
    untrained_names = [entry.name for entry in matched.legend[len(legend) :]]
    return replace(matched, notes=(*test.notes, *slips_for(test.name, untrained_names, trained_names)))


def _check_sample_is_whole(name: str, weights: Array) -> None:
    if not weights.all():
        raise InputError(
            "{file} is a random sample, but has points that were not drawn with it. Delete those.", file=name
        )
    if weights.sum() < _LEAST_ANSWERED:
        raise InputError(
            "{file} is a stratified sample, and the strata that make up {share:.0%} of its map have no reference label "
            "on this image. Fill in more of its rows.",
            file=name,
            share=1 - weights.sum(),
        )


def _apart_from(training: Labels, test: Labels, cube: Cube, area: Array | None) -> Labels:
    """Leave out the test pixels that are not independent of the training pixels."""
    both = training.followed_by(test.matched_to(training.legend))
    training_count = len(training)
    # Resampling can copy one measurement of the sensor into several pixels, which then count as the same.
    label_indices, measurements = sensor_pixels(cube, both.positions)
    trained_measurements = measurements[label_indices < training_count]
    trained_labels = label_indices[np.isin(measurements, trained_measurements)]
    is_trained = np.isin(np.arange(training_count, len(both)), trained_labels)
    if test.is_sample:
        _refuse_plainly_trained(test, training, is_trained, area)
        return test

    untrained = test.without(is_trained, "training pixels too")
    if test.split_rule:
        return untrained
    groups = tied_by_sensor(both, label_indices, measurements).groups
    is_touching = np.isin(groups[training_count:], groups[:training_count])[~is_trained]
    if is_touching.any() and _are_parts_of_one_ground_truth(training, untrained):
        return untrained.noting(
            caution(
                "{file} and the training labels are parts of one ground truth: {share:.0%} of the test pixels share a "
                "patch with training pixels. The figures hold for those patches, not for the rest of the map.",
                file=test.name,
                share=is_touching.mean(),
            )
        )
    return untrained.without(
        is_touching, "not independent of training pixels, since they touch them or share their plot"
    )


def _refuse_plainly_trained(sample: Labels, training: Labels, is_trained: Array, area: Array | None) -> None:
    """Save a run whose sample obviously trains. `assess` makes the exact test, once the map's extent is known."""
    ground_pixels = np.prod(training.grid.shape) if area is None else np.count_nonzero(area)
    trained_share = len(training) / ground_pixels
    if np.average(is_trained, weights=sample.weights) > 2 * trained_share + _MOST_BY_CHANCE:
        raise trained_error(sample.name, is_trained)
    if training.weights is not None:  # the training labels include a sample too
        shared_points = np.isin(_sampled_pixels(sample), _sampled_pixels(training))
        if shared_points.mean() > _MOST_BY_CHANCE:
            raise trained_error(sample.name, is_trained)


def _sampled_pixels(labels: Labels) -> Array:
    return labels.grid.flatten(labels.positions[np.asarray(labels.weights) > 0])


def _are_parts_of_one_ground_truth(training: Labels, test: Labels) -> bool:
    """Whether the smaller set of labels was drawn from among the pixels of the larger one, as in papers.

    Then the larger one surrounds it. And it is either a small part of the whole, or as scattered as a random draw.
    """
    test_has_polygons = any(np.bincount(coverage.owners).max(initial=0) > 1 for coverage in test.coverage)
    if test_has_polygons:
        return False
    drawn, rest = sorted((training, test.matched_to(training.legend)), key=len)

    # Count what the neighbours of the drawn pixels are: 0 off the image, 1 unlabelled, 2 of the rest, or 3 drawn.
    kinds = np.pad(np.ones(drawn.grid.shape, np.uint8), 1)
    kinds[tuple(rest.positions.T + 1)] = 2
    kinds[tuple(drawn.positions.T + 1)] = 3
    neighbours = np.concatenate([kinds[tuple((drawn.positions + 1 + step).T)] for step in _NEIGHBOUR_STEPS])
    _, unlabelled_neighbours, rest_neighbours, drawn_neighbours = np.bincount(neighbours, minlength=4)

    drawn_of_class = drawn.counts[drawn.classes]
    rest_of_class = np.bincount(rest.classes, minlength=len(drawn.legend))[drawn.classes]
    chance_of_being_drawn = np.mean(drawn_of_class / (drawn_of_class + rest_of_class))
    is_scattered = drawn_neighbours < (chance_of_being_drawn + _MOST_CLUSTERING) * (drawn_neighbours + rest_neighbours)
    is_surrounded = rest_neighbours > unlabelled_neighbours
    is_small_part = len(training) < _SMALL_PART * len(test)
    return bool(is_surrounded and (is_scattered or is_small_part))
