"""The reader of raw images with an ESRI header (NROWS, NCOLS, LAYOUT).

GDAL reads the pixels. But it ignores padding, and reads the missing part of a short file as zeros, so those are
checked here.
"""

import re
from collections.abc import Sequence
from pathlib import Path

from hsimap.core.errors import InputError
from hsimap.core.messages import File
from hsimap.io.rasters.band_facts import BandFacts, read_facts, with_agreeing_facts
from hsimap.io.rasters.envi_header import MAX_MB, Header
from hsimap.io.rasters.gdal import open_gdal
from hsimap.io.rasters.raster import Raster
from hsimap.io.text_files import read_text

_WHOLE_NUMBER_ENTRY = re.compile(r"^[ \t]*(\w+)[ \t]+([0-9]{1,15})\s", re.MULTILINE)
# Some cameras add their band centres, one to a line, below the word WAVELENGTHS.
_WAVELENGTHS = re.compile(r"^WAVELENGTHS\s([\d.\s]+)", re.MULTILINE)


def is_esri_header(path: Path) -> bool:
    return path.is_file() and bool(re.search(r"^[ \t]*NROWS\s", read_text(path, MAX_MB), re.MULTILINE | re.IGNORECASE))


def esri_header_of(data: Path) -> Path | None:
    return next(filter(is_esri_header, (data.with_suffix(".hdr"), data.with_suffix(".HDR"))), None)


def open_esri(header: Path, data: Path, header_facts: Sequence[BandFacts]) -> Raster:
    """Open an image by its ESRI header. ``header_facts`` are those of an ENVI header, if it has one too."""
    text = read_text(header, MAX_MB).upper()
    raster = open_gdal(data, header_facts, driver="EHdr")
    entries = Header.read(header).entries  # some programs append ENVI's entries
    wavelengths = _WAVELENGTHS.search(text)
    if wavelengths:
        entries["wavelength"] = wavelengths[1]
    raster = with_agreeing_facts(raster, read_facts(header, entries, raster.bands))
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
