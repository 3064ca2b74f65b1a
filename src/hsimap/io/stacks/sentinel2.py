"""Reading Sentinel-2 L2A and L1C: ESA's SAFE folder or its zip, and the folders of GeoTIFFs from cloud catalogues.

The ten bands of 10 and 20 m are used. The scene classification (SCL) gives the masks of clouds and nodata.

Reflectance is (count + offset) / 10,000. The offset is −1,000 since processing baseline 04.00, and was 0 before. But
some catalogues have already applied it to the counts. The first of these sources that is at hand decides:

1. The scale and offset in the GeoTIFFs themselves.
2. ESA's ``MTD_MSIL2A.xml``, unless a STAC item beside the bands has Earth Search's entry ``boa_offset_applied``.
3. That entry, if it is true: the offset is 0. A false entry is often wrong, so it settles nothing.
4. The baseline, in the STAC item or as ``_N0400_`` in the path. Beside a false entry, only one before 04.00 counts.
5. The pixels: if over 2% of them are below 800 in some band, the offset is 0.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import reading
from hsimap.core.messages import File, Option
from hsimap.core.notes import Note
from hsimap.io.rasters.alignment import raster_mask
from hsimap.io.rasters.raster import Raster
from hsimap.io.stacks.band_files import (
    is_scaled,
    notes_on_unused_images,
    open_product_bands,
    open_quality_layer,
    typical_spectra,
)
from hsimap.io.stacks.delivery import Delivery, Scene, ScenePart
from hsimap.io.text_files import parse_xml

# These are the nominal centres. B12 of one satellite lies 17 nm from that of the next, and a model should fit the
# scenes of both.
_CENTRES_NM = {
    "B02": 490,
    "B03": 560,
    "B04": 665,
    "B05": 705,
    "B06": 740,
    "B07": 783,
    "B08": 842,
    "B8A": 865,
    "B11": 1610,
    "B12": 2190,
}
# In the order in which ESA's metadata number them.
_ALL_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
# What Earth Search calls their files.
_COMMON_NAMES = "coastal blue green red rededge1 rededge2 rededge3 nir nir08 nir09 cirrus swir16 swir22"
_BAND_BY_COMMON_NAME = dict(zip(_COMMON_NAMES.split(), _ALL_BANDS, strict=True))
# Such as T33UUU_20220601T100559_B02_10m.
_FILE_NAME = re.compile(
    r"(?P<before>|.*[^a-z0-9])(?P<part>B(?:0?[1-9]|1[012]|8A)|SCL|AOT|WVP|TCI)(?:[-_]\d0m)?(?P<after>|[^a-z0-9].*)",
    re.IGNORECASE,
)
# The satellite (S2B_), a tile with a date (T33UUU_20220601T), or the mission's name.
_MISSION = re.compile(r"(?<![a-z0-9])(S2[A-D]?_|T\d\d[A-Z]{3}_\d{8}T|sentinel.?2)", re.IGNORECASE)
# The other classes are ground: dark or in its own shadow (2), vegetated, bare, water, unclassified, and snow (11).
_MASKED_SCL_CLASSES = {"nodata": (0, 1), "cloud": (8, 9), "cloud shadow": (3,), "cirrus": (10,)}
_QUANTIFICATION = 10_000.0  # counts for a reflectance of 1
_OFFSET = -1000
_FIRST_BASELINE_WITH_OFFSET = 4
_SATURATED_COUNT = 65_535
# If the offset were still to be applied, a count below this would be a reflectance below −0.02, which is rare.
_DARK_COUNT = 800
_MOST_DARK_SHARE = 0.02  # of the pixels


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Open the delivery as Sentinel-2 reflectance with its masks. Returns None if it lacks two bands of Sentinel-2."""
    scene = delivery.scene(_identify) if _is_sentinel2(delivery) else None
    if scene is None:
        return None
    files = {band: _finest(scene.given[band]) for band in _CENTRES_NM if band in scene.given}
    if len(files) < 2:
        return None
    raster = open_product_bands(delivery, "Sentinel-2", files, [_CENTRES_NM[band] for band in files], nodata)
    raster = replace(raster, quantity="reflectance", independent_bands=True)
    if raster.dtype == np.uint16:
        saturated = np.full(raster.bands, _SATURATED_COUNT)
        raster = replace(raster, further_nodata=(*raster.further_nodata, saturated))

    if not is_scaled(raster):
        raster = _as_reflectance(raster, delivery)
    raster = _with_masks(raster, delivery, scene)
    used = [*files.values(), *scene.delivered.get("SCL", ())]
    return raster.noting(*notes_on_unused_images(delivery, used, _part_name))


def _identify(image: Path) -> ScenePart | None:
    match = _FILE_NAME.fullmatch(_BAND_BY_COMMON_NAME.get(image.stem.lower(), image.stem))
    if not match or image.name.upper().startswith("MSK_"):
        return None
    is_in_resolution_folder = re.fullmatch(r"R\d0m", image.parent.name)
    folder = image.parent.parent if is_in_resolution_folder else image.parent
    scene_name = (match["before"] + match["after"]).strip("_-. ")
    part = re.sub(r"^B(\d)$", r"B0\1", match["part"].upper())  # B2 is B02
    return ScenePart(str(folder / scene_name), part)


def _part_name(image: Path) -> str:
    if found := _identify(image):
        return found.part
    return "the MSK files" if image.name.startswith("MSK_") else image.name


def _finest(images: list[Path]) -> Path:
    """Choose among the files of one part by the pixel size in their names. One that states none is the original."""

    def stated_metres(image: Path) -> int:
        stated = re.search(r"(?<=[-_R])(\d0)m(?![a-z0-9])", f"{image.parent.name}/{image.stem}")
        return int(stated[1]) if stated else 0

    return min(images, key=stated_metres)


def _is_sentinel2(delivery: Delivery) -> bool:
    """Whether anything shows the sensor besides names such as B01, which any camera may give its files."""
    images = [image for image in delivery.images if _identify(image)]
    if not images:
        return False
    parts = {_part_name(image) for image in images}
    if parts & {"B8A", "SCL"} or _metadata_files(delivery):
        return True
    if _MISSION.search(f"{images[0].absolute().parent.name}/{images[0].name}"):
        return True
    # A selection that has the four bands of 10 m and skips others, whereas a camera's numbers have no gaps.
    numbers = {int(part[1:]) for part in parts if part[1:].isdigit()}
    if not {2, 3, 4, 8} <= numbers:
        return False
    skips_a_number = len(numbers) <= max(numbers) - min(numbers)
    return skips_a_number and any("B08" in image.name for image in images)


def _with_masks(raster: Raster, delivery: Delivery, scene: Scene) -> Raster:
    if "SCL" not in scene.delivered:
        note = Note(
            "{scene} has no scene classification (SCL), which comes with L2A, so clouds are not masked.",
            "If there are clouds, give {mask}.",
            scene=raster.name,
            mask=Option("mask"),
        )
        return raster.noting(note)
    scl_file = _finest(scene.delivered["SCL"])
    scl_layer = open_quality_layer(delivery, scl_file)
    masks = tuple(
        raster_mask(reason, File(scl_file.name), scl_layer, raster.grid, only=classes)
        for reason, classes in _MASKED_SCL_CLASSES.items()
    )
    return replace(raster, masks=masks, files=(*raster.files, *scl_layer.files))


@dataclass(frozen=True)
class _Scale:
    """Reflectance is (count + ``offset``) / ``quantification``. ``source`` tells the user where that is stated."""

    offset: Array | float
    quantification: float = _QUANTIFICATION
    source: str = "its processing baseline"


def _as_reflectance(raster: Raster, delivery: Delivery) -> Raster:
    """Give the raster the gain and offset that its metadata state, or else those that its darkest pixels suggest."""
    scale = _stated_scale(delivery, raster.names or ())
    if scale is None:
        scale = _Scale(offset=0 if _has_dark_pixels(raster) else _OFFSET)
        note = Note(
            "{scene} has no metadata that settle whether its values hold the offset of 1,000 that came with baseline "
            "04.00. By its darkest pixels they {verdict}.",
            scene=raster.name,
            verdict="do, and it was taken off" if scale.offset else "do not",
        )
        raster = raster.noting(note)
    elif np.any(scale.offset):
        note = Note(
            "{scene}: the offset of {offset:,.0f} was taken off, as {source} says.",
            scene=raster.name,
            offset=-np.min(scale.offset),
            source=scale.source,
        )
        raster = raster.noting(note)
    return replace(raster, gain=1 / scale.quantification, offset=scale.offset / scale.quantification)


def _stated_scale(delivery: Delivery, bands: tuple[str, ...]) -> _Scale | None:
    """Follow steps 2 to 4 of this module's list. Returns None if they do not settle the offset."""
    properties = _stac_properties(delivery)
    offset_applied = next((value for key, value in properties.items() if key.endswith(":boa_offset_applied")), None)
    metadata_files = _metadata_files(delivery)
    if offset_applied is None and len(metadata_files) == 1:
        return _scale_in_metadata(delivery, metadata_files[0], bands)
    if offset_applied:
        return _Scale(offset=0)
    baseline = _processing_baseline(delivery, properties)
    if baseline is None:
        return None
    if baseline < _FIRST_BASELINE_WITH_OFFSET:
        return _Scale(offset=0)
    # Earth Search has often applied the offset where it says that it has not.
    return _Scale(offset=_OFFSET) if offset_applied is None else None


def _metadata_files(delivery: Delivery) -> list[Path]:
    """Find ESA's metadata, also under the name product-metadata.xml.

    Earth Search's product_metadata.xml is left out, since it tells of an offset that the images may no longer hold.
    """
    return delivery.files_named(r"(.*[-_])?MTD_MSIL(1C|2A)\.xml|product-metadata\.xml")


def _scale_in_metadata(delivery: Delivery, file: Path, bands: tuple[str, ...]) -> _Scale:
    metadata = parse_xml(file, delivery.read_metadata(file))
    quantification = _QUANTIFICATION
    offset_by_band = {}
    with reading(file, "Sentinel-2 metadata"):
        for element in metadata.iter():
            tag = element.tag.rpartition("}")[2]  # without its namespace
            if re.fullmatch("(L2A_)?(BOA_)?QUANTIFICATION_VALUE", tag):
                quantification = float(element.text or "")
            elif tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET"):
                band = _ALL_BANDS[int(element.attrib["band_id"])]
                offset_by_band[band] = float(element.text or "")
        if not quantification > 0:
            raise ValueError("its quantification value is not above 0")
        offsets = np.array([offset_by_band[band] if offset_by_band else 0 for band in bands])
    return _Scale(offsets, quantification, source=File(file.name))


def _stac_properties(delivery: Delivery) -> dict[str, Any]:
    """Return the properties of a STAC item that was saved with the bands, if there is one."""
    for file in delivery.files_named(r".*\.json"):
        with suppress(ValueError, LookupError, TypeError):
            item = json.loads(delivery.read_metadata(file))
            if "stac_version" in item:
                return dict(item["properties"])
    return {}


def _processing_baseline(delivery: Delivery, stac_properties: dict[str, Any]) -> int | None:
    """Return the major number of the baseline, such as 4 for 04.00, from the STAC item or else from the path."""
    stated = stac_properties.get("s2:processing_baseline") or stac_properties.get("processing:version")
    if stated:
        match = re.match(r"(\d\d)", str(stated))
    else:
        match = re.search(r"_N(0\d)\d\d_", str(delivery.images[0].absolute()))
    return int(match[1]) if match else None


def _has_dark_pixels(raster: Raster) -> bool:
    """Whether so many pixels have low counts that the offset cannot be in them."""
    spectra = typical_spectra(raster)
    return len(spectra) > 0 and np.mean(spectra.min(axis=1) < _DARK_COUNT) > _MOST_DARK_SHARE
