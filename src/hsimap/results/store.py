"""Opening the folder of a result again."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.label_check import ConfusedPair, LabelCheck, SuspectGroup
from hsimap.core.cube import Bands
from hsimap.core.errors import InputError, reading
from hsimap.core.label_features import FeatureProblem
from hsimap.core.notes import Note
from hsimap.io.maps.class_map import MAP_FILE
from hsimap.io.outputs.digests import with_tuples
from hsimap.io.rasters.formats import existing
from hsimap.io.rasters.gdal import open_gdal
from hsimap.mapping.zonal_areas import Zone
from hsimap.methods import METHODS
from hsimap.model.classifier import Description
from hsimap.model.file import MODEL_FILE
from hsimap.model.importance import BandImportance
from hsimap.report.data import FORMAT_VERSION
from hsimap.report.page import backdrop_in
from hsimap.results.class_table import ClassSummary
from hsimap.results.measured_areas import as_assessed, map_digest, measured_areas
from hsimap.results.result import (
    ASSESSMENT_FILE,
    CONFIDENCE_FILE,
    PAGE_FILE,
    PRIORITY_FILE,
    PROBABILITIES_FILE,
    REPORT_FILE,
    Result,
    Stored,
)


def open_result(folder: str | Path) -> Result:
    """Open what `classify` or `predict` saved. Neither the cube nor the labels are needed.

    Parameters
    ----------
    folder
        The result's folder, or any file in it. Or one that `assess` saved for it, which gives the measured accuracy
        and the corrected ``areas``.

    Returns
    -------
    Result
        To plot, to save elsewhere, or to give to `predict`, `suggest`, `sample` or `assess`.

    Examples
    --------
    >>> import hsimap, tempfile
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = open_result(hsimap.classify("indian-pines", labels, "position").save(folder))
    >>> result.map.shape, result.description.method
    ((145, 145), 'position')
    """
    folder = existing(folder)
    folder = folder if folder.is_dir() else folder.parent
    with reading(path := folder / ASSESSMENT_FILE, "an assessment"):
        record = json.loads(path.read_bytes()) if path.exists() else {}
        assessed, is_result = record.get("result", {}), (folder / REPORT_FILE).exists()
        result = read_result(folder if is_result or not assessed.get("folder") else folder / assessed["folder"])
        if assessed and assessed["map"] == map_digest(result):
            return as_assessed(result, record)
    if not is_result:
        raise InputError(
            f"The map that {folder} assessed has changed. Run `hsimap assess` again, with the same sample."
        )
    return result


def read_result(folder: Path) -> Result:
    """As it was saved, without any later assessment."""
    for name in MAP_FILE, CONFIDENCE_FILE, PRIORITY_FILE, REPORT_FILE:
        if not (folder / name).exists():
            raise InputError(f"{folder} has no {name}. Give the folder that `hsimap classify` wrote.")
    with reading(folder, "a result"):
        report = json.loads((folder / REPORT_FILE).read_bytes())
        if report["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{folder} holds a result in format {report['format_version']}, which is too new. Upgrade hsimap."
            )
        rasters = [open_gdal(folder / name) for name in (MAP_FILE, CONFIDENCE_FILE, PRIORITY_FILE)]
        grid = rasters[0].grid
        ids, confidence, novel, priority = (
            band for raster in rasters for band in np.moveaxis(raster.read(grid.window), 2, 0)
        )
        model, page = (
            path.read_bytes() if path.exists() else None for path in (folder / MODEL_FILE, folder / PAGE_FILE)
        )
        image, check = report["image"], report.get("label_check", {})
        has_probabilities = PROBABILITIES_FILE in report.get("files", ()) and (folder / PROBABILITIES_FILE).exists()
        return Result(
            map=ids,
            confidence=confidence,
            unlike=novel,
            probabilities=open_gdal(folder / PROBABILITIES_FILE).read(grid.window) if has_probabilities else None,
            grid=grid,
            accuracy=_accuracy(report["accuracy"]),
            classes=tuple(ClassSummary(**with_tuples(entry)) for entry in report["classes"]),
            notes=tuple(
                Note(text.removesuffix(f" {detail['remedy']}"), **detail)
                for text, detail in zip(report["notes"], report.get("note_details") or _plain(report), strict=True)
            ),
            unmapped_share=report.get(
                "unmapped_share", 0.0 if "area" in report["inputs"] else float(np.mean(ids == 0))
            ),
            unused_features=report.get("unused_features", 0),
            unused_pixels=report.get("unused_pixels", 0),
            inputs=report["inputs"],
            description=Description(
                method=report["method"],
                about=report.get("about") or METHODS[report["method"]].about,
                settings=report["settings"],
                reducer=report.get("reducer"),
                brightness=report.get("brightness", "keep"),
                seed=report["seed"],
                merged=report.get("merged", {}),
                min_area=report.get("min_area"),
            ),
            bands=Bands(
                image["bands_used"], tuple(range(image["bands_used"])), with_tuples(image.get("wavelengths_nm"))
            ),
            label_check=LabelCheck(
                tuple(SuspectGroup(**entry) for entry in check.get("suspects", ())),
                tuple(ConfusedPair(**entry) for entry in check.get("confused_pairs", ())),
            ),
            feature_problems=tuple(FeatureProblem(**entry) for entry in report.get("feature_problems", ())),
            importance=tuple(BandImportance(**with_tuples(entry)) for entry in report.get("importance", ())),
            zones=tuple(Zone(**with_tuples(entry)) for entry in report.get("zones", ())),
            areas=measured_areas(report["areas"]) if report.get("areas") else None,
            command=report.get("command"),
            title=report.get("title"),
            job=report.get("job"),
            origin=Stored(model, priority, backdrop_in((page or b"").decode())),
        )


def _accuracy(stored: dict[str, Any]) -> Accuracy:
    """In format 1 the headline was the cross-validated figure."""
    plain = {"cross_validated": stored["overall"]} if stored["basis"] == "held-out groups" else {}
    return Accuracy(**with_tuples(plain | stored))


def _plain(report: dict[str, Any]) -> list[dict[str, Any]]:
    """A report of format 1 does not say which of its notes are cautions, and none may be hidden."""
    return [{"level": "caution", "remedy": ""}] * len(report["notes"])
