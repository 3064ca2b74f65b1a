"""Fitting a new cube to what a model was trained on."""

from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, DerivedCube, pick_bands
from hsimap.core.errors import InputError, listing
from hsimap.core.mosaic import Mosaic
from hsimap.core.results import Classifier
from hsimap.core.sample import LEVEL_SIZE, sample_scene

_SAME_NM = 1.0
_FARTHEST_NM = 15.0
_ODD_LEVEL_RATIO, _MAX_LEVEL_RATIO = 2, 8
_WAY_OUT = "Use a cube with the same bands, or fit a model on this one with `hsimap classify`."


def as_trained(cube: Cube, classifier: Classifier) -> tuple[Cube, list[str]]:
    """Return the cube with just the model's bands, in the model's order, and notes; or refuse it."""
    if cube.reduced and cube.bands.reducer != classifier.bands.reducer:
        raise InputError(
            f"{cube.name} holds other features than the model was fitted on: each `hsimap reduce` finds its own. "
            "Fit with `hsimap classify --reduce` on the bands, and give `predict` the bands too."
        )
    matched, notes = with_bands(cube, classifier.bands, "the model")
    if isinstance(cube, Mosaic):
        matched = cube.through(lambda line: with_bands(line, classifier.bands, "the model")[0])
    if classifier.brightness == "keep":
        level = sample_scene(matched, classifier.seed, LEVEL_SIZE).level
        notes += compare_levels(cube.name, level, "the model's scene", classifier.level)
    return matched, notes


def compare_levels(name: str, level: float, other: str, other_level: float) -> list[str]:
    """Refuse values that are plainly on another scale, and doubt those that may be."""
    low, high = sorted((level, other_level))
    levels = f"The values of {name} are typically {level:.3g}, and those of {other} {other_level:.3g}."
    if high > low * _MAX_LEVEL_RATIO:
        raise InputError(f"{levels} Give both cubes the same scale, or fit with --set brightness=normalise.")
    doubt = f"{levels} Unless the land is that much brighter or darker, the map is wrong."
    return [doubt] if high > low * _ODD_LEVEL_RATIO else []


def covered(have: Bands, wanted: Bands) -> Array:
    """Which of the wanted bands a cube can supply."""
    if have.wavelengths_nm and wanted.wavelengths_nm:
        gaps = np.abs(np.subtract.outer(wanted.wavelengths_nm, have.wavelengths_nm))
        return gaps.min(axis=1) <= _allowance(have.wavelengths_nm, wanted.wavelengths_nm)
    if have.stored == wanted.stored:
        return np.isin(wanted.used, have.used)
    return np.full(len(wanted), len(have) == len(wanted))  # one of the two files had its bad bands taken out


def with_bands(cube: Cube, wanted: Bands, whose: str) -> tuple[Cube, list[str]]:
    """The cube with the wanted bands, picked or interpolated, and notes. ``whose`` they are is for the messages."""
    have, lacking = cube.bands, ~covered(cube.bands, wanted)
    counts = f"{cube.name} has {len(have)} usable bands and {whose} was fitted on {len(wanted)}."
    if have.wavelengths_nm and wanted.wavelengths_nm:
        if lacking.any():
            unused = f"Of its {have.stored} bands, some are left out as bad or empty. " * (have.stored > len(have))
            raise InputError(
                f"{counts} It does not cover their range: it has no usable band within "
                f"{_allowance(have.wavelengths_nm, wanted.wavelengths_nm):.3g} nm of "
                f"{listing((f'{nm:.0f}' for nm in np.array(wanted.wavelengths_nm)[lacking]), 5)} nm. "
                f"{unused}{_WAY_OUT}"
            )
        matched, notes = _by_wavelength(cube, have.wavelengths_nm, wanted.wavelengths_nm, whose)
    elif lacking.any():
        lost = listing(np.array(wanted.used)[lacking] + 1)
        bad = f"The model needs bands that are bad or empty in {cube.name}: {lost}."
        raise InputError(f"{bad if have.stored == wanted.stored else counts} {_WAY_OUT}")
    else:
        same = have.stored == wanted.stored
        matched = _picked(cube, [have.used.index(band) for band in wanted.used] if same else list(range(len(have))))
        notes = [f"For lack of wavelengths, the bands of {cube.name} are taken to be those of {whose}, in its order."]
    if matched is not cube:
        matched.bands = replace(wanted, reducer=have.reducer)
    return matched, notes


def _allowance(*sensors: tuple[float, ...]) -> float:
    """How far off the nearest centre may lie: a little over the spacing of the coarser sensor, up to a limit."""
    spacing = max(np.median(np.diff(np.sort(centres))) if len(centres) > 1 else 0 for centres in sensors)
    return float(np.clip(1.1 * spacing, _SAME_NM, _FARTHEST_NM))


def _picked(cube: Cube, places: list[int]) -> Cube:
    return cube if places == list(range(len(cube.bands))) else pick_bands(cube, places)


def _by_wavelength(
    cube: Cube, have: tuple[float, ...], wanted: tuple[float, ...], whose: str
) -> tuple[Cube, list[str]]:
    offsets = np.subtract.outer(wanted, have)
    if len(have) == len(wanted) and np.abs(offsets.diagonal()).max() <= _SAME_NM:
        return cube, []
    nearest, distances = np.abs(offsets).argmin(axis=1), np.abs(offsets).min(axis=1)
    if distances.max() <= _SAME_NM:
        return _picked(cube, nearest.tolist()), []
    # The nearest centre on the other side. Across a gap, or beyond the last band, the nearest one stands alone.
    beyond = np.where(offsets * offsets[np.arange(len(wanted)), nearest, None] < 0, np.abs(offsets), np.inf)
    other, far = beyond.argmin(axis=1), beyond.min(axis=1)
    between = (distances > _SAME_NM) & (far <= 2 * _allowance(have, wanted))
    share = np.where(between, distances / (distances + far), 0).astype(np.float32)

    def resampled(spectra: Array) -> Array:
        return (1 - share) * spectra.take(nearest, axis=1) + share * spectra.take(other, axis=1)

    note = (
        f"{np.sum(distances > _SAME_NM)} of the {len(wanted)} bands of {whose} were resampled from those of "
        f"{cube.name}, whose centres lie up to {distances.max():.1f} nm off."
    )
    return DerivedCube(cube, resampled, len(wanted)), [note]
