"""From the values in a label file to a legend. Garbled names are refused, and never repaired by a guess."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES, MAX_ID, LandClass, Legend, Styles, make_legend, name_key
from hsimap.core.messages import listing

_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,18}([.,]0*)?", re.ASCII)
_GROUPED_NUMBER = re.compile(r"[1-9]\d?([ '’.,])\d{3}", re.ASCII)
# A Western word has a plain letter. Chinese or Cyrillic that was read as Western text has none.
_NO_WESTERN_WORD = re.compile(r"[^A-Za-z]*[\xc0-\xd6\xd8-\xf6\xf8-\xff][\xa1-\xff][^A-Za-z]*")
_SHOWN_NAMES = 3


def as_text(value: object) -> str:
    """A cell as tidy, printable text; empty if it holds nothing.

    The control codes U+0080 to U+009F come only from a wrong encoding, and become U+FFFD, like undecodable bytes.

    >>> [as_text(value) for value in (" Maize\\t", 3.0, float("nan"), None, ["a.jpg", "b.jpg"])]
    ['Maize', '3', '', '', 'a.jpg, b.jpg']
    """
    if isinstance(value, str) and value.isprintable():
        return " ".join(unicodedata.normalize("NFC", value).split())
    if isinstance(value, list | np.ndarray):
        return ", ".join(map(as_text, value))
    if value is None or value != value:
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = re.sub(r"[\x80-\x9f]", "\ufffd", unicodedata.normalize("NFC", str(value)))
    return " ".join(re.sub(r"[\x00-\x1f\x7f\u200b\ufeff\ufffe\uffff]", " ", text).split())


def value_key(text: str) -> str:
    """What all spellings of one class value share.

    >>> value_key("03.0"), value_key("Maize ")
    ('3', 'maize')
    """
    return str(int(re.split("[.,]", text)[0])) if _WHOLE_NUMBER.fullmatch(text) else name_key(text)


def as_colour(text: str | None) -> str | None:
    """
    >>> as_colour("{255, 0, 16}"), as_colour("1,2,3,255,rgb:0.1,0,0,1"), as_colour("#FF0010"), as_colour("red")
    ('#ff0010', '#010203', '#ff0010', None)
    """
    if re.fullmatch("#[0-9a-fA-F]{6}", text or ""):
        return str(text).lower()
    found = re.match(r"[\s{]*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})(?![\d.])", text or "", re.ASCII)
    return "#" + bytes(map(int, found.groups())).hex() if found and max(map(int, found.groups())) < 256 else None


def styled(legend: Legend, styles: Styles) -> Legend:
    """Give classes the names and colours that a style has for their values. Ids stay as they are."""

    def style_one(entry: LandClass) -> LandClass:
        if (style := styles.get(value_key(entry.name))) is None:
            return entry
        entry = replace(entry, colour=style.colour or entry.colour)
        # A legend text that only respells the value, perhaps with a slip, is no other name.
        respelt = SequenceMatcher(None, value_key(style.name)[:100], value_key(entry.name)[:100]).ratio() > 0.9
        if not style.name or respelt:
            return entry
        return replace(entry, name=style.name, alias=None if _WHOLE_NUMBER.fullmatch(style.name) else entry.name)

    named = [style_one(entry) for entry in legend]
    uses = Counter(name_key(entry.name) for entry in named)
    return tuple(
        new if uses[name_key(new.name)] == 1 else replace(new, name=f"{new.name} ({old.name})", alias=old.name)
        for old, new in zip(legend, named, strict=True)
    )


def read_classes(source: str, values: Sequence[str]) -> tuple[Legend, Array, list[str]]:
    """Return the legend, each value's index in it, and notes.

    Whole numbers keep their ids if all of them fit a map. Anything else is numbered from 1 in sorted order.
    """
    if ungrouped := _without_thousands_signs(source, set(values)):
        values = [ungrouped.get(text, text) for text in values]
    spellings = [text for text, _ in Counter(values).most_common()]
    notes = []
    if all(_WHOLE_NUMBER.fullmatch(text) for text in spellings):
        name_of = {text: value_key(text) for text in spellings}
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
    index_of = {name: index for index, name in enumerate(names)}
    return make_legend(ids, names), np.array([index_of[name_of[text]] for text in values], np.int64), notes


def _without_thousands_signs(source: str, values: set[str]) -> dict[str, str]:
    """Among whole numbers, the plain form of those that a spreadsheet shows as 1 200. 1,200 could be a fraction."""
    grouped = {text: found[1] for text in values if (found := _GROUPED_NUMBER.fullmatch(text))}
    if not all(map(_WHOLE_NUMBER.fullmatch, values - grouped.keys())):
        return {}
    if unclear := sorted(text for text, sign in grouped.items() if sign in ".,"):
        raise InputError(
            f"{source} has the class '{unclear[0]}', which could be a fraction or thousands. Write plain whole numbers."
        )
    return {text: text.replace(sign, "") for text, sign in grouped.items()}


def are_misread_utf8(names: Collection[str], encoding: str) -> bool:
    """Whether these names, read in ``encoding``, are UTF-8 for other names of the same script.

    >>> are_misread_utf8(["forÃªt", "eau"], "cp1252"), are_misread_utf8(["forêt", "eau"], "cp1252")
    (True, False)
    """
    text = " ".join(names)
    try:
        as_utf8 = text.encode(encoding).decode()
        as_utf8.encode(encoding)
    except UnicodeError:
        return False
    return as_utf8 != text


def garbled_names(names: Collection[str]) -> list[str]:
    """
    >>> garbled_names(["forêt", "水", "Å", "Ë®Ìå", "prÃ©"])
    ['prÃ©', 'Ë®Ìå']
    """
    return sorted(
        name
        for name in set(names)
        if "\ufffd" in name or _NO_WESTERN_WORD.fullmatch(name[:100]) or are_misread_utf8([name], "cp1252")
    )


def refuse_garbled_names(source: str, names: Collection[str], way_out: str = "Save it as UTF-8") -> None:
    if garbled := garbled_names(names):
        raise InputError(
            f"{source} has garbled class names, such as {listing((name[:40] for name in garbled), _SHOWN_NAMES)}: it "
            f"was written in another encoding than it was read in. {way_out}, or name its encoding, as in "
            "--encoding cp1252, gbk, utf-8 or utf-16."
        )
