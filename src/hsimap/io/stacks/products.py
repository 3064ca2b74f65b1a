"""The steps that the readers of Landsat, HLS, Sentinel-2 and Hyperion share, once they know whose files they have."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Quantity
from hsimap.core.messages import File, Message, Option
from hsimap.core.notes import Note, limit
from hsimap.io.rasters.band_facts import are_reflectance
from hsimap.io.rasters.nodata import NodataValues, as_float, is_blank
from hsimap.io.rasters.raster import Raster, sampled_spectra
from hsimap.io.rasters.sensors.satellites import Flags, quality_masks
from hsimap.io.stacks.band_files import join_bands, notes_on_left_out, open_band, open_quality_layer
from hsimap.io.stacks.delivery import Delivery, Scene


@dataclass(frozen=True)
class Scale:
    """A true value is a count × ``gain`` + ``offset``. The ``notes`` are shown if the scale is used."""

    gain: Array | float
    offset: Array | float = 0.0
    quantity: Quantity | None = "reflectance"
    notes: tuple[Note, ...] = ()


def open_scene(
    delivery: Delivery,
    scene: Scene,
    sensor: str,
    centres_nm: Mapping[str, float],
    quality_layers: Mapping[str, Flags],
    nodata: float | None,
    fill: float | None = 0,
) -> Raster:
    """Join a scene's bands, and give them their wavelengths and masks. They are not scaled yet.

    ``centres_nm`` names the parts that are read as bands, in order. Of the ``quality_layers``, those that were
    delivered are used. ``fill`` is the provider's nodata value, which few of its files declare.
    """
    bands = [open_band(delivery, scene.given[part]) for part in centres_nm]
    bands = [replace(band, nodata=fill) if band.nodata is None else band for band in bands]
    raster = join_bands(delivery.name, bands, list(centres_nm), nodata)
    raster = replace(raster, format=sensor, wavelengths_nm=np.array([*centres_nm.values()], np.float64), units=None)

    for part, flags in quality_layers.items():
        if part in scene.delivered:
            layer = open_quality_layer(delivery, scene.delivered[part])
            masks = quality_masks(flags, File(scene.delivered[part].name), layer, raster.grid)
            raster = replace(raster, masks=(*raster.masks, *masks), files=(*raster.files, *layer.files))
        elif "cloud" in flags:
            note = limit(
                "{scene} has no {part} file, so clouds are not masked.",
                "If there are clouds, put that file beside the bands, or give {mask}.",
                scene=raster.name,
                part=part,
                mask=Option("mask"),
            )
            raster = raster.noting(note)
    unused_parts = [part for part in sorted(scene.given) if part not in centres_nm and part not in quality_layers]
    return raster.noting(*notes_on_left_out(delivery, [*unused_parts, *(image.name for image in scene.other_images)]))


def with_scale(raster: Raster, scale: Scale | Message) -> Raster:
    """Scale the bands that hold a provider's counts. A message in place of the scale says why that is not known.

    A scale that a band's own file states comes first. The providers deliver integers, so floats have been processed:
    they are reflectance already if they are small, and still counts if they are whole numbers.
    """
    if raster.is_scaled.all():
        return raster
    if raster.dtype.kind == "f":
        spectra = _typical_spectra(raster)
        if are_reflectance(spectra):
            return raster
        # A band that was brought to a finer grid has fractions in any case, so one whole band is enough.
        are_counts = spectra.size and (spectra % 1 == 0).all(axis=0).any()
        if not are_counts:
            scale = Message("{scene} holds neither its provider's whole counts nor reflectance.", scene=raster.name)
    if isinstance(scale, Message):
        return replace(raster, unknown_scale=scale)
    gain = np.where(raster.is_scaled, raster.gain, scale.gain)
    offset = np.where(raster.is_scaled, raster.offset, scale.offset)
    return replace(raster, gain=gain, offset=offset, quantity=scale.quantity).noting(*scale.notes)


def _typical_spectra(raster: Raster) -> Array:
    """Return (n, bands) stored values from a few rows spread over the image, of the pixels with data in every band."""
    spectra = as_float(sampled_spectra(raster))
    is_missing = NodataValues(raster, None).missing(spectra, np.arange(raster.bands)) | (spectra == 0)
    is_one_fill_value = is_blank(spectra.min(axis=1), spectra.max(axis=1))
    return spectra[~is_missing.any(axis=1) & ~is_one_fill_value]


def scale_in_item(delivery: Delivery, images: Iterable[Path]) -> Scale | None:
    """Return the scale that the STAC item states for these bands, or None unless it states one for each."""
    assets = [delivery.item.asset(image) for image in images]
    scales = [asset.scale for asset in assets if asset and asset.scale]
    if len(scales) < len(assets):
        return None
    gains, offsets = np.transpose(scales)
    return Scale(gains, offsets)
