"""Estimates from a stratified random sample, with their sampling error."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z_95 = 1.96


class Estimate(NamedTuple):
    """The 95% interval is `value` plus or minus `margin`."""

    value: float
    margin: float


@dataclass(frozen=True)
class StratifiedSample:
    """Each unit has a stratum, counted from 0, and a weight: how much of the whole it stands for.

    `unsampled` is, for each stratum, the finite population correction. A stratum needs two units
    unless that is 0.
    """

    strata: np.ndarray
    weights: np.ndarray
    unsampled: np.ndarray

    def ratio(self, top: np.ndarray, bottom: np.ndarray) -> Estimate | None:
        """The ratio of two totals and its linearised variance, or None if the lower total is 0.

        Strata need not be the map's classes. Where they are, this gives the figures of Olofsson et al.
        """
        total = float(self.weights @ bottom)
        if not total:
            return None
        value = float(self.weights @ top) / total
        residuals = top - value * bottom
        means = np.bincount(self.strata, self.weights * residuals) / np.bincount(self.strata, self.weights)
        squares = np.bincount(self.strata, (self.weights * (residuals - means[self.strata])) ** 2)
        sizes = np.bincount(self.strata)
        variance = float((self.unsampled * sizes / np.maximum(sizes - 1, 1)) @ squares)
        return Estimate(value, Z_95 * math.sqrt(variance) / total)
