"""The `Raster`, which every format's reader returns: the values as stored, and what the file says about them.

Nothing is scaled, masked or dropped yet. `StoredCube` does that, in the same way for all formats.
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
from hsimap.core.messages import Message
from hsimap.core.notes import Note
from hsimap.io.rasters.axes import BANDS_LAST, Order, order_for, order_of_dimensions
from hsimap.io.rasters.unpacking import Blocks

# A damaged header can claim any size. Nothing is allocated for one beyond these limits.
MAX_SIDE = 1_000_000  # pixels
MAX_PIXELS = 10**9
MAX_BANDS = 10_000
MAX_ROW_VALUES = 50_000_000  # columns × bands
#: The key in `Raster.unused` for the bands in a file's bad-band list.
MARKED_BAD = "marked as bad"
#: That for bands such as Sentinel-2's ``SCL``.
QUALITY_LAYERS = "quality layers"
_SAMPLED_ROWS = 32


@dataclass(frozen=True)
class Request:
    """What the caller wants from a file, and what the user has said about how to read it.

    Attributes
    ----------
    axes
        3 for a cube, or 2 for a single layer such as labels.
    variable
        The array to read, in a file that holds several.
    order
        The order of the axes, for a file that does not name them.
    encoding
        The text encoding of a header.
    or_one_band
        Whether an array of two axes is accepted where the file has no cube.
    keeps_quality_bands
        Whether a band such as ``SCL`` is read like any other, and gives no masks.
    """

    axes: int = 3
    variable: str | None = None
    order: Order | None = None
    encoding: str | None = None
    or_one_band: bool = False
    keeps_quality_bands: bool = False

    @property
    def decodes_quality(self) -> bool:
        return self.axes == 3 and not self.keeps_quality_bands


@dataclass(frozen=True)
class Raster:
    """An image as its file stores it, with the file's metadata.

    Attributes
    ----------
    name
        What messages call it. It is a `File` if the image comes from one.
    read
        Returns the stored values in a window as rows × columns × bands, in any data type and memory layout.
    nodata
        The stored value that marks nodata in every band.
    further_nodata
        More such values. Each array has one for each band, or NaN for a band that has none.
    unused
        For each reason to leave bands out, such as `MARKED_BAD`, a boolean for each band.
    wavelengths_nm, fwhm_nm, names, units
        One for each band, with NaN or empty text for a band that has none.
    gain, offset
        A true value is the stored value × gain + offset. Each is one number, or one for each band.
    match_by_order
        As in `Bands`.
    unknown_scale
        Why the reader cannot tell the gain and the offset, as whole sentences that name the file and give no advice.
        `open_cube` then refuses, unless the user gives a scale.
    masks
        The pixels to leave out, such as the provider's clouds.
    origins
        Returns the number of the sensor's pixel at each of (n, 2) positions. Only an orthorectified image has it,
        since several of its cells can show the same pixel.
    styles
        The names and colours of a label raster's classes.
    reducer
        The name of the reducer whose features the bands are, if they are no wavelengths.
    alpha
        Which bands the file calls transparency. `StoredCube` checks that against their values.
    independent_bands
        Whether the bands cannot stand in for one another. Then 0 is data unless it is declared as nodata, and a pixel
        that lacks one band is nodata as a whole. Without wavelengths, such bands are measurements and no spectrum.
    files
        The files that the image was put together from, if there are several.
    blocks
        The blocks in which GDAL stores the image.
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
    notes: tuple[Note, ...] = ()
    reducer: str | None = None
    quantity: Quantity | None = None
    further_nodata: tuple[Array, ...] = ()
    alpha: Array | None = None
    names: tuple[str, ...] | None = None
    units: tuple[str, ...] | None = None
    independent_bands: bool = False
    files: tuple[Path, ...] = ()
    blocks: Blocks | None = None
    unknown_scale: Message | None = None
    match_by_order: bool = False
    fwhm_nm: Array | None = None

    def __post_init__(self) -> None:
        if self.dtype.kind not in "biuf":
            raise InputError(
                "{file} holds values of type {dtype}. Only real numbers can be used.", file=self.name, dtype=self.dtype
            )
        check_size(self.name, *self.grid.shape, self.bands)
        if not (np.isfinite(self.gain).all() and np.isfinite(self.offset).all() and np.any(self.gain)):
            raise InputError(
                "{file} has a scale or an offset that is 0 or no number. Correct its metadata.", file=self.name
            )

    @property
    def fill(self) -> Array | None:
        """The nodata value, converted to the file's data type."""
        return stored_value(self.nodata, self.dtype)

    @property
    def is_scaled(self) -> Array:
        """Which bands have a gain or an offset."""
        return np.broadcast_to(np.not_equal(self.gain, 1) | np.not_equal(self.offset, 0), self.bands)

    def noting(self, *notes: Note) -> "Raster":
        """Return a copy with these notes added."""
        return replace(self, notes=(*self.notes, *notes))


def stored_value(value: float | None, dtype: np.dtype[np.generic]) -> Array | None:
    """Convert a number to a file's data type. Return None for NaN, an infinity, or a number beyond all integers."""
    if value is None or not np.isfinite(value):
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        if dtype.kind == "f":
            return np.array(value).astype(dtype)
        if abs(value) >= 2**63:
            return None
        # Through int64, so that −1 in an unsigned file wraps round as it did for the writer.
        return np.array(value).astype(np.int64).astype(dtype)


def check_size(name: object, rows: int, columns: int, bands: int) -> None:
    """Refuse an empty or impossibly large image, before anything is allocated for it."""
    size = f"{rows:,} rows × {columns:,} columns × {bands:,} bands"
    if min(rows, columns, bands) < 1:
        raise InputError("{file} is empty: {size}.", file=name, size=size)
    if (
        max(rows, columns) > MAX_SIDE
        or rows * columns > MAX_PIXELS
        or bands > MAX_BANDS
        or columns * bands > MAX_ROW_VALUES
    ):
        limits = (
            f"{MAX_SIDE:,} pixels a side, {MAX_PIXELS:,} in all, "
            f"{MAX_BANDS:,} bands and {MAX_ROW_VALUES:,} values in a row"
        )
        raise InputError(
            "{file} claims to be {size}. The limits are {limits}. If that size is true, cut the image up.",
            file=name,
            size=size,
            limits=limits,
        )


def evenly_spaced_rows(grid: Grid) -> list[Window]:
    """Return a few rows that are spread evenly over a grid."""
    rows = np.unique((np.arange(_SAMPLED_ROWS) + 0.5) * grid.rows // _SAMPLED_ROWS).astype(int).tolist()
    return [Window(row, 0, row + 1, grid.columns) for row in rows]


def sampled_spectra(raster: Raster) -> Array:
    """Return the (n, bands) stored values of a few rows that are spread over the image."""
    return np.concatenate([raster.read(row)[0] for row in evenly_spaced_rows(raster.grid)])


def sampled_values(raster: Raster) -> Array:
    """Return the finite values among `sampled_spectra`."""
    spectra = sampled_spectra(raster)
    return spectra[np.isfinite(spectra)]


def control_points_note(name: str) -> Note:
    return Note(
        "{file} is placed only by control points, which the map will not carry.",
        "Warp it first, as with gdalwarp.",
        file=name,
    )


def array_raster(name: str, source: ArrayLike, format: str = "array", order: Order | None = None) -> Raster:
    """Wrap an array as a raster, without copying it. The masked values of a masked array are read as NaN.

    Its axes are in the given order, or else in the order that its ``dims`` name, or else rows, columns, bands.
    """
    array = np.asanyarray(source)
    if array.ndim not in (2, 3):
        raise InputError(
            "{file} has shape {shape}. An image is rows × columns, or rows × columns × bands.",
            file=name,
            shape=array.shape,
        )
    order = order or order_of_dimensions(getattr(source, "dims", ())) or BANDS_LAST
    image = array.transpose(np.argsort(order_for(order, array.ndim)))
    if image.ndim == 2:
        image = image[..., None]

    def read(window: Window) -> Array:
        part = image[window.slices]
        return np.ma.filled(part.astype(np.float64), np.nan) if np.ma.isMaskedArray(part) else part

    return Raster(name, format, Grid(*image.shape[:2]), bands=image.shape[2], dtype=image.dtype, read=read)


def joined(
    name: str, bands: Sequence[Raster], names: Sequence[str], grid: Grid, read: Callable[[Window], Array]
) -> Raster:
    """Make one raster of several that have one band each. ``read`` must return all the bands on ``grid``.

    Each band keeps its wavelength, unit, scale and nodata values.
    """
    nodata_by_band = [[band.nodata, *(values[0] for values in band.further_nodata)] for band in bands]
    # The first array holds each band's first nodata value, the second array its second, and so on.
    further_nodata = tuple(np.array(values, np.float64) for values in zip_longest(*nodata_by_band))
    centres = np.array([np.nan if band.wavelengths_nm is None else band.wavelengths_nm[0] for band in bands])
    # If all bands state the same centre, they only inherited it from the image that they were cut from.
    centres_differ = len(np.unique(centres)) > 1
    widths = np.array([np.nan if band.fwhm_nm is None else band.fwhm_nm[0] for band in bands])
    return Raster(
        name,
        bands[0].format,
        grid,
        bands=len(bands),
        dtype=np.result_type(*(band.dtype for band in bands)),
        read=read,
        further_nodata=further_nodata,
        unused={MARKED_BAD: np.array([np.any(band.unused.get(MARKED_BAD)) for band in bands], bool)},
        wavelengths_nm=centres if centres_differ else None,
        fwhm_nm=widths if centres_differ else None,
        gain=np.hstack([band.gain for band in bands]),
        offset=np.hstack([band.offset for band in bands]),
        unknown_scale=next((band.unknown_scale for band in bands if band.unknown_scale), None),
        notes=tuple(dict.fromkeys(note for band in bands for note in band.notes)),
        quantity=bands[0].quantity,
        styles=bands[0].styles if len(bands) == 1 else {},
        names=tuple(names),
        units=if_any_stated([band.units[0] if band.units else "" for band in bands]),
    )
