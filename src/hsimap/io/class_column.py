"""Which column of a table holds the classes."""

import re

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, listing
from hsimap.core.labels import MAX_CLASSES, name_key
from hsimap.io.class_values import value_key

#: What `suggest` writes beside the empty class column: the rank, the mapped class and why.
SUGGESTION_COLUMNS = ("suggested", "mapped", "why")
_SAMPLE_COLUMNS = ("reference", "stratum", "weight")
_SHOWN_VALUES = 3
_NUMBERING = re.compile(r"(.*[\W_])?(id|fid|objectid|no|nr|number|index)", re.IGNORECASE)
_MEASURED = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*")
_ENOUGH_TO_REPEAT = 8


def is_suggested(columns: dict[str, Array]) -> bool:
    return set(SUGGESTION_COLUMNS) <= set(map(name_key, columns))


def own_column(columns: dict[str, Array], field: str | None) -> str | None:
    """In a layer from `suggest` or `sample`, the column to be filled in, unless ``field`` names one that it has."""
    keys = {name_key(column): column for column in columns}
    if field and name_key(field) in keys:
        return None
    if set(_SAMPLE_COLUMNS) <= set(keys):
        return keys[_SAMPLE_COLUMNS[0]]
    others = (column for key, column in keys.items() if key not in (*SUGGESTION_COLUMNS, "fid"))
    return next(others, None) if is_suggested(columns) else None


def find_column(name: str, columns: dict[str, Array], field: str) -> str:
    """The column's own spelling. A shapefile keeps only ten letters of a name."""
    for wanted in field, name_key(field), name_key(field)[:10] if name.lower().endswith(".shp") else None:
        found = [field] if field in columns else [column for column in columns if name_key(column) == wanted]
        if len(found) == 1:
            return found[0]
    raise InputError(f"{name} has no column '{field}'. Its columns are: {_describe(columns)}.")


def only_candidate(name: str, columns: dict[str, Array]) -> str:
    """The one column that could hold classes. Numberings, measurements and constants cannot."""
    repeats = {}
    for column, cells in columns.items():
        filled = cells[cells != ""]
        values = {value_key(cell) for cell in set(filled)}
        unique = len(values) == len(filled)
        measured = sum(bool(_MEASURED.fullmatch(value[:50])) for value in values) > len(values) / 2
        if (
            1 < len(values) <= MAX_CLASSES
            and not (unique and _NUMBERING.fullmatch(column))
            and not (measured and unique)
        ):
            repeats[column] = not unique or len(filled) < _ENOUGH_TO_REPEAT
    # Among many features, a column in which no value recurs names the features, if another could be the class.
    candidates = [column for column in repeats if repeats[column]] or list(repeats)
    if not repeats:
        candidates = [column for column, cells in columns.items() if any(cells) and not _NUMBERING.fullmatch(column)]
    if len(candidates) == 1:
        return candidates[0]
    if not columns:
        raise InputError(f"{name} has no column that could hold the class. Add one, and fill it in.")
    shown = {column: columns[column] for column in candidates} or columns
    raise InputError(f"Say with --field which column of {name} holds the class: {_describe(shown)}.")


def _describe(columns: dict[str, Array]) -> str:
    examples = {column: listing(np.unique(cells[cells != ""]), _SHOWN_VALUES) for column, cells in columns.items()}
    return listing((f"{column} ({values[:60] or 'empty'})" for column, values in examples.items()), 50) or "none"
