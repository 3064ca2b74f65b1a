"""From the class values in a label file to a legend: tidying text, matching spellings, and numbering the classes.

Names that were read in the wrong encoding are refused, and never repaired by a guess.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import (
    MAX_CLASSES,
    MAX_ID,
    LandClass,
    Legend,
    Styles,
    default_coloured,
    make_legend,
    name_key,
    with_new_colours,
)
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note

_WHOLE_NUMBER = re.compile(r"[+-]?\d{1,18}([.,]0*)?", re.ASCII)
# A class id with a thousands separator, such as 1 200.
_GROUPED_NUMBER = re.compile(r"[1-9]\d?([ '’.,])\d{3}", re.ASCII)
#: A number such as 1,200 or 1.200, whose separator may be that of thousands or of a fraction.
MAYBE_THOUSANDS = re.compile(r"[1-9]\d?[.,]\d{3}")
# A Western word has a plain letter, unless it is such as the Estonian "öö". Chinese or Cyrillic that was read as
# Western text has none.
_NO_WESTERN_WORD = re.compile(
    r"(?![ÄÖÜÅÆØÕäöüåæøõß\d\s-]+$)[^A-Za-z]*[\xc0-\xd6\xd8-\xf6\xf8-\xff][\xa1-\xff][^A-Za-z]*"
)
_RED_GREEN_BLUE = re.compile(r"[\s{]*(\d{1,3})\s*,\s*(\d{1,3})\s*,\s*(\d{1,3})(?![\d.])", re.ASCII)
_SHOWN_NAMES = 3
_SAME_NAME_SIMILARITY = 0.9  # on difflib's scale from 0 to 1


def as_text(value: object) -> str:
    """Return a cell's value as tidy, printable text, which is empty if the cell holds nothing.

    The control codes U+0080 to U+009F come only from a wrong encoding, and become U+FFFD, like undecodable bytes.

    >>> [as_text(value) for value in (" Maize\\t", 3.0, float("nan"), None, ["a.jpg", "b.jpg"])]
    ['Maize', '3', '', '', 'a.jpg, b.jpg']
    """
    if isinstance(value, str) and value.isprintable():
        return " ".join(unicodedata.normalize("NFC", value).split())
    if isinstance(value, bytes):
        return as_text(value.decode(errors="replace"))
    if isinstance(value, list | np.ndarray):
        return ", ".join(map(as_text, value))
    if value is None or value != value:  # NaN, or a missing date
        return ""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    text = unicodedata.normalize("NFC", str(value))
    text = re.sub(r"[\x80-\x9f]", "\ufffd", text)
    text = re.sub(r"[\x00-\x1f\x7f\u200b\ufeff\ufffe\uffff]", " ", text)  # invisible characters
    return " ".join(text.split())


def value_key(text: str) -> str:
    """Return the form in which class values are compared, be they numbers or names.

    >>> value_key("03.0"), value_key("Maize ")
    ('3', 'maize')
    """
    if not _WHOLE_NUMBER.fullmatch(text):
        return name_key(text)
    whole_part = re.split("[.,]", text)[0]
    return str(int(whole_part))


def as_colour(text: str | None) -> str | None:
    """Return a colour as ``#rrggbb``, or None if the text is neither that nor a list of red, green and blue.

    >>> as_colour("{255, 0, 16}"), as_colour("1,2,3,255,rgb:0.1,0,0,1"), as_colour("#FF0010"), as_colour("red")
    ('#ff0010', '#010203', '#ff0010', None)
    """
    text = text or ""
    if re.fullmatch("#[0-9a-fA-F]{6}", text):
        return text.lower()
    match = _RED_GREEN_BLUE.match(text)
    if not match:
        return None
    rgb = [int(part) for part in match.groups()]
    return "#" + bytes(rgb).hex() if max(rgb) < 256 else None


def styled(legend: Legend, styles: Styles) -> Legend:
    """Give classes the names and colours that a style has for their values. Ids stay as they are.

    Classes that would share a name get their values after it, in brackets. Those that the style has no colour for get
    one that suits their new name.
    """
    renamed = [_styled_class(entry, styles) for entry in legend]
    uses = Counter(name_key(entry.name) for entry in renamed)
    distinct = []
    for old, new in zip(legend, renamed, strict=True):
        if uses[name_key(new.name)] > 1:
            new = replace(new, name=f"{new.name} ({old.name})", alias=old.name)
        distinct.append(new)
    return with_new_colours(tuple(distinct), default_coloured(tuple(distinct)))


def _styled_class(entry: LandClass, styles: Styles) -> LandClass:
    value = value_key(entry.name)
    style = styles.get(value)
    if style is None:
        return entry
    entry = replace(entry, colour=style.colour or entry.colour)
    # A legend text that only respells the value, perhaps with a slip, is no other name.
    similarity = SequenceMatcher(None, value_key(style.name)[:100], value[:100]).ratio()
    if not style.name or similarity > _SAME_NAME_SIMILARITY:
        return entry
    alias = None if _WHOLE_NUMBER.fullmatch(style.name) else entry.name
    return replace(entry, name=style.name, alias=alias)


def read_classes(source: str, values: Sequence[str]) -> tuple[Legend, Array, list[Note]]:
    """Return the legend for the class values of the file ``source``, each value's index in it, and notes.

    Whole numbers keep their ids if all of them fit a map. Anything else is numbered from 1 in sorted order.
    """
    values = _without_thousands_separators(source, values)
    spellings = [text for text, _ in Counter(values).most_common()]
    _refuse_other_padding(source, spellings)
    if all(_WHOLE_NUMBER.fullmatch(text) for text in spellings):
        name_of = {text: value_key(text) for text in spellings}
        names = sorted(set(name_of.values()), key=int)
        ids, notes = _ids_of_numbers(source, names)
    else:
        name_of, notes = _commonest_spellings(source, spellings)
        names = sorted(set(name_of.values()))
        ids = list(range(1, len(names) + 1))
    if len(names) > MAX_CLASSES:
        raise InputError(
            "{file} has {count:,} different values, and a map can have at most {limit} classes. "
            "Check that this is the right file and class column.",
            file=source,
            count=len(names),
            limit=MAX_CLASSES,
        )
    index_of = {name: index for index, name in enumerate(names)}
    indices = np.array([index_of[name_of[text]] for text in values], np.int64)
    return make_legend(ids, names), indices, notes


def _refuse_other_padding(source: str, spellings: list[str]) -> None:
    """Refuse codes that differ only in their leading zeros. They may be two classes, but would share one id."""
    spelling_of: dict[str, str] = {}
    for text in filter(str.isdecimal, spellings):
        other = spelling_of.setdefault(value_key(text), text)
        if other != text:
            raise InputError(
                "{file} has the classes '{one}' and '{other}', which are the same number. If they are one class, write "
                "them alike. If they are two, give them other numbers or names.",
                file=source,
                one=other,
                other=text,
            )


def _ids_of_numbers(source: str, numbers: list[str]) -> tuple[list[int], list[Note]]:
    ids = [int(number) for number in numbers]
    if all(1 <= class_id <= MAX_ID for class_id in ids):
        return ids, []
    note = Note(
        "{file}: a map's ids run from 1 to {limit}, so the classes {numbers} were numbered from 1 and keep their old "
        "numbers as names.",
        file=source,
        limit=MAX_ID,
        numbers=listing(numbers),
    )
    return list(range(1, len(numbers) + 1)), [note]


def _commonest_spellings(source: str, commonest_first: list[str]) -> tuple[dict[str, str], list[Note]]:
    """Map each spelling of a name to the commonest one, with a note for each that changes."""
    commonest = {name_key(text): text for text in reversed(commonest_first)}
    name_of = {text: commonest[name_key(text)] for text in commonest_first}
    notes = [
        Note("{file}: '{text}' is taken as '{name}'.", file=source, text=text, name=name)
        for text, name in name_of.items()
        if text != name
    ]
    return name_of, notes


def _without_thousands_separators(source: str, values: Sequence[str]) -> Sequence[str]:
    """If all values are whole numbers, turn 1 200 into 1200. 1,200 and 1.200 are refused, as they may be fractions."""
    distinct = set(values)
    separator_of = {match[0]: match[1] for match in map(_GROUPED_NUMBER.fullmatch, distinct) if match}
    others = distinct - separator_of.keys()
    if not separator_of or not all(map(_WHOLE_NUMBER.fullmatch, others)):
        return values
    unclear = list(filter(MAYBE_THOUSANDS.fullmatch, separator_of))
    if unclear:
        raise InputError(
            "{file} has the class '{value}', which could be a fraction or thousands. Write plain whole numbers.",
            file=source,
            value=min(unclear),
        )
    return [text.replace(separator_of[text], "") if text in separator_of else text for text in values]


def are_misread_utf8(names: Collection[str], encoding: str) -> bool:
    """Whether these names, read in ``encoding``, are UTF-8 for other names of the same script.

    >>> are_misread_utf8(["forÃªt", "eau"], "cp1252"), are_misread_utf8(["forêt", "eau"], "cp1252")
    (True, False)
    """
    text = " ".join(names)
    try:
        as_utf8 = text.encode(encoding).decode()
        as_utf8.encode(encoding)  # fails for another script
    except UnicodeError:
        return False
    return as_utf8 != text


def garbled_names(names: Collection[str]) -> list[str]:
    """Return the names that look as if they were read in the wrong encoding, sorted.

    >>> garbled_names(["forêt", "水", "Å", "Öö 2", "Ë®Ìå", "prÃ©"])
    ['prÃ©', 'Ë®Ìå']
    """
    return sorted(
        name
        for name in set(names)
        if "\ufffd" in name or _NO_WESTERN_WORD.fullmatch(name[:100]) or are_misread_utf8([name], "cp1252")
    )


def refuse_garbled_names(source: str, names: Collection[str], way_out: str = "Save it as UTF-8") -> None:
    garbled = garbled_names(names)
    if garbled:
        raise InputError(
            "{file} has garbled class names, such as {examples}: it was written in another encoding than it was read "
            "in. {way_out}, or name its encoding, as in {encoding}, gbk, utf-8 or utf-16.",
            file=source,
            examples=listing((name[:40] for name in garbled), _SHOWN_NAMES),
            way_out=way_out,
            encoding=Option("encoding", "cp1252"),
        )
