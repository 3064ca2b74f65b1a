"""Measure and Finish: `classify`, `sample` and `assess` on the saved files, each in a thread and with progress.

Both use only the sample's counted answers. If the map learns from those, it is made again after each batch of them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from hsimap.app.activity import Abandoned, Activity, explained
from hsimap.app.storage.sample_copy import sample_copy
from hsimap.app.storage.workspace import Contents, Workspace
from hsimap.areas.assess import Assessment, assess
from hsimap.areas.sample import sample
from hsimap.core.errors import InputError
from hsimap.results.measured_areas import MeasuredAreas
from hsimap.results.result import Result, with_assessment
from hsimap.results.store import check_assessment_folder, check_result_folder, open_result, save_result
from hsimap.workflows.classify import classify
from hsimap.workflows.exporting.export import export


@dataclass(frozen=True)
class Settings:
    """What the command line says of the map.

    ``command`` is the `hsimap classify` that would make it again, and ``command_with_sample`` is that for a map that
    has learned from the sample.
    """

    seed: int = 0
    threads: int | None = None
    min_area: str | None = None
    title: str | None = None
    command: str | None = None
    command_with_sample: str | None = None


@dataclass(frozen=True)
class Job:
    """A running job, the step that it is at, and the share of that step that is done. A step may not know its share."""

    name: str
    step: str = "Starting"
    share: float | None = None


@dataclass(frozen=True)
class Measurement:
    """What `assess` said of one state of the folder."""

    contents: Contents
    assessment: Assessment | None
    problem: str = ""

    def is_of(self, contents: Contents) -> bool:
        """Whether the figures are those of the map and the counted answers of another snapshot too."""
        return self.contents.counted is contents.counted and _map_inputs(self.contents) == _map_inputs(contents)

    def lacks_only_answers_of(self, contents: Contents) -> bool:
        """Whether a later snapshot has the same labels, the same sample and the same choice about learning."""
        before = self.contents.sample
        now = contents.sample
        is_same_sample = before and now and before.points == now.points and before.learns == now.learns
        return bool(is_same_sample) and self.contents.label_file.content == contents.label_file.content


@dataclass(frozen=True)
class Finished:
    """What Finish wrote in this run, and the `_state` that it was made of."""

    result: Result
    assessment: MeasuredAreas | None
    state: object


class Finisher:
    """Runs the jobs that need the whole scene, one at a time, and assesses the map again as the sample is answered.

    If the last job failed, ``failed`` has its name and the message.
    """

    def __init__(self, workspace: Workspace, activity: Activity, settings: Settings) -> None:
        self._workspace = workspace
        self._activity = activity
        self._settings = settings
        self.job: Job | None = None
        self.failed: tuple[str, str] | None = None
        self.measurement: Measurement | None = None
        self.finished: Finished | None = None
        #: The last whole map, with the `_map_inputs` that it was made from.
        self._mapped: tuple[object, Result] | None = None
        activity.start(self._keep_measuring)

    @property
    def current_result(self) -> Result | None:
        """The whole map of the labels and the counted answers as they are now, if it has been made."""
        return self._result_of(self._workspace.contents)

    @property
    def is_finished(self) -> bool:
        return self.finished is not None and self.finished.state == _state(self._workspace.contents)

    def draw_sample(self, count: int) -> None:
        def work() -> None:
            workspace = self._workspace
            result = self._classify(workspace.contents)
            self._report("Drawing the sample")
            drawn = sample(result, count, seed=self._settings.seed)
            with workspace.in_use:
                is_current = self.current_result is result
                drawn.save(workspace.sample_path)
                workspace.refresh(keep_history=True)
                workspace.set_learning(True)
                if is_current:  # the label file now lists the sample's points, which takes no label away
                    self._mapped = _map_inputs(workspace.contents), result

        if self._workspace.sample_path.exists():
            raise InputError("This folder has a sample already.")
        self._start("sample", work)

    def map_for_measuring(self) -> None:
        if not self.job and not self.current_result:
            self._start("measure", lambda: self._classify(self._workspace.contents))

    def finish(self) -> None:
        def work() -> None:
            folder = self._workspace.folder
            settings = self._settings
            check_result_folder(folder, overwrite=True)
            check_assessment_folder(folder, overwrite=True)
            contents = self._workspace.count_all_answers()
            assessment: MeasuredAreas | None
            if contents.training_sample:
                result = replace(self._classify(contents), command=settings.command_with_sample)
                assessment = result.areas
                assessed = result
            else:
                result = replace(self._classify(contents), command=settings.command)
                assessment = self._assess(result, contents)
                assessed = with_assessment(result, assessment) if assessment else result
            self._report("Writing the map and the report")
            save_result(assessed, folder, overwrite=True, threads=settings.threads, tables=assessment)
            self.finished = Finished(result, assessment, _state(contents))

        self._start("finish", work)

    def exported(self, name: str) -> bytes:
        """A file that `export` makes of the result in the folder. It is not kept there, where it would go stale."""
        with TemporaryDirectory() as folder:
            return export(open_result(self._workspace.folder), Path(folder) / name).read_bytes()

    def _start(self, name: str, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
            except Abandoned:
                pass
            except Exception as error:
                self.failed = name, explained(error)
            self._activity.has_job = False
            self.job = None
            self._activity.changed()

        with self._workspace.in_use:
            if self.job:
                raise InputError("The whole scene is being mapped. Wait until that is done.")
            self.job = Job(name)
            self.failed = None
            self._activity.has_job = True
            self._activity.start(run)
        self._activity.changed()

    def _report(self, step: str, done: int = 0, total: int = 1) -> None:
        self._activity.stop_if_closed()
        self.job = self.job and replace(self.job, step=step, share=done / total if total > 1 else None)
        self._activity.changed()

    def _result_of(self, contents: Contents) -> Result | None:
        mapped = self._mapped
        return mapped[1] if mapped and mapped[0] == _map_inputs(contents) else None

    def _classify(self, contents: Contents) -> Result:
        """Map the whole scene from a snapshot, unless that has just been done."""
        if known := self._result_of(contents):
            return known
        labels = contents.label_file.labels
        if labels is None:
            raise InputError("A map needs labels of at least two classes.")
        self._mapped = None  # which frees its memory for the new one
        cube = self._workspace.cube
        settings = self._settings
        classify_labels = partial(
            classify,
            cube,
            labels,
            min_area=settings.min_area,
            title=settings.title,
            seed=settings.seed,
            threads=settings.threads,
            progress=self._report,
        )
        if contents.training_sample:
            with sample_copy(self._workspace, contents.training_sample) as copy:
                result = copy.result_of_original(classify_labels(sample=copy.as_labels(cube)))
        else:
            result = classify_labels()
        self._mapped = _map_inputs(contents), result
        return result

    def _assess(self, result: Result, contents: Contents) -> Assessment | None:
        """Assess a map with the sample's counted answers. None until there are any."""
        if contents.counted is None or not contents.counted.has_class.any():
            return None
        with sample_copy(self._workspace, contents.counted) as copy:
            return copy.areas_of_original(assess(result, copy.path))

    def _keep_measuring(self) -> None:
        def is_wanted() -> bool:
            contents = self._workspace.contents
            is_measured = self.measurement and self.measurement.is_of(contents)
            return bool(contents.sample and not is_measured and self._result_of(contents))

        while self._activity.wait_until(is_wanted):
            self._measure(self._workspace.contents)
            self._activity.changed()

    def _measure(self, contents: Contents) -> None:
        try:
            if result := self._result_of(contents):
                self.measurement = Measurement(contents, self._assess(result, contents))
        except Exception as error:
            self.measurement = Measurement(contents, None, explained(error))


def _map_inputs(contents: Contents) -> object:
    """A value that changes whenever the labels do, or the answers that the map learns from."""
    return contents.label_file.content, contents.training_sample and contents.training_sample.content


def _state(contents: Contents) -> object:
    """A value that changes whenever the map's inputs do, or any of the sample's answers."""
    return _map_inputs(contents), contents.sample and contents.sample.content
