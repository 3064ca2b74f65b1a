"""``report.json``: all that the page shows, and what is needed to repeat the run."""

from __future__ import annotations

import json
import platform
from dataclasses import asdict
from importlib.metadata import version
from typing import TYPE_CHECKING

from hsimap.core.grid import Grid
from hsimap.report.methods_text import methods_paragraph, references_in
from hsimap.report.text import headline

if TYPE_CHECKING:
    from hsimap.results.result import Result

FORMAT_VERSION = 2
_PACKAGES = ("hsimap", "numpy", "scipy", "scikit-learn", "numba", "rasterio")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}


def grid_entries(grid: Grid) -> dict[str, object]:
    return {
        "rows": grid.rows,
        "columns": grid.columns,
        "crs": grid.crs.to_string() if grid.crs else None,
        "transform": None if grid.transform is None else tuple(grid.transform)[:6],
    }


def report_json(result: Result) -> str:
    methods = methods_paragraph(result, version("hsimap"))
    report = {
        "format_version": FORMAT_VERSION,
        "title": result.title,
        "accuracy": asdict(result.accuracy),
        "classes": [asdict(entry) for entry in result.classes],
        "importance": [asdict(entry) for entry in result.importance],
        "zones": [vars(zone) for zone in result.zones],
        "areas": result.areas and asdict(result.areas),
        "unmapped_share": result.unmapped_share,
        "unused_features": result.unused_features,
        "unused_pixels": result.unused_pixels,
        "notes": result.notes,
        "note_details": [{"level": note.level, "remedy": note.remedy} for note in result.notes],
        "summary": headline(result),
        "label_check": asdict(result.label_check),
        "feature_problems": [asdict(entry) for entry in result.feature_problems],
        "inputs": result.inputs,
        "image": grid_entries(result.grid)
        | {"bands_used": len(result.bands), "wavelengths_nm": result.bands.wavelengths_nm},
        **asdict(result.description),
        "methods_paragraph": methods,
        "references": references_in(methods),
        "command": result.command,
        "job": result.job,
        "versions": versions(),
    }
    return json.dumps(report, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
