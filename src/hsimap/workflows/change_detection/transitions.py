"""From the maps of two dates to one map of unchanged classes and transitions.

A pixel's *pair* is 1 + its earlier class × the number of classes + its later class, with both as indices in the legend
of the dates. It is 0 at nodata.
"""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.colours import choose_colours
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.labels import MAX_CLASSES, MAX_ID, LandClass, Legend, name_key
from hsimap.core.messages import Option
from hsimap.io.given_colours import ColourSource, with_given_colours
from hsimap.mapping.cleaning import clean
from hsimap.mapping.hectares import hectares_by_id, pixels_by_id
from hsimap.results.change import Transition, transition_name

#: Each class of the dates can take two of the map's: one where it stays, and one for its pooled transitions.
MAX_DATE_CLASSES = MAX_CLASSES // 2
_POOLED = "other classes"
_PALENESS = 0.55  # the share of white in the colour of an unchanged class
_LIGHTEST_TRANSITION = 0.72  # in Oklab, so that every transition stands out from the pale ground


@dataclass(frozen=True)
class ChangeMap:
    """The map's ``ids`` and ``legend``, the from-and-to ``table``, and the ``members`` as `Change` holds them."""

    ids: Array
    legend: Legend
    table: tuple[Transition, ...]
    members: dict[int, list[str]]


def check_date_classes(legend: Legend) -> None:
    """Refuse more classes than a map of change can hold, and names that would make two of its classes alike."""
    if len(legend) > MAX_DATE_CLASSES:
        raise InputError(
            "The labels have {count} classes, and a map of change can have {most}. Merge some, or check that {field} "
            "names the class column.",
            count=len(legend),
            most=MAX_DATE_CLASSES,
            field=Option("field"),
        )
    names = [entry.name for entry in legend]
    all_names = Counter(name_key(transition_name(first, second)) for first in names for second in [*names, _POOLED])
    name, count = all_names.most_common(1)[0]
    if count > 1:
        raise InputError("'{name}' would be the name of two classes of the map. Rename a class.", name=name)


def checked_colours(legend: Legend, colours: ColourSource | None) -> dict[str, str]:
    """Return the user's colours by the names of their classes, which are those of the dates or any transitions."""
    later_names = [*(entry.name for entry in legend), _POOLED]
    transitions = [
        LandClass(-1, transition_name(earlier.name, later), "")
        for earlier in legend
        for later in later_names
        if later != earlier.name
    ]
    possible = with_given_colours([*(replace(entry, colour="") for entry in legend), *transitions], colours)
    return {entry.name: entry.colour for entry in possible if entry.colour}


def colours_among(classes: Legend, colours: dict[str, str]) -> dict[str, str]:
    """Keep the colours of these classes. A transition that was given one may not occur on the map."""
    return {entry.name: colours[entry.name] for entry in classes if entry.name in colours}


def pairs_of(earlier_ids: Array, later_ids: Array, legend: Legend, patch_pixels: int) -> Array:
    """Return each pixel's pair, in patches of at least ``patch_pixels``. ``later_ids`` is 0 on unchanged ground."""
    count = len(legend)
    index_of_id = np.zeros(max(entry.id for entry in legend) + 1, np.uint16)
    index_of_id[[entry.id for entry in legend]] = np.arange(count)
    has_transition = (later_ids > 0) & (later_ids != earlier_ids)
    if patch_pixels > 1:  # a change that is too small leaves its ground as it was
        patches, patch_count = scipy.ndimage.label(has_transition)
        has_transition &= (pixels_by_id(patches, patch_count + 1) >= patch_pixels)[patches]
    pairs = index_of_id[earlier_ids] * np.uint16(count) + np.uint16(1)
    pairs += index_of_id[np.where(has_transition, later_ids, earlier_ids)]
    pairs[earlier_ids == 0] = 0
    if patch_pixels > 1:
        _join_small_patches(pairs, count, patch_pixels)
    return np.asarray(pairs)


def _join_small_patches(pairs: Array, class_count: int, patch_pixels: int) -> None:
    """Give the patches that are still too small to a neighbour, in place: a transition if one borders them.

    Those are parts of a larger change, or what that has left of the unchanged ground.
    """
    pixels = pixels_by_id(pairs, class_count**2 + 1)[1:]
    is_unchanged = np.eye(class_count, dtype=bool).ravel()
    preference = np.lexsort((-pixels, is_unchanged, pixels == 0))
    rank_of_pair = np.append(0, preference.argsort())
    # Where the scores are all equal, cleaning takes the bordering class that comes first.
    equal_scores = np.broadcast_to(np.uint8(0), (*pairs.shape, int(np.count_nonzero(pixels))))
    clean(pairs, equal_scores, rank_of_pair, patch_pixels)


def date_maps(pairs: Array, legend: Legend) -> tuple[Array, Array]:
    """Return the class ids of the earlier date and of the later."""
    ids = [entry.id for entry in legend]
    return _looked_up(pairs, np.repeat(ids, len(ids))), _looked_up(pairs, np.tile(ids, len(ids)))


def _looked_up(pairs: Array, id_of_pair: Array) -> Array:
    return np.asarray(np.append(0, id_of_pair).astype(np.min_scalar_type(id_of_pair.max()))[pairs])


def change_map(pairs: Array, grid: Grid, legend: Legend, earlier_count: int, most_transitions: int) -> ChangeMap:
    """Give the largest transitions a class each, and pool the others by the class that they come from.

    The first ``earlier_count`` classes of the ``legend`` are those of the earlier date. An unchanged class is
    a pale form of its colour, and a transition a strong one that suits its later class.
    """
    count = len(legend)
    pixels = pixels_by_id(pairs, count**2 + 1)[1:]
    hectares = hectares_by_id(pairs, grid, count**2 + 1)
    names = [transition_name(first.name, second.name) for first in legend for second in legend]
    unchanged = tuple(replace(entry, colour=_pale(entry)) for entry in legend[:earlier_count])
    id_of_pair = np.diag([entry.id for entry in legend]).ravel()

    taken_ids = {entry.id for entry in legend}
    free_ids = (free for free in chain(range(max(taken_ids), MAX_ID + 1), range(1, MAX_ID)) if free not in taken_ids)
    transitions = []
    members = {}
    groups = _transition_groups(pixels.reshape(count, count), min(most_transitions, MAX_CLASSES - 2 * earlier_count))
    later_names = [legend[group[0] % count].name if len(group) == 1 else _POOLED for group in groups]
    strong_colours = choose_colours(later_names, [entry.colour for entry in unchanged], _LIGHTEST_TRANSITION)
    for group, later_name, colour in zip(groups, later_names, strong_colours, strict=True):
        entry = LandClass(next(free_ids), transition_name(legend[group[0] // count].name, later_name), colour)
        transitions.append(entry)
        members[entry.id] = [names[pair] for pair in group]
        id_of_pair[group] = entry.id

    table = tuple(
        Transition(
            earlier=legend[pair // count].name,
            later=legend[pair % count].name,
            id=int(id_of_pair[pair]),
            pixels=int(pixels[pair]),
            hectares=None if hectares is None else float(hectares[pair + 1]),
        )
        for pair in np.flatnonzero(pixels).tolist()
    )
    return ChangeMap(_looked_up(pairs, id_of_pair), (*unchanged, *transitions), table, members)


def _transition_groups(pixels: Array, most: int) -> list[list[int]]:
    """List the transitions that make up each of the map's changed classes, from the largest class to the smallest.

    ``pixels`` counts the earlier × later classes, and a transition is a flat index into that. A pool also has the
    transitions that no pixel shows, since a sample may find them.
    """
    count = len(pixels)
    sizes = (pixels * ~np.eye(count, dtype=bool)).ravel()
    largest = [pair for pair in np.argsort(-sizes, kind="stable")[:most].tolist() if sizes[pair]]
    groups = [[pair] for pair in largest]
    for earlier in range(count):
        from_class = [earlier * count + later for later in range(count) if later != earlier]
        pool = [pair for pair in from_class if pair not in largest]
        if sizes[pool].any():
            groups.append(pool)
    return sorted(groups, key=lambda group: -sizes[group].sum())


def _pale(entry: LandClass) -> str:
    return "#" + bytes(round(part + _PALENESS * (255 - part)) for part in entry.rgb).hex()
