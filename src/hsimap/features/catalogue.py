"""The reducers by name, how one is chosen from the user's text, and how it is fitted to a scene.

There are two kinds. Most are scikit-learn transformers, which see only spectra. ``glms-spatial`` and ``mnf`` are
functions that also need each pixel's adjacent pixels. All are imported only when used, so that mapping with a stored
model loads neither SciPy nor scikit-learn.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.core.model import State
from hsimap.core.notes import Note
from hsimap.core.reduction import FeatureMap, ReducedCube, Reduction
from hsimap.core.scene_sample import SAMPLE_SIZE, SceneSample, sample_scene
from hsimap.features.parameters import DIMS, MAX_POINTS, choose_dims, few_spectra_finding, parse_parameter
from hsimap.features.projection import Scaling

#: The most pixels that a reducer may be fitted on, unless its own limit is lower.
_MAX_PIXELS = 50_000


@dataclass(frozen=True)
class _ReducerCode:
    """Where a reducer's code is, as ``module.name`` within this package.

    ``fitter`` is the transformer or the function that fits it, and ``mapping`` is the class of what that learns.
    A function has a ``public_class``, by whose instances users may choose it too.
    """

    fitter: str
    mapping: str = "projection.Projection"
    max_pixels: int = _MAX_PIXELS
    public_class: str | None = None

    @property
    def is_transformer(self) -> bool:
        return not self.fitter.startswith("image.")


REDUCERS = {
    "glms": _ReducerCode("linear.GLMS"),
    "glms-spatial": _ReducerCode("image.glms_spatial_axes", public_class="spatial.SpatialGLMS"),
    "pca": _ReducerCode("linear.PCA"),
    "mnf": _ReducerCode("image.mnf_axes", public_class="spatial.MNF"),
    "isomap": _ReducerCode("nonlinear.Isomap", "embedding.GeodesicEmbedding", MAX_POINTS),
    "lle": _ReducerCode("nonlinear.LLE", "embedding.RebuiltEmbedding", MAX_POINTS),
    "le": _ReducerCode("nonlinear.LaplacianEigenmaps", "embedding.HeatEmbedding", MAX_POINTS),
    "npe": _ReducerCode("linear.NPE"),
    "lpp": _ReducerCode("linear.LPP"),
    "lltsa": _ReducerCode("linear.LLTSA"),
    "isometric-projection": _ReducerCode("linear.IsometricProjection"),
    "spp": _ReducerCode("linear.SPP", max_pixels=MAX_POINTS),
}


@dataclass(frozen=True)
class SceneReducer:
    """A reducer that has been chosen, but not yet fitted to a scene.

    ``dims`` is the number of features, or None for the default. ``settings`` has its other parameters, but no seed.
    """

    name: str
    dims: int | None
    settings: dict[str, Any]

    @property
    def nested(self) -> bool:
        """Whether its features are the first ``dims`` of those that it gives when it is asked for more."""
        return self.dims is not None and self.name != "lltsa" and not self.settings.get("pca_variance")

    def fit(self, cube: Cube, seed: int) -> ReducedCube:
        """Fit on a random sample of a cube's pixels, with the bands standardised. The sample has no hot pixels."""
        sample = sample_scene(cube, seed, self.settings["max_samples"])
        scaling = Scaling.learn(sample.spectra)
        fit = self._fit_transformer if REDUCERS[self.name].is_transformer else self._fit_spatial_axes
        try:
            mapping, notes, positions = fit(sample, scaling, seed)
        except InputError as error:
            raise InputError(
                "{reducer} cannot reduce {cube}. {cause}", reducer=self.name, cube=cube.name, cause=error
            ) from error
        reduction = Reduction(self.name, self.settings, mapping)
        return ReducedCube(cube, reduction, [self._headed_by_name(note) for note in notes], positions)

    def _fit_transformer(
        self, sample: SceneSample, scaling: Scaling, seed: int
    ) -> tuple[FeatureMap, list[Note], Array]:
        """Return the function from unscaled spectra to features, the notes, and the positions that were fitted on."""
        transformer = _load(REDUCERS[self.name].fitter)(self.dims, **self.settings, random_state=seed)
        transformer.learn(scaling(sample.spectra.astype(np.float64)))
        return transformer.mapping_.after(scaling), transformer.notes_, sample.positions[transformer.fitted_rows_]

    def _fit_spatial_axes(
        self, sample: SceneSample, scaling: Scaling, seed: int
    ) -> tuple[FeatureMap, list[Note], Array]:
        """Do as `_fit_transformer` does, for a reducer that compares adjacent pixels."""
        standardised = scaling.of_sample(sample)
        _, adjacent_differs = _load("image.sample_offsets")(standardised)
        if not adjacent_differs[:, :2].any():  # the first two adjacent pixels are those to the right and below
            raise InputError("It compares pixels that lie side by side, and no two of those differ. Use glms or pca.")
        axes = _load(REDUCERS[self.name].fitter)(standardised, self.dims or DIMS, seed)
        dims = choose_dims(self.dims, axes.shape[1], standardised.spectra)
        too_few = few_spectra_finding(*sample.spectra.shape)
        notes = [Note(too_few, "On so small a scene pca is safer.")] if too_few else []
        return scaling.then(axes[:, :dims]), notes, sample.positions

    def _headed_by_name(self, note: Note) -> Note:
        return Note(
            "{reducer}: {found}", note.remedy, note.level, audience=note.audience, reducer=self.name, found=note.finding
        )


def make_reducer(text: Any, dims: int | None = None, settings: Mapping[str, object] | None = None) -> SceneReducer:
    """Choose a reducer by ``NAME``, by ``NAME:DIMS``, or by an instance of one of our transformers.

    The values of the settings may be text as typed on a command line.
    """
    if not isinstance(text, str):
        return _from_transformer(text)
    name, colon, count = text.lower().partition(":")
    name = name.strip()
    count = count.strip()
    if name not in REDUCERS:
        raise InputError(f"There is no reducer '{name}'. Choose from: {listing(REDUCERS)}.")
    if colon:
        if not (count.isascii() and count.isdigit()) or dims not in (None, int(count)):
            raise InputError(f"'{text}' is no reducer. Give one whole number of features, as in {name}:{DIMS}.")
        dims = int(count)
    if dims is not None and (dims < 1 or dims != int(dims)):
        raise InputError(f"The number of features must be a whole number of at least 1, not {dims}.")
    return SceneReducer(name, None if dims is None else int(dims), _all_settings(name, settings or {}))


def _all_settings(name: str, given: Mapping[str, object]) -> dict[str, Any]:
    """Return a reducer's default settings, with the given ones checked and put in their place."""
    code = REDUCERS[name]
    parameters = _load(code.fitter)().get_params() if code.is_transformer else {}
    settings = {key: value for key, value in parameters.items() if key not in ("n_components", "random_state")}
    settings["max_samples"] = settings.get("max_samples") or SAMPLE_SIZE
    for key, value in given.items():
        if key not in settings:
            raise InputError(f"The reducer {name} has no setting '{key}'. It has: {listing(settings)}.")
        settings[key] = parse_parameter(key, value)
    if settings["max_samples"] is None or settings["max_samples"] > code.max_pixels:
        raise InputError(f"On a scene, {name} is fitted on at most {code.max_pixels:,} pixels. Lower max_samples.")
    return settings


def _from_transformer(transformer: Any) -> SceneReducer:
    """Take over a transformer's parameters, except that the run's seed takes the place of its ``random_state``."""
    for name, code in REDUCERS.items():
        if type(transformer) is _load(code.public_class or code.fitter):
            settings = {key: value for key, value in transformer.get_params().items() if key != "random_state"}
            settings["max_samples"] = settings["max_samples"] or SAMPLE_SIZE
            dims = settings.pop("n_components")
            return make_reducer(name, dims, settings)
    raise InputError(
        f"{transformer!r} is none of our reducers. Give one by name, as in 'glms:{DIMS}', or as in "
        f"hsimap.GLMS({DIMS}). Another transformer goes in a scikit-learn pipeline with your classifier."
    )


def reduction_from_state(name: str, settings: Mapping[str, object], state: State) -> Reduction:
    """Rebuild a stored reducer. Raise ValueError if the arrays do not make one."""
    parsed_settings = {key: parse_parameter(key, value) for key, value in settings.items()}
    return Reduction(name, parsed_settings, _load(REDUCERS[name].mapping).from_state(state))


def _load(path: str) -> Any:
    """Import a class or function of this package by ``module.name``."""
    module, name = path.split(".")
    return getattr(import_module(f"hsimap.features.{module}"), name)
