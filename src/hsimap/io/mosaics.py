"""Laying several cubes on one grid, with the bands that they share."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.band_matching import match_bands, with_bands
from hsimap.core.cube import Bands, Cube, CubePart, CubeView
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window, transformed
from hsimap.core.messages import listing
from hsimap.core.mosaic import Mosaic
from hsimap.core.notes import caution
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.rasters.alignment import look_beneath, mask_on, part_of, reader_on
from hsimap.io.rasters.raster import Raster, check_size
from hsimap.io.stacks.opening import is_list_of_bands
from hsimap.io.vectors.placing import to_pixels

_SLACK = 0.01  # of a pixel
_LEAST_SHARED, _SAME_GROUND = 0.5, 0.9
_TO_STACK = "To join the bands of images of the same ground, such as two dates, give the others as --stack."
_SMALL_PIXELS, _LEAST_FILLED = 4_000_000, 0.005


def open_mosaic(sources: CubeSource | Sequence[CubeSource]) -> Cube:
    """Open several georeferenced cubes, such as flight lines, as one. `classify` then fits one model on them all.

    The grid is that of the first, extended. A cube on another grid is resampled to it, by the nearest pixel.

    Parameters
    ----------
    sources
        Anything that `open_cube` takes. They must share at least half of the first one's bands. A list of files with
        one band each is one cube.

    Returns
    -------
    Cube
        Its ``parts`` are the cubes. Where they overlap, `Cube.read` gives the first, and a map the more confident.

    Examples
    --------
    >>> from affine import Affine
    >>> west, east = (
    ...     open_cube(np.arange(1.0, 25).reshape(2, 4, 3), transform=Affine(30, 0, x, 0, -30, 0), crs="EPSG:32633")
    ...     for x in (0, 90)
    ... )
    >>> open_mosaic([west, east]).shape
    (2, 7, 3)
    """
    cubes = [open_cube(source) for source in flight_lines(sources)]
    if len(cubes) < 2:
        if not cubes:
            raise InputError("A mosaic needs at least one cube.")
        return cubes[0]
    first, names = cubes[0], [cube.name for cube in cubes]
    placed = [(cube.name, cube.grid) for cube in cubes if cube.grid.transform is not None and cube.files]
    if twice := sorted({name for name, grid in placed if placed.count((name, grid)) > 1}):
        raise InputError(f"{listing(twice)} is given twice. Give each cube once.")
    if loose := [
        cube.name for cube in cubes if cube.grid.transform is None or bool(cube.grid.crs) != bool(first.grid.crs)
    ]:
        raise InputError(
            f"{listing(loose)} cannot be laid beside the other cubes, for lack of a georeference or a common CRS. "
            "Georeference them all, or fit on one and map the others with `hsimap predict`. " + _TO_STACK
        )
    name = listing((cube.name for cube in cubes), 1)
    outlines = [_outline(cube, first.grid) for cube in cubes]
    corners = np.array(
        [(np.floor(ring.min(axis=0) + _SLACK), np.ceil(ring.max(axis=0) - _SLACK)) for ring in outlines], int
    )
    windows = [Window(*pair.ravel().tolist()) for pair in corners]
    whole = Window(*corners[:, 0].min(axis=0).tolist(), *corners[:, 1].max(axis=0).tolist())
    pixels = math.prod(whole.shape)
    if pixels > max(_SMALL_PIXELS, sum(math.prod(window.shape) for window in windows) / _LEAST_FILLED):
        farthest = cubes[int(np.abs(corners - corners[0]).max(axis=(1, 2)).argmax())]
        raise InputError(
            f"{farthest.name} lies so far from {first.name} that the mosaic would be {whole.shape[0]:,} × "
            f"{whole.shape[1]:,} pixels, and over {1 - _LEAST_FILLED:.1%} empty. Check its CRS. If that is right, "
            "fit on the cubes that lie together, and map the others with `hsimap predict`."
        )
    check_size(f"The mosaic of {name}", *whole.shape, len(first.bands))
    same_ground = [
        cube.name for cube, window in zip(cubes[1:], windows[1:], strict=True) if _coincide(window, windows[0])
    ]
    bands, notes = _shared_bands(cubes, f" {_TO_STACK}" if same_ground else "")
    if same_ground:
        finding = f"{listing(same_ground)} shows the same ground as {first.name}, and is taken as another flight line."
        notes.append(caution(finding, _TO_STACK))
    lines = []
    for cube, outline, window in zip(cubes, outlines, windows, strict=True):
        line, matching = with_bands(cube, bands, first.name)
        notes += [*([] if cube is first else matching), *cube.notes]
        if np.abs(outline - _frame(cube.grid) - (window.top, window.left)).max() > _SLACK:
            line = _Regridded(line, part_of(first.grid, window))
            notes.append(f"{cube.name} is on another grid than {first.name}, and was resampled by the nearest pixel.")
        lines.append(CubePart(line, window.within(whole)))
    return Mosaic(name, part_of(first.grid, whole), lines, _merged(notes, names))


def flight_lines(sources: CubeSource | Sequence[CubeSource]) -> Sequence[CubeSource]:
    """The cubes in what a user gives."""
    if isinstance(sources, str) or not isinstance(sources, Sequence) or is_list_of_bands(sources):
        return [cast(CubeSource, sources)]
    return sources


def _coincide(one: Window, other: Window) -> bool:
    shared = one.overlap(other)
    return shared is not None and math.prod(shared.shape) > _SAME_GROUND * max(math.prod(w.shape) for w in (one, other))


def _merged(notes: list[str], names: list[str]) -> list[str]:
    """What holds for several lines is said once, of them all."""
    whose: dict[str, list[str]] = {}
    for note in notes:
        about = [name for name in names if note.startswith(f"{name}: ")][:1]
        whose.setdefault(note.removeprefix(about[0]) if about else note, []).extend(about)
    return [
        ("Every line" if lines == names else ", ".join(lines)) + rest if lines else rest
        for rest, lines in whose.items()
    ]


def _frame(grid: Grid) -> Array:
    """Rows and columns of points spread over an image, out to its edges."""
    return np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * grid.shape


def _outline(cube: Cube, grid: Grid) -> Array:
    """Where those points of a cube lie on another grid."""
    assert cube.grid.transform is not None
    points = np.transpose(transformed(cube.grid.transform, *_frame(cube.grid).T[::-1]))
    outline = to_pixels(points, cube.grid.crs, grid)[:, ::-1]
    if not (np.abs(outline) < 2**31).all():
        raise InputError(f"{cube.name} lies far from the first cube. Check that they belong together, and their CRS.")
    return outline


def _shared_bands(cubes: Sequence[Cube], hint: str) -> tuple[Bands, list[str]]:
    first, bands = cubes[0], cubes[0].bands
    shared = np.ones(len(bands), bool)
    stated = {cube.bands.quantity: cube.name for cube in cubes if cube.bands.quantity}
    if len(stated) > 1:
        kinds = " and ".join(f"{name} holds {quantity}" for quantity, name in stated.items())
        raise InputError(f"{kinds}, and no scale turns one into the other. Give products of one level.{hint}")
    for cube in cubes[1:]:
        shared &= match_bands(cube.bands, bands).covered & (cube.bands.reducer == bands.reducer)
        if shared.mean() < _LEAST_SHARED:
            raise InputError(
                f"{cube.name} and the cubes before it share only {shared.sum()} of the {len(bands)} bands of "
                f"{first.name}. Give cubes of one sensor, each with its wavelengths or with the same number of bands."
                f"{hint}"
            )
    note = f"Left out {np.sum(~shared)} bands of {first.name}, which not all the cubes have."
    return bands.take(np.flatnonzero(shared)), [] if shared.all() else [note]


class _Regridded(CubeView):
    def __init__(self, source: Cube, grid: Grid) -> None:
        super().__init__(source)
        self.grid = grid
        raster = Raster(source.name, "cube", source.grid, len(source.bands), np.dtype(np.float32), source.read)
        self._read = reader_on(raster, grid, outside=np.nan)
        self.masks = tuple(mask_on(grid, mask, source.grid) for mask in source.masks)

    def read(self, window: Window | None = None) -> Array:
        return self._read(window or self.grid.window).astype(np.float32)

    def origins(self, positions: Array) -> Array:
        return look_beneath(self.grid, positions, self.source.grid, self.source.origins, -1)
