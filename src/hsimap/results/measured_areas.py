"""The accuracy and the class areas that reference data give a map."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.metrics import figures_of
from hsimap.core.arrays import Array
from hsimap.core.notes import Note
from hsimap.mapping.zonal_areas import Zone
from hsimap.report.area_tables import assessment_html, assessment_text
from hsimap.results.class_table import ClassSummary

Interval = tuple[float, float] | None


@dataclass(frozen=True, kw_only=True)
class AssessedClass:
    """One class of an `Assessment`. An interval is (low, high) at 95%, and a figure that is undefined is None.

    Attributes
    ----------
    id, name
        A class that only the reference has, and by name, has no ``id``.
    mapped_pixels, mapped_ha
        How much of the map shows the class, errors included.
    answers
        How many reference labels lie where the map shows the class.
    area_ha, area_share
        How much of the ground it covers, corrected for the map's errors: in hectares, and from 0 to 1.
    users_accuracy
        The share of the class on the map that is right.
    producers_accuracy
        The share of the class on the ground that the map found.
    area_ha_interval, area_share_interval, users_accuracy_interval, producers_accuracy_interval
        These allow for errors that are too rare to show in the sample.
    area_ha_standard_error
        The figure of Olofsson et al. (2014), which does not.
    """

    id: int | None
    name: str
    mapped_pixels: int
    mapped_ha: float | None
    answers: int
    area_ha: float | None
    area_ha_interval: Interval
    area_share: float | None
    area_share_interval: Interval
    users_accuracy: float | None
    users_accuracy_interval: Interval
    producers_accuracy: float | None
    producers_accuracy_interval: Interval
    area_ha_standard_error: float | None


@dataclass(frozen=True, repr=False, kw_only=True)
class MeasuredAreas:
    """The figures of an `Assessment`, which a result keeps as `Result.areas`. They print as two tables.

    Attributes
    ----------
    map, reference
        The names of what was compared.
    is_sample
        Whether the reference is a stratified random sample. Only then are there areas and intervals.
    overall, overall_interval
        The overall accuracy from 0 to 1, and (low, high) at 95%. None where they are undefined.
    overall_by_polygon, tested_polygons, polygon_confusion
        If the reference is polygons: the share of them whose main class on the map is right, as `export` finds it for
        parcels; their number; and their counts, arranged as in ``confusion``.
    held_out
        How many of the points also trained the map. Each was judged by a model that had not seen it.
    before_sample, before_sample_interval
        If any did: the strictly independent accuracy of the map that the sample was drawn on.
    measured_share
        The share of the map's pixels that was assessed. It is below 1 with an area, or on ground that was not sampled.
    assessed_pixels
        If it is: booleans (rows, columns) that are true on the assessed ground.
    answered, empty, outside
        How many reference labels were used; were not filled in; lay on nodata or outside the area.
    unreached
        How many of the empty ones are points of our sample that nobody came to, which leaves a smaller random sample.
    total_ha, not_seen_ha, not_seen_pixels
        The area that was assessed, and the map's nodata. There are no hectares without a CRS.
    classes
        An `AssessedClass` for each class of the map or of the reference.
    zones
        A `Zone` for each of any zones that were given.
    confusion, confusion_shares
        Counts of reference labels, with a row for each reference class and a column for each mapped one, in the
        order of ``classes``. For a sample, also the shares of the area that they stand for.
    notes
        What was assumed or skipped, and why a figure is missing or rough.
    """

    map: str
    reference: str
    is_sample: bool
    overall: float | None
    overall_interval: Interval
    overall_by_polygon: float | None = None
    tested_polygons: int = 0
    polygon_confusion: tuple[tuple[int, ...], ...] = ()
    held_out: int = 0
    before_sample: float | None = None
    before_sample_interval: Interval = None
    measured_share: float
    assessed_pixels: Array | None = field(default=None, repr=False, compare=False)
    answered: int
    empty: int
    unreached: int = 0
    outside: int
    total_ha: float | None
    not_seen_ha: float | None
    not_seen_pixels: int
    classes: tuple[AssessedClass, ...]
    zones: tuple[Zone, ...]
    confusion: tuple[tuple[int, ...], ...]
    confusion_shares: tuple[tuple[float, ...], ...] | None
    notes: tuple[Note, ...]

    def __repr__(self) -> str:
        return assessment_text(self)

    def _repr_html_(self) -> str:
        return assessment_html(self)

    @property
    def has_intervals(self) -> bool:
        """Whether the reference was a random sample, with enough answers to measure the map."""
        return self.overall_interval is not None

    @property
    def skipped(self) -> int:
        """How many reference labels were passed over. If they are the hard ones, the figures are too good."""
        return self.empty - self.unreached

    def of_class(self, mapped: ClassSummary) -> AssessedClass | None:
        """The figures of one of a result's classes. None if neither the assessed ground nor the reference has it."""
        with_its_id = (entry for entry in self.classes if entry.id == mapped.id)
        # Another tool's class 0 has another id in a result, where 0 is nodata.
        with_its_name = (entry for entry in self.classes if entry.name == mapped.name)
        return next(with_its_id, None) or next(with_its_name, None)


def measured_accuracy(areas: MeasuredAreas, classes: Sequence[ClassSummary], unmeasured: Accuracy) -> Accuracy:
    """Put a sample's figures in place of those that a map had before. What describes its training labels stays.

    The confusion matrix begins with the map's ``classes``, and goes on with those that only the sample has.
    """
    names = [entry.name for entry in classes]
    index_on_map = {areas.of_class(entry): index for index, entry in enumerate(classes)}
    order = []
    for entry in areas.classes:
        if entry not in index_on_map:
            names.append(entry.name)
        order.append(index_on_map.get(entry, len(names) - 1))

    counts = np.zeros((len(names), len(names)), np.int64)
    counts[np.ix_(order, order)] = areas.confusion
    shares = np.zeros(counts.shape)
    shares[np.ix_(order, order)] = areas.confusion_shares
    figures = figures_of(shares, counts, names, tested=counts.sum(axis=1) > 0)
    return replace(
        unmeasured,
        basis="held-out sample" if areas.held_out else "test labels",
        before_sample=areas.before_sample,
        before_sample_interval=areas.before_sample_interval,
        overall=areas.overall,
        overall_interval=areas.overall_interval,
        overall_by_polygon=None,
        tested_polygons=0,
        polygon_confusion=(),
        average=figures.average,
        kappa=figures.kappa,
        measured_share=areas.measured_share,
        position_only=None,
        independent_places=None,
        tested_pixels=areas.answered,
        tested_groups=areas.answered,
        confusion_classes=figures.confusion_classes,
        confusion=figures.confusion,
        confusion_shares=figures.confusion_shares,
        untested_classes=figures.untested_classes,
    )
