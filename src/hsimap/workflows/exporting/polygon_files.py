"""Polygons as a GeoPackage, a shapefile or GeoJSON, each with its style for QGIS."""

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
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.coordinate_systems import DEGREES, pixel_metres, reprojected
from hsimap.io.outputs.digests import BLANK_SEAL, digest_of, is_sealed, seal
from hsimap.io.outputs.layer_form import layer_name, write_style
from hsimap.report.text import accuracy_statement, title_of
from hsimap.results.result import Result
from hsimap.workflows.exporting.polygons import Polygons, polygons_of

SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".shp")
#: Our shapefile's metadata, which holds the seal of its parts.
SHAPEFILE_METADATA = ".shp.xml"
_DECIMALS = 9  # of a degree: a tenth of a millimetre


def write_geopackage(path: Path, result: Result) -> None:
    layer = layer_name(path, "polygons")
    about = {"TITLE": title_of(result), "DESCRIPTION": accuracy_statement(result)}
    options = {"dataset_options": {"VERSION": "1.2"}, "layer_metadata": about}  # older QGIS warns of newer versions
    _write_layer(path, result, driver="GPKG", layer=layer, **options)
    try:
        write_style(path, layer, _style(result.legend), BLANK_SEAL)
    except RuntimeError as error:
        raise OSError(f"{path.name} was not written whole") from error
    seal(path)


def write_shapefile(path: Path, result: Result) -> None:
    _write_layer(path, result, driver="ESRI Shapefile", encoding="UTF-8")
    root = Element("metadata")  # in the FGDC's terms
    root.append(Comment(BLANK_SEAL))
    about = SubElement(root, "idinfo")
    SubElement(SubElement(SubElement(about, "citation"), "citeinfo"), "title").text = title_of(result)
    SubElement(SubElement(about, "descript"), "abstract").text = accuracy_statement(result)
    metadata = path.with_suffix(SHAPEFILE_METADATA)
    metadata.write_bytes(tostring(root, encoding="utf-8"))
    seal(metadata, _parts(path))


def is_our_shapefile(path: Path) -> bool:
    return is_sealed(path.with_suffix(SHAPEFILE_METADATA), _parts(path))


def _parts(shapefile: Path) -> list[Path]:
    return [part for part in map(shapefile.with_suffix, SHAPEFILE_PARTS) if part.exists()]


def _write_layer(path: Path, result: Result, **options: Any) -> None:
    crs, count = result.grid.crs.to_wkt() if result.grid.crs else None, 0
    try:
        with ignoring_warnings():  # of a missing CRS
            for batch in polygons_of(result):
                cells = shapely.to_wkb(batch.shapes), list(batch.columns.values()), list(batch.columns)
                pyogrio.raw.write(path, *cells, geometry_type="Polygon", crs=crs, append=count > 0, **options)
                count += len(batch.shapes)
        # GDAL may only log that a disk is full.
        last = pyogrio.raw.read(path, skip_features=count - 1)
        whole = len(last[2]) == 1 and last[2][0] is not None
    except (RuntimeError, ValueError):  # the bases of pyogrio's errors, whose text is SQL
        whole = False
    if not whole:
        raise OSError(f"{path.name} was not written whole")


def write_geojson(path: Path, result: Result) -> None:
    """In longitude and latitude, as RFC 7946 demands. GDAL would read the whole file again to add each batch."""
    batches: Iterable[Polygons] = polygons_of(result)
    if pixel_metres(result.grid) is None:
        logging.getLogger("hsimap").warning(
            f"This map has no CRS that places it on the Earth, so {path.name} is in the image's own coordinates. A "
            "program that reads GeoJSON takes them for degrees; a .gpkg has no such fault."
        )
    else:
        batches = _in_degrees(batches, result.grid)
    about = {"title": title_of(result), "description": accuracy_statement(result)}
    with path.open("w", encoding="utf-8", errors="replace") as file:
        head = json.dumps({"type": "FeatureCollection", "hsimap": BLANK_SEAL, **about}, ensure_ascii=False)
        file.write(head.removesuffix("}") + ', "features": [')
        for number, (geometry, properties) in enumerate(_features(batches), start=1):
            feature = f'{{"type":"Feature","id":{number},"properties":{properties},"geometry":{geometry}}}'
            file.write(f",\n{feature}" if number > 1 else f"\n{feature}")
        file.write("\n]}\n")
    seal(path)


def _features(batches: Iterable[Polygons]) -> Iterator[tuple[str, str]]:
    encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
    for batch in batches:
        cells = (_with_nulls(column) for column in batch.columns.values())
        properties = (encode(dict(zip(batch.columns, row, strict=True))) for row in zip(*cells, strict=True))
        yield from zip(shapely.to_geojson(shapely.orient_polygons(batch.shapes)), properties, strict=True)


def _with_nulls(column: Array) -> list[object]:
    return np.ma.masked_invalid(column).tolist() if column.dtype.kind == "f" else column.tolist()


def _in_degrees(batches: Iterable[Polygons], grid: Grid) -> Iterator[Polygons]:
    """Across the 180th meridian the longitudes run on, so that no polygon is torn apart."""
    assert grid.crs
    assert grid.transform
    crs, centre = grid.crs, transformed(grid.transform, np.array([grid.columns / 2]), np.array([grid.rows / 2]))
    middle = (reprojected(np.column_stack(centre), crs, DEGREES)[0, 0] + 180) % 360 - 180

    def converted(points: Array) -> Array:
        degrees = reprojected(points, crs, DEGREES)
        degrees[:, 0] -= 360 * np.rint((degrees[:, 0] - middle) / 360)
        if not np.isfinite(degrees).all() or (crs.is_projected and np.ptp(degrees[:, 0]) > 180):
            raise OutputError(
                "GeoJSON is in degrees, and this map goes round a pole or off the Earth. Export it as a .gpkg."
            )
        return degrees.round(_DECIMALS)

    return (Polygons(shapely.transform(batch.shapes, converted), batch.columns) for batch in batches)


def style_beside(legend: Legend) -> bytes:
    """The .qml for a file that cannot hold its style. It ends with its own digest."""
    return _with_digest(_style(legend).encode())


def is_our_style(path: Path) -> bool:
    content = path.read_bytes()
    return content == _with_digest(content.rpartition(b"\n<!--")[0])


def _with_digest(style: bytes) -> bytes:
    return style + f"\n<!-- hsimap {digest_of(style)} -->\n".encode()


def _style(legend: Legend) -> str:
    """Each class in its colour. A hairline of the same colour hides the seams between neighbours."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr="class")
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for index, entry in enumerate(legend):
        SubElement(categories, "category", value=entry.name, label=entry.name, symbol=str(index), render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(index), alpha="1")
        options = SubElement(SubElement(symbol, "layer", {"class": "SimpleFill"}, enabled="1"), "Option", type="Map")
        colour = ",".join(map(str, (*entry.rgb, 255)))
        for name, value in {"color": colour, "style": "solid", "outline_color": colour, "outline_width": "0"}.items():
            SubElement(options, "Option", type="QString", name=name, value=value)
    indent(root)
    return tostring(root, encoding="unicode")
