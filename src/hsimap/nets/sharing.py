"""Sharing what PyTorch has only once in a process: the GPU, the random numbers and the number of threads.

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
def exclusive_use(device: torch.device) -> Iterator[None]:
    """Give this thread the GPU alone, with reproducible settings. On the CPU it does nothing.

    All work on a GPU belongs inside it. Never enter `seeded` from inside: its locks would be taken in the wrong order.
    """
    if device.type == "cpu":
        yield
        return
    with _gpu, ExitStack() as afterwards:
        for owner, name, value in _reproducible_settings():
            if getattr(owner, name) != value:
                afterwards.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, value)
        yield


def _reproducible_settings() -> list[tuple[object, str, object]]:
    """With cuDNN's defaults the same seed gives other weights, and maps are made with a 10-bit mantissa.

    PyTorch 2.9 replaced ``allow_tf32`` by ``fp32_precision``. Once a program has set the new one, reading the old one
    raises an error, also inside ``cudnn.flags``.
    """
    cudnn = torch.backends.cudnn
    precision = (cudnn.conv, "fp32_precision", "ieee") if hasattr(cudnn, "conv") else (cudnn, "allow_tf32", False)
    return [(cudnn, "enabled", True), (cudnn, "benchmark", False), (cudnn, "deterministic", True), precision]


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Use the device alone, with seeded random numbers that no other thread of ours draws on, and then restore them."""
    with seeded_generators(seed), exclusive_use(device), ExitStack() as afterwards:
        if device.type != "cpu":
            backend = getattr(torch, device.type)
            afterwards.callback(backend.set_rng_state, backend.get_rng_state())
            backend.manual_seed(seed)
        yield


class _ThreadCount:
    """Sets the number of cores that PyTorch uses in one thread, and afterwards restores the process's default.

    ``torch.set_num_threads`` also changes the default that new threads start with. So the default is read, in a new
    thread, only while no other thread of ours has changed it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_contexts = 0
        self._default = 1

    @contextmanager
    def as_budgeted(self) -> Iterator[None]:
        with self._lock:
            if not self._open_contexts:
                self._default = in_new_thread(torch.get_num_threads)
            self._open_contexts += 1
            torch.get_num_threads()  # or a thread's first use of PyTorch would undo the next line
            torch.set_num_threads(thread_budget())
        try:
            yield
        finally:
            with self._lock:
                self._open_contexts -= 1
                torch.set_num_threads(self._default)
            limit_this_thread()  # other libraries may share PyTorch's OpenMP


#: A context in which PyTorch has the cores that this thread may use: all of them, or one inside a parallel loop.
budgeted_threads = _ThreadCount().as_budgeted
