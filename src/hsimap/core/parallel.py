"""Work on several cores, with results that do not depend on how many there are.

Linear algebra is held to one thread, because its rounding changes with its thread count. The cores
go to the outermost loop that has more than one item instead; loops inside it run in turn.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from hsimap.core.arrays import ceil_divide
from hsimap.core.errors import InputError
from hsimap.core.process_state import limit_this_thread, single_threaded_blas

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

#: A function that is called with the name of a step, how many of its items are done, and how many there are.
Progress = Callable[[str, int, int], None]


class _Budget(threading.local):
    """How many cores a thread may use, and where it reports progress. Each thread has its own values."""

    threads: int = 1
    progress: Progress | None = None


_budget = _Budget()


@contextmanager
def running(threads: int | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Within this context, `each` uses this many threads (by default, every core) and reports to ``progress``."""
    if threads is not None and threads < 1:
        raise InputError(f"The number of threads must be at least 1, not {threads}.")
    earlier_threads = _budget.threads
    earlier_progress = _budget.progress
    _budget.threads = threads or _cores()
    _budget.progress = progress
    try:
        with single_threaded_blas():
            yield
    finally:
        _budget.threads = earlier_threads
        _budget.progress = earlier_progress


def _cores() -> int:
    from joblib import cpu_count  # which knows a container's limit

    return int(cpu_count())


def thread_budget() -> int:
    """How many cores the calling thread may use."""
    return _budget.threads


def report_progress(step: str | None, done: int, total: int) -> None:
    if step and _budget.progress:
        _budget.progress(step, done, total)


def _start_worker(threads: int) -> None:
    _budget.threads = threads
    limit_this_thread()


def each(
    work: Callable[[Item], Outcome], items: Sequence[Item], step: str | None = None, at_most: int | None = None
) -> list[Outcome]:
    """Apply ``work`` to every item, and return the outcomes in order. With a ``step`` name, progress is reported.

    For items that take much memory, give ``at_most``. Only that many are then worked on at once, and the loops inside
    them share the remaining cores.
    """
    workers = min(_budget.threads, len(items), at_most or len(items))
    pool = None
    if workers > 1:
        threads_per_worker = ceil_divide(_budget.threads, workers) if at_most else 1
        pool = ThreadPoolExecutor(workers, initializer=_start_worker, initargs=(threads_per_worker,))
    apply = pool.map if pool else map
    outcomes: list[Outcome] = []
    try:
        report_progress(step, len(outcomes), len(items))
        for outcome in apply(work, items):
            outcomes.append(outcome)
            report_progress(step, len(outcomes), len(items))
    finally:
        if pool:
            pool.shutdown(cancel_futures=True)
    return outcomes
