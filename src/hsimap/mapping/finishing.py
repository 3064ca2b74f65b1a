"""From a scene's winning classes to the finished map: cleaned, and with its confidence and probabilities.

Each class's chance at a pixel, in whole percent that add up to 100.

The winner has the calibrated confidence. The others share the rest, less the further they fall short of it. Where
cleaning has mapped another class, the surroundings count as evidence for that one.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.metrics import legend_indices
from hsimap.core.arrays import Array, chunks
from hsimap.core.compiling import compiled
from hsimap.core.labels import MAX_ID, Legend
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.notes import caution
from hsimap.core.parallel import each
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.mapping.cleaning import clean
from hsimap.mapping.mapped_window import SHORTFALLS, MappedWindow

#: How much the odds of a class rise for enclosing a small patch. On the suite of scenes: 2 for context, 4 for a forest.
SURROUNDINGS_ODDS = 3.0


def percentages(shortfalls: Array, confidence: Array, mapped: Array, calibration: Calibration) -> Array:
    """For n pixels: (n, classes) shortfalls, the winners' confidence, and the indices of the mapped classes."""
    likelihoods = np.exp(-(calibration.slope * SHORTFALLS).clip(max=50))
    return _percentages(shortfalls, likelihoods, confidence, mapped, SURROUNDINGS_ODDS)


@compiled()
def _percentages(codes: Array, likelihoods: Array, confidence: Array, mapped: Array, odds: float) -> Array:
    percent, size = np.empty_like(codes), codes.shape[1]
    chances = np.empty(size)
    for pixel in range(len(codes)):
        winner, total, highest = 0, 0.0, 0.0
        for index in range(size):
            chances[index] = likelihoods[codes[pixel, index]] if codes[pixel, index] else 0.0
            total, highest = total + chances[index], max(highest, chances[index])
            winner = winner if codes[pixel, index] else index
        # The winner stays ahead of every other class: as far as it must, the rest is spread evenly.
        first = min(max(confidence[pixel], -(-(99 + size) // size)), 100)
        even, second = (100 - first) / (size - 1), (100 - first) * highest / total
        kept = 1.0 if second <= first - 1 else (first - 1 - even) / (second - even)
        for index in range(size):
            chances[index] = (1 - kept) * even + kept * (100 - first) * chances[index] / total
        chances[winner] = first
        if mapped[pixel] != winner:
            chances[mapped[pixel]] *= odds
            chances *= 100 / chances.sum()
        # Rounding the running sum keeps the total, and leaves whole numbers as they are.
        running, before = 0.5, 0
        for index in range(size):
            running += chances[index]
            percent[pixel, index], before = int(running + 1e-6) - before, int(running + 1e-6)
    return percent


_PIXELS_AT_ONCE, _SAMPLED_CHANGES = 100_000, 20_000


def cleaned(mapped: MappedWindow, legend: Legend, least_pixels: int) -> MappedWindow:
    """Changes the map's ``ids``, and leaves its confidence to `with_probabilities`."""
    if least_pixels == 1:
        return mapped
    assert mapped.shortfalls is not None
    before = mapped.ids.copy()
    clean(mapped.ids, mapped.shortfalls, legend_indices(np.arange(MAX_ID + 1), legend), least_pixels)
    return replace(mapped, changed=np.flatnonzero(mapped.ids != before))


def cleaning_effect(mapped: MappedWindow, legend: Legend) -> Callable[[Calibration], float] | None:
    """What cleaning adds to the map's mean confidence, under any calibration."""
    if mapped.changed is None or not len(mapped.changed):
        return None
    assert mapped.margins is not None
    assert mapped.shortfalls is not None
    some = np.unravel_index(mapped.changed[:: -(-len(mapped.changed) // _SAMPLED_CHANGES)], mapped.ids.shape)
    margins, shortfalls, classes = (
        mapped.margins[some],
        mapped.shortfalls[some],
        legend_indices(mapped.ids[some], legend),
    )
    share = len(mapped.changed) / np.count_nonzero(mapped.ids)

    def effect(calibration: Calibration) -> float:
        before = calibration.percent(margins)
        after = percentages(shortfalls, before, classes, calibration)[np.arange(len(classes)), classes]
        return float(share * (after.mean() - before.mean()) / 100)

    return effect


def with_probabilities(
    mapped: MappedWindow, legend: Legend, calibration: Calibration | None, wanted: bool
) -> MappedWindow:
    """Give the cleaned pixels their confidence. If ``wanted``, the shortfalls become probabilities, in place."""
    if mapped.shortfalls is None or calibration is None:
        return replace(mapped, shortfalls=None)
    ids, confidence, values = (
        mapped.ids.ravel(),
        mapped.confidence.ravel(),
        mapped.shortfalls.reshape(mapped.ids.size, -1),
    )

    def convert(pixels: Array | slice) -> None:
        classes, unmapped = legend_indices(ids[pixels], legend), ids[pixels] == 0
        percent = percentages(values[pixels], confidence[pixels], classes, calibration)
        percent[unmapped] = NO_CONFIDENCE
        if wanted:
            values[pixels] = percent
        else:
            confidence[pixels] = percent[np.arange(len(classes)), classes]

    changed = np.empty(0, np.int64) if mapped.changed is None else mapped.changed
    if not wanted:
        each(convert, [changed[part] for part in chunks(len(changed), _PIXELS_AT_ONCE)])
        return replace(mapped, shortfalls=None)
    each(convert, chunks(len(ids), _PIXELS_AT_ONCE), "Finding the probabilities")
    confidence[changed] = values[changed, legend_indices(ids[changed], legend)]
    return replace(mapped, shortfalls=None, probabilities=mapped.shortfalls)


def finishing_notes(mapped: MappedWindow, minimum: MinimumArea | None, probabilities_wanted: bool) -> list[str]:
    notes = list[str]()
    if minimum and mapped.changed is None:
        notes.append(f"The minimum area of {minimum} is no more than a pixel, so it changes nothing.")
    elif mapped.changed is not None:
        share = len(mapped.changed) / np.count_nonzero(mapped.ids)
        notes.append(
            f"Patches under {minimum} were given to a neighbouring class, which changed {share:.1%} of the map."
        )
    if probabilities_wanted and mapped.probabilities is None:
        finding = "There are no probabilities, since no labels could be held out to calibrate them."
        notes.append(caution(finding, "Fit on at least two separate points or polygons of each class."))
    return notes
