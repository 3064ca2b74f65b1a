"""ENVI's regions of interest as XML: shapes, or lists of pixels."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import rasterio
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.labels import ClassStyle
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.text_files import read_xml
from hsimap.io.vectors.placing import in_pixels, on_image
from hsimap.io.vectors.table import FeatureTable, Frame, Pixels

#: The name and colour of an ROI, and one of its shapes.
Part = tuple[str, str, shapely.Geometry | None]


def roi_table(path: Path, parts: Sequence[Part], frame: Frame, notes: Sequence[str]) -> FeatureTable:
    """Each ROI's name is its class."""
    names, seen = [as_text(name) for name, _, _ in parts], Counter[str]()
    ids = []
    for name in names:
        seen[name] += 1
        ids.append(f"{name} {seen[name]}")
    shapes = np.empty(len(parts), object)
    shapes[:] = [shape for _, _, shape in parts]
    styles = {value_key(as_text(name)): ClassStyle("", as_colour(colour)) for name, colour, _ in reversed(parts)}
    columns = {"ROI name": np.array(names, object)}
    return FeatureTable(
        str(path), np.array(ids), shapes, frame, columns, tuple(notes), "ROIs", class_column="ROI name", styles=styles
    )


def read_roi_xml(path: Path, image: str, grid: Grid) -> FeatureTable:
    """Each ROI states its own coordinates, so all are brought to pixels here."""
    root = read_xml(path)
    if root.tag != "RegionsOfInterest":
        raise InputError(f"{path} is XML, but holds no ENVI ROIs. Give the labels themselves.")
    listed = [_points(path, found) for found in root.iterfind("Region/PixelDef/Coordinates")]
    order, notes = _pixel_order(path, np.concatenate(listed), grid) if listed else ([0, 1], [])
    parts: list[Part] = []
    for region in root.iterfind("Region"):
        about = region.get("name", ""), region.get("color", "")
        own = [
            (*about, shapely.multipoints(_points(path, found)[:, order] + 0.5))
            for found in region.iterfind("PixelDef/Coordinates")
        ]
        for geometry in region.iterfind("GeometryDef"):
            shapes = [shape for element in geometry if (shape := _shape(path, element)) is not None]
            if isinstance(frame := _frame(geometry), Pixels):
                notes.append(f"{path}: shapes without a CRS are taken to be in columns and rows, from 0.")
            placed, more = in_pixels(roi_table(path, [(*about, shape) for shape in shapes], frame, []), image, grid)
            own += [(*about, shape) for shape in placed]
            notes += more
        parts += own or [(*about, None)]
    if not parts:
        raise InputError(f"{path} holds no ROI. Draw some in ENVI, and save them again.")
    return roi_table(path, parts, Pixels(), list(dict.fromkeys(notes)))


def _frame(geometry: Element) -> Frame:
    text = (geometry.findtext("CoordSysStr") or "none").strip()
    with rasterio.Env():  # keeps GDAL from printing the error too
        return Pixels() if text.lower() in ("none", "") else CRS.from_wkt(text, morph_from_esri_dialect=True)


def _points(path: Path, element: Element | None) -> Array:
    text = "" if element is None else element.text or ""
    try:
        points = np.array(text.replace(",", " ").split(), np.float64).reshape(-1, 2)
        if np.isfinite(points).all():
            return points
    except ValueError:
        pass
    raise InputError(f"{path} has coordinates that are not pairs of numbers: '{as_text(text[:200])[:60]}'.")


def _shape(path: Path, element: Element) -> shapely.Geometry | None:
    if element.tag == "Polygon":
        shell = _points(path, element.find("Exterior/LinearRing/Coordinates"))
        holes = [_points(path, found) for found in element.iterfind("Interior/LinearRing/Coordinates")]
        return (
            shapely.Polygon(shell, [hole for hole in holes if len(hole) > 2]) if len(shell) > 2 else shapely.Polygon()
        )
    if (found := element.find("Coordinates")) is None:
        return None
    points = _points(path, found)
    return shapely.multipoints(points) if element.tag == "Point" or len(points) < 2 else shapely.LineString(points)


def _pixel_order(path: Path, points: Array, grid: Grid) -> tuple[list[int], list[str]]:
    """Programs disagree on this. Column first, unless only row first fits the image."""
    swapped = on_image(points[:, ::-1], grid).all() and not on_image(points, grid).all()
    order = "row, column, since only that fits the image" if swapped else "column, row. Check that with inspect --out"
    return [1, 0] if swapped else [0, 1], [f"{path}: its pixels are taken to count from 0, as {order}."]
