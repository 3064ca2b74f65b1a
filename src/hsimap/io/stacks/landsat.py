"""Reading Landsat products of any collection, which have one GeoTIFF for each band.

Level 2 is read as surface reflectance, and Level 1 by its MTL file. The thermal, panchromatic and cirrus bands are left
out. The files have the USGS's names, such as ``SR_B4``, or those of a STAC catalogue's assets, such as ``red``.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hsimap.core.messages import Message
from hsimap.core.notes import Note
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.sensors import satellites
from hsimap.io.rasters.sensors.satellites import Band, Flags
from hsimap.io.stacks.delivery import Delivery, Scene, SceneKey, ScenePart, split_name
from hsimap.io.stacks.landsat_metadata import Mtl
from hsimap.io.stacks.products import Scale, open_scene, scale_in_item, with_scale

# The id of a scene or a tile, such as LC08_L2SP_193023_20200601_20200824_02, which catalogues shorten in several ways.
# Or that of a scene from before the collections, such as LT51930232010190KIS01.
_PRODUCT_ID = re.compile(
    r"L(?P<sensor>[COTEM])0?(?P<satellite>[1-9])"
    r"((_L(?P<level>[12])\w\w|_\w\w)?_\d{6}(_\d{8}){1,2}(_0(?P<collection>[12]))?|(?P<early>\d{13}[A-Z]{3}\d\d))",
    re.IGNORECASE,
)
_SATELLITE = re.compile(r"landsat[-_ ]?([1-9])", re.IGNORECASE)
# A band or its gap mask, a quality layer, another layer of Level 2, or an angle.
_USGS_PARTS = (
    r"((SR|ST|GM|TOA|BT)_)?B(AND)?\d+(_VCID_\d)?|(S[RT]_)?QA_[A-Z]+|BQA|PIXEL_QA"
    r"|ST_[A-Z]{2,5}|SR_ATMOS_OPACITY|SR_CLOUD_QA|[SV][AZ]A"
)
_ASSET_PARTS = r"coastal|blue|green|red|nir(0[89])?|swir(16?|22?)|lwir\d*"
_ASSET_SYNONYMS = {"NIR": "NIR08", "SWIR1": "SWIR16", "SWIR2": "SWIR22"}
# Surface reflectance, by how its files' names begin. Before Collection 2 it was made on demand, as signed integers.
_LEVEL_2_SCALES = {"SR_B": Scale(2.75e-5, -0.2), "SR_BAND": Scale(1e-4)}
_SIGNED_FILL = -9999


@dataclass(frozen=True)
class _Product:
    """Which Landsat product a scene is. ``collection`` is 0 before the collections. ``level`` is None if unknown."""

    satellite: int
    is_mss: bool = False
    collection: int = 2
    level: int | None = None

    @property
    def bands(self) -> Mapping[int, Band]:
        if self.is_mss:
            return dict(enumerate(satellites.MSS_BANDS, start=4 if self.satellite <= 3 else 1))
        return satellites.OLI_BANDS if self.satellite >= 8 else satellites.TM_BANDS


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Open the delivery as Landsat with its masks. Returns None unless it is known to have two bands of Landsat."""
    mtls = Mtl.all_in(delivery)
    scenes = delivery.scenes(lambda image: _identify(image, mtls))
    scene = delivery.only([scene for scene in scenes if _product_of(scene, delivery, mtls)])
    if scene is None:
        return None
    product = _product_of(scene, delivery, mtls)
    assert product is not None
    prefix, parts = _reflective_parts(scene, product)
    if len(parts) < 2:
        return None

    centres = {part: product.bands[number].centre_nm for number, part in parts.items()}
    quality_layers = _cloud_layer(scene, product) | {f"GM_B{number}": satellites.GAP_MASK for number in parts}
    fill = _SIGNED_FILL if prefix == "SR_BAND" else 0
    raster = open_scene(delivery, scene, "Landsat", centres, quality_layers, nodata, fill)
    raster = replace(raster, independent_bands=True)
    if prefix in _LEVEL_2_SCALES or product.level == 2:
        scale = _LEVEL_2_SCALES.get(prefix, _LEVEL_2_SCALES["SR_B"])
        return with_scale(replace(raster, quantity="reflectance"), scale)

    mtl = _mtl_of(scene.key, mtls)
    if mtl:
        note = Note("{scene} is Level 1, so it is not corrected for the atmosphere.", scene=raster.name)
        return with_scale(raster, mtl.level_1_scale(list(parts))).noting(note)
    in_item = scale_in_item(delivery, [scene.given[part] for part in parts.values()])
    if in_item:
        return with_scale(raster, replace(in_item, quantity=None))  # some catalogues scale Level 1 to radiance
    if product.level is None:
        cause = Message(
            "{scene} is Landsat, but nothing states its level. Level 2 has a gain of 0.0000275 and an offset of -0.2.",
            scene=raster.name,
        )
        return with_scale(raster, cause)
    note = Note(
        "{scene} is Level 1, and lacks the MTL file that turns its counts into reflectance.",
        "To use one model on several scenes, put each scene's MTL beside its bands.",
        scene=raster.name,
    )
    return raster.noting(note)


def _identify(image: Path, mtls: Sequence[Mtl]) -> ScenePart | None:
    for mtl in mtls:
        number = mtl.band_stored_in(image)
        if number:
            return ScenePart(SceneKey(image.parent, mtl.scene_name), f"B{number}")
    found = split_name(image, _USGS_PARTS, _ASSET_PARTS)
    if found is None:
        return None
    part = re.sub(r"^B(AND)?0?(?=\d)", "B", found.part)  # BAND4 and B04 are B4
    return found._replace(part=_ASSET_SYNONYMS.get(part, part))


def _mtl_of(scene: SceneKey, mtls: Sequence[Mtl]) -> Mtl | None:
    """Find the MTL that has the scene's name. Where either of the two has no name, it must be the only MTL."""
    for mtl in mtls:
        if mtl.scene_name and mtl.scene_name.lower() in scene.name.lower():
            return mtl
    if len(mtls) == 1 and "" in (scene.name, mtls[0].scene_name):
        return mtls[0]
    return None


def _product_of(scene: Scene, delivery: Delivery, mtls: Sequence[Mtl]) -> _Product | None:
    """Tell the product by its MTL, its id, its STAC item or its layers. Without those it may be any camera's."""
    mtl = _mtl_of(scene.key, mtls)
    in_mtl = _SATELLITE.fullmatch(mtl.entries.get("SPACECRAFT_ID", "")) if mtl else None
    # The files' own names come first, since a script may have cut the MTL down.
    if mtl and in_mtl and not _PRODUCT_ID.search(scene.key.name):
        collection = {"01": 1, "02": 2}.get(mtl.entries.get("COLLECTION_NUMBER", "").zfill(2), 0)
        return _Product(int(in_mtl[1]), mtl.entries.get("SENSOR_ID") == "MSS", collection, 2 if mtl.is_level_2 else 1)

    item = delivery.item
    in_item = _SATELLITE.search(item.platform)
    if item.platform and "landsat" not in item.platform and not _PRODUCT_ID.search(scene.key.name):
        return None
    product_id = delivery.product_id(_PRODUCT_ID, scene.key)
    if product_id:
        product = _Product(int(product_id["satellite"]), is_mss=product_id["sensor"].upper() == "M")
        if product_id["early"]:
            return replace(product, collection=0, level=1)
        level = int(product_id["level"]) if product_id["level"] else None
        return replace(product, collection=int(product_id["collection"] or 2), level=level)
    if in_item:
        level = {"L1": 1, "L2": 2}.get(str(item.properties.get("landsat:correction"))[:2])
        return _Product(int(in_item[1]), is_mss="mss" in str(item.properties.get("instruments")).lower(), level=level)

    parts = scene.delivered.keys()
    if "QA_PIXEL" not in parts:  # no other provider has a layer of this name
        return None
    if parts & {"SR_B6", "COASTAL"}:  # before Landsat 8, band 6 is thermal
        return _Product(satellite=8)
    is_tm = "ST_B6" in parts or {f"SR_B{number}" for number in satellites.TM_BANDS} <= parts
    return _Product(satellite=5) if is_tm else None


def _reflective_parts(scene: Scene, product: _Product) -> tuple[str, dict[int, str]]:
    """Return how the names of the scene's bands begin, and the name of each by its number. Level 2 is preferred."""
    for prefix in *_LEVEL_2_SCALES, "B", "TOA_B":
        parts = {number: f"{prefix}{number}" for number in product.bands if f"{prefix}{number}" in scene.given}
        if parts:
            return prefix, parts
    assets = {number: band.common_name.upper() for number, band in product.bands.items()}
    return "", {number: part for number, part in assets.items() if part in scene.given}


def _cloud_layer(scene: Scene, product: _Product) -> dict[str, Flags]:
    """Return the name and the flags of the quality layer that the scene has, or else should have."""
    if "PIXEL_QA" in scene.delivered:
        return {"PIXEL_QA": satellites.PIXEL_QA}
    if product.collection == 2 or "QA_PIXEL" in scene.delivered:
        return {"QA_PIXEL": satellites.QA_PIXEL}
    return {"BQA": satellites.BQA if product.collection == 1 else satellites.BQA_BEFORE_COLLECTIONS}
