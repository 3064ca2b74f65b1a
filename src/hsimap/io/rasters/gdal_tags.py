"""The facts about bands that GDAL keeps: in an open dataset, or in the .aux.xml file beside a raw image.

GDAL gives each band a few fixed *properties*, such as its scale, and free *tags* in named groups, or domains. The
dataset as a whole has tags too. All of these are turned into the entries of an ENVI header, for `read_facts`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element

import rasterio

from hsimap.core.errors import InputError
from hsimap.core.layers import FARTHEST_NM
from hsimap.core.messages import File
from hsimap.core.notes import Note
from hsimap.io.rasters.band_facts import (
    GOOD_BAND_KEYS,
    NODATA_KEYS,
    QUANTITY_KEYS,
    WAVELENGTH_KEYS,
    WIDTH_KEYS,
    BandFacts,
    plain_key,
    read_facts,
)
from hsimap.io.text_files import read_xml

Tags = Mapping[str, str]

# The values for a band that lacks an entry which other bands have.
_DEFAULTS = {
    **dict.fromkeys(GOOD_BAND_KEYS, "1"),
    **dict.fromkeys((*WAVELENGTH_KEYS, *WIDTH_KEYS, *NODATA_KEYS), "nan"),
    "data gain values": "1",
    "data offset values": "0",
    "color interpretation": "undefined",
}
# ENVI's key for each property, by GDAL's name for it, which is also that of its element in an .aux.xml file.
_PROPERTY_KEYS = {
    "Scale": "data gain values",
    "Offset": "data offset values",
    "NoDataValue": "data ignore value",
    "UnitType": "data units",
    "ColorInterp": "color interpretation",
}
_ENVI_FLOAT_TYPES = ("4", "5")


def dataset_facts(name: str, dataset: rasterio.DatasetReader, header_facts: Sequence[BandFacts]) -> list[BandFacts]:
    """Return the facts from each place in a dataset, and those of a header beside it, in order of precedence."""
    properties = _band_properties(dataset)
    reader = _TagReader(name, properties)

    def facts_in_domain(domain: str | None) -> list[BandFacts]:
        band_tags = [dataset.tags(band, domain) for band in dataset.indexes]
        dataset_tags = dataset.tags(0, domain)
        found = reader.from_tags(band_tags, dataset_tags)
        # A program that scales integers to floats keeps their tags, whose scale must not be applied a second time.
        # So floats take a scale only from tags that were written for floats.
        holds_floats = dataset.dtypes[0].startswith("float")
        scale_applies = describes_floats(dataset_tags) if holds_floats else True
        return found if scale_applies else [replace(facts, scale=None) for facts in found]

    return [
        reader.from_bands(properties),
        *facts_in_domain(None),
        *facts_in_domain("ENVI"),
        *header_facts,
        reader.from_descriptions(dataset.descriptions),
        # These come last, since GDAL rounds their wavelengths to whole nm.
        reader.from_imagery_tags([dataset.tags(band, "IMAGERY") for band in dataset.indexes]),
    ]


def _band_properties(dataset: rasterio.DatasetReader) -> list[Tags]:
    """Return the properties that each band has, under ENVI's keys."""
    values_by_name = {
        "Scale": dataset.scales,
        "Offset": dataset.offsets,
        "NoDataValue": dataset.nodatavals,
        "UnitType": dataset.units,
        "ColorInterp": [use.name for use in dataset.colorinterp],
    }
    properties: list[Tags] = []
    for band in range(dataset.count):
        values = {name: by_band[band] for name, by_band in values_by_name.items()}
        properties.append({_PROPERTY_KEYS[name]: str(value) for name, value in values.items() if value is not None})
    return properties


def describes_floats(tags: Mapping[str, object]) -> bool:
    """Whether tags were copied from the ENVI header of an image of floats, as their "data type" shows."""
    return any(plain_key(str(key)) == "data type" and str(code) in _ENVI_FLOAT_TYPES for key, code in tags.items())


def aux_facts(image: Path, bands: int) -> list[BandFacts]:
    """Return the facts in the .aux.xml file of an image that GDAL does not read for us, in order of precedence.

    That file's copy of the whole ENVI header is ignored, since it may be out of date.
    """
    path = image.with_name(f"{image.name}.aux.xml")
    if not path.is_file():
        return []
    try:
        root = read_xml(path)
    except InputError:
        note = Note("{file} cannot be read, so what it says of the bands is not used.", file=File(path.name))
        return [BandFacts(bands, notes=(note,))]
    by_number = {element.get("band"): element for element in root.iterfind("PAMRasterBand")}
    numbers = [str(number) for number in range(1, bands + 1)]
    if by_number.keys() - numbers:
        note = Note(
            "{file} describes other bands than {image} has, and was ignored.",
            file=File(path.name),
            image=File(image.name),
        )
        return [BandFacts(bands, notes=(note,))]
    elements = [by_number.get(number, Element("PAMRasterBand")) for number in numbers]
    properties = [{key: band.findtext(name, "") for name, key in _PROPERTY_KEYS.items()} for band in elements]
    reader = _TagReader(File(path), properties)
    return [
        reader.from_bands(properties),
        *reader.from_tags([_aux_tags(band, "") for band in elements], _aux_tags(root, "")),
        reader.from_bands([_aux_tags(band, "ENVI") for band in elements]),
        reader.from_descriptions([band.findtext("Description") for band in elements]),
        reader.from_imagery_tags([_aux_tags(band, "IMAGERY") for band in elements]),
    ]


def _aux_tags(element: Element, domain: str) -> Tags:
    groups = [group for group in element.iterfind("Metadata") if group.get("domain", "") == domain]
    return {item.get("key", ""): item.text or "" for group in groups for item in group.iterfind("MDI")}


class _TagReader:
    """Reads `BandFacts` from the tags of one file, whose bands have these ``properties``."""

    def __init__(self, source: str, properties: Sequence[Tags]) -> None:
        self._source = source
        self._band_count = len(properties)
        self._last_band_is_alpha = properties[-1].get("color interpretation", "").lower() == "alpha"

    def from_tags(self, band_tags: Sequence[Tags], dataset_tags: Tags) -> list[BandFacts]:
        """Return the facts in the tags of each band, and then those in the dataset's lists over all bands."""
        entries = {plain_key(key): text for key, text in dataset_tags.items()}
        shared_unit = {key: text for key, text in entries.items() if key == "wavelength units"}
        if self._last_band_is_alpha:  # gdalwarp adds such a band, and leaves the lists one item short
            for key in entries.keys() & {*WAVELENGTH_KEYS, *WIDTH_KEYS, *GOOD_BAND_KEYS}:
                item_count = entries[key].count(",") + 1
                if item_count == self._band_count - 1:
                    entries[key] = entries[key].rstrip("}] ") + ", " + _DEFAULTS[key]
        return [
            self.from_bands([{**shared_unit, **tags} for tags in band_tags]),
            read_facts(self._source, entries, self._band_count),
        ]

    def from_bands(self, band_tags: Sequence[Tags]) -> BandFacts:
        """Join the tags of each band into lists over all bands, and interpret those.

        A band states the unit of its values as "data units" or "units". That serves two ends:

        - The units of all bands are listed under "band units", a key of our own, since stacked layers may differ.
        - Like a name under the other `QUANTITY_KEYS`, a unit may tell reflectance from radiance. An image has just one
          such quantity, so these entries are single texts and no lists, and the first band speaks for all.
        """
        bands = [{plain_key(key): text for key, text in tags.items() if text} for tags in band_tags]
        entries = {"band units": ",".join(tags.get("data units", tags.get("units", "")) for tags in bands)}
        for key in {key for tags in bands for key in tags}:
            if key in QUANTITY_KEYS:
                entries[key] = bands[0].get(key, "")
            elif key == "wavelength units":
                entries[key] = next(tags[key] for tags in bands if key in tags)
            else:
                entries[key] = ",".join(tags.get(key, _DEFAULTS.get(key, "")) for tags in bands)
        return read_facts(self._source, entries, self._band_count)

    def from_imagery_tags(self, band_tags: Sequence[Tags]) -> BandFacts:
        """Read the wavelengths of the IMAGERY domain. They need no unit: `read_facts` tells µm from nm by size."""
        keys = {"wavelength": "CENTRAL_WAVELENGTH_UM", "fwhm": "FWHM_UM"}
        facts = self.from_bands([{key: tags.get(name, "") for key, name in keys.items()} for tags in band_tags])
        return replace(facts, wavelength_error_nm=FARTHEST_NM)

    def from_descriptions(self, descriptions: Sequence[str | None]) -> BandFacts:
        names = ",".join((name or "").replace(",", " ") for name in descriptions)
        return read_facts(self._source, {"band names": names}, self._band_count)
