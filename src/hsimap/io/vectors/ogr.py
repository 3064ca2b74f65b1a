"""Reading GeoPackages, shapefiles, GeoJSON, KML and whatever else GDAL's OGR reads, also inside a zip archive."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import shapely

from hsimap.core.errors import InputError
from hsimap.core.messages import File, Option, listing
from hsimap.core.notes import Note
from hsimap.core.on_first_use import pyogrio
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_text
from hsimap.io.text_files import refuse_entities
from hsimap.io.vectors.feature_table import PROFILE_COLUMN, FeatureTable, named_columns, stated_crs, which_layer
from hsimap.io.vectors.shapefiles import ANSI_DRIVER, Shapefile, archive_members, path_in_archive, shapefiles_in

_KML_ENDINGS = (".kml", ".kmz")
# OGR makes a column of every KML element. These cannot be the class.
_KML_TECHNICAL_COLUMNS = {
    "id",
    "timestamp",
    "begin",
    "end",
    "altitudeMode",
    "tessellate",
    "extrude",
    "visibility",
    "drawOrder",
    "icon",
}
_ZIPPED_ENDINGS = (".gpkg", ".geojson", ".kml", ".gml", ".fgb", ".gdb", ".tab", ".mif", ".gpx")
# Without a filter, pyogrio reads only as many rows as the file says it has, and QGIS can leave that count too low.
_EVERY_ROW = "1 = 1"


def is_vector(path: Path) -> bool:
    try:
        return bool(shapefiles_in(path) or _zipped_files(path)) or len(pyogrio.list_layers(path)) > 0
    except pyogrio.errors.DataSourceError:
        return False


def _zipped_files(path: Path) -> list[PurePosixPath]:
    """Return the vector files in a zip archive, other than shapefiles. A file geodatabase is a folder."""
    paths = {found for member in archive_members(path) for found in (member, member.parent)}
    return sorted(found for found in paths if found.suffix.lower() in _ZIPPED_ENDINGS and found.parts[0] != "__MACOSX")


def read_ogr(path: Path, layer: str | None = None, encoding: str | None = None) -> FeatureTable:
    """Read the named layer of a file, or its only one, or all folders of a KML. ``encoding`` is for shapefiles."""
    if path.suffix.lower() in (".kml", ".gml"):
        refuse_entities(path)
    shapefiles = shapefiles_in(path)
    gdal_path = str(path)
    ending = path.suffix.lower()
    zipped = None if shapefiles else _only_zipped_file(path)
    if zipped:
        gdal_path = path_in_archive(path, zipped)
        ending = zipped.suffix.lower()
    with ignoring_warnings():  # OGR remarks on what it repairs
        layers = list(shapefiles) or _layers_of_features(gdal_path)
        if not layers:
            raise InputError(
                "{file} has no layer with a geometry. If you are editing it in QGIS, save it first.", file=path
            )
        if ending in _KML_ENDINGS and layer is None:
            table = _join_folders([read_layer(gdal_path, index) for index in range(len(layers))], layers)
        elif layer in layers or (layer is None and len(layers) == 1):
            layer = layer or layers[0]
            table = _read_shapefile(shapefiles[layer], encoding) if shapefiles else read_layer(gdal_path, layer)
            table = replace(table, layer=layer)
        else:
            raise which_layer(path, "layer", layer, layers)
    if not len(table.ids):
        raise InputError(
            "{file} has no features. If you are editing it in QGIS, save the layer's edits first.", file=path
        )
    columns = table.columns
    if ending in _KML_ENDINGS:
        columns = {name: cells for name, cells in columns.items() if name not in _KML_TECHNICAL_COLUMNS}
    return replace(table, name=File(path), columns=columns)


def _layers_of_features(gdal_path: str) -> list[str]:
    """Return the layers that have a geometry or, in a spectral library of the EnMAP-Box, profiles."""
    return [
        name
        for name, geometry in pyogrio.list_layers(gdal_path)
        if geometry or PROFILE_COLUMN in pyogrio.read_info(gdal_path, layer=name)["fields"]
    ]


def _only_zipped_file(path: Path) -> PurePosixPath | None:
    zipped = _zipped_files(path)
    if len(zipped) > 1:
        members = listing(map(str, zipped))
        raise InputError(
            "{file} holds {members}. Unpack it, and give the one that you mean.", file=path, members=members
        )
    return zipped[0] if zipped else None


def _read_shapefile(shapefile: Shapefile, encoding: str | None) -> FeatureTable:
    """Read a shapefile in the first encoding that is named by the user, its .cpg or its .dbf file; or in UTF-8."""
    shapefile.check_complete()
    encoding = encoding or shapefile.code_page
    if encoding:
        return read_layer(shapefile.gdal_path, 0, encoding)
    if shapefile.language_driver != ANSI_DRIVER:
        # Where OGR knows the .dbf file's code page, it converts the text itself, and then reports UTF-8.
        ogr_converts = shapefile.language_driver and pyogrio.read_info(shapefile.gdal_path)["encoding"] == "UTF-8"
        return read_layer(shapefile.gdal_path, 0, None if ogr_converts else "utf-8")
    table = read_layer(shapefile.gdal_path, 0, "cp1252")
    beyond_ascii = (cell for cells in table.columns.values() for cell in cells if not cell.isascii())
    example = next(beyond_ascii, None)
    if example is None:
        return table
    note = Note(
        "{file} does not name its code page, and is read as Western European.",
        "If '{example}' is garbled, give {encoding}.",
        file=shapefile.name,
        example=example[:40],
        encoding=Option("encoding"),
    )
    return replace(table, notes=(note,))


def read_layer(path: Path | str, layer: str | int, encoding: str | None = None) -> FeatureTable:
    """Read one layer. With an ``encoding`` its text is decoded here, since OGR drops the bytes that do not fit."""
    try:
        metadata, ids, geometries, raw_columns = pyogrio.raw.read(
            path,
            layer=layer,
            encoding="ISO-8859-1" if encoding else None,  # which hands over the bytes as they are
            where=_EVERY_ROW,
            force_2d=True,
            return_fids=True,
            datetime_as_string=True,
        )
    except UnicodeDecodeError:
        raise InputError(
            "{file} is not UTF-8 text, which its format requires. Save it as UTF-8.", file=File(path)
        ) from None

    def decoded(cell: object) -> str:
        if encoding and isinstance(cell, str):
            cell = cell.encode("latin-1").decode(encoding, "replace")
        return as_text(cell)

    names = [decoded(name) for name in metadata["fields"]]
    columns = [np.array([decoded(cell) for cell in cells], object) for cells in raw_columns]
    return FeatureTable(
        File(path),
        ids=ids.astype(str),
        shapes=np.full(len(ids), None) if geometries is None else shapely.from_wkb(geometries, on_invalid="fix"),
        frame=stated_crs(metadata["crs"]),
        columns=named_columns(names, columns),
        layer=str(layer),
        origin=(path, layer, encoding),
    )


def _join_folders(tables: list[FeatureTable], folders: list[str]) -> FeatureTable:
    """Join the folders of a KML, and add a column of their names: Google Earth users keep each class in a folder."""
    if len(tables) == 1:
        return tables[0]
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.columns):
        parts = [table.columns.get(name, np.full(len(table.ids), "", object)) for table in tables]
        columns[name] = np.concatenate(parts)
    # OGR numbers folders that share a name, as in "maize (#2)".
    folder_names = [as_text(re.sub(r" \(#\d+\)$", "", folder)) for folder in folders]
    columns["folder"] = np.array(folder_names, object).repeat([len(table.ids) for table in tables])
    ids = [f"{folder} {feature_id}" for folder, table in zip(folders, tables, strict=True) for feature_id in table.ids]
    shapes = np.concatenate([table.shapes for table in tables])
    return replace(tables[0], ids=np.array(ids, str), shapes=shapes, columns=columns, origin=None)
