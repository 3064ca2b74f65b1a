"""What PyTorch keeps for the whole process: the GPU, the random numbers and the number of threads.

Each is borrowed for a block of code and then left as it was, so several threads may train and map at once.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from hsimap.core.parallel import thread_budget
from hsimap.core.process_state import in_new_thread, limit_this_thread, seeded_generators

# Two threads on MPS kill the process (PyTorch's issue 197805). On CUDA they would need twice the memory.
_gpu = threading.RLock()


@contextmanager
def turn_on(device: torch.device) -> Iterator[None]:
    """All work on a GPU goes in here, one thread at a time. Use `seeded` outside it, never inside."""
    if device.type == "cpu":
        yield
        return
    # With cuDNN's defaults the same seed gives other weights, and maps are made with a 10-bit mantissa.
    with _gpu, torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=False):
        yield


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """A turn on the device, with random numbers that no other thread of ours draws on."""
    with seeded_generators(seed), turn_on(device), ExitStack() as afterwards:
        if device.type != "cpu":
            backend = getattr(torch, device.type)
            afterwards.callback(backend.set_rng_state, backend.get_rng_state())
            backend.manual_seed(seed)
        yield


class _ThreadCount:
    """Setting a thread's count also sets the one that new threads start with, so that is read before any change."""

    def __init__(self) -> None:
        self._lock, self._calls, self._default = threading.Lock(), 0, 1

    @contextmanager
    def as_budgeted(self) -> Iterator[None]:
        with self._lock:
            if not self._calls:
                self._default = in_new_thread(torch.get_num_threads)
            self._calls += 1
            torch.get_num_threads()  # or a thread's first use of PyTorch would undo the next line
            torch.set_num_threads(thread_budget())
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                torch.set_num_threads(self._default)
            limit_this_thread()  # other libraries may share PyTorch's OpenMP


#: A context in which PyTorch has the cores that this thread may use: all of them, or one inside a parallel loop.
budgeted_threads = _ThreadCount().as_budgeted
