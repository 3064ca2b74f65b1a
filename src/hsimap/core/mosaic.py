"""Several cubes, such as flight lines, on one grid."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubePart, has_data
from hsimap.core.grid import Grid, Window
from hsimap.core.notes import Note


class Mosaic(Cube):
    """Parts with the same bands. Read as one cube, it gives the first part that has data at each pixel."""

    def __init__(self, name: str, grid: Grid, parts: Sequence[CubePart], notes: Sequence[Note] = ()) -> None:
        self.name, self.grid, self._parts, self.notes = name, grid, tuple(parts), tuple(notes)
        self.bands, self.files = parts[0].cube.bands, tuple(file for part in parts for file in part.cube.files)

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
            if (empty := ~has_data(target)).any():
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
    """The measurements behind (n, 2) positions, one for each part that has data there, part by part.

    Returns the index of each one's position, and a number that is the same wherever the map repeats that measurement.
    """
    indices, numbers = [], []
    for number, part in enumerate(cube.parts):
        seen, in_part = part.sees(positions)
        indices.append(seen)
        numbers.append(part.cube.origins(in_part).astype(np.int64) * len(cube.parts) + number)
    return np.concatenate(indices), np.concatenate(numbers)
