"""The step Finish: writing the result through the store, whole or not at all, and knowing what the folder holds."""

import threading
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from hsimap.app.activity import Activity
from hsimap.app.downloads import download, offered_downloads
from hsimap.app.jobs import Jobs
from hsimap.app.measuring import Measurer
from hsimap.app.settings import StartOptions
from hsimap.app.storage.sample_file import SampleFile
from hsimap.app.storage.workspace import Contents, Workspace
from hsimap.app.whole_map import WholeMap
from hsimap.core.errors import HsimapError, InputError
from hsimap.core.messages import Command, Message, counted, listing
from hsimap.core.notes import Note, caution
from hsimap.io.outputs.digests import digest_of
from hsimap.report.text import accuracy_statement
from hsimap.results.provenance import InputNames
from hsimap.results.result import Result, with_assessment, with_figure_notes
from hsimap.results.store import change_stamp, check_assessment_folder, check_result_folder, saved_result


@dataclass(frozen=True, kw_only=True)
class Saved:
    """What the page says of the result in the folder. ``digest`` differs for any other result."""

    summary: str
    cautions: tuple[Note, ...]
    downloads: dict[str, str]
    inputs: InputNames
    digest: str

    @classmethod
    def of(cls, result: Result) -> "Saved":
        summary = accuracy_statement(result)
        facts = summary, result.title, result.author, result.image_date, result.inputs, result.command, result.legend
        return cls(
            summary=summary,
            cautions=tuple(note for note in result.notes if note.level == "caution"),
            downloads=offered_downloads(result),
            inputs=result.provenance.inputs,
            digest=digest_of(result.map.tobytes(), ascii(facts).encode()),
        )


def result_in(folder: Path) -> Result | None:
    """Open the folder's result. One that cannot be opened counts as none, and Finish then says what is in the way."""
    with suppress(HsimapError):
        return saved_result(folder)
    return None


class Finisher:
    """Writes the result. ``saved`` describes the one in the folder, whichever run or command wrote it."""

    def __init__(
        self,
        workspace: Workspace,
        activity: Activity,
        jobs: Jobs,
        whole_map: WholeMap,
        measurer: Measurer,
        options: StartOptions,
        earlier_result: Result | None,
    ) -> None:
        self._workspace = workspace
        self._activity = activity
        self._jobs = jobs
        self._whole_map = whole_map
        self._measurer = measurer
        self._options = options
        self._lock = threading.RLock()  # for the result's files
        self._stamp = change_stamp(workspace.folder)
        self.saved = Saved.of(earlier_result) if earlier_result else None

    def finish(self) -> None:
        self._jobs.add("finish", self._write)

    def is_current(self, saved: Saved | None, contents: Contents) -> bool:
        """Whether Finish wrote this result, and from the labels, answers and settings of this snapshot."""
        return saved is not None and self._workspace.record.finished == self._digest(saved, contents)

    def refresh(self) -> None:
        """Look at the result again if its files have changed."""
        if change_stamp(self._workspace.folder) == self._stamp:
            return
        with self._lock:
            self._stamp = change_stamp(self._workspace.folder)
            result = result_in(self._workspace.folder)
            self.saved = Saved.of(result) if result else None
        self._activity.changed()

    def download(self, name: str) -> bytes:
        with self._lock:
            result = saved_result(self._workspace.folder)
        if result is None:
            raise InputError("There is no result yet. Finish writes it.")
        return download(result, name)

    def missing(self, contents: Contents) -> list[str]:
        """Say what a result of this snapshot would lack, and why."""
        sample = contents.sample
        settings = contents.settings
        texts: list[str] = []
        if sample is None:
            texts.append("Without a sample from Measure, the accuracy is an estimate and the areas are not corrected.")
        elif not sample.gives_figures:
            texts.append(_too_few_answers(sample))
        elif not sample.is_complete:
            texts.append(
                f"{sample.answered:,} of the sample's {len(sample.ids):,} points are answered. That measures the map, "
                "but the rest would narrow its intervals."
            )

        label_file = contents.label_file
        answers = set(sample.answers.tolist()) if sample and sample.learns and sample.can_train else set()
        unmapped = [
            entry.name
            for entry in label_file.legend
            if not (entry.id in label_file.class_ids or label_file.library_count(entry) or entry.name in answers)
        ]
        if unmapped:
            texts.append(f"These classes have no label, and will not be on the map: {listing(unmapped)}.")

        saved = self.saved
        if saved and saved.inputs.zones and not settings.zones:
            lost = "The earlier result has areas for the districts of {file}. To keep them, choose that file."
            texts.append(Message(lost, file=saved.inputs.zones))
        if saved and saved.inputs.area and not settings.area:
            lost = "The earlier result maps only the study area {file}. To keep that, choose that file."
            texts.append(Message(lost, file=saved.inputs.area))
        return texts

    def _write(self) -> None:
        workspace = self._workspace
        check_result_folder(workspace.folder, overwrite=True, zones=bool(workspace.contents.settings.zones))
        check_assessment_folder(workspace.folder, overwrite=True)
        contents = workspace.count_all_answers()
        result = self._complete_result(contents)
        self._jobs.report("Writing the map and the report")
        with self._lock:
            result.save(workspace.folder, overwrite=True, threads=self._options.threads)
            self.refresh()
            assert self.saved is not None
            workspace.update_record(finished=self._digest(self.saved, contents))

    def _complete_result(self, contents: Contents) -> Result:
        """The map with its title and its figures. Answers that are too few to measure it give no figure at all."""
        result = self._whole_map.make(contents)
        sample = contents.sample
        notes = self._measurer.notes_on_other_samples(contents)
        if sample and not contents.training_sample:
            areas = self._whole_map.assess(result, contents) if sample.gives_figures else None
            if areas and areas.has_intervals:
                result = with_assessment(result, areas)
            elif sample.answered:
                notes.append(_too_few_answers(sample))
        return replace(
            with_figure_notes(result, notes),
            title=contents.settings.title or None,
            author=contents.settings.author or None,
            image_date=contents.settings.image_date or None,
            command=self._whole_map.command_for(result, contents),
        )

    def _digest(self, saved: Saved, contents: Contents) -> str:
        sample = contents.sample
        sources = (
            self._whole_map.inputs_besides_answers(contents),
            (contents.settings.title, contents.settings.author, contents.settings.image_date),
            sample and (sample.content, sample.learns),
            self._measurer.notes_on_other_samples(contents),
            (self._options.seed, self._options.command, version("hsimap")),
        )
        return digest_of(saved.digest.encode(), ascii(sources).encode())


def _too_few_answers(sample: SampleFile) -> Note:
    remedy = "Answer at least {more:,} more in {measure}." if sample.answers_needed else "Extend it in {measure}."
    return caution(
        "The random sample has {answers}, which is too few to measure the map. So the accuracy is an estimate, and the "
        "areas are not corrected.",
        remedy,
        answers=counted(sample.has_class.sum(), "answer"),
        more=sample.answers_needed,
        measure=Command("sample"),
    )
