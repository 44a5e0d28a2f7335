"""The two linear maps of a graph model: bands to components, and components to discriminants."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import eigh

from geoinfer.errors import SceneError
from geoinfer.grid import Box
from geoinfer.models.graph_card import Matrix, Spectra
from geoinfer.scenes import Scene

# Bands that were interpolated from others have no noise of their own to divide by.
_NOISE_FLOOR = 1e-5
_LEAST_VARIANCE = 0.01
_OFFSET_SHARE = 0.3


def fit_components(
    scene: Scene, boxes: Iterable[Box], count: int, drift: float, step: int
) -> tuple[tuple[str, ...], Spectra, np.ndarray]:
    """The minimum noise fraction transform, from every `step`-th pixel of `boxes`. It needs no labels.

    Noise is what neighbours differ by, plus a `drift` between flight lines, as a share of the signal.
    Gives the bands that vary, their components, and the share of each component's variance that is noise.
    """
    dead = set(scene.absent)
    live = [band for band in scene.bands if band.name not in dead]
    samples, differences = [], []
    for box in boxes:
        values, _, clear = scene.read(box, [band.name for band in live])
        rows, columns = (places[::step] for places in np.nonzero(clear))
        samples.append(values[:, rows, columns])
        padded = np.pad(clear, (0, 1))
        for down, across in ((1, 0), (0, 1)):
            paired = padded[rows + down, columns + across]
            differences.append(
                samples[-1][:, paired] - values[:, rows[paired] + down, columns[paired] + across]
            )
    pixels, changes = np.hstack(samples), np.hstack(differences)
    varies = (pixels != pixels[:, :1]).any(axis=1)
    if varies.sum() < 2:
        raise SceneError(
            f"Fewer than two bands of {scene.source} vary where it is labelled. Give a cube with data there."
        )
    bands = [band for band, kept in zip(live, varies, strict=True) if kept]
    pixels, changes = pixels[varies], changes[varies]
    mean, deviation = pixels.mean(axis=1, dtype=np.float64), pixels.std(axis=1, dtype=np.float64)
    total = _second_moments((pixels - mean[:, None]) / deviation[:, None])
    noise = _second_moments(changes / deviation[:, None]) / 2 + _NOISE_FLOOR * np.eye(len(bands))
    drifts = drift * drift_shapes(mean, deviation)
    noise += drifts.T @ drifts
    variances, axes = _leading_axes(total, noise, count)
    real = variances > min(_LEAST_VARIANCE, variances[0] / 2)
    weights = axes[:, real] / np.sqrt(variances[real])
    wavelengths = tuple(band.wavelength for band in bands if band.wavelength)
    spectra = Spectra(
        band_count=len(scene.bands),
        wavelengths=wavelengths if len(wavelengths) == len(bands) else None,
        mean=mean.tolist(),
        deviation=deviation.tolist(),
        weights=weights.tolist(),
        loadings=(total @ weights).round(6).tolist(),
    )
    return tuple(band.name for band in bands), spectra, 1 / variances[real]


def drift_shapes(mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """Rows of how standardised bands move when light and air change: smooth gains, and smooth offsets."""
    curves = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(mean)), 2).T
    return np.vstack([curves * mean, curves[:2] * np.abs(mean).mean() * _OFFSET_SHARE]) / deviation


def fit_discriminants(components: np.ndarray, labels: np.ndarray, noise: np.ndarray, count: int) -> Matrix:
    """LDA of N,D training pixels.

    The scatter within classes is averaged with the `noise` variances, so one pixel a class is enough.
    """
    present, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    means = np.zeros((len(present), components.shape[1]))
    np.add.at(means, classes, components)
    centres = (means / sizes[:, None])[classes]
    within = (_second_moments((components - centres).T) + np.diag(noise)) / 2
    between = _second_moments((centres - centres.mean(axis=0)).T)
    return tuple(map(tuple, _leading_axes(between, within, min(count, len(present) - 1))[1].tolist()))


def _second_moments(samples: np.ndarray) -> np.ndarray:
    return samples @ samples.T / max(1, samples.shape[1])


def _leading_axes(signal: np.ndarray, noise: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The highest ratios of signal to noise, and their axes as columns along which the noise is 1."""
    ratios, axes = eigh(signal, noise)
    return ratios[::-1][:count], axes[:, ::-1][:, :count]
