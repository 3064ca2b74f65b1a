"""Raw images with an ESRI header (NROWS, NCOLS, LAYOUT). GDAL reads the pixels."""

import re
from pathlib import Path

from hsimap.core.errors import InputError
from hsimap.io.envi import data_of
from hsimap.io.envi_header import MAX_MB
from hsimap.io.gdal import open_gdal
from hsimap.io.raster import Raster
from hsimap.io.text_files import read_text
from hsimap.io.wavelengths import band_list, in_nanometres


def open_esri(header: Path, data: Path | None = None) -> Raster:
    """Some cameras add their band centres, one to a line, below the word WAVELENGTHS."""
    text = read_text(header, MAX_MB).upper()
    if not re.search(r"^[ \t]*NROWS\s", text, re.MULTILINE):
        raise InputError(f"{header} is no ENVI header: it does not begin with 'ENVI'. Give the image file itself.")
    try:
        data = data or data_of(header)
    except InputError as error:
        raise InputError(f"{error} It is an ESRI header, not an ENVI one.") from None
    listed = re.search(r"^WAVELENGTHS\s([\d.\s]+)", text, re.MULTILINE)
    centres = band_list(listed[1], len(listed[1].split())) if listed else None
    return open_gdal(data, in_nanometres(centres) if centres is not None and len(centres) else None)
