"""AVIRIS-3 and AVIRIS-5 orthorectified reflectance, as netCDF."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
from affine import Affine
from rasterio.crs import CRS

from hsimap.io.hdf5 import band_values, dataset_raster, find, placed, texts
from hsimap.io.raster import INTERLEAVES, Raster
from hsimap.io.wavelengths import in_nanometres


def find_cube(file: h5py.File) -> Any:
    return find(file, "reflectance/reflectance") if "transverse_mercator" in file else None


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    raster = dataset_raster(path, "AVIRIS-3", cube, INTERLEAVES["bsq"])
    raster = replace(raster, wavelengths_nm=in_nanometres(band_values(cube.parent.get("wavelength"))))
    mapping = cube.file["transverse_mercator"].attrs
    transform = Affine.from_gdal(*map(float, " ".join(texts(mapping["GeoTransform"])).replace(",", " ").split()))
    return placed(raster, transform, CRS.from_wkt(texts(mapping["spatial_ref"])[0]))
