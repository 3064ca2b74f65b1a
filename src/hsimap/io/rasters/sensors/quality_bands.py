"""Images that hold a satellite's quality layer as one of their bands, as from stackstac, odc-stac or Earth Engine.

Such a band gives the masks only if the other bands bear the provider's names too, since one name can stand for
several codings: the ``Fmask`` of HLS holds bits, and the ``fmask`` of Digital Earth Australia holds classes.
The values are not scaled by the provider's rules, since the program that joined the bands may have done that.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.grid import Window
from hsimap.core.messages import Option
from hsimap.core.notes import caution
from hsimap.io.rasters.raster import QUALITY_LAYERS, Raster, sampled_values
from hsimap.io.rasters.sensors.satellites import (
    FMASK,
    OLI_BANDS,
    QA_PIXEL,
    SCL,
    SENTINEL2_ATMOSPHERE_BANDS,
    SENTINEL2_BANDS,
    TM_BANDS,
    Band,
    Flags,
    quality_masks,
)

_QUALITY_NAME = re.compile(r"scl(_\d0m)?|qa_pixel|pixel_qa|bqa|qa60|(oa_)?fmask", re.IGNORECASE)
# The layers that they deliver beside the reflective bands: angles, heat, the atmosphere, previews and further flags.
_AUXILIARY_NAME = re.compile(
    r"aot|wvp|tci(_[rgb])?|visual|(rendered_)?preview|msk_\w+|qa(\d+|_\w+)?|\w+_qa|st_\w+|lwir\d*|[sv][az]a"
    r"|[tud]rad|atran|emis|emsd|cdist|pan|cirrus|atmos_opacity"
)
_CACHED_WINDOWS = 16


def is_quality_name(name: object) -> bool:
    return bool(_QUALITY_NAME.fullmatch(str(name)))


def with_quality_masks(raster: Raster) -> Raster:
    """Read an image by its satellite's rules, if one of its bands is the quality layer of a known provider."""
    stated_names = raster.names or ()
    names = [_plain(name) for name in stated_names]
    for band, name in enumerate(stated_names):
        flags = _flags_of(name, names) if is_quality_name(name) else None
        if flags is None:
            continue
        layer = _one_band(raster, band)
        was_scaled_or_averaged = (sampled_values(layer) % 1).any()  # then its codes have lost their meaning
        if not was_scaled_or_averaged:
            masks = quality_masks(flags, name, layer, raster.grid)
            return _as_satellite(replace(raster, masks=(*raster.masks, *masks)), flags, names)
    return raster


def without_quality_bands(raster: Raster) -> Raster:
    """Like `with_quality_masks`, but also leave out a quality layer that cannot be decoded, with a caution."""
    raster = with_quality_masks(raster)
    is_quality = np.array([is_quality_name(name) for name in raster.names or ()])
    if raster.masks or not raster.names or not is_quality.any() or is_quality.all():
        return raster
    note = caution(
        "{file}: clouds are not masked, since the codes in its band {name} are not those of a known product.",
        "If there are clouds, give {mask}.",
        file=raster.name,
        name=raster.names[int(is_quality.argmax())],
        mask=Option("mask"),
    )
    return replace(raster, unused={**raster.unused, QUALITY_LAYERS: is_quality}).noting(note)


def _plain(name: str) -> str:
    """Spell a band's name in one way.

    >>> [_plain(name) for name in ("B02", "SR_B2", "B8A_20m", "Red")]
    ['b2', 'b2', 'b8a', 'red']
    """
    return re.sub(r"^(sr_)?b0?(?=\d)", "b", re.sub(r"_\d0m$", "", name.lower()))


def _is_band_name(name: str) -> bool:
    """Whether a name, as `_plain` spells it, is the number or the common name of one of these satellites' bands."""
    return bool(re.fullmatch(r"b\d\d?|b8a", name)) or any(name == band.common_name for band in SENTINEL2_BANDS.values())


def _flags_of(quality_name: str, names: Sequence[str]) -> Flags | None:
    """Return the coding of a quality layer, if at least two bands beside it have the names that its provider gives."""
    if sum(map(_is_band_name, names)) < 2:
        return None
    if quality_name == "Fmask":  # others spell theirs in lower case
        return FMASK
    return {"scl": SCL, "qa_pixel": QA_PIXEL}.get(_plain(quality_name))


def _as_satellite(raster: Raster, flags: Flags, names: Sequence[str]) -> Raster:
    """Keep the bands that a folder of this satellite would give, with their wavelengths, and any of the user's own."""
    used, unused = _bands_of_sensor(flags, {*names, *(name.lower() for name in raster.names or ())})
    is_auxiliary = np.array([name in unused or bool(_AUXILIARY_NAME.fullmatch(name)) for name in names])
    centres = np.array([used.get(name, np.nan) for name in names])
    is_quality = np.array([is_quality_name(name) for name in names])
    # These satellites mark nodata with a count of 0.
    fills = np.where([_is_band_name(name) and raster.dtype.kind == "u" for name in names], 0, np.nan)
    return replace(
        raster,
        unused={**raster.unused, QUALITY_LAYERS: is_quality, "auxiliary layers": is_auxiliary},
        wavelengths_nm=centres if raster.wavelengths_nm is None and used else raster.wavelengths_nm,
        further_nodata=(*raster.further_nodata, fills),
        independent_bands=bool(used),
    )


def _bands_of_sensor(flags: Flags, names: set[str]) -> tuple[dict[str, float], Iterable[str]]:
    """Return the centres of the sensor's bands to use by their names, and the names of its other bands.

    Both are empty if the names fit several sensors, whose bands of one number lie at different wavelengths.
    """
    if flags is SCL or (flags is FMASK and names & {"b8", "b8a", "b12", "rededge1"}):
        return _centres(SENTINEL2_BANDS), _centres(SENTINEL2_ATMOSPHERE_BANDS)
    if names & {"sr_b6", "b10", "st_b10", "coastal", "lwir11"}:
        return _centres({f"b{number}": band for number, band in OLI_BANDS.items()}), ("b8", "b9", "b10", "b11")
    if flags is QA_PIXEL and names & {"st_b6", "lwir", "atmos_opacity"}:
        return _centres({f"b{number}": band for number, band in TM_BANDS.items()}), ()
    return {}, ()


def _centres(bands: Mapping[str, Band]) -> dict[str, float]:
    return {key: band.centre_nm for name, band in bands.items() for key in (_plain(name), band.common_name)}


def _one_band(raster: Raster, band: int) -> Raster:
    @lru_cache(_CACHED_WINDOWS)  # each mask asks for the same window
    def read(window: Window) -> Array:
        return raster.read(window)[..., [band]]

    return Raster(raster.name, raster.format, raster.grid, bands=1, dtype=raster.dtype, read=read)
