"""The app's map, which is fitted again whenever its labels, its settings or the answers that it learns from change.

Three threads do the work. They hand each other only snapshots, and each map has its own copy of the `PreparedScene`:

- One fits. There is only ever one fit at a time, always of the newest labels, so a slow fit cannot replace a newer map.
- One reads the overview block by block, whenever nothing more urgent is to be done.
- One evaluates the newest map. It abandons that as soon as the labels change.

In a large scene, even the labels' features take a while to read. So the labels that are there at the start first get a
*draft*: the same fit, on the rough features of the overview's sketch.

Beside a map that has learned from the sample, there is always one of the labels alone. Only that one is evaluated, so
the label check knows nothing of the sample's answers.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hsimap.accuracy.usable_labels import subsample_labels, training_labels, usable_labels
from hsimap.app.activity import Abandoned, Activity
from hsimap.app.fitted_map import Findings, FittedMap
from hsimap.app.overview import Overview
from hsimap.app.refusals import explained
from hsimap.app.scene.reading import RememberingCube
from hsimap.app.storage.label_file import LabelFile
from hsimap.app.storage.record_file import MapSettings
from hsimap.app.storage.sample_copy import sample_copy
from hsimap.app.storage.sample_file import SampleFile
from hsimap.app.storage.workspace import Contents, Workspace
from hsimap.core.arrays import Array
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.core.parallel import running
from hsimap.io.user_masks import open_area
from hsimap.model.classifier import Classifier
from hsimap.model.library import on_shared_bands
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.model.sample_training import is_sample_point, join_sample, train_on_sample, with_few_pixels_per_polygon

#: How long further work waits after a fit, so that the page can fetch the new map before the cores are taken.
_HEAD_START_SECONDS = 0.15


@dataclass(frozen=True)
class FitState:
    """What has been made of one state of the label file, of the answers to learn from, and of the settings.

    Attributes
    ----------
    label_file, sample, settings
        That state. The second is `Contents.training_sample`.
    area
        Whether each pixel is in the study area, if there is one.
    labels
        Those of the file's labels that lie on valid pixels.
    labels_map
        The map of the labels alone, which gives the estimate and the label check. None with fewer than two classes.
    learned_map
        The map of the labels and the sample together.
    problem
        Why a fit failed.
    number
        It rises whenever the map changes, so the page can tell whether the map that it shows is still the newest.
    is_draft
        Whether its maps were fitted on rough features. That state then counts as not yet dealt with.
    """

    label_file: LabelFile | None = None
    sample: SampleFile | None = None
    settings: MapSettings | None = None
    area: Array | None = None
    labels: Labels | None = None
    labels_map: FittedMap | None = None
    learned_map: FittedMap | None = None
    number: int = 0
    problem: str = ""
    is_draft: bool = False

    @property
    def map(self) -> FittedMap | None:
        """The map that the page shows."""
        return self.learned_map or self.labels_map

    @property
    def answers_learned(self) -> int:
        return int(is_sample_point(self.learned_map.labels).sum()) if self.learned_map else 0

    def is_of(self, contents: Contents) -> bool:
        has_same_data = self.label_file is contents.label_file and self.sample is contents.training_sample
        return has_same_data and self.settings == contents.settings and not self.is_draft


@dataclass(frozen=True)
class _EvaluationTask:
    """A map to evaluate. One that was evaluated on a part of the overview is evaluated again once all has been read."""

    shown_map: FittedMap
    labels_map: FittedMap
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
        """Whether the newest labels and answers have been dealt with."""
        return self.latest.is_of(self._workspace.contents)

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
            overview = Overview.of(scene)
            self.overview = overview
            if overview.sketch:
                self._show_draft(overview.sketch.scene)
            self._start_thread(partial(self._read_overview, overview))
            self._start_thread(self._keep_evaluating)
            while self._activity.wait_until(lambda: not self.is_current):
                contents = self._workspace.contents
                self.latest = self._fit(contents, scene)
                self.fit_progress = None
                self._activity.changed()

    def _show_draft(self, rough_scene: PreparedScene) -> None:
        draft = self._fit(self._workspace.contents, rough_scene)
        if draft.map:
            draft.map.sketched_lattice()  # now, before the true fit takes the cores
            self.latest = replace(draft, is_draft=True)
            self._activity.changed()
            self._activity.wait_until(lambda: False, _HEAD_START_SECONDS)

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

    def _fit(self, contents: Contents, scene: PreparedScene) -> FitState:
        """Fit the map of the labels alone, and then any that learns. If only the second fails, the first is shown."""
        earlier = self.latest
        label_file = contents.label_file
        fit = FitState(label_file, contents.training_sample, contents.settings)
        try:
            labels = None if label_file.labels is None else usable_labels(label_file.labels, self.cube)
            fit = replace(fit, labels=labels)
            fit = replace(fit, area=self._study_area(contents.settings))
            if labels is not None and np.count_nonzero(labels.counts + labels.spectrum_counts) >= 2:
                fit = replace(fit, labels_map=self._labels_map(contents, labels, scene, fit.area))
                if contents.training_sample:
                    fit = replace(fit, learned_map=self._learned_map(contents, scene, fit.area))
        except Abandoned:
            raise
        except Exception as error:
            fit = replace(fit, problem=explained(error))
        return replace(fit, number=earlier.number if fit.map is earlier.map else earlier.number + 1)

    def _study_area(self, settings: MapSettings) -> Array | None:
        earlier = self.latest
        if earlier.area is not None and earlier.settings and earlier.settings.area == settings.area:
            return earlier.area
        return open_area(self._workspace.folder / settings.area, self.cube).inside if settings.area else None

    def _labels_map(self, contents: Contents, labels: Labels, scene: PreparedScene, area: Array | None) -> FittedMap:
        _, training = on_shared_bands(self.cube, training_labels(labels, self.cube), self._seed)
        training = subsample_labels(training, self._seed)
        scene.cross_validation(training)  # which gathers the features here, where the next fit finds them too
        # A map that is shown follows the one that was.
        earlier = self.latest.labels_map if contents.training_sample else self.latest.map
        return self._map_after(earlier, contents, training, scene, area, lambda scene: scene.fit(training))

    def _learned_map(self, contents: Contents, scene: PreparedScene, area: Array | None) -> FittedMap:
        """Train as `classify` does with a sample. A class that only the answers have keeps its id in the app."""
        label_file = contents.label_file
        assert label_file.labels is not None
        assert contents.training_sample is not None
        with sample_copy(self._workspace, contents.training_sample) as sample:
            joined = join_sample(label_file.labels, sample.as_labels(self.cube))
        joined = training_labels(joined.matched_to(label_file.legend), self.cube)
        _, training = on_shared_bands(self.cube, joined, self._seed)
        training = with_few_pixels_per_polygon(training, self._seed)
        return self._map_after(
            self.latest.map, contents, training, scene, area, lambda scene: train_on_sample(scene, training).classifier
        )

    def _map_after(
        self,
        earlier: FittedMap | None,
        contents: Contents,
        training: Labels,
        scene: PreparedScene,
        area: Array | None,
        fit: Callable[[PreparedScene], Classifier],
    ) -> FittedMap:
        """Fit a map with the snapshot's settings, unless it would be the same as the ``earlier`` one."""
        assert self.overview is not None
        settings = contents.settings
        merge = Merge.of(training.legend, settings.merge_among(training.legend, contents.label_file.legend))
        min_area = MinimumArea.parse(settings.min_area or None)
        if self.latest.is_draft:
            earlier = None
        if earlier and earlier.area is area and _give_the_same_fit(earlier.labels, training):
            classifier = earlier.classifier
            if classifier.min_area == min_area and np.array_equal(classifier.merge.indices, merge.indices):
                return earlier
        own_scene = scene.finishing_with(merge.members, min_area)
        findings = earlier.findings if earlier else Findings()
        return FittedMap(fit(own_scene), training, own_scene, self.overview, findings, area)

    def _read_overview(self, overview: Overview) -> None:
        with running(self._threads):
            while overview.share_read < 1 and self._activity.wait_until(lambda: self._is_idle):
                overview.read_block()
                self._activity.changed()

    def _due_evaluation(self) -> _EvaluationTask | None:
        """Return the evaluation that is wanted now, unless it is done or something more urgent is under way."""
        latest = self.latest
        overview = self.overview
        if not (latest.map and latest.labels_map and overview and overview.is_representative and self._is_idle):
            return None
        task = _EvaluationTask(latest.map, latest.labels_map, on_whole_overview=overview.share_read == 1)
        return None if task == self._last_evaluated else task

    def _keep_evaluating(self) -> None:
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
                    task.shown_map.compare()
                    self._activity.changed()
                    stop_if_outdated()
                    # After a batch of answers, the map of the labels alone is as it was.
                    if not self._last_evaluated or replace(self._last_evaluated, shown_map=task.shown_map) != task:
                        task.labels_map.evaluate()
                except Abandoned:
                    continue
                except Exception as error:
                    task.labels_map.findings = replace(task.labels_map.findings, problem=explained(error))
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
        and np.array_equal(np.asarray(first.weights), np.asarray(second.weights))
    )
