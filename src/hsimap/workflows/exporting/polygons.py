"""A polygon for each patch of a map, with its class, area and confidence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from affine import Affine
from scipy.ndimage import label

from hsimap.core.arrays import Array, chunks
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.mapping.hectares import hectares_by_id
from hsimap.results.result import Result
from hsimap.workflows.exporting.outlines import outlines

_AS_QGIS_SHOWS_AN_IMAGE = Affine.scale(1, -1)


@dataclass(frozen=True)
class Polygons:
    """Some of a map's polygons in its own coordinates, and their columns. What is not known is NaN."""

    shapes: Array
    columns: dict[str, Array]


def polygons_of(result: Result) -> Iterator[Polygons]:
    """In batches, class by class. Off the map y is minus the row, as in our other layers."""
    patches, last_patches = np.zeros(result.grid.shape, np.int32), [0]
    for entry in result.classes:
        of_class = result.map == entry.id
        numbers, count = label(of_class)
        np.add(numbers, last_patches[-1], out=patches, where=of_class)
        last_patches.append(last_patches[-1] + count)
    size = last_patches[-1] + 1
    hectares, confidence = hectares_by_id(patches, result.grid, size), _mean_confidence(result, patches, size)
    names = np.array([entry.name for entry in result.classes], object)
    ids = np.array([entry.id for entry in result.classes], np.int32)
    transform, done = result.grid.transform or _AS_QGIS_SHOWS_AN_IMAGE, 0
    for shapes in outlines(patches, transform):
        numbers = np.arange(done, done := done + len(shapes)) + 1
        classes = np.searchsorted(last_patches, numbers) - 1
        yield Polygons(
            shapes,
            {
                "class": names[classes],
                "id": ids[classes],
                "area_ha": np.full(len(shapes), np.nan) if hectares is None else hectares[numbers],
                "confidence": confidence[numbers].astype(float).round(1),
            },
        )


def _mean_confidence(result: Result, patches: Array, size: int) -> Array:
    totals, pixels = np.zeros(size), np.zeros(size, np.int32)
    for rows in chunks(len(patches), 256):
        known = result.confidence[rows] != NO_CONFIDENCE
        np.add.at(totals, patches[rows][known], result.confidence[rows][known].astype(float))
        np.add.at(pixels, patches[rows][known], np.int32(1))
    return np.divide(totals, pixels, out=np.full(size, np.nan, np.float32), where=pixels > 0)
