"""Writing a result as the file that its ending names."""

from __future__ import annotations

import logging
from dataclasses import replace
from datetime import date
from pathlib import Path

from rasterio.crs import CRS

from hsimap.core.errors import InputError, OutputError
from hsimap.core.messages import Option
from hsimap.io.given_colours import ColourSource, with_given_colours
from hsimap.io.outputs.layer_form import check_layer_path
from hsimap.io.zone_files import ZoneSource
from hsimap.results.result import Result
from hsimap.results.store import open_result

_LAYER_ENDINGS = (".gpkg", ".geojson", ".shp", ".csv")
_PRINTED_ENDINGS = (".pdf", ".png")


def export(
    result: Result | str | Path,
    path: str | Path,
    *,
    parcels: ZoneSource | None = None,
    title: str | None = None,
    author: str | None = None,
    image_date: str | date | None = None,
    colours: ColourSource | None = None,
    layer: str | None = None,
    crs: str | int | CRS | None = None,
    encoding: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a map as polygons, give a class to each of your own polygons, or print the map on A4.

    Parameters
    ----------
    result
        A `Result`, the folder that one was saved in, or any class raster.
    path
        Its ending chooses what is written. ``.gpkg``, ``.geojson`` and ``.shp`` give a polygon for each patch of
        pixels that join at their sides, with ``class``, ``id``, ``area_ha`` and ``confidence``, styled for QGIS.
        ``.pdf`` and ``.png`` give the map with its legend, scale, north arrow, coordinates, accuracy and
        limits, and with any zones and any part that a sample assessed. A PDF goes on with the zones' tables.
    parcels
        Your own polygons, such as parcels or tree crowns, as a file or a GeoDataFrame. They are written in place of the
        patches, with all their columns and four more. ``class`` is the one that covers most of a polygon, and
        ``share`` how much of it, from 0 to 1. ``confidence`` is that part's mean, in percent. ``pixels`` counts the
        mapped pixels, each by the share of it that lies inside. ``path`` may then also end in ``.csv``.
    title
        In place of the result's own.
    author, image_date
        Who made the map, and when its image was taken. They are printed below the title as you write them.
    colours
        The colours of some classes in this export, as in ``{"water": "#1f78b4"}``. The result keeps its own.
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

    The printed map has 300 dots to the inch. Its scale bar and its north arrow are true at the centre. A PNG is
    the PDF's first page. Zones are numbered if their names do not all fit on the map.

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
    _check_printed_options(path, author=author, image_date=image_date)
    if ending in (".gpkg", ".shp"):
        check_layer_path(path)
    if ending == ".shp":
        path = path.with_suffix(ending)  # GDAL writes no capitals there
    if not isinstance(result, Result):
        result = open_result(result)
    if not result.map.any():
        raise InputError("The map is nodata throughout, so there is nothing to export.")
    result = replace(
        result,
        classes=with_given_colours(result.classes, colours),
        title=title or result.title,
        author=str(author) if author else result.author,
        image_date=str(image_date) if image_date else result.image_date,
    )
    # Each kind of export imports only its own libraries, since that takes about as long as writing a small map.
    if ending in _PRINTED_ENDINGS:
        from hsimap.workflows.exporting.printed_map import export_printed_map

        notes = export_printed_map(result, path, overwrite)
    else:
        from hsimap.workflows.exporting.layers import export_layer

        notes = export_layer(result, path, overwrite, parcels, layer=layer, crs=crs, encoding=encoding)
    for note in notes:
        logging.getLogger("hsimap").warning(note)
    return path


def _check_request(path: Path, has_parcels: bool, **parcel_options: object) -> None:
    """Refuse an ending that does not suit what is to be written, and options for parcels that were not given."""
    ending = path.suffix.lower()
    if has_parcels:
        if ending not in _LAYER_ENDINGS:
            raise OutputError("Parcels cannot be written to {path}. Give .gpkg, .geojson, .shp or .csv.", path=path)
        return
    if ending == ".csv" or ending not in (*_LAYER_ENDINGS, *_PRINTED_ENDINGS):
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


def _check_printed_options(path: Path, **options: object) -> None:
    """Refuse the options that only a printed map shows, if polygons are to be written."""
    for name, value in options.items():
        if value and path.suffix.lower() not in _PRINTED_ENDINGS:
            raise InputError(
                "{option} is only for a printed map, and {path} is none. Leave it out, or write a .pdf or a .png.",
                option=Option(name),
                path=path,
            )
