"""Assessing a map in coarser classes than it has.

The map's classes and the answers are merged, but the strata are not. A point's chance of being drawn depends on the
fine class that it was drawn in, so it keeps that stratum and its weight (Stehman 2014).
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.label_check import LabelCheck, check_notes
from hsimap.areas.reference import Reference
from hsimap.areas.reference_classes import ReferenceClasses
from hsimap.areas.strata import Strata
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import LandClass, Legend
from hsimap.core.merging import Merge, MergeSource
from hsimap.core.messages import Command, Option, listing
from hsimap.core.notes import Note, by_level
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.class_values import value_key
from hsimap.io.given_colours import coloured_merge
from hsimap.io.labels.sample_layer import NO_ANSWER
from hsimap.mapping.zonal_areas import Zone
from hsimap.results.class_table import ClassSummary, count_classes
from hsimap.results.result import Result, SavedMaterials, backdrop_for, without_assessment

_CONFIDENCE_TOO_LOW = Note(
    "The confidence is that of the classes before they were merged, so it is too low for a merged class. The model is "
    "kept only with the unmerged map.",
    "For a confidence and a model that fit, give the same {merge} to {classify}.",
    merge=Option("merge"),
    classify=Command("classify"),
)


@dataclass(frozen=True)
class MapMerge:
    """A merge of the classes of a finished map.

    Attributes
    ----------
    members
        The names of the classes in each merged one, by its name. They may include some that only the answers have.
    before, after
        Each of the map's classes by its id, as it is and as it becomes.
    """

    members: dict[str, list[str]]
    before: dict[int, LandClass]
    after: dict[int, LandClass]

    @classmethod
    def of(cls, wanted: MergeSource | None, reference: Reference, result: Result | None) -> MapMerge | None:
        """Check and make the merge that the user asks for. None if it merges nothing."""
        if not wanted:
            return None
        if result and result.change:
            raise InputError(
                "{merge} does not apply to a map of change. Give the classes one name in the labels, and run {change} "
                "again.",
                merge=Option("merge"),
                change=Command("change"),
            )
        on_map = _classes_of_map(reference, result)
        merged_before = result.merged if result else {}
        other_names = [
            *(reference.design.earlier or {}).values(),
            *(member for members in merged_before.values() for member in members),
            *np.unique(reference.values),
        ]
        fine_classes = (*on_map, *_further_classes(other_names, on_map))
        merge = Merge.of(fine_classes, wanted)
        if not merge.members:
            return None
        _refuse_to_divide(merged_before, merge.members)
        merge = coloured_merge(merge, None, stored=Merge(fine_classes, {}))
        after = {entry.id: merge.legend[index] for entry, index in zip(on_map, merge.indices, strict=False)}
        return cls(merge.members, {entry.id: entry for entry in on_map}, after)

    @property
    def note(self) -> Note:
        merges = [f"{listing(members)} as {name}" for name, members in self.members.items()]
        return Note("Some classes were merged, on the map and in the answers: {merges}.", merges="; ".join(merges))

    def new_name(self, name: str) -> str:
        """The name under which a class of the map or of the answers is counted."""
        for new_name, members in self.members.items():
            if value_key(name) in map(value_key, [new_name, *members]):
                return new_name
        return name

    def with_synonyms(self, merged: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """Add to the members of a map's classes, for matching the answers to the map as it is.

        An answer may name a merged class, or one of its members that the map lacks. It is then matched to a member that
        the map has, and so ends up in the merged class too.
        """
        synonyms = {name: list(members) for name, members in merged.items()}
        for entry in self.before.values():
            new_name = self.after[entry.id].name
            if new_name in self.members:
                synonyms.setdefault(entry.name, []).extend([new_name, *self.members[new_name]])
        return synonyms

    def strata(self, strata: Strata) -> Strata:
        """Merge the classes of a map on some ground."""
        legend, new_index = self._legend(strata.map.legend)
        new_value = np.append(0, new_index + 1).astype(strata.image.dtype)
        indices = new_value[strata.map.indices]
        names = {entry.id: entry.name for entry in self.after.values()}
        return replace(
            strata,
            map=replace(strata.map, legend=legend, indices=indices, names=names, label_values=None),
            image=new_value[strata.image],
            pixels=np.bincount(new_index, strata.pixels).astype(np.int64),
            hectares=None if strata.hectares is None else np.bincount(new_index, strata.hectares),
        )

    def reference(self, reference: Reference) -> Reference:
        """Put reference labels on the merged map. Their strata, and the sizes and weights of those, stay."""
        legend, new_index = self._legend(reference.strata.map.legend)
        is_member = np.eye(len(legend))[new_index]
        design = replace(
            reference.design,
            least_mapped=(reference.design.least_mapped @ is_member).clip(max=1),
            most_mapped=(reference.design.most_mapped @ is_member).clip(max=1),
        )
        mapped = np.append(0, new_index + 1)[reference.mapped]
        return replace(reference, strata=self.strata(reference.strata), design=design, mapped=mapped)

    def classes(self, classes: ReferenceClasses, legend: Legend) -> tuple[ReferenceClasses, Array]:
        """Merge the classes of an assessment, of which those in the merged map's ``legend`` come first.

        Also returns each former class's new index, followed by −1, so that the index −1 of no answer stays −1.
        """
        id_by_name: dict[str, int | None] = {entry.name: entry.id for entry in legend}
        new_names = [self.new_name(name) for name in classes.names]
        for name, class_id in zip(new_names, classes.ids, strict=True):
            id_by_name.setdefault(name, self.after[class_id].id if class_id in self.after else class_id)
        names = list(id_by_name)
        new_index = np.array([*map(names.index, new_names), -1])
        notes = [*classes.notes, self.note]
        return ReferenceClasses(list(id_by_name.values()), names, new_index[classes.indices], notes), new_index

    def result(self, result: Result, map_file: Path | None) -> Result:
        """Merge the classes of a result. It loses its model and its accuracy, which are those of the fine classes.

        ``map_file`` is the fine map's, if it was read from one. It counts as an input, so no save replaces it.
        """
        result = without_assessment(result)
        legend = tuple(dict.fromkeys(self.after[entry.id] for entry in result.classes))
        new_id = np.zeros(max(self.after) + 1, result.map.dtype)
        new_id[list(self.after)] = [entry.id for entry in self.after.values()]
        ids = new_id[result.map]
        was_novel_counted = result.classes[0].unlike_pixels is not None
        counted = count_classes(ids, result.unlike if was_novel_counted else None, result.grid, legend)
        members = [np.flatnonzero(new_id[[entry.id for entry in result.classes]] == entry.id) for entry in legend]
        classes = tuple(
            _with_training_of(entry, [result.classes[index] for index in indices])
            for entry, indices in zip(counted, members, strict=True)
        )

        label_check = self._label_check(result.label_check)
        outdated_notes = check_notes(result.label_check)
        notes = [*check_notes(label_check), *(note for note in result.notes if note not in outdated_notes)]
        if was_novel_counted and len(legend) < len(result.classes):
            notes.append(_CONFIDENCE_TOO_LOW)
        sample = result.provenance.trained_sample
        provenance = replace(
            result.provenance,
            trained_sample=sample and replace(sample, held_out_ids=new_id[sample.held_out_ids]),
            files=(*result.files, map_file) if map_file else result.files,
            job=None,
        )
        return replace(
            result,
            map=ids,
            probabilities=None if result.probabilities is None else _summed_chances(result.probabilities, members),
            classes=classes,
            accuracy=Accuracy(),
            zones=tuple(map(self._zone, result.zones)),
            description=result.description and replace(result.description, merged=self._all_members(result.merged)),
            label_check=label_check,
            notes=by_level(notes),
            provenance=provenance,
            materials=SavedMaterials(None, result.label_priority(), backdrop_for(result)),
        )

    def _legend(self, fine: Legend) -> tuple[Legend, Array]:
        """The merged classes in the order of their ids, and the index among them of each fine class."""
        legend = sorted({self.after[entry.id] for entry in fine}, key=lambda entry: entry.id)
        return tuple(legend), np.array([legend.index(self.after[entry.id]) for entry in fine])

    def _label_check(self, check: LabelCheck) -> LabelCheck:
        """Two classes that the model confuses do no harm once they are merged. Other pairs get their new names."""
        renamed = [
            replace(pair, first=self.new_name(pair.first), second=self.new_name(pair.second))
            for pair in check.confused_pairs
        ]
        by_names = {frozenset((pair.first, pair.second)): pair for pair in renamed if pair.first != pair.second}
        return replace(check, confused_pairs=tuple(by_names.values()))

    def _zone(self, zone: Zone) -> Zone:
        def summed(by_class: Mapping[str, Any]) -> dict[str, Any]:
            sums: dict[str, Any] = {}
            for name, amount in by_class.items():
                sums[self.new_name(name)] = sums.get(self.new_name(name), 0) + amount
            return sums

        mapped_ha = None if zone.mapped_ha is None else summed(zone.mapped_ha)
        return replace(zone, mapped_pixels=summed(zone.mapped_pixels), mapped_ha=mapped_ha)

    def _all_members(self, merged_before: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
        """The trained classes in each class of the merged map that is not simply one of them."""
        members: dict[str, list[str]] = {}
        for entry in self.before.values():
            members.setdefault(self.after[entry.id].name, []).extend(merged_before.get(entry.name, [entry.name]))
        return {name: trained for name, trained in members.items() if trained != [name]}


def _classes_of_map(reference: Reference, result: Result | None) -> Legend:
    """The map's classes in the order of their ids, also those of a result that have no pixel."""
    by_id = {entry.id: entry for entry in (*(result.legend if result else ()), *reference.strata.map.legend)}
    return tuple(by_id[class_id] for class_id in sorted(by_id))


def _further_classes(names: Iterable[str], on_map: Legend) -> Legend:
    """Make a class of each name that means none of the map's, so that a merge can name it. Only its name is used."""
    known = {value_key(text) for entry in on_map for text in (entry.name, str(entry.id), entry.alias or "")}
    further = {value_key(name): name for name in names}
    return tuple(LandClass(0, name, "") for key, name in further.items() if key not in known and key not in NO_ANSWER)


def _refuse_to_divide(merged_before: Mapping[str, Sequence[str]], members: dict[str, list[str]]) -> None:
    """Refuse to take a class out of one into which the map has merged it already."""
    merged_into = {member: name for name, names in members.items() for member in names}
    for shown, parts in merged_before.items():
        for part in parts:
            if part in merged_into and merged_into[part] != merged_into.get(shown):
                raise InputError(
                    "The map shows '{part}' only as a part of '{shown}'. Give that name to {merge}.",
                    part=part,
                    shown=shown,
                    merge=Option("merge"),
                )


def _with_training_of(merged: ClassSummary, members: Sequence[ClassSummary]) -> ClassSummary:
    """Add up what trained a merged class's members. Only a class with one member has a median spectrum."""
    if members[0].labelled_pixels is None:
        return merged
    return replace(
        merged,
        labelled_pixels=sum(entry.labelled_pixels or 0 for entry in members),
        labelled_groups=sum(entry.labelled_groups or 0 for entry in members),
        library_spectra=sum(entry.library_spectra for entry in members),
        spectrum=members[0].spectrum if len(members) == 1 else None,
    )


def _summed_chances(percent: Array, members: Sequence[Array]) -> Array:
    """Add up the bands of (rows, columns, classes) chances that each merged class has as its ``members``."""
    bands = [percent[..., indices].sum(axis=-1, dtype=np.uint16).clip(max=100).astype(np.uint8) for indices in members]
    summed = np.stack(bands, axis=-1)
    summed[percent[..., 0] == NO_CONFIDENCE] = NO_CONFIDENCE
    return summed
