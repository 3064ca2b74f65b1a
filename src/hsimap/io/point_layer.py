"""A GeoPackage of points at pixel centres, for a user to fill in."""

import json
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely

from hsimap.core.arrays import Array
from hsimap.core.errors import OutputError
from hsimap.core.grid import Grid, transformed
from hsimap.io.folder import check_folder, staged_beside

_KEY = "hsimap"


def check_layer(path: str | Path, overwrite: bool) -> Path:
    """Raise now the error that `write_layer` would raise."""
    path = Path(path).expanduser()
    if path.suffix.lower() != ".gpkg":
        raise OutputError(
            f"The points are written as a GeoPackage, and {path} is none. Give a name such as points.gpkg."
        )
    check_folder(path.parent, _names(path), overwrite)
    return path


def write_layer(
    path: str | Path,
    grid: Grid,
    positions: Array,
    columns: Mapping[str, Array],
    about: Mapping[str, object],
    overwrite: bool,
) -> Path:
    """``about`` goes into the layer's metadata. Off the map y is minus the row, which is how QGIS shows an image."""
    path = check_layer(path, overwrite)
    rows, across = positions.T + 0.5
    points = shapely.points(*((across, -rows) if grid.transform is None else transformed(grid.transform, across, rows)))
    with (
        staged_beside(path, _names(path), overwrite) as place,
        warnings.catch_warnings(action="ignore"),  # of a missing CRS
    ):
        try:
            pyogrio.raw.write(
                place / path.name,
                shapely.to_wkb(points),
                list(columns.values()),
                list(columns),
                layer=path.stem.replace("gpkg", "points"),  # that prefix is reserved
                driver="GPKG",
                geometry_type="Point",
                crs=grid.crs.to_wkt() if grid.crs else None,
                layer_metadata={_KEY: json.dumps(about, allow_nan=False)},
                dataset_options={"VERSION": "1.2"},  # older QGIS warns of newer ones
            )
        except RuntimeError as error:  # the base of pyogrio's errors
            raise OSError(error) from error
    return path


def empty_column(size: int) -> Array:
    return np.full(size, None, object)


def layer_about(path: Path, layer: str | None) -> dict[str, Any]:
    """What `write_layer` stored, or nothing. Saving in another format loses it."""
    if path.suffix.lower() != ".gpkg":
        return {}
    return json.loads((pyogrio.read_info(path, layer=layer)["layer_metadata"] or {}).get(_KEY, "{}"))


def _names(path: Path) -> tuple[str, ...]:
    """With SQLite's journal, which would be replayed into the new file."""
    return path.name, path.name + "-wal", path.name + "-shm"
