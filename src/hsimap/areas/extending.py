"""Adding points to a sample that was drawn earlier.

A simple random sample of a stratum, joined by a simple random sample of its other pixels, is again a simple random
sample of it. So the new points are drawn in the sample's original strata, whichever map is the current one, and all
points of a stratum have the same weight.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from hsimap.areas.drawn_sample import DrawnPoints, missing_points_note, refuse_another_shape
from hsimap.areas.estimators import allocate, draw
from hsimap.areas.strata import Strata, with_recorded_sizes
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.labels import make_legend
from hsimap.core.messages import Message, Option
from hsimap.core.notes import Note
from hsimap.io.labels.sample_layer import SampleLayer, read_sample_layer
from hsimap.io.vectors.placing import in_pixels, on_image


@dataclass(frozen=True, kw_only=True)
class EarlierSample:
    """A sample that is to be extended.

    Attributes
    ----------
    strata
        The strata that it was drawn in, on the grid of the current map.
    positions
        The row and column of each point, (n, 2), in the file's order. A row that was copied counts once.
    is_undecided
        Whether each point has an answer such as "?", and so will never count.
    """

    layer: SampleLayer
    strata: Strata
    positions: Array
    is_undecided: Array

    @property
    def name(self) -> str:
        return self.layer.table.name

    @property
    def points(self) -> Array:
        """How many of its points each stratum has."""
        image_values = self.strata.image[tuple(self.positions.T)]
        return np.bincount(image_values, minlength=len(self.strata.pixels) + 1)[1:]

    @property
    def notes(self) -> list[Note]:
        remedy = "New points do not make up for them."
        return missing_points_note(self.name, self.layer.record["points"], len(self.positions), remedy)

    def draw_more(self, added: Array, seed: int) -> Array:
        """Draw ``added[h]`` of the pixels of each stratum h that have no point yet. Return them in random order."""
        free_pixels = self.strata.image.copy()
        free_pixels[tuple(self.positions.T)] = 0
        # With the seed alone, the random numbers of the first draw would recur, and put new points beside old ones.
        rng = np.random.default_rng([seed, self.layer.record["points"]])
        return draw(free_pixels, self.strata.pixels - self.points, added, rng)


def allocate_further(strata: Strata, existing: Array, count: int) -> Array:
    """Return how many points to add to the ``existing`` ones of each stratum, so that there are ``count`` in all.

    The totals are those of a new sample of that size, except that no stratum loses a point.
    """
    is_present = strata.pixels > 0
    totals = np.zeros(len(strata.pixels), np.int64)
    totals[is_present] = allocate(strata.pixels[is_present], strata.weights[is_present], count)
    added = (totals - existing).clip(0)
    surplus = (existing - totals).clip(0).sum()
    for _ in range(min(surplus, added.sum())):
        added[added.argmax()] -= 1
    return added


def open_earlier_sample(source: str | Path, current: Strata) -> EarlierSample:
    """Read a sample, and refuse it unless it fits the ``current`` map and any area that was given for that."""
    layer = read_sample_layer(source)
    name = layer.table.name
    with reading(name, "a sample", "Change nothing in it but the reference."):
        if current.area not in ("", layer.record["area"]):
            raise InputError(
                "{file} was not drawn inside this area, and new points must come from the same ground. Leave out "
                "{area}, or draw a new sample.",
                file=name,
                area=Option("area"),
            )
        strata = _recorded_strata(layer.record, _image_of_strata(layer, current), current)
        rows, positions = _locate_points(layer, strata)

    pixel_numbers = strata.map.grid.flatten(positions)
    distinct = np.sort(np.unique(pixel_numbers, return_index=True)[1])
    return EarlierSample(
        layer=layer, strata=strata, positions=positions[distinct], is_undecided=layer.is_undecided[rows[distinct]]
    )


def _image_of_strata(layer: SampleLayer, current: Strata) -> Array:
    """Return the raster of the strata that a sample stores. If it stores none, the current map must be its own."""
    name = layer.table.name
    if layer.ground is not None:
        refuse_another_shape(name, layer.ground, current.map, "Give a map on the same grid.")
        return layer.ground.image
    if layer.record["map"] != current.map.digest:
        raise InputError(
            "{file} stores no copy of the map that it was drawn on, and {map} is another map. Give the map that it was "
            "drawn on, or draw a new sample.",
            file=name,
            map=current.map.name,
        )
    if current.pixels.tolist() != [entry["pixels"] for entry in layer.record["strata"]]:
        raise InputError(
            "{file} was drawn inside an area, of which it stores no copy. Give that same area as {area}.",
            file=name,
            area=Option("area"),
        )
    return current.image


def _recorded_strata(record: dict[str, Any], image: Array, current: Strata) -> Strata:
    """Rebuild the strata from a sample's record and their ``image``."""
    entries = record["strata"]
    legend = make_legend([entry["id"] for entry in entries], [str(entry["name"]) for entry in entries])
    class_map = replace(current.map, legend=legend, indices=image)
    return replace(with_recorded_sizes(current, record), map=class_map, image=image, area=record["area"])


def _locate_points(layer: SampleLayer, strata: Strata) -> tuple[Array, Array]:
    """Return each point's row in the table, and its (row, column) on the map. Refuse any that is not in its stratum."""
    table = layer.table
    grid = strata.map.grid
    shapes, _ = in_pixels(table, strata.map.name, grid)
    points, rows = shapely.get_coordinates(shapes, return_index=True)
    is_on_image = on_image(points, grid)
    positions = np.floor(np.where(is_on_image[:, None], points[:, ::-1], 0)).astype(np.int64)
    drawn = DrawnPoints.of(table, rows, positions, is_on_image)
    other_cause = Message("{map} lies on another grid", map=strata.map.name)
    remedy = "Move them back, or give the map that they were drawn on."
    drawn.refuse_if_moved(drawn.mapped_ids(strata), other_cause, remedy)
    return rows, positions
