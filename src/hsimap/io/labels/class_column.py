"""Finding the column of a table that holds the classes, and checking that it really does.

Throughout, ``name`` is the table's name for messages, ``columns`` has each column's cells as text, and ``field`` is
the column that the user asked for. Without one, a column is chosen only if no other could be meant.
"""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES, name_key
from hsimap.core.messages import Message, Option, listing, sentences
from hsimap.io.class_values import MAYBE_THOUSANDS, garbled_names, refuse_garbled_names
from hsimap.io.outputs.layer_form import NEW_CLASS
from hsimap.io.text_files import NOT_UTF8
from hsimap.io.vectors.feature_table import FeatureTable

#: What `suggest` writes beside the empty class column: the rank, the mapped class and why.
SUGGESTION_COLUMNS = ("suggested", "mapped", "why")
#: What it writes for a cube that has no labels yet: the rank, and the cluster of spectra that a point stands for.
FIRST_POINT_COLUMNS = ("suggested", "cluster")
#: What `sample` writes: the empty column for the true class, each point's stratum, and that stratum's share of the map.
SAMPLE_COLUMNS = ("reference", "stratum", "weight")
_SHOWN_VALUES = 3
_SHAPEFILE_NAME_LENGTH = 10  # the letters that a shapefile keeps of a column's name
_ROWS_TO_EXPECT_REPEATS = 8  # among so many features, some class should occur twice
# A class column may hold fractions if they are a few cover classes, such as 0.25, or a legend's codes, such as 2.1.
_MOST_COVER_CLASSES = 10
_MOST_CODES = 50
_CODE = re.compile(r"[1-9]\d?([.,]\d\d?)?")
_FRACTION = re.compile(r"[+-]?\d*[.,]\d*[1-9]\d*(e[+-]?\d+)?( ?%)?")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d+)?( ?%)?")

# What columns of row numbers, of classes and of remarks are usually called.
_NUMBERING = re.compile(r"(.*[\W_])?(id|fid|objectid|no|nr|number|index)", re.IGNORECASE)
_CLASS_WORDS = re.compile(
    r"\b(class(e|es|name|value)?|klasse|clase|label|category|crop|species|(land)?cover|landuse|lulc|lc|folder)\b|类"
)
_REMARK_WORDS = re.compile(
    r"\b(name|(note|comment|remark|photo)s?|desc(r|riptio|ription)?|snippet|date|time|observer|bemerkung)\b|备注"
)


class MissingColumnError(InputError):
    """A table lacks a column that was asked for by name."""


def has_columns(columns: dict[str, Array], fields: Collection[str]) -> bool:
    """Whether there is a column for each of the ``fields``, whatever its case and spacing."""
    return set(map(name_key, fields)) <= set(map(name_key, columns))


def has_column(columns: dict[str, Array], field: str | None) -> bool:
    return field is not None and has_columns(columns, [field])


def is_suggested(columns: dict[str, Array]) -> bool:
    """Whether these are points that `suggest` chose for being hard to classify."""
    return has_columns(columns, SUGGESTION_COLUMNS)


def is_from_suggest(columns: dict[str, Array]) -> bool:
    """Whether `suggest` wrote these points, either as hard ones or as the first ones for a cube."""
    return is_suggested(columns) or has_columns(columns, FIRST_POINT_COLUMNS)


def column_to_fill_in(columns: dict[str, Array], field: str | None) -> str | None:
    """Return the column that `suggest` or `sample` left empty for the user's answers.

    The result is None for any other layer, and if ``field`` names a column that the layer has.
    """
    if has_column(columns, field):
        return None
    column_of_key = {name_key(column): column for column in columns}
    if has_columns(columns, SAMPLE_COLUMNS):
        return column_of_key[SAMPLE_COLUMNS[0]]
    if not is_from_suggest(columns):
        return None
    # `suggest` names this column after the user's own class column, so it is the first that has no fixed name.
    explaining = SUGGESTION_COLUMNS if is_suggested(columns) else FIRST_POINT_COLUMNS
    fixed_names = (*explaining, NEW_CLASS, "fid")
    return next((column for key, column in column_of_key.items() if key not in fixed_names), None)


def with_new_classes(table: FeatureTable) -> FeatureTable:
    """Merge the two columns of answers in a layer from `suggest` or `sample`. Any other table is returned as it is.

    Such a layer has a drop-down list of the known classes, and beside it a column in which to type a new one.
    """
    field = column_to_fill_in(table.columns, None)
    if not field or not has_column(table.columns, NEW_CLASS):
        return table
    columns = dict(table.columns)
    picked = columns[field]
    typed = columns.pop(find_column(table.name, columns, NEW_CLASS))
    differs = np.array([name_key(one) != name_key(other) for one, other in zip(picked, typed, strict=True)])
    has_two_classes = differs & (picked != "") & (typed != "")
    if has_two_classes.any():
        raise InputError(
            "{file} has one class in '{field}' and another in '{new_class}' ({id_word} {ids}). Empty one of the two.",
            file=table.name,
            field=field,
            new_class=NEW_CLASS,
            id_word=table.id_word,
            ids=listing(table.ids[has_two_classes], 10),
        )
    columns[field] = np.where(picked == "", typed, picked)
    return replace(table, columns=columns)


def find_column(name: str, columns: dict[str, Array], field: str) -> str:
    """Return the table's own spelling of the column ``field``, or raise an error that lists its columns."""
    if field in columns:
        return field
    keys = [name_key(field)]
    if name.lower().endswith(".shp"):
        keys.append(name_key(field)[:_SHAPEFILE_NAME_LENGTH])
    for key in keys:
        matches = [column for column in columns if name_key(column) == key]
        if len(matches) == 1:
            return matches[0]
    message = Message(
        "{file} has no column '{field}'. Its columns are: {columns}.",
        file=name,
        field=field,
        columns=_describe(columns),
    )
    if garbled_names(columns):
        message = sentences(message, "It", NOT_UTF8)
    raise MissingColumnError(message)


def class_cells(name: str, columns: dict[str, Array], column: str) -> Array:
    """Return the cells of the class column. A column that is empty, garbled or a measurement is refused."""
    values = _distinct_values(columns[column])
    if not values:
        raise InputError(
            "The column '{column}' of {file} is empty. Fill it in, or name another with {field}.",
            column=column,
            file=name,
            field=Option("field"),
        )
    refuse_garbled_names(name, values)
    most_fractions = _MOST_CODES if all(map(_CODE.fullmatch, values)) else _MOST_COVER_CLASSES
    if len(values) > most_fractions and _is_measurement(values):
        raise InputError(_measurement_message(name, columns, column))
    return columns[column]


def class_candidates(columns: dict[str, Array]) -> list[str]:
    """Return the columns that could hold several classes. Numberings, measurements and constants cannot.

    Among many features, a column in which no value recurs probably names them. It counts only if there is no other.
    """
    candidates = []
    likely = []
    for column, cells in columns.items():
        filled = cells[cells != ""]
        values = set(map(name_key, set(filled)))
        all_differ = len(values) == len(filled)
        # Several names can be garbled into one.
        is_garbled_constant = len(values) == 1 and len(filled) > 1 and garbled_names(values)
        if not (1 < len(values) <= MAX_CLASSES or is_garbled_constant):
            continue
        if all_differ and (_NUMBERING.fullmatch(column) or _is_measurement(values)):
            continue
        candidates.append(column)
        if not all_differ or len(filled) < _ROWS_TO_EXPECT_REPEATS:
            likely.append(column)
    return likely or candidates


def only_candidate(name: str, columns: dict[str, Array]) -> str:
    """Return the one column that could hold the classes, or raise an error that asks which does."""
    if not columns:
        raise InputError("{file} has no column that could hold the class. Add one, and fill it in.", file=name)
    candidates = class_candidates(columns)
    if not candidates:  # the file may hold a single class
        candidates = [column for column, cells in columns.items() if any(cells) and not _NUMBERING.fullmatch(column)]
    if len(candidates) == 1:
        _check_choice(name, columns, candidates[0])
        return candidates[0]
    empty = _empty_class_columns(columns)
    if empty and not candidates:
        raise InputError(
            "The column '{column}' of {file} is empty, and no other could hold the class. Fill it in.",
            column=empty[0],
            file=name,
        )
    question = which_column(name, columns, candidates or columns)
    remarks = [f"The column '{column}' is empty." for column in empty[:_SHOWN_VALUES]]
    raise InputError(sentences(question, *remarks))


def _check_choice(name: str, columns: dict[str, Array], chosen: str) -> None:
    """Refuse the only candidate if it is a measurement, or if an empty or constant column may be the true one."""
    for column in _empty_class_columns(columns):
        if is_named_like_a_class(column) or not is_named_like_a_class(chosen):
            raise InputError(
                "The column '{column}' of {file} is empty. If it is meant for the class, fill it in and save the "
                "layer's edits. If the class is in {chosen}, name that with {field}.",
                column=column,
                file=name,
                chosen=_describe({chosen: columns[chosen]}),
                field=Option("field"),
            )
    if _is_measurement(_distinct_values(columns[chosen])):
        way_out = Message("If they are class codes, give {field}.", field=Option("field"))
        raise InputError(_measurement_message(name, columns, chosen, way_out))
    # In a file of a single class, the class column is constant, and the one that varies holds something else.
    with_one_class = [
        column
        for column, cells in columns.items()
        if column != chosen and len(_distinct_values(cells)) == 1 and _is_rival(chosen, column, cells)
    ]
    if with_one_class:
        raise InputError(which_column(name, columns, [*with_one_class, chosen]))


def _is_rival(chosen: str, constant: str, cells: Array) -> bool:
    """Whether the column ``constant``, which has these cells, is as likely to hold the class as the ``chosen`` one."""
    if is_named_like_a_class(chosen):
        return False
    holds_a_word = any(cell[:1].isalpha() for cell in cells) and not _has_word(_REMARK_WORDS, constant)
    return is_named_like_a_class(constant) or (holds_a_word and _has_word(_REMARK_WORDS, chosen))


def is_named_like_a_class(column: str) -> bool:
    return _has_word(_CLASS_WORDS, column)


def _empty_class_columns(columns: dict[str, Array]) -> list[str]:
    """Return the empty columns that are named like a class, or else those not named like a numbering or a remark."""
    empty = [column for column, cells in columns.items() if not any(cells)]
    named_like_a_class = list(filter(is_named_like_a_class, empty))
    if named_like_a_class:
        return named_like_a_class
    return [column for column in empty if not (_NUMBERING.fullmatch(column) or _has_word(_REMARK_WORDS, column))]


def _distinct_values(cells: Array) -> set[str]:
    return set(cells) - {""}


def _has_word(words: re.Pattern[str], column: str) -> bool:
    """Whether a column's name has one of the words. Capitals, digits and signs divide words, as in CropType_2024."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\d_]", " ", column)
    return bool(words.search(spaced.lower()))


def _is_measurement(values: Collection[str]) -> bool:
    """Whether most of the values are numbers, and some of those have a fraction."""
    texts = (value[:50].lower() for value in values)
    numbers = [text for text in texts if _NUMBER.fullmatch(text)]
    return len(numbers) > len(values) / 2 and any(map(_FRACTION.fullmatch, numbers))


def _measurement_message(name: str, columns: dict[str, Array], column: str, way_out: str = "") -> Message:
    described = _describe({column: columns[column]})
    if all(MAYBE_THOUSANDS.fullmatch(value) or value.isdigit() for value in _distinct_values(columns[column])):
        return Message(
            "In {file}, the column {column} could hold fractions or thousands. If those are class codes, write them as "
            "plain whole numbers. If not, add a column with the class of each feature.",
            file=name,
            column=described,
        )
    message = Message(
        "{file} has fractions in the column {column}, so that is a measurement and not a class. "
        "Add a column with the class of each feature.",
        file=name,
        column=described,
    )
    return sentences(message, way_out)


def which_column(name: str, columns: dict[str, Array], choices: Collection[str]) -> Message:
    return Message(
        "Say with {field} which column of {file} holds the class: {choices}.",
        field=Option("field"),
        file=name,
        choices=_describe({column: columns[column] for column in choices}),
    )


def _describe(columns: dict[str, Array]) -> str:
    """List columns with a few of their values, as in "crop (maize, rye); remark (empty)"."""
    descriptions = []
    for column, cells in columns.items():
        examples = listing(np.unique(cells[cells != ""]), _SHOWN_VALUES)
        descriptions.append(f"{column} ({examples[:60] or 'empty'})")
    return listing(descriptions, 50) or "none"
