"""One model over several flight lines."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from factories import NORTH_UP, fields, fill_in, squares, write_field_polygons, write_tiff
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap.core.scores import decide

CUBE, TRUTH = fields(36, 72, noise=0.6)
LABELS = squares(TRUTH)
CUTS = (20, 54), (0, 32), (42, 72)  # the first line is not the leftmost


def lines(folder, cube=CUBE, cuts=CUTS, gains=(1, 1, 1)):
    return [
        write_tiff(
            folder / f"line{left}.tif",
            cube[:, left:right] * gain,
            Affine(30, 0, NORTH_UP.c + 30 * left, 0, -30, NORTH_UP.f),
        )
        for (left, right), gain in zip(cuts, gains, strict=True)
    ]


def test_indian_pines_in_three_strips_is_within_a_point_of_the_whole(tmp_path):
    cube = hsimap.open_cube("indian-pines")
    train, test = hsimap.split_labels(hsimap.open_labels("indian-pines", cube), "share:0.05")
    strips = hsimap.open_mosaic(lines(tmp_path, cube.read(), [(0, 58), (44, 102), (88, 145)]))
    ids = np.zeros((2, 145, 145), int)
    for raster, part in zip(ids, (train, test), strict=True):
        raster[tuple(part.positions.T)] = part.classes + 1
    mosaic = hsimap.classify(strips, ids[0], test=ids[1]).accuracy
    whole = hsimap.compare(cube, train, "context", test=test, runs=1).runs[0].overall
    assert abs(mosaic.overall - whole) < 0.01
    assert mosaic.tested_pixels == 9739
    assert mosaic.lines_left_out == 3
    assert mosaic.line_left_out < mosaic.overall - 0.1


@pytest.mark.parametrize(("method", "settings"), [("context", {}), ("sdln-lite", {"steps": 40, "patch": 3})])
def test_the_more_confident_line_is_mapped_and_an_overlap_is_tested_once(tmp_path, method, settings):
    paths = lines(tmp_path)
    paths[1] = lines(tmp_path, fields(36, 72, noise=2.5, seed=1)[0], CUTS[1:2], [1])[0]
    result = hsimap.classify(paths, LABELS, method, settings=settings, tile=25)
    assert result.grid.transform == NORTH_UP
    assert np.mean(result.map == TRUTH) > 0.7
    assert sum(entry.labelled_groups for entry in result.classes) == 18
    assert result.accuracy.tested_pixels == 9 * result.accuracy.tested_groups

    cubes, model = [hsimap.open_cube(path) for path in paths[:2]], result.classifier.model
    first, second = (model.score_window(cube, cube.grid.window) for cube in cubes)
    (ours, our_lead), (theirs, their_lead) = (decide(part.reshape(-1, 3)) for part in (first[:, :12], second[:, 20:]))
    assert (ours != theirs).any()
    assert_array_equal(result.map[:, 20:32].ravel() - 1, np.where(our_lead >= their_lead, ours, theirs))


def test_lines_that_are_lit_differently_are_brought_to_one_scale(tmp_path):
    shapes = np.array([1, 1, 1.3, 1.69])[TRUTH, None] * (5 + CUBE / 4).astype("f4")
    result = hsimap.classify(lines(tmp_path, shapes, gains=(1, 1.3, 0.77)), LABELS, "forest", settings={"trees": 10})
    assert result.accuracy.line_left_out > 0.95
    assert np.mean(result.map == TRUTH) > 0.95
    assert str(result.notes).count("were divided by that") == 2


def test_normalising_removes_a_lines_brightness_also_from_a_saved_model(tmp_path):
    shapes = np.array([1, 1, 1.3, 1.69])[TRUTH, None] * (5 + CUBE / 4).astype("f4")
    paths = lines(tmp_path, shapes, gains=(1, 1.3, 0.77))
    level = hsimap.classify(paths, LABELS, "forest", settings={"trees": 10, "brightness": "normalise"})
    assert level.accuracy.line_left_out > 0.85
    assert not any("brightness" in note.remedy for note in level.notes)
    assert "divided by" not in str(level.notes)
    again = hsimap.predict(level.save(tmp_path / "result"), shapes * 1024)
    assert np.mean(again.map == level.map) > 0.999
    assert np.mean(again.unlike == level.unlike) > 0.99
    with pytest.raises(hsimap.InputError, match="same scale"):
        hsimap.classify(lines(tmp_path, gains=(1, 10_000, 1)), LABELS)


def test_lines_on_other_grids_or_with_bad_bands_are_laid_where_they_belong(tmp_path):
    first = write_tiff(tmp_path / "first.tif", CUBE[:, :30])
    turned = np.rot90(CUBE[:, 40:]).repeat(2, axis=0).repeat(2, axis=1)
    turned[..., 3] = np.nan
    second = write_tiff(tmp_path / "second.tif", turned, Affine(0, -15, NORTH_UP.c + 30 * 72, -15, 0, NORTH_UP.f))
    mosaic, expected = hsimap.open_mosaic([first, second]), np.delete(CUBE, 3, axis=2)
    expected[:, 30:40] = np.nan
    assert_allclose(mosaic.read(), expected)
    assert "resampled" in str(mosaic.notes)
    assert "Left out 1 bands" in str(mosaic.notes)


def test_a_note_of_some_lines_is_said_once_and_keeps_its_files_and_remedy(tmp_path):
    first, *others = lines(tmp_path)
    nowhere = np.zeros((36, 32)), np.zeros((36, 30))
    masked = [hsimap.open_cube(path, mask=mask) for path, mask in zip(others, nowhere, strict=True)]
    (note,) = (note for note in hsimap.open_mosaic([first, *masked]).notes if "hides no pixel" in note)
    assert list(note.values()) == [str(path) for path in others]
    assert "each of line0.tif, line42.tif" in note.words_for("client")
    assert note.remedy


def test_the_command_makes_a_map_that_sample_and_assess_take(run, tmp_path):
    first, second, third = lines(tmp_path)
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH)
    start = "classify", first, "--cube", second, "--cube", third, "--method", "forest", "--set", "trees=10"
    status, printed, _ = run(*start, "fields.gpkg", "--field", "crop", "--out", "result")
    assert status == 0
    assert "flight line that was left out" in printed
    page = Path("result/review.html").read_text("utf-8")
    assert "On a line left out" in page
    assert "Land-cover map of line20.tif and 2 more</h1>" in page
    assert json.loads(Path("result/report.json").read_bytes())["inputs"]["lines"] == f"{first}, {second}, {third}"
    with rasterio.open("result/map.tif") as file:
        mapped = file.read(1)
    assert run("sample", "result", "--count", 90, "--out", "points.gpkg")[0] == 0
    fill_in("points.gpkg", "reference", lambda *place: mapped[place])
    assert json.loads(run("assess", "result", "points.gpkg", "--json")[1])["overall"] == pytest.approx(1)

    Path("pixels.csv").write_text("row,col,class\n1,1,a\n9,9,b\n")
    assert "which of several cubes" in run(*start, "pixels.csv", "--out", "refused")[2]
    np.save("bare.npy", CUBE)
    assert "lack of a georeference" in run(*start, "fields.gpkg", "--cube", "bare.npy", "--out", "refused")[2]
    write_tiff(tmp_path / "zone.tif", CUBE, crs="EPSG:32632")
    assert "zone.tif lies so far from" in run(*start, "fields.gpkg", "--cube", "zone.tif", "--out", "refused")[2]
    assert "given twice" in run(*start, "fields.gpkg", "--cube", third, "--out", "refused")[2]


def test_inspect_says_why_a_mosaic_loses_a_label_and_each_note_once(run, tmp_path):
    cube = CUBE.copy()
    cube[..., 3] = cube[5, 5] = np.nan
    first, second, third = lines(tmp_path, cube, [(0, 30), (20, 40), (50, 72)])
    mask = np.zeros(TRUTH.shape, "u1")
    mask[9, 25] = 1
    write_tiff(tmp_path / "mask.tif", mask)
    places = (5, 5), (9, 25), (9, 45), (1, 1), (1, 60)
    rows = [f"{NORTH_UP.c + 30 * c + 15},{NORTH_UP.f - 30 * r - 15},{'ab'[c % 2]}" for r, c in places]
    Path("points.csv").write_text("\n".join(["x,y,class", *rows]))
    status, printed, _ = run(
        "inspect", first, "points.csv", "--cube", second, "--cube", third, "--mask", "mask.tif", "--json"
    )
    found = json.loads(printed)
    assert (status, found["format"], found["columns"], found["valid_pixels"]) == (0, "mosaic", 72, 36 * 62 - 2)
    problems = [list(feature["problems"]) for feature in found["feature_problems"]]
    assert problems == [["on nodata"], ["masked"], ["outside every line"]]
    assert [note.split(":")[0] for note in found["notes"] if "mostly nodata" in note] == ["Every line"]
    for command in ("inspect",), ("classify", "--out", "result"):
        status, _, errors = run(*command, first, second, "points.csv")
        assert status == 2
        assert "put --cube before each" in errors
