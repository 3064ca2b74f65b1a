"""Exporting a map's patches, or the user's parcels with their classes, as a layer with its style."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hsimap.core.errors import OutputError
from hsimap.core.messages import Option
from hsimap.core.notes import Note
from hsimap.io.outputs.digests import is_sealed
from hsimap.io.outputs.replacing import Inputs, Output, files_among
from hsimap.io.outputs.staging import staged_beside
from hsimap.io.zone_files import ZoneSource
from hsimap.parcels.classes import classify_parcels
from hsimap.results.result import Result
from hsimap.workflows.exporting import polygon_files
from hsimap.workflows.exporting.polygons import layer_of_parcels, layer_of_patches

_WRITERS = {
    ".gpkg": polygon_files.write_geopackage,
    ".geojson": polygon_files.write_geojson,
    ".shp": polygon_files.write_shapefile,
    ".csv": polygon_files.write_csv,
}


def export_layer(
    result: Result, path: Path, overwrite: bool, parcels: ZoneSource | None, **parcel_options: Any
) -> list[Note]:
    """Write the format that the path's ending names. Returns the notes on the parcels."""
    ending = path.suffix.lower()
    style = polygon_files.style_beside(result.legend, parcels is not None) if ending in (".shp", ".geojson") else None
    output = _output(path, (*result.files, *files_among(parcels)), style)
    notes = []
    with staged_beside(output, overwrite) as place:
        if parcels is None:
            polygons = layer_of_patches(result)
        else:
            classified = classify_parcels(result, parcels, **parcel_options)
            polygons, naming_notes = layer_of_parcels(classified, ending)
            notes = [*classified.notes, *naming_notes]
        _WRITERS[ending](place / path.name, result, polygons)
        if style:
            (place / path.with_suffix(".qml").name).write_bytes(style)
    return notes


def _output(path: Path, inputs: Inputs, style: bytes | None) -> Output:
    """The files that an export writes: a shapefile or a CSV has several, and a ``style`` goes beside them."""
    ending = path.suffix.lower()
    parts_by_ending = {
        ".shp": (polygon_files.SHAPEFILE_METADATA, *polygon_files.SHAPEFILE_PARTS),
        ".csv": (polygon_files.CSV_TYPES, path.suffix),
    }
    names = [path.with_suffix(part).name for part in parts_by_ending.get(ending, [path.suffix])]
    style_file = path.with_suffix(".qml")
    # cover.shp and cover.geojson share cover.qml, so a style that is already the right one is not in the way.
    if style and not (style_file.is_file() and style_file.read_bytes() == style):
        raster = path.with_suffix(".tif")
        if raster.is_file() and style_file.is_file():
            raise OutputError(
                "The style of {file} would replace that of {raster}, since QGIS looks for both in {style}. Choose "
                "another {out}, such as polygons{ending}.",
                file=Path(path.name),
                raster=Path(raster.name),
                style=Path(style_file.name),
                out=Option("out"),
                ending=ending,
            )
        names.insert(0, style_file.name)

    def untouched(file: Path) -> bool:
        if file == style_file:
            return polygon_files.is_our_style(file)
        if ending == ".shp":
            return polygon_files.is_our_shapefile(path)
        if ending == ".csv":
            return polygon_files.is_our_csv(path)
        return is_sealed(file)

    return Output("export", path.parent, names, untouched, inputs)
