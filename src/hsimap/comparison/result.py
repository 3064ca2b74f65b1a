"""A finished comparison: the public class `Comparison`, and how one is put together from runs, saved and opened."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from hsimap.comparison.files import COMPARISON_FILE, MAPS_FILE, read_comparison, saved_contents, write_comparison
from hsimap.comparison.migrations import from_format_1
from hsimap.comparison.names import distinct
from hsimap.comparison.report.charts import curve_svg, maps_png
from hsimap.comparison.report.formats import as_markdown, result_rows, results_csv, tables_html
from hsimap.comparison.report.latex import as_latex
from hsimap.comparison.report.page import comparison_html
from hsimap.comparison.report.remarks import failures, page_failures, page_remarks, without_paths
from hsimap.comparison.report.tables import all_tables, leads_over, main_table, printed_text
from hsimap.comparison.runs import FIGURES, Estimate, Failure, RunResult, Splits, estimate, paired_difference
from hsimap.comparison.significance import Lead
from hsimap.comparison.split_files import split_names
from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, OutputError
from hsimap.core.labels import Labels, Legend, name_key
from hsimap.core.messages import File, Option, listing
from hsimap.io.outputs.digests import recorded_output
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged
from hsimap.report.data import versions
from hsimap.report.pictures import at_picture_size

if TYPE_CHECKING:
    from hsimap.comparison.plan import Plan
    from hsimap.comparison.runner import Runner

#: The folder of the comparisons that ship with hsimap.
PUBLISHED = Path(__file__).parent / "papers" / "published"
#: The fields of a `RunResult` of which a mean can be taken.
_NUMBERS = (*FIGURES, "fit_seconds", "reduce_seconds", "predict_seconds", "parameters", "reach", "within_reach")
#: All that a saved comparison may consist of, besides its splits and its stored runs.
_FILES = ("results.csv", "tables.md", "tables.tex", "report.html", "maps.png", "curve.svg", MAPS_FILE, COMPARISON_FILE)


@dataclass(frozen=True, repr=False, kw_only=True)
class Comparison:
    """Methods on the same splits of one scene. It prints, and shows in a notebook, as a table.

    `compare` makes one, and `open_comparison` opens one that was saved. `tabulate` makes its tables for a paper.
    Accuracies run from 0 to 1.

    Attributes
    ----------
    scene, shape, legend
        The cube's name, its rows and columns, and the classes.
    data
        A digest of the cube's values and of the labels.
    methods
        The names of the rows. ``position``, the nearest-label baseline, is always among them.
    titles
        What a paper's tables call the rows, by their names, such as ``GLMS (20) + SVM`` for ``glms:20+svm``.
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
    scale
        The scale at which `reproduce` made it, if it did.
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
    titles: Mapping[str, str] = field(default_factory=dict)
    scale: str | None = None

    def title_of(self, method: str) -> str:
        """What a paper's tables call a method."""
        title = self.titles.get(method, method)
        has_settings = "@" in method
        return without_paths(title) if has_settings else title  # a setting may be a path

    def method_named(self, name: str) -> str:
        """The one of ``methods`` that has this name or title. Case and spacing count only where two differ in them."""
        by_name = {self.title_of(method): method for method in self.methods}
        by_name |= {method: method for method in self.methods}
        by_key = {name_key(known): method for known, method in by_name.items()}
        found = by_name.get(name) or by_key.get(name_key(str(name)))
        if found is None:
            raise InputError(f"There is no method '{name}' in this comparison. It has: {listing(self.methods)}.")
        return found

    def value_named(self, value: object) -> str:
        """The one of ``values`` that a number or text stands for."""
        if str(value) in self.splits:
            return str(value)
        if not self.sweep:
            raise InputError("This comparison has no sweep, so leave out {option}.", option=Option("value"))
        raise InputError(
            "Give as {option} one of the sweep's: {values}.", option=Option("value"), values=listing(self.values)
        )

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
        by_run = {run.run: getattr(run, figure) for run in self.of(method, value)}
        return {run: number for run, number in by_run.items() if number is not None}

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
        return estimate(self._checked_figures(method, figure, value).values())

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
            Over the runs that both have, if there are any. Its interval covers only the luck of splits and seeds on
            these very fields. To tell whether a method is better, use `test`.

        Examples
        --------
        >>> margin = open_comparison("sdln/indian-pines/table-blocks").difference("context", "svm")
        >>> print("{:+.3f} ({:+.3f} to {:+.3f})".format(margin.mean, *margin.interval))
        +0.285 (+0.242 to +0.329)
        """
        of_first = self._checked_figures(first, figure, value)
        of_second = self._checked_figures(second, figure, value)
        return paired_difference(of_first, of_second)

    def test(self, against: str, value: object = "") -> dict[str, Lead]:
        """Test whether each other method's overall accuracy differs from that of one, with Holm's correction.

        All runs test on the same fields, so the test allows for the luck of those fields as well as that of the runs.
        A single run is tested over its fields alone.

        Parameters
        ----------
        against
            One of ``methods``.
        value
            With a sweep, one of its ``values``.

        Returns
        -------
        dict
            Each method's `Lead` over ``against``. One is left out if the two share no run that tests several fields.

        Examples
        --------
        >>> svm = open_comparison("sdln/indian-pines/table-blocks").test(against="context")["svm"]
        >>> print(f"{svm.mean:+.2f} in {svm.runs} runs", svm.adjusted_p < 0.05)
        -0.29 in 10 runs True
        """
        value = self.value_named(value)
        leads = leads_over(replace(self, splits={value: self.splits[value]}), self.method_named(against))
        return {method: lead for (method, _), lead in leads.items()}

    def _checked_figures(self, method: str, figure: str, value: object) -> dict[int, float]:
        """Do what `figures` does, but refuse a method, figure or value that the comparison does not have."""
        if figure not in _NUMBERS:
            raise InputError(f"There is no figure '{figure}'. Choose from: {listing(_NUMBERS)}.")
        return self.figures(self.method_named(method), figure, self.value_named(value))

    def __repr__(self) -> str:
        return str(printed_text(self))

    def _repr_html_(self) -> str:
        return tables_html([main_table(self)], failures(self))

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
        runs = {(run.method, run.key) for run in self.runs}
        output = check_output(folder, self.splits, runs, overwrite)
        texts = _text_files(self)
        with staged(output, overwrite=True) as draft:
            for name, text in texts.items():
                (draft / name).write_text(text, encoding="utf-8", errors="replace", newline="")
            (draft / "maps.png").write_bytes(maps_png(self))
            write_comparison(draft, self)
        return folder


def _text_files(compared: Comparison) -> dict[str, str]:
    """Return the text of each table, page and chart of a comparison, by the name of its file."""
    tables = all_tables(compared)
    notes = [*page_failures(compared), *page_remarks(compared)]
    curve = curve_svg(compared) if compared.sweep else None
    texts = {
        "results.csv": results_csv(compared),
        "tables.md": as_markdown(tables, notes),
        "tables.tex": as_latex(tables, notes),
        "report.html": comparison_html(compared, curve),
    }
    if curve:
        texts["curve.svg"] = curve
    return texts


def check_output(
    folder: Path, splits: Splits, runs: set[tuple[str, str]], overwrite: bool, inputs: Sequence[Path] = ()
) -> Output:
    """Check that a comparison may be saved in a folder, and return the files that it will write or replace.

    ``runs`` holds the method and key of each run to be saved. Without ``overwrite``, they must include every run that
    is saved there already. The files in ``inputs`` are never replaced.
    """
    earlier = saved_contents(folder)
    split_files = {name for at_value in split_names(splits).values() for name in at_value} | earlier.split_names
    output = recorded_output("comparison", folder, [*sorted(split_files), *_FILES], inputs)
    output.check(overwrite=True)  # this still refuses to replace inputs, and files that are not ours
    methods_with_lost_runs = [method for method, key in earlier.runs if (method, key) not in runs]
    if methods_with_lost_runs and not overwrite:
        raise OutputError(
            "{folder} holds a comparison with runs of {methods} that this one does not have: "
            "the methods, settings, code, data or splits differ. Add {overwrite}, or choose another {out}.",
            folder=folder,
            methods=listing(dict.fromkeys(methods_with_lost_runs)),
            overwrite=Option("overwrite", True),
            out=Option("out"),
        )
    return output


def planned_runs(plan: Plan) -> set[tuple[str, str]]:
    """Return the method and key of each run that a plan makes or borrows."""
    return {(job.entry.name, job.key) for job in plan.jobs} | {(run.method, run.key) for run in plan.borrowed}


def assemble(plan: Plan, runner: Runner, command: str | None = None) -> Comparison:
    """Put together the comparison of a plan whose jobs have been run."""
    cube = plan.scene.cube
    truth = plan.scene.truth
    runs = _runs_in_table_order(plan, runner)
    failed_jobs = [job for job in plan.jobs if job.key in runner.failures]
    return Comparison(
        scene=cube.name,
        shape=cube.grid.shape,
        data=plan.scene.digest,
        legend=truth.legend,
        methods=plan.methods,
        sweep=plan.sweep,
        splits=plan.splits,
        runs=runs,
        failures=tuple(Failure(job.entry.name, job.run, job.value, runner.failures[job.key]) for job in failed_jobs),
        maps=_first_maps(plan, runner),
        truth=at_picture_size(_as_class_ids(truth, cube.grid.shape)),
        notes=(*plan.notes, *truth.notes, *cube.notes),
        versions=_library_versions(runs),
        command=command,
        label=plan.label,
        titles=distinct(plan.titles),
        scale=plan.scale,
    )


def _runs_in_table_order(plan: Plan, runner: Runner) -> tuple[RunResult, ...]:
    """Return the finished and the borrowed runs, sorted by the sweep's value, then by method, then by split."""
    # Jobs with one key share one result, so each needs its own copy, with its own place in the tables.
    finished = [
        replace(runner.results[job.key], method=job.entry.name, run=job.run, value=job.value)
        for job in plan.jobs
        if job.key in runner.results
    ]
    values = list(plan.splits)

    def place(run: RunResult) -> tuple[int, int, int]:
        return values.index(run.value), plan.methods.index(run.method), run.run

    return tuple(sorted([*finished, *plan.borrowed], key=place))


def _first_maps(plan: Plan, runner: Runner) -> dict[str, Array]:
    """Return each method's map from the first run at the sweep's last value, in the order of the rows."""
    last_value = list(plan.splits)[-1]
    first_jobs = [job for job in plan.jobs if job.run == 0 and job.value == last_value]
    maps = {job.entry.name: runner.maps[job.key] for job in first_jobs if job.key in runner.maps}
    if plan.beside:
        maps |= {run.method: plan.beside.maps[run.method] for run in plan.borrowed if run.method in plan.beside.maps}
    return {method: maps[method] for method in plan.methods if method in maps}


def _as_class_ids(labels: Labels, shape: tuple[int, int]) -> Array:
    """Return the labels as a raster of class ids, with 0 for the unlabelled pixels."""
    class_ids = np.array([land_class.id for land_class in labels.legend])
    rows, columns = labels.positions.T
    raster = np.zeros(shape, np.uint16)
    raster[rows, columns] = class_ids[labels.classes]
    return raster


def _library_versions(runs: Sequence[RunResult]) -> dict[str, str]:
    has_a_network = any(run.parameters for run in runs)
    if has_a_network and find_spec("torch"):
        return {**versions(), "torch": version("torch")}
    return versions()


def shipped() -> list[str]:
    """Return the names of the comparisons that ship with hsimap, such as ``sdln/indian-pines/table``."""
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
    {'context': 0.73, 'position': 0.57}
    """
    folder = Path(source).expanduser()
    if not folder.exists():
        if str(source) not in shipped():
            raise InputError(
                "{source} is no folder, and no comparison that ships with hsimap. Those are: {names}.",
                source=File(source),
                names=listing(shipped(), 40),
            )
        folder = PUBLISHED / source
    arguments, format_version = read_comparison(folder.parent if folder.is_file() else folder)
    compared = Comparison(**arguments)
    return from_format_1(compared) if format_version == 1 else compared
