"""The GeoPackage in which `hsimap app` keeps its labels. Beside their layer it has tables without a geometry.

Any GIS may have edited it, so nothing in it is taken on trust.

``labels`` has each shape with its ``class`` by name, its ``plot`` and ``suggested``. ``hsimap_classes`` has each
class's ``id``, ``name`` and ``colour``; a name that only ``labels`` has is a new class. ``hsimap_sampled`` has the
sample's points as ``x`` and ``y``, and no label trains on those that are ``held_out``. ``hsimap_about`` has the version
and the grid, ``hsimap_passed`` the places that were skipped, and ``hsimap_imported`` which labels have been copied in.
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
from hsimap.io.vectors.feature_table import FeatureTable, Pixels

FORMAT_VERSION = 1
LAYER, CLASSES, ABOUT, SAMPLED = "labels", "hsimap_classes", "hsimap_about", "hsimap_sampled"
CLASS, PLOT, SUGGESTED = "class", "plot", "suggested"


def has_app_tables(path: Path) -> bool:
    with ignoring_warnings():
        return path.suffix.lower() == ".gpkg" and {LAYER, CLASSES} <= set(pyogrio.list_layers(path)[:, 0])


def as_app_labels(path: Path, table: FeatureTable, grid: Grid) -> FeatureTable:
    """The layer with what the other tables say of it. Its class column then holds ids, which its styles name."""
    about = dict(zip(*_select(path, f"key, value FROM {ABOUT}"), strict=True))
    if int(about["format_version"]) > FORMAT_VERSION:
        raise InputError(f"{path} is in format {about['format_version']}, which is too new. Upgrade hsimap.")
    if CLASS not in table.columns:
        raise InputError(
            f"{path} has lost its column '{CLASS}'. Rename the column that holds the classes back to that."
        )
    legend = _listed_classes(path)
    for name in dict.fromkeys(table.columns[CLASS]):
        if name and value_key(name) not in (value_key(entry.name) for entry in legend):
            legend += (new_class(name, legend),)
    ids = {value_key(entry.name): str(entry.id) for entry in legend}
    sampled = shapely.points(*_select(path, f"x, y FROM {SAMPLED} WHERE held_out"))
    if grid.transform is None and table.frame is None:
        shapes, sampled = (shapely.transform(some, lambda points: points * (1, -1)) for some in (table.shapes, sampled))
        table = replace(table, shapes=shapes, frame=Pixels())
    flags = table.columns.get(SUGGESTED, np.full(len(table.ids), ""))
    return replace(
        table,
        columns=table.columns
        | {CLASS: np.array([ids.get(value_key(name), "") for name in table.columns[CLASS]], object)},
        class_column=CLASS,
        styles={str(entry.id): ClassStyle(entry.name, entry.colour) for entry in legend},
        group_column=PLOT if PLOT in table.columns else None,
        suggested=np.isin(flags, ("1", "True")),
        held_out=sampled,
    )


def new_class(name: str, others: Sequence[LandClass]) -> LandClass:
    """With the next id, and the first of the default colours that is free."""
    count, taken = len(others) + 1, {entry.colour for entry in others}
    colours = [entry.colour for entry in make_legend(range(count), [name] * count)]
    free = next((colour for colour in colours if colour not in taken), colours[-1])
    return LandClass(max((entry.id for entry in others), default=0) + 1, name, free)


def _listed_classes(path: Path) -> Legend:
    found: dict[str, LandClass] = {}
    for class_id, cell, colour in zip(*_select(path, f"id + 0, name, colour FROM {CLASSES} ORDER BY id"), strict=True):
        if name := as_text(cell):
            colour = as_colour(colour) or new_class(name, list(found.values())).colour
            found.setdefault(value_key(name), LandClass(int(class_id), name, colour))
    return tuple(found.values())


def _select(path: Path, query: str) -> list[Array]:
    with ignoring_warnings():
        return list(pyogrio.raw.read(path, sql=f"SELECT {query}", read_geometry=False)[3])
