"""The reader of Planet's Tanager, in HDF-EOS5. Its ortho products have a map grid, and its basic ones have none."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from affine import Affine
from rasterio.crs import CRS

from hsimap.core.errors import InputError
from hsimap.core.notes import Note
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.alignment import raster_mask
from hsimap.io.rasters.axes import INTERLEAVES
from hsimap.io.rasters.band_facts import without_water_vapour
from hsimap.io.rasters.hdf5 import as_texts, dataset_raster, find_array, georeferenced, number_of, with_band_lists
from hsimap.io.rasters.raster import Raster

# What each of the product's masks hides where it is 1.
_MASKS = {"nodata_pixels": "nodata", "beta_cloud_mask": "cloud", "beta_cirrus_mask": "cirrus"}
# The EPSG code of a UTM zone is its number plus one of these.
_UTM_NORTH = 32600
_UTM_SOUTH = 32700


def find_cube(file: h5py.File) -> Any:
    layouts = ("GRIDS", "SWATHS")  # ortho and basic
    kinds = ("surface_reflectance", "toa_radiance")
    return find_array(file, *(f"HDFEOS/{layout}/HYP/Data Fields/{kind}" for layout in layouts for kind in kinds))


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    raster = dataset_raster(path, "Tanager", cube, INTERLEAVES["bsq"])
    raster = without_water_vapour(with_band_lists(raster, cube, strict=True))
    masks = []
    for name, reason in _MASKS.items():
        flags = find_array(cube.parent, name, axes=2)
        if flags is not None:
            masks.append(raster_mask(reason, name, dataset_raster(path, "Tanager", flags), raster.grid, only=(1,)))
    raster = replace(raster, masks=tuple(masks))
    if "/GRIDS/" in cube.name:
        return _on_map(raster, cube)
    note = Note("{file} has no map grid, since it is a basic product.", "Order the ortho one to place it.", file=path)
    return raster.noting(note)


def _on_map(raster: Raster, cube: h5py.Dataset) -> Raster:
    """Place an ortho product by the outer corners in its StructMetadata, which is a text of ``name=value`` lines."""
    metadata = as_texts(cube.file["HDFEOS INFORMATION/StructMetadata.0"])[0]

    def numbers_of(name: str) -> list[float]:
        match = re.search(rf"\b{name}\s*=\s*\(?([-+.,\deE ]+)", metadata)
        if not match:
            raise InputError(
                "The StructMetadata of {file} has no {name}, so it cannot be placed. Download it again.",
                file=raster.name,
                name=name,
            )
        return [float(part) for part in match[1].split(",")]

    left, top = numbers_of("UpperLeftPointMtrs")
    right, bottom = numbers_of("LowerRightMtrs")
    transform = Affine((right - left) / raster.grid.columns, 0, left, 0, (bottom - top) / raster.grid.rows, top)
    grid_attributes = cube.parent.parent.attrs
    if "epsg_code" in grid_attributes:
        epsg_code = number_of(grid_attributes, "epsg_code")
    else:
        zone = numbers_of("ZoneCode")[0]  # negative in the south
        epsg_code = (_UTM_NORTH if zone > 0 else _UTM_SOUTH) + abs(zone)
    return georeferenced(raster, transform, CRS.from_epsg(int(epsg_code)))
