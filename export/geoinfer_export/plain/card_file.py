"""The card that a user writes for a plain ONNX network."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from geoinfer.errors import ModelError
from geoinfer.models.card import CARD_VERSION, ModelCard, Pixels
from geoinfer.scenes.sentinel2 import numbered_name
from geoinfer.text import decode_text
from geoinfer.validation import describe_faults

MAX_BYTES = 2**20
# Reflectance stays near 0 to 1. Larger statistics are those of stored values.
MAX_STATISTIC = 2


class PlainCard(BaseModel):
    """The network takes `(reflectance - mean) / std`. Sizes that are left out are found from its graph."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    version: int = CARD_VERSION
    kind: Literal["window", "dense"]
    bands: tuple[str, ...] = Field(min_length=1)
    classes: list[Any] = Field(min_length=2, max_length=255)
    mean: tuple[float, ...] = (0.0,)
    std: tuple[Annotated[float, Field(gt=0)], ...] = (1.0,)
    window: Pixels | None = None
    stride: Pixels | None = None
    halo: int | None = Field(default=None, ge=0, le=1024)
    alignment: Pixels | None = None
    name: str | None = None
    pixel_size: float | None = Field(default=None, gt=0)
    optional_bands: tuple[str, ...] = ()
    trained_on: str = ""
    scores: dict[str, float] = {}

    @field_validator("mean", "std", mode="before")
    @classmethod
    def _one_for_all_bands(cls, value: Any) -> Any:
        return [value] if isinstance(value, int | float) else value

    @field_validator("bands", "optional_bands")
    @classmethod
    def _spell_as_scenes_do(cls, bands: tuple[str, ...]) -> tuple[str, ...]:
        names = [band.strip().lower() for band in bands]
        return tuple(numbered_name(name) or name if re.fullmatch(r"b\d+a?", name) else name for name in names)

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for key, values in (("mean", self.mean), ("std", self.std)):
            if len(values) not in (1, len(self.bands)):
                raise ValueError(f"{key} has {len(values)} numbers for {len(self.bands)} bands")
            if max(map(abs, values)) > MAX_STATISTIC:
                raise ValueError(
                    f"{key} is in stored values, not in reflectance: divide mean and std by 10000 for "
                    "Sentinel-2, or by 255 for pictures"
                )
        if self.kind == "window" and (self.halo or self.alignment):
            raise ValueError('halo and alignment are for "kind": "dense"')
        return self

    @property
    def normalisation(self) -> tuple[np.ndarray, np.ndarray]:
        """Mean and deviation, shaped to broadcast over N,C,H,W."""
        mean, std = (np.array(values, np.float32).reshape(-1, 1, 1) for values in (self.mean, self.std))
        return mean, std

    def model_card(self, path: Path, name: str, **tiling: int | None) -> ModelCard:
        own = self.model_dump(exclude={"mean", "std", "window", "stride", "halo", "alignment"})
        try:
            return ModelCard.model_validate(own | tiling | {"name": self.name or name})
        except ValidationError as error:
            raise _invalid(path, error) from error


def read_card(path: Path) -> PlainCard:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise ModelError(f"{path} is over 1 MB, so it is no card. Give the small JSON file as --card.")
        fields = json.loads(decode_text(content))
    except OSError as error:
        raise ModelError(f"Cannot read the card {path}: {error.strerror}. Check the path.") from error
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path} is not valid JSON ({error}). Correct it.") from error
    version = fields.get("version") if isinstance(fields, dict) else None
    if isinstance(version, int) and version > CARD_VERSION:
        raise ModelError(
            f"{path} is a card of version {version}; this geoinfer reads up to {CARD_VERSION}. "
            "Upgrade geoinfer."
        )
    try:
        return PlainCard.model_validate(fields)
    except ValidationError as error:
        raise _invalid(path, error) from error


def _invalid(path: Path, error: ValidationError) -> ModelError:
    return ModelError(f"{path} is not a valid card ({describe_faults(error)}). Correct it.")
