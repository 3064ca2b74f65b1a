"""A class map as the strata of a sample: each of its classes is a stratum, inside an area if one is given."""

import hashlib
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.messages import Message
from hsimap.core.notes import Note
from hsimap.core.plots import PlotGrid
from hsimap.io.maps.class_map import ClassMap, open_class_map
from hsimap.io.maps.map_files import label_values
from hsimap.io.user_masks import MaskSource, read_area
from hsimap.mapping.hectares import hectares_by_id, pixels_by_id
from hsimap.results.result import Result
from hsimap.results.store import saved_result

MapSource = Result | Array | str | Path


@dataclass(frozen=True, kw_only=True)
class Strata:
    """The strata of a map, which are in the order of its legend.

    Attributes
    ----------
    image
        h + 1 at the pixels of stratum h. It is 0 at nodata, and outside the area.
    pixels, hectares
        The size of each stratum. There are no hectares without a CRS.
    unseen_pixels, unseen_hectares
        The nodata inside the area, about which a sample says nothing.
    area
        A digest of the area, by which a sample knows it again. It is empty for the whole map.
    """

    map: ClassMap
    image: Array
    pixels: Array
    hectares: Array | None
    unseen_pixels: int
    unseen_hectares: float | None
    area: str
    notes: tuple[Note, ...]

    @property
    def weights(self) -> Array:
        """Each stratum's share of the ground that they cover together."""
        sizes = self.pixels if self.hectares is None else self.hectares
        return sizes / sizes.sum()


def open_strata(source: MapSource, area: MaskSource | None) -> Strata:
    class_map = _class_map_of(source) if isinstance(source, Result) else open_class_map(source)
    return strata_of(class_map, area)


def strata_to_assess(source: MapSource, result: Result | None, area: MaskSource | None) -> Strata:
    """Do what `open_strata` does. A map that a sample trained also gets an empty stratum for each class without pixels.

    That is because a held-out point may have such a class. ``result`` is the `result_behind` the source.
    """
    if result and result.provenance.trained_sample:
        return strata_of(_class_map_of(result, every_class=True), area)
    return open_strata(source, area)


def result_behind(source: MapSource) -> Result | None:
    """The result whose map this is, which knows how it was made. None for another tool's map."""
    if isinstance(source, Result):
        return source
    return saved_result(source) if isinstance(source, str | Path) else None


def strata_of(class_map: ClassMap, area: MaskSource | None = None) -> Strata:
    # In the image that is counted, 0 is nodata, the strata follow, and the last value is the ground outside the area.
    outside = len(class_map.legend) + 1
    image = counted_image = class_map.indices
    area_digest = ""
    area_notes: list[Note] = []
    if area is not None:
        inside, area_notes = read_area(area, class_map.name, class_map.grid)
        image = np.where(inside, class_map.indices, 0)
        counted_image = np.where(inside, class_map.indices, np.uint16(outside))
        area_digest = hashlib.sha256(np.packbits(inside).data).hexdigest()
    elif isinstance(class_map.grid, PlotGrid):  # the gaps between plots are no ground
        is_in_a_plot = class_map.grid.plots_at(class_map.grid.window.positions()) >= 0
        counted_image = np.where(is_in_a_plot, class_map.indices, np.uint16(outside))
    pixels = pixels_by_id(counted_image, outside + 1)
    hectares = hectares_by_id(counted_image, class_map.grid, outside + 1)
    if not pixels[1:outside].any():
        raise InputError("{map} is nodata throughout the area. Check that both belong together.", map=class_map.name)
    return Strata(
        map=class_map,
        image=image,
        pixels=pixels[1:outside],
        hectares=None if hectares is None else hectares[1:outside],
        unseen_pixels=int(pixels[0]),
        unseen_hectares=None if hectares is None else float(hectares[0]),
        area=area_digest,
        notes=(*class_map.notes, *area_notes),
    )


def without_class_zero(strata: Strata) -> Strata:
    """Make nodata of the map's class 0. It must have one."""
    legend = strata.map.legend
    is_kept = np.array([entry.id != 0 for entry in legend])
    new_index = np.append(0, is_kept * is_kept.cumsum()).astype(np.uint8)
    class_map = replace(
        strata.map, legend=tuple(compress(legend, is_kept)), indices=new_index[strata.map.indices], notes=()
    )
    others = replace(
        strata,
        map=class_map,
        image=new_index[strata.image],
        pixels=strata.pixels[is_kept],
        hectares=None if strata.hectares is None else strata.hectares[is_kept],
        notes=tuple(note for note in strata.notes if note not in strata.map.notes),
    )
    return with_ground_of(others, strata)


def with_recorded_sizes(strata: Strata, record: dict[str, Any]) -> Strata:
    """Replace the sizes of the strata by those that a sample of ours has recorded."""
    hectares = [entry["hectares"] for entry in record["strata"]]
    return replace(
        strata,
        pixels=np.array([entry["pixels"] for entry in record["strata"]]),
        hectares=None if None in hectares else np.array(hectares),
        unseen_pixels=record["not_seen"]["pixels"],
        unseen_hectares=record["not_seen"]["hectares"],
    )


def narrowed(strata: Strata, inside: Array) -> Strata:
    """Cut the strata to the pixels that are ``inside``. The rest of their ground then counts as not seen."""
    image = np.where(inside, strata.image, 0)
    value_count = len(strata.pixels) + 1
    pixels = pixels_by_id(image, value_count)
    hectares = hectares_by_id(image, strata.map.grid, value_count)
    part = replace(strata, image=image, pixels=pixels[1:], hectares=None if hectares is None else hectares[1:])
    return with_ground_of(part, strata)


def with_ground_of(strata: Strata, other: Strata) -> Strata:
    """Set the unseen ground of some strata so that, seen and unseen together, they are as large as ``other``."""
    unseen_pixels = other.unseen_pixels + int(other.pixels.sum() - strata.pixels.sum())
    unseen_hectares = None
    if strata.hectares is not None and other.hectares is not None and other.unseen_hectares is not None:
        unseen_hectares = round(float(other.unseen_hectares + other.hectares.sum() - strata.hectares.sum()), 8)
    return replace(strata, unseen_pixels=unseen_pixels, unseen_hectares=unseen_hectares)


def _class_map_of(result: Result, every_class: bool = False) -> ClassMap:
    """The class map that would be read from the result's ``map.tif``. It lists only the classes that have pixels."""
    mapped_ids = {entry.id for entry in result.classes if entry.mapped_pixels or every_class}
    legend = tuple(sorted((entry for entry in result.legend if entry.id in mapped_ids), key=lambda entry: entry.id))
    index_of_id = np.zeros(max(mapped_ids, default=0) + 1, np.uint8)
    index_of_id[[entry.id for entry in legend]] = np.arange(1, len(legend) + 1)
    inputs = result.provenance.inputs
    is_ours = result.provenance.made_by != "another tool"
    return ClassMap(
        Message("the map of {cube}", cube=inputs.cube) if is_ours else inputs.subject,
        result.grid,
        legend,
        indices=index_of_id[result.map],
        names={entry.id: entry.name for entry in result.classes if is_ours or entry.name != str(entry.id)},
        label_values=label_values(result.legend) if is_ours else None,
    )
