"""The rule that gives a polygon its class: the class that covers most of its area.

A pixel counts by the exact share of it that lies inside the polygon. Those shares come from the polygon's edges alone,
as in a font rasteriser. Along a row of pixels, an edge that enters the polygon adds the area to its right, and one that
leaves it takes that area away again.

Polygons are in pixel coordinates, in which x is the column and y the row. Only the pixels within the bounds of their
parts are read, so the size of the map does not matter.
"""

import math
from dataclasses import dataclass

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.labels import MAX_ID
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.vectors.covering import single_parts

_PIXELS_AT_ONCE = 2**18  # a larger polygon is worked through in strips
_ROUNDING_ERROR = 1e-9  # as a share of a pixel, or of an area
#: Reprojection shifts an outline a little. A polygon that only grazes mapped pixels by this share is not on them.
_GRAZE = 1e-3


@dataclass(frozen=True)
class Majorities:
    """The main class of each of some polygons. Areas are in pixels.

    Attributes
    ----------
    ids
        The class's value on the map, or 0 if the polygon lies on no mapped pixel.
    class_area, mapped_area
        How much of the polygon has that class, and how much has any class.
    confidence
        The mean confidence of the part that has that class. It is NaN if that is not known.
    """

    ids: Array
    class_area: Array
    mapped_area: Array
    confidence: Array


def valid_polygons(shapes: Array) -> Array:
    """Return the ground that each shape encloses, as a valid polygon or multipolygon. It is None if there is none."""
    polygons = shapes.copy()
    is_invalid = ~shapely.is_valid(polygons)
    with np.errstate(invalid="ignore"):  # a coordinate may be NaN
        polygons[is_invalid] = shapely.make_valid(polygons[is_invalid], method="structure", keep_collapsed=False)
    # The members of a collection may overlap, or be points and lines.
    is_collection = shapely.get_type_id(polygons) == shapely.GeometryType.GEOMETRYCOLLECTION
    polygons[is_collection] = shapely.buffer(polygons[is_collection], 0)
    polygons[~(shapely.area(polygons) > 0)] = None
    return polygons


def majorities(shapes: Array, ids: Array, confidence: Array | None = None) -> Majorities:
    """Find the main class of each shape on a map whose nodata is 0. Shapes may overlap, and each is counted by itself.

    Of classes that cover equally much, the first in reading order wins, whatever their ids are.

    >>> found = majorities(np.array([shapely.box(0.75, 0, 1.5, 1)]), np.array([[7, 9]], np.uint8))
    >>> found.ids.tolist(), found.class_area.tolist(), found.mapped_area.tolist()
    ([9], [0.5], [0.75])
    """
    polygons = valid_polygons(shapes)
    parts, polygon_of_part = single_parts(polygons)
    rows, columns = ids.shape
    bounds = np.nan_to_num(shapely.bounds(parts)).clip(0, (columns, rows, columns, rows))
    windows = np.column_stack([np.floor(bounds[:, :2]), np.ceil(bounds[:, 2:])]).astype(np.int64)
    is_on_map = (windows[:, 2:] > windows[:, :2]).all(axis=1)
    edges, first_edges = _edges_of(parts[is_on_map])
    first_parts = np.searchsorted(polygon_of_part[is_on_map], np.arange(len(polygons) + 1))
    if confidence is None:
        confidence = np.broadcast_to(np.uint8(NO_CONFIDENCE), ids.shape)
    least_covers = _GRAZE * np.minimum(np.nan_to_num(shapely.area(polygons)), 1)
    return Majorities(*_count(edges, first_edges, windows[is_on_map], first_parts, least_covers, ids, confidence))


def _edges_of(parts: Array) -> tuple[Array, Array]:
    """Return the edges of single polygons as x, y, next x and next y, and the index at which each polygon's begin.

    Holes run the other way round than outer rings. A last index marks the end of the last polygon's edges.
    """
    rings, part_of_ring = shapely.get_rings(shapely.orient_polygons(parts), return_index=True)
    points, ring_of_point = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring_of_point[:-1] == ring_of_point[1:])
    edges = np.column_stack([points[starts], points[starts + 1]])
    return edges, np.searchsorted(part_of_ring[ring_of_point[starts]], np.arange(len(parts) + 1))


@compiled()
def _count(
    edges: Array,
    first_edges: Array,
    windows: Array,
    first_parts: Array,
    least_covers: Array,
    ids: Array,
    confidence: Array,
) -> tuple[Array, Array, Array, Array]:
    """Return the arrays of `Majorities`. ``windows`` has the left, top, right and bottom of each part on the map.

    A polygon gets a class only if it covers more than its entry in ``least_covers`` of some mapped pixel.
    """
    polygon_count = len(least_covers)
    main_ids = np.zeros(polygon_count, np.int64)
    class_areas = np.zeros(polygon_count)
    mapped_areas = np.zeros(polygon_count)
    mean_confidences = np.full(polygon_count, np.nan)
    # These three hold one polygon's sums by class id, and are emptied again after it.
    areas = np.zeros(MAX_ID + 1)
    areas_with_confidence = np.zeros(MAX_ID + 1)
    confidence_sums = np.zeros(MAX_ID + 1)
    ids_met = np.zeros(MAX_ID + 1, np.int64)

    for polygon in range(polygon_count):
        met_count = 0
        largest_cover = 0.0
        for part in range(first_parts[polygon], first_parts[polygon + 1]):
            left, top, right, bottom = windows[part]
            outline = edges[first_edges[part] : first_edges[part + 1]]
            strip_height = max(1, _PIXELS_AT_ONCE // (right - left))
            for strip_top in range(top, bottom, strip_height):
                covers = _covers(outline, left, strip_top, right, min(strip_top + strip_height, bottom))
                for row in range(covers.shape[0]):
                    for column in range(covers.shape[1]):
                        cover = covers[row, column]
                        class_id = ids[strip_top + row, left + column]
                        if cover < _ROUNDING_ERROR or class_id == 0:
                            continue
                        if areas[class_id] == 0:
                            ids_met[met_count] = class_id
                            met_count += 1
                        areas[class_id] += cover
                        largest_cover = max(largest_cover, cover)
                        percent = confidence[strip_top + row, left + column]
                        if percent != NO_CONFIDENCE:
                            areas_with_confidence[class_id] += cover
                            confidence_sums[class_id] += cover * percent

        if largest_cover > least_covers[polygon]:
            main_id = ids_met[0]
            for met_id in ids_met[:met_count]:
                mapped_areas[polygon] += areas[met_id]
                if areas[met_id] > areas[main_id] * (1 + _ROUNDING_ERROR):
                    main_id = met_id
            main_ids[polygon] = main_id
            class_areas[polygon] = areas[main_id]
            if areas_with_confidence[main_id] > 0:
                mean_confidences[polygon] = confidence_sums[main_id] / areas_with_confidence[main_id]
        for met_id in ids_met[:met_count]:
            areas[met_id] = 0
            areas_with_confidence[met_id] = 0
            confidence_sums[met_id] = 0
    return main_ids, class_areas, mapped_areas, mean_confidences


@compiled()
def _covers(edges: Array, left: int, top: int, right: int, bottom: int) -> Array:
    """Return the share of each pixel in a window that lies inside the polygon with these edges."""
    # At first each entry is the change in cover from the pixel on its left.
    covers = np.zeros((bottom - top, right - left))
    for edge in range(len(edges)):
        x, y, next_x, next_y = edges[edge]
        if y == next_y:
            continue
        direction = 1.0 if next_y < y else -1.0
        slope = (next_x - x) / (next_y - y)
        edge_top = min(y, next_y)
        edge_bottom = max(y, next_y)
        for row in range(max(math.floor(edge_top), top), min(math.ceil(edge_bottom), bottom)):
            upper_y = max(edge_top, row)
            lower_y = min(edge_bottom, row + 1)
            upper_x = x + (upper_y - y) * slope
            lower_x = x + (lower_y - y) * slope
            first_x = min(upper_x, lower_x)
            last_x = max(upper_x, lower_x)
            # The edge changes the cover from the first pixel that it crosses to the one after the last.
            first_column = max(math.floor(first_x), left)
            last_column = min(max(math.floor(last_x) + 1, left), right - 1)
            share_before = 0.0
            for column in range(first_column, last_column + 1):
                share = _share_right_of(first_x - column, last_x - column)
                covers[row - top, column - left] += direction * (lower_y - upper_y) * (share - share_before)
                share_before = share
    for row in range(bottom - top):
        for column in range(1, right - left):
            covers[row, column] += covers[row, column - 1]
    return covers


@compiled()
def _share_right_of(first_x: float, last_x: float) -> float:
    """Return the mean share of a pixel that lies to the right of an edge. The pixel reaches from x = 0 to 1."""
    if last_x <= 0:
        return 1.0
    if first_x >= 0 and last_x <= 1:
        return 1 - (first_x + last_x) / 2
    entry_x = max(first_x, 0.0)
    exit_x = min(last_x, 1.0)
    width_before_pixel = entry_x - first_x
    width_in_pixel = exit_x - entry_x
    return (width_before_pixel + width_in_pixel * (1 - (entry_x + exit_x) / 2)) / (last_x - first_x)
