"""Field plots that lie far apart, laid side by side in one small image.

Plots of 20 m that are spread over 20 km would fill a hundred-thousandth of the image that spans them. So that image,
the *ground*, is never held. All work is done on the *sheet*, where the plots lie in rows with a gap of nodata between
them. Only what is read from a file, or written to one, is moved between the two.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property

import numpy as np
from affine import Affine

from hsimap.core.arrays import Array
from hsimap.core.grid import Grid, Window, bounding_window, transformed

#: Plots are at least so many pixels apart on the sheet, so that no patch or group of labels joins two of them.
_LEAST_GAP = 4
#: The gap is at least this share of a typical plot's side, which leaves room for a caption.
_GAP_SHARE = 0.2


@dataclass(frozen=True)
class Plot:
    """One image, or several that touch, among plots that lie far apart.

    Attributes
    ----------
    name
        That of its first file.
    window
        Where it lies in the arrays of a cube or a result, as in ``result.map[plot.window.slices]``.
    ground_window
        Where it lies in the rasters that are saved.
    transform
        Takes its own columns and rows to map coordinates.
    """

    name: str = field(compare=False)
    window: Window
    ground_window: Window
    transform: Affine

    @classmethod
    def at(cls, name: str, top: int, left: int, ground_window: Window, ground: Grid) -> Plot:
        """The plot that has its first pixel at ``top`` and ``left`` of the sheet."""
        window = ground_window.moved(top - ground_window.top, left - ground_window.left)
        transform = ground.part(ground_window).transform
        assert transform is not None
        return cls(name, window, ground_window, transform)

    @property
    def shift(self) -> tuple[int, int]:
        """The rows and the columns from its place on the sheet to its place on the ground."""
        return self.ground_window.top - self.window.top, self.ground_window.left - self.window.left


@dataclass(frozen=True, kw_only=True, repr=False)
class PlotGrid(Grid):
    """The grid of a sheet. It has no ``transform``, since each of its ``plots`` has its own."""

    plots: tuple[Plot, ...]
    spanned: Grid

    @classmethod
    def of(cls, plots: Sequence[Plot], ground: Grid) -> PlotGrid:
        sheet = bounding_window([plot.window for plot in plots])
        return cls(sheet.bottom, sheet.right, None, ground.crs, plots=tuple(plots), spanned=ground)

    @property
    def ground(self) -> Grid:
        return replace(self.spanned, crs=self.crs)

    @property
    def pixels(self) -> int:
        return sum(math.prod(plot.window.shape) for plot in self.plots)

    def plots_at(self, points: Array) -> Array:
        """The index of the plot at each of (…, 2) rows and columns of the sheet, or −1 where there is none."""
        nearest = self._plots_near(points)
        edges = np.array([astuple(plot.window) for plot in self.plots])[nearest]
        is_inside = ((points >= edges[..., :2]) & (points < edges[..., 2:])).all(axis=-1)
        return np.where(is_inside, nearest, -1)

    def to_ground(self, points: Array) -> Array:
        shifts = np.array([plot.shift for plot in self.plots])
        return np.asarray(points + shifts[self._plots_near(points)])

    def from_ground(self, points: Array) -> Array:
        on_sheet = np.full_like(points, -1)
        for plot in self.plots:
            top, left, bottom, right = astuple(plot.ground_window)
            is_inside = ((points >= (top, left)) & (points < (bottom, right))).all(axis=-1)
            on_sheet[is_inside] = points[is_inside] - plot.shift
        return on_sheet

    def centres(self) -> Array:
        """The x and y of each plot's centre, (n, 2)."""
        assert self.spanned.transform is not None
        top, left, bottom, right = np.transpose([astuple(plot.ground_window) for plot in self.plots])
        return np.transpose(transformed(self.spanned.transform, (left + right) / 2, (top + bottom) / 2))

    def _plots_near(self, points: Array) -> Array:
        """The index of the plot that each point is in or on the edge of. It is 0 for any other point."""
        cells = np.floor(points).clip(0, np.subtract(self.shape, 1)).astype(np.intp)
        return self._plot_of_pixel[cells[..., 0], cells[..., 1]].astype(np.intp)

    @cached_property
    def _plot_of_pixel(self) -> Array:
        indices = np.zeros(self.shape, np.min_scalar_type(len(self.plots)))
        for index, plot in enumerate(self.plots):
            indices[plot.window.grown(1, self.window).slices] = index
        return indices

    def __repr__(self) -> str:
        return f"<Grid of {self}>"

    def __str__(self) -> str:
        return f"{len(self.plots):,} plots side by side, in {Grid(*self.shape)}"


def side_by_side(windows: Sequence[Window], names: Sequence[str], ground: Grid) -> PlotGrid:
    """Lay images out on a sheet, given their windows on the ground. Those that touch or overlap stay together.

    The sheet is about square. Its rows of plots run from the top of the ground to the bottom, and each row from left to
    right. So it does not depend on the order of the images, and neighbours on the ground tend to stay neighbours.
    """
    groups = _touching_groups(windows)
    sides = [max(window.shape) for window in groups]
    gap = max(_LEAST_GAP, round(_GAP_SHARE * float(np.median(sides))))
    area = sum(math.prod(np.add(window.shape, gap).tolist()) for window in groups)

    rows: list[list[Window]] = [[]]
    width = 0
    for window in sorted(groups, key=astuple):
        if width >= math.sqrt(area):
            rows.append([])
            width = 0
        rows[-1].append(window)
        width += window.shape[1] + gap

    plots = []
    top = 0
    for row in rows:
        left = 0
        for window in sorted(row, key=lambda window: (window.left, window.top)):
            plots.append(Plot.at(names[groups[window]], top, left, window, ground))
            left += window.shape[1] + gap
        top += max(window.shape[0] for window in row) + gap
    return PlotGrid.of(plots, ground)


def _touching_groups(windows: Sequence[Window]) -> dict[Window, int]:
    """Join windows into bounding boxes until no two touch. Each box comes with the index of its first window."""
    boxes = np.empty((0, 4), np.int64)
    firsts = np.empty(0, np.int64)
    for index, window in enumerate(windows):
        box = np.array(astuple(window))
        first = index
        while True:
            touches = ((boxes[:, :2] <= box[2:]) & (boxes[:, 2:] >= box[:2])).all(axis=1)
            if not touches.any():
                break
            joined = np.vstack([boxes[touches], box])
            box = np.append(joined[:, :2].min(axis=0), joined[:, 2:].max(axis=0))
            first = min(first, firsts[touches].min())
            boxes = boxes[~touches]
            firsts = firsts[~touches]
        boxes = np.vstack([boxes, box])
        firsts = np.append(firsts, first)
    return {Window(*box): first for box, first in zip(boxes.tolist(), firsts.tolist(), strict=True)}
