"""Which labelled pixels train a model, and which score it. Both are ascending indices."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoinfer_training.hyperspectral.settings import ProtocolSettings


class Split(NamedTuple):
    train: np.ndarray
    held_out: np.ndarray


def split_labels(
    classes: np.ndarray, places: np.ndarray, settings: ProtocolSettings, gap: int, seed: int
) -> Split:
    """As `describe_protocol` says."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(classes == index) for index in np.unique(classes)]

    def draw(pools: list[np.ndarray]) -> np.ndarray:
        counts = [
            min(len(pool), _part(whole, settings.share)) for pool, whole in zip(pools, members, strict=True)
        ]
        return np.sort(
            np.hstack([rng.choice(*pair, replace=False) for pair in zip(pools, counts, strict=True)])
        )

    if settings.split == "random":
        train = draw(members)
        return Split(train, np.setdiff1d(np.arange(len(classes)), train))

    # One direction for all classes keeps the two sides apart where classes mingle.
    angle = rng.uniform(0, 2 * np.pi)
    along = places @ [np.cos(angle), np.sin(angle)]
    share = 0.5 if settings.split == "disjoint" else 1 - settings.validation_share
    sides = [whole[np.argsort(along[whole], kind="stable")[: _part(whole, share)]] for whole in members]
    near_side = np.sort(np.hstack(sides))
    train = draw(sides) if settings.split == "disjoint" else near_side
    far_side = np.setdiff1d(np.arange(len(classes)), near_side)
    if settings.split == "all":
        # Other classes may come near, or dense labels would leave nothing. They give away no answers.
        places = np.column_stack([places, classes * (gap + 1)])
    distances = KDTree(places[train]).query(places[far_side], p=np.inf, distance_upper_bound=gap + 1)[0]
    return Split(train, far_side[distances > gap])


def describe_protocol(settings: ProtocolSettings, gap: int) -> str:
    share = f"{100 * settings.share:g}% of each class trains"
    apart = f"more than {gap} px from every training pixel"
    return {
        "all": "The model is trained on all labels. Any scores are those of a trial model, on up to "
        f"{settings.validation_share:.0%} of each class, held out on one side and {apart} of the class.",
        "random": f"Random split, the paper's protocol: {share} and the rest tests. Training and test pixels "
        "share fields, windows and superpixels, so the scores overstate accuracy elsewhere.",
        "disjoint": f"Spatially disjoint split: {share}, drawn from one half of the class. The other half "
        f"tests, where it is {apart}. A field or a superpixel may lie on both sides.",
    }[settings.split]


def _part(pixels: np.ndarray, share: float) -> int:
    """Rounded up, as in the paper's Table 2."""
    return max(1, math.ceil(round(share * len(pixels), 9)))
