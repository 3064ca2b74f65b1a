"""The colours that the user gives classes, as in ``--colour "water=#1f78b4"``."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, ClassVar, Protocol, TypeVar

from hsimap.core.errors import InputError
from hsimap.core.labels import name_key
from hsimap.core.messages import Option, listing

#: The colour of each class, by its name or its id; or text such as ``water=#1f78b4``.
ColourSource = Mapping[Any, str | Sequence[int]] | str | Sequence[str]

_OPTION = Option("colour", python="colours=")


class _Class(Protocol):
    """A class of a legend or of a result."""

    __dataclass_fields__: ClassVar[dict[str, Any]]

    @property
    def id(self) -> int: ...
    @property
    def name(self) -> str: ...
    @property
    def alias(self) -> str | None: ...


_AnyClass = TypeVar("_AnyClass", bound=_Class)


def parse_colours(given: ColourSource | None) -> dict[str, str]:
    """Return each colour as ``#rrggbb``, under the name that the user has for its class.

    >>> parse_colours(["water=#1F78B4", "slope=5%=teal"]), parse_colours({3: (255, 0, 16)})
    ({'water': '#1f78b4', 'slope=5%': '#008080'}, {'3': '#ff0010'})
    """
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [_name_and_colour(text) for text in ([given] if isinstance(given, str) else given or [])]
    colours = {}
    for name, colour in pairs:
        colours.pop(str(name), None)  # so that the last colour of a class also comes last
        colours[str(name)] = _as_hex(colour, name)
    return colours


def with_given_colours(classes: Sequence[_AnyClass], given: ColourSource | None) -> tuple[_AnyClass, ...]:
    """Give the classes of a legend or a result the user's colours. The others keep theirs.

    A class is known by its name, by its value in the labels, or else by its id. Of two colours for it, the last counts.

    >>> from hsimap.core.labels import make_legend
    >>> legend = with_given_colours(make_legend([1, 2], ["Oak", "Beech"]), {"oak": "red", 2: "#0f0"})
    >>> [entry.colour for entry in legend]
    ['#ff0000', '#00ff00']
    """
    index_of = {str(entry.id): index for index, entry in enumerate(classes)}
    index_of |= {name_key(entry.alias): index for index, entry in enumerate(classes) if entry.alias}
    index_of |= {name_key(entry.name): index for index, entry in enumerate(classes)}
    coloured = list(classes)
    for name, colour in parse_colours(given).items():
        index = index_of.get(name_key(name))
        if index is None:
            raise no_such_class(name, [entry.name for entry in classes])
        coloured[index] = replace(classes[index], colour=colour)
    return tuple(coloured)


def no_such_class(name: str, known: Sequence[str]) -> InputError:
    name_of_key = {name_key(known_name): known_name for known_name in known}
    close_keys = get_close_matches(name_key(name), name_of_key, 1)
    return InputError(
        "{option} names '{name}', which is not among the classes of the map: {known}.{hint}",
        option=_OPTION,
        name=name,
        known=listing(known),
        hint="".join(f" Did you mean '{name_of_key[key]}'?" for key in close_keys),
    )


def _name_and_colour(text: object) -> tuple[str, str]:
    name, _, colour = str(text).rpartition("=")
    if not name.strip():
        raise InputError(
            '{option} takes a class and its colour, as in "water=#1f78b4", not "{text}".', option=_OPTION, text=text
        )
    return name.strip(), colour


def _as_hex(colour: object, name: object) -> str:
    """Read a colour as CSS writes it, or as its red, green and blue from 0 to 255."""
    from PIL import ImageColor

    text = ",".join(map(str, colour)) if isinstance(colour, tuple | list) else str(colour)
    text = "".join(text.split())
    if re.fullmatch("[0-9a-fA-F]{6}", text):
        text = f"#{text}"
    elif re.fullmatch("[0-9,]+", text):
        text = f"rgb({text})"
    try:
        red, green, blue = ImageColor.getrgb(text)  # type: ignore[misc]  # a fourth value, the opacity, is an error
        return "#" + bytes([red, green, blue]).hex()
    except ValueError:
        raise InputError(
            "{option} gives the class '{name}' the colour '{colour}', which is not known. Write it as #1f78b4, as "
            "31,120,180, or as a name such as darkgreen.",
            option=_OPTION,
            name=name,
            colour=colour,
        ) from None
