import sqlite3
from contextlib import closing

import numpy as np
import pytest
import scipy.io
import shapely
from affine import Affine
from factories import NORTH_UP, UTM, as_raster, coded, on_map, write_envi, write_tiff, write_vector
from numpy.testing import assert_array_equal
from rasterio.warp import transform
from shapely import Point, box

from hsimap import InputError, join_labels, open_cube, open_labels
from hsimap.io.user_masks import open_area
from hsimap.io.zone_files import open_zones


@pytest.fixture
def cube(tmp_path):
    return open_cube(write_tiff(tmp_path / "cube.tif", coded(10, 14).astype("i2")))


def points(path, **columns):
    """One point for each row of the columns, along the top row of the image."""
    count = len(next(iter(columns.values())))
    return write_vector(path, [on_map(Point(2 * place + 0.5, 0.5)) for place in range(count)], **columns)


def legend(labels):
    return [(entry.id, entry.name) for entry in labels.legend]


@pytest.mark.parametrize(
    ("ending", "crs"), [("gpkg", UTM), ("shp", "EPSG:3035"), ("geojson", "EPSG:4326"), ("fgb", "EPSG:3857")]
)
def test_polygons_in_any_format_and_crs_land_on_their_pixels(tmp_path, cube, ending, crs):
    shapes = [on_map(box(1, 2, 4, 4)), on_map(box(9.6, 6.4, 20, 7.6)), on_map(box(6.1, 8.1, 6.3, 8.3))]
    shapes = shapely.transform(shapes, lambda xy: np.transpose(transform(UTM, crs, *xy.T)))
    labels = open_labels(write_vector(tmp_path / f"x.{ending}", shapes, crs, crop=["b", "a", "c"]), cube, "crop")
    expected = np.zeros((10, 14), int)
    expected[2:4, 1:4], expected[6:8, 10:], expected[8, 6] = 2, 1, 3
    assert_array_equal(as_raster(labels), expected)


def test_points_and_multipart_features_on_a_rotated_grid(tmp_path):
    turned = Affine(24, 18, 400_000, 18, -24, 5_800_000)
    cube = open_cube(write_tiff(tmp_path / "cube.tif", coded(10, 14).astype("i2"), turned))
    shapes = [shapely.MultiPoint([(0.1, 0.1), (13.9, 9.9), (-0.1, 5)]), Point(3.9, 7.1), Point(99, 99), None]
    labels = open_labels(write_vector(tmp_path / "x.gpkg", on_map(shapes, turned), kind=[1, 2, 2, 2]), cube, "kind")
    assert labels.positions.tolist() == [[0, 0], [7, 3], [9, 13]]
    assert labels.groups.max() == 2
    assert "no readable geometry (ids 4)" in labels.notes[0]
    assert "1 of 4 features, which lie off the image (ids 3)" in labels.notes[1]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["wheat", "Maize", "maize ", "Maize", "", None], [(1, "Maize"), (2, "wheat")]),
        (["maize", "maize", "maize.", "\uff4daize"], [(1, "maize")]),
        ([300, 7], [(7, "7"), (300, "300")]),
        ([2.0, np.nan, 10.0], [(2, "2"), (10, "10")]),
        (["10", "2"], [(2, "2"), (10, "10")]),
        ([10, 0, 2], [(1, "0"), (2, "2"), (3, "10")]),
        ([70_000, 1], [(1, "1"), (2, "70000")]),
        (["玉米", "a\x01b"], [(1, "a b"), (2, "玉米")]),
    ],
)
def test_class_values_become_ids_and_names(tmp_path, cube, cells, expected):
    assert legend(open_labels(points(tmp_path / "x.gpkg", crop=cells), cube, "CROP")) == expected


@pytest.mark.parametrize("others", [[], ["water"]])
def test_codes_that_differ_only_in_leading_zeros_are_not_merged(tmp_path, cube, others):
    with pytest.raises(InputError, match="'01' and '001'"):
        open_labels(points(tmp_path / "x.gpkg", crop=["01", "001", *others]), cube)


def test_the_class_column_is_chosen_only_if_no_other_could_be_it(tmp_path, cube):
    path = points(tmp_path / "x.gpkg", id=[1, 2, 3], crop=["a", "b", "a"], year=[2024] * 3)
    assert legend(open_labels(path, cube)) == [(1, "a"), (2, "b")]
    with pytest.raises(InputError, match=r"field=.*crop \(a, b\); soil \(x, y\)"):
        open_labels(points(tmp_path / "y.gpkg", crop=["a", "b"], soil=["x", "y"]), cube)


@pytest.mark.parametrize("cover", [[0.25, 0.5, 0.5], [0, 0.5, 1], [0.11, 0.52, 0.93], ["0,5", "0,5", "12,5 %"]])
def test_fractions_are_never_taken_for_classes_unasked(tmp_path, cube, cover):
    with pytest.raises(InputError, match=r"cover .* is a measurement"):
        open_labels(points(tmp_path / "x.gpkg", id=[1, 2, 3], cover=cover), cube)


def test_a_field_may_name_codes_but_no_measurement(tmp_path):
    cube = open_cube(write_tiff(tmp_path / "cube.tif", coded(2, 50).astype("i2")))
    path = points(tmp_path / "x.gpkg", cover=np.arange(24) / 100, code=[f"{1 + n // 4}.{1 + n % 4}" for n in range(24)])
    assert len(open_labels(path, cube, "code").legend) == 24
    with pytest.raises(InputError, match="is a measurement"):
        open_labels(path, cube, "cover")


@pytest.mark.parametrize("column", ["class", "class_id", "Nutzung"])
@pytest.mark.parametrize("observer", [["Ann", "Bo", "Ann"], ["Ann"] * 3])
def test_an_empty_class_column_does_not_yield_to_another(tmp_path, cube, column, observer):
    with pytest.raises(InputError, match=f"The column '{column}' .* is empty"):
        open_labels(points(tmp_path / "x.gpkg", observer=observer, **{column: ["", None, " "]}), cube)


@pytest.mark.parametrize("column", ["crop", "Nutzung"])
def test_a_column_of_one_class_does_not_yield_to_another(tmp_path, cube, column):
    with pytest.raises(InputError, match=rf"field=.*{column} \(rye\); observer"):
        open_labels(points(tmp_path / "x.gpkg", observer=["Ann", "Bo"], **{column: ["rye", "rye"]}), cube)


@pytest.mark.parametrize(("filled", "empty"), [("CropType", "height"), ("Baumart", "notes"), ("Baumart", "id")])
def test_other_empty_columns_are_no_obstacle(tmp_path, cube, filled, empty):
    assert open_labels(points(tmp_path / "x.gpkg", **{filled: ["a", "b"], empty: ["", ""]}), cube).field == filled


def test_labels_of_another_image_are_not_joined(tmp_path, cube):
    moved = write_tiff(tmp_path / "y.tif", coded(10, 14).astype("i2"), Affine(30, 0, 500_000, 0, -30, 5_800_000))
    with pytest.raises(InputError, match="another image"):
        join_labels([open_labels(np.eye(10, 14), image) for image in (cube, moved)])


@pytest.mark.parametrize("stated_count", [0, 1, 9])
def test_every_row_of_a_geopackage_is_read_whatever_count_it_states(tmp_path, cube, stated_count):
    squares = [on_map(box(column, 0, column + 1, 1)) for column in range(3)]
    path = write_vector(tmp_path / "x.gpkg", squares, crop=["a", "b", "c"])
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE gpkg_ogr_contents SET feature_count = ?", (stated_count,))
    assert len(open_labels(path, cube)) == 3
    assert list(open_zones(path, None, cube.name, cube.grid).polygons) == ["a", "b", "c"]
    assert open_area(path, cube).inside.sum() == 3


def test_one_of_several_layers_must_be_named(tmp_path, cube):
    for layer in "spring", "autumn":
        path = write_vector(tmp_path / "x.gpkg", [on_map(Point(1, 1))], layer=layer, crop=[layer])
    with pytest.raises(InputError, match=r"layer=.*spring, autumn"):
        open_labels(path, cube, "crop")
    assert legend(open_labels(path, cube, "crop", layer="autumn")) == [(1, "autumn")]


def test_overlaps_merge_within_a_class_and_are_left_out_between_classes(tmp_path, cube):
    shapes = on_map([box(0, 0, 3, 1), box(2, 0, 5, 1), box(4, 0, 7, 1)])
    labels = open_labels(write_vector(tmp_path / "x.gpkg", shapes, crop=[1, 1, 2]), cube, "crop")
    assert as_raster(labels)[0, :8].tolist() == [1, 1, 1, 1, 0, 2, 2, 0]
    assert labels.groups.tolist() == [0, 0, 0, 0, 1, 1]
    assert "under another class (ids 2, 3)" in labels.notes[-1]


def test_a_polygon_smaller_than_a_pixel_yields_to_one_that_holds_its_centre(tmp_path, cube):
    shapes = on_map([box(0, 0, 1.8, 1), box(1.85, 0, 1.95, 1), box(2.1, 0, 2.2, 1)])
    labels = open_labels(write_vector(tmp_path / "x.gpkg", shapes, crop=[1, 2, 2]), cube, "crop")
    assert as_raster(labels)[0, :4].tolist() == [1, 1, 2, 0]
    assert "(ids 2)" in labels.notes[0]


def test_a_group_field_joins_features_that_do_not_touch(tmp_path, cube):
    path = points(tmp_path / "x.gpkg", crop=[1, 1, 1, 2, 2], plot=["p", "p", "", "", "q"])
    assert open_labels(path, cube, "crop", group_field="plot").groups.tolist() == [0, 0, 1, 2, 3]


def test_further_files_match_by_name_and_never_renumber_the_first(tmp_path, cube):
    first = open_labels(points(tmp_path / "x.gpkg", crop=["rye", "wheat"]), cube, "crop")
    second = open_labels(points(tmp_path / "y.gpkg", crop=["Rye", "", "barley", "wheat"]), cube, "crop")
    joined = join_labels([first, second])
    assert legend(joined) == [(1, "rye"), (2, "wheat"), (3, "barley")]
    assert as_raster(joined)[0, :8:2].tolist() == [1, 2, 3, 2]
    assert "adds the classes barley" in joined.notes[-1]
    with pytest.raises(InputError, match="Numbers cannot be matched to names"):
        join_labels([first, open_labels(np.eye(10, 14), cube)])


def test_a_named_scene_matches_a_raster_of_its_ids():
    truth = open_labels("indian-pines", "indian-pines")
    bare = open_labels(as_raster(truth) * (as_raster(truth) > 3), "indian-pines")
    assert bare.matched_to(truth.legend).legend == truth.legend
    assert len(truth.matched_to(bare.legend).legend) == 16


@pytest.mark.parametrize("down", [1, -1])
def test_shapes_drawn_on_an_image_without_georeference_are_in_pixels(tmp_path, down):
    path = write_vector(tmp_path / "x.geojson", [Point(1.5, 2.5 * down), Point(6.5, 0.5 * down)], "EPSG:4326", c=[1, 2])
    assert open_labels(path, coded()).positions.tolist() == [[0, 6], [2, 1]]


def test_degrees_are_not_taken_for_pixels(tmp_path):
    path = write_vector(tmp_path / "x.geojson", [Point(3.9, 2.1), Point(4.1, 2.2)], "EPSG:4326", crop=[1, 2])
    with pytest.raises(InputError, match="no georeference"):
        open_labels(path, coded())


def test_label_rasters_of_every_kind(tmp_path, cube):
    truth = coded(10, 14, 1)[..., 0] % 4 * 100
    np.save(tmp_path / "x.npy", np.where(truth, truth, np.nan))
    scipy.io.savemat(tmp_path / "x.mat", {"cube": coded(), "gt": truth, "names": np.arange(3)})
    write_tiff(tmp_path / "x.tif", np.where(truth, truth, -1).astype("f4"), nodata=-1)
    write_envi(tmp_path / "y.img", truth[..., None], dtype="u2")
    for source in truth, *(tmp_path / name for name in ("x.npy", "x.mat", "x.tif", "y.hdr", "y.img")):
        assert_array_equal(as_raster(open_labels(source, cube)), truth)


def test_a_label_raster_on_another_grid_is_aligned(tmp_path, cube):
    truth = (coded(10, 14, 1)[..., 0] % 5).astype("u1")
    finer = np.pad(truth, ((2, 0), (1, 3))).repeat(3, 0).repeat(3, 1)
    path = write_tiff(tmp_path / "x.tif", finer, Affine(10, 0, NORTH_UP.c - 30, 0, -10, NORTH_UP.f + 60))
    assert_array_equal(as_raster(open_labels(path, cube)), truth)


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((14, 10)), "another size"),
        (np.ones((14, 3)), 'axes="bands,rows,columns"'),
        (np.where(np.eye(10, 14), 1, 255), "mostly 255"),
        (np.where(np.eye(10, 14), 1, -1), "mostly -1"),
        (np.zeros((10, 14)), "labels no pixel"),
        (np.full((10, 14), 0.5), "whole numbers"),
        (np.ones((10, 14, 3)), "has 3 bands"),
        (np.full((10, 14), "a"), "real numbers"),
    ],
)
def test_an_array_that_is_no_label_raster_is_refused(cube, array, cause):
    with pytest.raises(InputError, match=cause):
        open_labels(array, cube)


def test_too_many_classes_are_refused():
    with pytest.raises(InputError, match="at most 255 classes"):
        open_labels(coded(20, 20, 1), coded(20, 20))


def test_a_note_on_joined_files_shows_the_client_none_of_their_folders(cube, tmp_path):
    spring = open_labels(points(tmp_path / "spring.gpkg", crop=["rye", "oats"]), cube)
    autumn = open_labels(points(tmp_path / "autumn.gpkg", crop=["rye", "rye"]), cube)
    conflict = join_labels([spring, autumn]).notes[-1]
    assert list(conflict.values()) == [spring.name, autumn.name] * 2
    assert str(tmp_path) in conflict
    assert str(tmp_path) not in conflict.words_for("client")
