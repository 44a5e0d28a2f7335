"""Contrastive losses on embeddings shaped N,D. They work in float32 whatever the autocast."""

import torch
from torch.nn import functional


def cosine_similarities(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """Each vector on the last axis of `first` against each row of `second`."""
    with torch.autocast(first.device.type, enabled=False):
        return functional.normalize(first.float(), dim=-1) @ functional.normalize(second.float(), dim=-1).T


def info_nce(anchors: torch.Tensor, positives: torch.Tensor, temperature: float) -> torch.Tensor:
    """Row i of `positives` belongs to row i of `anchors`; its other rows are the negatives."""
    logits = cosine_similarities(anchors, positives) / temperature
    return functional.cross_entropy(logits, torch.arange(len(anchors), device=anchors.device))


def supervised_contrast(
    embeddings: torch.Tensor, labels: torch.Tensor, temperature: float, against: torch.Tensor | None = None
) -> torch.Tensor:
    """SupCon: the other samples of a class are its positives. Samples without any are left out.

    `against` is a second embedding of the same samples, in which positives and negatives are then sought.
    """
    itself = torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    logits = cosine_similarities(embeddings, embeddings if against is None else against) / temperature
    scores = logits.masked_fill(itself, -torch.inf).log_softmax(dim=1)
    positives = (labels[:, None] == labels) & ~itself
    counts = positives.sum(dim=1)
    per_anchor = -scores.masked_fill(~positives, 0).sum(dim=1) / counts.clamp(min=1)
    return per_anchor.sum() / counts.count_nonzero().clamp(min=1)
