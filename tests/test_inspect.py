"""`hsimap inspect`, and the reading options on the command line."""

import json
from pathlib import Path

import numpy as np
import pytest
import rasterio
from factories import NORTH_UP, fields, squares, write_tiff
from PIL import Image
from products import centres, write_enmap

import hsimap
from hsimap.core.labels import make_legend

CUBE, TRUTH = fields(24, 36, bands=6)
CSV = "row;col;crop\n6;6;Maize\n18;18;maize \n6;18;$玉米_\n18;30;$玉米_\n1;1;maize\n99;1;maize\n6;30;<b>\n"


@pytest.fixture
def scene(tmp_path):
    cloud = np.zeros(TRUTH.shape, bool)
    cloud[:2, :9] = True
    (tmp_path / "points.csv").write_text(CSV, "utf-8")
    return write_enmap(tmp_path, np.rint(100 * CUBE), cloud, empty=[2]).name


def test_inspect_gives_the_facts_as_json_and_the_same_notes_reach_the_report(run, scene):
    arguments = (scene, "points.csv", "--drop-bands", "5", "--drop-bands", "650nm")
    status, output, errors = run("inspect", *arguments, "--json")
    found = json.loads(output, parse_constant=pytest.fail)
    assert (status, errors) == (0, "")
    facts = [found[key] for key in ("rows", "columns", "bands", "bands_used", "crs", "valid_pixels", "nodata")]
    assert facts == [24, 36, 6, 3, "EPSG:32633", 24 * 36 - 18, [-32768]]
    assert (found["transform"], found["wavelengths_nm"]) == (list(NORTH_UP)[:6], centres(6)[[0, 2, 3]].tolist())
    assert found["bands_dropped"] == {"listed as empty": [2], "as asked": [5, 6]}
    assert [(entry["name"], entry["pixels"]) for entry in found["classes"]] == [("$玉米_", 2), ("<b>", 1), ("maize", 2)]
    assert [(entry["id"], entry["problems"]) for entry in found["feature_problems"]] == [
        ("6", {"on cloud": 1}),
        ("7", {"off the image": None}),
    ]
    assert run("classify", *arguments, "--method", "position", "--out", "result")[0] == 0
    report = json.loads(Path("result/report.json").read_text("utf-8"))
    assert set(found["notes"]) <= set(report["notes"])
    assert len(found["notes"]) > 8
    assert report["feature_problems"] == found["feature_problems"]
    assert "1 on cloud" in Path("result/review.html").read_text("utf-8")


def test_inspect_prints_the_facts_and_draws_the_labels(run, scene):
    status, output, _ = run("inspect", scene, "points.csv", "--out", "look")
    assert status == 0
    for fact in (
        "EnMAP",
        "24 rows × 36 columns × 6 bands",
        "2: listed as empty",
        "EPSG:32633",
        "1 on cloud",
        "'Maize' is taken",
    ):
        assert fact in output
    picture = np.array(Image.open("look/inspect.png").convert("RGB"))
    top_right_class = make_legend([1, 2], ["a", "<b>"])[1]  # the second by name
    rows, columns = np.nonzero((picture[:600, :750] == top_right_class.rgb).all(axis=2))
    assert len(rows)
    assert rows.max() < 350 < 550 < columns.min()
    assert "--overwrite" in run("inspect", scene, "--out", "look")[2]
    assert run("inspect", scene, "--out", "look/inspect.png", "--overwrite")[0] == 0


def test_an_inspection_shows_in_a_notebook_with_names_as_text(scene, tmp_path):
    inspection = hsimap.inspect(tmp_path / scene, tmp_path / "points.csv")
    html = inspection._repr_html_()
    assert "<b>" not in html
    assert ">&lt;b&gt;</td>" in html
    assert "EPSG:32633" in html
    assert "1 on cloud" in html
    assert html.count("<p>") == len(inspection.notes)
    assert isinstance(inspection.classes[0], hsimap.LabelledClass)
    assert isinstance(inspection.features[0], hsimap.FeatureProblem)


def test_the_notes_name_flags_in_the_terminal_and_keywords_in_python(run, scene, tmp_path):
    for options in (), ("--json",):
        assert "--clouds strict" in run("inspect", scene, *options)[1]
    inspection = hsimap.inspect(tmp_path / scene)
    for text in repr(inspection), inspection.to_json(), inspection._repr_html_():
        assert "open_cube(clouds=" in text
        assert "--clouds" not in text


def test_inspect_reports_labels_that_cannot_make_a_map(run, scene, tmp_path):
    (tmp_path / "points.csv").write_text("row,col,crop\n0,0,maize\n")
    status, output, _ = run("inspect", scene, "points.csv", "--out", "x.png")
    assert status == 0
    assert "a map needs at least two" in output


def test_the_cube_options_reach_every_command(run, tmp_path):
    np.save(tmp_path / "x.npy", CUBE.transpose(2, 0, 1))
    write_tiff(tmp_path / "labels.tif", squares(TRUTH).astype("u1"))
    np.save(tmp_path / "mask.npy", np.eye(24, 36))
    options = ("--axes", "bands,rows,columns", "--mask", "mask.npy")
    assert run("classify", "x.npy", "labels.tif", *options, "--method", "position", "--out", "a")[0] == 0
    assert run("predict", "a", "x.npy", *options, "--out", "b")[0] == 0
    assert run("reduce", "x.npy", *options, "--method", "pca", "--out", "c.tif")[0] == 0
    for name in "a/map.tif", "b/map.tif", "c.tif":
        with pytest.warns(rasterio.errors.NotGeoreferencedWarning), rasterio.open(name) as file:
            assert np.array_equal(file.read_masks(1) == 0, np.eye(24, 36))
