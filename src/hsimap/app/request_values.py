"""The values that the page sends with a request, in its address or as JSON."""

from __future__ import annotations

from base64 import b64decode
from collections.abc import Mapping
from typing import Any

import numpy as np
import shapely

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError

_LARGEST_NUMBER = 1e9  # far above any id or pixel coordinate
_FEWEST_CORNERS = 3


class RequestValues:
    """The named values of a request. Each is checked when it is read, and an unusable one raises `InputError`."""

    def __init__(self, values: object) -> None:
        self._values: Mapping[str, Any] = values if isinstance(values, Mapping) else {}

    def has(self, name: str) -> bool:
        return self._values.get(name) is not None

    def is_equal(self, name: str, value: object) -> bool:
        return self._values.get(name) == value

    def optional_text(self, name: str) -> str | None:
        return self.text(name) if self.has(name) else None

    def text(self, name: str) -> str:
        value = self._values.get(name)
        if not isinstance(value, str):
            raise InputError(f"The request has no text for '{name}'.")
        return value.encode(errors="replace").decode()  # JSON can hold surrogates that UTF-8 cannot

    def flag(self, name: str) -> bool:
        value = self._values.get(name)
        if not isinstance(value, bool):
            raise InputError(f"The request has neither true nor false for '{name}'.")
        return value

    def number(self, name: str) -> float:
        return float(_checked_numbers(name, self._values.get(name), dimensions=0))

    def integer(self, name: str) -> int:
        return int(self.number(name))

    def integers(self, name: str) -> list[int]:
        return [int(value) for value in _checked_numbers(name, self._values.get(name), dimensions=1)]

    def pixel(self) -> tuple[int, int]:
        return self.integer("row"), self.integer("column")

    def part(self, name: str) -> RequestValues:
        """Return the values of an object within the request."""
        return RequestValues(self._values.get(name))

    def parts(self, name: str) -> list[RequestValues]:
        given = self._values.get(name)
        if not isinstance(given, list):
            raise InputError(f"The request has no list for '{name}'.")
        return [RequestValues(part) for part in given]

    def files(self, name: str) -> dict[str, bytes]:
        """Read a list of files, each with its ``name`` and its ``data`` in Base64."""
        encoded = {file.text("name"): file.text("data") for file in self.parts(name)}
        try:
            return {file_name: b64decode(data, validate=True) for file_name, data in encoded.items()}
        except ValueError:
            raise InputError(f"The request has no usable files for '{name}'.") from None

    def polygon(self, name: str) -> shapely.Polygon:
        """Read a list of rings, each a list of [x, y]. The first is the outline, and the others are holes."""
        given = self._values.get(name)
        rings = [_checked_numbers(name, ring, dimensions=2) for ring in given] if isinstance(given, list) else []
        if not rings or any(len(ring) < _FEWEST_CORNERS or ring.shape[1] != 2 for ring in rings):
            raise InputError("A polygon needs at least three corners.")
        return shapely.Polygon(rings[0], rings[1:])


def _checked_numbers(name: str, value: Any, dimensions: int) -> Array:
    try:
        numbers = np.array(value, np.float64)
    except (TypeError, ValueError, OverflowError):
        numbers = np.array(np.nan)
    is_in_range = np.abs(numbers) < _LARGEST_NUMBER  # false for NaN
    if numbers.ndim != dimensions or not is_in_range.all():
        raise InputError(f"The request has no usable numbers for '{name}'.")
    return numbers
