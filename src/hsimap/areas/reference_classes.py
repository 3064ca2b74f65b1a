"""From what a user typed as a point's true class to the classes of the map."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES
from hsimap.core.messages import listing
from hsimap.core.notes import caution
from hsimap.core.spelling import slips_among, slips_for
from hsimap.io.class_values import value_key
from hsimap.io.labels.sample_layer import NO_ANSWER, refuse_lost_classes
from hsimap.io.maps.class_map import ClassMap


@dataclass(frozen=True)
class ReferenceClasses:
    """The ids and names of the map's classes and then of any others, and each label's index among those, or −1."""

    ids: list[int | None]
    names: list[str]
    indices: Array
    notes: list[str]


def match_classes(
    source: str,
    typed: Array,
    aliases: dict[str, str],
    class_map: ClassMap,
    is_sample: bool,
    merged: Mapping[str, Sequence[str]],
) -> ReferenceClasses:
    """A label is a name or, in a sample of this map, an id. ``aliases`` gives the value behind a name from a style.

    Other reference data were made without the map, so their numbers mean what those of its training labels meant.
    A class that the map has ``merged`` with others counts as the merged one.
    """
    values, inverse = np.unique(typed, return_inverse=True)
    if len(values) > 2 * MAX_CLASSES:
        raise InputError(f"{source} has {len(values):,} different values. Check that --field names the class column.")
    known = class_map.names | {entry.id: entry.name for entry in class_map.legend}
    by_name = {value_key(name): class_id for class_id, name in known.items()}
    parts = {value_key(part): value_key(name) for name, of_name in merged.items() for part in of_name}
    by_name = {part: by_name[name] for part, name in parts.items() if name in by_name} | by_name
    by_id = {str(class_id): class_id for class_id in known}
    unnamed = all(map(_is_number, known.values()))
    takes_ids = unnamed or is_sample or class_map.label_values is None
    if not takes_ids and class_map.label_values is not None:
        by_id = {value_key(value): class_id for value, class_id in class_map.label_values.items()}
    keys = [value_key(aliases.get(text, text) if unnamed else text) for text in values.tolist()]
    lookup, notes = _lookup(source, {key for key in keys if _is_number(key)}, by_name, by_id)
    if (
        takes_ids
        and not (unnamed or is_sample)
        and (numbers := sorted(set(keys) & by_id.keys() - by_name.keys(), key=int))
    ):
        pairs = listing(f"{number} is {known[by_id[number]]}" for number in numbers)
        notes.append(f"The numbers in {source} are taken as the map's ids: {pairs}.")

    names: dict[int | str, str] = {entry.id: entry.name for entry in class_map.legend}
    indices = []
    for key, text in zip(keys, values.tolist(), strict=True):
        if key in NO_ANSWER and key not in lookup:
            indices.append(-1)
            continue
        id_or_name = lookup.get(key, int(key) if _is_number(key) and int(key) not in known else key)
        names.setdefault(id_or_name, known.get(id_or_name, key) if isinstance(id_or_name, int) else text)
        indices.append(list(names).index(id_or_name))
    unmatched = [key for key in list(names)[len(class_map.legend) :] if isinstance(key, str)]
    tolerated = 0 if unnamed else 1
    if len(unmatched) > tolerated and not any(key in lookup or (takes_ids and _is_number(key)) for key in keys):
        way_out = "Use the map's names or ids." if takes_ids else "Use the same class names in both."
        if unnamed:
            way_out += " The map has no names: keep its .aux.xml or .qml beside it."
        elif any(map(_is_number, keys)):
            way_out += (
                " Numbers say nothing here, since the map's ids were given to its class names automatically. Use "
                "names, or name the numbers in a .qml style."
            )
        raise InputError(
            f"{source} has the classes {listing(names[key] for key in unmatched)}, and none is among the map's: "
            f"{listing(entry.name for entry in class_map.legend)}. {way_out}"
        )
    found = np.array(indices, np.int64)[inverse]
    uses = {names[key]: int(np.sum(found == list(names).index(key))) for key in unmatched}
    notes += slips_for(source, uses, known.values()) + slips_among(source, uses)
    ids = [id_or_name if isinstance(id_or_name, int) else None for id_or_name in names]
    return ReferenceClasses(ids, list(names.values()), found, notes)


def match_later_classes(
    source: str, typed: Array, earlier: dict[int, str], class_map: ClassMap, merged: Mapping[str, Sequence[str]]
) -> ReferenceClasses:
    """The same for a sample whose answers were given with the legend of an ``earlier`` map, and with its ids."""
    keys = [value_key(text) for text in typed.tolist()]
    by_name = {value_key(name): class_id for class_id, name in earlier.items()}
    lookup, notes = _lookup(source, set(filter(_is_number, keys)), by_name, {str(key): key for key in earlier})
    named = np.array(
        [earlier[lookup[key]] if key in lookup else text for key, text in zip(keys, typed, strict=True)], object
    )
    matched = match_classes(source, named, {}, class_map, False, merged)
    known = {value_key(name) for name in (*class_map.names.values(), *(entry.name for entry in class_map.legend))}
    refuse_lost_classes(source, [name for name in matched.names if value_key(name) not in known], earlier.values())
    found, old = set(matched.indices.tolist()), by_name.keys() | set(map(value_key, merged))
    if new := [
        entry.name
        for index, entry in enumerate(class_map.legend)
        if index not in found and not old & {value_key(entry.name), value_key(entry.alias or entry.name)}
    ]:
        finding = (
            f"These classes are new since {source} was drawn, and none of its reference labels names them: "
            f"{listing(new)}."
        )
        notes.append(caution(finding, "Where a point belongs to one of them, correct its reference label."))
    return ReferenceClasses(matched.ids, matched.names, matched.indices, [*notes, *matched.notes])


def _lookup(
    source: str, numbers: set[str], by_name: dict[str, int], by_id: dict[str, int]
) -> tuple[dict[str, int], list[str]]:
    """Where classes have numbers for names and other ids, one reading holds for the whole column."""
    if all(by_id.get(key, class_id) == class_id for key, class_id in by_name.items()):
        return by_id | by_name, []
    as_ids = numbers <= by_id.keys() and not numbers <= by_name.keys()
    note = (
        f"The map's classes have numbers for names, which differ from their ids. The numbers in {source} "
        f"were read as {'ids, since only those fit' if as_ids else 'names, not as ids'}."
    )
    return by_name | by_id if as_ids else by_name, [note] if numbers else []


def _is_number(text: str) -> bool:
    return text.isascii() and text.removeprefix("-").isdigit() and len(text) < 19
