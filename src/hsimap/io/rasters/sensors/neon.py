"""The reader of NEON's airborne reflectance. It comes as HDF5, whose top group is named after the site."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from rasterio.crs import CRS

from hsimap.core.grid import Grid
from hsimap.core.notes import limit
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.alignment import raster_mask
from hsimap.io.rasters.band_facts import without_water_vapour
from hsimap.io.rasters.envi import envi_grid
from hsimap.io.rasters.hdf5 import as_texts, dataset_raster, find_array, flat_values, with_attributes, with_band_lists
from hsimap.io.rasters.raster import Raster

_FILL = -9999
_ENVI_KEYS = {"Scale_Factor": "reflectance scale factor"}
# The attributes that say where water vapour absorbs, with NEON's usual values for a file that has lost them.
_WATER_VAPOUR_NM = {"Band_Window_1_Nanometers": (1340, 1445), "Band_Window_2_Nanometers": (1790, 1955)}
_CLOUD_MAP = "Haze_Cloud_Water_Map"
# The cloud map's other classes are ground: shadow (1), land (5), saturated (6), snow (7), water (17), bright (20),
# and topographic shadow (21).
_CLOUD_CLASSES = {
    "cloud": (15, 16),
    "cloud shadow": (22,),
    "cirrus": (2, 3, 4, 8, 9, 10, 18, 19),
    "haze": (11, 12, 13, 14),
}


def find_cube(file: h5py.File) -> Any:
    sites = [site for site in file if file.get(f"{site}/Reflectance/Metadata/Coordinate_System") is not None]
    return find_array(file, *(f"{site}/Reflectance/Reflectance_Data" for site in sites))


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    group = cube.parent
    raster = dataset_raster(path, "NEON", cube)
    raster = with_attributes(raster, cube, _ENVI_KEYS)
    raster = with_band_lists(raster, cube, f"{group.name}/Metadata/Spectral_Data", strict=True)
    ranges_nm = [flat_values(group.attrs.get(name, usual)) for name, usual in _WATER_VAPOUR_NM.items()]
    raster = without_water_vapour(raster, [ends.astype(float).tolist() for ends in ranges_nm])
    grid = _map_grid(path, group["Metadata/Coordinate_System"], raster.grid.shape)
    raster = replace(raster, grid=grid, nodata=_FILL if raster.nodata is None else raster.nodata)

    cloud_map = find_array(group, f"Metadata/Ancillary_Imagery/{_CLOUD_MAP}", axes=2)
    if cloud_map is None or cloud_map.shape != grid.shape:
        note = limit("{file} has no {name} of the image's size, so clouds are not masked.", file=path, name=_CLOUD_MAP)
        return raster.noting(note)
    classes = dataset_raster(path, "NEON", cloud_map)
    masks = [raster_mask(reason, _CLOUD_MAP, classes, grid, only=codes) for reason, codes in _CLOUD_CLASSES.items()]
    return replace(raster, masks=tuple(masks))


def _map_grid(path: Path, coordinate_system: h5py.Group, shape: tuple[int, int]) -> Grid:
    """The transform is given as ENVI's 'map info', and the CRS as an EPSG code."""
    map_info = as_texts(coordinate_system["Map_Info"])[0].strip("{} ")
    grid = envi_grid(path, {"map info": map_info}, *shape)
    epsg_code = int(as_texts(coordinate_system["EPSG Code"])[0])
    return replace(grid, crs=CRS.from_epsg(epsg_code))
