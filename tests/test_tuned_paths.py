"""Loops that were tuned for speed, each against its plain twin."""

import subprocess
import sys

import numpy as np
from factories import fields, squares, write_envi
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter
from scipy.spatial.distance import cdist

import hsimap
from hsimap._simd.transposing import as_spectra, counts_as_spectra
from hsimap.core.scores import decide
from hsimap.mapping.label_priority import _box_sums
from hsimap.methods.context.far import FarModel
from hsimap.methods.context.kernel import fewer_centres, view_gram

seeds = st.integers(0, 10**6)


@given(seeds, st.integers(16, 50), st.integers(1, 40), st.sampled_from(["i2", "u2", "f4"]), st.booleans())
def test_bands_become_spectra_as_numpy_makes_them(seed, columns, bands, dtype, by_line):
    rng, order = np.random.default_rng(seed), (0, 2, 1) if by_line else (2, 0, 1)
    values = rng.integers(-(2**15), 2**15, (4, columns + 3, bands + 2)).astype(dtype)
    if dtype == "f4":
        values[1, 1:4, rng.integers(bands)] = np.nan, np.inf, -np.inf
    stored = values.transpose(order).copy().transpose(np.argsort(order))[1:, 1:-2]
    used = np.sort(rng.permutation(bands + 2)[:bands])
    (spectra, low, high), expected = as_spectra(stored, used), stored[..., used].astype("f4")
    assert_array_equal(spectra, expected)
    whole = np.isfinite(expected).all(axis=2)
    assert_array_equal([low, high], np.where(whole, [expected.min(axis=2), expected.max(axis=2)], np.nan))


@given(seeds, st.integers(1, 70), st.sampled_from(["i2", "u2"]))
def test_counts_become_spectra_as_numpy_makes_them(seed, bands, dtype):
    stored = np.random.default_rng(seed).integers(-(2**15), 2**15, (4, 9, bands)).astype(dtype)[1:, 2:]
    spectra, low, high = counts_as_spectra(stored)
    assert_array_equal(spectra, stored)
    assert_array_equal([low, high], [stored.min(axis=2), stored.max(axis=2)])


def test_a_wide_file_reads_the_same_at_once_and_in_small_windows(tmp_path):
    values = np.random.default_rng(0).integers(1, 9000, (40, 300, 40))
    values[3, 5], values[4, 7], values[5, 9, 20] = -9999, -32768, -9999
    cube = hsimap.open_cube(write_envi(tmp_path / "wide.img", values, dtype="<i2"), drop_bands="3")
    whole = cube.read()
    assert_array_equal(whole, np.vstack([cube.read(window) for window in cube.grid.window.tiles(5, 300)]))
    assert np.argwhere(np.isnan(whole[..., 0])).tolist() == [[3, 5], [4, 7]]
    assert whole[5, 9].min() > 0


@given(seeds, st.floats(1, 60), st.integers(-30, 30))
def test_the_near_shares_of_a_window_are_those_of_its_pixels(seed, near_range, shift):
    labelled = np.random.default_rng(seed).integers(0, 150, (5, 2)).astype("i4")
    far, window = FarModel(None, None, labelled, near_range), hsimap.Window(40, 35, 70, 90)
    expected = far.near_shares(window.positions().reshape(-1, 2) + shift).reshape(window.shape)
    found = far.near_shares_in(window, (shift, shift))
    assert_allclose(0 if found is None else found, expected, atol=1e-6)


@given(seeds)
def test_fewer_centres_reproduce_a_smooth_model_also_among_copies(seed):
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(100, 3))[rng.integers(0, rng.choice([10, 100]), 200)]
    gram, width = view_gram(points)
    distances = cdist(points, points, "sqeuclidean")
    assert_allclose(width, np.median(distances[distances > 0]))
    coefficients = np.linalg.solve(gram + np.eye(200), np.eye(3)[points.argmax(axis=1)])
    kept, fewer = fewer_centres(gram, coefficients, 50)
    assert len(kept) <= 50
    assert_allclose(gram[:, kept] @ fewer, gram @ coefficients, atol=0.03)


@given(seeds, st.integers(2, 20))
def test_the_first_of_the_best_classes_wins_by_its_margin(seed, classes):
    scores = np.random.default_rng(seed).normal(size=(30, classes)).round(1).astype("f4")
    scores[0], scores[1, 1:] = np.nan, -np.inf
    ranked = np.sort(scores, axis=1)
    assert_array_equal(decide(scores), [scores.argmax(axis=1), ranked[:, -1] - ranked[:, -2]])


@given(seeds, st.integers(1, 9), st.sampled_from([3, 5]))
def test_box_sums_are_scipys(seed, rows, side):
    values = np.random.default_rng(seed).random((rows, 7))
    assert_allclose(_box_sums(values, side), side**2 * uniform_filter(values, side))


def test_predict_starts_without_the_libraries_that_only_fitting_needs(tmp_path):
    cube, truth = fields()
    scene = write_envi(tmp_path / "scene.img", cube)
    model = hsimap.classify(scene, squares(truth)).save(tmp_path / "model")
    hsimap.predict(model, scene).save(tmp_path / "first")  # compiles
    code = f"""import sys, hsimap
hsimap.predict({str(model)!r}, {str(scene)!r}).save({str(tmp_path / "again")!r})
print({{"sklearn", "pyogrio", "matplotlib", "torch", "scipy.sparse", "scipy.special"}} & sys.modules.keys())"""
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
