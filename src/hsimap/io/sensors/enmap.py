"""EnMAP L2A: the image holds the grid, the XML its bands and scale, and one-band rasters its clouds."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.errors import InputError, reading
from hsimap.io.masks import raster_mask
from hsimap.io.raster import Raster
from hsimap.io.sensors.dlr import FILL, Opener, Product
from hsimap.io.text_files import read_xml
from hsimap.io.wavelengths import in_nanometres

_MASKS = {"CLOUD": "cloud", "CLOUDSHADOW": "cloud shadow", "CIRRUS": "cirrus", "HAZE": "haze"}
_FIELDS = ("wavelengthCenterOfBand", "GainOfBand", "OffsetOfBand")
_EMPTY_MEAN = -1_000_000


def open_product(product: Product, open_file: Opener) -> Raster:
    raster = open_file(product.image)
    files = {reason: path for part, reason in _MASKS.items() if (path := product.part(f"QL_QUALITY_{part}"))}
    raster = replace(
        raster,
        format="EnMAP",
        nodata=FILL if raster.nodata is None and raster.dtype.name == "int16" else raster.nodata,
        masks=tuple(raster_mask(reason, path.name, open_file(path), raster.grid) for reason, path in files.items()),
    )
    if missing := [reason for reason in ("cloud", "cloud shadow") if reason not in files]:
        raster = raster.noting(
            f"{raster.name} has no quality file beside it for {' or '.join(missing)}, so that is not masked."
        )
    if (metadata := product.part("METADATA", "xml")) is None:
        return raster.noting(f"{raster.name} has no METADATA.XML beside it, which holds the wavelengths and the scale.")
    return _described(raster, metadata)


def _described(raster: Raster, metadata: Path) -> Raster:
    root = read_xml(metadata)
    with reading(metadata, "EnMAP metadata"):
        bands = sorted(
            root.iterfind("specific/bandCharacterisation/bandID"), key=lambda band: int(band.attrib["number"])
        )
        if not bands:
            raise InputError(f"{metadata} describes no band. Give the product as it was delivered.")
        centres, gain, offset = (np.array([float(band.findtext(name, "")) for band in bands]) for name in _FIELDS)
        statistics = root.iterfind("product/bandStatistics/bandID")
        empty = [int(band.attrib["number"]) for band in statistics if float(band.findtext("mean") or 0) == _EMPTY_MEAN]
    unused = {**raster.unused, "listed as empty": np.isin(np.arange(len(bands)) + 1, empty)}
    return replace(raster, wavelengths_nm=in_nanometres(centres), gain=gain, offset=offset, unused=unused)
