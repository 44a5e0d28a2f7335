"""Whether Sentinel-2 pixels carry the +1000 that ESA has added since processing baseline 04.00."""

from typing import NamedTuple

import numpy as np

from geoinfer.scenes.sentinel2 import ADDED_OFFSET, COARSE

_FAR_BELOW = 750  # a reflectance of -0.025 if the offset were there


class Evidence(NamedTuple):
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
        return Evidence(True, f"B10, which is nearly black, lies near {level:.0f}", True)
    for cover, (found, lowest, highest) in _dark_covers(numbers).items():
        if found.mean() >= 0.005:
            level = np.median(darkest[found])
            reason = f"the darkest band over {cover} lies near {level:.0f}"
            if level < lowest:
                return Evidence(False, reason, level < _FAR_BELOW and found.mean() >= 0.05)
            if level < highest and low_share < 0.05 and np.mean(darkest[found] < lowest) < 0.05:
                return Evidence(True, reason, False)
    if low_share >= 0.005:
        return Evidence(False, low, False)
    if np.mean(darkest < 950) >= 0.05:
        return Evidence(False, f"many pixels of bare ground lie below {ADDED_OFFSET}", False)
    return None


def _dark_covers(numbers: dict[str, np.ndarray]) -> dict[str, tuple[np.ndarray, int, int]]:
    """Cover found by differences between bands, which no offset changes, and the range in which
    its darkest band lies when the offset is there."""
    nir = numbers.get("B08", numbers.get("B8A", numbers.get("B07")))
    red, green = numbers.get("B04"), numbers.get("B03")
    if nir is None or red is None or green is None:
        return {}
    water = (green > nir) & (green - np.fmin(nir, numbers.get("B12", nir)) < 1500)
    if "B11" in numbers and "B12" in numbers:
        water &= abs(numbers["B11"] - numbers["B12"]) < 150
    plants = (nir - red > 1000) & (nir - red > 4 * (red - green))
    return {"vegetation": (plants, 1000, 1900), "water": (water, 800, 1400)}
