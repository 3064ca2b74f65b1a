"""The map on a printed page, with its coordinates, its scale bar and its north arrow."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
from affine import Affine
from matplotlib.axis import Axis
from matplotlib.patches import Polygon
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from hsimap.core.arrays import Array
from hsimap.core.grid import Grid, transformed
from hsimap.io.coordinate_systems import DEGREES, ground_steps, pixel_metres, reprojected
from hsimap.report.pictures import map_picture
from hsimap.report.scale_bar import in_unit, round_below
from hsimap.results.result import Result
from hsimap.workflows.exporting.sheet import INK, SOFT, Box, Sheet, TextStyle

#: The room that the coordinates take left of the frame and below it, and that the scale bar takes below those.
COORDINATES_MM, SCALE_BAR_MM = 6, 14
_DOT_MM = 25.4 / 300
_SMALLEST_FRAME_MM = 60
_OVERHANG_MM = 4  # of a coordinate, past the frame's corner


@dataclass(frozen=True)
class Extent:
    """The mapped part of a grid, upright in its CRS.

    Attributes
    ----------
    transform
        From column and row to x and y. Off the map, those are the numbers of the column and the row.
    centre, size
        In the units of x and y.
    lengths, unit
        How long one unit of x and one of y are at the centre, in ``m``, ``pixels`` or ``map units``.
    north
        The angle of true north on the page, clockwise from its top, in radians. None if the map is not on the Earth.
    """

    transform: Affine
    centre: Array
    size: Array
    lengths: Array
    unit: str
    north: float | None

    @classmethod
    def of(cls, ids: Array, grid: Grid) -> Extent:
        transform, mapped = grid.transform or Affine.translation(-0.5, -0.5), ids > 0
        rows = np.flatnonzero(mapped.any(axis=1))
        ends = np.array([mapped.argmax(axis=1), grid.columns - mapped[:, ::-1].argmax(axis=1)])[:, rows]
        corners = np.array(transformed(transform, np.tile(ends.ravel(), 2), np.append([rows, rows], [rows + 1] * 2)))
        centre, size = (corners.min(axis=1) + corners.max(axis=1)) / 2, np.ptp(corners, axis=1)
        if grid.crs is None or pixel_metres(grid) is None:
            return cls(transform, centre, size, np.ones(2), "map units" if grid.transform else "pixels", None)
        step = abs(transform.determinant) ** 0.5
        around = Grid(0, 0, Affine(step, 0, centre[0], 0, step, centre[1]), grid.crs)
        lengths = np.linalg.norm(ground_steps(around), axis=1) / step
        place = reprojected(centre[None], grid.crs, DEGREES)[0]
        meridian = reprojected(place + np.array([[0, 0], [0, 1e-4]]), DEGREES, grid.crs)
        north = float(np.arctan2(*(meridian[1] - meridian[0]) * lengths))
        return cls(transform, centre, size, lengths, "m", north if np.isfinite(north) else None)  # none at the pole

    def per_millimetre(self, room: Box) -> float:
        """The length that a millimetre of paper shows if the map is to fill that room. It makes a round scale."""
        least = float(np.max(self.size * self.lengths / (room.width, room.height)))
        if self.unit != "m":
            return least
        second_digit = 10 ** (np.floor(np.log10(least)) - 1)
        return float(np.ceil(least / second_digit) * second_digit)

    def frame_in(self, room: Box) -> Box:
        width, height = np.maximum(self.size * self.lengths / self.per_millimetre(room), _SMALLEST_FRAME_MM)
        return Box(room.left + (room.width - width) / 2, room.top, width, min(height, room.height))


def draw_map(sheet: Sheet, room: Box, extent: Extent, result: Result, style: TextStyle) -> None:
    """The frame lies at the top of ``room``."""
    frame, per_millimetre = extent.frame_in(room), extent.per_millimetre(room)
    axes, step = sheet.axes(frame), _step(extent, per_millimetre)
    picture = np.asarray(map_picture(result.map, result.legend, step).convert("RGBA"))
    on_map = Affine2D(np.reshape(tuple(extent.transform), (3, 3))) + axes.transData
    rows, columns = np.multiply(picture.shape[:2], step)
    axes.imshow(picture, extent=(0, columns, rows, 0), transform=on_map, interpolation="nearest", aspect="auto")
    half = np.array([frame.width, frame.height]) / 2 * per_millimetre / extent.lengths
    (left, bottom), (right, top) = extent.centre - half, extent.centre + half
    for axis, low, high, length, directions in (
        (axes.xaxis, left, right, frame.width, "EW"),
        (axes.yaxis, bottom, top, frame.height, "NS"),
    ):
        _mark_coordinates(axis, low, high, length, directions, result.grid, style)
    axes.set(xlim=(left, right), ylim=(bottom, top) if result.grid.transform else (top, bottom))
    axes.tick_params(top=True, right=True, length=3, width=0.6, pad=2, color=INK)
    axes.spines[:].set(color=INK, linewidth=0.6)
    below = frame.bottom + COORDINATES_MM
    _draw_scale_bar(sheet, room.left, below + 2, per_millimetre, extent.unit, style)
    if extent.north is not None:
        _draw_north_arrow(sheet, np.array([room.right - 5, below + SCALE_BAR_MM / 2 - 2.5]), extent.north, style)


def _step(extent: Extent, per_millimetre: float) -> int:
    """Of every how many pixels one is drawn: about as many as the printer can show."""
    pixel = (abs(extent.transform.determinant) * extent.lengths.prod()) ** 0.5
    return max(1, round(per_millimetre * _DOT_MM / pixel))


def _mark_coordinates(
    axis: Axis, low: float, high: float, millimetres: float, directions: str, grid: Grid, style: TextStyle
) -> None:
    locator = MaxNLocator(max(2, int(millimetres // 22)), steps=[1, 2, 5, 10], integer=grid.transform is None)
    ticks = np.asarray(locator.tick_values(low, high))
    decimals = max(0, -int(np.floor(np.log10(ticks[1] - ticks[0]) + 1e-6)))
    ticks = ticks[(low <= ticks) & (ticks <= high)] + 0
    if grid.crs and grid.crs.is_geographic:
        angles = (ticks + 180) % 360 - 180
        texts = [f"{abs(angle):.{decimals}f}° {directions[int(angle < 0)]}" for angle in angles]
    else:
        texts = [f"{tick:,.{decimals}f}" for tick in ticks]
    room = np.minimum(ticks - low, high - ticks) / (high - low) * millimetres + _OVERHANG_MM
    texts = [text if style.width(text) / 2 <= beside else "" for text, beside in zip(texts, room, strict=True)]
    angle, alignment = (90, "center") if directions == "NS" else (0, "top")
    axis.set_ticks(ticks, texts, fontproperties=style.font, color=SOFT, rotation=angle, va=alignment)


def _draw_scale_bar(sheet: Sheet, left: float, top: float, per_millimetre: float, unit: str, style: TextStyle) -> None:
    length = round_below(65 * per_millimetre)
    width, (number, shown_unit) = length / per_millimetre, in_unit(length, unit)
    parts = 5 if f"{length:e}".startswith("5") else 4
    for part in range(parts):
        box = Box(left + part * width / parts, top, width / parts, 1.6)
        sheet.fill(box, "white" if part % 2 else INK, edgecolor=INK, linewidth=0.5)
    for part in range(0, parts + 1, 1 if parts == 5 else 2):
        sheet.write(left + part * width / parts, top + 2.2, [f"{number * part / parts:g}"], style, "center")
    after = left + width + style.width(f"{number:g}") / 2
    sheet.write(after, top + 2.2, [f" {shown_unit}"], style)
    if unit == "m":
        sheet.write(after + 12, top - 0.8, [f"1:{1000 * per_millimetre:,.0f} on A4"], style)


def _draw_north_arrow(sheet: Sheet, centre: Array, angle: float, style: TextStyle) -> None:
    forward, sideways = np.array([np.sin(angle), -np.cos(angle)]), np.array([np.cos(angle), np.sin(angle)])
    tip, notch = centre + 4.5 * forward, centre - 2.5 * forward
    for side, colour in (-1, INK), (1, "white"):
        corner = centre - 4.5 * forward + side * 2.3 * sideways
        sheet.paper.add_patch(Polygon([tip, corner, notch], facecolor=colour, edgecolor=INK, linewidth=0.6))
    sheet.write(centre[0] - 7, centre[1] - style.line_height / 2, ["True north"], style, "right")


def crs_statement(grid: Grid) -> str:
    """What the numbers round the frame are."""
    if grid.transform is None:
        return "The image is not georeferenced. The frame gives its rows and columns."
    if not grid.crs:
        return "The coordinate system is not known."
    name, code = re.findall(r'"([^"]*)"', grid.crs.to_wkt())[0].replace("_", " "), grid.crs.to_authority()
    if name.lower() in ("unknown", "unnamed"):
        name = grid.crs.to_proj4()
    unit = grid.crs.units_factor[0]
    units = {"metre": "metres", "meter": "metres", "degree": "degrees"}.get(unit.lower(), unit.replace("foot", "feet"))
    return f"Coordinates: {name}" + (" ({}:{})".format(*code) if code else "") + f", in {units}."
