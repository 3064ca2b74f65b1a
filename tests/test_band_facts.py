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
