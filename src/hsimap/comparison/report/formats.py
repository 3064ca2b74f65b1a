"""A comparison's tables as Markdown and LaTeX, and its runs as CSV.

The names of methods and classes come from the user, so each format escapes them to keep them plain text.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from io import StringIO
from typing import TYPE_CHECKING

from hsimap.comparison.runs import FIGURES, RunResult
from hsimap.report.table import Table, one_line, spreadsheet_text

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

_LATEX_ESCAPES = {
    **{sign: "\\" + sign for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "–": "--",
    "γ": r"$\gamma$",
}
#: The fields of a `RunResult` that come before the split's columns in ``results.csv``.
_MAIN_COLUMNS = ("method", "run", *FIGURES, "fit_seconds", "predict_seconds")
#: Those that come after them.
_DETAIL_COLUMNS = ("reduce_seconds", "parameters", "reach", "within_reach", "processor", "threads", "device", "source")


def as_markdown(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    """Return a Markdown document with a section for each table, and a last one for the notes."""
    blocks = []
    for table in tables:
        blocks += [f"## {_escape_markdown(table.title)}", markdown_rows(table), _escape_markdown(table.note)]
    if notes:
        blocks += ["## Notes", "\n".join(f"- {_escape_markdown(note)}" for note in notes)]
    return "\n\n".join(block for block in blocks if block) + "\n"


def markdown_rows(table: Table) -> str:
    """Return a table's header and rows as Markdown, without its title and note."""

    def line(cells: Sequence[str]) -> str:
        return "| " + " | ".join(map(_escape_markdown, cells)) + " |"

    alignment = "|" + "|".join(table.sides("---", "--:")) + "|"
    return "\n".join([line(table.header), alignment, *map(line, table.rows)])


def as_latex(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    """Return LaTeX with a ``table`` environment for each table. The notes are comments at its top."""
    lines = [r"% Needs \usepackage{booktabs,adjustbox}."]
    lines += [f"% {one_line(note)}" for note in notes]
    for table in tables:
        lines += ["", *_latex_table(table)]
    return "\n".join(lines) + "\n"


def _latex_table(table: Table) -> list[str]:
    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_escape_latex, cells)) + r" \\"

    caption = _escape_latex(f"{table.title}. {table.note}")
    alignment = "".join(table.sides("l", "r"))
    return [
        r"\begin{table}",
        r"\centering",
        r"\caption{" + caption + "}",
        r"\begin{adjustbox}{max width=\linewidth}",
        r"\begin{tabular}{" + alignment + "}",
        r"\toprule",
        line(table.header),
        r"\midrule",
        *map(line, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{adjustbox}",
        r"\end{table}",
    ]


def _escape_markdown(text: str) -> str:
    r"""Put text on one line, and escape what Markdown or HTML would read as markup.

    >>> print(_escape_markdown("<b>a|b_c</b>"))
    &lt;b&gt;a\|b\_c&lt;/b&gt;
    """
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\|`*_\[\]~$#])", r"\\\1", text)


def _escape_latex(text: str) -> str:
    return "".join(_LATEX_ESCAPES.get(sign, sign) for sign in one_line(text))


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
