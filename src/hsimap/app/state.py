"""A session as the JSON that the page shows."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np
import shapely

from hsimap.accuracy.figures import Accuracy
from hsimap.app.finishing import Finisher
from hsimap.app.fitted_map import FittedMap
from hsimap.app.improving import suspects
from hsimap.app.live_map import Following, LiveMap
from hsimap.app.scene.facts import charted, scene_facts
from hsimap.app.session import MOST_WINDOW_PIXELS, Session
from hsimap.app.storage.label_file import LabelFile
from hsimap.app.storage.workspace import Contents
from hsimap.areas.estimators import PER_STRATUM
from hsimap.core.messages import listing
from hsimap.core.notes import level_of
from hsimap.io.vectors.covering import single_parts
from hsimap.workflows.class_table import class_spectra
from hsimap.workflows.result import PAGE_FILE

Json = dict[str, Any]

_WIDE_RANGE, _FEWEST_POINTS = 0.2, 100


def fixed_state(session: Session) -> Json:
    """What does not change while the app runs."""
    return scene_facts(session.cube, session.pictures) | {
        "folder": str(session.workspace.folder),
        "labelsFile": str(session.workspace.labels_path),
        "mostWindowPixels": MOST_WINDOW_PIXELS,
        "minArea": session.settings.min_area,
        "notes": session.notes,
        "greeting": session.greeting,
    }


def state(session: Session, known_revision: int) -> Json:
    """The labels are left out if the page has them."""
    version, workspace = session.activity.version, session.workspace  # first, so that a later change is not missed
    contents, following = workspace.contents, session.live.following
    file, is_current = contents.label_file, following.label_file is contents.label_file
    return {
        "version": version,
        "revision": contents.revision,
        "outsideEdits": workspace.outside_edits,
        "classes": _classes(file, following),
        "labels": None if known_revision == contents.revision else _labels(file),
        "places": file.places,
        "undo": next((step.title for step in workspace.undoable[-1:]), None),
        "redo": next((step.title for step in workspace.redoable[-1:]), None),
        "fitting": not is_current,
        "progress": session.live.fit_progress,
        "map": _map(session.live, following, file),
        "problem": session.file_problem or session.live.problem or following.problem,
        "job": (job := session.finisher.job) and asdict(job),
        "failed": session.finisher.failed,
        "measure": _measure(session.finisher, contents, following),
        "finish": _finish(session),
    }


def shape_json(shape: shapely.Geometry) -> Json:
    """Its ``points``, its ``lines``, and the ``rings`` of its polygons, as lists of x and y."""
    if isinstance(shape, shapely.Point):
        return {"points": shapely.get_coordinates(shape).round(3).tolist()}
    parts = single_parts(np.array([shape]))[0]
    dimensions = shapely.get_dimensions(parts)
    return {
        "points": shapely.get_coordinates(parts[dimensions == 0]).tolist(),
        "lines": [shapely.get_coordinates(line).tolist() for line in parts[dimensions == 1]],
        "rings": [shapely.get_coordinates(ring)[:-1].tolist() for ring in shapely.get_rings(parts[dimensions == 2])],
        "reshapable": isinstance(shape, shapely.Polygon),
    }


def class_spectra_json(live: LiveMap) -> Json:
    """The median of each class's labels, by its id."""
    if (labels := live.following.labels) is None:
        return {}
    present = labels.without_empty_classes()
    medians = (np.median(spectra, axis=0) for spectra in class_spectra(live.cube, present))
    return {str(entry.id): charted(live.cube, median) for entry, median in zip(present.legend, medians, strict=True)}


def _labels(file: LabelFile) -> list[Json]:
    rows = zip(file.ids.tolist(), file.class_ids.tolist(), file.shapes, strict=True)
    return [{"id": key, "class": class_id, **shape_json(shape)} for key, class_id, shape in rows if shape]


def _classes(file: LabelFile, following: Following) -> list[Json]:
    labels, features = following.labels, dict(zip(*np.unique(file.class_ids, return_counts=True), strict=True))
    pixels = dict(zip((entry.id for entry in labels.legend), labels.counts.tolist(), strict=True)) if labels else {}
    return [
        {
            "id": entry.id,
            "name": entry.name,
            "colour": entry.colour,
            "labels": int(features.get(entry.id, 0)),
            "pixels": pixels.get(entry.id, 0),
            "spectra": file.spectra_of(entry),
        }
        for entry in file.legend
    ]


def _map(live: LiveMap, following: Following, file: LabelFile) -> Json | None:
    if not (fitted := following.map) or not live.overview:
        return None
    accuracy, overview = fitted.accuracy, live.overview
    return {
        "number": following.number,
        "overview": {"step": overview.step, "shape": overview.window.shape, "read": overview.share_read},
        "changed": fitted.changed,
        "estimate": accuracy and {"overall": accuracy.overall, "range": accuracy.overall_interval},
        "isChecked": fitted.label_check is not None,
        "problem": fitted.problem,
        "advice": accuracy and _advice(fitted, accuracy, file),
        "notes": () if following.labels is None else following.labels.notes,
    }


def _advice(fitted: FittedMap, accuracy: Accuracy, file: LabelFile) -> Json:
    """One next step, and the part of the page in which to take it."""
    labels, names = fitted.labels, {entry.id: entry.name for entry in file.legend}
    name_of = {entry.name: names.get(entry.id, entry.name) for entry in labels.legend}
    low, high = accuracy.overall_interval or (0, 1)
    if count := len(list(suspects(fitted, file))):
        which = f"{count:,} labels look" if count > 1 else "One label looks"
        return {"text": f"{which} wrong beside the others.", "step": "improve"}
    if lone := [
        name_of[entry.name] for entry, count in zip(labels.legend, labels.group_counts, strict=True) if count < 2
    ]:
        return {"text": f"These need labels in at least two places, well apart: {listing(lone, 3)}."}
    if high - low > _WIDE_RANGE:
        return {"text": "To narrow the range, add labels in more places, apart from the others."}
    if pairs := fitted.label_check and fitted.label_check.confused_pairs:
        first, second = name_of[pairs[0].first], name_of[pairs[0].second]
        return {"text": f"{first} and {second} can hardly be told apart. Merge them, or give them more labels."}
    return {"text": "Improve goes to the places where a label helps most.", "step": "improve"}


def _measure(finisher: Finisher, contents: Contents, following: Following) -> Json:
    if not (sample := contents.sample):
        classes = len(following.map.labels.legend) if following.map else 0
        return {
            "problem": contents.sample_problem,
            "fewest": 2 * classes,
            "advised": max(PER_STRATUM * classes, _FEWEST_POINTS),
        }
    measurement, upcoming = finisher.measurement, None
    for point in sample.waiting[:1]:
        row, column = sample.positions[point].tolist()
        upcoming = {"id": int(sample.ids[point]), "row": row, "column": column}
    has_map = finisher.current_result is not None
    assessment = measurement.assessment if measurement and has_map else None
    return {
        "points": len(sample.ids),
        "answered": len(sample.ids) - len(sample.waiting),
        "next": upcoming,
        "lacking": sample.lacking,
        "needsMap": not has_map,
        "isCurrent": bool(measurement and measurement.contents is contents),
        "problem": measurement.problem if measurement and has_map else "",
        "assessment": assessment and json.loads(assessment.to_json()),
    }


def _finish(session: Session) -> Json:
    finished = session.finisher.finished
    return {
        "exists": (session.workspace.folder / PAGE_FILE).exists(),
        "isCurrent": session.finisher.is_finished,
        "hasAreas": bool(finished and finished.assessment),
        "cautions": [note for note in finished.result.notes if level_of(note) == "caution"] if finished else [],
    }
