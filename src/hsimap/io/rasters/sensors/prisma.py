"""The reader of PRISMA level 2, in HDF-EOS5.

The VNIR and the SWIR detector each have a cube, stored with the longest wavelength first. They are joined, and sorted
by wavelength. Both have empty slots, whose wavelength is 0. Only level 2D has a map grid.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.cube import Mask
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.messages import File, Option
from hsimap.core.notes import Note, limit
from hsimap.core.on_first_use import h5py
from hsimap.io.rasters.axes import INTERLEAVES
from hsimap.io.rasters.band_facts import without_water_vapour
from hsimap.io.rasters.hdf5 import dataset_raster, find_array, flat_values, georeferenced, number_of
from hsimap.io.rasters.raster import Raster
from hsimap.io.rasters.wavelengths import in_nanometres

_DETECTORS = ("Vnir", "Swir")
_PIXEL_SIZE = 30  # metres
_LARGEST_COUNT = 65535  # which stands for a detector's stated maximum, as 0 does for its minimum
# Bits in the error matrices.
_INVALID = 1
_SATURATED = 4


def find_cube(file: h5py.File) -> Any:
    if "HDFEOS/SWATHS/PRS_L1_HCO" in file:
        raise InputError(
            "{file} is PRISMA level 1: radiance, with no georeference. Order the L2D product.", file=File(file.filename)
        )
    return find_array(file, *(f"HDFEOS/SWATHS/PRS_L2{level}_HCO/Data Fields/VNIR_Cube" for level in "DCB"))


def open_product(path: Path, cube: h5py.Dataset) -> Raster:
    attributes = cube.file.attrs
    detectors = _open_detectors(path, cube.parent, "Cube")
    band_counts = [detector.bands for detector in detectors]
    centres_by_detector = [flat_values(attributes[f"List_Cw_{name}"]) for name in _DETECTORS]
    if band_counts != list(map(len, centres_by_detector)) or detectors[0].grid != detectors[1].grid:
        raise InputError(
            "The two cubes of {file} fit neither each other nor its wavelengths. Download it again.", file=path
        )
    centres = np.concatenate(centres_by_detector)
    is_empty = centres == 0
    order = np.lexsort((centres, is_empty))  # by wavelength, with the empty slots last
    minima = np.repeat([number_of(attributes, f"L2Scale{name}Min") for name in _DETECTORS], band_counts)
    maxima = np.repeat([number_of(attributes, f"L2Scale{name}Max") for name in _DETECTORS], band_counts)
    widths = np.concatenate([flat_values(attributes.get(f"List_Fwhm_{name}", ())) for name in _DETECTORS])
    raster = replace(
        detectors[0],
        bands=len(order),
        read=lambda window: _read_joined(detectors, window, order),
        nodata=0,
        unused={"empty slots": is_empty[order]},
        wavelengths_nm=in_nanometres(centres[order]),
        fwhm_nm=widths[order] if len(widths) == len(order) else None,
        gain=(maxima - minima)[order] / _LARGEST_COUNT,
        offset=minima[order],
        masks=_error_masks(path, cube.parent, real_bands=np.flatnonzero(~is_empty)),
        quantity="radiance" if "L2B" in cube.name else "reflectance",
    )
    no_cloud_mask = limit(
        "{file}: PRISMA level 2 comes without a cloud mask.",
        "If there are clouds, give {mask}.",
        file=path,
        mask=Option("mask"),
    )
    raster = without_water_vapour(raster).noting(no_cloud_mask)
    if "L2D" in cube.name:
        return _on_map(raster, attributes)
    return raster.noting(Note("{file} has no map grid, since it is not L2D.", file=path))


def _open_detectors(path: Path, fields: h5py.Group, kind: str) -> list[Raster]:
    """Open each detector's array of one kind, such as ``VNIR_Cube`` and ``SWIR_Cube``."""
    return [dataset_raster(path, "PRISMA", fields[f"{name.upper()}_{kind}"], INTERLEAVES["bil"]) for name in _DETECTORS]


def _read_joined(detectors: list[Raster], window: Window, bands: Array) -> Array:
    """Read some bands, which are numbered through both detectors."""
    return np.concatenate([detector.read(window) for detector in detectors], axis=2)[..., bands]


def _error_masks(path: Path, fields: h5py.Group, real_bands: Array) -> tuple[Mask, ...]:
    """Return a mask of the pixels that are flagged in most bands, or none if the product has no error matrices."""
    if not all(f"{name.upper()}_PIXEL_L2_ERR_MATRIX" in fields for name in _DETECTORS):
        return ()
    error_matrices = _open_detectors(path, fields, "PIXEL_L2_ERR_MATRIX")

    def is_unusable(window: Window) -> Array:
        flags = _read_joined(error_matrices, window, real_bands) & (_INVALID | _SATURATED)
        return np.count_nonzero(flags, axis=2) > len(real_bands) / 2

    return (Mask("invalid or saturated in most bands", "its error matrices", is_unusable),)


def _on_map(raster: Raster, attributes: Any) -> Raster:
    """Place the image by its corner coordinates.

    Other readers disagree on whether those are pixel centres or outer edges. Their distance in pixels tells which.
    """
    left = number_of(attributes, "Product_ULcorner_easting")
    top = number_of(attributes, "Product_ULcorner_northing")
    right = number_of(attributes, "Product_LRcorner_easting")
    bottom = number_of(attributes, "Product_LRcorner_northing")
    pixels_spanned = (abs(right - left) + abs(top - bottom)) / _PIXEL_SIZE
    surplus = pixels_spanned - sum(raster.grid.shape)
    are_edges = abs(surplus) < 0.5
    are_centres = abs(surplus + 2) < 0.5  # centres span one pixel less each way
    margin = 0 if are_edges else _PIXEL_SIZE / 2
    transform = Affine(_PIXEL_SIZE, 0, left - margin, 0, -_PIXEL_SIZE, top + margin)
    crs = CRS.from_epsg(int(number_of(attributes, "Epsg_Code")))
    note = Note(
        "{file}: its corner coordinates are taken as {kind}, {fit} the size of the image.",
        file=raster.name,
        kind="outer edges" if are_edges else "pixel centres",
        fit="since that fits" if are_edges or are_centres else "though they do not fit",
    )
    return georeferenced(raster, transform, crs).noting(note)
