"""Reading Sentinel-2 L2A and L1C: ESA's SAFE folder or its zip, and the folders of GeoTIFFs from cloud catalogues.

The ten bands of 10 and 20 m are used. The scene classification (SCL) gives the masks of clouds and nodata.

Reflectance is (count + offset) / 10,000. The offset is −1,000 since processing baseline 04.00, and was 0 before. But
some catalogues have already applied it to the counts, and the pixels cannot show that. So the first of these decides:

1. The scale and offset in the files themselves. Floats that are reflectance already stay as they are.
2. The names that the Copernicus Browser gives its raw bands. It stores reflectance × 255 or × 65,535.
3. Earth Search's entry ``boa_offset_applied`` in a STAC item beside its GeoTIFFs. If it is true, the offset is 0.
   A false entry is often wrong, and so is the rest of such an item, so then only a baseline before 04.00 counts.
4. ESA's ``MTD_MSIL2A.xml`` and the scales in a STAC item, which must agree.
5. The baseline in a STAC item.
6. A baseline before 04.00 in the product's name. A later baseline or date counts only for ESA's own JPEG 2000 files,
   since a catalogue's GeoTIFFs keep the name whatever was done to their counts.

If none does, the scene is refused until it is given a ``scale``.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask
from hsimap.core.errors import reading
from hsimap.core.messages import File, Message
from hsimap.core.notes import Note
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.sensors.satellites import SCL, SENTINEL2_ATMOSPHERE_BANDS, SENTINEL2_BANDS
from hsimap.io.stacks.delivery import Delivery, Scene, ScenePart, split_name
from hsimap.io.stacks.products import Scale, open_scene, scale_in_item, with_scale
from hsimap.io.text_files import parse_xml

_ALL_BANDS = SENTINEL2_BANDS | SENTINEL2_ATMOSPHERE_BANDS
_BAND_BY_COMMON_NAME = {band.common_name.upper(): name for name, band in _ALL_BANDS.items()}
# ESA's metadata number the bands in order of wavelength.
_BANDS_IN_METADATA = sorted(_ALL_BANDS, key=lambda name: _ALL_BANDS[name].centre_nm)
_PARTS = "B(0?[1-9]|1[012]|8A)|SCL|AOT|WVP|TCI"
# A product's name from ESA or from Earth Search, or a tile with a date, as in T33UUU_20220601T100559.
_PRODUCT_ID = re.compile(r"S2[A-D]_(MSIL|OPER_|T?\d\d?[A-Z]{3}_)|(?<![A-Z0-9])T\d\d[A-Z]{3}_\d{8}T")
_MISSION = re.compile(r"sentinel.?2(?!\d)", re.IGNORECASE)
# The name of 2024-06-15-00_00_2024-06-15-23_59_Sentinel-2_L2A_B02_(Raw).tiff, less its band.
_BROWSER_NAME = re.compile(r"Sentinel-2.L(1C|2A)[_, ]+\(Raw\)")
_QUANTIFICATION = 10_000.0  # counts for a reflectance of 1
_OFFSET = -1000
_FIRST_BASELINE_WITH_OFFSET = 4
_FIRST_DATE_WITH_OFFSET = "20220126"  # ESA changed on the day before. Earlier scenes have it if they were reprocessed.
_SATURATED_COUNT = 65_535


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Open the delivery as Sentinel-2 with its masks. Returns None unless it is known to have two of its bands."""
    scene = delivery.only([scene for scene in delivery.scenes(_identify) if _is_sentinel2(scene, delivery)])
    if scene is None:
        return None
    centres = {name: band.centre_nm for name, band in SENTINEL2_BANDS.items() if name in scene.given}
    if len(centres) < 2:
        return None
    is_from_browser = _BROWSER_NAME.search(scene.key.name)
    raster = open_scene(delivery, scene, "Sentinel-2", centres, {"SCL": SCL}, nodata, None if is_from_browser else 0)
    raster = replace(raster, quantity="reflectance", independent_bands=True)
    if is_from_browser:
        return _as_the_browser_stores_it(raster)
    if raster.dtype == np.uint16:
        saturated = np.full(raster.bands, _SATURATED_COUNT)
        raster = replace(raster, further_nodata=(*raster.further_nodata, saturated))
    return with_scale(raster, _stated_scale(delivery, {name: scene.given[name] for name in centres}))


def _identify(image: Path) -> ScenePart | None:
    found = split_name(image, _PARTS, "|".join(_BAND_BY_COMMON_NAME))
    if found is None or image.name.upper().startswith("MSK_"):
        return None
    part = re.sub(r"^B(\d)$", r"B0\1", found.part)  # B2 is B02
    return found._replace(part=_BAND_BY_COMMON_NAME.get(part, part))


def _is_sentinel2(scene: Scene, delivery: Delivery) -> bool:
    """Whether anything shows the sensor besides names such as B01 or red, which any camera may give its files."""
    if _PRODUCT_ID.search(scene.key.name) or _MISSION.search(scene.key.name):
        return True
    if delivery.item.platform:
        return delivery.item.platform.startswith("s2") or bool(_MISSION.search(delivery.item.platform))
    has_layer_of_its_own = any(split_name(image, "B8A|SCL") for image in scene.delivered.values())
    return has_layer_of_its_own or bool(_metadata_files(delivery) or delivery.product_id(_PRODUCT_ID, scene.key))


def _as_the_browser_stores_it(raster: Raster) -> Raster:
    """A reflectance of 1 is the data type's largest value. Dark water can be 0, so only 0 in every band is nodata."""
    outside = Mask("nodata", raster.name, lambda window: np.asarray(~raster.read(window).any(axis=2)))
    masked = replace(raster, masks=(*raster.masks, outside))
    if raster.dtype in (np.uint8, np.uint16):
        return with_scale(masked, Scale(1 / np.iinfo(raster.dtype.name).max))
    cause = Message("{scene} no longer has the data type that the Copernicus Browser gave it.", scene=raster.name)
    return with_scale(masked, cause)


def _stated_scale(delivery: Delivery, files: dict[str, Path]) -> Scale | Message:
    """Follow steps 3 to 6 of this module's list. If they do not settle the offset, return a message that says so."""
    item = delivery.item
    image = next(iter(files.values())).absolute()
    is_from_esa = image.suffix.lower() == ".jp2"
    entries = [value for key, value in item.properties.items() if key.endswith(":boa_offset_applied")]
    is_from_earth_search = bool(entries) and not is_from_esa
    if is_from_earth_search and entries[0]:
        return _scale(delivery, offset=0)

    if not is_from_earth_search:
        in_item = scale_in_item(delivery, files.values())
        metadata_files = _metadata_files(delivery)
        if len(metadata_files) == 1:
            in_metadata = _scale_in_metadata(delivery, metadata_files[0], list(files))
            if in_item is None or np.allclose(in_item.offset, in_metadata.offset):
                return in_metadata
            return Message(
                "{metadata} and {item} state different offsets for {scene}.",
                metadata=File(metadata_files[0].name),
                item=File(item.file_name),
                scene=delivery.name,
            )
        if in_item:
            return in_item

    stated_baseline = item.properties.get("s2:processing_baseline") or item.properties.get("processing:version")
    in_properties = re.match(r"(0\d)\.", str(stated_baseline))
    baseline = in_properties or re.search(r".*_N(0\d)\d\d_", str(image))
    if baseline and int(baseline[1]) < _FIRST_BASELINE_WITH_OFFSET:
        return _scale(delivery, offset=0)
    if baseline and not is_from_earth_search and (in_properties or is_from_esa):
        return _scale(delivery, _OFFSET, source="its processing baseline")
    date = re.match(r"T\d\d[A-Z]{3}_(\d{8})T", image.name)
    if is_from_esa and date and date[1] >= _FIRST_DATE_WITH_OFFSET:
        return _scale(delivery, _OFFSET, source="its date")
    return Message(
        "{scene} is Sentinel-2, and nothing reliable states whether its counts hold the offset of 1,000 that ESA has "
        "added since 2022. Without it, as from Earth Engine and mostly from Earth Search, its scale is 0.0001. With "
        "it, as from ESA and the Planetary Computer, its scale is 0.0001,-0.1.",
        scene=delivery.name,
    )


def _scale(
    delivery: Delivery, offset: Array | float, quantification: float = _QUANTIFICATION, source: str = ""
) -> Scale:
    """Reflectance is (count + ``offset``) / ``quantification``. ``source`` tells the user where an offset is stated."""
    if not np.any(offset):
        return Scale(1 / quantification)
    note = Note(
        "{scene}: by {source}, its counts hold an offset of {offset:,.0f}, which is no part of the reflectance.",
        scene=delivery.name,
        offset=-np.min(offset),
        source=source,
    )
    return Scale(1 / quantification, offset / quantification, notes=(note,))


def _metadata_files(delivery: Delivery) -> list[Path]:
    """Find ESA's metadata, also under the name product-metadata.xml.

    Earth Search's product_metadata.xml is left out, since it tells of an offset that the images may no longer hold.
    """
    return delivery.files_named(r"(.*[-_])?MTD_MSIL(1C|2A)\.xml|product-metadata\.xml")


def _scale_in_metadata(delivery: Delivery, file: Path, bands: Sequence[str]) -> Scale:
    metadata = parse_xml(file, delivery.read_metadata(file))
    quantification = _QUANTIFICATION
    offset_by_band = {}
    with reading(file, "Sentinel-2 metadata"):
        for element in metadata.iter():
            tag = element.tag.rpartition("}")[2]  # without its namespace
            if re.fullmatch("(L2A_)?(BOA_)?QUANTIFICATION_VALUE", tag):
                quantification = float(element.text or "")
            elif tag in ("BOA_ADD_OFFSET", "RADIO_ADD_OFFSET"):
                band = _BANDS_IN_METADATA[int(element.attrib["band_id"])]
                offset_by_band[band] = float(element.text or "")
        if not quantification > 0:
            raise ValueError("its quantification value is not above 0")
        offsets = np.array([offset_by_band[band] if offset_by_band else 0 for band in bands])
    return _scale(delivery, offsets, quantification, source=File(file.name))
