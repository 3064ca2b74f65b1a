"""Carrying out runs: fit on a split's training pixels, map the scene, and only then look at the test labels."""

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
from hsimap.comparison.files import RunStore
from hsimap.comparison.plan import Job
from hsimap.comparison.runs import RunResult
from hsimap.comparison.scene import LabelledScene
from hsimap.comparison.shared_reducers import SharedFit, SharedReducer, family
from hsimap.core.arrays import Array
from hsimap.core.errors import HsimapError, InputError, OutputError
from hsimap.core.exhaustion import memory_message
from hsimap.core.model import Run, Training
from hsimap.core.parallel import report_progress, thread_budget
from hsimap.mapping.tiles import map_scene
from hsimap.model.prepared_scene import PreparedScene
from hsimap.report.pictures import at_picture_size


@dataclass
class Runner:
    """Keeps what its jobs gave, by key: a result, or else a message. Maps are kept for first runs only.

    A run of a user's method that has no key is never reused, and its own key ends in a digest of its map. It must not
    differ from one of the ``protected`` runs that has the same job.
    """

    scene: LabelledScene
    store: RunStore | None
    device: str
    protected: Collection[str] = ()
    results: dict[str, RunResult] = field(default_factory=dict)
    maps: dict[str, Array] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def pending(self, jobs: Sequence[Job]) -> list[Job]:
        """Those that are neither done nor stored, each once: run by run, and with equal reducers together."""
        left: dict[str, Job] = {}
        for job in sorted(jobs, key=lambda job: (job.run, family(job))):
            if job.key not in self.results and (store := self._store_for(job)) and (stored := store.get(job.key)):
                self._keep(job, *stored)
            if job.key not in self.results and job.key not in self.failures:
                left.setdefault(job.key, job)
        return list(left.values())

    def run(self, jobs: Sequence[Job]) -> None:
        """A job that fails costs only itself."""
        left = self.pending(jobs)
        for module in ("sklearn.ensemble", "sklearn.svm") if left else ():
            import_module(module)  # or the first method's time would include loading them
        for _, numbered in groupby(enumerate(left), lambda pair: family(pair[1])):
            related = dict(numbered)
            shared = SharedFit(
                max((job.entry.reducer and job.entry.reducer.dims) or 0 for job in related.values()) or None
            )
            for done, job in related.items():
                report_progress("Comparing", done, len(left))
                self._attempt(job, shared)
        report_progress("Comparing", len(left), len(left))

    def _attempt(self, job: Job, shared: SharedFit) -> None:
        try:
            result, picture = self._run(job, shared)
        except OutputError:
            raise
        except Exception as error:
            self.failures[job.key] = memory_message(error) or _explained(error)
            logging.getLogger("hsimap").warning(f"{job.entry.name} failed in run {job.run}: {self.failures[job.key]}")
            return
        if any(key.startswith(job.key) and key != result.key for key in self.protected):
            raise OutputError(
                f"The folder holds runs of {job.entry.name} that gave other maps than it gives now. "
                "Add --overwrite, or choose another --out."
            )
        self._keep(job, result, picture)
        if store := self._store_for(job):
            store.put(result, picture)

    def _store_for(self, job: Job) -> RunStore | None:
        return self.store if job.entry.resumes else None

    def _keep(self, job: Job, result: RunResult, picture: Array) -> None:
        self.results[job.key] = result
        if not job.run:
            self.maps[job.key] = picture

    def _run(self, job: Job, shared: SharedFit) -> tuple[RunResult, Array]:
        seed, train = job.split.seed, self.scene.labels_at(job.split.train).without_empty_classes()
        store, reducer, trainings = self._store_for(job), job.entry.reducer, list[Training]()
        run = Run(seed, self.device, store.checkpoints(job.key) if store else None, trainings.append, folds=False)
        pipeline = replace(job.entry, reducer=reducer and SharedReducer(**vars(reducer), shared=shared))

        began = time.perf_counter()
        prepared = PreparedScene(pipeline, self.scene.cube, run, train.positions)
        classifier = prepared.fit(train)
        fitted = time.perf_counter()
        ids = map_scene(classifier, prepared.cube, None).ids
        predict_seconds = time.perf_counter() - fitted + shared.apply_seconds
        fit_seconds = fitted - began - shared.spent_seconds + shared.fit_seconds
        fit_seconds += sum(training.resumed_seconds for training in trainings)

        test = self.scene.labels_at(job.split.test)
        if unscored := np.count_nonzero(ids[tuple(test.positions.T)] == 0):
            raise InputError(f"Its scores are NaN at {unscored:,} test pixels that have data.")
        predicted = legend_indices(ids[tuple(test.positions.T)], test.legend)
        accuracy = measure(test.classes, predicted, test.classes, [entry.name for entry in test.legend], seed)
        assert accuracy.overall is not None
        assert accuracy.average is not None
        reach = None if np.isnan(classifier.model.reach) else int(min(classifier.model.reach, max(ids.shape)))
        distances = KDTree(train.positions).query(test.positions, p=np.inf)[0]
        by_class = map(accuracy.producers_accuracy, range(len(test.legend)))
        result = RunResult(
            method=job.entry.name,
            run=job.run,
            value=job.value,
            overall=accuracy.overall,
            average=accuracy.average,
            kappa=accuracy.kappa,
            fit_seconds=round(fit_seconds, 4),
            predict_seconds=round(predict_seconds, 4),
            reduce_seconds=round(shared.fit_seconds, 4) if reducer else None,
            recalls=tuple(share and round(share, 5) for share in by_class),
            parameters=sum(training.parameters for training in trainings) if trainings else None,
            reach=reach,
            within_reach=None if reach is None else round(float(np.mean(distances <= reach)), 5),
            settings={key: str(value)[:200] for key, value in job.entry.settings.items() if value is not None},
            processor=_processor(),
            threads=thread_budget(),
            device=trainings[0].device if trainings else "cpu",
            key=job.key if job.entry.resumes else f"{job.key}-{hashlib.sha256(ids.data).hexdigest()[:16]}",
            notes=tuple(note for note in prepared.notes if note not in self.scene.cube.notes),
        )
        return result, at_picture_size(ids).astype(np.uint16)


def _explained(error: Exception) -> str:
    """Our own errors explain themselves. Any other gets its type, and the last line outside the libraries."""
    if isinstance(error, HsimapError):
        return str(error)
    frames, ours = traceback.extract_tb(error.__traceback__), Path(__file__).parents[1]
    outside = [frame for frame in frames if "-packages" not in frame.filename]
    frame = ([frame for frame in outside if not Path(frame.filename).is_relative_to(ours)] or frames)[-1]
    return f"{type(error).__name__}: {error} ({Path(frame.filename).name}, line {frame.lineno})"


def _processor() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1]
    return platform.processor() or platform.machine()
