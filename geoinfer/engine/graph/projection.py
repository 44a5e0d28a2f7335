"""Reading a cube as a few components, so that its many bands are never held for a whole tile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geoinfer.engine.plan import plan_tiles
from geoinfer.errors import ModelError
from geoinfer.grid import Box
from geoinfer.models.band_matching import match_bands
from geoinfer.models.graph_card import Spectra
from geoinfer.models.model import Model
from geoinfer.scenes import Pixels, Scene

# Components have a deviation of 1 on the training cube.
STRANGE = 6
# Open water and snow lie within these multiples of a training cube's level. Other units do not.
DARKEST, BRIGHTEST = 1 / 25, 25
# Beyond this a value is a sensor fault, and would only cost its neighbours their precision.
LIMIT = 100

_PIECE_VALUES = 2**24
_PIECE_WIDTH = 256
_RUN_PIXELS = 2048
_PROBES, _PROBE_SIZE = 5, 16
_LEAST_UNEXPLAINED = 1e-4


@dataclass(frozen=True, eq=False)
class Projection:
    """components = weights @ reflectance of the scene's `bands` + shift"""

    bands: tuple[str, ...]
    weights: np.ndarray
    shift: np.ndarray

    @classmethod
    def of(cls, spectra: Spectra, bands: Sequence[str | None]) -> Projection:
        """A band given as None is replaced by what the other bands lead one to expect of it."""
        held = np.array([name is not None for name in bands])
        weights, loadings = np.array(spectra.weights), np.array(spectra.loadings)
        # Factor analysis: each band is its loadings times the components, plus noise of its own.
        trusted = loadings[held].T / np.maximum(1 - (loadings[held] ** 2).sum(axis=1), _LEAST_UNEXPLAINED)
        factors = np.linalg.solve(np.eye(len(trusted)) + trusted @ loadings[held], trusted)
        weights = weights[held].T + weights[~held].T @ loadings[~held] @ factors
        weights /= np.array(spectra.deviation)[held]
        return cls(tuple(filter(None, bands)), weights, -weights @ np.array(spectra.mean)[held])

    @classmethod
    def for_model(cls, scene: Scene, model: Model, spectra: Spectra) -> Projection:
        """Refuses a cube whose spectra are nowhere like those of training."""
        projection = cls.of(spectra, match_bands(scene, model, spectra))
        sample = _probe(scene, projection.bands)
        if not sample.size:
            return projection
        usual = np.sqrt(np.mean(np.square(spectra.mean) + np.square(spectra.deviation)))
        dark, bright = np.percentile(_root_mean_square(sample), [5, 95]) / usual
        if bright < DARKEST or dark > BRIGHTEST:
            raise ModelError(
                f"The values of {scene.source} are about {(dark + bright) / 2:.2g} times those that "
                f"{model.source} was trained on. Give the --scale that brings them to the same units."
            )
        if (nearest := np.percentile(_root_mean_square(projection._apply(sample)), 5)) > STRANGE:
            raise ModelError(
                f"The spectra of {scene.source} lie {nearest:.0f} or more standard deviations from those "
                f"that {model.source} was trained on. Check that its bands are in the same order. "
                "If the sensor or the processing differs, train a model on this cube."
            )
        return projection

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(f"component {number}" for number in range(1, len(self.weights) + 1))

    def read(self, scene: Scene, box: Box, extra: Sequence[str] = ()) -> Pixels:
        """The components, 0 without data, followed by the reflectance of the `extra` bands."""
        bands = [*self.bands, *(name for name in extra if name not in self.bands)]
        values = np.empty((len(self.weights) + len(extra), *box.shape), np.float32)
        valid, clear = np.empty(box.shape, bool), np.empty(box.shape, bool)
        width = scene.grid.width if scene.block_shape[1] >= scene.grid.width else _PIECE_WIDTH
        height = max(1, _PIECE_VALUES // len(bands) // min(width, box.shape[1]))
        for piece in plan_tiles(box, (2 ** int(np.log2(height)), width)):
            pixels, place = scene.read(piece, bands), piece.within(box)
            values[: len(self.weights), *place] = self._apply(pixels.values) * pixels.valid
            values[len(self.weights) :, *place] = pixels.values[[bands.index(name) for name in extra]]
            valid[place], clear[place] = pixels.valid, pixels.clear
        return Pixels(values, valid, clear)

    def _apply(self, reflectance: np.ndarray) -> np.ndarray:
        """In double precision, so that how a cube is cut into pieces changes no bit of the result."""
        spectra = reflectance[: len(self.bands)].reshape(len(self.bands), -1)
        components = np.empty((len(self.weights), spectra.shape[1]), np.float32)
        for start in range(0, spectra.shape[1], _RUN_PIXELS):
            run = np.s_[:, start : start + _RUN_PIXELS]
            components[run] = (self.weights @ spectra[run] + self.shift[:, None]).clip(-LIMIT, LIMIT)
        return components.reshape(-1, *reflectance.shape[1:])


def _probe(scene: Scene, bands: Sequence[str]) -> np.ndarray:
    """The reflectance of pixels from all over the scene, shaped C,N."""
    tops, lefts = (
        np.unique(np.linspace(0, max(0, length - _PROBE_SIZE), _PROBES, dtype=int)).tolist()
        for length in scene.grid.shape
    )
    boxes = [Box(top, left, top + _PROBE_SIZE, left + _PROBE_SIZE) for top in tops for left in lefts]
    samples = (scene.read(box.overlap(scene.grid.box), bands) for box in boxes)
    return np.hstack([values[:, clear] for values, _, clear in samples])


def _root_mean_square(pixels: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(pixels, dtype=np.float64).mean(axis=0))
