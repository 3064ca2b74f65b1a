"""Further layers on a cube: where their pixels land, and what a model makes of them."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import rasterio
from affine import Affine
from factories import NORTH_UP, UTM, fields, squares, write_envi, write_tiff
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.warp import transform as reprojected
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from scipy.ndimage import gaussian_filter

import hsimap
from hsimap import InputError, Window, open_cube
from hsimap.core.grid import transformed
from hsimap.core.notes import level_of
from hsimap.model.file import model_bytes, model_from_bytes
from hsimap.model.preprocessing import normalised
from hsimap.report.spectra_chart import spectra_chart

CUBE, TRUTH = fields(bands=16, noise=1.2)
LABELS, CENTRES = squares(TRUTH), [450, 490, 560, 665, 740, 842, 1610, 2190]
FIRST, SECOND = CUBE[..., :8] / 20, CUBE[..., 8:] / 20
HEIGHT = (100 + 3 * TRUTH + np.random.default_rng(0).normal(0, 2, TRUTH.shape)).astype("f4")
QUICK = {"method": "forest", "settings": {"trees": 10}}


def write(path, values, centres=(), unit=None, names=None, colours=None, **options):
    with rasterio.open(write_tiff(Path(path), values, **options), "r+") as file:
        for band, centre in enumerate(centres, start=1):
            file.update_tags(band, wavelength=centre)
        if unit:
            file.set_band_unit(file.count, unit)
        if names:
            file.descriptions = names
        if colours:
            file.write_colormap(1, {code: (code, 200, 0) for code in colours})
    return str(path)


def stored(result):
    """The result's model after a round trip through its file."""
    return model_from_bytes(model_bytes(result.classifier), "cpu")


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("labels.tif", LABELS.astype("u1"))
    return (
        write("may.tif", FIRST, CENTRES),
        write("july.tif", SECOND, CENTRES),
        write("height.tif", HEIGHT, unit="metre"),
    )


def position_coded(path, transform, shape, crs=UTM):
    """Two bands, which hold the row and the column that each pixel's centre has on NORTH_UP."""
    rows, columns = np.indices(shape).reshape(2, -1) + 0.5
    x, y = reprojected(crs, UTM, *transformed(transform, columns, rows))
    columns, rows = transformed(~NORTH_UP, np.array(x), np.array(y))
    return write_tiff(path, np.float32([rows, columns]).T.reshape(*shape, 2), transform, crs)


def around(metres, crs=UTM, turn=0):
    """A grid of such pixels that covers the cube, with its corner off the cube's lattice."""
    (x,), (y,) = reprojected(UTM, crs, [NORTH_UP.c + 727], [NORTH_UP.f - 533])
    side, size = int(2400 / metres), metres / (90_000 if crs == "EPSG:4326" else 1)
    if crs == "EPSG:4326":
        side = int(1.5 * side)
    turned = Affine.rotation(turn)
    a, b, d, e = size * turned.a, size * turned.b, -size * turned.d, -size * turned.e
    return Affine(a, b, x - (a + b) * side / 2, d, e, y - (d + e) * side / 2), (side, side), crs


GRIDS = {
    "finer": around(7),
    "shifted": around(30),
    "coarser": around(100),
    "upside down": around(45, turn=180),
    "turned": around(20, turn=30),
    "the next zone": around(30, "EPSG:32632"),
    "finer in another CRS": around(4, "EPSG:3035"),
    "coarser in degrees": around(90, "EPSG:4326"),
}


@pytest.mark.parametrize("grid", GRIDS)
def test_a_position_coded_layer_lands_on_the_right_pixels_in_any_window(tmp_path, grid):
    layer = position_coded(tmp_path / "layer.tif", *GRIDS[grid])
    cube = open_cube(CUBE, transform=NORTH_UP, crs=UTM, stack=[layer])
    whole = cube.read()
    assert_allclose(whole[..., 16:], cube.grid.window.positions() + 0.5, atol=0.02)
    assert_array_equal(whole[..., :16], CUBE)
    for window in Window(3, 5, 4, 6), Window(20, 31, 36, 48):
        assert_array_equal(pickle.loads(pickle.dumps(cube)).read(window), whole[window.slices])


@given(st.integers(0, 30), st.integers(0, 40), st.integers(1, 6), st.sampled_from([40, 75]))
def test_gaps_in_a_layer_do_not_make_its_values_depend_on_the_window(top, left, side, metres):
    values = np.random.default_rng(0).normal(50, 9, (30, 40, 2))
    values[values[..., 0] > 62] = np.nan
    layer = open_cube(values, transform=Affine(metres, 0, NORTH_UP.c - 11, 0, -metres, NORTH_UP.f + 7), crs=UTM)
    cube, window = open_cube(CUBE, transform=NORTH_UP, crs=UTM, stack=layer), Window(top, left, top + side, left + side)
    assert_array_equal(cube.read(window), cube.read()[window.slices])


@pytest.mark.parametrize("crs", [UTM, "+proj=utm +zone=33 +ellps=WGS84 +x_0=500000"])
def test_a_finer_layer_is_averaged_without_its_nodata(tmp_path, crs):
    crowns = np.tile(np.float32([[0, 0, 0], [0, 0, 0], [0, 0, 18]]), (36, 48))
    crowns[0, 0] = crowns[3:5, :3] = -9999
    layer = write_tiff(tmp_path / "crowns.tif", crowns, Affine(10, 0, NORTH_UP.c, 0, -10, NORTH_UP.f), crs)
    expected = np.full(TRUTH.shape, 2.0)
    expected[:2, 0] = 18 / 8, np.nan
    cube = open_cube(CUBE, transform=NORTH_UP, crs=UTM, stack=[layer])
    assert_allclose(cube.read()[..., 16], expected, atol=1e-3)
    assert "by averaging" in str(cube.notes)


def test_a_layer_that_covers_a_part_leaves_the_rest_unmapped_and_one_that_misses_is_refused(files):
    cube = open_cube(files[0], stack=[write("west.tif", HEIGHT[:, :36])])
    assert_array_equal(np.isnan(cube.read()).all(axis=2), np.indices(TRUTH.shape)[1] >= 36)
    assert "west.tif has no data for about 25% of may.tif" in str(cube.notes)
    for layer, cause in {
        write("far.tif", HEIGHT, crs="EPSG:32632"): "far.tif misses may.tif",
        write_tiff(Path("bare.tif"), HEIGHT[1:], None, None): "35 rows × 48 columns",
        "may.tif": "given twice",
    }.items():
        with pytest.raises(InputError, match=cause):
            open_cube(files[0], stack=[layer])


@pytest.mark.parametrize("bands", [1, 2, 8, 9])
def test_zero_and_negative_heights_are_data_unless_declared(files, bands):
    canopy = np.repeat(np.where(TRUTH == 1, HEIGHT, 2 - TRUTH)[..., None], bands, axis=2).astype("f4")
    cube = open_cube(files[0], stack=[write("canopy.tif", canopy)])
    assert_array_equal(cube.read()[..., 8:], canopy)
    assert not cube.notes or bands > 1
    assert not any(note.words_for("client") for note in cube.notes)
    declared = open_cube(files[0], stack=[write("declared.tif", canopy, nodata=0)])
    assert_array_equal(np.isnan(declared.read()[..., 0]), TRUTH == 2)


@pytest.mark.parametrize(
    ("facts", "is_spectrum"),
    [
        ({}, False),
        ({"names": [f"zq{band}0" for band in range(8)]}, False),
        ({"names": [f"b{band + 1}" for band in range(8)]}, False),
        ({"names": [f"B{band + 2}" for band in range(8)]}, True),
        ({"centres": CENTRES}, True),
    ],
)
def test_a_layer_is_a_spectrum_only_if_its_file_says_so(files, facts, is_spectrum):
    layer = write("layer.tif", SECOND, **facts)
    for stack in layer, open_cube(layer):
        assert [layer.is_spectrum for layer in open_cube(files[0], stack=stack).bands.layers] == [True, is_spectrum]


def test_lower_trees_are_no_darker_scene_whether_stacked_or_alone(files):
    heights = np.float32((TRUTH[..., None] - 1) * np.arange(8))  # open ground is 0, as is the first band throughout

    def in_metres(path, values):
        with rasterio.open(write(path, values), "r+") as file:
            file.units = ["m"] * 8
        return path

    for opened in (
        lambda values: open_cube(np.ones((*TRUTH.shape, 2)), stack=write("heights.tif", values)),
        lambda values: open_cube(in_metres("metres.tif", values)),
    ):
        model = stored(hsimap.classify(opened(heights), LABELS, **QUICK))
        assert_array_equal(hsimap.predict(model, opened(heights.clip(max=np.arange(8)))).map, TRUTH.clip(max=2))


@pytest.mark.parametrize(("fill", "dtype"), [(-32767, "i2"), (-999, "f4"), (65535, "u2"), (9999, "f4")])
def test_an_undeclared_fill_far_from_the_heights_is_nodata(files, fill, dtype):
    heights = np.where(TRUTH == 2, fill, HEIGHT).astype(dtype)
    layer = write("voids.tif", heights)
    cube = open_cube(files[0], stack=layer)
    assert_array_equal(np.isnan(cube.read()[..., 8]), TRUTH == 2)
    assert str(fill) in cube.notes[0]
    assert_array_equal(open_cube(files[0], stack=layer, nodata=np.nan).read()[..., 8], heights)


def test_a_depth_of_999_among_other_depths_is_data(files):
    depths = -np.arange(TRUTH.size, dtype="f4").reshape(TRUTH.shape)
    assert_array_equal(open_cube(files[0], stack=depths).read()[..., 8], depths)


def soil(path, codes, metres=30, left=0):
    grid = Affine(metres, 0, NORTH_UP.c + left, 0, -metres, NORTH_UP.f)
    return write(path, np.uint8(codes), colours=range(100), transform=grid)


def test_a_map_of_classes_takes_the_nearest_code_or_the_commonest(files):
    codes = np.random.default_rng(0).choice([0, 10, 90], (12, 16))
    on_grid = codes.repeat(3, axis=0).repeat(3, axis=1)
    finer = on_grid.repeat(3, axis=0).repeat(3, axis=1)
    finer[1::3] = 10  # through the centre of each of the cube's pixels
    for layer in soil("coarse.tif", codes, 90), soil("same.tif", on_grid), soil("fine.tif", finer, 10):
        cube = pickle.loads(pickle.dumps(open_cube(files[0], stack=[layer, files[2]])))
        assert cube.bands.names[8:11] == ("0", "10", "90")
        assert cube.bands.used[8:] == (8, 8, 8, 9)
        assert_array_equal(cube.read()[..., 8:11], on_grid[..., None] == [0, 10, 90])


def test_class_names_in_a_header_or_a_style_make_a_map_of_classes_and_a_grey_ramp_does_not(files):
    codes = np.uint8(TRUTH)
    header = write_envi(Path("named.img"), codes[..., None], dtype="u1", class_names="{none, clay, sand, peat}")
    entries = "".join(f'<paletteEntry value="{code}" color="#ff0000" label="soil {code}"/>' for code in (1, 2, 3))
    renderer = f'<rasterrenderer type="paletted"><colorPalette>{entries}</colorPalette></rasterrenderer>'
    Path("styled.qml").write_text(f"<qgis><pipe>{renderer}</pipe></qgis>")
    with rasterio.open(write("grey.tif", codes), "r+") as file:
        file.write_colormap(1, {code: (code,) * 3 for code in range(256)})
    cube = open_cube(files[0], stack=[header, write("styled.tif", codes), "grey.tif"])
    assert [file.categorical for file in cube.bands.stack] == [True, True, False]


def test_a_code_means_the_same_in_a_later_scene_with_other_codes(files):
    def with_soil(path, codes):
        return open_cube(np.ones((*TRUTH.shape, 2)), stack=soil(path, np.take([0, *codes], TRUTH)))

    model = stored(hsimap.classify(with_soil("soil.tif", [10, 50, 90]), LABELS, **QUICK))
    fewer = hsimap.predict(model, with_soil("fewer.tif", [90, 50, 50]))
    assert_array_equal(fewer.map, np.where(TRUTH == 1, 3, 2))
    assert "caution" not in map(level_of, fewer.notes)
    other = hsimap.predict(model, with_soil("other.tif", [7, 90, 10]))
    assert_array_equal(other.map[TRUTH > 1], np.where(TRUTH == 2, 3, 1)[TRUTH > 1])
    assert any(": 7." in note for note in other.notes if level_of(note) == "caution")
    with pytest.raises(InputError, match=r"plain.tif .* soil.tif"):
        hsimap.predict(model, open_cube(np.ones((*TRUTH.shape, 2)), stack=write("plain.tif", np.uint8(TRUTH))))


def test_a_model_that_took_codes_as_numbers_goes_on_doing_so(files):
    codes = np.uint8(TRUTH[::2, ::2] * 30)
    plain = write("plain.tif", codes, transform=Affine(60, 0, NORTH_UP.c, 0, -60, NORTH_UP.f))
    fitted = hsimap.classify(open_cube(files[0], stack=plain), LABELS, **QUICK)
    again = hsimap.predict(fitted, open_cube(files[0], stack=soil("soil.tif", codes, 60)))
    assert_array_equal(again.confidence, fitted.confidence)


def test_a_mosaic_has_the_codes_of_all_its_lines(files):
    codes = np.tile(np.repeat([90, 50, 10], 16), (36, 1))
    east = write("east.tif", FIRST[:, 24:], CENTRES, transform=Affine(30, 0, NORTH_UP.c + 720, 0, -30, NORTH_UP.f))
    lines = [
        open_cube(line, stack=soil("soil.tif", codes)) for line in (write("west.tif", FIRST[:, :24], CENTRES), east)
    ]
    mosaic = hsimap.open_mosaic(lines)
    assert mosaic.bands.names[8:] == ("50", "90", "10")
    assert_array_equal(mosaic.read()[..., 8:], codes[..., None] == [50, 90, 10])


def test_a_file_with_a_height_keeps_its_wavelengths_and_its_layers_apart(files):
    values = np.dstack([FIRST, SECOND, HEIGHT])
    values[0, 0, 3] = values[0, 1, 16] = np.nan
    values[0, 2, 8:16] = 0
    whole = open_cube(write("all.tif", values, CENTRES * 2, "m"))
    assert whole.bands.wavelengths_nm == (*CENTRES, *CENTRES, None)
    assert whole.bands.units[-1] == "m"
    assert [(layer.name, len(layer.bands), layer.is_spectrum) for layer in whole.bands.layers] == [
        ("date 1", 8, True),
        ("date 2", 8, True),
        ("band 17", 1, False),
    ]
    assert np.argwhere(np.isnan(whole.read()[..., 0])).tolist() == [[0, 1], [0, 2]]
    parts = write("a.tif", values[..., :8], CENTRES), write("b.tif", values[..., 8:16], CENTRES), values[..., 16]
    assert_array_equal(open_cube(parts[0], stack=parts[1:]).read(), whole.read())


@pytest.mark.parametrize("brightness", ["keep", "normalise"])
def test_one_file_a_folder_and_a_stack_give_the_same_map_and_take_each_others_model(files, brightness):
    values, centres = np.dstack([FIRST, SECOND, HEIGHT]), CENTRES * 2
    Path("folder").mkdir()
    for band in range(17):
        write(f"folder/B{band + 1}.tif", values[..., band], centres[band : band + 1])
    cubes = [write("all.tif", values, centres), "folder", open_cube(files[0], stack=files[1:])]
    first, *others = (hsimap.classify(cube, LABELS, settings={"brightness": brightness}) for cube in cubes)
    assert np.mean(first.map == TRUTH) > 0.9
    for result in [*others, hsimap.predict(stored(first), cubes[2]), hsimap.predict(stored(others[1]), cubes[0])]:
        assert_array_equal([result.map, result.confidence, result.unlike], [first.map, first.confidence, first.unlike])


def test_metres_never_mix_with_reflectance(files):
    cube = open_cube(files[0], stack=files[1:])
    spectra = cube.read().reshape(-1, 17)
    level = normalised(spectra * np.repeat([2, 5, 1], [8, 8, 1]), cube.bands)
    assert_allclose(level[:, :16].reshape(-1, 8).mean(axis=1), 1, rtol=1e-2)
    assert_array_equal(level[:, 16], HEIGHT.ravel())
    result = hsimap.classify(cube, LABELS, **QUICK)
    spectra[:2, 0], spectra[1:3, 16] = (0.9, 200), (100, 900)
    assert result.classifier.preprocessing.clip.within_limits(spectra[:3]).tolist() == [True, False, True]

    darker = hsimap.predict(result, open_cube(files[0], stack=[write("dark.tif", SECOND / 2, CENTRES), files[2]]))
    assert np.mean(darker.map == result.map) > 0.95
    assert str(darker.notes).count("were divided by that") == 1
    higher = hsimap.predict(result, open_cube(files[0], stack=[files[1], HEIGHT + 40]))
    assert "new to the model" in higher.notes[0]
    assert "divided" not in str(higher.notes)
    for layer, cause in (100 * HEIGHT, "far beyond"), (write("feet.tif", HEIGHT / 0.3048, unit="foot"), "unit 'm'"):
        with pytest.raises(InputError, match=cause):
            hsimap.predict(result, open_cube(files[0], stack=[files[1], layer]))


@pytest.mark.parametrize("centres", [CENTRES, ()])
def test_predict_finds_each_layer_in_any_order_or_says_which_is_missing(files, centres):
    may, july, height = write("may.tif", FIRST, centres), write("july.tif", SECOND, centres), files[2]
    slope = write("slope.tif", HEIGHT[::-1] % 7)
    result = hsimap.classify(open_cube(may, stack=[july, height, slope]), LABELS, **QUICK)
    model = stored(result)
    assert_array_equal(hsimap.predict(model, open_cube(may, stack=[slope, height, july])).map, result.map)
    renamed = hsimap.predict(model, open_cube(may, stack=[july, write("dsm.tif", HEIGHT), slope]))
    assert "dsm.tif stands for height.tif" in str(renamed.notes)
    for stack, missing in (
        ([july, slope], r"a layer that the model has: height.tif \(1 band\)\."),
        ([height, slope], r"a layer that the model has: july.tif \(8 bands\)\."),
        ([], "layers that the model has: july.tif .*height.tif .*slope.tif .*stack="),
    ):
        with pytest.raises(InputError, match=missing):
            hsimap.predict(model, open_cube(may, stack=stack))
    plain = hsimap.classify(may, LABELS, **QUICK)
    assert "height.tif is not used" in str(hsimap.predict(plain, open_cube(may, stack=height)).notes)


def test_bands_are_dropped_by_number_through_the_stack_and_by_wavelength_in_each_date(files):
    cube = open_cube(files[0], stack=files[1:], drop_bands="10,2190nm")
    assert sorted(set(range(17)) - set(cube.bands.used)) == [7, 9, 15]
    assert hsimap.inspect(cube).dropped_bands == {"as asked": [8, 10, 16]}


def test_an_xarray_object_can_be_stacked(files):
    rioxarray = pytest.importorskip("rioxarray")
    coarse = write("coarse.tif", HEIGHT[::2, ::2], transform=Affine(60, 0, NORTH_UP.c, 0, -60, NORTH_UP.f))
    array, expected = rioxarray.open_rasterio(coarse), open_cube(files[0], stack=[coarse]).read()
    for layer in array, array.squeeze("band"), array.squeeze("band").to_dataset(name="height"):
        assert_array_equal(open_cube(files[0], stack=[layer]).read(), expected)


def test_every_command_takes_a_stack(run, files):
    may, july, height = files
    stack, forest = ("--stack", july, "--stack", height), ("--method", "forest", "--set", "trees=10")
    found = json.loads(run("inspect", may, "labels.tif", *stack, "--json", "--out", "look.png")[1])
    assert [(layer["name"], layer["bands"][0]) for layer in found["layers"]] == [
        ("the cube", 1),
        (july, 9),
        (height, 17),
    ]
    assert found["wavelengths_nm"][-1] is None
    assert found["layers"][2]["value_range"][0] > 90
    assert run("classify", may, "labels.tif", *stack, *forest, "--out", "result")[0] == 0
    assert json.loads(Path("result/report.json").read_bytes())["inputs"]["stack"] == "july.tif, height.tif"
    assert "17 bands reduced to 3" in run("reduce", may, *stack, "--method", "pca", "--dims", 3, "--out", "f.tif")[1]
    compared = "--methods", "forest@trees=5", "--split", "count:5", "--runs", 1
    assert run("compare", may, "labels.tif", *stack, *compared, "--out", "table")[0] == 0
    assert "height.tif (1 band)" in run("predict", "result", may, "--stack", july, "--out", "lacking")[2]

    many = "predict", "result", may, write("other.tif", FIRST, CENTRES), *stack, "--out", "maps"
    assert "2 mapped" in run(*many)[1]
    assert "2 finished before" in run(*many)[1]
    write(height, HEIGHT + 1)
    assert "is of another model, cube or options" in run(*many)[2]


def test_a_stacked_file_is_never_replaced_and_the_labels_are_never_a_layer(run, files):
    reduce = "reduce", files[0], "--method", "pca", "--dims", 2, "--out", "features.tif", "--overwrite"
    assert run(*reduce)[0] == 0
    assert "would replace the input" in run(*reduce, "--stack", "features.tif")[2]
    with pytest.raises(hsimap.OutputError, match="would replace the input"):
        hsimap.reduce(open_cube(files[0], stack=["features.tif"]), "pca", 2).save("features.tif", overwrite=True)
    assert (
        "see the classes that it is to predict"
        in run("classify", files[0], "labels.tif", "--stack", "labels.tif", "--out", "x")[2]
    )


def test_cube_says_that_stack_joins_images_of_the_same_ground(run, files):
    note = hsimap.inspect(list(files[:2])).notes[0]
    assert "stack=" in note.remedy
    assert note.words_for("client").startswith("july.tif shows the same ground")
    assert level_of(note) == "caution"
    for other in files[2], write("radar.tif", SECOND[..., :2]):
        status, _, errors = run("inspect", files[0], "--cube", other)
        assert status == 2
        assert "--stack" in errors


def test_each_flight_line_gets_its_part_of_a_layer(run, files):
    east = write("east.tif", FIRST[:, 20:], CENTRES, transform=Affine(30, 0, NORTH_UP.c + 600, 0, -30, NORTH_UP.f))
    lines = write("west.tif", FIRST[:, :28], CENTRES), east
    for mosaic in (
        hsimap.open_mosaic([open_cube(line, stack=files[2]) for line in lines]),
        open_cube(hsimap.open_mosaic(lines), stack=files[2]),
    ):
        assert_array_equal(mosaic.read(), np.dstack([FIRST, HEIGHT]))
        assert [layer.name for layer in mosaic.bands.layers] == ["the cube", "height.tif"]


def test_the_chart_puts_dates_side_by_side_and_leaves_out_a_height(files):
    cube = open_cube(files[0], stack=files[1:])
    chart = spectra_chart(cube.bands, cube.read()[0, :2].tolist())
    assert chart.x_title == "Wavelength (nm): the cube, then july.tif"
    assert chart.paths[0].count("M") == 2
    assert max(float(text) for _, text in chart.y_ticks) < 1


def test_a_model_of_format_1_goes_on_taking_its_dates_as_one_spectrum(tmp_path):
    old_model = Path(__file__).parent / "stored" / "1" / "svm.hsimap"
    with safe_open(old_model, "numpy") as file:
        header = json.loads(file.metadata()["hsimap"])
    header["bands"]["wavelengths_nm"], header["brightness"] = CENTRES[:4] * 2, "normalise"
    save_file(load_file(old_model), tmp_path / "old.hsimap", {"hsimap": json.dumps(header)})
    model = hsimap.open_model(tmp_path / "old.hsimap")
    uneven = np.float32(FIRST * np.repeat([1, 3], 4))
    with_dates, without = (hsimap.predict(model, open_cube(uneven, wavelengths=nm)) for nm in (CENTRES[:4] * 2, None))
    assert len(model.bands.layers) == 1
    assert_array_equal(with_dates.map, without.map)


def test_a_layer_counts_as_far_as_it_earns():
    cube, truth = fields(48, 60, noise=3)
    rng, labels = np.random.default_rng(0), squares(truth)

    def accuracy(*stack):
        result = hsimap.classify(open_cube(cube, stack=list(stack)), labels)
        assert np.mean(hsimap.predict(result, open_cube(cube, stack=list(stack)), tile=23).map == result.map) == 1
        return np.mean(result.map == truth)

    plain, cloudy_date = accuracy(), 5 + 30 * gaussian_filter(rng.normal(size=cube.shape), (4, 4, 0))
    assert accuracy(cloudy_date) > plain - 0.03
    assert accuracy(rng.normal(300, 50, (48, 60, 1))) > plain - 0.02
    assert accuracy(rng.normal(truth, 0.5)[..., None]) > plain + 0.02


def test_a_spectrum_cut_into_two_files_gives_the_map_of_one_file(files):
    halves = write("low.tif", FIRST[..., :4], CENTRES[:4]), write("high.tif", FIRST[..., 4:], CENTRES[4:])
    whole, cut = (hsimap.classify(cube, LABELS) for cube in (files[0], open_cube(halves[0], stack=halves[1:])))
    assert_array_equal(cut.map, whole.map)
