"""A map's accuracy and class areas, with intervals, from reference data."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from hsimap.areas.answers import Answers, answers_in
from hsimap.areas.change_answers import transitions_among
from hsimap.areas.estimators import (
    MIN_POINTS_PER_STRATUM,
    Estimates,
    cross_tabulate,
    estimate,
    tally,
    unweighted_estimates,
)
from hsimap.areas.held_out import cross_validated_estimates
from hsimap.areas.merged import MapMerge
from hsimap.areas.reference import Reference, read_reference
from hsimap.areas.reference_classes import ReferenceClasses
from hsimap.areas.strata import MapSource, Strata, result_behind, strata_to_assess, without_class_zero
from hsimap.areas.zone_estimates import assess_zones
from hsimap.core.arrays import Array
from hsimap.core.errors import OutputError
from hsimap.core.merging import MergeSource
from hsimap.core.messages import Command, Option, Reader, counted, listing
from hsimap.core.notes import Note, by_level, caution, limit
from hsimap.io.labels.opening import LabelSource
from hsimap.io.maps.class_map import MAP_FILE, ClassMap
from hsimap.io.user_masks import MaskSource
from hsimap.io.zone_files import ZoneSource, Zoning, open_zones
from hsimap.mapping.zonal_areas import Zone
from hsimap.parcels.accuracy import polygon_confusion, polygon_figures
from hsimap.results.measured_areas import AssessedClass, MeasuredAreas
from hsimap.results.other_maps import result_of_class_map
from hsimap.results.result import Result
from hsimap.results.store import assessment_json, save_assessment

_MANY_EMPTY = 0.1  # as a share of the reference's rows


@dataclass(frozen=True, repr=False, kw_only=True)
class Assessment(MeasuredAreas):
    """A map's accuracy and class areas, as `assess` gives them. It prints, and shows in a notebook, as two tables.

    It has all the attributes of `MeasuredAreas`, such as ``overall``, ``overall_interval``, ``classes``, ``zones``,
    ``confusion`` and ``notes``. It also knows the map that it assessed, and so can be saved with that map's report.
    """

    source: Result | ClassMap = dataclasses.field(compare=False)
    is_merged: bool = False

    @property
    def assessed(self) -> Result:
        """The map that was assessed, with any merge, and without this assessment's figures."""
        return self.source if isinstance(self.source, Result) else result_of_class_map(self.source)

    def to_json(self) -> str:
        """The text of ``assessment.json``: every attribute under its name, with ``null`` for what is undefined."""
        return assessment_json(self, "python")

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write ``assessment.json`` and ``areas.csv``, and any ``zones.csv``, together or not at all.

        If a sample measured the map, the folder becomes a whole result. It has the map, and a report with the measured
        accuracy and the corrected areas. `open_result` and `export` take it, also if another tool made the map.

        Parameters
        ----------
        folder
            It is made if need be. It may be the folder of the result itself, whose report is then written again.
            With ``merge`` it must be another, which gets the merged map.
        overwrite
            Replace an earlier assessment there, unless it was edited.

        Returns
        -------
        The folder.
        """
        folder = Path(folder).expanduser()
        write_assessment(self, folder, overwrite, "python")
        return folder


def write_assessment(assessment: Assessment, folder: Path, overwrite: bool, reader: Reader) -> list[str]:
    """Do the work of `Assessment.save`, and return the names of the files that were written."""
    assessed = assessment.assessed
    map_file = folder / MAP_FILE
    if assessment.is_merged and map_file.exists() and any(map(map_file.samefile, filter(Path.exists, assessed.files))):
        raise OutputError(
            "{folder} holds the unmerged map, which the merged one would replace. Choose another {out}.",
            folder=folder,
            out=Option("out"),
        )
    return save_assessment(assessment, assessed, folder, overwrite, reader)


def assess(
    class_map: MapSource,
    reference: LabelSource,
    *,
    field: str | None = None,
    stratified: bool = False,
    area: MaskSource | None = None,
    merge: MergeSource | None = None,
    zones: ZoneSource | None = None,
    zone_field: str | None = None,
    layer: str | None = None,
    crs: str | int | CRS | None = None,
    encoding: str | None = None,
) -> Assessment:
    """Estimate a map's accuracy and the true area of each class, from reference labels.

    Counting a class's pixels gives a biased area, since the map has errors. A sample that is stratified by mapped
    class corrects it: the share of class k is Σ_h W_h·q_hk, where W_h is the share mapped as h, and q_hk the share of
    the points there whose reference is k. Other reference data give plain ratios, with no areas and no intervals.
    Polygons also give the accuracy by polygon, in which each counts once, with the class that covers most of it.

    Parameters
    ----------
    class_map
        Any class raster, a `Result`, or the folder of one.
    reference
        A filled-in layer from `sample`, or anything that `open_labels` takes. The sample may be of an earlier map of
        the same ground, as long as its points did not train this one. If they trained it as the ``sample`` of
        `classify`, each is judged by the model that had not seen it.
    field
        The column with the true class, as a name or an id. ``reference`` by default.
    stratified
        Declares that the points were drawn at random within the mapped classes. A layer from `sample` says so itself.
    area
        Polygons, or a raster that is not 0, inside which to count.
    merge
        Classes to count as one, on the map and in the reference, as for `classify`: ``{"trees": ["oak", "beech"]}``.
        Each point keeps the stratum and the weight that it was drawn with. A map of change cannot be merged.
    zones, zone_field
        Polygons, such as districts, for each of which to give the areas too; and the column that names them.
    layer, crs, encoding
        Of the reference, as for `open_labels`.

    Returns
    -------
    Assessment
        The overall accuracy, each class's area, user's and producer's accuracy, and the confusion matrix.

    Notes
    -----
    Each q_hk gets Wilson's limits, widened beside one or two hits or misses (Brown, Cai and DasGupta 2001). Their
    distances from the estimate add in quadrature (Zou and Donner 2008). The strata in which a class was never found
    count as one, since few of them can hide it. Olofsson's standard error is the total area times √(Σ_h W_h²·q_hk(1
    − q_hk)/(n_h − 1)).

    A point of our sample counts once however often its row was copied, and one that has moved to another stratum is
    refused. For a later map, ids mean what they meant on the earlier one. That map is refused if more points lie on its
    training pixels than chance explains (p < 0.0001).

    A pixel belongs to the zone that holds its centre. A stratum with no point in a zone is taken to be as it is
    elsewhere.

    References
    ----------
    Olofsson, Foody, Herold, Stehman, Woodcock and Wulder (2014). Good practices for estimating area and assessing
    accuracy of land change. Remote Sensing of Environment 148, 42–57.

    Stehman (2014). Estimating area and map accuracy for stratified random sampling when the strata are different
    from the map classes. International Journal of Remote Sensing 35, 4923–4939.

    Examples
    --------
    Class 1 covers 60% of the ground, but a poor map gives it 52.5%. A sample of 200 points shows that.

    >>> import hsimap
    >>> truth = np.tile(np.repeat([1, 2], [24, 16]), (40, 1))
    >>> cube = truth[..., None] + np.random.default_rng(0).normal(5, 1, (40, 40, 4))
    >>> labels, reference = np.zeros((2, 40, 40), int)
    >>> labels[20, [10, 31]] = 1, 2
    >>> result = hsimap.classify(cube, labels, "position")
    >>> points = tuple(hsimap.sample(result, 200).positions.T)
    >>> reference[points] = truth[points]
    >>> hsimap.assess(result, reference, stratified=True)
    Overall accuracy 92.0% (87.4% to 94.9%), from 200 points of a stratified sample. Intervals are 95%.
    <BLANKLINE>
    Class  Mapped pixels              Area     User's accuracy  Producer's accuracy  Points
    1                840  60% (57% to 65%)  100% (96% to 100%)     87% (81% to 91%)     105
    2                760  40% (35% to 43%)    83% (74% to 89%)   100% (95% to 100%)      95
    <BLANKLINE>
    Confusion matrix: rows are the reference, and columns the map
         1   2
    1  105  16
    2    ·  79
    """
    result = result_behind(class_map)
    asked_ground = strata_to_assess(class_map, result, area)
    zoning = open_zones(zones, zone_field, asked_ground.map.name, asked_ground.map.grid)
    was_trained_on_sample = bool(result and result.provenance.trained_sample)
    reference_labels = read_reference(
        reference, asked_ground, field, stratified, was_trained_on_sample, layer=layer, crs=crs, encoding=encoding
    )
    map_merge = MapMerge.of(merge, reference_labels, result)
    answers = answers_in(reference_labels, result, stratified, map_merge)

    # A sample that was drawn inside an area remembers it. That area holds unless the caller has given another.
    if reference_labels.has_area and area is None:
        asked_ground = reference_labels.strata
    elif len(asked_ground.pixels) > len(reference_labels.strata.map.legend):  # the sample has shown that 0 is nodata
        asked_ground = without_class_zero(asked_ground)
    if map_merge:
        asked_ground = map_merge.strata(asked_ground)
        result = result and map_merge.result(result, _map_file_of(class_map))
    assessment = _assessment(answers, result, zoning, asked_ground)
    assessment = dataclasses.replace(assessment, is_merged=map_merge is not None)
    if zoning is None and assessment.is_sample and result and result.zones:
        return _with_zones_of(result, assessment)
    return assessment


def _map_file_of(result: MapSource) -> Path | None:
    """The map of a result that was given as its folder or its ``map.tif``."""
    if not isinstance(result, str | Path):
        return None
    path = Path(result).expanduser().absolute()
    return path / MAP_FILE if path.is_dir() else path


def _with_zones_of(result: Result, assessment: Assessment) -> Assessment:
    """Keep the corrected zones that a result has from the very same answers, or else say that they are missing."""
    earlier = result.areas
    if earlier and earlier.zones and (earlier.classes, earlier.confusion) == (assessment.classes, assessment.confusion):
        return dataclasses.replace(assessment, zones=earlier.zones)
    return dataclasses.replace(assessment, notes=by_level([*assessment.notes, _ZONES_UNCORRECTED]))


def _assessment(answers: Answers, result: Result | None, zoning: Zoning | None, asked_ground: Strata) -> Assessment:
    """Estimate every figure from the answers.

    The figures of the classes are for the ground from which the sample was drawn. The zones divide the ground that the
    user asked about. The first is smaller than the second if the sample was drawn on a map that had more nodata.
    """
    reference = answers.reference
    sampled_ground = reference.strata
    class_count = len(answers.classes.names)
    confusion = cross_tabulate(answers.true, answers.mapped, (class_count, class_count))
    confusion_shares = cross_tabulate(answers.true, answers.mapped, (class_count, class_count), answers.weights)
    polygons = polygon_confusion(reference.coverage, answers.index_by_name, sampled_ground.image, class_count)
    figures = _estimates(answers) if reference.is_sample else unweighted_estimates(confusion.T)

    # The tables list each class that an answer has, or that the map shows on the ground which they describe.
    shown_pixels = _padded((asked_ground if zoning else sampled_ground).pixels, class_count)
    listed = np.flatnonzero(shown_pixels + confusion.sum(axis=0) + confusion.sum(axis=1) + polygons.sum(axis=1))
    listed_cells = np.ix_(listed, listed)
    classes = tuple(
        _assessed_class(index, answers.classes, sampled_ground, figures, confusion) for index in listed.tolist()
    )

    by_zone: tuple[Zone, ...] = ()
    zone_notes: list[Note] = []
    if zoning:
        true_classes = np.where(answers.is_used, answers.classes.indices, -1)
        names = answers.classes.names
        by_zone, zone_notes = assess_zones(zoning, asked_ground, reference, true_classes, names, listed)

    is_on_map = reference.mapped > 0
    empty = int(np.sum(is_on_map & ~answers.is_used))
    unreached = int(np.sum(is_on_map & answers.is_unreached))
    outside = int(np.sum(~is_on_map))
    notes = [
        *_unmapped_class_notes(classes, result),
        *_design_notes(classes, reference, answers.per_stratum),
        *answers.notes,
        *sampled_ground.notes,
        *zone_notes,
        *_skipped_notes(len(answers.true), empty - unreached, outside, reference.is_sample),
        *_unreached_notes(unreached, len(is_on_map)),
    ]
    overall, overall_interval = figures.overall.at()
    before_sample, before_sample_interval = answers.before_sample.at() if answers.before_sample else (None, None)
    measured_share = int(sampled_ground.pixels.sum()) / int(np.count_nonzero(sampled_ground.map.indices))
    return Assessment(
        map=sampled_ground.map.name,
        reference=reference.name,
        is_sample=reference.is_sample,
        overall=overall,
        overall_interval=overall_interval,
        **polygon_figures(polygons[listed_cells]),
        held_out=answers.held_out,
        before_sample=before_sample,
        before_sample_interval=before_sample_interval,
        measured_share=measured_share,
        assessed_pixels=_assessed_pixels(sampled_ground) if measured_share < 1 else None,
        answered=len(answers.true),
        empty=empty,
        unreached=unreached,
        outside=outside,
        total_ha=None if sampled_ground.hectares is None else float(sampled_ground.hectares.sum()),
        not_seen_ha=sampled_ground.unseen_hectares,
        not_seen_pixels=sampled_ground.unseen_pixels,
        classes=classes,
        zones=by_zone,
        confusion=_as_tuples(confusion[listed_cells]),
        confusion_shares=_as_tuples(confusion_shares[listed_cells])
        if reference.is_sample and overall is not None
        else None,
        notes=by_level(notes),
        source=result or sampled_ground.map,
    )


def _assessed_pixels(ground: Strata) -> Array | None:
    """Where the figures hold. That is not known for a sample that remembers only the size of its area."""
    is_assessed = ground.image > 0
    return is_assessed if np.count_nonzero(is_assessed) == ground.pixels.sum() else None


def _estimates(answers: Answers) -> Estimates:
    """The accuracies and the areas that a stratified sample gives, with their intervals."""
    design = answers.reference.design
    class_count = len(answers.classes.names)
    counts = tally(answers.stratum, answers.mapped, answers.true, (len(design.names), class_count))
    least_mapped = _padded(design.least_mapped, class_count)
    most_mapped = _padded(design.most_mapped, class_count)
    if answers.held_out:
        return cross_validated_estimates(counts, design, least_mapped, most_mapped)
    return estimate(counts, design.weights, design.pixels, least_mapped, most_mapped)


def _padded(by_mapped_class: Array, class_count: int) -> Array:
    """Add zeros along the last axis, for the classes that only the reference has."""
    missing = class_count - by_mapped_class.shape[-1]
    return np.pad(by_mapped_class, [(0, 0)] * (by_mapped_class.ndim - 1) + [(0, missing)])


def _as_tuples(matrix: Array) -> tuple[tuple[Any, ...], ...]:
    return tuple(map(tuple, matrix.tolist()))


def _assessed_class(
    index: int, classes: ReferenceClasses, strata: Strata, figures: Estimates, confusion: Array
) -> AssessedClass:
    is_on_map = index < len(strata.pixels)
    total_ha = math.nan if strata.hectares is None else float(strata.hectares.sum())
    mapped_share = float(strata.weights[index]) if is_on_map else 0.0
    area_ha, area_ha_interval = figures.share.at(index, total_ha)
    share, share_interval = figures.share.at(index)
    users, users_interval = figures.users.at(index)
    producers, producers_interval = figures.producers.at(index)
    standard_error = total_ha * float(figures.share_error[index])
    return AssessedClass(
        id=classes.ids[index],
        name=classes.names[index],
        mapped_pixels=int(strata.pixels[index]) if is_on_map else 0,
        mapped_ha=None if math.isnan(total_ha) else round(total_ha * mapped_share, 8),
        answers=int(confusion[:, index].sum()),
        area_ha=area_ha,
        area_ha_interval=area_ha_interval,
        area_share=share,
        area_share_interval=share_interval,
        users_accuracy=users,
        users_accuracy_interval=users_interval,
        producers_accuracy=producers,
        producers_accuracy_interval=producers_interval,
        area_ha_standard_error=None if math.isnan(standard_error) else standard_error,
    )


def _skipped_notes(answered: int, skipped: int, outside: int, is_sample: bool) -> list[Note]:
    notes = []
    if skipped:
        what = "points, whose class was not given or could not be told" if is_sample else "rows that have no answer"
        finding = (
            f"Skipped {skipped:,} of {answered + skipped:,} {what}. If those are the hard ones, the figures are too "
            "good."
        )
        notes.append(caution(finding) if skipped > _MANY_EMPTY * (answered + skipped) else limit(finding))
    if outside:
        labels = counted(outside, "point" if is_sample else "reference pixel")
        notes.append(Note(f"Skipped {labels} on nodata or outside the area."))
    return notes


def _unreached_notes(unreached: int, drawn: int) -> list[Note]:
    if not unreached:
        return []
    note = Note(
        "The answers stop before the last {unreached:,} of the {drawn:,} points. The points are in random order, so "
        "those before them are still a random sample.",
        "Answer the rest for narrower intervals.",
        unreached=unreached,
        drawn=drawn,
    )
    return [note]


def _unmapped_class_notes(classes: tuple[AssessedClass, ...], result: Result | None) -> list[Note]:
    """Name the classes that only the reference has. A transition between known classes is no slip, and has no label."""
    unmapped = [entry.name for entry in classes if not entry.mapped_pixels and entry.area_share != 0]
    missed = transitions_among(unmapped, result.change.date_classes) if result and result.change else []
    unknown = [name for name in unmapped if name not in missed]
    notes = []
    if unknown:
        finding = f"In the reference, but nowhere on the map: {listing(unknown)}."
        remedy = "Correct any answer that is a slip. If the class is real, label it, so that the map can show it."
        notes.append(caution(finding, remedy))
    if missed:
        notes.append(Note("The reference has changes that the map lacks: {missed}.", missed=listing(missed)))
    return notes


def _design_notes(classes: tuple[AssessedClass, ...], reference: Reference, per_stratum: Array) -> list[Note]:
    """Why some figures are missing or rough."""
    notes = [] if reference.is_sample else [_NOT_A_SAMPLE]
    if not reference.is_sample:
        return notes

    design = reference.design
    strata = "classes of the earlier map" if design.earlier else "mapped classes"
    with_none = np.array(design.names)[(per_stratum == 0) & (design.pixels > 0)]
    with_one = np.array(design.names)[(per_stratum == 1) & (design.pixels > 1)]
    with_few = [entry.name for entry in classes if entry.answers < min(MIN_POINTS_PER_STRATUM, entry.mapped_pixels)]
    if len(with_none):
        finding = (
            f"No areas and no overall accuracy, since these {strata} have no reference label: {listing(with_none)}."
        )
        notes.append(caution(finding, "Fill in some points of each."))
    elif len(with_one):
        finding = f"No intervals, since these {strata} have only one reference label: {listing(with_one)}."
        notes.append(caution(finding, "Fill in more points of each."))
    elif with_few:
        finding = (
            f"These classes have fewer than {MIN_POINTS_PER_STRATUM} reference labels, so their intervals are wide"
        )
        notes.append(Note(f"{finding}: {listing(with_few)}."))
    if classes[0].mapped_ha is None:
        notes.append(Note("The map has no CRS that places it on the Earth, so areas are shares and not hectares."))
    return notes


_NOT_A_SAMPLE = caution(
    "These reference data are not known to be a random sample, so they give no areas and no intervals, and their "
    "accuracy need not be the map's.",
    "Draw one with {sample}. Give {stratified} only if another tool drew them at random within the mapped classes, and "
    "they did not train the map. If it drew them inside a boundary, give that as {area} too.",
    sample=Command("sample"),
    stratified=Option("stratified", True),
    area=Option("area"),
)
_ZONES_UNCORRECTED = Note(
    "The map's areas by zone are not corrected with these answers.",
    "To correct them, give the same {zones} here.",
    zones=Option("zones"),
)
