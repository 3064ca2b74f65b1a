"""The part of the method ``context`` that learns from where the points of a random sample lie.

Ground that lies close together tends to have the same class. Clustered labels cannot teach that, but a random sample
covers the whole scene. So with a sample, the kernel has a further term, 1 / (1 + d²/D²), as in kriging. Here d is the
distance between two pixels on the ground, and D is the spacing of the sample's points.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.grid import Window
from hsimap.core.model import State
from hsimap.methods.context.kernel import Kernel

#: The term changes slowly, so it is computed on a lattice with at least so many cells to the sample's spacing.
_CELLS_PER_SPACING = 16


@dataclass(frozen=True)
class PlaceKernel:
    """A kernel on the rows and columns of pixels in the training scene.

    Attributes
    ----------
    kernel
        Its one view holds the row and the column of a lattice cell.
    origin
        The pixel from which the cells are counted. It lies among the sample, which keeps float32 precise.
    cell_size
        The side of a cell, in pixels.
    """

    kernel: Kernel
    origin: Array
    cell_size: int

    @classmethod
    def of(cls, positions: Array, origin: Array, spacing: float, weight: float = 1.0) -> PlaceKernel:
        """Make the kernel whose centres are (n, 2) positions."""
        cell_size = max(1, int(spacing / _CELLS_PER_SPACING))
        centres = ((positions - origin) // cell_size).astype(np.float32)[:, None]
        width = (spacing / cell_size) ** 2
        return cls(Kernel(np.zeros(1, np.int64), np.array([weight]), np.array([width]), centres), origin, cell_size)

    def cells_of(self, positions: Array) -> Array:
        return (positions - self.origin) // self.cell_size

    def scores_at(self, positions: Array, coefficients: Array) -> Array:
        """The (n, classes) scores at (n, 2) positions."""
        return self.kernel(self.cells_of(positions)[None], coefficients)

    def scores_in(self, window: Window, corner: tuple[int, int], coefficients: Array) -> Array:
        """The (rows, columns, classes) scores in a window of a cube that begins at ``corner`` of the training scene."""
        top, left = np.add(corner, (window.top, window.left)) - self.origin
        rows, cell_of_row = np.unique((top + np.arange(window.shape[0])) // self.cell_size, return_inverse=True)
        columns, cell_of_column = np.unique((left + np.arange(window.shape[1])) // self.cell_size, return_inverse=True)
        cells = np.stack(np.meshgrid(rows, columns, indexing="ij"), axis=-1).reshape(1, -1, 2)
        scores = self.kernel(cells, coefficients).reshape(len(rows), len(columns), -1)
        return scores if self.cell_size == 1 else scores.take(cell_of_column, axis=1).take(cell_of_row, axis=0)

    def state(self) -> dict[str, Array]:
        return self.kernel.state() | {"origin": self.origin, "cell_size": np.array([self.cell_size], np.int64)}

    @classmethod
    def from_state(cls, state: State) -> PlaceKernel:
        state.sizes |= {"features": 2, "possible views": 1}
        cell_size = int(state.take("cell_size", np.int64, 1)[0])
        if cell_size < 1:
            raise ValueError("its lattice has no size")
        return cls(Kernel.from_state(state), state.take("origin", np.int64, 2), cell_size)
