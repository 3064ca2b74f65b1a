"""The words of the printed map's first page. They are for a client who knows no remote sensing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from hsimap.core.messages import counted, words_for
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.report.client_text import client_accuracy, client_checked_part, client_limits
from hsimap.report.table import one_line
from hsimap.report.text import title_of
from hsimap.results.result import Result
from hsimap.workflows.exporting.blocks import Row
from hsimap.workflows.exporting.legend import PrintedLegend
from hsimap.workflows.exporting.map_frame import crs_statement


@dataclass(frozen=True)
class Content:
    """``byline`` has any date of the image and any author. ``zone_key`` says what the zones' labels mean."""

    title: str
    subtitle: str
    byline: str
    legend: PrintedLegend
    accuracy: str
    limits: list[str]
    small_print: list[str]
    zone_key: str = ""

    @classmethod
    def of(cls, result: Result, line_keys: Sequence[Row] = ()) -> Content:
        """``line_keys`` explain the lines that are drawn over the map."""
        return cls(
            title=title_of(result),
            subtitle=_subtitle(result),
            byline=_byline(result),
            legend=PrintedLegend.of(result, line_keys),
            accuracy=f"{client_accuracy(result)} {client_checked_part(result)}".strip(),
            limits=list(map(one_line, client_limits(result))),
            small_print=_small_print(result),
        )

    @property
    def texts(self) -> list[str]:
        """The texts that may hold a user's words, and so may need more fonts."""
        class_names = [row.name for row in self.legend.rows]
        return [*class_names, self.title, self.subtitle, self.byline, *self.limits, *self.small_print]


def _subtitle(result: Result) -> str:
    metres = pixel_metres(result.grid)
    pixels = f"squares of {metres:.3g} m" if metres else f"{result.grid.rows:,} × {result.grid.columns:,} pixels"
    if metres and metres >= 1000:
        pixels = f"squares of {metres / 1000:.3g} km"
    source = words_for(result.provenance.inputs.subject, "client")
    if result.provenance.inputs.later:
        later = words_for(result.provenance.inputs.later, "client")
        return one_line(f"From {source} to {later}, in {pixels}. Changes are in strong colours, and the rest is pale.")
    return one_line(f"{counted(len(result.classes), 'class', 'classes')} from {source}, in {pixels}")


def _byline(result: Result) -> str:
    date_heading = "Dates of the images" if result.change else "Date of the image"
    facts = {date_heading: one_line(result.image_date or ""), "Author": one_line(result.author or "")}
    return "  ·  ".join(f"{heading}: {text}" for heading, text in facts.items() if text)


def _small_print(result: Result) -> list[str]:
    """Return a paragraph on the coordinates and the software, and one for each credit of a source of data."""
    verb = "Printed" if result.provenance.made_by == "another tool" else "Made"
    paragraphs = [f"{crs_statement(result.grid)} {verb} with hsimap {version('hsimap')}."]
    for note in result.notes:
        for_client = note.words_for("client")
        if note.level == "credit" and for_client:
            paragraphs.append(one_line(for_client))
    return paragraphs
