"""Reading text tables as people save them: with any separator, titles, empty rows and repeated headers."""

import csv
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.class_values import as_text

_DELIMITERS = ",;\t| "
_MAX_TITLE_LINES = 200  # how far down the header is looked for
_LINES_TO_FIRST_ROW = 20  # how far below the header a row of numbers is looked for
_LONGEST_HEADER = 1_000_000  # characters
_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null"}
# What spreadsheets call a row that sums up others. A subtotal has the name of its group first.
_SUMMARY = re.compile(
    r"((.+ |sub)?totals?|sum|summe|gesamt(ergebnis)?|合计|总计|mean|average|avg|mittelwert|median|"
    r"min(imum)?|max(imum)?|sd|std(ev)?|standard deviation)[ .:]*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Rows:
    """A table's ``header``, and the ``cells`` below it as tidy text. ``lines`` has each row's number in the file."""

    header: list[str]
    lines: list[int]
    cells: Array


class _HeaderCandidate(NamedTuple):
    """A line and a separator that could give the header. The best one sorts first."""

    has_one_cell: bool
    disagrees_with_first_row: bool
    is_split_by_spaces: bool
    negative_width: int
    line: int
    delimiter: str


def find_header(text: str, is_header: Callable[[list[str]], bool], first_line: bool = False) -> tuple[int, str] | None:
    """Return the index of the header's line, and its separator; or None if ``is_header`` accepts no line's cells.

    A title may be accepted too, so the widest line wins. With ``first_line``, no other line is tried.
    """
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # WKT is long
    lines = text.replace("\0", "\ufffd").split("\n", _MAX_TITLE_LINES + _LINES_TO_FIRST_ROW)
    lines_to_try = 1 if first_line else _MAX_TITLE_LINES
    candidates = []
    for index, line in enumerate(lines[:lines_to_try]):
        for delimiter in _DELIMITERS:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=delimiter, skipinitialspace=True), [])
            if not cells or not is_header(cells):
                continue
            first_row = next(filter(_has_digit, lines[index + 1 : index + _LINES_TO_FIRST_ROW]), "")
            last_filled_cell = max((number for number, cell in enumerate(cells) if cell), default=0)
            # The right separator splits both the header and the first row, or neither if there is one column.
            splits_header = len(cells) > 1
            splits_first_row = delimiter in first_row
            candidate = _HeaderCandidate(
                has_one_cell=not splits_header,
                disagrees_with_first_row=splits_header != splits_first_row,
                is_split_by_spaces=delimiter == " ",
                negative_width=-last_filled_cell,
                line=index,
                delimiter=delimiter,
            )
            candidates.append(candidate)
    if not candidates:
        return None
    best = min(candidates)
    return best.line, best.delimiter


def _has_digit(line: str) -> bool:
    return any(map(str.isdigit, line))


def read_rows(path: Path, text: str, start: int, delimiter: str) -> Rows:
    """Read the table whose header is in the line with the index ``start``.

    Empty rows, comments and repeats of the header are skipped. Short rows are padded, and cells such as NA are emptied.
    """
    lines = text.split("\n")
    lines[start] = lines[start].removeprefix("# ")
    # An empty line is added at the end. It is a row of its own, unless a quoted cell is still open and takes it in.
    table = "\n".join(lines[start:]) + "\n\n"
    reader = csv.reader(StringIO(table), delimiter=delimiter, skipinitialspace=True)
    header = [as_text(cell) for cell in next(reader)]
    header[0] = header[0].lstrip("#; ")
    line_numbers = []
    rows = []
    # Lines are counted from 1 here. A row takes several if a quoted cell holds a line break.
    last_line = start + reader.line_num
    for cells in reader:
        first_line = last_line + 1
        last_line = start + reader.line_num
        is_quote_unclosed = first_line <= len(lines) < last_line  # the row runs on into the added line
        if is_quote_unclosed and any(map(str.strip, lines[first_line:])):  # in the last row it swallows nothing
            raise InputError(
                "In line {line} of {file} a quotation mark is never closed. Correct it.", line=first_line, file=path
            )
        row = [as_text(cell) for cell in cells]
        if not any(row) or row == header or _is_comment(row):
            continue
        if any(row[len(header) :]):
            raise InputError(
                "Line {line} of {file} has more cells than the header has columns. If numbers or names hold "
                "'{delimiter}', put them in quotes, or save the table with another separator.",
                line=first_line,
                file=path,
                delimiter=delimiter,
            )
        values = ["" if cell.lower() in _NO_VALUE else cell for cell in row[: len(header)]]
        padding = [""] * (len(header) - len(row))
        rows.append(values + padding)
        line_numbers.append(first_line)
    if not rows:
        raise InputError("{file} has a header, but no rows below it.", file=path)
    return Rows(header, line_numbers, np.array(rows, object))


def summary_rows(cells: Array) -> Array:
    """Return a mask of the rows whose only text is a word such as "Total" or "Mean", which no other row has.

    >>> summary_rows(np.array([["oak", "1"], ["mean", "2"], ["mean", "3"], ["Total:", "6"]], object)).tolist()
    [False, False, False, True]
    """
    uses = Counter(cells.ravel().tolist())
    words = [cell for cell, count in uses.items() if count == 1 and _SUMMARY.fullmatch(cell[:100])]
    is_summary = np.zeros(len(cells), bool)
    for word in words:
        (row,) = np.flatnonzero((cells == word).any(axis=1))
        is_summary[row] = not any(cell[:1].isalpha() for cell in cells[row] if cell != word)
    return is_summary


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith("#") and not any(row[1:])
