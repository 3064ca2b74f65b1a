"""The app's map, which is fitted again whenever the labels change.

Three threads do the work, and share one `PreparedScene`:

- One fits. There is only ever one fit at a time, always of the newest labels, so a slow fit cannot replace a newer map.
- One reads the overview block by block, whenever nothing more urgent is to be done.
- One evaluates the newest map. It abandons that as soon as the labels change.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hsimap.accuracy.usable_labels import subsample_labels, training_labels, usable_labels
from hsimap.app.activity import Abandoned, Activity, explained
from hsimap.app.fitted_map import FittedMap
from hsimap.app.overview import Overview
from hsimap.app.scene.reading import RememberingCube
from hsimap.app.storage.label_file import LabelFile
from hsimap.app.storage.workspace import Workspace
from hsimap.core.labels import Labels
from hsimap.core.model import Run
from hsimap.core.parallel import running
from hsimap.model.library import on_shared_bands
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene

#: How long an evaluation waits after a fit, so that the page can fetch the new map before the cores are taken.
_HEAD_START_SECONDS = 0.15


@dataclass(frozen=True)
class FitState:
    """What has been made of one state of the label file.

    Attributes
    ----------
    labels
        Those of its labels that lie on valid pixels.
    map, problem
        Their map, or why the fit failed. With fewer than two classes there is neither.
    number
        It rises whenever the map changes, so the page can tell whether the map that it shows is still the newest.
    """

    label_file: LabelFile | None = None
    labels: Labels | None = None
    map: FittedMap | None = None
    number: int = 0
    problem: str = ""


@dataclass(frozen=True)
class _EvaluationTask:
    """A map to evaluate. One that was evaluated on a part of the overview is evaluated again once all has been read."""

    map: FittedMap
    on_whole_overview: bool


class LiveMap:
    """Starts the three threads, and holds what they have found.

    Attributes
    ----------
    latest
        The newest state of the label file that has been dealt with, and its map.
    overview
        None until the scene has been prepared.
    fit_progress
        The step that the fitting thread is at, and the share of it that is done. None if there is nothing to show.
    problem
        Why one of the threads has ended, if any has.
    """

    def __init__(self, workspace: Workspace, activity: Activity, seed: int, threads: int | None) -> None:
        self.cube = workspace.cube.through(RememberingCube)
        self.latest = FitState()
        self.overview: Overview | None = None
        self.fit_progress: tuple[str, float] | None = None
        self.problem = ""
        self._workspace = workspace
        self._activity = activity
        self._seed = seed
        self._threads = threads
        self._last_evaluated: _EvaluationTask | None = None
        self._start_thread(self._keep_fitting)

    @property
    def is_current(self) -> bool:
        """Whether the newest labels have been dealt with."""
        return self.latest.label_file is self._workspace.contents.label_file

    @property
    def _is_idle(self) -> bool:
        return self.is_current and not self._activity.has_job

    def _start_thread(self, work: Callable[[], None]) -> None:
        """Do some work in a new thread. An error that ends it is shown on the page."""

        def guarded_work() -> None:
            try:
                work()
            except Exception as error:
                if not self._activity.closed:
                    self.problem = explained(error)
                    self._activity.changed()

        self._activity.start(guarded_work)

    def _keep_fitting(self) -> None:
        """Prepare the scene, start the other two threads, and then fit whenever the labels have changed."""
        with running(self._threads, self._report_fit_progress):
            scene = self._prepare_scene()
            overview = self.overview = Overview(scene)
            self._start_thread(partial(self._read_overview, overview))
            self._start_thread(partial(self._keep_evaluating, scene))
            while self._activity.wait_until(lambda: not self.is_current):
                label_file = self._workspace.contents.label_file
                try:
                    self.latest = self._fit(label_file, scene, overview)
                except Abandoned:
                    raise
                except Exception as error:
                    self.latest = FitState(label_file, number=self.latest.number + 1, problem=explained(error))
                self.fit_progress = None
                self._activity.changed()

    def _report_fit_progress(self, step: str, done: int, total: int) -> None:
        self._activity.stop_if_closed()
        if total > 1:
            self.fit_progress = (step, done / total) if done < total else None
            self._activity.changed()

    def _prepare_scene(self) -> PreparedScene:
        """The labels at the start decide two things: a library's bands, and the line that sets a mosaic's scale."""
        labels = self._workspace.contents.label_file.labels
        cube = self.cube
        if labels is not None:
            cube, _ = on_shared_bands(cube, labels, self._seed)
        return PreparedScene(make_pipeline("context"), cube, Run(self._seed), labels.positions if labels else None)

    def _fit(self, label_file: LabelFile, scene: PreparedScene, overview: Overview) -> FitState:
        earlier = self.latest
        labels = None if label_file.labels is None else usable_labels(label_file.labels, self.cube)
        if labels is None or np.count_nonzero(labels.counts + labels.spectrum_counts) < 2:
            return FitState(label_file, labels, number=earlier.number + 1)
        _, training = on_shared_bands(self.cube, training_labels(labels, self.cube), self._seed)
        training = subsample_labels(training, self._seed)
        if earlier.map and _give_the_same_fit(earlier.map.labels, training):
            return FitState(label_file, labels, earlier.map, earlier.number)
        fitted = FittedMap(scene.fit(training), training, scene.cube, overview, earlier.map)
        return FitState(label_file, labels, fitted, earlier.number + 1)

    def _read_overview(self, overview: Overview) -> None:
        with running(self._threads):
            while overview.share_read < 1 and self._activity.wait_until(lambda: self._is_idle):
                overview.read_block()
                self._activity.changed()

    def _due_evaluation(self) -> _EvaluationTask | None:
        """Return the evaluation that is wanted now, unless it is done or something more urgent is under way."""
        fitted = self.latest.map
        overview = self.overview
        if not (fitted and overview and overview.is_representative and self._is_idle):
            return None
        task = _EvaluationTask(fitted, on_whole_overview=overview.share_read == 1)
        return None if task == self._last_evaluated else task

    def _keep_evaluating(self, scene: PreparedScene) -> None:
        """Evaluate each new map. At every report of progress, abandon that if it is no longer the one that is due."""
        task: _EvaluationTask | None = None

        def stop_if_outdated(*_progress: object) -> None:
            if self._activity.closed or self._due_evaluation() != task:
                raise Abandoned

        with running(self._threads, progress=stop_if_outdated):
            while self._activity.wait_until(self._due_evaluation):
                self._activity.wait_until(lambda: not self.is_current, _HEAD_START_SECONDS)
                task = self._due_evaluation()
                if task is None:
                    continue
                try:
                    for _ in task.map.evaluate(scene):
                        self._activity.changed()
                        stop_if_outdated()
                except Abandoned:
                    continue
                except Exception as error:
                    task.map.problem = explained(error)
                self._last_evaluated = task
                self._activity.changed()


def _give_the_same_fit(first: Labels, second: Labels) -> bool:
    """Whether two sets of labels differ at most in what no fit depends on, such as a class's name or colour."""
    return (
        [entry.id for entry in first.legend] == [entry.id for entry in second.legend]
        and np.array_equal(first.positions, second.positions)
        and np.array_equal(first.classes, second.classes)
        and np.array_equal(first.groups, second.groups)
        and np.array_equal(first.is_suggested, second.is_suggested)
    )
