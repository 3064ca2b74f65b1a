"""The geometry of the report's chart of class spectra. The page's template draws it as SVG.

A cube of several layers, such as two dates, gets a panel for each. The panels stand side by side and share the y axis.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array, ceil_divide
from hsimap.core.cube import Bands
from hsimap.core.layers import Layer

# The chart's size, in the units of its SVG paths.
WIDTH = 1000
HEIGHT = 340

_MAX_POINTS = 60_000  # of all spectra together; beyond that, bands are skipped
_MAX_PANELS = 4
_PANEL_GAP = 0.04  # as a share of the chart's width
_HEADROOM = 0.03  # above the highest value, as a share of the values' range
_MAX_SCALE_RATIO = 5  # layers whose largest values differ by more than this factor cannot share a y axis
_MAX_UNBROKEN_STEPS = 20  # so few bands are multispectral, and uneven steps between them are no gaps
_GAP_IN_STEPS = 4  # a step of more than so many median steps is a gap in the spectrum

#: A tick's place, in percent of the chart's width or height, and its label.
Tick = tuple[float, str]


@dataclass(frozen=True)
class Chart:
    """What the template needs to draw the chart. ``paths`` holds the SVG path data of each spectrum."""

    paths: list[str]
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    x_title: str


def band_positions(bands: Bands) -> tuple[Array, Array]:
    """Return each band's place on a spectral axis, and the indices of the bands before which the line is broken.

    The places are wavelengths if all are known, and otherwise band numbers from 1. A line is broken at a gap, such as
    dropped water vapour bands, and where the wavelengths step back because two detectors overlap.
    """
    positions = bands.centres if _has_wavelengths(bands) else np.add(bands.used, 1.0)
    steps = np.diff(positions)
    if len(steps) <= _MAX_UNBROKEN_STEPS:
        return positions, np.empty(0, np.int64)
    is_step_back = steps * np.median(steps) < 0
    is_gap = np.abs(steps) > _GAP_IN_STEPS * np.median(np.abs(steps))
    return positions, np.flatnonzero(is_step_back | is_gap) + 1


def band_axis_title(bands: Bands) -> str:
    return "Wavelength (nm)" if _has_wavelengths(bands) else "Band"


def _has_wavelengths(bands: Bands) -> bool:
    return not np.isnan(bands.centres).any()


def spectra_chart(bands: Bands, spectra: Sequence[Sequence[float]]) -> Chart:
    """Lay out the chart of (classes, bands) spectra."""
    values = np.array(spectra)
    layers = _charted_layers(bands, values)
    charted_bands = [band for layer in layers for band in layer.bands]
    charted_values = values[:, charted_bands]

    low = min(charted_values.min(), 0)
    high = charted_values.max()
    y, y_ticks = _axis(values, low, high + _HEADROOM * (high - low))
    x, x_ticks, segments = _panels(bands, layers)

    band_step = ceil_divide(charted_values.size, _MAX_POINTS)
    segments = [segment[::band_step] for segment in segments]
    paths = [_path_data(x, spectrum_y, segments) for spectrum_y in y]

    x_title = band_axis_title(bands.take(layers[0].bands))
    if len(bands.layers) > 1:
        x_title += ": " + ", then ".join(layer.name for layer in layers)
    return Chart(paths, x_ticks, y_ticks, x_title)


def _charted_layers(bands: Bands, values: Array) -> list[Layer]:
    """Choose the layers that are spectra on about the same scale as the first. That leaves out a height, say."""
    layers = [layer for layer in bands.layers if layer.is_spectrum] or list(bands.layers)
    peaks = [np.abs(values[:, layer.bands]).max() for layer in layers]
    lowest_peak = peaks[0] / _MAX_SCALE_RATIO
    highest_peak = peaks[0] * _MAX_SCALE_RATIO
    on_one_scale = [layer for layer, peak in zip(layers, peaks, strict=True) if lowest_peak <= peak <= highest_peak]
    return on_one_scale[:_MAX_PANELS]


def _panels(bands: Bands, layers: list[Layer]) -> tuple[Array, list[Tick], list[Array]]:
    """Set the layers side by side.

    Returns each band's x from 0 to 1, the x axis's ticks, and the band indices of each unbroken segment of a line.
    """
    panel_width = (1 + _PANEL_GAP) / len(layers) - _PANEL_GAP
    max_intervals = 6 if len(layers) < 3 else 4
    x = np.zeros(len(bands))
    ticks = []
    segments = []
    for number, layer in enumerate(layers):
        left = number * (panel_width + _PANEL_GAP)
        positions, breaks = band_positions(bands.take(layer.bands))
        x_in_panel, panel_ticks = _axis(positions, positions.min(), positions.max(), max_intervals)
        x[layer.bands] = left + panel_width * x_in_panel
        ticks += [(round(100 * left + panel_width * percent, 2), label) for percent, label in panel_ticks]
        segments += np.split(np.array(layer.bands), breaks)
    return x, ticks, segments


def _path_data(x: Array, y: Array, segments: list[Array]) -> str:
    """Return the SVG path of one spectrum, from each band's x and y between 0 and 1."""
    commands = []
    for segment in segments:
        points = " ".join(f"{WIDTH * x[band]:.1f},{HEIGHT * (1 - y[band]):.1f}" for band in segment)
        commands.append(f"M{points}h0")  # with h0, a line of no length, a segment of one band shows as a dot
    return "".join(commands)


def _axis(values: Array, low: float, high: float, max_intervals: int = 6) -> tuple[Array, list[Tick]]:
    """Scale the values so that ``low`` is 0 and ``high`` is 1, and choose ticks at round numbers between the two."""
    span = (high - low) or 1
    min_step = span / max_intervals
    power = 10 ** np.floor(np.log10(min_step))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= min_step)
    multiples = np.arange(np.ceil(low / step), np.floor(high / step) + 1)
    tick_values = multiples * step + 0  # adding 0 turns -0.0 into 0.0
    ticks = [(round(100 * (value - low) / span, 2), f"{value:g}") for value in tick_values]
    return (values - low) / span, ticks
