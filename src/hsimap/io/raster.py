"""What every format's reader returns: values as stored, and what the file says about them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window


@dataclass(frozen=True)
class Raster:
    """``read`` gives rows × columns × bands of any type and layout. A true value is stored × gain + offset."""

    name: str
    grid: Grid
    bands: int
    dtype: np.dtype[np.generic]
    read: Callable[[Window], Array]
    nodata: float | None = None
    good: Array | None = None
    wavelengths_nm: Array | None = None
    gain: Array | float = 1.0
    offset: Array | float = 0.0
    notes: tuple[str, ...] = ()
    reduced: bool = False

    def __post_init__(self) -> None:
        if self.dtype.kind not in "biuf":
            raise InputError(f"{self.name} holds values of type {self.dtype}. Only real numbers can be used.")
        if min(*self.grid.shape, self.bands) < 1:
            raise InputError(f"{self.name} is empty: {self.grid} × {self.bands} bands.")

    @property
    def fill(self) -> Array | None:
        """The nodata value as the file's own type holds it."""
        if self.nodata is None or not np.isfinite(self.nodata):
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            # Through int64, so that −1 in an unsigned file wraps round as it did for the writer.
            value = np.array(self.nodata) if self.dtype.kind == "f" else np.array(self.nodata).astype(np.int64)
            return value.astype(self.dtype)


def array_raster(name: str, array: Array) -> Raster:
    """Wrap rows × columns, or rows × columns × bands, without copying."""
    if array.ndim not in (2, 3):
        raise InputError(f"{name} has shape {array.shape}. An image is rows × columns, or rows × columns × bands.")
    stack = array if array.ndim == 3 else array[..., None]

    def read(window: Window) -> Array:
        part = stack[window.slices]
        return np.ma.filled(part.astype(np.float64), np.nan) if np.ma.isMaskedArray(part) else part

    return Raster(name, Grid(*stack.shape[:2]), stack.shape[2], stack.dtype, read)


def band_list(text: str | None, bands: int) -> Array | None:
    """Parse ``{1, 2, 3}``. None unless it is one finite number for each band."""
    try:
        values = np.array((text or "").strip().strip("{}").replace(",", " ").split(), np.float64)
    except ValueError:
        return None
    return values if len(values) == bands and np.isfinite(values).all() else None


def in_nanometres(centres: Array | None, unit: str = "") -> Array | None:
    """Convert band centres. Their size tells µm from nm, since files often state the wrong unit."""
    if centres is None or centres.max() <= 0 or unit.lower() in ("index", "wavenumber", "ghz", "mhz", "decimal year"):
        return None
    nanometres = centres if centres[centres > 0].min() > 100 else (centres * 1000).round(6)
    return nanometres if nanometres.max() < 20_000 else None
