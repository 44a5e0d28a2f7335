"""Fixtures that every test folder uses."""

import json
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from geoinfer.cli.main import main

ROOT = Path(__file__).resolve().parents[1]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sample():
    """The Sentinel-2 sample scene."""
    return ROOT / "sample_scenes" / "sentinel2.tif"


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """`shared("scenes")` unpacks that archive of reference data, once, and gives its folder."""
    folder = tmp_path_factory.mktemp("shared")

    def unpack(name):
        archive = ROOT.parent / "shared" / "data" / f"{name}.tar.xz"
        if not archive.exists():
            pytest.skip(f"the reference data ../shared/data/{archive.name} is not beside the checkout")
        if not (folder / name).exists():
            with tarfile.open(archive) as tar:
                tar.extractall(folder, filter="data")
        return folder / name

    return unpack


@pytest.fixture(scope="session")
def geoinfer():
    """`geoinfer("info", path)` runs a command, checks its exit status, and gives click's result.

    With `--json`, `result.json` is the parsed object. An uncaught exception fails the test.
    """

    def run(*arguments, status=0):
        result = CliRunner().invoke(main, [str(part) for part in arguments], catch_exceptions=False)
        assert result.exit_code == status, result.output
        result.json = json.loads(result.stdout) if "--json" in arguments and result.stdout else None
        return result

    return run
