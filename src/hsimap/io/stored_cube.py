"""From a raster as stored to a cube: drop bad bands, then mask nodata, then scale."""

from collections.abc import Callable

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.errors import InputError, listing
from hsimap.core.grid import Window
from hsimap.core.parallel import each
from hsimap.io.raster import Raster, stored_value
from hsimap.io.wavelengths import runs

_HUGE = 1e30  # only fill values are this large
_USUAL_FILLS = (-9999, -32768)
_SURVEY_ROWS, _SURVEY_PIXELS = 32, 1000
_ENOUGH_PIXELS = 20  # to call a band constant


class StoredCube(Cube):
    """A raster's usable bands and pixels, in true units. ``docs/inputs.md`` gives the rules.

    ``dropped`` holds the numbers, from 1, of the bands left out for each reason. ``fills`` are the nodata values.
    It is pickled as ``reopen`` and what was found out about the file, so that another process opens that for itself.
    """

    def __init__(self, raster: Raster, nodata: float | None, reopen: Callable[[], Raster]) -> None:
        self._reopen = reopen
        self.raster, self.name, self.grid = raster, raster.name, raster.grid
        self.masks = raster.masks
        given = stored_value(nodata, raster.dtype)
        if given is not None and raster.dtype.kind != "f" and nodata not in (given, -1):
            raise InputError(
                f"{self.name} stores {raster.dtype.name}, which cannot be {nodata:g}. Give the stored value."
            )
        self.fills = sorted({float(_as_float(fill)) for fill in (raster.fill, given) if fill is not None})
        self.dropped: dict[str, list[int]] = {}
        self._used = np.arange(raster.bands)
        for reason, unused in raster.unused.items():
            self._drop(unused[self._used], reason)
        if not len(self._used):
            cause = "marks every band as bad. Correct its bad-band list (bbl)"
            raise InputError(f"{self.name} {'has no band left. Drop fewer' if 'as asked' in self.dropped else cause}.")

        rows, spectra = self._survey()
        if raster.dtype.kind == "f" and _is_noise_of_bits(spectra):
            raise InputError(
                f"The values of {self.name} run from under 1e-15 to over 1e15, as when the byte order or the data type "
                "is wrong. Correct its header."
            )
        notes = list(raster.notes)
        if undeclared := [fill for fill in _USUAL_FILLS if fill not in self.fills and (spectra == fill).any()]:
            self.fills += undeclared
            notes.append(f"{self.name}: {listing(undeclared)} is taken as nodata, though the file does not say so.")
        spectra = self._drop_empty_bands(spectra)
        notes += [
            f"{self.name}: left out {len(bands)} of {raster.bands} bands, {reason}: {runs(bands)}."
            for reason, bands in self.dropped.items()
        ]
        with_data, blank = self._kinds(spectra)
        # A file that declares its fill is believed, unless it has a blank border as well.
        self._blank_is_nodata = not any(self.fills) or 0 in self.fills or blank.sum() > 0.01 * with_data.sum()
        if self._blank_is_nodata and blank.any():
            notes.append(
                f"{self.name}: pixels that are {np.nanmax(spectra[blank]):g} in every band are taken as nodata."
            )
        self.notes = (*notes, *self._mask_notes(rows, with_data))

        centres = None if raster.wavelengths_nm is None else tuple(raster.wavelengths_nm[self._used].tolist())
        self.bands = Bands(raster.bands, tuple(self._used.tolist()), centres, raster.reducer)
        self._gain, self._offset = (
            _as_float(np.broadcast_to(term, raster.bands)[self._used]) for term in (raster.gain, raster.offset)
        )
        if not (np.abs([self._gain, self._offset]) < _HUGE).all():
            raise InputError(f"{self.name} has an absurd scale or offset. Correct its metadata.")

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("raster", "masks")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.raster = self._reopen()
        self.masks = self.raster.masks
        if (self.raster.grid.shape, self.raster.bands) != (self.grid.shape, self.bands.stored):
            raise InputError(f"{self.raster.name} has another size than when it was first opened.")

    def _drop(self, which: Array, reason: str) -> None:
        if which.any():
            self.dropped[reason] = (self._used[which] + 1).tolist()
            self._used = self._used[~which]

    def _missing(self, spectra: Array) -> Array:
        return ~(np.abs(spectra) < _HUGE) | np.isin(spectra, self.fills)

    def _kinds(self, spectra: Array) -> tuple[Array, Array]:
        """Which spectra have data, and which are one value, of those used as fill, but for what is missing."""
        low, high = spectra.min(axis=1), spectra.max(axis=1)
        gappy = ~((low > -_HUGE) & (high < _HUGE))
        for fill in self.fills:
            gappy |= (low <= fill) & (high >= fill)
        present = ~self._missing(some := spectra[gappy])
        low[gappy], high[gappy] = (
            np.where(present, some, np.inf).min(axis=1),
            np.where(present, some, -np.inf).max(axis=1),
        )
        blank = _is_blank(low, high)
        return (low <= high) & ~(blank & (spectra.shape[1] > 1)), blank

    def _survey(self) -> tuple[list[Window], Array]:
        """Spectra from rows spread over the image: more of them, for as long as none shows any data."""
        height, width = self.grid.shape
        sweeps = -(-height // _SURVEY_ROWS)
        for start in np.roll(np.arange(sweeps), -(sweeps // 2)).tolist():
            rows = [Window(row, 0, row + 1, width) for row in range(start, height, sweeps)]
            spectra = np.concatenate(
                each(lambda row: _as_float(self._thinned(self.raster.read(row)).take(self._used, axis=1)), rows)
            )
            if (self._kinds(spectra)[0] & (spectra != 0).any(axis=1)).any():
                break
        return rows, spectra

    def _thinned(self, row: Array) -> Array:
        return row[0, :: -(-self.grid.columns // _SURVEY_PIXELS)]

    def _drop_empty_bands(self, spectra: Array) -> Array:
        """Returns the survey's remaining bands."""
        inside, before = spectra[self._kinds(spectra)[0]], self._used
        # Where 0 is the fill, a dark band is often 0 too. One that is 0 throughout is caught below.
        gaps = self._missing(inside) & (inside != 0)
        empty = np.count_nonzero(gaps, axis=0) > len(inside) / 2
        self._drop(empty, "mostly nodata")
        if empty.all() or not len(inside):
            raise InputError(f"{self.name} has no valid pixel: all are nodata or blank. Check its nodata value.")
        inside = inside[~(gaps & ~empty).any(axis=1)]
        if len(inside) >= _ENOUGH_PIXELS:
            low, high = inside.min(axis=0)[~empty], inside.max(axis=0)[~empty]
            self._drop(_is_blank(low, high) & (np.count_nonzero(low < high) > 1), "one fill value throughout")
        return spectra.compress(np.isin(before, self._used), axis=1)

    def _mask_notes(self, rows: list[Window], with_data: Array) -> list[str]:
        notes = []
        for mask in self.masks:
            share = np.concatenate([self._thinned(mask.read(row)) for row in rows])[with_data].mean()
            if mask.reason == "nodata" or (not share and "cloud" not in mask.reason and mask.reason != "masked"):
                continue
            hint = " --clouds keep maps them too." if share and "cloud" in mask.reason else ""
            notes.append(
                f"{self.name}: left out the pixels that are {mask.reason} in {mask.source}, "
                f"{f'about {share:.0%}' if share >= 0.01 else 'under 1%'} of the image.{hint}"
            )
        return notes

    def origins(self, positions: Array) -> Array:
        return (self.raster.origins or self.grid.flatten)(positions)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        if window.grown(0, self.grid.window) != window or min(window.shape) < 1:
            raise InputError(f"{window} is empty, or reaches outside {self.name}, which has {self.grid}.")
        stored = self.raster.read(window)
        stored = stored if len(self._used) == self.raster.bands else stored[..., self._used]
        values = _as_float(stored)
        with np.errstate(invalid="ignore"):  # in the stored type and order, which is several times as fast
            low, high = _as_float(stored.min(axis=2)), _as_float(stored.max(axis=2))
        nodata = ~((low > -_HUGE) & (high < _HUGE))
        if self._blank_is_nodata and len(self._used) > 1:
            nodata |= _is_blank(low, high)
        for fill in self.fills:
            if fill or len(self._used) == 1:
                suspects = (low <= fill) & (high >= fill)
                nodata[suspects] |= (values[suspects] == fill).any(axis=1)
        for mask in self.masks:
            nodata |= mask.read(window)
        values[nodata] = np.nan
        if (self._gain != 1).any():
            values *= self._gain
        if self._offset.any():
            values += self._offset
        return values


def _as_float(stored: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(stored, np.float32, order="C")


def _is_noise_of_bits(values: Array) -> bool:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return min(np.sum(sizes < 1e-15), np.sum((sizes > 1e15) & (sizes < _HUGE))) > 0.05 * len(sizes)


def _is_blank(low: Array, high: Array) -> Array:
    """Whether values with these extremes are all one value, of those used as fill."""
    return (low == high) & ((high <= 0) | (high == 2**15 - 1) | (high == 2**16 - 1))
