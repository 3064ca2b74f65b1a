"""Drawing a class map on Matplotlib axes, in the coordinates of its CRS."""

from __future__ import annotations

from pathlib import PurePath
from typing import TYPE_CHECKING, Literal

import numpy as np
from affine import Affine
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from hsimap.core.arrays import ceil_divide
from hsimap.core.grid import Grid, transformed
from hsimap.core.labels import Legend
from hsimap.core.lattice import lattice_step
from hsimap.core.plots import PlotGrid
from hsimap.report.drawing import axes_transform
from hsimap.report.pictures import map_picture

if TYPE_CHECKING:
    from hsimap.results.result import Result

_MAX_LEGEND_ROWS = 24
_CAPTION_POINTS = 7
_LETTER_WIDTH = 0.6  # as a share of the font's size


def plot_map(result: Result, ax: Axes | None) -> Axes:
    """Draw the map with its coordinates and its legend, on the given axes or in a new figure."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=(9, 6), layout="constrained")
    grid = result.grid
    show_classes(ax, result, lattice_step(grid), axes_transform(grid))
    _set_up_axes(ax, grid)
    if isinstance(grid, PlotGrid):
        ax.set_axis_off()
        caption_plots(ax, grid, axes_transform(grid), _CAPTION_POINTS)
    _add_legend(ax, result.legend)
    return ax


def show_classes(ax: Axes, result: Result, step: int, transform: Affine, aspect: Literal["auto"] | None = None) -> None:
    """Draw every ``step``-th row and column of the map at its x and y, which turns a rotated grid upright."""
    picture = np.asarray(map_picture(result.map, result.legend, step).convert("RGBA"))
    rows, columns = np.multiply(picture.shape[:2], step)
    matrix = np.reshape(tuple(transform), (3, 3))
    pixels_to_display = Affine2D(matrix) + ax.transData
    ax.imshow(
        picture, extent=(0, columns, rows, 0), transform=pixels_to_display, interpolation="nearest", aspect=aspect
    )


def caption_plots(ax: Axes, grid: PlotGrid, transform: Affine, points: float) -> None:
    """Write each plot's number above it, and its name too if all the names fit. Tiny plots get neither."""
    corners = []
    widths = []
    for plot in grid.plots:
        window = plot.window
        x, y = transformed(transform, *np.meshgrid([window.left, window.right], [window.top, window.bottom]))
        outline = np.column_stack([x.ravel(), y.ravel()])
        on_display = ax.transData.transform(outline)
        corners.append((x.min(), outline[on_display[:, 1].argmax(), 1]))
        widths.append(np.ptp(on_display[:, 0]) * 72 / ax.figure.dpi)
    letters_that_fit = np.array(widths) / (_LETTER_WIDTH * points)
    numbers = [str(number) for number in range(1, len(corners) + 1)]
    captions = [f"{number}: {PurePath(plot.name).stem}" for number, plot in zip(numbers, grid.plots, strict=True)]
    # The default font has only some scripts.
    if any(len(text) > room or not text.isascii() for text, room in zip(captions, letters_that_fit, strict=True)):
        captions = numbers
    if np.median(widths) < 5 * points:  # the gap above a plot is about a fifth of its side
        return
    for caption, corner in zip(captions, corners, strict=True):
        text = ax.annotate(caption, corner, (0, 1.5), textcoords="offset points", annotation_clip=False)
        text.set(size=points, parse_math=False, usetex=False)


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
