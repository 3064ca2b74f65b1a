"""Tables as aligned text for a terminal, as HTML for a page or a notebook, and as CSV for a spreadsheet.

Cells may hold a user's text, such as a class's name. No format lets that act as a control code, markup or a formula.
"""

import csv
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from io import StringIO

from markupsafe import Markup
from rich.cells import cell_len

_NOTE_WIDTH = 100  # in characters
_CSV_DECIMALS = 6
#: A run of white space, control characters and the lone surrogates that stand for undecodable bytes in a file's name.
_SPACE_OR_UNPRINTABLE = re.compile(r"[\s\x00-\x1f\x7f\ud800-\udfff]+")


@dataclass(frozen=True)
class Table:
    """Rows of formatted cells, with a title and a header above and a note below. Each of those three may be empty.

    The first ``words`` columns hold text and are aligned left. The others hold figures and are aligned right.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    words: int = 1

    def sides(self, left: str, right: str) -> list[str]:
        """Return each column's alignment, in a format whose codes for the two are ``left`` and ``right``."""
        column_count = len(self.header or self.rows[0])
        return [left if column < self.words else right for column in range(column_count)]


def as_text(table: Table) -> str:
    """Return the table as lines of text, with its columns aligned."""
    rows = [row for row in (table.header, *table.rows) if row]
    cells = [[one_line(cell) for cell in row] for row in rows]
    lines = [one_line(table.title)] if table.title else []
    lines += aligned(cells, table.sides("<", ">"))
    lines += textwrap.wrap(table.note, _NOTE_WIDTH)
    return "\n".join(lines)


def one_line(text: str) -> str:
    """Replace each run of white space and unprintable characters with one space."""
    return _SPACE_OR_UNPRINTABLE.sub(" ", text).strip()


def aligned(rows: Sequence[Sequence[str]], sides: Sequence[str]) -> list[str]:
    """Pad rows of cells into lines of text. ``sides`` has "<" or ">" for each column, to align it left or right.

    Widths are those in a terminal, where a Chinese character is as wide as two letters.
    """
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if side == "<" else space + cell

    return ["  ".join(map(padded, row, widths, sides)).rstrip() for row in rows]


def as_html(tables: Sequence[Table], notes: Sequence[str] = ()) -> Markup:
    """Return the tables as HTML, followed by a paragraph for each note. All their text is escaped."""
    lines = []
    for table in tables:
        if table.title:
            lines.append(Markup("<h2>{}</h2>").format(table.title))
        lines.append(Markup('<div class="scroll"><table class="compared">'))
        if table.header:
            lines.append(_html_row(table, table.header, "th"))
        lines += [_html_row(table, row, "td") for row in table.rows]
        lines.append(Markup("</table></div>"))
        if table.note:
            lines.append(Markup('<p class="soft">{}</p>').format(table.note))
    lines += [Markup("<p>{}</p>").format(note) for note in notes]
    return Markup("\n").join(lines)


def _html_row(table: Table, row: Sequence[str], tag: str) -> Markup:
    # Cells are aligned right unless they say otherwise.
    opening_tags = table.sides(f'<{tag} style="text-align: left">', f"<{tag}>")
    template = "".join(opening_tag + "{}" + f"</{tag}>" for opening_tag in opening_tags)
    return Markup(f"<tr>{template}</tr>").format(*row)


def csv_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """Return a CSV file of unformatted values. Floats are rounded, and None gives an empty cell."""
    file = StringIO()
    writer = csv.writer(file)
    writer.writerow(header)
    writer.writerows(map(_csv_cell, row) for row in rows)
    return file.getvalue().encode("utf-8-sig")  # without a byte order mark, Excel does not read it as UTF-8


def _csv_cell(value: object) -> object:
    if isinstance(value, str):
        return spreadsheet_text(value)
    if isinstance(value, float):
        return round(value, _CSV_DECIMALS)
    return value


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("-3"), spreadsheet_text("maize")
    ("'=1+1", '-3', 'maize')
    """
    looks_like_formula = text.startswith(("=", "+", "-", "@")) and not text[1:].isdigit()
    return f"'{text}" if looks_like_formula else text
