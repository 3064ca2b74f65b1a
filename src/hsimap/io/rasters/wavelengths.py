"""Band centres and band lists, as files and users write them."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import listing

_WITH_UNIT = re.compile(r"(\d{1,6}(?:\.\d{1,20})?)[\s_]{0,3}(?:nanomet|micromet|micron|nm\b|[uµμ]m\b)", re.IGNORECASE)
_BARE = re.compile(r"(?:band_|[^(]*\()?(\d{3,5}(?:\.\d+)?)\)?", re.IGNORECASE)
_RANGE = re.compile(r"(\d{1,9}(?:\.\d+)?)(nm)?(?:[-–:](\d{1,9}(?:\.\d+)?))?(nm)?", re.ASCII)
_SHORTEST_NM = 300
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
    """Parse ``{1, 2, 3}``. None unless it is one number for each band, and by default a finite one."""
    try:
        values = np.array((text or "").strip().strip("{}[]").replace(",", " ").split(), np.float64)
    except ValueError:
        return None
    return values if len(values) == bands and (not finite or np.isfinite(values).all()) else None


def in_nanometres(centres: Array | None, unit: str = "") -> Array | None:
    """Convert band centres. Their size tells µm from nm, since files often state the wrong unit. NaN stays."""
    if centres is None or unit.lower() in ("index", "wavenumber", "ghz", "mhz", "decimal year"):
        return None
    if (lacking := np.isnan(centres)).any():
        if lacking.all() or (stated := in_nanometres(centres[~lacking], unit)) is None:
            return None
        converted = np.full(centres.size, np.nan)
        converted[~lacking.ravel()] = stated
        return converted
    # Through text, so that a float32 450.56 does not become 450.5599976.
    centres = np.array(centres.ravel().astype(str), np.float64)
    factor = _OTHER_UNITS_NM.get(unit.lower())
    if factor and _SHORTEST_NM / factor < centres.max() < 20_000 / factor:
        return (centres * factor).round(6)
    if not np.isfinite(centres).all() or not 0 < centres.max() < 20_000:
        return None
    if len(centres) > 2 and centres[0] in (0, 1) and (np.diff(centres) == 1).all():  # band numbers
        return None
    nanometres = centres if centres[centres > 0].min() > 100 else (centres * 1000).round(6)
    return nanometres if nanometres.max() < 20_000 else None


def given_centres(wavelengths: ArrayLike, name: str, bands: int) -> Array:
    """The band centres that a user gives, in nm. None stands for a band that has none."""
    try:
        texts = np.asarray(wavelengths).astype(str)
        centres = np.where(texts == "None", "nan", texts).astype(np.float64)
    except ValueError:
        raise InputError(f"The wavelengths must be numbers, not {str(wavelengths)[:60]}.") from None
    if centres.shape != (bands,):
        raise InputError(
            f"{name} has {bands} bands, and the wavelengths have the shape {centres.shape}. Give one for each band. "
            'If the bands are not the last axis, say so, as in axes="bands,rows,columns".'
        )
    nanometres = in_nanometres(centres)
    if nanometres is None or not (nanometres[texts != "None"] > 100).all():
        raise InputError(
            f"The wavelengths run from {centres.min():g} to {centres.max():g}, so they are no band centres. "
            "Give them all in nm or all in µm, between 100 and 20,000 nm."
        )
    return nanometres


def described_centres(descriptions: Sequence[str | None]) -> Array | None:
    """The centres in band names such as ``450.56 Nanometers`` or ``Band_503``. ``Band 12`` is an index.

    >>> described_centres(["blue (0.45 um)", "0.55 Micrometers"]), described_centres(["Band_1", "Band_2"])
    (array([450., 550.]), None)
    """
    texts = [(text or "")[:200].strip() for text in descriptions]
    if (stated := centres_with_units(texts)) is not None:
        return stated
    bare = np.array([float(match[1]) if (match := _BARE.fullmatch(text)) else 0 for text in texts])
    return in_nanometres(bare) if bare.min() >= _SHORTEST_NM and (np.diff(bare) != 1).any() else None


def centres_with_units(names: Sequence[str]) -> Array | None:
    """The centres in names that give their unit too, and NaN for the others, if those are no more than half.

    >>> centres_with_units(["red_668nm", "nir_842nm", "height"]).tolist()
    [668.0, 842.0, nan]
    """
    centres = np.array([float(match[1]) if (match := _WITH_UNIT.search(name)) else np.nan for name in names])
    return in_nanometres(centres) if np.isnan(centres).mean() <= 0.5 else None


def within(centres: Array, ranges: Iterable[Sequence[float]]) -> Array:
    """Which centres lie in any of these ranges, ends included."""
    inside = np.zeros(len(centres), bool)
    for ends in ranges:
        inside |= (centres >= min(ends)) & (centres <= max(ends))
    return inside


def chosen_bands(choice: str | Iterable[int], name: str, bands: int, centres: Array | None) -> Array:
    """Which bands a list such as ``1-5, 104, 1340-1450nm`` names. Numbers count from 1.

    >>> chosen_bands("1-2, 690-710 nm", "x", 5, np.arange(400, 900, 100)).tolist()
    [True, True, False, True, False]
    """
    text = choice if isinstance(choice, str) else ",".join(map(str, choice))
    chosen = np.zeros(bands, bool)
    for item in re.sub(r" ?([-–:]) ?| (?=nm)", r"\1", " ".join(re.sub("[,;]", " ", text.lower()).split())).split():
        if not (match := _RANGE.fullmatch(item)):
            raise InputError(f"'{item}' names no bands. Write --drop-bands as in 1-5,104,1340-1450nm.")
        ends = float(match[1]), float(match[3] or match[1])
        if match[2] or match[4]:
            if centres is None:
                raise InputError(f"{name} has no wavelengths, so '{item}' names no band. Give band numbers.")
            if match[3]:
                chosen |= within(centres, [ends])
            else:
                chosen |= np.abs(centres - ends[0]) == np.nanmin(np.abs(centres - ends[0]))
        elif min(ends) < 1 or max(ends) > bands or ends[0] % 1 or ends[1] % 1:
            raise InputError(f"{name} has the bands 1 to {bands}, so not {item}. For wavelengths, add nm.")
        else:
            chosen[int(min(ends)) - 1 : int(max(ends))] = True
    return chosen


def runs(numbers: Sequence[int]) -> str:
    """
    >>> runs([1, 5, 6, 7])
    '1, 5–7'
    """
    parts = np.split(np.array(numbers), np.flatnonzero(np.diff(numbers) > 1) + 1)
    return listing(f"{run[0]}–{run[-1]}" if len(run) > 1 else run[0] for run in parts)
