"""Undo and redo. Each step of the app, such as Label or Improve, has a history of its own.

So an edit may be undone after other steps have made later ones, and those must stay. An undo therefore restores only
the cells that its edit changed, and only where they are still as that left them. The history refers to a class by its
id, which holds however the class is renamed or merged meanwhile.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hsimap.app.storage.class_editor import ClassEditor
from hsimap.app.storage.label_file import CLASS_IDS, CLASSES
from hsimap.app.storage.sample_file import SAMPLE_DATABASE
from hsimap.app.storage.transactions import Row, RowChange, Table
from hsimap.core.labels import LandClass
from hsimap.io.class_values import as_text, value_key


@dataclass(frozen=True)
class _ClassCell:
    """Stands in the history for a cell that holds the name of the class with this id."""

    class_id: int


@dataclass(frozen=True)
class Change:
    """A row before and after an edit. None says that it did not exist."""

    table: Table
    rowid: int
    before: Row | None
    after: Row | None


@dataclass(frozen=True)
class Edit:
    """One entry of a history.

    Attributes
    ----------
    title
        What was done, in words that can follow "Undo".
    place
        Where it was done, in whatever form its step needs to go there again.
    changes
        What it changed.
    """

    title: str
    place: Any
    changes: tuple[Change, ...]


class History:
    """The edits that each step can undo and redo. They are kept in tuples, which any thread may read."""

    def __init__(self) -> None:
        self._undoable: dict[str, tuple[Edit, ...]] = {}
        self._redoable: dict[str, tuple[Edit, ...]] = {}

    def next_edit(self, step: str, is_redo: bool) -> Edit | None:
        """Return the edit that a step would undo or redo now."""
        edits = (self._redoable if is_redo else self._undoable).get(step)
        return edits[-1] if edits else None

    def undo_title(self, step: str) -> str | None:
        edit = self.next_edit(step, is_redo=False)
        return edit.title if edit else None

    def redo_title(self, step: str) -> str | None:
        edit = self.next_edit(step, is_redo=True)
        return edit.title if edit else None

    def undoable_places(self, step: str) -> list[Any]:
        """Return the place of each edit that a step can undo, from the oldest to the newest."""
        return [edit.place for edit in self._undoable.get(step, ())]

    def record(self, step: str, edit: Edit) -> None:
        self._undoable[step] = (*self._undoable.get(step, ()), edit)
        self._redoable[step] = ()

    def record_reversal(self, step: str, is_redo: bool, changes: tuple[Change, ...]) -> None:
        """Move the edit that was undone or redone to the other list, with the ``changes`` that this has made."""
        source = self._redoable if is_redo else self._undoable
        target = self._undoable if is_redo else self._redoable
        edit = source[step][-1]
        source[step] = source[step][:-1]
        if changes:
            target[step] = (*target.get(step, ()), replace(edit, changes=changes))

    def clear(self) -> None:
        self._undoable = {}
        self._redoable = {}

    def forget_sample(self) -> None:
        """Forget all changes of the sample's answers, since the points of another sample have the same ids."""
        self._undoable = {step: _without_answers(edits) for step, edits in self._undoable.items()}
        self._redoable = {step: _without_answers(edits) for step, edits in self._redoable.items()}


def _without_answers(edits: Sequence[Edit]) -> tuple[Edit, ...]:
    kept = []
    for edit in edits:
        changes = tuple(change for change in edit.changes if change.table.database != SAMPLE_DATABASE)
        if changes:
            kept.append(replace(edit, changes=changes))
    return tuple(kept)


def net_changes(editor: ClassEditor, row_changes: Sequence[RowChange]) -> tuple[Change, ...]:
    """Sum up what an editor has changed, with one entry for each row."""
    first_changes = {(change.table, change.rowid): change for change in reversed(row_changes)}
    ids_before = _ids_by_name(editor.label_file.legend)
    ids_after = _ids_by_name(editor.classes.values())
    changes = []
    for (table, rowid), first_change in first_changes.items():
        name_columns = editor.name_columns.get(table, [])
        before = _with_class_ids(first_change.before, name_columns, ids_before)
        after = _with_class_ids(editor.edit.row(table, rowid), name_columns, ids_after)
        if before != after:
            changes.append(Change(table, rowid, before, after))
    return tuple(changes)


def _ids_by_name(classes: Iterable[LandClass]) -> dict[str, int]:
    return {value_key(entry.name): entry.id for entry in classes}


def _with_class_ids(row: Row | None, name_columns: Sequence[str], ids_by_name: dict[str, int]) -> Row | None:
    if row is None:
        return None
    class_ids = {column: ids_by_name.get(value_key(as_text(row.get(column)))) for column in name_columns}
    return row | {column: _ClassCell(class_id) for column, class_id in class_ids.items() if class_id}


def revert(editor: ClassEditor, changes: Sequence[Change]) -> None:
    """Take back an edit. Classes are restored first and removed last, so that every label has its class throughout."""
    class_changes = [change for change in changes if change.table == CLASSES]
    for change in class_changes:
        if change.before:
            editor.set_class(LandClass(change.rowid, change.before["name"], change.before["colour"]))
    for change in changes:
        if change.table != CLASSES:
            _revert_row(editor, change)
    for change in class_changes:
        if not change.before:
            _remove_class(editor, editor.classes[change.rowid])


def _revert_row(editor: ClassEditor, change: Change) -> None:
    if change.before is None:
        editor.edit.delete(change.table, change.rowid)
        return
    before = _with_class_names(editor, change.before)
    now = editor.edit.row(change.table, change.rowid)
    if change.after is None:
        has_lost_its_class = len(before) < len(change.before)
        if now is None and not has_lost_its_class:
            editor.edit.insert(change.table, before)  # its id is among the cells
    elif now:
        after = _with_class_names(editor, change.after)
        changed = [column for column in before if change.before[column] != change.after[column]]
        restored = {column: before[column] for column in changed if now[column] == after.get(column)}
        editor.edit.update(change.table, change.rowid, restored)


def _with_class_names(editor: ClassEditor, row: Row) -> Row:
    """Put in the names that a row's classes have now. The cell of a class that has been deleted is left out."""
    cells = {}
    for column, cell in row.items():
        if not isinstance(cell, _ClassCell):
            cells[column] = cell
            continue
        heir_id = editor.label_file.merged_into.get(cell.class_id, 0)
        entry = editor.classes.get(cell.class_id) or editor.classes.get(heir_id)
        if entry:
            cells[column] = entry.name
    return cells


def _remove_class(editor: ClassEditor, entry: LandClass) -> None:
    """Remove a class again. What other steps have given it since goes along in a merge, and otherwise keeps it."""
    (record,) = editor.edit.query(f"SELECT merged_into FROM {CLASS_IDS} WHERE id = ?", entry.id)
    if record["merged_into"]:
        editor.merge_classes(entry.id, record["merged_into"])
    elif editor.is_in_use(entry):
        editor.notice = f"The class '{entry.name}' stays, since you have used it in another step."
    else:
        editor.remove_class(entry.id)
