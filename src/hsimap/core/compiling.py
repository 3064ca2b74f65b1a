"""Compiling hot loops with Numba. The machine code is kept on disk where that is possible, which only saves time.

The cache overrides private parts of Numba, so ``pyproject.toml`` allows no later Numba than has been tested.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from numba import config, njit
from numba.core.caching import FunctionCache
from numba.core.runtime.nrt import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])


class _OptionalCache(FunctionCache):
    """A cache that does without the disk if that is full, or holds another user's files. Numba's would raise."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Load cached code without first loading all that compiling needs, as Numba's cache does.

        That includes SciPy, and takes longer than the loops of most runs.
        """
        rtsys.initialize(target_context)
        with suppress(OSError):
            return self._load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)  # type: ignore[no-untyped-call]

    def is_empty(self) -> bool:
        """Whether it has no code for today's source and Numba, though it could store some."""
        with suppress(OSError):
            return not self._cache_file._load_index()
        return False


def awaits_compiling(function: Any) -> bool:
    """Whether a `compiled` function has a cache on the disk that no run has filled yet."""
    return isinstance(function._cache, _OptionalCache) and function._cache.is_empty()


def compiled(**options: Any) -> Callable[[Function], Function]:
    """Compile a function at its first call, to run without the GIL. ``options`` go to `numba.njit`."""

    def decorate(function: Function) -> Function:
        dispatcher: Any = njit(nogil=True, **options)(function)
        with suppress(RuntimeError):  # run uncached if there is no home, or no folder to write to
            if not config.CACHE_DIR:  # type: ignore[attr-defined]
                Path.home()  # raises without a home, where Numba would make a folder named ~
            dispatcher._cache = _OptionalCache(function)  # type: ignore[no-untyped-call]
        return dispatcher

    return decorate
