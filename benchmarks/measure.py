"""Timing a command, and the floor that it is compared with."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import rasterio
from dask.system import cpu_count
from rasterio.windows import Window, intersect

GEOINFER = Path(sys.executable).with_name("geoinfer")

# A child's peak memory starts from its parent's, so a small go-between starts and measures it.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6, usage.ru_utime + usage.ru_stime)
"""


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    cpu_seconds: float


def run_command(*command: str | os.PathLike) -> Cost:
    """Wall time from start to exit, and peak resident memory, on Linux."""
    printed = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], text=True)
    return Cost(*map(float, printed.split()))


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def warm(*paths: Path | str) -> None:
    """Bring local files into the page cache, so that both sides of a comparison find them there."""
    for path in filter(os.path.isfile, paths):
        with Path(path).open("rb") as file:
            while file.read(2**24):
                pass


def read_seconds(path: Path | str, indexes: Sequence[int], inside: Window | None = None) -> float:
    """Decode these bands once, block by block, on all cores, and do nothing with them."""
    threads = cpu_count()

    def read_share(share: int) -> None:
        with rasterio.open(path) as raster:
            blocks = [block for _, block in raster.block_windows(1) if not inside or intersect(block, inside)]
            for window in blocks[share::threads]:
                raster.read(indexes, window=window)

    with rasterio.Env(GDAL_CACHEMAX=64 * 2**20), ThreadPoolExecutor(threads) as pool:
        return seconds_of(lambda: list(pool.map(read_share, range(threads))))
