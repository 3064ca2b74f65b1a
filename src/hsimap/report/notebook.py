"""A result as Python prints it, and as a notebook shows it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hsimap.core.notes import level_of
from hsimap.report.page import embedded, templates
from hsimap.report.pictures import map_picture
from hsimap.report.table import aligned
from hsimap.report.text import headline

if TYPE_CHECKING:
    from hsimap.results.result import Result


def result_text(result: Result) -> str:
    rows = _class_rows(result)
    return "\n".join([*_sentences(result), "", *aligned(rows, "<" + ">" * (len(rows[0]) - 1))])


def result_html(result: Result) -> str:
    page = templates().get_template("notebook.html")
    picture = embedded(map_picture(result.map, result.legend))
    return page.render(sentences=_sentences(result), rows=_class_rows(result), legend=result.legend, map=picture)


def _sentences(result: Result) -> list[str]:
    cautions = [f"Caution: {note}" for note in result.notes if level_of(note) == "caution"]
    others = len(result.notes) - len(cautions)
    more = [f"There {'is 1 more note' if others == 1 else f'are {others} more notes'} in .notes."] if others else []
    return [*headline(result), *cautions, *more]


def _class_rows(result: Result) -> list[tuple[str, ...]]:
    columns = {
        "Class": ("name", ""),
        "Id": ("id", ""),
        "Labelled pixels": ("labelled_pixels", ","),
        "Mapped pixels": ("mapped_pixels", ","),
        "Mapped ha": ("mapped_ha", ",.2f"),
        "Producer's": ("recall", ".0%"),
        "User's": ("precision", ".0%"),
    }
    table = []
    for heading, (attribute, form) in columns.items():
        values = [getattr(entry, attribute) for entry in result.classes]
        if any(value is not None for value in values):
            table.append([heading, *("–" if value is None else format(value, form) for value in values)])
    return list(zip(*table, strict=True))
