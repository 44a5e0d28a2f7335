"""A scene as a model sees it: north-up, with its bands, at its pixel size."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from geoinfer.engine.graph.projection import Projection
from geoinfer.engine.orientation import Orientation
from geoinfer.engine.resampling import Axis
from geoinfer.errors import ModelError
from geoinfer.grid import Box
from geoinfer.models.model import Model
from geoinfer.scenes import Pixels, Scene

# Within this factor, resampling would blur more than it corrects.
SAME_SIZE = 1.12
MAX_COARSER = 4
MAX_FINER = 16
MAX_SOURCE_VALUES = 20_000_000


@dataclass(frozen=True)
class Patch:
    """Model pixels, and the scene's own pixels that they were made from."""

    box: Box
    values: np.ndarray
    valid: np.ndarray
    source_box: Box
    source: Pixels


@dataclass(frozen=True)
class View:
    scene: Scene
    bands: tuple[str, ...]
    orientation: Orientation
    rows: Axis
    columns: Axis
    # With a projection, `bands` are its components.
    projection: Projection | None = None

    @classmethod
    def of(cls, scene: Scene, model: Model) -> View:
        orientation = Orientation.of(scene.grid)
        steps = _steps(scene, model)
        row_step, column_step = steps[::-1] if orientation.transposed else steps
        height, width = orientation.shape
        graph = model.card.graph
        projection = Projection.for_model(scene, model, graph.spectra) if graph else None
        bands = projection.names if projection else model.card.bands
        return cls(scene, bands, orientation, Axis(height, row_step), Axis(width, column_step), projection)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.rows.model_length, self.columns.model_length)

    @property
    def is_resampled(self) -> bool:
        return (self.rows.step, self.columns.step) != (1, 1)

    @property
    def source_bands(self) -> tuple[str, ...]:
        """The model's bands, then any more that the preview needs."""
        return (*self.bands, *(band for band in self.scene.true_colour if band not in self.bands))

    def centres(self, tile: Box) -> tuple[np.ndarray, np.ndarray]:
        """Where the rows and columns of a tile of the scene lie, in model pixels."""
        top, left, bottom, right = self.orientation.upright_box(tile)
        return (
            (np.arange(top, bottom) + 0.5) / self.rows.step,
            (np.arange(left, right) + 0.5) / self.columns.step,
        )

    def read(self, box: Box, covering: Box | None = None) -> Patch:
        """Read model pixels inside the view. The source includes the scene's tile `covering`."""
        needed = box
        if self.is_resampled:
            row_values = box.shape[1] * self.rows.step * self.columns.step * len(self.source_bands)
            if box.shape[0] > 1 and box.shape[0] * row_values > MAX_SOURCE_VALUES:
                return self._read_in_strips(box, covering, max(1, int(MAX_SOURCE_VALUES / 4 / row_values)))
            row_taps, column_taps = (
                self.rows.taps(box.top, box.bottom),
                self.columns.taps(box.left, box.right),
            )
            (top, bottom), (left, right) = row_taps.span, column_taps.span
            needed = Box(top, left, bottom, right)
        upright = needed if covering is None else needed.span(self.orientation.upright_box(covering))
        source_box = self.orientation.stored_box(upright)
        source = self._read_source(source_box)
        values = self.orientation.upright(source.values[: len(self.bands)])
        valid = self.orientation.upright(source.valid)
        if not self.is_resampled:
            return Patch(upright, values, valid, source_box, source)

        def resample(plane: np.ndarray) -> np.ndarray:
            return column_taps.apply(row_taps.apply(plane, upright.top, 0), upright.left, 1)

        # Averaging over valid pixels only keeps nodata from darkening its neighbours.
        coverage, is_whole = resample(valid), valid.all()
        resampled = np.stack([resample(plane if is_whole else plane * valid) for plane in values])
        resampled /= np.maximum(coverage, np.finfo(np.float32).tiny)
        return Patch(box, resampled, coverage > 0, source_box, source)

    def _read_in_strips(self, box: Box, covering: Box | None, height: int) -> Patch:
        """Under very fine imagery, a halo of model pixels is too much of the scene to hold at once."""
        values = np.empty((len(self.bands), *box.shape), np.float32)
        valid = np.empty(box.shape, bool)
        for top in range(box.top, box.bottom, height):
            strip = self.read(box._replace(top=top, bottom=min(top + height, box.bottom)))
            values[:, *strip.box.within(box)], valid[strip.box.within(box)] = strip.values, strip.valid
        if covering is None:
            return Patch(box, values, valid, strip.source_box, strip.source)
        return Patch(box, values, valid, covering, self._read_source(covering))

    def _read_source(self, box: Box) -> Pixels:
        if self.projection:
            return self.projection.read(self.scene, box, self.source_bands[len(self.bands) :])
        return self.scene.read(box, self.source_bands)


def _steps(scene: Scene, model: Model) -> tuple[float, float]:
    """Scene pixels to a model pixel, down and across. An unknown size is taken to be that of training."""
    if scene.pixel_size is None or model.card.pixel_size is None:
        window = model.card.window or 1
        # A picture smaller than the training chips is taken for a reduced chip, and fills one window.
        step = min(model.card.chip or window, max(window, *scene.grid.shape)) / window
        return step, step
    wanted = model.card.pixel_size
    # The margin keeps a nominal size that sits on a limit inside it.
    if not all(wanted / MAX_FINER / 1.01 <= size <= wanted * MAX_COARSER * 1.01 for size in scene.pixel_size):
        raise ModelError(
            f"{scene.source} has pixels of {scene.pixel_size[1]:.3g} x {scene.pixel_size[0]:.3g} m. "
            f"The model {model.source} was trained at {wanted:g} m and maps pixels from "
            f"{wanted / MAX_FINER:.3g} to {wanted * MAX_COARSER:.3g} m. If the georeferencing is wrong, give "
            "--pixel-size; otherwise use other imagery or another --model."
        )
    # Rounding removes a projection's scale factor, so that 5 m is exactly half of 10 m.
    down, across = (round(wanted / size, 2) for size in scene.pixel_size)
    down, across = (1.0 if 1 / SAME_SIZE < step < SAME_SIZE else step for step in (down, across))
    return down, across
