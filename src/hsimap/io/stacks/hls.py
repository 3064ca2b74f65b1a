"""Reading NASA's Harmonized Landsat and Sentinel-2 (HLS 2.0): the products L30 and S30, as surface reflectance.

Each is read with the bands of its own satellite, without heat and angles. The file Fmask gives the masks.
"""

import re
from dataclasses import replace

from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.sensors.satellites import FMASK, OLI_BANDS, SENTINEL2_BANDS
from hsimap.io.stacks.delivery import Delivery
from hsimap.io.stacks.products import Scale, open_scene, with_scale

# As in HLS.L30.T33SVV.2023150T094512.v2.0, or in HLSL30.020 from AppEEARS.
_PRODUCT_ID = re.compile(r"(?<![A-Z])HLS\.?(?P<product>[LS]30)\.(T\d\d[A-Z]{3}\.|020)")
_PARTS = r"B[01]\d|B8A|Fmask|[SV][AZ]A"
_BANDS = {"L30": {f"B0{number}": band for number, band in OLI_BANDS.items()}, "S30": SENTINEL2_BANDS}
_FILL = -9999
_SCALE = Scale(1e-4)


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Open the delivery as HLS reflectance with its masks. Returns None if it lacks two bands of HLS."""
    scene = delivery.scene_with_id(_PRODUCT_ID, _PARTS)
    if scene is None:
        return None
    product_id = delivery.product_id(_PRODUCT_ID, scene.key)
    assert product_id is not None
    product = product_id["product"]
    centres = {part: band.centre_nm for part, band in _BANDS[product].items() if part in scene.given}
    if len(centres) < 2:
        return None
    raster = open_scene(delivery, scene, f"HLS {product}", centres, {"FMASK": FMASK}, nodata, _FILL)
    return with_scale(replace(raster, quantity="reflectance", independent_bands=True), _SCALE)
