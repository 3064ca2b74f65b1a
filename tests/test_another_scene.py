"""A model on a scene that differs from its own: in dates, light, pixel size or quantity."""

import json
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from factories import MAP_INFO, NORTH_UP, fields, squares, write_envi, write_tiff
from numpy.testing import assert_allclose, assert_array_equal
from products import braces, write_tanager

import hsimap
from hsimap.core.messages import Option, setting
from hsimap.model.another_scene import as_trained
from hsimap.model.scale import divided_by, on_one_scale

CUBE, TRUTH = fields()
DATE = [480, 560, 660, 830]


def stack(path, bands, centres):
    header = {"wavelength": braces(centres), "wavelength_units": "nm", "map_info": MAP_INFO}
    return write_envi(path, np.dstack(bands), **header)


@pytest.fixture
def two_dates(tmp_path):
    """Only the second date tells the classes apart."""
    first, second = fields(bands=4, seed=1)[0].mean(axis=(0, 1)) + CUBE[..., :4] * 0, CUBE[..., 4:8]
    first += np.random.default_rng(0).normal(0, 0.3, first.shape).astype("f4")
    result = hsimap.classify(stack(tmp_path / "both.img", [first, second], DATE * 2), squares(TRUTH))
    assert np.mean(result.map == TRUTH) > 0.9
    return first, second, result


@pytest.mark.parametrize("place", [0, 4, 8])
def test_each_date_finds_its_own_bands_beside_further_ones(tmp_path, two_dates, place):
    *dates, result = two_dates
    bands, centres = np.insert(np.dstack(dates), place, CUBE[..., 9], axis=2), np.insert(DATE * 2, place, 11_000)
    assert_array_equal(hsimap.predict(result, stack(tmp_path / "thermal.img", [bands], centres)).map, result.map)


@pytest.mark.parametrize("dates", [1, 3])
def test_another_number_of_dates_is_refused(tmp_path, two_dates, dates):
    first, _, result = two_dates
    with pytest.raises(hsimap.InputError, match=f"numbers of dates: {dates} in the cube, and 2"):
        hsimap.predict(result, stack(tmp_path / "other.img", [first] * dates, DATE * dates))


def test_each_date_has_a_scale_of_its_own(tmp_path, two_dates):
    first, second, result = two_dates
    away = hsimap.predict(result.save(tmp_path / "result"), stack(tmp_path / "dark.img", [first, second / 2], DATE * 2))
    assert np.mean(away.map == result.map) > 0.99
    assert "The spectra of date 2 of" in away.notes[0]


def test_lines_of_a_mosaic_are_matched_date_by_date_too(tmp_path, two_dates):
    first, second, _ = two_dates
    other = stack(tmp_path / "thermal.img", [first, CUBE[..., 9], second], [*DATE, 11_000, *DATE])
    mosaic = hsimap.open_mosaic([tmp_path / "both.hdr", other])
    assert_array_equal(mosaic.parts[1].cube.read(), np.dstack([first, second]))


@pytest.fixture(scope="module")
def lakeland():
    """A dark lake, a forest, and two crops that differ only in brightness. Its truth, and a model."""
    rng, shape = np.random.default_rng(0), np.linspace(1, 2, 12)
    truth = np.tile(np.repeat([1, 2, 3, 4], 24), (48, 1))
    spectra = np.array([shape * 0, 0.1 * shape[::-1], 0.5 * shape**2, shape, 1.5 * shape])
    cube = (spectra[truth] * rng.normal(1, 0.03, (*truth.shape, 12))).astype("f4")
    return cube, truth, hsimap.classify(cube, squares(truth))


@pytest.fixture(scope="module")
def saved_lakeland(lakeland, tmp_path_factory):
    return lakeland[2].save(tmp_path_factory.mktemp("lakeland"))


@pytest.mark.parametrize("gain", [0.3, 0.6, 0.8, 1.5, 3])
def test_a_darker_or_brighter_scene_is_mapped_as_at_home(saved_lakeland, lakeland, gain):
    cube, truth, home = lakeland
    away = hsimap.predict(saved_lakeland, cube * gain)
    assert np.mean(away.map == home.map) > 0.995
    assert np.mean(home.map == truth) > 0.95
    assert "were divided by that" in away.notes[0]
    assert away.notes[0].level == "caution"
    assert Option("gain", 1) in away.notes[0].values()


@pytest.mark.parametrize(("factor", "gain"), [(0.6, 1), (1, 2), (10_000, 10_000)])
def test_a_stated_gain_replaces_the_estimate(lakeland, factor, gain):
    cube, _, home = lakeland
    matched, _ = as_trained(hsimap.open_cube(cube * factor), home.classifier, gain)
    assert_allclose(matched.read(), cube * factor / gain, rtol=1e-6)


def test_a_stated_gain_spares_a_height():
    cube = hsimap.open_cube(CUBE, stack=[np.float32(TRUTH[..., None])])
    assert_array_equal(divided_by(cube, 2).read(), np.dstack([CUBE / 2, TRUTH]))


@pytest.mark.parametrize("gain", [0, -1, np.nan, np.inf, "2", True])
def test_a_gain_must_be_a_positive_number(lakeland, gain):
    cube, _, home = lakeland
    with pytest.raises(hsimap.InputError, match="gain="):
        hsimap.predict(home, cube, gain=gain)


def test_the_command_takes_a_gain_and_a_batch_remembers_it(run, lakeland, saved_lakeland):
    cube, truth, _ = lakeland
    np.save("a.npy", 100 * cube[:16, 56:88])
    assert "--gain" in run("predict", saved_lakeland, "a.npy", "--out", "one")[2]
    run("predict", saved_lakeland, "a.npy", "--out", "one", "--gain", "100")
    assert np.mean(hsimap.open_result("one").map == truth[:16, 56:88]) > 0.9
    batch = "predict", saved_lakeland, "a.npy", "absent.npy", "--out", "maps", "--gain"
    assert "1 mapped" in run(*batch, "100")[1]
    assert "1 finished before" in run(*batch, "100")[1]
    assert "other model, cube or options" in run(*batch, "90")[2]


@pytest.fixture(scope="module")
def town():
    """Two parts of a town in sun and shade, where a gain shows only weakly. Gives one, and a model of the other."""
    rng = np.random.default_rng(0)
    shapes = rng.uniform(1, 2, (4, 12))[TRUTH] * rng.normal(1, 0.03, (2, *TRUTH.shape, 12))
    home, away = (shapes * rng.lognormal(0, 0.2, (2, *TRUTH.shape, 1))).astype("f4")
    return away, hsimap.classify(home, squares(TRUTH), "forest", settings={"trees": 5}).classifier


def test_a_gain_that_is_in_doubt_is_left_alone_with_a_caution(town):
    cube, model = town
    matched, notes = as_trained(hsimap.open_cube(1.2 * cube), model)
    assert_array_equal(matched.read(), 1.2 * cube)
    assert notes[0].level == "caution"
    assert Option("gain", 1) in notes[0].values()


def test_a_large_gain_that_is_in_doubt_is_refused(town):
    cube, model = town
    with pytest.raises(hsimap.InputError, match="gain=1"):
        as_trained(hsimap.open_cube(1.4 * cube), model)


def test_a_tile_in_the_sun_is_not_taken_for_a_brighter_scene(town):
    cube, model = town
    brightness = cube.mean(axis=2)
    sunny = np.where((brightness > np.median(brightness))[..., None], cube, np.nan)
    matched, _ = as_trained(hsimap.open_cube(sunny), model)
    assert_array_equal(matched.read(), sunny)


def test_the_matching_of_flight_lines_can_be_turned_off(tmp_path, lakeland):
    cube, truth, _ = lakeland
    south = Affine(30, 0, NORTH_UP.c, 0, -30, NORTH_UP.f - 12 * 30)
    lines = write_tiff(tmp_path / "a.tif", cube[:12]), write_tiff(tmp_path / "b.tif", cube[12:24] / 2, south)
    mosaic = hsimap.open_mosaic(lines)
    _, (note,) = on_one_scale(mosaic, None, 0)
    assert note.level == "caution"
    assert setting("brightness", "stored") in note.values()
    model = hsimap.classify(mosaic, squares(truth)[:24], "forest@trees=5@brightness=stored").classifier
    assert_array_equal(model.preprocessing(as_trained(mosaic, model)[0].parts[1].cube).read(), cube[12:24] / 2)


@pytest.mark.parametrize(("gain", "offset"), [(1, 0.5), (1, -0.1), (0.7, 0.3)])
def test_an_offset_is_undone_too(lakeland, gain, offset):
    cube, _, home = lakeland
    away = hsimap.predict(home, cube * gain + offset)
    assert np.mean(away.map == home.map) > 0.995
    assert "that was undone" in away.notes[0]


@pytest.mark.parametrize("left", [0, 12, 24, 48, 72])
def test_a_tile_of_one_dark_or_bright_class_keeps_its_scale(lakeland, left):
    cube, truth, home = lakeland
    tile = hsimap.predict(home, cube[:24, left : left + 24])
    assert np.mean(tile.map == truth[:24, left : left + 24]) > 0.9
    assert not any(word in str(tile.notes) for word in ("divided", "do not occur"))


@pytest.mark.parametrize("change", [lambda cube: cube * 10_000, lambda cube: cube / 100, lambda cube: cube + 20])
def test_other_units_are_refused(lakeland, change):
    cube, _, home = lakeland
    with pytest.raises(hsimap.InputError, match="same scale"):
        hsimap.predict(home, change(cube))


def test_a_change_of_colour_that_no_gain_undoes_gets_a_caution(lakeland):
    cube, _, home = lakeland
    assert "Expect a poor map" in str(hsimap.predict(home, cube * np.repeat([1, 0.6], 6)).notes)
    assert "Expect" not in str(hsimap.predict(home, cube).notes)


def test_a_model_of_format_1_is_not_fooled_by_a_darker_scene():
    stored = Path(__file__).parent / "stored" / "1"
    with np.load(stored / "maps.npz") as saved:
        home, away = (hsimap.predict(stored / "marked.hsimap", saved["cube"] * gain).map for gain in (1, 0.6))
        assert np.mean(home == away) > 0.99
        with pytest.raises(hsimap.InputError, match="same scale"):  # this one remembers no spectra at all
            hsimap.predict(stored / "svm.hsimap", saved["cube"] * 0.6)


@pytest.mark.parametrize(("metres", "cautioned"), [(3, True), (31, False), (90, True)])
def test_a_model_knows_its_pixel_size(tmp_path, metres, cautioned):
    folder = hsimap.classify(write_tiff(tmp_path / "home.tif", CUBE), squares(TRUTH)).save(tmp_path / "result")
    other = write_tiff(tmp_path / "other.tif", CUBE, Affine(metres, 0, NORTH_UP.c, 0, -metres, NORTH_UP.f))
    notes = str(hsimap.predict(folder, other).notes)
    assert (f"pixels of 30 m, and those of {other} are {metres} m" in notes) == cautioned


@pytest.mark.parametrize("brightness", ["keep", "normalise"])
def test_radiance_and_reflectance_are_never_mixed(tmp_path, brightness):
    paths = {}
    for kind in "surface_reflectance", "toa_radiance":
        (tmp_path / kind).mkdir()
        paths[kind] = write_tanager(tmp_path / kind, 500 * CUBE, kind=kind)
    reflectance, radiance = paths.values()
    assert "holds radiance" in hsimap.open_cube(radiance).notes[0]
    for turn, (own, other) in enumerate([(reflectance, radiance), (radiance, reflectance)]):
        result = hsimap.classify(own, squares(TRUTH), settings={"brightness": brightness})
        folder = result.save(tmp_path / str(turn))
        assert_array_equal(hsimap.predict(folder, own).map, result.map)
        with pytest.raises(hsimap.InputError, match="No scale turns one into the other"):
            hsimap.predict(folder, other)
    with pytest.raises(hsimap.InputError, match="products of one level"):
        hsimap.open_mosaic([reflectance, radiance])


def test_the_share_left_unmapped_is_in_the_summary_and_the_record(run, tmp_path):
    cube = CUBE.copy()
    cube[:, 36:] = np.nan
    labels = write_tiff(tmp_path / "labels.tif", squares(TRUTH).astype("u1"))
    output = run("classify", write_tiff(tmp_path / "scene.tif", cube), labels, "--out", "result")[1]
    assert "25" in next(line for line in output.splitlines() if "mapped" in line.lower() and "nodata" in line)
    assert json.loads(Path("result/report.json").read_bytes())["unmapped_share"] == 0.25
