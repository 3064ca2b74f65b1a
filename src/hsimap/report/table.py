"""A table that prints as text, and shows as HTML on a page or in a notebook. In both, a name stays plain text.

Tables as text.
"""

import csv
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

from markupsafe import Markup
from rich.cells import cell_len


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """``sides`` aligns each column left (<) or right (>). Chinese letters are two cells wide."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if side == "<" else space + cell

    return ["  ".join(map(padded, row, widths, sides)).rstrip() for row in rows]


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """A table for a spreadsheet, in which names stay text, fractions have six decimals and None is empty."""

    def tidy(cell: object) -> object:
        return spreadsheet_text(cell) if isinstance(cell, str) else round(cell, 6) if isinstance(cell, float) else cell

    file = StringIO()
    csv.writer(file).writerows([header, *(map(tidy, row) for row in rows)])
    return file.getvalue().encode("utf-8-sig")  # without the mark, Excel reads UTF-8 as something else


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("-3"), spreadsheet_text("maize")
    ("'=1+1", '-3', 'maize')
    """
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) and not text[1:].isdigit() else text


@dataclass(frozen=True)
class Table:
    """The first ``words`` columns are aligned left, and the others right. Title, header and note may be empty."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    words: int = 1

    def sides(self, left: str, right: str) -> list[str]:
        return [left if column < self.words else right for column in range(len(self.header or self.rows[0]))]


def as_text(table: Table) -> str:
    cells = [[one_line(cell) for cell in row] for row in (table.header, *table.rows) if row]
    title = [one_line(table.title)] if table.title else []
    return "\n".join([*title, *aligned(cells, "".join(table.sides("<", ">"))), *textwrap.wrap(table.note, 100)])


def as_html(tables: Sequence[Table], notes: Sequence[str] = ()) -> Markup:
    """The tables, and then a paragraph for each note."""
    parts = []
    for table in tables:
        if table.title:
            parts.append(Markup("<h2>{}</h2>").format(table.title))
        parts.append(Markup('<div class="scroll"><table class="compared">'))
        if table.header:
            parts.append(_html_row(table, table.header, "th"))
        parts += [*(_html_row(table, row, "td") for row in table.rows), Markup("</table></div>")]
        if table.note:
            parts.append(Markup('<p class="soft">{}</p>').format(table.note))
    return Markup("\n").join([*parts, *map(Markup("<p>{}</p>").format, notes)])


def _html_row(table: Table, row: Sequence[str], tag: str) -> Markup:
    forms = table.sides(f'<{tag} style="text-align: left">{{}}</{tag}>', f"<{tag}>{{}}</{tag}>")
    return Markup(f"<tr>{''.join(forms)}</tr>").format(*row)


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f\ud800-\udfff]+", " ", text).strip()
