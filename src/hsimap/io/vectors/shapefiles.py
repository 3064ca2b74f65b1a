"""Finding shapefiles and their side files, whether they lie in a folder or in a zip archive.

A shapefile may state its text encoding in two places: by name in a .cpg file, or by a number in the header of its .dbf
file, which is called the language driver.
"""

import codecs
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from hsimap.core.errors import InputError
from hsimap.core.messages import File, Message

ZIP_ENDINGS = (".zip", ".shz", ".scp", ".scpx")  # the last two are the training input of a QGIS plugin
_LANGUAGE_DRIVER_BYTE = 29  # its offset in the .dbf file
# For each file in an archive, macOS adds a hidden one with this prefix.
_MACOS_PREFIX = "._"
#: The language driver that means "the code page of the Windows that wrote this", without saying which.
ANSI_DRIVER = 87

SideFile = Path | zipfile.Path


@dataclass(frozen=True)
class Shapefile:
    """One shapefile. ``path`` is that of its .shp file, on disk or else within the zip file ``archive``."""

    path: Path | PurePosixPath
    archive: Path | None = None

    @property
    def name(self) -> Message:
        if self.archive:
            return Message("{member} in {archive}", member=self.path, archive=self.archive)
        return File(self.path)

    @property
    def gdal_path(self) -> str:
        return path_in_archive(self.archive, self.path) if self.archive else str(self.path)

    @cached_property
    def side_files(self) -> dict[str, SideFile]:
        """The files that share its name, by their ending in lower case, such as ``.dbf`` or ``.crop.qml``."""
        folder = self.path.parent
        stem = self.path.stem
        files: dict[str, SideFile]
        if self.archive:
            members = archive_members(self.archive).items()
            files = {path.name: zipfile.Path(self.archive, name) for path, name in members if path.parent == folder}
        else:
            files = {file.name: file for file in Path(folder).iterdir()}
        return {name[len(stem) :].lower(): file for name, file in files.items() if name.startswith(f"{stem}.")}

    def check_complete(self) -> None:
        for ending in ".shx", ".dbf":
            if ending not in self.side_files:
                raise InputError(
                    "{file} has no {ending} file beside it. A shapefile is several files: copy them all.",
                    file=self.name,
                    ending=ending,
                )

    def first_bytes(self, ending: str, count: int) -> bytes:
        """Return the start of a side file, or no bytes if there is no such file."""
        if ending not in self.side_files:
            return b""
        with self.side_files[ending].open("rb") as file:
            return file.read(count)

    @property
    def language_driver(self) -> int:
        """The .dbf file's own number for its code page; 0 if it has none."""
        header = self.first_bytes(".dbf", _LANGUAGE_DRIVER_BYTE + 1)
        return int.from_bytes(header[_LANGUAGE_DRIVER_BYTE:])

    @property
    def code_page(self) -> str | None:
        """Python's name for the encoding in the .cpg file, which may read UTF-8, 936, ANSI 1252 or 88591; or None."""
        name = self.first_bytes(".cpg", 64).decode("ascii", "ignore").strip().upper()
        name = re.sub(r"^(?:ISO ?)?8859-?(\d+)$", r"iso8859-\1", name)
        name = re.sub(r"^(?:ANSI |OEM )?(\d+)$", r"cp\1", name)
        try:
            return codecs.lookup(name).name
        except (LookupError, ValueError):
            return None

    @property
    def states_encoding(self) -> bool:
        return bool(self.code_page) or self.language_driver not in (0, ANSI_DRIVER)


def path_in_archive(archive: Path, member: object) -> str:
    """Return the path by which GDAL opens a member of a zip archive."""
    return f"/vsizip/{{{archive}}}/{member}"


def archive_members(path: Path) -> dict[PurePosixPath, str]:
    """Map each path in a zip archive to its name as stored, in which PowerShell writes backslashes.

    The result is empty if the file is no zip archive.
    """
    if path.suffix.lower() not in ZIP_ENDINGS or not zipfile.is_zipfile(path):
        return {}
    with zipfile.ZipFile(path) as archive:
        members = {PurePosixPath(name.replace("\\", "/")): name for name in archive.namelist()}
    return {member: name for member, name in members.items() if not member.name.startswith(_MACOS_PREFIX)}


def shapefiles_in(path: Path) -> dict[str, Shapefile]:
    """Return the shapefile that a path is, or those in a folder or a zip archive, by their layer names.

    Shapefiles in an archive's subfolders count only if there is none at its top. A layer is named by the file's stem,
    or by its path if two share a stem.
    """
    members = archive_members(path)
    if members:
        files = [Shapefile(member, path) for member in members]
    elif path.is_dir():
        files = [Shapefile(file) for file in sorted(path.iterdir())]
    else:
        files = [Shapefile(path)]
    shapefiles = [file for file in files if _is_shp(file.path)]
    at_top = [file for file in shapefiles if len(file.path.parts) == 1]
    shapefiles = at_top or shapefiles
    stem_counts = Counter(file.path.stem for file in shapefiles)
    by_layer = {}
    for file in shapefiles:
        layer = file.path.stem if stem_counts[file.path.stem] == 1 else str(file.path.with_suffix(""))
        by_layer[layer] = file
    return by_layer


def _is_shp(path: Path | PurePosixPath) -> bool:
    return path.suffix.lower() == ".shp" and not path.name.startswith(_MACOS_PREFIX)
