"""Writing polygons as a GeoPackage, a shapefile or GeoJSON, each with its style for QGIS, or as CSV.

Each file is sealed: it is written with a blank, which `seal` then fills with a digest of the content. A later export
can so tell that the file is ours and has not been edited, and may be replaced.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

import numpy as np
import pyogrio
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import OutputError
from hsimap.core.labels import Legend
from hsimap.core.messages import File, Message, Option
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.coordinate_systems import DEGREES, reprojected
from hsimap.io.outputs.digests import BLANK_SEAL, digest_of, is_sealed, seal
from hsimap.io.outputs.layer_form import layer_name, write_style
from hsimap.parcels.columns import cell_text, free_names
from hsimap.report.table import spreadsheet_text
from hsimap.report.text import accuracy_statement, title_of
from hsimap.results.result import Result
from hsimap.workflows.exporting.polygons import Layer, Polygons

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".shp")
#: The ending of a shapefile's metadata, which holds the seal of all its parts.
SHAPEFILE_METADATA = ".shp.xml"
#: The ending of the file in which GDAL and QGIS look for the types of a CSV's columns. It also holds the CSV's seal.
CSV_TYPES = ".csvt"
_CSV_TYPE_OF_KIND = {"b": "Integer(Boolean)", "i": "Integer64", "f": "Real", "M": "Date"}
_DEGREE_DECIMALS = 9  # a tenth of a millimetre
_SHAPEFILE_TEXT_BYTES = 254
_SHAPEFILE_DIGITS = 23  # before the decimal point
# GDAL counts a time's zone in quarters of an hour from this number, and takes 0 for a time without a zone.
_GDAL_UTC = 100


def write_geopackage(path: Path, result: Result, layer: Layer) -> None:
    name = layer_name(path, "polygons")
    _write_layer(
        path,
        layer,
        driver="GPKG",
        layer=name,
        dataset_options={"VERSION": "1.2"},  # older QGIS warns of newer versions
        layer_metadata={"TITLE": title_of(result), "DESCRIPTION": accuracy_statement(result)},
    )
    try:
        write_style(path, name, _qgis_style(result.legend, layer.is_parcels), BLANK_SEAL)
    except RuntimeError as error:
        raise OSError(f"{path.name} was not written whole") from error
    seal(path)


def write_shapefile(path: Path, result: Result, layer: Layer) -> None:
    if layer.is_parcels:
        (parcels,) = layer.batches
        _check_fits_shapefile(parcels)
        layer = replace(layer, geometry_type="Polygon Z" if shapely.has_z(parcels.shapes).any() else "Polygon")
    _write_layer(path, layer, driver="ESRI Shapefile", encoding="UTF-8")
    metadata_path = path.with_suffix(SHAPEFILE_METADATA)
    metadata_path.write_bytes(_fgdc_metadata(result))
    seal(metadata_path, _existing_parts(path))


def _check_fits_shapefile(parcels: Polygons) -> None:
    shapes = parcels.shapes[shapely.get_num_coordinates(parcels.shapes) > 0]
    polygon_types = shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON
    if not np.isin(shapely.get_type_id(shapes), polygon_types).all():
        raise OutputError(
            "A shapefile holds one kind of shape, and the parcels have others besides polygons. Give a .gpkg as {out}.",
            out=Option("out"),
        )
    for name, column in parcels.columns.items():
        if column.dtype.kind in "Of" and any(map(_is_too_long_for_shapefile, _cells(column))):
            raise OutputError(
                "A shapefile would cut the long values in the column '{column}' short. Give a .gpkg as {out}.",
                column=name,
                out=Option("out"),
            )


def _is_too_long_for_shapefile(cell: object) -> bool:
    if isinstance(cell, float):
        return abs(cell) >= 10**_SHAPEFILE_DIGITS
    return len(cell_text(cell).encode()) > _SHAPEFILE_TEXT_BYTES


def _fgdc_metadata(result: Result) -> bytes:
    """Return the map's title and accuracy as XML in the FGDC's standard, with a blank for the seal."""
    root = Element("metadata")
    root.append(Comment(BLANK_SEAL))
    identification = SubElement(root, "idinfo")
    citation = SubElement(SubElement(identification, "citation"), "citeinfo")
    SubElement(citation, "title").text = title_of(result)
    description = SubElement(identification, "descript")
    SubElement(description, "abstract").text = accuracy_statement(result)
    xml: bytes = tostring(root, encoding="utf-8")
    return xml


def is_our_shapefile(path: Path) -> bool:
    """Say whether hsimap wrote a shapefile, and none of its parts has changed since."""
    return is_sealed(path.with_suffix(SHAPEFILE_METADATA), _existing_parts(path))


def _existing_parts(shapefile: Path) -> list[Path]:
    return [part for part in map(shapefile.with_suffix, SHAPEFILE_PARTS) if part.exists()]


def _write_layer(path: Path, polygons: Layer, **options: Any) -> None:
    """Write the polygons through GDAL, batch by batch. ``options`` are those of ``pyogrio.raw.write``."""
    is_geopackage = options["driver"] == "GPKG"
    count = 0
    try:
        with ignoring_warnings():  # pyogrio warns of a missing CRS
            for batch in polygons.batches:
                if is_geopackage:  # it would take any column named fid for its key, and demand unique integers of it
                    options["layer_options"] = {"FID": polygons.key or free_names([*batch.columns, "fid"], ())[-1]}
                pyogrio.raw.write(
                    path,
                    geometry=shapely.to_wkb(batch.shapes),
                    geometry_type=polygons.geometry_type,
                    crs=polygons.crs.to_wkt() if polygons.crs else None,
                    append=count > 0,
                    **_fields(batch.columns, has_times=is_geopackage),
                    **options,
                )
                count += len(batch.shapes)
            # GDAL may only log that a disk is full, so read the last polygon back.
            _, _, last_shapes, _ = pyogrio.raw.read(path, skip_features=count - 1)
        is_whole = len(last_shapes) == 1 and (last_shapes[0] is not None or not batch.shapes[-1])
    except (RuntimeError, ValueError):  # these are the bases of pyogrio's errors, whose SQL would not help the user
        is_whole = False
    if not is_whole:
        raise OSError(f"{path.name} was not written whole")


def _fields(columns: dict[str, Array], has_times: bool) -> dict[str, Any]:
    """Return the arguments by which pyogrio takes some columns. ``has_times`` says that the format has that type."""
    arrays = []
    zones = {}
    for name, column in columns.items():
        array = np.ma.getdata(column)
        if column.dtype == object and np.ma.isMaskedArray(column):
            cells = column.tolist()
            if has_times and _holds_times(column):
                array = np.array([cell and cell.replace(tzinfo=None) for cell in cells], "datetime64[ms]")
                zones[name] = np.array([_gdal_zone(cell) for cell in cells])
            else:
                array = np.array([cell if cell is None else cell_text(cell) for cell in cells], object)
        arrays.append(array)
    masks = [np.ma.getmaskarray(column) if np.ma.is_masked(column) else None for column in columns.values()]
    return {"fields": list(columns), "field_data": arrays, "field_mask": masks, "gdal_tz_offsets": zones}


def _holds_times(column: Array) -> bool:
    cells = np.ma.compressed(column)
    return len(cells) > 0 and all(isinstance(cell, datetime) for cell in cells)


def _gdal_zone(time: datetime | None) -> int:
    offset = time.utcoffset() if time else None
    return 0 if offset is None else _GDAL_UTC + offset // timedelta(minutes=15)


def write_csv(path: Path, result: Result, layer: Layer) -> None:
    """Write the table of some parcels without their shapes. Text is always in quotes, and is never a formula."""
    (parcels,) = layer.batches
    columns = [_cells(column) for column in parcels.columns.values()]
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:  # Excel needs the byte order mark
        for row in parcels.columns, *zip(*columns, strict=True):
            file.write(",".join(map(_csv_cell, row)) + "\r\n")
    types = [
        "DateTime" if _holds_times(column) else _CSV_TYPE_OF_KIND.get(column.dtype.kind, "String")
        for column in parcels.columns.values()
    ]
    types_path = path.with_suffix(CSV_TYPES)
    types_path.write_text(f"{','.join(types)}\n{BLANK_SEAL}\n")  # GDAL reads only the first line
    seal(types_path, [path])


def is_our_csv(path: Path) -> bool:
    """Say whether hsimap wrote a CSV that has not changed since, or was deleted and has left only its types behind."""
    types_path = path.with_suffix(CSV_TYPES)
    return is_sealed(types_path, [path]) if path.exists() else BLANK_SEAL.rstrip("0") in types_path.read_text()


def _csv_cell(cell: object) -> str:
    if cell is None:
        return ""
    if isinstance(cell, int | float):
        return str(int(cell) if isinstance(cell, bool) else cell)
    return '"' + spreadsheet_text(cell_text(cell)).replace('"', '""') + '"'


def write_geojson(path: Path, result: Result, layer: Layer) -> None:
    """Write the polygons in longitude and latitude, as RFC 7946 demands, or warn if they have no CRS for that.

    The text is put together here, since GDAL would read the whole file again to add each batch.
    """
    batches = layer.batches
    if layer.crs is None or layer.centre is None:
        warning = Message(
            "This map has no CRS that places it on the Earth, so {file} is in the image's own coordinates. A "
            "program that reads GeoJSON takes them for degrees; a .gpkg has no such fault.",
            file=File(path.name),
        )
        logging.getLogger("hsimap").warning(warning)
    elif not (layer.is_parcels and layer.crs == DEGREES):
        batches = _in_degrees(batches, layer.crs, layer.centre)
    header = {
        "type": "FeatureCollection",
        "hsimap": BLANK_SEAL,
        "title": title_of(result),
        "description": accuracy_statement(result),
    }
    with path.open("w", encoding="utf-8", errors="replace") as file:
        unclosed_header = json.dumps(header, ensure_ascii=False).removesuffix("}")
        file.write(unclosed_header + ', "features": [')
        for number, (geometry, properties) in enumerate(_features_as_json(batches), start=1):
            separator = "\n" if number == 1 else ",\n"
            file.write(f'{separator}{{"type":"Feature","id":{number},"properties":{properties},"geometry":{geometry}}}')
        file.write("\n]}\n")
    seal(path)


def _features_as_json(batches: Iterable[Polygons]) -> Iterator[tuple[str, str]]:
    """Yield each polygon's geometry and its properties, both as JSON text."""
    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=cell_text)
    for batch in batches:
        oriented = shapely.orient_polygons(batch.shapes)  # RFC 7946 wants outer rings anticlockwise
        columns = [_cells(column) for column in batch.columns.values()]
        rows = zip(*columns, strict=True)
        for geometry, row in zip(shapely.to_geojson(oriented), rows, strict=True):
            properties = dict(zip(batch.columns, row, strict=True))
            yield geometry or "null", encoder.encode(properties)


def _cells(column: Array) -> list[object]:
    """Return a column as Python's values, with None for what is unknown."""
    if column.dtype == np.float32:  # otherwise 0.1 would become 0.10000000149
        column = column.astype(str).astype(float)
    return np.ma.masked_invalid(column).tolist() if column.dtype.kind == "f" else column.tolist()


def _in_degrees(batches: Iterable[Polygons], crs: CRS, centre: Array) -> Iterator[Polygons]:
    """Reproject polygons to longitude and latitude. Longitudes run on past 180°, so that no polygon is torn apart."""
    centre_longitude = reprojected(centre[None], crs, DEGREES)[0, 0]
    centre_longitude = (centre_longitude + 180) % 360 - 180

    def to_degrees(points: Array) -> Array:
        if not len(points):
            return points
        degrees = reprojected(points[:, :2], crs, DEGREES)
        turns_from_centre = np.rint((degrees[:, 0] - centre_longitude) / 360)
        degrees[:, 0] -= 360 * turns_from_centre
        is_off_the_earth = not np.isfinite(degrees).all()
        if is_off_the_earth or (crs.is_projected and np.ptp(degrees[:, 0]) > 180):
            raise OutputError(
                "GeoJSON is in degrees, and this map goes round a pole or off the Earth. Export it as a .gpkg."
            )
        return np.column_stack([degrees.round(_DEGREE_DECIMALS), points[:, 2:]])  # any heights stay

    return (Polygons(shapely.transform(batch.shapes, to_degrees, include_z=None), batch.columns) for batch in batches)


def style_beside(legend: Legend, is_parcels: bool) -> bytes:
    """Return the .qml file for a format that cannot hold a style. It ends with a comment that holds its digest."""
    return _with_digest(_qgis_style(legend, is_parcels).encode())


def is_our_style(path: Path) -> bool:
    """Say whether a .qml file is as `style_beside` made it."""
    content = path.read_bytes()
    style, _, _ = content.rpartition(b"\n<!--")
    return content == _with_digest(style)


def _with_digest(style: bytes) -> bytes:
    return style + f"\n<!-- hsimap {digest_of(style)} -->\n".encode()


def _qgis_style(legend: Legend, is_parcels: bool) -> str:
    """Return the QML that fills each polygon with its class's colour. Parcels also get borders, with or without one."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="class")
    categories = SubElement(renderer, "categories")
    symbols = SubElement(renderer, "symbols")
    colours = {entry.name: "{},{},{},255".format(*entry.rgb) for entry in legend}
    if is_parcels:
        colours[""] = "0,0,0,0"  # QGIS takes the empty value for all others
    for index, (class_name, colour) in enumerate(colours.items()):
        label = class_name or "No class"
        SubElement(categories, "category", value=class_name, label=label, symbol=str(index), render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(index), alpha="1")
        fill = SubElement(symbol, "layer", {"class": "SimpleFill"}, enabled="1")
        options = SubElement(fill, "Option", type="Map")
        # Between patches, a hairline of their own colour hides the seams.
        border = "35,35,35,255" if is_parcels else colour
        settings = {"color": colour, "style": "solid", "outline_color": border, "outline_width": "0"}
        for name, value in settings.items():
            SubElement(options, "Option", type="QString", name=name, value=value)
    indent(root)
    return tostring(root, encoding="unicode")
