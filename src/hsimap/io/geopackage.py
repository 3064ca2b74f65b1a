"""A GeoPackage as the SQLite database that it is. This is the only module that opens one as such.

`connect` is for changing a file in place, which pyogrio cannot do. Whatever only reads uses `select`. That goes through
GDAL, as the reading of a layer does, and so works wherever that works: in a read-only folder, or while a GIS still has
its latest edits in a ``-wal`` file.
"""

import os
import sqlite3
import struct
from contextlib import closing
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import quote

import shapely

from hsimap.core.arrays import Array
from hsimap.core.on_first_use import pyogrio
from hsimap.core.process_state import ignoring_warnings

_BUSY_SECONDS = 3  # how long to wait for another program that is writing
_BOUND_FUNCTIONS = ("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")  # in the order of Shapely's bounds
# A GeoPackage geometry is a header, an optional envelope, and then well-known binary.
_HEADER = struct.Struct("<2sBBi")  # "GP", a version, flags, and the id of the CRS
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)  # for each kind of envelope


def select(path: Path, query: str) -> list[Array]:
    """Run an SQL query, given without its SELECT, and return an array for each column."""
    with ignoring_warnings():
        _, _, _, columns = pyogrio.raw.read(path, sql=f"SELECT {query}", read_geometry=False)
    return list(columns)


def table_names(path: Path) -> set[str]:
    """Return the names of all tables, also of those that a GIS does not show."""
    (names,) = select(path, "name FROM sqlite_master WHERE type = 'table'")
    return set(names)


def connect(path: Path) -> sqlite3.Connection:
    """Open an existing GeoPackage for changes. The caller begins and commits each transaction.

    The connection has the SQL functions that the triggers of a spatial index call.
    """
    connection = sqlite3.connect(database_uri(path), _BUSY_SECONDS, uri=True, isolation_level=None)
    connection.row_factory = sqlite3.Row
    connection.create_function("ST_IsEmpty", 1, lambda blob: blob and _shape_of(blob).is_empty)
    for side, name in enumerate(_BOUND_FUNCTIONS):
        connection.create_function(name, 1, partial(_bound, side))
    return connection


def database_uri(path: PurePath) -> str:
    """Return a URI with which SQLite opens a file but never creates it.

    The slashes are quoted too. Otherwise the server of a Windows share would be the URI's host, which SQLite refuses.

    >>> from pathlib import PureWindowsPath
    >>> database_uri(PureWindowsPath("//office/maps/a#1.gpkg"))
    'file:%5C%5Coffice%5Cmaps%5Ca%231.gpkg?mode=rw'
    """
    return f"file:{quote(os.fsencode(path), safe='')}?mode=rw"


def copy_database(source: Path, target: Path) -> None:
    """Copy a GeoPackage into one new file, with any edits that a GIS still keeps in a ``-wal`` file."""
    target.touch()
    with closing(connect(source)) as original, closing(connect(target)) as copy:
        # Reading first makes a lock an error, for whose end the backup would wait for ever.
        original.execute("BEGIN")
        original.execute("SELECT count(*) FROM sqlite_master").fetchall()
        original.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")


def has_table(connection: sqlite3.Connection, name: str) -> bool:
    return connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone() is not None


def quoted(name: str) -> str:
    """Return the name of a table or a column as SQL writes it."""
    return '"' + name.replace('"', '""') + '"'


def geometry_column(connection: sqlite3.Connection, layer: str) -> tuple[str, int]:
    """Return the name of a layer's geometry column, and the id of its CRS."""
    query = "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
    name, srs_id = connection.execute(query, [layer]).fetchone()
    return name, srs_id


def geometry_blob(shape: shapely.Geometry, srs_id: int) -> bytes:
    """Encode a shape as a GeoPackage stores it."""
    version = 0
    flags = 1  # little-endian, and no envelope
    return _HEADER.pack(b"GP", version, flags, srs_id) + shapely.to_wkb(shape)


def record_change(connection: sqlite3.Connection, layer: str) -> None:
    """After a layer's rows have changed, update what the GeoPackage says about them.

    The extent is cleared, so that a GIS computes it again. The rows are counted afresh, because QGIS writes back the
    count that it remembers, and other readers would then miss the rows that were added since.
    """
    connection.execute(
        "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL, "
        "last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?",
        [layer],
    )
    if has_table(connection, "gpkg_ogr_contents"):
        count = f"SELECT count(*) FROM {quoted(layer)}"
        connection.execute(f"UPDATE gpkg_ogr_contents SET feature_count = ({count}) WHERE table_name = ?", [layer])


def _shape_of(blob: bytes) -> shapely.Geometry:
    _, _, flags, _ = _HEADER.unpack_from(blob)
    envelope_kind = (flags >> 1) & 0b111
    return shapely.from_wkb(blob[_HEADER.size + _ENVELOPE_BYTES[envelope_kind] :])


def _bound(side: int, blob: bytes) -> float:
    return _shape_of(blob).bounds[side]
