"""EMIT L2A. The cube is in the sensor's geometry, and a lookup table (GLT) places it on the map."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array, chunks, members
from hsimap.core.cube import Mask
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, Window
from hsimap.io.hdf5 import band_values, dataset_raster, find, open_file, placed, small, texts
from hsimap.io.netcdf import described_array
from hsimap.io.raster import MARKED_BAD, Raster
from hsimap.io.wavelengths import in_nanometres, within

_FILL = -9999
_WATER_VAPOUR_NM = ((1325, 1435), (1770, 1962))
_MAX_CELLS = 10**8  # the lookup table is held whole; a real one has 5 million cells
_FIRST_MASK_BANDS = ("cloud flag", "cirrus flag", "water flag", "spacecraft flag", "dilated cloud flag")
# EMIT finds no shadows, and widens its clouds by as far as their shadows could reach.
_FLAGS = {
    "cloud": ("cloud flag", "spectf-cloud flag", "spacecraft flag"),
    "cloud shadow": ("dilated cloud flag",),
    "cirrus": ("cirrus flag",),
}


def is_companion(path: Path) -> bool:
    """Whether this is one of the files that come with an EMIT cube."""
    return bool(re.match(r"EMIT_.*_(MASK|RFLUNCERT|OBS)_", path.name))


def find_cube(file: h5py.File) -> Any:
    is_emit = "sensor_band_parameters" in file or "location/glt_x" in file or "EMIT" in str(file.attrs.get("sensor"))
    if is_emit and (other := find(file, "reflectance_uncertainty", "mask", "obs")) and "reflectance" not in file:
        raise InputError(f"{file.filename} holds EMIT's {other.name[1:]}, not reflectance. Give the EMIT_L2A_RFL file.")
    return find(file, "reflectance", "radiance") if is_emit else None


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    file = cube.file
    swath = described_array(path, cube, (0, 1, 2))
    swath = replace(_with_bands(swath, file), format="EMIT", nodata=_FILL if swath.nodata is None else swath.nodata)
    flags, notes = _cloud_flags(path, swath.grid)
    tables = [find(file, f"location/glt_{axis}", axes=2) for axis in "yx"]
    if swath.grid.transform is not None or any(table is None for table in tables):
        if swath.grid.transform is None:
            notes.append(f"{path} has no lookup table (GLT), so it stays in the sensor's geometry and off the map.")
        masks = tuple(Mask(reason, source, _cut(flag)) for (reason, source), flag in flags.items())
        return replace(swath, masks=masks).noting(*notes)

    origins = _origins(path, tables[0], tables[1], swath.grid)
    ortho = replace(
        swath,
        grid=Grid(*origins.shape),
        read=reading(path, "an EMIT image")(lambda window: _gather(cube, origins[window.slices], swath.nodata)),
        origins=lambda positions: origins[tuple(positions.T)],
        masks=tuple(
            Mask(reason, source, _cut(flag.ravel()[origins] & (origins >= 0)))
            for (reason, source), flag in flags.items()
        ),
    )
    notes.append(f"{path} was placed through its lookup table. Rows and columns are the map's, not the swath's.")
    transform = Affine.from_gdal(*small(file.attrs["geotransform"]))
    return placed(ortho, transform, CRS.from_wkt(texts(file.attrs["spatial_ref"])[0])).noting(*notes)


def _cut(image: Array) -> Callable[[Window], Array]:
    return lambda window: image[window.slices]


def _with_bands(raster: Raster, file: h5py.File) -> Raster:
    centres = in_nanometres(band_values(file.get("sensor_band_parameters/wavelengths")))
    centres = raster.wavelengths_nm if centres is None else centres
    good = band_values(file.get("sensor_band_parameters/good_wavelengths", file.get("good_wavelengths")))
    unused = {}
    if good is not None and (good == 0).any():
        unused[MARKED_BAD] = good == 0
    elif centres is not None:
        unused["where water vapour absorbs"] = within(centres, _WATER_VAPOUR_NM)
    return replace(raster, wavelengths_nm=centres, unused=unused)


def _origins(path: Path, row_table: h5py.Dataset, column_table: h5py.Dataset, swath: Grid) -> Array:
    """For each cell of the map, the number of its pixel in the swath, or −1. The tables count from 1."""
    if max(row_table.size, column_table.size) > _MAX_CELLS:
        raise InputError(f"{path} claims a lookup table of over {_MAX_CELLS:,} cells, which no EMIT scene has.")
    rows, columns = (np.nan_to_num(table[()]).astype(np.int32) for table in (row_table, column_table))
    if rows.max() > swath.rows or columns.max() > swath.columns:
        raise InputError(f"The lookup table of {path} points outside its cube. Give the file as it was delivered.")
    return np.where((rows > 0) & (columns > 0), (rows - 1) * swath.columns + columns - 1, -1)


def _gather(cube: h5py.Dataset, origins: Array, fill: float | None) -> Array:
    """Read a row of the swath at a time: it lies askew, so the box around a window holds far more."""
    values = np.full((origins.size, cube.shape[2]), fill, cube.dtype)
    cells = np.flatnonzero(origins >= 0)
    rows, columns = np.divmod(origins.ravel()[cells], cube.shape[1])
    for own in members(rows):
        first, last = int(columns[own].min()), int(columns[own].max())
        values[cells[own]] = cube[int(rows[own[0]]), first : last + 1][columns[own] - first]
    return values.reshape(*origins.shape, -1)


def _cloud_flags(path: Path, swath: Grid) -> tuple[dict[tuple[str, str], Array], list[str]]:
    """Flags in the sensor's geometry, by their reason and file."""
    other = path.with_name(re.sub("_L2A_RFL_|_L1B_RAD_", "_L2A_MASK_", path.name))
    if other == path or not other.exists():
        return {}, [f"{path} has no EMIT_L2A_MASK file of the same name beside it, so clouds are not masked."]
    with reading(other, "an EMIT mask", "Download it again, or move it away."), open_file(other) as file:
        raster = dataset_raster(other, "EMIT mask", file["mask"])
        if raster.grid.shape != swath.shape:
            return {}, [f"{other} has another size than the cube, so clouds are not masked."]
        listed = file.get("sensor_band_parameters/mask_bands")
        names = _FIRST_MASK_BANDS[: raster.bands] if listed is None else [name.lower() for name in texts(listed)]
        strips = (Window(part.start, 0, part.stop, swath.columns) for part in chunks(swath.rows, 64))
        raised = np.concatenate([raster.read(strip)[..., : len(names)] == 1 for strip in strips])
    found = {reason: np.isin(names, wanted) for reason, wanted in _FLAGS.items()}
    return {
        (reason, other.name): np.asarray(raised[..., own].any(axis=2)) for reason, own in found.items() if own.any()
    }, []
