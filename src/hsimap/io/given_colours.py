"""The colours that the user gives classes, as in ``--colour "water=#1f78b4"``."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, ClassVar, Protocol, TypeVar

import numpy as np

from hsimap.core.colours import is_distinct
from hsimap.core.covers import cover_of
from hsimap.core.errors import InputError
from hsimap.core.labels import Legend, default_coloured, name_key, with_new_colours
from hsimap.core.merging import Merge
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
    colours: dict[str, str] = {}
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
            raise _no_such_class(name, [entry.name for entry in classes])
        coloured[index] = replace(classes[index], colour=colour)
    return tuple(coloured)


def with_map_colours(legend: Legend, given: ColourSource | None) -> Legend:
    """Give a new map's classes the user's colours, and replace any default colour that looks like a stated one."""
    legend = with_given_colours(legend, given)
    defaults = default_coloured(legend)
    stated = [entry.colour for index, entry in enumerate(legend) if index not in defaults]
    return with_new_colours(legend, [index for index in defaults if not is_distinct(legend[index].colour, stated)])


def coloured_merge(merge: Merge, given: ColourSource | None, stored: Merge | None = None) -> Merge:
    """Settle the colours of a map whose classes may be merged, and give it those of the user.

    A merged class does not take over a default colour that stands for another cover. With the merge of a ``stored``
    model, the classes that the model maps keep their colours, unless the user gives others.
    """
    _refuse_merged_members(merge, given)
    may_change = default_coloured(merge.legend)
    if stored is not None:
        may_change = [index for index, entry in enumerate(merge.legend) if entry.name not in stored.members]
    legend = with_new_colours(merge.legend, [index for index in may_change if _is_another_cover(merge, index)])
    return merge.shown_as(with_map_colours(legend, given) if stored is None else with_given_colours(legend, given))


def _is_another_cover(merge: Merge, index: int) -> bool:
    """Whether a merged class is of another cover than its first member, whose colour it has."""
    name = merge.legend[index].name
    member_covers = [cover_of(member) for member in merge.members.get(name, [name])]
    shared_cover = member_covers[0] if len(set(member_covers)) == 1 else None
    return (cover_of(name) or shared_cover) != member_covers[0]


def _refuse_merged_members(merge: Merge, given: ColourSource | None) -> None:
    merged_into = {name_key(member): name for name, members in merge.members.items() for member in members}
    for name in parse_colours(given):
        merged_name = merged_into.get(name_key(name), name)
        if name_key(merged_name) != name_key(name):
            raise InputError(
                "{option} names '{name}', which the map shows as part of '{merged}'. Give that class the colour.",
                option=_OPTION,
                name=name,
                merged=merged_name,
            )


def _no_such_class(name: str, known: Sequence[str]) -> InputError:
    name_of_key = {name_key(known_name): known_name for known_name in known}
    close_keys = get_close_matches(name_key(name), name_of_key, 1)
    hint = "".join(f" Did you mean '{name_of_key[key]}'?" for key in close_keys)
    if re.search("=.*[,; ]", name):  # as in "water=blue,forest=green"
        hint = " Give each class's colour by itself."
    return InputError(
        "{option} names '{name}', which is not among the classes of the map: {known}.{hint}",
        option=_OPTION,
        name=name,
        known=listing(known),
        hint=hint,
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

    text = ",".join(map(str, colour)) if isinstance(colour, tuple | list | np.ndarray) else str(colour).strip()
    if re.fullmatch("[0-9a-fA-F]{6}", text):
        text = f"#{text}"
    elif re.fullmatch(r"[0-9,\s]+", text):
        text = f"rgb({','.join(re.findall('[0-9]+', text))})"
    else:
        text = "".join(text.split())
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
