"""What the pages of a comparison say besides its tables: which runs failed, where they came from, and what ran them."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from hsimap.comparison.runs import RunResult
from hsimap.core.messages import Message, listing, words_for
from hsimap.core.notes import Note

if TYPE_CHECKING:
    from hsimap.comparison.result import Comparison

#: The folders of an absolute path. A folder's name may hold spaces, but neither begins nor ends with one.
_FOLDERS = re.compile(r"""(?<![^\s'"(=\[])(?:~|[A-Za-z]:)?[\\/]+(?:(?!\s)(?:(?!\. )[^\\/'",;:\n])+(?<!\s)[\\/]+)+""")


def without_paths(text: str) -> str:
    r"""Leave only the file's name of each absolute path in text that we did not write, such as a library's error.

    >>> without_paths("No such file: '/home/me/my runs/net.pt', nor C:\\runs\\net.pt. See doi:10.4231/R7 / sdln/a/b.")
    "No such file: 'net.pt', nor net.pt. See doi:10.4231/R7 / sdln/a/b."
    """
    return _FOLDERS.sub("", text)


def failures(compared: Comparison) -> list[Message]:
    """Return a sentence for each error that a method raised, which lists the runs that it cost."""
    runs_by_error: dict[tuple[str, str], list[str]] = {}
    for failure in compared.failures:
        run = f"{failure.run} at {failure.value}" if compared.sweep else str(failure.run)
        runs_by_error.setdefault((failure.method, failure.message), []).append(run)
    return [
        Message("{method} failed in run {runs}: {error}", method=method, runs=listing(runs, 10), error=error)
        for (method, error), runs in runs_by_error.items()
    ]


def remarks(compared: Comparison) -> list[str]:
    """Return the notes on how the runs were made, then those on the scene, and then those of single runs."""
    notes_of_runs = dict.fromkeys(note for run in compared.runs for note in run.notes)
    return [
        *_notes_on_run_counts(compared),
        *_notes_on_borrowed_runs(compared),
        *_notes_on_machines(compared),
        *compared.notes,
        *notes_of_runs,
    ]


def page_failures(compared: Comparison) -> list[str]:
    """Word the failures for the saved pages, whose reader needs the remedy but not the folders."""
    return [without_paths(words_for(failure, "app")) for failure in failures(compared)]


def page_remarks(compared: Comparison) -> list[str]:
    """Word the remarks for the saved pages, which may be published: without advice, options or folders."""
    texts = [without_paths(words_for(note, "client")) for note in remarks(compared)]
    return [text for text in texts if text]


def _notes_on_run_counts(compared: Comparison) -> list[Note]:
    run_counts = {len(compared.of(method, value)) for method in compared.methods for value in compared.values}
    if len(run_counts - {0}) <= 1:
        return []
    return [Note("Some methods have fewer runs, so their means are over fewer splits. The differences are paired.")]


def _notes_on_borrowed_runs(compared: Comparison) -> list[Note]:
    borrowed = [run for run in compared.runs if run.source]
    return [
        Note("Taken from {source}, and not run again: {methods}.", source=source, methods=listing(methods))
        for source, methods in _methods_by(borrowed, lambda run: str(run.source)).items()
    ]


def _notes_on_machines(compared: Comparison) -> list[Note]:
    """Say what the runs were timed on. With several machines, also say which methods ran on each."""
    timed = [run for run in compared.runs if run.fit_seconds is not None]
    methods_by_machine = _methods_by(timed, machine)
    if len(methods_by_machine) == 1:
        return [Note(f"Timed on {machine(timed[0])}.")]
    return [Note(f"Timed on {name}: {listing(methods)}.") for name, methods in methods_by_machine.items()]


def machine(run: RunResult) -> str:
    """Describe what a run ran on, as in ``cuda and AMD EPYC, 8 threads``."""
    cores = f"{run.processor}, {run.threads} {'threads' if run.threads > 1 else 'thread'}"
    return cores if run.device == "cpu" else f"{run.device} and {cores}"


def _methods_by(runs: Iterable[RunResult], group_of: Callable[[RunResult], str]) -> dict[str, list[str]]:
    """Sort runs into groups, and return the names of the methods in each."""
    groups: dict[str, list[str]] = {}
    for run in runs:
        methods = groups.setdefault(group_of(run), [])
        if run.method not in methods:
            methods.append(run.method)
    return groups
