"""The real implementation against the dense one, on a corner of Indian Pines."""

import numpy as np
import pytest
import torch
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from torch.nn.functional import cross_entropy

import dense_racb
from geoinfer.engine.graph.fitting import fit_discriminants
from geoinfer.engine.graph.superpixels import Graph
from geoinfer.labels import read_labels
from geoinfer.models.graph_card import GraphSettings
from geoinfer.scenes import open_scene
from geoinfer_training.hyperspectral.cube import LabelledCube
from geoinfer_training.hyperspectral.method import GraphMethod
from geoinfer_training.hyperspectral.network import Network
from geoinfer_training.hyperspectral.settings import HyperspectralSettings
from geoinfer_training.hyperspectral.trial import graph_card
from geoinfer_training.method import Epoch
from geoinfer_training.processes import join_processes
from geoinfer_training.recipe import load_recipe

EXACT = ["spectra.drift=0", "batch.superpixel_samples=1000000", "batch.rarest_share=0", "network.width=16"]


@pytest.fixture(scope="module")
def corner(tmp_path_factory, cube, truth, save_envi):
    folder = tmp_path_factory.mktemp("corner")
    scene = open_scene(save_envi(folder / "corner.hdr", cube[::4, :40, :51]))
    np.save(folder / "labels.npy", truth[:40, :51])
    return scene, read_labels(folder / "labels.npy", scene.grid)


def prepare(corner, *changes):
    settings = load_recipe("hyperspectral", [*EXACT, *changes]).parse(HyperspectralSettings)
    cube = LabelledCube.read(*corner, settings)
    chosen = np.arange(0, len(cube.classes), 11)
    torch.manual_seed(0)
    network = Network(settings, torch.tensor(cube.noise).float(), len(corner[1].classes))
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
    return settings, cube, chosen, graph_card(cube, chosen, settings), network.eval()


def dense_branches(network, settings, block, card):
    """For each size of superpixel."""
    components = torch.from_numpy(block.components)
    discriminants = components[:, 3:-3, 3:-3].permute(1, 2, 0) @ torch.tensor(card.discriminants)
    for plane in torch.from_numpy(block.graph.segments):
        q = dense_racb.association(plane)
        graphs = dense_racb.adjacencies(q, discriminants, card.settings)
        yield dense_racb.branches(network, settings, components, q, *graphs)


@pytest.mark.parametrize("change", ["reliability.mix=0.9", "reliability.mix=0", "fusion.max_offset=0"])
def test_a_block_gets_the_logits_of_the_dense_equations(corner, change):
    settings, cube, _, card, network = prepare(corner, change)
    block = cube.block(0, card)
    by_size = [
        dense_racb.fused(network, settings, *pair) for pair in dense_branches(network, settings, block, card)
    ]
    found = network(*map(torch.from_numpy, block.inputs()))[0].flatten(1).T
    torch.testing.assert_close(found, torch.stack(by_size).mean(0), atol=1e-3, rtol=1e-3)


def first_batch(method):
    with join_processes() as process:
        batch = next(method.batches(Epoch(1, 0, process, np.random.default_rng(0))))
    return {name: torch.as_tensor(value) for name, value in batch.items()}


def test_a_training_step_has_the_losses_and_gradients_of_the_dense_equations(corner):
    plain = "classification.smoothing=0", "classification.branch_weight=0", "graph.superpixel_sizes=[100]"
    settings, cube, chosen, card, network = prepare(corner, *plain)
    method = GraphMethod(network, cube, card, chosen, settings)
    terms = method.losses(first_batch(method), epoch=10)

    [pair] = dense_branches(network, settings, cube.block(0, card), card)
    f_c, f_g = (features[cube.places[chosen] @ [51, 1]] for features in pair)
    y = torch.from_numpy(cube.classes[chosen]).long()
    wanted = {
        "classification": cross_entropy(dense_racb.fused(network, settings, f_c, f_g), y),
        "contrast": 0.1 * dense_racb.contrast(network.embed(f_c), network.embed(f_g), y, 0.1),
    }
    torch.testing.assert_close(terms, wanted, atol=1e-4, rtol=1e-4)
    gradients = (
        torch.autograd.grad(sum(side.values()), list(network.parameters())) for side in (terms, wanted)
    )
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


def test_labels_in_several_blocks_get_the_logits_that_their_blocks_give(corner):
    # Reliability is relative to the mean of the nodes in a step, which is not quite the block's.
    small = "graph.block=30", "graph.overlap=4", "graph.superpixel_sizes=[6]", "reliability.sensitivity=0"
    settings, cube, chosen, card, network = prepare(corner, *small, "classification.smoothing=0")
    chosen = chosen[::9]
    method = GraphMethod(network, cube, card, chosen, settings)
    batch = first_batch(method)
    assert len(set(cube.owners[chosen])) == 4
    assert len(batch["samples"]) < 40 * 51
    blocks = [network(*map(torch.from_numpy, cube.block(index, card).inputs()))[0] for index in range(4)]
    logits = [
        blocks[owner][:, *(place - cube.blocks[owner].box[:2])]
        for owner, place in zip(cube.owners[chosen], cube.places[chosen], strict=True)
    ]
    wanted = cross_entropy(torch.stack(logits), torch.from_numpy(cube.classes[chosen]).long())
    torch.testing.assert_close(method.losses(batch, 1)["classification"], wanted, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ("epoch", "weight", "is_used"),
    [(3, 0.1, False), (4, 0.1, True), (4, 0, False)],
    ids=["warm-up", "after", "off"],
)
def test_contrast_starts_after_the_warm_up(corner, epoch, weight, is_used):
    settings, cube, chosen, card, network = prepare(corner, f"contrast.weight={weight}")
    method = GraphMethod(network, cube, card, chosen, settings)
    assert ("contrast" in method.losses(first_batch(method), epoch)) == is_used


def test_lda_without_its_noise_term_has_the_axes_of_scikit_learn(cube, truth):
    pixels, labels = cube[::20, truth > 0].T.astype(float), truth[truth > 0]
    found = np.array(fit_discriminants(pixels, labels, np.zeros(10), 4))
    wanted = LinearDiscriminantAnalysis(solver="eigen").fit(pixels, labels).scalings_[:, :4]
    cosines = (found * wanted).sum(0) / np.linalg.norm(found, axis=0) / np.linalg.norm(wanted, axis=0)
    assert np.abs(cosines) == pytest.approx(1, abs=1e-6)


def test_graphs_are_bounded_and_leave_out_nodata():
    image = np.random.default_rng(0).normal(size=(60, 70, 3)).astype(np.float32)
    valid = np.add.outer(np.arange(60), np.arange(70)) > 40
    graph = Graph.of(image, valid, GraphSettings(spectral_neighbours=4))
    void = np.unique(graph.segments[:, ~valid])
    assert not np.isin(graph.segments[:, valid], void).any()
    assert graph.spatial[void].nnz == graph.spectral[void].nnz == len(void) == len(graph.segments)
    assert np.diff(graph.spectral.indptr).max() == 5
