"""The first points for a cube, the form in which QGIS shows our layers, and slips in what is typed."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from factories import fields, fill_in, on_map, saved_as_csv, write_field_polygons, write_tiff, write_vector
from scipy.ndimage import maximum_filter, minimum_filter, uniform_filter
from scipy.spatial.distance import pdist

import hsimap
from hsimap.core.cube import CubeView
from hsimap.core.grid import Grid
from hsimap.core.spelling import is_slip, slips_among

CUBE, TRUTH = fields()
NAMES = ["", "maize", "water", "wheat <&> 'rye'"]


@pytest.fixture
def result(tmp_path):
    labels = write_field_polygons(tmp_path / "fields.gpkg", TRUTH, NAMES[1:])
    return hsimap.classify(write_tiff(tmp_path / "scene.tif", CUBE), labels, "position", field="crop")


def widget(path, column):
    """Found as QGIS finds a layer's default style."""
    where = "f_table_schema = '' AND f_table_name = ? AND f_geometry_column = 'geom' AND useAsDefault"
    with closing(sqlite3.connect(path)) as database:
        [(qml,)] = database.execute(f"SELECT styleQML FROM layer_styles WHERE {where}", (path.stem,))
    return ElementTree.fromstring(qml).find(f"fieldConfiguration/field[@name='{column}']/editWidget")


@pytest.mark.parametrize("seed", range(3))
def test_first_points_cover_every_kind_away_from_mixed_edges(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(np.arange(36) % 6).reshape(6, 6).repeat(15, axis=0).repeat(15, axis=1)
    kinds[35:42, 50:57] = 6
    cube = uniform_filter(rng.normal(5, 1, (7, 12))[kinds], (3, 3, 1)) + rng.normal(0, 0.05, (90, 90, 12))
    cube[:10] = np.nan
    positions = hsimap.suggest(cube, 20, seed=seed).positions
    at = tuple(positions.T)
    assert len(positions) == 20
    assert set(kinds[at]) == set(range(7))
    assert positions[:, 0].min() >= 10
    assert (maximum_filter(kinds, 3) == minimum_filter(kinds, 3))[at].all()
    assert pdist(positions).min() > 4
    assert positions.tolist() == hsimap.suggest(cube, 20, seed=seed, threads=1).positions.tolist()


def test_first_points_read_little_of_a_huge_scene_and_fit_a_tiny_one():
    class Huge(CubeView):
        pixels_read = 0

        def read(self, window):
            self.pixels_read += np.prod(window.shape)
            return CUBE[: window.shape[0], : window.shape[1]] + window.top // 10_000

    huge = Huge(hsimap.open_cube(CUBE))
    huge.grid = Grid(30_000, 30_000)
    assert set(hsimap.suggest(huge, 6, threads=1).positions[:, 0] // 10_000) == {0, 1, 2}
    assert huge.pixels_read < 200_000
    found = hsimap.suggest(np.arange(1.0, 4).repeat(6).reshape(3, 3, 2), 20)
    assert 1 <= len(found.positions) <= 4
    assert "room for only" in found.notes[-1]


def test_first_points_alone_are_labels_that_give_an_accuracy(run, tmp_path):
    write_tiff(tmp_path / "scene.tif", CUBE)
    write_vector(tmp_path / "cloud.gpkg", [on_map(shapely.box(0, 0, 48, 12))])
    assert run("suggest", "scene.tif", "--mask", "cloud.gpkg", "--drop-bands", 1, "--out", "first.gpkg")[0] == 0
    assert widget(tmp_path / "first.gpkg", "class").get("type") == "UniqueValues"
    assert "'class' of first.gpkg is empty" in run("inspect", "scene.tif", "first.gpkg")[2]
    assert min(fill_in("first.gpkg", "class", lambda *at: NAMES[TRUTH[at]]))[0] >= 12
    assert run("classify", "scene.tif", "first.gpkg", "--method", "svm", "--out", "result")[0] == 0
    accuracy = json.loads(Path("result/report.json").read_text("utf-8"))["accuracy"]
    assert accuracy["tested_pixels"] == 20
    assert accuracy["overall"] > 0.8
    assert not hsimap.open_labels(saved_as_csv("first.gpkg"), "scene.tif").is_suggested.any()
    assert "not at random" in run("assess", "result", "first.csv", "--stratified")[2]
    assert "do not apply" in run("suggest", "result", "--nodata", 0, "--out", "more.gpkg")[2]


@pytest.mark.parametrize(("make", "column"), [(hsimap.suggest, "crop"), (hsimap.sample, "reference")])
def test_a_layer_has_a_drop_down_and_takes_new_classes_beside_it(tmp_path, result, make, column):
    points = make(result, 30)
    path = points.save(points.save(tmp_path / "points.gpkg"), overwrite=True)
    drop_down = widget(path, column)
    entries = drop_down.findall("config/Option/Option[@name='map']/Option/Option")
    assert drop_down.get("type") == "ValueMap"
    assert [entry.get("value") for entry in entries[1:]] == NAMES[1:]
    assert widget(path, "new_class").get("type") == "TextEdit"

    fill_in(path, "new_class", lambda *at: "lake" if TRUTH[at] == 2 else None)
    with pytest.raises(hsimap.OutputError, match="filled in or edited"):
        points.save(path, overwrite=True)
    fill_in(path, column, lambda *at: NAMES[TRUTH[at]])
    with pytest.raises(hsimap.InputError, match="another in 'new_class'"):
        hsimap.open_labels(path, tmp_path / "scene.tif")
    fill_in(path, column, lambda *at: None if TRUTH[at] == 2 else NAMES[TRUTH[at]])
    for file in path, saved_as_csv(path):
        labels = hsimap.open_labels(file, tmp_path / "scene.tif")
        assert len(labels) == 30
        assert [entry.name for entry in labels.legend] == ["lake", NAMES[1], NAMES[3]]
        assert hsimap.assess(result, file).classes[-1].name == "lake"


@pytest.mark.parametrize(
    "edit", ["UPDATE layer_styles SET styleQML = '<qgis/>'", "INSERT INTO layer_styles (styleQML) VALUES ('<qgis/>')"]
)
def test_a_layer_with_a_style_of_the_users_is_not_replaced(tmp_path, result, edit):
    path = (points := hsimap.suggest(result, 5)).save(tmp_path / "layer_styles.gpkg")
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(edit)
    with pytest.raises(hsimap.OutputError, match="filled in or edited"):
        points.save(path, overwrite=True)


@pytest.mark.parametrize(
    "pair",
    [
        *("Corn-notil/Corn-notill", "Corn notill/Corn-notill", "baresoil/bare_soil", "foret/forêt", "tree/trees"),
        *(
            "wheet/wheat",
            "watr/water",
            "wtaer/water",
            "Cron/Corn",
            "decidous 2/Deciduous 2",
            "WATR/WATER",
            "orest/forest",
        ),
    ],
)
def test_a_slip(pair):
    assert is_slip(*pair.split("/"))
    assert is_slip(*pair.split("/")[::-1])


@pytest.mark.parametrize(
    "pair",
    [
        *("Corn-notill/Corn-mintill", "class 1/class 2", "oak/oat", "pine/vine", "beech/beach", "shrub/scrub", "1/-1"),
        *("forestA/forestB", "zone I/zone II", "type VIII/type XIII", "Lettuce_4wk/Lettuce_5wk", "rice/ice", "1.1/11"),
        *(
            "burned/unburned",
            "biotic/abiotic",
            "常绿阔叶林/常绿针叶林",
            "QUEROB/QUERUB",
            "cover <50/cover >50",
            "Corn/Corn-notill",
        ),
        *("Otas 1/Oats 2", "#00aabb/#00aabc", "C/C+", "soil/sail", "Grass-pasture/Grass-pasture-mowed"),
    ],
)
def test_real_neighbours(pair):
    assert not is_slip(*pair.split("/"))
    assert not is_slip(*pair.split("/")[::-1])


def test_within_a_file_the_rarer_name_is_the_slip_and_two_common_ones_were_meant():
    [note] = slips_among("x", {"wheat": 9, "wheet": 1, "oak": 1})
    assert note.endswith("'wheet': did you mean 'wheat'?")
    assert note.level == "caution"
    assert not slips_among("x", {"tree": 9, "trees": 7})


def test_a_slip_is_pointed_out_in_every_kind_of_labels(run, tmp_path, result):
    (tmp_path / "one.csv").write_text("row,col,crop\n1,1,maize\n3,1,maize\n10,1,maiz\n1,14,water")
    (tmp_path / "more.csv").write_text("row,col,crop\n1,1,maiz\n1,14,water")
    sample = hsimap.sample(result, 30).save(tmp_path / "sample.gpkg")
    fill_in(sample, "reference", lambda *at: NAMES[TRUTH[at]].replace("maize", "maiz"))
    result.save(tmp_path / "result")
    classify = "classify", "scene.tif", "fields.gpkg", "--field", "crop", "--method", "position"
    for arguments in (
        ("inspect", "scene.tif", "one.csv"),
        ("inspect", "scene.tif", "fields.gpkg", "--field", "crop", "--labels", "more.csv"),
        (*classify, "--test", "more.csv", "--out", "tested"),
        ("assess", "result", "one.csv"),
        ("assess", "result", sample),
    ):
        status, *texts = run(*arguments)
        assert status == 0, arguments
        assert "".join(texts).count("'maiz': did you mean 'maize'?") == 1, arguments
