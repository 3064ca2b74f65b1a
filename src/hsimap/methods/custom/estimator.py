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

_CHECKED_SPECTRA = 200  # on so many, a classifier's probabilities must agree with its predictions


@dataclass(frozen=True)
class Estimator:
    """A user's classifier as a method.

    Each fit uses a fresh copy of it, on spectra that are standardised as for ``svm``. Any ``random_state`` that is None
    is set to the run's seed.
    """

    single_fold: ClassVar[bool] = False
    whole_scene: ClassVar[bool] = False

    estimator: Any

    @property
    def name(self) -> str:
        return type(self.estimator).__name__

    @property
    def about(self) -> str:
        description = " ".join(repr(self.estimator).split()) if self.parameters else self.name
        return f"{description} on single spectra"

    @property
    def parameters(self) -> dict[str, object]:
        return self.estimator.get_params() if hasattr(self.estimator, "get_params") else {}

    def fresh_estimator(self, parameters: dict[str, object]) -> Any:
        """An unfitted copy of the classifier, with some of its parameters changed."""
        from sklearn.base import clone

        fresh = clone(self.estimator, safe=False)
        if parameters:
            fresh.set_params(**parameters)
        return fresh

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> "EstimatorLearner":
        scaling = Scaling.learn(sample.spectra, together=cube.reduced)
        return EstimatorLearner(self, scaling, sample.spectra[:_CHECKED_SPECTRA], run.seed)


@dataclass(frozen=True)
class EstimatorLearner:
    method: Estimator
    scaling: Scaling
    check_spectra: Array
    seed: int

    def gather(self, cube: Cube, positions: Array) -> Array:
        return read_pixels(cube, positions)

    def fit(self, features: Array, classes: Array, groups: Array) -> "EstimatorModel":
        # A pipeline names the parameters of its steps like "forest__random_state".
        seeds: dict[str, object] = {
            name: self.seed
            for name, value in self.method.parameters.items()
            if name.split("__")[-1] == "random_state" and value is None
        }
        estimator = self.method.fresh_estimator(seeds)
        with seeded_generators(self.seed), threadpool_limits(thread_budget()):  # as many cores as our methods get
            estimator.fit(self.scaling(features), classes.copy())
            uses_probabilities = _probabilities_agree(estimator, self.scaling(self.check_spectra))
        return EstimatorModel(estimator, self.scaling, int(classes.max()) + 1, uses_probabilities, self.seed)


def _probabilities_agree(estimator: Any, spectra: Array) -> bool:
    """Whether a classifier has probabilities, and their most likely class is the one that it predicts."""
    if not hasattr(estimator, "predict_proba"):
        return False
    return np.array_equal(np.argmax(estimator.predict_proba(spectra), axis=1), estimator.predict(spectra))


@dataclass(frozen=True)
class EstimatorModel:
    """A user's fitted classifier.

    If it ``uses_probabilities``, those are its scores. Otherwise the predicted class scores 1 and the others 0. It need
    not be thread-safe: `seeded_generators` lets only one thread at a time call it.
    """

    estimator: Any
    scaling: Scaling
    class_count: int
    uses_probabilities: bool
    seed: int
    reach: ClassVar[float] = 0

    def score(self, features: Array) -> Array:
        with seeded_generators(self.seed):
            return self._score(features)

    def score_window(self, cube: Cube, window: Window) -> Array:
        cores = thread_budget()  # they go to the classifier's own threads, and our loop over the strips gets one
        with seeded_generators(self.seed), running(1), threadpool_limits(cores):
            return DerivedCube(cube, self._score, self.class_count).read(window)

    def _score(self, spectra: Array) -> Array:
        if not len(spectra):
            return np.empty((0, self.class_count), np.float32)
        if self.uses_probabilities:
            return np.asarray(self.estimator.predict_proba(self.scaling(spectra)), np.float32)
        predicted = np.ravel(self.estimator.predict(self.scaling(spectra)))
        if len(predicted) != len(spectra) or not np.isin(predicted, range(self.class_count)).all():
            raise InputError("Its predict must give each spectrum one of the classes that fit was given.")
        return np.eye(self.class_count, dtype=np.float32)[predicted.astype(np.int64)]
