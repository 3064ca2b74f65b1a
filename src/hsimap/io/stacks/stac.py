"""What a STAC item that was saved with the band files states about them.

Each file is an *asset* of the item. STAC 1.0 describes its band under ``eo:bands`` and ``raster:bands``, and STAC 1.1
under ``bands`` or in the asset itself.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any


@dataclass(frozen=True)
class Asset:
    """What an item states of one file. A fact that it does not state is None. ``scale`` is a gain and an offset."""

    key: str
    file_name: str
    centre_nm: float | None
    scale: tuple[float, float] | None
    nodata: float | None

    @classmethod
    def of(cls, key: str, entry: dict[str, Any]) -> Asset:
        fields = dict(entry)
        for list_name in "eo:bands", "raster:bands", "bands":
            bands = entry.get(list_name) or []
            if len(bands) == 1 and isinstance(bands[0], dict):
                fields |= bands[0]
        fields = {name.rpartition(":")[2]: value for name, value in fields.items() if value is not None}
        centre_um = fields.get("center_wavelength")
        scale = (float(fields.get("scale", 1)), float(fields.get("offset", 0)))
        return cls(
            key,
            file_name=PurePosixPath(fields.get("href", "").partition("?")[0]).name,
            centre_nm=None if centre_um is None else round(1000 * float(centre_um), 6),
            scale=None if scale == (1, 0) else scale,
            nodata=float(fields["nodata"]) if "nodata" in fields else None,
        )


@dataclass(frozen=True)
class Item:
    """A STAC item. One without arguments states nothing, and stands in where the files came with none."""

    file_name: str = ""
    id: str = ""
    properties: dict[str, Any] = field(default_factory=dict)
    assets: tuple[Asset, ...] = ()

    @classmethod
    def of(cls, file: Path, content: dict[str, Any]) -> Item:
        assets = tuple(Asset.of(key, entry) for key, entry in content.get("assets", {}).items())
        return cls(file.name, str(content.get("id", "")), dict(content["properties"]), assets)

    @property
    def platform(self) -> str:
        """The satellite and its constellation in lower case, such as ``landsat-9``, or nothing."""
        stated = [self.properties.get(key) for key in ("platform", "constellation")]
        return " ".join(str(name).lower() for name in stated if name)

    def asset(self, image: Path) -> Asset | None:
        """Find an image's asset. Programs save an asset under the name in its address, or under its key."""
        by_address = (asset for asset in self.assets if asset.file_name == image.name)
        by_key = (asset for asset in self.assets if asset.key.lower() == image.stem.lower())
        return next(by_address, None) or next(by_key, None)

    def describes_any(self, files: Iterable[Path]) -> bool:
        return any(self.asset(file) for file in files)


def item_of(images: Sequence[Path], items: Sequence[Item], neighbours: Sequence[Path]) -> Item:
    """Choose the images' item: the one that lists them, or else the one that lists none of their ``neighbours``.

    If there are several such items, none is known to be theirs.
    """
    listing_them = [item for item in items if item.describes_any(images)]
    candidates = listing_them or [item for item in items if not item.describes_any(neighbours)]
    return candidates[0] if len({item.id for item in candidates}) == 1 else Item()
