"""A stratified random sample of a map, for a user to fill in."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsimap.areas.estimators import MIN_POINTS_PER_STRATUM, draw, sample_size_for_margin
from hsimap.areas.extending import EarlierSample, allocate_further, open_earlier_sample
from hsimap.areas.strata import MapSource, Strata, open_strata, result_behind
from hsimap.areas.zone_sizing import tabulate_zones
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import Option, listing
from hsimap.core.model import Run
from hsimap.core.notes import Note
from hsimap.io.labels.sample_layer import (
    FORMAT_VERSION,
    POPULATION,
    REFERENCE,
    STRATUM,
    WEIGHT,
    SampledGround,
    stated_population,
)
from hsimap.io.outputs.layer_form import Form
from hsimap.io.outputs.point_layer import extend_layer, write_layer
from hsimap.io.user_masks import MaskSource
from hsimap.io.zone_files import ZoneSource, Zoning, open_zones
from hsimap.report.table import Table, as_html, as_text
from hsimap.results.result import Result

MAX_POINTS = 1_000_000
_SMALLEST_MARGIN = 0.5  # in percentage points
_LARGEST_MARGIN = 25
_HIGHEST_ASSUMED_ACCURACY = 0.9  # a sample that was sized for a better map would be too small if the map is not


@dataclass(frozen=True, repr=False, kw_only=True)
class Sample:
    """The points that `sample` drew. It prints, and shows in a notebook, as their number in each mapped class.

    Attributes
    ----------
    positions
        The row and column of each point, (n, 2), in random order. Those of a sample that was extended come first.
    points
        How many lie in each mapped class, by its name.
    added
        How many of the points are new. That is all of them, unless a sample was extended.
    seed
        The same map, count, area and seed give the same points.
    notes
        What was assumed, and whether the points are too few.
    """

    strata: Strata
    positions: Array
    points: dict[str, int]
    seed: int
    notes: tuple[Note, ...]
    earlier: EarlierSample | None = None
    #: The classes that the drop-down offers.
    choices: list[str]
    #: For a map of change, the classes of its two dates. Empty for any other map.
    date_classes: list[str]

    @property
    def added(self) -> int:
        return len(self.positions) - (len(self.earlier.positions) if self.earlier else 0)

    def _table(self) -> Table:
        if self.earlier is None:
            return Table("", ["Mapped class", "Points"], [[name, f"{count:,}"] for name, count in self.points.items()])
        points_before = self.earlier.points[self.strata.pixels > 0].tolist()
        rows = [
            [name, f"{count:,}", f"{count - before:,}"]
            for (name, count), before in zip(self.points.items(), points_before, strict=True)
        ]
        return Table("", ["Class when first drawn", "Points", "New"], rows)

    def __repr__(self) -> str:
        return as_text(self._table())

    def _repr_html_(self) -> str:
        return as_html([self._table()], self.notes)

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the points with an empty column ``reference``. Fill in their true classes for `classify` or `assess`.

        In QGIS that column is a drop-down of the map's classes, and for a map of change of every possible transition.
        Any other class is typed into ``new_class``.
        A sample that was extended keeps all that its file holds, and the new rows follow.

        Parameters
        ----------
        path
            A GeoPackage, such as ``sample.gpkg``. It also records the strata, so that it can assess a later map.
            It may be the file that was extended, which is then updated whole or not at all, without ``overwrite``.
        overwrite
            Replace an earlier sample there, unless it was filled in or otherwise edited.

        Returns
        -------
        The file.
        """
        strata = self.strata
        names = [entry.name for entry in strata.map.legend]
        ids = np.array([entry.id for entry in strata.map.legend])
        ground = SampledGround(strata.image, ids, np.array(names), strata.weights)
        new_positions = self.positions[-self.added :]
        stratum_of_point = strata.image[tuple(new_positions.T)].astype(np.int64) - 1
        columns = {STRATUM: ids[stratum_of_point], WEIGHT: strata.weights[stratum_of_point]}
        population = self._population_to_state()
        if population:
            columns[POPULATION] = np.full(len(new_positions), population)
        if self.earlier:
            addition = self.earlier.layer.addition(strata.map.grid, new_positions, columns, ground, self.seed)
            return extend_layer(path, addition, overwrite)
        # The stratum is hidden, since whoever sees the mapped class tends to agree with it.
        form = Form(REFERENCE, self.choices, hidden=list(columns))
        record = self._record()
        return write_layer(path, strata.map.grid, self.positions, form, columns, record, overwrite, ground.to_bytes())

    def _population_to_state(self) -> int | None:
        """The number of pixels that were sampled, unless they are the whole image. Further rows follow the first."""
        if self.earlier:
            return stated_population(self.earlier.layer.table)
        return None if self.strata.image.all() else int(self.strata.pixels.sum())

    def _record(self) -> dict[str, object]:
        """What the layer's metadata say of the design."""
        strata = self.strata
        hectares = [None] * len(strata.pixels) if strata.hectares is None else strata.hectares.tolist()
        return {
            "format_version": FORMAT_VERSION,
            "kind": "sample",
            "map": strata.map.digest,
            "area": strata.area,
            "area_notes": [note.words_for("client") for note in strata.notes if note not in strata.map.notes],
            "seed": self.seed,
            "date_classes": self.date_classes,
            "points": len(self.positions),
            "strata": [
                {"id": entry.id, "name": entry.name, "colour": entry.colour, "pixels": pixels, "hectares": area}
                for entry, pixels, area in zip(strata.map.legend, strata.pixels.tolist(), hectares, strict=True)
            ],
            "not_seen": {"pixels": strata.unseen_pixels, "hectares": strata.unseen_hectares},
        }


def sample(
    class_map: MapSource,
    count: int | None = None,
    *,
    margin: float | None = None,
    zones: ZoneSource | None = None,
    zone_field: str | None = None,
    extend: str | Path | None = None,
    area: MaskSource | None = None,
    seed: int = 0,
) -> Sample:
    """Draw a stratified random sample of a map, from which `assess` estimates its accuracy and the class areas.

    Each mapped class is a stratum, whose pixels are drawn at random without replacement. Points go by area, but
    each class gets at least 30 where ``count`` and its size allow, so that small classes get usable intervals.

    Parameters
    ----------
    class_map
        Any class raster, a `Result`, or the folder of one.
    count
        How many points in all: from two for each class to a million.
    margin
        In place of ``count``: take as many as give the overall accuracy ± so many points of percent, at 95%. That
        depends on the accuracy. It is taken from the cautious end of a result's likely range, or else as 50%.
    zones, zone_field
        Polygons, such as districts, and the column that names them. Take at least as many points as give every zone an
        estimate in `assess`, with a probability of 95%. A zone that would need over 5,000 is only named in a note.
    extend
        The GeoPackage of a sample to add points to. They are drawn in its own strata and area, also if ``class_map`` is
        a later map. ``count`` includes the points that it has.
    area
        Polygons, or a raster that is not 0, inside which to draw.
    seed
        Seeds the draw.

    Returns
    -------
    Sample
        The points, which `Sample.save` writes as a layer to fill in.

    Notes
    -----
    The layer's metadata entry ``hsimap``, format 2, holds the strata with their names and areas, and digests of the map
    and the area. The table ``hsimap_layer_metadata`` has a copy, and ``hsimap_attachment`` holds the strata pixel by
    pixel, as a NumPy ``.npz``. Format 1 lacks both, and serves for a later map only if that has the same size within
    0.5%. It can be extended only on its own map, and then becomes format 2.

    References
    ----------
    Olofsson, Foody, Herold, Stehman, Woodcock and Wulder (2014). Good practices for estimating area and assessing
    accuracy of land change. Remote Sensing of Environment 148, 42–57.

    Examples
    --------
    Class 2 covers a tenth of this map, and still gets 30 of 100 points.

    >>> import hsimap
    >>> cube, labels = np.random.default_rng(0).normal(5, 1, (40, 40, 4)), np.zeros((40, 40), int)
    >>> labels[20, [33, 38]] = 1, 2
    >>> drawn = hsimap.sample(hsimap.classify(cube, labels, "position"), 100)
    >>> drawn
    Mapped class  Points
    1                 70
    2                 30
    >>> drawn.positions.shape
    (100, 2)
    """
    has_both = count is not None and margin is not None
    if has_both or (count is None and margin is None and zones is None):
        raise InputError(
            "Say how many points to draw, with either {count} or {margin}, or with {zones}.",
            count=Option("count"),
            margin=Option("margin"),
            zones=Option("zones"),
        )
    seed = Run(seed).seed
    current = open_strata(class_map, area)
    zoning = open_zones(zones, zone_field, current.map.name, current.map.grid)
    earlier = None if extend is None else open_earlier_sample(extend, current)
    strata = earlier.strata if earlier else current
    result = result_behind(class_map)
    notes = list(current.notes)

    if margin is not None:
        count, note = _count_for_margin(margin, strata, result)
        notes.append(note)
    if zoning:
        count, zone_notes = _count_with_zones(count or 0, zoning, current, earlier)
        notes += zone_notes
    assert count is not None
    if earlier:
        _check_larger(count, earlier, is_count_given=margin is None and zoning is None)
    _check_count(count, strata)

    if earlier:
        added = allocate_further(strata, earlier.points, count)
        points = earlier.points + added
        positions = np.vstack([earlier.positions, earlier.draw_more(added, seed)])
        notes += earlier.notes
    else:
        points = allocate_further(strata, np.zeros_like(strata.pixels), count)
        positions = draw(strata.image, strata.pixels, points, _random_numbers(seed, result))
    return Sample(
        strata=strata,
        positions=positions,
        points={strata.map.legend[index].name: int(points[index]) for index in np.flatnonzero(strata.pixels)},
        seed=seed,
        notes=(*notes, *_allocation_notes(strata, points, count)),
        earlier=earlier,
        choices=_choices(strata, result),
        date_classes=result.change.date_classes if result and result.change else [],
    )


def _choices(strata: Strata, result: Result | None) -> list[str]:
    """The map's classes. For a map of change, every possible transition takes the place of the pooled ones."""
    names = [entry.name for entry in strata.map.legend]
    if result is None or result.change is None:
        return names
    return list(
        dict.fromkeys([*result.change.possible_classes, *(name for name in names if name not in result.merged)])
    )


def _random_numbers(seed: int, result: Result | None) -> np.random.Generator:
    """The generator for a new sample of a map.

    If a sample trained that map, the seed alone would repeat that sample's random numbers, and so many of its points.
    """
    trained = result.provenance.trained_sample if result else None
    return np.random.default_rng(seed if trained is None else [seed, int(trained.positions.sum())])


def _check_count(count: int, strata: Strata) -> None:
    class_count = int(np.count_nonzero(strata.pixels))
    if not 2 * class_count <= count <= MAX_POINTS:
        raise InputError(
            "{map} has {classes} classes, so {count} must be from {fewest} to {most:,}. {advised:,} gives each "
            "{per_class} points.",
            map=strata.map.name,
            classes=class_count,
            count=Option("count"),
            fewest=2 * class_count,
            most=MAX_POINTS,
            advised=MIN_POINTS_PER_STRATUM * class_count,
            per_class=MIN_POINTS_PER_STRATUM,
        )


def _check_larger(count: int, earlier: EarlierSample, is_count_given: bool) -> None:
    """Refuse to extend a sample by no points. The ``count`` was given as such, or follows from a margin or zones."""
    existing = len(earlier.positions)
    if existing == earlier.strata.pixels.sum():
        raise InputError("{file} has a point on every pixel already, so none can be added.", file=earlier.name)
    if count > existing:
        return
    if is_count_given:
        raise InputError(
            "{file} has {existing:,} points already. {count} is the new total, so give a larger one.",
            file=earlier.name,
            existing=existing,
            count=Option("count"),
        )
    raise InputError(
        "{file} has {existing:,} points already, and what was asked for takes only {needed:,}. Fill in any that are "
        "empty. To add points anyway, give a larger {count}.",
        file=earlier.name,
        existing=existing,
        needed=count,
        count=Option("count"),
    )


def _count_with_zones(
    count: int, zoning: Zoning, current: Strata, earlier: EarlierSample | None
) -> tuple[int, list[Note]]:
    """Raise a count, which may be 0, to what the zones need. Also return notes on the zones."""
    sizing, placing_notes = tabulate_zones(zoning, current, earlier)
    needed, sizing_notes = sizing.count_needed(MAX_POINTS)
    count = max(count, needed)
    if not count:
        raise InputError(
            "No zone of {file} holds enough of the sampled ground to size a sample for it. Use larger zones, or give "
            "{count}.",
            file=zoning.name,
            count=Option("count"),
        )
    return count, [*placing_notes, *sizing_notes, *sizing.notes_on_small_zones(count)]


def _allocation_notes(strata: Strata, points: Array, count: int) -> list[Note]:
    """Say so if the ``points`` of each stratum are fewer than were asked for, or too few for good intervals."""
    names = np.array([entry.name for entry in strata.map.legend], object)
    notes = []
    if points.sum() < count:
        notes.append(Note(f"The map has only {points.sum():,} pixels, and all were taken."))
    has_few = points < np.minimum(MIN_POINTS_PER_STRATUM, strata.pixels)
    largest = strata.weights.argmax()
    if has_few.any():
        notes.append(
            Note(
                "Fewer than {per_class} points fall in these classes, so their intervals will be rough: {classes}.",
                "{count} gives each class {per_class}.",
                per_class=MIN_POINTS_PER_STRATUM,
                classes=listing(names[has_few]),
                count=Option("count", MIN_POINTS_PER_STRATUM * int(np.count_nonzero(strata.pixels))),
            )
        )
    elif points[largest] < count * strata.weights[largest] / 2:
        remedy = f"More points in {names[largest]} would narrow every area's interval."
        notes.append(Note("Most points go to small classes.", remedy))
    return notes


def _count_for_margin(margin: float, strata: Strata, result: Result | None) -> tuple[int, Note]:
    """How many points give a margin in percentage points, and a note on the accuracy that this assumes."""
    if not _SMALLEST_MARGIN <= margin <= _LARGEST_MARGIN:
        raise InputError(
            "{margin} is in percentage points, from {smallest} to {largest}. 5 means ± 5%.",
            margin=Option("margin"),
            smallest=_SMALLEST_MARGIN,
            largest=_LARGEST_MARGIN,
        )
    assumed = 0.5  # the accuracy that takes the most points
    if result and result.accuracy.overall_interval and (result.accuracy.is_estimate or result.accuracy.is_measured):
        assumed = min(max(result.accuracy.overall_interval[0], 0.5), _HIGHEST_ASSUMED_ACCURACY)
    is_present = strata.pixels > 0
    is_cross_validated = result is not None and result.provenance.trained_sample is not None
    count = sample_size_for_margin(
        margin / 100, assumed, strata.pixels[is_present], strata.weights[is_present], MAX_POINTS, is_cross_validated
    )
    condition = "whatever it is" if assumed == 0.5 else f"if it is at least {assumed:.0%}, as the map's report expects"
    finding = f"{count:,} points give the overall accuracy to within about {margin:g} percentage points, {condition}."
    return count, Note(finding)
