import gzip

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io
import spectral
from factories import ENVI_TYPES, MAP_INFO, NORTH_UP, UTM, coded, write_envi, write_tiff
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hsimap import InputError, Window, open_cube
from hsimap.core.cube import read_pixels
from hsimap.core.scene_sample import sample_scene


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
@pytest.mark.parametrize("order", "<>")
def test_envi_of_every_type_agrees_with_another_reader(tmp_path, interleave, order):
    for kind in ENVI_TYPES:
        header = write_envi(tmp_path / f"{kind}.img", coded(), interleave, order + kind, offset=13)
        cube = open_cube(header)
        assert cube.read().dtype == np.float32
        assert_array_equal(cube.read(), coded())
        assert_array_equal(cube.read(), spectral.envi.open(header).read_subregion((0, 5), (0, 7)))
        assert_array_equal(cube.read(Window(1, 2, 4, 6)), coded()[1:4, 2:6])


def write_matlab_73(path, cube):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cube"], file["wavelengths"] = cube.T, np.ones((3, 1))


WRITERS = {
    "x.tif": lambda path, cube: write_tiff(path, cube.astype("i2"), compress="deflate"),
    "x.npy": np.save,
    "fortran.npy": lambda path, cube: np.save(path, np.asfortranarray(cube)),
    "x.mat": lambda path, cube: scipy.io.savemat(path, {"cube": cube, "truth": cube[..., 0]}),
    "v73.mat": write_matlab_73,
    "é x.dat": write_envi,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_window(tmp_path, name):
    WRITERS[name](tmp_path / name, coded())
    assert_array_equal(open_cube(tmp_path / name).read(Window(1, 2, 4, 7)), coded()[1:4, 2:])


def test_bad_bands_go_first_then_nodata_then_the_scale(tmp_path):
    stored = coded(bands=5)
    stored[..., 3] = -9999  # fill throughout
    stored[0, 0, 1] = -9999  # in a bad band, so it costs no pixel
    stored[2, 2, 4] = -9999
    entries = {"bbl": "{1, 0, 1.0, 1, 1}", "data_ignore_value": -9999, "reflectance_scale_factor": 100}
    cube = open_cube(write_envi(tmp_path / "x", stored, dtype="i2", wavelength="{.4,.5,.6,.7,.8}", **entries))
    expected = stored[..., [0, 2, 4]] / 100
    expected[2, 2] = np.nan
    assert_allclose(cube.read(), expected, rtol=1e-6)
    assert (cube.bands.stored, cube.bands.used, cube.bands.wavelengths_nm) == (5, (0, 2, 4), (400, 600, 800))
    assert "marked as bad: 2" in cube.notes[0]
    assert "mostly nodata: 4" in cube.notes[1]


def test_geotiff_tags_scales_and_masks(tmp_path):
    path = write_tiff(tmp_path / "x.tif", coded().astype("i2"))
    with rasterio.open(path, "r+") as file:
        file.scales, file.offsets = [2] * 3, [1] * 3
        file.write_mask(coded()[..., 0] != 1)
        for band, good in zip(file.indexes, "101", strict=True):
            file.update_tags(band, wavelength=400 + band, bbl=good)
    cube = open_cube(path)
    expected = 2.0 * coded()[..., ::2] + 1
    expected[0, 0] = np.nan
    assert_array_equal(cube.read(), expected)
    assert cube.bands.wavelengths_nm == (401, 403)


@pytest.mark.parametrize(
    ("dtype", "fill", "declared"),
    [
        ("f4", np.nan, None),
        ("f4", np.inf, None),
        ("i2", 0, None),
        ("i2", 0, -9999),
        ("i2", -9999, None),
        ("u2", 0, 0),
        ("u2", 65535, None),
        ("i2", 32767, None),
        ("u2", 65535, -1),
        ("f4", np.finfo("f4").min, "-3.40282347e+38"),
        ("f8", np.finfo("f8").min, None),
        ("f4", -9999.9, -9999.9),
    ],
)
def test_a_border_of_fill_is_nodata(tmp_path, dtype, fill, declared):
    stored = coded().astype(dtype)
    stored[:, :4] = fill
    stored[1, 5, 0] = 0  # a lone zero is data
    entries = {} if declared is None else {"data_ignore_value": declared}
    values = open_cube(write_envi(tmp_path / "x", stored, dtype=dtype, **entries)).read()
    assert np.isnan(values[:, :4]).all()
    assert_array_equal(values[:, 4:], stored[:, 4:])


def test_a_rare_black_pixel_is_data_where_the_file_declares_another_fill(tmp_path):
    stored = coded(20, 30)
    stored[3, 3] = 0
    assert_array_equal(open_cube(write_envi(tmp_path / "x", stored, data_ignore_value=-1)).read(), stored)


def test_a_sliver_of_data_is_found_among_nodata():
    values = np.full((400, 300, 3), np.nan)
    values[201, 100:107] = coded()[0]
    sample = sample_scene(open_cube(values), seed=0)
    assert sorted(sample.spectra[:, 0]) == coded()[0, :, 0].tolist()


@pytest.mark.parametrize("size", [30, 5000])
def test_each_sampled_pixel_comes_with_those_around_it(size):
    values = np.random.default_rng(0).random((21, 34, 3), np.float32)
    values[values[..., 0] < 0.3] = np.nan
    sample, framed = sample_scene(open_cube(values), 0, size), np.pad(values, [(1, 1), (1, 1), (0, 0)], "empty")
    framed[[0, -1]] = framed[:, [0, -1]] = np.nan
    steps = [(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0), (1, 1), (1, -1), (-1, 1), (-1, -1)]
    expected = np.stack([framed[tuple((sample.positions + 1 + step).T)] for step in steps], axis=1)
    assert_array_equal(sample.spectra, expected[:, 0])
    assert_array_equal(sample.adjacent, expected[:, 1:])


def test_a_masked_array_keeps_its_mask_and_reading_leaves_the_array_alone():
    values = np.ma.masked_equal(coded().astype("f4"), 1)
    read = open_cube(values).read()
    read += 1
    assert np.isnan(read).all(axis=2).sum() == 1
    assert_array_equal(values.data, coded())


def test_a_header_as_people_save_it(tmp_path):
    write_envi(tmp_path / "X.IMG", coded(), "bip", "<i2").unlink()
    text = (
        "ENVI\r\n; a = comment\r\nSamples=7\r\n LINES  =  5\r\nbands = 3\r\nData Type = 2\r\ninterleave = BIP\r\n"
        "description = {caf? = x\r\n}\r\nbbl = {}\r\nsensor =\r\nWavelength = {\r\n450\r\n,550\r\n,650\r\n}\r\n"
        f"wavelength units = um\r\nmap info = {MAP_INFO}\r\n"
    )
    (tmp_path / "X.IMG.HDR").write_bytes(b"\xef\xbb\xbf" + text.replace("?", "é").encode("latin-1"))
    for name in "X.IMG", "X.IMG.HDR":
        cube = open_cube(tmp_path / name)
        assert_array_equal(cube.read(), coded())
        assert (cube.bands.wavelengths_nm, cube.grid.transform, cube.grid.crs) == ((450, 550, 650), NORTH_UP, UTM)


def test_no_break_spaces_in_a_header_are_spaces(tmp_path):
    header = write_envi(tmp_path / "x.img", coded(), map_info=MAP_INFO)
    header.write_text(header.read_text().replace(" ", "\xa0"), encoding="utf-8")
    assert open_cube(header).grid.transform == NORTH_UP


def test_a_tiff_beside_an_envi_pair_is_read_as_a_tiff(tmp_path):
    header = write_envi(tmp_path / "x.img", coded())
    assert_array_equal(open_cube(write_tiff(tmp_path / "x.tif", 2 * coded().astype("i2"))).read(), 2 * coded())
    assert_array_equal(open_cube(header).read(), coded())


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"lines": 6}, "shorter than its header"),
        ({"lines": 10**15}, "shorter than its header"),
        ({"data_type": 2}, "as if the data type"),
        ({"samples": 6}, "as if the data type"),
        ({"map_info": "{UTM, 1, 1, east, 5, 30, 30}"}, "six numbers"),
        ({"map_info": MAP_INFO.replace("North", "Z")}, "North or South"),
        ({"map_info": MAP_INFO.replace("33", "99")}, "zone from 1 to 60"),
        ({"description": "{open", "map_info": MAP_INFO}, "'map info' lies inside 'description'"),
        ({"lines": "many"}, "not a number"),
        ({"bands": 0}, "whole number from 1"),
        ({"samples": ""}, "no 'samples'"),
        ({"data_type": 6}, "real types"),
        ({"file_type": "ENVI Spectral Library"}, "spectral library"),
        ({"file_compression": 1, "lines": 6}, "not compressed with gzip"),
        ({"bbl": "{1, 0}"}, "each of the 3 bands"),
        ({"bbl": "{0, 0, 0}"}, "every band as bad"),
        ({"wavelength": "{1, 2"}, "closing brace"),
    ],
)
def test_a_faulty_header_is_refused_for_its_reason(tmp_path, entries, cause):
    with pytest.raises(InputError, match=cause):
        open_cube(write_envi(tmp_path / "x.img", coded(), **entries))


@pytest.mark.parametrize("extra", [5, 7 * 3 * 4])
def test_bytes_after_the_image_are_ignored(tmp_path, extra):
    header = write_envi(tmp_path / "x.img", coded())
    (tmp_path / "x.img").write_bytes((tmp_path / "x.img").read_bytes() + bytes(extra))
    assert_array_equal(open_cube(header).read(), coded())


def test_a_window_outside_the_image_is_refused():
    with pytest.raises(InputError, match="reaches outside"):
        open_cube(coded()).read(Window(-2, 0, 3, 3))


def test_the_data_file_must_be_the_only_one(tmp_path):
    header = write_envi(tmp_path / "x.cue", coded())
    assert open_cube(header).shape == (5, 7, 3)
    (tmp_path / "x.cue").unlink()
    with pytest.raises(InputError, match="no data file"):
        open_cube(header)
    for name in "x.img", "x.dat":
        write_envi(tmp_path / name, coded())
    with pytest.raises(InputError, match="several data files"):
        open_cube(header)


@pytest.mark.parametrize("name", WRITERS)
def test_a_truncated_file_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path, coded(40, 50, 8))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        open_cube(path).read()


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 40), st.integers(1, 40))
def test_tiles_cover_a_window_once(rows, columns, height, width):
    covered = np.zeros((rows + 3, columns + 2), int)
    for tile in Window(3, 2, rows + 3, columns + 2).tiles(height, width):
        covered[tile.slices] += 1
    assert (covered[3:, 2:] == 1).all()
    assert covered.sum() == rows * columns


def test_scattered_pixels_are_read_from_the_right_places():
    values = coded(700, 600, 2)
    positions = np.random.default_rng(0).integers((700, 600), size=(200, 2))
    assert_array_equal(read_pixels(open_cube(values), positions), values[tuple(positions.T)])


def test_floats_in_the_wrong_byte_order_are_refused(tmp_path):
    header = write_envi(tmp_path / "x.img", np.random.default_rng(0).random((9, 11, 8)), dtype=">f4", byte_order="")
    with pytest.raises(InputError, match="byte order"):
        open_cube(header)


@pytest.mark.parametrize(("name", "flag"), [("x.img", 1), ("x.img.gz", 1), ("x.gz", 1), ("x.img.gz", 0)])
def test_a_gzipped_envi_file_opens_by_its_header_or_its_data(tmp_path, name, flag):
    header = write_envi(tmp_path / "x.img", coded(), offset=7, file_compression=flag)
    raw = (tmp_path / "x.img").read_bytes()
    assert_array_equal(open_cube(header).read(), coded())  # as when it was unpacked by hand
    (tmp_path / "x.img").unlink()
    (tmp_path / name).write_bytes(gzip.compress(raw))
    for path in header, tmp_path / name:
        assert_array_equal(open_cube(path).read(), coded())
    for content, cause in (gzip.compress(raw)[:-20], "cannot be read"), (gzip.compress(raw * 3), "over twice"):
        (tmp_path / name).write_bytes(content)
        with pytest.raises(InputError, match=cause):
            open_cube(header)


@pytest.mark.parametrize(
    ("zone", "northing", "code"),
    [
        ("15, T", 4_900_000, 32615),
        ("15T", 4_900_000, 32615),
        ("15, N", 100_000, 32615),
        ("15, S", 4_000_000, 32615),
        ("15, M", 9_900_000, 32715),
        ("15, South", 4_000_000, 32715),
        ("15, S", 7_500_000, 32715),
    ],
)
def test_a_latitude_band_gives_the_hemisphere(tmp_path, zone, northing, code):
    place = f"{{UTM, 1, 1, 450000, {northing}, 2, 2, {zone}, WGS-84, units  meters, rotation  90.000}}"
    cube = open_cube(write_envi(tmp_path / "x.img", coded(), map_info=place))
    assert cube.grid.crs.to_epsg() == code
    assert cube.grid.transform.b == pytest.approx(2)
    assert len(cube.notes) == zone.endswith("S")


def test_a_vrt_may_mix_data_types(tmp_path):
    values, bands = coded() + np.array([0, 1000, 0.5]), ""
    for band, (dtype, name) in enumerate({"u1": "Byte", "u2": "UInt16", "f4": "Float32"}.items()):
        write_tiff(tmp_path / f"{band}.tif", values[..., band].astype(dtype))
        source = f'<SimpleSource><SourceFilename relativeToVRT="1">{band}.tif</SourceFilename></SimpleSource>'
        bands += f'<VRTRasterBand dataType="{name}" band="{band + 1}">{source}</VRTRasterBand>'
    (tmp_path / "x.vrt").write_text(f'<VRTDataset rasterXSize="7" rasterYSize="5">{bands}</VRTDataset>')
    assert_array_equal(open_cube(tmp_path / "x.vrt").read(), values)
