"""Landsat's metadata file, the MTL, which comes as text, as XML or as JSON."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.messages import Message
from hsimap.io.stacks.delivery import MTL_FILE, Delivery
from hsimap.io.stacks.products import Scale

# An entry in any of the three forms: KEY = "value", <KEY>value or "KEY": "value".
_ENTRY = re.compile(r'\b([A-Z]\w{1,60})"? ?[=>:] ?"?([^\s"<,{}]+)')
# The MTL of Level 2 repeats the entries of its Level 1 source in other groups, so no single entry tells the level.
_SIGN_OF_LEVEL_2 = re.compile("LEVEL2_|L2S[PR]")


@dataclass(frozen=True)
class Mtl:
    """An MTL's entries, without their groups. ``scene_name`` is its own name less the ending, and may be empty."""

    file: Path
    scene_name: str
    entries: dict[str, str]
    is_level_2: bool

    @classmethod
    def all_in(cls, delivery: Delivery) -> list[Mtl]:
        """Read one MTL of each scene, since its three forms state the same."""
        by_scene = {}
        for file in sorted(delivery.files):
            name = MTL_FILE.fullmatch(file.name)
            if name:
                by_scene[name["scene"] or ""] = file
        found = []
        for scene_name, file in by_scene.items():
            text = delivery.read_metadata(file).decode(errors="replace")
            is_level_2 = bool(_SIGN_OF_LEVEL_2.search(text))
            found.append(cls(file, scene_name, dict(_ENTRY.findall(text)), is_level_2))
        return found

    def band_stored_in(self, image: Path) -> str | None:
        """Return the number of an image's band, if the MTL is of the form used until 2012 and lists the image.

        The names of that time do not explain themselves: band 1 ends in ``_B10``.
        """
        for key, file_name in self.entries.items():
            listed = re.fullmatch(r"BAND(\d+)_FILE_NAME", key)
            if listed and Path(file_name).stem.lower() == image.stem.lower():
                return listed[1]
        return None

    def level_1_scale(self, numbers: Sequence[int]) -> Scale | Message:
        """Return the scale of these bands to reflectance at the top of the atmosphere, or else to radiance.

        The MTLs of TM, ETM+ and MSS from before the collections have no terms for reflectance. If there are none for
        radiance either, a message says so.
        """

        def by_band(key: str) -> Array:
            return np.array([float(self.entries[f"{key}{number}"]) for number in numbers])

        with suppress(KeyError, ValueError):
            sine = math.sin(math.radians(float(self.entries["SUN_ELEVATION"])))
            if sine > 0:
                return Scale(by_band("REFLECTANCE_MULT_BAND_") / sine, by_band("REFLECTANCE_ADD_BAND_") / sine)
        with suppress(KeyError, ValueError):
            return Scale(by_band("RADIANCE_MULT_BAND_"), by_band("RADIANCE_ADD_BAND_"), "radiance")
        with suppress(KeyError, ValueError):
            # Until 2012 an MTL gave the radiance of the lowest and of the highest count.
            gain = (by_band("LMAX_BAND") - by_band("LMIN_BAND")) / (by_band("QCALMAX_BAND") - by_band("QCALMIN_BAND"))
            return Scale(gain, by_band("LMIN_BAND") - gain * by_band("QCALMIN_BAND"), "radiance")
        return Message("{file} lacks the terms that turn counts into reflectance or radiance.", file=self.file)
