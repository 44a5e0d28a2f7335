"""The terms of the Group-CL-RC objective. Equation numbers are the paper's.

Embeddings are shaped N,D. A row may be a chip or one cell of a dense output.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import combinations

import torch
from torch.nn import functional

from geoinfer.quality.corruptions import target_channels
from geoinfer_training.contrastive import info_nce

DESCRIPTORS = {"three_group": ("vis", "nir", "swir"), "red_edge": ("vis", "red_edge", "nir", "swir")}


def group_view(batch: torch.Tensor, bands: Sequence[str], group: str) -> torch.Tensor:
    """Equation 5: N,C,H,W reflectance with the bands outside `group` absent."""
    keep = batch.new_zeros(len(bands), 1, 1)
    keep[list(target_channels(group, bands))] = 1
    return batch * keep


def arcface_logits(cosines: torch.Tensor, labels: torch.Tensor, scale: float, margin: float) -> torch.Tensor:
    """Equation 18, on N,K cosines. Their cross-entropy is equation 19."""
    own = cosines.gather(1, labels[:, None])
    angles = own.clamp(-1 + 1e-6, 1 - 1e-6).acos()  # The slope of acos is infinite at -1 and 1.
    return scale * cosines.scatter(1, labels[:, None], (angles + margin).cos())


def group_contrast(
    embeddings: Mapping[str, torch.Tensor], weights: Mapping[str, float], temperature: float
) -> torch.Tensor:
    """Equations 21 and 22. A key of `weights` names a pair of embeddings, as in `vis_nir`."""
    terms = []
    for pair, weight in weights.items():
        first, second = pair.split("_")
        terms.append(weight * info_nce(embeddings[first], embeddings[second], temperature))
    return torch.stack(terms).sum()


def contrast_ramp(epoch: int, warm_epochs: int, ramp_epochs: int) -> float:
    """Equation 23. Epochs count from 1."""
    return min(1.0, max(0, epoch - warm_epochs) / ramp_epochs)


def relation_descriptor(groups: Sequence[torch.Tensor]) -> torch.Tensor:
    """Equation 24: the cosine similarity of each pair of group embeddings, shaped N,pairs."""
    pairs = combinations([embedding.float() for embedding in groups], 2)
    return torch.stack([functional.cosine_similarity(*pair, dim=1) for pair in pairs], dim=1)


def relation_consistency(clean: Sequence[torch.Tensor], degraded: Sequence[torch.Tensor]) -> torch.Tensor:
    """Equation 28, from the group embeddings of the clean and the degraded view, in one order."""
    return (relation_descriptor(clean) - relation_descriptor(degraded)).square().sum(dim=1).mean()
