"""A Matplotlib figure as a sheet of paper, on which places and sizes are millimetres from the top left corner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Rectangle
from matplotlib.textpath import text_to_path
from numpy.typing import ArrayLike

INK = "#1c2429"
SOFT_INK = "#56636b"
RULE_COLOUR = "#c3ccd2"
A4 = 210.0, 297.0
MARGIN = 14.0
#: The space between two blocks that stand side by side.
GAP = 8.0
DOTS_PER_INCH = 300
MM_PER_INCH = 25.4

_MM_PER_POINT = MM_PER_INCH / 72
_LINE_SPACING = 1.35  # times the font's size
_BASELINE = 0.76  # below the top of a line, as a share of its height


@dataclass(frozen=True)
class Box:
    """A rectangle on the sheet."""

    left: float
    top: float
    width: float
    height: float

    @property
    def right(self) -> float:
        return self.left + self.width

    @property
    def bottom(self) -> float:
        return self.top + self.height


@dataclass(frozen=True)
class TextStyle:
    """A font and a colour. Each character is set in the first of ``families`` that has it. ``size`` is in points."""

    families: tuple[str, ...]
    size: float
    weight: str = "normal"
    colour: str = INK

    @property
    def font(self) -> FontProperties:
        return FontProperties(family=list(self.families), size=self.size, weight=self.weight)

    @property
    def line_height(self) -> float:
        return _LINE_SPACING * self.size * _MM_PER_POINT

    def width(self, text: str) -> float:
        """Measure a line of text. Kerning is ignored, since it only makes the text narrower."""
        return _text_ems(self.families, self.weight, text) * self.size * _MM_PER_POINT

    def wrapped(self, text: str, width: float) -> list[str]:
        """Break a text into lines at its spaces. A word that is wider than a line, as in Chinese, breaks anywhere."""
        if self.width(text) <= width:
            return [text]
        lines = [""]
        used = 0.0
        for word in re.findall("[^ ]+ ?", text):  # each with the space that follows it; a no-break space joins words
            is_too_wide = self.width(word.rstrip()) > width
            for piece in list(word) if is_too_wide else [word]:
                if lines[-1] and piece != " " and used + self.width(piece.rstrip()) > width:
                    lines.append("")
                    used = 0
                lines[-1] += piece
                used += self.width(piece)
        return [line.rstrip() for line in lines]


@lru_cache(maxsize=4096)
def _text_ems(families: tuple[str, ...], weight: str, text: str) -> float:
    return sum(_character_ems(families, weight, character) for character in text)


@lru_cache(maxsize=4096)
def _character_ems(families: tuple[str, ...], weight: str, character: str) -> float:
    """Measure a character with the space beside it. Matplotlib measures only ink, so it is set between two bars."""
    return _ink_ems(families, weight, f"|{character}|") - _ink_ems(families, weight, "||")


@lru_cache(maxsize=16)
def _ink_ems(families: tuple[str, ...], weight: str, text: str) -> float:
    width, _, _ = text_to_path.get_text_width_height_descent(text, TextStyle(families, 1, weight).font, ismath=False)
    return width


@dataclass(frozen=True)
class Pen:
    """A kind of line. Its ``width``, and that of the white ``casing`` on each side, are in points.

    ``dashes`` are the lengths of a dash and of a gap, in widths.
    """

    width: float
    casing: float = 0
    dashes: tuple[float, float] | None = None
    colour: str = "black"


class Sheet:
    """A page of the given size. ``paper`` is a pair of invisible axes that cover it, with millimetres as units."""

    def __init__(self, width: float, height: float) -> None:
        self.width = width
        self.height = height
        self.figure = Figure(figsize=(width / MM_PER_INCH, height / MM_PER_INCH))
        self.paper = self.figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(height, 0))
        self.paper.set_axis_off()
        self.paper.set_zorder(1)  # so that borders and names can be drawn over a map

    def axes(self, box: Box) -> Axes:
        """Add axes that fill a box."""
        # Matplotlib counts in shares of the figure, from its bottom left corner.
        left = box.left / self.width
        bottom = 1 - box.bottom / self.height
        return self.figure.add_axes((left, bottom, box.width / self.width, box.height / self.height))

    def write(self, x: float, top: float, lines: list[str], style: TextStyle, align: str = "left") -> float:
        """Write lines of text with their left, center or right at ``x``, and return the top of the next line."""
        for number, line in enumerate(lines):
            baseline = top + (number + _BASELINE) * style.line_height
            self.paper.text(x, baseline, line, fontproperties=style.font, color=style.colour, ha=align, va="baseline")
        return top + len(lines) * style.line_height

    def fill(self, box: Box, colour: str, **style: Any) -> None:
        self.paper.add_artist(Rectangle((box.left, box.top), box.width, box.height, facecolor=colour, **style))

    def stroke(self, lines: Sequence[ArrayLike], pen: Pen) -> None:
        """Draw lines, each of which is (n, 2) places."""
        if pen.casing:
            casing = LineCollection(lines, color="white", linewidth=pen.width + 2 * pen.casing, joinstyle="round")
            self.paper.add_collection(casing, autolim=False)
        pattern = (0, pen.dashes) if pen.dashes else "solid"
        ink = LineCollection(lines, color=pen.colour, linewidth=pen.width, linestyle=pattern, joinstyle="round")
        self.paper.add_collection(ink, autolim=False)

    def rule(self, left: float, y: float, width: float) -> None:
        self.fill(Box(left, y - 0.1, width, 0.2), RULE_COLOUR)
