"""Results go to standard output; progress and notes go to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console

if TYPE_CHECKING:
    from hsimap.core.parallel import Progress
    from hsimap.workflows.result import Result


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Progress]:
    """One bar, with a time estimate, for each step of a run."""
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(*columns, console=console, transient=True, disable=quiet or not console.is_terminal) as display:
        tasks: dict[str, bars.TaskID] = {}

        def update(step: str, done: int, total: int) -> None:
            if step not in tasks:
                tasks[step] = display.add_task(step, total=total)
            display.update(tasks[step], completed=done, total=total)

        yield update


def show_result(result: Result, folder: Path, quiet: bool) -> None:
    from hsimap.report.text import headline

    if not quiet:
        for note in result.notes:
            print(f"Note: {note}", file=sys.stderr)
    print(*headline(result), f"Map:    {folder / 'map.tif'}", f"Report: {folder / 'report.html'}", sep="\n")
