"""EnMAP and DESIS products are folders of files named PREFIX-PART. This finds the parts."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from hsimap.core.errors import InputError, listing
from hsimap.io.raster import Raster

Opener = Callable[[Path], Raster]

_IMAGES = "tif|tiff|geotiff|jp2|bsq|bil|bip"
_MAIN = re.compile(rf"(.+)-(?:SPECTRAL_IMAGE(?:_COG)?\.(?:{_IMAGES}|hdr)|METADATA\.xml)", re.IGNORECASE)
FILL = -32768


@dataclass(frozen=True)
class Product:
    folder: Path
    prefix: str
    given: Path

    @classmethod
    def around(cls, path: Path) -> Product | None:
        """The product of which this is the image, the metadata or the folder, if there is one."""
        files = [file for depth in ("*", "*/*", "*/*/*") for file in path.glob(depth)] if path.is_dir() else [path]
        matches = ((file, _MAIN.fullmatch(file.name)) for file in files if not file.name.startswith("._"))
        found = sorted({(file.parent, match[1]) for file, match in matches if match})
        if len(found) > 1:
            raise InputError(f"{path} holds several products: {listing(prefix for _, prefix in found)}. Give one.")
        return cls(*found[0], path) if found else None

    def part(self, name: str, endings: str = _IMAGES) -> Path | None:
        pattern = re.compile(rf"{re.escape(self.prefix)}-{name}(_COG)?\.({endings})", re.IGNORECASE)
        found = [path for path in sorted(self.folder.iterdir()) if pattern.fullmatch(path.name)]
        return self.given if self.given in found else next(iter(found), None)

    @property
    def image(self) -> Path:
        if (image := self.part("SPECTRAL_IMAGE")) is None:
            raise InputError(
                f"{self.given} has no {self.prefix}-SPECTRAL_IMAGE file with it. Unpack the whole product."
            )
        return image
