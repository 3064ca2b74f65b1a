"""Writing a map's polygons as a GeoPackage, a shapefile or GeoJSON, each with its style for QGIS.

Each file is sealed: it is written with a blank, which `seal` then fills with a digest of the content. A later export
can so tell that the file is ours and has not been edited, and may be replaced.
"""

import json
import logging
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Comment, Element, SubElement, indent, tostring

import numpy as np
import pyogrio
import shapely

from hsimap.core.arrays import Array
from hsimap.core.errors import OutputError
from hsimap.core.grid import Grid, transformed
from hsimap.core.labels import Legend
from hsimap.core.messages import File, Message
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.coordinate_systems import DEGREES, pixel_metres, reprojected
from hsimap.io.outputs.digests import BLANK_SEAL, digest_of, is_sealed, seal
from hsimap.io.outputs.layer_form import layer_name, write_style
from hsimap.report.text import accuracy_statement, title_of
from hsimap.results.result import Result
from hsimap.workflows.exporting.polygons import Polygons, polygons_of

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".shp")
#: The ending of a shapefile's metadata, which holds the seal of all its parts.
SHAPEFILE_METADATA = ".shp.xml"
_DEGREE_DECIMALS = 9  # a tenth of a millimetre


def write_geopackage(path: Path, result: Result) -> None:
    layer = layer_name(path, "polygons")
    _write_layer(
        path,
        result,
        driver="GPKG",
        layer=layer,
        dataset_options={"VERSION": "1.2"},  # older QGIS warns of newer versions
        layer_metadata={"TITLE": title_of(result), "DESCRIPTION": accuracy_statement(result)},
    )
    try:
        write_style(path, layer, _qgis_style(result.legend), BLANK_SEAL)
    except RuntimeError as error:
        raise OSError(f"{path.name} was not written whole") from error
    seal(path)


def write_shapefile(path: Path, result: Result) -> None:
    _write_layer(path, result, driver="ESRI Shapefile", encoding="UTF-8")
    metadata_path = path.with_suffix(SHAPEFILE_METADATA)
    metadata_path.write_bytes(_fgdc_metadata(result))
    seal(metadata_path, _existing_parts(path))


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


def _write_layer(path: Path, result: Result, **options: Any) -> None:
    """Write the polygons through GDAL, batch by batch. ``options`` are those of ``pyogrio.raw.write``."""
    crs = result.grid.crs.to_wkt() if result.grid.crs else None
    count = 0
    try:
        with ignoring_warnings():  # pyogrio warns of a missing CRS
            for batch in polygons_of(result):
                pyogrio.raw.write(
                    path,
                    geometry=shapely.to_wkb(batch.shapes),
                    field_data=list(batch.columns.values()),
                    fields=list(batch.columns),
                    geometry_type="Polygon",
                    crs=crs,
                    append=count > 0,
                    **options,
                )
                count += len(batch.shapes)
        # GDAL may only log that a disk is full, so read the last polygon back.
        _, _, last_shapes, _ = pyogrio.raw.read(path, skip_features=count - 1)
        is_whole = len(last_shapes) == 1 and last_shapes[0] is not None
    except (RuntimeError, ValueError):  # these are the bases of pyogrio's errors, whose SQL would not help the user
        is_whole = False
    if not is_whole:
        raise OSError(f"{path.name} was not written whole")


def write_geojson(path: Path, result: Result) -> None:
    """Write the polygons in longitude and latitude, as RFC 7946 demands, or warn if the map has no CRS for that.

    The text is put together here, since GDAL would read the whole file again to add each batch.
    """
    batches: Iterable[Polygons] = polygons_of(result)
    if pixel_metres(result.grid) is None:
        warning = Message(
            "This map has no CRS that places it on the Earth, so {file} is in the image's own coordinates. A "
            "program that reads GeoJSON takes them for degrees; a .gpkg has no such fault.",
            file=File(path.name),
        )
        logging.getLogger("hsimap").warning(warning)
    else:
        batches = _in_degrees(batches, result.grid)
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
    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
    for batch in batches:
        oriented = shapely.orient_polygons(batch.shapes)  # RFC 7946 wants outer rings anticlockwise
        columns = [_nan_as_none(column) for column in batch.columns.values()]
        rows = zip(*columns, strict=True)
        for geometry, row in zip(shapely.to_geojson(oriented), rows, strict=True):
            properties = dict(zip(batch.columns, row, strict=True))
            yield geometry, encoder.encode(properties)


def _nan_as_none(column: Array) -> list[object]:
    return np.ma.masked_invalid(column).tolist() if column.dtype.kind == "f" else column.tolist()


def _in_degrees(batches: Iterable[Polygons], grid: Grid) -> Iterator[Polygons]:
    """Reproject polygons to longitude and latitude. Longitudes run on past 180°, so that no polygon is torn apart."""
    assert grid.crs
    assert grid.transform
    crs = grid.crs
    centre = transformed(grid.transform, np.array([grid.columns / 2]), np.array([grid.rows / 2]))
    centre_longitude = reprojected(np.column_stack(centre), crs, DEGREES)[0, 0]
    centre_longitude = (centre_longitude + 180) % 360 - 180

    def to_degrees(points: Array) -> Array:
        degrees = reprojected(points, crs, DEGREES)
        turns_from_centre = np.rint((degrees[:, 0] - centre_longitude) / 360)
        degrees[:, 0] -= 360 * turns_from_centre
        is_off_the_earth = not np.isfinite(degrees).all()
        if is_off_the_earth or (crs.is_projected and np.ptp(degrees[:, 0]) > 180):
            raise OutputError(
                "GeoJSON is in degrees, and this map goes round a pole or off the Earth. Export it as a .gpkg."
            )
        return degrees.round(_DEGREE_DECIMALS)

    return (Polygons(shapely.transform(batch.shapes, to_degrees), batch.columns) for batch in batches)


def style_beside(legend: Legend) -> bytes:
    """Return the .qml file for a format that cannot hold a style. It ends with a comment that holds its digest."""
    return _with_digest(_qgis_style(legend).encode())


def is_our_style(path: Path) -> bool:
    """Say whether a .qml file is as `style_beside` made it."""
    content = path.read_bytes()
    style, _, _ = content.rpartition(b"\n<!--")
    return content == _with_digest(style)


def _with_digest(style: bytes) -> bytes:
    return style + f"\n<!-- hsimap {digest_of(style)} -->\n".encode()


def _qgis_style(legend: Legend) -> str:
    """Return the QML that fills each polygon with its class's colour."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="class")
    categories = SubElement(renderer, "categories")
    symbols = SubElement(renderer, "symbols")
    for index, entry in enumerate(legend):
        SubElement(categories, "category", value=entry.name, label=entry.name, symbol=str(index), render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(index), alpha="1")
        fill = SubElement(symbol, "layer", {"class": "SimpleFill"}, enabled="1")
        options = SubElement(fill, "Option", type="Map")
        red, green, blue = entry.rgb
        colour = f"{red},{green},{blue},255"
        # A hairline of the same colour hides the seams between neighbours.
        settings = {"color": colour, "style": "solid", "outline_color": colour, "outline_width": "0"}
        for name, value in settings.items():
            SubElement(options, "Option", type="QString", name=name, value=value)
    indent(root)
    return tostring(root, encoding="unicode")
