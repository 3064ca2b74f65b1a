"""``sources.npz``: what a result took from its inputs, so that it can be shown, assessed and printed without them.

That is the pictures of the image and the labels, the pixels that trained, the zones' outlines, and the pixels that a
sample assessed. A file that lacks one of these leaves it unknown.
"""

import zlib
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.mapping.zonal_areas import Zone
from hsimap.report.page import Backdrop
from hsimap.results.provenance import TrainedSample
from hsimap.results.result import Result

Sources = Mapping[str, Array]


def write_sources(path: Path, backdrop: Backdrop, result: Result) -> None:
    pictures = {"image": backdrop.image, "labels": backdrop.labels, "later_image": backdrop.later_image}
    arrays: dict[str, Any] = {name: np.frombuffer(uri.encode(), np.uint8) for name, uri in pictures.items() if uri}
    suspects = [[*pixel, *map(int, bounds.split())] for pixel, bounds in backdrop.bounds.items()]
    arrays["suspect_bounds"] = np.array(suspects, np.int32).reshape(-1, 6)
    provenance = result.provenance
    if provenance.training_pixels is not None:
        arrays["training_pixels"] = provenance.training_pixels.astype(np.int32)
    if provenance.trained_sample is not None:
        arrays["sample_pixels"] = provenance.trained_sample.positions.astype(np.int32)
        arrays["held_out_ids"] = provenance.trained_sample.held_out_ids.astype(np.uint16)
    if result.zones:
        arrays["zone_outlines"] = _packed_outlines(result.zones)
    if result.areas and result.areas.zones:
        arrays["assessed_zone_outlines"] = _packed_outlines(result.areas.zones)
    if result.areas and result.areas.assessed_pixels is not None:
        bits = np.packbits(result.areas.assessed_pixels)
        arrays["assessed_pixels"] = np.frombuffer(zlib.compress(bits.data, level=1), np.uint8)
    np.savez(path, **arrays)


def read_sources(path: Path) -> Sources:
    with np.load(path) as file:
        return dict(file)


def backdrop_in(sources: Sources) -> Backdrop:
    names = [name for name in ("image", "labels", "later_image") if name in sources]
    pictures = {name: sources[name].tobytes().decode() for name in names}
    bounds = {(row, column): " ".join(map(str, box)) for row, column, *box in sources["suspect_bounds"].tolist()}
    return Backdrop(**pictures, bounds=bounds)


def training_pixels_in(sources: Sources) -> Array | None:
    return sources["training_pixels"].astype(np.int64) if "training_pixels" in sources else None


def with_sources(result: Result, sources: Sources) -> Result:
    """Give a result that was made from its record the sample that trained it, and the outlines of its ground."""
    if "sample_pixels" in sources:
        sample = TrainedSample(sources["sample_pixels"].astype(np.int64), sources["held_out_ids"])
        result = replace(result, provenance=replace(result.provenance, trained_sample=sample))
    areas = result.areas
    if areas:
        areas = replace(areas, zones=_with_outlines(areas.zones, sources.get("assessed_zone_outlines")))
    if areas and "assessed_pixels" in sources:
        bits = np.frombuffer(zlib.decompress(sources["assessed_pixels"].data), np.uint8)
        assessed = np.unpackbits(bits, count=result.map.size).reshape(result.map.shape)
        areas = replace(areas, assessed_pixels=assessed.view(bool))
    return replace(result, zones=_with_outlines(result.zones, sources.get("zone_outlines")), areas=areas)


def _packed_outlines(zones: tuple[Zone, ...]) -> Array:
    """One collection as well-known binary, in which a zone without an outline is an empty polygon."""
    collection = shapely.geometrycollections([zone.outline or shapely.Polygon() for zone in zones])
    return np.frombuffer(collection.wkb, np.uint8)


def _with_outlines(zones: tuple[Zone, ...], packed: Array | None) -> tuple[Zone, ...]:
    if packed is None:
        return zones
    outlines = shapely.get_parts(shapely.from_wkb(packed.tobytes()))
    return tuple(replace(zone, outline=outline or None) for zone, outline in zip(zones, outlines, strict=True))
