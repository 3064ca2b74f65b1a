"""Planet's Tanager. Its ortho products have a map grid, and its basic ones have none."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import h5py
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.errors import InputError
from hsimap.io.hdf5 import band_values, dataset_raster, find, number, placed, texts
from hsimap.io.masks import raster_mask
from hsimap.io.raster import INTERLEAVES, MARKED_BAD, Raster
from hsimap.io.wavelengths import in_nanometres

_MASKS = {"nodata_pixels": "nodata", "beta_cloud_mask": "cloud", "beta_cirrus_mask": "cirrus"}


def find_cube(file: h5py.File) -> Any:
    kinds = ("surface_reflectance", "toa_radiance")
    return find(file, *(f"HDFEOS/{place}/HYP/Data Fields/{kind}" for place in ("GRIDS", "SWATHS") for kind in kinds))


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    raster, good = (
        dataset_raster(path, "Tanager", cube, INTERLEAVES["bsq"]),
        band_values(cube.attrs.get("good_wavelengths")),
    )
    raster = replace(
        raster,
        wavelengths_nm=in_nanometres(band_values(cube.attrs.get("wavelengths"))),
        unused={} if good is None else {MARKED_BAD: good == 0},
        masks=tuple(
            raster_mask(reason, name, dataset_raster(path, "Tanager", flags), raster.grid, only=1)
            for name, reason in _MASKS.items()
            if (flags := find(cube.parent, name, axes=2)) is not None
        ),
    )
    if "radiance" in cube.name:
        raster = raster.noting(f"{path} holds radiance, not reflectance.")
    if "/GRIDS/" not in cube.name:
        return raster.noting(f"{path} has no map grid, since it is a basic product. Order the ortho one to place it.")

    metadata = texts(cube.file["HDFEOS INFORMATION/StructMetadata.0"])[0]

    def entry(name: str) -> list[float]:
        if not (match := re.search(rf"\b{name}\s*=\s*\(?([-+.,\deE ]+)", metadata)):
            raise InputError(f"The StructMetadata of {path} has no {name}, so it cannot be placed. Download it again.")
        return [float(part) for part in match[1].split(",")]

    (left, top), (right, bottom) = entry("UpperLeftPointMtrs"), entry("LowerRightMtrs")
    if (code := number(cube.parent.parent.attrs, "epsg_code")) is None:
        zone = entry("ZoneCode")[0]
        code = (32600 if zone > 0 else 32700) + abs(zone)
    transform = Affine((right - left) / raster.grid.columns, 0, left, 0, (bottom - top) / raster.grid.rows, top)
    return placed(raster, transform, CRS.from_epsg(int(code)))
