"""geoinfer's side of TensorRT, against a stand-in that computes on the CPU."""

import os

import numpy as np
import onnx
import pytest

from geoinfer.runtimes import gpu
from toys import PLAIN, dense_model, painted, read_map, window_model, write_scene


@pytest.fixture
def classify(geoinfer, tmp_path):
    pixels = painted(np.kron(np.random.default_rng(0).integers(1, 4, (5, 40)), np.ones((30, 30), int)))
    wide = write_scene(tmp_path / "wide.tif", pixels)

    def run(*options, scene=wide, status=0):
        output = tmp_path / "map.tif"
        result = geoinfer(
            "classify", scene, "-o", output, "--overwrite", "--json", *PLAIN, *options, status=status
        )
        result.classes = None if status else read_map(output)
        return result

    return run


def toy(make, path, **card):
    """TensorRT wants the rank of the output."""
    graph = onnx.load(make(path, **card))
    onnx.save(onnx.shape_inference.infer_shapes(graph), path)
    return path


@pytest.mark.parametrize("make", [dense_model, window_model])
@pytest.mark.parametrize("options", [("--tile-size", 2048), ("--tile-size", 97, "--workers", 5)])
def test_any_tiles_run_on_one_engine_and_its_buffers(stand_in, classify, tmp_path, make, options):
    model = toy(make, tmp_path / "m.onnx")
    result = classify("--model", model, *options)
    assert result.json["device"] == "tensorrt"
    assert (result.classes == classify("--model", model, "--device", "cpu").classes).all()
    assert len(stand_in.built) == 1 and len(stand_in.memory) == 4 * gpu.LANES


def test_engines_are_cached_by_content_and_gpu(stand_in, geoinfer, classify, restart, monkeypatch, tmp_path):
    def builds():
        restart()
        before = len(stand_in.built)
        return classify("--model", tmp_path / "m.onnx", "--device", "tensorrt"), len(stand_in.built) - before

    engine = geoinfer("export", toy(dense_model, tmp_path / "m.onnx"), "--tensorrt", "--json").json["engine"]
    first, count = builds()
    assert count == 0
    os.truncate(engine, 100)
    assert [builds()[1], builds()[1]] == [1, 0]
    monkeypatch.setattr(gpu, "gpu_name", lambda: "Another 12.0")
    assert builds()[1] == 1
    toy(dense_model, tmp_path / "m.onnx", gain=-20)
    second, count = builds()
    assert count == 1 and (second.classes != first.classes).mean() > 0.95


def test_an_unwritable_cache_costs_only_time(stand_in, classify, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    result = classify("--model", toy(dense_model, tmp_path / "m.onnx"))
    assert result.json["device"] == "tensorrt" and "GEOINFER_CACHE" in result.stderr


def test_an_export_builds_the_engine_that_classify_then_uses(stand_in, geoinfer, classify, restart, tmp_path):
    source = toy(window_model, tmp_path / "source.onnx")
    assert ".engine" in geoinfer("export", source, "-o", tmp_path / "m.onnx", "--tensorrt").stdout
    restart()
    assert classify("--model", tmp_path / "m.onnx").json["device"] == "tensorrt"
    assert len(stand_in.built) == 1


def test_int8_runs_in_half_precision_or_if_that_overflows_in_float(stand_in, classify, sample):
    stand_in.spoil = lambda logits, graph: logits * np.nan if b"graph_input_cast" in graph else logits
    result = classify(scene=sample)
    kinds = [{tensor.data_type for tensor in graph.graph.initializer} for graph in stand_in.built]
    assert [onnx.TensorProto.FLOAT16 in each for each in kinds] == [True, False]
    assert result.json["device"] == "tensorrt"
    assert (result.classes == classify("--device", "cpu", scene=sample).classes).mean() > 0.96


@pytest.mark.parametrize("fault", ["differ from the CPU's", "cudaErrorMemoryAllocation"])
def test_a_faulty_gpu_makes_no_map(stand_in, classify, tmp_path, fault):
    stand_in.spoil, stand_in.full = lambda logits, graph: logits[:, ::-1], "Memory" in fault
    model = toy(dense_model, tmp_path / "m.onnx")
    assert fault in classify("--model", model, "--device", "tensorrt", status=1).stderr
    assert not (tmp_path / "map.tif").exists()
    result = classify("--model", model)
    assert result.json["device"] == "cpu" and fault in result.stderr
