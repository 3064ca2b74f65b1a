"""A fitted reducer, such as PCA, and the cube of its features.

The features are a `Cube` like any other, computed as they are read. So a reducer can go in front of any method.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, DerivedCube
from hsimap.core.notes import Note


class FeatureMap(Protocol):
    """A function from spectra, (n, bands), to features, (n, size)."""

    @property
    def size(self) -> int: ...

    def __call__(self, spectra: Array) -> Array: ...

    def state(self) -> dict[str, Array]:
        """Return the arrays from which the function can be rebuilt."""


@dataclass(frozen=True)
class Reduction:
    """A reducer that has been fitted: its name, its settings, and the function that it learned."""

    name: str
    settings: dict[str, object]
    mapping: FeatureMap = field(repr=False)

    @property
    def size(self) -> int:
        """The number of features."""
        return self.mapping.size

    def of(self, cube: Cube) -> Cube:
        """Return the cube of another cube's features."""
        return ReducedCube(cube, self)

    def describe(self) -> dict[str, object]:
        """Return the name, the number of features and the settings, for the report and the model file."""
        return {"name": self.name, "dims": self.size, "settings": self.settings}


class ReducedCube(DerivedCube):
    """A cube's features.

    Its ``bands.reducer`` holds the reducer's name and a digest of what it learned, so that the features of two
    different fits are never taken for the same.

    Attributes
    ----------
    fit_notes, fitted_positions
        Only on the cube that a reducer's ``fit`` returns: the notes about the fit, and the rows and columns, (n, 2), of
        the pixels that it learned from.
    """

    def __init__(
        self,
        source: Cube,
        reduction: Reduction,
        fit_notes: Sequence[Note] = (),
        fitted_positions: Array | None = None,
    ) -> None:
        super().__init__(source, reduction.mapping, reduction.mapping.size)
        self.reduction = reduction
        self.fit_notes = tuple(fit_notes)
        self.fitted_positions = fitted_positions
        learned = b"".join(array.tobytes() for array in reduction.mapping.state().values())
        self.bands = replace(self.bands, reducer=f"{reduction.name} {hashlib.sha256(learned).hexdigest()[:12]}")
