"""Stored encoders: what pre-training and fine-tuning write, and what --init reads."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import torch

from geoinfer_training.aerial.encoder import Encoder, EncoderSettings
from geoinfer_training.errors import TrainingError
from geoinfer_training.run import load_tensors, save_tensors, starting_weights

TRAINER = SHIPPED = "aerial"
_ARCHITECTURE = {"backbone", "attention"}


def save_weights(path: Path, network: torch.nn.Module, encoder: Encoder, **notes: Any) -> None:
    """Store at half precision a network that holds `encoder` under that name."""
    tensors = {
        name: tensor.half() if tensor.is_floating_point() else tensor
        for name, tensor in network.state_dict().items()
    }
    architecture = encoder.settings.model_dump(include=_ARCHITECTURE)
    notes |= {"trainer": TRAINER, "encoder": architecture, "from_shipped": encoder.from_shipped}
    save_tensors(path, tensors, notes)


def starting_encoder(settings: EncoderSettings, init: str | None) -> Encoder:
    """That of `init`, in its own architecture; else ImageNet's if `settings` ask; else the shipped one."""
    if init is None and settings.imagenet:
        return Encoder(settings)
    tensors, notes = load_tensors(starting_weights(init or SHIPPED))
    if notes.get("trainer") != TRAINER:
        raise TrainingError(
            f"--init {init} is not an aerial model. Give aerial, or a run of `geoinfer pretrain` or "
            "`geoinfer train aerial`."
        )
    if init:
        settings = settings.model_copy(update={**notes["encoder"], "imagenet": False})
    elif settings.backbone != notes["encoder"]["backbone"]:
        raise TrainingError(
            f"There are no shipped weights for {settings.backbone}. To fetch ImageNet's, add "
            "--set encoder.imagenet=true."
        )
    encoder = Encoder(settings)
    encoder.load_state_dict({name: tensors[f"encoder.{name}"] for name in encoder.state_dict()})
    encoder.from_shipped = init in (None, SHIPPED) or notes.get("from_shipped", False)
    return encoder
