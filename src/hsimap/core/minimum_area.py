"""The minimum mapping unit, as the user states it: the size below which a patch is too small to stay on the map."""

from __future__ import annotations

import re
import unicodedata
from dataclasses import dataclass

from hsimap.core.errors import InputError
from hsimap.core.messages import Option

_SQUARE_METRES = {"m2": 1.0, "ha": 1e4, "km2": 1e6, "ac": 4046.8564224}
_UNITS = (*_SQUARE_METRES, "px")
_ABBREVIATIONS = {"pixel": "px", "hectare": "ha", "acre": "ac", "sqm": "m2"}
# A comma may be the decimal mark, except before exactly three digits, where it could also mark thousands.
_AREA = re.compile(r"(?P<size>\d{1,12}(?:\.\d*|,(?!\d{3}\D)\d+)?|\.\d+)(?P<unit>[a-z]+2?)")


@dataclass(frozen=True)
class MinimumArea:
    """A size above 0, and its unit: ``m2``, ``ha``, ``km2``, ``ac`` or ``px``."""

    size: float
    unit: str

    @classmethod
    def parse(cls, given: object) -> MinimumArea | None:
        """Read a number and its unit. Return None for ``none`` or 0, which set no limit.

        >>> [str(MinimumArea.parse(text)) for text in ("0,5 ha", "500m²", "9 pixels", "0")]
        ['0.5 ha', '500 m2', '9 px', 'None']
        """
        text = unicodedata.normalize("NFKC", str(given)).lower()  # which turns ² into 2
        text = re.sub(r"[\s^]", "", text)
        if text in ("0", "none"):
            return None
        match = _AREA.fullmatch(text)
        if match is None or _abbreviated(match["unit"]) not in _UNITS:
            raise InputError(
                "{min_area} takes a number and its unit, such as 0.5ha, 5000m2 or 9px, not '{given}'.",
                min_area=Option("min_area"),
                given=given,
            )
        size = float(match["size"].replace(",", "."))
        return cls(size, _abbreviated(match["unit"])) if size else None

    @property
    def square_metres(self) -> float | None:
        """The size in square metres, or None if it is given in pixels."""
        return self.size * _SQUARE_METRES[self.unit] if self.unit != "px" else None

    def __str__(self) -> str:
        size = f"{self.size:.12f}".rstrip("0").rstrip(".")
        return f"{size} {self.unit}"


def _abbreviated(unit: str) -> str:
    return _ABBREVIATIONS.get(unit.removesuffix("s"), unit)
