"""What `classify` promises, on scenes whose truth is known."""

import numpy as np
import pytest
from factories import as_raster, fields, squares
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.ndimage import gaussian_filter

import hsimap
from hsimap.core.grid import Window
from hsimap.io.cubes import StoredCube
from hsimap.methods import METHODS


@pytest.fixture(scope="module")
def pines():
    cube = hsimap.open_cube("indian-pines")
    return cube.read(), hsimap.open_labels("indian-pines", cube)


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if not method.single_fold])
@settings(max_examples=5)
@given(rows=st.integers(20, 40), columns=st.integers(20, 60), tile=st.integers(7, 70), seed=st.integers(0, 1000))
def test_tiles_threads_and_saving_change_nothing(tmp_path_factory, method, rows, columns, tile, seed):
    cube, truth = fields(rows, columns, noise=1.5, seed=seed)
    valid = np.random.default_rng(seed).random((rows, columns)) > 0.1
    valid[:4, :9] = False
    cube[~valid] = np.nan
    options = {"seed": seed, "settings": {"trees": 10} if method == "forest" else None}
    whole = hsimap.classify(cube, squares(truth), method, threads=1, **options)
    tiled = hsimap.classify(cube, squares(truth), method, threads=3, tile=tile, **options)
    again = hsimap.predict(whole.save(tmp_path_factory.mktemp("result")), cube, tile=tile + 1)
    assert_array_equal(whole.map > 0, valid)
    assert tiled.accuracy.overall == pytest.approx(whole.accuracy.overall, abs=1e-3)
    assert tiled.accuracy.cross_validated == whole.accuracy.cross_validated
    for other in tiled, again:
        assert_array_equal(other.map, whole.map)
        assert np.abs(other.confidence.astype(int) - whole.confidence).max() <= 1


def test_the_widest_smoothing_has_no_seams_and_the_cube_is_read_in_parts(monkeypatch):
    cube, truth = fields(24, 700, noise=3)
    cube += gaussian_filter(np.random.default_rng(0).normal(0, 20, cube.shape), (9, 9, 0))
    labels = squares(truth) * (np.arange(700) < 12 * 3)
    labels[:, :12] = 0
    labels[12:] = 0  # one group a class, so that every view keeps its weight
    model = hsimap.classify(cube, labels).classifier.model
    opened = hsimap.open_cube(cube)
    whole = model.score_window(opened, opened.grid.window)
    widths, read = [], StoredCube.read
    monkeypatch.setattr(StoredCube, "read", lambda self, window: widths.append(window.shape[1]) or read(self, window))
    assert len(model.kernel.views) == 6
    far, near, partly_near = Window(3, 300, 20, 340), Window(3, 50, 20, 90), Window(0, 60, 24, 500)
    for part, widest in (far, 40 + 2 * 16), (near, 90 + 105), (partly_near, 440 + 2 * 16):
        np.testing.assert_allclose(model.score_window(opened, part), whole[part.slices], atol=1e-5)
        assert max(widths) == widest


@pytest.mark.parametrize("wild", [1e9, 1e20, -1e29])
def test_one_damaged_value_does_the_same_to_context_however_wild_it_is(wild):
    cube, truth = fields(noise=3)
    classifier = hsimap.classify(cube, squares(truth)).classifier
    scores = []
    for value in 1e5, wild:
        cube[5, 5, 2] = value
        opened = hsimap.open_cube(cube)
        scores.append(classifier.score_window(opened, opened.grid.window).scores)
    assert classifier.model.reach
    assert np.isfinite(scores[1]).all()
    np.testing.assert_allclose(*scores, atol=1e-3)


@pytest.mark.parametrize("method", ["context", "svm", "forest"])
@pytest.mark.parametrize("hot", [3e4, 1e20])
def test_a_hot_pixel_under_a_label_leaves_the_unlike_mark_working(method, hot):
    cube, truth = fields(noise=0.1)
    labels = squares(truth) * (truth != 3)
    cube[tuple(np.argwhere(labels)[0])] = hot
    result = hsimap.classify(cube, labels, method, settings={"trees": 10} if method == "forest" else None)
    assert result.unlike[truth == 3].mean() > 0.99
    assert result.unlike[truth != 3].mean() < 0.3
    assert np.mean(result.map[truth != 3] == truth[truth != 3]) > 0.99


@pytest.mark.parametrize("method", ["context", "svm", "forest@trees=10"])
@pytest.mark.parametrize("level", [0.02, 0.2], ids=["dark lake", "forest"])
def test_the_outlier_clip_spares_rare_bright_roofs(method, level):
    rng, truth = np.random.default_rng(0), np.ones((80, 80), int)
    truth[10:12, 10:70:20] = truth[10:12, 11:70:20] = 2
    truth[60:62, 10:70:20] = truth[60:62, 11:70:20] = 3
    cube = np.array([0, level, 0.6, 0.9])[truth, None] * rng.normal(1, 0.02, (80, 80, 10))
    labels = truth * ((truth > 1) & (np.arange(80) < 40) | (rng.random((80, 80)) < 0.003))
    result = hsimap.classify(cube, labels, method)
    assert result.classifier.preprocessing.clip.within_limits(cube).all()
    assert (result.map == truth)[truth > 1].all()


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_context_sees_through_noise_that_defeats_single_pixels(seed):
    cube, truth = fields(noise=3, seed=seed)
    context, svm = (hsimap.classify(cube, squares(truth), name, seed=seed) for name in ("context", "svm"))
    assert np.mean(context.map == truth) > np.mean(svm.map == truth) + 0.1


@pytest.mark.parametrize("method", ["context", "svm", "forest@trees=10"])
def test_random_classes_on_smooth_noise_score_near_chance(method):
    scores = []
    for seed in range(2):
        rng = np.random.default_rng(seed)
        cube = gaussian_filter(rng.normal(size=(72, 72, 10)), (3, 3, 0))
        labels = squares(np.kron(rng.permutation(np.arange(36) % 4 + 1).reshape(6, 6), np.ones((12, 12), int)))
        scores.append(hsimap.classify(cube, labels, method).accuracy.overall)
    assert np.mean(scores) < 0.4


def test_test_labels_change_neither_map_nor_confidence():
    cube, truth = fields(noise=2)
    labels = squares(truth)
    plain, tested, misled = (hsimap.classify(cube, labels, test=test) for test in (None, truth, truth % 3 + 1))
    for other in tested, misled:
        assert_array_equal(other.map, plain.map)
        assert_array_equal(other.confidence, plain.confidence)
    assert tested.accuracy.overall == pytest.approx(np.mean((plain.map == truth)[labels == 0]))
    assert any("left out 108 of 1,728 labelled pixels, which are training pixels" in note for note in tested.notes)


def test_a_test_class_that_was_not_trained_counts_against_the_map():
    cube, truth = fields()
    result = hsimap.classify(cube, squares(truth) * (truth != 2), test=truth * (squares(truth) == 0))
    assert result.accuracy.overall == pytest.approx(2 / 3, abs=0.01)
    assert result.accuracy.confusion_classes == ("1", "3", "2")
    assert [entry.id for entry in result.classes] == [1, 3]


def test_a_class_with_one_group_trains_but_is_not_assessed():
    cube, truth = fields()
    labels = squares(truth)
    labels[12:][labels[12:] == 2] = 0
    result = hsimap.classify(cube, labels)
    assert [entry.recall is None for entry in result.classes] == [False, True, False]
    assert np.mean(result.map == truth) > 0.98
    assert "cannot test these classes" in result.notes[0]


@pytest.mark.parametrize("method", ["context", "svm", "forest"])
@pytest.mark.parametrize("side", [1, 3])
def test_one_group_a_class_gives_a_map_and_no_figures(method, side):
    cube, truth = fields(noise=0.1)
    labels = squares(truth, side)
    labels[12:], labels[:, 36:] = 0, 0
    result = hsimap.classify(cube, labels, method)
    assert np.mean(result.map == truth) > 0.95
    assert result.accuracy.overall is None
    assert (result.confidence == 255).all()


def test_the_position_control_shows_when_nearness_explains_the_score():
    cube, truth = fields()
    dense = truth * (np.indices(truth.shape) % 2 == 0).all(axis=0)
    near, apart = (hsimap.classify(cube, labels) for labels in (dense, squares(truth)))
    assert near.accuracy.position_only > 0.8
    assert apart.accuracy.position_only < 0.6
    assert not any("nearest" in note for note in apart.notes)
    halves = np.tile(1 + (np.arange(48) >= 24), (36, 1)) * (dense > 0)
    assert any("cannot show that the spectra matter" in note for note in hsimap.classify(cube, halves).notes)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda cube: cube[..., :2],
        lambda cube: np.dstack([cube, np.ones_like(cube[..., :1]), cube[..., :3]]),
        lambda cube: cube * 1e-6,
        lambda cube: cube * 1e6 - 5e6,
    ],
    ids=["two bands", "constant and repeated bands", "tiny values", "huge values"],
)
@pytest.mark.parametrize("noise", [0, 0.05])
def test_awkward_bands(spoil, noise):
    cube, truth = fields(noise=noise)
    assert np.mean(hsimap.classify(spoil(cube), squares(truth)).map == truth) > 0.99


def test_a_caution_for_guessing():
    cube, truth = fields()
    assert "little better than guessing" in hsimap.classify(cube, squares(truth), test=truth % 3 + 1).notes[0]


def test_predict_takes_a_result_and_says_what_it_doubts():
    cube, truth = fields()
    result = hsimap.classify(cube, squares(truth))
    assert_array_equal(hsimap.predict(result, cube).map, result.map)
    assert "lack of wavelengths" in hsimap.predict(result, cube).notes[0]


def test_labels_beyond_the_limit_are_thinned_without_breaking_their_groups(monkeypatch):
    monkeypatch.setattr("hsimap.accuracy.usable_labels.MAX_PIXELS", 100)
    monkeypatch.setattr("hsimap.accuracy.usable_labels._KEPT_PER_CLASS", 5)
    cube, truth = fields()
    accuracy = hsimap.classify(cube, squares(truth, 6)).accuracy
    assert accuracy.tested_pixels <= 100
    assert accuracy.tested_groups == 12


@pytest.mark.parametrize(
    ("rule", "bands", "repeat", "floor"),
    [
        ("share:0.05", slice(None), 1, 0.98),
        ("count:2", slice(None), 1, 0.6),
        ("polygons:1", slice(None), 1, 0.4),
        ("count:10", [7, 16, 26, 45], 1, 0.7),
        ("count:10", slice(None), 2, 0.83),
    ],
    ids=["5%", "two pixels a class", "one polygon a class", "four bands", "doubled pixels"],
)
def test_indian_pines(pines, rule, bands, repeat, floor):
    values, truth = pines
    train, test = (as_raster(labels) for labels in hsimap.split_labels(truth, rule))
    values, train, test = (array.repeat(repeat, 0).repeat(repeat, 1) for array in (values[..., bands], train, test))
    assert hsimap.classify(values, train, test=test).accuracy.overall > floor


def test_all_labels_of_indian_pines_are_honoured_and_the_headline_stays_modest(pines):
    values, truth = pines
    labels = as_raster(truth)
    result = hsimap.classify(values, labels)
    assert np.mean((result.map == labels)[labels > 0]) > 0.97
    assert 0.5 < result.accuracy.overall < 0.9
