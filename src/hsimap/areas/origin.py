"""What is known of how a map was made, if hsimap made it."""

import json
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.areas.strata import MapSource
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.io.maps.class_map import MAP_FILE
from hsimap.mapping.hectares import pixels_by_id
from hsimap.results.result import REPORT_FILE, Result
from hsimap.results.store import read_result


class Origin:
    """``folder`` is that of the result whose map this is, if any. Its files are read when they are first needed."""

    def __init__(self, source: MapSource) -> None:
        self._given = source if isinstance(source, Result) else None
        self.folder: Path | None = None
        if isinstance(source, str | Path):
            path = Path(source).expanduser().absolute()
            folder = path.parent if path.name == MAP_FILE else path
            self.folder = folder if (folder / REPORT_FILE).is_file() else None

    @cached_property
    def result(self) -> Result | None:
        """None also if the folder lacks a file, or its map was edited."""
        if self.folder is None:
            return self._given
        try:
            result = read_result(self.folder)
        except InputError:
            return None
        counts = pixels_by_id(result.map, max(int(result.map.max()), *(entry.id for entry in result.classes)) + 1)
        return result if all(counts[entry.id] == entry.mapped_pixels for entry in result.classes) else None

    @property
    def merged(self) -> dict[str, list[str]]:
        """For each merged class of the map, the classes that it stands for."""
        if self._given:
            return {name: list(parts) for name, parts in self._given.merged.items()}
        return dict(self._record.get("merged") or {})

    @property
    def has_zones(self) -> bool:
        return bool(self._given.zones if self._given else self._record.get("zones"))

    @cached_property
    def _record(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.folder / REPORT_FILE).read_bytes())) if self.folder else {}
        return {}

    @property
    def training_pixels(self) -> Array | None:
        """Their (n, 2) positions. None for another tool's map, and for one from a saved model."""
        if self.result is None or "model" in self.result.inputs:
            return None
        return np.argwhere(self.result.label_priority() == 0)
