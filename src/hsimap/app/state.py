"""A session as the JSON that the page shows. ``static/types.d.ts`` describes each key.

Notes and errors are put into the app's words here, on their way to the page.
"""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import shapely

from hsimap.accuracy.figures import Accuracy
from hsimap.app.advice import advice, class_facts, label_review
from hsimap.app.fitted_map import as_it_is_now, member_ids
from hsimap.app.improving import Doubt, Place
from hsimap.app.live_map import FitState, LiveMap
from hsimap.app.measuring import SampleSizes
from hsimap.app.refusals import page_words
from hsimap.app.scene.facts import charted_spectrum, scene_facts
from hsimap.app.session import MOST_WINDOW_PIXELS, Session
from hsimap.app.settings import POLYGON_ENDINGS
from hsimap.app.storage.counted_answers import answers_until_figures, answers_waiting
from hsimap.app.storage.label_file import LabelFile
from hsimap.app.storage.sample_file import SampleFile
from hsimap.app.storage.workspace import Contents
from hsimap.core.messages import sentences
from hsimap.io.class_values import value_key
from hsimap.io.vectors.covering import single_parts
from hsimap.report.area_tables import area_table
from hsimap.report.table import Table
from hsimap.report.zone_tables import size_table, zones_to_show
from hsimap.results.class_table import class_spectra
from hsimap.results.measured_areas import MeasuredAreas
from hsimap.results.store import assessment_json

Json = dict[str, Any]

_MOST_ZONES_SHOWN = 20
STEPS_WITH_HISTORY = ("label", "improve", "measure")


def fixed_state(session: Session) -> Json:
    """Return the facts that do not change while the app runs."""
    return scene_facts(session.cube, session.pictures) | {
        "folder": str(session.workspace.folder),
        "labelsFile": str(session.workspace.labels_path),
        "mostWindowPixels": MOST_WINDOW_PIXELS,
        "polygonEndings": POLYGON_ENDINGS,
        "notes": _in_page_words(session.notes),
        "greeting": page_words(session.greeting),
    }


def state(session: Session, known_revision: int) -> Json:
    """Return all that can change. The labels and the points are null if the page has those of the newest revision."""
    version = session.activity.version  # read first, so that the page asks again for whatever changes meanwhile
    workspace = session.workspace
    history = workspace.history
    job = session.jobs.current  # read before what a job makes, so that one which has ended has left all of that
    failed = session.jobs.failed
    contents = workspace.contents
    label_file = contents.label_file
    latest = session.live.latest
    is_known = known_revision == contents.revision
    return {
        "version": version,
        "revision": contents.revision,
        "outsideEdits": workspace.outside_edits,
        "classes": _classes(label_file, latest),
        "mergedInto": dict(label_file.merged_into),
        "labels": None if is_known else _labels(label_file),
        "points": None if is_known else _points(contents),
        "places": label_file.places_digest,
        "history": {
            step: {"undo": history.undo_title(step), "redo": history.redo_title(step)} for step in STEPS_WITH_HISTORY
        },
        "fitting": not latest.is_of(contents),
        "progress": session.live.fit_progress,
        "map": _map(session.live, latest, contents),
        "problem": page_words(session.file_problem or session.live.problem or latest.problem),
        "job": job and asdict(job),
        "failed": failed and {"job": failed[0], "message": page_words(failed[1])},
        "improve": _improve(session, latest, contents),
        "measure": _measure(session, latest, contents),
        "settings": _settings(session, contents),
        "finish": _finish(session, contents),
    }


def place_json(place: Place | Doubt) -> Json:
    if isinstance(place, Place):
        return asdict(place)
    return {
        "kind": "doubtful",
        "row": place.row,
        "column": place.column,
        "labels": place.label_ids,
        "labelled": place.labelled,
        "resembles": place.resembles,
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


def _in_page_words(notes: Iterable[str]) -> list[str]:
    return [page_words(note) for note in notes]


def _labels(label_file: LabelFile) -> list[Json]:
    """List the labels that can be seen, from the first marked to the last."""
    is_seen = ~label_file.is_hidden
    features = zip(
        label_file.ids[is_seen].tolist(),
        label_file.class_ids[is_seen].tolist(),
        label_file.shapes[is_seen],
        strict=True,
    )
    return [{"id": key, "class": class_id, **shape_json(shape)} for key, class_id, shape in features if shape]


def _points(contents: Contents) -> list[Json]:
    """List the sample's points with their answers. Neither their strata nor the map's classes may reach the page."""
    sample = contents.sample
    if sample is None:
        return []
    id_by_name = {value_key(entry.name): entry.id for entry in contents.label_file.legend}
    points = []
    for index in sample.listed_order:
        answer = sample.answers[index]
        points.append(_point(sample, index) | {"answer": answer or None, "class": id_by_name.get(value_key(answer))})
    return points


def _point(sample: SampleFile, index: int) -> Json:
    row, column = sample.positions[index].tolist()
    return {"id": int(sample.ids[index]), "row": row, "column": column}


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


def _map(live: LiveMap, latest: FitState, contents: Contents) -> Json | None:
    """Describe the newest map, if there is one. The page asks for its pixels separately."""
    fitted = latest.map
    overview = live.overview
    if not fitted or not latest.labels_map or not overview:
        return None
    findings = fitted.findings
    merge = fitted.classifier.merge
    legend = []
    for mapped in merge.legend:
        entry = as_it_is_now(mapped, merge, contents)
        facts = class_facts(findings.check, entry.id, contents) if not latest.learned_map else ""
        members = member_ids(merge, entry.id)
        legend.append({"id": entry.id, "name": entry.name, "colour": entry.colour, "members": members, "facts": facts})
    return {
        "number": latest.number,
        "overview": {
            "step": overview.step,
            "shape": overview.window.shape,
            "isSketched": overview.sketch is not None,
            "read": overview.share_read,
        },
        "legend": legend,
        "changed": findings.changed,
        # A map that has learned from the sample is measured, and has no estimate.
        "estimate": findings.accuracy and _in_whole_percent(findings.accuracy),
        "learned": latest.answers_learned,
        "problem": page_words(latest.labels_map.findings.problem),
        "advice": advice(latest, contents),
        "notes": [] if latest.labels is None else _in_page_words(latest.labels.notes),
    }


def _in_whole_percent(accuracy: Accuracy) -> Json:
    return {
        "overall": accuracy.overall and round(accuracy.overall, 2),
        "range": accuracy.overall_interval and [round(end, 2) for end in accuracy.overall_interval],
    }


def _improve(session: Session, latest: FitState, contents: Contents) -> Json:
    answers, changed = session.improver.progress()
    findings = latest.labels_map.findings if latest.labels_map else None
    has_ended = findings is None or findings.is_checked or bool(findings.problem)
    offered, text = label_review(latest, contents)
    check = {"isDone": has_ended and latest.is_of(contents), "text": text, "doubtful": list(map(place_json, offered))}
    return {"answers": answers, "changed": changed, "check": check}


def _measure(session: Session, latest: FitState, contents: Contents) -> Json:
    """Describe the step Measure: how large a sample to draw, or else how far it is answered and what it gives."""
    measurer = session.measurer
    common = {
        **asdict(SampleSizes.of(latest)),
        "discarded": [asdict(entry) for entry in measurer.discarded],
        "discardedText": page_words(sentences(*measurer.notes_on_other_samples(contents))),
    }
    sample = contents.sample
    counted = contents.counted
    if sample is None or counted is None:
        return common | {"problem": page_words(contents.sample_problem)}
    measurement = measurer.measurement
    # The figures of the batch before stay until the next are there. Those of earlier labels would mislead.
    shown = measurement if measurement and measurer.lacks_only_answers(measurement, contents) else None
    return common | {
        "id": sample.draw,
        "points": len(sample.ids),
        "answered": sample.answered,
        "next": _point(sample, sample.unanswered[0]) if len(sample.unanswered) else None,
        "learns": sample.learns,
        "cannotTell": sample.answered - int(sample.has_class.sum()),
        "waiting": answers_waiting(counted, sample),
        "lacking": answers_until_figures(counted, sample),
        "needsMap": session.whole_map.of(contents) is None,
        "isCurrent": measurer.is_current(measurement, contents),
        "problem": page_words(shown.problem) if shown else "",
        "assessment": _assessment(shown.areas) if shown and shown.areas else None,
    }


def _assessment(areas: MeasuredAreas) -> Json:
    zones, _ = zones_to_show(areas.zones, _MOST_ZONES_SHOWN)
    return json.loads(assessment_json(replace(areas, zones=()), "app")) | {
        "notes": _in_page_words(areas.notes),
        "areaRows": _cells(area_table(areas)),
        "zoneRows": _zone_cells(size_table(zones)) if zones else [],
    }


def _zone_cells(sizes: Table) -> list[list[str]]:
    """The panel has room for only four columns."""
    return [[name, size, share, points] for name, size, _, share, *_, points in _cells(sizes)]


def _cells(table: Table) -> list[list[str]]:
    return [list(row) for row in (table.header, *table.rows)]


def _settings(session: Session, contents: Contents) -> Json:
    settings = contents.settings
    class_ids = {entry.id for entry in contents.label_file.legend}
    merges = [
        {"name": merged.name, "classes": [key for key in merged.class_ids if key in class_ids]}
        for merged in settings.merges
    ]
    zones = settings.zones
    return {
        "title": settings.title,
        "defaultTitle": f"Land-cover map of {page_words(session.cube.name)}",
        "author": settings.author,
        "imageDate": settings.image_date,
        "minArea": settings.min_area,
        "merges": [merged for merged in merges if merged["classes"]],
        "area": {"name": PurePath(settings.area).name} if settings.area else None,
        "zones": zones and {"name": PurePath(zones.path).name, "field": zones.field, "count": zones.count},
    }


def _finish(session: Session, contents: Contents) -> Json:
    """Describe the step Finish: what a result would lack, and what the folder's result is and offers."""
    finisher = session.finisher
    saved = finisher.saved
    downloads = saved.downloads if saved else {}
    return {
        "exists": saved is not None,
        "isCurrent": finisher.is_current(saved, contents),
        "missing": _in_page_words(finisher.missing(contents)),
        "summary": saved.summary if saved else "",
        "cautions": _in_page_words(saved.cautions if saved else ()),
        "downloads": [{"name": name, "title": title} for name, title in downloads.items()],
    }
