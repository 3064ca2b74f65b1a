"""A table as LaTeX that fits a page, and that compiles whatever the user's names hold.

A table that is too wide or too long is divided into pieces, which each repeat the header and the columns of names.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence
from math import ceil
from typing import TYPE_CHECKING

from hsimap.report.table import one_line

if TYPE_CHECKING:
    from hsimap.comparison.report.formats import PaperTable

_ESCAPES = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    **{sign: "{" + sign + "}" for sign in "[]*"},  # at the start of a row, the end of the last would take them
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r'\texttt{"}',
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "—": r"\textemdash{}",
    "‘": r"\textquoteleft{}",
    "’": r"\textquoteright{}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
}
#: The letters that every document has as mathematical symbols. The other Greek ones look like Latin letters.
_GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
#: The letters and signs beyond ASCII that LaTeX has in any font encoding.
_ALWAYS_KNOWN = "àáâãäåæçèéêëìíîïñòóôõöøùúûüýÿßčćěğıłńňőřśşšůűźżžœ"
#: Shows a character if the document can, and else its number. Latin letters only need the font encoding T1.
_CHARACTER_MACRO = (
    r"\DeclareRobustCommand\hsimapchar[2]{\ifdefined\Umathchar#1\else\ifcsname u8:\detokenize{#1}\endcsname"
    r'{\ifnum"#2<"400 \fontencoding{T1}\selectfont\else\ifnum"#2>"1DFF \fontencoding{T1}\selectfont\fi\fi#1}'
    r"\else{[U+#2]}\fi\fi}"
)

# The sizes are in characters and lines of small type, for the text block of the class article.
_MAX_WIDTH = 104  # it then shrinks to about three quarters
_COLUMN_GAP = 2
_MAX_NAME_WIDTH = 40  # longer names are wrapped
_MAX_LINES = 38
_LINES_AROUND_A_PIECE = 3
_MAX_WAITING_FLOATS = 10


def as_latex(tables: Sequence[PaperTable], notes: Sequence[str] = ()) -> str:
    """Return LaTeX with a ``table`` environment for each table, or several for a large one. The notes are comments."""
    body = [line for table in tables for line in _floats(table)]
    lines = [r"% Needs \usepackage{booktabs,graphicx}.", *(f"% {one_line(note)}" for note in notes)]
    if any(r"\hsimapchar" in line for line in body):
        lines.append(_CHARACTER_MACRO)
    return "\n".join([*lines, *body]) + "\n"


def _floats(table: PaperTable) -> list[str]:
    pages = _pages(table)
    lines = []
    for number, pieces in enumerate(pages):
        lines += ["", r"\begin{table}[htbp]", r"\centering"]
        if number == 0:
            lines += [rf"\caption{{{_escape(table.caption)}}}", rf"\label{{{table.label}}}"]
        else:
            lines += [rf"\tablename~\ref{{{table.label}}}, continued.\par"]
        lines.append(r"\small")
        for rows, columns in pieces:
            lines += _tabular(table, rows, columns)
        if number == len(pages) - 1:
            lines.append(rf"\medskip\parbox{{\linewidth}}{{\footnotesize {_escape(table.full_note)}}}")
        lines.append(r"\end{table}")
        if (number + 1) % _MAX_WAITING_FLOATS == 0:
            lines.append(r"\clearpage")
    return lines


def _pages(table: PaperTable) -> list[list[tuple[list[int], list[int]]]]:
    """Divide a table into pages, and each page into pieces. A piece is the numbers of its rows and of its columns."""
    heights = [ceil(max(1, *map(len, row[: table.words])) / _MAX_NAME_WIDTH) for row in table.rows]
    sets_of_rows = _packed(heights, _MAX_LINES - _LINES_AROUND_A_PIECE)
    widths = [_width(table, column) + _COLUMN_GAP for column in range(len(table.header))]
    sets_of_columns = _packed(widths[table.words :], _MAX_WIDTH - sum(widths[: table.words]))
    pieces = [
        (rows, [*range(table.words), *(table.words + column for column in columns)])
        for columns in sets_of_columns
        for rows in sets_of_rows
    ]
    lines = [sum(heights[row] for row in rows) + _LINES_AROUND_A_PIECE for rows, _ in pieces]
    return [[pieces[index] for index in page] for page in _packed(lines, _MAX_LINES)]


def _packed(sizes: Sequence[int], room: int) -> list[list[int]]:
    """Divide the indices of some sizes into as few runs as fit in ``room``, and make those about equally full."""

    def filled(limit: int) -> list[list[int]]:
        runs: list[list[int]] = [[]]
        for index, size in enumerate(sizes):
            if runs[-1] and sum(sizes[earlier] for earlier in runs[-1]) + size > limit:
                runs.append([])
            runs[-1].append(index)
        return runs

    fewest = len(filled(room))
    return next(runs for runs in map(filled, range(max(room, 0) + 1)) if len(runs) == fewest)


def _width(table: PaperTable, column: int) -> int:
    return min(_longest(table, column), _MAX_NAME_WIDTH)


def _longest(table: PaperTable, column: int) -> int:
    return max(len(row[column]) for row in (table.header, *table.rows))


def _tabular(table: PaperTable, rows: Sequence[int], columns: Sequence[int]) -> list[str]:
    def cell(text: str, is_bold: bool = False) -> str:
        latex = _escape(text)
        if len(text) > _MAX_NAME_WIDTH:
            return rf"\parbox[t]{{{_MAX_NAME_WIDTH // 2}em}}{{\raggedright {latex}\strut}}"
        return rf"\textbf{{{latex}}}" if is_bold else latex

    sides = table.sides("l", "r")
    lines = [
        r"\smallskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        r"\begin{tabular}{" + "".join(sides[column] for column in columns) + "}",
        r"\toprule",
        " & ".join(cell(table.header[column]) for column in columns) + r" \\",
    ]
    for row in rows:
        if row in (rows[0], len(table.rows) - table.totals):
            lines.append(r"\midrule")
        cells = [cell(table.rows[row][column], (row, column) in table.bold) for column in columns]
        lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}}\par"]


def _escape(text: str) -> str:
    r"""Put text on one line, and escape what LaTeX would read as markup, join into another sign, or not know.

    >>> print(_escape("50% é--水"))
    50\% é-{}-\hsimapchar{水}{6C34}
    """
    composed = unicodedata.normalize("NFC", one_line(text))
    pieces = re.split(r"(?<=-)(?=-)|(?<=')(?=')|(?<=,)(?=,)", composed)
    return "{}".join("".join(map(_escape_character, piece)) for piece in pieces)


def _escape_character(character: str) -> str:
    if character in _ESCAPES:
        return _ESCAPES[character]
    if character in _GREEK:
        name = unicodedata.name(character).split()[-1].replace("LAMDA", "LAMBDA")
        return rf"$\{name.capitalize() if character.isupper() else name.lower()}$"
    if character.isascii() or character in _ALWAYS_KNOWN + _ALWAYS_KNOWN.upper():
        return character
    return rf"\hsimapchar{{{character}}}{{{ord(character):04X}}}"
