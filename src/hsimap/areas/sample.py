"""A stratified random sample of a map, for a user to fill in."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsimap.areas.estimators import PER_STRATUM, allocate, count_for, draw
from hsimap.areas.origin import Origin
from hsimap.areas.strata import MapSource, Strata, open_strata
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import listing
from hsimap.core.model import Run
from hsimap.io.labels.sample_layer import FORMAT_VERSION, REFERENCE, STRATUM, WEIGHT, SampledGround
from hsimap.io.outputs.layer_form import Form
from hsimap.io.outputs.point_layer import write_layer
from hsimap.io.user_masks import MaskSource
from hsimap.report.table import Table, as_html, as_text

MAX_POINTS = 1_000_000
_MARGINS = 0.5, 25
_BEST_ASSUMED = 0.9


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
    notes: tuple[str, ...]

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
        strata, legend = self.strata, self.strata.map.legend
        ids, names = [entry.id for entry in legend], [entry.name for entry in legend]
        ground = SampledGround(strata.image, np.array(ids), np.array(names), strata.weights)
        mapped = strata.image[tuple(self.positions.T)].astype(np.int64) - 1
        columns = {
            STRATUM: ground.ids[mapped],
            WEIGHT: strata.weights[mapped],
        }
        hectares = [None] * len(legend) if strata.hectares is None else strata.hectares.tolist()
        about = {
            "format_version": FORMAT_VERSION,
            "kind": "sample",
            "map": strata.map.digest,
            "area": strata.area,
            "area_notes": [note for note in strata.notes if note not in strata.map.notes],
            "seed": self.seed,
            "points": len(mapped),
            "strata": [
                {"id": entry.id, "name": entry.name, "colour": entry.colour, "pixels": pixels, "hectares": area}
                for entry, pixels, area in zip(legend, strata.pixels.tolist(), hectares, strict=True)
            ],
            "not_seen": {"pixels": strata.unseen_pixels, "hectares": strata.unseen_hectares},
        }
        # Whoever sees the mapped class tends to agree with it.
        form = Form(REFERENCE, names, hidden=list(columns))
        return write_layer(path, strata.map.grid, self.positions, form, columns, about, overwrite, ground.to_bytes())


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
        raise InputError("Say how many points to draw, with either --count or --margin.")
    rng, strata = np.random.default_rng(Run(seed).seed), open_strata(class_map, area)
    present, notes = np.flatnonzero(strata.pixels), list(strata.notes)
    if count is None:
        count, note = _count_for(margin or 0, strata, Origin(class_map))
        notes.append(note)
    if not 2 * len(present) <= count <= MAX_POINTS:
        raise InputError(
            f"{strata.map.name} has {len(present)} classes, so --count must be from {2 * len(present)} to "
            f"{MAX_POINTS:,}. {PER_STRATUM * len(present):,} gives each {PER_STRATUM} points."
        )
    points = np.zeros(len(strata.pixels), np.int64)
    points[present] = allocate(strata.pixels[present], strata.weights[present], count)
    names = [entry.name for entry in strata.map.legend]
    if points.sum() < count:
        notes.append(f"The map has only {points.sum():,} pixels, and all were taken.")
    if few := [names[index] for index in present if points[index] < min(PER_STRATUM, strata.pixels[index])]:
        remedy = (
            "Raise --count."
            if margin is None
            else f"--count {PER_STRATUM * len(present)} gives each class {PER_STRATUM}."
        )
        notes.append(
            f"Fewer than {PER_STRATUM} points fall in these classes, so their intervals will be rough: {listing(few)}. "
            f"{remedy}"
        )
    elif points[(largest := strata.weights.argmax())] < count * strata.weights[largest] / 2:
        notes.append(
            f"Most points go to small classes. More points in {names[largest]} would narrow every area's interval."
        )
    return Sample(
        strata=strata,
        positions=draw(strata.image, strata.pixels, points, rng),
        points={names[index]: int(points[index]) for index in present},
        seed=seed,
        notes=tuple(notes),
    )


def _count_for(margin: float, strata: Strata, origin: Origin) -> tuple[int, str]:
    """The count for a margin in percent, and a note on the accuracy that it assumes. 50% takes the most points."""
    if not _MARGINS[0] <= margin <= _MARGINS[1]:
        raise InputError(f"--margin is in percentage points, from {_MARGINS[0]} to {_MARGINS[1]}. 5 means ± 5%.")
    accuracy = origin.result.accuracy if origin.result else None
    describes_the_map = accuracy and (accuracy.is_estimate or accuracy.is_measured)
    lowest = accuracy.overall_interval[0] if describes_the_map and accuracy and accuracy.overall_interval else 0
    assumed, present = min(max(lowest, 0.5), _BEST_ASSUMED), strata.pixels > 0
    count = count_for(margin / 100, assumed, strata.pixels[present], strata.weights[present], MAX_POINTS)
    condition = "whatever it is" if assumed == 0.5 else f"if it is at least {assumed:.0%}, as the map's report expects"
    return (
        count,
        f"{count:,} points give the overall accuracy to within about {margin:g} percentage points, {condition}.",
    )
