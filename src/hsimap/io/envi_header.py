"""The text header of an ENVI image, and what it says of bands and classes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import ClassStyle, Styles
from hsimap.io.class_values import as_colour, as_text
from hsimap.io.raster import MARKED_BAD, Raster
from hsimap.io.text_files import read_text
from hsimap.io.wavelengths import band_list, described_centres, in_nanometres

MAX_MB = 8
_NEVER_IN_A_LIST = (
    "byte order",
    "header offset",
    "data ignore value",
    "map info",
    "bbl",
    "reflectance scale factor",
    "data gain values",
)


def is_envi_header(path: Path) -> bool:
    """Other formats use the ending .hdr too."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(64).lstrip().upper().startswith("ENVI")


def header_of(data: Path) -> Path | None:
    """The ENVI header of ``x.dat``: ``x.dat.hdr`` or else ``x.hdr``, in any case."""
    beside = {path.name.lower(): path for path in data.parent.iterdir()}
    found = (beside.get(f"{name}.hdr".lower()) for name in (data.name, data.stem))
    return next((path for path in found if path and is_envi_header(path)), None)


@dataclass(frozen=True)
class Header:
    """``entries`` are by lower-case key. Lists keep their commas and lose their braces."""

    path: Path
    entries: dict[str, str]

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> Header:
        text = read_text(path, MAX_MB, encoding)
        lines = (" ".join(line.split()) for line in text.split("\n") if not line.lstrip().startswith(";"))
        entries: dict[str, str] = {}
        open_key, inside_lists = None, dict[str, str]()
        for line in lines:
            key, equals, value = (part.strip() for part in line.partition("="))
            if open_key and line.startswith("{"):  # the list begins on the line after its key
                key, equals, value = open_key, "=", line
            if value.startswith("{"):
                parts = [value[1:]]
                while "}" not in parts[-1]:
                    if (more := next(lines, None)) is None:
                        raise InputError(f"{path} ends inside the list '{key}': a closing brace is missing.")
                    parts.append(more)
                    inside_lists[more.partition("=")[0].strip().lower()] = key
                value = " ".join(parts).rpartition("}")[0].strip()
            if equals and value:
                entries[key.lower()] = value
            open_key = key if equals and not value else None
        if lost := [key for key in _NEVER_IN_A_LIST if key in inside_lists and key not in entries]:
            raise InputError(
                f"In {path}, '{lost[0]}' lies inside '{inside_lists[lost[0]]}': a closing brace is missing."
            )
        return cls(path, entries)

    def number(self, key: str, default: float | None = None) -> float:
        if key not in self.entries and default is None:
            raise InputError(f"{self.path} has no '{key}' entry, which an ENVI header needs.")
        try:
            return float(self.entries.get(key, str(default)))
        except ValueError:
            raise InputError(f"{self.path} gives '{key} = {self.entries[key][:80]}', which is not a number.") from None

    def count(self, key: str, least: int, default: int | None = None) -> int:
        value = self.number(key, default)
        if not value.is_integer() or value < least:
            raise InputError(f"{self.path} gives '{key} = {value:g}'. It must be a whole number from {least}.")
        return int(value)

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.count("lines", 1), self.count("samples", 1), self.count("bands", 1)

    def _per_band(self, key: str, bands: int, default: float) -> Array:
        values = band_list(self.entries.get(key), bands)
        if key in self.entries and values is None:
            raise InputError(f"In {self.path}, '{key}' is not one number for each of the {bands} bands. Correct it.")
        return np.full(bands, default) if values is None else values

    def wavelengths_nm(self, bands: int) -> Array | None:
        if "wavelength" in self.entries:
            return in_nanometres(band_list(self.entries["wavelength"], bands), self.entries.get("wavelength units", ""))
        names = self.entries.get("band names", "").split(",")
        return described_centres(names) if len(names) == bands else None

    def describe(self, raster: Raster) -> Raster:
        """Add what the raster does not say for itself: bad bands, wavelengths, nodata, scale and classes."""
        bands, has_fill = raster.bands, "data ignore value" in self.entries
        bad = (self._per_band("bbl", bands, 1) == 0) | raster.unused.get(MARKED_BAD, False)
        raster = replace(
            raster,
            unused={**raster.unused, MARKED_BAD: bad},
            wavelengths_nm=self.wavelengths_nm(bands) if raster.wavelengths_nm is None else raster.wavelengths_nm,
            nodata=self.number("data ignore value") if raster.nodata is None and has_fill else raster.nodata,
            styles=raster.styles or self._styles(),
        )
        if np.all(np.equal(raster.gain, 1)) and not np.any(raster.offset):
            factor = self.number("reflectance scale factor", 1) or 1
            with np.errstate(all="ignore"):  # the raster refuses what is not finite
                gain = self._per_band("data gain values", bands, 1) / factor
                raster = replace(raster, gain=gain, offset=self._per_band("data offset values", bands, 0) / factor)
        if "wavelength" in self.entries and raster.wavelengths_nm is None and bands > 1:
            return raster.noting(f"{self.path}: 'wavelength' does not give {bands} band centres, and was ignored.")
        return raster

    def _styles(self) -> Styles:
        if "class names" not in self.entries:
            return {}
        names, lookup = (self.entries.get(key, "").split(",") for key in ("class names", "class lookup"))
        if self.entries.get("classes", str(len(names))) != str(len(names)):
            raise InputError(
                f"{self.path} gives {len(names)} class names for {self.entries['classes'][:20]} classes, so they "
                "cannot be matched to the values. Correct it: a name must hold no comma."
            )
        return {
            str(value): ClassStyle(as_text(name), as_colour(",".join(lookup[3 * value : 3 * value + 3])))
            for value, name in enumerate(names)
        }
