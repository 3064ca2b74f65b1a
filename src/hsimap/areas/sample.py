"""A stratified random sample of a map, for a user to fill in."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsimap.areas.estimators import MIN_POINTS_PER_STRATUM, allocate, draw, sample_size_for_margin
from hsimap.areas.strata import MapSource, Strata, open_strata, result_behind
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import Option, listing
from hsimap.core.model import Run
from hsimap.core.notes import Note
from hsimap.io.labels.sample_layer import FORMAT_VERSION, REFERENCE, STRATUM, WEIGHT, SampledGround
from hsimap.io.outputs.layer_form import Form
from hsimap.io.outputs.point_layer import write_layer
from hsimap.io.user_masks import MaskSource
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
        The row and column of each point, (n, 2), in random order.
    points
        How many lie in each mapped class, by its name.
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

    def _table(self) -> Table:
        return Table("", ["Mapped class", "Points"], [[name, f"{count:,}"] for name, count in self.points.items()])

    def __repr__(self) -> str:
        return as_text(self._table())

    def _repr_html_(self) -> str:
        return as_html([self._table()], self.notes)

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write the points with an empty column ``reference``. Fill in their true classes, and give it to `assess`.

        In QGIS that column is a drop-down of the map's classes. Any other class is typed into ``new_class``.

        Parameters
        ----------
        path
            A GeoPackage, such as ``sample.gpkg``. It also records the strata, so that it can assess a later map.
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
        stratum_of_point = strata.image[tuple(self.positions.T)].astype(np.int64) - 1
        columns = {STRATUM: ids[stratum_of_point], WEIGHT: strata.weights[stratum_of_point]}
        # The stratum is hidden, since whoever sees the mapped class tends to agree with it.
        form = Form(REFERENCE, names, hidden=list(columns))
        record = self._record()
        return write_layer(path, strata.map.grid, self.positions, form, columns, record, overwrite, ground.to_bytes())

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
        How many points: from two for each class to a million.
    margin
        In place of ``count``: take as many as give the overall accuracy ± so many points of percent, at 95%. That
        depends on the accuracy. It is taken from the cautious end of a result's likely range, or else as 50%.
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
    0.5%.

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
    if (count is None) == (margin is None):
        raise InputError(
            "Say how many points to draw, with either {count} or {margin}.",
            count=Option("count"),
            margin=Option("margin"),
        )
    rng = np.random.default_rng(Run(seed).seed)
    strata = open_strata(class_map, area)
    notes = list(strata.notes)
    if count is None:
        count, note = _count_for_margin(margin or 0, strata, result_behind(class_map))
        notes.append(note)

    present = np.flatnonzero(strata.pixels)
    if not 2 * len(present) <= count <= MAX_POINTS:
        raise InputError(
            "{map} has {classes} classes, so {count} must be from {fewest} to {most:,}. {advised:,} gives each "
            "{per_class} points.",
            map=strata.map.name,
            classes=len(present),
            count=Option("count"),
            fewest=2 * len(present),
            most=MAX_POINTS,
            advised=MIN_POINTS_PER_STRATUM * len(present),
            per_class=MIN_POINTS_PER_STRATUM,
        )
    points = np.zeros(len(strata.pixels), np.int64)
    points[present] = allocate(strata.pixels[present], strata.weights[present], count)
    return Sample(
        strata=strata,
        positions=draw(strata.image, strata.pixels, points, rng),
        points={strata.map.legend[index].name: int(points[index]) for index in present},
        seed=seed,
        notes=(*notes, *_allocation_notes(strata, points, count)),
    )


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
    count = sample_size_for_margin(
        margin / 100, assumed, strata.pixels[is_present], strata.weights[is_present], MAX_POINTS
    )
    condition = "whatever it is" if assumed == 0.5 else f"if it is at least {assumed:.0%}, as the map's report expects"
    finding = f"{count:,} points give the overall accuracy to within about {margin:g} percentage points, {condition}."
    return count, Note(finding)
