"""Points, or shapes as text, from a table as people and spreadsheets save it.

Shapes that a table holds as text: WKT, GeoJSON as Earth Engine exports it, or WKB in hex as PostGIS does.
"""

import json
import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.messages import File, listing
from hsimap.core.notes import caution
from hsimap.io.class_values import as_text, garbled_names
from hsimap.io.coordinate_systems import DEGREES, ground_steps, parse_crs, reprojected
from hsimap.io.text_files import NOT_UTF8
from hsimap.io.text_tables import find_header, read_rows
from hsimap.io.vectors.coordinates import coordinate_columns, may_be_thousands, read_coordinates, read_numbers
from hsimap.io.vectors.feature_table import FeatureTable, Frame, Pixels, named_columns

_HAS_LETTER = re.compile(r"[^\W\d_]")
_CUT_SHORT = re.compile(r"-?\d[.,]\d{2}E\+0[4-7]")
_HOW_TO_WRITE = {"wkt": "WKT or GeoJSON", "degrees": "degrees, such as 13.5343 or 13°32'03.6\"E"}
# Into how many steps a degree is divided when it is written with decimals, minutes or seconds.
_STEPS_PER_DEGREE = sorted(
    unit * 10**digits for unit in (1, 60, 3600) for digits in range(8) if unit * 10**digits < 1e8
)


def coordinate_header(text: str) -> tuple[int, str] | None:
    """The line that names coordinate columns, and its separator."""
    return find_header(text, lambda cells: bool(coordinate_columns(list(filter(_HAS_LETTER.search, cells)))))


def read_csv(path: Path, text: str, grid: Grid, frame: Frame) -> FeatureTable:
    """``frame`` is what the user says of the coordinates."""
    if "\0" in text:
        raise InputError(f"{path} {NOT_UTF8}")
    if not (start := coordinate_header(text)):
        raise _without_header(path, text)
    rows = read_rows(path, text, *start)
    header, lines, cells = rows.header, rows.lines, rows.cells
    found = coordinate_columns(header)
    stated_shapes, stated_crs = (
        read_shapes(cells[:, found["wkt"][0]]) if "wkt" in found else (np.empty(0, object), None)
    )
    kind, indices = _choose(found, cells, stated_shapes, grid, frame)
    coordinates, names, notes = cells[:, list(indices)], " and ".join(f"'{header[index]}'" for index in indices), []
    degrees_assumed = False
    if len(found) > 1:
        notes.append(f"{path}: of its coordinate columns, {names} were used.")
    if kind == "wkt":
        shapes, frame = stated_shapes, frame or stated_crs
    else:
        points = (
            read_numbers(coordinates)
            if kind == "pixels" or isinstance(frame, Pixels)
            else read_coordinates(coordinates)
        )
        if cut := next(filter(_CUT_SHORT.fullmatch, coordinates.ravel()), None):
            raise InputError(
                f"{path} has coordinates such as {cut}, which a spreadsheet has rounded. Save them in full."
            )
        if kind == "degrees" and not isinstance(frame, Pixels):
            # Some tables call their eastings and northings longitude and latitude.
            projected = np.nanmedian(np.abs(points)) > 360 if np.isfinite(points).any() else False
            if not projected and not (isinstance(frame, CRS) and frame.is_geographic):
                frame, degrees_assumed = DEGREES, True
                notes.append(f"{path}: {names} are taken to be WGS 84 degrees.")
            if (
                not projected
                and grid.transform
                and (metres := _rounded_to(points)) > np.linalg.norm(ground_steps(grid)[0])
            ):
                notes.append(
                    caution(
                        f"{path}: the degrees are rounded to about {metres:,.0f} m, so points may miss their pixels. "
                        "Save them with more decimals."
                    )
                )
        elif kind == "pixels":
            if unclear := may_be_thousands(coordinates):
                raise InputError(f"In {path}, '{unclear}' could be a fraction or thousands. Write plain whole numbers.")
            frame = frame if isinstance(frame, Pixels) else _counting(points, grid)
            hint = "" if frame.first else " If they count from 1, give --crs pixels-from-1."
            notes.append(f"{path}: {names} are taken to count pixels from {frame.first}.{hint}")
        if isinstance(frame, Pixels):
            points = np.where(points % 1 == 0, points + 0.5, points)
        shapes = shapely.points(points)
        shapes[~np.isfinite(points).all(axis=1)] = None
    faults = {
        row: f"In line {lines[row]} of {path}, {names} cannot be read: '{' '.join(coordinates[row])[:60]}'. "
        f"Write {_HOW_TO_WRITE.get(kind, 'plain decimal numbers')}."
        for row in np.flatnonzero(shapely.is_missing(shapes) & (coordinates != "").any(axis=1)).tolist()
        if row or any(map(str.isdigit, "".join(coordinates[row])))  # the first row may give the units
    }
    # Any other coordinates, or a column with no name, cannot be the class.
    has_shapes = shapely.is_geometry(stated_shapes).any()
    taken = {index for pair in found.values() for index in pair if pair == indices or len(pair) > 1 or has_shapes}
    columns = named_columns(["" if index in taken else name for index, name in enumerate(header)], list(cells.T))
    return FeatureTable(
        File(path),
        ids=np.array(lines, str),
        shapes=shapes,
        frame=frame,
        columns=columns,
        notes=tuple(notes),
        id_word="lines",
        faults=faults,
        degrees_assumed=degrees_assumed,
    )


def _without_header(path: Path, text: str) -> InputError:
    if garbled_names(re.split(r"[,;\t|\n]", text[:2000])):
        return InputError(f"{path} shows no coordinate columns, and {NOT_UTF8}")
    first = next((line for line in text.split("\n", 200) if line.strip()), "")
    return InputError(
        f"{path} has no coordinate columns. It needs a header with x and y, lon and lat, row and col, or WKT; or, "
        f"for spectra, with wavelengths. It begins: {listing([as_text(first[:100])])}"
    )


def _choose(
    found: dict[str, tuple[int, ...]], cells: Array, shapes: Array, grid: Grid, frame: Frame
) -> tuple[str, tuple[int, ...]]:
    """Degrees come first, since they need no CRS to be assumed, unless they are rounded to 10 m or worse."""
    if isinstance(frame, Pixels) or grid.transform is None:
        order = ["pixels", "wkt", "map", "degrees"]
    elif isinstance(frame, CRS) and not frame.is_geographic:
        order = ["wkt", "map", "degrees", "pixels"]
    else:
        coarse = _rounded_to(read_coordinates(cells[:, list(found.get("degrees", ()))])) > 10
        order = ["wkt", "map", "degrees", "pixels"] if coarse else ["degrees", "wkt", "map", "pixels"]
        if (shapely.get_dimensions(shapes) == 2).any():
            order.insert(0, "wkt")
    # A column called shape or geometry may well hold something else.
    usable = [kind for kind in order if kind in found and (kind != "wkt" or shapely.get_num_coordinates(shapes).any())]
    kind = next(iter(usable), "wkt")
    return kind, found[kind]


def _rounded_to(degrees: Array) -> float:
    """The metres that the last digit in use stands for."""
    exact = (
        steps
        for steps in _STEPS_PER_DEGREE
        if np.allclose(degrees, (degrees * steps).round() / steps, rtol=0, atol=1e-9, equal_nan=True)
    )
    return 111_000 / next(exact, 1e8)


def _counting(points: Array, grid: Grid) -> Pixels:
    """From 0, unless the numbers fit the image only when counted from 1."""
    points, size = points[np.isfinite(points).all(axis=1)], (grid.columns, grid.rows)
    return Pixels(int((points >= 1).all() and (points <= size).all() and (points == size).any()))


_WKB = re.compile(r"(?:\\x)?(0[01][0-9a-fA-F]{16,})")
_WKT = re.compile(r"(?:SRID=(\d+);)?\s*([A-Z ]+\(.*|[A-Z ]+ EMPTY)", re.IGNORECASE)


def read_shapes(cells: Array) -> tuple[Array, CRS | None]:
    """Each cell's shape, or None, and their CRS. Where rows differ in that, all are brought to the commonest."""
    found = [_read_shape(cell) for cell in cells]
    shapes = np.empty(len(found), object)
    shapes[:] = [shape for shape, _ in found]
    shapes, stated = shapely.force_2d(shapes), np.array([name for _, name in found], object)
    systems = {name: parse_crs(name) for name, _ in Counter(stated[stated != ""]).most_common()}
    target = next(iter(systems.values()), None)
    for name, crs in systems.items():
        rows = stated == name
        shapes[rows] = shapely.set_coordinates(
            shapes[rows], reprojected(shapely.get_coordinates(shapes[rows]), crs, target)
        )
    return shapes, target


def _read_shape(cell: str) -> tuple[shapely.Geometry | None, str]:
    """The shape, and the CRS that it states, if any."""
    if found := _WKT.fullmatch(cell):
        return shapely.from_wkt(found[2], on_invalid="fix"), (found[1] or "").lstrip("0")
    if found := _WKB.fullmatch(cell):
        shape = shapely.from_wkb(found[1], on_invalid="fix")
        return shape, str(max(shapely.get_srid(shape), 0) or "")
    with suppress(ValueError, TypeError, KeyError, AttributeError, shapely.errors.ShapelyError):
        geometry = json.loads(cell)
        shape = shapely.geometry.shape(geometry)
        if crs := geometry.get("crs"):
            return shape, str(crs["properties"]["name"])
        # GeoJSON is in degrees, but some programs write map coordinates into it.
        could_be_degrees = not shape.is_empty and np.abs(shape.bounds).max() <= 360
        return shape, DEGREES.to_string() if could_be_degrees else ""
    return None, ""
