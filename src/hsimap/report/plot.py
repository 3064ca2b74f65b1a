"""Drawing a class map on Matplotlib axes, in the coordinates of its CRS."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from hsimap.core.arrays import ceil_divide
from hsimap.core.grid import Grid, transformed
from hsimap.core.labels import Legend
from hsimap.core.lattice import lattice_step
from hsimap.report.drawing import axes_transform
from hsimap.report.pictures import map_picture

if TYPE_CHECKING:
    from hsimap.results.result import Result

_MAX_LEGEND_ROWS = 24


def plot_map(result: Result, ax: Axes | None) -> Axes:
    """Draw the map with its coordinates and its legend, on the given axes or in a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(9, 6), layout="constrained")
    show_classes(ax, result, step=lattice_step(result.grid))
    _set_up_axes(ax, result.grid)
    _add_legend(ax, result.legend)
    return ax


def show_classes(ax: Axes, result: Result, step: int, aspect: Literal["auto"] | None = None) -> None:
    """Draw every ``step``-th row and column of the map at its x and y, which turns a rotated grid upright."""
    picture = np.asarray(map_picture(result.map, result.legend, step).convert("RGBA"))
    rows, columns = np.multiply(picture.shape[:2], step)
    matrix = np.reshape(tuple(axes_transform(result.grid)), (3, 3))
    pixels_to_display = Affine2D(matrix) + ax.transData
    ax.imshow(
        picture, extent=(0, columns, rows, 0), transform=pixels_to_display, interpolation="nearest", aspect=aspect
    )


def _set_up_axes(ax: Axes, grid: Grid) -> None:
    """Fit the axes round the grid's four corners, and name them."""
    corner_columns = np.array([0, 0, grid.columns, grid.columns])
    corner_rows = np.array([0, grid.rows, 0, grid.rows])
    x, y = transformed(axes_transform(grid), corner_columns, corner_rows)
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    if grid.transform is None:
        ax.set(xlabel="Column", ylabel="Row")
        ax.invert_yaxis()
    elif grid.crs and grid.crs.is_geographic:
        # A degree of longitude shrinks with the cosine of the latitude.
        ax.set(xlabel="Longitude", ylabel="Latitude", aspect=1 / np.cos(np.radians(y.mean())))
    else:
        unit = f" ({grid.crs.linear_units})" if grid.crs else ""
        ax.set(xlabel=f"Easting{unit}", ylabel=f"Northing{unit}")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=5)


def _add_legend(ax: Axes, legend: Legend) -> None:
    # Matplotlib hides a label that begins with an underscore, so the ids stand in until the legend is made.
    drawn = ax.legend(
        [Patch(color=entry.colour) for entry in legend],
        [str(entry.id) for entry in legend],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        borderaxespad=0,
        frameon=False,
        ncols=ceil_divide(len(legend), _MAX_LEGEND_ROWS),
    )
    for text, entry in zip(drawn.get_texts(), legend, strict=True):
        text.set(text=entry.name, parse_math=False, usetex=False)
