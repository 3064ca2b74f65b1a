"""Reading a spectral library from a table, which has one spectrum in each row or one in each column.

With spectra in rows, the header names the bands, by wavelength (``450``, ``X450``, ``0.45 µm``) or by number (``B1``).
The other columns hold names and classes. With spectra in columns, one column lists the bands. Such a table is
transposed, and then read in the same way.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, islice
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import File, listing
from hsimap.core.notes import Note
from hsimap.io.class_values import MAYBE_THOUSANDS
from hsimap.io.libraries.library import Library, check_size
from hsimap.io.rasters.band_facts import quantity_in
from hsimap.io.rasters.wavelengths import in_nanometres
from hsimap.io.text_tables import Rows, find_header, read_rows, summary_rows
from hsimap.io.vectors.coordinates import read_numbers
from hsimap.io.vectors.feature_table import named_columns

_FEWEST_BANDS = 3
_BANDS_TRIED = 100  # of each line, in the search for the header
_FEWEST_BARE_NUMBERS = 21  # fewer columns called 1, 2, 3 and so on are not taken for bands
_SHORTEST_NM = 200
_LONGEST_MICRONS = 20
_YEARS = range(1950, 2051)
# A cell that names a band: a number, perhaps after a word such as "band" or R's "X", and before a unit.
_BAND = re.compile(
    r"\s*(?:[brx]|band|wl|wvl|wavelength|nm|rrs|ref|refl|reflectance)?[ _.]?"
    r"\(?(?P<number>\d{1,5}(?:[\s'’.,]\d{3})?(?:[.,]\d+)?(?:e[+-]?\d\d?)?)[\s_]?(?:nm|[uµμ]m)?\)?\s*",
    re.IGNORECASE,
)
# The heading of a column of wavelengths begins with one of these words, which "microcline" does not.
_WAVELENGTH_COLUMN = re.compile(
    r"[#\s]*(wave(len[a-z]*|band)?|wl|wvl|lambda|λ|wellenl\w*|longueur|波长|[nuµμ]m|micron|(micro|nano)met[a-z]*)"
    r"s?(nm|um)?(?![a-z])",
    re.IGNORECASE,
)
_BAND_NUMBER_COLUMN = re.compile(r"[#\s]*(band|channel)(s|no|nr|number)?(?![a-z])", re.IGNORECASE)
# What else may stand in the top left corner, if the header names the spectra. It may also be empty.
_NAME_HEADING = re.compile(r"(spectr(a|um)[ _]?)?(names?)?|class|label|sample", re.IGNORECASE)
# The headings of columns that count or describe the bands, and are no spectra.
_BAND_PROPERTY_COLUMN = re.compile(r"(fwhm|bbl|resolution|bandwidth)(\b|_).*|id|no\.?|nr\.?|index", re.IGNORECASE)


@dataclass(frozen=True)
class _BandCells:
    """The ``indices`` of the header's cells that name bands, and their centres, or None if they are only numbered."""

    indices: list[int]
    centres_nm: Array | None


def spectra_header(text: str) -> tuple[int, str] | None:
    """Find the header of a table of spectra. Returns the number of its line from 0 and its separator, or None."""
    return find_header(text, _may_be_header)


def _may_be_header(cells: list[str]) -> bool:
    first_bands = list(islice(filter(_BAND.fullmatch, cells), _BANDS_TRIED))
    return _band_column(cells) is not None or _bands_among(first_bands) is not None


def wavelength_headings(header: list[str]) -> list[str]:
    bands = _bands_among(header)
    if bands is None or bands.centres_nm is None:
        return []
    return [header[index] for index in bands.indices]


def read_table_library(path: Path, text: str) -> Library | None:
    """Read the spectra in a table's ``text``. Returns None if it holds none."""
    header_position = spectra_header(text)
    if header_position is None:
        return None
    name = File(path)
    rows = read_rows(path, text, *header_position)
    band_column = _band_column(rows.header)
    if band_column is not None:
        is_headed_as_bands = not _NAME_HEADING.fullmatch(rows.header[band_column])
        bands_down = _bands_among(rows.cells[:, band_column].tolist(), is_headed_as_bands)
        if bands_down and _spectra_run_down(name, rows.header, bands_down, is_headed_as_bands):
            transposed = _transposed(name, rows, band_column)
            return library_in_rows(name, transposed, "column", is_headed_as_bands)
    return library_in_rows(name, rows, "line")


def _band_column(header: list[str]) -> int | None:
    """Return the index of the column that would list the bands, if the table had one spectrum in each column."""
    if len(header) < 2:
        return None
    for heading in _WAVELENGTH_COLUMN, _BAND_NUMBER_COLUMN:
        for index in 0, 1, len(header) - 1:
            if heading.match(header[index]):
                return index
    return 0 if _NAME_HEADING.fullmatch(header[0].strip()) else None


def _spectra_run_down(name: str, header: list[str], bands_down: _BandCells, is_headed_as_bands: bool) -> bool:
    """Decide the layout if a column passes for bands. The header may pass too, since names can be numbers."""
    bands_across = _bands_among(header)
    if bands_across is None:
        return True
    has_wavelengths_down = bands_down.centres_nm is not None
    if has_wavelengths_down != (bands_across.centres_nm is not None):
        return has_wavelengths_down
    if is_headed_as_bands or header[0].lower() in ("class", "label"):
        return is_headed_as_bands
    raise InputError(
        "In {file}, both the header and the first column could list the bands. Head that column 'wavelength' or "
        "'band' if it does, and 'class' if not.",
        file=name,
    )


def _bands_among(header: list[str], headed_as_bands: bool = False) -> _BandCells | None:
    """Find the cells of a header that name bands. Returns None if there are too few, or their numbers are no bands'.

    If they are ``headed_as_bands``, bare numbers such as 1, 2, 3 count however few they are.
    """
    all_matches = [_BAND.fullmatch(cell[:40]) for cell in header]
    indices = [index for index, match in enumerate(all_matches) if match]
    matches = [match for match in all_matches if match]
    if len(matches) < _FEWEST_BANDS:
        return None
    texts = [match["number"] for match in matches]
    numbers = read_numbers(np.array(texts, object))

    only_counts = numbers.min() in (0, 1) and sorted(numbers - numbers.min()) == list(range(len(numbers)))
    if only_counts:
        all_begin_with_b = all(match[0].startswith(("b", "B")) for match in matches)
        if not (headed_as_bands or all_begin_with_b or len(matches) >= _FEWEST_BARE_NUMBERS):
            return None
        return _BandCells([indices[place] for place in numbers.argsort()], None)
    centres = _as_centres(numbers, texts)
    return None if centres is None else _BandCells(indices, centres)


def _as_centres(numbers: Array, texts: list[str]) -> Array | None:
    """Convert a header's numbers, which were written as ``texts``, to nm. Returns None if they are no wavelengths."""
    if (numbers > _SHORTEST_NM).any():  # as with 1,200 beside 990
        is_in_thousands = (numbers < _LONGEST_MICRONS) & [bool(MAYBE_THOUSANDS.fullmatch(text)) for text in texts]
        numbers = np.where(is_in_thousands, 1000 * numbers, numbers)
    centres = in_nanometres(numbers) if numbers.min() > 0 else None
    if centres is None or centres.min() < _SHORTEST_NM or np.isin(numbers, _YEARS).all():
        return None
    # Small whole numbers are ids, and numbers that rise and fall are a spectrum in a table that has no header.
    are_small_and_whole = numbers.max() < _LONGEST_MICRONS and not (numbers % 1).any()
    are_mostly_in_order = abs(np.sign(np.diff(numbers)).mean()) > 0.7
    return centres if are_mostly_in_order and not are_small_and_whole else None


def _transposed(name: str, rows: Rows, band_column: int) -> Rows:
    """Turn each column of a spectrum into a row, under the bands as the header. ``lines`` then counts columns."""
    kept = []
    for index, heading in enumerate(rows.header):
        cells = rows.cells[:, index]
        if _WAVELENGTH_COLUMN.match(heading) and (cells != rows.cells[:, band_column]).any():
            raise InputError("{file} has several columns of wavelengths, which differ. Keep one.", file=name)
        describes_bands = _BAND_PROPERTY_COLUMN.fullmatch(heading) or _WAVELENGTH_COLUMN.match(heading)
        counts_bands = index < band_column and (not heading or _BAND_NUMBER_COLUMN.match(heading))
        if index != band_column and any(cells) and not (describes_bands or counts_bands):
            kept.append(index)
    cells = rows.cells[~summary_rows(rows.cells)]
    spectra = np.vstack([np.array(rows.header, object), cells])[:, kept].T
    return Rows(["name", *cells[:, band_column]], [index + 1 for index in kept], spectra)


def library_in_rows(name: str, rows: Rows, row_word: str, headed_as_bands: bool = False) -> Library | None:
    """Read a table that has one spectrum in each row. Returns None if its header names no bands.

    ``row_word`` is what a message calls such a row of the file: a line, a column or a feature.
    """
    bands = _bands_among(rows.header, headed_as_bands)
    if bands is None:
        return None
    check_size(name, len(rows.cells), len(bands.indices))
    _check_no_band_is_lost(name, rows, bands)
    cells = rows.cells[:, bands.indices]
    spectra = _as_numbers(name, cells)
    is_spectrum = np.isfinite(spectra).any(axis=1)  # and not, say, a row of units
    is_summary = is_spectrum & (summary_rows(np.delete(rows.cells, bands.indices, axis=1)) | _is_sum_of_others(spectra))
    is_spectrum &= ~is_summary
    is_unreadable = np.isnan(spectra) & (cells != "") & is_spectrum[:, None]
    if is_unreadable.any():
        row, band = np.argwhere(is_unreadable)[0]
        raise InputError(
            "In {row_word} {number} of {file}, '{cell}' at {band} is no number. Correct it, or leave it empty.",
            row_word=row_word,
            number=rows.lines[row],
            file=name,
            cell=cells[row, band][:40],
            band=rows.header[bands.indices[band]],
        )

    headings = [rows.header[0] or "name", *rows.header[1:]]
    for index in bands.indices:
        headings[index] = ""  # a column without a heading is left out
    attributes = named_columns(headings, list(rows.cells[is_spectrum].T))
    quantity = quantity_in(" ".join(rows.header))
    library = Library.of_columns(name, spectra[is_spectrum], bands.centres_nm, attributes, quantity)
    if not is_summary.any():
        return library
    note = Note(
        "{file}: skipped the total or statistic in {row_word} {numbers}.",
        file=name,
        row_word=row_word,
        numbers=listing(compress(rows.lines, is_summary)),
    )
    return replace(library, notes=(note,))


def _check_no_band_is_lost(name: str, rows: Rows, bands: _BandCells) -> None:
    """Refuse a column of numbers whose heading names no band, though it lies among the bands.

    The column before them and the one after them count too, if their heading begins with a digit.
    """
    first, last = min(bands.indices), max(bands.indices)
    for index, heading in enumerate(rows.header):
        is_at_an_end = index in (first - 1, last + 1) and heading[:1].isdigit()
        is_suspect = (first < index < last or is_at_an_end) and not _BAND.fullmatch(heading[:40])
        if is_suspect and np.isfinite(read_numbers(rows.cells[:, index])).any():
            raise InputError(
                "{file} has '{heading}' among its bands, beside {neighbour}. Correct it, or remove it with its values.",
                file=name,
                heading=heading[:40],
                neighbour=rows.header[max(index - 1, first)],
            )


def _is_sum_of_others(spectra: Array) -> Array:
    """Return a mask of the spectrum that equals the sum of all others in each band, as a total in any language does."""
    values = np.nan_to_num(spectra, posinf=0, neginf=0)
    is_half_of_all = np.isclose(2 * values, values.sum(axis=0), rtol=1e-3, atol=0).all(axis=1)
    return is_half_of_all & (is_half_of_all.sum() == 1)


def _as_numbers(name: str, cells: Array) -> Array:
    """Convert text cells to floats, with NaN for those that are empty or unreadable."""
    texts = set(cells.ravel()) - {""}
    fractions = [text for text in texts if not text.removeprefix("-").isdigit()]
    # Beside a number such as 990, the comma of 1,200 may well separate thousands.
    if fractions and all(map(MAYBE_THOUSANDS.fullmatch, fractions)) and any(len(text) == 3 for text in texts):
        raise InputError(
            "In {file}, '{cell}' could be a fraction or thousands. Write plain numbers.", file=name, cell=min(fractions)
        )
    with suppress(ValueError):  # this is many times as quick, but reads no decimal commas
        return np.where(cells == "", "nan", cells).astype(np.float64)
    return read_numbers(cells)
