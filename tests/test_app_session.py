"""The app without a browser: its map and figures are those of the commands, and only its own page may ask."""

import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import threading
import warnings
from contextlib import closing, suppress
from dataclasses import replace
from http.client import HTTPConnection, HTTPException
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from affine import Affine
from apps import (
    MIDDLES,
    NAMES,
    TRUTH,
    VALUES,
    answer,
    districts,
    do,
    draw_sample,
    job_done,
    judged,
    label_fields,
    measured,
    scene,
    serving,
    square,
    wait_for,
)
from apps import cheap_whole_map as cheap_whole_map
from apps import no_real_map as no_real_map
from factories import NORTH_UP, UTM, coded, fields, write_tiff
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from rasterio.errors import NotGeoreferencedWarning
from rasterio.warp import Resampling, calculate_default_transform, reproject

import hsimap
from hsimap.app import live_map, overview, whole_map
from hsimap.app import session as session_module
from hsimap.app.activity import Activity
from hsimap.app.refusals import START_OPTIONS, page_words
from hsimap.app.scene.basemap import open_basemap
from hsimap.app.scene.reading import RememberingCube, read_lattice
from hsimap.app.server import Server, listen
from hsimap.app.session import Session
from hsimap.app.settings import StartOptions
from hsimap.app.state import class_spectra_json, fixed_state, state
from hsimap.core.cube import CubeView, pick_bands, read_pixels
from hsimap.core.messages import Command, File, Message, Option
from hsimap.core.model import Run
from hsimap.core.notes import caution
from hsimap.methods.context.learner import ContextLearner
from hsimap.methods.context.sketch import SketchLearner
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene

CUBE = scene()


def shown(session, edges=None):
    """The ids, the confidence and the novel pixels that the page gets."""
    planes = session.map_bytes(session.live.latest.number, edges)
    size = len(planes) // 4
    return np.frombuffer(planes, "<u2", size), *np.frombuffer(planes, np.uint8, offset=2 * size).reshape(2, size)


def classified(session):
    with session.workspace.in_use:
        return hsimap.classify(session.cube, session.workspace.labels_path)


def test_the_live_map_and_its_estimate_are_those_of_classify(tmp_path):
    noisy = fields(noise=1.5)[0]
    noisy[:4, :5] = np.nan
    with Session(scene(noisy), tmp_path) as session:
        label_fields(session)
        judged(session)
        before = shown(session)[0]
        do(session, "add polygon", 2, rings=square(26, 14, 3))
        now, result = judged(session), classified(session)
        for ours, theirs in zip(shown(session), (result.map, result.confidence, result.unlike), strict=True):
            assert_allclose(ours, theirs.ravel(), atol=int(theirs is result.confidence))
        assert now["map"]["estimate"]["overall"] == round(result.accuracy.overall, 2)
        assert now["map"]["estimate"]["range"] == [round(end, 2) for end in result.accuracy.overall_interval]
        assert now["map"]["changed"] == pytest.approx(np.mean((before != result.map.ravel())[before > 0]))
        do(session, "change class", 1, name="zea", colour="#123456")
        renamed = judged(session)["map"]
        assert renamed["number"] == now["map"]["number"]  # no new fit
        assert (renamed["legend"][0]["name"], renamed["legend"][0]["colour"]) == ("zea", "#123456")


def test_a_large_scene_is_sketched_and_then_mapped_on_a_lattice_and_where_it_is_looked_at(tmp_path, monkeypatch):
    monkeypatch.setattr(overview, "_MOST_PIXELS", 200)
    monkeypatch.setattr(overview, "TILE", 10)
    may_read, gather = threading.Event(), ContextLearner.gather
    monkeypatch.setattr(ContextLearner, "gather", lambda *arguments: may_read.wait(60) and gather(*arguments))
    points = np.zeros_like(TRUTH)
    points[6::12, 6::12] = TRUTH[6::12, 6::12]
    with Session(CUBE, tmp_path, hsimap.open_labels(points, CUBE)) as session:
        first = wait_for(session, lambda now: now["map"])  # before the surroundings of any pixel can be read
        sketch = shown(session)[0]
        may_read.set()
        assert first["fitting"]
        assert first["map"]["overview"]["isSketched"]
        assert np.mean(sketch == TRUTH[::3, ::3].ravel()) > 0.95
        now = wait_for(session, lambda now: now["map"] and now["map"]["overview"]["read"] == 1 and not now["fitting"])
        result = classified(session)
        assert now["map"]["overview"]["step"] == 3
        assert now["map"]["number"] == first["map"]["number"] + 1
        assert_array_equal(shown(session)[0], result.map[::3, ::3].ravel())
        assert_array_equal(shown(session, [5, 7, 20, 30])[0], result.map[5:20, 7:30].ravel())
        assert judged(session)["map"]["estimate"]["overall"] == pytest.approx(result.accuracy.overall, abs=0.03)
        with pytest.raises(hsimap.InputError, match="outside the image"):
            shown(session, [5, 7, 20, 49])


def test_rough_views_average_along_the_row_but_not_across_an_edge_or_nodata():
    values = fields(noise=0.1)[0]
    values[6, 9] = np.nan
    prepared = PreparedScene(make_pipeline("context"), scene(values), Run())
    learner = prepared.learner.learner
    beside_an_edge = np.array([(6, 11), (6, 12), (35, 47)])
    exact = learner.gather(prepared.preprocessed, beside_an_edge)["views"]
    rough = SketchLearner(**vars(learner)).gather(prepared.preprocessed, beside_an_edge)["views"]
    assert_allclose(rough[:, :2], exact[:, :2], atol=1e-3)
    assert np.linalg.norm(rough[:, 3] - exact[:, 3]) < 0.8 * np.linalg.norm(rough[:, 0] - exact[:, 3])


def test_edits_do_not_wait_for_a_slow_fit_and_that_never_replaces_a_newer_map(tmp_path, monkeypatch):
    began, may_end, fit = threading.Event(), threading.Event(), PreparedScene.fit

    def slow_fit(*arguments):
        began.set()
        assert may_end.wait(60)
        return fit(*arguments)

    monkeypatch.setattr(PreparedScene, "fit", slow_fit)
    with Session(CUBE, tmp_path) as session:
        first, second = label_fields(session, MIDDLES[:2])
        assert began.wait(60)
        do(session, "relabel", 3, labels=[first])
        do(session, "relabel", 1, labels=[second])
        assert session.live.latest.map is None
        may_end.set()
        number = judged(session)["map"]["number"]
        assert shown(session)[0].reshape(TRUTH.shape)[6, [6, 18]].tolist() == [3, 1]
        assert session.map_bytes(number - 1, None) is None


def test_improve_begins_with_typical_places_and_then_goes_to_hard_ones_which_never_test(tmp_path):
    with Session(CUBE, tmp_path) as session:
        label_fields(session, [])
        seen, kinds = set(), []
        for turn in range(23):
            if turn == 21:
                judged(session)
            place = session.improver.next_place()
            action = "skip place" if turn == 3 else "answer place"
            do(session, action, int(TRUTH[place.row, place.column]), row=place.row, column=place.column)
            seen.add((place.row, place.column))
            kinds.append(place.kind)
        assert len(seen) == 23
        assert kinds == ["first"] * 21 + ["hard"] * 2
        assert hsimap.open_labels(session.workspace.labels_path, CUBE).is_suggested.sum() == 2


def test_a_library_trains_beside_the_labels_and_stays_as_it_is(tmp_path):
    rows = [["class", *CUBE.bands.wavelengths_nm], *([NAMES[TRUTH[at] - 1], *VALUES[at]] for at in MIDDLES)]
    (library := tmp_path / "library.csv").write_text("\n".join(",".join(map(str, row)) for row in rows))
    with Session(CUBE, tmp_path / "out", hsimap.open_labels(library, CUBE)) as session:
        assert [(entry["name"], entry["spectra"]) for entry in judged(session)["classes"]] == [
            (name, 4) for name in NAMES
        ]
        do(session, "add point", 3, row=15, column=3)
        judged(session)
        assert np.mean(shown(session)[0] == TRUTH.ravel()) > 0.95
        assert len(class_spectra_json(session.live)) == 3
        with pytest.raises(hsimap.InputError, match="has spectra in your library"):
            do(session, "delete class", 1)
        do(session, "finish")
        job_done(session)
        assert_array_equal(hsimap.open_result(tmp_path / "out").map.ravel(), shown(session)[0])


def test_finish_replaces_only_its_own_files_and_classify_leaves_the_labels_and_the_sample(tmp_path, run):
    path, out = write_tiff(tmp_path / "cube.tif", fields(noise=1.5)[0]), tmp_path / "out"
    with Session(hsimap.open_cube(path), out, options=StartOptions(min_area="9px")) as session:
        label_fields(session)
        draw_sample(session, 9)
        do(session, "set learning", learns=False)
        answer(session, 9)
        for _ in range(2):
            do(session, "add polygon", 1, rings=square(0, 0, 5))
            kept = {name: (out / name).read_bytes() for name in ("labels.gpkg", "sample.gpkg")}
            do(session, "finish")
            job_done(session)
    finished = hsimap.open_result(out)
    assert finished.accuracy.is_measured
    assert finished.description.min_area
    assert run("classify", path, out / "labels.gpkg", "--out", out, "--overwrite", "--min-area", "9px")[0] == 0
    assert_array_equal(hsimap.open_result(out).map, finished.map)
    assert {name: (out / name).read_bytes() for name in kept} == kept
    (out / "report.html").write_text("my notes")
    with Session(hsimap.open_cube(path), out) as session:
        do(session, "finish")
        message = wait_for(session, lambda now: now["failed"])["failed"]["message"]
    assert "report.html" in message
    assert "--out" not in message
    assert (out / "report.html").read_text() == "my notes"


NOISY = fields(noise=3)[0]
MERGE = "--merge", "maize,wheat=crops"


def test_finish_writes_the_folder_of_the_command_that_its_report_cites(tmp_path, run, monkeypatch):
    def work(server):
        session = sessions[0]
        draw_sample(session, 40)
        do(session, "add polygon", 1, rings=square(0, 0, 12))
        for count in 3, 30:
            answer(session, count)
            do(session, "finish")
            job_done(session)
            results.append(hsimap.open_result("out"))

    sessions, results = [], []
    start = Server.__init__
    monkeypatch.setattr(Server, "__init__", lambda *arguments: sessions.append(arguments[1]) or start(*arguments))
    monkeypatch.setattr(Server, "run", work)
    write_tiff(tmp_path / "cube.tif", NOISY)
    options = "--min-area", "4px", "--seed", 3, "--title", "Farm", "--zones", "zones.json", "--zone-field", "name"
    Path("zones.json").write_bytes(districts())
    Path("area.json").write_bytes(districts(right=42))
    with Session(hsimap.open_cube("cube.tif"), Path("out")) as session:
        label_fields(session)
    assert run("app", "cube.tif", "--out", "out", "--no-browser", *options, "--area", "area.json", *MERGE)[0] == 0
    too_few, learned = results
    assert "--sample" not in too_few.command
    assert too_few.accuracy.overall
    assert not too_few.accuracy.is_measured
    assert (learned.title, learned.merged) == ("Farm", {"crops": ["maize", "wheat"]})
    assert not learned.map[:, 42:].any()
    assert (learned.areas.held_out, learned.accuracy.basis) == (33, "held-out sample")

    words = shlex.split(learned.command)
    assert words[:4] == ["hsimap", "classify", "cube.tif", str(Path("out/labels.gpkg"))]
    assert words[words.index("--sample") + 1] == str(Path("out/sample.gpkg"))
    assert run(*words[1:])[0] == 0
    repeated = {file.name for file in Path("repeated").iterdir()}
    assert {file.name for file in Path("out").glob("[!.]*")} == repeated | {
        "labels.gpkg",
        "sample.gpkg",
        "hsimap-app.json",
    }
    for name in "map.tif", "confidence.tif", "areas.csv", "zones.csv":
        assert Path("out", name).read_bytes() == Path("repeated", name).read_bytes()
    this_folder = json.dumps(f"{Path.cwd()}{os.sep}").strip('"')  # a note may name the sample by its absolute path
    for name in "report.json", "assessment.json":
        texts = [Path(folder, name).read_text("utf-8").replace(this_folder, "") for folder in ("out", "repeated")]
        ours, theirs = map(json.loads, texts)
        assert {key for key in theirs if ours[key] != theirs[key]} <= {"command", "files"}  # the digests


@pytest.mark.parametrize("learns", [True, False])
def test_the_figures_and_the_live_map_are_those_of_the_commands_and_move_only_with_a_batch(tmp_path, learns):
    cube = scene(NOISY)
    with Session(cube, tmp_path) as session:
        label_fields(session)
        draw_sample(session, 40)
        do(session, "set learning", learns=learns)
        answer(session, 20)
        figures = measured(session)["assessment"]
        now = judged(session)
        with session.workspace.in_use:
            sample = tmp_path / "sample.gpkg"
            result = hsimap.classify(cube, tmp_path / "labels.gpkg", sample=sample if learns else None)
            expected = json.loads(hsimap.assess(result, sample).to_json())
        for key in "overall", "overall_interval", "before_sample", "held_out", "classes":
            assert figures[key] == expected[key]
        assert now["map"]["learned"] == figures["held_out"] == 20 * learns
        assert (now["map"]["estimate"] is None) == learns
        assert_array_equal(shown(session)[0], result.map.ravel())
        assert_array_equal(shown(session, [5, 7, 20, 30])[0], result.map[5:20, 7:30].ravel())
        assert_allclose(shown(session)[1], result.confidence.ravel(), atol=1)

        for step in "undo", 1, 8:
            do(session, step, step="measure") if step == "undo" else answer(session, step, TRUTH % 3 + 1)
            assert measured(session)["assessment"] == figures
            assert judged(session)["map"]["number"] == now["map"]["number"]
        answer(session, 1)
        assert measured(session)["assessment"]["answered"] == 29
        assert judged(session)["map"]["learned"] == 29 * learns

        do(session, "set learning", learns=not learns)
        assert measured(session)["assessment"]["held_out"] == judged(session)["map"]["learned"] == 29 * (not learns)


@pytest.mark.parametrize(("learns", "slow"), [(True, "classify"), (False, "assess")])
@pytest.mark.usefixtures("cheap_whole_map")
def test_no_answer_waits_for_a_fit_or_an_assessment(tmp_path, monkeypatch, learns, slow):
    began, may_end = threading.Event(), threading.Event()

    def slowed(function):
        def wait_and_call(*arguments, **keywords):
            began.set()
            assert may_end.wait(60)
            return function(*arguments, **keywords)

        return wait_and_call

    with Session(CUBE, tmp_path) as session:
        label_fields(session)
        draw_sample(session, 30)
        do(session, "set learning", learns=learns)
        monkeypatch.setattr(whole_map, slow, slowed(getattr(whole_map, slow)))
        answer(session, 10)
        do(session, "measure")
        assert began.wait(60)
        monkeypatch.setattr(live_map, "train_on_sample", slowed(live_map.train_on_sample))
        answer(session, 20)
        may_end.set()
        assert measured(session)["assessment"]["answered"] == 30


@pytest.mark.usefixtures("cheap_whole_map")
def test_a_class_that_only_the_answers_have_is_on_the_live_map_in_its_colour(tmp_path):
    with Session(CUBE, tmp_path) as session:
        label_fields(session, [at for at in MIDDLES if TRUTH[at] != 1])
        draw_sample(session, 40)
        answer(session, 40)
        assert [(entry["id"], entry["name"]) for entry in judged(session)["map"]["legend"]] == [*enumerate(NAMES, 1)]
        assert np.mean(shown(session)[0] == TRUTH.ravel()) > 0.9
        do(session, "delete class", 1)
        (deleted,) = (entry for entry in judged(session)["map"]["legend"] if entry["name"] not in NAMES)
        assert deleted["name"] == "maize (not mapped)"
        assert np.mean((shown(session)[0] == deleted["id"]) == (TRUTH.ravel() == 1)) > 0.9


@pytest.mark.usefixtures("cheap_whole_map")
def test_improve_and_the_label_check_never_go_to_a_point_of_the_sample(tmp_path):
    with Session(CUBE, tmp_path) as session:
        label_fields(session, [*MIDDLES, *((row + 3, column + 3) for row, column in MIDDLES)])
        field = do(session, "add polygon", 1, rings=square(0, 0, 5))
        do(session, "add point", 1, row=2, column=14)
        draw_sample(session, 300)
        do(session, "delete label", labels=[field])  # it covered some points, which are therefore not held out
        answer(session, 19)
        answer(session, 1, TRUTH % 3 + 1)
        doubtful = [[place["row"], place["column"]] for place in judged(session)["improve"]["check"]["doubtful"]]
        label_file = session.workspace.contents.label_file
        points = session.workspace.contents.sample.positions.tolist()
        assert sorted(label_file.sample_pixels.tolist()) == sorted(points)
        assert len(label_file.held_out) < len(points)
        assert doubtful[0] == [2, 14]
        assert not any(place in points for place in doubtful)

        # Every pixel but one becomes a point of the sample.
        crowded = replace(label_file)
        vars(crowded)["sample_pixels"] = np.argwhere(TRUTH)[:-1]
        session.workspace.contents = replace(session.workspace.contents, label_file=crowded)
        place = session.improver.next_place()
        assert (place.kind, place.row, place.column) == ("hard", 35, 47)


def test_the_first_view_reads_only_a_part_of_a_large_cube(tmp_path, monkeypatch):
    class Watched(CubeView):
        def read(self, window=None):
            rows.update(range(window.top, window.bottom))
            return self.source.read(window)

    monkeypatch.setattr(Activity, "start", lambda *_: None)
    cube, rows = Watched(scene(fields(2100, 48, bands=4)[0])), set()
    with Session(cube, tmp_path) as session:
        tile = Image.open(BytesIO(session.pictures["components"].png(cube.grid, 4, 0, 0)))
    assert tile.size == (3, 132)
    assert len(np.unique(np.asarray(tile)[..., 0])) > 10
    assert len(rows) < 2100 / 6


def test_scattered_pixels_and_lattices_are_those_of_a_plain_reading():
    cube, rng = scene(coded(9, 11, 3).astype(np.float32)), np.random.default_rng(0)
    values, remembering = cube.read(), RememberingCube(cube)
    for positions in rng.integers(9, size=(4, 15, 2)):
        assert_array_equal(read_pixels(remembering, positions), values[tuple(positions.T)])
        assert_array_equal(read_pixels(pick_bands(remembering, [2]), positions), values[tuple(positions.T)][:, 2:])
    assert_array_equal(read_lattice(cube, hsimap.Window(1, 4, 9, 11), 3), values[3::3, 6::3])


@pytest.mark.parametrize("kind", ["finer", "degrees", "plain", "reflectance"])
def test_a_basemap_lies_on_the_cubes_ground(tmp_path, kind):
    fine = np.eye(3, dtype=np.uint8)[TRUTH.repeat(4, 0).repeat(4, 1) - 1] * 200 + 20
    transform, crs = Affine(7.5, 0, NORTH_UP.c, 0, -7.5, NORTH_UP.f), UTM
    if kind == "degrees":
        bounds = NORTH_UP.c, NORTH_UP.f - 36 * 30, NORTH_UP.c + 48 * 30, NORTH_UP.f
        target, width, height = calculate_default_transform(crs, "EPSG:4326", 192, 144, *bounds)
        warped = np.zeros((3, height, width), np.uint8)
        places = {"src_transform": transform, "src_crs": crs, "dst_transform": target, "dst_crs": "EPSG:4326"}
        reproject(fine.transpose(2, 0, 1), warped, resampling=Resampling.nearest, **places)
        fine, transform, crs = warped.transpose(1, 2, 0), target, "EPSG:4326"
    if kind == "plain":
        Image.fromarray(fine).save(path := tmp_path / "photo.png")
    else:
        path = write_tiff(tmp_path / "photo.tif", fine / 255 if kind == "reflectance" else fine, transform, crs)
    basemap = open_basemap(path, CUBE)
    assert basemap.finest in (-2, -3)
    assert_array_equal(basemap.draw(-2, 0, 0)[2:144:4, 2:192:4, :3].argmax(axis=2) + 1, TRUTH)
    assert_array_equal(basemap.draw(-3, 1, 1)[4:32:8, 4:128:8, :3].argmax(axis=2) + 1, TRUTH[32:, 32:])


def test_the_command_refuses_what_it_cannot_use_before_it_writes(tmp_path, run):
    cube = write_tiff(tmp_path / "cube.tif", VALUES)
    elsewhere = write_tiff(tmp_path / "photo.tif", coded().astype(np.uint8), Affine(1, 0, 5000, 0, -1, 5000))
    with listen() as taken:
        for options, message in [
            (["--basemap", elsewhere], "misses"),
            (["--min-area", "500ha"], "over half of the scene"),
            (["--field", "crop"], "need LABELS"),
            (["--area", "nowhere.gpkg"], "nowhere.gpkg"),
            (["--zone-field", "name"], "--zones"),
            (["--port", taken.getsockname()[1]], "is in use"),
        ]:
            status, _, errors = run("app", cube, "--out", "out", "--no-browser", *options)
            assert status == 2
            assert message in errors
            assert not (tmp_path / "out").exists()


@pytest.mark.usefixtures("no_real_map")
def test_rasterios_warning_about_its_images_in_memory_never_reaches_the_terminal(tmp_path, run, monkeypatch, recwarn):
    monkeypatch.setattr(Server, "run", lambda _: warnings.warn("no transform", NotGeoreferencedWarning, stacklevel=1))
    assert run("app", write_tiff(tmp_path / "cube.tif", VALUES), "--out", "out", "--no-browser")[0] == 0
    assert NotGeoreferencedWarning not in [warning.category for warning in recwarn]


def fetch(address, path="", body=None, **headers):
    parts = urlsplit(address)
    with closing(HTTPConnection(parts.hostname, parts.port, timeout=60)) as connection:
        connection.request(
            "GET" if body is None else "POST", path if path[:1] == "/" else parts.path + path, body, headers
        )
        return (response := connection.getresponse()), response.read()


@pytest.mark.usefixtures("no_real_map")
def test_only_requests_with_the_secret_and_from_the_apps_own_page_are_answered(tmp_path):
    with Session(CUBE, tmp_path) as session, serving(session) as server:
        address, edit = server.guard.address, json.dumps({"action": "add class", "name": "x"})
        port, secret = urlsplit(address).port, urlsplit(address).path
        for path, headers in [
            ("/", {}),
            ("/scene", {}),
            ("/action", {}),
            (f"{secret[:-2]}/action", {}),
            (f"/x/..{secret}action", {}),
            ("action", {"Host": f"site.example:{port}"}),
            ("action", {"Host": "127.0.0.1"}),
            ("action", {"Origin": "https://site.example"}),
            ("action", {"Origin": "http://127.0.0.1"}),
            ("action", {"Origin": "null"}),
        ]:
            for body in None, edit:
                response, text = fetch(address, path, body, **headers)
                assert response.status == 403
                assert secret.strip("/").encode() not in text
        assert not session.workspace.contents.label_file.legend
        assert json.loads(fetch(address, "action", edit, Origin=f"http://127.0.0.1:{port}")[1])["made"] == 1
        assert "default-src 'none'" in fetch(address, Host=f"localhost:{port}")[0].headers["content-security-policy"]
        assert fetch(address, "action", "{")[0].status == 400
        assert fetch(address, "static/..%2Fserver.py")[0].status == 404
        for path in "report", "download/labels.gpkg", "picture/true/0/1/0", "pixel?row=99&column=0":
            assert "refused" in json.loads(fetch(address, path)[1])
        assert fetch(server.guard.ticket_address)[0].headers["location"] == secret
        assert fetch(server.guard.ticket_address)[0].status == 403


@pytest.mark.usefixtures("no_real_map")
def test_an_edit_that_meets_a_held_file_is_unsaved_and_may_be_sent_again(tmp_path, monkeypatch):
    def send():
        edit = json.dumps({"action": "add class", "name": "maize", "key": "one click"})
        return json.loads(fetch(server.guard.address, "action", edit)[1])

    monkeypatch.setattr("hsimap.io.geopackage._BUSY_SECONDS", 0)
    with Session(CUBE, tmp_path) as session, serving(session) as server:
        with closing(sqlite3.connect(tmp_path / "labels.gpkg")) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            refused = send()
        assert (refused["kind"], refused["state"]["classes"]) == ("unsaved", [])
        assert [send()["made"], send()["made"]] == [1, 1]


NOTE = caution(
    "{file} is odd.",
    "Give {area}, or go to {sample}. Or give {test}.",
    test=Option("test"),
    file=File("/home/ana/plots.gpkg"),
    area=Option("min_area", "9px"),
    sample=Command("sample"),
)
NOTE_ON_THE_PAGE = "plots.gpkg is odd. Give the setting “Minimum area” at 9px, or go to the step Measure."


def fail(*_, **__):
    raise hsimap.InputError(NOTE)


@pytest.mark.usefixtures("cheap_whole_map")
def test_every_note_reaches_the_page_in_the_apps_words(tmp_path, monkeypatch):
    monkeypatch.setattr(session_module, "import_labels", lambda *_: [NOTE])
    with Session(CUBE, tmp_path, hsimap.open_labels(TRUTH, CUBE)) as session:
        assert NOTE_ON_THE_PAGE in fixed_state(session)["notes"]
        assert fixed_state(session)["greeting"] == NOTE_ON_THE_PAGE
        label_fields(session)
        do(session, "draw sample", count=9)
        job_done(session)
        answer(session, 9)
        do(session, "finish")
        job_done(session)
        wait_for(session, lambda now: not now["fitting"] and now["measure"]["isCurrent"])

    live, measurer, finisher = session.live, session.measurer, session.finisher  # their threads have ended
    live.latest = replace(live.latest, labels=replace(live.latest.labels, notes=(NOTE,)))
    live.latest.labels_map.findings = replace(live.latest.labels_map.findings, problem=NOTE)
    areas = replace(measurer.measurement.areas, notes=(NOTE,))
    measurer.measurement = replace(measurer.measurement, areas=areas, problem=NOTE)
    finisher.saved = replace(finisher.saved, cautions=(NOTE,))
    now = state(session, 0)
    assert now["map"]["notes"] == [NOTE_ON_THE_PAGE]
    assert now["map"]["problem"] == NOTE_ON_THE_PAGE
    assert now["measure"]["assessment"]["notes"] == [NOTE_ON_THE_PAGE]
    assert now["measure"]["problem"] == NOTE_ON_THE_PAGE
    assert now["finish"]["cautions"] == [NOTE_ON_THE_PAGE]


def test_a_message_names_only_options_with_which_the_app_can_be_started(run):
    flags = set(re.findall(r"--([a-z-]+)", run("app", "--help")[1]))
    assert {name.replace("_", "-") for name in START_OPTIONS} <= flags
    assert page_words(Message("It is odd. Give {crs}.", crs=Option("crs"))) == "It is odd. Give --crs."
    assert page_words(Message("It is odd. Run {predict}.", predict=Command("predict"))) == "It is odd."


def test_every_error_reaches_the_page_in_the_apps_words(tmp_path, monkeypatch):
    monkeypatch.setattr(PreparedScene, "fit", fail)
    monkeypatch.setattr("hsimap.app.whole_map.classify", fail)
    monkeypatch.setattr("hsimap.app.routes.pixel_facts", fail)
    monkeypatch.setattr("hsimap.app.storage.workspace.read_sample_file", fail)
    (tmp_path / "sample.gpkg").touch()
    with Session(CUBE, tmp_path) as session, serving(session) as server:
        label_fields(session, MIDDLES[:2])
        do(session, "measure")
        now = wait_for(session, lambda now: now["failed"] and not now["fitting"])
        assert now["failed"] == {"job": "measure", "message": NOTE_ON_THE_PAGE}
        assert now["problem"] == NOTE_ON_THE_PAGE
        assert now["measure"]["problem"] == NOTE_ON_THE_PAGE
        _, reply = fetch(server.guard.address, "pixel?row=0&column=0")
        assert json.loads(reply) == {"refused": NOTE_ON_THE_PAGE, "kind": "invalid"}


def test_a_killed_server_has_lost_no_saved_edit_and_leaves_no_lock(tmp_path):
    path, out, saved = write_tiff(tmp_path / "cube.tif", VALUES), tmp_path / "out", []
    command = [sys.executable, "-m", "hsimap", "app", path, "--out", out, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[1]
            with pytest.raises(hsimap.OutputError, match="Another `hsimap app`"):
                Session(CUBE, out)
            fetch(address, "action", json.dumps({"action": "add class", "name": "maize"}))
            with suppress(OSError, HTTPException):
                for row, column in np.ndindex(TRUTH.shape):
                    edit = {"action": "add point", "row": row, "column": column, "class": {"id": 1, "name": "maize"}}
                    if json.loads(fetch(address, "action", json.dumps(edit))[1])["made"] == 5:
                        threading.Timer(0.02, server.kill).start()
                    saved.append([row, column])
        finally:
            server.kill()
    with Session(CUBE, out) as session:
        found = session.workspace.contents.label_file.labels.positions.tolist()
    assert len(saved) >= 5
    assert found[: len(saved)] == saved
    assert len(found) <= len(saved) + 1


@pytest.mark.usefixtures("no_real_map")
def test_a_polygon_is_neither_drawn_nor_moved_onto_nodata(tmp_path):
    values = fields()[0].astype(np.float32)
    values[:, 36:] = np.nan
    with Session(scene(values), tmp_path) as session:
        do(session, "add class", name="maize")
        partly = do(session, "add polygon", 1, rings=square(2, 34, 6))
        for edit in {"action": "add polygon", "rings": square(20, 40, 4)}, {"action": "move label", "label": partly}:
            with pytest.raises(hsimap.InputError, match="no data there"):
                do(session, class_id=1, down=0, across=4, **edit)


@pytest.mark.usefixtures("no_real_map")
def test_the_apps_labels_serve_as_a_reference(tmp_path):
    with Session(scene(), tmp_path) as session:
        count = len(label_fields(session))
    result = hsimap.classify(scene(), tmp_path / "labels.gpkg", "position")
    assert hsimap.assess(result, tmp_path / "labels.gpkg", field="class").answered == count
