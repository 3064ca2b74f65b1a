"""Reading EO-1 Hyperion L1T and L1Gst products, which are 242 GeoTIFFs of radiance, one for each band."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.wavelengths import within
from hsimap.io.stacks.band_files import is_scaled, notes_on_unused_images, open_product_bands
from hsimap.io.stacks.delivery import Delivery, ScenePart

# Such as EO1H1930232016128110KF_B008_L1T. The bands run from B001 to B242.
_FILE_NAME = re.compile(
    r"(?P<before>.*EO1H\w+?)_(?P<band>B(?:00[1-9]|0[1-9]\d|1\d\d|2[0-3]\d|24[0-2]))(?P<after>|[^a-z0-9].*)",
    re.IGNORECASE,
)
_LAST_VNIR_BAND = 70  # the others are from the SWIR detector
# The files hold no wavelengths. Each detector's are evenly spaced, to within 0.1 nm of the USGS's table.
_CENTRES_NM = np.concatenate([np.linspace(355.59, 1057.68, 70), np.linspace(851.92, 2577.08, 172)]).round(2)
_CALIBRATED_BANDS = ((8, 57), (77, 224))  # the first and the last of each detector
# The counts are radiance in W/(m² sr µm) times these.
_VNIR_FACTOR = 40
_SWIR_FACTOR = 80


def open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Open the delivery as Hyperion radiance, with the uncalibrated bands marked. Returns None if it is no Hyperion."""
    scene = delivery.scene(_identify)
    if scene is None:
        return None
    files = {band: images[0] for band, images in sorted(scene.given.items())}
    numbers = np.array([int(band.removeprefix("B")) for band in files])
    raster = open_product_bands(delivery, "Hyperion", files, _CENTRES_NM[numbers - 1].tolist(), nodata)
    raster = replace(raster, unused={"not calibrated": ~within(numbers, _CALIBRATED_BANDS), **raster.unused})
    if raster.dtype.kind != "f" and not is_scaled(raster):
        gain = 1 / np.where(numbers <= _LAST_VNIR_BAND, _VNIR_FACTOR, _SWIR_FACTOR)
        raster = replace(raster, gain=gain, quantity="radiance")
    return raster.noting(*notes_on_unused_images(delivery, files.values()))


def _identify(image: Path) -> ScenePart | None:
    match = _FILE_NAME.fullmatch(image.stem)
    if not match:
        return None
    scene_name = match["before"] + match["after"]
    return ScenePart(str(image.parent / scene_name), match["band"].upper())
