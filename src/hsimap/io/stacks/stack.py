"""A cube with further layers for the same ground, such as a height or another date."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.band_matching import FEATURES_OF
from hsimap.core.cube import Bands, Cube, CubeView, has_data, if_any_stated, pick_bands
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.layers import Source
from hsimap.core.messages import File, joined
from hsimap.core.parallel import each
from hsimap.io.rasters.alignment import cropped, lines_up, mask_on
from hsimap.io.rasters.gaps import FEWEST_BANDS
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.stored_cube import StoredCube, about, spread_rows
from hsimap.io.stacks.resampling import footprint, pixel_ratio, resampler

_SURVEY_ROWS = 32


class Stack(CubeView):
    """The bands of ``source``, and then those of each of the ``stacked`` cubes. A pixel needs them all."""

    def __init__(self, source: Cube, stacked: Sequence[Cube]) -> None:
        super().__init__(source)
        self.stacked, self._on_grid = tuple(stacked), [_on_grid(layer, source) for layer in stacked]
        for layer, name in zip(stacked, _short_names(stacked), strict=True):
            self.bands = _joined_bands(self.bands, layer, name)
        self.files += tuple(file for layer in stacked for file in layer.files)
        self.masks += tuple(mask for layer in self._on_grid for mask in layer.masks)
        self.notes += (*(note for layer in self._on_grid for note in layer.notes), *self._coverage_notes())

    def read(self, window: Window | None = None) -> Array:
        layers = [cube.read(window) for cube in (self.source, *self._on_grid)]
        values = np.concatenate(layers, axis=2)
        values[~np.all([has_data(layer) for layer in layers], axis=0)] = np.nan
        return values

    def _coverage_notes(self) -> list[str]:
        rows = spread_rows(self.grid, _SURVEY_ROWS)
        in_cube, *in_layers = (
            has_data(np.concatenate(each(pick_bands(cube, [0]).read, rows))) for cube in (self.source, *self._on_grid)
        )
        return [
            f"{layer.name} has no data for {about(1 - covered[in_cube].mean())} of {self.name}, so that part is not "
            "mapped."
            for layer, covered in zip(self.stacked, in_layers, strict=True)
            if not covered[in_cube].all()
        ]


def as_layer(raster: Raster, cube: str, grid: Grid, cube_bands: int) -> Raster:
    """The part of a raster that a cube needs. Unless it is an image of light, each of its bands stands alone."""
    if (needed := _needed(raster.name, raster.grid, cube, grid)) != raster.grid.window:
        raster = cropped(raster, needed)
    is_photograph = raster.dtype == np.uint8 and raster.bands in (3, 4)
    looks_spectral = is_photograph or raster.bands == cube_bands or raster.bands > FEWEST_BANDS
    has_measurements = set(raster.units or ()) - {"", "reflectance", "radiance"}
    spectral = raster.bands > 1 and (raster.wavelengths_nm is not None or (looks_spectral and not has_measurements))
    return raster if spectral else replace(raster, independent_bands=True)


def _needed(name: str, own_grid: Grid, cube: str, grid: Grid) -> Window:
    if lines_up(own_grid, grid):
        if own_grid.shape != grid.shape:
            raise InputError(
                f"The layer {name} is {own_grid}, and {cube} is {grid}. Give both one size, or a georeference."
            )
        return own_grid.window
    if (needed := footprint(grid, own_grid)) is None:
        raise InputError(f"The layer {name} misses {cube}. Check that both show the same ground, and their CRS.")
    return needed


def _on_grid(layer: Cube, cube: Cube) -> Cube:
    _needed(layer.name, layer.grid, cube.name, cube.grid)
    if not lines_up(layer.grid, cube.grid):
        return _Resampled(layer, cube.grid)
    view = CubeView(layer)
    if layer.files and (layer.grid.transform is None) != (cube.grid.transform is None):
        view.notes += (
            f"Only one of {layer.name} and {cube.name} has a georeference, so they are matched pixel for pixel.",
        )
    return view


class _Resampled(CubeView):
    def __init__(self, source: Cube, grid: Grid) -> None:
        super().__init__(source)
        self.grid, self.masks = grid, tuple(mask_on(grid, mask, source.grid) for mask in source.masks)
        self._planes = resampler(
            lambda window: source.read(window).transpose(2, 0, 1), len(self.bands), source.grid, grid
        )
        if not 0.99 < (ratio := pixel_ratio(grid, source.grid)) < 1.01 or source.grid.crs != grid.crs:
            how = "averaging" if ratio > 1.1 else "interpolation"
            self.notes += (f"{self.name}: it was brought to the cube's grid by {how}.",)

    def __reduce__(self) -> tuple[Any, ...]:
        """What has been resampled lies in a file of this process."""
        return _Resampled, (self.source, self.grid)

    def read(self, window: Window | None = None) -> Array:
        return np.ascontiguousarray(self._planes(window or self.grid.window).transpose(1, 2, 0))


def _short_names(cubes: Sequence[Cube]) -> list[str]:
    """Name each cube by its file alone. Where two files have one name, every reader is also shown their folders."""
    paths = [PurePath(cube.name) for cube in cubes]
    counts = Counter(path.name for path in paths)
    return [joined(map(File, path.parts[-2:]), "/") if counts[path.name] > 1 else File(path.name) for path in paths]


def _joined_bands(first: Bands, layer: Cube, name: str) -> Bands:
    more = layer.bands
    spectral = not (layer.reduced or (isinstance(layer, StoredCube) and _holds_measurements(layer.raster)))
    return Bands(
        first.stored + more.stored,
        (*first.used, *(first.stored + band for band in more.used)),
        if_any_stated([centre for bands in (first, more) for centre in bands.wavelengths_nm or [None] * len(bands)]),
        quantity=first.quantity,
        names=if_any_stated([name for bands in (first, more) for name in bands.names or [""] * len(bands)]),
        units=if_any_stated([*_units(first), *_units(more)]),
        stack=(*first.stack, Source(name, more.sources[0].stored, spectral), *more.stack),
    )


def _holds_measurements(raster: Raster) -> bool:
    return raster.independent_bands and (raster.wavelengths_nm is None or raster.bands == 1)


def _units(bands: Bands) -> Sequence[str]:
    """A stack has no one reducer or quantity, so they become the unit of their bands."""
    if bands.stack or not (bands.reducer or bands.quantity):
        return bands.units or [""] * len(bands)
    if bands.reducer:
        return [FEATURES_OF + bands.reducer] * len(bands)
    spectral = [band for layer in bands.layers if layer.is_spectrum for band in layer.bands]
    units = np.array(bands.units or [""] * len(bands), object)
    units[spectral] = bands.quantity
    return list(units)
