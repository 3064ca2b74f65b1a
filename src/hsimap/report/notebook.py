"""A result as Python prints it, and as a notebook shows it."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hsimap.core.area_units import PIXELS, area_unit
from hsimap.core.messages import sentences
from hsimap.report.page import embedded, templates
from hsimap.report.pictures import map_picture
from hsimap.report.table import aligned
from hsimap.report.text import class_facts, class_facts_text, headline

if TYPE_CHECKING:
    from hsimap.results.result import Result


def result_text(result: Result) -> str:
    rows = _class_rows(result)
    table = aligned(rows, "<" + ">" * (len(rows[0]) - 1))
    facts = class_facts_text(result)
    return "\n".join([*_sentences(result), "", *table, *(["", *facts] if facts else [])])


def result_html(result: Result) -> str:
    page = templates().get_template("notebook.html")
    picture = embedded(map_picture(result.map, result.legend))
    return page.render(
        sentences=_sentences(result),
        rows=_class_rows(result),
        facts=class_facts(result),
        legend=result.legend,
        map=picture,
    )


def _sentences(result: Result) -> list[str]:
    """The headline and the cautions. The other notes are only counted."""
    cautions = [sentences("Caution:", note) for note in result.notes if note.level == "caution"]
    lines = [*headline(result), *cautions]
    other_notes = len(result.notes) - len(cautions)
    if other_notes:
        how_many = "is 1 more note" if other_notes == 1 else f"are {other_notes} more notes"
        lines.append(f"There {how_many} in .notes.")
    return lines


def _class_rows(result: Result) -> list[tuple[str, ...]]:
    """The header and a row for each class. A column that is empty throughout is left out."""
    unit = area_unit(entry.mapped_ha for entry in result.classes)
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "Class": ("name", str),
        "Id": ("id", str),
        "Labelled pixels": ("labelled_pixels", "{:,}".format),
        "Mapped pixels": ("mapped_pixels", "{:,}".format),
    }
    if unit != PIXELS:
        columns[f"Mapped {unit.symbol}"] = ("mapped_ha", unit.figure)
    if result.accuracy.has_class_figures:
        columns |= {"Producer's": ("recall", "{:.0%}".format), "User's": ("precision", "{:.0%}".format)}
    table = []
    for heading, (attribute, write) in columns.items():
        values = [getattr(entry, attribute) for entry in result.classes]
        if any(value is not None for value in values):
            table.append([heading, *("–" if value is None else write(value) for value in values)])
    return list(zip(*table, strict=True))
