"""From a raster as stored to a cube: drop bad bands, mask nodata, scale, and fill small gaps.

What depends on values is judged on 32 rows spread over the image. A *fill value* is 0, any negative number, 32767 or
65535.

- A band is dropped if it is flagged, is nodata in over half of the pixels that hold any data, or has one fill value
  throughout.
- A pixel is nodata if it has one fill value in every band of a date. In a file that declares another nodata value, that
  holds only if such pixels make up over 1%.
- A patch of white, or from 5 bands up of any one value, is a border if it holds a corner and ends abruptly. With three
  or four such corners, every such patch on the edge is. White inside the scene is always data.
- Missing bands are interpolated by wavelength, unless half are missing, fewer than 7 remain, or a run of over 3 and
  over a tenth of all is missing. Features of a reducer are never filled, since neighbours have nothing in common.
- Zeros in half of the bands, or in such a run, make a pixel nodata if 0 is declared as that. But a spectrum that fades
  to its zeros, as clipped water does, is data.
"""

from collections.abc import Callable, Iterator

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, if_any_stated
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import listing
from hsimap.core.parallel import each
from hsimap.io.rasters.borders import find_border
from hsimap.io.rasters.gaps import LayerFiller, longest_gap
from hsimap.io.rasters.nodata import (
    HUGE,
    USUAL_FILLS,
    NodataValues,
    as_float,
    extremes,
    find_cut_offs,
    is_blank,
    spectra_with_extremes,
)
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.wavelengths import runs

_SURVEY_ROWS, _SURVEY_PIXELS = 32, 1000
_ENOUGH_PIXELS = 20  # to call a band constant
_TYPICAL_PIXELS = 2000  # of the survey, to judge its zeros and gaps by


class StoredCube(Cube):
    """A raster's usable bands and pixels, in true units.

    ``dropped`` holds the numbers, from 1, of the bands left out for each reason. ``fills`` are the nodata values.
    It is pickled as ``reopen`` and what was found out about the file, so that another process opens that for itself.
    """

    def __init__(self, raster: Raster, nodata: float | None, reopen: Callable[[], Raster]) -> None:
        self._reopen = reopen
        self.raster, self.name, self.grid = raster, raster.name, raster.grid
        self.masks = raster.masks
        self._nodata = NodataValues(raster, nodata)
        self._is_spectral = not raster.independent_bands
        self.dropped: dict[str, list[int]] = {}
        self._used = np.arange(raster.bands)
        for reason, unused in raster.unused.items():
            self._drop(unused[self._used], reason)
        called_alpha = [] if raster.alpha is None else np.flatnonzero(raster.alpha).tolist()
        self._alpha = [band for band in called_alpha if self._is_transparency(band)]
        self._drop(np.isin(self._used, self._alpha), "transparency")
        if not len(self._used):
            cause = "marks every band as bad. Correct its bad-band list (bbl)"
            raise InputError(f"{self.name} {'has no band left. Drop fewer' if 'as asked' in self.dropped else cause}.")
        # Whoever names the nodata value, or marks the transparent pixels, has said where the border is.
        border_is_known = nodata is not None or self._alpha or len(self._used) < 2 or not self._is_spectral
        self._border = None if border_is_known else find_border(raster, self._used, self._nodata.declared)

        rows, spectra = self._survey()
        if raster.dtype.kind == "f" and _is_noise_of_bits(spectra):
            raise InputError(
                f"The values of {self.name} run from under 1e-15 to over 1e15, as when the byte order or the data type "
                "is wrong. Correct its header."
            )
        notes = [f"{self.name} holds radiance, not reflectance."] if raster.quantity == "radiance" else []
        notes += raster.notes
        self.fills = list(self._nodata.declared)
        if undeclared := [fill for fill in USUAL_FILLS if fill not in self.fills and (spectra == fill).any()]:
            self.fills += undeclared
            notes.append(f"{self.name}: {listing(undeclared)} is taken as nodata, though the file does not say so.")
        spectra = self._drop_empty_bands(spectra)
        notes += [
            f"{self.name}: left out {len(bands)} of {raster.bands} bands, {reason}: {runs(bands)}."
            for reason, bands in self.dropped.items()
        ]
        self.bands = self._bands()
        with_data, blank = self._kinds(spectra)
        # A file that declares its fill is believed, unless it has a blank border as well.
        may_be_blank = not any(self.fills) or 0 in self.fills or blank.sum() > 0.01 * with_data.sum()
        self._blank_is_nodata = may_be_blank and self._is_spectral and len(self._used) > 1
        blanks = [is_blank(*_extremes_in(spectra, layer)) for layer in self._spectra_among_layers()]
        if self._blank_is_nodata and blank.any():
            notes.append(
                f"{self.name}: pixels that are {np.nanmax(spectra[blank]):g} in every band are taken as nodata."
            )
        elif self._blank_is_nodata and np.any(blanks):
            notes.append(f"{self.name}: pixels that have one fill value in a whole layer are taken as nodata.")
        if self._border:
            notes.append(
                f"{self.name}: the border that is {self._border.value:g} in every band is taken as nodata. "
                "If it is part of the scene, give --nodata 0."
            )

        self._gain, self._offset = (
            as_float(np.broadcast_to(term, raster.bands)[self._used]) for term in (raster.gain, raster.offset)
        )
        if not (np.abs([self._gain, self._offset]) < HUGE).all():
            raise InputError(f"{self.name} has an absurd scale or offset. Correct its metadata.")
        inside = np.flatnonzero(with_data)
        notes += self._prepare_for_gaps(spectra[inside[:: len(inside) // _TYPICAL_PIXELS + 1]])
        self.notes = (*notes, *self._mask_notes(rows, with_data))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("raster", "masks")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.raster = self._reopen()
        self.masks = self.raster.masks
        if (self.raster.grid.shape, self.raster.bands) != (self.grid.shape, self.bands.stored):
            raise InputError(f"{self.raster.name} has another size than when it was first opened.")

    def _bands(self) -> Bands:
        raster = self.raster
        centres = [] if raster.wavelengths_nm is None else raster.wavelengths_nm.tolist()
        return Bands(
            raster.bands,
            tuple(range(raster.bands)),
            if_any_stated([centre if centre > 0 else None for centre in centres]),
            reducer=raster.reducer,
            quantity=raster.quantity,
            names=raster.names,
            units=raster.units,
        ).take(self._used)

    def _spectra_among_layers(self) -> list[list[int]]:
        """The bands of each spectrum, in a file of several layers."""
        layers = self.bands.layers
        return [layer.bands for layer in layers if layer.is_spectrum and len(layers) > 1]

    def _drop(self, which: Array, reason: str) -> None:
        if which.any():
            self.dropped[reason] = (self._used[which] + 1).tolist()
            self._used = self._used[~which]

    def _kinds(self, spectra: Array) -> tuple[Array, Array]:
        """Which spectra have data, and which are one value, of those used as fill, but for what is missing."""
        low, high = spectra.min(axis=1), spectra.max(axis=1)
        gappy = self._nodata.suspects(low, high)
        low[gappy], high[gappy] = extremes(some := spectra[gappy], self._nodata.missing(some, self._used))
        blank = is_blank(low, high)
        return (low <= high) & ~(blank & (spectra.shape[1] > 1) & self._is_spectral), blank

    def _sweeps(self) -> Iterator[list[Window]]:
        """Rows spread over the image, then others between those, until all have had their turn."""
        height, width = self.grid.shape
        sweeps = -(-height // _SURVEY_ROWS)
        for start in np.roll(np.arange(sweeps), -(sweeps // 2)).tolist():
            yield [Window(row, 0, row + 1, width) for row in range(start, height, sweeps)]

    def _is_transparency(self, band: int) -> bool:
        """Whether an alpha band is opaque in most of the pixels that it shows. One with a range of values is data."""
        for rows in self._sweeps():
            values = np.concatenate(each(lambda row: self._thinned(self.raster.read(row))[:, band], rows))
            if len(shown := values[values > 0]):
                return bool(np.mean(shown == shown.max()) > 0.5)
        return True

    def _outside(self, window: Window, stored: Array) -> Array:
        """Which pixels are transparent, or on a border. ``stored`` has all the bands of the file."""
        outside = self._border.read(window) if self._border else np.zeros(window.shape, bool)
        for band in self._alpha:
            outside |= ~(stored[..., band] > 0)
        return outside

    def _survey(self) -> tuple[list[Window], Array]:
        """Spectra from rows spread over the image: more of them, for as long as none shows any data."""

        def spectra_in(row: Window) -> Array:
            stored = self.raster.read(row)
            spectra = as_float(self._thinned(stored).take(self._used, axis=1))
            spectra[self._thinned(self._outside(row, stored))] = np.nan
            return spectra

        for rows in self._sweeps():
            spectra = np.concatenate(each(spectra_in, rows))
            if (self._kinds(spectra)[0] & (spectra != 0).any(axis=1)).any():
                break
        return rows, spectra

    def _thinned(self, row: Array) -> Array:
        return row[0, :: -(-self.grid.columns // _SURVEY_PIXELS)]

    def _drop_empty_bands(self, spectra: Array) -> Array:
        """Returns the survey's remaining bands."""
        inside, before = spectra[self._kinds(spectra)[0]], self._used
        gaps = self._nodata.missing(inside, self._used)
        empty = np.count_nonzero(gaps, axis=0) > len(inside) / 2
        self._drop(empty, "mostly nodata")
        if empty.all() or not len(inside):
            raise InputError(f"{self.name} has no valid pixel: all are nodata or blank. Check its nodata value.")
        if len(inside) >= _ENOUGH_PIXELS:
            low, high = (extreme[~empty] for extreme in extremes(inside, gaps, axis=0))
            self._drop(is_blank(low, high) & (np.count_nonzero(low < high) > 1), "one fill value throughout")
        return spectra.compress(np.isin(before, self._used), axis=1)

    def _prepare_for_gaps(self, spectra: Array) -> list[str]:
        """Settle from typical spectra what becomes of those that lack some bands. Returns notes on that."""
        missing, notes = self._nodata.missing(spectra, self._used), []
        whole = spectra[~missing.any(axis=1)]
        self._cut_offs = (
            [] if self.reduced or not self._is_spectral else find_cut_offs(whole, self._nodata.zero_declared)
        )
        notes += [
            f"{self.name}: pixels with the nodata value {cut_off.fill:g} in much of their spectrum are left out."
            for cut_off in self._cut_offs
            if len(self._used) > 1 and cut_off(whole).any()
        ]
        # Neighbouring features of a reducer have nothing in common.
        self._filler = None
        if self._is_spectral and not self.reduced:
            with np.errstate(all="ignore"):
                sizes = np.abs(self._scale(spectra))
                levels = sizes.sum(axis=0, dtype=float, where=~missing) / np.count_nonzero(~missing, axis=0)
            self._filler = LayerFiller(self.bands, levels)
            if filled := np.count_nonzero(missing.any(axis=1) & ~self._filler.fill(spectra, missing)):
                notes.append(
                    f"{self.name}: {about(filled / len(spectra))} of the pixels lack a few bands, "
                    "which are filled in from the neighbouring bands."
                )
        return notes

    def _mask_notes(self, rows: list[Window], with_data: Array) -> list[str]:
        notes = []
        for mask in self.masks:
            share = np.concatenate([self._thinned(mask.read(row)) for row in rows])[with_data].mean()
            if mask.reason == "nodata" or (not share and "cloud" not in mask.reason and mask.reason != "masked"):
                continue
            hint = " --clouds keep maps them too." if share and "cloud" in mask.reason else ""
            notes.append(
                f"{self.name}: left out {'the' if share else 'any'} pixels that are {mask.reason} in {mask.source}, "
                f"{about(share)} of the image.{hint}"
            )
        return notes

    def origins(self, positions: Array) -> Array:
        return (self.raster.origins or self.grid.flatten)(positions)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        if window.grown(0, self.grid.window) != window or min(window.shape) < 1:
            raise InputError(f"{window} is empty, or reaches outside {self.name}, which has {self.grid}.")
        stored = self.raster.read(window)
        nodata = self._outside(window, stored)
        values, low, high = spectra_with_extremes(stored, self._used)
        if self._blank_is_nodata:
            nodata |= is_blank(low, high)
            for layer in self._spectra_among_layers():
                nodata |= is_blank(*_extremes_in(values, layer))
        for mask in self.masks:
            nodata |= mask.read(window)
        for cut_off in self._cut_offs:
            suspects = (low <= cut_off.fill) & (high >= cut_off.fill) & ~nodata
            nodata[suspects] = cut_off(values[suspects])
        suspects = self._nodata.suspects(low, high) & ~nodata
        # Most suspects lie outside the scene. Their first bands show that, and spare a look at the rest.
        first = slice(longest_gap(len(self._used)) + 1)
        nodata[suspects] = self._nodata.missing(values[..., first][suspects], self._used[first]).all(axis=1)
        suspects &= ~nodata
        gappy = values[suspects]
        values[nodata | suspects] = np.nan
        self._scale(values)
        if len(gappy):
            values[suspects] = self._completed(gappy)
        return values

    def _completed(self, spectra: Array) -> Array:
        """Scale stored spectra and fill their gaps, in place. Those that lack too much become NaN."""
        missing = self._nodata.missing(spectra, self._used)
        lost = missing.any(axis=1)
        blank = lost & is_blank(*extremes(spectra, missing))
        spectra[missing] = np.nan
        self._scale(spectra)
        if self._filler:
            lost = self._filler.fill(spectra, missing)
        spectra[lost | blank] = np.nan
        return spectra

    def _scale(self, values: Array) -> Array:
        """In place. A row of an image is taken whole, which is several times as fast where the bands are few."""
        rows = values.reshape(len(values), -1) if values.ndim == 3 else values
        if (self._gain != 1).any():
            rows *= np.tile(self._gain, rows.shape[1] // len(self._gain))
        if self._offset.any():
            rows += np.tile(self._offset, rows.shape[1] // len(self._offset))
        return values


def _extremes_in(values: Array, bands: list[int]) -> tuple[Array, Array]:
    chosen = values[..., bands]
    return chosen.min(axis=-1), chosen.max(axis=-1)


def spread_rows(grid: Grid, count: int) -> list[Window]:
    rows = np.unique((np.arange(count) + 0.5) * grid.rows // count).astype(int).tolist()
    return [Window(row, 0, row + 1, grid.columns) for row in rows]


def about(share: float) -> str:
    return f"about {share:.0%}" if share >= 0.01 else "under 1%"


def _is_noise_of_bits(values: Array) -> bool:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return min(np.sum(sizes < 1e-15), np.sum((sizes > 1e15) & (sizes < HUGE))) > 0.05 * len(sizes)
