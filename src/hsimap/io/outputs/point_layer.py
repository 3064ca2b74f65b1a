"""A GeoPackage of points at pixel centres, for a user to fill in. Points can be added to it later."""

import json
import sqlite3
import struct
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import tostring

import numpy as np
import pyogrio
import shapely
from defusedxml.ElementTree import fromstring

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError, reading
from hsimap.core.grid import Grid, transformed
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_text
from hsimap.io.outputs.digests import digest_of
from hsimap.io.outputs.layer_form import STYLES_TABLE, Form, check_layer_path, layer_name, read_styles, write_style
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged_beside

_METADATA_KEY = "hsimap"
_ATTACHMENT_TABLE = "hsimap_attachment"
_METADATA_TABLE = "hsimap_layer_metadata"
#: How many columns each kind of layer had before layers had a digest.
_COLUMN_COUNTS = {"sample": 3, "suggestions": 4}
_BUSY_SECONDS = 5  # how long to wait for another program that is writing
#: A point as a GeoPackage stores it: "GP", a version, flags and the id of the CRS, and then well-known binary.
_POINT_BLOB = struct.Struct("<2sBBiBIdd")


def layer_output(path: str | Path) -> Output:
    path = Path(path).expanduser()
    if path.suffix.lower() != ".gpkg":
        raise OutputError(
            "The points are written as a GeoPackage, and {path} is none. Give a name such as points.gpkg.", path=path
        )
    check_layer_path(path)
    return Output("layer of empty points", path.parent, [path.name], _is_untouched)


def layer_coordinates(points: Array, grid: Grid) -> Array:
    """The coordinates of (n, 2) columns and rows. Without a georeference y is minus the row, as QGIS shows images."""
    return points * (1, -1) if grid.transform is None else np.transpose(transformed(grid.transform, *points.T))


def write_layer(
    path: str | Path,
    grid: Grid,
    positions: Array,
    form: Form,
    columns: Mapping[str, Array],
    about: Mapping[str, object],
    overwrite: bool,
    attachment: bytes | None = None,
) -> Path:
    """Write a point at the centre of each pixel, with the form's empty field and then the other ``columns``.

    ``about`` goes into the layer's metadata. An ``attachment`` goes into a table that the GeoPackage does not list, so
    a GIS neither shows nor loads it. A layer with an attachment also gets a copy of ``about`` in such a table, since
    the attachment is of no use without it, and GeoPandas saves a layer without its metadata.
    """
    output = layer_output(path)
    path = output.folder / output.names[0]
    points = shapely.points(layer_coordinates(positions[:, ::-1] + 0.5, grid))
    empty = np.full(len(points), None, object)
    columns = {form.field: empty, **columns} | dict.fromkeys(form.empty_columns, empty)
    layer = layer_name(path, "points")
    qml = form.as_qml(list(columns))
    about = {
        **about,
        "digest": _digest(points, list(columns), list(columns.values())),
        "style": digest_of(qml.encode()),
    }
    with staged_beside(output, overwrite) as folder, ignoring_warnings():  # of a missing CRS
        try:
            pyogrio.raw.write(
                folder / path.name,
                shapely.to_wkb(points),
                list(columns.values()),
                list(columns),
                layer=layer,
                driver="GPKG",
                geometry_type="Point",
                crs=grid.crs.to_wkt() if grid.crs else None,
                layer_metadata={_METADATA_KEY: json.dumps(about, allow_nan=False)},
                dataset_options={"VERSION": "1.2"},  # older QGIS warns of newer ones
            )
            write_style(folder / path.name, layer, qml)
            if attachment is not None:
                _write_unlisted(folder / path.name, _ATTACHMENT_TABLE, attachment)
                _write_unlisted(folder / path.name, _METADATA_TABLE, json.dumps({layer: about}).encode())
            whole = _is_untouched(folder / path.name)  # GDAL may only log that a disk is full
        except (RuntimeError, sqlite3.Error):  # the first is the base of pyogrio's errors, whose text is SQL
            whole = False
        if not whole:
            raise OSError(f"{path.name} was not written whole")
    return path


@dataclass(frozen=True, kw_only=True)
class Addition:
    """Points to append to a layer that `write_layer` wrote, and that may have been edited since.

    Attributes
    ----------
    source, layer
        The GeoPackage, and the layer in it.
    coordinates, columns
        The points' x and y in the layer's CRS, (n, 2), and their cells. Any other column stays empty.
    about_before, about
        The layer's metadata when the points were chosen, and what they become.
    attachment
        What to attach, in place of any attachment that the file has. None leaves the file's as it is.
    """

    source: Path
    layer: str
    coordinates: Array
    columns: Mapping[str, Array]
    about_before: Mapping[str, object]
    about: Mapping[str, object]
    attachment: bytes | None


def is_same_file(first: str | Path, second: str | Path) -> bool:
    try:
        return Path(first).expanduser().samefile(Path(second).expanduser())
    except OSError:
        return False


def extend_layer(path: str | Path, addition: Addition, overwrite: bool) -> Path:
    """Append points to a layer, either in its own file or in a copy of that at ``path``. All else in the file stays.

    SQLite does both, so edits that a GIS still keeps in a ``-wal`` file count, and a failure changes nothing.
    """
    path = Path(path).expanduser()
    with reading(addition.source, "a layer of points"):
        about = _about_with_new_digest(addition)
    try:
        if is_same_file(path, addition.source):
            _append(path, addition, about)
            return path
        with staged_beside(layer_output(path), overwrite) as folder:
            _copy_database(addition.source, folder / path.name)
            _append(folder / path.name, addition, about)
    except sqlite3.Error as error:
        raise OutputError(
            "Cannot add the points to {file}: {cause}. Nothing was changed. Check the space and permissions there, and "
            "that no other program is writing to it.",
            file=path,
            cause=error,
        ) from error
    return path


def _about_with_new_digest(addition: Addition) -> dict[str, object]:
    """Return the metadata for the extended layer.

    They still hold the digest of the rows as hsimap last wrote them. If the rows are unchanged, it is renewed to cover
    the added ones too. If the user has edited them, it stays as it is, so that the layer goes on counting as edited.
    """
    about = dict(addition.about)
    with ignoring_warnings():
        layer, _, shapes, columns = pyogrio.raw.read(addition.source, layer=addition.layer)
    names = list(layer["fields"])
    points = shapely.from_wkb(shapes)
    is_unedited = about.get("digest") == _digest(points, names, columns)
    if is_unedited:
        empty = np.full(len(addition.coordinates), None, object)
        new_columns = [addition.columns.get(name, empty) for name in names]
        all_columns = [np.concatenate(parts) for parts in zip(columns, new_columns, strict=True)]
        about["digest"] = _digest(np.append(points, shapely.points(addition.coordinates)), names, all_columns)
    return about


def _connect(path: Path, mode: str = "rw") -> sqlite3.Connection:
    """Open a database without ever creating it. The slashes are quoted, or a network drive would look like a host."""
    uri = f"file:{quote(bytes(path), safe='')}?mode={mode}"
    return sqlite3.connect(uri, _BUSY_SECONDS, uri=True, isolation_level=None)


def _copy_database(source: Path, target: Path) -> None:
    with closing(_connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        # Reading first makes a lock an error, for whose end the backup would wait for ever.
        original.execute("BEGIN")
        original.execute("SELECT count(*) FROM sqlite_master").fetchall()
        original.backup(copy)
        copy.execute("PRAGMA journal_mode = DELETE")  # so that the copy is one file


def _append(path: Path, addition: Addition, about: Mapping[str, object]) -> None:
    """Add the rows, the metadata and any attachment in one transaction."""
    with closing(_connect(path)) as database:
        database.execute("BEGIN IMMEDIATE")
        replaced_about = _exchange_about(database, addition.layer, about)
        if replaced_about != addition.about_before:  # leaving without a commit undoes the exchange
            raise InputError(
                "{file} was extended or replaced after the new points were drawn. Draw them again.",
                file=addition.source,
            )
        _insert_points(database, addition)
        if addition.attachment is not None:
            _replace_unlisted(database, _ATTACHMENT_TABLE, addition.attachment)
        database.execute("COMMIT")


def _insert_points(database: sqlite3.Connection, addition: Addition) -> None:
    # The triggers of the spatial index call these functions, and only on the new points.
    database.create_function("ST_IsEmpty", 1, lambda _: False)
    for bound in "Min", "Max":
        database.create_function(f"ST_{bound}X", 1, lambda blob: _POINT_BLOB.unpack(blob)[-2])
        database.create_function(f"ST_{bound}Y", 1, lambda blob: _POINT_BLOB.unpack(blob)[-1])

    query = "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
    geometry_column, srs_id = database.execute(query, [addition.layer]).fetchone()
    header = b"GP", 0, 1, srs_id, 1, 1  # the ones say little-endian, little-endian again, and Point
    blobs = [_POINT_BLOB.pack(*header, x, y) for x, y in addition.coordinates.tolist()]
    names = [geometry_column, *addition.columns]
    rows = zip(blobs, *(cells.tolist() for cells in addition.columns.values()), strict=True)
    placeholders = ", ".join("?" * len(names))
    database.executemany(
        f"INSERT INTO {_quoted(addition.layer)} ({', '.join(map(_quoted, names))}) VALUES ({placeholders})", rows
    )
    database.execute(
        "UPDATE gpkg_contents SET min_x = min(min_x, ?), min_y = min(min_y, ?), max_x = max(max_x, ?), "
        "max_y = max(max_y, ?), last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?",
        [*addition.coordinates.min(axis=0).tolist(), *addition.coordinates.max(axis=0).tolist(), addition.layer],
    )


def _exchange_about(database: sqlite3.Connection, layer: str, about: Mapping[str, object]) -> object:
    """Store a layer's new metadata, and return the former ones, so that the caller can see if they have changed.

    The metadata are kept twice: in a table of our own, and in GDAL's XML. Where both exist, GDAL's count.
    """
    copies = json.loads(_unlisted_content(database, _METADATA_TABLE) or "{}")
    before = copies.get(layer)
    _replace_unlisted(database, _METADATA_TABLE, json.dumps(copies | {layer: about}).encode())
    if not _has_table(database, "gpkg_metadata"):
        return before
    documents = database.execute(
        "SELECT id, metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id "
        "WHERE md_standard_uri = 'http://gdal.org' AND lower(table_name) = lower(?)",
        [layer],
    )
    for document_id, xml in documents.fetchall():
        document = fromstring(xml)
        entry = document.find(f"Metadata/MDI[@key='{_METADATA_KEY}']")
        if entry is not None:
            before = json.loads(entry.text)
            entry.text = json.dumps(about, allow_nan=False)
            new_xml = tostring(document, encoding="unicode")
            database.execute("UPDATE gpkg_metadata SET metadata = ? WHERE id = ?", [new_xml, document_id])
    return before


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def layer_about(path: Path, layer: str | None) -> dict[str, Any]:
    """The metadata that `write_layer` stored. They are empty for another layer, or one saved in another format."""
    if path.suffix.lower() != ".gpkg":
        return {}
    found = pyogrio.read_info(path, layer=layer)
    if about := (found["layer_metadata"] or {}).get(_METADATA_KEY):
        return json.loads(about)
    return json.loads(_read_unlisted(path, _METADATA_TABLE) or "{}").get(found["layer_name"], {})


def layer_attachment(path: Path) -> bytes | None:
    """What `write_layer` attached, if anything."""
    return _read_unlisted(path, _ATTACHMENT_TABLE) if path.suffix.lower() == ".gpkg" else None


def _write_unlisted(path: Path, table: str, content: bytes) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        _replace_unlisted(database, table, content)


def _replace_unlisted(database: sqlite3.Connection, table: str, content: bytes) -> None:
    database.execute(f"CREATE TABLE IF NOT EXISTS {table} (content BLOB)")
    database.execute(f"DELETE FROM {table}")
    database.execute(f"INSERT INTO {table} VALUES (?)", (content,))


def _read_unlisted(path: Path, table: str) -> bytes | None:
    with closing(_connect(path.absolute(), "ro")) as database:
        return _unlisted_content(database, table)


def _unlisted_content(database: sqlite3.Connection, table: str) -> bytes | None:
    if not _has_table(database, table):
        return None
    return bytes(database.execute(f"SELECT content FROM {table}").fetchone()[0])


def _has_table(database: sqlite3.Connection, table: str) -> bool:
    return database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone() is not None


def _is_untouched(path: Path) -> bool:
    """Whether a GeoPackage holds one layer of ours and its form, as they were written, and nothing else."""
    tables = _listed_tables(path)
    layer_names = tables - {STYLES_TABLE}
    if len(layer_names) != 1:
        return False
    name = layer_names.pop()
    about = layer_about(path, name)
    styles = [digest_of(qml.encode()) for qml in read_styles(path)] if STYLES_TABLE in tables else []
    written_styles = [about["style"]] if "style" in about else []
    if not about or styles != written_styles:
        return False
    layer, _, shapes, columns = pyogrio.raw.read(path, layer=name)
    if "digest" not in about:  # written before layers had one
        return len(columns) == _COLUMN_COUNTS[about["kind"]] and all(cell is None for cell in columns[0])
    return about["digest"] == _digest(shapely.from_wkb(shapes), list(layer["fields"]), columns)


def _listed_tables(path: Path) -> set[str]:
    """Return the names of all that a GIS shows in a GeoPackage: its vector layers, its tables and its rasters."""
    _, _, _, columns = pyogrio.raw.read(path, sql="SELECT table_name FROM gpkg_contents", read_geometry=False)
    registered_tables = columns[0]
    vector_layers = [name for name, _geometry_type in pyogrio.list_layers(path)]
    return {*registered_tables, *vector_layers}


def _digest(points: Array, names: Sequence[str], columns: Sequence[Array]) -> str:
    cells = [[as_text(cell) for cell in column] for column in columns]
    return digest_of(shapely.get_coordinates(points).tobytes(), json.dumps([names, cells]).encode())
