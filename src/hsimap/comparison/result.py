"""A finished comparison: how it is put together, shown, saved and opened."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hsimap.comparison.files import COMPARISON_FILE, MAPS_FILE, contents_of, read_comparison, write_comparison
from hsimap.comparison.report.charts import curve_svg, maps_png
from hsimap.comparison.report.formats import as_latex, as_markdown, result_rows, results_csv
from hsimap.comparison.report.page import comparison_html
from hsimap.comparison.report.tables import all_tables, failures, main_tables, remarks
from hsimap.comparison.runs import FIGURES, Estimate, Failure, RunResult, Splits, estimate, paired_difference
from hsimap.comparison.split_files import split_names
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError
from hsimap.core.labels import Legend
from hsimap.core.messages import listing
from hsimap.io.outputs.digests import recorded_output
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged
from hsimap.report.data import versions
from hsimap.report.pictures import at_picture_size
from hsimap.report.table import as_html, as_text

if TYPE_CHECKING:
    from hsimap.comparison.plan import Plan
    from hsimap.comparison.runner import Runner

PUBLISHED = Path(__file__).parent / "papers" / "published"
_NUMBERS = (*FIGURES, "fit_seconds", "reduce_seconds", "predict_seconds", "parameters", "reach", "within_reach")
_FILES = ("results.csv", "tables.md", "tables.tex", "report.html", "maps.png", "curve.svg", MAPS_FILE, COMPARISON_FILE)


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison:
    """Methods on the same splits of one scene. It prints, and shows in a notebook, as a table.

    `compare` makes one, and `open_comparison` opens one that was saved. Accuracies run from 0 to 1.

    Attributes
    ----------
    scene, shape, legend
        The cube's name, its rows and columns, and the classes.
    data
        A digest of the cube's values and of the labels.
    methods
        The names of the rows. ``position``, the nearest-label baseline, is always among them.
    sweep
        What was varied, if anything.
    splits
        The `Split` of each run, by the sweep's value. Without a sweep, the only key is empty.
    runs, failures
        A `RunResult` for each method and run, and a `Failure` for each that raised an error.
    maps, truth
        The first run's map by method, at the sweep's last value, and the labels: class ids, at picture size.
    notes, versions, command
        What was assumed, the versions of the libraries, and the command that made it, if one did.
    label
        A caution that goes with every table, such as that the runs were cut short.
    """

    scene: str
    shape: tuple[int, int]
    data: str
    legend: Legend
    methods: tuple[str, ...]
    sweep: str | None
    splits: Splits
    runs: tuple[RunResult, ...]
    failures: tuple[Failure, ...]
    maps: Mapping[str, Array]
    truth: Array | None
    notes: tuple[str, ...]
    versions: Mapping[str, str]
    command: str | None = None
    label: str | None = None

    @property
    def values(self) -> list[str]:
        """The sweep's values, as text. Without a sweep there is one, which is empty."""
        return list(self.splits)

    @property
    def rows(self) -> list[dict[str, object]]:
        """The rows of ``results.csv``, one for each method and run, ready for ``pandas.DataFrame``."""
        return result_rows(self)

    def of(self, method: str, value: object = "") -> list[RunResult]:
        """A method's runs, at one ``value`` of a sweep."""
        return [run for run in self.runs if (run.method, run.value) == (method, str(value))]

    def figures(self, method: str, figure: str = "overall", value: object = "") -> dict[int, float]:
        """One field of a method's runs, by the number of each run that has it. The parameters are those of `mean`."""
        return {run.run: found for run in self.of(method, value) if (found := getattr(run, figure)) is not None}

    def mean(self, method: str, figure: str = "overall", value: object = "") -> Estimate | None:
        """A method's figure over its runs.

        Parameters
        ----------
        method
            One of ``methods``.
        figure
            ``overall``, ``average``, ``kappa``, or another number of a `RunResult`, such as ``fit_seconds``.
        value
            With a sweep, one of its ``values``.

        Returns
        -------
        Estimate or None
            Its ``mean``, ``spread`` and 95% ``interval``. None if no run has the figure.

        Examples
        --------
        >>> kappa = open_comparison("glms/indian-pines/dimensions").mean("glms", "kappa", value=20)
        >>> print(f"{kappa.mean:.3f} ± {kappa.spread:.3f} over {kappa.runs} runs")
        0.707 ± 0.007 over 3 runs
        """
        return estimate(self._known(method, figure, value).values())

    def difference(self, first: str, second: str, figure: str = "overall", value: object = "") -> Estimate | None:
        """One method's figure minus another's, split by split, so that the luck that both had cancels.

        Parameters
        ----------
        first, second
            Two of ``methods``.
        figure, value
            As for `mean`.

        Returns
        -------
        Estimate or None
            Over the runs that both have, if there are any. Its interval holds for this scene only.

        Examples
        --------
        >>> margin = open_comparison("sdln/indian-pines/table-blocks").difference("context", "svm")
        >>> print("{:+.3f} ({:+.3f} to {:+.3f})".format(margin.mean, *margin.interval))
        +0.303 (+0.256 to +0.351)
        """
        return paired_difference(self._known(first, figure, value), self._known(second, figure, value))

    def _known(self, method: str, figure: str, value: object) -> dict[int, float]:
        if method not in self.methods:
            raise InputError(f"There is no method '{method}' in this comparison. It has: {listing(self.methods)}.")
        if figure not in _NUMBERS:
            raise InputError(f"There is no figure '{figure}'. Choose from: {listing(_NUMBERS)}.")
        if str(value) not in self.splits:
            raise InputError(f"Give as value one of the sweep's: {listing(self.values) or 'there is no sweep'}.")
        return self.figures(method, figure, value)

    def __repr__(self) -> str:
        return "\n\n".join([*map(as_text, main_tables(self)), *failures(self)])

    def _repr_html_(self) -> str:
        return as_html(main_tables(self), failures(self))

    def save(self, folder: str | Path, *, overwrite: bool = False) -> Path:
        """Write the figures, the tables, the page and the splits, together or not at all.

        Parameters
        ----------
        folder
            It gets ``results.csv``, ``tables.md``, ``tables.tex``, ``report.html``, the pictures, and all that
            `open_comparison` needs.
        overwrite
            Without it, an earlier comparison there is replaced only if this one has all its runs.

        Returns
        -------
        The folder.
        """
        folder = Path(folder).expanduser()
        output = check_output(folder, self.splits, {(run.method, run.key) for run in self.runs}, overwrite)
        tables, notes = all_tables(self), [*failures(self), *remarks(self)]
        curve = curve_svg(self) if self.sweep else None
        texts = {
            "results.csv": results_csv(self),
            "tables.md": as_markdown(tables, notes),
            "tables.tex": as_latex(tables, notes),
            "report.html": comparison_html(self, curve),
        } | ({"curve.svg": curve} if curve else {})
        with staged(output, overwrite=True) as draft:
            for name, text in texts.items():
                (draft / name).write_text(text, encoding="utf-8", errors="replace", newline="")
            (draft / "maps.png").write_bytes(maps_png(self))
            write_comparison(draft, self)
        return folder


def check_output(
    folder: Path, splits: Splits, runs: set[tuple[str, str]], overwrite: bool, inputs: Sequence[Path] = ()
) -> Output:
    """Refuse to lose anything, and give the files to replace. ``runs`` are the method and key of each to be saved."""
    earlier, earlier_splits = contents_of(folder)
    names = {name for at_value in split_names(splits).values() for name in at_value}
    output = recorded_output("comparison", folder, [*sorted(names | earlier_splits), *_FILES], inputs)
    output.check(overwrite=True)
    if not overwrite and (lost := [method for method, key in earlier if (method, key) not in runs]):
        raise OutputError(
            f"{folder} holds a comparison with runs of {listing(dict.fromkeys(lost))} that this one does not have: "
            "the methods, settings, code, data or splits differ. Add --overwrite, or choose another --out."
        )
    return output


def planned_runs(plan: Plan) -> set[tuple[str, str]]:
    return {(job.entry.name, job.key) for job in plan.jobs} | {(run.method, run.key) for run in plan.borrowed}


def assemble(plan: Plan, runner: Runner, command: str | None = None) -> Comparison:
    """The comparison of a plan whose jobs have been run."""
    cube, truth, values = plan.scene.cube, plan.scene.truth, list(plan.splits)
    done = [job for job in plan.jobs if job.key in runner.results]
    runs = [replace(runner.results[job.key], method=job.entry.name, run=job.run, value=job.value) for job in done]
    runs = sorted([*runs, *plan.borrowed], key=lambda r: (values.index(r.value), plan.methods.index(r.method), r.run))
    shown = [job for job in done if (job.run, job.value) == (0, values[-1]) and job.key in runner.maps]
    maps = {job.entry.name: runner.maps[job.key] for job in shown}
    if plan.beside:
        maps |= {run.method: plan.beside.maps[run.method] for run in plan.borrowed if run.method in plan.beside.maps}
    ids = np.zeros(cube.grid.shape, np.uint16)
    ids[tuple(truth.positions.T)] = np.array([entry.id for entry in truth.legend])[truth.classes]
    failed = [job for job in plan.jobs if job.key in runner.failures]
    libraries = versions()
    if any(run.parameters for run in runs) and find_spec("torch"):
        libraries |= {"torch": version("torch")}
    return Comparison(
        scene=cube.name,
        shape=cube.grid.shape,
        data=plan.scene.digest,
        legend=truth.legend,
        methods=plan.methods,
        sweep=plan.sweep,
        splits=plan.splits,
        runs=tuple(runs),
        failures=tuple(Failure(job.entry.name, job.run, job.value, runner.failures[job.key]) for job in failed),
        maps={name: maps[name] for name in plan.methods if name in maps},
        truth=at_picture_size(ids),
        notes=(*plan.notes, *truth.notes, *cube.notes),
        versions=libraries,
        command=command,
        label=plan.label,
    )


def shipped() -> list[str]:
    return sorted(path.parent.relative_to(PUBLISHED).as_posix() for path in PUBLISHED.rglob(COMPARISON_FILE))


def open_comparison(source: str | Path) -> Comparison:
    """Open a saved comparison, to read its figures or to give it to `compare` as ``beside``.

    Parameters
    ----------
    source
        A folder that `compare` or `Comparison.save` wrote, or the name of a comparison that ships with hsimap.
        Those are the runs behind the manual's results page, and the error for an unknown name lists them.

    Returns
    -------
    Comparison
        With all its runs, splits and maps. The cube is not needed.

    Examples
    --------
    On random pixels, copying the nearest label scores almost as well as a real method. On blocks it does not.

    >>> for name in "sdln/indian-pines/table", "sdln/indian-pines/table-blocks":
    ...     table = open_comparison(name)
    ...     print({method: round(table.mean(method).mean, 2) for method in ("context", "position")})
    {'context': 0.99, 'position': 0.95}
    {'context': 0.75, 'position': 0.57}
    """
    folder = Path(source).expanduser()
    if not folder.exists():
        if str(source) not in shipped():
            raise InputError(
                f"{source} is no folder, and no comparison that ships with hsimap. Those are: {listing(shipped(), 40)}."
            )
        folder = PUBLISHED / source
    return Comparison(**read_comparison(folder.parent if folder.is_file() else folder))
