"""A GeoPackage of points at pixel centres, for a user to fill in. Points can be added to it later.

Besides the points and their form, the file holds up to two things that a GIS does not show:

The metadata, ``about``
    JSON that says how the points were chosen. It has digests of the rows and of the form as hsimap wrote them, which
    tell whether the user has edited the layer since. It is an entry in the metadata that GDAL keeps for the layer.
An attachment
    Any bytes, in a table of their own. They are of no use without the metadata, and GeoPandas saves a layer without
    GDAL's. So a second table has a copy of the metadata, which counts only if GDAL's entry is gone.
"""

import json
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import numpy as np
import shapely
from defusedxml.ElementTree import fromstring

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError, reading
from hsimap.core.grid import Grid
from hsimap.core.on_first_use import pyogrio
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_text
from hsimap.io.coordinate_systems import layer_coordinates
from hsimap.io.geopackage import (
    connect,
    copy_database,
    geometry_blob,
    geometry_column,
    has_table,
    quoted,
    record_change,
    select,
    table_names,
)
from hsimap.io.outputs.digests import digest_of
from hsimap.io.outputs.layer_form import STYLES_TABLE, Form, check_layer_path, layer_name, read_styles, write_style
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged_beside

_METADATA_KEY = "hsimap"
# Each of these two tables has a single cell.
_ATTACHMENT_TABLE = "hsimap_attachment"
_METADATA_TABLE = "hsimap_layer_metadata"
#: How many columns each kind of layer had before layers had a digest.
_COLUMN_COUNTS = {"sample": 3, "suggestions": 4}


# Writing a new layer


def layer_output(path: str | Path) -> Output:
    path = Path(path).expanduser()
    if path.suffix.lower() != ".gpkg":
        raise OutputError(
            "The points are written as a GeoPackage, and {path} is none. Give a name such as points.gpkg.", path=path
        )
    check_layer_path(path)
    return Output("layer of empty points", path.parent, [path.name], _is_untouched)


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
    """Write a point at the centre of each pixel, with the form's empty fields and then the other ``columns``."""
    output = layer_output(path)
    path = output.folder / output.names[0]
    layer = layer_name(path, "points")
    points = shapely.points(layer_coordinates(positions[:, ::-1] + 0.5, grid))
    empty = np.full(len(points), None, object)
    all_columns = {form.field: empty, **columns} | dict.fromkeys(form.empty_columns, empty)
    qml = form.as_qml(list(all_columns))
    about = {**about, "digest": _digest(points, all_columns), "style": digest_of(qml.encode())}
    with staged_beside(output, overwrite) as folder, ignoring_warnings():  # pyogrio warns of a missing CRS
        draft = folder / path.name
        try:
            _write_rows(draft, layer, grid, points, all_columns, about)
            write_style(draft, layer, qml)
            if attachment is not None:
                _attach(draft, layer, about, attachment)
            is_whole = _is_untouched(draft)  # GDAL may only log that a disk is full
        except (RuntimeError, sqlite3.Error):  # the first is the base of pyogrio's errors, whose text is SQL
            is_whole = False
        if not is_whole:
            raise OSError(f"{path.name} was not written whole")
    return path


def _write_rows(
    path: Path, layer: str, grid: Grid, points: Array, columns: Mapping[str, Array], about: Mapping[str, object]
) -> None:
    pyogrio.raw.write(
        path,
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


def _attach(path: Path, layer: str, about: Mapping[str, object], attachment: bytes) -> None:
    with closing(connect(path)) as database:
        database.execute("BEGIN")
        _store_cell(database, _ATTACHMENT_TABLE, attachment)
        _exchange_copy_of_about(database, layer, about)
        database.execute("COMMIT")


# Adding points to a layer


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
            copy_database(addition.source, folder / path.name)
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
    points, columns = _read_rows(addition.source, addition.layer)
    is_unedited = about.get("digest") == _digest(points, columns)
    if is_unedited:
        empty = np.full(len(addition.coordinates), None, object)
        all_points = np.append(points, shapely.points(addition.coordinates))
        all_columns = {name: np.append(cells, addition.columns.get(name, empty)) for name, cells in columns.items()}
        about["digest"] = _digest(all_points, all_columns)
    return about


def _append(path: Path, addition: Addition, about: Mapping[str, object]) -> None:
    """Add the rows, the metadata and any attachment in one transaction."""
    with closing(connect(path)) as database:
        database.execute("BEGIN IMMEDIATE")
        former_copy = _exchange_copy_of_about(database, addition.layer, about)
        former_about = _exchange_about(database, addition.layer, about) or former_copy
        if former_about != addition.about_before:  # leaving without a commit undoes the exchange
            raise InputError(
                "{file} was extended or replaced after the new points were drawn. Draw them again.",
                file=addition.source,
            )
        _insert_points(database, addition)
        if addition.attachment is not None:
            _store_cell(database, _ATTACHMENT_TABLE, addition.attachment)
        database.execute("COMMIT")


def _insert_points(database: sqlite3.Connection, addition: Addition) -> None:
    geometry, srs_id = geometry_column(database, addition.layer)
    columns = {geometry: [geometry_blob(point, srs_id) for point in shapely.points(addition.coordinates)]}
    columns |= {name: cells.tolist() for name, cells in addition.columns.items()}
    names = ", ".join(map(quoted, columns))
    placeholders = ", ".join("?" * len(columns))
    rows = zip(*columns.values(), strict=True)
    database.executemany(f"INSERT INTO {quoted(addition.layer)} ({names}) VALUES ({placeholders})", rows)
    record_change(database, addition.layer)


# The metadata and the attachment


def layer_about(path: Path, layer: str | None) -> dict[str, Any]:
    """Return the metadata that `write_layer` stored. They are empty for another layer, or one in another format."""
    if path.suffix.lower() != ".gpkg":
        return {}
    layer_info = pyogrio.read_info(path, layer=layer)
    gdal_metadata = layer_info["layer_metadata"] or {}
    if gdal_metadata.get(_METADATA_KEY):
        return json.loads(gdal_metadata[_METADATA_KEY])
    copy_by_layer = json.loads(_read_cell(path, _METADATA_TABLE) or "{}")
    return copy_by_layer.get(layer_info["layer_name"], {})


def layer_attachment(path: Path) -> bytes | None:
    """Return what `write_layer` attached, if anything."""
    return _read_cell(path, _ATTACHMENT_TABLE) if path.suffix.lower() == ".gpkg" else None


def _exchange_about(database: sqlite3.Connection, layer: str, about: Mapping[str, object]) -> object:
    """Replace our entry in the XML that holds GDAL's metadata of a layer. Returns the former one, or None."""
    if not has_table(database, "gpkg_metadata"):
        return None
    documents = database.execute(
        "SELECT id, metadata FROM gpkg_metadata JOIN gpkg_metadata_reference ON id = md_file_id "
        "WHERE md_standard_uri = 'http://gdal.org' AND lower(table_name) = lower(?)",
        [layer],
    )
    former = None
    for document_id, xml in documents.fetchall():
        document = fromstring(xml)
        entry = document.find(f"Metadata/MDI[@key='{_METADATA_KEY}']")
        if entry is not None:
            former = json.loads(entry.text)
            entry.text = json.dumps(about, allow_nan=False)
            new_xml = tostring(document, encoding="unicode")
            database.execute("UPDATE gpkg_metadata SET metadata = ? WHERE id = ?", [new_xml, document_id])
    return former


def _exchange_copy_of_about(database: sqlite3.Connection, layer: str, about: Mapping[str, object]) -> object:
    """Replace our own copy of a layer's metadata. Returns the former one, or None."""
    copy_by_layer = {}
    if has_table(database, _METADATA_TABLE):
        (content,) = database.execute(f"SELECT content FROM {_METADATA_TABLE}").fetchone()
        copy_by_layer = json.loads(content)
    _store_cell(database, _METADATA_TABLE, json.dumps(copy_by_layer | {layer: about}).encode())
    return copy_by_layer.get(layer)


def _store_cell(database: sqlite3.Connection, table: str, content: bytes) -> None:
    """Make this the only cell of a table that the GeoPackage does not list, so that a GIS does not show it."""
    database.execute(f"CREATE TABLE IF NOT EXISTS {table} (content BLOB)")
    database.execute(f"DELETE FROM {table}")
    database.execute(f"INSERT INTO {table} VALUES (?)", [content])


def _read_cell(path: Path, table: str) -> bytes | None:
    if table not in table_names(path):
        return None
    (cells,) = select(path, f"content FROM {table}")
    return bytes(cells[0])


# Telling whether the user has edited a layer


def _is_untouched(path: Path) -> bool:
    """Whether a GeoPackage holds one layer of ours and its form, as they were written, and nothing else."""
    tables = _listed_tables(path)
    layers = tables - {STYLES_TABLE}
    if len(layers) != 1:
        return False
    layer = layers.pop()
    about = layer_about(path, layer)
    styles = [digest_of(qml.encode()) for qml in read_styles(path)] if STYLES_TABLE in tables else []
    written_styles = [about["style"]] if "style" in about else []
    if not about or styles != written_styles:
        return False
    points, columns = _read_rows(path, layer)
    if "digest" in about:
        return about["digest"] == _digest(points, columns)
    # The layer was written before layers had a digest. Its first column is the one to fill in.
    if len(columns) != _COLUMN_COUNTS[about["kind"]]:
        return False
    answers = next(iter(columns.values()))
    return all(answer is None for answer in answers)


def _listed_tables(path: Path) -> set[str]:
    """Return the names of all that a GIS shows in a GeoPackage: its vector layers, its tables and its rasters."""
    (registered_tables,) = select(path, "table_name FROM gpkg_contents")
    vector_layers = [name for name, _geometry_type in pyogrio.list_layers(path)]
    return {*registered_tables, *vector_layers}


def _read_rows(path: Path, layer: str) -> tuple[Array, dict[str, Array]]:
    """Return a layer's points, and its columns by name."""
    with ignoring_warnings():
        # Without a condition, only so many rows are read as the file claims to have, and that can be too few.
        layer_info, _, shapes, columns = pyogrio.raw.read(path, layer=layer, where="1 = 1")
    return shapely.from_wkb(shapes), dict(zip(layer_info["fields"], columns, strict=True))


def _digest(points: Array, columns: Mapping[str, Array]) -> str:
    cells = [[as_text(cell) for cell in column] for column in columns.values()]
    return digest_of(shapely.get_coordinates(points).tobytes(), json.dumps([list(columns), cells]).encode())
