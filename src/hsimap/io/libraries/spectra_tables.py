"""Reading a spectral library from a table, which has one spectrum in each row or one in each column.

With spectra in rows, the header names the bands, by wavelength (``450``, ``X450``, ``0.45 µm``) or by number (``B1``).
The other columns hold names and classes. With spectra in columns, a column at the left lists the bands. Such a table is
transposed, and then read in the same way.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import File
from hsimap.io.libraries.library import Library, check_size
from hsimap.io.rasters.band_facts import quantity_in
from hsimap.io.rasters.wavelengths import in_nanometres
from hsimap.io.text_tables import Rows, find_header, read_rows
from hsimap.io.vectors.coordinates import read_numbers
from hsimap.io.vectors.feature_table import named_columns

_FEWEST_BANDS = 3
_CELLS_TRIED = 100  # of each line, in the search for the header
_FEWEST_BARE_NUMBERS = 21  # fewer columns called 1, 2, 3 and so on are not taken for bands
_SHORTEST_NM = 200
_LONGEST_MICRONS = 20
# A cell that names a band: a number, perhaps after a word such as "band" or R's "X", and before a unit.
_BAND = re.compile(
    r"(?:[brx]|band|wl|wvl|wavelength|nm|rrs|ref|refl|reflectance)?[ _.]?"
    r"\(?(?P<number>\d{1,5}(?:[.,]\d+)?)[ _]?(?:nm|[uµμ]m)?\)?",
    re.IGNORECASE,
)
# How the heading of a column of wavelengths or band numbers begins.
_BAND_COLUMN = re.compile(
    r"[#\s]*(wave|wl\b|wl_|wvl|lambda|λ|wellenl|longueur|波长|band|channel|nm\b|[uµμ]m\b|micro|nano)", re.I
)
_BAND_NUMBER_COLUMN = re.compile("band|channel", re.IGNORECASE)
# What else may stand in the top left corner, if the header names the spectra. It may also be empty.
_NAME_HEADING = re.compile(r"(spectr(a|um)[ _]?)?(names?)?|class|label|sample", re.IGNORECASE)
# The headings of columns that describe the bands, and are no spectra.
_BAND_PROPERTY_COLUMN = re.compile(r"(fwhm|bbl|resolution|bandwidth)(\b|_).*", re.IGNORECASE)
# A number such as 1,200 or 1.200, whose separator may be that of thousands.
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")


@dataclass(frozen=True)
class _BandCells:
    """The ``indices`` of the header's cells that name bands, and their centres, or None if they are only numbered."""

    indices: list[int]
    centres_nm: Array | None


def spectra_header(text: str) -> tuple[int, str] | None:
    """Find the header of a table of spectra. Returns the number of its line from 0 and its separator, or None."""
    return find_header(text, lambda cells: _may_head_spectra(cells) or bool(_bands_among(cells[:_CELLS_TRIED])))


def read_table_library(path: Path, text: str) -> Library | None:
    """Read the spectra in a table's ``text``. Returns None if it holds none."""
    header_position = spectra_header(text)
    if header_position is None:
        return None
    rows = read_rows(path, text, *header_position)
    bands_across = _bands_among(rows.header)
    if _may_head_spectra(rows.header):
        transposed = _transposed(rows)
        bands_down = _bands_among(
            transposed.header, headed_as_bands=bool(_BAND_NUMBER_COLUMN.match(transposed.header[0]))
        )
        if bands_down and _spectra_run_down(bands_across, bands_down):
            return _library(path, transposed, bands_down, was_transposed=True)
    return _library(path, rows, bands_across, was_transposed=False) if bands_across else None


def _spectra_run_down(bands_across: _BandCells | None, bands_down: _BandCells) -> bool:
    """Decide the layout if the left column passes for bands. The header may pass too, since names can be numbers."""
    if bands_across is None or bands_across.centres_nm is None:
        return True
    return len(bands_down.indices) > len(bands_across.indices)


def _may_head_spectra(cells: list[str]) -> bool:
    """Whether a line could be the header of a table that has one spectrum in each column."""
    if len(cells) < 2:
        return False
    return bool(_NAME_HEADING.fullmatch(cells[0].strip()) or any(map(_BAND_COLUMN.match, cells[:2])))


def _bands_among(header: list[str], headed_as_bands: bool = False) -> _BandCells | None:
    """Find the cells of a header that name bands. Returns None if there are too few, or their numbers are no bands'.

    If they are ``headed_as_bands``, bare numbers such as 1, 2, 3 count however few they are.
    """
    all_matches = [_BAND.fullmatch(cell.strip()[:40]) for cell in header]
    indices = [index for index, match in enumerate(all_matches) if match]
    matches = [match for match in all_matches if match]
    if len(matches) < _FEWEST_BANDS:
        return None
    texts = [match["number"] for match in matches]
    numbers = np.array([float(text.replace(",", ".")) for text in texts])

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
    if (numbers < _LONGEST_MICRONS).any() and (numbers > _SHORTEST_NM).any():  # as with 1,200 beside 990
        is_in_thousands = [bool(_MAYBE_THOUSANDS.fullmatch(text)) for text in texts]
        numbers = np.where(is_in_thousands, 1000 * numbers, numbers)
    centres = in_nanometres(numbers) if numbers.min() > 0 else None
    if centres is None or centres.min() < _SHORTEST_NM:
        return None
    # Small whole numbers are ids, and numbers that rise and fall are a spectrum in a table that has no header.
    are_small_and_whole = numbers.max() < _LONGEST_MICRONS and not (numbers % 1).any()
    are_mostly_in_order = abs(np.sign(np.diff(numbers)).mean()) > 0.7
    return centres if are_mostly_in_order and not are_small_and_whole else None


def _transposed(rows: Rows) -> Rows:
    """Turn each column into a row, so that the column of bands becomes the header. ``lines`` then counts columns.

    Columns are dropped if they are empty, come before the wavelengths, or hold a property of the bands such as FWHM.
    """
    second_has_wavelengths = _BAND_COLUMN.match(rows.header[1]) and not _BAND_NUMBER_COLUMN.match(rows.header[1])
    band_column = 1 if second_has_wavelengths else 0
    kept = [
        index
        for index in range(band_column, len(rows.header))
        if not _BAND_PROPERTY_COLUMN.fullmatch(rows.header[index])
    ]
    cells = np.vstack([np.array(rows.header, object), rows.cells])[:, kept].T
    header = cells[0].tolist()
    spectra = cells[1:]
    column_numbers = np.array(kept[1:]) + 1
    is_filled = np.array([any(row[1:]) for row in spectra], bool)
    return Rows(header, column_numbers[is_filled].tolist(), spectra[is_filled])


def _library(path: Path, rows: Rows, bands: _BandCells, was_transposed: bool) -> Library:
    """Make a library of a table that now has one spectrum in each row."""
    check_size(path, len(rows.cells), len(bands.indices))
    cells = rows.cells[:, bands.indices]
    spectra = _as_numbers(path, cells)
    is_spectrum = np.isfinite(spectra).sum(axis=1) > 0  # and not, say, a row of units
    is_unreadable = np.isnan(spectra) & (cells != "") & is_spectrum[:, None]
    if is_unreadable.any():
        row, band = np.argwhere(is_unreadable)[0]
        raise InputError(
            "In {line_or_column} {number} of {file}, '{cell}' at {band} is no number. Correct it, or leave it empty.",
            line_or_column="column" if was_transposed else "line",
            number=rows.lines[row],
            file=path,
            cell=cells[row, band][:40],
            band=rows.header[bands.indices[band]],
        )

    attributes = _attribute_columns(rows, bands, was_transposed)
    attributes = {column: values[is_spectrum] for column, values in attributes.items()}
    if not attributes or not is_spectrum.any():
        raise InputError("{file} needs spectra, and a name or a class for each. Add a column with those.", file=path)
    headed_as_names = [column for column in attributes if "name" in column.lower()]
    name_column = (headed_as_names or list(attributes))[0]
    return Library(
        name=File(path),
        spectra=spectra[is_spectrum],
        wavelengths_nm=bands.centres_nm,
        names=attributes[name_column],
        name_column=name_column,
        columns=attributes,
        quantity=quantity_in(" ".join(rows.header)),
        files=(path,),
    )


def _attribute_columns(rows: Rows, bands: _BandCells, was_transposed: bool) -> dict[str, Array]:
    """Return the columns that are no bands, by their headings."""
    headings = list(rows.header)
    if was_transposed or not headings[0]:  # after transposing, the first heading is that of the wavelengths
        headings[0] = "name"
    for index in bands.indices:
        headings[index] = ""  # a column without a heading is left out
    return named_columns(headings, list(rows.cells.T))


def _as_numbers(path: Path, cells: Array) -> Array:
    """Convert text cells to floats, with NaN for those that are empty or unreadable."""
    texts = set(cells.ravel()) - {""}
    fractions = [text for text in texts if not text.removeprefix("-").isdigit()]
    # Beside a number such as 990, the comma of 1,200 may well separate thousands.
    if fractions and all(map(_MAYBE_THOUSANDS.fullmatch, fractions)) and any(len(text) == 3 for text in texts):
        raise InputError(
            "In {file}, '{cell}' could be a fraction or thousands. Write plain numbers.", file=path, cell=min(fractions)
        )
    with suppress(ValueError):  # this is many times as quick, but reads no decimal commas
        return np.where(cells == "", "nan", cells).astype(np.float64)
    return read_numbers(cells)
