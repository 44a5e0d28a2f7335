"""CUDA and TensorRT on real hardware."""

import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from geoinfer.models.model import load_model, shipped_models
from geoinfer.runtimes.choice import open_runtime
from toys import dense_model, read_map

pytestmark = pytest.mark.gpu
each_device = pytest.mark.parametrize("device", ["cuda", "tensorrt"])


@pytest.fixture
def classify(geoinfer, tmp_path):
    def run(scene, model, device, *options):
        options = ["--model", model, "--device", device, "--overwrite", "--json", *options]
        assert geoinfer("classify", scene, "-o", tmp_path / "map.tif", *options).json["device"] == device
        return read_map(tmp_path / "map.tif")

    return run


@each_device
@pytest.mark.parametrize("model", shipped_models())
def test_a_shipped_model_maps_as_on_the_cpu(classify, sample, model, device):
    scene = sample.with_name("aerial.jpg") if model == "aerial" else sample
    found = classify(scene, model, device)
    # The CPU rounds every activation to 8 bits, and the GPU does not.
    assert (found == classify(scene, model, "cpu")).mean() > 0.95
    assert (found == classify(scene, model, device, "--tile-size", 200, "--workers", 8)).mean() > 0.995


@each_device
@pytest.mark.parametrize(("precision", "least"), [("fp32", 0.999), ("fp16", 0.99)])
def test_a_float_model_agrees_with_the_cpu(geoinfer, classify, sample, tmp_path, device, precision, least):
    model = tmp_path / "m.onnx"
    geoinfer("export", "sentinel2", "-o", model, "--precision", precision, "--calibrate", sample)
    assert (classify(sample, model, device) == classify(sample, model, "cpu")).mean() >= least


def test_an_engine_is_built_once_for_each_content(sample, tmp_path):
    def command(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "geoinfer", *arguments, "--json"], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout), "Building a TensorRT engine" in done.stderr

    model = dense_model(tmp_path / "m.onnx", gain=7)
    first, built = command("export", model, "--tensorrt")
    assert built and Path(first["engine"]).is_file()
    result, built = command("classify", sample, "--model", model, "-o", tmp_path / "map.tif")
    assert (result["device"], built) == ("tensorrt", False)
    second, built = command("export", dense_model(model, gain=-7), "--tensorrt")
    assert built and second["engine"] != first["engine"]


@each_device
def test_throughput_is_well_above_that_of_two_cores(gpu, device):
    model = load_model("aerial")
    batch = np.random.default_rng(0).random((64, 3, model.card.window, model.card.window), np.float32)

    def windows_a_second(name, repeats):
        runtime = open_runtime(model, name)
        runtime.run(batch)
        started = time.perf_counter()
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(runtime.run, [batch] * repeats))
        return repeats * len(batch) / (time.perf_counter() - started)

    on_gpu, on_cpu = windows_a_second(device, 100), windows_a_second("cpu", 10)
    print(f"{gpu}, {device}: {on_gpu:.0f} windows a second; two cores: {on_cpu:.0f}")
    # A margin that only a silent fall back to the CPU would miss.
    assert on_gpu > 2 * on_cpu
