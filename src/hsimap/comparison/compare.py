"""The public call `compare`, which runs several methods on the same training and test splits of one scene.

It plans one run for each method and split, checks that saving would lose no earlier work, carries out the runs that
are not stored yet, and gathers their figures in a `Comparison`.
"""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from hsimap.comparison.beside import plan_beside
from hsimap.comparison.entries import Entry, Methods, make_entries, with_setting
from hsimap.comparison.files import COMPARISON_FILE, RUNS_FOLDER, RunStore, saved_contents
from hsimap.comparison.plan import Plan, Sweep, check_numbers, make_plan, parse_sweep
from hsimap.comparison.result import (
    PUBLISHED,
    Comparison,
    assemble,
    check_output,
    open_comparison,
    planned_runs,
    shipped,
)
from hsimap.comparison.runner import Runner
from hsimap.comparison.scene import LabelledScene
from hsimap.comparison.split_files import split_files_in
from hsimap.core.errors import InputError
from hsimap.core.messages import File, Option
from hsimap.core.parallel import Progress, running
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.labels.opening import LabelSource, open_labels
from hsimap.io.mosaics import flight_lines, open_mosaic
from hsimap.io.outputs.replacing import files_among

DEFAULT_METHODS = "context,svm,forest"


def compare(
    cube: CubeSource | Sequence[CubeSource],
    labels: LabelSource,
    methods: Methods = DEFAULT_METHODS,
    *,
    split: str | Path | None = None,
    runs: int | None = None,
    sweep: Sweep | None = None,
    settings: Mapping[str, object] | None = None,
    beside: Comparison | str | Path | None = None,
    test: LabelSource | None = None,
    field: str | None = None,
    data: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
    keys: Mapping[str, object] | None = None,
    seed: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    command: str | None = None,
) -> Comparison:
    """Run methods on the same splits, with the control ``position`` beside them.

    Parameters
    ----------
    cube, labels, field, data
        As for `open_cube` and `open_labels`. The labels are a ground truth, which the splits divide. A list of
        cubes gives one mosaic.
    methods
        A mapping from the name of each row to a method, or just the methods. A method is text such as ``svm``,
        ``glms:20+svm``, ``forest@trees=50`` or ``package.module:factory``; a scikit-learn classifier; a `PatchNet`;
        an object with our protocol; or a pair of a reducer and any of those, such as ``("pca:10", mine)``.
    split
        A rule, which is ``blocks:20`` by default, or the path of saved splits.
    runs
        How many splits to run: by default 10, or all that were saved.
    seed
        The seed of the first run, from which the others count up.
    sweep
        What to vary, as in ``{"patch": [5, 9]}``: a setting, ``dims``, ``split``, or the size for a rule by its name.
    settings
        Each goes to all the methods that have it.
    beside
        Another comparison, or what `open_comparison` takes. Its splits are used, and its methods are not run again.
    test
        Labels to test on, in place of a split. The runs then differ in their seeds only.
    out
        A folder for the result. Each run is stored there at once, so that a repeated call goes on where it stopped.
    overwrite
        Whether the result may replace a different comparison in that folder.
    command
        A command line for the report to cite.
    keys
        By the name of its row, a word of yours for the state of your own method, such as ``{"mine": "v2"}``. Its runs
        are reused only under the same key, so change that when you change the code. Without one it always runs again.
    device, threads, progress
        As for `classify`.

    Returns
    -------
    Comparison
        It prints as a table, and has each run's figures.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.neighbors import NearestCentroid
    >>> truth = np.tile([1, 2], (10, 5))
    >>> cube = np.random.default_rng(0).normal(5, 0.1, (10, 10, 4)) + truth[..., None]
    >>> table = compare(cube, truth, {"mine": NearestCentroid()}, split="count:3", runs=2)
    >>> table.methods, table.mean("mine").mean
    (('mine', 'position'), 1.0)
    """
    check_numbers(runs, seed, device)
    seed = None if seed is None else int(seed)
    entries = make_entries(methods, keys)
    split = _rule_or_path(split)
    entries = _with_settings(entries, settings or {}, sweep)
    folder = None if out is None else Path(out).expanduser()
    with running(threads, progress):
        cube = open_mosaic([open_cube(line, data=data) for line in flight_lines(cube)])
        labels = open_labels(labels, cube, field, data=data)
        test_labels = None if test is None else open_labels(test, cube, field, read_as="points")
        scene = LabelledScene.of(cube, labels, test_labels)
        if beside is None:
            plan = make_plan(scene, entries, split, runs, seed, sweep)
        else:
            other, other_name = _open_beside(beside)
            _check_splits_are_left_to(other, split, seed, sweep)
            plan = plan_beside(scene, entries, other, other_name, runs)
        runs_to_keep = set() if folder is None or overwrite else set(saved_contents(folder).runs)
        if folder:
            inputs = [*cube.files, *scene.truth.files, *_inputs_used_in_part(plan, split, beside)]
            check_output(folder, plan.splits, _runs_to_be_saved(plan, runs_to_keep), overwrite, inputs)
        store = RunStore(folder / RUNS_FOLDER) if folder else None
        runner = Runner(scene, store, device, [key for _, key in runs_to_keep])
        _report_stored_runs(runner, plan)
        runner.run(plan.jobs)
    comparison = assemble(plan, runner, command)
    if folder:
        comparison.save(folder, overwrite=overwrite)
    return comparison


def _rule_or_path(split: str | Path | None) -> str | Path | None:
    """Turn the name of a shipped comparison into its folder, unless there is a local path of that name."""
    if not isinstance(split, str | Path | None):
        raise InputError(
            "{split} takes a rule or a path. To take over the splits of a comparison, give it as {beside}.",
            split=Option("split"),
            beside=Option("beside"),
        )
    if str(split) in shipped() and not Path(str(split)).exists():
        return PUBLISHED / str(split)
    return split


def _with_settings(entries: list[Entry], settings: Mapping[str, object], sweep: Sweep | None) -> list[Entry]:
    """Give each setting to all the entries that take it."""
    for name, value in settings.items():
        swept_name, _ = parse_sweep(sweep)
        if name == swept_name:
            raise InputError(f"{name} is both set and swept. To fix it for one method, write METHOD@{name}={value}.")
        entries = with_setting(entries, name, value)
    return entries


def _open_beside(beside: Comparison | str | Path) -> tuple[Comparison, str]:
    """Return the other comparison, and the name by which tables and messages call it."""
    if isinstance(beside, Comparison):
        return beside, "an earlier comparison"
    return open_comparison(beside), File(beside)


def _check_splits_are_left_to(
    other: Comparison, split: str | Path | None, seed: int | None, sweep: Sweep | None
) -> None:
    """Refuse the arguments that would change the splits of the other comparison. Repeating its rule is harmless."""
    its_rules = {its_split.rule for by_run in other.splits.values() for its_split in by_run}
    asks_for_another_split = split is not None and split not in its_rules
    if asks_for_another_split or sweep is not None or seed is not None:
        raise InputError(
            "{beside} brings its own splits, seeds and sweep. Leave out the options for those.", beside=Option("beside")
        )


def _runs_to_be_saved(plan: Plan, saved_runs: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """Return the method and key of each run that the plan will save.

    A user's method that has no key of its own is saved under ``<job key>-<digest of its map>``. The map is not known
    yet, so such a saved run counts as planned if its job is. The runner stops if the map turns out to differ.
    """
    planned = planned_runs(plan)
    return planned | {(method, key) for method, key in saved_runs if (method, key.partition("-")[0]) in planned}


def _inputs_used_in_part(plan: Plan, split: str | Path | None, beside: Comparison | str | Path | None) -> list[Path]:
    """Return the files of saved splits, or of another comparison, that the result must not replace.

    They may be replaced if the plan takes over all their splits or runs, because then nothing is lost.
    """
    if plan.beside is not None:
        if len(plan.borrowed) == len(plan.beside.runs):
            return []
        return [path / COMPARISON_FILE if path.is_dir() else path for path in files_among(beside)]
    split_files = [file for path in files_among(split) if path.exists() for file in split_files_in(path)]
    splits_used = min(len(by_run) for by_run in plan.splits.values())
    return [] if splits_used == len(split_files) else split_files


def _report_stored_runs(runner: Runner, plan: Plan) -> None:
    pending = runner.pending(plan.jobs)  # this also loads the stored runs into `runner.results`
    stored = len(runner.results)
    if stored:
        logging.getLogger("hsimap").warning(f"{stored:,} of {stored + len(pending):,} runs are stored already.")
