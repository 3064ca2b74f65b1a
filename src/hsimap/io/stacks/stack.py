"""A cube with further layers for the same ground, such as a height model or another date.

Each layer is opened as a cube of its own, brought to the main cube's grid, and its bands are appended to that one's.
A layer is a spectrum or a map of classes if its file says so, and is otherwise a measurement.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.band_matching import FEATURES_OF
from hsimap.core.band_names import are_names_of_light
from hsimap.core.cube import Bands, Cube, CubeView, DerivedCube, has_data, if_any_stated, pick_bands
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.labels import MAX_CLASSES
from hsimap.core.layers import Source
from hsimap.core.messages import File, counted, joined
from hsimap.core.notes import Note
from hsimap.core.parallel import each
from hsimap.io.rasters.alignment import Regridded, cropped, lines_up, mask_on
from hsimap.io.rasters.raster import Raster, evenly_spaced_rows
from hsimap.io.rasters.stored_cube import StoredCube, approximate_share
from hsimap.io.stacks.resampling import footprint, pixel_ratio, resampler

_FINER_PIXEL_RATIO = 1.1  # a layer is finer than the cube if it has more than so many pixels for each of the cube's


class Stack(CubeView):
    """The bands of ``source``, followed by those of each ``stacked`` cube. A pixel that any of them lacks is nodata.

    A map of classes gives a band for each of its codes, unless it is to be read with its ``codes_as_numbers``.
    """

    def __init__(self, source: Cube, stacked: Sequence[Cube], codes_as_numbers: bool = False) -> None:
        super().__init__(source)
        self.stacked = tuple(stacked)
        self._layers_on_grid = []
        for layer, name in zip(stacked, _short_names(stacked), strict=True):
            _window_under_cube(layer.name, layer.grid, source.name, source.grid)  # for one that was open already
            is_categorical = _is_class_map(layer) and not codes_as_numbers
            on_grid = _as_categories(layer, source.grid) if is_categorical else on_grid_as_numbers(layer, source.grid)
            on_grid.notes += georeference_notes(layer, source)
            self._layers_on_grid.append(on_grid)
            is_spectral = layer.bands.spectral and _states_light(layer.bands)
            file = Source(name, layer.bands.sources[0].stored, is_spectral, is_categorical)
            self.bands = _with_bands_of(on_grid.bands, file, after=self.bands)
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

    def with_codes_as_numbers(self) -> Cube:
        if not any(file.categorical for file in self.bands.stack):
            return self
        return Stack(self.source.with_codes_as_numbers(), self.stacked, codes_as_numbers=True)

    def _coverage_notes(self) -> tuple[Note, ...]:
        """Tell of each layer that lacks data where the main cube has some."""
        rows = evenly_spaced_rows(self.grid)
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


def with_quality_bands(cube: Cube) -> Cube:
    """Open a cube again so that bands such as ``SCL`` are data. One that has no such band is returned as it is."""
    if isinstance(cube, Stack):
        files = [cube.source, *cube.stacked]
        reopened = [with_quality_bands(file) for file in files]
        return cube if reopened == files else Stack(reopened[0], reopened[1:])
    if isinstance(cube, StoredCube) and cube.open_with_quality_bands:
        return cube.open_with_quality_bands()
    return cube


def _has_data_in(cube: Cube, rows: list[Window]) -> Array:
    first_band = pick_bands(cube, [0])
    return has_data(np.concatenate(each(first_band.read, rows)))


def as_layer(raster: Raster, cube_name: str, cube_grid: Grid) -> Raster:
    """Prepare a raster for stacking on a cube: crop it to the cube's ground, and decide whether it holds spectra.

    If it holds none, its bands are marked as independent, so that a gap in one is never filled from the others.
    """
    needed = _window_under_cube(raster.name, raster.grid, cube_name, cube_grid)
    if needed != raster.grid.window:
        raster = cropped(raster, needed)
    return raster if raster.bands > 1 and _states_light(raster) else replace(raster, independent_bands=True)


def _states_light(file: Raster | Bands) -> bool:
    """Whether a file says that it is an image of light: by wavelengths, by a quantity or unit, or by band names."""
    if file.reducer:
        return False
    if file.wavelengths_nm is not None or file.quantity or {"reflectance", "radiance"} & set(file.units or ()):
        return True
    return file.names is not None and are_names_of_light(file.names)


def _is_class_map(layer: Cube) -> bool:
    """Whether a layer's file has class names or a colour table."""
    if not isinstance(layer, StoredCube) or layer.raster.bands > 1:
        return False
    return any(style.name or style.colour for style in layer.raster.styles.values())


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


def georeference_notes(layer: Cube, cube: Cube) -> tuple[Note, ...]:
    if not layer.files or (layer.grid.transform is None) == (cube.grid.transform is None):
        return ()
    finding = "Only one of {layer} and {cube} has a georeference, so they are matched pixel for pixel."
    return (Note(finding, layer=layer.name, cube=cube.name),)


def on_grid_as_numbers(layer: Cube, grid: Grid) -> Cube:
    """Return a layer on a grid: resampled if it has another, or else matched pixel for pixel."""
    if lines_up(layer.grid, grid):
        return CubeView(layer)
    view = CubeView(_Resampled(layer, grid))
    ratio = pixel_ratio(grid, layer.grid)
    has_same_pixel_size = 0.99 < ratio < 1.01
    if not has_same_pixel_size or layer.grid.crs != grid.crs:
        method = "averaging" if ratio > _FINER_PIXEL_RATIO else "interpolation"
        may_hold_codes = isinstance(layer, StoredCube) and layer.raster.bands == 1 and layer.raster.dtype.kind != "f"
        note = Note(
            "{layer}: it was brought to the cube's grid by {method}.",
            "If its values are class codes, save a paletted QGIS style beside it." if may_hold_codes else "",
            layer=layer.name,
            method=method,
        )
        view.notes += (note,)
    return view


def _as_categories(layer: Cube, grid: Grid) -> Cube:
    """Return a map of classes on a grid, with a band for each of its codes that is 1 where the map has that code.

    A pixel takes the code at its centre, or from a finer map the code that covers most of it.
    """
    codes = _codes_in(layer)
    names = tuple(np.format_float_positional(code, trim="-") for code in codes)
    bands = Bands(1, (0,) * len(codes), names=names)
    indicators = partial(np.equal, codes)
    if lines_up(layer.grid, grid):
        view = DerivedCube(layer, indicators, bands)
    elif pixel_ratio(grid, layer.grid) > _FINER_PIXEL_RATIO:
        shares = _Resampled(DerivedCube(layer, indicators, bands), grid)
        view = DerivedCube(shares, _is_largest, bands)
    else:
        view = DerivedCube(Regridded(layer, grid), indicators, bands)
    note = Note(
        "{layer} has a colour table or class names, so it is used as a map of {classes}.",
        "If its values are amounts, save it without those.",
        layer=layer.name,
        classes=counted(len(codes), "class", "classes"),
    )
    view.notes += (note,)
    return view


def _codes_in(layer: Cube) -> Array:
    found = np.unique(np.concatenate(each(lambda strip: np.unique(layer.read(strip)), layer.strips(layer.grid.window))))
    codes = found[~np.isnan(found)]
    if len(codes) > MAX_CLASSES:
        raise InputError(
            "{layer} has a colour table or class names, but {count:,} values, and a map of classes may have {limit}. "
            "Merge its classes. If its values are amounts, save it without the table and the names.",
            layer=layer.name,
            count=len(codes),
            limit=MAX_CLASSES,
        )
    return codes


def _is_largest(shares: Array) -> Array:
    """Mark the largest of each of (n, codes) shares. Of shares that are equal but for rounding, the first wins."""
    return np.asarray(shares.round(4).argmax(axis=1)[:, None] == np.arange(shares.shape[1]))


class _Resampled(CubeView):
    """A cube on another grid: averaged where its own pixels are finer, and interpolated where they are coarser."""

    def __init__(self, source: Cube, grid: Grid) -> None:
        super().__init__(source)
        self.grid = grid
        self.masks = tuple(mask_on(grid, mask, source.grid) for mask in source.masks)

        def read_source(window: Window) -> Array:
            return source.read(window).transpose(2, 0, 1)

        self._read_planes = resampler(read_source, len(self.bands), source.grid, grid)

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


def _with_bands_of(added: Bands, file: Source, after: Bands) -> Bands:
    """Append the bands of a layer, which may be a stack itself, to those of a stack so far."""

    def both(facts_of: Callable[[Bands], Sequence[Any] | None], unstated: object) -> tuple[Any, ...] | None:
        return if_any_stated([fact for bands in (after, added) for fact in facts_of(bands) or [unstated] * len(bands)])

    return Bands(
        after.stored + added.stored,
        (*after.used, *(after.stored + band for band in added.used)),
        both(lambda bands: bands.wavelengths_nm, None),
        fwhm_nm=both(lambda bands: bands.fwhm_nm, None),
        quantity=after.quantity,
        names=both(lambda bands: bands.names, ""),
        units=both(_units, ""),
        stack=(*after.stack, file, *added.stack),
        spectral=after.spectral,
        match_by_order=after.match_by_order,
    )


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
