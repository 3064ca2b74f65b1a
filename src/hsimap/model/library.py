"""Prepare a spectral library for training.

A library differs from labelled pixels in two ways. It may cover only some of the cube's bands, so `on_shared_bands`
drops the others from the cube. And its spectra have no surroundings, which some methods need, so `library_features`
puts each spectrum in the middle of a uniform patch.
"""

from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import ArrayCube, Bands, Cube, DerivedCube
from hsimap.core.groups import thin
from hsimap.core.labels import Labels, LibrarySpectra
from hsimap.core.messages import listing
from hsimap.core.model import Features, Learner, join_features
from hsimap.core.notes import Note, caution
from hsimap.core.parallel import each
from hsimap.model.preprocessing import Preprocessing

#: A larger library is subsampled to this many spectra.
_MAX_SPECTRA = 2000
#: The side of the uniform patch around a spectrum, in pixels.
_PATCH_SIDE = 33


def on_shared_bands(cube: Cube, labels: Labels, seed: int) -> tuple[Cube, Labels]:
    """Reduce the cube and the labels' library to the bands that both have, and subsample a large library.

    The labels get a note on whatever is left out. Without a library, both are returned as they are.
    """
    library = labels.library
    if not library:
        return cube, labels
    shared_bands = library.bands
    one_group_per_spectrum = np.arange(len(library))
    kept = thin(library.classes, one_group_per_spectrum, _MAX_SPECTRA, np.random.default_rng(seed))
    reduced_library = replace(
        library,
        spectra=library.spectra[np.ix_(kept, shared_bands)],
        classes=library.classes[kept],
        names=library.names[kept],
    )
    notes = _notes_on_what_is_left_out(cube, library, len(kept))
    labels = replace(labels, library=reduced_library).noting(*notes)
    return _with_only(cube, shared_bands), labels


def _notes_on_what_is_left_out(cube: Cube, library: LibrarySpectra, kept_count: int) -> list[Note]:
    notes = []
    if kept_count < len(library):
        notes.append(
            Note(
                "A random {kept:,} of the {total:,} spectra of {library} were used, to save time and memory.",
                kept=kept_count,
                total=len(library),
                library=library.name,
            )
        )
    shared_bands = library.bands
    lost_layers = [layer.name for layer in cube.bands.layers if not np.isin(layer.bands, shared_bands).any()]
    if lost_layers:
        notes.append(
            caution(
                "The map does not use {layers}, which {library} does not cover.",
                "To use it, train on points or polygons alone.",
                layers=listing(lost_layers),
                library=library.name,
            )
        )
    return notes


def _with_only(cube: Cube, band_indices: Array) -> Cube:
    """Return a view of the cube, or of each part of a mosaic, that has only these bands."""
    if len(band_indices) == len(cube.bands):
        return cube
    bands = cube.bands.take(band_indices)

    def select_bands(spectra: Array) -> Array:
        return spectra.take(band_indices, axis=1)

    return cube.through(lambda part: DerivedCube(part, select_bands, bands))


def library_features(learner: Learner, preprocessing: Preprocessing, spectra: Array, bands: Bands) -> Features:
    """Return the learner's features for (n, bands) spectra, as though each lay in the middle of a uniform patch."""
    as_one_row = preprocessing(ArrayCube(spectra[None], bands))
    centre = np.array([[_PATCH_SIDE // 2, _PATCH_SIDE // 2]])

    def features_of(spectrum: Array) -> Features:
        patch = np.broadcast_to(spectrum, (_PATCH_SIDE, _PATCH_SIDE, len(spectrum)))
        return learner.gather(ArrayCube(patch, as_one_row.bands), centre)

    preprocessed_spectra = list(as_one_row.read()[0])
    return join_features(each(features_of, preprocessed_spectra, "Reading the library"))
