"""A paper's claims beside our results, and the files that say so."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from hsimap.comparison.papers.declaring import QUICK, TOLERANCE, Claim, Experiment, Study
from hsimap.comparison.report.charts import curve_svg, maps_png, png_address, svg_address
from hsimap.comparison.report.formats import as_markdown
from hsimap.comparison.report.page import render
from hsimap.comparison.report.tables import failures
from hsimap.comparison.result import Comparison
from hsimap.core.errors import InputError, reading
from hsimap.io.outputs.digests import recorded_output, write_record
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged
from hsimap.report.table import Table, as_html, as_text

FORMAT_VERSION = 1
_CLAIMS = "claims.json"
_FILES = ("report.html", "tables.md", _CLAIMS)

Verdict = Literal["held", "not held", "not run"]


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
        ``held``, ``not held``, or ``not run`` if the runs are missing or cannot tell, as at the ``quick`` scale.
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
    notes: tuple[str, ...] = ()

    @property
    def findings(self) -> list[Finding]:
        """Every claim of the paper, on each of its scenes."""
        return [
            Finding(experiment.name, scene, claim.text, claim.paper, *self._judge(claim, scene))
            for scene, experiments in self.study.experiments.items()
            for experiment in experiments
            for claim in experiment.claims
        ]

    @property
    def failures(self) -> list[str]:
        """Which methods raised an error, in which comparison and run."""
        return [f"{name}: {text}" for name, compared in self.comparisons.items() for text in failures(compared)]

    def _judge(self, claim: Claim, scene: str) -> tuple[str, Verdict]:
        try:
            ours, held = claim.judge(self.comparisons[f"{scene}/{claim.part}"])
        except LookupError:
            return "–", "not run"
        return ours, "not run" if held is None or self.study.label == QUICK else "held" if held else "not held"

    def claims(self) -> Table:
        """The ``findings`` as a table. A scene on which nothing was run gets a single row."""
        run = {name.partition("/")[0] for name in self.comparisons}
        rows = [
            [finding.scene, finding.claim, finding.paper, finding.ours, finding.verdict]
            for finding in self.findings
            if finding.scene in run
        ]
        rows += [[scene, "Every claim", "", "–", "not run"] for scene in self.study.experiments if scene not in run]
        note = f"A figure holds if ours is at most {TOLERANCE:g} point short of it. {self.study.label or ''}"
        header = ["Scene", "Claim", "The paper", "Ours", "Verdict"]
        return Table("The paper's claims", header, rows, note.strip(), words=len(header))

    def _sections(self) -> Iterator[tuple[str, Experiment, Table]]:
        """The folder, experiment and table of each part that was run."""
        for scene, experiments in self.study.experiments.items():
            for experiment in experiments:
                for name in (f"{scene}/{part.name}" for part in experiment.parts):
                    if name in self.comparisons:
                        yield name, experiment, _titled(experiment, name, self.comparisons[name])

    def _tables(self) -> list[Table]:
        return [*(table for _, _, table in self._sections()), self.claims()]

    def __repr__(self) -> str:
        return "\n\n".join([*map(as_text, self._tables()), *self.failures])

    def _repr_html_(self) -> str:
        return as_html(self._tables(), self.failures)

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

        def embedded(part: str, picture: str) -> str:
            compared = self.comparisons[part]
            return svg_address(curve_svg(compared)) if picture == "curve" else png_address(maps_png(compared))

        parts = {"claims": self.claims(), "sections": self._sections(), "remarks": notes, "embedded": embedded}
        content = _identity(self.study) | {"findings": list(map(asdict, self.findings)), "notes": notes}
        texts = (
            render("reproduction.html", title=self.study.title, label=self.study.label, **parts),
            as_markdown(self._tables(), notes),
        )
        with staged(output, overwrite=True) as draft:
            for name, text in zip(_FILES[:-1], texts, strict=True):
                (draft / name).write_text(text, encoding="utf-8", errors="replace")
            write_record(draft / _CLAIMS, json.dumps(content, indent=2, ensure_ascii=False))


def _titled(experiment: Experiment, name: str, compared: Comparison) -> Table:
    table = experiment.shows(compared)
    return replace(table, title=f"{name}: {table.title}", note=f"{table.note} {compared.label or ''}".strip())


def _identity(study: Study) -> dict[str, object]:
    return {"format_version": FORMAT_VERSION, "paper": study.paper, "label": study.label}


def check_summary(folder: Path, study: Study, overwrite: bool) -> Output:
    """A summary of the same paper at the same scale is brought up to date. Any other needs ``overwrite``."""
    output = recorded_output("summary of a paper", folder, _FILES)
    with suppress(InputError), reading(_CLAIMS, "a summary"):
        overwrite = overwrite or _identity(study).items() <= json.loads((folder / _CLAIMS).read_bytes()).items()
    output.check(overwrite)
    return output
