"""The app's files, edited in real QGIS while the app runs.

These tests are skipped unless the program `qgis` is on the PATH, or QGIS_PREFIX_PATH names the folder that it is
installed in. Debian's build and conda-forge's both have their Python beside that program.
"""

import os
import shutil
from ast import literal_eval
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

import pytest
import shapely
from apps import do, draw_sample, label_fields, named_pixels, saved_pixels, scene, square
from factories import NORTH_UP, on_map

from hsimap.app.session import Session

PREFIX = os.environ.get("QGIS_PREFIX_PATH")
PROGRAM = shutil.which("qgis", path=Path(PREFIX, "bin") if PREFIX else None)
pytestmark = pytest.mark.skipif(not PROGRAM, reason="QGIS is not installed")

# What a user does in QGIS. It runs in QGIS's own Python, and prints the value of each line that it is given.
USER = """
import sys
from qgis.core import QgsApplication, QgsFeatureRequest, QgsGeometry, QgsProject, QgsVectorLayer, QgsVectorLayerUtils

application = QgsApplication([], False)
application.initQgis()
layers = {}

def open_layer(name, source):
    layer = QgsVectorLayer(source, name, "ogr")
    assert layer.isValid(), source
    QgsProject.instance().addMapLayer(layer)
    layers[name] = layer
    return layer.featureCount()

def editing(name):
    layers[name].startEditing()
    return layers[name]

def draw(name, wkt, class_name):
    layer = editing(name)
    cells = {layer.fields().indexOf("class"): class_name}
    assert layer.addFeature(QgsVectorLayerUtils.createFeature(layer, QgsGeometry.fromWkt(wkt), cells))

def move(name, feature, east):
    assert editing(name).translateFeature(feature, east, 0) == 0

def drawing_order(name):
    request = QgsFeatureRequest().setOrderBy(layers[name].renderer().orderBy())
    return [feature.id() for feature in layers[name].getFeatures(request)]

def fill_in(name, feature, column, value):
    layer = editing(name)
    assert layer.changeAttributeValue(feature, layer.fields().indexOf(column), value)

def delete(name, feature):
    assert editing(name).deleteFeature(feature)

def save(name, go_on=True):
    assert layers[name].commitChanges(stopEditing=not go_on), layers[name].commitErrors()

def cells(name, column):
    layers[name].reload()
    return {feature.id(): feature[column] or None for feature in layers[name].getFeatures()}

for line in sys.stdin:
    print(repr(eval(line)), flush=True)
layers.clear()
application.exitQgis()
"""


@contextmanager
def running_qgis():
    """Gives a function that calls one of those in USER, by its name."""
    prefix = Path(PROGRAM).resolve().parents[1]
    environment = os.environ | {
        "QT_QPA_PLATFORM": "offscreen",
        "QGIS_PREFIX_PATH": str(prefix),
        "PYTHONPATH": str(prefix / "share/qgis/python"),
        "PROJ_DATA": str(prefix / "share/proj"),
    }
    with Popen([prefix / "bin/python3", "-c", USER], stdin=PIPE, stdout=PIPE, text=True, env=environment) as program:

        def call(function, *values):
            print(f"{function}(*{values!r})", file=program.stdin, flush=True)
            reply = program.stdout.readline()
            assert reply, "QGIS has ended"
            return literal_eval(reply)

        yield call


@pytest.fixture
def session(tmp_path):
    with Session(scene(), tmp_path) as session:
        label_fields(session)
        yield session


def pixel_wkt(row, column):
    return on_map(shapely.box(column, row, column + 1, row + 1)).wkt


def pixels_in_the_app(session):
    session.workspace.refresh()
    return named_pixels(session.workspace.contents.label_file.drawn)


def test_no_label_is_lost_while_qgis_and_the_app_both_save(session):
    do(session, "add polygon", 1, rings=[[[40, 0], [41, 0], [41, 1], [40, 1]]])
    expected = saved_pixels(session)
    source = f"{session.workspace.labels_path}|layername=labels"
    with running_qgis() as qgis:
        qgis("open_layer", "polygons", f"{source}|geometrytype=Polygon")
        qgis("open_layer", "points", f"{source}|geometrytype=Point")
        for column in range(4):
            qgis("draw", "polygons", pixel_wkt(0, column), "rye")
            for row in 1, 2:
                do(session, "add point", 2, row=row, column=column)
            qgis("save", "polygons", column != 1)
            expected |= {(0, column): "rye", (1, column): "water", (2, column): "water"}
            assert pixels_in_the_app(session) == expected
            assert saved_pixels(session) == expected

        qgis("fill_in", "points", 1, "class", "rye")
        qgis("delete", "points", 2)
        do(session, "add point", 3, row=3, column=0)
        qgis("save", "points")
        expected |= {(6, 6): "rye", (3, 0): "wheat"}
        del expected[6, 18]

        def save_often():
            for column in range(20):
                qgis("draw", "polygons", pixel_wkt(34, column), "rye")
                qgis("save", "polygons")

        with ThreadPoolExecutor() as pool:
            saving = pool.submit(save_often)
            for column in range(20):
                do(session, "add point", 1, row=35, column=column)
                expected |= {(34, column): "rye", (35, column): "maize"}
            saving.result()
        assert pixels_in_the_app(session) == expected
        in_qgis = qgis("cells", "points", "class") | qgis("cells", "polygons", "class")
        assert sorted(in_qgis.values()) == sorted(expected.values())
    assert saved_pixels(session) == expected
    assert pixels_in_the_app(session) == expected


def test_what_qgis_draws_on_top_is_what_trains(session):
    expected = saved_pixels(session)
    first, second = (do(session, "add polygon", class_id, rings=square(0, 0, 2)) for class_id in (1, 2))
    do(session, "relabel", 3, labels=[first])
    with running_qgis() as qgis:
        qgis("open_layer", "polygons", f"{session.workspace.labels_path}|layername=labels|geometrytype=Polygon")
        qgis("move", "polygons", first, NORTH_UP.a)
        qgis("draw", "polygons", pixel_wkt(1, 1), "rye")
        qgis("save", "polygons")
        assert qgis("drawing_order", "polygons") == [second, first, second + 1]
    expected |= {(0, 0): "water", (1, 0): "water", (0, 1): "wheat", (0, 2): "wheat", (1, 2): "wheat", (1, 1): "rye"}
    assert saved_pixels(session) == expected
    assert pixels_in_the_app(session) == expected


def test_no_answer_is_lost_while_qgis_and_the_app_both_save(session):
    draw_sample(session, 12)
    points = session.workspace.contents.sample.ids.tolist()
    labelled = saved_pixels(session)
    expected = dict.fromkeys(points)
    with running_qgis() as qgis:
        qgis("open_layer", "sample", str(session.workspace.sample_path))
        for in_qgis, in_the_app in zip(points[0:8:2], points[1:8:2], strict=True):
            qgis("fill_in", "sample", in_qgis, "reference", "wheat")
            do(session, "answer point", 2, point=in_the_app)
            qgis("save", "sample")
            expected |= {in_qgis: "wheat", in_the_app: "water"}
            session.workspace.refresh()
            assert [answer or None for answer in session.workspace.contents.sample.answers] == list(expected.values())
        assert qgis("cells", "sample", "reference") == expected
    session.workspace.refresh()
    assert [answer or None for answer in session.workspace.contents.sample.answers] == list(expected.values())
    assert saved_pixels(session) == labelled
