"""A result's facts as ``report.json`` and ``assessment.json`` hold them, and the way back from those.

docs/outputs.md lists the keys. `migrations.py` brings a record of an earlier format to this one.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from importlib.metadata import version
from typing import Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.label_check import ConfusedPair, LabelCheck, Recognition, SuspectGroup
from hsimap.core.arrays import Array
from hsimap.core.cube import Bands
from hsimap.core.grid import Grid
from hsimap.core.label_features import FeatureProblem
from hsimap.core.labels import LandClass
from hsimap.core.messages import Reader, from_stored_form, stored_form, words_for
from hsimap.core.notes import note_details, note_from_details
from hsimap.io.outputs.digests import digest_of, with_tuples
from hsimap.mapping.zonal_areas import Zone
from hsimap.model.classifier import Description
from hsimap.model.importance import BandImportance
from hsimap.report.data import grid_entries, versions
from hsimap.report.methods_text import methods_paragraph, references_in
from hsimap.report.text import headline
from hsimap.results.change import Change, Transition
from hsimap.results.class_table import ClassSummary
from hsimap.results.measured_areas import AssessedClass, MeasuredAreas
from hsimap.results.provenance import InputNames, Job, Provenance
from hsimap.results.result import Result, SavedMaterials

REPORT_FORMAT = 3
ASSESSMENT_FORMAT = 2

Record = dict[str, Any]
#: The attributes that are too large for JSON. ``sources.npz`` keeps them.
_SHAPES = ("outline", "assessed_pixels")


def map_digest(ids: Array) -> str:
    """Changes with any pixel's class, and not with the type or the format in which the map is stored."""
    return digest_of(np.ascontiguousarray(ids, np.uint16).data, repr(ids.shape).encode())


def report_record(result: Result, reader: Reader, is_copy: bool) -> Record:
    """The content of ``report.json``, with its sentences in a reader's words.

    ``is_copy`` says that `assess` copied the map into this folder, so that the next assessment may replace it.
    """
    methods = methods_paragraph(result, version("hsimap"))
    provenance = result.provenance
    description = asdict(result.description) if result.description else dict.fromkeys(_keys_of(Description))
    return {
        "format_version": REPORT_FORMAT,
        "title": result.title,
        "author": result.author,
        "image_date": result.image_date,
        "accuracy": asdict(result.accuracy),
        "unmeasured_accuracy": result.unmeasured_accuracy and asdict(result.unmeasured_accuracy),
        "classes": [asdict(entry) for entry in result.classes],
        "importance": [asdict(entry) for entry in result.importance],
        "zones": [_facts_of(zone, Zone) for zone in result.zones],
        "areas": result.areas and assessment_record(result.areas, reader),
        "change": result.change and _change_record(result.change),
        "unmapped_share": result.unmapped_share,
        "unused_features": result.unused_features,
        "unused_pixels": result.unused_pixels,
        "notes": [note.words_for(reader) for note in result.notes],
        "note_details": [
            note_details(note, reader) | {"on_figures": note in result.notes_on_figures} for note in result.notes
        ],
        "summary": [words_for(line, reader) for line in headline(result)],
        "label_check": asdict(result.label_check),
        "feature_problems": [asdict(entry) for entry in result.feature_problems],
        "inputs": result.inputs,
        "provenance": {
            "made_by": provenance.made_by,
            "input_parts": {role: stored_form(name) for role, name in result.inputs.items()},
            "lists_all_training": provenance.lists_all_training,
            "is_edited": provenance.is_edited,
            "is_copy": is_copy,
            "map": map_digest(result.map),
            "files_read": provenance.job and provenance.job.files_read,
        },
        "image": {
            **grid_entries(result.grid),
            "bands_used": len(result.bands) if result.bands else None,
            "wavelengths_nm": result.bands.wavelengths_nm if result.bands else None,
        },
        **description,
        "methods_paragraph": methods,
        "references": references_in(methods),
        "command": result.command,
        "job": result.job,
        "versions": versions(),
    }


def result_from_record(
    record: Record, grid: Grid, training_pixels: Array | None, materials: SavedMaterials, **rasters: Any
) -> Result:
    """Make the result again. ``rasters`` are its ``map``, ``confidence``, ``unlike`` and ``probabilities``."""
    notes = [note_from_details(details) for details in record["note_details"]]
    is_on_figures = [details["on_figures"] for details in record["note_details"]]
    unmeasured = record["unmeasured_accuracy"]
    band_count = record["image"]["bands_used"]
    wavelengths = with_tuples(record["image"]["wavelengths_nm"])
    return Result(
        **rasters,
        grid=grid,
        accuracy=Accuracy(**with_tuples(record["accuracy"])),
        unmeasured_accuracy=Accuracy(**with_tuples(unmeasured)) if unmeasured else None,
        classes=_all_of(ClassSummary, record["classes"]),
        notes=tuple(notes),
        notes_on_figures=tuple(note for note, on_figures in zip(notes, is_on_figures, strict=True) if on_figures),
        unmapped_share=record["unmapped_share"],
        unused_features=record["unused_features"],
        unused_pixels=record["unused_pixels"],
        provenance=_provenance(record, training_pixels),
        description=_description(record) if record["method"] else None,
        bands=Bands(band_count, tuple(range(band_count)), wavelengths) if band_count else None,
        label_check=_label_check(record["label_check"]),
        feature_problems=tuple(FeatureProblem(**entry) for entry in record["feature_problems"]),
        importance=_all_of(BandImportance, record["importance"]),
        zones=_all_of(Zone, record["zones"]),
        areas=areas_from_record(record["areas"]) if record["areas"] else None,
        change=_change_from_record(record["change"]) if record.get("change") else None,
        command=record["command"],
        title=record["title"],
        author=record.get("author"),
        image_date=record.get("image_date"),
        materials=materials,
    )


def _description(record: Record) -> Description:
    return Description(**{key: record[key] for key in _keys_of(Description) if key in record})


def _label_check(stored: Record) -> LabelCheck:
    """A record may lack the ranking and the recognition, and then they are empty."""
    return LabelCheck(
        suspects=tuple(SuspectGroup(**entry) for entry in stored["suspects"]),
        confused_pairs=tuple(ConfusedPair(**entry) for entry in stored["confused_pairs"]),
        doubtful=tuple(SuspectGroup(**entry) for entry in stored.get("doubtful", ())),
        recognition=tuple(Recognition(**entry) for entry in stored.get("recognition", ())),
    )


def _change_record(change: Change) -> Record:
    return {
        "legend": [asdict(entry) for entry in change.legend],
        "table": [asdict(entry) for entry in change.table],
        "members": change.members,
        "threshold": change.threshold,
        "is_widespread": change.is_widespread,
    }


def _change_from_record(record: Record) -> Change:
    """Make a `Change` again, without its rasters."""
    return Change(
        legend=_all_of(LandClass, record["legend"]),
        table=_all_of(Transition, record["table"]),
        members={int(class_id): names for class_id, names in record["members"].items()},
        threshold=record["threshold"],
        is_widespread=record["is_widespread"],
    )


def _provenance(record: Record, training_pixels: Array | None) -> Provenance:
    stored = record["provenance"]
    return Provenance(
        made_by=stored["made_by"],
        inputs=InputNames(**{role: from_stored_form(parts) for role, parts in stored["input_parts"].items()}),
        training_pixels=training_pixels,
        lists_all_training=stored["lists_all_training"] and training_pixels is not None,
        is_edited=stored["is_edited"],
        job=Job(request=record["job"], files_read=stored["files_read"]) if stored["files_read"] is not None else None,
    )


def assessment_record(areas: MeasuredAreas, reader: Reader) -> Record:
    """The content of ``assessment.json``, with its notes in a reader's words."""
    return {
        "format_version": ASSESSMENT_FORMAT,
        **_facts_of(areas, MeasuredAreas),
        "classes": [asdict(entry) for entry in areas.classes],
        "zones": [_facts_of(zone, Zone) for zone in areas.zones],
        "notes": [note.words_for(reader) for note in areas.notes],
        "cautions": [note.words_for(reader) for note in areas.notes if note.level == "caution"],
        "note_details": [note_details(note, reader) for note in areas.notes],
    }


def areas_from_record(record: Record) -> MeasuredAreas:
    values = {key: with_tuples(record[key]) for key in _keys_of(MeasuredAreas) if key in record}
    values["classes"] = _all_of(AssessedClass, record["classes"])
    values["zones"] = _all_of(Zone, record["zones"])
    values["notes"] = tuple(map(note_from_details, record["note_details"]))
    return MeasuredAreas(**values)


def as_json(record: Record, ensure_ascii: bool = False) -> str:
    return json.dumps(record, indent=2, ensure_ascii=ensure_ascii, allow_nan=False)


def _keys_of(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


def _facts_of(entry: object, kind: Any) -> Record:
    return {key: getattr(entry, key) for key in _keys_of(kind) if key not in _SHAPES}


def _all_of(kind: Any, entries: Sequence[Record]) -> tuple[Any, ...]:
    return tuple(kind(**with_tuples(entry)) for entry in entries)
