"""Providers' products, on files built from their layouts."""

import shutil
from itertools import product

import h5py
import numpy as np
import products
import pytest
import rasterio.shutil
import scipy.io
from affine import Affine
from factories import MAP_INFO, NORTH_UP, UTM, coded, fields, squares, write_envi, write_field_polygons, write_tiff
from numpy.testing import assert_allclose, assert_array_equal
from products import centres, write_desis, write_emit, write_enmap, write_neon, write_prisma, write_tanager

import hsimap
from hsimap import InputError, Window, open_cube

CODED = coded(5, 7, 4)
CLOUD = np.zeros((5, 7), bool)
CLOUD[1:3, 1:4] = True


def nodata(cube):
    return np.isnan(cube.read()[..., 0])


@pytest.mark.parametrize("write", products.ALL)
def test_every_product_gives_its_spectra_wavelengths_and_place(tmp_path, write):
    cube = open_cube(write(tmp_path, CODED))
    assert_allclose(cube.read(), CODED / 10_000, rtol=1e-6)
    assert_allclose(cube.read(Window(1, 2, 4, 7)), CODED[1:4, 2:] / 10_000, rtol=1e-6)
    assert (cube.grid.transform, cube.grid.crs, cube.bands.wavelengths_nm) == (NORTH_UP, UTM, tuple(centres(4)))


def test_one_cube_in_every_format_gives_one_map(tmp_path):
    values, truth = fields(24, 36, bands=6, noise=1.2)
    values = np.rint(1000 + 100 * values)
    polygons, paths = write_field_polygons(tmp_path / "fields.gpkg", truth), [write_tiff(tmp_path / "x.tif", values)]
    for write in products.ALL:
        (folder := tmp_path / write.__name__).mkdir()
        paths.append(write(folder, values))
    for interleave, dtype in ("bsq", "<i2"), ("bil", ">i2"), ("bip", "<i2"):
        paths.append(write_envi(tmp_path / f"{len(paths)}.img", values, interleave, dtype, map_info=MAP_INFO))
    np.save(tmp_path / "x.npy", values)
    scipy.io.savemat(tmp_path / "x.mat", {"x": values})
    with h5py.File(tmp_path / "y.mat", "w", userblock_size=512) as file:
        file["x"] = values.T
    expected = hsimap.classify(values, squares(truth), threads=1).map
    for path, labels in (
        *product(paths, [polygons]),
        *((tmp_path / name, squares(truth)) for name in ("x.npy", "x.mat", "y.mat")),
    ):
        assert_array_equal(hsimap.classify(path, labels, field="crop", threads=1).map, expected, err_msg=str(path))


@pytest.mark.parametrize("write", products.WITH_MASKS)
def test_the_providers_masks_apply_by_default(tmp_path, write):
    cube = open_cube(write(tmp_path, CODED, CLOUD))
    assert_array_equal(nodata(cube), CLOUD)
    assert any("left out the pixels that are" in note for note in cube.notes)


def test_clouds_neither_train_nor_get_a_class_unless_they_are_kept(tmp_path):
    values, truth = fields(24, 36, bands=6)
    cloud = np.zeros(truth.shape, bool)
    cloud[:7, :9] = True
    folder = write_enmap(tmp_path, np.rint(100 * values), cloud)
    result = hsimap.classify(folder, write_field_polygons(tmp_path / "fields.gpkg", truth), "position", field="crop")
    assert_array_equal(result.map == 0, cloud)
    assert [(entry.id, entry.pixels_used, entry.problems) for entry in result.feature_problems] == [
        ("1", 3, {"on cloud shadow": 6})
    ]
    assert not nodata(open_cube(folder, clouds="keep")).any()
    assert_array_equal(nodata(open_cube(folder, clouds="strict")), cloud | np.eye(24, 36, dtype=bool))


@pytest.mark.parametrize("write", products.WITH_MASKS[:4])
def test_a_missing_cloud_mask_is_noted(tmp_path, write):
    assert any("cloud" in note and "mask" in note for note in open_cube(write(tmp_path, CODED)).notes)


@pytest.mark.parametrize(
    ("write", "fill"),
    [
        (write_emit, -9999),
        (write_prisma, 0),
        (write_enmap, -32768),
        (write_desis, -32768),
        (write_neon, -9999),
        (write_tanager, -9999),
        (products.write_aviris, -9999),
    ],
)
def test_each_products_fill_is_nodata_and_a_band_of_it_is_dropped(tmp_path, write, fill):
    stored = CODED.copy()
    stored[CLOUD], stored[..., 2], stored[0, 0, 0] = fill, fill, 0
    cube = open_cube(write(tmp_path, stored))
    assert_array_equal(nodata(cube), CLOUD)
    assert cube.bands.wavelengths_nm == tuple(centres(4)[[0, 1, 3]])


def test_emits_table_counts_from_one_and_a_shared_pixel_counts_once(tmp_path):
    rows, columns = np.array([[0, 1, 1, 1, 2], [5, 5, 3, 3, 4]]), np.array([[0, 1, 1, 2, 2], [7, 7, 0, 3, 3]])
    cube = open_cube(write_emit(tmp_path, CODED, table=(rows, columns)))
    expected = np.where(((rows > 0) & (columns > 0))[..., None], CODED[rows - 1, columns - 1] / 10_000, np.nan)
    assert_allclose(cube.read(), expected, rtol=1e-6)
    found = hsimap.inspect(cube, np.array([[0, 1, 1, 1, 0], [1, 2, 0, 0, 2]]))
    assert found.labels.positions.tolist() == [[0, 1], [0, 3], [1, 4]]
    assert found.labels.groups[0] == found.labels.groups[1]
    with pytest.raises(InputError, match="nothing to test on"):
        hsimap.classify(
            cube, np.array([[0, 1, 0, 0, 0], [0, 0, 0, 0, 2]]), "position", test=np.eye(2, 5, 2) * [[1], [0]]
        )


@pytest.mark.parametrize(("good", "used"), [([1, 0, 1, 1], (0, 2, 3)), ([1] * 4, (0, 1)), (None, (0, 1))])
def test_emit_drops_its_flagged_bands_or_else_the_water_bands(tmp_path, good, used):
    assert open_cube(write_emit(tmp_path, CODED, good=good, wavelengths=[500, 900, 1400, 1900])).bands.used == used


def test_emit_without_its_table_stays_off_the_map_and_its_other_files_are_refused(tmp_path):
    path = write_emit(tmp_path, CODED, CLOUD)
    assert open_cube(tmp_path).name == str(path)
    with pytest.raises(InputError, match="EMIT's mask, not reflectance"):
        open_cube(next(tmp_path.glob("*MASK*")))
    with h5py.File(path, "a") as file:
        del file["location"]
    cube = open_cube(path)
    assert cube.grid.transform is None
    assert_array_equal(nodata(cube), np.rot90(CLOUD))
    with h5py.File(other := shutil.copy(path, tmp_path / "EMIT_L2A_RFLUNCERT_001.nc"), "a") as file:
        file.move("reflectance", "reflectance_uncertainty")
    with pytest.raises(InputError, match="uncertainty, not reflectance"):
        open_cube(other)


@pytest.mark.parametrize(("corners_at", "reading"), [(0, "outer edges"), (0.5, "pixel centres")])
def test_prismas_corners_are_read_as_their_distance_shows(tmp_path, corners_at, reading):
    cube = open_cube(write_prisma(tmp_path, CODED, corners_at=corners_at))
    assert cube.grid.transform == NORTH_UP
    assert any(reading in note for note in cube.notes)


def test_prismas_offset_applies_and_l2c_is_off_the_map(tmp_path):
    with h5py.File(path := write_prisma(tmp_path, CODED, level="C"), "a") as file:
        file.attrs.update(L2ScaleVnirMin=1, L2ScaleVnirMax=7.5535)
    cube = open_cube(path)
    assert_allclose(cube.read(), CODED / 10_000 + [1, 0, 1, 0], rtol=1e-6)
    assert cube.grid.transform is None
    assert cube.dropped == {"empty slots": [5, 6]}


@pytest.mark.parametrize(
    ("image", "metadata"),
    [
        ("SPECTRAL_IMAGE.TIF", "METADATA.XML"),
        ("SPECTRAL_IMAGE_COG.tif", "METADATA.xml"),
        ("SPECTRAL_IMAGE.BSQ", "METADATA.XML"),
    ],
)
def test_enmap_opens_by_its_folder_its_image_or_its_xml(tmp_path, image, metadata):
    folder = write_enmap(tmp_path, CODED, CLOUD, image, metadata, empty=[2])
    for path in tmp_path, folder, folder / f"{folder.name}-{image}", folder / f"{folder.name}-{metadata}":
        cube = open_cube(path)
        assert_allclose(cube.read()[~CLOUD], CODED[~CLOUD][:, [0, 2, 3]] / 10_000, rtol=1e-6)
        assert_array_equal(nodata(cube), CLOUD)


def test_an_enmap_image_with_the_xml_of_more_bands_is_refused(tmp_path):
    folder = write_enmap(tmp_path, CODED)
    write_tiff(next(folder.glob("*IMAGE*")), CODED[..., :3].astype("i2"))
    with pytest.raises(InputError, match="3 bands, and its metadata describe 4"):
        open_cube(folder)


def test_desis_opens_by_its_header_and_its_folder(tmp_path):
    for path in write_desis(tmp_path, CODED).with_suffix(".hdr"), tmp_path:
        assert_allclose(open_cube(path).read(), CODED / 10_000, rtol=1e-6)


def test_neon_drops_its_band_windows_and_tanager_its_flagged_bands(tmp_path):
    assert open_cube(write_neon(tmp_path, CODED, windows=((440, 460), (540, 900)))).bands.used == (0, 2)
    assert open_cube(write_tanager(tmp_path, CODED, good=[1, 1, 0, 1])).bands.used == (0, 1, 3)


def test_tanager_in_the_south_and_its_basic_radiance(tmp_path):
    assert open_cube(write_tanager(tmp_path, CODED, zone=-33)).grid.crs == "EPSG:32733"
    cube = open_cube(write_tanager(tmp_path, CODED, place="SWATHS", kind="toa_radiance"))
    assert cube.grid.transform is None
    assert "radiance" in cube.notes[0]
    assert "no map grid" in cube.notes[1]


def test_a_netcdf_whose_rows_run_north_keeps_its_place(tmp_path):
    with h5py.File(path := products.write_netcdf(tmp_path, CODED[::-1]), "a") as file:
        file["y"][:] = file["y"][:][::-1]
    assert open_cube(path).grid.transform == Affine(30, 0, NORTH_UP.c, 0, 30, NORTH_UP.f - 150)


@pytest.mark.parametrize("name", ["product.tar.gz", "PRS_L2D.zip", "x.TAR", "x.7z"])
def test_a_packed_archive_is_named_as_such(tmp_path, name):
    (tmp_path / name).write_bytes(b"packed")
    for path in tmp_path / name, tmp_path:
        with pytest.raises(InputError, match="still packed"):
            open_cube(path)


def write_emit_mask(path, **flags):
    """The flags are given on the map, by their names with underscores."""
    with h5py.File(path, "w") as file:
        file["mask"] = np.rot90(np.dstack(list(flags.values()))).astype("f4")
        file["sensor_band_parameters/mask_bands"] = [name.replace("_", " ") for name in flags]


@pytest.mark.parametrize(
    "name", ["EMIT_L2A_RFL_001_20241006T165148_2428011_003", "EMIT_L2A_RFL_002_20241006T165148", "x"]
)
def test_emit_takes_the_highest_version_of_the_mask_with_its_time_stamp(tmp_path, name):
    path = write_emit(tmp_path, CODED, ~CLOUD).rename(tmp_path / f"{name}.nc")
    with h5py.File(path, "a") as file:
        file.attrs["time_coverage_start"] = "2024-10-06T16:51:48+0000"
    write_emit_mask(tmp_path / "EMIT_L2A_MASK_003_20241006T165148.nc", Water_Flag=~CLOUD, SpecTf_Cloud_Flag=CLOUD)
    write_emit_mask(tmp_path / "EMIT_L2A_MASK_004_20241006T165200.nc", Cloud_Flag=~CLOUD)
    assert_array_equal(nodata(open_cube(path)), CLOUD)


@pytest.mark.parametrize("cloudy", [True, False])
def test_emits_buffer_around_cirrus_is_masked_only_with_the_cirrus(tmp_path, cloudy):
    def columns(*numbers):
        return np.broadcast_to(np.isin(np.arange(12), numbers), (5, 12))

    path = write_emit(tmp_path, coded(5, 12, 4))
    around_cloud, around_cirrus = columns(0, 1, 2) & cloudy, columns(6, 7, 8, 9)
    flags = {"Cloud_flag": columns(1) & cloudy, "Cirrus_flag": columns(7, 8)}
    write_emit_mask(
        tmp_path / path.name.replace("RFL", "MASK"), **flags, Dilated_Cloud_Flag=around_cloud | around_cirrus
    )
    usual, strict = open_cube(path), open_cube(path, clouds="strict")
    assert_array_equal(nodata(usual), around_cloud)
    assert_array_equal(nodata(strict), around_cloud | around_cirrus)
    assert any("cirrus are not applied" in note for note in usual.notes)
    assert any("are cirrus" in note and "33%" in note for note in strict.notes)


@pytest.mark.parametrize(("beyond", "cloudy"), [(-1, True), (0, True), (-1, False)])
def test_emits_buffer_distance_masks_the_surroundings_of_clouds(tmp_path, beyond, cloudy):
    distance = np.broadcast_to(np.arange(7), (5, 7))
    path = write_emit(tmp_path, CODED)
    write_emit_mask(
        tmp_path / path.name.replace("RFL", "MASK"),
        SpecTf_Cloud_Flag=(distance == 0) & cloudy,
        SpecTf_Buffer_Distance=np.where(distance < 4, distance, beyond),
    )
    assert_array_equal(nodata(open_cube(path)), (distance < 4) & cloudy)


#: The last of these lies where a known sensor's reader would leave a band out.
OTHER_CENTRES = (500, 600, 700, 1400)


@pytest.mark.parametrize(
    ("name", "sensor", "array", "centres_at"),
    [
        ("x.nc", None, "reflectance", "sensor_band_parameters/wavelengths"),
        ("EMIT_L2A_RFL_001_x.nc", "Other", "reflectance", "sensor_band_parameters/wavelengths"),
        ("x.nc", None, "reflectance/reflectance", "reflectance/wavelength"),
        ("x.h5", None, "SITE/Reflectance/Reflectance_Data", "wavelength"),
    ],
)
def test_another_providers_hdf5_is_read_as_it_states(tmp_path, name, sensor, array, centres_at):
    with h5py.File(tmp_path / name, "w") as file:
        file[array] = np.where(CLOUD[..., None], 7777, CODED).astype("i2")
        file[array].attrs["Fill_Value"] = 7777
        file[centres_at] = OTHER_CENTRES
        file["transverse_mercator"] = 0
        file["transverse_mercator"].attrs.update(spatial_ref=products.WKT, GeoTransform=NORTH_UP.to_gdal())
        file.attrs.update({"sensor": sensor} if sensor else {})
    cube = open_cube(tmp_path / name)
    assert_array_equal(cube.read(), np.where(CLOUD[..., None], np.nan, CODED))
    assert cube.bands.wavelengths_nm == OTHER_CENTRES
    assert cube.grid.transform == NORTH_UP


def test_hdf5s_own_fill_value_and_netcdfs_unsigned_integers(tmp_path):
    values = np.where(CLOUD[..., None], 60_000, 40_000 + CODED).astype("u2")
    with h5py.File(tmp_path / "x.h5", "w") as file:
        stored = values.view("i2")
        file.create_dataset("x", data=stored, fillvalue=stored[1, 1, 0]).attrs["_Unsigned"] = "true"
    cube = open_cube(tmp_path / "x.h5", axes="bip")
    assert_array_equal(cube.read(), np.where(CLOUD[..., None], np.nan, values))


@pytest.mark.parametrize("prefix", ["OTHER-", "ENMAP01-"])
def test_another_providers_geotiff_is_not_read_as_enmap(tmp_path, prefix):
    with rasterio.open(write_tiff(tmp_path / f"{prefix}SPECTRAL_IMAGE.TIF", CODED.astype("i2")), "r+") as file:
        file.update_tags(wavelength=products.braces(OTHER_CENTRES), missing_value=1)
    (tmp_path / f"{prefix}METADATA.XML").write_text("<other/>")
    cube = open_cube(tmp_path)
    assert cube.bands.wavelengths_nm == OTHER_CENTRES
    assert_array_equal(cube.read(), np.where(CODED[..., :1] == 1, np.nan, CODED))


def test_neons_map_of_haze_cloud_and_water_masks_only_what_hides_the_ground(tmp_path):
    classes = np.arange(35).reshape(5, 7)
    with h5py.File(path := write_neon(tmp_path, CODED), "a") as file:
        file["SERC/Reflectance/Metadata/Ancillary_Imagery/Haze_Cloud_Water_Map"] = np.uint8(classes)
    assert classes[nodata(open_cube(path))].tolist() == [15, 16, 22]
    assert classes[nodata(open_cube(path, clouds="strict"))].tolist() == [2, 3, 4, *range(8, 17), 18, 19, 22]
    assert not nodata(open_cube(path, clouds="keep")).any()


@pytest.mark.parametrize(
    "write", [write_emit, write_prisma, write_enmap, write_neon, write_tanager, products.write_aviris]
)
def test_every_sensor_loses_its_water_vapour_bands_and_holds_reflectance(tmp_path, write, monkeypatch):
    monkeypatch.setattr(products, "centres", lambda _: np.array([1300, 1351, 1433, 1500, 1805, 1950, 2000, 2200]))
    cube = open_cube(write(tmp_path, coded(5, 7, 8)))
    assert (cube.bands.wavelengths_nm, cube.bands.quantity) == ((1300, 1500, 2000, 2200), "reflectance")


def emit_radiance(folder):
    with h5py.File(path := write_emit(folder, CODED), "a") as file:
        file.move("reflectance", "radiance")
    return path


def enmap_l1c(folder):
    metadata = next(write_enmap(folder, CODED).glob("*.XML"))
    metadata.write_text(metadata.read_text().replace("<product>", "<base><level>L1C</level></base><product>"))
    return metadata


def desis_l1c(folder):
    path = write_desis(folder, CODED)
    return path.rename(path.with_name(path.name.replace("L2A", "L1C")))


@pytest.mark.parametrize("write", [emit_radiance, enmap_l1c, desis_l1c, lambda to: write_prisma(to, CODED, level="B")])
def test_radiance_is_noted(tmp_path, write):
    cube = open_cube(write(tmp_path))
    assert cube.bands.quantity == "radiance"
    assert "holds radiance" in cube.notes[0]


def test_desis_without_its_header_takes_its_bands_from_the_xml(tmp_path):
    write_desis(tmp_path, CODED, CLOUD).with_suffix(".hdr").unlink()
    bands = "".join(
        f"<band><bandNumber>{number}</bandNumber><wavelengthCenterOfBand>{centre}</wavelengthCenterOfBand>"
        "<gainOfBand>0.0001</gainOfBand><offsetOfBand>1</offsetOfBand></band>"
        for number, centre in enumerate(centres(4), start=1)
    )
    (tmp_path / f"{products.DESIS}-METADATA.xml").write_text(
        f"<hsi_doc><specific><bandCharacterisation>{bands}</bandCharacterisation></specific></hsi_doc>"
    )
    cube = open_cube(tmp_path)
    assert_allclose(cube.read(), np.where(CLOUD[..., None], np.nan, CODED / 10_000 + 1), rtol=1e-6)
    assert cube.bands.wavelengths_nm == tuple(centres(4))


@pytest.mark.parametrize(("write", "prefix"), [(write_enmap, products.ENMAP), (write_desis, products.DESIS)])
def test_a_dlr_product_needs_no_prefix(tmp_path, write, prefix):
    write(tmp_path, CODED, CLOUD)
    for path in list(tmp_path.rglob(f"{prefix}-*")):
        path.rename(path.with_name(path.name.removeprefix(f"{prefix}-")))
    for path in tmp_path, next(tmp_path.rglob("SPECTRAL_IMAGE.[tT]*")):
        assert_allclose(open_cube(path).read(), np.where(CLOUD[..., None], np.nan, CODED / 10_000), rtol=1e-6)


def test_any_metadata_xml_does_not_make_a_dlr_product(tmp_path):
    (tmp_path / "metadata.xml").write_text("<other/>")
    write_tiff(tmp_path / "x.tif", CODED.astype("i2"))
    assert_array_equal(open_cube(tmp_path).read(), CODED)


def test_enmap_in_jpeg_2000_is_read_and_its_level_1b_refused(tmp_path):
    folder = write_enmap(tmp_path, CODED)
    image = next(folder.glob("*IMAGE.TIF"))
    expected = open_cube(folder).read()
    rasterio.shutil.copy(image, packed := image.with_suffix(".JPEG2000"), "JP2OpenJPEG", reversible="YES", quality=100)
    detector = image.rename(image.with_stem(f"{image.stem}_VNIR"))
    for path in folder, packed:
        assert_array_equal(open_cube(path).read(), expected)
    packed.unlink()
    for path in folder, detector:
        with pytest.raises(InputError, match=r"is EnMAP L1B.* L2A"):
            open_cube(path)
