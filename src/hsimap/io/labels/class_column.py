"""Which column of a table holds the classes."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES, name_key
from hsimap.core.messages import listing
from hsimap.io.class_values import garbled_names, refuse_garbled_names, value_key
from hsimap.io.outputs.layer_form import NEW_CLASS
from hsimap.io.text_files import NOT_UTF8
from hsimap.io.vectors.feature_table import FeatureTable

#: What `suggest` writes beside the empty class column: the rank, the mapped class and why.
SUGGESTION_COLUMNS = ("suggested", "mapped", "why")
#: What it writes for a cube that has no labels yet: the rank, and the cluster of spectra that a point stands for.
FIRST_POINT_COLUMNS = ("suggested", "cluster")
SAMPLE_COLUMNS = ("reference", "stratum", "weight")
_SHOWN_VALUES = 3
_NUMBERING = re.compile(r"(.*[\W_])?(id|fid|objectid|no|nr|number|index)", re.IGNORECASE)
_FRACTION = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*(e[+-]?\d+)?( ?%)?")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d+)?( ?%)?")
_ENOUGH_TO_REPEAT = 8
# Fractions that the user names as the class may be a few cover classes, or the codes of a legend, such as 2.1.
_MOST_COVER_CLASSES, _MOST_CODES = 10, 50
_CODE = re.compile(r"[1-9]\d?([.,]\d\d?)?")
_CLASS_WORDS = re.compile(
    r"\b(class(e|es|name|value)?|klasse|clase|label|category|crop|species|(land)?cover|landuse|lulc|lc|folder)\b|类"
)
_REMARK_WORDS = re.compile(
    r"\b(name|(note|comment|remark|photo)s?|desc(r|riptio|ription)?|snippet|date|time|observer|bemerkung)\b|备注"
)


class MissingColumnError(InputError):
    """A table lacks a column that was asked for by name."""


def is_suggested(columns: dict[str, Array]) -> bool:
    """Whether these are points that `suggest` chose for being hard."""
    return set(SUGGESTION_COLUMNS) <= set(map(name_key, columns))


def is_from_suggest(columns: dict[str, Array]) -> bool:
    """Whether they are those, or its first points for a cube."""
    return is_suggested(columns) or set(FIRST_POINT_COLUMNS) <= set(map(name_key, columns))


def has_column(columns: dict[str, Array], field: str | None) -> bool:
    return field is not None and name_key(field) in map(name_key, columns)


def column_to_fill_in(columns: dict[str, Array], field: str | None) -> str | None:
    """In a layer from `suggest` or `sample`, the column to be filled in, unless ``field`` names one that it has."""
    keys = {name_key(column): column for column in columns}
    if has_column(columns, field):
        return None
    if set(SAMPLE_COLUMNS) <= set(keys):
        return keys[SAMPLE_COLUMNS[0]]
    ours = (*(SUGGESTION_COLUMNS if is_suggested(columns) else FIRST_POINT_COLUMNS), NEW_CLASS, "fid")
    return next((column for key, column in keys.items() if key not in ours), None) if is_from_suggest(columns) else None


def with_new_classes(table: FeatureTable) -> FeatureTable:
    """In a layer of ours, move what was typed beside the drop-down into the column to be filled in."""
    if not (has_column(table.columns, NEW_CLASS) and (field := column_to_fill_in(table.columns, None))):
        return table
    columns = dict(table.columns)
    picked, typed = columns[field], columns.pop(find_column(table.name, columns, NEW_CLASS))
    differ = np.array([name_key(one) != name_key(other) for one, other in zip(picked, typed, strict=True)])
    if (both := differ & (picked != "") & (typed != "")).any():
        raise InputError(
            f"{table.name} has one class in '{field}' and another in '{NEW_CLASS}' "
            f"({table.id_word} {listing(table.ids[both], 10)}). Empty one of the two."
        )
    return replace(table, columns=columns | {field: np.where(picked == "", typed, picked)})


def find_column(name: str, columns: dict[str, Array], field: str) -> str:
    """The column's own spelling. A shapefile keeps only ten letters of a name."""
    for wanted in field, name_key(field), name_key(field)[:10] if name.lower().endswith(".shp") else None:
        found = [field] if field in columns else [column for column in columns if name_key(column) == wanted]
        if len(found) == 1:
            return found[0]
    garbled = f" It {NOT_UTF8}" if garbled_names(columns) else ""
    raise MissingColumnError(f"{name} has no column '{field}'. Its columns are: {_describe(columns)}.{garbled}")


def class_cells(name: str, columns: dict[str, Array], column: str) -> Array:
    """The cells of the class column. One that is empty, garbled or a measurement is refused."""
    values = set(columns[column]) - {""}
    if not values:
        raise InputError(f"The column '{column}' of {name} is empty. Fill it in, or name another with --field.")
    refuse_garbled_names(name, values)
    most = _MOST_CODES if all(map(_CODE.fullmatch, values)) else _MOST_COVER_CLASSES
    if len(values) > most and _is_measurement(values):
        raise InputError(f"{_measurement_message(name, columns, column)}.")
    return columns[column]


def class_candidates(columns: dict[str, Array]) -> list[str]:
    """The columns that could hold several classes. Numberings, measurements and constants cannot."""
    repeats = {}
    for column, cells in columns.items():
        filled = cells[cells != ""]
        values = {value_key(cell) for cell in set(filled)}
        unique = len(values) == len(filled)
        if len(values) == 1 < len(filled) and garbled_names(values):  # it may have had several values
            repeats[column] = True
        elif (
            1 < len(values) <= MAX_CLASSES
            and not (unique and _NUMBERING.fullmatch(column))
            and not (unique and _is_measurement(values))
        ):
            repeats[column] = not unique or len(filled) < _ENOUGH_TO_REPEAT
    # Among many features, a column in which no value recurs names the features, if another could be the class.
    return [column for column in repeats if repeats[column]] or list(repeats)


def only_candidate(name: str, columns: dict[str, Array]) -> str:
    """The one column that could hold classes, or else a single class."""
    if not (candidates := class_candidates(columns)):
        candidates = [column for column, cells in columns.items() if any(cells) and not _NUMBERING.fullmatch(column)]
    if len(candidates) == 1:
        _check_choice(name, columns, candidates[0])
        return candidates[0]
    if not columns:
        raise InputError(f"{name} has no column that could hold the class. Add one, and fill it in.")
    if not candidates and (empty := _empty_columns(columns)):
        raise InputError(f"The column '{empty[0]}' of {name} is empty, and no other could hold the class. Fill it in.")
    shown = {column: columns[column] for column in candidates} or columns
    raise InputError(
        f"Say with --field which column of {name} holds the class: {_describe(shown)}."
        + "".join(f" The column '{column}' is empty." for column in _empty_columns(columns)[:_SHOWN_VALUES])
    )


def _check_choice(name: str, columns: dict[str, Array], chosen: str) -> None:
    """Refuse to take a column unasked that is a measurement, or is left only because the true one is unfinished."""
    for column in _empty_columns(columns):
        if _has_word(_CLASS_WORDS, column) or not _has_word(_CLASS_WORDS, chosen):
            raise InputError(
                f"The column '{column}' of {name} is empty. If it is meant for the class, fill it in and save the "
                f"layer's edits. If the class is in {_describe({chosen: columns[chosen]})}, name that with --field."
            )
    if _is_measurement(set(columns[chosen]) - {""}):
        raise InputError(f"{_measurement_message(name, columns, chosen)}. If they are class codes, give --field.")
    # A file may well hold one class alone.
    constant = [
        column for column in columns if _has_word(_CLASS_WORDS, column) and len(set(columns[column]) - {""}) == 1
    ]
    if constant and not _has_word(_CLASS_WORDS, chosen):
        rivals = _describe({column: columns[column] for column in (*constant, chosen)})
        raise InputError(f"Say with --field which column of {name} holds the class: {rivals}.")


def _empty_columns(columns: dict[str, Array]) -> list[str]:
    """Those that could be meant for the class, the likeliest first."""
    empty = [column for column, cells in columns.items() if not any(cells)]
    named = [column for column in empty if _has_word(_CLASS_WORDS, column)]
    return named or [
        column for column in empty if not (_NUMBERING.fullmatch(column) or _has_word(_REMARK_WORDS, column))
    ]


def _has_word(words: re.Pattern[str], column: str) -> bool:
    """Words are set off by capitals, digits or signs, as in CropType and crop_2024."""
    return bool(words.search(re.sub(r"(?<=[a-z])(?=[A-Z])|[\d_]", " ", column).lower()))


def _is_measurement(values: Collection[str]) -> bool:
    """Mostly numbers, and some of them with a fraction."""
    numbers = [value for value in values if _NUMBER.fullmatch(value[:50].lower())]
    return len(numbers) > len(values) / 2 and any(_FRACTION.fullmatch(number[:50].lower()) for number in numbers)


def _measurement_message(name: str, columns: dict[str, Array], column: str) -> str:
    return (
        f"{name} has fractions in the column {_describe({column: columns[column]})}, so that is a measurement and "
        "not a class. Add a column with the class of each feature"
    )


def _describe(columns: dict[str, Array]) -> str:
    examples = {column: listing(np.unique(cells[cells != ""]), _SHOWN_VALUES) for column, cells in columns.items()}
    return listing((f"{column} ({values[:60] or 'empty'})" for column, values in examples.items()), 50) or "none"
