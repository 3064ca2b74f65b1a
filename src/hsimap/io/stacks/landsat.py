"""Landsat Collection 2: Level 2 surface reflectance, and Level 1 as reflectance at the top of the atmosphere."""

import math
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask
from hsimap.core.errors import reading
from hsimap.core.messages import File
from hsimap.io.rasters.alignment import flag_mask
from hsimap.io.rasters.raster import Raster
from hsimap.io.stacks.band_files import is_scaled, left_out_note, open_flags, open_product_bands
from hsimap.io.stacks.delivery import Delivery, Scene

# A scene, or a tile of the Analysis Ready Data. Without its id, only Level 2's names are told from any other set.
_PRODUCT = re.compile(r"L([COTEM])0(\d)_\w{2,4}_\d{6}_\d{8}_\d{8}_02", re.IGNORECASE)
_PART = re.compile(
    r"(|.*?_)((?:S[RT]_)?B\d+(?:_VCID_\d)?|(?:S[RT]_)?QA_[A-Z]+|S[RT]_[A-Z_]+|[SV][AZ]A)(|[^a-z0-9].*)", re.I
)
# The middle of each reflective band, by its number.
_OLI_NM = {1: 443, 2: 482, 3: 562, 4: 655, 5: 865, 6: 1609, 7: 2201}
_TM_NM = {1: 485, 2: 560, 3: 660, 4: 830, 5: 1650, 7: 2215}
_MSS_NM = (550, 650, 750, 950)
_GAIN, _OFFSET = 2.75e-5, -0.2
# In QA_PIXEL. Bit 1 is the rim of a cloud.
_BITS = {"nodata": 0b1, "cloud": 0b1010, "cloud shadow": 0b10000, "cirrus": 0b100}


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    if (scene := delivery.scene(_identify)) is None:
        return None
    level_2 = any(part.startswith("SR_B") for part in scene.given)
    centres = {f"{'SR_' if level_2 else ''}B{number}": centre for number, centre in _centres(scene).items()}
    files = {band: scene.given[band][0] for band in centres if band in scene.given}
    if len(files) < 2:
        return None
    raster = open_product_bands(delivery, "Landsat", files, [centres[band] for band in files], nodata)
    raster = replace(raster, independent_bands=True)
    if level_2:
        raster = raster if is_scaled(raster) else replace(raster, gain=_GAIN, offset=_OFFSET)
        raster = replace(raster, quantity="reflectance")
    elif not is_scaled(raster):
        raster = _at_the_top_of_the_atmosphere(raster, delivery, scene)
    used = [*files.values(), *scene.delivered.get("QA_PIXEL", ())]
    return _masked(raster, delivery, scene).noting(*left_out_note(delivery, used, _part_name))


def _identify(image: Path) -> tuple[str, str] | None:
    match = _PART.fullmatch(image.stem)
    if not match or not (_PRODUCT.search(match[1]) or match[2].upper().startswith(("SR_", "ST_", "QA_"))):
        return None
    return str(image.parent / (match[1] + match[3]).strip("_")), match[2].upper()


def _part_name(image: Path) -> str:
    found = _identify(image)
    return found[1] if found else image.name


def _centres(scene: Scene) -> dict[int, int]:
    if not (product := _PRODUCT.search(scene.name)):  # band 6 is thermal before Landsat 8
        return _OLI_NM if "SR_B6" in scene.delivered else _TM_NM if {"SR_B1", "SR_B7"} <= scene.delivered.keys() else {}
    sensor, satellite = product[1].upper(), int(product[2])
    if sensor == "M":
        return dict(enumerate(_MSS_NM, start=4 if satellite <= 3 else 1))
    return _OLI_NM if satellite >= 8 else _TM_NM


def _at_the_top_of_the_atmosphere(raster: Raster, delivery: Delivery, scene: Scene) -> Raster:
    """Reflectance is (count × gain + offset) / the sine of the sun's elevation, all from the MTL file."""
    product = _PRODUCT.search(scene.name)
    files = delivery.named(rf".*{product[0]}.*_MTL\.txt") if product else []
    if not files:
        return raster.noting(f"{raster.name} is Level 1 and has no MTL.txt beside it, so its counts are not scaled.")
    entries = dict(re.findall(r"(\w+) = (\S+)", delivery.content(files[0]).decode(errors="replace")))
    with reading(files[0], "Landsat metadata"):
        sun = math.sin(math.radians(float(entries["SUN_ELEVATION"])))
        gain, offset = (
            np.array([float(entries[f"REFLECTANCE_{term}_BAND_{band[1:]}"]) for band in raster.names or ()])
            for term in ("MULT", "ADD")
        )
        if sun <= 0:
            raise ValueError("the sun is below the horizon")
    raster = replace(raster, gain=gain / sun, offset=offset / sun, quantity="reflectance")
    return raster.noting(f"{raster.name} is Level 1: its reflectance is that at the top of the atmosphere.")


def _masked(raster: Raster, delivery: Delivery, scene: Scene) -> Raster:
    if "QA_PIXEL" not in scene.delivered:
        return raster.noting(
            f"{raster.name} has no QA_PIXEL file, so clouds are not masked. Put that file beside the bands, or give "
            "--mask."
        )
    flags = open_flags(delivery, image := scene.delivered["QA_PIXEL"][0])

    def mask_of(reason: str, bits: int) -> Mask:
        def raised(values: Array) -> Array:
            return np.nan_to_num(values[..., 0]).astype(np.int32) & bits != 0

        return flag_mask(reason, File(image.name), flags, raster.grid, raised)

    masks = tuple(mask_of(reason, bits) for reason, bits in _BITS.items())
    return replace(raster, masks=masks, files=(*raster.files, *flags.files))
