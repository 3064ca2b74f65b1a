"""Labels from points, lines and polygons, in any format that OGR reads."""

import warnings
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, listing
from hsimap.core.labels import Labels
from hsimap.io.class_values import as_text, read_classes
from hsimap.io.shapes import pixels_under, to_pixel_coordinates

_SHOWN_VALUES = 3


def is_vector(path: Path) -> bool:
    try:
        return len(pyogrio.list_layers(path)) > 0
    except pyogrio.errors.DataSourceError:
        return False


def vector_labels(path: Path, cube: Cube, field: str | None, group_field: str | None, layer: str | None) -> Labels:
    """Label the pixels under each feature with the class in its ``field``."""
    name = str(path)
    encoding = "utf-8" if path.suffix.lower() == ".csv" else None  # the other formats state their own
    with warnings.catch_warnings(action="ignore"):  # OGR remarks on what it repairs
        about, feature_ids, geometries, cells = pyogrio.raw.read(
            path,
            layer=_choose_layer(path, layer),
            encoding=encoding,
            force_2d=True,
            return_fids=True,
            datetime_as_string=True,
        )
    if not len(feature_ids):
        raise InputError(f"{name} has no features. If you are editing it in QGIS, save the layer's edits first.")
    table = {
        column: np.array([as_text(cell) for cell in values], str)
        for column, values in zip(about["fields"], cells, strict=True)
    }
    notes = []
    if field is None:
        field = _only_candidate(name, table)
        notes.append(f"{name}: the classes were taken from the column '{field}'.")
    values = _column(name, table, field)
    named = values != ""
    if not named.any():
        raise InputError(f"The column '{field}' of {name} is empty. Fill it in, or name another with --field.")
    if not named.all():
        notes.append(f"{name}: skipped {np.sum(~named)} of {len(named)} features, whose '{field}' is empty.")
    legend, classes, class_notes = read_classes(name, values[named].tolist())

    shapes = shapely.from_wkb(geometries[named], on_invalid="fix")
    if (shapeless := shapely.get_num_coordinates(shapes) == 0).all():
        raise InputError(f"No feature of {name} has a geometry that can be read. Save it again from a GIS.")
    if shapeless.any():
        notes.append(
            f"{name}: skipped features with no readable geometry (ids {listing(feature_ids[named][shapeless], 10)})."
        )
    crs = CRS.from_user_input(about["crs"]) if about["crs"] else None
    placed, place_notes = to_pixel_coordinates(name, shapes, crs, cube)
    positions, owners = pixels_under(placed, cube.grid)
    if not len(positions):
        raise InputError(
            f"The labels miss the image: {name} spans {_extent(placed)}, and {cube.name} has {cube.grid}. "
            "Check that the labels belong to this scene and that their CRS is set correctly."
        )
    if len(missed := np.delete(feature_ids[named], np.append(owners, np.flatnonzero(shapeless)))):
        notes.append(
            f"{name}: {len(missed)} of {len(shapes)} features label no pixel (ids {listing(missed, 10)}). "
            "They lie off the image, or are too small to claim a pixel from another feature."
        )
    plots = _column(name, table, group_field)[named][owners] if group_field else None
    return Labels(name, cube.grid, legend, positions, classes[owners], plots, (*notes, *class_notes, *place_notes))


def _choose_layer(path: Path, layer: str | None) -> str:
    layers = [name for name, geometry in pyogrio.list_layers(path) if geometry]
    if not layers:
        raise InputError(
            f"{path} has no geometry. A table needs a column WKT, named in its first line; or save it as a GeoPackage."
        )
    if layer is None and len(layers) == 1:
        return layers[0]
    if layer is None or layer not in layers:
        missing = f"There is no layer '{layer}'. " if layer else ""
        raise InputError(f"{missing}Say with --layer which layer of {path} holds the labels: {listing(layers)}.")
    return layer


def _describe(table: dict[str, Array]) -> str:
    examples = {column: listing(np.unique(cells[cells != ""]), _SHOWN_VALUES) for column, cells in table.items()}
    return listing((f"{column} ({values[:60] or 'empty'})" for column, values in examples.items()), 50) or "none"


def _column(name: str, table: dict[str, Array], field: str) -> Array:
    found = [field] if field in table else [column for column in table if column.lower() == field.lower()]
    if len(found) != 1:
        raise InputError(f"{name} has no column '{field}'. Its columns are: {_describe(table)}.")
    return table[found[0]]


def _only_candidate(name: str, table: dict[str, Array]) -> str:
    def could_be_classes(column: str) -> bool:
        cells = table[column][table[column] != ""]
        distinct = len(set(cells))
        return distinct > 1 and not (distinct == len(cells) and column.lower() in ("id", "fid", "objectid"))

    candidates = list(filter(could_be_classes, table))
    if len(candidates) != 1:
        raise InputError(f"Say with --field which column of {name} holds the class: {_describe(table)}.")
    return candidates[0]


def _extent(shapes: Array) -> str:
    points = shapely.get_coordinates(shapes)
    (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
    return f"rows {top:,.0f} to {bottom:,.0f} and columns {left:,.0f} to {right:,.0f}"
