"""A cube with further layers for the same ground, such as a height model or another date.

Each layer is opened as a cube of its own, brought to the main cube's grid, and its bands are appended to that one's.
"""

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
from hsimap.core.notes import Note
from hsimap.core.parallel import each
from hsimap.io.rasters.alignment import cropped, lines_up, mask_on
from hsimap.io.rasters.gaps import FEWEST_BANDS
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.stored_cube import StoredCube, approximate_share, evenly_spaced_rows
from hsimap.io.stacks.resampling import footprint, pixel_ratio, resampler

_SURVEY_ROWS = 32  # that are read to estimate how much of the cube a layer covers


class Stack(CubeView):
    """The bands of ``source``, followed by those of each ``stacked`` cube. A pixel that any of them lacks is nodata."""

    def __init__(self, source: Cube, stacked: Sequence[Cube]) -> None:
        super().__init__(source)
        self.stacked = tuple(stacked)
        self._layers_on_grid = [_on_grid_of(source, layer) for layer in stacked]
        for layer, name in zip(stacked, _short_names(stacked), strict=True):
            self.bands = _with_bands_of(layer, name, after=self.bands)
            self.files += layer.files
        for layer in self._layers_on_grid:
            self.masks += layer.masks
            self.notes += layer.notes
        self.notes += self._coverage_notes()

    def read(self, window: Window | None = None) -> Array:
        layers = [cube.read(window) for cube in (self.source, *self._layers_on_grid)]
        values = np.concatenate(layers, axis=2)
        is_complete = np.all([has_data(layer) for layer in layers], axis=0)
        values[~is_complete] = np.nan
        return values

    def _coverage_notes(self) -> tuple[Note, ...]:
        """Tell of each layer that lacks data where the main cube has some."""
        rows = evenly_spaced_rows(self.grid, _SURVEY_ROWS)
        cube_has_data = _has_data_in(self.source, rows)
        notes = []
        for layer in self._layers_on_grid:
            is_covered = _has_data_in(layer, rows)[cube_has_data]
            if not is_covered.all():
                note = Note(
                    "{layer} has no data for {share} of {cube}, so that part is not mapped.",
                    layer=layer.name,
                    share=approximate_share(1 - is_covered.mean()),
                    cube=self.name,
                )
                notes.append(note)
        return tuple(notes)


def _has_data_in(cube: Cube, rows: list[Window]) -> Array:
    first_band = pick_bands(cube, [0])
    return has_data(np.concatenate(each(first_band.read, rows)))


def as_layer(raster: Raster, cube_name: str, cube_grid: Grid, cube_bands: int) -> Raster:
    """Prepare a raster for stacking on a cube: crop it to the cube's ground, and decide whether it holds spectra.

    If it holds none, its bands are marked as independent, so that a gap in one is never filled from the others.
    """
    needed = _window_under_cube(raster.name, raster.grid, cube_name, cube_grid)
    if needed != raster.grid.window:
        raster = cropped(raster, needed)
    return raster if _holds_spectra(raster, cube_bands) else replace(raster, independent_bands=True)


def _holds_spectra(raster: Raster, cube_bands: int) -> bool:
    """Whether a raster is an image of light, and not of measurements such as height and slope."""
    if raster.bands == 1:
        return False
    if raster.wavelengths_nm is not None:
        return True
    other_units = set(raster.units or ()) - {"", "reflectance", "radiance"}
    if other_units:
        return False
    is_photograph = raster.dtype == np.uint8 and raster.bands in (3, 4)
    return is_photograph or raster.bands == cube_bands or raster.bands > FEWEST_BANDS


def _window_under_cube(layer_name: str, layer_grid: Grid, cube_name: str, cube_grid: Grid) -> Window:
    """Return the window of a layer that covers the cube's ground. Refuse a layer that cannot be laid on the cube."""
    if lines_up(layer_grid, cube_grid):
        if layer_grid.shape != cube_grid.shape:
            raise InputError(
                "The layer {layer} is {layer_size}, and {cube} is {cube_size}. Give both one size, or a georeference.",
                layer=layer_name,
                layer_size=layer_grid,
                cube=cube_name,
                cube_size=cube_grid,
            )
        return layer_grid.window
    window = footprint(cube_grid, layer_grid)
    if window is None:
        raise InputError(
            "The layer {layer} misses {cube}. Check that both show the same ground, and their CRS.",
            layer=layer_name,
            cube=cube_name,
        )
    return window


def _on_grid_of(cube: Cube, layer: Cube) -> Cube:
    """Return the layer on the cube's grid: resampled if it has another, or else matched pixel for pixel."""
    _window_under_cube(layer.name, layer.grid, cube.name, cube.grid)  # checks a layer that did not pass `as_layer`
    if not lines_up(layer.grid, cube.grid):
        return _Resampled(layer, cube.grid)
    view = CubeView(layer)
    only_one_is_georeferenced = (layer.grid.transform is None) != (cube.grid.transform is None)
    if layer.files and only_one_is_georeferenced:
        note = Note(
            "Only one of {layer} and {cube} has a georeference, so they are matched pixel for pixel.",
            layer=layer.name,
            cube=cube.name,
        )
        view.notes += (note,)
    return view


class _Resampled(CubeView):
    """A cube on another grid: averaged where its own pixels are finer, and interpolated where they are coarser."""

    def __init__(self, source: Cube, grid: Grid) -> None:
        super().__init__(source)
        self.grid = grid
        self.masks = tuple(mask_on(grid, mask, source.grid) for mask in source.masks)

        def read_source(window: Window) -> Array:
            return source.read(window).transpose(2, 0, 1)

        self._read_planes = resampler(read_source, len(self.bands), source.grid, grid)
        ratio = pixel_ratio(grid, source.grid)
        has_same_pixel_size = 0.99 < ratio < 1.01
        if not has_same_pixel_size or source.grid.crs != grid.crs:
            method = "averaging" if ratio > 1.1 else "interpolation"
            note = Note("{layer}: it was brought to the cube's grid by {method}.", layer=self.name, method=method)
            self.notes += (note,)

    def __reduce__(self) -> tuple[Any, ...]:
        """Have another process resample for itself, since the results here lie in this one's temporary file."""
        return _Resampled, (self.source, self.grid)

    def read(self, window: Window | None = None) -> Array:
        return np.ascontiguousarray(self._read_planes(window or self.grid.window).transpose(1, 2, 0))


def _short_names(cubes: Sequence[Cube]) -> list[str]:
    """Name each cube by its file alone. Where two files have one name, every reader is also shown their folders."""
    paths = [PurePath(cube.name) for cube in cubes]
    counts = Counter(path.name for path in paths)
    return [joined(map(File, path.parts[-2:]), "/") if counts[path.name] > 1 else File(path.name) for path in paths]


def _with_bands_of(layer: Cube, name: str, after: Bands) -> Bands:
    """Append the bands of a layer, which may be a stack itself, to those of a stack so far."""
    added = layer.bands
    return Bands(
        after.stored + added.stored,
        (*after.used, *(after.stored + band for band in added.used)),
        if_any_stated([*_centres(after), *_centres(added)]),
        quantity=after.quantity,
        names=if_any_stated([*_names(after), *_names(added)]),
        units=if_any_stated([*_units(after), *_units(added)]),
        stack=(*after.stack, Source(name, added.sources[0].stored, _is_spectral(layer)), *added.stack),
    )


def _is_spectral(layer: Cube) -> bool:
    """Whether an opened layer is an image of light, and not a reducer's features or measurements such as height."""
    if layer.reduced:
        return False
    if not isinstance(layer, StoredCube) or not layer.raster.independent_bands:
        return True
    # The bands of Landsat and Sentinel-2 are marked as independent too, but they have wavelengths.
    return layer.raster.wavelengths_nm is not None and layer.raster.bands > 1


def _centres(bands: Bands) -> Sequence[float | None]:
    return bands.wavelengths_nm or [None] * len(bands)


def _names(bands: Bands) -> Sequence[str]:
    return bands.names or [""] * len(bands)


def _units(bands: Bands) -> Sequence[str]:
    """Return the unit that each band has in a stack.

    A stack as a whole has no one reducer or quantity, so those of each file become the unit of that file's bands.
    """
    stated_units = bands.units or [""] * len(bands)
    if bands.stack or not (bands.reducer or bands.quantity):
        return stated_units
    if bands.reducer:
        return [FEATURES_OF + bands.reducer] * len(bands)
    spectral_bands = [band for layer in bands.layers if layer.is_spectrum for band in layer.bands]
    units = np.array(stated_units, object)
    units[spectral_bands] = bands.quantity
    return list(units)
