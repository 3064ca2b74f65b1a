"""The app's steps without a browser: each action means what was on the screen, and each step can be put right."""

import errno
import json
import shutil
from base64 import b64encode
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pyogrio
import pytest
from apps import (
    MIDDLES,
    NAMES,
    TRUTH,
    add_points,
    answer,
    districts,
    do,
    draw_sample,
    finish,
    job_done,
    judged,
    label_fields,
    on_screen,
    reply_to,
    saved_pixels,
    scene,
    square,
    wait_for,
)
from apps import cheap_whole_map as cheap_whole_map
from apps import no_real_map as no_real_map
from factories import fields, fill_in
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap.app import overview, whole_map
from hsimap.app.fitted_map import as_it_is_now
from hsimap.app.refusals import ChoiceError, QuestionError, refusal
from hsimap.app.session import Session
from hsimap.app.settings import StartOptions
from hsimap.app.state import fixed_state, state
from hsimap.app.storage.class_editor import StaleError
from hsimap.app.storage.record_file import MapSettings, MergedClass, ZoneFile, read_record
from hsimap.workflows.exporting.printed_map import Content

CUBE = scene()
NOISY = scene(fields(noise=3)[0])
STORED = Path(__file__).parent / "stored"
RELEASE = STORED / "releases" / "0.2.0"


@pytest.fixture
def session(tmp_path):
    with Session(CUBE, tmp_path) as opened:
        label_fields(opened)
        yield opened


def answers(session):
    return [point["answer"] for point in state(session, 0)["points"]]


def pixel(place):
    return {"row": place.row, "column": place.column}


def upload(name, content):
    return [{"name": name, "data": b64encode(content).decode()}]


def crops(session):
    return [{"name": "crops", "classes": [on_screen(session, 1), on_screen(session, 3)]}]


@pytest.mark.usefixtures("no_real_map")
def test_an_action_on_a_class_that_has_changed_is_stale_and_a_repeated_one_acts_once(session):
    seen = on_screen(session, 1)
    do(session, "change class", 1, name="zea")
    before = session.workspace.contents
    for action, values in [
        ("add point", {"row": 1, "column": 1}),
        ("change class", {"colour": "#123456"}),
        ("delete class", {}),
        ("merge classes", {"into": 2}),
        ("change settings", {"merges": [{"name": "crops", "classes": [seen, on_screen(session, 3)]}]}),
    ]:
        with pytest.raises(StaleError, match="zea") as refused:
            do(session, action, **values, **{"class": seen})
        assert refusal(refused.value)["kind"] == "stale"
    assert session.workspace.contents is before

    made = [do(session, "add polygon", 2, rings=square(0, 0, 3), key="one click") for _ in range(2)]
    assert made[0] == made[1]
    assert len(state(session, 0)["labels"]) == len(MIDDLES) + 1


def test_improve_asks_the_same_place_until_it_is_answered_and_again_after_an_undo(session):
    add_points(session, [(row + 3, column + 3) for row, column in MIDDLES])
    judged(session)
    place = session.improver.next_place()
    do(session, "add polygon", 1, rings=square(0, 0, 3))
    judged(session)
    assert session.improver.next_place() == place
    with pytest.raises(StaleError):
        do(session, "answer place", 1, row=place.row, column=place.column + 1)

    wrong_class = int(TRUTH[place.row, place.column] % 3 + 1)
    do(session, "answer place", wrong_class, **pixel(place))
    with pytest.raises(StaleError):
        do(session, "answer place", wrong_class, **pixel(place))
    progress = judged(session)["improve"]
    assert progress["answers"] == 1
    assert progress["changed"] > 0
    do(session, "skip place", **pixel(session.improver.next_place()))
    assert state(session, 0)["improve"]["answers"] == 1

    later = do(session, "add point", 2, row=35, column=20)
    do(session, "undo", step="improve")
    undone = reply_to(session, "undo", step="improve")["place"]
    now = judged(session)
    assert (undone["row"], undone["column"]) == (place.row, place.column)
    assert session.improver.next_place() == place
    assert now["improve"]["answers"] == 0
    assert now["history"]["improve"]["undo"] is None
    assert later in [label["id"] for label in now["labels"]]


def test_the_most_doubtful_labels_are_offered_until_they_are_reviewed(session):
    def review(place, class_id):
        values = {"labels": list(place["labels"]), "labelled": on_screen(session, place["labelled"])}
        do(session, "review label", class_id, row=place["row"], column=place["column"], **values)

    add_points(session, [(row + 3, column + 3) for row, column in MIDDLES])
    slip = do(session, "add point", 1, row=2, column=14)
    now = judged(session)
    first, *others = now["improve"]["check"]["doubtful"]
    assert (first["labels"], first["labelled"], first["resembles"]) == ((slip,), 1, "water")
    assert len(others) == 2
    assert "water" in now["map"]["legend"][0]["facts"]

    review(first, 1)
    assert first not in judged(session)["improve"]["check"]["doubtful"]
    assert reply_to(session, "undo", step="improve")["place"] == first
    assert judged(session)["improve"]["check"]["doubtful"][0] == first
    review(first, 2)
    assert saved_pixels(session)[2, 14] == "water"
    with pytest.raises(StaleError):
        review(first, 3)


def test_the_page_is_told_when_no_label_can_be_judged_and_what_the_pictures_show(tmp_path):
    with Session(CUBE, tmp_path) as session:
        label_fields(session, MIDDLES[:2])
        check = judged(session)["improve"]["check"]
        facts = fixed_state(session)
    assert check["doubtful"] == []
    assert check["text"] == hsimap.report.text.NOTHING_TO_JUDGE
    assert facts["valueUnit"] == "stored value"
    assert " nm" in facts["pictures"][1]["about"]


@pytest.mark.usefixtures("no_real_map")
def test_any_answer_can_be_changed_by_itself_also_after_a_restart(tmp_path):
    with Session(CUBE, tmp_path) as session:
        label_fields(session)
        draw_sample(session, 30)
        order = [point["id"] for point in state(session, 0)["points"]]
        answer(session, 8)
        given = answers(session)
        assert [bool(name) for name in given] == [True] * 8 + [False] * 22
        assert state(session, 0)["measure"]["next"]["id"] == order[8]
        do(session, "undo", step="label")
        assert answers(session) == given

    with Session(CUBE, tmp_path) as session:
        sand = do(session, "add class", name="sand")
        for _ in range(2):
            do(session, "answer point", sand, point=order[1])
        do(session, "answer point", point=order[2])
        do(session, "answer point", point=order[3], answer=None)
        assert answers(session) == [given[0], "sand", "?", None, *given[4:]]
        assert [point["id"] for point in state(session, 0)["points"]] == order
        with pytest.raises(StaleError):
            do(session, "answer point", 1, point=order[0], row=99)
        assert [reply_to(session, "undo", step="measure")["point"] for _ in range(3)] == order[3:0:-1]
        assert answers(session) == given
        assert state(session, 0)["history"]["measure"]["undo"] is None


@pytest.mark.usefixtures("no_real_map")
def test_a_sample_can_be_extended_discarded_and_restored_and_the_client_hears_of_one_that_gave_figures(session):
    def places():
        return [(point["row"], point["column"]) for point in state(session, 0)["points"]]

    def discard(**values):
        do(session, "discard sample", sample=state(session, 0)["measure"]["id"], **values)

    with pytest.raises(QuestionError, match="18,000"):
        do(session, "draw sample", count=18000)
    draw_sample(session, 20)
    unanswered = places()
    discard()
    draw_sample(session, 20)
    drawn = places()
    assert len(set(drawn) & set(unanswered)) < 3
    assert not state(session, 0)["measure"]["discardedText"]

    answer(session, 20)
    given = answers(session)
    name = state(session, 0)["measure"]["id"]
    for _ in range(2):
        do(session, "extend sample", sample=name, count=30)
        job_done(session)
    assert places()[:20] == drawn
    assert answers(session) == given + [None] * 10

    with pytest.raises(QuestionError, match="20 answers"):
        discard()
    discard(confirmed=True)
    with pytest.raises(StaleError):
        do(session, "extend sample", sample=name, count=40)
    discarded = state(session, 0)["measure"]["discarded"]
    assert [(entry["points"], entry["answered"]) for entry in discarded] == [(20, 0), (30, 20)]
    draw_sample(session, 9)
    answer(session, 9)
    assert any("1 random sample was" in text for text in finish(session)["cautions"])
    assert "1 random sample was" in (session.workspace.folder / "report.html").read_text("utf-8")

    discard(confirmed=True)
    do(session, "restore sample", name=discarded[1]["name"])
    assert answers(session) == given + [None] * 10
    assert "1 random sample was" in state(session, 0)["measure"]["discardedText"]


@pytest.mark.parametrize("most_pixels", [10_000, 500])
def test_the_live_map_has_the_minimum_area_the_merged_classes_and_the_study_area(tmp_path, monkeypatch, most_pixels):
    monkeypatch.setattr(overview, "_MOST_PIXELS", most_pixels)
    with Session(NOISY, tmp_path) as session:
        label_fields(session)
        do(session, "add polygon", 2, rings=square(6, 28, 3))  # a small patch amid another class
        judged(session)
        unmerged = session.live.latest.map.classifier.merge
        do(session, "change settings", merges=crops(session))
        until_the_fit = [as_it_is_now(entry, unmerged, session.workspace.contents).name for entry in unmerged.legend]
        assert until_the_fit == NAMES
        do(session, "set area", files=upload("farm.geojson", districts(right=42)))
        judged(session)
        uncleaned = session.live.latest.map.window(NOISY.grid.window).ids
        do(session, "change settings", minArea="40 px")
        do(session, "change class", 1, name="zea")
        legend = judged(session)["map"]["legend"]
        fitted = session.live.latest.map
        finish(session)
    result = hsimap.open_result(tmp_path)
    assert [(entry["id"], entry["name"], entry["members"]) for entry in legend] == [
        (1, "crops", [1, 3]),
        (2, "water", [2]),
    ]
    assert result.merged == {"crops": ["zea", "wheat"]}
    assert (result.map != uncleaned).any()
    assert_array_equal(fitted.window(hsimap.Window(5, 7, 20, 45)).ids, result.map[5:20, 7:45])
    if most_pixels > result.map.size:
        assert_array_equal(fitted.lattice().ids, result.map)
        assert_allclose(fitted.lattice().confidence, result.confidence, atol=2)


@pytest.mark.usefixtures("no_real_map")
def test_the_settings_and_the_downloads_last_and_the_archive_has_all_that_the_client_gets(tmp_path):
    options = StartOptions(title="From the command", min_area="4px")
    with Session(CUBE, tmp_path, options=options) as session:
        label_fields(session)
        files = upload("districts.geojson", districts())
        with pytest.raises(ChoiceError) as asked:
            do(session, "set zones", files=files)
        assert asked.value.choices == ["name", "code"]
        with pytest.raises(hsimap.InputError):
            do(session, "change settings", title="Lost", minArea="huge")
        assert state(session, 0)["settings"]["title"] == "From the command"
        do(session, "set zones", files=files, field="name")
        do(session, "change settings", title="The farm")
        draw_sample(session, 20)
        answer(session, 12)
        finish(session)
        before = state(session, 0)

    with Session(CUBE, tmp_path, options=options) as session:
        now = state(session, 0)
        assert any("title=" in note for note in session.notes)
        archive = ZipFile(BytesIO(session.finisher.download(now["finish"]["downloads"][0]["name"])))
        do(session, "change settings", title="Another")
        assert not state(session, 0)["finish"]["isCurrent"]
    assert now["settings"] == before["settings"]
    assert now["settings"]["zones"] == {"name": "districts.geojson", "field": "name", "count": 2}
    assert now["finish"] == before["finish"]
    assert now["finish"]["isCurrent"]
    assert not any("Skipped" in note for note in hsimap.open_result(tmp_path).notes)

    archive.extractall(tmp_path / "client")
    assert {"report.html", "map.pdf", "map.tif", "polygons.gpkg", "areas.csv", "zones.csv"} < set(archive.namelist())
    for name in "report.html", "areas.csv", "zones.csv", "map.tif":
        assert archive.read(name) == (tmp_path / name).read_bytes()
    assert b"North" in archive.read("zones.csv")
    assert b"The farm" in archive.read("map.pdf")
    assert pyogrio.read_info(tmp_path / "client" / "polygons.gpkg", layer="polygons")["features"] > 2
    assert [entry.name for entry in hsimap.open_result(tmp_path / "client" / "map.tif").classes][1] == "water"

    with Session(CUBE, tmp_path, options=StartOptions(min_area="0")) as session:
        settings = state(session, 0)["settings"]
    assert (settings["title"], settings["minArea"]) == ("Another", "")


@pytest.mark.usefixtures("no_real_map")
def test_finish_says_what_is_missing_adds_up_and_is_all_or_nothing(session, monkeypatch):
    folder = session.workspace.folder
    draw_sample(session, 24)
    do(session, "set learning", learns=False)
    answer(session, 5)
    assert "5 answers" in state(session, 0)["finish"]["missing"][0]
    too_few = finish(session)
    assert any("5 answers" in text for text in too_few["cautions"])
    assert "areas.csv" not in [entry["name"] for entry in too_few["downloads"]]
    assert not (folder / "areas.csv").exists()

    # One class is only in the answers, one has lost its labels, and one was labelled after the answers were given.
    answer(session, 16)
    answer(session, 3, np.full_like(TRUTH, do(session, "add class", name="sand")))
    do(session, "relabel", do(session, "add class", name="reed"), labels=[label["id"] for label in wheat(session)])
    cautions = finish(session)["cautions"]
    assert any("reed" in text for text in cautions)
    assert any("sand" in text for text in cautions)
    result = hsimap.open_result(folder)
    printed = {row.name: row.figures for row in Content.of(result).legend.rows if row.figures}
    assert printed.keys() == {"maize", "water", "wheat (not mapped)", "reed", "sand", "Total"}
    total = printed.pop("Total")
    for column in 0, 1:  # as mapped, and corrected
        assert sum(float(figures[column]) for figures in printed.values()) == pytest.approx(float(total[column]), abs=2)
    assert float(printed["reed"][0]) == pytest.approx(result.classes[-1].mapped_ha, abs=0.1)

    before = {path: path.read_bytes() for path in folder.glob("*") if path.suffix != ".gpkg"}
    monkeypatch.setattr(whole_map, "assess", lambda *_, **__: hsimap.open_result("nowhere"))
    do(session, "add point", 1, row=0, column=1)
    do(session, "finish")
    now = wait_for(session, lambda now: now["failed"])
    assert {path: path.read_bytes() for path in before} == before
    assert now["finish"]["cautions"] == cautions


@pytest.mark.usefixtures("no_real_map")
def test_a_failure_in_the_middle_of_writing_leaves_the_earlier_result_whole(session, monkeypatch):
    def files():
        return {path: path.is_file() and path.read_bytes() for path in folder.parent.glob(f"{folder.name}*/**/*")}

    def full_disk(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    def move_all_but_the_report(source, target):
        """The report arrives last, when all other files have been replaced."""
        is_arriving = source.parent.name.startswith("new-") and target.name == "report.json"
        return full_disk() if is_arriving else move(source, target)

    folder, move = session.workspace.folder, Path.replace
    earlier = finish(session)
    do(session, "add polygon", 2, rings=square(0, 0, 5))
    before = files()
    for name, failing in [
        ("hsimap.results.store._write_page_and_sources", full_disk),
        ("hsimap.results.store.write_map", lambda *_: 1 / 0),
        ("pathlib.Path.replace", move_all_but_the_report),
    ]:
        with monkeypatch.context() as patch:
            patch.setattr(name, failing)
            do(session, "finish")
            now = wait_for(session, lambda now: not now["job"])
        assert now["failed"]["job"] == "finish"
        assert now["finish"] == earlier | {"isCurrent": False}
        assert files() == before
    assert finish(session)["isCurrent"]
    assert files() != before


def wheat(session):
    return [label for label in state(session, 0)["labels"] if label["class"] == 3]


@pytest.mark.parametrize(("left_out", "skipped"), [(range(0), None), (range(1, 60, 4), "Skipped 15 of ")])
def test_points_that_were_never_reached_are_not_skipped(tmp_path, left_out, skipped):
    result = hsimap.classify(CUBE, TRUTH, "position")
    path = hsimap.sample(result, 180).save(tmp_path / "sample.gpkg")
    is_answered = (row < 100 and row not in left_out for row in range(180))
    fill_in(path, "reference", lambda *at: TRUTH[at] if next(is_answered) else None)
    notes = hsimap.assess(result, path).notes
    assert any("80 of the 180" in note and note.level == "note" for note in notes)
    assert [note[: len(skipped or "")] for note in notes if "Skipped" in note] == ([skipped] if skipped else [])


def test_settings_of_format_1_open_whole():
    record = read_record(STORED / "4")
    assert record.settings == MapSettings(
        title="Süd",
        min_area="0.5 ha",
        merges=(MergedClass("crops", (1, 3)),),
        area="inputs/0123abcd/farm.gpkg",
        zones=ZoneFile("inputs/4567abcd/districts.shp", "name", 2),
    )
    assert record.samples == {"first": True, "second": False}


@pytest.mark.usefixtures("no_real_map")
def test_a_folder_of_0_2_resumes_with_its_labels_answers_result_and_title(tmp_path):
    folder = shutil.copytree(RELEASE / "app", tmp_path / "app", copy_function=shutil.copyfile)
    report = json.loads((folder / "report.json").read_bytes())
    (folder / "report.json").write_text(json.dumps(report | {"title": "The farm"}))
    references = pyogrio.raw.read(folder / "sample.gpkg", layer="sample", columns=["reference"])[3][0]
    label_count = pyogrio.read_info(folder / "labels.gpkg", layer="labels")["features"]
    with Session(hsimap.open_cube(RELEASE / "field data" / "scene.tif"), folder) as session:
        now = state(session, 0)
        assert session.finisher.download("areas.csv")
    assert len(now["labels"]) == label_count
    assert sorted(point["answer"] or "" for point in now["points"]) == sorted(name or "" for name in references)
    assert now["settings"]["title"] == "The farm"
    assert "Measured" in now["finish"]["summary"]
