"""Choosing the colours of classes: those that a reader expects, and that colour-blind readers can tell apart too.

A common cover, such as water or forest, gets its conventional colour, and a second class of that kind another shade of
it. Only water is ever blue. Two colours differ by their distance in Oklab, in which black and white are 1 apart. That
is measured for normal vision, protanopia and deuteranopia, and the least of the three counts.

References
----------
Ottosson (2020). A perceptual color space for image processing.
Machado, Oliveira and Fernandes (2009). A physiologically-based model for simulation of color vision deficiency. IEEE
Transactions on Visualization and Computer Graphics 15, 1291–1298.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.covers import WATER, cover_of

NO_CLASS_COLOUR = "#cccccc"  # of a label that has lost its class
_NODATA_COLOUR = "#ffffff"

#: Colours that differ by this much are told apart at a glance.
_AMPLE_DIFFERENCE = 0.09
#: A cover's usual colour needs less than that, so that it is the same on most maps.
_ROOM_FOR_USUAL = 0.07
#: A class does without its conventional colour if every shade of that is nearer than this to another class.
LEAST_DIFFERENCE = 0.06


class DefaultColour(str):
    """A colour that we chose, and so may choose again. Any that a user states, or that is read from a file, stays."""

    __slots__ = ()


@dataclass(frozen=True)
class _Convention:
    """A cover's ``usual`` colour, and the ranges in Oklab within which its other shades lie. Hues are in degrees."""

    usual: str
    lightness: tuple[float, float]
    hue: tuple[float, float] = (0, 360)
    chroma: tuple[float, float] = (0.06, 0.2)


_GREY = (0, 0.02)
_CONVENTIONS = {
    WATER: _Convention("#1f78c8", (0.3, 0.9), (220, 265), (0.05, 0.2)),
    "forest": _Convention("#116611", (0.28, 0.7), (130, 165)),
    "grass": _Convention("#aad44f", (0.6, 0.95), (120, 155)),
    "shrub": _Convention("#99aa33", (0.45, 0.8), (105, 128), (0.05, 0.15)),
    "crop": _Convention("#fbe84a", (0.7, 0.98), (70, 110)),
    "soil": _Convention("#aa7733", (0.35, 0.85), (45, 85), (0.04, 0.13)),
    "sand": _Convention("#f0dcaa", (0.75, 0.96), (65, 100), (0.03, 0.11)),
    "rock": _Convention("#aa9988", (0.4, 0.85), (30, 100), (0.01, 0.04)),
    "urban": _Convention("#cc0044", (0.35, 0.85), (0, 35), (0.08, 0.23)),
    "road": _Convention("#6a6a6a", (0.25, 0.8), chroma=_GREY),
    "snow": _Convention("#f0f0f5", (0.75, 0.97), chroma=_GREY),
    "wetland": _Convention("#55ccbb", (0.4, 0.9), (165, 190), (0.05, 0.15)),
    "shadow": _Convention("#222222", (0.15, 0.45), chroma=_GREY),
}
# For the other classes, in order: Okabe and Ito's colours, and some of Paul Tol's, without the blues.
_PALETTE = (
    *("#e69f00", "#009e73", "#f0e442", "#882255", "#d55e00", "#cc79a7", "#225522", "#ffeebb", "#aa4499"),
    *("#999933", "#ffaabb", "#663333", "#bbcc33", "#777777", "#44bb99", "#222222"),
)
_BLUE_HUES = (192, 305)  # from cyan to violet
_OTHER_LIGHTNESS = (0.28, 0.95)
_OTHER_CHROMA = (0, 0.17)  # stronger colours are garish

# From linear sRGB to what is seen of it with normal vision, protanopia and deuteranopia.
_VISIONS = np.array(
    [
        np.eye(3),
        [[0.1523, 1.0526, -0.2049], [0.1145, 0.7863, 0.0992], [-0.0039, -0.0481, 1.0520]],
        [[0.3673, 0.8606, -0.2280], [0.2801, 0.6725, 0.0474], [-0.0118, 0.0429, 0.9689]],
    ]
)
# Oklab: from linear sRGB to the cones' responses, and from their cube roots to L, a and b.
_RGB_TO_CONES = np.array([[0.4122, 0.5363, 0.0514], [0.2119, 0.6807, 0.1074], [0.0883, 0.2817, 0.6300]])
_CONES_TO_LAB = np.array([[0.2105, 0.7936, -0.0041], [1.9780, -2.4286, 0.4506], [0.0259, 0.7828, -0.8087]])


def new_colour(name: str, taken: Sequence[str]) -> str:
    """Choose the colour for one more class, given those of the others.

    >>> new_colour("Open water", []), new_colour("Watermelon", [])
    ('#1f78c8', '#e69f00')
    """
    return choose_colours([name], taken)[0]


def choose_colours(names: Sequence[str], taken: Sequence[str] = (), lightest: float = 1) -> list[str]:
    """Choose a colour for each name, unlike the others and those that are ``taken``, and no lighter than ``lightest``.

    The first to choose is the class with the plainest name of each cover, then that cover's others, and then the rest.
    """
    candidates = _candidates()
    covers = [cover_of(name) for name in names]
    shortest_first = sorted(range(len(names)), key=lambda index: len(names[index]) if covers[index] else 0)
    plainest = {covers[index]: index for index in reversed(shortest_first)}
    order = sorted(shortest_first, key=lambda index: (covers[index] is None, index != plainest[covers[index]]))

    # How much each candidate differs from the most similar colour that is in use.
    room = np.where(candidates.lightness <= lightest, 1.0, -1.0)
    for seen in _as_seen(taken):
        room = np.minimum(room, _differences(candidates.seen, seen))
    colours = [""] * len(names)
    for index in order:
        chosen = candidates.best_for(covers[index], room)
        colours[index] = DefaultColour(candidates.colours[chosen])
        room = np.minimum(room, _differences(candidates.seen, candidates.seen[chosen]))
    return colours


def is_distinct(colour: str, others: Sequence[str]) -> bool:
    """Whether every reader can tell a colour from all the others.

    >>> is_distinct("#cc6600", ["#0066cc"]), is_distinct("#cc6600", ["#669900"])
    (True, False)
    """
    return bool((_differences(_as_seen(others), _as_seen([colour])[0]) >= LEAST_DIFFERENCE).all())


class _Candidates:
    """The colours to choose from: the palette, the usual colour of each cover, and a lattice over all of sRGB."""

    def __init__(self) -> None:
        lattice = (f"#{red}{green}{blue}" for red, green, blue in product(_LATTICE_LEVELS, repeat=3))
        self.colours = [*_PALETTE, *(convention.usual for convention in _CONVENTIONS.values()), *lattice]
        self.seen = _as_seen(self.colours)
        self.lightness, green_to_red, blue_to_yellow = self.seen[:, 0].T
        self._chroma = np.hypot(green_to_red, blue_to_yellow)
        self._hue = np.degrees(np.arctan2(blue_to_yellow, green_to_red)) % 360

        is_blue = _within(self._hue, _BLUE_HUES) & (self._chroma > 0.01)
        is_for_others = ~is_blue & _within(self.lightness, _OTHER_LIGHTNESS) & _within(self._chroma, _OTHER_CHROMA)
        is_for_others[: len(_PALETTE)] = True
        # Water may be added later, and a purple can look just like it to a colour-blind reader.
        is_for_others &= _differences(self.seen, _as_seen([_CONVENTIONS[WATER].usual])[0]) >= _AMPLE_DIFFERENCE
        for reserved in _as_seen([NO_CLASS_COLOUR, _NODATA_COLOUR]):
            is_for_others &= np.linalg.norm(self.seen[:, 0] - reserved[0], axis=1) >= LEAST_DIFFERENCE
        self._for_others = np.flatnonzero(is_for_others)
        self._shades = {cover: self._shades_of(cover, ~is_blue | (cover == WATER)) for cover in _CONVENTIONS}

    def _shades_of(self, cover: str, is_allowed: Array) -> Array:
        """List the indices of a cover's shades, from its usual colour to the least similar."""
        convention = _CONVENTIONS[cover]
        is_shade = is_allowed & _within(self.lightness, convention.lightness)
        is_shade &= _within(self._hue, convention.hue) & _within(self._chroma, convention.chroma)
        shades = np.flatnonzero(is_shade)
        usual = self.seen[self.colours.index(convention.usual), 0]
        return shades[np.linalg.norm(self.seen[shades, 0] - usual, axis=1).argsort(kind="stable")]

    def best_for(self, cover: str | None, room: Array) -> int:
        """Return the index of the first fitting candidate that has ample room, or else of that with the most."""
        is_in_palette = self._for_others < len(_PALETTE)
        has_ample_room = is_in_palette & (room[self._for_others] >= _AMPLE_DIFFERENCE)
        other = self._for_others[has_ample_room.argmax() if has_ample_room.any() else room[self._for_others].argmax()]
        if cover is None:
            return int(other)
        shades = self._shades[cover]
        if room[shades[0]] >= _ROOM_FOR_USUAL:
            return int(shades[0])
        shade = shades[np.minimum(room[shades], _AMPLE_DIFFERENCE).argmax()]
        # On a crowded map no colour has much room, and then a shade need not have much either.
        is_too_similar = room[shade] < min(LEAST_DIFFERENCE, 0.7 * room[other])
        return int(other if is_too_similar else shade)


_LATTICE_LEVELS = [f"{level:02x}" for level in range(0, 256, 17)]
_candidates = cache(_Candidates)


def _within(values: Array, limits: tuple[float, float]) -> Array:
    return (limits[0] <= values) & (values <= limits[1])


def _as_seen(colours: Sequence[str]) -> Array:
    """Convert colours from ``#rrggbb`` to Oklab, for each kind of vision: (colours, visions, 3)."""
    rgb = np.frombuffer(bytes.fromhex("".join(colours).replace("#", "")), np.uint8).reshape(-1, 3) / 255
    linear = np.where(rgb <= 0.04045, rgb / 12.92, ((rgb + 0.055) / 1.055) ** 2.4)
    simulated = (linear @ _VISIONS.reshape(-1, 3).T).reshape(-1, 3).clip(0, 1)
    return np.asarray(np.cbrt(simulated @ _RGB_TO_CONES.T) @ _CONES_TO_LAB.T).reshape(-1, len(_VISIONS), 3)


def _differences(colours: Array, other: Array) -> Array:
    """Return how much each colour differs from another, for the reader to whom they look most alike."""
    steps = colours - other
    squares = np.einsum("cvk,cvk->vc", steps, steps, order="C")
    return np.asarray(np.sqrt(squares.min(axis=0)))
