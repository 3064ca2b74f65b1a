"""Matching a cube's bands to those of a model, or of another cube. Start reading at `with_bands`.

Where both sides have wavelengths, each wanted band is the cube's band with the same centre, or is interpolated linearly
between the two around it. In a stack of several dates, that is done date by date. Bands without wavelengths are matched
file by file: by their names, or by their numbers if either file has no names.

Throughout, ``offered`` is what the cube has, and ``wanted`` is what the model or the other cube has.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.band_names import are_alphabetical, places_by_name, plain_name, tell_nothing
from hsimap.core.cube import Bands, Cube, CubeView, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.layers import FARTHEST_NM, SAME_NM, dates_of, earlier_repeats
from hsimap.core.messages import Command, Message, Option, counted, listing, sentences
from hsimap.core.notes import Note, caution

#: How the unit of a reducer's features begins.
FEATURES_OF = "features of "
LENGTH_UNITS = ("m", "cm", "mm", "ft")
#: No scale that is learned from the values turns one of these units into another.
_DISTINCT_UNITS = (*LENGTH_UNITS, "radiance", "reflectance")
#: Up to this share of the wanted bands may be 0 throughout a cube. More than that are missing, and not just dark.
_MOST_ZERO_BANDS = 0.05
_USE_THE_SAME_BANDS = Message(
    "Use a cube with the same bands, or fit a model on this one with {classify}.", classify=Command("classify")
)


@dataclass(frozen=True)
class BandMatch:
    """How to make each wanted band from a cube's bands. Every array has one entry for each wanted band.

    The wanted band is (1 − ``other_weight``) × the cube's band ``nearest`` + ``other_weight`` × its band ``other``.
    ``distance_nm`` is how far the nearest centre lies from the wanted one. It is infinite where there is no match.
    ``is_by_name`` says that a name found the band. ``is_absent`` marks a band that is 0 throughout the cube, such as
    that of a code which its map of classes does not have.
    """

    nearest: Array
    other: Array
    other_weight: Array
    distance_nm: Array
    is_by_name: Array
    is_absent: Array

    @classmethod
    def picking(cls, indices: Array, found: Array | bool, by_name: bool = False) -> BandMatch:
        """Take the cube's bands ``indices`` as they are. Where ``found`` is false, the wanted band has no match."""
        count = len(indices)
        return cls(
            nearest=indices,
            other=indices.copy(),
            other_weight=np.zeros(count, np.float32),
            distance_nm=np.where(found, np.zeros(count), np.inf),
            is_by_name=np.full(count, by_name),
            is_absent=np.zeros(count, bool),
        )

    @property
    def covered(self) -> Array:
        """Which of the wanted bands have a match."""
        return np.isfinite(self.distance_nm)

    def fill_in(self, wanted_bands: Array, offered_bands: Array, partial_match: BandMatch) -> None:
        """Copy in a match that was made between only these of the wanted bands and these of the cube's."""
        self.nearest[wanted_bands] = offered_bands[partial_match.nearest]
        self.other[wanted_bands] = offered_bands[partial_match.other]
        self.other_weight[wanted_bands] = partial_match.other_weight
        self.distance_nm[wanted_bands] = partial_match.distance_nm
        self.is_by_name[wanted_bands] = partial_match.is_by_name
        self.is_absent[wanted_bands] = partial_match.is_absent

    def interpolate(self, spectra: Array) -> Array:
        """Turn (n, offered bands) spectra into (n, wanted bands)."""
        weight = self.other_weight
        matched = (1 - weight) * spectra.take(self.nearest, axis=1) + weight * spectra.take(self.other, axis=1)
        matched[:, self.is_absent] = 0
        return matched


def with_bands(cube: Cube, wanted: Bands, whose: str) -> tuple[Cube, list[Note]]:
    """Return a view of the cube that has the wanted bands, and notes on how they were matched.

    ``whose`` names the owner of the wanted bands in messages: ``the model``, or the name of another cube.
    """
    notes = []
    if not any(source.categorical for source in wanted.stack):
        finding = "The codes of {file} count as numbers after all, since {whose} has no map of classes."
        notes = [Note(finding, whose=whose, file=file.name) for file in cube.bands.stack if file.categorical]
        cube = cube.with_codes_as_numbers()
    refuse_other_names(cube, wanted, whose)
    match = match_bands(cube.bands, wanted)
    notes += _accept_zero_bands(cube, wanted, match)
    if not match.covered.all():
        cause = _missing_layers(cube, wanted, whose, match) or _missing_bands(cube, wanted, whose, ~match.covered)
        raise InputError(cause)
    _check_units(cube, wanted, whose, match)
    notes += [
        *_stack_notes(cube.bands, wanted, whose, match),
        *_new_code_notes(cube.bands, wanted, whose),
        *_wavelength_notes(cube, wanted, whose, match),
    ]

    bands = replace(wanted, reducer=cube.bands.reducer, quantity=cube.bands.quantity)
    if match.other_weight.any() or match.is_absent.any():
        return DerivedCube(cube, match.interpolate, bands), notes
    if not np.array_equal(match.nearest, np.arange(len(cube.bands))):
        return DerivedCube(cube, partial(np.take, indices=match.nearest, axis=1), bands), notes
    if cube.bands.layers != bands.layers:
        return CubeView(cube, bands), notes
    return cube, notes


def match_bands(offered: Bands, wanted: Bands) -> BandMatch:
    """Match the bands that have wavelengths by those, and the rest by name or by number. Some may find no match."""
    match = BandMatch.picking(np.zeros(len(wanted), np.int64), found=False)
    if offered.wavelengths_nm and wanted.wavelengths_nm:
        offered_spectral, wanted_spectral = _spectral_bands_of_both(offered, wanted)
        match.fill_in(wanted_spectral.bands, offered_spectral.bands, _by_wavelength(offered_spectral, wanted_spectral))
    for offered_file, wanted_file in _paired_files(offered, wanted):
        file_match = _match_files(offered_file, wanted_file)
        if file_match:
            match.fill_in(wanted_file.bands, offered_file.bands, file_match)
    return match


def _accept_zero_bands(cube: Cube, wanted: Bands, match: BandMatch) -> list[Note]:
    """Complete a match that lacks only a few bands which are 0 throughout, as clipped ones are in a dark tile."""
    lacking = ~match.covered
    numbers = np.array(wanted.used)
    are_few_and_zero = 0 < lacking.mean() <= _MOST_ZERO_BANDS and np.isin(numbers[lacking], cube.zero_bands).all()
    has_same_numbers = (np.take(cube.bands.used, match.nearest) == numbers)[~lacking].all()
    if not (are_few_and_zero and has_same_numbers):
        return []
    match.distance_nm[lacking] = 0
    match.is_absent[lacking] = True
    note = caution(
        "These bands are 0 throughout {file}, and were used as such after all: {numbers}.",
        "If they failed, fit again with {drop_bands}.",
        file=cube.name,
        numbers=listing(numbers[lacking] + 1),
        drop_bands=Option("drop_bands"),
    )
    return [note]


def with_codes_of(offered: Bands, wanted: Bands) -> Bands:
    """Return the wanted bands, with one more for each code that only an offered map of classes has."""
    added = [(int(file.bands[-1]), code) for _, file, codes in _new_codes(offered, wanted) for code in codes]
    if not added:
        return wanted
    assert wanted.names is not None
    indices, names = zip(*sorted([*enumerate(wanted.names), *added], key=lambda band: band[0]), strict=True)
    return replace(wanted.take(indices), names=names)


# Matching by name and by number


@dataclass(frozen=True, eq=False)
class _FileBands:
    """The bands of a cube that come from one file.

    ``bands`` are their indices among the cube's usable bands. ``numbers`` are their indices within the file, which
    holds ``stored`` bands in all. It ``is_named`` if the bands' ``names`` tell more than their numbers do.
    """

    name: str
    bands: Array
    numbers: Array
    stored: int
    names: tuple[str, ...]
    is_named: bool
    categorical: bool = False


def _split_by_file(bands: Bands, order_of: Bands) -> list[_FileBands]:
    """Split bands by their file. The files that ``order_of`` names too are put in its order, and the others stay."""
    files = []
    first_number = 0
    band_names = bands.names or ("",) * len(bands)
    for source_number, source in enumerate(bands.sources):
        indices = np.flatnonzero(bands.source_numbers == source_number)
        if len(indices):
            numbers = np.take(bands.used, indices) - first_number
            own_names = tuple(band_names[band] for band in indices)
            is_named = not source.categorical and not tell_nothing(own_names, numbers.tolist())
            files.append(
                _FileBands(source.name, indices, numbers, source.stored, own_names, is_named, source.categorical)
            )
        first_number += source.stored

    names = [source.name for source in order_of.sources]
    places = [place for place, file in enumerate(files) if names.count(file.name) == 1]
    reordered = sorted((files[place] for place in places), key=lambda file: names.index(file.name))
    for place, file in zip(places, reordered, strict=True):
        files[place] = file
    return files


def _without_wavelengths(bands: Bands, files: list[_FileBands]) -> list[_FileBands]:
    """Keep only the bands that have no wavelength. If a file has both kinds, those are numbered afresh."""
    kept = []
    for file in files:
        unknown = np.flatnonzero(np.isnan(bands.centres[file.bands]))
        if len(unknown) == len(file.bands):
            kept.append(file)
        elif len(unknown):
            names = tuple(file.names[band] for band in unknown)
            is_named = file.is_named and not tell_nothing(names, file.numbers[unknown].tolist())
            kept.append(_FileBands(file.name, file.bands[unknown], np.arange(len(names)), len(names), names, is_named))
    return kept


def _paired_files(offered_bands: Bands, wanted_bands: Bands) -> list[tuple[_FileBands, _FileBands]]:
    """Return (offered, wanted) pairs of files, with the bands that cannot be matched by wavelength.

    Files pair by their own names, then by those of their bands, and the rest in their order if both sides have as many.
    """
    offered = _split_by_file(offered_bands, order_of=wanted_bands)
    wanted = _split_by_file(wanted_bands, order_of=wanted_bands)
    if offered_bands.wavelengths_nm and wanted_bands.wavelengths_nm:
        offered = _without_wavelengths(offered_bands, offered)
        wanted = _without_wavelengths(wanted_bands, wanted)
    if not (offered and wanted):
        return []
    offered_sizes = sorted(file.stored for file in offered)
    wanted_sizes = sorted(file.stored for file in wanted)
    has_classes = any(file.categorical for file in (*offered, *wanted))
    if sum(offered_sizes) == sum(wanted_sizes) and offered_sizes != wanted_sizes and not has_classes:
        return [(_as_one_file(offered), _as_one_file(wanted))]  # the same bands, divided otherwise among files

    pairs = []
    for belong_together in (_are_namesakes, _have_same_band_names):
        for file in list(wanted):
            partner = next((other for other in offered if belong_together(other, file)), None)
            if partner:
                pairs.append((partner, file))
                offered.remove(partner)
                wanted.remove(file)
    if len(offered) == len(wanted):
        for files in (offered, wanted):  # so that a map of classes pairs with one of its kind
            files.sort(key=lambda file: file.categorical)
        pairs += zip(offered, wanted, strict=True)
    elif len(offered) < len(wanted):  # then only a size that no other file has tells which one is meant
        sizes = [file.stored for file in wanted]
        pairs += [(file, wanted[sizes.index(file.stored)]) for file in offered if sizes.count(file.stored) == 1]
    return pairs


def _are_namesakes(offered: _FileBands, wanted: _FileBands) -> bool:
    return offered.name == wanted.name


def _have_same_band_names(offered: _FileBands, wanted: _FileBands) -> bool:
    return offered.is_named and wanted.is_named and places_by_name(offered.names, wanted.names) is not None


def _as_one_file(files: list[_FileBands]) -> _FileBands:
    starts = np.cumsum([0, *(file.stored for file in files)])
    return _FileBands(
        name="",
        bands=np.concatenate([file.bands for file in files]),
        numbers=np.concatenate([file.numbers + start for file, start in zip(files, starts, strict=False)]),
        stored=int(starts[-1]),
        names=tuple(name if file.is_named else "" for file in files for name in file.names),
        is_named=any(file.is_named for file in files),
    )


def _match_files(offered: _FileBands, wanted: _FileBands) -> BandMatch | None:
    """Match the bands of two files. Return None if their names, or their kinds, show that they hold other things."""
    if offered.categorical or wanted.categorical:
        return _by_code(offered, wanted) if offered.categorical == wanted.categorical else None
    by_number = _by_number(offered, wanted)
    are_both_named = offered.is_named and wanted.is_named
    if are_both_named and offered.stored == wanted.stored and _names_agree(offered, wanted, by_number):
        return replace(by_number, is_by_name=by_number.covered)  # which allows for bands that either file left out

    places = places_by_name(offered.names, wanted.names)
    # Names that only count the bands still show if the other file has the very same ones in another order.
    is_reordered = offered.is_named != wanted.is_named and offered.stored == wanted.stored
    if places is not None and (are_both_named or is_reordered):
        return BandMatch.picking(np.array(places), found=True, by_name=True)
    return None if are_both_named else by_number


def _names_agree(offered: _FileBands, wanted: _FileBands, match: BandMatch) -> bool:
    """Whether no two bands that are matched have different names."""
    pairs = [(offered.names[match.nearest[band]], wanted.names[band]) for band in np.flatnonzero(match.covered)]
    return all(plain_name(one) == plain_name(other) for one, other in pairs if one and other)


def _by_code(offered: _FileBands, wanted: _FileBands) -> BandMatch:
    same = np.array(wanted.names)[:, None] == np.array(offered.names)
    return replace(BandMatch.picking(same.argmax(axis=1), found=True, by_name=True), is_absent=~same.any(axis=1))


def _new_codes(offered: Bands, wanted: Bands) -> list[tuple[_FileBands, _FileBands, list[str]]]:
    """Return each (offered, wanted) pair of maps of classes, with the codes that only the offered one has."""
    return [
        (offered_file, wanted_file, [code for code in offered_file.names if code not in wanted_file.names])
        for offered_file, wanted_file in _paired_files(offered, wanted)
        if offered_file.categorical and wanted_file.categorical
    ]


def _by_number(offered: _FileBands, wanted: _FileBands) -> BandMatch:
    if offered.stored == wanted.stored:
        same = np.equal.outer(wanted.numbers, offered.numbers)
        return BandMatch.picking(same.argmax(axis=1), found=np.isin(wanted.numbers, offered.numbers))
    # One of the files may have had its bad bands taken out. So they match in order, if they have as many usable bands.
    count = len(wanted.bands)
    return BandMatch.picking(np.arange(count) % len(offered.bands), found=len(offered.bands) == count)


# Matching by wavelength


@dataclass(frozen=True)
class _SpectralBands:
    """The ``bands`` of a cube that have wavelengths, with the centre of each in nm, and its date, numbered from 0."""

    bands: Array
    centres: Array
    dates: Array

    @classmethod
    def of(cls, bands: Bands, files: list[_FileBands]) -> _SpectralBands:
        """Each stacked file begins another date, unless it goes on to other wavelengths, as a second detector does."""
        centres = bands.centres
        known = np.empty(0, np.int64)
        dates = np.empty(0, np.int64)
        for file in files:
            added = file.bands[~np.isnan(centres[file.bands])]
            if not len(added):
                continue
            first_date = 0
            if len(known):
                last_date = dates.max()
                is_new_date = _ranges_overlap(centres[known[dates == last_date]], centres[added])
                first_date = last_date + 1 if is_new_date else last_date
            known = np.append(known, added)
            dates = np.append(dates, first_date + dates_of(centres[added]))
        return cls(known, centres[known], dates)

    @property
    def date_count(self) -> int:
        return int(self.dates.max()) + 1

    @property
    def spacing_nm(self) -> float:
        """The median step from one centre of the first date to the next."""
        first_date = np.sort(self.centres[self.dates == 0])
        return float(np.median(np.diff(first_date))) if len(first_date) > 1 else 0


def _spectral_bands_of_both(offered: Bands, wanted: Bands) -> tuple[_SpectralBands, _SpectralBands]:
    return (
        _SpectralBands.of(offered, _split_by_file(offered, order_of=wanted)),
        _SpectralBands.of(wanted, _split_by_file(wanted, order_of=wanted)),
    )


def _ranges_overlap(some: Array, others: Array) -> bool:
    """Whether most of either set's centres lie within the range of the other set."""
    return any(
        np.mean((centres >= span.min() - SAME_NM) & (centres <= span.max() + SAME_NM)) > 0.5
        for centres, span in ((some, others), (others, some))
    )


def _by_wavelength(offered: _SpectralBands, wanted: _SpectralBands) -> BandMatch:
    count = len(wanted.centres)
    if len(offered.centres) == count and np.abs(offered.centres - wanted.centres).max() <= SAME_NM:
        return BandMatch.picking(np.arange(count), found=True)

    offsets = np.subtract.outer(wanted.centres, offered.centres)  # (wanted, offered), in nm
    if offered.date_count != wanted.date_count:
        # Which date is meant is unknown, unless each band has exactly one partner.
        same = np.abs(offsets) <= SAME_NM
        is_one_to_one = (same.sum(axis=1) == 1).all() and same.sum(axis=0).max() == 1
        return BandMatch.picking(same.argmax(axis=1), found=is_one_to_one)

    offsets[np.not_equal.outer(wanted.dates, offered.dates)] = np.inf
    # This breaks ties between equal centres: the first goes to the first, and the second to the second.
    same_repeat = np.equal.outer(earlier_repeats(wanted.centres, 0), earlier_repeats(offered.centres, 0))
    nearest = (np.abs(offsets) - 1e-6 * same_repeat).argmin(axis=1)
    nearest_offset = offsets[np.arange(count), nearest]
    nearest_nm = np.abs(nearest_offset)

    # The other band is the nearest one on the opposite side of the wanted centre.
    is_opposite = np.sign(offsets) == -np.sign(nearest_offset)[:, None]
    opposite_nm = np.where(is_opposite, np.abs(offsets), np.inf)
    other = opposite_nm.argmin(axis=1)
    other_nm = opposite_nm.min(axis=1)

    # Across a gap, or beyond the last band, the nearest band is taken alone.
    tolerance_nm = _tolerance_nm(offered, wanted)
    is_interpolated = (nearest_nm > SAME_NM) & (other_nm <= 2 * tolerance_nm)
    other_weight = np.divide(nearest_nm, nearest_nm + other_nm, out=np.zeros(count), where=is_interpolated)
    return replace(
        BandMatch.picking(nearest, found=True),
        other=other,
        other_weight=other_weight.astype(np.float32),
        distance_nm=np.where(nearest_nm <= tolerance_nm, nearest_nm, np.inf),
    )


def _tolerance_nm(offered: _SpectralBands, wanted: _SpectralBands) -> float:
    """How far off the nearest centre may lie: a little over the spacing of the coarser sensor, up to a limit."""
    return float(np.clip(1.1 * max(offered.spacing_nm, wanted.spacing_nm), SAME_NM, FARTHEST_NM))


# What the user is told


def refuse_other_names(cube: Cube, wanted: Bands, whose: str) -> None:
    """Refuse a file whose bands have other names than those wanted, or a map of classes paired with a measurement."""
    for offered_file, wanted_file in _paired_files(cube.bands, wanted):
        file = offered_file.name or cube.name
        if _match_files(offered_file, wanted_file):
            if not cube.bands.match_by_order:
                _refuse_alphabetical_order(file, whose, offered_file, wanted_file)
            continue
        if offered_file.categorical != wanted_file.categorical:
            raise InputError(
                "{file} stands for {layer} of {whose}, but only one of the two is a map of classes. Give both a colour "
                "table or class names, or neither.",
                file=file,
                layer=wanted_file.name or "the cube",
                whose=whose,
            )
        raise InputError(
            "The bands of {file} are named {offered}, and those of {whose} {wanted}. Give the same bands. If they are "
            "the same, and in the same order, say so with {option}.",
            file=file,
            offered=listing(filter(None, offered_file.names), 12),
            whose=whose,
            wanted=listing(filter(None, wanted_file.names), 12),
            option=Option("match_bands", "order"),
        )


def _refuse_alphabetical_order(file: str, whose: str, *pair: _FileBands) -> None:
    """Refuse to match unnamed bands to those of a folder, whose order is only that of the alphabet."""
    named = [bands for bands in pair if bands.is_named]
    if len(named) == 1 and are_alphabetical(named[0].names):
        raise InputError(
            "Only one of {file} and {whose} names its bands, and those are in the order of the alphabet: {names}. Name "
            "the other's too. If they have that same order, say so with {option}.",
            file=file,
            whose=whose,
            names=listing(named[0].names, 12),
            option=Option("match_bands", "order"),
        )


def _new_code_notes(offered: Bands, wanted: Bands, whose: str) -> list[Note]:
    return [
        caution(
            "{file} has codes that {whose} has not seen: {codes}. Ground with those is mapped without their help.",
            "Label some of that ground, and fit again.",
            file=file.name,
            whose=whose,
            codes=listing(codes),
        )
        for file, _, codes in _new_codes(offered, wanted)
        if codes
    ]


def _check_units(cube: Cube, wanted: Bands, whose: str, match: BandMatch) -> None:
    if not (cube.bands.units and wanted.units):
        return
    for layer in wanted.layers:
        for band in layer.bands:
            offered_unit = cube.bands.units[match.nearest[band]]
            wanted_unit = wanted.units[band]
            if offered_unit != wanted_unit and _is_distinct(offered_unit) and _is_distinct(wanted_unit):
                raise InputError(
                    "{layer} has the unit '{wanted}' in {whose}, but '{offered}' with {file}. "
                    "Give it in the same unit.",
                    layer=layer.name,
                    wanted=wanted_unit,
                    whose=whose,
                    offered=offered_unit,
                    file=cube.name,
                )


def _is_distinct(unit: str) -> bool:
    return unit in _DISTINCT_UNITS or unit.startswith(FEATURES_OF)


def _stack_notes(offered: Bands, wanted: Bands, whose: str, match: BandMatch) -> list[Note]:
    """Name the stacked files that are not used, and those that stand for a layer of another name."""
    notes = []
    taken_from = offered.source_numbers[match.nearest]
    for number, source in enumerate(offered.stack, start=1):
        layers = [layer.name for layer in wanted.layers if number in taken_from[layer.bands]]
        if not layers:
            notes.append(Note("{file} is not used, since {whose} has no such layer.", file=source.name, whose=whose))
        elif not layers[0].endswith(source.name):
            notes.append(
                Note("{file} stands for {layers} of {whose}.", file=source.name, layers=listing(layers), whose=whose)
            )
    return notes


def _wavelength_notes(cube: Cube, wanted: Bands, whose: str, match: BandMatch) -> list[Note]:
    """Say if the bands were matched by their order alone, or were resampled."""
    if match.is_by_name.all():
        return []
    if not (cube.bands.wavelengths_nm and wanted.wavelengths_nm):
        return [
            Note(
                "For lack of wavelengths, the bands of {file} are taken to be those of {whose}, in its order.",
                file=cube.name,
                whose=whose,
            )
        ]
    resampled = np.count_nonzero(match.distance_nm > SAME_NM)
    if not resampled:
        return []
    return [
        Note(
            "{resampled} of the {total} bands of {whose} were resampled from those of {file}, whose centres "
            "lie up to {farthest:.1f} nm off.",
            resampled=resampled,
            total=len(wanted),
            whose=whose,
            file=cube.name,
            farthest=match.distance_nm.max(),
        )
    ]


def _missing_layers(cube: Cube, wanted: Bands, whose: str, match: BandMatch) -> Message | None:
    """Explain a failed match by whole layers that were not stacked on the cube. Return None if that is not why."""
    offered = cube.bands
    covered = match.covered
    if offered.wavelengths_nm and wanted.wavelengths_nm:
        offered_spectral, wanted_spectral = _spectral_bands_of_both(offered, wanted)
        if offered_spectral.date_count > wanted_spectral.date_count:
            covered[wanted_spectral.bands] = True
        elif offered_spectral.date_count < wanted_spectral.date_count:
            # No date found a match, so only the files' names tell which dates are there.
            is_given = np.isin([source.name for source in wanted.sources], [source.name for source in offered.sources])
            covered[wanted_spectral.bands] = is_given[wanted.source_numbers[wanted_spectral.bands]]
    missing = [layer for layer in wanted.layers if not covered[layer.bands].any()]
    if not missing or any(layer.is_spectrum and not layer.source for layer in missing):
        return None

    sizes = [Message("{layer} ({bands})", layer=one.name, bands=counted(len(one.bands), "band")) for one in missing]
    lack = Message(
        "{file} lacks {layers} that {whose} has: {sizes}.",
        file=cube.name,
        layers="a layer" if len(missing) == 1 else "layers",
        whose=whose,
        sizes=listing(sizes),
    )
    stacked = Message("Stacked on it are: {files}.", files=listing(source.name for source in offered.stack))
    remedy = Message("Give the same layers for this ground with {stack}, in the same order.", stack=Option("stack"))
    return sentences(lack, stacked if offered.stack else "", remedy)


def _missing_bands(cube: Cube, wanted: Bands, whose: str, lacking: Array) -> Message:
    """Explain why the wanted bands at which ``lacking`` is true have no match."""
    offered = cube.bands
    band_counts = Message(
        "{file} has {offered} usable bands and {whose} was fitted on {wanted}.",
        file=cube.name,
        offered=len(offered),
        whose=whose,
        wanted=len(wanted),
    )
    if not (offered.wavelengths_nm and wanted.wavelengths_nm) or np.isnan(wanted.centres[lacking]).all():
        if offered.stored != wanted.stored:
            return sentences(band_counts, _USE_THE_SAME_BANDS)
        numbers = listing(np.array(wanted.used)[lacking] + 1)
        cause = Message("The model needs bands that are bad or empty in {file}: {bad}.", file=cube.name, bad=numbers)
        return sentences(cause, _USE_THE_SAME_BANDS)

    offered_spectral, wanted_spectral = _spectral_bands_of_both(offered, wanted)
    if offered_spectral.date_count != wanted_spectral.date_count:
        cause = _unequal_dates(offered_spectral.date_count, wanted_spectral.date_count, whose, bool(offered.stack))
        return sentences(band_counts, cause)

    tolerance_nm = _tolerance_nm(offered_spectral, wanted_spectral)
    centres = listing((f"{nm:.0f}" for nm in wanted.centres[lacking] if nm > 0), 5)
    when = " on the same date" if offered_spectral.date_count > 1 else ""
    gap = f"It does not cover their range: it has no usable band within {tolerance_nm:.3g} nm of {centres} nm{when}."
    left_out = f"Of its {offered.stored} bands, some are left out as bad or empty."
    return sentences(band_counts, gap, left_out if offered.stored > len(offered) else "", _USE_THE_SAME_BANDS)


def _unequal_dates(offered_dates: int, wanted_dates: int, whose: str, is_stacked: bool) -> Message:
    if offered_dates < wanted_dates:
        remedy = Message("Add the others with {stack}.", stack=Option("stack"))
    elif is_stacked:
        remedy = Message("Stack fewer files.")
    else:
        remedy = Message("Say with {drop_bands} which to leave out.", drop_bands=Option("drop_bands"))
    return Message(
        "Their repeated wavelengths show different numbers of dates: {offered} in the cube, and {wanted} in {whose}. "
        "{remedy}",
        offered=offered_dates,
        wanted=wanted_dates,
        whose=whose,
        remedy=remedy,
    )
