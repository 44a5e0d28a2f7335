"""What users can say about a scene."""

from dataclasses import dataclass
from numbers import Real

from geoinfer.errors import SceneError

# Far wider than any sensor needs, and narrow enough that offset / scale fits a float32.
_RANGES = {"scale": (1e-12, 1e12), "offset": (-1e12, 1e12), "pixel_size": (1e-6, 1e6)}


@dataclass(frozen=True)
class ReadOptions:
    """`bands` names the stored bands in order. Reflectance = stored value x `scale` + `offset`."""

    bands: tuple[str, ...] | None = None
    scale: float | None = None
    offset: float | None = None
    pixel_size: float | None = None
    cloud_mask: bool = True

    def __post_init__(self) -> None:
        for name, (low, high) in _RANGES.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
                raise SceneError(
                    f"--{name.replace('_', '-')} cannot be {value!r}. Give a number from {low:g} to {high:g}."
                )
