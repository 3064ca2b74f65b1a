"""Match the reference labels, which a user typed as each point's true class, to the classes of a map.

A label is a class name or a number. It is compared by its *key*, from `value_key`, so that case and spacing do not
matter. A label that matches none of the map's classes becomes a further class, which the map has missed.

What a number means depends on where it comes from. Whoever fills in a sample of this map means the map's ids. Other
reference data were made without the map, so their numbers mean what they meant in the map's training labels.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import MAX_CLASSES
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note, caution
from hsimap.core.spelling import slips_among, slips_for
from hsimap.io.class_values import value_key
from hsimap.io.labels.sample_layer import NO_ANSWER, refuse_lost_classes
from hsimap.io.maps.class_map import ClassMap

#: Any number with at most this many characters fits in 64 bits.
_MAX_DIGITS = 18


@dataclass(frozen=True)
class ReferenceClasses:
    """The classes of an assessment, and the class of each reference label.

    Attributes
    ----------
    ids, names
        The classes on the map, followed by those that only the reference has. One known only by name has the id None.
    indices
        Each label's index among those classes, or −1 if it was left unanswered.
    notes
        How numbers were read, and which names may be typing errors.
    """

    ids: list[int | None]
    names: list[str]
    indices: Array
    notes: list[Note]


def match_classes(
    source: str,
    typed: Array,
    aliases: dict[str, str],
    class_map: ClassMap,
    is_sample: bool,
    merged: Mapping[str, Sequence[str]],
) -> ReferenceClasses:
    """Match the ``typed`` labels of the file ``source`` to the map's classes. Refuse labels that fit none at all.

    ``aliases`` gives the number behind each name that a style gave the labels. ``merged`` lists the members of each
    class that the map has merged, and a label that names a member counts as the merged class.
    """
    distinct_labels, label_of_point = np.unique(typed, return_inverse=True)
    if len(distinct_labels) > 2 * MAX_CLASSES:
        raise InputError(
            "{file} has {count:,} different values. Check that {field} names the class column.",
            file=source,
            count=len(distinct_labels),
            field=Option("field"),
        )
    texts = distinct_labels.tolist()
    name_by_id = class_map.names | {entry.id: entry.name for entry in class_map.legend}
    map_has_names = not all(map(_is_number, name_by_id.values()))
    # A map without names can be matched only by the numbers behind the labels' names.
    keys = [value_key(text if map_has_names else aliases.get(text, text)) for text in texts]

    training_values = class_map.label_values if map_has_names and not is_sample else None
    numbers_are_ids = training_values is None
    if training_values is None:
        id_by_number = {str(class_id): class_id for class_id in name_by_id}
    else:
        id_by_number = {value_key(value): class_id for value, class_id in training_values.items()}
    id_by_name = _ids_by_name(name_by_id, merged)
    id_by_key, notes = _ids_by_key(source, keys, id_by_name, id_by_number)
    if numbers_are_ids and map_has_names and not is_sample:
        numbers = (set(keys) & id_by_number.keys()) - id_by_name.keys()
        notes += _notes_on_assumed_ids(source, sorted(map(int, numbers)), name_by_id)

    classes, index_of_label = _assign_classes(keys, texts, id_by_key, name_by_id, class_map)
    unmatched = {index: name for index, (identity, name) in enumerate(classes.items()) if isinstance(identity, str)}
    any_label_matches = any(key in id_by_key or (numbers_are_ids and _is_number(key)) for key in keys)
    # Reference data of a single class may show just the one class that the map has missed.
    tolerated_count = 1 if map_has_names else 0
    if len(unmatched) > tolerated_count and not any_label_matches:
        raise InputError(
            "{file} has the classes {unmatched}, and none is among the map's: {mapped}. {remedy}",
            file=source,
            unmatched=listing(unmatched.values()),
            mapped=listing(entry.name for entry in class_map.legend),
            remedy=_remedy_for_no_match(keys, numbers_are_ids, map_has_names),
        )

    indices = np.array(index_of_label, np.int64)[label_of_point]
    unmatched_counts = {name: int(np.sum(indices == index)) for index, name in unmatched.items()}
    notes += slips_for(source, unmatched_counts, name_by_id.values())
    notes += slips_among(source, unmatched_counts)
    ids = [identity if isinstance(identity, int) else None for identity in classes]
    return ReferenceClasses(ids, list(classes.values()), indices, notes)


def match_later_classes(
    source: str,
    typed: Array,
    earlier: dict[int, str],
    class_map: ClassMap,
    merged: Mapping[str, Sequence[str]],
    possible: Sequence[str],
) -> ReferenceClasses:
    """Match the labels of a sample that was drawn on an earlier map, whose class names by id are ``earlier``.

    The labels are first turned into that map's class names, since the ids may have changed, and then matched by name.
    ``possible`` are names that the map knows even if it has no such class, as a map of change knows every transition.
    """
    keys = [value_key(text) for text in typed.tolist()]
    id_by_name = {value_key(name): class_id for class_id, name in earlier.items()}
    id_by_number = {str(class_id): class_id for class_id in earlier}
    id_by_key, notes = _ids_by_key(source, keys, id_by_name, id_by_number)
    names = [earlier[id_by_key[key]] if key in id_by_key else text for key, text in zip(keys, typed, strict=True)]
    matched = match_classes(source, np.array(names, object), {}, class_map, is_sample=False, merged=merged)

    later_names = [*class_map.names.values(), *(entry.name for entry in class_map.legend), *possible]
    later_keys = set(map(value_key, later_names))
    unknown_to_later_map = [name for name in matched.names if value_key(name) not in later_keys]
    refuse_lost_classes(source, unknown_to_later_map, earlier.values())

    earlier_keys = id_by_name.keys() | set(map(value_key, merged))
    new_classes = _new_classes_without_labels(class_map, earlier_keys, set(matched.indices.tolist()))
    if new_classes:
        notes.append(
            caution(
                "These classes are new since {file} was drawn, and none of its reference labels names them: {classes}.",
                "Where a point belongs to one of them, correct its reference label.",
                file=source,
                classes=listing(new_classes),
            )
        )
    return replace(matched, notes=[*notes, *matched.notes])


def _ids_by_name(name_by_id: dict[int, str], merged: Mapping[str, Sequence[str]]) -> dict[str, int]:
    """Return each class's id by the key of its name, and also by the keys of the classes that were merged into it."""
    id_by_name = {value_key(name): class_id for class_id, name in name_by_id.items()}
    merged_into = {value_key(member): value_key(name) for name, members in merged.items() for member in members}
    id_by_member = {member: id_by_name[name] for member, name in merged_into.items() if name in id_by_name}
    return id_by_member | id_by_name


def _ids_by_key(
    source: str, keys: list[str], id_by_name: dict[str, int], id_by_number: dict[str, int]
) -> tuple[dict[str, int], list[Note]]:
    """Join the look-up by name and the look-up by number into one, and return it with any note.

    They conflict if a class is named "2" and another class has the id 2. All the labels' numbers are then read in the
    same way: as names, unless they fit only as ids.
    """
    has_conflict = any(id_by_number.get(key, class_id) != class_id for key, class_id in id_by_name.items())
    if not has_conflict:
        return id_by_number | id_by_name, []
    numbers = set(filter(_is_number, keys))
    if not numbers:
        return id_by_name, []
    fit_only_as_ids = numbers <= id_by_number.keys() and not numbers <= id_by_name.keys()
    note = Note(
        "The map's classes have numbers for names, which differ from their ids. The numbers in {file} were read as "
        "{reading}.",
        file=source,
        reading="ids, since only those fit" if fit_only_as_ids else "names, not as ids",
    )
    id_by_key = id_by_name | id_by_number if fit_only_as_ids else id_by_name
    return id_by_key, [note]


def _assign_classes(
    keys: list[str], texts: list[str], id_by_key: dict[str, int], name_by_id: dict[int, str], class_map: ClassMap
) -> tuple[dict[int | str, str], list[int]]:
    """Give each distinct label a class, and add a class after the map's own wherever a label needs one.

    Returns the classes' names by their identity, which is an id or else a key, and each label's index among them.
    """
    classes: dict[int | str, str] = {entry.id: entry.name for entry in class_map.legend}
    indices = []
    for key, text in zip(keys, texts, strict=True):
        identity: int | str
        if key in id_by_key:
            identity = id_by_key[key]
            name = name_by_id.get(identity, key)
        elif key in NO_ANSWER:
            indices.append(-1)
            continue
        elif _is_number(key) and int(key) not in name_by_id:
            identity = int(key)
            name = key
        else:
            identity = key
            name = text
        classes.setdefault(identity, name)
        indices.append(list(classes).index(identity))
    return classes, indices


def _new_classes_without_labels(class_map: ClassMap, earlier_keys: set[str], labelled_indices: set[int]) -> list[str]:
    """Return the names of the map's classes that the earlier map lacked, and that no reference label has."""
    names = []
    for index, entry in enumerate(class_map.legend):
        is_new = earlier_keys.isdisjoint({value_key(entry.name), value_key(entry.alias or entry.name)})
        if is_new and index not in labelled_indices:
            names.append(entry.name)
    return names


def _notes_on_assumed_ids(source: str, ids: list[int], name_by_id: dict[int, str]) -> list[Note]:
    if not ids:
        return []
    meanings = listing(f"{class_id} is {name_by_id[class_id]}" for class_id in ids)
    return [Note("The numbers in {file} are taken as the map's ids: {meanings}.", file=source, meanings=meanings)]


def _remedy_for_no_match(keys: list[str], numbers_are_ids: bool, map_has_names: bool) -> str:
    remedy = "Use the map's names or ids." if numbers_are_ids else "Use the same class names in both."
    if not map_has_names:
        return f"{remedy} The map has no names: keep its .aux.xml or .qml beside it."
    if any(map(_is_number, keys)):
        return (
            f"{remedy} Numbers say nothing here, since the map's ids were given to its class names automatically. Use "
            "names, or name the numbers in a .qml style."
        )
    return remedy


def _is_number(text: str) -> bool:
    return text.isascii() and text.removeprefix("-").isdigit() and len(text) <= _MAX_DIGITS
