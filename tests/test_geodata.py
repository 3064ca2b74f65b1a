"""GeoDataFrames and shapes as labels, masks, areas and references. The saved file is the known answer."""

import pickle

import geopandas
import numpy as np
import pandas
import pytest
import shapely
from factories import NORTH_UP, UTM, as_raster, fields, fill_in, on_map, write_field_polygons, write_tiff
from numpy.testing import assert_array_equal

import hsimap
from hsimap import InputError, open_cube, open_labels
from hsimap.io.fingerprints import fingerprint_of
from hsimap.io.user_masks import read_area

VALUES, TRUTH = fields()
CUBE = open_cube(VALUES, transform=NORTH_UP, crs=UTM)
BOX = on_map(shapely.box(4, 2, 20, 9))


@pytest.fixture
def path(tmp_path):
    return write_field_polygons(tmp_path / "fields.gpkg", TRUTH)


@pytest.mark.parametrize(
    "change",
    [
        lambda frame: frame,
        lambda frame: frame.to_crs(4326),
        lambda frame: frame.to_crs(3035),
        lambda frame: frame.set_crs(None, allow_override=True),
        lambda frame: frame.astype({"crop": "category"}).rename_geometry("outline"),
        lambda frame: frame.assign(middle=frame.centroid, geometry=frame.force_3d(50)),
        lambda frame: frame.dissolve("crop")[["geometry"]],
    ],
    ids=["as read", "degrees", "another projection", "no CRS", "categories", "two geometries", "class as index"],
)
def test_labels_are_those_of_the_file(path, change):
    labels, expected = open_labels(change(geopandas.read_file(path)), CUBE), open_labels(path, CUBE)
    assert (labels.legend, labels.field) == (expected.legend, "crop")
    assert_array_equal(as_raster(labels), as_raster(expected))
    assert_array_equal(labels.groups, expected.groups)


@pytest.mark.parametrize("dtype", ["Int64", "float32", "string", object])
def test_notes_name_features_by_their_index(dtype):
    shapes = [BOX, on_map(shapely.Point(30.5, 30.5)), BOX, None, on_map(shapely.Point(500, 5))]
    columns = {"class": pandas.array([3, 8, None, 3, 8], dtype), "photos": [np.arange(2)] * 5}
    frame = geopandas.GeoDataFrame(columns, list("abcde"), geometry=shapes, crs=UTM)
    before = frame.geometry.to_wkb()
    labels = open_labels(frame, CUBE, "class")
    assert ([entry.id for entry in labels.legend], labels.counts.tolist()) == ([3, 8], [16 * 7, 1])
    problems = [(entry.id, entry.summary) for entry in labels.feature_problems()]
    assert problems == [("c", "no class"), ("d", "no geometry"), ("e", "off the image")]
    assert "(index e)" in labels.notes[-1]
    assert frame.geometry.to_wkb().equals(before)


def test_the_options_of_a_file_apply(path):
    frame = geopandas.read_file(path).set_crs(32632, allow_override=True)
    labels = open_labels(frame, CUBE, "crop", group_field="crop", crs=UTM)
    assert labels.group_counts.tolist() == [1, 1, 1]
    assert "overrules" in labels.notes[0]


@pytest.mark.parametrize(
    "shapes",
    [
        BOX,
        geopandas.GeoSeries([BOX, None, shapely.Polygon()], crs=UTM).to_crs(4326),
        geopandas.GeoDataFrame(geometry=[BOX, BOX.centroid], crs=UTM).to_crs(3857),
    ],
)
def test_shapes_are_a_mask_or_an_area(shapes):
    inside = np.zeros(TRUTH.shape, bool)
    inside[2:9, 4:20] = True
    cube = open_cube(VALUES, transform=NORTH_UP, crs=UTM, mask=shapes)
    assert_array_equal(np.isnan(pickle.loads(pickle.dumps(cube)).read()[..., 0]), inside)
    assert_array_equal(read_area(shapes, "image", CUBE.grid)[0], inside)
    assert (
        fingerprint_of(shapes) == fingerprint_of(pickle.loads(pickle.dumps(shapes))) != fingerprint_of(BOX.buffer(30))
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda frame: open_labels(frame[frame.crop == "rye"], CUBE), "has no features"),
        (lambda frame: open_labels(frame.geometry, CUBE), "no column that could hold the class"),
        (lambda frame: open_labels(frame, CUBE, "kind"), "has no column 'kind'"),
        (lambda frame: open_labels(pandas.DataFrame(frame[["crop"]]), CUBE), "has no geometry"),
        (lambda frame: open_labels(geopandas.GeoDataFrame(frame[["crop"]]), CUBE), "set_geometry"),
        (lambda frame: open_labels(frame, VALUES), "has no georeference"),
        (lambda frame: open_cube(frame), "Give the cube first"),
        (lambda frame: read_area(frame.centroid, "image", CUBE.grid), "has no polygon"),
    ],
)
def test_what_cannot_be_used_is_refused(path, call, cause):
    with pytest.raises(InputError, match=cause):
        call(geopandas.read_file(path))


def test_a_reference_is_assessed_as_its_file_is(tmp_path):
    class_map = write_tiff(tmp_path / "map.tif", np.roll(TRUTH, 2, axis=1).astype("u1"))
    hsimap.sample(class_map, 90).save(points := tmp_path / "points.gpkg")
    fill_in(points, "reference", lambda row, column: TRUTH[row, column])
    polygons = write_field_polygons(tmp_path / "fields.gpkg", TRUTH, names=(1, 2, 3))
    for path, field in (points, None), (polygons, "crop"):
        from_frame = hsimap.assess(class_map, geopandas.read_file(path).to_crs(4326), field=field)
        assert from_frame.classes == hsimap.assess(class_map, path, field=field).classes
