"""Which stored values are no measurements.

A *fill value* is one that programs write where they have no data: 0, a negative number, 32767 or 65535. A spectrum is
*blank* if it has one fill value in every band. `NodataValues` finds single values that are missing, and
`CutOffSpectra` finds spectra that have a fill value in a large part of their bands.
"""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.rasters.gaps import FEWEST_BANDS, longest_gap, true_runs
from hsimap.io.rasters.raster import Raster, stored_value

HUGE = 1e30  # only fill values are this large
#: These are nodata whether or not a file says so. −10000 is that of Theia's Sentinel-2, and of Pix4D.
USUAL_FILLS = (-9999, -10000, -32768)
#: In a measurement, these are nodata if they lie beyond its other values, by more than this share of their range.
_RARER_FILLS = (-99999, -32767, -999, 9999, 32767, 65535, 99999)
_LEAST_GAP_TO_FILL = 0.1

# The compiled loop that gathers spectra from band-ordered values handles these types, and pays only on large windows.
_COMPILED_TYPES = (np.int16, np.uint16, np.float32)
_COMPILED_FEWEST_VALUES = 400_000
_COMPILED_FEWEST_COLUMNS = 16

# If a larger share of a scene seems cut off, its zeros are data, as in layers of cover fractions.
_LARGEST_CUT_OFF_SHARE = 0.6


def as_float(stored: Array) -> Array:
    """Copy values into a C-ordered float32 array. Those that are too large for it become infinite."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.array(stored, np.float32, order="C")


def spectra_with_extremes(stored: Array, bands: Array) -> tuple[Array, Array, Array]:
    """Return the given bands of a rows × columns × bands image as float32, with each pixel's minimum and maximum."""
    is_band_ordered = stored.strides[1] == stored.itemsize
    is_large = stored.size >= _COMPILED_FEWEST_VALUES and stored.shape[1] >= _COMPILED_FEWEST_COLUMNS
    if is_band_ordered and is_large and stored.dtype in _COMPILED_TYPES and stored.flags.aligned:
        from hsimap._simd.transposing import as_spectra  # imported late, so that opening a file needs no Numba

        return as_spectra(stored, bands)
    if len(bands) != stored.shape[2]:
        stored = stored[..., bands]
    is_pixel_ordered = stored.strides[2] == stored.itemsize
    if is_pixel_ordered and stored.size >= _COMPILED_FEWEST_VALUES and stored.dtype in (np.int16, np.uint16):
        from hsimap._simd.transposing import counts_as_spectra

        return counts_as_spectra(stored)
    # Finding the extremes in the stored type and order is several times as fast.
    with np.errstate(invalid="ignore"):
        return as_float(stored), as_float(stored.min(axis=2)), as_float(stored.max(axis=2))


def is_blank(low: Array, high: Array) -> Array:
    """Return whether values with this minimum and this maximum are all the same fill value."""
    is_fill = (high <= 0) | (high == 2**15 - 1) | (high == 2**16 - 1)
    return (low == high) & is_fill


def extremes(spectra: Array, missing: Array, axis: int = 1) -> tuple[Array, Array]:
    """Return the minimum and the maximum of the values that are not missing. With none, they are +inf and −inf."""
    present = ~missing if missing.any() else True  # which is several times as fast
    return spectra.min(axis, initial=np.inf, where=present), spectra.max(axis, initial=-np.inf, where=present)


class NodataValues:
    """Finds the values that are missing in a raster's stored spectra.

    Those are the file's nodata values, for all bands or for single ones, the value that the user has ``given``, the
    `USUAL_FILLS`, NaN, and anything `HUGE`.

    Attributes
    ----------
    infers
        Whether values may be nodata that nobody declared. The user turns that off by giving NaN.
    declared
        The nodata values that the file or the user states, in ascending order.
    zero_declared
        Whether 0 is declared for all bands of a spectrum. A 0 then still does not count as missing, since a dark band
        is often 0 too. `CutOffSpectra` tells the two apart.
    """

    def __init__(self, raster: Raster, given: float | None) -> None:
        _check_given_value(raster, given)
        self.infers = given is None or not np.isnan(given)
        self._band_count = raster.bands
        for_all_bands = [_as_read(raster.nodata, raster), _as_read(given, raster)]
        self._by_band = []
        # An alpha band is ignored here, since it seldom declares the value that all the others do.
        is_spectral = np.ones(raster.bands, bool) if raster.alpha is None else ~raster.alpha
        for values in raster.further_nodata:
            by_band = np.array([_as_read(value, raster) for value in values], np.float32)
            distinct = np.unique(by_band[is_spectral])
            if len(distinct) == 1:
                for_all_bands.append(float(distinct[0]))
            else:
                self._by_band.append(by_band)
        self.zero_declared = 0 in for_all_bands and not raster.independent_bands
        self.declared = _distinct_numbers(for_all_bands, *self._by_band)
        self._for_all_bands = _distinct_numbers(for_all_bands, np.array(USUAL_FILLS if self.infers else ()))
        if self.zero_declared:
            self._for_all_bands.remove(0)
        self._for_any_band = _distinct_numbers(self._for_all_bands, *self._by_band)

    def add_outlying_fills(self, measurements: Array, bands: Array) -> list[float]:
        """Take as nodata each rarer fill value that lies well outside a band's range, and return those that occur.

        ``measurements`` are (n, bands) typical stored values of these ``bands`` of the file.
        """
        is_no_data = self.missing(measurements, bands) | np.isin(measurements, _RARER_FILLS)
        low, high = extremes(measurements, is_no_data, axis=0)
        margin = _LEAST_GAP_TO_FILL * np.maximum(high - low, 0)
        occurring = []
        for fill in _RARER_FILLS:
            is_outlying = (fill < low - margin) | (fill > high + margin)
            by_band = np.full(self._band_count, np.nan, np.float32)
            by_band[bands[is_outlying]] = fill
            self._by_band.append(by_band)
            if fill not in self.declared and (measurements[:, is_outlying] == fill).any():
                occurring.append(float(fill))
        self._for_any_band = _distinct_numbers(self._for_all_bands, *self._by_band)
        return occurring

    def suspects(self, low: Array, high: Array) -> Array:
        """Return which pixels may have a missing value, judged only by their minimum and maximum."""
        found = ~((low > -HUGE) & (high < HUGE))
        for value in self._for_any_band:
            found |= (low <= value) & (high >= value)
        return found

    def missing(self, spectra: Array, used: Array) -> Array:
        """Return which values of (n, bands) spectra are missing. ``used`` says which bands of the file they have."""
        if not (spectra.size and self.suspects(spectra.min(), spectra.max())):
            return np.zeros(spectra.shape, bool)
        found = ~(np.abs(spectra) < HUGE)
        for value in self._for_all_bands:
            found |= spectra == value
        for by_band in self._by_band:
            found |= spectra == by_band[used]
        return found


def _check_given_value(raster: Raster, given: float | None) -> None:
    """Refuse a nodata value that an integer file cannot hold. −1 is allowed, since it wraps round if unsigned."""
    stored = stored_value(given, raster.dtype)
    if stored is not None and raster.dtype.kind != "f" and given not in (stored, -1):
        raise InputError(
            "{file} stores {dtype}, which cannot be {given:g}. Give the stored value.",
            file=raster.name,
            dtype=raster.dtype.name,
            given=given,
        )


def _as_read(value: float | None, raster: Raster) -> float:
    """Return what a nodata value becomes when it is stored in the raster and read as float32. None becomes NaN."""
    stored = stored_value(value, raster.dtype)
    return np.nan if stored is None else float(as_float(stored))


def _distinct_numbers(*lists: Array | list[float]) -> list[float]:
    values = np.unique(np.concatenate(lists))
    return values[~np.isnan(values)].tolist()


class CutOffSpectra:
    """Finds spectra that are cut off: they have a fill value in many bands, as where one image of a stack ends.

    Dark water whose negative values were clipped has many zeros too, but it is data. The difference is that its
    spectrum fades to its zeros, whereas a spectrum that is cut off jumps to them.

    Parameters
    ----------
    typical
        (n, bands) stored spectra of the scene, with no other value missing.
    fill
        The value that may stand for nodata.
    declared
        Whether that value is declared as nodata. If not, only spectra with one of the `known_gaps` are cut off.

    Attributes
    ----------
    known_gaps
        (gaps, bands) booleans: the sets of bands at which several typical spectra are cut off. Any spectrum that
        lacks exactly those is cut off too, even if it is dark.
    """

    def __init__(self, typical: Array, fill: float, declared: bool) -> None:
        self.fill = fill
        self._declared = declared
        is_candidate = _has_many(typical == fill)
        candidates = typical[is_candidate]
        # If all spectra have many zeros, those are ordinary in this scene, and any value counts as dark.
        self._dark_level = np.inf if is_candidate.all() else np.median(typical[~is_candidate], axis=0) / 3
        gaps, gap_of_candidate = np.unique(candidates == fill, axis=0, return_inverse=True)
        votes = np.where(self._fades(candidates), -1, 1)
        abrupt_minus_fading = np.bincount(gap_of_candidate.ravel(), votes)
        self.known_gaps = gaps[abrupt_minus_fading > 1]
        if not declared:
            gap_of_run, _, _ = true_runs(self.known_gaps)
            is_one_run = np.bincount(gap_of_run, minlength=len(self.known_gaps)) == 1
            is_plausible = is_candidate.mean() < _LARGEST_CUT_OFF_SHARE
            self.known_gaps = self.known_gaps[is_one_run & is_plausible]

    def __call__(self, spectra: Array) -> Array:
        """Return which of (n, bands) stored spectra are cut off."""
        is_candidate = _has_many(spectra == self.fill)
        candidates = spectra[is_candidate]
        is_fill = candidates == self.fill
        confirmed = ~self._fades(candidates) & self._declared
        for gap in self.known_gaps:
            confirmed |= (is_fill == gap).all(axis=1)
        is_cut_off = np.zeros(len(spectra), bool)
        is_cut_off[is_candidate] = confirmed
        return is_cut_off

    def _fades(self, spectra: Array) -> Array:
        """Return whether most values next to a spectrum's fill values are dark, for their band or for that spectrum."""
        is_fill = np.pad(spectra == self.fill, ((0, 0), (1, 1)))
        next_to_fill = (is_fill[:, :-2] | is_fill[:, 2:]) & (spectra != self.fill)
        dark_level = np.maximum(self._dark_level, spectra.max(axis=1, keepdims=True) / 20)
        fill_is_near_zero = abs(self.fill) <= 1  # no spectrum fades to −9999
        is_dark = (spectra < dark_level) & fill_is_near_zero
        dark_count = np.count_nonzero(next_to_fill & is_dark, axis=1)
        return np.asarray(dark_count > np.count_nonzero(next_to_fill, axis=1) / 2)


def find_cut_offs(typical: Array, nodata: NodataValues, measured: Array) -> list[CutOffSpectra]:
    """Return a test for a declared 0, and one for each undeclared fill value at which typical spectra are cut off.

    ``measured`` marks the bands that are part of no spectrum. One value in those alone, as in heights of 0, is data.
    """
    tests = [CutOffSpectra(typical, 0, declared=True)] if nodata.zero_declared else []
    if typical.shape[1] <= FEWEST_BANDS or not nodata.infers:
        return tests
    # A fill value lies below or above all measurements, so it is the minimum or the maximum of its spectrum.
    for extreme in typical.min(axis=1), typical.max(axis=1):
        is_fill = is_blank(extreme, extreme) & _has_many(typical == extreme[:, None])
        fills = np.unique(extreme[is_fill])
        if tests:  # a further test for 0 would mostly repeat one of these
            fills = fills[fills != 0]
        for fill in fills.tolist():
            test = CutOffSpectra(typical, fill, declared=False)
            test.known_gaps = test.known_gaps[test.known_gaps[:, ~measured].any(axis=1)]
            if len(test.known_gaps):
                tests.append(test)
    return tests


def _has_many(is_fill: Array) -> Array:
    """Return which rows of (n, bands) booleans are true in half of the bands, or in a run too long to interpolate."""
    band_count = is_fill.shape[1]
    counts = np.count_nonzero(is_fill, axis=1)
    has_many = counts >= min(band_count, max(2, band_count / 2))
    may_have_long_run = np.flatnonzero(~has_many & (counts > longest_gap(band_count)))
    rows, starts, stops = true_runs(is_fill[may_have_long_run])
    is_long = stops - starts > longest_gap(band_count)
    has_many[may_have_long_run[rows[is_long]]] = True
    return has_many
