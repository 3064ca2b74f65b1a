"""The reference classes for `assess`: from our own sample, another tool's, or any labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from hsimap.areas.design import Design, same_map_design
from hsimap.areas.drawn_sample import as_drawn, is_spread_over
from hsimap.areas.strata import Strata
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import counted, listing
from hsimap.core.notes import caution
from hsimap.io.class_values import refuse_garbled_names, value_key
from hsimap.io.labels.class_column import find_column, is_from_suggest, is_suggested, only_candidate
from hsimap.io.labels.from_library import read_library
from hsimap.io.labels.opening import LabelSource, open_labels, read_features
from hsimap.io.labels.sample_layer import REFERENCE, has_sample_columns, is_sample
from hsimap.io.outputs.point_layer import layer_about
from hsimap.io.rasters.formats import existing
from hsimap.io.vectors.feature_table import FeatureTable, parse_frame
from hsimap.io.vectors.placing import in_pixels, on_image

_LARGEST_UNIT = 9  # pixels: some tools draw a square around each point


@dataclass(frozen=True, kw_only=True)
class Reference:
    """For each pixel or point, its position, its stratum and mapped class (from 1, or 0), and its class as text.

    ``strata`` is the map on the ground that is assessed. ``aliases`` gives the value behind a name from a style.
    """

    strata: Strata
    design: Design
    positions: Array
    drawn_in: Array
    mapped: Array
    values: Array
    is_sample: bool
    #: Whether it is a sample that remembers the area it was drawn in, which then holds as if it had been given.
    has_area: bool = False
    notes: tuple[str, ...]
    aliases: dict[str, str]


def read_reference(
    source: LabelSource, strata: Strata, field: str | None, stratified: bool, **options: Any
) -> Reference:
    """``options`` are the layer, CRS and encoding of `open_labels`."""
    table, about = None, {}
    if isinstance(source, str | Path) and Path(source).expanduser().exists():
        with reading(path := existing(source), "reference data"):
            if read_library(path, options["layer"], options["encoding"]):
                raise InputError(
                    f"{path} is a spectral library, whose spectra have no position on the map. Draw points to check "
                    "with `hsimap sample`."
                )
            table = read_features(path, strata.map, options["layer"], parse_frame(options["crs"]), options["encoding"])
            about = {} if table is None else layer_about(path, table.layer)
    elif not isinstance(source, str | Path):
        table = read_features(source, strata.map, None, parse_frame(options["crs"]), None)
    if table is not None:
        if stratified and is_from_suggest(table.columns):
            why = "being hard to classify" if is_suggested(table.columns) else "lying on uniform ground"
            raise InputError(
                f"The points of {table.name} were chosen for {why}, not at random. Draw a sample with `hsimap sample`."
            )
        converted = is_sample(table) if stratified else has_sample_columns(table)
        ours = about.get("kind") == "sample" or converted
        if field is None and any(name.lower() == REFERENCE for name in table.columns):
            field = REFERENCE
        if ours or stratified:
            return _points(table, strata, field, about if ours else None)
    labels = open_labels(source, strata.map, field, **options)
    values = np.array([entry.name for entry in labels.legend], object)[labels.classes]
    aliases = {entry.name: entry.alias for entry in labels.legend if entry.alias}
    mapped = strata.image[tuple(labels.positions.T)]
    return Reference(
        strata=strata,
        design=same_map_design(strata),
        positions=labels.positions,
        drawn_in=mapped,
        mapped=mapped,
        values=values,
        is_sample=stratified,
        notes=labels.notes,
        aliases=aliases,
    )


def _points(table: FeatureTable, strata: Strata, field: str | None, about: dict[str, Any] | None) -> Reference:
    """Each row counts once, also where two fall in one pixel. ``about`` is None for another tool's sample."""
    grid, notes = strata.map.grid, list(table.notes)
    if field is None:
        field = table.class_column or only_candidate(table.name, table.columns)
        notes.append(f"{table.name}: the reference was taken from the column '{field}'.")
    values = table.columns[find_column(table.name, table.columns, field)]
    refuse_garbled_names(table.name, set(values))
    if faulty := [fault for row, fault in table.faults.items() if values[row]]:
        raise InputError(faulty[0])
    shapes, placing_notes = in_pixels(table, strata.map.name, grid)
    if (np.nan_to_num(shapely.area(shapes)) > _LARGEST_UNIT * 1.01).any():
        raise InputError(f"{table.name} has polygons of many pixels, and a sample is points. Leave out --stratified.")
    parts, rows = shapely.get_parts(shapes, return_index=True)
    points, index = shapely.get_coordinates(shapely.point_on_surface(parts), return_index=True)
    rows, inside = rows[index], on_image(points, grid)
    if not inside.any():
        raise InputError(
            f"The points of {table.name} miss {strata.map.name}. Check that they belong together, and --crs."
        )
    cells = np.floor(np.where(inside[:, None], points[:, ::-1], 0)).astype(np.int64)
    design, drawn_in = same_map_design(strata), strata.image[tuple(cells.T)]
    if about is not None:
        drawn = as_drawn(table, strata, about, rows, cells, inside)
        kept, copy_notes = _without_copies(table, grid.flatten(cells), values[rows], about)
        notes, placing_notes = notes + drawn.notes + copy_notes, []
        strata, design, drawn_in = drawn.strata, drawn.design, drawn.drawn_in[kept]
        rows, inside, cells = rows[kept], inside[kept], cells[kept]
    mapped = np.where(inside, strata.image[tuple(cells.T)], 0)
    if about is None and mapped.any() and not is_spread_over(strata, cells[mapped > 0]):
        raise InputError(
            f"The points of {table.name} lie in only a part of {'the area' if strata.area else 'the map'}, so they "
            "cannot give the areas of all of it. Give the boundary that they were drawn in as --area."
        )
    return Reference(
        strata=strata,
        design=design,
        positions=cells,
        drawn_in=drawn_in,
        mapped=mapped,
        values=values[rows],
        is_sample=True,
        has_area=bool(about and about.get("area")),
        notes=(*notes, *placing_notes),
        aliases={},
    )


def _without_copies(
    table: FeatureTable, pixels: Array, values: Array, about: dict[str, Any]
) -> tuple[Array, list[str]]:
    """Our points are drawn without replacement, so a pixel that recurs is a copied row. Rows may be missing too."""
    keys, kept, notes = np.array([value_key(value) for value in values]), [], []
    for copies in indices_by_key(pixels):
        filled = copies[keys[copies] != ""]
        if len(set(keys[filled])) > 1:
            raise InputError(f"{table.name} has one point several times, as {listing(values[filled])}. Keep one row.")
        kept.append(filled[0] if len(filled) else copies[0])
    if len(kept) < len(pixels):
        notes.append(f"{table.name} has {counted(len(pixels) - len(kept), 'copied row')}. Each point counts once.")
    if len(kept) < (drawn := about.get("points", 0)):
        notes.append(
            caution(
                f"{drawn - len(kept):,} of the {drawn:,} points that were drawn are missing from {table.name}. Unless "
                "they were lost at random, the figures are wrong. To assess a part of the map, give --area."
            )
        )
    return np.array(kept), notes
