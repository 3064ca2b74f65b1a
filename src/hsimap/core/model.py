"""The one protocol behind every classifier. Mapping and assessment know no method by name.

A `Method` holds settings. Shown a scene, but no labels, it becomes a `Learner`. Given labels, that
makes a `Model`, once for each fold and once for the map. Classes are numbered from 0 without gaps.
"""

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

#: What a learner gathers: an array or a lazy stand-in, which has a length, is indexed by pixel, and joins with +.
Features = Any

DEVICES = ("auto", "cpu", "cuda", "mps")


@dataclass(frozen=True)
class Training:
    """A network's size, where it was trained, and how many seconds of that a checkpoint already held."""

    parameters: int
    device: str
    resumed_seconds: float = 0.0


@dataclass(frozen=True)
class Run:
    """The circumstances of a run. Only networks use a device and a folder for checkpoints, and call ``on_trained``.

    ``folds`` says whether the learner will also be fitted with groups held out.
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


class Model(Protocol):
    """A fitted classifier. The class with the highest score is mapped."""

    @property
    def reach(self) -> float:
        """How many rows or columns away a pixel can affect another's scores; infinite for the whole scene."""

    def score(self, features: Features) -> Array:
        """Score pixels that its learner gathered: (n, classes)."""

    def score_window(self, cube: Cube, window: Window) -> Array:
        """Score a window: (rows, columns, classes), NaN at nodata.

        The model reads the margin that it needs, so a pixel's scores do not depend on the window.
        """


class Learner(Protocol):
    """A method that has learned the statistics of a scene."""

    def gather(self, cube: Cube, positions: Array) -> Features:
        """Return the features of the valid pixels at (n, 2) rows and columns, one entry per pixel."""

    def fit(self, features: Features, classes: Array, groups: Array) -> Model:
        """Fit on some of those features. Any search for settings must hold out whole groups."""


@runtime_checkable
class VaryingReach(Protocol):
    """A model that looks farther in some parts of a scene than in others."""

    def usual_reach(self, cube: Cube) -> float:
        """How far it looks in most of a cube."""


class LeaveOut(Protocol):
    """Some labels, for which a model knows what it would predict had any set of them not trained."""

    @property
    def label_distances(self) -> Array:
        """How unlike each other the labels look to the model: (n, n)."""

    def distances_to_labels(self, features: Features) -> Array:
        """The same from each of some gathered pixels to its nearest label."""

    def scores(self, tested: Array, left_out: Array, ground_distances: Array) -> Array:
        """For each tested label, without those in its row of ``left_out``, the nearest other lying that far away."""


@runtime_checkable
class ClosedFormLearner(Learner, Protocol):
    """A learner that can hold out without fitting again. Any other is fitted on a few folds."""

    def leave_out(self, model: Any, features: Features, classes: Array, groups: Array) -> LeaveOut: ...

    def glimpse(self, cube: Cube, positions: Array) -> Features:
        """Roughly what `gather` gives, and quickly for a few places in a large scene."""


@runtime_checkable
class LinearLearner(Learner, Protocol):
    """A learner whose features are averages over wide surroundings, which would be dear to gather again."""

    def shifted(self, features: Features, change: Array) -> Features:
        """Had the bands around each pixel changed throughout as they do in its patch: (n, side, side, bands)."""


class State:
    """Stored arrays, handed out only once their type and shape are checked."""

    def __init__(self, arrays: Mapping[str, Array], bands: int, classes: int) -> None:
        self._arrays = arrays
        self.sizes = {"bands": bands, "classes": classes}

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def part(self, prefix: str, *shared: str) -> "State":
        """The arrays whose names begin with a prefix. Of the named sizes, only those ``shared`` hold for them."""
        arrays = {name.removeprefix(prefix): array for name, array in self._arrays.items() if name.startswith(prefix)}
        part = State(arrays, self.sizes["bands"], self.sizes["classes"])
        part.sizes |= {name: self.sizes[name] for name in shared}
        return part

    def take(self, name: str, dtype: DTypeLike, *shape: str | int) -> Array:
        """Return an array. A size given by name must be the same wherever that name is used."""
        array = self._arrays[name]
        wanted = tuple(
            self.sizes.setdefault(size, found) if isinstance(size, str) else size
            for size, found in zip(shape, array.shape, strict=True)
        )
        if array.dtype != dtype or array.shape != wanted or not array.size or not np.isfinite(array).all():
            raise ValueError(f"the array '{name}' is malformed")
        return array


class Method(Protocol):
    """A frozen dataclass whose fields are the method's settings."""

    @property
    def name(self) -> str: ...

    @property
    def about(self) -> str:
        """What it is, to follow the word "using" in a methods paragraph."""

    @property
    def single_fold(self) -> bool:
        """Whether fitting is so dear that it is assessed on one fold of 30% of the groups, not on ten."""

    @property
    def whole_scene(self) -> bool:
        """Whether its model belongs to one scene, and so sees the parts of a mosaic as one image."""

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> Learner:
        """Learn what needs no labels, such as band scaling and features."""


class StorableMethod(Method, Protocol):
    """One of ours, whose models have a ``state()``: all that is needed to score again, as plain arrays."""

    def from_state(self, state: State, device: str) -> Model:
        """Rebuild a model. Raise ValueError if the arrays do not make one."""


def join_features(features: Sequence[Features]) -> Features:
    return (
        np.concatenate(features) if len(features) > 1 and isinstance(features[0], np.ndarray) else reduce(add, features)
    )
