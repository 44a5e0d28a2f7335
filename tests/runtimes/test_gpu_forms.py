"""The forms that GPUs get of the shipped int8 models, run on the CPU."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

from geoinfer.models.model import load_model, shipped_models
from geoinfer.runtimes.gpu import gpu_forms
from geoinfer.runtimes.onnx_runtime import CpuRuntime
from geoinfer.scenes import open_scene
from geoinfer_export.samples import Answers, Samples
from geoinfer_export.scene_samples import scene_samples


@pytest.mark.parametrize("name", shipped_models())
def test_the_half_precision_form_answers_as_the_model_does(sample, name):
    model = load_model(name)
    scene = open_scene(sample.with_name("aerial.jpg") if name == "aerial" else sample)
    _, samples = scene_samples(scene, model)
    (half, full), _ = gpu_forms(model.content)
    onnx.checker.check_model(half, full_check=True)
    graph = onnx.load_from_string(half)
    assert not {node.op_type for node in graph.graph.node} & {"QuantizeLinear", "DequantizeLinear"}
    assert {node.domain for node in graph.graph.node} == {""}

    own, found = (Answers.of(CpuRuntime(form, name).run, samples) for form in (model.content, half))
    assert own.agreement(found) > 0.93 and own.moved(found) < 0.05

    # ONNX Runtime computes half-precision graphs in float32 on a CPU. This evaluator does round.
    evaluator, one = ReferenceEvaluator(graph), Samples.of(samples.calls[0][0][:1])
    rounded = Answers.of(lambda batch: evaluator.run(None, {graph.graph.input[0].name: batch})[0], one)
    exact = Answers.of(CpuRuntime(full, name).run, one)
    assert 0 < np.abs(rounded.logits - exact.logits).mean() < 0.01 * exact.logits.std()
