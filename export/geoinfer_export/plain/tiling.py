"""How a segmentation network must be tiled, found by running it."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoinfer.models.probes import patchwork
from geoinfer.runtimes.onnx_runtime import FAILURES
from geoinfer_export.plain.card_file import PlainCard
from geoinfer_export.plain.network import Network

# Nearly every encoder halves its image five times at most.
ALIGNMENTS = (32, 64, 128)
MAX_HALO = 128
BLOCK = 512

_ROUNDING = 1e-5  # of the largest logit
_FADED = 0.02  # of the error at the very edge


class Geometry(NamedTuple):
    """An image of `side` gives (side - 2 x margin) / stride cells. `side` is given if it takes no other."""

    stride: int
    margin: int
    alignment: int
    side: int | None = None


@dataclass(frozen=True)
class Tiling:
    stride: int
    halo: int
    alignment: int
    block: int | None


def probe_sizes(card: PlainCard) -> list[tuple[int, int]]:
    """Alignments to try, each with a side that would suit it. Unpadded networks need their halo added."""
    alignments = (card.alignment,) if card.alignment else ALIGNMENTS
    borders = dict.fromkeys((2 * (card.halo or 0), 0))
    # An odd multiple, which a network of coarser alignment refuses, and enough for an unpadded U-Net.
    return [(unit, unit * (-(-224 // unit) | 1) + border) for unit in alignments for border in borders]


def find_geometry(network: Network, card: PlainCard) -> Geometry | None:
    """None if the network's cells do not lie evenly on its image."""
    _, bands, fixed, _ = network.shape
    if fixed:
        rows = _run(network, np.zeros((1, bands or 1, fixed, fixed))).shape[-2]
        stride = card.stride or (1 if fixed % rows else fixed // rows)
        return _geometry(fixed, rows, stride, stride, fixed)
    for alignment, side in probe_sizes(card):
        with suppress(*FAILURES):
            rows, columns = _run(network, np.zeros((1, bands or 1, side, side + alignment))).shape[-2:]
            if columns > rows and not alignment % (columns - rows):
                found = _geometry(side, rows, alignment // (columns - rows), alignment, None)
                # A padded network that rounds the size up or down shows a false margin.
                if found and not (side - 2 * found.margin) % alignment:
                    return found
    return None


def choose_tiling(network: Network, geometry: Geometry, halo: int | None) -> Tiling:
    """If the halo hides all that a tile's edge changes, any tiles give one map. Otherwise fixed blocks do."""
    stride, margin, alignment, side = geometry
    if margin and side:
        return Tiling(stride, margin, side - 2 * margin, side - 2 * margin)
    errors = _edge_errors(network, geometry)
    unharmed = _first_below(errors, _ROUNDING) * stride
    is_local = unharmed < len(errors) * stride
    if halo is None:
        floor = errors[-1]
        halo = (
            unharmed if is_local else _first_below(errors, floor + _FADED * (errors.max() - floor)) * stride
        )
    # A whole number of alignments keeps the pooling where it would fall on the whole scene.
    halo = margin or halo + -halo % alignment
    if side:
        return Tiling(stride, halo, side - 2 * halo, side - 2 * halo)
    is_exact = is_local and unharmed <= halo - margin
    return Tiling(stride, halo, alignment, None if is_exact else BLOCK + -BLOCK % alignment)


def _geometry(length: int, cells: int, stride: int, alignment: int, side: int | None) -> Geometry | None:
    margin, odd = divmod(length - cells * stride, 2)
    return None if odd or margin < 0 else Geometry(stride, margin, alignment, side)


def _edge_errors(network: Network, geometry: Geometry) -> np.ndarray:
    """By distance from the edge, in cells: how logits differ between two images that half overlap."""
    stride, margin, alignment, side = geometry
    if side:
        height = width = side
        # The coarsest pooling that divides the image must fall alike in both.
        unit = max(stride, min(side & -side, ALIGNMENTS[0]))
        shift = max(1, side // 2 // unit) * unit
    else:
        shift = 2 * (MAX_HALO + 8) + -2 * (MAX_HALO + 8) % alignment
        height, width = (length + 2 * margin for length in (128 + -128 % alignment, 2 * shift))
    ground = patchwork((1, network.shape[1] or 1, height, width + shift), np.random.default_rng(0))
    left, right = _run(network, ground[..., :width]), _run(network, ground[..., shift:])
    left = left[..., shift // stride :]
    errors = np.abs(left - right[..., : left.shape[-1]]).max(axis=(0, 1, 2))
    reach = min(max(1, len(errors) // 2), MAX_HALO // stride + 1)
    return np.maximum(errors, errors[::-1])[:reach] / max(np.abs(right).max(), np.finfo(np.float32).tiny)


def _first_below(errors: np.ndarray, limit: float) -> int:
    """From where on `errors` stay within `limit`."""
    return int(np.flatnonzero(errors > limit).max(initial=-1)) + 1


def _run(network: Network, image: np.ndarray) -> np.ndarray:
    return network.runtime.run(np.ascontiguousarray(image, np.float32))
