"""The window classifier's variants and backbones."""

import numpy as np
import pytest
import torch

from geoinfer_training.multispectral.degradation import degrade
from geoinfer_training.multispectral.window.network import WindowClassifier
from geoinfer_training.multispectral.window.objective import Objective
from geoinfer_training.multispectral.window.settings import WindowSettings

BANDS = ("B02", "B03", "B04", "B05", "B06", "B07", "B08", "B8A", "B11", "B12")
CHIPS = np.random.default_rng(0).uniform(0.05, 0.4, (4, 10, 64, 64)).astype(np.float32)


def build(bands=BANDS, **tables):
    torch.manual_seed(0)
    settings, chips = WindowSettings.model_validate(tables), CHIPS[:, : len(bands)]
    degraded = degrade(chips, bands, "kdrop", np.random.default_rng(0))
    batch = {
        "chips": torch.tensor(chips),
        "degraded": torch.tensor(degraded),
        "labels": torch.tensor([0, 1, 1, 2]),
    }
    return WindowClassifier(settings, bands, 3, chips), Objective(settings.objective, bands), batch


@pytest.mark.parametrize(
    ("variant", "extra_terms"),
    [
        ("ms_only", []),
        ("group_cl", ["group_contrast"]),
        ("group_rc", ["relation"]),
        ("group_cl_rc", ["group_contrast", "relation"]),
        ("corrupt_train", ["degraded_classification"]),
        ("supcon", ["supervised_contrast"]),
        ("paired_infonce", ["paired_contrast"]),
    ],
)
def test_each_variant_has_its_terms_and_each_term_trains_the_encoder(variant, extra_terms):
    network, objective, batch = build(objective={"variant": variant})
    terms = objective(network, batch, epoch=10)
    assert list(terms) == ["classification", *extra_terms]
    assert (network.rgb is None) == (variant == "ms_only")
    first_weight = next(network.multispectral.parameters())
    for term in terms.values():
        assert torch.autograd.grad(term, first_weight, retain_graph=True)[0].any()


@pytest.mark.parametrize(
    ("descriptor", "groups"),
    [("three_group", [[0, 1, 2], [6, 7], [8, 9]]), ("red_edge", [[0, 1, 2], [3, 4, 5], [6, 7], [8, 9]])],
)
def test_the_shared_pass_equals_encoding_every_view_apart(descriptor, groups):
    network, objective, batch = build(objective={"descriptor": descriptor, "relation_weight": 3})

    def relations(chips):
        views = [chips * torch.isin(torch.arange(10), torch.tensor(group))[:, None, None] for group in groups]
        units = torch.nn.functional.normalize(
            torch.stack([network.multispectral(view) for view in views], 1), dim=2
        )
        return (units @ units.mT).triu(1)

    expected = 3 * (relations(batch["chips"]) - relations(batch["degraded"])).square().sum() / 4
    terms = objective(network, batch, epoch=2)
    assert terms["relation"].item() == pytest.approx(expected.item(), rel=1e-3)
    assert terms["group_contrast"] == 0


def test_four_band_imagery_uses_the_groups_that_it_has():
    network, objective, batch = build(bands=("red", "green", "blue", "nir"))
    assert list(objective.pair_weights) == ["rgb_ms", "vis_nir"]
    assert objective(network, batch, epoch=10)["relation"] > 0


@pytest.mark.parametrize(
    ("corruption", "changed", "dead"),
    [("kdrop", range(6, 10), 1), ("drift", range(3, 10), 0), ("mask", range(3, 10), 0)],
)
def test_the_training_corruptions_of_section_5_8(corruption, changed, dead):
    chips = CHIPS.repeat(10, axis=0)
    degraded = degrade(chips, BANDS, corruption, np.random.default_rng(0))
    assert np.flatnonzero((degraded != chips).any(axis=(0, 2, 3))).tolist() == list(changed)
    assert ((~degraded.any(axis=(2, 3))).sum(axis=1) == dead).all()


@pytest.mark.parametrize(
    ("backbone", "width"),
    [("convnext_tiny", 768), ("resnet50", 2048), ("efficientnet_b0", 1280), ("swin_tiny", 768)],
)
def test_the_papers_backbones_take_ten_bands_at_64_pixels(backbone, width):
    network, _, batch = build(network={"backbone": backbone, "rgb_backbone": "dense"})
    with torch.no_grad():
        assert network.multispectral.encoder(batch["chips"]).shape == (4, width)
        assert network(batch["chips"]).shape == (4, 3)
