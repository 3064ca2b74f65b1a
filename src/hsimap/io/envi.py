"""ENVI images, through a memory map.

GDAL is not used for the pixels: it reads the missing part of a truncated file as zeros, ignores
bad-band lists and scale factors, and is several times slower.
"""

import math
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, listing, reading
from hsimap.core.grid import Grid
from hsimap.io.envi_header import is_envi_header, read_header
from hsimap.io.gdal import open_gdal
from hsimap.io.raster import Raster, array_raster, band_list, in_nanometres

_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
# The order in which the file holds lines (0), samples (1) and bands (2).
_INTERLEAVES = {"bsq": (2, 0, 1), "bil": (0, 2, 1), "bip": (0, 1, 2)}
_ENDINGS = ("", ".img", ".dat", ".raw", ".bin", ".hyspex", ".bsq", ".bil", ".bip", ".pix", ".envi")
_GEOREFERENCE = ("map info", "projection info", "coordinate system string")


def header_of(data: Path) -> Path | None:
    """The ENVI header of ``x.dat``: ``x.dat.hdr`` or else ``x.hdr``, in any case."""
    beside = {path.name.lower(): path for path in data.parent.iterdir()}
    found = (beside.get(f"{name}.hdr".lower()) for name in (data.name, data.stem))
    return next((path for path in found if path and is_envi_header(path)), None)


def open_envi(header: Path, data: Path | None = None) -> Raster:
    """Open an image by its header, finding the data file unless it is given."""
    name, entries = str(data or header), read_header(header)

    def number(key: str, default: float | None = None) -> float:
        if key not in entries and default is None:
            raise InputError(f"{header} has no '{key}' entry, which an ENVI header needs.")
        try:
            return float(entries.get(key, str(default)))
        except ValueError:
            raise InputError(f"{header} gives '{key} = {entries[key]}', which is not a number.") from None

    def count(key: str, least: int, default: int | None = None) -> int:
        value = number(key, default)
        if not value.is_integer() or value < least:
            raise InputError(f"{header} gives '{key} = {entries[key]}'. It must be a whole number from {least}.")
        return int(value)

    def per_band(key: str, default: float) -> Array:
        values = band_list(entries.get(key), bands)
        if key in entries and values is None:
            raise InputError(f"In {header}, '{key}' is not one number for each of the {bands} bands. Correct it.")
        return np.full(bands, default) if values is None else values

    kind = entries.get("file type", "ENVI")
    if "library" in kind.lower():
        raise InputError(f"{name} is a spectral library, not an image. Give the image that is to be mapped.")
    if not kind.lower().startswith(("envi", "other")) or count("file compression", 0, 0):
        raise InputError(f"{header} describes a compressed or foreign file ({kind}). Give that image file itself.")
    shape = count("lines", 1), count("samples", 1), count("bands", 1)
    code, order, interleave = count("data type", 1), count("byte order", 0, 0), entries.get("interleave", "").lower()
    if code not in _TYPES:
        raise InputError(f"{header} gives data type {code}. Only the real types can be used: {listing(_TYPES)}.")
    if interleave not in _INTERLEAVES or order > 1:
        raise InputError(f"{header} needs an interleave of bsq, bil or bip, and a byte order of 0 or 1.")
    dtype = np.dtype(_TYPES[code]).newbyteorder(">" if order else "<")
    skip, axes, bands = count("header offset", 0, 0), _INTERLEAVES[interleave], shape[2]
    expected = skip + math.prod(shape) * dtype.itemsize
    data = data or _data_of(header, expected)
    size = data.stat().st_size
    if size < expected:
        raise InputError(
            f"{data} is shorter than its header says: {size:,} bytes, where {shape[0]} lines × {shape[1]} samples "
            f"× {bands} bands of {dtype.name} need {expected:,}. Copy or download it again, or correct {header.name}."
        )
    extra, slabs = size - expected, [(expected - skip) // shape[axis] for axis in axes]
    # Whole extra lines or bands at the end do no harm. Extra along an inner axis would shear the image.
    harmless = extra % slabs[0] == 0 and extra < expected - skip
    if not harmless and any(extra % slab == 0 for slab in slabs[1:]):
        raise InputError(
            f"{data} has {size:,} bytes where its header describes {expected:,}, as if the data type, samples, "
            f"lines or bands were wrong. Correct {header.name}."
        )
    stored = np.asarray(np.memmap(data, dtype, "r", skip, tuple(shape[axis] for axis in axes)))
    factor = number("reflectance scale factor", 1) or 1
    notes = [f"{data} has {extra:,} bytes more than its header describes. They were ignored."] if extra else []
    return replace(
        array_raster(name, stored.transpose(np.argsort(axes))),
        grid=_grid(header, entries, *shape[:2]),
        nodata=number("data ignore value") if "data ignore value" in entries else None,
        good=per_band("bbl", 1) != 0,
        wavelengths_nm=in_nanometres(band_list(entries.get("wavelength"), bands), entries.get("wavelength units", "")),
        gain=per_band("data gain values", 1) / factor,
        offset=per_band("data offset values", 0) / factor,
        notes=tuple(notes),
    )


def _data_of(header: Path, expected: int) -> Path:
    """A file of the same name with a usual ending or, failing that, with the right size."""
    stem = header.stem.lower()
    beside = [
        path
        for path in sorted(header.parent.iterdir())
        if stem in (path.name.lower(), path.stem.lower()) and path.is_file() and path.name != header.name
    ]
    usual = [path for path in beside if path.name.lower()[len(stem) :] in _ENDINGS]
    own = [path for path in usual if header_of(path) == header]
    found = own or usual or [path for path in beside if path.stat().st_size == expected]
    if len(found) > 1:
        raise InputError(f"{header} fits several data files: {listing(found)}. Give the one that you mean.")
    if not found:
        raise InputError(f"{header} has no data file beside it. Put {header.stem}.img there, or give the data file.")
    return found[0]


def _grid(header: Path, entries: dict[str, str], rows: int, columns: int) -> Grid:
    """Let GDAL interpret the georeference: labels are drawn over its view of the image, in QGIS."""
    if "map info" not in entries:
        return Grid(rows, columns)
    numbers = band_list(" ".join(entries["map info"].split(",")[1:7]), 6)
    if numbers is None or not numbers[4:].all():  # GDAL would read a faulty number as 0
        raise InputError(f"In {header}, 'map info' needs a projection and six numbers, ending with the pixel size.")
    lines = ["ENVI", "samples = 2", "lines = 1", "bands = 1", "data type = 1", "interleave = bsq"]
    lines += [f"{key} = {{{entries[key]}}}" for key in _GEOREFERENCE if key in entries]
    with TemporaryDirectory() as folder, reading(header, "a georeferenced ENVI header"):
        Path(folder, "image.hdr").write_text("\n".join(lines) + "\n", encoding="utf-8")
        Path(folder, "image").write_bytes(bytes(2))
        grid = open_gdal(Path(folder, "image")).grid
    return replace(grid, rows=rows, columns=columns)
