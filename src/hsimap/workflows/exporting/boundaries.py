"""What is drawn over the printed map: the zones' borders and names, and the edge of the part that was assessed.

A name stands inside its zone if it fits there, and else nearby with a line to the zone. If that cannot be done for
every zone, the zones get numbers instead. No label ever covers another. Shapes come in with columns and rows as their
coordinates, and are then placed on the paper, in millimetres from its top left corner.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.report.client_text import is_checked_in_part
from hsimap.report.ground_outlines import checked_outline
from hsimap.report.table import one_line
from hsimap.report.zone_tables import zones_of
from hsimap.results.result import Result
from hsimap.workflows.exporting.blocks import Row
from hsimap.workflows.exporting.legend import CHECKED_PART
from hsimap.workflows.exporting.map_frame import Extent
from hsimap.workflows.exporting.sheet import Box, Pen, Sheet, TextStyle

_BORDER_PEN = Pen(0.7, casing=0.5)
_FINE_BORDER_PEN = Pen(0.25)
_CHECKED_PEN = Pen(2, casing=0.7, dashes=(2.2, 1.2))
_LEADER_PEN = Pen(0.5, casing=0.5)
_MANY_ZONES = 150  # more get the fine pen, which hides less of the map
_MOST_LABELS = 200  # more zones get none, since those would hide the map
_MOST_LEADERS = 20
_NAME_POINTS = (8, 6.5)
_NUMBER_POINTS = (7, 5.5)
_LINE_WIDTHS_MM = (40, 20)  # at which a name is wrapped
_MOST_LINES = 3
_PADDING_MM = 0.6  # round a label's text, and between labels
_SHARE_INSIDE = 0.9  # of a label that counts as standing in its zone
_LEADER_LENGTHS_MM = (3, 6, 10, 15)
_SHIFTS_MM = (5, 10, 18)  # of a label from the middle of its zone, if that place is taken
_DIRECTIONS = np.array([(0, -1), (0, 1), (1, 0), (-1, 0), (1, -1), (-1, -1), (1, 1), (-1, 1)])
_DETAIL_MM = 0.05  # finer bends of a line are not drawn
_STAIR_MM = 1  # nor are the pixels' steps along the assessed part's edge, which would break up its dashes


@dataclass(frozen=True)
class Outlines:
    """A result's shapes in columns and rows.

    Attributes
    ----------
    names, zones
        Each zone's name and its shape, which is None if it lies off the image or was not stored.
    checked
        The part of the map that a sample assessed. None if that is the whole map, or is not known.
    """

    names: list[str]
    zones: Array
    checked: shapely.Geometry | None
    image: shapely.Polygon

    @classmethod
    def of(cls, result: Result) -> Outlines:
        zones = zones_of(result)
        # Repairing also dissolves the borders between the parts of one zone.
        shapes = shapely.make_valid(np.array([zone.outline for zone in zones], object), method="structure")
        checked = checked_outline(result) if is_checked_in_part(result) else None
        image = shapely.box(0, 0, result.grid.columns, result.grid.rows)
        return cls([one_line(zone.name) for zone in zones], shapes, checked, image)

    @property
    def border_pen(self) -> Pen:
        return _FINE_BORDER_PEN if len(self.zones) > _MANY_ZONES else _BORDER_PEN

    @property
    def keys(self) -> list[Row]:
        """The rows of the legend that explain the lines."""
        keys = []
        if shapely.is_geometry(self.zones).any():
            keys.append(Row("Border of a zone", symbol=self.border_pen))
        if self.checked is not None:
            keys.append(Row(f"Edge of the {CHECKED_PART.lower()}", symbol=_CHECKED_PEN))
        return keys


@dataclass(frozen=True)
class Label:
    """Lines of text in a box. One that stands beside its shape has a ``leader``: a line from the shape to the box."""

    lines: list[str]
    style: TextStyle
    box: Box
    leader: Array | None = None

    def at(self, centre: Array) -> Label:
        x, y = centre
        return replace(self, box=replace(self.box, left=x - self.box.width / 2, top=y - self.box.height / 2))

    def draw(self, sheet: Sheet) -> None:
        if self.leader is not None:
            sheet.stroke([self.leader], _LEADER_PEN)
            sheet.paper.plot(*self.leader[0], "o", color="black", markeredgecolor="white", markersize=3.5, mew=0.5)
        background = "black" if self.style.colour == "white" else "white"
        sheet.fill(self.box, background, alpha=0.9, zorder=2.5)
        sheet.write(self.box.left + self.box.width / 2, self.box.top, self.lines, self.style, "center")


@dataclass(frozen=True)
class Overlay:
    """The outlines as they lie on one page.

    Attributes
    ----------
    borders, checked_edge
        Lines, each as (n, 2) places.
    unlabelled
        How many of the zones that are drawn have no label.
    is_crowded
        Whether they are so many that none has one.
    """

    borders: list[Array]
    border_pen: Pen
    checked_edge: list[Array]
    labels: list[Label]
    unlabelled: int
    is_crowded: bool

    @classmethod
    def of(cls, outlines: Outlines, extent: Extent, room: Box, families: tuple[str, ...], numbered: bool) -> Overlay:
        """Place the outlines on a map that is drawn in ``room``. Zones are ``numbered`` from 1, or else named."""

        def on_paper(shapes: Array) -> Array:
            return np.asarray(shapely.transform(shapes, partial(extent.on_paper, room=room)))

        frame = _polygon(extent.picture_in(room))
        visible = shapely.intersection(frame, on_paper(outlines.image))
        zones = shapely.simplify(on_paper(outlines.zones), _DETAIL_MM)
        checked = shapely.simplify(on_paper(np.array([outlines.checked])), _STAIR_MM)

        parts = shapely.intersection(zones, visible)
        sizes = np.nan_to_num(shapely.area(parts))
        drawn = int(np.count_nonzero(sizes))
        is_crowded = drawn > _MOST_LABELS
        largest = np.argsort(-sizes, kind="stable")[: 0 if is_crowded else drawn]
        texts = [str(index + 1) if numbered else outlines.names[index] for index in largest]
        styles = [TextStyle(families, size, "bold") for size in (_NUMBER_POINTS if numbered else _NAME_POINTS)]
        placer = _Placer(frame)
        zone_labels = placer.place(texts, parts[largest], styles)
        checked_styles = [TextStyle(families, size, "bold", "white") for size in _NAME_POINTS]
        checked_labels = placer.place([CHECKED_PART], checked, checked_styles) if shapely.area(checked[0]) > 0 else []
        return cls(
            borders=_lines_within(zones, visible),
            border_pen=outlines.border_pen,
            checked_edge=_lines_within(checked, visible),
            labels=[*zone_labels, *checked_labels],
            unlabelled=drawn - len(zone_labels),
            is_crowded=is_crowded,
        )

    def draw(self, sheet: Sheet) -> None:
        for lines, pen in (self.borders, self.border_pen), (self.checked_edge, _CHECKED_PEN):
            if lines:
                sheet.stroke(lines, pen)
        for label in self.labels:
            label.draw(sheet)


def _lines_within(shapes: Array, visible: shapely.Geometry) -> list[Array]:
    """The shapes' boundaries, as far as they can be seen. One that runs along the image's edge is kept."""
    rings = shapely.get_rings(shapely.get_parts(shapes))
    lines = shapely.get_parts(shapely.intersection(rings, visible.buffer(2 * _DETAIL_MM, join_style="mitre")))
    return [shapely.get_coordinates(line) for line in lines[shapely.length(lines) > 0]]


def _polygon(box: Box) -> shapely.Polygon:
    return shapely.box(box.left, box.top, box.right, box.bottom)


class _Placer:
    """Finds free places for labels within a frame, and remembers what they have taken."""

    def __init__(self, frame: shapely.Polygon) -> None:
        self._frame = frame
        self._taken: list[shapely.Geometry] = []

    def place(self, texts: Sequence[str], shapes: Array, styles: Sequence[TextStyle]) -> list[Label]:
        """Label as many shapes as there is room for. The first of the styles that fits is used."""
        middles = shapely.get_coordinates(shapely.maximum_inscribed_circle(shapes))[::2]
        forms = [list(_forms_of(text, styles)) for text in texts]
        fitting = list(map(_labels_inside, forms, shapes, middles))
        # Where a zone is too small for its label, a leader will begin. No other label may hide that place.
        first_fits = [next(labels, None) for labels in fitting]
        too_small = [index for index, label in enumerate(first_fits) if label is None][:_MOST_LEADERS]
        self._taken += [shapely.Point(middles[index]).buffer(_PADDING_MM) for index in too_small]

        placed = []
        # The smallest shapes choose first, since their labels have the fewest places.
        for index in [*too_small, *(index for index, label in enumerate(first_fits) if label)]:
            inside = filter(None, chain([first_fits[index]], fitting[index]))
            beside = _labels_beside(forms[index], middles[index])
            label = next(filter(self._is_free, chain(inside, beside)), None)
            if label:
                self._taken.append(_polygon(label.box).buffer(_PADDING_MM, join_style="mitre"))
                self._taken += [] if label.leader is None else [shapely.LineString(label.leader)]
                placed.append(label)
        return placed

    def _is_free(self, label: Label) -> bool:
        """Whether a label would cover nothing, and its leader would cross nothing but the dots where it begins."""
        area = _polygon(label.box)
        if not self._frame.contains(area) or shapely.intersects(area, self._taken).any():
            return False
        if label.leader is None:
            return True
        leader = shapely.LineString(label.leader)
        beyond_dots = shapely.difference(leader, shapely.Point(label.leader[0]).buffer(3 * _PADDING_MM))
        return not shapely.intersects(beyond_dots, self._taken).any()


def _forms_of(text: str, styles: Sequence[TextStyle]) -> Iterator[Label]:
    """Yield the ways to set a text, from the most legible to the smallest. They have no place yet."""
    for style in styles:
        longest_word = max(map(style.width, text.split(" ")))
        widths = np.clip(_LINE_WIDTHS_MM, longest_word + 0.01, max(_LINE_WIDTHS_MM))
        for lines in dict.fromkeys(tuple(style.wrapped(text, width)) for width in widths):
            if len(lines) <= _MOST_LINES:
                width = max(map(style.width, lines)) + 2 * _PADDING_MM
                yield Label(list(lines), style, Box(0, 0, width, len(lines) * style.line_height))


def _labels_inside(forms: Sequence[Label], shape: shapely.Geometry, middle: Array) -> Iterator[Label]:
    """Yield the labels that would stand inside a shape, from its middle outwards."""
    shifted = [middle + shift * direction for shift in _SHIFTS_MM for direction in _DIRECTIONS]
    centres = np.array([shapely.get_coordinates(shape.centroid)[0], middle, *shifted])
    centres = centres[shapely.contains_xy(shape, *centres.T)]
    for form in forms:
        least_inside = _SHARE_INSIDE * form.box.width * form.box.height
        if shape.area >= least_inside:
            labels = map(form.at, centres)
            yield from (label for label in labels if shape.intersection(_polygon(label.box)).area >= least_inside)


def _labels_beside(forms: Sequence[Label], point: Array) -> Iterator[Label]:
    """Yield labels with a leader to a point, from the nearest to the farthest."""
    for length in _LEADER_LENGTHS_MM:
        for form in forms[::-1]:
            half_size = np.array([form.box.width, form.box.height]) / 2
            for direction in _DIRECTIONS:
                end = point + length * direction / np.linalg.norm(direction)
                yield replace(form.at(end + half_size * direction), leader=np.array([point, end]))
