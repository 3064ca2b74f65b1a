"""The reference data for `assess`: our own sample, another tool's sample, or any labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from hsimap.areas.design import Design, design_by_totals, same_map_design
from hsimap.areas.drawn_sample import GROUND_TOLERANCE, is_spread_over, missing_points_note, recover_design
from hsimap.areas.strata import Strata, without_class_zero
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.errors import InputError, reading
from hsimap.core.label_features import FeatureCoverage
from hsimap.core.labels import Labels
from hsimap.core.messages import Command, File, Message, Option, counted, listing
from hsimap.core.notes import Note, with_name_replaced
from hsimap.io.class_values import refuse_garbled_names, value_key
from hsimap.io.labels.class_column import find_column, is_from_suggest, is_suggested, only_candidate
from hsimap.io.labels.from_library import read_library
from hsimap.io.labels.opening import LabelSource, open_labels, read_features
from hsimap.io.labels.sample_layer import (
    REFERENCE,
    has_sample_columns,
    is_sample,
    read_sampled_ground,
    strata_and_weights,
)
from hsimap.io.outputs.point_layer import layer_about
from hsimap.io.rasters.formats import existing
from hsimap.io.vectors.feature_table import FeatureTable, parse_frame
from hsimap.io.vectors.placing import in_pixels, on_image

_LARGEST_POINT_PIXELS = 9 * 1.01  # some tools draw a square of 3 × 3 pixels around each point
_ROUNDING_OF_WEIGHTS = 0.0051  # a spreadsheet may have kept only two decimals


@dataclass(frozen=True, kw_only=True)
class Reference:
    """Reference labels, each a point or a pixel, on the map that they are to assess.

    Attributes
    ----------
    strata
        The map, on the ground that the labels can speak for.
    design
        The strata in which the labels were drawn. They may be those of an earlier map.
    positions, values
        Each label's row and column, and its class as it was typed.
    drawn_in, mapped
        Each label's stratum in the ``design``, and its stratum on this map. Both count from 1, and 0 is none.
    is_sample
        Whether the labels are a stratified random sample.
    has_area
        Whether they are a sample that remembers the area it was drawn in, which then holds as if it had been given.
    aliases
        The value that stands behind each class name that came from a style.
    names_when_drawn
        For a sample of ours, the names that its map's classes had when it was drawn, by id.
    date_classes
        For a sample of ours that was drawn on a map of change, the classes of that map's two dates.
    coverage
        For labels that are no sample, the points and polygons that they come from.
    """

    name: str
    strata: Strata
    design: Design
    positions: Array
    values: Array
    drawn_in: Array
    mapped: Array
    is_sample: bool
    has_area: bool = False
    aliases: dict[str, str]
    names_when_drawn: dict[int, str] | None = None
    date_classes: tuple[str, ...] = ()
    coverage: tuple[FeatureCoverage, ...] = ()
    notes: tuple[Note, ...]


def read_reference(
    source: LabelSource, strata: Strata, field: str | None, stratified: bool, may_have_trained: bool, **options: Any
) -> Reference:
    """Read reference data of any kind. ``options`` are the ``layer``, ``crs`` and ``encoding`` of `open_labels`.

    ``may_have_trained`` says that a sample trained the map, so that this one may be of an earlier map in any format.
    """
    if isinstance(source, Labels) and source.is_sample:
        reference = _from_file_of(source, strata, **options)
        if reference:
            return reference

    name = File(source) if isinstance(source, str | Path) else "<reference>"
    table, record = _read_table(source, strata, **options)
    if table is not None:
        if stratified and is_from_suggest(table.columns):
            raise InputError(
                "The points of {file} were chosen for {reason}, not at random. Draw a sample with {sample}.",
                file=table.name,
                reason="being hard to classify" if is_suggested(table.columns) else "lying on uniform ground",
                sample=Command("sample"),
            )
        # Our sample loses its record when it is saved in another format, but keeps its columns.
        has_our_columns = is_sample(table) if stratified else has_sample_columns(table)
        is_ours = record.get("kind") == "sample" or has_our_columns
        if field is None and any(column.lower() == REFERENCE for column in table.columns):
            field = REFERENCE
        if has_our_columns and not record and may_have_trained:
            labels = open_labels(source, strata.map, field, read_as="points", **options)
            if labels.is_sample:
                return _from_weighted_labels(labels, strata)
        if is_ours or stratified:
            return _from_points(name, table, strata, field, record if is_ours else None)

    labels = open_labels(source, strata.map, field, read_as="points", **options)
    if isinstance(source, Labels) and labels.is_sample:
        return _from_weighted_labels(labels, strata)
    return _from_labels(name, labels, strata, stratified)


def _from_file_of(sample: Labels, strata: Strata, **options: Any) -> Reference | None:
    """Read a sample that was opened as labels again from its file, if that is a GeoPackage of ours.

    The file knows more than the labels do: its empty rows, and the names and the map of its strata.
    """
    if len(sample.files) != 1 or sample.files[0].suffix.lower() != ".gpkg":
        return None
    (file,) = sample.files
    try:
        reference = read_reference(file, strata, sample.field, stratified=False, may_have_trained=False, **options)
    except InputError:
        if read_sampled_ground(file) is not None:
            raise
        return None  # without the map of its strata, the weights alone may still serve
    if not reference.is_sample:
        return None
    # ``file`` is a full path, which must not get into a report in place of the name that the user gave.
    notes = tuple(with_name_replaced(note, reference.name, sample.name) for note in reference.notes)
    return replace(reference, name=sample.name, notes=notes)


def _read_table(
    source: LabelSource, strata: Strata, layer: str | None, crs: Any, encoding: str | None
) -> tuple[FeatureTable | None, dict[str, Any]]:
    """The source's points or polygons, if it has any, and the record that `sample` left in its layer."""
    if not isinstance(source, str | Path):
        return read_features(source, strata.map, None, parse_frame(crs), None), {}
    if not Path(source).expanduser().exists():  # it may name a benchmark scene
        return None, {}
    path = existing(source)
    with reading(path, "reference data"):
        if read_library(path, layer, encoding):
            raise InputError(
                "{file} is a spectral library, whose spectra have no position on the map. Draw points to check with "
                "{sample}.",
                file=path,
                sample=Command("sample"),
            )
        table = read_features(path, strata.map, layer, parse_frame(crs), encoding)
        return table, {} if table is None else layer_about(path, table.layer)


def _from_labels(name: str, labels: Labels, strata: Strata, stratified: bool) -> Reference:
    """Each labelled pixel is one reference label, whose stratum is the class that the map has there."""
    class_names = np.array([entry.name for entry in labels.legend], object)
    mapped = strata.image[tuple(labels.positions.T)]
    return Reference(
        name=name,
        strata=strata,
        design=same_map_design(strata),
        positions=labels.positions,
        values=class_names[labels.classes],
        drawn_in=mapped,
        mapped=mapped,
        is_sample=stratified,
        aliases={entry.name: entry.alias for entry in labels.legend if entry.alias},
        coverage=() if stratified else labels.coverage,
        notes=labels.notes,
    )


def _from_weighted_labels(labels: Labels, strata: Strata) -> Reference:
    """A sample that was opened as labels, and of whose design only each point's stratum and weight are known."""
    assert labels.strata is not None
    assert labels.weights is not None
    reference = _from_labels(labels.name, labels, strata, stratified=True)
    stratum_ids, stratum_of_point = np.unique(labels.strata, return_inverse=True)
    # The points that lie on this map estimate how much of each stratum does.
    shares = np.bincount(stratum_of_point, labels.weights * (reference.mapped > 0))
    shares = shares / (shares.sum() or 1)

    map_ids = [entry.id for entry in strata.map.legend]
    lie_in_their_strata = np.array_equal(np.array([0, *map_ids])[reference.mapped], labels.strata)
    if lie_in_their_strata:
        shares_on_map = strata.weights[np.searchsorted(map_ids, stratum_ids)]
        if np.allclose(shares, shares_on_map, rtol=0, atol=_ROUNDING_OF_WEIGHTS):
            return reference

    # The sample is of an earlier map, so its weights cannot show whether it covers the ground of this one.
    pixels_now = int(strata.pixels.sum())
    if labels.population and pixels_now > labels.population * (1 + GROUND_TOLERANCE):
        raise InputError(
            "{file} was drawn from {then:,} pixels, and this map has {now:,}. Give the {area} of the map that it was "
            "drawn on, or give the GeoPackage that {sample} wrote, which remembers that area.",
            then=labels.population,
            now=pixels_now,
            file=labels.name,
            area=Option("area"),
            sample=Command("sample"),
        )
    _check_spread(labels.name, strata, reference.positions[reference.mapped > 0])
    names = {int(stratum): str(stratum) for stratum in stratum_ids}
    points = np.bincount(stratum_of_point, reference.mapped > 0)
    pixels = np.maximum(np.rint(shares * strata.pixels.sum()), points).astype(np.int64)
    return replace(reference, design=design_by_totals(strata, names, pixels, shares), drawn_in=stratum_of_point + 1)


def _from_points(
    name: str, table: FeatureTable, strata: Strata, field: str | None, record: dict[str, Any] | None
) -> Reference:
    """A sample, in which each row counts once. ``record`` is None if another tool drew it."""
    notes = list(table.notes)
    if field is None:
        field = table.class_column or only_candidate(table.name, table.columns)
        notes.append(Note("{file}: the reference was taken from the column '{field}'.", file=table.name, field=field))
    values = table.columns[find_column(table.name, table.columns, field)]
    refuse_garbled_names(table.name, set(values))
    for row, fault in table.faults.items():
        if values[row]:
            raise InputError(fault)
    if record is not None:
        strata = _as_sampled(strata, table, record)
    rows, positions, is_on_image, placing_notes = _place_points(table, strata)

    if record is None:
        design = same_map_design(strata)
        drawn_in = strata.image[tuple(positions.T)]
        notes += placing_notes
    else:
        drawn = recover_design(table, strata, record, rows, positions, is_on_image)
        pixel_numbers = strata.map.grid.flatten(positions)
        kept, copy_notes = _without_copies(table, pixel_numbers, values[rows], record)
        strata = drawn.strata
        design = drawn.design
        drawn_in = drawn.drawn_in[kept]
        rows, positions, is_on_image = rows[kept], positions[kept], is_on_image[kept]
        notes += [*drawn.notes, *copy_notes]

    mapped = np.where(is_on_image, strata.image[tuple(positions.T)], 0)
    if record is None:
        _check_spread(table.name, strata, positions[mapped > 0])
    return Reference(
        name=name,
        strata=strata,
        design=design,
        positions=positions,
        values=values[rows],
        drawn_in=drawn_in,
        mapped=mapped,
        is_sample=True,
        has_area=bool(record and record.get("area")),
        aliases={},
        names_when_drawn={entry["id"]: str(entry["name"]) for entry in record["strata"]} if record else None,
        date_classes=tuple(record.get("date_classes", ())) if record else (),
        notes=tuple(notes),
    )


def _as_sampled(strata: Strata, table: FeatureTable, record: dict[str, Any]) -> Strata:
    """Make nodata of the map's class 0, if a sample of ours shows that it was drawn from this map without it."""
    if all(entry.id != 0 for entry in strata.map.legend):
        return strata
    others = without_class_zero(strata)
    if record:
        return others if record["map"] == others.map.digest else strata
    stratum_ids, _ = strata_and_weights(table)
    return strata if 0 in stratum_ids else others


def _check_spread(name: str, strata: Strata, positions: Array) -> None:
    """Refuse a sample that does not say where it was drawn, if its points plainly cover only a part of the ground."""
    if len(positions) and not is_spread_over(strata, positions):
        raise InputError(
            "The points of {file} lie in only a part of {ground}, so they cannot give the areas of all of it. Give the "
            "boundary that they were drawn in as {area}.",
            file=name,
            ground="the area" if strata.area else "the map",
            area=Option("area"),
        )


def _place_points(table: FeatureTable, strata: Strata) -> tuple[Array, Array, Array, list[Note]]:
    """Find the pixel of each point. Returns each one's row in the table, its position, and whether it is on the image.

    The last value is a list of notes. A point that is off the image gets the position (0, 0).
    """
    grid = strata.map.grid
    shapes, notes = in_pixels(table, strata.map.name, grid)
    if (np.nan_to_num(shapely.area(shapes)) > _LARGEST_POINT_PIXELS).any():
        raise InputError(
            "{file} has polygons of many pixels, and a sample is points. Leave out {stratified}.",
            file=table.name,
            stratified=Option("stratified", True),
        )
    parts, row_of_part = shapely.get_parts(shapes, return_index=True)
    points, part_of_point = shapely.get_coordinates(shapely.point_on_surface(parts), return_index=True)
    is_on_image = on_image(points, grid)
    if not is_on_image.any():
        raise InputError(
            "The points of {file} miss {map}. Check that they belong together, and {crs}.",
            file=table.name,
            map=strata.map.name,
            crs=Option("crs"),
        )
    positions = np.floor(np.where(is_on_image[:, None], points[:, ::-1], 0)).astype(np.int64)
    return row_of_part[part_of_point], positions, is_on_image, notes


def _without_copies(
    table: FeatureTable, pixel_numbers: Array, values: Array, record: dict[str, Any]
) -> tuple[Array, list[Note]]:
    """The indices of the points to keep, and notes on any rows that were copied or deleted.

    Our points are drawn without replacement, so a pixel that recurs is a copied row.
    """
    answers = np.array([value_key(value) for value in values])
    kept = []
    for copies in indices_by_key(pixel_numbers):
        answered = copies[answers[copies] != ""]
        if len(set(answers[answered])) > 1:
            raise InputError(
                "{file} has one point several times, as {classes}. Keep one row.",
                file=table.name,
                classes=listing(values[answered]),
            )
        kept.append(answered[0] if len(answered) else copies[0])

    notes = []
    if len(kept) < len(pixel_numbers):
        copied_rows = counted(len(pixel_numbers) - len(kept), "copied row")
        notes.append(Note("{file} has {rows}. Each point counts once.", file=table.name, rows=copied_rows))
    remedy = Message("To assess a part of the map, give {area}.", area=Option("area"))
    notes += missing_points_note(table.name, record.get("points", 0), len(kept), remedy)
    return np.sort(kept), notes
