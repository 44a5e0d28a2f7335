"""The sensor, and which layer is which band."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geoinfer.errors import SceneError
from geoinfer.scenes import sentinel2
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning.labels import is_auxiliary, mask_kind
from geoinfer.scenes.meaning.pixel_size import find_pixel_size
from geoinfer.scenes.meaning.sample import Sample
from geoinfer.scenes.meaning.stack_order import find_order
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.reading import MaskKind, Sensor

SKIP = "-"
_MIN_HYPERSPECTRAL_BANDS = 20
_OTHER_PLATFORM = re.compile(
    r"landsat|modis|aster|(?<![a-z])(l[ceot]0[4-9]|s[rt]_b\d|qa_pixel|bqa|lwir)", re.I
)
_COLOURS = ("red", "green", "blue")
_COLOUR_NAMES = {"r": "red", "g": "green", "b": "blue", "n": "nir", "ir": "nir"}
_COLOURS_BY_BAND = {"B04": "red", "B03": "green", "B02": "blue", "B08": "nir"}


class Naming(NamedTuple):
    """`names` is keyed by the position of the layer."""

    sensor: Sensor
    names: dict[int, str]
    reason: str


@dataclass(frozen=True)
class Namer:
    delivery: Delivery
    options: ReadOptions
    sample: Sample

    def decide(self) -> Naming:
        if not self._imagery:
            raise SceneError(
                f"{self.delivery.source} holds only masks or indices ({', '.join(self.labels)}). "
                "Give the scene's spectral bands."
            )
        naming = (
            self._hyperspectral()
            or self._sentinel2_by_name()
            or self._sentinel2_by_wavelength()
            or self._sentinel2_by_pixels()
            or self._picture_by_name()
            or self._picture_by_position()
            or self._unknown()
        )
        repeated = [name for name, count in Counter(naming.names.values()).items() if count > 1]
        if repeated:
            raise SceneError(
                f"{self.delivery.source}: more than one band is named {repeated[0]}. Give one date at a "
                f"time, or name the bands in order with --bands, with {SKIP} for those to leave out."
            )
        return naming

    @cached_property
    def labels(self) -> list[str]:
        stored = [layer.label for layer in self.delivery.layers]
        if self.options.bands is None:
            return stored
        given = [name.strip() for name in self.options.bands]
        rest = self.delivery.layers[len(given) :]
        rest_is_extra = all(is_auxiliary(layer.label) or layer.colour == "alpha" for layer in rest)
        if len(given) > len(stored) or not rest_is_extra or not all(given):
            raise SceneError(
                f"{self.delivery.source} has {len(stored)} bands, but --bands names {sum(map(bool, given))}. "
                f"Give one name for each, in the file's order, with {SKIP} for a band to leave out."
            )
        return given + [
            layer.label if is_auxiliary(layer.label) else self._tail_label(position)
            for position, layer in enumerate(rest, len(given))
        ]

    @cached_property
    def masks(self) -> dict[MaskKind, int]:
        masks = {kind: position for position, label in enumerate(self.labels) if (kind := mask_kind(label))}
        last = len(self.labels) - 1
        if self.options.bands is None and last not in masks.values():
            if self._is_transparency(last):
                masks["alpha"] = last
            elif last in (12, 13) and not any(self.labels) and self._holds_scl_codes(last):
                masks["SCL"] = last
        return masks

    def _tail_label(self, position: int) -> str:
        return "alpha" if self._is_transparency(position) else SKIP

    def _is_transparency(self, position: int) -> bool:
        """NAIP tags near infrared as alpha. Real transparency is nearly all or nothing."""
        layer, values = self.delivery.layers[position], self.sample.stored[position]
        opaque = values.max()
        ends = np.isin(values, (0, opaque)).mean()
        if layer.colour == "alpha":
            return bool(opaque in (1, 255, 4095, 32767, 65535) and ends > 0.5)
        return bool(position == 3 and not layer.label and opaque in (255, 65535) and ends > 0.99)

    def _holds_scl_codes(self, position: int) -> bool:
        """The darkest water has such values too, but then in the band before as well."""
        before, values = self.sample.stored[position - 1 : position + 1]
        return bool(np.isin(values, range(12)).all() and values.any() and before.max() > 200)

    @cached_property
    def _imagery(self) -> dict[int, str]:
        return {
            position: label
            for position, label in enumerate(self.labels)
            if label != SKIP and not is_auxiliary(label) and position not in self.masks.values()
        }

    @cached_property
    def _is_unnamed(self) -> bool:
        """Labels that only count the bands, as `Band 1` or `layer.1` do, name nothing."""
        if self.options.bands is not None:
            return False
        labels = list(self._imagery.values())
        counters = [re.fullmatch(r"(?:\D*|.*[_.])(0|[1-9]\d*)", label) for label in labels]
        numbers = [int(counter[1]) for counter in counters if counter]
        return (
            len(set(labels)) == 1 != len(labels)
            or not any(labels)
            or numbers
            in (
                list(range(len(labels))),
                list(range(1, len(labels) + 1)),
            )
        )

    @property
    def _origin(self) -> str:
        return "the bands' names" if self.options.bands is None else "the names given with --bands"

    @property
    def _metres(self) -> float | None:
        size = find_pixel_size(self.delivery, self.options)
        return max(size) if size else None

    @property
    def _has_sentinel2_pixels(self) -> bool:
        metres = self._metres
        return metres is not None and (abs(metres - 10) < 1.5 or abs(metres - 20) < 2)

    @property
    def _is_other_platform(self) -> bool:
        return bool(_OTHER_PLATFORM.search(" ".join([self.delivery.platform, *self.labels])))

    def _hyperspectral(self) -> Naming | None:
        numbered = [sentinel2.numbered_name(label) for label in self._imagery.values()]
        if len(self._imagery) < _MIN_HYPERSPECTRAL_BANDS or "B8A" in numbered:
            return None
        if sum(name in sentinel2.BANDS for name in numbered) > len(sentinel2.BANDS):
            return None
        return Naming(
            "hyperspectral", self._plain_names(keep_labels=False), f"it has {len(self._imagery)} bands"
        )

    def _sentinel2_by_name(self) -> Naming | None:
        if self._is_unnamed:
            return None
        numbered = {
            at: name for at, label in self._imagery.items() if (name := sentinel2.numbered_name(label))
        }
        common = {
            at: sentinel2.COMMON_NAMES[name]
            for at, label in self._imagery.items()
            if at not in numbered and (name := sentinel2.common_name(label))
        }
        names = dict(sorted((numbered | common).items()))
        found = set(names.values())
        if not found or not found <= set(sentinel2.BANDS):
            return None
        is_byte = self.delivery.base.store.dtype == "uint8"
        if sentinel2.is_platform(self.delivery.platform) and (numbered or not is_byte):
            fits = True
        elif self.options.bands is None and self._is_other_platform:
            fits = False
        elif len(numbered) >= len(common):
            fits = bool(found & {"B8A", "B12"}) or not self._could_be_landsat(found)
        else:
            has_red_edge = {"B05", "B06", "B07"} <= found and (self._metres or 10) > 5
            fits = has_red_edge or (self._has_sentinel2_pixels and not is_byte)
        return Naming("sentinel2", names, f"{self._origin} are Sentinel-2's") if fits else None

    def _could_be_landsat(self, names: set[str]) -> bool:
        """Landsat numbers its bands too. It writes B4 for B04, and its near infrared is B5."""
        if self._has_sentinel2_pixels:
            return False
        is_landsat_sized = self.options.bands is None and 25 < (self._metres or 0) < 35
        is_padded = any("B0" in label.upper() for label in self.labels)
        has_landsat_run = "B05" in names and ("B01" in names or "B08" not in names)
        return has_landsat_run or (is_landsat_sized and not is_padded)

    def _sentinel2_by_wavelength(self) -> Naming | None:
        names = {}
        for position in self._imagery:
            wavelength = self.delivery.layers[position].wavelength or 0
            gap, name = min(
                (abs(centre - wavelength), name) for name, centre in sentinel2.WAVELENGTHS.items()
            )
            if gap <= 0.013 * wavelength:
                names[position] = name
        stated = sum(self.delivery.layers[position].wavelength is not None for position in self._imagery)
        is_distinctive = {"B05", "B06", "B07"} <= set(names.values()) or self._has_sentinel2_pixels
        if self.options.bands is None and names and len(names) == stated and is_distinctive:
            return Naming("sentinel2", names, "the bands' wavelengths are Sentinel-2's")
        return None

    def _sentinel2_by_pixels(self) -> Naming | None:
        positions = list(self._imagery)
        has_wavelengths = any(layer.wavelength for layer in self.delivery.layers)
        if (
            not self._is_unnamed
            or len(positions) not in (12, 13)
            or self._is_other_platform
            or has_wavelengths
        ):
            return None
        order = find_order(self.delivery.source, self.sample.measured[positions])
        return order and Naming("sentinel2", dict(zip(positions, order[0], strict=True)), order[1])

    def _picture_by_name(self) -> Naming | None:
        bands = {
            position: sentinel2.COMMON_NAMES.get(
                sentinel2.common_name(_COLOUR_NAMES.get(label.lower(), label)) or ""
            )
            for position, label in self._imagery.items()
        }
        if self._is_other_platform or {"B11", "B12"} & set(bands.values()):
            return None
        names = {
            position: _COLOURS_BY_BAND[band] for position, band in bands.items() if band in _COLOURS_BY_BAND
        }
        if list(names.values()).count("nir") > 1:
            names = {position: name for position, name in names.items() if name != "nir"}
        return (
            Naming("rgb", names, f"{self._origin} are colours")
            if set(_COLOURS) <= set(names.values())
            else None
        )

    def _picture_by_position(self) -> Naming | None:
        if not self._is_unnamed or self._is_other_platform:
            return None
        layers = {position: self.delivery.layers[position] for position in self._imagery}
        names = {position: layer.colour for position, layer in layers.items() if layer.colour in _COLOURS}
        reason = "the file tags its bands as colours"
        if sorted(names.values()) != sorted(_COLOURS):
            # Radar in decibels is often stacked in threes.
            if len(layers) not in (3, 4) or np.mean(self.sample.measured < 0) > 0.3:
                return None
            order = list(layers)[:3]
            if all(layer.wavelength for layer in layers.values()):
                by_wavelength = sorted(layers, key=lambda position: layers[position].wavelength or 0)
                order, reason = by_wavelength[2::-1], "the bands' wavelengths give their colours"
            else:
                reason = "unnamed bands are taken in the usual order; if blue is first, say so with --bands"
            names = dict(zip(order, _COLOURS, strict=True))
        if len(layers) == 4:
            [fourth] = layers.keys() - names.keys()
            names[fourth] = "nir"
            if layers[fourth].colour == "alpha":
                reason += "; the band tagged as alpha varies like imagery, so it is near infrared"
        return Naming("rgb", dict(sorted(names.items())), reason)

    def _unknown(self) -> Naming:
        count = len(self._imagery)
        if not self._is_unnamed:
            reason = f"{self._origin} are not those of Sentinel-2 or of a colour picture"
        elif count in (12, 13):
            reason = f"its {count} unnamed bands do not look like Sentinel-2's; if they are, use --bands"
        elif count > 2:
            reason = f"its {count} bands have no names; if they are Sentinel-2's, name them with --bands"
        else:
            reason = f"it has only {'one band' if count == 1 else 'two bands'}"
        return Naming("unknown", self._plain_names(keep_labels=True), reason)

    def _plain_names(self, *, keep_labels: bool) -> dict[int, str]:
        """Names by position, unless labels can serve. None may pass for a band of Sentinel-2."""
        labels = self._imagery
        is_usable = all(labels.values()) and len(set(labels.values())) == len(labels)
        if self.options.bands is not None or (keep_labels and is_usable):
            collides = not set(labels.values()).isdisjoint(sentinel2.BANDS)
            return {position: label.lower() if collides else label for position, label in labels.items()}
        return {position: f"band{position + 1}" for position in labels}
