"""Running tile tasks on a dask.distributed cluster."""

import itertools
import logging
import queue
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from typing import Any

import dask
from dask.delayed import Delayed
from distributed import Client, Future, KilledWorker, default_client
from distributed.client import ClosedClientError

from geoinfer.errors import ClusterError, ClusterLost, ModelError, SceneError
from geoinfer.models.model import Model
from geoinfer.runtimes.choice import open_runtime
from geoinfer.version import __version__

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.5
FETCH_SECONDS = 30
# Long enough for an adaptive cluster to start machines, or for a nanny to restart a worker.
MAX_SECONDS_WITHOUT_WORKERS = 600
MAX_WIDTH = 64


def active_client() -> Client | None:
    with suppress(ValueError):
        return default_client()
    return None


@contextmanager
def connect(address: str) -> Iterator[Client]:
    with _without_dask_tracebacks(), _client_at(address) as client:
        yield client


def _client_at(address: str) -> Client:
    try:
        if not address:
            raise ValueError("the address is empty")  # Dask would start a cluster of its own
        return Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise ClusterLost(
            f"Cannot reach a Dask scheduler at {address} ({error}). "
            "Start one with `dask scheduler`, and give its address as tcp://HOST:8786."
        ) from error


@contextmanager
def _without_dask_tracebacks() -> Iterator[None]:
    """Dask logs them when a connection breaks, and `Cluster` raises an error that says it all."""

    def is_wanted(record: logging.LogRecord) -> bool:
        return not record.exc_info or logger.isEnabledFor(logging.DEBUG)

    talkers = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched")]
    for talker in talkers:
        talker.addFilter(is_wanted)
    try:
        yield
    finally:
        for talker in talkers:
            talker.removeFilter(is_wanted)


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._stopping = threading.Event()
        self._placing = threading.Lock()
        self._load: Counter[str] = Counter()  # tiles of the runs in progress, by worker
        self._runs = 0
        # Earlier scenes first, and their tiles in order. Left to itself, Dask's order is arbitrary.
        self._priorities = itertools.count(0, -1)
        self._devices: dict[tuple[str, str], str] = {}
        self._deserted_since: float | None = None
        with self._contact():
            self._check_versions()
            # While some scenes are opened or written here, as many others are on the workers.
            self.width = min(MAX_WIDTH, 2 * max(2, sum(client.nthreads().values())))

    def device(self, model: Model, wanted: str) -> str:
        """Asked of a worker, because the machine that gives the command often has no GPU."""
        key = model.sha256, wanted
        if key not in self._devices:
            with self._contact():
                answer = self._client.submit(_device, model, wanted, pure=False)
                self._devices[key] = self._fetch(next(self._as_finished([answer])))
        return self._devices[key]

    def run(self, tasks: Sequence[Delayed], receive: Callable[[Any], None]) -> None:
        by_key = {task.key: task for task in tasks}
        with self._contact(), self._submitted(tasks) as futures:
            for future in self._as_finished(futures):
                try:
                    result = self._fetch(future)
                except SceneError as error:
                    raise _blame_worker(by_key[future.key], error) from error
                future.release()
                receive(result)

    def stop(self) -> None:
        self._stopping.set()

    @contextmanager
    def _submitted(self, tasks: Sequence[Delayed]) -> Iterator[list[Future]]:
        """Each worker gets one stretch of the plan, in order, so it decodes the blocks under halos once.

        The places are only wishes: Dask moves tasks from a lost or a slow worker to the others.
        """
        keys = [task.key for task in tasks]
        graph = {key: node for task in tasks for key, node in task.dask.items()}
        workers = list(self._client.nthreads())
        with self._placing:
            self._runs += 1
            # With many scenes in hand, each is best left whole to one worker.
            chosen = sorted(workers, key=self._load.__getitem__)[: max(1, len(workers) // self._runs)]
            places = {
                key: chosen[index * len(chosen) // len(keys)] for index, key in enumerate(keys) if chosen
            }
            self._load.update(places.values())
            priorities = defaultdict(int, zip(keys, self._priorities, strict=False))
        futures: list[Future] = []
        try:
            with dask.annotate(
                workers=defaultdict(list, places).__getitem__,
                allow_other_workers=True,
                priority=priorities.__getitem__,
            ):
                futures = self._client.get(graph, keys, sync=False) if keys else []
            yield futures
        finally:
            for future in futures:
                future.release()
            with self._placing:
                self._runs -= 1
                self._load.subtract(places.values())

    def _as_finished(self, futures: Sequence[Future]) -> Iterator[Future]:
        finished: queue.SimpleQueue[Future] = queue.SimpleQueue()
        for future in futures:
            future.add_done_callback(finished.put)
        remaining = len(futures)
        while remaining:
            if self._stopping.is_set():
                raise CancelledError
            try:
                future = finished.get(timeout=POLL_SECONDS)
            except queue.Empty:
                self._check_workers()
            else:
                remaining -= 1
                yield future

    def _fetch(self, future: Future) -> Any:
        """A finished result is gone again if its worker dies, until another has computed it."""
        while not self._stopping.is_set():
            try:
                return future.result(timeout=FETCH_SECONDS)
            except TimeoutError:
                if future.status == "error":
                    raise
                self._check_workers()
        raise CancelledError

    def _check_workers(self) -> None:
        since = self._deserted_since
        if self._client.status != "running":
            raise ClosedClientError("the connection is closed")
        if self._client.nthreads():
            self._deserted_since = None
        elif since is None:
            self._deserted_since = time.monotonic()
            logger.warning("Waiting for a worker to join the cluster.")
        elif time.monotonic() - since > MAX_SECONDS_WITHOUT_WORKERS:
            raise ClusterLost(
                f"The cluster has had no worker for {MAX_SECONDS_WITHOUT_WORKERS} s. "
                "Start some with `dask worker ADDRESS`, and run the same command again."
            )

    def _check_versions(self) -> None:
        """Another version could compute other tiles."""
        found = self._client.run(version, "geoinfer", on_error="return")
        try:
            found["the scheduler"] = self._client.run_on_scheduler(version, "geoinfer")
        except ModuleNotFoundError as error:
            found["the scheduler"] = error
        for place, theirs in found.items():
            if theirs != __version__:
                has = f"geoinfer {theirs}" if isinstance(theirs, str) else "no geoinfer"
                raise ClusterLost(f"In the cluster, {place} has {has}. Install geoinfer {__version__} there.")

    @contextmanager
    def _contact(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise ClusterError(
                f"Several workers died on one tile, the last at {error.last_worker.address}. Read their "
                "logs: if memory ran out, give them more of it, or fewer threads."
            ) from error
        except (OSError, ClosedClientError, CancelledError) as error:
            if self._stopping.is_set():
                raise
            raise ClusterLost(
                "Lost contact with the Dask scheduler. Once it is back, run the same command again: "
                "finished tiles are kept."
            ) from error


def _device(model: Model, wanted: str) -> str:
    return open_runtime(model, wanted).device


def _blame_worker(task: Delayed, error: SceneError) -> ClusterError:
    """Try the tile here. If the scene itself is at fault, that raises its own error."""
    # The model runs after the reading, and may need a device that only the workers have.
    with suppress(ModelError):
        task.compute(scheduler="synchronous")
    return ClusterError(
        "A worker cannot read a scene that this machine reads well. Every worker must see the same file "
        f"at the same absolute path, as on a shared mount, or reach its URL. The worker said: {error}"
    )
