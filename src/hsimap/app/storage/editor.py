"""Each edit that the page can ask for: of the classes, of the labels, and of the random sample's answers.

Shapes have x as the column and y as the row. Labels and answers store their class by name, so a change of a class's
name is also written to all of those.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import shapely

from hsimap.app.storage.colours import natural_colour
from hsimap.app.storage.label_file import CLASSES, LABELS, SKIPPED, image_outline
from hsimap.app.storage.sample_file import CANNOT_TELL
from hsimap.app.storage.transactions import Transaction
from hsimap.app.storage.workspace import Workspace
from hsimap.core.cube import has_data, read_pixels
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES, MAX_ID, LandClass
from hsimap.io.class_values import as_colour, as_text, garbled_names, value_key
from hsimap.io.geopackage import geometry_blob, geometry_column
from hsimap.io.outputs.point_layer import layer_coordinates
from hsimap.io.vectors.app_labels import CLASS, LAYER, SUGGESTED, new_class
from hsimap.io.vectors.covering import pixels_under

_LONGEST_NAME = 80
_DELETED_CLASS = "{} (not mapped)"  # what the sample's answers call a class that was deleted
_PIXELS_TRIED = 200  # about so many of a polygon's pixels are read to see whether it covers any data
_SLIVER_AREA = 1e-4  # in pixels. Anything smaller is a rounding error of cutting one shape out of another.
_INSIDE_PIXEL = 0.999999  # a pixel's far edges belong to its neighbours


@contextmanager
def editing(workspace: Workspace, title: str | None) -> Iterator["Editor"]:
    """Give an editor whose changes are saved together when the block ends, as one step of the history."""
    with workspace.editing(title) as edit:
        yield Editor(workspace, edit)


class Editor:
    """Makes the changes of one transaction. An edit that cannot be made raises `InputError`, and then none is saved.

    Attributes
    ----------
    edit
        The transaction.
    label_file
        The labels as they were when it began.
    notice
        Something to tell the user about a side effect of the edit, or "".
    """

    def __init__(self, workspace: Workspace, edit: Transaction) -> None:
        self.edit = edit
        self.label_file = workspace.contents.label_file
        self.notice = ""
        self._cube = workspace.cube
        self._sample = workspace.contents.sample
        self._legend = list(self.label_file.legend)
        self._geometry_column, self._srs_id = geometry_column(edit.connection, LAYER)
        self._store_classes_typed_in_gis()

    # Classes

    def add_class(self, name: str) -> LandClass:
        entry = new_class(self._checked_name(name), self._legend)
        colour = natural_colour(entry.name, self._legend) or entry.colour
        return self._store_new_class(replace(entry, colour=colour))

    def find_or_add_class(self, given: LandClass) -> LandClass:
        """Return the class of the same name, or else add one. That keeps the given id and colour, if they are free."""
        if existing := self._class_named(given.name):
            return existing
        entry = new_class(given.name, self._legend)
        if all(other.id != given.id for other in self._legend):
            entry = replace(entry, id=given.id)
        if all(other.colour != given.colour for other in self._legend):
            entry = replace(entry, colour=given.colour)
        return self._store_new_class(entry)

    def change_class(self, class_id: int, name: str, colour: str) -> None:
        entry = self._class_with_id(class_id)
        if name != entry.name:
            name = self._checked_name(name, renamed=entry)
        checked_colour = as_colour(colour)
        if not checked_colour:
            raise InputError(f"'{colour[:20]}' is no colour. Give one as #rrggbb.")
        self.edit.update(CLASSES, entry.id, {"name": name, "colour": checked_colour})
        self._rename_labels_and_answers(entry, name)

    def merge_classes(self, class_id: int, into: int) -> None:
        if class_id == into:
            raise InputError("Choose another class to merge it with.")
        self._rename_labels_and_answers(self._class_with_id(class_id), self._class_with_id(into).name)
        self.edit.delete(CLASSES, class_id)

    def delete_class(self, class_id: int) -> None:
        """Delete a class and its labels. The sample's answers say what is on the ground, so they stay, as unmapped."""
        entry = self._class_with_id(class_id)
        self._check_not_in_library(entry)
        name_in_answers = _DELETED_CLASS.format(entry.name)
        self._rename_answers(entry.name, name_in_answers)
        if self._sample and self._sample.learns and value_key(entry.name) in map(value_key, self._sample.answers):
            self.notice = (
                f"The map still learns this class from the sample's answers, as '{name_in_answers}'. "
                "To be rid of it, undo this, and merge it into another."
            )
        self.edit.delete(CLASSES, class_id)
        self.delete_labels(self._labels_of(entry))

    def _store_classes_typed_in_gis(self) -> None:
        """Give a row to each class that so far exists only as a name on a label, so that it keeps its id and colour."""
        stored_ids = {row["id"] for row in self.edit.query(f"SELECT id FROM {CLASSES}")}
        for entry in self._legend:
            if entry.id not in stored_ids:
                self.edit.insert(CLASSES, {"id": entry.id, "name": entry.name, "colour": entry.colour})

    def _store_new_class(self, entry: LandClass) -> LandClass:
        if len(self._legend) >= MAX_CLASSES or entry.id > MAX_ID:
            raise InputError(f"A map can have at most {MAX_CLASSES} classes, with ids up to {MAX_ID}.")
        self.edit.delete(CLASSES, entry.id)  # a GIS may have left a row with this id and no usable name
        self.edit.insert(CLASSES, {"id": entry.id, "name": entry.name, "colour": entry.colour})
        self._rename_answers(_DELETED_CLASS.format(entry.name), entry.name)
        self._legend.append(entry)
        return entry

    def _class_with_id(self, class_id: int) -> LandClass:
        for entry in self._legend:
            if entry.id == class_id:
                return entry
        raise InputError("That class no longer exists. Pick another.")

    def _class_named(self, name: str, other_than: LandClass | None = None) -> LandClass | None:
        for entry in self._legend:
            if entry != other_than and value_key(entry.name) == value_key(name):
                return entry
        return None

    def _checked_name(self, typed: str, renamed: LandClass | None = None) -> str:
        """Tidy a name that the user typed, and refuse an unusable one. It may be like the old name of ``renamed``."""
        name = as_text(typed.encode(errors="replace").decode())  # JSON can hold surrogates that UTF-8 cannot
        if not value_key(name).strip(CANNOT_TELL):
            raise InputError("Give the class a name.")
        if len(name) > _LONGEST_NAME:
            raise InputError(f"A class name may have up to {_LONGEST_NAME} letters.")
        if garbled_names([name]):
            raise InputError(f"'{name}' would be taken for garbled text when it is read again. Choose another name.")
        if existing := self._class_named(name, other_than=renamed):
            raise InputError(f"There is a class '{existing.name}' already.")
        return name

    def _check_not_in_library(self, entry: LandClass) -> None:
        if self.label_file.library_count(entry):
            raise InputError(f"'{entry.name}' has spectra in your library, which is never changed. Change it there.")

    def _labels_of(self, entry: LandClass) -> list[int]:
        return self.label_file.ids[self.label_file.class_ids == entry.id].tolist()

    def _rename_labels_and_answers(self, entry: LandClass, name: str) -> None:
        if name != entry.name:
            self._check_not_in_library(entry)
        for label_id in self._labels_of(entry):
            self.edit.update(LABELS, label_id, {CLASS: name})
        self._rename_answers(entry.name, name)

    # Labels. Each method that adds one returns its id.

    def add_point(self, row: int, column: int, class_id: int, suggested: bool = False) -> int:
        """Label one pixel. If a point lies on it already, change that point's class instead."""
        self._check_pixel(row, column)
        shapes = self.label_file.shapes
        pixel = shapely.box(column, row, column + _INSIDE_PIXEL, row + _INSIDE_PIXEL)
        is_point = shapely.get_type_id(shapes) == shapely.GeometryType.POINT
        earlier_ids = self.label_file.ids[is_point & shapely.intersects(shapes, pixel)].tolist()
        if earlier_ids:
            self.reclassify(earlier_ids, class_id)
            return earlier_ids[0]
        return self.add_shape(shapely.Point(column + 0.5, row + 0.5), class_id, suggested)

    def add_shape(self, shape: shapely.Geometry, class_id: int, suggested: bool = False) -> int:
        entry = self._class_with_id(class_id)
        shape = self._without_conflicts(self._clipped_to_image(shape), class_id)
        return self.insert(shape, entry.name, {SUGGESTED: 1} if suggested else {})

    def add_field(self, shape: shapely.Geometry, class_id: int) -> int:
        """Add a grown field. If it overlaps a polygon of its class, extend that, as they would be one group anyway."""
        shapes = self.label_file.shapes
        is_polygon_of_class = (self.label_file.class_ids == class_id) & (shapely.get_dimensions(shapes) == 2)
        is_near = shapely.intersects(shapely.envelope(shapes), shape)
        for index in np.flatnonzero(is_polygon_of_class & is_near):
            earlier = _valid_polygons(shapes[index])
            if shapely.intersection(earlier, shape).area > _SLIVER_AREA:
                label_id = int(self.label_file.ids[index])
                self.reshape(label_id, shapely.union(earlier, shape))
                return label_id
        return self.add_shape(shape, class_id)

    def insert(self, shape: shapely.Geometry, class_name: str, cells: dict[str, object]) -> int:
        """Store a label without any check. Cells of columns that the user has removed from the file are left out."""
        kept = {column: cell for column, cell in cells.items() if column in self.label_file.table.columns}
        return self.edit.insert(LABELS, {self._geometry_column: self._blob(shape), CLASS: class_name, **kept})

    def reshape(self, label_id: int, shape: shapely.Geometry) -> None:
        class_id = self.label_file.class_ids[self._index_of(label_id)]
        if isinstance(shape, shapely.Point):
            self._check_pixel(int(np.floor(shape.y)), int(np.floor(shape.x)))
        shape = self._without_conflicts(self._clipped_to_image(shape), class_id, label_id)
        self._store_shape(label_id, shape)

    def move(self, label_id: int, down: int, across: int) -> None:
        shape = self.label_file.shapes[self._index_of(label_id)]
        self.reshape(label_id, shapely.transform(shape, lambda points: points + np.array([across, down])))

    def reclassify(self, label_ids: Sequence[int], class_id: int) -> None:
        for label_id in label_ids:
            self._index_of(label_id)  # refuses a label that is gone
            self.edit.update(LABELS, label_id, {CLASS: self._class_with_id(class_id).name})

    def delete_labels(self, label_ids: Sequence[int]) -> None:
        for label_id in label_ids:
            self.edit.delete(LABELS, label_id)

    def skip_place(self, row: int, column: int) -> None:
        """Keep the step Improve from going to a pixel again."""
        self._check_on_image(row, column)
        self.edit.insert(SKIPPED, {"pixel": row * self._cube.grid.columns + column})

    def _index_of(self, label_id: int) -> int:
        """Return where a label is in the arrays of ``label_file``."""
        indices = np.flatnonzero(self.label_file.ids == label_id)
        if not len(indices):
            raise InputError("That label no longer exists.")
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

    def _clipped_to_image(self, shape: shapely.Geometry) -> shapely.Geometry:
        """Cut a polygon at the image's edges, and refuse one that covers no data. A point was checked before."""
        if isinstance(shape, shapely.Point):
            return shape
        clipped = _valid_polygons(shapely.intersection(_valid_polygons(shape), image_outline(self._cube.grid)))
        if clipped.is_empty:
            raise InputError("That shape covers none of the image.")
        if not self._covers_data(clipped):
            raise InputError("The image has no data there.")
        return clipped

    def _covers_data(self, shape: shapely.Geometry) -> bool:
        """Tell from some of a shape's pixels whether it covers any data. Nearly always the first pixel settles it."""
        pixels = np.vstack([positions for positions, _ in pixels_under(np.array([shape]), self._cube.grid)])
        if not len(pixels):
            return False
        tried = pixels[:: max(1, len(pixels) // _PIXELS_TRIED)]
        return any(has_data(read_pixels(self._cube, batch)).any() for batch in (tried[:1], tried))

    def _without_conflicts(
        self, shape: shapely.Geometry, class_id: int, label_id: int | None = None
    ) -> shapely.Geometry:
        """Resolve a shape's overlaps with labels of other classes, since neither would train where they overlap.

        Of each pair, the smaller is cut out of the larger. Saved labels are changed here, and what is left of the shape
        is returned. ``label_id`` is the shape's own id, if it replaces a saved one.
        """
        saved = self.label_file
        ground = _ground_covered(shape)
        has_other_class = (saved.class_ids != class_id) & (saved.class_ids > 0) & (saved.ids != label_id)
        is_near = shapely.intersects(shapely.envelope(saved.shapes), ground)
        for index in np.flatnonzero(has_other_class & is_near):
            other_ground = _ground_covered(saved.shapes[index])
            if shapely.intersection(other_ground, ground).area < _SLIVER_AREA:
                continue
            other_is_polygon = shapely.get_dimensions(saved.shapes[index]) == 2
            if other_is_polygon and other_ground.area >= ground.area:
                self._store_shape(int(saved.ids[index]), _valid_polygons(shapely.difference(other_ground, ground)))
            else:
                shape = _cut_out(other_ground, shape)
            self.notice = "It overlapped a label of another class, so the smaller was cut out of the larger."
        return shape

    def _store_shape(self, label_id: int, shape: shapely.Geometry) -> None:
        """Replace a label's shape. If nothing is left of it, delete the label."""
        if shape.is_empty:
            self.edit.delete(LABELS, label_id)
        else:
            self.edit.update(LABELS, label_id, {self._geometry_column: self._blob(shape)})

    def _blob(self, shape: shapely.Geometry) -> bytes:
        """Encode a shape for the file, in the layer's coordinates."""
        on_map = shapely.transform(shape, lambda points: layer_coordinates(points, self._cube.grid))
        return geometry_blob(on_map, self._srs_id)

    # The sample's answers

    def answer(self, point_id: int, class_id: int | None) -> None:
        """Give a point of the sample its class. None says that it cannot be told."""
        if self._sample is None or point_id not in self._sample.ids:
            raise InputError("That point is no longer in the sample.")
        self._store_answer(point_id, CANNOT_TELL if class_id is None else self._class_with_id(class_id).name)

    def _rename_answers(self, old_name: str, new_name: str) -> None:
        if self._sample is None:
            return
        for point_id, answer in zip(self._sample.ids.tolist(), self._sample.answers, strict=True):
            if answer and value_key(answer) == value_key(old_name):
                self._store_answer(point_id, new_name)

    def _store_answer(self, point_id: int, answer: str) -> None:
        assert self._sample is not None
        self.edit.update(self._sample.table, point_id, self._sample.cells_for(answer))


def _valid_polygons(shape: shapely.Geometry) -> shapely.Geometry:
    """Return a shape's area as a valid polygon, or several, without the lines and slivers that cutting leaves."""
    valid = shapely.make_valid(shape, method="structure")
    parts = shapely.get_parts(shapely.get_parts(valid))  # twice, since a collection may hold multipolygons
    return shapely.union_all(parts[shapely.area(parts) > _SLIVER_AREA])


def _ground_covered(shape: shapely.Geometry) -> shapely.Geometry:
    """Return the area that a label covers, which for a point is its whole pixel."""
    if not isinstance(shape, shapely.Point):
        return _valid_polygons(shape)
    column, row = np.floor([shape.x, shape.y])
    return shapely.box(column, row, column + 1, row + 1)


def _cut_out(hole: shapely.Geometry, shape: shapely.Geometry) -> shapely.Geometry:
    """Return a new label's shape without the hole. Refuses a point, and a polygon of which nothing would be left."""
    if not isinstance(shape, shapely.Point):
        rest = _valid_polygons(shapely.difference(shape, hole))
        if not rest.is_empty:
            return rest
    raise InputError("Labels of another class cover that already. Select those, and change their class.")
