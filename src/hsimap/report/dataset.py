"""A result as an xarray dataset, by the CF conventions."""

from __future__ import annotations

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
from affine import Affine

from hsimap.core.errors import MissingExtraError
from hsimap.core.scores import NO_CONFIDENCE

if TYPE_CHECKING:
    from hsimap.results.result import Result

_GRID_MAPPING = "spatial_ref"


def as_dataset(result: Result) -> Any:
    if not find_spec("xarray"):
        raise MissingExtraError("to_xarray needs xarray. Install it with: pip install xarray")
    import xarray

    grid, legend = result.grid, result.legend
    transform, coordinates = grid.transform or Affine.translation(-0.5, -0.5), dict[str, Any]()
    if transform.is_rectilinear and transform.a:  # a rotated grid has only its transform
        coordinates["x"] = transform.c + transform.a * (np.arange(grid.columns) + 0.5)
        coordinates["y"] = transform.f + transform.e * (np.arange(grid.rows) + 0.5)
    if grid.transform is not None:
        system = dict.fromkeys(("crs_wkt", _GRID_MAPPING), grid.crs.to_wkt()) if grid.crs else {}
        coordinates[_GRID_MAPPING] = (), 0, system | {"GeoTransform": " ".join(map(repr, transform.to_gdal()))}
    classes = {
        "flag_values": np.array([entry.id for entry in legend], result.map.dtype),
        "flag_meanings": " ".join(re.sub(r"\s+", "_", entry.name) for entry in legend),
        "flag_names": [entry.name for entry in legend],
        "flag_colors": [entry.colour for entry in legend],
    }
    layers: dict[str, tuple[Any, int, dict[str, Any]]] = {
        "map": (result.map, 0, {"long_name": "land cover", **classes}),
        "confidence": (result.confidence, NO_CONFIDENCE, {"long_name": "confidence", "units": "percent"}),
        "unlike": (result.unlike, NO_CONFIDENCE, {"long_name": "outside the area of applicability"}),
    }
    placed = {} if grid.transform is None else {"grid_mapping": _GRID_MAPPING}
    variables: dict[str, Any] = {
        name: (("y", "x"), values, {"_FillValue": values.dtype.type(nodata), **attributes, **placed})
        for name, (values, nodata, attributes) in layers.items()
    }
    if result.probabilities is not None:
        coordinates["class"] = [entry.name for entry in legend]
        attributes = {"_FillValue": np.uint8(NO_CONFIDENCE), "long_name": "probability", "units": "percent", **placed}
        variables["probabilities"] = ("class", "y", "x"), np.moveaxis(result.probabilities, 2, 0), attributes
    return xarray.Dataset(variables, coordinates)
