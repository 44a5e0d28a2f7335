"""Blocks and splits: arithmetic with edges."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import loadmat
from scipy.spatial.distance import cdist

from geoinfer.engine.graph.blocks import blend_weights, block_core, plan_blocks
from geoinfer.grid import Box
from geoinfer.models.graph_card import GraphSettings
from geoinfer_training.hyperspectral.settings import HyperspectralSettings
from geoinfer_training.hyperspectral.splits import split_labels
from geoinfer_training.recipe import load_recipe


def split(truth, recipe, seed=0):
    protocol = load_recipe(recipe).parse(HyperspectralSettings).protocol
    classes, places = truth[truth > 0].astype(int), np.argwhere(truth)
    return classes, places, *split_labels(classes, places, protocol, 6, seed)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 8), st.integers(0, 60))
def test_blocks_cover_each_pixel_with_a_weight_of_one(height, width, half_overlap, spare):
    settings = GraphSettings(block=max(16, 6 * half_overlap) + spare, overlap=2 * half_overlap)
    extent = Box(0, 0, height, width)
    weights, cores = np.zeros(extent.shape), np.zeros(extent.shape)
    for block in plan_blocks(extent, extent, settings):
        assert max(block.shape) <= settings.block
        weights[block.within(extent)] += blend_weights(block, extent, settings.overlap)
        cores[block_core(block, extent, settings.overlap).within(extent)] += 1
    np.testing.assert_allclose(weights, 1, atol=1e-6)
    assert (cores == 1).all()


def test_the_whu_hi_recipe_draws_the_numbers_of_the_papers_table_2(shared):
    truth = loadmat(shared("scenes") / "hyperspectral" / "WHU_Hi_HongHu_gt.mat")["WHU_Hi_HongHu_gt"]
    classes, _, train, test = split(truth, "whu-hi")
    assert np.bincount(classes[train])[1:8].tolist() == [141, 36, 219, 1633, 63, 446, 242]
    assert np.bincount(classes[test])[1:8].tolist() == [13_900, 3476, 21_602, 161_652, 6155, 44_111, 23_861]
    assert not np.intersect1d(train, test).size


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_disjoint_windows_share_no_pixel(truth, seed):
    classes, places, train, test = split(truth, "hyperspectral-disjoint", seed)
    assert len(set(classes[train])) == 16
    assert len(test) > 1000
    assert cdist(places[train], places[test], "chebyshev").min() == 7


def test_validation_leaves_every_class_to_train_on_and_keeps_its_distance(truth):
    truth = np.where(truth == 9, 0, truth)
    truth[0, 144] = 9
    classes, places, train, held_out = split(truth, "hyperspectral")
    assert len(set(classes[train])) == 16
    train = train[::3]
    alike = classes[train, None] == classes[held_out]
    assert cdist(places[train], places[held_out], "chebyshev")[alike].min() > 6
