"""Training on a spectral library, whose spectra have no place and no surroundings."""

from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import ArrayCube, Bands, Cube, DerivedCube
from hsimap.core.groups import thin
from hsimap.core.labels import Labels
from hsimap.core.messages import listing
from hsimap.core.model import Features, Learner, join_features
from hsimap.core.notes import caution
from hsimap.core.parallel import each
from hsimap.model.preprocessing import Preprocessing

_MOST_SPECTRA = 2000
_FIELD_SIDE = 33


def on_shared_bands(cube: Cube, labels: Labels, seed: int) -> tuple[Cube, Labels]:
    """The cube with the bands that the labels' library covers, and the labels with the spectra to train on."""
    if not (library := labels.library):
        return cube, labels
    shared, notes = library.bands, list[str]()
    chosen = thin(library.classes, np.arange(len(library)), _MOST_SPECTRA, np.random.default_rng(seed))
    if len(chosen) < len(library):
        notes.append(
            f"A random {len(chosen):,} of the {len(library):,} spectra of {library.name} were used, to save time and "
            "memory."
        )
    if lost := [layer.name for layer in cube.bands.layers if not np.isin(layer.bands, shared).any()]:
        finding = f"The map does not use {listing(lost)}, which {library.name} does not cover."
        notes.append(caution(finding, "To use it, train on points or polygons alone."))
    spectra, classes, names = library.spectra[np.ix_(chosen, shared)], library.classes[chosen], library.names[chosen]
    labels = replace(labels, library=replace(library, spectra=spectra, classes=classes, names=names)).noting(*notes)
    if len(shared) == len(cube.bands):
        return cube, labels
    bands = cube.bands.take(shared)
    return cube.through(lambda part: DerivedCube(part, lambda values: values.take(shared, axis=1), bands)), labels


def library_features(learner: Learner, preprocessing: Preprocessing, spectra: Array, bands: Bands) -> Features:
    """What a method gathers of each spectrum, as though it lay in the middle of an even field."""
    seen, middle = preprocessing(ArrayCube(spectra[None], bands)), np.array([[_FIELD_SIDE // 2] * 2])

    def gather(spectrum: Array) -> Features:
        field = np.broadcast_to(spectrum, (_FIELD_SIDE, _FIELD_SIDE, len(spectrum)))
        return learner.gather(ArrayCube(field, seen.bands), middle)

    return join_features(each(gather, list(seen.read()[0]), "Reading the library"))
