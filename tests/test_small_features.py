"""The default method keeps a pond and a road, and is unsure where spectrum and surroundings disagree."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from factories import fields, squares
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap.core.model import Run
from hsimap.methods.context.small_features import SpectralModel, keep_small_features
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene

WHEAT = 13
WOODS = 14


@pytest.fixture(scope="module")
def planted():
    """Indian Pines with a clearing, a patch and a line of wheat in its woods, and woods as single pixels in a field."""
    cube = hsimap.open_cube("indian-pines")
    labels = hsimap.open_labels("indian-pines", cube)
    truth = np.zeros(cube.grid.shape, int)
    truth[tuple(labels.positions.T)] = labels.classes + 1
    features = np.zeros_like(truth)
    features[124, 95] = features[128:130, 102:104] = features[136, 94:101] = WHEAT
    features[82, 35] = features[90, 50] = WOODS
    values = cube.read()
    for value in WHEAT, WOODS:
        values[features == value] = np.median(values[truth == value], axis=0)
    training = np.zeros_like(truth)
    positions = hsimap.split_labels(labels, "count:10")[0].positions
    training[tuple(positions.T)] = 1
    return values, features, hsimap.classify(values, truth * training * (features == 0))


def without_spectral_model(classifier):
    return replace(classifier, model=replace(classifier.model, spectral=None))


def test_clear_features_are_kept_where_smoothing_alone_erases_them(planted):
    values, features, result = planted
    is_planted = features > 0
    smoothed = hsimap.predict(without_spectral_model(result.classifier), values)
    assert_array_equal(result.map[is_planted], features[is_planted])
    assert np.mean(smoothed.map[is_planted] == features[is_planted]) < 0.7
    assert np.mean(smoothed.map != result.map) < 0.05


def test_a_saved_model_keeps_them_in_any_tiles_and_on_another_scene(planted, tmp_path):
    values, features, result = planted
    model = result.save(tmp_path / "result") / "model.hsimap"
    assert np.mean(hsimap.predict(model, values, tile=100).map == result.map) > 0.9995
    mirrored = hsimap.predict(model, values[:, ::-1])
    assert_array_equal(mirrored.map[:, ::-1][features > 0], features[features > 0])


def test_a_minimum_area_removes_them(planted):
    values, _, result = planted
    assert hsimap.predict(result.classifier, values, min_area="5px").map[124, 95] == WOODS


def test_only_a_model_that_keeps_them_says_so(planted):
    assert "own spectrum" in planted[2].description.remark
    stored = hsimap.open_model(next((Path(__file__).parent / "stored" / "2").rglob("*context*.hsimap")))
    assert stored.description.remark == ""


def test_the_hold_outs_score_a_label_as_the_model_does():
    """A label that leaves out only a far one is scored all but as in the map, with the spectral model's part."""
    values, truth = fields(noise=1.5)
    values[5, 5] = values[truth == 2].mean(axis=0)
    cube = hsimap.open_cube(values)
    labels = hsimap.open_labels(squares(truth, side=2), cube)
    scene = PreparedScene(make_pipeline("context"), cube, Run())
    model = scene.fit(labels).model
    features = scene.features_of(labels).once_each()
    leave_out = scene.learner.learner.leave_out(model, features, labels.classes, labels.groups)
    left_out = np.arange(len(labels))[None] == len(labels) - 1
    scores = leave_out.scores(np.array([0]), left_out, ground_distances=np.zeros(1))
    assert_allclose(scores, model.score(features[:1]), atol=0.03)
    assert np.abs(scores - replace(model, spectral=None).score(features[:1])).max() > 0.1


def test_a_class_that_often_looks_like_another_needs_a_clearer_spectrum_to_lose_a_pixel():
    rng = np.random.default_rng(0)
    classes = np.arange(90) % 3
    spectra = rng.normal(0, 0.3, (90, 2, 2)) + np.array([[0, 0], [0.3, 0], [5, 5]])[classes, None]
    leads = SpectralModel.fit(spectra.astype(np.float32), np.eye(3)[classes], np.arange(90)).decisive_leads
    assert leads[0, 1] > 1
    assert leads[2, 0] == pytest.approx(0.8)


@given(st.integers(0, 10**6), st.integers(2, 20))
def test_scores_change_only_where_the_spectrum_disagrees(seed, class_count):
    scores, spectral = np.random.default_rng(seed).dirichlet(np.full(class_count, 0.3), (2, 50)).astype(np.float32)
    scores[0] = spectral[0] = np.nan
    combined = keep_small_features(scores.copy(), spectral, np.full((class_count, class_count), 0.8))
    agrees = scores.argmax(axis=1) == spectral.argmax(axis=1)
    assert_array_equal(combined[agrees], scores[agrees])
    stays = ~agrees & (combined.argmax(axis=1) == scores.argmax(axis=1))
    margins_before, margins_after = (np.diff(np.sort(each[stays])[:, -2:]) for each in (scores, combined))
    assert (margins_after <= margins_before + 1e-6).all()
