"""xarray objects as cubes, labels, masks and areas. The same file, opened by its path, is the known answer."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import dask.array
import numpy as np
import products
import pytest
import rasterio
import rioxarray
import xarray
from affine import Affine
from factories import MAP_INFO, NORTH_UP, UTM, as_raster, coded, write_envi, write_tiff
from numpy.testing import assert_allclose, assert_array_equal
from products import braces

from hsimap import InputError, Window, open_cube, open_labels
from hsimap.core.grid import transformed
from hsimap.io.fingerprints import fingerprint_of
from hsimap.io.user_masks import read_area

pytestmark = pytest.mark.filterwarnings(
    "ignore::rasterio.errors.NotGeoreferencedWarning",
    "ignore:(Scales|Offsets) differ",
    "ignore::PendingDeprecationWarning",
)

CODED = coded(8, 10, 9).astype("i2")
CENTRES = tuple(450.5 + 50 * band for band in range(9))
ROTATED = Affine(24, 18, 400_000, 18, -24, 5_800_000)
DEGREES = Affine(0.0003, 0, 13.1, 0, -0.0002, 52.7)
OPENINGS = {
    "stored": {},
    "masked": {"masked": True},
    "scaled": {"mask_and_scale": True},
    "dask": {"mask_and_scale": True, "chunks": {"x": 4, "y": 3}},
}


def tiff(folder, values=CODED, tags=None, properties=None, **options):
    with rasterio.open(path := write_tiff(folder / "x.tif", values, **options), "r+") as file:
        file.update_tags(**tags or {})
        for name, value in (properties or {}).items():
            setattr(file, name, value)
    return path


def holed(fill):
    values = CODED.copy()
    values[0, 0], values[2, 3, 4] = fill, fill
    return values


def envi(folder, dtype="<i2", **entries):
    entries = {"map_info": MAP_INFO, "wavelength": braces(np.divide(CENTRES, 1000)), **entries}
    return write_envi(folder / "x.img", holed(-1), dtype=dtype, data_ignore_value=-1, **entries).with_suffix(".img")


SCALED = {"scales": [1e-4] * 9, "offsets": [-0.1] * 9}
BY_BAND = {"scales": np.arange(1, 10) / 100, "descriptions": [f"{centre} Nanometers" for centre in CENTRES]}
GOOD = braces([1, 0, 1, 1, 1, 1, 1, 1, 1])
FILES = {
    "scale and nodata": lambda folder: tiff(folder, holed(-7), properties=SCALED, nodata=-7),
    "zero as nodata": lambda folder: tiff(folder, holed(0), properties=SCALED, nodata=0),
    "undeclared fill": lambda folder: tiff(folder, holed(-9999), properties=SCALED),
    "a scale for each band": lambda folder: tiff(folder, properties=BY_BAND),
    "scaled floats": lambda folder: tiff(folder, CODED / np.float32(8), properties=SCALED),
    "tags": lambda folder: tiff(
        folder, tags={"wavelength": braces(CENTRES), "bbl": GOOD, "reflectance_scale_factor": 10_000}
    ),
    "tags on floats": lambda folder: tiff(folder, CODED.astype("f4"), {"reflectance_scale_factor": 10_000}),
    "tags of a larger file": lambda folder: tiff(folder, CODED[..., 3:], {"wavelength": braces(CENTRES), "bbl": GOOD}),
    "radiance": lambda folder: tiff(folder, properties={"units": ["uW/cm2/sr/nm"] * 9}),
    "features": lambda folder: tiff(folder, CODED.astype("f4"), {"HSIMAP_REDUCER": "pca 1234"}),
    "rotated": lambda folder: tiff(folder, transform=ROTATED),
    "degrees": lambda folder: tiff(folder, transform=DEGREES, crs="EPSG:4326"),
    "no CRS": lambda folder: tiff(folder, transform=Affine(1, 0, 20, 0, -1, 50), crs=None),
    "off the map": lambda folder: tiff(folder, transform=None, crs=None),
    "ENVI": lambda folder: envi(folder, bbl=GOOD, reflectance_scale_factor=1000, data_gain_values=braces([2] * 9)),
    "ENVI floats": lambda folder: envi(folder, "<f4", reflectance_scale_factor=100),
    "ENVI with two scales": lambda folder: envi(
        folder, data_gain_values=braces([7] * 9), data_reflectance_gain_values=braces([0.01] * 9)
    ),
}


def assert_same(cube, expected):
    assert (cube.grid, cube.bands) == (expected.grid, expected.bands)
    assert_allclose(cube.read(), expected.read(), rtol=0, atol=1e-7)


@pytest.mark.parametrize("opening", OPENINGS)
@pytest.mark.parametrize("file", FILES)
def test_rioxarray_gives_the_cube_of_the_file(tmp_path, file, opening):
    path = FILES[file](tmp_path)
    assert_same(open_cube(rioxarray.open_rasterio(path, **OPENINGS[opening])), open_cube(path))


@pytest.mark.parametrize("file", ["zero as nodata", "a scale for each band", "tags", "rotated"])
def test_a_dataset_gives_the_cube_of_the_file(tmp_path, file):
    path = FILES[file](tmp_path)
    for dataset in (
        rioxarray.open_rasterio(path, band_as_variable=True),
        rioxarray.open_rasterio(path, band_as_variable=True, mask_and_scale=True),
        rioxarray.open_rasterio(path, masked=True).to_dataset("band"),
        xarray.open_dataset(path, engine="rasterio"),
    ):
        assert_same(open_cube(dataset), open_cube(path))


@pytest.mark.parametrize("file", ["scale and nodata", "rotated", "degrees", "no CRS"])
@pytest.mark.parametrize(
    "cut",
    [np.s_[2:7, 3:], np.s_[::2, 1::3], np.s_[::-1, :], np.s_[6:1:-2, ::-1], np.s_[4:5, 2:], np.s_[1:, 5:6]],
    ids=["sliced", "strided", "y ascending", "turned", "one row", "one column"],
)
def test_a_part_lies_on_its_own_ground(tmp_path, file, cut):
    path = FILES[file](tmp_path)
    part = rioxarray.open_rasterio(path).isel(y=cut[0], x=cut[1])
    whole, cube = open_cube(path), open_cube(part.transpose("x", "band", "y"))

    def centres(grid):
        return np.dstack(transformed(grid.transform, *np.moveaxis(grid.window.positions() + 0.5, 2, 0)[::-1]))

    assert_allclose(centres(cube.grid), centres(whole.grid)[cut], rtol=1e-13)
    assert_array_equal(cube.read(), whole.read()[cut])
    assert cube.grid.crs == whole.grid.crs


def test_coordinates_that_were_moved_count_and_uneven_ones_place_nothing(tmp_path):
    array = rioxarray.open_rasterio(tiff(tmp_path))
    assert open_cube(array.assign_coords(x=array.x + 4)).grid.transform == Affine(30, 0, 400_004, 0, -30, 5_800_000)
    assert open_cube(array.assign_coords(y=array.y.astype("f4"))).grid.transform == NORTH_UP
    uneven = open_cube(array.isel(x=[0, 1, 2, 6, 7]))
    assert uneven.grid.transform is None
    assert "not those of an even grid" in uneven.notes[0]


def test_a_rotation_beside_plain_coordinates_holds_until_they_are_cut(tmp_path):
    turned = Affine(29.9, 2.6, 400_000, 2.6, -29.9, 5_800_000)
    array = rioxarray.open_rasterio(tiff(tmp_path)).rio.write_transform(turned)
    assert open_cube(array).grid.transform == turned
    for cut in slice(1, None), slice(None, None, 2):
        assert open_cube(array.isel(x=cut)).grid.transform is None


def test_without_coordinates_the_transform_holds(tmp_path):
    cube = open_cube(rioxarray.open_rasterio(tiff(tmp_path), parse_coordinates=False))
    assert cube.grid.transform == NORTH_UP
    assert "sliced" in cube.notes[0]


@pytest.mark.parametrize("file", ["a scale for each band", "tags", "ENVI"])
@pytest.mark.parametrize("bands", [[0, 1, 2, 3], [8, 6, 1, 0], [8, 7, 6, 5, 4, 3, 2, 1, 0]])
def test_selected_bands_keep_their_own_facts(tmp_path, file, bands):
    path = FILES[file](tmp_path)
    whole, cube = open_cube(path), open_cube(rioxarray.open_rasterio(path).isel(band=bands))
    kept = [whole.bands.used.index(band) for band in bands if band in whole.bands.used]
    assert cube.bands.wavelengths_nm == tuple(whole.bands.wavelengths_nm[band] for band in kept)
    assert_array_equal(cube.read(), whole.read()[..., kept])


@pytest.mark.parametrize("file", ["scale and nodata", "tags"])
def test_a_scale_is_applied_once(tmp_path, file):
    path = FILES[file](tmp_path)
    array, expected = rioxarray.open_rasterio(path, masked=True), open_cube(path).read()
    with xarray.set_options(keep_attrs=True):
        by_hand = array / 10_000 + array.add_offset
        for changed in array.where(array.x > 0), by_hand:
            assert_allclose(open_cube(changed).read(), expected, atol=1e-7)


def test_averaged_counts_are_refused_until_their_scale_is_given(tmp_path):
    array = rioxarray.open_rasterio(tiff(tmp_path, properties=SCALED))
    with xarray.set_options(keep_attrs=True):
        averaged = array + 0.5
    with pytest.raises(InputError, match="scale="):
        open_cube(averaged)
    assert_allclose(open_cube(averaged, scale=1e-4).read(), (CODED + 0.5) / 10_000, rtol=1e-6)


def by_hand(dims=("y", "x", "band"), **coords):
    centres = {dims[0]: NORTH_UP.f - 15 - 30 * np.arange(8), dims[1]: NORTH_UP.c + 15 + 30 * np.arange(10)}
    return xarray.DataArray(CODED, dims=dims, coords=centres | coords, attrs={"crs": rasterio.CRS.from_string(UTM)})


@pytest.mark.parametrize(
    "array",
    [
        by_hand(("y", "x", "wavelength"), wavelength=np.float32(CENTRES) / 1000),
        by_hand(("y", "x", "lambda"), **{"lambda": ("lambda", list(CENTRES), {"units": "nm"})}).T,
        by_hand(fwhm=("band", np.full(9, 110.0), {"units": "nm"}), wavelengths=("band", list(CENTRES))),
        by_hand(band=[f"{centre} nm" for centre in CENTRES]),
        by_hand().assign_attrs(wavelength=list(CENTRES)).expand_dims("time"),
        by_hand().to_dataset(name="image").assign(wavelength=("band", list(CENTRES)), height=by_hand()[..., 0]),
        xarray.Dataset({f"rho_{at}": by_hand()[..., at].assign_attrs(wavelength=CENTRES[at]) for at in range(9)}),
    ],
)
def test_wavelengths_and_place_as_people_write_them(array):
    cube = open_cube(array)
    assert_allclose(cube.bands.wavelengths_nm, CENTRES, rtol=1e-6)
    assert (cube.grid.transform, cube.grid.crs) == (NORTH_UP, UTM)
    assert_array_equal(cube.read(), CODED)


@pytest.mark.parametrize("decoded", [True, False])
def test_a_packed_netcdf_file_with_ascending_latitudes(tmp_path, decoded):
    coords = {"lat": 52 + np.arange(8) / 100, "lon": 13 + np.arange(10) / 100, "wl": list(CENTRES)}
    values = np.where(holed(-1) < 0, np.nan, CODED / 1000 + 2)
    packing = {"dtype": "i2", "scale_factor": 0.001, "add_offset": 2.0, "_FillValue": -5}
    xarray.Dataset({"rho": (list(coords), values)}, coords).to_netcdf(
        tmp_path / "x.nc", engine="scipy", encoding={"rho": packing}
    )
    with xarray.open_dataset(tmp_path / "x.nc", engine="scipy", mask_and_scale=decoded) as dataset:
        cube = open_cube(dataset)
        assert_allclose(cube.read(), open_cube(values).read(), rtol=1e-6)
    assert cube.grid.transform.almost_equals(Affine(0.01, 0, 12.995, 0, 0.01, 51.995), 1e-9)
    assert (cube.grid.crs, cube.bands.wavelengths_nm) == ("EPSG:4326", CENTRES)


def like_stackstac(within_pixel=0):
    """Its coordinates are the pixels' corners, unless they lie half a pixel within."""
    grid = Affine(30, 0, 399_990, 0, -30, 5_799_990)
    x = grid.c + 30 * (np.arange(10) + within_pixel)
    y = grid.f - 30 * (np.arange(8) + within_pixel)
    attrs = {"crs": UTM, "transform": grid, "spec": SimpleNamespace(transform=grid)}
    return xarray.DataArray(CODED, dims=("y", "x", "band"), coords={"x": x, "y": y, "epsg": 32633}, attrs=attrs)


@pytest.mark.parametrize("within_pixel", [0, 0.5])
@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda array: array, Affine(30, 0, 399_990, 0, -30, 5_799_990)),
        (lambda array: array[2:, 3:], Affine(30, 0, 400_080, 0, -30, 5_799_930)),
        (lambda array: array[::-1], Affine(30, 0, 399_990, 0, 30, 5_799_750)),
        (lambda array: array[1::2, ::2], Affine(60, 0, 399_975, 0, -60, 5_799_975)),
        (lambda array: array[:6, :9].coarsen(x=3, y=3).mean(), Affine(90, 0, 399_990, 0, -90, 5_799_990)),
        (lambda array: array.drop_attrs(), Affine(30, 0, 399_990, 0, -30, 5_799_990)),
        (
            lambda array: array.rio.write_crs(UTM).rio.isel_window(rasterio.windows.Window(3, 2, 4, 4)),
            Affine(30, 0, 400_080, 0, -30, 5_799_930),
        ),
    ],
    ids=["whole", "sliced", "flipped", "strided", "coarsened", "without attributes", "cut by rioxarray"],
)
def test_corners_and_centres_are_told_apart_by_the_transform(within_pixel, change, expected):
    grid = open_cube(change(like_stackstac(within_pixel))).grid
    assert grid.transform == expected
    assert grid.crs == UTM


def test_the_means_of_centres_are_no_corners(tmp_path):
    array = rioxarray.open_rasterio(tiff(tmp_path)).coarsen(x=2, y=2).mean()
    assert open_cube(array).grid.transform == Affine(60, 0, 400_000, 0, -60, 5_800_000)


def with_quality(names, quality_name, clear, cloudy, cloud_rows=(1,)):
    """A Dataset with a date for each of the rows that are cloudy."""
    dates = []
    for row in cloud_rows:
        codes = np.full((8, 10), clear, "u2")
        codes[row] = cloudy
        bands = {name: by_hand()[..., band] + row for band, name in enumerate(names)}
        dates.append(xarray.Dataset({quality_name: (("y", "x"), codes), **bands}))
    return xarray.concat(dates, "time")


def masked_rows(cube):
    return np.flatnonzero(np.isnan(cube.read()).any(axis=(1, 2))).tolist()


@pytest.mark.parametrize("form", [lambda dataset: dataset, lambda dataset: dataset.to_dataarray("band").astype("f8")])
@pytest.mark.parametrize(
    ("names", "quality", "centres"),
    [
        (["B01", "B02", "B8A", "B12", "AOT"], ("SCL", 4, 9), (490, 865, 2190)),
        (["blue", "nir08", "height"], ("scl", 4, 3), (490, 865, None)),
        (["coastal", "red", "nir08", "lwir11"], ("qa_pixel", 21824, 22280), (443, 655, 865)),
        (["SR_B1", "SR_B4", "SR_B7", "ST_B6"], ("QA_PIXEL", 5440, 5896), (485, 830, 2215)),
        (["B04", "B05", "B06", "B10", "SZA"], ("Fmask", 64, 66), (655, 865, 1609)),
        (["B04", "B05", "B8A", "B10"], ("Fmask", 64, 66), (665, 705, 865)),
        (["B04", "B05", "B06"], ("Fmask", 64, 66), None),
    ],
)
def test_a_quality_layer_is_a_mask_and_no_band(form, names, quality, centres):
    cube = open_cube(form(with_quality(names, *quality)))
    assert len(cube.bands) == 3
    assert cube.bands.wavelengths_nm == centres
    assert masked_rows(cube) == [1]


@pytest.mark.parametrize(
    "form",
    [
        lambda dataset: dataset,
        lambda dataset: dataset.to_dataarray("band"),
        lambda dataset: dataset.drop_vars("SCL").to_dataarray("band").to_dataset(name="counts").assign(SCL=dataset.SCL),
        lambda dataset: dataset.to_dataarray("band").stack(feature=("time", "band")),
    ],
)
def test_dates_follow_one_another_and_each_has_its_clouds(form):
    source = form(with_quality(["B02", "B03", "B04"], "SCL", 4, 8, cloud_rows=(1, 5)))
    cube = open_cube(source)
    assert [layer.bands for layer in cube.bands.layers] == [[0, 1, 2], [3, 4, 5]]
    assert masked_rows(cube) == [1, 5]
    assert_array_equal(open_cube(source, clouds="keep").read(), np.dstack([CODED[..., :3] + 1, CODED[..., :3] + 5]))


def test_a_variable_without_dates_is_used_once():
    dataset = with_quality(["a", "b"], "c", 4, 8, cloud_rows=(1, 5)).drop_vars("c").assign(height=by_hand()[..., 8])
    assert open_cube(dataset).bands.names == ("a (date 1)", "b (date 1)", "height (date 1)", "a (date 2)", "b (date 2)")


@pytest.mark.parametrize(
    "dataset",
    [
        with_quality(["red", "green"], "fmask", 1, 2),
        with_quality(["sand", "clay"], "SCL", 4, 9),
        with_quality(["B02", "B03"], "SCL", 4, 9) / 10_000,
    ],
    ids=["another coding", "other bands", "scaled codes"],
)
def test_codes_of_no_known_provider_are_not_decoded(dataset):
    cube = open_cube(dataset)
    assert len(cube.bands) == 2
    assert masked_rows(cube) == []
    assert [note.level for note in cube.notes].count("caution") == 1


def test_a_file_with_a_quality_band_is_read_as_its_array_is(tmp_path):
    values = with_quality(["B2", "B3"], "SCL", 4, 9).to_dataarray().values[:, 0].transpose(1, 2, 0).astype("u2")
    path = tiff(tmp_path, values, properties={"descriptions": ["SCL", "B2", "B3"]})
    assert masked_rows(open_cube(path)) == [1]
    assert_same(open_cube(rioxarray.open_rasterio(path)), open_cube(path))


def test_variables_and_band_coordinates_name_the_bands():
    dataset = xarray.Dataset({"slope": by_hand()[..., 0], "height": by_hand()[..., 1]})
    for source in dataset, dataset.to_dataarray(), by_hand()[..., :2].assign_coords(band_name=("band", list(dataset))):
        assert open_cube(source).bands.names == ("slope", "height")


def test_band_numbers_are_no_wavelengths():
    assert open_cube(by_hand(band=np.arange(401, 419, 2))).bands.wavelengths_nm is None


def test_a_crs_can_be_given_for_bare_coordinates():
    array = by_hand().drop_attrs()
    cube = open_cube(array.assign_coords(x=400_000.5 + np.arange(10), y=5_799_999.5 - np.arange(8)), crs=32633)
    assert (cube.grid.transform, cube.grid.crs) == (Affine(1, 0, 400_000, 0, -1, 5_800_000), UTM)


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        (xarray.Dataset({"a": by_hand(), "b": by_hand()}), {}, r"variable=.* a \(8×10×9\), b"),
        (xarray.Dataset({"a": by_hand()}), {"variable": "c"}, "no single array 'c'"),
        (xarray.Dataset(), {}, "holds: nothing"),
        (by_hand(), {"variable": "c"}, "is a single array"),
        (by_hand().expand_dims(angle=2), {}, r"dimensions \(angle, y, x, band\)"),
        (by_hand()[..., 0], {}, "has one band"),
        (by_hand().sel(y=slice(0, 1e7)), {}, "is empty"),
    ],
)
def test_what_is_no_cube_is_refused(source, options, cause):
    with pytest.raises(InputError, match=cause):
        open_cube(source, **options)


def test_a_variable_is_chosen_with_its_grid_mapping():
    dataset = xarray.Dataset({"a": by_hand() + 1, "b": by_hand().drop_attrs().assign_attrs(grid_mapping="utm")})
    cube = open_cube(dataset.assign(utm=((), 0, {"crs_wkt": products.WKT})), variable="b")
    assert cube.grid.crs == UTM
    assert np.array_equal(cube.read(), CODED)


@pytest.mark.parametrize("chunks", [None, {"band": 1}])
def test_a_file_is_read_by_window_from_several_threads(tmp_path, monkeypatch, chunks):
    values = np.random.default_rng(0).integers(1, 999, (64, 40, 3), "i2")
    array, sizes = rioxarray.open_rasterio(tiff(tmp_path, values), chunks=chunks), []
    read = rioxarray._io.RasterioArrayWrapper._getitem
    monkeypatch.setattr(
        rioxarray._io.RasterioArrayWrapper, "_getitem", lambda *call: sizes.append((got := read(*call)).size) or got
    )
    cube = open_cube(array)
    windows = cube.grid.window.tiles(16, 16)
    with ThreadPoolExecutor(4) as pool:
        assert all(map(np.array_equal, pool.map(cube.read, windows), (values[window.slices] for window in windows)))
    assert max(sizes) <= 16 * 16 * 3
    assert cube.files == (tmp_path / "x.tif",)
    assert_array_equal(pickle.loads(pickle.dumps(cube)).read(), values)


def test_each_chunk_of_a_large_dask_array_is_computed_once(monkeypatch):
    monkeypatch.setattr("hsimap.io.rasters.unpacking.SMALL_BYTES", 0)
    monkeypatch.setattr("hsimap.io.rasters.unpacking._CHUNK_BYTES", 1)
    computed = []
    lazy = dask.array.from_array(CODED, (4, 5, 9)).map_blocks(lambda block: computed.append(1) or block, meta=CODED)
    cube = open_cube(xarray.DataArray(lazy, dims=("y", "x", "band")))
    assert_array_equal(cube.read(Window(1, 2, 7, 9)), CODED[1:7, 2:9])
    assert len(computed) == 4


@pytest.mark.parametrize("opening", OPENINGS)
def test_labels_are_those_of_the_file(tmp_path, opening):
    ids = np.full((8, 10), 255, "u1")
    ids[1, 2:5], ids[5, 6:8], ids[6, 1] = 3, 7, 0
    cube, path = open_cube(tiff(tmp_path)), write_tiff(tmp_path / "labels.tif", ids, nodata=255)
    array, expected = rioxarray.open_rasterio(path, **OPENINGS[opening]), open_labels(path, cube)
    for source in array, array[0, ::-1], array[:, 1:, 1:], array.to_dataset(name="ids"):
        labels = open_labels(source, cube)
        assert labels.legend == expected.legend
        assert np.array_equal(as_raster(labels), as_raster(expected))


def test_labels_take_their_names_from_flags():
    flags = {"flag_values": np.uint8([1, 2]), "flag_meanings": "water oak"}
    dataset = xarray.Dataset({"ids": (by_hand()[..., 0] % 2 + 1).assign_attrs(flags), "other": by_hand()[..., 1]})
    assert [entry.name for entry in open_labels(dataset, by_hand(), layer="ids").legend] == ["water", "oak"]
    with pytest.raises(InputError, match=r"dataset\[name\]"):
        open_labels(dataset, by_hand())


@pytest.mark.parametrize("dtype", [bool, "u1", "f4"])
def test_a_mask_made_from_the_cube_does_not_inherit_its_nodata(tmp_path, dtype):
    array = rioxarray.open_rasterio(tiff(tmp_path, nodata=-32767))  # which as a byte would be 1
    mask, hidden = (array[0] > 500).astype(dtype).assign_attrs(array.attrs), CODED[..., 0] > 500
    cube = open_cube(array, mask=mask[::-1])
    assert_array_equal(np.isnan(cube.read()[..., 0]), hidden)
    assert_array_equal(read_area(mask[2:], "image", cube.grid)[0], hidden)
    assert fingerprint_of(mask) == fingerprint_of(mask.copy()) != fingerprint_of(mask.assign_coords(x=mask.x + 30))


def test_neither_xarray_nor_geopandas_is_imported_for_an_array():
    code = (
        "import sys, numpy, hsimap; hsimap.open_cube(numpy.arange(24).reshape(2, 3, 4), mask=numpy.eye(2, 3));"
        "assert not {'xarray', 'rioxarray', 'geopandas'} & sys.modules.keys()"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
