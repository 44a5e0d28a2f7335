"""Running the dense network as the engine does, and fixing its confidence."""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from geoinfer.engine.mirroring import mirror_edges
from geoinfer.grid import Box
from geoinfer_training.multispectral.dense.network import ALIGNMENT, HALO, DenseNetwork
from geoinfer_training.multispectral.dense.stem import STRIDE

BATCH = 32


def with_halo(chips: np.ndarray) -> np.ndarray:
    """N,C,H,W chips, mirrored out to a whole number of aligned blocks and the halo."""
    height, width = chips.shape[-2:]
    core = Box(0, 0, height + -height % ALIGNMENT, width + -width % ALIGNMENT)
    return mirror_edges(chips.astype(np.float32), Box(0, 0, height, width), core.grow(HALO))


@torch.no_grad()
def cell_logits(network: DenseNetwork, tiles: np.ndarray) -> Tensor:
    """Logits on the CPU for N,C,H,W tiles that include their halo."""
    device = network.classifier.weight.device
    return torch.cat(
        [network(batch.to(device)).float().cpu() for batch in torch.from_numpy(tiles).split(BATCH)]
    )


def pixel_logits(cells: Tensor, zoom: int = STRIDE) -> Tensor:
    return functional.interpolate(cells.float().contiguous(), scale_factor=zoom, mode="bilinear")


@torch.no_grad()
def apply_temperature(network: DenseNetwork, temperature: float) -> None:
    for parameter in network.classifier.parameters():
        parameter.div_(temperature)
