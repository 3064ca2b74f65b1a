"""Everything that the page can do to a session. Each action has a name, and its values arrive as JSON."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import shapely

from hsimap.app.scene.growing import FieldGrower
from hsimap.app.session import Session
from hsimap.app.storage.editor import Editor, editing, redo, undo
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.vectors.stacking import outline_of

_LARGEST_NUMBER = 1e9  # far above any id or pixel coordinate
_FEWEST_CORNERS = 3


class RequestValues:
    """The named values of a request. Each is checked when it is read, and an unusable one raises `InputError`."""

    def __init__(self, values: object) -> None:
        self._values: Mapping[str, Any] = values if isinstance(values, Mapping) else {}

    def has(self, name: str) -> bool:
        return self._values.get(name) is not None

    def text(self, name: str) -> str:
        value = self._values.get(name)
        if not isinstance(value, str):
            raise InputError(f"The request has no text for '{name}'.")
        return value

    def flag(self, name: str) -> bool:
        value = self._values.get(name)
        if not isinstance(value, bool):
            raise InputError(f"The request has neither true nor false for '{name}'.")
        return value

    def number(self, name: str) -> float:
        return float(_checked_numbers(name, self._values.get(name), dimensions=0))

    def integer(self, name: str) -> int:
        return int(self.number(name))

    def integers(self, name: str) -> list[int]:
        return [int(value) for value in _checked_numbers(name, self._values.get(name), dimensions=1)]

    def pixel(self) -> tuple[int, int]:
        return self.integer("row"), self.integer("column")

    def polygon(self, name: str) -> shapely.Polygon:
        """Read a list of rings, each a list of [x, y]. The first is the outline, and the others are holes."""
        given = self._values.get(name)
        rings = [_checked_numbers(name, ring, dimensions=2) for ring in given] if isinstance(given, list) else []
        if not rings or any(len(ring) < _FEWEST_CORNERS or ring.shape[1] != 2 for ring in rings):
            raise InputError("A polygon needs at least three corners.")
        return shapely.Polygon(rings[0], rings[1:])


def _checked_numbers(name: str, value: Any, dimensions: int) -> Array:
    try:
        numbers = np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    is_in_range = np.abs(numbers) < _LARGEST_NUMBER  # false for NaN
    if numbers.ndim != dimensions or not is_in_range.all():
        raise InputError(f"The request has no usable numbers for '{name}'.")
    return numbers


def act(session: Session, values: RequestValues) -> dict[str, Any]:
    """Carry out the action that a request names, and return the reply.

    An edit is on disk when this returns, whereas a job that maps the whole scene has only been started. The reply may
    have the id of the class or label that was ``made``, and a ``notice`` for the user.
    """
    action = values.text("action")
    match action:
        case "undo":
            return {"notice": f"Undone: {undo(session.workspace, 'label').title}."}
        case "redo":
            return {"notice": f"Done again: {redo(session.workspace, 'label').title}."}
        case "draw sample":
            session.finisher.draw_sample(values.integer("count"))
        case "set learning":
            session.workspace.set_learning(values.flag("learns"))
        case "measure":
            session.finisher.map_for_measuring()
        case "finish":
            session.finisher.finish()
        case _:
            with editing(session.workspace, title=action) as editor:
                made = _edit(editor, session.grower, action, values)
                return {"made": made, "notice": editor.notice}
    return {}


def _edit(editor: Editor, grower: FieldGrower, action: str, values: RequestValues) -> int | None:
    """Make one edit. Returns the id of the class or label that it made, if any."""
    match action:
        case "add class":
            return editor.add_class(values.text("name")).id
        case "change class":
            editor.change_class(values.integer("class"), values.text("name"), values.text("colour"))
        case "merge classes":
            editor.merge_classes(values.integer("class"), values.integer("into"))
        case "delete class":
            editor.delete_class(values.integer("class"))
        case "add point":
            return editor.add_point(*values.pixel(), values.integer("class"))
        case "label suggestion":
            return editor.add_point(*values.pixel(), values.integer("class"), suggested=True)
        case "add polygon":
            return editor.add_shape(values.polygon("rings"), values.integer("class"))
        case "grow field":
            return editor.add_field(grower.field(*values.pixel(), values.number("tolerance")), values.integer("class"))
        case "reshape label":
            editor.reshape(values.integer("label"), values.polygon("rings"))
        case "move label":
            editor.move(values.integer("label"), values.integer("down"), values.integer("across"))
        case "relabel":
            editor.reclassify(values.integers("labels"), values.integer("class"))
        case "delete label":
            editor.delete_labels(values.integers("labels"))
        case "skip place":
            editor.skip_place(*values.pixel())
        case "answer point":
            editor.answer(values.integer("point"), values.integer("class") if values.has("class") else None)
        case _:
            raise InputError(f"There is no action '{action[:40]}'.")
    return None


def grown_field(session: Session, values: RequestValues) -> shapely.Geometry:
    """Return the outline of the field around the request's pixel. A field of one pixel is a point."""
    pixels = session.grower.field(*values.pixel(), values.number("tolerance"))
    return outline_of(session.workspace.contents.label_file.whole_field(pixels))
