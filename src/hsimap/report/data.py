"""The entries that several of our JSON files have in common."""

import platform
from dataclasses import astuple
from importlib.metadata import version

from hsimap.core.grid import Grid
from hsimap.core.plots import PlotGrid

_PACKAGES = ("hsimap", "numpy", "scipy", "scikit-learn", "numba", "rasterio")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def grid_entries(grid: Grid) -> dict[str, object]:
    entries: dict[str, object] = {
        "rows": grid.rows,
        "columns": grid.columns,
        "crs": grid.crs.to_string() if grid.crs else None,
        "transform": None if grid.transform is None else tuple(grid.transform)[:6],
    }
    if isinstance(grid, PlotGrid):
        entries["plots"] = placed_parts(grid)
    return entries


def placed_parts(grid: Grid) -> list[dict[str, object]]:
    """The top, left, bottom and right of each part of an image that has a transform of its own.

    That is each of its plots, or else the whole image, which has no name.
    """
    if isinstance(grid, PlotGrid):
        parts = [(plot.name, plot.window, plot.transform) for plot in grid.plots]
    else:
        parts = [("", grid.window, grid.transform)] if grid.transform else []
    return [
        {"name": name, "bounds": astuple(window), "transform": tuple(transform)[:6]}
        for name, window, transform in parts
    ]
