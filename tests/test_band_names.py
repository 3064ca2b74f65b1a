"""Bands without wavelengths are known by their names, in a file, a folder and a Dataset."""

from functools import cache

import numpy as np
import pytest
import rasterio
from affine import Affine
from factories import NORTH_UP, UTM, fields, squares, write_tiff
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import hsimap
from hsimap import InputError, open_cube
from hsimap.core.band_matching import with_bands

NAMES = ["blue", "green", "red", "rededge", "nir"]
CUBE, TRUTH = fields(12, 36, bands=5)
BELOW = Affine(30, 0, NORTH_UP.c, 0, -30, NORTH_UP.f - 12 * 30)


def as_file(path, values, names, transform=NORTH_UP):
    with rasterio.open(write_tiff(path.with_suffix(".tif"), values, transform), "r+") as file:
        file.descriptions = names
    return path.with_suffix(".tif")


def as_folder(path, values, names, transform=NORTH_UP):
    path.mkdir()
    for band, name in enumerate(names):
        write_tiff(path / f"{path.name}_{name}_sr.tif", values[..., band], transform)
    return path


def as_dataset(path, values, names, transform=NORTH_UP):
    xarray = pytest.importorskip("xarray")
    dataset = xarray.Dataset({name: (("y", "x"), values[..., band]) for band, name in enumerate(names)})
    return open_cube(dataset, transform=transform, crs=UTM)


@settings(max_examples=6)
@given(st.permutations(range(5)), st.sampled_from([None, "dropped", "renamed"]), st.integers(0, 2))
@example([0, 1, 2, 4, 3], None, 0)
@example([0, 1, 2, 3, 4], "renamed", 1)
@example([4, 3, 2, 1, 0], "dropped", 2)
@pytest.mark.parametrize("form", [as_file, as_folder, as_dataset])
def test_shuffled_bands_give_the_same_map_and_others_are_refused(tmp_path_factory, form, order, change, first_form):
    first, fitted = fitted_on([as_file, as_folder, form][first_form], tmp_path_factory.getbasetemp())
    order = order[:-1] if change == "dropped" else order
    names = [NAMES[band] for band in order]
    if change == "renamed":
        names[-1] = "thermal"
    second = form(tmp_path_factory.mktemp("bands") / "south", CUBE[..., order], names, BELOW)
    if change:
        with pytest.raises(InputError, match="match_bands="):
            hsimap.predict(fitted, second)
        with pytest.raises(InputError, match="match_bands="):
            hsimap.open_mosaic([first, second])
    else:
        assert_array_equal(hsimap.predict(fitted, second).map, fitted.map)
        assert_array_equal(hsimap.open_mosaic([first, second]).read(), np.vstack([first.read(), first.read()]))


@cache
def fitted_on(form, base):
    cube = open_cube(form(base / f"north{form.__name__[3:]}", CUBE, NAMES))
    return cube, hsimap.classify(cube, squares(TRUTH), "forest", settings={"trees": 3})


@pytest.mark.parametrize(
    ("wanted", "offered", "taken"),
    [
        ("red,green,blue", "Band 1,Band 2,Band 3", [0, 1, 2]),
        ("layer_0,layer_1,layer_2", "red,green,blue", [0, 1, 2]),
        ("west_1,west_2,west_3", "Resize (Band 1:a.img),Resize (Band 2:a.img),Resize (Band 3:a.img)", [0, 1, 2]),
        ("value,value,value", "red,green,blue", [0, 1, 2]),
        ("band_1,band_2,band_3", "band_3,band_1,band_2", [1, 2, 0]),
        ("red edge,NIR", "nir,blue,RedEdge", [2, 0]),
        ("site1_B2,site1_B3", "B03,B02", [1, 0]),
        ("red,nir,red,nir", "nir,red,nir,red", [1, 0, 3, 2]),
        ("red,nir", "red,nir,red,nir", None),
        ("B1,B2,B3", "B2,B3,B4", None),
        ("height_p20,height_p50", "intensity_p20,intensity_p50", None),
    ],
)
def test_which_names_count_as_the_same(tmp_path, wanted, offered, taken):
    known, cube = (
        open_cube(as_file(tmp_path / file, CUBE[..., : names.count(",") + 1], names.split(",")))
        for file, names in (("known", wanted), ("new", offered))
    )
    if taken is None:
        with pytest.raises(InputError, match=offered.split(",")[0]):
            with_bands(cube, known.bands, "the model")
    else:
        assert_array_equal(with_bands(cube, known.bands, "the model")[0].read(), CUBE[..., taken])


def test_the_user_may_say_that_the_order_counts(run, tmp_path):
    as_file(tmp_path / "a", CUBE, NAMES)
    as_file(tmp_path / "b", CUBE, list("vwxyz"), BELOW)
    assert "--match-bands order" in run("inspect", "a.tif", "--cube", "b.tif")[2]
    assert run("inspect", "a.tif", "--cube", "b.tif", "--match-bands", "order")[0] == 0


def test_lines_with_names_are_matched_to_each_other_if_the_first_has_none(tmp_path):
    named = as_file(tmp_path / "b", CUBE, NAMES, BELOW), as_file(tmp_path / "c", CUBE[..., ::-1], NAMES[::-1], BELOW)
    mosaic = hsimap.open_mosaic([write_tiff(tmp_path / "a.tif", CUBE), *named])
    assert_array_equal(mosaic.parts[2].cube.read(), CUBE)


def test_stacked_bands_are_found_by_name_within_a_file_and_among_files(tmp_path):
    def stacked(**files):
        layers = [
            as_file(tmp_path / file, CUBE[..., bands], [f"zq{band}0" for band in bands])
            for file, bands in files.items()
        ]
        return open_cube(CUBE, stack=layers)

    known = stacked(a=[1, 2], b=[3], c=[4])
    for cube in stacked(d=[4], e=[2, 1], f=[3]), stacked(g=[4, 3, 2, 1]):
        assert_array_equal(with_bands(cube, known.bands, "the model")[0].read(), known.read())
    with pytest.raises(InputError, match="zq00"):
        with_bands(stacked(a=[1, 2], b=[3], c=[0]), known.bands, "the model")


@pytest.mark.parametrize("names", [["B02", "B04", "B8A"], ["blue", "nir", "red"]])
def test_a_prefix_may_run_into_the_name_of_the_band(tmp_path, names):
    for band, name in enumerate(names):
        write_tiff(tmp_path / f"site1{name}.tif", CUBE[..., band])
        write_tiff(tmp_path / f"site2{name}.tif", CUBE[..., band])
    first, second = (open_cube(tmp_path / f"site{number}*.tif") for number in (1, 2))
    assert first.bands.names == tuple(names)
    assert_array_equal(with_bands(second, first.bands, "the model")[0].read(), first.read())


def test_unnamed_bands_are_matched_to_the_alphabetical_ones_of_a_folder_only_if_asked(tmp_path):
    folder = as_folder(tmp_path / "x", CUBE, NAMES)
    for offered, wanted in (CUBE, folder), (folder, CUBE):
        with pytest.raises(hsimap.InputError, match="match_bands"):
            with_bands(open_cube(offered), open_cube(wanted).bands, "the model")
        matched, _ = with_bands(open_cube(offered, match_bands="order"), open_cube(wanted).bands, "the model")
        assert_array_equal(matched.read(), open_cube(offered).read())
    in_file_order = open_cube(as_file(tmp_path / "y", CUBE, NAMES)).bands
    assert len(with_bands(open_cube(CUBE), in_file_order, "the model")[0].bands) == len(NAMES)


@pytest.mark.parametrize("stack", [None, [TRUTH * 1.0]])
def test_a_model_that_was_fitted_on_a_quality_band_keeps_its_map(tmp_path, monkeypatch, stack):
    scl = np.where(TRUTH == 1, 9, 4)
    counts = np.dstack([1000 * np.abs(CUBE[..., :3]) + 1, scl]).astype("u2")
    path = as_file(tmp_path / "x", counts, ["B1", "B2", "B3", "SCL"])
    with monkeypatch.context() as patch:  # as releases up to 0.2 read it
        patch.setattr("hsimap.io.rasters.formats.with_quality_masks", lambda raster: raster)
        fitted = hsimap.classify(open_cube(path, stack=stack), squares(TRUTH), "forest", settings={"trees": 3})
    cube = open_cube(path, stack=stack)
    assert "SCL" not in cube.bands.names
    assert_array_equal(hsimap.predict(fitted, cube).map, fitted.map)
