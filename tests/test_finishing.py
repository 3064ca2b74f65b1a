"""The minimum mapping unit, merged classes, probabilities, and which bands a map depends on."""

import json

import numpy as np
import pytest
import rasterio
from affine import Affine
from factories import fields, fill_in, squares, write_field_polygons, write_tiff
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import hsimap
from hsimap import InputError
from hsimap.accuracy.calibration import Calibration, Curve
from hsimap.core.minimum_area import MinimumArea
from hsimap.mapping.cleaning import clean, min_patch_pixels
from hsimap.mapping.finishing import percentages
from hsimap.mapping.mapped_window import GAP_BY_CODE, encode_gaps

seeds = st.integers(0, 10**6)
CUBE, TRUTH = fields(48, 60, noise=2)
LABELS, FOREST = squares(TRUTH), "forest@trees=20"


def patch_sizes(ids):
    """Each pixel's, where patches share sides; 0 at nodata."""
    sizes = np.zeros(ids.shape, int)
    for value in np.unique(ids[ids > 0]):
        patches = ndimage.label(ids == value)[0]
        sizes[patches > 0] = np.bincount(patches.ravel())[patches[patches > 0]]
    return sizes


@given(seeds, st.integers(2, 40), st.sampled_from([0, 0.1, 0.45]), st.integers(1, 25))
def test_no_patch_is_smaller_unless_enclosed_and_larger_ones_keep_their_pixels(seed, least, nodata, rows):
    rng = np.random.default_rng(seed)
    scores = ndimage.gaussian_filter(rng.normal(size=(rows, 31, 4)), (0.7, 0.7, 0))
    before = ((scores.argmax(axis=2) + 1) * (rng.random((rows, 31)) >= nodata)).astype("u1")
    ids = before.copy()
    clean(ids, encode_gaps(scores, scores.argmax(axis=2)), np.arange(-1, 4), least)
    sizes, islands = patch_sizes(ids), patch_sizes((before > 0).astype(int))
    assert ((sizes >= least) | (sizes == islands)).all()
    assert ((ids > 0) == (before > 0)).all()
    assert (ids == before)[patch_sizes(before) >= least].all()


@pytest.mark.parametrize("favoured", [0, 1])
def test_a_small_patch_goes_to_the_neighbour_that_its_scores_favour(favoured):
    ids = np.repeat([[1, 1, 1, 1, 2, 2]], 4, axis=0).astype("u1")
    ids[1:3, 3], scores = 3, np.eye(4)[ids - 1] * 0.1
    scores[1:3, 3, 2:], scores[1:3, 3, favoured] = (1, 0.9), 0.5  # the runner-up is no neighbour
    clean(ids, encode_gaps(scores, scores.argmax(axis=2)), np.arange(-1, 4), 3)
    assert (ids[1:3, 3] == favoured + 1).all()


@given(seeds)
def test_a_shortfall_keeps_its_size_within_7_percent(seed):
    scores = np.random.default_rng(seed).normal(size=(3, 4, 5)) * 10.0 ** (seed % 4 - 1)
    found = GAP_BY_CODE[encode_gaps(scores, scores.argmax(axis=2))]
    assert_allclose(found, scores.max(axis=2, keepdims=True) - scores, rtol=0.07, atol=1e-5)


@given(seeds, st.sampled_from([2, 3, 16, 150]), st.sampled_from([0, 1, 1000]))
def test_percentages_add_up_and_are_highest_for_the_winner(seed, classes, slope):
    rng = np.random.default_rng(seed)
    scores, confidence = rng.normal(size=(1, 50, classes)).round(seed % 2), rng.integers(0, 101, 50).astype("u1")
    winners, calibration = scores.argmax(axis=2), Calibration((Curve(0, slope, 1),), 0)
    percent = percentages(encode_gaps(scores, winners)[0], confidence, winners[0], calibration)
    assert (percent.sum(axis=1) == 100).all()
    assert (percent.argmax(axis=1) == winners[0]).all()
    assert (percent.max(axis=1) == confidence)[confidence > 100 / classes + 1].all()
    changed = percentages(encode_gaps(scores, winners)[0], confidence, rng.integers(0, classes, 50), calibration)
    assert (changed.sum(axis=1) == 100).all()


@pytest.mark.parametrize(
    ("text", "pixels"),
    [("0.45ha", 5), ("0,5 HA", 6), ("1800 m²", 2), (".009km2", 10), ("2 acres", 9), ("9px", 9), (0, 1)],
)
def test_a_minimum_area_is_read_as_typed(text, pixels):
    grid = hsimap.open_cube(CUBE, transform=Affine(30, 0, 5e5, 0, -30, 5e6), crs=32633).grid
    assert min_patch_pixels(MinimumArea.parse(text), grid) == pixels


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *((text, "and its unit") for text in (9, "1,000m2", "-1ha", "5m", "nanha")),
        ("1ha", "no CRS"),
        ("2000px", "half"),
    ],
)
def test_a_minimum_area_that_is_unclear_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        hsimap.classify(CUBE, LABELS, min_area=text)


@pytest.mark.parametrize("method", ["context", FOREST])
def test_everything_describes_the_cleaned_map_whatever_the_tiles(method):
    area = np.indices(TRUTH.shape)[1] < 50
    raw = hsimap.classify(CUBE, LABELS, method, area=area, probabilities=True)
    result = hsimap.classify(CUBE, LABELS, method, area=area, min_area="30px", probabilities=True)
    changed = result.map != raw.map
    assert changed.any()
    assert patch_sizes(result.map)[area].min() >= 30
    assert [entry.mapped_pixels for entry in result.classes] == np.bincount(result.map.ravel())[1:].tolist()
    assert result.accuracy.overall == pytest.approx(result.confidence[area].mean() / 100, abs=0.005)
    of_mapped = np.take_along_axis(result.probabilities, result.map[..., None].clip(1) - 1, axis=2)[..., 0]
    assert np.abs(of_mapped.astype(int) - result.confidence).max() <= 1
    assert (result.probabilities[area].sum(axis=1) == 100).all()
    assert (result.probabilities[~area] == 255).all()
    assert (result.probabilities.argmax(axis=2) + 1 == result.map)[area & ~changed].all()
    assert np.abs(result.confidence.astype(int) - raw.confidence)[~changed].max() <= 2
    for again in (
        hsimap.predict(result, CUBE, area=area, tile=17),
        hsimap.predict(raw, CUBE, area=area, min_area="30px", probabilities=True),
    ):
        assert_array_equal(again.map, result.map)
        assert np.abs(again.confidence.astype(int) - result.confidence).max() <= 2
    assert_array_equal(hsimap.predict(result, CUBE, area=area, min_area="0").map, raw.map)


def test_probabilities_are_calibrated_for_every_class():
    rng = np.random.default_rng(0)
    truth = rng.integers(1, 5, (54, 54))
    labels = truth * (np.indices(truth.shape) % 3 == 0).all(axis=0)
    result = hsimap.classify(np.eye(5)[truth] * 1.5 + rng.normal(size=(54, 54, 5)), labels, probabilities=True)
    chances, true = result.probabilities[labels == 0].ravel() / 100, np.eye(4)[truth - 1][labels == 0].ravel()
    assert np.abs(np.bincount((chances * 10).astype(int), chances - true)).sum() / len(true) < 0.04


def test_without_a_calibration_there_are_no_probabilities_but_a_caution():
    result = hsimap.classify(
        CUBE, LABELS * (np.indices(TRUTH.shape)[0] < 12) * (np.arange(60) < 36), probabilities=True, min_area="4px"
    )
    assert result.probabilities is None
    assert "no probabilities" in str(result.notes)


@pytest.mark.parametrize("method", ["context", FOREST])
def test_the_coarse_map_is_the_fine_one_and_is_assessed_as_such(method):
    cube = CUBE.copy()
    cube[TRUTH == 3] = CUBE[TRUTH == 1][: np.sum(TRUTH == 3)][::-1]  # two classes that look the same
    fine, coarse = (hsimap.classify(cube, LABELS, method, merge=merge) for merge in (None, {"crop": [3, "1"]}))
    assert_array_equal(coarse.map, np.array([0, 1, 2, 1])[fine.map])
    assert [(entry.name, entry.labelled_pixels) for entry in coarse.classes] == [("crop", 117), ("2", 63)]
    assert coarse.merged == {"crop": ["1", "3"]}
    assert coarse.accuracy.confusion_classes == ("crop", "2")
    assert coarse.accuracy.overall > fine.accuracy.overall + 0.1
    assert not coarse.label_check.confused_pairs
    assert_array_equal(hsimap.predict(fine, cube, merge=coarse.merged).map, coarse.map)
    assert hsimap.predict(coarse, cube, merge="crop=field").merged == {"field": ["1", "3"]}
    assert_array_equal(hsimap.predict(coarse, cube, merge={}).map, fine.map)
    tested = hsimap.classify(cube, LABELS, method, merge=coarse.merged, test=TRUTH)
    assert tested.accuracy.overall == np.mean((coarse.map == np.array([0, 1, 2, 1])[TRUTH])[LABELS == 0])


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["maize,wheet=crop"], "Did you mean 'wheat'"),
        (["maize,wheat"], "then their new name"),
        (["maize,wheat=crop", "wheat,water=wet"], "into both"),
        ("crop=maize,wheat", "then their new name"),
        (["maize,water=wheat", "wheat=maize"], "could mean either"),
        (["maize,wheat=Water"], "a single class"),
    ],
)
def test_a_merge_that_is_unclear_is_refused(tmp_path, texts, cause):
    labels = write_field_polygons(tmp_path / "fields.gpkg", TRUTH)
    with pytest.raises(InputError, match=cause):
        hsimap.classify(write_tiff(tmp_path / "scene.tif", CUBE), labels, field="crop", merge=texts)


def test_the_commands_merge_clean_and_write_probabilities_together(run, tmp_path):
    write_tiff(tmp_path / "scene.tif", CUBE), write_tiff(tmp_path / "other.tif", CUBE[::-1])
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH)
    fit = "classify", "scene.tif", "fields.gpkg", "--field", "crop", "--method", FOREST, "--out", "result"
    assert run(*fit, "--merge", "Maize, wheat=<crop>", "--min-area", "1ha", "--probabilities")[0] == 0
    result, report = hsimap.open_result("result"), json.loads((tmp_path / "result/report.json").read_bytes())
    with rasterio.open("result/probabilities.tif") as file:
        assert (file.descriptions, file.nodata) == (("<crop>", "water"), 255)
        assert_array_equal(np.moveaxis(file.read(), 0, 2), result.probabilities)
    assert (report["merged"], report["min_area"]) == ({"<crop>": ["maize", "wheat"]}, "1 ha")
    assert "minimum mapping unit was 1 ha" in report["methods_paragraph"]
    assert patch_sizes(result.map).min() >= 12

    assert run("predict", "result", "scene.tif", "other.tif", "--probabilities", "--out", "maps")[0] == 0
    assert_array_equal(hsimap.open_result("maps/scene").probabilities.argmax(2), result.probabilities.argmax(2))
    assert run("predict", "result", "scene.tif", "other.tif", "--merge", "none", "--out", "maps")[0] == 2

    hsimap.sample("result", 60).save("points.gpkg")
    fill_in("points.gpkg", "reference", lambda row, column: ["maize", "water", "wheat"][TRUTH[row, column] - 1])
    assert [entry.name for entry in hsimap.assess("result", "points.gpkg").classes] == ["<crop>", "water"]
    assert run(*fit, "--overwrite")[0] == 0
    assert not (tmp_path / "result/probabilities.tif").exists()


@pytest.mark.parametrize("method", ["context", FOREST, "pca:8+svm@c=10@gamma=0.05"])
def test_the_report_points_to_the_only_wavelengths_that_separate_the_classes(tmp_path, method):
    rng, centres = np.random.default_rng(0), np.arange(400, 1000, 10)
    cube = rng.normal(5, 1, (*TRUTH.shape, 60))
    cube[..., 30:38] += rng.normal(size=(4, 8))[TRUTH]
    result = hsimap.classify(hsimap.open_cube(cube, wavelengths=centres), LABELS, method)
    first, second, third, *_ = sorted(result.importance, key=lambda entry: -entry.accuracy_lost)
    assert {first.wavelengths_nm, second.wavelengths_nm} == {(700, 740), (750, 790)}
    assert first.accuracy_lost > 0.2
    assert third.accuracy_lost < 0.05
    assert first.accuracy_lost > 2 * first.standard_error > 0
    folder = result.save(tmp_path)
    assert "700–740 nm" in (folder / "review.html").read_text()
    assert hsimap.open_result(folder).importance == result.importance


def test_a_stacked_layer_has_an_importance_of_its_own():
    rng = np.random.default_rng(0)
    layers = [rng.normal(TRUTH, 0.2)[..., None], rng.normal(size=(*TRUTH.shape, 1))]
    result = hsimap.classify(hsimap.open_cube(rng.normal(size=CUBE.shape), stack=layers), LABELS)
    cube, height, noise = (entry.accuracy_lost for entry in result.importance if entry.is_whole_layer)
    assert height > 0.5
    assert max(cube, noise) < 0.05


def test_a_class_that_a_sample_finds_always_wrong_was_tested(tmp_path):
    result = hsimap.classify(write_tiff(tmp_path / "scene.tif", CUBE), LABELS, FOREST)
    points = hsimap.sample(result, 90).save(tmp_path / "points.gpkg")
    fill_in(points, "reference", lambda row, column: min(TRUTH[row, column], 2) if row % 4 else None)
    assessed = hsimap.open_result(hsimap.assess(result.save(tmp_path / "result"), points).save(tmp_path / "areas"))
    assert assessed.classes[2].precision == 0
    assert "could not be tested" not in repr(assessed)
    assert "Caution: Skipped" in repr(assessed)
