"""Whether an unnamed stack of 12 or 13 bands is Sentinel-2, and in which order."""

import numpy as np

from geoinfer.errors import SceneError
from geoinfer.scenes.sentinel2 import BANDS, QUANTIFICATION

_RARE_ORDER_HANDICAP = 4


def _orders(count: int) -> dict[str, tuple[str, ...]]:
    names = [name for name in BANDS if count == len(BANDS) or name != "B10"]
    return {
        "ESA's order": tuple(names),
        "the order of sorted file names, with B8A last": tuple(sorted(names)),
        "the order of sorted short names, with B11 before B2": tuple(
            sorted(names, key=lambda name: name.replace("B0", "B"))
        ),
    }


def find_order(source: str, measured: np.ndarray) -> tuple[tuple[str, ...], str] | None:
    """The bands' names and the evidence, or None if no order makes the pixels look like Sentinel-2."""
    live = ~np.isnan(measured).all(axis=1)
    numbers = measured[:, ~np.isnan(measured[live]).any(axis=0)].astype(np.float64)
    if not numbers.size:
        return None
    if np.nanmax(numbers) < 10:
        numbers *= QUANTIFICATION
    fits = []
    for description, names in _orders(len(measured)).items():
        bands = {name: values for name, values, alive in zip(names, numbers, live, strict=True) if alive}
        if _is_plausible(bands):
            handicap = _RARE_ORDER_HANDICAP if names[1] != "B02" else 1
            fits.append((_misfit(bands) * handicap, description, names))
    if not fits:
        return None
    fits.sort()
    (best, description, names), rivals = fits[0], fits[1:]
    if rivals and rivals[0][0] < 1.25 * best:
        raise SceneError(
            f"{source} has {len(names)} unnamed bands, and the pixels fit both {description} and "
            f"{rivals[0][1]}. Name them in the file's order, as in --bands {','.join(names)}."
        )
    evidence = "B8A follows B07 and B08" + (", and B10 is dark" if "B10" in names else "")
    return names, f"the bands have no names; their pixels fit {description}: {evidence}"


def _is_plausible(bands: dict[str, np.ndarray]) -> bool:
    """Four bands within 125 nm of each other must rise and fall together. Landsat has no such run."""
    plateau = [bands[name] for name in ("B06", "B07", "B08", "B8A") if name in bands]
    if len(plateau) < 2 or not bands.keys() & {"B07", "B08"}:
        return False
    centre = np.mean(plateau, axis=0)
    level, spread = centre.mean(), centre.std()
    follows = all(
        abs(band.mean() - level) < 0.3 * level + 100
        and (band - centre).std() < 0.75 * spread + 0.05 * level + 30
        for band in plateau
    )
    # Water vapour hides the ground from B10.
    cirrus_is_dark = "B10" not in bands or all(
        bands["B10"].mean() < bands[name].mean() for name in ("B02", "B03") if name in bands
    )
    return follows and cirrus_is_dark and level < 2 * QUANTIFICATION


def _misfit(bands: dict[str, np.ndarray]) -> float:
    """How far the order is from what holds on any ground, in stored units."""
    reference = bands["B07"] if "B07" in bands else bands["B08"]
    if "B8A" in bands:
        gap = bands["B8A"] - reference
        misfit = 0.5 * abs(gap.mean()) + gap.std()
    else:
        # An order must not win by calling a dead band B8A: charge it a middling fit.
        misfit = 0.07 * reference.mean() + 0.2 * reference.std()
    for darker, brighter in [("B10", "B09"), ("B10", "B11"), ("B12", "B11")]:
        if darker in bands and brighter in bands:
            misfit += np.maximum(bands[darker] - bands[brighter], 0).mean()
    return float(misfit)
