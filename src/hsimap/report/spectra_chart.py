"""The geometry of the page's chart of class spectra. The template draws it as SVG, so names stay text."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands

WIDTH, HEIGHT = 1000, 340
_MOST_POINTS = 60_000


@dataclass(frozen=True)
class Chart:
    """An SVG path for each spectrum, and each tick's place, in percent of the chart, with its text."""

    paths: list[str]
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    x_title: str


def band_places(bands: Bands) -> tuple[Array, Array]:
    """Each band's wavelength or number, and before which a line breaks: at gaps, and where a detector steps back."""
    places = np.array(bands.wavelengths_nm or np.add(bands.used, 1), np.float64)
    steps = np.diff(places)
    if len(steps) <= 20:
        return places, np.empty(0, np.int64)
    return places, np.flatnonzero((steps * np.median(steps) < 0) | (np.abs(steps) > 4 * np.median(np.abs(steps)))) + 1


def spectra_chart(bands: Bands, spectra: Sequence[Sequence[float]]) -> Chart:
    places, breaks = band_places(bands)
    values = np.array(spectra)
    x, x_ticks = _axis(places, places.min(), places.max())
    low, high = min(values.min(), 0), values.max()
    y, y_ticks = _axis(values, low, high + 0.03 * (high - low))
    step = -(-values.size // _MOST_POINTS)
    parts = [part[::step] for part in np.split(np.arange(len(places)), breaks)]
    paths = [
        "".join(
            "M" + " ".join(f"{WIDTH * x[band]:.1f},{HEIGHT * (1 - own[band]):.1f}" for band in part) + "h0"
            for part in parts
        )
        for own in y
    ]
    return Chart(paths, x_ticks, y_ticks, "Wavelength (nm)" if bands.wavelengths_nm else "Band")


def _axis(values: Array, low: float, high: float) -> tuple[Array, list[tuple[float, str]]]:
    """The values from 0 to 1, and round ticks."""
    span = high - low or 1
    unit = 10 ** np.floor(np.log10(span / 6))
    step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= span / 6)
    ticks = np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0
    return (values - low) / span, [(round(100 * (tick - low) / span, 2), f"{tick:g}") for tick in ticks]
