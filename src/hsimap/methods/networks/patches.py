"""The square patches around labelled pixels, on which a patch network trains.

Neighbouring patches overlap almost entirely, so storing each would take far too much memory. Instead, *blocks* of the
scene around the pixels are stored once, with a margin, and a batch's patches are cut from them when they are needed.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from tempfile import TemporaryFile

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, has_data
from hsimap.core.grid import Window, windows_around

_BLOCK_SIDE = 64  # at most, in pixels, without the margin


def read_padded(cube: Cube, window: Window, margin: int, reflect: bool) -> tuple[Array, Array]:
    """Read a window of a standardised cube with a margin on every side. Also returns the window's mask of valid pixels.

    Nodata becomes 0, which is the scene's mean. Beyond the scene's edge lies its mirror image if ``reflect``, else 0.
    """
    outer = window.grown(margin, cube.grid.window)
    inner = window.within(outer)
    values = cube.read(outer)
    valid = has_data(values)
    values[~valid] = 0
    missing_rows = (margin - inner.top, margin - (outer.bottom - window.bottom))
    missing_columns = (margin - inner.left, margin - (outer.right - window.right))
    padded = np.pad(values, (missing_rows, missing_columns, (0, 0)), "reflect" if reflect else "constant")
    return padded, valid[inner.slices]


@dataclass(frozen=True)
class Patches:
    """The patches around some pixels. Like an array of features, it has a length, is indexed by pixel and joins with +.

    Attributes
    ----------
    size
        The side of a patch, in pixels.
    blocks
        Each is (rows, columns, bands). They lie in a temporary file that is mapped into memory.
    places
        For each pixel, the number of its block, and the row and column of its patch's top left corner there: (n, 3).
    digest
        A hash of the blocks' values.
    """

    size: int
    blocks: list[Array]
    places: Array
    digest: str

    @classmethod
    def around(cls, cube: Cube, positions: Array, size: int, reflect: bool) -> Patches:
        """Read the blocks around the pixels at (n, 2) positions."""
        places = np.empty((len(positions), 3), np.int64)
        digest = hashlib.sha256()
        shapes = []
        with TemporaryFile() as file:
            for number, (window, indices) in enumerate(windows_around(positions, _BLOCK_SIDE)):
                block, _ = read_padded(cube, window, size // 2, reflect)
                block_bytes = block.tobytes()
                file.write(block_bytes)
                digest.update(block_bytes)
                shapes.append(block.shape)
                places[indices, 0] = number
                places[indices, 1:] = positions[indices] - (window.top, window.left)
            file.flush()
            values = np.asarray(np.memmap(file, np.float32, "r"))
        block_ends = np.cumsum(np.prod(shapes, axis=1))
        blocks = [flat.reshape(shape) for flat, shape in zip(np.split(values, block_ends[:-1]), shapes, strict=True)]
        return cls(size, blocks, places, digest.hexdigest())

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, pixels: Array) -> Patches:
        return replace(self, places=self.places[pixels])

    def __add__(self, other: Patches) -> Patches:
        renumbered = other.places + np.array([len(self.blocks), 0, 0])
        places = np.concatenate([self.places, renumbered])
        return Patches(self.size, self.blocks + other.blocks, places, self.digest + other.digest)

    def cut(self) -> Array:
        """Copy the patches out of their blocks, as an array of (n, size, size, bands)."""
        size = self.size
        return np.stack([self.blocks[block][top : top + size, left : left + size] for block, top, left in self.places])

    def by_block(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield each block that is in use, the corners of the patches in it, and the indices of those patches."""
        for indices in indices_by_key(self.places[:, 0]):
            block_number = self.places[indices[0], 0]
            yield self.blocks[block_number], self.places[indices, 1:], indices
