"""The command ``hsimap reproduce``, which parses its options, calls `hsimap.reproduce` and prints the tables."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from hsimap.cli.options import Data, Device, Overwrite, Quiet, Threads
from hsimap.cli.output import command_line, progress_bars, show_notes
from hsimap.core.errors import InputError
from hsimap.core.messages import words_for

_EXPERIMENTS_HELP = (
    "The experiments; all by default. For sdln: table, ablation, training-size, patch-size, timing. For glms: table, "
    "dimensions, training-size, maps, timing."
)
_SCENE_HELP = "One of the paper's scenes; by default all that are here or can be downloaded. May be repeated."


def reproduce(
    paper: Annotated[str, Argument(metavar="PAPER", help="The paper: sdln or glms.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the runs, tables and claims.")],
    experiments: Annotated[list[str] | None, Argument(metavar="[EXPERIMENT]...", help=_EXPERIMENTS_HELP)] = None,
    quick: Annotated[bool, Option("--quick", help="A small version that takes minutes, and tests no claim.")] = False,
    full: Annotated[bool, Option("--full", help="The paper's own scale. For sdln that needs a GPU.")] = False,
    scenes: Annotated[list[str] | None, Option("--scene", metavar="NAME", help=_SCENE_HELP)] = None,
    data: Data = None,
    dry_run: Annotated[bool, Option("--dry-run", help="State the expected time, and stop.")] = False,
    device: Device = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Repeat the experiments of the SDLN or the GLMS paper.

    The report sets the paper's figures beside those of this run, and says which of its claims hold. The default scale
    suits a laptop, and the expected time is stated first.

    \b
    Example:
      hsimap reproduce glms --quick --out glms-quick
    """
    from hsimap.comparison import papers as workflow
    from hsimap.comparison.papers.reproduction import printed_text

    scale = _scale(quick, full)
    with progress_bars(quiet) as progress:
        reproduction = workflow.reproduce(
            paper,
            experiments or (),
            out=out,
            scale=scale,
            scenes=scenes or (),
            data=data,
            dry_run=dry_run,
            overwrite=overwrite,
            device=device,
            threads=threads,
            progress=progress,
            announce=partial(print, flush=True),
            command=command_line(),
        )
    show_notes(reproduction.notes, quiet)
    if not dry_run:
        print()
        print(words_for(printed_text(reproduction), "terminal"), end="\n\n")
        print(f"Report: {out / 'report.html'}")
    if reproduction.failures:
        raise Exit(1)


def _scale(quick: bool, full: bool) -> str:
    if quick and full:
        raise InputError(
            "--quick and --full are two scales. Give one, or neither for the default scale, which suits a laptop."
        )
    if quick:
        return "quick"
    return "full" if full else "laptop"
