"""The result of `reproduce`: a paper's claims, judged by our comparisons, and the summary files that report them."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from hsimap.comparison.migrations import scale_of_label
from hsimap.comparison.papers.declaring import Claim, Experiment, Study
from hsimap.comparison.papers.judging import TOLERANCE, Verdict, decide
from hsimap.comparison.report.charts import curve_svg, maps_png, png_address, svg_address
from hsimap.comparison.report.formats import PaperTable, as_markdown, tables_html
from hsimap.comparison.report.page import render
from hsimap.comparison.report.remarks import failures, without_paths
from hsimap.comparison.report.tables import NO_FIGURE
from hsimap.comparison.result import Comparison
from hsimap.core.errors import InputError, reading
from hsimap.core.messages import Message, joined, words_for
from hsimap.core.notes import Note
from hsimap.io.outputs.digests import recorded_output, write_record
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged
from hsimap.report.table import as_text

FORMAT_VERSION = 2
_PAGE_FILE = "report.html"
_TABLES_FILE = "tables.md"
_CLAIMS_FILE = "claims.json"


@dataclass(frozen=True)
class Finding:
    """A claim of a paper on one scene, with the paper's figure and ours.

    Attributes
    ----------
    experiment, scene, claim
        Which experiment tests it, where, and what it says.
    paper, ours
        The two figures, as text.
    verdict
        ``held`` or ``not held``; ``undecided`` if the noise of our figure allows both; or ``not run`` if the runs are
        missing or cannot tell, as at the ``quick`` scale.
    """

    experiment: str
    scene: str
    claim: str
    paper: str
    ours: str
    verdict: Verdict


@dataclass(frozen=True, repr=False)
class Reproduction:
    """A paper's experiments as `reproduce` ran them. It prints, and shows in a notebook, as their tables and claims.

    Attributes
    ----------
    comparisons
        Each `Comparison` by its folder, such as ``indian-pines/table``, with those that earlier calls left there.
    findings
        A `Finding` for every claim of the paper, on each of its scenes.
    failures
        A sentence for each method that raised an error.
    notes
        Which scenes could not be had, and why.
    """

    study: Study
    comparisons: Mapping[str, Comparison]
    notes: tuple[Note, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        """Every claim of the paper, on each of its scenes."""
        return [
            self._judge(claim, experiment, scene)
            for scene, experiments in self.study.experiments.items()
            for experiment in experiments
            for claim in experiment.claims
        ]

    @property
    def failures(self) -> list[str]:
        """Which methods raised an error, in which comparison and run."""
        return [
            Message("{comparison}: {failure}", comparison=name, failure=failure)
            for name, compared in self.comparisons.items()
            for failure in failures(compared)
        ]

    def _judge(self, claim: Claim, experiment: Experiment, scene: str) -> Finding:
        try:
            ours, verdict = decide(claim.judge(self.comparisons[f"{scene}/{claim.part}"]))
        except LookupError:  # the comparison is missing, or some of the runs that the claim needs
            ours, verdict = NO_FIGURE, "not run"
        if self.study.scale == "quick":
            verdict = "not run"
        return Finding(experiment.name, scene, claim.text, claim.paper, ours, verdict)

    def claims(self) -> PaperTable:
        """The ``findings`` as a table. A scene on which nothing was run gets a single row."""
        scenes_run = {subfolder.partition("/")[0] for subfolder in self.comparisons}
        rows = [
            [finding.scene, finding.claim, finding.paper, finding.ours, finding.verdict]
            for finding in self.findings
            if finding.scene in scenes_run
        ]
        scenes_not_run = [scene for scene in self.study.experiments if scene not in scenes_run]
        rows += [[scene, "Every claim", "", NO_FIGURE, "not run"] for scene in scenes_not_run]
        note = (
            "In brackets is our 95% interval. A claim is undecided if that has values both for it and against it. "
            f"A figure may be {TOLERANCE:g} point short of the paper's. {self.study.label or ''}"
        )
        header = ["Scene", "Claim", "The paper", "Ours", "Verdict"]
        return PaperTable("The paper's claims", header, rows, note.strip(), words=len(header), label="tab:claims")

    def __repr__(self) -> str:
        return str(printed_text(self))

    def _repr_html_(self) -> str:
        return tables_html(_all_tables(self), self.failures)

    def save_summary(self, folder: Path, overwrite: bool) -> None:
        """Write ``report.html``, ``tables.md`` and ``claims.json``, as `reproduce` does at its end.

        Parameters
        ----------
        folder
            It must hold the comparisons already, since the page links to them.
        overwrite
            Replace the summary of another paper or scale.
        """
        output = check_summary(folder, self.study, overwrite)
        notes = [*self.failures, *self.notes]
        page_notes = [without_paths(words_for(note, "app")) for note in notes]  # with the remedies, but no folders
        page = _summary_html(self, page_notes)
        tables = as_markdown(_all_tables(self), page_notes)
        findings = [asdict(finding) for finding in self.findings]
        record = {"format_version": FORMAT_VERSION, **_identity(self.study), "findings": findings, "notes": notes}
        with staged(output, overwrite=True) as draft:
            (draft / _PAGE_FILE).write_text(page, encoding="utf-8", errors="replace")
            (draft / _TABLES_FILE).write_text(tables, encoding="utf-8", errors="replace")
            write_record(draft / _CLAIMS_FILE, json.dumps(record, indent=2, ensure_ascii=False))


class _Section(NamedTuple):
    """What the summary shows of one comparison: the subfolder that holds it, its experiment and its table."""

    subfolder: str
    experiment: Experiment
    table: PaperTable


def printed_text(reproduction: Reproduction) -> Message:
    """Return what a reproduction prints as: its tables, and then its failures."""
    return joined([*map(as_text, _all_tables(reproduction)), *reproduction.failures], "\n\n")


def _all_tables(reproduction: Reproduction) -> list[PaperTable]:
    return [*(section.table for section in _sections(reproduction)), reproduction.claims()]


def _sections(reproduction: Reproduction) -> list[_Section]:
    """Return a section for each part that was run, in the order of the paper's scenes and experiments."""
    sections = []
    for scene, experiments in reproduction.study.experiments.items():
        for experiment in experiments:
            for part in experiment.parts:
                subfolder = part.folder_on(scene)
                if subfolder in reproduction.comparisons:
                    sections.append(_section(experiment, subfolder, reproduction.comparisons[subfolder]))
    return sections


def _section(experiment: Experiment, subfolder: str, compared: Comparison) -> _Section:
    table = experiment.make_table(compared)
    return _Section(subfolder, experiment, replace(table, title=f"{subfolder}: {table.title}"))


def _summary_html(reproduction: Reproduction, notes: list[str]) -> str:
    def embedded(subfolder: str, picture: str) -> str:
        compared = reproduction.comparisons[subfolder]
        return svg_address(curve_svg(compared)) if picture == "curve" else png_address(maps_png(compared))

    return render(
        "reproduction.html",
        title=reproduction.study.title,
        label=reproduction.study.label,
        claims=reproduction.claims(),
        sections=_sections(reproduction),
        remarks=notes,
        embedded=embedded,
    )


def check_summary(folder: Path, study: Study, overwrite: bool) -> Output:
    """Check that a study's summary may be written in a folder, and return its files.

    A summary of the same paper at the same scale is brought up to date. Replacing any other needs ``overwrite``.
    """
    output = recorded_output("summary of a paper", folder, (_PAGE_FILE, _TABLES_FILE, _CLAIMS_FILE))
    output.check(overwrite or _holds_summary_of(study, folder))
    return output


def _holds_summary_of(study: Study, folder: Path) -> bool:
    try:
        with reading(folder / _CLAIMS_FILE, "a summary"):
            record = json.loads((folder / _CLAIMS_FILE).read_bytes())
            scale = record.get("scale") or scale_of_label(record["label"]) or "full"
            is_readable: bool = record["format_version"] <= FORMAT_VERSION
            return is_readable and (record["paper"], scale) == (study.paper, study.scale)
    except InputError:
        return False


def _identity(study: Study) -> dict[str, object]:
    """Return the entries of ``claims.json`` that tell which paper it sums up, and at which scale."""
    return {"paper": study.paper, "scale": study.scale, "label": study.label}
