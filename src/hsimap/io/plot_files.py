"""The GeoTIFF of plots that lie far apart.

It spans them all, so that any GIS shows each in its place. It is sparse: only the blocks that hold a plot are stored.
A tag lists the plots, so that we read only those, and lay them side by side as they were.
"""

import json
from collections.abc import Callable
from dataclasses import astuple

import numpy as np
import rasterio

from hsimap.core.arrays import Array
from hsimap.core.grid import Grid, Window
from hsimap.core.plots import Plot, PlotGrid

PLOTS_TAG = "HSIMAP_PLOTS"
#: The file has an entry for every block, even an empty one. With this many pixels the entries take some 30 MB.
MAX_GROUND_PIXELS = 2**37
SPARSE_OPTIONS = {"tiled": True, "blockxsize": 256, "blockysize": 256, "sparse_ok": True, "bigtiff": "if_safer"}


def write_plots(file: rasterio.io.DatasetWriter, grid: PlotGrid, bands: list[Array]) -> None:
    """Write bands of the sheet into a file that was opened on the ground's grid with the `SPARSE_OPTIONS`."""
    plots = [[plot.name, plot.window.top, plot.window.left, *astuple(plot.ground_window)] for plot in grid.plots]
    file.update_tags(**{PLOTS_TAG: json.dumps({"shape": grid.ground.shape, "plots": plots})})
    for plot in grid.plots:
        area = rasterio.windows.Window.from_slices(*plot.ground_window.slices)
        file.write(np.stack([band[plot.window.slices] for band in bands]), window=area)


def with_listed_plots(file: rasterio.DatasetReader, grid: Grid) -> Grid:
    """Return the sheet of a file that lists plots, unless a GIS has cropped it. Otherwise return its ``grid``."""
    listed = json.loads(file.tags().get(PLOTS_TAG, "{}"))
    if listed.get("shape") != list(grid.shape) or grid.transform is None:
        return grid
    plots = [Plot.at(name, top, left, Window(*edges), grid) for name, top, left, *edges in listed["plots"]]
    return PlotGrid.of(plots, grid)


def read_plots(read: Callable[[Window], Array], grid: PlotGrid, window: Window, nodata: float | None) -> Array:
    """Read a window of the sheet as bands × rows × columns, with a function that reads windows of the ground so."""
    first_pixel = read(Window(0, 0, 1, 1))
    values = np.full((len(first_pixel), *window.shape), nodata or 0, first_pixel.dtype)
    for plot in grid.plots:
        overlap = window.overlap(plot.window)
        if overlap:
            values[:, *overlap.within(window).slices] = read(overlap.moved(*plot.shift))
    return values
