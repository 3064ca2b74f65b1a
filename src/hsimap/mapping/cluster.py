"""Mapping tiles on the workers of a Dask scheduler. Each opens the cube for itself, and sends back only its map."""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any
from uuid import uuid4

from hsimap.core.cube import Cube
from hsimap.core.errors import ClusterError, HsimapError, InputError, MissingExtraError
from hsimap.core.exhaustion import memory_message
from hsimap.core.grid import Window
from hsimap.core.parallel import report_progress
from hsimap.core.process_state import single_threaded_blas
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.tiles import TileRunner, map_window
from hsimap.model.classifier import Classifier
from hsimap.model.file import model_bytes, model_from_bytes

CONNECT_SECONDS, WORKER_SECONDS = 10, 120
POLL_SECONDS = 1.0
CUBES_AT_ONCE = 4
_opening = threading.Lock()


@dataclass(frozen=True)
class Cluster:
    """A Dask client, and the model file's bytes as a future of it."""

    client: Any
    model: Any
    device: str
    address: str
    _waiting: threading.Lock = field(default_factory=threading.Lock)
    _deserted: threading.Event = field(default_factory=threading.Event)

    @property
    def lost(self) -> bool:
        """Whether no further cube can be mapped: the scheduler is gone, or has been without workers for too long."""
        return self._deserted.is_set() or self.client.status != "running"

    def wait_for_worker(self, needless: threading.Event) -> None:
        """If there is none, say so and wait. After `WORKER_SECONDS` give up, and cancel all tiles."""
        with self._waiting:  # one warning for all the cubes in work
            if self.lost or self.client.nthreads():
                return
            logging.getLogger("hsimap").warning(f"Waiting for a worker. Start one with: dask worker {self.address}")
            deadline = time.monotonic() + WORKER_SECONDS
            while not (needless.wait(POLL_SECONDS) or self.client.nthreads()):
                if time.monotonic() > deadline:
                    self._deserted.set()
                    self.client.cancel(self.model)  # which every tile depends on
                    return

    def check(self) -> None:
        if self._deserted.is_set():
            raise ClusterError(f"The scheduler at {self.address} has no worker. Start `dask worker {self.address}`.")
        if self.lost:
            raise ClusterError(
                "The connection to the scheduler is lost. Start it again, and repeat the command to go on."
            )

    def _watch_workers(self, finished: threading.Event) -> None:
        """Dask itself waits for ever for a tile that no worker is left to map."""
        while not finished.wait(POLL_SECONDS):
            with suppress(Exception):  # a lost scheduler also fails the tiles, and is reported there
                self.wait_for_worker(finished)

    def runner(self, cube: Cube) -> TileRunner:
        def run(work: Sequence[tuple[Window, bool, bool]], keep: Callable[[MappedWindow], None]) -> None:
            import cloudpickle
            from distributed import as_completed

            # The mark keeps a worker from taking the cube for one that it opened before the file changed.
            content, sent = cloudpickle.dumps((uuid4(), cube)), None
            finished = threading.Event()
            try:
                self.check()
                threading.Thread(target=self._watch_workers, args=(finished,), daemon=True).start()
                sent = self.client.submit(bytes, content, pure=False)
                shared = self.model, self.device, sent, version("hsimap")
                tiles = as_completed(
                    [self.client.submit(_on_worker, *shared, *item, pure=False) for item in work], loop=self.client.loop
                )
                for done, future in enumerate(tiles, start=1):
                    keep(future.result())
                    report_progress("Mapping", done, len(work))
            except HsimapError:
                raise
            except Exception as error:
                self.check()
                cause = memory_message(error) or f"{type(error).__name__}: {error}"
                raise ClusterError(f"The cluster could not map {cube.name}: {cause}") from error
            finally:
                finished.set()
                if sent is not None and not self.lost:
                    self.client.cancel(sent)  # and with it the tiles that are left

        return run


@contextmanager
def connected(address: str, classifier: Classifier, device: str) -> Iterator[Cluster]:
    """The model is sent once. It is a task's result, so the scheduler makes it again if its workers die."""
    if not find_spec("distributed"):
        raise MissingExtraError('--scheduler needs Dask. Install it with: pip install "hsimap[cluster]"')
    from distributed import Client

    if address.rpartition("://")[0] not in ("", "tcp", "tls", "ws", "wss", "ucx", "inproc"):
        raise ClusterError(f"{address} is no address of a Dask scheduler. Those look like tcp://HOST:8786.")
    content = model_bytes(classifier)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Start `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        cluster = Cluster(client, client.submit(bytes, content, pure=False), device, address)
        cluster.wait_for_worker(threading.Event())
        cluster.check()
        yield cluster


def _on_worker(model: bytes, device: str, cube: bytes, release: str, window: Window, *options: bool) -> MappedWindow:
    if release != version("hsimap"):
        raise ClusterError(f"A worker has hsimap {version('hsimap')}, and not {release}. Install the same everywhere.")
    with _opening:
        classifier, image = _model(model, device), _cube(cube)
    with single_threaded_blas():  # the worker's own threads use its cores
        return map_window(classifier, image, window, *options)


_model = lru_cache(1)(model_from_bytes)


@lru_cache(CUBES_AT_ONCE)
def _cube(content: bytes) -> Cube:
    try:
        return pickle.loads(content)[1]
    except InputError as error:
        raise InputError(f"On a worker: {error} Every worker must see the cube, and any mask, at that path.") from None
