"""A class map as the strata of a sample, inside an area if one is given."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.maps.class_map import ClassMap, open_class_map
from hsimap.io.maps.map_files import label_values
from hsimap.io.user_masks import MaskSource, read_area
from hsimap.mapping.hectares import hectares_by_id, pixels_by_id
from hsimap.results.result import Result

MapSource = Result | Array | str | Path


@dataclass(frozen=True, kw_only=True)
class Strata:
    """Stratum h + 1 of ``image`` is class h of the map's legend, and 0 is none.

    ``unseen`` counts the nodata inside the area. ``area`` identifies that, and is empty for the whole map.
    """

    map: ClassMap
    image: Array
    pixels: Array
    hectares: Array | None
    unseen_pixels: int
    unseen_hectares: float | None
    area: str
    notes: tuple[str, ...]

    @property
    def weights(self) -> Array:
        sizes = self.pixels if self.hectares is None else self.hectares
        return sizes / sizes.sum()


def open_strata(source: MapSource, area: MaskSource | None) -> Strata:
    return strata_of(_of_result(source) if isinstance(source, Result) else open_class_map(source), area)


def strata_of(class_map: ClassMap, area: MaskSource | None = None) -> Strata:
    size, image, area_digest = len(class_map.legend) + 1, class_map.indices, ""
    counted, notes = image, list[str]()
    if area is not None:
        inside, notes = read_area(area, class_map.name, class_map.grid)
        image, area_digest = np.where(inside, image, 0), hashlib.sha256(np.packbits(inside).data).hexdigest()
        counted = np.where(inside, image, np.uint16(size))
    pixels, hectares = pixels_by_id(counted, size + 1), hectares_by_id(counted, class_map.grid, size + 1)
    if not pixels[1:size].any():
        raise InputError(f"{class_map.name} is nodata throughout the area. Check that both belong together.")
    return Strata(
        map=class_map,
        image=image,
        pixels=pixels[1:size],
        hectares=None if hectares is None else hectares[1:size],
        unseen_pixels=int(pixels[0]),
        unseen_hectares=None if hectares is None else float(hectares[0]),
        area=area_digest,
        notes=(*class_map.notes, *notes),
    )


def narrowed(strata: Strata, inside: Array) -> Strata:
    """The strata on a part of their ground. The rest counts as not seen."""
    image, size = np.where(inside, strata.image, 0), len(strata.pixels) + 1
    pixels, hectares = pixels_by_id(image, size)[1:], hectares_by_id(image, strata.map.grid, size)
    return with_ground_of(
        replace(strata, image=image, pixels=pixels, hectares=None if hectares is None else hectares[1:]), strata
    )


def with_ground_of(strata: Strata, other: Strata) -> Strata:
    """With so much unseen ground that seen and unseen together are as large as those of ``other``."""
    unseen = None
    if strata.hectares is not None and other.hectares is not None and other.unseen_hectares is not None:
        unseen = round(float(other.unseen_hectares + other.hectares.sum() - strata.hectares.sum()), 8)
    pixels = other.unseen_pixels + int(other.pixels.sum() - strata.pixels.sum())
    return replace(strata, unseen_pixels=pixels, unseen_hectares=unseen)


def _of_result(scene: Result) -> ClassMap:
    """As its saved map would read."""
    mapped = {entry.id for entry in scene.classes if entry.mapped_pixels}
    legend = tuple(sorted((entry for entry in scene.legend if entry.id in mapped), key=lambda entry: entry.id))
    place_of = np.zeros(max(mapped, default=0) + 1, np.uint8)
    place_of[[entry.id for entry in legend]] = np.arange(1, len(legend) + 1)
    return ClassMap(
        f"the map of {scene.inputs['cube']}",
        scene.grid,
        legend,
        place_of[scene.map],
        {entry.id: entry.name for entry in scene.classes},
        label_values=label_values(scene.legend),
    )
