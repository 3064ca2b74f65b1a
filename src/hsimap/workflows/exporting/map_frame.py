"""The map on a printed page: its scale, its frame with coordinates, its scale bar and its north arrow.

Places and sizes on the page are in millimetres from its top left corner.
Plots that lie far apart are drawn side by side and to one scale. The coordinates are then on a small locator map.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from affine import Affine
from matplotlib.axes import Axes
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.grid import Grid, transformed
from hsimap.core.plots import PlotGrid
from hsimap.io.coordinate_systems import DEGREES, ground_steps, pixel_metres, reprojected
from hsimap.report.drawing import axes_transform
from hsimap.report.plot import caption_plots, show_classes
from hsimap.report.scale_bar import in_unit, round_below
from hsimap.results.result import Result
from hsimap.workflows.exporting.sheet import DOTS_PER_INCH, INK, MM_PER_INCH, SOFT_INK, Box, Sheet, TextStyle

#: The strip that the coordinates take, left of the frame and below it.
COORDINATES_MM = 6
#: The strip that the scale bar and the north arrow take, below the coordinates.
SCALE_BAR_MM = 14
#: The width that the scale bar, the scale's ratio and the north arrow need side by side.
MIN_ROOM_WIDTH_MM = 95

_DOT_MM = MM_PER_INCH / DOTS_PER_INCH
_MIN_FRAME_MM = 60
_MIN_TICK_SPACING_MM = 22
_MAX_OVERHANG_MM = 4  # of a tick's label, past the frame's corner
_MAX_BAR_LENGTH_MM = 65
_RATIO_AND_ARROW_MM = 72
_BAR_HEIGHT_MM = 1.6
_ARROW_HALF_LENGTH_MM = 4.5
_ARROW_HALF_WIDTH_MM = 2.3
_ARROW_NOTCH_MM = 2.5  # behind the arrow's centre
_LOCATOR_SHARE = 0.3  # of the room's width
_LOCATOR_GAP_MM = COORDINATES_MM + 3
_LOCATOR_MARGIN = 0.08  # around the plots, as a share of their spread
_CAPTION_POINTS = 5
_MOST_NUMBERED_PLOTS = 100
_UNIT_PLURALS = {"metre": "metres", "meter": "metres", "degree": "degrees"}


@dataclass(frozen=True)
class Extent:
    """The bounding box of a map's mapped pixels in the x and y of its CRS, and how that box lies on the ground.

    Attributes
    ----------
    transform
        From column and row to x and y. Without a georeference, x and y are the numbers of the column and the row.
    centre, size
        The box's centre, and its width and height, in the units of x and y.
    unit_lengths
        How long one unit of x and one unit of y are on the ground, at the centre.
    unit
        What lengths on the ground are measured in: ``m``, or ``pixels`` or ``map units`` if metres are not known.
    north
        The angle of true north on the page, clockwise from its top, in radians. None if it is not known.
    has_locator
        Whether the map is of plots side by side. Its x and y then have the CRS's units, but are no places.
    """

    transform: Affine
    centre: Array
    size: Array
    unit_lengths: Array
    unit: str
    north: float | None
    has_locator: bool = False

    @classmethod
    def of(cls, ids: Array, grid: Grid) -> Extent:
        transform = axes_transform(grid.ground)
        has_locator = isinstance(grid, PlotGrid)
        lowest, highest = _bounds(np.ones_like(ids, bool) if has_locator else ids > 0, transform)
        centre = (lowest + highest) / 2
        size = highest - lowest
        if grid.crs is None or pixel_metres(grid) is None:
            unit = "map units" if grid.ground.transform else "pixels"
            return cls(transform, centre, size, np.ones(2), unit, None, has_locator)
        pixel_side = abs(transform.determinant) ** 0.5
        unit_lengths = _metres_per_unit(grid.crs, centre, pixel_side)
        north = _true_north(grid.crs, centre, unit_lengths)
        return cls(transform, centre, size, unit_lengths, "m", north, has_locator)

    @property
    def ground_size(self) -> Array:
        """The box's width and height on the ground."""
        return self.size * self.unit_lengths

    def ground_per_mm(self, room: Box) -> float:
        """Choose the scale at which the map fills ``room``, as the ground length that a millimetre of paper shows.

        In metres it is rounded up to two significant digits, to give a round scale such as 1:23,000.
        """
        exact = float(np.max(self.ground_size / (room.width - self.locator_width(room), room.height)))
        if self.unit != "m":
            return exact
        second_digit = 10 ** (np.floor(np.log10(exact)) - 1)
        return float(np.ceil(exact / second_digit) * second_digit)

    def frame_in(self, room: Box) -> Box:
        """Return the map's frame, which is centred at the top of ``room``."""
        width, height = np.maximum(self.ground_size / self.ground_per_mm(room), _MIN_FRAME_MM)
        width += self.locator_width(room)
        left = room.left + (room.width - width) / 2
        return Box(left, room.top, width, min(height, room.height))

    def picture_in(self, room: Box) -> Box:
        """Return the part of the frame that shows the map, which is all of it unless there is a locator."""
        frame = self.frame_in(room)
        return replace(frame, width=frame.width - self.locator_width(room))

    def on_paper(self, points: Array, room: Box) -> Array:
        """Return the places on the page of (n, 2) columns and rows, if the map is drawn in ``room``."""
        box = self.picture_in(room)
        from_centre = np.transpose(transformed(self.transform, *points.T)) - self.centre
        y_direction = 1 if self.unit == "pixels" else -1  # rows count down the page, and a CRS's y counts up
        millimetres = from_centre * self.unit_lengths * (1, y_direction) / self.ground_per_mm(room)
        return np.asarray(millimetres + np.array([box.left + box.width / 2, box.top + box.height / 2]))

    def locator_width(self, room: Box) -> float:
        """The width that the locator takes from the right of the frame."""
        return _LOCATOR_SHARE * room.width + _LOCATOR_GAP_MM if self.has_locator else 0


def _bounds(is_mapped: Array, transform: Affine) -> tuple[Array, Array]:
    """Return the lowest x and y and the highest x and y of the mapped pixels, on a grid that may be rotated."""
    # Only the outer corners of each row's first and last mapped pixel can be extremes.
    tops = np.flatnonzero(is_mapped.any(axis=1))
    bottoms = tops + 1
    lefts = is_mapped.argmax(axis=1)[tops]
    rights = is_mapped.shape[1] - is_mapped[:, ::-1].argmax(axis=1)[tops]
    corner_columns = np.concatenate([lefts, rights, lefts, rights])
    corner_rows = np.concatenate([tops, tops, bottoms, bottoms])
    corners = np.array(transformed(transform, corner_columns, corner_rows))
    return corners.min(axis=1), corners.max(axis=1)


def _metres_per_unit(crs: CRS, point: Array, step: float) -> Array:
    """Measure a unit of x and a unit of y on the ground, by going ``step`` units each way from a point."""
    x, y = point
    upright_grid = Grid(0, 0, Affine(step, 0, x, 0, step, y), crs)
    return np.linalg.norm(ground_steps(upright_grid), axis=1) / step


def _true_north(crs: CRS, point: Array, unit_lengths: Array) -> float | None:
    """Return the direction of the meridian at a point, in radians clockwise from the y axis. A pole has none."""
    here_in_degrees = reprojected(point[None], crs, DEGREES)[0]
    meridian_in_degrees = here_in_degrees + np.array([[0, 0], [0, 1e-4]])
    here, further_north = reprojected(meridian_in_degrees, DEGREES, crs)
    along_x, along_y = (further_north - here) * unit_lengths
    angle = float(np.arctan2(along_x, along_y))
    return angle if np.isfinite(angle) else None


def draw_map(sheet: Sheet, room: Box, extent: Extent, result: Result, style: TextStyle) -> None:
    """Draw the framed map at the top of ``room``, and the scale bar and the north arrow below it."""
    frame = extent.frame_in(room)
    ground_per_mm = extent.ground_per_mm(room)
    grid = result.grid
    box = extent.picture_in(room)
    axes = sheet.axes(box)
    show_classes(axes, result, _pixels_per_dot(extent, ground_per_mm), extent.transform, aspect="auto")
    _set_limits(axes, box, extent.centre, ground_per_mm / extent.unit_lengths)
    if isinstance(grid, PlotGrid):
        axes.set_axis_off()
        caption_plots(axes, grid, extent.transform, _CAPTION_POINTS)
        side = min(extent.locator_width(room) - _LOCATOR_GAP_MM, frame.height - 2 * style.line_height)
        _draw_locator(sheet, Box(frame.right - side, frame.top, side, side), extent, grid, style)
    else:
        _draw_coordinates(axes, box, grid, style)

    strip_top = frame.bottom + COORDINATES_MM
    bar_room = Box(room.left, strip_top + 2, min(room.width - _RATIO_AND_ARROW_MM, _MAX_BAR_LENGTH_MM), _BAR_HEIGHT_MM)
    _draw_scale_bar(sheet, bar_room, ground_per_mm, extent.unit, style)
    if extent.north is not None:
        arrow_centre = np.array([room.right - 5, strip_top + SCALE_BAR_MM / 2 - 2.5])
        _draw_north_arrow(sheet, arrow_centre, extent.north, style)


def _set_limits(axes: Axes, box: Box, centre: Array, units_per_mm: Array) -> None:
    half_size = np.array([box.width, box.height]) / 2 * units_per_mm
    left, bottom = centre - half_size
    right, top = centre + half_size
    axes.set(xlim=(left, right), ylim=(bottom, top))


def _draw_coordinates(axes: Axes, box: Box, grid: Grid, style: TextStyle) -> None:
    _label_axis(axes, "x", *axes.get_xlim(), box.width, grid, style)
    _label_axis(axes, "y", *axes.get_ylim(), box.height, grid, style)
    if grid.transform is None:
        axes.invert_yaxis()  # rows count from the top
    axes.tick_params(top=True, right=True, length=3, width=0.6, pad=2, color=INK)
    axes.spines[:].set(color=INK, linewidth=0.6)


def _draw_locator(sheet: Sheet, box: Box, extent: Extent, grid: PlotGrid, style: TextStyle) -> None:
    """Mark each plot's true place in a square box, with the number that its caption has."""
    centres = grid.centres()
    spread = np.max(np.ptp(centres, axis=0) * extent.unit_lengths)
    ground_per_mm = (1 + 2 * _LOCATOR_MARGIN) * spread / box.width
    axes = sheet.axes(box)
    axes.plot(*centres.T, "o", color=INK, markersize=1.5)
    if len(centres) <= _MOST_NUMBERED_PLOTS:
        for number, centre in enumerate(centres, start=1):
            axes.annotate(str(number), centre, (1.2, 0.8), textcoords="offset points", size=_CAPTION_POINTS)
    _set_limits(axes, box, (centres.min(axis=0) + centres.max(axis=0)) / 2, ground_per_mm / extent.unit_lengths)
    _draw_coordinates(axes, box, grid.ground, style)
    words = style.wrapped("Where the plots lie. The scale bar does not apply here.", box.width)
    sheet.write(box.left, box.bottom + COORDINATES_MM, words, replace(style, colour=SOFT_INK))


def _pixels_per_dot(extent: Extent, ground_per_mm: float) -> int:
    """Return how many of the map's pixels span one printed dot. Only one of so many needs to be drawn."""
    pixel_area = abs(extent.transform.determinant) * extent.unit_lengths.prod()
    return max(1, round(ground_per_mm * _DOT_MM / pixel_area**0.5))


def _label_axis(
    axes: Axes, axis: Literal["x", "y"], low: float, high: float, length_mm: float, grid: Grid, style: TextStyle
) -> None:
    """Put ticks at round coordinates along one side of the frame, which runs from ``low`` to ``high``."""
    max_intervals = max(2, int(length_mm // _MIN_TICK_SPACING_MM))
    locator = MaxNLocator(max_intervals, steps=[1, 2, 5, 10], integer=grid.transform is None)
    ticks = np.asarray(locator.tick_values(low, high))
    spacing = ticks[1] - ticks[0]
    decimals = max(0, -int(np.floor(np.log10(spacing) + 1e-6)))  # a spacing of 0.0999999 counts as 0.1
    ticks = ticks[(low <= ticks) & (ticks <= high)] + 0  # adding 0 turns -0.0 into 0.0

    labels = []
    for tick in ticks:
        label = _coordinate_text(tick, decimals, axis, grid)
        to_corner_mm = min(tick - low, high - tick) / (high - low) * length_mm
        fits = style.width(label) / 2 <= to_corner_mm + _MAX_OVERHANG_MM
        labels.append(label if fits else "")
    if axis == "x":
        axes.xaxis.set_ticks(ticks, labels, fontproperties=style.font, color=SOFT_INK, rotation=0, va="top")
    else:
        axes.yaxis.set_ticks(ticks, labels, fontproperties=style.font, color=SOFT_INK, rotation=90, va="center")


def _coordinate_text(value: float, decimals: int, axis: Literal["x", "y"], grid: Grid) -> str:
    if not (grid.crs and grid.crs.is_geographic):
        return f"{value:,.{decimals}f}"
    degrees = (value + 180) % 360 - 180
    positive, negative = ("E", "W") if axis == "x" else ("N", "S")
    hemisphere = negative if degrees < 0 else positive
    return f"{abs(degrees):.{decimals}f}° {hemisphere}"


def _draw_scale_bar(sheet: Sheet, room: Box, ground_per_mm: float, unit: str, style: TextStyle) -> None:
    """Draw a bar of black and white parts, with its numbers below it and the scale as a ratio beside it."""
    left, top = room.left, room.top
    ground_length = round_below(room.width * ground_per_mm)
    width = ground_length / ground_per_mm
    # The numbers must be round. So a bar of 500 is numbered at each fifth, and one of 100 or 200 at each half.
    first_digit = f"{ground_length:e}"[0]
    if first_digit == "5":
        parts = 5
        numbered_marks = [0, 1, 2, 3, 4, 5]
    else:
        parts = 4
        numbered_marks = [0, 2, 4]
    for part in range(parts):
        box = Box(left + part * width / parts, top, width / parts, room.height)
        sheet.fill(box, "white" if part % 2 else INK, edgecolor=INK, linewidth=0.5)

    shown_length, shown_unit = in_unit(ground_length, unit)
    numbers_top = top + 2.2
    for mark in numbered_marks:
        sheet.write(left + mark * width / parts, numbers_top, [f"{shown_length * mark / parts:g}"], style, "center")
    numbers_right = left + width + style.width(f"{shown_length:g}") / 2
    sheet.write(numbers_right, numbers_top, [f" {shown_unit}"], style)
    if unit == "m":
        sheet.write(numbers_right + 12, top - 0.8, [f"1:{1000 * ground_per_mm:,.0f} on A4"], style)


def _draw_north_arrow(sheet: Sheet, centre: Array, angle: float, style: TextStyle) -> None:
    """Draw a notched arrowhead, black on the left and white on the right, turned clockwise by ``angle`` radians."""
    forward = np.array([np.sin(angle), -np.cos(angle)])
    rightward = np.array([np.cos(angle), np.sin(angle)])
    tip = centre + _ARROW_HALF_LENGTH_MM * forward
    notch = centre - _ARROW_NOTCH_MM * forward
    tail = centre - _ARROW_HALF_LENGTH_MM * forward
    left_corner = tail - _ARROW_HALF_WIDTH_MM * rightward
    right_corner = tail + _ARROW_HALF_WIDTH_MM * rightward
    for corner, colour in (left_corner, INK), (right_corner, "white"):
        sheet.paper.add_patch(Polygon([tip, corner, notch], facecolor=colour, edgecolor=INK, linewidth=0.6))
    x, y = centre
    sheet.write(x - 7, y - style.line_height / 2, ["True north"], style, "right")


def crs_statement(grid: Grid) -> str:
    """Tell the page's reader what the coordinates on the frame are."""
    if grid.ground.transform is None:
        return "The image is not georeferenced. The frame gives its rows and columns."
    if not grid.crs:
        return "The coordinate system is not known."
    quoted_texts = re.findall(r'"([^"]*)"', grid.crs.to_wkt())
    name = quoted_texts[0].replace("_", " ")
    if name.lower() in ("unknown", "unnamed"):
        name = grid.crs.to_proj4()
    identifier = grid.crs.to_authority()
    if identifier:
        authority, code = identifier
        name += f" ({authority}:{code})"
    unit, _ = grid.crs.units_factor
    units = _UNIT_PLURALS.get(unit.lower(), unit.replace("foot", "feet"))
    return f"Coordinates: {name}, in {units}."
