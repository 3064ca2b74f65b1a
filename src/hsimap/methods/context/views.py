"""Six views of a pixel: its GLMS features, their smoothed copies, and its principal components."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hsimap._simd.lanes import aligned_empty, padded, whole_lanes
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Window
from hsimap.core.model import State
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Projection
from hsimap.methods.context.smoothing import Scale, edge_steps, smooth

_GLMS, _PCA = 0, 1  # the views after these are smoothed
_SCALES = (Scale(2, 4), Scale(6, 6), Scale(16, 8), Scale(40, 12))
_GUIDES = 10
_MAX_SCALE = 200

#: How much each view counts until held-out labels say otherwise: half goes to the plain spectrum.
PRIOR_WEIGHTS = np.array([0.1, 0.5, 0.1, 0.1, 0.1, 0.1])
#: The mix of the two unsmoothed views that any other must clearly beat.
PLAIN_WEIGHTS = np.array([0.2, 0.8, 0, 0, 0, 0])
#: The principal components and the second smoothing, whose halo is 16 pixels.
NARROW_VIEWS = (_PCA, 3)


def narrow_weights(views: Array, weights: Array) -> Array:
    """Hand the weights of some views to the two narrow ones. Half of the two widest goes to each."""
    smoothed = float(weights @ np.array([0, 0, 1, 1, 0.5, 0.5])[views])
    return np.array([1 - smoothed, smoothed])


@dataclass(frozen=True)
class Views:
    """``projection`` gives the GLMS features, then as many principal components.

    The first features, times ``guide_gain``, show the edges at which smoothing stops. The last, one for each
    ``measurement_gain``, are of layers such as a height. Those have their own edges, and stay at the narrowest scale.
    """

    projection: Projection
    guide_gain: Array
    measurement_gain: Array
    scales: tuple[Scale, ...] = _SCALES

    @classmethod
    def of(cls, projection: Projection, edge_weights: Array, sample: SceneSample) -> Views:
        """A measurement's features have no weight in finding edges."""
        differences = (sample.adjacent[:, :2] - sample.spectra[:, None]) @ projection.axes[:, : len(edge_weights)]
        guide_gain, measured = (
            _with_unit_steps(edge_weights[:_GUIDES], differences[..., :_GUIDES]),
            differences[..., edge_weights == 0],
        )
        return cls(projection, guide_gain, _with_unit_steps(np.ones(measured.shape[2]), measured))

    def times(self, gains: Array) -> Views:
        """With each feature multiplied by its gain, and the same edges."""
        projection = replace(self.projection, axes=self.projection.axes * np.tile(gains, 2))
        guide_gain, measurement_gain = (
            self.guide_gain / gains[: len(self.guide_gain)],
            self.measurement_gain / gains[self._measurements],
        )
        return replace(self, projection=projection, guide_gain=guide_gain, measurement_gain=measurement_gain)

    @property
    def _measurements(self) -> slice:
        return slice(self.shape[1] - len(self.measurement_gain), self.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        """The number of views, and of features in each."""
        return 2 + len(self.scales), self.projection.axes.shape[1] // 2

    def reach(self, views: Sequence[int]) -> int:
        return max((self.scales[view - 2].reach for view in views if view > _PCA), default=0)

    def read(self, cube: Cube, window: Window, views: Sequence[int], halo: int | None = None) -> Array:
        """Compute some views of a window: (views, rows, columns, features), NaN at nodata.

        A ``halo`` cuts them short.
        """
        outer, size = window.grown(halo or self.reach(views), cube.grid.window), self.shape[1]
        stack = aligned_empty((len(views), *window.shape, whole_lanes(size)))
        glms, images = aligned_empty((*outer.shape, stack.shape[3])), dict(zip(views, stack, strict=True))

        def project(strip: Window) -> None:
            spectra, part = cube.read(strip), strip.overlap(window) if _PCA in images else None
            features = (self._to_both if part else self._to_glms)(spectra)
            glms[strip.within(outer).slices] = features[..., : glms.shape[2]]
            if part:
                images[_PCA][part.within(window).slices] = features[part.within(strip).slices][..., glms.shape[2] :]

        each(project, cube.strips(outer))
        if _GLMS in images:
            images[_GLMS][:] = glms[window.within(outer).slices]
        if smoothed := [view for view in views if view > _PCA]:
            steps, work = edge_steps(glms, self.guide_gain), aligned_empty(glms.shape)
            measured = self._smoothed_measurements(glms, steps, window.within(outer))
            for view in smoothed:
                work = glms if view == smoothed[-1] else work
                smooth(glms, steps, self.scales[view - 2], window.within(outer), work, images[view])
                images[view][..., self._measurements] = measured
        return stack[..., :size]

    @cached_property
    def _to_both(self) -> Projection:
        """The GLMS features and the components, each filled up to whole lanes."""
        return Projection(
            self.projection.mean, np.hstack([padded(axes) for axes in np.hsplit(self.projection.axes, 2)])
        )

    @cached_property
    def _to_glms(self) -> Projection:
        return Projection(self.projection.mean, np.hsplit(self._to_both.axes, 2)[0])

    def _smoothed_measurements(self, glms: Array, steps: tuple[Array, Array], inner: Window) -> Array:
        if not (count := len(self.measurement_gain)):
            return np.empty((*inner.shape, 0), np.float32)
        values, smoothed = (aligned_empty((*shape, whole_lanes(count))) for shape in (glms.shape[:2], inner.shape))
        values[..., :count], values[..., count:] = glms[..., self._measurements], 0
        along_rows, along_columns = map(np.maximum, steps, edge_steps(values, self.measurement_gain))
        smooth(values, (along_rows, along_columns), self.scales[0], inner, values, smoothed)
        return smoothed[..., :count]

    def of_change(self, change: Array) -> Array:
        """What a change of (n, side, side, bands) patches adds to the views of their middle pixels.

        A smoothed view has less noise than any patch. So it takes the patch's mean, less what the noise adds to that.
        """
        features = (change @ self.projection.axes).reshape(len(change), -1, 2, self.shape[1])
        middle, mean = features[:, features.shape[1] // 2], features[:, :, _GLMS].mean(axis=1)
        noise = features[:, :, _GLMS].var(axis=1, ddof=1).sum() / features.shape[1]
        smoothed = mean * np.sqrt(max(1 - noise / max(np.square(mean).sum(), 1e-30), 0))
        return np.concatenate([middle, np.repeat(smoothed[:, None], len(self.scales), axis=1)], axis=1)

    def state(self) -> dict[str, Array]:
        return ({"measurement_gain": self.measurement_gain} if len(self.measurement_gain) else {}) | {
            "mean": self.projection.mean,
            "axes": self.projection.axes.reshape(-1, 2, self.shape[1]),
            "guide_gain": self.guide_gain,
            "scales": np.array([(scale.pixels, scale.contrast) for scale in self.scales], np.float64),
        }

    @classmethod
    def from_state(cls, state: State) -> Views:
        axes = state.take("axes", np.float32, "bands", 2, "features")
        guide_gain = state.take("guide_gain", np.float32, "guides")
        scales = state.take("scales", np.float64, "scales", 2)
        measurement_gain = np.empty(0, np.float32)
        if "measurement_gain" in state:
            measurement_gain = state.take("measurement_gain", np.float32, "measurements")
        if (
            max(len(guide_gain), len(measurement_gain)) > axes.shape[2]
            or not ((scales >= 0.1) & (scales <= _MAX_SCALE)).all()
        ):
            raise ValueError("its smoothing is out of range")
        state.sizes["possible views"] = 2 + len(scales)
        projection = Projection(state.take("mean", np.float32, "bands"), axes.reshape(len(axes), -1))
        return cls(projection, guide_gain, measurement_gain, tuple(Scale(*pair) for pair in scales.tolist()))


def _with_unit_steps(gain: Array, differences: Array) -> Array:
    """Scale a gain so that the median step between adjacent pixels, whose features differ so, is 1."""
    steps = np.linalg.norm(differences * gain, axis=2) / np.sqrt(max(len(gain), 1))
    steps = steps[steps > 0]  # neither nodata nor the repeated pixels of a resampled cube
    return (gain / (np.median(steps) if steps.size else 1)).astype(np.float32)
