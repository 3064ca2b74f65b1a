"""Label rasters and class maps whose background is not declared, or whose classes count from 0."""

import numpy as np
import pytest
from factories import fields, squares, write_envi, write_tiff

from hsimap import InputError, open_cube, open_labels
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
@pytest.mark.parametrize("others", [{0: 2, 1: 2, 2: 2}, {0: 30, 1: 30, 2: 30}, {1: 40, 2: 40}, {0: 60, 1: 2, 2: 2}])
def test_an_undeclared_background_is_refused_and_opens_once_declared(tmp_path, read, fill, others):
    raster = values(others | {fill: 100 - sum(others.values())})
    with pytest.raises(InputError, match="background that is not declared as nodata"):
        read(write_tiff(tmp_path / "x.tif", raster))
    assert names(read(write_tiff(tmp_path / "y.tif", raster, nodata=fill)))[-2:] == ["1", "2"]


@pytest.mark.parametrize("read", [as_labels, open_class_map])
def test_a_class_may_have_the_id_255(tmp_path, read):
    sparse = read(write_tiff(tmp_path / "x.tif", values({0: 85, 1: 5, 2: 5, 255: 5})))
    assert names(sparse) == ["1", "2", "255"]
    assert "255 is taken as a class" in sparse.notes[0]
    assert names(read(write_tiff(tmp_path / "y.tif", values({85: 30, 170: 30, 255: 40})))) == ["85", "170", "255"]
    assert names(read(write_tiff(tmp_path / "z.tif", values({1: 60, 255: 40}), nodata=0))) == ["1", "255"]
    named = write_envi(tmp_path / "named", values({1: 10, 255: 90})[..., None], class_names=f"{{-,a{',' * 254}b}}")
    assert names(read(named)) == ["a", "b"]


@pytest.mark.parametrize("read", [as_labels, open_class_map])
def test_the_share_of_0_is_noted_unless_the_file_says_that_it_is_no_class(tmp_path, read):
    raster = values({0: 25, 1: 25, 2: 50})
    assert "25 pixels (25.0%) are 0" in read(write_tiff(tmp_path / "x.tif", raster)).notes[0]
    assert not read(write_tiff(tmp_path / "y.tif", raster, nodata=0)).notes
    assert not read(write_envi(tmp_path / "z", raster[..., None], class_names="{Unclassified, a, b}")).notes


def test_0_is_a_class_where_nodata_is_the_background(tmp_path):
    labels = as_labels(write_tiff(tmp_path / "x.tif", values({0: 5, 1: 5, 2: 5, 255: 85}, "u1"), nodata=255))
    assert names(labels) == ["0", "1", "2"]
    assert labels.counts.tolist() == [5, 5, 5]
    for counts in {0: 30, 1: 5, 2: 5, 255: 60}, {0: 10, 1: 40, 2: 40, 255: 10}:  # nodata is only the margin
        assert names(as_labels(write_tiff(tmp_path / "y.tif", values(counts, "u1"), nodata=255))) == ["1", "2"]


def test_a_benchmark_scene_needs_no_note():
    assert not open_labels("indian-pines", "indian-pines").notes


@pytest.mark.parametrize("background", [15, 100, 254])
def test_any_value_far_above_the_ids_that_covers_most_of_the_raster_is_refused(background):
    cube, truth = fields()
    with pytest.raises(InputError, match=f"mostly {background}"):
        open_labels(np.where(squares(truth), truth, background), cube)
    assert len(open_labels(np.where(squares(truth), 10 * truth + 1, 95), cube).legend) == 4
