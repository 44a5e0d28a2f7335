"""The Dockerfiles and the Compose file, as their own tools read them. docker/check-cpu-image.sh builds."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from geoinfer.cli.batch import command as batch_command

DOCKER = Path(__file__).resolve().parents[2] / "docker"


def tool(name):
    return shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.mark.parametrize("name", ["cpu.Dockerfile", "gpu.Dockerfile"])
def test_hadolint_finds_nothing(name):
    result = subprocess.run([tool("hadolint"), DOCKER / name], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "")


@pytest.fixture(scope="module")
def compose():
    settings = {
        "SCENES": "/a b/scenes",
        "MAPS": "/maps",
        "OWNER": "12:34",
        "OPTIONS": "--mosaic /maps/all.tif",
    }
    command = [tool("docker-compose"), "-f", DOCKER / "compose.yaml", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, env=os.environ | settings))


def test_the_scheduler_is_closed_to_the_outside(compose):
    assert not any(
        "ports" in service or "network_mode" in service for service in compose["services"].values()
    )
    assert [
        compose["networks"][name].get("internal") for name in compose["services"]["scheduler"]["networks"]
    ] == [True]


def test_workers_see_the_scenes_as_the_batch_does(compose):
    worker, batch = compose["services"]["worker"], compose["services"]["batch"]
    [scenes] = worker["volumes"]
    assert scenes in batch["volumes"] and scenes["read_only"] and scenes["source"] == "/a b/scenes"
    assert {service["user"] for service in compose["services"].values()} == {"12:34"}
    parsed = batch_command.make_context("batch", batch["command"][1:]).params
    assert (parsed["sources"], parsed["mosaic"]) == ((scenes["target"],), Path("/maps/all.tif"))
    assert parsed["scheduler"] in worker["entrypoint"]
