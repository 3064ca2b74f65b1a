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
from hsimap.core.messages import Option
from hsimap.model.another_scene import as_trained

SAFE = "S2B_MSIL2A_20220413T150759_N0400_R025_T33UUU_20220414T082126.SAFE"
LANDSAT = "LC08_L2SP_193023_20220724_20220802_02_T1"
LEVEL_1 = LANDSAT.replace("L2SP", "L1TP")
S2_BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
AT_10_M = ("B02", "B03", "B04", "B08")
# Each band slopes evenly, so that interpolation gives the values of the finer grid.
S2_COUNTS = 300 + 200 * np.arange(10) + np.tensordot(np.indices((12, 18)), [[8], [4]], (0, 0))
OFFSET_ASSETS = {band: {"raster:bands": [{"scale": 0.0001, "offset": -0.1}]} for band in S2_BANDS}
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
    write_mtd(folder / SAFE, offset)
    return folder / SAFE


def write_mtd(folder, offset):
    offsets = "".join(f'<BOA_ADD_OFFSET band_id="{band}">{-offset}</BOA_ADD_OFFSET>' for band in range(13) if offset)
    (folder / "MTD_MSIL2A.xml").write_text(
        '<n1:Level-2A_User_Product xmlns:n1="urn:x"><n1:General_Info><Product_Image_Characteristics>'
        "<QUANTIFICATION_VALUES_LIST><BOA_QUANTIFICATION_VALUE>10000</BOA_QUANTIFICATION_VALUE>"
        "<AOT_QUANTIFICATION_VALUE>1000.0</AOT_QUANTIFICATION_VALUE></QUANTIFICATION_VALUES_LIST>"
        f"<BOA_ADD_OFFSET_VALUES_LIST>{offsets}</BOA_ADD_OFFSET_VALUES_LIST>"
        "</Product_Image_Characteristics></n1:General_Info></n1:Level-2A_User_Product>"
    )


def write_item(folder, properties, assets=None, name="item"):
    item = {"stac_version": "1.0.0", "id": name, "properties": properties, "assets": assets or {}}
    (folder / f"{name}.json").write_text(json.dumps(item))


def write_bands(folder, names, values, **options):
    """Write one file for each name, from the bands of ``values`` in order."""
    folder.mkdir(parents=True, exist_ok=True)
    for band, name in enumerate(names):
        write_tiff(folder / f"{name}.tif", values[..., band], **options)
    return folder


def assert_asks_for_a_scale(source):
    with pytest.raises(InputError) as refusal:
        open_cube(source)
    assert Option("scale") in list(refusal.value.message.values())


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


def test_a_safe_opens_by_its_folder_its_metadata_its_zip_or_its_images(tmp_path):
    safe = write_safe(tmp_path)
    zipped = shutil.make_archive(tmp_path / "product", "zip", tmp_path, SAFE)
    images = next(safe.glob("GRANULE/*/IMG_DATA"))
    for source in safe, tmp_path, safe / "MTD_MSIL2A.xml", zipped, images, sorted(images.glob("*/*_B*.jp2")):
        cube = open_cube(source)
        assert_is_the_tile(cube)
    assert_is_the_tile(pickle.loads(pickle.dumps(cube)))
    assert np.flatnonzero(nodata(open_cube(safe, clouds="strict"))[0, ::2]).tolist() == [0, 1, 3, 4, 5, 6]
    assert np.flatnonzero(nodata(open_cube(safe, clouds="keep"))[0, ::2]).tolist() == [0, 1]
    coarse = open_cube(images / "R20m")
    assert coarse.shape == (6, 9, 10)
    assert coarse.read()[1, 0, 0] == pytest.approx(0.0322, abs=1e-6)

    (safe / "MTD_MSIL2A.xml").unlink()
    assert_is_the_tile(open_cube(safe))  # by the baseline in its name
    assert_is_the_tile(open_cube(shutil.copytree(images, tmp_path / "copy")))  # by the date in its files' names


def test_a_catalogues_folder_has_the_offset_taken_off_only_if_it_is_stated(tmp_path):
    plain = write_cogs(tmp_path / "plain", 0)
    write_item(plain, {"s2:processing_baseline": "02.12", "earthsearch:boa_offset_applied": False})
    assert_is_the_tile(open_cube(plain))
    write_item(plain, {"s2:processing_baseline": "05.09", "earthsearch:boa_offset_applied": True}, OFFSET_ASSETS)
    assert_is_the_tile(open_cube(plain))
    (plain / "item.json").unlink()
    write_mtd(plain, 0)
    assert_is_the_tile(open_cube(plain))

    raised = write_cogs(tmp_path / "raised", 1000, "T33UUU_20220413T150759_{band}_{size}m.tif")
    write_item(raised, {"s2:processing_baseline": "04.00"})
    cube = open_cube(raised)
    assert_is_the_tile(cube)
    assert "B01, TCI" in str(cube.notes)


@pytest.mark.parametrize("count", [200, 3000], ids=["dark", "dry"])
def test_sentinel2_is_refused_until_its_offset_is_known_whatever_its_pixels(tmp_path, count):
    counts = (count + coded(bands=3)).astype("u2")
    folder = write_bands(tmp_path / "S2B_MSIL2A_20250302T095029_N0511_R079_T33UXP", ("B02", "B03", "B04"), counts)
    assert_asks_for_a_scale(folder)
    assert_allclose(open_cube(folder, scale=0.0001).read(), counts / 10_000, rtol=1e-6)
    write_item(folder, {"s2:processing_baseline": "05.11", "earthsearch:boa_offset_applied": False}, OFFSET_ASSETS)
    assert_asks_for_a_scale(folder)
    write_item(folder, {}, OFFSET_ASSETS)
    assert_allclose(open_cube(folder).read(), counts / 10_000 - 0.1, atol=1e-6)
    write_mtd(folder, 0)  # which contradicts the item
    assert_asks_for_a_scale(folder)
    (folder / "item.json").unlink()
    (folder / "MTD_MSIL2A.xml").unlink()
    early = folder.rename(tmp_path / folder.name.replace("N0511", "N0212"))
    assert_allclose(open_cube(early).read(), counts / 10_000, rtol=1e-6)


@pytest.mark.parametrize(("dtype", "largest"), [("u1", 255), ("u2", 65_535), ("f4", 1)])
def test_the_copernicus_browser_stores_a_reflectance_of_one_as_the_largest_value(tmp_path, dtype, largest):
    reflectance = np.full((3, 4, 2), 0.2)
    reflectance[0, :3] = (0, 0), (0.2, 0), (1, 1)  # outside the scene, water, snow
    names = [f"2024-06-15-00_00_2024-06-15-23_59_Sentinel-2_L2A_{band}_(Raw)" for band in ("B03", "B8A")]
    cube = open_cube(write_bands(tmp_path, names, np.round(reflectance * largest, 3).astype(dtype)))
    reflectance[0, 0] = np.nan
    assert_allclose(cube.read(), reflectance, rtol=1e-6)
    assert cube.bands.wavelengths_nm == (560, 865)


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
    values = open_cube(tmp_path, scale=(0.0001, -0.1)).read()[2:-1]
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
    counts = write_landsat(tmp_path, LEVEL_1, "", range(1, 12))
    assert_allclose(open_cube(tmp_path).read()[1:], (counts[1:, :, :7] * 2e-5 - 0.1) / 0.5, atol=1e-6)


def test_landsat_under_the_names_of_stac_assets_is_landsat(tmp_path):
    counts = (8000 + 50 * coded(5, 7, 5)).astype("u2")
    counts[..., 4] = 21824
    counts[0, :2, 4] = 22280
    names = "blue", "red", "nir08", "swir16", "qa_pixel"
    expected = counts[..., :4] * 2.75e-5 - 0.2
    expected[0, :2] = np.nan
    folder = write_bands(tmp_path / "LC09_L2SP_190028_20240615_02_T1", names, counts)
    cube = open_cube(folder)
    assert_allclose(cube.read(), expected, atol=1e-6)
    assert cube.bands.wavelengths_nm == (482, 655, 865, 1609)

    folder = folder.rename(tmp_path / "scene")
    write_item(folder, {"platform": "landsat-5"})
    assert_asks_for_a_scale(folder)  # Level 1 has the same names
    write_item(folder, {"platform": "landsat-5", "landsat:correction": "L2SP"})
    cube = open_cube(folder)
    assert_allclose(cube.read(), expected, atol=1e-6)
    assert cube.bands.wavelengths_nm == (485, 660, 830, 1650)


def test_the_mtl_of_level_2_tells_the_level_of_files_that_are_named_by_their_band_alone(tmp_path):
    counts = (9000 + coded(bands=2)).astype("u2")
    write_bands(tmp_path, ("red", "nir08"), counts)
    groups = {
        "IMAGE_ATTRIBUTES": {"SPACECRAFT_ID": "LANDSAT_9", "SUN_ELEVATION": "30"},
        "LEVEL1_RADIOMETRIC_RESCALING": for_bands((4, 5), REFLECTANCE_MULT_BAND_=2e-5, REFLECTANCE_ADD_BAND_=-0.1),
        "LEVEL2_PROCESSING_RECORD": {},
    }
    write_mtl(tmp_path / "mtl.json", groups)
    assert_allclose(open_cube(tmp_path).read(), counts * 2.75e-5 - 0.2, atol=1e-6)


def test_landsat_floats_are_scaled_only_if_they_are_still_counts(tmp_path):
    counts = np.float32(9000 + coded(bands=2))
    reflectance = counts * 2.75e-5 - 0.2
    names = f"{LANDSAT}_SR_B4", f"{LANDSAT}_SR_B5"
    for stored in counts, reflectance:
        assert_allclose(open_cube(write_bands(tmp_path, names, stored)).read(), reflectance, atol=1e-6)
    assert_asks_for_a_scale(write_bands(tmp_path, names, 100 * reflectance))


def write_mtl(path, entries):
    if path.suffix == ".json":
        path.write_text(json.dumps({"LANDSAT_METADATA_FILE": {"GROUP": entries}}, indent=1))
    elif path.suffix == ".xml":
        elements = "\n".join(f"<{key}>{value}</{key}>" for key, value in entries.items())
        path.write_text(f'<?xml version="1.0"?>\n<LANDSAT_METADATA_FILE>\n{elements}\n</LANDSAT_METADATA_FILE>')
    else:
        path.write_text("".join(f"  {key} = {json.dumps(value)}\n" for key, value in entries.items()))
    return path


def for_bands(numbers, **terms):
    return {f"{key}{number}": value for key, value in terms.items() for number in numbers}


@pytest.mark.parametrize(
    ("prefix", "mtl"), [(f"{LEVEL_1}_", f"{LEVEL_1}_MTL.xml"), (f"{LEVEL_1}_", f"{LEVEL_1}_MTL.json"), ("", "mtl.txt")]
)
def test_landsat_is_read_by_any_form_of_its_mtl(tmp_path, prefix, mtl):
    counts = (8000 + coded()).astype("u2")
    write_bands(tmp_path, [f"{prefix}B{number}" for number in (4, 5, 10)], counts)
    terms = for_bands((4, 5), REFLECTANCE_MULT_BAND_="2.0000E-05", REFLECTANCE_ADD_BAND_=-0.1)
    mtl = write_mtl(tmp_path / mtl, {"SPACECRAFT_ID": "LANDSAT_8", "SUN_ELEVATION": 30.0, **terms})
    for source in tmp_path, mtl:
        cube = open_cube(source)
        assert_allclose(cube.read(), (counts[..., :2] * 2e-5 - 0.1) / 0.5, atol=1e-6)
        assert cube.bands.wavelengths_nm == (655, 865)
    assert_asks_for_a_scale(write_mtl(mtl, {"SPACECRAFT_ID": "LANDSAT_8", "SUN_ELEVATION": 30.0}))


def test_landsat_from_before_the_collections_is_radiance_without_heat(tmp_path):
    counts = coded().astype("u1") + 1
    scene = "LT52240631988227CUB02"
    folder = write_bands(tmp_path / "2012", [f"{scene}_B{number}" for number in (1, 7, 6)], counts)
    write_mtl(folder / f"{scene}_MTL.txt", for_bands((1, 6, 7), RADIANCE_MULT_BAND_=0.5, RADIANCE_ADD_BAND_=-2.5))

    names = {1: "L71092085_08520100315_B10", 7: "L72092085_08520100315_B70", 61: "L71092085_08520100315_B61"}
    earlier = write_bands(tmp_path / "2010", names.values(), counts)
    files = {f"BAND{number}_FILE_NAME": f"{name}.tif" for number, name in names.items()}
    terms = for_bands(names, LMIN_BAND=-2, LMAX_BAND=125, QCALMIN_BAND=1, QCALMAX_BAND=255)
    mtl = write_mtl(earlier / "L71092085_08520100315_MTL.txt", {"SPACECRAFT_ID": "Landsat7", **files, **terms})
    for source in folder, earlier, mtl:
        cube = open_cube(source)
        assert_allclose(cube.read(), counts[..., :2] * 0.5 - 2.5)
        assert cube.bands.wavelengths_nm == (485, 2215)
        assert cube.bands.quantity == "radiance"


@pytest.mark.parametrize(
    ("scene", "parts", "clear_cloud_shadow", "gain", "masked"),
    [
        ("LC08_L1TP_193023_20180724_20180731_01_T1", ("B4", "B5", "BQA"), (2720, 2800, 2976), 1, [1, 2]),
        ("LC81930232015205LGN00", ("B4", "B5", "BQA"), (20480, 53248, 20480), 1, [1]),
        (
            "LC08_L1TP_193023_20180724_20180731_01_T1",
            ("sr_band4", "sr_band5", "pixel_qa"),
            (322, 480, 328),
            1e-4,
            [1, 2],
        ),
        ("LE07_L1TP_107068_20220310_20220405_02_T1", ("B3", "B4", "GM_B3", "GM_B4"), (1, 0, 1), 1, [1]),
    ],
)
def test_each_generation_of_landsat_has_its_own_flags(tmp_path, scene, parts, clear_cloud_shadow, gain, masked):
    values = (500 + coded(1, 3, len(parts))).astype("u2")
    values[0, :, 2:] = np.array(clear_cloud_shadow)[:, None]
    cube = open_cube(write_bands(tmp_path, [f"{scene}_{part}" for part in parts], values))
    assert np.flatnonzero(nodata(cube)).tolist() == masked
    assert_allclose(cube.read()[0, 0], gain * values[0, 0, :2], rtol=1e-6)


@pytest.mark.parametrize(("product", "centres"), [("L30", (655, 865)), ("S30", (665, 705, 1610))])
def test_hls_is_reflectance_without_angles_heat_and_clouds(tmp_path, product, centres):
    values = (500 + coded(2, 5, 6)).astype("i2")
    values[..., 5] = 64
    values[0, :, 5] = 66, 68, 72, 255, 240  # cloud, beside a cloud, shadow, fill, snow and water with much aerosol
    values[1, 0, 0] = -9999
    parts = "B04", "B05", "B11", "B10", "SZA", "Fmask"
    names = [f"HLS.{product}.T33SVV.2023150T094512.v2.0.{part}" for part in parts]
    cube = open_cube(write_bands(tmp_path, names, values))
    assert cube.bands.wavelengths_nm == centres
    assert np.flatnonzero(nodata(cube)).tolist() == [0, 1, 2, 3, 5]
    assert_allclose(cube.read()[:, 4], values[:, 4, : len(centres)] / 10_000, rtol=1e-6)


def test_hyperion_is_radiance_in_its_calibrated_bands(tmp_path):
    numbers = np.array([1, 7, 8, 57, 58, 70, 71, 76, 77, 224, 225, 242])
    counts = coded(2, 3, len(numbers)).astype("i2") + 1
    cube = open_cube(write_bands(tmp_path, [f"EO1H1930232010001110KF_B{n:03}_L1T" for n in numbers], counts))
    assert_allclose(cube.read(), counts[..., [2, 3, 8, 9]] / [40, 40, 80, 80], rtol=1e-6)
    assert_allclose(cube.bands.wavelengths_nm, [426.82, 925.41, 912.45, 2395.5], atol=0.1)
    assert cube.bands.quantity == "radiance"
    assert len(cube.bands.layers) == 1


@pytest.mark.parametrize(
    ("pattern", "bands"),
    [
        ("{}", ("B02", "B03", "B04", "B08")),
        ("{}", ("blue", "nir08", "red")),
        ("S2_{}", ("B2", "B3", "B4")),
        ("20240612_2479_3B_AnalyticMS_SR_{}", ("B1", "B6", "B7")),
        ("MOD09GA.061_sur_refl_{}_1_doy2020153", ("b01", "b02")),
        ("Sentinel-3_OLCI_{}_(Raw)", ("B02", "B04")),
        ("CBERS_4_MUX_20200601_157_106_L4_{}", ("BAND5", "BAND6")),
    ],
)
def test_other_providers_files_keep_their_values_and_are_named_by_their_band(tmp_path, pattern, bands):
    values = (2000 + coded(bands=len(bands))).astype("u2")
    folder = write_bands(tmp_path / "beside_sentinel2", [pattern.format(band) for band in bands], values)
    cube = open_cube(folder)
    assert_array_equal(cube.read(), values)
    assert cube.bands.wavelengths_nm is None
    assert cube.bands.names == bands


def test_a_stac_item_states_the_bands_of_any_product(tmp_path):
    values = (100 + coded()).astype("i2")
    values[0, 0, :2] = -5
    write_bands(tmp_path, ("B8A", "red", "day_of_year"), values)
    in_stac_1_0 = {"eo:bands": [{"center_wavelength": 0.859}], "raster:bands": [{"scale": 0.5, "nodata": -5}]}
    in_stac_1_1 = {"bands": [{"eo:center_wavelength": 0.645}], "raster:scale": 2, "raster:offset": 1, "nodata": -5}
    assets = {"nir": {"href": "./B8A.tif?token=1", **in_stac_1_0}, "red": in_stac_1_1, "day_of_year": {}}
    write_item(tmp_path, {"platform": "terra"}, assets)
    write_item(tmp_path, {"platform": "sentinel-2a"}, {"B02": {}}, name="another")
    cube = open_cube(tmp_path)
    assert cube.bands.wavelengths_nm == (859, 645)
    assert_allclose(cube.read()[1:], values[1:, :, :2] * [0.5, 2] + [0, 1])
    assert np.argwhere(nodata(cube)).tolist() == [[0, 0]]


@pytest.mark.parametrize("fill", [0, -28672])
def test_an_undeclared_fill_is_not_blended_into_bands_of_another_resolution(tmp_path, fill):
    for name, size, count in ("B01", 15, 100), ("B02", 15, 200), ("B04", 30, 300):
        values = np.full((120 // size, 120 // size), count, "i2")
        values[:, : 30 // size] = fill
        write_tiff(tmp_path / f"{name}.tif", values, metres(size))
    values = open_cube(tmp_path).read()
    assert np.isnan(values[:, :2]).all()
    assert_allclose(values[:, 2:], np.broadcast_to([100, 200, 300], (8, 6, 3)))


def test_any_other_set_is_taken_in_natural_order_without_what_is_no_band(tmp_path):
    values = coded(bands=12).astype("i2")
    paths = [write_tiff(tmp_path / f"test_B{band + 1}.tif", values[..., band]) for band in range(12)]
    write_tiff(tmp_path / "test_labels.tif", values[..., 0])
    write_tiff(tmp_path / "preview.tif", values[..., :3])
    for source in tmp_path, sorted(paths), f"{tmp_path}/*_B*.tif":
        cube = open_cube(source)
        assert_array_equal(cube.read(), values)
        assert cube.bands.names[:3] == ("B1", "B2", "B3")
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
    assert_is_the_tile(open_cube(write_cogs(tmp_path, 0), scale=0.0001))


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
    home, away = (open_cube(tmp_path / name, stack=[height], scale=(0.0001, -0.1)) for name in ("home", "away"))
    result = hsimap.classify(home, squares(fields(12, 18)[1]), "forest", settings={"trees": 5})
    adapted = as_trained(away, result.classifier)[0]
    assert adapted is not away
    assert Path(height) in away.files
    assert_array_equal(pickle.loads(cloudpickle.dumps(adapted)).read(), adapted.read())


@pytest.mark.parametrize(
    ("name", "options", "gain"),
    [("2024-06-15_Sentinel-2_L2A_{}_(Raw)", {}, 1 / 65535), ("transparent_reflectance_{}", {"alpha": "YES"}, 1)],
)
def test_a_band_file_may_have_its_data_mask_as_a_second_band(tmp_path, name, options, gain):
    counts = coded(bands=2).astype("u2") + 1
    mask = np.ones(counts.shape[:2], "u2")
    mask[0] = 0
    for band, part in enumerate(["B03", "B04"]):
        write_tiff(tmp_path / f"{name.format(part)}.tif", np.dstack([counts[..., band], mask]), **options)
    assert_allclose(open_cube(tmp_path).read(), np.where(mask[..., None], counts * gain, np.nan), rtol=1e-6)


def test_the_fill_of_theia_is_masked_though_it_is_not_esas(tmp_path):
    counts = coded(bands=2).astype("i2") + 1
    counts[0] = -10_000
    names = [f"SENTINEL2A_20240615-103000-000_L2A_T31TCJ_C_V3-1_FRE_{band}" for band in ("B2", "B3")]
    assert_array_equal(nodata(open_cube(write_bands(tmp_path, names, counts), scale=0.0001)), counts[..., 0] < 0)


def test_a_pattern_chooses_the_bands_beside_a_photograph(tmp_path):
    write_bands(tmp_path, ["result_Red", "result_NIR"], coded())
    write_tiff(tmp_path / "result.tif", coded())
    with pytest.raises(InputError, match="pattern"):
        open_cube(tmp_path)
    assert open_cube(tmp_path / "result_*.tif").bands.names == ("NIR", "Red")
