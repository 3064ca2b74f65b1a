"""Mapping tiles on the workers of a Dask scheduler. Each opens the cube for itself, and sends back only its map."""

import logging
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

from threadpoolctl import threadpool_limits

from hsimap.core.cube import Cube
from hsimap.core.errors import ClusterError, HsimapError, InputError, MissingExtraError
from hsimap.core.grid import Window
from hsimap.core.parallel import report_progress
from hsimap.core.results import Classifier
from hsimap.io.model_file import read_model, write_model
from hsimap.mapping.one_tile import Tile, map_tile
from hsimap.mapping.tiles import TileRunner

CONNECT_SECONDS, WORKER_SECONDS = 10, 120
CUBES_AT_ONCE = 4
_opening = threading.Lock()


@dataclass(frozen=True)
class Cluster:
    """A Dask client, and the model file's bytes as a future of it."""

    client: Any
    model: Any
    device: str

    @property
    def lost(self) -> bool:
        return self.client.status != "running"

    def runner(self, cube: Cube) -> TileRunner:
        def run(work: Sequence[tuple[Window, bool]], keep: Callable[[Tile], None]) -> None:
            import cloudpickle
            from distributed import as_completed

            # The mark keeps a worker from taking the cube for one that it opened before the file changed.
            content, sent = cloudpickle.dumps((uuid4(), cube)), None
            try:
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
                if self.lost:
                    raise ClusterError(
                        "The connection to the scheduler is lost. Start it again, and repeat the command to go on."
                    ) from error
                raise ClusterError(f"The cluster could not map {cube.name}: {type(error).__name__}: {error}") from error
            finally:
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
    with TemporaryDirectory() as folder:
        write_model(Path(folder, "model"), classifier)
        content = Path(folder, "model").read_bytes()
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(
            f"No Dask scheduler answers at {address}. Start `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        if not client.nthreads():
            logging.getLogger("hsimap").warning(f"Waiting for a worker. Start one with: dask worker {address}")
            try:
                client.wait_for_workers(1, WORKER_SECONDS)
            except TimeoutError:
                raise ClusterError(
                    f"The scheduler at {address} has no worker. Start `dask worker {address}`."
                ) from None
        yield Cluster(client, client.submit(bytes, content, pure=False), device)


def _on_worker(model: bytes, device: str, cube: bytes, release: str, window: Window, wanted: bool) -> Tile:
    if release != version("hsimap"):
        raise ClusterError(f"A worker has hsimap {version('hsimap')}, and not {release}. Install the same everywhere.")
    with _opening:
        classifier, image = _model(model, device), _cube(cube)
    return map_tile(classifier, image, window, wanted)


@lru_cache(1)
def _model(content: bytes, device: str) -> Classifier:
    threadpool_limits(1)  # as in `running`, but for good: the worker's own threads use its cores
    with TemporaryDirectory() as folder:
        Path(folder, "model").write_bytes(content)
        return read_model(Path(folder, "model"), device)


@lru_cache(CUBES_AT_ONCE)
def _cube(content: bytes) -> Cube:
    try:
        return pickle.loads(content)[1]
    except InputError as error:
        raise InputError(f"On a worker: {error} Every worker must see the cube, and any mask, at that path.") from None
