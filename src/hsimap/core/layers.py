"""The layers of a cube: sets of bands, such as a date or a height, whose values are never weighed against another's."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.messages import listing

#: Centres this close are those of one band, and centres further apart than the second figure are unrelated.
SAME_NM, FARTHEST_NM = 1.0, 15.0
_SHORTEST_RUN = 3  # bands in order, to count as a pass through the spectrum


@dataclass(frozen=True)
class Source:
    """The cube's own file, which has no ``name`` here, or a stacked one, and how many bands it ``stored``.

    It is ``spectral`` if it is an image of light, and not of measurements such as height and slope.
    """

    name: str
    stored: int
    spectral: bool = True


@dataclass(frozen=True)
class Layer:
    """One entry of ``cube.bands.layers``.

    Attributes
    ----------
    name
        ``the cube``, ``date 2``, the names of its bands, or that of a stacked file.
    bands
        Which of the cube's usable bands it holds, from 0.
    is_spectrum
        Whether they are several bands of light in one unit, which all grow brighter together.
    source
        0 for the cube's own file, and from 1 for the stacked ones.
    """

    name: str
    bands: list[int]
    is_spectrum: bool
    source: int = 0


WHOLE_CUBE = "the cube"


def layers_of(
    source: Source, number: int, bands: Array, centres: Array, units: Sequence[str], names: Sequence[str]
) -> list[Layer]:
    """A layer for each date among one source's ``bands``, and one for those that have no wavelength or another unit.

    ``centres``, ``units`` and ``names`` are those of all the cube's bands.
    """
    whole = source.name or WHOLE_CUBE
    if not source.spectral:
        return [Layer(whole, bands.tolist(), False, number)]
    has_centres = not np.isnan(centres[bands]).all()
    spectral = bands[~np.isnan(centres[bands])] if has_centres else bands
    unit = Counter(units[band] for band in spectral).most_common(1)[0][0]
    spectral = spectral[[units[band] == unit for band in spectral]]
    dates = indices_by_key(dates_of(centres[spectral])) if has_centres else [np.arange(len(spectral))]
    of_source = f" of {source.name}" if source.name else ""
    layers = [
        Layer(f"date {count}{of_source}" if len(dates) > 1 else whole, spectral[date].tolist(), len(date) > 1, number)
        for count, date in enumerate(dates, start=1)
    ]
    if others := np.setdiff1d(bands, spectral).tolist():
        layers.append(Layer(listing((names[band] for band in others), 3) + of_source, others, False, number))
    return layers


def dates_of(centres: Array) -> Array:
    """Number the dates from 0 in a stack that holds the same wavelengths several times. Any other cube has one.

    >>> dates_of(np.array([480, 560, 660, 483, 561, 655, 11000])).tolist()
    [0, 0, 0, 1, 1, 1, 1]
    >>> dates_of(np.array([480, 480, 660, 660])).tolist()
    [0, 1, 0, 1]
    """
    if (dates := _by_passes(centres)).any():
        return dates
    earlier = repeats(centres, min(SAME_NM, np.ptp(centres) / len(centres) / 4))
    return earlier if 3 * np.count_nonzero(earlier) >= len(centres) else dates


def _by_passes(centres: Array) -> Array:
    """A date begins where the bands turn back, and go through much the same wavelengths again.

    Where two detectors overlap, they turn back too, but then go on to new ones.
    """
    dates, steps = np.zeros(len(centres), np.int64), np.diff(centres)
    direction = -1 if np.sum(steps < 0) > np.sum(steps > 0) else 1
    runs = np.split(np.arange(len(centres)), np.flatnonzero(steps * direction < 0) + 1)
    runs = [run for run in runs if len(run) >= _SHORTEST_RUN]
    if sum(map(len, runs)) < 0.75 * len(centres):  # they are in no order
        return dates
    start = 0
    for run in runs[1:]:
        gaps = np.abs(np.subtract.outer(centres[run], centres[start : run[0]])).min(axis=1)
        if np.mean(gaps <= FARTHEST_NM) > 0.5:
            start = run[0]
            dates[start:] += 1
    return dates


def repeats(centres: Array, within_nm: float) -> Array:
    """How many earlier bands have each band's centre."""
    return np.array([np.count_nonzero(np.abs(centres[:band] - nm) <= within_nm) for band, nm in enumerate(centres)])
