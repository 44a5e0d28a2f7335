"""The four corruption families of Group-CL-RC (section 4.4 and Table 2), acting on reflectance.

Drawing a corruption fixes every random choice. Applying it depends only on where the pixels lie in
their scene, so a scene degraded tile by tile equals the scene degraded whole.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from geoinfer.grid import Box

BandGroups = Mapping[str, Sequence[str]]

BAND_GROUPS: BandGroups = {
    "vis": ("B02", "B03", "B04", "blue", "green", "red"),
    "red_edge": ("B05", "B06", "B07"),
    "nir": ("B08", "B8A", "nir"),
    "swir": ("B11", "B12"),
}
FAMILIES = ("drift", "mask", "kdrop", "cs2c")
TARGETS = ("nir", "swir", "nir+swir", "non_rgb")
SEVERITIES = (1, 2, 3)

# Noise and masks are seeded per cell of this many pixels, on a grid anchored to the scene.
_CELL = 64
_SMALLEST_PATCH, _LARGEST_PATCH = 8, 24


@dataclass(frozen=True)
class Strength:
    """The bounds within which a corruption is drawn."""

    gain: float = 0.0
    bias: float = 0.0
    noise: float = 0.0
    mask_ratio: float = 0.0
    coarsening: int = 1
    shift: int = 0
    drop: int = 0


_CS2C = (
    Strength(),
    Strength(0.05, 0.02, 0.005, mask_ratio=0.1, coarsening=2, shift=1, drop=0),
    Strength(0.10, 0.03, 0.010, mask_ratio=0.2, coarsening=2, shift=2, drop=1),
    Strength(0.20, 0.05, 0.015, mask_ratio=0.3, coarsening=3, shift=2, drop=2),
)
# STRENGTHS[family][severity]; severity 0 changes nothing.
STRENGTHS = {
    "drift": tuple(Strength(level.gain, level.bias, level.noise) for level in _CS2C),
    "mask": tuple(Strength(mask_ratio=level.mask_ratio) for level in _CS2C),
    "kdrop": tuple(Strength(drop=count) for count in range(len(_CS2C))),
    "cs2c": _CS2C,
}


def target_channels(target: str, bands: Sequence[str], groups: BandGroups = BAND_GROUPS) -> tuple[int, ...]:
    """Where a target's bands are in `bands`: a group, groups joined by +, or non_rgb for all but vis."""
    if target == "non_rgb":
        return tuple(channel for channel, band in enumerate(bands) if band not in groups["vis"])
    members = {band for group in target.split("+") for band in groups[group]}
    return tuple(channel for channel, band in enumerate(bands) if band in members)


def distinct_severities(family: str, channels: Sequence[int]) -> tuple[int, ...]:
    """K-drop has no more levels than its target has bands, and an empty target has none."""
    return SEVERITIES[: len(channels)] if family == "kdrop" or not channels else SEVERITIES


@dataclass(frozen=True)
class Corruption:
    """One drawn corruption. `gains`, `biases` and `shifts` have an entry for each of `channels`."""

    strength: Strength
    channels: tuple[int, ...]
    gains: tuple[float, ...]
    biases: tuple[float, ...]
    shifts: tuple[tuple[int, int], ...]
    dropped: tuple[int, ...]
    seed: int

    @property
    def halo(self) -> int:
        """How far a pixel's result reaches into its neighbours."""
        return self.strength.shift + 2 * (self.strength.coarsening - 1)

    def apply(self, values: np.ndarray, box: Box | None = None) -> np.ndarray:
        """A corrupted copy of C,H,W reflectance. Exact zeros (nodata, absent bands) stay zero.

        `box` says where the values lie in their scene. For a tile, pass the tile grown by `halo`
        and cut to the scene, and keep the tile's part of the result.
        """
        box = box or Box(0, 0, *values.shape[1:])
        strength, result = self.strength, values.copy()
        if not self.channels:
            return result
        bands = values[list(self.channels)]
        keep = bands != 0
        if strength.coarsening > 1:
            bands = _coarsen(
                _coarsen(bands, 1, box.top, strength.coarsening), 2, box.left, strength.coarsening
            )
        if strength.shift:
            bands = _misregister(bands, self.shifts, strength.shift)
        if strength.gain or strength.bias or strength.noise:
            gains, biases = np.array([self.gains, self.biases], np.float32)[:, :, None, None]
            bands = bands * gains + biases + strength.noise * self._noise(box)
        if strength.mask_ratio:
            keep &= ~self._mask(box)
        result[list(self.channels)] = np.where(keep, bands, 0)
        result[list(self.dropped)] = 0
        return result

    def _cells(self, box: Box, stream: int) -> Iterator[tuple[np.random.Generator, Box, Box]]:
        """The generator of each cell that `box` touches, the cell, and the part they share."""
        rows = range(box.top // _CELL, (box.bottom - 1) // _CELL + 1)
        columns = range(box.left // _CELL, (box.right - 1) // _CELL + 1)
        for row, column in product(rows, columns):
            cell = Box(row * _CELL, column * _CELL, (row + 1) * _CELL, (column + 1) * _CELL)
            yield np.random.default_rng([self.seed, stream, row, column]), cell, cell.overlap(box)

    def _noise(self, box: Box) -> np.ndarray:
        noise = np.empty((len(self.channels), *box.shape), np.float32)
        for rng, cell, part in self._cells(box, stream=0):
            drawn = rng.standard_normal((len(self.channels), _CELL, _CELL), np.float32)
            noise[:, *part.within(box)] = drawn[:, *part.within(cell)]
        return noise

    def _mask(self, box: Box) -> np.ndarray:
        mask = np.empty(box.shape, bool)
        for rng, cell, part in self._cells(box, stream=1):
            mask[part.within(box)] = _patches(self.strength.mask_ratio, rng)[part.within(cell)]
        return mask


def draw_corruption(
    family: str, severity: int, channels: Sequence[int], rng: np.random.Generator
) -> Corruption:
    """Choose a gain, a bias and a shift for each of `channels`, and which of them to drop."""
    strength, count = STRENGTHS[family][severity], len(channels)
    shifts = rng.integers(-strength.shift, strength.shift, (count, 2), endpoint=True).tolist()
    return Corruption(
        strength=strength,
        channels=tuple(channels),
        gains=tuple(rng.uniform(1 - strength.gain, 1 + strength.gain, count).tolist()),
        biases=tuple(rng.uniform(-strength.bias, strength.bias, count).tolist()),
        shifts=tuple((down, right) for down, right in shifts),
        dropped=tuple(sorted(rng.permutation(channels)[: strength.drop].tolist())),
        seed=int(rng.integers(2**63)),
    )


def _coarsen(bands: np.ndarray, axis: int, origin: int, factor: int) -> np.ndarray:
    """Along one axis, average blocks of `factor` pixels and interpolate linearly between their centres."""
    pixels = np.arange(origin, origin + bands.shape[axis])
    blocks, starts, sizes = np.unique(pixels // factor, return_index=True, return_counts=True)
    along = (-1, 1) if axis == 1 else (-1,)
    means = np.add.reduceat(bands, starts, axis) / sizes.astype(np.float32).reshape(along)
    before, twice_past = np.divmod(2 * pixels + 1 - factor, 2 * factor)
    weight = (twice_past / (2 * factor)).astype(np.float32).reshape(along)
    first, second = (means.take(before - blocks[0] + step, axis, mode="clip") for step in (0, 1))
    return first + weight * (second - first)


def _misregister(bands: np.ndarray, shifts: Sequence[tuple[int, int]], reach: int) -> np.ndarray:
    padded = np.pad(bands, ((0, 0), (reach, reach), (reach, reach)), mode="edge")
    height, width = bands.shape[1:]
    return np.stack(
        [
            band[reach - down :, reach - right :][:height, :width]
            for band, (down, right) in zip(padded, shifts, strict=True)
        ]
    )


def _patches(ratio: float, rng: np.random.Generator) -> np.ndarray:
    """Random rectangles in one cell, added for as long as they bring the cover nearer to `ratio`."""
    mask = np.zeros((_CELL, _CELL), bool)
    missing = ratio * mask.size
    while missing > 0:
        height, width = rng.integers(_SMALLEST_PATCH, _LARGEST_PATCH, 2, endpoint=True)
        top, left = rng.integers(_CELL - height + 1), rng.integers(_CELL - width + 1)
        patch = mask[top : top + height, left : left + width]
        added = patch.size - np.count_nonzero(patch)
        if added > 2 * missing:
            break
        patch[:] = True
        missing -= added
    return mask
