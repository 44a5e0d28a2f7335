"""One network, trained on some of a cube's labels and scored on others."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from geoinfer.engine.graph.blocks import blend_weights
from geoinfer.engine.graph.fitting import fit_discriminants
from geoinfer.models.graph_card import GraphCard
from geoinfer_training.hyperspectral.cube import LabelledCube
from geoinfer_training.hyperspectral.method import GraphMethod
from geoinfer_training.hyperspectral.network import Network
from geoinfer_training.hyperspectral.settings import HyperspectralSettings
from geoinfer_training.loop import History, fit
from geoinfer_training.run import Run

_MOST_LDA_PIXELS = 2**17


@dataclass(frozen=True, eq=False)
class Trial:
    cube: LabelledCube
    card: GraphCard
    network: Network
    history: History

    @classmethod
    def train(
        cls,
        cube: LabelledCube,
        chosen: np.ndarray,
        class_count: int,
        settings: HyperspectralSettings,
        run: Run,
    ) -> Trial:
        card = graph_card(cube, chosen, settings)
        torch.manual_seed(run.seed)
        network = Network(settings, torch.tensor(cube.noise, dtype=torch.float32), class_count)
        return cls(
            cube, card, network, fit(GraphMethod(network, cube, card, chosen, settings), settings.loop, run)
        )

    def logits(self, chosen: np.ndarray) -> np.ndarray:
        """What the engine computes at the chosen labels, shaped N,K."""
        cube, places = self.cube, self.cube.places[chosen]
        blended = np.zeros((len(chosen), len(self.network.offsets)), np.float32)
        for index, (box, _, _) in enumerate(cube.blocks):
            inside = ((places >= box[:2]) & (places < box[2:])).all(axis=1)
            if inside.any():
                with torch.no_grad():
                    logits = self.network(*map(torch.from_numpy, cube.block(index, self.card).inputs()))[0]
                weighted = logits.numpy() * blend_weights(box, cube.extent, self.card.settings.overlap)
                blended[inside] += weighted[:, *(places[inside] - box[:2]).T].T
        return blended


def graph_card(cube: LabelledCube, chosen: np.ndarray, settings: HyperspectralSettings) -> GraphCard:
    """LDA sees the chosen labels only. Where they are very many it takes some, of every class."""
    firsts = chosen[np.unique(cube.classes[chosen], return_index=True)[1]]
    used = np.union1d(firsts, chosen[:: -(-len(chosen) // _MOST_LDA_PIXELS)])
    discriminants = fit_discriminants(
        cube.pixels[cube.rows[used]], cube.classes[used], cube.noise, settings.spectra.discriminants
    )
    return GraphCard(settings=settings.graph, spectra=cube.spectra, discriminants=discriminants)
