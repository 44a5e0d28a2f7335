"""How a delivery is read: the outcome of deciding what its layers mean."""

from dataclasses import dataclass
from typing import Literal

Sensor = Literal["sentinel2", "rgb", "hyperspectral", "unknown"]
MaskKind = Literal["SCL", "QA60", "alpha"]


@dataclass(frozen=True)
class Band:
    """Reflectance = stored value x scale + offset. The wavelength is in nanometres."""

    name: str
    wavelength: float | None
    scale: float
    offset: float


@dataclass(frozen=True)
class Decision:
    subject: str
    value: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Reading:
    """`positions` and `masks` point into the delivery's layers. Dead bands have no position."""

    sensor: Sensor
    bands: tuple[Band, ...]
    positions: dict[str, int]
    masks: dict[MaskKind, int]
    decisions: tuple[Decision, ...]
