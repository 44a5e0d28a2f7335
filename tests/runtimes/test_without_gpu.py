"""Where no GPU can be used, asking for one is an error and `auto` takes the CPU."""

import subprocess
import sys

import pytest

from geoinfer.runtimes import gpu
from geoinfer.runtimes.cuda import CudaRuntime
from geoinfer.runtimes.tensorrt_runtime import TensorRtRuntime
from toys import dense_model


@pytest.fixture
def classify(geoinfer, sample, restart, monkeypatch, tmp_path):
    monkeypatch.setattr(gpu, "_DRIVER", "libcuda-that-is-missing.so")

    def run(device, installed):
        for kind in (CudaRuntime, TensorRtRuntime):
            monkeypatch.setattr(kind, "is_installed", staticmethod(lambda: installed))
        options = ["--model", dense_model(tmp_path / "m.onnx"), "--device", device, "--json"]
        result = geoinfer("classify", sample, "-o", tmp_path / "map.tif", *options, status=device != "auto")
        assert (tmp_path / "map.tif").exists() == (device == "auto")
        return result

    return run


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
@pytest.mark.parametrize(("installed", "remedy"), [(False, "make install-gpu"), (True, "nvidia-smi")])
def test_a_named_device_fails_with_the_remedy(classify, device, installed, remedy):
    message = classify(device, installed).stderr
    assert f"m.onnx on {device}" in message and remedy in message


@pytest.mark.parametrize("installed", [False, True])
def test_auto_takes_the_cpu_and_explains_only_if_a_gpu_was_meant(classify, installed):
    result = classify("auto", installed)
    assert result.json["device"] == "cpu"
    assert result.stderr.count("runs on cpu, not tensorrt or cuda. There is no NVIDIA driver") == installed


@pytest.mark.parametrize("device", ["cuda", "auto"])
def test_having_both_packages_is_explained(classify, monkeypatch, tmp_path, device):
    for name in ("onnxruntime", "onnxruntime_gpu"):
        (tmp_path / f"{name}-1.32.0.dist-info").mkdir()
    monkeypatch.setattr(gpu.onnxruntime, "__file__", str(tmp_path / "onnxruntime" / "__init__.py"))
    assert "Both onnxruntime and onnxruntime-gpu are installed" in classify(device, installed=False).stderr


def test_export_writes_nothing_if_the_engine_cannot_be_built(geoinfer, monkeypatch, tmp_path):
    monkeypatch.setattr(TensorRtRuntime, "is_installed", staticmethod(lambda: False))
    options = [dense_model(tmp_path / "source.onnx"), "-o", tmp_path / "m.onnx", "--tensorrt"]
    assert "TensorRT is not installed" in geoinfer("export", *options, status=1).stderr
    assert not (tmp_path / "m.onnx").exists()


@pytest.mark.skipif(
    CudaRuntime.is_installed() or TensorRtRuntime.is_installed(), reason="GPU libraries are here"
)
def test_auto_loads_no_more_than_cpu_does():
    script = """
import sys
from geoinfer.models.model import load_model
from geoinfer.runtimes.choice import open_runtime
open_runtime(load_model("sentinel2"))
print(*sorted({"onnx", "tensorrt", "cuda", "torch"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
