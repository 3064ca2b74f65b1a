"""The user's own columns, with their types and their nulls, on their way from one file into another.

A column is a masked array, whose mask marks the nulls. Numbers, booleans and dates have NumPy's types. A column of
objects holds text, times that may have a zone, or the lists and dictionaries of JSON.
"""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import date, datetime
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import pyogrio
import shapely

from hsimap.core.arrays import Array
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import as_text
from hsimap.io.vectors.feature_table import FeatureTable

_LARGEST_EXACT_FLOAT = 2**53


class UserTable(NamedTuple):
    """Features as their user stored them. Several ``columns`` may share a name.

    ``key`` names the column that holds the file's own ids of the features, if there is one.
    """

    shapes: Array
    columns: list[tuple[str, Array]]
    key: str | None = None


def table_of_file(table: FeatureTable) -> UserTable:
    """Read the features of a table again with their types and heights. A format that has no types gives text."""
    if table.origin is None or table.class_column:
        return UserTable(table.shapes, [(name, _texts(cells)) for name, cells in table.columns.items()])
    path, layer, encoding = table.origin

    def read(where: str, **options: Any) -> Any:
        # In ISO-8859-1 the bytes come as they are, to be decoded here.
        return pyogrio.raw.read(path, layer=layer, encoding=encoding and "ISO-8859-1", where=where, **options)

    def decoded(cell: Any) -> Any:
        return cell.encode("latin-1").decode(encoding, "replace") if encoding and isinstance(cell, str) else cell

    def exact_integers(name: str) -> Array:
        quoted = name.replace('"', '""')
        _, _, _, (integers,) = read(f'"{quoted}" IS NOT NULL', columns=[name], read_geometry=False)
        return integers

    with ignoring_warnings():  # OGR remarks on what it repairs
        about, ids, geometries, stored = read("1 = 1", return_fids=True, datetime_as_string=True)
        id_column = pyogrio.read_info(path, layer=layer)["fid_column"] or "fid"
        columns = []
        for name, kind, subtype, cells in zip(
            about["fields"], about["dtypes"], about["ogr_subtypes"], stored, strict=True
        ):
            if cells.dtype == object:
                column = _parsed([decoded(cell) for cell in cells], kind, is_json=subtype == "OFSTJSON")
            else:
                column = _numbers(cells, kind, partial(exact_integers, name))
            # OGR makes a column of each element that KML has. The table lacks those, and they matter only if they vary.
            is_filler = as_text(decoded(name)) not in table.columns and len(set(map(str, column.tolist()))) == 1
            if not is_filler:
                columns.append((decoded(name), column))

    shapes = shapely.from_wkb(geometries, on_invalid="fix")
    are_row_numbers = id_column == "fid" and ids[0] in (0, 1) and (np.diff(ids) == 1).all()
    if are_row_numbers or id_column in about["fields"]:
        return UserTable(shapes, columns)
    return UserTable(shapes, [(id_column, np.ma.masked_array(ids)), *columns], id_column)


def _texts(cells: Array) -> Array:
    return np.ma.masked_array(cells, cells == "")


def _numbers(cells: Array, kind: str, read_exactly: Callable[[], Array]) -> Array:
    """Give numbers their stated type again. pyogrio turns integers and booleans into floats if any is null."""
    is_null = np.isnan(cells)
    values = cells[~is_null]
    if kind == "int64" and is_null.any() and (np.abs(values) >= _LARGEST_EXACT_FLOAT).any():
        values = read_exactly()
    column = np.zeros(len(cells), kind)
    column[~is_null] = values
    return np.ma.masked_array(column, is_null)


def _parsed(cells: list[Any], kind: str, is_json: bool) -> Array:
    """Make a column of the cells that OGR gives as objects. Dates and times come as ISO text."""
    if kind.startswith("datetime64"):
        if kind == "datetime64[D]" or not any(cells):
            dates = np.array(cells, kind)
            return np.ma.masked_array(dates, np.isnat(dates))
        cells = [cell and datetime.fromisoformat(cell) for cell in cells]
    elif is_json:
        cells = [_from_json(cell) for cell in cells]
    return _objects(cells)


def _from_json(text: str | None) -> object:
    """Parse an object or a list. In a column of mixed types OGR drops the quotes of text, so the rest stays text."""
    if text and text.startswith(("{", "[")):
        with suppress(ValueError):
            return json.loads(text)
    return text


def table_of_geodata(source: Any) -> UserTable:
    """Take the features of a GeoDataFrame, a GeoSeries or one shape.

    As in the files that GeoPandas writes, an index becomes a column if it has a name or is no number.
    """
    if isinstance(source, shapely.Geometry):
        return UserTable(np.array([source]), [])
    frame = source.to_frame("geometry") if source.ndim == 1 else source
    geometry_name = frame.geometry.name
    columns = [(str(name), _of_series(cells)) for name, cells in frame.items() if name != geometry_name]
    for level, name in enumerate(frame.index.names):
        cells = frame.index.get_level_values(level).to_series()
        is_row_number = name is None and cells.dtype.kind in "iu"
        if not (is_row_number or name in frame.columns):
            columns.append(("index" if name is None else str(name), _of_series(cells)))
    return UserTable(frame.geometry.to_numpy(), columns)


def _of_series(series: Any) -> Array:
    is_null = series.isna().to_numpy()
    kind = getattr(series.dtype, "numpy_dtype", series.dtype)  # a nullable type names the NumPy type behind it
    if isinstance(kind, np.dtype) and kind.kind in "bif":
        return np.ma.masked_array(series.to_numpy(np.float32 if kind == np.float16 else kind, na_value=0), is_null)
    cells = [None if null else _plain(cell) for cell, null in zip(series.tolist(), is_null, strict=True)]
    types = frozenset(type(cell) for cell in cells if cell is not None)
    for python_types, numpy_type in ({bool}, bool), ({int}, np.int64), ({int, float}, float), ({date}, "datetime64[D]"):
        if types and types <= python_types:
            try:
                return np.ma.masked_array(np.array([cell or 0 for cell in cells], numpy_type), is_null)
            except OverflowError:  # no format has integers of over 64 bits, so their digits are kept as text
                return _objects([cell if cell is None else str(cell) for cell in cells])
    return _objects(cells)


def _objects(cells: Sequence[Any]) -> Array:
    column = np.fromiter(map(_plain, cells), object, len(cells))
    return np.ma.masked_array(column, [cell is None for cell in cells])


def _plain(cell: Any) -> Any:
    """Return Python's own value for one of NumPy's. Bytes, which only some formats take, become hexadecimal text."""
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    return cell.hex() if isinstance(cell, bytes) else cell


def cell_text(cell: object) -> str:
    """Write a cell for a format that lacks its type: dates and times as in ISO 8601, and lists as JSON.

    >>> cell_text("007"), cell_text(datetime(2024, 5, 1, 12)), cell_text(["é", 1])
    ('007', '2024-05-01T12:00:00', '["é", 1]')
    """
    if isinstance(cell, list | tuple | dict):
        return json.dumps(cell, ensure_ascii=False, default=cell_text)
    return cell.isoformat() if isinstance(cell, date) else str(cell)


def free_names(names: Sequence[str], reserved: Iterable[str], most_bytes: int | None = None) -> list[str]:
    """Name the user's columns so that no two are alike in any case, and none has a ``reserved`` name.

    >>> free_names(["Class", "own_class", "name", "NAME"], ["class"])
    ['own_Class_2', 'own_class', 'name', 'NAME_2']
    >>> free_names(["confidence", "population_2010", "population_2020"], ["confidence"], most_bytes=10)
    ['own_confid', 'population', 'populati_2']
    """

    def shortened(name: str, ending: str = "") -> str:
        room = most_bytes and most_bytes - len(ending)
        return name.encode()[:room].decode(errors="ignore") + ending

    ours = {name.casefold() for name in reserved}
    taken = set(ours)
    chosen = {}
    # The names that can stay are handed out first.
    for position, name in enumerate(names):
        if name and name == shortened(name) and name.casefold() not in taken:
            chosen[position] = name
            taken.add(name.casefold())
    for position, name in enumerate(names):
        if position not in chosen:
            stem = f"own_{name}" if shortened(name).casefold() in ours else name or "column"
            candidates = (shortened(stem, f"_{number}" if number > 1 else "") for number in count(1))
            chosen[position] = next(candidate for candidate in candidates if candidate.casefold() not in taken)
            taken.add(chosen[position].casefold())
    return [chosen[position] for position in range(len(names))]
