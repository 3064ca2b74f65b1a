"""The one protocol behind every classifier. Mapping and assessment know no method by name.

A `Method` holds settings. Shown a scene, but no labels, it becomes a `Learner`. Given labels, that
makes a `Model`, once for each fold and once for the map. Classes are numbered from 0 without gaps.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import DTypeLike

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Window
from hsimap.core.sample import SceneSample


class Model(Protocol):
    """A fitted classifier. The class with the highest score is mapped."""

    def score(self, features: Array) -> Array:
        """Score pixels that its learner gathered: (n, classes)."""

    def score_window(self, cube: Cube, window: Window) -> Array:
        """Score a window: (rows, columns, classes), NaN at nodata.

        The model reads the margin that it needs, so a pixel's scores do not depend on the window.
        """

    def state(self) -> dict[str, Array]:
        """All that is needed to score again, as plain arrays."""


class Learner(Protocol):
    """A method that has learned the statistics of a scene."""

    def gather(self, cube: Cube, positions: Array) -> Array:
        """Return the features of the valid pixels at (n, 2) rows and columns, one entry per pixel."""

    def fit(self, features: Array, classes: Array, groups: Array) -> Model:
        """Fit on some of those features. Any search for settings must hold out whole groups."""


class State:
    """Stored arrays, handed out only once their type and shape are checked."""

    def __init__(self, arrays: Mapping[str, Array], bands: int, classes: int) -> None:
        self._arrays = arrays
        self.sizes = {"bands": bands, "classes": classes}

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

    __dataclass_fields__: ClassVar[dict[str, Any]]
    name: ClassVar[str]

    def prepare(self, cube: Cube, sample: SceneSample, seed: int) -> Learner:
        """Learn what needs no labels, such as band scaling and features."""

    @staticmethod
    def from_state(state: State) -> Model:
        """Rebuild a model from `Model.state`. Raise ValueError if the arrays do not make one."""
