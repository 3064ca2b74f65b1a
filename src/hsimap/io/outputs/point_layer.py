"""A GeoPackage of points at pixel centres, for a user to fill in."""

import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely

from hsimap.core.arrays import Array
from hsimap.core.errors import OutputError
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
    a GIS neither shows nor loads it. So does a copy of ``about``, since GeoPandas saves a layer without its metadata.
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
        database.execute(f"CREATE TABLE {table} (content BLOB)")
        database.execute(f"INSERT INTO {table} VALUES (?)", (content,))


def _read_unlisted(path: Path, table: str) -> bytes | None:
    with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as database:
        if not database.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (table,)).fetchone():
            return None
        return bytes(database.execute(f"SELECT content FROM {table}").fetchone()[0])


def _is_untouched(path: Path) -> bool:
    """Whether a GeoPackage holds one layer of ours and its form, as they were written, and nothing else."""
    tables = pyogrio.raw.read(path, sql="SELECT table_name FROM gpkg_contents", read_geometry=False)[3][0]
    names = {*tables, *pyogrio.list_layers(path)[:, 0]}
    styles = [digest_of(qml.encode()) for qml in read_styles(path)] if STYLES_TABLE in names else []
    name, *others = names - {STYLES_TABLE}
    about = {} if others else layer_about(path, name)
    written_styles = [about["style"]] if "style" in about else []
    if not about or styles != written_styles:
        return False
    layer, _, shapes, columns = pyogrio.raw.read(path, layer=name)
    if "digest" not in about:  # written before layers had one
        return len(columns) == _COLUMN_COUNTS[about["kind"]] and all(cell is None for cell in columns[0])
    return about["digest"] == _digest(shapely.from_wkb(shapes), list(layer["fields"]), columns)


def _digest(points: Array, names: Sequence[str], columns: Sequence[Array]) -> str:
    cells = [[as_text(cell) for cell in column] for column in columns]
    return digest_of(shapely.get_coordinates(points).tobytes(), json.dumps([names, cells]).encode())
