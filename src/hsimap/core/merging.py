"""Merging classes: a model is trained on fine classes, and its map shows coarser ones."""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property

import numpy as np

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.errors import InputError
from hsimap.core.labels import ALIAS_SEPARATOR, Labels, LandClass, Legend, name_key
from hsimap.core.messages import Option, listing

#: The members of each merged class, by its name; or text such as ``oak,beech=broadleaf``.
MergeSource = Mapping[str, Sequence[str | int]] | str | Sequence[str]

_FULL_WIDTH_COMMA = "\uff0c"


@dataclass(frozen=True)
class Merge:
    """Which of the ``trained`` classes are mapped as one. ``members`` lists their names under each merged class's name.

    A merged class has the id and the colour of its first member. A class that is in no merge is mapped as it is.

    >>> from hsimap.core.labels import make_legend
    >>> merge = Merge.of(make_legend([1, 2, 3], ["beech", "lake", "oak"]), {"broadleaf": ["Oak", "beech"]})
    >>> [(entry.id, entry.name) for entry in merge.legend], merge.scores(np.array([[0.1, 0.4, 0.5]])).round(3).tolist()
    ([(1, 'broadleaf'), (2, 'lake')], [[0.5, 0.4]])
    """

    trained: Legend
    members: dict[str, list[str]]

    @classmethod
    def of(cls, trained: Legend, wanted: MergeSource | None) -> Merge:
        """Check and make the merge that the user asks for. Members are given by name, or by their value in the labels.

        A trained class that has the name of a merged class becomes one of its members.
        """
        # Both are looked up by `name_key`, so that case and spacing do not count.
        trained_names = {name_key(key): entry.name for entry in trained for key in (entry.alias, entry.name) if key}
        new_names: dict[str, str] = {}

        merged_into: dict[str, str] = {}  # from the name of a trained class to that of its merged class
        for given_name, given_members in _as_mapping(wanted).items():
            key = name_key(str(given_name))
            if not key or isinstance(given_members, str) or not given_members:
                raise InputError(
                    f"A merge needs a name and a list of classes, and '{given_name}' has {given_members!r}."
                )
            new_name = new_names.setdefault(key, str(given_name).strip())
            for member in map(str, given_members):
                if name_key(member) not in trained_names:
                    raise _no_such_class(member, [entry.name for entry in trained])
                first_merge = merged_into.setdefault(trained_names[name_key(member)], new_name)
                if first_merge != new_name:
                    raise InputError(f"'{member}' is merged into both {first_merge} and {new_name}.")

        for entry in trained:
            if name_key(entry.name) in new_names:
                merged_into.setdefault(entry.name, new_names[name_key(entry.name)])

        members = {}
        for key, new_name in new_names.items():
            namesakes_merge = merged_into.get(trained_names.get(key, ""), new_name)
            if namesakes_merge != new_name:
                raise InputError(
                    f"The new name '{new_name}' is also that of a class which is merged into '{namesakes_merge}', "
                    "so a label with it could mean either. Choose a name that no class has."
                )
            members[new_name] = [entry.name for entry in trained if merged_into.get(entry.name) == new_name]

        merge = cls(trained, members)
        if len(merge.legend) < 2:
            raise InputError("{merge} leaves a single class, and a map needs at least two.", merge=Option("merge"))
        return merge

    @cached_property
    def _mapped_names(self) -> list[str]:
        """The name under which each trained class is mapped."""
        merged_into = {member: name for name, members in self.members.items() for member in members}
        return [merged_into.get(entry.name, entry.name) for entry in self.trained]

    @cached_property
    def indices(self) -> Array:
        """Each trained class's index in `legend`."""
        if not self.members:
            return np.arange(len(self.trained))
        distinct_names = list(dict.fromkeys(self._mapped_names))
        return np.array([distinct_names.index(name) for name in self._mapped_names])

    @cached_property
    def legend(self) -> Legend:
        """The classes that the map shows."""

        def mapped_class(members: Array) -> LandClass:
            first = members[0]
            aliases = ALIAS_SEPARATOR.join(filter(None, (self.trained[member].alias for member in members)))
            return replace(self.trained[first], name=self._mapped_names[first], alias=aliases or None)

        return tuple(mapped_class(members) for members in indices_by_key(self.indices))

    def shown_as(self, legend: Legend) -> Merge:
        """Give the mapped classes the colours of ``legend``, which lists the same classes. First members get them."""
        trained = list(self.trained)
        for members, shown in zip(indices_by_key(self.indices), legend, strict=True):
            trained[members[0]] = replace(trained[members[0]], colour=shown.colour)
        return replace(self, trained=tuple(trained))

    def again(self, wanted: MergeSource) -> Merge:
        """Make another merge of the trained classes. It may name this one's merged classes, meaning their members."""
        members_by_key = {name_key(name): members for name, members in self.members.items()}
        for entry in self.trained:
            members_by_key.pop(name_key(entry.name), None)  # the name of a trained class means only that class

        def expanded(given_members: Sequence[str | int]) -> Sequence[str]:
            if isinstance(given_members, str):  # a mistake, which `of` reports
                return given_members
            names = [str(member) for member in given_members]
            return [member for name in names for member in members_by_key.get(name_key(name), [name])]

        return Merge.of(self.trained, {name: expanded(members) for name, members in _as_mapping(wanted).items()})

    def scores(self, scores: Array) -> Array:
        """Turn (…, trained classes) scores into (…, mapped classes).

        A merged class scores as its best member, so the coarse map is the fine one in other colours.
        """
        if not self.members:
            return scores
        merged = np.stack([scores[..., members].max(axis=-1) for members in indices_by_key(self.indices)], axis=-1)
        # The class of the best member must also win a tie, so its score rises by the smallest possible step.
        winners = self.indices[scores.argmax(axis=-1, keepdims=True)]
        winning_scores = np.take_along_axis(merged, winners, axis=-1)
        np.put_along_axis(merged, winners, np.nextafter(winning_scores, np.inf), axis=-1)
        return merged

    def labels(self, labels: Labels) -> Labels:
        """Express labels in the mapped classes. Classes that were not trained are added at the end of the legend."""
        if not self.members:
            return labels
        labels = labels.select(np.arange(len(labels))).matched_to(self.trained)
        mapped = [self.legend[index] for index in self.indices]
        untrained = labels.legend[len(mapped) :]
        return replace(labels, legend=(*mapped, *untrained)).matched_to(self.legend)


def _as_mapping(wanted: MergeSource | None) -> Mapping[str, Sequence[str | int]]:
    if isinstance(wanted, Mapping):
        return wanted
    if isinstance(wanted, str):
        return _parsed([wanted])
    return _parsed(wanted or [])


def _parsed(texts: Iterable[str]) -> dict[str, list[str]]:
    """Read merges that are given as text. A name with a comma goes in double quotes. ``none`` merges nothing.

    >>> _parsed(['oak, beech=broadleaf', '"Trees, young",scrub=bush'])
    {'broadleaf': ['oak', 'beech'], 'bush': ['Trees, young', 'scrub']}
    """
    wanted: dict[str, list[str]] = {}
    for text in texts:
        members, _, name = text.replace("\n", " ").rpartition("=")
        is_back_to_front = "," in name and "," not in members
        if members.strip() and name.strip() and not is_back_to_front:
            rows = csv.reader([members.replace(_FULL_WIDTH_COMMA, ",")], skipinitialspace=True)
            wanted.setdefault(name.strip(), []).extend(next(rows))
        elif name_key(text) != "none":
            raise InputError(
                '{merge} takes the classes and then their new name, as in "oak,beech=broadleaf", not "{text}".',
                merge=Option("merge"),
                text=text,
            )
    return wanted


def _no_such_class(name: str, known: list[str]) -> InputError:
    hints = "".join(f" Did you mean '{close}'?" for close in get_close_matches(name, known, 1))
    if any("," in entry for entry in known):
        hints += " On the command line, put a name with a comma in double quotes."
    return InputError(
        "{merge} names '{name}', which is not among the classes: {known}.{hints}",
        merge=Option("merge"),
        name=name.strip(),
        known=listing(known),
        hints=hints,
    )
