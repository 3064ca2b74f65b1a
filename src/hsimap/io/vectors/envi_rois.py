"""ENVI's regions of interest: as XML, with shapes or lists of pixels, and as text or CSV.

Text counts X and Y from 1, and CSV counts File X and File Y from 0. Map coordinates take their place in a CSV, and in
text that was drawn on another image. XML pixel lists are read as column, then row, from 0, unless only the other order
fits the image.
"""

import re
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
from hsimap.core.messages import File
from hsimap.io.class_values import as_colour, as_text, value_key
from hsimap.io.coordinate_systems import DEGREES
from hsimap.io.text_files import read_xml
from hsimap.io.vectors.feature_table import FeatureTable, Frame, Pixels
from hsimap.io.vectors.placing import in_pixels, on_image, to_pixels

#: The name and colour of an ROI, and one of its shapes.
Part = tuple[str, str, shapely.Geometry | None]
_ENTRY = re.compile(r";\s*(roi name|roi rgb value|roi npts|file dimension)\s*:(.*)", re.IGNORECASE)
_SEPARATOR = re.compile(r"[\s,]+")
_POSITIONS = ("x", "y", "filex", "filey", "mapx", "mapy", "lon", "lat")


def _roi_table(path: Path, parts: Sequence[Part], frame: Frame, notes: Sequence[str]) -> FeatureTable:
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
        File(path),
        ids=np.array(ids),
        shapes=shapes,
        frame=frame,
        columns=columns,
        notes=tuple(notes),
        id_word="ROIs",
        class_column="ROI name",
        styles=styles,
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
        region_parts = [
            (*about, shapely.multipoints(_points(path, found)[:, order] + 0.5))
            for found in region.iterfind("PixelDef/Coordinates")
        ]
        for geometry in region.iterfind("GeometryDef"):
            shapes = [shape for element in geometry if (shape := _shape(path, element)) is not None]
            if isinstance(frame := _frame(geometry), Pixels):
                notes.append(f"{path}: shapes without a CRS are taken to be in columns and rows, from 0.")
            placed, more = in_pixels(_roi_table(path, [(*about, shape) for shape in shapes], frame, []), image, grid)
            region_parts += [(*about, shape) for shape in placed]
            notes += more
        parts += region_parts or [(*about, None)]
    if not parts:
        raise InputError(f"{path} holds no ROI. Draw some in ENVI, and save them again.")
    return _roi_table(path, parts, Pixels(), list(dict.fromkeys(notes)))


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
    order = (
        "row, column, since only that fits the image"
        if swapped
        else "column, row. Check that with `hsimap inspect --out`"
    )
    return [1, 0] if swapped else [0, 1], [f"{path}: its pixels are taken to count from 0, as {order}."]


def is_roi_text(text: str) -> bool:
    return bool(re.search(r";\s{0,9}(envi output of rois|number of rois|roi name)", text[:10_000], re.IGNORECASE))


def read_roi_text(path: Path, text: str, grid: Grid) -> FeatureTable:
    """Comments name the ROIs, and a block of pixels follows for each."""
    entries, columns, rows = _parse_text(path, text)
    names, colours = entries["roi name"], entries["roi rgb value"]
    counts = [int(count) for count in entries["roi npts"] if re.fullmatch(r"[0-9]{1,9}", count)]
    if not names or len(counts) != len(names) or sum(counts) != len(rows) or not len(rows):
        raise InputError(
            f"{path} names {len(names)} ROIs with {sum(counts):,} pixels in all, and lists {len(rows):,}. "
            "It is cut short or was edited: export it from ENVI again."
        )
    size = re.findall(r"[0-9]{1,9}", " ".join(entries["file dimension"]))
    points, note = _positions(path, dict(zip(columns, rows.T, strict=True)), [int(side) for side in size[:2]], grid)
    shapes = [shapely.multipoints(part) if len(part) else None for part in np.split(points, np.cumsum(counts)[:-1])]
    known = colours if len(colours) == len(names) else [""] * len(names)
    return _roi_table(path, list(zip(names, known, shapes, strict=True)), Pixels(), [note] if note else [])


def _parse_text(path: Path, text: str) -> tuple[dict[str, list[str]], list[str], Array]:
    """The comments' entries, the names of the columns that give positions, and those columns."""
    entries: dict[str, list[str]] = {"roi name": [], "roi rgb value": [], "roi npts": [], "file dimension": []}
    header: list[str] = []
    indices: list[int] = []
    rows: list[list[float]] = []
    for number, line in enumerate((line.strip() for line in text.split("\n")), start=1):
        if entry := _ENTRY.match(line):
            # A spreadsheet pads each line with commas.
            entries[entry[1].lower()].append(entry[2].strip(" \t,"))
        elif line.startswith(";") or line[:1].isalpha():
            words = _SEPARATOR.split(re.sub(r"(map|file) (?=[xy])", r"\1", line.lower().strip("; \t,")))
            if not rows and {"x", "filex", "mapx", "lat", "b1"} & set(words):
                header, indices = words, [words.index(name) for name in _POSITIONS if name in words]
        elif line.strip(", "):
            if not indices:
                raise InputError(f"{path} lists no positions. Export the ROIs from ENVI again, with the ROI location.")
            cells = _SEPARATOR.split(line.strip(","))
            try:
                rows.append([float(cells[index]) for index in indices])
                if len(cells) > len(header) or not np.isfinite(rows[-1]).all():
                    raise ValueError
            except (ValueError, IndexError):
                raise InputError(f"Line {number} of {path} does not fit its columns: '{line[:60]}'.") from None
    return entries, [header[index] for index in indices], np.array(rows)


def _positions(path: Path, columns: dict[str, Array], size: list[int], grid: Grid) -> tuple[Array, str]:
    """Each pixel's x and y on the image, and what was assumed."""

    def pair(x: str, y: str) -> Array | None:
        return np.c_[columns[x], columns[y]] if x in columns and y in columns else None

    from_one, from_zero = pair("x", "y"), pair("filex", "filey")
    pixels = from_one - 0.5 if from_one is not None else None if from_zero is None else np.floor(from_zero) + 0.5
    same_size = size in ([], [grid.columns, grid.rows])
    systems = [(pair("mapx", "mapy"), None), (pair("lon", "lat") if grid.crs else None, DEGREES)]
    mapped = [to_pixels(points, crs, grid) for points, crs in systems if points is not None and grid.transform]
    if mapped:
        # ENVI gives a pixel's corner, and other programs its centre. A quarter further on, both lie inside it.
        points = max(mapped, key=lambda points: on_image(points + 0.25, grid).any()) + 0.25
        if from_one is None or pixels is None or not same_size or not np.median(np.abs(points - pixels)) < 1.5:
            return points, f"{path}: the ROIs were placed by their map coordinates."
    if pixels is None:
        raise InputError(
            f"{path} has only map coordinates, and the image has no georeference. Export the ROI location."
        )
    if not same_size:
        raise InputError(
            f"{path} was drawn on an image of {' × '.join(map(str, size))} (columns × rows), and this one has {grid}. "
            "Export the ROIs from this image, or with their map location."
        )
    return pixels, "" if from_one is not None else f"{path}: File X and File Y are taken to count from 0."
