"""The client's table of classes: how much of each there is, and how far the map can be trusted on it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from hsimap.core.area_units import SHARES, AreaUnit, area_unit

if TYPE_CHECKING:
    from hsimap.accuracy.figures import Accuracy
    from hsimap.results.measured_areas import AssessedClass, Interval, MeasuredAreas
    from hsimap.results.result import Result

#: An accuracy that rests on fewer reference points or pixels gets no verdict, unless its whole interval is under half.
_FEWEST_CHECKED = 10
_MOSTLY_RIGHT = 0.75
#: A class is hardly checked if the assessed ground holds under this part of its fair share of the class.
_LEAST_PART_OF_FAIR_SHARE = 0.2


@dataclass(frozen=True)
class ClassAccuracy:
    """A class's user's or producer's accuracy, and the number of reference points or pixels that it rests on."""

    share: float | None = None
    interval: Interval = None
    checked: int = 0

    @property
    def figures(self) -> tuple[str, str]:
        """The share in whole percent, and its interval as "low to high". That is empty if every pixel was checked."""
        if self.share is None:
            return "", ""
        low, high = self.interval or (self.share, self.share)
        return f"{self.share:.0%}", f"{low:.0%} to {high:.0%}" if low < high else ""

    @property
    def is_under_half(self) -> bool:
        if self.share is None or self.share >= 0.5:
            return False
        return self.checked >= _FEWEST_CHECKED or (self.interval is not None and self.interval[1] < 0.5)


@dataclass(frozen=True, kw_only=True)
class ClassRow:
    """One class. Its areas are hectares, or shares from 0 to 1 if the map has no CRS.

    Attributes
    ----------
    colour
        None for a class that only the reference has.
    mapped, mapped_where_checked
        What the map shows of it in all, and on the ground that a sample assessed.
    area, area_interval
        Its corrected area on that ground. None if no sample has measured it.
    users, producers
        Its accuracies, if test labels or a sample have measured them.
    really
        The class that makes up most of the ground that is wrongly mapped as this one, if any does.
    is_hardly_checked
        Whether nearly all that the map shows of it lies outside the assessed ground. The few pixels inside may be
        strays, and say nothing of the lake or the town outside.
    """

    name: str
    colour: str | None = None
    is_change: bool = False
    mapped: float = 0
    mapped_where_checked: float = 0
    area: float | None = None
    area_interval: Interval = None
    users: ClassAccuracy = ClassAccuracy()
    producers: ClassAccuracy = ClassAccuracy()
    really: str | None = None
    is_hardly_checked: bool = False

    @property
    def is_mostly_wrong(self) -> bool:
        return self.users.is_under_half and not self.is_hardly_checked

    @property
    def is_mostly_missed(self) -> bool:
        return bool(self.mapped) and self.producers.is_under_half and not self.is_hardly_checked

    @property
    def verdict(self) -> str:
        """A few words on how far the map can be trusted where it shows the class."""
        if not self.mapped:
            return "Not on the map"
        if self.is_hardly_checked:
            return "Nearly all of it lies outside the check"
        if self.is_mostly_wrong:
            may_be_half_right = self.users.interval is not None and self.users.interval[1] >= 0.5
            return "Probably mostly wrong" if may_be_half_right else "Mostly wrong"
        if self.users.share is None:
            return "Not checked"
        if self.users.checked < _FEWEST_CHECKED:
            return "Too few checks to say"
        verdict = "Mostly right" if self.users.share >= _MOSTLY_RIGHT else "Often wrong"
        return f"{verdict}; most of it is missed" if self.is_mostly_missed else verdict


def class_rows(result: Result) -> list[ClassRow]:
    """A row for each class of the map or of its sample. The largest comes first, but changes come before the rest."""
    pixels = max(1, sum(entry.mapped_pixels for entry in result.classes))
    areas = result.areas
    rows = []
    on_the_map = []
    for index, entry in enumerate(result.classes):
        row = ClassRow(
            name=entry.name,
            colour=entry.colour,
            is_change=result.change is not None and entry.id in result.change.members,
            mapped=entry.mapped_pixels / pixels if entry.mapped_ha is None else entry.mapped_ha,
        )
        if result.accuracy.has_class_figures:
            row = _with_accuracies(row, result.accuracy, index)
        assessed = areas.of_class(entry) if areas else None
        if areas and assessed:
            fair_share = areas.measured_share * entry.mapped_pixels
            is_hardly_checked = assessed.mapped_pixels < _LEAST_PART_OF_FAIR_SHARE * fair_share
            row = replace(_with_areas(row, assessed, areas), is_hardly_checked=is_hardly_checked)
            on_the_map.append(assessed)
        rows.append(row)
    if areas:
        only_found = [entry for entry in areas.classes if entry not in on_the_map and entry.area_share]
        rows += [_with_areas(ClassRow(name=entry.name), entry, areas) for entry in only_found]
    return sorted(rows, key=lambda row: (not row.is_change, -((row.area or 0) if areas else row.mapped)))


def _with_accuracies(row: ClassRow, accuracy: Accuracy, index: int) -> ClassRow:
    column = [counts[index] for counts in accuracy.confusion_shares or accuracy.confusion]
    errors = dict(zip(accuracy.confusion_classes, column, strict=True))
    del errors[accuracy.confusion_classes[index]]
    all_errors = sum(errors.values())
    mapped_as_it = sum(counts[index] for counts in accuracy.confusion)
    return replace(
        row,
        users=ClassAccuracy(accuracy.users_accuracy(index), checked=mapped_as_it),
        producers=ClassAccuracy(accuracy.producers_accuracy(index), checked=sum(accuracy.confusion[index])),
        really=next((name for name, error in errors.items() if error > all_errors / 2), None),
    )


def _with_areas(row: ClassRow, assessed: AssessedClass, areas: MeasuredAreas) -> ClassRow:
    row = replace(
        row,
        users=replace(row.users, share=assessed.users_accuracy, interval=assessed.users_accuracy_interval),
        producers=replace(
            row.producers, share=assessed.producers_accuracy, interval=assessed.producers_accuracy_interval
        ),
    )
    if assessed.mapped_ha is not None:
        return replace(
            row, mapped_where_checked=assessed.mapped_ha, area=assessed.area_ha, area_interval=assessed.area_ha_interval
        )
    share = assessed.mapped_pixels / sum(entry.mapped_pixels for entry in areas.classes)
    return replace(
        row, mapped_where_checked=share, area=assessed.area_share, area_interval=assessed.area_share_interval
    )


def unit_of(result: Result) -> AreaUnit:
    """The unit in which the client's report writes the areas of a result's classes."""
    if result.classes[0].mapped_ha is None:
        return SHARES
    return area_unit(entry.mapped_ha for entry in result.classes)


def rough_figure(area: float, unit: AreaUnit) -> str:
    """Write an uncorrected area to two digits, without its unit. It includes the map's errors, so more would mislead.

    >>> [rough_figure(hectares, area_unit([687.0])) for hectares in (687.04, 22.14, 3.26, 0)]
    ['690', '22', '3.3', '0']
    """
    figure, _ = unit.estimate(area, (0, area / 2))  # an interval of that width leaves two digits
    return figure
