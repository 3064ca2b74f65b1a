"""A table of spectra, with one in each row or one in each column."""

import re
from contextlib import suppress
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

_FEWEST_BANDS, _CELLS_TRIED = 3, 100
_SHORTEST_NM = 200
_BAND = re.compile(
    r"(?:[brx]|band|wl|wvl|wavelength|nm|rrs|ref|refl|reflectance)?[ _.]?"
    r"\(?(\d{1,5}(?:[.,]\d+)?)[ _]?(?:nm|[uµμ]m)?\)?",
    re.IGNORECASE,
)
_BAND_COLUMN = re.compile(
    r"[#\s]*(wave|wl\b|wl_|wvl|lambda|λ|wellenl|longueur|波长|band|channel|nm\b|[uµμ]m\b|micro|nano)", re.I
)
_NAME_COLUMN = re.compile(r"(spectr(a|um)[ _]?)?(names?)?|class|label|sample", re.IGNORECASE)
_BAND_FACT = re.compile(r"(fwhm|bbl|resolution|bandwidth)(\b|_).*", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d?[.,]\d{3}")


def spectra_header(text: str) -> tuple[int, str] | None:
    """The line that names bands or a column of them, and its separator."""
    return find_header(text, lambda cells: _may_head_columns(cells) or bool(_bands_among(cells[:_CELLS_TRIED])))


def read_table_library(path: Path, text: str) -> Library | None:
    """None if the table holds no spectra."""
    if not (start := spectra_header(text)):
        return None
    rows = read_rows(path, text, *start)
    across, turned = _bands_among(rows.header), _turned(rows)
    down = turned and _bands_among(turned.header, numbered=bool(re.match("band|channel", turned.header[0], re.I)))
    # Spectra may have numbers for names, and so may classes.
    if turned and down and (not across or across[1] is None or len(down[0]) > len(across[0])):
        return _library(path, turned, *down, in_rows=False)
    return _library(path, rows, *across, in_rows=True) if across else None


def _may_head_columns(cells: list[str]) -> bool:
    first = cells[0].strip() if cells else ""
    return len(cells) > 1 and bool(_NAME_COLUMN.fullmatch(first) or any(map(_BAND_COLUMN.match, cells[:2])))


def _bands_among(header: list[str], numbered: bool = False) -> tuple[list[int], Array | None] | None:
    """Which cells name bands, and their centres, or None for bands that are only counted, as in B1, B2, B3."""
    found = {index: match for index, cell in enumerate(header) if (match := _BAND.fullmatch(cell.strip()[:40]))}
    if len(found) < _FEWEST_BANDS:
        return None
    numbers = np.array([float(match[1].replace(",", ".")) for match in found.values()])
    if sorted(numbers - numbers.min()) == list(range(len(numbers))) and numbers.min() in (0, 1):
        named_as_bands = numbered or all(match[0][0] in "bB" for match in found.values()) or len(found) > 20
        return (np.array(list(found))[numbers.argsort()].tolist(), None) if named_as_bands else None
    if (numbers < 20).any() and (numbers > _SHORTEST_NM).any():  # 1,200 beside 990
        numbers = np.where([bool(_GROUPED.fullmatch(match[1])) for match in found.values()], 1000 * numbers, numbers)
    centres = in_nanometres(numbers) if numbers.min() > 0 else None
    in_whole_microns = numbers.max() < 20 and not (numbers % 1).any()
    in_order = abs(np.sign(np.diff(numbers)).mean()) > 0.7  # or else this is a spectrum, in a table with no header
    if centres is None or centres.min() < _SHORTEST_NM or in_whole_microns or not in_order:
        return None
    return list(found), centres


def _turned(rows: Rows) -> Rows | None:
    """The table with its columns as rows, from the one that holds the wavelengths. ``lines`` then counts columns."""
    if not _may_head_columns(rows.header):
        return None
    first = 1 if _BAND_COLUMN.match(rows.header[1]) and not re.match("band|channel", rows.header[1], re.I) else 0
    kept = [index for index, name in enumerate(rows.header) if index >= first and not _BAND_FACT.fullmatch(name)]
    cells = np.vstack([np.array(rows.header, object), rows.cells])[:, kept].T
    filled = np.array([any(row[1:]) for row in cells[1:]], bool)
    return Rows(cells[0].tolist(), (np.array(kept[1:])[filled] + 1).tolist(), cells[1:][filled])


def _library(path: Path, rows: Rows, bands: list[int], centres: Array | None, in_rows: bool) -> Library:
    check_size(path, len(rows.cells), len(bands))
    cells, word = rows.cells[:, bands], "line" if in_rows else "column"
    spectra = _numbers(path, cells)
    unread = np.isnan(spectra) & (cells != "")
    is_spectrum = np.isfinite(spectra).sum(axis=1) > 0  # and not, say, a row of units
    if (faulty := np.argwhere(unread & is_spectrum[:, None])).size:
        row, band = faulty[0]
        raise InputError(
            f"In {word} {rows.lines[row]} of {path}, '{cells[row, band][:40]}' at {rows.header[bands[band]]} is no "
            "number. Correct it, or leave it empty."
        )
    header = ["name" if not index and not (in_rows and name) else name for index, name in enumerate(rows.header)]
    columns = named_columns(["" if index in bands else name for index, name in enumerate(header)], list(rows.cells.T))
    columns = {column: values[is_spectrum] for column, values in columns.items()}
    if not columns or not is_spectrum.any():
        raise InputError(f"{path} needs spectra, and a name or a class for each. Add a column with those.")
    name_column = next((column for column in columns if re.search("name", column, re.I)), next(iter(columns)))
    return Library(
        name=File(path),
        spectra=spectra[is_spectrum],
        wavelengths_nm=centres,
        names=columns[name_column],
        name_column=name_column,
        columns=columns,
        quantity=quantity_in(" ".join(rows.header)),
        files=(path,),
    )


def _numbers(path: Path, cells: Array) -> Array:
    texts = set(cells.ravel()) - {""}
    fractions = [text for text in texts if not text.removeprefix("-").isdigit()]
    if fractions and all(map(_GROUPED.fullmatch, fractions)) and any(len(text) == 3 for text in texts):
        raise InputError(f"In {path}, '{min(fractions)}' could be a fraction or thousands. Write plain numbers.")
    with suppress(ValueError):  # this is many times as quick
        return np.where(cells == "", "nan", cells).astype(np.float64)
    return read_numbers(cells)
