"""Reading the GeoPackage in which the labelling app keeps its labels.

Any GIS may have edited it, so nothing in it is taken on trust. It has one layer, and five tables without a geometry:

``labels``
    Each shape, with its ``class`` by name, its ``plot``, and whether it was ``suggested``.
``hsimap_classes``
    Each class's ``id``, ``name`` and ``colour``. A name that only ``labels`` has is a new class.
``hsimap_sampled``
    The random sample's points, as ``x`` and ``y``. No label trains on those that are ``held_out``.
``hsimap_about``
    The format's version, and the image's grid.
``hsimap_passed``
    The suggested places that were skipped.
``hsimap_imported``
    Which labels have been copied in from other files.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyogrio
import shapely

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.labels import ClassStyle, LandClass, Legend, make_legend
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.geopackage import select
from hsimap.io.vectors.feature_table import FeatureTable, Pixels

FORMAT_VERSION = 1
# The layer and the tables.
LAYER = "labels"
CLASSES = "hsimap_classes"
ABOUT = "hsimap_about"
SAMPLED = "hsimap_sampled"
# The layer's columns.
CLASS = "class"
PLOT = "plot"
SUGGESTED = "suggested"


def has_app_tables(path: Path) -> bool:
    if path.suffix.lower() != ".gpkg":
        return False
    with ignoring_warnings():
        names = {name for name, _ in pyogrio.list_layers(path)}
    return {LAYER, CLASSES} <= names


def as_app_labels(path: Path, table: FeatureTable, grid: Grid) -> FeatureTable:
    """Complete the layer ``table`` from the other tables in its file.

    The result's class column holds ids, and its ``styles`` have their names and colours.
    """
    _check_format(path, table)
    class_names = table.columns[CLASS]
    legend = _with_unlisted_classes(_listed_classes(path), class_names)
    id_of_name = {value_key(entry.name): str(entry.id) for entry in legend}
    class_ids = np.array([id_of_name.get(value_key(name), "") for name in class_names], object)
    x, y = select(path, f"x, y FROM {SAMPLED} WHERE held_out")
    held_out = shapely.points(x, y)
    if grid.transform is None and table.frame is None:  # then y is minus the row, as QGIS shows such an image
        table = replace(table, shapes=_with_y_negated(table.shapes), frame=Pixels())
        held_out = _with_y_negated(held_out)
    suggested_cells = table.columns.get(SUGGESTED, np.full(len(table.ids), ""))
    return replace(
        table,
        columns=table.columns | {CLASS: class_ids},
        class_column=CLASS,
        styles={str(entry.id): ClassStyle(entry.name, entry.colour) for entry in legend},
        group_column=PLOT if PLOT in table.columns else None,
        suggested=np.isin(suggested_cells, ("1", "True")),
        held_out=held_out,
    )


def new_class(name: str, others: Sequence[LandClass]) -> LandClass:
    """Make a class with the next id after the ``others``, and with the first default colour that they do not use."""
    count = len(others) + 1
    default_colours = [entry.colour for entry in make_legend(range(count), [name] * count)]
    taken_colours = {entry.colour for entry in others}
    colour = next((colour for colour in default_colours if colour not in taken_colours), default_colours[-1])
    largest_id = max((entry.id for entry in others), default=0)
    return LandClass(largest_id + 1, name, colour)


def _check_format(path: Path, table: FeatureTable) -> None:
    keys, values = select(path, f"key, value FROM {ABOUT}")
    version = dict(zip(keys, values, strict=True))["format_version"]
    if int(version) > FORMAT_VERSION:
        raise InputError("{file} is in format {version}, which is too new. Upgrade hsimap.", file=path, version=version)
    if CLASS not in table.columns:
        raise InputError(
            "{file} has lost its column '{column}'. Rename the column that holds the classes back to that.",
            file=path,
            column=CLASS,
        )


def _listed_classes(path: Path) -> Legend:
    """Read the table of classes. Rows without a name, and repeats of a name, are skipped."""
    ids, names, colours = select(path, f"id + 0, name, colour FROM {CLASSES} ORDER BY id")  # OGR hides a bare id
    by_name: dict[str, LandClass] = {}
    for class_id, name_cell, colour_cell in zip(ids, names, colours, strict=True):
        name = as_text(name_cell)
        if name:
            colour = as_colour(colour_cell) or new_class(name, list(by_name.values())).colour
            by_name.setdefault(value_key(name), LandClass(int(class_id), name, colour))
    return tuple(by_name.values())


def _with_unlisted_classes(legend: Legend, class_names: Array) -> Legend:
    for name in dict.fromkeys(class_names):
        listed = {value_key(entry.name) for entry in legend}
        if name and value_key(name) not in listed:
            legend += (new_class(name, legend),)
    return legend


def _with_y_negated(shapes: Array) -> Array:
    return shapely.transform(shapes, lambda points: points * (1, -1))
