"""Stored encoders: what pre-training and fine-tuning write, and what --init reads."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from geoinfer_training.aerial.encoder import Encoder, EncoderSettings
from geoinfer_training.errors import TrainingError
from geoinfer_training.run import load_tensors, save_tensors, starting_weights

TRAINER = "aerial"
_ARCHITECTURE = {"backbone", "attention"}


def save_weights(path: Path, network: torch.nn.Module, encoder: Encoder, **notes: Any) -> None:
    """Store at half precision a network that holds `encoder` under that name."""
    tensors = {
        name: tensor.half() if tensor.is_floating_point() else tensor
        for name, tensor in network.state_dict().items()
    }
    architecture = encoder.settings.model_dump(include=_ARCHITECTURE)
    save_tensors(path, tensors, {"trainer": TRAINER, "encoder": architecture, **notes})


def starting_encoder(settings: EncoderSettings, init: str | None) -> Encoder:
    """The encoder of a run or a shipped model, in its own architecture; without one, as `settings` say."""
    if init is None:
        return Encoder(settings)
    tensors, notes = load_tensors(starting_weights(init))
    if notes.get("trainer") != TRAINER:
        raise TrainingError(
            f"--init {init} is not an aerial model. Give aerial, or a run of `geoinfer pretrain` or "
            "`geoinfer train aerial`."
        )
    encoder = Encoder(settings.model_copy(update={**notes["encoder"], "imagenet": False}))
    encoder.load_state_dict({name: tensors[f"encoder.{name}"] for name in encoder.state_dict()})
    return encoder
