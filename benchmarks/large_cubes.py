"""Cubes of a satellite scene's size: Indian Pines mirrored and repeated, with noise, as int16."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
import rasterio
from affine import Affine

import hsimap

BANDS = 200
#: The ranges of wavelength, in nm, of the ten bands of Sentinel-2 that show the ground.
_SENTINEL2_BANDS = (
    (458, 523),
    (543, 578),
    (650, 680),
    (698, 713),
    (733, 748),
    (773, 793),
    (785, 900),
    (855, 875),
    (1565, 1655),
    (2100, 2280),
)
FEW_BANDS = len(_SENTINEL2_BANDS)
_GEOTIFFS = {
    "tif": {"tiled": True, "compress": "deflate", "zlevel": 1, "predictor": 2},
    "tif-strips": {"compress": "lzw"},
    "tif-bands": {"compress": "deflate", "zlevel": 1, "interleave": "band"},
}
LAYOUTS = ("bil", "bsq", *_GEOTIFFS, "h5")
_ROWS = 256  # the side of a GeoTIFF's tiles
_MAP_INFO = "UTM, 1, 1, 500000, 4480000, 20, 20, 16, North, WGS-84"
_PLACE = {"crs": "EPSG:32616", "transform": Affine(20, 0, 500_000, 0, -20, 4_480_000)}


def _indian_pines(bands: int) -> np.ndarray:
    """The scene as bands × rows × columns. With `FEW_BANDS`, its bands are averaged into those of Sentinel-2."""
    cube = hsimap.open_cube("indian-pines")
    values = cube.read().transpose(2, 0, 1)
    if bands == FEW_BANDS:
        wavelengths = np.array(cube.bands.wavelengths_nm)
        values = [values[(wavelengths >= low) & (wavelengths <= high)].mean(axis=0) for low, high in _SENTINEL2_BANDS]
    return np.array(values, np.int16)


def _strips(side: int, bands: int) -> Iterator[tuple[int, np.ndarray]]:
    """Bands × rows × columns, from the top down."""
    small = _indian_pines(bands)
    mirrored, rng = np.pad(np.arange(145), (0, side - 145), "symmetric"), np.random.default_rng(0)
    for top in range(0, side, _ROWS):
        values = small.take(mirrored[top : top + _ROWS], axis=1).take(mirrored, axis=2)
        values += rng.integers(-10, 11, values.shape, np.int16)
        yield top, values


def _neon_group(file: h5py.File) -> h5py.Group:
    group = file.create_group("SITE/Reflectance")
    group["Metadata/Spectral_Data/Wavelength"] = hsimap.open_cube("indian-pines").bands.wavelengths_nm
    group["Metadata/Coordinate_System/Map_Info"], group["Metadata/Coordinate_System/EPSG Code"] = _MAP_INFO, "32616"
    return group


def write_cube(folder: Path, side: int, layout: str, bands: int = BANDS) -> Path:
    """Every layout holds the same values. A cube that is in the folder already is kept."""
    stem = f"{side}-{layout}" if bands == BANDS else f"{side}-{bands}-bands-{layout}"
    path = folder / f"{stem}.{'img' if layout in ('bil', 'bsq') else layout[:3]}"
    if path.exists():
        return path
    draft = path.with_suffix(".draft")
    if layout == "h5":
        with h5py.File(draft, "w") as file:
            stored = _neon_group(file).create_dataset(
                "Reflectance_Data", (side, side, bands), "i2", chunks=(_ROWS, 32, 25), compression=1
            )
            for top, values in _strips(side, bands):
                stored[top : top + _ROWS] = values.transpose(1, 2, 0)
    elif layout in _GEOTIFFS:
        options = _GEOTIFFS[layout] | {"bigtiff": "yes"}
        with rasterio.open(draft, "w", "GTiff", side, side, bands, dtype="int16", **_PLACE, **options) as file:
            for top, values in _strips(side, bands):
                file.write(values, window=((top, top + values.shape[1]), (0, side)))
    else:
        stored = np.memmap(draft, "<i2", "w+", shape=(side, bands, side) if layout == "bil" else (bands, side, side))
        for top, values in _strips(side, bands):
            (stored.transpose(1, 0, 2) if layout == "bil" else stored)[:, top : top + _ROWS] = values
        stored.flush()
        path.with_suffix(".hdr").write_text(
            f"ENVI\nsamples = {side}\nlines = {side}\nbands = {bands}\ndata type = 2\ninterleave = {layout}\n"
            f"byte order = 0\nmap info = {{{_MAP_INFO}}}\n"
        )
    return draft.rename(path)


def write_labels(folder: Path, rule: str = "share:0.05") -> Path:
    """The training pixels of a split, by default 510, in the first copy of the scene."""
    train = hsimap.split_labels(hsimap.open_labels("indian-pines", "indian-pines"), rule)[0]
    ids = np.zeros((145, 145), np.uint8)
    ids[tuple(train.positions.T)] = train.classes + 1
    with rasterio.open(folder / "labels.tif", "w", "GTiff", 145, 145, 1, dtype="uint8", **_PLACE) as file:
        file.write(ids, 1)
    return folder / "labels.tif"
