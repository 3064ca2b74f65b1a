"""The reducers by name, and how one is fitted to a scene. SciPy and scikit-learn are loaded only when needed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.core.model import State
from hsimap.core.reduction import ReducedCube, Reduction
from hsimap.core.scene_sample import SAMPLE_SIZE, SceneSample, sample_scene
from hsimap.features.parameters import DIMS, MAX_POINTS, choose_dims, few_spectra_note, parse_parameter
from hsimap.features.projection import Scaling

_MAX_PIXELS = 50_000


@dataclass(frozen=True)
class _Kind:
    """The module and name of what fits a reducer: a transformer, or a function of an image. And of what it learns."""

    fitter: str
    mapping: str = "projection.Projection"
    max_pixels: int = _MAX_PIXELS

    @property
    def is_transformer(self) -> bool:
        return not self.fitter.startswith("image.")


REDUCERS = {
    "glms": _Kind("linear.GLMS"),
    "glms-spatial": _Kind("image.glms_spatial_axes"),
    "pca": _Kind("linear.PCA"),
    "mnf": _Kind("image.mnf_axes"),
    "isomap": _Kind("nonlinear.Isomap", "embedding.GeodesicEmbedding", MAX_POINTS),
    "lle": _Kind("nonlinear.LLE", "embedding.RebuiltEmbedding", MAX_POINTS),
    "le": _Kind("nonlinear.LaplacianEigenmaps", "embedding.HeatEmbedding", MAX_POINTS),
    "npe": _Kind("linear.NPE"),
    "lpp": _Kind("linear.LPP"),
    "lltsa": _Kind("linear.LLTSA"),
    "isometric-projection": _Kind("linear.IsometricProjection"),
    "spp": _Kind("linear.SPP", max_pixels=MAX_POINTS),
}


@dataclass(frozen=True)
class SceneReducer:
    """A reducer that is yet to see a scene. ``settings`` holds all its parameters but the features and the seed."""

    name: str
    dims: int | None
    settings: dict[str, Any]

    @property
    def nested(self) -> bool:
        """Whether its features are the first of those that it gives when asked for more."""
        return self.dims is not None and self.name != "lltsa" and not self.settings.get("pca_variance")

    def fit(self, cube: Cube, seed: int) -> ReducedCube:
        """Standardise the bands and fit on a seeded sample."""
        sample = sample_scene(cube, seed, self.settings["max_samples"])
        scaling, kind = Scaling.learn(sample.spectra), REDUCERS[self.name]
        try:
            if kind.is_transformer:
                transformer = _load(kind.fitter)(self.dims, **self.settings, random_state=seed)
                transformer.learn(scaling(sample.spectra.astype(np.float64)))
                mapping, notes = transformer.mapping_.after(scaling), transformer.notes_
                positions = sample.positions[transformer.fitted_rows_]
            else:
                mapping, notes = scaling.then(self._axes(_load(kind.fitter), scaling.of_sample(sample), seed)), []
                if note := few_spectra_note(len(sample.spectra), len(cube.bands)):
                    notes.append(f"{note} On so small a scene pca is safer.")
                positions = sample.positions
        except InputError as error:
            raise InputError(f"{self.name} cannot reduce {cube.name}. {error}") from error
        reduction = Reduction(self.name, self.settings, mapping)
        return ReducedCube(cube, reduction, [f"{self.name}: {note}" for note in notes], positions)

    def _axes(self, fitter: Callable[[SceneSample, int, int], Array], sample: SceneSample, seed: int) -> Array:
        if not _load("image.sample_offsets")(sample)[1][:, :2].any():
            raise InputError("It compares pixels that lie side by side, and no two of those differ. Use glms or pca.")
        axes = fitter(sample, self.dims or DIMS, seed)
        return axes[:, : choose_dims(self.dims, axes.shape[1], sample.spectra)]


def make_reducer(text: Any, dims: int | None = None, settings: Mapping[str, object] | None = None) -> SceneReducer:
    """From ``NAME``, ``NAME:DIMS`` or one of our transformers. Settings may be text as typed on a command line."""
    if not isinstance(text, str):
        return _like_transformer(text)
    name, colon, count = (part.strip() for part in text.lower().partition(":"))
    if name not in REDUCERS:
        raise InputError(f"There is no reducer '{name}'. Choose from: {listing(REDUCERS)}.")
    if colon:
        if not (count.isascii() and count.isdigit()) or dims not in (None, int(count)):
            raise InputError(f"'{text}' is no reducer. Give one whole number of features, as in {name}:{DIMS}.")
        dims = int(count)
    if dims is not None and (dims < 1 or dims != int(dims)):
        raise InputError(f"The number of features must be a whole number of at least 1, not {dims}.")
    kind = REDUCERS[name]
    values = _load(kind.fitter)().get_params() if kind.is_transformer else {}
    values = {key: value for key, value in values.items() if key not in ("n_components", "random_state")}
    values["max_samples"] = values.get("max_samples") or SAMPLE_SIZE
    for key, value in (settings or {}).items():
        if key not in values:
            raise InputError(f"The reducer {name} has no setting '{key}'. It has: {listing(values)}.")
        values[key] = parse_parameter(key, value)
    if values["max_samples"] is None or values["max_samples"] > kind.max_pixels:
        raise InputError(f"On a scene, {name} is fitted on at most {kind.max_pixels:,} pixels. Lower max_samples.")
    return SceneReducer(name, None if dims is None else int(dims), values)


def _like_transformer(given: Any) -> SceneReducer:
    """With its parameters, except that the run's seed takes the place of its ``random_state``."""
    for name, kind in REDUCERS.items():
        if kind.is_transformer and type(given) is _load(kind.fitter):
            settings = {key: value for key, value in given.get_params().items() if key != "random_state"}
            settings["max_samples"] = settings["max_samples"] or SAMPLE_SIZE
            return make_reducer(name, settings.pop("n_components"), settings)
    raise InputError(
        f"{given!r} is none of our reducers. Give one by name, as in 'glms:{DIMS}', or as in hsimap.GLMS({DIMS}). "
        "Another transformer goes in a scikit-learn pipeline with your classifier."
    )


def reduction_from_state(name: str, settings: Mapping[str, object], state: State) -> Reduction:
    """Rebuild a stored reducer. Raise ValueError if the arrays do not make one."""
    known = {key: parse_parameter(key, value) for key, value in settings.items()}
    return Reduction(name, known, _load(REDUCERS[name].mapping).from_state(state))


def _load(path: str) -> Any:
    module, name = path.split(".")
    return getattr(import_module(f"hsimap.features.{module}"), name)
