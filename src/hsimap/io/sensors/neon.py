"""NEON airborne reflectance. The top group is named after the site."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
from rasterio.crs import CRS

from hsimap.io.envi import envi_grid
from hsimap.io.hdf5 import band_values, dataset_raster, find, number, small, texts
from hsimap.io.raster import Raster
from hsimap.io.wavelengths import in_nanometres, within

_WINDOWS = ("Band_Window_1_Nanometers", "Band_Window_2_Nanometers")


def find_cube(file: h5py.File) -> Any:
    return find(file, *(f"{site}/Reflectance/Reflectance_Data" for site in file))


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    raster, group = dataset_raster(path, "NEON", cube), cube.parent
    centres = in_nanometres(band_values(group["Metadata/Spectral_Data/Wavelength"]))
    windows = [small(group.attrs[name]).astype(float).tolist() for name in _WINDOWS if name in group.attrs]
    system = group["Metadata/Coordinate_System"]
    grid = envi_grid(path, {"map info": texts(system["Map_Info"])[0].strip("{} ")}, *raster.grid.shape)
    return replace(
        raster,
        grid=replace(grid, crs=CRS.from_epsg(int(texts(system["EPSG Code"])[0]))),
        nodata=number(cube.attrs, "Data_Ignore_Value", -9999),
        gain=1 / (number(cube.attrs, "Scale_Factor") or 1),
        wavelengths_nm=centres,
        unused={} if centres is None else {"where water vapour absorbs": within(centres, windows)},
    )
