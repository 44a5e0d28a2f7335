"""What a reader found: layers on one grid, and what the metadata claims about them."""

from dataclasses import dataclass

from geoinfer.grid import Grid
from geoinfer.scenes.pixels.layers import Layer


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """`metadata` says where the layers' scales come from; `is_original` that ESA itself wrote them."""

    name: str
    source: str
    files: tuple[str, ...]
    grid: Grid
    layers: tuple[Layer, ...]
    internal_mask: Layer | None = None
    platform: str = ""
    metadata: str = "the file's metadata"
    is_original: bool = False

    @property
    def base(self) -> Layer:
        """A layer that is stored on the scene's own grid."""
        return next(layer for layer in self.layers if layer.placement is None)
