"""How a folder of ours is known again: its JSON file lists a digest of each of its files, under ``files``.

How a single file of ours is known again: it holds a digest of all its other bytes, and of its companions.
"""

import hashlib
import json
import mmap
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import rasterio

from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.text_files import read_xml

_KEY = "files"
_IN_EVERY_RECORD = {"format_version", "notes"}
_NAMES_FILE = ".aux.xml"
_SAVING_SECONDS = 60


def recorded_output(
    kind: str,
    folder: str | Path,
    names: Sequence[str],
    inputs: Inputs = (),
    *,
    optional: Mapping[str, bool] | None = None,
    other_records: Sequence[str] = (),
) -> Output:
    """Files of which the last is the record of them all. ``other_records`` in the folder may vouch for one too.

    ``optional`` says of further files whether they are written this time. If not, one that we wrote before is out of
    date and goes, while a user's own of that name is left alone.
    """
    root = Path(folder).expanduser()

    def is_recorded(name: str) -> bool:
        return any(_lists(root / record, name) for record in (names[-1], *other_records))

    def untouched(path: Path) -> bool:
        name, record = path.relative_to(root).as_posix(), root / names[-1]
        if is_recorded(name):
            return True
        content = json.loads(record.read_bytes())
        if _KEY in content or name not in names:
            return False
        # It was written before records had digests, so its date must tell.
        unchanged = name.endswith(_NAMES_FILE) or path.stat().st_mtime < record.stat().st_mtime + _SAVING_SECONDS
        return content.keys() >= _IN_EVERY_RECORD and unchanged

    further = [name for name, written in (optional or {}).items() if written or is_recorded(name)]
    return Output(kind, root, [*further, *names], untouched=untouched, inputs=inputs)


def _lists(record: Path, name: str) -> bool:
    """Whether a record has the digest that a file in its folder has now."""
    try:
        content, path = json.loads(record.read_bytes()), record.parent / name
        listed = content.pop(_KEY)[name]
        return bool(listed == (_content_digest(content) if path == record else _file_digest(path)))
    except Exception:  # either may be missing or someone else's, which can make a reader raise almost anything
        return False


def write_record(path: Path, text: str) -> None:
    """Write a JSON object, with the digests of the files that have been written beside and below it."""
    files = sorted(file for file in path.parent.rglob("*") if file.is_file())
    digests = {file.relative_to(path.parent).as_posix(): _file_digest(file) for file in files}
    text = text.encode(errors="replace").decode()  # a file's name may hold bytes that are no text
    path.write_text(with_digests(text, path.name, digests) + "\n", encoding="utf-8")


def with_digests(text: str, name: str, digests: Mapping[str, str]) -> str:
    """The JSON text of the record ``name``, with the digests of other files and of itself as its last entry."""
    entry = json.dumps({_KEY: {**digests, name: _content_digest(json.loads(text))}}, indent=2)
    return text.rstrip().removesuffix("}").rstrip() + "," + entry.removeprefix("{")


def with_tuples(value: Any) -> Any:
    """What was read from a record, with tuples for its lists."""
    if isinstance(value, dict):
        return {key: with_tuples(item) for key, item in value.items()}
    return tuple(map(with_tuples, value)) if isinstance(value, list) else value


def digest_of(*parts: bytes | memoryview) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:32]


def _content_digest(content: object) -> str:
    return digest_of(json.dumps(content, sort_keys=True).encode())


def _file_digest(path: Path) -> str:
    """Of what a user could change. The statistics and overviews that a GIS adds to a raster do not count."""
    if path.name.endswith(_NAMES_FILE):
        return _content_digest(
            [cell.text for cell in read_xml(path).iter() if cell.tag in ("Category", "F") and cell.text]
        )
    if path.suffix == ".tif":
        with quiet_gdal(), rasterio.open(path) as file:
            return digest_of(file.read().data, repr((file.shape, tuple(file.transform), bool(file.crs))).encode())
    return digest_of(path.read_bytes())


_PREFIX, _DIGITS = "hsimap-digest-", 32
#: A writer puts this where its format takes any text, and `seal` fills in the digits.
BLANK_SEAL = _PREFIX + "0" * _DIGITS
_SEAL = re.compile(f"{_PREFIX}([0-9a-f]{{{_DIGITS}}})".encode())
_SQLITE_HEADER = 100  # bytes, with counters that change when a GIS only opens a GeoPackage
_BLOCK = 2**20


def seal(path: Path, companions: Sequence[Path] = ()) -> None:
    offset, _, digest = _digits_and_digest(path, companions)
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(digest)


def is_sealed(path: Path, companions: Sequence[Path] = ()) -> bool:
    _, digits, digest = _digits_and_digest(path, companions)
    journal = path.with_name(f"{path.name}-wal")  # where SQLite keeps edits while the file is open
    return digits == digest and not (journal.exists() and journal.stat().st_size)


def _digits_and_digest(path: Path, companions: Sequence[Path]) -> tuple[int, bytes, bytes]:
    """Where the seal's digits are, what they are, and what they should be."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if not (found := _SEAL.search(content)):
            raise OSError(f"{path.name} was not written whole")
        offset, digits = found.start(1), found[1]
    start = _SQLITE_HEADER if path.suffix.lower() == ".gpkg" else 0
    spans = [(path, start, offset), (path, offset + _DIGITS, path.stat().st_size)]
    digest = hashlib.sha256()
    for source, first, stop in spans + [(other, 0, other.stat().st_size) for other in companions]:
        with source.open("rb") as file:
            file.seek(first)
            for position in range(first, stop, _BLOCK):
                digest.update(file.read(min(_BLOCK, stop - position)))
    return offset, digits, digest.hexdigest()[:_DIGITS].encode()
