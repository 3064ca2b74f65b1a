"""The step Measure: drawing, extending and discarding the random sample, and the figures that its answers give.

Whoever may draw again could go on until a sample flatters the map. So the folder remembers every sample that had
enough answers to give figures, and the report tells its reader of those that were not used.
"""

from contextlib import suppress
from dataclasses import dataclass
from itertools import count as counting
from pathlib import Path

import numpy as np

from hsimap.app.activity import Activity
from hsimap.app.jobs import Jobs
from hsimap.app.live_map import FitState
from hsimap.app.refusals import QuestionError, explained
from hsimap.app.settings import StartOptions
from hsimap.app.storage.class_editor import StaleError
from hsimap.app.storage.sample_file import SampleFile, read_sample_file
from hsimap.app.storage.workspace import Contents, Workspace
from hsimap.app.whole_map import WholeMap
from hsimap.areas.estimators import MIN_POINTS_PER_STRATUM
from hsimap.areas.sample import Sample, sample
from hsimap.core.errors import HsimapError, InputError
from hsimap.core.messages import counted
from hsimap.core.notes import Note, caution
from hsimap.io.geopackage import copy_database
from hsimap.io.outputs.point_layer import layer_output
from hsimap.io.outputs.staging import staged_beside
from hsimap.results.measured_areas import MeasuredAreas
from hsimap.results.result import Result

_DISCARDED_FOLDER = "discarded"
_FEWEST_ADVISED_POINTS = 100
_MOST_UNQUESTIONED_POINTS = 1000
_SECONDS_PER_ANSWER = 5


@dataclass(frozen=True)
class Measurement:
    """What `assess` said of one snapshot of the folder, whose `WholeMap.inputs_besides_answers` were ``inputs``."""

    contents: Contents
    inputs: object
    areas: MeasuredAreas | None
    problem: str = ""


@dataclass(frozen=True)
class DiscardedSample:
    """A file in the folder of discarded samples, with its numbers of points and of answers."""

    name: str
    points: int
    answered: int


@dataclass(frozen=True)
class SampleSizes:
    """The numbers of points that a sample of a map must have, should have, and may have."""

    fewest: int
    advised: int
    most: int = 20_000

    @classmethod
    def of(cls, latest: FitState) -> "SampleSizes":
        class_count = len(latest.map.classifier.legend) if latest.map else 0
        return cls(2 * class_count, max(MIN_POINTS_PER_STRATUM * class_count, _FEWEST_ADVISED_POINTS))

    def check(self, total: int, new: int, is_confirmed: bool) -> None:
        """Refuse a ``total`` that is out of range, and question a number of ``new`` points that would take hours."""
        if not self.fewest <= total <= self.most:
            raise InputError(f"A sample of this map may have from {self.fewest:,} to {self.most:,} points.")
        if new > max(self.advised, _MOST_UNQUESTIONED_POINTS) and not is_confirmed:
            hours = counted(round(new * _SECONDS_PER_ANSWER / 3600), "hour")
            raise QuestionError(
                f"At {_SECONDS_PER_ANSWER} seconds each, {new:,} points take about {hours} to answer. Some "
                f"{self.advised:,} are usually enough, and you can add more later. Draw {new:,}?"
            )


class Measurer:
    """Changes the sample as a whole, and assesses the map again in a thread of its own as the sample is answered."""

    def __init__(
        self, workspace: Workspace, activity: Activity, jobs: Jobs, whole_map: WholeMap, options: StartOptions
    ) -> None:
        self._workspace = workspace
        self._activity = activity
        self._jobs = jobs
        self._whole_map = whole_map
        self._seed = options.seed
        self.measurement: Measurement | None = None
        self.discarded = self._list_discarded()
        activity.start(self._keep_measuring)

    # The sample as a whole

    def draw(self, count: int, sizes: SampleSizes, is_confirmed: bool) -> None:
        def work() -> None:
            result = self._whole_map.make(workspace.contents)
            self._jobs.report("Drawing the sample")
            drawn = sample(result, count, seed=self._next_seed())
            with workspace.in_use:
                self._save(drawn, result)
                workspace.set_learning(True)

        workspace = self._workspace
        self._check_no_sample()
        sizes.check(count, count, is_confirmed)
        self._jobs.add("sample", work)

    def extend(self, draw: str, count: int, sizes: SampleSizes, is_confirmed: bool) -> None:
        """Add points until the sample has ``count`` of them."""

        def work() -> None:
            result = self._whole_map.make(workspace.contents)
            self._jobs.report("Drawing more points")
            with workspace.in_use:
                self._sample_named(draw)
                self._save(sample(result, count, extend=workspace.sample_path, seed=self._next_seed()), result)

        workspace = self._workspace
        existing = len(self._sample_named(draw).ids)
        if count < existing:
            raise InputError(f"The sample has {existing:,} points already. Give the new total, which is larger.")
        if count > existing:
            sizes.check(count, count - existing, is_confirmed)
            self._jobs.add("sample", work)

    def discard(self, draw: str, is_confirmed: bool) -> None:
        """Move the sample to the folder of discarded ones."""
        workspace = self._workspace
        with workspace.in_use:
            current = self._sample_named(draw)
            if current.answered and not is_confirmed:
                told = " The report will say that a sample was discarded." if workspace.record.samples.get(draw) else ""
                raise QuestionError(
                    f"Discard the sample with its {counted(current.answered, 'answer')}? The map will no longer learn "
                    f"from them. You can bring it back.{told}"
                )
            paths = (self._discarded_folder / f"sample-{number}.gpkg" for number in counting(1))
            self._move(workspace.sample_path, next(path for path in paths if not path.exists()))

    def restore(self, name: str) -> None:
        with self._workspace.in_use:
            self._check_no_sample()
            if name not in [entry.name for entry in self._list_discarded()]:
                raise StaleError("That sample is no longer among the discarded ones.")
            self._move(self._discarded_folder / name, self._workspace.sample_path)

    def notes_on_other_samples(self, contents: Contents) -> list[Note]:
        """Caution about the samples that gave figures, other than that of this snapshot."""
        own_draw = contents.sample and contents.sample.draw
        others = sum(gave_figures for draw, gave_figures in self._workspace.record.samples.items() if draw != own_draw)
        if not others:
            return []
        note = caution(
            "{samples} answered far enough to measure the map, but then discarded. Choosing among samples can make "
            "a map look better than it is.",
            samples=counted(others, "random sample was", "random samples were"),
        )
        return [note]

    def _sample_named(self, draw: str) -> SampleFile:
        self._workspace.refresh()
        current = self._workspace.contents.sample
        if current is None or current.draw != draw:
            raise StaleError("That sample has been discarded or replaced.")
        return current

    def _check_no_sample(self) -> None:
        if self._workspace.sample_path.exists():
            raise StaleError("There is a sample already. Extend it, or discard it first.")

    def _next_seed(self) -> int:
        """The folder's first sample is the one that `hsimap sample` would draw. Each later one has another seed."""
        earlier_samples = len(self._workspace.record.samples)
        if not earlier_samples:
            return self._seed
        return int(np.random.SeedSequence([self._seed, earlier_samples]).generate_state(1)[0])

    def _save(self, drawn: Sample, result: Result) -> None:
        """Save new points. The label file then lists them, which takes no label away, so the map stays the same."""
        workspace = self._workspace
        before = workspace.contents
        is_current = self._whole_map.of(before) is result
        drawn.save(workspace.sample_path)
        workspace.refresh(keep_history=True)
        if is_current and not before.training_sample and not workspace.contents.training_sample:
            self._whole_map.keep(result, workspace.contents)

    @property
    def _discarded_folder(self) -> Path:
        return self._workspace.folder / _DISCARDED_FOLDER

    def _move(self, source: Path, target: Path) -> None:
        """Move a sample, with any edits that a GIS still keeps in a file beside it."""
        with staged_beside(layer_output(target), overwrite=False) as draft:
            copy_database(source, draft / target.name)
        for name in layer_output(source).replaced:
            source.with_name(name).unlink(missing_ok=True)
        self.discarded = self._list_discarded()
        self._workspace.history.forget_sample()
        self._workspace.refresh(keep_history=True)

    def _list_discarded(self) -> tuple[DiscardedSample, ...]:
        found = []
        for path in sorted(self._discarded_folder.glob("sample-*.gpkg")):
            with suppress(HsimapError):
                file = read_sample_file(path, self._workspace.cube)
                found.append(DiscardedSample(path.name, len(file.ids), file.answered))
        return tuple(found)

    # The figures

    def map_for_measuring(self) -> None:
        def work() -> None:
            with suppress(StaleError):  # the page then asks again
                self._whole_map.make(self._workspace.contents)

        if not self._jobs.current and not self._whole_map.of(self._workspace.contents):
            self._jobs.add("measure", work)

    def is_current(self, measurement: Measurement | None, contents: Contents) -> bool:
        """Whether a measurement is that of a snapshot's map and counted answers."""
        if measurement is None or not self.lacks_only_answers(measurement, contents):
            return False
        return measurement.contents.counted is contents.counted

    def lacks_only_answers(self, measurement: Measurement, contents: Contents) -> bool:
        """Whether a later snapshot has the same labels, settings and sample, and the same choice about learning."""
        before = measurement.contents.sample
        now = contents.sample
        is_same_sample = before and now and before.draw == now.draw and before.learns == now.learns
        return bool(is_same_sample) and measurement.inputs == self._whole_map.inputs_besides_answers(contents)

    def _keep_measuring(self) -> None:
        def is_wanted() -> bool:
            contents = self._workspace.contents
            is_measured = self.is_current(self.measurement, contents)
            return bool(contents.sample and not is_measured and self._whole_map.of(contents))

        while self._activity.wait_until(is_wanted):
            self._measure(self._workspace.contents)
            self._activity.changed()

    def _measure(self, contents: Contents) -> None:
        inputs = self._whole_map.inputs_besides_answers(contents)
        result = self._whole_map.of(contents)
        if result is None:
            return
        try:
            self.measurement = Measurement(contents, inputs, self._whole_map.assess(result, contents))
        except Exception as error:
            self.measurement = Measurement(contents, inputs, None, explained(error))
