"""Several cubes, such as flight lines, on one grid.

Each keeps its own values, also where they overlap. Code that cares about that goes through `Cube.parts`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubePart, has_data
from hsimap.core.grid import Grid, Window
from hsimap.core.notes import Note


class Mosaic(Cube):
    """A cube made of parts that have the same bands. Each pixel is read from the first part that has data there."""

    def __init__(self, name: str, grid: Grid, parts: Sequence[CubePart], notes: Sequence[Note] = ()) -> None:
        self.name = name
        self.grid = grid
        self.notes = tuple(notes)
        self.bands = parts[0].cube.bands
        self.files = tuple(file for part in parts for file in part.cube.files)
        self._parts = tuple(parts)

    @property
    def parts(self) -> tuple[CubePart, ...]:
        return self._parts

    def through(self, view: Callable[[Cube], Cube]) -> Mosaic:
        return Mosaic(self.name, self.grid, [replace(part, cube=view(part.cube)) for part in self.parts], self.notes)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        values = np.full((*window.shape, len(self.bands)), np.nan, np.float32)
        for part, overlap in self.parts_within(window):
            target = values[overlap.within(window).slices]
            empty = ~has_data(target)
            if empty.any():
                np.copyto(target, part.cube.read(overlap.within(part.extent)), where=empty[..., None])
        return values

    def spectra_at(self, positions: Array) -> Array:
        spectra = np.full((len(positions), len(self.bands)), np.nan, np.float32)
        for part in self.parts:
            inside, in_part = part.holds(positions)
            empty = ~has_data(spectra[inside])
            spectra[inside[empty]] = part.cube.spectra_at(in_part[empty])
        return spectra


def sensor_pixels(cube: Cube, positions: Array) -> tuple[Array, Array]:
    """Identify the sensor's measurements at (n, 2) positions. A position has one in each part that has data there.

    Return two arrays with an entry for each measurement, part by part: the index of its position, and an id. The id
    recurs wherever putting the image on the map has repeated that measurement.
    """
    indices = []
    ids = []
    for part_number, part in enumerate(cube.parts):
        with_data, in_part = part.with_data_at(positions)
        indices.append(with_data)
        ids.append(part.cube.origins(in_part).astype(np.int64) * len(cube.parts) + part_number)
    return np.concatenate(indices), np.concatenate(ids)
