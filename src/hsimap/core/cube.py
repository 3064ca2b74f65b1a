"""A hyperspectral image that is read window by window, and what is known of its bands.

`Cube` is the interface, and `Bands` its metadata. A `CubeView` wraps another cube, and a `DerivedCube` also changes its
spectra as they are read. So a pipeline is a chain of lazy views, and no step holds the whole image.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.grid import TILE, Grid, Window, windows_around
from hsimap.core.layers import WHOLE_CUBE, Layer, Source, layers_of
from hsimap.core.notes import Note
from hsimap.core.parallel import each

#: How many values a strip of rows holds, with all its bands: 4 MB as float32. Each thread may have a few.
STRIP_VALUES = 1_000_000

Quantity = Literal["reflectance", "radiance"]


@dataclass(frozen=True)
class Bands:
    """What is known of a cube's bands. The numbers of a stacked file's bands follow on from those before it.

    Attributes
    ----------
    stored, used
        How many bands the files store, and which of them are used, from 0.
    wavelengths_nm
        The centre of each band that is used, or None for one that has none. None itself if no band has one.
    fwhm_nm
        Likewise, the full width of each band at half of its maximum.
    names, units
        Likewise, as far as the files state them, with empty text for the rest.
    reducer
        If the bands are a reducer's features, this names the reducer and identifies its fit. The features of two fits
        cannot be compared.
    quantity
        What the values of the cube's own file measure, where it says so.
    stack
        The files that were stacked on the cube's own.
    undivided
        Whether the bands count as one layer whatever they hold, as in a model file of format 1.
    spectral
        Whether the cube's own file is an image of light, and not of measurements such as height.
    match_by_order
        Whether the user has said that the bands are in the order of a model's, or of another cube's.
    """

    stored: int
    used: tuple[int, ...]
    wavelengths_nm: tuple[float | None, ...] | None = None
    reducer: str | None = None
    quantity: Quantity | None = None
    names: tuple[str, ...] | None = field(default=None, compare=False)
    units: tuple[str, ...] | None = field(default=None, compare=False)
    stack: tuple[Source, ...] = ()
    undivided: bool = False
    spectral: bool = True
    fwhm_nm: tuple[float | None, ...] | None = field(default=None, compare=False)
    match_by_order: bool = field(default=False, compare=False)

    def __len__(self) -> int:
        return len(self.used)

    @cached_property
    def layers(self) -> tuple[Layer, ...]:
        """The cube has one layer, and each stacked file another. A layer has a ``name``, and lists its ``bands``.

        Within a file, each date is a layer, and so are the bands that lack the wavelengths or the unit of the others.

        >>> two_dates_and_a_height = Bands(7, tuple(range(7)), (480, 560, 660, 480, 560, 660, None))
        >>> [(layer.name, layer.bands) for layer in two_dates_and_a_height.layers]
        [('date 1', [0, 1, 2]), ('date 2', [3, 4, 5]), ('band 7', [6])]
        """
        units = self.units or [""] * len(self)
        source_numbers = self.source_numbers
        layers = []
        for bands in indices_by_key(source_numbers):
            number = int(source_numbers[bands[0]])
            layers += layers_of(self.sources[number], number, bands, self.centres, units, self.titles)
        if self.undivided or len(layers) == 1:
            return (Layer(WHOLE_CUBE, list(range(len(self))), is_spectrum=self.spectral),)
        return tuple(layers)

    @property
    def centres(self) -> Array:
        """The wavelengths, with NaN for a band that has none."""
        return np.array(self.wavelengths_nm or [None] * len(self), np.float64)

    @property
    def titles(self) -> list[str]:
        """Each band's name, or else its number."""
        names = self.names or [""] * len(self)
        return [name or f"band {band + 1}" for name, band in zip(names, self.used, strict=True)]

    @property
    def sources(self) -> tuple[Source, ...]:
        """The cube's own file, and then the stacked ones."""
        stacked_bands = sum(source.stored for source in self.stack)
        return Source("", self.stored - stacked_bands, self.spectral), *self.stack

    @property
    def source_numbers(self) -> Array:
        """Which of the ``sources`` each band is from."""
        return np.searchsorted(np.cumsum([source.stored for source in self.sources]), self.used, side="right")

    def take(self, bands: Sequence[int] | Array) -> Bands:
        """Keep only some bands, given by their indices among those that are used."""

        def taken(values: tuple[Any, ...] | None) -> Any:
            return if_any_stated([values[band] for band in bands]) if values else None

        return replace(
            self,
            used=tuple(self.used[band] for band in bands),
            wavelengths_nm=taken(self.wavelengths_nm),
            fwhm_nm=taken(self.fwhm_nm),
            names=taken(self.names),
            units=taken(self.units),
        )


def if_any_stated(values: Sequence[Any]) -> tuple[Any, ...] | None:
    """Put one value for each band in the form that `Bands` holds: a tuple, or None if every value is empty."""
    return tuple(values) if any(values) else None


@dataclass(frozen=True)
class Mask:
    """Pixels that are left out of a cube.

    ``reason`` says why, such as ``cloud``, and ``source`` names the file or layer that flags them. ``read`` gives the
    booleans of a window, true where a pixel is left out.
    """

    reason: str
    source: str
    read: Callable[[Window], Array]

    def at(self, positions: Array) -> Array:
        """Say which of (n, 2) rows and columns are left out."""
        masked = np.zeros(len(positions), bool)
        for window, indices in windows_around(positions, TILE // 4):
            rows, columns = (positions[indices] - (window.top, window.left)).T
            masked[indices] = self.read(window)[rows, columns]
        return masked


@dataclass(frozen=True)
class CubePart:
    """A cube, such as a flight line, that covers the window ``extent`` of a larger one."""

    cube: Cube
    extent: Window

    def holds(self, positions: Array) -> tuple[Array, Array]:
        """Of (n, 2) positions in the larger cube, return the indices of those in this part, and where in it."""
        shifted = positions - (self.extent.top, self.extent.left)
        inside = np.flatnonzero(((shifted >= 0) & (shifted < self.extent.shape)).all(axis=1))
        return inside, shifted[inside]

    def with_data_at(self, positions: Array) -> tuple[Array, Array]:
        """Return what `holds` does, without the positions at which this part is nodata."""
        inside, shifted = self.holds(positions)
        valid = has_data(read_pixels(pick_bands(self.cube, [0]), shifted))
        return inside[valid], shifted[valid]


class Cube(ABC):
    """An image that is read window by window, so that it may be larger than the memory. `open_cube` gives one.

    Attributes
    ----------
    name
        That of its file.
    shape
        The rows, the columns and the usable bands.
    grid
        Its size and its place on the map: ``transform`` and ``crs``, which may be None.
    bands
        Which of the file's bands are ``used``, counted from 0; their ``wavelengths_nm``, ``names`` and ``units``; and
        the ``layers`` that they form.
    notes
        What was assumed or left out in reading it.

    Examples
    --------
    >>> import hsimap
    >>> hsimap.open_cube("indian-pines").read(hsimap.Window(0, 0, 2, 3)).shape
    (2, 3, 200)
    """

    name: str
    grid: Grid
    bands: Bands
    notes: tuple[Note, ...] = ()
    #: What `read` treats as nodata, besides the values that say so.
    masks: tuple[Mask, ...] = ()
    #: The files that it was opened from, which no output may replace.
    files: tuple[Path, ...] = ()
    #: The numbers, from 0, of the bands that were left out only because they are 0 throughout.
    zero_bands: tuple[int, ...] = ()
    #: The row and column of its first pixel in the scene that a model is fitted on. None if it is another scene.
    corner: tuple[int, int] | None = (0, 0)

    @abstractmethod
    def read(self, window: Window | None = None) -> Array:
        """Return rows × columns × bands as float32. A nodata pixel is NaN in every band.

        The array is the caller's to change. Several threads may read at once.
        """

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.grid.rows, self.grid.columns, len(self.bands)

    @property
    def reduced(self) -> bool:
        """Whether the bands are a reducer's features. Standardising those one by one would whiten them."""
        return self.bands.reducer is not None

    @property
    def parts(self) -> tuple[CubePart, ...]:
        """The flight lines of a mosaic. Any other cube is its own only part."""
        return (CubePart(self, self.grid.window),)

    def parts_within(self, window: Window) -> list[tuple[CubePart, Window]]:
        """Each part that reaches into a window, and how much of the window it covers."""
        overlaps = [(part, window.overlap(part.extent)) for part in self.parts]
        return [(part, overlap) for part, overlap in overlaps if overlap]

    def placed(self, part: CubePart) -> Cube:
        """Return the cube of one of the parts, with its `corner` set to where it lies in the scene."""
        view = CubeView(part.cube)
        view.corner = None
        if self.corner:
            top, left = self.corner
            view.corner = top + part.extent.top, left + part.extent.left
        return view

    def through(self, view: Callable[[Cube], Cube]) -> Cube:
        """Apply a function to the cube of each part, and return the cube that the results form."""
        return view(self)

    def with_codes_as_numbers(self) -> Cube:
        """Return the cube with any stacked map of classes read as a measurement, for a model that was fitted so."""
        return self

    def origins(self, positions: Array) -> Array:
        """Give an id to the sensor's measurement at each of (n, 2) positions.

        Putting a swath on the map can copy one measurement into several pixels, which then share an id.
        """
        return self.grid.flatten(positions)

    def strips(self, window: Window) -> list[Window]:
        """Cut a window into runs of rows that are cheap to hold with all their bands."""
        width = window.shape[1]
        height = max(1, STRIP_VALUES // (width * len(self.bands)))
        return window.tiles(height, width)

    def spectra_at(self, positions: Array) -> Array:
        """Read (n, bands) spectra at (n, 2) rows and columns. A cube that has a quicker way overrides this."""
        spectra = np.empty((len(positions), len(self.bands)), np.float32)

        def read_tile(tile: tuple[Window, Array]) -> None:
            window, indices = tile
            rows = positions[indices, 0]
            for strip in self.strips(window):
                inside = indices[(rows >= strip.top) & (rows < strip.bottom)]
                if len(inside):
                    [(around, _)] = windows_around(positions[inside], TILE)
                    in_window = positions[inside] - (around.top, around.left)
                    spectra[inside] = self.read(around)[tuple(in_window.T)]

        each(read_tile, windows_around(positions, TILE))
        return spectra

    def __repr__(self) -> str:
        return f"<Cube {self.name}: {self.grid} × {len(self.bands)} bands>"


class CubeView(Cube):
    """The base of every cube that wraps another. It has all that one's metadata, and is one part."""

    def __init__(self, source: Cube, bands: Bands | None = None) -> None:
        self.source = source
        self.name = source.name
        self.grid = source.grid
        self.bands = bands or source.bands
        self.notes = source.notes
        self.masks = source.masks
        self.files = source.files
        self.corner = source.corner
        self.zero_bands = () if bands else source.zero_bands

    def __getstate__(self) -> dict[str, object]:
        """Pickle without the masks, which hold open files. They only explain nodata, which no worker needs."""
        return {name: value for name, value in vars(self).items() if name != "masks"}

    def origins(self, positions: Array) -> Array:
        return self.source.origins(positions)

    def read(self, window: Window | None = None) -> Array:
        return self.source.read(window)


class DerivedCube(CubeView):
    """Another cube, seen through a function from (n, bands) spectra to (n, features). Nodata stays nodata.

    ``features`` is their number, or their `Bands`. The source is read a strip at a time, so a window costs only the
    memory of its features.
    """

    def __init__(self, source: Cube, function: Callable[[Array], Array], features: int | Bands) -> None:
        bands = features if isinstance(features, Bands) else Bands(features, tuple(range(features)))
        super().__init__(source, bands)
        self.function = function

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        features = np.empty((*window.shape, len(self.bands)), np.float32)

        def fill(strip: Window) -> None:
            spectra = self.source.read(strip)
            target = features[strip.within(window).slices]
            valid = has_data(spectra)
            if valid.all():
                target[:] = self.function(spectra.reshape(valid.size, -1)).reshape(target.shape)
            else:
                target[~valid] = np.nan
                target[valid] = self.function(spectra[valid])

        each(fill, self.source.strips(window))
        return features

    def spectra_at(self, positions: Array) -> Array:
        if len(positions) * len(self.source.bands) > STRIP_VALUES:
            return super().spectra_at(positions)
        spectra = self.source.spectra_at(positions)
        valid = has_data(spectra)
        features = np.full((len(positions), len(self.bands)), np.nan, np.float32)
        features[valid] = self.function(spectra[valid])
        return features


class ArrayCube(Cube):
    """A cube of (rows, columns, bands) values in memory that have no place in the scene, such as a library's."""

    corner = None

    def __init__(self, values: Array, bands: Bands) -> None:
        self.name = "some spectra"
        self.grid = Grid(*values.shape[:2])
        self.bands = bands
        self._values = values

    def read(self, window: Window | None = None) -> Array:
        return self._values[(window or self.grid.window).slices].astype(np.float32)


def pick_bands(cube: Cube, bands: Sequence[int]) -> Cube:
    """A cube of some of another's bands, counted among those that it uses."""
    return DerivedCube(cube, lambda spectra: spectra.take(bands, axis=1), len(bands))


def has_data(values: Array) -> Array:
    """Say which pixels of (…, bands) values are valid. The first band tells, since nodata is NaN in every band."""
    return ~np.isnan(values[..., 0])


def read_pixels(cube: Cube, positions: Array) -> Array:
    """Read the spectra at (n, 2) rows and columns."""
    return cube.spectra_at(positions)
