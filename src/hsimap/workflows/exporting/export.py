"""Writing a result as the file that its ending names."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from hsimap.core.errors import InputError, OutputError
from hsimap.core.messages import Option
from hsimap.io.outputs.digests import is_sealed
from hsimap.io.outputs.layer_form import check_layer_path
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.report.pictures import is_signed
from hsimap.results.result import Result
from hsimap.results.store import open_result
from hsimap.workflows.exporting import polygon_files
from hsimap.workflows.exporting.printed_map import SIGNATURE, write_printed_map

_WRITERS = {
    ".gpkg": polygon_files.write_geopackage,
    ".geojson": polygon_files.write_geojson,
    ".shp": polygon_files.write_shapefile,
    ".pdf": write_printed_map,
    ".png": write_printed_map,
}


def export(result: Result | str | Path, path: str | Path, *, title: str | None = None, overwrite: bool = False) -> Path:
    """Write a map as polygons, or print it on an A4 page.

    Parameters
    ----------
    result
        A `Result`, the folder that one was saved in, or any class raster.
    path
        Its ending chooses what is written. ``.gpkg``, ``.geojson`` and ``.shp`` give a polygon for each patch of
        pixels that join at their sides, with ``class``, ``id``, ``area_ha`` and ``confidence``, styled for QGIS.
        ``.pdf`` and ``.png`` give the map with its legend, scale, north arrow, coordinates and accuracy.
    title
        In place of the result's own.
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
    if ending not in _WRITERS:
        raise OutputError(
            "The ending of {path} does not say what to write. Give .gpkg, .geojson or .shp for polygons, or .pdf or "
            ".png for a printed map.",
            path=path,
        )
    if ending in (".gpkg", ".shp"):
        check_layer_path(path)
    if ending == ".shp":
        path = path.with_suffix(ending)  # GDAL writes no capitals there
    if not isinstance(result, Result):
        result = open_result(result)
    if not result.map.any():
        raise InputError("The map is nodata throughout, so there is nothing to export.")
    style = polygon_files.style_beside(result.legend) if ending in (".shp", ".geojson") else None
    output = _output(path, result, style)
    with staged_beside(output, overwrite) as place:
        _WRITERS[ending](place / path.name, replace(result, title=title or result.title))
        if style:
            (place / path.with_suffix(".qml").name).write_bytes(style)
    return path


def _output(path: Path, result: Result, style: bytes | None) -> Output:
    """The files that an export writes: a shapefile has several, and a ``style`` goes into a file beside it."""
    ending = path.suffix.lower()
    parts = (polygon_files.SHAPEFILE_METADATA, *polygon_files.SHAPEFILE_PARTS) if ending == ".shp" else (path.suffix,)
    names = [path.with_suffix(part).name for part in parts]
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
        return is_signed(file, SIGNATURE) if ending == ".png" else is_sealed(file)

    return Output("export", path.parent, names, untouched, result.files)
