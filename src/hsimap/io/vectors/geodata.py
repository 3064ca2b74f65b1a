"""GeoPandas' tables and Shapely's shapes. GeoPandas is never imported."""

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
    """``kind`` says what it is for, such as ``label``. Features are named by their index."""
    name = f"<{kind} {type(source).__name__}>"
    if isinstance(source, shapely.Geometry):
        return FeatureTable(name, ids=np.array(["0"]), shapes=shapely.force_2d([source]), frame=None, columns={})
    if not len(source):
        raise InputError(f"{name} has no features. Check the selection that made it.")
    with reading(name, "features", "Give it a geometry column with set_geometry."):
        shapes, crs = shapely.force_2d(source.geometry.to_numpy()), source.crs
    # A named index is a column too, as in a file. `dissolve` puts the class there.
    columns = [] if source.ndim == 1 else [cells for _, cells in source.items() if cells.dtype.name != "geometry"]
    levels = (source.index.get_level_values(level) for level in range(source.index.nlevels))
    columns += [level for level in levels if level.name not in (None, *(cells.name for cells in columns))]
    return FeatureTable(
        name,
        ids=np.array([str(key) for key in source.index]),
        shapes=shapes,
        frame=stated_crs(crs and crs.to_wkt()),
        columns=named_columns([as_text(cells.name) for cells in columns], [_as_texts(cells) for cells in columns]),
        id_word="index",
    )


def _as_texts(column: Any) -> Array:
    cells = zip(column.to_numpy(), column.isna(), strict=True)
    return np.array(
        ["" if missing else as_text(cell if np.isscalar(cell) else str(cell)) for cell, missing in cells], object
    )
