"""Everything that training needs to carry on after a kill, in one safetensors file."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from geoinfer_training.run import load_tensors, save_tensors


@dataclass
class TrainingState:
    network: torch.nn.Module
    optimiser: torch.optim.Optimizer
    scaler: torch.amp.GradScaler
    history: list[dict[str, Any]] = field(default_factory=list)
    best_weights: dict[str, torch.Tensor] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        parts = {"network": self.network.state_dict(), "best": self.best_weights}
        parts |= {str(index): moments for index, moments in self.optimiser.state_dict()["state"].items()}
        tensors = {f"{part}/{name}": tensor for part in parts for name, tensor in parts[part].items()}
        save_tensors(path, tensors, {"history": self.history, "scaler": self.scaler.state_dict()})

    def restore(self, path: Path) -> None:
        tensors, notes = load_tensors(path)
        parts: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
        for key, tensor in tensors.items():
            part, name = key.split("/", 1)
            parts[part][name] = tensor
        self.history, self.best_weights = notes["history"], parts.pop("best", {})
        self.network.load_state_dict(parts.pop("network"))
        # Fused optimisers walk a parameter and its moments in memory order, so the layouts must agree.
        parameters = [parameter for group in self.optimiser.param_groups for parameter in group["params"]]
        moments = {
            int(index): {
                name: torch.empty_like(parameters[int(index)]).copy_(tensor) if tensor.ndim else tensor
                for name, tensor in part.items()
            }
            for index, part in parts.items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": moments})
        if notes["scaler"]:
            self.scaler.load_state_dict(notes["scaler"])
