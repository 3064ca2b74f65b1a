"""The app on a small scene, for tests with a browser and without."""

import json
import threading
from contextlib import contextmanager

import numpy as np
import pytest
from factories import NORTH_UP, UTM, fields

import hsimap
from hsimap.app import live_map, whole_map
from hsimap.app.actions import act
from hsimap.app.live_map import LiveMap
from hsimap.app.request_values import RequestValues
from hsimap.app.server import Server, listen
from hsimap.app.state import state
from hsimap.app.storage.counted_answers import BATCH, answers_waiting
from hsimap.app.storage.editor import editing
from hsimap.model.pipeline import make_pipeline

live_map._HEAD_START_SECONDS = 0.02  # a test's small map is fetched at once

VALUES, TRUTH = fields()
NAMES = ["maize", "water", "wheat"]
MIDDLES = [(row, column) for row in range(6, 36, 12) for column in range(6, 48, 12)]


def scene(values=VALUES, transform=NORTH_UP, crs=UTM):
    wavelengths = np.linspace(450, 900, values.shape[2])
    return hsimap.open_cube(values, transform=transform, crs=crs if transform else None, wavelengths=wavelengths)


@pytest.fixture
def cheap_whole_map(monkeypatch):
    """The whole scene's map only copies the nearest label, unless it has to learn from a sample."""

    def classify(*arguments, sample, **options):
        method = "position" if sample is None else "context"
        return hsimap.classify(*arguments, method, sample=sample, **options)

    monkeypatch.setattr(whole_map, "classify", classify)


@pytest.fixture
def cheap_live_map(monkeypatch):
    """The live map only copies the nearest label. It cannot learn from a sample."""
    monkeypatch.setattr("hsimap.app.live_map.make_pipeline", lambda _: make_pipeline("position"))


@pytest.fixture
def no_real_map(monkeypatch, cheap_whole_map):
    """For tests that look at no map. There is no live map at all."""
    monkeypatch.setattr(LiveMap, "_keep_fitting", lambda _: None)


def on_screen(session, class_id):
    """A class as the page names it."""
    names = {entry.id: entry.name for entry in session.workspace.contents.label_file.legend}
    return {"id": class_id, "name": names.get(class_id, "gone")}


def reply_to(session, action, class_id=None, **values):
    """Carry out one of the page's actions. Classes and the sample's points may be given by their ids alone."""
    if class_id is not None:
        values["answer" if action == "answer point" else "class"] = on_screen(session, class_id)
    if "into" in values:
        values["into"] = on_screen(session, values["into"])
    if action == "answer point":
        sample = session.workspace.contents.sample
        row, column = sample.positions[sample.ids == values["point"]][0].tolist()
        values = {"row": row, "column": column, "answer": "?"} | values
    return act(session, RequestValues({"action": action, **values}))


def do(session, action, class_id=None, **values):
    """Do the same, and return the id of what the action made."""
    return reply_to(session, action, class_id, **values).get("made")


def square(top, left, side):
    return [[[left, top], [left + side, top], [left + side, top + side], [left, top + side]]]


def districts(right=48):
    """GeoJSON with the scene's northern and southern half, from its left edge to a column."""
    features = []
    for number, (name, top, bottom) in enumerate([("North", 0, 18), ("South", 18, 36)]):
        corners = (0, top), (right, top), (right, bottom), (0, bottom), (0, top)
        ring = [(NORTH_UP.c + NORTH_UP.a * column, NORTH_UP.f + NORTH_UP.e * row) for column, row in corners]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": {"name": name, "code": f"D{number}"}, "geometry": geometry})
    crs = {"type": "name", "properties": {"name": str(UTM)}}
    return json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}).encode()


def label_fields(session, middles=MIDDLES, truth=TRUTH):
    """Add the classes, and points whose ids are returned. Those are one edit, so that the map is fitted only once."""
    for name in NAMES:
        do(session, "add class", name=name)
    return add_points(session, middles, truth)


def add_points(session, pixels, truth=TRUTH):
    with editing(session.workspace, "add point") as editor:
        return [editor.add_point(row, column, int(truth[row, column])) for row, column in pixels]


def wait_for(session, condition):
    """Wait until the condition holds for the state that the page gets, and return that state."""
    assert session.activity.wait_until(lambda: condition(state(session, 0)), 60), state(session, 0)
    return state(session, 0)


def judged(session):
    """Wait until the newest labels have their map, its estimate and its label check."""
    return wait_for(session, lambda now: not now["fitting"] and now["map"] and now["improve"]["check"]["isDone"])


def job_done(session):
    failed = wait_for(session, lambda now: not now["job"])["failed"]
    assert not failed, failed


def draw_sample(session, count):
    do(session, "draw sample", count=count)
    job_done(session)


def finish(session):
    """Write the result, and return the state of the step Finish."""
    do(session, "finish")
    job_done(session)
    return state(session, 0)["finish"]


def answer(session, count, truth=TRUTH):
    """Answer the next points of the sample, in the order in which the page asks them.

    To save time, those that neither fill a batch nor come last are saved together.
    """
    while count:
        contents = session.workspace.contents
        sample = contents.sample
        room_in_batch = BATCH - answers_waiting(contents.counted, sample)
        indices = sample.unanswered[: max(min(count, room_in_batch), 1)]
        *others, (point, class_id) = [(int(sample.ids[at]), int(truth[*sample.positions[at]])) for at in indices]
        if others:
            with editing(session.workspace, "answer points", "measure") as editor:
                for other in others:
                    editor.answer(*other)
        do(session, "answer point", class_id, point=point)
        count -= len(indices)


def measured(session):
    """Ask for the figures as the step Measure does, and return that step's state once they are there."""
    job_done(session)
    do(session, "measure")
    job_done(session)
    return wait_for(session, lambda now: now["measure"]["isCurrent"])["measure"]


def saved_pixels(session):
    """The class name of each pixel, as `classify` reads the file."""
    with session.workspace.in_use:
        return named_pixels(hsimap.open_labels(session.workspace.labels_path, session.cube))


def named_pixels(labels):
    names = [labels.legend[index].name for index in labels.classes]
    return dict(zip(map(tuple, labels.positions.tolist()), names, strict=True))


@contextmanager
def serving(session):
    with listen() as listener:
        server = Server(session, listener)
        thread = threading.Thread(target=server.run)
        thread.start()
        try:
            yield server
        finally:
            server.stop()
            session.activity.close()
            thread.join()
