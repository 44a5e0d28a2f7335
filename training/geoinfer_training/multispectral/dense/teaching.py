"""A first network, the teacher, gives the unlabelled L2A chips a class."""

from __future__ import annotations

import numpy as np
import torch

from geoinfer_training.multispectral.dense.chip import Chips
from geoinfer_training.multispectral.dense.labelling import UNKNOWN, Cover
from geoinfer_training.multispectral.dense.legend import BANDS, NAMES, VISIBLE
from geoinfer_training.multispectral.dense.network import DenseNetwork
from geoinfer_training.multispectral.dense.reference_data import ReferenceData, Sources
from geoinfer_training.multispectral.dense.scoring import cell_logits, with_halo
from geoinfer_training.multispectral.dense.spectra import greenness, to_top_of_atmosphere

SURE, DOUBT, LUSH_SHARE = 0.6, 0.03, 0.15
_OPEN = (Cover.CROPS, Cover.GRASS, Cover.SHRUB, Cover.BARE, Cover.UNSURE)
# A chip may only be given a class if these covers have a share of it between these bounds.
PLAUSIBLE = {
    "AnnualCrop": (_OPEN, 0.6, 1),
    "Forest": ((Cover.TREES,), 0.85, 1),
    "HerbaceousVegetation": ((*_OPEN, Cover.TREES), 0.9, 1),
    "Highway": ((Cover.WATER,), 0, 0.2),
    "Industrial": ((Cover.BUILT,), 0.3, 1),
    "Pasture": ((*_OPEN, Cover.TREES), 0.8, 1),
    "PermanentCrop": (_OPEN, 0.6, 1),
    "Residential": ((Cover.BUILT,), 0.4, 1),
    "River": ((Cover.WATER,), 0.03, 0.75),
    "SeaLake": ((Cover.WATER,), 0.75, 1),
}


def taught_sources(teacher: DenseNetwork, data: ReferenceData) -> Sources:
    surface, covers = data.sources["l2a_chips"].values, data.l2a_covers
    scores = np.concatenate([_scores(teacher, chips) for chips in np.array_split(surface, 50)])
    plausible = np.zeros(scores.shape, bool)
    for name, (kinds, least, most) in PLAUSIBLE.items():
        share = np.isin(covers, kinds).mean(axis=(1, 2))
        plausible[:, NAMES.index(name)] = (least <= share) & (share <= most)
    # The teacher takes small fields for permanent crops, which seldom close over the ground as these do.
    lush = np.array([(greenness(chip.astype(np.float32)) > 0.9).mean() > LUSH_SHARE for chip in surface])
    annual, permanent = NAMES.index("AnnualCrop"), NAMES.index("PermanentCrop")
    scores[lush, annual] += scores[lush, permanent]
    plausible[lush, permanent] = False
    scores = (scores + DOUBT) * plausible
    classes = np.where(scores.max(axis=1) > SURE * scores.sum(axis=1), scores.argmax(axis=1), UNKNOWN)
    return data.sources | {"l2a_chips": Chips.labelled(surface, covers, classes)}


def _scores(teacher: DenseNetwork, surface: np.ndarray) -> np.ndarray:
    """The teacher learnt from RGB chips, so it is shown just those bands, at both levels."""
    visible = (np.arange(len(BANDS)) < len(VISIBLE))[:, None, None]
    views = (surface.swapaxes(2, 3), to_top_of_atmosphere(surface))
    logits = torch.stack([cell_logits(teacher, with_halo(view * visible)).mean((2, 3)) for view in views])
    return logits.softmax(2).mean(0).numpy()
