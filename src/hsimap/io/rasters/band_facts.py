"""What a file and its side files say of its bands, gathered in one way for every format.

Each reader turns the metadata that it finds into entries like those of an ENVI header: text under ENVI's keys.
`read_facts` interprets the entries from one place, and `with_facts` adds the facts from all places to a raster.

The places, in order of precedence:

- ENVI: the header, then GDAL's ``.aux.xml``.
- GeoTIFF and the like: GDAL's scales, offsets, units and nodata values; tags, plain or in the ``ENVI`` domain; an ENVI
  header beside it; band descriptions; the ``IMAGERY`` domain.
- HDF5 and netCDF-4: the array's attributes, the variables beside it, the file's attributes, the bands' coordinates.
- EnMAP and DESIS: those of the image, then the metadata XML.

Precedence settles only small differences. Two scales that disagree leave the scale unknown, and `with_agreeing_facts`
refuses two lists of wavelengths or names that disagree.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import combinations
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Quantity, if_any_stated
from hsimap.core.errors import InputError
from hsimap.core.layers import FARTHEST_NM, SAME_NM
from hsimap.core.messages import Message
from hsimap.core.notes import Note
from hsimap.io.rasters.raster import MARKED_BAD, Raster, stored_value
from hsimap.io.rasters.wavelengths import band_list, described_centres, in_nanometres, within

WAVELENGTH_KEYS = ("wavelength", "wavelengths", "wl", "wvl", "central wavelength", "center wavelength", "band centers")
WIDTH_KEYS = ("fwhm", "full width half max")
GOOD_BAND_KEYS = ("bbl", "good wavelengths", "bad band list")
NODATA_KEYS = (
    "data ignore value",
    "fillvalue",
    "fill value",
    "missing value",
    "nodata",
    "nodata value",
    "no data value",
)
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
_WIDEST_BAND_NM = 3000
_HIGHEST_MEDIAN_OF_REFLECTANCE = 2  # counts have a median of tens to thousands
_SCALE_TOLERANCE = 1e-3  # relative, since programs round a gain when they write it

#: The gain and the offset of each band.
Scale = tuple[Array, Array]


@dataclass(frozen=True)
class BandFacts:
    """What one place in a file's metadata says about the bands. A fact that it does not state is None.

    Attributes
    ----------
    bands
        How many bands it describes. Every array has one value for each.
    source
        The file that messages name.
    wavelengths_nm, fwhm_nm, nodata
        NaN for a band that has none.
    wavelength_error_nm
        How far the wavelengths may lie from the true centres. Those in a band's name are often only nominal.
    bad, alpha
        Which bands are flagged as bad, and which are called transparency.
    scale
        The gains and the offsets.
    gdal_scale
        ENVI's data gains and offsets, if it states a further scale to reflectance. GDAL takes over only these.
    wavelength_note
        Why its list of wavelengths could not be used. This is shown only if no other place has wavelengths.
    """

    bands: int
    source: object = ""
    wavelengths_nm: Array | None = None
    wavelength_error_nm: float = SAME_NM
    fwhm_nm: Array | None = None
    bad: Array | None = None
    scale: Scale | None = None
    gdal_scale: Scale | None = None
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
    listed_centres, widths, wavelength_note = parser.listed_wavelengths()
    names = plain_entries.get("band names", "").split(",")
    uses_names = listed_centres is None and wavelength_note is None and len(names) == bands
    scale, scaled_quantity = parser.scale()
    gdal_scale = parser.gain_and_offset(*SCALE_KEYS)
    nodata_key = next((key for key in NODATA_KEYS if key in plain_entries), "")
    nodata = parser.numbers(nodata_key, one_for_all=True, finite=False)
    # A single layer, such as labels, often inherits the lists of a cube, and does not need them.
    shows_notes = bands > 1
    return BandFacts(
        bands,
        source,
        wavelengths_nm=described_centres(names) if uses_names else listed_centres,
        wavelength_error_nm=FARTHEST_NM if uses_names else SAME_NM,
        fwhm_nm=widths,
        bad=bad,
        scale=scale,
        gdal_scale=None if _is_identity(*gdal_scale) or _is_same_scale(gdal_scale, scale) else gdal_scale,
        nodata=nodata,
        quantity=scaled_quantity or parser.quantity(),
        alpha=parser.alpha_bands(),
        names=parser.texts("band names"),
        units=parser.units(),
        notes=tuple(dict.fromkeys(parser.notes)) if shows_notes else (),
        wavelength_note=wavelength_note if shows_notes else None,
    )


def with_facts(raster: Raster, *sources: BandFacts) -> Raster:
    """Add facts to a raster, in order of precedence.

    Bad bands and nodata values add up. The list with the most wavelengths wins. Of any other fact, the first holds.
    """
    for facts in sources:
        raster = _with_one_source(raster, facts)
    raster = _with_scale(raster, sources)
    wavelength_notes = [facts.wavelength_note for facts in sources if facts.wavelength_note]
    if raster.wavelengths_nm is None and wavelength_notes:
        return raster.noting(wavelength_notes[0])
    return raster


def with_agreeing_facts(raster: Raster, *sources: BandFacts) -> Raster:
    """Like `with_facts`, for places that all describe this very image. It is refused if two contradict each other."""
    with_all = with_facts(raster, *sources)
    if raster.bands > 1:  # a single layer often inherits its facts from a cube
        for first, second in combinations([_known_facts(raster), *sources], 2):
            _refuse_contradiction(first, second)
    return with_all


def _known_facts(raster: Raster) -> BandFacts:
    """Return the facts that a raster has already, as far as another place could contradict them."""
    gain = np.broadcast_to(raster.gain, raster.bands)
    offset = np.broadcast_to(raster.offset, raster.bands)
    scale = (gain, offset) if raster.is_scaled.any() else None
    return BandFacts(raster.bands, raster.name, raster.wavelengths_nm, scale=scale, names=raster.names)


def _refuse_contradiction(first: BandFacts, second: BandFacts) -> None:
    """Refuse other wavelengths for the same bands, or the same names in another order."""
    if first.wavelengths_nm is not None and second.wavelengths_nm is not None:
        allowed_nm = max(first.wavelength_error_nm, second.wavelength_error_nm)
        differs = np.abs(first.wavelengths_nm - second.wavelengths_nm) > allowed_nm
        statements = [
            [f"at {centre:g} nm" for centre in centres] for centres in (first.wavelengths_nm, second.wavelengths_nm)
        ]
        _refuse_first_difference(first, second, differs, statements)
    if first.names and second.names and sorted(first.names) == sorted(second.names):
        statements = [[f"'{name}'" for name in names] for names in (first.names, second.names)]
        _refuse_first_difference(first, second, np.not_equal(first.names, second.names), statements)


def _refuse_first_difference(first: BandFacts, second: BandFacts, differs: Array, statements: list[list[str]]) -> None:
    if differs.any():
        band = int(differs.argmax())
        raise InputError(
            "{disagreement} Correct or remove the one that is wrong.",
            disagreement=_disagreement(first, second, band, statements[0][band], statements[1][band]),
        )


def _disagreement(first: BandFacts, second: BandFacts, band: int, first_says: str, second_says: str) -> Message:
    return Message(
        "The metadata disagree: band {band} is {first_says} by {first}, and {second_says} by {second}.",
        band=band + 1,
        first=first.source,
        first_says=first_says,
        second="another entry there" if str(second.source) == str(first.source) else second.source,
        second_says=second_says,
    )


def _with_scale(raster: Raster, sources: Sequence[BandFacts]) -> Raster:
    """Give a raster the scale that its places state, or mark it as unknown if they disagree."""
    stating = [facts for facts in (_known_facts(raster), *sources) if facts.scale]
    if not stating:
        return raster
    # A place with both of ENVI's scales agrees with one that has only GDAL's part of them, and says more.
    chosen = next((facts for facts in stating if facts.gdal_scale), stating[0])
    assert chosen.scale
    for other in stating:
        assert other.scale
        if not _is_same_scale(other.scale, chosen.scale) and not _is_same_scale(other.scale, chosen.gdal_scale):
            band = int(_scales_differ(other.scale, chosen.scale).argmax())
            says = [
                f"scaled as value × {gain[band]:g} + {offset[band]:g}" for gain, offset in (chosen.scale, other.scale)
            ]
            return replace(raster, unknown_scale=_disagreement(chosen, other, band, *says))
    gain, offset = chosen.scale
    return replace(raster, gain=gain, offset=offset)


def _scales_differ(scale: Scale, other: Scale) -> Array:
    """Return which bands have another gain or another offset."""
    with np.errstate(all="ignore"):  # the raster refuses what is not finite
        return np.asarray(~np.isclose(scale, other, rtol=_SCALE_TOLERANCE, atol=0).all(axis=0))


def _is_same_scale(scale: Scale, other: Scale | None) -> bool:
    return other is not None and not _scales_differ(scale, other).any()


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
    if facts.nodata is not None:
        raster = _with_nodata(raster, facts.nodata)
    return replace(
        raster,
        fwhm_nm=facts.fwhm_nm if raster.fwhm_nm is None else raster.fwhm_nm,
        names=raster.names or facts.names,
        units=raster.units or facts.units,
        quantity=raster.quantity or facts.quantity,
        alpha=facts.alpha if raster.alpha is None else raster.alpha,
        notes=(*raster.notes, *facts.notes),
    )


def _count_stated(centres: Array | None) -> int:
    return 0 if centres is None else int(np.count_nonzero(~np.isnan(centres)))


def _with_nodata(raster: Raster, values: Array) -> Raster:
    """Add a nodata value for each band.

    One for all bands is ignored if the data type cannot hold it, unless it is the first and the type is wider than a
    byte. Then it has wrapped round as it did for the writer, to a value that is no measurement.
    """
    is_same_for_all_bands = len(np.unique(values)) == 1
    if is_same_for_all_bands:
        value = float(values[0])
        fits = raster.dtype.kind == "f" or stored_value(value, raster.dtype) == value
        if raster.nodata is None and (fits or raster.dtype.itemsize > 1 or value == -1):
            return replace(raster, nodata=value)
        if not fits:
            return raster
    return replace(raster, further_nodata=(*raster.further_nodata, values))


def are_reflectance(values: Array) -> bool:
    """Whether values that are either reflectance or a provider's counts are the former."""
    return bool(values.size and np.median(values) < _HIGHEST_MEDIAN_OF_REFLECTANCE)


def _is_identity(gain: Array | float, offset: Array | float) -> bool:
    return bool(np.all(np.equal(gain, 1)) and not np.any(offset))


def quantity_in(text: str) -> Quantity | None:
    """Return the quantity that a name or a unit stands for, or None if it names neither or both.

    >>> [quantity_in(text) for text in ("toa_radiance", "uW/cm^2/sr/nm", "Surface Reflectance", "irradiance")]
    ['radiance', 'radiance', 'reflectance', None]
    """
    named = [quantity for quantity, pattern in _QUANTITIES.items() if pattern.search(text[:1000])]
    return named[0] if len(named) == 1 else None


@lru_cache(maxsize=1024)
def plain_unit(text: str) -> str:
    """Spell a unit of length, or of a quantity, in one way. A number, such as CF's 1, is no unit.

    >>> [plain_unit(text) for text in ("Metres", "US survey foot", "W/m2/sr/um", "dB", "1")]
    ['m', 'ft', 'radiance', 'dB', '']
    """
    for unit, spellings in _LENGTHS.items():
        if re.fullmatch(spellings, text, re.IGNORECASE):
            return unit
    return quantity_in(text) or ("" if text[:1].isdigit() else text)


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

    def listed_wavelengths(self) -> tuple[Array | None, Array | None, Note | None]:
        """Return the bands' centres and widths in nm, or else a note if there is a list that cannot be used."""
        keys = [key for key in WAVELENGTH_KEYS if key in self.entries]
        for key in keys:
            stated = band_list(self.entries[key], self.bands, finite=False)
            centres = in_nanometres(stated, self.entries.get("wavelength units", ""))
            if stated is not None and centres is not None:
                return centres, self._widths(nm_per_unit=np.nanmax(centres) / np.nanmax(stated)), None
        if not keys:
            return None, None, None
        note = Note(
            "{file}: '{key}' does not give {bands} band centres, and was ignored.",
            file=self.source,
            key=keys[0],
            bands=self.bands,
        )
        return None, None, note

    def _widths(self, nm_per_unit: float) -> Array | None:
        """Return each band's full width at half maximum, which files state in the unit of the centres."""
        for key in WIDTH_KEYS:
            stated = band_list(self.entries.get(key), self.bands, finite=False)
            if stated is not None:
                is_usable = (stated > 0) & (stated < _WIDEST_BAND_NM / nm_per_unit)
                return (np.where(is_usable, stated, np.nan) * nm_per_unit).round(4) if is_usable.any() else None
        return None

    def units(self) -> tuple[str, ...] | None:
        unit_of_all = self.entries.get("data units") or self.entries.get("units", "")
        units = self.texts("band units") or [unit_of_all[:100].strip()] * self.bands
        return if_any_stated([plain_unit(unit) for unit in units])

    def scale(self) -> tuple[Scale | None, Quantity | None]:
        """Return the gains and the offsets, if they change anything, and the quantity that they are known to give."""
        gain, offset = self.gain_and_offset(*REFLECTANCE_SCALE_KEYS)
        if not _is_identity(gain, offset):
            return (gain, offset), "reflectance"
        gain, offset = self.gain_and_offset(*SCALE_KEYS)
        factor = self.numbers("reflectance scale factor", one_for_all=True)
        if factor is not None and factor.all():
            with np.errstate(all="ignore"):  # the raster refuses what is not finite
                gain, offset = gain / factor, offset / factor
        scale = None if _is_identity(gain, offset) else (gain, offset)
        return scale, None

    def gain_and_offset(self, gain_key: str, offset_key: str) -> Scale:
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
            quantity = quantity_in(self.entries.get(key, ""))
            if quantity:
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
