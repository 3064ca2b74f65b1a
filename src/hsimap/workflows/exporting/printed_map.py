"""A map on one A4 page: what it says, and where each part goes."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from hsimap.core.errors import OutputError
from hsimap.core.messages import words_for
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.io.outputs.digests import BLANK_SEAL, seal
from hsimap.report.drawing import drawing
from hsimap.report.table import one_line
from hsimap.report.text import accuracy_statement, limits_statement, measured_part, title_of
from hsimap.results.class_table import ClassSummary
from hsimap.results.measured_areas import AssessedClass
from hsimap.results.result import Result
from hsimap.workflows.exporting.fonts import families_for
from hsimap.workflows.exporting.map_frame import COORDINATES_MM, SCALE_BAR_MM, Extent, crs_statement, draw_map
from hsimap.workflows.exporting.sheet import LINE, SOFT, Box, Sheet, TextStyle

SIGNATURE = "hsimap export"
# In millimetres. A4 with the legend below the map, and on its side with the legend beside or below.
_PAGES = (210, 297, False), (297, 210, True), (297, 210, False)
_MARGIN, _GAP, _SIDE_PANEL, _SMALLEST_MAP = 14.0, 8.0, 74.0, 60.0
_LEGEND_SIZES = (8.5, 7, 5.5)  # in points: the more classes, the smaller
_TYPE_WEIGHT = 0.7  # larger type is worth a somewhat smaller map
_DOTS_PER_INCH = 300
#: A map of at least so many hectares gives its areas with so many decimals.
_DECIMALS_OF_HECTARES = ((10_000, 0), (100, 1), (1, 2))


@dataclass(frozen=True)
class LegendEntry:
    """``figures`` are its hectares and its share of the map, or its corrected area and the interval."""

    colour: str
    name: str
    figures: tuple[str, ...]


def _measured_figures(entry: AssessedClass, decimals: int) -> tuple[str, ...]:
    if entry.area_ha_interval:
        low, high = entry.area_ha_interval
        return f"{entry.area_ha:,.{decimals}f} ha", f"({low:,.{decimals}f} to {high:,.{decimals}f})"
    return f"{entry.area_share:.1%}", "({:.1%} to {:.1%})".format(*entry.area_share_interval or ())


def _legend_of(result: Result) -> tuple[list[LegendEntry], str]:
    """The legend, and a note on what its areas are. They are the corrected ones if a sample has measured the map."""
    total_pixels = sum(entry.mapped_pixels for entry in result.classes)
    total_ha = sum(entry.mapped_ha or 0 for entry in result.classes)
    decimals = next((decimals for least, decimals in _DECIMALS_OF_HECTARES if total_ha >= least), 4)

    def figures_of(entry: ClassSummary) -> tuple[str, ...]:
        if result.areas:
            measured = result.areas.of_class(entry)
            return _measured_figures(measured, decimals) if measured else ()
        if entry.mapped_ha is None:
            return (f"{entry.mapped_pixels / total_pixels:.1%}",)
        return f"{entry.mapped_ha:,.{decimals}f} ha", f"{entry.mapped_ha / total_ha:.1%}"

    legend = [LegendEntry(entry.colour, one_line(entry.name), figures_of(entry)) for entry in result.classes]
    if not result.map.all():
        legend.append(LegendEntry("#ffffff", "Not mapped", ()))
    if result.areas:
        note = "Areas are corrected for the map's errors by the sample, with their 95% intervals."
        return legend, note + measured_part(result.accuracy.measured_share)
    return legend, f"{'Areas' if total_ha else 'Shares'} are as mapped, and not corrected for the map's errors."


@dataclass(frozen=True)
class Content:
    """All the words of the page."""

    title: str
    subtitle: str
    legend: list[LegendEntry]
    legend_note: str
    accuracy: str
    small_print: list[str]

    @classmethod
    def of(cls, result: Result) -> Content:
        legend, legend_note = _legend_of(result)
        notes = [note for note in result.notes if note.words_for("client")]
        cautions = sum(note.level == "caution" for note in notes)
        credits = [one_line(note.words_for("client")) for note in notes if note.level == "credit"]
        statements = [accuracy_statement(result), limits_statement(result)]
        # The report in the folder of a map that was edited since is still that of the unedited map.
        if cautions and (result.areas or not result.provenance.is_edited):
            statements.append(f"The map's report has {f'{cautions} cautions' if cautions > 1 else 'a caution'}.")
        metres = pixel_metres(result.grid)
        pixels = f"pixels of {metres:g} m" if metres else f"{result.grid.rows:,} × {result.grid.columns:,} pixels"
        source = words_for(result.provenance.inputs.subject, "client")
        return cls(
            title=title_of(result),
            subtitle=one_line(f"{len(result.classes)} classes from {source}, in {pixels}"),
            legend=legend,
            legend_note=legend_note,
            accuracy=" ".join(filter(None, statements)),
            small_print=[f"{crs_statement(result.grid)} Made with hsimap {version('hsimap')}.", *credits],
        )

    @property
    def texts(self) -> list[str]:
        return [*(entry.name for entry in self.legend), self.title, self.subtitle, self.accuracy, *self.small_print]


@dataclass(frozen=True)
class LegendBlock:
    """The legend in as many columns as fit a width. Each entry comes with the lines of its name."""

    columns: list[list[tuple[LegendEntry, list[str]]]]
    column_width: float
    pitch: float
    figure_widths: list[float]
    style: TextStyle

    @classmethod
    def within(cls, width: float, entries: list[LegendEntry], style: TextStyle) -> LegendBlock:
        figures = zip(*(entry.figures for entry in entries if entry.figures), strict=True)
        figure_widths = [max(map(style.width, column)) + style.width("  ") for column in figures]
        beside_name = 2 * style.line_height + sum(figure_widths)
        name_width = min(max(style.width(entry.name) for entry in entries), style.width("n" * 30))
        count = max(1, min(int((width + _GAP) // (beside_name + name_width + _GAP)), len(entries)))
        longest = beside_name + max(style.width(entry.name) for entry in entries) + style.line_height
        column_width, length = min((width + _GAP) / count - _GAP, longest), -(-len(entries) // count)
        rows = [(entry, style.wrapped(entry.name, column_width - beside_name + 0.01)) for entry in entries]
        columns = [rows[start : start + length] for start in range(0, len(rows), length)]
        return cls(columns, column_width, (width + _GAP) / count, figure_widths, style)

    @property
    def height(self) -> float:
        return max(sum(len(lines) + 0.3 for _, lines in column) for column in self.columns) * self.style.line_height

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        line = self.style.line_height
        for number, column in enumerate(self.columns):
            x, y = left + number * self.pitch, top
            for entry, lines in column:
                sheet.fill(Box(x, y + 0.05 * line, 1.5 * line, 0.9 * line), entry.colour, edgecolor=SOFT, linewidth=0.3)
                for place, figure in enumerate(entry.figures):
                    right = x + self.column_width - sum(self.figure_widths[place + 1 :])
                    sheet.write(right, y, [figure], replace(self.style, colour=SOFT), "right")
                y = sheet.write(x + 2 * line, y, lines, self.style) + 0.3 * line


@dataclass(frozen=True)
class Paragraph:
    lines: list[str]
    style: TextStyle
    space_after: float = 1

    @property
    def height(self) -> float:
        return len(self.lines) * self.style.line_height + self.space_after

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        sheet.write(left, top, self.lines, self.style)


@dataclass(frozen=True)
class Layout:
    """The ``heading`` is on top. The ``panel`` is ``beside`` the map, or else below it."""

    width: float
    height: float
    heading: list[Paragraph]
    panel: list[Paragraph | LegendBlock]
    beside: bool
    legend_size: float

    @property
    def panel_height(self) -> float:
        return sum(block.height for block in self.panel)

    @property
    def room(self) -> Box:
        """For the map's frame."""
        left, top = _MARGIN + COORDINATES_MM, _MARGIN + sum(block.height for block in self.heading)
        right, bottom = self.width - _MARGIN, self.height - _MARGIN - COORDINATES_MM - SCALE_BAR_MM
        if not self.beside:
            return Box(left, top, right - left, bottom - self.panel_height - top)
        return Box(left, top, right - _SIDE_PANEL - _GAP - left, bottom - top)

    @property
    def fits(self) -> bool:
        return self.room.height >= _SMALLEST_MAP and self.room.top + self.panel_height <= self.height - _MARGIN


def write_printed_map(path: Path, result: Result) -> None:
    content, extent = Content.of(result), Extent.of(result.map, result.grid)
    families = tuple(families_for(content.texts))
    # TrueType keeps text searchable, but Matplotlib cannot embed every font of a user's that way.
    with drawing({"pdf.fonttype": 42 if len(families) == 1 else 3}, defaults=True):
        layouts = [layout for layout in _layouts(content, families) if layout.fits]
        if not layouts:
            raise OutputError(
                f"The title and the {len(result.classes)} classes leave no room for the map on an A4 page. Shorten "
                "their names, or export polygons and lay the page out in a GIS."
            )
        layout = min(layouts, key=lambda layout: extent.per_millimetre(layout.room) / layout.legend_size**_TYPE_WEIGHT)
        sheet = _drawn(layout, extent, result, TextStyle(families, 7.5))
        if path.suffix.lower() == ".png":
            sheet.figure.savefig(path, dpi=_DOTS_PER_INCH, metadata={"Software": SIGNATURE, "Title": content.title})
        else:
            about = {"Creator": SIGNATURE, "Keywords": BLANK_SEAL, "Title": content.title, "CreationDate": None}
            sheet.figure.savefig(path, dpi=_DOTS_PER_INCH, metadata=about)
            seal(path)


def _layouts(content: Content, families: tuple[str, ...]) -> Iterator[Layout]:
    title, heading = (
        TextStyle(families, 19 if len(content.title) < 80 else 14, "bold"),
        TextStyle(families, 9.5, "bold"),
    )
    plain, small = TextStyle(families, 8.5), TextStyle(families, 7, colour=SOFT)
    subtitle = TextStyle(families, 9.5, colour=SOFT)
    for size in _LEGEND_SIZES:
        for width, height, beside in _PAGES:
            whole = width - 2 * _MARGIN
            panel = _SIDE_PANEL if beside else whole
            yield Layout(
                width,
                height,
                beside=beside,
                legend_size=size,
                heading=[
                    Paragraph(title.wrapped(content.title, whole), title, 0.5),
                    Paragraph(subtitle.wrapped(content.subtitle, whole), subtitle, 5),
                ],
                panel=[
                    Paragraph(["Legend"], heading, 1.5),
                    LegendBlock.within(panel, content.legend, TextStyle(families, size)),
                    Paragraph(small.wrapped(content.legend_note, panel), small, 4),
                    Paragraph(["Accuracy"], heading),
                    Paragraph(plain.wrapped(content.accuracy, panel), plain, 4),
                    *(Paragraph(small.wrapped(text, panel), small) for text in content.small_print),
                ],
            )


def _drawn(layout: Layout, extent: Extent, result: Result, style: TextStyle) -> Sheet:
    sheet, room = Sheet(layout.width, layout.height), layout.room
    draw_map(sheet, room, extent, result, style)
    if not layout.beside:
        corner = _MARGIN, extent.frame_in(room).bottom + COORDINATES_MM + SCALE_BAR_MM
        sheet.fill(Box(_MARGIN, corner[1] - 1.8, layout.width - 2 * _MARGIN, 0.2), LINE)
    else:
        corner = room.right + _GAP, room.top
    for blocks, (left, top) in (layout.heading, (_MARGIN, _MARGIN)), (layout.panel, corner):
        for block in blocks:
            block.draw(sheet, left, top)
            top += block.height
    return sheet
