"""The reader of AVIRIS-3 and AVIRIS-5 orthorectified reflectance or radiance, as netCDF."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from affine import Affine
from rasterio.crs import CRS

from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.axes import INTERLEAVES
from hsimap.io.rasters.band_facts import without_water_vapour
from hsimap.io.rasters.hdf5 import as_texts, dataset_raster, find_array, georeferenced, stated_sensor, with_band_lists
from hsimap.io.rasters.raster import Raster

# The id of a flight line, such as AV320240905t182749.
_FLIGHT_LINE = re.compile(r"(AV[35]|ang)\d{8}t\d{6}", re.IGNORECASE)


def find_cube(file: h5py.File) -> Any:
    """Its layout has only common names, so the file must name the sensor, or else be named after a flight line."""
    sensor = stated_sensor(file)
    is_aviris = re.search("AVIRIS|AIRBORNE VISIBLE", sensor) if sensor else _FLIGHT_LINE.match(Path(file.filename).name)
    if not is_aviris or "transverse_mercator" not in file:
        return None
    return find_array(file, "reflectance/reflectance", "radiance/radiance")


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    raster = dataset_raster(path, "AVIRIS-3", cube, INTERLEAVES["bsq"])
    raster = without_water_vapour(with_band_lists(raster, cube, strict=True))
    grid_mapping = cube.file["transverse_mercator"].attrs
    # The six terms may be numbers, or one text.
    terms = " ".join(as_texts(grid_mapping["GeoTransform"])).replace(",", " ").split()
    transform = Affine.from_gdal(*map(float, terms))
    return georeferenced(raster, transform, CRS.from_wkt(as_texts(grid_mapping["spatial_ref"])[0]))
