"""The bands that the user chooses for pictures."""

import numpy as np
import pytest
from affine import Affine
from factories import NORTH_UP, UTM, fields, squares, write_tiff
from numpy.testing import assert_array_equal
from PIL import Image

import hsimap
from hsimap.app.scene.imagery import composites
from hsimap.core.scene_sample import sample_scene
from hsimap.io.given_bands import rgb_bands
from hsimap.report.page import backdrop_of
from hsimap.report.pictures import stretched
from hsimap.results.result import backdrop_for

VALUES, TRUTH = fields(24, 36, bands=6)
LABELS = squares(TRUTH)
NM = [440, 490, 560, 665, 840, 1610]


def scene(values=VALUES, transform=NORTH_UP, wavelengths=NM, **options):
    return hsimap.open_cube(values, transform=transform, crs=UTM, wavelengths=wavelengths, **options)


def embedded(values):
    return backdrop_of(stretched(values), None).image


@pytest.mark.parametrize("rgb", ["6,5,3", " 6, 5; 3", (6, 5, 3), np.array([6, 5, 3]), "1600,850,560 NM"])
def test_numbers_are_those_of_the_file_whatever_was_dropped(rgb):
    assert rgb_bands(scene(drop_bands="1,4"), rgb) == [3, 2, 1]


def test_numbers_run_on_through_a_stack_and_wavelengths_keep_to_one_date():
    later = scene(wavelengths=[450, 500, 550, 660, 850, 1600])
    stacked = hsimap.open_cube(scene(drop_bands="1"), stack=[later])
    assert rgb_bands(stacked, "12,7,2") == [10, 5, 0]
    assert rgb_bands(stacked, "850nm,660nm,560nm") == [3, 2, 1]


def test_the_numbers_of_a_mosaic_are_those_of_its_first_cube():
    east = scene(VALUES[..., 1:], NORTH_UP @ Affine.translation(36, 0), NM[1:])
    mosaic = hsimap.open_mosaic([scene(), east])
    assert mosaic.bands.centres[rgb_bands(mosaic, "4,3,2")].tolist() == [665, 560, 490]


@pytest.mark.parametrize(
    ("options", "rgb", "cause"),
    [
        ({}, "4,3", "'4,3'"),
        ({}, "red,green,blue", "'red,green,blue'"),
        ({}, 4, "'4'"),
        ({}, "2,1,0", "band 0"),
        ({}, "660,560,480", "660.*nm"),
        ({}, "2200,840,665nm", "2200.*1610"),
        ({"drop_bands": "5-6"}, "6,3,2", "band 6.* 4"),
        ({"wavelengths": None}, "660,560,480nm", "wavelengths"),
    ],
)
def test_bands_that_cannot_be_shown_are_refused_with_the_cause(options, rgb, cause):
    with pytest.raises(hsimap.InputError, match=cause):
        rgb_bands(scene(**options), rgb)


def test_pages_show_the_bands_and_neither_the_map_nor_a_suggestion_changes(run, tmp_path):
    write_tiff(tmp_path / "scene.tif", VALUES)
    write_tiff(tmp_path / "labels.tif", LABELS.astype("u1"))
    plain = hsimap.classify(hsimap.open_cube("scene.tif", drop_bands="1"), "labels.tif", "forest@trees=5")
    options = "--drop-bands", "1", "--rgb", "6,2,5"
    assert run("classify", "scene.tif", "labels.tif", "--method", "forest@trees=5", *options, "--out", "fitted")[0] == 0
    fitted = hsimap.open_result("fitted")
    assert backdrop_for(fitted).image == embedded(VALUES[..., [5, 1, 4]])
    assert_array_equal(fitted.map, plain.map)
    assert_array_equal(fitted.label_priority(), plain.label_priority())

    # The model does not use the first band, but the cube has it.
    assert backdrop_for(hsimap.predict(plain, "scene.tif", rgb=(1, 2, 3))).image == embedded(VALUES[..., :3])


def test_each_date_of_a_change_shows_its_own_bands():
    later = VALUES[..., 1:] + np.random.default_rng(1).normal(0, 0.05, (24, 36, 5)).astype("f4")
    result = hsimap.change(scene(), scene(later, wavelengths=NM[1:]), LABELS, "position", rgb="1610,840,665nm")
    assert backdrop_for(result).image == embedded(VALUES[..., [5, 4, 3]])
    assert backdrop_for(result).later_image == embedded(later[..., [4, 3, 2]])


def test_inspect_draws_the_bands(tmp_path):
    values = VALUES.copy()
    values[..., 0] = np.indices(TRUTH.shape)[0] < 12  # so that only the top half is red
    values[..., 5] = 1
    picture = hsimap.inspect(scene(values), rgb="1,6,6").save_picture(tmp_path)
    assert (np.array(Image.open(picture).convert("RGB")) == (255, 0, 0)).all(axis=2).mean() > 0.1


def test_the_app_shows_the_bands_first():
    cube = scene()
    first, *_ = composites(cube, sample_scene(cube, 0), "6,5,4").values()
    assert np.abs(first.draw(0, 0, 0).astype(int) - stretched(VALUES[..., [5, 4, 3]])).max() <= 2
