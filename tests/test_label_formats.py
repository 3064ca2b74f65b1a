"""Labels as CSV, ENVI ROIs, KML and classification images, with their names and colours."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rasterio
import shapely
import spectral
from affine import Affine
from factories import NORTH_UP, UTM, as_raster, coded, on_map, write_envi, write_tiff, write_vector
from numpy.testing import assert_array_equal
from rasterio.crs import CRS
from rasterio.warp import transform
from samples import ROI_TEXT, ROI_XML, vector_style
from shapely import Point, box

from hsimap import InputError, inspect, join_labels, open_cube, open_labels
from hsimap.io.maps.map_files import write_map

# Two labels: maize in row 2, column 11, and 水 in row 7, column 3.
EXPECTED = {(2, 11): "maize", (7, 3): "水"}
X, Y = [400_345.5, 400_105.5], [5_799_925.5, 5_799_775.5]
LON, LAT = transform(UTM, "EPSG:4326", X, Y)


@pytest.fixture
def cube(tmp_path):
    return open_cube(write_tiff(tmp_path / "cube.tif", coded(10, 14).astype("i2")))


@pytest.fixture
def read(tmp_path, cube):
    def read(name, text, saved_as="utf-8", image=cube, **options):
        (tmp_path / name).write_bytes(text.encode(saved_as))
        return open_labels(tmp_path / name, image, **options)

    return read


def named(labels):
    return {
        tuple(at): labels.legend[own].name for at, own in zip(labels.positions.tolist(), labels.classes, strict=True)
    }


def legend(labels):
    return [(entry.id, entry.name, entry.colour) for entry in labels.legend]


@pytest.mark.parametrize(
    "text",
    [
        f"x,y,crop\n{X[0]},{Y[0]},maize\n{X[1]},{Y[1]},水",
        "\ufeffCrop;Easting (m);NORTHING\r\nmaize;400345,5;5799925,5\r\n;;\r\n\r\n水;400105,5;5799775,5\r\n",
        "Survey of x, y\n\nsep=;\nx;y;crop;\nm;m;;\n400.345,5;5.799.925,5;maize;\n400.105;5.799.775;水;\nTotal: 2\n",
        'x,y,crop\r"400,345.5","5,799,925.5",maize\rx,y,crop\r"400105,5", 5799775.5 , 水\r400200,5799800,NA',
        f"id\tlat\tlong\tcrop\n1\t{LAT[0]}°\t{LON[0]}°\tmaize\n2\t{LAT[1]}\t{LON[1]}\t水",
        f"x,y,crop\n{LON[0]},{LAT[0]},maize\n{LON[1]},{LAT[1]},水",
        f"lon,lat,x,y,crop\n{LON[0]:.2f},{LAT[0]:.2f},{X[0]},{Y[0]},maize\n{LON[1]:.2f},{LAT[1]:.2f},{X[1]},{Y[1]},水",
        f"geom,crop\nSRID=4326;POINT({LON[0]} {LAT[0]}),maize\nSRID=4326;POINT({LON[1]} {LAT[1]}),水",
        "# row col crop\n2 11 maize\n7 3 水\n",
        '"","Column","Row","crop"\n"1",11,2,"maize"\n"2",3,7,"水"',
        f'Fields\nWKT,crop\n"POINT ({X[0]} {Y[0]})",maize\n"{box(X[1] - 9, Y[1] - 9, X[1] + 9, Y[1] + 9)}",水',
    ],
)
def test_a_csv_as_people_save_it(read, text):
    assert named(read("my pöints.csv", text)) == EXPECTED


def test_a_csvs_crs_encoding_and_counting_can_be_named(read):
    x, y = transform(UTM, "EPSG:3035", X, Y)
    assert (
        named(read("x.csv", f"x,y,c\n{x[0]},{y[0]},maize\n{x[1]},{y[1]},水", "gbk", crs=3035, encoding="gbk"))
        == EXPECTED
    )
    assert named(read("x.csv", "x,y,c\n11,2,maize\n3,7,水", crs="pixels")) == EXPECTED
    assert (
        named(read("x.txt", "row\tcol\tc\n3\t12\tmaize\n8\t4\t水", "utf-16", crs="pixels-from-1", encoding="utf-16"))
        == EXPECTED
    )
    assert named(read("x.csv", "row,col,c\n1,1,a\n10,14,b")) == {(0, 0): "a", (9, 13): "b"}
    assert len(read("x.csv", "row,col,c,note\n1,1,a,forêt\n2,5,b,", "cp1252")) == 2


@pytest.mark.parametrize(
    ("text", "saved_as", "cause"),
    [
        ("x,y,c\n4.00E+05,5.80E+06,a", "utf-8", "spreadsheet has rounded"),
        ("a,b\n1,2", "utf-8", "no coordinate columns"),
        ("x,y,c\n", "utf-8", "no rows"),
        ("row,col,c\n1,1,forêt\n2,5,b", "cp1252", "encoding="),
        ("row,col,c\n1,1,a\n2,5,b", "utf-16-le", "encoding="),
        ("x,y,c\n400345,5,5799925,5,a", "utf-8", "Line 2 .* more cells"),
        ("title\nrow,col,c\n1,1,a\n2,five,b", "utf-8", "line 4 .*five"),
        ("row,col,c\n1,1,a\n2,5,b\n3,6,Total", "utf-8", "Line 4 .* total"),
        ("row;col;c\n1;1.200;a\n2;5;b", "utf-8", "fraction or thousands"),
        ('row,col,c\n1,1,"a\n2,5,b\n', "utf-8", "line 2 .* never closed"),
        ("x,y,c\n11,2,a\n3,7,b", "utf-8", 'miss the image.*crs="pixels"'),
        (f"lon,lat,c\n{LAT[0]},{LON[0]},a\n{LAT[1]},{LON[1]},b", "utf-8", "x and y exchanged"),
    ],
)
def test_a_csv_that_is_unclear_is_refused_with_its_cause(read, text, saved_as, cause):
    with pytest.raises(InputError, match=cause):
        read("x.csv", text, saved_as)


@pytest.mark.parametrize(
    "spelling",
    [
        "{d}°{minutes:.4f}'",
        "{d}°{m}'{s:.2f}\"{letter}",
        "{d}º {m}′ {s:.2f}″ {letter}",
        "{d}°{m}'{s:.2f}''",
        "{d} {minutes:.4f}",
        "{d} {m:02} {s:05.2f}",
        "{d}:{m}:{s:.2f}",
        "{letter}{d}° {minutes:.4f}",
        "{letter}{degrees}°",
        "{degrees} {letter}",
    ],
)
@pytest.mark.parametrize("decimal_sign", ".,")
def test_degrees_with_minutes_seconds_or_a_hemisphere(read, spelling, decimal_sign):
    def spell(degrees, letter):
        minutes = degrees % 1 * 60
        parts = {"d": int(degrees), "minutes": minutes, "m": int(minutes), "s": minutes % 1 * 60}
        return spelling.format(degrees=degrees, letter=letter, **parts).replace(".", decimal_sign)

    rows = [f"{spell(x, 'E')};{spell(y, 'N')};{name}" for x, y, name in zip(LON, LAT, EXPECTED.values(), strict=True)]
    assert named(read("x.csv", "\n".join(["lon;lat;crop", *rows]))) == EXPECTED


def test_west_and_south_are_negative_also_below_one_degree(tmp_path, read):
    image = write_tiff(tmp_path / "x.tif", coded(10, 14).astype("i2"), Affine(0.1, 0, -1, 0, -0.1, 0), "EPSG:4326")
    labels = read("x.csv", "lon,lat,c\n-0°33',0°15'S,a\nW0 09,-0 45,b", image=image)
    assert named(labels) == {(2, 4): "a", (7, 8): "b"}


@pytest.mark.parametrize(
    "longitude", ["13°75'", "13.5°32'", "13°32'N", "-13°32'E", "13°32'O", "13'32", "13°5343", '13°32"', "13 32 3s"]
)
def test_an_angle_that_leaves_doubt_is_refused_by_its_line(read, longitude):
    with pytest.raises(InputError, match="line 3 "):
        read("x.csv", f"lon,lat,c\n{LON[0]},{LAT[0]},a\n{longitude},{LAT[1]},b")


def test_spaces_and_apostrophes_group_thousands_and_nothing_else(read):
    assert named(read("x.csv", "x;y;c\n400'345.5;5'799'925.5;maize\n400 105,5;5\u202f799\u202f775;水")) == EXPECTED
    with pytest.raises(InputError, match="line 2 "):
        read("x.csv", "row,col,c\n1,1 2,a\n2,5,b")


def test_longitudes_and_latitudes_are_never_taken_for_pixels(read):
    with pytest.raises(InputError, match="no georeference"):
        read("x.csv", "lon,lat,c\n2.35,4.85,a\n9.2,8.1,b", image=coded(10, 14))


def test_a_stray_point_costs_only_itself(read):
    labels = read("x.csv", f"lon,lat,c\n{LON[0]},{LAT[0]},maize\n13,520,maize\n{LON[1]},{LAT[1]},水\n,,水")
    assert named(labels) == EXPECTED
    assert [(entry.id, entry.summary) for entry in labels.feature_problems()] == [
        ("3", "off the image"),
        ("5", "no geometry"),
    ]


def test_roi_text_counts_from_one_and_keeps_its_colours(read):
    for text in ROI_TEXT, ROI_TEXT.replace("\n", "\r\n").replace("\r\n\r\n", "\r\n"):
        labels = read("rois.txt", text, field="crop")
        assert named(labels) == EXPECTED
        assert legend(labels) == [(1, "maize", "#ffff00"), (2, "水", "#0000ff")]
    assert named(read("rois.txt", ROI_TEXT, image=coded(10, 14))) == EXPECTED


def test_rois_from_another_image_are_placed_by_their_map_coordinates_or_refused(tmp_path, read):
    shifted = write_tiff(
        tmp_path / "y.tif", coded(10, 14).astype("i2"), Affine(30, 0, NORTH_UP.c + 90, 0, -30, NORTH_UP.f)
    )
    assert named(read("rois.txt", ROI_TEXT, image=shifted)) == {(2, 8): "maize", (7, 0): "水"}
    with pytest.raises(InputError, match="drawn on an image of 14 × 10"):
        read("rois.txt", ROI_TEXT, image=coded(14, 10))


def test_an_roi_csv_prefers_its_map_columns(read):
    head = ROI_TEXT.partition(";   ID")[0]
    assert named(read("x.csv", f"{head}File X, File Y, B1\n11, 2, 9\n3, 7, 9")) == EXPECTED
    assert (
        named(read("x.csv", f"{head}File X, File Y, Map X, Map Y\n12, 3, {X[0]}, {Y[0]}\n4, 8, {X[1]}, {Y[1]}"))
        == EXPECTED
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROI_TEXT.rpartition("\n\n")[0], "cut short"),
        (ROI_TEXT.partition(";   ID")[0] + "; B1 B2\n5 6\n\n7 8", "no positions"),
    ],
)
def test_roi_text_without_its_pixels_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read("rois.txt", text)


def test_roi_xml_has_polygons_with_holes_points_and_pixels(read):
    labels = read("rois.xml", ROI_XML)
    expected = np.zeros((10, 14), int)
    expected[1:4, 1:5], expected[2, 2], expected[7, 3], expected[2, 11], expected[9, 0] = 1, 0, 2, 3, 3
    assert_array_equal(as_raster(labels), expected)
    assert legend(labels) == [(1, "field", "#00ff00"), (2, "tree", "#008000"), (3, "水", "#0000ff")]
    assert any("as column, row" in note for note in labels.notes)
    assert_array_equal(as_raster(read("rois.xml", ROI_XML.replace("11 2 0 9", "2 11 9 0"))), expected)


def test_the_order_of_an_xml_pixel_list_is_asked_for_if_both_fit(read):
    text = ROI_XML.replace("11 2 0 9", "8 0")
    with pytest.raises(InputError, match="pixels-row-first"):
        read("rois.xml", text)
    assert named(read("rois.xml", text, crs="pixels"))[0, 8] == "水"
    assert named(read("rois.xml", text, crs="pixels-row-first"))[8, 0] == "水"


def test_kml_folders_are_classes_and_a_zipped_shapefile_opens(tmp_path, cube, read):
    marks = [
        f"<Placemark><name>Untitled</name><Point><coordinates>{x},{y},0</coordinates></Point></Placemark>"
        for x, y in zip(LON, LAT, strict=True)
    ]
    folders = "".join(
        f"<Folder><name>{name}</name>{mark}</Folder>" for name, mark in zip(EXPECTED.values(), marks, strict=True)
    )
    assert (
        named(
            read("x.kml", f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}{folders}</Document></kml>')
        )
        == EXPECTED
    )
    points = [Point(*at) for at in zip(X, Y, strict=True)]
    assert named(open_labels(write_vector(tmp_path / "x.shp.zip", points, crop=["maize", "水"]), cube)) == EXPECTED


@pytest.mark.filterwarnings("ignore:'crs' was not provided")
def test_a_shapefile_without_its_small_files(tmp_path, cube):
    path = write_vector(tmp_path / "x.shp", [Point(*at) for at in zip(X, Y, strict=True)], land_cover=["maize", "水"])
    for ending in ".cpg", ".prj":
        path.with_suffix(ending).unlink()
    assert named(open_labels(path, cube, "land_cover_class")) == EXPECTED
    path.with_suffix(".dbf").unlink()
    with pytest.raises(InputError, match=r"no \.dbf"):
        open_labels(path, cube)


def test_a_wrong_crs_is_named_and_can_be_overruled(tmp_path, cube):
    path = write_vector(
        tmp_path / "x.gpkg", [Point(*at) for at in zip(X, Y, strict=True)], "EPSG:4326", c=["maize", "水"]
    )
    with pytest.raises(InputError, match="crs="):
        open_labels(path, cube)
    assert named(open_labels(path, cube, crs=UTM)) == EXPECTED


def test_a_self_crossing_polygon_on_a_crs_without_a_code(tmp_path):
    crs = CRS.from_proj4("+proj=tmerc +lon_0=14.3 +k=0.9999 +x_0=400000 +ellps=GRS80 +units=m")
    cube = open_cube(write_tiff(tmp_path / "x.tif", coded(10, 14).astype("i2"), crs=crs))
    bow_tie = np.array([(0, 0), (8, 4), (8, 0), (0, 4)])
    shapes = on_map([shapely.Polygon(bow_tie), shapely.Polygon(bow_tie / 20 + 9)])
    shapes = shapely.transform(shapes, lambda xy: np.transpose(transform(crs, "EPSG:4326", *xy.T)))
    raster = as_raster(open_labels(write_vector(tmp_path / "x.gpkg", shapes, "EPSG:4326", c=[1, 2]), cube))
    assert (raster == 1).sum(axis=0).tolist()[:9] == [4, 2, 2, 0, 0, 2, 2, 4, 0]
    assert raster[9, 9] == 2


@pytest.mark.parametrize(
    ("crs", "grid"),
    [
        (UTM, NORTH_UP),
        ("EPSG:3857", Affine(60, 0, 0, 0, -60, 8_399_738)),
        ("EPSG:4326", Affine(0.000538, 0, 9, 0, -0.000269, 60)),
    ],
)
def test_a_point_radius_is_in_metres_on_the_ground(tmp_path, crs, grid):
    cube = open_cube(write_tiff(tmp_path / "x.tif", coded(10, 14).astype("i2"), grid, crs))
    path = write_vector(
        tmp_path / "x.gpkg", on_map([Point(3.5, 4.5), Point(9.5, 4.5), Point(10.5, 4.5)], grid), crs, c=[1, 1, 2]
    )
    raster = as_raster(open_labels(path, cube, point_radius=30 if crs == UTM else 35))
    assert np.argwhere(raster[:, :7]).tolist() == [[3, 3], [4, 2], [4, 3], [4, 4], [5, 3]]
    assert raster[4, 8:12].tolist() == [1, 1, 2, 2]  # each point keeps its own pixel
    with pytest.raises(InputError, match="limit is 100"):
        open_labels(path, cube, point_radius=5000)


def test_only_one_column_fits_beside_numberings_names_and_measurements(tmp_path, cube):
    shapes = on_map([Point(column + 0.5, 0.5) for column in range(8)])
    columns = {"plot_id": range(8), "name": list("abcdefgh"), "height": np.linspace(0.1, 9, 8), "crop": ["a", "b"] * 4}
    assert len(open_labels(write_vector(tmp_path / "x.gpkg", shapes, **columns), cube).legend) == 2


@pytest.mark.parametrize("old", [False, True])
def test_names_and_colours_come_from_a_style_of_the_same_column(tmp_path, cube, old):
    path = write_vector(
        tmp_path / "x[1].gpkg", on_map([Point(1, 1), Point(5, 5)]), code=[3, 7], crop=["ww", "Grassland"]
    )
    styles = {"code": {3: "wheat", 7: "A & B", 9: "unused"}, "crop": {"WW": "Winter wheat", "Grassland": "Grasland"}}
    (tmp_path / "x[1].qml").write_text(vector_style("code", styles["code"], old))
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE layer_styles (f_table_name, styleQML, useAsDefault)")
        database.execute(
            "INSERT INTO layer_styles VALUES (?, ?, 1)", ("x[1]", vector_style("crop", styles["crop"], old))
        )
    assert legend(open_labels(path, cube, "code")) == [(3, "wheat", "#0a1400"), (7, "A & B", "#0a1401")]
    assert legend(open_labels(path, cube, "crop")) == [(1, "Grassland", "#0a1401"), (2, "Winter wheat", "#0a1400")]
    with pytest.raises(InputError, match="styles the column 'code'"):
        open_labels(path, cube, "crop", style=tmp_path / "x[1].qml")
    (tmp_path / "other.qml").write_text(vector_style("any", {3: "tree", 7: "tree"}, old))
    assert list(named(open_labels(path, cube, "code", style=tmp_path / "other.qml")).values()) == [
        "tree (3)",
        "tree (7)",
    ]


TRUTH = (coded(10, 14, 1)[..., 0] % 3).astype("u1")
STYLED = [(1, "maize", "#ffff00"), (2, "水", "#0000ff")]


def test_an_envi_classification_has_names_and_colours(tmp_path, cube):
    colours = [[0, 0, 0], [255, 255, 0], [0, 0, 255]]
    spectral.envi.save_classification(
        tmp_path / "x.hdr", TRUTH, class_names=["Unclassified", "maize", "w"], class_colors=colours
    )
    text = (tmp_path / "x.hdr").read_text().replace(" w ", " 水 ")
    for encoding in None, "gbk":
        (tmp_path / "x.hdr").write_text(text, encoding or "utf-8")
        labels = open_labels(tmp_path / "x.img", cube, encoding=encoding)
        assert legend(labels) == STYLED
    assert_array_equal(as_raster(labels), TRUTH)
    (tmp_path / "x.hdr").write_text(text.replace("水", "forêt"), "latin-1")
    with pytest.raises(InputError, match=r"garbled.*encoding="):
        open_labels(tmp_path / "x.hdr", cube)
    with pytest.raises(InputError, match="another size"):
        open_labels(write_envi(tmp_path / "y", TRUTH.T[..., None], file_type="ENVI Classification"), cube)


def test_a_palette_beside_a_raster_our_own_map_and_erdas_files(tmp_path, cube):
    entries = "".join(f'<paletteEntry value="{v}" label="{name}" color="{colour}"/>' for v, name, colour in STYLED)
    renderer = f'<rasterrenderer type="paletted"><colorPalette>{entries}</colorPalette></rasterrenderer>'
    style = f"<qgis><pipe>{renderer}</pipe></qgis>"
    (tmp_path / "x.qml").write_text(style, "utf-8")
    labels = open_labels(write_tiff(tmp_path / "x.tif", TRUTH), cube)
    write_map(tmp_path / "map.tif", TRUTH, cube.grid, labels.legend)
    rasterio.shutil.copy(tmp_path / "map.tif", tmp_path / "imagine.img", driver="HFA")
    for name in "x.tif", "map.tif", "imagine.img":
        assert legend(open_labels(tmp_path / name, cube)) == STYLED
    head = b"HEAD74" + np.int16([0, 1, 0, 0, 0]).tobytes() + np.int32([14, 10]).tobytes()
    (tmp_path / "old.GIS").write_bytes(head.ljust(128, b"\0") + TRUTH.tobytes())
    assert_array_equal(as_raster(open_labels(tmp_path / "old.GIS", cube)), TRUTH)


def test_two_named_files_are_matched_by_name_and_a_bare_one_by_number(tmp_path, cube):
    def classification(name, names, rows):
        values = TRUTH * np.isin(np.arange(10), rows)[:, None]
        return open_labels(write_envi(tmp_path / name, values[..., None], class_names=names), cube)

    first, second = classification("a", "{-, water, wood}", [0]), classification("b", "{-, town, water}", [2])
    joined = join_labels([first, second, open_labels(TRUTH * (np.arange(10) == 4)[:, None], cube)])
    assert [entry.name for entry in joined.legend] == ["water", "wood", "town"]
    assert_array_equal(as_raster(joined)[2:5:2], [np.array([0, 3, 1])[TRUTH[2]], TRUTH[4]])


def test_the_account_names_each_feature_that_loses_pixels(tmp_path):
    values = coded(10, 14).astype("f4")
    values[8:, :2] = np.nan
    shapes = [
        box(0, 0, 3, 1),
        box(2, 0, 5, 1),
        box(20, 0, 22, 2),
        box(0, 7, 2, 10),
        box(12, 4, 16, 5),
        box(0.1, 0.1, 0.2, 0.2),
    ]
    path = write_vector(
        tmp_path / "x.gpkg", on_map([*shapes, box(6, 6, 8, 8), box(9, 9, 10, 10)]), c=[*"ababab", "a", ""]
    )
    found = inspect(write_tiff(tmp_path / "x.tif", values), path)
    assert [(entry.name, entry.pixels, entry.groups) for entry in found.classes] == [("a", 8, 3), ("b", 4, 2)]
    assert [(entry.id, entry.pixels_used, entry.summary) for entry in found.features] == [
        ("1", 2, "1 under another class"),
        ("2", 2, "1 under another class"),
        ("3", 0, "off the image"),
        ("4", 2, "4 on nodata"),
        ("5", 2, "partly off the image"),
        ("6", 0, "1 under another class"),
        ("8", 0, "no class"),
    ]


def test_longitudes_wrap_where_the_image_crosses_180_and_coarse_ones_are_noted(tmp_path, read):
    image = write_tiff(
        tmp_path / "far.tif", coded(10, 14).astype("i2"), Affine(0.05, 0, 179.62, 0, -0.05, 1.02), "EPSG:4326"
    )
    labels = read("x.csv", "lon,lat,c\n179.8,0.9,a\n-179.8,0.9,b", image=image)
    assert named(labels) == {(2, 3): "a", (2, 11): "b"}
    assert "rounded to about 11,100 m" in labels.notes[1]
