"""Assessing a map with the very sample that trained it.

The map's class at a point that trained it says nothing, so the point's held-out class stands in for it. The estimators
are then those for a later map. The areas need only the answers and the strata, so their estimates are as for any
sample. The intervals of the accuracies are wider, because neighbouring points helped to predict each other, and so err
together.
"""

from dataclasses import replace

import numpy as np

from hsimap.accuracy.intervals import (
    VARIANCE_INFLATION,
    IntervalEstimate,
    cross_validated_accuracy,
    proportion,
    weighted_sum,
)
from hsimap.areas.design import Design
from hsimap.areas.estimators import Estimates, Tally, estimate
from hsimap.areas.reference import Reference
from hsimap.core.arrays import Array
from hsimap.core.messages import listing
from hsimap.core.notes import caution
from hsimap.results.result import Result

#: Reference data with no more than this share of the trained points, and of their own, have those only by chance.
_SHARED_BY_CHANCE = 0.1
#: Strata without any answer may be pooled with others if they cover at most this share of the ground.
MOST_UNANSWERED = 0.1
#: The map has learned from each held-out point, which often mends the very error that the point shows. So the upper
#: limit of a class's accuracy is found without this many of the class's errors. The number was chosen by simulation.
_MENDED_ERRORS = 2


def with_held_out_classes(reference: Reference, result: Result) -> tuple[Reference, Array]:
    """Put the held-out classes in place of the mapped ones, if the reference is the sample that trained the map.

    Also returns which reference labels those are. Any others were answered later, so the map itself never saw them.
    """
    none = np.zeros(len(reference.positions), bool)
    trained = result.provenance.trained_sample
    if trained is None or not reference.is_sample:
        return reference, none
    grid = result.grid
    _, of_reference, of_trained = np.intersect1d(
        grid.flatten(reference.positions), grid.flatten(trained.positions), return_indices=True
    )
    if len(of_reference) <= _SHARED_BY_CHANCE * min(len(reference.positions), len(trained.positions)):
        return reference, none

    is_held_out = none
    is_held_out[of_reference] = True
    map_ids = [entry.id for entry in reference.strata.map.legend]
    held_out = np.zeros(len(reference.positions), np.int64)
    held_out[of_reference] = np.searchsorted(map_ids, trained.held_out_ids[of_trained]) + 1
    mapped = np.where(is_held_out & (reference.mapped > 0), held_out, reference.mapped)
    # The map no longer limits which classes a stratum's points can be given.
    design = reference.design
    design = replace(
        design, least_mapped=np.zeros_like(design.least_mapped), most_mapped=np.ones_like(design.most_mapped)
    )
    return replace(reference, mapped=mapped, design=design), is_held_out


def with_thin_strata_pooled(reference: Reference, is_answered: Array) -> Reference:
    """Pool the strata that have fewer than two answers, so that a sample that is partly answered still has intervals.

    If they have too few together, the smallest other stratum joins them.
    """
    design = reference.design
    answers = np.bincount(reference.drawn_in[is_answered], minlength=len(design.names) + 1)[1:]
    is_pooled = (answers < np.minimum(2, design.pixels)) & (design.pixels > 0)
    if not is_pooled.any() or design.weights[answers == 0].sum() > MOST_UNANSWERED:
        return reference
    thin_names = listing(np.array(design.names)[is_pooled])
    if answers[is_pooled].sum() < 2:
        is_pooled[np.where(answers >= 2, design.weights, np.inf).argmin()] = True

    # The pool takes the place of its first stratum, and the others become empty. Numbers count from 1.
    new_index = np.where(is_pooled, is_pooled.argmax(), np.arange(len(answers)))
    new_number = np.append(0, new_index + 1)
    pooled = replace(
        design,
        pixels=np.bincount(new_index, design.pixels, len(answers)).astype(np.int64),
        weights=np.bincount(new_index, design.weights, len(answers)),
        image=None if design.image is None else new_number.astype(np.uint8)[design.image],
    )
    note = caution(
        "The sample has fewer than two answers in these classes, so they were pooled and counted as one, and the "
        "figures of small classes are rough: {strata}.",
        "Fill in more points.",
        strata=thin_names,
    )
    return replace(reference, design=pooled, drawn_in=new_number[reference.drawn_in], notes=(*reference.notes, note))


def cross_validated_estimates(counts: Tally, design: Design, least_mapped: Array, most_mapped: Array) -> Estimates:
    """Do what `estimate` does, but widen the intervals."""

    def with_fewer_points(mapped: Array, right: Array) -> Estimates:
        fewer = Tally(*(table / VARIANCE_INFLATION for table in (mapped, counts.reference, right)))
        return estimate(fewer, design.weights, design.pixels / VARIANCE_INFLATION, least_mapped, most_mapped)

    plain = estimate(counts, design.weights, design.pixels, least_mapped, most_mapped)
    overall = plain.overall
    if np.isfinite(overall.low).all():  # every stratum has enough answers for an interval
        points = counts.reference.sum(axis=1, keepdims=True)
        overall = cross_validated_accuracy(overall.value, design.weights[:, None], points)

    widened = with_fewer_points(counts.mapped, counts.right)
    mended_commissions = _mended(counts.mapped - counts.right)
    mended_omissions = _mended(counts.reference - counts.right)
    best_users = with_fewer_points(counts.mapped - mended_commissions, counts.right).users
    best_producers = with_fewer_points(counts.mapped + mended_omissions, counts.right + mended_omissions).producers
    return replace(
        plain,
        overall=overall,
        # In simulations, the plain lower limit of a rare class's area was too often above the truth.
        share=replace(plain.share, low=np.minimum(plain.share.low, widened.share.low)),
        users=replace(widened.users, high=np.fmax(widened.users.high, best_users.high)),
        producers=replace(widened.producers, high=np.fmax(widened.producers.high, best_producers.high)),
    )


def _mended(errors: Array) -> Array:
    """The part of the (strata, classes) counts of held-out errors that the map itself may not have."""
    return errors * _MENDED_ERRORS / errors.sum(axis=0).clip(_MENDED_ERRORS)


def accuracy_before_sample(design: Design, strata: Array, is_right: Array) -> IntervalEstimate:
    """The accuracy of the map that the sample was drawn on, from each answer's stratum and whether it names that."""
    stratum_count = len(design.names)
    hits = np.bincount(strata, is_right, stratum_count)
    answers = np.bincount(strata, minlength=stratum_count)
    right = proportion(hits[:, None], answers[:, None], design.pixels[:, None])
    return weighted_sum(right, design.weights[:, None])
