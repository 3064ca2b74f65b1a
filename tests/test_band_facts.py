"""What files and their side files say of their bands, their layout and their place."""

import errno

import h5py
import numpy as np
import products
import pytest
import rasterio
import rasterio.shutil
from factories import MAP_INFO, NORTH_UP, UTM, coded, write_envi, write_tiff
from numpy.testing import assert_allclose, assert_array_equal
from products import braces
from rasterio.warp import transform

from hsimap import InputError, open_cube
from hsimap.io.rasters.raster import array_raster

CODED = coded().astype("i2")
CENTRES = (450, 550, 650)


def in_a_header(folder, entries):
    return write_envi(folder / "x.img", CODED, dtype="<i2", **entries)


def in_a_header_beside_a_tiff(folder, entries):
    in_a_header(folder, entries).with_suffix(".img").unlink()
    return write_tiff(folder / "x.tif", CODED)


def in_tags(folder, entries):
    with rasterio.open(path := write_tiff(folder / "x.tif", CODED), "r+") as file:
        file.update_tags(ns="ENVI", **entries)
    return path


def in_an_aux_file(folder, entries):
    items = "".join(f'<MDI key="{key}">{value}</MDI>' for key, value in entries.items())
    (folder / "x.img.aux.xml").write_text(f"<PAMDataset><Metadata>{items}</Metadata></PAMDataset>")
    return in_a_header(folder, {})


@pytest.mark.parametrize("write", [in_a_header, in_a_header_beside_a_tiff, in_tags, in_an_aux_file])
def test_every_place_gives_the_same_facts(tmp_path, write):
    entries = {
        "wavelengths": braces(CENTRES),
        "good_wavelengths": "{1.0, 0.0, 1.0}",
        "data_gain_values": "{7, 7, 7}",  # these give radiance, from the same stored values
        "data_reflectance_gain_values": "{0.1, 0.2, 0.3}",
        "data_reflectance_offset_values": "{0, 0, 1}",
        "data_ignore_value": "1",
    }
    cube = open_cube(write(tmp_path, entries))
    expected = CODED[..., ::2] * [0.1, 0.3] + [0, 1]
    expected[0, 0] = np.nan
    assert_allclose(cube.read(), expected, rtol=1e-6)
    assert (cube.bands.wavelengths_nm, cube.bands.quantity) == ((450, 650), "reflectance")


def by_gdal(name, driver, **options):
    def write(folder):
        source = write_tiff(folder / "source.tif", CODED.astype("u2"))
        rasterio.shutil.copy(source, folder / name, driver=driver, **options)
        return folder / name

    return write


def as_numpy(folder):
    np.save(folder / "x.npy", CODED)
    return folder / "x.npy"


FORMATS = {
    "GeoTIFF": by_gdal("x.tif", "GTiff"),
    "GeoTIFF under a raw ending": by_gdal("x.dat", "GTiff"),
    "JPEG 2000": by_gdal("x.jp2", "JP2OpenJPEG", reversible="YES", quality=100),
    "ERDAS Imagine": by_gdal("x.img", "HFA"),
    "PNG": by_gdal("x.png", "PNG"),
    "VRT": by_gdal("x.vrt", "VRT"),
    "ESRI raw": by_gdal("x.bil", "EHdr"),
    "NumPy": as_numpy,
}


def write_header(path, **entries):
    lines = [f"{key.replace('_', ' ')} = {value}" for key, value in entries.items()]
    path.write_text("\n".join(["ENVI", *lines, ""]))
    return path


@pytest.mark.parametrize("name", FORMATS)
def test_a_header_gives_its_band_facts_whichever_format_holds_the_pixels(tmp_path, name):
    image = FORMATS[name](tmp_path)
    header = write_header(
        tmp_path / ("x.bil.hdr" if name == "ESRI raw" else "x.hdr"),
        wavelength="{0.45, 0.55, 0.65}",
        fwhm="{0.01, 0.02, 0.03}",
        bbl="{1, 0, 1}",
        data_gain_values="{1, 2, 3}",
        data_offset_values="{0, 0, 10}",
        reflectance_scale_factor=100,
        data_ignore_value=1,
        band_names="{blue, green, red}",
    )
    expected = (CODED[..., ::2] * [1, 3] + [0, 10]) / 100
    expected[0, 0] = np.nan
    for path in {image, header, tmp_path / "x.hdr"}:
        cube = open_cube(path)
        assert_allclose(cube.read(), expected, rtol=1e-6)
        assert cube.bands.wavelengths_nm == (450, 650)
        assert cube.bands.fwhm_nm == (10, 30)
        assert cube.bands.names == ("blue", "red")


def test_an_esri_header_may_have_envis_entries_too(tmp_path):
    image = FORMATS["ESRI raw"](tmp_path)
    with image.with_suffix(".hdr").open("a") as header:
        header.write("wavelength = {450, 550, 650}\nreflectance scale factor = 100\n")
    cube = open_cube(image)
    assert cube.bands.wavelengths_nm == CENTRES
    assert_allclose(cube.read(), CODED / 100, rtol=1e-6)


def described_tiff(folder):
    with rasterio.open(write_tiff(folder / "x.tif", CODED), "r+") as file:
        file.scales = [2, 2, 2]
        file.descriptions = ["blue", "green", "red"]
        file.update_tags(wavelength=braces(CENTRES))
    return folder / "x.tif"


@pytest.mark.parametrize(
    ("entries", "values"),
    [
        ({"wavelength": "{450, 560, 650}"}, "550.*560"),
        ({"band_names": "{red, green, blue}"}, "'red'.*'blue'"),
        ({"data_gain_values": "{2, 2, 5}"}, "band 3.*scale="),
        ({"bands": 4}, "3 bands.* 4"),
    ],
)
def test_a_header_that_contradicts_its_image_is_refused(tmp_path, entries, values):
    for path in described_tiff(tmp_path), write_header(tmp_path / "x.hdr", **entries):
        with pytest.raises(InputError, match=values):
            open_cube(path)


def test_a_header_adds_its_scale_factor_to_the_gains_that_gdal_took_over(tmp_path):
    write_header(tmp_path / "x.hdr", data_gain_values="{2, 2, 2}", reflectance_scale_factor=100)
    assert_allclose(open_cube(described_tiff(tmp_path)).read(), CODED / 50, rtol=1e-6)


def test_a_scale_for_integers_is_not_applied_to_floats_unless_the_user_gives_it(tmp_path):
    path = write_tiff(tmp_path / "x.tif", CODED.astype("f4"))
    write_header(tmp_path / "x.hdr", data_type=2, reflectance_scale_factor=100)
    with pytest.raises(InputError, match=r"int16.*float32.*scale="):
        open_cube(path)
    assert_array_equal(open_cube(path, scale=1).read(), CODED)


@pytest.mark.parametrize("interleave", ["bsq", "bil", "bip"])
def test_a_header_that_counts_a_band_too_few_is_refused(tmp_path, interleave):
    # The band that is left over is as long as two whole lines.
    header = write_envi(tmp_path / "x.img", coded(6, 7, 4), interleave, bands=3)
    with pytest.raises(InputError, match=r"672.*504"):
        open_cube(header)


@pytest.mark.parametrize(
    "entries",
    [
        {"band_names": "{NDVI (2016), NDVI (2019), NDVI (2024)}"},
        {"band_names": "{2000, 2010, 2020}"},
        {"wavelength": "{3, 9, 15}", "wavelength_units": "Days"},
    ],
)
def test_dates_are_no_wavelengths(tmp_path, entries):
    assert open_cube(in_a_header(tmp_path, entries)).bands.wavelengths_nm is None


def test_an_s_after_the_zone_is_south_where_latitude_band_s_cannot_lie(tmp_path):
    header = in_a_header(tmp_path, {"map_info": "{UTM, 1, 1, 450000, 5200000, 2, 2, 55, S, WGS-84}"})
    assert open_cube(header).grid.crs == "EPSG:32755"


def test_an_envi_file_by_gdal_keeps_what_the_geotiff_said(tmp_path):
    with rasterio.open(source := write_tiff(tmp_path / "source.tif", CODED, nodata=1), "r+") as file:
        file.scales, file.offsets = [2, 3, 4], [0, 0, 1]
        for band, good in zip(file.indexes, "101", strict=True):
            file.update_tags(band, wavelength=CENTRES[band - 1], bbl=good)
    rasterio.shutil.copy(source, tmp_path / "x.dat", driver="ENVI")
    cube = open_cube(tmp_path / "x.hdr")
    assert_array_equal(cube.read(), open_cube(source).read())
    assert cube.bands.wavelengths_nm == (450, 650)
    (tmp_path / "x.dat.aux.xml").write_text("<PAM")
    assert "cannot be read" in open_cube(tmp_path / "x.hdr").notes[0]


def test_tags_left_over_from_another_image_change_nothing(tmp_path):
    with rasterio.open(path := write_tiff(tmp_path / "x.tif", CODED.astype("f4")), "r+") as file:
        file.update_tags(bbl="{0, 1, 1, 1}", reflectance_scale_factor=10_000, data_type=2)
    cube = open_cube(path)
    assert_array_equal(cube.read(), CODED)
    assert "'bbl'" in cube.notes[0]
    assert "ignored" in cube.notes[0]


@pytest.mark.parametrize(("unit", "factor"), [("Angstroms", 10), ("Meters", 1e-9), ("Millimeters", 1e-6), ("m", 1)])
def test_wavelengths_in_envis_other_units(tmp_path, unit, factor):
    header = in_a_header(tmp_path, {"wavelength": braces(np.multiply(CENTRES, factor)), "wavelength_units": unit})
    assert open_cube(header).bands.wavelengths_nm == CENTRES


@pytest.mark.parametrize(
    ("entries", "quantity"),
    [
        ({"data_units": "W m^-2 sr^-1 um^-1"}, "radiance"),
        ({"description": "{Measured Radiances in uW nm-1 cm-2 sr-1}"}, "radiance"),
        ({"z_plot_titles": "{wavelength, reflectance [*10000]}"}, "reflectance"),
        ({"reflectance_scale_factor": 10_000}, "reflectance"),
        ({"reflectance_scale_factor": 4095}, None),
        ({"description": "{FLAASH result [radiance.dat]}"}, None),
    ],
)
def test_a_header_says_radiance_or_reflectance_only_in_so_many_words(tmp_path, entries, quantity):
    cube = open_cube(in_a_header(tmp_path, entries))
    assert cube.bands.quantity == quantity
    assert any("holds radiance" in note for note in cube.notes) == (quantity == "radiance")


@pytest.mark.parametrize("interleave", ["bil", "bip"])
def test_major_frame_offsets_are_read_as_gdal_reads_them(tmp_path, interleave):
    data = tmp_path / "x.img"
    entries = {"major_frame_offsets": "{5, 2}", "minor_frame_offsets": "{0, 0}", "map_info": MAP_INFO}
    header = write_envi(data, CODED, interleave, ">i2", header_offset=3, **entries)
    lines = np.frombuffer(data.read_bytes(), "u1").reshape(5, -1)
    data.write_bytes(bytes(3) + np.pad(lines, ((0, 0), (5, 2)), constant_values=99).tobytes())
    assert_array_equal(open_cube(header).read(), CODED)
    with rasterio.open(data) as file:
        assert_array_equal(file.read().transpose(1, 2, 0), CODED)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("major frame offsets", "{8, 0}"),
        ("major frame offsets", "8"),
        ("minor frame offsets", "{0, 4}"),
        ("read procedures", "{spatial, spectral}"),
        ("data reflectance gain values", "{1, 2}"),
    ],
)
def test_a_key_that_cannot_be_followed_is_refused_by_name(tmp_path, key, value):
    with pytest.raises(InputError, match=key):
        open_cube(write_envi(tmp_path / "x.img", CODED, "bsq", **{key: value}))


def test_padded_rows_under_an_esri_header_are_refused_by_name(tmp_path):
    (tmp_path / "x.bil").write_bytes(np.pad(CODED.transpose(0, 2, 1).reshape(5, -1), ((0, 0), (0, 3))).tobytes())
    (tmp_path / "x.hdr").write_text("BYTEORDER I\nLAYOUT BIL\nNROWS 5\nNCOLS 7\nNBANDS 3\nNBITS 16\nTOTALROWBYTES 48\n")
    with pytest.raises(InputError, match="TOTALROWBYTES"):
        open_cube(tmp_path / "x.bil")


def test_control_points_are_noted_and_a_header_places_a_bare_tiff(tmp_path):
    assert "control points" in open_cube(in_a_header(tmp_path, {"geo_points": "{1, 1, 52.3, 13.5}"})).notes[0]
    in_a_header(tmp_path, {"map_info": MAP_INFO}).with_suffix(".img").unlink()
    assert open_cube(write_tiff(tmp_path / "x.tif", CODED, None, None)).grid.transform == NORTH_UP


WGS84 = {"semi_major_axis": 6378137.0, "inverse_flattening": 298.257223563}
CF_UTM = WGS84 | {
    "grid_mapping_name": "transverse_mercator",
    "longitude_of_central_meridian": 15.0,
    "latitude_of_projection_origin": 0.0,
    "scale_factor_at_central_meridian": np.float32(0.9996),
    "false_easting": 500_000,
    "false_northing": 0,
}
CF_EUROPE = WGS84 | {
    "grid_mapping_name": "lambert_azimuthal_equal_area",
    "longitude_of_projection_origin": 10.0,
    "latitude_of_projection_origin": 52.0,
    "false_easting": 4_321_000.0,
    "false_northing": 3_210_000.0,
}


def netcdf_with(folder, mapping):
    with h5py.File(path := products.write_netcdf(folder, CODED), "a") as file:
        del file["spatial_ref"].attrs["crs_wkt"]
        file["spatial_ref"].attrs.update(mapping)
    return path


@pytest.mark.parametrize(("mapping", "crs"), [(CF_UTM, UTM), (CF_EUROPE, "EPSG:3035"), ({"epsg_code": UTM}, UTM)])
def test_a_netcdf_is_placed_by_its_grid_mapping(tmp_path, mapping, crs):
    with h5py.File(path := netcdf_with(tmp_path, mapping), "a") as file:
        for axis in "xy":
            file[axis][:], file[axis].attrs["units"] = file[axis][:] / 1000, "km"
    grid = open_cube(path).grid
    assert grid.transform.almost_equals(NORTH_UP)
    assert_allclose(transform(grid.crs, crs, [400_000], [5_800_000]), [[400_000], [5_800_000]], atol=0.01, rtol=0)


def test_a_netcdf_never_loses_its_place_in_silence(tmp_path):
    path = netcdf_with(tmp_path, {"grid_mapping_name": "unheard_of"})
    assert "cannot be interpreted" in open_cube(path).notes[0]
    with h5py.File(path, "a") as file:
        file["x"][3] += 20
    assert "has no georeference" in open_cube(path).notes[0]


def test_a_netcdf_gives_its_good_bands_units_and_every_fill(tmp_path):
    with h5py.File(path := products.write_netcdf(tmp_path, CODED), "a") as file:
        file["good_wavelengths"] = [True, False, True]
        file.move("wavelength", "channel")
        file["channel"].attrs["units"] = "um"
        file["values"].attrs.update(_FillValue=1, missing_value=6, units="W m-2 sr-1 um-1", scale_factor=[1, 2, 3])
    cube = open_cube(path)
    expected = CODED[..., ::2] * [1.0, 3.0]
    expected[0, :2] = np.nan
    assert_array_equal(cube.read(), expected)
    assert (cube.bands.wavelengths_nm, cube.bands.quantity) == ((400.5, 500.5), "radiance")


@pytest.mark.parametrize("flags", [{}, {"locking": False}])
def test_an_hdf5_product_opens_while_h5py_has_it_open(tmp_path, flags):
    path = products.write_neon(tmp_path, CODED)
    with h5py.File(path, **flags):
        cube = open_cube(path)
    with h5py.File(path, **flags):  # now hsimap was first
        assert_allclose(cube.read(), CODED / 10_000, rtol=1e-6)


def test_an_hdf5_product_opens_where_files_cannot_be_locked(tmp_path, monkeypatch):
    path, opened = products.write_neon(tmp_path, CODED), h5py.File.__init__

    def without_locks(file, name, *arguments, locking=None, **options):
        if name == path and locking is not False:
            raise OSError(errno.ENOLCK, "unable to lock file")
        opened(file, name, *arguments, locking=locking, **options)

    monkeypatch.setattr(h5py.File, "__init__", without_locks)
    assert open_cube(path).shape == CODED.shape


class Named:
    """As much of xarray's DataArray as names the axes."""

    def __init__(self, values, dims):
        self.values, self.dims = values, tuple(dims.split())

    def __array__(self, dtype=None, copy=None):
        return self.values


@pytest.mark.parametrize(
    ("dims", "axes"),
    [
        ("band y x", (2, 0, 1)),
        ("wavelength longitude latitude", (2, 1, 0)),
        ("time y x", (2, 0, 1)),
        ("downtrack bands crosstrack", (0, 2, 1)),
        ("band i j", (2, 0, 1)),
        ("dim_0 dim_1 dim_2", (0, 1, 2)),
    ],
)
def test_an_array_with_named_dimensions_is_read_by_them(dims, axes):
    assert_array_equal(open_cube(Named(CODED.transpose(axes), dims)).read(), CODED)


@pytest.mark.parametrize("layer", [Named(CODED[..., 0].T, "x y"), Named(CODED[None, ..., 0], "band y x")])
def test_a_layer_with_named_dimensions_is_read_by_them(layer):
    raster = array_raster("labels", layer)
    assert_array_equal(raster.read(raster.grid.window), CODED[..., :1])


def test_an_s_after_the_zone_is_refused_where_both_hemispheres_have_land(tmp_path):
    header = in_a_header(tmp_path, {"map_info": "{UTM, 1, 1, 450000, 4100000, 2, 2, 19, S, WGS-84}"})
    with pytest.raises(InputError, match="North or South"):
        open_cube(header)


@pytest.mark.parametrize("in_file", [True, False])
@pytest.mark.parametrize(
    ("limits", "masked"),
    [({"valid_range": [-100, 16_000]}, 1), ({"valid_max": 16_000}, 1), ({"valid_range": [0.0, 1.6]}, 0), ({}, 0)],
)
def test_counts_outside_the_valid_range_are_nodata(tmp_path, in_file, limits, masked):
    counts = coded().astype("i2") + 1
    counts[2, 2] = 32_001, 32_002, 32_003
    if in_file:
        with h5py.File(tmp_path / "x.nc", "w") as file:
            file.create_dataset("values", data=counts).attrs.update(limits)
        cube = open_cube(tmp_path / "x.nc", axes="bip")
    else:
        cube = open_cube(pytest.importorskip("xarray").DataArray(counts, dims=("y", "x", "band"), attrs=limits))
    assert np.isnan(cube.read()[..., 0]).sum() == masked
