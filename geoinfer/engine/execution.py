"""Running tile tasks with Dask."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import dask
import dask.system
import dask.threaded
from dask.delayed import Delayed, delayed

from geoinfer.engine.job import MapJob
from geoinfer.engine.tile import ClassTile
from geoinfer.grid import Box


def tile_tasks(job: MapJob, boxes: Sequence[Box]) -> list[Delayed]:
    """One task for each box. Each reads its own pixels; they share only the job."""
    token = uuid4().hex
    shared_job = delayed(job, name=f"job-{token}", traverse=False)
    classify = delayed(MapJob.classify_tile)
    # Dask takes equal tasks in the order of their keys, and the plan's order spares decoding.
    return [
        classify(shared_job, box, dask_key_name=f"classify-{token}-{index:07}")
        for index, box in enumerate(boxes)
    ]


def run_tasks(
    tasks: Sequence[Delayed], receive: Callable[[ClassTile], None], workers: int | None = None
) -> None:
    """Hand each task's tile to `receive` as it is finished, from any thread, and keep none."""
    deliver = delayed(receive, name=f"receive-{uuid4().hex}", traverse=False)
    deliveries = [deliver(task, dask_key_name=f"deliver-{task.key}") for task in tasks]
    # Leaving the pool waits for its threads, so nothing is written after a failure is reported.
    with ThreadPoolExecutor(workers or usable_cpus()) as pool:
        dask.compute(*deliveries, scheduler=dask.threaded.get, pool=pool, optimize_graph=False)


def usable_cpus() -> int:
    """Counts affinity and a container's quota, not the host's processors."""
    return dask.system.cpu_count()
