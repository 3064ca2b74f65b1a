"""Reading EO-1 Hyperion L1T and L1Gst products, which are 242 GeoTIFFs of radiance, one for each band."""

import re
from dataclasses import replace

import numpy as np

from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.wavelengths import within
from hsimap.io.stacks.delivery import Delivery
from hsimap.io.stacks.products import Scale, open_scene, with_scale

# The files are named like EO1H1930232016128110KF_B008_L1T. The bands run from B001 to B242.
_PRODUCT_ID = re.compile(r"EO1H\d{6}", re.IGNORECASE)
_PARTS = r"B(00[1-9]|0[1-9]\d|1\d\d|2[0-3]\d|24[0-2])"
_LAST_VNIR_BAND = 70  # the others are from the SWIR detector
# The files hold no wavelengths. Each detector's are evenly spaced, to within 0.1 nm of the USGS's table.
_CENTRES_NM = np.concatenate([np.linspace(355.59, 1057.68, 70), np.linspace(851.92, 2577.08, 172)]).round(2)
_CALIBRATED_BANDS = ((8, 57), (77, 224))  # the first and the last of each detector
# The counts are radiance in W/(m² sr µm) times these.
_VNIR_FACTOR = 40
_SWIR_FACTOR = 80


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Open the delivery as Hyperion radiance, with the uncalibrated bands marked. Returns None if it is no Hyperion."""
    scene = delivery.scene_with_id(_PRODUCT_ID, _PARTS)
    if scene is None:
        return None
    parts = sorted(scene.given)
    numbers = np.array([int(part.removeprefix("B")) for part in parts])
    centres = dict(zip(parts, _CENTRES_NM[numbers - 1], strict=True))
    raster = open_scene(delivery, scene, "Hyperion", centres, {}, nodata)
    raster = replace(raster, unused={"not calibrated": ~within(numbers, _CALIBRATED_BANDS), **raster.unused})
    if raster.dtype.kind == "f":  # the USGS delivers integers, so someone has converted these
        return raster
    gain = 1 / np.where(numbers <= _LAST_VNIR_BAND, _VNIR_FACTOR, _SWIR_FACTOR)
    return with_scale(raster, Scale(gain, quantity="radiance"))
