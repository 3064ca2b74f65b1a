"""Opening a scene that has one file for each band.

The readers of HLS, Landsat, Hyperion and Sentinel-2 are asked first. Each takes only files that are known to be its
provider's. Any others are joined in the order of their names, with only what they and their STAC item state.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeGuard

import numpy as np

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import File, Option, listing
from hsimap.core.notes import Note
from hsimap.io.rasters.formats import CONTAINER_ENDINGS, existing, open_raster
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.rasters.sensors.enmap_desis import Product
from hsimap.io.rasters.wavelengths import centres_with_units
from hsimap.io.stacks import hls, hyperion, landsat, sentinel2
from hsimap.io.stacks.band_files import join_bands, notes_on_left_out, open_band
from hsimap.io.stacks.delivery import IMAGE_ENDINGS, Delivery, images_matching
from hsimap.io.stacks.stac import Asset

# Each of these modules has `open_product(delivery, nodata)`, which gives None for the files of another sensor.
_SENSORS = (hls, landsat, hyperion, sentinel2)
# Words in the names of the masks, angles, previews and labels that often lie beside the bands.
_WORD_FOR_NO_BAND = re.compile(
    "b?qa|qc|quality|flags?|state|scl|[cf]?masks?|msk|udm|clouds?|aot|wvp"
    "|[sv][az]a|[sv]zen|raz|[a-z]*(zenith|azimuth)|tci|rgb|visual|preview|thumb(nail)?|browse|quicklook"
    "|labels?|gt|(ground)?truth|train(ing)?|test|class(es)?|rois?|reference"
)


def is_list_of_paths(source: object) -> TypeGuard[Sequence[str | Path]]:
    return isinstance(source, list | tuple) and len(source) > 0 and all(isinstance(item, str | Path) for item in source)


def is_list_of_bands(source: object) -> bool:
    """Whether a list holds the bands of one cube, and not several cubes. It does if its first file has one band."""
    if is_list_of_paths(source) and len(source) > 1 and Path(source[0]).suffix.lower() in IMAGE_ENDINGS:
        with suppress(InputError):  # the error comes again when the file is opened as a cube
            return open_raster(existing(source[0]), Request()).bands == 1
    return False


def open_band_files(source: str | Path | Sequence[str | Path], nodata: float | None) -> Raster | None:
    """Open a list or a pattern of band files, a folder of them, or a product's archive or metadata file.

    Returns None for a path of any other kind. ``nodata`` is a stored value that the user names as nodata.
    """
    if not isinstance(source, str | Path):
        name = listing(map(File, source), 1)
        return _open_listed_files(Delivery.of_list(name, source), nodata)
    matched_images = images_matching(source)
    if matched_images:
        return _open_listed_files(Delivery.of_list(File(source), matched_images), nodata)
    path = existing(source)
    with reading(path, "an image"):
        delivery = Delivery.at(path)
        if delivery is None:
            return None
        raster = _open_known_sensor(delivery, nodata)
        if raster is not None:
            return raster
        if not path.is_dir() or _holds_a_whole_cube(path, delivery):
            return None
        return _open_unknown_sensor(delivery, nodata)


def _holds_a_whole_cube(folder: Path, delivery: Delivery) -> bool:
    """Whether a folder has a file such as HDF5, or an EnMAP or DESIS product, whose single layers are no bands."""
    has_container = any(file.suffix.lower() in CONTAINER_ENDINGS for file in delivery.files)
    return has_container or Product.around(folder) is not None


def _open_listed_files(delivery: Delivery, nodata: float | None) -> Raster:
    if len(delivery.images) == 1:
        return delivery.open(delivery.images[0], axes=3)
    raster = _open_known_sensor(delivery, nodata) or _open_unknown_sensor(delivery, nodata)
    if raster is None:
        raise InputError(
            "{files} are not the bands of one image, one in each file. Give one cube. Further flight lines go with "
            "{cube}, and further bands for the same ground with {stack}.",
            files=delivery.name,
            cube=Option("cube"),
            stack=Option("stack"),
        )
    return raster


def _open_known_sensor(delivery: Delivery, nodata: float | None) -> Raster | None:
    for sensor in _SENSORS:
        raster: Raster | None = sensor.open_product(delivery, nodata)
        if raster is not None:
            return raster
    return None


def _open_unknown_sensor(delivery: Delivery, nodata: float | None) -> Raster | None:
    """Join the files in the natural order of their names. Returns None unless there are several, of one band each."""
    images = _likely_bands(delivery.images)
    if len(images) < 2:
        return None
    assets = {image: delivery.item.asset(image) for image in images}
    listed_with_centre = [image for image, asset in assets.items() if asset and asset.centre_nm]
    if len(listed_with_centre) > 1:  # then the item's other assets are layers such as quality flags and angles
        images = [image for image in images if image in listed_with_centre or assets[image] is None]
    bands = []
    for image in images:
        band = open_band(delivery, image)
        if band.bands > 1:
            return None
        bands.append(_with_asset(band, assets[image]))
    names = [image.stem for image in images]
    if len(set(names)) < len(names):  # then each band has a folder of its own
        names = [f"{image.absolute().parent.name}/{image.stem}" for image in images]
    raster = replace(join_bands(delivery.name, bands, names, nodata), format="one file a band")
    if raster.wavelengths_nm is None:
        raster = replace(raster, wavelengths_nm=centres_with_units(names))
    order_note = Note(
        "{scene}: {count} files are taken as its bands, in this order: {names}.",
        scene=delivery.name,
        count=len(images),
        names=listing(names, 12),
    )
    left_out = [image.name for image in delivery.images if image not in images]
    return raster.noting(order_note, *notes_on_left_out(delivery, left_out))


def _with_asset(band: Raster, asset: Asset | None) -> Raster:
    """Add what a STAC item states of a band, where its own file is silent."""
    if asset is None:
        return band
    if band.wavelengths_nm is None and asset.centre_nm:
        band = replace(band, wavelengths_nm=np.array([asset.centre_nm]))
    if band.nodata is None:
        band = replace(band, nodata=asset.nodata)
    holds_counts = band.dtype.kind != "f" and not band.is_scaled.any()
    if asset.scale and holds_counts:
        gain, offset = asset.scale
        band = replace(band, gain=gain, offset=offset)
    return band


def _likely_bands(images: list[Path]) -> list[Path]:
    """Leave out the images whose names have a word such as "mask" or "labels".

    A word that most of the names share does not count, as "test" does not in test_site_B1, test_site_B2 and so on.
    """
    words_by_image = {image: set(re.findall("[a-z]+", image.stem.lower())) for image in images}
    word_counts = Counter(word for words in words_by_image.values() for word in words)
    rare_words = {word for word, count in word_counts.items() if count <= len(images) / 2}
    excluding_words = {word for word in rare_words if _WORD_FOR_NO_BAND.fullmatch(word)}
    return [image for image, words in words_by_image.items() if not words & excluding_words]


def refuse_labels_among_bands(labels: Path, cube: Cube) -> None:
    """Refuse a label raster that is also one of the cube's bands or layers.

    A model would read the answers from that band, and would score 100% even on held-out labels.
    """
    could_be_a_band = labels.suffix.lower() in (*IMAGE_ENDINGS, ".npy") and len(cube.files) > 1
    if could_be_a_band and any(file.is_file() and file.samefile(labels) for file in cube.files):
        raise InputError(
            "{labels} holds the labels, and is also read as a part of {cube}, so the model would see the classes that "
            "it is to predict. Move it out of the folder of the bands, and do not give it as {stack}.",
            labels=labels,
            cube=cube.name,
            stack=Option("stack"),
        )
