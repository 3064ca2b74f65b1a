"""From a raster as stored to a cube: drop bad bands, then mask nodata, then scale."""

from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.errors import InputError, listing
from hsimap.core.grid import Window
from hsimap.io.formats import VECTOR_ENDINGS, existing, open_raster
from hsimap.io.raster import Raster, array_raster
from hsimap.io.scenes import SCENES

CubeSource = Cube | Array | str | Path

_HUGE = 1e30  # only fill values are this large
_SURVEY_ROWS, _SURVEY_PIXELS = 32, 1000


def open_cube(source: CubeSource) -> Cube:
    """Open an image without reading it.

    Parameters
    ----------
    source
        An ENVI header or data file, anything that GDAL opens, a .mat or .npy file, the name
        ``indian-pines``, or an array of rows × columns × bands with NaN for nodata.

    Examples
    --------
    >>> open_cube("indian-pines").shape
    (145, 145, 200)
    """
    if isinstance(source, Cube):
        return source
    if isinstance(source, str) and source in SCENES:
        return StoredCube(SCENES[source]().cube)
    if isinstance(source, str | Path):
        path = existing(source)
        if path.suffix.lower() in VECTOR_ENDINGS:
            raise InputError(f"{source} is a vector file, so it is no cube. Give the cube first, then the labels.")
        return StoredCube(open_raster(path, axes=3))
    return StoredCube(array_raster("<cube array>", np.asanyarray(source)))


class StoredCube(Cube):
    """A raster's usable bands and pixels, in true units. ``docs/inputs.md`` gives the rules."""

    def __init__(self, raster: Raster) -> None:
        if raster.bands == 1:
            raise InputError(f"{raster.name} has one band, so it is no cube. Give the cube first, then the labels.")
        self._raster, self.name, self.grid, self.reduced = raster, raster.name, raster.grid, raster.reduced
        self._fill = None if raster.fill is None else _as_float(raster.fill)
        good = np.ones(raster.bands, bool) if raster.good is None else raster.good
        if not good.any():
            raise InputError(f"{self.name} marks every band as bad. Correct its bad-band list (bbl).")

        spectra = self._survey(good)
        missing = ~(np.abs(spectra) < _HUGE)
        if self._fill is not None:
            missing |= spectra == self._fill
        seen = ~missing.all(axis=1)
        blank = _is_blank(np.where(missing, np.inf, spectra).min(1), np.where(missing, -np.inf, spectra).max(1))
        # A file that declares its fill is believed, unless it has a blank border as well.
        self._blank_is_nodata = not self._fill or blank.sum() > 0.01 * seen.sum()
        with_data = missing[seen & ~blank]
        # Where 0 is the fill, a dark band is often 0 too.
        empty = with_data.sum(axis=0) > (len(with_data) - 1 if self._fill == 0 else len(with_data) / 2)
        self._used = np.flatnonzero(good)[~empty]
        if not len(with_data) or not len(self._used):
            raise InputError(f"{self.name} has no valid pixel: all are nodata or blank. Check its nodata value.")

        centres = None if raster.wavelengths_nm is None else tuple(raster.wavelengths_nm[self._used].tolist())
        self.bands = Bands(raster.bands, tuple(self._used.tolist()), centres)
        self._gain, self._offset = (
            np.broadcast_to(term, raster.bands)[self._used].astype(np.float32) for term in (raster.gain, raster.offset)
        )
        dropped = {"marked as bad": np.flatnonzero(~good), "mostly nodata": np.flatnonzero(good)[empty]}
        notes = [
            f"{self.name}: left out {len(bands)} of {raster.bands} bands, {reason}: {_runs(bands + 1)}."
            for reason, bands in dropped.items()
            if len(bands)
        ]
        if self._blank_is_nodata and blank.any():
            notes.append(
                f"{self.name}: pixels that are {np.nanmax(spectra[blank]):g} in every band are taken as nodata."
            )
        self.notes = (*raster.notes, *notes)

    def _survey(self, good: Array) -> Array:
        """Spectra from rows spread over the image: more of them, for as long as none shows any data."""
        rows, columns = self.grid.shape
        stride, sweeps = -(-columns // _SURVEY_PIXELS), -(-rows // _SURVEY_ROWS)
        for start in np.roll(np.arange(sweeps), -(sweeps // 2)).tolist():
            lines = (self._raster.read(Window(row, 0, row + 1, columns)) for row in range(start, rows, sweeps))
            spectra = np.concatenate([_as_float(line[0, ::stride][:, good]) for line in lines])
            real = (np.abs(spectra) < _HUGE) & (spectra != self._fill) & (spectra != 0)
            if (real.any(axis=1) & ~_is_blank(spectra.min(axis=1), spectra.max(axis=1))).any():
                break
        return spectra

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        if window.grown(0, self.grid.window) != window or min(window.shape) < 1:
            raise InputError(f"{window} is empty, or reaches outside {self.name}, which has {self.grid}.")
        stored = self._raster.read(window)
        values = _as_float(stored if len(self._used) == self._raster.bands else stored[..., self._used])
        low, high = values.min(axis=2), values.max(axis=2)
        nodata = ~((low > -_HUGE) & (high < _HUGE))
        if self._blank_is_nodata and len(self._used) > 1:
            nodata |= _is_blank(low, high)
        if self._fill or (self._fill == 0 and len(self._used) == 1):
            suspects = (low <= self._fill) & (high >= self._fill)
            nodata[suspects] |= (values[suspects] == self._fill).any(axis=1)
        values[nodata] = np.nan
        if (self._gain != 1).any():
            values *= self._gain
        if self._offset.any():
            values += self._offset
        return values


def _as_float(stored: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(stored, np.float32, order="C")


def _is_blank(low: Array, high: Array) -> Array:
    """Whether a spectrum with these extremes is one value, of those used as fill, in every band."""
    return (low == high) & ((high <= 0) | (high == 2**15 - 1) | (high == 2**16 - 1))


def _runs(numbers: Array) -> str:
    """
    >>> _runs(np.array([1, 5, 6, 7]))
    '1, 5–7'
    """
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return listing(f"{run[0]}–{run[-1]}" if len(run) > 1 else run[0] for run in runs)
