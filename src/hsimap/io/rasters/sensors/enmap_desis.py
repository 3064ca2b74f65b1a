"""The readers of EnMAP and DESIS.

A product is a folder of files named PREFIX-PART. Its parts are SPECTRAL_IMAGE, as GeoTIFF, JPEG 2000 or ENVI;
METADATA, an XML file with each band's wavelength and scale; and the quality images, QL_QUALITY, which flag clouds.

The XML's root says which of the two sensors it is, if either. Only where there is no XML does the prefix say so.
"""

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
from hsimap.core.messages import File, listing
from hsimap.core.notes import Note, limit
from hsimap.io.rasters.alignment import raster_mask
from hsimap.io.rasters.band_facts import BandFacts, read_facts, with_agreeing_facts, without_water_vapour
from hsimap.io.rasters.raster import Raster
from hsimap.io.text_files import read_xml

#: Opens one image file of a product, in whichever format it is.
Opener = Callable[[Path], Raster]

_IMAGE_ENDINGS = "tif|tiff|geotiff|jp2|jpeg2000|bsq|bil|bip"
# The name of a product's image or metadata.
_MAIN_FILE = re.compile(
    rf"(?P<prefix>|.+[-_])(?:SPECTRAL_IMAGE(?:_VNIR|_SWIR)?(?:_COG)?\.(?:{_IMAGE_ENDINGS}|hdr)|METADATA\.xml)",
    re.IGNORECASE,
)
_SENSOR_BY_ROOT = {"level_X": "EnMAP", "hsi_doc": "DESIS"}
_SENSOR_BY_PREFIX = {"ENMAP01-": "EnMAP", "DESIS-HSI-": "DESIS"}
# Without a prefix, a product is known by its quality image.
_SENSOR_BY_PART = {"QL_QUALITY_CLOUD": "EnMAP", "QL_QUALITY-2": "DESIS"}
_FILL = -32768
# ENVI's key for each element that describes a band in the XML.
_BAND_FIELDS = {
    "wavelengthcenterofband": "wavelength",
    "fwhmofband": "fwhm",
    "wavelengthwidthofband": "fwhm",
    "gainofband": "data gain values",
    "offsetofband": "data offset values",
}
_LEVELS: dict[str, Quantity] = {"L1B": "radiance", "L1C": "radiance", "L2A": "reflectance"}
# What each of EnMAP's quality images hides, by the end of its name.
_ENMAP_MASKS = {"CLOUD": "cloud", "CLOUDSHADOW": "cloud shadow", "CIRRUS": "cirrus", "HAZE": "haze"}
_EMPTY_MEAN = -1_000_000  # marks an empty band in EnMAP's statistics
# The bands of DESIS's QL_QUALITY-2, from 0. Cloud and haze each have one over land and one over water.
_DESIS_FLAGS = {"cloud": (5, 6), "cloud shadow": (0,), "haze": (3, 4)}
_DESIS_FEWEST_FLAGS = 7


@dataclass(frozen=True)
class Product:
    """The files in ``folder`` that begin with ``prefix``. ``given`` is the file or folder that the user named.

    The prefix includes its hyphen. It is empty where an archive delivers the parts without one.
    """

    folder: Path
    prefix: str
    given: Path

    @classmethod
    def around(cls, path: Path) -> Product | None:
        """Return the product of which this is the image, the metadata or a folder, if there is one."""
        files = [file for depth in ("*", "*/*", "*/*/*") for file in path.glob(depth)] if path.is_dir() else [path]
        folders_and_prefixes = set()
        for file in files:
            match = _MAIN_FILE.fullmatch(file.name)
            if match and not file.name.startswith("._"):
                folders_and_prefixes.add((file.parent, match["prefix"]))
        candidates = [cls(folder, prefix, path) for folder, prefix in sorted(folders_and_prefixes)]
        found = [product for product in candidates if product.sensor]
        if len(found) > 1:
            names = listing(product.prefix[:-1] or product.folder.name for product in found)
            raise InputError("{folder} holds several products: {names}. Give one.", folder=path, names=names)
        return found[0] if found else None

    def part(self, name: str, endings: str = _IMAGE_ENDINGS) -> Path | None:
        """Find a part by regular expressions for its name and its ending. Of several, the given file is preferred."""
        pattern = re.compile(rf"{re.escape(self.prefix)}{name}(_COG)?\.({endings})", re.IGNORECASE)
        found = [path for path in sorted(self.folder.iterdir()) if pattern.fullmatch(path.name)]
        if self.given in found:
            return self.given
        return found[0] if found else None

    @cached_property
    def metadata(self) -> Element:
        """The root of the XML file, or an empty element if there is none."""
        path = self.part("METADATA", "xml")
        return Element("none") if path is None else read_xml(path)

    @property
    def sensor(self) -> str | None:
        """``EnMAP`` or ``DESIS``, or None if the files are another provider's."""
        named = next((name for start, name in _SENSOR_BY_PREFIX.items() if self.prefix.upper().startswith(start)), None)
        if not named and not self.part("SPECTRAL_IMAGE.*"):  # many other things come with a metadata.xml
            return None
        if self.part("METADATA", "xml"):
            return _SENSOR_BY_ROOT.get(self.metadata.tag)
        if self.prefix:
            return named
        return next((name for part, name in _SENSOR_BY_PART.items() if self.part(part)), None)

    def open(self, open_file: Opener) -> Raster:
        """Open the image with its metadata and its masks."""
        return _open_desis(self, open_file) if self.sensor == "DESIS" else _open_enmap(self, open_file)

    def open_image(self, sensor: str, open_file: Opener) -> Raster:
        """Open the spectral image, with what the XML says of its bands, but without masks."""
        raster = open_file(self._image_path(sensor))
        metadata_path = self.part("METADATA", "xml")
        if metadata_path is not None:
            with reading(metadata_path, f"{sensor} metadata"):
                raster = with_agreeing_facts(raster, *self._band_facts(metadata_path, raster))
        elif raster.wavelengths_nm is None:
            raster = raster.noting(
                Note(
                    "{file} has no METADATA.XML beside it, which holds the wavelengths and the scale.", file=raster.name
                )
            )
        # The processing level is stated in the XML, and is part of the prefix.
        level = re.search("|".join(_LEVELS), f"{self.metadata.findtext('base/level')} {self.prefix}".upper())
        return replace(
            raster,
            format=sensor,
            nodata=_FILL if raster.nodata is None and raster.dtype.name == "int16" else raster.nodata,
            quantity=_LEVELS[level[0]] if level else raster.quantity,
        )

    def _image_path(self, sensor: str) -> Path:
        image = self.part("SPECTRAL_IMAGE")
        if image:
            return image
        if self.part("SPECTRAL_IMAGE_(VNIR|SWIR)"):
            raise InputError(
                "{file} is {sensor} L1B: radiance, with the VNIR and SWIR detectors apart and no georeference. "
                "Order the scene as L2A.",
                file=self.given,
                sensor=sensor,
            )
        raise InputError(
            "{file} has no {prefix}SPECTRAL_IMAGE file with it. Unpack the whole product.",
            file=self.given,
            prefix=self.prefix,
        )

    def _band_facts(self, path: Path, raster: Raster) -> list[BandFacts]:
        """Return what the XML at ``path`` says of the bands. It may describe none if the image has its wavelengths."""
        elements = self.metadata.iterfind("specific/bandCharacterisation/*")
        bands = [_fields_of(element) for element in elements if element.tag in ("band", "bandID")]
        if not bands:
            if raster.wavelengths_nm is None:
                raise InputError("{file} describes no band. Give the product as it was delivered.", file=path)
            return []
        bands.sort(key=lambda band: int(band["bandnumber"]))
        entries = {}
        for field, envi_key in _BAND_FIELDS.items():
            if field in bands[0]:
                entries[envi_key] = ",".join(band[field] for band in bands)
        background = self.metadata.findtext("specific/backgroundValue", "").strip()
        is_unsigned = np.issubdtype(raster.dtype, np.unsignedinteger)
        if background and (float(background) >= 0 or not is_unsigned):
            entries["data ignore value"] = background
        return [read_facts(path, entries, len(bands), strict=True)]


def _fields_of(band: Element) -> dict[str, str]:
    """Return a band's fields under lower-case names. EnMAP gives its number as an attribute, and DESIS as a field."""
    fields = {field.tag.lower(): field.text or "" for field in band}
    return {"bandnumber": band.get("number", ""), **fields}


def _open_enmap(product: Product, open_file: Opener) -> Raster:
    """EnMAP lists its empty bands in the XML's statistics, and has a quality image for each kind of cloud."""
    raster = product.open_image("EnMAP", open_file)
    statistics = product.metadata.iterfind("product/bandStatistics/bandID")
    empty = [int(band.attrib["number"]) for band in statistics if float(band.findtext("mean") or 0) == _EMPTY_MEAN]
    is_empty = np.isin(np.arange(raster.bands) + 1, empty)
    masks = {}
    for ending, reason in _ENMAP_MASKS.items():
        path = product.part(f"QL_QUALITY_{ending}")
        if path:
            masks[reason] = raster_mask(reason, File(path.name), open_file(path), raster.grid)
    raster = replace(raster, unused={**raster.unused, "listed as empty": is_empty}, masks=tuple(masks.values()))
    missing = [reason for reason in ("cloud", "cloud shadow") if reason not in masks]
    if missing:
        note = limit(
            "{file} has no quality file beside it for {missing}, so that is not masked.",
            file=raster.name,
            missing=" or ".join(missing),
        )
        raster = raster.noting(note)
    return without_water_vapour(raster)


def _open_desis(product: Product, open_file: Opener) -> Raster:
    """DESIS has one quality image, with a band for each flag."""
    raster = product.open_image("DESIS", open_file)
    path = product.part("QL_QUALITY-2")
    flags = open_file(path) if path else None
    if path is None or flags is None or flags.bands < _DESIS_FEWEST_FLAGS:
        note = limit("{file} has no complete QL_QUALITY-2 file beside it, so clouds are not masked.", file=raster.name)
        return raster.noting(note)
    masks = [
        raster_mask(reason, File(path.name), flags, raster.grid, bands, only=(1,))
        for reason, bands in _DESIS_FLAGS.items()
    ]
    return replace(raster, masks=tuple(masks))
