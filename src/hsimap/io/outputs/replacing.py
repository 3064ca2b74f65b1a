"""The one rule for what a command may replace.

Only with ``overwrite``, and only what hsimap itself wrote and nobody has changed since. Never an input.

`digests.py` says how a file is known as ours. The overviews and statistics that a GIS put beside a replaced file go
with it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import rasterio

from hsimap.core.errors import OutputError
from hsimap.core.messages import File, Option, listing
from hsimap.io.coordinate_systems import quiet_gdal
from hsimap.io.rasters.xarrays import Xarray

#: What a GIS or SQLite keeps beside a file. It would describe the old file, so it goes with that.
_SIDE_FILES = {
    ".tif": (".aux.xml", ".ovr", ".ovr.aux.xml"),
    ".tiff": (".aux.xml", ".ovr", ".ovr.aux.xml"),
    ".png": (".aux.xml", ".ovr", ".ovr.aux.xml"),
    ".gpkg": ("-wal", "-shm", "-journal"),
}
_SHAPEFILE_INDEXES = (".qix", ".sbn", ".sbx")
_OUT = Option("out")

#: What a call reads. None stands for an option that was not given.
Inputs = Sequence[str | Path | None]


@dataclass(frozen=True)
class Output:
    """The files that one call writes into a folder. The last of ``names`` vouches for the others.

    Attributes
    ----------
    kind
        What they are, to follow the word "earlier" in a message.
    untouched
        Tells whether a file that is in the way is as hsimap wrote it. It may raise anything if it is not.
    inputs
        The files that were read to make them.
    """

    kind: str
    folder: Path
    names: Sequence[str]
    untouched: Callable[[Path], bool]
    inputs: Inputs = ()

    @property
    def replaced(self) -> list[str]:
        """The names of all the files that writing these replaces. Each comes after those of its side files."""
        replaced = []
        for name in self.names:
            if name.endswith(".shp"):
                replaced += [name.removesuffix(".shp") + ending for ending in _SHAPEFILE_INDEXES]
        for name in self.names:
            replaced += [name + ending for ending in _SIDE_FILES.get(Path(name).suffix.lower(), ())]
            replaced.append(name)
        return list(dict.fromkeys(replaced))

    def check(self, overwrite: bool) -> None:
        """Refuse a place where these files cannot or may not be written. It is quick, to come before a long run."""
        try:
            self._check_writable()
            self._check_files_in_the_way(overwrite)
        except OSError as error:
            raise OutputError(
                "Cannot write to {folder}: {cause}. Choose another {out}.",
                folder=self.folder,
                cause=error.strerror or error,
                out=_OUT,
            ) from error

    def _check_writable(self) -> None:
        folder = self.folder.resolve()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise OutputError(
                "Cannot write to {folder}: {nearest} is not a writable folder. Choose another {out}.",
                folder=self.folder,
                nearest=nearest,
                out=_OUT,
            )

    def _check_files_in_the_way(self, overwrite: bool) -> None:
        present = [name for name in self.replaced if (self.folder / name).exists()]
        if not present:
            return
        input_files = list(files_behind(self.inputs))
        for path in map(self.folder.joinpath, present):
            if path.is_dir():
                raise OutputError(
                    "{path} is a folder, where a file must go. Choose another {out}.", path=path, out=_OUT
                )
            for input_file in filter(path.samefile, input_files):
                raise OutputError(
                    "Writing {path} would replace the input {name} itself. Choose another {out}.",
                    path=path,
                    name=File(input_file.name),
                    out=_OUT,
                )
        for name in present:
            if name in self.names and not self._is_untouched(self.folder / name):
                raise OutputError(
                    "{path} is not part of an earlier {kind}, or it has been filled in or edited since. hsimap never "
                    "replaces such a file. Choose another {out}.",
                    path=self.folder / name,
                    kind=self.kind,
                    out=_OUT,
                )
        if not overwrite:
            raise OutputError(
                "{folder} already holds {names}. Add {overwrite}, or choose another {out}.",
                folder=self.folder if self.folder.name else "This folder",
                names=listing(present),
                overwrite=Option("overwrite", True),
                out=_OUT,
            )

    def _is_untouched(self, path: Path) -> bool:
        try:
            return self.untouched(path)
        except Exception:  # a file of someone else's can make a reader raise almost anything
            return False


def files_among(*sources: object) -> tuple[Path, ...]:
    """The paths among a call's arguments or behind its xarray objects. They outlast a change of the working folder."""
    names = (source.encoding.get("source") if isinstance(source, Xarray) else source for source in sources)
    return tuple(Path(name).expanduser().absolute() for name in names if isinstance(name, str | Path))


def files_behind(inputs: Inputs) -> Iterator[Path]:
    """Those inputs that are files, and the files that a virtual raster points to, also through another one."""
    waiting = list(files_among(*inputs))
    found = set()
    while waiting:
        path = waiting.pop(0)
        if not os.path.isfile(path) or path.resolve() in found:  # noqa: PTH113 (Path.is_file fails on too long a name)
            continue
        found.add(path.resolve())
        yield path
        if path.suffix.lower() == ".vrt":
            with quiet_gdal(), rasterio.open(path) as dataset:
                waiting += map(Path, dataset.files)
