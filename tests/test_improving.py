"""What tells a user where a map is weak: novel pixels, the label check and `suggest`. And `--area`."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
import shapely
from factories import fields, fill_in, on_map, squares, write_field_polygons, write_tiff, write_vector
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist, pdist

import hsimap
from hsimap.mapping.label_priority import next_pixels

CUBE, TRUTH = fields()
LAKE = np.zeros(TRUTH.shape, bool)
LAKE[10:15, 10:26] = True
CUBE[LAKE] -= np.linspace(1, 4, 12, dtype="f4")
CLASSIFY = ("classify", "scene.tif", "fields.gpkg", "--field", "crop")


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_tiff(tmp_path / "scene.tif", CUBE)
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH)


def read(path):
    with rasterio.open(path) as file:
        return file.read()


def report(folder):
    return json.loads(Path(folder, "report.json").read_text("utf-8"))


def test_a_lake_that_nobody_drew_is_marked_suggested_and_then_mapped(run):
    output = run(*CLASSIFY, "--out", "first")[1]
    unlike, first = read("first/confidence.tif")[1], report("first")
    assert unlike[LAKE].all()
    assert unlike[~LAKE].mean() < 0.1
    assert "unlike anything labelled" in output
    assert sum(entry["unlike_ha"] for entry in first["classes"]) == pytest.approx(0.09 * unlike.sum())
    assert_array_equal(hsimap.predict("first", "scene.tif", tile=7).unlike, unlike)

    assert run("suggest", "first", "--count", 10, "--out", "more.gpkg")[0] == 0
    places = fill_in(
        "more.gpkg",
        "crop",
        lambda *at: "lake" if LAKE[at] else None if at[0] > 30 else ["maize", "water", "wheat"][TRUTH[at] - 1],
    )
    assert len(places) == 10
    assert any(LAKE[at] for at in places)
    assert pdist(places).min() > 2
    assert cdist(places, np.argwhere(squares(TRUTH))).min() > 0
    assert run(*CLASSIFY, "--labels", "more.gpkg", "--out", "second")[0] == 0
    second = report("second")
    assert [entry["name"] for entry in second["classes"]] == ["maize", "water", "wheat", "lake"]
    assert np.mean(read("second/map.tif")[0][LAKE] == 4) > 0.9
    assert second["accuracy"]["tested_pixels"] <= 108
    assert second["classes"][3]["recall"] is None
    empty = [at for at in places if at[0] > 30]
    assert empty
    assert not read("second/label-need.tif")[0][tuple(np.transpose(empty))].any()
    assert "nothing to test on" in run(*CLASSIFY, "--test", "more.gpkg", "--out", "third")[2]
    assert "chosen for being hard" in run("assess", "first", "more.gpkg", "--stratified")[2]


def test_suggestions_work_off_the_map_and_with_nothing_held_out(tmp_path):
    labels = squares(TRUTH) * (np.arange(36) < 12)[:, None] * (np.arange(48) < 36)
    result = hsimap.classify(CUBE, labels, "position")
    found = hsimap.suggest(result, 6)
    assert_array_equal(hsimap.suggest(result.save(tmp_path / "result"), 6).positions, found.positions)
    fill_in(path := found.save(tmp_path / "more.gpkg"), "class", lambda *_: 2)
    more = hsimap.open_labels(path, CUBE, "crop")
    assert more.positions.tolist() == sorted(found.positions.tolist())
    assert more.is_suggested.all()


def test_the_map_stops_at_the_area_while_labels_outside_train(run, tmp_path):
    write_vector(tmp_path / "district.gpkg", [on_map(shapely.box(-9, 0, 20.4, 4.6))])
    inside = np.zeros(TRUTH.shape, bool)
    inside[:5, :20] = True
    options = ("--area", "district.gpkg", "--tile", 16)
    assert run(*CLASSIFY, "--method", "position", *options, "--out", "part")[0] == 0
    assert (
        run("predict", "part", "scene.tif", "--out", "whole")[0]
        == run("predict", "part", "scene.tif", *options, "--out", "again")[0]
        == 0
    )
    for folder in "part", "again":
        assert_array_equal(read(f"{folder}/map.tif")[0], read("whole/map.tif")[0] * inside)
        assert (read(f"{folder}/confidence.tif")[:, ~inside] == 255).all()
        assert sum(entry["mapped_ha"] for entry in report(folder)["classes"]) == pytest.approx(9)
    assert report("part")["accuracy"]["tested_pixels"] == 108
    write_vector(tmp_path / "far.gpkg", [shapely.box(0, 0, 9, 9)])
    assert "misses" in run(*CLASSIFY, "--area", "far.gpkg", "--out", "none")[2]


def test_the_label_check_names_the_wrong_feature_and_only_that(tmp_path):
    cube, truth = fields(48, 60)
    wrong = truth.copy()
    wrong[12:24, 24:36] = truth[17, 29] % 3 + 1
    path = write_field_polygons(tmp_path / "slip.gpkg", wrong)
    result = hsimap.classify(write_tiff(tmp_path / "x.tif", cube), path, field="crop")
    [suspect] = result.label_check.suspects
    assert (suspect.features, suspect.name, suspect.predicted, suspect.row) == (
        {str(path): ["8"]},
        "wheat",
        "water",
        18,
    )
    assert not result.label_check.confused_pairs
    assert any("feature 8 of slip.gpkg" in note for note in result.notes)


def test_two_names_for_one_cover_are_a_confused_pair():
    cube, truth = fields(72, 72)
    labels = squares(truth, 1)
    labels[labels == 3] = np.random.default_rng(0).permutation([3, 4] * 6)
    pairs = hsimap.classify(cube, labels).label_check.confused_pairs
    assert [(pair.first, pair.second) for pair in pairs] == [("3", "4")]


def test_suggestions_keep_off_the_border_of_nodata():
    ids = np.pad(np.ones((40, 40), "u1"), ((0, 0), (0, 40)))
    chosen = next_pixels(ids, np.where(ids, 50, 255).astype("u1"), 6, 0)
    assert chosen[:, 1].max() < 37
