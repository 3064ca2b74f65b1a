"""The reader of EMIT L2A reflectance and L1B radiance, in netCDF.

The cube is stored as a *swath*, in the sensor's geometry. A geometric lookup table (GLT) gives the swath's row and
column for each cell of a map grid, and the cube is read through that. The cloud flags come in a separate mask file, in
the swath's geometry too.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import scipy
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Mask
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.core.messages import File
from hsimap.core.notes import Note, limit
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.axes import BANDS_LAST
from hsimap.io.rasters.band_facts import without_water_vapour
from hsimap.io.rasters.hdf5 import (
    as_texts,
    dataset_raster,
    find_array,
    flat_values,
    georeferenced,
    open_file,
    stated_sensor,
    text_of,
)
from hsimap.io.rasters.netcdf import variable_raster
from hsimap.io.rasters.raster import Raster

_FILL = -9999
_WATER_VAPOUR_NM = ((1325, 1435), (1770, 1962))
_MAX_CELLS = 10**8  # the lookup table is held whole; a real one has 5 million cells
_FILE_NAME = re.compile(
    r"EMIT_?L\d[AB]_?(?P<kind>RFL|RAD|MASK)_(?:V?(?P<version>\d{1,3})_)?(?P<scene>.*)\.(?:nc4?|h5)$", re.IGNORECASE
)
_TIME_STAMP = re.compile(r"\d{8}T\d{6}", re.IGNORECASE)
# The first bands of a mask file that does not name them. Versions with fewer than 8 agree on the first three only.
_USUAL_FLAGS = ("cloudflag", "cirrusflag", "waterflag", "spacecraftflag", "dilatedcloudflag")
_MASK_ROWS_AT_ONCE = 64

#: A boolean image of the pixels that each mask hides, by the mask's reason and the name of its file.
MaskImages = dict[tuple[str, File], Array]


def is_companion(path: Path) -> bool:
    """Whether this is one of the files that come with an EMIT cube."""
    return bool(re.match(r"EMIT_.*_(MASK|RFLUNCERT|OBS)_", path.name))


def find_cube(file: h5py.File) -> Any:
    if not _is_emit(file):
        return None
    companion = find_array(file, "reflectance_uncertainty", "mask", "obs")
    if companion is not None and "reflectance" not in file:
        raise InputError(
            "{file} holds EMIT's {content}, not reflectance. Give the EMIT_L2A_RFL file.",
            file=File(file.filename),
            content=companion.name.removeprefix("/"),
        )
    return find_array(file, "reflectance", "radiance")


def _is_emit(file: h5py.File) -> bool:
    """Whether a file names EMIT as its sensor. One that names none needs EMIT's band list, and its GLT or its name."""
    sensor = stated_sensor(file)
    if sensor:
        return bool(re.search(r"\bEMIT\b", sensor))
    has_table = "location/glt_x" in file and "geotransform" in file.attrs
    is_named_so = re.match("EMIT_?L[12][AB]_", Path(file.filename).name, re.IGNORECASE)
    return "sensor_band_parameters" in file and bool(has_table or is_named_so)


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    file = cube.file
    swath = variable_raster(path, cube, BANDS_LAST, strict=True)
    swath = without_water_vapour(swath, _WATER_VAPOUR_NM)
    swath = replace(swath, format="EMIT", nodata=_FILL if swath.nodata is None else swath.nodata)
    hidden, notes = _read_masks(path, file, swath.grid)
    swath = swath.noting(*notes)
    if swath.grid.transform is not None:  # someone has orthorectified it already
        return _with_masks(swath, hidden)
    row_table = find_array(file, "location/glt_y", axes=2)
    column_table = find_array(file, "location/glt_x", axes=2)
    if row_table is None or column_table is None:
        note = Note(
            "{file} has no lookup table (GLT), so it stays in the sensor's geometry, with no georeference.", file=path
        )
        return _with_masks(swath, hidden).noting(note)

    origins = _origins(path, row_table, column_table, swath.grid)

    @reading(path, "an EMIT image")
    def read(window: Window) -> Array:
        return _gather(cube, origins[window.slices], swath.nodata)

    ortho = replace(swath, grid=Grid(*origins.shape), read=read, origins=lambda positions: origins[tuple(positions.T)])
    hidden_on_map = {key: image.ravel()[origins] & (origins >= 0) for key, image in hidden.items()}
    ortho = _with_masks(ortho, hidden_on_map)
    transform = Affine.from_gdal(*flat_values(file.attrs["geotransform"]))
    crs = CRS.from_wkt(as_texts(file.attrs["spatial_ref"])[0])
    note = Note(
        "{file} was placed through its lookup table. Rows and columns are the map's, not the swath's.", file=path
    )
    return georeferenced(ortho, transform, crs).noting(note)


def _with_masks(raster: Raster, hidden: MaskImages) -> Raster:
    def reader_of(image: Array) -> Callable[[Window], Array]:
        return lambda window: image[window.slices]

    masks = [Mask(reason, source, reader_of(image)) for (reason, source), image in hidden.items()]
    return replace(raster, masks=tuple(masks))


def _origins(path: Path, row_table: h5py.Dataset, column_table: h5py.Dataset, swath: Grid) -> Array:
    """Return the flat index of the swath's pixel for each cell of the map, or −1 where there is none."""
    if max(row_table.size, column_table.size) > _MAX_CELLS:
        raise InputError(
            "{file} claims a lookup table of over {most:,} cells, which no EMIT scene has.", file=path, most=_MAX_CELLS
        )
    # The tables count from 1, and have 0 outside the swath.
    rows = np.nan_to_num(row_table[()]).astype(np.int32)
    columns = np.nan_to_num(column_table[()]).astype(np.int32)
    if rows.max() > swath.rows or columns.max() > swath.columns:
        raise InputError(
            "The lookup table of {file} points outside its cube. Give the file as it was delivered.", file=path
        )
    return np.where((rows > 0) & (columns > 0), (rows - 1) * swath.columns + columns - 1, -1)


def _gather(cube: h5py.Dataset, origins: Array, fill: float | None) -> Array:
    """Read the spectra at an image of flat indices into the swath, with ``fill`` where an index is −1."""
    values = np.full((origins.size, cube.shape[2]), fill, cube.dtype)
    cells = np.flatnonzero(origins >= 0)
    rows, columns = np.divmod(origins.ravel()[cells], cube.shape[1])
    # The swath lies askew, so the box around a window holds far more than is needed. It is read row by row instead.
    for in_row in indices_by_key(rows):
        row = int(rows[in_row[0]])
        first, last = int(columns[in_row].min()), int(columns[in_row].max())
        values[cells[in_row]] = cube[row, first : last + 1][columns[in_row] - first]
    return values.reshape(*origins.shape, -1)


def _read_masks(path: Path, file: h5py.File, swath: Grid) -> tuple[MaskImages, list[Note]]:
    """Return the masks in the best mask file beside a cube, in the swath's geometry, or else a note on why not."""
    note = limit(
        "{file} has no EMIT_L2A_MASK file of the same time stamp beside it, so clouds are not masked.", file=path
    )
    for mask_path in _mask_files(path, file):
        name = File(mask_path.name)
        with reading(mask_path, "an EMIT mask", "Download it again, or move it away."), open_file(mask_path) as opened:
            flags = dataset_raster(mask_path, "EMIT mask", opened["mask"])
            if flags.grid.shape != swath.shape:
                note = limit("{file} has another size than the cube, so clouds are not masked.", file=name)
                continue
            hidden = _hidden_by_reason(flags, _flag_names(opened, flags.bands))
            if hidden:
                return {(reason, name): image for reason, image in hidden.items()}, []
            note = limit("{file} has no band that is named as a cloud flag, so clouds are not masked.", file=name)
    return {}, [note]


def _mask_files(path: Path, file: h5py.File) -> list[Path]:
    """Return the mask files of the cube's acquisition, the highest version first.

    NASA numbers the versions of a mask apart from those of its cube, so the two need not agree.
    """
    cube_name = _FILE_NAME.search(path.name)
    start_time = re.sub("[-:]", "", text_of(file.attrs, "time_coverage_start"))
    time_stamp = _TIME_STAMP.search(path.name) or _TIME_STAMP.search(start_time)
    ranks = {}
    for other in sorted(path.parent.iterdir()):
        name = _FILE_NAME.search(other.name)
        if not name or name["kind"].upper() != "MASK" or other.name.startswith("._"):
            continue
        is_same_scene = cube_name is not None and cube_name["scene"] == name["scene"]
        is_same_time = time_stamp is not None and time_stamp[0].upper() in other.name.upper()
        if is_same_scene or is_same_time:
            ranks[other] = (int(name["version"] or 0), is_same_scene, other)
    return sorted(ranks, key=lambda other: ranks[other], reverse=True)


def _flag_names(file: h5py.File, bands: int) -> list[str]:
    """Return the names of a mask file's first bands, with only their letters and in lower case."""
    listed = file.get("sensor_band_parameters/mask_bands", file.get("mask_bands"))
    if listed is not None:
        return [re.sub("[^a-z]", "", name.lower()) for name in as_texts(listed)]
    return list(_USUAL_FLAGS if bands >= 8 else _USUAL_FLAGS[: min(bands, 3)])


def _hidden_by_reason(flags: Raster, names: list[str]) -> dict[str, Array]:
    """Return which pixels are cloud, cloud shadow and cirrus, or nothing if no band is named as a cloud flag."""
    strips = flags.grid.window.tiles(_MASK_ROWS_AT_ONCE, flags.grid.columns)
    is_set = np.concatenate([flags.read(strip)[..., : len(names)] > 0 for strip in strips])

    def any_of(*wanted: str) -> Array:
        return np.asarray(is_set[..., np.isin(names, wanted)].any(axis=2))

    if not {"cloudflag", "spectfcloudflag", "dilatedcloudflag"} & set(names):
        return {}
    cloud = any_of("cloudflag", "spectfcloudflag")
    cirrus = any_of("cirrusflag")
    dilated = any_of("dilatedcloudflag")
    shadow = _dilated_from_cloud(dilated, cloud, cirrus)
    # The buffer holds the distance to the nearest cloud, as far as a shadow could reach, and 0 or −1 beyond that.
    # In a scene without clouds, its distances mean nothing.
    if any_of("spectfcloudflag").any():
        shadow = shadow | any_of("spectfbufferdistance")
    return {"cloud": cloud | any_of("spacecraftflag"), "cloud shadow": shadow, "cirrus": cirrus | (dilated & ~shadow)}


def _dilated_from_cloud(dilated: Array, cloud: Array, cirrus: Array) -> Array:
    """Return the part of the dilated flag that surrounds clouds, and not just cirrus.

    EMIT finds no shadows. It widens cloud and cirrus alike, by as far as a shadow could reach.
    """
    if not (cirrus.any() and dilated.any()):
        return dilated
    if not cloud.any():
        return np.zeros_like(dilated)
    to_cloud = scipy.ndimage.distance_transform_edt(~cloud)
    to_cirrus = scipy.ndimage.distance_transform_edt(~cirrus)
    dilation_radius = np.minimum(to_cloud, to_cirrus)[dilated].max()
    return dilated & (to_cloud <= dilation_radius)
