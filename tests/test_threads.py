"""Several threads of a program call hsimap at once."""

import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from factories import fields, squares
from numpy.testing import assert_array_equal
from threadpoolctl import threadpool_info, threadpool_limits

import hsimap
from hsimap.core.parallel import each, running
from hsimap.core.process_state import ignoring_warnings, in_new_thread

CUBE, TRUTH = fields(24, 36, bands=8)


def thread_counts():
    return {library["filepath"]: library["num_threads"] for library in threadpool_info()}


@pytest.fixture
def two_threads():
    """Two functions, each of which calls its argument in a thread of its own. BLAS has three threads."""
    hsimap.classify(CUBE, squares(TRUTH))  # loads the libraries
    limits = in_new_thread(lambda: threadpool_limits(3, "blas"))
    with ThreadPoolExecutor(1) as first, ThreadPoolExecutor(1) as second:
        yield [lambda work, pool=pool: pool.submit(work).result() for pool in (first, second)]
    in_new_thread(limits.restore_original_limits)


def test_blas_stays_limited_until_the_last_call_ends_and_is_then_restored(two_threads):
    first, second = two_threads
    before, first_call, second_call = [first(thread_counts), second(thread_counts)], ExitStack(), ExitStack()
    assert 3 in before[0].values()
    first(lambda: first_call.enter_context(running()))
    second(lambda: second_call.enter_context(running(2)))
    first(first_call.close)
    in_use = [second(thread_counts), *second(lambda: each(lambda _: thread_counts(), range(2)))]
    second(second_call.close)
    assert {count for counts in in_use for count in counts.values()} == {1}
    assert [first(thread_counts), second(thread_counts)] == before


def test_silenced_warnings_come_back_whichever_thread_ends_first():
    before, first, second = list(warnings.filters), ExitStack(), ExitStack()
    first.enter_context(ignoring_warnings(RuntimeWarning))
    second.enter_context(ignoring_warnings(RuntimeWarning))
    first.close()
    warnings.warn("an error in these tests, were it not ignored", RuntimeWarning, stacklevel=1)
    second.close()
    assert warnings.filters == before


def in_step(method, settings, seeds):
    """Classify in a thread for each seed. They wait for each other at every report of progress."""
    barrier = threading.Barrier(len(seeds), timeout=60)

    def classify(seed):
        return hsimap.classify(
            CUBE, squares(TRUTH), method, settings=settings, seed=seed, threads=1, progress=lambda *_: barrier.wait()
        )

    with ThreadPoolExecutor(len(seeds)) as pool:
        return list(pool.map(classify, seeds))


@pytest.mark.parametrize(
    ("method", "settings"), [("context", {}), ("sdln-lite", {"filters": 4, "patch": 3, "steps": 8, "features": 4})]
)
def test_two_threads_give_the_results_of_one(method, settings):
    for seed, together in enumerate(in_step(method, settings, [0, 1])):
        (alone,) = in_step(method, settings, [seed])
        for name, array in alone.classifier.model.state().items():
            assert_array_equal(together.classifier.model.state()[name], array)
        assert_array_equal(together.confidence, alone.confidence)


def test_pytorch_keeps_its_threads_and_its_random_numbers():
    import torch

    def state():
        return torch.get_num_threads(), in_new_thread(torch.get_num_threads), torch.get_rng_state().tolist()

    own, settings = torch.get_num_threads(), {"filters": 4, "patch": 3, "steps": 2, "features": 4}
    torch.set_num_threads(3)
    try:
        before = state()
        in_step("sdln-lite", settings, [0, 1])
        hsimap.classify(CUBE, squares(TRUTH), "sdln-lite", settings=settings, threads=2)
        assert state() == before
    finally:
        torch.set_num_threads(own)
