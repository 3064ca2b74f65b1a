"""Editing GeoPackages in place. A GeoPackage is an SQLite database, so each edit is one transaction.

An edit is therefore on disk whole or not at all, a GIS may have the file open meanwhile, and the columns, layers and
styles that the GIS added stay as they are. A transaction records each row as it was before, so that it can be undone.
"""

import sqlite3
import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import quote

import shapely

from hsimap.core.errors import OutputError
from hsimap.core.messages import File

_BUSY_SECONDS = 3  # how long to wait for another program that is writing
_PRIMARY_ERROR_CODE = 0xFF  # the bits of an extended SQLite error code that hold the kind of error
_REMEDIES = {
    sqlite3.SQLITE_FULL: "Free some space on that disk, and try again.",
    sqlite3.SQLITE_IOERR: "Check the space on that disk, and try again.",
    sqlite3.SQLITE_BUSY: "Another program is writing to it. Try again.",
}
_BOUND_FUNCTIONS = ("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")  # in the order of Shapely's bounds
# A GeoPackage geometry is a header, an optional envelope, and then well-known binary.
_HEADER_BYTES = 8
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # for each kind of envelope

Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    """A table, whose string is its name in SQL. ``database`` is the name under which its file is attached."""

    name: str
    database: str = "main"

    def __str__(self) -> str:
        return f"{self.database}.{_quoted(self.name)}"


@dataclass(frozen=True)
class RowChange:
    """A row that was inserted, updated or deleted. ``before`` has all its earlier cells, or is None for a new row."""

    table: Table
    rowid: int
    before: Row | None


class Transaction:
    """An open transaction. What is written through `insert`, `update` and `delete` is recorded in ``changes``."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self.changes: list[RowChange] = []

    def query(self, statement: str, *values: object) -> list[sqlite3.Row]:
        return self.connection.execute(statement, values).fetchall()

    def insert(self, table: Table, cells: Mapping[str, object]) -> int:
        """Add a row, and return its id."""
        columns = ", ".join(map(_quoted, cells))
        placeholders = ", ".join("?" * len(cells))
        statement = f"INSERT INTO {table} ({columns}) VALUES ({placeholders})"
        rowid = self.connection.execute(statement, list(cells.values())).lastrowid
        assert rowid is not None
        self.changes.append(RowChange(table, rowid, before=None))
        return rowid

    def update(self, table: Table, rowid: int, cells: Mapping[str, object]) -> None:
        """Set some cells of a row. Nothing happens if the row is gone, or has those values already."""
        before = self._row(table, rowid)
        if before is None:
            return
        changed = {column: cell for column, cell in cells.items() if column not in before or before[column] != cell}
        if changed:
            assignments = ", ".join(f"{_quoted(column)} = ?" for column in changed)
            self.connection.execute(f"UPDATE {table} SET {assignments} WHERE rowid = ?", [*changed.values(), rowid])
            self.changes.append(RowChange(table, rowid, before))

    def delete(self, table: Table, rowid: int) -> None:
        """Delete a row, if it exists."""
        before = self._row(table, rowid)
        if before is not None:
            self.connection.execute(f"DELETE FROM {table} WHERE rowid = ?", [rowid])
            self.changes.append(RowChange(table, rowid, before))

    def revert(self, changes: Sequence[RowChange]) -> None:
        """Undo an earlier transaction's changes. That is recorded too, so reverting this one is a redo."""
        for change in reversed(changes):
            if change.before is None:
                self.delete(change.table, change.rowid)
            elif self._row(change.table, change.rowid):
                self.update(change.table, change.rowid, change.before)
            else:
                self.insert(change.table, change.before)  # its id is among the cells

    def _row(self, table: Table, rowid: int) -> Row | None:
        rows = self.query(f"SELECT * FROM {table} WHERE rowid = ?", rowid)
        return dict(rows[0]) if rows else None


@contextmanager
def transaction(path: Path, attached: Mapping[str, Path] | None = None) -> Iterator[Transaction]:
    """Open a transaction, which is committed unless the block raises. It also spans the ``attached`` files, by name."""
    try:
        with closing(connect(path)) as connection:
            for name, other_path in (attached or {}).items():
                connection.execute(f"ATTACH ? AS {name}", [_uri(other_path)])
            connection.execute("BEGIN IMMEDIATE")
            yield Transaction(connection)
            connection.execute("COMMIT")
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", 0) & _PRIMARY_ERROR_CODE
        remedy = _REMEDIES.get(code, "Check that the file is there, and that you may change it.")
        raise OutputError(
            "Cannot write to {file}: {cause}. {remedy}", file=File(path.name), cause=error, remedy=remedy
        ) from error


def roll_back_unfinished(path: Path) -> None:
    """Undo what a killed program left half written. GDAL opens a file only to read it, and so cannot."""
    if path.with_name(f"{path.name}-journal").exists():
        with transaction(path):
            pass  # SQLite rolls back from the journal when a transaction begins


def connect(path: Path) -> sqlite3.Connection:
    """Open an existing GeoPackage, and define the SQL functions that the triggers of a spatial index call."""
    connection = sqlite3.connect(_uri(path), _BUSY_SECONDS, uri=True, isolation_level=None)
    connection.row_factory = sqlite3.Row
    connection.create_function("ST_IsEmpty", 1, lambda blob: blob and _shape_of(blob).is_empty)
    for side, name in enumerate(_BOUND_FUNCTIONS):
        connection.create_function(name, 1, partial(_bound, side))
    return connection


def geometry_blob(shape: shapely.Geometry, srs_id: int) -> bytes:
    """Encode a shape as a GeoPackage stores it."""
    version = 0
    flags = 1  # little-endian, and no envelope
    return struct.pack("<2sBBi", b"GP", version, flags, srs_id) + shapely.to_wkb(shape)


def _shape_of(blob: bytes) -> shapely.Geometry:
    flags = blob[3]
    envelope_kind = (flags >> 1) & 0b111
    return shapely.from_wkb(blob[_HEADER_BYTES + _ENVELOPE_BYTES[envelope_kind] :])


def _bound(side: int, blob: bytes) -> float:
    return _shape_of(blob).bounds[side]


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _uri(path: Path) -> str:
    """Return a URI with which SQLite opens a file but never creates it.

    The slashes are quoted too, or the server of a network drive would be taken for the URI's host.
    """
    return f"file:{quote(bytes(path), safe='')}?mode=rw"
