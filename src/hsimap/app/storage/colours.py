"""The colours that a reader expects of common covers, so that a new class "Water" is not orange."""

import re
from collections.abc import Sequence

from hsimap.core.labels import LandClass

_COLOUR_FOR_WORDS = {  # each key is a regular expression
    "water|lake|river|sea": "#0072b2",
    "forest|tree|wood|woodland": "#1b7837",
    "grass|grassland|meadow|pasture|vegetation": "#a6d854",
    "crop|cropland|arable": "#f0e442",
    "soil|bare|sand": "#b5834a",
    "urban|built|building|roof|settlement": "#d7301f",
    "road|pavement|asphalt|impervious": "#8c8c99",
    "snow|ice": "#e8f4fa",
}


def natural_colour(name: str, others: Sequence[LandClass]) -> str | None:
    """Return the usual colour for a word in a class's name. None if there is none, or another class has it.

    >>> natural_colour("Open water", []), natural_colour("Watermelon", [])
    ('#0072b2', None)
    """
    taken = {entry.colour for entry in others}
    for words, colour in _COLOUR_FOR_WORDS.items():
        if re.search(rf"\b({words})s?\b", name.lower()) and colour not in taken:
            return colour
    return None
