"""Results go to standard output; progress and notes go to standard error."""

from __future__ import annotations

import logging
import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from rich import progress as bars
from rich.console import Console

from hsimap.core.messages import Message, words_for
from hsimap.core.notes import level_of

if TYPE_CHECKING:
    from hsimap.core.parallel import Progress
    from hsimap.results.result import Result

_SECONDS_PER_LINE = 30
#: These options take a value, and change no result.
_CIRCUMSTANCES = ("--out", "--threads", "--tile", "--scheduler")


class TerminalWords(logging.Formatter):
    """Shows what the library logs in the words of the terminal."""

    def formatMessage(self, record: logging.LogRecord) -> str:
        return record.msg.words_for("terminal") if isinstance(record.msg, Message) else record.message


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Progress]:
    """One bar, with a time estimate, for each step of a run. A log file gets a line now and then instead."""
    logging.getLogger("hsimap").disabled = quiet
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}"),
        bars.BarColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with bars.Progress(
        *columns, console=console, speed_estimate_period=600, transient=True, disable=quiet or not console.is_terminal
    ) as display:
        tasks: dict[str, bars.TaskID] = {}
        last_line = time.monotonic()

        def update(step: str, done: int, total: int) -> None:
            nonlocal last_line
            if step not in tasks:
                tasks[step] = display.add_task(step, total=total, completed=done)
            display.update(tasks[step], completed=done, total=total)
            left = display.tasks[tasks[step]].time_remaining
            if not (quiet or console.is_terminal) and left and time.monotonic() - last_line > _SECONDS_PER_LINE:
                last_line = time.monotonic()
                print(f"{step}: {done:,} of {total:,}, about {timedelta(seconds=left)} left", file=sys.stderr)

        yield update


def show_notes(notes: Iterable[str], quiet: bool) -> None:
    for note in () if quiet else notes:
        print(f"{level_of(note).title()}:", words_for(note, "terminal"), file=sys.stderr)


def command_line() -> str:
    """The command as it was typed, without the options that change no result."""
    words = iter(sys.argv[1:])
    kept = []
    for word in words:
        if word in _CIRCUMSTANCES:
            next(words, None)
        elif word.partition("=")[0] not in (*_CIRCUMSTANCES, "--overwrite", "--quiet"):
            kept.append(word)
    return shlex.join(["hsimap", *kept, "--out", "repeated"])


def save_and_show(result: Result, folder: Path, overwrite: bool, threads: int | None, quiet: bool) -> None:
    from hsimap.report.table import as_text
    from hsimap.report.text import class_facts_text, headline
    from hsimap.report.zone_tables import zone_summary, zones_of

    folder = replace(result, command=command_line()).save(folder, overwrite=overwrite, threads=threads)
    show_notes(result.notes, quiet)
    print(*class_facts_text(result), *(words_for(line, "terminal") for line in headline(result)), sep="\n")
    for table in zone_summary(zones_of(result))[:1]:  # the zones' sizes
        print(f"\n{as_text(table)}\n")
    print(f"Map:    {folder / 'map.tif'}")
    print(f"Report: {folder / 'report.html'}")
    print(f"Review: {folder / 'review.html'}")
    if result.areas:
        print(f"Areas:  {folder / 'areas.csv'}")
    if result.zones:
        print(f"Zones:  {folder / 'zones.csv'}")
