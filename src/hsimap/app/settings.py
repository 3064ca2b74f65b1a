"""The map's title, minimum area, merged classes, study area and districts: checking them, and saving them.

They come from the page or from the command line, and last from one run to the next. A file that the page sends is kept
in the folder ``inputs``. One that the command names stays where it is.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

from hsimap.app.refusals import ChoiceError
from hsimap.app.storage.record_file import MapSettings, MergedClass, ZoneFile
from hsimap.app.storage.workspace import Workspace
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.labels import Legend
from hsimap.core.merging import Merge, MergeSource
from hsimap.core.messages import Option, listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.notes import Note
from hsimap.io.class_values import as_text
from hsimap.io.feature_files import read_feature_file
from hsimap.io.outputs.digests import digest_of
from hsimap.io.outputs.replacing import Output, files_among
from hsimap.io.outputs.staging import staged
from hsimap.io.user_masks import open_area
from hsimap.io.vectors.feature_table import SeveralLayersError
from hsimap.io.zone_files import open_zones
from hsimap.mapping.cleaning import min_patch_pixels
from hsimap.results.result import Result

_INPUTS_FOLDER = "inputs"
_MAIN_ENDINGS = (".gpkg", ".geojson", ".json", ".kml", ".kmz", ".fgb", ".zip", ".shp")
#: The endings of the files that the page may send. The last ones are the other parts of a shapefile.
POLYGON_ENDINGS = (*_MAIN_ENDINGS, ".shx", ".dbf", ".prj", ".cpg")

_Opened = TypeVar("_Opened")


@dataclass(frozen=True, kw_only=True)
class StartOptions:
    """What the command line says of the map.

    ``command`` has the words of the `hsimap classify` that would map the saved labels, without the map's settings.
    """

    seed: int = 0
    threads: int | None = None
    command: tuple[str, ...] = ()
    title: str | None = None
    min_area: str | None = None
    merge: list[str] | None = None
    area: str | None = None
    zones: str | None = None
    zone_field: str | None = None
    rgb: str | None = None

    def checked(self, cube: Cube) -> dict[str, Any]:
        """Return the settings that were given, by name. Merges are left out, since only the labels can check those."""
        open_area(self.area, cube)
        zoning = open_zones(self.zones, self.zone_field, cube.name, cube.grid)
        settings = {
            "title": self.title,
            "min_area": self.min_area and _checked_min_area(self.min_area, cube),
            "area": self.area and str(*files_among(self.area)),
            "zones": zoning and ZoneFile(str(*files_among(self.zones)), self.zone_field, len(zoning.polygons)),
        }
        return {name: value for name, value in settings.items() if value is not None}


def resume_settings(
    workspace: Workspace, given: dict[str, Any], merge: list[str] | None, saved: Result | None
) -> list[Note]:
    """Decide the settings at the start. ``given`` is what `StartOptions.checked` returned.

    An option counts only if it is new, so that repeating the command undoes no change that was made on the page. A note
    says where that happens. A folder that has a ``saved`` result but no settings takes them from that result.
    """
    record = workspace.record
    legend = workspace.contents.label_file.legend
    settings = record.settings or (_settings_of(saved, legend) if saved else MapSettings())
    options = {name: repr(value) for name, value in (given | {"merge": merge}).items() if value is not None}
    new_names = {name for name, text in options.items() if record.command_options.get(name) != text}
    settings = replace(settings, **{name: value for name, value in given.items() if name in new_names})
    if "merge" in new_names:
        settings = replace(settings, merges=_checked_merges(merge, legend))
    if settings != workspace.contents.settings or options != record.command_options:
        workspace.update_record(settings=settings, command_options=options)

    overruled = [name for name, value in given.items() if getattr(settings, name) != value]
    finding = "What you last chose on the page holds for {option}, since the command is the same as before."
    return [Note(finding, audience="analyst", option=Option(name)) for name in overruled]


def _settings_of(result: Result, legend: Legend) -> MapSettings:
    id_by_name = {entry.name: entry.id for entry in legend}
    merges = [
        MergedClass(name, tuple(id_by_name[member] for member in members if member in id_by_name))
        for name, members in result.merged.items()
    ]
    min_area = result.description.min_area if result.description else None
    return MapSettings(
        title=result.title or "",
        author=result.author or "",
        image_date=result.image_date or "",
        min_area=min_area or "",
        merges=tuple(merges),
    )


def change_settings(
    workspace: Workspace, min_area: str | None, merges: Mapping[str, Sequence[str]] | None, **texts: str | None
) -> None:
    """Change those settings that are not None, or else none of them. ``merges`` has the members by their names.

    ``texts`` are the title, the author and the image's date.
    """
    changes: dict[str, Any] = {name: as_text(text) for name, text in texts.items() if text is not None}
    if min_area is not None:
        changes["min_area"] = _checked_min_area(min_area, workspace.cube)
    if merges is not None:
        changes["merges"] = _checked_merges(merges, workspace.contents.label_file.legend)
    _change(workspace, **changes)


def set_area(workspace: Workspace, files: Mapping[str, bytes]) -> None:
    """Take the study area from the files that the page has sent, by their names. Without any, there is none."""
    path = None
    if files:
        path, _ = _keep_upload(workspace.folder, files, lambda draft: open_area(draft, workspace.cube))
    _change(workspace, area=path)


def set_zones(workspace: Workspace, files: Mapping[str, bytes], field: str | None) -> None:
    """Do the same for the districts. If several columns could name them, ask which."""
    cube = workspace.cube

    def count_zones(draft: Path) -> int:
        if field is None:
            _ask_for_column(draft, cube)
        zoning = open_zones(draft, field, cube.name, cube.grid)
        assert zoning is not None
        return len(zoning.polygons)

    zones = None
    if files:
        path, count = _keep_upload(workspace.folder, files, count_zones)
        zones = ZoneFile(path, field, count)
    _change(workspace, zones=zones)


def _change(workspace: Workspace, **changes: Any) -> None:
    workspace.update_record(settings=replace(workspace.contents.settings, **changes))


def _checked_min_area(text: str, cube: Cube) -> str:
    minimum = MinimumArea.parse(text.strip() or None)
    min_patch_pixels(minimum, cube.grid)
    return str(minimum) if minimum else ""


def _checked_merges(wanted: MergeSource | None, legend: Legend) -> tuple[MergedClass, ...]:
    if not wanted or wanted == ["none"]:
        return ()
    id_by_name = {entry.name: entry.id for entry in legend}
    members = Merge.of(legend, wanted).members
    return tuple(MergedClass(name, tuple(id_by_name[member] for member in names)) for name, names in members.items())


def _ask_for_column(path: Path, cube: Cube) -> None:
    try:
        with reading(path, "zones"):
            table = read_feature_file(path, cube.name, cube.grid)
    except SeveralLayersError:
        return  # `open_zones` has the right words for that
    if table and not table.class_column and len(table.columns) > 1:
        raise ChoiceError(list(table.columns), "Which column of {file} holds the names of the districts?", file=path)


def _keep_upload(folder: Path, files: Mapping[str, bytes], check: Callable[[Path], _Opened]) -> tuple[str, _Opened]:
    """Save the files if the main one passes the check. Returns its path from the folder, and what the check gave."""
    by_name = {PureWindowsPath(name).name: content for name, content in sorted(files.items())}
    endings = [Path(name).suffix.lower() for name in by_name]
    main_names = [name for name, ending in zip(by_name, endings, strict=True) if ending in _MAIN_ENDINGS]
    if len(main_names) != 1 or not set(endings) <= set(POLYGON_ENDINGS):
        raise InputError(
            "Choose one file of polygons ({endings}). With a shapefile, choose its .shx, .dbf and .prj too.",
            endings=listing(_MAIN_ENDINGS),
        )
    place = Path(_INPUTS_FOLDER, digest_of(*by_name.values())[:8])
    output = Output("copy", folder / place, list(by_name), untouched=lambda _: True)
    with staged(output, overwrite=True) as draft:
        for name, content in by_name.items():
            (draft / name).write_bytes(content)
        checked = check(draft / main_names[0])
    return (place / main_names[0]).as_posix(), checked
