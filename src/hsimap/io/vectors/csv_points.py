"""Points or shapes from a text table, as people and spreadsheets save it.

Points come as two columns of degrees, of map coordinates or of pixels. Shapes come as one column of WKT, of GeoJSON as
Earth Engine exports it, or of hexadecimal WKB as PostGIS does. Where a table has several kinds, one is chosen.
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
from hsimap.core.messages import File, Message, Option
from hsimap.core.notes import Note, caution
from hsimap.io.class_values import as_text, garbled_names
from hsimap.io.coordinate_systems import DEGREES, ground_steps, parse_crs, reprojected
from hsimap.io.text_files import NOT_UTF8
from hsimap.io.text_tables import Rows, find_header, read_rows, summary_rows
from hsimap.io.vectors.coordinates import coordinate_columns, may_be_thousands, read_coordinates, read_numbers
from hsimap.io.vectors.feature_table import FeatureTable, Frame, Pixels, named_columns

_HAS_LETTER = re.compile(r"[^\W\d_]")
# A map coordinate as a spreadsheet shows it in a narrow column, such as 5.80E+06.
_ROUNDED_BY_SPREADSHEET = re.compile(r"-?\d[.,]\d{2}E\+0[4-7]")
_WKB = re.compile(r"(?:\\x)?(0[01][0-9a-fA-F]{16,})")
_WKT = re.compile(r"(?:SRID=(?P<srid>\d+);)?\s*(?P<shape>[A-Z ]+\(.*|[A-Z ]+ EMPTY)", re.IGNORECASE)
_HOW_TO_WRITE = {"wkt": "WKT or GeoJSON", "degrees": "degrees, such as 13.5343 or 13°32'03.6\"E"}

_METRES_PER_DEGREE = 111_000
_COARSE_METRES = 10  # degrees that are rounded to more than this yield to other coordinates
_FINEST_STEPS = 1e8  # per degree; anything finer counts as not rounded
# Into how many steps a degree is divided when it is written with some decimals of degrees, of minutes or of seconds.
_STEPS_PER_DEGREE = sorted(
    unit * 10**digits for unit in (1, 60, 3600) for digits in range(8) if unit * 10**digits < _FINEST_STEPS
)


def coordinate_header(text: str) -> tuple[int, str] | None:
    """Return the index of the line that names coordinate columns, and its separator; or None if no line does."""
    return find_header(text, _names_coordinates)


def _names_coordinates(cells: list[str]) -> bool:
    words = [cell for cell in cells if _HAS_LETTER.search(cell)]
    return bool(coordinate_columns(words))


def read_csv(path: Path, text: str, grid: Grid, frame: Frame) -> FeatureTable:
    """Read a table's features. ``grid`` is the image's, and ``frame`` is any coordinate system that the user gave."""
    rows = _read_table(path, text)
    columns_of_kind = coordinate_columns(rows.header)
    shape_cells = rows.cells[:, list(columns_of_kind.get("wkt", ()))].ravel()
    stated_shapes, stated_crs = _read_shapes(shape_cells)
    kind = _choose_kind(columns_of_kind, rows.cells, stated_shapes, grid, frame)
    coordinates = rows.cells[:, list(columns_of_kind[kind])]
    headings = " and ".join(f"'{rows.header[index]}'" for index in columns_of_kind[kind])

    notes = []
    if len(columns_of_kind) > 1:
        notes.append(Note("{file}: of its coordinate columns, {headings} were used.", file=path, headings=headings))
    degrees_assumed = False
    if kind == "wkt":
        shapes = stated_shapes
        frame = frame or stated_crs
    else:
        points = _read_points(path, coordinates, kind, frame)
        if kind == "pixels":
            frame = frame if isinstance(frame, Pixels) else _pixel_origin(points, grid)
            notes.append(_pixel_origin_note(path, headings, frame))
        elif kind == "degrees" and not isinstance(frame, Pixels) and not _look_projected(points):
            degrees_assumed = not (isinstance(frame, CRS) and frame.is_geographic)
            if degrees_assumed:
                frame = DEGREES
                notes.append(Note("{file}: {headings} are taken to be WGS 84 degrees.", file=path, headings=headings))
            notes += _rounding_cautions(path, points, grid)
        shapes = _as_shapes(points, frame)
    faults = _faults(path, rows.lines, coordinates, shapes, kind, headings)
    if kind != "wkt":
        for row in np.flatnonzero(summary_rows(rows.cells) & (coordinates != "").all(axis=1)).tolist():
            shapes[row] = None
            faults[row] = Message(
                "Line {line} of {file} is a total or statistic of the others. Delete it, or rename its class.",
                line=rows.lines[row],
                file=path,
            )
    shape_column_is_used = kind == "wkt" or shapely.is_geometry(stated_shapes).any()
    return FeatureTable(
        File(path),
        ids=np.array(rows.lines, str),
        shapes=shapes,
        frame=frame,
        columns=_attribute_columns(rows, columns_of_kind, shape_column_is_used),
        notes=tuple(notes),
        id_word="lines",
        faults=faults,
        degrees_assumed=degrees_assumed,
    )


def _read_table(path: Path, text: str) -> Rows:
    if "\0" in text:  # as in UTF-16 without a byte-order mark
        raise InputError("{file} {is_not_utf8}", file=path, is_not_utf8=NOT_UTF8)
    header = coordinate_header(text)
    if header:
        line, delimiter = header
        return read_rows(path, text, line, delimiter)
    if garbled_names(re.split(r"[,;\t|\n]", text[:2000])):
        raise InputError("{file} shows no coordinate columns, and {is_not_utf8}", file=path, is_not_utf8=NOT_UTF8)
    first_line = next((line for line in text.split("\n", 200) if line.strip()), "")
    raise InputError(
        "{file} has no coordinate columns. It needs a header with x and y, lon and lat, row and col, or WKT; or, "
        "for spectra, with wavelengths. It begins: {start}",
        file=path,
        start=as_text(first_line[:100]),
    )


def _choose_kind(
    columns_of_kind: dict[str, tuple[int, ...]], cells: Array, stated_shapes: Array, grid: Grid, frame: Frame
) -> str:
    """Choose among the kinds of coordinates that a table has.

    The kind that suits the user's ``frame`` or an image without a georeference comes first. Otherwise polygons do,
    and then degrees, which need no CRS to be assumed, unless they are coarsely rounded.
    """
    if isinstance(frame, Pixels) or grid.transform is None:
        order = ["pixels", "wkt", "map", "degrees"]
    elif isinstance(frame, CRS) and not frame.is_geographic:
        order = ["wkt", "map", "degrees", "pixels"]
    else:
        degrees = read_coordinates(cells[:, list(columns_of_kind.get("degrees", ()))])
        has_polygons = (shapely.get_dimensions(stated_shapes) == 2).any()
        if _rounding_metres(degrees) > _COARSE_METRES:
            order = ["wkt", "map", "degrees", "pixels"]
        elif has_polygons:
            order = ["wkt", "degrees", "map", "pixels"]
        else:
            order = ["degrees", "wkt", "map", "pixels"]
    if not shapely.get_num_coordinates(stated_shapes).any():  # a column called shape may well hold something else
        order.remove("wkt")
    return next((kind for kind in order if kind in columns_of_kind), "wkt")


def _read_points(path: Path, coordinates: Array, kind: str, frame: Frame) -> Array:
    """Read cells of x and y, (n, 2), with NaN where they are unreadable. Numbers that may be misread are refused."""
    rounded = next(filter(_ROUNDED_BY_SPREADSHEET.fullmatch, coordinates.ravel()), None)
    if rounded:
        raise InputError(
            "{file} has coordinates such as {example}, which a spreadsheet has rounded. Save them in full.",
            file=path,
            example=rounded,
        )
    unclear = may_be_thousands(coordinates) if kind == "pixels" else None
    if unclear:
        raise InputError(
            "In {file}, '{example}' could be a fraction or thousands. Write plain whole numbers.",
            file=path,
            example=unclear,
        )
    if kind == "pixels" or isinstance(frame, Pixels):
        return read_numbers(coordinates)
    return read_coordinates(coordinates)


def _as_shapes(points: Array, frame: Frame) -> Array:
    """Make a Shapely point of each x and y, or None where one is NaN. A pixel's whole number stands for its centre."""
    if isinstance(frame, Pixels):
        points = np.where(points % 1 == 0, points + 0.5, points)
    shapes = shapely.points(points)
    shapes[~np.isfinite(points).all(axis=1)] = None
    return shapes


def _look_projected(points: Array) -> bool:
    """Whether the numbers are too large for degrees. Some tables call eastings and northings longitude and latitude."""
    return bool(np.isfinite(points).any() and np.nanmedian(np.abs(points)) > 360)


def _rounding_metres(degrees: Array) -> float:
    """Return the distance on the ground that the last digit in use stands for."""
    for steps in _STEPS_PER_DEGREE:
        rounded = (degrees * steps).round() / steps
        if np.allclose(degrees, rounded, rtol=0, atol=1e-9, equal_nan=True):
            return _METRES_PER_DEGREE / steps
    return _METRES_PER_DEGREE / _FINEST_STEPS


def _rounding_cautions(path: Path, degrees: Array, grid: Grid) -> list[Note]:
    """Caution against degrees that are rounded to more than a pixel's width."""
    if not grid.transform:
        return []
    metres = _rounding_metres(degrees)
    pixel_width = np.linalg.norm(ground_steps(grid)[0])
    if metres > pixel_width:
        return [
            caution(
                "{file}: the degrees are rounded to about {metres:,.0f} m, so points may miss their pixels.",
                "Save them with more decimals.",
                file=path,
                metres=metres,
            )
        ]
    return []


def _pixel_origin(points: Array, grid: Grid) -> Pixels:
    """Take pixels to count from 0, unless the numbers fit the image only when they count from 1."""
    points = points[np.isfinite(points).all(axis=1)]
    size = (grid.columns, grid.rows)
    fit_from_one = (points >= 1).all() and (points <= size).all()
    overflow_from_zero = (points == size).any()
    return Pixels(first=1 if fit_from_one and overflow_from_zero else 0)


def _pixel_origin_note(path: Path, headings: str, frame: Pixels) -> Note:
    return Note(
        "{file}: {headings} are taken to count pixels from {first}.",
        "" if frame.first else "If they count from 1, give {crs}.",
        file=path,
        headings=headings,
        first=frame.first,
        crs=Option("crs", "pixels-from-1"),
    )


def _attribute_columns(
    rows: Rows, columns_of_kind: dict[str, tuple[int, ...]], shape_column_is_used: bool
) -> dict[str, Array]:
    """Return the columns that could hold the class: those that have a name, and are no coordinates of any kind."""
    names = list(rows.header)
    for kind, indices in columns_of_kind.items():
        if kind != "wkt" or shape_column_is_used:
            for index in indices:
                names[index] = ""
    return named_columns(names, list(rows.cells.T))


def _faults(
    path: Path, lines: list[int], coordinates: Array, shapes: Array, kind: str, headings: str
) -> dict[int, Message]:
    """Return a message for each row whose coordinates are filled in, but could not be read."""
    is_unreadable = shapely.is_missing(shapes) & (coordinates != "").any(axis=1)
    faults = {}
    for row in np.flatnonzero(is_unreadable).tolist():
        text = " ".join(coordinates[row])
        gives_the_units = row == 0 and not any(map(str.isdigit, text))
        if not gives_the_units:
            faults[row] = Message(
                "In line {line} of {file}, {headings} cannot be read: '{text}'. Write {form}.",
                line=lines[row],
                file=path,
                headings=headings,
                text=text[:60],
                form=_HOW_TO_WRITE.get(kind, "plain decimal numbers"),
            )
    return faults


def _read_shapes(cells: Array) -> tuple[Array, CRS | None]:
    """Return each cell's shape or None, and their CRS. Where rows state several, all are brought to the commonest."""
    shapes = np.empty(len(cells), object)
    crs_names = np.empty(len(cells), object)
    for row, cell in enumerate(cells):
        shapes[row], crs_names[row] = _read_shape(cell)
    shapes = shapely.force_2d(shapes)
    commonest_first = Counter(crs_names[crs_names != ""]).most_common()
    crs_by_name = {name: parse_crs(name) for name, _ in commonest_first}
    commonest = next(iter(crs_by_name.values()), None)
    for name, crs in crs_by_name.items():
        is_in_crs = crs_names == name
        points = reprojected(shapely.get_coordinates(shapes[is_in_crs]), crs, commonest)
        shapes[is_in_crs] = shapely.set_coordinates(shapes[is_in_crs], points)
    return shapes, commonest


def _read_shape(cell: str) -> tuple[shapely.Geometry | None, str]:
    """Return the shape in a cell or None, and the name or number of the CRS that it states, which may be empty."""
    match = _WKT.fullmatch(cell)
    if match:
        srid = (match["srid"] or "").lstrip("0")  # 0 stands for none
        return shapely.from_wkt(match["shape"], on_invalid="fix"), srid
    match = _WKB.fullmatch(cell)
    if match:
        shape = shapely.from_wkb(match[1], on_invalid="fix")
        srid = shapely.get_srid(shape)
        return shape, str(srid) if srid > 0 else ""
    with suppress(ValueError, TypeError, KeyError, AttributeError, shapely.errors.ShapelyError):
        geometry = json.loads(cell)
        shape = shapely.geometry.shape(geometry)
        if geometry.get("crs"):
            return shape, str(geometry["crs"]["properties"]["name"])
        # GeoJSON is in degrees, but some programs write map coordinates into it.
        could_be_degrees = not shape.is_empty and np.abs(shape.bounds).max() <= 360
        return shape, DEGREES.to_string() if could_be_degrees else ""
    return None, ""
