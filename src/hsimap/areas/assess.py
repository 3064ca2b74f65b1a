"""Accuracy and class areas, with intervals, from reference data."""

import dataclasses
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from hsimap.accuracy.trained_points import check_untrained
from hsimap.areas.design import Design
from hsimap.areas.estimators import PER_STRATUM, Estimates, count_plainly, estimate, tally, tally_pairs
from hsimap.areas.origin import Origin
from hsimap.areas.reference import Reference, read_reference
from hsimap.areas.reference_classes import ReferenceClasses, match_classes, match_later_classes
from hsimap.areas.saving import save_assessment
from hsimap.areas.strata import MapSource, Strata, open_strata
from hsimap.areas.zone_estimates import assess_zones
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import counted, listing
from hsimap.core.notes import by_level, caution
from hsimap.io.labels.opening import LabelSource
from hsimap.io.user_masks import MaskSource
from hsimap.io.zone_files import ZoneSource, open_zones
from hsimap.mapping.zonal_areas import Zone
from hsimap.report.area_tables import assessment_html, assessment_json, assessment_text
from hsimap.results.measured_areas import AssessedClass, Interval

_MANY_EMPTY = 0.1


@dataclass(frozen=True, repr=False, kw_only=True)
class Assessment:
    """A map's accuracy and class areas, as `assess` gives them. It prints, and shows in a notebook, as two tables.

    Attributes
    ----------
    map, reference
        The names of what was compared.
    is_sample
        Whether the reference is a stratified random sample. Only then are there areas and intervals.
    overall, overall_interval
        The overall accuracy from 0 to 1, and (low, high) at 95%. None where they are undefined.
    measured_share
        The share of the map's pixels that was assessed. It is below 1 with an area, or on ground that was not sampled.
    answered, empty, outside
        How many reference labels were used; were not filled in; lay on nodata or outside the area.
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
    measured_share: float
    answered: int
    empty: int
    outside: int
    total_ha: float | None
    not_seen_ha: float | None
    not_seen_pixels: int
    classes: tuple[AssessedClass, ...]
    zones: tuple[Zone, ...]
    confusion: tuple[tuple[int, ...], ...]
    confusion_shares: tuple[tuple[float, ...], ...] | None
    notes: tuple[str, ...]
    origin: Origin = dataclasses.field(compare=False)

    def __repr__(self) -> str:
        return assessment_text(self)

    def _repr_html_(self) -> str:
        return assessment_html(self)

    def to_json(self) -> str:
        """The text of ``assessment.json``: every attribute under its name, with ``null`` for what is undefined."""
        return assessment_json(self)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write ``assessment.json`` and ``areas.csv``, and any ``zones.csv``, together or not at all.

        If a sample measured a map of ours, ``report.html`` is written too: the map's report, with the measured accuracy
        and the corrected areas in front. `open_result` then gives those figures for this folder.

        Parameters
        ----------
        folder
            It is made if need be. It may be the folder of the result itself.
        overwrite
            Replace an earlier assessment there, unless it was edited.

        Returns
        -------
        The folder.
        """
        save_assessment(self, self.origin, folder := Path(folder).expanduser(), overwrite)
        return folder


def assess(
    class_map: MapSource,
    reference: LabelSource,
    *,
    field: str | None = None,
    stratified: bool = False,
    area: MaskSource | None = None,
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

    Parameters
    ----------
    class_map
        Any class raster, a `Result`, or the folder of one.
    reference
        A filled-in layer from `sample`, or anything that `open_labels` takes. The sample may be of an earlier map of
        the same ground, as long as its points did not train this one.
    field
        The column with the true class, as a name or an id. ``reference`` by default.
    stratified
        Declares that the points were drawn at random within the mapped classes. A layer from `sample` says so itself.
    area
        Polygons, or a raster that is not 0, inside which to count.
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
    distances from the estimate add in quadrature (Zou and Donner 2008). Of the strata in which a class was never found,
    only the one that could hide most of it counts. Olofsson's standard error is the total area times √(Σ_h W_h²·q_hk(1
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
    Class  Mapped pixels                    Area     User's accuracy  Producer's accuracy  Points
    1                840  60.5% (57.0% to 64.7%)  100% (96% to 100%)     87% (81% to 91%)     105
    2                760  39.5% (35.3% to 43.0%)    83% (74% to 89%)   100% (95% to 100%)      95
    <BLANKLINE>
    Confusion matrix: rows are the reference, and columns the map
         1   2
    1  105  16
    2    ·  79
    """
    whole, origin = open_strata(class_map, area), Origin(class_map)
    zoning = open_zones(zones, zone_field, whole.map.name, whole.map.grid)
    labels = read_reference(reference, whole, field, stratified, layer=layer, crs=crs, encoding=encoding)
    name = str(reference) if isinstance(reference, str | Path) else "<reference>"
    strata, design, inside = labels.strata, labels.design, labels.mapped > 0
    whole = strata if labels.has_area and area is None else whole
    if design.earlier:
        matched = match_later_classes(name, labels.values, design.earlier, strata.map, origin.merged)
    else:
        matched = match_classes(name, labels.values, labels.aliases, strata.map, labels.is_sample, origin.merged)
    filled = matched.indices >= 0
    if not (used := inside & filled).any():
        cause = f"lies on {strata.map.name} or in the area" if filled.any() else "is filled in yet"
        raise InputError(
            f"No reference of {name} {cause}. If you are editing it in QGIS, save the layer's edits first."
        )
    drawn_in, mapped = (numbers[used].astype(np.int64) - 1 for numbers in (labels.drawn_in, labels.mapped))
    true, size = matched.indices[used], len(matched.names)
    labelled = np.bincount(drawn_in, minlength=len(design.names))
    weights = design.weights[drawn_in] / labelled[drawn_in]
    training_notes = _check_untrained(name, labels, used, weights, origin) if design.earlier else []

    counts = tally_pairs(true, mapped, (size, size))
    if labels.is_sample:
        overlap = (
            np.pad(part, [(0, 0), (0, size - part.shape[1])]) for part in (design.least_mapped, design.most_mapped)
        )
        figures = estimate(
            tally(drawn_in, mapped, true, (len(labelled), size)), design.weights, design.pixels, *overlap
        )
    else:
        figures = count_plainly(counts.T)
    present = np.pad(whole.pixels if zoning else strata.pixels, (0, size - len(strata.pixels)))
    shown = np.flatnonzero(present + counts.sum(axis=1))
    classes = tuple(_assessed_class(index, matched, strata, figures, counts) for index in shown.tolist())
    answered = np.where(used, matched.indices, -1)
    by_zone, zone_notes = assess_zones(zoning, whole, labels, answered, matched.names, shown) if zoning else ((), [])
    if labels.is_sample and origin.has_zones and not zoning:
        zone_notes = ["The map's areas by zone are still uncorrected. To correct them, give the same --zones here."]

    notes = [*_cautions(classes, labels.is_sample, design, labelled), *matched.notes, *labels.notes, *training_notes]
    notes += [*strata.notes, *zone_notes, *_skipped(inside, filled, labels.is_sample)]
    overall, overall_interval = figures.overall.at()
    shares = tally_pairs(true, mapped, (size, size), weights)[np.ix_(shown, shown)]
    return Assessment(
        map=strata.map.name,
        reference=name,
        is_sample=labels.is_sample,
        overall=overall,
        overall_interval=overall_interval,
        measured_share=int(strata.pixels.sum()) / int(np.count_nonzero(strata.map.indices)),
        answered=int(used.sum()),
        empty=int(np.sum(inside & ~filled)),
        outside=int(np.sum(~inside)),
        total_ha=None if strata.hectares is None else float(strata.hectares.sum()),
        not_seen_ha=strata.unseen_hectares,
        not_seen_pixels=strata.unseen_pixels,
        classes=classes,
        zones=by_zone,
        confusion=tuple(map(tuple, counts[np.ix_(shown, shown)].tolist())),
        confusion_shares=tuple(map(tuple, shares.tolist())) if labels.is_sample and overall is not None else None,
        notes=by_level(notes),
        origin=origin,
    )


def _assessed_class(
    index: int, matched: ReferenceClasses, strata: Strata, figures: Estimates, counts: Array
) -> AssessedClass:
    is_mapped, scale = index < len(strata.pixels), math.nan if strata.hectares is None else float(strata.hectares.sum())
    mapped_ha = round(scale * float(strata.weights[index] if is_mapped else 0), 8)
    area_ha, area_ha_interval = figures.share.at(index, scale)
    share, share_interval = figures.share.at(index)
    users, users_interval = figures.users.at(index)
    producers, producers_interval = figures.producers.at(index)
    standard_error = scale * float(figures.share_error[index])
    return AssessedClass(
        id=matched.ids[index],
        name=matched.names[index],
        mapped_pixels=int(strata.pixels[index]) if is_mapped else 0,
        mapped_ha=None if math.isnan(mapped_ha) else mapped_ha,
        answers=int(counts[:, index].sum()),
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


def _check_untrained(name: str, labels: Reference, used: Array, weights: Array, origin: Origin) -> list[str]:
    if (training := origin.training_pixels) is None:
        return [
            caution(
                f"The figures hold only if no point of {name} trained this map. The map's files do not list its "
                "training labels, so check that yourself."
            )
        ]
    training = training[labels.strata.image[tuple(training.T)] > 0]
    return check_untrained(name, labels.positions[used], weights, training, int(labels.strata.pixels.sum()))


def _skipped(inside: Array, filled: Array, is_sample: bool) -> list[str]:
    notes = []
    if empty := np.sum(inside & ~filled):
        finding = f"Skipped {empty:,} of {inside.sum():,} rows that are still empty."
        finding += " If those are the points that are hard to tell, the figures are too good."
        notes.append(caution(finding) if empty > _MANY_EMPTY * inside.sum() else finding)
    if outside := np.sum(~inside):
        notes.append(
            f"Skipped {counted(outside, 'point' if is_sample else 'reference pixel')} on nodata or outside the area."
        )
    return notes


def _cautions(classes: tuple[AssessedClass, ...], is_sample: bool, design: Design, labelled: Array) -> list[str]:
    notes: list[str] = []
    if unmapped := [entry.name for entry in classes if not entry.mapped_pixels and entry.area_share != 0]:
        notes.append(
            caution(
                f"In the reference, but nowhere on the map: {listing(unmapped)}. Correct any typing error, and leave a "
                "row empty where you cannot tell."
            )
        )
    if not is_sample:
        return [
            caution(
                "These reference data are not known to be a random sample, so they give no areas and no intervals, "
                "and their accuracy need not be the map's. Draw one with `hsimap sample`. Give --stratified only if "
                "another tool drew them at random within the mapped classes, and they did not train the map. If it "
                "drew them inside a boundary, give that as --area too."
            ),
            *notes,
        ]
    names, strata = np.array(design.names), "classes of the earlier map" if design.earlier else "mapped classes"
    if (unlabelled := (labelled == 0) & (design.pixels > 0)).any():
        notes.append(
            caution(
                f"No areas and no overall accuracy, since these {strata} have no reference label: "
                f"{listing(names[unlabelled])}. Fill in some points of each."
            )
        )
    elif (single := (labelled == 1) & (design.pixels > 1)).any():
        notes.append(
            caution(
                f"No intervals, since these {strata} have only one reference label: {listing(names[single])}. Fill in "
                "more points of each."
            )
        )
    elif few := [entry.name for entry in classes if entry.answers < min(PER_STRATUM, entry.mapped_pixels)]:
        notes.append(
            f"These classes have fewer than {PER_STRATUM} reference labels, so their intervals are wide: "
            f"{listing(few)}."
        )
    if classes[0].mapped_ha is None:
        notes.append("The map has no CRS that places it on the Earth, so areas are shares and not hectares.")
    return notes
