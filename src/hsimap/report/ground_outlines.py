"""The lines that the pages draw over a map: the zones' borders and names, and the edge of the part that was assessed.

All shapes have columns and rows as their coordinates.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import scipy
import shapely
from affine import Affine
from markupsafe import escape
from rasterio.features import shapes as traced_shapes

from hsimap.core.arrays import ceil_divide
from hsimap.core.grid import Grid
from hsimap.report.table import one_line
from hsimap.report.zone_tables import zones_of

if TYPE_CHECKING:
    from hsimap.results.result import Result

_MOST_CELLS = 1000  # along a side of the assessed part, when it is traced
_FINEST_DETAIL = 1 / 2000  # of a border, as a share of the map's longer side
_MOST_ZONES_NAMED = 40
_LETTER_WIDTH = 1 / 100  # as a share of the map's longer side. A zone that is narrower than its name goes unnamed.


def checked_outline(result: Result) -> shapely.Geometry | None:
    """The part of the map that a sample assessed. None if that is the whole map, or is not known.

    Nodata that the part encloses, such as a cloud, gets no outline of its own.
    """
    assessed = result.areas.assessed_pixels if result.areas else None
    if assessed is None:
        return None
    rows = np.flatnonzero(assessed.any(axis=1))
    columns = np.flatnonzero(assessed.any(axis=0))
    window = np.s_[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    step = ceil_divide(max(assessed[window].shape), _MOST_CELLS)
    inside = assessed[window][::step, ::step]
    is_mapped = result.map[window][::step, ::step] > 0

    gaps, _ = scipy.ndimage.label(np.pad(~inside, 1, constant_values=True))
    surroundings = gaps[0, 0]
    gaps = gaps[1:-1, 1:-1]
    inside = ~np.isin(gaps, [surroundings, *np.unique(gaps[is_mapped & ~inside])])
    transform = Affine(step, 0, columns[0], 0, step, rows[0])
    traced = traced_shapes(inside.view(np.uint8), inside, transform=transform)
    return shapely.MultiPolygon([shapely.geometry.shape(shape) for shape, _ in traced])


@dataclass(frozen=True)
class GroundLines:
    """An SVG to lay over the map, and which kinds of line it has. Lines and names keep their size at any zoom."""

    svg: str
    has_zones: bool
    has_checked_part: bool


def ground_lines(result: Result) -> GroundLines | None:
    """None if the result has neither zones nor an assessed part to draw."""
    grid = result.grid
    zones = [zone for zone in zones_of(result) if zone.outline]
    checked = checked_outline(result)
    if not zones and checked is None:
        return None
    # Repairing also dissolves the borders between the parts of one zone.
    shapes = shapely.make_valid(np.array([zone.outline for zone in zones], object), method="structure")
    borders = _cased_lines(list(shapes), grid, 'stroke-width="1.2"')
    edge = _cased_lines([checked] if checked else [], grid, 'stroke-width="2" stroke-dasharray="5 3"')
    names = ""
    if len(zones) <= _MOST_ZONES_NAMED:
        names = "".join(_name(one_line(zone.name), shape, grid) for zone, shape in zip(zones, shapes, strict=True))
    svg = (
        '<svg xmlns="http://www.w3.org/2000/svg"><style>path { fill: none; vector-effect: non-scaling-stroke } '
        "text { font: 600 13px sans-serif; text-anchor: middle; stroke: #fff; stroke-width: 3px; paint-order: stroke }"
        f'</style><svg viewBox="0 0 {grid.columns} {grid.rows}" preserveAspectRatio="none">{borders}{edge}</svg>'
        f"{names}</svg>"
    )
    return GroundLines(svg, has_zones=bool(zones), has_checked_part=checked is not None)


def _cased_lines(shapes: list[shapely.Geometry], grid: Grid, style: str) -> str:
    """Draw the shapes' rings in black on a wider white line, so that they show on any colour."""
    simplified = shapely.simplify(np.array(shapes, object), _FINEST_DETAIL * max(grid.shape))
    rings = shapely.get_rings(shapely.get_parts(simplified))
    path = "".join("M" + " ".join(f"{x:.1f},{y:.1f}" for x, y in ring.coords) for ring in rings)
    return f'<path d="{path}" stroke="#fff" stroke-width="3"/><path d="{path}" stroke="#000" {style}/>'


def _name(name: str, shape: shapely.Geometry, grid: Grid) -> str:
    visible = shapely.clip_by_rect(shape, 0, 0, grid.columns, grid.rows)
    left, _, right, _ = shapely.bounds(visible)
    if visible.is_empty or right - left < len(name) * _LETTER_WIDTH * max(grid.shape):
        return ""
    middle = visible.point_on_surface()
    return f'<text x="{middle.x / grid.columns:.2%}" y="{middle.y / grid.rows:.2%}">{escape(name)}</text>'
