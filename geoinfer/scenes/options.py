"""What users can say about a scene."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """`bands` names the stored bands in order. Reflectance = stored value x `scale` + `offset`."""

    bands: tuple[str, ...] | None = None
    scale: float | None = None
    offset: float | None = None
    pixel_size: float | None = None
    cloud_mask: bool = True
