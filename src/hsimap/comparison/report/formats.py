"""Tables as Markdown and LaTeX, and runs as CSV. In each of them a name stays plain text."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from io import StringIO
from typing import TYPE_CHECKING

from hsimap.comparison.runs import FIGURES
from hsimap.report.table import Table, one_line, spreadsheet_text

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

_LATEX = {sign: "\\" + sign for sign in "&%$#_{}"} | {
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"},
    **{"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "–": "--", "γ": r"$\gamma$"},
}
_FIRST = ("method", "run", *FIGURES, "fit_seconds", "predict_seconds")
_MORE = ("reduce_seconds", "parameters", "reach", "within_reach", "processor", "threads", "device", "source")


def as_markdown(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    parts = []
    for table in tables:
        parts += [f"## {_markdown(table.title)}", markdown_rows(table), _markdown(table.note)]
    if notes:
        parts += ["## Notes", "\n".join(f"- {_markdown(note)}" for note in notes)]
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown_rows(table: Table) -> str:
    header, *rows = ("| " + " | ".join(map(_markdown, row)) + " |" for row in (table.header, *table.rows))
    return "\n".join([header, "|" + "|".join(table.sides("---", "--:")) + "|", *rows])


def as_latex(tables: Sequence[Table], notes: Sequence[str] = ()) -> str:
    lines = [r"% Needs \usepackage{booktabs,adjustbox}.", *(f"% {one_line(note)}" for note in notes)]
    for table in tables:
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (table.header, *table.rows))
        lines += ["", r"\begin{table}", r"\centering", rf"\caption{{{_latex(f'{table.title}. {table.note}')}}}"]
        lines += [r"\begin{adjustbox}{max width=\linewidth}", rf"\begin{{tabular}}{{{''.join(table.sides('l', 'r'))}}}"]
        lines += [r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        lines += [r"\end{tabular}", r"\end{adjustbox}", r"\end{table}"]
    return "\n".join(lines) + "\n"


def _markdown(text: str) -> str:
    r"""
    >>> print(_markdown("<b>a|b_c</b>"))
    &lt;b&gt;a\|b\_c&lt;/b&gt;
    """
    text = one_line(text).replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"([\\|`*_\[\]~$#])", r"\\\1", text)


def _latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in one_line(text))


def result_rows(compared: Comparison) -> list[dict[str, object]]:
    rows, taken = [], (*_FIRST, *_MORE, "seed")
    for run in compared.runs:
        split = compared.splits[run.value][run.run]
        row: dict[str, object] = {name: getattr(run, name) for name in _FIRST}
        if compared.sweep:
            row[f"sweep_{compared.sweep}" if compared.sweep in taken else compared.sweep] = run.value
        row |= {"split": split.rule, "seed": split.seed}
        row |= {"train_pixels": len(split.train), "test_pixels": len(split.test)}
        row |= {name: getattr(run, name) for name in _MORE}
        row |= {f"recall_{entry.name}": share for entry, share in zip(compared.legend, run.recalls, strict=True)}
        rows.append(row)
    return rows


def results_csv(compared: Comparison) -> str:
    rows, file = result_rows(compared), StringIO()
    lines = [list(rows[0] if rows else _FIRST), *(row.values() for row in rows)]
    csv.writer(file).writerows([spreadsheet_text(c) if isinstance(c, str) else c for c in line] for line in lines)
    return file.getvalue()
