"""Scenes with one file a band, built from their providers' layouts."""

import json
import pickle
import shutil
from pathlib import Path

import cloudpickle
import numpy as np
import pytest
import rasterio
import rasterio.shutil
from affine import Affine
from factories import MAP_INFO, NORTH_UP, UTM, coded, fields, squares, write_envi, write_tiff
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap import InputError, open_cube
from hsimap.model.another_scene import as_trained

SAFE = "S2B_MSIL2A_20220413T150759_N0400_R025_T33UUU_20220414T082126.SAFE"
LANDSAT = "LC08_L2SP_193023_20220724_20220802_02_T1"
S2_BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
AT_10_M = ("B02", "B03", "B04", "B08")
# Each band slopes evenly, so that interpolation gives the values of the finer grid.
S2_COUNTS = 300 + 200 * np.arange(10) + np.tensordot(np.indices((12, 18)), [[8], [4]], (0, 0))
SCL = np.full((6, 9), 4, "u1")
SCL[0] = 0, 1, 2, 3, 8, 9, 10, 11, 6


def metres(size):
    return Affine(size, 0, NORTH_UP.c, 0, -size, NORTH_UP.f)


def nodata(cube):
    return np.isnan(cube.read()[..., 0])


def write_sentinel2(name_of, offset=1000, counts=S2_COUNTS):
    """`name_of(band, metres)` gives each file's path, or None."""

    def write(band, size, values):
        if path := name_of(band, size):
            path.parent.mkdir(parents=True, exist_ok=True)
            tiff = write_tiff(path.with_suffix(".tif"), values, metres(size))
            if path != tiff:
                rasterio.shutil.copy(tiff, path, driver="JP2OpenJPEG", reversible="YES", quality=100)
                tiff.unlink()

    for band, values in zip(S2_BANDS, np.moveaxis(counts + offset, 2, 0), strict=True):
        if band in AT_10_M:
            write(band, 10, values.astype("u2"))
        write(band, 20, values.reshape(6, 2, 9, 2).mean(axis=(1, 3)).astype("u2"))
    write("SCL", 20, SCL)
    write("B01", 60, np.ones((2, 3), "u2"))
    write("TCI", 10, np.ones((12, 18, 3), "u1"))


def write_safe(folder, offset=1000):
    granule = folder / SAFE / "GRANULE" / "L2A_T33UUU_A026649_20220413T150756"
    write_sentinel2(lambda band, size: granule / f"IMG_DATA/R{size}m/T33UUU_20220413T150759_{band}_{size}m.jp2", offset)
    (granule / "QI_DATA").mkdir()
    for name in "MSK_DETFOO_B02", "MSK_DETFOO_B03":
        shutil.copy(next(granule.glob("*/R20m/*SCL*.jp2")), granule / f"QI_DATA/{name}.jp2")
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{band}">{-offset}</BOA_ADD_OFFSET>' for band in range(13) if offset)
    (folder / SAFE / "MTD_MSIL2A.xml").write_text(
        '<n1:Level-2A_User_Product xmlns:n1="urn:x"><n1:General_Info><Product_Image_Characteristics>'
        "<QUANTIFICATION_VALUES_LIST><BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>"
        "<AOT_QUANTIFICATION_VALUE>1000.0</AOT_QUANTIFICATION_VALUE></QUANTIFICATION_VALUES_LIST>"
        f"<BOA_ADD_OFFSET_VALUES_LIST>{offsets}</BOA_ADD_OFFSET_VALUES_LIST>"
        "</Product_Image_Characteristics></n1:General_Info></n1:Level-2A_User_Product>"
    )
    return folder / SAFE


def write_cogs(folder, offset, name="{band}.tif"):
    def name_of(band, size):
        return None if band in AT_10_M and size == 20 else folder / name.format(band=band, size=size)

    write_sentinel2(name_of, offset)
    return folder


def assert_is_the_tile(cube):
    assert (cube.grid.transform, cube.grid.crs, cube.bands.names) == (metres(10), UTM, S2_BANDS)
    assert cube.bands.wavelengths_nm[6:8] == (842, 865)
    assert cube.bands.quantity == "reflectance"
    assert_allclose(cube.read()[2:-1, 1:-1], S2_COUNTS[2:-1, 1:-1] / 10_000, atol=1e-6)
    assert_array_equal(nodata(cube), np.isin(SCL, (0, 1, 3, 8, 9)).repeat(2, axis=0).repeat(2, axis=1))


@pytest.mark.parametrize("offset", [0, 1000])
def test_a_safe_opens_by_its_folder_its_metadata_its_zip_or_its_images(tmp_path, offset):
    safe = write_safe(tmp_path, offset)
    zipped = shutil.make_archive(tmp_path / "product", "zip", tmp_path, SAFE)
    images = next(safe.glob("GRANULE/*/IMG_DATA"))
    for source in safe, tmp_path, safe / "MTD_MSIL2A.xml", zipped, images, sorted(images.glob("*/*_B*.jp2")):
        assert_is_the_tile(cube := open_cube(source))
    assert_is_the_tile(pickle.loads(pickle.dumps(cube)))
    assert np.flatnonzero(nodata(open_cube(safe, clouds="strict"))[0, ::2]).tolist() == [0, 1, 3, 4, 5, 6]
    assert np.flatnonzero(nodata(open_cube(safe, clouds="keep"))[0, ::2]).tolist() == [0, 1]
    coarse = open_cube(images / "R20m")
    assert coarse.shape == (6, 9, 10)
    assert coarse.read()[1, 0, 0] == pytest.approx(0.0322, abs=1e-6)


@pytest.mark.parametrize(
    ("offset", "name", "properties"),
    [
        (0, "{band}.tif", None),
        (1000, "{band}.tif", None),
        (1000, "T33UUU_20220413T150759_{band}_{size}m.tif", {"s2:processing_baseline": "04.00"}),
        (0, "{band}.tif", {"s2:processing_baseline": "02.12"}),
        (0, "{band}.tif", {"s2:processing_baseline": "05.09", "earthsearch:boa_offset_applied": True}),
        (0, "{band}.tif", {"s2:processing_baseline": "05.09", "earthsearch:boa_offset_applied": False}),
        (1000, "S2A_MSIL2A_20220413T150759_N0510_R025_{band}_clip.tif", None),
    ],
)
def test_a_catalogues_folder_has_the_offset_taken_off_only_if_it_holds_it(tmp_path, offset, name, properties):
    write_cogs(tmp_path, offset, name)
    if properties:
        (tmp_path / "item.json").write_text(json.dumps({"stac_version": "1.0.0", "properties": properties}))
    assert_is_the_tile(cube := open_cube(tmp_path))
    assert "left out B01, TCI" in str(cube.notes)


def test_a_scale_in_the_files_or_in_their_values_is_not_applied_twice(tmp_path):
    for path in write_cogs(tmp_path, 1000).glob("B*.tif"):
        with rasterio.open(path, "r+") as file:
            file.scales, file.offsets = [0.0001], [-0.1]
    assert_is_the_tile(open_cube(tmp_path))
    for path in tmp_path.glob("B*.tif"):
        with rasterio.open(path) as file:
            values, transform = file.read(1), file.transform
        write_tiff(path, np.float32((values - 1000) / 10_000), transform)
    assert_is_the_tile(open_cube(tmp_path))


def test_a_band_that_ends_before_the_others_is_not_blended_or_filled(tmp_path):
    with rasterio.open(write_cogs(tmp_path, 1000) / "B11.tif", "r+") as file:
        file.write(np.zeros((6, 2), "u2"), 1, window=((0, 6), (7, 9)))
    values = open_cube(tmp_path).read()[2:-1]
    assert np.isnan(values[:, 14:]).all()
    assert_allclose(values[:, 13], S2_COUNTS[2:-1, 13] / 10_000, atol=3e-4)


def write_landsat(folder, scene=LANDSAT, prefix="SR_", numbers=range(1, 8)):
    counts, flags = 8000 + 50 * coded(5, 7, 11), np.full((5, 7), 21824, "u2")
    flags[0] = 1, 21826, 54596, 22280, 23888, 30048, 21952  # fill, rim, cirrus, cloud, shadow, snow, water
    folder.mkdir(exist_ok=True)
    for number in numbers:
        write_tiff(folder / f"{scene}_{prefix}B{number}.TIF", counts[..., number - 1].astype("u2"), nodata=0)
    for part in "QA_PIXEL", "QA_RADSAT", *(["ST_B10", "ST_QA", "SR_QA_AEROSOL"] if prefix else ["SAA"]):
        write_tiff(folder / f"{scene}_{part}.TIF", flags, nodata=1)
    terms = "".join(f"REFLECTANCE_MULT_BAND_{n} = 2.0E-05\nREFLECTANCE_ADD_BAND_{n} = -0.1\n" for n in range(1, 10))
    (folder / f"{scene}_MTL.txt").write_text(f"SUN_ELEVATION = 30.0\n{terms}")
    return counts


def test_landsat_level_2_opens_by_its_folder_its_metadata_or_its_tar(tmp_path):
    counts = write_landsat(folder := tmp_path / "scene")
    for source in folder, folder / f"{LANDSAT}_MTL.txt", shutil.make_archive(tmp_path / "x", "tar", folder):
        cube = open_cube(source)
        assert_allclose(cube.read()[1:], counts[1:, :, :7] * 2.75e-5 - 0.2, atol=1e-6)
        assert np.argwhere(nodata(cube)).tolist() == [[0, 0], [0, 1], [0, 3], [0, 4]]
    assert cube.bands.wavelengths_nm[3:5] == (655, 865)
    assert "ST_B10" in str(cube.notes)
    assert nodata(open_cube(folder, clouds="strict")).sum() == 5
    assert nodata(open_cube(folder, clouds="keep")).sum() == 1

    later = LANDSAT.replace("LC08", "LE07")
    write_landsat(folder, later, numbers=(1, 2, 3, 4, 5, 7))
    with pytest.raises(InputError, match=r"several scenes.*stack="):
        open_cube(folder)
    both = open_cube(folder / f"{LANDSAT}_MTL.txt", stack=[f"{folder}/LE07*"])
    assert both.bands.wavelengths_nm[7:] == (485, 560, 660, 830, 1650, 2215)
    assert [layer.is_spectrum for layer in both.bands.layers] == [True, True]


def test_landsat_level_1_is_scaled_by_its_metadata_without_pan_cirrus_and_heat(tmp_path):
    counts = write_landsat(tmp_path, LANDSAT.replace("L2SP", "L1TP"), "", range(1, 12))
    assert_allclose(open_cube(tmp_path).read()[1:], (counts[1:, :, :7] * 2e-5 - 0.1) / 0.5, atol=1e-6)


def test_hyperion_is_radiance_in_its_calibrated_bands(tmp_path):
    counts, numbers = coded(2, 3, 242).astype("i2"), np.r_[8:58, 77:225]
    for number in range(1, 243):
        values = counts[..., number - 1] * (number in numbers)
        write_tiff(tmp_path / f"EO1H1930232010001110KF_B{number:03}_L1T.TIF", values)
    cube = open_cube(tmp_path)
    assert_allclose(cube.read(), counts[..., numbers - 1] / np.where(numbers <= 70, 40, 80), rtol=1e-6)
    assert_allclose(np.take(cube.bands.wavelengths_nm, [0, 49, 50, -1]), [426.82, 925.41, 912.45, 2395.5], atol=0.1)
    assert cube.bands.quantity == "radiance"
    assert len(cube.bands.layers) == 1


def test_any_other_set_is_taken_in_natural_order_without_what_is_no_band(tmp_path):
    values = coded(bands=12).astype("i2")
    paths = [write_tiff(tmp_path / f"test_B{band + 1}.tif", values[..., band]) for band in range(12)]
    write_tiff(tmp_path / "test_labels.tif", values[..., 0])
    write_tiff(tmp_path / "preview.tif", values[..., :3])
    for source in tmp_path, sorted(paths), f"{tmp_path}/*_B*.tif":
        cube = open_cube(source)
        assert_array_equal(cube.read(), values)
        assert "in this order: test_B1, test_B2, test_B3" in cube.notes[0]
        assert cube.bands.wavelengths_nm is None
    assert_array_equal(hsimap.open_mosaic(paths).read(), values)
    assert "left out preview.tif, test_labels.tif" in str(open_cube(tmp_path).notes)


def test_each_file_keeps_its_type_scale_nodata_and_wavelength(tmp_path):
    values = coded()
    write_envi(tmp_path / "a_475nm.img", values[..., :1], dtype="<i2", map_info=MAP_INFO, data_gain_values="{0.5}")
    write_tiff(tmp_path / "b_560nm.tif", values[..., 1].astype("u1"), nodata=2)
    write_tiff(tmp_path / "c_height.tif", np.float32(values[..., 2] + 0.25))
    cube = open_cube(tmp_path)
    assert_allclose(cube.read()[1:], values[1:] * [0.5, 1, 1] + [0, 0, 0.25])
    assert np.argwhere(nodata(cube)).tolist() == [[0, 0]]
    assert cube.bands.wavelengths_nm == (475, 560, None)


def test_large_band_files_are_unpacked_once_and_give_the_same_values(tmp_path, monkeypatch):
    monkeypatch.setattr("hsimap.io.stacks.band_files.SMALL_BYTES", 0)
    monkeypatch.setattr("hsimap.io.stacks.band_files.MAX_BYTES_UNPACKING", 200)
    assert_is_the_tile(open_cube(write_cogs(tmp_path, 1000)))


def test_what_is_no_set_of_bands_is_refused(tmp_path):
    values = coded().astype("i2")
    first = write_tiff(tmp_path / "a.tif", values[..., 0])
    write_tiff(tmp_path / "b.tif", values[..., 1], Affine(30, 0, NORTH_UP.c + 210, 0, -30, NORTH_UP.f))
    with pytest.raises(InputError, match="cover different ground"):
        open_cube(tmp_path)
    with pytest.raises(InputError, match="give their folder"):
        open_cube(first)
    second = write_tiff(tmp_path / "b.tif", values)
    with pytest.raises(InputError, match="Give one of its files"):
        open_cube(tmp_path)
    with pytest.raises(InputError, match="not the bands of one image"):
        open_cube([first, second])
    write_tiff(second, values[..., 1])
    with pytest.raises(InputError, match="see the classes that it is to predict"):
        hsimap.classify(tmp_path, write_tiff(tmp_path / "crops.tif", np.uint8(values[..., 0] % 2 + 1)))


def test_a_rescaled_stack_of_products_can_be_sent_to_a_worker(tmp_path):
    counts = np.rint(400 * fields(12, 18, bands=10)[0])
    for name, gain in ("home", 1), ("away", 2):
        write_sentinel2(lambda band, size, name=name: tmp_path / name / f"{band}_{size}m.tif", 1000, gain * counts)
    height = write_tiff(tmp_path / "height.tif", np.float32(coded(60, 90, 1)), metres(2))
    home, away = (open_cube(tmp_path / name, stack=[height]) for name in ("home", "away"))
    result = hsimap.classify(home, squares(fields(12, 18)[1]), "forest", settings={"trees": 5})
    adapted = as_trained(away, result.classifier)[0]
    assert adapted is not away
    assert Path(height) in away.files
    assert_array_equal(pickle.loads(cloudpickle.dumps(adapted)).read(), adapted.read())
