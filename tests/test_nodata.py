"""Transparency, borders, and pixels that lack some of their bands."""

import pickle

import numpy as np
import pytest
import rasterio
import scipy.ndimage
from factories import coded, fields, write_envi, write_tiff
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from products import braces
from rasterio.enums import ColorInterp

from hsimap import InputError, Window, open_cube
from hsimap.core.band_matching import with_bands
from hsimap.io.rasters.gdal import REDUCER_TAG

LEFT = np.broadcast_to(np.arange(16) < 4, (12, 16))


def nodata(cube):
    return np.isnan(cube.read()[..., 0])


def ramps(bands):
    """Spectra that are straight lines, so that interpolation restores them exactly."""
    return (100 + np.arange(12 * 16).reshape(12, 16, 1) % 50 + 2 * np.arange(bands)).astype("f4")


def with_alpha(path, values, alpha, dtype="u1"):
    with rasterio.open(write_tiff(path, np.dstack([values, alpha]).astype(dtype)), "r+") as file:
        file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
    return path


@pytest.mark.parametrize(
    ("bands", "dtype", "opaque"), [(3, "u1", 255), (5, "u1", 255), (12, "f4", 1), (6, "u2", 65535)]
)
def test_an_alpha_band_masks_any_number_of_bands(tmp_path, bands, dtype, opaque):
    alpha = np.where(LEFT, 0.0, opaque)
    alpha[:, 4] *= np.linspace(0.1, 0.9, 12)  # a feathered edge
    with rasterio.open(path := with_alpha(tmp_path / "x.tif", ramps(bands), alpha, dtype), "r+") as file:
        for band in range(1, bands + 1):
            file.update_tags(band, wavelength=400 + 10 * band)
    cube = open_cube(path)
    assert_array_equal(nodata(cube), LEFT)
    assert cube.dropped == {"transparency": [bands + 1]}
    assert cube.bands.wavelengths_nm == tuple(range(410, 410 + 10 * bands, 10))


def test_a_fourth_band_with_a_range_of_values_is_data(tmp_path):
    infrared = np.where(LEFT, 0, ramps(1)[..., 0])
    cube = open_cube(with_alpha(tmp_path / "x.tif", ramps(3), infrared))
    assert_array_equal(cube.read(), np.dstack([ramps(3), infrared]))


def test_a_white_border_is_nodata_and_white_roofs_are_not():
    values = ramps(3).astype("u1")
    values[LEFT] = values[5:8, 7:10] = values[:2, 11:13] = 255
    cube = pickle.loads(pickle.dumps(open_cube(values)))
    assert_array_equal(nodata(cube), LEFT)
    assert "nodata=" in cube.notes[0].remedy
    assert not nodata(open_cube(values, nodata=0)).any()


def test_a_nodata_of_nan_turns_off_every_guess():
    values = ramps(12)
    values[LEFT] = values[..., 3] = 0
    values[5, 9, 0] = -9999
    assert_array_equal(open_cube(values, nodata=np.nan).read(), values)


def test_snow_that_saturates_in_a_corner_is_data():
    values = ramps(3).astype("u1")
    values[:7, :7], values[:5, :5] = 250, 255
    assert not nodata(open_cube(values)).any()


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(1, 16))
def test_the_border_of_a_clipped_image_is_the_white_that_reaches_the_edge(seed, side):
    white = np.random.default_rng(seed).random((12, 16)) < 0.5
    white[::11, ::15] = True
    cube = open_cube(np.where(white[..., None], 255, ramps(3)).astype("u1"))
    inside = scipy.ndimage.binary_fill_holes(~white)
    for tile in cube.grid.window.tiles(side, side):
        assert_array_equal(np.isnan(cube.read(tile)[..., 0]), ~inside[tile.slices])


@pytest.mark.parametrize("fills", [(0, 0, 65535), (None, None, 7), (65535, 65535, 0)])
def test_each_band_has_its_own_nodata_value(tmp_path, fills):
    values = ramps(3).astype("u2")
    values[LEFT, 2] = values[0, 9, 0] = fills[2]  # in the first band, that value is data
    write_tiff(tmp_path / "x.tif", values)
    bands = "".join(
        f'<VRTRasterBand dataType="UInt16" band="{band}">'
        + ("" if fill is None else f"<NoDataValue>{fill}</NoDataValue>")
        + f'<SimpleSource><SourceFilename relativeToVRT="1">x.tif</SourceFilename><SourceBand>{band}</SourceBand>'
        "</SimpleSource></VRTRasterBand>"
        for band, fill in enumerate(fills, start=1)
    )
    (tmp_path / "x.vrt").write_text(f'<VRTDataset rasterXSize="16" rasterYSize="12">{bands}</VRTDataset>')
    assert_array_equal(nodata(open_cube(tmp_path / "x.vrt")), LEFT)


@pytest.mark.parametrize("zeros", [slice(6, 12), slice(0, 4), slice(0, 12, 2)])
def test_where_one_image_of_a_stack_ends_in_zeros_there_is_no_data(tmp_path, zeros):
    values = ramps(12).astype("u2")
    values[LEFT, zeros] = values[0, 9, :2] = 0
    cube = open_cube(write_tiff(tmp_path / "x.tif", values, nodata=0))
    assert_array_equal(nodata(cube), LEFT)
    assert_array_equal(cube.read()[~LEFT], values[~LEFT])


def test_water_that_fades_to_a_declared_zero_is_data_unless_it_lies_in_a_gap(tmp_path):
    values = ramps(12).astype("u2")
    values[8:] = [90, 80, 40, 9, 8, 7, 6, 5, *[0] * 4]
    assert_array_equal(open_cube(write_tiff(tmp_path / "x.tif", values, nodata=0)).read(), values)
    values[LEFT, 6:] = 0
    assert_array_equal(nodata(open_cube(write_tiff(tmp_path / "y.tif", values, nodata=0))), LEFT)


@pytest.mark.parametrize("fill", [np.nan, np.inf, -9999])
def test_a_few_missing_bands_are_filled_in_any_window(fill):
    whole, speckles = ramps(200), np.random.default_rng(0).random((12, 16, 200)) < 0.02
    speckles[..., [0, -1]] = False
    cube = open_cube(np.where(speckles, fill, whole))
    assert_allclose(cube.read(), whole, rtol=1e-6)
    assert_array_equal(cube.read(Window(3, 5, 4, 9)), cube.read()[3:4, 5:9])
    assert "filled in from the neighbouring bands" in cube.notes[-1]


@pytest.mark.parametrize(
    ("bands", "missing", "kept"),
    [
        (7, [3], False),
        (8, [3], True),
        (8, [3, 5], False),
        (12, [0, 6, 8, 10, 11], True),
        (12, range(0, 12, 2), False),
        (12, range(4, 8), False),
        (200, range(50, 70), True),
        (200, range(120, 200), False),
    ],
)
def test_how_many_bands_a_pixel_may_lack(bands, missing, kept):
    values = ramps(bands)
    values[2, 3, list(missing)] = np.nan
    read = open_cube(values).read()
    assert np.isnan(read).sum() == (0 if kept else bands)


def test_gaps_are_filled_in_true_units_by_wavelength_and_within_one_date(tmp_path):
    centres, gains = np.tile([450, 500, 650, 700, 750, 850, 1600, 2200], 2), np.arange(1, 17)
    true = np.broadcast_to(centres * np.repeat([1.0, 3.0], 8), (12, 16, 16))
    stored = true / gains
    stored[0, 0, [1, 8]] = np.nan
    header = write_envi(tmp_path / "x", stored, wavelength=braces(centres), data_gain_values=braces(gains))
    assert_allclose(open_cube(header).read()[0, 0, [1, 8]], [500, 3 * 500], rtol=1e-6)


def test_features_and_a_band_on_another_scale_are_never_filled(tmp_path):
    values = np.dstack([ramps(12) / 1000, ramps(1)])
    values[0, 0, 12] = values[0, 1, 5] = np.nan
    path = write_tiff(tmp_path / "x.tif", values)
    assert np.argwhere(nodata(open_cube(path))).tolist() == [[0, 0]]
    with rasterio.open(path, "r+") as file:
        file.update_tags(**{REDUCER_TAG: "pca 1234"})
    assert np.argwhere(nodata(open_cube(path))).tolist() == [[0, 0], [0, 1]]


def test_a_blank_pixel_with_a_gap_stays_nodata():
    values = ramps(12)
    values[LEFT], values[:, 0, 5] = 0, np.nan
    assert_array_equal(nodata(open_cube(values)), LEFT)


def test_an_undeclared_fill_is_nodata_on_rows_that_were_not_surveyed():
    values = coded(200, 4).astype("i2")
    values[0, 1, 1] = -9999
    assert np.argwhere(nodata(open_cube(values))).tolist() == [[0, 1]]


@pytest.mark.parametrize("fill", [0, -1, -999, 65535])
def test_half_a_spectrum_of_an_undeclared_fill_value_is_nodata(fill):
    values = 500 * fields()[0]
    values[:, :12, 6:] = fill
    cube = open_cube(values)
    assert np.isnan(cube.read()[..., 0]).mean() == 0.25
    assert f"value {fill} in much" in str(cube.notes)


def test_heights_of_zero_beside_a_spectrum_in_one_file_are_data():
    values, truth = fields()
    heights = (truth[..., None] - 1) * np.arange(1, 9)
    cube = open_cube(np.dstack([values, heights]), wavelengths=[*range(500, 620, 10), *[None] * 8])
    assert not nodata(cube).any()


@pytest.mark.parametrize("centres", [None, range(400, 2400, 50)])
def test_a_model_takes_a_few_bands_that_are_zero_throughout_but_not_many(centres):
    values = ramps(40)
    wanted = open_cube(values, wavelengths=centres).bands
    values[..., :2] = 0
    cube, notes = with_bands(open_cube(values, wavelengths=centres), wanted, "the model")
    assert_array_equal(cube.read(), values)
    assert notes[0].level == "caution"
    values[..., 2] = 0
    with pytest.raises(InputError):
        with_bands(open_cube(values, wavelengths=centres), wanted, "the model")


def test_layers_that_are_mostly_zero_are_data():
    values, truth = fields()
    assert not np.isnan(open_cube(np.dstack([values, np.eye(12)[truth]])).read()).any()


@pytest.mark.parametrize("value", [9999, 1.0])
def test_a_border_of_any_one_value_is_nodata_but_flat_spectra_are_data(value):
    values, truth = fields()
    values[:, :12] = value
    assert np.isnan(open_cube(values).read()[..., 0]).mean() == 0.25
    assert not np.isnan(open_cube(np.ones((*truth.shape, 8)) * (truth[..., None] > 1) + 1).read()).any()
