"""Whether Sentinel-2 pixels carry the +1000 that ESA has added since processing baseline 04.00."""

from typing import NamedTuple

import numpy as np

from geoinfer.scenes.sentinel2 import ADDED_OFFSET, COARSE

_FAR_BELOW = 750  # a reflectance of -0.025 if the offset were there
_MIN_COVER = 0.005


class Evidence(NamedTuple):
    """Only absence can be proved: haze, cirrus or lossy compression can all mimic the offset."""

    is_present: bool
    reason: str
    is_proof: bool


def weigh(numbers: dict[str, np.ndarray]) -> Evidence | None:
    """Judge from digital numbers, NaN where there are none. Bright ground alone shows nothing."""
    ground = [values for name, values in numbers.items() if name not in COARSE] or list(numbers.values())
    darkest = np.fmin.reduce(ground)
    low_share = float(np.mean(darkest < _FAR_BELOW))
    low = f"{low_share:.1%} of the sampled pixels lie far below {ADDED_OFFSET}"
    cirrus = numbers.get("B10", np.empty(0))
    cirrus = cirrus[~np.isnan(cirrus)]
    if cirrus.size and (level := np.percentile(cirrus, 25)) < 900:
        return Evidence(False, f"B10, which is nearly black, lies near {level:.0f}", True)
    if low_share >= 0.2:
        return Evidence(False, low, True)
    if cirrus.size and level < 1300:
        return Evidence(True, f"B10, which is nearly black, lies near {level:.0f}", False)
    for judge in (_judge_vegetation, _judge_water):
        evidence = judge(numbers, darkest)
        if evidence is not None and not (evidence.is_present and low_share >= 0.05):
            return evidence
    if low_share >= 0.005:
        return Evidence(False, low, False)
    if np.mean(darkest < 950) >= 0.05:
        return Evidence(False, f"many pixels of bare ground lie below {ADDED_OFFSET}", False)
    return None


def _judge_vegetation(numbers: dict[str, np.ndarray], darkest: np.ndarray) -> Evidence | None:
    """Leaves are dark. They are found by differences between bands, which no offset changes."""
    blue, green, red, nir = _colours(numbers)
    plants = (nir - red > 1000) & (nir - red > 4 * (red - green))
    if plants.mean() < _MIN_COVER:
        return None
    lowest, level = np.percentile(darkest[plants], [5, 30])
    reason = f"the darkest band over vegetation lies near {level:.0f}"
    if level < ADDED_OFFSET:
        return Evidence(False, reason, level < 900 and plants.mean() >= 0.05)
    # Seen through the air, leaves are no greener than they are blue, and their blue is above 500.
    greenness, blueness = np.median((green - blue)[plants]), np.median(blue[plants])
    is_too_dark = blueness < ADDED_OFFSET + 550
    if is_too_dark and greenness < 30:
        return Evidence(False, f"blue over vegetation seen through haze lies near {blueness:.0f}", False)
    # Above the air, water vapour darkens B09 even over dry ground, but never to below zero.
    if "B09" in numbers and np.mean(numbers["B09"][plants] < ADDED_OFFSET) >= 0.05:
        return None
    is_sparse = np.median((red - green)[plants]) > 0
    if lowest < ADDED_OFFSET or level > 1900 or (is_too_dark and is_sparse and greenness < 130):
        return None
    return Evidence(True, reason, False)


def _judge_water(numbers: dict[str, np.ndarray], darkest: np.ndarray) -> Evidence | None:
    """Water is black in the infrared. Snow is too, nearly, but far brighter in green."""
    _, green, _, nir = _colours(numbers)
    water = (green > nir) & (green - darkest < 1500)
    if "B11" in numbers and "B12" in numbers:
        water &= abs(numbers["B11"] - numbers["B12"]) < 150
    if water.mean() < _MIN_COVER:
        return None
    lowest, level = np.percentile(darkest[water], [5, 50])
    reason = f"the darkest band over water lies near {level:.0f}"
    if level < _FAR_BELOW:
        return Evidence(False, reason, level < 500 and water.mean() >= 0.05)
    return Evidence(True, reason, False) if lowest > 800 and level < 1300 else None


def _colours(numbers: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Blue, green, red and near infrared. A band that is lacking is NaN, which fails every test."""
    lacking = np.full_like(next(iter(numbers.values())), np.nan)
    nir = next((name for name in ("B08", "B8A", "B07") if name in numbers), "")
    return [numbers.get(name, lacking) for name in ("B02", "B03", "B04", nir)]
