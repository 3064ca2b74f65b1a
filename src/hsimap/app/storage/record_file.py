"""``hsimap-app.json``, in which the app keeps the map's settings and what it must remember of earlier runs."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from hsimap.core.errors import InputError, reading
from hsimap.core.labels import Legend, name_key
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged_beside

RECORD_FILE = "hsimap-app.json"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class MergedClass:
    """Classes that are learned apart and mapped as one. They are known by their ids, and so may be renamed."""

    name: str
    class_ids: tuple[int, ...]


@dataclass(frozen=True)
class ZoneFile:
    """A file of zones, the column that names them, and their number."""

    path: str
    field: str | None
    count: int


@dataclass(frozen=True, kw_only=True)
class MapSettings:
    """The options of `classify` that can be set on the page. A path is absolute, or else starts at the app's folder."""

    title: str = ""
    author: str = ""
    image_date: str = ""
    min_area: str = ""
    merges: tuple[MergedClass, ...] = ()
    area: str | None = None
    zones: ZoneFile | None = None

    def merge_among(self, trained: Legend, all_classes: Legend) -> dict[str, list[str]]:
        """Return the merges as `classify` takes them. A member that is not among the ``trained`` is left out."""
        trained_names = {name_key(entry.name) for entry in trained}
        name_by_id = {entry.id: entry.name for entry in all_classes if name_key(entry.name) in trained_names}
        members = {
            merged.name: [name_by_id[key] for key in merged.class_ids if key in name_by_id] for merged in self.merges
        }
        return {name: names for name, names in members.items() if names}


@dataclass(frozen=True, kw_only=True)
class Record:
    """The content of the file.

    Attributes
    ----------
    settings
        None until any were chosen.
    command_options
        The options for the map that the command was last given, by their names.
    samples
        Each sample that the folder has had, by its ``draw``, and whether it ever had enough answers to give figures.
    finished
        A digest of the result that Finish wrote last, and of all that it was made from.
    """

    settings: MapSettings | None = None
    command_options: dict[str, Any] = field(default_factory=dict)
    samples: dict[str, bool] = field(default_factory=dict)
    finished: str = ""


def read_record(folder: Path) -> Record:
    path = folder / RECORD_FILE
    if not path.exists():
        return Record()
    with reading(path, "the app's settings", "Move it out of the folder."):
        stored = json.loads(path.read_bytes())
        version = stored.pop("format_version")
        if version > _FORMAT_VERSION:
            raise InputError(
                "{file} is in format {version}, which is too new. Upgrade hsimap.", file=path, version=version
            )
        settings = stored.pop("settings")
        return Record(settings=settings and _settings_from(settings), **stored)


def _settings_from(stored: dict[str, Any]) -> MapSettings:
    merges = tuple(MergedClass(merged["name"], tuple(merged["class_ids"])) for merged in stored.pop("merges"))
    zones = stored.pop("zones")
    return MapSettings(merges=merges, zones=zones and ZoneFile(**zones), **stored)


def write_record(folder: Path, record: Record) -> None:
    """Replace the file, whole or not at all. `read_record` has shown that any earlier one is ours."""
    output = Output("file of settings", folder, [RECORD_FILE], untouched=lambda _: True)
    with staged_beside(output, overwrite=True) as draft:
        text = json.dumps({"format_version": _FORMAT_VERSION, **asdict(record)}, indent=2)
        (draft / RECORD_FILE).write_text(text + "\n", encoding="ascii")
