"""The objectives of section 3.8 and the baselines of section 5.4, from one pass through each encoder."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from geoinfer.quality.corruptions import target_channels
from geoinfer_training.contrastive import info_nce, supervised_contrast
from geoinfer_training.method import Batch
from geoinfer_training.multispectral import losses
from geoinfer_training.multispectral.window.network import WindowClassifier
from geoinfer_training.multispectral.window.settings import ObjectiveSettings

# What each variant adds to the classification of clean chips.
TERMS = {
    "ms_only": set(),
    "group_cl": {"group_contrast"},
    "group_rc": {"relation"},
    "group_cl_rc": {"group_contrast", "relation"},
    "corrupt_train": {"degraded_classification"},
    "supcon": {"supervised_contrast"},
    "paired_infonce": {"paired_contrast"},
    "combined": {"group_contrast", "relation", "degraded_classification"},
}
_ON_DEGRADED_CHIPS = {"degraded_classification", "paired_contrast"}


class Objective:
    """Groups that the bands lack are left out of the pairs and the descriptor."""

    def __init__(self, settings: ObjectiveSettings, bands: Sequence[str]) -> None:
        self.settings, self.bands, self.terms = settings, bands, TERMS[settings.variant]
        self.groups = [
            group for group in losses.DESCRIPTORS[settings.descriptor] if target_channels(group, bands)
        ]
        if len(self.groups) < 2:
            self.terms = self.terms - {"relation"}
        self.pair_weights = {
            pair: weight
            for pair, weight in settings.pair_weights
            if set(pair.split("_")) <= {"rgb", "ms", *self.groups}
        }

    @property
    def needs_degraded_chips(self) -> bool:
        return bool(self.terms & {"relation", *_ON_DEGRADED_CHIPS})

    def __call__(self, network: WindowClassifier, batch: Batch, epoch: int) -> dict[str, Tensor]:
        settings, labels = self.settings, batch["labels"]
        embeddings = self._embed(network, batch)
        rgb = embeddings.get("rgb")

        def classification(fused: Tensor, labels: Tensor) -> Tensor:
            cosines = network.cosines(fused)
            logits = losses.arcface_logits(cosines, labels, settings.arcface_scale, settings.arcface_margin)
            return functional.cross_entropy(logits, labels)

        fused = network.fuse(rgb, embeddings["ms"])
        terms = {"classification": classification(fused, labels)}
        if "pictures" in batch:
            # The visible view of a chip is a picture too, and free of JPEG's artefacts.
            pictures = network.fuse(embeddings.get("pictures rgb"), embeddings["pictures"])
            terms["picture_classification"] = 2 * classification(
                torch.cat([pictures, network.fuse(rgb, embeddings["vis"])]),
                torch.cat([batch["picture_labels"], labels]),
            )
        if "group_contrast" in self.terms:
            ramp = losses.contrast_ramp(epoch, settings.warm_epochs, settings.ramp_epochs)
            terms["group_contrast"] = ramp * losses.group_contrast(
                embeddings, self.pair_weights, settings.temperature
            )
        if "relation" in self.terms:
            clean = [embeddings[group] for group in self.groups]
            degraded = [embeddings.get(f"degraded {group}", embeddings[group]) for group in self.groups]
            terms["relation"] = settings.relation_weight * losses.relation_consistency(clean, degraded)
        if "degraded_classification" in self.terms:
            terms["degraded_classification"] = classification(
                network.fuse(rgb, embeddings["degraded"]), labels
            )
        if "supervised_contrast" in self.terms:
            contrast = supervised_contrast(fused, labels, settings.temperature)
            terms["supervised_contrast"] = settings.baseline_weight * contrast
        if "paired_contrast" in self.terms:
            pair = fused, network.fuse(rgb, embeddings["degraded"])
            contrast = (
                info_nce(*pair, settings.temperature) + info_nce(*pair[::-1], settings.temperature)
            ) / 2
            terms["paired_contrast"] = settings.baseline_weight * contrast
        return terms

    def _embed(self, network: WindowClassifier, batch: Batch) -> dict[str, Tensor]:
        """All views go through as one batch, so that batch normalisation treats them as it will later.

        No corruption touches the visible bands, so their embeddings serve the degraded chips too.
        """
        chips = batch["chips"]
        views = {"ms": chips}
        if self.terms & {"group_contrast", "relation"} or "pictures" in batch:
            views |= {group: losses.group_view(chips, self.bands, group) for group in self.groups}
        if "relation" in self.terms:
            infrared = (group for group in self.groups if group != "vis")
            views |= {
                f"degraded {group}": losses.group_view(batch["degraded"], self.bands, group)
                for group in infrared
            }
        if self.terms & _ON_DEGRADED_CHIPS:
            views["degraded"] = batch["degraded"]
        rgb_views = {"rgb": chips}
        if "pictures" in batch:
            views["pictures"] = rgb_views["pictures rgb"] = batch["pictures"]
        embeddings: dict[str, torch.Tensor] = {}
        for named, embed in ((views, network.multispectral), (rgb_views, network.embed_rgb)):
            if (joined := embed(torch.cat(list(named.values())))) is not None:
                embeddings |= zip(named, joined.split([len(view) for view in named.values()]), strict=True)
        return embeddings
