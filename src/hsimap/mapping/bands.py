"""Fitting a new cube to what a model was trained on."""

import numpy as np

from hsimap.core.cube import Bands, Cube, pick_bands
from hsimap.core.errors import InputError, listing
from hsimap.core.results import Classifier
from hsimap.core.sample import sample_scene

_TOLERANCE_NM = 1.0
_ODD_LEVEL_RATIO, _MAX_LEVEL_RATIO = 2, 8


def as_trained(cube: Cube, classifier: Classifier) -> tuple[Cube, list[str]]:
    """Return the cube with just the model's bands, in the model's order, and notes; or refuse it."""
    if cube.reduced and cube.bands.reducer != classifier.bands.reducer:
        raise InputError(
            f"{cube.name} holds other features than the model was fitted on: each `hsimap reduce` finds its own. "
            "Fit with `hsimap classify --reduce` on the bands, and give `predict` the bands too."
        )
    places = _match(cube, classifier.bands)
    notes = []
    if not (cube.bands.wavelengths_nm and classifier.bands.wavelengths_nm):
        notes.append(f"For lack of wavelengths, the bands of {cube.name} are taken to be the model's, in its order.")
    if places != list(range(len(cube.bands))):
        cube = pick_bands(cube, places)
    level = sample_scene(cube, classifier.seed).level
    low, high = sorted((level, classifier.level))
    levels = (
        f"The values of {cube.name} are typically {level:.3g}, and those of the model's scene {classifier.level:.3g}."
    )
    if high > low * _MAX_LEVEL_RATIO:
        raise InputError(f"{levels} Give both cubes the same scale, or fit a model on this one.")
    if high > low * _ODD_LEVEL_RATIO:
        notes.append(f"{levels} Unless the land is that much brighter or darker, the map is wrong.")
    return cube, notes


def _match(cube: Cube, wanted: Bands) -> list[int]:
    have = cube.bands
    way_out = "Use a cube with the same bands, or fit a model on this one with `hsimap classify`."
    if have.wavelengths_nm and wanted.wavelengths_nm:
        gaps = np.abs(np.subtract.outer(wanted.wavelengths_nm, have.wavelengths_nm))
        if len(have) == len(wanted) and gaps.diagonal().max() <= _TOLERANCE_NM:
            return list(range(len(have)))
        lacking = np.array(wanted.wavelengths_nm)[gaps.min(axis=1) > _TOLERANCE_NM]
        if not len(lacking):
            return gaps.argmin(axis=1).tolist()
        raise InputError(
            f"{cube.name} has {len(have)} usable bands and the model was fitted on {len(wanted)}. It has no "
            f"band within {_TOLERANCE_NM:g} nm of {listing((f'{nm:.0f}' for nm in lacking), 5)} nm. {way_out}"
        )
    if have.stored == wanted.stored:
        lost = [band + 1 for band in wanted.used if band not in have.used]
        if not lost:
            return [have.used.index(band) for band in wanted.used]
        raise InputError(f"The model needs bands that are bad or empty in {cube.name}: {listing(lost)}. {way_out}")
    if len(have) == len(wanted):  # one of the two files had its bad bands taken out
        return list(range(len(have)))
    raise InputError(f"{cube.name} has {len(have)} usable bands and the model was fitted on {len(wanted)}. {way_out}")
