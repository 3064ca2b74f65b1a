"""A result folder that appears whole or not at all."""

import os
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from hsimap.core.errors import OutputError
from hsimap.io.outputs.replacing import Output

_CHECKPOINTS = "hsimap-checkpoints"
_STARTED = time.time()


def checkpoint_folder(folder: Path) -> Path:
    """Where the training for a result keeps its checkpoints. They are deleted once the result is saved."""
    return _partial(folder.expanduser().resolve()) / _CHECKPOINTS


def delete_checkpoints(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.parent.rmdir()


def _partial(folder: Path) -> Path:
    """The folder in which files are written before they are moved into ``folder``."""
    # It lies beside that if it can. But renaming works only within a file system, and only where we may write.
    beside = not folder.exists() or (not os.path.ismount(folder) and os.access(folder.parent, os.W_OK))
    return folder.with_name(folder.name + ".partial") if beside else folder / "hsimap.partial"


@contextmanager
def staged(output: Output, overwrite: bool, partial: Path | None = None) -> Iterator[Path]:
    """Yield a place to write some of an output's files, and move them into its folder once all are written.

    That place, the *draft*, is a new folder within ``partial``, which by default lies beside the output's folder.

    ``output.names`` are the files that may be written. ``output.replaced`` adds their side files, such as a GIS's
    overviews, which would describe the old files and so are removed with them. No other file is ever touched.
    """
    output.check(overwrite)
    folder = output.folder.resolve()
    partial = partial or _partial(folder)
    run_id = uuid4().hex[:8]  # two runs may aim at one folder
    new = partial / f"new-{run_id}"
    old = partial / f"old-{run_id}"
    try:
        new.mkdir(parents=True)
        yield new
        if folder.exists():
            output.check(overwrite)
            _exchange(folder, output.replaced, new, old)
        else:
            new.rename(folder)
        _delete_abandoned_drafts(partial)
    except OSError as error:
        cause = str(error.strerror or error).rstrip(". ")
        raise OutputError(
            "Cannot write to {folder}: {cause}. Check the space and permissions there.", folder=folder, cause=cause
        ) from error
    finally:
        shutil.rmtree(new, ignore_errors=True)
        for emptied in old, partial:
            with suppress(OSError):
                emptied.rmdir()


def _delete_abandoned_drafts(partial: Path) -> None:
    """Delete the drafts in which nothing was written since this process started, as those of runs that were killed."""
    for draft in partial.glob("new-????????"):
        with suppress(OSError):
            if _last_written(draft) < _STARTED:
                shutil.rmtree(draft)


def _last_written(folder: Path) -> float:
    """Return when anything in a folder last changed. The folder's own time stays the same while a file in it grows."""
    return max(path.stat().st_mtime for path in (folder, *folder.rglob("*")))


def staged_beside(output: Output, overwrite: bool) -> AbstractContextManager[Path]:
    """Do what `staged` does, for one file and its companions in a folder that holds other things too."""
    return staged(output, overwrite, output.folder / f"{output.names[-1]}.partial")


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
