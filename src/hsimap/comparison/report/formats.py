"""The public class `PaperTable`, a comparison's tables as Markdown and HTML, and its runs as CSV.

The names of methods and classes come from the user, so each format escapes them to keep them plain text.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from io import StringIO
from typing import TYPE_CHECKING

from markupsafe import Markup

from hsimap.comparison.report.latex import as_latex
from hsimap.comparison.runs import FIGURES, RunResult
from hsimap.report.table import Table, as_html, as_text, one_line, spreadsheet_text

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

#: The fields of a `RunResult` that come before the split's columns in ``results.csv``.
_MAIN_COLUMNS = ("method", "run", *FIGURES, "fit_seconds", "predict_seconds")
#: Those that come after them.
_DETAIL_COLUMNS = ("reduce_seconds", "parameters", "reach", "within_reach", "processor", "threads", "device", "source")
_ENDS_OF_SENTENCES = (".", "?", "!", "\N{IDEOGRAPHIC FULL STOP}")


@dataclass(frozen=True, repr=False, kw_only=True)
class PaperTable(Table):
    """A table for a paper, as `tabulate` makes it. It prints as text, and shows in a notebook.

    Attributes
    ----------
    title, note, label
        The caption, the note below the table, and the key for LaTeX's ``\\ref``.
    header, rows
        The cells, as plain text.
    bold
        The row and column of each best figure. Figures that are equal as shown are all the best.
    totals
        How many of the last rows sum up the others.
    """

    label: str = ""
    bold: frozenset[tuple[int, int]] = frozenset()
    totals: int = 0

    @property
    def caption(self) -> str:
        """The title, with a full stop unless it ends a sentence already."""
        title = one_line(self.title)
        return title if title.endswith(_ENDS_OF_SENTENCES) else f"{title}."

    @property
    def full_note(self) -> str:
        """The note, for the formats that have bold type."""
        return f"The best is in bold. {self.note}" if self.bold else self.note

    def latex(self) -> str:
        """Return a ``table`` environment, or several if it needs more than a page. It needs booktabs and graphicx."""
        return as_latex([self])

    def markdown(self) -> str:
        """Return the caption, the table and its note as Markdown."""
        return f"**{_escape_markdown(self.caption)}**\n\n{markdown_rows(self)}\n\n{_escape_markdown(self.full_note)}\n"

    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return tables_html([self])


def _marked_rows(table: PaperTable, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """Return the cells in some markup. ``bold`` is the template for the best ones."""
    rows = [list(map(escape, row)) for row in table.rows]
    for row, column in table.bold:
        rows[row][column] = bold.format(rows[row][column])
    return rows


def tables_html(tables: Sequence[PaperTable], notes: Sequence[str] = ()) -> Markup:
    """Return the tables as HTML, followed by a paragraph for each note."""
    bold = Markup("<b>{}</b>")
    marked = [replace(table, rows=_marked_rows(table, Markup.escape, bold), note=table.full_note) for table in tables]
    return as_html(marked, notes)


def as_markdown(tables: Sequence[PaperTable], notes: Sequence[str] = ()) -> str:
    """Return a Markdown document with a section for each table, and a last one for the notes."""
    blocks = []
    for table in tables:
        blocks += [f"## {_escape_markdown(table.title)}", markdown_rows(table), _escape_markdown(table.full_note)]
    if notes:
        blocks += ["## Notes", "\n".join(f"- {_escape_markdown(note)}" for note in notes)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def markdown_rows(table: PaperTable) -> str:
    """Return a table's header and rows as Markdown, without its title and note."""
    header = list(map(_escape_markdown, table.header))
    lines = ["| " + " | ".join(cells) + " |" for cells in (header, *_marked_rows(table, _escape_markdown, "**{}**"))]
    lines.insert(1, "|" + "|".join(table.sides("---", "--:")) + "|")
    return "\n".join(lines)


def _escape_markdown(text: str) -> str:
    r"""Put text on one line, and escape what Markdown or HTML would read as markup.

    >>> print(_escape_markdown("<b>a|b_c</b>"))
    &lt;b&gt;a\|b\_c&lt;/b&gt;
    """
    text = one_line(text).replace("&", "&amp;").replace(">", "&gt;")
    text = re.sub("<(?! )", "&lt;", text)  # before a space it opens no tag
    return re.sub(r"([\\|`*_\[\]~$#])", r"\\\1", text)


def result_rows(compared: Comparison) -> list[dict[str, object]]:
    """Return a row of ``results.csv`` for each run, as a mapping from the names of the columns."""
    return [_result_row(compared, run) for run in compared.runs]


def _result_row(compared: Comparison, run: RunResult) -> dict[str, object]:
    split = compared.splits[run.value][run.run]
    row: dict[str, object] = {name: getattr(run, name) for name in _MAIN_COLUMNS}
    if compared.sweep:
        name_is_taken = compared.sweep in (*_MAIN_COLUMNS, *_DETAIL_COLUMNS, "seed")
        sweep_column = f"sweep_{compared.sweep}" if name_is_taken else compared.sweep
        row[sweep_column] = run.value
    row |= {"split": split.rule, "seed": split.seed, "train_pixels": len(split.train), "test_pixels": len(split.test)}
    row |= {name: getattr(run, name) for name in _DETAIL_COLUMNS}
    for land_class, recall in zip(compared.legend, run.recalls, strict=True):
        row[f"recall_{land_class.name}"] = recall
    return row


def results_csv(compared: Comparison) -> str:
    rows = result_rows(compared)
    header = list(rows[0] if rows else _MAIN_COLUMNS)
    file = StringIO()
    writer = csv.writer(file)
    for cells in (header, *(row.values() for row in rows)):
        writer.writerow(spreadsheet_text(cell) if isinstance(cell, str) else cell for cell in cells)
    return file.getvalue()
