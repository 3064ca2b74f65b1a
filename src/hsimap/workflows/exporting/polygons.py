"""A polygon for each patch of a map, with its class, area and mean confidence.

A patch is a set of pixels of one class that join at their sides.
"""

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

#: QGIS shows an image without a georeference with x as the column and y as minus the row.
_UNGEOREFERENCED_TRANSFORM = Affine.scale(1, -1)
_ROWS_AT_ONCE = 256  # bounds the size of temporary arrays


@dataclass(frozen=True)
class Polygons:
    """A batch of a map's polygons, with the columns of their attribute table. An unknown value is NaN."""

    shapes: Array
    columns: dict[str, Array]


def polygons_of(result: Result) -> Iterator[Polygons]:
    """Yield the map's polygons in batches, in the order of their classes and in the map's own coordinates."""
    patches, last_patch_of_class = _number_patches(result)
    # These two are indexed by the patch's number, and their entry 0 is not used.
    size = last_patch_of_class[-1] + 1
    hectares = hectares_by_id(patches, result.grid, size)
    confidence = _mean_confidence(result, patches, size)
    class_names = np.array([entry.name for entry in result.classes], object)
    class_ids = np.array([entry.id for entry in result.classes], np.int32)

    first_number = 1
    for shapes in outlines(patches, result.grid.transform or _UNGEOREFERENCED_TRANSFORM):
        numbers = first_number + np.arange(len(shapes))
        class_indices = np.searchsorted(last_patch_of_class, numbers)
        columns = {
            "class": class_names[class_indices],
            "id": class_ids[class_indices],
            "area_ha": np.full(len(shapes), np.nan) if hectares is None else hectares[numbers],
            "confidence": confidence[numbers].astype(float).round(1),
        }
        yield Polygons(shapes, columns)
        first_number += len(shapes)


def _number_patches(result: Result) -> tuple[Array, list[int]]:
    """Number the patches from 1, class by class. Return each pixel's number, and the last one after each class."""
    patches = np.zeros(result.grid.shape, np.int32)
    last_patch_of_class = []
    patches_so_far = 0
    for entry in result.classes:
        is_of_class = result.map == entry.id
        numbers_in_class, count = label(is_of_class)
        np.add(numbers_in_class, patches_so_far, out=patches, where=is_of_class)
        patches_so_far += count
        last_patch_of_class.append(patches_so_far)
    return patches, last_patch_of_class


def _mean_confidence(result: Result, patches: Array, size: int) -> Array:
    """Return the mean confidence in percent by patch number, (size,). It is NaN where no pixel has a confidence."""
    totals = np.zeros(size)
    pixel_counts = np.zeros(size, np.int32)
    for rows in chunks(len(patches), _ROWS_AT_ONCE):
        confidence = result.confidence[rows]
        is_known = confidence != NO_CONFIDENCE
        numbers = patches[rows][is_known]
        np.add.at(totals, numbers, confidence[is_known].astype(float))
        np.add.at(pixel_counts, numbers, np.int32(1))
    means = np.full(size, np.nan, np.float32)
    return np.divide(totals, pixel_counts, out=means, where=pixel_counts > 0)
