"""Reading Landsat Collection 2 products, which have one GeoTIFF for each band.

Level 2 is read as surface reflectance, and Level 1 as reflectance at the top of the atmosphere. The thermal,
panchromatic and cirrus bands are left out. The file QA_PIXEL gives the masks of clouds and nodata.
"""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask
from hsimap.core.errors import reading
from hsimap.core.messages import File, Option
from hsimap.core.notes import Note
from hsimap.io.rasters.alignment import flag_mask
from hsimap.io.rasters.raster import Raster
from hsimap.io.stacks.band_files import is_scaled, notes_on_unused_images, open_product_bands, open_quality_layer
from hsimap.io.stacks.delivery import Delivery, Scene, ScenePart

# The id of a scene, such as LC08_L2SP_193023_20200601_20200824_02, or of a tile of the Analysis Ready Data.
_PRODUCT_ID = re.compile(r"L(?P<sensor>[COTEM])0(?P<satellite>\d)_\w{2,4}_\d{6}_\d{8}_\d{8}_02", re.IGNORECASE)
# The part is a band (B4, SR_B4), a quality layer (QA_PIXEL), another layer of Level 2 (ST_TRAD) or an angle (SZA).
_FILE_NAME = re.compile(
    r"(?P<before>|.*?_)"
    r"(?P<part>(?:S[RT]_)?B\d+(?:_VCID_\d)?|(?:S[RT]_)?QA_[A-Z]+|S[RT]_[A-Z_]+|[SV][AZ]A)"
    r"(?P<after>|[^a-z0-9].*)",
    re.IGNORECASE,
)
# The centre of each reflective band, by its number. ETM+ has the bands of TM.
_OLI_NM = {1: 443, 2: 482, 3: 562, 4: 655, 5: 865, 6: 1609, 7: 2201}
_TM_NM = {1: 485, 2: 560, 3: 660, 4: 830, 5: 1650, 7: 2215}
_MSS_NM = (550, 650, 750, 950)  # bands 4 to 7 on Landsat 1 to 3, and bands 1 to 4 after that
# Surface reflectance is count × gain + offset.
_LEVEL_2_GAIN = 2.75e-5
_LEVEL_2_OFFSET = -0.2
# The bits of QA_PIXEL that make each mask. Bit 1, the rim of a cloud, counts as cloud.
_QA_BITS = {"nodata": 0b1, "cloud": 0b1010, "cloud shadow": 0b10000, "cirrus": 0b100}


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Open the delivery as Landsat reflectance with its masks. Returns None if it lacks two bands of Landsat."""
    scene = delivery.scene(_identify)
    if scene is None:
        return None
    is_level_2 = any(part.startswith("SR_B") for part in scene.given)
    prefix = "SR_B" if is_level_2 else "B"
    centres = {f"{prefix}{number}": centre for number, centre in _centres_by_number(scene).items()}
    files = {band: scene.given[band][0] for band in centres if band in scene.given}
    if len(files) < 2:
        return None
    raster = open_product_bands(delivery, "Landsat", files, [centres[band] for band in files], nodata)
    raster = replace(raster, independent_bands=True)

    if is_level_2:
        raster = _as_surface_reflectance(raster)
    elif not is_scaled(raster):
        raster = _as_top_of_atmosphere_reflectance(raster, delivery, scene)
    raster = _with_masks(raster, delivery, scene)
    used = [*files.values(), *scene.delivered.get("QA_PIXEL", ())]
    return raster.noting(*notes_on_unused_images(delivery, used, _part_name))


def _identify(image: Path) -> ScenePart | None:
    match = _FILE_NAME.fullmatch(image.stem)
    if not match:
        return None
    part = match["part"].upper()
    # Any camera may call a band B4, so such a name counts only after a product's id.
    if not (_PRODUCT_ID.search(match["before"]) or part.startswith(("SR_", "ST_", "QA_"))):
        return None
    scene_name = (match["before"] + match["after"]).strip("_")
    return ScenePart(str(image.parent / scene_name), part)


def _part_name(image: Path) -> str:
    found = _identify(image)
    return found.part if found else image.name


def _centres_by_number(scene: Scene) -> dict[int, int]:
    """Return the centre in nm of each reflective band of the scene's sensor, or nothing if the sensor is unknown."""
    product_id = _PRODUCT_ID.search(scene.name)
    if not product_id:
        if "SR_B6" in scene.delivered:  # before Landsat 8, band 6 is thermal
            return _OLI_NM
        return _TM_NM if {"SR_B1", "SR_B7"} <= scene.delivered.keys() else {}
    satellite = int(product_id["satellite"])
    if product_id["sensor"].upper() == "M":
        return dict(enumerate(_MSS_NM, start=4 if satellite <= 3 else 1))
    return _OLI_NM if satellite >= 8 else _TM_NM


def _as_surface_reflectance(raster: Raster) -> Raster:
    if not is_scaled(raster):
        raster = replace(raster, gain=_LEVEL_2_GAIN, offset=_LEVEL_2_OFFSET)
    return replace(raster, quantity="reflectance")


def _as_top_of_atmosphere_reflectance(raster: Raster, delivery: Delivery, scene: Scene) -> Raster:
    """Scale Level 1 by its MTL file: reflectance is (count × gain + offset) / the sine of the sun's elevation."""
    product_id = _PRODUCT_ID.search(scene.name)
    mtl_files = delivery.files_named(rf".*{product_id[0]}.*_MTL\.txt") if product_id else []
    if not mtl_files:
        return raster.noting(
            Note("{scene} is Level 1 and has no MTL.txt beside it, so its counts are not scaled.", scene=raster.name)
        )
    text = delivery.read_metadata(mtl_files[0]).decode(errors="replace")
    entries = dict(re.findall(r"(\w+) = (\S+)", text))
    numbers = [band.removeprefix("B") for band in raster.names or ()]
    with reading(mtl_files[0], "Landsat metadata"):
        sine = math.sin(math.radians(float(entries["SUN_ELEVATION"])))
        gain = np.array([float(entries[f"REFLECTANCE_MULT_BAND_{number}"]) for number in numbers])
        offset = np.array([float(entries[f"REFLECTANCE_ADD_BAND_{number}"]) for number in numbers])
        if sine <= 0:
            raise ValueError("the sun is below the horizon")
    note = Note("{scene} is Level 1: its reflectance is that at the top of the atmosphere.", scene=raster.name)
    return replace(raster, gain=gain / sine, offset=offset / sine, quantity="reflectance").noting(note)


def _with_masks(raster: Raster, delivery: Delivery, scene: Scene) -> Raster:
    if "QA_PIXEL" not in scene.delivered:
        note = Note(
            "{scene} has no QA_PIXEL file, so clouds are not masked.",
            "Put that file beside the bands, or give {mask}.",
            scene=raster.name,
            mask=Option("mask"),
        )
        return raster.noting(note)
    qa_file = scene.delivered["QA_PIXEL"][0]
    qa_layer = open_quality_layer(delivery, qa_file)

    def mask_of(reason: str, bits: int) -> Mask:
        def is_flagged(values: Array) -> Array:
            flags = np.nan_to_num(values[..., 0]).astype(np.int32)
            return (flags & bits) != 0

        return flag_mask(reason, File(qa_file.name), qa_layer, raster.grid, is_flagged)

    masks = tuple(mask_of(reason, bits) for reason, bits in _QA_BITS.items())
    return replace(raster, masks=masks, files=(*raster.files, *qa_layer.files))
