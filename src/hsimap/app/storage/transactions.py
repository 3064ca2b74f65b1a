"""Editing GeoPackages in place. A GeoPackage is an SQLite database, so each edit is one transaction.

An edit is therefore on disk whole or not at all, a GIS may have the file open meanwhile, and the columns, layers and
styles that the GIS added stay as they are. A transaction records each row as it was before, so that it can be undone.
"""

import sqlite3
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsimap.core.errors import OutputError
from hsimap.core.messages import File
from hsimap.io.geopackage import connect, database_uri, quoted

_PRIMARY_ERROR_CODE = 0xFF  # the bits of an extended SQLite error code that hold the kind of error
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space on that disk, and try again.",
    sqlite3.SQLITE_IOERR: "Check the space on that disk, and try again.",
}
_SETTLING_SECONDS = 2  # a commit that another program has written to its log can be read after this at the latest

Row = dict[str, Any]


class BusyError(OutputError):
    """Another program holds a file for the moment. The same edit may be tried again."""


@dataclass(frozen=True)
class Table:
    """A table, whose string is its name in SQL. ``database`` is the name under which its file is attached."""

    name: str
    database: str = "main"

    def __str__(self) -> str:
        return f"{self.database}.{quoted(self.name)}"


@dataclass(frozen=True)
class RowChange:
    """A row that was inserted, updated or deleted. ``before`` has all its earlier cells, or is None for a new row."""

    table: Table
    rowid: int
    before: Row | None


class Transaction:
    """An open transaction. What is written through `insert`, `update` and `delete` is recorded in ``changes``.

    Each function in ``on_commit`` is called once the changes are on disk.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.changes: list[RowChange] = []
        self.on_commit: list[Callable[[], None]] = []

    def query(self, statement: str, *values: object) -> list[sqlite3.Row]:
        return self.connection.execute(statement, values).fetchall()

    def insert(self, table: Table, cells: Mapping[str, object]) -> int:
        """Add a row, and return its id."""
        columns = ", ".join(map(quoted, cells))
        placeholders = ", ".join("?" * len(cells))
        statement = f"INSERT INTO {table} ({columns}) VALUES ({placeholders})"
        rowid = self.connection.execute(statement, list(cells.values())).lastrowid
        assert rowid is not None
        self.changes.append(RowChange(table, rowid, before=None))
        return rowid

    def update(self, table: Table, rowid: int, cells: Mapping[str, object]) -> None:
        """Set some cells of a row. Nothing happens if the row is gone, or has those values already."""
        before = self.row(table, rowid)
        if before is None:
            return
        changed = {column: cell for column, cell in cells.items() if column not in before or before[column] != cell}
        if changed:
            assignments = ", ".join(f"{quoted(column)} = ?" for column in changed)
            self.connection.execute(f"UPDATE {table} SET {assignments} WHERE rowid = ?", [*changed.values(), rowid])
            self.changes.append(RowChange(table, rowid, before))

    def delete(self, table: Table, rowid: int) -> None:
        """Delete a row, if it exists."""
        before = self.row(table, rowid)
        if before is not None:
            self.connection.execute(f"DELETE FROM {table} WHERE rowid = ?", [rowid])
            self.changes.append(RowChange(table, rowid, before))

    def row(self, table: Table, rowid: int) -> Row | None:
        rows = self.query(f"SELECT * FROM {table} WHERE rowid = ?", rowid)
        return dict(rows[0]) if rows else None


@contextmanager
def transaction(path: Path, attached: Mapping[str, Path] | None = None) -> Iterator[Transaction]:
    """Open a transaction, which is committed unless the block raises. It also spans the ``attached`` files, by name."""
    try:
        with refusing_when_busy(path), closing(connect(path)) as connection:
            for name, other_path in (attached or {}).items():
                connection.execute(f"ATTACH ? AS {name}", [database_uri(other_path)])
            connection.execute("BEGIN IMMEDIATE")
            edit = Transaction(connection)
            yield edit
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        remedy = _REMEDIES.get(_kind_of(error), "Check that the file is there, and that you may change it.")
        raise OutputError(
            "Cannot write to {file}: {cause}. {remedy}", file=File(path.name), cause=error, remedy=remedy
        ) from error
    for function in edit.on_commit:
        function()


@contextmanager
def refusing_when_busy(path: Path) -> Iterator[None]:
    """Raise `BusyError` if SQLite, within the block, has waited in vain for another program."""
    try:
        yield
    except sqlite3.Error as error:
        if _kind_of(error) != sqlite3.SQLITE_BUSY:
            raise
        raise BusyError("Another program is writing to {file}. Try again.", file=File(path.name)) from error


def _kind_of(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & _PRIMARY_ERROR_CODE


def roll_back_unfinished(path: Path) -> None:
    """Undo what a killed program left half written. GDAL opens a file only to read it, and so cannot."""
    if path.with_name(f"{path.name}-journal").exists():
        with transaction(path):
            pass  # SQLite rolls back from the journal when a transaction begins


def file_stamp(path: Path) -> object:
    """Return a value that differs from an earlier one whenever a GeoPackage may have changed between the two.

    A GIS commits to a write-ahead log, and readers see a commit only a moment after it was written there. So while that
    log is fresh, the stamp is equal to no other.
    """
    log_path = path.with_name(f"{path.name}-wal")
    stamp = []
    for file in path, log_path:
        with suppress(OSError):
            status = file.stat()
            if not status.st_size:
                continue
            if file == log_path and abs(time.time() - status.st_mtime) < _SETTLING_SECONDS:
                return object()
            stamp.append((file, status.st_ino, status.st_size, status.st_mtime_ns))
    return stamp
