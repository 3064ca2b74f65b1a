"""Several cubes, such as flight lines, on one grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data
from hsimap.core.grid import Grid, Window


@dataclass(frozen=True)
class Line:
    """A cube whose pixels are those of the mosaic's grid within ``place``."""

    cube: Cube
    place: Window

    def holds(self, positions: Array) -> tuple[Array, Array]:
        """Which of (n, 2) positions in the mosaic lie within the line, and where in it."""
        own = positions - (self.place.top, self.place.left)
        inside = np.flatnonzero(((own >= 0) & (own < self.place.shape)).all(axis=1))
        return inside, own[inside]


class Mosaic(Cube):
    """Lines with the same bands. Read as one cube, it gives the first line that has data at each pixel."""

    def __init__(self, name: str, grid: Grid, lines: Sequence[Line], notes: Sequence[str] = ()) -> None:
        self.name, self.grid, self.lines, self.notes = name, grid, tuple(lines), tuple(notes)
        self.bands = lines[0].cube.bands

    def through(self, view: Callable[[Cube], Cube]) -> Mosaic:
        """The mosaic of what a function makes of each line."""
        return Mosaic(self.name, self.grid, [replace(line, cube=view(line.cube)) for line in self.lines], self.notes)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        values = np.full((*window.shape, len(self.bands)), np.nan, np.float32)
        for line, part in lines_within(self, window):
            target = values[part.within(window).slices]
            if (empty := ~has_data(target)).any():
                np.copyto(target, line.cube.read(part.within(line.place)), where=empty[..., None])
        return values


def lines_of(cube: Cube) -> Sequence[Line]:
    """A cube that is no mosaic is its own only line."""
    return cube.lines if isinstance(cube, Mosaic) else [Line(cube, cube.grid.window)]


def lines_within(cube: Cube, window: Window) -> list[tuple[Line, Window]]:
    """Each line that reaches into a window, and the part of the window that it covers."""
    return [(line, part) for line in lines_of(cube) if (part := window.overlap(line.place))]
