"""How hsimap tells that a file is its own, and that nobody has changed it since.

A folder has a *record*: a JSON file that lists a digest of each of its files under ``files``. A single file, such as
an export, has a *seal*: it holds a digest of all its other bytes. A picture has a *signature* in its metadata, which
image editors drop.
"""

import hashlib
import json
import mmap
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import rasterio

from hsimap.core.arrays import Array
from hsimap.core.parallel import each, thread_budget
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.plot_files import PLOTS_TAG
from hsimap.io.text_files import read_xml

_DIGITS = 32

_DIGESTS_KEY = "files"
_KEYS_OF_EVERY_RECORD = {"format_version", "notes"}
_CLASS_NAMES_ENDING = ".aux.xml"
_LONGEST_SAVE_SECONDS = 60


def digest_of(*parts: bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:_DIGITS]


def recorded_output(kind: str, folder: str | Path, names: Sequence[str], inputs: Inputs = ()) -> Output:
    """The files that a call writes into a folder. The last of ``names`` is the record of them all."""
    root = Path(folder).expanduser()

    def is_untouched(path: Path) -> bool:
        return vouches_for(root / names[-1], path.relative_to(root).as_posix(), names)

    return Output(kind, root, names, is_untouched, inputs)


def vouches_for(record: Path, name: str, usual_names: Sequence[str]) -> bool:
    """Whether a record shows that the file of this name, in its folder, is as hsimap wrote it.

    The first records had no digests. Such a record vouches for one of its ``usual_names`` that is no newer than it.
    """
    try:
        content = json.loads(record.read_bytes())
        if _DIGESTS_KEY in content:
            return is_listed(record, name)
        if name not in usual_names or not content.keys() >= _KEYS_OF_EVERY_RECORD:
            return False
        seconds_newer = (record.parent / name).stat().st_mtime - record.stat().st_mtime
        # A GIS writes statistics into the file of class names whenever it shows the map.
        return name.endswith(_CLASS_NAMES_ENDING) or seconds_newer < _LONGEST_SAVE_SECONDS
    except Exception:  # either file may be missing or someone else's, which can make a reader raise almost anything
        return False


def is_listed(record: Path, name: str) -> bool:
    """Whether a record lists the digest that the file of this name, in its folder, has now."""
    content = json.loads(record.read_bytes())
    listed = content.pop(_DIGESTS_KEY).get(name)
    if listed is None:
        return False
    path = record.parent / name
    return bool(listed == (_content_digest(content) if path == record else _file_digest(path)))


def listed_digests(record: Path, names: Iterable[str], usual_names: Sequence[str]) -> dict[str, str]:
    """The digests that a record gives those of these files that it lists, for the record that will replace it."""
    names = list(names)
    if not (names and record.exists()):
        return {}
    listed = json.loads(record.read_bytes()).get(_DIGESTS_KEY)
    if listed is not None:
        return {name: listed[name] for name in names if name in listed}
    return {name: _file_digest(record.parent / name) for name in names if vouches_for(record, name, usual_names)}


def write_record(path: Path, text: str, further_digests: Mapping[str, str] | None = None) -> None:
    """Write a JSON object, with the digests of the files that have been written beside and below it."""
    files = sorted(file for file in path.parent.rglob("*") if file.is_file())
    names = [file.relative_to(path.parent).as_posix() for file in files]
    digests = dict(zip(names, each(_file_digest, files), strict=True))
    digests |= further_digests or {}
    text = text.encode(errors="replace").decode()  # a file's name may hold bytes that are no text
    path.write_text(with_digests(text, path.name, digests) + "\n", encoding="utf-8")


def with_digests(text: str, name: str, digests: Mapping[str, str]) -> str:
    """Add a last entry to the JSON text of the record ``name``: the digests of other files, and that of the text."""
    entry = json.dumps({_DIGESTS_KEY: {**digests, name: _content_digest(json.loads(text))}}, indent=2)
    return text.rstrip().removesuffix("}").rstrip() + "," + entry.removeprefix("{")


def with_tuples(value: Any) -> Any:
    """A value that was read from a record, with tuples in place of its lists."""
    if isinstance(value, dict):
        return {key: with_tuples(item) for key, item in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def _content_digest(content: object) -> str:
    return digest_of(json.dumps(content, sort_keys=True).encode())


def _file_digest(path: Path) -> str:
    """A digest of what a user could change in a file. The statistics and overviews that a GIS adds do not count."""
    if path.name.endswith(_CLASS_NAMES_ENDING):
        cells = [cell.text for cell in read_xml(path).iter() if cell.tag in ("Category", "F") and cell.text]
        return _content_digest(cells)
    of_bytes = digest_of(path.read_bytes())
    return _raster_digests(path, of_bytes).with_place if path.suffix == ".tif" else of_bytes


def holds_pixels(path: Path, bands: Iterable[Array]) -> bool:
    """Whether a GeoTIFF that was just written has these bands. A digest of it then needs no further unpacking."""
    expected = hashlib.sha256()
    for band in bands:
        expected.update(np.ascontiguousarray(band).data)
    return _raster_digests(path, digest_of(path.read_bytes())).of_pixels == expected.hexdigest()


class _RasterDigests(NamedTuple):
    """The digests of a GeoTIFF's pixels: alone, and with their place on the ground."""

    of_pixels: str
    with_place: str


@lru_cache(maxsize=32)
def _raster_digests(path: Path, of_bytes: str) -> _RasterDigests:
    """Unpack a GeoTIFF for its digests. A save looks at a file several times, so they are kept for the same bytes."""
    with quiet_gdal(), rasterio.open(path, num_threads=thread_budget()) as file:
        if PLOTS_TAG in file.tags():  # its bytes are far fewer than its pixels
            return _RasterDigests(of_bytes, of_bytes)
        digest = hashlib.sha256()
        for band in file.indexes:
            digest.update(file.read(band).data)
        of_pixels = digest.hexdigest()
        digest.update(repr((file.shape, tuple(file.transform), bool(file.crs))).encode())
    return _RasterDigests(of_pixels, digest.hexdigest()[:_DIGITS])


_SEAL_PREFIX = "hsimap-digest-"
#: A writer puts this where its format takes any text, and `seal` fills in the digits.
BLANK_SEAL = _SEAL_PREFIX + "0" * _DIGITS
_SEAL = re.compile(f"{_SEAL_PREFIX}([0-9a-f]{{{_DIGITS}}})".encode())
_SQLITE_HEADER_BYTES = 100  # it has counters that change when a GIS only opens a GeoPackage
_BLOCK_BYTES = 2**20


def seal(path: Path, companions: Sequence[Path] = ()) -> None:
    """Fill in a file's `BLANK_SEAL` with the digest of its other bytes, and of the files that go with it."""
    offset, _ = _find_seal(path)
    digits = _digest_around_seal(path, offset, companions)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(digits)


def is_sealed(path: Path, companions: Sequence[Path] = ()) -> bool:
    """Whether a file and its companions are as they were when `seal` was called."""
    offset, digits = _find_seal(path)
    journal = path.with_name(f"{path.name}-wal")  # where SQLite keeps edits while the file is open
    has_pending_edits = journal.exists() and journal.stat().st_size > 0
    return digits == _digest_around_seal(path, offset, companions) and not has_pending_edits


def _find_seal(path: Path) -> tuple[int, bytes]:
    """Where in a file the digits of its seal begin, and what they are."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        found = _SEAL.search(content)
        if not found:
            raise OSError(f"{path.name} was not written whole")
        return found.start(1), found[1]


def _digest_around_seal(path: Path, offset: int, companions: Sequence[Path]) -> bytes:
    start = _SQLITE_HEADER_BYTES if path.suffix.lower() == ".gpkg" else 0
    spans = [(path, start, offset), (path, offset + _DIGITS, path.stat().st_size)]
    spans += [(companion, 0, companion.stat().st_size) for companion in companions]
    digest = hashlib.sha256()
    for source, first, stop in spans:
        with source.open("rb") as file:
            file.seek(first)
            for position in range(first, stop, _BLOCK_BYTES):
                digest.update(file.read(min(_BLOCK_BYTES, stop - position)))
    return digest.hexdigest()[:_DIGITS].encode()
