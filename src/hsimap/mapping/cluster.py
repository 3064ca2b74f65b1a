"""Mapping tiles on the workers of a Dask scheduler.

The model is sent once, as the bytes of its file. A cube is sent as a pickle that holds its paths and no pixels, so each
worker opens it for itself. A worker sends back only the maps of its tiles.
"""

import logging
import pickle
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any
from uuid import uuid4

from hsimap.core.cube import Cube
from hsimap.core.errors import ClusterError, HsimapError, InputError, MissingExtraError
from hsimap.core.exhaustion import memory_message
from hsimap.core.messages import Message, Option
from hsimap.core.parallel import report_progress
from hsimap.core.process_state import single_threaded_blas
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.tiles import TileRunner, TileTask, map_window
from hsimap.model.classifier import Classifier
from hsimap.model.file import model_bytes, model_from_bytes

#: How long to wait for the scheduler to answer.
CONNECT_SECONDS = 10
#: How long to wait while the scheduler has no worker.
WORKER_SECONDS = 120
#: How often to ask whether it has one.
POLL_SECONDS = 1.0
#: How many cubes of a batch are mapped at the same time, and so how many a worker keeps open.
CUBES_AT_ONCE = 4

_DASK_PROTOCOLS = ("", "tcp", "tls", "ws", "wss", "ucx", "inproc")
#: On a worker, lets one thread open the model and the cube while the others wait for those.
_opening_lock = threading.Lock()


@dataclass(frozen=True)
class Cluster:
    """A connection to a scheduler. ``client`` is Dask's, and ``model`` is a future of the model file's bytes."""

    client: Any
    model: Any
    device: str
    address: str
    _waiting_lock: threading.Lock = field(default_factory=threading.Lock)
    _gave_up_waiting: threading.Event = field(default_factory=threading.Event)

    @property
    def lost(self) -> bool:
        """Whether no further cube can be mapped: the scheduler is gone, or has been without workers for too long."""
        return self._gave_up_waiting.is_set() or self.client.status != "running"

    def runner(self, cube: Cube) -> TileRunner:
        """Return a function with which `map_scene` has this cluster map a cube's tiles."""
        return partial(self._map_tiles, cube)

    def check(self) -> None:
        """Raise a `ClusterError` that gives the reason if the cluster is `lost`."""
        if self._gave_up_waiting.is_set():
            raise ClusterError(f"The scheduler at {self.address} has no worker. Start `dask worker {self.address}`.")
        if self.lost:
            raise ClusterError(
                "The connection to the scheduler is lost. Start it again, and repeat the command to go on."
            )

    def wait_for_worker(self, stop: threading.Event) -> None:
        """If the scheduler has no worker, warn, and wait until it has one or ``stop`` is set.

        After `WORKER_SECONDS`, give up and cancel all the tiles.
        """
        with self._waiting_lock:  # so that there is one warning for all the cubes that are being mapped
            if self.lost or self._has_worker():
                return
            warning = Message("Waiting for a worker. Start one with: dask worker {address}", address=self.address)
            logging.getLogger("hsimap").warning(warning)
            deadline = time.monotonic() + WORKER_SECONDS
            while not (stop.wait(POLL_SECONDS) or self._has_worker()):
                if time.monotonic() > deadline:
                    self._gave_up_waiting.set()
                    self.client.cancel(self.model)  # every tile depends on the model
                    return

    def _has_worker(self) -> bool:
        return bool(self.client.nthreads())

    def _watch_workers(self, stop: threading.Event) -> None:
        """Keep checking that there is a worker. Without one, Dask itself would wait for the tiles for ever."""
        while not stop.wait(POLL_SECONDS):
            with suppress(Exception):  # a lost scheduler also fails the tiles, and is reported there
                self.wait_for_worker(stop)

    def _map_tiles(self, cube: Cube, tasks: Sequence[TileTask], keep: Callable[[MappedWindow], None]) -> None:
        import cloudpickle
        from distributed import as_completed

        # Workers keep a cube open by its pickle. The random id makes them open it anew, in case its file has changed.
        pickled_cube = cloudpickle.dumps((uuid4(), cube))
        sent_cube = None
        ended = threading.Event()
        try:
            self.check()
            threading.Thread(target=self._watch_workers, args=(ended,), daemon=True).start()
            sent_cube = self.client.submit(bytes, pickled_cube, pure=False)
            arguments = (self.model, self.device, sent_cube, version("hsimap"))
            futures = [self.client.submit(_map_on_worker, *arguments, *task, pure=False) for task in tasks]
            finished_tiles = as_completed(futures, loop=self.client.loop)
            del futures  # the cluster holds a tile's map for as long as we hold its future
            for done, future in enumerate(finished_tiles, start=1):
                keep(future.result())
                report_progress("Mapping", done, len(tasks))
        except HsimapError:
            raise
        except Exception as error:
            self.check()
            cause = memory_message(error) or f"{type(error).__name__}: {error}"
            raise ClusterError("The cluster could not map {cube}: {cause}", cube=cube.name, cause=cause) from error
        finally:
            ended.set()
            if sent_cube is not None and not self.lost:
                self.client.cancel(sent_cube)  # and with it any tiles that are left


@contextmanager
def connected(address: str, classifier: Classifier, device: str) -> Iterator[Cluster]:
    """Connect to a scheduler, send it the model, and wait until it has a worker."""
    if not find_spec("distributed"):
        raise MissingExtraError(
            '{scheduler} needs Dask. Install it with: pip install "hsimap[cluster]"', scheduler=Option("scheduler")
        )
    from distributed import Client

    protocol, _, _ = address.rpartition("://")
    if protocol not in _DASK_PROTOCOLS:
        raise ClusterError(f"{address} is no address of a Dask scheduler. Those look like tcp://HOST:8786.")
    model_file = model_bytes(classifier)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Start `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        # As the result of a task, the model is made again by the scheduler if the workers that hold it die.
        model = client.submit(bytes, model_file, pure=False)
        cluster = Cluster(client, model, device, address)
        cluster.wait_for_worker(stop=threading.Event())
        cluster.check()
        yield cluster


def _map_on_worker(model_file: bytes, device: str, pickled_cube: bytes, release: str, *task: Any) -> MappedWindow:
    """Map one tile. ``release`` is the client's version of hsimap, and ``task`` holds the fields of a `TileTask`."""
    if release != version("hsimap"):
        raise ClusterError(f"A worker has hsimap {version('hsimap')}, and not {release}. Install the same everywhere.")
    with _opening_lock:
        classifier = _open_model(model_file, device)
        cube = _open_cube(pickled_cube)
    with single_threaded_blas():  # the worker's own threads use its cores
        return map_window(classifier, cube, *task)


@lru_cache(1)
def _open_model(model_file: bytes, device: str) -> Classifier:
    return model_from_bytes(model_file, device)


@lru_cache(CUBES_AT_ONCE)
def _open_cube(pickled_cube: bytes) -> Cube:
    try:
        _, cube = pickle.loads(pickled_cube)
    except InputError as error:
        raise InputError(
            "On a worker: {cause} Every worker must see the cube, and any mask, at that path.", cause=error
        ) from None
    return cube
