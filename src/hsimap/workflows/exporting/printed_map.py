"""Printing a result on A4: as a PDF, whose first page is the map and whose others are tables, or as a PNG of that page.

This module decides what goes on which page. `content` has the first page's words and `map_page` lays them out,
`boundaries` draws the zones, and `table_pages` makes the other pages.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from hsimap.core.errors import OutputError
from hsimap.core.messages import counted
from hsimap.core.notes import Note
from hsimap.io.outputs.digests import BLANK_SEAL, is_sealed, seal
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.report.drawing import drawing
from hsimap.report.pictures import is_signed
from hsimap.report.table import one_line
from hsimap.report.zone_tables import zones_of
from hsimap.results.result import Result
from hsimap.workflows.exporting.boundaries import Outlines, Overlay
from hsimap.workflows.exporting.content import Content
from hsimap.workflows.exporting.fonts import families_for
from hsimap.workflows.exporting.map_frame import Extent
from hsimap.workflows.exporting.map_page import Layout, best_layout
from hsimap.workflows.exporting.sheet import DOTS_PER_INCH, Sheet
from hsimap.workflows.exporting.table_pages import Group, legend_groups, table_sheets, zone_groups

#: The software that the file's metadata names. A PNG is recognised as ours by it.
_SIGNATURE = "hsimap export"
#: The first page lists the names of numbered zones if they have at most so many letters in all.
_LONGEST_ZONE_KEY = 900
#: Names of up to so many letters are their own best labels, since numbers would take as much room.
_SHORT_NAME = 3


def export_printed_map(result: Result, path: Path, overwrite: bool) -> list[Note]:
    """Write a PDF or a PNG, by the path's ending. Returns a note on any tables that a PNG leaves out."""
    is_pdf = path.suffix.lower() == ".pdf"

    def untouched(file: Path) -> bool:
        return is_sealed(file) if is_pdf else is_signed(file, _SIGNATURE)

    with staged_beside(Output("export", path.parent, [path.name], untouched, result.files), overwrite) as place:
        has_tables = _print(result, place / path.name, is_pdf)
    if is_pdf or not has_tables:
        return []
    note = Note(
        "{file} is the page with the map alone.",
        "Export a .pdf to get the pages with its tables too.",
        audience="analyst",
        file=path,
    )
    return [note]


def _print(result: Result, path: Path, is_pdf: bool) -> bool:
    """Write the file, and return whether the result has tables beyond its first page."""
    outlines = Outlines.of(result)
    content = Content.of(result, outlines.keys)
    families = tuple(families_for([*content.texts, *outlines.names]))
    extent = Extent.of(result.map, result.grid)
    # Type 42 (TrueType) keeps a PDF's text searchable, but Matplotlib can embed some installed fonts only as Type 3.
    font_type = 42 if len(families) == 1 else 3
    with drawing({"pdf.fonttype": font_type}, defaults=True):
        plan = _Planner(content, outlines, extent, families, is_pdf).plan()
        sheet = plan.layout.draw(extent, result, families)
        plan.overlay.draw(sheet)
        author = {"Author": one_line(result.author)} if result.author else {}
        if is_pdf:
            colours = {entry.name: entry.colour for entry in result.classes}
            groups = [] if plan.has_figures else legend_groups(content.legend, families)
            groups += zone_groups(zones_of(result), colours, plan.is_numbered, families)
            _write_pdf(path, sheet, groups, families, {"Title": content.title, **author})
        else:
            metadata = {"Software": _SIGNATURE, "Title": content.title, **author}
            sheet.figure.savefig(path, dpi=DOTS_PER_INCH, metadata=metadata)
    return bool(outlines.names) or not plan.has_figures


def _write_pdf(path: Path, first: Sheet, tables: list[Group], families: tuple[str, ...], facts: dict[str, str]) -> None:
    from matplotlib.backends.backend_pdf import PdfPages  # slow to import, and a PNG does not need it

    with PdfPages(path, metadata={"Creator": _SIGNATURE, "Keywords": BLANK_SEAL, **facts, "CreationDate": None}) as pdf:
        pdf.savefig(first.figure, dpi=DOTS_PER_INCH)
        for sheet in table_sheets(tables, facts["Title"], families):
            pdf.savefig(sheet.figure)
    seal(path)


@dataclass(frozen=True)
class _Plan:
    """The first page, and whether its legend has the classes' figures and its zones have numbers in place of names."""

    layout: Layout
    overlay: Overlay
    has_figures: bool
    is_numbered: bool


@dataclass(frozen=True)
class _Planner:
    content: Content
    outlines: Outlines
    extent: Extent
    families: tuple[str, ...]
    is_pdf: bool

    def plan(self) -> _Plan:
        """Name the zones on the map if there is room for every name, and number them otherwise."""
        names = self.outlines.names
        plan = self._plan(self._tables_hint if names and self.is_pdf else "", is_numbered=False)
        if not plan.overlay.unlabelled:
            return plan
        if plan.overlay.is_crowded:
            return self._plan(f"The zones are too many to name on the map. {self._tables_hint}", is_numbered=False)
        is_numbered = not all(len(name) <= _SHORT_NAME or name.isdigit() for name in names)
        key = self._number_key if is_numbered else self._tables_hint
        plan = self._plan(key, is_numbered) if is_numbered else plan
        if plan.overlay.unlabelled:
            return self._plan(f"{key} Zones that are too small or too crowded have no label.", is_numbered)
        return plan

    @property
    def _where_tables_are(self) -> str:
        return "on the following pages" if self.is_pdf else "in the PDF of this map"

    @property
    def _tables_hint(self) -> str:
        return f"The areas by zone are {self._where_tables_are}."

    @property
    def _number_key(self) -> str:
        entries = [f"({number})\N{NO-BREAK SPACE}{name}" for number, name in enumerate(self.outlines.names, start=1)]
        if sum(map(len, entries)) > _LONGEST_ZONE_KEY:
            return f"The zones are numbered as in their tables, which are {self._where_tables_are}."
        return f"Zones: {', '.join(entries)}. {self._tables_hint}"

    def _plan(self, zone_key: str, is_numbered: bool) -> _Plan:
        """Lay the page out. If the legend's figures leave the map no room, they go to the tables."""
        content = replace(self.content, zone_key=zone_key)
        layout = best_layout(content, self.extent, self.families)
        has_figures = layout is not None
        if layout is None:
            legend = content.legend.without_figures(f"The areas by class are {self._where_tables_are}.")
            layout = best_layout(replace(content, legend=legend), self.extent, self.families)
        if layout is None:
            raise OutputError(
                "The title, the author and the {classes} leave no room for the map on an A4 page. Shorten them, or "
                "export polygons and lay the page out in a GIS.",
                classes=counted(sum(bool(row.figures and row.symbol) for row in content.legend.rows), "class name"),
            )
        overlay = Overlay.of(self.outlines, self.extent, layout.map_room, self.families, is_numbered)
        return _Plan(layout, overlay, has_figures, is_numbered)
