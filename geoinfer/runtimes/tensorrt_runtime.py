"""TensorRT, called directly: ONNX Runtime's provider links another major version than PyPI has."""

from __future__ import annotations

import logging
import queue
from importlib import import_module
from importlib.util import find_spec
from typing import NamedTuple

import numpy as np

from geoinfer.errors import DeviceError
from geoinfer.models.card import ModelCard
from geoinfer.models.model import Model
from geoinfer.runtimes import gpu
from geoinfer.runtimes.engine_cache import cached_engine, engine_path
from geoinfer.runtimes.onnx_runtime import cpu_runtime
from geoinfer.runtimes.pieces import in_batches, in_blocks

logger = logging.getLogger(__name__)

# A default tile, whichever way up and however it is aligned, fits in one piece.
_LARGEST_SIDE = 1152
_USUAL_CORE = (512, 1024)

Shape = tuple[int, ...]


class Profile(NamedTuple):
    """The inputs that one engine takes. Larger ones are cut up, so no shape forces a rebuild."""

    smallest: Shape
    usual: Shape
    largest: Shape

    @classmethod
    def of(cls, card: ModelCard, fixed_batch: int | None) -> Profile:
        bands = len(card.bands)
        if card.window:
            most = fixed_batch or max(1, gpu.BATCH_PIXELS // card.window**2)
            return cls(
                *((count, bands, card.window, card.window) for count in (fixed_batch or 1, most, most))
            )

        def shape(*core: int) -> Shape:
            sides = (min(length, card.block or length) for length in core)
            return fixed_batch or 1, bands, *(side + -side % card.alignment + 2 * card.halo for side in sides)

        return cls(shape(1, 1), shape(*_USUAL_CORE), shape(_LARGEST_SIDE, _LARGEST_SIDE))


class TensorRtRuntime:
    """Threads read and decode pixels on their own, and take a lane only for the GPU's part."""

    device = "tensorrt"
    batch_pixels = gpu.BATCH_PIXELS

    @staticmethod
    def is_installed() -> bool:
        return find_spec("tensorrt") is not None

    @classmethod
    def check(cls, model: Model) -> None:
        if model.card.graph:
            raise DeviceError(
                "It is a graph model, whose sums over edges (ScatterND) TensorRT lacks. Use --device cuda."
            )
        if not cls.is_installed():
            raise DeviceError(f"TensorRT is not installed. {gpu.INSTALL}")
        gpu.gpu_name()
        try:
            import_module("geoinfer.runtimes.tensorrt_calls")
        except (ImportError, OSError) as error:
            raise DeviceError(f"TensorRT does not load ({error}). {gpu.INSTALL}") from error

    def __init__(self, content: bytes, model: Model) -> None:
        from geoinfer.runtimes import tensorrt_calls as calls

        self._card = model.card
        self._profile = Profile.of(model.card, cpu_runtime(model.content, model.source).fixed_batch)
        name = gpu.gpu_name()

        def build() -> bytes:
            logger.info("Building a TensorRT engine of %s for %s. This may take minutes.", model.source, name)
            return calls.build_engine(content, self._profile)

        self.engine_path = engine_path(content, calls.VERSION, name, self._profile)
        engine = cached_engine(self.engine_path, build)
        self._lanes: queue.SimpleQueue[calls.Lane] = queue.SimpleQueue()
        for _ in range(gpu.LANES):
            self._lanes.put(calls.Lane(engine, self._profile.largest))

    def run(self, batch: np.ndarray, *others: np.ndarray) -> np.ndarray:
        if self._card.window:
            return self._run_batches(batch)
        halo = self._card.halo
        return in_blocks(self._run_batches, batch, self._profile.largest[-1] - 2 * halo, halo)

    def _run_batches(self, batch: np.ndarray) -> np.ndarray:
        fewest, most = self._profile.smallest[0], self._profile.largest[0]
        return in_batches(self._run_piece, batch, min(max(len(batch), fewest), most))

    def _run_piece(self, batch: np.ndarray) -> np.ndarray:
        lane = self._lanes.get()
        try:
            return lane.run(batch)
        finally:
            self._lanes.put(lane)
