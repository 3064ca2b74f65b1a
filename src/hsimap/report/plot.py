"""A class map on Matplotlib axes."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from affine import Affine
from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.transforms import Affine2D

from hsimap.core.grid import transformed
from hsimap.core.lattice import lattice_step
from hsimap.report.pictures import map_picture

if TYPE_CHECKING:
    from hsimap.results.result import Result

_LEGEND_ROWS = 24


def plot_map(result: Result, ax: Axes | None) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(figsize=(9, 6), layout="constrained")[1]
    grid, picture = result.grid, np.asarray(map_picture(result.map, result.legend).convert("RGBA"))
    transform = grid.transform or Affine.translation(-0.5, -0.5)
    rows, columns = np.multiply(picture.shape[:2], lattice_step(grid))
    on_map = Affine2D(np.reshape(tuple(transform), (3, 3))) + ax.transData
    ax.imshow(picture, extent=(0, columns, rows, 0), transform=on_map, interpolation="nearest")
    x, y = transformed(transform, np.array([0, 0, 1, 1]) * grid.columns, np.array([0, 1, 0, 1]) * grid.rows)
    ax.set(xlim=(x.min(), x.max()), ylim=(y.min(), y.max()))
    if grid.transform is None:
        ax.set(xlabel="Column", ylabel="Row")
        ax.invert_yaxis()
    elif grid.crs and grid.crs.is_geographic:
        ax.set(xlabel="Longitude", ylabel="Latitude", aspect=1 / np.cos(np.radians(y.mean())))
    else:
        unit = f" ({grid.crs.linear_units})" if grid.crs else ""
        ax.set(xlabel=f"Easting{unit}", ylabel=f"Northing{unit}")
    ax.ticklabel_format(style="plain", useOffset=False)
    ax.locator_params(nbins=5)
    legend = ax.legend(
        [Patch(color=entry.colour) for entry in result.legend],
        [str(entry.id) for entry in result.legend],
        loc="upper left",
        bbox_to_anchor=(1.02, 1),
        borderaxespad=0,
        frameon=False,
        ncols=-(-len(result.legend) // _LEGEND_ROWS),
    )
    for text, entry in zip(legend.get_texts(), result.legend, strict=True):
        text.set(text=entry.name, parse_math=False, usetex=False)  # as a label, _name would be hidden
    return ax
