"""The reader of raw images with an ESRI header (NROWS, NCOLS, LAYOUT).

GDAL reads the pixels. But it ignores padding, and reads the missing part of a short file as zeros, so those are
checked here.
"""

import re
from pathlib import Path

from hsimap.core.errors import InputError
from hsimap.core.messages import File
from hsimap.io.rasters.band_facts import read_facts, with_facts
from hsimap.io.rasters.envi import data_of
from hsimap.io.rasters.envi_header import MAX_MB
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.rasters.raster import Raster
from hsimap.io.text_files import read_text

_WHOLE_NUMBER_ENTRY = re.compile(r"^[ \t]*(\w+)[ \t]+([0-9]{1,15})\s", re.MULTILINE)
# Some cameras add their band centres, one to a line, below the word WAVELENGTHS.
_WAVELENGTHS = re.compile(r"^WAVELENGTHS\s([\d.\s]+)", re.MULTILINE)


def open_esri(header: Path, data: Path | None = None) -> Raster:
    """Open an image by its header, finding the data file unless it is given."""
    text = read_text(header, MAX_MB).upper()
    if not re.search(r"^[ \t]*NROWS\s", text, re.MULTILINE):
        raise InputError(
            "{header} is no ENVI header: it does not begin with 'ENVI'. Give the image file itself.", header=header
        )
    try:
        data = data or data_of(header)
    except InputError as error:
        raise InputError("{error} It is an ESRI header, not an ENVI one.", error=error) from None
    raster = open_gdal(data)
    if wavelengths := _WAVELENGTHS.search(text):
        raster = with_facts(raster, read_facts(header, {"wavelength": wavelengths[1]}, raster.bands))
    size = data.stat().st_size
    expected = _expected_bytes(header, text, raster)
    if size != expected:
        raise InputError(
            "{file} has {size:,} bytes where its header describes {expected:,}. Copy it again, or correct {header}.",
            file=data,
            size=size,
            expected=expected,
            header=File(header.name),
        )
    return raster


def _expected_bytes(header: Path, text: str, raster: Raster) -> int:
    """Return the size of the data file that a header's ``text`` describes, and refuse a padded image."""
    entries = {key: int(value) for key, value in _WHOLE_NUMBER_ENTRY.findall(text + "\n")}
    bits = entries.get("NBITS", 8)
    band_row_bytes = raster.grid.columns * bits // 8
    row_bytes = band_row_bytes * raster.bands
    if bits < 8:  # then each row is filled up to whole bytes
        row_bytes = max(row_bytes, entries.get("TOTALROWBYTES", 0))
    else:
        without_padding = {
            "BANDROWBYTES": row_bytes if "BIP" in text else band_row_bytes,
            "TOTALROWBYTES": row_bytes,
            "BANDGAPBYTES": 0,
        }
        for key, unpadded_bytes in without_padding.items():
            if entries.get(key, 0) > unpadded_bytes:
                raise InputError(
                    "{header} pads the image by {key}, which GDAL would misread. Export it as GeoTIFF.",
                    header=header,
                    key=key,
                )
    return entries.get("SKIPBYTES", 0) + raster.grid.rows * row_bytes
