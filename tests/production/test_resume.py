"""Whatever stops `classify`, there is no partial map, and the same command finishes the job."""

import json
import os
import resource
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from interruptions import (
    ASSEMBLING,
    PUBLISHING,
    STORING_A_TILE,
    TIDYING_UP,
    contents,
    finish,
    patchwork,
    start,
    wait_until_paused,
)
from toys import dense_model, read_map

OPTIONS = ("--tile-size", 32, "--workers", 2, "--confidence", "--json")


@pytest.fixture(scope="module")
def undisturbed(geoinfer, sample, tmp_path_factory):
    folder = tmp_path_factory.mktemp("undisturbed")
    tiles = geoinfer(*real_command(sample, folder)).json["tiles"]
    return contents(folder), tiles


def real_command(sample, folder):
    return (
        "classify",
        sample,
        "-o",
        folder / "map.tif",
        "--tile-size",
        128,
        "--confidence",
        "--json",
        "--workers",
        2,
    )


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_run_stopped_at_60_percent_goes_on_from_there(geoinfer, sample, undisturbed, tmp_path, stop):
    expected, tiles = undisturbed
    command, done = real_command(sample, tmp_path), round(0.6 * tiles)
    status, _, errors = finish(start(*command, signal=stop, at=STORING_A_TILE, count=done + 2))

    if stop == signal.SIGKILL:
        assert status == -stop
    else:
        assert (status, errors) == (128 + stop, f"Stopped by {stop.name}.\n")
    assert [name for name in contents(tmp_path) if not name.startswith(".")] == []
    assert done <= geoinfer(*command).json["tiles_resumed"] < tiles
    assert contents(tmp_path) == expected


@pytest.mark.parametrize(
    ("moment", "count"),
    [(STORING_A_TILE, 1), (ASSEMBLING, 2), (PUBLISHING, 2), (PUBLISHING, 4), (TIDYING_UP, 2)],
)
def test_kill_9_at_any_other_moment(geoinfer, sample, undisturbed, tmp_path, moment, count):
    expected, tiles = undisturbed
    command = real_command(sample, tmp_path)
    assert finish(start(*command, signal=signal.SIGKILL, at=moment, count=count))[0] == -signal.SIGKILL

    visible = {name: content for name, content in contents(tmp_path).items() if not name.startswith(".")}
    assert visible.items() <= expected.items()
    assert ("map.tif" in visible) == (visible == expected)
    resumed = geoinfer(*command).json["tiles_resumed"]
    assert resumed <= 1 if moment == STORING_A_TILE else resumed == tiles
    assert contents(tmp_path) == expected


@pytest.fixture
def halted(toy, tmp_path):
    """A toy job that was killed half way: its command, its scene and its tiles."""
    scene = patchwork(tmp_path / "scene.tif")
    command = ("classify", scene, "-o", tmp_path / "out" / "map.tif", *toy, *OPTIONS)
    finish(start(*command, signal=signal.SIGKILL, at=STORING_A_TILE, count=50))
    return command, scene, sorted((tmp_path / "out").rglob("*.tile"))


def test_leftovers_of_other_inputs_or_options_are_never_reused(geoinfer, halted, tmp_path):
    command, scene, _ = halted
    leftovers = shutil.copytree(tmp_path / "out", tmp_path / "leftovers")

    def resumed(*changes):
        shutil.rmtree(tmp_path / "out")
        shutil.copytree(leftovers, tmp_path / "out")
        return geoinfer(*command, *changes).json["tiles_resumed"]

    assert resumed() >= 48
    assert resumed("--workers", 1) >= 48
    assert resumed("--model", dense_model(tmp_path / "other.onnx", gain=-20.0)) == 0
    assert resumed("--scale", 0.0002) == 0
    assert resumed("--bands", "B02,B03,B04") == 0
    assert resumed("--bounds", 500_000, 3_997_000, 503_000, 4_000_000) == 0
    # Other pixels under the same name, size and time of modification.
    before = scene.stat()
    patchwork(scene, seed=1)
    os.utime(scene, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert scene.stat().st_size == before.st_size
    assert resumed() == 0


def test_damaged_tiles_are_computed_again(geoinfer, halted, tmp_path):
    command, _, tiles = halted
    tiles[0].write_bytes(b"")
    tiles[1].write_bytes(tiles[1].read_bytes()[:-100])
    tiles[2].write_bytes(bytes(tiles[2].stat().st_size))
    assert 0 < geoinfer(*command).json["tiles_resumed"] <= len(tiles) - 3
    geoinfer(*command, "-o", tmp_path / "clean" / "map.tif")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_an_edited_array_never_resumes_from_its_file(halted, toy, tmp_path):
    import rioxarray

    import geoinfer

    _, scene, _ = halted
    options = {"scale": 0.0001, "offset": 0, "tile_size": 32, "confidence": True}
    array = rioxarray.open_rasterio(scene).load()
    array[0] = 9000
    array[1:] = np.minimum(array[1:], 3000)
    summary = geoinfer.write_map(geoinfer.classify(array, toy[1], **options), tmp_path / "out" / "map.tif")
    assert summary["tiles_resumed"] == 0
    assert (read_map(tmp_path / "out" / "map.tif") == 1).all()


def test_a_second_run_at_the_same_output_is_refused(geoinfer, toy, tmp_path):
    first, second = (patchwork(tmp_path / f"{seed}.tif", seed) for seed in (1, 2))
    output = ("-o", tmp_path / "out" / "map.tif", *toy, *OPTIONS)
    process = start("classify", first, *output, signal=signal.SIGSTOP, at=STORING_A_TILE, count=50)
    try:
        wait_until_paused(process)
        refusal = geoinfer("classify", second, *output, "--overwrite", status=1)
    finally:
        process.send_signal(signal.SIGCONT)

    assert finish(process)[0] == 0
    assert "Another geoinfer is writing" in refusal.stderr
    geoinfer("classify", first, *output, "-o", tmp_path / "clean" / "map.tif")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


def test_no_limit_on_file_size_gives_a_wrong_map(geoinfer, toy, tmp_path):
    """At some of these limits GDAL reports success, and leaves nodata where it could not write."""
    scene = patchwork(tmp_path / "scene.tif", shape=(1040, 1040))
    command = ("classify", scene, *toy, "--tile-size", 256, "--json", "-o")
    geoinfer(*command, tmp_path / "clean" / "map.tif")
    soft, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
    for kilobytes in [100, *range(1900, 3500, 130)]:
        resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes * 1024, hard))
        try:
            failure = geoinfer(*command, tmp_path / "out" / "map.tif", status=1)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, (soft, hard))
        assert "Cannot write" in failure.stderr
        assert set(contents(tmp_path / "out")) == {".map.tif.partial"}
    result = geoinfer(*command, tmp_path / "out" / "map.tif").json
    assert result["tiles_resumed"] == result["tiles"]
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")


# A ballast file leaves ever more room on a small file system, until the command succeeds.
FILL_AND_FREE = """
import json, os, subprocess, sys
from click.testing import CliRunner
from geoinfer.cli.main import main
disk, copy, *command = sys.argv[1:]
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk], check=True)
for ballast in range(4096, 0, -64):
    with open(f"{disk}/.ballast", "wb") as file:
        os.posix_fallocate(file.fileno(), 0, min(ballast * 1024, os.statvfs(disk).f_bavail * 4096) or 1)
    result = CliRunner().invoke(main, command, catch_exceptions=False)
    visible = [name for name in os.listdir(disk) if name[0] != "."]
    print(json.dumps([result.exit_code, result.output, visible]))
    if result.exit_code == 0:
        break
os.remove(f"{disk}/.ballast")
subprocess.run(["cp", "-r", disk, copy], check=True)
"""


def test_a_full_disk_loses_nothing(geoinfer, toy, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    (disk := tmp_path / "disk").mkdir()
    probe = [*private, "mount", "-t", "tmpfs", "tmpfs", disk]
    if not shutil.which("unshare") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("a small file system cannot be mounted in a namespace here")
    command = ("classify", patchwork(tmp_path / "scene.tif"), *toy, "--tile-size", 64, "--json", "-o")
    arguments = map(str, (disk, tmp_path / "out", *command, disk / "map.tif"))
    printed = subprocess.check_output([*private, sys.executable, "-c", FILL_AND_FREE, *arguments], text=True)

    *failures, (status, output, _) = map(json.loads, printed.splitlines())
    assert len(failures) > 10
    for failed, message, visible in failures:
        assert (failed, visible) == (1, [])
        assert "Cannot write" in message and "free space" in message
    assert status == 0 and json.loads(output)["tiles_resumed"] == json.loads(output)["tiles"]
    geoinfer(*command, tmp_path / "clean" / "map.tif")
    assert contents(tmp_path / "out") == contents(tmp_path / "clean")
