"""Labels from a spectral library. They have classes and spectra, but no pixel."""

import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels, LibrarySpectra
from hsimap.core.messages import listing
from hsimap.core.scene_sample import sample_scene
from hsimap.core.spelling import slips_among
from hsimap.io.class_values import read_classes, styled
from hsimap.io.feature_files import table_text
from hsimap.io.labels.class_column import class_candidates, class_cells, find_column, has_column, only_candidate
from hsimap.io.libraries.envi import library_header, read_envi_library
from hsimap.io.libraries.library import Library
from hsimap.io.libraries.resampling import resampled
from hsimap.io.libraries.scaling import scale_factor
from hsimap.io.libraries.spectra_tables import read_table_library, spectra_header
from hsimap.io.styles import given_style
from hsimap.io.vectors.csv_points import coordinate_header
from hsimap.io.vectors.envi_rois import is_roi_text

_LEAST_COVERED = 0.25  # of the cube's bands that have a wavelength
_LEAST_COMPLETE = 0.8  # of the bands that most spectra have
# Libraries mark missing values so without declaring it: USGS's with −1.23e34.
_FILL_VALUES, _HUGE = (-999, -9999, -32768), 1e20
_NUMBERED = re.compile(r"(.*[^\d\s_.#(-])[\s_.#(-]*\d+\)?")


def read_library(path: Path, sheet: str | None, encoding: str | None) -> Library | None:
    """None for a file of another kind. A table that has coordinates is one of points, whatever else it holds."""
    text = table_text(path, sheet, encoding, lambda text: coordinate_header(text) or _has_spectra(path, text))
    if text is not None and (is_roi_text(text) or coordinate_header(text)):
        return None
    if library := text and read_table_library(path, text):
        return library
    header = library_header(path, encoding)
    return read_envi_library(header, encoding) if header else None


def _has_spectra(path: Path, text: str) -> bool:
    try:
        return bool(spectra_header(text) and read_table_library(path, text))
    except InputError:
        return False


def library_labels(library: Library, cube: Cube, field: str | None, style: Path | None) -> Labels:
    """Bring the spectra that have a class to the bands and the scale of the cube."""
    name = library.name
    if library.quantity and cube.bands.quantity not in (None, library.quantity):
        raise InputError(
            f"{name} holds {library.quantity}, and {cube.name} {cube.bands.quantity}. No factor turns one into the "
            "other: give both as reflectance, or label the image itself."
        )
    values, field, notes = _class_values(library, field)
    missing = np.isin(library.spectra, _FILL_VALUES) | ~(np.abs(library.spectra) < _HUGE)
    missing |= ~np.where(missing, 0, library.spectra).any(axis=0)  # a band of zeros
    spectra, band_notes = resampled(replace(library, spectra=np.where(missing, np.nan, library.spectra)), cube)

    known, named = np.isfinite(spectra), values != ""
    usual = known[named].mean(axis=0) >= 0.5
    whole = (known[:, usual].sum(axis=1) >= _LEAST_COMPLETE * usual.sum()) & np.nan_to_num(spectra).any(axis=1)
    used = named & whole
    covered = known[used].all(axis=0) & used.any()
    band_notes += _check_coverage(library, cube, covered)
    for cause, skipped in ("have no class", ~named), ("lack many bands", named & ~whole):
        if skipped.any():
            which = listing(filter(None, library.names[skipped]), 10)
            count = f"{skipped.sum():,} of {len(skipped):,}"
            notes.append(f"{name}: skipped {count} spectra, which {cause}{f' ({which})' if which else ''}.")

    spectra = np.where(covered, spectra[used], np.nan)
    scene = sample_scene(cube, 0).spectra
    factor, scale_notes = scale_factor(spectra[:, covered], scene[:, covered].astype(np.float64), name, cube.name)
    legend, classes, class_notes = read_classes(name, values[used].tolist())
    notes += slips_among(name, Counter(legend[index].name for index in classes))
    return Labels(
        name,
        cube.grid,
        styled(legend, given_style(style) if style else {}),
        positions=np.empty((0, 2), np.int64),
        classes=np.empty(0, np.int64),
        notes=(*library.notes, *notes, *class_notes, *band_notes, *scale_notes),
        field=field,
        files=tuple(file.absolute() for file in (*library.files, style) if file),
        library=LibrarySpectra(
            name=name, spectra=(factor * spectra).astype(np.float32), classes=classes, names=library.names[used]
        ),
    )


def _class_values(library: Library, field: str | None) -> tuple[Array, str | None, list[str]]:
    """Each spectrum's class, the column that holds it, and notes. ``field`` may be meant for polygons given too."""
    name, columns = library.name, {library.name_column: library.names} | library.columns
    if field and has_column(columns, field):
        field = find_column(name, columns, field)
        return class_cells(name, columns, field), field, []
    others = {column: cells for column, cells in columns.items() if column != library.name_column}
    if candidates := class_candidates(others):
        if field and len(candidates) > 1:
            find_column(name, columns, field)  # which lists the columns that it has
        repeats = len(set(library.names)) < len(library.names)
        field = only_candidate(name, columns if repeats and "name" not in library.name_column.lower() else others)
        return class_cells(name, columns, field), field, [f"{name}: the classes were taken from the column '{field}'."]
    names = class_cells(name, columns, library.name_column)
    stems = np.array([found[1] if (found := _NUMBERED.fullmatch(text)) else text for text in names], object)
    if not 1 < len(set(stems)) < len(set(names)) == len(names) or "name" not in library.name_column.lower():
        return names, None, [f"{name}: the classes were taken from '{library.name_column}'."]
    example = next(text for text, stem in zip(names, stems, strict=True) if text != stem)
    note = (
        f"{name}: the classes are the names of the spectra without their numbers, so '{example}' is "
        f"'{stems[names == example][0]}'. To keep the numbers, give --field '{library.name_column}'."
    )
    return stems, None, [note]


def _check_coverage(library: Library, cube: Cube, covered: Array) -> list[str]:
    """Refuse a library that has too few of the cube's bands, and note those that it lacks."""
    if covered.all():
        return []
    centres = cube.bands.centres
    lacking = np.flatnonzero(~covered & np.isfinite(centres))
    runs = np.split(lacking, np.flatnonzero(np.diff(lacking) > 1) + 1) if len(lacking) else []
    ends = (dict.fromkeys(f"{end:.0f}" for end in (centres[run].min(), centres[run].max())) for run in runs)
    finding = f"{library.name} covers {covered.sum():,} of the {len(covered):,} bands of {cube.name}"
    finding += " and its stack" if cube.bands.stack else ""
    finding += f", and lacks {listing(('–'.join(pair) for pair in ends), 6)} nm." if runs else "."
    if covered.sum() < max(2, _LEAST_COVERED * np.isfinite(centres).sum()):
        raise InputError(f"{finding} Give a library of the same range, or leave those out with --drop-bands.")
    return [finding]
