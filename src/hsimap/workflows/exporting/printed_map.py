"""A map on one A4 page, as a PDF or a PNG, with its title, legend and accuracy.

`Content` holds the page's words. They are laid out in several ways, upright and on its side and with larger and smaller
type in the legend, and the `Layout` that best combines a large map with large type is drawn. Places and sizes are in
millimetres from the top left corner, and font sizes are in points.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hsimap.core.arrays import ceil_divide
from hsimap.core.errors import OutputError
from hsimap.core.messages import words_for
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.io.outputs.digests import BLANK_SEAL, seal
from hsimap.report.drawing import drawing
from hsimap.report.table import one_line
from hsimap.report.text import accuracy_statement, legend_sections, limits_statement, measured_part, title_of
from hsimap.results.class_table import ClassSummary
from hsimap.results.measured_areas import AssessedClass, MeasuredAreas
from hsimap.results.result import Result
from hsimap.workflows.exporting.fonts import families_for
from hsimap.workflows.exporting.map_frame import COORDINATES_MM, SCALE_BAR_MM, Extent, crs_statement, draw_map
from hsimap.workflows.exporting.sheet import DOTS_PER_INCH, SOFT_INK, Box, Sheet, TextStyle

#: The software that the file's metadata names. A PNG is recognised as ours by it.
SIGNATURE = "hsimap export"

_MARGIN = 14.0
_GAP = 8.0  # between the map and the panel beside it, and between the legend's columns
_SIDE_PANEL_WIDTH = 74.0
_MIN_MAP_HEIGHT = 60.0
_RULE_COLOUR = "#d8dee2"
_LEGEND_FONT_SIZES = (8.5, 7, 5.5)
#: A layout's merit is the map's scale times the legend's font size to this power.
_FONT_SIZE_EXPONENT = 0.7
_LONG_TITLE = 80  # in characters; such a title is set smaller
_LEGEND_NAME_LETTERS = 30  # a longer name may be wrapped, to make room for another column
_LEGEND_ROW_GAP = 0.3  # in line heights
_SWATCH_INDENT = 2  # from the left of a swatch to its class's name, in line heights


@dataclass(frozen=True)
class Page:
    """The paper's size, and whether the panel with the legend and the accuracy is beside the map or below it."""

    width: float
    height: float
    has_side_panel: bool


_A4_PAGES = (
    Page(210, 297, has_side_panel=False),
    Page(297, 210, has_side_panel=True),
    Page(297, 210, has_side_panel=False),
)


@dataclass(frozen=True)
class LegendEntry:
    """A row of the legend. ``figures`` are the mapped area and share, or the corrected area and its interval.

    A class that is not on the map has no ``colour``.
    """

    colour: str | None
    name: str
    figures: tuple[str, ...]
    is_heading: bool = False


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
        return cls(
            title=title_of(result),
            subtitle=_subtitle(result),
            legend=_legend(result),
            legend_note=_legend_note(result),
            accuracy=_accuracy_paragraph(result),
            small_print=_small_print(result),
        )

    @property
    def texts(self) -> list[str]:
        """The texts that may hold a user's words, and so may need more fonts."""
        class_names = [entry.name for entry in self.legend]
        return [*class_names, self.title, self.subtitle, self.accuracy, *self.small_print]


def _subtitle(result: Result) -> str:
    metres = pixel_metres(result.grid)
    pixels = f"pixels of {metres:g} m" if metres else f"{result.grid.rows:,} × {result.grid.columns:,} pixels"
    source = words_for(result.provenance.inputs.subject, "client")
    if result.provenance.inputs.later:
        later = words_for(result.provenance.inputs.later, "client")
        return one_line(f"From {source} to {later}, in {pixels}. Changes are in strong colours, and the rest is pale.")
    return one_line(f"{len(result.classes)} classes from {source}, in {pixels}")


def _legend(result: Result) -> list[LegendEntry]:
    """List the classes with their areas, which are the corrected ones if a sample has measured the map."""
    rows = _measured_legend(result, result.areas) if result.areas else _mapped_legend(result)
    row_of_class = {entry.id: row for entry, row in zip(result.classes, rows, strict=False)}
    legend = []
    for heading, classes in legend_sections(result).items():
        legend += [LegendEntry(None, heading, (), is_heading=True)] if heading else []
        legend += [row_of_class[entry.id] for entry in classes]
    only_in_sample = rows[len(result.classes) :]
    if only_in_sample and result.change:
        legend.append(LegendEntry(None, "Missed by the map", (), is_heading=True))
    legend += only_in_sample
    if np.count_nonzero(result.map) < result.grid.pixels:
        legend.append(LegendEntry("#ffffff", "Not mapped", ()))
    return legend


def _mapped_legend(result: Result) -> list[LegendEntry]:
    total_pixels = sum(entry.mapped_pixels for entry in result.classes)
    total_ha = sum(entry.mapped_ha or 0 for entry in result.classes)
    decimals = _hectare_decimals(total_ha)

    def figures_of(entry: ClassSummary) -> tuple[str, ...]:
        if entry.mapped_ha is None:
            return (f"{entry.mapped_pixels / total_pixels:.1%}",)
        return f"{entry.mapped_ha:,.{decimals}f} ha", f"{entry.mapped_ha / total_ha:.1%}"

    return [LegendEntry(entry.colour, one_line(entry.name), figures_of(entry)) for entry in result.classes]


def _measured_legend(result: Result, areas: MeasuredAreas) -> list[LegendEntry]:
    """List the map's classes and then those that only the sample found, so that the areas add up to the whole."""
    decimals = _hectare_decimals(sum(entry.mapped_ha or 0 for entry in result.classes))
    legend = []
    for entry, as_mapped in zip(result.classes, _mapped_legend(result), strict=True):
        measured = areas.of_class(entry)
        name = as_mapped.name
        if measured and measured.mapped_pixels and not measured.area_share:
            name += f" ({as_mapped.figures[0]} on the map, but not found by the sample)"
        legend.append(LegendEntry(entry.colour, name, _corrected_figures(measured, decimals) if measured else ()))

    on_the_map = [areas.of_class(entry) for entry in result.classes]
    for measured in areas.classes:
        if measured not in on_the_map:
            name = f"{one_line(measured.name)} (only in the sample)"
            legend.append(LegendEntry(None, name, _corrected_figures(measured, decimals)))
    return legend


def _hectare_decimals(total_ha: float) -> int:
    """Choose how many decimals the areas get: the larger the map, the fewer."""
    if total_ha >= 10_000:
        return 0
    if total_ha >= 100:
        return 1
    if total_ha >= 1:
        return 2
    return 4


def _corrected_figures(entry: AssessedClass, decimals: int) -> tuple[str, ...]:
    """Format a class's corrected area and its interval, in hectares if those are known and otherwise as shares."""
    if entry.area_ha_interval:
        low, high = entry.area_ha_interval
        return f"{entry.area_ha:,.{decimals}f} ha", f"({low:,.{decimals}f} to {high:,.{decimals}f})"
    assert entry.area_share_interval
    low, high = entry.area_share_interval
    return f"{entry.area_share:.1%}", f"({low:.1%} to {high:.1%})"


def _legend_note(result: Result) -> str:
    """Say what the legend's figures are."""
    if result.areas:
        note = "Areas are corrected for the map's errors by the sample, with their 95% intervals."
        return note + measured_part(result.accuracy.measured_share)
    has_hectares = any(entry.mapped_ha for entry in result.classes)
    figures = "Areas" if has_hectares else "Shares"
    return f"{figures} are as mapped, and not corrected for the map's errors."


def _accuracy_paragraph(result: Result) -> str:
    """State the map's accuracy and its limits, and how many cautions its report has for the client."""
    statements = [accuracy_statement(result), limits_statement(result)]
    caution_count = sum(note.level == "caution" for note in result.notes if note.words_for("client"))
    # Until an edited map is assessed, the report in its folder is still that of the unedited map.
    report_is_current = result.areas or not result.provenance.is_edited
    if caution_count and report_is_current:
        cautions = "a caution" if caution_count == 1 else f"{caution_count} cautions"
        statements.append(f"The map's report has {cautions}.")
    return " ".join(statement for statement in statements if statement)


def _small_print(result: Result) -> list[str]:
    """Return a paragraph on the coordinates and the software, and one for each credit of a source of data."""
    paragraphs = [f"{crs_statement(result.grid)} Made with hsimap {version('hsimap')}."]
    for note in result.notes:
        for_client = note.words_for("client")
        if note.level == "credit" and for_client:
            paragraphs.append(one_line(for_client))
    return paragraphs


@dataclass(frozen=True)
class LegendBlock:
    """The legend, set in columns. A row has a swatch, the class's name, and its figures aligned right.

    Attributes
    ----------
    columns
        The entries of each column, each with its name wrapped into lines.
    column_width, column_pitch
        The width of a column, and the distance from its left to the left of the next.
    figure_widths
        The width of each of a row's figures, with the space before it.
    """

    columns: list[list[tuple[LegendEntry, list[str]]]]
    column_width: float
    column_pitch: float
    figure_widths: list[float]
    style: TextStyle

    @classmethod
    def within(cls, width: float, entries: list[LegendEntry], style: TextStyle) -> LegendBlock:
        """Set the entries in as many columns as fit in ``width``."""
        figure_rows = [entry.figures for entry in entries if entry.figures]
        figure_columns = zip(*figure_rows, strict=True)
        figure_widths = [max(map(style.width, figures)) + style.width("  ") for figures in figure_columns]
        width_without_name = _SWATCH_INDENT * style.line_height + sum(figure_widths)
        widest_name = max(style.width(entry.name) for entry in entries)

        min_name_width = min(widest_name, style.width("n" * _LEGEND_NAME_LETTERS))
        columns_that_fit = int((width + _GAP) // (width_without_name + min_name_width + _GAP))
        column_count = max(1, min(columns_that_fit, len(entries)))
        column_pitch = (width + _GAP) / column_count
        # A wider column would only move the figures away from their names.
        max_column_width = width_without_name + widest_name + style.line_height
        column_width = min(column_pitch - _GAP, max_column_width)

        name_width = column_width - width_without_name + 0.01  # so that rounding wraps no name that just fits
        rows = [(entry, style.wrapped(entry.name, name_width)) for entry in entries]
        rows_per_column = ceil_divide(len(rows), column_count)
        columns = [rows[start : start + rows_per_column] for start in range(0, len(rows), rows_per_column)]
        return cls(columns, column_width, column_pitch, figure_widths, style)

    @property
    def height(self) -> float:
        heights_in_lines = [sum(len(lines) + _LEGEND_ROW_GAP for _, lines in column) for column in self.columns]
        return max(heights_in_lines) * self.style.line_height

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        for number, column in enumerate(self.columns):
            column_left = left + number * self.column_pitch
            row_top = top
            for entry, name_lines in column:
                row_top = self._draw_row(sheet, column_left, row_top, entry, name_lines)

    def _draw_row(self, sheet: Sheet, left: float, top: float, entry: LegendEntry, name_lines: list[str]) -> float:
        """Draw one entry, and return the top of the next."""
        line_height = self.style.line_height
        if entry.is_heading:
            return (
                sheet.write(left, top, name_lines, replace(self.style, weight="bold")) + _LEGEND_ROW_GAP * line_height
            )
        swatch = Box(left, top + 0.05 * line_height, width=1.5 * line_height, height=0.9 * line_height)
        if entry.colour:
            sheet.fill(swatch, entry.colour, edgecolor=SOFT_INK, linewidth=0.3)
        figure_style = replace(self.style, colour=SOFT_INK)
        for index, figure in enumerate(entry.figures):
            right = left + self.column_width - sum(self.figure_widths[index + 1 :])
            sheet.write(right, top, [figure], figure_style, "right")
        bottom = sheet.write(left + _SWATCH_INDENT * line_height, top, name_lines, self.style)
        return bottom + _LEGEND_ROW_GAP * line_height


@dataclass(frozen=True)
class Paragraph:
    lines: list[str]
    style: TextStyle
    space_after: float = 1

    @classmethod
    def within(cls, width: float, text: str, style: TextStyle, space_after: float = 1) -> Paragraph:
        return cls(style.wrapped(text, width), style, space_after)

    @property
    def height(self) -> float:
        return len(self.lines) * self.style.line_height + self.space_after

    def draw(self, sheet: Sheet, left: float, top: float) -> None:
        sheet.write(left, top, self.lines, self.style)


@dataclass(frozen=True)
class Layout:
    """One way to fill a page. The heading is at its top, and the map gets the room that heading and panel leave."""

    page: Page
    heading: list[Paragraph]
    panel: list[Paragraph | LegendBlock]
    legend_font_size: float

    @classmethod
    def of(cls, content: Content, page: Page, families: tuple[str, ...], legend_font_size: float) -> Layout:
        title_size = 19 if len(content.title) < _LONG_TITLE else 14
        title_style = TextStyle(families, title_size, "bold")
        subtitle_style = TextStyle(families, 9.5, colour=SOFT_INK)
        section_style = TextStyle(families, 9.5, "bold")
        body_style = TextStyle(families, 8.5)
        small_style = TextStyle(families, 7, colour=SOFT_INK)

        full_width = page.width - 2 * _MARGIN
        heading = [
            Paragraph.within(full_width, content.title, title_style, space_after=0.5),
            Paragraph.within(full_width, content.subtitle, subtitle_style, space_after=5),
        ]
        panel_width = _SIDE_PANEL_WIDTH if page.has_side_panel else full_width
        panel: list[Paragraph | LegendBlock] = [
            Paragraph(["Legend"], section_style, space_after=1.5),
            LegendBlock.within(panel_width, content.legend, TextStyle(families, legend_font_size)),
            Paragraph.within(panel_width, content.legend_note, small_style, space_after=4),
            Paragraph(["Accuracy"], section_style),
            Paragraph.within(panel_width, content.accuracy, body_style, space_after=4),
        ]
        panel += [Paragraph.within(panel_width, text, small_style) for text in content.small_print]
        return cls(page, heading, panel, legend_font_size)

    @property
    def panel_height(self) -> float:
        return sum(block.height for block in self.panel)

    @property
    def map_room(self) -> Box:
        """The box that the map's frame may fill. The coordinates and the scale bar lie outside it."""
        left = _MARGIN + COORDINATES_MM
        top = _MARGIN + sum(block.height for block in self.heading)
        right = self.page.width - _MARGIN
        bottom = self.page.height - _MARGIN - COORDINATES_MM - SCALE_BAR_MM
        if self.page.has_side_panel:
            right -= _SIDE_PANEL_WIDTH + _GAP
        else:
            bottom -= self.panel_height
        return Box(left, top, right - left, bottom - top)

    @property
    def fits(self) -> bool:
        room = self.map_room
        panel_fits = room.top + self.panel_height <= self.page.height - _MARGIN
        return panel_fits and room.height >= _MIN_MAP_HEIGHT


def write_printed_map(path: Path, result: Result) -> None:
    """Write the page as a PNG or a PDF, by the path's ending."""
    content = Content.of(result)
    extent = Extent.of(result.map, result.grid)
    families = tuple(families_for(content.texts))
    # Type 42 (TrueType) keeps a PDF's text searchable, but Matplotlib can embed some installed fonts only as Type 3.
    font_type = 42 if len(families) == 1 else 3
    with drawing({"pdf.fonttype": font_type}, defaults=True):
        layout = _best_layout(content, extent, families)
        if layout is None:
            raise OutputError(
                f"The title and the {len(result.classes)} classes leave no room for the map on an A4 page. Shorten "
                "their names, or export polygons and lay the page out in a GIS."
            )
        sheet = _draw_page(layout, extent, result, families)
        if path.suffix.lower() == ".png":
            sheet.figure.savefig(path, dpi=DOTS_PER_INCH, metadata={"Software": SIGNATURE, "Title": content.title})
        else:
            metadata = {"Creator": SIGNATURE, "Keywords": BLANK_SEAL, "Title": content.title, "CreationDate": None}
            sheet.figure.savefig(path, dpi=DOTS_PER_INCH, metadata=metadata)
            seal(path)


def _best_layout(content: Content, extent: Extent, families: tuple[str, ...]) -> Layout | None:
    """Choose the page and the legend's font size, or return None if nothing fits.

    The larger the map, the better, but larger type is worth a somewhat smaller map.
    """

    def cost(layout: Layout) -> float:
        return extent.ground_per_mm(layout.map_room) / layout.legend_font_size**_FONT_SIZE_EXPONENT

    layouts = [Layout.of(content, page, families, size) for size in _LEGEND_FONT_SIZES for page in _A4_PAGES]
    fitting = [layout for layout in layouts if layout.fits]
    return min(fitting, key=cost, default=None)


def _draw_page(layout: Layout, extent: Extent, result: Result, families: tuple[str, ...]) -> Sheet:
    sheet = Sheet(layout.page.width, layout.page.height)
    room = layout.map_room
    draw_map(sheet, room, extent, result, TextStyle(families, 7.5))
    if layout.page.has_side_panel:
        panel_left = room.right + _GAP
        panel_top = room.top
    else:
        panel_left = _MARGIN
        panel_top = extent.frame_in(room).bottom + COORDINATES_MM + SCALE_BAR_MM
        rule = Box(_MARGIN, panel_top - 1.8, width=sheet.width - 2 * _MARGIN, height=0.2)
        sheet.fill(rule, _RULE_COLOUR)
    _draw_blocks(sheet, layout.heading, _MARGIN, _MARGIN)
    _draw_blocks(sheet, layout.panel, panel_left, panel_top)
    return sheet


def _draw_blocks(sheet: Sheet, blocks: Sequence[Paragraph | LegendBlock], left: float, top: float) -> None:
    """Draw blocks one below the other."""
    for block in blocks:
        block.draw(sheet, left, top)
        top += block.height
