"""The card: what a model file says about itself."""

from __future__ import annotations

import colorsys
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator

from geoinfer.models.graph_card import GraphCard

CARD_KEY = "geoinfer_card"
CARD_VERSION = 1

Pixels = Annotated[int, Field(ge=1, le=2048)]


class MapClass(BaseModel):
    """One output channel of a model. Code 0 is nodata: cloud and shadow classes take it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field(min_length=1)
    code: int = Field(ge=0, le=255)
    colour: str = Field(pattern=r"^#[0-9a-fA-F]{6}$")

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return red, green, blue


class ModelCard(BaseModel):
    """The graph takes float32 reflectance shaped N,C,H,W, absent bands as zeros, and gives logits.

    window: H = W = `window`; logits are N,K. Windows lie `stride` pixels apart.
    dense: H and W are a multiple of `alignment` plus twice `halo`; logits are N,K,h,w with one
        cell for every `stride` pixels inside the halo.
    graph: the inputs are instead one block's components, with `halo` all round, and its superpixels,
        both made as `graph` says; logits are 1,K,H,W.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    version: int = CARD_VERSION
    name: str
    kind: Literal["window", "dense", "graph"]
    bands: tuple[str, ...] = Field(min_length=1)
    optional_bands: tuple[str, ...] = ()
    pixel_size: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    classes: tuple[MapClass, ...] = Field(min_length=1, max_length=256)
    stride: Pixels
    window: Pixels | None = None
    # The side of the training chips, which were resized to the window.
    chip: Pixels | None = None
    halo: int = Field(default=0, ge=0, le=1024)
    alignment: Pixels = 1
    # If a dense model sees beyond its halo: it always gets the same squares of the scene, of this side.
    block: Pixels | None = None
    precision: Literal["fp32", "fp16", "int8"] = "fp32"
    # If the model was trained on 8-bit pictures of B04, B03 and B02: the reflectance of 0 and of 255.
    picture_range: tuple[FiniteFloat, FiniteFloat] | None = None
    graph: GraphCard | None = None
    trained_on: str = ""
    scores: dict[str, float] = {}

    @model_validator(mode="before")
    @classmethod
    def _number_plain_class_names(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and isinstance(fields.get("classes"), list | tuple):
            classes = [
                {"name": entry, "code": code, "colour": default_colour(code)}
                if isinstance(entry, str)
                else entry
                for code, entry in enumerate(fields["classes"], start=1)
            ]
            return fields | {"classes": classes}
        return fields

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.kind == "window" and (self.window is None or self.window % self.stride):
            raise ValueError("a window model needs a window that is a multiple of its stride")
        if self.kind == "dense" and self.alignment % self.stride:
            raise ValueError("a dense model needs an alignment that is a multiple of its stride")
        if self.block and (self.kind != "dense" or self.block % self.alignment):
            raise ValueError("only a dense model has a block, which is a multiple of its alignment")
        if (self.kind == "graph") != (self.graph is not None):
            raise ValueError("graph models, and no others, have a graph table")
        if self.graph and len(self.graph.spectra.mean) != len(self.bands):
            raise ValueError("graph.spectra needs a row for each band")
        if not set(self.optional_bands) < set(self.bands):
            raise ValueError("optional_bands must be some, not all, of bands")
        if len({entry.code for entry in self.legend}) < len(self.legend):
            raise ValueError("two classes share a code")
        return self

    @property
    def legend(self) -> tuple[MapClass, ...]:
        """The classes that appear on a map."""
        return tuple(entry for entry in self.classes if entry.code)


def default_colour(code: int) -> str:
    """Hues a golden angle apart stay distinct however many classes there are."""
    rgb = colorsys.hsv_to_rgb(code * 0.381966 % 1, (0.85, 0.55)[code % 2], (0.95, 0.8, 0.65)[code % 3])
    return "#" + bytes(round(255 * part) for part in rgb).hex()
