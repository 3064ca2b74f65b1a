"""A colour for a new class: one that can be told from the others, and is what a reader expects, so water is blue."""

import re
from collections.abc import Sequence
from itertools import product

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.labels import make_legend

NO_CLASS_COLOUR = "#cccccc"  # of a label that has lost its class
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
_PALETTE_SIZE = 20  # how many of the default colours are tried
_SPARE_COLOURS = ["#" + "".join(parts) for parts in product(("22", "44", "66", "88", "aa", "cc", "ee"), repeat=3)]
_SMALLEST_DIFFERENCE = 0.1  # in Oklab, in which black and white are 1 apart
# Björn Ottosson's matrices for Oklab: from linear sRGB to the cones' responses, and from their cube roots to L, a, b.
_RGB_TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_CONES_TO_LAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])
_GAMMA = 2.2


def new_colour(name: str, taken: Sequence[str]) -> str:
    """Choose the colour for a class of this name, given those of the other classes.

    It is the usual colour for a word in the name, or else the first default colour, that is unlike all that are taken.
    If there is none, it is whichever colour differs most from them.

    >>> new_colour("Open water", []), new_colour("Watermelon", []), new_colour("Lake", ["#0070b0"])
    ('#0072b2', '#e69f00', '#e69f00')
    """
    usual = [colour for words, colour in _COLOUR_FOR_WORDS.items() if re.search(rf"\b({words})s?\b", name.lower())]
    palette = [entry.colour for entry in make_legend(range(_PALETTE_SIZE), [name] * _PALETTE_SIZE)]
    preferred = usual + palette
    avoided = [*taken, NO_CLASS_COLOUR]
    is_distinct = smallest_differences(preferred, avoided) >= _SMALLEST_DIFFERENCE
    if is_distinct.any():
        return preferred[is_distinct.argmax()]
    return _SPARE_COLOURS[smallest_differences(_SPARE_COLOURS, avoided).argmax()]


def smallest_differences(colours: Sequence[str], others: Sequence[str]) -> Array:
    """Return how different each colour looks from the most similar of the ``others``."""
    differences = _oklab(colours)[:, None] - _oklab(others)
    return np.linalg.norm(differences, axis=2).min(axis=1)


def _oklab(colours: Sequence[str]) -> Array:
    """Convert colours from ``#rrggbb`` to (n, 3) coordinates, whose distances match how different they look."""
    rgb = np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255
    return np.cbrt(rgb**_GAMMA @ _RGB_TO_CONES.T) @ _CONES_TO_LAB.T
