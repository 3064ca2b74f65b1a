"""The public call `reproduce`, which repeats the experiments of the SDLN or the GLMS paper.

The modules `sdln` and `glms` declare each paper's experiments and claims, in the terms of `declaring`. This one plans
each part of an experiment as a comparison, runs it and saves it. `judging` has the rule for the claims' verdicts.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from hsimap.comparison.beside import with_borrowed_runs
from hsimap.comparison.entries import make_entries
from hsimap.comparison.files import COMPARISON_FILE, RUNS_FOLDER, RunStore
from hsimap.comparison.names import title_in_a_paper
from hsimap.comparison.papers import glms, sdln
from hsimap.comparison.papers.cost import expected_seconds, in_words
from hsimap.comparison.papers.declaring import Part, Study
from hsimap.comparison.papers.reproduction import Reproduction, check_summary
from hsimap.comparison.plan import Plan, check_numbers, make_plan
from hsimap.comparison.result import Comparison, assemble, check_output, open_comparison, planned_runs
from hsimap.comparison.runner import Runner
from hsimap.comparison.scene import LabelledScene
from hsimap.core.errors import InputError, UnavailableError
from hsimap.core.messages import Option, counted, listing, sentences
from hsimap.core.notes import Note
from hsimap.core.parallel import Progress, running, thread_budget
from hsimap.io.cubes import open_cube
from hsimap.io.labels.opening import open_labels
from hsimap.methods.networks import require_nets

#: The scene that has every experiment of both papers, and the only one that the quick scale uses by default.
_MAIN_SCENE = "indian-pines"


@dataclass(frozen=True)
class _SceneWork:
    """The plans of the comparisons on one scene, by the subfolder in which each is saved, and their runner."""

    runner: Runner
    plans: dict[str, Plan]


def reproduce(
    paper: str,
    experiments: str | Sequence[str] = (),
    *,
    out: str | Path,
    scale: str = "laptop",
    scenes: str | Sequence[str] = (),
    data: str | Path | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    announce: Callable[[str], None] = print,
    command: str | None = None,
) -> Reproduction:
    """Run a paper's experiments, and judge its claims by them. A repeated call goes on where it stopped.

    Parameters
    ----------
    paper, experiments
        ``sdln`` or ``glms``, and some of its experiments: all by default. Both have ``table``, ``training-size`` and
        ``timing``. ``sdln`` adds ``ablation`` and ``patch-size``, and ``glms`` adds ``dimensions`` and ``maps``.
    out
        The folder for the stored runs, a comparison for each part of an experiment, and a page that sums them up.
    scale
        ``full`` is the paper's, ``laptop`` takes a CPU some hours for each scene, and ``quick`` takes minutes.
    scenes
        By default, those of the paper's scenes that can be had; at the ``quick`` scale, Indian Pines.
    data
        A folder that holds the scenes' files.
    announce
        It is called with a sentence on the expected time, before the first run.
    dry_run
        Stop after that announcement.
    overwrite, device, threads, progress, command
        As for `compare`.

    Returns
    -------
    Reproduction
        The comparisons, and each claim with the paper's figure, ours and a verdict.

    References
    ----------
    `hsimap.nets.SDLN` and `hsimap.GLMS` cite the two papers.

    Examples
    --------
    >>> planned = reproduce("glms", "maps", out="glms-quick", scale="quick", threads=1, dry_run=True)
    Expected time: a minute or less on 1 CPU core, for 12 runs on indian-pines. Quick version: ...
    >>> planned.findings[0].claim, planned.findings[0].verdict
    ("GLMS is best, with the paper's SVM", 'not run')
    """
    check_numbers(None, None, device)
    study = study_of(paper, scale)
    folder = Path(out).expanduser()
    all_experiments = study.experiment_names
    wanted = _chosen(experiments, all_experiments, f"experiment in the {study.paper} paper") or all_experiments
    named_scenes = _chosen(scenes, list(study.experiments), f"scene in the {study.paper} paper")
    default_scenes = [_MAIN_SCENE] if scale == "quick" else list(study.experiments)
    if study.paper == "sdln":
        require_nets()
    check_summary(folder, study, overwrite)
    with running(threads, progress):
        work = []
        notes = []
        for scene in named_scenes or default_scenes:
            parts = study.parts_on(scene, wanted)
            if not parts:
                continue
            try:
                work.append(_plan_scene(scene, data, parts, study, folder, device))
            except UnavailableError as error:
                if named_scenes:
                    raise
                notes.append(Note("{scene} is not run.", "{error}", scene=scene, error=error))
        if not work:
            raise InputError(
                "The paper has {experiments} on {main_scene} only. Leave out {scene}.",
                experiments=listing(wanted),
                main_scene=_MAIN_SCENE,
                scene=Option("scene", python="scenes="),
            )
        _check_outputs(work, folder, overwrite)
        announce(_expected_time(work, study))
        if dry_run:
            return Reproduction(study, {}, tuple(notes))
        made: dict[str, Comparison] = {}
        for scene_work in work:
            made |= _run_and_save(scene_work, folder, overwrite, command)
    reproduction = Reproduction(study, _earlier_comparisons(study, folder, made) | made, tuple(notes))
    reproduction.save_summary(folder, overwrite)
    return reproduction


def study_of(paper: str, scale: str) -> Study:
    """Return the experiments of the paper ``sdln`` or ``glms``, at the scale ``full``, ``laptop`` or ``quick``."""
    (paper,) = _chosen([paper], ("sdln", "glms"), "paper")
    (scale,) = _chosen([scale], list(sdln.SCALES), "scale")
    return sdln.study(scale) if paper == "sdln" else glms.study(scale)


def _chosen(given: str | Sequence[str], known: Sequence[str], kind: str) -> list[str]:
    """Return the distinct names in a text with commas, or in a list of such texts. Refuse any that is not known."""
    texts = [given] if isinstance(given, str) else given
    names = [name.strip().lower() for text in texts for name in text.split(",")]
    for name in names:
        if name not in known:
            raise InputError(f"'{name}' is no {kind}. Choose from: {listing(known)}.")
    return list(dict.fromkeys(names))


def _plan_scene(
    name: str, data: str | Path | None, parts: list[Part], study: Study, folder: Path, device: str
) -> _SceneWork:
    """Open a benchmark scene, and plan a comparison on it for each part."""
    cube = open_cube(name, data=data)
    scene = LabelledScene.of(cube, open_labels(name, cube, data=data))
    plans = {}
    for part in parts:
        plan = make_plan(scene, make_entries(part.methods), part.split, part.runs, None, part.sweep)
        if part.borrows_from:
            plan = _with_shipped_runs(plan, part.borrows_from)
        titles = {row: title_in_a_paper(row) for row in plan.methods}
        plans[part.folder_on(name)] = replace(plan, titles=titles, label=study.label_of(part), scale=study.scale)
    return _SceneWork(Runner(scene, RunStore(folder / RUNS_FOLDER), device), plans)


def _with_shipped_runs(plan: Plan, name: str) -> Plan:
    """Borrow the runs of a shipped comparison. Its first method is the paper's own, and becomes the first row."""
    shipped = open_comparison(name)
    plan = with_borrowed_runs(plan, shipped, name)
    rows = sorted(plan.methods, key=lambda method: method != shipped.methods[0])
    return replace(plan, methods=tuple(rows))


def _check_outputs(work: list[_SceneWork], folder: Path, overwrite: bool) -> None:
    for scene_work in work:
        for subfolder, plan in scene_work.plans.items():
            check_output(folder / subfolder, plan.splits, planned_runs(plan), overwrite)


def _expected_time(work: list[_SceneWork], study: Study) -> str:
    """Say how many runs are not stored yet, and how long they will take."""
    run_count = 0
    seconds = 0.0
    for scene_work in work:
        runner = scene_work.runner
        pending = runner.pending([job for plan in scene_work.plans.values() for job in plan.jobs])
        run_count += len(pending)
        seconds += expected_seconds(pending, runner.scene.cube, thread_budget())
    scenes = listing(scene_work.runner.scene.cube.name for scene_work in work)
    cores = counted(thread_budget(), "CPU core")
    return sentences(
        f"Expected time: {in_words(seconds)} on {cores}, for {counted(run_count, 'run')} on {scenes}.",
        "A GPU needs far less." if study.paper == "sdln" else "",
        study.label or "",
    )


def _run_and_save(work: _SceneWork, folder: Path, overwrite: bool, command: str | None) -> dict[str, Comparison]:
    """Run the comparisons on one scene, save each as soon as it is done, and return them by their subfolders."""
    made = {}
    for subfolder, plan in work.plans.items():
        # All sweeps of the number of features run together, so that each reducer is fitted once for all of them.
        run_together = [other for other in work.plans.values() if other is plan or plan.sweep == other.sweep == "dims"]
        work.runner.run([job for other in run_together for job in other.jobs])
        made[subfolder] = assemble(plan, work.runner, command)
        made[subfolder].save(folder / subfolder, overwrite=overwrite)
    return made


def _earlier_comparisons(study: Study, folder: Path, made: dict[str, Comparison]) -> dict[str, Comparison]:
    """Open the comparisons of this study and scale that earlier calls left in the folder, except those just made."""
    earlier = {}
    for scene in study.experiments:
        for part in study.parts_on(scene, study.experiment_names):
            subfolder = part.folder_on(scene)
            if subfolder in made or not (folder / subfolder / COMPARISON_FILE).is_file():
                continue
            compared = open_comparison(folder / subfolder)
            is_at_same_scale = (compared.scale or "full") == study.scale  # format 1 does not state the full scale
            if is_at_same_scale and set(part.methods) <= set(compared.methods):
                earlier[subfolder] = compared
    return earlier
