"""A result folder that appears whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import product
from pathlib import Path
from uuid import uuid4

from hsimap.core.errors import OutputError, listing

_CHECKPOINTS = "hsimap-checkpoints"
_STARTED = time.time()


def check_folder(folder: Path, names: Sequence[str], overwrite: bool) -> None:
    """Refuse, before any work is done, a place where these files cannot or may not be written."""
    nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise OutputError(f"Cannot write to {folder}: {nearest} is not a writable folder. Choose another --out.")
    present = [name for name in names if (folder / name).exists()]
    if in_the_way := [name for name in present if (folder / name).is_dir()]:
        raise OutputError(f"{folder / in_the_way[0]} is a folder, where a file must go. Choose another --out.")
    if present and not overwrite:
        where = folder if folder.name else "This folder"
        raise OutputError(f"{where} already holds {listing(present)}. Add --overwrite, or choose another --out.")


def spare_inputs(targets: Sequence[Path], inputs: Sequence[str]) -> None:
    """Not even ``overwrite`` may replace a file that is being read."""
    for target, name in product(targets, inputs):
        source = Path(name).expanduser()
        if target.exists() and os.path.exists(source) and target.samefile(source):  # noqa: PTH110 (any name is safe)
            raise OutputError(f"Writing {target} would replace the input {name} itself. Choose another --out.")


def checkpoint_folder(folder: Path) -> Path:
    """Where the training for a result keeps its checkpoints. They are deleted once the result is saved."""
    return _partial(folder.expanduser().resolve()) / _CHECKPOINTS


def delete_checkpoints(place: Path) -> None:
    shutil.rmtree(place, ignore_errors=True)
    with suppress(OSError):
        place.parent.rmdir()


def _partial(folder: Path) -> Path:
    # Renaming works only within a file system, and only where we may write.
    beside = not folder.exists() or (not os.path.ismount(folder) and os.access(folder.parent, os.W_OK))
    return folder.with_name(folder.name + ".partial") if beside else folder / "hsimap.partial"


@contextmanager
def staged(folder: Path, names: Sequence[str], overwrite: bool, partial: Path | None = None) -> Iterator[Path]:
    """Yield a place to write some of ``names``, and move them into ``folder`` once all are written.

    Files in ``folder`` with other names are never touched. The place lies in ``partial``, by default beside it.
    """
    check_folder(folder, names, overwrite)
    folder = folder.resolve()
    partial = partial or _partial(folder)
    own = uuid4().hex[:8]  # two runs may aim at one folder
    new, old = partial / f"new-{own}", partial / f"old-{own}"
    try:
        new.mkdir(parents=True)
        yield new
        if folder.exists():
            check_folder(folder, names, overwrite)
            _exchange(folder, names, new, old)
        else:
            new.rename(folder)
        for other in partial.glob("new-????????"):
            with suppress(OSError):
                if other.stat().st_mtime < _STARTED:  # untouched during all of this run: its own was killed
                    shutil.rmtree(other)
    except OSError as error:
        raise OutputError(f"Cannot write to {folder}: {error}. Check the space and permissions there.") from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
        for emptied in old, partial:
            with suppress(OSError):
                emptied.rmdir()


def staged_beside(path: Path, names: Sequence[str], overwrite: bool) -> AbstractContextManager[Path]:
    """`staged`, for one file and its companions."""
    return staged(path.parent, names, overwrite, path.with_name(path.name + ".partial"))


def _exchange(folder: Path, names: Sequence[str], new: Path, old: Path) -> None:
    """Move the old files out and the new ones in. If that is interrupted, move them all back.

    The last of ``names`` leaves first and arrives last, so even after a kill its presence vouches for the others.
    """
    old.mkdir()
    moves = [(folder / name, old / name) for name in reversed(names) if (folder / name).exists()]
    moves += [(new / name, folder / name) for name in names if (new / name).exists()]
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    except BaseException:
        for source, target in reversed(moves):
            if not source.exists():
                target.replace(source)
        raise
    shutil.rmtree(old)
