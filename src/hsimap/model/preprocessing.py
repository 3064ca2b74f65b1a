"""The steps between a cube and a method: brightness normalisation, the outlier clip and a reducer, in that order.

`fit_preprocessing` fits them to a scene, for `classify`, `compare`, `reduce` and the app alike. The `Preprocessing`
that it gives is stored in the model, and then applies the same steps to any cube.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.core.notes import Note
from hsimap.core.outliers import OutlierClip
from hsimap.core.reduction import Reduction
from hsimap.core.scene_sample import SceneSample, sample_scene
from hsimap.features.catalogue import SceneReducer
from hsimap.model.scale import on_one_scale

#: The setting ``brightness``. ``keep`` brings other lines and cubes to one scale, and ``stored`` does not.
BRIGHTNESS = ("keep", "normalise", "stored")


@dataclass(frozen=True)
class Preprocessing:
    """The steps as they were fitted to a scene. The clip precedes the reducer, which would spread a hot value."""

    brightness: str
    clip: OutlierClip
    reduction: Reduction | None

    def __call__(self, cube: Cube) -> Cube:
        """Return the cube as the method sees it. Its values are computed as they are read."""
        clipped = self.clip.of(with_brightness(cube, self.brightness))
        return self.reduction.of(clipped) if self.reduction else clipped


@dataclass(frozen=True)
class PreprocessingFit:
    """A `Preprocessing`, and what else was found in fitting it to a scene.

    Attributes
    ----------
    cube
        The cube to apply it to. The flight lines of a mosaic have been brought to one scale.
    spectra
        That cube after the brightness step alone.
    sample
        A random sample of ``spectra``, which set the limits of the clip.
    reducer_positions
        The rows and columns, (n, 2), of the pixels that the reducer was fitted on, if there is one.
    notes
        The notes about the scale and the reducer, without those of the cube.
    """

    preprocessing: Preprocessing
    cube: Cube
    spectra: Cube
    sample: SceneSample
    reducer_positions: Array | None
    notes: tuple[Note, ...]


def fit_preprocessing(
    cube: Cube, brightness: str, reducer: SceneReducer | None, seed: int, labelled: Array | None = None
) -> PreprocessingFit:
    """Fit all the steps to a scene.

    The flight lines of a mosaic take the scale of the line that holds most of the (n, 2) ``labelled`` positions, or
    without labels that of the first line. Normalised spectra and a reducer's features need no such scaling.
    """
    notes: list[Note] = []
    if brightness == "keep" and not cube.reduced:
        cube, notes = on_one_scale(cube, labelled, seed)
    spectra = cube.through(lambda part: with_brightness(part, brightness))
    sample = sample_scene(spectra, seed)
    reduction = None
    reducer_positions = None
    if reducer:
        reduced = reducer.fit(spectra, seed)
        reduction = reduced.reduction
        reducer_positions = reduced.fitted_positions
        notes += reduced.fit_notes
    preprocessing = Preprocessing(brightness, sample.clip, reduction)
    return PreprocessingFit(preprocessing, cube, spectra, sample, reducer_positions, tuple(notes))


def parse_brightness(value: object) -> str:
    """Return one of `BRIGHTNESS`, in whichever case or spelling the user gave it.

    >>> parse_brightness("Normalize")
    'normalise'
    """
    brightness = str(value).strip().lower().replace("ize", "ise")
    if brightness not in BRIGHTNESS:
        raise InputError(f"The setting brightness takes one of {listing(BRIGHTNESS)}, not '{value}'.")
    return brightness


def with_brightness(cube: Cube, brightness: str) -> Cube:
    """Apply the brightness step to a cube."""
    if brightness != "normalise":
        return cube
    return DerivedCube(cube, partial(normalised, bands=cube.bands), cube.bands)


def spectra_with_brightness(spectra: Array, bands: Bands, brightness: str) -> Array:
    """Apply the brightness step to (n, bands) spectra that have already been read."""
    return normalised(spectra, bands) if brightness == "normalise" else spectra


def normalised(spectra: Array, bands: Bands) -> Array:
    """Divide each of (n, bands) spectra by its mean absolute value, which changes with the sun and the slope.

    Each layer of a stack is divided by its own mean. A layer that is no spectrum, such as a height, stays as it is.

    >>> normalised(np.array([[1.0, 3, 7], [10, 30, 7], [0, 0, 7]]), Bands(3, (0, 1, 2), (550, 850, None))).tolist()
    [[0.5, 1.5, 7.0], [0.5, 1.5, 7.0], [0.0, 0.0, 7.0]]
    """
    if len(bands.layers) == 1:
        return _divided_by_mean(spectra)
    spectra = spectra.copy()
    for layer in bands.layers:
        if layer.is_spectrum:
            spectra[:, layer.bands] = _divided_by_mean(spectra.take(layer.bands, axis=1))
    return spectra


def _divided_by_mean(spectra: Array) -> Array:
    means = np.abs(spectra).mean(axis=1, keepdims=True)
    return spectra / np.where(means > 0, means, 1)
