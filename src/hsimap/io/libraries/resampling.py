"""Spectral resampling: from the bands of a library to those of a cube.

Each band of the cube is taken to have a Gaussian response, whose full width at half maximum (FWHM) is the one that
its file states, or else the spacing of the bands around it. A finer library is averaged under that response, and any
other is interpolated linearly. Where either side has no wavelengths, the bands are matched by their number.
"""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.layers import dates_of
from hsimap.core.notes import Note
from hsimap.io.libraries.library import Library

_SAME_NM = 0.5  # centres that differ by no more are those of the same band
# A library covers a band if it has a value near its centre: within this share of its spacing, kept between two limits.
_ALLOWED_GAP_SHARE = 0.75
_ALLOWED_GAP_LIMITS_NM = (10, 25)
_WIDEST_FWHM_NM = 40  # the bands of a multispectral sensor are narrower than their spacing
_SIGMA_PER_FWHM = 1 / 2.355
# The Gaussian is sampled at these distances from its centre, in standard deviations, with these weights.
_GAUSSIAN_STEPS = np.linspace(-2.5, 2.5, 31)
_GAUSSIAN_CURVE = np.exp(-(_GAUSSIAN_STEPS**2) / 2)
_GAUSSIAN_WEIGHTS = _GAUSSIAN_CURVE / _GAUSSIAN_CURVE.sum()


def resampled(library: Library, cube: Cube) -> tuple[Array, list[Note]]:
    """Return the library's spectra as (n, the cube's bands), and notes. They are NaN in any band that they miss."""
    if cube.reduced:
        raise InputError(
            "{cube} holds features and no spectra, so {library} does not fit. Give the image.",
            cube=cube.name,
            library=library.name,
        )
    library_nm = library.wavelengths_nm
    if library_nm is None or not cube.bands.wavelengths_nm:
        return _matched_by_number(library, cube)
    has_wavelength = np.isfinite(cube.bands.centres)
    cube_nm = cube.bands.centres[has_wavelength]
    spectra = np.full((len(library.spectra), len(cube.bands)), np.nan)

    has_same_bands = len(library_nm) == len(cube_nm) and np.abs(library_nm - cube_nm).max() <= _SAME_NM
    if has_same_bands:
        spectra[:, has_wavelength] = library.spectra
        return spectra, []
    for name, centres in (library.name, library_nm), (cube.name, cube_nm):
        if dates_of(centres).any():
            raise InputError(
                "{file} has its wavelengths several times, as for several dates. Give a library with exactly the bands "
                "of {cube}, or one date of each.",
                file=name,
                cube=cube.name,
            )
    order = np.argsort(library_nm, kind="stable")
    stated_cube_fwhm = np.array(cube.bands.fwhm_nm or [None] * len(cube.bands), np.float64)[has_wavelength]
    cube_fwhm = np.where(np.isnan(stated_cube_fwhm), _likely_fwhm(cube_nm), stated_cube_fwhm)
    library_fwhm = _likely_fwhm(library_nm[order]) if library.fwhm_nm is None else library.fwhm_nm[order]
    # The library is already smoothed by its own response, and the widths of Gaussians add in quadrature.
    smoothed_fwhm = np.interp(cube_nm, library_nm[order], np.nan_to_num(library_fwhm))
    sigma = _SIGMA_PER_FWHM * np.sqrt(np.maximum(cube_fwhm**2 - smoothed_fwhm**2, 0))
    spectra[:, has_wavelength] = _convolved(library.spectra[:, order], library_nm[order], cube_nm, sigma)
    note = Note(
        "{library}: its {bands:,} bands were resampled to those of {cube}.",
        library=library.name,
        bands=len(library_nm),
        cube=cube.name,
    )
    return spectra, [note]


def _convolved(spectra: Array, library_nm: Array, cube_nm: Array, sigma: Array) -> Array:
    """Average (n, bands) spectra, whose centres rise, under a Gaussian of ``sigma`` nm at each of the cube's bands."""
    library_spacing = np.interp(cube_nm, library_nm, _spacing(library_nm))
    sampled_nm = cube_nm[:, None] + sigma[:, None] * _GAUSSIAN_STEPS
    allowed_gap = (_ALLOWED_GAP_SHARE * library_spacing).clip(*_ALLOWED_GAP_LIMITS_NM)

    convolved = np.full((len(spectra), len(cube_nm)), np.nan)
    for row, spectrum in enumerate(spectra):
        is_known = np.isfinite(spectrum)
        if is_known.any():
            values = np.interp(sampled_nm, library_nm[is_known], spectrum[is_known]) @ _GAUSSIAN_WEIGHTS
            is_covered = _distance_to_nearest(cube_nm, library_nm[is_known]) <= allowed_gap
            convolved[row] = np.where(is_covered, values, np.nan)
    return convolved


def _matched_by_number(library: Library, cube: Cube) -> tuple[Array, list[Note]]:
    """Take the library to have the bands of the whole stack or of the cube's own file, with the bad ones or without."""
    library_bands = library.spectra.shape[1]
    without_wavelengths = library.name if library.wavelengths_nm is None else cube.name
    for stored_bands in cube.bands.stored, cube.bands.sources[0].stored:
        used = [band for band in cube.bands.used if band < stored_bands]
        if library_bands not in (stored_bands, len(used)):
            continue
        spectra = np.full((len(library.spectra), len(cube.bands)), np.nan)
        spectra[:, : len(used)] = library.spectra[:, used] if library_bands == stored_bands else library.spectra
        note = Note(
            "{file} gives no wavelengths, so the bands of library and image are taken to be the same.",
            file=without_wavelengths,
        )
        return spectra, [note]
    raise InputError(
        "{library} has {library_bands:,} bands and {cube} has {cube_bands:,}. They cannot be matched, since {file} "
        "gives no wavelengths. Add those.",
        library=library.name,
        library_bands=library_bands,
        cube=cube.name,
        cube_bands=cube.bands.stored,
        file=without_wavelengths,
    )


def _likely_fwhm(centres: Array) -> Array:
    return _spacing(centres).clip(max=_WIDEST_FWHM_NM)


def _spacing(centres: Array) -> Array:
    """Return the spacing around each band: the median of six steps, which ignores gaps and overlapping detectors."""
    if len(centres) < 2:
        return np.zeros(len(centres))
    steps = np.pad(np.abs(np.diff(centres)), 3, mode="symmetric")
    return np.median(np.lib.stride_tricks.sliding_window_view(steps, 6), axis=1)


def _distance_to_nearest(points: Array, sorted_others: Array) -> Array:
    above = np.searchsorted(sorted_others, points).clip(max=len(sorted_others) - 1)
    below = (above - 1).clip(min=0)
    return np.minimum(np.abs(sorted_others[above] - points), np.abs(sorted_others[below] - points))
