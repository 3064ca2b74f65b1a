"""Training on fine classes, and mapping coarser ones."""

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
from hsimap.core.messages import listing

#: The members of each merged class, by its name; or text as for ``--merge``.
MergeSource = Mapping[str, Sequence[str | int]] | str | Sequence[str]


@dataclass(frozen=True)
class Merge:
    """``members`` names the ``trained`` classes that make up each merged one. It has the id and colour of the first.

    >>> from hsimap.core.labels import make_legend
    >>> merge = Merge.of(make_legend([1, 2, 3], ["beech", "lake", "oak"]), {"broadleaf": ["Oak", "beech"]})
    >>> [(entry.id, entry.name) for entry in merge.legend], merge.scores(np.array([[0.1, 0.4, 0.5]])).round(3).tolist()
    ([(1, 'broadleaf'), (2, 'lake')], [[0.5, 0.4]])
    """

    trained: Legend
    members: dict[str, list[str]]

    @classmethod
    def of(cls, trained: Legend, wanted: MergeSource | None) -> Merge:
        """Members are given by name, or by their value in the labels. A class that has the merged name joins them."""
        known = {name_key(key): entry.name for entry in trained for key in (entry.alias, entry.name) if key}
        names, merged_into = dict[str, str](), dict[str, str]()
        for given, parts in as_mapping(wanted).items():
            if not name_key(str(given)) or isinstance(parts, str) or not parts:
                raise InputError(f"A merge needs a name and a list of classes, and '{given}' has {parts!r}.")
            name = names.setdefault(name_key(str(given)), str(given).strip())
            for part in map(str, parts):
                if name_key(part) not in known:
                    raise InputError(_no_such_class(part, [entry.name for entry in trained]))
                if merged_into.setdefault(known[name_key(part)], name) != name:
                    raise InputError(f"'{part}' is merged into both {merged_into[known[name_key(part)]]} and {name}.")
        merged_into = {
            entry.name: names[key] for entry in trained if (key := name_key(entry.name)) in names
        } | merged_into
        members = {
            name: [entry.name for entry in trained if merged_into.get(entry.name) == name] for name in names.values()
        }
        for key, name in names.items():
            if merged_into.get(known.get(key, ""), name) != name:
                raise InputError(
                    f"The new name '{name}' is also that of a class which is merged into '{merged_into[known[key]]}', "
                    "so a label with it could mean either. Choose a name that no class has."
                )
        if len((merge := cls(trained, members)).legend) < 2:
            raise InputError("--merge leaves a single class, and a map needs at least two.")
        return merge

    @cached_property
    def _names(self) -> list[str]:
        """The mapped class of each trained one."""
        merged_into = {part: name for name, parts in self.members.items() for part in parts}
        return [merged_into.get(entry.name, entry.name) for entry in self.trained]

    @cached_property
    def indices(self) -> Array:
        """Each trained class's index in `legend`."""
        if not self.members:
            return np.arange(len(self.trained))
        return np.array([list(dict.fromkeys(self._names)).index(name) for name in self._names])

    @cached_property
    def legend(self) -> Legend:
        def merged(parts: Array) -> LandClass:
            aliases = ALIAS_SEPARATOR.join(filter(None, (self.trained[part].alias for part in parts)))
            return replace(self.trained[parts[0]], name=self._names[parts[0]], alias=aliases or None)

        return tuple(map(merged, indices_by_key(self.indices)))

    def again(self, wanted: MergeSource) -> Merge:
        """Another merge of the trained classes, in which a merged class of this one stands for its members."""
        members = {name_key(name): parts for name, parts in self.members.items()}
        for entry in self.trained:
            members.pop(name_key(entry.name), None)
        expanded = {
            name: parts
            if isinstance(parts, str)
            else [one for part in parts for one in members.get(name_key(str(part)), [str(part)])]
            for name, parts in as_mapping(wanted).items()
        }
        return Merge.of(self.trained, expanded)

    def scores(self, scores: Array) -> Array:
        """A merged class scores as its best member, so the coarse map is the fine one in other colours."""
        if not self.members:
            return scores
        merged = np.stack([scores[..., parts].max(axis=-1) for parts in indices_by_key(self.indices)], axis=-1)
        winners = self.indices[scores.argmax(axis=-1, keepdims=True)]  # which must also win a tie
        np.put_along_axis(merged, winners, np.nextafter(np.take_along_axis(merged, winners, -1), np.inf), -1)
        return merged

    def labels(self, labels: Labels) -> Labels:
        """Any labels in the merged legend, which their further classes extend."""
        if not self.members:
            return labels
        labels = labels.select(np.arange(len(labels))).matched_to(self.trained)
        merged = [self.legend[index] for index in self.indices]
        return replace(labels, legend=(*merged, *labels.legend[len(merged) :])).matched_to(self.legend)


def as_mapping(wanted: MergeSource | None) -> Mapping[str, Sequence[str | int]]:
    return wanted if isinstance(wanted, Mapping) else _parsed([wanted] if isinstance(wanted, str) else wanted or [])


def _parsed(texts: Iterable[str]) -> dict[str, list[str]]:
    """Read ``--merge``. A name with a comma goes in double quotes. ``none`` merges nothing.

    >>> _parsed(['oak, beech=broadleaf', '"Trees, young",scrub=bush'])
    {'broadleaf': ['oak', 'beech'], 'bush': ['Trees, young', 'scrub']}
    """
    wanted: dict[str, list[str]] = {}
    for text in texts:
        parts, _, name = text.replace("\n", " ").rpartition("=")
        if parts.strip() and name.strip() and ("," in parts or "," not in name):
            wanted.setdefault(name.strip(), []).extend(
                next(csv.reader([parts.replace("\uff0c", ",")], skipinitialspace=True))
            )
        elif name_key(text) != "none":
            raise InputError(
                f'--merge takes the classes and then their new name, as in "oak,beech=broadleaf", not "{text}".'
            )
    return wanted


def _no_such_class(name: str, known: list[str]) -> str:
    hint = "".join(f" Did you mean '{close}'?" for close in get_close_matches(name, known, 1))
    if any("," in entry for entry in known):
        hint += " On the command line, put a name with a comma in double quotes."
    return f"--merge names '{name.strip()}', which is not among the trained classes: {listing(known)}.{hint}"
