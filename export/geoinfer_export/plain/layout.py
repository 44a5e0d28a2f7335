"""Bringing a network to the engine's layout: N,C,H,W in, and a logit for each class on axis 1 out."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from geoinfer.errors import ModelError
from geoinfer_export.plain.card_file import PlainCard
from geoinfer_export.plain.network import Network

Contradiction = Callable[[str], ModelError]

_REARRANGING = ("Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Cast")


def arrange_input(network: Network, card: PlainCard, contradiction: Contradiction) -> None:
    shape, bands = network.shape or (None,) * 4, len(card.bands)
    if len(shape) != 4:
        raise contradiction(f"its input has {len(shape)} axes, and must be images shaped N,C,H,W")
    count, channels, height, width = shape
    if channels != bands and width == bands:
        network.before("Transpose", perm=(0, 2, 3, 1))
        height, width, channels = shape[1:]
    if channels not in (None, bands):
        raise contradiction(f"it takes {channels} bands, and the card lists {bands}")
    network.declare((count, bands, height, width))


def drop_final_activation(network: Network) -> None:
    """The engine applies softmax itself. Applied twice, it would flatten every confidence."""
    makers = {name: node for node in network.body.node for name in node.output}
    node = makers.get(network.body.output[0].name)
    while node is not None and node.op_type in _REARRANGING:
        node = makers.get(node.input[0])
    if node is not None and node.op_type in ("Softmax", "Sigmoid"):
        node.op_type = "Identity"
        del node.attribute[:]


def arrange_output(
    network: Network, card: PlainCard, shape: tuple[int, ...], contradiction: Contradiction
) -> None:
    """`shape` is that of one sample's output."""
    classes, cells = len(card.classes), sum(length > 1 for length in shape)
    if card.kind == "window":
        if cells > 1:
            raise contradiction(f'it gives a grid of scores shaped {shape}, so its "kind" is "dense"')
        channels = int(np.prod(shape))
        if len(shape) != 1:
            network.after("Reshape", np.array([-1, channels]))
    elif cells < 2 or len(shape) > 3:
        raise contradiction(f'it gives scores shaped {shape} and no grid of them, so its "kind" is "window"')
    elif len(shape) == 2:
        network.after("Unsqueeze", np.array([1]))
        channels = 1
    elif shape[0] not in (1, classes) and shape[2] in (1, classes):
        network.after("Transpose", perm=(0, 3, 1, 2))
        channels = shape[2]
    else:
        channels = shape[0]
    if channels == 1 and classes == 2:
        # One logit says how much likelier the second class is than the first.
        network.after("Mul", np.array([0, 1], np.float32).reshape(2, *(1, 1) * (card.kind == "dense")))
    elif channels != classes:
        raise contradiction(f"it scores {channels} classes, and the card lists {classes}")
