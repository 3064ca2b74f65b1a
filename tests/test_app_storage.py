"""What the app keeps on disk: it is what `classify` reads, and no accident or other program loses any of it."""

import os
import shutil
import sqlite3
import sys
from ast import literal_eval
from contextlib import closing, contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from apps import (
    MIDDLES,
    NAMES,
    TRUTH,
    VALUES,
    answer,
    do,
    draw_sample,
    job_done,
    label_fields,
    named_pixels,
    saved_pixels,
    scene,
    square,
)
from apps import cheap_whole_map as cheap_whole_map
from apps import no_real_map as no_real_map
from factories import NORTH_UP, on_map, squares, write_field_polygons, write_tiff, write_vector
from numpy.testing import assert_array_equal

import hsimap
from hsimap.app.session import Session
from hsimap.app.state import state
from hsimap.app.storage import transactions
from hsimap.core.messages import Command, File, Option
from hsimap.io import geopackage
from hsimap.io.styles import vector_style

CUBE = scene()
pytestmark = pytest.mark.usefixtures("no_real_map")


@pytest.fixture
def session(tmp_path):
    with Session(CUBE, tmp_path / "out") as session:
        yield session


GIS = """
import sqlite3, sys
database = sqlite3.connect(sys.argv[1], isolation_level=None)
for statement in sys.stdin:
    print(database.execute(statement).fetchall(), flush=True)
"""


@contextmanager
def in_a_gis(path):
    """Runs SQL in another program, which has the file open as QGIS does: with a write-ahead log."""
    with Popen([sys.executable, "-c", GIS, path], stdin=PIPE, stdout=PIPE, text=True) as program:

        def execute(statement):
            print(statement, file=program.stdin, flush=True)
            return literal_eval(program.stdout.readline())

        execute("PRAGMA journal_mode = WAL")
        yield execute


def legend_of(session):
    return [(entry.id, entry.name, entry.colour) for entry in session.workspace.contents.label_file.legend]


def same_groups(one, other):
    return np.array_equal(*(np.equal.outer(labels.groups, labels.groups) for labels in (one, other)))


@pytest.mark.parametrize(
    ("transform", "crs"),
    [(NORTH_UP, "EPSG:32633"), (Affine(1e-4, 3e-5, 13, 2e-5, -2e-4, 52), "EPSG:4326"), (NORTH_UP, None), (None, None)],
)
def test_each_kind_of_label_is_read_again_on_its_own_pixels(tmp_path, transform, crs):
    with Session(scene(transform=transform, crs=crs), tmp_path) as session:
        label_fields(session, [])
        do(session, "add polygon", 1, rings=[[[-5, -9], [3, -9], [3, 1], [-5, 1]]])
        assert saved_pixels(session) == {(0, column): "maize" for column in range(3)}
        do(session, "add point", 2, row=35, column=47)
        do(session, "add polygon", 3, rings=square(13, 1, 2))
        do(session, "grow field", 3, row=14, column=3, tolerance=1.2)
        grown = {(row, column): "wheat" for row in range(12, 24) for column in range(12)}
        assert saved_pixels(session) == {(0, column): "maize" for column in range(3)} | {(35, 47): "water"} | grown


def test_classes_keep_their_ids_and_colours_through_every_change_and_undo_restores_each(session):
    label_fields(session)
    path, states = session.workspace.labels_path, [(legend_of(session), saved_pixels(session))]
    for action, class_id, values in [
        ("change class", 1, {"name": "zea", "colour": "#123456"}),
        ("relabel", 3, {"labels": [1, 2]}),
        ("move label", None, {"label": 3, "down": 2, "across": -1}),
        ("delete label", None, {"labels": [4, 5]}),
        ("merge classes", 2, {"into": 3}),
        ("delete class", 3, {}),
    ]:
        do(session, action, class_id, **values)
        states.append((legend_of(session), saved_pixels(session)))
        assert states[-1] != states[-2]
        read = hsimap.open_labels(path, CUBE).legend
        assert [(entry.id, entry.name, entry.colour) for entry in read] == legend_of(session)
        assert {style.name: style.colour for style in vector_style(path, "labels", "class")[0].values()} == {
            entry.name: entry.colour for entry in read
        }
    assert legend_of(session) == [(1, "zea", "#123456")]
    for action, expected in [
        *(("undo", step) for step in states[-2::-1]),
        *(("redo", step) for step in states[1:]),
    ]:
        do(session, action)
        assert (legend_of(session), saved_pixels(session)) == expected


@pytest.mark.parametrize(
    ("action", "values", "message"),
    [
        ("add class", {"name": " Maize. "}, "There is a class 'maize' already"),
        ("add class", {"name": "?"}, "Give the class a name"),
        ("add class", {"name": "x" * 81}, "up to 80 letters"),
        ("change class", {"name": "x", "colour": "red"}, "is no colour"),
        ("add point", {"row": 36, "column": 0}, "outside the image"),
        ("add point", {"row": 0, "column": 0}, "no data there"),
        ("add point", {"row": "a", "column": 0}, "no usable numbers"),
        ("add polygon", {"rings": [[[0, 0], [1, 1]]]}, "three corners"),
        ("add polygon", {"rings": square(50, 50, 3)}, "covers none of the image"),
        ("add polygon", {"rings": [[[3, 3], [9, 3], [9, 3.2]]]}, "no pixel's centre"),
        ("relabel", {"labels": [1, 99]}, "no longer exists"),
        ("merge classes", {"into": 9}, "no longer exists"),
        ("redo", {}, "nothing to redo"),
    ],
)
def test_a_refused_edit_changes_nothing(tmp_path, action, values, message):
    gappy = VALUES.copy()
    gappy[0, 0] = np.nan
    with Session(scene(gappy), tmp_path) as session:
        label_fields(session, MIDDLES[:1])
        before = session.workspace.labels_path.read_bytes()
        with pytest.raises(hsimap.InputError, match=message):
            do(session, action, 2, **values)
        assert session.workspace.labels_path.read_bytes() == before


def given_labels(kind, folder):
    if kind == "raster":
        ids = 10 * squares(TRUTH)
        ids[0, 0] = ids[1, 1] = ids[20, 0] = 20
        return hsimap.open_labels(write_tiff(folder / "x.tif", ids.astype(np.uint8)), CUBE)
    shapes = [
        shapely.Polygon([(1, 1), (9.3, 2), (4, 8.7)]),
        shapely.box(14, 2, 22, 5),
        shapely.box(17, 0, 19, 9),
        shapely.Point(30.2, 20.7),
        shapely.LineString([(2, 30), (12, 34)]),
        shapely.MultiPolygon([shapely.box(40, 2, 42, 4), shapely.box(44, 30, 46, 32)]),
    ]
    columns = {"crop": ["a", "b", "c", "a", "b", "c"], "plot": ["x", "", "", "x", "", ""]}
    path = write_vector(folder / "x.gpkg", [on_map(shape) for shape in shapes], **columns)
    if kind == "radius":
        return hsimap.open_labels(path, CUBE, "crop", point_radius=70, group_field="plot")
    hard = write_vector(
        folder / "hard.gpkg", [on_map(shapely.Point(40.5, 20.5))], crop=["a"], suggested=[1], mapped=["b"], why=["x"]
    )
    return hsimap.join_labels([hsimap.open_labels(file, CUBE, "crop") for file in (path, hard)])


@pytest.mark.parametrize("kind", ["raster", "shapes", "radius"])
def test_the_users_labels_are_taken_in_as_classify_reads_them(tmp_path, kind):
    given = given_labels(kind, tmp_path)
    with Session(CUBE, tmp_path / "out", given) as session:
        saved = hsimap.open_labels(session.workspace.labels_path, CUBE)
        corners = shapely.get_num_coordinates(session.workspace.contents.label_file.shapes)
    assert named_pixels(saved) == named_pixels(given)
    assert same_groups(saved, given)
    assert_array_equal(saved.is_suggested, given.is_suggested)
    assert [(entry.id, entry.colour) for entry in saved.legend] == [(entry.id, entry.colour) for entry in given.legend]
    assert kind == "raster" or 4 in corners  # the triangle is still one


def test_the_users_file_is_never_changed_and_no_label_of_it_is_taken_twice(tmp_path):
    path = write_field_polygons(tmp_path / "mine.gpkg", TRUTH)
    before = path.read_bytes()
    with Session(CUBE, tmp_path, hsimap.open_labels(path, CUBE, "crop")) as session:
        do(session, "delete label", labels=[1])
        do(session, "change class", 2, name="lake", colour="#0000ff")
        edited = saved_pixels(session)
    assert path.read_bytes() == before
    for source in path, shutil.copy(path, tmp_path / "moved.gpkg"), tmp_path / "labels.gpkg":
        with Session(
            CUBE, tmp_path, hsimap.open_labels(source, CUBE, "class" if "labels" in source.name else "crop")
        ) as session:
            assert saved_pixels(session) == edited
            assert not session.notes
    shapes = [on_map(shapely.Point(0.5, 0.5)), on_map(shapely.box(16, 5, 20, 8))]
    more = write_vector(tmp_path / "more.gpkg", shapes, crop=["wheat", "maize"])
    with Session(CUBE, tmp_path, hsimap.open_labels(more, CUBE, "crop")) as session:
        assert saved_pixels(session) == edited | {(0, 0): "wheat"}
        left_out = session.notes[1]
        assert "Left out 1 new" in left_out
        assert [file.words_for("app") for file in left_out.values()] == ["more.gpkg", "labels.gpkg"]


def test_a_folder_with_other_labels_or_of_another_scene_is_refused_and_left_alone(tmp_path):
    before = write_field_polygons(tmp_path / "labels.gpkg", TRUTH).read_bytes()
    with pytest.raises(hsimap.InputError, match="was not made by") as refusal:
        Session(CUBE, tmp_path)
    assert list(refusal.value.message.values()) == [File(tmp_path / "labels.gpkg"), Command("app"), Option("out")]
    assert (tmp_path / "labels.gpkg").read_bytes() == before
    Session(CUBE, tmp_path / "out").close()
    with pytest.raises(hsimap.InputError, match="another size or place"):
        Session(scene(VALUES[1:]), tmp_path / "out")
    with Session(CUBE, tmp_path / "out"), pytest.raises(hsimap.OutputError, match="Another `hsimap app` is working"):
        Session(CUBE, tmp_path / "out")


def test_what_a_gis_changes_meanwhile_is_taken_in_and_kept(session):
    label_fields(session)
    path = session.workspace.labels_path
    write_vector(path, [on_map(shapely.Point(1, 1))], layer="roads", kind=["track"])
    with in_a_gis(path) as gis:
        gis("ALTER TABLE labels ADD COLUMN remark TEXT")
        gis("UPDATE labels SET class = 'Rye', remark = 'seen in May' WHERE fid = 1")
        gis("UPDATE labels SET class = NULL WHERE fid = 2")
        gis("UPDATE layer_styles SET styleQML = '<mine/>', description = 'Monday'")
        do(session, "delete label", labels=[1])
        assert [name for _, name, _ in legend_of(session)] == [*NAMES, "Rye"]
        assert session.workspace.outside_edits == 1
        do(session, "undo")
        with pytest.raises(hsimap.InputError, match="nothing to undo"):
            do(session, "undo")
        assert gis("SELECT class, remark FROM labels WHERE fid = 1") == [("Rye", "seen in May")]
        assert gis("SELECT styleQML FROM layer_styles") == [("<mine/>",)]
        gis("BEGIN IMMEDIATE")
        with (
            pytest.MonkeyPatch.context() as patch,
            pytest.raises(transactions.BusyError),
        ):
            patch.setattr(geopackage, "_BUSY_SECONDS", 0)
            do(session, "add point", 1, row=1, column=1)
    assert len(hsimap.open_labels(path, CUBE, layer="labels")) == len(MIDDLES) - 1
    assert pyogrio.read_info(path, layer="roads")["features"] == 1


def test_labels_that_a_gis_saves_during_an_answer_are_taken_in(session, monkeypatch):
    label_fields(session)
    draw_sample(session, 12)
    connect = transactions.connect

    def after_another_program(path):
        with closing(connect(path)) as other:
            other.execute("INSERT INTO labels (geom, class) SELECT geom, 'rye' FROM labels LIMIT 1")
            other.execute("UPDATE gpkg_ogr_contents SET feature_count = 7 WHERE table_name = 'labels'")
        return connect(path)

    monkeypatch.setattr(transactions, "connect", after_another_program)
    answer(session, 1)
    assert len(session.workspace.contents.label_file.ids) == len(MIDDLES) + 1


def test_a_file_whose_log_was_just_written_is_read_again(tmp_path):
    log = tmp_path / "x.gpkg-wal"
    log.write_bytes(b"a commit")
    assert transactions.file_stamp(tmp_path / "x.gpkg") != transactions.file_stamp(tmp_path / "x.gpkg")
    os.utime(log, (0, 0))
    assert transactions.file_stamp(tmp_path / "x.gpkg") == transactions.file_stamp(tmp_path / "x.gpkg")


def test_a_full_disk_refuses_the_edit_and_loses_nothing(session, monkeypatch):
    label_fields(session)
    before, connect = saved_pixels(session), transactions.connect

    def without_room(path):
        (database := connect(path)).execute("PRAGMA max_page_count = 1")
        return database

    ring = shapely.get_coordinates(shapely.Point(12, 12).buffer(4, quad_segs=2000)).tolist()
    with monkeypatch.context() as patch, pytest.raises(hsimap.OutputError, match=r"disk is full\. Free some space"):
        patch.setattr(transactions, "connect", without_room)
        do(session, "add polygon", 1, rings=[ring])
    assert saved_pixels(session) == before
    assert session.workspace.history.undo_title("label") == "add point"
    do(session, "add polygon", 1, rings=[ring])
    assert len(saved_pixels(session)) > len(before)


def test_an_edit_that_was_cut_off_half_written_is_rolled_back(session, tmp_path):
    label_fields(session)
    with closing(sqlite3.connect(session.workspace.labels_path)) as database:
        database.execute("PRAGMA cache_size = 1")
        database.execute("UPDATE labels SET class = hex(randomblob(50000))")
        shutil.copytree(session.workspace.folder, tmp_path / "killed")
    assert (tmp_path / "killed" / "labels.gpkg-journal").exists()
    with Session(CUBE, tmp_path / "killed") as resumed:
        assert saved_pixels(resumed) == saved_pixels(session)


def test_no_later_label_covers_the_sample_and_its_answers_follow_their_classes(session):
    label_fields(session)
    do(session, "add polygon", 1, rings=square(0, 0, 12))
    before = saved_pixels(session)
    do(session, "draw sample", count=60)
    job_done(session)
    sample = session.workspace.contents.sample
    points = set(map(tuple, sample.positions.tolist()))
    assert saved_pixels(session) == before
    assert points & before.keys()
    do(session, "add polygon", 2, rings=square(0, 12, 12))
    field = {(row, column) for row in range(12) for column in range(12, 24)}
    assert points & field
    assert saved_pixels(session).keys() - before.keys() == field - points - before.keys()
    row, column = min(points - before.keys())
    with pytest.raises(hsimap.InputError, match="in the random sample"):
        do(session, "add point", 1, row=row, column=column)

    for point, class_id in zip(sample.ids.tolist(), [1, 2, 3, None], strict=False):
        do(session, "answer point", class_id, point=point)
    for action, class_id, values, answers in [
        ("change class", 1, {"name": "zea", "colour": "#123456"}, ["zea", "water", "wheat"]),
        ("merge classes", 3, {"into": 1}, ["zea", "water", "zea"]),
        ("undo", None, {}, ["zea", "water", "wheat"]),
        ("delete class", 3, {}, ["zea", "water", "wheat (not mapped)"]),
        ("add class", None, {"name": "wheat"}, ["zea", "water", "wheat"]),
    ]:
        do(session, action, class_id, **values)
        assert session.workspace.contents.sample.answers[:5].tolist() == [*answers, "?", ""]

    session.workspace.sample_path.unlink()
    session.workspace.refresh()
    assert saved_pixels(session).keys() >= field


def counted_answers(session):
    return [name for name in session.workspace.contents.counted.answers if name]


def test_answers_count_in_batches_whatever_is_undone_and_after_a_restart(tmp_path):
    with Session(CUBE, tmp_path) as session:
        label_fields(session)
        draw_sample(session, 32)
        counts = []
        for _ in range(20):
            assert state(session, 0)["measure"]["lacking"] == 10 - len(counts) % 10
            answer(session, 1)
            counts.append(len(counted_answers(session)))
        assert counts == [0] * 9 + [10] * 10 + [20]

        batch = session.workspace.contents.counted
        for action in "undo", "redo", "undo":
            do(session, action, step="measure")
            assert session.workspace.contents.counted is batch
        do(session, "add class", name="sand")
        answer(session, 1, np.full_like(TRUTH, 4))
        do(session, "set learning", learns=False)
        assert session.workspace.contents.counted is batch
        answer(session, 1)
        ids = session.workspace.contents.sample.ids

    with Session(CUBE, tmp_path) as session:
        assert ids[session.workspace.contents.counted.has_class].tolist() == ids[batch.has_class].tolist()
        answer(session, 10)
        assert len(counted_answers(session)) == 20  # the last two points would be a batch by themselves
        answer(session, 1)
        complete = session.workspace.contents.counted
        assert len(counted_answers(session)) == 32
        do(session, "undo", step="measure")
        answer(session, 1, np.full_like(TRUTH, 4))
        assert session.workspace.contents.counted is complete
        do(session, "finish")
        job_done(session)
        assert counted_answers(session).count("sand") == 2


def test_points_that_cannot_be_told_fill_no_batch(session):
    label_fields(session)
    draw_sample(session, 30)
    for point in session.workspace.contents.sample.ids[:9].tolist():
        do(session, "answer point", point=point)
    answer(session, 9)
    assert not counted_answers(session)


def test_counted_answers_follow_their_classes_and_the_others_go_on_waiting(session):
    label_fields(session)
    draw_sample(session, 30)
    answer(session, 13)
    before = counted_answers(session)
    do(session, "change class", 1, name="zea", colour="#123456")
    do(session, "merge classes", 3, into=2)
    assert counted_answers(session) == ["zea" if name == "maize" else "water" for name in before]
    do(session, "undo")
    do(session, "undo")
    assert counted_answers(session) == before
    assert len(before) == 10


def test_the_choice_to_learn_is_kept_with_its_own_sample(tmp_path):
    def learns():
        with Session(CUBE, tmp_path) as session:
            return state(session, 0)["measure"]["learns"]

    with Session(CUBE, tmp_path) as session:
        label_fields(session)
        with pytest.raises(hsimap.InputError, match="no sample yet"):
            do(session, "set learning", learns=True)
        draw_sample(session, 12)
    assert learns()
    assert "hsimap_learning" not in pyogrio.list_layers(tmp_path / "sample.gpkg")
    for choice in False, True:
        with Session(CUBE, tmp_path) as session:
            do(session, "set learning", learns=choice)
            assert not session.workspace.history.undo_title("label")
        assert learns() is choice
    hsimap.sample(hsimap.classify(CUBE, tmp_path / "labels.gpkg"), 12).save(tmp_path / "sample.gpkg", overwrite=True)
    assert not learns()


def test_a_sample_that_0_2_began_is_independent_until_it_is_switched(tmp_path):
    release = Path(__file__).parent / "stored" / "releases" / "0.2.0"
    folder = shutil.copytree(release / "app", tmp_path / "app", copy_function=shutil.copyfile)
    before = (folder / "sample.gpkg").read_bytes()
    with Session(hsimap.open_cube(release / "field data" / "scene.tif"), folder) as session:
        for basis in "test labels", "held-out sample":
            do(session, "finish")
            job_done(session)
            assert hsimap.open_result(folder).accuracy.basis == basis
            assert ((folder / "sample.gpkg").read_bytes() == before) == (basis == "test labels")
            do(session, "set learning", learns=True)


def test_labels_of_format_1_open_with_all_that_they_hold(tmp_path):
    shutil.copy(Path(__file__).parent / "stored" / "2" / "labels.gpkg", tmp_path)
    labels = hsimap.open_labels(tmp_path / "labels.gpkg", CUBE)
    assert [(entry.id, entry.name, entry.colour) for entry in labels.legend] == [
        (2, "water", "#0072b2"),
        (3, "wheat", "#56b4e9"),
    ]
    assert (labels.counts.tolist(), int(labels.is_suggested.sum())) == ([143, 2], 1)
    with Session(CUBE, tmp_path) as session:
        assert len(legend_of(session)) == 3
        assert session.workspace.contents.label_file.skipped.tolist() == [[3, 4]]
