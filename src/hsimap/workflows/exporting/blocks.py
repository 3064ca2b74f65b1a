"""Paragraphs and tables that know their height, so that a page can be planned before it is drawn.

Places and sizes are in millimetres from the top left corner.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal

from hsimap.core.arrays import ceil_divide
from hsimap.workflows.exporting.sheet import GAP, SOFT_INK, Box, Pen, Sheet, TextStyle

_NAME_LETTERS = 12  # a longer name may be wrapped, to make room for another column
_ROW_GAP = 0.25  # in line heights
_SYMBOL_INDENT = 2  # from the left of a symbol to its name, in line heights
_SHORT_TABLE = 12  # so many rows of figures are easier to read and add up in one column
_BULLET = "•  "


@dataclass(frozen=True)
class Paragraph:
    """Lines of text. A ``bullet`` stands before the first, and they are all indented by its width."""

    lines: list[str]
    style: TextStyle
    space_after: float = 1
    bullet: str = ""

    @classmethod
    def within(cls, width: float, text: str, style: TextStyle, space_after: float = 1) -> Paragraph:
        return cls(style.wrapped(text, width) if text else [], style, space_after)

    @classmethod
    def list_item(cls, width: float, text: str, style: TextStyle) -> Paragraph:
        return cls(style.wrapped(text, width - style.width(_BULLET)), style, space_after=0.5, bullet=_BULLET)

    @property
    def height(self) -> float:
        return len(self.lines) * self.style.line_height + self.space_after

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        if self.bullet:
            sheet.write(left, top, [self.bullet], self.style)
        sheet.write(left + self.style.width(self.bullet), top, self.lines, self.style)


@dataclass(frozen=True)
class Row:
    """A row of a table. Its ``symbol`` is the colour of a swatch, or the pen of a line."""

    name: str
    figures: tuple[str, ...] = ()
    symbol: str | Pen | None = None
    kind: Literal["entry", "heading", "total"] = "entry"


@dataclass(frozen=True)
class Header:
    """The headings of a table's names and of its figures.

    ``groups`` has the headings that stand over several columns of figures, each with its number of columns.
    """

    names: str = ""
    figures: tuple[str, ...] = ()
    groups: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class TableBlock:
    """A table of names with their figures aligned right.

    Attributes
    ----------
    rows
        Each with its name wrapped into lines.
    headings
        The lines of the heading of each column of figures.
    figure_widths
        The width of each of those columns, with the space before it.
    indent
        The room for the symbols, before the names.
    """

    header: Header
    headings: list[list[str]]
    rows: list[tuple[Row, list[str]]]
    figure_widths: list[float]
    indent: float
    width: float
    style: TextStyle

    @classmethod
    def within(cls, width: float, header: Header, rows: Sequence[Row], style: TextStyle) -> TableBlock:
        """Set a table no wider than ``width``, unless its figures leave too little of that for the names."""
        headings = [_in_two_lines(heading, style) for heading in header.figures]
        cell_widths = [[_style_of(row, style).width(figure) for figure in row.figures] for row in rows]
        heading_widths = [max(map(style.width, lines)) for lines in headings]
        columns = zip_longest(heading_widths, *cell_widths, fillvalue=0.0)
        figure_widths = [max(column) + style.width("   ") for column in columns]
        indent = _SYMBOL_INDENT * style.line_height if any(row.symbol for row in rows) else 0

        # A wider table would only move the figures away from their names.
        name_widths = [_style_of(row, style).width(row.name) for row in rows]
        without_names = indent + sum(figure_widths)
        beside_figures = [name_width for name_width, row in zip(name_widths, rows, strict=True) if row.figures]
        widest_name = max(style.width(header.names), *(beside_figures or name_widths))
        widest = max(without_names + widest_name, indent + max(name_widths)) + 0.01  # lest rounding wrap a name
        narrowest = without_names + min(widest_name, style.width("n" * _NAME_LETTERS)) + 0.01
        width = max(narrowest, min(width, widest))

        def name_lines(row: Row) -> list[str]:
            return _style_of(row, style).wrapped(row.name, width - (without_names if row.figures else indent))

        return cls(header, headings, [(row, name_lines(row)) for row in rows], figure_widths, indent, width, style)

    @property
    def height(self) -> float:
        return self._header_height + sum(self._row_height(lines) for _, lines in self.rows)

    def cut_to(self, height: float) -> Iterator[TableBlock]:
        """Cut the table into parts that are at most so high. Each has the header."""
        rows: list[tuple[Row, list[str]]] = []
        used = self._header_height
        for row, lines in self.rows:
            if rows and used + self._row_height(lines) > height:
                yield replace(self, rows=rows)
                rows = []
                used = self._header_height
            rows.append((row, lines))
            used += self._row_height(lines)
        yield replace(self, rows=rows)

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        edges = [left + self.width - sum(self.figure_widths[index:]) for index in range(len(self.figure_widths) + 1)]
        if self.headings:
            self._draw_header(sheet, left, top, edges)
        top += self._header_height
        for row, lines in self.rows:
            style = _style_of(row, self.style)
            if row.kind == "total":
                sheet.rule(left, top - _ROW_GAP / 2 * style.line_height, self.width)
            self._draw_symbol(sheet, left, top, row.symbol)
            sheet.write(left + (0 if row.kind == "heading" else self.indent), top, lines, style)
            for figure, right in zip(row.figures, edges[1:], strict=False):
                sheet.write(right, top, [figure] if figure else [], style, "right")
            top += self._row_height(lines)

    @property
    def _header_height(self) -> float:
        if not self.headings:
            return 0
        group_lines = 1 + _ROW_GAP if self.header.groups else 0
        return (group_lines + max(map(len, self.headings)) + 2 * _ROW_GAP) * self.style.line_height

    def _row_height(self, lines: list[str]) -> float:
        return (len(lines) + _ROW_GAP) * self.style.line_height

    def _draw_header(self, sheet: Sheet, left: float, top: float, edges: list[float]) -> None:
        """``edges`` are the left of the first column of figures, and the right of each."""
        style = replace(self.style, colour=SOFT_INK)
        first_column = 0
        for heading, column_count in self.header.groups:
            start = edges[first_column] + style.width("  ")
            end = edges[first_column + column_count]
            if column_count == 1:
                below = sheet.write(end, top, [heading], self.style, "right")
            else:
                below = sheet.write((start + end) / 2, top, [heading], self.style, "center")
            sheet.rule(start, below, end - start)
            first_column += column_count
        bottom = top + self._header_height - 2 * _ROW_GAP * style.line_height
        sheet.write(left + self.indent, bottom - style.line_height, [self.header.names], style)
        for lines, right in zip(self.headings, edges[1:], strict=True):
            sheet.write(right, bottom - len(lines) * style.line_height, lines, style, "right")
        sheet.rule(left, bottom + _ROW_GAP * style.line_height, self.width)

    def _draw_symbol(self, sheet: Sheet, left: float, top: float, symbol: str | Pen | None) -> None:
        line_height = self.style.line_height
        box = Box(left, top + 0.05 * line_height, width=1.5 * line_height, height=0.9 * line_height)
        if isinstance(symbol, Pen):
            middle = box.top + box.height / 2
            sheet.stroke([[(box.left, middle), (box.right, middle)]], symbol)
        elif symbol:
            sheet.fill(box, symbol, edgecolor=SOFT_INK, linewidth=0.3)


def _style_of(row: Row, style: TextStyle) -> TextStyle:
    return style if row.kind == "entry" else replace(style, weight="bold")


def _in_two_lines(heading: str, style: TextStyle) -> list[str]:
    """Break a heading at the space that makes it narrowest."""
    words = heading.split(" ")
    ways = [[" ".join(words[:count]), " ".join(words[count:])] for count in range(1, len(words))]
    return min(ways, key=lambda lines: max(map(style.width, lines)), default=[heading])


@dataclass(frozen=True)
class Columns:
    """Stacks of blocks side by side. ``pitch`` is the distance from the left of one to the left of the next."""

    stacks: Sequence[Sequence[Block]]
    pitch: float
    space_after: float = 0

    @classmethod
    def of_table(cls, width: float, header: Header, rows: Sequence[Row], style: TextStyle) -> Columns | None:
        """Set a table in the number of columns that makes it lowest. None if even one column is too wide."""
        narrowest = TableBlock.within(0, header, rows, style).width
        if narrowest > width:
            return None
        most_columns = min(int((width + GAP) // (narrowest + GAP)), len(rows))
        ways = []
        for count in range(1, most_columns + 1):
            table = TableBlock.within((width + GAP) / count - GAP, header, rows, style)
            length = ceil_divide(len(rows), count)
            parts = [replace(table, rows=table.rows[start : start + length]) for start in range(0, len(rows), length)]
            ways.append(cls([[part] for part in parts], table.width + GAP, space_after=1.5))
            if header.figures and length <= _SHORT_TABLE:
                break
        return min(ways, key=lambda way: way.height)

    @property
    def height(self) -> float:
        return max(map(height_of, self.stacks)) + self.space_after

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        for number, stack in enumerate(self.stacks):
            draw_blocks(sheet, stack, left + number * self.pitch, top)


Block = Paragraph | TableBlock | Columns


def height_of(blocks: Iterable[Block]) -> float:
    return sum(block.height for block in blocks)


def draw_blocks(sheet: Sheet, blocks: Iterable[Block], left: float, top: float) -> None:
    """Draw blocks one below the other."""
    for block in blocks:
        block.draw(sheet, left, top)
        top += block.height
