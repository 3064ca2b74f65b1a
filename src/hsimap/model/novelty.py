"""Find *novel* pixels, whose spectra are far from every label. They may belong to a class that nobody labelled.

This is the area of applicability of Meyer and Pebesma (2021). Spectra are compared on the scene's principal components,
and the threshold comes from how far the labels lie from those of other groups. It looks at single spectra, whichever
method makes the map.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hsimap._simd.lanes import LANES, all_above, item, load, zeros
from hsimap._simd.matrix_products import panels
from hsimap.core.arrays import Array, squared_distances
from hsimap.core.compiling import compiled
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.groups import thin
from hsimap.core.labels import Labels
from hsimap.core.model import State
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Projection, Scaling, principal_axes

_COMPONENT_COUNT = 12
#: At most this many labelled pixels are remembered, and as many spectra of a library.
_MAX_POINTS = 600
# The radius is this quantile of the distances from a label to the nearest one of another group, times this factor.
_RADIUS_QUANTILE = 0.9
_RADIUS_FACTOR = 1.1
#: The radius is at least this share of the longest point's length. That keeps it above the rounding errors of float32,
#: in scenes where all pixels of a class have the very same spectrum.
_MIN_RELATIVE_RADIUS = 0.003


def principal_components(sample: SceneSample, reduced: bool) -> Projection:
    """Learn the projection onto a scene's first principal components. Features of a reducer share one scale."""
    scaling = Scaling.learn(sample.spectra, together=reduced)
    return scaling.then(principal_axes(scaling(sample.spectra), _COMPONENT_COUNT))


@dataclass(frozen=True)
class Novelty:
    """A spectrum is novel if, after the ``projection``, none of the labelled ``points`` lies within ``radius``."""

    projection: Projection
    points: Array
    radius: float

    @classmethod
    def learn(cls, cube: Cube, sample: SceneSample, labels: Labels, library: Array, seed: int) -> Novelty | None:
        """Learn from the labelled pixels, and from the (n, bands) spectra of any ``library``.

        Each spectrum of the library counts as a group of its own. With only one group there is no radius to learn, and
        the result is None.
        """
        projection = principal_components(sample, cube.reduced)
        rng = np.random.default_rng(seed)
        pixels = thin(labels.classes, labels.groups, _MAX_POINTS, rng)
        library = rng.permutation(library)[:_MAX_POINTS]
        spectra = np.vstack([read_pixels(cube, labels.positions[pixels]), library])
        library_groups = -1 - np.arange(len(library))
        groups = np.append(labels.groups[pixels], library_groups)
        is_suggested = np.pad(labels.is_suggested[pixels], (0, len(library)))

        points = projection(spectra)
        is_typical = _typical_points(is_inlier=sample.clip.within_limits(spectra), is_suggested=is_suggested)
        radius = _radius(points[is_typical].astype(np.float64), groups[is_typical])
        return None if radius is None else cls(projection, points, radius)

    def __call__(self, spectra: Array) -> Array:
        """Return 1 for each of the (n, bands) spectra that is novel, and 0 for the others."""
        return self.of_components(self.projection.padded_features(spectra))

    def of_components(self, components: Array) -> Array:
        """Return 1 for each novel pixel and 0 for the others, given their `principal_components`."""
        is_novel = np.empty(len(components), np.uint8)
        components = np.ascontiguousarray(components, np.float32)
        _mark_pixels_without_near_point(components, *self._sorted_panels, self.radius**2, is_novel)
        return is_novel

    @cached_property
    def _sorted_panels(self) -> tuple[Array, Array, Array]:
        """The points as (panels, components, lanes): a panel holds as many as one vector instruction can compare.

        They are sorted by their first component. The two further arrays have, for each panel, the least and the
        greatest first component that a pixel can have if it lies within the radius of one of its points.
        """
        points = self.points[self.points[:, 0].argsort()]
        starts = np.arange(0, len(points), LANES)
        margin = np.float32(1.001 * self.radius)  # with room for rounding
        lows = points[starts, 0] - margin
        highs = np.maximum.reduceat(points[:, 0], starts) + margin
        return panels(points.T, fill=np.inf), lows, highs

    def state(self) -> dict[str, Array]:
        """Return the arrays for the model file, which calls the radius ``reach``."""
        return self.projection.state() | {"points": self.points, "reach": np.array([self.radius])}

    @classmethod
    def from_state(cls, state: State) -> Novelty:
        projection = Projection.from_state(state)
        points = state.take("points", np.float32, "points", "features")
        radius = float(state.take("reach", np.float64, 1)[0])
        return cls(projection, points, radius)


def _typical_points(is_inlier: Array, is_suggested: Array) -> Array:
    """Choose the points that set the radius. Outliers and suggested pixels are unusual, and would stretch it.

    They are used only if there are no others.
    """
    for is_typical in (is_inlier & ~is_suggested, is_inlier):
        if is_typical.any():
            return is_typical
    return np.ones_like(is_inlier)


def _radius(points: Array, groups: Array) -> float | None:
    """Return a radius within which most points find one of another group, or None if there is only one group."""
    distances_squared = squared_distances(points, points)
    distances_squared[groups[:, None] == groups] = np.inf
    to_another_group = np.sqrt(distances_squared.min(axis=1))
    if not np.isfinite(to_another_group).all():
        return None
    radius = _RADIUS_FACTOR * np.quantile(to_another_group, _RADIUS_QUANTILE)
    min_radius = _MIN_RELATIVE_RADIUS * np.linalg.norm(points, axis=1).max()
    return float(max(radius, min_radius))


@compiled()
def _mark_pixels_without_near_point(
    pixels: Array, point_panels: Array, lows: Array, highs: Array, squared_radius: float, is_novel: Array
) -> None:
    """Set ``is_novel`` to 1 for each of the (n, components) pixels that has no point within the radius, or else to 0.

    Only the panels whose range holds a pixel's first component are searched. The search starts with the middle one,
    and goes outward until it finds a near point.
    """
    for pixel in range(len(pixels)):
        first_component = item(pixels, (pixel, 0))
        first = stop = 0
        for panel in range(len(lows)):
            first += highs[panel] < first_component
            stop += lows[panel] <= first_component
        has_near_point = math.isnan(first_component)  # so nodata is not novel
        panel = (first + stop - 1) // 2
        for step in range(stop - first):
            panel += step if step % 2 else -step
            distances_squared = zeros()
            for component in range(point_panels.shape[1]):
                difference = load(point_panels, (panel, component, 0)) - item(pixels, (pixel, component))
                distances_squared = distances_squared + difference * difference
            if not all_above(distances_squared, squared_radius):
                has_near_point = True
                break
        is_novel[pixel] = not has_near_point
