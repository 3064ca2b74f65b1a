"""Finding class names that are probably a typing slip for another. They are pointed out, and never corrected."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from hsimap.core.notes import Note, caution

_WORD = re.compile(r"[^\W\d_]+|\d+|[+<>≤≥%]")
_LONGEST_NAME = 200  # characters that are compared
# Short words that differ by a letter are often both meant, such as oak and oat. These are the least lengths at which
# a difference counts as a slip.
_LETTERS_FOR_ANY_SLIP = 4
_LETTERS_FOR_A_WRONG_LETTER = 5
_ROMAN_NUMERAL = re.compile("[ivx]+")
# Covers and materials whose names differ from another's by one letter, and which are therefore no slips.
_REAL_WORDS = {
    *("beach", "beech", "peach", "scrub", "shrub", "grass", "glass", "brass", "brush", "bush", "plain", "plane"),
    *("sand", "sandy", "rock", "rocky", "silt", "silty", "loam", "loamy", "wood", "woody", "woods", "weeds"),
    *("pears", "peas", "slate", "state", "shale", "swale", "roofs", "roots", "lower", "flower", "marsh", "march"),
    *("grassy", "shrubby", "marshy", "swamp", "swampy", "cloud", "cloudy", "illite", "tillite", "spelt", "split"),
}


def is_slip(name: str, other: str) -> bool:
    """Whether two names differ only in signs or accents, by a plural s, or by one mistyped letter of a word.

    >>> [is_slip(*pair) for pair in [("Corn-notil", "Corn-notill"), ("bare_soil", "Bare soil"), ("Otas", "Oats")]]
    [True, True, True]
    >>> [is_slip(*pair) for pair in [("Corn-mintill", "Corn-notill"), ("class 1", "class 2"), ("oak", "oat")]]
    [False, False, False]
    """
    if name.startswith("#"):  # the name of a colour
        return False
    words = words_of(name)
    other_words = words_of(other)
    numbers = [word for word in words if word.isdigit()]
    other_numbers = [word for word in other_words if word.isdigit()]
    if numbers != other_numbers or numbers == words:
        return False
    letters = "".join(words)
    if letters == "".join(other_words):
        return len(letters) > 2
    if len(words) != len(other_words):
        return False
    differing = [pair for pair in zip(words, other_words, strict=True) if pair[0] != pair[1]]
    if len(differing) != 1:
        return False
    shorter, longer = sorted(differing[0], key=len)
    return _is_mistyped(shorter, longer, are_codes=name.isupper() and other.isupper())


def words_of(name: str) -> list[str]:
    """Split a name into words in lower case and without accents. A capital begins a word, as in forestA."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:_LONGEST_NAME])
    decomposed = unicodedata.normalize("NFKD", spaced.casefold())
    without_accents = re.sub("[\u0300-\u036f]", "", decomposed)
    return _WORD.findall(without_accents)


def _is_mistyped(shorter: str, longer: str, are_codes: bool) -> bool:
    """Whether two words differ by a plural ending, a missing letter, two swapped letters or a wrong letter.

    Codes in capitals, such as those of species, are alike by design. For them only a missing letter counts.
    """
    if len(longer) < _LETTERS_FOR_ANY_SLIP or _ROMAN_NUMERAL.fullmatch(longer):
        return False
    if unicodedata.east_asian_width(longer[0]) == "W":  # in Chinese and its like, one sign is a word
        return False
    if longer in (f"{shorter}s", f"{shorter}es"):
        return not are_codes
    if {shorter, longer} <= _REAL_WORDS or longer == f"a{shorter}":  # as in abiotic
        return False
    common_start = next((index for index, letter in enumerate(shorter) if letter != longer[index]), len(shorter))
    shorter_rest = shorter[common_start:]
    longer_rest = longer[common_start:]
    is_long = len(longer) >= _LETTERS_FOR_A_WRONG_LETTER
    if len(shorter) < len(longer):
        return is_long and shorter_rest == longer_rest[1:]
    if are_codes:
        return False
    has_swapped_letters = shorter_rest[:2] == longer_rest[:2][::-1] and shorter_rest[2:] == longer_rest[2:]
    has_wrong_letter = common_start > 0 and shorter_rest[1:] == longer_rest[1:]
    return has_swapped_letters or (is_long and has_wrong_letter)


def slips_for(source: str, names: Iterable[str], known: Iterable[str]) -> list[Note]:
    """Return a caution for each of the ``names`` in the file ``source`` that is nearly a ``known`` one."""
    known = list(known)
    cautions = []
    for name in dict.fromkeys(names):
        meant = next((other for other in known if is_slip(name, other)), None)
        if meant:
            cautions.append(
                caution(
                    "{file} has the class '{name}', which counts as another class than '{meant}'.",
                    "Check '{name}': did you mean '{meant}'?",
                    file=source,
                    name=name,
                    meant=meant,
                )
            )
    return cautions


def slips_among(source: str, uses: Mapping[str, int]) -> list[Note]:
    """Return a caution for each name in a file that is nearly a commoner one. ``uses`` says how often each occurs.

    A name is doubted only if it occurs once or twice, or at most half as often as the other.
    """
    commonest_first = sorted(uses, key=lambda name: (-uses[name], -len(name), name))
    cautions = []
    for rank, name in enumerate(commonest_first):
        commoner = [other for other in commonest_first[:rank] if uses[name] <= max(2, uses[other] / 2)]
        cautions += slips_for(source, [name], commoner)
    return cautions
