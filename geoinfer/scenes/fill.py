"""Which pixels hold no data.

A value is *missing* if it is not a number or is a fill value that no measurement gives: its pixel is
nodata. A value is *blank* if it may be either fill or a measurement at the end of its range, as 0 is:
its pixel is nodata only where every band is blank, or on the ragged rim of such an area.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geoinfer.grid import Box
from geoinfer.scenes.pixels.layers import Layer, read_stack

FRINGE_WIDTH = 128  # Sentinel-2's bands end this many pixels apart at most, at the edge of a swath
BLACK_RUN = 32  # untagged black in a picture is fill from this length; anything shorter is shadow

_LOWEST, _HIGHEST = -9999, 1e9  # -9999, -32768 and 3.4e38 are fill whether tagged or not
_SATURATED = 65535


def impossible_values(values: np.ndarray) -> np.ndarray:
    return ~((values > _LOWEST) & (values < _HIGHEST))


def missing_values(values: np.ndarray, layer: Layer) -> np.ndarray:
    missing = impossible_values(values)
    if layer.nodata and _LOWEST < layer.nodata < _HIGHEST:
        missing |= values == np.float32(layer.nodata)
    return missing


def blank_values(values: np.ndarray) -> np.ndarray:
    return (values == 0) | (values == _SATURATED)


def is_plain(values: np.ndarray, layer: Layer) -> bool:
    """True if no value is missing or blank: two quick passes spare most tiles all the others."""
    low, high = float(values.min()), float(values.max())
    tagged = layer.nodata is not None and low - 1 <= layer.nodata <= high + 1
    return low > 0 and high < _SATURATED and not tagged


def is_zero(values: np.ndarray) -> bool:
    return bool(values.max() == 0 == values.min())


@dataclass(frozen=True)
class Footprint:
    """Finds the area without data. It looks past the box asked for, so that tiling changes nothing."""

    extent: Box
    witnesses: tuple[Layer, ...]

    def void(self, box: Box, zero: Sequence[Layer] = ()) -> np.ndarray:
        """Where no band holds anything. The layers in `zero` are known to be 0 all over the box."""
        void = np.ones(box.shape, bool)
        for layer in (layer for layer in self.witnesses if layer not in zero):
            [values] = read_stack([layer], box)
            if is_zero(values):
                continue
            if is_plain(values, layer):
                return np.zeros(box.shape, bool)
            void &= blank_values(values) | missing_values(values, layer)
            if not void.any():
                break
        return void

    def outside_swath(self, box: Box, layers: Sequence[Layer], zero: Sequence[Layer]) -> np.ndarray:
        """The void, and the pixels that lack one of `layers` all the way to it along a row or column."""
        if (void := self.void(box, zero)).all():
            return void
        around = box.grow(FRINGE_WIDTH).overlap(self.extent)
        void = self.void(around)
        inner = box.within(around)
        if not void.any():
            return void[inner]
        partial = void.copy()
        for layer in layers:
            partial |= blank_values(read_stack([layer], around)[0])
        outside = void
        if (partial ^ void)[inner].any():
            for axis in (0, 1):
                for to_void, to_whole in zip(_distances(void, axis), _distances(~partial, axis), strict=True):
                    outside = outside | (to_void < np.minimum(to_whole, FRINGE_WIDTH + 1))
        return outside[inner]

    def black_border(self, box: Box) -> np.ndarray:
        """Black that runs far, or to the edge of the scene."""
        around = box.grow(BLACK_RUN).overlap(self.extent)
        lit = np.logical_or.reduce(read_stack(self.witnesses, around) != 0)
        runs = [np.add(*_distances(lit, axis)) > BLACK_RUN for axis in (0, 1)]
        return (runs[0] | runs[1])[box.within(around)]


def _distances(marked: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """Steps back and steps on to the nearest marked pixel along an axis; very many if there is none."""
    far = 2**24
    steps = np.expand_dims(np.arange(marked.shape[axis], dtype=np.int32), 1 - axis)
    before = np.maximum.accumulate(np.where(marked, steps, -far), axis)
    after = np.flip(np.minimum.accumulate(np.flip(np.where(marked, steps, far), axis), axis), axis)
    return steps - before, after - steps
