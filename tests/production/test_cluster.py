"""A real scheduler and real workers, each a process of its own, on loopback."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client

import geoinfer as library
from geoinfer.engine import cluster as cluster_module
from interruptions import STORING_A_TILE, contents, finish, patchwork, start, wait_until_paused
from toys import read_map

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
# Each worker notes the tiles that it computes, and dies at the tile that its folder tells it to.
WATCH = """
import os, pathlib, signal
from geoinfer.engine.job import MapJob
def dask_setup(worker):
    MapJob.classify_tile = classify_tile
def classify_tile(job, box, original=MapJob.classify_tile):
    with open("tiles", "a") as notes:
        print(box.top, box.left, file=notes)
    fatal = pathlib.Path("fatal")
    if fatal.exists() and len(pathlib.Path("tiles").read_text().splitlines()) == int(fatal.read_text()):
        os.kill(os.getpid(), signal.SIGKILL)
    return original(job, box)
"""


class Processes:
    def __init__(self, folder):
        self.folder, self.started = folder, {}
        self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address.json")
        self.client = Client(
            scheduler_file=folder / "scheduler" / "address.json", set_as_default=False, timeout=120
        )
        self.address = self.client.scheduler.address

    def add_workers(self, *names):
        count = len(self.client.nthreads()) + len(names)
        for name in names:
            self._start(name, "worker", self.address, "--nthreads", "1", "--no-nanny", "--preload", WATCH)
        deadline = time.monotonic() + 180
        while len(self.client.nthreads()) < count:
            for name in names:
                is_starting = self.started[name].poll() is None and time.monotonic() < deadline
                assert is_starting, (self.folder / name / "log").read_text()
            time.sleep(0.2)

    def tiles(self, name):
        """Those computed since the last call."""
        notes = self.folder / name / "tiles"
        lines = notes.read_text().splitlines() if notes.exists() else []
        notes.unlink(missing_ok=True)
        return [tuple(map(int, line.split())) for line in lines]

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.client.close()
        for process in self.started.values():
            process.kill()
            process.wait()

    def _start(self, name, *arguments):
        (self.folder / name).mkdir()
        command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
        with (self.folder / name / "log").open("w") as log:
            self.started[name] = subprocess.Popen(command, cwd=self.folder / name, stderr=log)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    with Processes(tmp_path_factory.mktemp("cluster")) as processes:
        processes.add_workers("one", "two")
        yield processes


@pytest.fixture
def cluster(running):
    running.tiles("one"), running.tiles("two")
    return running


def test_workers_started_elsewhere_make_the_same_map(geoinfer, cluster, sample, tmp_path, monkeypatch):
    monkeypatch.chdir(sample.parent)
    command = ("classify", sample.name, "--tile-size", 128, "--confidence", "--json", "-o")
    geoinfer(*command, tmp_path / "threads" / "map.tif")
    result = geoinfer(*command, tmp_path / "cluster" / "map.tif", "--scheduler", cluster.address).json

    assert contents(tmp_path / "cluster") == contents(tmp_path / "threads")
    computed = cluster.tiles("one"), cluster.tiles("two")
    plan = sorted(computed[0] + computed[1])
    assert len(plan) == result["tiles"]
    # Once the job has reached it, each goes through a half of its own. Later it may help the other.
    upper, lower = sorted([plan.index(tile) for tile in tiles[1:5]] for tiles in computed)
    assert upper == sorted(upper) and lower == sorted(lower)
    assert max(upper) < len(plan) / 2 <= min(lower)


def test_the_map_survives_the_death_of_a_worker(geoinfer, cluster, sample, tmp_path):
    cluster.add_workers("doomed")
    (cluster.folder / "doomed" / "fatal").write_text("3")
    command = ("classify", sample, "--tile-size", 64, "-o")
    geoinfer(*command, tmp_path / "cluster" / "map.tif", "--scheduler", cluster.address)
    geoinfer(*command, tmp_path / "threads" / "map.tif")

    assert cluster.started["doomed"].wait(10) == -signal.SIGKILL
    assert contents(tmp_path / "cluster") == contents(tmp_path / "threads")


def test_a_batch_loads_the_model_once_in_each_worker(geoinfer, cluster, toy, tmp_path):
    def loads():
        from geoinfer.runtimes.onnx_runtime import _cached_runtime

        return _cached_runtime.cache_info().misses

    for seed in range(8):
        patchwork(tmp_path / "scenes" / f"{seed}.tif", seed, (64, 64))
    before = cluster.client.run(loads)
    command = ("batch", tmp_path / "scenes", *toy, "--tile-size", 32, "-o")
    geoinfer(*command, tmp_path / "cluster", "--scheduler", cluster.address)
    geoinfer(*command, tmp_path / "threads")

    assert all(count - before[worker] <= 1 for worker, count in cluster.client.run(loads).items())
    assert len(cluster.tiles("one") + cluster.tiles("two")) >= 8 * 4
    for name in (f"{seed}.map.tif" for seed in range(8)):
        assert (tmp_path / "cluster" / name).read_bytes() == (tmp_path / "threads" / name).read_bytes()


def test_python_uses_the_active_client(cluster, sample, tmp_path):
    library.write_map(library.classify(sample), tmp_path / "threads.tif")
    assert cluster.tiles("one") + cluster.tiles("two") == []
    with Client(cluster.address):
        result = library.classify(sample)
        tiles = library.write_map(result, tmp_path / "whole.tif")["tiles"]
        assert len(cluster.tiles("one") + cluster.tiles("two")) == tiles
        library.write_map(result.isel(x=slice(100, 300)), tmp_path / "cut.tif")
        assert cluster.tiles("one") + cluster.tiles("two")
        assert library.batch(sample, tmp_path / "maps")["ok"]
        assert len(cluster.tiles("one") + cluster.tiles("two")) == tiles
    expected = read_map(tmp_path / "threads.tif")
    assert np.array_equal(read_map(tmp_path / "whole.tif"), expected)
    assert np.array_equal(read_map(tmp_path / "cut.tif"), expected[:, 100:300])


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs a path that differs between processes")
def test_a_worker_that_cannot_see_the_scene(geoinfer, cluster, toy, tmp_path, monkeypatch):
    monkeypatch.chdir(patchwork(tmp_path / "scene.tif").parent)
    failure = geoinfer("classify", "/proc/self/cwd/scene.tif", *toy, "--scheduler", cluster.address, status=1)
    assert "same absolute path" in failure.stderr and "/proc/self/cwd/scene.tif" in failure.stderr
    assert set(contents(tmp_path)) == {"scene.tif"}


def test_a_damaged_scene_is_not_blamed_on_the_cluster(geoinfer, cluster, toy, tmp_path):
    scene = patchwork(tmp_path / "scene.tif", shape=(2048, 2048), compress="deflate", tiled=True)
    damaged = bytearray(scene.read_bytes())
    middle = len(damaged) // 2
    damaged[middle : middle + 200] = bytes(200)
    scene.write_bytes(damaged)
    failure = geoinfer(
        "classify", scene, *toy, "-o", tmp_path / "m.tif", "--scheduler", cluster.address, status=1
    )
    assert "damaged" in failure.stderr and "worker" not in failure.stderr


def test_a_batch_stopped_on_the_cluster_goes_on_here(geoinfer, cluster, toy, tmp_path):
    command = ("batch", patchwork(tmp_path / "scene.tif"), "-o", tmp_path / "maps", *toy, "--tile-size", 16)
    process = start(
        *command, "--scheduler", cluster.address, signal=signal.SIGTERM, at=STORING_A_TILE, count=20
    )
    assert finish(process)[0] == 128 + signal.SIGTERM

    deadline = time.monotonic() + 30
    while cluster.client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
        assert time.monotonic() < deadline, "the cluster still holds the batch's tasks"
        time.sleep(0.1)
    assert geoinfer(*command, "--json").json["scenes"][0]["tiles_resumed"] >= 20


def test_another_version_in_the_cluster_is_refused(geoinfer, cluster, sample, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "0.0.1")
    assert (
        "Install geoinfer 0.0.1"
        in geoinfer("classify", sample, "--scheduler", cluster.address, status=1).stderr
    )


def test_no_scheduler_at_the_address(geoinfer, sample):
    import dask

    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"http://127.0.0.1:{port}", "127.0.0.1:port", ""):
            failure = geoinfer("classify", sample, "--scheduler", address, status=1)
            assert "Cannot reach a Dask scheduler" in failure.stderr


def test_a_cluster_without_workers_and_then_without_its_scheduler(geoinfer, toy, tmp_path, monkeypatch):
    monkeypatch.setattr(cluster_module, "MAX_SECONDS_WITHOUT_WORKERS", 0.1)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "5s")
    scene = patchwork(tmp_path / "scene.tif")
    command = ("batch", scene, "-o", tmp_path / "maps", *toy, "--tile-size", 16, "--json")
    with Processes(tmp_path) as own:
        failure = geoinfer(*command, "--scheduler", own.address, status=1)
        assert "Waiting for a worker" in failure.stderr and "has had no worker" in failure.stderr

        own.add_workers("only")
        process = start(
            *command, "--scheduler", own.address, signal=signal.SIGSTOP, at=STORING_A_TILE, count=20
        )
        wait_until_paused(process)
    process.send_signal(signal.SIGCONT)
    status, _, errors = finish(process)

    assert status == 1 and "Lost contact with the Dask scheduler" in errors
    assert geoinfer(*command).json["scenes"][0]["tiles_resumed"] >= 20


def test_threads_do_not_import_distributed(toy, tmp_path):
    script = (
        "import json, sys; from geoinfer.cli.main import main\n"
        "main(standalone_mode=False); print(json.dumps([*sys.modules]))"
    )
    arguments = (
        "batch",
        "-q",
        patchwork(tmp_path / "a.tif"),
        "-o",
        tmp_path,
        "--mosaic",
        tmp_path / "m.tif",
        *toy,
    )
    modules = json.loads(subprocess.check_output([sys.executable, "-c", script, *map(str, arguments)]))
    assert not {"distributed", "xarray", "pystac", "geopandas"} & set(modules)
