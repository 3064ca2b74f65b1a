"""The text header of an ENVI image, and what it says of bands and classes.

A header consists of lines of ``key = value``. A list is written in braces, and may run over many lines.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from hsimap.core.errors import InputError
from hsimap.core.labels import ClassStyle, Styles
from hsimap.io.class_values import as_colour, as_text
from hsimap.io.rasters.band_facts import REFLECTANCE_SCALE_KEYS, SCALE_KEYS, BandFacts, plain_key, read_facts
from hsimap.io.rasters.wavelengths import band_list
from hsimap.io.text_files import read_text

MAX_MB = 8
# A line with one of these keys inside a list shows that the list lacks its closing brace. Losing such an entry
# would change the image without any other sign.
_NEVER_IN_A_LIST = (
    "byte order",
    "header offset",
    "data ignore value",
    "map info",
    "bbl",
    "reflectance scale factor",
    "major frame offsets",
    "minor frame offsets",
    *SCALE_KEYS,
    *REFLECTANCE_SCALE_KEYS,
)


def is_envi_header(path: Path) -> bool:
    """Whether a file begins with ``ENVI``. Other formats use the ending .hdr too."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return file.read(64).lstrip().upper().startswith("ENVI")


def without_gz(path: Path) -> Path:
    """Remove the ending .gz, unless it is that of a .tar.gz archive."""
    is_gzipped = path.suffix.lower() == ".gz" and not path.stem.lower().endswith(".tar")
    return path.with_suffix("") if is_gzipped else path


def header_of(data: Path) -> Path | None:
    """Find the ENVI header of ``x.dat`` or ``x.dat.gz``: ``x.dat.hdr``, or else ``x.hdr``, in upper or lower case."""
    siblings = {path.name.lower(): path for path in data.parent.iterdir()}
    for stem in data.name, data.stem, without_gz(data).stem:
        path = siblings.get(f"{stem}.hdr".lower())
        if path and is_envi_header(path):
            return path
    return None


@dataclass(frozen=True)
class Header:
    """An ENVI header. The keys of its ``entries`` are spelled as by `plain_key`, and its lists have no braces."""

    path: Path
    entries: dict[str, str]

    @classmethod
    def read(cls, path: Path, encoding: str | None = None) -> Header:
        return cls(path, _parse_entries(path, read_text(path, MAX_MB, encoding)))

    def number(self, key: str, default: float | None = None) -> float:
        """Return an entry as a number. Without a default, the entry is required."""
        if key not in self.entries and default is None:
            raise InputError("{header} has no '{key}' entry, which an ENVI header needs.", header=self.path, key=key)
        text = self.entries.get(key, str(default))
        try:
            return float(text)
        except ValueError:
            raise InputError(
                "{header} gives '{key} = {text}', which is not a number.", header=self.path, key=key, text=text[:80]
            ) from None

    def count(self, key: str, least: int, default: int | None = None) -> int:
        """Return an entry as a whole number of at least ``least``. Without a default, the entry is required."""
        value = self.number(key, default)
        if not value.is_integer() or value < least:
            raise InputError(
                "{header} gives '{key} = {value:g}'. It must be a whole number from {least}.",
                header=self.path,
                key=key,
                value=value,
                least=least,
            )
        return int(value)

    @property
    def file_type(self) -> str:
        """In lower case, such as ``envi standard`` or ``tiff``."""
        return self.entries.get("file type", "envi").lower()

    @property
    def shape(self) -> tuple[int, int, int]:
        """The rows, columns and bands."""
        return self.count("lines", least=1), self.count("samples", least=1), self.count("bands", least=1)

    def frame_offsets(self, kind: str) -> tuple[int, int]:
        """Return the bytes of padding before and after each ``major`` or ``minor`` frame."""
        key = f"{kind} frame offsets"
        text = self.entries.get(key, "0")
        if text == "0":
            return 0, 0
        offsets = band_list(text, 2)
        if offsets is None or (offsets < 0).any() or (offsets % 1).any():
            raise InputError(
                "In {header}, '{key}' needs two whole numbers: the bytes before and after a frame.",
                header=self.path,
                key=key,
            )
        return int(offsets[0]), int(offsets[1])

    def band_facts(self) -> BandFacts:
        return read_facts(self.path, self.entries, self.count("bands", least=1), strict=True)

    def styles(self) -> Styles:
        """Return the name and the colour of each value in a classification image."""
        if "class names" not in self.entries:
            return {}
        names = self.entries["class names"].split(",")
        stated_count = self.entries.get("classes", str(len(names)))
        if stated_count != str(len(names)):
            raise InputError(
                "{header} gives {names} class names for {classes} classes, so they cannot be matched to the values. "
                "Correct it: a name must hold no comma.",
                header=self.path,
                names=len(names),
                classes=stated_count[:20],
            )
        lookup = self.entries.get("class lookup", "").split(",")
        styles = {}
        for value, name in enumerate(names):
            red_green_blue = ",".join(lookup[3 * value : 3 * value + 3])
            styles[str(value)] = ClassStyle(as_text(name), as_colour(red_green_blue))
        return styles


def _parse_entries(path: Path, text: str) -> dict[str, str]:
    lines = (" ".join(line.split()) for line in text.split("\n") if not line.lstrip().startswith(";"))
    entries = {}
    enclosing_list = {}  # for the key of each line that lies inside a list, the key of that list
    key_without_value = None
    for line in lines:
        key, equals, value = line.partition("=")
        key, value = key.strip(), value.strip()
        if key_without_value and line.startswith("{"):  # the list begins on the line after its key
            key, value = key_without_value, line
        elif not equals:
            key_without_value = None
            continue
        if value.startswith("{"):
            list_lines = _lines_of_list(path, key, value, lines)
            for inner_line in list_lines[1:]:
                enclosing_list[plain_key(inner_line.partition("=")[0])] = key
            value = " ".join(list_lines).removeprefix("{").rpartition("}")[0].strip()
        if value:
            entries[plain_key(key)] = value
        key_without_value = None if value else key
    for key in _NEVER_IN_A_LIST:
        if key in enclosing_list and key not in entries:
            raise InputError(
                "In {header}, '{key}' lies inside '{list}': a closing brace is missing.",
                header=path,
                key=key,
                list=enclosing_list[key],
            )
    return entries


def _lines_of_list(path: Path, key: str, first_line: str, further_lines: Iterator[str]) -> list[str]:
    """Take lines up to the one that closes a list."""
    lines = [first_line]
    while "}" not in lines[-1]:
        line = next(further_lines, None)
        if line is None:
            raise InputError("{header} ends inside the list '{key}': a closing brace is missing.", header=path, key=key)
        lines.append(line)
    return lines
