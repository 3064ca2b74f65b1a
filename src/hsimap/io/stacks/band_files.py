"""Files of one band each as one raster, on the grid of the finest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import listing
from hsimap.io.rasters.alignment import lines_up
from hsimap.io.rasters.nodata import NodataValues, as_float
from hsimap.io.rasters.raster import Raster, joined
from hsimap.io.rasters.stored_cube import spread_rows
from hsimap.io.rasters.unpacking import BYTES_IN_WORK, SMALL_BYTES, Unpacked, has_room
from hsimap.io.stacks.delivery import Delivery
from hsimap.io.stacks.resampling import Planes, footprint, pixel_ratio, resampler

_SAMPLED_ROWS = 8
_LEAST_COUNTS = 10  # no reflectance is typically so large


def open_band(delivery: Delivery, image: Path) -> Raster:
    """It keeps no file open: a scene may have more bands than a process may have open files."""
    band = delivery.open(image)
    if blocks := band.blocks:
        return replace(band, read=lambda window: blocks.fetch(window).transpose(1, 2, 0))
    return band


def join_bands(name: str, bands: Sequence[Raster], names: Sequence[str], nodata: float | None = None) -> Raster:
    """``nodata`` is a value that the user names, which must not be interpolated either."""
    if several := [band.name for band in bands if band.bands > 1]:
        raise InputError(f"{several[0]} has several bands, where a file of one band is expected. Move it away.")
    grids = [
        band.grid for number, band in enumerate(bands) if band.grid not in (other.grid for other in bands[:number])
    ]
    grid = _finest(name, grids, [next(band.name for band in bands if band.grid == grid) for grid in grids])
    groups, resampled = [], []
    for own_grid in grids:
        numbers = [number for number, band in enumerate(bands) if band.grid == own_grid]
        group = [bands[number] for number in numbers]
        read = planes_of(group)
        if not lines_up(own_grid, grid):
            read = resampler(_with_nan(read, group, nodata), len(group), own_grid, grid)
            resampled += numbers
        groups.append((numbers, read))

    def read_all(window: Window) -> Array:
        if len(groups) == 1:
            return groups[0][1](window).transpose(1, 2, 0)
        planes = np.empty((len(bands), *window.shape), np.float32)
        for numbers, read in groups:
            planes[numbers] = read(window)
        return planes.transpose(1, 2, 0)

    raster = joined(name, bands, names, grid, read_all)
    raster = replace(raster, files=tuple(file for band in bands for file in band.files))
    note = (
        f"{name}: {listing(names[number] for number in sorted(resampled))} were brought to the grid of the finest band."
    )
    return raster.noting(note) if resampled else raster


def _finest(name: str, grids: list[Grid], files: list[str]) -> Grid:
    finest = grids[0]
    for grid, file in zip(grids[1:], files[1:], strict=True):
        if lines_up(grid, finest):
            if grid.shape != finest.shape:
                raise InputError(
                    f"{file} is {grid}, and {files[0]} is {grids[0]}, so they are no bands of one image. "
                    "Give files of one size, or georeference them all."
                )
            finest = grid if finest.transform is None else finest
        elif min(_covered(grid, finest), _covered(finest, grid)) < 0.5:
            raise InputError(
                f"{file} and {files[0]} cover different ground, so the files of {name} are no bands of one image. "
                "Keep only those bands together, and add a layer of another extent with --stack."
            )
        elif pixel_ratio(finest, grid) > 1.01:
            finest = grid
    return finest


def _covered(grid: Grid, by: Grid) -> float:
    window = footprint(by, grid)
    return 0 if window is None else np.prod(window.shape) / np.prod(grid.shape)


def planes_of(bands: Sequence[Raster]) -> Planes:
    """Read files on one grid in their stored type. Each is unpacked once, into the memory or a temporary file."""
    grid, blocks = bands[0].grid, bands[0].blocks
    dtype = np.result_type(*(band.blocks.dtype if band.blocks else band.dtype for band in bands))

    def fetch(window: Window) -> Array:
        planes = np.empty((len(bands), *window.shape), dtype)
        for plane, band in zip(planes, bands, strict=True):
            plane[:] = band.read(window)[..., 0]
        return planes

    if (size := grid.rows * grid.columns * len(bands) * dtype.itemsize) <= SMALL_BYTES:
        whole = cache(lambda: fetch(grid.window))
        return lambda window: whole()[:, *window.slices]
    if blocks is None or not has_room(size):
        return fetch
    # Large chunks, since each opens every file.
    unpacked = Unpacked(fetch, (*grid.shape, len(bands)), dtype, blocks.shape, chunk_bytes=BYTES_IN_WORK // 2)
    return lambda window: unpacked(window).transpose(2, 0, 1)


def _with_nan(read: Planes, bands: Sequence[Raster], nodata: float | None) -> Planes:
    fills = [NodataValues(replace(band, independent_bands=True), nodata) for band in bands]
    only_band = np.array([0])

    def read_floats(window: Window) -> Array:
        planes = as_float(read(window))
        for plane, fill in zip(planes, fills, strict=True):
            if fill.suspects(plane.min(), plane.max()):
                plane[fill.missing(plane[..., None], only_band)[..., 0]] = np.nan
        return planes

    return read_floats


def open_product_bands(
    delivery: Delivery, sensor: str, files: dict[str, Path], centres: Sequence[float], nodata: float | None
) -> Raster:
    """``files`` are by the name of their band. All these products mark nodata with 0, and few say so in the file."""
    bands = [open_band(delivery, file) for file in files.values()]
    bands = [replace(band, nodata=0) if band.nodata is None else band for band in bands]
    raster = join_bands(delivery.name, bands, list(files), nodata)
    return replace(raster, format=sensor, wavelengths_nm=np.array(centres, np.float64), units=None)


def open_flags(delivery: Delivery, image: Path) -> Raster:
    """A product's quality layer."""
    flags = open_band(delivery, image)
    read: Callable[[Window], Array] = planes_of([flags])
    return replace(flags, read=lambda window: read(window).transpose(1, 2, 0))


def typical_spectra(raster: Raster) -> Array:
    """As stored, from a few rows, where every band has data."""
    spectra = np.concatenate([raster.read(row)[0] for row in spread_rows(raster.grid, _SAMPLED_ROWS)])
    return spectra[(np.isfinite(spectra) & (spectra != 0) & (spectra > -9999)).all(axis=1)]


def is_scaled(raster: Raster) -> bool:
    """Whether the files state a scale themselves, or someone has already turned their counts into reflectance."""
    if np.any(raster.gain != 1) or np.any(raster.offset):
        return True
    return (
        raster.dtype.kind == "f" and len(spectra := typical_spectra(raster)) > 0 and np.median(spectra) < _LEAST_COUNTS
    )


def left_out_note(delivery: Delivery, used: Sequence[Path], name_of: Callable[[Path], str]) -> list[str]:
    """Of the images that were given, and are neither bands nor masks."""
    names = dict.fromkeys(name_of(image) for image in delivery.images)
    names_used = {name_of(image) for image in used}
    if unused := [name for name in names if name not in names_used]:
        return [f"{delivery.name}: left out {listing(unused, 8)}. --stack adds any such file."]
    return []
