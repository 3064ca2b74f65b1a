"""A spectral library that is a little brighter or darker than the cube."""

import numpy as np
import pytest
from factories import fields
from numpy.testing import assert_allclose

import hsimap
from hsimap.io.libraries.scaling import scale_factor

CENTRES = np.arange(450, 930, 40)
TRUTH = fields()[1]
RNG = np.random.default_rng(0)
#: Like radiance: the classes differ by a few percent, on top of a large signal that they all share.
CLASS_SPECTRA = 4000 + 60 * RNG.normal(size=(4, len(CENTRES)))
RADIANCE = CLASS_SPECTRA[TRUTH] * RNG.normal(1, 0.004, (*TRUTH.shape, len(CENTRES)))
#: Like a town: shade changes the brightness of every material.
SHADED = (RADIANCE * RNG.lognormal(0, 0.2, (*TRUTH.shape, 1))).reshape(-1, len(CENTRES))


@pytest.mark.parametrize("gain", [0.9, 0.98, 1.1])
def test_a_library_that_is_slightly_off_maps_as_the_true_one(tmp_path, gain):
    rows = np.c_[TRUTH.ravel(), gain * RADIANCE.reshape(-1, len(CENTRES))][::59]
    path = tmp_path / "library.csv"
    np.savetxt(path, rows, "%g", ",", header=",".join(["class", *map(str, CENTRES)]), comments="")
    result = hsimap.classify(hsimap.open_cube(RADIANCE, wavelengths=CENTRES), path, "svm")
    assert np.mean(result.map == TRUTH) > 0.99
    assert any(note.level == "caution" and "multiplied" in note for note in result.notes)


@pytest.mark.parametrize("unit", [1, 10_000])
def test_a_true_library_changes_only_by_its_unit(unit):
    factor, notes = scale_factor(CLASS_SPECTRA[1:] / unit, RADIANCE.reshape(-1, len(CENTRES)), "library", "cube")
    assert factor == unit
    assert all(note.level == "note" for note in notes)


def test_a_difference_that_shade_explains_is_left_alone_with_a_caution():
    factor, (note,) = scale_factor(1.25 * CLASS_SPECTRA[1:], SHADED, "library", "cube")
    assert factor == 1
    assert note.level == "caution"


def test_more_spectra_tell_a_gain_from_shade():
    factor, _ = scale_factor(1.25 * SHADED[::5], SHADED, "library", "cube")
    assert_allclose(factor, 0.8, rtol=0.03)
