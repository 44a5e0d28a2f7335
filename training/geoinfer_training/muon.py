"""Muon: momentum, orthogonalised for each weight matrix. Convolutions count as matrices."""

from __future__ import annotations

from typing import Any

import torch

MOMENTUM = 0.95
# Thinner matrices are stems, heads and depthwise kernels, which AdamW suits better.
_THINNEST = 24


class Muon(torch.optim.AdamW):
    """Updates are scaled to AdamW's usual size, so that one rate and one decay serve all weights."""

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None or weight.ndim < 2 or min(len(weight), weight[0].numel()) < _THINNEST:
                    continue
                state = self.state[weight]
                if not state:
                    state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
                direction = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                update = _orthogonalise(direction.flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.add_(update.reshape(weight.shape), alpha=-0.2 * group["lr"] * max(update.shape) ** 0.5)
                weight.grad = None  # AdamW passes over weights without a gradient.
        return super().step(closure)


def _orthogonalise(matrix: torch.Tensor) -> torch.Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalise(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    if matrix.is_cuda or torch.cpu._is_avx512_bf16_supported():
        matrix = matrix.bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(
            matrix, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), matrix, beta=3.4445
        )
    return matrix.float()
