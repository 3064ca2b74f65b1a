"""Each method's arithmetic, against an answer reached another way."""

import numpy as np
import pytest
from factories import fields
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC

from hsimap import InputError, open_cube
from hsimap._simd.lanes import padded
from hsimap.core.arrays import squared_distances
from hsimap.core.grid import Window
from hsimap.core.model import Run
from hsimap.core.scene_sample import sample_scene
from hsimap.features.projection import Projection, Scaling
from hsimap.methods import make_method
from hsimap.methods.context.kernel import Kernel, view_gram
from hsimap.methods.context.ridge import fit_coefficients, group_batches, held_out_predictions
from hsimap.methods.context.smoothing import Scale, edge_steps, smooth
from hsimap.methods.forest import Forest, ForestLearner
from hsimap.methods.svm import Svm, SvmLearner
from hsimap.methods.svm.solver import predict_held_out
from hsimap.model.novelty import Novelty


def slow_smooth(values, guide, scale):
    values, valid = values.astype(float), ~np.isnan(values[..., 0])
    for radius in scale.radii:
        for lines in (values, guide, valid), (values.swapaxes(0, 1), guide.swapaxes(0, 1), valid.T):
            for line, line_guide, present in zip(*lines, strict=True):
                if present.any():
                    steps = np.sqrt(np.mean(np.diff(line_guide[present], axis=0) ** 2, axis=1))
                    at = np.flatnonzero(present) + scale.pixels / scale.contrast * np.append(0, steps.cumsum())
                    weights = np.clip(radius + 0.5 - np.abs(at[:, None] - at), 0, 1)
                    line[present] = weights @ line[present] / weights.sum(axis=1, keepdims=True)
    return values


def smoothed(values, guide, scale, wanted=None):
    wanted, features = wanted or Window(0, 0, *values.shape[:2]), padded(values).copy()
    out = np.empty((*wanted.shape, features.shape[2]), np.float32)
    smooth(features, edge_steps(guide, np.ones(guide.shape[2], np.float32)), scale, wanted, features, out)
    return out[..., : values.shape[2]]


@given(
    st.integers(1, 20), st.integers(1, 70), st.sampled_from([2, 6, 16]), st.sampled_from([3, 32]), st.integers(0, 1000)
)
def test_smoothing_equals_its_definition(rows, columns, pixels, channels, seed):
    rng, scale = np.random.default_rng(seed), Scale(pixels, 4)
    values = rng.normal(size=(rows, columns, channels)).astype(np.float32)
    values[rng.random((rows, columns)) < 0.2] = np.nan
    guide = values[..., :2] * rng.choice([0, 0.1, 1]).astype(np.float32)
    top, left = rng.integers((rows, columns)).tolist()
    wanted = Window(top, left, *(1 + rng.integers((top, left), (rows, columns))).tolist())
    expected = slow_smooth(values, guide, scale)
    assert_allclose(smoothed(values, guide, scale), expected, atol=1e-5)
    assert_allclose(smoothed(values, guide, scale, wanted), expected[wanted.slices], atol=1e-5)


@given(st.integers(1, 20), st.integers(1, 40), st.integers(1, 35), st.integers(2, 20), st.integers(0, 1000))
def test_the_kernel_equals_its_definition_whichever_pixels_come_together(pixels, centres, features, classes, seed):
    rng = np.random.default_rng(seed)
    points, views = (rng.normal(size=(size, 2, features)).astype(np.float32) for size in (centres, pixels))
    views[rng.random(pixels) < 0.3] = np.nan
    kernel = Kernel(np.arange(2), np.array([0.3, 0.7]), np.array([2.0, 5.0]), points)
    coefficients = rng.normal(size=(centres, classes)).astype(np.float32)
    distances = np.square(views[:, None].astype(float) - points).sum(axis=3)
    expected, views = (kernel.weights / (1 + distances / kernel.widths)).sum(axis=2), views.swapaxes(0, 1)
    assert_allclose(kernel(views), expected, atol=1e-5)
    assert_allclose(scores := kernel(views, coefficients), expected @ coefficients, atol=1e-4)
    np.testing.assert_array_equal(kernel(views[:, pixels // 2 :], coefficients), scores[pixels // 2 :])


@given(st.integers(0, 20), st.integers(1, 40), st.integers(1, 35), st.integers(1, 40), st.integers(0, 1000))
def test_the_projection_and_the_unlike_mark_equal_their_definitions(pixels, bands, features, points, seed):
    rng = np.random.default_rng(seed)
    shapes = (pixels, bands), bands, (bands, features), (points, features)
    spectra, mean, axes, points = (rng.integers(-3, 4, shape).astype(np.float32) for shape in shapes)  # no rounding
    spectra[rng.random(pixels) < 0.2] = np.nan
    expected = (spectra - mean) @ axes
    np.testing.assert_array_equal(Projection(mean, axes)(spectra), expected)
    nearest = np.square(expected[:, None] - points).sum(axis=2).min(axis=1)
    limit = np.nan_to_num(nearest).sum() // max(pixels, 1) + 0.5
    np.testing.assert_array_equal(Novelty(Projection(mean, axes), points, limit**0.5)(spectra), nearest > limit)


def test_smoothing_stops_at_edges_but_not_at_a_missing_pixel_and_keeps_to_its_halo():
    scale, guide, pulse = Scale(6, 6), np.zeros((1, 80, 1), np.float32), np.zeros((1, 80, 1), np.float32)
    guide[0, 45:], pulse[0, 40] = 1000, 1
    guide[0, 38] = pulse[0, 38] = np.nan
    touched = np.flatnonzero(smoothed(pulse, guide, scale) > 0)
    assert (touched.min(), touched.max()) == (40 - scale.halo, 44)


def test_held_out_predictions_equal_refitting_without_each_group():
    rng = np.random.default_rng(0)
    gram, targets, groups = view_gram(rng.normal(size=(30, 4)))[0], rng.random((30, 3)), rng.integers(0, 12, 30)
    predictions = held_out_predictions(gram, 0.1, targets, group_batches(groups))
    for group in set(groups):
        out, rest = groups == group, groups != group
        alpha = np.linalg.solve(gram[rest][:, rest] + 0.1 * np.eye(rest.sum()), targets[rest])
        assert_allclose(predictions[out], gram[out][:, rest] @ alpha)


def test_the_nystrom_fit_is_the_exact_one_when_the_centres_span_the_pixels():
    rng = np.random.default_rng(0)
    centres, classes = rng.normal(size=(20, 2, 3)).astype(np.float32), np.arange(20) % 3
    kernel = Kernel(np.arange(2), np.array([0.3, 0.7]), np.array([2.0, 5.0]), centres)
    assert_allclose(kernel(centres.transpose(1, 0, 2)), kernel.gram(), atol=1e-5)
    # Every pixel twice is the same as every pixel once with half the ridge.
    twice = fit_coefficients(kernel, 0.2, np.tile(centres, (2, 1, 1)), np.tile(classes, 2))
    assert_allclose(twice, fit_coefficients(kernel, 0.1, centres, classes), atol=1e-3)


def fitted(name, classes):
    values, truth = fields(noise=2)
    cube, positions = open_cube(values), np.argwhere(truth)[::17]
    learner = make_method(name).prepare(cube, sample_scene(cube, 0), Run())
    train, labels = learner.gather(cube, positions), truth[tuple(positions.T)] % classes
    return learner.fit(train, labels, np.arange(len(train))), train, labels, values.reshape(-1, 12)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_stored_svm_predicts_what_scikit_learn_does(classes, monkeypatch):
    monkeypatch.setattr("hsimap.methods.svm._search", lambda *_: (8, 0.05))
    model, train, labels, spectra = fitted("svm", classes)
    expected = SVC(C=8, gamma=0.05).fit(model.scaling(train), labels).predict(model.scaling(spectra))
    assert_array_equal(model.score(spectra).argmax(axis=1), expected)


def overlapping_classes(pixels, classes, seed):
    """Whole numbers, so that some spectra are copies, also in other classes. Each class has a pixel, in no order."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.append(np.arange(classes), rng.integers(classes, size=pixels)))
    return (2 * rng.normal(size=(classes, 3))[labels] + rng.normal(size=(len(labels), 3))).round(), labels


@given(st.integers(0, 150), st.integers(2, 9), st.sampled_from([0.03, 1, 30, 1000]), st.integers(0, 1000))
def test_the_search_of_the_svm_predicts_what_scikit_learn_does(pixels, classes, c, seed):
    spectra, labels = overlapping_classes(pixels, classes, seed)
    spectra = np.vstack([spectra, 2 * np.random.default_rng(seed).normal(size=(40, 3))])
    gram, labels = np.exp(-0.1 * squared_distances(spectra, spectra)), 2 * labels + 1
    train, test = np.split(np.arange(len(gram)), [len(labels)])
    svc = SVC(C=c, kernel="precomputed", decision_function_shape="ovo").fit(gram[train][:, train], labels)
    # Both stop short of the optimum, so a margin near 0 may have either sign.
    clear = np.abs(svc.decision_function(gram[test][:, train]).reshape(40, -1)).min(axis=1) > 0.003
    assert_array_equal(predict_held_out(gram, labels, train, test, c)[clear], svc.predict(gram[test][:, train])[clear])


@given(st.integers(60, 150), st.integers(2, 20), st.integers(0, 1000))
def test_the_svm_counts_votes_as_scikit_learn_does_where_no_class_wins_every_pair(pixels, classes, seed):
    train, labels = overlapping_classes(pixels, classes, seed)
    learner = SvmLearner(Scaling(np.zeros(3, "f4"), np.ones(3, "f4")), Svm(c=100, gamma=0.1), seed)
    spectra = 2 * np.random.default_rng(seed).normal(size=(300, 3)).astype("f4")
    scores = learner.fit(train, labels, np.arange(len(train))).score(spectra)
    assert_array_equal(scores.argmax(axis=1), SVC(C=100, gamma=0.1).fit(train, labels).predict(spectra))


@given(st.integers(0, 150), st.integers(2, 20), st.integers(0, 1000))
@example(0, 2, 0)  # some trees are a single leaf
def test_the_stored_forest_predicts_what_scikit_learn_does(pixels, classes, seed):
    train, labels = overlapping_classes(pixels + 2 * (classes > 2) * classes, classes, seed)
    # Values one float32 step apart have a threshold between them that float32 cannot hold.
    train, spectra = (1000 + steps.astype("f4") * 2**-14 for steps in (train, np.vstack([train, train + 1, -train])))
    model = ForestLearner(Forest(trees=5), seed).fit(train, labels, np.arange(len(train)))
    expected = RandomForestClassifier(5, random_state=seed).fit(train, labels).predict_proba(spectra)
    assert_allclose(model.score(spectra), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [("svn", {}, "context, sdln"), ("forest", {"tree": 5}, "trees, max_pixels"), ("forest", {"trees": "0"}, "from 1")],
)
def test_a_wrong_method_or_setting_lists_the_right_ones(name, settings, cause):
    with pytest.raises(InputError, match=cause):
        make_method(name, settings)
