"""``svm``: a support vector machine with an RBF kernel, on single standardised spectra.

The penalty C and the kernel's γ are found by a grid search, cross-validated on whole groups of labels. That search uses
the quick solver in `solver`. scikit-learn fits the final machine, and `model` scores with its support vectors.
"""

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

_MAX_SEARCH_PIXELS = 1000
_MAX_FOLDS = 5
_UNTUNED_C = 100
# The grid of the search, as exponents of 2. It is the one that LIBSVM's guide recommends.
_GRID_STEP = 2
_LOG_C = range(-5, 16, _GRID_STEP)
_LOG_GAMMA = range(-15, 4, _GRID_STEP)
# The search begins with every third value of each.
_COARSE_LOG_C = _LOG_C[2::3]
_COARSE_LOG_GAMMA = _LOG_GAMMA[1::3]

_GridPoint = tuple[int, int]  # log₂ C and log₂ γ


@dataclass(frozen=True)
class Svm:
    """A support vector machine, whose ``c`` and ``gamma`` are searched for unless they are set.

    If there are more than ``max_pixels`` training pixels they are thinned, since fitting time grows with their square.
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
        class_count = state.sizes["classes"]
        pair_count = class_count * (class_count - 1) // 2
        model = SvmModel(
            Scaling.from_state(state),
            state.take("gamma", np.float64, 1),
            state.take("vectors", np.float32, "vectors", "bands"),
            state.take("counts", np.int64, "classes"),
            state.take("dual", np.float64, class_count - 1, "vectors"),
            state.take("intercepts", np.float64, pair_count),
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
        searched = thin(classes, groups, _MAX_SEARCH_PIXELS, rng)
        trained = thin(classes, groups, self.settings.max_pixels, rng)
        c, gamma = self.settings.c, self.settings.gamma
        if c is None or gamma is None:
            found = _search(self.scaling(features[searched]), classes[searched], groups[searched], self.settings, rng)
            if found:
                c, gamma = found
            else:
                varying_bands = np.count_nonzero(self.scaling.gain)
                c = c or _UNTUNED_C
                gamma = gamma or 1 / varying_bands
        svc = SVC(C=c, gamma=gamma).fit(self.scaling(features[trained]), classes[trained])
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
    spectra: Array, classes: Array, groups: Array, settings: Svm, rng: np.random.Generator
) -> tuple[float, float] | None:
    """Find the C and γ that get most held-out pixels right, or None if too little can be held out.

    It tries a coarse grid, and then climbs on the fine grid until the best point's neighbours have all been tried. A
    value that ``settings`` gives is kept.
    """
    folds = _usable_folds(classes, groups, rng)
    if not folds:
        return None
    points = np.asarray_chkfinite(spectra, np.float64)  # with a NaN, the solver would never converge
    distances = squared_distances(points, points)
    untuned_log_gamma = -np.log2(max(distances.mean() / 2, 1e-12))  # γ is 1 over the total variance

    # Where a value is set, its axis of the grid has one point, which stands for that value.
    log_c_axis = _COARSE_LOG_C[:1] if settings.c else _LOG_C
    log_gamma_axis = _COARSE_LOG_GAMMA[:1] if settings.gamma else _LOG_GAMMA

    def values_at(point: _GridPoint) -> tuple[float, float]:
        log_c, log_gamma = point
        return settings.c or 2.0**log_c, settings.gamma or 2.0**log_gamma

    def merit(point: _GridPoint) -> tuple[int, float]:
        """The number of right predictions. Few labels give many ties, which go to the point nearest the untuned one."""
        c, gamma = values_at(point)
        gram = np.exp(-gamma * distances)
        right = 0
        for train, test in folds:
            right += int(np.sum(predict_held_out(gram, classes, train, test, c) == classes[test]))
        log_c, log_gamma = point
        return right, -abs(log_c - np.log2(_UNTUNED_C)) - abs(log_gamma - untuned_log_gamma)

    merits: dict[_GridPoint, tuple[int, float]] = {}
    candidates = product(_COARSE_LOG_C, _COARSE_LOG_GAMMA)
    while True:
        on_grid = [point for point in candidates if point[0] in log_c_axis and point[1] in log_gamma_axis]
        untried = [point for point in on_grid if point not in merits]
        merits.update(zip(untried, each(merit, untried), strict=True))
        best = max(merits, key=lambda point: merits[point])
        if not untried:
            return values_at(best)
        candidates = product(_with_neighbours(best[0]), _with_neighbours(best[1]))


def _with_neighbours(exponent: int) -> tuple[int, int, int]:
    return exponent - _GRID_STEP, exponent, exponent + _GRID_STEP


def _usable_folds(classes: Array, groups: Array, rng: np.random.Generator) -> list[tuple[Array, Array]]:
    """The training and the test pixels of each fold that trains on two classes. Empty unless two classes are tested."""
    folds = []
    tested_classes = set()
    for test in group_folds(classes, groups, _MAX_FOLDS, rng):
        train = np.delete(np.arange(len(classes)), test)
        if len(np.unique(classes[train])) >= 2:
            folds.append((train, test))
            tested_classes.update(classes[test].tolist())
    return folds if len(tested_classes) >= 2 else []
