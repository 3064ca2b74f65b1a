"""Reading the user's parcels, placing them on a map, and finding the class of each."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note
from hsimap.io.coordinate_systems import DEGREES
from hsimap.io.feature_files import read_feature_file
from hsimap.io.rasters.formats import existing
from hsimap.io.vectors.feature_table import FeatureTable, Frame, Pixels, parse_frame
from hsimap.io.vectors.geodata import is_geodata, read_geodata
from hsimap.io.vectors.placing import in_pixels, on_image, to_pixels
from hsimap.io.zone_files import ZoneSource, prepared_for_reprojection
from hsimap.parcels.columns import UserTable, table_of_file, table_of_geodata
from hsimap.parcels.majority import Majorities, majorities, valid_polygons
from hsimap.results.result import Result

_DECIMALS = 4


@dataclass(frozen=True)
class ClassifiedParcels:
    """The user's features, and our ``columns`` for them: ``class``, ``share``, ``confidence`` and ``pixels``.

    ``crs`` is the one that the features state, or else the one that they were taken to be in.
    """

    name: str
    own: UserTable
    crs: CRS | None
    columns: dict[str, Array]
    notes: tuple[Note, ...]


def classify_parcels(
    result: Result, source: ZoneSource, layer: str | None, crs: str | int | CRS | None, encoding: str | None
) -> ClassifiedParcels:
    """Give each feature its main class on the map. `export` explains the arguments."""
    image = result.provenance.inputs.subject
    grid = result.grid
    table, own = _read(source, image, grid, layer, parse_frame(crs), encoding)
    with reading(table.name, "parcels"):
        polygons = valid_polygons(table.shapes)
        is_polygon = shapely.is_geometry(polygons)
        if not is_polygon.any():
            raise InputError("{file} has no polygon. Draw the parcels as polygons.", file=table.name)
        near_map = prepared_for_reprojection(polygons, table.frame, grid)
        placed, placing_notes = in_pixels(replace(table, shapes=near_map), image, grid)
    if not shapely.intersects(shapely.envelope(placed), shapely.box(0, 0, grid.columns, grid.rows)).any():
        raise InputError(
            "The parcels {file} miss the map of {image}. Check that both belong together. If their CRS is missing or "
            "wrong, give it with {crs}.",
            file=table.name,
            image=image,
            crs=Option("crs"),
        )

    found = majorities(placed, result.map, result.confidence)
    has_class = found.ids > 0
    # A polygon's whole area includes any part that was cut off before it was reprojected.
    whole_area = np.ones(len(placed))
    kept_share = shapely.area(near_map[has_class]) / shapely.area(polygons[has_class])
    whole_area[has_class] = shapely.area(valid_polygons(placed[has_class])) / kept_share
    columns = _our_columns(found, whole_area, result)
    notes = (
        *table.notes,
        *placing_notes,
        *_empty_notes(table, ~is_polygon, "are no polygons"),
        *_empty_notes(table, is_polygon & ~has_class, "lie off the map or on nodata"),
    )
    return ClassifiedParcels(table.name, own, _crs_of(table, grid.ground), columns, notes)


def _read(
    source: ZoneSource, image: str, grid: Grid, layer: str | None, frame: Frame, encoding: str | None
) -> tuple[FeatureTable, UserTable]:
    """Return the features twice: as a table to place on the map, and as they are to be written again."""
    if is_geodata(source):
        return read_geodata("parcel", source).in_frame(frame), table_of_geodata(source)
    if not isinstance(source, str | Path):
        raise InputError(f"Parcels are a file of polygons or a GeoDataFrame, and this is a {type(source).__name__}.")
    path = existing(source)
    with reading(path, "parcels"):
        table = read_feature_file(path, image, grid, layer, frame, encoding)
        if table is None:
            raise InputError(
                "{file} holds no polygons. Give the parcels as a vector file, such as a GeoPackage.", file=path
            )
        _refuse_garbled_text(table, encoding)
        return table, table_of_file(table)


def _refuse_garbled_text(table: FeatureTable, given_encoding: str | None) -> None:
    """Refuse a shapefile whose text does not fit the encoding that it was read in. It would be written wrongly."""
    was_decoded = table.origin is not None and table.origin[2] is not None
    if given_encoding or not was_decoded:
        return
    texts = {*table.columns, *(cell for cells in table.columns.values() for cell in cells)}
    garbled = sorted(text[:40] for text in texts if "\N{REPLACEMENT CHARACTER}" in text)
    if garbled:
        raise InputError(
            "{file} has garbled text, such as {examples}. Give its {encoding}.",
            file=table.name,
            examples=listing(garbled, 3),
            encoding=Option("encoding"),
        )


def _crs_of(table: FeatureTable, grid: Grid) -> CRS | None:
    """Return the CRS that `in_pixels` takes for a table. Without one that is the map's, or degrees if that misses."""
    if isinstance(table.frame, CRS):
        return table.frame
    if isinstance(table.frame, Pixels) or grid.crs is None or grid.transform is None:
        return None
    points = np.nan_to_num(shapely.get_coordinates(table.shapes))
    could_be_degrees = np.median(np.abs(points), axis=0).max() <= 360
    return DEGREES if could_be_degrees and not on_image(to_pixels(points, None, grid), grid).any() else grid.crs


def _our_columns(found: Majorities, whole_area: Array, result: Result) -> dict[str, Array]:
    is_empty = found.ids == 0
    name_by_id = {entry.id: entry.name for entry in result.classes}
    names = np.array([name_by_id.get(class_id) for class_id in found.ids.tolist()], object)
    return {
        "class": np.ma.masked_array(names, is_empty),
        "share": np.ma.masked_array(_rounded(found.class_area / whole_area).clip(max=1), is_empty),
        "confidence": np.ma.masked_invalid(found.confidence.round(1)),
        "pixels": np.ma.masked_array(_rounded(found.mapped_area)),
    }


def _rounded(values: Array) -> Array:
    """Round values that are not negative, but none of them down to 0."""
    return np.where(values > 0, values.round(_DECIMALS).clip(min=10.0**-_DECIMALS), 0)


def _empty_notes(table: FeatureTable, is_empty: Array, cause: str) -> list[Note]:
    if not is_empty.any():
        return []
    note = Note(
        "{file}: {count:,} of {total:,} features {cause}, and have no class ({id_word} {ids}).",
        file=table.name,
        count=is_empty.sum(),
        total=len(is_empty),
        cause=cause,
        id_word=table.id_word,
        ids=listing(table.ids[is_empty], 10),
    )
    return [note]
