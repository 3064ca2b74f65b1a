"""Measure and Finish: `classify`, `sample` and `assess` on the saved files, each in a thread and with progress."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from hsimap.app.activity import Abandoned, Activity, explained
from hsimap.app.storage.label_file import LabelFile
from hsimap.app.storage.workspace import Contents, Workspace
from hsimap.areas.assess import Assessment, assess
from hsimap.areas.sample import sample
from hsimap.core.errors import InputError
from hsimap.results.result import Result, with_assessment
from hsimap.results.store import check_assessment_folder, check_result_folder, open_result, save_result
from hsimap.workflows.classify import classify
from hsimap.workflows.exporting.export import export


@dataclass(frozen=True)
class Settings:
    """What the command line says of the map. ``command`` is the `hsimap classify` that would make it again."""

    seed: int = 0
    threads: int | None = None
    min_area: str | None = None
    title: str | None = None
    command: str | None = None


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


@dataclass(frozen=True)
class Finished:
    """What Finish wrote in this run, and the `_state` that it was made of."""

    result: Result
    assessment: Assessment | None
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
        #: The last whole map, with the content of the label file that it was made from.
        self._mapped: tuple[str, Result] | None = None
        activity.start(self._keep_measuring)

    @property
    def current_result(self) -> Result | None:
        """The whole map of the labels as they are now, if it has been made."""
        mapped = self._mapped
        return mapped[1] if mapped and mapped[0] == self._workspace.contents.label_file.content else None

    @property
    def is_finished(self) -> bool:
        return self.finished is not None and self.finished.state == _state(self._workspace.contents)

    def draw_sample(self, count: int) -> None:
        def work() -> None:
            workspace = self._workspace
            result = self._classify(workspace.contents.label_file)
            self._report("Drawing the sample")
            drawn = sample(result, count, seed=self._settings.seed)
            with workspace.in_use:
                is_current = self.current_result is result
                drawn.save(workspace.sample_path)
                workspace.refresh(keep_history=True)
                if is_current:  # the label file now lists the sample's points, which takes no label away
                    self._mapped = workspace.contents.label_file.content, result

        if self._workspace.sample_path.exists():
            raise InputError("This folder has a sample already.")
        self._start("sample", work)

    def map_for_measuring(self) -> None:
        if not self.job and not self.current_result:
            self._start("measure", lambda: self._classify(self._workspace.contents.label_file))

    def finish(self) -> None:
        def work() -> None:
            workspace = self._workspace
            check_result_folder(workspace.folder, overwrite=True)
            check_assessment_folder(workspace.folder, overwrite=True)
            label_file = workspace.contents.label_file
            result = replace(self._classify(label_file), command=self._settings.command)
            with workspace.in_use:
                contents = replace(workspace.contents, label_file=label_file)
                assessment = self._assess(result, contents)
            self._report("Writing the map and the report")
            assessed = with_assessment(result, assessment) if assessment else result
            save_result(assessed, workspace.folder, overwrite=True, threads=self._settings.threads, tables=assessment)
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

    def _classify(self, label_file: LabelFile) -> Result:
        if self._mapped and self._mapped[0] == label_file.content:
            return self._mapped[1]
        if label_file.labels is None:
            raise InputError("A map needs labels of at least two classes.")
        self._mapped = None  # which frees its memory for the new one
        settings = self._settings
        result = classify(
            self._workspace.cube,
            label_file.labels,
            min_area=settings.min_area,
            title=settings.title,
            seed=settings.seed,
            threads=settings.threads,
            progress=self._report,
        )
        self._mapped = label_file.content, result
        return result

    def _assess(self, result: Result, contents: Contents) -> Assessment | None:
        """Assess a map with the folder's sample. None until one of its points has an answer."""
        if contents.sample is None or not contents.sample.has_class.any():
            return None
        return assess(result, self._workspace.sample_path)

    def _keep_measuring(self) -> None:
        workspace = self._workspace

        def is_wanted() -> bool:
            measured = self.measurement and self.measurement.contents
            return bool(workspace.contents.sample and measured is not workspace.contents and self.current_result)

        while self._activity.wait_until(is_wanted):
            with workspace.in_use:
                contents = workspace.contents
                try:
                    if result := self.current_result:
                        self.measurement = Measurement(contents, self._assess(result, contents))
                except Exception as error:
                    self.measurement = Measurement(contents, None, explained(error))
            self._activity.changed()


def _state(contents: Contents) -> object:
    """A value that changes whenever the labels or the sample's answers do."""
    return contents.label_file.content, contents.sample and contents.sample.content
