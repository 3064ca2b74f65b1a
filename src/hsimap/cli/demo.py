"""``hsimap demo``, and the story that it tells in the terminal."""

from __future__ import annotations

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING

from hsimap.cli.options import Out, Overwrite, Quiet, Seed, Threads
from hsimap.cli.output import command_line, progress_bars, show_notes

if TYPE_CHECKING:
    from hsimap.workflows.demo import Demo

_WIDTH = 79
_INDENT = "   "


def demo(
    out: Out = Path("hsimap-demo"),
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Try hsimap on the Indian Pines scene, which comes with it.

    It goes from a few labels to a map with a measured accuracy, corrected hectares and a page to print. The scene's
    ground truth stands in for your fieldwork.

    \b
    Example:
      hsimap demo --out hsimap-demo
    """
    from hsimap.cli.first_run import compile_ahead

    compile_ahead(threads)

    from hsimap.workflows import demo as workflow

    with progress_bars(quiet) as progress:
        done = workflow.demo(out, seed, overwrite=overwrite, command=command_line(), threads=threads, progress=progress)
    # The plain notes, on how the files were read, are left to the reports.
    show_notes([note for note in done.notes if note.level != "note"], quiet)
    print(*_story(done, out, seed), sep="\n\n")


def _story(done: Demo, out: Path, seed: int) -> list[str]:
    from hsimap.workflows.demo import FIRST_MAP, INPUTS, LABELS, PAGE, POINTS, SAMPLE, SCENE, TRUTH

    classify = f"hsimap classify {SCENE} {LABELS} --area {TRUTH}"
    seed_option = f" --seed {seed}" if seed else ""
    first = done.first.accuracy
    final = done.final.accuracy
    assert first.overall_interval is not None
    assert final.overall_interval is not None
    return [
        textwrap.fill(
            "Indian Pines is farmland in Indiana, imaged from the air in 200 bands. Its published ground truth stands "
            "in for your fieldwork, and gives every label and answer. The half of the image that it covers is the "
            "study area.",
            _WIDTH,
        ),
        _step(
            "1. A few labels",
            f"{done.squares} small squares show {len(done.first.classes)} classes, on "
            f"{(done.labels > 0).sum() / (done.truth > 0).sum():.0%} of the study area.",
        ),
        _step(
            "2. A first map",
            f"Its accuracy can only be estimated: {first.overall:.0%}, and likely from "
            f"{first.overall_interval[0]:.0%} to {first.overall_interval[1]:.0%}.",
            f"{classify} --out first",
        ),
        _step(
            "3. A random sample",
            f"You would give each of {POINTS} points its true class, in QGIS or in the app. Here the ground truth "
            f"answered, in {SAMPLE}. That measures the first map: it is {final.before_sample:.0%} right.",
            f"hsimap sample first --count {POINTS}{seed_option} --out points.gpkg",
        ),
        _step(
            "4. The final map",
            f"The answers train it, and still measure it, as each point is judged without its own answer. Measured "
            f"accuracy: {final.overall:.1%} (95% interval {final.overall_interval[0]:.1%} to "
            f"{final.overall_interval[1]:.1%}). Only a demo can check that against the whole ground truth: it is "
            f"{done.true_accuracy(done.final):.1%}.",
            f"{classify} \\\n{_INDENT}    --sample {SAMPLE} --out final",
        ),
        textwrap.indent(_hectares(done), _INDENT),
        _step(
            "5. A page to print",
            "It has the legend, the hectares and the accuracy.",
            f"hsimap export final --out {PAGE}",
        ),
        f"Open these:\n{_INDENT}{out / PAGE}\n{_INDENT}{out / 'report.html'}\n{_INDENT}{out / 'map.tif'}, in a GIS\n"
        f"{_INDENT}{out / FIRST_MAP / 'report.html'}, to compare\n"
        f"To repeat the steps yourself, run them in {out / INPUTS}.\n"
        "For an image of your own, begin with: hsimap app IMAGE --out result",
    ]


def _step(title: str, text: str, command: str = "") -> str:
    paragraph = textwrap.fill(text, _WIDTH, initial_indent=_INDENT, subsequent_indent=_INDENT)
    return "\n".join([title, f"{_INDENT}$ {command}", paragraph] if command else [title, paragraph])


def _hectares(done: Demo) -> str:
    """Tabulate each class's hectares: on both maps, as the sample corrects them, and in the ground truth."""
    from hsimap.core.area_units import area_unit
    from hsimap.mapping.hectares import hectares_by_id
    from hsimap.report.table import Table, as_text

    areas = done.final.areas
    true_hectares = hectares_by_id(done.truth, done.final.grid, len(done.final.classes) + 1)
    assert areas is not None
    assert true_hectares is not None
    unit = area_unit([areas.total_ha])
    rows = []
    for on_first, measured, true in zip(done.first.classes, areas.classes, true_hectares[1:], strict=True):
        mapped = unit.figure(on_first.mapped_ha), unit.figure(measured.mapped_ha)
        corrected = unit.estimate(measured.area_ha, measured.area_ha_interval)
        rows.append([measured.name, *mapped, *corrected, unit.figure(true)])
    header = ["Hectares", "First map", "Final map", "Corrected", "95% interval", "Truth"]
    note = "The corrected hectares rest on the answers, so they hold even if a map errs."
    return as_text(Table("", header, rows, note))
