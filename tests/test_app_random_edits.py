"""Hundreds of random edits, undos, reloads and restarts, against a simple model of each pixel's label."""

import random
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np
import shapely
from apps import named_pixels, scene

import hsimap
from hsimap.app.storage.editor import editing, redo, undo
from hsimap.app.storage.workspace import Workspace

CUBE = scene()
SIDE = 14  # all labels start in this corner of the image, so that they overlap often
IMAGE = {(row, column) for row in range(CUBE.grid.rows) for column in range(CUBE.grid.columns)}


@dataclass(frozen=True)
class Sticker:
    """A label of the model: some pixels with a class, stuck over all that was there at an earlier ``time``."""

    pixels: frozenset
    class_id: int
    time: int
    kind: str
    click: tuple | None = None


class Model:
    """What the files should hold. An undo of Label puts back a copy of all but the points that Improve has made."""

    def __init__(self):
        self.classes = {}
        self.stickers = {}
        self.answers = {}  # the points of Improve, which has the class 1 to itself
        self.histories = defaultdict(list)

    def from_the_bottom(self):
        return sorted((self.stickers | self.answers).items(), key=lambda item: item[1].time)

    def top_labels(self):
        return {pixel: label for label, sticker in self.from_the_bottom() for pixel in sticker.pixels & IMAGE}

    def pixel_classes(self):
        everything = self.stickers | self.answers
        return {pixel: everything[label].class_id for pixel, label in self.top_labels().items()}

    def state(self, step):
        return (dict(self.classes), dict(self.stickers)) if step == "label" else dict(self.answers)

    def restore(self, step, state):
        if step == "label":
            self.classes, self.stickers = state
        else:
            self.answers = state


class User:
    """Makes each edit both in the app's storage and in the model."""

    def __init__(self, folder, seed):
        self.folder = folder
        self.random = random.Random(seed)
        self.model = Model()
        self.time = 0
        self.used_ids = set()
        self.workspace = Workspace(folder, CUBE, None, lambda: None)
        for _ in range(4):
            self.add_class()
        self.restart()

    def edit(self, method, *values, step="label"):
        with editing(self.workspace, method, step) as editor:
            return getattr(editor, method)(*values)

    def act(self, action):
        self.time += 1
        step = "improve" if action == "answer" else "label"
        before = self.model.state(step)
        getattr(self, action)()
        if action not in ("undo", "redo", "reload", "restart") and self.model.state(step) != before:
            self.model.histories[step, undo].append(before)
            self.model.histories[step, redo].clear()

    # Choices

    def any_class(self):
        return self.random.choice(sorted(self.model.classes.keys() - {1}))

    def any_labels(self, most, kinds=("point", "polygon", "field")):
        visible = set(self.model.top_labels().values())
        labels = [label for label, sticker in self.model.stickers.items() if label in visible and sticker.kind in kinds]
        return self.random.sample(sorted(labels), min(most, len(labels)))

    def any_pixel(self):
        return self.random.randrange(SIDE), self.random.randrange(SIDE)

    def any_polygon(self):
        """A crooked quadrilateral, and the pixels whose centres it holds."""
        row, column = self.any_pixel()
        corners = [
            (column + 0.5 + across * self.random.uniform(0.2, 4), row + 0.5 + down * self.random.uniform(0.2, 4))
            for across, down in [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        ]
        polygon = shapely.Polygon(corners)
        rows, columns = np.indices(CUBE.grid.shape) + 0.5
        return polygon, frozenset(map(tuple, np.argwhere(shapely.contains_xy(polygon, columns, rows)).tolist()))

    def change(self, label, **changes):
        self.model.stickers[label] = replace(self.model.stickers[label], time=self.time, **changes)

    def mark_again(self, labels, class_id):
        """Labels that are on top, and have the class, are left as they are."""
        in_order = [label for label, _ in self.model.from_the_bottom()]
        are_on_top = set(in_order[-len(labels) :]) == set(labels)
        if are_on_top and {self.model.stickers[label].class_id for label in labels} == {class_id}:
            return
        for label in sorted(labels, key=in_order.index):
            self.time += 1
            self.change(label, class_id=class_id)

    # Actions

    def point(self):
        pixel = self.any_pixel()
        class_id = self.any_class()
        earlier = self.model.top_labels().get(pixel)
        if earlier in self.model.answers:
            return
        label = self.edit("add_point", *pixel, class_id)
        if earlier and self.model.stickers[earlier].kind == "point":
            self.mark_again([earlier], class_id)
        else:
            self.model.stickers[label] = Sticker(frozenset([pixel]), class_id, self.time, "point")

    def answer(self):
        pixel = self.any_pixel()
        earlier = (self.model.stickers | self.model.answers).get(self.model.top_labels().get(pixel))
        if not earlier or earlier.kind != "point":
            label = self.edit("add_point", *pixel, 1, step="improve")
            self.model.answers[label] = Sticker(frozenset([pixel]), 1, self.time, "point")

    def polygon(self):
        polygon, pixels = self.any_polygon()
        class_id = self.any_class()
        self.model.stickers[self.edit("add_shape", polygon, class_id)] = Sticker(pixels, class_id, self.time, "polygon")

    def field(self):
        _, grown = self.any_polygon()
        if len(grown) < 2:
            return
        class_id = self.any_class()
        pixel_classes = self.model.pixel_classes()
        pixels = set(grown)
        click = self.random.choice(sorted(grown))
        for label in self.any_labels(len(self.model.stickers), ["field"]):
            sticker = self.model.stickers[label]
            remaining = {pixel for pixel in sticker.pixels if pixel_classes[pixel] == sticker.class_id}
            if 2 * len(remaining & grown) >= len(remaining) or (click in remaining and sticker.click in grown):
                pixels |= remaining
        label = self.edit("add_field", np.array([click, *grown - {click}]), class_id)
        self.model.stickers.setdefault(label, Sticker(frozenset(pixels), class_id, self.time, "field", click))

    def move(self):
        for label in self.any_labels(1):
            down, across = self.random.randint(-3, 3), self.random.randint(-3, 3)
            sticker = self.model.stickers[label]
            pixels = frozenset((row + down, column + across) for row, column in sticker.pixels)
            if pixels & IMAGE:
                self.edit("move", label, down, across)
                self.change(label, pixels=pixels, kind="point" if sticker.kind == "point" else "polygon")

    def reshape(self):
        for label in self.any_labels(1, ["polygon", "field"]):
            polygon, pixels = self.any_polygon()
            self.edit("reshape", label, polygon)
            self.change(label, pixels=pixels, kind="polygon")

    def relabel(self):
        labels = self.any_labels(self.random.randint(1, 3))
        class_id = self.any_class()
        if labels:
            self.edit("reclassify", labels, class_id)
            self.mark_again(labels, class_id)

    def delete(self):
        labels = self.any_labels(self.random.randint(1, 2))
        self.edit("delete_labels", labels)
        for label in labels:
            del self.model.stickers[label]

    def add_class(self):
        entry = self.edit("add_class", f"class {len(self.used_ids)}")
        assert entry.id not in self.used_ids
        self.used_ids.add(entry.id)
        self.model.classes[entry.id] = entry.name

    def rename_class(self):
        class_id = self.any_class()
        self.model.classes[class_id] = f"name {self.time}"
        self.edit("change_class", class_id, self.model.classes[class_id], "#123456")

    def remove_class(self):
        """Merges two classes, or deletes one if it picks the same twice."""
        class_id = self.any_class()
        into = self.any_class()
        if len(self.model.classes) <= 3:
            return
        self.edit(*(("delete_class", class_id) if into == class_id else ("merge_classes", class_id, into)))
        del self.model.classes[class_id]
        for label, sticker in list(self.model.stickers.items()):
            if sticker.class_id == class_id == into:
                del self.model.stickers[label]
            elif sticker.class_id == class_id:
                self.model.stickers[label] = replace(sticker, class_id=into)

    def undo(self):
        self.reverse(undo, redo)

    def redo(self):
        self.reverse(redo, undo)

    def reverse(self, action, opposite):
        step = self.random.choice(["label", "label", "improve"])
        for _ in range(min(self.random.randint(1, 3), len(self.model.histories[step, action]))):
            action(self.workspace, step)
            self.model.histories[step, opposite].append(self.model.state(step))
            self.model.restore(step, self.model.histories[step, action].pop())

    def reload(self):
        self.workspace.labels_path.touch()
        self.workspace.refresh()

    def restart(self):
        self.workspace.close()
        self.workspace = Workspace(self.folder, CUBE, None, lambda: None)
        self.model.histories.clear()


WEIGHTS = {
    **{"point": 3, "answer": 3, "polygon": 4, "field": 4, "move": 4, "reshape": 2, "relabel": 3, "delete": 4},
    **{"add_class": 1, "rename_class": 1, "remove_class": 1, "undo": 4, "redo": 8, "reload": 1, "restart": 1},
}


def test_random_edits_agree_with_a_model_and_with_classify(tmp_path, seed=0, count=300):
    user = User(tmp_path, seed)
    model = user.model
    actions = user.random.choices(list(WEIGHTS), list(WEIGHTS.values()), k=count)
    assert Counter(actions).keys() == WEIGHTS.keys()
    for number, action in enumerate(actions, start=1):
        user.act(action)
        label_file = user.workspace.contents.label_file
        expected = {pixel: model.classes[class_id] for pixel, class_id in model.pixel_classes().items()}
        assert (named_pixels(label_file.labels) if label_file.labels else {}) == expected, (number, action)
        assert set(label_file.ids[~label_file.is_hidden].tolist()) == set(model.top_labels().values())
        assert {entry.id: entry.name for entry in label_file.legend} == model.classes
        if expected and number % 10 == 0:
            assert named_pixels(hsimap.open_labels(user.workspace.labels_path, CUBE)) == expected
    user.workspace.close()
