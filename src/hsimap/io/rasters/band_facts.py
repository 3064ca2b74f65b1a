"""What a file and its side files say of its bands, gathered in one way for every format.

Each reader turns the metadata that it finds into entries like those of an ENVI header: text under ENVI's keys.
`read_facts` interprets the entries from one place, and `with_facts` adds the facts from all places to a raster.

The places, in order of precedence:

- ENVI: the header, then GDAL's ``.aux.xml``.
- GeoTIFF and the like: GDAL's scales, offsets, units and nodata values; tags, plain or in the ``ENVI`` domain; an ENVI
  header beside it; band descriptions; the ``IMAGERY`` domain.
- HDF5 and netCDF-4: the array's attributes, the variables beside it, the file's attributes, the bands' coordinates.
- EnMAP and DESIS: those of the image, then the metadata XML.

Side files may have been written for another image. So a header beside a GeoTIFF gives no scale or nodata value if it
belongs to a raw file or names another data type, and tags do not scale floats unless the original held floats too.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Quantity, if_any_stated
from hsimap.core.errors import InputError
from hsimap.core.messages import Message
from hsimap.core.notes import Note
from hsimap.io.rasters.raster import MARKED_BAD, Raster, stored_value
from hsimap.io.rasters.wavelengths import band_list, described_centres, in_nanometres, within

WAVELENGTH_KEYS = ("wavelength", "wavelengths", "wl", "wvl", "central wavelength", "center wavelength", "band centers")
GOOD_BAND_KEYS = ("bbl", "good wavelengths", "bad band list")
#: Where a file may name what its values measure, the most telling first.
QUANTITY_KEYS = ("standard name", "long name", "variable name", "data units", "units", "z plot titles")
#: ENVI has two pairs of a gain and an offset. Both apply to the stored values.
REFLECTANCE_SCALE_KEYS = ("data reflectance gain values", "data reflectance offset values")
SCALE_KEYS = ("data gain values", "data offset values")
# Only these scale factors show reflectance. Some cameras put the ceiling of their raw counts there, such as 4095.
_REFLECTANCE_FACTORS = (100, 1000, 10_000)
_QUANTITIES: dict[Quantity, re.Pattern[str]] = {
    "reflectance": re.compile("reflectance", re.IGNORECASE),
    "radiance": re.compile(r"(?<![a-z])radiance|(?<![a-z])([muµμ]?W|(micro|milli)?watts?)\b.{0,40}\bsr\b", re.I),
}
_LENGTHS = {"m": "m|met(er|re)s?", "cm": "cm|centimet(er|re)s?", "mm": "mm|millimet(er|re)s?", "ft": "ft|.*f(oo|ee)t"}
# Where water vapour hides the ground, as AVIRIS flags it in its ENVI files.
_WATER_VAPOUR_NM = ((1350, 1435), (1803, 1970))


@dataclass(frozen=True)
class BandFacts:
    """What one place in a file's metadata says about the bands. A fact that it does not state is None.

    Attributes
    ----------
    bands
        How many bands it describes. Every array has one value for each.
    wavelengths_nm, nodata
        NaN for a band that has none.
    bad, alpha
        Which bands are flagged as bad, and which are called transparency.
    scale
        The gains and the offsets.
    wavelength_note
        Why its list of wavelengths could not be used. This is shown only if no other place has wavelengths.
    """

    bands: int
    wavelengths_nm: Array | None = None
    bad: Array | None = None
    scale: tuple[Array, Array] | None = None
    nodata: Array | None = None
    quantity: Quantity | None = None
    alpha: Array | None = None
    names: tuple[str, ...] | None = None
    units: tuple[str, ...] | None = None
    notes: tuple[Note, ...] = ()
    wavelength_note: Note | None = None


def plain_key(key: str) -> str:
    """Spell a key as ENVI does: in lower case, with single spaces.

    >>> plain_key("Good_Wavelengths")
    'good wavelengths'
    """
    return " ".join(key.lower().replace("_", " ").split())


def read_facts(source: object, entries: Mapping[str, str], bands: int, strict: bool = False) -> BandFacts:
    """Interpret metadata entries about so many bands. ``source`` is the file that messages name.

    A list that does not fit the bands is refused if ``strict``. Otherwise it is noted and ignored, as suits
    tags, which programs copy unchanged to an image of fewer bands.
    """
    plain_entries = {plain_key(key): text for key, text in entries.items() if text}
    parser = _EntryParser(source, plain_entries, bands, strict)
    bad = parser.bad_bands()
    centres, wavelength_note = parser.wavelengths()
    scale, scaled_quantity = parser.scale()
    nodata = parser.numbers("data ignore value", one_for_all=True, finite=False)
    # A single layer, such as labels, often inherits the lists of a cube, and does not need them.
    shows_notes = bands > 1
    return BandFacts(
        bands,
        wavelengths_nm=centres,
        bad=bad,
        scale=scale,
        nodata=nodata,
        quantity=scaled_quantity or parser.quantity(),
        alpha=parser.alpha_bands(),
        names=parser.texts("band names"),
        units=parser.units(),
        notes=tuple(parser.notes) if shows_notes else (),
        wavelength_note=wavelength_note if shows_notes else None,
    )


def with_facts(raster: Raster, *sources: BandFacts) -> Raster:
    """Add facts to a raster, in order of precedence.

    Bad bands and nodata values add up. The list with the most wavelengths wins. Of any other fact, the first holds.
    """
    for facts in sources:
        raster = _with_one_source(raster, facts)
    wavelength_notes = [facts.wavelength_note for facts in sources if facts.wavelength_note]
    if raster.wavelengths_nm is None and wavelength_notes:
        return raster.noting(wavelength_notes[0])
    return raster


def _with_one_source(raster: Raster, facts: BandFacts) -> Raster:
    if facts.bands != raster.bands:
        raise InputError(
            "{file} has {bands} bands, and its metadata describe {described}. "
            "Give the product as it was delivered, or the image without those metadata.",
            file=raster.name,
            bands=raster.bands,
            described=facts.bands,
        )
    if _count_stated(facts.wavelengths_nm) > _count_stated(raster.wavelengths_nm):
        raster = replace(raster, wavelengths_nm=facts.wavelengths_nm)
    if facts.bad is not None:
        bad = facts.bad | raster.unused.get(MARKED_BAD, False)
        raster = replace(raster, unused={**raster.unused, MARKED_BAD: bad})
    if facts.scale is not None and _is_identity(raster.gain, raster.offset):
        gain, offset = facts.scale
        raster = replace(raster, gain=gain, offset=offset)
    if facts.nodata is not None:
        raster = _with_nodata(raster, facts.nodata)
    return replace(
        raster,
        names=raster.names or facts.names,
        units=raster.units or facts.units,
        quantity=raster.quantity or facts.quantity,
        alpha=facts.alpha if raster.alpha is None else raster.alpha,
        notes=(*raster.notes, *facts.notes),
    )


def _count_stated(centres: Array | None) -> int:
    return 0 if centres is None else int(np.count_nonzero(~np.isnan(centres)))


def _with_nodata(raster: Raster, values: Array) -> Raster:
    """Add a nodata value for each band. A second value for all bands is ignored if the data type cannot hold it."""
    is_same_for_all_bands = len(np.unique(values)) == 1
    if is_same_for_all_bands:
        value = float(values[0])
        if raster.nodata is None:
            return replace(raster, nodata=value)
        if raster.dtype.kind != "f" and stored_value(value, raster.dtype) != value:
            return raster
    return replace(raster, further_nodata=(*raster.further_nodata, values))


def _is_identity(gain: Array | float, offset: Array | float) -> bool:
    return bool(np.all(np.equal(gain, 1)) and not np.any(offset))


def quantity_in(text: str) -> Quantity | None:
    """Return the quantity that a name or a unit stands for, or None if it names neither or both.

    >>> [quantity_in(text) for text in ("toa_radiance", "uW/cm^2/sr/nm", "Surface Reflectance", "irradiance")]
    ['radiance', 'radiance', 'reflectance', None]
    """
    named = [quantity for quantity, pattern in _QUANTITIES.items() if pattern.search(text[:1000])]
    return named[0] if len(named) == 1 else None


def plain_unit(text: str) -> str:
    """Spell a unit of length, or of a quantity, in one way. A number, such as CF's 1, is no unit.

    >>> [plain_unit(text) for text in ("Metres", "US survey foot", "W/m2/sr/um", "dB", "1")]
    ['m', 'ft', 'radiance', 'dB', '']
    """
    for unit, spellings in _LENGTHS.items():
        if re.fullmatch(spellings, text, re.IGNORECASE):
            return unit
    if quantity := quantity_in(text):
        return quantity
    return "" if text[:1].isdigit() else text


class _EntryParser:
    """Parses the entries that `read_facts` is given, and collects a note on each list that it has to ignore."""

    def __init__(self, source: object, entries: Mapping[str, str], bands: int, strict: bool) -> None:
        self.source = source
        self.entries = entries
        self.bands = bands
        self.strict = strict
        self.notes: list[Note] = []

    def numbers(self, key: str, one_for_all: bool = False, finite: bool = True) -> Array | None:
        """Return an entry's number for each band. With ``one_for_all``, it may give a single number for them all."""
        if key not in self.entries:
            return None
        values = band_list(self.entries[key], self.bands, finite)
        if values is None and one_for_all:
            values = band_list(self.entries[key], 1, finite)
        if values is not None:
            return np.resize(values, self.bands)
        fault = Message(
            "In {file}, '{key}' is not a number for each of the {bands} bands",
            file=self.source,
            key=key,
            bands=self.bands,
        )
        if self.strict:
            raise InputError("{fault}. Correct it.", fault=fault)
        self.notes.append(Note("{fault}, and was ignored.", fault=fault))
        return None

    def texts(self, key: str) -> tuple[str, ...] | None:
        """Return an entry's text for each band, or None if it has another number of them."""
        items = self.entries.get(key, "").strip("{} ").split(",")
        texts = [" ".join(item[:100].split()) for item in items]
        return if_any_stated(texts) if len(texts) == self.bands else None

    def bad_bands(self) -> Array | None:
        """Return which bands are 0 in any list of good bands."""
        good_lists = [self.numbers(key) for key in GOOD_BAND_KEYS]
        flags = [good == 0 for good in good_lists if good is not None]
        return np.logical_or.reduce(flags) if flags else None

    def alpha_bands(self) -> Array | None:
        uses = [use.strip().lower() for use in self.entries.get("color interpretation", "").split(",")]
        return np.equal(uses, "alpha") if len(uses) == self.bands and "alpha" in uses else None

    def wavelengths(self) -> tuple[Array | None, Note | None]:
        """Return the band centres, from a list or else from the bands' names, and a note if the list is unusable."""
        keys = [key for key in WAVELENGTH_KEYS if key in self.entries]
        unit = self.entries.get("wavelength units", "")
        for key in keys:
            centres = in_nanometres(band_list(self.entries[key], self.bands, finite=False), unit)
            if centres is not None:
                return centres, None
        if keys:
            return None, Note(
                "{file}: '{key}' does not give {bands} band centres, and was ignored.",
                file=self.source,
                key=keys[0],
                bands=self.bands,
            )
        names = self.entries.get("band names", "").split(",")
        centres = described_centres(names) if len(names) == self.bands else None
        return centres, None

    def units(self) -> tuple[str, ...] | None:
        unit_of_all = self.entries.get("data units") or self.entries.get("units", "")
        units = self.texts("band units") or [unit_of_all[:100].strip()] * self.bands
        return if_any_stated([plain_unit(unit) for unit in units])

    def scale(self) -> tuple[tuple[Array, Array] | None, Quantity | None]:
        """Return the gains and the offsets, if they change anything, and the quantity that they are known to give."""
        gain, offset = self._gain_and_offset(*REFLECTANCE_SCALE_KEYS)
        if not _is_identity(gain, offset):
            return (gain, offset), "reflectance"
        gain, offset = self._gain_and_offset(*SCALE_KEYS)
        factor = self.numbers("reflectance scale factor", one_for_all=True)
        if factor is not None and factor.all():
            with np.errstate(all="ignore"):  # the raster refuses what is not finite
                gain, offset = gain / factor, offset / factor
        scale = None if _is_identity(gain, offset) else (gain, offset)
        return scale, None

    def _gain_and_offset(self, gain_key: str, offset_key: str) -> tuple[Array, Array]:
        gain = self.numbers(gain_key, one_for_all=True)
        if gain is None:
            gain = np.ones(self.bands)
        offset = self.numbers(offset_key, one_for_all=True)
        if offset is None:
            offset = np.zeros(self.bands)
        return gain, offset

    def quantity(self) -> Quantity | None:
        """Return what the values measure, by a name or a unit, the scale factor, or else the description."""
        for key in QUANTITY_KEYS:
            if quantity := quantity_in(self.entries.get(key, "")):
                return quantity
        factor = band_list(self.entries.get("reflectance scale factor"), 1)
        if factor is not None and factor[0] in _REFLECTANCE_FACTORS:
            return "reflectance"
        # A description is often inherited from the file that this one was made from, or only names that file.
        description = self.entries.get("description", "")
        is_named_as_corrected = re.search("re?fl|corr", Path(str(self.source)).name, re.IGNORECASE)
        has_radiance_unit = re.search(r"\bsr\b", description, re.IGNORECASE)
        if has_radiance_unit and not is_named_as_corrected and quantity_in(description) == "radiance":
            return "radiance"
        return None


def without_water_vapour(raster: Raster, ranges_nm: Sequence[Sequence[float]] = _WATER_VAPOUR_NM) -> Raster:
    """Mark the bands in these ranges of wavelengths as unused, unless the product flags its bad bands itself."""
    if raster.wavelengths_nm is None or np.any(raster.unused.get(MARKED_BAD, False)):
        return raster
    absorbed = within(raster.wavelengths_nm, ranges_nm)
    return replace(raster, unused={**raster.unused, "where water vapour absorbs": absorbed})
