"""Telling quickly whether an input's files have changed."""

import glob
import hashlib
from contextlib import suppress
from pathlib import Path


def mark_of(source: object) -> object:
    """Names, sizes, dates and some bytes of a folder's files, or of a file and those that share its name."""
    if not isinstance(source, str | Path):
        return None if source is None else hashlib.sha256(memoryview(source).tobytes()).hexdigest()  # type: ignore[arg-type]
    path = Path(source).expanduser()
    with suppress(OSError):
        own = (
            path.iterdir()
            if path.is_dir()
            else [*path.parent.glob(glob.escape(path.stem) + ".*"), path.with_suffix("")]
        )
        # A GIS writes such sidecars whenever it shows a file.
        kept = sorted(
            file for file in own if file.is_file() and not file.name.endswith((".aux.xml", ".ovr", "-wal", "-shm"))
        )
        return path.name, [_mark(file) for file in kept]
    return str(source)


def _mark(path: Path) -> tuple[str, int, int, str]:
    status, digest = path.stat(), hashlib.sha256()
    with path.open("rb") as file:
        for quarter in range(4):
            file.seek(quarter * status.st_size // 4)
            digest.update(file.read(2**16))
    return path.name, status.st_size, int(status.st_mtime), digest.hexdigest()
