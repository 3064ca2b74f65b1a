"""The reader of ENVI images: raw values, which are mapped into memory, with a text header beside them.

GDAL is not used for the pixels: it reads the missing part of a truncated file as zeros, ignores
bad-band lists and scale factors, and is several times slower. It does interpret the georeference.
"""

import gzip
import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, gettempdir

import numpy as np
import rasterio

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError, reading
from hsimap.core.grid import Grid
from hsimap.core.messages import File, Message, counted, listing
from hsimap.core.notes import Note, caution
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.rasters.axes import INTERLEAVES, ROWS, Order
from hsimap.io.rasters.band_facts import BandFacts, read_facts, with_agreeing_facts
from hsimap.io.rasters.envi_header import Header, header_of, without_gz
from hsimap.io.rasters.gdal import grid_of
from hsimap.io.rasters.gdal_tags import aux_facts
from hsimap.io.rasters.raster import Raster, array_raster, control_points_note
from hsimap.io.rasters.unpacking import has_room
from hsimap.io.rasters.wavelengths import band_list

_TIFF_AND_JPEG_2000 = (".tif", ".tiff", ".geotiff", ".gtiff", ".jp2", ".j2k", ".jpeg2000")
#: These formats describe themselves, so an ENVI header of the same name is not about their bytes.
SELF_DESCRIBING = (*_TIFF_AND_JPEG_2000, ".png", ".vrt")
_CONTAINER_ENDINGS = (".h5", ".he5", ".hdf5", ".nc", ".nc4", ".mat", ".npy", ".ntf", ".nitf", ".kea", ".lan")
_PICTURE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp")
# How TIFF, BigTIFF, JPEG 2000, ERDAS Imagine and PCIDSK files begin. They may have the ending of a raw file.
_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"\0\0\0\x0cjP  ", b"EHFA_HEADER_TAG", b"PCIDSK  ")
RAW_ENDINGS = ("", ".img", ".dat", ".raw", ".bin", ".hyspex", ".bsq", ".bil", ".bip", ".pix", ".envi", ".flt")
# NumPy's type for each of ENVI's codes.
_DATA_TYPES = {1: "u1", 2: "i2", 3: "i4", 4: "f4", 5: "f8", 12: "u2", 13: "u4", 14: "i8", 15: "u8"}
_GEOREFERENCE_KEYS = ("map info", "projection info", "coordinate system string")
_GZIP_SIGNATURE = b"\x1f\x8b\x08"
_BYTES_UNPACKED_AT_ONCE = 2**24

# The hemisphere that each word or latitude band after a UTM zone stands for.
_HEMISPHERES = {
    "north": "North",
    "south": "South",
    **dict.fromkeys("cdefghjklm", "South"),
    **dict.fromkeys("npqrstuvwx", "North"),
}
# After a UTM zone, S may mean South, or the latitude band S, which lies from 32° to 40° north and has these northings.
_NORTHINGS_OF_BAND_S = (3_500_000, 4_500_000)  # metres
# In these zones, the same northings in the south are those of Patagonia and the Falklands.
_ZONES_WITH_SOUTHERN_LAND = range(18, 22)
_ZONE_THEN_S = re.compile(r"[\d,] ?s ?(,|$)", re.IGNORECASE)
_UTM_ZONE = re.compile(
    r"0?(?P<zone>[1-9]|[1-5]\d|60)(?:\.\d*)? ?,?(?P<letters>[a-z]+)(?:,|$)(?P<rest>.*)", re.IGNORECASE
)


def open_envi(header: Header, data: Path | None = None) -> Raster:
    """Open a raw image by its header, finding the data file unless it is given."""
    data = data or data_of(header.path)
    raster = _open_raw(header, data)
    raster = with_agreeing_facts(raster, header.band_facts(), *aux_facts(data, raster.bands))
    return replace(raster, styles=header.styles())


def has_own_format(data: Path) -> bool:
    """Whether a file's ending or its first bytes show that it holds more than raw values."""
    if data.suffix.lower() in (*SELF_DESCRIBING, *_CONTAINER_ENDINGS, *_PICTURE_ENDINGS):
        return True
    with data.open("rb") as file:
        return file.read(16).startswith(_SIGNATURES)


def open_with_header(image: Path, header: Header, open_image: Callable[[Sequence[BandFacts]], Raster]) -> Raster:
    """Open an image of another format with what the ENVI header beside it says. ``open_image`` takes those facts."""
    raster = open_image(())
    # The header may be that of another file of the same name, from which this one was made.
    is_of_this_image = image.name in [path.name for path in data_files(header.path) or [image]]
    bands = header.count("bands", least=1, default=raster.bands)
    if bands != raster.bands:
        if not is_of_this_image:
            return raster
        raise InputError(
            "{file} has {count}, and {header} describes {described}. Correct the header, or move it away.",
            file=image,
            count=counted(raster.bands, "band"),
            header=File(header.path.name),
            described=bands,
        )
    facts = read_facts(header.path, header.entries, bands, strict=True)
    stated_dtype = np.dtype(_DATA_TYPES.get(header.count("data type", least=0, default=0), raster.dtype))
    if not is_of_this_image:  # then its values may be on another scale
        raster = open_image([replace(facts, scale=None, nodata=None)])
    elif facts.scale and not raster.is_scaled.any() and not _hold_the_same_values(stated_dtype, raster.dtype):
        cause = Message(
            "{header} gives a scale for {stated}, but {file} holds {stored}, so it may have been scaled already.",
            header=File(header.path.name),
            stated=stated_dtype.name,
            file=image,
            stored=raster.dtype.name,
        )
        raster = replace(open_image([facts]), unknown_scale=cause)
    else:
        raster = open_image([facts])
    has_same_rows = header.entries.get("lines") == str(raster.grid.rows)
    has_same_columns = header.entries.get("samples") == str(raster.grid.columns)
    if raster.grid.transform is None and has_same_rows and has_same_columns:
        raster = _georeferenced(raster, header)
    return replace(raster, styles=raster.styles or header.styles())


def _hold_the_same_values(stated: np.dtype[np.generic], stored: np.dtype[np.generic]) -> bool:
    """Whether two types are both floats, or both integers of which the stored one is no narrower."""
    if "f" in (stated.kind, stored.kind):
        return stated.kind == stored.kind
    return stored.itemsize >= stated.itemsize


def data_of(header: Path) -> Path:
    """Find a header's data file among the files of the same name."""
    found = data_files(header)
    if len(found) > 1:
        raise InputError(
            "{header} fits several data files: {files}. Give the one that you mean.",
            header=header,
            files=listing(File(path.name) for path in found),
        )
    if not found:
        raise InputError(
            "{header} is only a header: it has no data file beside it. Put {stem}.img there, or give the data file.",
            header=header,
            stem=header.stem,
        )
    return found[0]


def data_files(header: Path) -> list[Path]:
    """Return the files that a header most likely belongs to."""
    raw_files = _named_alike(header, RAW_ENDINGS)
    images = _named_alike(header, _TIFF_AND_JPEG_2000)
    length = None
    with suppress(InputError):  # an ESRI header has none of ENVI's entries
        parsed = Header.read(header)
        if images and re.search("tiff|jp", parsed.file_type):
            return images
        length = _expected_bytes(parsed)
    # Each line is tried only if those above it found nothing.
    found = (
        [path for path in raw_files if header_of(path) == header]  # a raw file that has no nearer header of its own
        or raw_files  # any with a usual ending for raw data
        or [path for path in _named_alike(header) if path.stat().st_size == length]  # any of just the right size
        or images
        or _named_alike(header, (*_CONTAINER_ENDINGS, ".vrt"))
        or _named_alike(header, _PICTURE_ENDINGS)
    )
    # A gzipped file does not count if it lies there unpacked too.
    return [path for path in found if path == without_gz(path) or without_gz(path) not in found]


def _named_alike(header: Path, endings: tuple[str, ...] | None = None) -> list[Path]:
    """Return the files beside a header that have its name, and one of these endings or any. They may be gzipped."""
    stem = header.stem.lower()
    found = []
    for path in sorted(header.parent.iterdir()):
        unpacked = without_gz(path)
        has_same_name = stem in (path.name.lower(), path.stem.lower(), unpacked.stem.lower())
        has_ending = endings is None or unpacked.name.lower()[len(stem) :] in endings
        if has_same_name and has_ending and path.is_file() and path.name != header.name:
            found.append(path)
    return found


def _open_raw(header: Header, data: Path) -> Raster:
    shape = header.shape
    dtype = _dtype(header)
    order = _axis_order(header)
    content = _bytes_of(header, data)
    _check_length(header, data, len(content), order)

    # A major frame is one step along the outermost axis: a line with all its bands, or in BSQ a band.
    stored_shape = [shape[axis] for axis in order]
    end = _expected_bytes(header)
    frames = content[_header_offset(header) : end].reshape(stored_shape[0], -1)
    padding_before, padding_after = header.frame_offsets("major")
    stored = frames[:, padding_before : frames.shape[1] - padding_after].view(dtype).reshape(stored_shape)
    raster = array_raster(File(data), stored, "ENVI", order)

    if len(content) > end:
        note = Note(
            "{file} has {excess} more than its header describes. The excess was ignored.",
            file=data,
            excess=counted(len(content) - end, "byte"),
        )
        raster = raster.noting(note)
    if "byte order" not in header.entries and dtype.itemsize > 1:
        raster = raster.noting(Note("{header} gives no byte order, so little-endian is assumed.", header=header.path))
    return _georeferenced(raster, header)


def _dtype(header: Header) -> np.dtype[np.generic]:
    code = header.count("data type", least=1)
    byte_order = header.count("byte order", least=0, default=0)
    if code not in _DATA_TYPES:
        raise InputError(
            "{header} gives data type {code}. Only the real types can be used: {codes}.",
            header=header.path,
            code=code,
            codes=listing(_DATA_TYPES),
        )
    if byte_order > 1:
        raise InputError("{header} gives byte order {order}. It must be 0 or 1.", header=header.path, order=byte_order)
    return np.dtype(_DATA_TYPES[code]).newbyteorder(">" if byte_order else "<")


def _header_offset(header: Header) -> int:
    """Return how many bytes of the data file come before the image."""
    return header.count("header offset", least=0, default=0)


def _expected_bytes(header: Header) -> int:
    """Return the size of the data file that a header describes."""
    padding = header.shape[0] * sum(header.frame_offsets("major"))
    return _header_offset(header) + math.prod(header.shape) * _dtype(header).itemsize + padding


def _axis_order(header: Header) -> Order:
    """Return the order of the stored axes, and refuse any padding other than that around whole lines."""
    default_interleave = "bsq" if header.shape[2] == 1 else ""
    order = INTERLEAVES.get(header.entries.get("interleave", default_interleave).lower())
    if order is None:
        raise InputError("{header} needs an interleave of bsq, bil or bip.", header=header.path)
    pads_major_frames = any(header.frame_offsets("major"))
    pads_minor_frames = any(header.frame_offsets("minor"))
    # ENVI and GDAL agree on what a frame is only where it is a line with all its bands.
    if pads_minor_frames or (pads_major_frames and order[0] != ROWS):
        raise InputError(
            "{header} gives '{key}'. Only the major frame offsets of a BIL or BIP file can be read. "
            "Save the image from ENVI without them.",
            header=header.path,
            key="minor frame offsets" if pads_minor_frames else "major frame offsets",
        )
    return order


def _check_length(header: Header, data: Path, size: int, order: Order) -> None:
    """Refuse data of ``size`` bytes that are too short, or too long in a way that points to a wrong header."""
    expected = _expected_bytes(header)
    if size < expected:
        lines, samples, bands = header.shape
        raise InputError(
            "{file} is shorter than its header says: {size:,} bytes, where {image} need {expected:,}. "
            "Copy it again, or correct {header}.",
            file=data,
            size=size,
            image=f"{lines} lines × {samples} samples × {bands} bands of {_dtype(header).name}",
            expected=expected,
            header=File(header.path.name),
        )
    excess = size - expected
    image_bytes = expected - _header_offset(header)
    # If the header undercounts one axis, the excess is a multiple of the bytes that one more step along it would add.
    # In a BSQ file, for example, the outer axis is that of the bands, and the inner ones are the lines and the samples.
    outer_step, *inner_steps = [image_bytes // header.shape[axis] for axis in order]
    # A few more lines at the end of a recording do no harm. More bands would be lost, and more along an inner axis
    # would shear the image. An excess that fits no axis is only a trailer, which some programs append.
    harmful_steps = inner_steps if order[0] == ROWS else [outer_step, *inner_steps]
    if excess and any(excess % step == 0 for step in harmful_steps):
        raise InputError(
            "{file} has {size:,} bytes where its header describes {expected:,}, as if the data type, samples, "
            "lines or bands were wrong. Correct {header}.",
            file=data,
            size=size,
            expected=expected,
            header=File(header.path.name),
        )


def _bytes_of(header: Header, data: Path) -> Array:
    """Map a data file into memory, as bytes. A gzipped one is unpacked first."""
    with data.open("rb") as file:
        signature = file.read(len(_GZIP_SIGNATURE))
    if not signature:
        return np.empty(0, np.uint8)
    said_to_be_packed = header.count("file compression", least=0, default=0) or data.suffix.lower() == ".gz"
    if said_to_be_packed and signature == _GZIP_SIGNATURE:
        return _gunzipped(header, data)
    # Whoever unpacks a file by hand seldom corrects its header, so it is accepted if it is long enough.
    if said_to_be_packed and data.stat().st_size < _expected_bytes(header):
        raise InputError(
            "{file} is shorter than its header says, and is not compressed with gzip. Copy it again.", file=data
        )
    return np.asarray(np.memmap(data, np.uint8, "r"))


def _gunzipped(header: Header, data: Path) -> Array:
    """Unpack a data file into a temporary one, and map that into memory."""
    expected = _expected_bytes(header)
    if not has_room(expected):
        raise OutputError(
            "{file} unpacks to {expected:,} bytes by its header, which needs twice that free in {folder}. "
            "Set TMPDIR to a roomier folder, or unpack it with gunzip.",
            file=data,
            expected=expected,
            folder=File(gettempdir()),
        )
    with gzip.open(data) as packed, TemporaryFile() as unpacked:
        while part := packed.read(_BYTES_UNPACKED_AT_ONCE):
            unpacked.write(part)
            if unpacked.tell() > 2 * expected:
                raise InputError(
                    "{file} unpacks to over twice what its header describes. Correct {header}.",
                    file=data,
                    header=File(header.path.name),
                )
        unpacked.flush()
        return np.asarray(np.memmap(unpacked, np.uint8, "r"))


def _georeferenced(raster: Raster, header: Header) -> Raster:
    """Give a raster the header's place on the map, with notes on what is doubtful about it."""
    entries = header.entries
    grid = envi_grid(header.path, entries, *raster.grid.shape)
    notes = []
    if grid.transform is None and ("geo points" in entries or "rpc info" in entries):
        notes.append(control_points_note(raster.name))
    if grid.transform and grid.crs and _ZONE_THEN_S.search(entries["map info"]):
        notes.append(_band_s_note(header.path, northing=grid.transform.f))
    names_nad27 = any(re.search(r"nad.?27|1927", entries.get(key, ""), re.IGNORECASE) for key in _GEOREFERENCE_KEYS)
    if grid.crs and "NAD27" in grid.crs.wkt and not names_nad27:
        note = caution(
            "{header} names no datum that GDAL knows, so NAD27 is assumed, as in QGIS. GPS points may be 200 m off.",
            "Add the datum, such as WGS-84, to 'map info'.",
            header=header.path,
        )
        notes.append(note)
    return replace(raster, grid=grid).noting(*notes)


def _band_s_note(header: Path, northing: float) -> Note:
    """Say whether the S after a UTM zone was taken for the latitude band or for South."""
    return Note(
        "{header}: by the northing, the S after the UTM zone is taken for {meaning}.",
        "If that is wrong, write North or South in its 'map info'.",
        header=header,
        meaning="the latitude band, which lies north of the equator" if _fits_band_s(northing) else "South",
    )


def _fits_band_s(northing: float) -> bool:
    lowest, highest = _NORTHINGS_OF_BAND_S
    return lowest < northing < highest


def envi_grid(source: Path, entries: Mapping[str, str], rows: int, columns: int) -> Grid:
    """Return the grid that a header's entries describe.

    GDAL interprets them, from the header of a tiny image. Labels are drawn over GDAL's view of the image, in QGIS,
    so ours must be the same.
    """
    if "map info" not in entries:
        return Grid(rows, columns)
    # After the projection come the reference pixel's x and y, its easting and northing, and the pixels' two sizes.
    numbers = band_list(" ".join(entries["map info"].split(",")[1:7]), 6)
    if numbers is None or not numbers[4:].all():  # GDAL would read a faulty number as 0
        raise InputError(
            "In {file}, 'map info' needs a projection and six numbers, ending with the pixel size.", file=source
        )
    entries = {**entries, "map info": _map_info_for_gdal(source, entries, northing=numbers[3])}
    lines = ["ENVI", "samples = 2", "lines = 1", "bands = 1", "data type = 1", "interleave = bsq"]
    lines += [f"{key} = {{{entries[key]}}}" for key in _GEOREFERENCE_KEYS if key in entries]
    with TemporaryDirectory() as folder, reading(source, "a georeferenced image"):
        Path(folder, "image.hdr").write_text("\n".join(lines) + "\n", encoding="utf-8")
        Path(folder, "image").write_bytes(bytes(2))
        with quiet_gdal(), rasterio.open(Path(folder, "image")) as dataset:
            return replace(grid_of(dataset), rows=rows, columns=columns)


def _map_info_for_gdal(source: Path, entries: Mapping[str, str], northing: float) -> str:
    """Rewrite 'map info' in the one form that GDAL reads correctly.

    Resonon's software leaves out the equals signs, and gives UTM's latitude band in place of the hemisphere.
    """
    map_info = re.sub(r"\b(units|rotation)\s+(?=[^\s=])", r"\1=", entries["map info"], flags=re.IGNORECASE)
    fields = [field.strip() for field in map_info.split(",")]
    if fields[0].lower() != "utm":
        return map_info
    utm = _UTM_ZONE.match(",".join(fields[7:]))
    if utm and utm["letters"].lower() in _HEMISPHERES:
        letters = utm["letters"].lower()
        is_in_doubt = letters == "s" and _fits_band_s(northing) and int(utm["zone"]) in _ZONES_WITH_SOUTHERN_LAND
        if is_in_doubt and "coordinate system string" not in entries:
            raise InputError(
                "In {file}, the S after the UTM zone may be South, or the latitude band S, which lies in the north. "
                "Write North or South in its 'map info'.",
                file=source,
            )
        hemisphere = "South" if letters == "s" and not _fits_band_s(northing) else _HEMISPHERES[letters]
        further_fields = [field for field in utm["rest"].split(",") if field]
        return ", ".join([*fields[:7], utm["zone"], hemisphere, *further_fields])
    if "coordinate system string" in entries:
        return map_info
    raise InputError(
        "In {file}, 'map info' needs a UTM zone from 1 to 60, then North or South or a latitude band. Correct it.",
        file=source,
    )
