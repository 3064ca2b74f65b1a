"""``svm``: a support vector machine with an RBF kernel, on single standardised spectra."""

from dataclasses import dataclass
from itertools import product
from typing import ClassVar

import numpy as np

from hsimap.core.arrays import Array, squared_distances
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.groups import group_folds, thin
from hsimap.core.model import Run, State
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample
from hsimap.core.settings import number, or_none
from hsimap.features.projection import Scaling
from hsimap.methods.svm.model import SvmModel
from hsimap.methods.svm.solver import predict_held_out

_SEARCH_PIXELS = 1000
_LOG_C, _LOG_GAMMA = range(-5, 16, 2), range(-15, 4, 2)


@dataclass(frozen=True)
class Svm:
    """Beyond ``max_pixels`` the training pixels are thinned: fitting time grows with their square.

    ``c`` and ``gamma`` are searched for unless they are set.
    """

    name: ClassVar[str] = "svm"
    about: ClassVar[str] = "a support vector machine with a radial kernel, on single spectra"
    single_fold: ClassVar[bool] = False
    whole_scene: ClassVar[bool] = False

    max_pixels: int = number(10_000, 300, 1_000_000)
    c: float | None = or_none(number(1.0, 1e-6, 1e6))
    gamma: float | None = or_none(number(1.0, 1e-9, 1e6))

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> "SvmLearner":
        return SvmLearner(Scaling.learn(sample.spectra, together=cube.reduced), self, run.seed)

    def from_state(self, state: State, device: str) -> SvmModel:
        classes = state.sizes["classes"]
        model = SvmModel(
            Scaling.from_state(state),
            state.take("gamma", np.float64, 1),
            state.take("vectors", np.float32, "vectors", "bands"),
            state.take("counts", np.int64, "classes"),
            state.take("dual", np.float64, classes - 1, "vectors"),
            state.take("intercepts", np.float64, classes * (classes - 1) // 2),
        )
        if model.counts.min() < 0 or model.counts.sum() != len(model.vectors) or model.gamma[0] <= 0:
            raise ValueError("its support vectors do not add up")
        return model


@dataclass(frozen=True)
class SvmLearner:
    scaling: Scaling
    settings: Svm
    seed: int

    def gather(self, cube: Cube, positions: Array) -> Array:
        return read_pixels(cube, positions)

    def fit(self, features: Array, classes: Array, groups: Array) -> SvmModel:
        from sklearn.svm import SVC  # takes a second to load, and only fitting needs it

        rng = np.random.default_rng(self.seed)
        few, many = (thin(classes, groups, limit, rng) for limit in (_SEARCH_PIXELS, self.settings.max_pixels))
        c, gamma = self.settings.c, self.settings.gamma
        if c is None or gamma is None:
            found = _search(self.scaling(features[few]), classes[few], groups[few], self.settings, rng)
            c, gamma = found or (c or 100, gamma or 1 / np.count_nonzero(self.scaling.gain))
        svc = SVC(C=c, gamma=gamma).fit(self.scaling(features[many]), classes[many])
        sign = -1 if len(svc.classes_) == 2 else 1  # scikit-learn turns the two-class case round
        return SvmModel(
            self.scaling,
            np.array([gamma], np.float64),
            svc.support_vectors_.astype(np.float32),
            svc.n_support_.astype(np.int64),
            sign * svc.dual_coef_,
            sign * svc.intercept_,
        )


def _search(
    spectra: Array, classes: Array, groups: Array, fixed: Svm, rng: np.random.Generator
) -> tuple[float, float] | None:
    """Find C and γ, coarse to fine, on up to 5 folds of whole groups. None if there is nothing to hold out."""
    folds = [(np.delete(np.arange(len(classes)), test), test) for test in group_folds(classes, groups, 5, rng)]
    folds = [(train, test) for train, test in folds if len(np.unique(classes[train])) > 1]
    if not folds or len(np.unique(np.concatenate([classes[test] for _, test in folds]))) < 2:
        return None
    points = np.asarray_chkfinite(spectra, np.float64)  # the solver would never settle otherwise
    distances = squared_distances(points, points)
    natural = -np.log2(max(distances.mean() / 2, 1e-12))

    # A value that is set stands in for a whole axis of the grid.
    log_c, log_gamma = _LOG_C[2:3] if fixed.c else _LOG_C, _LOG_GAMMA[1:2] if fixed.gamma else _LOG_GAMMA

    def values(point: tuple[int, int]) -> tuple[float, float]:
        return fixed.c or 2.0 ** point[0], fixed.gamma or 2.0 ** point[1]

    def merit(point: tuple[int, int]) -> tuple[int, float]:
        c, gamma = values(point)
        gram = np.exp(-gamma * distances)
        right = sum(
            int(np.sum(predict_held_out(gram, classes, train, test, c) == classes[test])) for train, test in folds
        )
        # Few labels give many ties: those go to the setting nearest the untuned one.
        return right, -abs(point[0] - np.log2(100)) - abs(point[1] - natural)

    coarse = [(c, gamma) for c, gamma in product(_LOG_C[2::3], _LOG_GAMMA[1::3]) if c in log_c and gamma in log_gamma]
    merits = dict(zip(coarse, each(merit, coarse), strict=True))
    while True:
        c, gamma = max(merits, key=lambda point: merits[point])
        near = product((c - 2, c, c + 2), (gamma - 2, gamma, gamma + 2))
        fresh = [point for point in near if point not in merits and point[0] in log_c and point[1] in log_gamma]
        if not fresh:
            return values((c, gamma))
        merits.update(zip(fresh, each(merit, fresh), strict=True))
