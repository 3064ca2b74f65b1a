"""Accuracy and class areas, with intervals, from reference data."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rasterio.crs import CRS

from hsimap.accuracy.stratified import PER_STRATUM, cautious_shares, count_plainly, estimate
from hsimap.core.arrays import Array
from hsimap.core.assessment import AreaAssessment, AssessedClass
from hsimap.core.errors import InputError, listing
from hsimap.io.folder import check_folder, staged
from hsimap.io.own_mask import MaskSource
from hsimap.report.areas import areas_csv, assessment_json, assessment_text
from hsimap.workflows.answers import match_answers
from hsimap.workflows.reference import read_reference
from hsimap.workflows.strata import MapSource, open_strata

_FILES = ("assessment.json", "areas.csv")


def check_output(folder: str | Path, overwrite: bool) -> None:
    check_folder(Path(folder).expanduser(), _FILES, overwrite)


@dataclass(frozen=True, repr=False)
class Assessment(AreaAssessment):
    """What `assess` returns. Print it, or take its fields."""

    def __repr__(self) -> str:
        return assessment_text(self)

    def to_json(self) -> str:
        return assessment_json(self)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write ``assessment.json`` and ``areas.csv``."""
        folder = Path(folder).expanduser()
        with staged(folder, _FILES, overwrite) as place:
            (place / _FILES[0]).write_text(self.to_json() + "\n", encoding="utf-8")
            # Without the mark, Excel reads UTF-8 as something else.
            (place / _FILES[1]).write_text(areas_csv(self), encoding="utf-8-sig", newline="")
        return folder


def assess(
    class_map: MapSource,
    reference: str | Path | Array,
    *,
    field: str | None = None,
    stratified: bool = False,
    area: MaskSource | None = None,
    layer: str | None = None,
    crs: str | int | CRS | None = None,
    encoding: str | None = None,
) -> Assessment:
    """Compare a map with reference data. Only a random sample gives areas and intervals.

    Parameters
    ----------
    class_map
        Any class raster, a `Result`, or the folder of one.
    reference
        A filled-in layer from `sample`, or anything that `open_labels` takes, with its last three options.
    field
        The column with the true class, as a name or an id. ``reference`` by default.
    stratified
        Declares that the points were drawn at random within the mapped classes, by another tool.
    area
        Polygons, or a raster that is not 0, inside which to count.
    """
    found = read_reference(
        reference, open_strata(class_map, area), field, stratified, layer=layer, crs=crs, encoding=encoding
    )
    name = str(reference) if isinstance(reference, str | Path) else "<reference array>"
    strata, inside = found.strata, found.mapped > 0
    answers = match_answers(name, found.values, found.aliases, strata.map)
    ids, names, filled = answers.ids, answers.names, answers.places >= 0
    if not (used := inside & filled).any():
        cause = f"lies on {strata.map.name} or in the area" if filled.any() else "is filled in yet"
        raise InputError(
            f"No reference of {name} {cause}. If you are editing it in QGIS, save the layer's edits first."
        )
    size, known = len(names), len(strata.map.legend)
    counts = np.zeros((size, size), np.int64)
    np.add.at(counts, (found.mapped[used].astype(np.int64) - 1, answers.places[used]), 1)
    pixels, weights = (np.pad(values, (0, size - known)) for values in (strata.pixels, strata.weights))
    total = None if strata.hectares is None else float(strata.hectares.sum())
    figures = estimate(counts, weights, pixels) if found.is_sample else count_plainly(counts)
    limits = cautious_shares(counts, weights, pixels) if figures.share.at()[1] else None
    shown = np.flatnonzero(pixels + counts.sum(axis=0))
    classes = tuple(
        AssessedClass(
            ids[own],
            names[own],
            int(pixels[own]),
            None if total is None else round(total * float(weights[own]), 8),
            int(counts[own].sum()),
            *figures.share.at(own, math.nan if total is None else total),
            *figures.share.at(own),
            *figures.users.at(own),
            *figures.producers.at(own),
            None if limits is None or total is None else tuple((total * limits[own]).tolist()),
            None if limits is None else tuple(limits[own].tolist()),
        )
        for own in shown.tolist()
    )
    empty, outside = int(np.sum(inside & ~filled)), int(np.sum(~inside))
    notes = [*_cautions(classes, found.is_sample, total), *answers.notes, *found.notes, *strata.notes]
    if empty:
        notes.append(
            f"Skipped {empty:,} of {inside.sum():,} rows that are still empty. If they are the hard ones, "
            "the figures are too good."
        )
    if outside:
        notes.append(
            f"Skipped {outside:,} {'points' if found.is_sample else 'reference pixels'} on nodata or outside the area."
        )
    confusion = tuple(map(tuple, counts[np.ix_(shown, shown)].T.tolist()))
    return Assessment(
        strata.map.name,
        name,
        found.is_sample,
        *figures.overall.at(),
        int(used.sum()),
        empty,
        outside,
        total,
        strata.unseen_hectares,
        strata.unseen_pixels,
        classes,
        confusion,
        tuple(notes),
    )


def _cautions(classes: tuple[AssessedClass, ...], is_sample: bool, total: float | None) -> list[str]:
    notes = []
    if unmapped := [entry.name for entry in classes if not entry.mapped_pixels]:
        notes.append(
            f"In the reference, but nowhere on the map: {listing(unmapped)}. "
            "Correct any slip, and leave a row empty where you cannot tell."
        )
    if not is_sample:
        return [
            "These reference data are not known to be a random sample, so they give no areas and no intervals, "
            "and their accuracy need not be the map's. Draw one with `hsimap sample`. Give --stratified only if "
            "another tool drew them at random within the mapped classes, and they did not train the map.",
            *notes,
        ]
    mapped = [entry for entry in classes if entry.mapped_pixels]
    if unanswered := [entry.name for entry in mapped if not entry.answers]:
        notes.append(
            f"No areas and no overall accuracy, since these mapped classes have no answer: {listing(unanswered)}."
        )
    elif single := [entry.name for entry in mapped if entry.answers == 1 < entry.mapped_pixels]:
        notes.append(f"No intervals, since these mapped classes have only one answer: {listing(single)}.")
    elif few := [entry.name for entry in mapped if entry.answers < min(PER_STRATUM, entry.mapped_pixels)]:
        notes.append(f"With fewer than {PER_STRATUM} answers, intervals tend to be too narrow: {listing(few)}.")
    if exact := [entry.name for entry in mapped if (ends := entry.users_accuracy_interval) and ends[0] == ends[1]]:
        notes.append(f"All answers agree for {listing(exact)}, so an interval has no width. The truth is less certain.")
    if total is None:
        notes.append("The map has no CRS on the Earth, so areas are shares and not hectares.")
    return notes
