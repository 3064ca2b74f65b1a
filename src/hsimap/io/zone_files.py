"""The zones by which a user wants areas: named polygons, such as districts or parcels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import shapely
from affine import Affine
from rasterio.crs import CRS
from rasterio.features import rasterize

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import TILE, Grid, Window, transformed
from hsimap.core.messages import listing
from hsimap.io.class_values import garbled_names
from hsimap.io.coordinate_systems import quiet_gdal, reprojected
from hsimap.io.outputs.replacing import files_among
from hsimap.io.rasters.formats import existing
from hsimap.io.vectors.covering import single_parts
from hsimap.io.vectors.feature_table import FeatureTable, SeveralLayersError
from hsimap.io.vectors.geodata import GeoData, is_geodata, read_geodata
from hsimap.io.vectors.placing import in_pixels

ZoneSource: TypeAlias = GeoData | str | Path
MAX_ZONES = 50_000
NO_NAME = "(no name)"
# GDAL gives a pixel to both sides of a border that runs through its centre. No border runs through this point.
_OFF_CENTRE = (1e-4 * np.sqrt(2), 1e-4 * np.pi)
_STEPS_ACROSS = 500


@dataclass(frozen=True)
class Zoning:
    """For each zone's name, its polygons in the pixels of ``grid``. One that lies off the image has none."""

    name: str
    grid: Grid
    polygons: dict[str, list[shapely.Polygon]]
    notes: tuple[str, ...]
    files: tuple[Path, ...]

    def pixels(self, zone: str) -> Iterator[tuple[Window, Array]]:
        """Windows of bounded size, each with the mask of the pixels whose centres lie in the zone."""
        if not (polygons := self.polygons[zone]):
            return
        left, top, right, bottom = np.floor(shapely.total_bounds(polygons)).astype(np.int64).tolist()
        around = Window(top, left, bottom + 1, right + 1).grown(0, self.grid.window)
        for window in around.tiles(4 * TILE, 4 * TILE):
            corner = Affine.translation(window.left + _OFF_CENTRE[0], window.top + _OFF_CENTRE[1])
            with quiet_gdal():
                inside = rasterize(polygons, window.shape, transform=corner, dtype="uint8") > 0
            yield window, inside


def open_zones(
    source: ZoneSource | None, field: str | None, image: str, grid: Grid, *, may_miss: bool = False
) -> Zoning | None:
    """Features with one name are one zone, in the order of the file. One image of many ``may_miss`` them all."""
    if source is None:
        if field is not None:
            raise InputError("--zone-field names a column of --zones, which was not given. Give both, or neither.")
        return None
    table = _read(source, image, grid)
    if table.faults:
        raise InputError(next(iter(table.faults.values())))
    names, notes = _names(table, field), list(table.notes)
    with reading(table.name, "zones"):
        shapes = shapely.make_valid(table.shapes, method="structure", keep_collapsed=False)
        if not (is_polygon := (shapely.get_dimensions(shapes) == 2) & ~shapely.is_empty(shapes)).any():
            raise InputError(f"{table.name} has no polygon. Draw the zones as polygons.")
        placed, placing_notes = in_pixels(replace(table, shapes=_near(shapes, table.frame, grid)), image, grid)
        parts, owners = single_parts(placed)
        on_image = shapely.intersects(shapely.envelope(parts), shapely.box(0, 0, grid.columns, grid.rows))
    polygons: dict[str, list[shapely.Polygon]] = {name: [] for name in names[is_polygon]}
    if len(polygons) > MAX_ZONES:
        raise InputError(f"{table.name} has {len(polygons):,} zones, and the limit is {MAX_ZONES:,}. Select fewer.")
    for part in np.flatnonzero(on_image & (shapely.area(parts) > 0)):
        polygons[names[owners[part]]].append(parts[part])
    if not (may_miss or any(polygons.values())):
        raise InputError(f"The zones {table.name} miss {image}. Check that both belong together, and their CRS.")
    for rows, what in (~is_polygon, "are no polygons, and were skipped"), (names == NO_NAME, f"count as '{NO_NAME}'"):
        if rows.any():
            notes.append(f"Some features of {table.name} {what} ({table.id_word} {listing(table.ids[rows], 10)}).")
    placing_notes = [note.removesuffix(" If not, give --crs.") for note in placing_notes]  # which is for labels
    return Zoning(table.name, grid, polygons, (*notes, *placing_notes), files_among(source))


def _read(source: ZoneSource, image: str, grid: Grid) -> FeatureTable:
    from hsimap.io.feature_files import read_feature_file  # pyogrio loads pandas and Arrow, wherever they are installed

    if is_geodata(source):
        return read_geodata("zone", source)
    if not isinstance(source, str | Path):
        raise InputError(f"Zones are a file of polygons or a GeoDataFrame, and this is a {type(source).__name__}.")
    try:
        with reading(path := existing(source), "zones"):
            table = read_feature_file(path, image, grid)
    except SeveralLayersError as error:
        raise InputError(f"Save the zones as a file of their own: {error.finding}.") from None
    if table is None:
        raise InputError(f"{path} holds no polygons. Give the zones as a vector file, such as a GeoPackage.")
    return table


def _names(table: FeatureTable, field: str | None) -> Array:
    from hsimap.io.labels.class_column import find_column

    if field is None and not table.columns:
        return table.ids.astype(object)
    if field is None and not table.class_column and len(table.columns) > 1:
        raise InputError(f"Say with --zone-field which column of {table.name} names a zone: {listing(table.columns)}.")
    column = find_column(table.name, table.columns, field or table.class_column or next(iter(table.columns)))
    if not any(names := table.columns[column]):
        raise InputError(f"The column '{column}' of {table.name} is empty. Name another with --zone-field.")
    if garbled := garbled_names(names):
        raise InputError(f"{table.name} has garbled names, such as {listing(garbled, 3)}. Save it as UTF-8.")
    return np.where(names == "", NO_NAME, names)


def _near(shapes: Array, frame: object, grid: Grid) -> Array:
    """Shapes in another CRS, cut to the image's surroundings and with short edges.

    A long edge bends in the image's CRS, and the far side of the Earth may have no place in it.
    """
    if not (isinstance(frame, CRS) and grid.crs and grid.transform and frame != grid.crs):
        return shapes
    across, down = np.meshgrid(*(np.linspace(-0.1 * side - 2, 1.1 * side + 2, 9) for side in grid.shape[::-1]))
    around = reprojected(np.transpose(transformed(grid.transform, across.ravel(), down.ravel())), grid.crs, frame)
    if not np.isfinite(around).all():
        return shapes
    cut = shapely.intersection(shapes, shapely.box(*around.min(axis=0), *around.max(axis=0)))
    # If nothing is left, placing the whole shapes says what is wrong with their CRS.
    return shapely.segmentize(cut, np.ptp(around, axis=0).min() / _STEPS_ACROSS) if shapely.area(cut).any() else shapes
