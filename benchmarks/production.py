"""Batches, resuming and clusters, each against its plain alternative. For Linux, with two cores or more.

python benchmarks/production.py [--only small|resume|country|cluster] [--size PX] [--scenes N]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import rasterio
from distributed import Client
from measure import GEOINFER, run_command, warm
from virginia import BANDS, TILE_SIZE, mirrored_tile, virginia_stack

from geoinfer.engine.cluster import Cluster
from geoinfer.engine.execution import tile_tasks, usable_cpus
from geoinfer.engine.job import MapJob, MapOptions
from geoinfer.models.model import load_model
from geoinfer.scenes import open_scene

SMALL_SIDE, LOOPED = 256, 20
CLUSTER_TILES = 3
COUNTRY_TILES, COUNTRY_DATES = 70, 3


def main() -> None:
    parts = {"small": small_scenes, "resume": resume, "country": country, "cluster": cluster}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--size", type=int, default=TILE_SIZE, help="the side of a large scene")
    parser.add_argument("--scenes", type=int, default=200, help="how many small scenes")
    arguments = parser.parse_args()
    print("| Measure | Figure |\n| --- | --- |")
    for name, part in parts.items():
        if arguments.only in (None, name):
            with tempfile.TemporaryDirectory(
                dir=mirrored_tile(arguments.size, arguments.size).parent
            ) as folder:
                for measure, figure in part(Path(folder), arguments):
                    print(f"| {measure} | {figure} |", flush=True)


def small_scenes(folder: Path, arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    scenes = cut_scenes(folder, arguments.scenes)
    looped, half = scenes[:LOOPED], scenes[: len(scenes) // 2]
    script = 'for scene; do "$0" classify -q "$scene" -o "$scene.map.tif"; done'
    loop = run_command("sh", "-ec", script, GEOINFER, *looped).seconds * len(scenes) / len(looped)
    fewer = run_command(GEOINFER, "batch", "-q", *half, "-o", folder / "half")
    batch = (GEOINFER, "batch", "-q", *scenes, "-o", folder / "all")
    whole, again = run_command(*batch), run_command(*batch)
    yield f"{len(scenes)} small scenes, shell loop (timed on {len(looped)})", f"{loop:.1f} s"
    yield (
        f"{len(scenes)} small scenes, `batch`",
        f"{whole.seconds:.1f} s: {loop / whole.seconds:.1f} times as fast, "
        f"{whole.cpu_seconds / whole.seconds:.1f} of {usable_cpus()} cores busy",
    )
    yield "The same again, with nothing to redo", f"{again.seconds:.1f} s"
    yield (
        f"Peak memory, {len(half)} and {len(scenes)} scenes",
        f"{fewer.peak_mb:.0f} and {whole.peak_mb:.0f} MB",
    )


def resume(folder: Path, arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    [tile] = large_scenes(folder, arguments, 1)
    command = (GEOINFER, "classify", "-q", tile, "-o")
    whole = run_command(*command, folder / "whole.tif")
    wanted = 0.6 * len(job_of(tile).tiles())
    with subprocess.Popen([*command, folder / "resumed.tif"]) as process:
        while len(list(folder.glob(".*/*/*.tile"))) < wanted and process.poll() is None:
            time.sleep(0.02)
        process.kill()
    resumed = run_command(*command, folder / "resumed.tif")
    assert (folder / "resumed.tif").read_bytes() == (folder / "whole.tif").read_bytes()
    yield "One tile, whole run", f"{whole.seconds:.1f} s"
    yield (
        "After `kill -9` at 60%",
        f"{resumed.seconds:.1f} s: {resumed.seconds / whole.seconds:.0%} of a whole run",
    )


def country(folder: Path, arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    tiles = large_scenes(folder, arguments, 2)
    cost = run_command(GEOINFER, "batch", "-q", *tiles, "-o", folder / "maps", "--mosaic", folder / "all.tif")
    seconds, cpu_seconds = cost.seconds / len(tiles), cost.cpu_seconds / len(tiles)
    megabytes = sum(file.stat().st_size for file in (folder / "maps").iterdir()) / len(tiles) / 1e6
    count = COUNTRY_TILES * COUNTRY_DATES
    yield (
        "`batch --mosaic` of two dates, for each tile",
        f"{seconds:.1f} s, {cpu_seconds:.1f} core-seconds, {megabytes:.0f} MB of maps; "
        f"peak memory {cost.peak_mb:.0f} MB",
    )
    yield (
        f"At that rate, {COUNTRY_TILES} tiles on {COUNTRY_DATES} dates",
        f"{count * seconds / 60:.0f} min, {count * cpu_seconds / 3600:.1f} core-hours, "
        f"{count * megabytes / 1000:.1f} GB of maps",
    )


def cluster(folder: Path, arguments: argparse.Namespace) -> Iterator[tuple[str, str]]:
    """Each worker is pinned to one core. The command and the scheduler take what is left, or a share."""
    tiles = large_scenes(folder, arguments, CLUSTER_TILES)
    [warm_up] = cut_scenes(folder, 1)
    computing, whole = [], []
    with ExitStack() as stack:
        address_file = folder / "scheduler.json"
        stack.enter_context(dask_process("scheduler", "--port", "0", "--scheduler-file", address_file))
        client = stack.enter_context(Client(scheduler_file=address_file, set_as_default=False))
        address = client.scheduler.address
        for count, core in enumerate(sorted(os.sched_getaffinity(0))[:2], start=1):
            stack.enter_context(dask_process("worker", address, "--nthreads", "1", "--no-nanny", core=core))
            client.wait_for_workers(count)
            client.run(MapJob.classify_tile, job := job_of(warm_up), job.grid.box)

            job, started = job_of(tiles[0]), time.perf_counter()
            Cluster(client).run(tile_tasks(job, job.tiles()), lambda tile: None)
            computing.append(time.perf_counter() - started)
            maps = folder / f"maps{count}"
            whole.append(
                run_command(GEOINFER, "batch", "-q", *tiles, "-o", maps, "--scheduler", address).seconds
            )
    for measure, (one, two) in {
        "Computing and fetching one tile's classes": computing,
        f"The whole `batch` of {len(tiles)} tiles": whole,
    }.items():
        yield f"{measure}, one and two workers", f"{one:.1f} and {two:.1f} s: {one / two:.2f} times as fast"


@contextmanager
def dask_process(*arguments: str | Path, core: int | None = None) -> Iterator[None]:
    pinning = () if core is None else ("taskset", "-c", str(core))
    loopback = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    command = [*pinning, sys.executable, "-m", "dask", *arguments, *loopback]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.kill()


def job_of(path: Path) -> MapJob:
    return MapJob.of(open_scene(path), load_model("sentinel2"), MapOptions())


def large_scenes(folder: Path, arguments: argparse.Namespace, count: int) -> list[Path]:
    """One file under several names, in the page cache. Each is opened and decoded on its own."""
    tile = mirrored_tile(arguments.size, arguments.size)
    warm(tile)
    paths = [folder / f"tile{index}.tif" for index in range(count)]
    for path in paths:
        path.hardlink_to(tile)
    return paths


def cut_scenes(folder: Path, count: int) -> list[Path]:
    stack, place = virginia_stack()
    corners = np.random.default_rng(0).integers(0, min(stack.shape[1:]) - SMALL_SIDE, (count, 2))
    paths = [folder / f"scene{index}.tif" for index in range(count)]
    layout = {"count": len(BANDS), "dtype": "uint16", "crs": place["crs"], "compress": "deflate", "zlevel": 1}
    for path, (top, left) in zip(paths, corners, strict=True):
        transform = place["transform"] @ rasterio.Affine.translation(left, top)
        with rasterio.open(
            path, "w", "GTiff", SMALL_SIDE, SMALL_SIDE, transform=transform, **layout
        ) as raster:
            raster.descriptions = BANDS
            raster.write(stack[:, top : top + SMALL_SIDE, left : left + SMALL_SIDE])
    return paths


if __name__ == "__main__":
    main()
