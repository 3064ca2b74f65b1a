"""A result's folder: saving it, opening it, and verifying that its figures are still those of its map.

Only this module knows the folder's files. They fall into three groups:

- The map's files: the class map, its confidence and other rasters, and the model. A map of change has no model, but
  the map of each date and the magnitude.
- The tables of an assessment: ``areas.csv`` and ``assessment.json``.
- The documents, which are made from both: ``report.json``, ``report.html``, ``review.html``, ``sources.npz``, and any
  ``zones.csv`` and ``transitions.csv``.

Every save writes the tables and the documents anew, in one step, and removes any earlier file of ours that no longer
belongs to the result. So the files of a folder always agree with each other.

``report.json`` is the record of the folder. It holds all of the result's facts, a digest of the map that they
describe, and a digest of each file that we wrote. On opening, a map that no longer has its digest counts as edited.
On saving, a file that no longer has its digest is never replaced.
"""

from __future__ import annotations

import json
import logging
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError, reading
from hsimap.core.grid import Grid
from hsimap.core.messages import Command, Message, Option, Reader
from hsimap.core.notes import Note, by_level
from hsimap.core.parallel import each, running
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.maps.class_map import MAP_FILE, REPORT_FILE, open_class_map
from hsimap.io.maps.map_files import (
    NO_MAGNITUDE,
    write_confidence,
    write_magnitude,
    write_map,
    write_priority,
    write_probabilities,
    write_style,
)
from hsimap.io.outputs.digests import digest_of, listed_digests, vouches_for, with_digests, write_record
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.outputs.staging import checkpoint_folder, delete_checkpoints, staged
from hsimap.io.rasters.formats import existing
from hsimap.io.rasters.gdal import open_gdal
from hsimap.model.file import MODEL_FILE, NOT_STORABLE
from hsimap.report.area_tables import areas_csv
from hsimap.report.change_tables import transitions_csv
from hsimap.report.data import grid_entries
from hsimap.report.page import PAGE_FILE as PAGE_FILE
from hsimap.report.page import REVIEW_FILE, Backdrop, result_pages
from hsimap.report.zone_tables import zones_csv
from hsimap.results import migrations
from hsimap.results.change import Change
from hsimap.results.measured_areas import MeasuredAreas
from hsimap.results.other_maps import as_edited, ids_and_legend, restyled, result_of_class_map
from hsimap.results.provenance import Job
from hsimap.results.records import (
    REPORT_FORMAT,
    Record,
    areas_from_record,
    as_json,
    assessment_record,
    map_digest,
    report_record,
    result_from_record,
)
from hsimap.results.result import Result, RunMaterials, SavedMaterials, backdrop_for, model_file_of, with_assessment
from hsimap.results.sources import backdrop_in, read_sources, training_pixels_in, with_sources, write_sources

STYLE_FILE = "map.qml"
CONFIDENCE_FILE = "confidence.tif"
PRIORITY_FILE = "label-need.tif"
PROBABILITIES_FILE = "probabilities.tif"
EARLIER_FILE = "map-earlier.tif"
LATER_FILE = "map-later.tif"
MAGNITUDE_FILE = "magnitude.tif"
TRANSITIONS_FILE = "transitions.csv"
AREAS_FILE = "areas.csv"
ASSESSMENT_FILE = "assessment.json"
ZONES_FILE = "zones.csv"
SOURCES_FILE = "sources.npz"


def _with_names_and_style(class_map: str) -> tuple[str, ...]:
    return class_map, f"{class_map}.aux.xml", class_map.replace(".tif", ".qml")


_CLASS_MAP_FILES = _with_names_and_style(MAP_FILE)
_CHANGE_FILES = (*_with_names_and_style(EARLIER_FILE), *_with_names_and_style(LATER_FILE), MAGNITUDE_FILE)
_CONFIDENCE_FILES = (CONFIDENCE_FILE, "confidence.qml")
_MAP_FILES = (*_CLASS_MAP_FILES, *_CONFIDENCE_FILES, PRIORITY_FILE, PROBABILITIES_FILE, MODEL_FILE, *_CHANGE_FILES)
#: The rasters that a client gets, with the files that give them their class names and colours in a GIS.
CLIENT_RASTERS = (*_CLASS_MAP_FILES, *_CONFIDENCE_FILES)
_TABLES = (AREAS_FILE, ASSESSMENT_FILE)
_DOCUMENTS = (SOURCES_FILE, PAGE_FILE, REVIEW_FILE, REPORT_FILE)
#: The last is the record, which leaves a folder first and arrives last.
_ALL_FILES = (*_MAP_FILES, ZONES_FILE, TRANSITIONS_FILE, *_TABLES, *_DOCUMENTS)
#: Each record lists its files with their digests. One of format 1 does not, and stands for these files instead.
_FILES_OF_RECORD = {
    REPORT_FILE: (*_CLASS_MAP_FILES, *_CONFIDENCE_FILES, PRIORITY_FILE, MODEL_FILE, PAGE_FILE, REPORT_FILE),
    ASSESSMENT_FILE: _TABLES,
}


# Opening


def open_result(folder: str | Path) -> Result:
    """Open what `classify`, `predict`, `change` or `assess` saved. Neither the cube nor the labels are needed.

    If ``map.tif`` was edited since, as in a GIS, the result is that of the edited map. Its classes are counted again,
    and it has no confidence, and no accuracy until a sample assesses it.

    Parameters
    ----------
    folder
        The result's folder, or any file in it. Or another tool's class raster, which then has only its classes and
        their mapped areas.

    Returns
    -------
    Result
        To plot, to save elsewhere, or to give to `export`, `predict`, `suggest`, `sample` or `assess`.

    Examples
    --------
    >>> import hsimap, tempfile
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = open_result(hsimap.classify("indian-pines", labels, "position").save(folder))
    >>> result.map.shape, result.description.method
    ((145, 145), 'position')
    """
    path = existing(folder)
    if not path.is_dir() and (path.name not in _ALL_FILES or path.name in (EARLIER_FILE, LATER_FILE)):
        try:
            return result_of_class_map(open_class_map(path))
        except InputError:  # it may be another file in a result's folder, such as the sample
            if _record_in(path.parent) is None:
                raise
    folder = path if path.is_dir() else path.parent
    result = saved_result(folder) or _result_that_was_assessed(folder)
    return result or result_of_class_map(open_class_map(folder))


def saved_result(source: str | Path) -> Result | None:
    """The result in a folder, or in that of a ``map.tif``. None if hsimap saved none there."""
    path = Path(source).expanduser()
    folder = path.parent if path.name == MAP_FILE else path
    record = _record_in(folder)
    if record is None or not (folder / MAP_FILE).exists():
        return None
    if record["format_version"] > REPORT_FORMAT:
        raise InputError(
            "{folder} holds a result in format {number}, which is too new. Upgrade hsimap.",
            folder=folder,
            number=record["format_version"],
        )
    with reading(folder, "a result"):
        return _verified_result(folder, record)


def change_stamp(folder: Path) -> object:
    """A value that differs whenever the result in a folder may have changed. It takes no reading of the files."""
    stamps = []
    for name in MAP_FILE, STYLE_FILE, REPORT_FILE:
        with suppress(OSError):
            status = (folder / name).stat()
            stamps.append((name, status.st_ino, status.st_mtime_ns))
    return stamps


def is_in_result(path: Path) -> bool:
    """Whether a path is the folder of a result or one of its files, rather than a cube."""
    names = (MAP_FILE, CONFIDENCE_FILE, PRIORITY_FILE, MODEL_FILE, PAGE_FILE, REVIEW_FILE, REPORT_FILE)
    return path.name in names or any(os.path.isfile(path / name) for name in names)  # noqa: PTH113 (any name is safe)


def _record_in(folder: Path) -> Record | None:
    """The content of a folder's ``report.json``. None if it has none, or another program's."""
    if not (folder / REPORT_FILE).is_file():
        return None
    with suppress(ValueError, TypeError):
        record = dict(json.loads((folder / REPORT_FILE).read_bytes()))
        if record.keys() >= {"format_version", "accuracy", "image"}:
            return record
    return None


def _verified_result(folder: Path, record: Record) -> Result:
    """Open a result, and make sure that its figures are those of the map that the folder holds now."""
    raster = open_gdal(folder / MAP_FILE)
    if not _is_on_recorded_grid(raster.grid, record):
        # The other rasters and the training pixels do not fit a map that was cropped, reprojected or moved.
        return result_of_class_map(open_class_map(folder))
    ids = raster.read(raster.grid.window)[..., 0]
    is_plain = raster.bands == 1 and ids.dtype in (np.uint8, np.uint16) and raster.nodata in (0, None)
    if not is_plain:  # a GIS may have saved it with another type, or another value for nodata
        ids = ids_and_legend(open_class_map(folder))[0]

    is_earlier_format = record["format_version"] < REPORT_FORMAT
    if is_earlier_format:
        record = migrations.migrated_report(record, folder / REPORT_FILE, ids)
    result = _as_saved(folder, record, ids, raster.grid)
    if record["provenance"]["map"] != map_digest(ids):
        result = as_edited(result, ids, ids_and_legend(open_class_map(folder))[1])
    elif is_earlier_format:
        result = _with_earlier_assessment(result, folder) or result
    if (folder / STYLE_FILE).exists() and not _is_untouched(folder / STYLE_FILE):
        result = restyled(result, ids_and_legend(open_class_map(folder))[1])
    return result


def _is_on_recorded_grid(grid: Grid, record: Record) -> bool:
    now = grid_entries(grid)
    then = record["image"]
    if (now["rows"], now["columns"]) != (then["rows"], then["columns"]):
        return False
    if now["crs"] != then["crs"] and _has_other_epsg_code(grid, then["crs"]):
        return False
    if grid.transform is None or then["transform"] is None:
        return grid.transform is None and then["transform"] is None
    return bool(np.allclose(tuple(grid.transform)[:6], then["transform"], rtol=1e-9, atol=0))


def _has_other_epsg_code(grid: Grid, recorded_crs: str | None) -> bool:
    """Whether a map was assigned another CRS. Only codes are compared, as a GeoTIFF may respell a CRS without one."""
    if grid.crs is None or recorded_crs is None:
        return False
    codes = {grid.crs.to_epsg(), CRS.from_user_input(recorded_crs).to_epsg()}
    return len(codes - {None}) == 2


def _as_saved(folder: Path, record: Record, ids: Array, grid: Grid) -> Result:
    """Put a result together from its record and its files. A file that was deleted leaves its part unknown."""

    def is_present(name: str) -> bool:
        is_part_of_it = name in record.get("files", _FILES_OF_RECORD[REPORT_FILE])
        return is_part_of_it and (folder / name).exists()

    def bands_of(name: str) -> Array | None:
        return open_gdal(folder / name).read(grid.window) if is_present(name) else None

    def band_of(name: str) -> Array | None:
        bands = bands_of(name)
        return None if bands is None else bands[..., 0]

    confidence = bands_of(CONFIDENCE_FILE)
    if confidence is None:
        confidence = np.full((*grid.shape, 2), NO_CONFIDENCE, np.uint8)
    percent, novel = np.moveaxis(confidence, 2, 0)
    probabilities = bands_of(PROBABILITIES_FILE)
    priority = band_of(PRIORITY_FILE)

    backdrop = Backdrop()
    training_pixels = None
    sources = read_sources(folder / SOURCES_FILE) if is_present(SOURCES_FILE) else {}
    if sources:
        backdrop = backdrop_in(sources)
        training_pixels = training_pixels_in(sources)
    elif record["format_version"] < REPORT_FORMAT:
        if is_present(PAGE_FILE):
            backdrop = migrations.backdrop_in((folder / PAGE_FILE).read_text("utf-8"))
        if priority is not None and record["provenance"]["made_by"] == "classify":
            training_pixels = migrations.training_pixels_in(priority)

    model_file = (folder / MODEL_FILE).read_bytes() if is_present(MODEL_FILE) else None
    materials = SavedMaterials(model_file, priority, backdrop)
    rasters = {"map": ids, "confidence": percent, "unlike": novel, "probabilities": probabilities}
    result = result_from_record(record, grid, training_pixels, materials, **rasters)
    if result.change:
        magnitude = band_of(MAGNITUDE_FILE)
        if magnitude is not None:
            magnitude = np.where(magnitude == NO_MAGNITUDE, np.nan, magnitude)
        change = replace(result.change, earlier=band_of(EARLIER_FILE), later=band_of(LATER_FILE), magnitude=magnitude)
        result = replace(result, change=change)
    return with_sources(result, sources)


def _with_earlier_assessment(result: Result, folder: Path) -> Result | None:
    """Add the assessment that hsimap 0.2 saved in a folder. None if there is none of this very map."""
    assessment = _assessment_in(folder)
    classes = [(entry.id, entry.name) for entry in result.classes]
    if not migrations.is_assessment_of(assessment, result.map, classes):
        return None
    return with_assessment(result, areas_from_record(migrations.migrated_assessment(assessment)))


def _result_that_was_assessed(folder: Path) -> Result | None:
    """Open a folder that has an assessment but no map. hsimap 0.2 noted there the way to the result's folder."""
    assessment = _assessment_in(folder)
    if not assessment or (folder / MAP_FILE).exists():
        return None
    way = assessment.get("result", {}).get("folder")
    if not way:
        raise InputError(
            "{folder} holds only the tables of an assessment. For a map with measured figures, run {assess} again "
            "with a random sample that has at least two answers in each class.",
            folder=folder,
            assess=Command("assess"),
        )
    result = saved_result(folder / way)
    with reading(folder, "an assessment"):
        assessed = result and _with_earlier_assessment(result, folder)
    if assessed is None:
        raise InputError(
            "The map that {folder} assessed has changed. Run {assess} again, with the same sample.",
            folder=folder,
            assess=Command("assess"),
        )
    return assessed


def _assessment_in(folder: Path) -> Record:
    path = folder / ASSESSMENT_FILE
    with reading(path, "an assessment"):
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


# Saving


def save_result(result: Result, folder: str | Path, *, overwrite: bool, threads: int | None = None) -> Path:
    """Do the work of `Result.save`."""
    folder = Path(folder).expanduser()
    reader: Reader = "terminal" if result.command else "python"
    checkpoints = checkpoint_folder(folder)
    _write_folder(folder, overwrite, result, result.areas, reader, threads=threads)
    delete_checkpoints(checkpoints)
    return folder


def save_assessment(areas: MeasuredAreas, assessed: Result, folder: Path, overwrite: bool, reader: Reader) -> list[str]:
    """Do the work of `Assessment.save`, and return the names of the files that were written.

    The tables always end up beside the map that they describe, unless the reference data do not measure it. So in the
    folder of that map, its report is renewed. Any other folder gets a copy of the map.
    """
    check_assessment_folder(folder, overwrite)
    result_there = _result_with_map_in(folder, assessed)
    if result_there is None:
        return _save_elsewhere(areas, assessed, folder, overwrite, reader)

    is_bare_map = _record_in(folder) is None  # another tool's map, which has no report yet
    if is_bare_map and not areas.has_intervals:
        return _save_tables_alone(areas, folder, overwrite, reader)
    _warn_of_lost_figures(result_there, areas, folder)
    if _holds_copy(folder) and not result_there.provenance.is_edited:
        return _renew_copy(areas, assessed, folder, reader)
    return _renew_report(areas, result_there, folder, reader)


def _holds_copy(folder: Path) -> bool:
    """Whether an assessment made the result in a folder, by copying it from elsewhere. Another may then replace it."""
    record = _record_in(folder) or {}
    return bool(record.get("provenance", {}).get("is_copy"))


def _save_elsewhere(areas: MeasuredAreas, assessed: Result, folder: Path, overwrite: bool, reader: Reader) -> list[str]:
    """Save an assessment in a folder that lacks the assessed map. A result of its own there is never replaced."""
    if _record_in(folder) and not _holds_copy(folder):
        raise OutputError(
            "{folder} holds another map, whose report would be replaced. Choose another {out}.",
            folder=folder,
            out=Option("out"),
        )
    if not areas.has_intervals:
        return _save_tables_alone(areas, folder, overwrite, reader)
    return _write_folder(folder, overwrite, with_assessment(assessed, areas), areas, reader, is_copy=True)


def _save_tables_alone(areas: MeasuredAreas, folder: Path, overwrite: bool, reader: Reader) -> list[str]:
    """Save an assessment that does not measure its map, and so has nothing to put in a report."""
    return _write_folder(folder, overwrite, result=None, areas=areas, reader=reader)


def _renew_copy(areas: MeasuredAreas, assessed: Result, folder: Path, reader: Reader) -> list[str]:
    """Replace an earlier copy of the assessed result, since the title or the zones of the original may have changed."""
    copy = with_assessment(assessed, areas)
    return _write_folder(folder, overwrite=True, result=copy, areas=areas, reader=reader, is_copy=True)


def _renew_report(areas: MeasuredAreas, result_there: Result, folder: Path, reader: Reader) -> list[str]:
    """Write the tables and the report in the folder of the assessed map, and leave the map's own files as they are."""
    measured = with_assessment(result_there, areas)
    return _write_folder(
        folder, overwrite=True, result=measured, areas=areas, reader=reader, keeps_map=True, is_copy=_holds_copy(folder)
    )


def _warn_of_lost_figures(result_there: Result, areas: MeasuredAreas, folder: Path) -> None:
    if result_there.areas and not areas.has_intervals:
        warning = Message(
            "{reference} does not measure the map, so the report in {folder} no longer has measured figures.",
            reference=areas.reference,
            folder=folder,
        )
        logging.getLogger("hsimap").warning(warning)


def _result_with_map_in(folder: Path, assessed: Result) -> Result | None:
    """The result in a folder, if its map is the one that was assessed. That may be another tool's ``map.tif``."""
    result_there = saved_result(folder)
    if result_there is not None:
        is_same_map = result_there.grid == assessed.grid and np.array_equal(result_there.map, assessed.map)
        return result_there if is_same_map and result_there.legend == assessed.legend else None
    map_file = folder / MAP_FILE
    was_read = map_file.exists() and any(map(map_file.samefile, filter(Path.exists, assessed.files)))
    return assessed if was_read else None


def check_result_folder(
    folder: str | Path,
    overwrite: bool,
    inputs: Inputs = (),
    *,
    zones: bool = False,
    probabilities: bool = False,
    change: bool = False,
) -> None:
    """Refuse a folder in which a new result could not be saved. This is quick, so that it can come before a run."""
    optional = [ZONES_FILE] * zones + [PROBABILITIES_FILE] * probabilities
    of_its_kind = (*_CHANGE_FILES, TRANSITIONS_FILE) if change else (PRIORITY_FILE, MODEL_FILE)
    names = [*_CLASS_MAP_FILES, *_CONFIDENCE_FILES, *of_its_kind, *optional, *_DOCUMENTS]
    _output("result", Path(folder).expanduser(), names, inputs).check(overwrite)


def check_assessment_folder(folder: str | Path, overwrite: bool) -> None:
    """Refuse a folder in which the tables of an assessment could not be saved."""
    _output("assessment", Path(folder).expanduser(), _TABLES, kept=_ALL_FILES).check(overwrite)


def _output(kind: str, folder: Path, written: Sequence[str], inputs: Inputs = (), kept: Iterable[str] = ()) -> Output:
    """What a save replaces: the files that it writes, and our other files in the folder, unless they are ``kept``.

    A user's own file that has one of our names stops the save if it is in the way, and is left alone otherwise.
    """
    others = set(_ALL_FILES) - set(written) - set(kept)
    outdated = {name for name in others if (folder / name).exists() and _is_untouched(folder / name)}
    names = [name for name in _ALL_FILES if name in written or name in outdated]
    return Output(kind, folder, names, _is_untouched, inputs)


def _is_untouched(path: Path) -> bool:
    """Whether a record in the file's folder shows that it is as hsimap wrote it."""
    return any(vouches_for(path.parent / record, path.name, names) for record, names in _FILES_OF_RECORD.items())


def _write_folder(
    folder: Path,
    overwrite: bool,
    result: Result | None,
    areas: MeasuredAreas | None,
    reader: Reader,
    *,
    keeps_map: bool = False,
    is_copy: bool = False,
    threads: int | None = None,
) -> list[str]:
    """Write a result, the tables of an assessment, or both, all in one step. Returns the names of the files.

    With ``keeps_map``, the map's files are in the folder already and stay as they are. With ``is_copy``, the report
    records that an assessment made the folder, so that a later assessment may replace it.
    """
    model_file = model_file_of(result) if result and not keeps_map else None
    if result and isinstance(result.materials, RunMaterials) and not (model_file or keeps_map):
        result = replace(result, notes=by_level([*result.notes, _MODEL_NOT_SAVED]))
        logging.getLogger("hsimap").warning(_MODEL_NOT_SAVED)
    zones = (areas.zones if areas else ()) or (result.zones if result else ())

    # First list the files, so that the folder can be checked before anything is written.
    written = [ZONES_FILE] if zones else []
    change = result.change if result else None
    written += [TRANSITIONS_FILE] if change and change.table else []
    written += _TABLES if areas else ()
    written += _DOCUMENTS if result else ()
    kept: list[str] = []
    if result and keeps_map:
        kept = _files_to_keep(result, folder)
        written += [] if STYLE_FILE in kept else [STYLE_FILE]
    elif result:
        written += _map_files_of(result, model_file)
    inputs = result.files if result else ()
    is_new_result = result is not None and not (is_copy or keeps_map)
    output = _output("result" if is_new_result else "assessment", folder, written, inputs, kept)

    # Then write them into a draft. The report comes last, since it lists the digests of the others.
    with running(threads), staged(output, overwrite) as draft:
        if zones:
            (draft / ZONES_FILE).write_bytes(zones_csv(zones))
        if change and change.table:
            (draft / TRANSITIONS_FILE).write_bytes(transitions_csv(change))
        if areas:
            (draft / AREAS_FILE).write_bytes(areas_csv(areas))
            link = {"result": {"map": map_digest(result.map), "folder": "."}} if result else {}
            write_record(draft / ASSESSMENT_FILE, as_json(assessment_record(areas, reader) | link, ensure_ascii=True))
        if result:
            jobs: list[Callable[[], object]] = [partial(_write_page_and_sources, draft, result)]
            if not keeps_map:
                jobs += _map_file_jobs(draft, result, model_file)
            elif STYLE_FILE in written:
                write_style(draft / STYLE_FILE, result.legend)
            each(operator.call, jobs)
            if result.probabilities is not None and not keeps_map:  # as large as all the others, so it gets every core
                write_probabilities(draft / PROBABILITIES_FILE, result.probabilities, result.grid, result.legend)
            kept_digests = listed_digests(folder / REPORT_FILE, kept, _FILES_OF_RECORD[REPORT_FILE])
            write_record(draft / REPORT_FILE, as_json(report_record(result, reader, is_copy)), kept_digests)
    return written


_MODEL_NOT_SAVED = Note(
    "{file} was not saved. {reason}",
    "Give {predict} the result itself.",
    audience="analyst",
    file=MODEL_FILE,
    reason=NOT_STORABLE,
    predict=Command("predict"),
)


def _has_confidence(result: Result) -> bool:
    return result.provenance.made_by != "another tool" and not result.provenance.is_edited


def _has_priority(result: Result) -> bool:
    return result.provenance.made_by in ("classify", "predict")


def _files_to_keep(result: Result, folder: Path) -> list[str]:
    """Those of the map's files in a folder that still describe the result that was opened from it."""
    outdated = [] if _has_confidence(result) else [*_CONFIDENCE_FILES, PROBABILITIES_FILE]
    if not _has_priority(result):
        outdated.append(PRIORITY_FILE)
    if result.provenance.is_edited and _is_untouched(folder / STYLE_FILE):  # it lacks any class that was painted in
        outdated.append(STYLE_FILE)
    return [name for name in _MAP_FILES if name not in outdated]


def _map_files_of(result: Result, model_file: bytes | None) -> list[str]:
    """The names of a result's map files."""
    names = list(_CLASS_MAP_FILES)
    names += _CONFIDENCE_FILES if _has_confidence(result) else ()
    names += [PRIORITY_FILE] if _has_priority(result) else []
    names += [PROBABILITIES_FILE] if result.probabilities is not None else []
    names += [MODEL_FILE] if model_file else []
    for name in _date_maps(result.change):
        names += _with_names_and_style(name)
    names += [MAGNITUDE_FILE] if result.change and result.change.magnitude is not None else []
    return names


def _map_file_jobs(draft: Path, result: Result, model_file: bytes | None) -> list[Callable[[], object]]:
    """A call for each of the map's files but the probabilities. They may run side by side, the slowest first."""
    grid = result.grid
    jobs: list[Callable[[], object]] = []
    if _has_confidence(result):
        jobs.append(partial(write_confidence, draft / CONFIDENCE_FILE, result.confidence, result.unlike, grid))
    jobs.append(partial(write_map, draft / MAP_FILE, result.map, grid, result.legend))
    if _has_priority(result):
        jobs.append(lambda: write_priority(draft / PRIORITY_FILE, result.label_priority(), grid))
    if model_file:
        jobs.append(partial((draft / MODEL_FILE).write_bytes, model_file))
    if result.change:
        for name, ids in _date_maps(result.change).items():
            jobs.append(partial(write_map, draft / name, ids, grid, result.change.legend))
        if result.change.magnitude is not None:
            jobs.append(partial(write_magnitude, draft / MAGNITUDE_FILE, result.change.magnitude, grid))
    return jobs


def _date_maps(change: Change | None) -> dict[str, Array]:
    """The maps that a result has of its two dates, by the names of their files."""
    maps = {EARLIER_FILE: change.earlier, LATER_FILE: change.later} if change else {}
    return {name: ids for name, ids in maps.items() if ids is not None}


def _write_page_and_sources(draft: Path, result: Result) -> None:
    backdrop = backdrop_for(result)
    for name, page in result_pages(result, backdrop).items():
        (draft / name).write_text(page, encoding="utf-8", errors="replace")
    write_sources(draft / SOURCES_FILE, backdrop, result)


def assessment_json(areas: MeasuredAreas, reader: Reader) -> str:
    """The text of an ``assessment.json`` that is saved with only ``areas.csv`` beside it."""
    text = as_json(assessment_record(areas, reader), ensure_ascii=True)
    return with_digests(text, ASSESSMENT_FILE, {AREAS_FILE: digest_of(areas_csv(areas))})


# Batches


def job_in(folder: Path) -> Job | None:
    """The job that `predict_all` finished in a folder. None if there is none, or if one of its files is missing.

    The job of another version of hsimap has no ``files_read``, since that version may have read its files otherwise.
    """
    record = _record_in(folder)
    if not (record and record.get("job") and has_all_files(folder)):
        return None
    is_current = record["format_version"] == REPORT_FORMAT and record["versions"]["hsimap"] == version("hsimap")
    return Job(request=record["job"], files_read=record["provenance"]["files_read"] if is_current else None)


def has_all_files(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (MAP_FILE, CONFIDENCE_FILE, MODEL_FILE, PAGE_FILE, REPORT_FILE))
