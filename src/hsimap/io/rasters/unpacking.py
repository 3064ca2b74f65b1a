"""A cache on disk for large images that are stored in compressed blocks: each block is unpacked only once.

Tiles, their margins and a scene's sample all cut across a file's blocks. Unpacking the blocks again for each read would
take time that grows with the image's width, and keeping them in memory would take space that does.
"""

import math
import os
import shutil
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from tempfile import TemporaryFile, gettempdir

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import OutputError
from hsimap.core.grid import Window
from hsimap.core.messages import File
from hsimap.core.parallel import each

#: An image of up to this many bytes is left to the cache of the library that reads it.
SMALL_BYTES = 64 * 2**20
#: Small blocks are unpacked together, in chunks of up to this size.
_CHUNK_BYTES = 16 * 2**20
#: All threads together unpack no more than this at once, unless a single chunk is larger.
MAX_BYTES_UNPACKING = 120 * 2**20


@dataclass(frozen=True)
class Blocks:
    """How a file is stored: in blocks of ``shape`` rows and columns.

    ``fetch`` returns a window as bands × rows × columns of ``dtype``, and leaves no file open.
    """

    fetch: Callable[[Window], Array]
    dtype: np.dtype[np.generic]
    shape: tuple[int, int]


def has_room(size: int) -> bool:
    """Whether so many bytes would take less than half of the free space in the temporary folder."""
    return size < shutil.disk_usage(gettempdir()).free / 2


def worth_unpacking(size: int) -> bool:
    """Whether an image of so many bytes should be read through `Unpacked`."""
    return size > SMALL_BYTES and has_room(size)


class Unpacked:
    """Reads windows of an image as rows × columns × bands, and keeps each chunk that it needs in a temporary file.

    Parameters
    ----------
    fetch
        Returns a window of the image as bands × rows × columns. It is called once for each chunk, from any thread.
    shape
        The image's rows, columns and bands.
    block
        The rows and columns of the blocks in which the image is stored. A chunk consists of whole blocks.
    chunk_bytes
        The size up to which blocks are joined into a chunk.
    """

    def __init__(
        self,
        fetch: Callable[[Window], Array],
        shape: tuple[int, int, int],
        dtype: np.dtype[np.generic],
        block: tuple[int, int],
        chunk_bytes: int | None = None,
    ) -> None:
        rows, columns, bands = shape
        pixel_bytes = bands * dtype.itemsize
        chunk_pixels = (_CHUNK_BYTES if chunk_bytes is None else chunk_bytes) // pixel_bytes
        self._fetch = fetch
        self._bands = bands
        self._dtype = dtype
        self._chunk_shape = _chunk_shape((rows, columns), block, chunk_pixels)
        self._chunks = Window(0, 0, rows, columns).tiles(*self._chunk_shape)
        self._chunks_across = math.ceil(columns / self._chunk_shape[1])
        self._chunk_locks = [threading.Lock() for _ in self._chunks]
        chunks_at_once = MAX_BYTES_UNPACKING // (math.prod(self._chunk_shape) * pixel_bytes)
        self._memory_limit = threading.Semaphore(max(1, chunks_at_once))
        self._file = TemporaryFile()  # noqa: SIM115 (it lives as long as the image)
        weakref.finalize(self, self._file.close)
        self._file_lock = threading.Lock()
        self._offsets: dict[int, int] = {}  # where each unpacked chunk starts in the file, by the chunk's number

    def __call__(self, window: Window) -> Array:
        numbers = self._chunks_touched_by(window)
        each(self._ensure_unpacked, [number for number in numbers if number not in self._offsets])
        values = np.empty((self._bands, *window.shape), self._dtype)
        for number in numbers:
            chunk = self._chunks[number]
            overlap = window.grown(0, chunk)
            with self._file_lock:
                stored = np.memmap(self._file, self._dtype, "r", self._offsets[number], (self._bands, *chunk.shape))
            values[:, *overlap.within(window).slices] = stored[:, *overlap.within(chunk).slices]
        return values.transpose(1, 2, 0)

    def _chunks_touched_by(self, window: Window) -> list[int]:
        height, width = self._chunk_shape
        chunk_rows = range(window.top // height, math.ceil(window.bottom / height))
        chunk_columns = range(window.left // width, math.ceil(window.right / width))
        return [row * self._chunks_across + column for row in chunk_rows for column in chunk_columns]

    def _ensure_unpacked(self, wanted: int) -> None:
        """Unpack a chunk. While another thread is doing that, unpack the chunks that follow it rather than wait."""
        for number in range(wanted, len(self._chunks)):
            if wanted in self._offsets:
                return
            self._unpack(number, wait=False)
        self._unpack(wanted, wait=True)

    def _unpack(self, number: int, wait: bool) -> None:
        """Unpack a chunk unless that is done. If another thread is at it, either wait for that or return at once."""
        if self._chunk_locks[number].acquire(wait):
            try:
                if number not in self._offsets:
                    self._offsets[number] = self._append(self._chunks[number])
            finally:
                self._chunk_locks[number].release()

    def _append(self, chunk: Window) -> int:
        """Fetch a chunk, add it to the temporary file, and return the offset at which it starts."""
        with self._memory_limit:
            values = np.ascontiguousarray(self._fetch(chunk), self._dtype)
            try:
                with self._file_lock:
                    offset = self._file.seek(0, os.SEEK_END)
                    self._file.write(values.data)
                    self._file.flush()
            except OSError as error:
                raise OutputError(
                    "Cannot unpack the image in {folder}: {error}. Set TMPDIR to a roomier folder.",
                    folder=File(gettempdir()),
                    error=error,
                ) from error
        return offset


def _chunk_shape(image: tuple[int, int], block: tuple[int, int], most_pixels: int) -> tuple[int, int]:
    """Return the rows and columns of a chunk: as many whole blocks as fit, first across and then down, at least one."""
    block_height = min(block[0], image[0])
    block_width = min(block[1], image[1])
    blocks_in_a_row = math.ceil(image[1] / block_width)
    blocks_across = int(np.clip(most_pixels // (block_height * block_width), 1, blocks_in_a_row))
    width = block_width * blocks_across
    blocks_down = max(1, most_pixels // (block_height * width))
    return block_height * blocks_down, width
