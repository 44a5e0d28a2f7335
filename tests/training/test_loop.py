"""The loop, recipes and run folder, on a method small enough to check by hand."""

import json

import numpy as np
import pytest
import torch

from geoinfer.errors import GeoinferError
from geoinfer.scenes import ReadOptions
from geoinfer_training.calibration import fit_temperature
from geoinfer_training.job import Job
from geoinfer_training.loop import LoopSettings, fit, learning_rate
from geoinfer_training.method import Epoch, Method
from geoinfer_training.processes import Process
from geoinfer_training.recipe import Recipe, load_recipe
from geoinfer_training.run import open_run


class Regression(Method):
    steps_per_epoch = 3

    def __init__(self, stop_at=None, scores=()):
        layers = torch.nn.Conv2d(4, 32, 3), torch.nn.BatchNorm2d(32), torch.nn.Dropout()
        self.network = torch.nn.Sequential(*layers).to(memory_format=torch.channels_last)
        self.stop_at, self.scores, self.seen = stop_at, list(scores), []

    def batches(self, epoch):
        while epoch.number != self.stop_at:
            yield {"x": epoch.rng.random((4, 4, 5, 5), np.float32)}
        raise KeyboardInterrupt

    def losses(self, batch, epoch):
        return {"error": (self.network(batch["x"]) - 1).square().mean()}

    def validate(self, device):
        self.seen.append(self.network[0].weight.clone())
        return {"score": self.scores.pop(0)} if self.scores else {}


def run_in(folder, settings, seed=0, overwrite=False, **behaviour):
    job = Job("source", folder, Recipe("none", {}), ReadOptions(), seed=seed, overwrite=overwrite)
    with open_run(job, settings) as run:
        method = Regression(**behaviour)
        fit(method, settings, run)
        run.finish({})
    return method


@pytest.mark.parametrize("optimiser", ["adamw", "muon", "sgd"])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, optimiser):
    settings = LoopSettings(epochs=3, optimiser=optimiser, checkpoint_seconds=0)
    whole = run_in(tmp_path / "whole", settings)
    with pytest.raises(KeyboardInterrupt):
        run_in(tmp_path / "broken", settings, stop_at=2)
    resumed = run_in(tmp_path / "broken", settings, stop_at=1)
    torch.testing.assert_close(resumed.network.state_dict(), whole.network.state_dict(), rtol=0, atol=0)
    history = json.loads((tmp_path / "broken" / "history.json").read_text())
    assert [entry["epoch"] for entry in history] == [1, 2, 3]


@pytest.mark.parametrize(
    ("keep", "scores", "epoch"), [("best", [1, 3, 2], 2), ("last", [1, 3, 2], 3), ("best", [], 3)]
)
def test_which_epoch_is_kept(tmp_path, keep, scores, epoch):
    method = run_in(tmp_path, LoopSettings(epochs=3, keep=keep), scores=scores)
    assert [torch.equal(method.network[0].weight, seen) for seen in method.seen] == [
        n == epoch for n in (1, 2, 3)
    ]


def test_a_run_folder_is_not_taken_over_unasked(tmp_path):
    settings = LoopSettings(epochs=2, checkpoint_seconds=0)
    with pytest.raises(KeyboardInterrupt):
        run_in(tmp_path, settings, stop_at=2)
    with pytest.raises(GeoinferError, match="unfinished run that differs in: seed"):
        run_in(tmp_path, settings, seed=1)
    assert len(run_in(tmp_path, settings, seed=1, overwrite=True).seen) == 2
    with pytest.raises(GeoinferError, match="holds a finished run"):
        run_in(tmp_path, settings, seed=1)


def test_two_trainings_cannot_share_a_folder(tmp_path):
    job = Job("source", tmp_path, Recipe("none", {}), ReadOptions())
    with open_run(job, LoopSettings()), pytest.raises(GeoinferError, match="Another training"):
        run_in(tmp_path, LoopSettings())


def test_divergence_is_an_error_not_a_model(tmp_path):
    with pytest.raises(GeoinferError, match="diverged"):
        run_in(tmp_path, LoopSettings(optimiser="sgd", learning_rate=1e30))


def test_the_rate_rises_and_then_follows_a_cosine():
    settings = LoopSettings(learning_rate=2, warmup_share=0.2)
    rates = [learning_rate(settings, step, 10) for step in (0, 1, 2, 4, 6)]
    assert rates == pytest.approx([1, 2, 2, 1 + 0.5**0.5, 1])


def test_processes_share_out_each_batch():
    epochs = [
        Epoch(1, 0, Process(torch.device("cpu"), rank, 2), np.random.default_rng(rank)) for rank in (0, 1)
    ]
    streams = [epoch.shuffled(12, 4) for epoch in epochs]
    assert sorted(np.concatenate([next(stream) for stream in streams for _ in range(3)])) == list(range(12))


def test_temperature_undoes_a_known_overconfidence():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, (5000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)


def test_a_recipe_extends_another_and_set_has_the_last_word(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('extends = "group-cl-rc"\r\n[loop]\r\nepochs = 7\r\n', encoding="utf-8-sig")
    values = load_recipe(str(path), ["network.backbone=resnet50", "loop.learning_rate = 1e-3"]).values
    assert values["loop"] == {"epochs": 7, "learning_rate": 0.001}
    assert values["network"] == {"backbone": "resnet50", "pretrained": True}


@pytest.mark.parametrize(
    ("text", "message"), [('extends = "mine.toml"', "extends itself"), ("epochs: 3", "line 1")]
)
def test_a_faulty_recipe_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(GeoinferError, match=f"mine.toml.*{message}"):
        load_recipe(str(tmp_path / "mine.toml"))
