"""Which band of a cube is which band of a graph model."""

import numpy as np

from geoinfer.errors import ModelError
from geoinfer.models.graph_card import Spectra
from geoinfer.models.model import Model
from geoinfer.scenes import Scene

MAX_MISSING_SHARE = 0.1
_FINEST_TOLERANCE = 0.1  # nm


def match_bands(scene: Scene, model: Model, spectra: Spectra) -> list[str | None]:
    """The scene's name for each of the model's bands, or None where the scene has no data for it."""
    remedy = "Map a cube from the sensor that it was trained on, or train a model on this one."
    wavelengths = {band.name: band.wavelength for band in scene.bands if band.wavelength}
    if spectra.wavelengths and wavelengths:
        found = _by_wavelength(np.array(spectra.wavelengths), wavelengths)
    elif len(scene.bands) == spectra.band_count:
        names = {band.name for band in scene.bands}
        found = [name if name in names else None for name in model.card.bands]
    else:
        raise ModelError(
            f"{scene.source} has {len(scene.bands)} bands, the model {model.source} was trained on a cube "
            f"of {spectra.band_count}, and they do not both have wavelengths to match them by. {remedy}"
        )
    dead = set(scene.absent)
    found = [None if name in dead else name for name in found]
    if found.count(None) > MAX_MISSING_SHARE * len(found):
        first = found.index(None)
        example = f"{spectra.wavelengths[first]:g} nm" if spectra.wavelengths else model.card.bands[first]
        raise ModelError(
            f"{scene.source} has no data for {found.count(None)} of the {len(found)} bands of the model "
            f"{model.source} ({example} is one), which can do without {MAX_MISSING_SHARE:.0%}. {remedy}"
        )
    return found


def _by_wavelength(wanted: np.ndarray, offered: dict[str, float]) -> list[str | None]:
    """Each band is used once, and within half the usual spacing: overlapping detectors stay apart."""
    from scipy.optimize import linear_sum_assignment

    tolerance = max(np.median(np.diff(np.sort(wanted))) / 2, _FINEST_TOLERANCE)
    distances = np.abs(wanted[:, None] - list(offered.values()))
    pairs = zip(*linear_sum_assignment(np.minimum(distances, tolerance) ** 2), strict=True)
    names = list(offered)
    matched = {row: names[column] for row, column in pairs if distances[row, column] <= tolerance}
    return [matched.get(row) for row in range(len(wanted))]
