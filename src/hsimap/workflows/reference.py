"""The reference classes for `assess`: from our own sample, another tool's, or any labels."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from hsimap.core.arrays import Array, members
from hsimap.core.errors import InputError, listing, reading
from hsimap.io.class_column import find_column, only_candidate
from hsimap.io.class_values import value_key
from hsimap.io.formats import existing
from hsimap.io.labels import open_labels, read_features
from hsimap.io.point_layer import layer_about
from hsimap.io.text_files import NOT_UTF8
from hsimap.io.vectors.placing import in_pixels, on_image
from hsimap.io.vectors.table import FeatureTable, parse_frame
from hsimap.workflows.sample import FORMAT_VERSION, REFERENCE, STRATUM, WEIGHT
from hsimap.workflows.strata import Strata

_LARGEST_UNIT = 9  # pixels: some tools draw a square around each point


@dataclass(frozen=True)
class Reference:
    """For each pixel or point, its stratum (0 if none) and its class as text (empty if not filled in).

    ``strata`` are those that a sample was drawn in. ``aliases`` gives the value behind a name from a style.
    """

    strata: Strata
    mapped: Array
    values: Array
    is_sample: bool
    notes: tuple[str, ...]
    aliases: dict[str, str]


def read_reference(
    source: str | Path | Array, strata: Strata, field: str | None, stratified: bool, **options: Any
) -> Reference:
    """``options`` are the layer, CRS and encoding of `open_labels`."""
    table, about = None, {}
    if isinstance(source, str | Path) and Path(source).expanduser().exists():
        with reading(path := existing(source), "reference data"):
            table = read_features(path, strata.map, options["layer"], parse_frame(options["crs"]), options["encoding"])
            about = {} if table is None else layer_about(path, table.layer)
    if table is not None:
        if stratified and about.get("kind") == "suggestions":
            raise InputError(f"{table.name} was chosen for being hard, not at random. Draw one with `hsimap sample`.")
        converted = not stratified and {REFERENCE, STRATUM, WEIGHT} <= {name.lower() for name in table.columns}
        ours = about.get("kind") == "sample" or converted
        if field is None and any(name.lower() == REFERENCE for name in table.columns):
            field = REFERENCE
        if ours or stratified:
            return _points(table, strata, field, about if ours else None)
    labels = open_labels(source, strata.map, field, **options)
    values = np.array([entry.name for entry in labels.legend], object)[labels.classes]
    aliases = {entry.name: entry.alias for entry in labels.legend if entry.alias}
    return Reference(strata, strata.image[tuple(labels.positions.T)], values, stratified, labels.notes, aliases)


def _points(table: FeatureTable, strata: Strata, field: str | None, about: dict[str, Any] | None) -> Reference:
    """Each row counts once, also where two fall in one pixel. ``about`` is None for another tool's sample."""
    grid, notes = strata.map.grid, list(table.notes)
    if field is None:
        field = table.class_column or only_candidate(table.name, table.columns)
        notes.append(f"{table.name}: the reference was taken from the column '{field}'.")
    values = table.columns[find_column(table.name, table.columns, field)]
    if any("\ufffd" in value for value in set(values)):
        raise InputError(f"{table.name} {NOT_UTF8}")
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
    cells = tuple(np.floor(points[:, ::-1] * inside[:, None]).astype(np.int64).T)
    if about is not None:
        on_whole_map = strata.map.places[cells] * inside
        strata, more = _as_drawn(table, strata, about, rows, on_whole_map)
        once, twice_notes = _each_once(table, grid.flatten(np.transpose(cells)), values[rows], about)
        notes, placing_notes = notes + more + twice_notes, []
        rows, inside, cells = rows[once], inside[once], (cells[0][once], cells[1][once])
    return Reference(strata, strata.image[cells] * inside, values[rows], True, (*notes, *placing_notes), {})


def _as_drawn(
    table: FeatureTable, strata: Strata, about: dict[str, Any], rows: Array, places: Array
) -> tuple[Strata, list[str]]:
    """Refuse a sample of another map or area: its weights would be wrong."""
    name, changed = table.name, "Assess the map that it was drawn on, or draw a new sample."
    if about and about["format_version"] != FORMAT_VERSION:
        raise InputError(f"{name} is a sample in format {about['format_version']}, which is too new. Upgrade hsimap.")
    if about and about["map"] != strata.map.digest:
        raise InputError(f"{strata.map.name} has changed since {name} was drawn, or is another map. {changed}")
    with reading(name, "a sample", "Change nothing in it but the reference."):
        drawn_in, weights = (table.columns[find_column(name, table.columns, key)][rows] for key in (STRATUM, WEIGHT))
        drawn_in, weights = (np.char.replace(cells.astype(str), ",", ".") for cells in (drawn_in, weights))
        if (added := drawn_in == "").any():
            raise InputError(
                f"{name} has points that were not drawn ({listing(table.ids[rows][added], 10)}). Delete them."
            )
        ids = np.array([np.nan, *(entry.id for entry in strata.map.legend)])
        if (moved := drawn_in.astype(float) != ids[places]).any():
            raise InputError(
                f"Points of {name} lie in another class than they were drawn in ({table.id_word} "
                f"{listing(table.ids[rows][moved], 10)}). They were moved, or the map has changed. {changed}"
            )
        if not about and not np.allclose(
            weights.astype(float), strata.weights[places.astype(int) - 1], rtol=0, atol=1e-4
        ):
            raise InputError(
                f"The weights in {name} do not fit: the map has changed, or --area differs. {changed} "
                "If they were only rounded, give --stratified."
            )
        if not about:
            return strata, []
        names = {entry["id"]: entry["name"] for entry in about["strata"]}
        strata = replace(strata, map=strata.map.named(names))
        everywhere = sum(entry["pixels"] for entry in about["strata"]) == np.count_nonzero(strata.map.places)
        if about["area"] in ("", strata.area) or (strata.area and everywhere):
            return strata, []
        if strata.area:
            raise InputError(f"{name} was drawn inside another area. Give that one as --area, or none.")
        pixels, hectares = ([entry[key] for entry in about["strata"]] for key in ("pixels", "hectares"))
        stored = replace(
            strata,
            pixels=np.array(pixels),
            hectares=None if None in hectares else np.array(hectares),
            unseen_pixels=about["not_seen"]["pixels"],
            unseen_hectares=about["not_seen"]["hectares"],
            notes=(*strata.notes, *about.get("area_notes", ())),
        )
    return stored, [f"{name} was drawn inside an area, and the figures are for that area."]


def _each_once(table: FeatureTable, pixels: Array, values: Array, about: dict[str, Any]) -> tuple[Array, list[str]]:
    """Our points are drawn without replacement, so a pixel that recurs is a copied row. Rows may be missing too."""
    keys, once, notes = np.array([value_key(value) for value in values]), [], []
    for copies in members(pixels):
        filled = copies[keys[copies] != ""]
        if len(set(keys[filled])) > 1:
            raise InputError(f"{table.name} has one point several times, as {listing(values[filled])}. Keep one row.")
        once.append(filled[0] if len(filled) else copies[0])
    if len(once) < len(pixels):
        notes.append(f"{table.name} has {len(pixels) - len(once):,} copied rows. Each point counts once.")
    if len(once) < (drawn := about.get("points", 0)):
        notes.append(
            f"{drawn - len(once):,} of the {drawn:,} points that were drawn are missing from {table.name}. Unless they "
            "went by chance, the figures are wrong. To assess a part of the map, give --area."
        )
    return np.array(once), notes
