"""A result as an xarray dataset that follows the Climate and Forecast (CF) conventions."""

from __future__ import annotations

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import MissingExtraError
from hsimap.core.grid import Grid
from hsimap.core.labels import Legend
from hsimap.core.plots import PlotGrid
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.coordinate_systems import layer_coordinates
from hsimap.report.drawing import axes_transform

if TYPE_CHECKING:
    from hsimap.results.result import Result

#: The scalar coordinate whose attributes hold the CRS and the transform, under the name that rioxarray gives it.
_GRID_MAPPING = "spatial_ref"


def as_dataset(result: Result) -> Any:
    """Return an ``xarray.Dataset`` of the map, the confidence, the novel pixels and any class probabilities."""
    if not find_spec("xarray"):
        raise MissingExtraError("to_xarray needs xarray. Install it with: pip install xarray")
    import xarray

    def variable(
        values: Array, nodata: int, attributes: dict[str, Any], dimensions: tuple[str, ...] = ("y", "x")
    ) -> Any:
        attributes = {"_FillValue": values.dtype.type(nodata), **attributes}
        if result.grid.transform is not None:
            attributes["grid_mapping"] = _GRID_MAPPING
        return dimensions, values, attributes

    coordinates = _spatial_coordinates(result.grid)
    flags = _flag_attributes(result.legend, result.map.dtype)
    variables = {
        "map": variable(result.map, 0, {"long_name": "land cover", **flags}),
        "confidence": variable(result.confidence, NO_CONFIDENCE, {"long_name": "confidence", "units": "percent"}),
        "unlike": variable(result.unlike, NO_CONFIDENCE, {"long_name": "outside the area of applicability"}),
    }
    if result.probabilities is not None:
        coordinates["class"] = [entry.name for entry in result.legend]
        classes_first = np.moveaxis(result.probabilities, 2, 0)
        variables["probabilities"] = variable(
            classes_first, NO_CONFIDENCE, {"long_name": "probability", "units": "percent"}, ("class", "y", "x")
        )
    return xarray.Dataset(variables, coordinates)


def _spatial_coordinates(grid: Grid) -> dict[str, Any]:
    """Return the x and y of the pixels' centres, and the grid mapping if the grid is georeferenced."""
    if isinstance(grid, PlotGrid):
        return _plot_coordinates(grid)
    transform = axes_transform(grid)
    coordinates: dict[str, Any] = {}
    # On a rotated grid a column has no single x, so only the grid mapping says where the pixels are.
    if transform.is_rectilinear and transform.a:
        coordinates["x"] = transform.c + transform.a * (np.arange(grid.columns) + 0.5)
        coordinates["y"] = transform.f + transform.e * (np.arange(grid.rows) + 0.5)
    if grid.transform is not None:
        attributes = {}
        if grid.crs:
            attributes["crs_wkt"] = grid.crs.to_wkt()  # CF's name
            attributes["spatial_ref"] = grid.crs.to_wkt()  # GDAL's name
        attributes["GeoTransform"] = " ".join(map(repr, transform.to_gdal()))
        coordinates[_GRID_MAPPING] = ((), 0, attributes)  # no dimensions, and a value that means nothing
    return coordinates


def _plot_coordinates(grid: PlotGrid) -> dict[str, Any]:
    """Where plots lie side by side, each pixel has its own map coordinates, and the name of its plot."""
    positions = grid.window.positions()
    plots = grid.plots_at(positions)
    centres = layer_coordinates(positions.reshape(-1, 2)[:, ::-1] + 0.5, grid).reshape(positions.shape)
    centres[plots < 0] = np.nan
    names = np.array([*(plot.name for plot in grid.plots), ""], object)
    attributes = {"crs_wkt": grid.crs.to_wkt()} if grid.crs else {}
    return {
        "map_x": (("y", "x"), centres[..., 0], attributes),
        "map_y": (("y", "x"), centres[..., 1], attributes),
        "plot_name": (("y", "x"), names[plots]),
    }


def _flag_attributes(legend: Legend, dtype: np.dtype[Any]) -> dict[str, Any]:
    """Describe the classes as CF flags. CF allows no spaces in a meaning, so ``flag_names`` has the real names."""
    return {
        "flag_values": np.array([entry.id for entry in legend], dtype),
        "flag_meanings": " ".join(re.sub(r"\s+", "_", entry.name) for entry in legend),
        "flag_names": [entry.name for entry in legend],
        "flag_colors": [entry.colour for entry in legend],
    }
