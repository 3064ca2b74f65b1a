"""What every format's reader returns: values as stored, and what the file says about them.

Rasters of one band each, as the bands of one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask, Quantity, if_any_stated
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.labels import Styles
from hsimap.io.rasters.axes import Order, order_of_dimensions
from hsimap.io.rasters.unpacking import Blocks

MAX_SIDE, MAX_PIXELS, MAX_BANDS, MAX_ROW_VALUES = 1_000_000, 10**9, 10_000, 50_000_000
MARKED_BAD = "marked as bad"


@dataclass(frozen=True)
class Request:
    """What is wanted of a file: a cube (3 axes) or a single layer (2), and what the user says of it.

    With ``or_one_band``, an array of two axes will do for a cube.
    """

    axes: int = 3
    variable: str | None = None
    order: Order | None = None
    encoding: str | None = None
    or_one_band: bool = False


@dataclass(frozen=True)
class Raster:
    """``read`` gives rows × columns × bands of any type and layout. A true value is stored × gain + offset.

    Attributes
    ----------
    unused
        Which bands the file rules out, by the reason.
    wavelengths_nm, names, units
        NaN or empty text for a band that has none.
    further_nodata
        Nodata values besides ``nodata``, as arrays with one for each band, or NaN for none.
    alpha
        Which bands the file calls transparency. Their values show whether they are.
    origins
        Numbers the sensor's pixels behind (n, 2) positions, where several cells can show the same one.
    independent_bands
        Whether no band says anything of another. Then only nodata values are nodata, and one is enough.
    files
        Those that it was put together from, if several.
    styles
        The names and colours of a label raster's classes.
    """

    name: str
    format: str
    grid: Grid
    bands: int
    dtype: np.dtype[np.generic]
    read: Callable[[Window], Array]
    nodata: float | None = None
    unused: Mapping[str, Array] = field(default_factory=dict)
    wavelengths_nm: Array | None = None
    gain: Array | float = 1.0
    offset: Array | float = 0.0
    masks: tuple[Mask, ...] = ()
    origins: Callable[[Array], Array] | None = None
    styles: Styles = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    reducer: str | None = None
    quantity: Quantity | None = None
    further_nodata: tuple[Array, ...] = ()
    alpha: Array | None = None
    names: tuple[str, ...] | None = None
    units: tuple[str, ...] | None = None
    independent_bands: bool = False
    files: tuple[Path, ...] = ()
    blocks: Blocks | None = None

    def __post_init__(self) -> None:
        if self.dtype.kind not in "biuf":
            raise InputError(f"{self.name} holds values of type {self.dtype}. Only real numbers can be used.")
        check_size(self.name, *self.grid.shape, self.bands)
        if not (np.isfinite(self.gain).all() and np.isfinite(self.offset).all() and np.any(self.gain)):
            raise InputError(f"{self.name} has a scale or an offset that is 0 or no number. Correct its metadata.")

    @property
    def fill(self) -> Array | None:
        """The nodata value as the file's own type holds it."""
        return stored_value(self.nodata, self.dtype)

    def noting(self, *notes: str) -> "Raster":
        return replace(self, notes=(*self.notes, *notes))


def stored_value(value: float | None, dtype: np.dtype[np.generic]) -> Array | None:
    if value is None or not np.isfinite(value) or (dtype.kind != "f" and abs(value) >= 2**63):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        # Through int64, so that −1 in an unsigned file wraps round as it did for the writer.
        return (np.array(value) if dtype.kind == "f" else np.array(value).astype(np.int64)).astype(dtype)


def check_size(name: object, rows: int, columns: int, bands: int) -> None:
    """Refuse a claimed size before anything is allocated for it."""
    size = f"{rows:,} rows × {columns:,} columns × {bands:,} bands"
    if min(rows, columns, bands) < 1:
        raise InputError(f"{name} is empty: {size}.")
    if (
        max(rows, columns) > MAX_SIDE
        or rows * columns > MAX_PIXELS
        or bands > MAX_BANDS
        or columns * bands > MAX_ROW_VALUES
    ):
        raise InputError(
            f"{name} claims to be {size}. The limits are {MAX_SIDE:,} pixels a side, {MAX_PIXELS:,} in all, "
            f"{MAX_BANDS:,} bands and {MAX_ROW_VALUES:,} values in a row. If that size is true, cut the image up."
        )


def control_points_note(name: object) -> str:
    return f"{name} is placed only by control points, which the map will not carry. Warp it first, as with gdalwarp."


def array_raster(name: str, source: ArrayLike, format: str = "array", order: Order | None = None) -> Raster:
    """Wrap an array without copying. Its axes are in the given order, or as it names them, or rows first."""
    array, order = np.asanyarray(source), order or order_of_dimensions(getattr(source, "dims", ()))
    if array.ndim not in (2, 3):
        raise InputError(f"{name} has shape {array.shape}. An image is rows × columns, or rows × columns × bands.")
    stack = array.transpose(np.argsort([axis for axis in order or range(3) if axis < array.ndim]))
    stack = stack if array.ndim == 3 else stack[..., None]

    def read(window: Window) -> Array:
        part = stack[window.slices]
        return np.ma.filled(part.astype(np.float64), np.nan) if np.ma.isMaskedArray(part) else part

    return Raster(name, format, Grid(*stack.shape[:2]), bands=stack.shape[2], dtype=stack.dtype, read=read)


def joined(
    name: str, bands: Sequence[Raster], names: Sequence[str], grid: Grid, read: Callable[[Window], Array]
) -> Raster:
    """Each band keeps its wavelength, unit, scale and nodata value. ``read`` gives them all on the ``grid``."""
    fills = ([band.nodata, *(values[0] for values in band.further_nodata)] for band in bands)
    centres = np.array([np.nan if band.wavelengths_nm is None else band.wavelengths_nm[0] for band in bands])
    return Raster(
        name,
        bands[0].format,
        grid,
        bands=len(bands),
        dtype=np.result_type(*(band.dtype for band in bands)),
        read=read,
        further_nodata=tuple(np.array(values, np.float64) for values in zip_longest(*fills)),
        unused={MARKED_BAD: np.array([np.any(band.unused.get(MARKED_BAD)) for band in bands], bool)},
        # One and the same centre is a relic of the image that the bands were taken from.
        wavelengths_nm=centres if len(np.unique(centres)) > 1 else None,
        gain=np.hstack([band.gain for band in bands]),
        offset=np.hstack([band.offset for band in bands]),
        notes=tuple(dict.fromkeys(note for band in bands for note in band.notes)),
        quantity=bands[0].quantity,
        names=tuple(names),
        units=if_any_stated([band.units[0] if band.units else "" for band in bands]),
    )
