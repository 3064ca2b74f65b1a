"""A cache by which the runs of a comparison share one fit of a reducer, and the features that it gives the scene.

A `SharedReducer` takes the place of a run's reducer, and the pipeline uses it like any other. It stores the features
of the cube that the pipeline hands it, which has been through the brightness step and the outlier clip. So a run
gives the same map with the cache as without.
"""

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

_MAX_CACHED_VALUES = 50_000_000  # 200 MB
_STRIP_ROWS = 32


def family(job: Job) -> str:
    """Return a key that is equal for the jobs that one fit of a reducer can serve. Without a reducer it is empty.

    Jobs that differ only in the number of features share a fit, if fewer features are just the first of more.
    """
    reducer = job.entry.reducer
    if reducer is None:
        return ""
    if reducer.nested:
        reducer = replace(reducer, dims=0)
    return f"{reducer} {job.entry.brightness} {job.split.seed}"


@dataclass
class ReducerCache:
    """What the jobs of one family share.

    Attributes
    ----------
    dims
        The most features that any of them needs, or None for the reducer's default.
    fitted, features
        The reducer's fit, and the scene's features as (rows, columns, features). Each is None until a job needs it.
    fit_seconds, apply_seconds
        How long those two took. Every job is charged both in full, as though it had run alone.
    seconds_in_this_job
        How long the current job has really spent on them.
    """

    dims: int | None
    fitted: ReducedCube | None = None
    features: Array | None = None
    fit_seconds: float = 0
    apply_seconds: float = 0
    seconds_in_this_job: float = 0

    def features_of(self, cube: Cube) -> Array:
        """Return the features of the scene. The first call computes them from ``cube``."""
        if self.features is None:
            assert self.fitted is not None
            began = time.perf_counter()
            strips = cube.grid.window.tiles(_STRIP_ROWS, cube.grid.columns)
            self.features = np.concatenate(each(self.fitted.reduction.of(cube).read, strips))
            self.apply_seconds = time.perf_counter() - began
            self.seconds_in_this_job += self.apply_seconds
        return self.features


@dataclass(frozen=True)
class SharedReducer(SceneReducer):
    """A job's reducer, which takes its fit from the cache if an earlier job has left one there."""

    cache: ReducerCache

    def fit(self, cube: Cube, seed: int) -> ReducedCube:
        cache = self.cache
        began = time.perf_counter()
        cache.seconds_in_this_job = 0
        if not self._can_share(cube):
            fitted = super().fit(cube, seed)
            cache.fit_seconds = cache.seconds_in_this_job = time.perf_counter() - began
            return fitted
        if cache.fitted is None or (self.dims or 0) > len(cache.fitted.bands):
            cache.fitted = self._fit_for_the_family(cube, seed)
            cache.features = None
            cache.fit_seconds = cache.seconds_in_this_job = time.perf_counter() - began
        shared = cache.fitted.reduction
        reduction = _CachedReduction(shared.name, shared.settings, shared.mapping, cache, self.dims or shared.size)
        return ReducedCube(cube, reduction, cache.fitted.fit_notes, cache.fitted.fitted_positions)

    def _can_share(self, cube: Cube) -> bool:
        """The features must fit in memory. A mosaic's cannot be shared, since its scale depends on a run's labels."""
        values = cube.grid.rows * cube.grid.columns * (self.cache.dims or len(cube.bands))
        return values <= _MAX_CACHED_VALUES and len(cube.parts) == 1

    def _fit_for_the_family(self, cube: Cube, seed: int) -> ReducedCube:
        try:
            return SceneReducer(self.name, self.cache.dims, self.settings).fit(cube, seed)
        except InputError:  # another job may have asked for more features than the scene has
            return super().fit(cube, seed)


@dataclass(frozen=True)
class _CachedReduction(Reduction):
    """Gives the first ``dims`` features in the cache. It serves only the one scene of its comparison."""

    cache: ReducerCache = field(repr=False)
    dims: int

    @property
    def size(self) -> int:
        return self.dims

    def of(self, cube: Cube) -> Cube:
        return _FeaturesInMemory(cube, self.cache.features_of(cube)[..., : self.dims], self.name)


class _FeaturesInMemory(CubeView):
    def __init__(self, source: Cube, features: Array, reducer: str) -> None:
        count = features.shape[2]
        super().__init__(source, Bands(count, tuple(range(count)), reducer=reducer))
        self._features = features

    def read(self, window: Window | None = None) -> Array:
        return self._features[(window or self.grid.window).slices].copy()
