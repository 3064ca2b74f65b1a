"""What the names of a file's bands tell: which band is which, and whether the bands are light.

Names are compared without regard to case, spaces, punctuation and leading zeros. Names that only count the bands, such
as ``Band 1`` to ``Band 5``, tell nothing.
"""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

# Words may also follow one another without a sign between them, as in site1B02, site1red or westB02. B8A is one word.
_START_OF_JOINED_WORD = r"(?<=\d)(?:[A-Za-z]+\d|[A-Za-z]{3})|(?<=[a-z])B\d"
_WORD = re.compile(rf"[^\W_](?:(?!{_START_OF_JOINED_WORD})[^\W_])*")
_COUNTING_NAME = re.compile(r"(?:band|layer|lyr|channel)?(\d{1,9})")
_NAME_OF_LIGHT = re.compile(r"(coastal|blue|green|yellow|red|rededge|nir|swir|nearinfrared)\d*|b\d+a?")


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """Spell a name in the way in which it is compared.

    >>> plain_name("Red Edge"), plain_name("B02"), plain_name("2024-05-01")
    ('rededge', 'b2', '2024 5 1')
    """
    words = " ".join(_WORD.findall(name.casefold()))
    without_zeros = re.sub(r"(?<!\d)0+(?=\d)", "", words)
    return re.sub(r"(?<!\d) | (?!\d)", "", without_zeros)


def without_shared_words(names: Sequence[str]) -> tuple[str, ...]:
    """Leave out the words with which all names begin or end, such as the name of their scene. One word is always left.

    >>> without_shared_words(["west_red_2024", "west_red_edge_2024", "west_nir_2024"])
    ('red', 'red_edge', 'nir')
    """
    matches = [list(_WORD.finditer(name)) for name in names]
    if not all(matches):
        return tuple(names)
    words = [[match[0] for match in of_name] for of_name in matches]
    spare = min(map(len, words)) - 1
    leading = min(_count_shared(words), spare)
    trailing = min(_count_shared([of_name[::-1] for of_name in words]), spare - leading)
    return tuple(
        name[of_name[leading].start() : of_name[-1 - trailing].end()]
        for name, of_name in zip(names, matches, strict=True)
    )


def _count_shared(words: list[list[str]]) -> int:
    """Count the first words that all the lists have in common."""
    return len(list(takewhile(lambda column: len(set(column)) == 1, zip(*words, strict=False))))


def tell_nothing(names: Sequence[str], numbers: Sequence[int]) -> bool:
    """Whether the names of the bands with these ``numbers``, from 0, are empty, all alike, or only those numbers.

    >>> tell_nothing(["Resize (Band 1:a.img)", "Resize (Band 3:a.img)"], [0, 2]), tell_nothing(["B2", "B8"], [0, 1])
    (True, False)
    """
    if not any(names) or (len(names) > 1 and len(set(names)) == 1):
        return True
    counted = [_COUNTING_NAME.fullmatch(plain_name(name)) for name in without_shared_words(names)]
    steps = {int(match[1]) - number if match else None for match, number in zip(counted, numbers, strict=True)}
    return steps in ({0}, {1})


def places_by_name(offered: Sequence[str], wanted: Sequence[str]) -> list[int] | None:
    """Find each wanted name among the offered ones, or return None if any is not there.

    A name that repeats, as in two dates, must do so equally often on both sides. The names of one side may all have
    further words, such as the name of their scene.

    >>> places_by_name(["SR_B4", "SR_B3", "SR_B2"], ["B02", "B04"])
    [2, 0]
    """
    spellings = (offered, wanted), (without_shared_words(offered), wanted), (offered, without_shared_words(wanted))
    for offered_names, wanted_names in spellings:
        places = {key: place for place, key in enumerate(_distinct_keys(offered_names))}
        wanted_keys = _distinct_keys(wanted_names)
        if all(key in places for key in wanted_keys):
            return [places[key] for key in wanted_keys]
    return None


def _distinct_keys(names: Sequence[str]) -> list[tuple[str, int, int]]:
    """Give each name in its plain spelling, with which of its repeats it is, and how many there are."""
    plain_names = [plain_name(name) for name in names]
    totals = Counter(plain_names)
    so_far: Counter[str] = Counter()
    keys = []
    for name in plain_names:
        so_far[name] += 1
        keys.append((name, so_far[name], totals[name]))
    return keys


def are_names_of_light(names: Sequence[str]) -> bool:
    """Whether all bands are named by a colour, or as a sensor's bands. Some programs call any bands b1, b2 and so on.

    >>> [are_names_of_light(names) for names in (["Red", "NIR"], ["SR_B4", "SR_B5"], ["b1", "b2"], ["zq20", "zq30"])]
    [True, True, False, False]
    """
    plain_names = [plain_name(name) for name in without_shared_words(names)]
    only_count = plain_names == [f"b{number + 1}" for number in range(len(names))]
    return not only_count and all(_NAME_OF_LIGHT.fullmatch(name) for name in plain_names)


def are_alphabetical(names: Sequence[str]) -> bool:
    """Whether three or more names have no numbers and are sorted, as a folder lists its files.

    >>> are_alphabetical(["blue", "green", "NIR", "red"]), are_alphabetical(["B2", "B3", "B4"])
    (True, False)
    """
    plain_names = [plain_name(name) for name in names]
    return len(set(plain_names)) > 2 and all(map(str.isalpha, plain_names)) and plain_names == sorted(plain_names)
