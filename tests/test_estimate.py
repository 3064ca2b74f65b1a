"""The estimate for the whole map, its confidence, and the map far from the labels."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from affine import Affine
from factories import NORTH_UP, fields, squares, write_field_polygons, write_tiff
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from scipy.optimize import nnls
from scipy.spatial.distance import cdist

import hsimap
from hsimap.accuracy.calibration import Curve
from hsimap.accuracy.distance_matching import matched_sets, packed_folds
from hsimap.core.scene_sample import sample_scene
from hsimap.methods.context.kernel import Kernel, view_gram
from hsimap.methods.context.learner import ContextLearner
from hsimap.methods.context.leave_out import ClosedForm, models_without
from hsimap.methods.context.ridge import fit_coefficients, non_negative_least_squares
from hsimap.report.text import headline

seeds = st.integers(0, 10**6)


def random_polygons_on_noise(seed, side=3, spacing=1):
    rng = np.random.default_rng(seed)
    cube, labels = gaussian_filter(rng.normal(size=(120, 120, 8)), (3, 3, 0)), np.zeros((120, 120), int)
    for value, (row, column) in zip(rng.permutation(16) % 4 + 1, np.argwhere(np.ones((4, 4))) * 30 + 12, strict=True):
        labels[row : row + side : spacing, column : column + side : spacing] = value
    return cube, labels


@pytest.mark.parametrize("method", ["context", "forest@trees=10"])
def test_random_classes_on_smooth_noise_are_estimated_near_chance(method):
    found = [hsimap.classify(*random_polygons_on_noise(seed, side=4), method).accuracy for seed in range(4)]
    assert np.mean([accuracy.overall for accuracy in found]) <= 0.4
    assert np.mean([accuracy.overall_interval for accuracy in found], axis=0)[0] < 0.25


@pytest.mark.parametrize("method", ["context", "svm@c=10@gamma=0.1"])
def test_points_that_cluster_flatter_the_cross_validation_but_not_the_estimate(method):
    accuracy = hsimap.classify(*random_polygons_on_noise(0, spacing=2), method).accuracy
    assert accuracy.cross_validated > 0.85
    assert accuracy.overall < 0.5
    assert accuracy.away_distance >= accuracy.map_distance > 5
    assert accuracy.far_share > 0.5


@pytest.mark.parametrize("method", ["context", "forest@trees=10", "position"])
def test_all_figures_agree_with_the_mean_confidence_of_the_area(method):
    cube, truth = fields(48, 60, noise=2.5)
    area = np.indices(truth.shape)[1] < 40
    result = hsimap.classify(cube, squares(truth), method, area=area)
    accuracy, confusion = result.accuracy, np.array(result.accuracy.confusion)
    assert accuracy.overall == pytest.approx(result.confidence[area].mean() / 100, abs=0.005)
    assert accuracy.overall == pytest.approx(confusion.trace() / confusion.sum(), abs=0.002)
    assert accuracy.overall_interval[0] < accuracy.overall < accuracy.overall_interval[1]
    assert_allclose(confusion.sum(axis=0), [entry.mapped_pixels for entry in result.classes], atol=2)
    producers = confusion.diagonal() / confusion.sum(axis=1)
    assert_allclose([entry.recall for entry in result.classes], producers, atol=0.005)
    assert accuracy.average == pytest.approx(producers.mean(), abs=0.005)
    if method != "position":
        assert accuracy.overall_interval[0] < np.mean((result.map == truth)[area]) < accuracy.overall_interval[1]


def test_a_large_scene_with_many_labels_is_estimated_from_some_of_each(monkeypatch):
    monkeypatch.setattr("hsimap.model.hold_outs._LARGE_SCENE_PIXELS", 100)
    monkeypatch.setattr("hsimap.model.hold_outs._MAX_SUBSET_SIZE", 100)
    cube, truth = fields(48, 60, noise=2.5)
    for method in "context", "forest@trees=10":
        result = hsimap.classify(cube, squares(truth, 5), method)
        assert result.accuracy.overall == pytest.approx(np.mean(result.map == truth), abs=0.15)


@given(seeds)
def test_the_closed_form_is_a_fit_without_the_labels_left_out(seed):
    rng = np.random.default_rng(seed)
    views = rng.normal(size=(12, 1, 3))
    kernel, gram = Kernel.with_gram(views, np.array([0]), np.ones(1))
    covariance = view_gram(rng.normal(size=(12, 3)))[0] + 0.1 * np.eye(12)
    targets = rng.normal(size=(12, 2))
    left_out, kept = np.split(rng.permutation(12), [rng.integers(1, 11)])
    refitted = np.zeros_like(targets)
    refitted[kept] = np.linalg.solve((gram + covariance)[np.ix_(kept, kept)], targets[kept])
    closed_form = ClosedForm.of(kernel, views, covariance, targets)
    assert_allclose(closed_form.coefficients_without(left_out), refitted, atol=1e-9)
    assert_allclose(closed_form.scores_without(left_out, left_out), gram[left_out] @ refitted, atol=1e-9)


@given(seeds, st.integers(1, 5))
def test_the_sets_match_the_maps_distances_and_no_fold_divides_a_group(seed, folds):
    rng = np.random.default_rng(seed)
    groups = np.arange(120) // 2
    positions = (rng.uniform(0, 100, (20, 2)).repeat(3, axis=0) + rng.normal(0, 1, (60, 2)))[groups]
    classes, distances = groups // 3 % 3, cdist(positions, positions)
    wanted = cdist(rng.uniform(0, 100, (500, 2)), positions).min(axis=1)
    left_out = matched_sets(distances, wanted, classes, groups, np.ones(120, bool), 0.5)
    reached = np.where(left_out, np.inf, distances).min(axis=1)
    assert (np.quantile(reached, [0.25, 0.5, 0.75]) >= np.quantile(wanted, [0.2, 0.45, 0.7])).all()
    assert np.median(reached) < 2.5 * np.median(wanted)
    assert left_out.mean(axis=1).max() <= 0.5
    fold_of, unions = packed_folds(left_out, rng.permutation(120), classes, folds, 0.5)
    assert (unions[:, ::2] == unions[:, 1::2]).all()
    assert unions.mean(axis=1).max() <= 0.5
    for label in np.flatnonzero(fold_of >= 0):
        assert unions[fold_of[label]][left_out[label]].all()
        assert classes[label] in classes[~unions[fold_of[label]]]


def test_a_curve_recovers_the_chance_of_being_right():
    rng = np.random.default_rng(0)
    margins = rng.uniform(0, 2, 5000)
    chance = 1 / (1 + np.exp(1 - 3 * margins))
    curve = Curve.fit(margins, rng.random(5000) < chance, np.ones(5000), np.zeros(5000), ceiling=1)
    assert np.abs(curve(margins) - chance).max() < 0.04
    assert curve(np.array([1000.0])) == pytest.approx(curve(margins).max())


@pytest.fixture(scope="module")
def county(tmp_path_factory):
    """Points cluster in large noisy fields in the west. The east has thin stripes of the same classes."""
    rng, truth = np.random.default_rng(0), np.tile(1 + np.arange(300) // 6 % 2, (48, 1))
    truth[:, :96] = 1 + np.add(*np.indices((48, 96)) // 24) % 2
    cube = (5 + np.eye(3)[truth] @ rng.normal(size=(3, 8)) + rng.normal(0, 1.6, (48, 300, 8))).astype("f4")
    near_middle = np.abs(np.indices(truth.shape) % 24 - 12).max(axis=0) < 5
    labels = truth * near_middle * (np.indices(truth.shape) % 2 == 0).all(axis=0) * (np.arange(300) < 96)
    path = write_tiff(tmp_path_factory.mktemp("county") / "scene.tif", cube)
    return cube, truth, hsimap.classify(path, labels), path


def test_wide_smoothing_counts_only_near_the_labels(county):
    _, truth, result, path = county
    near_alone = replace(result.classifier, model=replace(result.classifier.model, far=None))
    east, blobs = np.s_[:, 110:], hsimap.predict(near_alone, path).map
    assert np.mean((result.map == truth)[east]) > np.mean((blobs == truth)[east]) + 0.05


def test_thin_stripes_that_no_label_shows_are_not_estimated_below_a_guess(county):
    _, truth, result, _ = county
    low, high = result.accuracy.overall_interval
    assert result.confidence.min() >= 50
    assert low < np.mean(result.map == truth) < high


def test_a_model_knows_its_own_scene_also_darker_or_cut_and_no_other(tmp_path, county):
    cube, _, result, path = county
    folder = result.save(tmp_path / "result")
    again = hsimap.predict(folder, path, tile=37)
    assert_array_equal(again.map, result.map)
    assert np.abs(again.confidence.astype(int) - result.confidence).max() <= 1
    marks, moved = hsimap.open_model(folder).landmarks, Affine(30, 0, NORTH_UP.c + 600, 0, -30, NORTH_UP.f - 90)
    assert marks.corner_of(hsimap.open_cube(cube[3:, 20:], transform=moved, crs=32633)) == (3, 20)
    assert marks.corner_of(hsimap.open_cube(cube[::-1, ::-1])) is None
    assert marks.corner_of(hsimap.open_cube(cube * 1.04 + 0.1)) == (0, 0)
    elsewhere = hsimap.predict(folder, cube[::-1])
    assert np.mean((elsewhere.map[::-1] == result.map)[:, 150:]) > 0.98


def test_on_another_scene_the_confidence_does_not_count_on_the_labelled_fields():
    cube, labels = random_polygons_on_noise(0, side=9)
    cube[..., 0] += 0.05 * labels
    result = hsimap.classify(cube, labels, "forest@trees=10")
    assert hsimap.predict(result, cube[::-1]).confidence.mean() < result.confidence.mean() - 2


def test_the_summary_says_what_kind_of_figure_it_is_and_names_one_step(run, tmp_path):
    cube, truth = fields(36, 36, noise=3)
    labels = write_field_polygons(tmp_path / "fields.gpkg", truth)
    cube[5:8, 5:8] = cube[5, 17:20] = np.nan
    output = run("classify", write_tiff(tmp_path / "scene.tif", cube), labels, "--field", "crop", "--out", "result")[1]
    report = json.loads((tmp_path / "result" / "report.json").read_bytes())
    low, high = report["accuracy"]["overall_interval"]
    assert f"likely range of {low:.0%} to {high:.0%}" in output
    assert "an estimate from your labels" in output
    assert re.search(r"of the map lies far from any label \(over [\d.]+ k?m\)", output)
    assert "1 polygon or point and 3 labelled pixels went unused" in output
    assert high - low > 0.2
    assert "Then draw random points" in output
    assert output.count("Next") == 1
    for text in output, (tmp_path / "result" / "report.html").read_text():
        assert "95% interval" not in text
        assert "% right" not in text


def test_test_labels_keep_their_own_figure_and_are_no_sample():
    cube, truth = fields(noise=2)
    plain, tested = (hsimap.classify(cube, squares(truth), test=test) for test in (None, truth))
    assert tested.accuracy.overall == np.mean((tested.map == truth)[squares(truth) == 0])
    assert tested.accuracy.cross_validated == plain.accuracy.cross_validated
    assert "no random sample" in headline(tested)[0]


def test_a_classs_only_other_polygon_is_not_accused_and_no_merge_is_advised():
    cube, truth = fields(48, 60)
    labels = squares(truth)
    labels[labels == 3] = 0
    labels[5:8, 29:32] = labels[5:8, 5:8] = 3  # two polygons of one class that look nothing alike
    check = hsimap.classify(cube, labels).label_check
    assert not check.confused_pairs
    assert "3" not in [suspect.name for suspect in check.suspects]


@given(seeds)
def test_non_negative_least_squares_equals_that_of_scipy(seed):
    rng = np.random.default_rng(seed)
    design = rng.normal(size=(20, 6)) + 3 * rng.normal(size=(20, 1))
    targets = rng.normal(size=20)
    assert_allclose(non_negative_least_squares(design, targets), nnls(design, targets)[0], atol=1e-9)


@pytest.mark.parametrize("max_centres", [200, 40])
def test_the_model_of_a_fold_learns_nothing_from_the_classes_of_that_fold(max_centres):
    cube, truth = fields(24, 30, noise=1.5)
    cube = hsimap.open_cube(cube)
    learner = ContextLearner.of(sample_scene(cube, 0), cube.bands, 4, max_centres, 0)
    positions = np.argwhere(np.ones_like(truth))[::7]
    classes = np.unique(truth[tuple(positions.T)], return_inverse=True)[1]
    groups = np.arange(len(classes))
    features = learner.gather(cube, positions)
    model = learner.fit(features, classes, groups)
    centres = np.arange(min(max_centres, len(classes)))
    model = replace(model, kernel=replace(model.kernel, centres=features["views"][centres][:, model.kernel.views]))
    folds = [groups[0::3], groups[1::3]]
    other_classes = classes.copy()
    other_classes[folds[0]] = np.roll(classes[folds[0]], 5)

    first, second = models_without(model, features, classes, groups, centres, folds)
    other_first, other_second = models_without(model, features, other_classes, groups, centres, folds)
    assert_allclose(first.score(features), other_first.score(features), atol=1e-3)
    assert np.abs(second.score(features) - other_second.score(features)).max() > 0.1

    kept = np.delete(groups, folds[0])
    kept_centres = np.intersect1d(centres, kept)
    kernel = replace(model.kernel, centres=model.kernel.centres[kept_centres])
    refitted = fit_coefficients(kernel, model.ridge, features["views"][kept], classes[kept])
    assert_allclose(first.coefficients[kept_centres], refitted, atol=0.01 * np.abs(refitted).max())
