"""A result whose accuracy and areas a random sample has measured."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from hsimap.accuracy.metrics import figures_of
from hsimap.core.notes import Note, by_level
from hsimap.io.outputs.digests import digest_of, with_tuples
from hsimap.mapping.zonal_areas import Zone

if TYPE_CHECKING:
    from hsimap.results.result import Result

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


@dataclass(frozen=True, kw_only=True)
class MeasuredAreas:
    """`Result.areas`: what `assess` found, as in its `Assessment`.

    Attributes
    ----------
    classes, zones
        An `AssessedClass` for each class, and a `Zone` for each of any zones.
    empty
        How many of the sample's points were not filled in.
    notes
        Those of `Result.notes` that are about the sample.
    """

    classes: tuple[AssessedClass, ...]
    zones: tuple[Zone, ...]
    empty: int
    notes: tuple[str, ...]


def measured_areas(record: dict[str, Any]) -> MeasuredAreas:
    """From ``assessment.json``, or the entry ``areas`` of ``report.json``."""
    return MeasuredAreas(
        classes=tuple(AssessedClass(**with_tuples(entry)) for entry in record["classes"]),
        zones=tuple(Zone(**with_tuples(entry)) for entry in record["zones"]),
        empty=record["empty"],
        notes=tuple(record["notes"]),
    )


def map_digest(result: Result) -> str:
    """By which an assessment knows its map again."""
    legend = repr((result.grid.shape, [(entry.id, entry.name) for entry in result.classes]))
    return digest_of(np.ascontiguousarray(result.map, np.uint16).data, legend.encode())


def is_measured(record: dict[str, Any]) -> bool:
    """Whether the reference was a sample, with enough answers for intervals."""
    return record["overall_interval"] is not None


def as_assessed(result: Result, record: dict[str, Any]) -> Result:
    """With the figures of an ``assessment.json`` in place of the estimate, if it has measured any."""
    if not is_measured(record):
        return result
    areas = measured_areas(record)
    names = [entry.name for entry in result.classes]
    index_of = {entry.id: index for index, entry in enumerate(result.classes)}
    names += [entry.name for entry in areas.classes if entry.id not in index_of]
    order = [index_of[entry.id] if entry.id in index_of else names.index(entry.name) for entry in areas.classes]
    counts, shares = np.zeros((len(names),) * 2, np.int64), np.zeros((len(names),) * 2)
    counts[np.ix_(order, order)], shares[np.ix_(order, order)] = record["confusion"], record["confusion_shares"]
    figures = figures_of(shares, counts, names, counts.sum(axis=1) > 0)
    accuracy = replace(
        result.accuracy,
        basis="test labels",
        overall=record["overall"],
        overall_interval=tuple(record["overall_interval"]),
        average=figures.average,
        kappa=figures.kappa,
        measured_share=record["measured_share"],
        position_only=None,
        independent_places=None,
        tested_pixels=record["answered"],
        tested_groups=record["answered"],
        confusion_classes=figures.confusion_classes,
        confusion=figures.confusion,
        confusion_shares=figures.confusion_shares,
        untested_classes=figures.untested_classes,
    )
    outdated = result.areas.notes if result.areas else ()
    notes = [Note(note, level="caution" if note in record["cautions"] else "note") for note in areas.notes]
    return replace(
        result,
        accuracy=accuracy,
        areas=areas,
        classes=tuple(
            replace(entry, recall=accuracy.producers_accuracy(index), precision=accuracy.users_accuracy(index))
            for index, entry in enumerate(result.classes)
        ),
        notes=by_level([*notes, *(note for note in result.notes if note not in outdated)]),
        inputs=result.inputs | {"sample": record["reference"]},
    )
