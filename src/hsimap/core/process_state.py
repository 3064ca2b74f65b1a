"""Borrowing state that belongs to the whole process, when a program may call hsimap from several threads at once.

Each of three context managers changes one kind of global state, and puts it back however the calls overlap:

- `ignoring_warnings` changes the warning filters,
- `seeded_generators` the global random generators, on which a user's method may draw,
- `single_threaded_blas` the number of threads that BLAS and OpenMP use.
"""

import random
import re
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import TypeVar, cast

import numpy as np
from threadpoolctl import LibController, ThreadpoolController

Outcome = TypeVar("Outcome")
#: Some libraries, each with the number of threads that it used before it was limited.
_ThreadCounts = list[tuple[LibController, int]]

_generators_lock = threading.RLock()


@contextmanager
def ignoring_warnings(category: type[Warning] = Warning, message: str = "") -> Iterator[None]:
    """Ignore the warnings of a category whose text begins with the pattern ``message``.

    `warnings.catch_warnings` puts back the whole list of filters, so two threads that use it can leave one's filter
    in place for good. This adds one filter, and takes only that one away.
    """
    filters = cast(list[object], warnings.filters)
    added_filter = ("ignore", re.compile(message), category, None, 0)
    filters.insert(0, added_filter)
    try:
        yield
    finally:
        with suppress(ValueError):  # the program has reset its filters
            filters.remove(added_filter)


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed the global random generators of Python, NumPy and PyTorch (on the CPU), and restore them afterwards.

    Only one thread at a time is inside this context.
    """
    with _generators_lock, ExitStack() as afterwards:
        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        torch = sys.modules.get("torch")
        if torch:
            afterwards.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield


class _BlasLimit:
    """Holds the BLAS and OpenMP libraries to one thread, for as long as any call of hsimap is running.

    Some of them keep one thread count for the process, which only the last call to end may restore. Others keep a
    count for each thread, which each call restores itself. Which is which depends on the build, so it is found by
    trying: first a new thread limits them all, and any that the calling thread then finds unlimited counts by thread.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running_calls = 0
        self._libraries: list[LibController] = []
        self._process_counts: _ThreadCounts = []

    def limit_this_thread(self) -> _ThreadCounts:
        """Limit the libraries as the calling thread sees them. Return the earlier counts of those that changed."""
        counts = [(library, library.num_threads) for library in self._libraries]
        changed = [(library, count) for library, count in counts if count != 1]
        for library, _ in changed:
            library.set_num_threads(1)
        return changed

    @contextmanager
    def held(self) -> Iterator[None]:
        libraries = ThreadpoolController().lib_controllers
        thread_counts: _ThreadCounts = []
        with self._lock:
            self._running_calls += 1
        try:
            with self._lock:
                self._libraries = libraries
                self._process_counts += in_new_thread(self.limit_this_thread)
                thread_counts = self.limit_this_thread()
            yield
        finally:
            with self._lock:
                _restore(thread_counts)
                self._running_calls -= 1
                if not self._running_calls:
                    process_counts = self._process_counts
                    self._process_counts = []
                    self._libraries = []
                    in_new_thread(lambda: _restore(process_counts))


def _restore(counts: _ThreadCounts) -> None:
    for library, count in reversed(counts):
        library.set_num_threads(count)


def in_new_thread(work: Callable[[], Outcome]) -> Outcome:
    """Run a function in a short-lived thread, where it sees and changes only the state of the whole process.

    It also matters that the thread ends. threadpoolctl gives control of OpenBLAS's thread count to the first thread
    that sets it, and silently ignores all others while that one lives. If one of the program's own threads took
    control, a later call of hsimap from another thread could neither limit the count nor restore it.
    """
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


_blas_limit = _BlasLimit()
#: A context in which linear algebra takes one thread.
single_threaded_blas = _blas_limit.held
#: A thread that is started inside that context calls this first, to be limited too.
limit_this_thread = _blas_limit.limit_this_thread
