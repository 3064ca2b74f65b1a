"""The last steps of a map: cleaning away small patches, and giving each class its probability at each pixel.

The probabilities are whole percent that add up to 100. The class with the highest score gets the calibrated
confidence. The others share the rest, by a softmax of their score gaps: how far their scores lie below the winner's.

Where cleaning has given a pixel another class, the surrounding patch counts as evidence for that class, and multiplies
its odds by a constant. The pixel's confidence is then the probability of its new class.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.metrics import legend_indices
from hsimap.core.arrays import Array, chunks
from hsimap.core.compiling import compiled
from hsimap.core.labels import MAX_ID, Legend
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.notes import Note, caution
from hsimap.core.parallel import each
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.mapping.cleaning import clean
from hsimap.mapping.mapped_window import GAP_BY_CODE, MappedWindow

#: How much the odds of a class rise for enclosing a small patch. Measured: 2 for ``context``, and 4 for a forest.
SURROUNDINGS_ODDS = 3.0
_MAX_EXPONENT = 50  # so that no class's weight in the softmax becomes 0
_PIXELS_AT_ONCE = 100_000
#: How many of the pixels that cleaning changed are used to estimate its effect.
_SAMPLED_CHANGES = 20_000


def cleaned(mapped: MappedWindow, legend: Legend, patch_pixels: int) -> MappedWindow:
    """Give patches of fewer than ``patch_pixels`` to a neighbouring class, and record which pixels changed.

    The map's ``ids`` change in place. The confidence of the changed pixels is left to `with_probabilities`.
    """
    if patch_pixels == 1:
        return mapped
    assert mapped.gap_codes is not None
    ids_before = mapped.ids.copy()
    index_by_id = legend_indices(np.arange(MAX_ID + 1), legend)
    clean(mapped.ids, mapped.gap_codes, index_by_id, patch_pixels)
    return replace(mapped, changed=np.flatnonzero(mapped.ids != ids_before))


def cleaning_effect(mapped: MappedWindow, legend: Legend) -> Callable[[Calibration], float] | None:
    """Return a function that tells, for any calibration, how much cleaning has added to the map's mean confidence.

    It gives a share, not percent, and may be negative. There is no such function if cleaning changed nothing.
    """
    if mapped.changed is None or not len(mapped.changed):
        return None
    assert mapped.margins is not None
    assert mapped.gap_codes is not None
    step = math.ceil(len(mapped.changed) / _SAMPLED_CHANGES)
    sampled = np.unravel_index(mapped.changed[::step], mapped.ids.shape)
    margins = mapped.margins[sampled]
    gap_codes = mapped.gap_codes[sampled]
    new_classes = legend_indices(mapped.ids[sampled], legend)
    changed_share = len(mapped.changed) / np.count_nonzero(mapped.ids)

    def effect(calibration: Calibration) -> float:
        confidence_before = calibration.percent(margins)
        percent = percentages(gap_codes, confidence_before, new_classes, calibration)
        confidence_after = percent[np.arange(len(new_classes)), new_classes]
        return float(changed_share * (confidence_after.mean() - confidence_before.mean()) / 100)

    return effect


def with_probabilities(
    mapped: MappedWindow, legend: Legend, calibration: Calibration | None, wanted: bool
) -> MappedWindow:
    """Correct the confidence of the pixels that cleaning changed, and if ``wanted`` add all the probabilities.

    The map that is returned has no gap codes. The probabilities overwrite those, so they take no further memory.
    """
    if mapped.gap_codes is None or calibration is None:
        return replace(mapped, gap_codes=None)
    ids = mapped.ids.ravel()
    confidence = mapped.confidence.ravel()
    by_class = mapped.gap_codes.reshape(len(ids), -1)
    changed = np.empty(0, np.int64) if mapped.changed is None else mapped.changed

    def percentages_at(pixels: Array | slice) -> Array:
        return percentages(by_class[pixels], confidence[pixels], legend_indices(ids[pixels], legend), calibration)

    def correct_confidence(pixels: Array) -> None:
        confidence[pixels] = percentages_at(pixels)[np.arange(len(pixels)), legend_indices(ids[pixels], legend)]

    def overwrite_with_percentages(pixels: slice) -> None:
        percent = percentages_at(pixels)
        percent[ids[pixels] == 0] = NO_CONFIDENCE
        by_class[pixels] = percent

    if not wanted:
        each(correct_confidence, [changed[part] for part in chunks(len(changed), _PIXELS_AT_ONCE)])
        return replace(mapped, gap_codes=None)
    each(overwrite_with_percentages, chunks(len(ids), _PIXELS_AT_ONCE), "Finding the probabilities")
    confidence[changed] = by_class[changed, legend_indices(ids[changed], legend)]
    return replace(mapped, gap_codes=None, probabilities=mapped.gap_codes)


def finishing_notes(mapped: MappedWindow, minimum: MinimumArea | None, probabilities_wanted: bool) -> list[Note]:
    """Say what cleaning did, and why there are no probabilities if some were wanted."""
    notes = []
    if mapped.changed is not None:
        share = len(mapped.changed) / np.count_nonzero(mapped.ids)
        notes.append(
            Note(
                "Patches under {minimum} were given to a neighbouring class, which changed {share:.1%} of the map.",
                minimum=minimum,
                share=share,
            )
        )
    elif minimum:
        notes.append(Note(f"The minimum area of {minimum} is no more than a pixel, so it changes nothing."))
    if probabilities_wanted and mapped.probabilities is None:
        notes.append(
            caution(
                "There are no probabilities, since no labels could be held out to calibrate them.",
                "Fit on at least two separate points or polygons of each class.",
                audience="analyst",
            )
        )
    return notes


def percentages(gap_codes: Array, confidence: Array, mapped: Array, calibration: Calibration) -> Array:
    """Return the probabilities of n pixels, (n, classes), in whole percent.

    ``gap_codes`` is (n, classes). ``confidence`` is that of each pixel's winning class, in percent. ``mapped`` is the
    index of its class on the map, which differs from the winner where cleaning changed it.
    """
    weight_by_code = np.exp(-(calibration.slope * GAP_BY_CODE).clip(max=_MAX_EXPONENT))
    return _percentages(gap_codes, weight_by_code, confidence, mapped, SURROUNDINGS_ODDS)


@compiled()
def _percentages(codes: Array, weight_by_code: Array, confidence: Array, mapped: Array, odds: float) -> Array:
    percent = np.empty_like(codes)
    classes = codes.shape[1]
    least_for_winner = -(-(99 + classes) // classes)  # with this much it can be a point ahead of every other class
    chances = np.empty(classes)
    for pixel in range(len(codes)):
        # Weigh the classes that lost. The winner is the one whose code is 0.
        winner = 0
        total_weight = 0.0
        top_weight = 0.0
        for index in range(classes):
            chances[index] = weight_by_code[codes[pixel, index]] if codes[pixel, index] else 0.0
            total_weight += chances[index]
            top_weight = max(top_weight, chances[index])
            winner = winner if codes[pixel, index] else index

        # They share by weight what the winner leaves. If the runner-up would then not be a point behind the winner,
        # the shares are blended with even ones until it is.
        for_winner = min(max(confidence[pixel], least_for_winner), 100)
        rest = 100 - for_winner
        even_share = rest / (classes - 1)
        runner_up = rest * top_weight / total_weight
        by_weight = 1.0 if runner_up <= for_winner - 1 else (for_winner - 1 - even_share) / (runner_up - even_share)
        for index in range(classes):
            chances[index] = (1 - by_weight) * even_share + by_weight * rest * chances[index] / total_weight
        chances[winner] = for_winner

        if mapped[pixel] != winner:
            chances[mapped[pixel]] *= odds
            chances *= 100 / chances.sum()

        # Rounding the running sum keeps the total at 100, and leaves whole numbers as they are.
        running_sum = 0.5
        handed_out = 0
        for index in range(classes):
            running_sum += chances[index]
            rounded_sum = int(running_sum + 1e-6)
            percent[pixel, index] = rounded_sum - handed_out
            handed_out = rounded_sum
    return percent
