"""What a user can say of a cube, and the further places where files keep their bands."""

import pickle
from dataclasses import replace

import h5py
import numpy as np
import pytest
import rasterio
import scipy.io
import shapely
from affine import Affine
from factories import MAP_INFO, NORTH_UP, UTM, coded, on_map, write_envi, write_tiff, write_vector
from numpy.testing import assert_allclose, assert_array_equal
from rasterio.crs import CRS

from hsimap import InputError, open_cube
from hsimap.core.messages import Message
from hsimap.io.rasters.raster import array_raster

CODED = coded().astype("i2")
CENTRES = (450.56, 550, 650)


def on_bands(key, values, domain=None):
    return lambda file: [file.update_tags(band, domain, **{key: values[band - 1]}) for band in file.indexes]


def described(*texts):
    return lambda file: setattr(file, "descriptions", texts)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (on_bands("wavelength", CENTRES), CENTRES),
        (on_bands("Wavelength", (0.45056, 0.55, 0.65), "ENVI"), CENTRES),
        (on_bands("CENTRAL_WAVELENGTH_UM", (0.451, 0.55, 0.65), "IMAGERY"), (451, 550, 650)),
        (lambda file: file.update_tags(wavelength="{0.45056, 0.55, 0.65}"), CENTRES),
        (lambda file: file.update_tags(ns="ENVI", wavelength="450.56,550,650"), CENTRES),
        (described("450.56 Nanometers", "band 2 (550 Nanometers)", "650nm"), CENTRES),
        (described("Band_450", "Band_550", "Band_650"), (450, 550, 650)),
        (described("Band 1", "Band 2", "Band 3"), None),
        (described("Band_301", "Band_302", "Band_303"), None),
    ],
)
def test_wavelengths_from_every_place_in_a_geotiff(tmp_path, write, expected):
    with rasterio.open(path := write_tiff(tmp_path / "x.tif", CODED), "r+") as file:
        write(file)
    assert open_cube(path).bands.wavelengths_nm == expected


def test_tags_come_before_a_header_then_descriptions_then_the_rounded_ones(tmp_path):
    path = write_tiff(tmp_path / "x.tif", CODED)
    steps = [on_bands("CENTRAL_WAVELENGTH_UM", (0.4, 0.5, 0.6), "IMAGERY"), described("401 nm", "501 nm", "601 nm")]
    steps += [lambda _: write_envi(tmp_path / "x.img", CODED, wavelength="{402, 502, 602}", reflectance_scale_factor=9)]
    for first, step in enumerate([*steps, on_bands("wavelength", (403, 503, 603))], start=400):
        with rasterio.open(path, "r+") as file:
            step(file)
        assert open_cube(path).bands.wavelengths_nm[0] == first
    assert_array_equal(open_cube(path).read(), CODED)  # the scale belongs to the raw file


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ({"wavelength": "{450, 550, 650}", "wavelength_units": unit}, (450, 550, 650))
        for unit in ("Nanometer", "nm", "Unknown", "", "µm")
    ]
    + [
        ({"wavelength": "\n{0.45, 0.55, 0.65}"}, (450, 550, 650)),
        ({"band_names": "{450 nm, 550 nm, 650 nm}"}, (450, 550, 650)),
        ({"wavelength": "{2001.5, 2002.5, 2004}", "wavelength_units": "decimal year"}, None),
        ({"wavelength": "{1, 2, 3}"}, None),
        ({"wavelength": "{450, 550}"}, None),
    ],
)
def test_wavelengths_in_a_header(tmp_path, entries, expected):
    assert open_cube(write_envi(tmp_path / "x", CODED, **entries)).bands.wavelengths_nm == expected


def test_gains_and_offsets_come_before_the_scale_factor_and_byte_order_may_be_absent(tmp_path):
    scale = {"data_gain_values": "{1, 2, 3}", "data_offset_values": "{0, 0, 10}", "reflectance_scale_factor": 10}
    cube = open_cube(write_envi(tmp_path / "x", CODED, byte_order="", **scale))
    assert_allclose(cube.read(), (CODED * [1, 2, 3] + [0, 0, 10]) / 10, rtol=1e-6)
    assert "little-endian" in cube.notes[0]


LOCAL = CRS.from_proj4("+proj=tmerc +lon_0=14.3 +k=0.9999 +x_0=400000 +ellps=GRS80 +units=m")


@pytest.mark.parametrize(
    ("entries", "transform", "crs"),
    [
        ({"map_info": "{UTM, 1.5, 2.5, 400015, 5799955, 30, 30, 33, South, WGS-84}"}, NORTH_UP, "EPSG:32733"),
        (
            {"map_info": "{Geographic Lat/Lon, 1, 1, 13, 52, 0.5, 0.25, WGS-84}"},
            Affine(0.5, 0, 13, 0, -0.25, 52),
            "EPSG:4326",
        ),
        ({"map_info": "{Arbitrary, 1, 1, 400000, 5800000, 30, 30}"}, NORTH_UP, None),
        ({"map_info": MAP_INFO[:-1] + ", units=Meters, rotation=90}"}, Affine(0, 30, 400_000, 30, 0, 5_800_000), UTM),
        ({"map_info": MAP_INFO[:-1] + ", rotation=180}"}, Affine(30, 0, 400_000, 0, 30, 5_800_000), UTM),
        (
            {"map_info": MAP_INFO, "coordinate_system_string": f"{{{LOCAL.to_wkt(version='WKT1_ESRI')}}}"},
            NORTH_UP,
            LOCAL,
        ),
    ],
)
def test_a_headers_georeference(tmp_path, entries, transform, crs):
    grid = open_cube(write_envi(tmp_path / "x", CODED, **entries)).grid
    assert grid.transform.almost_equals(transform)
    assert (grid.crs and grid.crs.to_proj4()) == (crs and CRS.from_user_input(crs).to_proj4())


@pytest.mark.parametrize(
    "ending", ["", ".img", ".DAT", ".raw", ".bin", ".hyspex", ".bsq", ".bil", ".BIP", ".pix", ".envi"]
)
def test_every_ending_of_a_data_file_and_a_very_long_line(tmp_path, ending):
    header = write_envi(tmp_path / f"größe 1{ending}", CODED, description="{" + "x" * 50_000 + "}", bbl="{1, 0, 1}")
    assert open_cube(header).shape == open_cube(tmp_path / f"größe 1{ending}").shape == (5, 7, 2)


def test_headers_that_are_not_envis(tmp_path):
    header = write_envi(tmp_path / "x.bil", CODED, dtype="<u2", file_type="PCI")
    with pytest.raises(InputError, match=r"x\.bil"):
        open_cube(header)
    header.write_text(
        "BYTEORDER I\nLAYOUT BIL\nNROWS 5\nNCOLS 7\nNBANDS 3\nNBITS 16\nWAVELENGTHS\n450\n550\n650\nEND\n"
    )
    for path in header, tmp_path / "x.bil":
        assert_array_equal(open_cube(path).read(), CODED)
        assert open_cube(path).bands.wavelengths_nm == (450, 550, 650)
    header.write_text(header.read_text().replace("NCOLS 7", "NCOLS 6"))
    with pytest.raises(InputError, match="210 bytes where its header describes 180"):
        open_cube(tmp_path / "x.bil")
    header.write_bytes(b"#?RADIANCE\n\xff\x00")
    with pytest.raises(InputError, match="no ENVI header"):
        open_cube(header)


@pytest.mark.parametrize("fill", [0, -9999, -0.01, 65535])
def test_an_undeclared_band_of_fill_goes_and_the_border_is_still_found(fill):
    stored = coded(6, 8, 4).astype("f4")
    stored[:, 0], stored[..., 1] = 0, fill
    cube = open_cube(stored)
    assert cube.bands.used == (0, 2, 3)
    assert np.isnan(cube.read()).all(axis=(0, 2)).tolist() == [True] + [False] * 7


def test_an_undeclared_fill_in_some_bands_of_a_pixel_is_nodata():
    stored = CODED.copy()
    stored[2, 3, 1] = -9999
    assert np.argwhere(np.isnan(open_cube(stored).read()[..., 0])).tolist() == [[2, 3]]


def test_a_given_nodata_value_joins_the_declared_one(tmp_path):
    cube = open_cube(write_tiff(tmp_path / "x.tif", CODED, nodata=1), nodata=5)
    assert np.argwhere(np.isnan(cube.read()[..., 0])).tolist() == [[0, 0], [0, 1]]


@pytest.mark.parametrize("name", ["x.mat", "v73.mat", "x.h5"])
def test_a_variable_and_its_axes_can_be_named(tmp_path, name):
    arrays, path = {"dark": np.ones((2, 2, 2)), "scene": CODED.transpose(2, 0, 1)}, tmp_path / name
    if name == "x.mat":
        scipy.io.savemat(path, arrays)
    else:
        with h5py.File(path, "w") as file:
            file.update({key: value.T if name == "v73.mat" else value for key, value in arrays.items()})
    with pytest.raises(InputError, match=r"variable=.*dark \(2×2×2\), scene \(3×5×7\)"):
        open_cube(path)
    assert_array_equal(open_cube(path, variable="scene", axes="bands,rows,columns").read(), CODED)


def test_an_hdf5_array_needs_axes_unless_wavelengths_show_them(tmp_path):
    with h5py.File(path := tmp_path / "x.h5", "w") as file:
        file["data/cube"] = CODED.transpose(0, 2, 1)
    with pytest.raises(InputError, match="axes="):
        open_cube(path)
    with h5py.File(path, "a") as file:
        file["data/wavelengths"] = CENTRES
    assert_array_equal(open_cube(path).read(), CODED)
    assert_array_equal(open_cube(CODED.T, axes="band x y").read(), CODED)


@pytest.mark.parametrize(
    ("choice", "used"),
    [("1", (1, 2, 3)), ("2 - 3", (0, 3)), ([1, 4], (1, 2)), ("1; 600–700 nm", (1, 3)), ("551nm", (0, 2, 3))],
)
def test_bands_are_dropped_by_number_or_wavelength(tmp_path, choice, used):
    header = write_envi(tmp_path / "x", coded(bands=4), wavelength="{450, 550, 650, 750}")
    assert open_cube(header, drop_bands=choice).bands.used == used


def test_a_mask_may_be_polygons_an_array_or_a_raster_on_another_grid(tmp_path):
    hidden = np.zeros((5, 7), bool)
    hidden[1:3, 2:6] = True
    finer = Affine(15, 0, NORTH_UP.c, 0, -15, NORTH_UP.f)
    raster = write_tiff(
        tmp_path / "mask.tif", np.where(hidden, 3, 255).repeat(2, 0).repeat(2, 1).astype("u1"), finer, nodata=255
    )
    for mask in hidden, raster, write_vector(tmp_path / "mask.gpkg", [on_map(shapely.box(2, 1, 6, 3))]):
        cube = open_cube(write_tiff(tmp_path / "x.tif", CODED), mask=mask)
        assert_array_equal(np.isnan(cube.read()[..., 0]), hidden)
        assert "about 23%" in cube.notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"drop_bands": "0"}, "bands 1 to 3"),
        ({"drop_bands": "1340-1450"}, "add nm"),
        ({"drop_bands": "500nm"}, "no wavelengths"),
        ({"drop_bands": "first"}, "names no bands"),
        ({"drop_bands": "1-3"}, "no band left"),
        ({"axes": "rows,bands"}, "no order of axes"),
        ({"axes": "bsq"}, "do not apply"),
        ({"nodata": 0.5}, "stores int16"),
        ({"mask": np.ones((7, 5))}, "same size"),
        ({"clouds": "no"}, "mask, strict, keep"),
    ],
)
def test_an_option_that_cannot_apply_is_refused(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        open_cube(write_tiff(tmp_path / "x.tif", CODED), **options)


def test_a_mask_that_misses_and_a_missing_datum_are_noted(tmp_path):
    header = write_envi(tmp_path / "x", CODED, map_info=MAP_INFO.replace(", WGS-84", "").replace("33", "13"))
    notes = open_cube(header, mask=np.zeros((5, 7))).notes
    assert "NAD27 is assumed" in notes[0]
    assert "hides no pixel" in notes[1]


@pytest.mark.parametrize("transform", [NORTH_UP, tuple(NORTH_UP), tuple(NORTH_UP)[:6], NORTH_UP.to_gdal()])
def test_an_array_is_given_its_place_and_wavelengths(transform):
    cube = open_cube(
        coded(), transform=transform, crs=32633, wavelengths=np.float32([0.45, 0.55, 2.2]), drop_bands="550nm"
    )
    assert (cube.grid.transform, cube.grid.crs, cube.bands.wavelengths_nm) == (NORTH_UP, UTM, (450, 2200))


def test_a_given_crs_overrules_the_files_and_keeps_its_transform(tmp_path):
    cube = open_cube(write_tiff(tmp_path / "x.tif", coded().astype("u1")), crs="EPSG:32632")
    assert (cube.grid.transform, cube.grid.crs) == (NORTH_UP, "EPSG:32632")
    assert "given as crs" in cube.notes[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"crs": UTM}, "Give transform= too"),
        ({"transform": NORTH_UP, "crs": "pixels"}, "'pixels' is no CRS. Give one such as EPSG:32633\\.$"),
        ({"transform": (24, 18, 400, 18, -24, 500)}, "order is in doubt"),
        ({"transform": 30}, "is no transform"),
        ({"transform": "north up"}, "is no transform"),
        ({"transform": (0, 0, 400, 0, -30, 500)}, "no size"),
        ({"transform": (30, 0, np.nan, 0, -30, 500)}, "no position"),
        ({"wavelengths": [450, 550]}, "has 3 bands"),
        ({"wavelengths": ["red", "green", "blue"]}, "must be numbers"),
        ({"wavelengths": [1, 2, 3]}, "no band centres"),
        ({"wavelengths": [450, np.nan, 650]}, "no band centres"),
        ({"wavelengths": [-450, 550, 650]}, "no band centres"),
        ({"wavelengths": [0.45, 550, 650]}, "all in nm or all in µm"),
    ],
)
def test_a_bad_place_or_wavelength_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        open_cube(coded(), **options)


@pytest.mark.parametrize(("scale", "offset"), [(0.5, 0), ("0.5", 0), ((0.5, -3), -3), ("0.5, -3", -3)])
def test_a_given_scale_replaces_the_files_own_also_in_a_worker(tmp_path, scale, offset):
    path = write_envi(tmp_path / "x.img", CODED, reflectance_scale_factor=9)
    cube = open_cube(path, scale=scale, stack=np.ones(CODED.shape[:2]))
    for opened in (cube, pickle.loads(pickle.dumps(cube))):
        assert_allclose(opened.read()[..., :3], 0.5 * CODED + offset)
        assert_array_equal(opened.read()[..., 3], 1)


@pytest.mark.parametrize("scale", [0, -1, "", "a", "1,2,3", (1, np.nan), {}])
def test_a_scale_that_is_no_gain_and_offset_is_refused(scale):
    with pytest.raises(InputError, match="scale="):
        open_cube(CODED, scale=scale)


def test_a_scale_that_the_reader_cannot_tell_must_be_given(tmp_path, monkeypatch):
    def unsure_reader(path, request):
        return replace(array_raster(path.name, CODED), unknown_scale=Message("The cause."))

    monkeypatch.setattr("hsimap.io.cubes.open_raster", unsure_reader)
    path = write_tiff(tmp_path / "x.tif", CODED)
    with pytest.raises(InputError, match=r"The cause.*\(scale="):
        open_cube(path)
    assert_allclose(open_cube(path, scale=2).read(), 2 * CODED)
    with pytest.raises(InputError, match=r"The cause.*stack_scale="):
        open_cube(CODED, stack=path, scale=2)
    assert_allclose(open_cube(CODED, stack=path, stack_scale=2).read(), np.dstack([CODED, 2 * CODED]))
    with pytest.raises(InputError, match="stack_scale="):
        open_cube(CODED, stack=CODED, stack_scale=2)
