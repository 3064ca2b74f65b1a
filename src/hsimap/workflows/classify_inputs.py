"""Opening the labels, the sample, the test labels and the area of `classify`, and checking that they go together."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsimap.accuracy.independent_labels import testing_labels
from hsimap.accuracy.usable_labels import training_labels
from hsimap.areas.change_answers import refuse_transitions
from hsimap.areas.sample import Sample
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.label_features import FeatureProblem
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge, MergeSource
from hsimap.io.given_bands import RgbSource, rgb_bands
from hsimap.io.given_colours import ColourSource, coloured_merge
from hsimap.io.labels.opening import LabelSource, open_labels
from hsimap.io.labels.sample_layer import read_sampled_ground, refuse_lost_classes, sample_records
from hsimap.io.mosaics import refuse_stray_plots
from hsimap.io.user_masks import Area, MaskSource, open_area
from hsimap.model.sample_training import join_sample
from hsimap.report.pictures import preview
from hsimap.results.provenance import InputNames


@dataclass(frozen=True, kw_only=True)
class ClassifyInputs:
    """What `classify` was given besides the cube.

    Attributes
    ----------
    labels
        The pixels that can train, in the trained classes. They include the answered points of any ``sample``.
    merge
        How the trained classes become those of the map.
    sample
        The random sample that trains and measures the map, as it was opened.
    test
        The test pixels that can judge the map fairly, in the classes of the map.
    measuring_sample
        The random sample for `assess`, as it was opened: ``sample``, or the test labels if they are one.
    chosen_preview
        A picture of the bands that the user chose for the pages, if any.
    """

    labels: Labels
    merge: Merge
    area: Area
    sample: Labels | None
    test: Labels | None
    measuring_sample: Labels | None
    names: InputNames
    chosen_preview: Array | None

    @property
    def files(self) -> tuple[Path, ...]:
        return (*self.labels.files, *(self.test.files if self.test else ()))

    @property
    def feature_problems(self) -> tuple[FeatureProblem, ...]:
        """Each polygon or point, of the labels or the test labels, that does not label all that it covers."""
        return (*self.labels.feature_problems(), *(self.test.feature_problems() if self.test else ()))

    def count_unused(self) -> tuple[int, int]:
        """Count the polygons and points that gave no training pixel, and the pixels that the other ones lost."""
        problems = self.labels.feature_problems()
        unused = [shape for shape in problems if not shape.pixels_used and "no class" not in shape.problems]
        # ``losses`` has the labelled pixels that were dropped, for each reason such as "on cloud". Some of those belong
        # to the unused shapes, which are counted already.
        all_lost = sum(len(pixels) for _, pixels in self.labels.losses)
        reasons = {reason for reason, _ in self.labels.losses}
        lost_with_unused_shapes = sum(shape.problems.get(reason) or 0 for shape in unused for reason in reasons)
        return len(unused), max(all_lost - lost_with_unused_shapes, 0)


def open_inputs(
    cube: Cube,
    labels: LabelSource,
    field: str | None,
    sample: LabelSource | None,
    test: LabelSource | None,
    area: MaskSource | None,
    merge: MergeSource | None,
    colours: ColourSource | None = None,
    rgb: RgbSource | None = None,
) -> ClassifyInputs:
    if isinstance(sample, Sample):
        raise InputError("This sample has no answers yet. Save it, fill in its column 'reference', and give that file.")
    shown_bands = rgb_bands(cube, rgb)
    opened_labels = open_labels(labels, cube, field)
    study_area = open_area(area, cube)
    opened_sample = None if sample is None else open_labels(sample, cube, read_as="points")
    usable = training_labels(
        opened_labels if opened_sample is None else join_sample(opened_labels, opened_sample), cube
    )
    merging = coloured_merge(Merge.of(usable.legend, merge), colours)
    usable = replace(usable, legend=merging.trained)
    if opened_sample is not None:
        _refuse_sample_of_change(opened_sample)
        _refuse_answers_in_another_legend(opened_labels, opened_sample, merging)

    opened_test = None if test is None else open_labels(test, cube, field, read_as="points")
    refuse_stray_plots(cube.grid, np.vstack([given.positions for given in (usable, opened_test) if given is not None]))
    fair_test = None
    if opened_test is not None:
        merged_test = merging.labels(opened_test)
        fair_test = testing_labels(merged_test, merging.labels(opened_labels), merging.legend, cube, study_area.inside)
    return ClassifyInputs(
        labels=usable,
        merge=merging,
        area=study_area,
        sample=opened_sample,
        test=fair_test,
        measuring_sample=opened_test if fair_test and fair_test.is_sample else opened_sample,
        names=InputNames(labels=opened_labels.name, field=usable.field, test=fair_test.name if fair_test else None),
        chosen_preview=preview(cube, shown_bands) if shown_bands else None,
    )


def _refuse_sample_of_change(sample: Labels) -> None:
    """Its transitions would be learned as classes, from an image that shows only one of the dates."""
    answers = [entry.name for entry in sample.without_empty_classes().legend]
    for file in sample.files:
        for record in sample_records(file).values():
            refuse_transitions(sample.name, answers, record.get("date_classes", ()))


def _refuse_answers_in_another_legend(labels: Labels, sample: Labels, merge: Merge) -> None:
    """Refuse a sample whose classes were renamed or divided in the labels since it was drawn.

    Its answers would be learned as classes of their own, beside the very same covers under other names. The sign of
    that is a class of the earlier map that only the answers have, together with a class that only the labels have.
    """
    ground = read_sampled_ground(sample.files[0]) if len(sample.files) == 1 else None
    if ground is None:
        return
    answers = sample.matched_to(labels.legend)
    only_answered = [entry.name for entry in answers.legend[len(labels.legend) :] if entry.name not in merge.members]
    known_before = {*ground.names.tolist(), *(member for members in merge.members.values() for member in members)}
    answer_counts = answers.counts[: len(labels.legend)]
    has_new_class = any(
        entry.name not in known_before and not count for entry, count in zip(labels.legend, answer_counts, strict=True)
    )
    if has_new_class:
        refuse_lost_classes(sample.name, only_answered, ground.names)
