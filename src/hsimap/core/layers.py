"""The layers of a cube: sets of bands that are treated on their own, such as one date or a stacked height model.

The values of one layer are never weighed against another's. A layer is found from the file that its bands come from,
from their unit, and from their wavelengths: where those repeat, the file holds several dates.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.messages import listing

#: Centres this close are those of the same band.
SAME_NM = 1.0
#: Centres further apart than this are those of unrelated bands.
FARTHEST_NM = 15.0
#: The name of the layer that holds the spectrum of the cube's own file.
WHOLE_CUBE = "the cube"
#: The fewest bands in order of wavelength that count as a pass through the spectrum.
_SHORTEST_PASS = 3


@dataclass(frozen=True)
class Source:
    """One of the files that a cube's bands come from.

    Attributes
    ----------
    name
        That of a stacked file. It is empty for the cube's own.
    stored
        How many bands the file holds, usable or not.
    spectral
        Whether it is an image of light, and not of measurements such as height and slope.
    categorical
        Whether it is a map of classes. Its one stored band then gives the cube a band for each code, which is named by
        that code and is 1 where the map has it, and otherwise 0.
    """

    name: str
    stored: int
    spectral: bool = True
    categorical: bool = False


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


def layers_of(
    source: Source, source_number: int, bands: Array, centres: Array, units: Sequence[str], names: Sequence[str]
) -> list[Layer]:
    """Divide the ``bands`` that come from one file into layers.

    Each date is a layer. One more holds the bands that have no wavelength, or another unit than most. ``centres``,
    ``units`` and ``names`` have an entry for every band of the cube.
    """
    file_name = source.name or WHOLE_CUBE
    if not source.spectral:
        return [Layer(file_name, bands.tolist(), is_spectrum=False, source=source_number)]

    has_centre = ~np.isnan(centres[bands])
    spectral = bands[has_centre] if has_centre.any() else bands
    usual_unit, _ = Counter(units[band] for band in spectral).most_common(1)[0]
    spectral = spectral[[units[band] == usual_unit for band in spectral]]
    dates = indices_by_key(dates_of(centres[spectral])) if has_centre.any() else [np.arange(len(spectral))]

    of_file = f" of {source.name}" if source.name else ""
    layers = []
    for date_number, date in enumerate(dates, start=1):
        name = f"date {date_number}{of_file}" if len(dates) > 1 else file_name
        layers.append(Layer(name, spectral[date].tolist(), is_spectrum=len(date) > 1, source=source_number))
    other_bands = np.setdiff1d(bands, spectral).tolist()
    if other_bands:
        name = listing((names[band] for band in other_bands), 3) + of_file
        layers.append(Layer(name, other_bands, is_spectrum=False, source=source_number))
    return layers


def dates_of(centres: Array) -> Array:
    """Give each band's date, from 0. A cube has several dates if it holds the same wavelengths several times.

    The dates may be stored one after the other, or interleaved:

    >>> dates_of(np.array([480, 560, 660, 483, 561, 655, 11000])).tolist()
    [0, 0, 0, 1, 1, 1, 1]
    >>> dates_of(np.array([480, 480, 660, 660])).tolist()
    [0, 1, 0, 1]
    """
    dates = _consecutive_dates(centres)
    if dates.any():
        return dates
    mean_spacing = np.ptp(centres) / len(centres)
    repeats = earlier_repeats(centres, within_nm=min(SAME_NM, mean_spacing / 4))
    is_interleaved = 3 * np.count_nonzero(repeats) >= len(centres)  # at least a third of the bands repeat another
    return repeats if is_interleaved else dates


def _consecutive_dates(centres: Array) -> Array:
    """Begin a new date wherever the centres turn back, and pass through much the same wavelengths again.

    Where two detectors overlap, the centres turn back too, but then go on to new wavelengths.
    """
    dates = np.zeros(len(centres), np.int64)
    steps = np.diff(centres)
    direction = -1 if np.sum(steps < 0) > np.sum(steps > 0) else 1
    turns = np.flatnonzero(steps * direction < 0) + 1
    passes = [bands for bands in np.split(np.arange(len(centres)), turns) if len(bands) >= _SHORTEST_PASS]
    if sum(map(len, passes)) < 0.75 * len(centres):  # the bands are in no order
        return dates
    date_start = 0
    for bands in passes[1:]:
        date_so_far = centres[date_start : bands[0]]
        nearest_nm = np.abs(np.subtract.outer(centres[bands], date_so_far)).min(axis=1)
        if np.mean(nearest_nm <= FARTHEST_NM) > 0.5:
            date_start = bands[0]
            dates[date_start:] += 1
    return dates


def earlier_repeats(centres: Array, within_nm: float) -> Array:
    """Count, for each band, the earlier bands that have the same centre."""
    return np.array([np.count_nonzero(np.abs(centres[:band] - nm) <= within_nm) for band, nm in enumerate(centres)])
