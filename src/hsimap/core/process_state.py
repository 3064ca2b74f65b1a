"""Silencing a library's warnings for a while, from any thread.

The global random generators, which all threads share and on which a user's method may draw.

Holding BLAS and OpenMP to one thread while hsimap works, when several of a program's threads may call it at once.

Some of these libraries keep one count for the process, which only the last call to end may restore. Others keep a
count for each thread. Which is which depends on the build, so it is found by trying.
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


@contextmanager
def ignoring_warnings(category: type[Warning] = Warning, message: str = "") -> Iterator[None]:
    """Ignore the warnings of a category whose text begins with a pattern.

    `warnings.catch_warnings` puts back the whole list of filters, so two threads that use it can leave one's filter
    in place for good. This adds one filter, and takes that one away.
    """
    filters, entry = cast(list[object], warnings.filters), ("ignore", re.compile(message), category, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # the program has reset its filters
            filters.remove(entry)


_lock = threading.RLock()


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed those of Python, NumPy and PyTorch on the CPU, and put them back afterwards. Threads take turns in here."""
    with _lock, ExitStack() as afterwards:
        afterwards.callback(random.setstate, random.getstate())
        afterwards.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            afterwards.callback(torch.set_rng_state, torch.get_rng_state())
            torch.default_generator.manual_seed(seed)
        yield


Outcome = TypeVar("Outcome")
Counts = list[tuple[LibController, int]]


def in_new_thread(work: Callable[[], Outcome]) -> Outcome:
    """Such a thread sees, and changes, only what belongs to the whole process.

    And threadpoolctl lets only one living thread set OpenBLAS's count, which must not be a caller's.
    """
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(work).result()


class _Limits:
    def __init__(self) -> None:
        self._lock, self._calls = threading.Lock(), 0
        self._libraries: list[LibController] = []
        self._process_counts: Counts = []

    def limit_this_thread(self) -> Counts:
        """Give the earlier counts of the libraries that had to be limited."""
        counts = [(library, count) for library in self._libraries if (count := library.num_threads) != 1]
        for library, _ in counts:
            library.set_num_threads(1)
        return counts

    @contextmanager
    def held(self) -> Iterator[None]:
        libraries, thread_counts = ThreadpoolController().lib_controllers, []
        with self._lock:
            self._calls += 1
        try:
            with self._lock:
                self._libraries = libraries
                self._process_counts += in_new_thread(self.limit_this_thread)
                thread_counts = self.limit_this_thread()
            yield
        finally:
            with self._lock:
                _restore(thread_counts)
                self._calls -= 1
                if not self._calls:
                    counts, self._process_counts, self._libraries = self._process_counts, [], []
                    in_new_thread(lambda: _restore(counts))


def _restore(counts: Counts) -> None:
    for library, count in reversed(counts):
        library.set_num_threads(count)


_limits = _Limits()
#: A context in which linear algebra takes one thread.
single_threaded_blas = _limits.held
#: For a thread that is started inside that context.
limit_this_thread = _limits.limit_this_thread
