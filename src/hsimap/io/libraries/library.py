"""`Library`, which every reader of a spectral library returns, and the limit on its size."""

from dataclasses import dataclass, field
from pathlib import Path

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
    wavelengths_nm
        The centre of each band, in any order. None if the file only numbers its bands.
    names, name_column
        The name of each spectrum, and the heading under which the file lists those names.
    columns
        The other attributes of the spectra, such as their classes: one text for each spectrum, by the column's name.
    files
        All the files that were read.
    """

    name: str
    spectra: Array
    wavelengths_nm: Array | None
    names: Array
    name_column: str
    columns: dict[str, Array] = field(default_factory=dict)
    quantity: Quantity | None = None
    files: tuple[Path, ...] = ()
    notes: tuple[Note, ...] = ()


def check_size(path: Path, spectra: int, bands: int) -> None:
    if spectra * bands > MAX_VALUES:
        raise InputError(
            "{file} has {spectra:,} spectra of {bands:,} bands, and the limit is {limit:,} values in all. "
            "Keep the spectra that you need.",
            file=path,
            spectra=spectra,
            bands=bands,
            limit=MAX_VALUES,
        )
