"""Parsing the centre wavelengths of bands, and lists of bands, as files and users write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import Option, listing

# A wavelength and its unit anywhere in a band's name, as in red_668nm.
_WITH_UNIT = re.compile(r"(\d{1,6}(?:\.\d{1,20})?)[\s_]{0,3}(?:nanomet|micromet|micron|nm\b|[uµμ]m\b)", re.IGNORECASE)
# A name that is only a number, as in 503.2, Band_503 or Band 7 (503.2).
_WITHOUT_UNIT = re.compile(r"(?:band_|[^(]*\()?(\d{3,5}(?:\.\d+)?)\)?", re.IGNORECASE)
# An item in a user's list of bands, as in 104, 1-5, 668nm or 1340-1450nm.
_BAND_RANGE = re.compile(r"(?P<first>\d{1,9}(?:\.\d+)?)(?:nm)?(?:[-–:](?P<last>\d{1,9}(?:\.\d+)?))?(?:nm)?", re.ASCII)
_SHORTEST_NM = 300  # a smaller number is no wavelength, unless its unit is known to be nm or µm
_LONGEST_NM = 20_000
_MICROMETRES_UP_TO = 100  # larger numbers are taken as nm
_YEARS = (1900, 2100)
# ENVI's list of wavelengths also serves for frequencies, and for the dates of a time series.
_UNIT_OF_NO_LENGTH = re.compile(r"index|wavenumber|cm\W{0,2}-1|1/cm|hz|year|month|day|date|time|second", re.IGNORECASE)
_OTHER_UNITS_NM = {
    "angstroms": 0.1,
    "millimeters": 1e6,
    "mm": 1e6,
    "centimeters": 1e7,
    "cm": 1e7,
    "meters": 1e9,
    "m": 1e9,
}


def band_list(text: str | None, bands: int, finite: bool = True) -> Array | None:
    """Parse a list such as ``{1, 2, 3}``. Return None unless it has one number for each band, by default finite."""
    try:
        values = np.array((text or "").strip().strip("{}[]").replace(",", " ").split(), np.float64)
    except ValueError:
        return None
    if len(values) != bands or (finite and not np.isfinite(values).all()):
        return None
    return values


def in_nanometres(centres: Array | None, unit: str = "") -> Array | None:
    """Convert band centres to nm, or return None if they cannot be wavelengths. A NaN stays NaN.

    Their size tells µm from nm, since files often state the wrong one of the two.
    """
    if centres is None or _UNIT_OF_NO_LENGTH.search(unit):
        return None
    is_stated = ~np.isnan(centres)
    if is_stated.all():
        return _all_in_nanometres(centres.ravel(), unit)
    stated = _all_in_nanometres(centres[is_stated], unit) if is_stated.any() else None
    if stated is None:
        return None
    converted = np.full(centres.size, np.nan)
    converted[is_stated.ravel()] = stated
    return converted


def _all_in_nanometres(centres: Array, unit: str) -> Array | None:
    # Through text, so that a float32 450.56 does not become 450.5599976.
    centres = np.array(centres.astype(str), np.float64)
    factor = _OTHER_UNITS_NM.get(unit.lower())
    if factor and _SHORTEST_NM / factor < centres.max() < _LONGEST_NM / factor:
        return (centres * factor).round(6)
    if not np.isfinite(centres).all() or not 0 < centres.max() < _LONGEST_NM:
        return None
    are_band_numbers = len(centres) > 2 and centres[0] in (0, 1) and (np.diff(centres) == 1).all()
    if are_band_numbers:
        return None
    are_micrometres = centres[centres > 0].min() <= _MICROMETRES_UP_TO
    nanometres = (centres * 1000).round(6) if are_micrometres else centres
    return nanometres if nanometres.max() < _LONGEST_NM else None


def given_centres(wavelengths: ArrayLike, name: str, bands: int) -> Array:
    """Check the band centres that a user gives, and return them in nm. A None among them becomes NaN."""
    try:
        texts = np.asarray(wavelengths).astype(str)
        centres = np.where(texts == "None", "nan", texts).astype(np.float64)
    except ValueError:
        raise InputError(f"The wavelengths must be numbers, not {str(wavelengths)[:60]}.") from None
    if centres.shape != (bands,):
        raise InputError(
            "{file} has {bands} bands, and the wavelengths have the shape {shape}. Give one for each band. "
            "If the bands are not the last axis, say so, as in {axes}.",
            file=name,
            bands=bands,
            shape=centres.shape,
            axes=Option("axes", "bands,rows,columns"),
        )
    nanometres = in_nanometres(centres)
    if nanometres is None or not (nanometres[texts != "None"] > _MICROMETRES_UP_TO).all():
        raise InputError(
            f"The wavelengths run from {centres.min():g} to {centres.max():g}, so they are no band centres. "
            "Give them all in nm or all in µm, between 100 and 20,000 nm."
        )
    return nanometres


def described_centres(descriptions: Sequence[str | None]) -> Array | None:
    """Read the centres in nm from band names such as ``450.56 Nanometers`` or ``Band_503``, but not ``Band 12``.

    Numbers without a unit count only if every band has one, from 300 up, and they could not be years or band numbers.

    >>> described_centres(["blue (0.45 um)", "0.55 Micrometers"]), described_centres(["Band_1", "Band_2"])
    (array([450., 550.]), None)
    """
    texts = [(text or "")[:200].strip() for text in descriptions]
    with_units = centres_with_units(texts)
    if with_units is not None:
        return with_units
    matches = [_WITHOUT_UNIT.fullmatch(text) for text in texts]
    numbers = np.array([float(match[1]) if match else 0 for match in matches])
    only_count_the_bands = (np.diff(numbers) == 1).all()
    could_be_years = within(numbers, [_YEARS]).all() and not (numbers % 1).any()
    if numbers.min() < _SHORTEST_NM or only_count_the_bands or could_be_years:
        return None
    return in_nanometres(numbers)


def centres_with_units(names: Sequence[str]) -> Array | None:
    """Read the centres in nm from names that give a unit, with NaN for the others. At least half must give one.

    >>> centres_with_units(["red_668nm", "nir_842nm", "height"]).tolist()
    [668.0, 842.0, nan]
    """
    matches = [_WITH_UNIT.search(name) for name in names]
    centres = np.array([float(match[1]) if match else np.nan for match in matches])
    return in_nanometres(centres) if np.isnan(centres).mean() <= 0.5 else None


def within(centres: Array, ranges: Iterable[Sequence[float]]) -> Array:
    """Return which centres lie in any of these ranges, ends included."""
    inside = np.zeros(len(centres), bool)
    for ends in ranges:
        inside |= (centres >= min(ends)) & (centres <= max(ends))
    return inside


def chosen_bands(choice: str | Iterable[int], name: str, bands: int, centres: Array | None) -> Array:
    """Return a boolean for each band: whether a list such as ``1-5, 104, 1340-1450nm`` names it.

    Numbers count from 1, and a single wavelength names the nearest band. ``name`` is that of the image.

    >>> chosen_bands("1-2, 690-710 nm", "x", 5, np.arange(400, 900, 100)).tolist()
    [True, True, False, True, False]
    """
    text = choice if isinstance(choice, str) else ",".join(map(str, choice))
    chosen = np.zeros(bands, bool)
    for item in _items_of(text):
        match = _BAND_RANGE.fullmatch(item)
        if not match:
            raise InputError(
                "'{item}' names no bands. Write {option} as in 1-5,104,1340-1450nm.",
                item=item,
                option=Option("drop_bands"),
            )
        first = float(match["first"])
        last = float(match["last"] or first)
        if "nm" not in item:
            low, high = sorted((first, last))
            if low < 1 or high > bands or low % 1 or high % 1:
                raise InputError(
                    "{file} has the bands 1 to {bands}, so not {item}. For wavelengths, add nm.",
                    file=name,
                    bands=bands,
                    item=item,
                )
            chosen[int(low) - 1 : int(high)] = True
        elif centres is None:
            raise InputError(
                "{file} has no wavelengths, so '{item}' names no band. Give band numbers.", file=name, item=item
            )
        elif match["last"]:
            chosen |= within(centres, [(first, last)])
        else:
            distances = np.abs(centres - first)
            chosen |= distances == np.nanmin(distances)
    return chosen


def _items_of(text: str) -> list[str]:
    """Split a list at commas, semicolons and spaces, but not at the spaces around a dash or before ``nm``."""
    words = re.sub("[,;]", " ", text.lower()).split()
    return re.sub(r" ?([-–:]) ?| (?=nm)", r"\1", " ".join(words)).split()


def number_ranges(numbers: Sequence[int]) -> str:
    """Write ascending numbers briefly, with a range for each run.

    >>> number_ranges([1, 5, 6, 7])
    '1, 5–7'
    """
    run_starts = np.flatnonzero(np.diff(numbers) > 1) + 1
    parts = np.split(np.array(numbers), run_starts)
    return listing(f"{run[0]}–{run[-1]}" if len(run) > 1 else run[0] for run in parts)
