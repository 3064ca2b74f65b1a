"""Any class map, whoever made it."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Grid, Window
from hsimap.core.labels import MAX_CLASSES, Legend, make_legend
from hsimap.io.class_values import styled
from hsimap.io.formats import existing, open_raster
from hsimap.io.raster import Request
from hsimap.io.styles import raster_style

MAP_FILE = "map.tif"


class ClassMap(Cube):
    """``places`` holds each pixel's place in the legend, plus 1, and 0 for nodata. As a cube it takes labels."""

    def __init__(self, name: str, grid: Grid, legend: Legend, places: Array, notes: tuple[str, ...] = ()) -> None:
        self.name, self.grid, self.legend, self.places, self.notes = name, grid, legend, places, notes
        self.bands = Bands(1, (0,))

    def read(self, window: Window | None = None) -> Array:
        places = self.places[(window or self.grid.window).slices]
        return np.where(places, places, np.nan).astype(np.float32)[..., None]

    @property
    def digest(self) -> str:
        """Changes with any pixel's class, and not with names, colours or the file's format."""
        digest = hashlib.sha256(repr((self.grid.shape, [entry.id for entry in self.legend])).encode())
        digest.update(self.places.data)
        return digest.hexdigest()


def open_class_map(source: str | Path) -> ClassMap:
    """A raster of whole numbers, or the folder of a result. 0 is nodata unless the file declares another value."""
    path = existing(source)
    raster = open_raster(existing(path / MAP_FILE) if path.is_dir() else path, Request(axes=2))
    if raster.bands != 1:
        raise InputError(
            f"{raster.name} has {raster.bands} bands, and a class map has one. Give the map, not the cube."
        )
    fill, places, found = (
        0 if raster.nodata is None else raster.fill,
        np.zeros(raster.grid.shape, np.uint8),
        dict[int, int](),
    )
    for window in raster.grid.window.tiles(TILE, 8 * TILE):
        tile = raster.read(window)[..., 0]
        valid = np.isfinite(tile) & (tile != fill)
        values, index = np.unique(tile[valid], return_inverse=True)
        if (values % 1).any() or len(found.keys() | set(values.tolist())) > MAX_CLASSES:
            raise InputError(
                f"{raster.name} is no class map, which has at most {MAX_CLASSES} values, all whole numbers."
            )
        places[window.slices][valid] = np.array([found.setdefault(int(v), len(found) + 1) for v in values], np.uint8)[
            index
        ]
    if not found:
        raise InputError(f"{raster.name} is nodata throughout.")
    ids, in_order = sorted(found), np.zeros(len(found) + 1, np.uint8)
    in_order[[found[value] for value in ids]] = np.arange(1, len(ids) + 1)
    styles = raster_style(Path(raster.name))[0] or raster.styles
    plain = make_legend(ids, [str(value) for value in ids])
    legend = tuple(replace(entry, alias=None) if entry.name.isdigit() else entry for entry in styled(plain, styles))
    guessed = raster.nodata is None and raster.dtype.kind != "f" and not places.all()
    notes = [f"{raster.name} declares no nodata value, so 0 is taken as nodata."] if guessed else []
    return ClassMap(raster.name, raster.grid, legend, in_order[places], (*raster.notes, *notes))
