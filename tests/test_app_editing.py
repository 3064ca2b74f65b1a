"""The rules of the app's edits: what was marked last has its class, and each step undoes its own work."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from apps import NAMES, named_pixels, scene
from factories import NORTH_UP, on_map, write_tiff

import hsimap
from hsimap.app.storage.class_editor import StaleError
from hsimap.app.storage.editor import editing, redo, undo
from hsimap.app.storage.workspace import Workspace
from hsimap.io.geopackage import geometry_blob

CUBE = scene()
STORED = Path(__file__).parent / "stored"
MAIZE, WATER, WHEAT = 1, 2, 3


def opened(folder, cube=CUBE):
    return closing(Workspace(folder, cube, None, lambda: None))


@pytest.fixture
def workspace(tmp_path):
    with opened(tmp_path) as workspace:
        with editing(workspace, None) as editor:
            for name in NAMES:
                editor.add_class(name)
        yield workspace


def edit(workspace, method, *values, step="label"):
    with editing(workspace, method, step) as editor:
        return getattr(editor, method)(*values)


def box(top, left, side):
    return shapely.box(left, top, left + side, top + side)


def block(top, left, side, name=None):
    """The pixels of a square, each with the name."""
    return {(row, column): name for row in range(top, top + side) for column in range(left, left + side)}


def pixels(workspace):
    """The class of each pixel, as `classify` reads the file."""
    return named_pixels(hsimap.open_labels(workspace.labels_path, workspace.cube))


def class_names(workspace):
    return [entry.name for entry in workspace.contents.label_file.legend]


def draw_sample(workspace, folder):
    class_map = write_tiff(folder / "map.tif", np.ones(CUBE.grid.shape, np.uint8))
    hsimap.sample(class_map, 4).save(workspace.sample_path)
    workspace.refresh()


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, values).fetchall()


# Overlaps


def test_a_polygon_in_a_field_trains_once_it_has_another_class_and_leaves_no_hole_when_it_moves(workspace):
    edit(workspace, "add_shape", box(0, 0, 8), MAIZE)
    inner = edit(workspace, "add_shape", box(2, 2, 3), MAIZE)
    edit(workspace, "reclassify", [inner], WATER)
    assert pixels(workspace) == block(0, 0, 8, "maize") | block(2, 2, 3, "water")
    edit(workspace, "move", inner, -3, 10)
    edit(workspace, "move", inner, 3, 0)
    assert pixels(workspace) == block(0, 0, 8, "maize") | block(2, 12, 3, "water")


def test_a_label_that_is_drawn_over_leaves_no_trace_until_it_is_uncovered(workspace):
    edit(workspace, "add_shape", box(1.7, 1.7, 4.6), MAIZE)
    again = edit(workspace, "add_shape", box(2, 2, 4), WATER)
    labels = hsimap.open_labels(workspace.labels_path, CUBE)
    assert [entry.name for entry in labels.legend] == ["water"]
    assert not labels.notes
    assert not labels.feature_problems()
    assert workspace.contents.label_file.is_hidden.tolist() == [True, False]
    edit(workspace, "delete_labels", [again])
    assert pixels(workspace) == block(2, 2, 4, "maize")


def test_a_field_that_is_grown_again_leaves_no_rim(workspace):
    edit(workspace, "add_field", np.array(list(block(0, 0, 6))), MAIZE)
    for _ in range(2):
        corrected = edit(workspace, "add_field", np.array(list(block(1, 1, 6))), WATER)
    assert pixels(workspace) == block(0, 0, 6, "water") | block(1, 1, 6, "water")
    edit(workspace, "delete_labels", [corrected])
    assert pixels(workspace) == block(0, 0, 6, "maize")


def test_a_smaller_field_replaces_an_earlier_one_if_each_holds_the_click_of_the_other(workspace):
    edit(workspace, "add_field", np.array(list(block(0, 0, 6))), MAIZE)
    edit(workspace, "add_field", np.array([(0, 1), (0, 0)]), WATER)
    assert pixels(workspace) == block(0, 0, 6, "water")


def test_a_field_takes_only_its_own_pixels_from_a_drawn_polygon_or_a_much_larger_field(workspace):
    edit(workspace, "add_shape", box(0, 0, 6), MAIZE)
    edit(workspace, "add_field", np.array(list(block(0, 6, 12))), WHEAT)
    edit(workspace, "add_field", np.array(list(block(0, 1, 8))), WATER)
    assert pixels(workspace) == block(0, 0, 6, "maize") | block(0, 6, 12, "wheat") | block(0, 1, 8, "water")


def test_what_a_gis_draws_lies_over_earlier_labels_and_under_later_ones(workspace):
    edit(workspace, "add_shape", box(0, 0, 6), MAIZE)
    blob = geometry_blob(on_map(box(2, 2, 6)), 32633)
    sql(workspace.labels_path, "INSERT INTO labels (geom, class) VALUES (?, 'rye')", blob)
    expected = block(0, 0, 6, "maize") | block(2, 2, 6, "rye")
    assert pixels(workspace) == expected
    edit(workspace, "add_point", 3, 3, WATER)
    assert pixels(workspace) == expected | {(3, 3): "water"}
    sql(workspace.labels_path, "ALTER TABLE labels DROP COLUMN hsimap_order")
    edit(workspace, "add_point", 4, 4, WHEAT)
    assert pixels(workspace) == expected | {(3, 3): "water", (4, 4): "wheat"}


def test_any_shape_that_a_gis_can_draw_takes_its_place_in_the_order(workspace):
    edit(workspace, "add_shape", box(0, 0, 8), MAIZE)
    line = shapely.LineString([(0.2, 7.5), (1.8, 7.5)])
    bow_tie = shapely.Polygon([(0, 0.2), (4, 0.8), (4, 0.2), (0, 0.8)])
    collection = shapely.GeometryCollection([shapely.Point(5.1, 5.9), box(3, 3, 1)])
    for shape in line, bow_tie, collection, shapely.Polygon(), box(90, 90, 2):
        blob = geometry_blob(on_map(shape), 32633)
        sql(workspace.labels_path, "INSERT INTO labels (geom, class) VALUES (?, 'rye')", blob)
    sql(workspace.labels_path, "INSERT INTO labels (class) VALUES ('rye')")
    sql(workspace.labels_path, "INSERT INTO labels (geom) VALUES (?)", geometry_blob(on_map(box(0, 0, 8)), 32633))
    edit(workspace, "add_point", 0, 0, WATER)
    rye = dict.fromkeys([(7, 0), (7, 1), (0, 1), (0, 2), (0, 3), (5, 5), (3, 3)], "rye")
    assert pixels(workspace) == block(0, 0, 8, "maize") | rye | {(0, 0): "water"}


def test_overlaps_hold_on_an_image_with_smaller_pixels(workspace):
    edit(workspace, "add_shape", box(0, 0, 4), MAIZE)
    edit(workspace, "add_shape", box(1, 1, 2), WATER)
    finer = scene(transform=Affine(NORTH_UP.a / 2, 0, NORTH_UP.c, 0, NORTH_UP.e / 2, NORTH_UP.f))
    found = named_pixels(hsimap.open_labels(workspace.labels_path, finer))
    assert found == block(0, 0, 8, "maize") | block(2, 2, 4, "water")


def test_a_snapshot_never_changes(workspace):
    label = edit(workspace, "add_point", 1, 1, MAIZE)
    snapshot = workspace.contents.label_file
    edit(workspace, "move", label, 1, 1)
    assert named_pixels(snapshot.labels) == {(1, 1): "maize"}
    for array in snapshot.ids, snapshot.shapes, snapshot.class_ids, snapshot.skipped, snapshot.held_out:
        assert not array.flags.writeable


# Classes


def test_no_id_is_given_twice(workspace, tmp_path):
    edit(workspace, "delete_class", WHEAT)
    assert edit(workspace, "add_class", "rye").id == 4
    undo(workspace, "label")
    assert edit(workspace, "add_class", "oats").id == 5
    edit(workspace, "merge_classes", 5, WATER)
    edit(workspace, "add_point", 1, 1, MAIZE)
    workspace.close()
    sql(workspace.labels_path, "UPDATE labels SET class = 'typed'")
    with opened(tmp_path) as resumed:
        assert [entry.id for entry in resumed.contents.label_file.legend] == [1, 2, 6]


def test_a_merged_class_names_the_class_that_has_its_labels_now(workspace):
    edit(workspace, "merge_classes", MAIZE, WATER)
    edit(workspace, "merge_classes", WATER, WHEAT)
    assert workspace.contents.label_file.merged_into == {MAIZE: WHEAT, WATER: WHEAT}
    with pytest.raises(StaleError, match="'wheat'"):
        edit(workspace, "add_point", 1, 1, MAIZE)
    undo(workspace, "label")
    assert workspace.contents.label_file.merged_into == {MAIZE: WATER}


def test_a_name_without_a_plain_letter_serves_in_labels_and_answers(workspace, tmp_path):
    night = edit(workspace, "add_class", "Öö").id
    edit(workspace, "add_point", 1, 1, night)
    assert pixels(workspace) == {(1, 1): "Öö"}
    draw_sample(workspace, tmp_path)
    edit(workspace, "answer", 1, night)
    assert [entry.name for entry in hsimap.open_labels(workspace.sample_path, CUBE).legend] == ["Öö"]


# Each step's own history


def test_a_step_undoes_only_its_own_work(workspace):
    edit(workspace, "add_shape", box(0, 0, 2), MAIZE)
    with editing(workspace, "label suggestion", "improve", place="here") as editor:
        editor.add_point(9, 9, WATER)
    edit(workspace, "add_point", 5, 5, WHEAT)
    assert workspace.history.undoable_places("improve") == ["here"]
    assert undo(workspace, "improve").place == "here"
    assert pixels(workspace) == block(0, 0, 2, "maize") | {(5, 5): "wheat"}
    with pytest.raises(hsimap.InputError, match="nothing to undo"):
        undo(workspace, "improve")
    edit(workspace, "change_class", WATER, "lake", "#0000ff")
    edit(workspace, "merge_classes", WATER, WHEAT)
    redo(workspace, "improve")
    assert pixels(workspace)[9, 9] == "wheat"
    assert class_names(workspace) == ["maize", "wheat"]


def test_an_undo_leaves_what_another_step_has_done_since(workspace):
    label = edit(workspace, "add_point", 1, 1, MAIZE)
    edit(workspace, "reclassify", [label], WATER)
    edit(workspace, "move", label, 1, 0)
    edit(workspace, "reclassify", [label], WHEAT, step="improve")
    undo(workspace, "label")
    assert undo(workspace, "label").notice
    assert pixels(workspace) == {(1, 1): "wheat"}


def test_later_labels_and_answers_follow_an_undone_name_and_keep_their_class(workspace, tmp_path):
    draw_sample(workspace, tmp_path)
    rye = edit(workspace, "add_class", "rye").id
    edit(workspace, "change_class", MAIZE, "zea", "#123456")
    edit(workspace, "add_shape", box(0, 0, 2), MAIZE, step="improve")
    edit(workspace, "answer", 1, MAIZE, step="measure")
    edit(workspace, "answer", 2, rye, step="measure")
    undo(workspace, "label")
    assert "'rye'" in undo(workspace, "label").notice
    assert class_names(workspace) == [*NAMES, "rye"]
    assert set(pixels(workspace).values()) == {"maize"}
    assert workspace.contents.sample.answers.tolist() == ["maize", "rye", "", ""]
    workspace.history.forget_sample()
    assert not workspace.history.undo_title("measure")


# Stored files


def test_a_folder_of_0_2_resumes_with_the_same_labels(tmp_path):
    release = STORED / "releases" / "0.2.0"
    cube = hsimap.open_cube(release / "field data" / "scene.tif")
    folder = shutil.copytree(release / "app", tmp_path / "app", copy_function=shutil.copyfile)
    before = hsimap.open_labels(folder / "labels.gpkg", cube)
    rows = sql(folder / "labels.gpkg", "SELECT * FROM labels")
    with opened(folder, cube) as workspace:
        after = workspace.contents.label_file.labels
        assert not workspace.contents.label_file.is_hidden.any()
    assert named_pixels(after) == named_pixels(before)
    assert after.legend == before.legend
    assert after.groups.tolist() == before.groups.tolist()
    assert [row[: len(rows[0])] for row in sql(folder / "labels.gpkg", "SELECT * FROM labels")] == rows
    assert sql(folder / "labels.gpkg", "SELECT value FROM hsimap_about WHERE key = 'format_version'") == [("2",)]


def test_an_overlap_of_format_1_trains_nothing_until_the_app_puts_the_smaller_label_on_top(tmp_path):
    path = shutil.copyfile(STORED / "2" / "labels.gpkg", tmp_path / "labels.gpkg")
    sql(path, "DELETE FROM labels")
    for name, shape in ("water", box(21, 21, 2)), ("wheat", box(20, 20, 4)), ("maize", box(20.1, 20.1, 0.2)):
        sql(path, "INSERT INTO labels (geom, class) VALUES (?, ?)", geometry_blob(on_map(shape), 32633), name)
    assert named_pixels(hsimap.open_labels(path, CUBE)).keys() == block(20, 20, 4).keys() - block(21, 21, 2).keys()
    with opened(tmp_path) as workspace:
        assert pixels(workspace) == block(20, 20, 4, "wheat") | block(21, 21, 2, "water")


def test_labels_of_format_2_open_with_all_that_they_hold(tmp_path):
    shutil.copyfile(STORED / "4" / "labels.gpkg", tmp_path / "labels.gpkg")
    with opened(tmp_path) as workspace:
        assert pixels(workspace) == block(3, 3, 4, "water") | block(0, 0, 5, "maize") | {(9, 9): "water"}
        assert workspace.contents.label_file.is_hidden.sum() == 1
        assert workspace.contents.label_file.merged_into == {WHEAT: WATER}
        assert edit(workspace, "add_class", "oats").id == 5
