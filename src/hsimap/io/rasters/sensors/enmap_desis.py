"""EnMAP and DESIS. Their products are folders of files named PREFIX-PART, with the metadata as XML."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from hsimap.core.cube import Quantity
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import listing
from hsimap.io.rasters.alignment import raster_mask
from hsimap.io.rasters.band_facts import BandFacts, described, read_facts, without_water_vapour
from hsimap.io.rasters.raster import Raster
from hsimap.io.text_files import read_xml

Opener = Callable[[Path], Raster]

_IMAGES = "tif|tiff|geotiff|jp2|jpeg2000|bsq|bil|bip"
_MAIN = re.compile(
    rf"(|.+[-_])(?:SPECTRAL_IMAGE(?:_VNIR|_SWIR)?(?:_COG)?\.(?:{_IMAGES}|hdr)|METADATA\.xml)", re.IGNORECASE
)
_FILL = -32768
_BAND_FIELDS = {
    "wavelengthcenterofband": "wavelength",
    "gainofband": "data gain values",
    "offsetofband": "data offset values",
}
_LEVELS: dict[str, Quantity] = {"L1B": "radiance", "L1C": "radiance", "L2A": "reflectance"}
_ENMAP_MASKS = {"CLOUD": "cloud", "CLOUDSHADOW": "cloud shadow", "CIRRUS": "cirrus", "HAZE": "haze"}
_EMPTY_MEAN = -1_000_000  # in EnMAP's statistics
# The bands of QL_QUALITY-2, from 0. Cloud and haze each have one over land and one over water.
_DESIS_FLAGS = {"cloud": (5, 6), "cloud shadow": (0,), "haze": (3, 4)}


@dataclass(frozen=True)
class Product:
    """``prefix`` ends with its hyphen. Some archives deliver the parts without one, and then it is empty."""

    folder: Path
    prefix: str
    given: Path

    @classmethod
    def around(cls, path: Path) -> Product | None:
        """The product of which this is the image, the metadata or the folder, if there is one."""
        files = [file for depth in ("*", "*/*", "*/*/*") for file in path.glob(depth)] if path.is_dir() else [path]
        matches = ((file, _MAIN.fullmatch(file.name)) for file in files if not file.name.startswith("._"))
        prefixes = sorted({(file.parent, match[1]) for file, match in matches if match})
        named = [cls(folder, prefix, path) for folder, prefix in prefixes]
        # Many other things come with a metadata.xml.
        found = [product for product in named if product.prefix.endswith("-") or product.part("SPECTRAL_IMAGE.*")]
        if len(found) > 1:
            names = (product.prefix[:-1] or product.folder.name for product in found)
            raise InputError(f"{path} holds several products: {listing(names)}. Give one.")
        return found[0] if found else None

    def part(self, name: str, endings: str = _IMAGES) -> Path | None:
        pattern = re.compile(rf"{re.escape(self.prefix)}{name}(_COG)?\.({endings})", re.IGNORECASE)
        found = [path for path in sorted(self.folder.iterdir()) if pattern.fullmatch(path.name)]
        return self.given if self.given in found else next(iter(found), None)

    @cached_property
    def metadata(self) -> Element:
        """Empty where there is no XML."""
        path = self.part("METADATA", "xml")
        return Element("none") if path is None else read_xml(path)

    @property
    def is_desis(self) -> bool:
        named = self.prefix.upper().startswith("DESIS")
        return named or self.metadata.tag == "hsi_doc" or self.part("QL_QUALITY-2") is not None

    def open(self, open_file: Opener) -> Raster:
        return _open_desis(self, open_file) if self.is_desis else _open_enmap(self, open_file)

    def open_image(self, sensor: str, open_file: Opener) -> Raster:
        """The spectral image, with what the XML says of its bands."""
        if (image := self.part("SPECTRAL_IMAGE")) is None:
            if self.part("SPECTRAL_IMAGE_(VNIR|SWIR)"):
                raise InputError(
                    f"{self.given} is {sensor} L1B: radiance, with the VNIR and SWIR detectors apart and no "
                    "georeference. Order the scene as L2A."
                )
            raise InputError(f"{self.given} has no {self.prefix}SPECTRAL_IMAGE file with it. Unpack the whole product.")
        raster = open_file(image)
        if (path := self.part("METADATA", "xml")) is not None:
            with reading(path, f"{sensor} metadata"):
                raster = described(raster, *self._band_facts(path, raster))
        elif raster.wavelengths_nm is None:
            raster = raster.noting(
                f"{raster.name} has no METADATA.XML beside it, which holds the wavelengths and the scale."
            )
        level = re.search("|".join(_LEVELS), f"{self.metadata.findtext('base/level')} {self.prefix}".upper())
        return replace(
            raster,
            format=sensor,
            nodata=_FILL if raster.nodata is None and raster.dtype.name == "int16" else raster.nodata,
            quantity=_LEVELS[level[0]] if level else raster.quantity,
        )

    def _band_facts(self, path: Path, raster: Raster) -> list[BandFacts]:
        """EnMAP numbers a band in an attribute and DESIS in an element, and their capitals differ."""
        bands = [
            {"bandnumber": band.get("number", ""), **{field.tag.lower(): field.text or "" for field in band}}
            for band in self.metadata.iterfind("specific/bandCharacterisation/*")
            if band.tag in ("band", "bandID")
        ]
        if not bands:
            if raster.wavelengths_nm is None:
                raise InputError(f"{path} describes no band. Give the product as it was delivered.")
            return []
        bands.sort(key=lambda band: int(band["bandnumber"]))
        entries = {
            key: ",".join(band[name] for band in bands) for name, key in _BAND_FIELDS.items() if name in bands[0]
        }
        background = self.metadata.findtext("specific/backgroundValue", "").strip()
        if background and (float(background) >= 0 or not np.issubdtype(raster.dtype, np.unsignedinteger)):
            entries["data ignore value"] = background
        return [read_facts(path, entries, len(bands), strict=True)]


def _open_enmap(product: Product, open_file: Opener) -> Raster:
    """The image holds the grid, the XML its bands and scale, and one-band rasters its clouds."""
    raster = product.open_image("EnMAP", open_file)
    files = {reason: path for part, reason in _ENMAP_MASKS.items() if (path := product.part(f"QL_QUALITY_{part}"))}
    statistics = product.metadata.iterfind("product/bandStatistics/bandID")
    empty = [int(band.attrib["number"]) for band in statistics if float(band.findtext("mean") or 0) == _EMPTY_MEAN]
    raster = replace(
        raster,
        unused={**raster.unused, "listed as empty": np.isin(np.arange(raster.bands) + 1, empty)},
        masks=tuple(raster_mask(reason, path.name, open_file(path), raster.grid) for reason, path in files.items()),
    )
    if missing := [reason for reason in ("cloud", "cloud shadow") if reason not in files]:
        raster = raster.noting(
            f"{raster.name} has no quality file beside it for {' or '.join(missing)}, so that is not masked."
        )
    return without_water_vapour(raster)


def _open_desis(product: Product, open_file: Opener) -> Raster:
    """An ENVI header or the XML holds the bands and scale, and one raster all the quality flags."""
    raster = product.open_image("DESIS", open_file)
    if (path := product.part("QL_QUALITY-2")) is None or (flags := open_file(path)).bands < 7:
        return raster.noting(f"{raster.name} has no complete QL_QUALITY-2 file beside it, so clouds are not masked.")
    masks = (
        raster_mask(reason, path.name, flags, raster.grid, bands, only=(1,)) for reason, bands in _DESIS_FLAGS.items()
    )
    return replace(raster, masks=tuple(masks))
