"""The printed map's first page: the map with its heading, its legend, and how far to trust it.

The content is laid out in several ways, upright and on its side and with larger and smaller type, and the `Layout` that
best combines a large map with large type is drawn. Places and sizes are in millimetres from the top left corner, and
font sizes are in points.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from hsimap.results.result import Result
from hsimap.workflows.exporting.blocks import Block, Columns, Paragraph, TableBlock, draw_blocks, height_of
from hsimap.workflows.exporting.content import Content
from hsimap.workflows.exporting.map_frame import COORDINATES_MM, MIN_ROOM_WIDTH_MM, SCALE_BAR_MM, Extent, draw_map
from hsimap.workflows.exporting.sheet import A4, GAP, MARGIN, SOFT_INK, Box, Sheet, TextStyle

_SIDE_PANEL_WIDTH = 74.0  # unless the legend needs more
_WIDE_SIDE_PANEL = 150.0
_MIN_MAP_HEIGHT = 60.0
#: The smallest type is used only if no other fits.
_FONT_SIZES = (8.5, 7.5, 6.5), (5.5,)
#: A layout's merit is the map's scale times the font size to this power.
_FONT_SIZE_EXPONENT = 0.8
_LONG_TITLE = 80  # in characters; such a title is set smaller


@dataclass(frozen=True)
class Page:
    """The paper's size, and which texts stand beside the map. The others stand below it.

    A legend beside the map has its classes' names wrapped if it would be wider than ``widest_legend``.
    """

    width: float
    height: float
    beside_map: Literal["nothing", "legend", "all"]
    widest_legend: float = _SIDE_PANEL_WIDTH


_A4_ON_ITS_SIDE = A4[1], A4[0]
_PAGES = (
    Page(*A4, "nothing"),
    Page(*_A4_ON_ITS_SIDE, "all"),
    Page(*_A4_ON_ITS_SIDE, "all", _WIDE_SIDE_PANEL),
    Page(*_A4_ON_ITS_SIDE, "legend", _WIDE_SIDE_PANEL),
    Page(*_A4_ON_ITS_SIDE, "nothing"),
)


@dataclass(frozen=True)
class Layout:
    """One way to fill a page. The heading is at its top, and the map gets the room that the texts leave.

    ``side_width`` is that of the texts beside the map, with the gap before them.
    """

    page: Page
    heading: list[Block]
    beside: list[Block]
    below: list[Block]
    side_width: float
    font_size: float

    @classmethod
    def of(cls, content: Content, page: Page, families: tuple[str, ...], font_size: float) -> Layout | None:
        """Return None if the content does not fit on the page in this way."""
        style = TextStyle(families, font_size)
        full_width = page.width - 2 * MARGIN
        legend_width = full_width
        side_width = 0.0
        if page.beside_map != "nothing":
            table = TableBlock.within(page.widest_legend, content.legend.header, content.legend.rows, style)
            legend_width = max(_SIDE_PANEL_WIDTH, table.width)
            side_width = GAP + legend_width
        legend = _legend_blocks(content, legend_width, style)
        if not legend or side_width > full_width - MIN_ROOM_WIDTH_MM:
            return None

        heading = _heading_blocks(content, full_width, families)
        if page.beside_map == "all":
            beside, below = [*legend, *_trust_blocks(content, legend_width, style)], []
        elif page.beside_map == "legend":
            beside, below = legend, _trust_blocks(content, full_width - side_width, style)
        else:
            beside, below = [], [*legend, *_trust_blocks(content, full_width, style)]
        layout = cls(page, heading, beside, below, side_width, font_size)
        room = layout.map_room
        panel_fits = room.top + height_of(beside) <= page.height - MARGIN
        return layout if panel_fits and room.width >= MIN_ROOM_WIDTH_MM and room.height >= _MIN_MAP_HEIGHT else None

    @property
    def map_room(self) -> Box:
        """The box that the map's frame may fill. The coordinates and the scale bar lie outside it."""
        left = MARGIN + COORDINATES_MM
        top = MARGIN + height_of(self.heading)
        right = self.page.width - MARGIN - self.side_width
        bottom = self.page.height - MARGIN - COORDINATES_MM - SCALE_BAR_MM - height_of(self.below)
        return Box(left, top, right - left, bottom - top)

    def draw(self, extent: Extent, result: Result, families: tuple[str, ...]) -> Sheet:
        sheet = Sheet(self.page.width, self.page.height)
        room = self.map_room
        draw_map(sheet, room, extent, result, TextStyle(families, 7.5))
        draw_blocks(sheet, self.heading, MARGIN, MARGIN)
        draw_blocks(sheet, self.beside, room.right + GAP, room.top)
        if self.below:
            top = extent.frame_in(room).bottom + COORDINATES_MM + SCALE_BAR_MM
            sheet.rule(MARGIN, top - 1.7, room.right - MARGIN)
            draw_blocks(sheet, self.below, MARGIN, top)
        return sheet


def best_layout(content: Content, extent: Extent, families: tuple[str, ...]) -> Layout | None:
    """Choose the page and the font size, or return None if nothing fits.

    The larger the map, the better, but larger type is worth a smaller map.
    """

    def cost(layout: Layout) -> float:
        return float(extent.ground_per_mm(layout.map_room) / layout.font_size**_FONT_SIZE_EXPONENT)

    for sizes in _FONT_SIZES:
        layouts = [Layout.of(content, page, families, size) for size in sizes for page in _PAGES]
        if any(layouts):
            return min(filter(None, layouts), key=cost)
    return None


def _heading_blocks(content: Content, width: float, families: tuple[str, ...]) -> list[Block]:
    title_size = 19 if len(content.title) < _LONG_TITLE else 14
    subtitle_style = TextStyle(families, 9.5, colour=SOFT_INK)
    return [
        Paragraph.within(width, content.title, TextStyle(families, title_size, "bold"), space_after=0.5),
        Paragraph.within(width, content.subtitle, subtitle_style, space_after=0),
        Paragraph.within(width, content.byline, subtitle_style, space_after=4),
    ]


def _legend_blocks(content: Content, width: float, style: TextStyle) -> list[Block]:
    """The legend with its notes, or nothing if it is too wide."""
    table = Columns.of_table(width, content.legend.header, content.legend.rows, style)
    if table is None:
        return []
    return [
        _section_heading("Legend", style),
        table,
        Paragraph.within(width, content.legend.note, _small(style), space_after=1 if content.zone_key else 0),
        Paragraph.within(width, content.zone_key, _small(style), space_after=3),
    ]


def _trust_blocks(content: Content, width: float, style: TextStyle) -> list[Block]:
    return [
        _section_heading("How far to trust it", style),
        Paragraph.within(width, content.accuracy, style),
        *(Paragraph.list_item(width, limit, style) for limit in content.limits),
        Paragraph([], style, space_after=2),
        *(Paragraph.within(width, text, _small(style), space_after=0.5) for text in content.small_print),
    ]


def _section_heading(text: str, style: TextStyle) -> Paragraph:
    return Paragraph([text], TextStyle(style.families, style.size + 1, "bold"))


def _small(style: TextStyle) -> TextStyle:
    return TextStyle(style.families, min(style.size, 7), colour=SOFT_INK)
