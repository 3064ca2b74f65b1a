"""The map of the whole scene and its assessment, as `classify` and `assess` make them from a snapshot of the folder.

Both use only the sample's counted answers. If the map learns from those, it is made again after each batch of them.
"""

import csv
import shlex
from contextlib import suppress
from dataclasses import replace
from io import StringIO
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.accuracy.usable_labels import training_labels
from hsimap.app.jobs import Jobs
from hsimap.app.settings import StartOptions
from hsimap.app.storage.class_editor import UNMAPPED_CLASS
from hsimap.app.storage.sample_copy import sample_copy
from hsimap.app.storage.sample_file import SampleFile
from hsimap.app.storage.workspace import Contents, Workspace
from hsimap.areas.assess import assess
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels, name_key
from hsimap.model.sample_training import join_sample
from hsimap.results.measured_areas import MeasuredAreas
from hsimap.results.result import Result
from hsimap.workflows.classify import classify


class WholeMap:
    """Makes the map, and keeps the last one. Only a job may call `make`."""

    def __init__(self, workspace: Workspace, jobs: Jobs, options: StartOptions) -> None:
        self._workspace = workspace
        self._jobs = jobs
        self._options = options
        self._kept: tuple[object, Result] | None = None

    def inputs_of(self, contents: Contents) -> object:
        """A value that changes whenever the map of a snapshot would: with its labels, settings or training answers."""
        return self.inputs_besides_answers(contents), contents.training_sample and contents.training_sample.content

    def inputs_besides_answers(self, contents: Contents) -> object:
        settings = replace(contents.settings, title="", author="", image_date="")
        file_stamps = []
        for path in filter(None, self._polygon_files(contents)):
            with suppress(OSError):
                file_stamps.append(path.stat().st_mtime_ns)
        return contents.label_file.content, settings, file_stamps

    def of(self, contents: Contents) -> Result | None:
        """The map of a snapshot, if it has been made."""
        kept = self._kept
        return kept[1] if kept and kept[0] == self.inputs_of(contents) else None

    def keep(self, result: Result, contents: Contents) -> None:
        self._kept = self.inputs_of(contents), result

    def make(self, contents: Contents) -> Result:
        """Map the whole scene from a snapshot, unless that has just been done."""
        result = self.of(contents)
        if result:
            return result
        self._kept = None  # which frees its memory for the new one
        if contents.training_sample:
            with sample_copy(self._workspace, contents.training_sample) as copy:
                result = copy.result_of_original(self._classify(contents, copy.as_labels(self._workspace.cube)))
        else:
            result = self._classify(contents, sample=None)
        self.keep(result, contents)
        return result

    def assess(self, result: Result, contents: Contents) -> MeasuredAreas | None:
        """Assess a snapshot's map with its counted answers. None until there are any."""
        if result.areas:  # it has learned from them
            return result.areas
        if contents.counted is None or not contents.counted.has_class.any():
            return None
        with sample_copy(self._workspace, _with_lost_classes_marked(contents.counted, result)) as copy:
            return copy.areas_of_original(assess(result, copy.path, **self._zone_options(contents)))

    def _classify(self, contents: Contents, sample: Labels | None) -> Result:
        labels = contents.label_file.labels
        if labels is None:
            raise InputError("A map needs labels of at least two classes.")
        cube = self._workspace.cube
        settings = contents.settings
        merge = None
        if settings.merges:
            trained = training_labels(labels if sample is None else join_sample(labels, sample), cube)
            merge = settings.merge_among(trained.legend, contents.label_file.legend)
        area, _ = self._polygon_files(contents)
        return classify(
            cube,
            labels,
            sample=sample,
            area=area,
            merge=merge,
            min_area=settings.min_area or None,
            rgb=self._options.rgb,
            seed=self._options.seed,
            threads=self._options.threads,
            progress=self._jobs.report,
            **self._zone_options(contents),
        )

    def command_for(self, result: Result, contents: Contents) -> str | None:
        """Return the `hsimap classify` that makes a snapshot's map again. The report quotes it."""
        if not self._options.command:
            return None
        area, _ = self._polygon_files(contents)
        options = [
            ("sample", contents.training_sample and self._workspace.sample_path),
            ("area", area),
            *(("merge", _merge_text(name, members)) for name, members in result.merged.items()),
            ("min_area", contents.settings.min_area.replace(" ", "")),
            *self._zone_options(contents).items(),
            ("title", contents.settings.title),
            ("out", "repeated"),
        ]
        words = list(self._options.command)
        for name, value in options:
            if value:
                words += ["--" + name.replace("_", "-"), str(value)]
        return shlex.join(words)

    def _zone_options(self, contents: Contents) -> dict[str, Any]:
        _, path = self._polygon_files(contents)
        return {"zones": path, "zone_field": contents.settings.zones and contents.settings.zones.field}

    def _polygon_files(self, contents: Contents) -> tuple[Path | None, Path | None]:
        """The files of the study area and of the zones."""
        settings = contents.settings
        area = self._workspace.folder / settings.area if settings.area else None
        zones = self._workspace.folder / settings.zones.path if settings.zones else None
        return area, zones


def _merge_text(name: str, members: list[str]) -> str:
    """Write a merge as the command line takes it.

    >>> _merge_text("bush", ["Trees, young", "scrub"])
    '"Trees, young",scrub=bush'
    """
    text = StringIO()
    csv.writer(text, lineterminator="").writerow(members)
    return f"{text.getvalue()}={name}"


def _with_lost_classes_marked(sample: SampleFile, result: Result) -> SampleFile:
    """Rename the answers whose class was on the sampled map, but has since lost all its labels.

    `assess` would refuse them, since for all it knows the class was only renamed. In the app, answers follow a new
    name, so these are plain errors of the map.
    """
    known = {name_key(entry.name) for entry in (*result.legend, *result.classifier.merge.trained)}
    lost = set(map(name_key, sample.stratum_names)) - known
    answers = [UNMAPPED_CLASS.format(answer) if name_key(answer) in lost else answer for answer in sample.answers]
    return replace(sample, answers=np.array(answers, object))
