"""Filling the few bands that a pixel lacks, by linear interpolation along its spectrum."""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands

#: With fewer bands than this left, they are too broad and too far apart to stand in for one another.
FEWEST_BANDS = 7
#: Bands that are further apart than this are not interpolated from each other.
_FARTHEST_NM = 1000.0
#: Nor are bands whose mean sizes differ by more than this factor, as a height does from a reflectance.
_LARGEST_SIZE_RATIO = 20
#: The distance that is put between two bands to keep them from being interpolated from each other.
_BREAK_NM = 2 * _FARTHEST_NM


def longest_gap(bands: int) -> int:
    """Return how many consecutive bands may be filled. A longer gap means that a detector or a date is missing."""
    return max(3, bands // 10)


def true_runs(flags: Array) -> tuple[Array, Array, Array]:
    """Return the row, the start and the stop of each run of True along the rows of a 2-D array.

    >>> [part.tolist() for part in true_runs(np.array([[True, True, False], [False, False, True]]))]
    [[0, 1], [0, 2], [2, 3]]
    """
    rows, ends = np.nonzero(np.diff(flags, axis=1, prepend=False, append=False))
    return rows[::2], ends[::2], ends[1::2]


class LayerFiller:
    """Fills the gaps in each spectral layer of a file, such as each date, from that layer alone.

    A pixel that lacks a band of any other layer, such as a height, cannot be filled. ``mean_sizes`` holds the mean
    absolute value of each band.
    """

    def __init__(self, bands: Bands, mean_sizes: Array) -> None:
        numbers = np.array(bands.used)
        centres = bands.centres
        self._fillers: list[tuple[list[int], GapFiller]] = []
        self._other_bands: list[int] = []
        for layer in bands.layers:
            if layer.is_spectrum:
                filler = GapFiller(numbers[layer.bands], centres[layer.bands], mean_sizes[layer.bands])
                self._fillers.append((layer.bands, filler))
            else:
                self._other_bands += layer.bands

    def fill(self, spectra: Array, missing: Array) -> Array:
        """Fill the missing values of (n, bands) spectra in place, and return which spectra could not be filled."""
        unfilled = np.asarray(missing[:, self._other_bands].any(axis=1))
        for bands, filler in self._fillers:
            if len(bands) == spectra.shape[1]:  # the only layer, which needs no copy
                return filler.fill(spectra, missing)
            layer = spectra.take(bands, axis=1)
            unfilled |= filler.fill(layer, missing.take(bands, axis=1))
            spectra[:, bands] = layer
        return unfilled


class GapFiller:
    """Interpolates linearly along one spectrum, and repeats the nearest band at its ends.

    ``numbers`` are the bands' numbers in the file, ``centres`` their wavelengths or else NaN, and ``mean_sizes``
    their mean absolute values. A pixel's result depends on no other pixel, and so not on the window that is read.
    """

    def __init__(self, numbers: Array, centres: Array, mean_sizes: Array) -> None:
        band_count = len(numbers)
        self._most_missing = max(0, min((band_count - 1) // 2, band_count - FEWEST_BANDS))
        steps = np.diff(numbers if np.isnan(centres).any() else centres).astype(np.float64)
        is_descending = np.count_nonzero(steps < 0) > len(steps) / 2
        if is_descending:
            steps = -steps
        turns_back = steps <= 0  # another date or detector begins there
        larger = np.maximum(mean_sizes[1:], mean_sizes[:-1])
        smaller = np.minimum(mean_sizes[1:], mean_sizes[:-1])
        steps[turns_back | (larger > _LARGEST_SIZE_RATIO * smaller)] = _BREAK_NM
        # Band i lies at position i + 1. The first and the last position stand for what lies beyond the spectrum.
        self._positions = np.cumsum([0, _BREAK_NM, *steps, _BREAK_NM])

    def fill(self, spectra: Array, missing: Array) -> Array:
        """Fill the missing values of (n, bands) spectra in place, and return which spectra could not be filled."""
        unfilled = np.count_nonzero(missing, axis=1) > self._most_missing
        candidates = np.flatnonzero(~unfilled)
        gaps = missing[candidates]
        gap_rows, starts, stops = true_runs(gaps)
        gap_pixels = candidates[gap_rows]
        lengths = stops - starts
        unfilled[gap_pixels[lengths > longest_gap(spectra.shape[1])]] = True

        # From here on, each array has an entry for each missing value.
        pixels = np.repeat(gap_pixels, lengths)
        bands = np.nonzero(gaps)[1]
        before = np.repeat(starts - 1, lengths)
        after = np.repeat(stops, lengths)
        distance_before = self._positions[bands + 1] - self._positions[before + 1]
        distance_after = self._positions[after + 1] - self._positions[bands + 1]
        before_is_far = distance_before > _FARTHEST_NM
        after_is_far = distance_after > _FARTHEST_NM
        has_neighbour = ~(before_is_far & after_is_far)
        unfilled[pixels[~has_neighbour]] = True

        # Where only one neighbour is near, it stands on both sides, so that its value is repeated.
        left_bands = np.where(before_is_far, after, before)[has_neighbour]
        right_bands = np.where(after_is_far, before, after)[has_neighbour]
        fractions = (distance_before / (distance_before + distance_after))[has_neighbour]
        pixels = pixels[has_neighbour]
        left = spectra[pixels, left_bands]
        right = spectra[pixels, right_bands]
        spectra[pixels, bands[has_neighbour]] = left + (right - left) * fractions
        return unfilled
