"""``report.json``: all that the page shows, and what is needed to repeat the run."""

import json
import platform
from dataclasses import asdict
from importlib.metadata import version

from hsimap.core.results import MappedScene

FORMAT_VERSION = 1
_PACKAGES = ("hsimap", "numpy", "scipy", "scikit-learn", "numba", "rasterio")


def report_json(scene: MappedScene) -> str:
    grid, classifier = scene.grid, scene.classifier
    report = {
        "format_version": FORMAT_VERSION,
        "accuracy": asdict(scene.accuracy),
        "classes": [asdict(entry) for entry in scene.classes],
        "notes": scene.notes,
        "inputs": scene.inputs,
        "image": {
            "rows": grid.rows,
            "columns": grid.columns,
            "bands_used": len(classifier.bands),
            "crs": grid.crs.to_string() if grid.crs else None,
            "transform": None if grid.transform is None else tuple(grid.transform)[:6],
        },
        "method": classifier.method,
        "settings": classifier.settings,
        "reducer": classifier.reduction and classifier.reduction.describe(),
        "seed": classifier.seed,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
    }
    return json.dumps(report, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
