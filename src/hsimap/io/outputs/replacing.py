"""The one rule for what a command may replace.

Only with ``overwrite``, and only what hsimap itself wrote and nobody has changed since. Never an input.

A folder's JSON file lists a digest of each file; where it has none, a file counts as edited if it is over a minute
newer. An export holds its own digest, and a picture has a mark in its metadata, which most editors drop. The overviews
and statistics that a GIS put beside a replaced file go with it.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import rasterio

from hsimap.core.errors import OutputError
from hsimap.core.messages import listing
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
_ELSEWHERE = "Choose another --out."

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
        """The names, each after those of its side files."""
        sides = ((name, _SIDE_FILES.get(Path(name).suffix.lower(), ())) for name in self.names)
        indexes = [name[:-4] + ending for name in self.names if name.endswith(".shp") for ending in _SHAPEFILE_INDEXES]
        return list(dict.fromkeys(indexes + [name + ending for name, endings in sides for ending in (*endings, "")]))

    def check(self, overwrite: bool) -> None:
        """Refuse a place where these files cannot or may not be written. It is quick, to come before a long run."""
        try:
            self._check(overwrite)
        except OSError as error:
            raise OutputError(f"Cannot write to {self.folder}: {error.strerror or error}. {_ELSEWHERE}") from error

    def _check(self, overwrite: bool) -> None:
        folder = self.folder
        nearest = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise OutputError(f"Cannot write to {folder}: {nearest} is not a writable folder. {_ELSEWHERE}")
        present = [name for name in self.replaced if (folder / name).exists()]
        sources = list(_files_behind(self.inputs)) if present else []
        for name in present:
            if (path := folder / name).is_dir():
                raise OutputError(f"{path} is a folder, where a file must go. {_ELSEWHERE}")
            if read := [source for source in sources if path.samefile(source)]:
                raise OutputError(f"Writing {path} would replace the input {read[0].name} itself. {_ELSEWHERE}")
        if theirs := [name for name in present if name in self.names and not self._is_untouched(folder / name)]:
            raise OutputError(
                f"{folder / theirs[0]} is not part of an earlier {self.kind}, or it has been filled in or edited "
                f"since. hsimap never replaces such a file. {_ELSEWHERE}"
            )
        if present and not overwrite:
            where = folder if folder.name else "This folder"
            raise OutputError(f"{where} already holds {listing(present)}. Add --overwrite, or choose another --out.")

    def _is_untouched(self, path: Path) -> bool:
        try:
            return self.untouched(path)
        except Exception:  # a file of someone else's can make a reader raise almost anything
            return False


def files_among(*sources: object) -> tuple[Path, ...]:
    """The paths among a call's arguments or behind its xarray objects. They outlast a change of the working folder."""
    names = (source.encoding.get("source") if isinstance(source, Xarray) else source for source in sources)
    return tuple(Path(name).expanduser().absolute() for name in names if isinstance(name, str | Path))


def _files_behind(inputs: Inputs) -> Iterator[Path]:
    """Those inputs that are files, and the files that a virtual raster points to."""
    for path in files_among(*inputs):
        if os.path.isfile(path):  # noqa: PTH113 (any name is safe)
            yield path
            if path.suffix.lower() == ".vrt":
                with quiet_gdal(), rasterio.open(path) as dataset:
                    yield from filter(Path.is_file, map(Path, dataset.files))
