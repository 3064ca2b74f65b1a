"""Whether a source is a scene with one file for each band, and which reader opens it."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File, listing
from hsimap.io.rasters.formats import CONTAINER_ENDINGS, existing, open_raster
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.rasters.sensors.enmap_desis import Product
from hsimap.io.rasters.wavelengths import centres_with_units
from hsimap.io.stacks import hyperion, landsat, sentinel2
from hsimap.io.stacks.band_files import join_bands, left_out_note, open_band
from hsimap.io.stacks.delivery import IMAGE_ENDINGS, Delivery, matching

# Each has `open_product(delivery, nodata)`, which gives None for the files of any other.
_SENSORS = (landsat, hyperion, sentinel2)
# Words in the names of what often lies beside the bands.
_NO_BAND = re.compile(
    "b?qa|qc|quality|scl|f?masks?|msk|clouds?|aot|wvp|tci|rgb|visual|preview|thumb(nail)?|browse|quicklook"
    "|labels?|gt|(ground)?truth|train(ing)?|test|class(es)?|rois?|reference"
)


def is_list_of_paths(source: object) -> TypeGuard[Sequence[str | Path]]:
    return isinstance(source, list | tuple) and len(source) > 0 and all(isinstance(item, str | Path) for item in source)


def is_list_of_bands(source: object) -> bool:
    """Whether a list is the bands of one cube, and not several cubes."""
    if is_list_of_paths(source) and len(source) > 1 and Path(source[0]).suffix.lower() in IMAGE_ENDINGS:
        with suppress(InputError):  # opening it as a cube says why
            return open_raster(existing(source[0]), Request()).bands == 1
    return False


def open_band_files(source: str | Path | Sequence[str | Path], nodata: float | None) -> Raster | None:
    """A list or a pattern of files, a folder of them, or a product's archive or metadata. None for anything else."""
    if not isinstance(source, str | Path):
        return _open_listed(Delivery.of_list(listing(map(File, source), 1), source), nodata)
    if images := matching(source):
        return _open_listed(Delivery.of_list(File(source), images), nodata)
    with reading(path := existing(source), "an image"):
        if (delivery := Delivery.at(path)) is None:
            return None
        if product := _open_product(delivery, nodata):
            return product
        holds_cubes = any(file.suffix.lower() in CONTAINER_ENDINGS for file in delivery.files)
        return _open_any(delivery, nodata) if path.is_dir() and not (holds_cubes or Product.around(path)) else None


def _open_listed(delivery: Delivery, nodata: float | None) -> Raster:
    if len(delivery.images) == 1:
        return delivery.open(delivery.images[0], axes=3)
    if raster := _open_product(delivery, nodata) or _open_any(delivery, nodata):
        return raster
    raise InputError(
        f"{delivery.name} are not the bands of one image, one in each file. Give one cube. Further flight lines go "
        "with --cube, and further bands for the same ground with --stack."
    )


def _open_product(delivery: Delivery, nodata: float | None) -> Raster | None:
    return next(filter(None, (sensor.open_product(delivery, nodata) for sensor in _SENSORS)), None)


def _open_any(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Files of no known sensor, in the natural order of their names. None if any has several bands."""
    images, bands = _likely_bands(delivery.images), []
    if len(images) < 2:
        return None
    for image in images:
        if (band := open_band(delivery, image)).bands > 1:
            return None
        bands.append(band)
    names = [image.stem for image in images]
    raster = replace(join_bands(delivery.name, bands, names, nodata), format="one file a band")
    if raster.wavelengths_nm is None:
        raster = replace(raster, wavelengths_nm=centres_with_units(names))
    order = f"{delivery.name}: {len(images)} files are taken as its bands, in this order: {listing(names, 12)}."
    return raster.noting(order, *left_out_note(delivery, images, lambda image: image.name))


def _likely_bands(images: list[Path]) -> list[Path]:
    """A word that most of the names share, as in test_site_B1, says nothing against one of them."""
    words = [set(re.findall("[a-z]+", image.stem.lower())) for image in images]
    counts = Counter(word for name in words for word in name)
    telling = {word for word, count in counts.items() if count <= len(images) / 2 and _NO_BAND.fullmatch(word)}
    return [image for image, name in zip(images, words, strict=True) if not name & telling]


def refuse_labels_among_bands(labels: Path, cube: Cube) -> None:
    """A model would read the answers from that band, and score 100% on held-out labels too."""
    could_be_a_band = labels.suffix.lower() in (*IMAGE_ENDINGS, ".npy") and len(cube.files) > 1
    if could_be_a_band and any(file.is_file() and file.samefile(labels) for file in cube.files):
        raise InputError(
            f"{labels} holds the labels, and is also read as a part of {cube.name}, so the model would see the classes "
            "that it is to predict. Move it out of the folder of the bands, and do not give it as --stack."
        )
