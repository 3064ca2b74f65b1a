"""Every way from a cube to features or to a map gives what `classify` gives."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from affine import Affine
from factories import NORTH_UP, UTM, fields, squares
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap.app.fitted_map import Findings, FittedMap
from hsimap.app.overview import Overview
from hsimap.core.model import Run
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene

VALUES, TRUTH = fields(noise=0.9)
TRAINING = squares(TRUTH)
HOT_ROWS = [6, 14]  # the first hot pixel lies under a training label
HOT_COLUMNS = [6, 40]
WEST = slice(0, 34)
EAST = slice(22, 48)


def flight_line(columns, gain=1.0, seed=0):
    """Some columns of the scene with noise of their own, hot pixels, and a masked cloud."""
    values = gain * fields(noise=0.9, seed=seed)[0]
    values[HOT_ROWS, HOT_COLUMNS, 2] = 1e12
    cloud = np.zeros(TRUTH.shape, np.uint8)
    cloud[17:22, 17:27] = 1
    transform = Affine(30, 0, NORTH_UP.c + 30 * columns.start, 0, -30, NORTH_UP.f)
    return hsimap.open_cube(values[:, columns], transform=transform, crs=UTM, mask=cloud[:, columns])


def single_cube():
    return flight_line(slice(0, 48))


def mosaic_on_one_scale():
    return hsimap.open_mosaic([flight_line(WEST), flight_line(EAST, seed=1)])


def mosaic():
    """Its eastern line is half as bright."""
    return hsimap.open_mosaic([flight_line(WEST), flight_line(EAST, gain=0.5, seed=1)])


def assert_same_run(comparison, method, result):
    (run,) = (run for run in comparison.runs if run.method == method)
    assert_array_equal(comparison.maps[method], result.map)
    assert run.overall == result.accuracy.overall
    assert run.average == result.accuracy.average
    assert run.kappa == result.accuracy.kappa


@pytest.mark.parametrize("scene", [single_cube, mosaic_on_one_scale, mosaic])
def test_classify_compare_and_predict_give_one_map_and_one_figure(scene, tmp_path):
    cube = scene()
    train, test = hsimap.split_labels(hsimap.open_labels(TRUTH, cube), "count:5")
    train = hsimap.join_labels([train, hsimap.open_labels(TRAINING, cube)])
    methods = ["pca:3+context", "pca:5+forest@trees=5", "mnf:3+svm@brightness=normalise"]
    comparison = hsimap.compare(cube, train, methods, test=test, runs=1)
    for method in methods:
        result = hsimap.classify(cube, train, method, test=test)
        assert_same_run(comparison, method, result)
        predicted = hsimap.predict(result.save(tmp_path, overwrite=True), cube)
        assert_array_equal(predicted.map, result.map)
        assert_array_equal(predicted.confidence, result.confidence)
        assert [entry.mapped_ha for entry in predicted.classes] == [entry.mapped_ha for entry in result.classes]


def test_the_test_labels_do_not_join_training_pixels_into_groups(monkeypatch):
    groups_of_each_fit = []
    fit = PreparedScene.fit

    def recorded_fit(scene, labels):
        groups_of_each_fit.append(labels.groups)
        return fit(scene, labels)

    monkeypatch.setattr(PreparedScene, "fit", recorded_fit)
    train, test = hsimap.split_labels(hsimap.open_labels(TRUTH, VALUES), "count:10")
    hsimap.compare(VALUES, train, ["position"], test=test, runs=1)
    hsimap.classify(VALUES, train, "position", test=test)
    assert_array_equal(*groups_of_each_fit)


def test_a_stored_run_is_not_reused_when_a_line_changes_only_where_another_covers_it():
    def key_with(east):
        cube = hsimap.open_mosaic([flight_line(slice(0, 48)), east])
        return hsimap.compare(cube, TRUTH, ["position"], split="count:5", runs=1).runs[0].key

    assert key_with(flight_line(EAST, seed=1)) == key_with(flight_line(EAST, seed=1))
    assert key_with(flight_line(EAST, seed=1)) != key_with(flight_line(EAST, seed=2))


def test_runs_that_other_code_stored_are_not_reused_but_can_stand_beside_new_ones(tmp_path, monkeypatch):
    options = {"split": "count:5", "runs": 1, "out": tmp_path}
    with monkeypatch.context() as patch:
        patch.setattr("hsimap.comparison.plan._code_digest", lambda: "an earlier release")
        earlier = hsimap.compare(VALUES, TRUTH, ["pca:3+position"], **options)
    beside = hsimap.compare(VALUES, TRUTH, ["position"], beside=tmp_path)
    assert [run.source for run in beside.runs] == [tmp_path.name, None]
    again = hsimap.compare(VALUES, TRUTH, ["pca:3+position"], overwrite=True, **options)
    assert {run.key for run in again.runs}.isdisjoint(run.key for run in earlier.runs)


def test_compare_thins_many_labels_as_classify_does(monkeypatch):
    monkeypatch.setattr("hsimap.accuracy.usable_labels.MAX_PIXELS", 30)
    monkeypatch.setattr("hsimap.accuracy.usable_labels._KEPT_PER_CLASS", 5)
    train, test = hsimap.split_labels(hsimap.open_labels(TRUTH, VALUES), "count:50")
    comparison = hsimap.compare(VALUES, TRUTH, ["position"], split="count:50", runs=1)
    assert_same_run(comparison, "position", hsimap.classify(VALUES, train, "position", test=test))
    assert len(comparison.runs[0].notes) == 1


def test_suggested_pixels_test_no_comparison():
    truth = hsimap.open_labels(TRUTH, VALUES)
    truth = replace(truth, suggested=truth.positions[:, 0] < 6)
    train, test = hsimap.split_labels(truth, "count:5")
    comparison = hsimap.compare(VALUES, truth, ["position"], split="count:5", runs=1)
    assert_same_run(comparison, "position", hsimap.classify(VALUES, train, "position", test=test))


@pytest.mark.parametrize("scene", [single_cube, mosaic])
@pytest.mark.parametrize("settings", [{}, {"brightness": "normalise"}])
def test_reduce_gives_the_features_that_a_method_sees(scene, settings):
    cube = scene()
    pipeline = make_pipeline("pca:3+position", settings=settings)
    prepared = PreparedScene(pipeline, cube, Run(), hsimap.open_labels(TRAINING, cube).positions)
    features = hsimap.reduce(cube, "pca", 3, settings=settings)
    assert np.nanmax(np.abs(features.read())) < 1000
    assert_array_equal(features.read(), prepared.preprocessed.read())
    assert features.reduction.describe() == prepared.preprocessing.reduction.describe()


def test_reduce_takes_a_list_of_flight_lines():
    features = hsimap.reduce([flight_line(WEST), flight_line(EAST, gain=0.5, seed=1)], "pca", 3)
    assert_array_equal(features.read(), hsimap.reduce(mosaic(), "pca", 3).read())


@pytest.mark.parametrize("scene", [single_cube, mosaic])
@pytest.mark.parametrize("merge", [None, {"crops": [1, 2]}])
def test_the_apps_overview_is_the_map_at_its_lattice_pixels(scene, merge, monkeypatch):
    monkeypatch.setattr("hsimap.app.overview._MOST_PIXELS", 500)
    monkeypatch.setattr("hsimap.app.overview.TILE", 15)
    cube = scene()
    result = hsimap.classify(cube, TRAINING, merge=merge)
    labels = hsimap.open_labels(TRAINING * ~np.isnan(cube.read()[..., 0]), cube)
    prepared = PreparedScene(replace(make_pipeline("context"), merge=merge), cube, Run(), labels.positions)
    overview = Overview.of(prepared)
    while overview.share_read < 1:
        overview.read_block()
    lattice = FittedMap(result.classifier, labels, prepared, overview, Findings()).lattice()
    assert overview.step == 2
    assert_array_equal(lattice.ids, result.map[::2, ::2])
    assert_array_equal(lattice.novel, result.unlike[::2, ::2])
    assert_allclose(lattice.confidence, result.confidence[::2, ::2], atol=1)


def test_two_threads_may_gather_the_features_of_different_labels_at_once():
    cube = hsimap.open_cube(VALUES)
    shared = PreparedScene(make_pipeline("forest"), cube, Run())
    alone = PreparedScene(make_pipeline("forest"), cube, Run())
    label_sets = [hsimap.open_labels(np.roll(TRAINING, shift, axis=1), cube) for shift in range(12)]
    with ThreadPoolExecutor(4) as pool:
        gathered = list(pool.map(shared.features_of, 2 * label_sets))
    for labels, observations in zip(2 * label_sets, gathered, strict=True):
        assert_array_equal(observations.features, alone.features_of(labels).features)
