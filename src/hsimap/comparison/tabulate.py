"""The public call `tabulate`, which makes one table of a comparison for a paper."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from hsimap.comparison.entries import split_at_commas
from hsimap.comparison.report import tables
from hsimap.comparison.report.formats import PaperTable
from hsimap.comparison.result import Comparison, open_comparison
from hsimap.comparison.runs import FIGURES
from hsimap.core.errors import InputError
from hsimap.core.messages import Option, listing

_KINDS = ("methods", "classes", "sweep", "best")


def tabulate(
    comparison: Comparison | str | Path,
    kind: str | None = None,
    *,
    against: str | None = None,
    columns: str | Sequence[str] | None = None,
    methods: str | Sequence[str] | None = None,
    names: Mapping[str, str] | None = None,
    value: object = None,
    caption: str | None = None,
    label: str | None = None,
) -> PaperTable:
    r"""Make a table for a paper, with the methods' proper names and the best figures in bold. Nothing is run again.

    Parameters
    ----------
    comparison
        What `compare` returns, or what `open_comparison` takes.
    kind
        ``methods`` has a row for each method, and ``classes`` one for each class. Of a sweep, ``sweep`` has a column
        for each value, and ``best`` has each method at its best value. The default is ``methods``, or ``sweep`` for a
        sweep that is neither tested nor cut down to one ``value``.
    against
        A method against which every other in the table is tested, as by `Comparison.test`.
    columns
        For ``methods``, any of ``runs``, ``overall``, ``average``, ``kappa``, ``fit``, ``reducer``, ``map``,
        ``parameters``, ``halo``, ``within-halo``, ``difference`` and ``p``. The default is the first four, and the
        last two if there is a test. For ``sweep``, one of the three accuracy figures.
    methods
        Which methods to show, in order. By default all.
    names
        What to call some of the methods, as in ``{"mine:make": "Ours"}``.
    value
        One value of a sweep, to show only that.
    caption, label
        The caption as plain text, and the key for LaTeX's ``\ref``. By default they name the scene and the split.

    Returns
    -------
    PaperTable
        It prints as text, and has the methods ``latex`` and ``markdown``.

    Examples
    --------
    >>> table = tabulate("sdln/indian-pines/table", methods="sdln,presnet,svm", against="sdln", columns="overall,p")
    >>> print(table.markdown())
    **Accuracy on Indian Pines, with a random 5% of the labels for training.**
    <BLANKLINE>
    | Method | OA | p |
    |---|--:|--:|
    | SDLN | **97.6** | – |
    | pResNet | 91.1 | 0.013 |
    | SVM | 73.9 ± 1.3 | < 0.001 |
    ...
    """
    compared = comparison if isinstance(comparison, Comparison) else open_comparison(comparison)
    titles = {compared.method_named(method): str(name) for method, name in (names or {}).items()}
    renamed = replace(compared, titles={**compared.titles, **titles})
    if against is not None:
        against = _method_named(against, compared, renamed)
    shown = compared.methods
    if methods is not None:
        known = [*compared.methods, *compared.titles.values(), *titles.values()]
        shown = tuple(dict.fromkeys(_method_named(name, compared, renamed) for name in _listed(methods, known)))
    compared = _at_value(replace(renamed, methods=shown), value)
    if against is not None and against not in compared.methods:
        raise InputError(
            "The table tests against {method}, so it must show it. Add it to {methods}.",
            method=against,
            methods=Option("methods"),
        )
    is_whole_sweep = len(compared.values) > 1 and against is None
    default_kind = "sweep" if is_whole_sweep else "methods"
    table = _table_of_kind(compared, (kind or default_kind).lower(), columns, against)
    if label is not None and not re.fullmatch(r"[\w:./+-]+", label, re.ASCII):
        raise InputError(f"'{label}' is no label for LaTeX. Use letters, digits and : . / + - _, as in tab:results.")
    return replace(table, title=caption or table.title, label=label or table.label)


def _method_named(name: str, compared: Comparison, renamed: Comparison) -> str:
    """Find a method by what it is called either after or before the user renamed it."""
    with suppress(InputError):
        return renamed.method_named(name)
    return compared.method_named(name)


def _at_value(compared: Comparison, value: object) -> Comparison:
    """Cut a comparison down to one value of its sweep, unless that is None."""
    if value is None:
        return compared
    chosen = compared.value_named(value)
    return replace(compared, splits={chosen: compared.splits[chosen]})


def _listed(given: str | Sequence[str], known: Iterable[str]) -> list[str]:
    """Return the names in a list or in text with commas. A ``known`` name may have a comma of its own."""
    texts = [given] if isinstance(given, str) else given
    names = [name for text in texts for name in ([text] if text in known else map(str.strip, split_at_commas(text)))]
    if not names:
        raise InputError(f"Nothing is chosen for the table. Choose from: {listing(known)}.")
    return names


def _table_of_kind(
    compared: Comparison, kind: str, columns: str | Sequence[str] | None, against: str | None
) -> PaperTable:
    if kind not in _KINDS:
        raise InputError(f"There is no kind of table '{kind}'. Choose from: {listing(_KINDS)}.")
    chosen = None if columns is None else [name.lower() for name in _listed(columns, tables.COLUMNS)]
    if kind == "methods":
        return tables.by_method(compared, _checked_columns(chosen, against), against)
    is_one_figure = kind == "sweep" and chosen in [[figure] for figure in FIGURES]
    if against is not None or (chosen and not is_one_figure):
        raise InputError(
            "A table of the kind {kind} has no test, and not those columns. Give {methods}.",
            kind=kind,
            methods=Option("kind", "methods"),
        )
    if kind == "classes":
        if len(compared.values) > 1:
            raise InputError("A table of classes shows one value of a sweep. Give {value}.", value=Option("value"))
        return tables.by_class(compared)
    if not compared.sweep:
        raise InputError(f"A table of the kind {kind} needs a sweep, and this comparison has none.")
    return tables.highest(compared) if kind == "best" else tables.over_sweep(compared, *(chosen or ()))


def _checked_columns(columns: list[str] | None, against: str | None) -> list[str]:
    """Return the columns of a table of methods. A test gets both of its own, unless the user chose among them."""
    columns = list(dict.fromkeys(columns or tables.ACCURACY_COLUMNS))
    for column in columns:
        if column not in tables.COLUMNS:
            raise InputError(f"There is no column '{column}'. Choose from: {listing(tables.COLUMNS)}.")
    has_test = any(column in tables.TEST_COLUMNS for column in columns)
    if has_test and against is None:
        raise InputError("A difference and its p need a method to test against. Give {it}.", it=Option("against"))
    return columns if has_test or against is None else [*columns, *tables.TEST_COLUMNS]
