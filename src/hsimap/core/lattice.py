"""Which pixels and which bands the pictures of a scene show.

A picture shows a lattice of the scene's pixels: every ``step``-th row and column, counted from the first. So its size
does not grow with the scene's, and it can be filled in tile by tile.
"""

import numpy as np

from hsimap.core.arrays import ceil_divide
from hsimap.core.cube import Bands
from hsimap.core.grid import Grid, Window

RED_GREEN_BLUE_NM = (640, 550, 470)
#: How far from a colour's wavelength a band may lie, and still stand for it.
COLOUR_TOLERANCE_NM = 60
#: Where among a layer's bands, from 0 to 1, red, green and blue are taken if no wavelengths fit.
_FALSE_COLOUR_PLACES = (0.75, 0.25, 0.08)
_MAX_PICTURE_SIDE = 1000  # pixels


def lattice_step(grid: Grid) -> int:
    """The step, in pixels, between the rows and between the columns that pictures show."""
    return ceil_divide(max(grid.shape), _MAX_PICTURE_SIDE)


def on_lattice(window: Window, step: int) -> tuple[tuple[slice, slice], Window]:
    """Return the slices that pick the shown pixels from a window's array, and the part of the picture that they fill.

    >>> on_lattice(Window(4, 0, 10, 3), 3)
    ((slice(2, None, 3), slice(0, None, 3)), Window(top=2, left=0, bottom=4, right=1))
    """
    rows = slice(-window.top % step, None, step)
    columns = slice(-window.left % step, None, step)
    edges = [ceil_divide(edge, step) for edge in (window.top, window.left, window.bottom, window.right)]
    return (rows, columns), Window(*edges)


def bands_near(bands: Bands, wavelengths_nm: tuple[float, ...]) -> list[int] | None:
    """Find the band nearest each wavelength, in the first layer that has one near them all. None if no layer has."""
    for layer in bands.layers:
        distances_nm = np.abs(np.subtract.outer(wavelengths_nm, bands.centres[layer.bands]))
        if distances_nm.min(axis=1).max() <= COLOUR_TOLERANCE_NM:
            return [layer.bands[band] for band in distances_nm.argmin(axis=1)]
    return None


def colour_bands(bands: Bands) -> list[int]:
    """Choose the bands to show as red, green and blue: true colour if possible, else three across one spectrum."""
    true_colour = bands_near(bands, RED_GREEN_BLUE_NM)
    if true_colour:
        return true_colour
    spectra = [layer.bands for layer in bands.layers if layer.is_spectrum]
    spectrum = spectra[0] if spectra else range(len(bands))
    return [spectrum[int(place * len(spectrum))] for place in _FALSE_COLOUR_PLACES]
