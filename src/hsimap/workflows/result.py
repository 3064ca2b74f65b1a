"""A mapped scene, and how it is made and saved."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsimap.accuracy.areas import hectares_by_id
from hsimap.core.arrays import Array, chunks
from hsimap.core.grid import Grid
from hsimap.core.labels import Labels
from hsimap.core.results import Accuracy, Classifier, ClassSummary, MappedScene
from hsimap.io.folder import check_folder, staged
from hsimap.io.map_files import write_confidence, write_map
from hsimap.io.model_file import write_model
from hsimap.report.data import report_json
from hsimap.report.page import report_html

MODEL_FILE = "model.hsimap"
_RASTERS = ("map.tif", "map.tif.aux.xml", "confidence.tif", "confidence.tif.aux.xml")
_FILES = (*_RASTERS, MODEL_FILE, "report.html", "report.json")


def check_output(folder: str | Path, overwrite: bool) -> None:
    """Raise now the error that `Result.save` would raise after a long run."""
    check_folder(Path(folder).expanduser(), _FILES, overwrite)


@dataclass(frozen=True)
class Result(MappedScene):
    """What `classify` and `predict` return: ``map``, ``confidence``, ``accuracy``, ``classes`` and ``notes``."""

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write the map, its confidence, the model that made it, and the report.

        The files appear together or not at all. ``overwrite`` replaces those of an earlier result, and no others.
        """
        folder = Path(folder).expanduser()
        with staged(folder, _FILES, overwrite) as place:
            write_map(place / "map.tif", self.map, self.grid, self.classifier.legend)
            write_confidence(place / "confidence.tif", self.confidence, self.grid)
            write_model(place / MODEL_FILE, self.classifier)
            (place / "report.html").write_text(report_html(self), encoding="utf-8", errors="replace")
            (place / "report.json").write_text(report_json(self), encoding="utf-8", errors="replace")
        return folder


def summarise_classes(
    ids: Array, grid: Grid, classifier: Classifier, accuracy: Accuracy, labels: Labels | None = None
) -> tuple[ClassSummary, ...]:
    """One line per class, in the order of the legend."""
    size = max(entry.id for entry in classifier.legend) + 1
    pixels = sum(np.bincount(ids[rows].ravel(), minlength=size) for rows in chunks(len(ids), 256))
    hectares = hectares_by_id(ids, grid, size)
    labelled: Sequence[int | None] = [None] * len(classifier.legend)
    groups = labelled
    if labels:
        labelled = labels.counts.tolist()
        groups = labels.group_counts.tolist()
    return tuple(
        ClassSummary(
            entry.id,
            entry.name,
            entry.colour,
            labelled[place],
            groups[place],
            int(np.asarray(pixels)[entry.id]),
            None if hectares is None else float(hectares[entry.id]),
            accuracy.recall(place),
            accuracy.precision(place),
        )
        for place, entry in enumerate(classifier.legend)
    )
