"""Reading the GeoPackage in which the labelling app keeps its labels.

Any GIS may have edited it, so nothing in it is taken on trust. It has one layer, and six tables without a geometry:

``labels``
    Each shape, with its ``class`` by name, its ``plot``, and whether it was ``suggested``. Shapes may overlap. The one
    with the highest ``hsimap_order`` then has the pixel, and one without a number, as a GIS draws it, lies over all
    that have one. A shape that was grown from a click has that pixel's number in ``hsimap_clicked``.
``hsimap_classes``
    Each class's ``id``, ``name`` and ``colour``. A name that only ``labels`` has is a new class.
``hsimap_class_ids``
    Each ``id`` that a class has ever had, and the id of any class that it was ``merged_into``.
``hsimap_sampled``
    The random sample's points, as ``x`` and ``y``. No label trains on those that are ``held_out``.
``hsimap_about``
    The format's version, the image's grid, and the highest ``hsimap_order`` so far.
``hsimap_passed``
    The suggested places that were skipped.
``hsimap_imported``
    Which labels have been copied in from other files.

Format 1 lacks ``hsimap_order``, ``hsimap_clicked`` and ``hsimap_class_ids``. Where two of its classes overlap, neither
trains, as in any other file of labels.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from affine import Affine

from hsimap.core.arrays import Array
from hsimap.core.colours import new_colour
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.labels import ClassStyle, LandClass, Legend
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.coordinate_systems import layer_coordinates
from hsimap.io.geopackage import select
from hsimap.io.vectors.feature_table import FeatureTable, Pixels
from hsimap.io.vectors.placing import in_pixels
from hsimap.io.vectors.stacking import flatten_stack

FORMAT_VERSION = 2
# The layer and the tables.
LAYER = "labels"
CLASSES = "hsimap_classes"
CLASS_IDS = "hsimap_class_ids"
ABOUT = "hsimap_about"
SAMPLED = "hsimap_sampled"
# The layer's columns.
CLASS = "class"
PLOT = "plot"
SUGGESTED = "suggested"
ORDER = "hsimap_order"
CLICKED = "hsimap_clicked"


@dataclass(frozen=True)
class AppLabels:
    """The layer of labels, in two forms. In both the class column holds ids, and ``styles`` has names and colours.

    Attributes
    ----------
    stack
        All labels as they are stored, from the first marked to the last.
    flat
        What trains. Labels that later ones hide are left out, and the others lack what later ones gave another class.
    """

    stack: FeatureTable
    flat: FeatureTable


def has_app_tables(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg":
        return False
    with ignoring_warnings():
        names = {name for name, _ in pyogrio.list_layers(path)}
    return {LAYER, CLASSES} <= names


def as_app_labels(path: Path, table: FeatureTable, grid: Grid) -> FeatureTable:
    """Complete the layer ``table`` from the other tables in its file, and return the labels that train."""
    return read_app_labels(path, table, grid).flat


def read_app_labels(path: Path, table: FeatureTable, grid: Grid) -> AppLabels:
    """Complete the layer ``table`` from the other tables in its file, for use on an image with this ``grid``."""
    keys, values = select(path, f"key, value FROM {ABOUT}")
    about = dict(zip(keys, values, strict=True))
    version = int(about["format_version"])
    _check_format(path, table, version)
    former_ids = select(path, f"id + 0 FROM {CLASS_IDS}")[0].tolist() if version > 1 else []  # OGR hides a bare id
    legend = _with_unlisted_classes(_listed_classes(path), table.columns[CLASS], former_ids)
    id_of_name = {value_key(entry.name): str(entry.id) for entry in legend}
    class_ids = np.array([id_of_name.get(value_key(name), "") for name in table.columns[CLASS]], object)
    x, y = select(path, f"x, y FROM {SAMPLED} WHERE held_out")
    table = replace(
        table,
        columns=table.columns | {CLASS: class_ids},
        class_column=CLASS,
        styles={str(entry.id): ClassStyle(entry.name, entry.colour) for entry in legend},
        group_column=PLOT if PLOT in table.columns else None,
        suggested=np.isin(cells_of(table, SUGGESTED), ("1", "True")),
        held_out=shapely.points(x, y),
    )
    stack = _in_order_of_marking(table)
    flat = _flattened(stack, _grid_from_text(about["grid"])) if version > 1 else stack
    return AppLabels(_for_image(stack, grid), _for_image(flat, grid))


def cells_of(table: FeatureTable, column: str) -> Array:
    """Return the cells of a column. They are empty if the user has removed it."""
    return table.columns.get(column, np.full(len(table.ids), "", object))


def grid_text(grid: Grid) -> str:
    """Write a grid's shape and transform as text, rounded so that the same grid always compares equal."""
    terms = tuple(grid.ground.transform or ())[:6]
    return json.dumps([*grid.ground.shape, *(f"{term:.12g}" for term in terms)])


def _grid_from_text(text: str) -> Grid:
    rows, columns, *terms = json.loads(text)
    return Grid(rows, columns, transform=Affine(*map(float, terms)) if terms else None)


def _check_format(path: Path, table: FeatureTable, version: int) -> None:
    if version > FORMAT_VERSION:
        raise InputError("{file} is in format {version}, which is too new. Upgrade hsimap.", file=path, version=version)
    if CLASS not in table.columns:
        raise InputError(
            "{file} has lost its column '{column}'. Rename the column that holds the classes back to that.",
            file=path,
            column=CLASS,
        )


# The classes


def new_class(name: str, others: Sequence[LandClass], former_ids: Iterable[int]) -> LandClass:
    """Make a class with an id above all that were ever used, and with a colour unlike those of the ``others``."""
    largest_id = max([0, *former_ids, *(entry.id for entry in others)])
    return LandClass(largest_id + 1, name, new_colour(name, [entry.colour for entry in others]))


def _listed_classes(path: Path) -> Legend:
    """Read the table of classes. Rows without a name, and repeats of a name, are skipped."""
    ids, names, colours = select(path, f"id + 0, name, colour FROM {CLASSES} ORDER BY id")
    by_name: dict[str, LandClass] = {}
    for class_id, name_cell, colour_cell in zip(ids, names, colours, strict=True):
        name = as_text(name_cell)
        if name:
            colour = as_colour(colour_cell) or new_colour(name, [entry.colour for entry in by_name.values()])
            by_name.setdefault(value_key(name), LandClass(int(class_id), name, colour))
    return tuple(by_name.values())


def _with_unlisted_classes(legend: Legend, class_names: Array, former_ids: Sequence[int]) -> Legend:
    for name in dict.fromkeys(class_names):
        listed = {value_key(entry.name) for entry in legend}
        if name and value_key(name) not in listed:
            legend += (new_class(name, legend, former_ids),)
    return legend


# The shapes


def _in_order_of_marking(table: FeatureTable) -> FeatureTable:
    order = np.array([float(cell or "inf") for cell in cells_of(table, ORDER)])
    return _with_rows(table, np.lexsort([table.ids.astype(np.int64), order]))


def _flattened(stack: FeatureTable, drawn_on: Grid) -> FeatureTable:
    """Apply the rule for overlaps, on the pixels of the image that the labels were ``drawn_on``."""
    rows = np.flatnonzero(stack.columns[CLASS] != "")
    shapes, _ = in_pixels(_for_image(replace(stack, frame=None), drawn_on), stack.name, drawn_on)
    class_ids = stack.columns[CLASS][rows].astype(np.int64)
    is_hidden, remainders = flatten_stack(shapes[rows], class_ids, drawn_on)
    flat_shapes = stack.shapes.copy()
    for index, remainder in remainders.items():
        flat_shapes[rows[index]] = shapely.transform(remainder, lambda points: layer_coordinates(points, drawn_on))
    visible_rows = np.delete(np.arange(len(stack.ids)), rows[is_hidden])
    return _with_rows(replace(stack, shapes=flat_shapes), visible_rows)


def _for_image(table: FeatureTable, grid: Grid) -> FeatureTable:
    """Turn the coordinates into pixels if there is no georeference. The file has y as minus the row, as QGIS has."""
    if grid.ground.transform is not None or table.frame is not None:
        return table
    shapes = shapely.transform(table.shapes, lambda points: points * (1, -1))
    held_out = shapely.transform(table.held_out, lambda points: points * (1, -1))
    return replace(table, shapes=shapes, held_out=held_out, frame=Pixels())


def _with_rows(table: FeatureTable, rows: Array) -> FeatureTable:
    assert table.suggested is not None
    columns = {name: cells[rows] for name, cells in table.columns.items()}
    return replace(
        table, ids=table.ids[rows], shapes=table.shapes[rows], columns=columns, suggested=table.suggested[rows]
    )
