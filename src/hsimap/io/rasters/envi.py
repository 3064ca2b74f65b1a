"""ENVI images, through a memory map.

GDAL is not used for the pixels: it reads the missing part of a truncated file as zeros, ignores
bad-band lists and scale factors, and is several times slower.
"""

import gzip
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir

import numpy as np
import rasterio

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError, reading
from hsimap.core.grid import Grid
from hsimap.core.messages import File, counted, listing
from hsimap.core.notes import caution
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.rasters.axes import INTERLEAVES
from hsimap.io.rasters.band_facts import GOOD_BAND_KEYS, WAVELENGTH_KEYS, described
from hsimap.io.rasters.envi_header import Header, header_of, without_gz
from hsimap.io.rasters.gdal import grid_of, open_gdal
from hsimap.io.rasters.gdal_tags import aux_facts
from hsimap.io.rasters.raster import Raster, array_raster, control_points_note
from hsimap.io.rasters.unpacking import has_room
from hsimap.io.rasters.wavelengths import band_list

#: These describe themselves, so an ENVI header of the same name is not about their bytes.
SELF_DESCRIBING = (".tif", ".tiff", ".geotiff", ".jp2", ".jpeg2000", ".png", ".vrt")
RAW_ENDINGS = ("", ".img", ".dat", ".raw", ".bin", ".hyspex", ".bsq", ".bil", ".bip", ".pix", ".envi")
_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
# These hold for a copy of an image too, whatever its values have been scaled to.
_SPECTRAL_KEYS = (*WAVELENGTH_KEYS, *GOOD_BAND_KEYS, "wavelength units", "band names", "bands")
_GEOREFERENCE = ("map info", "projection info", "coordinate system string")
_GZIP, _UNPACKED_AT_ONCE = b"\x1f\x8b\x08", 2**24
# UTM's latitude bands. S lies from 32° to 40° north, but some write it for South, as a northing far beyond shows.
_HALVES = (
    {"north": "North", "south": "South"} | dict.fromkeys("cdefghjklm", "South") | dict.fromkeys("npqrstuvwx", "North")
)
_NORTHINGS_OF_S, _SURELY_SOUTH = (3_500_000, 4_500_000), 6_000_000


def open_envi(header: Header, data: Path | None = None) -> Raster:
    """Open an image by its header, finding the data file unless it is given."""
    kind = header.entries.get("file type", "ENVI")
    if "library" in kind.lower():
        raise InputError(f"{data or header.path} is a spectral library, not an image. Give the image to be mapped.")
    if "read procedures" in header.entries:
        raise InputError(
            f"{header.path} names 'read procedures', which only ENVI can run. Export the image from there."
        )
    data = data or data_of(header.path, _length(header))
    if data.suffix.lower() in SELF_DESCRIBING or not kind.lower().startswith(("envi", "other")):
        if not kind.lower().startswith(("envi", "other", "tiff")) and data.suffix.lower() not in SELF_DESCRIBING:
            return open_gdal(data, foreign=f"its header gives the file type {kind[:40]}")
        return open_described(data, header)
    raster = _open_raw(header, data)
    return replace(described(raster, header.band_facts(), *aux_facts(data, raster.bands)), styles=header.styles())


def open_described(image: Path, header: Header) -> Raster:
    """A GeoTIFF or the like, with the ENVI header that lies beside it."""
    raster = open_gdal(image)
    if header.entries.get("bands") != str(raster.bands):
        return raster
    # The header may be that of a raw file from which this one was made, and its values on another scale.
    of_a_raw_file = any(path != image for path in _named_alike(header.path, RAW_ENDINGS))
    same_type = np.dtype(_TYPES.get(header.count("data type", 0, 0), raster.dtype)) == raster.dtype
    if of_a_raw_file or not same_type:
        header = replace(header, entries={key: text for key, text in header.entries.items() if key in _SPECTRAL_KEYS})
    raster = open_gdal(image, [header.band_facts()])
    same_size = [header.entries.get(key) for key in ("lines", "samples")] == list(map(str, raster.grid.shape))
    if raster.grid.transform is None and same_size:
        raster = _placed(raster, header)
    return replace(raster, styles=raster.styles or header.styles())


def _dtype(header: Header) -> np.dtype[np.generic]:
    code, order = header.count("data type", 1), header.count("byte order", 0, 0)
    if code not in _TYPES:
        raise InputError(f"{header.path} gives data type {code}. Only the real types can be used: {listing(_TYPES)}.")
    if order > 1:
        raise InputError(f"{header.path} gives byte order {order}. It must be 0 or 1.")
    return np.dtype(_TYPES[code]).newbyteorder(">" if order else "<")


def _length(header: Header) -> int:
    padding = header.shape[0] * sum(header.frame_offsets("major"))
    return header.count("header offset", 0, 0) + math.prod(header.shape) * _dtype(header).itemsize + padding


def _open_raw(header: Header, data: Path) -> Raster:
    shape, dtype, skip = header.shape, _dtype(header), header.count("header offset", 0, 0)
    order = INTERLEAVES.get(header.entries.get("interleave", "bsq" if shape[2] == 1 else "").lower())
    if order is None:
        raise InputError(f"{header.path} needs an interleave of bsq, bil or bip.")
    before, after = header.frame_offsets("major")
    # A major frame is a line with all its bands. Of the other frames, ENVI and GDAL do not take the same view.
    if any(header.frame_offsets("minor")) or (before + after and order[0] != 0):
        key = "minor frame offsets" if any(header.frame_offsets("minor")) else "major frame offsets"
        raise InputError(
            f"{header.path} gives '{key}'. Only the major frame offsets of a BIL or BIP file can be read. "
            "Save the image from ENVI without them."
        )
    content = _bytes_of(header, data)
    size, expected = len(content), _length(header)
    if size < expected:
        raise InputError(
            f"{data} is shorter than its header says: {size:,} bytes, where {shape[0]} lines × {shape[1]} samples × "
            f"{shape[2]} bands of {dtype.name} need {expected:,}. Copy it again, or correct {header.path.name}."
        )
    extra, slabs = size - expected, [(expected - skip) // shape[axis] for axis in order]
    # Whole extra lines or bands at the end do no harm. Extra along an inner axis would shear the image.
    harmless = extra % slabs[0] == 0 and extra < expected - skip
    if not harmless and any(extra % slab == 0 for slab in slabs[1:]):
        raise InputError(
            f"{data} has {size:,} bytes where its header describes {expected:,}, as if the data type, samples, "
            f"lines or bands were wrong. Correct {header.path.name}."
        )
    sizes = [shape[axis] for axis in order]
    frames = content[skip:expected].reshape(sizes[0], slabs[0])
    stored = frames[:, before : slabs[0] - after].view(dtype).reshape(sizes)
    notes = (
        [f"{data} has {counted(extra, 'byte')} more than its header describes. The excess was ignored."]
        if extra
        else []
    )
    if "byte order" not in header.entries and dtype.itemsize > 1:
        notes.append(f"{header.path} gives no byte order, so little-endian is assumed.")
    return _placed(array_raster(File(data), stored, "ENVI", order).noting(*notes), header)


def _bytes_of(header: Header, data: Path) -> Array:
    """A gzipped file is unpacked into a temporary one. Whoever unpacks it by hand seldom corrects the header."""
    with data.open("rb") as file:
        start = file.read(len(_GZIP))
    if not start:
        return np.empty(0, np.uint8)
    expected = _length(header)
    said_to_be_packed = header.count("file compression", 0, 0) or data.suffix.lower() == ".gz"
    if start != _GZIP or not said_to_be_packed:
        if said_to_be_packed and data.stat().st_size < expected:
            raise InputError(f"{data} is shorter than its header says, and is not compressed with gzip. Copy it again.")
        return np.asarray(np.memmap(data, np.uint8, "r"))
    if not has_room(expected):
        raise OutputError(
            f"{data} unpacks to {expected:,} bytes by its header, which needs twice that free in {gettempdir()}. "
            "Set TMPDIR to a roomier folder, or unpack it with gunzip."
        )
    with gzip.open(data) as packed, TemporaryFile() as unpacked:
        while part := packed.read(_UNPACKED_AT_ONCE):
            unpacked.write(part)
            if unpacked.tell() > 2 * expected:
                raise InputError(f"{data} unpacks to over twice what its header describes. Correct {header.path.name}.")
        unpacked.flush()
        return np.asarray(np.memmap(unpacked, np.uint8, "r"))


def _placed(raster: Raster, header: Header) -> Raster:
    grid, notes = envi_grid(header.path, header.entries, *raster.grid.shape), []
    stated = str([header.entries.get(key) for key in _GEOREFERENCE])
    if grid.transform is None and header.entries.keys() & {"geo points", "rpc info"}:
        notes.append(control_points_note(raster.name))
    if grid.transform and grid.crs and re.search(r"[\d,] ?s ?(,|$)", header.entries["map info"], re.IGNORECASE):
        notes += _band_s_notes(header.path, grid.transform.f)
    if grid.crs and "NAD27" in grid.crs.wkt and not re.search(r"nad.?27|1927", stated, re.IGNORECASE):
        notes.append(
            caution(
                f"{header.path} names no datum that GDAL knows, so NAD27 is assumed, as in QGIS. GPS points may be 200 "
                "m off: add the datum, such as WGS-84, to 'map info'."
            )
        )
    return replace(raster, grid=grid).noting(*notes)


def _band_s_notes(header: Path, northing: float) -> list[str]:
    if _NORTHINGS_OF_S[0] < northing < _NORTHINGS_OF_S[1]:
        return [f"{header}: the S after the UTM zone is taken for the latitude band, which lies north of the equator."]
    half = "south" if northing > _SURELY_SOUTH else "north"
    finding = f"In {header}, the northing does not fit UTM's latitude band S. The image is placed in the {half}."
    return [caution(finding, "Write North or South in its 'map info'.")]


def _named_alike(header: Path, endings: tuple[str, ...] | None = None) -> list[Path]:
    stem = header.stem.lower()
    return [
        path
        for path in sorted(header.parent.iterdir())
        if stem in (path.name.lower(), path.stem.lower(), without_gz(path).stem.lower())
        if path.is_file() and path.name != header.name
        if endings is None or without_gz(path).name.lower()[len(stem) :] in endings
    ]


def data_of(header: Path, length: int | None = None) -> Path:
    """A file of the same name with a usual ending or, failing that, with the right length, or an image."""
    usual = _named_alike(header, RAW_ENDINGS)
    found = (
        [path for path in usual if header_of(path) == header]
        or usual
        or [path for path in _named_alike(header) if path.stat().st_size == length]
        or _named_alike(header, SELF_DESCRIBING[:5])
    )
    found = [path for path in found if path == without_gz(path) or without_gz(path) not in found]
    if len(found) > 1:
        raise InputError(
            f"{header} fits several data files: {listing(path.name for path in found)}. Give the one that you mean."
        )
    if not found:
        raise InputError(
            f"{header} is only a header: it has no data file beside it. Put {header.stem}.img there, "
            "or give the data file."
        )
    return found[0]


def _as_gdal_reads_it(name: object, entries: Mapping[str, str], northing: float) -> str:
    """Resonon's software gives UTM's latitude band for the hemisphere, and leaves out the equals signs."""
    info = re.sub(r"\b(units|rotation)\s+(?=[^\s=])", r"\1=", entries["map info"], flags=re.IGNORECASE)
    words = [word.strip() for word in info.split(",")]
    if words[0].lower() != "utm":
        return info
    place = re.match(r"0?([1-9]|[1-5]\d|60)(?:\.\d*)? ?,?([a-z]+)(?:,|$)(.*)", ",".join(words[7:]), re.IGNORECASE)
    if place and (half := _HALVES.get(place[2].lower())):
        half = "South" if place[2].lower() == "s" and northing > _SURELY_SOUTH else half
        return ", ".join([*words[:7], place[1], half, *filter(None, place[3].split(","))])
    if "coordinate system string" in entries:
        return info
    raise InputError(
        f"In {name}, 'map info' needs a UTM zone from 1 to 60, then North or South or a latitude band. Correct it."
    )


def envi_grid(name: object, entries: Mapping[str, str], rows: int, columns: int) -> Grid:
    """Let GDAL interpret the georeference: labels are drawn over its view of the image, in QGIS."""
    if "map info" not in entries:
        return Grid(rows, columns)
    numbers = band_list(" ".join(entries["map info"].split(",")[1:7]), 6)
    if numbers is None or not numbers[4:].all():  # GDAL would read a faulty number as 0
        raise InputError(f"In {name}, 'map info' needs a projection and six numbers, ending with the pixel size.")
    entries = {**entries, "map info": _as_gdal_reads_it(name, entries, northing=numbers[3])}
    lines = ["ENVI", "samples = 2", "lines = 1", "bands = 1", "data type = 1", "interleave = bsq"]
    lines += [f"{key} = {{{entries[key]}}}" for key in _GEOREFERENCE if key in entries]
    with TemporaryDirectory() as folder, reading(name, "a georeferenced image"):
        Path(folder, "image.hdr").write_text("\n".join(lines) + "\n", encoding="utf-8")
        Path(folder, "image").write_bytes(bytes(2))
        with quiet_gdal(), rasterio.open(Path(folder, "image")) as dataset:
            return replace(grid_of(dataset), rows=rows, columns=columns)
