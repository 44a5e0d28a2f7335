"""The labelled part of a cube, read once as components."""

from __future__ import annotations

import logging
import tempfile
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geoinfer.engine.graph.blocks import Block, block_core, cut_block, plan_blocks
from geoinfer.engine.graph.fitting import fit_components
from geoinfer.engine.graph.projection import Projection
from geoinfer.engine.orientation import Orientation
from geoinfer.engine.resampling import Axis
from geoinfer.engine.view import View
from geoinfer.grid import Box
from geoinfer.labels import UNLABELLED, Labels
from geoinfer.models.graph_card import GraphCard, Spectra
from geoinfer.scenes import Scene
from geoinfer_training.digests import digest_arrays
from geoinfer_training.errors import TrainingError
from geoinfer_training.hyperspectral.settings import HyperspectralSettings

log = logging.getLogger(__name__)

_SURVEY_BLOCKS = 12
_SURVEY_PIXELS = 2**16


class StoredBlock(NamedTuple):
    """`start` is the first row of the block, with its halo, in the cube's table of pixels."""

    box: Box
    start: int
    valid: np.ndarray


@dataclass(frozen=True, eq=False)
class LabelledCube:
    """The blocks that the engine will cut, where they hold labels. Places are rows and columns, north-up.

    Each label has its class, its place, the block that weighs most there, and its row in `pixels`.
    """

    extent: Box
    halo: int
    bands: tuple[str, ...]
    spectra: Spectra
    noise: np.ndarray
    pixels: np.ndarray
    blocks: list[StoredBlock]
    classes: np.ndarray
    places: np.ndarray
    owners: np.ndarray
    rows: np.ndarray

    @classmethod
    def read(cls, scene: Scene, labels: Labels, settings: HyperspectralSettings) -> LabelledCube:
        orientation, halo = Orientation.of(scene.grid), settings.network.halo
        extent = Box(0, 0, *orientation.shape)
        every = plan_blocks(extent, extent, settings.graph)
        boxes = [box for box in every if (labels.read(orientation.stored_box(box)) != UNLABELLED).any()]
        if not boxes:
            raise TrainingError(
                f"No label covers the centre of a pixel of {scene.source}. Draw larger shapes."
            )
        surveyed = [orientation.stored_box(box) for box in sorted({*_spread(boxes), *_spread(every)})]
        step = -(-sum(int(np.prod(box.shape)) for box in surveyed) // _SURVEY_PIXELS)
        bands, spectra, noise = fit_components(
            scene, surveyed, settings.spectra.components, settings.spectra.drift, step
        )
        log.info("%d of %d bands are used, as %d components.", len(bands), len(scene.bands), len(noise))
        projection = Projection.of(spectra, bands)
        view = View(
            scene, projection.names, orientation, Axis(extent.bottom, 1), Axis(extent.right, 1), projection
        )

        starts = np.cumsum([0, *(np.prod(box.grow(halo).shape) for box in boxes)]).tolist()
        blocks, found = [], []
        # On disk, as labels may be scattered over a cube larger than memory.
        with tempfile.TemporaryFile() as spool:
            for owner, box in enumerate(boxes):
                patch = view.read(box.grow(halo).overlap(extent))
                components, valid = cut_block(patch, box, extent, halo)
                spool.write(components.transpose(1, 2, 0).tobytes())
                blocks.append(StoredBlock(box, starts[owner], valid))
                core = block_core(box, extent, settings.graph.overlap)
                classes = orientation.upright(labels.read(orientation.stored_box(core)))
                usable = (classes != UNLABELLED) & orientation.upright(patch.source.clear)[
                    core.within(patch.box)
                ]
                places = np.argwhere(usable) + core[:2]
                rows = starts[owner] + np.ravel_multi_index((places - box[:2] + halo).T, components.shape[1:])
                found.append((classes[usable], places, np.full(len(rows), owner), rows))
            spool.flush()
            pixels = np.asarray(np.memmap(spool, np.float32, "r", shape=(starts[-1], len(noise))))
        by_label = map(np.concatenate, zip(*found, strict=True))
        return cls(extent, halo, bands, spectra, noise, pixels, blocks, *by_label)

    @property
    def digest(self) -> str:
        return digest_arrays(self.pixels, self.classes, self.rows)

    def block(self, index: int, card: GraphCard) -> Block:
        """What the engine gives the model for this block."""
        box, start, valid = self.blocks[index]
        height, width = box.grow(self.halo).shape
        components = self.pixels[start : start + height * width].T.reshape(-1, height, width)
        return Block.of(components.copy(), valid, card)

    def block_labels(self, index: int) -> np.ndarray:
        """The classes that a block owns, shaped 1,H,W."""
        box, own = self.blocks[index].box, self.owners == index
        labels = np.full((1, *box.shape), UNLABELLED)
        labels[0, *(self.places[own] - box[:2]).T] = self.classes[own]
        return labels

    def block_rows(self, index: int) -> np.ndarray:
        """The row in `pixels` of each pixel of a block."""
        box, start, _ = self.blocks[index]
        padded = box.grow(self.halo)
        return start + np.arange(np.prod(padded.shape)).reshape(padded.shape)[box.within(padded)]

    def windows(self, chosen: np.ndarray) -> np.ndarray:
        """The pixels within the halo of each chosen label, shaped N,H,W,C."""
        steps = np.arange(-self.halo, self.halo + 1)
        widths = [self.blocks[owner].box.grow(self.halo).shape[1] for owner in self.owners[chosen]]
        return self.pixels[(self.rows[chosen, None] + np.outer(widths, steps))[..., None] + steps]


def _spread(boxes: list[Box]) -> list[Box]:
    return [boxes[index] for index in np.random.default_rng(0).permutation(len(boxes))[:_SURVEY_BLOCKS]]
