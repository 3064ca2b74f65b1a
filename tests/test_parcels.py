"""Parcels get the class that a slow count gives them, and keep all that their user stored."""

import csv
import json
from dataclasses import replace
from datetime import date, datetime, timedelta, timezone

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from factories import NORTH_UP, UTM, fields, on_map, write_field_polygons, write_tiff, write_vector
from rasterio.warp import transform

import hsimap
from hsimap.parcels.majority import majorities

BIG = 2**62 + 1  # a float cannot hold it
TIME = datetime(2024, 5, 1, 12, 30, tzinfo=timezone(timedelta(hours=2)))
THREE_BOXES = [on_map(shapely.box(column, 1, column + 2, 3)) for column in (25, 1, 13)]


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parcels")
    cube, truth = fields()
    return write_tiff(folder / "scene.tif", cube), write_field_polygons(folder / "fields.gpkg", truth), truth


@pytest.fixture(scope="module")
def result(scene):
    return hsimap.classify(*scene[:2], "position", field="crop")


def read(path):
    about, _, shapes, cells = pyogrio.raw.read(path, layer=0, datetime_as_string=True)
    columns = {
        name: [None if cell != cell else cell for cell in column.tolist()]
        for name, column in zip(about["fields"], cells, strict=True)
    }
    return about, shapes if shapes is None else shapely.from_wkb(shapes), columns


def in_crs(shapes, crs, source=UTM):
    return shapely.transform(shapes, lambda points: np.transpose(transform(source, crs, *points.T)))


def awkward_shapes(rng):
    """In pixel coordinates, on and around a map of 12 × 14. Random rings cross themselves and each other."""
    rings = [rng.uniform(-2, 15, 2) + rng.normal(0, size, (6, 2)) for size in (0.1, 0.5, 1, 3, 9) * 6]
    return [
        *map(shapely.Polygon, rings),
        shapely.box(1.5, 1.2, 9.1, 9.3) - shapely.Point(5, 5).buffer(2.6),
        shapely.MultiPolygon([shapely.box(0.3, 0.1, 2, 2.4), shapely.box(9.2, 8, 30, 9.5)]),
        shapely.MultiPolygon([shapely.box(3.1, 3, 6, 6.2), shapely.box(4, 4.3, 7.6, 7)]),
        shapely.GeometryCollection([shapely.box(3.1, 3, 6, 6.2), shapely.box(4, 4.3, 7.6, 7), shapely.Point(1, 1)]),
        shapely.box(-40, -40, 50, 50),
        shapely.box(40, 40, 41, 41),
        shapely.Point(3, 3),
        shapely.Polygon(),
        None,
    ]


def slow_count(shape, ids, confidence):
    """Return a shape's class id, share, confidence and pixels, from its intersection with every pixel."""
    ground = shapely.union_all([shapely.make_valid(shape, method="structure")])
    rows, columns = np.indices(ids.shape)
    covers = shapely.area(shapely.intersection(shapely.box(columns, rows, columns + 1, rows + 1), ground)) * (ids > 0)
    if covers.sum() == 0:
        return None, None, None, 0
    areas = np.bincount(ids.ravel(), covers.ravel())
    main = areas.argmax()
    return main, areas[main] / ground.area, np.average(confidence, weights=covers * (ids == main)), covers.sum()


@pytest.mark.parametrize(
    ("place", "crs"), [(NORTH_UP, UTM), (Affine(24, -18, 400_000, -18, -24, 5_800_000), "EPSG:3035")]
)
def test_each_parcel_agrees_with_a_slow_count(result, tmp_path, place, crs):
    rng = np.random.default_rng(0)
    ids = rng.choice(4, (12, 14), p=[0.3, 0.35, 0.2, 0.15]).astype("u1")
    confidence = np.where(ids, rng.integers(0, 101, ids.shape), 255).astype("u1")
    speckled = replace(result, map=ids, confidence=confidence, grid=hsimap.Grid(12, 14, place, result.grid.crs))
    shapes = awkward_shapes(rng)
    stored = in_crs(on_map(shapes, place), crs)
    parcels = write_vector(tmp_path / "parcels.gpkg", stored, crs, number=range(len(shapes)))

    about, written, columns = read(hsimap.export(speckled, tmp_path / "out.gpkg", parcels=parcels))

    assert about["crs"] == crs
    assert shapely.to_wkb(written).tolist() == shapely.to_wkb(stored).tolist()
    assert list(columns) == ["number", "class", "share", "confidence", "pixels"]
    names = {entry.id: entry.name for entry in result.classes}
    for row, shape in enumerate(shapes):
        class_id, share, mean_confidence, pixels = slow_count(shape, ids, confidence)
        assert columns["class"][row] == names.get(class_id)
        assert columns["share"][row] == pytest.approx(share, abs=2e-4)
        assert columns["confidence"][row] == pytest.approx(mean_confidence, abs=0.06)
        assert columns["pixels"][row] == pytest.approx(pixels, abs=1e-3)


def test_a_polygon_of_several_strips_and_parts_far_apart_on_a_huge_map():
    ids = np.broadcast_to(np.uint8(3), (10**6, 10**6))
    shapes = np.array([shapely.Point(500, 500).buffer(400) | shapely.box(999_990, 999_990, 999_992.5, 999_992)])
    assert majorities(shapes, ids).class_area == pytest.approx(shapely.area(shapes))


def test_a_parcel_on_nodata_takes_no_class_from_the_neighbour_that_it_grazes():
    assert majorities(np.array([shapely.box(0, 0, 1.0001, 1)]), np.array([[0, 2]], "u1")).ids == [0]


@pytest.fixture
def register(tmp_path):
    """Parcels with a column of each type, a null in each, and names that are ours or a GeoPackage's."""
    columns = {
        "code": np.array(["007", "=1+1", ""], object),
        "big": np.array([BIG, -5, 0]),
        "count": np.array([3, 4, 0], "i4"),
        "yield": np.array([0.123456789012, 2, 0]),
        "organic": np.array([True, False, False]),
        "sown": np.array(["2024-03-01", "1999-12-31", "NaT"], "M8[D]"),
        "seen": np.array(["2024-05-01T12:30", "2024-05-01T12:30", "NaT"], "M8[ms]"),
        "CLASS": np.array(["Forêt,\n 玉米", ' "b" ', ""], object),
        "Confidence": np.array([1, 2, 0]),
        "fid": np.array([9, 9, 0]),
    }
    pyogrio.raw.write(
        tmp_path / "register.gpkg",
        shapely.to_wkb(shapely.force_3d([*THREE_BOXES[:2], None], 5)),
        list(columns.values()),
        list(columns),
        [np.array([False, False, True])] * len(columns),
        geometry_type="Polygon Z",
        crs=UTM,
        gdal_tz_offsets={"seen": np.array([108, 100, 0])},
        layer_options={"FID": "parcel_id"},
    )
    return tmp_path / "register.gpkg"


@pytest.mark.filterwarnings("ignore:Non-conformant content")  # GDAL's remark on a zone other than UTC
@pytest.mark.parametrize("ending", [".gpkg", ".geojson", ".shp", ".csv"])
def test_the_users_columns_keep_their_values_and_types(result, register, tmp_path, ending):
    out = hsimap.export(result, tmp_path / f"out{ending}", parcels=register)
    about, shapes, columns = read(out)
    types = dict(zip(about["fields"], about["dtypes"], strict=True))

    assert columns["code"][0] == "007"
    assert columns["count"] == [3, 4, None]
    assert types["count"].startswith("int")
    assert columns["yield"] == [0.123456789012, 2, None]
    assert columns["organic"] == [True, False, None]
    assert types["organic"] == "bool"
    assert columns["sown"] == ["2024-03-01", "1999-12-31", None]
    assert types["sown"] == "datetime64[D]"
    assert columns["seen"][0] == TIME.isoformat()
    assert columns["fid"] == [9, 9, None]
    assert columns["own_CLASS"][0] == "Forêt,\n 玉米"
    assert columns["own_Confidence"[: 10 if ending == ".shp" else None]] == [1, 2, None]
    assert columns["pixels"] == [4, 4, 0]
    if ending == ".gpkg":
        assert pyogrio.raw.read(out, layer=0, where=f"big = {BIG}", return_fids=True)[1].tolist() == [1]
        assert pyogrio.read_info(out, layer=0)["fid_column"] == "parcel_id"
    else:
        assert str(BIG).encode() in out.with_suffix(ending.replace(".shp", ".dbf")).read_bytes()
        assert columns["parcel_id"] == [1, 2, 3]
    if ending == ".csv":
        assert list(csv.DictReader(out.read_text("utf-8-sig").splitlines(True)))[1]["code"] == "'=1+1"
    else:
        in_utm = in_crs(shapes[:2], UTM, about["crs"])
        assert shapely.hausdorff_distance(in_utm, THREE_BOXES[:2]).max() < 0.001
        assert shapes[0].exterior.coords[0][2] == 5
        assert shapes[2] is None

    with pytest.raises(hsimap.OutputError):
        hsimap.export(result, out, parcels=register)
    assert hsimap.export(result, out, parcels=register, overwrite=True) == out


def test_a_geodataframe_keeps_its_index_and_its_types(result, tmp_path):
    geopandas = pytest.importorskip("geopandas")
    pandas = pytest.importorskip("pandas")
    own = {
        "big": pandas.array([BIG, None, 1], "Int64"),
        "kind": pandas.Categorical(["01", "02", None]),
        "sown": [date(2024, 3, 1), None, None],
        "seen": [TIME, None, None],
        "tags": [["a", 1], None, {"b": 2}],
        "weight": np.array([0.1, np.nan, 2], "f4"),
    }
    frame = geopandas.GeoDataFrame(own, geometry=THREE_BOXES, crs=UTM, index=pandas.Index(list("cab"), name="plot"))
    out = hsimap.export(result, tmp_path / "out.geojson", parcels=frame.to_crs(4326))
    first, second, _ = (feature["properties"] for feature in json.loads(out.read_text())["features"])
    expected = {"big": BIG, "kind": "01", "sown": "2024-03-01", "seen": TIME.isoformat(), "tags": ["a", 1]}
    assert first.items() >= (expected | {"weight": 0.1, "plot": "c", "share": 1}).items()
    assert [second[name] for name in own] == [None, "02", None, None, None, None]


def test_another_tools_map_gives_no_confidence(run, tmp_path):
    write_tiff(tmp_path / "map.tif", np.array([[4, 4, 9]], "u1"))
    shapes = on_map([shapely.box(1.75, 0, 3, 1), shapely.box(0.4, 0.4, 0.5, 0.5), shapely.box(2, 0, 4, 1)])
    write_vector(tmp_path / "crowns.shp", shapes, tree=["a", "b", "c"])
    assert run("export", "map.tif", "--parcels", "crowns.shp", "--out", "trees.csv")[0] == 0
    assert (tmp_path / "trees.csv").read_text("utf-8-sig").splitlines() == [
        '"tree","class","share","confidence","pixels"',
        '"a","9",0.8,,1.25',
        '"b","4",1.0,,0.01',
        '"c","9",0.5,,1.0',
    ]


def test_an_edited_map_gives_its_new_classes_and_no_confidence(result, tmp_path):
    folder = result.save(tmp_path / "result")
    with rasterio.open(folder / "map.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
        file.write(np.full(result.map.shape, result.classes[2].id, "u1"), 1)
    parcels = write_vector(tmp_path / "parcels.gpkg", THREE_BOXES)
    _, _, columns = read(hsimap.export(folder, tmp_path / "out.gpkg", parcels=parcels))
    assert columns["class"] == [result.classes[2].name] * 3
    assert columns["confidence"] == [None] * 3


def test_a_shapefile_is_read_in_its_encoding(result, tmp_path):
    path = tmp_path / "parcels.shp"
    cells = [np.array(["玉米"], object)]
    pyogrio.raw.write(
        path, shapely.to_wkb(THREE_BOXES[:1]), cells, ["作物"], geometry_type="Polygon", crs=UTM, encoding="gbk"
    )
    path.with_suffix(".cpg").unlink()
    with pytest.raises(hsimap.InputError, match="encoding="):
        hsimap.export(result, tmp_path / "out.gpkg", parcels=path)
    _, _, columns = read(hsimap.export(result, tmp_path / "out.gpkg", parcels=path, encoding="gbk"))
    assert columns["作物"] == ["玉米"]


@pytest.mark.parametrize(
    ("shapes", "remark", "out", "named"),
    [
        ([shapely.box(0, 1000, 9, 1009)], "", "out.gpkg", "crs="),
        ([THREE_BOXES[0].centroid], "", "out.gpkg", "parcels.gpkg"),
        ([THREE_BOXES[0], THREE_BOXES[0].centroid], "", "out.shp", ".gpkg"),
        (THREE_BOXES, "é" * 128, "out.shp", "remark"),
        (THREE_BOXES, -3.4e38, "out.shp", "remark"),
        (THREE_BOXES, "", "out.pdf", ".csv"),
        (THREE_BOXES, "", "parcels.gpkg", "parcels.gpkg"),
    ],
)
def test_what_would_lose_data_is_refused(result, tmp_path, shapes, remark, out, named):
    parcels = write_vector(tmp_path / "parcels.gpkg", shapes, remark=[remark] * len(shapes))
    with pytest.raises(hsimap.HsimapError, match=named):
        hsimap.export(result, tmp_path / out, parcels=parcels, overwrite=True)
    assert list(tmp_path.iterdir()) == [parcels]


def test_the_accuracy_by_polygon_stands_beside_that_by_pixel(scene, tmp_path):
    cube, labels, truth = scene
    names = np.array(["", "maize", "water", "wheat"])
    boxes = [(0, 0, 11, 3), (13, 1, 14, 2), (25.2, 1.2, 25.4, 1.4), (37, 1, 39, 2), (90, 90, 91, 91)]
    crops = [names[truth[0, 0]], names[truth[0, 13]], names[truth[0, 25]], names[truth[0, 37] % 3 + 1], "maize"]
    shapes = [*(shapely.box(*box) for box in boxes), shapely.Point(1.5, 13.5)]
    test = write_vector(tmp_path / "test.gpkg", on_map(shapes), crop=[*crops, names[truth[13, 1]]])

    tested = hsimap.classify(cube, labels, "position", field="crop", test=test)
    folder = tested.save(tmp_path / "result")
    assessment = hsimap.assess(folder, test, field="crop")
    for figures in tested.accuracy, hsimap.open_result(folder).accuracy, assessment:
        assert figures.overall == pytest.approx(36 / 38)
        assert figures.overall_by_polygon == 3 / 4
        assert figures.tested_polygons == 4
    assert assessment.polygon_confusion == tested.accuracy.polygon_confusion
    assert json.loads(assessment.to_json())["overall_by_polygon"] == 3 / 4
    for text in str(tested), str(assessment), (folder / "review.html").read_text("utf-8"):
        assert "75.0%" in text
    _, _, columns = read(hsimap.export(folder, tmp_path / "out.gpkg", parcels=test))
    assert np.equal(columns["class"], columns["crop"]).tolist() == [True, True, True, False, False, False]


def test_crowns_that_share_a_pixel_each_count(tmp_path):
    crowns = on_map([shapely.box(0.1, 0.1, 0.3, 0.3), shapely.box(0.6, 0.6, 0.8, 0.8), shapely.box(1, 0, 2, 1)])
    reference = write_vector(tmp_path / "crowns.gpkg", crowns, species=[4, 7, 9])
    assessment = hsimap.assess(write_tiff(tmp_path / "map.tif", np.array([[4, 9]], "u1")), reference)
    assert assessment.answered == 1
    assert [entry.name for entry in assessment.classes] == ["4", "9", "7"]
    assert assessment.polygon_confusion == ((1, 0, 0), (0, 1, 0), (1, 0, 0))
