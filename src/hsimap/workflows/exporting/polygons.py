"""The polygons to export: one for each patch of a map, or the user's own parcels with their classes.

A patch is a set of pixels of one class that join at their sides.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.crs import CRS
from scipy.ndimage import label

from hsimap.core.arrays import Array, chunks
from hsimap.core.grid import transformed
from hsimap.core.messages import listing
from hsimap.core.notes import Note
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.mapping.hectares import hectares_by_id
from hsimap.parcels.classes import ClassifiedParcels
from hsimap.parcels.columns import free_names
from hsimap.results.result import Result
from hsimap.workflows.exporting.outlines import outlines

_ROWS_AT_ONCE = 256  # bounds the size of temporary arrays
_SHAPEFILE_NAME_BYTES = 10
_GEOPACKAGE_GEOMETRY_COLUMN = "geom"


@dataclass(frozen=True)
class Polygons:
    """A batch of polygons, with the columns of their attribute table. An unknown value is NaN, or is masked."""

    shapes: Array
    columns: dict[str, Array]


@dataclass(frozen=True, kw_only=True)
class Layer:
    """All the polygons of one export.

    Attributes
    ----------
    centre
        The x and y of a point among them, or None if their CRS does not place them on the Earth.
    geometry_type
        As pyogrio names it.
    key
        The column that holds the features' own ids, if there is one.
    is_parcels
        Whether they are the user's polygons, whose borders a style must show, and some of which may have no class.
    """

    batches: Iterable[Polygons]
    crs: CRS | None
    centre: Array | None
    geometry_type: str = "Polygon"
    key: str | None = None
    is_parcels: bool = False


def layer_of_patches(result: Result) -> Layer:
    grid = result.grid.ground
    centre = None
    if grid.transform and pixel_metres(grid) is not None:
        centre = np.ravel(transformed(grid.transform, np.array([grid.columns / 2]), np.array([grid.rows / 2])))
    return Layer(batches=polygons_of(result), crs=grid.crs, centre=centre)


def layer_of_parcels(parcels: ClassifiedParcels, ending: str) -> tuple[Layer, list[Note]]:
    """Put the user's columns before ours, with names that suit the format of this ending. A note lists changes."""
    shapes, own_columns, key = parcels.own
    old_names = [name for name, _ in own_columns]
    reserved = [*parcels.columns, _GEOPACKAGE_GEOMETRY_COLUMN] if ending == ".gpkg" else parcels.columns
    new_names = free_names(old_names, reserved, _SHAPEFILE_NAME_BYTES if ending == ".shp" else None)
    columns = {name: cells for name, (_, cells) in zip(new_names, own_columns, strict=True)}
    is_on_earth = parcels.crs and (parcels.crs.is_projected or parcels.crs.is_geographic)
    layer = Layer(
        batches=[Polygons(shapes, columns | parcels.columns)],
        crs=parcels.crs,
        centre=np.nanquantile(shapely.get_coordinates(shapes), 0.5, axis=0, method="lower") if is_on_earth else None,
        geometry_type=_geometry_type(shapes),
        key=key and new_names[old_names.index(key)],
        is_parcels=True,
    )
    changes = [f"'{old}' as '{new}'" for old, new in zip(old_names, new_names, strict=True) if old != new]
    note = Note("{file}: some columns are kept under other names: {names}.", file=parcels.name, names=listing(changes))
    return layer, [note] if changes else []


def _geometry_type(shapes: Array) -> str:
    types = {shape.geom_type + " Z" * shape.has_z for shape in shapes if shape is not None}
    return types.pop() if len(types) == 1 else "Unknown"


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
    for shapes in outlines(patches, result.grid):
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
