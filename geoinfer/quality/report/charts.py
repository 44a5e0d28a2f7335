"""Line and scatter plots: the arithmetic that the page needs to draw them as SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
MOST_STEPS = 5


@dataclass(frozen=True)
class Series:
    """`x` and `y` are finite. Series of one name share a colour."""

    name: str
    x: Sequence[float]
    y: Sequence[float]
    line: bool = True
    markers: bool = True


@dataclass(frozen=True)
class Chart:
    title: str
    series: Sequence[Series]


@dataclass(frozen=True)
class Axis:
    ticks: Sequence[float]

    @classmethod
    def covering(cls, values: Sequence[float], whole: bool = False) -> Axis:
        low, high = min(values, default=0), max(values, default=1)
        rough = (high - low or abs(high) or 1) / MOST_STEPS
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough * 0.999)
        step = max(step, 1) if whole else step
        last = math.ceil(round(high / step, 6))
        first = min(math.floor(round(low / step, 6)), last - 1)
        return cls([index * step for index in range(first, last + 1)])

    def place(self, value: float, start: float, end: float) -> float:
        return round(start + (end - start) * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 1)


@dataclass(frozen=True)
class Charts:
    """Plots side by side, on the same axes and with one legend."""

    charts: Sequence[Chart]
    x_label: str
    y_label: str

    @cached_property
    def x(self) -> Axis:
        values = [value for series in self._series for value in series.x]
        return Axis.covering(values, whole=all(isinstance(value, int) for value in values))

    @cached_property
    def y(self) -> Axis:
        return Axis.covering([value for series in self._series for value in series.y])

    @cached_property
    def colours(self) -> dict[str, str]:
        names = dict.fromkeys(series.name for series in self._series)
        return {name: COLOURS[index % len(COLOURS)] for index, name in enumerate(names)}

    @property
    def _series(self) -> list[Series]:
        return [series for chart in self.charts for series in chart.series]
