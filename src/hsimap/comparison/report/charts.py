"""The two pictures of a comparison, as files for a paper: the curves of a sweep, and the maps side by side.

Matplotlib is slow to load, so it is imported only when a picture is drawn.
"""

from __future__ import annotations

from base64 import b64encode
from io import BytesIO
from itertools import cycle
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from hsimap.comparison.names import sweep_title
from hsimap.comparison.report.remarks import without_paths
from hsimap.comparison.report.tables import FIGURE_TITLES
from hsimap.comparison.runs import CONTROL, estimate
from hsimap.core.arrays import Array
from hsimap.report.drawing import drawing
from hsimap.report.pictures import map_picture

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

    from hsimap.comparison.result import Comparison

_COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#332288",
    "#882255",
    "#999933",
    "#222222",
    "#8c510a",
    "#aa33ee",
    "#66cc00",
)
_CONTROL_COLOUR = "#777777"
_MARKERS = "os^vD<>PXhp"  # each letter is one of Matplotlib's marker shapes
_MAX_LABELLED_VALUES = 12  # a sweep with more values gets Matplotlib's own ticks

_MAX_MAPS_ACROSS = 5
# The sizes in the picture of the maps, in inches.
_MAP_WIDTH = 2.2
_COLUMN_WIDTH = 2.3
_MIN_MAP_HEIGHT = 0.5
_MAX_MAP_HEIGHT = 4.4
_CAPTION_HEIGHT = 0.3
_LEGEND_ROW_HEIGHT = 0.23
_MARGIN = 0.2


def curve_svg(compared: Comparison) -> str:
    """Draw a sweep as SVG, with a line for each method.

    There is a panel for each of the three accuracy figures, and one for the time to fit if the runs were timed.
    """
    from matplotlib.figure import Figure

    titles = {name: f"{title} × 100" for name, title in FIGURE_TITLES.items()}
    is_timed = any(run.fit_seconds is not None for run in compared.runs)
    with drawing():
        if is_timed:
            titles["fit_seconds"] = "Seconds to fit"
            chart = Figure((10, 7), layout="constrained")
            panels = chart.subplots(2, 2)
        else:
            chart = Figure((12, 4.2), layout="constrained")
            panels = chart.subplots(1, 3)
        for axes, (figure, title) in zip(panels.flat, titles.items(), strict=True):
            lines = _draw_panel(axes, compared, figure, title)  # all panels style them alike, so one legend serves
        if compared.label:
            chart.supxlabel(compared.label, fontsize=8, wrap=True)
        titles_of_rows = [_printable(compared.title_of(method)) for method in compared.methods]
        chart.legend(lines, titles_of_rows, loc="outside right upper", frameon=False)
        file = BytesIO()
        chart.savefig(file, format="svg", metadata={"Date": None, "Creator": None})
    return file.getvalue().decode()


def _draw_panel(axes: Axes, compared: Comparison, figure: str, title: str) -> list[Line2D]:
    """Plot one field of the runs against the sweep's values, and return the line of each method."""
    positions = _axis_positions(compared.values)
    left_to_right = np.argsort(positions)
    x = positions[left_to_right]
    lines = []
    for method, own_colour, marker in zip(compared.methods, cycle(_COLOURS), cycle(_MARKERS)):
        points = np.array([_centre_and_spread(compared, method, figure, value) for value in compared.values])
        centre, spread = points[left_to_right].T
        colour = _CONTROL_COLOUR if method == CONTROL else own_colour
        dashes = "--" if method == CONTROL else "-"
        lines += axes.plot(x, centre, color=colour, linestyle=dashes, marker=marker, markersize=4)
        axes.fill_between(x, centre - spread, centre + spread, color=colour, alpha=0.12, linewidth=0)
    axes.set(xlabel=sweep_title(str(compared.sweep)), ylabel=title)
    if len(positions) <= _MAX_LABELLED_VALUES:
        axes.set_xticks(positions, [_printable(without_paths(value)) for value in compared.values])
    axes.grid(color="#e4e8eb")
    axes.spines[["top", "right"]].set_visible(False)
    if figure == "fit_seconds":
        axes.set_ylim(bottom=0)
    return lines


def _centre_and_spread(compared: Comparison, method: str, figure: str, value: str) -> tuple[float, float]:
    """Return the mean and standard deviation of an accuracy, times 100, or the median of a time with no spread."""
    numbers = list(compared.figures(method, figure, value).values())
    over_runs = estimate(numbers)
    if over_runs is None:
        return np.nan, 0
    if figure in FIGURE_TITLES:
        return 100 * over_runs.mean, 100 * (over_runs.spread or 0)
    return float(np.median(numbers)), 0


def _axis_positions(values: list[str]) -> Array:
    """Return where each value of a sweep lies along the x axis.

    Numbers lie on a scale, which is logarithmic if they are few and span two powers of ten. Other values are evenly
    spaced.
    """
    numbers = _as_numbers(values)
    if numbers is None:
        return np.arange(len(values))
    spans_two_decades = 0 < 100 * numbers.min() <= numbers.max()
    return np.log(numbers) if spans_two_decades and len(values) <= _MAX_LABELLED_VALUES else numbers


def _as_numbers(values: list[str]) -> Array | None:
    """Read values as finite numbers, or as the sizes of one rule, like ``count:5``. Return None if they are neither."""
    rules = {value.rpartition(":")[0] for value in values}
    sizes = [value.rpartition(":")[2] for value in values]
    try:
        numbers = np.array(sizes, float)
    except ValueError:
        return None
    return numbers if len(rules) == 1 and np.isfinite(numbers).all() else None


def _printable(text: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in text)


def captioned_maps(compared: Comparison) -> list[tuple[str, Array]]:
    """Return the labels and then each method's first map, with captions that give the maps' overall accuracy."""
    maps = [] if compared.truth is None else [("Labels", compared.truth)]
    for method, ids in compared.maps.items():
        overall_by_run = compared.figures(method, "overall", compared.values[-1])
        if 0 in overall_by_run:
            maps.append((f"{compared.title_of(method)}: {overall_by_run[0]:.1%}", ids))
    return maps


def maps_png(compared: Comparison) -> bytes:
    """Draw the labels and each method's first map in a grid, above the legend."""
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    maps = captioned_maps(compared)
    down = max(1, ceil(len(maps) / _MAX_MAPS_ACROSS))
    across = max(2, ceil(len(maps) / down))
    with drawing():
        chart = Figure(_size_of_maps(compared, down, across), dpi=130, layout="constrained")
        for panel, (caption, ids) in enumerate(maps, start=1):
            axes = chart.add_subplot(down, across, panel)
            axes.imshow(map_picture(ids, compared.legend).convert("RGBA"), interpolation="nearest")
            axes.set_title(_printable(caption), fontsize=min(10, 270 / len(caption)))  # a long one shrinks to fit
            axes.set(xticks=[], yticks=[])
        if compared.label:
            chart.suptitle(compared.label, fontsize=7, wrap=True)
        swatches = [Patch(color=land_class.colour) for land_class in compared.legend]
        names = [land_class.name[:32] for land_class in compared.legend]
        chart.legend(swatches, names, loc="outside lower center", ncols=across, frameon=False, fontsize=8)
        file = BytesIO()
        chart.savefig(file, format="png", metadata={"Software": None})
    return file.getvalue()


def _size_of_maps(compared: Comparison, down: int, across: int) -> tuple[float, float]:
    """Return the width and height, in inches, of a grid of maps with its legend."""
    rows, columns = compared.shape
    map_height = float(np.clip(_MAP_WIDTH * rows / columns, _MIN_MAP_HEIGHT, _MAX_MAP_HEIGHT))
    legend_rows = ceil(len(compared.legend) / across)
    height = (map_height + _CAPTION_HEIGHT) * down + _LEGEND_ROW_HEIGHT * legend_rows + _MARGIN
    return _COLUMN_WIDTH * across, height


def svg_address(picture: str) -> str:
    """Return a data URL that embeds an SVG picture in a page."""
    return "data:image/svg+xml;base64," + b64encode(picture.encode()).decode()


def png_address(picture: bytes) -> str:
    """Return a data URL that embeds a PNG picture in a page."""
    return "data:image/png;base64," + b64encode(picture).decode()
