"""What a reader found: layers on one grid, and what the metadata claims about them."""

from dataclasses import dataclass
from typing import Literal

from geoinfer.grid import Grid
from geoinfer.scenes.pixels.layers import Layer
from geoinfer.scenes.reading import Decision


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """`metadata` says where the layers' scales and offsets come from, and `trust` how far they hold.

    claimed: any evidence in the pixels overrules them. original: they are the producer's own, and only
    proof does. final: geoinfer wrote them.
    """

    name: str
    source: str
    files: tuple[str, ...]
    grid: Grid
    layers: tuple[Layer, ...]
    internal_mask: Layer | None = None
    platform: str = ""
    metadata: str = "the file's metadata"
    trust: Literal["claimed", "original", "final"] = "claimed"
    offset_is_removed: bool = False
    decisions: tuple[Decision, ...] = ()

    @property
    def base(self) -> Layer:
        """A layer that is stored on the scene's own grid."""
        return next(layer for layer in self.layers if layer.placement is None)
