"""Which strata a sample of ours was drawn in, and on which ground. With any others its weights would be wrong."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.areas.design import Design, design_by_totals, earlier_map_design, same_map_design
from hsimap.areas.estimators import draw
from hsimap.areas.strata import Strata, narrowed, strata_of, with_ground_of
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import listing
from hsimap.core.notes import caution
from hsimap.io.labels.sample_layer import FORMAT_VERSION, SampledGround, read_sampled_ground, strata_and_weights
from hsimap.io.vectors.feature_table import FeatureTable

_CHANGED = "Assess the map that it was drawn on, or draw a new sample."
_ONLY_THE_ORIGINAL = "Only the GeoPackage that `hsimap sample` wrote can assess a later map, so fill that one in."
_DIRECTIONS = np.array([(1, 0), (0, 1), (1, 1), (1, -1)])
_TRIALS = 5
_MOST_BEYOND = 32  # 8 are expected, and a sample of the whole map passes this less than once in a million
_SAME_GROUND = 0.005


@dataclass(frozen=True)
class Points:
    """Some ``rows`` of a table. They lie in (n, 2) ``cells`` if they are ``on_map``, and were drawn in ``strata``."""

    table: FeatureTable
    rows: Array
    cells: Array
    on_map: Array
    strata: Array

    def check(self, ids_found: Array, way_out: str) -> None:
        """Each must lie in the stratum that it was drawn in."""
        if (moved := ~self.on_map | (self.strata != ids_found)).any():
            raise InputError(
                f"Points of {self.table.name} lie in another class than they were drawn in ({self.table.id_word} "
                f"{listing(self.table.ids[self.rows][moved], 10)}). They were moved, or {way_out}"
            )

    def ids_on(self, strata: Strata) -> Array:
        return np.array([np.nan, *(entry.id for entry in strata.map.legend)])[strata.map.indices[tuple(self.cells.T)]]


@dataclass(frozen=True)
class Drawn:
    """The map on the ground that a sample can speak for, the sample's design there, and each point's stratum from 1."""

    strata: Strata
    design: Design
    drawn_in: Array
    notes: list[str]


def as_drawn(
    table: FeatureTable, strata: Strata, about: dict[str, Any], rows: Array, cells: Array, on_map: Array
) -> Drawn:
    """``about`` is the layer's metadata, which is empty once it has been saved in another format."""
    name = table.name
    if about and about["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{name} is a sample in format {about['format_version']}, which is too new. Upgrade hsimap.")
    ids, weights = (values[rows] for values in strata_and_weights(table))
    if (added := np.isnan(ids)).any():
        raise InputError(f"{name} has points that were not drawn ({listing(table.ids[rows][added], 10)}). Delete them.")
    points = Points(table, rows, cells, on_map, ids)
    if not about:
        return _without_record(points, weights, strata)
    with reading(name, "a sample", "Change nothing in it but the reference."):
        names = {entry["id"]: str(entry["name"]) for entry in about["strata"]}
        if about["map"] == strata.map.digest:
            return _on_its_map(points, replace(strata, map=strata.map.named(names)), about)
        return _on_a_later_map(points, strata, about, names)


def _of_classes(points: Points, strata: Strata, notes: list[str]) -> Drawn:
    return Drawn(strata, same_map_design(strata), strata.map.indices[tuple(points.cells.T)], notes)


def _without_record(points: Points, weights: Array, strata: Strata) -> Drawn:
    points.check(points.ids_on(strata), f"the map has changed. {_ONLY_THE_ORIGINAL}")
    at = tuple(points.cells.T)
    for frame in [strata, strata_of(strata.map)] if strata.area else [strata]:
        fits = np.allclose(weights, frame.weights[strata.map.indices[at] - 1], rtol=0, atol=_rounding(weights))
        if fits and frame.image[at].all() and is_spread_over(frame, np.unique(points.cells, axis=0)):
            return _of_classes(points, strata, [])
    ground = "this area, nor the whole map" if strata.area else "the whole map"
    raise InputError(
        f"The weights and points of {points.table.name} do not fit {ground}. If it was drawn with --area, give that "
        f"same area here. Otherwise rows were deleted, or the map has changed. {_ONLY_THE_ORIGINAL}"
    )


def _on_its_map(points: Points, strata: Strata, about: dict[str, Any]) -> Drawn:
    name = points.table.name
    points.check(points.ids_on(strata), f"the map has changed. {_CHANGED}")
    everywhere = sum(entry["pixels"] for entry in about["strata"]) == np.count_nonzero(strata.map.indices)
    if about["area"] in ("", strata.area) or (strata.area and everywhere):
        return _of_classes(points, strata, [])
    if ground := read_sampled_ground(Path(name)):
        return _of_classes(points, *_on_sampled_ground(name, strata, about, ground))
    if strata.area:
        raise _another_area(name)
    drawn = _of_classes(points, _as_recorded(strata, about), [_area_note(name)])
    return replace(drawn, design=replace(drawn.design, image=None))


def _on_a_later_map(points: Points, strata: Strata, about: dict[str, Any], names: dict[int, str]) -> Drawn:
    name, later = points.table.name, strata.map
    if ground := read_sampled_ground(Path(name)):
        if ground.image.shape != later.grid.shape:
            raise InputError(
                f"{name} was drawn on a map of {' × '.join(map(str, ground.image.shape))} pixels, and {later.name} has "
                f"{later.grid}. A later map must lie on the same grid. {_CHANGED}"
            )
        points.check(ground.ids_at(points.cells), f"{later.name} lies on another grid. {_CHANGED}")
        strata, notes = _on_sampled_ground(name, strata, about, ground)
        design = earlier_map_design(strata, names, np.where(strata.image > 0, ground.image, 0))
    else:
        recorded, notes = _as_recorded(strata, about), []
        _check_same_ground(points, strata, recorded)
        design = design_by_totals(strata, names, recorded.pixels, recorded.weights)
    notes.append(f"{name} was drawn on an earlier map, so its points are weighted by that map's class areas.")
    # A map that was cleaned elsewhere may have lost its names. If it kept its ids, most points agree with them.
    named = later if later.names else later.named(names)
    if named.legend != later.legend and np.mean(points.ids_on(strata) == points.strata) > 0.5:
        strata = replace(strata, map=named)
        notes.append(f"{later.name} has no class names, so its ids are taken to mean what they did on the earlier map.")
    number_of = {stratum: number for number, stratum in enumerate(names, start=1)}
    return Drawn(strata, design, np.array([number_of[stratum] for stratum in points.strata.tolist()]), notes)


def _on_sampled_ground(
    name: str, strata: Strata, about: dict[str, Any], ground: SampledGround
) -> tuple[Strata, list[str]]:
    """The map where the sample could fall, and a note on any rest."""
    shared = narrowed(strata, ground.image > 0)
    missed = 1 - shared.pixels.sum() / strata.pixels.sum()
    if missed == 1 or (about["area"] and strata.area not in ("", about["area"]) and missed > _SAME_GROUND):
        raise _another_area(name)
    if about["area"] and not strata.area:
        recorded = _as_recorded(strata, about)
        return replace(with_ground_of(shared, recorded), notes=recorded.notes), [_area_note(name)]
    finding = (
        f"{strata.pixels.sum() - shared.pixels.sum():,} pixels ({missed:.1%}) of the map had no class when {name} was "
        "drawn. The sample says nothing about them, so they count as not seen and are in no figure."
    )
    return shared, [caution(finding) if missed > _SAME_GROUND else finding] if missed else []


def _check_same_ground(points: Points, strata: Strata, recorded: Strata) -> None:
    """Without the image of its strata, a sample knows only how large its ground was, and that its points lay on it."""
    off = ~points.on_map | (strata.image[tuple(points.cells.T)] == 0)
    sizes = [(int(strata.pixels.sum()), int(recorded.pixels.sum()))]
    if strata.hectares is not None and recorded.hectares is not None:
        sizes.append((strata.hectares.sum(), recorded.hectares.sum()))
    if off.sum() > np.ceil(_SAME_GROUND * len(off)) or any(abs(now / then - 1) > _SAME_GROUND for now, then in sizes):
        raise InputError(
            f"{strata.map.name} has changed since {points.table.name} was drawn, and covers other ground: "
            f"{sizes[0][0]:,} pixels in place of {sizes[0][1]:,}, without {off.sum():,} of the points. This sample "
            "stores no copy of the map that it was drawn on, so a later map needs the same nodata and --area. "
            f"{_CHANGED}"
        )


def _another_area(name: str) -> InputError:
    return InputError(f"{name} was drawn inside another area. Give that one as --area, or none.")


def _area_note(name: str) -> str:
    return f"{name} was drawn inside an area, and the figures are for that area."


def is_spread_over(strata: Strata, cells: Array) -> bool:
    """Whether points could be a sample of all of the strata: fresh samples seldom reach beyond their outline."""
    points = np.bincount(strata.image[tuple(cells.T)], minlength=len(strata.pixels) + 1)[1:]
    rng, extents = np.random.default_rng(0), cells @ _DIRECTIONS.T
    fresh = np.vstack(
        [draw(strata.image, strata.pixels, np.minimum(points, strata.pixels), rng) for _ in range(_TRIALS)]
    )
    along = fresh @ _DIRECTIONS.T
    return ((along < extents.min(axis=0)) | (along > extents.max(axis=0))).any(axis=1).sum() <= _MOST_BEYOND * _TRIALS


def _rounding(weights: Array) -> float:
    """How far off a spreadsheet may have left them."""
    return next((0.51 / 10**digits for digits in (2, 3) if np.allclose(weights, weights.round(digits), 0, 1e-12)), 1e-4)


def _as_recorded(strata: Strata, about: dict[str, Any]) -> Strata:
    """With the sizes that the sample recorded of its own strata."""
    pixels, hectares = ([entry[key] for entry in about["strata"]] for key in ("pixels", "hectares"))
    return replace(
        strata,
        pixels=np.array(pixels),
        hectares=None if None in hectares else np.array(hectares),
        unseen_pixels=about["not_seen"]["pixels"],
        unseen_hectares=about["not_seen"]["hectares"],
        notes=(*strata.notes, *about.get("area_notes", ())),
    )
