"""The built wheel works outside the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def test_the_wheel_maps_the_sample(sample, tmp_path):
    target = tmp_path / "site"
    install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--no-compile", "--target", target, ROOT], check=True, capture_output=True)
    packages = {path.parent.name for path in target.glob("*/py.typed")}
    assert packages == {"geoinfer", "geoinfer_training", "geoinfer_export"}

    script = "import sys, geoinfer.cli.main as cli; print(cli.__file__, file=sys.stderr); cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "classify", sample, "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(target)},
        check=True,
        capture_output=True,
        text=True,
    )
    assert done.stderr.startswith(str(target))
    assert (tmp_path / json.loads(done.stdout)["files"]["map"]).is_file()


def test_models_and_samples_stay_under_40_mb():
    files = [*(ROOT / "geoinfer" / "models" / "shipped").iterdir(), *(ROOT / "sample_scenes").iterdir()]
    assert sum(file.stat().st_size for file in files) < 40e6
