"""Reading features from GeoPandas' tables and Shapely's shapes, without importing GeoPandas."""

from typing import Any, Protocol, runtime_checkable

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.io.class_values import as_text
from hsimap.io.vectors.feature_table import FeatureTable, named_columns, stated_crs


@runtime_checkable
class GeoData(Protocol):
    """A `geopandas.GeoDataFrame` or `geopandas.GeoSeries`."""

    def to_crs(self, *arguments: Any, **options: Any) -> Any: ...

    def to_file(self, *arguments: Any, **options: Any) -> Any: ...


def is_geodata(source: object) -> bool:
    return isinstance(source, GeoData | shapely.Geometry)


def read_geodata(kind: str, source: Any) -> FeatureTable:
    """Read a GeoDataFrame, a GeoSeries or one shape. ``kind``, such as "label", goes into its name for messages."""
    name = f"<{kind} {type(source).__name__}>"
    if isinstance(source, shapely.Geometry):
        return FeatureTable(name, ids=np.array(["0"]), shapes=shapely.force_2d([source]), frame=None, columns={})
    if not len(source):
        raise InputError(f"{name} has no features. Check the selection that made it.")
    with reading(name, "features", "Give it a geometry column with set_geometry."):
        shapes = shapely.force_2d(source.geometry.to_numpy())
        crs = source.crs
    columns = _attribute_columns(source)
    return FeatureTable(
        name,
        ids=np.array([str(key) for key in source.index]),
        shapes=shapes,
        frame=stated_crs(crs and crs.to_wkt()),
        columns=named_columns([as_text(cells.name) for cells in columns], [_as_texts(cells) for cells in columns]),
        id_word="index",
    )


def _attribute_columns(source: Any) -> list[Any]:
    """Return the pandas columns that hold no geometry, and the named levels of the index.

    A named index counts as a column, as it would in a file, since ``dissolve`` puts the class there.
    """
    columns = []
    if source.ndim == 2:  # a GeoSeries has none
        columns = [column for _, column in source.items() if column.dtype.name != "geometry"]
    names = [column.name for column in columns]
    levels = [source.index.get_level_values(number) for number in range(source.index.nlevels)]
    return columns + [level for level in levels if level.name is not None and level.name not in names]


def _as_texts(column: Any) -> Array:
    texts = []
    for cell, is_missing in zip(column.to_numpy(), column.isna(), strict=True):
        if is_missing:
            texts.append("")
        else:
            texts.append(as_text(cell if np.isscalar(cell) else str(cell)))
    return np.array(texts, object)
