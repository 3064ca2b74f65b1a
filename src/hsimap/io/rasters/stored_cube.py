"""From a raster as stored to a cube: drop bad bands, mask nodata, scale, and fill small gaps.

What depends on values is judged on 32 rows spread over the image. A *fill value* is 0, any negative number, 32767 or
65535. The rules are for spectra. In a measurement such as a height, 0 is data, and a value such as −999 is nodata only
if it lies well outside the range of the others.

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

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, if_any_stated
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.messages import Message, Option, listing
from hsimap.core.notes import Note, caution
from hsimap.core.parallel import each
from hsimap.io.rasters.borders import find_border
from hsimap.io.rasters.gaps import LayerFiller, longest_gap
from hsimap.io.rasters.nodata import (
    HUGE,
    USUAL_FILLS,
    CutOffSpectra,
    NodataValues,
    as_float,
    extremes,
    find_cut_offs,
    is_blank,
    spectra_with_extremes,
)
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.wavelengths import number_ranges

# The *survey* is the sample of pixels from which a file's empty bands and nodata values are judged.
_SURVEY_ROWS = 32
_SURVEY_PIXELS_PER_ROW = 1000
_FEWEST_PIXELS_FOR_CONSTANT_BAND = 20
_PIXELS_TO_JUDGE_GAPS = 2000
# Blank pixels must make up more than this share to be nodata in a file that declares another nodata value.
_LEAST_BLANK_SHARE = 0.01
_IF_IT_IS_DATA = Message(
    "If that is data, give {nodata}.", nodata=Option("nodata", math.nan, python='open_cube(nodata=float("nan"))')
)


class StoredCube(Cube):
    """A raster's usable bands and pixels, in true units.

    Parameters
    ----------
    raster
        The image as stored.
    nodata
        A further nodata value that the user gives.
    reopen
        Opens the same raster again. A pickled cube holds this and what the survey found, but no open file.

    Attributes
    ----------
    dropped
        For each reason, the numbers of the bands that were left out, counted from 1.
    fills
        The stored values that are taken as nodata, whether or not the file declares them.
    open_with_quality_bands
        If a quality layer was left out: opens the cube again with that layer, and all beside it, as ordinary bands.
    """

    open_with_quality_bands: Callable[[], Cube] | None = None

    def __init__(self, raster: Raster, nodata: float | None, reopen: Callable[[], Raster]) -> None:
        self.raster = raster
        self.name = raster.name
        self.grid = raster.grid
        self.masks = raster.masks
        self.dropped: dict[str, list[int]] = {}
        self._reopen = reopen
        self._nodata = NodataValues(raster, nodata)
        self._is_spectral = not raster.independent_bands
        self._used = np.arange(raster.bands)  # the bands that are kept, as indices into the file's

        self._drop_flagged_bands()
        # A user who gives the nodata value, or a file that has an alpha band, has said where the border is.
        border_is_stated = nodata is not None or bool(self._alpha_bands)
        seeks_border = self._has_spectra and not border_is_stated
        self._border = find_border(raster, self._used, self._nodata.declared) if seeks_border else None

        surveyed_rows, spectra = self._survey()
        self._refuse_wrong_byte_order(spectra)
        undeclared_fills = self._find_undeclared_fills(spectra) if self._nodata.infers else []
        self.fills = [*self._nodata.declared, *undeclared_fills]
        spectra = self._drop_empty_bands(spectra)
        self.bands = self._describe_bands()

        has_data, blank = self._data_and_blanks(spectra)
        declares_another_fill = any(self.fills) and 0 not in self.fills
        blanks_are_common = blank.sum() > _LEAST_BLANK_SHARE * has_data.sum()
        self._blank_is_nodata = self._seeks_blanks and (blanks_are_common or not declares_another_fill)

        self._gain = as_float(np.broadcast_to(raster.gain, raster.bands)[self._used])
        self._offset = as_float(np.broadcast_to(raster.offset, raster.bands)[self._used])
        if not (np.abs([self._gain, self._offset]) < HUGE).all():
            raise InputError("{file} has an absurd scale or offset. Correct its metadata.", file=self.name)

        with_data = np.flatnonzero(has_data)
        step = len(with_data) // _PIXELS_TO_JUDGE_GAPS + 1
        gap_notes = self._prepare_for_gaps(spectra[with_data[::step]])
        self.notes = (
            *self._file_notes(undeclared_fills),
            *self._blank_notes(spectra, blank),
            *gap_notes,
            *self._mask_notes(surveyed_rows, has_data),
        )

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("raster", "masks")}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self.raster = self._reopen()
        self.masks = self.raster.masks
        if self.raster.grid.shape != self.grid.shape or self.raster.bands != self.bands.stored:
            raise InputError("{file} has another size than when it was first opened.", file=self.raster.name)

    def origins(self, positions: Array) -> Array:
        return (self.raster.origins or self.grid.flatten)(positions)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        if window.overlap(self.grid.window) != window:
            raise InputError(
                "{window} is empty, or reaches outside {file}, which has {grid}.",
                window=window,
                file=self.name,
                grid=self.grid,
            )
        stored = self.raster.read(window)
        nodata = self._outside_scene(window, stored)
        values, low, high = spectra_with_extremes(stored, self._used)
        if self._blank_is_nodata:
            nodata |= is_blank(low, high)
            for bands in self._bands_of_spectral_layers():
                nodata |= _is_blank_in(values, bands)
        for mask in self.masks:
            nodata |= mask.read(window)
        for cut_off in self._cut_offs:
            may_be_cut_off = (low <= cut_off.fill) & (high >= cut_off.fill) & ~nodata
            nodata[may_be_cut_off] = cut_off(values[may_be_cut_off])

        may_have_gaps = self._nodata.suspects(low, high) & ~nodata
        # Most of these pixels lie outside the scene. Their first bands show that, which spares a look at the rest.
        first_bands = slice(longest_gap(len(self._used)) + 1)
        first_values = values[..., first_bands][may_have_gaps]
        nodata[may_have_gaps] = self._nodata.missing(first_values, self._used[first_bands]).all(axis=1)
        may_have_gaps &= ~nodata

        spectra_with_gaps = values[may_have_gaps]
        values[nodata | may_have_gaps] = np.nan
        self._scale(values)
        if len(spectra_with_gaps):
            values[may_have_gaps] = self._scaled_and_filled(spectra_with_gaps)
        return values

    @property
    def _has_spectra(self) -> bool:
        """Whether a pixel has several related bands, so that one value in all of them is a sign of nodata."""
        return self._is_spectral and len(self._used) > 1

    @property
    def _seeks_blanks(self) -> bool:
        return self._has_spectra and (self._nodata.infers or self._nodata.zero_declared)

    def _bands_of_spectral_layers(self) -> list[list[int]]:
        """In a file of several layers, such as dates, return the bands of each layer that is a spectrum."""
        layers = self.bands.layers
        return [layer.bands for layer in layers if layer.is_spectrum] if len(layers) > 1 else []

    def _outside_scene(self, window: Window, stored: Array) -> Array:
        """Return which pixels are transparent, or on the border. ``stored`` has all the bands of the file."""
        outside = self._border.read(window) if self._border else np.zeros(window.shape, bool)
        for band in self._alpha_bands:
            outside |= ~(stored[..., band] > 0)
        return outside

    def _scaled_and_filled(self, spectra: Array) -> Array:
        """Scale stored (n, bands) spectra and fill their gaps, in place. Those that lack too much become NaN."""
        missing = self._nodata.missing(spectra, self._used)
        has_gaps = missing.any(axis=1)
        rest_is_blank = has_gaps & is_blank(*extremes(spectra, missing))
        spectra[missing] = np.nan
        self._scale(spectra)
        unfilled = self._filler.fill(spectra, missing) if self._filler else has_gaps
        spectra[unfilled | rest_is_blank] = np.nan
        return spectra

    def _scale(self, values: Array) -> Array:
        """Apply the gains and the offsets to an image or to (n, bands) spectra, in place."""
        # Scaling a whole row of the image at once is several times as fast where the bands are few.
        rows = values.reshape(len(values), -1) if values.ndim == 3 else values
        pixels_per_row = rows.shape[1] // len(self._gain)
        if (self._gain != 1).any():
            rows *= np.tile(self._gain, pixels_per_row)
        if self._offset.any():
            rows += np.tile(self._offset, pixels_per_row)
        return values

    # The remaining methods run once, while the cube is opened.

    def _drop(self, which: Array, reason: str) -> None:
        """Leave bands out. ``which`` has a boolean for each band that is still used."""
        if which.any():
            self.dropped[reason] = (self._used[which] + 1).tolist()
            self._used = self._used[~which]

    def _drop_flagged_bands(self) -> None:
        """Leave out the bands that the file or the user rules out, and the alpha bands."""
        for reason, unused in self.raster.unused.items():
            self._drop(unused[self._used], reason)
        called_alpha = [] if self.raster.alpha is None else np.flatnonzero(self.raster.alpha).tolist()
        self._alpha_bands = [band for band in called_alpha if self._is_transparency(band)]
        self._drop(np.isin(self._used, self._alpha_bands), "transparency")
        if len(self._used):
            return
        if "as asked" in self.dropped:
            raise InputError("{file} has no band left. Drop fewer.", file=self.name)
        raise InputError("{file} marks every band as bad. Correct its bad-band list (bbl).", file=self.name)

    def _is_transparency(self, band: int) -> bool:
        """Whether a band is at its maximum in most pixels where it is not 0. One with a range of values is data."""

        def values_in(row: Window) -> Array:
            return self._surveyed_pixels(self.raster.read(row))[:, band]

        for rows in self._row_samples():
            values = np.concatenate(each(values_in, rows))
            visible = values[values > 0]
            if len(visible):
                return bool(np.mean(visible == visible.max()) > 0.5)
        return True

    def _row_samples(self) -> Iterator[list[Window]]:
        """Yield sets of evenly spaced rows, which together cover the image once."""
        height, width = self.grid.shape
        spacing = math.ceil(height / _SURVEY_ROWS)
        # The first set starts half a spacing down, which keeps it off the image's edge.
        first_rows = np.roll(np.arange(spacing), -(spacing // 2))
        for first_row in first_rows.tolist():
            yield [Window(row, 0, row + 1, width) for row in range(first_row, height, spacing)]

    def _surveyed_pixels(self, row: Array) -> Array:
        """Take evenly spaced pixels from an image of one row."""
        step = math.ceil(self.grid.columns / _SURVEY_PIXELS_PER_ROW)
        return row[0, ::step]

    def _survey(self) -> tuple[list[Window], Array]:
        """Return the first set of rows that shows any data, and (n, bands) stored spectra from it."""

        def spectra_in(row: Window) -> Array:
            stored = self.raster.read(row)
            spectra = as_float(self._surveyed_pixels(stored).take(self._used, axis=1))
            spectra[self._surveyed_pixels(self._outside_scene(row, stored))] = np.nan
            return spectra

        for rows in self._row_samples():
            spectra = np.concatenate(each(spectra_in, rows))
            has_data, _ = self._data_and_blanks(spectra)
            if (has_data & (spectra != 0).any(axis=1)).any():
                break
        return rows, spectra

    def _data_and_blanks(self, spectra: Array) -> tuple[Array, Array]:
        """Return which spectra hold data, and which are blank: one fill value in all bands that are not missing."""
        low, high = spectra.min(axis=1), spectra.max(axis=1)
        may_have_gaps = self._nodata.suspects(low, high)
        with_gaps = spectra[may_have_gaps]
        low[may_have_gaps], high[may_have_gaps] = extremes(with_gaps, self._nodata.missing(with_gaps, self._used))
        blank = is_blank(low, high)
        has_values = low <= high
        has_data = has_values & ~blank if self._seeks_blanks else has_values
        return has_data, blank

    def _refuse_wrong_byte_order(self, spectra: Array) -> None:
        """Misread floats have random exponents, so that many are tiny and many are huge."""
        if self.raster.dtype.kind != "f":
            return
        sizes = np.abs(spectra[np.isfinite(spectra) & (spectra != 0)])
        tiny_count = np.sum(sizes < 1e-15)
        huge_count = np.sum((sizes > 1e15) & (sizes < HUGE))
        if min(tiny_count, huge_count) > 0.05 * len(sizes):
            raise InputError(
                "The values of {file} run from under 1e-15 to over 1e15, as when the byte order or the data type "
                "is wrong. Correct its header.",
                file=self.name,
            )

    def _find_undeclared_fills(self, spectra: Array) -> list[float]:
        """Return the values in the survey that are taken as nodata, though nobody declared them."""
        fills: list[float] = [
            fill for fill in USUAL_FILLS if fill not in self._nodata.declared and (spectra == fill).any()
        ]
        measured = self._measured_bands()
        if measured.any():
            fills += self._nodata.add_outlying_fills(spectra[:, measured], self._used[measured])
        return fills

    def _measured_bands(self) -> Array:
        """Return which of the used bands are part of no spectrum."""
        spectral = [band for layer in self._describe_bands().layers if layer.is_spectrum for band in layer.bands]
        return ~np.isin(np.arange(len(self._used)), spectral)

    def _drop_empty_bands(self, spectra: Array) -> Array:
        """Leave out the bands that hold no data in the survey, and return its spectra without them."""
        surveyed_bands = self._used
        has_data, _ = self._data_and_blanks(spectra)
        with_data = spectra if has_data.all() else spectra[has_data]  # a copy would take as long as the rest
        missing = self._nodata.missing(with_data, self._used)
        mostly_missing = np.count_nonzero(missing, axis=0) > len(with_data) / 2
        self._drop(mostly_missing, "mostly nodata")
        if mostly_missing.all() or not len(with_data):
            raise InputError(
                "{file} has no valid pixel: all are nodata or blank. Check its nodata value.", file=self.name
            )
        if len(with_data) >= _FEWEST_PIXELS_FOR_CONSTANT_BAND and self._nodata.infers:
            low, high = extremes(with_data, missing, axis=0)
            low, high = low[~mostly_missing], high[~mostly_missing]
            if np.count_nonzero(low < high) > 1:  # otherwise too little would be left
                is_empty = is_blank(low, high) & ~self._measured_bands()
                self.zero_bands = tuple(self._used[is_empty & (high == 0)].tolist())
                self._drop(is_empty, "one fill value throughout")
        is_kept = np.isin(surveyed_bands, self._used)
        return spectra if is_kept.all() else spectra.compress(is_kept, axis=1)

    def _describe_bands(self) -> Bands:
        raster = self.raster
        all_bands = Bands(
            raster.bands,
            tuple(range(raster.bands)),
            _stated_lengths(raster.wavelengths_nm),
            fwhm_nm=_stated_lengths(raster.fwhm_nm),
            reducer=raster.reducer,
            quantity=raster.quantity,
            names=raster.names,
            match_by_order=raster.match_by_order,
            units=raster.units,
            spectral=self._is_spectral or (raster.bands > 1 and raster.wavelengths_nm is not None),
        )
        return all_bands.take(self._used)

    def _prepare_for_gaps(self, spectra: Array) -> list[Note]:
        """Decide from typical spectra what becomes of those that lack some bands, and return notes on that.

        The spectra are overwritten.
        """
        self._cut_offs: list[CutOffSpectra] = []
        self._filler: LayerFiller | None = None
        if self.reduced or not self._is_spectral:  # neighbouring bands have nothing in common
            return []
        missing = self._nodata.missing(spectra, self._used)
        has_gaps = missing.any(axis=1)
        complete = spectra[~has_gaps]
        self._cut_offs = find_cut_offs(complete, self._nodata, self._measured_bands())
        notes = [
            Note(
                "{file}: pixels with the nodata value {fill:g} in much of their spectrum are left out.",
                file=self.name,
                fill=cut_off.fill,
            )
            for cut_off in self._cut_offs
            if self._has_spectra and cut_off(complete).any()
        ]
        with np.errstate(all="ignore"):
            sizes = np.abs(self._scale(spectra))
            mean_sizes = sizes.sum(axis=0, dtype=float, where=~missing) / np.count_nonzero(~missing, axis=0)
        self._filler = LayerFiller(self.bands, mean_sizes)
        unfilled = self._filler.fill(spectra, missing)
        filled_count = np.count_nonzero(has_gaps & ~unfilled)
        if filled_count:
            note = Note(
                "{file}: {share} of the pixels lack a few bands, which are filled in from the neighbouring bands.",
                file=self.name,
                share=approximate_share(filled_count / len(spectra)),
            )
            notes.append(note)
        return notes

    def _file_notes(self, undeclared_fills: Sequence[float]) -> Iterator[Note]:
        """Yield the reader's notes, and those on undeclared nodata values and on dropped bands."""
        if self.raster.quantity == "radiance":
            yield Note("{file} holds radiance, not reflectance.", file=self.name)
        yield from self.raster.notes
        if undeclared_fills:
            yield Note(
                "{file}: {fills} is taken as nodata, though the file does not say so.",
                _IF_IT_IS_DATA,
                file=self.name,
                fills=listing(undeclared_fills),
            )
        for reason, numbers in self.dropped.items():
            yield Note(
                "{file}: left out {count} of {total} bands, {reason}: {numbers}.",
                file=self.name,
                count=len(numbers),
                total=self.raster.bands,
                reason=reason,
                numbers=number_ranges(numbers),
            )

    def _blank_notes(self, spectra: Array, blank: Array) -> Iterator[Note]:
        """Yield notes on the pixels that are taken as nodata because they have one value in many bands."""
        has_blank_layers = any(_is_blank_in(spectra, bands).any() for bands in self._bands_of_spectral_layers())
        if self._blank_is_nodata and blank.any():
            yield Note(
                "{file}: pixels that are {fill:g} in every band are taken as nodata.",
                "" if self._nodata.zero_declared else _IF_IT_IS_DATA,
                file=self.name,
                fill=np.nanmax(spectra[blank]),
            )
        elif self._blank_is_nodata and has_blank_layers:
            yield Note("{file}: pixels that have one fill value in a whole layer are taken as nodata.", file=self.name)
        elif not (self.bands.spectral or self.bands.units) and len(self._used) > 1 and (spectra[blank] == 0).any():
            yield Note(
                "{file} does not say that it holds spectra, so pixels that are 0 in every band are taken as data.",
                "If they lie outside the image, declare 0 as its nodata value.",
                audience="analyst",
                file=self.name,
            )
        if self._border:
            yield caution(
                "{file}: the border that is {value:g} in every band is taken as nodata.",
                _IF_IT_IS_DATA,
                audience="analyst",
                file=self.name,
                value=self._border.value,
            )

    def _mask_notes(self, surveyed_rows: list[Window], has_data: Array) -> Iterator[Note]:
        """Yield how much each mask hides. Those of clouds and of the user are named even if the survey shows none."""
        for mask in self.masks:
            hidden = np.concatenate([self._surveyed_pixels(mask.read(row)) for row in surveyed_rows])
            share = hidden[has_data].mean()
            is_cloud = "cloud" in mask.reason
            is_worth_a_note = share or is_cloud or mask.reason == "masked"
            if mask.reason == "nodata" or not is_worth_a_note:
                continue
            yield Note(
                "{file}: left out {the} pixels that are {reason} in {source}, {share} of the image.",
                "{keep} maps them too." if share and is_cloud else "",
                file=self.name,
                the="the" if share else "any",
                reason=mask.reason,
                source=mask.source,
                share=approximate_share(share),
                keep=Option("clouds", "keep"),
            )


def _stated_lengths(lengths_nm: Array | None) -> tuple[float | None, ...] | None:
    return None if lengths_nm is None else if_any_stated([nm if nm > 0 else None for nm in lengths_nm.tolist()])


def _is_blank_in(values: Array, bands: list[int]) -> Array:
    """Return which pixels have one fill value in all of these bands."""
    chosen = values[..., bands]
    return is_blank(chosen.min(axis=-1), chosen.max(axis=-1))


def approximate_share(share: float) -> str:
    """Word a share that was estimated from a sample of pixels."""
    return f"about {share:.0%}" if share >= 0.01 else "under 1%"
