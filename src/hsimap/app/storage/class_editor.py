"""The edits of the classes.

Labels and the sample's answers store their class by name, so that they can be read and edited in a GIS. A change of a
class's name is therefore written to all of those. A class's id is never given to another.
"""

from collections.abc import Iterator
from dataclasses import replace

from hsimap.app.storage.label_file import CLASS_IDS, CLASSES, LABELS, LabelFile
from hsimap.app.storage.sample_file import CANNOT_TELL, SampleFile
from hsimap.app.storage.transactions import Table, Transaction
from hsimap.core.colours import DefaultColour, is_distinct
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES, MAX_ID, LandClass
from hsimap.io.class_values import as_colour, as_text, garbled_names, value_key
from hsimap.io.geopackage import quoted
from hsimap.io.vectors.app_labels import CLASS, new_class

_LONGEST_NAME = 80
UNMAPPED_CLASS = "{} (not mapped)"  # what the sample's answers call a class that was deleted


class StaleError(InputError):
    """An edit names something that has changed or gone since the page showed it."""


class ClassEditor:
    """Changes the classes within one transaction. An edit that cannot be made raises `InputError`.

    Attributes
    ----------
    edit
        The transaction.
    label_file
        The labels as they were when it began.
    classes
        The classes as they are now, by id.
    name_columns
        For each table that refers to classes, the columns that hold their names.
    notice
        Something to tell the user about a side effect of the edit, or "".
    """

    def __init__(self, edit: Transaction, label_file: LabelFile, sample: SampleFile | None) -> None:
        self.edit = edit
        self.label_file = label_file
        self.classes = {entry.id: entry for entry in label_file.legend}
        self.name_columns = {LABELS: [CLASS]}
        if sample:
            self.name_columns[sample.table] = list(sample.cells_for(""))
        self.notice = ""
        self._sample = sample
        for entry in label_file.legend:  # one that was typed in a GIS has no row yet, to keep its id and colour
            self._store_class(entry)

    def add_class(self, name: str) -> LandClass:
        return self._add(self._new_class(self._checked_name(name)))

    def find_or_add_class(self, given: LandClass) -> LandClass:
        """Return the class of the same name, or else add one. That keeps the given id and colour, if they are free."""
        existing = self.class_named(given.name)
        if existing:
            return existing
        entry = self._new_class(given.name)
        if given.id not in self._used_ids():
            entry = replace(entry, id=given.id)
        taken = [other.colour for other in self.classes.values()]
        is_stated = not isinstance(given.colour, DefaultColour)
        if given.colour not in taken and (is_stated or is_distinct(given.colour, taken)):
            entry = replace(entry, colour=given.colour)
        return self._add(entry)

    def change_class(self, class_id: int, name: str, colour: str) -> None:
        entry = self.check_class(class_id)
        if name != entry.name:
            name = self._checked_name(name)
        checked_colour = as_colour(colour)
        if not checked_colour:
            raise InputError("'{colour}' is no colour. Give one as #rrggbb.", colour=colour[:20])
        self.set_class(LandClass(class_id, name, checked_colour))

    def merge_classes(self, class_id: int, into: int) -> None:
        """Give a class's labels and answers to another. The labels keep their order, so no other pixel changes."""
        if class_id == into:
            raise InputError("Choose another class to merge it with.")
        self._rename_everywhere(self.check_class(class_id), self.check_class(into).name)
        self.edit.update(CLASS_IDS, class_id, {"merged_into": into})
        self.remove_class(class_id)

    def delete_class(self, class_id: int) -> None:
        """Delete a class and its labels. The sample's answers say what is on the ground, so they stay, as unmapped."""
        entry = self.check_class(class_id)
        self._check_not_in_library(entry)
        for table, rowid, _ in self._cells_naming(entry.name):
            if table == LABELS:
                self.edit.delete(LABELS, rowid)
        name_in_answers = UNMAPPED_CLASS.format(entry.name)
        if self._sample and self._sample.learns and self.is_in_use(entry):
            self.notice = (
                f"The map still learns this class from the sample's answers, as '{name_in_answers}'. "
                "To be rid of it, undo this, and merge it into another."
            )
        self._replace_name(entry.name, name_in_answers)
        self.remove_class(class_id)

    def check_class(self, class_id: int, seen_name: str | None = None) -> LandClass:
        """Return the class with this id. Refuses one that is gone, or that the page showed by another name."""
        entry = self.classes.get(class_id)
        if entry is None:
            heir = self.classes.get(self.label_file.merged_into.get(class_id, 0))
            if heir:
                raise StaleError("That class was merged into '{name}'. Pick that, or another.", name=heir.name)
            raise StaleError("That class no longer exists. Pick another.")
        if seen_name not in (None, entry.name):
            raise StaleError("That class has been renamed to '{name}'. Look at it, and try again.", name=entry.name)
        return entry

    def class_named(self, name: str) -> LandClass | None:
        for entry in self.classes.values():
            if value_key(entry.name) == value_key(name):
                return entry
        return None

    def is_in_use(self, entry: LandClass) -> bool:
        """Whether any label or answer has this class."""
        return any(self._cells_naming(entry.name))

    def set_class(self, entry: LandClass) -> None:
        """Store a class under its id. If that renames it, its labels and answers follow."""
        namesake = self.class_named(entry.name)
        if namesake and namesake.id != entry.id:
            raise InputError("There is a class '{name}' already.", name=namesake.name)
        former = self.classes.get(entry.id)
        if former and former.name != entry.name:
            self._rename_everywhere(former, entry.name)
        self._store_class(entry)
        self.classes[entry.id] = entry

    def remove_class(self, class_id: int) -> None:
        """Remove a class that is no longer in use."""
        self.edit.delete(CLASSES, class_id)
        del self.classes[class_id]

    def _new_class(self, name: str) -> LandClass:
        return new_class(name, list(self.classes.values()), self._used_ids())

    def _used_ids(self) -> set[int]:
        return {row["id"] for row in self.edit.query(f"SELECT id FROM {CLASS_IDS}")}

    def _add(self, entry: LandClass) -> LandClass:
        if len(self.classes) >= MAX_CLASSES or entry.id > MAX_ID:
            raise InputError(
                "A map can have at most {most} classes, with ids up to {last_id}.", most=MAX_CLASSES, last_id=MAX_ID
            )
        self.set_class(entry)
        self._replace_name(UNMAPPED_CLASS.format(entry.name), entry.name)
        return entry

    def _store_class(self, entry: LandClass) -> None:
        cells = {"id": entry.id, "name": entry.name, "colour": entry.colour}
        if self.edit.row(CLASSES, entry.id):
            self.edit.update(CLASSES, entry.id, cells)
        else:
            self.edit.insert(CLASSES, cells)
        # This is not among the transaction's changes, so that no undo frees the id.
        self.edit.connection.execute(f"INSERT OR IGNORE INTO {CLASS_IDS} (id) VALUES (?)", [entry.id])

    def _checked_name(self, typed: str) -> str:
        """Tidy a name that the user typed, and refuse an unusable one."""
        name = as_text(typed.encode(errors="replace").decode())  # JSON can hold surrogates that UTF-8 cannot
        if not value_key(name).strip(CANNOT_TELL):
            raise InputError("Give the class a name.")
        if len(name) > _LONGEST_NAME:
            raise InputError("A class name may have up to {most} letters.", most=_LONGEST_NAME)
        if garbled_names([name]):
            raise InputError(
                "'{name}' would be taken for garbled text when it is read again. Choose another name.", name=name
            )
        return name

    def _check_not_in_library(self, entry: LandClass) -> None:
        if self.label_file.library_count(entry):
            raise InputError(
                "'{name}' has spectra in your library, which is never changed. Change it there.", name=entry.name
            )

    def _rename_everywhere(self, entry: LandClass, name: str) -> None:
        self._check_not_in_library(entry)
        self._replace_name(entry.name, name)

    def _replace_name(self, old_name: str, new_name: str) -> None:
        for table, rowid, column in self._cells_naming(old_name):
            self.edit.update(table, rowid, {column: new_name})

    def _cells_naming(self, name: str) -> Iterator[tuple[Table, int, str]]:
        """Yield the table, the row and the column of each label and answer that has a class of this name."""
        key = value_key(name)
        for table, columns in self.name_columns.items():
            for column in columns:
                for rowid, cell in self.edit.query(f"SELECT rowid, {quoted(column)} FROM {table}"):
                    if value_key(as_text(cell)) == key:
                        yield table, rowid, column
