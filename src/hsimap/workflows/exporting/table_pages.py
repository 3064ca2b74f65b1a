"""The pages that follow the map in a PDF: the zones' tables, and the classes' if it had no room beside the map."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from hsimap.core.arrays import chunks
from hsimap.mapping.zonal_areas import Zone
from hsimap.report.table import Table, one_line
from hsimap.report.zone_tables import class_tables, explanation, size_table, zones_to_show
from hsimap.workflows.exporting.blocks import Block, Columns, Header, Paragraph, Row, TableBlock, draw_blocks, height_of
from hsimap.workflows.exporting.legend import PrintedLegend
from hsimap.workflows.exporting.sheet import A4, GAP, MARGIN, SOFT_INK, Sheet, TextStyle

_WIDTH = A4[0] - 2 * MARGIN
_HEIGHT = A4[1] - 2 * MARGIN
_TALLEST_TABLE = _HEIGHT - 50  # leaves room for a heading and a note on its page
#: The zones' tables stop at about so many rows, which fill some 25 pages.
_MOST_ROWS = 2400
_ROWS_BESIDES_CLASSES = 6  # of a zone: its title, its header, its total, and its row among the sizes
_FONT_SIZE = 7.5

#: Blocks that stay together on one page.
Group = list[Block]


def legend_groups(legend: PrintedLegend, families: tuple[str, ...]) -> list[Group]:
    """The classes with their figures, which the legend on the first page has left out."""
    style = TextStyle(families, _FONT_SIZE)
    rows = [row for row in legend.rows if row.figures or row.kind == "heading"]
    parts = TableBlock.within(_WIDTH, legend.header, rows, style).cut_to(_TALLEST_TABLE)
    return _section("Areas by class", legend.note, [[part, Paragraph([], style, 5)] for part in parts], style)


def zone_groups(
    zones: Sequence[Zone], colours: dict[str, str], numbered: bool, families: tuple[str, ...]
) -> list[Group]:
    """The zones' sizes, and then each zone's classes. ``numbered`` puts its number on the map before a zone's name."""
    if not zones:
        return []
    style = TextStyle(families, _FONT_SIZE)
    if numbered:
        zones = [replace(zone, name=f"({number}) {zone.name}") for number, zone in enumerate(zones, start=1)]
    shown, left_out = zones_to_show(zones, max(1, _MOST_ROWS // (len(colours) + _ROWS_BESIDES_CLASSES)))

    sizes = list(_cards(size_table(shown), {}, _WIDTH, style))
    column_width = (_WIDTH - GAP) / 2
    cards = [card for table in class_tables(shown) for card in _cards(table, colours, column_width, style)]
    widest = max((block.width for card in cards for block in card if isinstance(block, TableBlock)), default=0)
    side_by_side = max(1, int((_WIDTH + GAP) // (max(widest, column_width) + GAP)))
    bands: list[Group] = [[Columns(cards[band], column_width + GAP)] for band in chunks(len(cards), side_by_side)]
    return [
        *_section("The zones", left_out, sizes, style),
        *_section("Areas by zone", explanation(shown), bands, style),
    ]


def _section(heading: str, introduction: str, groups: list[Group], style: TextStyle) -> list[Group]:
    """Put a heading and an introduction before some groups, on the same page as the first."""
    if not groups:
        return []
    opening = [
        Paragraph([heading], replace(style, size=12, weight="bold")),
        Paragraph.within(_WIDTH, introduction, replace(style, size=8.5), space_after=3 if introduction else 1),
    ]
    return [[*opening, *groups[0]], *groups[1:]]


def _cards(table: Table, colours: dict[str, str], width: float, style: TextStyle) -> Iterator[Group]:
    """Yield a table with its title and its note, in as many parts as it needs pages. Empty columns are left out.

    With ``colours``, its rows are classes, which get their swatches, and the last is their total.
    """
    columns = zip(table.header, *table.rows, strict=True)
    (name_heading, *figure_headings), *cells = zip(*(column for column in columns if any(column[1:])), strict=True)
    header = Header(name_heading, tuple(figure_headings))
    rows = [Row(one_line(name), tuple(figures), colours.get(name)) for name, *figures in cells]
    if colours:
        rows[-1] = replace(rows[-1], symbol=None, kind="total")
    title = Paragraph.within(width, one_line(table.title), replace(style, weight="bold"))
    note = Paragraph.within(width, one_line(table.note), replace(style, size=7, colour=SOFT_INK), space_after=5)
    for part in TableBlock.within(width, header, rows, style).cut_to(_TALLEST_TABLE):
        yield [title, part, note]


def table_sheets(groups: Sequence[Group], title: str, families: tuple[str, ...]) -> Iterator[Sheet]:
    """Draw the groups on upright pages, which are numbered from 2 and have the map's title at their foot."""
    pages: list[Group] = []
    for group in groups:
        if not pages or height_of([*pages[-1], *group]) > _HEIGHT:
            pages.append([])
        pages[-1] += group
    style = TextStyle(families, 7, colour=SOFT_INK)
    for number, blocks in enumerate(pages, start=2):
        sheet = Sheet(*A4)
        draw_blocks(sheet, blocks, MARGIN, MARGIN)
        foot = sheet.height - MARGIN + 1
        sheet.write(MARGIN, foot, style.wrapped(title, 0.8 * _WIDTH)[:2], style)
        sheet.write(sheet.width - MARGIN, foot, [f"Page {number} of {len(pages) + 1}"], style, "right")
        yield sheet
