"""Sentinel-2 L2A and L1C: ESA's SAFE folder or its zip, and the folders of GeoTIFFs that cloud catalogues give.

The offset is −1,000 since processing baseline 04.00, but some catalogues have taken it off. The first of these decides:

1. The scale and offset in the GeoTIFFs themselves.
2. ``MTD_MSIL2A.xml``, unless a STAC item beside the bands has Earth Search's ``boa_offset_applied``.
3. That entry, if it is true. It is often wrongly false.
4. The baseline, in the STAC item or as ``_N0400_`` in the path. Beside a false entry, only one before 04.00 counts.
5. The pixels: if over 2% of them are below 800 in some band, the offset is not in them.
"""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import reading
from hsimap.core.messages import File
from hsimap.io.rasters.alignment import raster_mask
from hsimap.io.rasters.raster import Raster
from hsimap.io.stacks.band_files import is_scaled, left_out_note, open_flags, open_product_bands, typical_spectra
from hsimap.io.stacks.delivery import Delivery, Scene
from hsimap.io.text_files import parse_xml

# The bands of 10 and 20 m. The centres are the nominal ones: B12 of one satellite lies 17 nm from that of the next,
# and a model should fit the scenes of both.
_CENTRES_NM = {
    **{"B02": 490, "B03": 560, "B04": 665, "B05": 705, "B06": 740, "B07": 783},
    **{"B08": 842, "B8A": 865, "B11": 1610, "B12": 2190},
}
# As the metadata number them, and as Earth Search names them.
_ALL_BANDS = ("B01", "B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B09", "B10", "B11", "B12")
_COMMON_NAMES = "coastal blue green red rededge1 rededge2 rededge3 nir nir08 nir09 cirrus swir16 swir22"
_BY_COMMON_NAME = dict(zip(_COMMON_NAMES.split(), _ALL_BANDS, strict=True))
_PART = re.compile(r"(|.*[^a-z0-9])(B(?:0?[1-9]|1[012]|8A)|SCL|AOT|WVP|TCI)(?:[-_](\d0)m)?(|[^a-z0-9].*)", re.I)
_MISSION = re.compile(r"(?<![a-z0-9])(S2[A-D]?_|T\d\d[A-Z]{3}_\d{8}T|sentinel.?2)", re.IGNORECASE)
# The other classes are ground: dark or in its own shadow (2), vegetated, bare, water, unclassified, and snow (11).
_SCENE_CLASSES = {"nodata": (0, 1), "cloud": (8, 9), "cloud shadow": (3,), "cirrus": (10,)}
_QUANTIFICATION, _OFFSET, _FIRST_BASELINE_WITH_OFFSET = 10_000, -1000, 4
_SATURATED = 65_535
# With the offset in them, so many pixels would have a reflectance of under −0.02 in some band.
_DARK, _DARK_SHARE = 800, 0.02


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    if not _is_sentinel2(delivery) or (scene := delivery.scene(_identify)) is None:
        return None
    files = {band: min(scene.given[band], key=_metres) for band in _CENTRES_NM if band in scene.given}
    if len(files) < 2:
        return None
    raster = open_product_bands(delivery, "Sentinel-2", files, [_CENTRES_NM[band] for band in files], nodata)
    saturated = [np.full(raster.bands, _SATURATED)] if raster.dtype == np.uint16 else []
    raster = replace(
        raster, quantity="reflectance", independent_bands=True, further_nodata=(*raster.further_nodata, *saturated)
    )
    raster = raster if is_scaled(raster) else _scaled(raster, delivery)
    used = [*files.values(), *scene.delivered.get("SCL", ())]
    return _masked(raster, delivery, scene).noting(*left_out_note(delivery, used, _part_name))


def _identify(image: Path) -> tuple[str, str] | None:
    match = _PART.fullmatch(_BY_COMMON_NAME.get(image.stem.lower(), image.stem))
    if not match or image.name.upper().startswith("MSK_"):
        return None
    folder = image.parent.parent if re.fullmatch(r"R\d0m", image.parent.name) else image.parent
    return str(folder / (match[1] + match[4]).strip("_-. ")), re.sub(r"^B(\d)$", r"B0\1", match[2].upper())


def _part_name(image: Path) -> str:
    found = _identify(image)
    return found[1] if found else "the MSK files" if image.name.startswith("MSK_") else image.name


def _metres(image: Path) -> int:
    stated = re.search(r"(?<=[-_R])(\d0)m(?![a-z0-9])", f"{image.parent.name}/{image.stem}")
    return int(stated[1]) if stated else 0


def _is_sentinel2(delivery: Delivery) -> bool:
    """Any camera may number its files from B01, so something else must show it."""
    images = [image for image in delivery.images if _identify(image)]
    parts = {_part_name(image) for image in images}
    numbers = sorted(int(part[1:]) for part in parts if part[1:].isdigit())
    has_its_gaps = {2, 3, 4, 8} <= set(numbers) and len(numbers) <= numbers[-1] - numbers[0]
    return bool(images) and bool(
        parts & {"B8A", "SCL"}
        or _metadata_files(delivery)
        or _MISSION.search(f"{images[0].absolute().parent.name}/{images[0].name}")
        or (has_its_gaps and any("B08" in image.name for image in images))
    )


def _metadata_files(delivery: Delivery) -> list[Path]:
    """Not Earth Search's product_metadata.xml, which tells of an offset that its images may no longer hold."""
    return delivery.named(r"(.*[-_])?MTD_MSIL(1C|2A)\.xml|product-metadata\.xml")


def _masked(raster: Raster, delivery: Delivery, scene: Scene) -> Raster:
    if "SCL" not in scene.delivered:
        return raster.noting(
            f"{raster.name} has no scene classification (SCL), which comes with L2A, so clouds are not masked. If "
            "there are clouds, give --mask."
        )
    image = min(scene.delivered["SCL"], key=_metres)
    classes = open_flags(delivery, image)
    masks = (
        raster_mask(reason, File(image.name), classes, raster.grid, only=ids) for reason, ids in _SCENE_CLASSES.items()
    )
    return replace(raster, masks=tuple(masks), files=(*raster.files, *classes.files))


def _scaled(raster: Raster, delivery: Delivery) -> Raster:
    """Reflectance is (count + offset) / 10,000. The offset is −1,000 since baseline 04.00, and was 0 before."""
    offsets: Array | float | None = None
    quantification, source, item = float(_QUANTIFICATION), "its processing baseline", _catalogue_item(delivery)
    removed = next((value for key, value in item.items() if key.endswith(":boa_offset_applied")), None)
    named = re.search(r"_N(0\d)\d\d_", str(delivery.images[0].absolute()))
    stated = item.get("s2:processing_baseline") or item.get("processing:version") or (named and named[1])
    baseline = re.match(r"\d\d", str(stated))
    if removed is None and len(files := _metadata_files(delivery)) == 1:
        (quantification, offsets), source = _stated_scale(delivery, files[0], raster.names or ()), files[0].name
    elif removed or (baseline and int(baseline[0]) < _FIRST_BASELINE_WITH_OFFSET):
        offsets = 0
    elif baseline and removed is None:  # Earth Search has often taken it off where it says that it has not
        offsets = _OFFSET
    if offsets is None:
        spectra = typical_spectra(raster)
        offsets = 0 if len(spectra) and np.mean(spectra.min(axis=1) < _DARK) > _DARK_SHARE else _OFFSET
        raster = raster.noting(
            f"{raster.name} has no metadata that settle whether its values hold the offset of 1,000 that came with "
            f"baseline 04.00. By its darkest pixels they {'do, and it was taken off' if offsets else 'do not'}."
        )
    elif np.any(offsets):
        raster = raster.noting(f"{raster.name}: the offset of {-np.min(offsets):,.0f} was taken off, as {source} says.")
    return replace(raster, gain=1 / quantification, offset=offsets / quantification)


def _stated_scale(delivery: Delivery, file: Path, bands: tuple[str, ...]) -> tuple[float, Array]:
    metadata = parse_xml(file, delivery.content(file))
    with reading(file, "Sentinel-2 metadata"):
        quantification, offsets = float(_QUANTIFICATION), {}
        for element in metadata.iter():
            if re.fullmatch("(L2A_)?(BOA_)?QUANTIFICATION_VALUE", tag := element.tag.rpartition("}")[2]):
                quantification = float(element.text or "")
            elif tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET"):
                offsets[_ALL_BANDS[int(element.attrib["band_id"])]] = float(element.text or "")
        if not quantification > 0:
            raise ValueError("its quantification value is not above 0")
        return quantification, np.array([offsets[band] if offsets else 0 for band in bands])


def _catalogue_item(delivery: Delivery) -> dict[str, Any]:
    """The properties of a STAC item that was saved with the bands."""
    for file in delivery.named(r".*\.json"):
        with suppress(ValueError, LookupError, TypeError):
            if "stac_version" in (item := json.loads(delivery.content(file))):
                return dict(item["properties"])
    return {}
