"""A scikit-learn classifier, or anything else with ``fit`` and ``predict``, as a method on single spectra."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from threadpoolctl import threadpool_limits

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, DerivedCube, read_pixels
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.model import Run
from hsimap.core.parallel import running, thread_budget
from hsimap.core.process_state import seeded_generators
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Scaling

_CHECKED_SPECTRA = 200


@dataclass(frozen=True)
class Estimator:
    """Each run fits a fresh copy on spectra scaled as for ``svm``. A ``random_state`` of None gets the run's seed."""

    single_fold: ClassVar[bool] = False
    whole_scene: ClassVar[bool] = False

    estimator: Any

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def about(self) -> str:
        return f"{' '.join(repr(self.estimator).split()) if self.parameters else self.name} on single spectra"

    @property
    def parameters(self) -> dict[str, object]:
        return self.estimator.get_params() if hasattr(self.estimator, "get_params") else {}

    def copy(self, parameters: dict[str, object]) -> Any:
        from sklearn.base import clone

        fresh = clone(self.estimator, safe=False)
        if parameters:
            fresh.set_params(**parameters)
        return fresh

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> "EstimatorLearner":
        return EstimatorLearner(
            self, Scaling.learn(sample.spectra, together=cube.reduced), sample.spectra[:_CHECKED_SPECTRA], run.seed
        )


@dataclass(frozen=True)
class EstimatorLearner:
    method: Estimator
    scaling: Scaling
    some_spectra: Array
    seed: int

    def gather(self, cube: Cube, positions: Array) -> Array:
        return read_pixels(cube, positions)

    def fit(self, features: Array, classes: Array, groups: Array) -> "EstimatorModel":
        given = self.method.parameters
        unseeded = [key for key in given if key.split("__")[-1] == "random_state" and given[key] is None]
        estimator = self.method.copy(dict.fromkeys(unseeded, self.seed))
        with seeded_generators(self.seed), threadpool_limits(thread_budget()):  # as many cores as our methods get
            estimator.fit(self.scaling(features), classes.copy())
            spectra = self.scaling(self.some_spectra)
            graded = hasattr(estimator, "predict_proba") and np.array_equal(
                np.argmax(estimator.predict_proba(spectra), axis=1), estimator.predict(spectra)
            )
        return EstimatorModel(estimator, self.scaling, int(classes.max()) + 1, graded, self.seed)


@dataclass(frozen=True)
class EstimatorModel:
    """Its scores are the probabilities, if it is ``graded``: if it has any, and they agree with its predictions."""

    estimator: Any
    scaling: Scaling
    classes: int
    graded: bool
    seed: int
    reach: ClassVar[float] = 0

    def score(self, features: Array) -> Array:
        with seeded_generators(self.seed):  # also one thread at a time, since it need not be thread-safe
            return self._score(features)

    def score_window(self, cube: Cube, window: Window) -> Array:
        cores = thread_budget()
        with seeded_generators(self.seed), running(1), threadpool_limits(cores):
            return DerivedCube(cube, self._score, self.classes).read(window)

    def _score(self, spectra: Array) -> Array:
        if not len(spectra):
            return np.empty((0, self.classes), np.float32)
        if self.graded:
            return np.asarray(self.estimator.predict_proba(self.scaling(spectra)), np.float32)
        predicted = np.ravel(self.estimator.predict(self.scaling(spectra)))
        if len(predicted) != len(spectra) or not np.isin(predicted, range(self.classes)).all():
            raise InputError("Its predict must give each spectrum one of the classes that fit was given.")
        return np.eye(self.classes, dtype=np.float32)[predicted.astype(np.int64)]
