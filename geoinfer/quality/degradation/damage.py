"""A corruption tied to named bands, and the grid of them that a robustness test runs."""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from geoinfer.errors import GeoinferError
from geoinfer.grid import Box
from geoinfer.quality.corruptions import (
    FAMILIES,
    SEVERITIES,
    STRENGTHS,
    Corruption,
    distinct_severities,
    draw_corruption,
)


@dataclass(frozen=True)
class Damage:
    """The channels of `corruption` count through `bands`."""

    bands: tuple[str, ...]
    corruption: Corruption

    @property
    def dropped(self) -> list[str]:
        return [self.bands[channel] for channel in self.corruption.dropped]

    def apply(self, values: np.ndarray, bands: Sequence[str], box: Box | None = None) -> np.ndarray:
        """A damaged copy of C,H,W reflectance in `bands`. No band's damage depends on the others."""
        place = {band: channel for channel, band in enumerate(bands)}
        shared = [(own, place[band]) for own, band in enumerate(self.bands) if band in place]
        hit = np.zeros((len(self.bands), *values.shape[1:]), np.float32)
        for own, channel in shared:
            hit[own] = values[channel]
        hit, result = self.corruption.apply(hit, box), values.copy()
        for own, channel in shared:
            result[channel] = hit[own]
        return result


@dataclass(frozen=True)
class Condition:
    """One cell of the grid: what is done, how hard, and to which bands."""

    family: str
    severity: int
    target: str
    bands: tuple[str, ...]

    def __post_init__(self) -> None:
        if self.family not in FAMILIES or self.severity not in (0, *SEVERITIES):
            raise GeoinferError(
                f"There is no corruption {self.family} of severity {self.severity}. "
                f"Choose one of {', '.join(FAMILIES)}, at 0 to {SEVERITIES[-1]}."
            )

    def draw(self, seed: int, chip: int = 0) -> Damage:
        """Severities share their random numbers, so a higher one does the same thing harder."""
        entropy = [seed, chip, FAMILIES.index(self.family), zlib.crc32("+".join(self.bands).encode())]
        channels, rng = range(len(self.bands)), np.random.default_rng(entropy)
        return Damage(self.bands, draw_corruption(self.family, self.severity, channels, rng))

    def leaves_a_band(self, band_count: int) -> bool:
        return min(STRENGTHS[self.family][self.severity].drop, len(self.bands)) < band_count

    def summary(self) -> dict[str, Any]:
        return {"corruption": self.family, "target": self.target, "severity": self.severity}


def condition_grid(
    targets: Mapping[str, tuple[str, ...]],
    band_count: int,
    families: Sequence[str] = (),
    severities: Sequence[int] = (),
) -> list[Condition]:
    """Every distinct condition that leaves at least one of a scene's `band_count` bands."""
    grid = [
        Condition(family, severity, target, bands)
        for family in dict.fromkeys(families or FAMILIES)
        for target, bands in targets.items()
        for severity in sorted(set(severities or SEVERITIES))
    ]
    return [
        condition
        for condition in grid
        if condition.severity in distinct_severities(condition.family, range(len(condition.bands)))
        and condition.leaves_a_band(band_count)
    ]
