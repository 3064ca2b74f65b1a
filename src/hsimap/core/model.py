"""The one protocol behind every classifier. Mapping and assessment know no method by name.

A `Method` holds settings. Shown a scene, but no labels, it becomes a `Learner`. Given labels, that
makes a `Model`, once for each fold and once for the map. Classes are numbered from 0 without gaps.

Those three are all that a classifier needs. The protocols after them are optional abilities, which make assessment
quicker or let a model be stored.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import DTypeLike

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.messages import listing
from hsimap.core.scene_sample import SceneSample

#: The features of some pixels: an array, or a lazy stand-in that has a length, is indexed by pixel, and joins with +.
Features = Any

DEVICES = ("auto", "cpu", "cuda", "mps")


@dataclass(frozen=True)
class Training:
    """A trained network's number of parameters, its device, and the seconds of training that a checkpoint held."""

    parameters: int
    device: str
    resumed_seconds: float = 0.0


@dataclass(frozen=True)
class Run:
    """The circumstances in which a method is prepared and fitted.

    Attributes
    ----------
    seed
        It seeds every random choice.
    device, checkpoints, on_trained
        Only for networks: where to compute, a folder from which to resume training, and a function to call after it.
    folds
        Whether the learner will also be fitted with groups held out.
    """

    seed: int = 0
    device: str = "auto"
    checkpoints: Path | None = None
    on_trained: Callable[[Training], None] | None = None
    folds: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise InputError(f"The seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if self.device not in DEVICES:
            raise InputError(f"There is no device '{self.device}'. Choose from: {listing(DEVICES)}.")


class Method(Protocol):
    """A frozen dataclass whose fields are the method's settings."""

    @property
    def name(self) -> str: ...

    @property
    def about(self) -> str:
        """A description of the method that can follow the word "using" in a methods paragraph."""

    @property
    def single_fold(self) -> bool:
        """Whether fitting is so slow that it is assessed on one fold of 30% of the groups, not on ten."""

    @property
    def whole_scene(self) -> bool:
        """Whether its model belongs to one scene, and so sees the parts of a mosaic as one image."""

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> Learner:
        """Learn what needs no labels, such as band scaling and features."""


class Learner(Protocol):
    """A method that has learned the statistics of a scene."""

    def gather(self, cube: Cube, positions: Array) -> Features:
        """Return the features of the valid pixels at (n, 2) rows and columns, one entry per pixel."""

    def fit(self, features: Features, classes: Array, groups: Array) -> Model:
        """Fit on some of those features. Any search for settings must hold out whole groups."""


class Model(Protocol):
    """A fitted classifier. The class with the highest score is mapped."""

    @property
    def reach(self) -> float:
        """How many rows or columns away a pixel can affect another's scores; infinite for the whole scene."""

    def score(self, features: Features) -> Array:
        """Return the scores, (n, classes), of pixels whose features the learner gathered."""

    def score_window(self, cube: Cube, window: Window) -> Array:
        """Score a window: (rows, columns, classes), NaN at nodata.

        The model reads the margin that it needs, so a pixel's scores do not depend on the window.
        """


@runtime_checkable
class VaryingReach(Protocol):
    """A model that looks farther in some parts of a scene than in others."""

    def usual_reach(self, cube: Cube) -> float:
        """How many rows or columns away it looks in most of a cube."""


@runtime_checkable
class RemarkingModel(Protocol):
    """A model that may do more than its method's ``about`` says."""

    @property
    def remark(self) -> str:
        """A sentence on that for the methods paragraph, or nothing."""


class LeaveOut(Protocol):
    """Cross-validation in closed form: what a model would predict for its n labels, had any of them not trained."""

    @property
    def label_distances(self) -> Array:
        """The distances between the labels in the model's feature space, (n, n)."""

    def distances_to_labels(self, features: Features) -> Array:
        """The distance in that space from each of some gathered pixels to its nearest label."""

    def scores(self, tested: Array, left_out: Array, ground_distances: Array) -> Array:
        """Score each of the ``tested`` labels as if those in its row of ``left_out`` had not trained.

        ``ground_distances`` says how far on the ground each then lies from the nearest label that is left.
        """


@runtime_checkable
class ClosedFormLearner(Learner, Protocol):
    """A learner that can hold labels out without fitting again. Any other is fitted on a few folds."""

    def leave_out(self, model: Any, features: Features, classes: Array, groups: Array) -> LeaveOut:
        """Prepare to hold out some of the labels that ``model`` was fitted on."""

    def fit_without(
        self, model: Any, features: Features, classes: Array, groups: Array, folds: Sequence[Array]
    ) -> list[Model]:
        """For each fold, give the model that the settings of ``model`` make of all its rows but that fold's.

        A fold is some indices into ``features``, and no two folds overlap. Every class must keep some rows.
        """

    def gather_roughly(self, cube: Cube, positions: Array) -> Features:
        """Approximate what `gather` returns, quickly, for a few pixels that are scattered over a large scene."""


@runtime_checkable
class SimilarityLearner(Learner, Protocol):
    """A learner that can say how alike whole polygons are. For any other they are compared by their mean spectra."""

    def group_similarities(self, model: Any, features: Features, groups: Sequence[Array]) -> Array:
        """Return a kernel's Gram matrix, with 1 on its diagonal. Each group is some indices into ``features``."""


class SampleFit(Protocol):
    """A model that trained on a random sample, from which any of the sample's rows can be left out in closed form."""

    @property
    def model(self) -> Model: ...

    def without(self, rows: Array) -> Model:
        """The model that the same settings would have given without these rows of the features."""

    def held_out_scores(self, rows: Array, points: Array) -> Array:
        """Score each of these rows by the model without all the rows that share its number in ``points``."""


@runtime_checkable
class SampleLearner(Learner, Protocol):
    """A learner that makes the most of a random sample. Any other takes its points as plain labels, in folds."""

    def for_sample(self, positions: Array) -> SampleLearner:
        """The learner that is to gather and fit for a sample at these (n, 2) positions. It may be this one."""

    def fit_with_sample(self, features: Features, classes: Array, groups: Array, in_sample: Array) -> SampleFit:
        """Fit on the features of labels and of a sample. ``in_sample`` says which rows are the sample's."""


@runtime_checkable
class LinearLearner(Learner, Protocol):
    """A learner whose features are averages over wide surroundings, which would be slow to gather again."""

    def shifted(self, features: Features, change: Array) -> Features:
        """Return the features that pixels would have if their bands changed.

        ``change``, (n, side, side, bands), covers a patch around each pixel. The wider surroundings are taken to
        change as that patch does.
        """


class State:
    """The arrays of a stored model, which are handed out only once their type and shape are checked.

    ``sizes`` remembers the length of each named axis, such as ``bands``, so that the arrays must agree with each other.
    """

    def __init__(self, arrays: Mapping[str, Array], bands: int, classes: int) -> None:
        self._arrays = arrays
        self.sizes = {"bands": bands, "classes": classes}

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def part(self, prefix: str, *shared: str) -> State:
        """Return the arrays whose names begin with a prefix, under their names without it.

        They must agree with this state in the bands, the classes and the ``shared`` sizes. Their other sizes are free.
        """
        arrays = {name.removeprefix(prefix): array for name, array in self._arrays.items() if name.startswith(prefix)}
        part = State(arrays, self.sizes["bands"], self.sizes["classes"])
        part.sizes |= {name: self.sizes[name] for name in shared}
        return part

    def take(self, name: str, dtype: DTypeLike, *shape: str | int) -> Array:
        """Return an array, or raise ValueError unless it is finite, not empty, and of this type and shape.

        A size in ``shape`` may be a name. Its first use sets the size, and every later use must agree.
        """
        array = self._arrays[name]
        wanted = tuple(
            self.sizes.setdefault(size, found) if isinstance(size, str) else size
            for size, found in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or array.shape != wanted or not array.size or not np.isfinite(array).all():
            raise ValueError(f"the array '{name}' is malformed")
        return array


class StorableMethod(Method, Protocol):
    """A method whose models can be saved. Their ``state()`` gives all that is needed to score, as plain arrays."""

    def from_state(self, state: State, device: str) -> Model:
        """Rebuild a model. Raise ValueError if the arrays do not make one."""


def join_features(features: Sequence[Features]) -> Features:
    """Concatenate the features of several sets of pixels, whether they are arrays or lazy stand-ins."""
    if len(features) > 1 and isinstance(features[0], np.ndarray):
        return np.concatenate(features)
    return reduce(add, features)
