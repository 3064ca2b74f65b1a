"""ENVI's spectral library, and the table of classes that the EnMAP-Box keeps beside it."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.class_values import as_text
from hsimap.io.feature_files import MAX_TEXT_MB
from hsimap.io.libraries.library import Library, check_size
from hsimap.io.rasters.band_facts import read_facts
from hsimap.io.rasters.envi import SELF_DESCRIBING, open_envi
from hsimap.io.rasters.envi_header import Header, header_of, is_envi_header
from hsimap.io.rasters.formats import VECTOR_ENDINGS
from hsimap.io.text_files import marked_encoding, read_text
from hsimap.io.text_tables import find_header, read_rows
from hsimap.io.vectors.feature_table import named_columns

_NAMES = "spectra names"
_LAYOUT_KEYS = ("samples", "lines", "bands", "header offset", "data type", "byte order")


def library_header(path: Path, encoding: str | None) -> Header | None:
    """The header of the library whose header, data file or table this is. None for any other file."""
    ending = path.suffix.lower()
    if path.is_dir() or (ending != ".csv" and ending in (*SELF_DESCRIBING, *VECTOR_ENDINGS)):
        return None
    found = path if ending == ".hdr" and is_envi_header(path) else header_of(path)
    if found is None and ending == ".sli":
        raise InputError(f"{path} has no header beside it. A spectral library is two files: copy its .hdr too.")
    header = Header.read(found, encoding) if found else None
    is_library = header and "library" in header.entries.get("file type", "").lower()
    return header if is_library or ending == ".sli" else None


def read_envi_library(header: Header, encoding: str | None) -> Library:
    """On disk it is an image of one band, with a spectrum in each line."""
    count, bands = header.count("lines", 1), header.count("samples", 1)
    check_size(header.path, count, bands)
    layout = {"bands": "1"} | {key: text for key, text in header.entries.items() if key in _LAYOUT_KEYS}
    data = _beside(header.path, ".sli")
    raster = open_envi(replace(header, entries=layout), data)
    stored, facts = raster.read(raster.grid.window)[..., 0], read_facts(header.path, header.entries, bands, strict=True)
    spectra = stored.astype(np.float64)
    if facts.nodata is not None:
        spectra[np.isclose(spectra, facts.nodata, rtol=1e-6, atol=0)] = np.nan
    if facts.bad is not None:
        spectra[:, facts.bad] = np.nan
    if facts.scale is not None:
        spectra = spectra * facts.scale[0] + facts.scale[1]

    names = np.array([as_text(name) for name in header.entries.get(_NAMES, "").split(",")], object)
    table = _beside(header.path, ".csv")
    if len(names) != count and not table:
        raise InputError(
            f"{header.path} has {count:,} spectra, and {np.count_nonzero(names != ''):,} names for them in '{_NAMES}'. "
            "Give each a name, which must hold no comma."
        )
    columns = _table_columns(table, names, count, encoding) if table else {}
    return Library(
        name=raster.name,
        spectra=spectra,
        wavelengths_nm=facts.wavelengths_nm,
        names=names if len(names) == count else np.arange(1, count + 1).astype(str).astype(object),
        name_column=_NAMES,
        columns=columns,
        quantity=facts.quantity,
        files=tuple(file for file in (header.path, Path(raster.name), table) if file),
        notes=(*raster.notes, *filter(None, [facts.wavelength_note])),
    )


def _beside(header: Path, ending: str) -> Path | None:
    stem = header.stem.lower().removesuffix(".sli")
    wanted = (f"{stem}{ending}", f"{stem}.sli{ending}")
    return next((path for path in sorted(header.parent.iterdir()) if path.name.lower() in wanted), None)


def _table_columns(path: Path, names: Array, count: int, encoding: str | None) -> dict[str, Array]:
    """In the order of the spectra. A table may have been sorted, so its rows are matched by name if it has those."""
    text = read_text(path, MAX_TEXT_MB, marked_encoding(path) or encoding)
    start = find_header(text, lambda cells: any(_key(cell) == _key(_NAMES) for cell in cells))
    rows = read_rows(path, text, *(start or find_header(text, any, first_line=True) or (0, ",")))
    columns = named_columns(rows.header, list(rows.cells.T))
    keys = [_key(name) for name in names]
    listed = {column: [_key(cell) for cell in cells] for column, cells in columns.items()}
    shared = {column: len(set(keys) & set(cells) - {""}) for column, cells in listed.items()}
    by = max(shared, key=lambda column: (_key(column) == _key(_NAMES), shared[column]))
    if len(names) != count or not (start or 2 * shared[by] > len(set(keys))):
        if len(rows.cells) != count:
            raise InputError(
                f"{path} has {len(rows.cells):,} rows for {count:,} spectra, and does not name them. "
                f"Give it one row for each, or a column '{_NAMES}'."
            )
        return columns
    others = {column: cells for column, cells in columns.items() if column != by}
    if listed[by] == keys:
        return others
    row_of: dict[str, int] = {}
    for row, key in enumerate(listed[by]):
        first = row_of.setdefault(key, row)
        if key in keys and any(cells[first] != cells[row] for cells in others.values()):
            raise InputError(
                f"{path} has different rows for '{columns[by][row]}', and is not in the order of the spectra. "
                "Give each spectrum a name of its own."
            )
    order = [row_of.get(key, -1) for key in keys]
    return {column: np.append(cells, "")[order] for column, cells in others.items()}


def _key(name: str) -> str:
    """A header cannot hold commas or braces in a name, so programs replace them."""
    return " ".join(re.findall(r"[^\W_]+", name.casefold()))
