"""The one way in which a cube's bands are matched to those of a model, or of another cube."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, CubeView, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.layers import FARTHEST_NM, SAME_NM, dates_of, repeats
from hsimap.core.messages import counted, listing

WAY_OUT = "Use a cube with the same bands, or fit a model on this one with `hsimap classify`."
# No scale that is learned from the values turns one of these into another.
_DISTINCT_UNITS = ("m", "cm", "mm", "ft", "radiance", "reflectance")
FEATURES_OF = "features of "


@dataclass(frozen=True)
class BandMatch:
    """Each wanted band is (1 − ``share``) × a cube's ``nearest`` band + ``share`` × its ``other`` one.

    ``off_nm`` is how far the nearest centre lies from the wanted one, and is infinite where the cube has none.
    """

    nearest: Array
    other: Array
    share: Array
    off_nm: Array

    @classmethod
    def picking(cls, indices: Array, found: Array) -> BandMatch:
        return cls(indices, indices.copy(), np.zeros(len(indices), np.float32), np.where(found, 0, np.inf))

    @property
    def covered(self) -> Array:
        return np.isfinite(self.off_nm)

    def put(self, wanted: Array, have: Array, part: BandMatch) -> None:
        """Take over the match between some of the wanted bands and some of the cube's."""
        self.nearest[wanted], self.other[wanted] = have[part.nearest], have[part.other]
        self.share[wanted], self.off_nm[wanted] = part.share, part.off_nm


def match_bands(have: Bands, wanted: Bands) -> BandMatch:
    """By wavelength where both have those, and date by date where they repeat. Otherwise file by file, by number."""
    match = BandMatch.picking(np.zeros(len(wanted), np.int64), np.zeros(len(wanted), bool))
    offered, needed = _by_source(have, like=wanted), _by_source(wanted, like=wanted)
    if have.wavelengths_nm and wanted.wavelengths_nm:
        spectra = _Spectra.of(have, offered), _Spectra.of(wanted, needed)
        match.put(spectra[1].bands, spectra[0].bands, _by_wavelength(*spectra))
        offered, needed = _without_wavelengths(have, offered), _without_wavelengths(wanted, needed)
    for given, sought in _paired(offered, needed):
        match.put(sought.bands, given.bands, _by_number(given, sought))
    return match


def with_bands(cube: Cube, wanted: Bands, whose: str) -> tuple[Cube, list[str]]:
    """The cube with the wanted bands, picked or interpolated, and notes. ``whose`` they are is for the messages."""
    match = match_bands(cube.bands, wanted)
    if not match.covered.all():
        raise InputError(_missing_layers(cube, wanted, whose, match) or _why_not(cube, wanted, whose, ~match.covered))
    _check_units(cube, wanted, whose, match)
    notes = _stack_notes(cube.bands, wanted, whose, match)
    if not (cube.bands.wavelengths_nm and wanted.wavelengths_nm):
        notes.append(
            f"For lack of wavelengths, the bands of {cube.name} are taken to be those of {whose}, in its order."
        )
    if shifted := np.count_nonzero(match.off_nm > SAME_NM):
        notes.append(
            f"{shifted} of the {len(wanted)} bands of {whose} were resampled from those of {cube.name}, whose centres "
            f"lie up to {match.off_nm.max():.1f} nm off."
        )

    def resampled(spectra: Array) -> Array:
        return (1 - match.share) * spectra.take(match.nearest, axis=1) + match.share * spectra.take(match.other, axis=1)

    bands = replace(wanted, reducer=cube.bands.reducer, quantity=cube.bands.quantity)
    if not match.share.any() and np.array_equal(match.nearest, np.arange(len(cube.bands))):
        return cube if cube.bands.layers == bands.layers else CubeView(cube, bands), notes
    picked = partial(np.take, indices=match.nearest, axis=1)
    return DerivedCube(cube, resampled if match.share.any() else picked, bands), notes


@dataclass(frozen=True, eq=False)
class _FileBands:
    """Which of a cube's ``bands`` come from a file, and their ``numbers`` among the ``stored`` ones there."""

    name: str
    bands: Array
    numbers: Array
    stored: int


def _by_source(bands: Bands, like: Bands) -> list[_FileBands]:
    """Stacked files that have the names of those in ``like`` come in their order, however they were given."""
    files, first = [], 0
    for number, source in enumerate(bands.sources):
        if len(indices := np.flatnonzero(bands.source_numbers == number)):
            files.append(_FileBands(source.name, indices, np.take(bands.used, indices) - first, source.stored))
        first += source.stored
    names = [source.name for source in like.sources]
    named = iter(sorted((file for file in files if names.count(file.name) == 1), key=lambda f: names.index(f.name)))
    return [next(named) if names.count(file.name) == 1 else file for file in files]


def _without_wavelengths(bands: Bands, files: list[_FileBands]) -> list[_FileBands]:
    rest = []
    for file in files:
        plain = file.bands[np.isnan(bands.centres[file.bands])]
        if len(plain) == len(file.bands):
            rest.append(file)
        elif len(plain):
            rest.append(_FileBands(file.name, plain, np.arange(len(plain)), len(plain)))
    return rest


def _paired(offered: list[_FileBands], needed: list[_FileBands]) -> list[tuple[_FileBands, _FileBands]]:
    """Files of one name go together, and the others in their order if there are as many on both sides."""
    if not (offered and needed):
        return []
    given, sought = _as_one(offered), _as_one(needed)
    if given.stored == sought.stored and sorted(f.stored for f in offered) != sorted(f.stored for f in needed):
        return [(given, sought)]  # the same bands, divided otherwise among files
    pairs, left, open_files = [], list(offered), []
    for file in needed:
        if namesake := next((other for other in left if other.name == file.name), None):
            pairs.append((namesake, file))
            left.remove(namesake)
        else:
            open_files.append(file)
    if len(left) < len(open_files):  # then only a size that no other file has tells which one is meant
        sizes = [file.stored for file in open_files]
        pairs += [(file, open_files[sizes.index(file.stored)]) for file in left if sizes.count(file.stored) == 1]
    return [*pairs, *zip(left, open_files, strict=True)] if len(left) == len(open_files) else pairs


def _as_one(files: list[_FileBands]) -> _FileBands:
    starts = np.cumsum([0, *(file.stored for file in files)])
    numbers = [file.numbers + start for file, start in zip(files, starts, strict=False)]
    return _FileBands("", np.concatenate([file.bands for file in files]), np.concatenate(numbers), int(starts[-1]))


def _by_number(have: _FileBands, wanted: _FileBands) -> BandMatch:
    if have.stored == wanted.stored:
        same = np.equal.outer(wanted.numbers, have.numbers)
        return BandMatch.picking(same.argmax(axis=1), np.isin(wanted.numbers, have.numbers))
    # One of the two files may have had its bad bands taken out.
    count = len(wanted.bands)
    return BandMatch.picking(np.arange(count) % len(have.bands), np.full(count, len(have.bands) == count))


@dataclass(frozen=True)
class _Spectra:
    """The ``bands`` that have wavelengths, with their ``centres`` and ``dates``."""

    bands: Array
    centres: Array
    dates: Array

    @classmethod
    def of(cls, bands: Bands, files: list[_FileBands]) -> _Spectra:
        """A stacked file is another date, unless it goes on to other wavelengths, as a second detector does."""
        known, dates, centres = np.empty(0, np.int64), np.empty(0, np.int64), bands.centres
        for file in files:
            if len(more := file.bands[~np.isnan(centres[file.bands])]):
                first = dates.max() + _overlap(centres[known[dates == dates.max()]], centres[more]) if len(known) else 0
                known, dates = np.append(known, more), np.append(dates, first + dates_of(centres[more]))
        return cls(known, centres[known], dates)

    @property
    def spacing(self) -> float:
        first_date = np.sort(self.centres[self.dates == 0])
        return float(np.median(np.diff(first_date))) if len(first_date) > 1 else 0


def _overlap(some: Array, others: Array) -> bool:
    """Whether most of either's centres lie within the range of the other's."""
    return any(
        np.mean((centres >= span.min() - SAME_NM) & (centres <= span.max() + SAME_NM)) > 0.5
        for centres, span in ((some, others), (others, some))
    )


def _by_wavelength(offered: _Spectra, needed: _Spectra) -> BandMatch:
    have, have_dates, wanted, wanted_dates = offered.centres, offered.dates, needed.centres, needed.dates
    if len(have) == len(wanted) and np.abs(have - wanted).max() <= SAME_NM:
        return BandMatch.picking(np.arange(len(have)), np.ones(len(have), bool))
    offsets = np.subtract.outer(wanted, have)
    if have_dates.max() != wanted_dates.max():
        # Which date is meant is open, unless each band has exactly one partner.
        same = np.abs(offsets) <= SAME_NM
        clear = (same.sum(axis=1) == 1).all() and same.sum(axis=0).max() == 1
        return BandMatch.picking(same.argmax(axis=1), np.full(len(wanted), clear))
    offsets[np.not_equal.outer(wanted_dates, have_dates)] = np.inf
    in_turn = np.equal.outer(repeats(wanted, 0), repeats(have, 0))  # of equal centres, the first goes to the first
    nearest = (np.abs(offsets) - 1e-6 * in_turn).argmin(axis=1)
    offset = offsets[np.arange(len(wanted)), nearest]
    off_nm, allowance = np.abs(offset), _allowance(offered, needed)
    # The nearest centre on the other side. Across a gap, or beyond the last band, the nearest one stands alone.
    beyond = np.where(np.sign(offsets) == -np.sign(offset)[:, None], np.abs(offsets), np.inf)
    other, far = beyond.argmin(axis=1), beyond.min(axis=1)
    between = (off_nm > SAME_NM) & (far <= 2 * allowance)
    share = np.divide(off_nm, off_nm + far, out=np.zeros(len(wanted)), where=between).astype(np.float32)
    return BandMatch(nearest, other, share, np.where(off_nm <= allowance, off_nm, np.inf))


def _allowance(*sensors: _Spectra) -> float:
    """How far off the nearest centre may lie: a little over the spacing of the coarser sensor, up to a limit."""
    return float(np.clip(1.1 * max(sensor.spacing for sensor in sensors), SAME_NM, FARTHEST_NM))


def _check_units(cube: Cube, wanted: Bands, whose: str, match: BandMatch) -> None:
    if not (cube.bands.units and wanted.units):
        return
    for layer in wanted.layers:
        for band in layer.bands:
            units = cube.bands.units[match.nearest[band]], wanted.units[band]
            if units[0] != units[1] and all(unit in _DISTINCT_UNITS or unit.startswith(FEATURES_OF) for unit in units):
                raise InputError(
                    f"{layer.name} has the unit '{units[1]}' in {whose}, but '{units[0]}' with {cube.name}. Give it in "
                    "the same unit."
                )


def _stack_notes(have: Bands, wanted: Bands, whose: str, match: BandMatch) -> list[str]:
    """Which stacked file stands for which, where their names do not show it, and which are of no use."""
    notes, taken_from = [], have.source_numbers[match.nearest]
    for number, source in enumerate(have.stack, start=1):
        roles = [layer.name for layer in wanted.layers if number in taken_from[layer.bands]]
        if not roles:
            notes.append(f"{source.name} is not used, since {whose} has no such layer.")
        elif not roles[0].endswith(source.name):
            notes.append(f"{source.name} stands for {listing(roles)} of {whose}.")
    return notes


def _missing_layers(cube: Cube, wanted: Bands, whose: str, match: BandMatch) -> str | None:
    """What to say if the cause is a whole layer that is not there."""
    have, covered = cube.bands, match.covered
    if have.wavelengths_nm and wanted.wavelengths_nm:
        offered, needed = (_Spectra.of(bands, _by_source(bands, like=wanted)) for bands in (have, wanted))
        if offered.dates.max() != needed.dates.max():
            given = np.isin([source.name for source in wanted.sources], [source.name for source in have.sources])
            covered[needed.bands] = given[wanted.source_numbers[needed.bands]] | (
                offered.dates.max() > needed.dates.max()
            )
    missing = [layer for layer in wanted.layers if not covered[layer.bands].any()]
    if not missing or any(layer.is_spectrum and not layer.source for layer in missing):
        return None
    sizes = (f"{layer.name} ({counted(len(layer.bands), 'band')})" for layer in missing)
    given_layers = f" Stacked on it are: {listing(source.name for source in have.stack)}." if have.stack else ""
    return (
        f"{cube.name} lacks {'a layer' if len(missing) == 1 else 'layers'} that {whose} has: {listing(sizes)}."
        f"{given_layers} Give the same layers for this ground with --stack, in the same order."
    )


def _why_not(cube: Cube, wanted: Bands, whose: str, lacking: Array) -> str:
    have = cube.bands
    counts = f"{cube.name} has {len(have)} usable bands and {whose} was fitted on {len(wanted)}."
    if not (have.wavelengths_nm and wanted.wavelengths_nm) or np.isnan(wanted.centres[lacking]).all():
        if have.stored != wanted.stored:
            return f"{counts} {WAY_OUT}"
        lost = listing(np.array(wanted.used)[lacking] + 1)
        return f"The model needs bands that are bad or empty in {cube.name}: {lost}. {WAY_OUT}"
    spectra = [_Spectra.of(bands, _by_source(bands, like=wanted)) for bands in (have, wanted)]
    have_dates, wanted_dates = (int(side.dates.max()) + 1 for side in spectra)
    if have_dates != wanted_dates:
        fewer = "Stack fewer files." if have.stack else "Say with --drop-bands which to leave out."
        return (
            f"{counts} Their repeated wavelengths show different numbers of dates: {have_dates} in the cube, and "
            f"{wanted_dates} in {whose}. {fewer if have_dates > wanted_dates else 'Add the others with --stack.'}"
        )
    missing = listing((f"{nm:.0f}" for nm in wanted.centres[lacking] if nm > 0), 5)
    unused = f"Of its {have.stored} bands, some are left out as bad or empty. " if have.stored > len(have) else ""
    return (
        f"{counts} It does not cover their range: it has no usable band within {_allowance(*spectra):.3g} nm of "
        f"{missing} nm{' on the same date' if have_dates > 1 else ''}. {unused}{WAY_OUT}"
    )
