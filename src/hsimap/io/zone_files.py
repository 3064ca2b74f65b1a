"""Reading zones: named polygons, such as districts or parcels, for each of which the classes' areas are reported.

Throughout, ``image`` is the name of the image that the zones are placed on, for the messages, and ``grid`` is its grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import rasterize

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import TILE, Grid, Window, transformed
from hsimap.core.messages import Option, listing
from hsimap.core.notes import Note
from hsimap.io.class_values import garbled_names
from hsimap.io.coordinate_systems import quiet_gdal, reprojected
from hsimap.io.outputs.replacing import files_among
from hsimap.io.rasters.formats import existing
from hsimap.io.vectors.covering import single_parts
from hsimap.io.vectors.feature_table import FeatureTable, Frame, SeveralLayersError
from hsimap.io.vectors.geodata import GeoData, is_geodata, read_geodata
from hsimap.io.vectors.placing import in_pixels
from hsimap.io.vectors.plot_shapes import shapes_on_sheet

ZoneSource: TypeAlias = GeoData | str | Path
MAX_ZONES = 50_000
NO_NAME = "(no name)"
# GDAL gives a pixel to both zones if their border runs through its centre. So each pixel is tested at a point that is
# off its centre by these tiny irrational shares of a pixel, through which no border runs.
_NUDGE_X = 1e-4 * np.sqrt(2)
_NUDGE_Y = 1e-4 * np.pi
_SEGMENTS_ACROSS_IMAGE = 500  # an edge as long as the image is cut into about so many before it is reprojected
_EDGE_TOLERANCE = 1e-3  # a zone that reaches no more pixels beyond the image lies on it


@dataclass(frozen=True, eq=False)
class WholeZones:
    """The zones' shapes, also where they lie beyond the image. Each array has an entry for each zone.

    Attributes
    ----------
    is_cut
        Whether some of the zone lies off the image, or between its plots.
    in_pixels
        The shapes in the pixel coordinates of the grid's ground. With ``other_crs``, those that are cut are not whole.
    as_read, other_crs
        The shapes in the file's own coordinates, and its CRS if that is another than the image's.
    """

    is_cut: Array
    in_pixels: Array
    as_read: Array
    other_crs: CRS | None


@dataclass(frozen=True)
class Zoning:
    """The zones of one file, placed on an image.

    ``polygons`` has those of each zone by its name, in the pixel coordinates of ``grid``. A zone that lies off the
    image has an empty list.
    """

    name: str
    grid: Grid
    polygons: dict[str, list[shapely.Polygon]]
    whole: WholeZones
    notes: tuple[Note, ...]
    files: tuple[Path, ...]

    def pixels(self, zone: str) -> Iterator[tuple[Window, Array]]:
        """Yield windows that cover a zone, each with a boolean array of the pixels whose centres lie in the zone."""
        polygons = self.polygons[zone]
        if not polygons:
            return
        left, top, right, bottom = np.floor(shapely.total_bounds(polygons)).astype(np.int64).tolist()
        bounds_on_image = Window(top, left, bottom + 1, right + 1).overlap(self.grid.window)
        if bounds_on_image is None:
            return
        for window in bounds_on_image.tiles(4 * TILE, 4 * TILE):
            corner = Affine.translation(window.left + _NUDGE_X, window.top + _NUDGE_Y)
            with quiet_gdal():
                inside = rasterize(polygons, window.shape, transform=corner, dtype="uint8") > 0
            yield window, inside


def open_zones(
    source: ZoneSource | None, field: str | None, image: str, grid: Grid, *, may_miss: bool = False
) -> Zoning | None:
    """Read zones and place them on an image. Returns None if there is no source.

    ``field`` is the column that names the zones. Features with the same name form one zone, and the zones keep the
    file's order. It is an error if all lie off the image, unless ``may_miss`` is set, as for one image among many.
    """
    if source is None:
        if field is not None:
            raise InputError(
                "{zone_field} names a column of {zones}, which was not given. Give both, or neither.",
                zone_field=Option("zone_field"),
                zones=Option("zones"),
            )
        return None
    table = _read_features(source, image, grid)
    if table.faults:
        first_fault = next(iter(table.faults.values()))
        raise InputError(first_fault)
    names = _zone_names(table, field)

    with reading(table.name, "zones"):
        shapes = shapely.make_valid(table.shapes, method="structure", keep_collapsed=False)
        is_polygon = (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)
        if not is_polygon.any():
            raise InputError("{file} has no polygon. Draw the zones as polygons.", file=table.name)
        zone_names, as_read = _dissolved(table.name, shapes[is_polygon], names[is_polygon])
        prepared = prepared_for_reprojection(as_read, table.frame, grid)
        on_ground, placing_notes = in_pixels(replace(table, shapes=prepared), image, grid.ground)
        placed = shapes_on_sheet(on_ground, grid)
        parts, zone_of_part = single_parts(placed)
        is_on_image = shapely.intersects(shapely.envelope(parts), shapely.box(0, 0, grid.columns, grid.rows))

    polygons: dict[str, list[shapely.Polygon]] = {name: [] for name in zone_names}
    for part in np.flatnonzero(is_on_image & (shapely.area(parts) > 0)):
        polygons[zone_names[zone_of_part[part]]].append(parts[part])
    if not (may_miss or any(polygons.values())):
        raise InputError(
            "The zones {file} miss {image}. Check that both belong together, and their CRS.",
            file=table.name,
            image=image,
        )

    # Only the findings are kept of the notes on placing. They advise giving a CRS, which can be done only for labels.
    placing_findings = [Note(note.finding, level=note.level, audience=note.audience) for note in placing_notes]
    notes = (
        *table.notes,
        *_note_on_features(table, ~is_polygon, "are no polygons, and were skipped"),
        *_note_on_features(table, names == NO_NAME, f"count as '{NO_NAME}'"),
        *placing_findings,
    )
    was_clipped = ~np.isclose(shapely.area(prepared), shapely.area(as_read), rtol=1e-6, atol=0)
    is_cut = was_clipped | _reaches_beyond(placed, grid)
    whole = WholeZones(is_cut, on_ground, as_read, _other_crs(table.frame, grid))
    return Zoning(table.name, grid, polygons, whole, notes, files_among(source))


def _dissolved(file: str, shapes: Array, names: Array) -> tuple[list[str], Array]:
    """Join the features that have the same name. Return the names in the file's order, and one shape for each."""
    index_by_name = {name: index for index, name in enumerate(dict.fromkeys(names))}
    if len(index_by_name) > MAX_ZONES:
        raise InputError(
            "{file} has {count:,} zones, and the limit is {limit:,}. Select fewer.",
            file=file,
            count=len(index_by_name),
            limit=MAX_ZONES,
        )
    zone_of_feature = np.array([index_by_name[name] for name in names])
    joined = [shapely.union_all(shapes[features]) for features in indices_by_key(zone_of_feature)]
    return list(index_by_name), np.array(joined, object)


def _reaches_beyond(shapes: Array, grid: Grid) -> Array:
    """Say which shapes, in pixel coordinates, reach beyond the image."""
    left, top, right, bottom = shapely.bounds(shapes).T
    return np.max([-left, -top, right - grid.columns, bottom - grid.rows], axis=0) > _EDGE_TOLERANCE


def _other_crs(frame: Frame, grid: Grid) -> CRS | None:
    """Return a file's CRS if its shapes must be reprojected to lie on the grid, and otherwise None."""
    ground = grid.ground
    return frame if isinstance(frame, CRS) and ground.crs and ground.transform and frame != ground.crs else None


def _read_features(source: ZoneSource, image: str, grid: Grid) -> FeatureTable:
    from hsimap.io.feature_files import read_feature_file  # pyogrio loads pandas and Arrow, wherever they are installed

    if is_geodata(source):
        return read_geodata("zone", source)
    if not isinstance(source, str | Path):
        raise InputError(f"Zones are a file of polygons or a GeoDataFrame, and this is a {type(source).__name__}.")
    path = existing(source)
    try:
        with reading(path, "zones"):
            table = read_feature_file(path, image, grid)
    except SeveralLayersError as error:
        raise InputError("Save the zones as a file of their own: {layers}.", layers=error.finding) from None
    if table is None:
        raise InputError("{file} holds no polygons. Give the zones as a vector file, such as a GeoPackage.", file=path)
    return table


def _zone_names(table: FeatureTable, field: str | None) -> Array:
    """Return the name of each feature's zone.

    It is in the column ``field``, or else in the format's own class column, or else in the only column. In a file
    without columns it is the feature's id.
    """
    from hsimap.io.labels.class_column import find_column

    if field is None and not table.columns:
        return table.ids.astype(object)
    if field is None and not table.class_column and len(table.columns) > 1:
        raise InputError(
            "Say with {zone_field} which column of {file} names a zone: {columns}.",
            zone_field=Option("zone_field"),
            file=table.name,
            columns=listing(table.columns),
        )
    column = find_column(table.name, table.columns, field or table.class_column or next(iter(table.columns)))
    names = table.columns[column]
    if not any(names):
        raise InputError(
            "The column '{column}' of {file} is empty. Name another with {zone_field}.",
            column=column,
            file=table.name,
            zone_field=Option("zone_field"),
        )
    garbled = garbled_names(names)
    if garbled:
        raise InputError(
            "{file} has garbled names, such as {names}. Save it as UTF-8.", file=table.name, names=listing(garbled, 3)
        )
    return np.where(names == "", NO_NAME, names)


def _note_on_features(table: FeatureTable, is_affected: Array, what_happened: str) -> list[Note]:
    """Return a note that lists the affected features, or no note if there are none."""
    if not is_affected.any():
        return []
    note = Note(
        "Some features of {file} {what_happened} ({id_word} {ids}).",
        file=table.name,
        what_happened=what_happened,
        id_word=table.id_word,
        ids=listing(table.ids[is_affected], 10),
    )
    return [note]


def prepared_for_reprojection(shapes: Array, frame: Frame, grid: Grid) -> Array:
    """If the shapes are in another CRS than the image, clip them to its surroundings and split their long edges.

    The far side of the Earth may have no place in the image's CRS, and a long straight edge should bend in it.
    """
    grid = grid.ground
    crs = _other_crs(frame, grid)
    if crs is None:
        return shapes
    assert grid.transform is not None
    columns, rows = np.meshgrid(_steps_with_margin(grid.columns), _steps_with_margin(grid.rows))
    on_map = np.transpose(transformed(grid.transform, columns.ravel(), rows.ravel()))
    surroundings = reprojected(on_map, grid.crs, crs)
    if not np.isfinite(surroundings).all():
        return shapes
    lowest = surroundings.min(axis=0)
    highest = surroundings.max(axis=0)
    if crs.is_geographic and highest[0] - lowest[0] > 180:  # across the antimeridian, longitudes may run on past it
        lowest[0], highest[0] = -360, 360
    bounds = shapely.bounds(shapes)
    reaches_out = ((bounds[:, :2] < lowest) | (bounds[:, 2:] > highest)).any(axis=1)
    clipped = shapes.copy()
    clipped[reaches_out] = shapely.intersection(shapes[reaches_out], shapely.box(*lowest, *highest))
    if not (shapely.area(clipped) > 0).any():
        return shapes  # placing them whole gives an error that says what is wrong with their CRS
    shorter_side = np.ptp(surroundings, axis=0).min()
    return shapely.segmentize(clipped, shorter_side / _SEGMENTS_ACROSS_IMAGE)


def _steps_with_margin(length: int) -> Array:
    """Return nine positions along one side of an image, which reach beyond each end by a tenth and two pixels."""
    return np.linspace(-0.1 * length - 2, 1.1 * length + 2, 9)
