"""Reading ENVI's spectral library.

It is a data file (.sli), laid out like an image of one band with a spectrum in each line, and a header (.hdr) with the
wavelengths and the names of the spectra. The EnMAP-Box keeps a table (.csv) beside them, with attributes such as the
class of each spectrum.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.class_values import as_text
from hsimap.io.feature_files import MAX_TEXT_MB
from hsimap.io.libraries.library import Library, check_size
from hsimap.io.rasters.band_facts import BandFacts, read_facts
from hsimap.io.rasters.envi import SELF_DESCRIBING, open_envi
from hsimap.io.rasters.envi_header import Header, header_of, is_envi_header
from hsimap.io.rasters.formats import VECTOR_ENDINGS
from hsimap.io.text_files import marked_encoding, read_text
from hsimap.io.text_tables import find_header, read_rows
from hsimap.io.vectors.feature_table import named_columns

_NAMES_KEY = "spectra names"  # in the header, and as a column of the table
_LAYOUT_KEYS = ("samples", "lines", "bands", "header offset", "data type", "byte order")


def library_header(path: Path, encoding: str | None) -> Header | None:
    """Return the header of the library whose header, data file or table this is. Any other file gives None."""
    ending = path.suffix.lower()
    is_other_format = ending != ".csv" and ending in (*SELF_DESCRIBING, *VECTOR_ENDINGS)
    if path.is_dir() or is_other_format:
        return None
    header_path = path if ending == ".hdr" and is_envi_header(path) else header_of(path)
    if header_path is None:
        if ending == ".sli":
            raise InputError(
                "{file} has no header beside it. A spectral library is two files: copy its .hdr too.", file=path
            )
        return None
    header = Header.read(header_path, encoding)
    is_library = ending == ".sli" or "library" in header.entries.get("file type", "").lower()
    return header if is_library else None


def read_envi_library(header: Header, encoding: str | None) -> Library:
    count = header.count("lines", 1)
    bands = header.count("samples", 1)
    check_size(header.path, count, bands)
    # To read it as an image, only the layout is kept: the header's other entries describe that image's columns.
    layout = {"bands": "1"} | {key: text for key, text in header.entries.items() if key in _LAYOUT_KEYS}
    raster = open_envi(replace(header, entries=layout), _file_beside(header.path, ".sli"))
    stored = raster.read(raster.grid.window)[..., 0]
    facts = read_facts(header.path, header.entries, bands, strict=True)

    names = np.array([as_text(name) for name in header.entries.get(_NAMES_KEY, "").split(",")], object)
    names_all_spectra = len(names) == count
    table = _file_beside(header.path, ".csv")
    if not names_all_spectra and not table:
        raise InputError(
            "{file} has {count:,} spectra, and {names:,} names for them in '{key}'. Give each a name, which must hold "
            "no comma.",
            file=header.path,
            count=count,
            names=np.count_nonzero(names != ""),
            key=_NAMES_KEY,
        )
    return Library(
        name=raster.name,
        spectra=_true_values(stored, facts),
        wavelengths_nm=facts.wavelengths_nm,
        fwhm_nm=facts.fwhm_nm,
        names=names if names_all_spectra else np.arange(1, count + 1).astype(str).astype(object),
        name_column=_NAMES_KEY,
        columns=_read_attributes(table, names, count, encoding) if table else {},
        quantity=facts.quantity,
        files=tuple(file for file in (header.path, Path(raster.name), table) if file),
        notes=(*raster.notes, facts.wavelength_note) if facts.wavelength_note else raster.notes,
    )


def _true_values(stored: Array, facts: BandFacts) -> Array:
    """Scale the stored (n, bands) spectra, with NaN for nodata and in the bad bands."""
    spectra = stored.astype(np.float64)
    if facts.nodata is not None:
        spectra[np.isclose(spectra, facts.nodata, rtol=1e-6, atol=0)] = np.nan
    if facts.bad is not None:
        spectra[:, facts.bad] = np.nan
    if facts.scale is None:
        return spectra
    gain, offset = facts.scale
    return spectra * gain + offset


def _file_beside(header: Path, ending: str) -> Path | None:
    """Find the library's file with this ending, such as lib.csv or lib.sli.csv, in upper or lower case."""
    stem = header.stem.lower().removesuffix(".sli")
    wanted = (f"{stem}{ending}", f"{stem}.sli{ending}")
    return next((path for path in sorted(header.parent.iterdir()) if path.name.lower() in wanted), None)


def _read_attributes(table: Path, names: Array, count: int, encoding: str | None) -> dict[str, Array]:
    """Return the table's columns, with one cell for each of the ``count`` spectra, in their order.

    The table may have been sorted. So if one of its columns has the header's ``names``, its rows are matched by those.
    """
    text = read_text(table, MAX_TEXT_MB, marked_encoding(table) or encoding)
    line_with_names_key = find_header(text, lambda cells: any(map(_is_names_key, cells)))
    header_line, separator = line_with_names_key or find_header(text, any, first_line=True) or (0, ",")
    rows = read_rows(table, text, header_line, separator)
    columns = named_columns(rows.header, list(rows.cells.T))

    name_column = _column_of_names(columns, names, has_names_key=line_with_names_key is not None)
    if name_column is not None and len(names) == count:
        return _matched_by_name(table, columns, name_column, names)
    if len(rows.cells) != count:
        raise InputError(
            "{file} has {rows:,} rows for {count:,} spectra, and does not name them. Give it one row for each, or a "
            "column '{key}'.",
            file=table,
            rows=len(rows.cells),
            count=count,
            key=_NAMES_KEY,
        )
    return columns


def _column_of_names(columns: dict[str, Array], names: Array, has_names_key: bool) -> str | None:
    """Find the column that is called "spectra names", or else one that holds over half of the spectra's names."""
    wanted = {_simplified(name) for name in names}
    matches = {column: len(wanted & set(map(_simplified, cells)) - {""}) for column, cells in columns.items()}
    best = max(matches, key=lambda column: (_is_names_key(column), matches[column]))
    return best if has_names_key or 2 * matches[best] > len(wanted) else None


def _matched_by_name(table: Path, columns: dict[str, Array], name_column: str, names: Array) -> dict[str, Array]:
    """Return the other columns in the order of ``names``. A spectrum that has no row gets empty cells."""
    spectrum_names = [_simplified(name) for name in names]
    row_names = [_simplified(cell) for cell in columns[name_column]]
    attributes = {column: cells for column, cells in columns.items() if column != name_column}
    if row_names == spectrum_names:
        return attributes
    first_row_of: dict[str, int] = {}
    for row, name in enumerate(row_names):
        first_row = first_row_of.setdefault(name, row)
        if name in spectrum_names and any(cells[first_row] != cells[row] for cells in attributes.values()):
            raise InputError(
                "{file} has different rows for '{name}', and is not in the order of the spectra. Give each spectrum a "
                "name of its own.",
                file=table,
                name=columns[name_column][row],
            )
    order = [first_row_of.get(name, -1) for name in spectrum_names]  # −1 picks the empty cell that is appended
    return {column: np.append(cells, "")[order] for column, cells in attributes.items()}


def _is_names_key(heading: str) -> bool:
    return _simplified(heading) == _NAMES_KEY


def _simplified(name: str) -> str:
    """Keep only a name's words, in lower case. A header cannot hold commas or braces, so programs replace those."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))
