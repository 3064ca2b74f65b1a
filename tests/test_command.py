"""The command, from files to files."""

import json
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from factories import (
    MAP_INFO,
    NORTH_UP,
    UTM,
    fields,
    squares,
    write_envi,
    write_field_polygons,
    write_tiff,
    write_vector,
)
from numpy.testing import assert_array_equal
from products import braces

import hsimap
from hsimap.io import fieldwork

CUBE, TRUTH = fields()
FILES = [
    "confidence.qml",
    "confidence.tif",
    "label-need.tif",
    "map.qml",
    "map.tif",
    "map.tif.aux.xml",
    "model.hsimap",
    "report.html",
    "report.json",
    "review.html",
    "sources.npz",
]
CLASSIFY = ("classify", "scene.hdr", "fields.gpkg", "--field", "crop")
WAVELENGTHS = np.arange(450, 1050, 50)


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_envi(tmp_path / "scene.img", CUBE, map_info=MAP_INFO, wavelength=braces(WAVELENGTHS))
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH)


def read(path):
    with rasterio.open(path) as file:
        return file.read(1)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_classify_writes_the_whole_result_and_repeats_it_exactly(run, tmp_path):
    status, output, _ = run(*CLASSIFY, "--out", "result")
    assert status == 0
    assert "Estimated accuracy of the whole map: 9" in output
    assert str(Path("result/map.tif")) in output
    assert sorted(contents(tmp_path / "result")) == FILES
    with rasterio.open("result/map.tif") as file:
        assert np.mean(file.read(1) == TRUTH) > 0.99
        assert (file.nodata, file.dtypes[0], file.tags(ns="IMAGE_STRUCTURE")["LAYOUT"]) == (0, "uint8", "COG")
        assert file.colormap(1)[1] == (230, 159, 0, 255)
    assert np.median(read("result/confidence.tif")) in range(90, 101)

    report = json.loads(Path("result/report.json").read_text(), parse_constant=pytest.fail)
    assert {"overall", "average", "kappa", "overall_interval", "position_only", "away"} <= set(report["accuracy"])
    assert [(entry["id"], entry["name"], entry["labelled_pixels"]) for entry in report["classes"]] == [
        (1, "maize", 36),
        (2, "water", 36),
        (3, "wheat", 36),
    ]
    for entry in report["classes"]:
        assert entry["mapped_pixels"] == np.sum(read("result/map.tif") == entry["id"])
        assert entry["mapped_ha"] == pytest.approx(0.09 * entry["mapped_pixels"])

    run(*CLASSIFY, "--out", "again", "--threads", 1)
    assert contents(tmp_path / "again") == contents(tmp_path / "result")


@pytest.mark.parametrize(
    "crs", [UTM, "+proj=tmerc +lon_0=14.3 +k=0.9999 +x_0=400000 +ellps=GRS80 +units=m", "+proj=eqearth +lon_0=7"]
)
def test_the_map_has_the_exact_grid_of_a_rotated_cube(run, tmp_path, crs):
    turned = Affine(29.1234567891, 7.3, 400_000.123456, 7.3, -29.1234567891, 5_800_000.654321)
    write_tiff(tmp_path / "turned.tif", CUBE, turned, crs)
    np.save("labels.npy", squares(TRUTH) * 300)
    assert run("classify", "turned.tif", "labels.npy", "--out", "result")[0] == 0
    for name in "map.tif", "confidence.tif":
        with rasterio.open("turned.tif") as cube, rasterio.open(f"result/{name}") as file:
            assert (file.transform, file.shape) == (turned, cube.shape)
            assert file.crs is not None
            assert file.crs == cube.crs
    assert np.unique(read("result/map.tif")).tolist() == [300, 600, 900]


def test_a_rotated_envi_cube_is_placed_where_gdal_places_it(run, tmp_path):
    write_envi(tmp_path / "scene.img", CUBE, map_info=MAP_INFO.replace("}", ", rotation=-66}"))
    with rasterio.open("scene.img") as cube:
        transform, crs = cube.transform, cube.crs
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH, transform=transform)
    run(*CLASSIFY, "--out", "result")
    with rasterio.open("result/map.tif") as file:
        assert transform.b != 0
        assert (file.transform, file.crs) == (transform, crs)
        assert np.mean(file.read(1) == TRUTH) > 0.99


def test_class_names_stay_text_everywhere(run, tmp_path):
    names = ["<script>alert(1)</script>", "A & [bold]B", "玉米"]
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH, names)
    run(*CLASSIFY, "--out", "result")
    texts, tags, page = [], [], HTMLParser()
    page.handle_data, page.handle_starttag = texts.append, lambda tag, attributes: tags.append((tag, dict(attributes)))
    page.feed(Path("result/report.html").read_text(encoding="utf-8"))
    assert set(names) <= set(texts)
    assert [tag for tag, _ in tags].count("script") == 2
    links = [value for _, attributes in tags for key, value in attributes.items() if key in ("src", "href")]
    assert len(links) == 4
    assert all(link.startswith("data:") for link in links)
    sidecar = ElementTree.parse("result/map.tif.aux.xml")
    assert [item.text for item in sidecar.iter("Category")] == [None, *names]
    assert [row[1].text for row in sidecar.iter("Row")] == names


def test_further_labels_test_labels_and_settings(run, tmp_path):
    write_field_polygons(tmp_path / "fields.gpkg", TRUTH[:12])
    write_field_polygons(tmp_path / "more.gpkg", TRUTH[:24])
    write_field_polygons(tmp_path / "test.gpkg", TRUTH, ("Maize", "WATER", "wheat"))
    options = "--labels more.gpkg --test test.gpkg --method forest --set trees=7 --quiet --out result"
    assert run(*CLASSIFY, *options.split())[::2] == (0, "")
    report = json.loads(Path("result/report.json").read_text())
    assert sum(entry["labelled_pixels"] for entry in report["classes"]) == 72
    assert (report["accuracy"]["tested_pixels"], report["accuracy"]["overall"]) == (36, 1)
    assert report["settings"]["trees"] == 7


def test_predict_finds_its_bands_by_wavelength_and_gives_each_cube_a_folder(run, tmp_path):
    run(*CLASSIFY, "--out", "result")
    wider = np.dstack([CUBE[..., ::-1], CUBE[..., :1]])
    write_envi(tmp_path / "wider.img", wider, map_info=MAP_INFO, wavelength=braces([*WAVELENGTHS[::-1], 2000]))
    assert run("predict", "result/model.hsimap", "scene.hdr", "--out", "one")[0] == 0
    assert run("predict", "result/model.hsimap", "scene.hdr", "wider.hdr", "--out", "two")[0] == 0
    for folder in "one", "two/scene", "two/wider":
        assert_array_equal(read(f"{folder}/map.tif"), read("result/map.tif"))
    assert json.loads(Path("one/report.json").read_text())["accuracy"]["overall"] is None


def assert_refused(run, arguments, *causes):
    status, output, errors = run(*arguments, "--out", "refused")
    assert (status, output) == (2, "")
    assert errors.startswith("Error: ")
    assert errors.count("\n") == 1
    assert all(cause in errors for cause in causes), errors
    assert not list(Path().glob("refused*"))


def test_faulty_input_gets_one_message_and_no_folder(run, tmp_path):
    np.save("small.npy", TRUTH[1:])
    np.save("one.npy", TRUTH == 1)
    write_tiff(tmp_path / "far.tif", TRUTH.astype("u1"), Affine(30, 0, NORTH_UP.c + 9000, 0, -30, NORTH_UP.f))
    write_vector(tmp_path / "far.gpkg", [shapely.Point(0, 0), shapely.box(5, 5, 9, 9)], crop=["a", "b"])
    assert_refused(run, ["classify", "scene.hdr", "small.npy"], "small.npy is 35 rows", "36 rows")
    assert_refused(run, ["classify", "scene.hdr", "far.gpkg"], "far.gpkg", "miss the image")
    assert_refused(run, ["classify", "scene.hdr", "far.tif"], "far.tif", "miss the image")
    assert_refused(run, ["classify", "scene.hdr", "one.npy"], "one.npy", "only one class")
    assert_refused(run, ["classify", "scene.hdr", "absent.gpkg"], "absent.gpkg does not exist")
    assert_refused(run, ["classify", "fields.gpkg", "scene.hdr"], "cube first")
    assert_refused(run, ["classify", "one.npy", "scene.hdr"], "cube first")
    assert_refused(run, [*CLASSIFY[:-1], "kind"], "no column 'kind'", "crop (maize, water, wheat)", "note")
    assert_refused(run, [*CLASSIFY, "--test", "fields.gpkg"], "nothing to test on")
    assert_refused(run, [*CLASSIFY, "--test", "one.npy"], "none is among those trained")
    Path("scene.img").write_bytes(Path("scene.img").read_bytes()[:-1])
    assert_refused(run, CLASSIFY, "scene.img is shorter than its header says")


def test_a_model_refuses_a_cube_that_does_not_fit(run, tmp_path):
    run(*CLASSIFY, "--out", "result")
    run(*CLASSIFY, "--out", "control", "--method", "position")
    np.save("fewer.npy", CUBE[..., 1:])
    np.save("scaled.npy", CUBE * 10_000)
    np.save("other.npy", fields(seed=1)[0])
    write_envi(tmp_path / "shifted.img", CUBE, wavelength=braces(WAVELENGTHS + 1000))
    assert_refused(run, ["predict", "result", "fewer.npy"], "11 usable bands", "fitted on 12")
    assert_refused(run, ["predict", "result", "shifted.hdr"], "does not cover", "no usable band within 15 nm of 450")
    assert_refused(run, ["predict", "result", "scaled.npy"], "same scale")
    assert_refused(run, ["predict", "control", "other.npy"], "not the scene")
    assert_refused(run, ["predict", "scene.img", "scene.hdr"], "cannot be read as an hsimap model")


def test_overwriting_takes_the_option_and_spares_other_files(run, tmp_path):
    run(*CLASSIFY, "--out", "result")
    Path("result/mine.txt").write_text("keep")
    before = contents(tmp_path / "result")
    status, _, errors = run(*CLASSIFY, "--out", "result", "--method", "position")
    assert status == 2
    assert "--overwrite" in errors
    assert contents(tmp_path / "result") == before
    Path("model.hsimap").write_bytes(before["model.hsimap"])
    assert run("predict", "model.hsimap", "scene.hdr", "--out", "result", "--overwrite")[0] == 0
    after = contents(tmp_path / "result")
    assert after.keys() == before.keys()
    assert after["report.json"] != before["report.json"]
    assert (after["mine.txt"], after["model.hsimap"]) == (b"keep", before["model.hsimap"])


@pytest.mark.parametrize("moves", [0, 3, 8, 11])
def test_stopping_while_results_are_exchanged_puts_the_earlier_one_back(tmp_path, monkeypatch, moves):
    folder = hsimap.classify(CUBE, squares(TRUTH)).save(tmp_path / "result")
    before, countdown, move = contents(folder), iter(range(moves, -99, -1)), Path.replace

    def interrupted(source, target):
        move(source, target)
        if next(countdown) == 0:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        hsimap.classify(CUBE, squares(TRUTH), "position").save(folder, overwrite=True)
    assert contents(folder) == before
    assert not (tmp_path / "result.partial").exists()


@pytest.mark.parametrize("stop", ["SIGTERM", "SIGKILL"])
def test_a_run_killed_while_writing_leaves_no_result(run, tmp_path, stop):
    script = (
        "import os, signal, hsimap.cli, hsimap.results.store as store\n"
        f"store.result_pages = lambda *_: os.kill(os.getpid(), signal.{stop})\n"
        "hsimap.cli.main()"
    )
    arguments = *CLASSIFY, "--method", "position", "--out", "result"
    assert subprocess.run([sys.executable, "-c", script, *arguments], check=False).returncode
    assert [path.name for path in tmp_path.glob("result*")] == (["result.partial"] if stop == "SIGKILL" else [])
    assert run(*arguments)[0] == 0
    assert sorted(contents(tmp_path / "result")) == FILES


def test_two_runs_that_save_at_once_do_not_mix_their_files(tmp_path, monkeypatch):
    slow, quick = (hsimap.classify(CUBE, squares(TRUTH) * factor) for factor in (1, 2))

    def overtaken(*_):
        monkeypatch.undo()
        quick.save(tmp_path / "result")
        return {}

    monkeypatch.setattr("hsimap.results.store.result_pages", overtaken)
    with pytest.raises(hsimap.OutputError, match="already holds"):
        slow.save(tmp_path / "result")
    assert contents(tmp_path / "result") == contents(quick.save(tmp_path / "alone"))


def test_the_demo_measures_its_map_says_who_answered_and_gives_no_caution(run):
    status, output, errors = run("demo", "--seed", "3")
    assert status == 0
    assert "Caution" not in output + errors
    result = hsimap.open_result("hsimap-demo")
    truth = fieldwork.ground_truth()
    low, high = result.accuracy.overall_interval
    assert result.accuracy.is_measured
    assert low < np.mean((result.map == truth)[truth > 0]) < high
    assert result.areas.total_ha == pytest.approx(10_249 * 0.04)
    assert f"{result.accuracy.overall:.1%}" in output
    for page in "report.html", "first-map/report.html":
        assert "ground truth gave" in Path("hsimap-demo", page).read_text(encoding="utf-8")
    assert Path("hsimap-demo/map.pdf").stat().st_size

    # Only the edited file is in the way of another run, although the sample was filled in too.
    Path("hsimap-demo/inputs/labels.qml").write_text("mine")
    assert "labels.qml is not part" in run("demo", "--overwrite")[2]


def test_help_loads_no_heavy_library():
    ran = subprocess.run([sys.executable, "-X", "importtime", "-m", "hsimap", "--help"], capture_output=True, text=True)
    assert "classify" in ran.stdout
    assert not any(name in ran.stderr for name in ("numpy", "torch", "matplotlib", "rasterio"))
