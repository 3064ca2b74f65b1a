"""`Library`, which every reader of a spectral library returns, and the limit on its size."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from hsimap.core.arrays import Array
from hsimap.core.cube import Quantity
from hsimap.core.errors import InputError
from hsimap.core.notes import Note

MAX_VALUES = 20_000_000


@dataclass(frozen=True, kw_only=True)
class Library:
    """The spectra of a library, with the bands and the scale of their file.

    Attributes
    ----------
    spectra
        The values as (n, bands), with NaN for a missing value.
    wavelengths_nm, fwhm_nm
        The centre of each band, in any order, and its width. Each is None if the file does not state it.
    names, name_column
        The name of each spectrum, and the heading under which the file lists those names.
    columns
        The other attributes of the spectra, such as their classes: one text for each spectrum, by the column's name.
    files
        The header, data file and table of a library that has several files.
    """

    name: str
    spectra: Array
    wavelengths_nm: Array | None
    fwhm_nm: Array | None = None
    names: Array
    name_column: str
    columns: dict[str, Array] = field(default_factory=dict)
    quantity: Quantity | None = None
    files: tuple[Path, ...] = ()
    notes: tuple[Note, ...] = ()

    @classmethod
    def of_columns(
        cls,
        name: str,
        spectra: Array,
        wavelengths_nm: Array | None,
        columns: dict[str, Array],
        quantity: Quantity | None,
    ) -> Self:
        """Make a library whose spectra are named by one of the ``columns``: that of names, or else the first."""
        if not columns or not len(spectra):
            raise InputError(
                "{file} needs spectra, and a name or a class for each. Add a column with those.", file=name
            )
        name_column = next(filter(is_name_column, columns), next(iter(columns)))
        return cls(
            name=name,
            spectra=spectra,
            wavelengths_nm=wavelengths_nm,
            names=columns[name_column],
            name_column=name_column,
            columns=columns,
            quantity=quantity,
        )


def is_name_column(heading: str) -> bool:
    return "name" in heading.lower()


def check_size(name: str | Path, spectra: int, bands: int) -> None:
    if spectra * bands > MAX_VALUES:
        raise InputError(
            "{file} has {spectra:,} spectra of {bands:,} bands, and the limit is {limit:,} values in all. "
            "Keep the spectra that you need.",
            file=name,
            spectra=spectra,
            bands=bands,
            limit=MAX_VALUES,
        )
