"""A scene: a grid, named bands, reflectance and masks, whatever form it came in."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geoinfer.grid import Box, Grid
from geoinfer.scenes import fill, sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.masks import hidden_by
from geoinfer.scenes.meaning.pixel_size import find_pixel_size
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.pixels.layers import MAX_CACHE_BYTES, Layer, make_room, read_layers, read_stack
from geoinfer.scenes.reading import Band, Decision, Reading, Sensor

_COLOURS = {"red": 650, "green": 550, "blue": 470}


class Pixels(NamedTuple):
    """Finite float32 reflectance shaped C,H,W; where there is data; where it is also free of cloud."""

    values: np.ndarray
    valid: np.ndarray
    clear: np.ndarray


@dataclass(frozen=True, eq=False, repr=False)
class Scene:
    """Immutable, cheap to pickle, and safe to read from many threads."""

    delivery: Delivery
    reading: Reading
    options: ReadOptions

    def __repr__(self) -> str:
        size = f"{self.grid.width} x {self.grid.height} px"
        return f"<Scene {self.source}: {self.sensor}, {len(self.bands)} bands, {size}>"

    @property
    def name(self) -> str:
        """The stem for the names of outputs."""
        return self.delivery.name

    @property
    def source(self) -> str:
        """What messages call the scene."""
        return self.delivery.source

    @property
    def files(self) -> tuple[str, ...]:
        return self.delivery.files

    @property
    def urls(self) -> tuple[str, ...]:
        """The remote rasters in full. Unlike `files`, these keep their queries, which may be secret."""
        return tuple(dict.fromkeys(layer.store.url for layer in self.delivery.layers if layer.store.url))

    @property
    def grid(self) -> Grid:
        return self.delivery.grid

    @property
    def pixel_size(self) -> tuple[float, float] | None:
        """Height and width of a pixel in metres on the ground."""
        return find_pixel_size(self.delivery, self.options)

    @property
    def sensor(self) -> Sensor:
        return self.reading.sensor

    @property
    def bands(self) -> tuple[Band, ...]:
        return self.reading.bands

    @property
    def absent(self) -> tuple[str, ...]:
        """Those of `bands` that hold no data."""
        return tuple(band.name for band in self.bands if band.name not in self._live)

    @property
    def decisions(self) -> tuple[Decision, ...]:
        return self.reading.decisions

    @property
    def block_shape(self) -> tuple[int, int]:
        return self.delivery.base.store.block_shape

    @property
    def max_tile_height(self) -> int:
        """Strips span the scene, so a row of taller tiles would outgrow the cache and decode them again."""
        stores = {layer.store.token: layer.store for _, layer in self._live.values()}
        row_bytes = sum(
            store.shape[1] * store.count * np.dtype(store.dtype).itemsize * store.shape[0] / self.grid.height
            for store in stores.values()
            if store.block_shape[1] >= store.shape[1]
        )
        return int(0.5 * MAX_CACHE_BYTES / max(row_bytes, 1))

    @property
    def true_colour(self) -> tuple[str, str, str]:
        """The bands that make the most natural picture."""
        live = [band for band, _ in self._live.values()]
        wavelengths = {band.name: band.wavelength for band in live if band.wavelength}
        if wavelengths:
            names = [
                min((abs(wavelength - target), name) for name, wavelength in wavelengths.items())[1]
                for target in _COLOURS.values()
            ]
        elif _COLOURS.keys() <= self._live.keys():
            names = list(_COLOURS)
        elif self.sensor == "hyperspectral":
            names = [live[int(len(live) * share)].name for share in (0.14, 0.08, 0.03)]
        else:
            names = [live[min(index, len(live) - 1)].name for index in (2, 1, 0)]
        return names[0], names[1], names[2]

    def read(self, box: Box, bands: Sequence[str]) -> Pixels:
        """Read a box inside the grid. A band that is dead, or that the scene lacks, is exactly 0."""
        if box.is_empty or box.overlap(self.grid.box) != box:
            raise ValueError(f"{box} is not inside the {self.grid.height} x {self.grid.width} grid")
        values = np.empty((len(bands), *box.shape), np.float32)
        planes, sources = [], []
        for name, plane in zip(bands, values, strict=True):
            if name in self._live:
                planes.append(plane)
                sources.append(self._live[name])
            else:
                plane.fill(0)
        layers = [layer for _, layer in sources]
        make_room(
            layers + [self.delivery.layers[position] for position in self.reading.masks.values()],
            box.shape[0],
        )
        convert = self._read_picture if self.sensor == "rgb" else self._read_spectra
        valid = convert(box, planes, sources) if planes else ~self._footprint.void(box)
        return Pixels(values, *self._apply_masks(box, valid))

    def _read_spectra(
        self, box: Box, planes: list[np.ndarray], sources: list[tuple[Band, Layer]]
    ) -> np.ndarray:
        """Fill the planes with reflectance, and say which pixels have data."""
        # Sixteen-bit values are joined and checked as they are, in half the memory traffic of floats.
        stored = [
            np.empty(box.shape, np.uint16) if layer.store.dtype == "uint16" else plane
            for plane, (_, layer) in zip(planes, sources, strict=True)
        ]
        read_layers([layer for _, layer in sources], box, stored)
        valid = np.ones(box.shape, bool)
        with_blanks, zero = [], []
        for plane, values, (band, layer) in zip(planes, stored, sources, strict=True):
            if fill.is_plain(values, layer):
                _rescale(values, band, plane)
                continue
            if fill.is_zero(values):
                plane.fill(0)
                with_blanks.append(layer)
                zero.append(layer)
                continue
            missing, blank = fill.missing_values(values, layer), fill.blank_values(values)
            valid &= ~missing
            if blank.any():
                with_blanks.append(layer)
            with np.errstate(over="ignore"):
                _rescale(values, band, plane)
            np.copyto(plane, 0, where=missing | blank)
        if with_blanks and self.sensor == "sentinel2":
            valid &= ~self._footprint.outside_swath(box, with_blanks, zero)
        # In a lone band, such as heights, an untagged 0 is a measurement.
        elif len(with_blanks) == len(planes) and (len(self._live) > 1 or with_blanks[0].nodata == 0):
            valid &= ~self._footprint.void(box, zero)
        return valid

    def _read_picture(
        self, box: Box, planes: list[np.ndarray], sources: list[tuple[Band, Layer]]
    ) -> np.ndarray:
        """As `_read_spectra`, but one channel at black or white is only a strong colour."""
        layers = [layer for _, layer in sources]
        read_layers(layers, box, planes)
        nodata = layers[0].nodata
        valid = np.ones(box.shape, bool)
        plain = [fill.is_plain(plane, layer) for plane, layer in zip(planes, layers, strict=True)]
        if not any(plain):
            filled = np.logical_and.reduce([plane == np.float64(nodata or 0) for plane in planes])
            if nodata is not None:
                valid = ~filled
            elif filled.any() and not self._has_transparency:
                valid = ~self._footprint.black_border(box)
        for plane, (band, layer), is_plain in zip(planes, sources, plain, strict=True):
            is_byte = layer.store.dtype == "uint8"
            if not is_plain and not is_byte:
                impossible = fill.impossible_values(plane)
                valid &= ~impossible
                np.copyto(plane, 0, where=impossible)
            _rescale(plane, band, plane)
            if not is_byte or band.offset or band.scale > 1 / 255:
                plane.clip(0, 1, out=plane)
        return valid

    def _apply_masks(self, box: Box, valid: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        masks = [(kind, self.delivery.layers[position]) for kind, position in self.reading.masks.items()]
        if self.delivery.internal_mask is not None:
            masks.append(("alpha", self.delivery.internal_mask))
        clear = valid.copy()
        for kind, layer in masks:
            shown = ~hidden_by(kind, read_stack([layer], box)[0])
            clear &= shown
            if kind == "alpha":
                valid &= shown
        return valid, clear

    @property
    def _has_transparency(self) -> bool:
        return "alpha" in self.reading.masks or self.delivery.internal_mask is not None

    @cached_property
    def _live(self) -> dict[str, tuple[Band, Layer]]:
        positions, layers = self.reading.positions, self.delivery.layers
        return {
            band.name: (band, layers[positions[band.name]]) for band in self.bands if band.name in positions
        }

    @cached_property
    def _footprint(self) -> fill.Footprint:
        skipped = sentinel2.COARSE if self.sensor == "sentinel2" else ()
        names = [name for name in self._live if name not in skipped] or list(self._live)
        return fill.Footprint(self.grid.box, tuple(self._live[name][1] for name in names))


def _rescale(values: np.ndarray, band: Band, out: np.ndarray) -> None:
    """Taking the offset off in whole stored units gives the very bits that a file without it gives."""
    if band.offset:
        shift = band.offset / band.scale
        shift = round(shift) if math.isclose(shift, round(shift), rel_tol=1e-6) else shift
        values = np.add(values, np.float32(shift), out=out)
    np.multiply(values, np.float32(band.scale), out=out)
