"""Reading ENVI's regions of interest (ROIs). Each ROI's name is its class.

They come in three forms, which count pixels differently:

- XML has shapes, or lists of pixels. A list counts from 0. Programs disagree on whether the column or the row comes
  first, so the user must say which, unless only one order fits the image.
- Text has the columns X and Y, which count from 1. Its map coordinates take their place if it was drawn on another
  image.
- CSV has the columns File X and File Y, which count from 0. Its map coordinates, if any, take their place.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import rasterio
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.labels import ClassStyle
from hsimap.core.messages import File, Option
from hsimap.core.notes import Note
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.coordinate_systems import DEGREES
from hsimap.io.text_files import read_xml
from hsimap.io.vectors.feature_table import FeatureTable, Frame, Pixels
from hsimap.io.vectors.placing import in_pixels, on_image, to_pixels

_CLASS_COLUMN = "ROI name"
# What the comments of the text and CSV forms state, as in "; ROI name: maize".
_COMMENT_KEYS = ("roi name", "roi rgb value", "roi npts", "file dimension")
_COMMENT = re.compile(rf";\s*(?P<key>{'|'.join(_COMMENT_KEYS)})\s*:(?P<value>.*)", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,]+")
_HEADER_WORDS = {"x", "filex", "mapx", "lat", "b1"}  # a line with any of these is the header
_POSITION_COLUMNS = ("x", "y", "filex", "filey", "mapx", "mapy", "lon", "lat")
_AGREEMENT_PIXELS = 1.5  # pixel and map coordinates that differ by less are taken to mean the same place


class _RoiShape(NamedTuple):
    """One shape of an ROI, with the ROI's name and colour. An empty ROI has one whose shape is None."""

    name: str
    colour: str
    shape: shapely.Geometry | None


def _roi_table(path: Path, rois: Sequence[_RoiShape], frame: Frame, notes: Sequence[Note]) -> FeatureTable:
    """Make a feature of each shape. Its id is the ROI's name with a running number, such as "maize 2"."""
    names = [as_text(roi.name) for roi in rois]
    shapes_so_far = Counter[str]()
    ids = []
    for name in names:
        shapes_so_far[name] += 1
        ids.append(f"{name} {shapes_so_far[name]}")
    shapes = np.empty(len(rois), object)
    shapes[:] = [roi.shape for roi in rois]
    # In reverse, so that the first ROI of a name gives the colour.
    styles = {value_key(as_text(roi.name)): ClassStyle("", as_colour(roi.colour)) for roi in reversed(rois)}
    return FeatureTable(
        File(path),
        ids=np.array(ids),
        shapes=shapes,
        frame=frame,
        columns={_CLASS_COLUMN: np.array(names, object)},
        notes=tuple(notes),
        id_word="ROIs",
        class_column=_CLASS_COLUMN,
        styles=styles,
    )


def read_roi_xml(path: Path, image: str, grid: Grid, frame: Frame) -> FeatureTable:
    """Read the XML form. Each ROI may have a CRS of its own, so all are brought to the pixels of the image here."""
    root = read_xml(path)
    if root.tag != "RegionsOfInterest":
        raise InputError("{file} is XML, but holds no ENVI ROIs. Give the labels themselves.", file=path)
    xy_order, notes = _pixel_list_order(path, root, grid, frame)
    rois: list[_RoiShape] = []
    for region in root.iterfind("Region"):
        pixel_lists = [_xml_points(path, element) for element in region.iterfind("PixelDef/Coordinates")]
        shapes = [shapely.multipoints(pixels[:, xy_order] + 0.5) for pixels in pixel_lists]
        for geometry in region.iterfind("GeometryDef"):
            placed, placing_notes = _placed_shapes(path, geometry, image, grid)
            shapes.extend(placed)
            notes += placing_notes
        rois += [_RoiShape(region.get("name", ""), region.get("color", ""), shape) for shape in shapes or [None]]
    if not rois:
        raise InputError("{file} holds no ROI. Draw some in ENVI, and save them again.", file=path)
    return _roi_table(path, rois, Pixels(), list(dict.fromkeys(notes)))


def _pixel_list_order(path: Path, root: Element, grid: Grid, frame: Frame) -> tuple[list[int], list[Note]]:
    """Return the indices of x and y in the pairs of the file's pixel lists, and a note unless the user gave them."""
    pixel_lists = [_xml_points(path, element) for element in root.iterfind("Region/PixelDef/Coordinates")]
    if isinstance(frame, Pixels) and frame.row_first:
        return [1, 0], []
    if not pixel_lists or frame == Pixels():
        return [0, 1], []
    pairs = np.concatenate(pixel_lists)
    fits_column_first = on_image(pairs, grid).all()
    fits_row_first = on_image(pairs[:, ::-1], grid).all()
    if fits_column_first == fits_row_first:
        raise InputError(
            "{file} lists pixels without saying whether the column or the row comes first. Give {column_first} or "
            "{row_first}, or export the ROIs from ENVI as text or as a shapefile.",
            file=path,
            column_first=Option("crs", "pixels"),
            row_first=Option("crs", "pixels-row-first"),
        )
    note = Note(
        "{file}: its pixels are taken to count from 0, as {order}, since only that fits the image.",
        file=path,
        order="row, column" if fits_row_first else "column, row",
    )
    return ([1, 0] if fits_row_first else [0, 1]), [note]


def _placed_shapes(path: Path, geometry: Element, image: str, grid: Grid) -> tuple[Array, list[Note]]:
    """Return the shapes of a GeometryDef element in pixel coordinates, and notes on what was assumed."""
    shapes = [_xml_shape(path, element) for element in geometry]
    frame = _xml_frame(geometry)
    notes = []
    if isinstance(frame, Pixels):
        notes.append(Note("{file}: shapes without a CRS are taken to be in columns and rows, from 0.", file=path))
    unnamed = [_RoiShape("", "", shape) for shape in shapes if shape is not None]
    placed, placing_notes = in_pixels(_roi_table(path, unnamed, frame, []), image, grid)
    return placed, notes + placing_notes


def _xml_frame(geometry: Element) -> Frame:
    wkt = (geometry.findtext("CoordSysStr") or "").strip()
    if wkt.lower() in ("none", ""):
        return Pixels()
    with rasterio.Env():  # keeps GDAL from printing the error too
        return CRS.from_wkt(wkt, morph_from_esri_dialect=True)


def _xml_points(path: Path, element: Element | None) -> Array:
    """Return the pairs of numbers in a Coordinates element, (n, 2)."""
    text = ""
    if element is not None and element.text:
        text = element.text
    with suppress(ValueError):
        points = np.array(text.replace(",", " ").split(), np.float64).reshape(-1, 2)
        if np.isfinite(points).all():
            return points
    raise InputError(
        "{file} has coordinates that are not pairs of numbers: '{text}'.", file=path, text=as_text(text[:200])[:60]
    )


def _xml_shape(path: Path, element: Element) -> shapely.Geometry | None:
    """Return the polygon, line or points in an element, or None if it holds no shape."""
    if element.tag == "Polygon":
        shell = _xml_points(path, element.find("Exterior/LinearRing/Coordinates"))
        holes = [_xml_points(path, ring) for ring in element.iterfind("Interior/LinearRing/Coordinates")]
        if len(shell) < 3:
            return shapely.Polygon()
        return shapely.Polygon(shell, [hole for hole in holes if len(hole) >= 3])
    coordinates = element.find("Coordinates")
    if coordinates is None:
        return None
    points = _xml_points(path, coordinates)
    if element.tag == "Point" or len(points) < 2:
        return shapely.multipoints(points)
    return shapely.LineString(points)


def is_roi_text(text: str) -> bool:
    return bool(re.search(r";\s{0,9}(envi output of rois|number of rois|roi name)", text[:10_000], re.IGNORECASE))


def read_roi_text(path: Path, text: str, grid: Grid) -> FeatureTable:
    """Read the text or CSV form. Its comments give each ROI's name and size, and the pixels follow in that order."""
    comments, column_names, rows = _parse_text(path, text)
    names = comments["roi name"]
    counts = [int(count) for count in comments["roi npts"] if re.fullmatch(r"[0-9]{1,9}", count)]
    if not names or len(counts) != len(names) or sum(counts) != len(rows) or not len(rows):
        raise InputError(
            "{file} names {rois} ROIs with {stated:,} pixels in all, and lists {listed:,}. "
            "It is cut short or was edited: export it from ENVI again.",
            file=path,
            rois=len(names),
            stated=sum(counts),
            listed=len(rows),
        )
    colours = comments["roi rgb value"]
    if len(colours) != len(names):
        colours = [""] * len(names)
    dimensions = re.findall(r"[0-9]{1,9}", " ".join(comments["file dimension"]))
    drawn_size = [int(side) for side in dimensions[:2]]
    columns = dict(zip(column_names, rows.T, strict=True))
    points, notes = _points_on_image(path, columns, drawn_size, grid)
    points_by_roi = np.split(points, np.cumsum(counts)[:-1])
    rois = [
        _RoiShape(name, colour, shapely.multipoints(roi_points) if len(roi_points) else None)
        for name, colour, roi_points in zip(names, colours, points_by_roi, strict=True)
    ]
    return _roi_table(path, rois, Pixels(), notes)


def _parse_text(path: Path, text: str) -> tuple[dict[str, list[str]], list[str], Array]:
    """Return the comments' values by key, the names of the position columns, and their values, (pixels, columns)."""
    comments: dict[str, list[str]] = {key: [] for key in _COMMENT_KEYS}
    header: list[str] = []
    position_indices: list[int] = []
    rows: list[list[float]] = []
    for number, line in enumerate(map(str.strip, text.split("\n")), start=1):
        comment = _COMMENT.match(line)
        if comment:
            value = comment["value"].strip(" \t,")  # a spreadsheet pads each line with commas
            comments[comment["key"].lower()].append(value)
        elif line.startswith(";") or line[:1].isalpha():
            words = _header_words(line)
            if not rows and _HEADER_WORDS.intersection(words):
                header = words
                position_indices = [header.index(name) for name in _POSITION_COLUMNS if name in header]
        elif line.strip(", "):
            if not position_indices:
                raise InputError(
                    "{file} lists no positions. Export the ROIs from ENVI again, with the ROI location.", file=path
                )
            row = _parse_row(line, position_indices, len(header))
            if row is None:
                raise InputError(
                    "Line {line} of {file} does not fit its columns: '{text}'.", line=number, file=path, text=line[:60]
                )
            rows.append(row)
    return comments, [header[index] for index in position_indices], np.array(rows)


def _header_words(line: str) -> list[str]:
    """Split a line into words in lower case. "Map X" and its like become one word."""
    text = line.lower().strip("; \t,")
    return _SEPARATOR.split(re.sub(r"(map|file) (?=[xy])", r"\1", text))


def _parse_row(line: str, indices: list[int], column_count: int) -> list[float] | None:
    """Return the numbers in the cells with these indices, or None if the line does not fit the header."""
    cells = _SEPARATOR.split(line.strip(","))
    try:
        numbers = [float(cells[index]) for index in indices]
    except (ValueError, IndexError):
        return None
    return numbers if len(cells) <= column_count and np.isfinite(numbers).all() else None


def _points_on_image(
    path: Path, columns: dict[str, Array], drawn_size: list[int], grid: Grid
) -> tuple[Array, list[Note]]:
    """Return each listed pixel's x and y on the image, (n, 2), and notes on what was assumed.

    ``drawn_size`` has the columns and rows of the image that the ROIs were drawn on, or is empty if that is not stated.
    """
    from_one = _column_pair(columns, "x", "y")
    from_zero = _column_pair(columns, "filex", "filey")
    has_same_size = drawn_size in ([], [grid.columns, grid.rows])
    by_map = _points_by_map_coordinates(columns, grid)
    if by_map is not None:
        if from_one is not None and has_same_size:
            centres = from_one - 0.5
            if np.median(np.abs(by_map - centres)) < _AGREEMENT_PIXELS:
                return centres, []
        return by_map, [Note("{file}: the ROIs were placed by their map coordinates.", file=path)]

    if from_one is not None:
        centres = from_one - 0.5
        notes = []
    elif from_zero is not None:
        centres = np.floor(from_zero) + 0.5
        notes = [Note("{file}: File X and File Y are taken to count from 0.", file=path)]
    else:
        raise InputError(
            "{file} has only map coordinates, and the image has no georeference. Export the ROI location.", file=path
        )
    if not has_same_size:
        raise InputError(
            "{file} was drawn on an image of {size} (columns × rows), and this one has {grid}. "
            "Export the ROIs from this image, or with their map location.",
            file=path,
            size=" × ".join(map(str, drawn_size)),
            grid=grid,
        )
    return centres, notes


def _points_by_map_coordinates(columns: dict[str, Array], grid: Grid) -> Array | None:
    """Place the pixels by Map X and Map Y, or by Lon and Lat if only those hit the image. Without either, give None."""
    if not grid.transform:
        return None
    projected = _column_pair(columns, "mapx", "mapy")
    degrees = _column_pair(columns, "lon", "lat")
    candidates = []
    if projected is not None:
        candidates.append(to_pixels(projected, None, grid))
    if degrees is not None and grid.crs:
        candidates.append(to_pixels(degrees, DEGREES, grid))
    # ENVI gives a pixel's corner, and other programs its centre. A quarter further on, both lie inside it.
    candidates = [points + 0.25 for points in candidates]
    return max(candidates, key=lambda points: on_image(points, grid).any(), default=None)


def _column_pair(columns: dict[str, Array], x: str, y: str) -> Array | None:
    return np.c_[columns[x], columns[y]] if x in columns and y in columns else None
