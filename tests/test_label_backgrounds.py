"""Label rasters and class maps whose background is not declared, or whose classes count from 0."""

import numpy as np
import pytest
from factories import fields, fill_in, squares, write_envi, write_tiff

from hsimap import InputError, assess, open_cube, open_labels, sample
from hsimap.io.maps.class_map import open_class_map


def values(counts, dtype="f8"):
    """10 × 10 pixels, with so many of each value."""
    return np.repeat(list(counts), list(counts.values())).astype(dtype).reshape(10, 10)


def as_labels(path):
    return open_labels(path, open_cube(np.random.default_rng(0).random((10, 10, 3))))


def names(opened):
    return [entry.name for entry in opened.legend]


@pytest.mark.parametrize("read", [as_labels, open_class_map])
@pytest.mark.parametrize("fill", [255, 65535, 32767, -1, -9999, float(np.finfo("f4").min)])
@pytest.mark.parametrize(
    "others", [{0: 2, 1: 2, 2: 2}, {0: 30, 1: 30, 2: 30}, {1: 40, 2: 40}, {0: 60, 1: 2, 2: 2}, {0: 85, 1: 5, 2: 5}]
)
def test_an_undeclared_background_is_refused_and_opens_once_declared(tmp_path, read, fill, others):
    raster = values(others | {fill: 100 - sum(others.values())})
    with pytest.raises(InputError, match="background that is not declared as nodata"):
        read(write_tiff(tmp_path / "x.tif", raster))
    assert names(read(write_tiff(tmp_path / "y.tif", raster, nodata=fill)))[-2:] == ["1", "2"]


@pytest.mark.parametrize("read", [as_labels, open_class_map])
def test_a_class_may_have_the_id_255(tmp_path, read):
    sparse = read(write_tiff(tmp_path / "x.tif", values({0: 85, 1: 5, 2: 5, 255: 5}), nodata=0))
    assert names(sparse) == ["1", "2", "255"]
    assert names(read(write_tiff(tmp_path / "y.tif", values({85: 30, 170: 30, 255: 40})))) == ["85", "170", "255"]
    assert names(read(write_tiff(tmp_path / "z.tif", values({1: 60, 255: 40}), nodata=0))) == ["1", "255"]
    named = write_envi(tmp_path / "named", values({1: 10, 255: 90})[..., None], class_names=f"{{-,a{',' * 254}b}}")
    assert names(read(named)) == ["a", "b"]


@pytest.mark.parametrize("read", [as_labels, open_class_map])
def test_the_share_of_0_is_noted_unless_the_file_says_that_it_is_no_class(tmp_path, read):
    raster = values({0: 25, 1: 25, 2: 50})
    assert "25.0%" in read(write_tiff(tmp_path / "x.tif", raster)).notes[0]
    assert not read(write_tiff(tmp_path / "y.tif", raster, nodata=0)).notes
    assert not read(write_envi(tmp_path / "z", raster[..., None], class_names="{Unclassified, a, b}")).notes


def test_0_is_a_label_where_nodata_is_the_background(tmp_path):
    labels = as_labels(write_tiff(tmp_path / "x.tif", values({0: 5, 1: 5, 2: 5, 255: 85}, "u1"), nodata=255))
    assert names(labels) == ["0", "1", "2"]
    assert labels.counts.tolist() == [5, 5, 5]
    with_margin = values({0: 10, 1: 40, 2: 40, 255: 10}, "u1")
    assert names(as_labels(write_tiff(tmp_path / "y.tif", with_margin, nodata=255))) == ["1", "2"]


def test_labels_are_refused_if_0_could_be_the_commonest_class_or_a_second_background(tmp_path):
    with pytest.raises(InputError, match=r"30 pixels.* 10\."):
        as_labels(write_tiff(tmp_path / "x.tif", values({0: 30, 1: 5, 2: 5, 255: 60}, "u1"), nodata=255))


@pytest.mark.parametrize("read", [as_labels, open_class_map])
def test_0_is_a_class_if_the_legend_names_it(tmp_path, read):
    path = write_envi(tmp_path / "x", values({0: 25, 1: 25, 2: 50})[..., None], class_names="{water, a, b}")
    assert names(read(path)) == ["water", "a", "b"]


@pytest.mark.parametrize("other", [1, 255])
def test_0_is_a_class_of_a_map_that_has_no_nodata_value(tmp_path, other):
    assert names(open_class_map(write_tiff(tmp_path / "x.tif", values({0: 75, other: 25})))) == ["0", str(other)]


def test_a_sample_of_a_binary_map_covers_both_classes(tmp_path):
    path = write_tiff(tmp_path / "x.tif", values({0: 70, 1: 30}, "u1"))
    sample(path, 20).save(tmp_path / "points.gpkg")
    places = fill_in(tmp_path / "points.gpkg", "reference", lambda row, _: int(row >= 7))
    assert {row >= 7 for row, _ in places} == {False, True}
    assert assess(path, tmp_path / "points.gpkg").overall == 1


def test_a_sample_that_was_drawn_without_class_0_keeps_its_figures(tmp_path):
    classes = values({0: 20, 1: 50, 2: 30}, "u1")
    declared = write_tiff(tmp_path / "x.tif", classes, nodata=0)
    points = sample(declared, 20).save(tmp_path / "points.gpkg")
    fill_in(points, "reference", lambda row, column: classes[row, 0] if column else 1)
    found = assess(write_tiff(tmp_path / "bare.tif", classes), points)
    assert found.classes == assess(declared, points).classes


def test_another_tools_sample_corrects_the_area_of_a_binary_map(tmp_path):
    path = write_tiff(tmp_path / "x.tif", values({0: 70, 1: 30}, "u1"))
    # Of ten points in each class, two in class 0 are truly 1.
    lines = [
        f"{row},{column},{int(row >= 7 or column < 2)}" for column in range(10) for row in (column % 7, 7 + column % 3)
    ]
    (tmp_path / "x.csv").write_text("\n".join(["row,col,reference", *lines]))
    found = assess(path, tmp_path / "x.csv", stratified=True)
    assert found.overall == pytest.approx(0.7 * 0.8 + 0.3)
    assert assess(path, tmp_path / "x.csv", stratified=True, area=path).overall == 1


def test_0_stays_nodata_in_a_result_whose_map_has_lost_that_value(tmp_path):
    write_tiff(tmp_path / "map.tif", values({0: 25, 1: 25, 2: 50}))
    (tmp_path / "report.json").write_text("{}")
    assert names(open_class_map(tmp_path)) == ["1", "2"]


def test_a_benchmark_scene_needs_no_note():
    assert not open_labels("indian-pines", "indian-pines").notes


@pytest.mark.parametrize("background", [15, 100, 254])
def test_any_value_far_above_the_ids_that_covers_most_of_the_raster_is_refused(background):
    cube, truth = fields()
    with pytest.raises(InputError, match=f"mostly {background}"):
        open_labels(np.where(squares(truth), truth, background), cube)
    assert len(open_labels(np.where(squares(truth), 10 * truth + 1, 95), cube).legend) == 4


def test_an_array_must_say_whether_0_beside_several_classes_is_nodata():
    array = values({0: 20, 1: 40, 2: 40}, "u1")
    with pytest.raises(InputError, match="masked_equal"):
        sample(array, 20)
    assert names(open_class_map(np.ma.masked_equal(array, 0))) == ["1", "2"]
    assert names(open_class_map(np.ma.array(array))) == ["0", "1", "2"]
    assert names(open_class_map(array % 2)) == ["0", "1"]
