"""Training batches: one mosaic of altered chips, so that each chip is its neighbours' halo."""

from __future__ import annotations

from typing import Annotated

import numpy as np
import torch
from pydantic import Field

from geoinfer_training.multispectral.degradation import TrainingCorruption, degrade
from geoinfer_training.multispectral.dense import sensor, sky, surfaces
from geoinfer_training.multispectral.dense.chip import SIZE, Chip, Chips
from geoinfer_training.multispectral.dense.labelling import HERBS, SEA, members, open_wide_rivers
from geoinfer_training.multispectral.dense.legend import BANDS, NAMES
from geoinfer_training.multispectral.dense.network import ALIGNMENT, HALO
from geoinfer_training.multispectral.dense.reference_data import Sources
from geoinfer_training.recipe import Settings

L2A_SHARE = 0.45

Share = Annotated[float, Field(ge=0, le=1)]


class MosaicSettings(Settings):
    """The [mosaic] table: chips along a side, how often each source is drawn, and each change made."""

    side: int = Field(ge=2, le=32)
    sources: dict[str, Share]
    open_wide_rivers: bool
    warp: Share
    paste: Share
    wither: Share
    recolour: Share
    low_sun: Share
    hills: Share
    stream: Share
    shore: Share
    marsh: Share
    drown: Share
    stir_water: Share
    barren: Share
    snowfield: Share
    snowfall: Share
    shadow: Share
    cloud: Share
    both_levels: Share
    same_shift: Share
    relight: Share
    refocus: Share
    coarsen: Share
    noise: Share
    drop_bands: Share
    corrupt: Share
    corruption: TrainingCorruption


def _happens(share: float, rng: np.random.Generator) -> bool:
    return share > 0 and rng.random() < share


class Mosaics:
    def __init__(self, sources: Sources, settings: MosaicSettings) -> None:
        self.sources, self.settings = sources, settings
        eurosat = sources["eurosat_ms"]
        self._seas = np.flatnonzero((eurosat.labels == SEA).all(axis=(1, 2)))
        self._hills = np.flatnonzero(sources["eurosat_rgb"].classes == members(HERBS)[0])

    def draw(self, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Two views of the same ground under different skies: one faultless, one as users bring it.

        `values` are 2,C,H,W with a halo, `labels` 2,H,W without, `whole` the chips' classes, and `shift`
        how far the second view lies from the first. `paired` chips are seen faultless, as L1C and L2A.
        """
        side, shares = self.settings.side, self.settings.sources
        values = np.zeros((2, len(BANDS), side, SIZE, side, SIZE), np.float32)
        labels = np.empty((side, SIZE, side, SIZE), np.int16)
        whole = np.empty((side, side), np.int64)
        paired = np.zeros((side, side), bool)
        weights = np.array(list(shares.values()))
        names = rng.choice(list(shares), (side, side), p=weights / weights.sum())
        for (row, column), name in np.ndenumerate(names):
            chip = self.chip(name, rng)
            paired[row, column] = _happens(self.settings.both_levels, rng)
            if paired[row, column]:
                pair = [self.view(chip, rng, corrected) for corrected in rng.permutation([True, False])]
            else:
                pair = [self.view(chip, rng), self._impair(self.view(chip, rng), rng)]
            values[:, : len(chip.values), row, :, column] = pair
            labels[row, :, column], whole[row, column] = chip.labels, chip.whole
        # Each view is shifted, so that neither seams nor answers depend on where the cells fall.
        shifts = rng.integers(-ALIGNMENT // 2, ALIGNMENT // 2, (2, 2))
        if _happens(self.settings.same_shift, rng):
            shifts[1] = shifts[0]
        views, size = [], side * SIZE
        for view, (down, right) in zip(values.reshape(2, -1, size, size), shifts, strict=True):
            views.append(
                np.pad(view, ((0, 0), (HALO + down, HALO - down), (HALO + right, HALO - right)), "wrap")
            )
        return {
            "values": np.stack(views),
            "labels": np.stack([np.roll(labels.reshape(size, size), shift, axis=(0, 1)) for shift in shifts]),
            "whole": whole,
            "paired": paired,
            "shift": shifts[1] - shifts[0],
        }

    def view(self, chip: Chip, rng: np.random.Generator, corrected: bool | None = None) -> np.ndarray:
        """The chip's reflectance through some atmosphere and some resampling."""
        corrected = rng.random() < L2A_SHARE if corrected is None else corrected
        often, values = self.settings, sky.through_atmosphere(chip.values, rng, corrected)
        if _happens(often.relight, rng):
            sky.relight(values, rng)
        if _happens(often.refocus, rng):
            sensor.refocus(values, rng)
        if _happens(often.noise, rng):
            sensor.add_noise(values, rng)
        if len(values) == len(BANDS) and _happens(often.coarsen, rng):
            sensor.coarsen(values)
        return values

    def _impair(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        if len(values) == len(BANDS):
            if _happens(self.settings.drop_bands, rng):
                sensor.drop_bands(values, rng)
            elif _happens(self.settings.corrupt, rng):
                return degrade(values[None], BANDS, self.settings.corruption, rng)[0]
        return values

    def chip(self, source: str, rng: np.random.Generator) -> Chip:
        """Surface reflectance, with any cloud and shadow."""
        often, chip = self.settings, self._pick(self.sources[source], rng)
        if source in ("eurosat_ms", "l2a_chips", "arid"):
            self._alter_ground(chip, rng)
        if source != "clouds":
            if _happens(often.stir_water, rng):
                surfaces.stir_water(chip, rng)
            cloudy = rng.random() < often.cloud
            if rng.random() < (0.3 if cloudy else often.shadow):
                sky.add_shadow(chip, rng, beside_cloud=cloudy)
            if cloudy:
                sky.add_cloud(chip, rng)
        return chip

    def _alter_ground(self, chip: Chip, rng: np.random.Generator) -> None:
        often, eurosat = self.settings, self.sources["eurosat_ms"]
        if _happens(often.paste, rng):
            surfaces.paste(chip, self._pick(self.sources[rng.choice(("eurosat_ms", "l2a_chips"))], rng), rng)
        for change, share in (
            (surfaces.wither, often.wither),
            (surfaces.recolour, often.recolour),
            (surfaces.add_snowfall, often.snowfall),
            (surfaces.lower_sun, often.low_sun),
        ):
            if _happens(share, rng):
                change(chip, rng)
        for add, share, donors, among in (
            (surfaces.add_hills, often.hills, self.sources["eurosat_rgb"], self._hills),
            (surfaces.add_barren, often.barren, self.sources["eurosat_rgb"], self._hills),
            (surfaces.add_snowfield, often.snowfield, self.sources["eurosat_rgb"], self._hills),
            (surfaces.flood, often.marsh, eurosat, self._seas),
            (surfaces.drown, often.drown, eurosat, self._seas),
            (surfaces.add_stream, often.stream, eurosat, self._seas),
            (surfaces.add_shore, often.shore, eurosat, self._seas),
        ):
            if _happens(share, rng):
                add(chip, self._pick(donors, rng, among), rng)

    def _pick(self, chips: Chips, rng: np.random.Generator, among: np.ndarray | None = None) -> Chip:
        index = rng.integers(len(chips)) if among is None else rng.choice(among)
        symmetry = int(rng.integers(8))
        # torch widens half precision many times as fast as NumPy does.
        values = torch.from_numpy(chips.values[index]).float().numpy()
        labels = sensor.turn(chips.labels[index], symmetry).copy()
        chip = Chip(sensor.turn(values, symmetry).copy(), labels, int(chips.classes[index]))
        if self.settings.open_wide_rivers and chip.whole == NAMES.index("River"):
            open_wide_rivers(chip.labels)
        if _happens(self.settings.warp, rng):
            sensor.warp(chip, rng)
        return chip
