"""The batches and losses of RACB-CGCN."""

from collections.abc import Iterator
from itertools import count

import numpy as np
import torch
from torch.nn import functional

from geoinfer.engine.graph.fitting import drift_shapes
from geoinfer.engine.graph.superpixels import edge_list
from geoinfer.models.graph_card import GraphCard
from geoinfer_training.contrastive import supervised_contrast
from geoinfer_training.hyperspectral.cube import LabelledCube
from geoinfer_training.hyperspectral.graph_branch import Links
from geoinfer_training.hyperspectral.network import Network
from geoinfer_training.hyperspectral.reach import Reach
from geoinfer_training.hyperspectral.settings import HyperspectralSettings
from geoinfer_training.method import Batch, Epoch, Method

_FEWEST_SAMPLES = 4


class GraphMethod(Method):
    network: Network

    def __init__(
        self,
        network: Network,
        cube: LabelledCube,
        card: GraphCard,
        chosen: np.ndarray,
        settings: HyperspectralSettings,
    ) -> None:
        """Trains on the `chosen` labels, in ascending order, and sees no others."""
        self.network, self.cube, self.chosen, self.settings = network, cube, chosen, settings
        self.reach, batch = Reach.of(cube, card, chosen), settings.batch
        spectra = card.spectra
        shapes = drift_shapes(np.array(spectra.mean), np.array(spectra.deviation))
        self.drifts = (settings.spectra.drift * shapes @ spectra.weights).astype(np.float32)
        classes = cube.classes[chosen]
        repeats = np.ceil(batch.rarest_share * len(chosen) / np.bincount(classes)[classes]).clip(min=1)
        self.draws = np.repeat(np.arange(len(chosen)), repeats.astype(int))
        self.steps_per_epoch = min(max(-(-len(self.draws) // batch.labels), batch.min_steps), batch.max_steps)

    def batches(self, epoch: Epoch) -> Iterator[Batch]:
        """Each batch sees superpixels of one size, and the sizes take turns."""
        settings = self.settings.batch
        size = min(settings.labels, max(len(self.draws), 2 * epoch.process.count))
        steps = count((epoch.number - 1) * self.steps_per_epoch)
        for step, turn in zip(steps, epoch.shuffled(len(self.draws), size), strict=False):
            drawn = self.draws[turn]
            reach = self.reach.around(self.reach.nodes[step % len(self.reach.nodes), drawn])
            most = max(_FEWEST_SAMPLES, settings.superpixel_samples // len(reach.groups))
            rows, sample_nodes = reach.sample(most, epoch.rng)
            links = reach.groups, *edge_list(reach.spectral), *edge_list(reach.spatial)
            yield {
                "classes": self.cube.classes[self.chosen[drawn]].astype(np.int64),
                "windows": self.cube.windows(self.chosen[drawn])
                + self._drift(len(drawn), epoch)[:, None, None],
                "nodes": reach.nodes,
                "samples": self.cube.pixels[rows] + self._drift(len(reach.groups), epoch)[sample_nodes],
                "sample_nodes": sample_nodes,
                **dict(zip(Links._fields, links, strict=True)),
            }

    def _drift(self, count: int, epoch: Epoch) -> np.ndarray:
        """How the components of `count` places might differ on another flight line."""
        return epoch.rng.standard_normal((count, len(self.drifts)), np.float32) @ self.drifts

    def losses(self, batch: Batch, epoch: int) -> dict[str, torch.Tensor]:
        """Equations 20 to 22, and a loss for each branch by itself."""
        network, classes = self.network, batch["classes"]
        classification, contrast = self.settings.classification, self.settings.contrast
        links = Links(*(batch[name] for name in Links._fields))
        local, regional = network.features_at(
            batch["windows"], batch["nodes"], batch["samples"], batch["sample_nodes"], links
        )

        def surprise(logits: torch.Tensor) -> torch.Tensor:
            return functional.cross_entropy(logits.float(), classes, label_smoothing=classification.smoothing)

        cnn_logits, gcn_logits = network.cnn_head(local), network.gcn_head(regional)
        terms = {"classification": surprise(network.fuse(cnn_logits, gcn_logits))}
        if classification.branch_weight:
            terms["branches"] = classification.branch_weight * (surprise(cnn_logits) + surprise(gcn_logits))
        if contrast.weight and epoch > contrast.warmup_epochs:
            terms["contrast"] = contrast.weight * cross_branch_contrast(
                network.embed(local), network.embed(regional), classes, contrast.temperature
            )
        return terms


def cross_branch_contrast(
    local: torch.Tensor, regional: torch.Tensor, classes: torch.Tensor, temperature: float
) -> torch.Tensor:
    """Equations 16 to 18."""
    return (
        supervised_contrast(local, classes, temperature, against=regional)
        + supervised_contrast(regional, classes, temperature, against=local)
    ) / 2
