"""From reference labels to the answers that the estimators count: each with its stratum, mapped class and true class.

This is also where a sample that trained the map is dealt with. If `classify` held its points out, their held-out
classes take the place of the mapped ones. If it trained the map in any other way, it is refused.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from hsimap.accuracy.intervals import IntervalEstimate
from hsimap.accuracy.trained_points import check_untrained
from hsimap.areas.change_answers import refuse_transitions, require_transitions
from hsimap.areas.held_out import accuracy_before_sample, with_held_out_classes, with_thin_strata_pooled
from hsimap.areas.merged import MapMerge
from hsimap.areas.reference import Reference
from hsimap.areas.reference_classes import ReferenceClasses, match_classes, match_later_classes
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.errors import InputError
from hsimap.core.notes import Note, caution
from hsimap.io.class_values import value_key
from hsimap.results.result import Result


@dataclass(frozen=True, kw_only=True)
class Answers:
    """The reference labels that count: those that are filled in, and lie on the map.

    Attributes
    ----------
    reference, is_used
        All the reference labels, and which of them count.
    is_unreached
        Which of them are points of our sample that nobody has come to yet.
    classes
        The classes of the map, followed by those that only the reference has.
    index_by_name
        The index among those of each name that the reference has, also if only its polygons have it.
    stratum, mapped, true
        For each answer, the index of the stratum that it was drawn in, of its class on the map, and of its true class.
    held_out
        How many of the answers trained the map. For those, ``mapped`` has the held-out class.
    before_sample
        If any did: the accuracy of the earlier map that the sample was drawn on, which they had not trained.
    """

    reference: Reference
    is_used: Array
    is_unreached: Array
    classes: ReferenceClasses
    index_by_name: dict[str, int]
    stratum: Array
    mapped: Array
    true: Array
    held_out: int
    before_sample: IntervalEstimate | None
    notes: tuple[Note, ...]

    @property
    def per_stratum(self) -> Array:
        return np.bincount(self.stratum, minlength=len(self.reference.design.names))

    @property
    def weights(self) -> Array:
        """The share of the assessed ground that each answer stands for."""
        return self.reference.design.weights[self.stratum] / self.per_stratum[self.stratum]


def answers_in(reference: Reference, result: Result | None, stratified: bool, merge: MapMerge | None) -> Answers:
    """Find the answers. ``result`` is that of the map, if it is ours. ``stratified`` is the argument of `assess`."""
    merged = result.merged if result else {}
    if merge:
        merged = merge.with_synonyms(merged)
    _check_dates(reference, result)
    possible = result.change.possible_classes if result and result.change else []
    names = np.append(reference.values, _names_without_pixels(reference))
    classes = _classes_of(replace(reference, values=names), merged, possible)
    is_held_out = np.zeros(len(reference.values), bool)
    if result:
        reference, is_held_out = with_held_out_classes(reference, result)
    classes_of_strata = _classes_of_strata(reference, classes, merged)
    if merge:
        reference = merge.reference(reference)
        classes, new_index = merge.classes(classes, reference.strata.map.legend)
        classes_of_strata = new_index[classes_of_strata]

    index_by_name = dict(zip(names, classes.indices.tolist(), strict=True))
    classes = replace(classes, indices=classes.indices[: len(reference.values)])
    is_used = _used_labels(reference, classes)
    true = classes.indices[is_used]
    is_unreached = _unreached_points(reference)
    before_sample = None
    if is_held_out[is_used].any():
        # A stratum is a class of the earlier map. That must be read off before strata are pooled.
        earlier_classes = classes_of_strata[reference.drawn_in[is_used] - 1]
        reference = with_thin_strata_pooled(reference, is_used)
        if _is_comparable(earlier_classes, true):
            strata = reference.drawn_in[is_used].astype(np.int64) - 1
            before_sample = accuracy_before_sample(reference.design, strata, earlier_classes == true)

    answers = Answers(
        reference=reference,
        is_used=is_used,
        is_unreached=is_unreached,
        classes=classes,
        index_by_name=index_by_name,
        stratum=reference.drawn_in[is_used].astype(np.int64) - 1,
        mapped=reference.mapped[is_used].astype(np.int64) - 1,
        true=true,
        held_out=int(is_held_out[is_used].sum()),
        before_sample=before_sample,
        notes=(*classes.notes, *reference.notes),
    )
    # A sample that we drew on this very map came after its training, and needs no check.
    if not (reference.design.earlier or stratified):
        return answers
    training_notes = _check_untrained(answers, result, ~is_held_out[is_used])
    return replace(answers, notes=(*answers.notes, *training_notes))


def _check_dates(reference: Reference, result: Result | None) -> None:
    """Refuse the answers for two dates on a map of one, and the reverse."""
    if result is None or result.provenance.made_by == "another tool" or not reference.design.earlier:
        return
    if result.change is None:
        refuse_transitions(reference.name, reference.values, reference.date_classes)
    elif not reference.date_classes:
        require_transitions(reference.name, reference.values, result.change.date_classes)


def _names_without_pixels(reference: Reference) -> Array:
    """The classes whose features lost all their pixels to other classes, as small crowns may. Their polygons count."""
    names = {name for coverage in reference.coverage for name in coverage.classes[np.unique(coverage.owners)]}
    return np.array(sorted(names.difference(reference.values)), object)


def _classes_of(labels: Reference, merged: dict[str, list[str]], possible: list[str]) -> ReferenceClasses:
    """Match what was typed for each reference label to the classes of the map."""
    class_map = labels.strata.map
    if labels.design.earlier:
        return match_later_classes(labels.name, labels.values, labels.design.earlier, class_map, merged, possible)
    # A class that was renamed since the sample was drawn on this map still answers to its former name.
    former_names = labels.names_when_drawn or {}
    merged = dict(merged)
    for entry in class_map.legend:
        former_name = former_names.get(entry.id, entry.name)
        if former_name != entry.name:
            merged[entry.name] = [*merged.get(entry.name, ()), former_name]
    return match_classes(labels.name, labels.values, labels.aliases, class_map, labels.is_sample, merged)


def _used_labels(reference: Reference, classes: ReferenceClasses) -> Array:
    """Which labels are filled in and lie on the map. A reference without any is refused."""
    is_filled_in = classes.indices >= 0
    is_used = is_filled_in & (reference.mapped > 0)
    if not is_filled_in.any():
        raise InputError(
            "No reference of {file} is filled in yet. If you are editing it in QGIS, save the layer's edits first.",
            file=reference.name,
        )
    if not is_used.any():
        raise InputError(
            "No reference of {file} lies on {map} or in the area. Check that they belong together.",
            file=reference.name,
            map=reference.strata.map.name,
        )
    return is_used


def _unreached_points(reference: Reference) -> Array:
    """Find the empty rows that follow the last filled one of their stratum.

    Our sample's rows are in random order, so stopping early leaves a smaller random sample, whereas passing over a row
    may not. The order of any other reference is not known.
    """
    is_unreached = np.zeros(len(reference.values), bool)
    if reference.names_when_drawn is None:
        return is_unreached
    for stratum in indices_by_key(reference.drawn_in):
        filled = stratum[reference.values[stratum] != ""]
        is_unreached[stratum] = stratum > filled.max(initial=-1)
    return is_unreached


def _classes_of_strata(reference: Reference, classes: ReferenceClasses, merged: dict[str, list[str]]) -> Array:
    """The index of the class that has each stratum's name, or into which that was merged. It is −1 if there is none."""
    merged_into = {value_key(part): value_key(name) for name, parts in merged.items() for part in parts}
    index_by_name = {value_key(name): index for index, name in enumerate(classes.names)}
    keys = [value_key(name) for name in reference.design.names]
    return np.array([index_by_name.get(merged_into.get(key, key), index_by_name.get(key, -1)) for key in keys])


def _is_comparable(earlier_classes: Array, true: Array) -> bool:
    """Whether the answers are in the legend of the earlier map, whose class at each of their points is given.

    They are not if a class has been dropped. Nor are they if no answer names a class while others name a new one, since
    it may have been renamed or merged. In both cases the earlier map would seem far worse than it was.
    """
    has_lost_class = not np.isin(earlier_classes, true).all()
    has_new_class = not np.isin(true, earlier_classes).all()
    return bool((earlier_classes >= 0).all()) and not (has_lost_class and has_new_class)


def _check_untrained(answers: Answers, result: Result | None, is_checked: Array) -> list[Note]:
    """Refuse a sample whose ``is_checked`` answers trained the map, and caution if that cannot be ruled out."""
    reference = answers.reference
    notes = []
    if result and result.provenance.training_pixels is not None and is_checked.any():
        training = result.provenance.training_pixels
        on_sampled_ground = training[reference.strata.image[tuple(training.T)] > 0]
        points = reference.positions[answers.is_used][is_checked]
        ground_pixels = int(reference.strata.pixels.sum())
        notes = check_untrained(reference.name, points, answers.weights[is_checked], on_sampled_ground, ground_pixels)
    if reference.design.earlier and not (result and result.provenance.lists_all_training):
        unknown = caution(
            "The figures hold only if no point of {file} trained this map, whose files do not list its training "
            "labels.",
            "Check that yourself.",
            file=reference.name,
        )
        notes.append(unknown)
    return notes
