"""The scale and offset that turn each band's stored values into reflectance."""

import logging
import math
from dataclasses import dataclass

import numpy as np

from geoinfer.errors import SceneError
from geoinfer.scenes.delivery import Delivery
from geoinfer.scenes.meaning import added_offset
from geoinfer.scenes.options import ReadOptions
from geoinfer.scenes.pixels.layers import Layer
from geoinfer.scenes.reading import Decision, Sensor
from geoinfer.scenes.sentinel2 import ADDED_OFFSET, QUANTIFICATION

log = logging.getLogger(__name__)

_UNDO_OFFSET = -ADDED_OFFSET / QUANTIFICATION
_FRACTIONS_END = 5  # reflectance exceeds 1 over cloud and glint, but not by this much
# Where a stretch puts the darkest and brightest thousandth: as in well exposed 8-bit photographs.
_STRETCHED_LOW, _STRETCHED_HIGH = 0.1, 1.0

Factors = tuple[dict[str, float], str]


@dataclass(frozen=True)
class Radiometry:
    """`layers` and `measured`, the sampled values, are keyed by band name; dead bands are not measured."""

    delivery: Delivery
    options: ReadOptions
    layers: dict[str, Layer]
    measured: dict[str, np.ndarray]

    def decide(self, sensor: Sensor) -> tuple[dict[str, float], dict[str, float], list[Decision]]:
        is_final = self.delivery.trust == "final" and self.options.scale is None
        if is_final:
            scales = {name: layer.scale or 1.0 for name, layer in self.layers.items()}
            scale_reason = f"{self.delivery.metadata} says so"
            offsets, offset_reason = self._declared_offsets()
        elif sensor == "rgb" and self.options.scale is None:
            (scales, scale_reason), (offsets, offset_reason) = self._picture()
        else:
            scales, scale_reason = self._scales(sensor)
            offsets, offset_reason = self._declared_offsets()
        if self.options.offset is not None:
            offsets, offset_reason = self._all(self.options.offset), "--offset says so"
        elif sensor == "sentinel2" and not is_final:
            offsets, offset_reason = self._sentinel2_offsets(scales)
        if sensor == "sentinel2" and not is_final:
            self._check_outcome(scales, offsets)
        decisions = [
            Decision("scale", _span(scales), scale_reason),
            Decision("offset", _span(offsets), offset_reason),
        ]
        return scales, offsets, decisions

    def _check_outcome(self, scales: dict[str, float], offsets: dict[str, float]) -> None:
        """An offset of -1000 or a scale of 10000 is an easy slip, in metadata as on the command line."""
        reflectance = np.concatenate(
            [values * scales[name] + offsets[name] for name, values in self.measured.items()]
        )
        typical = np.nanmedian(reflectance)
        if -0.5 < typical < _FRACTIONS_END:
            return
        message = (
            f"{self.delivery.source}: a scale of {_span(scales)} and an offset of {_span(offsets)} give a "
            f"reflectance of {typical:.4g}, far outside 0 to 1. ESA's digital numbers need --scale 0.0001, "
            f"with --offset {_UNDO_OFFSET} or 0."
        )
        if typical < 0 or self.options.scale is None:
            raise SceneError(message)
        log.warning("%s", message)

    def _all(self, value: float) -> dict[str, float]:
        return dict.fromkeys(self.layers, value)

    def _values(self) -> np.ndarray:
        values = np.concatenate(list(self.measured.values()))
        return values[~np.isnan(values)] if not np.isnan(values).all() else np.ones(1)

    def _scales(self, sensor: Sensor) -> Factors:
        if self.options.scale is not None:
            return self._all(self.options.scale), "--scale says so"
        values = self._values()
        middle, top = np.percentile(values, [50, 99.9])
        are_fractions = top < _FRACTIONS_END and not (values % 1 == 0).all()
        declared = {name: layer.scale for name, layer in self.layers.items() if layer.scale}
        # Metadata often outlives a conversion to reflectance.
        if len(declared) == len(self.layers) and not (are_fractions and max(declared.values()) < 0.01):
            return declared, f"{self.delivery.metadata} says so"
        if sensor == "unknown":
            return self._all(1), "the sensor is unknown, so values are taken as they are stored"
        if sensor == "sentinel2" and (middle < 0 or (not are_fractions and values.max() <= 255)):
            raise SceneError(
                f"{self.delivery.source}: values from {values.min():g} to {values.max():g} are neither "
                "reflectance nor Sentinel-2's digital numbers. Use the original bands, or give --scale "
                "and --offset, where reflectance = stored value x scale + offset."
            )
        if are_fractions:
            return self._all(1), f"values up to {top:.2f} are reflectance already"
        return self._all(
            1 / QUANTIFICATION
        ), f"values up to {top:.0f} are taken as reflectance x {QUANTIFICATION}"

    def _declared_offsets(self) -> Factors:
        offsets = {name: layer.offset or 0.0 for name, layer in self.layers.items()}
        if any(offsets.values()) and self.options.scale is None:
            return offsets, f"{self.delivery.metadata} says so"
        return self._all(0), "none is stated" if self.options.scale is None else "--scale came without one"

    def _sentinel2_offsets(self, scales: dict[str, float]) -> Factors:
        source, metadata = self.delivery.source, self.delivery.metadata
        stated = {name: layer.offset for name, layer in self.layers.items() if layer.offset is not None}
        claimed = self._all(0) | stated
        claims_offset = any(stated.values())
        if claims_offset and not math.isclose(min(stated.values()), _UNDO_OFFSET, rel_tol=1e-3):
            return claimed, f"{metadata} says so"
        evidence = added_offset.weigh(
            {name: values * (scales[name] * QUANTIFICATION) for name, values in self.measured.items()}
        )
        if evidence is None and self.delivery.offset_is_removed:
            evidence = added_offset.Evidence(False, "the provider flags it as removed", is_proof=False)
        if evidence is None:
            if not math.isclose(max(scales.values()), 1 / QUANTIFICATION, rel_tol=1e-3):
                return self._all(0), "the values are not ESA's digital numbers, and show no offset"
            if stated:
                return claimed, f"{metadata} says so, and the pixels neither confirm nor refute it"
            raise SceneError(
                f"{source}: no metadata says whether the pixels carry the +{ADDED_OFFSET} offset, and they "
                f"are too bright to show it. Give --offset {_UNDO_OFFSET} if they do (Copernicus or "
                "Planetary Computer, baseline 04.00 or later), or --offset 0 (Earth Engine, Sentinel Hub, "
                "older products)."
            )
        found = self._all(_UNDO_OFFSET if evidence.is_present else 0)
        finding = (
            f"the pixels {'carry' if evidence.is_present else 'do not carry'} the +{ADDED_OFFSET} offset"
        )
        if not stated:
            return found, f"{finding}: {evidence.reason}"
        if evidence.is_present == claims_offset:
            return claimed, f"{metadata} says so, and {evidence.reason}"
        if self.delivery.trust == "original" and not evidence.is_proof:
            return claimed, f"{metadata} says so"
        reason = f"{finding}, though {metadata} says otherwise: {evidence.reason}"
        log.warning("%s: %s.", source, reason)
        return found, reason

    def _picture(self) -> tuple[Factors, Factors]:
        """One stretch for all bands and the whole scene, so that colours and tiles stay comparable."""
        unshifted = self._all(0), "black is 0"
        if all(layer.store.dtype == "uint8" for layer in self.layers.values()):
            return (self._all(1 / 255), "the colours have 8 bits"), unshifted
        values = self._values()
        if values.max() <= 1 and np.percentile(values, 99.9) > 0.5:
            return (self._all(1), "the colours run from 0 to 1"), unshifted
        step = _level_spacing(values)
        if 64 <= values.max() / step < 255.5:
            return (self._all(1 / (255 * step)), "the colours have 8 bits, in a wider type"), unshifted
        visible = [values for name, values in self.measured.items() if name != "nir"]
        low, high = map(float, np.nanpercentile(visible or values, [0.1, 99.9]))
        # A scene of one cover has a narrow range, which must not be blown up into false contrast.
        low = min(low, high - abs(high) / 2)
        scale = (_STRETCHED_HIGH - _STRETCHED_LOW) / (high - low)
        reason = f"colour deeper than 8 bits is stretched from {low:g} to {high:g}, once for the scene"
        return (self._all(scale), reason), (self._all(_STRETCHED_LOW - low * scale), "the stretch needs it")


def _level_spacing(values: np.ndarray) -> float:
    """The step between neighbouring values, which rounding may have left uneven."""
    gaps = np.diff(np.unique(values).astype(np.float64))
    return float(gaps[gaps < 1.5 * gaps.min()].mean()) if gaps.size else 1.0


def _span(factors: dict[str, float]) -> str:
    low, high = min(factors.values()), max(factors.values())
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"
