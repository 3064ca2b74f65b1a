"""Joining files of one band each into one raster.

The joined raster has the grid of the band with the smallest pixels, and the other bands are resampled to it.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note
from hsimap.io.rasters.alignment import lines_up
from hsimap.io.rasters.nodata import NodataValues, as_float, is_blank
from hsimap.io.rasters.raster import Raster, joined
from hsimap.io.rasters.unpacking import MAX_BYTES_UNPACKING, SMALL_BYTES, Unpacked, has_room
from hsimap.io.stacks.delivery import Delivery
from hsimap.io.stacks.resampling import Planes, footprint, pixel_ratio, resampler

_LEAST_SHARED_GROUND = 0.5  # of each of two bands of one image
# Reading a chunk opens every file, so it must be large. But a very large one needs fresh pages of memory each time.
_CHUNK_BYTES_PER_FILE = 4 * 2**20
_FINER_PIXEL_RATIO = 1.01  # a grid is finer than another if it has more than so many pixels for each of that one's


def open_band(delivery: Delivery, image: Path) -> Raster:
    """Open a band so that it keeps no file open, since a scene may have more bands than a process may open files.

    The ``read`` that GDAL's reader provides holds its dataset open for as long as it exists. So it is replaced with
    ``blocks.fetch``, which opens the file for each window and closes it again. Other readers have no ``blocks``.
    """
    band = delivery.open(image)
    has_alpha = band.alpha is not None and band.alpha[-1]
    # The Copernicus Browser can add its dataMask to each raw band, and does not mark that as transparency.
    if band.bands == 2 and (has_alpha or image.stem.endswith("(Raw)")):
        band = _masked_by_second_band(band)
    blocks = band.blocks
    if blocks is None:
        return band
    return replace(band, read=lambda window: blocks.fetch(window).transpose(1, 2, 0))


def _masked_by_second_band(image: Raster) -> Raster:
    """Return the first band of an image that GDAL has opened, with NaN wherever its second band is 0."""
    blocks = image.blocks
    if blocks is None:
        return image
    dtype = np.result_type(blocks.dtype, np.float32)

    def fetch(window: Window) -> Array:
        values, mask = blocks.fetch(window)
        return np.where(mask > 0, values, np.nan).astype(dtype)[None]

    return replace(
        image,
        bands=1,
        blocks=replace(blocks, fetch=fetch, dtype=dtype),
        alpha=None,
        gain=np.ravel(image.gain)[:1],
        offset=np.ravel(image.offset)[:1],
        further_nodata=tuple(values[:1] for values in image.further_nodata),
        unused={reason: bands[:1] for reason, bands in image.unused.items()},
        wavelengths_nm=None if image.wavelengths_nm is None else image.wavelengths_nm[:1],
    )


def join_bands(name: str, bands: Sequence[Raster], band_names: Sequence[str], nodata: float | None = None) -> Raster:
    """Join rasters of one band each into a raster on the finest of their grids.

    ``nodata`` is a value that the user names. Like the files' own nodata values, it is kept out of the resampling.
    """
    for band in bands:
        if band.bands > 1:
            raise InputError(
                "{file} has several bands, where a file of one band is expected. Move it away.", file=band.name
            )
    groups = _grouped_by_grid(bands)
    grid = _finest_grid(name, [bands[indices[0]] for indices in groups])

    notes = []
    if nodata is None and len(groups) > 1:
        nodata = _fill_in_a_corner(bands)
        if nodata is not None:
            finding = "{scene}: {fill:g} fills a corner of every band, and is taken as nodata."
            remedy = "If it is data, name the true nodata value with {nodata}."
            notes.append(Note(finding, remedy, scene=name, fill=nodata, nodata=Option("nodata")))

    readers = []
    resampled_indices = []
    for indices in groups:
        group = [bands[index] for index in indices]
        read = _stored_planes(group)
        # Without a georeference, a band is matched by row and column. `_finest_grid` has checked its size.
        needs_resampling = not lines_up(group[0].grid, grid)
        if needs_resampling:
            read = resampler(_with_nodata_as_nan(read, group, nodata), len(group), group[0].grid, grid)
            resampled_indices += indices
        readers.append(read)

    def read_all(window: Window) -> Array:
        if len(readers) == 1:
            return readers[0](window).transpose(1, 2, 0)
        planes = np.empty((len(bands), *window.shape), np.float32)
        for indices, read in zip(groups, readers, strict=True):
            planes[indices] = read(window)
        return planes.transpose(1, 2, 0)

    raster = joined(name, bands, band_names, grid, read_all)
    raster = replace(raster, files=tuple(file for band in bands for file in band.files))
    if not resampled_indices:
        return raster
    note = Note(
        "{scene}: {bands} were brought to the grid of the finest band.",
        scene=name,
        bands=listing(band_names[index] for index in sorted(resampled_indices)),
    )
    return raster.noting(note, *notes)


def _fill_in_a_corner(bands: Sequence[Raster]) -> float | None:
    """Find the fill value of counts that declare none, which resampling would otherwise blend into the scene's edge."""
    if any(band.nodata is not None or band.dtype.kind == "f" for band in bands):
        return None
    for is_bottom, is_right in product((False, True), repeat=2):
        values = []
        for band in bands:
            row = band.grid.rows - 1 if is_bottom else 0
            column = band.grid.columns - 1 if is_right else 0
            values.append(band.read(Window(row, column, row + 1, column + 1)).item())
        if is_blank(np.min(values), np.max(values)):
            return float(values[0])
    return None


def _grouped_by_grid(bands: Sequence[Raster]) -> list[list[int]]:
    """Return, for each distinct grid, the indices of the bands that have it."""
    groups: list[list[int]] = []
    for index, band in enumerate(bands):
        for group in groups:
            if bands[group[0]].grid == band.grid:
                group.append(index)
                break
        else:
            groups.append([index])
    return groups


def _finest_grid(scene: str, bands: Sequence[Raster]) -> Grid:
    """Return the grid with the smallest pixels, and refuse bands that cannot belong to one image."""
    first = bands[0]
    finest = first.grid
    for band in bands[1:]:
        # This holds if the grids are equal, but also if either has no georeference, whatever its size.
        is_matched_by_row_and_column = lines_up(band.grid, finest)
        if is_matched_by_row_and_column:
            if band.grid.shape != finest.shape:
                raise InputError(
                    "{file} is {size}, and {first} is {first_size}, so they are no bands of one image. "
                    "Give files of one size, or georeference them all.",
                    file=band.name,
                    size=band.grid,
                    first=first.name,
                    first_size=first.grid,
                )
            if finest.transform is None:
                finest = band.grid  # which may have a georeference
        elif min(_covered_share(band.grid, by=finest), _covered_share(finest, by=band.grid)) < _LEAST_SHARED_GROUND:
            raise InputError(
                "{file} and {first} cover different ground, so the files of {scene} are no bands of one image. "
                "Keep only those bands together, and add a layer of another extent with {stack}.",
                file=band.name,
                first=first.name,
                scene=scene,
                stack=Option("stack"),
            )
        elif pixel_ratio(finest, band.grid) > _FINER_PIXEL_RATIO:
            finest = band.grid
    return finest


def _covered_share(grid: Grid, by: Grid) -> float:
    window = footprint(by, grid)
    return 0 if window is None else np.prod(window.shape) / np.prod(grid.shape)


def _stored_planes(bands: Sequence[Raster]) -> Planes:
    """Return a reader of bands that share a grid. It gives bands × rows × columns, neither scaled nor resampled.

    So that each file is decompressed only once, a small scene is kept in memory, and a large one in a temporary file if
    the disk has room.
    """
    grid = bands[0].grid
    blocks = bands[0].blocks
    dtype = np.result_type(*(_dtype_as_read(band) for band in bands))

    def fetch(window: Window) -> Array:
        planes = np.empty((len(bands), *window.shape), dtype)
        for plane, band in zip(planes, bands, strict=True):
            plane[:] = band.read(window)[..., 0]
        return planes

    total_bytes = grid.rows * grid.columns * len(bands) * dtype.itemsize
    if total_bytes <= SMALL_BYTES:
        whole = cache(lambda: fetch(grid.window))
        return lambda window: whole()[:, *window.slices]
    if blocks is None or not has_room(total_bytes):
        return fetch
    chunk_bytes = min(len(bands) * _CHUNK_BYTES_PER_FILE, MAX_BYTES_UNPACKING // 2)
    unpacked = Unpacked(fetch, (*grid.shape, len(bands)), dtype, blocks.shape, chunk_bytes)
    return lambda window: unpacked(window).transpose(2, 0, 1)


def _dtype_as_read(band: Raster) -> np.dtype[np.generic]:
    """Return the type that reading gives. A file of integers that has a mask is read as floats, with NaN under it."""
    return band.blocks.dtype if band.blocks else band.dtype


def _with_nodata_as_nan(read: Planes, bands: Sequence[Raster], nodata: float | None) -> Planes:
    """Wrap a reader so that it gives float32, with NaN for each band's nodata values."""
    # Within a spectrum a 0 may be a dark band, even if 0 is declared as nodata. Here each band is judged alone, as an
    # independent layer, so that a declared 0 is always missing and is never blended into its neighbours.
    nodata_by_band = [NodataValues(replace(band, independent_bands=True), nodata) for band in bands]
    band_indices_in_file = np.array([0])  # each file has just one band

    def read_floats(window: Window) -> Array:
        planes = as_float(read(window))
        for plane, nodata_values in zip(planes, nodata_by_band, strict=True):
            # A quick test of whether the range includes a nodata value. It holds too if a NaN makes the range NaN.
            may_have_nodata = nodata_values.suspects(plane.min(), plane.max())
            if may_have_nodata:
                is_missing = nodata_values.missing(plane[..., None], band_indices_in_file)[..., 0]
                plane[is_missing] = np.nan
        return planes

    return read_floats


def open_quality_layer(delivery: Delivery, image: Path) -> Raster:
    """Open the layer in which a product flags its clouds and its nodata."""
    layer = open_band(delivery, image)
    read = _stored_planes([layer])
    return replace(layer, read=lambda window: read(window).transpose(1, 2, 0))


def notes_on_left_out(delivery: Delivery, names: Sequence[str]) -> list[Note]:
    """Return a note that lists the delivery's images that were not used, or no note if all were."""
    if not names:
        return []
    note = Note(
        "{scene}: left out {images}.",
        "{stack} adds any such file.",
        scene=delivery.name,
        images=listing(names, 8),
        stack=Option("stack"),
    )
    return [note]
