"""Labels as other programs save them: spreadsheets, Earth Engine, archives, paint programs, labelme and SCP."""

import base64
import csv
import json
import zipfile
from io import BytesIO

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from factories import UTM, as_raster, fields, on_map, squares, write_tiff, write_vector
from numpy.testing import assert_array_equal
from PIL import Image
from rasterio.warp import transform_geom

from hsimap import InputError, join_labels, open_cube, open_labels
from hsimap.io.maps.class_map import open_class_map

CUBE, TRUTH = fields(24, 36, 5)
LABELLED = squares(TRUTH)
NAMES = np.array(["", "maize", "water", "wheat"])
CORNERS = [(row, column) for row in (5, 17) for column in (5, 17, 29)]
CLASSES = [str(NAMES[TRUTH[at]]) for at in CORNERS]
BOXES = [shapely.box(column, row, column + 3, row + 3) for row, column in CORNERS]
COLOURS = np.array([(0, 0, 0), (0, 0, 255), (0, 160, 0), (255, 200, 0)], np.uint8)


@pytest.fixture
def cube(tmp_path):
    return open_cube(write_tiff(tmp_path / "cube.tif", CUBE))


def geojson(shape, crs="EPSG:4326"):
    return transform_geom(UTM, crs, shapely.geometry.mapping(on_map(shape)))


def write_rows(path, rows, encoding="utf-8", delimiter=","):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def write_sheet(path, sheet="points", **columns):
    cells = [np.array(values, object if isinstance(values[0], str) else None) for values in columns.values()]
    pyogrio.raw.write(path, None, cells, list(columns), layer=sheet, append=path.exists())
    return path


def zipped(path, files, **texts):
    with zipfile.ZipFile(path, "w") as archive:
        for name, file in files.items():
            archive.writestr(name, file.read_bytes())
        for name, text in texts.items():
            archive.writestr(name, text)
    return path


def spreadsheet(folder, ending):
    path = write_sheet(folder / f"x{ending}", "Read me", about=["Surveyed in May"])
    return write_sheet(path, id=range(6), WKT=[on_map(box).wkt for box in BOXES], crop=CLASSES)


def earth_engine(folder):
    rows = [(f"1_{n}", CLASSES[n], json.dumps({"geodesic": False, **geojson(BOXES[n])})) for n in range(6)]
    return write_rows(folder / "x.csv", [("system:index", "crop", ".geo"), *rows])


def earth_engine_projected(folder):
    systems = ["EPSG:3035", UTM, "EPSG:4326"] * 2
    shapes = [
        geojson(box, crs) | {"crs": {"type": "name", "properties": {"name": crs}}}
        for box, crs in zip(BOXES, systems, strict=True)
    ]
    return write_rows(folder / "x.csv", [("crop", ".geo"), *zip(CLASSES, map(json.dumps, shapes), strict=True)])


def postgis(folder):
    shapes = shapely.to_wkb(shapely.set_srid(on_map(BOXES), 32633), hex=True, include_srid=True)
    return write_rows(folder / "x.csv", [("geom", "crop"), *zip(shapes, CLASSES, strict=True)])


def unicode_text(folder, encoding):
    rows = [("\ufeffWKT", "crop"), *zip((on_map(box).wkt for box in BOXES), CLASSES, strict=True)]
    return write_rows(folder / "x.txt", rows, encoding, "\t")


def list_property(folder):
    features = [
        {"type": "Feature", "geometry": geojson(box), "properties": {"crop": name, "photos": ["a", "b"], "tags": []}}
        for box, name in zip(BOXES, CLASSES, strict=True)
    ]
    (path := folder / "x.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def archive(folder, name, separator="/"):
    (inner := folder / "fields").mkdir()
    write_vector(inner / name, on_map(BOXES), driver="OpenFileGDB" if ".gdb" in name else None, crop=CLASSES)
    files = {separator.join(file.relative_to(folder).parts): file for file in inner.rglob("*") if file.is_file()}
    return zipped(folder / "x.zip", files, **{f"__MACOSX/fields/._{name}": "twin", "fields/readme.txt": "May"})


def kmz(folder):
    mark = (
        '<Placemark><ExtendedData><Data name="crop"><value>{}</value></Data></ExtendedData><Polygon><outerBoundaryIs>'
        "<LinearRing><coordinates>{}</coordinates></LinearRing></outerBoundaryIs></Polygon></Placemark>"
    )
    rings = [" ".join(f"{x},{y}" for x, y in geojson(box)["coordinates"][0]) for box in BOXES]
    document = f"<Document>{''.join(map(mark.format, CLASSES, rings))}</Document>"
    return zipped(folder / "x.kmz", {}, **{"doc.kml": f'<kml xmlns="http://www.opengis.net/kml/2.2">{document}</kml>'})


@pytest.mark.parametrize("dtype, value", [("u1", 200), ("u2", 40_000)])
def test_a_colour_table_gives_the_colours_also_black(tmp_path, dtype, value):
    path = write_tiff(tmp_path / "labels.tif", np.array([0, 1, 2, value], dtype)[TRUTH])
    with rasterio.open(path, "r+") as file:
        file.write_colormap(1, {1: (1, 2, 3, 255), 2: (255, 0, 0, 255), value: (0, 0, 0, 255)})
    assert [entry.colour for entry in open_class_map(path).legend] == ["#010203", "#ff0000", "#000000"]


def write_palette(path, entries):
    renderer = f'<rasterrenderer type="paletted"><colorPalette>{entries}</colorPalette></rasterrenderer>'
    path.with_suffix(".qml").write_text(f"<qgis><pipe>{renderer}</pipe></qgis>")


def labelme(folder, shapes=None, **entries):
    shapes = shapes or [(name, "polygon", box.exterior.coords[:-1]) for name, box in zip(CLASSES, BOXES, strict=True)]
    keys = ("label", "shape_type", "points", "mask")
    content = {
        "shapes": [dict(zip(keys, shape, strict=False)) for shape in shapes],
        "imageHeight": 24,
        "imageWidth": 36,
    }
    (path := folder / "x.json").write_text(json.dumps(content | entries))
    return path


def scp_8(folder):
    ids = [TRUTH[at] for at in CORNERS]
    layer = write_vector(
        folder / "geometry.gpkg", on_map(BOXES), roi_id=list("abcdef"), class_id=range(1, 7), macroclass_id=ids
    )
    entries = "".join(f'<macroclass id="{n}" name="{NAMES[n]}" color="#00000{n}"/>' for n in (1, 2, 3))
    return zipped(folder / "x.scpx", {layer.name: layer}, **{"macroclasses.xml": f"<macroclass>{entries}</macroclass>"})


def scp_6(folder):
    (inner := folder / "scp").mkdir()
    write_vector(inner / "x.shp", on_map(BOXES), MC_ID=[TRUTH[at] for at in CORNERS], MC_info=CLASSES, C_ID=range(6))
    return zipped(folder / "x.scp", {file.name: file for file in inner.iterdir()}, **{"x.slf": "<signaturelist/>"})


def picture(folder, pixels, name="x.png"):
    Image.fromarray(pixels).save(folder / name)
    return folder / name


WRITERS = {
    "xlsx": lambda folder: spreadsheet(folder, ".xlsx"),
    "ods": lambda folder: spreadsheet(folder, ".ods"),
    "utf-16-le": lambda folder: unicode_text(folder, "utf-16-le"),
    "utf-16-be": lambda folder: unicode_text(folder, "utf-16-be"),
    "utf-32": lambda folder: unicode_text(folder, "utf-32-le"),
    "zipped shapefile": lambda folder: archive(folder, "f.shp"),
    "zipped by PowerShell": lambda folder: archive(folder, "f.shp", "\\"),
    "zipped GeoPackage": lambda folder: archive(folder, "f.gpkg"),
    "zipped geodatabase": lambda folder: archive(folder, "f.gdb"),
    **{
        writer.__name__: writer
        for writer in (earth_engine, earth_engine_projected, postgis, list_property, kmz, labelme, scp_8, scp_6)
    },
}


@pytest.mark.parametrize("kind", WRITERS)
def test_each_kind_of_file_is_labels_a_mask_and_a_reference(run, tmp_path, cube, kind):
    path = WRITERS[kind](tmp_path)
    labels = open_labels(path, cube)
    assert_array_equal(as_raster(labels), LABELLED)
    status, output, errors = run("inspect", "cube.tif", path, "--labels", path, "--json")
    assert status == 0, errors
    assert [(entry["name"], entry["pixels"]) for entry in json.loads(output)["classes"]] == [(n, 18) for n in NAMES[1:]]
    assert_array_equal(np.isnan(open_cube(cube.name, mask=path).read()[..., 0]), LABELLED > 0)
    entries = "".join(f'<paletteEntry value="{n}" label="{NAMES[n]}"/>' for n in (1, 2, 3))
    write_palette(write_tiff(tmp_path / "map.tif", TRUTH.astype("u1")), entries)
    found = json.loads(run("assess", "map.tif", path, "--area", path, "--json")[1])
    assert (found["overall"], found["answered"]) == (1, 54)


def test_a_spreadsheet_of_points_tests_a_map_and_names_its_sheets_and_rows(run, tmp_path, cube):
    lon, lat = np.transpose([geojson(shapely.Point(x + 5.5, y + 5.5))["coordinates"] for y, x in CORNERS])
    path = write_sheet(tmp_path / "x.xlsx", "May", lon=lon, lat=lat, crop=CLASSES)
    assert run("classify", "cube.tif", scp_8(tmp_path), "--test", path, "--method", "svm", "--out", "result")[0] == 0
    accuracy = json.loads((tmp_path / "result/report.json").read_text("utf-8"))["accuracy"]
    assert (accuracy["overall"], accuracy["tested_pixels"]) == (1, 6)
    write_sheet(path, "June", row=["1", "", "two"], col=["1", "", "2"], crop=["a", "", "b"])
    assert "--layer which you mean" in run("inspect", "cube.tif", path)[2]
    assert "line 4 " in run("inspect", "cube.tif", path, "--layer", "June")[2]
    assert len(open_labels(path, cube, layer="May")) == 6
    assert "a file of its own" in run("inspect", "cube.tif", "x.scpx", "--labels", path)[2]


@pytest.mark.parametrize(
    ("rows", "encoding", "options"),
    [
        ([("row", "col", "crop"), (1, 1, "forêt"), (5, 5, "maïs")], "cp1252", []),
        ([("行", "列", "类别"), (1, 1, "森林"), (5, 5, "玉米")], "gbk", []),
        ([("行", "列", "类别"), (1, 1, "森林"), (5, 5, "玉米")], "gbk", ["--encoding", "cp1252"]),
        ([("row", "col", "espèce"), (1, 1, "pin"), (5, 5, "orme")], "cp1252", ["--field", "espèce"]),
    ],
)
def test_an_unknown_encoding_is_asked_for_also_if_only_the_header_has_it(run, tmp_path, cube, rows, encoding, options):
    path = write_rows(tmp_path / "x.csv", rows, encoding)
    status, _, errors = run("inspect", "cube.tif", path, *options)
    assert status == 2
    assert "--encoding" in errors
    assert rows[1][2] in run("inspect", "cube.tif", path, "--encoding", encoding)[1]


def test_units_composed_accents_and_thousands_in_class_codes(tmp_path, cube):
    def names(*rows):
        labels = open_labels(write_rows(tmp_path / "x.csv", [("row", "col", "c"), *rows]), cube, "c")
        return [(entry.id, entry.name) for entry in labels.legend]

    assert names(("-", "-", "-"), (1, 1, "fore\u0302t"), (3, 3, "eau")) == [(1, "eau"), (2, "forêt")]
    assert names((1, 1, "1 200"), (3, 3, "1200"), (5, 5, "30")) == [(30, "30"), (1200, "1200")]
    with pytest.raises(InputError, match="fraction or thousands"):
        names((1, 1, "1,200"), (5, 5, "30"))
    rows = [("row", "col", "c"), (1, 1, "1,200"), (3, 3, "1,200"), (5, 5, "30")]
    with pytest.raises(InputError, match="thousands"):
        open_labels(write_rows(tmp_path / "x.csv", rows), cube)


def test_earth_engines_empty_shapes_yield_to_its_columns(tmp_path, cube):
    empty = '{"type":"MultiPoint","coordinates":[]}'
    path = write_rows(tmp_path / "x.csv", [("x", "y", "crop", ".geo"), (400_045, 5_799_955, "a", empty)])
    assert open_labels(path, cube).positions.tolist() == [[1, 1]]


def test_scp_keeps_its_ids_and_colours_and_gives_its_classes_on_request(tmp_path, cube):
    labels = open_labels(path := scp_8(tmp_path), cube, "a column of the other file")
    assert [(entry.id, entry.colour) for entry in labels.legend] == [(n, f"#00000{n}") for n in (1, 2, 3)]
    assert [entry.name for entry in open_labels(path, cube, "class_id").legend] == list("123456")


def test_labelme_has_every_shape_and_paints_them_in_order(tmp_path, cube):
    Image.fromarray(np.eye(3, dtype=bool)).save(file := BytesIO(), "PNG")
    shapes = [
        ("a", "rectangle", [(8, 8), (0, 0)]),
        ("b", "circle", [(4.5, 4.5), (5.6, 4.5)]),
        ("_background_", "rectangle", [(0, 0), (2, 2)]),
        ("c", "point", [(20.2, 3.9)]),
        ("d", "linestrip", [(10.5, 10.5), (13.5, 10.5)]),
        ("e", "mask", [(30, 20), (32, 22)], base64.b64encode(file.getvalue()).decode()),
    ]
    expected = np.zeros(TRUTH.shape, int)
    expected[:8, :8], expected[:2, :2], expected[3:6, 4], expected[4, 3:6] = 1, 0, 2, 2
    expected[3, 20], expected[10, 10:14], expected[[20, 21, 22], [30, 31, 32]] = 3, 4, 5
    assert_array_equal(as_raster(open_labels(labelme(tmp_path, shapes), cube)), expected)
    with pytest.raises(InputError, match="drawn on a picture of 48 rows × 72 columns"):
        open_labels(labelme(tmp_path, imageHeight=48, imageWidth=72), cube)


@pytest.mark.parametrize("canvas", ["black", "white", "transparent", "greys"])
def test_a_painted_picture_has_one_class_for_each_colour(run, tmp_path, cube, canvas):
    pixels = {
        "black": COLOURS[LABELLED],
        "white": np.where(LABELLED[..., None], COLOURS[LABELLED], 255),
        "transparent": np.dstack([COLOURS[TRUTH], 128 * (LABELLED > 0)]),
        "greys": np.dstack([LABELLED] * 3),
    }[canvas]
    labels = open_labels(path := picture(tmp_path, pixels.astype("u1")), cube)
    assert_array_equal(as_raster(labels), LABELLED)
    assert labels.legend[1].name == ("2" if canvas == "greys" else "#00a000")
    assert_array_equal(np.isnan(open_cube(cube.name, mask=path).read()[..., 0]), LABELLED > 0)
    assert run("inspect", "cube.tif", path)[0] == 0


def test_white_that_could_be_a_class_or_a_canvas_must_be_named(tmp_path, cube):
    path = picture(tmp_path, np.where(TRUTH[..., None] == 1, 255, COLOURS[TRUTH]).astype("u1"))
    with pytest.raises(InputError, match="33%"):
        open_labels(path, cube)
    write_palette(path, '<paletteEntry value="1" label="snow" color="#ffffff"/>')
    assert open_labels(path, cube).legend[-1].name == "snow"


def test_colours_are_matched_between_pictures_and_named_by_a_style(tmp_path, cube):
    first, second = (picture(tmp_path, COLOURS[LABELLED * (n != LABELLED)], f"{n}.png") for n in (3, 1))
    assert_array_equal(as_raster(join_labels([open_labels(first, cube), open_labels(second, cube)])), LABELLED)
    write_palette(first, '<paletteEntry value="7" label="meadow" color="#00a000"/>')
    assert [entry.name for entry in open_labels(first, cube).legend] == ["#0000ff", "meadow"]


def test_soft_edges_are_no_classes_and_a_photograph_is_no_labels(tmp_path, cube):
    pixels = COLOURS[LABELLED]
    pixels[[4, 16]], pixels[[8, 20]] = pixels[[5, 17]] // 2, pixels[[7, 19]] // 3
    pixels[0, 0] = 200, 0, 0
    labels = open_labels(picture(tmp_path, pixels), cube)
    assert labels.counts.tolist() == [18, 18, 1, 18]
    assert "left out 36 pixels" in labels.notes[1]
    with pytest.raises(InputError, match="JPEG"):
        open_labels(picture(tmp_path, pixels, "x.jpg"), cube)
    with pytest.raises(InputError, match="Give the cube first"):
        open_labels(picture(tmp_path, np.random.default_rng(0).integers(0, 256, (24, 36, 3), "u1")), cube)
