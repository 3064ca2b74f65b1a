"""The six *views* of a pixel, which are the inputs of the method ``context``. Each is a vector of the same length.

======  ======================================================================
View    What it holds
======  ======================================================================
0       The pixel's GLMS features, which are a linear projection of its bands
1       Its principal components
2 to 5  Its GLMS features after edge-preserving smoothing, from narrow to wide
======  ======================================================================

A *measurement* is a layer of a stack that is no spectrum, such as a height. Its features come last in a view. They are
smoothed only at the narrowest scale, and that smoothing stops at the measurement's edges as well as at the image's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hsimap._simd.lanes import aligned_empty, whole_lanes
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Window
from hsimap.core.model import State
from hsimap.core.parallel import each
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Projection
from hsimap.methods.context.smoothing import Scale, edge_steps, smooth

_GLMS = 0
COMPONENTS_VIEW = 1
_FIRST_SMOOTHED = 2
_SCALES = (Scale(2, 4), Scale(6, 6), Scale(16, 8), Scale(40, 12))
_GUIDE_FEATURES = 10  # edges are found in so many of the first features
_MIN_STORED_SCALE = 0.1
_MAX_STORED_SCALE = 200

#: The views' weights before any labels are held out. Half goes to the principal components.
PRIOR_WEIGHTS = np.array([0.1, 0.5, 0.1, 0.1, 0.1, 0.1])
#: The mix of the two unsmoothed views, which any mix with smoothing must clearly beat.
UNSMOOTHED_WEIGHTS = np.array([0.2, 0.8, 0, 0, 0, 0])
#: The principal components, and the smoothing at the second scale, whose halo is 16 pixels.
NARROW_VIEWS = (COMPONENTS_VIEW, _FIRST_SMOOTHED + 1)
# The share of each view's weight that goes to the smoothed one of the narrow views. The rest goes to the other.
_SHARES_TO_NARROW_SMOOTHING = np.array([0, 0, 1, 1, 0.5, 0.5])


def any_smoothed(views: Array) -> bool:
    """Whether any of some numbered views shows a pixel's surroundings."""
    return bool(views.max() >= _FIRST_SMOOTHED)


def narrow_weights(views: Array, weights: Array) -> Array:
    """Divide the weights of some numbered views between the two `NARROW_VIEWS`."""
    smoothed_weight = float(weights @ _SHARES_TO_NARROW_SMOOTHING[views])
    return np.array([1 - smoothed_weight, smoothed_weight])


@dataclass(frozen=True)
class Views:
    """Computes the views of the pixels in any window of a cube.

    Attributes
    ----------
    projection
        Takes a spectrum to its GLMS features, followed by as many principal components.
    guide_gain
        A factor for each of the first features. Multiplied by it, they are the guide image, whose edges stop the
        smoothing. The median difference between adjacent pixels of the guide is 1.
    measurement_gain
        The same for the features of measurements. It is empty if the cube has none.
    scales
        The smoothing of each smoothed view.
    """

    projection: Projection
    guide_gain: Array
    measurement_gain: Array
    scales: tuple[Scale, ...] = _SCALES

    @classmethod
    def of(cls, projection: Projection, edge_weights: Array, sample: SceneSample) -> Views:
        """Learn the gains from a sample. ``edge_weights`` has a weight for each feature, and 0 marks a measurement."""
        glms_axes = projection.axes[:, : len(edge_weights)]
        right_and_below = sample.adjacent[:, :2]
        differences = (right_and_below - sample.spectra[:, None]) @ glms_axes
        guide_gain = _with_median_step_of_one(edge_weights[:_GUIDE_FEATURES], differences[..., :_GUIDE_FEATURES])
        measurement_differences = differences[..., edge_weights == 0]
        measurement_gain = _with_median_step_of_one(np.ones(measurement_differences.shape[2]), measurement_differences)
        return cls(projection, guide_gain, measurement_gain)

    def with_gains(self, gains: Array) -> Views:
        """A copy whose features are each multiplied by a gain, and which still finds the same edges."""
        return replace(
            self,
            projection=replace(self.projection, axes=self.projection.axes * np.tile(gains, 2)),
            guide_gain=self.guide_gain / gains[: len(self.guide_gain)],
            measurement_gain=self.measurement_gain / gains[self._measurement_features],
        )

    @property
    def shape(self) -> tuple[int, int]:
        """The number of views, and the number of features in each."""
        return _FIRST_SMOOTHED + len(self.scales), self._feature_count

    @property
    def _feature_count(self) -> int:
        return self.projection.axes.shape[1] // 2

    @property
    def _measurement_features(self) -> slice:
        return slice(self._feature_count - len(self.measurement_gain), self._feature_count)

    def _scale_of(self, view: int) -> Scale:
        return self.scales[view - _FIRST_SMOOTHED]

    def halo(self, views: Sequence[int]) -> int:
        """How many pixels around a window must be read to compute these views of it."""
        return max((self._scale_of(view).halo for view in views if view >= _FIRST_SMOOTHED), default=0)

    def read(self, cube: Cube, window: Window, views: Sequence[int]) -> Array:
        """Compute some views of a window: (views, rows, columns, features), NaN at nodata.

        The features are followed by zeros, up to the whole SIMD vectors that the compiled loops work on.
        """
        outer = window.grown(self.halo(views), cube.grid.window)
        inner = window.within(outer)
        stack = aligned_empty((len(views), *window.shape, whole_lanes(self._feature_count)))
        images = dict(zip(views, stack, strict=True))
        glms = self._project(cube, outer, window, pca_out=images.get(COMPONENTS_VIEW))
        if _GLMS in images:
            images[_GLMS][:] = glms[inner.slices]
        smoothed_views = [view for view in views if view >= _FIRST_SMOOTHED]
        if smoothed_views:
            smooth_into = self._smoother(glms, inner, last_view=smoothed_views[-1])
            for view in smoothed_views:
                smooth_into(images[view], view)
        return stack

    def read_pixels(
        self, cube: Cube, window: Window, positions: Array, views: Sequence[int], halo: int | None = None
    ) -> Iterator[tuple[int, Array]]:
        """Yield the number of each view, and its (n, features) values at (n, 2) positions in a window of the cube.

        The views take turns in one image, which needs a third of the memory that `read` does. A ``halo`` that is
        shorter than they need makes them quicker and approximate.
        """
        outer = window.grown(halo or self.halo(views), cube.grid.window)
        inner = window.within(outer)
        rows, columns = (positions - (window.top, window.left)).T
        image = aligned_empty((*window.shape, whole_lanes(self._feature_count)))
        glms = self._project(cube, outer, window, pca_out=image if COMPONENTS_VIEW in views else None)
        if _GLMS in views:
            yield _GLMS, glms[inner.slices][rows, columns, : self._feature_count]
        if COMPONENTS_VIEW in views:
            yield COMPONENTS_VIEW, image[rows, columns, : self._feature_count]
        smoothed_views = [view for view in views if view >= _FIRST_SMOOTHED]
        if smoothed_views:
            smooth_into = self._smoother(glms, inner, last_view=smoothed_views[-1])
            for view in smoothed_views:
                smooth_into(image, view)
                yield view, image[rows, columns, : self._feature_count]

    def _project(self, cube: Cube, outer: Window, window: Window, pca_out: Array | None) -> Array:
        """Return the GLMS features of ``outer``. Any ``pca_out`` is filled with the components of ``window``."""
        to_glms, to_components = self._projections
        glms = aligned_empty((*outer.shape, whole_lanes(self._feature_count)))

        def project_strip(strip: Window) -> None:
            spectra = cube.read(strip)
            to_glms.project_into(glms[strip.within(outer).slices], spectra)
            overlap = strip.overlap(window)
            if pca_out is not None and overlap:
                rows, columns = overlap.within(strip).slices
                to_components.project_into(pca_out[overlap.within(window).slices], spectra[rows], columns.start)

        each(project_strip, cube.strips(outer))
        return glms

    @cached_property
    def _projections(self) -> list[Projection]:
        """The two halves of the projection: that to the GLMS features, and that to the principal components."""
        return [Projection(self.projection.mean, axes) for axes in np.hsplit(self.projection.axes, 2)]

    def _smoother(self, glms: Array, inner: Window, last_view: int) -> Callable[[Array, int], None]:
        """Return a function that fills an image with a smoothed view of the ``inner`` part of the GLMS features.

        To save memory, computing the ``last_view`` overwrites those features.
        """
        steps = edge_steps(glms, self.guide_gain)
        scratch = aligned_empty(glms.shape)
        measurements = self._smoothed_measurements(glms, steps, inner)

        def smooth_into(image: Array, view: int) -> None:
            work = glms if view == last_view else scratch
            smooth(glms, steps, self._scale_of(view), inner, work, image)
            image[..., self._measurement_features] = measurements

        return smooth_into

    def _smoothed_measurements(self, glms: Array, image_steps: tuple[Array, Array], inner: Window) -> Array:
        """Smooth the measurements at the narrowest scale, stopping at their edges and at the image's."""
        count = len(self.measurement_gain)
        if not count:
            return np.empty((*inner.shape, 0), np.float32)
        values = aligned_empty((*glms.shape[:2], whole_lanes(count)))
        values[..., :count] = glms[..., self._measurement_features]
        values[..., count:] = 0
        along_rows, along_columns = map(np.maximum, image_steps, edge_steps(values, self.measurement_gain))
        smoothed = aligned_empty((*inner.shape, whole_lanes(count)))
        smooth(values, (along_rows, along_columns), self.scales[0], inner, work=values, out=smoothed)
        return smoothed[..., :count]

    def change_in_views(self, change: Array) -> Array:
        """Estimate how the views of n pixels change if (n, side, side, bands) is added to the patches around them.

        The unsmoothed views change as the middle pixel does. The smoothed views change as the patch's mean does, except
        that they average over more pixels. So the mean is shrunk by the part of its size that is due to noise.
        """
        spectra = change.reshape(-1, change.shape[-1])  # one large product is much quicker than many small ones
        features = (spectra @ self.projection.axes).reshape(len(change), -1, 2, self._feature_count)
        patch_area = features.shape[1]
        unsmoothed = features[:, patch_area // 2]
        glms = features[:, :, _GLMS]
        patch_mean = glms.mean(axis=1)
        noise_power = glms.var(axis=1, ddof=1).sum() / patch_area
        total_power = max(np.square(patch_mean).sum(), 1e-30)
        smoothed = patch_mean * np.sqrt(max(1 - noise_power / total_power, 0))
        return np.concatenate([unsmoothed, np.repeat(smoothed[:, None], len(self.scales), axis=1)], axis=1)

    def state(self) -> dict[str, Array]:
        optional = {"measurement_gain": self.measurement_gain} if len(self.measurement_gain) else {}
        return optional | {
            "mean": self.projection.mean,
            "axes": self.projection.axes.reshape(-1, 2, self._feature_count),
            "guide_gain": self.guide_gain,
            "scales": np.array([(scale.pixels, scale.contrast) for scale in self.scales], np.float64),
        }

    @classmethod
    def from_state(cls, state: State) -> Views:
        """Rebuild the views, and record in ``state.sizes`` how many there are, against which kernels are checked."""
        axes = state.take("axes", np.float32, "bands", 2, "features")
        guide_gain = state.take("guide_gain", np.float32, "guides")
        scales = state.take("scales", np.float64, "scales", 2)
        measurement_gain = np.empty(0, np.float32)
        if "measurement_gain" in state:
            measurement_gain = state.take("measurement_gain", np.float32, "measurements")
        gains_fit = max(len(guide_gain), len(measurement_gain)) <= axes.shape[2]
        scales_in_range = ((scales >= _MIN_STORED_SCALE) & (scales <= _MAX_STORED_SCALE)).all()
        if not (gains_fit and scales_in_range):
            raise ValueError("its smoothing is out of range")
        state.sizes["possible views"] = _FIRST_SMOOTHED + len(scales)
        projection = Projection(state.take("mean", np.float32, "bands"), axes.reshape(len(axes), -1))
        return cls(projection, guide_gain, measurement_gain, tuple(Scale(*pair) for pair in scales.tolist()))


def _with_median_step_of_one(gain: Array, differences: Array) -> Array:
    """Scale a gain so that the median step between adjacent pixels is 1.

    ``differences`` are those between the features of adjacent pixels, (n, 2, features). A step is their root mean
    square, after each is multiplied by its gain.
    """
    steps = np.linalg.norm(differences * gain, axis=2) / np.sqrt(max(len(gain), 1))
    steps = steps[steps > 0]  # leaves out nodata, and the repeated pixels of a resampled cube
    return (gain / (np.median(steps) if steps.size else 1)).astype(np.float32)
