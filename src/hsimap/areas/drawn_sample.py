"""Recover the design of a sample that `sample` drew: its strata, and the ground that it covers.

A point's weight is right only for the strata that it was drawn in. So before a sample assesses a map, this module works
out how the two are related, and refuses a sample that does not fit. The sample's GeoPackage has *metadata*, with a
digest of its map, a digest of any area that it was drawn in, and the sizes of its strata. Since format 2 it also holds
a raster of the strata, the *sampled ground*. There are three cases:

- The metadata are lost, because the sample was saved in another format. It can assess only its own map, and its weights
  and points must fit that map.
- The digests show that this is the sample's own map. Only the area may differ.
- This is a later map. The points keep the earlier map's strata, on the ground that both maps share.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.areas.design import Design, design_by_totals, earlier_map_design, same_map_design
from hsimap.areas.estimators import draw
from hsimap.areas.strata import Strata, narrowed, strata_of, with_ground_of, with_recorded_sizes
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import Command, Message, Option, listing, sentences
from hsimap.core.notes import Note, caution
from hsimap.io.labels.sample_layer import FORMAT_VERSION, SampledGround, read_sampled_ground, strata_and_weights
from hsimap.io.maps.class_map import ClassMap
from hsimap.io.vectors.feature_table import FeatureTable

_USE_ITS_OWN_MAP = "Assess the map that it was drawn on, or draw a new sample."
_USE_THE_GEOPACKAGE = Message(
    "Only the GeoPackage that {sample} wrote can assess a later map, so fill that one in.", sample=Command("sample")
)

#: Two maps cover the same ground if they differ by no more than this share of it.
GROUND_TOLERANCE = 0.005

# For `is_spread_over`. The points' extents along these four directions outline them as an octagon.
_OUTLINE_DIRECTIONS = np.array([(1, 0), (0, 1), (1, 1), (1, -1)])
_SIMULATED_SAMPLES = 5
#: On average, at most 8 points of a simulated sample fall outside the outline of a sample of the whole map. The mean of
#: the simulated samples exceeds this limit less than once in a million.
_MAX_POINTS_OUTSIDE = 32


@dataclass(frozen=True)
class DrawnPoints:
    """The points of a sample. Each array has an entry for each point.

    Attributes
    ----------
    table, rows
        The sample's table, and the point's row in it.
    cells, on_map
        The point's row and column on the map, (n, 2), and whether it lies within the map's extent at all.
    stratum_ids
        The class id of the stratum that it was drawn in.
    """

    table: FeatureTable
    rows: Array
    cells: Array
    on_map: Array
    stratum_ids: Array

    @classmethod
    def of(cls, table: FeatureTable, rows: Array, cells: Array, on_map: Array) -> "DrawnPoints":
        """Read each point's stratum from the table. Refuse points that have none, since a user has added them."""
        stratum_ids = strata_and_weights(table)[0][rows]
        was_added = np.isnan(stratum_ids)
        if was_added.any():
            raise InputError(
                "{file} has points that were not drawn ({ids}). Delete them.",
                file=table.name,
                ids=listing(table.ids[rows][was_added], 10),
            )
        return cls(table, rows, cells, on_map, stratum_ids)

    def values_in(self, image: Array) -> Array:
        return image[tuple(self.cells.T)]

    def mapped_ids(self, strata: Strata) -> Array:
        """Return the id of the class that a map has at each point, or NaN on nodata."""
        id_by_index = np.array([np.nan, *(entry.id for entry in strata.map.legend)])
        return id_by_index[self.values_in(strata.map.indices)]

    def refuse_if_moved(self, ids_found: Array, other_cause: str, remedy: str) -> None:
        """Refuse the sample unless the class id found at each point is that of the stratum that it was drawn in."""
        is_moved = ~self.on_map | (self.stratum_ids != ids_found)
        if is_moved.any():
            raise InputError(
                "Points of {file} lie in another class than they were drawn in ({id_word} {ids}). They were moved, or "
                "{other_cause}. {remedy}",
                file=self.table.name,
                id_word=self.table.id_word,
                ids=listing(self.table.ids[self.rows][is_moved], 10),
                other_cause=other_cause,
                remedy=remedy,
            )


@dataclass(frozen=True)
class Drawn:
    """How a sample relates to the map that it assesses.

    Attributes
    ----------
    strata
        That map, on the ground that the sample represents.
    design
        The sample's strata on that ground.
    drawn_in
        The number of each point's stratum in the design, counted from 1.
    notes
        What was assumed, and any ground that is left out.
    """

    strata: Strata
    design: Design
    drawn_in: Array
    notes: list[Note]


def recover_design(
    table: FeatureTable, strata: Strata, about: dict[str, Any], rows: Array, cells: Array, on_map: Array
) -> Drawn:
    """Relate the sample in ``table`` to the map in ``strata``, or refuse it.

    ``about`` is the sample's metadata, and is empty if they are lost. The arrays are as in `DrawnPoints`.
    """
    if about and about["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(
            "{file} is a sample in format {version}, which is too new. Upgrade hsimap.",
            file=table.name,
            version=about["format_version"],
        )
    points = DrawnPoints.of(table, rows, cells, on_map)
    if not about:
        _, weight_of_row = strata_and_weights(table)
        return _without_metadata(points, weight_of_row[rows], strata)
    with reading(table.name, "a sample", "Change nothing in it but the reference."):
        stratum_names = {entry["id"]: str(entry["name"]) for entry in about["strata"]}
        if about["map"] == strata.map.digest:
            return _on_its_own_map(points, replace(strata, map=strata.map.named(stratum_names)), about)
        return _on_a_later_map(points, strata, about, stratum_names)


def _stratified_by_this_map(points: DrawnPoints, strata: Strata, notes: list[Note]) -> Drawn:
    return Drawn(strata, same_map_design(strata), points.values_in(strata.map.indices), notes)


def _without_metadata(points: DrawnPoints, weights: Array, strata: Strata) -> Drawn:
    """Accept a sample without metadata if it could have been drawn on this map: in the given area, or on all of it."""
    points.refuse_if_moved(points.mapped_ids(strata), "the map has changed", _USE_THE_GEOPACKAGE)
    possible_frames = [strata, strata_of(strata.map)] if strata.area else [strata]
    if any(_could_be_drawn_from(frame, points, weights) for frame in possible_frames):
        return _stratified_by_this_map(points, strata, [])
    problem = Message(
        "The weights and points of {file} do not fit {ground}. If it was drawn with {area}, give that same area here. "
        "Otherwise rows were deleted, or the map has changed.",
        file=points.table.name,
        ground="this area, nor the whole map" if strata.area else "the whole map",
        area=Option("area"),
    )
    raise InputError(sentences(problem, _USE_THE_GEOPACKAGE))


def _could_be_drawn_from(frame: Strata, points: DrawnPoints, weights: Array) -> bool:
    """Say whether the points have the weights of a sampling frame's strata, lie inside it, and are spread over it."""
    expected_weights = frame.weights[points.values_in(frame.map.indices) - 1]
    if not np.allclose(weights, expected_weights, rtol=0, atol=_rounding_error(weights)):
        return False
    return bool(points.values_in(frame.image).all()) and is_spread_over(frame, np.unique(points.cells, axis=0))


def _rounding_error(weights: Array) -> float:
    """Return how far off the weights may be, if a spreadsheet has rounded them to the decimals that they show."""
    for decimals in (2, 3):
        if np.allclose(weights, weights.round(decimals), rtol=0, atol=1e-12):
            return 0.51 / 10**decimals
    return 1e-4


def _on_its_own_map(points: DrawnPoints, strata: Strata, about: dict[str, Any]) -> Drawn:
    """Relate a sample to the map that it was drawn on. One that was drawn inside an area represents only that area."""
    name = points.table.name
    points.refuse_if_moved(points.mapped_ids(strata), "the map has changed", _USE_ITS_OWN_MAP)
    sampled_pixels = sum(entry["pixels"] for entry in about["strata"])
    sampled_the_whole_map = sampled_pixels == np.count_nonzero(strata.map.indices)
    if about["area"] in ("", strata.area) or (strata.area and sampled_the_whole_map):
        return _stratified_by_this_map(points, strata, [])

    # The sample was drawn inside an area, and now another one is given, or none.
    ground = read_sampled_ground(Path(name))
    if ground is not None:
        strata, notes = _cut_to_sampled_ground(name, strata, about, ground)
        return _stratified_by_this_map(points, strata, notes)
    if strata.area:
        raise _another_area_error(name)
    # The metadata say how large the strata were within that area, but not where they lay.
    drawn = _stratified_by_this_map(points, _as_recorded(strata, about), [_area_note(name)])
    return replace(drawn, design=replace(drawn.design, image=None))


def _on_a_later_map(points: DrawnPoints, strata: Strata, about: dict[str, Any], stratum_names: dict[int, str]) -> Drawn:
    """Relate a sample to another map than the one that it was drawn on, whose class names by id are given."""
    name = points.table.name
    ground = read_sampled_ground(Path(name))
    if ground is not None:
        ground = ground.laid_out_as(strata.map.grid)
        refuse_another_shape(name, ground, strata.map, _USE_ITS_OWN_MAP)
        other_cause = Message("{map} lies on another grid", map=strata.map.name)
        points.refuse_if_moved(ground.ids_at(points.cells), other_cause, _USE_ITS_OWN_MAP)
        strata, notes = _cut_to_sampled_ground(name, strata, about, ground)
        design = earlier_map_design(strata, stratum_names, np.where(strata.image > 0, ground.image, 0))
    else:
        recorded = _as_recorded(strata, about)
        _refuse_other_ground(points, strata, recorded)
        design = design_by_totals(strata, stratum_names, recorded.pixels, recorded.weights)
        notes = []
    notes.append(
        Note("{file} was drawn on an earlier map, so its points are weighted by that map's class areas.", file=name)
    )

    # A map that was cleaned in other software may have lost its names. If it kept its ids, most points agree with them.
    later_map = strata.map
    named_map = later_map if later_map.names else later_map.named(stratum_names)
    if named_map.legend != later_map.legend and np.mean(points.mapped_ids(strata) == points.stratum_ids) > 0.5:
        strata = replace(strata, map=named_map)
        notes.append(
            Note(
                "{file} has no class names, so its ids are taken to mean what they did on the earlier map.",
                file=later_map.name,
            )
        )
    number_by_id = {stratum_id: number for number, stratum_id in enumerate(stratum_names, start=1)}
    drawn_in = np.array([number_by_id[stratum_id] for stratum_id in points.stratum_ids.tolist()])
    return Drawn(strata, design, drawn_in, notes)


def _cut_to_sampled_ground(
    name: str, strata: Strata, about: dict[str, Any], ground: SampledGround
) -> tuple[Strata, list[Note]]:
    """Return the part of the map on which the sample's points could fall, and a note on any rest."""
    shared = narrowed(strata, ground.image > 0)
    unsampled_share = 1 - shared.pixels.sum() / strata.pixels.sum()
    is_substantial = unsampled_share > GROUND_TOLERANCE
    areas_differ = about["area"] and strata.area and about["area"] != strata.area
    if unsampled_share == 1 or (areas_differ and is_substantial):
        raise _another_area_error(name)
    if about["area"] and not strata.area:
        # The sample's own area applies, so what lies outside that is not reported as unseen.
        recorded = _as_recorded(strata, about)
        return replace(with_ground_of(shared, recorded), notes=recorded.notes), [_area_note(name)]
    if not unsampled_share:
        return shared, []
    note = Note(
        "{pixels:,} pixels ({share:.1%}) of the map had no class when {file} was drawn. The sample says nothing about "
        "them, so they count as not seen and are in no figure.",
        level="caution" if is_substantial else "note",
        pixels=strata.pixels.sum() - shared.pixels.sum(),
        share=unsampled_share,
        file=name,
    )
    return shared, [note]


def _as_recorded(strata: Strata, about: dict[str, Any]) -> Strata:
    """Give the strata the sizes, and the notes on their area, that the sample's metadata record."""
    return replace(with_recorded_sizes(strata, about), notes=(*strata.notes, *map(Note, about.get("area_notes", ()))))


def refuse_another_shape(sample: str, ground: SampledGround, class_map: ClassMap, remedy: str) -> None:
    """Refuse a later map unless it has the rows and columns of the sampled ground."""
    if ground.image.shape != class_map.grid.shape:
        raise InputError(
            "{file} was drawn on a map of {shape} pixels, and {map} has {grid}. A later map must lie on the same grid. "
            "{remedy}",
            file=sample,
            shape=" × ".join(map(str, ground.image.shape)),
            map=class_map.name,
            grid=class_map.grid,
            remedy=remedy,
        )


def missing_points_note(sample: str, drawn: int, present: int, remedy: str) -> list[Note]:
    """Caution if rows were deleted from a sample."""
    if present >= drawn:
        return []
    note = caution(
        "{missing:,} of the {drawn:,} points that were drawn are missing from {file}. Unless they were lost at random, "
        "the figures are wrong.",
        remedy,
        missing=drawn - present,
        drawn=drawn,
        file=sample,
    )
    return [note]


def _refuse_other_ground(points: DrawnPoints, strata: Strata, recorded: Strata) -> None:
    """Refuse a later map that covers other ground than a sample did, where the sample has no raster of that ground.

    All that can be checked is that the map is as large as the ``recorded`` strata, and that the points lie on it.
    """
    is_off_map = ~points.on_map | (points.values_in(strata.image) == 0)
    has_lost_points = is_off_map.sum() > np.ceil(GROUND_TOLERANCE * len(is_off_map))
    pixels_now = int(strata.pixels.sum())
    pixels_then = int(recorded.pixels.sum())
    size_ratios = [pixels_now / pixels_then]
    if strata.hectares is not None and recorded.hectares is not None:
        size_ratios.append(strata.hectares.sum() / recorded.hectares.sum())
    if has_lost_points or any(abs(ratio - 1) > GROUND_TOLERANCE for ratio in size_ratios):
        raise InputError(
            "{map} has changed since {file} was drawn, and covers other ground: {now:,} pixels in place of {then:,}, "
            "without {lost:,} of the points. This sample stores no copy of the map that it was drawn on, so a later "
            "map needs the same nodata and {area}. {remedy}",
            map=strata.map.name,
            file=points.table.name,
            now=pixels_now,
            then=pixels_then,
            lost=is_off_map.sum(),
            area=Option("area"),
            remedy=_USE_ITS_OWN_MAP,
        )


def _another_area_error(name: str) -> InputError:
    return InputError(
        "{file} was drawn inside another area. Give that one as {area}, or none.", file=name, area=Option("area")
    )


def _area_note(name: str) -> Note:
    return Note("{file} was drawn inside an area, and the figures are for that area.", file=name)


def is_spread_over(strata: Strata, cells: Array) -> bool:
    """Say whether the points at (n, 2) ``cells`` could be a sample of all of the strata, rather than of one part.

    This is a Monte Carlo test. It draws new samples with as many points in each stratum, and counts how many of their
    points fall outside the outline of the given ones.
    """
    points_by_stratum = np.bincount(strata.image[tuple(cells.T)], minlength=len(strata.pixels) + 1)[1:]
    points_by_stratum = np.minimum(points_by_stratum, strata.pixels)
    rng = np.random.default_rng(0)
    simulated = [draw(strata.image, strata.pixels, points_by_stratum, rng) for _ in range(_SIMULATED_SAMPLES)]
    given_coordinates = cells @ _OUTLINE_DIRECTIONS.T
    simulated_coordinates = np.vstack(simulated) @ _OUTLINE_DIRECTIONS.T
    is_below = simulated_coordinates < given_coordinates.min(axis=0)
    is_above = simulated_coordinates > given_coordinates.max(axis=0)
    points_outside = (is_below | is_above).any(axis=1).sum()
    return points_outside <= _MAX_POINTS_OUTSIDE * _SIMULATED_SAMPLES
