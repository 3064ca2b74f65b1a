"""Labels from a spectral library. They have classes and spectra, but no pixel.

The spectra are resampled to the cube's bands and brought to its scale, so that they can train like its own pixels.
"""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels, LibrarySpectra
from hsimap.core.messages import Message, Option, listing
from hsimap.core.notes import Note
from hsimap.core.scene_sample import sample_scene
from hsimap.core.spelling import slips_among
from hsimap.io.class_values import read_classes, styled
from hsimap.io.feature_files import table_text
from hsimap.io.labels.class_column import (
    class_candidates,
    class_cells,
    find_column,
    has_column,
    is_named_like_a_class,
    only_candidate,
    which_column,
)
from hsimap.io.libraries.envi import library_header, read_envi_library
from hsimap.io.libraries.in_features import library_in, spectral_columns
from hsimap.io.libraries.library import Library, is_name_column
from hsimap.io.libraries.resampling import resampled
from hsimap.io.libraries.scaling import scale_factor
from hsimap.io.libraries.spectra_tables import read_table_library, spectra_header
from hsimap.io.styles import given_style
from hsimap.io.vectors.csv_points import coordinate_header
from hsimap.io.vectors.envi_rois import is_roi_text
from hsimap.io.vectors.feature_table import FeatureTable, Pixels
from hsimap.io.vectors.placing import in_pixels

ReadAs = Literal["points", "library"]

# The maker of each field spectrometer, by the ending of its files.
_SPECTROMETERS = {".asd": "an ASD", ".sed": "a Spectral Evolution", ".sig": "an SVC"}
_MIN_SHARE_OF_CUBE_BANDS = 0.25  # a library must cover so many of the cube's bands that have a wavelength
_MIN_SHARE_OF_USUAL_BANDS = 0.8  # a spectrum must have so many of the bands that at least half of the spectra have
# Libraries mark missing values with these, or with a huge number such as USGS's −1.23e34, without declaring it.
_FILL_VALUES = (-999, -9999, -32768)
_HUGE = 1e20
# A name and a running number, such as "oak 12" or "oak (3)".
_NUMBERED = re.compile(r"(.*[^\d\s_.#(-])[\s_.#(-]*\d+\)?")


def read_library(path: Path, sheet: str | None, encoding: str | None) -> Library | None:
    """Read a spectral library, or return None for any other file. One with coordinates is left to `as_library`."""
    _refuse_spectrometer_files(path)
    text = table_text(path, sheet, encoding, lambda text: coordinate_header(text) or _has_spectra(path, text))
    if text:
        if is_roi_text(text) or coordinate_header(text):
            return None
        library = read_table_library(path, text)
        if library:
            return library
    header = library_header(path, encoding)
    return read_envi_library(header, encoding) if header else None


def _refuse_spectrometer_files(path: Path) -> None:
    endings = {file.suffix.lower() for file in (path.iterdir() if path.is_dir() else [path])}
    if path.is_dir() and endings & {".shp", ".hdr", ".tif", ".tiff"}:
        return
    for ending, maker in _SPECTROMETERS.items():
        if ending in endings:
            raise InputError(
                "{file} holds measurements of {maker} field spectrometer, with one spectrum in each {ending} file. "
                "Export their reflectance as one table or ENVI spectral library, with the maker's software or the "
                "EnMAP-Box, and give each spectrum its class.",
                file=path,
                maker=maker,
                ending=ending,
            )


def as_library(table: FeatureTable, cube: Cube, read_as: ReadAs | None) -> Library | FeatureTable:
    """Return the spectra of a table that has places too, if those are what is meant. Otherwise return the table.

    Unless ``read_as`` says which, the places are used if all lie on the image, and the spectra if none does.
    """
    if read_as == "library":
        return library_in(table) or table
    spectral = set(spectral_columns(table))
    places = replace(table, columns={name: cells for name, cells in table.columns.items() if name not in spectral})
    if read_as == "points" or not spectral:
        return places
    is_on_image = _is_on_image(table, cube)
    as_points = Option("read_as", "points", python='open_labels(read_as="points")')
    as_spectra = Option("read_as", "library", python='open_labels(read_as="library")')
    # Rows and columns fit almost any image, and may as well be those of the plots of a field trial.
    if is_on_image.all() and not isinstance(table.frame, Pixels):
        note = Note(
            "{file}: its places label the image, and its own spectra are not used.",
            "To train on those instead, give {as_spectra}.",
            file=table.name,
            as_spectra=as_spectra,
        )
        return replace(places, notes=(*table.notes, note))
    if is_on_image.any():
        raise InputError(
            "{file} has both spectra and places, and {count:,} of the {total:,} places lie on the image. Give "
            "{as_spectra} to train on its spectra, or {as_points} to label the image at those places.",
            file=table.name,
            count=is_on_image.sum(),
            total=len(is_on_image),
            as_spectra=as_spectra,
            as_points=as_points,
        )
    library = library_in(table)
    assert library is not None
    note = Note("{file} has no place on the image, so it is read as a spectral library.", file=table.name)
    return replace(library, notes=(*library.notes, note))


def _is_on_image(table: FeatureTable, cube: Cube) -> Array:
    try:
        shapes, _ = in_pixels(table, cube.name, cube.grid)
    except InputError:  # the places cannot be put on this image at all
        return np.zeros(len(table.shapes), bool)
    return shapely.intersects(shapely.envelope(shapes), shapely.box(0, 0, cube.grid.columns, cube.grid.rows))


def _has_spectra(path: Path, text: str) -> bool:
    try:
        return bool(spectra_header(text) and read_table_library(path, text))
    except InputError:
        return False


def library_labels(library: Library, cube: Cube, field: str | None, style: Path | None) -> Labels:
    """Bring the spectra that have a class to the bands and the scale of the cube."""
    _check_same_quantity(library, cube)
    values, field, field_notes = _class_values(library, field)
    spectra, resampling_notes = resampled(_with_missing_as_nan(library), cube)

    has_class = values != ""
    is_used = has_class & _is_nearly_complete(spectra, has_class)
    is_band_covered = np.isfinite(spectra[is_used]).all(axis=0) & is_used.any()
    coverage_notes = _check_coverage(library, cube, is_band_covered)
    spectra = np.where(is_band_covered, spectra[is_used], np.nan)

    scene_spectra = sample_scene(cube, 0).spectra[:, is_band_covered].astype(np.float64)
    factor, scale_notes = scale_factor(spectra[:, is_band_covered], scene_spectra, library.name, cube.name)
    legend, classes, class_notes = read_classes(library.name, values[is_used].tolist())
    notes = (
        *library.notes,
        *field_notes,
        *_skipped_notes(library, ~has_class, "have no class"),
        *_skipped_notes(library, has_class & ~is_used, "lack many bands"),
        *slips_among(library.name, Counter(legend[index].name for index in classes)),
        *class_notes,
        *resampling_notes,
        *coverage_notes,
        *scale_notes,
    )
    return Labels(
        library.name,
        cube.grid,
        styled(legend, given_style(style) if style else {}),
        positions=np.empty((0, 2), np.int64),
        classes=np.empty(0, np.int64),
        notes=notes,
        field=field,
        files=tuple(file.absolute() for file in library.files),
        library=LibrarySpectra(
            name=library.name,
            spectra=(factor * spectra).astype(np.float32),
            classes=classes,
            names=library.names[is_used],
        ),
    )


def _check_same_quantity(library: Library, cube: Cube) -> None:
    if library.quantity and cube.bands.quantity not in (None, library.quantity):
        raise InputError(
            "{file} holds {quantity}, and {image} {image_quantity}. No factor turns one into the other: give both as "
            "reflectance, or label the image itself.",
            file=library.name,
            quantity=library.quantity,
            image=cube.name,
            image_quantity=cube.bands.quantity,
        )


def _with_missing_as_nan(library: Library) -> Library:
    """Replace fill values by NaN, and likewise any band that is 0 in every spectrum."""
    is_missing = np.isin(library.spectra, _FILL_VALUES) | ~(np.abs(library.spectra) < _HUGE)
    is_empty_band = ~np.where(is_missing, 0, library.spectra).any(axis=0)
    return replace(library, spectra=np.where(is_missing | is_empty_band, np.nan, library.spectra))


def _is_nearly_complete(spectra: Array, has_class: Array) -> Array:
    """Return a mask of the spectra that have most of the library's usual bands, and are not all 0."""
    is_known = np.isfinite(spectra)
    is_usual_band = is_known[has_class].mean(axis=0) >= 0.5
    has_enough_bands = is_known[:, is_usual_band].sum(axis=1) >= _MIN_SHARE_OF_USUAL_BANDS * is_usual_band.sum()
    return has_enough_bands & np.nan_to_num(spectra).any(axis=1)


def _skipped_notes(library: Library, is_skipped: Array, cause: str) -> list[Note]:
    if not is_skipped.any():
        return []
    names = listing([name for name in library.names[is_skipped] if name], 10)
    note = Note(
        "{file}: skipped {count:,} of {total:,} spectra, which {cause}{names}.",
        file=library.name,
        count=is_skipped.sum(),
        total=len(is_skipped),
        cause=cause,
        names=f" ({names})" if names else "",
    )
    return [note]


def _class_values(library: Library, field: str | None) -> tuple[Array, str | None, list[Note]]:
    """Return each spectrum's class, the column that holds it if there is one, and notes.

    ``field`` may be meant for polygons that were given too, so it is no error if the library lacks it.
    """
    name = library.name
    columns = {library.name_column: library.names} | library.columns
    if field and has_column(columns, field):
        field = find_column(name, columns, field)
        return class_cells(name, columns, field), field, []
    others = {column: cells for column, cells in columns.items() if column != library.name_column}
    candidates = class_candidates(others)
    if not candidates:
        classes, note = _classes_from_names(library, class_cells(name, columns, library.name_column))
        return classes, None, [note]
    if field and len(candidates) > 1:
        find_column(name, columns, field)  # raises the error that lists the library's columns
    stems = np.array([_without_number(text) for text in library.names], object)
    names_may_be_classes = library.name_column in class_candidates(others | {library.name_column: stems})
    is_named_clearly = is_named_like_a_class(candidates[0]) and not is_named_like_a_class(library.name_column)
    if names_may_be_classes and not is_named_clearly:
        raise InputError(which_column(name, columns, [library.name_column, *candidates]))
    field = only_candidate(name, others)
    note = Note("{file}: the classes were taken from the column '{field}'.", file=name, field=field)
    return class_cells(name, columns, field), field, [note]


def _classes_from_names(library: Library, names: Array) -> tuple[Array, Note]:
    """Take the spectra's names for their classes, without running numbers if only those make the names unique."""
    stems = np.array([_without_number(name) for name in names], object)
    are_unique = len(set(names)) == len(names)
    stems_repeat = 1 < len(set(stems)) < len(names)
    if not (are_unique and stems_repeat and is_name_column(library.name_column)):
        note = Note("{file}: the classes were taken from '{column}'.", file=library.name, column=library.name_column)
        return names, note
    example = next(name for name, stem in zip(names, stems, strict=True) if name != stem)
    note = Note(
        "{file}: the classes are the names of the spectra without their numbers, so '{example}' is '{stem}'.",
        "To keep the numbers, give {field}.",
        file=library.name,
        example=example,
        stem=_without_number(example),
        field=Option("field", f"'{library.name_column}'", python=Option("field", library.name_column)),
    )
    return stems, note


def _without_number(name: str) -> str:
    match = _NUMBERED.fullmatch(name)
    return match[1] if match else name


def _check_coverage(library: Library, cube: Cube, is_covered: Array) -> list[Note]:
    """Refuse a library that has too few of the cube's bands, and note those that it lacks."""
    if is_covered.all():
        return []
    centres = cube.bands.centres
    has_wavelength = np.isfinite(centres)
    lacking = np.flatnonzero(~is_covered & has_wavelength)
    finding = Message(
        "{file} covers {count:,} of the {total:,} bands of {image}{stack}{gaps}.",
        file=library.name,
        count=is_covered.sum(),
        total=len(is_covered),
        image=cube.name,
        stack=" and its stack" if cube.bands.stack else "",
        gaps=f", and lacks {_wavelength_ranges(centres, lacking)} nm" if len(lacking) else "",
    )
    if is_covered.sum() < max(2, _MIN_SHARE_OF_CUBE_BANDS * has_wavelength.sum()):
        raise InputError(
            "{finding} Give a library of the same range, or leave those out with {drop_bands}.",
            finding=finding,
            drop_bands=Option("drop_bands"),
        )
    return [Note(finding)]


def _wavelength_ranges(centres: Array, bands: Array) -> str:
    """List the wavelengths of each run of consecutive ``bands``, as in "400–450, 1380"."""
    run_starts = np.flatnonzero(np.diff(bands) > 1) + 1
    ranges = []
    for run in np.split(bands, run_starts):
        shortest = f"{centres[run].min():.0f}"
        longest = f"{centres[run].max():.0f}"
        ranges.append(shortest if shortest == longest else f"{shortest}–{longest}")
    return listing(ranges, 6)
