"""Reading the spectra that a table of features holds beside its places.

They are either in one column for each band, or in the one column in which the EnMAP-Box keeps *profiles*. A profile is
a JSON object with the values ``y``, and perhaps their wavelengths ``x``, the units ``xUnit`` and ``yUnit``, and the bad
band list ``bbl``.
"""

import json
import re

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.io.libraries.library import Library, check_size
from hsimap.io.libraries.spectra_tables import library_in_rows, wavelength_headings
from hsimap.io.rasters.band_facts import quantity_in
from hsimap.io.rasters.wavelengths import in_nanometres
from hsimap.io.text_tables import Rows
from hsimap.io.vectors.feature_table import PROFILE_COLUMN, FeatureTable

_PROFILE = re.compile(r'\{.*"y" ?: ?\[')
# Older versions stored Qt's binary JSON, or a pickle, whose first byte is no text. A pickle can run any code.
_BINARY_STARTS = ("qbjs", "\ufffd")


def spectral_columns(table: FeatureTable) -> list[str]:
    """Return the columns of profiles, or else those that are headed by wavelengths."""
    return _profile_columns(table) or wavelength_headings(list(table.columns))


def library_in(table: FeatureTable) -> Library | None:
    """Read a table's spectra, whose bands may also be only numbered. Returns None if it has none."""
    columns = _profile_columns(table)
    if len(columns) > 1 and PROFILE_COLUMN not in columns:
        raise InputError(
            "{file} has spectra in the columns {columns}. Rename the one that you mean to '{usual}'.",
            file=table.name,
            columns=listing(columns),
            usual=PROFILE_COLUMN,
        )
    if columns:
        return _library_of_profiles(table, PROFILE_COLUMN if PROFILE_COLUMN in columns else columns[0])
    if not table.columns:
        return None
    rows = Rows(list(table.columns), table.ids.tolist(), np.column_stack(list(table.columns.values())))
    return library_in_rows(table.name, rows, "line" if table.id_word == "lines" else "feature")


def _profile_columns(table: FeatureTable) -> list[str]:
    found = []
    for column, cells in table.columns.items():
        first = next(filter(None, cells), "")
        if _PROFILE.match(first) or (column == PROFILE_COLUMN and first.startswith(_BINARY_STARTS)):
            found.append(column)
    return found


def _library_of_profiles(table: FeatureTable, column: str) -> Library:
    has_profile = table.columns[column] != ""
    cells = table.columns[column][has_profile]
    if any(cell.startswith(_BINARY_STARTS) for cell in cells):
        raise InputError(
            "{file} has its spectra in a binary form of the EnMAP-Box. Export it from there as GeoJSON, or as an ENVI "
            "spectral library.",
            file=table.name,
        )
    profiles = [json.loads(cell) for cell in cells]
    values = [np.where(profile.get("bbl") or 1, np.array(profile["y"], np.float64), np.nan) for profile in profiles]
    centres = [
        in_nanometres(np.array(profile["x"], np.float64), profile.get("xUnit") or "") if profile.get("x") else None
        for profile in profiles
    ]
    spectra, wavelengths_nm = _on_common_bands(table.name, values, centres)

    with_profiles = _profile_columns(table)
    attributes = {name: cells[has_profile] for name, cells in table.columns.items() if name not in with_profiles}
    return Library.of_columns(
        table.name,
        spectra,
        wavelengths_nm,
        attributes,
        quantity=quantity_in(" ".join({profile.get("yUnit") or "" for profile in profiles})),
    )


def _on_common_bands(name: str, values: list[Array], centres: list[Array | None]) -> tuple[Array, Array | None]:
    """Stack the spectra. Those of several sensors are put on all the wavelengths, with NaN at those that they lack."""
    stated = [own for own in centres if own is not None]
    if not stated and len(set(map(len, values))) == 1:
        return np.array(values), None
    if list(map(len, stated)) != list(map(len, values)):
        raise InputError("The spectra of {file} differ in their bands. Give each one its wavelengths.", file=name)
    if all(np.array_equal(own, stated[0]) for own in stated):
        return np.array(values), stated[0]
    all_centres = np.unique(np.concatenate(stated))
    check_size(name, len(values), len(all_centres))
    spectra = np.full((len(values), len(all_centres)), np.nan)
    for spectrum, own_values, own_centres in zip(spectra, values, stated, strict=True):
        spectrum[np.searchsorted(all_centres, own_centres)] = own_values
    return spectra, all_centres
