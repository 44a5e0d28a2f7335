"""The losses and the attention module against values worked out by hand."""

import math

import pytest
import torch

from geoinfer_training.aerial.attention import DualAttention
from geoinfer_training.aerial.classifier import Classifier
from geoinfer_training.aerial.encoder import Encoder, EncoderSettings
from geoinfer_training.aerial.inspection import grad_cam
from geoinfer_training.aerial.losses import LossSettings, channel_loss, contrastive_loss, spatial_loss

PAIRS = LossSettings().view_pairs


def test_contrastive_loss_sets_each_first_view_against_the_hardest_second():
    scenes = torch.eye(2)
    embeddings = {(1, 1): 3 * scenes, (1, 2): scenes.flip(0), (1, 3): torch.ones(2, 2), (2, 3): scenes}
    right, wrong, undecided = math.log(1 + math.exp(-2)), math.log(1 + math.exp(2)), math.log(2)
    assert contrastive_loss(embeddings, PAIRS, 0.5) == pytest.approx(right + wrong + undecided)


@pytest.mark.parametrize(("weight", "expected"), [(1, (0.09 + 0.16) / 4), (5, (5 * 0.09 + 0.16) / 8)])
def test_spatial_loss_counts_a_cell_with_one_hidden_pixel_as_masked(weight, expected):
    masks = torch.zeros(1, 16, 16, dtype=torch.uint8)
    masks[0, 7, 8] = 1
    attention = torch.tensor([[[[0.2, 0.5], [0.6, 0.2]]]])
    assert spatial_loss(attention, masks, weight) == pytest.approx(expected)


def test_channel_loss_is_the_mean_square_difference_over_the_pairs():
    weights = {(1, 1): [0.5, 0.5], (1, 2): [0.9, 0.5], (1, 3): [0.3, 0.7], (2, 3): [0.5, 0.5]}
    attention = {key: torch.tensor([values]) for key, values in weights.items()}
    assert channel_loss(attention, PAIRS) == pytest.approx((0 + 0.16 / 2 + 0.08 / 2) / 3)


@pytest.mark.parametrize(("gated", "factor"), [(True, 2 * (0.75 * 0.2 + 0.25 * 0.9)), (False, 0.2 + 0.9)])
def test_attention_starts_as_the_identity_and_fuses_its_branches(gated, factor):
    module, features = DualAttention(32, gated), torch.rand(2, 32, 4, 4)
    torch.testing.assert_close(module(features)[0], features)
    with torch.no_grad():
        module.spatial[-1].bias.fill_(math.log(0.2 / 0.8))
        module.channel[-1].bias.fill_(math.log(0.9 / 0.1) / 2)  # once for each pooling
        if gated:
            module.gate[-1].bias.fill_(math.log(0.75 / 0.25))
    torch.testing.assert_close(module(features)[0], factor * features)


def test_resnet50_has_the_shapes_of_the_paper():
    with torch.device("meta"):
        maps, attentions = Encoder(EncoderSettings(backbone="resnet50"))(torch.zeros(2, 3, 224, 224))
    assert [tuple(features.shape[1:]) for features in maps] == [(512, 28, 28), (1024, 14, 14), (2048, 7, 7)]
    assert [tuple(attention.spatial.shape[1:]) for attention in attentions] == [(1, 28, 28), (1, 14, 14)]


def test_grad_cam_lights_the_cell_that_speaks_for_the_answer():
    network, maps = Classifier(Encoder(EncoderSettings()), 2, white=1), torch.zeros(1, 512, 2, 2)
    network.head.load_state_dict({"weight": torch.eye(2, 512), "bias": torch.zeros(2)})
    maps[0, 0, 0, 0], maps[0, 1, 1, 0], maps[0, 1, 1, 1] = 3, 4, 2
    assert grad_cam(network, maps, 2).tolist() == [[[0, 0], [1, 0.5]]]
