"""Writing a result as the file that its ending names."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

from rasterio.crs import CRS

from hsimap.core.errors import InputError, OutputError
from hsimap.core.messages import Option
from hsimap.io.outputs.digests import is_sealed
from hsimap.io.outputs.layer_form import check_layer_path
from hsimap.io.outputs.replacing import Inputs, Output, files_among
from hsimap.io.outputs.staging import staged_beside
from hsimap.io.zone_files import ZoneSource
from hsimap.parcels.classes import classify_parcels
from hsimap.report.pictures import is_signed
from hsimap.results.result import Result
from hsimap.results.store import open_result
from hsimap.workflows.exporting import polygon_files
from hsimap.workflows.exporting.polygons import layer_of_parcels, layer_of_patches
from hsimap.workflows.exporting.printed_map import SIGNATURE, write_printed_map

_LAYER_WRITERS = {
    ".gpkg": polygon_files.write_geopackage,
    ".geojson": polygon_files.write_geojson,
    ".shp": polygon_files.write_shapefile,
    ".csv": polygon_files.write_csv,
}
_PRINTED_ENDINGS = (".pdf", ".png")


def export(
    result: Result | str | Path,
    path: str | Path,
    *,
    parcels: ZoneSource | None = None,
    title: str | None = None,
    layer: str | None = None,
    crs: str | int | CRS | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a map as polygons, give a class to each of your own polygons, or print the map on an A4 page.

    Parameters
    ----------
    result
        A `Result`, the folder that one was saved in, or any class raster.
    path
        Its ending chooses what is written. ``.gpkg``, ``.geojson`` and ``.shp`` give a polygon for each patch of
        pixels that join at their sides, with ``class``, ``id``, ``area_ha`` and ``confidence``, styled for QGIS.
        ``.pdf`` and ``.png`` give the map with its legend, scale, north arrow, coordinates and accuracy.
    parcels
        Your own polygons, such as parcels or tree crowns, as a file or a GeoDataFrame. They are written in place of the
        patches, with all their columns and four more. ``class`` is the one that covers most of a polygon, and
        ``share`` how much of it, from 0 to 1. ``confidence`` is that part's mean, in percent. ``pixels`` counts the
        mapped pixels, each by the share of it that lies inside. ``path`` may then also end in ``.csv``.
    title
        In place of the result's own.
    layer, crs, encoding
        Of the parcels, as for `open_labels`.
    overwrite
        Replace an earlier export, unless it has been edited.

    Returns
    -------
    pathlib.Path
        The file.

    Notes
    -----
    Pixels that meet only at a corner are in different polygons. The title and the accuracy go into the layer's
    metadata, ``NAME.shp.xml``, or GeoJSON's ``title`` and ``description``. GeoJSON cannot say that a map has no
    georeference, so its readers then take columns and rows for degrees.

    A parcel that lies off the map or on nodata has no class. A column of yours that has one of our names is kept with
    ``own_`` before it.

    The printed map has 300 dots to the inch. Its scale bar and its north arrow are true at the centre.

    Examples
    --------
    >>> import hsimap, numpy as np, pyogrio, tempfile
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> result = hsimap.classify("indian-pines", labels, "position")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pyogrio.read_info(export(result, f"{folder}/cover.shp"))["features"]
    2
    """
    path = Path(path).expanduser()
    ending = path.suffix.lower()
    _check_request(path, parcels is not None, layer=layer, crs=crs, encoding=encoding)
    if ending in (".gpkg", ".shp"):
        check_layer_path(path)
    if ending == ".shp":
        path = path.with_suffix(ending)  # GDAL writes no capitals there
    if not isinstance(result, Result):
        result = open_result(result)
    if not result.map.any():
        raise InputError("The map is nodata throughout, so there is nothing to export.")
    result = replace(result, title=title or result.title)
    style = polygon_files.style_beside(result.legend, parcels is not None) if ending in (".shp", ".geojson") else None
    output = _output(path, (*result.files, *files_among(parcels)), style)
    notes = []
    with staged_beside(output, overwrite) as place:
        if ending in _PRINTED_ENDINGS:
            write_printed_map(place / path.name, result)
        elif parcels is None:
            _LAYER_WRITERS[ending](place / path.name, result, layer_of_patches(result))
        else:
            classified = classify_parcels(result, parcels, layer, crs, encoding)
            polygons, naming_notes = layer_of_parcels(classified, ending)
            _LAYER_WRITERS[ending](place / path.name, result, polygons)
            notes = [*classified.notes, *naming_notes]
        if style:
            (place / path.with_suffix(".qml").name).write_bytes(style)
    for note in notes:
        logging.getLogger("hsimap").warning(note)
    return path


def _check_request(path: Path, has_parcels: bool, **parcel_options: object) -> None:
    """Refuse an ending that does not suit what is to be written, and options for parcels that were not given."""
    ending = path.suffix.lower()
    if has_parcels:
        if ending not in _LAYER_WRITERS:
            raise OutputError("Parcels cannot be written to {path}. Give .gpkg, .geojson, .shp or .csv.", path=path)
        return
    if ending == ".csv" or ending not in (*_LAYER_WRITERS, *_PRINTED_ENDINGS):
        raise OutputError(
            "The ending of {path} does not say what to write. Give .gpkg, .geojson or .shp for polygons, or .pdf or "
            ".png for a printed map. A .csv is only for {parcels}.",
            path=path,
            parcels=Option("parcels"),
        )
    for name, value in parcel_options.items():
        if value is not None:
            raise InputError(
                "{option} describes the file of {parcels}, which was not given. Give both, or neither.",
                option=Option(name),
                parcels=Option("parcels"),
            )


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
        return is_signed(file, SIGNATURE) if ending == ".png" else is_sealed(file)

    return Output("export", path.parent, names, untouched, inputs)
