"""GeoPackage, shapefile, GeoJSON, KML, and whatever else OGR reads."""

import re
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pyogrio
import shapely

from hsimap.core.errors import InputError
from hsimap.core.messages import File, listing
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_text
from hsimap.io.text_files import refuse_entities
from hsimap.io.vectors.feature_table import FeatureTable, named_columns, stated_crs, which_layer
from hsimap.io.vectors.shapefiles import ANSI_DRIVER, Shapefile, archive_members, path_in_archive, shapefiles_in

# OGR makes a column of every KML element.
_KML_PLUMBING = {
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


def is_vector(path: Path) -> bool:
    try:
        return bool(shapefiles_in(path) or _zipped_files(path)) or len(pyogrio.list_layers(path)) > 0
    except pyogrio.errors.DataSourceError:
        return False


def _zipped_files(path: Path) -> list[PurePosixPath]:
    """The vector files in a zip archive, other than shapefiles. A file geodatabase is a folder."""
    paths = {found for member in archive_members(path) for found in (member, member.parent)}
    return sorted(found for found in paths if found.suffix.lower() in _ZIPPED_ENDINGS and found.parts[0] != "__MACOSX")


def read_ogr(path: Path, layer: str | None = None, encoding: str | None = None) -> FeatureTable:
    source, ending, shapefiles = str(path), path.suffix.lower(), shapefiles_in(path)
    if ending in (".kml", ".gml"):
        refuse_entities(path)
    if not shapefiles and (zipped := _zipped_files(path)):
        if len(zipped) > 1:
            raise InputError(f"{path} holds {listing(zipped)}. Unpack it, and give the one that you mean.")
        source, ending = path_in_archive(path, zipped[0]), zipped[0].suffix.lower()
    with ignoring_warnings():  # OGR remarks on what it repairs
        layers = list(shapefiles) or [name for name, geometry in pyogrio.list_layers(source) if geometry]
        if not layers:
            raise InputError(f"{path} has no layer with a geometry. If you are editing it in QGIS, save it first.")
        if ending in (".kml", ".kmz") and layer is None:
            table = _join_folders([read_layer(source, index) for index in range(len(layers))], layers)
        elif layer in layers or (layer is None and len(layers) == 1):
            layer = layer or layers[0]
            table = _read_shapefile(shapefiles[layer], encoding) if shapefiles else read_layer(source, layer)
            table = replace(table, layer=layer)
        else:
            raise which_layer(path, "layer", layer, layers)
    table = replace(table, name=File(path))
    if not len(table.ids):
        raise InputError(f"{path} has no features. If you are editing it in QGIS, save the layer's edits first.")
    if ending in (".kml", ".kmz"):
        return replace(table, columns={key: cells for key, cells in table.columns.items() if key not in _KML_PLUMBING})
    return table


def _read_shapefile(shapefile: Shapefile, encoding: str | None) -> FeatureTable:
    """In the encoding that the user names, or else the .cpg file, or else the .dbf file; or else in UTF-8."""
    shapefile.check_complete()
    if encoding := encoding or shapefile.code_page:
        return read_layer(shapefile.gdal_path, 0, encoding)
    if shapefile.language_driver != ANSI_DRIVER:
        recoded = shapefile.language_driver and pyogrio.read_info(shapefile.gdal_path)["encoding"] == "UTF-8"
        return read_layer(shapefile.gdal_path, 0, None if recoded else "utf-8")
    table = read_layer(shapefile.gdal_path, 0, "cp1252")
    if example := next((cell for cells in table.columns.values() for cell in cells if not cell.isascii()), None):
        note = (
            f"{shapefile} does not name its code page, and is read as Western European. "
            f"If '{example[:40]}' is garbled, give --encoding."
        )
        return replace(table, notes=(note,))
    return table


def read_layer(path: Path | str, layer: str | int, encoding: str | None = None) -> FeatureTable:
    """With an ``encoding`` the text is decoded here, since OGR drops the bytes that do not fit."""
    try:
        about, ids, geometries, cells = pyogrio.raw.read(
            path,
            layer=layer,
            encoding="ISO-8859-1" if encoding else None,  # which hands over the bytes as they are
            force_2d=True,
            return_fids=True,
            datetime_as_string=True,
        )
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text, which its format requires. Save it as UTF-8.") from None

    def text(cell: object) -> str:
        if encoding and isinstance(cell, str):
            cell = cell.encode("latin-1").decode(encoding, "replace")
        return as_text(cell)

    columns = named_columns(
        [text(name) for name in about["fields"]],
        [np.array([text(cell) for cell in values], object) for values in cells],
    )
    shapes, crs = shapely.from_wkb(geometries, on_invalid="fix"), stated_crs(about["crs"])
    return FeatureTable(File(path), ids=ids.astype(str), shapes=shapes, frame=crs, columns=columns, layer=str(layer))


def _join_folders(tables: list[FeatureTable], folders: list[str]) -> FeatureTable:
    """Google Earth users keep each class in a folder. The folders become a column."""
    if len(tables) == 1:
        return tables[0]
    keys = dict.fromkeys(key for table in tables for key in table.columns)
    columns = {
        key: np.concatenate([table.columns.get(key, np.full(len(table.ids), "", object)) for table in tables])
        for key in keys
    }
    # OGR numbers folders that share a name.
    folder = np.array([as_text(re.sub(r" \(#\d+\)$", "", name)) for name in folders], object).repeat(
        [len(table.ids) for table in tables]
    )
    ids = np.array([f"{name} {fid}" for name, table in zip(folders, tables, strict=True) for fid in table.ids], str)
    shapes = np.concatenate([table.shapes for table in tables])
    return replace(tables[0], ids=ids, shapes=shapes, columns=columns | {"folder": folder})
