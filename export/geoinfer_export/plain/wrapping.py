"""A plain network becomes a graph from reflectance to the logits inside its halo, with a full card."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import onnx

from geoinfer.errors import ModelError
from geoinfer.models.card import ModelCard
from geoinfer.runtimes.onnx_runtime import FAILURES
from geoinfer.runtimes.pieces import Run
from geoinfer_export.plain.card_file import PlainCard, read_card
from geoinfer_export.plain.freeing import freed_forms
from geoinfer_export.plain.layout import Contradiction, arrange_input, arrange_output, drop_final_activation
from geoinfer_export.plain.network import Network
from geoinfer_export.plain.tiling import Tiling, choose_tiling, find_geometry, probe_sizes


def wrap(
    graph: onnx.ModelProto, path: Path, card_path: Path, name: str
) -> tuple[onnx.ModelProto, ModelCard, Run]:
    """Also gives what the result must equal: the network as it was, normalised and cropped by NumPy."""

    def contradiction(cause: str) -> ModelError:
        return ModelError(f"The card {card_path} does not fit {path}: {cause}. Correct the card.")

    plain, network = read_card(card_path), Network(graph)
    drop_final_activation(network)
    arrange_input(network, plain, contradiction)
    try:
        network.runtime  # noqa: B018  (loads it)
    except FAILURES as error:
        raise ModelError(
            f"ONNX Runtime cannot load {path} ({str(error).strip()}). Export it again."
        ) from error
    side, scores = _first_run(network, plain, contradiction)
    arrange_output(network, plain, scores, contradiction)
    with _running(contradiction):
        if plain.kind == "window":
            stride = plain.stride or (side if side % 2 else side // 2)
            card = plain.model_card(card_path, name, window=side, stride=stride)
            network, crop = next(freed_forms(network, side, free_size=False)), 0
        else:
            network, tiling, crop = _tile(network, plain, side, contradiction)
            card = plain.model_card(card_path, name, **asdict(tiling))

    bare, (mean, std) = network.runtime, plain.normalisation
    inside = (slice(crop, -crop),) * 2 if crop else ()

    def reference(reflectance: np.ndarray) -> np.ndarray:
        with _running(contradiction):
            return bare.run((reflectance - mean) / std)[..., *inside]

    if (std != 1).any():
        network.before("Mul", 1 / std)
    if mean.any():
        network.before("Sub", mean)
    if crop:
        network.after("Slice", np.array([crop, crop]), np.array([-crop, -crop]), np.array([2, 3]))
    network.declare(network.shape, rank=2 if card.window else 4)
    return network.graph, card, reference


@contextmanager
def _running(contradiction: Contradiction) -> Iterator[None]:
    try:
        yield
    except FAILURES as error:
        raise contradiction(f"it fails on an image of a size that it should take ({error})") from error


def _first_run(
    network: Network, card: PlainCard, contradiction: Contradiction
) -> tuple[int, tuple[int, ...]]:
    """A side of image that the network takes, and the shape of its scores for one."""
    _, _, height, width = network.shape
    if height != width:
        raise contradiction(
            f"it takes only {width or 'any'} x {height or 'any'} px; export it with a square example"
        )
    if card.window and height not in (None, card.window):
        raise contradiction(f'it takes images of {height} px, and the "window" is {card.window}')
    known = height or card.window
    if card.kind == "window" and not known:
        raise contradiction(
            'it takes images of any size, so the card must give the "window" it was trained on'
        )
    for side in [known] if known else [side for _, side in probe_sizes(card)]:
        try:
            return side, network.runtime.run(np.zeros((1, len(card.bands), side, side), np.float32)).shape[1:]
        except FAILURES as error:
            cause = str(error).strip()
    raise contradiction(f"it fails on {len(card.bands)} bands of {side} px ({cause})")


def _tile(
    network: Network, card: PlainCard, side: int, contradiction: Contradiction
) -> tuple[Network, Tiling, int]:
    """The freest form that can be tiled, its tiling, and how many cells to crop from its scores."""
    for form in freed_forms(network, side, free_size=True):
        if geometry := find_geometry(form, card):
            break
    else:
        raise contradiction(
            'its scores do not lie evenly on its image with this "stride", "halo" and "alignment"'
        )
    if card.stride not in (None, geometry.stride):
        raise contradiction(f'it scores every {geometry.stride} px, and the "stride" is {card.stride}')
    if geometry.margin and card.halo not in (None, geometry.margin):
        raise contradiction(f'it trims {geometry.margin} px from each side, and the "halo" is {card.halo}')
    tiling = choose_tiling(form, geometry, card.halo)
    if tiling.alignment < 1:
        raise contradiction(f'a "halo" of {tiling.halo} leaves nothing of its {geometry.side} px image')
    if tiling.block and tiling.stride > 1:
        # The engine's own interpolation would need the cells, and so the whole blocks, next door.
        scales = np.array([1, 1, tiling.stride, tiling.stride], np.float32)
        form.after("Resize", None, scales, mode="linear")
        tiling = replace(tiling, stride=1)
    return form, tiling, (tiling.halo - geometry.margin) // tiling.stride
