"""One fit of a reducer for all the runs of a comparison that can share it, with its features held in memory."""

from __future__ import annotations

import time
from dataclasses import dataclass, field, replace

import numpy as np

from hsimap.comparison.plan import Job
from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, CubeView
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.parallel import each
from hsimap.core.reduction import ReducedCube, Reduction
from hsimap.features.catalogue import SceneReducer

_HELD_VALUES = 50_000_000
_ROWS = 32


def family(job: Job) -> str:
    """Equal for jobs that one fit of a reducer can serve."""
    reducer = job.entry.reducer
    if reducer is None:
        return ""
    return f"{replace(reducer, dims=0) if reducer.nested else reducer} {job.entry.brightness} {job.split.seed}"


@dataclass(frozen=True)
class _HeldReduction(Reduction):
    """The first ``dims`` features of one cube, which were computed before."""

    values: Array = field(repr=False)
    dims: int

    def of(self, cube: Cube) -> Cube:
        return _HeldCube(cube, self.values[..., : self.dims], self.name)


class _HeldCube(CubeView):
    def __init__(self, source: Cube, values: Array, reducer: str) -> None:
        super().__init__(source, Bands(values.shape[2], tuple(range(values.shape[2])), reducer=reducer))
        self._values = values

    def read(self, window: Window | None = None) -> Array:
        return self._values[(window or self.grid.window).slices].copy()


@dataclass
class SharedFit:
    """A family's reducer with the most ``dims`` that any of its jobs needs, once it has been fitted.

    Each job is charged the whole ``fit_seconds`` and ``apply_seconds``, whichever of them ``spent`` that time.
    """

    dims: int | None
    reduced: ReducedCube | None = None
    values: Array | None = None
    fit_seconds: float = 0
    apply_seconds: float = 0
    spent_seconds: float = 0


@dataclass(frozen=True)
class SharedReducer(SceneReducer):
    """Takes the place of a job's reducer in its pipeline."""

    shared: SharedFit

    def fit(self, cube: Cube, seed: int) -> ReducedCube:
        shared, began = self.shared, time.perf_counter()
        too_large = cube.grid.rows * cube.grid.columns * (shared.dims or len(cube.bands)) > _HELD_VALUES
        if too_large or len(cube.parts) > 1:
            reduced = super().fit(cube, seed)
            shared.fit_seconds = shared.spent_seconds = time.perf_counter() - began
            return reduced
        if shared.reduced is None or (self.dims or 0) > len(shared.reduced.bands):
            try:
                reduced = SceneReducer(self.name, shared.dims, self.settings).fit(cube, seed)
            except InputError:  # too many features for this scene, perhaps, while this job's are not
                reduced = super().fit(cube, seed)
            shared.fit_seconds = time.perf_counter() - began
            shared.values = np.concatenate(each(reduced.read, cube.grid.window.tiles(_ROWS, cube.grid.columns)))
            shared.reduced, shared.apply_seconds = reduced, time.perf_counter() - began - shared.fit_seconds
        shared.spent_seconds, fitted = time.perf_counter() - began, shared.reduced.reduction
        assert shared.values is not None
        held = _HeldReduction(fitted.name, fitted.settings, fitted.mapping, shared.values, self.dims or fitted.size)
        return ReducedCube(cube, held, [note for note in shared.reduced.notes if note not in cube.notes])
