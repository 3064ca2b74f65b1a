"""Where pixels lie: windows within an image, and the image on the map."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from affine import Affine

from hsimap.core.arrays import Array, chunks, indices_by_key

if TYPE_CHECKING:
    from rasterio.crs import CRS

#: The side of the squares in which a scene is read, unless the user chooses another.
TILE = 512


@dataclass(frozen=True)
class Window:
    """A rectangle of pixels, with which to read a part of a cube.

    Parameters
    ----------
    top, left
        Its first row and column, from 0.
    bottom, right
        The row and the column after its last, as in a slice.

    Examples
    --------
    >>> from hsimap import open_cube
    >>> window = Window(top=10, left=20, bottom=14, right=26)
    >>> open_cube("indian-pines").read(window).shape
    (4, 6, 200)
    >>> np.zeros((145, 145))[window.slices].shape
    (4, 6)
    """

    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: Window) -> Window:
        """This window, counted from the corner of ``outer``."""
        return Window(self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left)

    def moved(self, down: int, across: int) -> Window:
        return Window(self.top + down, self.left + across, self.bottom + down, self.right + across)

    def grown(self, margin: int, limit: Window) -> Window:
        """This window with a margin on every side, cut off at ``limit``."""
        return Window(
            max(self.top - margin, limit.top),
            max(self.left - margin, limit.left),
            min(self.bottom + margin, limit.bottom),
            min(self.right + margin, limit.right),
        )

    def overlap(self, other: Window) -> Window | None:
        """The pixels that both windows hold, or None if they share none."""
        shared = self.grown(0, other)
        return shared if min(shared.shape) > 0 else None

    def tiles(self, height: int, width: int) -> list[Window]:
        """Cover this window once with tiles of at most the given size, row by row."""
        return [
            Window(self.top + down.start, self.left + across.start, self.top + down.stop, self.left + across.stop)
            for down in chunks(self.shape[0], height)
            for across in chunks(self.shape[1], width)
        ]

    def positions(self) -> Array:
        """The row and column of every pixel, shaped (rows, columns, 2)."""
        return np.moveaxis(np.mgrid[self.slices], 0, -1)


@dataclass(frozen=True)
class Grid:
    """An image's size and, if it has one, its place on the map. Images with equal grids line up pixel for pixel.

    Parameters
    ----------
    rows, columns
        The size in pixels.
    transform
        Takes (column, row) to map coordinates, as in rasterio: (0, 0) is the first pixel's outer corner.
        None if the image is not on the map. It is None too where distant plots lie side by side in the image: the
        grid then has ``plots``, each with a ``name``, a ``window`` and its own ``transform``.
    crs
        The system of those coordinates. None if it is not known.

    Examples
    --------
    >>> from affine import Affine
    >>> from rasterio.crs import CRS
    >>> grid = Grid(100, 200, Affine(30, 0, 400_000, 0, -30, 5_800_000), CRS.from_epsg(32633))
    >>> print(grid)
    100 rows × 200 columns
    >>> len(grid.window.tiles(64, 64))
    8
    """

    rows: int
    columns: int
    transform: Affine | None = None
    crs: CRS | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.columns

    @property
    def window(self) -> Window:
        """The window of the whole image."""
        return Window(0, 0, self.rows, self.columns)

    @property
    def pixels(self) -> int:
        """How many pixels it has. The gaps between plots do not count."""
        return self.rows * self.columns

    @property
    def ground(self) -> Grid:
        """The grid as it lies on the map. That is this one, or else the one that spans its plots."""
        return self

    def to_ground(self, points: Array) -> Array:
        """Turn (…, 2) rows and columns into those of the `ground`. They may be fractions."""
        return points

    def from_ground(self, points: Array) -> Array:
        """Undo `to_ground`. A point that lies between the plots comes to lie off the image."""
        return points

    def part(self, window: Window) -> Grid:
        """The grid of a window, in its place on the map."""
        whole = self.transform
        assert whole is not None
        x, y = transformed(whole, np.array(window.left), np.array(window.top))
        return Grid(*window.shape, Affine(whole.a, whole.b, float(x), whole.d, whole.e, float(y)), self.crs)

    def flatten(self, positions: Array) -> Array:
        """Turn (n, 2) rows and columns into indices of the flattened image."""
        return positions[:, 0] * self.columns + positions[:, 1]

    def __str__(self) -> str:
        rows = "row" if self.rows == 1 else "rows"
        columns = "column" if self.columns == 1 else "columns"
        return f"{self.rows} {rows} × {self.columns} {columns}"


def transformed(matrix: Affine, x: Array, y: Array) -> tuple[Array, Array]:
    """Apply an affine transform to arrays of coordinates."""
    return matrix.a * x + matrix.b * y + matrix.c, matrix.d * x + matrix.e * y + matrix.f


def bounding_window(windows: Sequence[Window]) -> Window:
    return Window(
        min(window.top for window in windows),
        min(window.left for window in windows),
        max(window.bottom for window in windows),
        max(window.right for window in windows),
    )


def windows_around(positions: Array, size: int) -> list[tuple[Window, Array]]:
    """Sort (n, 2) rows and columns into square tiles with a side of ``size``, so that they can be read together.

    For each tile that holds any, return the smallest window around them, and their indices.
    """
    tiles = positions // size
    tile_keys = tiles[:, 0] << 32 | tiles[:, 1]
    windows = []
    for indices in indices_by_key(tile_keys):
        top, left = positions[indices].min(axis=0).tolist()
        bottom, right = (positions[indices].max(axis=0) + 1).tolist()
        windows.append((Window(top, left, bottom, right), indices))
    return windows
