"""From the values in a label file to a legend."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, listing
from hsimap.core.labels import MAX_CLASSES, MAX_ID, Legend, make_legend, name_key

_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,18}(\.0*)?", re.ASCII)


def as_text(value: object) -> str:
    """A cell as tidy, printable text; empty if it holds nothing.

    >>> [as_text(value) for value in (" Maize\\t", 3.0, float("nan"), None)]
    ['Maize', '3', '', '']
    """
    if value is None or value != value:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(re.sub(r"[\x00-\x1f\ufeff\ufffe\uffff]", " ", str(value)).split())


def read_classes(source: str, values: Sequence[str]) -> tuple[Legend, Array, list[str]]:
    """Return the legend, each value's place in it, and notes.

    Whole numbers keep their ids if all of them fit a map. Anything else is numbered from 1 in sorted order.
    """
    spellings = [text for text, _ in Counter(values).most_common()]
    notes = []
    if all(_WHOLE_NUMBER.fullmatch(text) for text in spellings):
        name_of = {text: str(int(text.partition(".")[0])) for text in spellings}
        names = sorted(set(name_of.values()), key=int)
        ids = [int(name) for name in names]
        if not all(1 <= value <= MAX_ID for value in ids):
            ids = list(range(1, len(names) + 1))
            notes.append(
                f"{source}: a map's ids run from 1 to {MAX_ID}, so the classes {listing(names)} were "
                "numbered from 1 and keep their old numbers as names."
            )
    else:
        commonest = {name_key(text): text for text in reversed(spellings)}
        name_of = {text: commonest[name_key(text)] for text in spellings}
        names = sorted(commonest.values())
        ids = list(range(1, len(names) + 1))
        notes += [f"{source}: '{text}' is taken as '{name}'." for text, name in name_of.items() if text != name]
    if len(names) > MAX_CLASSES:
        raise InputError(
            f"{source} has {len(names):,} different values, and a map can have at most {MAX_CLASSES} classes. "
            "Check that this is the right file and class column."
        )
    place_of = {name: place for place, name in enumerate(names)}
    return make_legend(ids, names), np.array([place_of[name_of[text]] for text in values], np.int64), notes
