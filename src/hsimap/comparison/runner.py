"""Carrying out the runs of a comparison.

Each run fits on a split's training pixels and maps the scene, by the same code as `classify`. Only then does it look
at the test labels. A finished run is stored at once, so that a comparison that was stopped can go on.
"""

from __future__ import annotations

import hashlib
import logging
import platform
import re
import time
import traceback
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib import import_module
from itertools import groupby
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from hsimap.accuracy.metrics import legend_indices, measure
from hsimap.accuracy.usable_labels import subsample_labels
from hsimap.comparison.files import RunStore
from hsimap.comparison.plan import Job
from hsimap.comparison.runs import RunResult
from hsimap.comparison.scene import LabelledScene
from hsimap.comparison.shared_reducers import ReducerCache, SharedReducer, family
from hsimap.comparison.significance import with_field_counts
from hsimap.core.arrays import Array
from hsimap.core.errors import HsimapError, InputError, OutputError
from hsimap.core.exhaustion import memory_message
from hsimap.core.labels import Labels
from hsimap.core.messages import Message, Option
from hsimap.core.model import Run, Training
from hsimap.core.notes import Note
from hsimap.core.parallel import report_progress, thread_budget
from hsimap.mapping.tiles import map_scene
from hsimap.model.pipeline import Pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.report.pictures import at_picture_size

_MAX_SETTING_LENGTH = 200  # characters, since a user's setting may be a large object


@dataclass(frozen=True)
class _MappedRun:
    """A run's map of class ids, with what it took to make it.

    ``halo`` is how many pixels away the model looks. ``trainings`` has an entry for each network that was trained.
    """

    ids: Array
    halo: float
    fit_seconds: float
    predict_seconds: float
    reduce_seconds: float | None
    trainings: Sequence[Training]
    notes: tuple[Note, ...]


@dataclass
class Runner:
    """Runs jobs, and keeps what each gave under the job's key.

    Attributes
    ----------
    store
        Where finished runs are saved and looked up, if anywhere. The runs of a user's method that has no ``key`` are
        never stored, since its code may have changed. Their keys are the job's key and a digest of their map.
    protected
        The keys of the runs in the comparison that the output folder already holds. A job that now gives another map
        than it did there is refused, since saving would lose the earlier run.
    results, failures
        The result of each job that succeeded, and the error message of each that failed.
    maps
        A small copy of the map, for the first run of each method only.
    """

    scene: LabelledScene
    store: RunStore | None
    device: str
    protected: Collection[str] = ()
    results: dict[str, RunResult] = field(default_factory=dict)
    maps: dict[str, Array] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def pending(self, jobs: Sequence[Job]) -> list[Job]:
        """Load the jobs that are stored, and return those that are left to run, each once.

        They are sorted by run, and within a run those that can share a reducer follow each other.
        """
        left: dict[str, Job] = {}
        for job in sorted(jobs, key=lambda job: (job.run, family(job))):
            if job.key not in self.results:
                self._load_if_stored(job)
            if job.key not in self.results and job.key not in self.failures:
                left.setdefault(job.key, job)
        return list(left.values())

    def run(self, jobs: Sequence[Job]) -> None:
        """Run the jobs that are pending. One that fails is recorded, and does not stop the others."""
        left = self.pending(jobs)
        if left:  # otherwise the first method's time would include loading these
            import_module("sklearn.ensemble")
            import_module("sklearn.svm")
        done = 0
        for _, members in groupby(left, family):
            related_jobs = list(members)
            cache = ReducerCache(_most_dims(related_jobs))
            for job in related_jobs:
                report_progress("Comparing", done, len(left))
                self._attempt(job, cache)
                done += 1
        report_progress("Comparing", len(left), len(left))

    def _attempt(self, job: Job, cache: ReducerCache) -> None:
        try:
            train = self.scene.training_side(job.split)
            mapped = self._fit_and_map(job, train, cache)
            result = _assessed(job, mapped, train, self.scene)
            picture = at_picture_size(mapped.ids).astype(np.uint16)
        except OutputError:
            raise
        except Exception as error:
            cause = memory_message(error) or _explained(error)
            self.failures[job.key] = cause
            warning = Message("{method} failed in run {run}: {cause}", method=job.entry.name, run=job.run, cause=cause)
            logging.getLogger("hsimap").warning(warning)
            return
        if any(key.startswith(job.key) and key != result.key for key in self.protected):
            raise OutputError(
                "The folder holds runs of {method} that gave other maps than it gives now. Add {overwrite}, or choose "
                "another {out}.",
                method=job.entry.name,
                overwrite=Option("overwrite", True),
                out=Option("out"),
            )
        self._keep(job, result, picture)
        store = self._store_for(job)
        if store:
            store.put(result, picture)

    def _fit_and_map(self, job: Job, train: Labels, cache: ReducerCache) -> _MappedRun:
        seed = job.split.seed
        store = self._store_for(job)
        checkpoints = store.checkpoints(job.key) if store else None
        trainings: list[Training] = []
        run = Run(seed, self.device, checkpoints, on_trained=trainings.append, folds=False)
        used = subsample_labels(train, seed)

        began = time.perf_counter()
        prepared = PreparedScene(_using_cache(job.entry, cache), self.scene.cube, run, train.positions)
        classifier = prepared.fit(used)
        fitted = time.perf_counter()
        ids = map_scene(classifier, prepared.cube, None).ids
        ended = time.perf_counter()

        # The times are those of a run that shared no reducer, and that was never stopped and resumed.
        fit_seconds = fitted - began - cache.seconds_in_this_job + cache.fit_seconds
        fit_seconds += sum(training.resumed_seconds for training in trainings)
        notes_of_all_runs = (*train.notes, *self.scene.cube.notes)
        return _MappedRun(
            ids,
            halo=classifier.model.reach,
            fit_seconds=fit_seconds,
            predict_seconds=ended - fitted + cache.apply_seconds,
            reduce_seconds=cache.fit_seconds if job.entry.reducer else None,
            trainings=trainings,
            notes=tuple(note for note in (*used.notes, *prepared.notes) if note not in notes_of_all_runs),
        )

    def _store_for(self, job: Job) -> RunStore | None:
        return self.store if job.entry.is_reusable else None

    def _load_if_stored(self, job: Job) -> None:
        store = self._store_for(job)
        stored = store.get(job.key) if store else None
        if stored:
            self._keep(job, *stored)

    def _keep(self, job: Job, result: RunResult, picture: Array) -> None:
        self.results[job.key] = result
        if job.run == 0:
            self.maps[job.key] = picture


def _most_dims(jobs: Sequence[Job]) -> int | None:
    """Return the most features that any job's reducer asks for, or None if none states a number."""
    reducers = [job.entry.reducer for job in jobs if job.entry.reducer]
    return max((reducer.dims for reducer in reducers if reducer.dims), default=None)


def _using_cache(pipeline: Pipeline, cache: ReducerCache) -> Pipeline:
    reducer = pipeline.reducer
    if reducer is None:
        return pipeline
    return replace(pipeline, reducer=SharedReducer(reducer.name, reducer.dims, reducer.settings, cache))


def _assessed(job: Job, mapped: _MappedRun, train: Labels, scene: LabelledScene) -> RunResult:
    """Measure a run's map on the test labels, and record the figures with the circumstances of the run."""
    test = scene.test_side(job.split)
    predicted = _predicted_classes(mapped.ids, test)
    groups = test.classes  # groups only affect the intervals of one map, which a comparison does not use
    accuracy = measure(test.classes, predicted, groups, [entry.name for entry in test.legend], job.split.seed)
    assert accuracy.overall is not None
    assert accuracy.average is not None
    recalls = [accuracy.producers_accuracy(index) for index in range(len(test.legend))]
    halo = None
    share_within_halo = None
    if not np.isnan(mapped.halo):  # that of a user's method may be unknown
        halo = int(min(mapped.halo, max(mapped.ids.shape)))
        distances, _ = KDTree(train.positions).query(test.positions, p=np.inf)
        share_within_halo = float(np.mean(distances <= halo))
    key = job.key
    if not job.entry.is_reusable:
        key += "-" + hashlib.sha256(mapped.ids.data).hexdigest()[:16]
    settings = job.entry.settings
    trainings = mapped.trainings
    result = RunResult(
        method=job.entry.name,
        run=job.run,
        value=job.value,
        overall=accuracy.overall,
        average=accuracy.average,
        kappa=accuracy.kappa,
        fit_seconds=_rounded(mapped.fit_seconds, 4),
        predict_seconds=_rounded(mapped.predict_seconds, 4),
        reduce_seconds=_rounded(mapped.reduce_seconds, 4),
        recalls=tuple(_rounded(recall, 5) for recall in recalls),
        parameters=sum(training.parameters for training in trainings) if trainings else None,
        reach=halo,
        within_reach=_rounded(share_within_halo, 5),
        settings={name: str(value)[:_MAX_SETTING_LENGTH] for name, value in settings.items() if value is not None},
        processor=_processor(),
        threads=thread_budget(),
        device=trainings[0].device if trainings else "cpu",
        key=key,
        notes=mapped.notes,
        tested_by_class=tuple(test.counts.tolist()),
    )
    return with_field_counts(result, scene.test_fields(job.split), predicted == test.classes)


def _predicted_classes(ids: Array, test: Labels) -> Array:
    mapped_ids = ids[tuple(test.positions.T)]
    unmapped = np.count_nonzero(mapped_ids == 0)
    if unmapped:
        raise InputError(f"Its scores are NaN at {unmapped:,} test pixels that have data.")
    return legend_indices(mapped_ids, test.legend)


def _rounded(figure: float | None, digits: int) -> float | None:
    return None if figure is None else round(figure, digits)


def _explained(error: Exception) -> str:
    """Say why a run failed. Our own errors explain themselves.

    Any other gets its type and a place: the last line of the user's code that led to it, or else where it was raised.
    """
    if isinstance(error, HsimapError):
        return error.message
    our_package = Path(__file__).parents[1]
    frames = traceback.extract_tb(error.__traceback__)
    users_frames = [
        frame
        for frame in frames
        if "-packages" not in frame.filename and not Path(frame.filename).is_relative_to(our_package)
    ]
    frame = (users_frames or frames)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


def _processor() -> str:
    """Return the name of this machine's processor."""
    with suppress(OSError):
        if match := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return match[1]
    return platform.processor() or platform.machine()
