"""Each edit that the page can ask for: of the classes, of the labels, and of the random sample's answers.

There is one rule for labels that overlap: what was marked last has its class. Drawing a label, growing it, moving it,
reshaping it and giving it a class all mark it, which puts it on top. No edit of a label changes another, so moving or
deleting one brings back what lay under it. Shapes have x as the column and y as the row.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import shapely

from hsimap.app.storage.class_editor import ClassEditor, StaleError
from hsimap.app.storage.history import Change, Edit, net_changes, revert
from hsimap.app.storage.label_file import ABOUT, LABELS, SKIPPED, add_missing_columns, image_outline
from hsimap.app.storage.sample_file import CANNOT_TELL
from hsimap.app.storage.transactions import Transaction
from hsimap.app.storage.workspace import Workspace
from hsimap.core.arrays import Array
from hsimap.core.cube import has_data, read_pixels
from hsimap.core.errors import InputError
from hsimap.io.coordinate_systems import layer_coordinates
from hsimap.io.geopackage import geometry_blob, geometry_column
from hsimap.io.vectors.app_labels import CLASS, CLICKED, LAYER, ORDER, SUGGESTED
from hsimap.io.vectors.covering import pixels_under
from hsimap.io.vectors.plot_shapes import shape_on_ground
from hsimap.io.vectors.stacking import outline_of

_PIXELS_TRIED = 200  # about so many of a polygon's pixels are read to see whether it covers any data
_SLIVER_AREA = 1e-4  # in pixels. Anything smaller is a rounding error of cutting a shape.
_INSIDE_PIXEL = 0.999999  # a pixel's far edges belong to its neighbours
_LAST_ORDER = "last_order"  # its key in the table ABOUT


@contextmanager
def editing(workspace: Workspace, title: str | None, step: str = "label", place: Any = None) -> Iterator["Editor"]:
    """Give an editor whose changes are saved together when the block ends.

    They become one `Edit` in the history of the app's ``step``. Without a title they cannot be undone.
    """
    with workspace.editing() as edit:
        editor = Editor(workspace, edit)
        yield editor
        changes = editor.changes() if title else ()
        if title and changes:
            edit.on_commit.append(partial(workspace.history.record, step, Edit(title, place, changes)))


@dataclass(frozen=True)
class Reversal:
    """The ``title`` and ``place`` of an edit that was undone or redone, and a ``notice`` for the user, or ""."""

    title: str
    place: Any
    notice: str


def undo(workspace: Workspace, step: str) -> Reversal:
    """Take back the last edit that was made in this step of the app."""
    return _reverse(workspace, step, is_redo=False)


def redo(workspace: Workspace, step: str) -> Reversal:
    """Make the edit again that this step of the app has undone last."""
    return _reverse(workspace, step, is_redo=True)


def _reverse(workspace: Workspace, step: str, is_redo: bool) -> Reversal:
    with editing(workspace, title=None) as editor:
        last = workspace.history.next_edit(step, is_redo)
        if last is None:
            raise InputError(
                "There is nothing to {verb} in this step. Each step has its own history, and Label has the classes.",
                verb="redo" if is_redo else "undo",
            )
        revert(editor, last.changes)
        changes = editor.changes()
        if not changes and not editor.notice:
            editor.notice = "Nothing was left of that edit, since another step has changed the same thing."
        editor.edit.on_commit.append(partial(workspace.history.record_reversal, step, is_redo, changes))
    return Reversal(last.title, last.place, editor.notice)


class Editor(ClassEditor):
    """Makes the changes of one transaction. An edit that cannot be made raises `InputError`, and then none is saved.

    Each method that adds a label returns its id.
    """

    def __init__(self, workspace: Workspace, edit: Transaction) -> None:
        super().__init__(edit, workspace.contents.label_file, workspace.contents.sample)
        self._cube = workspace.cube
        self._geometry_column, self._srs_id = geometry_column(edit.connection, LAYER)
        self._last_order: int | None = None
        add_missing_columns(edit)
        for (label_id,) in edit.query(f"SELECT rowid FROM {LABELS} WHERE {ORDER} IS NULL ORDER BY rowid"):
            self._mark(label_id, {})  # it was drawn in a GIS, and is to lie under what is marked from now on
        self._upkeep_count = len(edit.changes)

    def changes(self) -> tuple[Change, ...]:
        """Return what the user's edit has changed, for the history."""
        return net_changes(self, self.edit.changes[self._upkeep_count :])

    # Labels

    def add_point(self, row: int, column: int, class_id: int, suggested: bool = False) -> int:
        """Label one pixel. If it shows a point already, change that point's class instead."""
        entry = self.check_class(class_id)
        self._check_pixel(row, column)
        saved = self.label_file
        pixel = shapely.box(column, row, column + _INSIDE_PIXEL, row + _INSIDE_PIXEL)
        is_visible_point = (shapely.get_type_id(saved.shapes) == shapely.GeometryType.POINT) & ~saved.is_hidden
        earlier_ids = saved.ids[is_visible_point & shapely.intersects(saved.shapes, pixel)].tolist()
        if earlier_ids:
            self.reclassify(earlier_ids[-1:], class_id)
            return earlier_ids[-1]
        return self.insert(shapely.Point(column + 0.5, row + 0.5), entry.name, {SUGGESTED: 1} if suggested else {})

    def add_shape(self, polygon: shapely.Geometry, class_id: int) -> int:
        entry = self.check_class(class_id)
        return self.insert(self._clipped_to_image(polygon), entry.name, {})

    def add_field(self, pixels: Array, class_id: int) -> int:
        """Label the (n, 2) pixels that were grown from a click on the first. `LabelFile.whole_field` may add some."""
        entry = self.check_class(class_id)
        saved = self.label_file
        row, column = pixels[0].tolist()
        pixels = saved.whole_field(pixels)
        if len(pixels) == 1:
            return self.add_point(row, column, class_id)
        outline = outline_of(pixels)
        repeats_last_label = len(saved.ids) and saved.class_ids[-1] == class_id and outline == saved.shapes[-1]
        if repeats_last_label:
            return int(saved.ids[-1])
        return self.insert(outline, entry.name, {CLICKED: row * self._cube.grid.columns + column})

    def insert(self, shape: shapely.Geometry, class_name: str, cells: dict[str, object]) -> int:
        """Store a label without any check. Cells of columns that the user has removed from the file are left out."""
        kept = {column: cell for column, cell in cells.items() if column in self.label_file.stack.columns}
        required = {self._geometry_column: self._blob(shape), CLASS: class_name, ORDER: self._next_order()}
        return self.edit.insert(LABELS, required | kept)

    def reshape(self, label_id: int, polygon: shapely.Geometry) -> None:
        self._index_of(label_id)  # refuses a label that is gone
        self._mark(label_id, {self._geometry_column: self._blob(self._clipped_to_image(polygon)), CLICKED: None})

    def move(self, label_id: int, down: int, across: int) -> None:
        """Move a label by whole pixels. It is not cut at the image's edge, so it is whole when it is moved back."""
        shape = self.label_file.shapes[self._index_of(label_id)]
        moved = shapely.transform(shape, lambda points: points + np.array([across, down]))
        if isinstance(moved, shapely.Point):
            self._check_pixel(int(np.floor(moved.y)), int(np.floor(moved.x)))
        else:
            self._check_covers_data(moved)
        self._mark(label_id, {self._geometry_column: self._blob(moved), CLICKED: None})

    def reclassify(self, label_ids: Sequence[int], class_id: int) -> None:
        name = self.check_class(class_id).name
        saved = self.label_file
        indices = sorted({self._index_of(label_id) for label_id in label_ids})
        are_on_top = indices == list(range(len(saved.ids) - len(indices), len(saved.ids)))
        if are_on_top and (saved.class_ids[indices] == class_id).all():
            return
        for label_id in saved.ids[indices].tolist():
            self._mark(label_id, {CLASS: name})

    def delete_labels(self, label_ids: Sequence[int]) -> None:
        for label_id in label_ids:
            self._index_of(label_id)  # refuses a label that is gone
            self.edit.delete(LABELS, label_id)

    def skip_place(self, row: int, column: int) -> None:
        """Keep the step Improve from going to a pixel again."""
        self._check_on_image(row, column)
        grid = self._cube.grid
        (pixel,) = grid.ground.flatten(grid.to_ground(np.array([[row, column]]))).tolist()
        self.edit.insert(SKIPPED, {"pixel": pixel})

    def _mark(self, label_id: int, cells: dict[str, object]) -> None:
        """Change some cells of a label, and put it on top."""
        self.edit.update(LABELS, label_id, cells | {ORDER: self._next_order()})

    def _next_order(self) -> int:
        """Return a number above that of every label so far, also of a deleted one that an undo may bring back."""
        if self._last_order is None:
            query = (
                f"SELECT CAST(value AS INTEGER) FROM {ABOUT} WHERE key = ? "
                f"UNION SELECT CAST(max({ORDER}) AS INTEGER) FROM {LABELS}"
            )
            self._last_order = max(number or 0 for (number,) in self.edit.query(query, _LAST_ORDER))
        self._last_order += 1
        self.edit.query(f"DELETE FROM {ABOUT} WHERE key = ?", _LAST_ORDER)
        self.edit.query(f"INSERT INTO {ABOUT} (key, value) VALUES (?, ?)", _LAST_ORDER, self._last_order)
        return self._last_order

    def _index_of(self, label_id: int) -> int:
        """Return where a label is in the arrays of ``label_file``."""
        indices = np.flatnonzero(self.label_file.ids == label_id)
        if not len(indices):
            raise StaleError("That label no longer exists.")
        return int(indices[0])

    def _check_on_image(self, row: int, column: int) -> None:
        if not (0 <= row < self._cube.grid.rows and 0 <= column < self._cube.grid.columns):
            raise InputError("That lies outside the image.")

    def _check_pixel(self, row: int, column: int) -> None:
        """Refuse a pixel on which a point could not train."""
        self._check_on_image(row, column)
        position = np.array([[row, column]])
        if not has_data(read_pixels(self._cube, position)).all():
            raise InputError("The image has no data there.")
        if (self.label_file.held_out == position).all(axis=1).any():
            raise InputError("That pixel is in the random sample, and is answered in Measure. Label another.")

    def _clipped_to_image(self, polygon: shapely.Geometry) -> shapely.Geometry:
        """Cut a polygon at the image's edges, and refuse one that would label nothing."""
        clipped = _valid_polygons(shapely.intersection(_valid_polygons(polygon), image_outline(self._cube.grid)))
        self._check_covers_data(clipped)
        return clipped

    def _check_covers_data(self, shape: shapely.Geometry) -> None:
        """Refuse a shape that covers no data, judging by some of its pixels. Nearly always the first one settles it."""
        firm, weak = pixels_under(np.array([shape]), self._cube.grid)
        pixels = firm.positions
        if not len(pixels) and len(weak.positions):
            raise InputError("That shape holds no pixel's centre. Draw it larger, or use a point.")
        if not len(pixels):
            raise InputError("That shape covers none of the image.")
        tried = pixels[:: max(1, len(pixels) // _PIXELS_TRIED)]
        if not any(has_data(read_pixels(self._cube, batch)).any() for batch in (tried[:1], tried)):
            raise InputError("The image has no data there.")

    def _blob(self, shape: shapely.Geometry) -> bytes:
        """Encode a shape for the file, in the layer's coordinates."""
        grid = self._cube.grid
        on_map = shapely.transform(shape_on_ground(shape, grid), lambda points: layer_coordinates(points, grid.ground))
        return geometry_blob(on_map, self._srs_id)

    # The sample's answers

    def answer(self, point_id: int, class_id: int | None) -> None:
        """Give a point of the sample its class. None says that it cannot be told."""
        self._store_answer(point_id, CANNOT_TELL if class_id is None else self.check_class(class_id).name)

    def clear_answer(self, point_id: int) -> None:
        self._store_answer(point_id, "")

    def _store_answer(self, point_id: int, answer: str) -> None:
        if self._sample is None or point_id not in self._sample.ids:
            raise StaleError("That point is no longer in the sample.")
        self.edit.update(self._sample.table, point_id, self._sample.cells_for(answer))


def _valid_polygons(shape: shapely.Geometry) -> shapely.Geometry:
    """Return a shape's area as a valid polygon, or several, without the lines and slivers that cutting leaves."""
    valid = shapely.make_valid(shape, method="structure")
    parts = shapely.get_parts(shapely.get_parts(valid))  # twice, since a collection may hold multipolygons
    return shapely.union_all(parts[shapely.area(parts) > _SLIVER_AREA])
