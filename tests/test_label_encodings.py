"""Class names in every encoding: read as they were written, or refused."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from factories import coded, on_map, write_envi, write_tiff, write_vector
from samples import ROI_TEXT, TREES, vector_style, write_shapefile
from shapely import Point, box

from hsimap import InputError, assess, open_cube, open_labels
from hsimap.io.maps.class_map import open_class_map


@pytest.fixture
def cube(tmp_path):
    return open_cube(write_tiff(tmp_path / "cube.tif", coded(10, 14).astype("i2")))


def names(labels):
    return [labels.legend[place].name for place in labels.classes]


def packed(shapefile, form):
    """The shapefile as it is, its folder, or an archive by that name. A slash puts a folder into the archive."""
    if form in ("plain", "folder"):
        return shapefile if form == "plain" else shapefile.parent
    name, _, folder = form.partition("/")
    with zipfile.ZipFile(path := shapefile.parent.parent / name, "w") as archive:
        for file in shapefile.parent.iterdir():
            archive.write(file, f"{folder}/{file.name}")
            archive.writestr(f"__MACOSX/._{file.name}", "twin")
    return path


FORMS = ["plain", "folder", "x.zip", "x.shp.zip", "X.ZIP/树 fields"]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("written", "saved_as", "stated", "encoding"),
    [
        (TREES, "utf-8", {}, None),
        (TREES, "gbk", {}, "gbk"),
        (TREES, "gbk", {"cpg": "936"}, None),
        (TREES, "gbk", {"cpg": "UTF-8"}, "gbk"),
        (TREES, "gbk", {"driver": 77}, None),
        (TREES, "utf-8", {"driver": 87}, "utf-8"),
        (["forêt", "œillet"], "cp1252", {"driver": 87}, None),
        (["łąka", "las"], "iso8859-2", {"cpg": "88592"}, None),
        (["лес", "луг"], "cp1251", {"cpg": "ANSI 1251\r\n"}, None),
    ],
)
def test_a_shapefile_reads_the_same_zipped_or_not(tmp_path, cube, form, written, saved_as, stated, encoding):
    path = packed(write_shapefile(tmp_path / "f/x.shp", written, saved_as, **stated), form)
    assert names(open_labels(path, cube, encoding=encoding)) == written


@pytest.mark.parametrize("form", ["plain", "x.zip"])
@pytest.mark.parametrize(
    ("written", "saved_as", "stated"),
    [
        (TREES, "gbk", {}),
        (TREES, "gbk", {"cpg": "UTF-8"}),
        (TREES, "gbk", {"driver": 87}),
        (TREES, "utf-8", {"driver": 87}),
        (TREES, "utf-8", {"cpg": "ISO-8859-1"}),
        (["forêt", "pré"], "utf-8", {"driver": 87}),
    ],
)
def test_a_garbled_shapefile_is_refused(tmp_path, cube, form, written, saved_as, stated):
    with pytest.raises(InputError, match=r"garbled.*encoding="):
        open_labels(packed(write_shapefile(tmp_path / "f/x.shp", written, saved_as, **stated), form), cube)


def test_a_code_page_that_is_assumed_is_noted(tmp_path, cube):
    labels = open_labels(write_shapefile(tmp_path / "x.shp", ["łąka", "las"], "cp1250", driver=87), cube)
    assert "'³¹ka'" in labels.notes[0].remedy
    assert "encoding=" in labels.notes[0].remedy


@pytest.mark.parametrize("form", FORMS)
def test_a_style_and_a_missing_part_count_in_a_zip_as_beside_the_file(tmp_path, cube, form):
    path = write_shapefile(tmp_path / "f/x.shp", ["w", "m"])
    path.with_suffix(".crop.qml").write_text(vector_style("crop", {"w": "wheat", "m": "maize"}))
    assert names(open_labels(packed(path, form), cube)) == ["wheat", "maize"]
    path.with_suffix(".dbf").unlink()
    with pytest.raises(InputError, match=r"no \.dbf"):
        open_labels(packed(path, form), cube)


def test_a_zip_serves_as_mask_area_and_reference(tmp_path, cube):
    shapes = on_map([box(0, 0, 2, 2), box(4, 0, 6, 3)])
    path = packed(write_shapefile(tmp_path / "f/x.shp", TREES, "gbk", shapes, cpg="UTF-8"), "x.zip/fields")
    assert np.isnan(open_cube(cube.name, mask=path).read()[..., 0]).sum() == 10
    ids = np.ones((10, 14, 1)) + (np.arange(14) > 3)[:, None]
    header = write_envi(tmp_path / "map", ids, map_info="{UTM, 1, 1, 400000, 5800000, 30, 30, 33, North, WGS-84}")
    header.write_text(header.read_text() + f"class names = {{Unclassified, {', '.join(TREES)}}}", "utf-8")
    assert "100" in str(assess(header, path, area=path, encoding="gbk"))
    with pytest.raises(InputError, match="encoding="):
        assess(header, path)


@pytest.mark.parametrize(
    ("name", "content", "encoding"),
    [
        ("x.csv", "row,col,c\n1,1,柏树\n2,5,杉树".encode(), "latin-1"),
        ("x.csv", "row,col,c\n1,1,forêt\n2,5,pré".encode(), "cp1252"),
        ("x.csv", "row,col,c\n1,1,лес\n2,5,луг".encode("cp1251"), "cp1252"),
        ("x.txt", ROI_TEXT.replace("水", "森林").encode("gbk"), None),
    ],
)
def test_garbled_text_is_refused(tmp_path, cube, name, content, encoding):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=r"garbled.*encoding="):
        open_labels(tmp_path / name, cube, encoding=encoding)


def test_a_class_column_that_garbles_into_one_value_does_not_yield_to_another(tmp_path, cube):
    (tmp_path / "x.csv").write_bytes("row,col,c,by\n1,1,лес,Ann\n2,5,луг,Bo".encode("cp1251"))
    with pytest.raises(InputError, match="field="):
        open_labels(tmp_path / "x.csv", cube)


def test_geojson_must_be_utf8(tmp_path, cube):
    path = write_vector(tmp_path / "x.geojson", on_map([Point(1, 1)]), crop=["forêt"])
    path.write_text(path.read_text("utf-8"), "cp1252")
    with pytest.raises(InputError, match="Save it as UTF-8"):
        open_labels(path, cube)


def test_a_map_with_garbled_names_goes_by_its_ids(tmp_path):
    header = write_envi(tmp_path / "map", coded(10, 14, 1) % 2 + 1)
    header.write_text(header.read_text() + "class names = {Unclassified, лес, луг}", "cp1251")
    class_map = open_class_map(header)
    assert [entry.name for entry in class_map.legend] == ["1", "2"]
    assert "garbled" in class_map.notes[0]


def test_a_geopackage_on_a_network_drive_opens_with_its_style(tmp_path, cube, monkeypatch):
    path = write_vector(tmp_path / "50% ü.gpkg", on_map([Point(1, 1)]), layer="x", crop=["w"])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE layer_styles (f_table_name, styleQML, useAsDefault)")
        database.execute("INSERT INTO layer_styles VALUES ('x', ?, 1)", (vector_style("crop", {"w": "wheat"}),))
    # On Windows the URI of such a path has a host.
    monkeypatch.setattr(Path, "as_uri", lambda path: f"file://server{path.as_posix()}")
    assert names(open_labels(path, cube)) == ["wheat"]
