"""The entries that several of our JSON files have in common."""

import platform
from importlib.metadata import version

from hsimap.core.grid import Grid

_PACKAGES = ("hsimap", "numpy", "scipy", "scikit-learn", "numba", "rasterio")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def grid_entries(grid: Grid) -> dict[str, object]:
    return {
        "rows": grid.rows,
        "columns": grid.columns,
        "crs": grid.crs.to_string() if grid.crs else None,
        "transform": None if grid.transform is None else tuple(grid.transform)[:6],
    }
