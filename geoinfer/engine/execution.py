"""Running tile tasks with Dask: on this machine's threads, or on a cluster."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol
from uuid import uuid4

import dask
import dask.system
import dask.threaded
from dask.delayed import Delayed, delayed

from geoinfer.engine.job import MapJob
from geoinfer.grid import Box
from geoinfer.models.model import Model
from geoinfer.runtimes.choice import open_runtime


class Runner(Protocol):
    """Where tiles are computed. Several threads may use one runner, each for a scene of its own."""

    @property
    def width(self) -> int:
        """How many scenes must be in hand at once to keep it busy."""
        ...

    def device(self, model: Model, wanted: str) -> str:
        """The device that `model` will run on there."""
        ...

    def run(self, tasks: Sequence[Delayed], receive: Callable[[Any], None]) -> None:
        """Hand each task's result to `receive` as it is finished, from any thread, and keep none."""
        ...

    def stop(self) -> None:
        """Make every `run`, now or later, raise CancelledError soon."""
        ...


@contextmanager
def open_runner(workers: int | None = None, scheduler: str | None = None) -> Iterator[Runner]:
    """The cluster at `scheduler`, or else that of the active `distributed.Client`, or else threads."""
    # Importing `distributed` takes longer than mapping a small scene, and without it there is no client.
    if scheduler is None and "distributed" not in sys.modules:
        yield Threads(workers)
        return

    from geoinfer.engine.cluster import Cluster, active_client, connect

    if scheduler is not None:
        with connect(scheduler) as client:
            yield Cluster(client)
    else:
        active = active_client()
        yield Threads(workers) if active is None else Cluster(active)


class Threads:
    """Small scenes run side by side. A large one takes every thread, so the block cache is its alone."""

    def __init__(self, count: int | None = None) -> None:
        self.width = count or usable_cpus()
        self._free = threading.Semaphore(self.width)
        self._turn = threading.Lock()
        self._stopping = threading.Event()

    def device(self, model: Model, wanted: str) -> str:
        return open_runtime(model, wanted).device

    def run(self, tasks: Sequence[Delayed], receive: Callable[[Any], None]) -> None:
        def deliver(result: Any) -> None:
            receive(result)
            self._check_stop()

        count = max(1, min(len(tasks), self.width))
        with self._turn:
            for _ in range(count):
                self._free.acquire()
        try:
            self._check_stop()
            run_tasks(tasks, deliver, count)
        finally:
            self._free.release(count)

    def stop(self) -> None:
        self._stopping.set()

    def _check_stop(self) -> None:
        if self._stopping.is_set():
            raise CancelledError


def tile_tasks(job: MapJob, boxes: Sequence[Box]) -> list[Delayed]:
    """One task for each box. Each reads its own pixels; they share only the job."""
    return box_tasks(MapJob.classify_tile, job, boxes)


def box_tasks(work: Callable[[Any, Box], Any], shared: object, boxes: Sequence[Box]) -> list[Delayed]:
    """`work(shared, box)` for each box. `shared` is in the graph once, and is not searched for tasks."""
    token = uuid4().hex
    shared_node = delayed(shared, name=f"job-{token}", traverse=False)
    call = delayed(work)
    # Threads take equal tasks from the highest key down, and the plan's order spares decoding.
    return [
        call(shared_node, box, dask_key_name=f"tile-{token}-{len(boxes) - index:07}")
        for index, box in enumerate(boxes)
    ]


def run_tasks(tasks: Sequence[Delayed], receive: Callable[[Any], None], workers: int | None = None) -> None:
    """On threads: hand each task's result to `receive` as it is finished, and keep none."""
    deliver = delayed(receive, name=f"receive-{uuid4().hex}", traverse=False)
    deliveries = [deliver(task, dask_key_name=f"deliver-{task.key}") for task in tasks]
    # Leaving the pool waits for its threads, so nothing is written after a failure is reported.
    with ThreadPoolExecutor(workers or usable_cpus()) as pool:
        dask.compute(*deliveries, scheduler=dask.threaded.get, pool=pool, optimize_graph=False)


def usable_cpus() -> int:
    """Counts affinity and a container's quota, not the host's processors."""
    return dask.system.cpu_count()
