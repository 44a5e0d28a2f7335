"""The one training loop. It knows nothing of the methods that it serves."""

from __future__ import annotations

import logging
import math
import time
from collections import defaultdict
from contextlib import nullcontext
from itertools import islice
from typing import Any, Literal

import numpy as np
import torch
from pydantic import Field

from geoinfer.cli.progress import progress_bar
from geoinfer_training.checkpoint import TrainingState
from geoinfer_training.curves import draw_curves
from geoinfer_training.errors import TrainingError
from geoinfer_training.method import Batch, Epoch, Method
from geoinfer_training.muon import Muon
from geoinfer_training.recipe import Settings
from geoinfer_training.run import CHECKPOINT, CURVES, HISTORY, Run, write_json

log = logging.getLogger(__name__)

History = list[dict[str, Any]]


class LoopSettings(Settings):
    """The [loop] table of a recipe."""

    epochs: int = Field(default=30, ge=1)
    optimiser: Literal["adamw", "muon", "sgd"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    schedule: Literal["cosine", "constant"] = "cosine"
    warmup_share: float = Field(default=0.05, ge=0, lt=1)
    clip_norm: float = Field(default=5.0, gt=0)
    mixed_precision: bool = True
    validate_every: int = Field(default=1, ge=1)
    keep: Literal["best", "last"] = "best"
    checkpoint_seconds: float = Field(default=30.0, ge=0)


def fit(method: Method, settings: LoopSettings, run: Run) -> History:
    """Train, resuming if the run has a checkpoint, and give a record of each epoch.

    In the main process, the network is left on the CPU in evaluation mode with the weights to keep.
    """
    loop = _Loop(method, settings, run)
    state, checkpoint = loop.state, run.folder / CHECKPOINT
    if checkpoint.exists():
        state.restore(checkpoint)
        log.info("Resuming %s after epoch %d.", run.folder, len(state.history))
    saved_at = time.monotonic()
    with progress_bar("Training") if run.process.is_main else nullcontext(lambda done, total: None) as report:
        for number in range(len(state.history) + 1, settings.epochs + 1):
            state.history.append(loop.train_epoch(number, report))
            if not run.process.is_main:
                continue
            is_last = number == settings.epochs
            if is_last or number % settings.validate_every == 0:
                loop.validate()
            log.info("Epoch %d/%d: %s", number, settings.epochs, _describe(state.history[-1]))
            if is_last or time.monotonic() - saved_at >= settings.checkpoint_seconds:
                state.save(checkpoint)
                write_json(run.folder / HISTORY, state.history)
                draw_curves(state.history, run.folder / CURVES)
                saved_at = time.monotonic()
    run.process.wait_for_others()
    if state.best_weights:
        method.network.load_state_dict(state.best_weights)
    method.network.cpu().eval()
    return state.history


def mixed_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it, float16 on older GPUs, and float32 on other processors."""
    if device.type == "cuda":
        has_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.autocast("cuda", torch.bfloat16 if has_bfloat16 else torch.float16, wanted)
    return torch.autocast("cpu", torch.bfloat16, wanted and torch.cpu._is_avx512_bf16_supported())


class _Objective(torch.nn.Module):
    """A method's losses as one forward pass, which is what DistributedDataParallel can follow."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.network, self.losses = method.network, method.losses

    def forward(self, batch: Batch, epoch: int) -> dict[str, torch.Tensor]:
        return self.losses(batch, epoch)


class _Loop:
    def __init__(self, method: Method, settings: LoopSettings, run: Run) -> None:
        self.method, self.settings, self.run = method, settings, run
        self.device = run.process.device
        method.network.to(self.device)
        self.autocast = mixed_precision(self.device, settings.mixed_precision)
        needs_scaling = settings.mixed_precision and self.autocast.fast_dtype == torch.float16
        scaler = torch.amp.GradScaler(self.device.type, enabled=needs_scaling)
        self.state = TrainingState(method.network, _optimiser(method, settings), scaler)
        self.objective: torch.nn.Module = _Objective(method)
        if run.process.count > 1:
            self.objective = torch.nn.parallel.DistributedDataParallel(
                self.objective, find_unused_parameters=True
            )

    def train_epoch(self, number: int, report: Any) -> dict[str, Any]:
        process, steps = self.run.process, self.method.steps_per_epoch
        rng = np.random.default_rng([self.run.seed, number, process.rank + 1])
        torch.manual_seed(int(rng.integers(2**63)))
        self.method.network.train()
        started, cpu_started = time.monotonic(), time.process_time()
        sums: dict[str, torch.Tensor] = defaultdict(lambda: torch.zeros((), device=self.device))
        batches = islice(self.method.batches(Epoch(number, self.run.seed, process, rng)), steps)
        for step, batch in enumerate(batches, start=(number - 1) * steps):
            for name, term in self._step(batch, number, step).items():
                sums[name] += term.detach()
            report(step + 1, self.settings.epochs * steps)
        losses = {name: process.mean(sums[name]).item() / steps for name in sorted(sums)}
        if not math.isfinite(sum(losses.values())):
            raise TrainingError(
                f"Training in {self.run.folder} diverged in epoch {number}. "
                "Lower loop.learning_rate with --set, and add --overwrite."
            )
        return {
            "epoch": number,
            "losses": losses,
            "scores": {},
            "seconds": time.monotonic() - started,
            "cpu_seconds": time.process_time() - cpu_started,
        }

    def validate(self) -> None:
        network, history = self.method.network, self.state.history
        network.eval()
        with torch.no_grad(), self.autocast:
            history[-1]["scores"] = self.method.validate(self.device)
        if self.settings.keep == "best" and history[-1]["scores"] and best_epoch(history) is history[-1]:
            weights = network.state_dict()
            self.state.best_weights = {name: weights[name].to("cpu", copy=True) for name in weights}

    def _step(self, batch: Batch, epoch: int, step: int) -> dict[str, torch.Tensor]:
        optimiser, scaler = self.state.optimiser, self.state.scaler
        rate = learning_rate(self.settings, step, self.settings.epochs * self.method.steps_per_epoch)
        for group in optimiser.param_groups:
            group["lr"] = rate * group["rate_factor"]
        batch = {
            name: torch.as_tensor(value, device=self.device)
            if isinstance(value, np.ndarray | torch.Tensor)
            else value
            for name, value in batch.items()
        }
        with self.autocast:
            terms = self.objective(batch, epoch)
        optimiser.zero_grad()
        scaler.scale(torch.stack([term.float() for term in terms.values()]).sum()).backward()
        scaler.unscale_(optimiser)
        torch.nn.utils.clip_grad_norm_(self.method.network.parameters(), self.settings.clip_norm)
        scaler.step(optimiser)
        scaler.update()
        return terms


def learning_rate(settings: LoopSettings, step: int, total: int) -> float:
    """A linear rise over the warm-up, then a cosine down to zero or a constant. Steps count from 0."""
    warmup = round(settings.warmup_share * total)
    if step < warmup:
        return settings.learning_rate * (step + 1) / warmup
    if settings.schedule == "constant":
        return settings.learning_rate
    return settings.learning_rate * (1 + math.cos(math.pi * (step - warmup) / (total - warmup))) / 2


def best_epoch(history: History) -> dict[str, Any]:
    """The validated epoch with the highest first score; the latest of equals."""
    validated = [entry for entry in history if entry["scores"]]
    return max(reversed(validated), key=lambda entry: next(iter(entry["scores"].values())))


def _optimiser(method: Method, settings: LoopSettings) -> torch.optim.Optimizer:
    """Biases and normalisation scales get no weight decay."""
    alike = defaultdict(list)
    for name, parameter in method.network.named_parameters():
        if parameter.requires_grad:
            alike[method.rate_factor(name), parameter.ndim > 1].append(parameter)
    groups = [
        {"params": parameters, "rate_factor": factor, "weight_decay": settings.weight_decay * decays}
        for (factor, decays), parameters in alike.items()
    ]
    if settings.optimiser == "sgd":
        return torch.optim.SGD(groups, settings.learning_rate, momentum=0.9)
    if settings.optimiser == "muon":
        return Muon(groups, settings.learning_rate)
    return torch.optim.AdamW(groups, settings.learning_rate, fused=True)


def _describe(entry: dict[str, Any]) -> str:
    figures = entry["losses"] | entry["scores"]
    return ", ".join(
        [*(f"{name} {value:.4f}" for name, value in figures.items()), f"{entry['seconds']:.0f} s"]
    )
