"""A session as the JSON that the page shows. ``static/types.d.ts`` describes each key.

Notes and errors are put into the app's words here, on their way to the page.
"""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from itertools import compress
from typing import Any

import numpy as np
import shapely

from hsimap.app.finishing import Finisher
from hsimap.app.fitted_map import FittedMap
from hsimap.app.improving import suspects
from hsimap.app.live_map import FitState, LiveMap
from hsimap.app.scene.facts import charted_spectrum, scene_facts
from hsimap.app.session import MOST_WINDOW_PIXELS, Session
from hsimap.app.storage.counted_answers import answers_until_figures, answers_waiting
from hsimap.app.storage.label_file import LabelFile
from hsimap.app.storage.sample_file import SampleFile
from hsimap.app.storage.workspace import Contents
from hsimap.areas.assess import Assessment
from hsimap.areas.estimators import MIN_POINTS_PER_STRATUM
from hsimap.core.messages import listing, words_for
from hsimap.core.notes import level_of
from hsimap.io.vectors.covering import single_parts
from hsimap.results.class_table import class_spectra
from hsimap.results.store import PAGE_FILE

Json = dict[str, Any]

_WIDE_RANGE = 0.2  # an estimate whose likely range of accuracy is wider than this needs more labels
_FEWEST_ADVISED_POINTS = 100  # for a random sample
_GO_TO_IMPROVE = {"text": "Improve goes to the places where a label helps most.", "step": "improve"}


def fixed_state(session: Session) -> Json:
    """Return the facts that do not change while the app runs."""
    return scene_facts(session.cube, session.pictures) | {
        "folder": str(session.workspace.folder),
        "labelsFile": str(session.workspace.labels_path),
        "mostWindowPixels": MOST_WINDOW_PIXELS,
        "minArea": session.settings.min_area,
        "notes": _in_app_words(session.notes),
        "greeting": words_for(session.greeting, "app"),
    }


def state(session: Session, known_revision: int) -> Json:
    """Return all that can change. The labels are null if the page has them, that is if it knows the newest revision."""
    version = session.activity.version  # read first, so that the page asks again for whatever changes meanwhile
    workspace = session.workspace
    contents = workspace.contents
    label_file = contents.label_file
    latest = session.live.latest
    job = session.finisher.job
    problem = session.file_problem or session.live.problem or latest.problem
    return {
        "version": version,
        "revision": contents.revision,
        "outsideEdits": workspace.outside_edits,
        "classes": _classes(label_file, latest),
        "labels": None if known_revision == contents.revision else _labels(label_file),
        "places": label_file.places_digest,
        "undo": workspace.history.undo_title("label"),
        "redo": workspace.history.redo_title("label"),
        "fitting": not latest.is_of(contents),
        "progress": session.live.fit_progress,
        "map": _map(session.live, latest, label_file),
        "problem": words_for(problem, "app"),
        "job": asdict(job) if job else None,
        "failed": _failed_job(session.finisher),
        "measure": _measure(session.finisher, contents, latest),
        "finish": _finish(session),
    }


def shape_json(shape: shapely.Geometry) -> Json:
    """Return a shape's ``points``, its ``lines`` and the ``rings`` of its polygons, as lists of [x, y]."""
    if isinstance(shape, shapely.Point):
        return {"points": shapely.get_coordinates(shape).round(3).tolist()}
    parts = single_parts(np.array([shape]))[0]
    dimensions = shapely.get_dimensions(parts)
    rings = shapely.get_rings(parts[dimensions == 2])
    return {
        "points": shapely.get_coordinates(parts[dimensions == 0]).tolist(),
        "lines": [shapely.get_coordinates(line).tolist() for line in parts[dimensions == 1]],
        "rings": [shapely.get_coordinates(ring)[:-1].tolist() for ring in rings],  # the last corner repeats the first
        "reshapable": isinstance(shape, shapely.Polygon),
    }


def class_spectra_json(live: LiveMap) -> Json:
    """Return the median spectrum of each class that has labels, by the class's id."""
    labels = live.latest.labels
    if labels is None:
        return {}
    labels = labels.without_empty_classes()
    return {
        str(entry.id): charted_spectrum(live.cube, np.median(spectra, axis=0))
        for entry, spectra in zip(labels.legend, class_spectra(live.cube, labels), strict=True)
    }


def _in_app_words(notes: Iterable[str]) -> list[str]:
    return [words_for(note, "app") for note in notes]


def _failed_job(finisher: Finisher) -> Json | None:
    failed = finisher.failed
    if failed is None:
        return None
    job_name, message = failed
    return {"job": job_name, "message": words_for(message, "app")}


def _labels(label_file: LabelFile) -> list[Json]:
    features = zip(label_file.ids.tolist(), label_file.class_ids.tolist(), label_file.shapes, strict=True)
    visible = compress(features, ~label_file.is_hidden)
    return [{"id": key, "class": class_id, **shape_json(shape)} for key, class_id, shape in visible if shape]


def _classes(label_file: LabelFile, latest: FitState) -> list[Json]:
    """Describe each class, with its numbers of labels, labelled pixels and library spectra."""
    label_counts = Counter(label_file.class_ids[~label_file.is_hidden].tolist())
    pixel_counts = {}
    if latest.labels:
        class_ids = [entry.id for entry in latest.labels.legend]
        pixel_counts = dict(zip(class_ids, latest.labels.counts.tolist(), strict=True))
    return [
        {
            "id": entry.id,
            "name": entry.name,
            "colour": entry.colour,
            "labels": label_counts[entry.id],
            "pixels": pixel_counts.get(entry.id, 0),
            "spectra": label_file.library_count(entry),
        }
        for entry in label_file.legend
    ]


def _map(live: LiveMap, latest: FitState, label_file: LabelFile) -> Json | None:
    """Describe the newest map, if there is one. The page asks for its pixels separately."""
    fitted = latest.map
    overview = live.overview
    labels_map = latest.labels_map
    if not fitted or not labels_map or not overview:
        return None
    accuracy = fitted.accuracy  # a map that has learned from the sample is measured, and has no estimate
    class_ids = {entry.id for entry in label_file.legend}
    only_answered = [entry for entry in fitted.labels.legend if entry.id not in class_ids] if latest.learned_map else []
    return {
        "number": latest.number,
        "overview": {"step": overview.step, "shape": overview.window.shape, "read": overview.share_read},
        "changed": fitted.changed,
        "estimate": {"overall": accuracy.overall, "range": accuracy.overall_interval} if accuracy else None,
        "learned": latest.answers_learned,
        "otherClasses": [{"id": entry.id, "name": entry.name, "colour": entry.colour} for entry in only_answered],
        "isChecked": labels_map.label_check is not None,
        "problem": words_for(fitted.problem, "app"),
        "advice": _advice(labels_map, label_file, has_learned=bool(latest.learned_map)),
        "notes": [] if latest.labels is None else _in_app_words(latest.labels.notes),
    }


def _advice(fitted: FittedMap, label_file: LabelFile, has_learned: bool) -> Json | None:
    """Return the most urgent advice as ``text``, with the ``step`` of the app in which to follow it, if any.

    ``fitted`` is the map of the labels alone. There is no advice until it has its estimate.
    """
    accuracy = fitted.accuracy
    if accuracy is None:
        return None
    suspect_count = len(list(suspects(fitted, label_file)))
    if suspect_count:
        subject = f"{suspect_count:,} labels look" if suspect_count > 1 else "One label looks"
        return {"text": f"{subject} wrong beside the others.", "step": "improve"}
    if has_learned:  # the rest is about the estimate, which the sample has replaced
        return _GO_TO_IMPROVE

    # A class may have been renamed since the fit.
    name_by_id = {entry.id: entry.name for entry in label_file.legend}
    current_name = {entry.name: name_by_id.get(entry.id, entry.name) for entry in fitted.labels.legend}
    group_counts = zip(fitted.labels.legend, fitted.labels.group_counts, strict=True)
    in_one_place = [current_name[entry.name] for entry, count in group_counts if count < 2]
    if in_one_place:
        return {"text": f"These need labels in at least two places, well apart: {listing(in_one_place, 3)}."}

    low, high = accuracy.overall_interval or (0, 1)
    if high - low > _WIDE_RANGE:
        return {"text": "To narrow the range, add labels in more places, apart from the others."}

    if fitted.label_check and fitted.label_check.confused_pairs:
        pair = fitted.label_check.confused_pairs[0]
        names = f"{current_name[pair.first]} and {current_name[pair.second]}"
        return {"text": f"{names} can hardly be told apart. Merge them, or give them more labels."}

    return _GO_TO_IMPROVE


def _measure(finisher: Finisher, contents: Contents, latest: FitState) -> Json:
    """Describe the step Measure: how large a sample to draw, or else how far it is answered and what it gives."""
    sample = contents.sample
    counted = contents.counted
    if sample is None or counted is None:
        class_count = len(latest.map.labels.legend) if latest.map else 0
        return {
            "problem": words_for(contents.sample_problem, "app"),
            "fewest": 2 * class_count,
            "advised": max(MIN_POINTS_PER_STRATUM * class_count, _FEWEST_ADVISED_POINTS),
        }
    measurement = finisher.measurement
    has_map = finisher.current_result is not None
    # The figures of the batch before stay until the next are there. Those of earlier labels would mislead.
    shown = measurement if measurement and measurement.lacks_only_answers_of(contents) else None
    return {
        "points": len(sample.ids),
        "answered": len(sample.ids) - len(sample.unanswered),
        "next": _next_point(sample),
        "learns": sample.learns,
        "cannotTell": len(sample.ids) - len(sample.unanswered) - int(sample.has_class.sum()),
        "waiting": answers_waiting(counted, sample),
        "lacking": answers_until_figures(counted, sample),
        "needsMap": not has_map,
        "isCurrent": measurement is not None and measurement.is_of(contents),
        "problem": words_for(shown.problem, "app") if shown else "",
        "assessment": _assessment(shown.assessment) if shown and shown.assessment else None,
    }


def _next_point(sample: SampleFile) -> Json | None:
    if not len(sample.unanswered):
        return None
    index = sample.unanswered[0]
    row, column = sample.positions[index].tolist()
    return {"id": int(sample.ids[index]), "row": row, "column": column}


def _assessment(assessment: Assessment) -> Json:
    return json.loads(assessment.to_json()) | {"notes": _in_app_words(assessment.notes)}


def _finish(session: Session) -> Json:
    """Describe the step Finish: whether a result has been written, and whether it is that of the newest labels."""
    finished = session.finisher.finished
    notes = finished.result.notes if finished else ()
    return {
        "exists": (session.workspace.folder / PAGE_FILE).exists(),
        "isCurrent": session.finisher.is_finished,
        "hasAreas": bool(finished and finished.assessment),
        "cautions": _in_app_words(note for note in notes if level_of(note) == "caution"),
    }
