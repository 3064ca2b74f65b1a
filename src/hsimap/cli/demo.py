"""``hsimap demo``."""

from pathlib import Path

from hsimap.cli.options import Out, Overwrite, Quiet, Seed, Threads
from hsimap.cli.output import progress_bars, save_and_show


def demo(
    out: Out = Path("hsimap-demo"),
    seed: Seed = 0,
    threads: Threads = None,
    overwrite: Overwrite = False,
    quiet: Quiet = False,
) -> None:
    """Try hsimap on the Indian Pines scene, which comes with it.

    It trains on 5% of the labels, tests on the rest, and writes a map and a report.

    \b
    Example:
      hsimap demo --out hsimap-demo
    """
    from hsimap.results.store import check_result_folder
    from hsimap.workflows import demo as workflow

    check_result_folder(out, overwrite)
    with progress_bars(quiet) as progress:
        result = workflow.demo(seed, threads, progress)
    save_and_show(result, out, overwrite, threads, quiet)
